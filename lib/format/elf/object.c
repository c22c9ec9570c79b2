/* LLVM and GNU as write each section at the next offset that suits its alignment, and the section headers
 * last. So when one section changes size, only the offsets of those behind it change. That rule is first
 * replayed on the object as it is; one that it does not reproduce came from another assembler, and is
 * refused. */
#include "format/elf/object.h"

#include "format/elf/elf.h"

#include <stdlib.h>

enum {
    TYPE_CREL = 0x40000014,
    TYPE_LLVM_OFFLOADING = 0x6fff4c0b,
    HEADER_TABLE_ALIGNMENT = 8,
    MAX_ALIGNMENT = 1 << 30
};

/* A section's place in the file. */
struct section_extent {
    size_t index;
    uint64_t offset, size, alignment;
};

static bool refuse(const char *why, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EUNSUPPORTED, "cannot fill in the fat binary: %s", why);
}

static bool check_kind(const struct offcut_elf *elf, struct offcut_error *err)
{
    if (elf->header.e_type != ET_REL || elf->segment_count)
        return refuse("the host object is not relocatable", err);
    if (elf->header.e_machine != EM_X86_64 && elf->header.e_machine != EM_AARCH64)
        return refuse("the host is neither x86-64 nor AArch64", err);
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct offcut_section *section = &elf->sections[i];
        if (strcmp(section->name, ".llvm.lto") == 0 || strcmp(section->name, ".llvmbc") == 0 ||
            offcut_starts(section->name, ".gnu.lto_"))
            return refuse("the host object embeds bitcode, which holds the placeholder too", err);
        if (section->header.sh_type == SHT_REL || section->header.sh_type == TYPE_CREL)
            return refuse("the host object has relocations other than RELA", err);
    }
    return true;
}

static bool find_placeholder(const struct offcut_elf *elf, const char *name, struct offcut_span placeholder,
                             size_t *out, struct offcut_error *err)
{
    size_t found = 0;
    for (size_t i = 1; i < elf->section_count; i++) {
        if (strcmp(elf->sections[i].name, name) == 0) {
            *out = i;
            found++;
        }
    }
    if (found != 1)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "cannot fill in the fat binary: the host object has %zu sections named %s", found,
                           name);
    const struct offcut_section *section = &elf->sections[*out];
    if ((section->header.sh_type != SHT_PROGBITS && section->header.sh_type != TYPE_LLVM_OFFLOADING) ||
        section->header.sh_flags & (SHF_MERGE | SHF_COMPRESSED))
        return refuse("its section is not plain data", err);
    struct offcut_span held = section->bytes;
    if (held.size == placeholder.size + 1 && held.data[placeholder.size] == '\0')
        held.size--; /* clang 15 ends it as a string. */
    if (held.size == 0 || !offcut_span_equal(held, placeholder))
        return refuse("its section holds something other than the placeholder", err);
    return true;
}

struct symbols {
    size_t section, count;
    Elf_Data *table, *wide_indexes; /* the second is there with more than 65279 sections */
};

static bool find_symbols(const struct offcut_elf *elf, struct symbols *out, struct offcut_error *err)
{
    *out = (struct symbols){ 0 };
    for (size_t i = 1; i < elf->section_count; i++) {
        const struct offcut_section *section = &elf->sections[i];
        if (section->header.sh_type == SHT_SYMTAB_SHNDX)
            out->wide_indexes = offcut_elf_data(elf, i);
        if (section->header.sh_type != SHT_SYMTAB)
            continue;
        if (out->section)
            return refuse("the host object has two symbol tables", err);
        out->section = i;
        out->count = section->bytes.size / sizeof(Elf64_Sym);
        out->table = offcut_elf_data(elf, i);
    }
    return true;
}

/* Reads a symbol and the index of the section that defines it, which is 0 if none does. */
static bool read_symbol(const struct symbols *symbols, size_t index, GElf_Sym *out, size_t *section,
                        struct offcut_error *err)
{
    Elf32_Word wide = 0;
    if (index >= symbols->count ||
        !gelf_getsymshndx(symbols->table, symbols->wide_indexes, (int)index, out, &wide))
        return refuse("a symbol cannot be read", err);
    *section = out->st_shndx == SHN_XINDEX ? wide : out->st_shndx < SHN_LORESERVE ? out->st_shndx : 0;
    return true;
}

