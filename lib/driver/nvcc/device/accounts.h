/* What the report says of a module that was built. Its parts are the groups of kernels that are reused
 * together. */
#ifndef OFFCUT_DRIVER_NVCC_DEVICE_ACCOUNTS_H
#define OFFCUT_DRIVER_NVCC_DEVICE_ACCOUNTS_H

#include "driver/nvcc/device/rounds.h"

/* Counts the parts and the kernels, for the build and for hits on `action`, and offers the slowest part. Sets
 * rounds->whole if there is only one. */
void offcut_accounts_settle(struct offcut_rounds *rounds, struct offcut_action *action);

#endif
