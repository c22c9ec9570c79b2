/* One input of a fat binary that is being made, for either vendor. */
#ifndef OFFCUT_FORMAT_INPUT_H
#define OFFCUT_FORMAT_INPUT_H

#include "base/bytes.h"
#include "base/error.h"

struct offcut_fatbin_input {
    const char *name; /* for messages */
    struct offcut_span bytes;
};

/* Fails unless only zeros follow the first `size` bytes of an input that should be one container. */
bool offcut_fatbin_check_single(const struct offcut_fatbin_input *input, size_t size,
                                struct offcut_error *err);

#endif
