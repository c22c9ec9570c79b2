/* The device code in a file: its containers, and the entries of each. */
#ifndef OFFCUT_FORMAT_INVENTORY_H
#define OFFCUT_FORMAT_INVENTORY_H

#include "base/file.h"
#include "base/map.h"
#include "format/amd/ccob.h"
#include "format/kind.h"

enum offcut_entry_kind {
    OFFCUT_ENTRY_OTHER,
    OFFCUT_ENTRY_EMPTY,
    OFFCUT_ENTRY_CODE_OBJECT,
    OFFCUT_ENTRY_BITCODE,
    OFFCUT_ENTRY_SPIRV,
    OFFCUT_ENTRY_CUBIN,
    OFFCUT_ENTRY_PTX,
    OFFCUT_ENTRY_LTO_IR,
    OFFCUT_ENTRY_NVFATBIN,
    OFFCUT_ENTRY_TILE_IR,
};

struct offcut_inventory_entry {
    enum offcut_entry_kind kind;
    const char *id, *target; /* NULL where there is none */
    size_t size, stored_size;
    const char *codec;            /* "lz4" or "zstd" if the entry itself is compressed, else NULL */
    unsigned code_object_version; /* 0 unless it was read as an AMD code object */
    bool has_kernels;             /* it was read as code, so that they are counted */
    size_t kernel_count;
};

/* Whether a wrapper, through which the runtime finds a container, points to it. Known in linked files. */
enum offcut_wrapped { OFFCUT_WRAPPED_UNKNOWN, OFFCUT_WRAPPED_NO, OFFCUT_WRAPPED_YES };

/* How a container stands to others of its file. */
enum offcut_container_role {
    OFFCUT_ROLE_ALONE,
    OFFCUT_ROLE_DEVICE_LINK, /* in a linked file: the output of nvcc's device link */
    OFFCUT_ROLE_LINK_INPUT,  /* in a linked file: one that the driver can link anew for another GPU */
    OFFCUT_ROLE_EMBEDDED,    /* by offcut_add_fatbin(), whose look-up chooses among those of a section */
};

struct offcut_container {
    enum offcut_container_kind kind;
    const char *member;      /* NULL outside an archive */
    const char *section;     /* NULL outside a host file */
    size_t offset;           /* in the file; with a thin archive, in the member's */
    size_t size, plain_size; /* as stored, and unpacked; 0 if unknown */
    bool compressed;         /* a bundle that was unpacked without error, so that `ccob` is valid */
    struct offcut_ccob ccob;
    enum offcut_wrapped wrapped;
    enum offcut_container_role role;
    size_t unit;          /* equal for those that stand for one source file, or one embedding */
    bool is_partial;      /* it has code from only some of the objects that were joined into this one */
    bool found_by_search; /* found by searching, outside the sections that toolchains use */
    const char *error;    /* the first fault, or NULL */
    enum offcut_code error_code;
    struct offcut_inventory_entry *entries;
    size_t count;
};

enum offcut_omission_reason {
    OFFCUT_OMITTED_OTHER_SECTION, /* containers outside the sections that toolchains use */
    OFFCUT_OMITTED_NO_WRAPPER,    /* they are listed, but what loads them is not known */
    OFFCUT_OMITTED_BITCODE,       /* an archive's member that is LLVM bitcode */
    OFFCUT_OMITTED_NESTED,        /* an archive in an archive */
    OFFCUT_OMITTED_DAMAGED,       /* the rest of a section, after too many faults */
    OFFCUT_OMITTED_PACKED, /* a package, a compressed file, or an archive that is not a static library */
    OFFCUT_OMITTED_JOINED, /* containers that are listed, but may come from several source files */
    OFFCUT_OMITTED_KPACK,  /* containers that rocm-kpack moved out of the file */
};

/* Something that is, or may hold, device code, and that no caller may take as checked. */
struct offcut_omission {
    enum offcut_omission_reason reason;
    const char *member, *section;
    size_t count, size; /* of containers, or 0 if unknown; and of bytes */
    const char *format; /* of what is packed; or the archive that rocm-kpack names */
};

/* Whether the omitted code was read and listed all the same. */
bool offcut_omission_was_read(const struct offcut_omission *omission);

/* One copy of a kernel. Equal names are the same pointer. */
struct offcut_kernel_copy {
    const char *name, *target;
    uint64_t size;
};

/* Owns all that it points to, and outlives the file's bytes. */
struct offcut_inventory {
    enum offcut_file_kind kind;
    struct offcut_container *containers;
    size_t count, capacity;
    struct offcut_omission *omissions;
    size_t omission_count, omission_capacity;
    size_t unmet_wrappers;              /* that lead to none of the containers */
    struct offcut_kernel_copy *kernels; /* only on request */
    size_t kernel_count, kernel_capacity;
    struct offcut_set strings;
};

struct offcut_inventory_options {
    /* For one bundle's or entry's unpacked size. A file in all may unpack to this and 1024 times its own. */
    uint64_t limit;
    bool kernels;       /* collect their names and sizes */
    bool all_sections;  /* read containers wherever they are found */
    bool trusts_hashes; /* it need not be found out whether that of a compressed bundle matches */
    const char *path;   /* of the file; without it a thin archive is refused */

    /* Each may be NULL. A false from on_code or on_host ends the scan with its error. */
    void *context;
    /* Asked before a compressed NVIDIA entry is unpacked; one that is not wanted stays undescribed. */
    bool (*wants)(void *context, const struct offcut_inventory_entry *entry);
    /* Gets each sound entry that is not empty, unpacked. LTO IR comes as a fat binary of its own. */
    bool (*on_code)(void *context, const struct offcut_container *container,
                    const struct offcut_inventory_entry *entry, struct offcut_span code,
                    struct offcut_error *err);
    /* Gets each host object, before its entries. `member` is NULL outside an archive. */
    bool (*on_host)(void *context, const char *member, struct offcut_span object, struct offcut_error *err);
};

void offcut_inventory_free(struct offcut_inventory *inventory);

#endif
