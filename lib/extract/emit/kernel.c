/* Nothing of the user's text is copied. Names are numbered, so none is a keyword or a macro anywhere; types
 * say their sign; pointers are to bytes; and all variables are declared at the top of their function. */
#include "extract/emit/kernel.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>

/* clang takes 256 levels of brackets, and a level here has up to three. */
enum { MOST_DEPTH = 75 };

static void expression(struct offcut_emitter *e, const struct offcut_node *node);

void offcut_add_identifier(struct offcut_buf *out, const char *name)
{
    for (; *name; name++)
        if (isascii((unsigned char)*name) && (isalnum((unsigned char)*name) || *name == '_'))
            offcut_buf_add_char(out, *name);
}

static void type_name(struct offcut_emitter *e, const struct offcut_type *type)
{
    static const char *const integers[] = { [1] = "char", [2] = "short", [4] = "int", [8] = "long" };
    while (type->kind == TYPE_ARRAY)
        type = type->element;
    if (type->kind == TYPE_POINTER)
        offcut_emit(e, "%schar *", e->adaptor->memory);
    else if (type->kind == TYPE_STRUCT)
        offcut_emit(e, "struct %K_s%u", type->number);
    else if (offcut_type_is_integer(type))
        offcut_emit(e, "%s%s",
                    !type->is_signed  ? "unsigned "
                    : type->size == 1 ? "signed "
                                      : "",
                    integers[type->size]);
    else
        offcut_emit(e, type->kind == TYPE_VOID ? "void" : type->size == 4 ? "float" : "double");
}

static void extents(struct offcut_emitter *e, const struct offcut_type *type)
{
    for (; type->kind == TYPE_ARRAY; type = type->element)
        offcut_emit(e, "[%d]", type->count);
}

static void variable_name(struct offcut_emitter *e, const struct offcut_variable *variable)
{
    offcut_emit(e, "v%u_", variable->number);
    offcut_add_identifier(e->out, variable->size_level ? "bytes" : variable->name);
}

static void declaration(struct offcut_emitter *e, const struct offcut_variable *variable)
{
    offcut_emit(e, variable->type->kind == TYPE_POINTER ? "%T%V" : "%T %V", variable->type, variable);
    extents(e, variable->type);
}

static void long_literal(struct offcut_emitter *e, long value)
{
    if (value == LONG_MIN)
        offcut_buf_printf(e->out, "(%ld - 1)", value + 1);
    else
        offcut_buf_printf(e->out, "%ld", value);
}

void offcut_emit(struct offcut_emitter *e, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    for (; *fmt; fmt++) {
        if (e->out->size && e->out->data[e->out->size - 1] == '\n' && *fmt != '\n')
            offcut_buf_printf(e->out, "%*s", 4 * (int)e->indent, "");
        if (*fmt != '%')
            offcut_buf_add_char(e->out, *fmt);
        else if (*++fmt == 's')
            offcut_buf_add_text(e->out, va_arg(args, const char *));
        else if (*fmt == 'u')
            offcut_buf_add_decimal(e->out, va_arg(args, unsigned));
        else if (*fmt == 'd')
            long_literal(e, va_arg(args, long));
        else if (*fmt == 'V')
            variable_name(e, va_arg(args, const struct offcut_variable *));
        else if (*fmt == 'T')
            type_name(e, va_arg(args, const struct offcut_type *));
        else if (*fmt == 'D')
            declaration(e, va_arg(args, const struct offcut_variable *));
        else if (*fmt == 'E')
            expression(e, va_arg(args, const struct offcut_node *));
        else
            offcut_buf_add_text(e->out, e->name);
    }
    va_end(args);
}

static void real(struct offcut_emitter *e, const struct offcut_node *node)
{
    if (isfinite(node->real))
        offcut_buf_printf(e->out, node->type->size == 4 ? "%.9ef" : "(double)%.17e", node->real);
    else
        offcut_emit(e, "(%T)%s", node->type, isinf(node->real) ? e->adaptor->infinity : e->adaptor->nan);
}

static const struct offcut_type *unsigned_for(const struct offcut_type *type)
{
    return offcut_type_integer(type->size == 8 ? 8 : 4, false);
}

