/* A name is read as tokens: brackets, commas, and the words between them, each with its qualifiers. Think of
 * all names in one trie. The tokens at which a name's path forks tell it from every other name, so those are
 * kept, with the template's own name. An argument that all neighbours share, or that follows from an earlier
 * one, is at no fork. Qualifiers come last in the path, and so count only between names whose words are all
 * the same.
 *
 * No trie is built: in sorted order, a name's forks are the running minima of the prefixes that neighbours
 * have in common. Room that is left goes to the outermost arguments, and "..." stands for the rest:
 *
 *   void ns::sort<ns::config<256u, 4u>, unsigned int*, ns::less<int> >(unsigned int*)
 *   sort<config<..., 4u>, unsigned int*, ...> */
#include "check/render/short_names.h"

#include "base/buf.h"
#include "base/map.h"
#include "check/names.h"

#include <stdlib.h>

#define GAP "..."
#define END_OF_TOKEN '\1'
#define END_OF_WORDS '\2'

/* A longer word is cut into tokens at its underscores, for generated names have their parameters there. */
enum { LONGEST_WORD = 48, MOST_WIDTHS = 3, DEEPEST_FILL = 2, PUNCTUATION = 2 };

enum name_token_kind { WORD, OPENER, CLOSER, COMMA };

struct name_token {
    struct offcut_span qualifier, text;
    enum name_token_kind kind;
    uint32_t owner; /* the opener that it lies in, or of a closer its own; OFFCUT_NONE outside all brackets */
    uint32_t depth;
    bool is_kept, is_qualified;
};

struct name_tokens {
    struct offcut_arena *arena;
    struct name_token *items;
    size_t count, capacity;
    uint32_t open, depth;
};

struct sorted_name {
    const char *path;
    uint32_t number;
    uint32_t common;         /* tokens that it has in common with the one before; OFFCUT_NONE for all */
    uint32_t earlier, later; /* the nearest on each side whose `common` is less, or OFFCUT_NONE */
};

static void add_token(struct name_tokens *self, enum name_token_kind kind, struct offcut_span qualifier,
                      struct offcut_span text)
{
    struct name_token *grown =
        offcut_grow_in(self->arena, self->items, &self->capacity, self->count + 1, sizeof *grown);
    if (!grown)
        return;
    (self->items = grown)[self->count] =
        (struct name_token){ qualifier, text, kind, self->open, .depth = self->depth };
    if (kind == OPENER) {
        self->open = (uint32_t)self->count;
        self->depth++;
    } else if (kind == CLOSER) {
        self->open = grown[self->open].owner;
        self->depth--;
    }
    self->count++;
}

/* A cast, as in "(ns::side)1", counts among the qualifiers, as "(anonymous namespace)::" does. */
static const char *read_word(struct name_tokens *self, const char *start)
{
    const char *word = start, *at = start;
    for (size_t depth = 0; *at && (depth || at == start || !strchr("<>(),", *at)); at++) {
        depth += *at == '(' && (depth || at == start);
        if ((*at == ')' && depth && --depth == 0) ||
            (*at == ':' && !depth && at > start + 1 && at[-1] == ':'))
            word = at + 1;
    }
    struct offcut_span qualifier = offcut_span_between(start, word < at ? word : (word = start));
    bool is_long = at - word > LONGEST_WORD;
    for (const char *end = word + 1; word < at; end++) {
        if (end < at && !(is_long && *end == '_'))
            continue;
        add_token(self, WORD, qualifier, offcut_span_between(word, end));
        qualifier.size = 0;
        word = end;
    }
    return at;
}

static const char *without_void(const char *name)
{
    return offcut_name_short(name).data;
}

static void read_tokens(struct name_tokens *self, const char *name)
{
    self->count = self->depth = 0;
    self->open = OFFCUT_NONE;
    bool starts_argument = true;
    for (const char *at = without_void(name); *at;) {
        enum name_token_kind kind = *at == '<' || (*at == '(' && !starts_argument) ? OPENER
                                    : (*at == '>' || *at == ')') && self->depth    ? CLOSER
                                    : *at == ','                                   ? COMMA
                                                                                   : WORD;
        if (*at == ' ' && (starts_argument || at[1] == '>')) {
            at++;
            continue;
        }
        if (kind == WORD)
            at = read_word(self, at);
        else
            add_token(self, kind, offcut_span_of(""), (struct offcut_span){ at++, 1 });
        starts_argument = kind == OPENER || kind == COMMA;
    }
}

static const char *path_of(const struct name_tokens *tokens)
{
    struct offcut_buf path = { .arena = tokens->arena };
    for (size_t i = 0; i < tokens->count; i++) {
        offcut_buf_add_span(&path, tokens->items[i].text);
        offcut_buf_add_char(&path, END_OF_TOKEN);
    }
    offcut_buf_add_char(&path, END_OF_WORDS);
    for (size_t i = 0; i < tokens->count; i++) {
        offcut_buf_add_span(&path, tokens->items[i].qualifier);
        offcut_buf_add_char(&path, END_OF_TOKEN);
    }
    return offcut_buf_text(&path);
}

