/* What the unit tests share: temporary folders, small ELF files, and a seeded way to damage them. */
#ifndef OFFCUT_TESTS_SAMPLES_H
#define OFFCUT_TESTS_SAMPLES_H

#include "format/amd/metadata.h"

#include "base/buf.h"
#include "base/file.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { SAMPLE_GFX90A = 0x53f, SAMPLE_MAX_SECTIONS = 8 };

static inline uint32_t sample_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33);
}

/* A fixture, whose state is a struct offcut_buf with the path of an empty folder. */
static inline int sample_folder_make(void **state)
{
    struct offcut_buf *root = *state = calloc(1, sizeof *root);
    struct offcut_error err;
    return root && offcut_dir_make_temporary(root, &err) ? 0 : -1;
}

static inline int sample_folder_remove(void **state)
{
    struct offcut_buf *root = *state;
    bool removed = offcut_dir_remove(root->data);
    offcut_buf_free(root);
    free(root);
    return removed ? 0 : -1;
}

static inline void assert_error(bool ok, const struct offcut_error *err, enum offcut_code code,
                                const char *text)
{
    assert_false(ok);
    assert_int_equal(err->code, code);
    if (!strstr(err->text, text))
        fail_msg("expected '%s' in '%s'", text, err->text);
}

/* A copy of the exact size, so that AddressSanitizer sees any read past its end. */
static inline char *sample_copy(const char *bytes, size_t size)
{
    char *copy = malloc(size ? size : 1);
    if (!copy)
        abort();
    return memcpy(copy, bytes, size);
}

/* Calls check() on every prefix of the sample, and then on copies with a few bytes changed. */
static inline void sample_damage(struct offcut_span sample, void (*check)(char *bytes, size_t size))
{
    static const unsigned char telling[] = { 0, 1, 0x7f, 0x80, 0xdd, 0xdf, 0xff };
    for (size_t size = 0; size < sample.size; size++) {
        char *copy = sample_copy(sample.data, size);
        check(copy, size);
        free(copy);
    }
    uint64_t seed = sample.size;
    for (int round = 0; sample.size && round < 5000; round++) {
        char *copy = sample_copy(sample.data, sample.size);
        for (int i = 0; i <= round % 3; i++) {
            uint32_t value = sample_random(&seed);
            copy[sample_random(&seed) % sample.size] =
                (char)(round % 2 ? value : telling[value % OFFCUT_COUNT(telling)]);
        }
        check(copy, sample.size);
        free(copy);
    }
}

struct sample_section {
    const char *name;
    Elf64_Shdr header; /* the name, offset and size are filled in */
    struct offcut_span bytes;
};

static inline size_t sample_align(struct offcut_buf *out, size_t alignment)
{
    offcut_buf_add_zeros(out, -out->size % (alignment ? alignment : 1));
    return out->size;
}

