#include "format/kpack.h"

#include "format/amd/msgpack_reader.h"

enum { WRAPPER_SIZE = 24 };

static struct offcut_span first_archive(struct offcut_span marker)
{
    const struct offcut_span none = { 0 };
    if (!marker.size)
        return none;
    struct offcut_pack_reader in = offcut_pack_open(marker);
    struct offcut_pack_head map, key, list, path;
    if (!offcut_pack_take(&in, &map) || !offcut_pack_is_map(map.type))
        return none;
    for (uint64_t i = 0; i < map.values && offcut_pack_take(&in, &key) && offcut_pack_is_string(key.type);
         i += 2) {
        if (offcut_span_is(key.text, "kpack_search_paths"))
            return offcut_pack_take(&in, &list) && offcut_pack_is_array(list.type) && list.values &&
                           offcut_pack_take(&in, &path) && offcut_pack_is_string(path.type)
                       ? path.text
                       : none;
        if (!offcut_pack_skip(&in, 1))
            break;
    }
    return none;
}

struct offcut_kpack offcut_kpack_read(const struct offcut_elf *elf)
{
    struct offcut_kpack kpack = { 0 };
    struct offcut_span wrappers = offcut_elf_contents(elf, ".hipFatBinSegment");
    for (size_t at = 0; at + WRAPPER_SIZE <= wrappers.size; at += WRAPPER_SIZE)
        kpack.count += memcmp(wrappers.data + at, "HIPK", strlen("HIPK")) == 0;
    if (!kpack.count)
        return kpack;
    const struct offcut_section *emptied = offcut_elf_section(elf, OFFCUT_KPACK_EMPTIED_SECTION);
    if (emptied && emptied->header.sh_size <= INT64_MAX)
        kpack.size = emptied->header.sh_size;
    kpack.archive = first_archive(offcut_elf_contents(elf, ".rocm_kpack_ref"));
    return kpack;
}
