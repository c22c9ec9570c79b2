/* Files are named STEM[.MEMBER][.N].TARGET[~K].EXTENSION. N counts the fat binaries of one file or member,
 * from the second on, whether or not they are written; K tells apart what would still have one name. Every
 * piece that comes from the input is cut down to a few safe characters, so no name leaves the folder. */
#include "format/extraction.h"

#include "base/file.h"
#include "format/nvidia/fatbin.h"
#include "format/scan.h"

#include <stdlib.h>

enum { MAX_PIECE_SIZE = 64 };

static const char *const extensions[] = {
    [OFFCUT_ENTRY_OTHER] = "bin",      [OFFCUT_ENTRY_EMPTY] = "bin",     [OFFCUT_ENTRY_CODE_OBJECT] = "co",
    [OFFCUT_ENTRY_BITCODE] = "bc",     [OFFCUT_ENTRY_SPIRV] = "spv",     [OFFCUT_ENTRY_CUBIN] = "cubin",
    [OFFCUT_ENTRY_PTX] = "ptx",        [OFFCUT_ENTRY_LTO_IR] = "fatbin", [OFFCUT_ENTRY_NVFATBIN] = "fatbin",
    [OFFCUT_ENTRY_TILE_IR] = "tilebc",
};

struct extractor {
    struct offcut_extraction *extraction;
    const struct offcut_inventory *inventory;
    const char *path;
    uint64_t limit;
    bool *matched;           /* for each target */
    size_t counted, ordinal; /* containers looked at, and the last one's N */
    struct offcut_strv names;
    struct offcut_map uses; /* of each name */
};

static bool selects(const struct offcut_target *wanted, const struct offcut_inventory_entry *entry)
{
    if (entry->kind == OFFCUT_ENTRY_SPIRV) /* It is compiled for the device when it is loaded. */
        return wanted->vendor == OFFCUT_VENDOR_AMD;
    const char *name = entry->target ? entry->target : "";
    if (offcut_nventry_ir_arch(name)) /* It counts as either form. */
        name = offcut_nventry_ir_arch(name);
    struct offcut_target code;
    struct offcut_error ignored;
    return offcut_target_parse(offcut_span_of(name), &code, &ignored) && offcut_target_selects(wanted, &code);
}

static bool wants(void *context, const struct offcut_inventory_entry *entry)
{
    struct extractor *extractor = context;
    const struct offcut_targets *targets = &extractor->extraction->targets;
    bool wanted = targets->count == 0;
    for (size_t i = 0; i < targets->count; i++)
        if (selects(&targets->items[i], entry))
            wanted = extractor->matched[i] = true;
    return wanted;
}

static void add_piece(struct offcut_buf *name, struct offcut_span piece)
{
    if (piece.size > MAX_PIECE_SIZE) {
        piece.size = MAX_PIECE_SIZE;
        while (piece.size > 1 && (piece.data[piece.size] & 0xc0) == 0x80) /* inside a UTF-8 character */
            piece.size--;
    }
    for (size_t i = 0; i < piece.size; i++) {
        char c = piece.data[i];
        bool is_letter = (c & 0x80) || (c >= '0' && c <= '9') || ((c | ' ') >= 'a' && (c | ' ') <= 'z');
        if (is_letter || (i > 0 && (c == '.' || c == '+' || c == '-')))
            offcut_buf_add_char(name, c);
        else
            offcut_buf_add_char(name, c == ':' && i > 0 ? '-' : '_');
    }
}

/* Adds a path's last name without its extension, and a dot. */
static void add_stem(struct offcut_buf *name, const char *path)
{
    const char *start = offcut_path_name(path), *dot = strrchr(start, '.');
    add_piece(name,
              dot && dot != start ? offcut_span_between(start, dot) : offcut_span_of(*start ? start : "_"));
    offcut_buf_add_char(name, '.');
}