static bool must_wrap(const struct offcut_emitter *e, const struct offcut_node *node)
{
    return node->type->kind == TYPE_INTEGER && node->type->is_signed &&
           (node->op == OP_SHIFT_LEFT ||
            (e->analysis->nest->wraps && node->op >= OP_ADD && node->op <= OP_MULTIPLY));
}

static void unary(struct offcut_emitter *e, const struct offcut_node *node)
{
    const char *prefix = e->adaptor->math_prefix;
    if (node->op == OP_ABSOLUTE)
        offcut_emit(e, "(%T)%s%s((%T)%E)", node->type, prefix,
                    node->type->size == 8 && !e->adaptor->overloads ? "labs" : "abs", node->type, node->a);
    else if (node->op == OP_IS_NAN)
        offcut_emit(e, "(%sisnan(%E) != 0)", prefix, node->a);
    else if (node->op == OP_NOT)
        offcut_emit(e, "(%E == 0)", node->a);
    else if (must_wrap(e, node))
        offcut_emit(e, "(%T)(%s(%T)%E)", node->type, offcut_operator_text(node->op), unsigned_for(node->type),
                    node->a);
    else
        offcut_emit(e, "(%s(%T)%E)", offcut_operator_text(node->op), node->type, node->a);
}

static bool is_sum(const struct offcut_node *node)
{
    return node->kind == NODE_BINARY && (node->op == OP_ADD || node->op == OP_SUBTRACT);
}

/* A long sum needs no brackets between its terms. */
static void chain(struct offcut_emitter *e, const struct offcut_node *node)
{
    if (is_sum(node) && is_sum(node->a))
        chain(e, node->a);
    else
        expression(e, node->a);
    offcut_emit(e, " %s %E", offcut_operator_text(node->op), node->b);
}

/* OpenCL does not take a floating-point condition everywhere. */
static void condition(struct offcut_emitter *e, const struct offcut_node *node)
{
    offcut_emit(e, node->type->kind == TYPE_FLOAT ? "(%E != 0)" : "%E", node);
}

static void binary(struct offcut_emitter *e, const struct offcut_node *node)
{
    const char *op = offcut_operator_text(node->op);
    const struct offcut_type *wrapping = unsigned_for(node->type);
    if (must_wrap(e, node)) {
        offcut_emit(e, "(%T)((%T)%E %s (%T)%E)", node->type, wrapping, node->a, op, wrapping, node->b);
        return;
    }
    offcut_emit(e, "(");
    if (node->op == OP_AND || node->op == OP_OR) {
        condition(e, node->a);
        offcut_emit(e, " %s ", op);
        condition(e, node->b);
    } else {
        chain(e, node);
    }
    offcut_emit(e, ")");
}

static void function_name(struct offcut_emitter *e, const struct offcut_function *function)
{
    offcut_emit(e, "%K_f%u_", function->number);
    offcut_add_identifier(e->out, function->name);
}

/* Every function takes the outside variables that any of them uses. */
static void shared_variables(struct offcut_emitter *e, const char *format, bool first)
{
    for (const struct offcut_variable *variable = e->analysis->nest->variables; variable;
         variable = variable->next) {
        if (variable->shared && variable->arg >= 0) {
            offcut_emit(e, first ? "" : ", ");
            offcut_emit(e, format, variable);
            first = false;
        }
    }
    offcut_emit(e, first && strcmp(format, "%D") == 0 ? "void)" : ")");
}

static void call(struct offcut_emitter *e, const struct offcut_node *node)
{
    if (node->math)
        offcut_emit(e, "%s%s%s", e->adaptor->math_prefix, node->math->name,
                    node->type->size == 4 && !e->adaptor->overloads ? "f" : "");
    else
        function_name(e, node->function);
    offcut_emit(e, "(");
    for (const struct offcut_node *argument = node->a; argument; argument = argument->next)
        offcut_emit(e, argument->next ? "%E, " : "%E", argument);
    if (node->math)
        offcut_emit(e, ")");
    else
        shared_variables(e, "%V", !node->a);
}

static void offset(struct offcut_emitter *e, const struct offcut_node *node)
{
    if (node->b->kind == NODE_INTEGER && node->b->integer == 0)
        expression(e, node->a);
    else
        offcut_emit(e, "(%E + %E * %E)", node->a, node->b, node->c);
}

