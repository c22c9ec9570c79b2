#include "split/split.h"

#include "samples.h"
#include "split/ir/emit.h"
#include "split/ir/text.h"

static const char module[] =
    "target triple = \"amdgcn-amd-amdhsa\"\n"
    "module asm \"; nothing\"\n"
    "%0 = type { i32, %struct.s.4 }\n"
    "%struct.s.4 = type { i8 }\n"
    "$inline = comdat any\n"
    "@state = internal addrspace(1) global i32 0, align 4, !dbg !3\n"
    "@0 = internal addrspace(4) constant %0 zeroinitializer ; comment\n"
    "@table = addrspace(1) global ptr @inline\n"
    "@other = alias void (), ptr @inline\n"
    "@__hip_cuid_ab = addrspace(1) global i8 0\n"
    "@llvm.compiler.used = appending global [1 x ptr] [ptr addrspacecast (ptr addrspace(1) @table to ptr)]\n"
    "define linkonce_odr hidden void @inline() #0 comdat {\n  ret void\n}\n"
    "define amdgpu_kernel void @\"a b\"(i32 %0) #0 {\n"
    "  store i32 %0, ptr addrspace(1) @state\n  %2 = load %0, ptr addrspace(4) @0\n  call void @other()\n"
    "  br label %3\n3:\n  %4 = icmp slt i32 %0, 8\n  br label %3, !llvm.loop !6\n}\n"
    "define amdgpu_kernel void @c() {\n"
    "  %1 = load i32, ptr addrspace(1) @state\n  %2 = load i8, ptr addrspace(4) @0\n"
    "  call void asm \"}\", \"\"(), !srcloc !5\n  ret void\n}\n"
    "attributes #0 = { noinline }\n"
    "!llvm.dbg.cu = !{!0}\n"
    "!0 = distinct !DICompileUnit(file: !1, globals: !2, imports: !2)\n"
    "!1 = !DIFile(filename: \"k\", checksumkind: CSK_MD5, checksum: \"00112233445566778899aabbccddeeff\")\n"
    "!2 = !{!3}\n!3 = !DIGlobalVariableExpression(var: !4)\n!4 = !{ptr @c}\n!5 = !{i64 9}\n!6 = !{!6}\n";

/* Returns the number of parts, or 0 for malformed input. Every part must be well-formed in turn. */
static uint32_t split_all(struct offcut_span text, bool sound)
{
    struct offcut_split split;
    struct offcut_error err;
    bool ok = offcut_split_open("m.ll", text, &(struct offcut_split_options){ .parts = 9 }, &split, &err);
    if (!ok)
        assert_error(ok, &err, OFFCUT_EFORMAT, "m.ll:");
    uint32_t count = ok ? split.partition.part_count : 0;
    for (uint32_t i = 0; i < count; i++) {
        struct offcut_buf part = { 0 }, patches = { 0 };
        struct offcut_ir again;
        assert_true(offcut_ir_writer_part(split.writer, i, &part, &patches, &err));
        assert_null(split.writer->patches); /* Naming symbols later must not write to the caller's buffer. */
        json_t *explanation = offcut_split_explain(&split, i);
        assert_non_null(explanation);
        json_decref(explanation);
        if (!offcut_ir_index("part", offcut_buf_span(&part), &again, &err) && sound)
            fail_msg("%s\n%s", err.text, part.data);
        offcut_ir_free(&again);
        offcut_buf_free(&part);
        offcut_buf_free(&patches);
    }
    offcut_split_close(&split);
    return count;
}

static void check_module(char *bytes, size_t size) /* NOLINT(readability-non-const-parameter): a callback */
{
    (void)split_all((struct offcut_span){ bytes, size }, false);
}

static void survives_damage(void **state)
{
    (void)state;
    static const char syntax[] = "@%!#$\"{}()[],;=\n 019";
    assert_int_equal(split_all(offcut_span_of(module), true), 2);
    sample_damage(offcut_span_of(module), check_module);
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char *copy = sample_copy(module, sizeof module - 1);
        copy[sample_random(&seed) % (sizeof module - 1)] = syntax[sample_random(&seed) % (sizeof syntax - 1)];
        check_module(copy, sizeof module - 1);
        free(copy);
    }
}

