#include "cache/inputs/files.h"

#include "base/file.h"

#include <time.h>

#define DAY (86400 * OFFCUT_SECOND)

enum { SUM = 1, DIGEST = 2, SCAN = 4, TOKENS = 8, TOKENS_WITH_LAYOUT = 16 }; /* of a known file */
enum { SMALLEST_REMEMBERED = 1 << 16 }; /* bytes; a digest of fewer costs little more than a look-up */

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * OFFCUT_SECOND + (uint64_t)time.tv_nsec;
}

struct offcut_stamp offcut_stamp_of(const struct stat *info)
{
    return (struct offcut_stamp){ info->st_dev, info->st_ino, (uint64_t)info->st_size,
                                  nanoseconds(info->st_mtim), nanoseconds(info->st_ctim) };
}

bool offcut_stamp_is_vague(const struct offcut_stamp *stamp)
{
    return stamp->changed % OFFCUT_SECOND == 0 && stamp->changed + DAY > offcut_stamp_clock();
}

struct offcut_stamp offcut_stamp_with_contents(const char *path, const struct stat *info)
{
    struct offcut_stamp stamp = offcut_stamp_of(info);
    struct offcut_buf text = { 0 };
    struct offcut_error ignored;
    if (S_ISREG(info->st_mode) && offcut_stamp_is_vague(&stamp) && offcut_file_read(path, &text, &ignored))
        stamp.modified ^= offcut_checksum(offcut_buf_span(&text));
    offcut_buf_free(&text);
    return stamp;
}

bool offcut_stamp_equal(const struct offcut_stamp *a, const struct offcut_stamp *b)
{
    return a->device == b->device && a->inode == b->inode && a->size == b->size &&
           a->modified == b->modified && a->changed == b->changed;
}

uint64_t offcut_stamp_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* The clock that the kernel stamps files with. */
    return nanoseconds(now);
}

bool offcut_stamp_since(const struct offcut_stamp *stamp, uint64_t time)
{
    /* Some file systems round times down, by up to two seconds. */
    return stamp->changed + (stamp->changed % OFFCUT_SECOND ? 0 : 2 * OFFCUT_SECOND) >= time;
}

enum offcut_path_kind offcut_path_look(const char *path, struct offcut_stamp *stamp)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return OFFCUT_PATH_ABSENT;
    *stamp = offcut_stamp_with_contents(path, &info);
    return S_ISDIR(info.st_mode) ? OFFCUT_PATH_FOLDER : OFFCUT_PATH_FILE;
}

static bool read_stamp(const char *path, struct offcut_stamp *out)
{
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return false;
    *out = offcut_stamp_with_contents(path, &info);
    return true;
}

void offcut_files_open(struct offcut_files *files, struct offcut_arena *arena)
{
    *files = (struct offcut_files){ arena,
                                    PTHREAD_MUTEX_INITIALIZER,
                                    .index.arena = arena,
                                    .pinned.list.arena = arena,
                                    .pinned_stamps.arena = arena,
                                    .check_lock = PTHREAD_MUTEX_INITIALIZER,
                                    .looked_at.list.arena = arena,
                                    .looks.arena = arena };
}

static struct offcut_span inode_of(const struct offcut_stamp *stamp)
{
    return (struct offcut_span){ (const char *)stamp, offsetof(struct offcut_stamp, size) };
}

/* With the lock. Outdated entries stay in `items`, for another thread may be reading them. */
static struct offcut_known_file *entry_for(struct offcut_files *files, const struct offcut_stamp *stamp)
{
    uint32_t index = offcut_map_get(&files->index, inode_of(stamp));
    if (index != OFFCUT_NONE && offcut_stamp_equal(&files->items[index]->stamp, stamp))
        return files->items[index];
    struct offcut_known_file **items = offcut_grow_in(files->arena, files->items, &files->capacity,
                                                      files->count + 1, sizeof(struct offcut_known_file *));
    if (!items)
        return NULL;
    files->items = items;
    struct offcut_known_file *file = offcut_arena_new(files->arena, 1, sizeof *file);
    if (file)
        file->stamp = *stamp;
    if (file && files->recall)
        files->recall(files->recall_owner, file);
    if (!file || !offcut_map_put(&files->index, inode_of(&file->stamp), (uint32_t)files->count))
        return NULL;
    return items[files->count++] = file;
}

/* The sum in the key catches an edit that has left the stamp as it was. */
static struct offcut_digest digest_of(struct offcut_store *store, const struct offcut_stamp *stamp,
                                      struct offcut_span text)
{
    if (!store || text.size < SMALLEST_REMEMBERED)
        return offcut_digest_of(text);
    struct offcut_hash hash;
    offcut_hash_begin(&hash, "file digest 1");
    offcut_hash_field(&hash, "stamp", (struct offcut_span){ (const char *)stamp, sizeof *stamp });
    offcut_hash_number(&hash, "sum", offcut_checksum(text));
    struct offcut_digest key = offcut_hash_end(&hash), digest;
    struct offcut_buf entry = { 0 };
    if (offcut_store_get(store, &key, &entry) && entry.size == sizeof digest.bytes) {
        memcpy(digest.bytes, entry.data, sizeof digest.bytes);
    } else {
        digest = offcut_digest_of(text);
        offcut_store_put(store, &key,
                         (struct offcut_span){ (const char *)digest.bytes, sizeof digest.bytes });
    }
    offcut_buf_free(&entry);
    return digest;
}

