/* A code object loses its debug sections and keeps .symtab, from which the loader takes its symbols. A cubin
 * holds section indexes in places that are not documented, so its debug sections are emptied and keep their
 * headers. PTX loses the directives of -lineinfo. */
#include "repack/container/debug.h"

#include "base/hash.h"
#include "format/amd/code_object.h"
#include "format/nvidia/cubin.h"
#include "format/nvidia/ptx_image.h"
#include "repack/elf/drop.h"
#include "repack/output.h"

#include <ctype.h>
#include <stdio.h>
#include <zlib.h>

static const char link_section[] = ".gnu_debuglink";

struct saved_name {
    char text[128];
};

/* TARGET-CHECKSUM.debug: equal code is saved once, and runs that share a folder cannot collide. */
static struct saved_name name_for(struct offcut_span code, const char *target)
{
    unsigned char sum[16];
    char digits[2 * sizeof sum + 1];
    offcut_checksum_128(code, sum);
    offcut_hex(sum, sizeof sum, digits);
    struct saved_name name;
    int length = snprintf(name.text, sizeof name.text, "%.63s", *target ? target : "device");
    for (int i = 0; i < length; i++)
        if (!isalnum((unsigned char)name.text[i]) && !strchr("+-_", name.text[i]))
            name.text[i] = '-';
    (void)snprintf(name.text + length, sizeof name.text - (size_t)length, "-%s.debug", digits);
    return name;
}

static bool save(struct offcut_span code, const char *dir, const char *name, struct offcut_error *err)
{
    struct offcut_buf path = { 0 };
    struct offcut_pieces contents = { 0 };
    struct offcut_output output = { 0 };
    offcut_buf_printf(&path, "%s/%s", dir, name);
    offcut_pieces_add(&contents, code);
    bool ok = offcut_buf_ok(&path, err) && offcut_dir_make(dir, err) &&
              offcut_output_open(path.data, &output, err) &&
              offcut_output_write(&output, &contents, NULL, err) && offcut_output_commit(&output, err);
    offcut_output_discard(&output);
    offcut_pieces_free(&contents);
    offcut_buf_free(&path);
    return ok;
}

static bool skip(const char **text, const char *prefix)
{
    bool found = offcut_starts(*text, prefix);
    *text += found ? strlen(prefix) : 0;
    return found;
}

/* Every cubin has .debug_frame, so it is not what -G or -lineinfo added, and the driver may count on it. */
static bool is_debug(const struct offcut_section *section, bool cubin)
{
    const char *name = section->name;
    if (section->header.sh_flags & SHF_ALLOC)
        return false;
    if (!cubin)
        return offcut_starts(name, ".debug_") || offcut_starts(name, ".zdebug_");
    (void)skip(&name, ".nv.merc");
    (void)(skip(&name, ".rela") || skip(&name, ".rel"));
    return section->bytes.size && strcmp(name, ".debug_frame") != 0 &&
           (offcut_starts(name, ".debug_") || offcut_starts(name, ".nv_debug_"));
}

static bool is_loaded(const struct offcut_edit *edit, size_t section)
{
    const struct offcut_section *held = &edit->elf->sections[section];
    for (size_t i = 0; i < edit->elf->segment_count; i++)
        if (offcut_ranges_overlap(edit->segments[i].p_offset, edit->segments[i].p_filesz,
                                  held->header.sh_offset, held->bytes.size))
            return true;
    return false;
}

/* Turns a section that would be dropped into the link by which debuggers find the saved file. */
static void add_link(struct offcut_edit *edit, size_t section, const char *name)
{
    const struct offcut_elf *elf = edit->elf;
    struct offcut_span old_names = elf->sections[elf->header.e_shstrndx].bytes;
    struct offcut_edited_section *names = &edit->sections[elf->header.e_shstrndx];
    names->change = OFFCUT_CHANGE_REPLACE;
    offcut_pieces_add(&names->contents, old_names);
    offcut_pieces_add(&names->contents, (struct offcut_span){ link_section, sizeof link_section });

    struct offcut_buf link = { 0 };
    offcut_buf_add_text(&link, name);
    offcut_buf_add_zeros(&link, 4 - link.size % 4);
    offcut_buf_add_le(&link, 4, crc32_z(0, (const Bytef *)edit->file.data, edit->file.size));
    edit->sections[section].change = OFFCUT_CHANGE_REPLACE;
    edit->sections[section].header =
        (Elf64_Shdr){ .sh_name = (Elf64_Word)old_names.size, .sh_type = SHT_PROGBITS, .sh_addralign = 1 };
    offcut_pieces_take(&edit->sections[section].contents, &link);
}

/* Whether the loader would see the same in both files. The tables of headers may lie in a segment too. */
static bool loads_the_same(const struct offcut_edit *edit, const struct offcut_elf *after)
{
    const struct offcut_elf *before = edit->elf;
    size_t kept = 1;
    for (size_t i = 1; i < before->section_count; i++) {
        enum offcut_change change = edit->sections[i].change;
        if (change == OFFCUT_CHANGE_DROP)
            continue;
        if (kept == after->section_count)
            return false;
        const struct offcut_section *was = &before->sections[i], *is = &after->sections[kept++];
        if (change == OFFCUT_CHANGE_NONE && !offcut_span_equal(was->bytes, is->bytes))
            return false;
        for (size_t k = 0; k < before->segment_count; k++) {
            Elf64_Phdr old = offcut_elf_segment(before, k), new = offcut_elf_segment(after, k);
            if (offcut_ranges_overlap(old.p_offset, old.p_filesz, was->header.sh_offset, was->bytes.size) &&
                (was->header.sh_offset - old.p_offset != is->header.sh_offset - new.p_offset ||
                 was->bytes.size != is->bytes.size))
                return false;
        }
    }
    return kept == after->section_count;
}

