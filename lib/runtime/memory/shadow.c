#include "runtime/memory/shadow.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* No page is smaller, and a pipe takes this much in one piece. */
#define PAGE 4096

bool offcut_shadow_init(struct offcut_shadow *shadow, struct offcut_extent hull, struct offcut_error *err)
{
    void *data = NULL;
    shadow->origin = offcut_origin(hull);
    bool ok = posix_memalign(&data, OFFCUT_ALIGNMENT, hull.end - shadow->origin + 1) == 0;
    shadow->data = data;
    return ok || offcut_fail_memory(err);
}

void offcut_shadow_free(struct offcut_shadow *shadow)
{
    free(shadow->data);
    shadow->data = NULL;
}

/* The kernel does the reading, and reports a fault as an error. process_vm_readv() is the fast way, but a
 * sandbox may forbid it, and it fails on some readable mappings; so a pipe has the last word on a page. Both
 * are called directly, as a sanitizer would report the bytes outside an object. */
static bool read_carefully(char *to, struct offcut_extent from, int pipe_ends[2], struct offcut_error *err)
{
    while (from.begin < from.end) {
        size_t size = from.end - from.begin;
        struct iovec local = { to, size }, remote = { offcut_address(from.begin), size };
        long done = syscall(SYS_process_vm_readv, (long)getpid(), &local, 1L, &remote, 1L, 0L);
        if (done <= 0) {
            if (size > PAGE - from.begin % PAGE)
                size = PAGE - from.begin % PAGE;
            if (pipe_ends[0] < 0 && pipe2(pipe_ends, O_CLOEXEC | O_NONBLOCK) != 0)
                return offcut_fail_errno(err, "a conditional range", "open a pipe");
            done = syscall(SYS_write, (long)pipe_ends[1], remote.iov_base, size);
            if (done < 0 && errno == EFAULT)
                memset(to, 0, size);
            else if (done != (long)size || read(pipe_ends[0], to, size) != done)
                return offcut_fail_errno(err, "a conditional range", "read");
            done = (long)size;
        }
        to += done;
        from.begin += (size_t)done;
    }
    return true;
}

bool offcut_shadow_fill(const struct offcut_shadow *shadow, const struct offcut_extents *set, bool carefully,
                        struct offcut_error *err)
{
    int pipe_ends[2] = { -1, -1 };
    bool ok = true;
    for (size_t i = 0; ok && i < set->count; i++) {
        struct offcut_extent item = set->items[i];
        char *to = offcut_shadow_at(shadow, item.begin);
        if (carefully)
            ok = read_carefully(to, item, pipe_ends, err);
        else
            memcpy(to, offcut_address(item.begin), item.end - item.begin);
    }
    if (pipe_ends[0] >= 0) {
        close(pipe_ends[0]);
        close(pipe_ends[1]);
    }
    return ok;
}

struct versions {
    const struct offcut_shadow *after, *before;
};

static void store_all(void *context, uintptr_t at, size_t size)
{
    const struct versions *versions = context;
    memcpy(offcut_address(at), offcut_shadow_at(versions->after, at), size);
}

static void store_changes(void *context, uintptr_t at, size_t size)
{
    const struct versions *versions = context;
    const char *after = offcut_shadow_at(versions->after, at),
               *before = offcut_shadow_at(versions->before, at);
    char *original = offcut_address(at);
    for (size_t i = 0; i < size; i++)
        if (after[i] != before[i])
            original[i] = after[i];
}

void offcut_shadow_commit(const struct offcut_shadow *shadow, const struct offcut_shadow *before,
                          const struct offcut_region *region)
{
    struct versions versions = { shadow, before };
    offcut_region_each(region, before ? store_changes : store_all, &versions);
}
