#include "driver/wrapper.h"

#include "base/file.h"
#include "cache/inputs/script.h"
#include "cache/record.h"
#include "driver/shim.h"

#include <fcntl.h>
#include <unistd.h>

static bool is_same_file(const char *a, const char *b)
{
    struct offcut_stamp first = offcut_stamp_at(a), second = offcut_stamp_at(b);
    return first.inode && first.device == second.device && first.inode == second.inode;
}

bool offcut_wrapper_is_absent(const char *command, const char *program)
{
    struct offcut_buf end = { 0 };
    bool needless = offcut_script_skip_bare(command, &end) && is_same_file(end.data, program);
    offcut_buf_free(&end);
    return needless;
}

static void add_strings(struct offcut_span strings, struct offcut_strv *out)
{
    for (size_t at = 0; at < strings.size; at += strlen(strings.data + at) + 1)
        offcut_strv_add(out, strings.data + at);
}

/* The settings that turn our variables into theirs. The probe's own are none of the wrapper's. */
static void add_changes(const struct offcut_strv *theirs, const struct offcut_strv *probe,
                        struct offcut_strv *out)
{
    struct offcut_set ours = { .list.arena = out->arena }, names = { .list.arena = out->arena };
    for (char **entry = environ; *entry; entry++)
        offcut_set_add(&ours, offcut_span_of(*entry));
    for (size_t i = 0; i < theirs->count; i++) {
        const char *entry = theirs->items[i];
        offcut_set_add(&names, (struct offcut_span){ entry, strcspn(entry, "=") });
        if (!offcut_set_has(&ours, offcut_span_of(entry)) && !offcut_strv_has(probe, entry))
            offcut_strv_add(out, entry);
    }
    for (char **entry = environ; *entry; entry++) {
        struct offcut_span name = { *entry, strcspn(*entry, "=") };
        if (!offcut_set_has(&names, name))
            offcut_strv_add_span(out, name);
    }
}

static bool take_invocation(const struct offcut_dry_run *asked, const struct offcut_dry_run *probe,
                            struct offcut_span record, struct offcut_strv *args)
{
    struct offcut_build *build = asked->build;
    struct offcut_buf place = { .arena = &build->arena };
    struct offcut_strv env = { .arena = &build->arena };
    offcut_shim_add_place(&place);
    if (!place.size || record.size <= place.size || memcmp(record.data, place.data, place.size) != 0)
        return offcut_build_refuse(build, OFFCUT_REASON_UNKNOWN_PLAN,
                                   "%s runs the compiler in another folder, or with another umask",
                                   probe->argv.items[0]);
    struct offcut_record_reader in = { .rest = record };
    (void)offcut_record_bytes(&in);
    if (offcut_record_number(&in) != (uint64_t)getpid() && !offcut_dry_run_repeat(asked))
        return false;
    struct offcut_span command = offcut_record_bytes(&in);
    size_t program_size = command.size ? strlen(command.data) + 1 : 0;
    add_strings(offcut_span_between(command.data + program_size, command.data + command.size), args);
    add_strings(offcut_record_bytes(&in), &env);
    add_changes(&env, &probe->env, &build->env);
    return true;
}

/* The scratch folder is named by a descriptor, because its path may have spaces. */
bool offcut_wrapper_probe(const struct offcut_dry_run *asked,
                          void (*describe)(const struct offcut_dry_run *asked, const char *shim,
                                           struct offcut_dry_run *out),
                          struct offcut_strv *args)
{
    struct offcut_build *build = asked->build;
    struct offcut_error err;
    int folder = open(build->scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return offcut_fail_errno(&err, build->scratch, "open") || offcut_build_fail(build, &err);
    struct offcut_dry_run probe = { .argv.arena = &build->arena,
                                    .env.arena = &build->arena,
                                    .answer.arena = &build->arena };
    describe(asked, offcut_build_text(build, "/proc/%d/fd/%d/" OFFCUT_SHIM_PROBE, (int)getpid(), folder),
             &probe);
    offcut_strv_printf(&probe.env, "TMPDIR=%s", build->scratch);
    struct offcut_command command = {
        .argv = &probe.argv, .env = &probe.env, .out = &probe.answer, .log = &probe.answer
    };
    struct offcut_exit result;
    bool ok = offcut_shim_make(&build->arena, build->scratch, OFFCUT_SHIM_PROBE, &err)
                  ? offcut_build_spawn(build, "ask wrapper", command, &result)
                  : offcut_build_fail(build, &err);
    close(folder);
    if (!ok)
        return false;
    struct offcut_buf record = { .arena = &build->arena };
    return offcut_file_read(offcut_build_text(build, "%s/" OFFCUT_SHIM_INVOCATION, build->scratch), &record,
                            &err)
               ? take_invocation(asked, &probe, offcut_buf_span(&record), args)
               : offcut_build_refuse(build, OFFCUT_REASON_UNKNOWN_PLAN,
                                     "what %s gives the compiler cannot be seen", probe.argv.items[0]);
}
