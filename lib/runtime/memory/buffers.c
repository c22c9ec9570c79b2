#include "runtime/memory/buffers.h"

#include "base/buf.h"
#include "runtime/trace.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A buffer this small may be a plain variable, which marked code uses by name, with no touch. */
#define LARGEST_SCALAR 16

static struct {
    struct offcut_buffer **items; /* by address */
    size_t count, capacity;
    struct offcut_journal journal;
    enum offcut_place owner; /* OFFCUT_SERIAL while the journal is empty */
    size_t valid_copies;
    atomic_bool resident; /* valid_copies > 0 */
} table = { .owner = OFFCUT_SERIAL };

/* The index of the first buffer that ends after the address. */
static size_t position(uintptr_t address)
{
    size_t low = 0, high = table.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table.items[middle]->extent.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool meets(size_t index, struct offcut_extent extent)
{
    return index < table.count && offcut_extent_meets(table.items[index]->extent, extent);
}

struct offcut_buffer *offcut_buffers_find(struct offcut_extent extent)
{
    size_t index = position(extent.begin);
    return meets(index, extent) ? table.items[index] : NULL;
}

struct offcut_buffer *offcut_buffers_home(const struct offcut_operand *operand)
{
    struct offcut_buffer *buffer = offcut_buffers_find(operand->hull);
    bool holds =
        buffer && buffer->extent.begin <= operand->hull.begin && operand->hull.end <= buffer->extent.end;
    holds = holds && buffer->extent.end - buffer->extent.begin > LARGEST_SCALAR;
    return holds && operand->arg->kind == OFFCUT_RT_POINTER ? buffer : NULL;
}

bool offcut_buffers_resident(void)
{
    return atomic_load_explicit(&table.resident, memory_order_acquire);
}

static bool is_valid(const struct offcut_copy *copy)
{
    return copy->valid.count || copy->valid.failed;
}

static void validate(struct offcut_copy *copy, const struct offcut_extents *more)
{
    table.valid_copies -= is_valid(copy);
    offcut_extents_unite(&copy->valid, more);
    table.valid_copies += is_valid(copy);
    atomic_store(&table.resident, table.valid_copies > 0);
}

static void invalidate(struct offcut_copy *copy)
{
    table.valid_copies -= is_valid(copy);
    offcut_extents_free(&copy->valid);
    atomic_store(&table.resident, table.valid_copies > 0);
}

/* Leaves the user's memory alone. */
static bool fetch_dirty(struct offcut_error *err)
{
    if (!offcut_device_open(table.owner, err))
        return false;
    for (size_t i = 0; i < table.count; i++) {
        struct offcut_buffer *buffer = table.items[i];
        if ((buffer->dirty.count || buffer->dirty.failed) &&
            !(offcut_shadow_init(&buffer->fetched, buffer->extent, err) &&
              offcut_device_download(table.owner, &buffer->copies[table.owner].mirror, &buffer->fetched,
                                     &buffer->dirty, "out", err)))
            return false;
    }
    return true;
}

static void store_dirty(const struct offcut_buffer *buffer)
{
    for (size_t i = 0; i < buffer->dirty.count; i++) {
        struct offcut_extent item = buffer->dirty.items[i];
        const char *fetched = offcut_shadow_at(&buffer->fetched, item.begin);
        /* A conditional write may never have happened, to memory that does not allow it. */
        if (memcmp(offcut_address(item.begin), fetched, item.end - item.begin) != 0)
            memcpy(offcut_address(item.begin), fetched, item.end - item.begin);
    }
}

/* Makes all buffers current on the host: from the owner if it can, else from the journal. */
static void flush(void)
{
    enum offcut_place owner = table.owner;
    if (owner == OFFCUT_SERIAL)
        return;
    struct offcut_error err;
    bool fetched = fetch_dirty(&err);
    if (!fetched) {
        double start = offcut_seconds();
        offcut_journal_replay(&table.journal);
        offcut_trace_device("replay", owner, err.text, start);
        offcut_error_set(&err, err.code, "%s: %s", offcut_place_name(owner), err.text);
        offcut_note_error(err.text);
    }
    for (size_t i = 0; i < table.count; i++) {
        struct offcut_buffer *buffer = table.items[i];
        if (fetched)
            store_dirty(buffer);
        else
            invalidate(&buffer->copies[owner]);
        offcut_shadow_free(&buffer->fetched);
        offcut_extents_free(&buffer->dirty);
        buffer->in_journal = false;
    }
    offcut_journal_clear(&table.journal);
    table.owner = OFFCUT_SERIAL;
}

static bool needs_flush(const struct offcut_buffer *buffer, unsigned access)
{
    return buffer->dirty.count || buffer->dirty.failed || (buffer->in_journal && (access & OFFCUT_RT_WRITE));
}

void offcut_buffers_to_host(struct offcut_extent extent, unsigned access)
{
    for (size_t i = position(extent.begin); meets(i, extent); i++) {
        if (needs_flush(table.items[i], access))
            flush();
        for (size_t d = 0; (access & OFFCUT_RT_WRITE) && d < OFFCUT_DEVICES; d++)
            invalidate(&table.items[i]->copies[d]);
    }
}

void offcut_buffers_operand_to_host(const struct offcut_operand *operand)
{
    for (size_t i = 0; i < operand->region_count; i++)
        offcut_buffers_to_host(operand->regions[i].hull, operand->regions[i].access);
}

/* So that a thread does not wait for the turn over memory that no device has. */
static bool is_registered(struct offcut_extent extent)
{
    if (!offcut_buffers_resident() || extent.begin == extent.end)
        return false;
    offcut_lock();
    bool found = offcut_buffers_find(extent) != NULL;
    offcut_unlock();
    return found;
}

void offcut_buffers_touch(struct offcut_extent extent, unsigned access)
{
    if (is_registered(extent)) {
        offcut_turn_begin();
        offcut_buffers_to_host(extent, access);
        offcut_turn_end();
    }
}

void offcut_buffers_touch_call(const struct offcut_call *call)
{
    for (unsigned i = 0; i < call->operand_count; i++) {
        if (is_registered(call->operands[i].hull)) {
            offcut_turn_begin();
            offcut_buffers_operand_to_host(&call->operands[i]);
            offcut_turn_end();
        }
    }
}

double offcut_buffers_fetch_seconds(const struct offcut_call *call)
{
    bool needed = false;
    for (unsigned i = 0; table.owner != OFFCUT_SERIAL && i < call->operand_count; i++) {
        const struct offcut_buffer *buffer = offcut_buffers_find(call->operands[i].hull);
        needed |= buffer && needs_flush(buffer, call->operands[i].access);
    }
    size_t bytes = 0;
    for (size_t i = 0; needed && i < table.count; i++)
        bytes += offcut_extents_bytes(&table.items[i]->dirty);
    return needed ? (double)bytes * offcut_device_byte_seconds(table.owner) : 0;
}

int offcut_buffers_add(struct offcut_extent extent)
{
    size_t index = position(extent.begin), item_size = sizeof(struct offcut_buffer *);
    if (meets(index, extent))
        return EEXIST;
    struct offcut_buffer **items = offcut_grow(table.items, &table.capacity, table.count + 1, item_size);
    if (!items)
        return ENOMEM;
    table.items = items;
    struct offcut_buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer)
        return ENOMEM;
    buffer->extent = extent;
    memmove(items + index + 1, items + index, (table.count++ - index) * item_size);
    items[index] = buffer;
    return 0;
}

