#include "format/listing.h"

#include <inttypes.h>

static const char *const file_kinds[] = {
    [OFFCUT_FILE_UNKNOWN] = "unknown",
    [OFFCUT_FILE_BUNDLE] = "offload-bundle",
    [OFFCUT_FILE_CODE_OBJECT] = "code-object",
    [OFFCUT_FILE_HOST_OBJECT] = "host-object",
    [OFFCUT_FILE_HOST_BINARY] = "host-binary",
    [OFFCUT_FILE_NVFATBIN] = "nvidia-fatbin",
    [OFFCUT_FILE_CUBIN] = "cubin",
    [OFFCUT_FILE_PTX] = "ptx",
    [OFFCUT_FILE_OFFLOAD_BINARY] = "offload-binary",
    [OFFCUT_FILE_ARCHIVE] = "archive",
    [OFFCUT_FILE_PACKED] = "packed",
    [OFFCUT_FILE_WHEEL] = "wheel",
};

static const char *const container_kinds[] = {
    [OFFCUT_CONTAINER_UNKNOWN] = "unknown",
    [OFFCUT_CONTAINER_BUNDLE] = "offload-bundle",
    [OFFCUT_CONTAINER_CODE_OBJECT] = "code-object",
    [OFFCUT_CONTAINER_NVFATBIN] = "nvidia-fatbin",
    [OFFCUT_CONTAINER_CUBIN] = "cubin",
    [OFFCUT_CONTAINER_PTX] = "ptx",
    [OFFCUT_CONTAINER_OFFLOAD_BINARY] = "offload-binary",
    [OFFCUT_CONTAINER_SECTION] = "offload-section",
};

static const char *const entry_kinds[] = {
    [OFFCUT_ENTRY_OTHER] = "unknown",
    [OFFCUT_ENTRY_EMPTY] = "empty",
    [OFFCUT_ENTRY_CODE_OBJECT] = "code-object",
    [OFFCUT_ENTRY_BITCODE] = "bitcode",
    [OFFCUT_ENTRY_SPIRV] = "spirv",
    [OFFCUT_ENTRY_CUBIN] = "cubin",
    [OFFCUT_ENTRY_PTX] = "ptx",
    [OFFCUT_ENTRY_LTO_IR] = "lto-ir",
    [OFFCUT_ENTRY_NVFATBIN] = "nvidia-fatbin",
    [OFFCUT_ENTRY_TILE_IR] = "tile-ir",
};

static const char *const methods[] = { [OFFCUT_CCOB_ZLIB] = "zlib", [OFFCUT_CCOB_ZSTD] = "zstd" };

static const struct {
    const char *name, *text;
} reasons[] = {
    [OFFCUT_OMITTED_OTHER_SECTION] = { "other-section", "outside the known sections (see --all-sections)" },
    [OFFCUT_OMITTED_NO_WRAPPER] = { "no-wrapper", "with no wrapper: read, but what loads it is unknown" },
    [OFFCUT_OMITTED_BITCODE] = { "bitcode", "of LLVM bitcode" },
    [OFFCUT_OMITTED_NESTED] = { "nested-archive", "of another archive" },
    [OFFCUT_OMITTED_DAMAGED] = { "damaged", "after too many damaged containers" },
    [OFFCUT_OMITTED_PACKED] = { "packed", "that must be unpacked first: " },
    [OFFCUT_OMITTED_JOINED] = { "joined", "that may be joined from several objects: read, but whether each "
                                          "object has each target is unknown" },
    [OFFCUT_OMITTED_KPACK] = { "kpack", "that rocm-kpack moved to " },
};

enum { TARGET_WIDTH = 24 };

void offcut_listing_name(const char *name, struct offcut_buf *out)
{
    size_t start = out->size;
    offcut_buf_add_text(out, name);
    for (size_t i = start; i < out->size; i++)
        if ((unsigned char)out->data[i] < ' ' || out->data[i] == '\x7f')
            out->data[i] = '?';
}

void offcut_listing_cut_name(const char *name, size_t longest, struct offcut_buf *out)
{
    size_t start = out->size;
    offcut_listing_name(name, out);
    if (out->size - start <= longest)
        return;
    while (longest > 0 && (out->data[start + longest] & 0xc0) == 0x80) /* within a character */
        longest--;
    offcut_buf_resize(out, start + longest);
    offcut_buf_add_text(out, "...");
}

static void add_target(const char *target, struct offcut_buf *out)
{
    size_t size = strlen(target = target ? target : "-");
    offcut_buf_add_text(out, "    ");
    offcut_listing_name(target, out);
    offcut_buf_printf(out, "%*s", size < TARGET_WIDTH ? (int)(TARGET_WIDTH - size) : 0, "");
}

