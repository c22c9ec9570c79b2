#include "format/search.h"

#include "format/amd/bundle.h"
#include "format/elf/elf.h"
#include "format/kind.h"
#include "format/nvidia/fatbin.h"
#include "format/offload_binary.h"

/* A false start can cost as much as reading the rest of the data. After this many, all from the next magic on
 * counts as one container, so that it is reported and not passed over. */
enum { MAX_MISSES = 256, MAGIC_SIZE = 4 };

static const char *const magics[] = { OFFCUT_BUNDLE_MAGIC, OFFCUT_CCOB_MAGIC, OFFCUT_NVFATBIN_MAGIC,
                                      OFFCUT_OFFLOAD_BINARY_MAGIC, ELFMAG };

/* The container's size, or 0 if its headers are not sound. */
static size_t measure(enum offcut_container_kind kind, struct offcut_span bytes)
{
    struct offcut_error ignored;
    size_t size;
    if (offcut_span_starts(bytes, OFFCUT_CCOB_MAGIC)) {
        size = offcut_ccob_measure(bytes);
    } else if (kind == OFFCUT_CONTAINER_BUNDLE) {
        struct offcut_bundle bundle;
        size = offcut_bundle_read(bytes, 0, &bundle, &ignored) && bundle.count && *bundle.entries[0].id
                   ? bundle.size
                   : 0;
        offcut_bundle_free(&bundle);
    } else if (kind == OFFCUT_CONTAINER_NVFATBIN) {
        struct offcut_nvfatbin fatbin;
        size = offcut_nvfatbin_read(bytes, &fatbin, &ignored) && fatbin.count ? fatbin.size : 0;
        offcut_nvfatbin_free(&fatbin);
    } else if (kind == OFFCUT_CONTAINER_OFFLOAD_BINARY) {
        struct offcut_offload_binary binary;
        size = offcut_offload_binary_read(bytes, &binary, &ignored) ? binary.bytes.size : 0;
    } else {
        struct offcut_elf elf;
        size = offcut_elf_open(bytes, &elf, &ignored) && elf.section_count ? elf.bytes.size : 0;
        offcut_elf_close(&elf);
    }
    return size;
}

/* The first place from `at` on that has the first four bytes of a magic, or the end. */
static size_t find_candidate(struct offcut_span bytes, size_t at)
{
    uint32_t words[OFFCUT_COUNT(magics)], word;
    for (size_t i = 0; i < OFFCUT_COUNT(magics); i++)
        memcpy(&words[i], magics[i], MAGIC_SIZE);
    for (; at + MAGIC_SIZE <= bytes.size; at++) {
        memcpy(&word, bytes.data + at, MAGIC_SIZE);
        if (word == words[0] || word == words[1] || word == words[2] || word == words[3] || word == words[4])
            return at;
    }
    return bytes.size;
}

struct offcut_span offcut_container_search_next(struct offcut_container_search *search,
                                                struct offcut_span bytes)
{
    for (size_t at = 0; (at = find_candidate(bytes, at)) < bytes.size; at++) {
        struct offcut_span rest = { bytes.data + at, bytes.size - at };
        enum offcut_container_kind kind = offcut_container_kind_of(rest);
        if (kind == OFFCUT_CONTAINER_UNKNOWN)
            continue;
        rest.size = search->misses < MAX_MISSES ? measure(kind, rest) : rest.size;
        if (rest.size)
            return rest;
        search->misses++;
    }
    return (struct offcut_span){ 0 };
}
