#include "format/contents.h"

#include "format/amd/bundle.h"
#include "format/amd/ccob_trusted.h"
#include "format/amd/code_object.h"
#include "format/nvidia/cubin.h"
#include "format/nvidia/fatbin.h"
#include "format/nvidia/ptx_image.h"
#include "format/offload_binary.h"

#include <stdlib.h>

static const struct {
    const char *magic;
    enum offcut_entry_kind kind;
} magics[] = {
    { OFFCUT_BITCODE_MAGIC, OFFCUT_ENTRY_BITCODE },
    { "\x03\x02\x23\x07", OFFCUT_ENTRY_SPIRV },
    { OFFCUT_NVFATBIN_MAGIC, OFFCUT_ENTRY_NVFATBIN },
};

const char *offcut_file_scan_keep(struct offcut_file_scan *scan, struct offcut_span text)
{
    struct offcut_set *strings = &scan->inventory->strings;
    if (text.size == 0)
        return NULL;
    text.size = strnlen(text.data, text.size);
    (void)offcut_set_add(strings, text);
    return strings->list.failed ? NULL : strings->list.items[offcut_map_get(&strings->index, text)];
}

static const char *keep(struct offcut_file_scan *scan, const char *text)
{
    return offcut_file_scan_keep(scan, offcut_span_of(text));
}

static uint64_t limit_of(const struct offcut_file_scan *scan)
{
    return scan->allowance < scan->options->limit ? scan->allowance : scan->options->limit;
}

/* Goes by the room that was taken, since a stream that fails at its end has cost as much as a sound one. */
static void charge(struct offcut_file_scan *scan, const struct offcut_buf *unpacked)
{
    scan->allowance -= unpacked->capacity < scan->allowance ? unpacked->capacity : scan->allowance;
}

static enum offcut_entry_kind kind_of(struct offcut_span code)
{
    for (size_t i = 0; i < OFFCUT_COUNT(magics); i++)
        if (offcut_span_starts(code, magics[i].magic))
            return magics[i].kind;
    return code.size == 0                    ? OFFCUT_ENTRY_EMPTY
           : offcut_code_object_detect(code) ? OFFCUT_ENTRY_CODE_OBJECT
           : offcut_cubin_detect(code)       ? OFFCUT_ENTRY_CUBIN
           : offcut_ptx_image_detect(code)   ? OFFCUT_ENTRY_PTX
                                             : OFFCUT_ENTRY_OTHER;
}

/* Reads code of the entry's kind, and cuts *code down to its own end where it has one. */
static bool read_code(struct offcut_span *code, struct offcut_inventory_entry *entry,
                      struct offcut_arch_name *target, struct offcut_kernels *kernels,
                      struct offcut_error *err)
{
    if (entry->kind == OFFCUT_ENTRY_CODE_OBJECT) {
        struct offcut_code_object object;
        if (!offcut_code_object_read(*code, &object, err) ||
            (kernels && !offcut_code_object_kernels(*code, kernels, err)))
            return false;
        if (object.arch.processor[0])
            *target = offcut_arch_name(&object.arch);
        entry->code_object_version = object.version;
        entry->kernel_count = object.kernel_count;
        code->size = object.size;
    } else if (entry->kind == OFFCUT_ENTRY_CUBIN) {
        struct offcut_cubin cubin;
        if (!offcut_cubin_read(*code, &cubin, kernels, err))
            return false;
        *target = offcut_nvarch_name(&cubin.arch);
        entry->kernel_count = cubin.kernel_count;
        code->size = cubin.size;
    } else if (entry->kind == OFFCUT_ENTRY_PTX) {
        struct offcut_ptx_image ptx;
        if (!offcut_ptx_image_read(*code, &ptx, kernels, err))
            return false;
        *target = offcut_nvarch_name(&ptx.arch);
        entry->kernel_count = ptx.kernel_count;
    } else {
        return true;
    }
    entry->has_kernels = true;
    return true;
}

