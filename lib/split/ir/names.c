/* Numbered names (!7, #3, %2) are so common that they bypass the hash table, for an array per sigil. */
#include "split/ir/names.h"

#include "base/buf.h"
#include "split/ir/text.h"

#include <stdlib.h>

enum name_table { METADATA, ATTRIBUTES, TYPES, HASH_TABLE };
enum { TEXT_PER_NUMBER = 16 };

/* Sets *number unless the name belongs in the hash table. */
static enum name_table place_of(const struct offcut_ir_names *names, struct offcut_span name,
                                uint32_t *number)
{
    if (name.size < 2 || !offcut_ir_is_digit(name.data[1]))
        return HASH_TABLE;
    *number = offcut_ir_number((struct offcut_span){ name.data + 1, name.size - 1 });
    if (*number > names->text_size / TEXT_PER_NUMBER)
        return HASH_TABLE;
    char sigil = name.data[0];
    return sigil == '!' ? METADATA : sigil == '#' ? ATTRIBUTES : sigil == '%' ? TYPES : HASH_TABLE;
}

static size_t table_of(struct offcut_span name)
{
    return name.data[0] == '@'   ? 0
           : name.data[0] == '%' ? 1
           : name.data[0] == '$' ? 2
           : name.data[0] == '!' ? 3
                                 : 4;
}

/* @"f" is @f, but @"1" is not @1. */
static struct offcut_span key_of(struct offcut_span name)
{
    size_t quote = name.size > 3 && name.data[1] == '"' && !offcut_ir_is_digit(name.data[2]);
    return (struct offcut_span){ name.data + 1 + quote, name.size - 1 - 2 * quote };
}

uint32_t offcut_ir_names_get(const struct offcut_ir_names *names, struct offcut_span name)
{
    uint32_t number;
    enum name_table place = place_of(names, name, &number);
    if (place == HASH_TABLE)
        return offcut_map_get(&names->others[table_of(name)], key_of(name));
    const struct offcut_ir_numbering *table = &names->numbered[place];
    return number < table->capacity ? table->entities[number] - 1 : OFFCUT_NONE;
}

bool offcut_ir_names_put(struct offcut_ir_names *names, struct offcut_span name, uint32_t entity)
{
    uint32_t number;
    enum name_table place = place_of(names, name, &number);
    if (place == HASH_TABLE)
        return offcut_map_put(&names->others[table_of(name)], key_of(name), entity);
    struct offcut_ir_numbering *table = &names->numbered[place];
    size_t known = table->capacity;
    uint32_t *entities = offcut_grow(table->entities, &table->capacity, (size_t)number + 1, sizeof *entities);
    if (!entities)
        return false;
    memset(entities + known, 0, (table->capacity - known) * sizeof *entities);
    entities[number] = entity + 1;
    table->entities = entities;
    return true;
}

void offcut_ir_names_free(struct offcut_ir_names *names)
{
    for (size_t i = 0; i < OFFCUT_COUNT(names->numbered); i++)
        free(names->numbered[i].entities);
    for (size_t i = 0; i < OFFCUT_COUNT(names->others); i++)
        offcut_map_free(&names->others[i]);
    *names = (struct offcut_ir_names){ 0 };
}
