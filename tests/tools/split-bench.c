/* split-bench MODULE: prints, as JSON, the CPU seconds that each phase of splitting takes, and the peak
 * memory. */
#include "base/file.h"
#include "split/split.h"

#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

static double lap(clock_t *since)
{
    clock_t before = *since;
    *since = clock();
    return (double)(*since - before) / CLOCKS_PER_SEC;
}

static bool measure(const char *path, struct offcut_span module, struct offcut_error *err)
{
    struct offcut_split split = { 0 };
    struct offcut_buf text = { 0 };
    clock_t since = clock();
    bool ok = offcut_ir_index(path, module, &split.ir, err);
    double index = lap(&since);
    offcut_ir_free(&split.ir);
    (void)lap(&since);
    ok = ok && offcut_split_open(path, module, &(struct offcut_split_options){ 0 }, &split, err);
    double plan = lap(&since);
    for (uint32_t i = 0; ok && i < split.partition.part_count; i++) {
        offcut_buf_resize(&text, 0);
        ok = offcut_ir_writer_part(split.writer, i, &text, NULL, err);
    }
    double write = lap(&since);
    struct rusage usage;
    if (ok && getrusage(RUSAGE_SELF, &usage) == 0)
        printf("{\"bytes\": %zu, \"parts\": %u, \"index\": %f, \"index_and_partition\": %f, \"write\": %f, "
               "\"peak_bytes\": %ld}\n",
               module.size, split.partition.part_count, index, plan, write, usage.ru_maxrss * 1024);
    offcut_split_close(&split);
    offcut_buf_free(&text);
    return ok;
}

int main(int argc, char **argv)
{
    struct offcut_view view = { 0 };
    struct offcut_error err = { .text = "name a module" };
    bool ok = argc == 2 && offcut_view_open(argv[1], &view, &err) && measure(argv[1], view.bytes, &err);
    if (!ok)
        (void)fprintf(stderr, "split-bench: %s\n", err.text);
    offcut_view_close(&view);
    return !ok;
}
