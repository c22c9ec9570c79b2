#include "launch/files.h"

#include "base/file.h"

#include <stdlib.h>
#include <time.h>

#define SECOND UINT64_C(1000000000)

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

struct offcut_stamp offcut_stamp_of(const struct stat *info)
{
    return (struct offcut_stamp){ info->st_dev, info->st_ino, (uint64_t)info->st_size,
                                  nanoseconds(info->st_mtim), nanoseconds(info->st_ctim) };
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
    return stamp->changed + (stamp->changed % SECOND ? 0 : 2 * SECOND) >= time;
}

static void free_file(struct offcut_known_file *file)
{
    if (!file)
        return;
    free(file->path);
    offcut_scan_free(&file->scan);
    free(file);
}

static bool read_stamp(const char *path, struct offcut_stamp *out)
{
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return false;
    *out = offcut_stamp_of(&info);
    return true;
}

static struct offcut_known_file *read_file(const char *path, const struct offcut_stamp *stamp, bool scanned)
{
    struct offcut_known_file *file = calloc(1, sizeof *file);
    struct offcut_buf text = { 0 }; /* Not mapped: an editor may truncate the file under us. */
    struct offcut_error ignored;
    if (file && (file->path = strdup(path)) && offcut_file_read(path, &text, &ignored) &&
        read_stamp(path, &file->stamp) && offcut_stamp_equal(&file->stamp, stamp)) {
        file->digest = offcut_digest_of(offcut_buf_span(&text));
        if ((file->scanned = scanned))
            offcut_scan_source(offcut_buf_span(&text), NULL, &file->scan);
    } else {
        free_file(file);
        file = NULL;
    }
    offcut_buf_free(&text);
    return file;
}

void offcut_files_open(struct offcut_files *files)
{
    *files = (struct offcut_files){ 0 };
    pthread_mutex_init(&files->lock, NULL);
}

/* Outdated entries stay in `items`, for another thread may be reading them. */
static bool remember(struct offcut_files *files, struct offcut_known_file *file)
{
    pthread_mutex_lock(&files->lock);
    struct offcut_known_file **items =
        offcut_grow(files->items, &files->capacity, files->count + 1, sizeof(struct offcut_known_file *));
    if (items)
        files->items = items;
    bool ok = items && offcut_map_put(&files->index, offcut_span_of(file->path), (uint32_t)files->count);
    if (ok)
        items[files->count++] = file;
    pthread_mutex_unlock(&files->lock);
    return ok;
}

const struct offcut_known_file *offcut_files_get(struct offcut_files *files, const char *path, bool scanned)
{
    struct offcut_stamp stamp;
    if (!read_stamp(path, &stamp))
        return NULL;
    pthread_mutex_lock(&files->lock);
    uint32_t index = offcut_map_get(&files->index, offcut_span_of(path));
    struct offcut_known_file *file = index == OFFCUT_NONE ? NULL : files->items[index];
    pthread_mutex_unlock(&files->lock);
    if (file && offcut_stamp_equal(&file->stamp, &stamp) && (file->scanned || !scanned))
        return file;
    file = read_file(path, &stamp, scanned);
    if (file && !remember(files, file)) {
        free_file(file);
        return NULL;
    }
    return file;
}

void offcut_files_close(struct offcut_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free_file(files->items[i]);
    free(files->items);
    offcut_map_free(&files->index);
    pthread_mutex_destroy(&files->lock);
}
