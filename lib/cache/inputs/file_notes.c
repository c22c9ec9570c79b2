/* One entry has a record for each file: its stamp, and then the rest as one string. */
#include "cache/inputs/file_notes.h"

#include "cache/record.h"

/* A file that was changed lately could change again and keep its stamp. */
#define SETTLING_TIME (60 * OFFCUT_SECOND)

enum { FEWEST_NEW_BYTES = 1 << 17, LARGEST_ENTRY = 1 << 23 };

void offcut_file_notes_open(struct offcut_file_notes *self, struct offcut_files *files)
{
    *self = (struct offcut_file_notes){ files, offcut_stamp_clock(), .entry.arena = files->arena,
                                        .places.arena = files->arena };
}

static struct offcut_span bytes_of(const void *field, size_t size)
{
    return (struct offcut_span){ field, size };
}

static void write_list(const struct offcut_strv *list, struct offcut_buf *out)
{
    struct offcut_buf all = { 0 };
    for (size_t i = 0; i < list->count; i++)
        offcut_buf_add(&all, list->items[i], strlen(list->items[i]) + 1);
    offcut_record_add_number(out, list->count);
    offcut_record_add(out, offcut_buf_span(&all));
    out->failed |= all.failed || list->failed;
    offcut_buf_free(&all);
}

/* The strings stay in the entry. */
static void read_list(struct offcut_file_notes *self, struct offcut_record_reader *in,
                      struct offcut_strv *out)
{
    uint64_t count = offcut_record_number(in);
    struct offcut_span all = offcut_record_bytes(in);
    if (!count || (in->failed |= count > all.size))
        return;
    out->items = offcut_arena_new(out->arena, count + 1, sizeof *out->items);
    out->capacity = count + 1;
    char *first = self->entry.data + (all.data - self->entry.data);
    for (char *at = first; out->items && out->count < count && at < first + all.size; at += strlen(at) + 1)
        out->items[out->count++] = at;
    in->failed |= out->count != count;
}

static void write_file(const struct offcut_known_file *file, struct offcut_buf *out)
{
    const struct offcut_scan *scan = &file->scan;
    offcut_record_add_number(out, file->known);
    offcut_record_add(out, bytes_of(&file->sum, sizeof file->sum));
    offcut_record_add_digest(out, &file->digest);
    for (size_t i = 0; i < OFFCUT_COUNT(file->tokens); i++) {
        offcut_record_add_number(out, file->tokens[i].known);
        offcut_record_add_digest(out, &file->tokens[i].digest);
        offcut_record_add_number(out, file->tokens[i].positions);
    }
    const struct offcut_strv *lists[] = { &scan->headers, &scan->wrappers, &scan->guesses, &scan->aliases,
                                          NULL };
    for (size_t i = 0; lists[i]; i++)
        write_list(lists[i], out);
    offcut_record_add(out, bytes_of(scan->directive_words, sizeof scan->directive_words));
    offcut_record_add_number(out, scan->has_absolute_path);
    offcut_record_add_number(out, scan->computed_include);
    offcut_record_add_number(out, scan->uses_clock);
    offcut_record_add(out, offcut_span_of(scan->untrackable ? scan->untrackable : ""));
}

static struct offcut_record_reader note_of(const struct offcut_file_notes *self,
                                           const struct offcut_stamp *stamp)
{
    uint32_t place = offcut_map_get(&self->places, bytes_of(stamp, sizeof *stamp));
    if (place == OFFCUT_NONE)
        return (struct offcut_record_reader){ .failed = true };
    return (struct offcut_record_reader){ .rest = { self->entry.data + place, self->entry.size - place } };
}

static void recall(void *owner, struct offcut_known_file *out)
{
    struct offcut_file_notes *self = owner;
    struct offcut_record_reader in = note_of(self, &out->stamp);
    struct offcut_known_file file = { out->stamp, .scan = offcut_scan_in(self->files->arena) };
    struct offcut_scan *scan = &file.scan;
    file.known = (unsigned)offcut_record_number(&in);
    offcut_record_fixed(&in, &file.sum, sizeof file.sum);
    file.digest = offcut_record_digest(&in);
    for (size_t i = 0; i < OFFCUT_COUNT(file.tokens); i++) {
        file.tokens[i].known = offcut_record_number(&in);
        file.tokens[i].digest = offcut_record_digest(&in);
        file.tokens[i].positions = offcut_record_number(&in);
    }
    struct offcut_strv *lists[] = { &scan->headers, &scan->wrappers, &scan->guesses, &scan->aliases, NULL };
    for (size_t i = 0; lists[i]; i++)
        read_list(self, &in, lists[i]);
    offcut_record_fixed(&in, scan->directive_words, sizeof scan->directive_words);
    scan->has_absolute_path = offcut_record_number(&in);
    scan->computed_include = offcut_record_number(&in);
    scan->uses_clock = offcut_record_number(&in);
    struct offcut_span untrackable = offcut_record_bytes(&in);
    scan->untrackable = untrackable.size ? untrackable.data : NULL;
    if (!in.failed)
        *out = file;
}