static bool keep_kernels(struct offcut_file_scan *scan, const struct offcut_kernels *kernels,
                         const char *target, struct offcut_error *err)
{
    struct offcut_inventory *inventory = scan->inventory;
    if (kernels->count == 0)
        return true;
    struct offcut_kernel_copy *copies = offcut_grow(inventory->kernels, &inventory->kernel_capacity,
                                                    inventory->kernel_count + kernels->count, sizeof *copies);
    if (!copies)
        return offcut_fail_memory(err);
    inventory->kernels = copies;
    for (size_t i = 0; i < kernels->count; i++) {
        const char *name = offcut_file_scan_keep(scan, kernels->items[i].name);
        copies[inventory->kernel_count++] =
            (struct offcut_kernel_copy){ name ? name : "", target, kernels->items[i].size };
    }
    return true;
}

static bool visit(struct offcut_file_scan *scan, const struct offcut_container *container,
                  const struct offcut_inventory_entry *entry, struct offcut_span code,
                  struct offcut_error *err)
{
    const struct offcut_inventory_options *options = scan->options;
    if (options->on_code && code.size && !options->on_code(options->context, container, entry, code, err))
        scan->stopped = true;
    return !scan->stopped;
}

/* Completes an entry of known kind. One with no size yet lies in no container, and ends where its code does.
 */
static bool describe(struct offcut_file_scan *scan, const struct offcut_container *container,
                     struct offcut_inventory_entry *entry, struct offcut_span code, struct offcut_error *err)
{
    struct offcut_kernels kernels = { 0 };
    struct offcut_arch_name target = { "" };
    struct offcut_span own = code;
    bool ok = read_code(&own, entry, &target, scan->options->kernels ? &kernels : NULL, err);
    if (ok && entry->size == 0)
        entry->size = entry->stored_size = code.size = own.size;
    if (!entry->target)
        entry->target = keep(scan, target.text);
    ok = ok && keep_kernels(scan, &kernels, entry->target, err) && visit(scan, container, entry, code, err);
    free(kernels.items);
    return ok;
}

/* Gathers the faults of a container's entries: the first is reported, unless a later one ends the scan. */
static bool note_fault(struct offcut_file_scan *scan, const char *entry_name,
                       const struct offcut_error *cause, bool is_first, struct offcut_error *err)
{
    scan->stopped = scan->stopped || cause->code == OFFCUT_ENOMEM;
    if (scan->stopped)
        *err = *cause;
    else if (is_first)
        offcut_error_set(err, cause->code, "%.200s: %s", entry_name, cause->text);
    return false;
}

static bool make_entries(struct offcut_container *container, size_t count, struct offcut_error *err)
{
    container->entries = calloc(count + 1, sizeof *container->entries);
    container->count = container->entries ? count : 0;
    return container->entries || offcut_fail_memory(err);
}

static bool read_entries(struct offcut_file_scan *scan, const struct offcut_bundle_entry *entries,
                         size_t count, struct offcut_container *out, struct offcut_error *err)
{
    bool ok = make_entries(out, count, err);
    for (size_t i = 0; out->entries && i < count && !scan->stopped; i++) {
        struct offcut_error cause;
        out->entries[i] =
            (struct offcut_inventory_entry){ .kind = kind_of(entries[i].payload),
                                             .id = keep(scan, entries[i].id),
                                             .target = keep(scan, offcut_arch_of_entry(entries[i].id)),
                                             .size = entries[i].payload.size,
                                             .stored_size = entries[i].payload.size };
        if (!describe(scan, out, &out->entries[i], entries[i].payload, &cause))
            ok = note_fault(scan, entries[i].id, &cause, ok, err);
    }
    return ok;
}

