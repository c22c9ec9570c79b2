#include "driver/clang/new_driver.h"

#include "base/file.h"
#include "driver/clang/linker_wrapper.h"
#include "driver/clang/plan/expansion.h"
#include "driver/clang/plan/recipe.h"

/* The wrapper reads their symbols, so they come from the clang that will compile the first image. */
static bool write_empty_modules(struct offcut_launch *launch, const struct offcut_expansion *self)
{
    const struct offcut_plan *plan = self->plan;
    size_t compile = 0;
    while (compile < self->packager &&
           strcmp(offcut_recipe_output_of(&plan->jobs[compile]), self->files.items[0]) != 0)
        compile++;
    if (!offcut_cc1_is(&plan->jobs[compile]))
        return offcut_launch_refuse(launch, OFFCUT_REASON_NEW_DRIVER,
                                    "the packager's input is not a compiler's output");
    struct offcut_strv argv = { 0 };
    struct offcut_buf module = { 0 }, log = { 0 };
    struct offcut_error err;
    offcut_strv_add_each(&argv, plan->jobs[compile].items[0], "-cc1", "-triple", "amdgcn-amd-amdhsa",
                         "-emit-llvm-bc", "-disable-llvm-passes", "-o", "-", "-x", "ir", "/dev/null", NULL);
    struct offcut_command command = { .argv = &argv, .out = &module, .log = &log };
    bool ok = offcut_launch_job(launch, "empty module", &command, OFFCUT_REASON_JOB_FAILED);
    for (size_t i = 0; ok && i < self->files.count; i++)
        ok = (offcut_buf_ok(&module, &err) &&
              offcut_file_write(self->files.items[i], offcut_buf_span(&module), &err)) ||
             offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err);
    offcut_strv_free(&argv);
    offcut_buf_free(&module);
    offcut_buf_free(&log);
    return ok;
}

static bool ask_wrapper(struct offcut_launch *launch, struct offcut_expansion *self)
{
    struct offcut_error err;
    struct offcut_strv job = { 0 };
    struct offcut_buf log = { 0 };
    const struct offcut_strv *wrapper = &self->plan->jobs[self->wrapper];
    for (size_t i = 0; i < wrapper->count; i++)
        offcut_strv_add(&job, strcmp(wrapper->items[i], self->wrapper_input) == 0 ? self->package
                                                                                  : wrapper->items[i]);
    struct offcut_command packing = { .argv = &self->plan->jobs[self->packager], .out = &log, .log = &log };
    bool ok = (offcut_strv_ok(&job, &err) || offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err)) &&
              offcut_launch_job(launch, "pack empty modules", &packing, OFFCUT_REASON_JOB_FAILED) &&
              offcut_linker_wrapper_ask(launch, &job, self->packager, &self->links);
    offcut_strv_free(&job);
    offcut_buf_free(&log);
    return ok;
}

bool offcut_new_driver_expand(struct offcut_launch *launch, struct offcut_plan *plan)
{
    bool ok = true;
    for (size_t i = 0; ok && i < plan->count; i++) {
        struct offcut_expansion self = { .plan = plan, .scratch = launch->scratch.data, .packager = i };
        enum offcut_reason reason;
        struct offcut_error err;
        if (offcut_expansion_find(&self))
            ok =
                write_empty_modules(launch, &self) && ask_wrapper(launch, &self) &&
                (offcut_expansion_apply(&self, &reason, &err) || offcut_launch_give_up(launch, reason, &err));
        offcut_expansion_free(&self);
    }
    return ok;
}
