/* Before release 17, libclang does not tell which operator a node has, and in a macro the text cannot. There,
 * each function is printed with its macros expanded and parsed once more; the copy's text gives the
 * operators. */
#include "extract/syntax/source.h"

#include "base/file.h"

#include <ctype.h>
#include <stdlib.h>

#define NAMES_OPERATORS (CINDEX_VERSION_MINOR >= 64)
#define COPY_PREFIX "offcut_copy_"

enum { MAX_SOURCE_SIZE = 1 << 30 };

const char *offcut_text_of(struct offcut_extract_pool *pool, CXString text)
{
    const char *characters = clang_getCString(text);
    const char *copy = offcut_pool_printf(pool, "%s", characters ? characters : "");
    clang_disposeString(text);
    return copy;
}

struct offcut_syntax *offcut_syntax_after(const struct offcut_syntax *at, const struct offcut_syntax *root)
{
    if (at->first)
        return at->first;
    while (at != root && !at->next)
        at = at->parent;
    return at == root ? NULL : at->next;
}

bool offcut_syntax_holds(const struct offcut_syntax *outer, const struct offcut_syntax *inner)
{
    while (inner && inner != outer)
        inner = inner->parent;
    return inner != NULL;
}

static bool is_conversion(const struct offcut_syntax *syntax)
{
    return syntax->kind == CXCursor_UnexposedExpr && syntax->count == 1 &&
           clang_isExpression(syntax->first->kind) &&
           clang_equalRanges(clang_getCursorExtent(syntax->cursor),
                             clang_getCursorExtent(syntax->first->cursor));
}

const struct offcut_syntax *offcut_syntax_bare(const struct offcut_syntax *syntax)
{
    while ((syntax->kind == CXCursor_ParenExpr && syntax->count == 1) || syntax->conversion)
        syntax = syntax->first;
    return syntax;
}

bool offcut_syntax_is_op(const struct offcut_syntax *syntax, enum CXCursorKind kind, const char *op)
{
    return syntax->kind == kind && strcmp(syntax->op, op) == 0;
}

const struct offcut_definition *offcut_source_definition(const struct offcut_source *source,
                                                         CXCursor function)
{
    CXString name = clang_getCursorSpelling(function);
    uint32_t index = offcut_map_get(&source->by_name, offcut_span_of(clang_getCString(name)));
    clang_disposeString(name);
    return clang_getCursorKind(function) == CXCursor_FunctionDecl && index != OFFCUT_NONE
               ? &source->definitions[index]
               : NULL;
}

struct children {
    CXCursor *items;
    size_t count, capacity;
};

static enum CXChildVisitResult note_child(CXCursor cursor, CXCursor parent, CXClientData data)
{
    struct children *children = data;
    (void)parent;
    if (children->count < children->capacity)
        children->items[children->count] = cursor;
    children->count++;
    return CXChildVisit_Continue;
}

/* Nothing is allocated during a visit, for running out of memory must not jump through libclang. */
static struct children children_of(struct offcut_extract_pool *pool, CXCursor cursor)
{
    struct children children = { 0 };
    clang_visitChildren(cursor, note_child, &children);
    if (children.count == 0)
        return children;
    children = (struct children){ .items = offcut_pool_get(pool, children.count * sizeof cursor),
                                  .capacity = children.count };
    clang_visitChildren(cursor, note_child, &children);
    return children;
}

static bool is_operator(const struct offcut_syntax *syntax)
{
    return syntax->kind == CXCursor_UnaryOperator || syntax->kind == CXCursor_BinaryOperator ||
           syntax->kind == CXCursor_CompoundAssignOperator;
}

static void set_operator(struct offcut_syntax *syntax, const char *text, size_t size)
{
    if (size < sizeof syntax->op && !isalpha((unsigned char)*text) && *text != '_')
        memcpy(syntax->op, text, size);
}

