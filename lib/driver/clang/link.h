/* The end of a plan that links relocatable device code. With the old driver that reads:
 *
 *   bundler -unbundle, per object and archive -> per architecture: lld -> bundler -> assembler -> host linker
 *
 * With the new one it is a single job, which wrapper.h opens up. The lld jobs and their bundler become a unit
 * without a host, whose front ends are lld's symbol resolution. */
#ifndef OFFCUT_DRIVER_CLANG_LINK_H
#define OFFCUT_DRIVER_CLANG_LINK_H

#include "driver/clang/unit.h"

struct offcut_link {
    struct offcut_launch *launch;
    const struct offcut_recipe *recipe;
    const struct offcut_strv *args;
    bool declines_compression;
};

/* Whether the jobs that follow the units may link HIP's device code. */
bool offcut_link_is_planned(const struct offcut_link *link);
/* Runs all those jobs, once the units are published. On false the launch has given up, or else the command
 * has no device code and is to run as it is. */
bool offcut_link_run(const struct offcut_link *link);

#endif
