#include "repack/host_part.h"

#include "format/amd/bundle.h"
#include "repack/elf/drop.h"
#include "repack/input_file.h"

static bool add_empty(bool is_hip, struct offcut_buf *out, struct offcut_error *err)
{
    return is_hip ? offcut_bundle_write(NULL, 0, (struct offcut_compression){ .mode = OFFCUT_COMPRESS_OFF },
                                        out, err)
                  : offcut_nvfatbin_end(out, offcut_nvfatbin_begin(out), err);
}

/* Each container keeps its offset, so the relocations of the wrappers stay right. */
static bool empty_containers(const struct offcut_section *section, uint64_t limit, struct offcut_buf *out,
                             struct offcut_error *err)
{
    struct offcut_span bytes = section->bytes;
    for (size_t at = 0, size; at < bytes.size; at += size) {
        uint64_t weight;
        size = 1;
        if (bytes.data[at] == '\0')
            continue;
        if (!offcut_container_measure((struct offcut_span){ bytes.data + at, bytes.size - at }, limit, &size,
                                      &weight, err))
            return false;
        offcut_buf_add_zeros(out, at - out->size);
        if (!add_empty(strcmp(section->name, ".hip_fatbin") == 0, out, err))
            return false;
        if (out->size > at + size)
            return offcut_fail(err, OFFCUT_EFORMAT, "a container in %s is too small to be one",
                               section->name);
    }
    return true;
}

/* Keeps the symbols of each section that shrank inside it. */
static bool trim_symbols(struct offcut_edit *edit, size_t table, struct offcut_error *err)
{
    char *symbols = offcut_edit_patch(edit, table);
    if (!symbols)
        return offcut_fail_memory(err);
    for (size_t at = 0; at + sizeof(Elf64_Sym) <= edit->sections[table].copy.size; at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, symbols + at, sizeof symbol);
        if (symbol.st_shndx >= SHN_LORESERVE || symbol.st_shndx >= edit->elf->section_count ||
            edit->sections[symbol.st_shndx].change != OFFCUT_CHANGE_REPLACE)
            continue;
        uint64_t end = edit->sections[symbol.st_shndx].contents.size;
        symbol.st_value = symbol.st_value < end ? symbol.st_value : end;
        symbol.st_size = symbol.st_size < end - symbol.st_value ? symbol.st_size : end - symbol.st_value;
        memcpy(symbols + at, &symbol, sizeof symbol);
    }
    return true;
}

static bool remove_code(struct offcut_edit *edit, uint64_t limit, bool *changed, struct offcut_error *err)
{
    const struct offcut_elf *elf = edit->elf;
    bool ok = true, drops = false;
    size_t table = 0;
    for (size_t i = 1; ok && i < elf->section_count; i++) {
        const char *name = elf->sections[i].name;
        if (elf->sections[i].header.sh_type == SHT_SYMTAB) {
            table = i;
        } else if (offcut_starts(name, OFFCUT_BUNDLE_MAGIC) || strcmp(name, ".llvm.offloading") == 0) {
            edit->sections[i].change = OFFCUT_CHANGE_DROP;
            *changed = drops = true;
        } else if (offcut_section_is_wrapped(&elf->sections[i])) {
            struct offcut_buf contents = { 0 };
            ok = empty_containers(&elf->sections[i], limit, &contents, err);
            edit->sections[i].change = OFFCUT_CHANGE_REPLACE;
            offcut_pieces_take(&edit->sections[i].contents, &contents);
            ok = ok && offcut_pieces_ok(&edit->sections[i].contents, err);
            *changed = true;
        }
    }
    return ok && (!table || trim_symbols(edit, table, err)) && (!drops || offcut_drop_sections(edit, err));
}

bool offcut_host_part_make(struct offcut_span object, uint64_t limit, struct offcut_buf *out,
                           struct offcut_error *err)
{
    struct offcut_elf elf;
    struct offcut_edit edit = { 0 };
    struct offcut_pieces list = { 0 };
    bool changed = false;
    bool ok = offcut_elf_open(object, &elf, err) && offcut_edit_begin(&elf, object, &edit, err) &&
              remove_code(&edit, limit, &changed, err) &&
              (!changed || (offcut_edit_write(&edit, &list, err) && offcut_pieces_flatten(&list, out, err)));
    offcut_pieces_free(&list);
    offcut_edit_free(&edit);
    offcut_elf_close(&elf);
    return ok;
}
