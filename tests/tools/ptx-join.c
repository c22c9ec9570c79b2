/* usage: ptx-join OUTLINE PART...
 * Joins guarded nvcc parts to standard output. If they disagree, prints their groups instead. */
#include "base/file.h"
#include "ptx/join.h"

#include <stdio.h>

enum { MOST_FILES = 64 };

int main(int argc, char **argv)
{
    if (argc < 3 || argc > MOST_FILES)
        return 2;
    struct offcut_view views[MOST_FILES] = { 0 };
    struct offcut_ptx_input inputs[MOST_FILES] = { 0 };
    uint32_t groups[MOST_FILES] = { 0 };
    struct offcut_buf out = { 0 };
    struct offcut_error err;
    bool ok = true;
    for (int i = 1; ok && i < argc; i++) {
        ok = offcut_view_open(argv[i], &views[i], &err);
        inputs[i] = (struct offcut_ptx_input){ argv[i], views[i].bytes };
    }
    const struct offcut_ptx_join join = { .parts = inputs + 2,
                                          .count = (size_t)argc - 2,
                                          .outline = inputs + 1,
                                          .absent = "// offcut-absent",
                                          .groups = groups };
    ok = ok && offcut_ptx_join(&join, &out, &err);
    for (size_t i = 0; !ok && i < join.count; i++)
        offcut_buf_printf(&out, "%u%c", groups[i], i + 1 < join.count ? ' ' : '\n');
    if (!ok)
        (void)fprintf(stderr, "%s\n", err.text);
    ok = offcut_fd_write(1, offcut_buf_span(&out)) && ok;
    for (int i = 1; i < argc; i++)
        offcut_view_close(&views[i]);
    offcut_buf_free(&out);
    return !ok;
}
