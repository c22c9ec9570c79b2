/* The shape of a link of relocatable device code; see link.h. Nothing here runs a program. */
#ifndef OFFCUT_DRIVER_CLANG_PLAN_LINK_RECIPE_H
#define OFFCUT_DRIVER_CLANG_PLAN_LINK_RECIPE_H

#include "driver/clang/plan/recipe.h"

/* A unit without a host. */
struct offcut_link_recipe {
    struct offcut_unit_recipe unit;
    struct offcut_cc1 *tools; /* per architecture: what reads and writes its IR, still without a program */
};

/* Sets *out to the job that takes the code object of the first lld after the units, or to the job count if
 * there is no such lld. On false, here and below, *reason and *err say why the link cannot be split. */
bool offcut_link_find_bundler(const struct offcut_recipe *recipe, size_t *out, enum offcut_reason *reason,
                              struct offcut_error *err);

/* Borrows jobs[bundler] and the lld jobs before it. */
bool offcut_link_recipe_read(const struct offcut_strv *jobs, size_t bundler, struct offcut_link_recipe *out,
                             enum offcut_reason *reason, struct offcut_error *err);

/* The driver unbundles each object once for the host and again for the devices, with the same results. Sets
 * next[i] to the next job that differs from unbundler i only in its outputs' names, and leaves the rest. */
void offcut_link_find_twins(const struct offcut_strv *jobs, size_t count, size_t *next);
/* The file in an argument that names an output of the bundler; NULL for any other argument. */
const char *offcut_link_bundler_output(const char *argument);

#endif
