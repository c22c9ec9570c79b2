/* Expressions. An array or struct from outside the nest is memory, reached through its address. One that is
 * declared inside is a value, and its address cannot be taken; so every pointer points to memory.
 *
 * The types of numbers are clang's. Those of pointers are worked out here, for they carry the sizes of
 * variable-length arrays. */
#include "extract/syntax/lower_expression.h"

#include "extract/syntax/lower_type.h"

enum { MOST_NODES = 50000 };

static const struct offcut_math maths[] = {
    { "fabs", 1, 1, false },      { "floor", 1, 2, false }, { "ceil", 1, 2, false },
    { "trunc", 1, 2, false },     { "round", 1, 4, false }, { "rint", 1, 2, false },
    { "fmin", 2, 2, false },      { "fmax", 2, 2, false },  { "fma", 3, 2, false },
    { "copysign", 2, 1, false },  { "fdim", 2, 2, true },   { "fmod", 2, 20, true },
    { "sqrt", 1, 8, true },       { "cbrt", 1, 20, false }, { "hypot", 2, 20, true },
    { "pow", 2, 40, true },       { "exp", 1, 20, true },   { "exp2", 1, 20, true },
    { "expm1", 1, 20, true },     { "log", 1, 20, true },   { "log2", 1, 20, true },
    { "log10", 1, 20, true },     { "log1p", 1, 20, true }, { "sin", 1, 20, true },
    { "cos", 1, 20, true },       { "tan", 1, 20, true },   { "asin", 1, 20, true },
    { "acos", 1, 20, true },      { "atan", 1, 20, true },  { "atan2", 2, 20, true },
    { "sinh", 1, 20, true },      { "cosh", 1, 20, true },  { "tanh", 1, 20, true },
    { "asinh", 1, 20, true },     { "acosh", 1, 20, true }, { "atanh", 1, 20, true },
    { "erf", 1, 20, true },       { "erfc", 1, 20, true },  { "tgamma", 1, 40, true },
    { "remainder", 2, 20, true },
};

static struct offcut_node *lower(struct offcut_lowering *l, const struct offcut_syntax *syntax);

struct offcut_node *offcut_lower_node(struct offcut_lowering *l, enum offcut_node_kind kind,
                                      const struct offcut_type *type, struct offcut_node *a,
                                      struct offcut_node *b)
{
    if (++l->node_count > MOST_NODES)
        offcut_decline(l->pool, 0, "it has more than %d operations", MOST_NODES);
    struct offcut_node *node = offcut_pool_get(l->pool, sizeof *node);
    *node = (struct offcut_node){ .kind = kind, .type = type, .line = l->line, .a = a, .b = b };
    return node;
}

struct offcut_node *offcut_lower_integer(struct offcut_lowering *l, const struct offcut_type *type,
                                         long value)
{
    struct offcut_node *node = offcut_lower_node(l, NODE_INTEGER, type, NULL, NULL);
    node->integer = value;
    return node;
}

static const struct offcut_type *long_type(void)
{
    return offcut_type_integer(8, true);
}

static const struct offcut_type *int_type(void)
{
    return offcut_type_integer(4, true);
}

struct offcut_node *offcut_lower_use(struct offcut_lowering *l, struct offcut_variable *variable)
{
    struct offcut_node *node = offcut_lower_node(l, NODE_VARIABLE, variable->type, NULL, NULL);
    node->variable = variable;
    variable->shared |= l->function && variable->role != ROLE_LOCAL;
    return node;
}

struct offcut_node *offcut_lower_convert(struct offcut_lowering *l, struct offcut_node *value,
                                         const struct offcut_type *type)
{
    if (offcut_type_equal(value->type, type))
        return value;
    if (value->type->kind == TYPE_POINTER || type->kind == TYPE_POINTER)
        offcut_lower_refuse(l, "converts a pointer");
    if (!offcut_type_is_number(value->type) || !offcut_type_is_number(type))
        offcut_lower_refuse(l, "converts what is not a number");
    return offcut_lower_node(l, NODE_CAST, type, value, NULL);
}

static const struct offcut_type *number_type(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    CXType given = clang_getCursorType(syntax->cursor);
    const struct offcut_type *type = offcut_lower_type(l, given, NULL);
    if (!type || !offcut_type_is_number(type))
        offcut_lower_refuse_type(l, given);
    return type;
}

