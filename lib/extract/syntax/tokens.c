/* The host file is compiled by the user's compiler, but the kernels are what clang saw. So a function is left
 * alone if it has text under a condition that tells compilers apart, or uses a macro, type or global that
 * was defined under one. Such names are found by going over the user's files until no more turn up. */
#include "extract/syntax/tokens.h"

#include <stdlib.h>

enum { MOST_ROUNDS = 64 };

struct token {
    struct offcut_span text;
    unsigned offset;
    bool in_directive, starts_directive, in_macro;
    bool one_sided; /* under a condition that tells compilers apart */
};

struct offcut_file_tokens {
    CXFile file;
    struct token *items;
    size_t count;
    struct offcut_file_tokens *next; /* the main file comes first */
};

static bool is_one_of(struct offcut_span word, const char *const *list)
{
    while (*list && !offcut_span_is(word, *list))
        list++;
    return *list != NULL;
}

static bool ends_line(const char *begin, const char *end)
{
    for (bool joined = false; begin < end; begin++) {
        if (*begin == '\n' && !joined)
            return true;
        joined = *begin == '\\' || (joined && *begin != '\n');
    }
    return false;
}

static unsigned offset_of(CXSourceLocation location, CXFile *file)
{
    unsigned offset;
    clang_getExpansionLocation(location, file, NULL, NULL, &offset);
    return offset;
}

static struct offcut_file_tokens *read_file(struct offcut_source *source, CXFile file)
{
    CXTranslationUnit unit = source->unit;
    size_t size = 0;
    const char *text = clang_getFileContents(unit, file, &size);
    struct offcut_file_tokens *list = offcut_pool_get(&source->pool, sizeof *list);
    CXToken *tokens = NULL;
    unsigned count = 0, end = 0;
    list->file = file;
    if (text)
        clang_tokenize(unit,
                       clang_getRange(clang_getLocationForOffset(unit, file, 0),
                                      clang_getLocationForOffset(unit, file, (unsigned)size)),
                       &tokens, &count);
    list->items = offcut_pool_get(&source->pool, count * sizeof *list->items);
    bool fresh_line = true, directive = false;
    for (unsigned i = 0; i < count; i++) {
        CXSourceRange extent = clang_getTokenExtent(unit, tokens[i]);
        unsigned begin = offset_of(clang_getRangeStart(extent), NULL);
        fresh_line |= ends_line(text + end, text + begin);
        end = offset_of(clang_getRangeEnd(extent), NULL);
        if (clang_getTokenKind(tokens[i]) == CXToken_Comment)
            continue;
        directive = fresh_line ? text[begin] == '#' : directive;
        list->items[list->count++] = (struct token){ .text = offcut_span_between(text + begin, text + end),
                                                     .offset = begin,
                                                     .in_directive = directive,
                                                     .starts_directive = directive && fresh_line };
        fresh_line = false;
    }
    clang_disposeTokens(unit, tokens, count);
    return list;
}

