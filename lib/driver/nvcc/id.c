/* An ID is "_HASH_LENGTH_FILE_TAIL", where HASH is the CRC-32 of the source's real path. A random tail is the
 * seed as eight hexadecimal digits. Without a seed, which nvcc takes from 12.9 on, it is eight such digits,
 * '_' and the process number. */
#include "driver/nvcc/id.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

#define BLANK_TAIL "_0ffc0701"
#define PLACELESS_HASH 0x0ffc0700

enum { HASH_DIGITS = 8, NUMBER_SIZE = sizeof "0xff" };

/* How many characters at the end are random; 0 if none is. */
static size_t random_size(struct offcut_span id)
{
    size_t tail = strlen(BLANK_TAIL), at = id.size;
    if (id.size > tail && memcmp(id.data + id.size - tail, BLANK_TAIL, tail) == 0)
        return HASH_DIGITS;
    while (at > 0 && isdigit((unsigned char)id.data[at - 1]))
        at--;
    if (at == id.size || at < HASH_DIGITS + 2 || id.data[--at] != '_')
        return 0;
    for (size_t i = 0; i < HASH_DIGITS; i++)
        if (!isxdigit((unsigned char)id.data[--at]))
            return 0;
    return id.data[at - 1] == '_' ? id.size - at : 0;
}

bool offcut_nvcc_id_open(struct offcut_arena *arena, struct offcut_span made,
                         const struct offcut_digest *unit, struct offcut_nvcc_id *out,
                         struct offcut_error *err)
{
    size_t size = random_size(made), start = made.size - size;
    *out = (struct offcut_nvcc_id){ .blank.arena = arena, .final.arena = arena, .is_random = size > 0 };
    if (!made.size)
        return offcut_fail(err, OFFCUT_ETOOL, "no module ID was written");
    offcut_buf_add_span(&out->blank, made);
    offcut_buf_add_span(&out->final, made);
    if (!offcut_arena_ok(arena, err))
        return false;
    for (size_t i = 0; i < size; i++) {
        unsigned byte = unit->bytes[i % sizeof unit->bytes];
        if (i < HASH_DIGITS) {
            out->blank.data[start + i] = BLANK_TAIL[1 + i];
            out->final.data[start + i] = "0123456789abcdef"[byte % 16];
        } else if (i > HASH_DIGITS) {
            out->blank.data[start + i] = '1';
            out->final.data[start + i] = (char)('1' + byte % 9);
        }
    }
    return true;
}

static bool set_hash(struct offcut_buf *id, uint32_t hash)
{
    char start[HASH_DIGITS + sizeof "__"];
    size_t size = (size_t)snprintf(start, sizeof start, "_%08" PRIx32 "_", hash);
    bool has_hash = id->size > size && id->data[0] == '_' && id->data[size - 1] == '_';
    if (has_hash)
        memcpy(id->data, start, size);
    return has_hash;
}

bool offcut_nvcc_id_set_place(struct offcut_buf *id, const char *path)
{
    return set_hash(id, (uint32_t)crc32_z(0, (const unsigned char *)path, strlen(path)));
}

void offcut_nvcc_id_forget_place(struct offcut_buf *id)
{
    (void)set_hash(id, PLACELESS_HASH);
}

/* What stands between two bytes of a list: a comma, or a new line with its ".b8". */
static const char *skip_separator(const char *at, const char *end)
{
    while (at < end && (*at == ',' || isspace((unsigned char)*at) ||
                        offcut_span_starts(offcut_span_between(at, end), ".b8")))
        at += *at == '.' ? strlen(".b8") : 1;
    return at;
}

static void spell(char byte, bool in_hex, char out[NUMBER_SIZE])
{
    (void)snprintf(out, NUMBER_SIZE, in_hex ? "0x%x" : "%u", (unsigned char)byte);
}

/* If the bytes of `from` are listed at `at`, adds those of `to` in the same layout and returns their end. */
static const char *replace_list(const char *at, const char *end, bool in_hex, struct offcut_span from,
                                struct offcut_span to, struct offcut_buf *out)
{
    size_t before = out->size;
    char number[NUMBER_SIZE];
    for (size_t i = 0; i < from.size; i++) {
        const char *begin = skip_separator(at, end);
        offcut_buf_add_span(out, offcut_span_between(at, begin));
        for (at = begin; at < end && isalnum((unsigned char)*at);)
            at++;
        spell(from.data[i], in_hex, number);
        if (!offcut_span_is(offcut_span_between(begin, at), number)) {
            offcut_buf_resize(out, before);
            return NULL;
        }
        spell(to.data[i], in_hex, number);
        offcut_buf_add_text(out, number);
    }
    return at;
}

static void replace_lists(struct offcut_buf *text, bool in_hex, struct offcut_span from,
                          struct offcut_span to)
{
    char first[NUMBER_SIZE];
    spell(from.data[0], in_hex, first);
    struct offcut_buf result = { .failed = text->failed, .arena = text->arena };
    const char *begin = offcut_buf_text(text), *done = begin, *end = begin + text->size;
    for (const char *at; (at = offcut_span_find(offcut_span_between(done, end), first));) {
        offcut_buf_add_span(&result, offcut_span_between(done, at));
        bool starts_number = at == begin || !isalnum((unsigned char)at[-1]);
        if (!starts_number || !(done = replace_list(at, end, in_hex, from, to, &result))) {
            offcut_buf_add_char(&result, *at);
            done = at + 1;
        }
    }
    offcut_buf_add_span(&result, offcut_span_between(done, end));
    offcut_buf_free(text);
    *text = result;
}

void offcut_nvcc_id_replace(struct offcut_buf *text, struct offcut_span from, struct offcut_span to)
{
    if (!text->size || !from.size || offcut_span_equal(from, to))
        return;
    offcut_buf_overwrite(text, from, to);
    replace_lists(text, false, from, to);
    replace_lists(text, true, from, to);
}

/* A mangled name has its length in front. */
static void replace_name(struct offcut_buf *text, const char *stem, struct offcut_span from,
                         struct offcut_span to)
{
    struct offcut_buf result = { .failed = text->failed, .arena = text->arena };
    const char *old = offcut_arena_printf(text->arena, "%zu%s%.*s", strlen(stem) + from.size, stem,
                                          (int)from.size, from.data);
    if (*old)
        offcut_buf_add_replacing(&result, offcut_buf_span(text), old,
                                 offcut_arena_printf(text->arena, "%zu%s%.*s", strlen(stem) + to.size, stem,
                                                     (int)to.size, to.data));
    offcut_buf_free(text);
    *text = result;
}

bool offcut_nvcc_id_convert(struct offcut_buf *text, struct offcut_span from, struct offcut_span to)
{
    if (from.size == to.size || !text->size) {
        offcut_nvcc_id_replace(text, from, to);
        return true;
    }
    /* One ID may be the start of the other. */
    const struct offcut_span mark = offcut_span_of("\1");
    struct offcut_buf other = { .arena = text->arena }, copy = other;
    replace_name(text, "_INTERNAL", from, mark);
    replace_name(text, "_GLOBAL__N_", from, mark);
    offcut_buf_add_zeros(&other, from.size);
    offcut_buf_add_span(&copy, offcut_buf_span(text));
    offcut_nvcc_id_replace(&copy, from, offcut_buf_span(&other));
    bool is_gone = from.size && offcut_span_equal(offcut_buf_span(&copy), offcut_buf_span(text));
    offcut_buf_free(&copy);
    replace_name(text, "_INTERNAL", mark, to);
    replace_name(text, "_GLOBAL__N_", mark, to);
    return is_gone;
}