static struct offcut_node *operation(struct offcut_lowering *l, enum offcut_operator op,
                                     const struct offcut_type *type, struct offcut_node *a,
                                     struct offcut_node *b)
{
    struct offcut_node *node = offcut_lower_node(l, b ? NODE_BINARY : NODE_UNARY, type, a, b);
    node->op = op;
    return node;
}

static const struct offcut_type *promoted(const struct offcut_type *type)
{
    return offcut_type_is_integer(type) && type->size < 4 ? int_type() : type;
}

static const struct offcut_type *common_type(const struct offcut_type *a, const struct offcut_type *b)
{
    a = promoted(a);
    b = promoted(b);
    if (a->kind != b->kind)
        return a->kind == TYPE_FLOAT ? a : b;
    if (a->size != b->size)
        return a->size > b->size ? a : b;
    return a->is_signed ? b : a;
}

static const struct offcut_type *target_of(struct offcut_lowering *l, const struct offcut_node *pointer)
{
    if (pointer->type->kind != TYPE_POINTER || !pointer->type->element)
        offcut_lower_refuse(l, "follows a pointer to a type that devices cannot use");
    return pointer->type->element;
}

/* The pointer moved by `index` of what it points to, times `sign`. */
static struct offcut_node *advance(struct offcut_lowering *l, struct offcut_node *pointer,
                                   struct offcut_node *index, long sign)
{
    const struct offcut_type *target = target_of(l, pointer);
    if (!offcut_type_is_integer(index->type))
        offcut_lower_refuse(l, "compares or subtracts pointers");
    struct offcut_node *node = offcut_lower_node(l, NODE_OFFSET, pointer->type, pointer,
                                                 offcut_lower_convert(l, index, long_type()));
    node->c = target->size_from
                  ? operation(l, OP_MULTIPLY, long_type(), offcut_lower_use(l, target->size_from),
                              offcut_lower_integer(l, long_type(), sign))
                  : offcut_lower_integer(l, long_type(), sign * target->size);
    return node;
}

/* The same place and `bytes` more, as a pointer to `type`. */
static struct offcut_node *retarget(struct offcut_lowering *l, struct offcut_node *pointer, long bytes,
                                    const struct offcut_type *type)
{
    struct offcut_node *node = offcut_lower_node(l, NODE_OFFSET, offcut_lower_pointer_to(l, type), pointer,
                                                 offcut_lower_integer(l, long_type(), bytes));
    node->c = offcut_lower_integer(l, long_type(), 1);
    return node;
}

static struct offcut_node *follow(struct offcut_lowering *l, struct offcut_node *pointer)
{
    return offcut_lower_node(l, NODE_MEMORY, target_of(l, pointer), pointer, NULL);
}

struct offcut_node *offcut_lower_arithmetic(struct offcut_lowering *l, enum offcut_operator op,
                                            struct offcut_node *a, struct offcut_node *b)
{
    if (a->type->kind == TYPE_POINTER && (op == OP_ADD || op == OP_SUBTRACT))
        return advance(l, a, b, op == OP_ADD ? 1 : -1);
    if (b->type->kind == TYPE_POINTER && op == OP_ADD)
        return advance(l, b, a, 1);
    if (!offcut_type_is_number(a->type) || !offcut_type_is_number(b->type))
        offcut_lower_refuse(l, "compares or tests pointers");
    if (op == OP_AND || op == OP_OR)
        return operation(l, op, int_type(), a, b);
    if (op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT)
        return operation(l, op, promoted(a->type), offcut_lower_convert(l, a, promoted(a->type)),
                         offcut_lower_convert(l, b, promoted(b->type)));
    const struct offcut_type *type = common_type(a->type, b->type);
    return operation(l, op, op >= OP_LESS ? int_type() : type, offcut_lower_convert(l, a, type),
                     offcut_lower_convert(l, b, type));
}

