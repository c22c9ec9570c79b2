/* What a file or a container is, by its first bytes. */
#ifndef OFFCUT_FORMAT_KIND_H
#define OFFCUT_FORMAT_KIND_H

#include "base/bytes.h"

#define OFFCUT_BITCODE_MAGIC "BC\xc0\xde"

enum offcut_file_kind {
    OFFCUT_FILE_UNKNOWN,
    OFFCUT_FILE_BUNDLE,
    OFFCUT_FILE_CODE_OBJECT,
    OFFCUT_FILE_HOST_OBJECT,
    OFFCUT_FILE_HOST_BINARY, /* an executable or a shared library */
    OFFCUT_FILE_NVFATBIN,
    OFFCUT_FILE_CUBIN,
    OFFCUT_FILE_PTX,
    OFFCUT_FILE_OFFLOAD_BINARY,
    OFFCUT_FILE_ARCHIVE,
    OFFCUT_FILE_PACKED, /* as packed.h has it; only a scan tells this kind */
    OFFCUT_FILE_WHEEL,  /* only the scan of wheel/wheel.h tells this one */
};

enum offcut_container_kind {
    OFFCUT_CONTAINER_UNKNOWN,
    OFFCUT_CONTAINER_BUNDLE,
    OFFCUT_CONTAINER_CODE_OBJECT,
    OFFCUT_CONTAINER_NVFATBIN,
    OFFCUT_CONTAINER_CUBIN,
    OFFCUT_CONTAINER_PTX,
    OFFCUT_CONTAINER_OFFLOAD_BINARY,
    OFFCUT_CONTAINER_SECTION, /* of -fgpu-rdc: one entry, whose ID is in the section's name */
};

enum offcut_file_kind offcut_file_kind_of(struct offcut_span bytes);
/* The kind of container that the bytes start with. PTX has no magic, and is not told here. */
enum offcut_container_kind offcut_container_kind_of(struct offcut_span bytes);

#endif
