/* The indexer's table from a name, with its sigil, to the entity that has it. */
#ifndef OFFCUT_SPLIT_IR_NAMES_H
#define OFFCUT_SPLIT_IR_NAMES_H

#include "base/map.h"

struct offcut_ir_numbering {
    uint32_t *entities; /* entity + 1, or 0 */
    size_t capacity;
};

/* Set `text_size`, and zero the rest. Names must outlive the table. */
struct offcut_ir_names {
    size_t text_size; /* of the module; no array grows larger */
    struct offcut_ir_numbering numbered[3];
    struct offcut_map others[5]; /* per sigil */
};

/* The name's entity, or OFFCUT_NONE. */
uint32_t offcut_ir_names_get(const struct offcut_ir_names *names, struct offcut_span name);
/* False when memory runs out. */
bool offcut_ir_names_put(struct offcut_ir_names *names, struct offcut_span name, uint32_t entity);
void offcut_ir_names_free(struct offcut_ir_names *names);

#endif