/* The result can be the operand of a cast, or of any binary operator. */
static void expression(struct offcut_emitter *e, const struct offcut_node *node)
{
    if (++e->depth + e->indent > MOST_DEPTH)
        offcut_decline(e->analysis->nest->pool, node->line, "it is nested more than %d deep", MOST_DEPTH);
    switch (node->kind) {
    case NODE_INTEGER:
        if (node->type == offcut_type_integer(4, true) && node->integer >= 0)
            long_literal(e, node->integer);
        else
            offcut_emit(e, "(%T)%d", node->type, node->integer);
        break;
    case NODE_REAL:
        real(e, node);
        break;
    case NODE_VARIABLE:
        variable_name(e, node->variable);
        break;
    case NODE_CAST:
        offcut_emit(e, node->type->kind == TYPE_BOOL ? "(%T)(%E != 0)" : "(%T)%E", node->type, node->a);
        break;
    case NODE_UNARY:
        unary(e, node);
        break;
    case NODE_BINARY:
        binary(e, node);
        break;
    case NODE_CHOICE:
        offcut_emit(e, "(");
        condition(e, node->a);
        offcut_emit(e, " ? %E : %E)", node->b, node->c);
        break;
    case NODE_OFFSET:
        offset(e, node);
        break;
    case NODE_MEMORY:
        offcut_emit(e, "(*(%s%T *)%E)", e->adaptor->memory, node->type, node->a);
        break;
    case NODE_ELEMENT:
        offcut_emit(e, "%E[%E]", node->a, node->b);
        break;
    case NODE_MEMBER:
        offcut_emit(e, "%E.f%d", node->a, node->integer);
        break;
    default:
        call(e, node);
    }
    e->depth--;
}

/* A part of an integer sum can overflow where the whole does not. Unlike `<`, fmin() raises no exception for
 * a NaN. */
static void fold(struct offcut_emitter *e, const struct offcut_node *node)
{
    const struct offcut_variable *into = node->variable;
    const struct offcut_type *type = into->type, *wrapping = unsigned_for(type);
    const char *op = offcut_operator_text(node->op);
    if (node->math && !e->adaptor->kernel && type->kind == TYPE_FLOAT)
        offcut_emit(e, "%V = __builtin_%s%s(%V, %E)", into, node->math->name, type->size == 4 ? "f" : "",
                    into, node->a);
    else if (into->folds != OFFCUT_RT_SUM)
        offcut_emit(e, "%V_new = %E, %V = %V_new %s %V ? %V_new : %V", into, node->a, into, into,
                    into->folds == OFFCUT_RT_MIN ? "<" : ">", into, into, into);
    else if (type->kind == TYPE_FLOAT)
        offcut_emit(e, "%V = (%T)(%V %s %E)", into, type, into, op, node->a);
    else
        offcut_emit(e, "%V = (%T)((%T)%V %s (%T)%E)", into, type, wrapping, into, op, wrapping, node->a);
}

/* A statement that C has as an expression, or a block of them. */
static void effect(struct offcut_emitter *e, const struct offcut_node *node)
{
    if (node->kind == NODE_ASSIGN) {
        offcut_emit(e, "%E = %E", node->a, node->b);
    } else if (node->kind == NODE_REDUCE) {
        fold(e, node);
    } else if (node->kind == NODE_EVALUATE) {
        offcut_emit(e, "(void)%E", node->a);
    } else {
        for (const struct offcut_node *item = node->a; item; item = item->next) {
            effect(e, item);
            offcut_emit(e, item->next ? ", " : "");
        }
    }
}

static void statement(struct offcut_emitter *e, const struct offcut_node *node);

static void braced(struct offcut_emitter *e, const struct offcut_node *node)
{
    offcut_emit(e, "{\n");
    if (++e->indent > MOST_DEPTH)
        offcut_decline(e->analysis->nest->pool, node->line, "it is nested more than %d deep", MOST_DEPTH);
    statement(e, node);
    e->indent--;
    offcut_emit(e, "}");
}

