#include "driver/clang/preamble/catalog.h"

#include "base/file.h"
#include "cache/inputs/manifest.h"
#include "cache/record.h"

static struct offcut_digest key_of(const struct offcut_front_end *self, const struct offcut_directive *end,
                                   bool is_of_demand)
{
    struct offcut_hash hash = self->flags;
    offcut_hash_number(&hash, "demand", is_of_demand);
    for (; end; end = end->previous) {
        const char *path = is_of_demand ? end->real_path : end->path;
        offcut_hash_text(&hash, path ? "path" : "directive", path ? path : end->text);
    }
    return offcut_hash_end(&hash);
}

struct offcut_digest offcut_preamble_key(const struct offcut_front_end *self,
                                         const struct offcut_directive *end)
{
    return key_of(self, end, false);
}

static void add_list(struct offcut_buf *entry, const struct offcut_strv *list)
{
    offcut_record_add_number(entry, list->count);
    for (size_t i = 0; i < list->count; i++)
        offcut_record_add(entry, offcut_span_of(list->items[i]));
}

static struct offcut_strv read_list(struct offcut_arena *arena, struct offcut_record_reader *in)
{
    struct offcut_strv list = { .arena = arena };
    for (uint64_t count = offcut_record_number(in); count > 0 && !in->failed; count--)
        offcut_strv_add_span(&list, offcut_record_bytes(in));
    return list;
}

static struct offcut_record_reader get(const struct offcut_front_end *self, struct offcut_digest key)
{
    struct offcut_buf entry = { .arena = &self->build->arena };
    bool found = offcut_store_get(&self->build->store, &key, &entry);
    return (struct offcut_record_reader){ offcut_buf_span(&entry), !found };
}

static void put(const struct offcut_front_end *self, struct offcut_digest key, struct offcut_buf *entry)
{
    if (!self->build->arena.failed)
        offcut_store_put(&self->build->store, &key, offcut_buf_span(entry));
    offcut_buf_free(entry);
}

static uint64_t sum_of_contents(const struct offcut_front_end *self, const struct offcut_strv *headers)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < headers->count; i++) {
        const struct offcut_known_file *file =
            offcut_files_sum(&self->build->files, headers->items[i], false);
        sum += file ? offcut_load_le(file->sum.bytes, sizeof sum) : 1;
    }
    return sum;
}

bool offcut_demand_load(const struct offcut_front_end *self, const struct offcut_directive *end,
                        struct offcut_demand *out)
{
    struct offcut_record_reader in = get(self, key_of(self, end, true));
    out->count = offcut_record_number(&in);
    out->source = offcut_record_number(&in);
    out->weight = offcut_record_number(&in);
    out->refused_at = offcut_record_number(&in);
    out->headers = read_list(&self->build->arena, &in);
    return offcut_record_number(&in) == sum_of_contents(self, &out->headers) && !in.failed;
}

void offcut_demand_store(const struct offcut_front_end *self, const struct offcut_directive *end,
                         const struct offcut_demand *demand)
{
    struct offcut_buf entry = { .arena = &self->build->arena };
    offcut_record_add_number(&entry, demand->count);
    offcut_record_add_number(&entry, demand->source);
    offcut_record_add_number(&entry, demand->weight);
    offcut_record_add_number(&entry, demand->refused_at);
    add_list(&entry, &demand->headers);
    offcut_record_add_number(&entry, sum_of_contents(self, &demand->headers));
    put(self, key_of(self, end, true), &entry);
}

static struct offcut_digest history_key(const struct offcut_preamble *preamble)
{
    struct offcut_hash hash;
    offcut_hash_begin(&hash, "history of a preamble");
    offcut_hash_digest(&hash, "file", &preamble->file_key);
    return offcut_hash_end(&hash);
}

static void load_history(const struct offcut_front_end *self, struct offcut_preamble *preamble)
{
    struct offcut_record_reader in = get(self, history_key(preamble));
    preamble->uses = offcut_record_number(&in);
    preamble->wasted = offcut_record_number(&in);
    struct offcut_strv cleared = read_list(&self->build->arena, &in);
    preamble->cleared = (struct offcut_set){ .list.arena = cleared.arena };
    offcut_set_extend(&preamble->cleared, &cleared);
}

void offcut_preamble_store_history(const struct offcut_front_end *self,
                                   const struct offcut_preamble *preamble)
{
    struct offcut_buf entry = { .arena = &self->build->arena };
    offcut_record_add_number(&entry, preamble->uses);
    offcut_record_add_number(&entry, preamble->wasted);
    add_list(&entry, &preamble->cleared.list);
    put(self, history_key(preamble), &entry);
}

/* The step's own manifest proves that nothing changes between its snapshot and the end of the compile. So the
 * files are looked at afresh, and not as this command may have seen them before the snapshot. */
static bool is_current(const struct offcut_front_end *self, struct offcut_span manifest)
{
    struct offcut_files files;
    offcut_files_open(&files, &self->build->arena);
    files.store = &self->build->store;
    return manifest.size && offcut_manifest_holds(&files, manifest);
}

struct offcut_preamble *offcut_preamble_load(const struct offcut_front_end *self,
                                             const struct offcut_directive *end)
{
    struct offcut_arena *arena = &self->build->arena;
    struct offcut_record_reader in = get(self, offcut_preamble_key(self, end));
    struct offcut_preamble *out = in.failed ? NULL : offcut_arena_new(arena, 1, sizeof *out);
    if (!out)
        return NULL;
    out->end = end;
    out->file_key = offcut_record_digest(&in);
    out->weight = offcut_record_number(&in);
    out->manifest = offcut_record_bytes(&in);
    out->messages = offcut_record_bytes(&in);
    out->deprecations = offcut_record_bytes(&in);
    struct offcut_strv *lists[] = { &out->files,        &out->starts,     &out->listed, &out->respelt,
                                    &out->unregistered, &out->predefined, &out->pushed, &out->patterns,
                                    &out->weak,         &out->completers, NULL };
    for (size_t i = 0; lists[i]; i++)
        *lists[i] = read_list(arena, &in);
    struct offcut_buf path = { .arena = arena };
    if (in.failed || !is_current(self, out->manifest) ||
        !offcut_store_find_file(&self->build->store, &out->file_key, &path))
        return NULL;
    out->path = path.data;
    load_history(self, out);
    return arena->failed ? NULL : out;
}

bool offcut_preamble_store(const struct offcut_front_end *self, struct offcut_preamble *preamble)
{
    struct offcut_buf entry = { .arena = &self->build->arena };
    if (!offcut_store_put_file(&self->build->store, preamble->path, &preamble->file_key))
        return false;
    offcut_record_add_digest(&entry, &preamble->file_key);
    offcut_record_add_number(&entry, preamble->weight);
    offcut_record_add(&entry, preamble->manifest);
    offcut_record_add(&entry, preamble->messages);
    offcut_record_add(&entry, preamble->deprecations);
    const struct offcut_strv *lists[] = { &preamble->files,
                                          &preamble->starts,
                                          &preamble->listed,
                                          &preamble->respelt,
                                          &preamble->unregistered,
                                          &preamble->predefined,
                                          &preamble->pushed,
                                          &preamble->patterns,
                                          &preamble->weak,
                                          &preamble->completers,
                                          NULL };
    for (size_t i = 0; lists[i]; i++)
        add_list(&entry, lists[i]);
    put(self, offcut_preamble_key(self, preamble->end), &entry);
    return true;
}