/* The first token at or after the offset. */
static size_t find(const struct offcut_file_tokens *list, unsigned offset)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list->items[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The word at that distance into the directive that starts at `at`. */
static struct offcut_span word_of(const struct offcut_file_tokens *list, size_t at, size_t distance)
{
    if (!list->items[at].starts_directive)
        return offcut_span_of("");
    for (size_t i = at + 1; i <= at + distance; i++)
        if (i == list->count || !list->items[i].in_directive || list->items[i].starts_directive)
            return offcut_span_of("");
    return list->items[at + distance].text;
}

static bool is_pragma(const struct offcut_file_tokens *list, size_t at, const char *const *kinds)
{
    return offcut_span_is(word_of(list, at, 1), "pragma") && is_one_of(word_of(list, at, 2), kinds);
}

static bool tells_apart(const struct offcut_set *names, struct offcut_span word)
{
    static const char *const others[] = {
        "__llvm__",      "__GNUC_MINOR__",  "__GNUC_PATCHLEVEL__", "__GNUC_PREREQ",     "__has_attribute",
        "__has_builtin", "__has_extension", "__has_feature",       "OFFCUT_EXTRACTING", NULL
    };
    return offcut_span_starts(word, "__clang") || is_one_of(word, others) || offcut_set_has(names, word);
}

/* Whether the token is __GNUC__, used for the version that clang claims and not just as true or defined. */
static bool is_version(const struct offcut_file_tokens *list, size_t at)
{
    static const char *const before[] = { "if", "elif", "ifdef", "ifndef", "defined", "&&", "||", "!", NULL };
    static const char *const after[] = { "&&", "||", ")", NULL };
    const struct token *token = &list->items[at];
    if (!offcut_span_is(token->text, "__GNUC__"))
        return false;
    if (at < 2 || !token->in_directive)
        return true;
    if (offcut_span_is(token[-1].text, "(") && offcut_span_is(token[-2].text, "defined"))
        return false;
    bool last = at + 1 == list->count || !token[1].in_directive || token[1].starts_directive;
    return !is_one_of(token[-1].text, before) || !(last || is_one_of(token[1].text, after));
}

/* Whether the directive that starts at `at` has such a word, or uses the version. */
static bool directive_tells_apart(const struct offcut_file_tokens *list, size_t at,
                                  const struct offcut_set *names)
{
    for (size_t i = at + 1;
         i < list->count && list->items[i].in_directive && !list->items[i].starts_directive; i++)
        if (tells_apart(names, list->items[i].text) || is_version(list, i))
            return true;
    return false;
}

/* True if it found a new name. */
static bool mark_one_sided(struct offcut_file_tokens *list, struct offcut_set *names)
{
    bool grew = false;
    size_t depth = 0, since = 0; /* of conditions; that of the outermost one-sided one, or 0 */
    for (size_t i = 0; i < list->count; i++) {
        const struct offcut_span word = word_of(list, i, 1);
        bool opens = offcut_span_starts(word, "if");
        depth += opens;
        if ((opens || offcut_span_starts(word, "elif")) && !since && directive_tells_apart(list, i, names))
            since = depth;
        if (offcut_span_is(word, "define") && (since || directive_tells_apart(list, i, names)))
            grew |= offcut_set_add(names, word_of(list, i, 2));
        if (offcut_span_is(word, "endif") && depth > 0 && depth-- == since)
            since = 0;
        list->items[i].one_sided = since > 0;
    }
    return grew;
}

/* The tokens of a declaration or statement; none if it is in a system header. */
struct range {
    struct offcut_file_tokens *list;
    size_t at, end;
};

static struct range range_of(const struct offcut_source *source, CXCursor cursor)
{
    CXSourceRange extent = clang_getCursorExtent(cursor);
    CXFile file;
    unsigned begin = offset_of(clang_getRangeStart(extent), &file);
    for (struct offcut_file_tokens *list = source->tokens; list; list = list->next)
        if (clang_File_isEqual(list->file, file))
            return (struct range){ list, find(list, begin),
                                   find(list, offset_of(clang_getRangeEnd(extent), NULL)) };
    return (struct range){ 0 };
}

/* The first token of a declaration that depends on the compiler, or NULL. A macro there is mostly a qualifier
 * or an attribute, and sizes are tested at run time; so macros count only if `strictly`. */
static const struct token *find_dependent(const struct offcut_source *source, CXCursor declaration,
                                          const struct offcut_set *names, bool strictly)
{
    for (struct range range = range_of(source, declaration); range.at < range.end; range.at++) {
        const struct token *token = &range.list->items[range.at];
        if (token->one_sided || is_version(range.list, range.at) ||
            (tells_apart(names, token->text) && (strictly || !offcut_set_has(&source->macros, token->text))))
            return token;
    }
    return NULL;
}

/* What gcc obeys and clang passes over. It can stand in a pragma or a macro, so it counts for the whole file.
 */
static const char *find_foreign(const struct offcut_source *source)
{
    static const char *const options[] = { "wrapv", "trapv", "no-strict-overflow", NULL };
    for (const struct offcut_file_tokens *list = source->tokens; list; list = list->next) {
        for (const struct token *token = list->items; token < list->items + list->count; token++) {
            const struct offcut_span text = token->text;
            if (offcut_span_find(text, "scalar_storage_order"))
                return "is in a file that uses scalar_storage_order";
            for (const char *const *option = options; *text.data == '"' && *option; option++)
                if (offcut_span_find(text, *option))
                    return "is in a file whose text has an option for signed overflow";
        }
    }
    return NULL;
}

static const char *find_obstacle(struct offcut_source *source, const struct offcut_definition *definition,
                                 const struct offcut_set *names)
{
    static const char *const pragmas[] = { "omp", "acc", "STDC", NULL };
    const struct range range = range_of(source, definition->body->cursor);
    const struct offcut_file_tokens *list = range.list;
    for (size_t i = range.at; i < range.end; i++) {
        const struct token *token = &list->items[i];
        if (is_pragma(list, i, pragmas))
            return "has OpenMP, OpenACC or STDC pragmas";
        if (offcut_span_is(word_of(list, i, 1), "include"))
            return "includes a file";
        if (!token->in_directive && token->one_sided)
            return "has code that depends on which compiler reads it";
        if (!token->in_directive && (tells_apart(names, token->text) || is_version(list, i)))
            return offcut_pool_printf(&source->pool, "uses '%.*s', which depends on which compiler reads it",
                                      (int)token->text.size, token->text.data);
    }
    for (int i = 0; i < clang_Cursor_getNumArguments(definition->cursor); i++)
        if (find_dependent(source, clang_Cursor_getArgument(definition->cursor, (unsigned)i), names, false))
            return "has a parameter that depends on which compiler reads it";
    return NULL;
}

static void mark_macro(const struct offcut_source *source, CXCursor expansion)
{
    for (struct range range = range_of(source, expansion); range.at < range.end; range.at++)
        range.list->items[range.at].in_macro = true;
}

static enum CXChildVisitResult add_name(CXCursor cursor, CXCursor parent, CXClientData names)
{
    CXString name = clang_getCursorSpelling(cursor);
    (void)parent;
    if (clang_isDeclaration(clang_getCursorKind(cursor)) && *clang_getCString(name))
        offcut_set_add(names, offcut_span_of(clang_getCString(name)));
    clang_disposeString(name);
    return CXChildVisit_Continue;
}

/* The names of a type or a global whose text depends on the compiler. True if one is new. */
static bool add_declared_names(const struct offcut_source *source, CXCursor cursor, struct offcut_set *names)
{
    enum CXCursorKind kind = clang_getCursorKind(cursor);
    size_t known = names->list.count;
    bool strictly = kind == CXCursor_TypedefDecl || kind == CXCursor_EnumDecl;
    if ((strictly || kind == CXCursor_StructDecl || kind == CXCursor_VarDecl) &&
        find_dependent(source, cursor, names, strictly)) {
        add_name(cursor, cursor, names);
        if (strictly)
            clang_visitChildren(cursor, add_name, names);
    }
    return names->list.count > known;
}

static void read_tokens(struct offcut_source *source, const CXCursor *cursors, size_t count)
{
    struct offcut_file_tokens *last = source->tokens = read_file(source, source->file);
    for (size_t i = 0; i < source->files.count; i++) {
        CXFile file = clang_getFile(source->unit, source->files.items[i]);
        if (file && !clang_File_isEqual(file, source->file) &&
            !clang_Location_isInSystemHeader(clang_getLocationForOffset(source->unit, file, 0)))
            last = last->next = read_file(source, file);
    }
    for (size_t i = 0; i < count; i++)
        if (clang_getCursorKind(cursors[i]) == CXCursor_MacroExpansion)
            mark_macro(source, cursors[i]);

    struct offcut_set names = { 0 };
    bool grew = true;
    for (int round = 0; grew && round < MOST_ROUNDS; round++) {
        grew = false;
        for (struct offcut_file_tokens *list = source->tokens; list; list = list->next)
            grew |= mark_one_sided(list, &names);
        for (size_t i = 0; i < count; i++)
            grew |= add_declared_names(source, cursors[i], &names);
    }
    const char *for_all =
        grew ? "is among too many macros that depend on the compiler" : find_foreign(source);
    for (size_t i = 0; i < source->definition_count; i++) {
        struct offcut_definition *definition = &source->definitions[i];
        if (!definition->obstacle)
            definition->obstacle = for_all ? for_all : find_obstacle(source, definition, &names);
    }
    source->pool.out_of_memory |= names.list.failed;
    offcut_set_free(&names);
}

bool offcut_tokens_read(struct offcut_source *source, struct offcut_error *err)
{
    if (setjmp(source->pool.exit))
        return offcut_fail_memory(err);
    read_tokens(source, source->cursors, source->cursor_count);
    return !source->pool.out_of_memory || offcut_fail_memory(err);
}

bool offcut_tokens_spell(const struct offcut_source *source, const struct offcut_syntax *syntax,
                         const char *word)
{
    const struct offcut_file_tokens *list = source->tokens;
    size_t at = find(list, syntax->offset);
    return at < list->count && list->items[at].offset == syntax->offset && !list->items[at].in_macro &&
           offcut_span_is(list->items[at].text, word);
}

static bool ends_statement(const struct token *token)
{
    static const char *const ends[] = { ";", "{", "}", NULL };
    return is_one_of(token->text, ends);
}

/* The token before the statement that is not in a directive. NULL if a pragma for statements is between. */
static const struct token *token_before(const struct offcut_file_tokens *list,
                                        const struct offcut_syntax *statement)
{
    static const char *const pragmas[] = { "GCC",      "clang",          "unroll",
                                           "nounroll", "unroll_and_jam", "nounroll_and_jam",
                                           NULL };
    for (size_t at = find(list, statement->offset); at-- > 0;) {
        if (is_pragma(list, at, pragmas) && !offcut_span_is(word_of(list, at, 3), "diagnostic"))
            return NULL;
        if (!list->items[at].in_directive)
            return at >= 3 && offcut_span_is(list->items[at - 3].text, "_Pragma") ? NULL : &list->items[at];
    }
    return NULL;
}

bool offcut_tokens_pragma_before(const struct offcut_source *source, const struct offcut_syntax *statement)
{
    const struct token *token = token_before(source->tokens, statement);
    return !token || token->in_macro;
}

bool offcut_tokens_room_before(const struct offcut_source *source, const struct offcut_syntax *statement)
{
    const struct token *token = token_before(source->tokens, statement);
    return token && !token->in_macro && ends_statement(token);
}
