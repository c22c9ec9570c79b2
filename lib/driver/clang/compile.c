#include "driver/clang/compile.h"

#include "base/file.h"
#include "cache/inputs/depfile.h"
#include "driver/clang/plan/side_files.h"

void offcut_compile_describe(struct offcut_step *step, bool (*make)(void *owner), void *owner)
{
    const struct offcut_cc1 *cc1 = step->cc1;
    offcut_step_describe(step, make, owner);
    for (size_t i = 0; i < cc1->side_file_count; i++) {
        const struct offcut_side_file *file = &cc1->side_files[i];
        offcut_action_setting(&step->action, "side file's fate", file->fate);
        offcut_action_setting(&step->action, "overwrites", file->overwrites);
        if (file->fate == OFFCUT_SIDE_KEPT)
            offcut_action_writes(&step->action, file->path);
    }
}

static bool is_binary(const char *path)
{
    enum { ENOUGH = 256 };
    struct offcut_view view;
    struct offcut_error ignored;
    bool is = offcut_view_open(path, &view, &ignored) && view.bytes.size >= ENOUGH &&
              memchr(view.bytes.data, '\0', ENOUGH);
    offcut_view_close(&view);
    return is;
}

/* The front end reports the headers that a precompiled one was made from, and no directive leads to them. So
 * that the snapshot has them beforehand, an empty source is asked first. If that fails, so will the compile.
 */
static bool foresee_precompiled(struct offcut_step *step)
{
    struct offcut_build *build = step->build;
    const struct offcut_cc1 *cc1 = step->cc1;
    struct offcut_strv argv = { .arena = &build->arena };
    struct offcut_buf listing = { .arena = &build->arena }, ignored = listing;
    offcut_strv_extend(&argv, &cc1->front_end);
    offcut_strv_set(&argv, cc1->front_end.count - 1, "/dev/null");
    offcut_strv_add_each(&argv, "-fsyntax-only", "-w", "-dependency-file", "-", "-MT", "step",
                         "-sys-header-deps", "-module-file-deps", NULL);
    struct offcut_command command = { .argv = &argv, .out = &listing, .log = &ignored };
    struct offcut_exit result;
    if (!offcut_build_spawn(build, "list precompiled headers", command, &result))
        return false;
    struct offcut_set files = { .list.arena = &build->arena };
    offcut_depfile_parse(offcut_buf_span(&listing), &files);
    struct offcut_inputs inputs = cc1->inputs;
    inputs.forced_includes = (struct offcut_strv){ .arena = &build->arena };
    offcut_strv_extend(&inputs.forced_includes, &cc1->inputs.forced_includes);
    size_t precompiled = 0;
    for (size_t i = 0; i < files.list.count; i++) {
        if (is_binary(files.list.items[i]))
            precompiled++;
        else if (offcut_file_is_regular(files.list.items[i]))
            offcut_strv_add(&inputs.forced_includes, files.list.items[i]);
    }
    if (result.status != 0 || precompiled != 1)
        offcut_action_forgo_cache(&step->action,
                                  offcut_build_text(build, "%s needs other precompiled files, or is not one",
                                                    cc1->precompiled_header));
    else
        offcut_snapshot_take(&build->snapshot, &inputs, cc1->source);
    return true;
}

/* Where a job fails or has nothing to write, the stock compiler leaves an earlier job's file. */
static bool check_side_files(const struct offcut_step *step, enum offcut_step_end end)
{
    const struct offcut_cc1 *cc1 = step->cc1;
    if (end == OFFCUT_STEP_REJECTED && offcut_side_files_find(cc1, OFFCUT_SIDE_OVERWRITTEN))
        return offcut_build_refuse(step->build, OFFCUT_REASON_JOB_FAILED, "%s has errors", cc1->source);
    for (size_t i = 0; end == OFFCUT_STEP_PASSED && i < cc1->side_file_count; i++) {
        const struct offcut_side_file *file = &cc1->side_files[i];
        if (file->fate == OFFCUT_SIDE_KEPT && file->overwrites &&
            !offcut_action_wrote(&step->action, file->path))
            return offcut_build_refuse(step->build, OFFCUT_REASON_EXTRA_OUTPUT,
                                       "the last job that is to write %s does not", file->path);
    }
    return true;
}

enum offcut_step_end offcut_compile_run(struct offcut_step *step, const char *label,
                                        struct offcut_strv *arguments)
{
    const struct offcut_cc1 *cc1 = step->cc1;
    if (cc1->precompiled_header && step->action.cacheable && !foresee_precompiled(step))
        return OFFCUT_STEP_ABANDONED;
    for (size_t i = 0; i < cc1->side_file_count; i++) {
        const struct offcut_side_file *file = &cc1->side_files[i];
        if (file->fate == OFFCUT_SIDE_KEPT && file->is_joined)
            offcut_strv_printf(arguments, "%s=%s", file->option, file->path);
        else if (file->fate == OFFCUT_SIDE_KEPT)
            offcut_strv_add_each(arguments, file->option, file->path, NULL);
    }
    enum offcut_step_end end = offcut_step_run(step, label, arguments);
    return check_side_files(step, end) ? end : OFFCUT_STEP_ABANDONED;
}
