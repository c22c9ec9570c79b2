/* Some tools offer no way to be told or asked what Offcut needs, so the launcher's own program runs in the
 * place of one that they call. It is reached through a link in the scratch folder, whose name says which.
 *
 * clang-linker-wrapper takes device code out of its inputs into temporary files, and builds the object that
 * registers the fat binary in memory. Both exist only while its host linker runs.
 *
 * hipcc's Perl script unpacks archives and response files into folders that the plan names, and removes them
 * as soon as the plan is printed.
 *
 * A wrapper around the compiler does not say what it passes on; see wrapper.h. */
#ifndef OFFCUT_DRIVER_SHIM_H
#define OFFCUT_DRIVER_SHIM_H

#include "base/buf.h"

#define OFFCUT_SHIM_DEVICE_LINKER "offcut-device-linker" /* does nothing */
#define OFFCUT_SHIM_HOST_LINKER "offcut-host-linker"
#define OFFCUT_SHIM_PROBE "offcut-probe" /* fails, so that the compiler goes no further */
#define OFFCUT_SHIM_RM "rm"              /* its folder must come first on PATH */

/* Beside the host linker's link. If there is a fat binary, it goes into the registration object among the
 * temporary files, and the linker runs. Otherwise the temporary files are kept, and the link fails. */
#define OFFCUT_SHIM_TEMPORARY "tmp"
#define OFFCUT_SHIM_KEPT "kept"
#define OFFCUT_SHIM_FAT_BINARY "fat-binary"
#define OFFCUT_SHIM_LINKER "linker" /* a file with its name */

/* Beside the probe's link: a record (cache/record.h) of the compiler's place, its parent, its arguments and
 * its variables. The last two are as /proc has them, each string ending in NUL. */
#define OFFCUT_SHIM_INVOCATION "invocation"

/* Adds this process's place to a record: a wrapper may change folder or umask, or start a container. */
void offcut_shim_add_place(struct offcut_buf *out);
/* Makes `folder` and the link in it. */
bool offcut_shim_make(struct offcut_arena *arena, const char *folder, const char *name,
                      struct offcut_error *err);
/* Appends the path of the registration object in `folder`. Fails unless there is just one, for HIP. */
bool offcut_shim_find_object(const char *folder, struct offcut_buf *path, struct offcut_error *err);
/* Removes the folders that the shim for rm in `folder` has spared. */
void offcut_shim_remove_spared(struct offcut_arena *arena, const char *folder);

/* Whether a program that was started under this name is a shim. */
bool offcut_shim_is(const char *program);
/* Does its work. If that leaves a name in *real, which is in an arena, that program is to run with the same
 * arguments. */
bool offcut_shim_run(char *const argv[], struct offcut_buf *real, struct offcut_error *err);

#endif
