/* The names are overwritten where they are. What depends on them is then worked out again: in a linked file
 * the hash tables and with them the order of the dynamic symbols, and in an object the order of the string
 * table. */
#include "format/elf/rename.h"

#include "format/elf/elf.h"

#include <stdlib.h>

enum { WORD = sizeof(uint32_t), BLOOM_WORD = sizeof(uint64_t), BLOOM_BITS = 64, GNU_HEADER = 4 * WORD };

static bool refuse(const char *why, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EUNSUPPORTED, "cannot rename symbols: %s", why);
}

static char *bytes_of(const struct offcut_buf *file, const struct offcut_section *section)
{
    return file->data + section->header.sh_offset;
}

static const struct offcut_section *section_of_type(const struct offcut_elf *elf, unsigned type)
{
    for (size_t i = 0; i < elf->section_count; i++)
        if (elf->sections[i].header.sh_type == type)
            return &elf->sections[i];
    return NULL;
}

static bool overwrite(const struct offcut_elf *elf, struct offcut_buf *file, const char *from, const char *to,
                      struct offcut_error *err)
{
    size_t size = strlen(from) + 1;
    for (size_t i = 0; i < elf->section_count; i++) {
        if (elf->sections[i].header.sh_type != SHT_STRTAB)
            continue;
        char *at = bytes_of(file, &elf->sections[i]), *end = at + elf->sections[i].bytes.size;
        for (; (at = memmem(at, (size_t)(end - at), from, size)); at += size)
            (void)strncpy(at, to, size);
    }
    return !offcut_span_find(offcut_buf_span(file), from) ||
           refuse("the text is also used in another way", err);
}

struct dynamic_symbol {
    Elf64_Sym record;
    uint32_t old_index, hash, bucket;
    const char *name;
};

/* As lld does. */
static int compare_buckets(const void *left, const void *right)
{
    const struct dynamic_symbol *a = left, *b = right;
    return a->bucket != b->bucket ? (a->bucket > b->bucket) - (a->bucket < b->bucket)
                                  : (a->name > b->name) - (a->name < b->name);
}

static bool write_gnu_hash(char *table, size_t size, struct dynamic_symbol *symbols, size_t count,
                           struct offcut_error *err)
{
    uint64_t header[GNU_HEADER / WORD] = { 0 };
    for (size_t i = 0; size >= GNU_HEADER && i < OFFCUT_COUNT(header); i++)
        header[i] = offcut_load_le(table + i * WORD, WORD);
    uint64_t bucket_count = header[0], first = header[1], bloom_count = header[2], shift = header[3];
    if (!bucket_count || !bloom_count || first > count || shift >= 32 ||
        size != GNU_HEADER + bloom_count * BLOOM_WORD + (bucket_count + count - first) * WORD)
        return refuse(".gnu.hash is malformed", err);
    for (size_t i = first; i < count; i++) {
        symbols[i].hash = (uint32_t)elf_gnu_hash(symbols[i].name);
        symbols[i].bucket = (uint32_t)(symbols[i].hash % bucket_count);
    }
    qsort(symbols + first, count - first, sizeof *symbols, compare_buckets);
    char *bloom = table + GNU_HEADER, *buckets = bloom + bloom_count * BLOOM_WORD,
         *chains = buckets + bucket_count * WORD;
    memset(bloom, 0, size - GNU_HEADER);
    for (size_t i = count; i-- > first;) {
        uint32_t hash = symbols[i].hash;
        char *word = bloom + hash / BLOOM_BITS % bloom_count * BLOOM_WORD;
        offcut_store_le(word, BLOOM_WORD,
                        offcut_load_le(word, BLOOM_WORD) | UINT64_C(1) << hash % BLOOM_BITS |
                            UINT64_C(1) << (hash >> shift) % BLOOM_BITS);
        bool ends_chain = i + 1 == count || symbols[i + 1].bucket != symbols[i].bucket;
        offcut_store_le(buckets + (size_t)symbols[i].bucket * WORD, WORD, i);
        offcut_store_le(chains + (i - first) * WORD, WORD, (hash & ~1U) | ends_chain);
    }
    return true;
}

