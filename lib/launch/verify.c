/* The compiler gets the very same command, because clang derives names from it. It therefore writes over the
 * launch's files, which are kept in memory meanwhile and then put back.
 *
 * One unit cannot show whether its ID is unique. If the launch's IDs are the compiler's, they are as good.
 * Otherwise the unit is built again as another one, with one more macro, and its IDs must change wherever the
 * compiler's do. */
#include "launch/verify.h"

#include "base/file.h"
#include "check/compare.h"
#include "check/examine.h"
#include "check/render/render.h"
#include "check/unit_id.h"
#include "launch/launch.h"

#include <unistd.h>

#define OTHER_UNIT "-DOFFCUT_VERIFY_OTHER_UNIT"

struct kept_file {
    const char *path;
    struct offcut_buf bytes;
    mode_t mode;
};

struct verification {
    struct offcut_build *build;
    char *const *argv;
    struct kept_file *files;
    size_t count;
    struct offcut_check_options options;
    struct offcut_check check, reference;
};

/* Those that are gone were a link's temporary objects. */
static bool keep_files(struct verification *self, struct offcut_error *err)
{
    struct offcut_build *build = self->build;
    if (!offcut_strv_has(&build->published, build->output))
        offcut_strv_add(&build->published, build->output);
    self->files = offcut_arena_new(&build->arena, build->published.count, sizeof *self->files);
    if (!self->files || build->published.failed)
        return offcut_fail_memory(err);
    for (size_t i = 0; i < build->published.count; i++) {
        struct stat info;
        const char *path = build->published.items[i];
        if (lstat(path, &info) != 0 || !S_ISREG(info.st_mode))
            continue;
        self->files[self->count] =
            (struct kept_file){ .path = path, .bytes.arena = &build->arena, .mode = info.st_mode & ALLPERMS };
        if (!offcut_file_read(path, &self->files[self->count++].bytes, err))
            return false;
    }
    return true;
}

static bool restore_files(const struct verification *self, struct offcut_error *err)
{
    for (const struct kept_file *file = self->files; file < self->files + self->count; file++) {
        if (!offcut_file_write(file->path, offcut_buf_span(&file->bytes), err))
            return false;
        if (chmod(file->path, file->mode) != 0)
            return offcut_fail_errno(err, file->path, "set the permissions of");
    }
    return true;
}

static bool run_stock(struct offcut_arena *arena, char *const argv[], struct offcut_error *err)
{
    struct offcut_strv command = { .arena = arena };
    struct offcut_buf out = { .arena = arena };
    offcut_strv_add_argv(&command, argv);
    return offcut_strv_ok(&command, err) && offcut_process_check(&command, &out, err);
}

/* Whatever build wrote them last. */
static bool examine_outputs(const struct verification *self, struct offcut_check *check,
                            struct offcut_error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < self->count; i++) {
        struct offcut_view view = { 0 };
        if ((ok = offcut_view_open(self->files[i].path, &view, err)))
            offcut_examine_bytes(check, self->files[i].path, view.bytes, true);
        offcut_view_close(&view);
    }
    return ok && offcut_check_ok(check, err);
}

static bool compare_files(struct verification *self, struct offcut_error *err)
{
    if (!examine_outputs(self, &self->reference, err))
        return false;
    /* A kind of fault that the compiler's own output has too is not the launcher's. */
    for (size_t rule = 0; rule < OFFCUT_RULE_COUNT; rule++)
        if (self->reference.tally[rule])
            self->options.treatments[rule] = OFFCUT_IGNORE;
    for (size_t i = 0; i < self->count; i++)
        offcut_examine_bytes(&self->check, self->files[i].path, offcut_buf_span(&self->files[i].bytes), true);
    offcut_check_compare_as(&self->check, &self->reference, OFFCUT_SAME_SOURCES);
    return offcut_check_ok(&self->check, err);
}

/* What it builds is of no use to others, so it stays out of a shared cache. */
static bool run_launcher(struct offcut_build *first, char *const argv[], struct offcut_error *err)
{
    struct offcut_settings settings = *first->settings;
    struct offcut_build build = { .settings = &settings };
    settings.remote.location = NULL;
    offcut_launch_run(&build, argv);
    first->summary.signal = build.summary.signal;
    bool ok = (build.outcome == OFFCUT_BUILT && !build.summary.signal) ||
              offcut_fail(err, OFFCUT_ETOOL, "the unit was not built again with %s: %.400s", OTHER_UNIT,
                          build.detail.text);
    offcut_build_close(&build);
    return ok;
}

