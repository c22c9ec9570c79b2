/* The host compile. An edit to device code leaves the host's IR as it was, so that keys the back end. */
#ifndef OFFCUT_DRIVER_CLANG_HOST_H
#define OFFCUT_DRIVER_CLANG_HOST_H

#include "driver/clang/step.h"

/* For jobs: adds the step's action, whose result is the output of a compile that embeds `fat_binary`. */
struct offcut_job *offcut_host_add(struct offcut_step *step, struct offcut_span fat_binary);

#endif
