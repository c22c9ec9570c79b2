/* A loop nest as a small typed tree. Only what the analysis and all adaptors understand can be said in it:
 * expressions have no side effects, every conversion is a node, and memory is reached by byte offsets that
 * come from the host's layout. All of it lives in the nest's pool. */
#ifndef OFFCUT_EXTRACT_TREE_H
#define OFFCUT_EXTRACT_TREE_H

#include "base/buf.h"
#include "extract/pool.h"

#include <offcut/guard.h>

enum offcut_type_kind {
    TYPE_VOID,
    TYPE_BOOL,
    TYPE_INTEGER,
    TYPE_FLOAT,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_STRUCT
};

struct offcut_field {
    const char *name;
    long offset;
    const struct offcut_type *type; /* NULL if it cannot be used */
};

struct offcut_type {
    enum offcut_type_kind kind;
    bool is_signed;
    bool plain;                        /* holds numbers only, laid out as every device would */
    long size, alignment, count;       /* count: of elements or fields */
    struct offcut_variable *size_from; /* of a variable-length array */
    const struct offcut_type *element; /* or what is pointed to; NULL if that cannot be used */
    struct offcut_field *fields;
    unsigned number; /* of a struct; its members' are lower */
    struct offcut_type *next_struct;
};

/* Each of these types is one object, so they can be compared by address. */
const struct offcut_type *offcut_type_integer(long size, bool is_signed);
const struct offcut_type *offcut_type_float(long size);
const struct offcut_type *offcut_type_bool(void);
const struct offcut_type *offcut_type_void(void);
bool offcut_type_equal(const struct offcut_type *a, const struct offcut_type *b);
bool offcut_type_is_integer(const struct offcut_type *type);
bool offcut_type_is_number(const struct offcut_type *type);
/* Whether every value of `from` is one of `to`. */
bool offcut_type_holds(const struct offcut_type *to, const struct offcut_type *from);

enum offcut_variable_role {
    ROLE_LOCAL,     /* declared in the nest or in a helper */
    ROLE_INPUT,     /* from outside, and only read */
    ROLE_PRIVATE,   /* from outside, but each iteration sets it first */
    ROLE_REDUCTION, /* from outside, and only folded into */
};

/* What the analysis knows of a value; see affine.h. */
struct offcut_value {
    const struct offcut_term *term;
    const struct offcut_variable *array; /* that a pointer points into */
    bool wrapped;                        /* the C value only equals the term modulo the size of its type */
};

struct offcut_variable {
    const char *name; /* as the user knows it */
    const struct offcut_type *type;
    enum offcut_variable_role role;
    unsigned number, line;
    struct offcut_function *owner; /* NULL for the nest itself */
    struct offcut_variable *next;

    /* For those from outside the nest: */
    const struct offcut_outer_variable *symbol;
    const char *text;                     /* the C expression that gives it at the loop */
    struct offcut_variable *base_pointer; /* or else the pointer through which it is loaded, at `offset` */
    long offset;
    bool whole_object;         /* it stands for the address of an array or struct */
    long object_size;          /* of that, if it is known */
    unsigned size_level;       /* for the size of a variable-length array: higher for inner ones */
    bool exposed;              /* a pointer might reach it */
    bool shared;               /* a helper uses it */
    unsigned uses, writes;     /* in the tree */
    enum offcut_rt_kind folds; /* of a reduction */
    int arg;                   /* its place among the kernel's arguments, or -1 */

    /* The state of the analysis: */
    struct offcut_value value;
    uint64_t bit; /* of a private one, in the set of those that have been assigned */
    bool reached;
    int first_loop; /* the counted loop in which it is first reached */
};

/* Code compares these by their order, which for the first three is that of offcut_guard_op. */
enum offcut_operator {
    OP_NONE,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_BIT_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_LESS,
    OP_GREATER,
    OP_AT_MOST,
    OP_AT_LEAST,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_AND,
    OP_OR,
    OP_NOT,
    OP_COMPLEMENT,
    OP_ABSOLUTE,
    OP_IS_NAN,
};