/* NULL if it is nested too deeply. */
static struct offcut_syntax *copy_syntax(struct offcut_extract_pool *pool, CXCursor cursor, unsigned depth)
{
    if (depth > OFFCUT_MAX_SYNTAX_DEPTH)
        return NULL;
    struct offcut_syntax *syntax = offcut_pool_get(pool, sizeof *syntax);
    syntax->cursor = cursor;
    syntax->kind = clang_getCursorKind(cursor);
    clang_getExpansionLocation(clang_getRangeStart(clang_getCursorExtent(cursor)), NULL, &syntax->line, NULL,
                               &syntax->offset);
#if NAMES_OPERATORS
    if (is_operator(syntax)) {
        const char *op = offcut_text_of(
            pool, syntax->kind == CXCursor_UnaryOperator
                      ? clang_getUnaryOperatorKindSpelling(clang_getCursorUnaryOperatorKind(cursor))
                      : clang_getBinaryOperatorKindSpelling(clang_getCursorBinaryOperatorKind(cursor)));
        set_operator(syntax, op, strlen(op));
    }
#endif
    const struct children children = children_of(pool, cursor);
    for (; syntax->count < children.count; syntax->count++) {
        struct offcut_syntax *child = copy_syntax(pool, children.items[syntax->count], depth + 1);
        if (!child)
            return NULL;
        child->parent = syntax;
        *(syntax->last ? &syntax->last->next : &syntax->first) = child;
        syntax->last = child;
    }
    syntax->conversion = is_conversion(syntax);
    syntax->referent = syntax->kind == CXCursor_DeclRefExpr
                           ? clang_getCanonicalCursor(clang_getCursorReferenced(cursor))
                           : clang_getNullCursor();
    return syntax;
}

static struct offcut_syntax *copy_body(struct offcut_extract_pool *pool, CXCursor function)
{
    const struct children children = children_of(pool, function);
    for (size_t i = 0; i < children.count; i++)
        if (clang_getCursorKind(children.items[i]) == CXCursor_CompoundStmt)
            return copy_syntax(pool, children.items[i], 0);
    return NULL;
}

static CXTranslationUnit parse(const struct offcut_source *source, struct offcut_span text,
                               const struct offcut_strv *flags)
{
    struct CXUnsavedFile file = { source->path, text.data, text.size };
    CXTranslationUnit unit = NULL;
    enum CXErrorCode code = clang_parseTranslationUnit2(
        source->index, source->path, (const char *const *)flags->items, (int)flags->count, &file, 1,
        CXTranslationUnit_DetailedPreprocessingRecord, &unit);
    return code == CXError_Success ? unit : NULL;
}

static bool is_definition(CXCursor cursor)
{
    return clang_getCursorKind(cursor) == CXCursor_FunctionDecl && clang_isCursorDefinition(cursor) &&
           !clang_Location_isInSystemHeader(clang_getCursorLocation(cursor));
}

#if !NAMES_OPERATORS
static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static void print_copy(const struct offcut_definition *definition, size_t index, struct offcut_buf *out)
{
    CXPrintingPolicy policy = clang_getCursorPrintingPolicy(definition->cursor);
    clang_PrintingPolicy_setProperty(policy, CXPrintingPolicy_Bool, 0);
    CXString printed = clang_getCursorPrettyPrinted(definition->cursor, policy);
    const char *text = clang_getCString(printed), *at = text;
    size_t size = strlen(definition->name);
    while ((at = strstr(at, definition->name)) &&
           (at[size] != '(' || (at > text && is_word_character(at[-1]))))
        at++;
    if (at) {
        offcut_buf_add_span(out, offcut_span_between(text, at));
        offcut_buf_printf(out, COPY_PREFIX "%zu%s\n", index, at + size);
    }
    clang_disposeString(printed);
    clang_PrintingPolicy_dispose(policy);
}

static unsigned end_of(const struct offcut_syntax *syntax)
{
    unsigned offset;
    clang_getExpansionLocation(clang_getRangeEnd(clang_getCursorExtent(syntax->cursor)), NULL, NULL, NULL,
                               &offset);
    return offset;
}

/* The copy has a constant array's size as a plain number. Nothing is translated from within a type. */
static bool is_in_type(const struct offcut_syntax *at)
{
    for (; at->parent; at = at->parent) {
        const struct offcut_syntax *parent = at->parent;
        bool has_operand = parent->kind == CXCursor_CStyleCastExpr ||
                           parent->kind == CXCursor_CompoundLiteralExpr ||
                           (parent->kind == CXCursor_VarDecl &&
                            !clang_Cursor_isNull(clang_Cursor_getVarDeclInitializer(parent->cursor)));
        if (has_operand ? at != parent->last
                        : clang_isDeclaration(parent->kind) || parent->kind == CXCursor_UnaryExpr)
            return true;
    }
    return false;
}

static struct offcut_syntax *next_operator(struct offcut_syntax *at, const struct offcut_syntax *root)
{
    while ((at = offcut_syntax_after(at, root)) && (!is_operator(at) || is_in_type(at)))
        ;
    return at;
}

