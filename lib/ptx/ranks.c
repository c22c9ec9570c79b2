#include "ptx/ranks.h"

#include "base/hash.h"
#include "ptx/reader.h"

#include <inttypes.h>
#include <stdio.h>

struct rank_key {
    char text[sizeof "0123456789abcdef 4294967295"];
};

/* PTX leaves out the zeros at an array's end. */
static struct rank_key key_of(struct offcut_span text, uint32_t earlier)
{
    struct rank_key key;
    while (text.size && !text.data[text.size - 1])
        text.size--;
    (void)snprintf(key.text, sizeof key.text, "%" PRIx64 " %" PRIu32, offcut_checksum(text), earlier);
    return key;
}

struct offcut_ptx_ranks offcut_ptx_ranks_in(struct offcut_arena *arena)
{
    return (struct offcut_ptx_ranks){ .names.list.arena = arena,
                                      .strings.list.arena = arena,
                                      .objects.arena = arena };
}

void offcut_ptx_rank_name(struct offcut_ptx_ranks *ranks, struct offcut_span name)
{
    offcut_set_add(&ranks->names, name);
}

void offcut_ptx_rank_string(struct offcut_ptx_ranks *ranks, struct offcut_span text)
{
    struct rank_key key = key_of(text, 0);
    offcut_set_add(&ranks->strings, offcut_span_of(key.text));
}

void offcut_ptx_rank_extern(struct offcut_ptx_ranks *ranks, struct offcut_span name)
{
    offcut_set_add(&ranks->strings, name);
}

static uint32_t rank_by_use(const struct offcut_ptx_ranks *ranks, struct offcut_span key)
{
    uint32_t rank = offcut_map_get(&ranks->strings.index, key);
    return rank == OFFCUT_NONE ? rank : (uint32_t)ranks->names.list.count + rank;
}

/* The count of all with one text stands under the number OFFCUT_NONE. */
static uint32_t count_nameless(const struct offcut_ptx_ranks *ranks, struct offcut_span text)
{
    uint32_t count = offcut_ptx_rank_of_nameless(ranks, text, OFFCUT_NONE);
    return count == OFFCUT_NONE ? 0 : count;
}

static void put_nameless(struct offcut_ptx_ranks *ranks, struct offcut_span text, uint32_t earlier,
                         uint32_t value)
{
    struct rank_key key = key_of(text, earlier);
    (void)offcut_map_put(&ranks->objects,
                         offcut_span_of(offcut_arena_printf(ranks->objects.arena, "%s", key.text)), value);
}

void offcut_ptx_rank_nameless(struct offcut_ptx_ranks *ranks, struct offcut_span text,
                              struct offcut_span name)
{
    uint32_t earlier = count_nameless(ranks, text);
    put_nameless(ranks, text, earlier, offcut_ptx_rank_of_name(ranks, name));
    put_nameless(ranks, text, OFFCUT_NONE, earlier + 1);
}

bool offcut_ptx_rank_identifies(const struct offcut_ptx_ranks *ranks, struct offcut_span text)
{
    return count_nameless(ranks, text) == 1;
}

uint32_t offcut_ptx_rank_of_name(const struct offcut_ptx_ranks *ranks, struct offcut_span name)
{
    uint32_t rank = offcut_map_get(&ranks->names.index, name);
    return rank == OFFCUT_NONE ? rank_by_use(ranks, name) : rank;
}

uint32_t offcut_ptx_rank_of_string(const struct offcut_ptx_ranks *ranks, struct offcut_span text)
{
    struct rank_key key = key_of(text, 0);
    return rank_by_use(ranks, offcut_span_of(key.text));
}

uint32_t offcut_ptx_rank_of_nameless(const struct offcut_ptx_ranks *ranks, struct offcut_span text,
                                     uint32_t earlier)
{
    struct rank_key key = key_of(text, earlier);
    return offcut_map_get(&ranks->objects, offcut_span_of(key.text));
}

void offcut_ptx_add_bytes(const struct offcut_ptx_item *variable, struct offcut_buf *out)
{
    if (!offcut_span_find(variable->head, ".b8") || variable->mark_count)
        return;
    struct offcut_ptx_tokens in = offcut_ptx_tokens_of(variable->body);
    for (struct offcut_span token; (token = offcut_ptx_tokens_next(&in)).size;)
        if (offcut_ptx_number(token) != OFFCUT_NONE)
            offcut_buf_add_char(out, (char)offcut_ptx_number(token));
}
