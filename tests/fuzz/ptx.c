/* PTX: a module is split and joined again; the pieces between form feeds are joined as they are. */
#include "split/ptx.h"
#include "ptx/join.h"
#include "split/bottleneck.h"

#include "fuzz.h"

enum { MOST_PARTS = 4 };

static void join(const struct offcut_ptx_input *parts, size_t count, bool outlined)
{
    uint32_t groups[MOST_PARTS];
    const struct offcut_ptx_join request = { .parts = parts + outlined,
                                             .count = count - outlined,
                                             .outline = outlined ? parts : NULL,
                                             .absent = outlined ? "// absent" : NULL,
                                             .optimises_shared = outlined,
                                             .groups = groups };
    struct offcut_buf module = { 0 };
    struct offcut_error err;
    if (!offcut_ptx_join(&request, &module, &err) && err.code == OFFCUT_EUNSUPPORTED)
        for (size_t i = 0; i < request.count; i++)
            FUZZ_CHECK(groups[i] <= i);
    offcut_buf_free(&module);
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
        join(parts, split.partition.part_count, false);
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
        join(pieces, count, size & 1);
    return 0;
}