static bool write_file(struct extractor *extractor, const char *member, size_t ordinal, const char *target,
                       const char *extension, struct offcut_span bytes, struct offcut_error *err)
{
    struct offcut_extraction *extraction = extractor->extraction;
    struct offcut_buf path = { 0 };
    offcut_buf_add_text(&path, extraction->folder);
    if (path.size && path.data[path.size - 1] != '/')
        offcut_buf_add_char(&path, '/');
    add_stem(&path, extractor->path);
    if (member)
        add_stem(&path, member);
    if (ordinal > 1)
        offcut_buf_printf(&path, "%zu.", ordinal);
    add_piece(&path, offcut_span_of(target));

    offcut_strv_printf(&extractor->names, "%s.%s", offcut_buf_text(&path), extension);
    bool ok = offcut_strv_ok(&extractor->names, err);
    if (ok) {
        struct offcut_span key = offcut_span_of(extractor->names.items[extractor->names.count - 1]);
        uint32_t uses = offcut_map_get(&extractor->uses, key);
        uses = uses == OFFCUT_NONE ? 1 : uses + 1;
        if (uses > 1)
            offcut_buf_printf(&path, "~%u", uses);
        offcut_buf_printf(&path, ".%s", extension);
        ok = offcut_map_put(&extractor->uses, key, uses) || offcut_fail_memory(err);
    }
    ok = ok && offcut_buf_ok(&path, err) && offcut_dir_make(extraction->folder, err) &&
         offcut_file_write(path.data, bytes, err);
    if (ok)
        offcut_strv_add(&extraction->written, path.data);
    offcut_buf_free(&path);
    return ok;
}

/* The containers of relocatable code hold one target each, and together stand for one fat binary. */
static bool is_one_of_a_set(const struct offcut_container *container)
{
    return container->kind == OFFCUT_CONTAINER_SECTION || container->kind == OFFCUT_CONTAINER_OFFLOAD_BINARY;
}

static size_t ordinal_of_last(struct extractor *extractor)
{
    const struct offcut_container *all = extractor->inventory->containers;
    for (; extractor->counted < extractor->inventory->count; extractor->counted++) {
        size_t i = extractor->counted;
        if (i == 0 || all[i].member != all[i - 1].member)
            extractor->ordinal = 1;
        else if (!is_one_of_a_set(&all[i]) || !is_one_of_a_set(&all[i - 1]))
            extractor->ordinal++;
    }
    return extractor->ordinal;
}

static bool on_code(void *context, const struct offcut_container *container,
                    const struct offcut_inventory_entry *entry, struct offcut_span code,
                    struct offcut_error *err)
{
    if (!wants(context, entry))
        return true;
    if (entry->kind == OFFCUT_ENTRY_PTX)
        code.size = strnlen(code.data, code.size);
    const char *target = entry->target ? entry->target : entry->id ? entry->id : "unknown";
    const char *extension = offcut_nvfatbin_detect(code) ? "fatbin" : extensions[entry->kind];
    return write_file(context, container->member, ordinal_of_last(context), target, extension, code, err);
}

static bool on_host(void *context, const char *member, struct offcut_span object, struct offcut_error *err)
{
    struct extractor *extractor = context;
    struct offcut_buf host = { 0 };
    bool ok = extractor->extraction->make_host(object, extractor->limit, &host, err) &&
              (host.size == 0 || write_file(extractor, member, 1, "host", "o", offcut_buf_span(&host), err));
    offcut_buf_free(&host);
    return ok;
}

bool offcut_extract(struct offcut_span file, struct offcut_inventory_options options,
                    struct offcut_extraction *extraction, struct offcut_inventory *inventory,
                    struct offcut_error *err)
{
    const struct offcut_targets *targets = &extraction->targets;
    struct extractor extractor = { .extraction = extraction,
                                   .inventory = inventory,
                                   .path = options.path,
                                   .limit = options.limit,
                                   .matched = calloc(targets->count + 1, sizeof(bool)) };
    options.context = &extractor;
    options.wants = wants;
    options.on_code = on_code;
    options.on_host = extraction->make_host ? on_host : NULL;
    *inventory = (struct offcut_inventory){ 0 };
    bool ok = (extractor.matched || offcut_fail_memory(err)) &&
              offcut_inventory_scan(file, &options, inventory, err);
    for (size_t i = 0; ok && i < targets->count; i++)
        if (!extractor.matched[i])
            offcut_strv_add(&extraction->missing, offcut_target_name(&targets->items[i]).text);
    free(extractor.matched);
    offcut_map_free(&extractor.uses);
    offcut_strv_free(&extractor.names);
    return ok && offcut_strv_ok(&extraction->written, err) && offcut_strv_ok(&extraction->missing, err);
}