/* False if the two do not have the same shape. */
static bool take_operators(struct offcut_syntax *body, struct offcut_syntax *copy, struct offcut_span text)
{
    struct offcut_syntax *to = next_operator(body, body), *from = next_operator(copy, copy);
    for (; to && from; to = next_operator(to, body), from = next_operator(from, copy)) {
        if (to->kind != from->kind || to->count != from->count || !from->first)
            return false;
        bool prefix = from->offset < from->first->offset;
        size_t begin = prefix ? from->offset : end_of(from->first);
        size_t end = prefix ? from->first->offset : from->count == 2 ? from->last->offset : end_of(from);
        if (begin >= end || end > text.size)
            return false;
        begin += strspn(text.data + begin, " ");
        while (end > begin && text.data[end - 1] == ' ')
            end--;
        set_operator(to, text.data + begin, end > begin ? end - begin : 0);
    }
    return to == from;
}

static void match_copies(struct offcut_source *source, CXTranslationUnit unit, struct offcut_span text)
{
    const struct children all = children_of(&source->pool, clang_getTranslationUnitCursor(unit));
    for (size_t i = 0; i < all.count; i++) {
        if (!is_definition(all.items[i]))
            continue;
        const char *name = offcut_text_of(&source->pool, clang_getCursorSpelling(all.items[i]));
        if (!offcut_starts(name, COPY_PREFIX))
            continue;
        size_t index = strtoul(name + strlen(COPY_PREFIX), NULL, 10);
        struct offcut_syntax *copy = copy_body(&source->pool, all.items[i]);
        if (index < source->definition_count && source->definitions[index].body && copy &&
            take_operators(source->definitions[index].body, copy, text))
            source->definitions[index].obstacle = NULL;
    }
}

static void find_operators(struct offcut_source *source, const struct offcut_strv *flags)
{
    struct offcut_buf text = { 0 };
    offcut_buf_add_span(&text, offcut_buf_span(&source->text));
    offcut_buf_add_text(&text, "\n\n");
    for (size_t i = 0; i < source->macros.list.count; i++)
        offcut_buf_printf(&text, "#undef %s\n", source->macros.list.items[i]);
    for (size_t i = 0; i < source->definition_count; i++) {
        if (source->definitions[i].body) {
            source->definitions[i].obstacle = "has syntax that needs libclang 17 or later";
            print_copy(&source->definitions[i], i, &text);
        }
    }
    CXTranslationUnit unit = text.failed ? NULL : parse(source, offcut_buf_span(&text), flags);
    if (unit) {
        match_copies(source, unit, offcut_buf_span(&text));
        clang_disposeTranslationUnit(unit);
    }
    offcut_buf_free(&text);
}
#endif

static void read_marks(struct offcut_extract_pool *pool, struct offcut_definition *definition)
{
    const struct children children = children_of(pool, definition->cursor);
    for (size_t i = 0; i < children.count; i++) {
        if (clang_getCursorKind(children.items[i]) != CXCursor_AnnotateAttr)
            continue;
        const char *mark = offcut_text_of(pool, clang_getCursorSpelling(children.items[i]));
        if (offcut_starts(mark, "offcut.offload:"))
            definition->targets = strchr(mark, ':') + 1;
        definition->marked |= definition->targets || strcmp(mark, "offcut.offload") == 0;
        definition->reorder |= strcmp(mark, "offcut.reorder") == 0;
        definition->inexact |= strcmp(mark, "offcut.inexact") == 0;
        definition->ignores_math_errors |= strcmp(mark, "offcut.ignore_math_errors") == 0;
    }
}

static void add_definition(struct offcut_source *source, CXCursor cursor)
{
    struct offcut_extract_pool *pool = &source->pool;
    struct offcut_definition *definition = &source->definitions[source->definition_count];
    CXFile file;
    clang_getExpansionLocation(clang_getCursorLocation(cursor), &file, &definition->line, NULL, NULL);
    definition->cursor = cursor;
    definition->name = offcut_text_of(pool, clang_getCursorSpelling(cursor));
    definition->in_main_file = clang_File_isEqual(file, source->file);
    definition->body = copy_body(pool, cursor);
    if (!definition->body)
        definition->obstacle =
            offcut_pool_printf(pool, "is nested more than %d deep", OFFCUT_MAX_SYNTAX_DEPTH);
    read_marks(pool, definition);
    /* Functions that clang lets share a name cannot be told apart by it. */
    const struct offcut_span name = offcut_span_of(definition->name);
    bool shared = offcut_map_get(&source->by_name, name) != OFFCUT_NONE;
    pool->out_of_memory |= !offcut_map_put(&source->by_name, name, (uint32_t)source->definition_count++);
    if (shared) {
        definition->body = NULL;
        definition->obstacle = "is defined more than once";
    }
}

