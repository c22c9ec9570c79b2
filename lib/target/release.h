/* Releases of ROCm, and branches of NVIDIA's driver, as numbers that compare. */
#ifndef OFFCUT_TARGET_RELEASE_H
#define OFFCUT_TARGET_RELEASE_H

#include <stdbool.h>

#define OFFCUT_ROCM(major, minor) ((major)*100u + (minor))

/* Takes "6", "6.1" or "6.1.2", with space around it. */
bool offcut_rocm_parse(const char *text, unsigned *out);
/* Takes "535", "535.104.05" or "r535"; or a CUDA release such as "12.2", for the driver that came with it. */
bool offcut_driver_parse(const char *text, unsigned *out);

/* What the next two give for a version that is newer than the table of releases: one more than its newest
 * branch. It is only a lower bound, so no driver is known to be enough. */
unsigned offcut_driver_beyond_table(void);
/* The oldest branch that loads machine code from a toolkit of this major version; 0 for one before 9. */
unsigned offcut_driver_for_toolkit(unsigned major);
/* The oldest that compiles this version of PTX; 0 for one before 6.0. */
unsigned offcut_driver_for_ptx(unsigned major, unsigned minor);

#endif
