/* The devices, each behind its plugin. The caller has the turn, unless a function says otherwise. */
#ifndef OFFCUT_RUNTIME_DEVICE_H
#define OFFCUT_RUNTIME_DEVICE_H

#include "runtime/memory/shadow.h"
#include "runtime/plugin.h"
#include "runtime/state.h"

/* Device memory that stands for the host's from `origin` on. */
struct offcut_mirror {
    void *memory;
    uintptr_t origin;
};

/* The plugin of host threads, or NULL if it cannot be loaded. It needs no lock. */
const struct offcut_plugin *offcut_host_plugin(unsigned *threads);

/* Opens the device at the first call. It stays closed after a failed copy or launch, and in a child process.
 */
bool offcut_device_open(enum offcut_place device, struct offcut_error *err);
/* These need only the state lock. A device that has not been tried is neither open nor closed. */
bool offcut_device_is_open(enum offcut_place device);
bool offcut_device_is_closed(enum offcut_place device);
/* From its facts, once it is open. */
bool offcut_device_is_cpu(enum offcut_place device);
unsigned offcut_device_inexact(enum offcut_place device);
/* The measured time to copy a byte, and the time that all copies have taken so far. */
double offcut_device_byte_seconds(enum offcut_place device);
double offcut_device_copy_seconds(void);

/* The plugin's functions of these names, which run without the state lock. `file` is for the trace. */
bool offcut_device_load(enum offcut_place device, const struct offcut_rt_image *image, const char *file,
                        void **module, struct offcut_error *err);
bool offcut_device_find(enum offcut_place device, void *module, const char *name, void **entry,
                        size_t *largest_group, struct offcut_error *err);
/* Memory for the addresses of `hull`, aligned as they are. */
bool offcut_device_allocate(enum offcut_place device, struct offcut_extent hull, struct offcut_mirror *mirror,
                            struct offcut_error *err);
/* Accepts a mirror without memory, and a closed device. */
void offcut_device_release(enum offcut_place device, struct offcut_mirror *mirror);

/* `from` is NULL for the user's memory itself. */
bool offcut_device_upload(enum offcut_place device, const struct offcut_mirror *to,
                          const struct offcut_shadow *from, const struct offcut_extents *set,
                          struct offcut_error *err);
/* `what` names the copy in the trace. */
bool offcut_device_download(enum offcut_place device, const struct offcut_mirror *from,
                            const struct offcut_shadow *to, const struct offcut_extents *set,
                            const char *what, struct offcut_error *err);
/* Returns when the kernel has ended. */
bool offcut_device_run(enum offcut_place device, void *entry, const struct offcut_grid *grid,
                       const struct offcut_parameter *parameters, unsigned count, struct offcut_error *err);

#endif