static void statement(struct offcut_emitter *e, const struct offcut_node *node)
{
    switch (node->kind) {
    case NODE_BLOCK:
        for (const struct offcut_node *item = node->a; item; item = item->next)
            statement(e, item);
        return;
    case NODE_DECLARE:
        return;
    case NODE_IF:
        offcut_emit(e, "if (%E) ", node->a);
        braced(e, node->b);
        if (node->c) {
            offcut_emit(e, " else ");
            braced(e, node->c);
        }
        break;
    case NODE_FOR:
        statement(e, node->a);
        offcut_emit(e, "for (; %E; ", node->b);
        effect(e, node->c);
        offcut_emit(e, ") ");
        braced(e, node->d);
        break;
    case NODE_DO:
        offcut_emit(e, "do ");
        braced(e, node->d);
        offcut_emit(e, " while (%E);", node->b);
        break;
    case NODE_BREAK:
    case NODE_CONTINUE:
        offcut_emit(e, node->kind == NODE_BREAK ? "break;" : "continue;");
        break;
    case NODE_RETURN:
        offcut_emit(e, node->a ? "return %E;" : "return;", node->a);
        break;
    default:
        effect(e, node);
        offcut_emit(e, ";");
    }
    offcut_emit(e, "\n");
}

static bool is_parameter(const struct offcut_variable *variable)
{
    for (unsigned i = 0; variable->owner && i < variable->owner->parameter_count; i++)
        if (variable->owner->parameters[i] == variable)
            return true;
    return false;
}

static void open_body(struct offcut_emitter *e, const struct offcut_function *owner)
{
    offcut_emit(e, "\n{\n");
    e->indent++;
    for (const struct offcut_variable *variable = e->analysis->nest->variables; variable;
         variable = variable->next) {
        if (variable->owner != owner || is_parameter(variable))
            continue;
        if (variable->role == ROLE_LOCAL || variable->role == ROLE_PRIVATE)
            offcut_emit(e, "%D;\n", variable);
        else if (variable->role == ROLE_REDUCTION && variable->folds != OFFCUT_RT_SUM)
            offcut_emit(e, "%T %V_new;\n", variable->type, variable);
    }
}

static void close_body(struct offcut_emitter *e)
{
    e->indent--;
    offcut_emit(e, "}\n");
}

static void define_struct(struct offcut_emitter *e, const struct offcut_type *type)
{
    offcut_emit(e, "\n%T {", type);
    for (long i = 0; i < type->count; i++) {
        offcut_emit(e, " %T f%d", type->fields[i].type, i);
        extents(e, type->fields[i].type);
        offcut_emit(e, ";");
    }
    offcut_emit(e, " };\n");
}

static void define_function(struct offcut_emitter *e, const struct offcut_function *function)
{
    offcut_emit(e, "\n%s %T ", e->adaptor->function, function->result);
    function_name(e, function);
    offcut_emit(e, "(");
    for (unsigned i = 0; i < function->parameter_count; i++)
        offcut_emit(e, i ? ", %D" : "%D", function->parameters[i]);
    shared_variables(e, "%D", function->parameter_count == 0);
    open_body(e, function);
    statement(e, function->body);
    close_body(e);
}

void offcut_emit_counter(struct offcut_emitter *e, const struct offcut_counted *loop, const char *iteration)
{
    offcut_emit(e, "(%T)((unsigned long)%E %s (unsigned long)%E * (unsigned long)%s)", loop->counter->type,
                loop->start, loop->down ? "-" : "+", loop->stride, iteration);
}

/* On the host the counter keeps its own step, which lets a compiler vectorise the loop. */
static void dimensions(struct offcut_emitter *e, bool host)
{
    const struct offcut_analysis *analysis = e->analysis;
    for (unsigned d = 0; d < analysis->dimensions; d++) {
        const struct offcut_counted *loop = &analysis->loops[d];
        unsigned axis = analysis->dimensions - 1 - d;
        const char *at = offcut_pool_printf(analysis->nest->pool, "offcut_at[%u]", d);
        if (host) {
            offcut_emit(e, "%s = offcut_begin[%u];\n", at, d);
        } else {
            offcut_emit(e, "for (%s = %s; %s < offcut_count%u; %s += %s) {\n", at, e->adaptor->ids[axis], at,
                        d, at, e->adaptor->sizes[axis]);
            e->indent++;
        }
        offcut_emit(e, "%V = ", loop->counter);
        offcut_emit_counter(e, loop, at);
        offcut_emit(e, ";\n");
        if (host) {
            offcut_emit(e, "for (; %s < offcut_end%u; %s++, ", at, d, at);
            effect(e, loop->node->c);
            offcut_emit(e, ") {\n");
            e->indent++;
        }
    }
    statement(e, analysis->loops[analysis->dimensions - 1].node->d);
    for (unsigned d = 0; d < analysis->dimensions; d++)
        close_body(e);
}