static bool write_hash(char *table, size_t size, const struct dynamic_symbol *symbols, size_t count,
                       struct offcut_error *err)
{
    uint64_t bucket_count = size >= WORD ? offcut_load_le(table, WORD) : 0;
    if (!bucket_count || size != (2 + bucket_count + count) * WORD)
        return refuse(".hash is malformed", err);
    char *buckets = table + (size_t)2 * WORD, *chains = buckets + bucket_count * WORD;
    memset(buckets, 0, (bucket_count + count) * WORD);
    for (size_t i = 1; i < count; i++) {
        char *bucket = buckets + elf_hash(symbols[i].name) % bucket_count * WORD;
        memcpy(chains + i * WORD, bucket, WORD);
        offcut_store_le(bucket, WORD, i);
    }
    return true;
}

static void renumber_relocations(const struct offcut_elf *elf, struct offcut_buf *file, size_t table,
                                 const uint32_t *new_indexes, size_t count)
{
    for (const struct offcut_section *section = elf->sections; section < elf->sections + elf->section_count;
         section++) {
        bool applies = section->header.sh_type == SHT_RELA && section->header.sh_link == table;
        for (size_t at = 0; applies && at + sizeof(Elf64_Rela) <= section->bytes.size;
             at += sizeof(Elf64_Rela)) {
            char *record = bytes_of(file, section) + at;
            uint64_t info = OFFCUT_ELF_LOAD(record, Elf64_Rela, r_info);
            if (ELF64_R_SYM(info) < count)
                OFFCUT_ELF_STORE(record, Elf64_Rela, r_info,
                                 ELF64_R_INFO(new_indexes[ELF64_R_SYM(info)], ELF64_R_TYPE(info)));
        }
    }
}

