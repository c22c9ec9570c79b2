/* A private variable is dead after the nest if every read elsewhere in the function is covered: an assignment
 * comes before it in the same block, or starts the `for` that holds it, with no label and not the nest
 * between. */
#include "extract/analysis/context.h"

#include "extract/syntax/lowering.h"

struct question {
    CXCursor variable;
    const struct offcut_syntax *nest;
};

static bool names(const struct offcut_syntax *syntax, CXCursor variable)
{
    return clang_equalCursors(offcut_syntax_bare(syntax)->referent, variable);
}

static bool is_assignment(const struct offcut_syntax *syntax, CXCursor variable)
{
    return offcut_syntax_is_op(syntax, CXCursor_BinaryOperator, "=") && names(syntax->first, variable);
}

static bool is_full_for(const struct offcut_syntax *syntax)
{
    return syntax->kind == CXCursor_ForStmt && syntax->count == 4;
}

static bool surely_assigns(const struct offcut_syntax *statement, CXCursor variable)
{
    if (offcut_syntax_is_op(statement, CXCursor_BinaryOperator, ","))
        return surely_assigns(statement->first, variable) || surely_assigns(statement->last, variable);
    return is_full_for(statement) ? surely_assigns(statement->first, variable)
                                  : is_assignment(statement, variable);
}

/* Whether control can come into it from somewhere that has no cover. */
static bool breaks_cover(const struct question *question, const struct offcut_syntax *root)
{
    for (const struct offcut_syntax *at = root; at; at = offcut_syntax_after(at, root))
        if (at == question->nest || at->kind == CXCursor_LabelStmt || at->kind == CXCursor_CaseStmt ||
            at->kind == CXCursor_DefaultStmt)
            return true;
    return false;
}

/* The first read that is not covered, or NULL. */
static const struct offcut_syntax *find_read(const struct question *question,
                                             const struct offcut_syntax *syntax, bool covered)
{
    if (syntax == question->nest || (covered && !breaks_cover(question, syntax)))
        return NULL;
    if (syntax->kind == CXCursor_DeclRefExpr && names(syntax, question->variable))
        return syntax;
    if (is_assignment(syntax, question->variable))
        return find_read(question, syntax->last, false);
    if (is_full_for(syntax) && surely_assigns(syntax, question->variable) && !breaks_cover(question, syntax))
        return find_read(question, syntax->first, false);
    bool block = syntax->kind == CXCursor_CompoundStmt;
    covered &= block;
    for (const struct offcut_syntax *child = syntax->first; child; child = child->next) {
        const struct offcut_syntax *read = find_read(question, child, covered);
        if (read)
            return read;
        covered =
            block && (covered || surely_assigns(child, question->variable)) && !breaks_cover(question, child);
    }
    return NULL;
}

/* A use that is neither a plain read nor a plain change may give its address away. */
static bool is_exposed(const struct offcut_definition *function, CXCursor variable)
{
    if (clang_Cursor_hasVarDeclGlobalStorage(variable) == 1 || clang_Cursor_hasAttrs(variable))
        return true;
    for (const struct offcut_syntax *at = function->body; at; at = offcut_syntax_after(at, function->body)) {
        if (at->kind != CXCursor_DeclRefExpr || !names(at, variable))
            continue;
        const struct offcut_syntax *user = at->parent;
        while (user->kind == CXCursor_ParenExpr)
            user = user->parent;
        bool changes = offcut_syntax_is_op(user, CXCursor_BinaryOperator, "=") ||
                       offcut_syntax_is_op(user, CXCursor_UnaryOperator, "++") ||
                       offcut_syntax_is_op(user, CXCursor_UnaryOperator, "--") ||
                       user->kind == CXCursor_CompoundAssignOperator;
        if (!changes && user->kind != CXCursor_UnaryExpr && user->kind != CXCursor_InitListExpr &&
            !user->conversion)
            return true;
    }
    return false;
}

static bool is_called(struct offcut_extract_pool *pool, CXCursor cursor, const char *name)
{
    return strcmp(offcut_text_of(pool, clang_getCursorSpelling(cursor)), name) == 0;
}

