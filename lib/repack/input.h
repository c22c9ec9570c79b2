/* Repacks a file that is in memory. */
#ifndef OFFCUT_REPACK_INPUT_H
#define OFFCUT_REPACK_INPUT_H

#include "base/file.h"
#include "repack/input_file.h"
#include "repack/pieces.h"

/* One input, with the files in it: itself, or all members of an archive. */
struct offcut_input {
    const struct offcut_view *view;
    bool is_archive;
    struct offcut_input_file *files;
    size_t count, capacity;
    uint64_t allowance; /* of unpacked bytes */
};

struct offcut_repack_result {
    uint64_t size_before, size_after;
    uint64_t files_before, files_after; /* what a wheel unpacks to; 0 for any other file */
    size_t containers, changed;         /* of those that were examined */
    unsigned traits;
    struct offcut_strv warnings; /* what was not done, or was given up */
};

/* Borrows the view. Free *out after a failure too. */
bool offcut_input_read(const struct offcut_view *view, uint64_t limit, struct offcut_input *out,
                       struct offcut_error *err);
/* Once for an input. *out borrows from it. Free result->warnings after a failure too. */
bool offcut_input_repack(struct offcut_input *input, const struct offcut_repack_options *options,
                         struct offcut_pieces *out, struct offcut_repack_result *result,
                         struct offcut_error *err);
/* Reads what was written from nothing, and compares every payload and all host bytes with what was meant. */
bool offcut_input_verify(const struct offcut_input *input, const struct offcut_view *written,
                         const struct offcut_repack_options *options, struct offcut_error *err);
/* As offcut_select_devices(), for the whole file. */
bool offcut_input_devices(const struct offcut_input *input, uint64_t limit, struct offcut_set *devices,
                          struct offcut_error *err);
void offcut_input_free(struct offcut_input *input);

/* For an input that has nothing but what these warnings tell of. Yields false. */
bool offcut_fail_unexamined(const struct offcut_strv *warnings, struct offcut_error *err);

#endif
