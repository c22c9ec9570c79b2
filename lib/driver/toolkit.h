/* Which CUDA toolkit a compile uses, and so how its fat binary may be compressed. */
#ifndef OFFCUT_DRIVER_TOOLKIT_H
#define OFFCUT_DRIVER_TOOLKIT_H

#include "launch/launch.h"

/* A CUDA release as one comparable number. */
#define OFFCUT_CUDA(major, minor) ((major)*100u + (minor))

/* For tasks: the release that a program of the toolkit, such as ptxas, gives for --version; 0 if it gives
 * none. */
unsigned offcut_toolkit_release(struct offcut_launch *launch, const char *program);
/* Gives up unless the release is one whose steps Offcut knows. */
bool offcut_toolkit_check(struct offcut_launch *launch, unsigned release);

struct offcut_toolkit_fatbinary {
    const struct offcut_strv *job, *env; /* the plan's; `env` may be NULL */
    const char *output;                  /* the file that the job creates */
    unsigned release;
};

/* For tasks: runs fatbinary, and appends its container to *out, compressed as OFFCUT_COMPRESS says in a form
 * that the release's oldest driver reads. Under `auto`, the job's own compression options win, and behind
 * another cache the job runs as it is. Messages go to *log. Gives up on failure. */
bool offcut_toolkit_bundle(struct offcut_launch *launch, const struct offcut_toolkit_fatbinary *fatbinary,
                           struct offcut_buf *out, struct offcut_buf *log);
/* What the report calls that choice, for this fatbinary job. */
const char *offcut_toolkit_compression_name(const struct offcut_settings *settings,
                                            const struct offcut_strv *job);

#endif
