#include "check/facts.h"

#include "base/hash.h"
#include "check/code.h"
#include "check/names.h"
#include "format/elf/registration.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum { SHOWN_BYTES = 16, SHOWN_TEXT = 60, PART_HASH_DIGITS = 16 };

static bool add_module(struct offcut_check *check, struct offcut_module module)
{
    struct offcut_module *items =
        offcut_check_grow(check, check->modules, &check->module_capacity, check->module_count, sizeof *items);
    if (!items)
        return false;
    check->modules = items;
    items[check->module_count++] = module;
    return true;
}

/* Also empties the buffer. */
static const char *keep(struct offcut_check *check, struct offcut_buf *text)
{
    const char *kept = offcut_check_keep(check, offcut_buf_span(text));
    (void)offcut_check_has(check, !text->failed);
    offcut_buf_free(text);
    return kept;
}

static const char *keep_plain_name(struct offcut_check *check, struct offcut_span name)
{
    struct offcut_buf text = { 0 };
    offcut_facts_plain_name(name, &text);
    return keep(check, &text);
}

static const char *keep_size(struct offcut_check *check, uint64_t size)
{
    struct offcut_buf text = { 0 };
    offcut_buf_add_decimal(&text, size);
    return keep(check, &text);
}

static void add_fact(struct offcut_check *check, struct offcut_fact fact, struct offcut_span name)
{
    struct offcut_fact *items =
        offcut_check_grow(check, check->facts, &check->fact_capacity, check->fact_count, sizeof *items);
    if (!items)
        return;
    struct offcut_span id = offcut_unit_id_in(name);
    fact.module = (uint32_t)check->module_count - 1;
    fact.name = keep_plain_name(check, name);
    fact.id = id.size ? offcut_check_keep(check, id) : NULL;
    check->facts = items;
    items[check->fact_count++] = fact;
}

bool offcut_facts_is_literal(struct offcut_span name)
{
    static const char *const prefixes[] = {
        "$",          ".",        "_$_",          "__unnamed_",          "__literal_",   "__const.",
        "__const_$_", "__func__", "__FUNCTION__", "__PRETTY_FUNCTION__", "switch.table", "switch_$_table",
        "constinit",  "llvm.",
    };
    for (size_t i = 0; i < OFFCUT_COUNT(prefixes); i++)
        if (offcut_span_starts(name, prefixes[i]))
            return true;
    return false;
}

/* A linker appends a number to a local name, and the splitter a hash. PTX spells their dot "_$_". */
static struct offcut_span without_copy_marks(struct offcut_span name)
{
    for (;;) {
        size_t start = name.size, letters = 0;
        for (; start && isxdigit((unsigned char)name.data[start - 1]); start--)
            letters += !isdigit((unsigned char)name.data[start - 1]);
        size_t dot = start > 1 && name.data[start - 1] == '.'                    ? 1
                     : start > 3 && memcmp(name.data + start - 3, "_$_", 3) == 0 ? 3
                                                                                 : 0;
        if (!dot || start == name.size || (letters && name.size - start != PART_HASH_DIGITS))
            return name;
        name.size = start - dot;
    }
}

void offcut_facts_plain_name(struct offcut_span name, struct offcut_buf *out)
{
    struct offcut_buf whole = { 0 }, stable = { 0 };
    struct offcut_span mark = offcut_unit_id_clang_mark(name);
    offcut_buf_add_span(&whole, offcut_span_between(name.data, mark.data));
    offcut_buf_add_span(&whole, offcut_span_between(mark.data + mark.size, name.data + name.size));
    offcut_name_stable(offcut_buf_text(&whole), &stable);
    offcut_buf_add_span(out, without_copy_marks(offcut_buf_span(&stable)));
    out->failed |= whole.failed || stable.failed;
    offcut_buf_free(&whole);
    offcut_buf_free(&stable);
}

