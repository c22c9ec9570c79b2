#include "format/kind.h"

#include "format/amd/bundle.h"
#include "format/amd/code_object.h"
#include "format/archive.h"
#include "format/elf/elf.h"
#include "format/nvidia/cubin.h"
#include "format/nvidia/fatbin.h"
#include "format/nvidia/ptx_image.h"
#include "format/offload_binary.h"

enum offcut_container_kind offcut_container_kind_of(struct offcut_span bytes)
{
    return offcut_bundle_detect(bytes)           ? OFFCUT_CONTAINER_BUNDLE
           : offcut_nvfatbin_detect(bytes)       ? OFFCUT_CONTAINER_NVFATBIN
           : offcut_offload_binary_detect(bytes) ? OFFCUT_CONTAINER_OFFLOAD_BINARY
           : offcut_code_object_detect(bytes)    ? OFFCUT_CONTAINER_CODE_OBJECT
           : offcut_cubin_detect(bytes)          ? OFFCUT_CONTAINER_CUBIN
                                                 : OFFCUT_CONTAINER_UNKNOWN;
}

enum offcut_file_kind offcut_file_kind_of(struct offcut_span bytes)
{
    static const enum offcut_file_kind kinds[] = {
        [OFFCUT_CONTAINER_BUNDLE] = OFFCUT_FILE_BUNDLE,
        [OFFCUT_CONTAINER_CODE_OBJECT] = OFFCUT_FILE_CODE_OBJECT,
        [OFFCUT_CONTAINER_NVFATBIN] = OFFCUT_FILE_NVFATBIN,
        [OFFCUT_CONTAINER_CUBIN] = OFFCUT_FILE_CUBIN,
        [OFFCUT_CONTAINER_OFFLOAD_BINARY] = OFFCUT_FILE_OFFLOAD_BINARY,
    };
    if (bytes.size == 0)
        return OFFCUT_FILE_UNKNOWN;
    enum offcut_container_kind container = offcut_container_kind_of(bytes);
    if (container)
        return kinds[container];
    if (offcut_elf_detect(bytes))
        return bytes.size >= sizeof(Elf64_Ehdr) && OFFCUT_ELF_LOAD(bytes.data, Elf64_Ehdr, e_type) == ET_REL
                   ? OFFCUT_FILE_HOST_OBJECT
                   : OFFCUT_FILE_HOST_BINARY;
    return offcut_archive_detect(bytes)     ? OFFCUT_FILE_ARCHIVE
           : offcut_ptx_image_detect(bytes) ? OFFCUT_FILE_PTX
                                            : OFFCUT_FILE_UNKNOWN;
}
