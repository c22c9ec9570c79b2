/* Takes a module's items from the reader, resolves their names, and hands their text to the scanner. */
#include "ptx/module.h"

#include "ptx/scan.h"

#include <stdio.h>
#include <stdlib.h>

struct ptx_indexer {
    struct offcut_ptx_reader reader;
    struct offcut_ptx_scanner scanner;
    struct offcut_ptx *ptx;
    size_t item_capacity;
    struct offcut_map files, strings; /* numbers and labels, to places in the notes */
    struct offcut_strv numbers;       /* the keys of `files`, in decimal */
};

static bool fail_at(const struct ptx_indexer *self, struct offcut_span token, const char *problem)
{
    if (offcut_span_starts(token, "/*"))
        problem = "the comment is not closed";
    offcut_ptx_scan_fail(&self->scanner, token.data, problem);
    return false;
}

static bool is_well_formed(const struct ptx_indexer *self)
{
    return !self->reader.problem || fail_at(self, self->reader.problem_token, self->reader.problem);
}

static bool declare(struct ptx_indexer *self, struct offcut_ptx_item *item)
{
    uint32_t first = offcut_map_get(&self->ptx->names, item->name);
    if (first == OFFCUT_NONE)
        return item->kind == OFFCUT_PTX_ALIAS
                   ? fail_at(self, item->name, "the alias is not declared")
                   : offcut_ptx_scan_declare(&self->scanner, item->name, item->first);
    item->first = first;
    return self->ptx->items[first].kind ==
               (item->kind == OFFCUT_PTX_ALIAS ? OFFCUT_PTX_FUNCTION : item->kind) ||
           fail_at(self, item->name, "the name was declared as something else");
}

static bool define(struct ptx_indexer *self, struct offcut_ptx_item *item)
{
    uint32_t *definition = &self->ptx->items[item->first].definition;
    if (*definition != OFFCUT_NONE)
        return fail_at(self, item->name, "the name is defined twice");
    *definition = (uint32_t)(item - self->ptx->items);
    item->defined = true;
    return true;
}

static bool add_note(struct ptx_indexer *self, struct offcut_map *map, struct offcut_span key,
                     struct offcut_span text)
{
    struct offcut_strv *notes = &self->ptx->notes;
    offcut_strv_add_span(notes, text);
    if (notes->failed || !offcut_map_put(map, key, (uint32_t)notes->count - 1))
        return offcut_fail_memory(self->scanner.err);
    char *kept = notes->items[notes->count - 1];
    for (const char *p = kept; *p; p++)
        if (*p != '\r')
            *kept++ = *p;
    *kept = '\0';
    return true;
}

static bool add_file(struct ptx_indexer *self, const struct offcut_ptx_item *file)
{
    offcut_strv_printf(&self->numbers, "%u", offcut_ptx_integer(file->name));
    return offcut_strv_ok(&self->numbers, self->scanner.err) &&
           add_note(self, &self->files, offcut_span_of(self->numbers.items[self->numbers.count - 1]),
                    file->tail);
}

static bool index_section(struct ptx_indexer *self, struct offcut_ptx_item *item)
{
    struct offcut_ptx_tokens *in = &self->reader.in;
    struct offcut_span open = offcut_ptx_tokens_next(in), label = { 0 };
    bool has_strings = offcut_span_is(item->name, ".debug_str");
    for (const char *data = NULL, *last = NULL;; last = in->at) {
        struct offcut_span token = offcut_ptx_tokens_next(in);
        if (token.size == 0)
            return fail_at(self, open, "the brace is not closed");
        bool closes = *token.data == '}';
        bool is_label = has_strings && offcut_ptx_is_name(token) && offcut_ptx_tokens_accept(in, ":");
        if ((closes || is_label) && label.size &&
            !add_note(self, &self->strings, label,
                      data ? offcut_span_between(data, last) : offcut_span_of("")))
            return false;
        if (closes)
            return true;
        item->defined = true;
        if (is_label)
            label = token;
        data = is_label ? NULL : data ? data : token.data;
    }
}

static bool index_symbol(struct ptx_indexer *self, struct offcut_ptx_item *item)
{
    bool has_block = item->body.data == self->reader.in.at;
    bool defines = item->kind == OFFCUT_PTX_VARIABLE ? item->linkage != OFFCUT_PTX_EXTERN
                                                     : has_block || item->kind == OFFCUT_PTX_ALIAS;
    if (!declare(self, item) || (defines && !define(self, item)))
        return false;
    struct offcut_ptx_tokens in = offcut_ptx_tokens_of(item->tail);
    if (item->kind == OFFCUT_PTX_ALIAS && offcut_ptx_tokens_accept(&in, ",") &&
        offcut_map_get(&self->ptx->names, offcut_ptx_tokens_peek(in)) == OFFCUT_NONE)
        return fail_at(self, offcut_ptx_tokens_peek(in), "the alias's target is not declared");
    return offcut_ptx_scan_tail(&self->scanner, item) &&
           (!has_block || offcut_ptx_scan_block(&self->scanner, item));
}

