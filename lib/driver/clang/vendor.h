/* What differs between AMD's and NVIDIA's tools, and between the ways in which AMD's are used. */
#ifndef OFFCUT_DRIVER_CLANG_VENDOR_H
#define OFFCUT_DRIVER_CLANG_VENDOR_H

#include "driver/clang/unit.h"
#include "split/split.h"

struct offcut_vendor {
    const char *section; /* of a host object: holds the fat binary */

    /* Adds what else the device's step depends on to its key, or keeps the step out of the cache. */
    void (*key_step)(struct offcut_device *device, struct offcut_hash *key);
    /* Takes a compiled part, whose bytes it may change. Called from several threads. */
    bool (*take_part)(struct offcut_device_part *part, char *bytes, size_t size, struct offcut_error *err);
    /* Once it has taken them all: makes the step's result, and ends with offcut_device_finish(). */
    void (*link)(struct offcut_device *device);

    /* Appends the fat binary, or the only device's code if the plan makes none. Gives up on failure. */
    bool (*pack)(const struct offcut_unit *unit, struct offcut_buf *out);

    /* NULL unless the linker's passes follow the compiler's, or replace them. The first adds what that
     * depends on to the key of the part last written. The second runs on `bitcode` in place of the compiler.
     */
    void (*key_part)(struct offcut_device_part *part, const struct offcut_split *split,
                     struct offcut_hash *key);
    bool (*compile_part)(struct offcut_device_part *part, const char *what, const char *bitcode,
                         const char *object);
    /* NULL unless the module comes from elsewhere. A task that ends as a front end's does, or with
     * offcut_device_split(). */
    void (*front_end)(void *device);
    const char *whole; /* why no module is split, or NULL */

    /* Both NULL unless some modules cannot be put together from parts. The first tells whether this one can,
     * and notes what that needs. The second is `link` for what the plan's own job made of the whole. */
    bool (*accepts)(struct offcut_device *device, const struct offcut_split *split, struct offcut_error *err);
    void (*link_whole)(struct offcut_device *device, struct offcut_span code);
};

/* For plain units, and then AMD's for each other kind. */
extern const struct offcut_vendor offcut_vendor_amd, offcut_vendor_nvidia;
extern const struct offcut_vendor offcut_vendor_bitcode, offcut_vendor_wrapped, offcut_vendor_relocatable,
    offcut_vendor_linked;

/* Appends the path at which a wrapped unit leaves its fat binary. */
void offcut_vendor_wrapped_fat_binary(const struct offcut_unit_recipe *unit, struct offcut_buf *path);

/* What the vendors for AMD share. The link leaves the code object as the step's result, or gives up. */
void offcut_amd_key_step(struct offcut_device *device, struct offcut_hash *key);
bool offcut_amd_take_part(struct offcut_device_part *part, char *object, size_t size,
                          struct offcut_error *err);
bool offcut_amd_link(struct offcut_device *device);
bool offcut_amd_pack(const struct offcut_unit *unit, struct offcut_buf *out);
void offcut_amd_key_lto(struct offcut_device_part *part, const struct offcut_split *split,
                        struct offcut_hash *key);
bool offcut_amd_run_lto(struct offcut_device_part *part, const char *what, const char *bitcode,
                        const char *object);

#endif
