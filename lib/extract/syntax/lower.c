/* Statements, and the functions that a nest calls. A compound assignment becomes a plain one that names its
 * place twice, and an initialiser becomes an assignment for each number in it. */
#include "extract/syntax/lower.h"

#include "extract/syntax/lower_expression.h"
#include "extract/syntax/lower_type.h"

enum { MOST_LOCAL_BYTES = 4096, MOST_CALL_DEPTH = 16 };

/* A list of statements that is being built. */
struct list {
    struct offcut_node *block, *last;
};

static struct offcut_node *lower_statement(struct offcut_lowering *l, const struct offcut_syntax *syntax);

static struct offcut_node *statement(struct offcut_lowering *l, enum offcut_node_kind kind,
                                     struct offcut_node *a, struct offcut_node *b)
{
    return offcut_lower_node(l, kind, NULL, a, b);
}

static struct list new_list(struct offcut_lowering *l)
{
    struct offcut_node *block = statement(l, NODE_BLOCK, NULL, NULL);
    return (struct list){ block, NULL };
}

static void append(struct list *list, struct offcut_node *node)
{
    *(list->last ? &list->last->next : &list->block->a) = node;
    list->last = node;
}

static struct offcut_node *assign(struct offcut_lowering *l, struct offcut_node *place,
                                  struct offcut_node *value)
{
    return statement(l, NODE_ASSIGN, place, offcut_lower_convert(l, value, place->type));
}

/* `syntax` is NULL for zeros. */
static void initialise(struct offcut_lowering *l, struct offcut_node *place,
                       const struct offcut_syntax *syntax, struct list *out)
{
    bool aggregate = place->type->kind == TYPE_ARRAY || place->type->kind == TYPE_STRUCT;
    bool braced = syntax && syntax->kind == CXCursor_InitListExpr;
    const struct offcut_syntax *item = braced ? syntax->first : NULL;
    if (braced && syntax->count == 1 && aggregate && item->kind == CXCursor_IntegerLiteral &&
        offcut_lower_value(l, item)->integer == 0)
        item = NULL;
    if (braced && !aggregate) {
        initialise(l, place, item, out);
    } else if (aggregate && (braced || !syntax)) {
        for (long i = 0; i < place->type->count; i++, item = item ? item->next : NULL)
            initialise(l, offcut_lower_part(l, place, i), item, out);
    } else {
        struct offcut_node *value =
            syntax ? offcut_lower_value(l, syntax) : offcut_lower_integer(l, offcut_type_integer(4, true), 0);
        if (aggregate && value->type != place->type)
            offcut_lower_refuse(l, "has an initialiser that is not fully braced");
        append(out, assign(l, place, value));
    }
}

static struct offcut_variable *declare(struct offcut_lowering *l, CXCursor cursor)
{
    const char *name = offcut_text_of(l->pool, clang_getCursorSpelling(cursor));
    const struct offcut_type *type = offcut_lower_declared_type(l, cursor, NULL);
    if (!type->plain && type->kind != TYPE_POINTER)
        offcut_lower_refuse_type(l, clang_getCursorType(cursor));
    if (type->size > MOST_LOCAL_BYTES)
        offcut_lower_refuse(l, "declares '%s', of more than %d bytes", name, MOST_LOCAL_BYTES);
    struct offcut_variable *variable = offcut_lower_new_variable(l, name, type, ROLE_LOCAL);
    offcut_bind(l, &l->variables, clang_getCanonicalCursor(cursor), variable);
    return variable;
}

/* A static constant is as good as one that is set each time. */
static void lower_declaration(struct offcut_lowering *l, const struct offcut_syntax *syntax, struct list *out)
{
    if (syntax->kind != CXCursor_VarDecl)
        offcut_lower_refuse(l, "declares a type or a function");
    enum CX_StorageClass storage = clang_Cursor_getStorageClass(syntax->cursor);
    bool initialised = !clang_Cursor_isNull(clang_Cursor_getVarDeclInitializer(syntax->cursor));
    bool constant = initialised &&
                    clang_isConstQualifiedType(clang_getCanonicalType(clang_getCursorType(syntax->cursor)));
    if (storage == CX_SC_Extern || (storage == CX_SC_Static && !constant))
        offcut_lower_refuse(l, "declares a static or extern variable");
    if (clang_Cursor_hasAttrs(syntax->cursor))
        offcut_lower_refuse(l, "declares a variable with attributes");
    struct offcut_node *node = statement(l, NODE_DECLARE, NULL, NULL);
    node->variable = declare(l, syntax->cursor);
    append(out, node);
    if (initialised)
        initialise(l, offcut_lower_use(l, node->variable), syntax->last, out);
}