struct offcut_node *offcut_lower_part(struct offcut_lowering *l, struct offcut_node *whole, long index)
{
    if (whole->type->kind == TYPE_ARRAY)
        return offcut_lower_node(l, NODE_ELEMENT, whole->type->element, whole,
                                 offcut_lower_integer(l, int_type(), index));
    const struct offcut_field *field = &whole->type->fields[index];
    if (!field->type)
        offcut_lower_refuse(
            l, "uses the field '%s', which is a bit-field, packed, volatile or of an unsupported type",
            field->name);
    if (whole->kind == NODE_MEMORY)
        return follow(l, retarget(l, whole->a, field->offset, field->type));
    struct offcut_node *node = offcut_lower_node(l, NODE_MEMBER, field->type, whole, NULL);
    node->integer = index;
    return node;
}

/* An integer or pointer in a struct that an outside pointer leads to, as in m->rows, is loaded before the
 * launch. That lets it be a bound or an array. NULL if the place is not one. */
static struct offcut_node *hoist(struct offcut_lowering *l, const struct offcut_node *place,
                                 const char *field)
{
    long offset = 0;
    const struct offcut_node *at = place->a;
    for (; at->kind == NODE_OFFSET && at->b->kind == NODE_INTEGER && at->c->kind == NODE_INTEGER &&
           at->c->integer == 1;
         at = at->a)
        offset += at->b->integer;
    if (at->kind != NODE_VARIABLE || at->variable->role == ROLE_LOCAL || at->variable->writes)
        return NULL;
    struct offcut_variable *base_pointer = at->variable, *variable = l->nest->variables;
    while (variable && !(variable->base_pointer == base_pointer && variable->offset == offset))
        variable = variable->next;
    if (!variable) {
        const char *link = base_pointer->whole_object ? "." : "->";
        variable = offcut_lower_new_variable(
            l, offcut_pool_printf(l->pool, "%s%s%s", base_pointer->name, link, field), place->type,
            ROLE_INPUT);
        variable->base_pointer = base_pointer;
        variable->offset = offset;
        variable->exposed = true;
    }
    return offcut_type_equal(variable->type, place->type) ? offcut_lower_use(l, variable) : NULL;
}

static struct offcut_node *load(struct offcut_lowering *l, struct offcut_node *node,
                                const struct offcut_syntax *syntax)
{
    const struct offcut_syntax *bare = offcut_syntax_bare(syntax);
    if (node->kind == NODE_MEMORY && bare->kind == CXCursor_MemberRefExpr &&
        (offcut_type_is_integer(node->type) || node->type->kind == TYPE_POINTER)) {
        struct offcut_node *hoisted =
            hoist(l, node, offcut_text_of(l->pool, clang_getCursorSpelling(bare->cursor)));
        node = hoisted ? hoisted : node;
    }
    if (node->type->kind == TYPE_ARRAY && node->kind != NODE_MEMORY)
        offcut_lower_refuse(l, "takes the address of an array of its own");
    if (node->type->kind == TYPE_ARRAY)
        return retarget(l, node->a, 0, node->type->element);
    if (node->kind == NODE_MEMORY && node->type->kind == TYPE_POINTER)
        offcut_lower_refuse(l, "loads a pointer from memory, so what it reaches is unknown");
    if (node->type->kind == TYPE_STRUCT && !node->type->plain)
        offcut_lower_refuse(l, "copies a struct that is not plain");
    return node;
}

struct offcut_node *offcut_lower_value(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    return load(l, lower(l, syntax), syntax);
}

struct offcut_node *offcut_lower_number(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    struct offcut_node *node = offcut_lower_value(l, syntax);
    if (!offcut_type_is_number(node->type))
        offcut_lower_refuse(l, "compares or tests pointers");
    return node;
}

struct offcut_node *offcut_lower_place(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    struct offcut_node *place = lower(l, syntax);
    struct offcut_variable *root = offcut_node_root(place);
    if (!root && (place->kind != NODE_MEMORY || !place->type->plain))
        offcut_lower_refuse(l, "stores a pointer, or a struct that is not plain");
    if (root && root->role != ROLE_LOCAL && l->function)
        offcut_lower_refuse(l, "changes '%s'", root->name);
    if (root)
        root->writes++;
    return place;
}

