/* Opening a file takes its inventory, and notes which kernels belong to each piece of code as that passes.
 * The code itself is not kept, since a library may unpack to gigabytes; offcut_bundle_unpack() reads one
 * container again. */
#include "api/file.h"

#include "check/options.h"
#include "format/archive.h"
#include "format/contents.h"
#include "format/listing.h"
#include "format/scan.h"

#include <stdlib.h>

struct offcut_api_bundle {
    const struct offcut_api_file *file;
    const struct offcut_container *container;
    size_t first_object, object_count;
};

struct offcut_api_object {
    const struct offcut_api_file *file;
    struct offcut_inventory_entry entry;
    size_t container_index, entry_index;
    size_t first_kernel, kernel_count;
};

struct offcut_api_kernel {
    const struct offcut_kernel_copy *copy;
};

static bool add_object(void *context, const struct offcut_container *container,
                       const struct offcut_inventory_entry *entry, struct offcut_span code,
                       struct offcut_error *err)
{
    struct offcut_api_file *file = context;
    struct offcut_api_object *objects =
        offcut_grow(file->objects, &file->object_capacity, file->object_count + 1, sizeof *objects);
    if (!objects)
        return offcut_fail_memory(err);
    file->objects = objects;
    struct offcut_api_object *object = &objects[file->object_count++];
    size_t first = object == objects ? 0 : object[-1].first_kernel + object[-1].kernel_count;
    *object = (struct offcut_api_object){ .file = file,
                                          .entry = *entry,
                                          .container_index = (size_t)(container - file->inventory.containers),
                                          .entry_index = (size_t)(entry - container->entries),
                                          .first_kernel = first,
                                          .kernel_count = file->inventory.kernel_count - first };
    object->entry.size = entry->kind == OFFCUT_ENTRY_PTX ? strnlen(code.data, code.size) : code.size;
    return true;
}

static bool make_handles(struct offcut_api_file *file, struct offcut_error *err)
{
    const struct offcut_inventory *inventory = &file->inventory;
    file->bundles = calloc(inventory->count + 1, sizeof *file->bundles);
    file->kernels = calloc(inventory->kernel_count + 1, sizeof *file->kernels);
    if (!file->bundles || !file->kernels)
        return offcut_fail_memory(err);
    for (size_t i = 0, next = 0; i < inventory->count; i++) {
        size_t first = next;
        while (next < file->object_count && file->objects[next].container_index == i)
            next++;
        file->bundles[i] = (struct offcut_api_bundle){ file, &inventory->containers[i], first, next - first };
    }
    for (size_t i = 0; i < inventory->kernel_count; i++)
        file->kernels[i].copy = &inventory->kernels[i];
    for (size_t i = 0; i < inventory->omission_count; i++) {
        struct offcut_buf text = { 0 };
        if (inventory->omissions[i].member)
            offcut_buf_printf(&text, "%s: ", inventory->omissions[i].member);
        offcut_listing_omission(&inventory->omissions[i], &text);
        offcut_strv_add(&file->omissions, offcut_buf_text(&text));
        file->omissions.failed |= text.failed;
        offcut_buf_free(&text);
    }
    return offcut_strv_ok(&file->omissions, err);
}

static bool take_option(void *context, const char *name, const char *value, struct offcut_error *err)
{
    struct offcut_inventory_options *options = context;
    if (strcmp(name, "max-size") == 0)
        return offcut_max_size_parse(value, &options->limit, err);
    options->all_sections = true;
    return true;
}

/* Without `bytes`, the name is a path. */
static bool read_file(struct offcut_api_file *file, const struct offcut_span *bytes,
                      const char *const *options, struct offcut_error *err)
{
    static const char *const valid[] = { "max-size=", "all-sections", NULL };
    file->options = (struct offcut_inventory_options){ .limit = OFFCUT_DEFAULT_MAX_SIZE,
                                                       .kernels = true,
                                                       .path = bytes ? NULL : file->name,
                                                       .context = file,
                                                       .on_code = add_object };
    if (!offcut_call_options(options, valid, take_option, &file->options, err) ||
        (!bytes && !offcut_view_open(file->name, &file->view, err)))
        return false;
    file->bytes = bytes ? *bytes : file->view.bytes;
    if (!offcut_inventory_scan(file->bytes, &file->options, &file->inventory, err))
        return offcut_fail(err, err->code, "%s: %s", file->name, err->text);
    return make_handles(file, err);
}