static void add_place(const char *member, const char *section, struct offcut_buf *out)
{
    if (!member && !section)
        return;
    offcut_buf_add_text(out, " (");
    offcut_listing_name(member ? member : "", out);
    offcut_buf_add_text(out, member && section ? ", " : "");
    offcut_listing_name(section ? section : "", out);
    offcut_buf_add_char(out, ')');
}

static void add_entry_text(const struct offcut_inventory_entry *entry, struct offcut_buf *out)
{
    add_target(entry->target, out);
    offcut_buf_printf(out, " %10zu ", entry->size);
    if (entry->has_kernels)
        offcut_buf_printf(out, "%8zu  ", entry->kernel_count);
    else
        offcut_buf_printf(out, "%8s  ", "-");
    offcut_listing_name(entry->id ? entry->id : entry_kinds[entry->kind], out);
    if (entry->codec)
        offcut_buf_printf(out, ", %zu stored (%s)", entry->stored_size, entry->codec);
    offcut_buf_add_char(out, '\n');
}

static void add_container_text(const struct offcut_container *container, struct offcut_buf *out)
{
    offcut_buf_printf(out, "  %s at byte %zu", container_kinds[container->kind], container->offset);
    add_place(container->member, container->section, out);
    if (container->size)
        offcut_buf_printf(out, ", %zu bytes", container->size);
    if (container->compressed)
        offcut_buf_printf(out, ", %zu unpacked (%s, version %u%s)", container->plain_size,
                          methods[container->ccob.method], container->ccob.version,
                          container->ccob.hash_matches ? "" : ", WRONG HASH");
    if (container->wrapped == OFFCUT_WRAPPED_NO)
        offcut_buf_add_text(out, ", no wrapper");
    offcut_buf_add_text(out, container->error ? ", unreadable\n" : "\n");
    if (container->count)
        offcut_buf_printf(out, "    %-*s %10s %8s  %s\n", TARGET_WIDTH, "TARGET", "BYTES", "KERNELS", "ID");
    for (size_t i = 0; i < container->count; i++)
        add_entry_text(&container->entries[i], out);
}

static void add_targets_text(const struct offcut_listing *listing, struct offcut_buf *out)
{
    size_t count = listing->inventory->count, stored = 0;
    for (size_t i = 0; i < count; i++)
        stored += listing->inventory->containers[i].size;
    offcut_buf_printf(out, "  total of %zu container%s, %zu bytes\n", count, count == 1 ? "" : "s", stored);
    offcut_buf_printf(out, "    %-*s %10s %8s %8s\n", TARGET_WIDTH, "TARGET", "BYTES", "KERNELS", "ENTRIES");
    for (size_t i = 0; i < listing->totals->target_count; i++) {
        const struct offcut_target_total *total = &listing->totals->targets[i];
        add_target(total->target, out);
        offcut_buf_printf(out, " %10" PRIu64 " %8zu %8zu\n", total->size, total->kernel_count,
                          total->entry_count);
    }
}

static void add_kernels_text(const struct offcut_totals *totals, struct offcut_buf *out)
{
    offcut_buf_printf(out, "  kernels, over all targets\n    %10s %8s  %s\n", "BYTES", "TARGETS", "NAME");
    for (size_t i = 0; i < totals->kernel_count; i++) {
        const struct offcut_kernel_total *kernel = &totals->kernels[i];
        offcut_buf_printf(out, "    %10" PRIu64 " %8zu  ", kernel->size, kernel->target_count);
        offcut_listing_name(kernel->demangled ? kernel->demangled : kernel->name, out);
        offcut_buf_add_char(out, '\n');
    }
}

void offcut_listing_omission(const struct offcut_omission *omission, struct offcut_buf *out)
{
    offcut_buf_add_text(out, "not examined");
    add_place(omission->member, omission->section, out);
    offcut_buf_add_text(out, ": ");
    if (omission->count)
        offcut_buf_printf(out, "%zu container%s of ", omission->count, omission->count == 1 ? "" : "s");
    offcut_buf_printf(out, "%zu bytes %s", omission->size, reasons[omission->reason].text);
    if (omission->format)
        offcut_listing_name(omission->format, out);
}

void offcut_listing_text(const struct offcut_listing *listing, struct offcut_buf *out)
{
    const struct offcut_inventory *inventory = listing->inventory;
    offcut_buf_printf(out, "%s: %s\n", listing->path, file_kinds[inventory->kind]);
    for (size_t i = 0; i < inventory->count && !listing->summary; i++)
        add_container_text(&inventory->containers[i], out);
    if (inventory->count > (listing->summary ? 0 : 1))
        add_targets_text(listing, out);
    if (listing->totals->kernel_count)
        add_kernels_text(listing->totals, out);
    for (size_t i = 0; i < inventory->omission_count; i++) {
        offcut_buf_add_text(out, "  ");
        offcut_listing_omission(&inventory->omissions[i], out);
        offcut_buf_add_char(out, '\n');
    }
    if (inventory->count == 0 && inventory->omission_count == 0)
        offcut_buf_add_text(out, "  no fat binary found\n");
}

