/* A list is filed twice. The first key has the paths of the folder, the source and the output. The second has
 * the source's name alone, serves other checkouts and machines, and may be that of an unrelated file. */
#include "exec/miss.h"

#include "base/file.h"
#include "cache/record.h"

struct key_part {
    uint64_t kind, sum;
    struct offcut_span name;
};

static void write_part(const struct key_part *part, struct offcut_buf *out)
{
    offcut_record_add_number(out, part->kind);
    offcut_record_add_number(out, part->sum);
    offcut_record_add(out, part->name);
}

static bool read_part(struct offcut_record_reader *in, struct key_part *out)
{
    if (!in->rest.size)
        return false;
    out->kind = offcut_record_number(in);
    out->sum = offcut_record_number(in);
    out->name = offcut_record_bytes(in);
    return !in->failed && out->kind <= OFFCUT_KEY_INPUT;
}

static struct offcut_span without_value(const struct key_part *part)
{
    return (struct offcut_span){ part->name.data, part->kind == OFFCUT_KEY_OPTION
                                                      ? strcspn(part->name.data, "=")
                                                      : part->name.size };
}

void offcut_miss_note_part(struct offcut_buf *parts, enum offcut_key_part kind, const char *name,
                           struct offcut_span value)
{
    uint64_t of_name = kind == OFFCUT_KEY_SETTING ? offcut_checksum(offcut_span_of(name)) : 0;
    write_part(&(struct key_part){ kind, offcut_checksum(value) ^ of_name, offcut_span_of(name) }, parts);
}

static struct offcut_digest key_of_list(const struct offcut_action *action, bool is_for_anywhere)
{
    struct offcut_hash hash;
    offcut_hash_begin(&hash, "key parts 1");
    offcut_hash_text(&hash, "step", action->step);
    offcut_hash_text(&hash, "source", is_for_anywhere ? offcut_path_name(action->source) : action->source);
    if (!is_for_anywhere) {
        offcut_action_hash_folder(&hash);
        offcut_hash_text(&hash, "output", action->build->output);
    }
    return offcut_hash_end(&hash);
}

/* The first part of that kind in `list` whose value `other` lacks. */
static bool find_lacking(struct offcut_arena *arena, struct offcut_span list, struct offcut_span other,
                         uint64_t kind, struct key_part *out)
{
    struct offcut_map sums = { .arena = arena };
    struct offcut_record_reader in = { .rest = other };
    for (const char *at = in.rest.data; read_part(&in, out); at = in.rest.data)
        (void)offcut_map_put(&sums, (struct offcut_span){ at, 2 * sizeof(uint64_t) }, 0);
    in = (struct offcut_record_reader){ .rest = list };
    for (const char *at = in.rest.data; read_part(&in, out); at = in.rest.data)
        if (out->kind == kind &&
            offcut_map_get(&sums, (struct offcut_span){ at, 2 * sizeof(uint64_t) }) == OFFCUT_NONE)
            return true;
    return false;
}

static bool has_name(struct offcut_span list, struct offcut_span name)
{
    struct offcut_record_reader in = { .rest = list };
    for (struct key_part part; read_part(&in, &part);)
        if (offcut_span_equal(part.name, name))
            return true;
    return false;
}

/* NULL if the two have the same parts. */
static const char *describe_change(struct offcut_build *build, struct offcut_span then,
                                   struct offcut_span now)
{
    static const char *const titles[] = { [OFFCUT_KEY_OPTION] = "the option ",
                                          [OFFCUT_KEY_SETTING] = "the setting of ",
                                          [OFFCUT_KEY_FILE] = "",
                                          [OFFCUT_KEY_PROGRAM] = "the program ",
                                          [OFFCUT_KEY_PLACE] = "",
                                          [OFFCUT_KEY_INPUT] = "" };
    struct key_part part;
    for (uint64_t kind = 0; kind < OFFCUT_COUNT(titles); kind++) {
        if (find_lacking(&build->arena, now, then, kind, &part))
            return offcut_build_text(
                build, "%s%s %s", titles[kind], part.name.data,
                kind != OFFCUT_KEY_OPTION || has_name(then, without_value(&part)) ? "has changed" : "is new");
        if (kind == OFFCUT_KEY_OPTION && find_lacking(&build->arena, then, now, kind, &part))
            return offcut_build_text(build, "%s%s is gone", titles[kind], part.name.data);
    }
    return NULL;
}

static struct offcut_buf list_of(const struct offcut_action *action)
{
    struct offcut_buf list = { .arena = &action->build->arena };
    struct offcut_record_reader in = { .rest = offcut_buf_span(&action->key_parts) };
    offcut_record_add_digest(&list, &action->key);
    for (struct key_part part; read_part(&in, &part); write_part(&part, &list))
        part.name = without_value(&part);
    return list;
}

void offcut_miss_explain(const struct offcut_action *action)
{
    struct offcut_build *build = action->build;
    struct offcut_store *store = &build->store;
    struct offcut_buf list = { .arena = &build->arena };
    const struct offcut_digest here = key_of_list(action, false), anywhere = key_of_list(action, true);
    if (build->miss)
        return;
    bool is_from_here = offcut_store_get(store, &here, &list);
    if (!is_from_here && !offcut_store_get(store, &anywhere, &list) &&
        !offcut_store_fetch_index(store, &anywhere, &list)) {
        offcut_build_note_miss(build, offcut_build_text(build, "%s has not been compiled for %s before",
                                                        action->source, action->step));
        return;
    }
    struct offcut_record_reader in = { .rest = offcut_buf_span(&list) };
    struct offcut_digest key = offcut_record_digest(&in);
    const char *change = memcmp(&key, &action->key, sizeof key) == 0
                             ? "the result has left the cache"
                             : describe_change(build, in.rest, offcut_buf_span(&action->key_parts));
    const char *obstacle = is_from_here ? NULL : action->portability.obstacle;
    offcut_build_note_miss(
        build,
        offcut_build_text(build, "%s%s%s%s", change ? change : "the order of the options has changed",
                          is_from_here ? "" : ", going by another build of a file of this name",
                          obstacle ? "; a result is tied to its paths by " : "", obstacle ? obstacle : ""));
}

void offcut_miss_remember(const struct offcut_action *action)
{
    struct offcut_store *store = &action->build->store;
    struct offcut_buf old = { .arena = &action->build->arena }, list = list_of(action);
    const struct offcut_digest here = key_of_list(action, false), anywhere = key_of_list(action, true);
    if (!offcut_store_get(store, &here, &old) ||
        !offcut_span_equal(offcut_buf_span(&old), offcut_buf_span(&list)))
        offcut_store_put(store, &here, offcut_buf_span(&list));
    if (action->cached)
        return;
    offcut_store_put(store, &anywhere, offcut_buf_span(&list));
    offcut_store_share_index(store, &anywhere, offcut_buf_span(&list));
}
