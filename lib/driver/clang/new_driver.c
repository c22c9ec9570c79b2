#include "driver/clang/new_driver.h"

#include "driver/clang/linker_wrapper.h"
#include "driver/clang/plan/expansion.h"
#include "driver/clang/plan/recipe.h"

/* The wrapper reads their symbols, so they come from the clang that will compile the first image. */
static bool write_empty_modules(struct offcut_build *build, const struct offcut_expansion *self)
{
    const struct offcut_plan *plan = self->plan;
    size_t compile = 0;
    while (compile < self->packager &&
           strcmp(offcut_recipe_output_of(&plan->jobs[compile]), self->files.items[0]) != 0)
        compile++;
    if (!offcut_cc1_is(&plan->jobs[compile]))
        return offcut_build_refuse(build, OFFCUT_REASON_NEW_DRIVER,
                                   "the packager's input is not a compiler's output");
    struct offcut_strv argv = { .arena = &build->arena };
    struct offcut_buf module = { .arena = &build->arena };
    offcut_strv_add_each(&argv, plan->jobs[compile].items[0], "-cc1", "-triple", "amdgcn-amd-amdhsa",
                         "-emit-llvm-bc", "-disable-llvm-passes", "-o", "-", "-x", "ir", "/dev/null", NULL);
    bool ok = offcut_build_check_call(build, "empty module",
                                      (struct offcut_command){ .argv = &argv, .out = &module },
                                      OFFCUT_REASON_JOB_FAILED);
    for (size_t i = 0; ok && i < self->files.count; i++)
        ok = offcut_build_write(build, self->files.items[i], offcut_buf_span(&module));
    return ok;
}

static bool ask_wrapper(struct offcut_build *build, struct offcut_expansion *self)
{
    struct offcut_strv job = { .arena = &build->arena };
    offcut_strv_extend(&job, &self->plan->jobs[self->wrapper]);
    offcut_strv_replace(&job, self->wrapper_input, self->package);
    return offcut_build_check_call(build, "pack empty modules",
                                   (struct offcut_command){ .argv = &self->plan->jobs[self->packager] },
                                   OFFCUT_REASON_JOB_FAILED) &&
           offcut_linker_wrapper_ask(build, &job, self->packager, &self->links);
}

bool offcut_new_driver_expand(struct offcut_build *build, struct offcut_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct offcut_expansion self = { .plan = plan, .scratch = build->scratch, .packager = i };
        enum offcut_reason reason;
        struct offcut_error err;
        if (!offcut_expansion_find(&self))
            continue;
        if (!write_empty_modules(build, &self) || !ask_wrapper(build, &self))
            return false;
        if (!offcut_expansion_apply(&self, &reason, &err))
            return offcut_build_give_up(build, reason, &err);
    }
    return true;
}
