#include "extract/syntax/lowering.h"

#include <stdarg.h>
#include <stdio.h>

enum { MOST_VARIABLES = 2000 };

void offcut_bind(struct offcut_lowering *l, struct offcut_binding **list, CXCursor cursor, void *item)
{
    struct offcut_binding *binding = offcut_pool_get(l->pool, sizeof *binding);
    *binding = (struct offcut_binding){ cursor, item, *list };
    *list = binding;
}

const struct offcut_binding *offcut_bound(const struct offcut_binding *list, CXCursor cursor)
{
    while (list && !clang_equalCursors(list->cursor, cursor))
        list = list->next;
    return list;
}

void offcut_lower_refuse(struct offcut_lowering *l, const char *fmt, ...)
{
    char what[sizeof l->pool->cause];
    va_list args;
    va_start(args, fmt);
    (void)vsnprintf(what, sizeof what, fmt, args);
    va_end(args);
    if (l->function)
        offcut_decline(l->pool, l->line, "'%s' %s", l->function->name, what);
    offcut_decline(l->pool, l->line, "it %s", what);
}

struct offcut_variable *offcut_lower_new_variable(struct offcut_lowering *l, const char *name,
                                                  const struct offcut_type *type,
                                                  enum offcut_variable_role role)
{
    if (l->number > MOST_VARIABLES)
        offcut_decline(l->pool, 0, "it has more than %d variables", MOST_VARIABLES);
    struct offcut_variable *variable = offcut_pool_get(l->pool, sizeof *variable);
    *variable = (struct offcut_variable){ .name = name,
                                          .type = type,
                                          .role = role,
                                          .number = l->number++,
                                          .line = l->line,
                                          .owner = role == ROLE_LOCAL ? l->function : NULL,
                                          .arg = -1 };
    *(l->last_variable ? &l->last_variable->next : &l->nest->variables) = variable;
    return l->last_variable = variable;
}
