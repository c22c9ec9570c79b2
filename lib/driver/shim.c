#include "driver/shim.h"

#include "base/file.h"
#include "base/process.h"
#include "base/process_tree.h"
#include "cache/inputs/files.h"
#include "cache/record.h"
#include "format/elf/object.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SPARED "spared" /* paths, each ending in NUL */
#define HIPCC_FOLDERS "/tmp/hipcc"

static const char *path_in(struct offcut_arena *arena, struct offcut_span folder, const char *name)
{
    return offcut_arena_printf(arena, "%.*s/%s", (int)folder.size, folder.data, name);
}

bool offcut_shim_make(struct offcut_arena *arena, const char *folder, const char *name,
                      struct offcut_error *err)
{
    const char *path = path_in(arena, offcut_span_of(folder), name);
    char *self = realpath("/proc/self/exe", NULL);
    bool ok = (self || offcut_fail_errno(err, "/proc/self/exe", "open")) && offcut_dir_make(folder, err) &&
              (symlink(self, path) == 0 || offcut_fail_errno(err, path, "write"));
    free(self);
    return ok;
}

bool offcut_shim_find_object(const char *folder, struct offcut_buf *path, struct offcut_error *err)
{
    DIR *dir = opendir(folder);
    if (!dir)
        return offcut_fail_errno(err, folder, "open");
    unsigned all = 0, for_hip = 0;
    for (const struct dirent *entry; (entry = readdir(dir));) {
        all += strstr(entry->d_name, ".image.wrapper") != NULL;
        if (strstr(entry->d_name, ".hip.image.wrapper") && for_hip++ == 0)
            offcut_buf_printf(path, "%s/%s", folder, entry->d_name);
    }
    closedir(dir);
    return ((all == 1 && for_hip == 1) ||
            offcut_fail(err, OFFCUT_EUNSUPPORTED, "the link has device code other than HIP's")) &&
           offcut_buf_ok(path, err);
}

static bool link_host(struct offcut_span folder, struct offcut_buf *real, struct offcut_error *err)
{
    struct offcut_arena *arena = real->arena;
    const char *temporary = path_in(arena, folder, OFFCUT_SHIM_TEMPORARY),
               *packed = path_in(arena, folder, OFFCUT_SHIM_FAT_BINARY);
    if (!offcut_file_is_regular(packed))
        return rename(temporary, path_in(arena, folder, OFFCUT_SHIM_KEPT)) == 0
                   ? offcut_fail(err, OFFCUT_ETOOL, "there is no device code to link yet")
                   : offcut_fail_errno(err, temporary, "rename");
    struct offcut_buf fat_binary = { .arena = arena }, name = fat_binary, object = fat_binary,
                      filled = fat_binary;
    return offcut_file_read(packed, &fat_binary, err) && offcut_shim_find_object(temporary, &name, err) &&
           offcut_file_read(name.data, &object, err) &&
           offcut_object_refill(offcut_buf_span(&object), ".hip_fatbin", offcut_buf_span(&fat_binary),
                                &filled, err) &&
           offcut_file_write(name.data, offcut_buf_span(&filled), err) &&
           offcut_file_read(path_in(arena, folder, OFFCUT_SHIM_LINKER), real, err);
}

static bool removes_hipcc_folders(char *const argv[])
{
    if (!argv[1] || strcmp(argv[1], "-rf") != 0)
        return false;
    for (argv += 2; *argv; argv++)
        if (!offcut_starts(*argv, HIPCC_FOLDERS) || strchr(*argv + strlen(HIPCC_FOLDERS), '/'))
            return false;
    return true;
}

