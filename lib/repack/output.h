/* A file that takes its name only when it is whole, checked and on the disk. Until then it has no name at
 * all where the file system allows that, so that not even a killed process leaves anything behind. */
#ifndef OFFCUT_REPACK_OUTPUT_H
#define OFFCUT_REPACK_OUTPUT_H

#include "base/file.h"
#include "repack/pieces.h"

struct offcut_output {
    int fd;
    struct offcut_buf path, temporary; /* the second is empty while the file has no name */
};

/* Discard *out after a failure too, and after a commit. */
bool offcut_output_open(const char *path, struct offcut_output *out, struct offcut_error *err);
/* `source` may be NULL. Pieces that lie in it are released as they are written. */
bool offcut_output_write(struct offcut_output *output, const struct offcut_pieces *contents,
                         const struct offcut_view *source, struct offcut_error *err);
/* For one who has written to `fd`: waits until that is on the disk. */
bool offcut_output_sync(const struct offcut_output *output, struct offcut_error *err);
/* Maps what the file holds. */
bool offcut_output_read_back(const struct offcut_output *output, struct offcut_view *out,
                             struct offcut_error *err);
/* Whether the view holds exactly these contents. `source` is as above. */
bool offcut_view_holds(const struct offcut_view *view, const struct offcut_pieces *contents,
                       const struct offcut_view *source);
/* Makes *err the cause for which the file failed its check. Yields false. */
bool offcut_output_fail_check(const struct offcut_output *output, struct offcut_error *err);
/* Gives it the mode of `model`, and as much of its owner and extended attributes as the user may set. */
bool offcut_output_take_after(struct offcut_output *output, const char *model, struct offcut_error *err);
bool offcut_output_commit(struct offcut_output *output, struct offcut_error *err);
/* Accepts a zeroed output. */
void offcut_output_discard(struct offcut_output *output);

/* Lets go of the memory behind `bytes`, if they lie in the view's mapping. They can still be read. */
void offcut_view_release(const struct offcut_view *view, struct offcut_span bytes);

#endif