static void add_macro(struct offcut_source *source, CXCursor cursor)
{
    CXString name = clang_getCursorSpelling(cursor);
    offcut_set_add(&source->macros, offcut_span_of(clang_getCString(name)));
    if (!clang_Cursor_isMacroFunctionLike(cursor))
        offcut_set_add(&source->plain_macros, offcut_span_of(clang_getCString(name)));
    clang_disposeString(name);
}

static bool survey(struct offcut_source *source, const struct offcut_strv *flags)
{
    if (setjmp(source->pool.exit))
        return false;
    const struct children all = children_of(&source->pool, clang_getTranslationUnitCursor(source->unit));
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++)
        count += is_definition(all.items[i]);
    source->definitions = offcut_pool_get(&source->pool, count * sizeof *source->definitions);
    for (size_t i = 0; i < all.count; i++) {
        if (clang_getCursorKind(all.items[i]) == CXCursor_MacroDefinition)
            add_macro(source, all.items[i]);
        else if (is_definition(all.items[i]))
            add_definition(source, all.items[i]);
    }
#if NAMES_OPERATORS
    (void)flags;
#else
    find_operators(source, flags);
#endif
    source->cursors = all.items;
    source->cursor_count = all.count;
    return !source->pool.out_of_memory && !source->macros.list.failed && !source->plain_macros.list.failed;
}

static void note_file(CXFile file, CXSourceLocation *stack, unsigned depth, CXClientData data)
{
    struct offcut_source *source = data;
    CXString name = clang_getFileName(file);
    (void)stack;
    (void)depth;
    if (!offcut_strv_has(&source->files, clang_getCString(name)))
        offcut_strv_add(&source->files, clang_getCString(name));
    clang_disposeString(name);
}

static void add_diagnostic(CXDiagnostic diagnostic, struct offcut_buf *out)
{
    CXString text =
        clang_formatDiagnostic(diagnostic, CXDiagnostic_DisplaySourceLocation | CXDiagnostic_DisplayColumn |
                                               CXDiagnostic_DisplayOption);
    offcut_buf_printf(out, "%s\n", clang_getCString(text));
    clang_disposeString(text);
    CXDiagnosticSet notes = clang_getChildDiagnostics(diagnostic);
    for (unsigned i = 0; i < clang_getNumDiagnosticsInSet(notes); i++) {
        CXDiagnostic note = clang_getDiagnosticInSet(notes, i);
        add_diagnostic(note, out);
        clang_disposeDiagnostic(note);
    }
}

/* The flags are for the user's compiler, so one that clang does not know is no error. */
static bool has_errors(CXTranslationUnit unit, struct offcut_buf *out)
{
    bool found = false;
    for (unsigned i = 0; i < clang_getNumDiagnostics(unit); i++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(unit, i);
        CXString text = clang_getDiagnosticSpelling(diagnostic);
        if (clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error &&
            !(offcut_starts(clang_getCString(text), "unknown argument") &&
              clang_equalLocations(clang_getDiagnosticLocation(diagnostic), clang_getNullLocation()))) {
            add_diagnostic(diagnostic, out);
            found = true;
        }
        clang_disposeString(text);
        clang_disposeDiagnostic(diagnostic);
    }
    return found;
}

bool offcut_source_open(struct offcut_source *source, const char *path, const struct offcut_strv *flags,
                        struct offcut_buf *diagnostics, struct offcut_error *err)
{
    source->path = path;
    if (!offcut_file_read(path, &source->text, err))
        return false;
    if (source->text.size > MAX_SOURCE_SIZE)
        return offcut_fail(err, OFFCUT_EFORMAT, "%s: larger than 1 GiB", path);
    source->index = clang_createIndex(0, 0);
    if (!(source->unit = parse(source, offcut_buf_span(&source->text), flags)))
        return offcut_fail(err, OFFCUT_ETOOL, "%s: libclang cannot parse it with the flags given", path);
    if (has_errors(source->unit, diagnostics))
        return offcut_fail(err, OFFCUT_EFORMAT, "%s: not valid C, to clang; nothing was written", path);
    source->file = clang_getFile(source->unit, path);
    clang_getInclusions(source->unit, note_file, source);
    return (survey(source, flags) && !source->files.failed) || offcut_fail_memory(err);
}

void offcut_source_close(struct offcut_source *source)
{
    if (source->unit)
        clang_disposeTranslationUnit(source->unit);
    if (source->index)
        clang_disposeIndex(source->index);
    offcut_map_free(&source->by_name);
    offcut_set_free(&source->macros);
    offcut_set_free(&source->plain_macros);
    offcut_strv_free(&source->files);
    offcut_pool_free(&source->pool);
    offcut_buf_free(&source->text);
}