static void tells_numbered_types_from_values(void **state)
{
    (void)state;
    /* %1 is a type, and %2 a value. */
    static const char *const lines[] = {
        "%2 = alloca %1, align 8",
        "%2 = getelementptr inbounds nuw %1, ptr %2, i64 %2",
        "%2 = load volatile %1, ptr %2",
        "store %1 %2, ptr %2",
        "%2 = call noundef %1 @f(%1 %2)",
        "%2 = call %1 (i32, ...) %2(ptr byval(%1) align 4 %2)",
        "%2 = phi %1 [ %2, %2 ], [ %2, %2 ]",
        "switch i32 %2, label %2 [",
        "%2 = add nuw i32 %2, %2",
        "%2 = zext i8 %2 to i32",
        "%2 = alloca [4 x %1]",
        "%2 = insertvalue %1 undef, %1 %2, 0",
        "%2 = bitcast %1* %2 to %1*",
        "%2 = load atomic i32, ptr %2 syncscope(\"agent\") monotonic",
        "ret %1 zeroinitializer",
        "invoke void %2() to label %2 unwind label %2",
    };
    for (size_t i = 0; i < OFFCUT_COUNT(lines); i++) {
        const char *end = lines[i] + strlen(lines[i]);
        for (const char *p = lines[i]; (p = strchr(p, '%')); p++)
            if (offcut_ir_names_type(lines[i], p, p + 2, end, false) != (p[1] == '1'))
                fail_msg("column %td of: %s", p - lines[i], lines[i]);
    }
}

enum { NODES = 40, ENTRIES = 12, EDGES_EACH = 2 };

static void make_graph(uint64_t *seed, struct offcut_graph *graph)
{
    static const char names[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOP";
    graph->edge_count = 0;
    for (uint32_t i = 0; i < NODES; i++) {
        struct offcut_graph_node *node = &graph->nodes[i];
        *node = (struct offcut_graph_node){ .name = { names + i, 1 },
                                            .first_edge = graph->edge_count,
                                            .edge_count = sample_random(seed) % (EDGES_EACH + 1),
                                            .cost = sample_random(seed) % 500000,
                                            .role = i < ENTRIES ? OFFCUT_ROLE_ENTRY : OFFCUT_ROLE_COPY };
        if (sample_random(seed) % 12 == 0)
            offcut_node_tie(node, sample_random(seed) % 2 ? OFFCUT_TIE_VARIABLE : OFFCUT_TIE_INDIRECT);
        for (uint32_t e = 0; e < node->edge_count; e++)
            graph->edges[graph->edge_count++] = ENTRIES + sample_random(seed) % (NODES - ENTRIES);
    }
}

/* The ties that an entry reaches, by plain search: a bit per node, and the top bit for the module-wide one.
 */
static uint64_t ties_reached(struct offcut_search *search, uint32_t entry)
{
    uint64_t ties = 0;
    offcut_search_restart(search);
    offcut_search_from(search, entry);
    for (uint32_t i = 0; i < search->count; i++) {
        const struct offcut_graph_node *node = &search->graph->nodes[search->found[i]];
        if (node->ties)
            ties |= UINT64_C(1) << (offcut_node_tied(node, OFFCUT_TIE_INDIRECT) ? 63 : search->found[i]);
    }
    return ties;
}

static void entries_share_a_part_exactly_when_tied(void **state)
{
    (void)state;
    struct offcut_graph_node nodes[NODES];
    uint32_t edges[NODES * EDGES_EACH];
    struct offcut_graph graph = { .nodes = nodes, .edges = edges, .node_count = NODES };
    uint64_t seed = 1, ties[ENTRIES];
    for (int round = 0; round < 500; round++) {
        struct offcut_partition partition;
        struct offcut_search search;
        struct offcut_error err;
        make_graph(&seed, &graph);
        assert_true(offcut_search_open(&search, &graph, &err));
        for (uint32_t i = 0; i < ENTRIES; i++)
            ties[i] = ties_reached(&search, i);
        for (uint32_t step = 0; step < ENTRIES * ENTRIES * ENTRIES; step++)
            if (ties[step % ENTRIES] & ties[step / ENTRIES % ENTRIES])
                ties[step % ENTRIES] |= ties[step / ENTRIES % ENTRIES];
        uint32_t parts = round % 2 ? ENTRIES : 0;
        assert_true(offcut_partition_make(&graph, parts, &partition, &err));
        for (uint32_t a = 0; a < ENTRIES; a++) {
            for (uint32_t b = 0; b < a; b++) {
                bool together = partition.placements[a].home == partition.placements[b].home;
                assert_true(ties[a] & ties[b] ? together : !together || parts == 0);
            }
        }
        offcut_partition_free(&partition);
        offcut_search_close(&search);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(survives_damage),
        cmocka_unit_test(tells_numbered_types_from_values),
        cmocka_unit_test(entries_share_a_part_exactly_when_tied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