static bool check_relocations(const struct offcut_elf *elf, size_t index, const struct symbols *symbols,
                              size_t filled, struct offcut_error *err)
{
    const struct offcut_section *table = &elf->sections[index];
    if (table->header.sh_info == filled || table->header.sh_link != symbols->section)
        return refuse("relocations apply to its section, or use another symbol table", err);
    uint64_t pointer = elf->header.e_machine == EM_X86_64 ? R_X86_64_64 : R_AARCH64_ABS64;
    Elf_Data *data = offcut_elf_data(elf, index);
    for (size_t i = 0; i < table->bytes.size / sizeof(Elf64_Rela); i++) {
        GElf_Rela relocation;
        GElf_Sym symbol;
        size_t section;
        if (!gelf_getrela(data, (int)i, &relocation))
            return refuse("a relocation cannot be read", err);
        if (!read_symbol(symbols, GELF_R_SYM(relocation.r_info), &symbol, &section, err))
            return false;
        if (section == filled && (relocation.r_addend != 0 || GELF_R_TYPE(relocation.r_info) != pointer))
            return refuse("a relocation is not a plain pointer to its start", err);
    }
    return true;
}

/* Nothing may know more of the placeholder than where it starts. The exception is a local symbol that spans
 * it, if `spanning` is not NULL; that then gets the symbol's number. */
static bool check_references(const struct offcut_elf *elf, size_t filled, size_t *spanning,
                             struct offcut_error *err)
{
    struct symbols symbols;
    if (!find_symbols(elf, &symbols, err))
        return false;
    for (size_t i = 0; i < symbols.count; i++) {
        GElf_Sym symbol;
        size_t section;
        if (!read_symbol(&symbols, i, &symbol, &section, err))
            return false;
        if (section == filled && spanning && !*spanning && GELF_ST_BIND(symbol.st_info) == STB_LOCAL &&
            symbol.st_value == 0 && symbol.st_size == elf->sections[filled].bytes.size)
            *spanning = i;
        else if (section == filled && (symbol.st_value != 0 || symbol.st_size != 0))
            return refuse("a symbol gives its size or points past its start", err);
    }
    for (size_t i = 1; i < elf->section_count; i++)
        if (elf->sections[i].header.sh_type == SHT_RELA && !check_relocations(elf, i, &symbols, filled, err))
            return false;
    return true;
}

/* LLVM places a section before it compresses it, so the alignment that counts is the original one. */
static uint64_t file_alignment(const struct offcut_section *section)
{
    uint64_t alignment = section->header.sh_addralign;
    if (section->header.sh_flags & SHF_COMPRESSED && section->bytes.size >= sizeof(Elf64_Chdr))
        alignment = offcut_load_le(section->bytes.data + offsetof(Elf64_Chdr, ch_addralign), 8);
    return alignment ? alignment : 1;
}

/* File order. Of the sections at one offset, the empty ones were written first. */
static int compare_slots(const void *left, const void *right)
{
    const struct section_extent *a = left, *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    if (!a->size != !b->size)
        return a->size ? 1 : -1;
    return (a->index > b->index) - (a->index < b->index);
}

static uint64_t aligned(uint64_t offset, uint64_t alignment)
{
    return (offset + alignment - 1) / alignment * alignment;
}

/* Fills `slots` with all sections but the null one, in file order. */
static bool read_layout(const struct offcut_elf *elf, size_t file_size, struct section_extent *slots,
                        struct offcut_error *err)
{
    size_t count = elf->section_count - 1;
    for (size_t i = 0; i < count; i++) {
        const struct offcut_section *section = &elf->sections[i + 1];
        slots[i] = (struct section_extent){ i + 1, section->header.sh_offset, section->bytes.size,
                                            file_alignment(section) };
    }
    qsort(slots, count, sizeof *slots, compare_slots);
    uint64_t end = sizeof(Elf64_Ehdr);
    bool as_llvm = true;
    for (size_t i = 0; as_llvm && i < count; i++) {
        as_llvm = slots[i].alignment <= MAX_ALIGNMENT && slots[i].offset == aligned(end, slots[i].alignment);
        end = slots[i].offset + slots[i].size;
    }
    if (!as_llvm || elf->header.e_shoff != aligned(end, HEADER_TABLE_ALIGNMENT) ||
        elf->bytes.size != file_size)
        return refuse("the host object is not laid out as LLVM's assembler does it", err);
    return true;
}

