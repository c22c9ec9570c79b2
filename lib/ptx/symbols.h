/* The join's symbol table: which items of the modules are the same thing, and which one is kept. */
#ifndef OFFCUT_PTX_SYMBOLS_H
#define OFFCUT_PTX_SYMBOLS_H

#include "ptx/parts.h"
#include "ptx/write.h"

/* Constants whose names the compiler makes up. They are identified by their contents. */
enum offcut_ptx_literal {
    OFFCUT_PTX_NAMED,
    OFFCUT_PTX_NVCC_STRING,  /* $str, $str$1 */
    OFFCUT_PTX_NVCC_UNNAMED, /* __unnamed_1: __func__ and __PRETTY_FUNCTION__ */
    OFFCUT_PTX_CLANG_STRING, /* _$_str, _$_str1 */
    OFFCUT_PTX_CLANG_TABLE,  /* __const_$_f_$_x, switch_$_table_$_f */
    OFFCUT_PTX_LITERAL_COUNT,
};

enum offcut_ptx_literal offcut_ptx_literal_of(const struct offcut_ptx_item *item);

struct offcut_ptx_module {
    struct offcut_ptx ptx;
    struct offcut_ptx_source source;
    uint32_t *ids; /* per item: its symbol, or OFFCUT_NONE if it is none */
};

struct offcut_ptx_place {
    const struct offcut_ptx_module *module;
    const struct offcut_ptx_item *item; /* NULL if there is none */
};

struct offcut_ptx_symbol {
    struct offcut_ptx_place kept; /* the definition, or else a declaration */
    enum offcut_ptx_linkage linkage;
    enum offcut_ptx_literal literal;
    bool live; /* belongs in the output */
};

struct offcut_ptx_symbols {
    const struct offcut_ptx_join *join;
    struct offcut_ptx_module *modules;
    uint32_t module_count;
    struct offcut_ptx_symbol *items;
    struct offcut_span *names; /* per symbol; a literal's is provisional */
    uint32_t count;
    struct offcut_map by_name;  /* no literals */
    struct offcut_strv strings; /* owns the names that are in no module */
};

/* Indexes the modules and matches their items. *out must not move, and is freed after a failure too. */
bool offcut_ptx_symbols_match(const struct offcut_ptx_join *join, struct offcut_ptx_symbols *out,
                              struct offcut_error *err);
void offcut_ptx_symbols_free(struct offcut_ptx_symbols *symbols);

#endif
