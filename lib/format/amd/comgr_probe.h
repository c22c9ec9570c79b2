/* Whether compressed bundles are safe with the comgr that is installed. comgr is the library through which
 * the HIP runtime unpacks them, and it keeps what it unpacks in a disk cache. Some builds of it (Debian's
 * 7.0.2+dfsg-3) give different bundles one key there, so that a program gets another bundle's code. Its
 * version number does not tell, and no layout of a bundle avoids it; plain bundles never pass through that
 * cache. */
#ifndef OFFCUT_FORMAT_AMD_COMGR_PROBE_H
#define OFFCUT_FORMAT_AMD_COMGR_PROBE_H

#include "base/strv.h"
#include "format/amd/comgr_trial.h"

struct offcut_comgr {
    enum offcut_comgr_verdict verdict;
    char text[1024]; /* the verdict as a clause for a message, with the library's path and no full stop */
};

/* Finds comgr and tries it. The first of these groups that has one decides, by its worst library:
 *
 *   1. the folders in `toolchain`, and those of $LD_LIBRARY_PATH
 *   2. $ROCM_PATH
 *   3. the dynamic loader's own folders, and /opt/rocm
 *
 * Each of `toolchain` is an installation's prefix or its folder of libraries; NULL asks about this machine.
 *
 * The trial runs in a child process, with comgr's cache switched on in a private folder whatever the
 * environment says, and takes about a tenth of a second. Its result is remembered in /tmp/offcut-comgr-UID
 * for as long as the library and those that it loads are the same files, so later calls cost a few dozen
 * stat() calls. Still, ask once for a command, and only when the answer matters. Safe to call from any
 * thread. */
struct offcut_comgr offcut_comgr_probe(const struct offcut_strv *toolchain);

/* "absent", "sound", "unproven" or "faulty". */
const char *offcut_comgr_verdict_name(enum offcut_comgr_verdict verdict);

#endif
