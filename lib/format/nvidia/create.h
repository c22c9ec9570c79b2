/* Makes an NVIDIA fat binary from cubins, PTX and other fat binaries alone: each says what it is for. */
#ifndef OFFCUT_FORMAT_NVIDIA_CREATE_H
#define OFFCUT_FORMAT_NVIDIA_CREATE_H

#include "format/input.h"
#include "format/nvidia/fatbin.h"

/* Whether the bytes start like one of those three. */
bool offcut_nvcreate_takes(struct offcut_span bytes);

/* Appends a fat binary of the inputs, in order. A module that is given twice goes in once, and two different
 * ones for a target are refused. If `codec` is NULL, it is the one that the oldest driver for the oldest
 * input's toolkit reads. `limit` bounds the unpacked size of an input's entry. */
bool offcut_nvcreate(const struct offcut_fatbin_input *inputs, size_t count, struct offcut_compression how,
                     const enum offcut_nvcodec *codec, uint64_t limit, struct offcut_buf *out,
                     struct offcut_error *err);

#endif
