/* ld.lld concatenates its inputs' notes. comgr merges them, but silently drops the kernels of a note that
 * repeats amdhsa.printf, and other readers may stop at the first. The merged note is smaller than the notes
 * it replaces, so the section is rewritten where it lies. */
#include "format/amd/note.h"

#include "base/buf.h"
#include "format/amd/metadata.h"

/* Compilers write four top-level keys. */
enum { MAX_KEYS = 64, NOTE_ALIGNMENT = 4 };

/* The union of the notes' top-level keys, sorted as LLVM sorts them. */
struct keys {
    const msgpack_object_kv *pairs[MAX_KEYS];
    size_t count;
};

static bool add_key(struct keys *keys, const msgpack_object_kv *pair, struct offcut_error *err)
{
    struct offcut_span name = offcut_metadata_text(&pair->key);
    size_t at = 0;
    while (at < keys->count && offcut_span_compare(offcut_metadata_text(&keys->pairs[at]->key), name) < 0)
        at++;
    if (at < keys->count && msgpack_object_equal(keys->pairs[at]->key, pair->key)) {
        if (offcut_span_is(name, OFFCUT_METADATA_KERNELS) ||
            msgpack_object_equal(keys->pairs[at]->val, pair->val))
            return true;
        return offcut_fail(err, OFFCUT_EFORMAT, "the linked objects disagree on %.*s%s",
                           (int)(name.size < 100 ? name.size : 100), name.data,
                           offcut_span_is(name, "amdhsa.printf") ? "; all users of printf must be in one"
                                                                 : "");
    }
    if (keys->count == MAX_KEYS)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the metadata has more than %d top-level keys",
                           MAX_KEYS);
    for (size_t i = keys->count++; i > at; i--)
        keys->pairs[i] = keys->pairs[i - 1];
    keys->pairs[at] = pair;
    return true;
}

static bool collect_keys(const struct offcut_notes *notes, struct keys *keys, struct offcut_error *err)
{
    for (size_t i = 0; i < notes->count; i++) {
        const struct offcut_note *note = &notes->items[i];
        for (size_t k = 0; note->is_metadata && k < note->map.via.map.size; k++)
            if (!add_key(keys, &note->map.via.map.ptr[k], err))
                return false;
    }
    return true;
}

/* The buffer remembers a failure, so the packer's results need no checks. */
static int add_packed(void *buf, const char *bytes, size_t size)
{
    offcut_buf_add(buf, bytes, size);
    return 0;
}

static void pack_kernels(msgpack_packer *packer, const struct offcut_notes *notes)
{
    size_t total = 0;
    for (size_t i = 0; i < notes->count; i++)
        total += notes->items[i].kernel_count;
    msgpack_pack_array(packer, total);
    for (size_t i = 0; i < notes->count; i++) {
        const msgpack_object *kernels = offcut_metadata_get(&notes->items[i], OFFCUT_METADATA_KERNELS);
        for (size_t k = 0; kernels && k < kernels->via.array.size; k++)
            msgpack_pack_object(packer, kernels->via.array.ptr[k]);
    }
}

static void add_note_header(struct offcut_buf *out, size_t name_size, size_t value_size, unsigned type)
{
    offcut_buf_add_le(out, 4, name_size);
    offcut_buf_add_le(out, 4, value_size);
    offcut_buf_add_le(out, 4, type);
}

static void add_padded(struct offcut_buf *out, const char *bytes, size_t size)
{
    offcut_buf_add(out, bytes, size);
    offcut_buf_add_zeros(out, -size % NOTE_ALIGNMENT);
}

static void add_merged_note(const struct offcut_notes *notes, const struct keys *keys, struct offcut_buf *out)
{
    struct offcut_buf map = { 0 };
    msgpack_packer packer;
    msgpack_packer_init(&packer, &map, add_packed);
    msgpack_pack_map(&packer, keys->count);
    for (size_t i = 0; i < keys->count; i++) {
        msgpack_pack_object(&packer, keys->pairs[i]->key);
        if (offcut_span_is(offcut_metadata_text(&keys->pairs[i]->key), OFFCUT_METADATA_KERNELS))
            pack_kernels(&packer, notes);
        else
            msgpack_pack_object(&packer, keys->pairs[i]->val);
    }
    add_note_header(out, sizeof OFFCUT_METADATA_OWNER, map.size, OFFCUT_METADATA_TYPE);
    add_padded(out, OFFCUT_METADATA_OWNER, sizeof OFFCUT_METADATA_OWNER);
    add_padded(out, map.data, map.size);
    out->failed |= map.failed;
    offcut_buf_free(&map);
}