/* Of two threads that read a file at once, the first to end fills the entry. */
static bool fill(struct offcut_files *files, struct offcut_known_file *file, const char *path,
                 unsigned wanted)
{
    struct offcut_buf text = { 0 }; /* Not mapped: an editor may truncate the file under us. */
    struct offcut_error ignored;
    struct offcut_stamp after;
    struct offcut_known_file read = { .scan = offcut_scan_in(files->arena) };
    bool ok = offcut_file_read(path, &text, &ignored) && read_stamp(path, &after) &&
              offcut_stamp_equal(&file->stamp, &after);
    wanted = ok ? wanted : 0;
    if (wanted & SUM)
        offcut_checksum_128(offcut_buf_span(&text), read.sum.bytes);
    if (wanted & DIGEST)
        read.digest = digest_of(files->store, &file->stamp, offcut_buf_span(&text));
    if (wanted & SCAN)
        offcut_scan_source(offcut_buf_span(&text), NULL, &read.scan);
    bool keeps_layout = wanted & TOKENS_WITH_LAYOUT;
    if (wanted & (TOKENS | TOKENS_WITH_LAYOUT))
        read.tokens[keeps_layout] = offcut_source_tokens_of(offcut_buf_span(&text), keeps_layout);
    pthread_mutex_lock(&files->lock);
    wanted &= ~file->known;
    if (wanted & SUM)
        file->sum = read.sum;
    if (wanted & DIGEST)
        file->digest = read.digest;
    if (wanted & SCAN)
        file->scan = read.scan;
    if (wanted & (TOKENS | TOKENS_WITH_LAYOUT))
        file->tokens[keeps_layout] = read.tokens[keeps_layout];
    file->known |= wanted;
    pthread_mutex_unlock(&files->lock);
    offcut_buf_free(&text);
    return ok;
}

static const struct offcut_known_file *get(struct offcut_files *files, const char *path, unsigned wanted)
{
    struct offcut_stamp stamp;
    if (!read_stamp(path, &stamp))
        return NULL;
    pthread_mutex_lock(&files->lock);
    struct offcut_known_file *file = entry_for(files, &stamp);
    wanted = file ? wanted & ~file->known : 0;
    pthread_mutex_unlock(&files->lock);
    return !wanted || fill(files, file, path, wanted) ? file : NULL;
}

const struct offcut_known_file *offcut_files_get(struct offcut_files *files, const char *path, bool scanned)
{
    return get(files, path, SUM | DIGEST | (scanned ? SCAN : 0));
}

const struct offcut_known_file *offcut_files_sum(struct offcut_files *files, const char *path, bool scanned)
{
    return get(files, path, SUM | (scanned ? SCAN : 0));
}

const struct offcut_known_file *offcut_files_tokens(struct offcut_files *files, const char *path,
                                                    bool keeps_layout)
{
    return get(files, path, SUM | DIGEST | (keeps_layout ? TOKENS_WITH_LAYOUT : TOKENS));
}

const struct offcut_scan *offcut_files_scan(struct offcut_files *files, const char *path)
{
    const struct offcut_known_file *file = get(files, path, SCAN);
    return file ? &file->scan : NULL;
}

enum offcut_path_kind offcut_files_look(struct offcut_files *files, const char *path,
                                        struct offcut_stamp *stamp)
{
    struct {
        enum offcut_path_kind kind;
        struct offcut_stamp stamp;
    } look = { 0 };
    pthread_mutex_lock(&files->lock);
    size_t index = offcut_map_get(&files->looked_at.index, offcut_span_of(path));
    if (index < files->looks.size / sizeof look) {
        memcpy(&look, files->looks.data + index * sizeof look, sizeof look);
    } else {
        look.kind = offcut_path_look(path, &look.stamp);
        if (offcut_set_add(&files->looked_at, offcut_span_of(path)))
            offcut_buf_add(&files->looks, &look, sizeof look);
    }
    pthread_mutex_unlock(&files->lock);
    *stamp = look.stamp;
    return look.kind;
}

struct offcut_stamp offcut_stamp_at(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? offcut_stamp_of(&info) : (struct offcut_stamp){ 0 };
}

void offcut_files_pin(struct offcut_files *files, const char *path)
{
    struct offcut_stamp stamp = offcut_stamp_at(path);
    pthread_mutex_lock(&files->lock);
    if (offcut_set_add(&files->pinned, offcut_span_of(path)))
        offcut_buf_add(&files->pinned_stamps, &stamp, sizeof stamp);
    pthread_mutex_unlock(&files->lock);
}

bool offcut_files_pins_hold(struct offcut_files *files)
{
    pthread_mutex_lock(&files->lock);
    bool hold = !files->pinned.list.failed && !files->pinned_stamps.failed;
    for (size_t i = 0; hold && i < files->pinned.list.count; i++) {
        struct offcut_stamp now = offcut_stamp_at(files->pinned.list.items[i]);
        hold = memcmp(&now, files->pinned_stamps.data + i * sizeof now, sizeof now) == 0;
    }
    pthread_mutex_unlock(&files->lock);
    return hold;
}
