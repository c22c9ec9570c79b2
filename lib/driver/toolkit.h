/* Which CUDA toolkit a compile uses, and so how its fat binary may be compressed. */
#ifndef OFFCUT_DRIVER_TOOLKIT_H
#define OFFCUT_DRIVER_TOOLKIT_H

#include "driver/driver.h"

/* A CUDA release as one comparable number. */
#define OFFCUT_CUDA(major, minor) ((major)*100u + (minor))

struct offcut_toolkit {
    unsigned release;
    atomic_uint assemblies_to_start; /* runs of ptxas, which share the spare job tokens */
};

/* For jobs: the release that a program of the toolkit, such as ptxas, gives for --version; 0 if it gives
 * none. */
unsigned offcut_toolkit_release(struct offcut_build *build, const char *program);
/* Gives up unless the release is one whose steps Offcut knows. */
bool offcut_toolkit_check(struct offcut_build *build, unsigned release);

struct offcut_fatbinary {
    /* Set by the owner. */
    struct offcut_strv argv;       /* in the arena */
    const struct offcut_strv *env; /* may be NULL */
    const char *output;            /* the file that the command creates */
    unsigned release;

    struct offcut_buf *container;
    struct offcut_action run, compression; /* the first has the messages */
};

/* For jobs: runs fatbinary, and has its container compressed as OFFCUT_COMPRESS says, in a form that the
 * release's oldest driver reads. Under `auto`, the command's own compression options win, and behind another
 * cache it runs as it is. Returns the job after which `container` is complete. */
struct offcut_job *offcut_fatbinary_add(struct offcut_fatbinary *fatbinary, struct offcut_build *build);
/* What the report calls that choice, for this fatbinary command. */
const char *offcut_toolkit_compression_name(const struct offcut_settings *settings,
                                            const struct offcut_strv *argv);

#endif
