/* The testimony is a record (cache/record.h) of the compiler's place, its parent, its arguments and its
 * variables. The last two are as /proc has them, each string ending in NUL. */
#include "driver/wrapper.h"

#include "base/file.h"
#include "cache/inputs/script.h"
#include "cache/record.h"
#include "driver/shim.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define TESTIMONY "testimony"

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

/* A wrapper may change folder or umask, or start a container. */
static void add_place(struct offcut_buf *out)
{
    struct offcut_stamp here = offcut_stamp_at("."), root = offcut_stamp_at("/");
    mode_t mask = umask(ALLPERMS & ~S_IRWXU);
    (void)umask(mask);
    const uint64_t fields[] = { here.device, here.inode, root.device, root.inode, mask };
    offcut_record_add(out, (struct offcut_span){ (const char *)fields, sizeof fields });
}

static bool read_process(long pid, const char *name, struct offcut_buf *out, struct offcut_error *err)
{
    struct offcut_buf path = { 0 };
    offcut_buf_printf(&path, "/proc/%ld/%s", pid, name);
    offcut_buf_resize(out, 0);
    bool ok = offcut_buf_ok(&path, err) && offcut_file_read(path.data, out, err);
    offcut_buf_free(&path);
    return ok;
}

static bool read_parent(long pid, long *parent, struct offcut_error *err)
{
    struct offcut_buf status = { 0 };
    bool ok = read_process(pid, "status", &status, err);
    const char *field = strstr(offcut_buf_text(&status), "\nPPid:");
    *parent = field ? strtol(field + strlen("\nPPid:"), NULL, 10) : 0;
    offcut_buf_free(&status);
    return ok;
}

/* nvcc starts its programs through "sh -c". */
static bool find_compiler(long *pid, struct offcut_buf *args, struct offcut_error *err)
{
    *pid = getppid();
    return read_process(*pid, "cmdline", args, err) &&
           (strcmp(offcut_path_name(offcut_buf_text(args)), "sh") != 0 ||
            (read_parent(*pid, pid, err) && read_process(*pid, "cmdline", args, err)));
}

bool offcut_witness_testify(struct offcut_span folder, struct offcut_error *err)
{
    struct offcut_buf args = { 0 }, env = { 0 }, record = { 0 }, path = { 0 };
    long pid, parent = 0;
    bool ok = find_compiler(&pid, &args, err) && read_process(pid, "environ", &env, err) &&
              read_parent(pid, &parent, err);
    add_place(&record);
    offcut_record_add_number(&record, (uint64_t)parent);
    offcut_record_add(&record, offcut_buf_span(&args));
    offcut_record_add(&record, offcut_buf_span(&env));
    offcut_buf_printf(&path, "%.*s/" TESTIMONY, (int)folder.size, folder.data);
    ok = ok && offcut_buf_ok(&record, err) && offcut_buf_ok(&path, err) &&
         offcut_file_write(path.data, offcut_buf_span(&record), err);
    offcut_buf_free(&args);
    offcut_buf_free(&env);
    offcut_buf_free(&record);
    offcut_buf_free(&path);
    return ok;
}

static void add_strings(struct offcut_span strings, struct offcut_strv *out)
{
    for (size_t at = 0; at < strings.size; at += strlen(strings.data + at) + 1)
        offcut_strv_add(out, strings.data + at);
}

/* The settings that turn our variables into theirs. The summons' own are none of the wrapper's. */
static void add_changes(const struct offcut_strv *theirs, const struct offcut_strv *summons,
                        struct offcut_strv *out)
{
    struct offcut_set ours = { 0 }, names = { 0 };
    for (char **entry = environ; *entry; entry++)
        offcut_set_add(&ours, offcut_span_of(*entry));
    for (size_t i = 0; i < theirs->count; i++) {
        const char *entry = theirs->items[i];
        offcut_set_add(&names, (struct offcut_span){ entry, strcspn(entry, "=") });
        if (!offcut_set_has(&ours, offcut_span_of(entry)) && !offcut_strv_has(summons, entry))
            offcut_strv_add(out, entry);
    }
    for (char **entry = environ; *entry; entry++) {
        struct offcut_span name = { *entry, strcspn(*entry, "=") };
        if (!offcut_set_has(&names, name))
            offcut_strv_add_span(out, name);
    }
    out->failed |= theirs->failed || ours.list.failed || names.list.failed;
    offcut_set_free(&ours);
    offcut_set_free(&names);
}

