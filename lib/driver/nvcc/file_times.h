/* With line information, ptxas writes the modification time and the size of each source file into the cubin.
 * A new checkout has the same files with other times, which are put in after a hit. */
#ifndef OFFCUT_DRIVER_NVCC_FILE_TIMES_H
#define OFFCUT_DRIVER_NVCC_FILE_TIMES_H

#include "base/buf.h"

/* In both, `times` are from offcut_manifest_add_time(). */
bool offcut_file_times_hold(struct offcut_span times);
/* Gives `bytes`, which hold one cubin or several, the files' present times. False if that cannot be done in
 * place. */
bool offcut_file_times_renew(struct offcut_span times, struct offcut_buf *bytes);

#endif