static bool remove_later(char *const argv[], struct offcut_buf *real, struct offcut_error *err)
{
    const char *search = getenv("PATH"), *rest = search ? strchr(search, ':') : NULL;
    if (!rest)
        return offcut_fail(err, OFFCUT_EUSAGE, "PATH has been changed");
    if (!removes_hipcc_folders(argv))
        return offcut_program_find_on(rest + 1, OFFCUT_SHIM_RM, real) ||
               offcut_fail(err, OFFCUT_ETOOL, "rm: not found");
    struct offcut_buf list = { .arena = real->arena };
    for (argv += 2; *argv; argv++)
        offcut_buf_add(&list, *argv, strlen(*argv) + 1);
    return offcut_buf_ok(&list, err) &&
           offcut_file_write(path_in(real->arena, offcut_span_between(search, rest), SPARED),
                             offcut_buf_span(&list), err);
}

void offcut_shim_remove_spared(struct offcut_arena *arena, const char *folder)
{
    struct offcut_buf list = { .arena = arena };
    struct offcut_error ignored;
    if (*folder && offcut_file_read(path_in(arena, offcut_span_of(folder), SPARED), &list, &ignored))
        for (size_t at = 0; at < list.size; at += strlen(list.data + at) + 1)
            (void)offcut_dir_remove(list.data + at);
}

void offcut_shim_add_place(struct offcut_buf *out)
{
    struct offcut_stamp here = offcut_stamp_at("."), root = offcut_stamp_at("/");
    mode_t mask = umask(ALLPERMS & ~S_IRWXU);
    (void)umask(mask);
    const uint64_t fields[] = { here.device, here.inode, root.device, root.inode, mask };
    offcut_record_add(out, (struct offcut_span){ (const char *)fields, sizeof fields });
}

static bool read_process(pid_t pid, const char *name, struct offcut_buf *out, struct offcut_error *err)
{
    offcut_buf_resize(out, 0);
    return offcut_file_read(offcut_arena_printf(out->arena, "/proc/%d/%s", (int)pid, name), out, err);
}

/* nvcc starts its programs through "sh -c". */
static bool report_invocation(struct offcut_arena *arena, struct offcut_span folder, struct offcut_error *err)
{
    struct offcut_buf args = { .arena = arena }, env = args, record = args;
    struct offcut_process_status compiler;
    (void)offcut_process_status(getppid(), &compiler);
    if (read_process(compiler.pid, "cmdline", &args, err) &&
        strcmp(offcut_path_name(offcut_buf_text(&args)), "sh") == 0)
        (void)offcut_process_status(compiler.parent, &compiler);
    if (!read_process(compiler.pid, "cmdline", &args, err) ||
        !read_process(compiler.pid, "environ", &env, err))
        return false;
    offcut_shim_add_place(&record);
    offcut_record_add_number(&record, (uint64_t)compiler.parent);
    offcut_record_add(&record, offcut_buf_span(&args));
    offcut_record_add(&record, offcut_buf_span(&env));
    return offcut_arena_ok(arena, err) &&
           offcut_file_write(path_in(arena, folder, OFFCUT_SHIM_INVOCATION), offcut_buf_span(&record), err);
}

bool offcut_shim_is(const char *program)
{
    const char *name = offcut_path_name(program);
    return strcmp(name, OFFCUT_SHIM_DEVICE_LINKER) == 0 || strcmp(name, OFFCUT_SHIM_HOST_LINKER) == 0 ||
           strcmp(name, OFFCUT_SHIM_RM) == 0 || strcmp(name, OFFCUT_SHIM_PROBE) == 0;
}

bool offcut_shim_run(char *const argv[], struct offcut_buf *real, struct offcut_error *err)
{
    const char *name = offcut_path_name(argv[0]);
    if (strcmp(name, OFFCUT_SHIM_HOST_LINKER) == 0)
        return link_host(offcut_path_dir(argv[0]), real, err);
    if (strcmp(name, OFFCUT_SHIM_PROBE) == 0)
        return report_invocation(real->arena, offcut_path_dir(argv[0]), err) &&
               offcut_fail(err, OFFCUT_ETOOL, "this was only a probe");
    return strcmp(name, OFFCUT_SHIM_RM) != 0 || remove_later(argv, real, err);
}