static bool write_checked(struct offcut_edit *edit, struct offcut_buf *out, struct offcut_error *err)
{
    struct offcut_pieces list = { 0 };
    struct offcut_elf after = { 0 };
    bool ok = offcut_edit_write(edit, &list, err) && offcut_pieces_flatten(&list, out, err) &&
              offcut_elf_open(offcut_buf_span(out), &after, err);
    if (ok && (after.segment_count != edit->elf->segment_count || !loads_the_same(edit, &after)))
        ok = offcut_fail(err, OFFCUT_EUNSUPPORTED, "its debug sections cannot go without changing the code");
    offcut_elf_close(&after);
    offcut_pieces_free(&list);
    return ok;
}

/* Leaves *out empty if there is nothing to strip. `link` may be NULL. */
static bool strip_sections(struct offcut_edit *edit, const char *link, struct offcut_buf *out,
                           struct offcut_error *err)
{
    const struct offcut_elf *elf = edit->elf;
    bool cubin = elf->header.e_machine == EM_CUDA;
    size_t last = 0;
    for (size_t i = 1; i < elf->section_count; i++) {
        if (!is_debug(&elf->sections[i], cubin))
            continue;
        if (is_loaded(edit, i))
            return offcut_fail(err, OFFCUT_EUNSUPPORTED, "its section %.100s is loaded with the code",
                               elf->sections[i].name);
        edit->sections[i].change = cubin ? OFFCUT_CHANGE_REPLACE : OFFCUT_CHANGE_DROP;
        last = i;
    }
    if (!last)
        return true;
    /* In an object that is yet to be linked, other sections would still refer to the one that is reused. */
    if (link && !cubin && elf->header.e_type == ET_DYN && elf->header.e_shstrndx < elf->section_count &&
        !offcut_elf_contents(elf, link_section).size)
        add_link(edit, last, link);
    return (cubin || offcut_drop_sections(edit, err)) && write_checked(edit, out, err);
}

static bool strip_elf(struct offcut_span code, const char *link, struct offcut_buf *out,
                      struct offcut_error *err)
{
    struct offcut_elf elf;
    struct offcut_edit edit = { 0 };
    bool ok = offcut_elf_open(code, &elf, err) && offcut_edit_begin(&elf, code, &edit, err) &&
              strip_sections(&edit, link, out, err);
    offcut_edit_free(&edit);
    offcut_elf_close(&elf);
    return ok;
}

static bool is_directive(struct offcut_span line, const char *name)
{
    while (line.size && isspace((unsigned char)line.data[0]))
        line = (struct offcut_span){ line.data + 1, line.size - 1 };
    size_t size = strlen(name);
    return offcut_span_starts(line, name) && line.size > size && isspace((unsigned char)line.data[size]);
}

/* Whether a line that goes may hold something else too. A .file line has a name in quotes. */
static bool is_shared(struct offcut_span line)
{
    const char *quote = memrchr(line.data, '"', line.size);
    struct offcut_span rest = quote ? offcut_span_between(quote, line.data + line.size) : line;
    return offcut_span_find(rest, ";") || offcut_span_find(rest, "/*") || offcut_span_find(rest, "*/");
}

/* Takes whole lines, as compilers write them. False for other text, and for PTX from -G, whose `debug` target
 * needs these directives and decides what code the driver makes of it. */
static bool strip_ptx(struct offcut_span text, struct offcut_buf *out)
{
    bool in_section = false, found = false;
    const char *end = memchr(text.data, '\0', text.size);
    struct offcut_span rest = end ? offcut_span_between(text.data, end) : text, line;
    while (offcut_span_line(&rest, &line)) {
        if (is_directive(line, ".target") && offcut_span_find(line, "debug"))
            return false;
        in_section |= is_directive(line, ".section") && offcut_span_find(line, ".debug_");
        if (!in_section && !is_directive(line, ".loc") && !is_directive(line, ".file")) {
            if (offcut_span_find(line, ".loc ") || offcut_span_find(line, ".loc\t"))
                return false;
            offcut_buf_add_span(out, offcut_span_between(line.data, rest.data));
            continue;
        }
        if (is_shared(line) || (!in_section && is_directive(line, ".loc") && offcut_span_find(line, "}")))
            return false;
        found = true;
        in_section = in_section && !offcut_span_find(line, "}");
    }
    if (end)
        offcut_buf_add_char(out, '\0');
    if (!found)
        offcut_buf_free(out);
    return !in_section;
}

bool offcut_debug_strip(struct offcut_span *code, const char *target,
                        const struct offcut_repack_options *options, struct offcut_buf *storage,
                        unsigned *traits, struct offcut_error *err)
{
    if (!options->strip_debug || !code->size)
        return true;
    struct saved_name name = { "" };
    if (options->debug_dir)
        name = name_for(*code, target);
    struct offcut_error cause;
    if (offcut_code_object_detect(*code) || offcut_cubin_detect(*code)) {
        if (!strip_elf(*code, options->debug_dir ? name.text : NULL, storage, &cause))
            return offcut_fail(err, cause.code, "cannot strip the code for %.100s: %s", target, cause.text);
    } else if (!offcut_ptx_image_detect(*code) || !strip_ptx(*code, storage)) {
        offcut_buf_free(storage);
        *traits |= OFFCUT_HAS_UNSTRIPPED;
    }
    if (!offcut_buf_ok(storage, err))
        return false;
    if (!storage->size)
        return true;
    if (options->debug_dir && !save(*code, options->debug_dir, name.text, err))
        return false;
    *code = offcut_buf_span(storage);
    return true;
}