int offcut_buffers_remove(uintptr_t address)
{
    size_t index = position(address);
    if (!meets(index, (struct offcut_extent){ address, address + 1 }))
        return ENOENT;
    struct offcut_buffer *buffer = table.items[index];
    offcut_buffers_to_host(buffer->extent, OFFCUT_RT_WRITE);
    memmove(table.items + index, table.items + index + 1,
            (--table.count - index) * sizeof(struct offcut_buffer *));
    for (enum offcut_place device = 0; device < OFFCUT_DEVICES; device++)
        offcut_device_release(device, &buffer->copies[device].mirror);
    free(buffer);
    return 0;
}

void offcut_buffers_prepare(enum offcut_place device)
{
    if (table.owner != device || offcut_journal_is_full(&table.journal))
        flush();
}

bool offcut_buffer_supply(struct offcut_buffer *buffer, enum offcut_place device,
                          const struct offcut_extents *needed, struct offcut_error *err)
{
    struct offcut_copy *copy = &buffer->copies[device];
    if (!copy->mirror.memory && !offcut_device_allocate(device, buffer->extent, &copy->mirror, err))
        return false;
    struct offcut_extents missing = { 0 };
    offcut_extents_unite(&missing, needed);
    offcut_extents_subtract(&missing, &copy->valid);
    bool ok = offcut_device_upload(device, &copy->mirror, NULL, &missing, err);
    if (ok && missing.count)
        validate(copy, &missing);
    offcut_extents_free(&missing);
    return ok;
}

void offcut_buffers_log(enum offcut_place device, struct offcut_entry *entry)
{
    table.owner = device;
    offcut_journal_add(&table.journal, entry);
}

void offcut_buffer_used(struct offcut_buffer *buffer, enum offcut_place device,
                        const struct offcut_extents *written)
{
    buffer->in_journal = true;
    if (!written->count)
        return;
    validate(&buffer->copies[device], written);
    offcut_extents_unite(&buffer->dirty, written);
    for (enum offcut_place other = 0; other < OFFCUT_DEVICES; other++)
        if (other != device)
            invalidate(&buffer->copies[other]);
}

void offcut_buffers_evict(enum offcut_place device)
{
    flush();
    for (size_t i = 0; i < table.count; i++) {
        invalidate(&table.items[i]->copies[device]);
        offcut_device_release(device, &table.items[i]->copies[device].mirror);
    }
}
