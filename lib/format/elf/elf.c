#include "format/elf/elf.h"

#include <pthread.h>
#include <stdlib.h>

enum { MAX_NAME_SHARING = 16 };

static void start_libelf(void)
{
    (void)elf_version(EV_CURRENT);
}

static bool fail_damaged(const char *why, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EFORMAT, "the ELF file is truncated or damaged: %s", why);
}

/* Checks that `count` items at `offset` lie within the `available` bytes, and extends elf->bytes over them.
 */
static bool claim(struct offcut_elf *elf, size_t available, uint64_t offset, uint64_t count, size_t item_size)
{
    if (offset > available || count > (available - offset) / item_size)
        return false;
    if (elf->bytes.size < offset + count * item_size)
        elf->bytes.size = offset + count * item_size;
    return true;
}

static bool read_tables(struct offcut_elf *elf, size_t available, struct offcut_error *err)
{
    const GElf_Ehdr *header = &elf->header;
    if (!elf->handle || !gelf_getehdr(elf->handle, &elf->header) ||
        elf_getshdrnum(elf->handle, &elf->section_count) != 0)
        return fail_damaged("its header cannot be read", err);
    /* libelf reports a table that does not fit as an empty one. */
    if ((header->e_shoff != 0) != (elf->section_count != 0) ||
        (elf->section_count && header->e_shentsize != sizeof(Elf64_Shdr)) ||
        !claim(elf, available, header->e_shoff, elf->section_count, sizeof(Elf64_Shdr)))
        return fail_damaged("its section headers are not all there", err);
    elf->segment_count = header->e_phnum;
    if (elf->segment_count &&
        (header->e_phentsize != sizeof(Elf64_Phdr) ||
         !claim(elf, available, header->e_phoff, elf->segment_count, sizeof(Elf64_Phdr))))
        return fail_damaged("its program headers are not all there", err);
    return true;
}

/* A relocatable cubin has types of its own for zeroed global, local, shared and reserved shared memory. */
static bool takes_room(const struct offcut_elf *elf, uint32_t type)
{
    static const uint32_t cuda_types[] = { SHT_LOPROC + 0x7, SHT_LOPROC + 0x9, SHT_LOPROC + 0xa,
                                           SHT_LOPROC + 0x15 };
    for (size_t i = 0; elf->header.e_machine == EM_CUDA && i < OFFCUT_COUNT(cuda_types); i++)
        if (type == cuda_types[i])
            return false;
    return type != SHT_NULL && type != SHT_NOBITS;
}

static bool read_sections(struct offcut_elf *elf, size_t available, struct offcut_error *err)
{
    elf->sections = calloc(elf->section_count + 1, sizeof *elf->sections);
    if (!elf->sections)
        return offcut_fail_memory(err);
    for (size_t i = 0; i < elf->section_count; i++) {
        struct offcut_section *section = &elf->sections[i];
        const GElf_Shdr *header = &section->header;
        *section = (struct offcut_section){ .name = "", .bytes = { elf->bytes.data, 0 } };
        if (!gelf_getshdr(elf_getscn(elf->handle, i), &section->header))
            return fail_damaged("a section header cannot be read", err);
        if (!takes_room(elf, header->sh_type))
            continue;
        if (!claim(elf, available, header->sh_offset, header->sh_size, 1))
            return fail_damaged("a section lies past its end", err);
        section->bytes = (struct offcut_span){ elf->bytes.data + header->sh_offset, header->sh_size };
    }
    return true;
}

static bool read_names(struct offcut_elf *elf, struct offcut_error *err)
{
    size_t index;
    if (elf->section_count == 0 || elf->header.e_shstrndx == SHN_UNDEF)
        return true;
    if (elf_getshdrstrndx(elf->handle, &index) != 0 || index >= elf->section_count)
        return fail_damaged("its section names are missing", err);
    struct offcut_span names = elf->sections[index].bytes;
    for (size_t i = 0; i < elf->section_count; i++) {
        size_t at = elf->sections[i].header.sh_name;
        if (at >= names.size || names.data[names.size - 1] != '\0')
            return fail_damaged("a section name cannot be read", err);
        elf->sections[i].name = names.data + at;
    }
    return true;
}

bool offcut_elf_detect(struct offcut_span bytes)
{
    return offcut_span_starts(bytes, ELFMAG);
}

unsigned offcut_elf_machine(struct offcut_span bytes)
{
    bool is_there = offcut_elf_detect(bytes) && bytes.size >= offsetof(Elf64_Ehdr, e_version);
    return is_there ? (unsigned)OFFCUT_ELF_LOAD(bytes.data, Elf64_Ehdr, e_machine) : EM_NONE;
}