/* Builds the new contents of the section that holds the metadata, and says which section that is. */
static bool build_section(const struct offcut_notes *notes, size_t *section, struct offcut_buf *out,
                          struct offcut_error *err)
{
    struct keys keys = { 0 };
    if (!collect_keys(notes, &keys, err))
        return false;
    const struct offcut_note *first = notes->items;
    while (!first->is_metadata)
        first++;
    *section = first->section;
    for (size_t i = 0; i < notes->count; i++) {
        const struct offcut_note *note = &notes->items[i];
        if (note->is_metadata && note->section != first->section)
            return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the metadata notes lie in several sections");
        if (note == first)
            add_merged_note(notes, &keys, out);
        else if (!note->is_metadata && note->section == first->section)
            offcut_buf_add_span(out, note->bytes);
    }
    return offcut_buf_ok(out, err);
}

/* Finds the PT_NOTE segment that holds the section. A relocatable object has none. */
static bool find_segment(const struct offcut_elf *elf, const GElf_Shdr *section, size_t *index,
                         GElf_Phdr *out)
{
    for (*index = 0; *index < elf->segment_count; ++*index)
        if (gelf_getphdr(elf->handle, (int)*index, out) && out->p_type == PT_NOTE &&
            out->p_offset <= section->sh_offset && section->sh_offset - out->p_offset < out->p_filesz)
            return true;
    return false;
}

static bool replace_section(char *image, const struct offcut_elf *elf, size_t index,
                            struct offcut_buf *contents, struct offcut_error *err)
{
    const GElf_Shdr *section = &elf->sections[index].header;
    if (section->sh_addralign > NOTE_ALIGNMENT || contents->size + sizeof(Elf64_Nhdr) > section->sh_size)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the merged metadata does not fit the note section");
    size_t freed = section->sh_size - contents->size, segment_index;
    GElf_Phdr segment;
    bool in_segment = find_segment(elf, section, &segment_index, &segment);
    if (in_segment && segment.p_offset + segment.p_filesz != section->sh_offset + section->sh_size) {
        /* Another section, such as a build ID, follows in the segment. Its readers walk from note to note,
         * so nothing can shrink: a nameless note spans the gap. */
        add_note_header(contents, 0, freed - sizeof(Elf64_Nhdr), 0);
        freed = 0;
    }
    offcut_buf_add_zeros(contents, section->sh_size - contents->size);
    if (!offcut_buf_ok(contents, err))
        return false;

    memcpy(image + section->sh_offset, contents->data, contents->size);
    OFFCUT_ELF_STORE(image + offcut_elf_section_header_at(elf, index), Elf64_Shdr, sh_size,
                     section->sh_size - freed);
    if (in_segment) {
        char *record = image + offcut_elf_segment_header_at(elf, segment_index);
        OFFCUT_ELF_STORE(record, Elf64_Phdr, p_filesz, segment.p_filesz - freed);
        if (segment.p_memsz == segment.p_filesz)
            OFFCUT_ELF_STORE(record, Elf64_Phdr, p_memsz, segment.p_memsz - freed);
    }
    return true;
}

bool offcut_note_merge(char *image, size_t size, struct offcut_error *err)
{
    struct offcut_elf elf;
    struct offcut_notes notes = { 0 };
    struct offcut_buf contents = { 0 };
    size_t section;
    bool ok = offcut_elf_open((struct offcut_span){ image, size }, &elf, err) &&
              offcut_notes_read(&elf, &notes, err);
    if (ok && notes.metadata_count > 1)
        ok = build_section(&notes, &section, &contents, err) &&
             replace_section(image, &elf, section, &contents, err);
    offcut_buf_free(&contents);
    offcut_notes_free(&notes);
    offcut_elf_close(&elf);
    return ok;
}