static void load(struct offcut_file_notes *self, const struct offcut_digest *offcut,
                 const struct offcut_inputs *inputs)
{
    struct offcut_hash hash;
    uint64_t dirs = 0; /* The host and the device have them in another order. */
    for (size_t i = 0; i < inputs->search_dirs.list.count; i++)
        dirs += offcut_checksum(offcut_span_of(inputs->search_dirs.list.items[i]));
    offcut_hash_begin(&hash, "file notes 1");
    offcut_hash_digest(&hash, "offcut", offcut);
    offcut_hash_number(&hash, "folders", dirs);
    self->key = offcut_hash_end(&hash);
    if (!offcut_store_get(self->files->store, &self->key, &self->entry) || self->entry.size >= OFFCUT_NONE)
        offcut_buf_resize(&self->entry, 0);
    for (struct offcut_record_reader in = { .rest = offcut_buf_span(&self->entry) };
         in.rest.size && !in.failed;) {
        struct offcut_span stamp = offcut_record_bytes(&in), note = offcut_record_bytes(&in);
        in.failed =
            in.failed || !offcut_map_put(&self->places, stamp, (uint32_t)(note.data - self->entry.data));
    }
    self->files->recall = recall;
    self->files->recall_owner = self;
}

void offcut_file_notes_load(struct offcut_file_notes *self, const struct offcut_digest *offcut,
                            const struct offcut_inputs *inputs)
{
    pthread_mutex_lock(&self->files->lock);
    if (!self->is_loaded)
        load(self, offcut, inputs);
    self->is_loaded = true;
    pthread_mutex_unlock(&self->files->lock);
}

static bool is_settled(const struct offcut_file_notes *self, const struct offcut_known_file *file)
{
    return file->known && file->stamp.changed + SETTLING_TIME < self->opened;
}

static uint64_t count_new_bytes(const struct offcut_file_notes *self)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < self->files->count; i++) {
        const struct offcut_known_file *file = self->files->items[i];
        struct offcut_record_reader in = note_of(self, &file->stamp);
        if (is_settled(self, file) && file->known & ~offcut_record_number(&in))
            bytes += file->stamp.size;
    }
    return bytes;
}

/* This command's files come first, so that those of long ago drop out. */
void offcut_file_notes_save(struct offcut_file_notes *self)
{
    if (!self->is_loaded || count_new_bytes(self) < FEWEST_NEW_BYTES)
        return;
    struct offcut_buf entry = { .arena = self->files->arena }, note = entry;
    struct offcut_map stamps = { .arena = entry.arena };
    for (size_t i = 0; i < self->files->count; i++) {
        const struct offcut_known_file *file = self->files->items[i];
        struct offcut_span stamp = bytes_of(&file->stamp, sizeof file->stamp);
        if (!is_settled(self, file) || !offcut_map_put(&stamps, stamp, 0))
            continue;
        offcut_buf_resize(&note, 0);
        write_file(file, &note);
        offcut_record_add(&entry, stamp);
        offcut_record_add(&entry, offcut_buf_span(&note));
    }
    for (struct offcut_record_reader in = { .rest = offcut_buf_span(&self->entry) };
         in.rest.size && entry.size < LARGEST_ENTRY;) {
        struct offcut_span stamp = offcut_record_bytes(&in), old = offcut_record_bytes(&in);
        if (in.failed)
            break;
        if (offcut_map_get(&stamps, stamp) == OFFCUT_NONE) {
            offcut_record_add(&entry, stamp);
            offcut_record_add(&entry, old);
        }
    }
    if (!note.failed && !entry.arena->failed)
        offcut_store_put(self->files->store, &self->key, offcut_buf_span(&entry));
}