static struct offcut_variable *capture(struct offcut_lowering *l, CXCursor declaration)
{
    const char *name = offcut_text_of(l->pool, clang_getCursorSpelling(declaration));
    const struct offcut_type *type = offcut_lower_declared_type(l, declaration, name);
    struct offcut_outer_variable *symbol = offcut_pool_get(l->pool, sizeof *symbol);
    bool whole = type->kind == TYPE_ARRAY || type->kind == TYPE_STRUCT;
    symbol->cursor = declaration;
    struct offcut_variable *variable =
        offcut_lower_new_variable(l, name, whole ? offcut_lower_pointer_to(l, type) : type, ROLE_INPUT);
    variable->symbol = symbol;
    variable->whole_object = whole;
    variable->text = whole ? offcut_pool_printf(l->pool, "&%s", name) : name;
    variable->object_size = whole && type->plain ? type->size : 0;
    offcut_bind(l, &l->variables, declaration, variable);
    return variable;
}

static struct offcut_node *lower_name(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    CXCursor declaration = syntax->referent;
    enum CXCursorKind kind = clang_getCursorKind(declaration);
    if (kind != CXCursor_VarDecl && kind != CXCursor_ParmDecl)
        offcut_lower_refuse(l, "takes the address of a function");
    const struct offcut_binding *known = offcut_bound(l->variables, declaration);
    struct offcut_variable *variable = known ? known->item : capture(l, declaration);
    struct offcut_node *node = offcut_lower_use(l, variable);
    return variable->whole_object ? follow(l, node) : node;
}

static struct offcut_node *lower_subscript(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    struct offcut_node *base = lower(l, syntax->first), *index = offcut_lower_value(l, syntax->last);
    if (base->type->kind == TYPE_ARRAY && base->kind != NODE_MEMORY)
        return offcut_lower_node(l, NODE_ELEMENT, base->type->element, base, index);
    return follow(l, offcut_lower_arithmetic(l, OP_ADD, load(l, base, syntax->first), index));
}

static struct offcut_node *lower_member(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    const char *name = offcut_text_of(l->pool, clang_getCursorSpelling(syntax->cursor));
    struct offcut_node *whole = lower(l, syntax->first);
    if (whole->type->kind != TYPE_STRUCT)
        whole = follow(l, load(l, whole, syntax->first));
    for (long i = 0; *name && whole->type->kind == TYPE_STRUCT && i < whole->type->count; i++)
        if (strcmp(whole->type->fields[i].name, name) == 0)
            return offcut_lower_part(l, whole, i);
    offcut_lower_refuse(l, "uses a member of an unnamed struct or union");
}

/* A conversion that clang inserted never changes what a pointer points to in a way that matters: the pointer
 * keeps its type here, and is checked where it is stored or passed. */
static struct offcut_node *lower_conversion(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    struct offcut_node *node = lower(l, syntax->first);
    CXType to = clang_getCanonicalType(clang_getCursorType(syntax->cursor));
    if (offcut_type_is_number(node->type))
        return offcut_lower_convert(l, load(l, node, syntax), number_type(l, syntax));
    if (to.kind >= CXType_FirstBuiltin && to.kind <= CXType_LastBuiltin)
        offcut_lower_refuse(l, "converts a pointer");
    return node;
}

static struct offcut_node *lower_cast(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    CXType given = clang_getCursorType(syntax->cursor);
    const struct offcut_type *type = offcut_lower_type(l, given, NULL);
    if (!type)
        offcut_lower_refuse_type(l, given);
    return offcut_lower_convert(l, offcut_lower_value(l, syntax->last), type);
}

static struct offcut_node *lower_unary(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    if (strcmp(syntax->op, "*") == 0)
        return follow(l, offcut_lower_value(l, syntax->first));
    if (strcmp(syntax->op, "&") == 0) {
        struct offcut_node *place = lower(l, syntax->first);
        if (place->kind != NODE_MEMORY)
            offcut_lower_refuse(l, "takes the address of a variable");
        return place->a;
    }
    enum offcut_operator op = offcut_operator_named(syntax->op, strlen(syntax->op));
    if (op == OP_NONE)
        offcut_lower_refuse(l, *syntax->op ? "changes a variable inside an expression"
                                           : "uses an unsupported operator");
    struct offcut_node *operand = offcut_lower_number(l, syntax->first);
    if (op == OP_NOT)
        return operation(l, op, int_type(), operand, NULL);
    operand = offcut_lower_convert(l, operand, promoted(operand->type));
    return operation(l, op, operand->type, operand, NULL);
}

