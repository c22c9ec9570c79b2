/* An index of LLVM IR in text form: its top-level entities, and where each refers to another. Everything
 * between the references stays an opaque byte range, so the index serves every LLVM release and fork. */
#ifndef OFFCUT_SPLIT_IR_MODULE_H
#define OFFCUT_SPLIT_IR_MODULE_H

#include "base/map.h"

#define OFFCUT_IR_MAX_SIZE (UINT32_MAX - 1) /* offsets are 32 bits wide */

enum offcut_ir_kind {
    OFFCUT_IR_UNDEFINED, /* only while indexing: used, but not yet defined */
    OFFCUT_IR_FUNCTION,
    OFFCUT_IR_VARIABLE,
    OFFCUT_IR_ALIAS,
    OFFCUT_IR_IFUNC,
    OFFCUT_IR_TYPE,
    OFFCUT_IR_COMDAT,
    OFFCUT_IR_ATTRIBUTES,
    OFFCUT_IR_METADATA,
    OFFCUT_IR_NAMED_METADATA,
    OFFCUT_IR_TARGET,   /* "target triple" and "target datalayout" */
    OFFCUT_IR_ASSEMBLY, /* "module asm" */
};

enum offcut_ir_linkage {
    OFFCUT_IR_EXTERNAL,
    OFFCUT_IR_PRIVATE,
    OFFCUT_IR_INTERNAL,
    OFFCUT_IR_LINKONCE_ODR,
    OFFCUT_IR_WEAK_ODR,
    OFFCUT_IR_WEAK, /* also linkonce and common: another definition may win */
    OFFCUT_IR_AVAILABLE_EXTERNALLY,
    OFFCUT_IR_APPENDING,
    OFFCUT_IR_DECLARATION,
};

enum offcut_ir_flag {
    OFFCUT_IR_KERNEL = 1 << 0,
    OFFCUT_IR_CALLS_INDIRECTLY = 1 << 1,
    OFFCUT_IR_CONSTANT = 1 << 2,  /* and not initialised from outside */
    OFFCUT_IR_READ_ONLY = 1 << 3, /* for the device; the host may write it */
    OFFCUT_IR_UNNAMED_ADDRESS = 1 << 4,
};

struct offcut_ir_entity {
    uint32_t begin, end;     /* its text, without a trailing comment */
    uint32_t name, name_end; /* its name, with the sigil */
    uint32_t rest;           /* globals: where the text goes on after linkage and visibility */
    uint32_t body;           /* functions: the opening brace; variables: the type; else `end` */
    uint32_t first_ref, ref_count;
    uint8_t kind, linkage, flags, address_space;
};

enum offcut_ir_ref_kind {
    OFFCUT_IR_USE,        /* any mention that is none of the following */
    OFFCUT_IR_CALL,       /* the callee of a direct call */
    OFFCUT_IR_SELF,       /* the name being defined */
    OFFCUT_IR_IN_COMDAT,  /* the whole comdat clause, with its separator */
    OFFCUT_IR_SOURCE_LOC, /* a whole !srcloc attachment; no target */
};

struct offcut_ir_ref {
    uint32_t offset, target;
    uint32_t size : 28, kind : 4;
};

struct offcut_ir {
    const char *path;
    struct offcut_span text;
    struct offcut_ir_entity *entities;
    struct offcut_ir_ref *refs; /* per entity, in text order */
    uint32_t entity_count, ref_count;
    struct offcut_span triple, source_name;
    bool typed_pointers; /* LLVM 14 and older */
};

/* Borrows `path`, which is for messages, and `text`. Free *out after a failure too. */
bool offcut_ir_index(const char *path, struct offcut_span text, struct offcut_ir *out,
                     struct offcut_error *err);
void offcut_ir_free(struct offcut_ir *ir);

static inline struct offcut_span offcut_ir_slice(const struct offcut_ir *ir, uint32_t begin, uint32_t end)
{
    return (struct offcut_span){ ir->text.data + begin, end - begin };
}

static inline struct offcut_span offcut_ir_name(const struct offcut_ir *ir,
                                                const struct offcut_ir_entity *entity)
{
    return offcut_ir_slice(ir, entity->name, entity->name_end);
}

static inline bool offcut_ir_is_global(const struct offcut_ir_entity *entity)
{
    return entity->kind >= OFFCUT_IR_FUNCTION && entity->kind <= OFFCUT_IR_IFUNC;
}

static inline bool offcut_ir_is_local(const struct offcut_ir_entity *entity)
{
    return entity->linkage == OFFCUT_IR_PRIVATE || entity->linkage == OFFCUT_IR_INTERNAL;
}

/* The entity that a reference names; NULL if it names none. */
static inline const struct offcut_ir_entity *offcut_ir_target(const struct offcut_ir *ir,
                                                              const struct offcut_ir_ref *ref)
{
    return ref->target == OFFCUT_NONE ? NULL : &ir->entities[ref->target];
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `ref` is the name being declared. */
#define OFFCUT_IR_EACH_REF(ref, ir, entity)                                  \
    for (const struct offcut_ir_ref *ref = (ir)->refs + (entity)->first_ref; \
         (ref) < (ir)->refs + (entity)->first_ref + (entity)->ref_count; (ref)++)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
