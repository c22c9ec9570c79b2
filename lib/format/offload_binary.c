#include "format/offload_binary.h"

#include "target/arch.h"

enum { VERSION_AT = 4, TOTAL_AT = 8, ENTRIES_AT = 16, COUNT_AT = 24, HEADER_SIZE = 32 };
enum { MODEL_AT = 2, MAP_AT = 8, PAIR_COUNT_AT = 16, IMAGE_AT = 24, IMAGE_SIZE_AT = 32, ENTRY_SIZE = 40 };
enum { LAST_VERSION = 2, ALIGNMENT = 8, MAX_NAME_SIZE = 256 };

/* HIP was 3 until the numbers became bits. */
static const char *const models[] = { [1] = "openmp", [2] = "cuda", [3] = "hip", [4] = "hip", [8] = "sycl" };

static bool fail_damaged(const char *why, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EFORMAT, "the offload binary is truncated or damaged: %s", why);
}

bool offcut_offload_binary_detect(struct offcut_span bytes)
{
    return offcut_span_starts(bytes, OFFCUT_OFFLOAD_BINARY_MAGIC);
}

/* The short, printable string whose offset is in `field`, or NULL. */
static const char *name_at(struct offcut_span bytes, const char *field)
{
    uint64_t start = offcut_load_le(field, 8);
    for (uint64_t at = start; at < bytes.size && at - start < MAX_NAME_SIZE; at++)
        if (bytes.data[at] < ' ' || bytes.data[at] > '~')
            return bytes.data[at] ? NULL : bytes.data + start;
    return NULL;
}

static size_t pair_size(const struct offcut_offload_binary *binary)
{
    return binary->version == 1 ? 16 : 24;
}

static const char *entry_at(const struct offcut_offload_binary *binary, size_t index)
{
    return binary->bytes.data + offcut_load_le(binary->bytes.data + ENTRIES_AT, 8) + index * ENTRY_SIZE;
}

static bool read_map(const struct offcut_offload_binary *binary, const char *entry,
                     struct offcut_offload_image *out, struct offcut_error *err)
{
    const struct offcut_span bytes = binary->bytes;
    uint64_t at = offcut_load_le(entry + MAP_AT, 8), count = offcut_load_le(entry + PAIR_COUNT_AT, 8);
    if (at > bytes.size || count > (bytes.size - at) / pair_size(binary))
        return fail_damaged("its string map lies past its end", err);
    for (; count > 0; count--, at += pair_size(binary)) {
        const char *key = name_at(bytes, bytes.data + at);
        if (key && strcmp(key, "triple") == 0)
            out->triple = name_at(bytes, bytes.data + at + 8);
        if (key && strcmp(key, "arch") == 0)
            out->arch = name_at(bytes, bytes.data + at + 8);
        if (!key || !out->triple || !out->arch)
            return fail_damaged("a name in its string map cannot be read", err);
    }
    if (!*out->arch)
        out->arch = offcut_arch_of_triple(out->triple);
    return true;
}

static bool read_image(const struct offcut_offload_binary *binary, size_t index,
                       struct offcut_offload_image *out, struct offcut_error *err)
{
    const char *entry = entry_at(binary, index);
    *out = (struct offcut_offload_image){ .model = "unknown", .triple = "", .arch = "" };
    uint64_t model = offcut_load_le(entry + MODEL_AT, 2);
    if (model < OFFCUT_COUNT(models) && models[model])
        out->model = models[model];
    uint64_t offset = offcut_load_le(entry + IMAGE_AT, 8), size = offcut_load_le(entry + IMAGE_SIZE_AT, 8);
    if (offset > binary->bytes.size || size > binary->bytes.size - offset)
        return fail_damaged("its image lies past its end", err);
    out->code = (struct offcut_span){ binary->bytes.data + offset, size };
    return read_map(binary, entry, out, err);
}

/* Entries that shared their images or maps would make a small file take long to read. */
static bool check_images(const struct offcut_offload_binary *binary, struct offcut_error *err)
{
    size_t codes = 0, maps = 0;
    for (size_t i = 0; i < binary->count; i++) {
        struct offcut_offload_image image;
        if (!read_image(binary, i, &image, err))
            return false;
        codes += image.code.size;
        maps += offcut_load_le(entry_at(binary, i) + PAIR_COUNT_AT, 8) * pair_size(binary);
        if (codes > binary->bytes.size || maps > binary->bytes.size)
            return fail_damaged("its entries overlap", err);
    }
    return true;
}