/* In a = b = c, b is read back. That needs a place whose address does not depend on what is stored. */
static struct offcut_node *lower_assignment(struct offcut_lowering *l, const struct offcut_syntax *syntax,
                                            struct list *out)
{
    struct offcut_node *place = offcut_lower_place(l, syntax->first), *value;
    const struct offcut_syntax *inner = offcut_syntax_bare(syntax->last);
    if (offcut_syntax_is_op(inner, CXCursor_BinaryOperator, "=")) {
        value = lower_assignment(l, inner, out);
        if (value->kind != NODE_VARIABLE && value->kind != NODE_MEMORY)
            offcut_lower_refuse(l, "has an assignment inside an expression");
    } else {
        value = offcut_lower_value(l, syntax->last);
    }
    append(out, assign(l, place, value));
    return place;
}

static void lower_effect(struct offcut_lowering *l, const struct offcut_syntax *syntax, struct list *out)
{
    while (syntax->kind == CXCursor_ParenExpr || (syntax->kind == CXCursor_CStyleCastExpr &&
                                                  clang_getCursorType(syntax->cursor).kind == CXType_Void))
        syntax = syntax->last;
    bool step = offcut_syntax_is_op(syntax, CXCursor_UnaryOperator, "++") ||
                offcut_syntax_is_op(syntax, CXCursor_UnaryOperator, "--");
    if (offcut_syntax_is_op(syntax, CXCursor_BinaryOperator, ",")) {
        lower_effect(l, syntax->first, out);
        lower_effect(l, syntax->last, out);
    } else if (offcut_syntax_is_op(syntax, CXCursor_BinaryOperator, "=")) {
        lower_assignment(l, syntax, out);
    } else if (step || (syntax->kind == CXCursor_CompoundAssignOperator && *syntax->op)) {
        struct offcut_node *place = offcut_lower_place(l, syntax->first);
        struct offcut_node *operand = step ? offcut_lower_integer(l, offcut_type_integer(4, true), 1)
                                           : offcut_lower_value(l, syntax->last);
        enum offcut_operator op = offcut_operator_named(syntax->op, strlen(syntax->op) - 1);
        append(out, assign(l, place, offcut_lower_arithmetic(l, op, place, operand)));
    } else {
        append(out, statement(l, NODE_EVALUATE, offcut_lower_value(l, syntax), NULL));
    }
}

static struct offcut_node *lower_loop(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    struct offcut_node *node = statement(l, syntax->kind == CXCursor_DoStmt ? NODE_DO : NODE_FOR, NULL, NULL);
    if (syntax->kind == CXCursor_DoStmt) {
        node->d = lower_statement(l, syntax->first);
        node->b = offcut_lower_number(l, syntax->last);
        return node;
    }
    if (syntax->kind == CXCursor_WhileStmt) {
        node->a = new_list(l).block;
        node->b = offcut_lower_number(l, syntax->first);
        node->c = new_list(l).block;
    } else if (syntax->count == 4) {
        node->a = lower_statement(l, syntax->first);
        node->b = offcut_lower_number(l, syntax->first->next);
        node->c = lower_statement(l, syntax->first->next->next);
    } else {
        offcut_lower_refuse(l, "has a 'for' without a start, a condition or a step");
    }
    node->d = lower_statement(l, syntax->last);
    return node;
}

static struct offcut_node *lower_if(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    struct offcut_node *node = statement(l, NODE_IF, offcut_lower_number(l, syntax->first), NULL);
    node->b = lower_statement(l, syntax->first->next);
    node->c = syntax->count == 3 ? lower_statement(l, syntax->last) : NULL;
    return node;
}

static struct offcut_node *lower_return(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    if (!l->function)
        offcut_lower_refuse(l, "can end early, by 'return'");
    if (!syntax->first != (l->function->result->kind == TYPE_VOID))
        offcut_lower_refuse(l, "has a 'return' that does not fit its type");
    struct offcut_node *value = syntax->first ? offcut_lower_value(l, syntax->first) : NULL;
    return statement(l, NODE_RETURN, value ? offcut_lower_convert(l, value, l->function->result) : NULL,
                     NULL);
}

static struct offcut_node *lower_simple(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    struct list list = new_list(l);
    if (clang_isExpression(syntax->kind))
        lower_effect(l, syntax, &list);
    else if (syntax->kind == CXCursor_DeclStmt)
        for (const struct offcut_syntax *at = syntax->first; at; at = at->next)
            lower_declaration(l, at, &list);
    else if (syntax->kind == CXCursor_CompoundStmt)
        for (const struct offcut_syntax *at = syntax->first; at; at = at->next)
            append(&list, lower_statement(l, at));
    else if (syntax->kind != CXCursor_NullStmt)
        offcut_lower_refuse(l, "has an unsupported statement (%s)",
                            offcut_text_of(l->pool, clang_getCursorKindSpelling(syntax->kind)));
    return list.block;
}

static struct offcut_node *lower_statement(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    if (!l->function)
        l->line = syntax->line;
    switch (syntax->kind) {
    case CXCursor_ForStmt:
    case CXCursor_WhileStmt:
    case CXCursor_DoStmt:
        return lower_loop(l, syntax);
    case CXCursor_IfStmt:
        return lower_if(l, syntax);
    case CXCursor_BreakStmt:
        return statement(l, NODE_BREAK, NULL, NULL);
    case CXCursor_ContinueStmt:
        return statement(l, NODE_CONTINUE, NULL, NULL);
    case CXCursor_ReturnStmt:
        return lower_return(l, syntax);
    default:
        return lower_simple(l, syntax);
    }
}

