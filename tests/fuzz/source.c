/* Source text: preprocessed CUDA from its index to its parts, the scan for headers, and dependency files. */
#include "cache/inputs/depfile.h"
#include "cache/inputs/scan.h"
#include "split/cuda/graph.h"

#include "fuzz.h"

enum { MOST_INSTANCES = 16 };

static void write_parts(const struct offcut_cuda_source *source, struct offcut_cuda_graph *graph)
{
    struct offcut_cuda_instance *instances = calloc(MOST_INSTANCES, sizeof *instances);
    FUZZ_CHECK(instances);
    size_t count = 0;
    for (uint32_t i = 0; i < source->count; i++)
        for (uint64_t id = 0; source->entities[i].is_kernel && id < 2 && count < MOST_INSTANCES; id++)
            instances[count++] =
                (struct offcut_cuda_instance){ .name = source->entities[i].text, .entity = i, .id = id };
    uint32_t parts;
    struct offcut_error err;
    FUZZ_CHECK(offcut_cuda_graph_group(graph, instances, count, 3, &parts, &err));
    for (size_t i = 0; i < count; i++)
        FUZZ_CHECK(instances[i].part < parts);
    for (uint32_t i = 0; i < parts; i++) {
        struct offcut_buf text = { 0 };
        struct offcut_cuda_style style = { .keeps_lines = i & 1, .has_if_constexpr = source->text.size & 1 };
        offcut_cuda_write_part(source, instances, count, i, style, &text);
        offcut_buf_free(&text);
    }
    free(instances);
}

static void split_cuda(struct offcut_span text)
{
    struct offcut_cuda_source source;
    struct offcut_cuda_graph graph = { 0 };
    struct offcut_cuda_instance instance;
    struct offcut_buf out = { 0 };
    struct offcut_error err;
    if (offcut_cuda_source_open(text, "/cuda/", &source, &err) &&
        offcut_cuda_graph_open(&source, text.size & 2, &graph, &err)) {
        for (size_t i = 0; i < source.count; i++) {
            const struct offcut_cuda_entity *entity = &source.entities[i];
            FUZZ_CHECK(fuzz_within(entity->text, text) && fuzz_within(entity->name, text));
            FUZZ_CHECK(!entity->is_kernel || (entity->open.at[-1] == '{' && *entity->close.at == '}'));
        }
        (void)offcut_cuda_graph_promises(&graph, &err);
        offcut_cuda_write_survey(&source, &out);
        if (offcut_cuda_read_instance(&source, text, &instance))
            FUZZ_CHECK(instance.entity < source.count);
        write_parts(&source, &graph);
    }
    offcut_cuda_restore_messages(text, &out);
    offcut_buf_free(&out);
    offcut_cuda_graph_close(&graph);
    offcut_cuda_source_close(&source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct offcut_span text = { (const char *)data, size };
    struct offcut_arena arena;
    offcut_arena_open(&arena);
    struct offcut_scan scan = offcut_scan_in(&arena);
    struct offcut_set files = { 0 };
    split_cuda(text);
    offcut_scan_source(text, NULL, &scan);
    offcut_arena_close(&arena);
    (void)offcut_scan_mentions_file_directive(text);
    offcut_depfile_parse(text, &files);
    offcut_set_free(&files);
    return 0;
}
