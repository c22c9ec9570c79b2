/* Registered buffers: which of their bytes each device has, and which only a device has.
 *
 * One device at a time, the owner, has dirty bytes. They all come back together, because the journal can be
 * replayed only from its start. The caller has the turn, unless a function says otherwise. */
#ifndef OFFCUT_RUNTIME_MEMORY_BUFFERS_H
#define OFFCUT_RUNTIME_MEMORY_BUFFERS_H

#include "runtime/call.h"
#include "runtime/device.h"
#include "runtime/memory/journal.h"

struct offcut_buffer {
    struct offcut_extent extent;
    struct offcut_copy {
        struct offcut_mirror mirror;
        struct offcut_extents valid;
    } copies[OFFCUT_DEVICES];
    struct offcut_extents dirty; /* valid on the owner, and stale on the host */
    bool in_journal;
    struct offcut_shadow fetched; /* while the dirty bytes come back */
};

/* These give 0 or a value of <errno.h>. */
int offcut_buffers_add(struct offcut_extent extent);
int offcut_buffers_remove(uintptr_t address);

/* False if no device has bytes of any buffer. It needs no lock. */
bool offcut_buffers_resident(void);
/* The first buffer that has bytes of `extent`, or NULL. It needs only the state lock. */
struct offcut_buffer *offcut_buffers_find(struct offcut_extent extent);
/* The buffer that holds all of a pointer's ranges and may stay on a device, or NULL. It needs only the state
 * lock. */
struct offcut_buffer *offcut_buffers_home(const struct offcut_operand *operand);
/* The time that the host would wait for dirty bytes, to run this call. It needs only the state lock. */
double offcut_buffers_fetch_seconds(const struct offcut_call *call);

/* Makes every buffer that has bytes of `extent` current on the host. A write also ends the devices' copies.
 */
void offcut_buffers_to_host(struct offcut_extent extent, unsigned access);
/* The same for an operand's ranges. */
void offcut_buffers_operand_to_host(const struct offcut_operand *operand);
/* These two take the turn themselves, if they need it. */
void offcut_buffers_touch(struct offcut_extent extent, unsigned access);
void offcut_buffers_touch_call(const struct offcut_call *call);

/* Must precede a launch on the device. */
void offcut_buffers_prepare(enum offcut_place device);
/* Gives the buffer memory on the device, and uploads what is not yet valid of `needed`. */
bool offcut_buffer_supply(struct offcut_buffer *buffer, enum offcut_place device,
                          const struct offcut_extents *needed, struct offcut_error *err);
/* After a launch that wrote to buffers: once with its entry, which is taken over, and then for each buffer
 * that it used. */
void offcut_buffers_log(enum offcut_place device, struct offcut_entry *entry);
void offcut_buffer_used(struct offcut_buffer *buffer, enum offcut_place device,
                        const struct offcut_extents *written);
/* After a failure: makes all buffers current on the host, and frees their memory on the device. */
void offcut_buffers_evict(enum offcut_place device);

#endif
