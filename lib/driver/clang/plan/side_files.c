/* The driver gives the jobs of one source the same name for most side files. It runs them in turn, so the
 * last one's file stays. Offcut runs them side by side, and lets only that one write it.
 *
 * A front end may also be run just to list its headers. So its options name a scratch file, and the one run
 * that counts is given them again with the real names. */
#include "driver/clang/plan/side_files.h"

#include "base/file.h"

#include <sys/stat.h>

static bool is_written(const struct offcut_cc1 *cc1, const struct offcut_side_file *file)
{
    /* Before clang 17 the name is passed on even if only counters are wanted. */
    if (file->kind == OFFCUT_SIDE_COVERAGE_NOTES)
        return offcut_strv_has(&cc1->front_end, "-ftest-coverage") ||
               !offcut_strv_has(&cc1->front_end, "-fprofile-arcs");
    return file->kind != OFFCUT_SIDE_OF_BACK_END || !offcut_cc1_emits_ir(cc1);
}

/* Before clang 17 the job itself names a trace after its output. */
static const char *name_trace(const struct offcut_cc1 *cc1, const char *given)
{
    struct stat info;
    if (*given && !(stat(given, &info) == 0 && S_ISDIR(info.st_mode)))
        return given;
    const char *output = cc1->output ? cc1->output : "-", *name = offcut_path_name(output);
    const char *begin = *given ? name : output, *dot = strrchr(name, '.');
    return offcut_arena_printf(cc1->front_end.arena, "%s%s%.*s.json", given, *given ? "/" : "",
                               (int)(dot ? (size_t)(dot - begin) : strlen(begin)), begin);
}

static void refuse(struct offcut_cc1 *cc1, const struct offcut_side_file *file)
{
    if (!cc1->refusal) {
        cc1->refusal = OFFCUT_REASON_EXTRA_OUTPUT;
        cc1->refused = offcut_arena_printf(cc1->front_end.arena, "%s %s", file->option, file->path);
    }
}

static void overwrite_earlier(struct offcut_cc1 *compiles, struct offcut_cc1 *last,
                              struct offcut_side_file *file)
{
    for (struct offcut_cc1 *cc1 = compiles; cc1 <= last; cc1++) {
        for (struct offcut_side_file *other = cc1->side_files;
             other < cc1->side_files + cc1->side_file_count && other != file; other++) {
            if (other->fate != OFFCUT_SIDE_KEPT || strcmp(other->path, file->path) != 0)
                continue;
            other->fate = OFFCUT_SIDE_OVERWRITTEN;
            file->overwrites = true;
            /* IR records the name of its notes, which would be the scratch file's. */
            if (other->kind == OFFCUT_SIDE_COVERAGE_NOTES && offcut_cc1_emits_ir(cc1))
                refuse(cc1, other);
        }
    }
}

static void assign(const struct offcut_plan *plan, struct offcut_cc1 *compiles, struct offcut_cc1 *cc1,
                   struct offcut_side_file *file)
{
    if (file->kind == OFFCUT_SIDE_TRACE)
        file->path = name_trace(cc1, file->path);
    if (!is_written(cc1, file))
        return;
    struct stat info;
    if (strcmp(file->path, "-") == 0 || (lstat(file->path, &info) == 0 && !S_ISREG(info.st_mode)))
        refuse(cc1, file);
    file->fate = offcut_plan_is_temporary(plan, file->path) ? OFFCUT_SIDE_TEMPORARY : OFFCUT_SIDE_KEPT;
    overwrite_earlier(compiles, cc1, file);
    offcut_strv_set(&cc1->front_end, file->place,
                    offcut_arena_printf(plan->arena, "%s%s%s/unwanted", file->is_joined ? file->option : "",
                                        file->is_joined ? "=" : "", plan->scratch ? plan->scratch : ""));
}

/* With -gsplit-dwarf=single an object records its own name. That of a temporary one is random, and of no use.
 */
static void hide_temporary_name(const struct offcut_plan *plan, struct offcut_cc1 *cc1)
{
    size_t place = offcut_option_place(&cc1->front_end, "-split-dwarf-file", "-split-dwarf-file");
    if (place && cc1->output && strcmp(cc1->front_end.items[place], cc1->output) == 0 &&
        offcut_plan_is_temporary(plan, cc1->output))
        offcut_strv_set(&cc1->front_end, place, "temporary.o");
}

void offcut_side_files_assign(const struct offcut_plan *plan, struct offcut_cc1 *compiles)
{
    struct offcut_cc1 *end = compiles + plan->count;
    for (struct offcut_cc1 *cc1 = compiles; cc1 < end; cc1++)
        for (size_t i = 0; i < cc1->side_file_count; i++)
            assign(plan, compiles, cc1, &cc1->side_files[i]);
    for (struct offcut_cc1 *cc1 = compiles; cc1 < end; cc1++) {
        const struct offcut_side_file *kept = offcut_side_files_find(cc1, OFFCUT_SIDE_KEPT);
        if (kept && !cc1->whole)
            cc1->whole = kept->option;
        hide_temporary_name(plan, cc1);
    }
}

const struct offcut_side_file *offcut_side_files_find(const struct offcut_cc1 *cc1,
                                                      enum offcut_side_fate fate)
{
    for (size_t i = 0; i < cc1->side_file_count; i++)
        if (cc1->side_files[i].fate == fate)
            return &cc1->side_files[i];
    return NULL;
}
