#include "cache/store.h"

#include "base/file.h"
#include "cache/entry.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    SHARDS = 256,
    NAME_SIZE = 2 * sizeof(struct offcut_digest) - 2,
    BLOCK_SIZE = 4096,
    ABANDONED_SECONDS = 3600,
    LOCK_WAIT_MS = 2000,
};

static void entry_path(const struct offcut_store *store, const struct offcut_digest *key,
                       struct offcut_buf *out)
{
    char hex[2 * sizeof key->bytes + 1];
    offcut_hex(key->bytes, sizeof key->bytes, hex);
    offcut_buf_printf(out, "%s/v%d/%.2s/%s", store->dir, OFFCUT_ENTRY_VERSION, hex, hex + 2);
}

static uint64_t size_on_disk(uint64_t size)
{
    return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

bool offcut_store_get(struct offcut_store *store, const struct offcut_digest *key, struct offcut_buf *out)
{
    offcut_buf_resize(out, 0);
    if (!store->dir)
        return false;
    struct offcut_buf path = { 0 }, entry = { 0 };
    struct offcut_error ignored;
    entry_path(store, key, &path);
    bool found = !path.failed && offcut_file_read(path.data, &entry, &ignored);
    bool ok = found && offcut_entry_decode(offcut_buf_span(&entry), key, SIZE_MAX, out);
    if (ok) {
        (void)utimensat(AT_FDCWD, path.data, NULL, 0);
    } else if (found) {
        store->damaged++;
        (void)unlink(path.data);
    }
    offcut_buf_free(&path);
    offcut_buf_free(&entry);
    return ok;
}

int offcut_store_lock(const struct offcut_store *store, const char *name)
{
    struct offcut_buf path = { 0 };
    struct offcut_error ignored;
    offcut_buf_printf(&path, "%s/%s", store->dir, name);
    int fd = !path.failed && offcut_dir_make(store->dir, &ignored)
                 ? open(path.data, O_RDWR | O_CREAT | O_CLOEXEC, 0666)
                 : -1;
    offcut_buf_free(&path);
    /* The wait is bounded, for the holder may have been stopped. A file system without locks gets none. */
    for (int waited = 0; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; waited++) {
        if (waited == LOCK_WAIT_MS) {
            close(fd);
            return -1;
        }
        nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
    }
    return fd;
}

struct stored {
    struct timespec used;
    uint64_t size;
    unsigned shard;
    char name[NAME_SIZE + 1];
};

struct inventory {
    struct stored *items;
    size_t count, capacity;
    uint64_t bytes;
};

static void shard_path(const struct offcut_store *store, unsigned shard, const char *name,
                       struct offcut_buf *out)
{
    offcut_buf_resize(out, 0);
    offcut_buf_printf(out, "%s/v%d/%02x/%s", store->dir, OFFCUT_ENTRY_VERSION, shard, name);
}

static void list_file(DIR *dir, unsigned shard, const char *name, struct inventory *out)
{
    struct stat info;
    if (fstatat(dirfd(dir), name, &info, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(info.st_mode))
        return;
    if (offcut_starts(name, ".offcut-") && info.st_mtime + ABANDONED_SECONDS < time(NULL))
        (void)unlinkat(dirfd(dir), name, 0); /* left by a writer that was killed */
    if (strlen(name) != NAME_SIZE || name[strspn(name, "0123456789abcdef")])
        return;
    struct stored *items = offcut_grow(out->items, &out->capacity, out->count + 1, sizeof *items);
    if (!items)
        return;
    out->items = items;
    items[out->count] = (struct stored){ info.st_mtim, size_on_disk((uint64_t)info.st_size), shard, "" };
    memcpy(items[out->count].name, name, NAME_SIZE + 1);
    out->bytes += items[out->count++].size;
}

static struct inventory take_inventory(const struct offcut_store *store)
{
    struct inventory all = { 0 };
    struct offcut_buf path = { 0 };
    for (unsigned shard = 0; store->dir && shard < SHARDS; shard++) {
        shard_path(store, shard, "", &path);
        DIR *dir = opendir(offcut_buf_text(&path));
        if (!dir)
            continue;
        for (const struct dirent *file; (file = readdir(dir));)
            list_file(dir, shard, file->d_name, &all);
        closedir(dir);
    }
    offcut_buf_free(&path);
    return all;
}

static int compare_uses(const void *left, const void *right)
{
    const struct timespec *a = &((const struct stored *)left)->used,
                          *b = &((const struct stored *)right)->used;
    if (a->tv_sec != b->tv_sec)
        return a->tv_sec < b->tv_sec ? -1 : 1;
    return (a->tv_nsec > b->tv_nsec) - (a->tv_nsec < b->tv_nsec);
}

/* If the entries take more than `limit`, removes the oldest until they take at most `goal`. Returns what
 * they take then. */
static uint64_t shrink(struct offcut_store *store, uint64_t limit, uint64_t goal)
{
    struct inventory all = take_inventory(store);
    struct offcut_buf path = { 0 };
    if (all.items && all.bytes > limit) {
        qsort(all.items, all.count, sizeof *all.items, compare_uses);
        for (size_t i = 0; i < all.count && all.bytes > goal; i++) {
            shard_path(store, all.items[i].shard, all.items[i].name, &path);
            if (unlink(offcut_buf_text(&path)) == 0 || errno == ENOENT) {
                all.bytes -= all.items[i].size;
                store->evicted++;
            }
        }
    }
    offcut_buf_free(&path);
    free(all.items);
    return all.bytes;
}

static void record_size(int fd, uint64_t size)
{
    char field[8];
    offcut_store_le(field, sizeof field, size);
    if (pwrite(fd, field, sizeof field, 0) != sizeof field && ftruncate(fd, 0) != 0)
        return; /* An empty file makes the next writer count afresh. */
}

/* The running total may be off, after a kill or an overwritten entry; each eviction sets it right. Evicting a
 * fifth at a time keeps the cost of the scan small beside the writes that led to it. */
static void account(struct offcut_store *store, uint64_t added)
{
    int fd = offcut_store_lock(store, "size");
    if (fd < 0)
        return;
    char field[8];
    bool known = pread(fd, field, sizeof field, 0) == sizeof field;
    uint64_t size = known ? offcut_load_le(field, sizeof field) : 0;
    if (!known || size > store->limit || added > store->limit - size)
        size = shrink(store, known ? store->limit - store->limit / 5 : store->limit,
                      store->limit - store->limit / 5);
    else
        size += added;
    record_size(fd, size);
    close(fd);
}

static bool may_write(const struct offcut_store *store)
{
    return !store->keys_hold || store->keys_hold(store->owner);
}

/* An entry that is larger than the store would only push out all the others. */
static bool write_entry(struct offcut_store *store, const struct offcut_digest *key, struct offcut_span bytes)
{
    struct offcut_buf path = { 0 }, folder = { 0 };
    struct offcut_error ignored;
    entry_path(store, key, &path);
    offcut_buf_add_span(&folder, offcut_path_dir(offcut_buf_text(&path)));
    bool ok = !path.failed && !folder.failed && bytes.size <= store->limit &&
              offcut_dir_make(folder.data, &ignored) && offcut_file_write(path.data, bytes, &ignored);
    if (ok)
        account(store, size_on_disk(bytes.size));
    offcut_buf_free(&path);
    offcut_buf_free(&folder);
    return ok;
}

void offcut_store_put(struct offcut_store *store, const struct offcut_digest *key,
                      struct offcut_span contents)
{
    if (!store->dir || !may_write(store))
        return;
    struct offcut_buf entry = { 0 };
    if (!offcut_entry_encode(contents, key, &entry) || !write_entry(store, key, offcut_buf_span(&entry)))
        store->write_failures++;
    offcut_buf_free(&entry);
}

static struct offcut_digest key_of_file(struct offcut_span bytes)
{
    unsigned char sum[16];
    struct offcut_hash hash;
    offcut_checksum_128(bytes, sum);
    offcut_hash_begin(&hash, "file 1");
    offcut_hash_field(&hash, "checksum", (struct offcut_span){ (const char *)sum, sizeof sum });
    return offcut_hash_end(&hash);
}

bool offcut_store_put_file(struct offcut_store *store, const char *path, struct offcut_digest *key)
{
    struct offcut_view view = { 0 };
    struct offcut_error ignored;
    bool ok = store->dir && may_write(store) && offcut_view_open(path, &view, &ignored);
    if (ok) {
        *key = key_of_file(view.bytes);
        ok = write_entry(store, key, view.bytes);
        store->write_failures += !ok;
    }
    offcut_view_close(&view);
    return ok;
}

bool offcut_store_find_file(struct offcut_store *store, const struct offcut_digest *key,
                            struct offcut_buf *path)
{
    struct offcut_view view = { 0 };
    struct offcut_error ignored;
    if (store->dir)
        entry_path(store, key, path);
    bool ok = store->dir && !path->failed && offcut_view_open(path->data, &view, &ignored);
    if (ok) {
        struct offcut_digest found = key_of_file(view.bytes);
        ok = memcmp(&found, key, sizeof found) == 0;
        store->damaged += !ok;
        (void)(ok ? utimensat(AT_FDCWD, path->data, NULL, 0) : unlink(path->data));
    }
    offcut_view_close(&view);
    return ok;
}

/* Each key has a byte of one file. A file system without locks lets everyone through. */
int offcut_store_claim(const struct offcut_store *store, const struct offcut_digest *key)
{
    struct offcut_buf path = { 0 };
    struct offcut_error ignored;
    struct flock byte = { .l_type = F_WRLCK, .l_start = (off_t)offcut_load_le(key->bytes, 3), .l_len = 1 };
    offcut_buf_printf(&path, "%s/claims", store->dir);
    int fd = !path.failed && offcut_dir_make(store->dir, &ignored)
                 ? open(path.data, O_RDWR | O_CREAT | O_CLOEXEC, 0666)
                 : -1;
    offcut_buf_free(&path);
    if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &byte) != 0 && (errno == EAGAIN || errno == EACCES)) {
        close(fd);
        return -1;
    }
    return fd;
}