static struct offcut_node *lower_binary(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    enum offcut_operator op = offcut_operator_named(syntax->op, strlen(syntax->op));
    if (op == OP_NONE)
        offcut_lower_refuse(l, "has an assignment or a comma inside an expression");
    struct offcut_node *a = offcut_lower_value(l, syntax->first);
    return offcut_lower_arithmetic(l, op, a, offcut_lower_value(l, syntax->last));
}

static struct offcut_node *choice(struct offcut_lowering *l, struct offcut_node *condition,
                                  struct offcut_node *yes, struct offcut_node *no)
{
    if (!yes->type->plain || !offcut_type_equal(yes->type, no->type))
        offcut_lower_refuse(l, "chooses between pointers or void values");
    struct offcut_node *node = offcut_lower_node(l, NODE_CHOICE, yes->type, condition, yes);
    node->c = no;
    return node;
}

static struct offcut_node *lower_choice(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    struct offcut_node *condition = offcut_lower_number(l, syntax->first);
    struct offcut_node *yes = offcut_lower_value(l, syntax->first->next);
    return choice(l, condition, yes, offcut_lower_value(l, syntax->last));
}

static const struct offcut_math *find_math(const char *name, const struct offcut_type *type)
{
    for (size_t i = 0; i < OFFCUT_COUNT(maths); i++)
        if (offcut_starts(name, maths[i].name) &&
            strcmp(name + strlen(maths[i].name), type->size == 4 ? "f" : "") == 0)
            return &maths[i];
    return NULL;
}

static struct offcut_node *lower_library_call(struct offcut_lowering *l, const struct offcut_syntax *syntax,
                                              CXCursor callee)
{
    const char *spelled = offcut_text_of(l->pool, clang_getCursorSpelling(callee));
    const char *name = offcut_starts(spelled, "__builtin_") ? spelled + strlen("__builtin_") : spelled;
    const struct offcut_syntax *arguments = syntax->first->next;
    const struct offcut_type *type = offcut_lower_type(l, clang_getCursorType(syntax->cursor), NULL);
    bool standard = type && clang_getCursorLinkage(callee) == CXLinkage_External;
    if (standard && syntax->count == 2 && type->kind == TYPE_INTEGER &&
        (strcmp(name, "abs") == 0 || strcmp(name, "labs") == 0 || strcmp(name, "llabs") == 0))
        return operation(l, OP_ABSOLUTE, type,
                         offcut_lower_convert(l, offcut_lower_number(l, arguments), type), NULL);
    if (standard && syntax->count == 2 && strcmp(spelled, "__builtin_isnan") == 0)
        return operation(l, OP_IS_NAN, int_type(), offcut_lower_number(l, arguments), NULL);
    const struct offcut_math *math = standard && type->kind == TYPE_FLOAT ? find_math(name, type) : NULL;
    if (!math || syntax->count != math->operands + 1)
        offcut_lower_refuse(
            l, "calls '%s', which is neither defined here nor a supported function of <math.h>", spelled);
    struct offcut_node *node = offcut_lower_node(l, NODE_MATH, type, NULL, NULL), **link = &node->a;
    node->math = math;
    for (; arguments; arguments = arguments->next, link = &(*link)->next)
        *link = offcut_lower_convert(l, offcut_lower_number(l, arguments), type);
    return node;
}

static struct offcut_node *lower_call(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    CXCursor callee = offcut_syntax_bare(syntax->first)->referent;
    if (clang_getCursorKind(callee) != CXCursor_FunctionDecl)
        offcut_lower_refuse(l, "calls through a pointer");
    const struct offcut_definition *definition = offcut_source_definition(l->source, callee);
    if (!definition)
        return lower_library_call(l, syntax, callee);
    struct offcut_function *function = l->lower_function(l, definition);
    if (syntax->count != function->parameter_count + 1)
        offcut_lower_refuse(l, "calls '%s' with the wrong number of arguments", function->name);
    struct offcut_node *node = offcut_lower_node(l, NODE_CALL, function->result, NULL, NULL),
                       **link = &node->a;
    node->function = function;
    struct offcut_variable **parameter = function->parameters;
    for (const struct offcut_syntax *at = syntax->first->next; at; at = at->next, link = &(*link)->next)
        *link = offcut_lower_convert(l, offcut_lower_value(l, at), (*parameter++)->type);
    return node;
}