bool offcut_offload_binary_read(struct offcut_span bytes, struct offcut_offload_binary *out,
                                struct offcut_error *err)
{
    *out = (struct offcut_offload_binary){ .bytes.data = bytes.data };
    if (!offcut_offload_binary_detect(bytes))
        return offcut_fail(err, OFFCUT_EFORMAT, "the data is not an offload binary");
    if (bytes.size < HEADER_SIZE)
        return fail_damaged("it ends inside its header", err);
    out->version = (unsigned)offcut_load_le(bytes.data + VERSION_AT, 4);
    if (out->version < 1 || out->version > LAST_VERSION)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "offload binary version %u is unknown; this release reads versions 1 and 2",
                           out->version);
    uint64_t total = offcut_load_le(bytes.data + TOTAL_AT, 8),
             at = offcut_load_le(bytes.data + ENTRIES_AT, 8),
             count = out->version == 1 ? 1 : offcut_load_le(bytes.data + COUNT_AT, 8);
    if (total < HEADER_SIZE + ENTRY_SIZE || total > bytes.size)
        return fail_damaged("it is not of the size it declares", err);
    out->bytes.size = total;
    if (count == 0)
        return fail_damaged("it has no entry", err);
    if (at > total || count > (total - at) / ENTRY_SIZE)
        return fail_damaged("its entry lies past its end", err);
    out->count = count;
    return check_images(out, err);
}

struct offcut_offload_image offcut_offload_binary_image(const struct offcut_offload_binary *binary,
                                                        size_t index)
{
    struct offcut_offload_image image;
    struct offcut_error impossible;
    (void)read_image(binary, index, &image, &impossible);
    return image;
}

static bool is_padding(const char *at, const char *end)
{
    while (at < end && !*at)
        at++;
    return at == end;
}

/* LLVM puts the images last, in the order of the entries. Sets *head to the size of all before them. */
static bool find_head(const struct offcut_offload_binary *binary, size_t *head)
{
    const char *first = offcut_offload_binary_image(binary, 0).code.data, *end = first;
    for (size_t i = 0; i < binary->count; i++) {
        struct offcut_span code = offcut_offload_binary_image(binary, i).code;
        if (!is_padding(end, code.data))
            return false;
        end = code.data + code.size;
    }
    *head = (size_t)(first - binary->bytes.data);
    return entry_at(binary, 0) >= binary->bytes.data + HEADER_SIZE &&
           entry_at(binary, binary->count) <= first &&
           is_padding(end, binary->bytes.data + binary->bytes.size);
}

/* The maps and their strings stay where they are, also those of an entry that goes. */
bool offcut_offload_binary_rewrite(const struct offcut_offload_binary *binary,
                                   const struct offcut_span *codes, struct offcut_buf *out,
                                   struct offcut_error *err)
{
    size_t start = out->size, entries = start + (size_t)(entry_at(binary, 0) - binary->bytes.data), head,
           kept = 0;
    if (!find_head(binary, &head))
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "its image is not at its end, and cannot be replaced");
    offcut_buf_add(out, binary->bytes.data, head);
    for (size_t i = 0; i < binary->count; i++) {
        if (!codes[i].data)
            continue;
        size_t offset = out->size - start;
        offcut_buf_add_span(out, codes[i]);
        offcut_buf_add_zeros(out, (start - out->size) % ALIGNMENT);
        if (!offcut_buf_ok(out, err))
            return false;
        char *entry = memcpy(out->data + entries + kept++ * ENTRY_SIZE, entry_at(binary, i), ENTRY_SIZE);
        offcut_store_le(entry + IMAGE_AT, 8, offset);
        offcut_store_le(entry + IMAGE_SIZE_AT, 8, codes[i].size);
    }
    offcut_store_le(out->data + start + TOTAL_AT, 8, out->size - start);
    if (binary->version > 1)
        offcut_store_le(out->data + start + COUNT_AT, 8, kept);
    return true;
}
