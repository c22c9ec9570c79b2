#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_STEP = 1 << 16, TEMPORARY_NAME_TRIES = 1000 };

bool offcut_fd_read(int fd, struct offcut_buf *out)
{
    struct stat info;
    bool sized = fstat(fd, &info) == 0 && info.st_size > 0;
    for (size_t step = sized ? (size_t)info.st_size + 1 : READ_STEP;; step = 1) {
        char *room = offcut_buf_reserve(out, step);
        if (!room) {
            errno = ENOMEM;
            return false;
        }
        ssize_t got = read(fd, room, out->capacity - out->size - 1);
        if (got == 0)
            return true;
        if (got > 0)
            offcut_buf_resize(out, out->size + (size_t)got);
        else if (errno != EINTR)
            return false;
    }
}

bool offcut_fd_write(int fd, struct offcut_span bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t put = write(fd, bytes.data + done, bytes.size - done);
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool offcut_file_read(const char *path, struct offcut_buf *out, struct offcut_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return offcut_fail_errno(err, path, "open");
    bool ok = offcut_fd_read(fd, out) || offcut_fail_errno(err, path, "read");
    close(fd);
    return ok;
}

bool offcut_view_open(const char *path, struct offcut_view *out, struct offcut_error *err)
{
    *out = (struct offcut_view){ 0 };
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return offcut_fail_errno(err, path, "open");
    struct stat info;
    void *mapping = MAP_FAILED;
    if (fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_size > 0)
        mapping = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    bool ok = true;
    if (mapping != MAP_FAILED) {
        out->mapping = mapping;
        out->bytes = (struct offcut_span){ mapping, (size_t)info.st_size };
    } else if (offcut_fd_read(fd, &out->copy)) {
        out->bytes = offcut_buf_span(&out->copy);
    } else {
        ok = offcut_fail_errno(err, path, "read");
        offcut_buf_free(&out->copy);
    }
    close(fd);
    return ok;
}

void offcut_view_close(struct offcut_view *view)
{
    if (view->mapping)
        munmap(view->mapping, view->bytes.size);
    offcut_buf_free(&view->copy);
    *view = (struct offcut_view){ 0 };
}

static bool fail_to_write(struct offcut_error *err, const char *path, const char *action)
{
    offcut_error_set_errno(err, path, action);
    err->code = OFFCUT_EWRITE;
    return false;
}

static bool write_and_close(int fd, const char *path, struct offcut_span bytes, struct offcut_error *err)
{
    bool ok = offcut_fd_write(fd, bytes) || fail_to_write(err, path, "write");
    if (close(fd) != 0 && ok)
        return fail_to_write(err, path, "write");
    return ok;
}

/* Not mkstemp(), whose mode 0600 would ignore the user's umask. */
static int create_beside(const char *path, struct offcut_buf *name)
{
    struct offcut_span dir = offcut_path_dir(path);
    for (int attempt = 0; attempt < TEMPORARY_NAME_TRIES; attempt++) {
        offcut_buf_resize(name, 0);
        offcut_buf_printf(name, "%.*s/.offcut-%d-%d.tmp", (int)dir.size, dir.data, (int)gettid(), attempt);
        if (name->failed) {
            errno = ENOMEM;
            return -1;
        }
        int fd = open(name->data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
    return -1;
}

/* Such a name leads to a regular file when that is where the descriptor was redirected. */
static bool names_descriptor(const char *path)
{
    return offcut_starts(path, "/dev/std") || offcut_starts(path, "/dev/fd/") ||
           offcut_starts(path, "/proc/");
}

bool offcut_file_write(const char *path, struct offcut_span bytes, struct offcut_error *err)
{
    struct stat info;
    if (stat(path, &info) == 0 && (!S_ISREG(info.st_mode) || names_descriptor(path))) {
        int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
        return fd < 0 ? fail_to_write(err, path, "write") : write_and_close(fd, path, bytes, err);
    }
    struct offcut_buf name = { 0 };
    int fd = create_beside(path, &name);
    bool ok = fd >= 0 || fail_to_write(err, path, "write");
    if (ok) {
        ok = write_and_close(fd, path, bytes, err) &&
             (rename(name.data, path) == 0 || fail_to_write(err, path, "write"));
        if (!ok)
            unlink(name.data);
    }
    offcut_buf_free(&name);
    return ok;
}

bool offcut_file_is_regular(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

static bool is_dir(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool offcut_dir_make(const char *path, struct offcut_error *err)
{
    if (is_dir(path))
        return true;
    char *prefix = strdup(path);
    if (!prefix)
        return offcut_fail_memory(err);
    for (char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(prefix, 0777); /* A failure that matters shows below. */
        *slash = '/';
    }
    free(prefix);
    if (mkdir(path, 0777) == 0 || (errno == EEXIST && is_dir(path)))
        return true;
    return fail_to_write(err, path, "create the folder");
}

bool offcut_dir_make_temporary(struct offcut_buf *out, struct offcut_error *err)
{
    const char *setting = getenv("TMPDIR");
    const char *parent = setting && *setting ? setting : "/tmp";
    char *absolute = realpath(parent, NULL);
    size_t start = out->size;
    if (absolute)
        offcut_buf_printf(out, "%s/offcut-XXXXXX", absolute);
    bool ok = absolute && !out->failed && mkdtemp(out->data + start);
    if (!ok) {
        (void)fail_to_write(err, parent, "create a temporary folder");
        offcut_buf_resize(out, start);
    }
    free(absolute);
    return ok;
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    (void)remove(path);
    return 0;
}

bool offcut_dir_remove(const char *path)
{
    (void)nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
    return access(path, F_OK) != 0;
}

const char *offcut_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

struct offcut_span offcut_path_dir(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return offcut_span_of(".");
    return offcut_span_between(path, slash == path ? slash + 1 : slash);
}
