/* PTX: a module is split and joined again; the pieces between form feeds are joined and merged. */
#include "split/ptx.h"
#include "ptx/join.h"
#include "ptx/merge.h"
#include "split/bottleneck.h"

#include "fuzz.h"

enum { MOST_PARTS = 4 };

static void join(const struct offcut_ptx_input *parts, size_t count)
{
    struct offcut_buf module = { 0 };
    struct offcut_error err;
    (void)offcut_ptx_join(&(struct offcut_ptx_join){ .parts = parts, .count = count }, &module, &err);
    offcut_buf_free(&module);
}

/* Each kernel of the first module comes from the last one that has it. */
static void merge(const struct offcut_ptx_input *parts, size_t count)
{
    struct offcut_ptx indexes[MOST_PARTS];
    const struct offcut_ptx *modules[MOST_PARTS];
    struct offcut_arena arena;
    struct offcut_error err;
    bool ok = true;
    offcut_arena_open(&arena);
    for (size_t i = 0; i < count; i++) {
        ok &= offcut_ptx_index(parts[i].name, parts[i].text, &indexes[i], &err);
        modules[i] = &indexes[i];
    }
    struct offcut_ptx_ranks ranks = offcut_ptx_ranks_in(&arena);
    struct offcut_ptx_pick *picks = offcut_arena_new(&arena, indexes->item_count, sizeof *picks);
    struct offcut_ptx_merge request = { modules, (uint32_t)count, 0, picks, 0, "// absent", &ranks };
    for (uint32_t i = 0; ok && picks && i < indexes->item_count; i++) {
        const struct offcut_ptx_item *item = &indexes->items[i];
        offcut_ptx_rank_name(&ranks, item->name);
        uint32_t module = (uint32_t)count - 1;
        while (module && !offcut_ptx_find(modules[module], item->name))
            module--;
        if (item->kind == OFFCUT_PTX_ENTRY && item->defined)
            picks[request.pick_count++] = (struct offcut_ptx_pick){ item->name, .module = module };
    }
    if (ok && !offcut_ptx_merge(&request, &(struct offcut_buf){ .arena = &arena }, &err))
        for (uint32_t i = 0; i < request.pick_count; i++)
            FUZZ_CHECK(picks[i].group <= i);
    for (size_t i = 0; i < count; i++)
        offcut_ptx_free(&indexes[i]);
    offcut_arena_close(&arena);
}

static void split_and_join(struct offcut_span text)
{
    struct offcut_ptx_split split;
    struct offcut_buf texts[MOST_PARTS] = { 0 };
    struct offcut_ptx_input parts[MOST_PARTS];
    struct offcut_error err;
    bool ok = offcut_ptx_split_open("m.ptx", text, MOST_PARTS, &split, &err);
    for (uint32_t i = 0; ok && i < split.partition.part_count; i++) {
        ok = offcut_ptx_split_part(&split, i, &texts[i], &err);
        parts[i] = (struct offcut_ptx_input){ "a part", offcut_buf_span(&texts[i]) };
    }
    if (ok) {
        json_t *accounts =
            offcut_bottleneck_accounts(&split.graph, &split.partition, OFFCUT_DIALECT_PTX, false);
        FUZZ_CHECK(json_array_size(accounts) == split.partition.part_count);
        json_decref(accounts);
        join(parts, split.partition.part_count);
    }
    for (size_t i = 0; i < MOST_PARTS; i++)
        offcut_buf_free(&texts[i]);
    offcut_ptx_split_close(&split);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct offcut_ptx_input pieces[MOST_PARTS];
    size_t count = 0;
    for (const char *at = (const char *)data, *end = at + size; at < end && count < MOST_PARTS; count++) {
        const char *feed = memchr(at, '\f', (size_t)(end - at));
        pieces[count] = (struct offcut_ptx_input){ "a piece", offcut_span_between(at, feed ? feed : end) };
        at = feed ? feed + 1 : end;
    }
    if (count == 1)
        split_and_join(pieces[0].text);
    else if (count > 1)
        join(pieces, count);
    if (count)
        merge(pieces, count);
    return 0;
}