/* Adds the IDs of `from` that `other` has, or those that it lacks. */
static void filter_ids(const struct offcut_strv *from, const struct offcut_check *other, bool is_there,
                       struct offcut_strv *out)
{
    struct offcut_set others = { .list.arena = out->arena };
    offcut_unit_ids_list(other, &others);
    for (size_t i = 0; i < from->count; i++)
        if (offcut_set_has(&others, offcut_span_of(from->items[i])) == is_there)
            offcut_strv_add(out, from->items[i]);
}

/* Adds the IDs that only one of the two builds has, and that it keeps as another unit. */
static bool find_lasting_ids(const struct verification *self, bool is_stock, struct offcut_strv *out,
                             struct offcut_error *err)
{
    struct offcut_check again = { .options = &self->options };
    struct offcut_set all = { .list.arena = out->arena };
    struct offcut_strv own = { .arena = out->arena }, command = own;
    offcut_unit_ids_list(is_stock ? &self->reference : &self->check, &all);
    filter_ids(&all.list, is_stock ? &self->check : &self->reference, false, &own);
    offcut_strv_add_each(&command, self->argv[0], OTHER_UNIT, NULL);
    offcut_strv_add_argv(&command, self->argv + 1);
    bool ok = offcut_strv_ok(&command, err) &&
              (own.count == 0 || ((is_stock ? run_stock(out->arena, command.items, err)
                                            : run_launcher(self->build, command.items, err)) &&
                                  examine_outputs(self, &again, err)));
    filter_ids(&own, &again, true, out);
    offcut_check_free(&again);
    return ok && offcut_arena_ok(out->arena, err);
}

static bool check_ids(struct verification *self, struct offcut_error *err)
{
    struct offcut_strv ours = { .arena = &self->build->arena }, stock = ours;
    bool ok = find_lasting_ids(self, false, &ours, err) &&
              (ours.count == 0 || find_lasting_ids(self, true, &stock, err));
    for (size_t i = 0; ok && stock.count < ours.count && i < ours.count; i++)
        offcut_check_report(
            &self->check, OFFCUT_RULE_SHARED_UNIT_NAME,
            offcut_check_location(&self->check, self->build->output),
            "a unit with other macros gets the same ID, %.200s, where the compiler gives it its own",
            ours.items[i]);
    return ok && offcut_check_ok(&self->check, err);
}

static void conclude(struct offcut_build *build, const struct offcut_check *check)
{
    const struct offcut_comparison *compared = &check->comparison;
    enum offcut_outcome outcome = offcut_check_summary(check).outcome;
    if (outcome == OFFCUT_PASSED && check->image_count == 0)
        outcome = OFFCUT_INCOMPLETE;
    build->verification = offcut_outcome_name(outcome);
    build->outcome = outcome == OFFCUT_FAILED ? OFFCUT_SOURCE_ERRORS : OFFCUT_BUILT;
    if (outcome == OFFCUT_FAILED)
        offcut_render_text(check, (struct offcut_text_style){ 0 }, &build->log);
    offcut_buf_printf(&build->log, "offcut: %s: ", build->output);
    if (outcome == OFFCUT_FAILED)
        offcut_buf_add_text(&build->log,
                            "error: OFFCUT_VERIFY is set, and this differs from the compiler's own output\n");
    else if (outcome == OFFCUT_INCOMPLETE && compared->paired == 0)
        offcut_buf_add_text(&build->log, "not verified: it has no machine code that can be examined\n");
    else
        offcut_buf_printf(&build->log,
                          "%s: of %zu kernels, %zu have the compiler's own resources and %zu its "
                          "instructions; %zu variables and %zu registrations are the same\n",
                          outcome == OFFCUT_PASSED ? "verified" : "verified in part", compared->paired,
                          compared->same_resources, compared->same_instructions, compared->same_variables,
                          compared->same_registrations);
}

void offcut_verify(struct offcut_build *build, char *const argv[])
{
    argv = offcut_launch_compiler(argv);
    struct verification self = { .build = build,
                                 .argv = argv,
                                 .options = { .limit = OFFCUT_DEFAULT_MAX_SIZE, .fingerprints = true } };
    struct offcut_error err;
    self.check.options = self.reference.options = &self.options;
    if (keep_files(&self, &err) && (self.count == 0 || run_stock(&build->arena, argv, &err)) &&
        compare_files(&self, &err) && check_ids(&self, &err) && restore_files(&self, &err)) {
        conclude(build, &self.check);
    } else {
        build->verification = offcut_outcome_name(OFFCUT_FAILED);
        build->outcome = OFFCUT_SOURCE_ERRORS;
        offcut_buf_printf(&build->log,
                          "offcut: error: OFFCUT_VERIFY is set, and the builds cannot be compared: %s\n",
                          err.text);
    }
    for (size_t i = 0; build->outcome != OFFCUT_BUILT && i < self.count; i++)
        (void)unlink(self.files[i].path);
    offcut_check_free(&self.check);
    offcut_check_free(&self.reference);
}
