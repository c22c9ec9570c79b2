/* The files that a host compile reads and writes besides its headers and its object, as its options tell. */
#ifndef OFFCUT_DRIVER_NVCC_HOST_FILES_H
#define OFFCUT_DRIVER_NVCC_HOST_FILES_H

#include "driver/nvcc/tools.h"

struct offcut_nvcc_host_files {
    const char *obstacle;       /* why they cannot be told, or NULL */
    struct offcut_strv written; /* such as a .dwo; none in the scratch folder */
    struct offcut_strv read;    /* profiles and precompiled headers */
    struct offcut_buf found;    /* a digit for each place of a precompiled header: whether one is there */
    bool names_output;          /* what the compiler writes depends on the object's name */
};

/* For jobs. Nothing is stored once a precompiled header has come or gone. */
struct offcut_nvcc_host_files offcut_nvcc_host_files_of(const struct offcut_nvcc_tools *tools,
                                                        const struct offcut_nvcc_recipe *unit);
/* Adds them to the description of an action that includes the compile. */
void offcut_nvcc_host_files_describe(const struct offcut_nvcc_host_files *files,
                                     struct offcut_action *action);

#endif
