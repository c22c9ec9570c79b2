/* A unit's cache entry. The steps within are keyed by preprocessed text; this one has a manifest of the files
 * instead, so that an unchanged file is not even preprocessed. */
#ifndef OFFCUT_DRIVER_NVCC_ENTRY_H
#define OFFCUT_DRIVER_NVCC_ENTRY_H

#include "driver/nvcc/headers.h"
#include "driver/nvcc/tools.h"

struct offcut_nvcc_entry {
    /* Set by the owner. */
    struct offcut_nvcc_tools *tools;
    const struct offcut_nvcc_recipe *unit;

    struct offcut_digest key, key_with_output; /* the second is for a unit whose module ID is random */
    bool cacheable;
    uint64_t started; /* the first step */
    struct offcut_buf manifest;

    /* What a hit restores. */
    struct offcut_buf out, log, result, whole;
    struct offcut_set dependencies; /* those for the dependency file */
    uint32_t parts;
};

/* For tasks; comes before any step. */
bool offcut_nvcc_entry_look_up(struct offcut_nvcc_entry *entry, const struct offcut_nvcc_options *options);
/* For tasks: makes the manifest from all that the steps read and sought. */
void offcut_nvcc_entry_record_inputs(struct offcut_nvcc_entry *entry,
                                     const struct offcut_nvcc_headers *headers);
/* Keeps the unit out of the cache, and counts that. */
void offcut_nvcc_entry_forgo(struct offcut_nvcc_entry *entry, const struct offcut_error *why);
/* Adds the unit's commands, its folder and the name of its output to a hash. */
void offcut_nvcc_entry_describe(const struct offcut_nvcc_entry *entry, struct offcut_hash *hash);
/* Once the fields that a hit restores are complete. */
void offcut_nvcc_entry_store(struct offcut_nvcc_entry *entry, bool depends_on_output);
/* Accepts a zeroed entry. */
void offcut_nvcc_entry_close(struct offcut_nvcc_entry *entry);

#endif