static bool rehash(const struct offcut_elf *elf, struct offcut_buf *file, struct offcut_error *err)
{
    const struct offcut_section *table = section_of_type(elf, SHT_DYNSYM),
                                *gnu = section_of_type(elf, SHT_GNU_HASH),
                                *plain = section_of_type(elf, SHT_HASH);
    struct offcut_symbols view;
    if (section_of_type(elf, SHT_GNU_versym) || section_of_type(elf, SHT_REL))
        return refuse("the dynamic symbols have versions, or relocations other than RELA", err);
    if (!table || !offcut_elf_symbols(elf, SHT_DYNSYM, &view, err))
        return !table;
    struct dynamic_symbol *symbols = calloc(view.count + 1, sizeof *symbols);
    uint32_t *new_indexes = calloc(view.count + 1, sizeof *new_indexes);
    bool ok = (symbols && new_indexes) || offcut_fail_memory(err);
    for (size_t i = 0; ok && i < view.count; i++) {
        GElf_Sym symbol = offcut_elf_symbol(&view, i);
        struct offcut_span name = { 0 };
        ok = offcut_elf_symbol_name(&view, &symbol, &name, err);
        symbols[i] = (struct dynamic_symbol){ .old_index = (uint32_t)i, .name = name.data };
        memcpy(&symbols[i].record, bytes_of(file, table) + i * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
    }
    ok = ok && (!gnu || write_gnu_hash(bytes_of(file, gnu), gnu->bytes.size, symbols, view.count, err)) &&
         (!plain || write_hash(bytes_of(file, plain), plain->bytes.size, symbols, view.count, err));
    for (size_t i = 0; ok && i < view.count; i++) {
        memcpy(bytes_of(file, table) + i * sizeof(Elf64_Sym), &symbols[i].record, sizeof(Elf64_Sym));
        new_indexes[symbols[i].old_index] = (uint32_t)i;
    }
    if (ok)
        renumber_relocations(elf, file, (size_t)(table - elf->sections), new_indexes, view.count);
    free(symbols);
    free(new_indexes);
    return ok;
}

/* A name, and the field that has its offset. */
struct name_use {
    struct offcut_span name;
    char *field;
};

/* LLVM's order: by the last character first, and descending, so that an ending follows the names that have
 * it. */
static int compare_endings(const void *left, const void *right)
{
    struct offcut_span a = ((const struct name_use *)left)->name, b = ((const struct name_use *)right)->name;
    for (; a.size && b.size; a.size--, b.size--)
        if (a.data[a.size - 1] != b.data[b.size - 1])
            return (unsigned char)b.data[b.size - 1] - (unsigned char)a.data[a.size - 1];
    return (b.size > 0) - (a.size > 0);
}

static size_t add_uses(char *records, size_t count, size_t size, struct offcut_span names,
                       struct name_use *out)
{
    size_t used = 0;
    for (char *field = records; field < records + count * size; field += size) {
        uint64_t offset = offcut_load_le(field, WORD);
        if (offset && offset < names.size)
            out[used++] =
                (struct name_use){ { names.data + offset, strnlen(names.data + offset, names.size - offset) },
                                   field };
    }
    return used;
}

static void write_names(struct name_use *uses, size_t count, struct offcut_buf *table)
{
    struct offcut_span last = { "", 0 };
    qsort(uses, count, sizeof *uses, compare_endings);
    offcut_buf_add_char(table, '\0');
    for (const struct name_use *use = uses; use < uses + count; use++) {
        if (use->name.size > last.size ||
            memcmp(last.data + last.size - use->name.size, use->name.data, use->name.size) != 0) {
            offcut_buf_add_span(table, last = use->name);
            offcut_buf_add_char(table, '\0');
        }
        offcut_store_le(use->field, WORD, table->size - 1 - use->name.size);
    }
}

static size_t aligned(size_t offset)
{
    return (offset + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
}

/* LLVM has one string table, with only the section headers behind it. Any other object is left as it is. */
static bool sort_names(const struct offcut_elf *elf, struct offcut_buf *file, struct offcut_error *err)
{
    const struct offcut_section *symbols = section_of_type(elf, SHT_SYMTAB);
    size_t index = elf->header.e_shstrndx, headers_size = elf->section_count * sizeof(Elf64_Shdr);
    if (!symbols || symbols->header.sh_link != index || index >= elf->section_count)
        return true;
    const struct offcut_section *names = &elf->sections[index];
    if (aligned(names->header.sh_offset + names->bytes.size) != elf->header.e_shoff ||
        elf->header.e_shoff + headers_size != file->size)
        return true;
    size_t symbol_count = symbols->bytes.size / sizeof(Elf64_Sym);
    struct name_use *uses = calloc(symbol_count + elf->section_count, sizeof *uses);
    if (!uses)
        return offcut_fail_memory(err);
    char *headers = file->data + elf->header.e_shoff;
    size_t count = add_uses(bytes_of(file, symbols), symbol_count, sizeof(Elf64_Sym), names->bytes, uses);
    count += add_uses(headers, elf->section_count, sizeof(Elf64_Shdr), names->bytes, uses + count);
    struct offcut_buf rest = { 0 };
    write_names(uses, count, &rest);
    free(uses);
    size_t headers_at = aligned(names->header.sh_offset + rest.size);
    OFFCUT_ELF_STORE(headers + index * sizeof(Elf64_Shdr), Elf64_Shdr, sh_size, rest.size);
    OFFCUT_ELF_STORE(file->data, Elf64_Ehdr, e_shoff, headers_at);
    offcut_buf_add_zeros(&rest, headers_at - names->header.sh_offset - rest.size);
    offcut_buf_add(&rest, headers, headers_size);
    offcut_buf_resize(file, names->header.sh_offset);
    offcut_buf_add_span(file, offcut_buf_span(&rest));
    bool ok = offcut_buf_ok(&rest, err) && offcut_buf_ok(file, err);
    offcut_buf_free(&rest);
    return ok;
}

bool offcut_elf_rename(struct offcut_buf *file, const char *from, const char *to, struct offcut_error *err)
{
    struct offcut_elf elf;
    bool ok = offcut_elf_open(offcut_buf_span(file), &elf, err) && overwrite(&elf, file, from, to, err) &&
              (elf.header.e_type == ET_REL ? sort_names(&elf, file, err) : rehash(&elf, file, err));
    offcut_elf_close(&elf);
    return ok;
}