static int by_path(const void *a, const void *b)
{
    const struct sorted_name *x = a, *y = b;
    int order = strcmp(x->path, y->path);
    return order ? order : (x->number > y->number) - (x->number < y->number);
}

static void link_neighbours(struct sorted_name *names, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const char *mine = names[i].path, *other = i ? names[i - 1].path : "";
        for (; *mine && *mine == *other; mine++, other++)
            names[i].common += *mine == END_OF_TOKEN;
        names[i].common = *mine ? names[i].common : OFFCUT_NONE;
        uint32_t earlier = i ? i - 1 : OFFCUT_NONE;
        while (earlier != OFFCUT_NONE && names[earlier].common >= names[i].common)
            earlier = names[earlier].earlier;
        names[i].earlier = earlier;
    }
    for (uint32_t i = count; i-- > 0;) {
        uint32_t later = i + 1 < count ? i + 1 : OFFCUT_NONE;
        while (later != OFFCUT_NONE && names[later].common >= names[i].common)
            later = names[later].later;
        names[i].later = later;
    }
}

/* A bracket or a comma says nothing without the word after it, nor "#2}" without the "{lambda" before. */
static void keep_fork(struct name_tokens *self, size_t place)
{
    if (place >= 2 * self->count)
        return;
    bool is_qualifier = place >= self->count;
    struct name_token *token = &self->items[is_qualifier ? place - self->count : place];
    token->is_kept = true;
    token->is_qualified |= is_qualifier;
    if ((token->kind == OPENER || token->kind == COMMA) && token + 1 < self->items + self->count)
        token[1].is_kept = true;
    if (token->kind == WORD && token > self->items && token[-1].kind == CLOSER && token[-1].owner > 0)
        self->items[token[-1].owner - 1].is_kept = true;
}

static bool opens_brackets(const struct name_tokens *self, const struct name_token *word)
{
    return word + 1 < self->items + self->count && word[1].kind == OPENER;
}

/* Keeps a word if there is room for it, and for the gap that it may add. */
static void offer(const struct name_tokens *self, struct name_token *word, size_t *used, size_t width)
{
    size_t size = word->text.size + (word->depth ? PUNCTUATION : 0) +
                  (opens_brackets(self, word) ? strlen("<" GAP ">") : 0);
    if (word->kind == WORD && !word->is_kept && *used + size <= width) {
        word->is_kept = true;
        *used += size;
    }
}

/* The word before the brackets that a token lies in; NULL if there is none. */
static struct name_token *owner_of(const struct name_tokens *self, const struct name_token *token)
{
    return token->owner != OFFCUT_NONE && token->owner > 0 ? &self->items[token->owner - 1] : NULL;
}

/* First come the templates that the forks are arguments of. The parameters, from `end` on, repeat the
 * template's arguments, so they get no room that they do not need. */
static void fill_room(const struct name_tokens *self, const char *end, size_t width)
{
    struct name_token *const last = self->items + self->count;
    size_t used = strlen("<" GAP ">");
    for (const struct name_token *token = self->items; token < last; token++)
        if (token->is_kept)
            used += token->text.size + token->qualifier.size * token->is_qualified +
                    (token->depth ? PUNCTUATION + strlen(GAP) : 0);
    for (struct name_token *token = self->items; token < last; token++)
        if (token->is_kept && owner_of(self, token))
            offer(self, owner_of(self, token), &used, width);
    for (struct name_token *token = self->items;
         token < last && token->kind == WORD && (token == self->items || token[-1].is_kept); token++)
        offer(self, token, &used, width);
    for (uint32_t depth = 1; depth <= DEEPEST_FILL; depth++)
        for (struct name_token *token = self->items; token < last && token->text.data < end; token++)
            if (token->depth == depth &&
                (depth == 1 || (owner_of(self, token) && owner_of(self, token)->is_kept)))
                offer(self, token, &used, width);
}

/* A gap that would stand for one short argument saves nothing. */
static void close_gaps(const struct name_tokens *self, const char *end)
{
    for (size_t i = 2; i + 1 < self->count && self->items[i].text.data < end; i++) {
        struct name_token *word = &self->items[i];
        bool follows_kept = word[-1].kind != WORD && word[-2].is_kept;
        bool precedes_kept =
            word[1].kind == CLOSER || (word[1].kind == COMMA && i + 2 < self->count && word[2].is_kept);
        word->is_kept |=
            word->kind == WORD && word->text.size <= 2 * strlen(GAP) && follows_kept && precedes_kept;
    }
}

static bool ends_with(const struct offcut_buf *text, const char *end)
{
    return text->size >= strlen(end) && strcmp(text->data + text->size - strlen(end), end) == 0;
}

