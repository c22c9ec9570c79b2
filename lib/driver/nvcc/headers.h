/* The headers that a unit reads, as the line markers of its preprocessed texts name them; and nvcc's
 * dependency file, which it makes the same way. */
#ifndef OFFCUT_DRIVER_NVCC_HEADERS_H
#define OFFCUT_DRIVER_NVCC_HEADERS_H

#include "base/buf.h"
#include "base/map.h"
#include "driver/nvcc/options.h"

/* Has the preprocessor repeat each #include, with its macros expanded. */
#define OFFCUT_NVCC_SHOW_INCLUDES "-dI"

struct offcut_nvcc_headers {
    struct offcut_set all, own;     /* the second lacks system headers */
    struct offcut_set names, paths; /* see offcut_reported; known only with that option */
};

/* Empty, and in the arena. */
struct offcut_nvcc_headers offcut_nvcc_headers_in(struct offcut_arena *arena);
/* Adds those that are not in the folder `scratch`, and blanks the lines that the option put into the text. */
bool offcut_nvcc_headers_take(struct offcut_buf *text, const char *scratch, struct offcut_nvcc_headers *out,
                              struct offcut_error *err);
void offcut_nvcc_headers_merge(const struct offcut_nvcc_headers *from, struct offcut_nvcc_headers *into);

void offcut_nvcc_depfile_write(const struct offcut_nvcc_options *options, const char *source,
                               const struct offcut_strv *headers, struct offcut_buf *out);

#endif