/* As C spells it. Not for the last two, which are functions there. */
const char *offcut_operator_text(enum offcut_operator op);
/* OP_NONE if the first `size` characters are no operator. */
enum offcut_operator offcut_operator_named(const char *text, size_t size);
/* The comparison with its operands exchanged. */
enum offcut_operator offcut_operator_mirrored(enum offcut_operator op);

enum offcut_node_kind {
    NODE_INTEGER,  /* integer */
    NODE_REAL,     /* real */
    NODE_VARIABLE, /* variable */
    NODE_CAST,     /* a */
    NODE_UNARY,    /* op a */
    NODE_BINARY,   /* a op b */
    NODE_CHOICE,   /* a ? b : c */
    NODE_MATH,     /* math(the list a) */
    NODE_CALL,     /* function(the list a) */
    NODE_OFFSET,   /* the pointer a, plus b times c bytes */
    NODE_MEMORY,   /* what the pointer a points to */
    NODE_ELEMENT,  /* a[b], of an array that is not in memory */
    NODE_MEMBER,   /* field number `integer` of a, likewise */

    NODE_BLOCK,   /* the list a */
    NODE_DECLARE, /* variable loses its value */
    NODE_ASSIGN,  /* a = b */
    NODE_REDUCE,  /* folds a into variable; op is OP_ADD or OP_SUBTRACT for a sum; math is fmin or fmax if the
                     original calls one */
    NODE_EVALUATE, /* a */
    NODE_IF,       /* if (a) b else c; c may be NULL */
    NODE_FOR,      /* for (a; b; c) d, where a and c are statements */
    NODE_DO,       /* do d while (b) */
    NODE_BREAK,
    NODE_CONTINUE,
    NODE_RETURN, /* a may be NULL */
};

/* A function of the C library that every target has. */
struct offcut_math {
    const char *name; /* of the double version */
    unsigned operands, cost;
    bool sets_errno;
};

struct offcut_node {
    enum offcut_node_kind kind;
    enum offcut_operator op;
    const struct offcut_type *type; /* NULL for a statement */
    unsigned line;
    struct offcut_node *a, *b, *c, *d;
    struct offcut_node *next; /* in a list; a node that is shared is in none */
    struct offcut_variable *variable;
    struct offcut_function *function;
    const struct offcut_math *math;
    long integer;
    double real;
};

/* A function that the nest calls. Its first variables are its parameters. */
struct offcut_function {
    const char *name;
    const struct offcut_type *result;
    unsigned number, parameter_count;
    struct offcut_variable **parameters;
    struct offcut_node *body;
    struct offcut_function *next; /* callees come before their callers */
};

/* A loop, with all that it uses. */
struct offcut_nest {
    struct offcut_extract_pool *pool;
    struct offcut_node *loop;
    struct offcut_variable *variables;
    struct offcut_function *functions;
    struct offcut_type *structs;
    bool reorder; /* floating-point reductions are allowed */
    bool inexact; /* a device may depart from IEEE 754 */
    bool wraps;   /* signed arithmetic wraps, as under -fwrapv */
};

/* Calls visit() on the node, then on all below it, but not on the bodies of the functions that it calls. */
void offcut_node_walk(struct offcut_node *node, void (*visit)(struct offcut_node *, void *), void *context);
/* Whether two expressions are written alike. */
bool offcut_node_equal(const struct offcut_node *a, const struct offcut_node *b);
/* What is left without the conversions that keep every value. */
struct offcut_node *offcut_node_unwidened(struct offcut_node *node);
/* The statement itself, without the blocks that hold nothing else. */
struct offcut_node *offcut_node_unbraced(struct offcut_node *node);
/* The variable that an assignment to this place changes, or NULL if the place is in memory. */
struct offcut_variable *offcut_node_root(const struct offcut_node *place);

#endif