/* The kernel's parameters are the arguments before the guards. */
static unsigned parameter_count(const struct offcut_emitter *e)
{
    const struct offcut_guard *guard = &e->analysis->guard;
    unsigned count = 0;
    while (count < guard->arg_count && guard->args[count].kind != OFFCUT_RT_GUARD)
        count++;
    return count;
}

static void device_kernel(struct offcut_emitter *e)
{
    const struct offcut_adaptor *adaptor = e->adaptor;
    const struct offcut_variable *const *args = e->analysis->args;
    unsigned count = parameter_count(e);
    offcut_emit(e, "\n%s void %K(", adaptor->kernel);
    for (unsigned d = 0; d < e->analysis->dimensions; d++)
        offcut_emit(e, d ? ", long offcut_count%u" : "long offcut_count%u", d);
    for (unsigned i = 0; i < count; i++) {
        offcut_emit(e, ",\n    %D", args[i]);
        if (args[i]->type->kind == TYPE_POINTER)
            offcut_emit(e, ", long %V_offset", args[i]);
        else if (args[i]->role == ROLE_REDUCTION)
            offcut_emit(e, ", %s%T *%V_partials", adaptor->memory, args[i]->type, args[i]);
    }
    offcut_emit(e, ")");
    open_body(e, NULL);
    offcut_emit(e, "long offcut_at[%u];\n", e->analysis->dimensions);
    for (unsigned i = 0; i < count; i++)
        if (args[i]->type->kind == TYPE_POINTER)
            offcut_emit(e, "%V += %V_offset;\n", args[i], args[i]);
    dimensions(e, false);
    for (unsigned i = 0; i < count; i++)
        if (args[i]->role == ROLE_REDUCTION)
            offcut_emit(e, "%V_partials[(%s * %s + %s) * %s + %s] = %V;\n", args[i], adaptor->ids[2],
                        adaptor->sizes[1], adaptor->ids[1], adaptor->sizes[0], adaptor->ids[0], args[i]);
    close_body(e);
}

/* The runtime has tested that no argument writes what another reaches, which is what restrict says. */
static void host_kernel(struct offcut_emitter *e)
{
    const struct offcut_variable *const *args = e->analysis->args;
    unsigned count = parameter_count(e);
    offcut_emit(e, "\nstatic void %K_run(void *const *offcut_args, const long *offcut_begin");
    for (unsigned d = 0; d < e->analysis->dimensions; d++)
        offcut_emit(e, ", long offcut_end%u", d);
    for (unsigned i = 0; i < count; i++)
        offcut_emit(e, args[i]->type->kind == TYPE_POINTER ? ",\n    char *__restrict %V" : ",\n    %D",
                    args[i]);
    offcut_emit(e, ")");
    open_body(e, NULL);
    offcut_emit(e, "long offcut_at[%u];\n", e->analysis->dimensions);
    dimensions(e, true);
    for (unsigned i = 0; i < count; i++)
        if (args[i]->role == ROLE_REDUCTION)
            offcut_emit(e, "*(%T *)offcut_args[%u] = %V;\n", args[i]->type, i, args[i]);
    close_body(e);

    offcut_emit(
        e,
        "\nstatic void %K_host(void *const *offcut_args, const long *offcut_begin, const long *offcut_end)\n"
        "{\n    %K_run(offcut_args, offcut_begin");
    for (unsigned d = 0; d < e->analysis->dimensions; d++)
        offcut_emit(e, ", offcut_end[%u]", d);
    for (unsigned i = 0; i < count; i++) {
        if (args[i]->type->kind == TYPE_POINTER)
            offcut_emit(e, ",\n        (char *)offcut_args[%u]", i);
        else
            offcut_emit(e, ",\n        *(%T *)offcut_args[%u]", args[i]->type, i);
    }
    offcut_emit(e, ");\n}\n");
}

void offcut_emit_kernel(struct offcut_emitter *e)
{
    const struct offcut_nest *nest = e->analysis->nest;
    for (const struct offcut_type *type = nest->structs; type; type = type->next_struct)
        if (type->plain)
            define_struct(e, type);
    for (const struct offcut_function *function = nest->functions; function; function = function->next)
        define_function(e, function);
    if (e->adaptor->kernel)
        device_kernel(e);
    else
        host_kernel(e);
}
