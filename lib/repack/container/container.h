/* Repacks one container, wherever it lies: a bundle, an NVIDIA fat binary, the OffloadBinary files of one
 * source file, or bare code. */
#ifndef OFFCUT_REPACK_CONTAINER_CONTAINER_H
#define OFFCUT_REPACK_CONTAINER_CONTAINER_H

#include "repack/container/repacked.h"
#include "repack/container/select.h"

/* Whether the bytes start like a container that says where it ends. PTX does not. */
bool offcut_container_detect(struct offcut_span bytes);
/* The size of the container at the start of `bytes`, and about what it unpacks to. PTX takes all of them. */
bool offcut_container_measure(struct offcut_span bytes, uint64_t limit, size_t *size, uint64_t *weight,
                              struct offcut_error *err);

/* These take exactly the bytes that were measured. Free out->bytes after a failure too. */
bool offcut_container_repack(struct offcut_span bytes, const struct offcut_repack_options *options,
                             struct offcut_repacked *out, struct offcut_error *err);
bool offcut_container_fingerprint(struct offcut_span bytes, uint64_t limit, struct offcut_fingerprint *out,
                                  struct offcut_error *err);
/* As offcut_select_devices(). */
bool offcut_container_devices(struct offcut_span bytes, uint64_t limit, struct offcut_set *devices,
                              struct offcut_error *err);

#endif
