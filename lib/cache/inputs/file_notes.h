/* Keeps the sums and scans of headers from one command to the next, by their stamps. Reading them all again
 * would be a tenth of a compile that uses a preamble. Safe to use from threads. */
#ifndef OFFCUT_CACHE_INPUTS_FILE_NOTES_H
#define OFFCUT_CACHE_INPUTS_FILE_NOTES_H

#include "cache/inputs/files.h"
#include "cache/inputs/inputs.h"

struct offcut_file_notes {
    struct offcut_files *files;
    uint64_t opened; /* see offcut_stamp_clock() */
    bool is_loaded;
    struct offcut_digest key;
    struct offcut_buf entry;
    struct offcut_map places; /* in that, by stamp */
};

/* Before any file is read. Borrows `files`, and lives in its arena. */
void offcut_file_notes_open(struct offcut_file_notes *notes, struct offcut_files *files);
/* Takes the notes of earlier commands with these search folders and this build of Offcut. Only the first call
 * counts. */
void offcut_file_notes_load(struct offcut_file_notes *notes, const struct offcut_digest *offcut,
                            const struct offcut_inputs *inputs);
/* Once no thread uses the files: stores what was learnt, if that is much. */
void offcut_file_notes_save(struct offcut_file_notes *notes);

#endif