/* Lays sections out as LLVM does. A linked file gets one PT_NOTE that spans them all. */
static inline struct offcut_buf sample_elf(Elf64_Ehdr header, const struct sample_section *sections,
                                           size_t count)
{
    struct offcut_buf out = { 0 }, names = { 0 };
    Elf64_Shdr table[SAMPLE_MAX_SECTIONS] = { 0 };
    header.e_phnum = header.e_type == ET_DYN;
    offcut_buf_add_zeros(&out, sizeof header + header.e_phnum * sizeof(Elf64_Phdr));
    offcut_buf_add_char(&names, '\0');
    Elf64_Phdr segment = { .p_type = PT_NOTE, .p_offset = out.size, .p_align = 4 };
    for (size_t i = 0; i < count; i++) {
        table[i + 1] = sections[i].header;
        table[i + 1].sh_name = (Elf64_Word)names.size;
        table[i + 1].sh_offset = sample_align(&out, sections[i].header.sh_addralign);
        table[i + 1].sh_size = sections[i].bytes.size;
        offcut_buf_add(&names, sections[i].name, strlen(sections[i].name) + 1);
        offcut_buf_add_span(&out, sections[i].bytes);
    }
    segment.p_filesz = segment.p_memsz = out.size - segment.p_offset;
    table[count + 1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB, .sh_offset = out.size, .sh_size = names.size };
    offcut_buf_add_span(&out, offcut_buf_span(&names));
    offcut_buf_free(&names);

    memcpy(header.e_ident, ELFMAG "\2\1\1", SELFMAG + 3);
    header.e_version = EV_CURRENT;
    header.e_phoff = header.e_phnum ? sizeof header : 0;
    header.e_shoff = sample_align(&out, 8);
    header.e_ehsize = sizeof header;
    header.e_phentsize = sizeof segment;
    header.e_shentsize = sizeof *table;
    header.e_shnum = (Elf64_Half)(count + 2);
    header.e_shstrndx = (Elf64_Half)(count + 1);
    offcut_buf_add(&out, table, header.e_shnum * sizeof *table);
    memcpy(out.data, &header, sizeof header);
    memcpy(out.data + sizeof header, &segment, header.e_phnum * sizeof segment);
    return out;
}

static inline void sample_add_note(struct offcut_buf *out, const char *owner, unsigned type,
                                   struct offcut_span value)
{
    offcut_buf_add_le(out, 4, strlen(owner) + 1);
    offcut_buf_add_le(out, 4, value.size);
    offcut_buf_add_le(out, 4, type);
    offcut_buf_add(out, owner, strlen(owner) + 1);
    sample_align(out, 4);
    offcut_buf_add_span(out, value);
    sample_align(out, 4);
}

/* One MessagePack string of under 32 bytes. */
static inline void sample_add_string(struct offcut_buf *out, const char *text)
{
    offcut_buf_add_le(out, 1, 0xa0 + strlen(text));
    offcut_buf_add_text(out, text);
}

struct sample_metadata {
    const char *kernels; /* one per letter, at most 15 */
    const char *printf_format, *target;
    unsigned minor_version;
};

static inline void sample_add_metadata(struct offcut_buf *out, struct sample_metadata metadata)
{
    struct offcut_buf map = { 0 };
    offcut_buf_add_le(&map, 1, metadata.printf_format ? 0x84 : 0x83);
    sample_add_string(&map, "amdhsa.kernels");
    offcut_buf_add_le(&map, 1, 0x90 + strlen(metadata.kernels));
    for (const char *name = metadata.kernels; *name; name++)
        offcut_buf_printf(&map, "\x81\xa5.name\xa1%c", *name);
    if (metadata.printf_format) {
        sample_add_string(&map, "amdhsa.printf");
        offcut_buf_add_le(&map, 1, 0x91);
        sample_add_string(&map, metadata.printf_format);
    }
    sample_add_string(&map, "amdhsa.target");
    sample_add_string(&map, metadata.target ? metadata.target : "amdgcn-amd-amdhsa--gfx90a");
    sample_add_string(&map, "amdhsa.version");
    offcut_buf_add_text(&map, "\x92\x01");
    offcut_buf_add_le(&map, 1, metadata.minor_version);
    sample_add_note(out, "AMDGPU", 32, offcut_buf_span(&map));
    offcut_buf_free(&map);
}

/* A v5 code object with these notes, which it frees. */
static inline struct offcut_buf sample_code_object(uint32_t flags, struct offcut_buf *notes)
{
    Elf64_Ehdr header = { .e_type = ET_DYN, .e_machine = EM_AMDGPU, .e_flags = flags };
    header.e_ident[EI_OSABI] = 64;
    header.e_ident[EI_ABIVERSION] = 3;
    struct sample_section section = { ".note",
                                      { .sh_type = SHT_NOTE, .sh_addralign = 4 },
                                      offcut_buf_span(notes) };
    struct offcut_buf out = sample_elf(header, &section, 1);
    offcut_buf_free(notes);
    return out;
}

#endif
