/* Without -fgpu-rdc, the new driver still compiles device code to bitcode, and has it linked at once:
 *
 *   clang 21   cc1 -> packager -> host cc1 -> clang-linker-wrapper -r -> object
 *   clang 22+  cc1 -> packager -> clang-linker-wrapper --emit-fatbin-only -> host cc1 -> object
 *
 * The packager and the wrapper are run on empty modules to learn what the wrapper would do. That takes
 * many times as long as a hit in the cache, so the wrapper's commands are remembered for all sources. */
#ifndef OFFCUT_DRIVER_CLANG_NEW_DRIVER_H
#define OFFCUT_DRIVER_CLANG_NEW_DRIVER_H

#include "driver/clang/plan/plan.h"
#include "exec/build.h"

/* For a job: puts those lld and bundler jobs in the packager's place, which gives the plan the shape that
 * recipe.h describes. clang 22's wrapper goes. With clang 21's, the bundler's output is the package of empty
 * modules. Any other plan is left as it is. Gives up on failure. */
bool offcut_new_driver_expand(struct offcut_build *build, struct offcut_plan *plan);

#endif