static offcut_status_t open_file(const char *name, const struct offcut_span *bytes,
                                 const char *const *options, offcut_file_t **out, char **message)
{
    struct offcut_error err;
    struct offcut_api_file *file = calloc(1, sizeof *file);
    if (file)
        file->name = strdup(name);
    bool ok = file && file->name ? read_file(file, bytes, options, &err) : offcut_fail_memory(&err);
    if (!ok)
        offcut_file_close(file);
    *out = ok ? file : NULL;
    return offcut_call_result(ok, &err, message);
}

offcut_status_t offcut_file_open(const char *path, const char *const *options, offcut_file_t **out,
                                 char **message)
{
    return open_file(path, NULL, options, out, message);
}

offcut_status_t offcut_file_open_memory(const char *name, const void *data, size_t size,
                                        const char *const *options, offcut_file_t **out, char **message)
{
    return open_file(name, &(struct offcut_span){ data, size }, options, out, message);
}

void offcut_file_close(offcut_file_t *file)
{
    if (!file)
        return;
    offcut_strv_free(&file->omissions);
    free(file->kernels);
    free(file->objects);
    free(file->bundles);
    offcut_inventory_free(&file->inventory);
    offcut_view_close(&file->view);
    free(file->name);
    free(file);
}

size_t offcut_file_bundle_count(const offcut_file_t *file)
{
    return file->inventory.count;
}

const offcut_bundle_t *offcut_file_bundle(const offcut_file_t *file, size_t index)
{
    return index < file->inventory.count ? &file->bundles[index] : NULL;
}

const char *offcut_file_omission(const offcut_file_t *file, size_t index)
{
    return index < file->omissions.count ? file->omissions.items[index] : NULL;
}

static bool fail_at(const offcut_bundle_t *bundle, enum offcut_code code, const char *cause,
                    struct offcut_error *err)
{
    const struct offcut_container *container = bundle->container;
    return offcut_fail(err, code, "%s: %s%sat offset %zu: %s", bundle->file->name,
                       container->member ? container->member : "", container->member ? ": " : "",
                       container->offset, cause);
}

offcut_status_t offcut_bundle_status(const offcut_bundle_t *bundle, char **message)
{
    struct offcut_error err;
    const struct offcut_container *container = bundle->container;
    bool ok = !container->error || fail_at(bundle, container->error_code, container->error, &err);
    return offcut_call_result(ok, &err, message);
}

const char *offcut_bundle_member(const offcut_bundle_t *bundle)
{
    return bundle->container->member;
}

const char *offcut_bundle_section(const offcut_bundle_t *bundle)
{
    return bundle->container->section;
}

uint64_t offcut_bundle_offset(const offcut_bundle_t *bundle)
{
    return bundle->container->offset;
}

uint64_t offcut_bundle_size(const offcut_bundle_t *bundle)
{
    return bundle->container->size;
}

size_t offcut_bundle_object_count(const offcut_bundle_t *bundle)
{
    return bundle->object_count;
}

const offcut_object_t *offcut_bundle_object(const offcut_bundle_t *bundle, size_t index)
{
    return index < bundle->object_count ? &bundle->file->objects[bundle->first_object + index] : NULL;
}

struct object_walk {
    const struct offcut_api_object *next, *end;
    offcut_visitor_t *visit;
    void *context;
};

/* Ends the scan, with nothing left to visit, once the visitor has had enough. */
static bool visit_object(void *context, const struct offcut_container *container,
                         const struct offcut_inventory_entry *entry, struct offcut_span code,
                         struct offcut_error *err)
{
    struct object_walk *walk = context;
    const struct offcut_api_object *object = walk->next;
    if (object->entry_index == (size_t)(entry - container->entries) && object->entry.size <= code.size)
        walk->next =
            walk->visit(walk->context, object, code.data, object->entry.size) ? walk->end : object + 1;
    return walk->next != walk->end || offcut_fail(err, OFFCUT_EUSAGE, "the walk has ended");
}

