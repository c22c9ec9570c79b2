/* One source file: its architectures beside its host compile, then the fat binary, then the object. */
#ifndef OFFCUT_DRIVER_CLANG_UNIT_H
#define OFFCUT_DRIVER_CLANG_UNIT_H

#include "driver/clang/device.h"

enum offcut_front_end_state { OFFCUT_FRONT_END_RUNNING, OFFCUT_FRONT_END_PASSED, OFFCUT_FRONT_END_REJECTED };

struct offcut_unit {
    /* Set by the owner. */
    struct offcut_launch *launch;
    const struct offcut_unit_recipe *recipe;
    struct offcut_toolchain *toolchain;
    bool declines_compression; /* the command line has --no-offload-compress */
    size_t first_step;         /* its steps take this number and the next device_count */

    struct offcut_device *devices;
    struct offcut_step host;
    struct offcut_task host_task;
    bool host_waits;                     /* for the real fat binary */
    enum offcut_front_end_state *states; /* the devices', then the host's: the stock compiler's order */
    atomic_uint unfinished;
    struct offcut_buf result;
    bool built, rejected;
};

/* Submits the unit's tasks. Once the pool is idle, it is `built` or `rejected`, or the launch has ended. */
bool offcut_unit_start(struct offcut_unit *unit, struct offcut_error *err);
/* Adds the messages that the stock compiler would have printed to the launch's. */
void offcut_unit_report(const struct offcut_unit *unit);
/* Writes the output and the dependency file of a built unit. */
bool offcut_unit_publish(const struct offcut_unit *unit, struct offcut_error *err);
/* Accepts a zeroed unit. */
void offcut_unit_close(struct offcut_unit *unit);

#endif
