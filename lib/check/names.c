#include "check/names.h"

#include <ctype.h>
#include <stdlib.h>

enum { MAX_DIGITS = 3 };

/* nvcc with -rdc: "__nv_static_LENGTH_", an ID of that length, an underscore and the name. */
static const char *skip_prefix(const char *name)
{
    static const char prefix[] = "__nv_static_";
    if (!offcut_starts(name, prefix) || !isdigit((unsigned char)name[strlen(prefix)]))
        return name;
    char *id;
    unsigned long length = strtoul(name + strlen(prefix), &id, 10);
    return *id == '_' && length < strlen(id) - 1 && id[length + 1] == '_' ? id + length + 2 : name;
}

/* clang with -fgpu-rdc: a word and a hash. */
static const char *find_suffix(const char *name)
{
    static const char *const words[] = { ".intern.", ".static.", "__intern__", "__static__" };
    const char *end = name + strlen(name), *hash = end;
    while (hash > name && isxdigit((unsigned char)hash[-1]))
        hash--;
    for (size_t i = 0; hash < end && i < OFFCUT_COUNT(words); i++)
        if ((size_t)(hash - name) > strlen(words[i]) && offcut_starts(hash - strlen(words[i]), words[i]))
            return hash - strlen(words[i]);
    return end;
}

/* nvcc: a namespace that is named after the file. Gives the plain one's name if such a one starts at `at`,
 * with its length in front; *next is then its end. */
static const char *plain_namespace(const char *at, const char *end, const char **next)
{
    size_t digits = 0, length = 0;
    for (; digits < MAX_DIGITS && isdigit((unsigned char)at[digits]); digits++)
        length = length * 10 + (size_t)(at[digits] - '0');
    const char *name = at + digits;
    if (length == 0 || name > end || length > (size_t)(end - name))
        return NULL;
    *next = name + length;
    return offcut_starts(name, "_GLOBAL__N_")  ? "12_GLOBAL__N_1"
           : offcut_starts(name, "_INTERNAL_") ? "9_INTERNAL"
                                               : NULL;
}

void offcut_name_stable(const char *mangled, struct offcut_buf *out)
{
    const char *copied = skip_prefix(mangled), *end = find_suffix(copied), *next;
    for (const char *at = copied; at < end; at++) {
        const char *plain = plain_namespace(at, end, &next);
        if (!plain)
            continue;
        offcut_buf_add_span(out, offcut_span_between(copied, at));
        offcut_buf_add_text(out, plain);
        copied = next;
        at = next - 1;
    }
    offcut_buf_add_span(out, offcut_span_between(copied, end));
}

void offcut_names_stable(const struct offcut_strv *names, struct offcut_strv *out)
{
    struct offcut_buf name = { 0 };
    for (size_t i = 0; i < names->count; i++) {
        offcut_buf_resize(&name, 0);
        offcut_name_stable(names->items[i], &name);
        offcut_strv_add(out, offcut_buf_text(&name));
    }
    out->failed |= name.failed;
    offcut_buf_free(&name);
}

/* The text before the brackets that it ends with; all of it if it ends otherwise. */
static struct offcut_span before_brackets(struct offcut_span text, char opener, char closer)
{
    size_t depth = 0;
    for (size_t i = text.size; i > 0 && text.data[text.size - 1] == closer; i--) {
        depth += text.data[i - 1] == closer;
        if (text.data[i - 1] == opener && --depth == 0)
            return (struct offcut_span){ text.data, i - 1 };
    }
    return text;
}

struct offcut_span offcut_name_short(const char *demangled)
{
    /* A kernel returns nothing, and only a template's name says so. */
    if (offcut_starts(demangled, "void "))
        demangled += strlen("void ");
    return before_brackets(offcut_span_of(demangled), '(', ')');
}

struct offcut_span offcut_name_template(struct offcut_span name)
{
    return before_brackets(name, '<', '>');
}