static bool unpack(const offcut_bundle_t *bundle, struct offcut_span holder, struct object_walk *walk,
                   struct offcut_error *err)
{
    const struct offcut_container *known = bundle->container;
    const struct offcut_inventory_options options = { .limit = bundle->file->options.limit,
                                                      .context = walk,
                                                      .on_code = visit_object };
    struct offcut_inventory strings = { 0 };
    struct offcut_file_scan scan = { .inventory = &strings, .options = &options, .allowance = UINT64_MAX };
    struct offcut_container again = { .kind = known->kind, .section = known->section };
    offcut_error_set(err, OFFCUT_EIO, "the file has changed since it was opened");
    if (known->offset <= holder.size && known->size <= holder.size - known->offset)
        (void)offcut_contents_read(&scan, (struct offcut_span){ holder.data + known->offset, known->size },
                                   &again, err);
    free(again.entries);
    offcut_inventory_free(&strings);
    return walk->next == walk->end;
}

offcut_status_t offcut_bundle_unpack(const offcut_bundle_t *bundle, offcut_visitor_t *visit, void *context,
                                     char **message)
{
    struct offcut_error err;
    if (bundle->object_count == 0)
        return offcut_call_result(true, NULL, message);
    const struct offcut_api_file *file = bundle->file;
    const struct offcut_api_object *first = &file->objects[bundle->first_object];
    struct object_walk walk = { first, first + bundle->object_count, visit, context };
    struct offcut_view member = { 0 };
    bool is_thin = bundle->container->member && offcut_archive_open(file->bytes).thin;
    bool ok =
        (!is_thin || offcut_inventory_open_member(file->name, bundle->container->member, &member, &err)) &&
        unpack(bundle, is_thin ? member.bytes : file->bytes, &walk, &err);
    offcut_view_close(&member);
    return offcut_call_result(ok || fail_at(bundle, err.code, err.text, &err), &err, message);
}

offcut_object_kind_t offcut_object_kind(const offcut_object_t *object)
{
    static const offcut_object_kind_t kinds[] = {
        [OFFCUT_ENTRY_CODE_OBJECT] = OFFCUT_OBJECT_AMD, [OFFCUT_ENTRY_CUBIN] = OFFCUT_OBJECT_CUBIN,
        [OFFCUT_ENTRY_PTX] = OFFCUT_OBJECT_PTX,         [OFFCUT_ENTRY_BITCODE] = OFFCUT_OBJECT_BITCODE,
        [OFFCUT_ENTRY_SPIRV] = OFFCUT_OBJECT_SPIRV,     [OFFCUT_ENTRY_LTO_IR] = OFFCUT_OBJECT_LTO_IR,
        [OFFCUT_ENTRY_NVFATBIN] = OFFCUT_OBJECT_FATBIN, [OFFCUT_ENTRY_TILE_IR] = OFFCUT_OBJECT_TILE_IR,
    };
    return object->entry.kind < OFFCUT_COUNT(kinds) ? kinds[object->entry.kind] : OFFCUT_OBJECT_OTHER;
}

const char *offcut_object_target(const offcut_object_t *object)
{
    return object->entry.target;
}

uint64_t offcut_object_size(const offcut_object_t *object)
{
    return object->entry.size;
}

size_t offcut_object_kernel_count(const offcut_object_t *object)
{
    return object->kernel_count;
}

const offcut_kernel_t *offcut_object_kernel(const offcut_object_t *object, size_t index)
{
    return index < object->kernel_count ? &object->file->kernels[object->first_kernel + index] : NULL;
}

const char *offcut_kernel_name(const offcut_kernel_t *kernel)
{
    return kernel->copy->name;
}

uint64_t offcut_kernel_size(const offcut_kernel_t *kernel)
{
    return kernel->copy->size;
}