bool offcut_elf_open(struct offcut_span bytes, struct offcut_elf *out, struct offcut_error *err)
{
    *out = (struct offcut_elf){ .bytes = { bytes.data, sizeof(Elf64_Ehdr) } };
    if (!offcut_elf_detect(bytes))
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "not an ELF file");
    if (bytes.size < sizeof(Elf64_Ehdr))
        return fail_damaged("it ends inside its header", err);
    if (bytes.data[EI_CLASS] != ELFCLASS64 || bytes.data[EI_DATA] != ELFDATA2LSB)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "only 64-bit little-endian ELF files are supported");

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, start_libelf);
    /* libelf asks for a writable image, but writes only on request. */
    union {
        const char *given;
        char *wanted;
    } image = { bytes.data };
    out->handle = elf_memory(image.wanted, bytes.size);
    return read_tables(out, bytes.size, err) && read_sections(out, bytes.size, err) && read_names(out, err);
}

void offcut_elf_close(struct offcut_elf *elf)
{
    (void)elf_end(elf->handle);
    free(elf->sections);
    *elf = (struct offcut_elf){ 0 };
}

Elf_Data *offcut_elf_data(const struct offcut_elf *elf, size_t section)
{
    return elf_getdata(elf_getscn(elf->handle, section), NULL);
}

size_t offcut_elf_section_header_at(const struct offcut_elf *elf, size_t section)
{
    return elf->header.e_shoff + section * sizeof(Elf64_Shdr);
}

size_t offcut_elf_segment_header_at(const struct offcut_elf *elf, size_t segment)
{
    return elf->header.e_phoff + segment * sizeof(Elf64_Phdr);
}

const struct offcut_section *offcut_elf_section(const struct offcut_elf *elf, const char *name)
{
    for (size_t i = 0; i < elf->section_count; i++)
        if (strcmp(elf->sections[i].name, name) == 0)
            return &elf->sections[i];
    return NULL;
}

struct offcut_span offcut_elf_contents(const struct offcut_elf *elf, const char *name)
{
    const struct offcut_section *section = offcut_elf_section(elf, name);
    return section ? section->bytes : offcut_span_of("");
}

bool offcut_elf_symbols(const struct offcut_elf *elf, unsigned type, struct offcut_symbols *out,
                        struct offcut_error *err)
{
    *out = (struct offcut_symbols){ 0 };
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct offcut_section *section = &elf->sections[i];
        if (section->header.sh_type != type)
            continue;
        if (section->header.sh_link >= elf->section_count)
            return fail_damaged("its symbols have no names", err);
        struct offcut_span names = elf->sections[section->header.sh_link].bytes;
        *out = (struct offcut_symbols){ section->bytes, names, section->bytes.size / sizeof(Elf64_Sym),
                                        MAX_NAME_SHARING * (names.size + section->bytes.size) };
        break;
    }
    return true;
}

GElf_Sym offcut_elf_symbol(const struct offcut_symbols *symbols, size_t index)
{
    const char *record = symbols->table.data + index * sizeof(Elf64_Sym);
    return (GElf_Sym){ .st_name = (Elf64_Word)OFFCUT_ELF_LOAD(record, Elf64_Sym, st_name),
                       .st_info = (unsigned char)OFFCUT_ELF_LOAD(record, Elf64_Sym, st_info),
                       .st_other = (unsigned char)OFFCUT_ELF_LOAD(record, Elf64_Sym, st_other),
                       .st_shndx = (Elf64_Section)OFFCUT_ELF_LOAD(record, Elf64_Sym, st_shndx),
                       .st_value = OFFCUT_ELF_LOAD(record, Elf64_Sym, st_value),
                       .st_size = OFFCUT_ELF_LOAD(record, Elf64_Sym, st_size) };
}

bool offcut_elf_symbol_name(struct offcut_symbols *symbols, const GElf_Sym *symbol, struct offcut_span *out,
                            struct offcut_error *err)
{
    struct offcut_span names = symbols->names;
    if (symbol->st_name >= names.size || names.data[names.size - 1] != '\0')
        return fail_damaged("a symbol's name cannot be read", err);
    *out = offcut_span_of(names.data + symbol->st_name);
    if (out->size > symbols->allowance)
        return fail_damaged("its symbols' names overlap", err);
    symbols->allowance -= out->size;
    return true;
}