/* As offcut_bundle_read(). What the quick way cannot read goes the usual one, for its error. */
static bool open_bundle(const struct offcut_file_scan *scan, struct offcut_span bytes,
                        struct offcut_bundle *out, struct offcut_error *err)
{
    struct offcut_span stored = { bytes.data, scan->options->trusts_hashes ? offcut_ccob_measure(bytes) : 0 };
    struct offcut_buf plain = { 0 };
    if (!offcut_ccob_trusted_detect(stored) ||
        !offcut_ccob_trusted_read(stored, limit_of(scan), &plain, err) ||
        !offcut_span_starts(offcut_buf_span(&plain), OFFCUT_BUNDLE_MAGIC)) {
        offcut_buf_free(&plain);
        return offcut_bundle_read(bytes, limit_of(scan), out, err);
    }
    bool ok = offcut_bundle_read(offcut_buf_span(&plain), 0, out, err);
    out->unpacked = plain;
    out->size = stored.size;
    out->compressed = true;
    out->ccob = (struct offcut_ccob){ 2, OFFCUT_CCOB_ZSTD, stored.size, true };
    return ok;
}

static bool read_bundle(struct offcut_file_scan *scan, struct offcut_span bytes, struct offcut_container *out,
                        struct offcut_error *err)
{
    struct offcut_bundle bundle;
    bool ok = open_bundle(scan, bytes, &bundle, err);
    charge(scan, &bundle.unpacked);
    out->size = bundle.size;
    if (ok) {
        out->plain_size = bundle.plain_size;
        out->compressed = bundle.compressed;
        out->ccob = bundle.ccob;
        ok = read_entries(scan, bundle.entries, bundle.count, out, err);
    }
    offcut_bundle_free(&bundle);
    return ok;
}

/* Each entry gets the ID that a bundle would give the same image. */
static bool read_offload_binary(struct offcut_file_scan *scan, struct offcut_span bytes,
                                struct offcut_container *out, struct offcut_error *err)
{
    struct offcut_offload_binary binary;
    bool ok = offcut_offload_binary_read(bytes, &binary, err);
    out->size = out->plain_size = binary.bytes.size;
    if (!ok)
        return false;
    struct offcut_bundle_entry *entries = calloc(binary.count, sizeof *entries);
    if (!entries)
        return offcut_fail_memory(err);
    struct offcut_strv ids = { 0 };
    for (size_t i = 0; i < binary.count; i++) {
        struct offcut_offload_image image = offcut_offload_binary_image(&binary, i);
        int dashes = 0;
        for (const char *at = image.triple; *at; at++)
            dashes += *at == '-';
        offcut_strv_printf(&ids, "%s-%s%.*s%s", image.model, image.triple, dashes < 3 ? 4 - dashes : 1,
                           "----", image.arch);
        entries[i] = (struct offcut_bundle_entry){ ids.failed ? "" : ids.items[i], image.code };
    }
    ok = offcut_strv_ok(&ids, err) && read_entries(scan, entries, binary.count, out, err);
    offcut_strv_free(&ids);
    free(entries);
    return ok;
}

static bool read_section(struct offcut_file_scan *scan, struct offcut_span bytes,
                         struct offcut_container *out, struct offcut_error *err)
{
    struct offcut_bundle_entry entry = { out->section + strlen(OFFCUT_BUNDLE_MAGIC), bytes };
    out->size = out->plain_size = bytes.size;
    /* A zero byte stands for the object around it; `ld -r` leaves one for each object. */
    if (offcut_starts(entry.id, "host-") && (bytes.size == 1 || bytes.data[0] == 0))
        entry.payload.size = 0;
    return read_entries(scan, &entry, 1, out, err);
}

static bool visit_opaque(struct offcut_file_scan *scan, const struct offcut_container *container,
                         const struct offcut_nventry *stored, const struct offcut_inventory_entry *entry,
                         struct offcut_error *err)
{
    if (!scan->options->on_code)
        return true;
    struct offcut_buf alone = { 0 };
    size_t start = offcut_nvfatbin_begin(&alone);
    offcut_nventry_copy(stored, &alone);
    bool ok = offcut_nvfatbin_end(&alone, start, err) &&
              visit(scan, container, entry, offcut_buf_span(&alone), err);
    offcut_buf_free(&alone);
    return ok;
}