static bool is_constant_builtin(struct offcut_lowering *l, const struct offcut_syntax *call)
{
    const char *name = offcut_text_of(l->pool, clang_getCursorSpelling(call->cursor));
    return offcut_starts(name, "__builtin_inf") || offcut_starts(name, "__builtin_huge_val") ||
           (offcut_starts(name, "__builtin_nan") && !offcut_starts(name, "__builtin_nans"));
}

static struct offcut_node *lower_constant(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    struct offcut_node *node = offcut_lower_integer(l, number_type(l, syntax), 0);
    CXEvalResult result = clang_Cursor_Evaluate(syntax->cursor);
    CXEvalResultKind kind = result ? clang_EvalResult_getKind(result) : CXEval_UnExposed;
    if (kind == CXEval_Int)
        node->integer = node->type->is_signed ? (long)clang_EvalResult_getAsLongLong(result)
                                              : (long)clang_EvalResult_getAsUnsigned(result);
    if (kind == CXEval_Float) {
        node->kind = NODE_REAL;
        node->real = clang_EvalResult_getAsDouble(result);
    }
    if (result)
        clang_EvalResult_dispose(result);
    if (kind != (node->type->kind == TYPE_FLOAT ? CXEval_Float : CXEval_Int))
        offcut_lower_refuse(l, "takes a size that is not constant");
    return node;
}

static struct offcut_node *lower_compound_literal(struct offcut_lowering *l,
                                                  const struct offcut_syntax *syntax)
{
    CXType given = clang_getCursorType(syntax->cursor);
    const struct offcut_type *type = offcut_lower_type(l, given, NULL);
    if (!type || type->kind != TYPE_STRUCT || !type->plain)
        offcut_lower_refuse_type(l, given);
    return l->lower_literal(l, type, syntax->last);
}

static struct offcut_node *lower_kind(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    switch (syntax->kind) {
    case CXCursor_IntegerLiteral:
    case CXCursor_FloatingLiteral:
    case CXCursor_CharacterLiteral:
    case CXCursor_CXXBoolLiteralExpr:
    case CXCursor_UnaryExpr:
        return lower_constant(l, syntax);
    case CXCursor_DeclRefExpr:
        return clang_getCursorKind(syntax->referent) == CXCursor_EnumConstantDecl ? lower_constant(l, syntax)
                                                                                  : lower_name(l, syntax);
    case CXCursor_ParenExpr:
        return lower(l, syntax->first);
    case CXCursor_CStyleCastExpr:
        return lower_cast(l, syntax);
    case CXCursor_ArraySubscriptExpr:
        return lower_subscript(l, syntax);
    case CXCursor_MemberRefExpr:
        return lower_member(l, syntax);
    case CXCursor_UnaryOperator:
        return lower_unary(l, syntax);
    case CXCursor_BinaryOperator:
    case CXCursor_CompoundAssignOperator:
        return lower_binary(l, syntax);
    case CXCursor_ConditionalOperator:
        return lower_choice(l, syntax);
    case CXCursor_CallExpr:
        return is_constant_builtin(l, syntax) ? lower_constant(l, syntax) : lower_call(l, syntax);
    case CXCursor_CompoundLiteralExpr:
        return lower_compound_literal(l, syntax);
    default:
        if (!syntax->conversion)
            offcut_lower_refuse(l, "has an unsupported expression (%s)",
                                offcut_text_of(l->pool, clang_getCursorKindSpelling(syntax->kind)));
        return lower_conversion(l, syntax);
    }
}

/* The result may be a place: an array, or a struct that is not plain. */
static struct offcut_node *lower(struct offcut_lowering *l, const struct offcut_syntax *syntax)
{
    if (!l->function)
        l->line = syntax->line;
    if (++l->depth > 2 * OFFCUT_MAX_SYNTAX_DEPTH)
        offcut_decline(l->pool, l->line, "its calls are nested too deeply");
    struct offcut_node *node = lower_kind(l, syntax);
    l->depth--;
    return node;
}