struct order {
    CXFile main, file;
    unsigned offset; /* in the main file: of the declaration, or of the last #include that leads to it */
};

static void note_inclusion(CXFile file, CXSourceLocation *stack, unsigned depth, CXClientData data)
{
    struct order *order = data;
    CXFile includer;
    unsigned offset;
    if (!depth || !clang_File_isEqual(file, order->file))
        return;
    clang_getExpansionLocation(stack[depth - 1], &includer, NULL, NULL, &offset);
    if (clang_File_isEqual(includer, order->main))
        order->offset = offset;
}

static bool comes_after(const struct offcut_source *source, CXCursor declaration,
                        const struct offcut_syntax *syntax)
{
    struct order order = { .main = source->file };
    clang_getExpansionLocation(clang_getCursorLocation(declaration), &order.file, NULL, NULL, &order.offset);
    if (!clang_File_isEqual(order.file, order.main)) {
        order.offset = 0;
        clang_getInclusions(source->unit, note_inclusion, &order);
    }
    return order.offset > syntax->offset;
}

/* The call at the loop takes the size of the variable, or of what it points to. */
static bool is_incomplete(const struct offcut_source *source, CXCursor variable,
                          const struct offcut_syntax *loop)
{
    CXType type = clang_getCanonicalType(clang_getCursorType(variable));
    if (type.kind == CXType_Pointer)
        type = clang_getPointeeType(type);
    return type.kind == CXType_Record &&
           comes_after(source, clang_getCursorDefinition(clang_getTypeDeclaration(type)), loop);
}

/* For a global that a helper uses, which the function itself might not see. */
static bool is_hidden(struct offcut_extract_pool *pool, const struct offcut_source *source,
                      const struct offcut_definition *function, const struct offcut_variable *variable)
{
    if (comes_after(source, variable->symbol->cursor, function->body) ||
        clang_getCursorKind(clang_getCursorLexicalParent(variable->symbol->cursor)) !=
            CXCursor_TranslationUnit)
        return true;
    for (int i = 0; i < clang_Cursor_getNumArguments(function->cursor); i++)
        if (is_called(pool, clang_Cursor_getArgument(function->cursor, (unsigned)i), variable->name))
            return true;
    for (const struct offcut_syntax *at = function->body; at; at = offcut_syntax_after(at, function->body))
        if (clang_isDeclaration(at->kind) && is_called(pool, at->cursor, variable->name))
            return true;
    return false;
}

void offcut_check_context(const struct offcut_analysis *analysis, const struct offcut_source *source,
                          const struct offcut_definition *function, const struct offcut_syntax *loop)
{
    struct offcut_extract_pool *pool = analysis->nest->pool;
    for (struct offcut_variable *variable = analysis->nest->variables; variable; variable = variable->next) {
        const struct offcut_outer_variable *symbol = variable->symbol;
        if (!symbol)
            continue;
        if (offcut_set_has(&source->plain_macros, offcut_span_of(variable->name)))
            offcut_decline(pool, variable->line, "the variable '%s' has the name of a macro", variable->name);
        if (variable->shared && is_hidden(pool, source, function, variable))
            offcut_decline(pool, variable->line,
                           "a function that it calls uses '%s', which is not visible here", variable->name);
        if (is_incomplete(source, symbol->cursor, loop))
            offcut_decline(pool, variable->line, "the struct of '%s' is defined only after it",
                           variable->name);
        variable->exposed = !variable->whole_object && is_exposed(function, symbol->cursor);
        if ((variable->exposed || variable->whole_object) &&
            clang_Cursor_getStorageClass(symbol->cursor) == CX_SC_Register)
            offcut_decline(pool, variable->line, "it needs the address of '%s', which is a register",
                           variable->name);
        if (variable->role != ROLE_PRIVATE)
            continue;
        if (variable->exposed)
            offcut_decline(pool, variable->line, "it changes '%s', which is static or has its address taken",
                           variable->name);
        const struct question question = { symbol->cursor, loop };
        const struct offcut_syntax *read =
            variable == analysis->loops[0].counter ? NULL : find_read(&question, function->body, false);
        if (read)
            offcut_decline(pool, read->line, "the value that it leaves in '%s' may be used afterwards",
                           variable->name);
    }
}