static struct offcut_function *new_function(struct offcut_lowering *l, const char *name, size_t parameters)
{
    struct offcut_function *function = offcut_pool_get(l->pool, sizeof *function);
    *function =
        (struct offcut_function){ .name = name,
                                  .number = l->number++,
                                  .parameters = offcut_pool_get(l->pool, parameters * sizeof(void *)) };
    return function;
}

static void add_function(struct offcut_lowering *l, struct offcut_function *function)
{
    struct offcut_function **link = &l->nest->functions;
    while (*link)
        link = &(*link)->next;
    *link = function;
}

/* libclang has no other way to ask. */
static bool is_weak(struct offcut_lowering *l, CXCursor cursor)
{
    CXPrintingPolicy policy = clang_getCursorPrintingPolicy(cursor);
    clang_PrintingPolicy_setProperty(policy, CXPrintingPolicy_TerseOutput, 1);
    CXString head = clang_getCursorPrettyPrinted(cursor, policy);
    clang_PrintingPolicy_dispose(policy);
    return strstr(offcut_text_of(l->pool, head), "((weak") != NULL;
}

static struct offcut_function *lower_function(struct offcut_lowering *l,
                                              const struct offcut_definition *definition)
{
    CXCursor cursor = definition->cursor;
    const struct offcut_binding *known = offcut_bound(l->functions, cursor);
    struct offcut_function *caller = l->function, *function = known ? known->item : NULL;
    if (function && !function->body)
        offcut_decline(l->pool, l->line, "'%s' is recursive", function->name);
    if (function)
        return function;
    unsigned count = (unsigned)clang_Cursor_getNumArguments(cursor);
    l->function = function = new_function(l, definition->name, count);
    offcut_bind(l, &l->functions, cursor, function);
    if (definition->obstacle)
        offcut_lower_refuse(l, "%s", definition->obstacle);
    if (is_weak(l, cursor) || is_weak(l, clang_getCanonicalCursor(cursor)))
        offcut_lower_refuse(l, "is weak, so the linker may replace it");
    if (++l->call_depth > MOST_CALL_DEPTH)
        offcut_lower_refuse(l, "is more than %d calls deep", MOST_CALL_DEPTH);
    CXType result = clang_getCursorResultType(cursor);
    function->result = clang_getCanonicalType(result).kind == CXType_Void
                           ? offcut_type_void()
                           : offcut_lower_type(l, result, NULL);
    if (!function->result || (function->result->kind == TYPE_STRUCT && !function->result->plain))
        offcut_lower_refuse_type(l, result);
    for (; function->parameter_count < count; function->parameter_count++)
        function->parameters[function->parameter_count] =
            declare(l, clang_Cursor_getArgument(cursor, function->parameter_count));
    function->body = lower_statement(l, definition->body);
    add_function(l, function);
    l->call_depth--;
    l->function = caller;
    return function;
}

/* The values are the caller's, and become the arguments; the assignments to the struct become the body. */
static struct offcut_node *lower_literal(struct offcut_lowering *l, const struct offcut_type *type,
                                         const struct offcut_syntax *list)
{
    if (type->size > MOST_LOCAL_BYTES / 16)
        offcut_lower_refuse(l, "has a struct literal of more than %d bytes", MOST_LOCAL_BYTES / 16);
    struct offcut_function *function = new_function(l, "literal", (size_t)type->size);
    struct offcut_variable *result = offcut_lower_new_variable(l, "result", type, ROLE_LOCAL);
    struct offcut_node *call = offcut_lower_node(l, NODE_CALL, type, NULL, NULL), **link = &call->a;
    struct list body = new_list(l);
    initialise(l, offcut_lower_use(l, result), list, &body);
    for (struct offcut_node *at = body.block->a; at; at = at->next, link = &(*link)->next) {
        struct offcut_variable *parameter = offcut_lower_new_variable(l, "part", at->b->type, ROLE_LOCAL);
        parameter->owner = function;
        function->parameters[function->parameter_count++] = parameter;
        *link = at->b;
        at->b = offcut_lower_use(l, parameter);
    }
    append(&body, statement(l, NODE_RETURN, offcut_lower_use(l, result), NULL));
    function->result = type;
    function->body = body.block;
    add_function(l, result->owner = call->function = function);
    return call;
}

void offcut_lower(struct offcut_nest *nest, const struct offcut_source *source,
                  const struct offcut_syntax *loop)
{
    struct offcut_lowering l = { .nest = nest,
                                 .pool = nest->pool,
                                 .source = source,
                                 .lower_function = lower_function,
                                 .lower_literal = lower_literal };
    nest->loop = lower_statement(&l, loop);
}