static bool read_nventry(struct offcut_file_scan *scan, const struct offcut_container *container,
                         const struct offcut_nventry *stored, struct offcut_inventory_entry *out,
                         struct offcut_error *err)
{
    const struct offcut_inventory_options *options = scan->options;
    *out = (struct offcut_inventory_entry){ .target = keep(scan, offcut_nventry_target(stored).text),
                                            .stored_size = stored->stored.size };
    out->kind = stored->kind == OFFCUT_NVENTRY_LTO_IR    ? OFFCUT_ENTRY_LTO_IR
                : stored->kind == OFFCUT_NVENTRY_TILE_IR ? OFFCUT_ENTRY_TILE_IR
                : !stored->is_readable                   ? OFFCUT_ENTRY_OTHER
                : stored->arch.ptx                       ? OFFCUT_ENTRY_PTX
                                                         : OFFCUT_ENTRY_CUBIN;
    if (!stored->is_readable) {
        out->size = out->stored_size;
        return visit_opaque(scan, container, stored, out, err);
    }
    if (stored->compressed)
        out->codec = stored->codec == OFFCUT_NVCODEC_ZSTD ? "zstd" : "lz4";
    if (stored->compressed && options->wants && !options->wants(options->context, out))
        return true;
    struct offcut_buf storage = { 0 };
    struct offcut_span code = { 0 };
    bool ok = offcut_nventry_unpack(stored, limit_of(scan), &storage, &code, err);
    charge(scan, &storage);
    out->size = code.size;
    ok = ok && describe(scan, container, out, code, err);
    offcut_buf_free(&storage);
    return ok;
}

static bool read_nvfatbin(struct offcut_file_scan *scan, struct offcut_span bytes,
                          struct offcut_container *out, struct offcut_error *err)
{
    struct offcut_nvfatbin fatbin;
    bool ok = offcut_nvfatbin_read(bytes, &fatbin, err) && make_entries(out, fatbin.count, err);
    size_t plain_size = out->size = fatbin.size;
    for (size_t i = 0; i < out->count && !scan->stopped; i++) {
        const struct offcut_nventry *entry = &fatbin.entries[i];
        struct offcut_error cause;
        if (!read_nventry(scan, out, entry, &out->entries[i], &cause))
            ok = note_fault(scan, offcut_nventry_target(entry).text, &cause, ok, err);
        if (out->entries[i].codec)
            plain_size += out->entries[i].size - entry->stored.size;
    }
    out->plain_size = ok ? plain_size : 0;
    offcut_nvfatbin_free(&fatbin);
    return ok;
}

static bool read_bare(struct offcut_file_scan *scan, struct offcut_span bytes, struct offcut_container *out,
                      struct offcut_error *err)
{
    if (!make_entries(out, 1, err))
        return false;
    out->entries->kind = kind_of(bytes);
    bool ok = describe(scan, out, out->entries, bytes, err);
    out->count = ok;
    out->size = out->plain_size = out->entries->size;
    return ok;
}

bool offcut_contents_read(struct offcut_file_scan *scan, struct offcut_span bytes,
                          struct offcut_container *container, struct offcut_error *err)
{
    switch (container->kind) {
    case OFFCUT_CONTAINER_BUNDLE:
        return read_bundle(scan, bytes, container, err);
    case OFFCUT_CONTAINER_NVFATBIN:
        return read_nvfatbin(scan, bytes, container, err);
    case OFFCUT_CONTAINER_OFFLOAD_BINARY:
        return read_offload_binary(scan, bytes, container, err);
    case OFFCUT_CONTAINER_SECTION:
        return read_section(scan, bytes, container, err);
    case OFFCUT_CONTAINER_CODE_OBJECT:
    case OFFCUT_CONTAINER_CUBIN:
    case OFFCUT_CONTAINER_PTX:
        return read_bare(scan, bytes, container, err);
    case OFFCUT_CONTAINER_UNKNOWN:
        break;
    }
    return offcut_fail(err, OFFCUT_EFORMAT, "the data is neither a fat binary nor a code object");
}