/* After a mismatch only the latest star takes more, which is enough, and never exponential. */
bool offcut_name_matches(const char *pattern, struct offcut_span text)
{
    const char *after_star = NULL;
    for (size_t at = 0, retry = 0; at < text.size;) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = at;
        } else if (*pattern && (*pattern == '?' || *pattern == text.data[at])) {
            pattern++;
            at++;
        } else if (after_star) {
            pattern = after_star;
            at = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

enum { PATH_HASH_DIGITS = 8, MOST_DIGITS = 3 };

static const char *skip_digits(const char *at, const char *end, size_t *value)
{
    *value = 0;
    for (size_t i = 0; i < MOST_DIGITS && at < end && isdigit((unsigned char)*at); i++)
        *value = *value * 10 + (size_t)(*at++ - '0');
    return at;
}

/* nvcc's ID is "_HASH_LENGTH_FILE_" and a tail. Gives the size without the tail, or 0 for other text. */
static size_t fixed_size(const char *id, const char *end)
{
    size_t length;
    if (end - id < PATH_HASH_DIGITS + 2 || id[0] != '_' || id[PATH_HASH_DIGITS + 1] != '_')
        return 0;
    const char *file = skip_digits(id + PATH_HASH_DIGITS + 2, end, &length);
    return length && length + 2 <= (size_t)(end - file) && file[0] == '_' && file[length + 1] == '_'
               ? (size_t)(file - id) + length + 2
               : 0;
}

/* A mangled name gives the length of a namespace before it, perhaps right after other digits. */
static struct offcut_span id_in_namespace(struct offcut_span name, const char *word)
{
    const char *end = name.data + name.size, *at = offcut_span_find(name, word);
    const char *id = at ? at + strlen(word) : end;
    size_t least = fixed_size(id, end), length = 0;
    for (size_t digits = 2; least && digits <= MOST_DIGITS && digits <= (size_t)(at - name.data); digits++)
        if (skip_digits(at - digits, at, &length) == at && length >= strlen(word) + least &&
            length <= (size_t)(end - at))
            return offcut_span_between(id, at + length);
    return offcut_span_between(end, end);
}

static struct offcut_span nvcc_id_in(struct offcut_span name)
{
    const char *end = name.data + name.size;
    size_t length;
    if (offcut_span_starts(name, "__fatbinwrap_"))
        return offcut_span_between(name.data + strlen("__fatbinwrap"), end);
    if (offcut_span_starts(name, "__nv_static_")) {
        const char *id = skip_digits(name.data + strlen("__nv_static_"), end, &length) + 1;
        if (id < end && length < (size_t)(end - id))
            return (struct offcut_span){ id, length };
    }
    struct offcut_span id = id_in_namespace(name, "_GLOBAL__N_");
    return id.size ? id : id_in_namespace(name, "_INTERNAL");
}

static struct offcut_span clang_id_in(struct offcut_span name, const char **mark)
{
    static const char *const words[] = { ".static.", ".intern.", "__static__", "__intern__",
                                         OFFCUT_CUID_PREFIX };
    const char *end = name.data + name.size;
    for (size_t i = 0; i < OFFCUT_COUNT(words); i++) {
        const char *id = (*mark = offcut_span_find(name, words[i])) ? *mark + strlen(words[i]) : end,
                   *at = id;
        while (at < end && isxdigit((unsigned char)*at))
            at++;
        if (at > id && (at == end || *at == '.'))
            return offcut_span_between(id, at);
    }
    *mark = end;
    return offcut_span_between(end, end);
}

struct offcut_span offcut_unit_id_clang_mark(struct offcut_span name)
{
    const char *mark;
    struct offcut_span id = clang_id_in(name, &mark);
    return offcut_span_between(mark, id.data + id.size);
}

struct offcut_span offcut_unit_id_in(struct offcut_span name)
{
    const char *mark;
    struct offcut_span id = nvcc_id_in(name);
    return id.size ? id : clang_id_in(name, &mark);
}
