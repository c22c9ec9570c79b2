/* The driver for hipcc, amdclang++ and clang. */
#ifndef OFFCUT_DRIVER_CLANG_CLANG_H
#define OFFCUT_DRIVER_CLANG_CLANG_H

#include "driver/driver.h"

extern const struct offcut_driver offcut_clang_driver;

#endif
