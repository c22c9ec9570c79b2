#include "driver/clang/preamble/suspects.h"

#include <ctype.h>
#include <stdlib.h>

struct pattern_set {
    struct offcut_set all;       /* sorted */
    struct offcut_map templates; /* from a class template to the first of its patterns */
    struct offcut_buf text;
};

struct suspect_search {
    bool is_device;
    const struct offcut_set *cleared;
    struct pattern_set suspicious, barred;
    struct offcut_suspects *out;
};

struct offcut_span offcut_operator_codes(const char *signs)
{
    static const char table[] =
        " + plps - ming * mlde & anad / dv % rm | or ^ eo ~ co ! nt = aS += pL -= mI *= mL"
        " /= dV %= rM &= aN |= oR ^= eO << ls >> rs <<= lS >>= rS == eq != ne < lt > gt"
        " <= le >= ge <=> ss && aa || oo ++ pp -- mm , cm ->* pm -> pt () cl [] ix ";
    size_t size = strlen(signs);
    for (const char *at = table; size && (at = strstr(at, signs)); at++)
        if (at > table && at[-1] == ' ' && at[size] == ' ')
            return (struct offcut_span){ at + size + 1, strcspn(at + size + 1, " ") };
    return offcut_span_of("");
}

static bool has_pattern(struct pattern_set *self, struct offcut_span scope, struct offcut_span code)
{
    offcut_buf_resize(&self->text, 0);
    offcut_buf_printf(&self->text, "%.*s %.*s", (int)scope.size, scope.data, (int)code.size, code.data);
    return offcut_set_has(&self->all, offcut_buf_span(&self->text)) || self->text.failed;
}

static bool is_function(struct pattern_set *self, struct offcut_span scope, struct offcut_span code)
{
    return has_pattern(self, scope, code) || has_pattern(self, offcut_span_of("*"), code);
}

static bool is_template_member(const struct pattern_set *self, struct offcut_span scope,
                               struct offcut_span rest)
{
    for (size_t i = offcut_map_get(&self->templates, scope); i < self->all.list.count; i++) {
        const char *pattern = self->all.list.items[i];
        if (strncmp(pattern, scope.data, scope.size) != 0 || pattern[scope.size] != ' ')
            break;
        if (pattern[scope.size + 1] == '<' && offcut_span_find(rest, pattern + scope.size + 2))
            return true;
    }
    return false;
}

/* Takes a length and a name of that length. Gives them both, or nothing. */
static struct offcut_span take_name(const char **at, const char *end, struct offcut_span *name)
{
    const char *begin = *at, *letters = begin;
    size_t size = 0;
    for (; letters < end && isdigit((unsigned char)*letters) && size < (size_t)(end - begin); letters++)
        size = size * 10 + (size_t)(*letters - '0');
    if (size && size <= (size_t)(end - letters)) {
        *name = (struct offcut_span){ letters, size };
        *at = letters + size;
    }
    return offcut_span_between(begin, *at);
}

/* Only the names before the first template argument are read. What is local to a function counts as it. */
static bool matches(struct pattern_set *self, struct offcut_span symbol)
{
    struct offcut_span outer = { "", 0 }, name = outer, code = outer, tag;
    if (!offcut_span_starts(symbol, "_Z"))
        return has_pattern(self, outer, symbol);
    const char *at = symbol.data + strlen("_Z"), *end = symbol.data + symbol.size;
    bool is_nested = false;
    for (; at < end && strchr("ZNrVKRO", *at); at++)
        is_nested |= *at == 'N';
    if (offcut_span_starts(offcut_span_between(at, end), "St")) {
        name = offcut_span_of("std");
        at += strlen("St");
    }
    while (is_nested || !code.size) {
        struct offcut_span last = name;
        at += at < end && *at == 'L';
        struct offcut_span next = take_name(&at, end, &name);
        if (!next.size)
            break;
        outer = last;
        code = next;
        while (at < end && *at == 'B') {
            at++;
            (void)take_name(&at, end, &tag);
        }
    }
    struct offcut_span rest = offcut_span_between(at, end);
    return (code.size && is_function(self, outer, code)) ||
           ((is_nested || !code.size) && rest.size >= 2 &&
            (*at == 'I' ? is_template_member(self, name, rest)
                        : is_function(self, name, (struct offcut_span){ at, 2 })));
}

/* The intrinsic is for an array of variable length. */
static void judge(struct suspect_search *self, struct offcut_span symbol, bool is_undefined)
{
    bool is_missing = self->is_device && is_undefined &&
                      (!offcut_span_starts(symbol, "llvm.") || offcut_span_starts(symbol, "llvm.stacksave"));
    if (offcut_span_find(symbol, "$_") || (self->barred.all.list.count && matches(&self->barred, symbol)))
        self->out->hopeless =
            offcut_arena_printf(self->out->symbols.arena, "%.*s", (int)symbol.size, symbol.data);
    else if ((is_missing || matches(&self->suspicious, symbol)) && !offcut_set_has(self->cleared, symbol))
        offcut_strv_add_span(&self->out->symbols, symbol);
}