static json_t *number_if(bool known, size_t value)
{
    return known ? json_integer((json_int_t)value) : json_null();
}

/* Takes over both. A NULL in either gives NULL, which json_pack() passes on in turn. */
static json_t *append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *entry_json(const struct offcut_inventory_entry *entry)
{
    bool is_code = entry->code_object_version != 0;
    return json_pack("{so so ss sI sI so so so}", "id", offcut_json_text(entry->id), "target",
                     offcut_json_text(entry->target), "kind", entry_kinds[entry->kind], "size",
                     (json_int_t)entry->size, "stored_size", (json_int_t)entry->stored_size, "compression",
                     offcut_json_text(entry->codec), "code_object_version",
                     number_if(is_code, entry->code_object_version), "kernel_count",
                     number_if(entry->has_kernels, entry->kernel_count));
}

static json_t *compression_json(const struct offcut_container *container)
{
    if (!container->compressed)
        return json_null();
    return json_pack("{ss si sb}", "method", methods[container->ccob.method], "version",
                     (int)container->ccob.version, "hash_matches", container->ccob.hash_matches);
}

static json_t *container_json(const struct offcut_container *container)
{
    json_t *entries = json_array();
    for (size_t i = 0; i < container->count; i++)
        entries = append(entries, entry_json(&container->entries[i]));
    json_t *wrapped =
        container->wrapped ? json_boolean(container->wrapped == OFFCUT_WRAPPED_YES) : json_null();
    return json_pack("{ss so so sI so so so so so so}", "kind", container_kinds[container->kind], "member",
                     offcut_json_text(container->member), "section", offcut_json_text(container->section),
                     "offset", (json_int_t)container->offset, "size",
                     number_if(container->size != 0, container->size), "unpacked_size",
                     number_if(container->plain_size != 0, container->plain_size), "compression",
                     compression_json(container), "has_wrapper", wrapped, "error",
                     offcut_json_text(container->error), "entries", entries);
}

static json_t *omission_json(const struct offcut_omission *omission)
{
    return json_pack("{so so ss so sI}", "member", offcut_json_text(omission->member), "section",
                     offcut_json_text(omission->section), "reason", reasons[omission->reason].name,
                     "container_count", number_if(omission->count != 0, omission->count), "size",
                     (json_int_t)omission->size);
}

static json_t *target_json(const struct offcut_target_total *total)
{
    return json_pack("{so sI sI sI}", "target", offcut_json_text(total->target), "size",
                     (json_int_t)total->size, "entry_count", (json_int_t)total->entry_count, "kernel_count",
                     (json_int_t)total->kernel_count);
}

static json_t *kernel_json(const struct offcut_kernel_total *kernel)
{
    json_t *targets = json_array();
    for (size_t i = 0; i < kernel->target_count; i++)
        targets = append(targets, json_pack("{so sI}", "target", offcut_json_text(kernel->targets[i].target),
                                            "size", (json_int_t)kernel->targets[i].size));
    return json_pack("{so so sI so}", "name", offcut_json_text(kernel->name), "demangled",
                     offcut_json_text(kernel->demangled ? kernel->demangled : kernel->name), "size",
                     (json_int_t)kernel->size, "targets", targets);
}

json_t *offcut_listing_json(const struct offcut_listing *listing)
{
    const struct offcut_inventory *inventory = listing->inventory;
    const struct offcut_totals *totals = listing->totals;
    json_t *containers = json_array(), *not_examined = json_array(), *targets = json_array();
    json_t *kernels = listing->kernels ? json_array() : json_null();
    for (size_t i = 0; i < inventory->count; i++)
        containers = append(containers, container_json(&inventory->containers[i]));
    for (size_t i = 0; i < inventory->omission_count; i++)
        not_examined = append(not_examined, omission_json(&inventory->omissions[i]));
    for (size_t i = 0; i < totals->target_count; i++)
        targets = append(targets, target_json(&totals->targets[i]));
    for (size_t i = 0; listing->kernels && i < totals->kernel_count; i++)
        kernels = append(kernels, kernel_json(&totals->kernels[i]));
    return json_pack("{so ss so so so so so}", "path", offcut_json_text(listing->path), "kind",
                     file_kinds[inventory->kind], "error", offcut_json_text(listing->error), "containers",
                     containers, "not_examined", not_examined, "targets", targets, "kernels", kernels);
}