static struct offcut_span without_final_zeros(struct offcut_span bytes)
{
    while (bytes.size && bytes.data[bytes.size - 1] == '\0')
        bytes.size--;
    return bytes;
}

bool offcut_facts_is_text(struct offcut_span bytes)
{
    bytes = without_final_zeros(bytes);
    for (size_t i = 0; i < bytes.size; i++)
        if ((unsigned char)bytes.data[i] < ' ' && bytes.data[i] != '\n' && bytes.data[i] != '\t')
            return false;
    return bytes.size != 0;
}

/* As __TIME__ does, and a type's name with a unit's ID in it. */
static bool changes_by_itself(struct offcut_span bytes)
{
    static const char time[] = "00:00:00";
    if (!offcut_facts_is_text(bytes))
        return false;
    for (size_t at = 0, matched = 0; at < bytes.size; at++) {
        int c = isdigit((unsigned char)bytes.data[at]) ? '0' : bytes.data[at];
        matched = c == time[matched] ? matched + 1 : c == '0' && matched == 2 ? 2 : 0;
        if (matched == strlen(time))
            return true;
    }
    return offcut_span_find(bytes, "_GLOBAL__N__") || offcut_span_find(bytes, "_INTERNAL_");
}

void offcut_facts_describe(struct offcut_span bytes, struct offcut_buf *out)
{
    if (changes_by_itself(bytes)) {
        offcut_buf_add_text(out, "text that changes with each build");
        return;
    }
    bytes = without_final_zeros(bytes);
    bool is_words = bytes.size > sizeof(uint32_t);
    for (size_t i = 0; is_words && i < bytes.size && i < SHOWN_TEXT; i++)
        is_words = (bytes.data[i] >= ' ' && bytes.data[i] <= '~') || bytes.data[i] == '\n';
    size_t most = is_words ? SHOWN_TEXT : SHOWN_BYTES;
    offcut_buf_add_text(out, bytes.size == 0 ? "zeros" : is_words ? "\"" : "");
    for (size_t i = 0; i < bytes.size && i < most; i++) {
        char c = bytes.data[i];
        if (!is_words)
            offcut_buf_printf(out, "%s%02x", i && i % 4 == 0 ? " " : "", (unsigned char)c);
        else if (c == '\n' || c == '\\')
            offcut_buf_add_text(out, c == '\n' ? "\\n" : "\\\\");
        else
            offcut_buf_add_char(out, c);
    }
    offcut_buf_add_text(out, is_words ? "\"" : "");
    if (bytes.size > most)
        offcut_buf_printf(out, "... (hash %016" PRIx64 ")", offcut_checksum(bytes));
}

void offcut_facts_add_unit_name(struct offcut_check *check, struct offcut_span name)
{
    if (offcut_unit_id_in(name).size)
        add_fact(check, (struct offcut_fact){ .kind = OFFCUT_FACT_UNIT_NAME }, name);
}

/* These are constant, or only keep other symbols alive, but may lie where writable variables do. */
static bool is_compilers_table(struct offcut_span name)
{
    return offcut_span_starts(name, "_ZT") || offcut_span_starts(name, "__cudart_") ||
           offcut_span_starts(name, "__clang_gpu_used_external");
}

