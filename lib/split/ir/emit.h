/* What the files of the part writer share: write.c decides what a part holds and writes its globals; order.c
 * sorts its functions; emit.c copies text with its references renumbered, and writes metadata. */
#ifndef OFFCUT_SPLIT_IR_EMIT_H
#define OFFCUT_SPLIT_IR_EMIT_H

#include "base/buf.h"
#include "split/ir/graph.h"
#include "split/partition.h"

/* A part's sections, in the order of the text. Each numbers its entities by first mention. */
enum offcut_ir_section {
    OFFCUT_IR_TYPES,
    OFFCUT_IR_COMDATS,
    OFFCUT_IR_GLOBALS,
    OFFCUT_IR_GROUPS,
    OFFCUT_IR_NODES,
    OFFCUT_IR_SECTION_COUNT,
};

/* How a part writes a global. */
enum offcut_ir_form {
    OFFCUT_IR_AS_IS,
    OFFCUT_IR_LOCAL_COPY,    /* a helper, made internal */
    OFFCUT_IR_HIDDEN_COPY,   /* a helper that the linker will make internal; it only leaves its comdat */
    OFFCUT_IR_MERGED_COPY,   /* a static constant whose copies the linker merges, so it keeps one address */
    OFFCUT_IR_FOLDABLE_COPY, /* a constant that is defined elsewhere, with its value for the optimiser */
    OFFCUT_IR_PROMOTED,      /* a static variable, made visible to the other parts */
    OFFCUT_IR_DECLARED,
};

struct offcut_ir_queue {
    uint32_t *entities;
    size_t count, capacity;
    struct offcut_buf text;
};

struct offcut_ir_mention {
    uint32_t stamp, number; /* the number is valid while the stamp is the writer's */
};

struct offcut_ir_writer {
    const struct offcut_ir *ir;
    const struct offcut_ir_graph *module;
    const struct offcut_partition *partition;
    uint32_t *first_anchor, *next_anchor; /* per part, a chain of the nodes that it must define */
    uint32_t *module_wide;                /* entities that are neither globals nor reached by references */
    uint32_t module_wide_count;
    struct offcut_ir_listing *listings; /* members of llvm.used and llvm.compiler.used, sorted */
    size_t listing_count, listing_capacity;
    uint64_t *value_names; /* per node, for those that are named by value */
    char suffix[32];       /* keeps statics that become visible apart from those of other modules */

    /* The part being written. */
    uint32_t part, stamp;
    struct offcut_ir_mention *mentions; /* per entity */
    struct offcut_ir_queue queues[OFFCUT_IR_SECTION_COUNT];
    uint32_t *functions; /* in the order of the text */
    size_t function_count;
    size_t *text_offsets; /* per mention of a global: where a function starts, until they are sorted */
    struct offcut_buf *patches;
    bool failed;
};

/* How the present part writes that global. */
enum offcut_ir_form offcut_ir_form_of(const struct offcut_ir_writer *writer, uint32_t entity);
/* A global's text after its linkage, without the debug information that tells equal ones apart. */
struct offcut_span offcut_ir_value_of(const struct offcut_ir *ir, const struct offcut_ir_entity *entity);
/* Whether a global's name means nothing outside its module, and may depend on its position there. */
bool offcut_ir_is_nameless(const struct offcut_ir *ir, const struct offcut_ir_entity *entity);
/* Whether the PTX join is to merge it with equal literals, as the optimiser does within a part. */
bool offcut_ir_is_merged_literal(const struct offcut_ir_writer *writer,
                                 const struct offcut_ir_entity *entity);

/* Adds the entity to the part, if it is not there yet. */
void offcut_ir_mention(struct offcut_ir_writer *writer, uint32_t entity);
/* Writes the name that a function or variable has in this part; for PTX, that is its name in every part. */
void offcut_ir_emit_global_name(const struct offcut_ir_writer *writer, uint32_t entity,
                                struct offcut_buf *out);
/* Mentions the entity, and writes the name that it has in this part. */
void offcut_ir_emit_name(struct offcut_ir_writer *writer, uint32_t entity, struct offcut_buf *out);
/* Copies [begin, end) of the entity's text, mentioning and renaming what it refers to. */
void offcut_ir_emit(struct offcut_ir_writer *writer, uint32_t entity, uint32_t begin, uint32_t end,
                    struct offcut_buf *out);
/* Once all globals are written: writes the named metadata, and then everything that was mentioned. */
void offcut_ir_emit_tables(struct offcut_ir_writer *writer);

#endif