/* A word goes on from the one before it, or from a bracket that it follows, as in "f<int>::type". */
static void write_word(const struct name_token *word, const struct name_token *before, struct offcut_buf *out)
{
    if (!word->is_kept && ends_with(out, GAP))
        return;
    bool goes_on = !before || before->kind == WORD || (before->kind == CLOSER && before->is_kept);
    if (!goes_on && !ends_with(out, "<") && !ends_with(out, "("))
        offcut_buf_add_text(out, ", ");
    if (word->is_qualified)
        offcut_buf_add_span(out, word->qualifier);
    struct offcut_span text = word->is_kept ? word->text : offcut_span_of(GAP);
    size_t skipped = !goes_on && offcut_span_starts(text, "::") ? strlen("::") : 0;
    offcut_buf_add(out, text.data + skipped, text.size - skipped);
}

/* A bracket is written if the token before it was, or if it is one of the outermost. */
static void write_kept(const struct name_tokens *self, const char *end, struct offcut_buf *out)
{
    size_t count = self->count;
    while (count > 0 && self->items[count - 1].text.data >= end && !self->items[count - 1].is_kept)
        count--;
    count = count > 0 && self->items[count - 1].text.data >= end ? self->count : count;
    for (struct name_token *token = self->items; token < self->items + count; token++) {
        const struct name_token *before = token > self->items ? token - 1 : NULL;
        if (token->kind == OPENER)
            token->is_kept |= !token->depth || (before && before->is_kept);
        else if (token->kind == CLOSER)
            token->is_kept = self->items[token->owner].is_kept;
        if (token->kind == WORD)
            write_word(token, before, out);
        else if (token->kind != COMMA && token->is_kept)
            offcut_buf_add_span(out, token->text);
    }
}

static size_t start_of_character(const struct offcut_buf *text, size_t at)
{
    while (at > 0 && (text->data[at] & 0xc0) == 0x80)
        at--;
    return at;
}

static const char *short_form(struct name_tokens *tokens, const char *name, const struct sorted_name *sorted,
                              uint32_t place, uint32_t count, size_t width)
{
    if (strlen(without_void(name)) <= width / 2)
        return without_void(name);
    read_tokens(tokens, name);
    keep_fork(tokens, 0);
    for (uint32_t i = place; i != OFFCUT_NONE; i = sorted[i].earlier)
        keep_fork(tokens, sorted[i].common);
    for (uint32_t i = place + 1 < count ? place + 1 : OFFCUT_NONE; i != OFFCUT_NONE; i = sorted[i].later)
        keep_fork(tokens, sorted[i].common);
    struct offcut_span head = offcut_name_short(name);
    struct offcut_buf text = { .arena = tokens->arena };
    fill_room(tokens, head.data + head.size, width);
    close_gaps(tokens, head.data + head.size);
    write_kept(tokens, head.data + head.size, &text);
    if (text.size <= MOST_WIDTHS * width)
        return offcut_buf_text(&text);
    return offcut_arena_printf(tokens->arena, "%.*s" GAP "%s", (int)start_of_character(&text, width),
                               text.data, text.data + start_of_character(&text, text.size - width));
}

/* The gaps may hide a difference. A number then stands for it. */
static void add_distinct(struct offcut_arena *arena, const char *const *names, const char **forms,
                         uint32_t count, struct offcut_strv *out)
{
    struct offcut_map by_name = { .arena = arena }, uses = by_name;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t same = offcut_map_get(&by_name, offcut_span_of(names[i]));
        if (same != OFFCUT_NONE)
            forms[i] = forms[same];
        for (uint32_t used; same == OFFCUT_NONE;) {
            struct offcut_span form = offcut_span_of(forms[i]);
            used = offcut_map_get(&uses, form);
            if (!offcut_map_put(&uses, form, used == OFFCUT_NONE ? 1 : used + 1) || used == OFFCUT_NONE ||
                arena->failed)
                break;
            forms[i] = offcut_arena_printf(arena, "%s [%u]", form.data, used + 1);
        }
        (void)offcut_map_put(&by_name, offcut_span_of(names[i]), i);
        offcut_strv_add(out, forms[i]);
    }
}

void offcut_names_shorten(const char *const *names, size_t count, size_t width, struct offcut_strv *out)
{
    struct offcut_arena arena;
    offcut_arena_open(&arena);
    struct name_tokens tokens = { .arena = &arena };
    struct sorted_name *sorted = offcut_arena_new(&arena, count, sizeof *sorted);
    const char **forms = offcut_arena_new(&arena, count, sizeof *forms);
    if (sorted && forms) {
        for (uint32_t i = 0; i < count; i++) {
            read_tokens(&tokens, names[i]);
            sorted[i] = (struct sorted_name){ path_of(&tokens), .number = i };
        }
        qsort(sorted, count, sizeof *sorted, by_path);
        link_neighbours(sorted, (uint32_t)count);
        for (uint32_t i = 0; i < count; i++)
            forms[sorted[i].number] =
                short_form(&tokens, names[sorted[i].number], sorted, i, (uint32_t)count, width);
        add_distinct(&arena, names, forms, (uint32_t)count, out);
    }
    out->failed |= arena.failed;
    offcut_arena_close(&arena);
}