/* Pads the object that begins at out->data[start], and returns its size. */
static size_t pad(struct offcut_buf *out, size_t start, uint64_t alignment)
{
    size_t size = out->size - start;
    offcut_buf_add_zeros(out, aligned(size, alignment) - size);
    return out->size - start;
}

static bool write_object(const struct offcut_elf *elf, struct section_extent *slots, size_t filled,
                         size_t placeholder_size, struct offcut_span contents, struct offcut_buf *out,
                         struct offcut_error *err)
{
    size_t start = out->size, count = elf->section_count - 1;
    (void)offcut_buf_reserve(out, elf->bytes.size + contents.size);
    offcut_buf_add(out, elf->bytes.data, sizeof(Elf64_Ehdr));
    for (size_t i = 0; i < count; i++) {
        struct offcut_span bytes = elf->sections[slots[i].index].bytes;
        slots[i].offset = pad(out, start, slots[i].alignment);
        if (slots[i].index == filled) {
            offcut_buf_add_span(out, contents);
            bytes = (struct offcut_span){ bytes.data + placeholder_size, bytes.size - placeholder_size };
        }
        offcut_buf_add_span(out, bytes);
    }
    size_t table_at = pad(out, start, HEADER_TABLE_ALIGNMENT);
    offcut_buf_add(out, elf->bytes.data + elf->header.e_shoff, elf->section_count * sizeof(Elf64_Shdr));
    if (!offcut_buf_ok(out, err))
        return false;

    char *table = out->data + start + table_at;
    OFFCUT_ELF_STORE(out->data + start, Elf64_Ehdr, e_shoff, table_at);
    OFFCUT_ELF_STORE(table + filled * sizeof(Elf64_Shdr), Elf64_Shdr, sh_size,
                     elf->sections[filled].bytes.size - placeholder_size + contents.size);
    for (size_t i = 0; i < count; i++)
        OFFCUT_ELF_STORE(table + slots[i].index * sizeof(Elf64_Shdr), Elf64_Shdr, sh_offset, slots[i].offset);
    return true;
}

/* `object` was written with that layout. */
static void resize_symbol(const struct offcut_elf *elf, const struct section_extent *slots, size_t symbol,
                          size_t size, char *object)
{
    for (size_t i = 0; i + 1 < elf->section_count; i++)
        if (elf->sections[slots[i].index].header.sh_type == SHT_SYMTAB)
            OFFCUT_ELF_STORE(object + slots[i].offset + symbol * sizeof(Elf64_Sym), Elf64_Sym, st_size, size);
}

/* With `placeholder` NULL, all that the section holds is replaced. */
static bool fill(struct offcut_span object, const char *section, const struct offcut_span *placeholder,
                 struct offcut_span contents, struct offcut_buf *out, struct offcut_error *err)
{
    if (!offcut_elf_detect(object))
        return refuse("the host output is not an ELF object", err);
    struct offcut_elf elf;
    struct section_extent *slots = NULL;
    size_t filled = 0, spanning = 0, start = out->size;
    bool ok = offcut_elf_open(object, &elf, err) && check_kind(&elf, err);
    if (ok) {
        struct offcut_span old = placeholder ? *placeholder : offcut_elf_contents(&elf, section);
        ok = find_placeholder(&elf, section, old, &filled, err) &&
             check_references(&elf, filled, placeholder ? NULL : &spanning, err) &&
             ((slots = calloc(elf.section_count, sizeof *slots)) || offcut_fail_memory(err)) &&
             read_layout(&elf, object.size, slots, err) &&
             write_object(&elf, slots, filled, old.size, contents, out, err);
    }
    if (ok && spanning)
        resize_symbol(&elf, slots, spanning, contents.size, out->data + start);
    if (!ok && err->code == OFFCUT_EFORMAT)
        err->code = OFFCUT_EUNSUPPORTED;
    free(slots);
    offcut_elf_close(&elf);
    return ok;
}

bool offcut_object_fill(struct offcut_span object, const char *section, struct offcut_span placeholder,
                        struct offcut_span contents, struct offcut_buf *out, struct offcut_error *err)
{
    return fill(object, section, &placeholder, contents, out, err);
}

bool offcut_object_refill(struct offcut_span object, const char *section, struct offcut_span contents,
                          struct offcut_buf *out, struct offcut_error *err)
{
    return fill(object, section, NULL, contents, out, err);
}
