/* Which entries of one container serve the architectures that a user wants to keep. */
#ifndef OFFCUT_REPACK_CONTAINER_SELECT_H
#define OFFCUT_REPACK_CONTAINER_SELECT_H

#include "base/map.h"
#include "repack/options.h"

enum offcut_form {
    OFFCUT_FORM_UNKNOWN, /* the host's entry, or one that is not understood: it always stays */
    OFFCUT_FORM_CODE,    /* a code object or its bitcode, a cubin, or PTX */
    OFFCUT_FORM_SPIRV,   /* for any AMD GPU */
    OFFCUT_FORM_LTO_IR,  /* NVIDIA's; it serves the devices that PTX of its number would */
    OFFCUT_FORM_TILE_IR, /* NVIDIA's; it always stays, and may serve any device that runs tile kernels */
};

struct offcut_choice {
    enum offcut_form form;
    struct offcut_target target;
    bool keep;
};

/* Takes a target ID or an NVIDIA name, as bundles and OffloadBinary spell them. */
struct offcut_choice offcut_choice_named(const char *name);

/* Sets `keep` in each. Fails if a requested architecture is left with no code, unless that is allowed; then
 * it adds OFFCUT_HAS_GAP to *traits. */
bool offcut_select(struct offcut_choice *choices, size_t count, const struct offcut_repack_options *options,
                   unsigned *traits, struct offcut_error *err);

/* Adds the names of the devices that the entries were built for: processors, and capabilities. */
void offcut_select_devices(const struct offcut_choice *choices, size_t count, struct offcut_set *devices);

#endif
