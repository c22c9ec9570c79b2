/* Once it has the lock, the owner marks its folder with a symbolic link, whose text is "NAME BOOT-ID".
 * Nothing without that mark is ever removed: not a folder that is still being made, or an earlier release's,
 * or a user's copy of one. A lock speaks only for one kernel, so a folder from another machine or from before
 * a restart must also be a week old. */
#include "base/scratch.h"

#include "base/file.h"
#include "base/hash.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "offcut-"
#define MARK ".owner"

enum {
    MARK_SIZE = 128,
    FOREIGN_SECONDS = 7 * 24 * 3600,
    LISTING_BYTES = 64 << 10, /* of a folder's size: some two thousand names */
};

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* By descriptors, so that no link is followed. The mark goes last: if this is cut short, a later run goes on.
 */
static void remove_folder(int parent, const char *name, int fd)
{
    int listed = open_folder(fd, ".");
    DIR *dir = listed < 0 ? NULL : fdopendir(listed);
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        const char *item = entry->d_name;
        if (strcmp(item, ".") == 0 || strcmp(item, "..") == 0 || strcmp(item, MARK) == 0 ||
            unlinkat(fd, item, 0) == 0)
            continue;
        int inner = open_folder(fd, item);
        if (inner >= 0) {
            remove_folder(fd, item, inner);
            close(inner);
        }
    }
    if (dir)
        closedir(dir);
    else if (listed >= 0)
        close(listed);
    (void)unlinkat(fd, MARK, 0);
    (void)unlinkat(parent, name, AT_REMOVEDIR);
}

/* On true, the caller has the lock. The mark is read first, so that a new owner never finds the lock taken.
 */
static bool claim_orphan(int fd, const char *name, const char *boot)
{
    struct stat info;
    char mark[MARK_SIZE] = "";
    if (fstat(fd, &info) != 0 || info.st_uid != geteuid() ||
        readlinkat(fd, MARK, mark, sizeof mark - 1) < 0 || !offcut_starts(mark, name) ||
        mark[strlen(name)] != ' ')
        return false;
    bool same_kernel = *boot && strcmp(mark + strlen(name) + 1, boot) == 0;
    return (same_kernel || info.st_mtime < time(NULL) - FOREIGN_SECONDS) && flock(fd, LOCK_EX | LOCK_NB) == 0;
}

/* A crowded folder is listed only now and then, chosen by our random name, so the average cost is bounded. */
static bool is_turn_to_list(DIR *dir, const char *own_name)
{
    struct stat info;
    return fstat(dirfd(dir), &info) == 0 &&
           offcut_checksum(offcut_span_of(own_name)) % ((uint64_t)info.st_size / LISTING_BYTES + 1) == 0;
}

static void remove_orphans(const char *own_path, const char *boot)
{
    const char *own_name = offcut_path_name(own_path);
    struct offcut_buf parent = { 0 };
    offcut_buf_add_span(&parent, offcut_path_dir(own_path));
    DIR *dir = opendir(offcut_buf_text(&parent));
    offcut_buf_free(&parent);
    if (!dir)
        return;
    bool lists = is_turn_to_list(dir, own_name);
    for (const struct dirent *entry; lists && (entry = readdir(dir));) {
        const char *name = entry->d_name;
        if (!offcut_starts(name, PREFIX) || strlen(name) != strlen(own_name) || strcmp(name, own_name) == 0)
            continue;
        int fd = open_folder(dirfd(dir), name);
        if (fd >= 0 && claim_orphan(fd, name, boot))
            remove_folder(dirfd(dir), name, fd);
        if (fd >= 0)
            close(fd);
    }
    closedir(dir);
}

void offcut_boot_id(struct offcut_buf *out)
{
    struct offcut_error ignored;
    (void)offcut_file_read("/proc/sys/kernel/random/boot_id", out, &ignored);
    offcut_buf_resize(out, strcspn(offcut_buf_text(out), "\n"));
}

/* A folder that cannot be locked or marked still serves. */
bool offcut_scratch_open(struct offcut_buf *path, int *lock, struct offcut_error *err)
{
    if (!offcut_dir_make_temporary(path, err))
        return false;
    struct offcut_buf boot = { 0 }, mark = { 0 };
    offcut_boot_id(&boot);
    offcut_buf_printf(&mark, "%s %s", offcut_path_name(path->data), offcut_buf_text(&boot));
    *lock = open_folder(AT_FDCWD, path->data);
    if (*lock >= 0 && !mark.failed && flock(*lock, LOCK_EX | LOCK_NB) == 0 &&
        symlinkat(mark.data, *lock, MARK) != 0)
        (void)flock(*lock, LOCK_UN);
    remove_orphans(path->data, offcut_buf_text(&boot));
    offcut_buf_free(&boot);
    offcut_buf_free(&mark);
    return true;
}

void offcut_scratch_close(const struct offcut_buf *path, int lock)
{
    if (lock < 0) {
        (void)offcut_dir_remove(path->data);
        return;
    }
    remove_folder(AT_FDCWD, path->data, lock);
    close(lock);
}

int offcut_scratch_open_shared(const char *purpose)
{
    char path[64];
    struct stat info;
    (void)snprintf(path, sizeof path, "/tmp/" PREFIX "%s-%u", purpose, (unsigned)geteuid());
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 || (fstat(fd, &info) == 0 && info.st_uid == geteuid()))
        return fd;
    close(fd);
    return -1;
}
