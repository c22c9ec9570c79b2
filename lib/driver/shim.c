#include "driver/shim.h"

#include "base/file.h"
#include "base/process.h"
#include "cache/inputs/files.h"
#include "cache/record.h"
#include "format/elf/object.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SPARED "spared" /* paths, each ending in NUL */
#define HIPCC_FOLDERS "/tmp/hipcc"

/* The result is valid until the next call with that buffer. */
static const char *path_in(struct offcut_span folder, const char *name, struct offcut_buf *path)
{
    offcut_buf_resize(path, 0);
    offcut_buf_printf(path, "%.*s/%s", (int)folder.size, folder.data, name);
    return offcut_buf_text(path);
}

bool offcut_shim_make(const char *folder, const char *name, struct offcut_error *err)
{
    struct offcut_buf path = { 0 };
    char *self = realpath("/proc/self/exe", NULL);
    bool ok = (self || offcut_fail_errno(err, "/proc/self/exe", "open")) && offcut_dir_make(folder, err) &&
              (symlink(self, path_in(offcut_span_of(folder), name, &path)) == 0 ||
               offcut_fail_errno(err, offcut_buf_text(&path), "write"));
    free(self);
    offcut_buf_free(&path);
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

static bool fill_object(struct offcut_span folder, struct offcut_error *err)
{
    struct offcut_buf path = { 0 }, name = { 0 }, object = { 0 }, filled = { 0 };
    struct offcut_view fat_binary = { 0 };
    bool ok = offcut_view_open(path_in(folder, OFFCUT_SHIM_FAT_BINARY, &path), &fat_binary, err) &&
              offcut_shim_find_object(path_in(folder, OFFCUT_SHIM_TEMPORARY, &path), &name, err) &&
              offcut_file_read(name.data, &object, err) &&
              offcut_object_refill(offcut_buf_span(&object), ".hip_fatbin", fat_binary.bytes, &filled, err) &&
              offcut_file_write(name.data, offcut_buf_span(&filled), err);
    offcut_view_close(&fat_binary);
    offcut_buf_free(&path);
    offcut_buf_free(&name);
    offcut_buf_free(&object);
    offcut_buf_free(&filled);
    return ok;
}

static bool link_host(struct offcut_span folder, struct offcut_buf *real, struct offcut_error *err)
{
    struct offcut_buf path = { 0 }, kept = { 0 };
    bool ok = false;
    if (offcut_file_is_regular(path_in(folder, OFFCUT_SHIM_FAT_BINARY, &path)))
        ok = fill_object(folder, err) &&
             offcut_file_read(path_in(folder, OFFCUT_SHIM_LINKER, &path), real, err);
    else if (rename(path_in(folder, OFFCUT_SHIM_TEMPORARY, &path),
                    path_in(folder, OFFCUT_SHIM_KEPT, &kept)) != 0)
        offcut_error_set_errno(err, offcut_buf_text(&path), "rename");
    else
        offcut_error_set(err, OFFCUT_ETOOL, "there is no device code to link yet");
    offcut_buf_free(&path);
    offcut_buf_free(&kept);
    return ok;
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
    struct offcut_buf path = { 0 }, list = { 0 };
    for (argv += 2; *argv; argv++)
        offcut_buf_add(&list, *argv, strlen(*argv) + 1);
    bool ok = offcut_buf_ok(&list, err) &&
              offcut_file_write(path_in(offcut_span_between(search, rest), SPARED, &path),
                                offcut_buf_span(&list), err);
    offcut_buf_free(&path);
    offcut_buf_free(&list);
    return ok;
}

void offcut_shim_remove_spared(const char *folder)
{
    struct offcut_buf path = { 0 }, list = { 0 };
    struct offcut_error ignored;
    if (offcut_file_read(path_in(offcut_span_of(folder), SPARED, &path), &list, &ignored))
        for (size_t at = 0; at < list.size; at += strlen(list.data + at) + 1)
            (void)offcut_dir_remove(list.data + at);
    offcut_buf_free(&path);
    offcut_buf_free(&list);
}

void offcut_shim_add_place(struct offcut_buf *out)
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

static bool report_invocation(struct offcut_span folder, struct offcut_error *err)
{
    struct offcut_buf args = { 0 }, env = { 0 }, record = { 0 }, path = { 0 };
    long pid, parent = 0;
    bool ok = find_compiler(&pid, &args, err) && read_process(pid, "environ", &env, err) &&
              read_parent(pid, &parent, err);
    offcut_shim_add_place(&record);
    offcut_record_add_number(&record, (uint64_t)parent);
    offcut_record_add(&record, offcut_buf_span(&args));
    offcut_record_add(&record, offcut_buf_span(&env));
    offcut_buf_printf(&path, "%.*s/" OFFCUT_SHIM_INVOCATION, (int)folder.size, folder.data);
    ok = ok && offcut_buf_ok(&record, err) && offcut_buf_ok(&path, err) &&
         offcut_file_write(path.data, offcut_buf_span(&record), err);
    offcut_buf_free(&args);
    offcut_buf_free(&env);
    offcut_buf_free(&record);
    offcut_buf_free(&path);
    return ok;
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
        return report_invocation(offcut_path_dir(argv[0]), err) &&
               offcut_fail(err, OFFCUT_ETOOL, "this was only a probe");
    return strcmp(name, OFFCUT_SHIM_RM) != 0 || remove_later(argv, real, err);
}