void offcut_facts_add_variable(struct offcut_check *check, const struct offcut_device_variable *variable)
{
    offcut_facts_add_unit_name(check, variable->name);
    struct offcut_buf contents = { 0 };
    bool is_literal = variable->is_local && offcut_facts_is_literal(variable->name);
    if (offcut_span_starts(variable->name, OFFCUT_CUID_PREFIX) ||
        (is_literal && !offcut_facts_is_text(variable->bytes)))
        return;
    offcut_facts_describe(variable->bytes, &contents);
    struct offcut_fact fact = { .kind = OFFCUT_FACT_STRING, .is_optional = true };
    fact.fields[OFFCUT_FIELD_CONTENTS] = keep(check, &contents);
    if (!is_literal) {
        fact.kind = OFFCUT_FACT_VARIABLE;
        fact.is_writable = variable->is_writable && !is_compilers_table(variable->name);
        fact.is_optional = is_compilers_table(variable->name) || (variable->is_local && !fact.is_writable);
        fact.fields[OFFCUT_FIELD_KIND] = variable->space;
        fact.fields[OFFCUT_FIELD_SIZE] =
            changes_by_itself(variable->bytes) ? NULL : keep_size(check, variable->size);
        fact.fields[OFFCUT_FIELD_POINTERS] = offcut_check_keep(check, variable->pointers);
    }
    add_fact(check, fact, offcut_span_of(is_literal ? "" : offcut_check_keep(check, variable->name)));
}

bool offcut_facts_begin_image(struct offcut_check *check)
{
    const struct offcut_image *image = offcut_latest_image(check);
    if (!check->options->fingerprints || !image->examined ||
        !add_module(check, (struct offcut_module){ .kind = OFFCUT_MODULE_IMAGE,
                                                   .location = image->location,
                                                   .image = (uint32_t)check->image_count - 1 }))
        return false;
    for (size_t i = 0; i < image->kernel_count; i++)
        offcut_facts_add_unit_name(
            check, offcut_span_of(offcut_check_name(check, check->kernels[image->first_kernel + i].name)));
    return true;
}

static void add_registration(struct offcut_check *check, const struct offcut_registration *registration)
{
    struct offcut_fact fact = { .kind = OFFCUT_FACT_REGISTRATION };
    fact.fields[OFFCUT_FIELD_KIND] = registration->kind;
    if (registration->size)
        fact.fields[OFFCUT_FIELD_SIZE] = keep_size(check, registration->size);
    /* What follows a dot is the host compiler's own, as in ".lto_priv.0". */
    if (registration->host)
        fact.fields[OFFCUT_FIELD_HOST] = keep_plain_name(
            check, (struct offcut_span){ registration->host, strcspn(registration->host, ".") });
    add_fact(check, fact, registration->name);
    offcut_facts_add_unit_name(check, registration->name);
}

static bool read_host(struct offcut_check *check, struct offcut_location location, struct offcut_span file,
                      struct offcut_error *err)
{
    struct offcut_elf_index index;
    struct offcut_registrations found = { 0 };
    bool ok = offcut_elf_index_open(file, &index, err) && offcut_registrations_read(&index, &found, err);
    if (ok && add_module(check, (struct offcut_module){ index.is_linked ? OFFCUT_MODULE_HOST_BINARY
                                                                        : OFFCUT_MODULE_HOST_OBJECT,
                                                        location, OFFCUT_NONE, found.is_complete })) {
        for (size_t i = 0; i < found.count; i++)
            add_registration(check, &found.items[i]);
        for (size_t i = 0; i < index.definition_count; i++)
            offcut_facts_add_unit_name(check, offcut_span_of(index.definitions[i].name));
    }
    free(found.items);
    offcut_elf_index_close(&index);
    return ok;
}

void offcut_facts_of_host(struct offcut_check *check, const char *member, struct offcut_span file)
{
    if (!check->options->fingerprints || check->failed)
        return;
    struct offcut_elf elf;
    struct offcut_error err;
    bool registers = offcut_elf_open(file, &elf, &err) && offcut_registrations_are_in(&elf);
    offcut_elf_close(&elf);
    if (!registers)
        return;
    struct offcut_location location = offcut_check_location(check, check->files[check->file_count - 1].path);
    location.member = offcut_check_keep_text(check, member);
    if (!read_host(check, location, file, &err) && offcut_check_has(check, err.code != OFFCUT_ENOMEM))
        offcut_check_report(check, OFFCUT_RULE_NOT_EXAMINED, location, "what it registers cannot be read: %s",
                            err.text);
}