static bool take_testimony(struct offcut_launch *launch, const struct offcut_dry_run *summons,
                           struct offcut_span testimony, struct offcut_strv *args, bool *goes_on,
                           struct offcut_error *err)
{
    struct offcut_buf place = { 0 };
    struct offcut_strv env = { 0 };
    add_place(&place);
    bool same_place =
        place.size && testimony.size > place.size && memcmp(testimony.data, place.data, place.size) == 0;
    struct offcut_record_reader in = { .rest = testimony };
    (void)offcut_record_bytes(&in);
    *goes_on = offcut_record_number(&in) != (uint64_t)getpid();
    struct offcut_span command = offcut_record_bytes(&in);
    size_t program_size = command.size ? strlen(command.data) + 1 : 0;
    add_strings(offcut_span_between(command.data + program_size, command.data + command.size), args);
    add_strings(offcut_record_bytes(&in), &env);
    add_changes(&env, &summons->env, &launch->env);
    offcut_buf_free(&place);
    offcut_strv_free(&env);
    if (!same_place)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "%s runs the compiler in another folder, or with another umask",
                           summons->argv.items[0]);
    return offcut_strv_ok(args, err) && offcut_strv_ok(&launch->env, err);
}

static bool hear(struct offcut_launch *launch, struct offcut_dry_run *summons, struct offcut_buf *testimony,
                 struct offcut_error *err)
{
    struct offcut_buf path = { 0 };
    offcut_strv_printf(&summons->env, "TMPDIR=%s", launch->scratch.data);
    offcut_buf_printf(&path, "%s/" TESTIMONY, launch->scratch.data);
    struct offcut_command command = {
        .argv = &summons->argv, .env = &summons->env, .out = &summons->answer, .log = &summons->answer
    };
    struct offcut_exit result;
    bool ok = offcut_buf_ok(&path, err) &&
              offcut_pool_run(launch->pool, "ask wrapper", &command, &result, err) &&
              (offcut_file_read(path.data, testimony, err) ||
               offcut_fail(err, OFFCUT_EUNSUPPORTED, "what %s gives the compiler cannot be seen",
                           summons->argv.items[0]));
    offcut_buf_free(&path);
    return ok;
}

/* The scratch folder is named by a descriptor, because its path may have spaces. */
bool offcut_wrapper_probe(struct offcut_launch *launch, const struct offcut_dry_run *asked,
                          void (*summon)(const struct offcut_dry_run *asked, const char *witness,
                                         struct offcut_dry_run *out),
                          struct offcut_strv *args)
{
    struct offcut_dry_run summons = { 0 };
    struct offcut_buf witness = { 0 }, testimony = { 0 };
    struct offcut_error err;
    int folder = open(launch->scratch.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool goes_on = false, ok = folder >= 0 || offcut_fail_errno(&err, launch->scratch.data, "open");
    offcut_buf_printf(&witness, "/proc/%d/fd/%d/" OFFCUT_SHIM_PROBE, (int)getpid(), folder);
    summon(asked, offcut_buf_text(&witness), &summons);
    ok = ok && offcut_buf_ok(&witness, &err) &&
         offcut_shim_make(launch->scratch.data, OFFCUT_SHIM_PROBE, &err) &&
         hear(launch, &summons, &testimony, &err) &&
         take_testimony(launch, &summons, offcut_buf_span(&testimony), args, &goes_on, &err);
    if (folder >= 0)
        close(folder);
    offcut_dry_run_free(&summons);
    offcut_buf_free(&witness);
    offcut_buf_free(&testimony);
    if (!ok)
        return offcut_launch_give_up(
            launch, err.code == OFFCUT_EUNSUPPORTED ? OFFCUT_REASON_UNKNOWN_PLAN : OFFCUT_REASON_SYSTEM,
            &err);
    if (goes_on && !offcut_dry_run_repeat(launch, asked))
        return false;
    offcut_pool_set_environment(launch->pool, &launch->env);
    return true;
}
