/* Runs the edits of lib/format on files, so that the suites can judge them with outside tools.
 *
 *   format-edit merge CODE-OBJECT OUT
 *   format-edit fill OBJECT PLACEHOLDER CONTENTS OUT
 *   format-edit rename FILE FROM TO OUT
 *
 * A failure exits with its enum offcut_code. */
#include "base/file.h"
#include "format/amd/note.h"
#include "format/elf/object.h"
#include "format/elf/rename.h"

#include <stdio.h>

static bool run(int argc, char **argv, struct offcut_buf in[3], struct offcut_buf *out,
                struct offcut_error *err)
{
    if (argc == 4 && strcmp(argv[1], "merge") == 0)
        return offcut_file_read(argv[2], out, err) && offcut_note_merge(out->data, out->size, err);
    if (argc == 6 && strcmp(argv[1], "rename") == 0)
        return offcut_file_read(argv[2], out, err) && offcut_elf_rename(out, argv[3], argv[4], err);
    if (argc != 6 || strcmp(argv[1], "fill") != 0)
        return offcut_fail(err, OFFCUT_EUSAGE, "expected merge, fill or rename, with their arguments");
    for (int i = 0; i < 3; i++)
        if (!offcut_file_read(argv[2 + i], &in[i], err))
            return false;
    return offcut_object_fill(offcut_buf_span(&in[0]), ".hip_fatbin", offcut_buf_span(&in[1]),
                              offcut_buf_span(&in[2]), out, err);
}

int main(int argc, char **argv)
{
    struct offcut_buf in[3] = { 0 }, out = { 0 };
    struct offcut_error err;
    bool ok =
        run(argc, argv, in, &out, &err) && offcut_file_write(argv[argc - 1], offcut_buf_span(&out), &err);
    if (!ok)
        (void)fprintf(stderr, "format-edit: %s\n", err.text);
    for (int i = 0; i < 3; i++)
        offcut_buf_free(&in[i]);
    offcut_buf_free(&out);
    return ok ? 0 : (int)err.code;
}