/* Takes over an item whose start has been read. */
static bool add_item(struct ptx_indexer *self, const struct offcut_ptx_item *start)
{
    struct offcut_ptx *ptx = self->ptx;
    struct offcut_ptx_item *items =
        offcut_grow(ptx->items, &self->item_capacity, (size_t)ptx->item_count + 1, sizeof *items);
    if (!items)
        return offcut_fail_memory(self->scanner.err);
    ptx->items = items;
    struct offcut_ptx_item *item = &items[ptx->item_count];
    *item = *start;
    item->first_mark = ptx->mark_count;
    item->first = ptx->item_count++;
    item->definition = OFFCUT_NONE;
    if (offcut_ptx_is_symbol(item) ? !index_symbol(self, item)
                                   : item->kind == OFFCUT_PTX_SECTION && !index_section(self, item))
        return false;
    offcut_ptx_read_end(&self->reader, item);
    /* The variables of one statement share all of its text. */
    for (struct offcut_ptx_item *at = item;
         !self->reader.in_list && at > items && at[-1].text.data == item->text.data;)
        (--at)->text = item->text;
    return is_well_formed(self);
}

/* Files and strings may follow their uses. */
static bool resolve_locations(const struct ptx_indexer *self)
{
    for (uint32_t i = 0; i < self->ptx->mark_count; i++) {
        struct offcut_ptx_mark *mark = &self->ptx->marks[i];
        bool is_file = mark->kind == OFFCUT_PTX_MARK_FILE;
        if (!is_file && mark->kind != OFFCUT_PTX_MARK_STRING)
            continue;
        struct offcut_span text = offcut_ptx_mark_text(self->ptx, mark);
        char number[sizeof "4294967295"];
        (void)snprintf(number, sizeof number, "%u", offcut_ptx_integer(text));
        mark->value = is_file ? offcut_map_get(&self->files, offcut_span_of(number))
                              : offcut_map_get(&self->strings, text);
        if (mark->value == OFFCUT_NONE)
            return fail_at(self, text, is_file ? "no .file has this number" : ".debug_str lacks this label");
    }
    return true;
}

static bool list_module_wide(struct offcut_ptx *ptx)
{
    size_t capacity = 0;
    for (uint32_t i = 0; i < ptx->item_count; i++) {
        if (offcut_ptx_is_symbol(&ptx->items[i]))
            continue;
        uint32_t *list =
            offcut_grow(ptx->module_wide, &capacity, (size_t)ptx->module_wide_count + 1, sizeof *list);
        if (!list)
            return false;
        ptx->module_wide = list;
        list[ptx->module_wide_count++] = i;
    }
    return true;
}

bool offcut_ptx_detect(struct offcut_span text)
{
    struct offcut_span token = offcut_ptx_tokens_peek(offcut_ptx_tokens_of(offcut_span_skip_bom(text)));
    /* A header in the wrong order is then reported as bad PTX, rather than as bad IR. */
    return offcut_span_is(token, ".version") || offcut_span_is(token, ".target");
}

bool offcut_ptx_index(const char *path, struct offcut_span text, struct offcut_ptx *out,
                      struct offcut_error *err)
{
    text = text.size ? offcut_span_skip_bom(text) : offcut_span_of("");
    while (text.size && !text.data[text.size - 1]) /* As it is stored in a fat binary. */
        text.size--;
    *out = (struct offcut_ptx){ .path = path, .text = text };
    if (text.size >= OFFCUT_NONE)
        return offcut_fail(err, OFFCUT_EFORMAT, "%s: PTX of 4 GiB or more is past the limit", path);
    struct ptx_indexer self = { .ptx = out, .reader.in = offcut_ptx_tokens_of(text) };
    self.scanner = (struct offcut_ptx_scanner){ .ptx = out, .err = err, .in = &self.reader.in };
    out->marks = offcut_grow(NULL, &self.scanner.mark_capacity, 1, sizeof *out->marks);
    offcut_ptx_read_header(&self.reader, out);
    bool ok = (out->marks || offcut_fail_memory(err)) && is_well_formed(&self);
    for (struct offcut_ptx_item item; ok && offcut_ptx_read_start(&self.reader, &item);)
        ok = is_well_formed(&self) &&
             (item.kind == OFFCUT_PTX_FILE ? add_file(&self, &item) : add_item(&self, &item));
    ok = ok && is_well_formed(&self) && resolve_locations(&self) &&
         (list_module_wide(out) || offcut_fail_memory(err));
    offcut_map_free(&self.files);
    offcut_strv_free(&self.numbers);
    offcut_map_free(&self.strings);
    return ok;
}

void offcut_ptx_free(struct offcut_ptx *ptx)
{
    free(ptx->items);
    free(ptx->marks);
    free(ptx->module_wide);
    offcut_map_free(&ptx->names);
    offcut_strv_free(&ptx->notes);
    *ptx = (struct offcut_ptx){ 0 };
}

const struct offcut_ptx_item *offcut_ptx_find(const struct offcut_ptx *ptx, struct offcut_span name)
{
    uint32_t first = offcut_map_get(&ptx->names, name);
    if (first == OFFCUT_NONE)
        return NULL;
    return &ptx->items[ptx->items[first].definition == OFFCUT_NONE ? first : ptx->items[first].definition];
}

bool offcut_ptx_check_divisible(const struct offcut_ptx *ptx, struct offcut_error *err)
{
    for (uint32_t i = 0; i < ptx->item_count; i++) {
        const struct offcut_ptx_item *item = &ptx->items[i];
        if (item->kind == OFFCUT_PTX_SECTION && item->defined && !offcut_span_is(item->name, ".debug_str"))
            return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                               "%s: PTX with full debug information (%.*s) cannot be split or joined; "
                               "compile with -lineinfo instead of -G",
                               ptx->path, (int)item->name.size, item->name.data);
    }
    return true;
}