bool offcut_store_collect(struct offcut_store *store, const struct offcut_digest *key,
                          struct offcut_remote_request *request, struct offcut_buf *out)
{
    if (!offcut_remote_collect(store->remote, request, out))
        return false;
    offcut_store_put(store, key, offcut_buf_span(out));
    return true;
}

void offcut_store_share(struct offcut_store *store, const struct offcut_digest *key,
                        struct offcut_span contents)
{
    if (store->remote && may_write(store))
        offcut_remote_put(store->remote, key, contents);
}

bool offcut_store_fetch_index(struct offcut_store *store, const struct offcut_digest *key,
                              struct offcut_buf *out)
{
    bool found = store->remote &&
                 offcut_remote_collect(store->remote, offcut_remote_ask_for_index(store->remote, key), out);
    if (!found)
        offcut_buf_resize(out, 0);
    return found;
}

void offcut_store_share_index(struct offcut_store *store, const struct offcut_digest *key,
                              struct offcut_span contents)
{
    if (store->remote && may_write(store))
        offcut_remote_put_index(store->remote, key, contents);
}

void offcut_store_put_shared(struct offcut_store *store, const struct offcut_digest *key,
                             struct offcut_span contents)
{
    offcut_store_share(store, key, contents);
    offcut_store_put(store, key, contents);
}

struct offcut_store_usage offcut_store_measure(const struct offcut_store *store)
{
    struct inventory all = take_inventory(store);
    free(all.items);
    return (struct offcut_store_usage){ all.bytes, all.count };
}

bool offcut_store_clear(struct offcut_store *store, struct offcut_error *err)
{
    if (!store->dir || access(store->dir, F_OK) != 0)
        return true;
    int fd = offcut_store_lock(store, "size");
    if (fd < 0)
        return offcut_fail_errno(err, store->dir, "lock the cache");
    uint64_t left = shrink(store, 0, 0);
    bool ok = left == 0 || offcut_fail_errno(err, store->dir, "remove every entry");
    record_size(fd, left);
    close(fd);
    return ok;
}
