/* The driver for nvcc. */
#ifndef OFFCUT_DRIVER_NVCC_NVCC_H
#define OFFCUT_DRIVER_NVCC_NVCC_H

#include "driver/driver.h"

extern const struct offcut_driver offcut_nvcc_driver;

#endif