/* Shared memory of any size is declared and never defined, as are threadIdx and its like. */
static bool search_text(struct suspect_search *self, struct offcut_span rest)
{
    for (struct offcut_span line; offcut_span_line(&rest, &line);) {
        bool is_declared = offcut_span_starts(line, "declare ");
        bool is_variable = offcut_span_starts(line, "@") && offcut_span_find(line, " = external ") &&
                           !offcut_span_find(line, " addrspace(3) global ");
        const char *name = is_declared || offcut_span_starts(line, "@") || offcut_span_starts(line, "define ")
                               ? memchr(line.data, '@', line.size)
                               : NULL;
        if (!name)
            continue;
        const char *end = name += 1 + (name[1] == '"');
        while (end < line.data + line.size && !strchr("( \"", *end))
            end++;
        judge(self, offcut_span_between(name, end), is_declared || is_variable);
    }
    return true;
}

/* Bitcode ends with a table of symbols and one of strings, each a block with one blob. A block starts with a
 * word that has its kind, and a word with its length in words. A blob of 32 bytes or more comes 8 bytes
 * later. */
static struct offcut_span find_blob(struct offcut_span module, unsigned kind)
{
    enum { WORD = 4, HEADER = 8, BEFORE_BLOB = 8, KIND_SHIFT = 2, KIND_MASK = 0xff };
    for (size_t at = WORD; at + HEADER <= module.size;) {
        uint64_t first = offcut_load_le(module.data + at, WORD);
        size_t size = WORD * offcut_load_le(module.data + at + WORD, WORD);
        at += HEADER;
        if (size > module.size - at)
            break;
        if ((first >> KIND_SHIFT & KIND_MASK) == kind && size > BEFORE_BLOB)
            return (struct offcut_span){ module.data + at + BEFORE_BLOB, size - BEFORE_BLOB };
        at += size;
    }
    return offcut_span_of("");
}

static bool search_bitcode(struct suspect_search *self, struct offcut_span module)
{
    enum { STRINGS_BLOCK = 23, SYMBOLS_BLOCK = 25, WORD = 4, LIST_FIELD = 28, SYMBOL_SIZE = 24 };
    struct offcut_span strings = find_blob(module, STRINGS_BLOCK), table = find_blob(module, SYMBOLS_BLOCK);
    if (self->is_device || table.size < LIST_FIELD + 2 * WORD)
        return false;
    size_t first = offcut_load_le(table.data + LIST_FIELD, WORD),
           count = offcut_load_le(table.data + LIST_FIELD + WORD, WORD);
    if (first + count * SYMBOL_SIZE > table.size)
        return false;
    for (const char *symbol = table.data + first; count-- > 0; symbol += SYMBOL_SIZE) {
        size_t at = offcut_load_le(symbol, WORD), size = offcut_load_le(symbol + WORD, WORD);
        if (at + size > strings.size)
            return false;
        judge(self, (struct offcut_span){ strings.data + at, size }, false);
    }
    return true;
}

static int compare_patterns(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static struct pattern_set pattern_set_of(struct offcut_arena *arena, const struct offcut_strv *patterns)
{
    struct pattern_set self = { .all.list.arena = arena, .templates.arena = arena, .text.arena = arena };
    struct offcut_strv sorted = { .arena = arena };
    offcut_strv_extend(&sorted, patterns);
    if (sorted.count)
        qsort(sorted.items, sorted.count, sizeof *sorted.items, compare_patterns);
    offcut_set_extend(&self.all, &sorted);
    for (size_t i = self.all.list.count; i-- > 0;) {
        const char *pattern = self.all.list.items[i];
        if (!offcut_map_put(&self.templates, (struct offcut_span){ pattern, strcspn(pattern, " ") },
                            (uint32_t)i))
            arena->failed = true;
    }
    return self;
}

bool offcut_suspects_find(struct offcut_span module, bool is_device, const struct offcut_strv *patterns,
                          const struct offcut_strv *barred, const struct offcut_set *cleared,
                          struct offcut_suspects *out)
{
    struct offcut_arena *arena = cleared->list.arena;
    struct suspect_search self = { is_device, cleared, pattern_set_of(arena, patterns),
                                   pattern_set_of(arena, barred), out };
    *out = (struct offcut_suspects){ .symbols.arena = arena };
    return (offcut_span_starts(module, "BC") ? search_bitcode : search_text)(&self, module) && !arena->failed;
}
