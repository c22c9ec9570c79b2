/* Rewrites the device code in a file. No output has its name before all have been written and checked. */
#ifndef OFFCUT_REPACK_REPACK_H
#define OFFCUT_REPACK_REPACK_H

#include "repack/input.h"
#include "repack/output.h"

struct offcut_product {
    struct offcut_buf path;
    struct offcut_target target; /* that it was made for, with `per_arch` */
    struct offcut_repack_result result;
    struct offcut_output output;
};

struct offcut_products {
    struct offcut_product *items;
    size_t count;
};

/* `output` may name the input, which is then replaced. With `per_arch` it is a folder, which gets
 * ARCHITECTURE/NAME for each of the targets, or else for each device that the input has code for. For a wheel
 * it may always be a folder. Free *out after a failure too. */
bool offcut_repack(const char *input, const char *output, bool per_arch,
                   const struct offcut_repack_options *options, struct offcut_products *out,
                   struct offcut_error *err);
void offcut_products_free(struct offcut_products *products);

#endif
