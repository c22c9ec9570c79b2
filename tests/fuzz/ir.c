/* LLVM IR: the index, the graph, the partition and the writer. The input's size picks the options. */
#include "split/ir/nvptx.h"
#include "split/split.h"

#include "fuzz.h"

static void write_part(const struct offcut_split *split, uint32_t number, bool patched)
{
    struct offcut_buf text = { 0 }, again = { 0 }, patches = { 0 };
    struct offcut_error err;
    if (offcut_ir_writer_part(split->writer, number, &text, patched ? &patches : NULL, &err)) {
        /* The writer keeps tables between parts; none may show in the text. */
        FUZZ_CHECK(offcut_ir_writer_part(split->writer, number, &again, patched ? &patches : NULL, &err));
        FUZZ_CHECK(offcut_span_equal(offcut_buf_span(&text), offcut_buf_span(&again)));
    }
    offcut_buf_free(&text);
    offcut_buf_free(&again);
    offcut_buf_free(&patches);
}

static void check_split(const struct offcut_split *split, bool patched)
{
    size_t kernels = 0;
    for (uint32_t i = 0; i < split->module.graph.node_count; i++)
        kernels += split->module.graph.nodes[i].role == OFFCUT_ROLE_ENTRY;
    for (uint32_t i = 0; i < split->partition.part_count; i++) {
        json_t *explanation = offcut_split_explain(split, i);
        kernels -= json_array_size(json_object_get(explanation, "kernels"));
        json_decref(explanation);
        write_part(split, i, patched);
    }
    FUZZ_CHECK(kernels == 0);
    json_t *accounts = offcut_split_accounts(split);
    FUZZ_CHECK(json_array_size(accounts) == split->partition.part_count);
    json_decref(accounts);
    struct offcut_strv order = { 0 };
    struct offcut_error err;
    if (split->module.for_ptx && offcut_ir_nvptx_check(&split->ir, &err))
        (void)offcut_ir_nvptx_order(split->writer, &order, &err);
    offcut_strv_free(&order);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct offcut_split_options options = {
        .parts = size & 1 ? 16 : 0,
        .pipeline = { .internalizes = size & 2, .inlines_all = size & 4, .unoptimized = size & 8 },
    };
    struct offcut_split split;
    struct offcut_error err;
    if (offcut_split_open("m.ll", (struct offcut_span){ (const char *)data, size }, &options, &split, &err))
        check_split(&split, size & 16);
    else
        FUZZ_CHECK(offcut_starts(err.text, "m.ll"));
    offcut_split_close(&split);
    return 0;
}
