/* The end of a plan that links relocatable device code. With the old driver that reads:
 *
 *   bundler -unbundle, per object and archive -> per architecture: lld -> bundler -> assembler -> host linker
 *
 * With the new one it is a single job, which linker_wrapper.h opens up. The lld jobs and their bundler become
 * a unit without a host, whose front ends are lld's symbol resolution. */
#ifndef OFFCUT_DRIVER_CLANG_LINK_H
#define OFFCUT_DRIVER_CLANG_LINK_H

#include "driver/clang/pipeline.h"

/* Whether the jobs that follow the units may link HIP's device code. */
bool offcut_link_is_planned(const struct offcut_clang_command *command);
/* A job, once the units are published: adds all those. */
bool offcut_link_plan(void *command);

#endif
