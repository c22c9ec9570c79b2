#include "repack/output.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { NAME_TRIES = 1000, WRITE_STEP = 16 << 20, ZEROS = 1 << 16 };

struct descriptor_path {
    char text[32];
};

static struct descriptor_path path_of(int fd)
{
    struct descriptor_path path;
    (void)snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

static bool fail_to_write(const struct offcut_output *output, const char *action, struct offcut_error *err)
{
    offcut_error_set_errno(err, offcut_buf_text(&output->path), action);
    err->code = OFFCUT_EWRITE;
    return false;
}

/* Links the open file under a free name beside its path, or creates a file of that name if none is open. */
static bool give_name(struct offcut_output *output, struct offcut_error *err)
{
    struct offcut_span dir = offcut_path_dir(output->path.data);
    struct offcut_buf *name = &output->temporary;
    for (int attempt = 0; attempt < NAME_TRIES; attempt++) {
        offcut_buf_printf(name, "%.*s/.offcut-%d-%d.tmp", (int)dir.size, dir.data, (int)gettid(), attempt);
        if (!offcut_buf_ok(name, err))
            return false;
        if (output->fd >= 0
                ? linkat(AT_FDCWD, path_of(output->fd).text, AT_FDCWD, name->data, AT_SYMLINK_FOLLOW) == 0
                : (output->fd = open(name->data, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) >= 0)
            return true;
        offcut_buf_resize(name, 0);
        if (errno != EEXIST)
            break;
    }
    return fail_to_write(output, "write", err);
}

bool offcut_output_open(const char *path, struct offcut_output *out, struct offcut_error *err)
{
    *out = (struct offcut_output){ .fd = -1 };
    struct stat info;
    if (offcut_starts(path, "/dev/std") || offcut_starts(path, "/dev/fd/") ||
        (stat(path, &info) == 0 && !S_ISREG(info.st_mode)))
        return offcut_fail(err, OFFCUT_EUSAGE, "%s: the output must be a regular file, to be read back",
                           path);
    struct offcut_buf dir = { 0 };
    offcut_buf_add_text(&out->path, path);
    offcut_buf_add_span(&dir, offcut_path_dir(path));
    bool ok = offcut_buf_ok(&out->path, err) && offcut_buf_ok(&dir, err);
    if (ok)
        out->fd = open(offcut_buf_text(&dir), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    offcut_buf_free(&dir);
    if (out->fd >= 0 && access(path_of(out->fd).text, F_OK) != 0) { /* Linking it needs /proc. */
        close(out->fd);
        out->fd = -1;
    }
    return ok && (out->fd >= 0 || give_name(out, err));
}

void offcut_view_release(const struct offcut_view *view, struct offcut_span bytes)
{
    if (!view || !view->mapping)
        return;
    uintptr_t offset = (uintptr_t)bytes.data - (uintptr_t)view->mapping;
    if (offset >= view->bytes.size || bytes.size > view->bytes.size - offset)
        return;
    size_t lead = offset % (size_t)sysconf(_SC_PAGESIZE);
    (void)madvise((char *)view->mapping + offset - lead, lead + bytes.size, MADV_DONTNEED);
}

/* Zero-initialise to start. */
struct cursor {
    size_t piece, done;
};

/* Takes the list in parts that are small enough to be mapped at once. */
static bool next_part(const struct offcut_pieces *list, struct cursor *at, struct offcut_span *part)
{
    static const char zeros[ZEROS];
    while (at->piece < list->count && at->done == list->items[at->piece].bytes.size)
        *at = (struct cursor){ at->piece + 1, 0 };
    if (at->piece == list->count)
        return false;
    struct offcut_span bytes = list->items[at->piece].bytes;
    size_t step = bytes.data ? WRITE_STEP : ZEROS, left = bytes.size - at->done;
    *part = (struct offcut_span){ bytes.data ? bytes.data + at->done : zeros, left < step ? left : step };
    at->done += part->size;
    return true;
}

bool offcut_view_holds(const struct offcut_view *view, const struct offcut_pieces *contents,
                       const struct offcut_view *source)
{
    bool same = view->bytes.size == contents->size;
    struct offcut_span part, stored = { view->bytes.data, 0 };
    for (struct cursor at = { 0 }; same && next_part(contents, &at, &part);) {
        stored = (struct offcut_span){ stored.data + stored.size, part.size };
        same = offcut_span_equal(stored, part);
        offcut_view_release(view, stored);
        offcut_view_release(source, part);
    }
    return same;
}

bool offcut_output_write(struct offcut_output *output, const struct offcut_pieces *contents,
                         const struct offcut_view *source, struct offcut_error *err)
{
    if (!offcut_pieces_ok(contents, err))
        return false;
    struct offcut_span part;
    for (struct cursor at = { 0 }; next_part(contents, &at, &part);) {
        if (!offcut_fd_write(output->fd, part))
            return fail_to_write(output, "write", err);
        offcut_view_release(source, part);
    }
    return offcut_output_sync(output, err);
}

/* Some file systems tell of a full disk only now. */
bool offcut_output_sync(const struct offcut_output *output, struct offcut_error *err)
{
    return fsync(output->fd) == 0 || errno == EINVAL || fail_to_write(output, "write", err);
}

bool offcut_output_read_back(const struct offcut_output *output, struct offcut_view *out,
                             struct offcut_error *err)
{
    return offcut_view_open(output->temporary.size ? output->temporary.data : path_of(output->fd).text, out,
                            err);
}

bool offcut_output_fail_check(const struct offcut_output *output, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EWRITE, "%s: not written, since it failed its check when read back: %s",
                       offcut_buf_text(&output->path), err->text);
}

/* They hold access lists and capabilities. Signatures of the old contents would be wrong for the new. */
static void copy_attributes(int fd, const char *model)
{
    char *names = malloc(XATTR_LIST_MAX + XATTR_SIZE_MAX);
    ssize_t size = names ? listxattr(model, names, XATTR_LIST_MAX) : 0;
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        char *name = names + at, *value = names + XATTR_LIST_MAX;
        ssize_t length = getxattr(model, name, value, XATTR_SIZE_MAX);
        if (length >= 0 && strcmp(name, "security.ima") != 0 && strcmp(name, "security.evm") != 0)
            (void)fsetxattr(fd, name, value, (size_t)length, 0);
    }
    free(names);
}

bool offcut_output_take_after(struct offcut_output *output, const char *model, struct offcut_error *err)
{
    struct stat info;
    if (stat(model, &info) != 0)
        return offcut_fail_errno(err, model, "read the permissions");
    if (!S_ISREG(info.st_mode))
        return true;
    /* A set-ID bit must not come to stand for someone else. */
    mode_t mode = info.st_mode & ALLPERMS;
    if (fchown(output->fd, (uid_t)-1, info.st_gid) != 0)
        mode &= ~(mode_t)S_ISGID;
    if (fchown(output->fd, info.st_uid, (gid_t)-1) != 0)
        mode &= ~(mode_t)S_ISUID;
    copy_attributes(output->fd, model);
    return fchmod(output->fd, mode) == 0 || fail_to_write(output, "set the permissions", err);
}

bool offcut_output_commit(struct offcut_output *output, struct offcut_error *err)
{
    if (!output->temporary.size && !give_name(output, err))
        return false;
    if (rename(output->temporary.data, output->path.data) != 0)
        return fail_to_write(output, "write", err);
    offcut_buf_free(&output->temporary);
    return true;
}

void offcut_output_discard(struct offcut_output *output)
{
    if (output->temporary.size)
        unlink(output->temporary.data);
    if (output->path.data && output->fd >= 0)
        close(output->fd);
    offcut_buf_free(&output->path);
    offcut_buf_free(&output->temporary);
    *output = (struct offcut_output){ 0 };
}
