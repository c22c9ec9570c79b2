#include "split/cuda/kernels.h"

#include "split/cuda/guard.h"
#include "split/cuda/lowered.h"

#include <stdlib.h>

struct reached_declaration {
    uint32_t turn, place;              /* of the latest search that found it */
    uint32_t first_piece, piece_count; /* in `pieces_of` */
    uint32_t user;                     /* the first kernel that reaches it, plus 1 */
    uint32_t follower;                 /* the variable that ranks next, plus 1; that one `follows` */
    bool follows, is_placed, is_unplaceable, binds;
};

struct kernel_finder {
    struct offcut_arena *arena;
    const struct offcut_cuda_pieces *pieces;
    const struct offcut_cuda_run_output *run;
    struct offcut_cuda_kernels *kernels;
    struct offcut_cuda_lowered lowered;
    struct reached_declaration *reached;
    uint32_t *found, found_count, turn;
    uint32_t *piece_turns, *found_pieces;
    struct offcut_buf pieces_of, text;
    struct offcut_span file; /* the latest marker's */
    uint32_t file_number;
};

static struct offcut_span name_of(const struct kernel_finder *self,
                                  const struct offcut_cuda_declaration *declaration)
{
    return offcut_cuda_spelling(&self->lowered.tokens, declaration->name);
}

static void visit(struct kernel_finder *self, uint32_t number)
{
    struct reached_declaration *reached = &self->reached[number];
    if (reached->turn != self->turn) {
        reached->turn = self->turn;
        self->found[reached->place = self->found_count++] = number;
    }
}

/* Goes on from what was visited. Adds the shape of the graph to the text, and the sums in it. */
static void search(struct kernel_finder *self)
{
    const struct offcut_cuda_lowered *lowered = &self->lowered;
    for (uint32_t i = 0; i < self->found_count; i++) {
        const struct offcut_cuda_declaration *declaration = &lowered->declarations[self->found[i]];
        offcut_buf_add(&self->text, &declaration->sum, sizeof declaration->sum);
        for (uint32_t u = declaration->first_use; u < declaration->first_use + declaration->use_count; u++) {
            for (uint32_t d = lowered->first_declarer[lowered->uses[u]]; d != OFFCUT_NONE;
                 d = lowered->declarers[d].next) {
                visit(self, lowered->declarers[d].declaration);
                offcut_buf_add_le(&self->text, sizeof(uint32_t),
                                  self->reached[lowered->declarers[d].declaration].place);
            }
        }
    }
}

static void restart(struct kernel_finder *self)
{
    self->turn++;
    self->found_count = 0;
    offcut_buf_resize(&self->text, 0);
}

static unsigned digit_of(char c)
{
    return c >= '0' && c <= '9' ? (unsigned)(c - '0') : c >= 'a' && c <= 'f' ? (unsigned)(c - 'a') + 10 : 16;
}

static void add_unescaped(struct offcut_span literal, struct offcut_buf *out)
{
    static const char letters[] = "abfnrtv", controls[] = "\a\b\f\n\r\t\v";
    for (const char *at = literal.data + 1, *end = literal.data + literal.size - 1; at < end;) {
        char c = *at++;
        if (c == '\\') {
            unsigned base = *at == 'x' ? 16 : 8, value = 0, digits = 0;
            for (at += base == 16; at < end && digit_of(*at) < base && digits < (base == 8 ? 3u : 2u);
                 digits++)
                value = value * base + digit_of(*at++);
            const char *letter = digits || !*at ? NULL : strchr(letters, *at);
            c = (char)(digits ? (char)value : letter ? controls[letter - letters] : *at);
            at += !digits;
        }
        offcut_buf_add_char(out, c);
    }
}

/* The number of the first declaration of a name, if that is a variable's; else OFFCUT_NONE. */
static uint32_t variable_named(const struct kernel_finder *self, uint32_t word)
{
    uint32_t number = OFFCUT_NONE;
    for (uint32_t d = self->lowered.first_declarer[word]; d != OFFCUT_NONE;
         d = self->lowered.declarers[d].next)
        number = self->lowered.declarers[d].declaration;
    return number != OFFCUT_NONE && self->lowered.declarations[number].is_variable ? number : OFFCUT_NONE;
}

static bool is_extern_variable(const struct kernel_finder *self, uint32_t word)
{
    uint32_t number = variable_named(self, word);
    return number != OFFCUT_NONE && self->lowered.declarations[number].is_extern &&
           !self->lowered
                .declarations[self->lowered.declarers[self->lowered.first_declarer[word]].declaration]
                .is_definition;
}

/* cicc cuts a long string into several literals. */
static void rank_strings(struct kernel_finder *self, uint32_t number)
{
    const struct offcut_cuda_declaration *declaration = &self->lowered.declarations[number];
    const struct offcut_cuda_tokens *tokens = &self->lowered.tokens;
    struct offcut_buf *strings = &self->text;
    bool is_nameless = declaration->is_variable && offcut_span_starts(name_of(self, declaration), "__T");
    for (uint32_t at = declaration->first; at < declaration->end; at++) {
        offcut_buf_resize(strings, 0);
        if (!declaration->is_variable && offcut_cuda_is_name(&tokens->items[at]) &&
            is_extern_variable(self, tokens->items[at].value))
            offcut_ptx_rank_extern(&self->kernels->ranks, offcut_cuda_spelling(tokens, at));
        bool is_value = tokens->items[at - 1].sign == '=',
             is_literal = *offcut_cuda_spelling(tokens, at).data == '"';
        for (; tokens->items[at].kind == OFFCUT_CUDA_LITERAL && *offcut_cuda_spelling(tokens, at).data == '"';
             at++)
            add_unescaped(offcut_cuda_spelling(tokens, at), strings);
        if (!is_literal)
            continue;
        struct offcut_span string = offcut_buf_span(strings);
        if (is_nameless && is_value)
            offcut_ptx_rank_nameless(&self->kernels->ranks, string, name_of(self, declaration));
        else if (!declaration->is_variable)
            offcut_ptx_rank_string(&self->kernels->ranks, string);
    }
}

/* A nameless object that its text does not identify can be told from others only within one run. */
static bool binds(const struct kernel_finder *self, const struct offcut_cuda_declaration *declaration)
{
    const struct offcut_cuda_tokens *tokens = &self->lowered.tokens;
    if (!declaration->is_variable)
        return declaration->is_noinline && declaration->is_definition;
    if (declaration->is_shared)
        return !declaration->is_extern;
    if (!offcut_span_starts(name_of(self, declaration), "__T"))
        return offcut_span_starts(name_of(self, declaration), "_ZZ") && !declaration->is_const;
    if (!declaration->is_definition)
        return !declaration->is_const;
    struct offcut_buf string = { .arena = self->arena };
    uint32_t at = declaration->name;
    while (tokens->items[at].sign != '=')
        at++;
    for (at++; tokens->items[at].kind == OFFCUT_CUDA_LITERAL; at++)
        add_unescaped(offcut_cuda_spelling(tokens, at), &string);
    bool is_identified =
        string.size && offcut_ptx_rank_identifies(&self->kernels->ranks, offcut_buf_span(&string));
    offcut_buf_free(&string);
    return !is_identified;
}

/* A kernel's __PRETTY_FUNCTION__ is made for its guard, before its __func__. In the source as
 * it is, that stands where the body first uses it. */
static void undo_guard(struct kernel_finder *self, const struct offcut_cuda_declaration *kernel)
{
    uint32_t lowest = OFFCUT_NONE, before = OFFCUT_NONE;
    for (uint32_t u = kernel->first_use, previous = OFFCUT_NONE; u < kernel->first_use + kernel->use_count;
         u++) {
        uint32_t number = variable_named(self, self->lowered.uses[u]);
        struct offcut_span name =
            number == OFFCUT_NONE ? offcut_span_of("") : name_of(self, &self->lowered.declarations[number]);
        if (!offcut_span_starts(name, "__T"))
            continue;
        if (number < lowest) {
            lowest = number;
            before = previous;
        }
        previous = previous == OFFCUT_NONE || number > previous ? number : previous;
    }
    if (before != OFFCUT_NONE) {
        self->reached[before].follower = lowest + 1;
        self->reached[lowest].follows = true;
    }
}

/* The functions that a variable's initialiser names come before all others. */
static void rank_addresses(struct kernel_finder *self, const struct offcut_cuda_declaration *variable)
{
    const struct offcut_cuda_lowered *lowered = &self->lowered;
    for (uint32_t u = variable->first_use; u < variable->first_use + variable->use_count; u++) {
        const struct offcut_cuda_declaration *used =
            &lowered->declarations[lowered->declarers[lowered->first_declarer[lowered->uses[u]]].declaration];
        if (!used->is_type && !used->is_variable)
            offcut_ptx_rank_name(&self->kernels->ranks, name_of(self, used));
    }
}

static void rank_names(struct kernel_finder *self)
{
    const struct offcut_cuda_declaration *declarations = self->lowered.declarations;
    for (uint32_t i = 0; i < self->lowered.count; i++)
        if (declarations[i].has_guard)
            undo_guard(self, &declarations[i]);
        else if (declarations[i].is_variable && self->reached[i].turn == self->turn)
            rank_addresses(self, &declarations[i]);
    for (uint32_t i = 0; i < self->lowered.count; i++) {
        if (!declarations[i].name || declarations[i].is_type || self->reached[i].follows ||
            is_extern_variable(self, self->lowered.tokens.items[declarations[i].name].value))
            continue;
        offcut_ptx_rank_name(&self->kernels->ranks, name_of(self, &declarations[i]));
        if (self->reached[i].follower)
            offcut_ptx_rank_name(&self->kernels->ranks,
                                 name_of(self, &declarations[self->reached[i].follower - 1]));
    }
}

/* What only host code uses is in the lowered code too. It has no rank, so that it cannot change the order. */
static void rank_all(struct kernel_finder *self)
{
    const struct offcut_cuda_lowered *lowered = &self->lowered;
    restart(self);
    for (uint32_t i = 0; i < lowered->count; i++) {
        const struct offcut_cuda_declaration *declaration = &lowered->declarations[i];
        if (declaration->name &&
            (declaration->is_kernel ||
             (declaration->is_variable ? !offcut_span_starts(name_of(self, declaration), "__T")
                                       : self->run->is_relocatable && declaration->is_definition &&
                                             !declaration->is_type && !declaration->is_inline)))
            visit(self, i);
    }
    search(self);
    rank_names(self);
    for (uint32_t i = 0; i < lowered->count; i++)
        if (self->reached[i].turn == self->turn)
            rank_strings(self, i);
    for (uint32_t i = 0; i < lowered->count; i++)
        self->reached[i].binds = lowered->declarations[i].name && binds(self, &lowered->declarations[i]);
}

static void place(struct kernel_finder *self, uint32_t number)
{
    const struct offcut_cuda_declaration *declaration = &self->lowered.declarations[number];
    const struct offcut_cuda_tokens *tokens = &self->lowered.tokens;
    struct reached_declaration *reached = &self->reached[number];
    bool is_code = declaration->is_definition && !declaration->is_type && !declaration->is_variable;
    reached->is_placed = true;
    if (declaration->is_variable &&
        declaration->is_extern) /* Its marker is in whichever function named it first. */
        return;
    reached->first_piece = (uint32_t)(self->pieces_of.size / sizeof(uint32_t));
    for (uint32_t at = declaration->first, latest = OFFCUT_NONE; at < declaration->end; at++) {
        if (tokens->items[at].marker == tokens->items[at - 1].marker)
            continue;
        const struct offcut_cuda_place *marker = &tokens->markers[tokens->items[at].marker];
        if (!offcut_span_equal(marker->file, self->file))
            self->file_number = offcut_cuda_pieces_file(self->pieces, self->file = marker->file);
        uint32_t count;
        const struct offcut_cuda_line *lines =
            offcut_cuda_pieces_on(self->pieces, self->file_number, marker->line, &count);
        bool is_hosts = is_code && count && lines->piece == OFFCUT_NONE;
        self->kernels->runs_host_code |= is_code && count && lines[count - 1].piece == OFFCUT_NONE;
        reached->is_unplaceable |= is_hosts || (is_code && self->file_number == OFFCUT_NONE);
        for (uint32_t i = 0; i < count; i++)
            if (lines[i].piece != OFFCUT_NONE && lines[i].piece != latest)
                offcut_buf_add(&self->pieces_of, &lines[i].piece, sizeof lines[i].piece);
        latest = count == 1 ? lines->piece : OFFCUT_NONE;
    }
    reached->piece_count = (uint32_t)(self->pieces_of.size / sizeof(uint32_t)) - reached->first_piece;
    reached->is_unplaceable |= declaration->is_kernel && is_code && !reached->piece_count;
}

static void visit_piece(struct kernel_finder *self, uint32_t piece, uint32_t *count)
{
    if (self->piece_turns[piece] != self->turn) {
        self->piece_turns[piece] = self->turn;
        self->found_pieces[(*count)++] = piece;
    }
}

static int compare_sums(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Code that cannot be traced to a piece depends on the whole text. */
static bool find_pieces(struct kernel_finder *self, struct offcut_cuda_kernel *kernel)
{
    const struct offcut_cuda_pieces *pieces = self->pieces;
    uint32_t count = 0;
    bool needs_all = false;
    for (uint32_t i = 0; i < self->found_count && !self->arena->failed; i++) {
        const struct reached_declaration *reached = &self->reached[self->found[i]];
        if (!reached->is_placed)
            place(self, self->found[i]);
        needs_all |= reached->is_unplaceable;
        for (uint32_t p = 0; p < reached->piece_count; p++)
            visit_piece(self, ((const uint32_t *)self->pieces_of.data)[reached->first_piece + p], &count);
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct offcut_cuda_piece *piece = &pieces->items[self->found_pieces[i]];
        for (uint32_t e = piece->first_edge; e < piece->first_edge + piece->edge_count; e++)
            visit_piece(self, pieces->edges[e], &count);
    }
    uint64_t *sums = offcut_arena_new(self->arena, (size_t)count + 1, sizeof *sums);
    if (!sums)
        return false;
    for (uint32_t i = 0; i < count; i++)
        sums[i] = pieces->items[self->found_pieces[i]].sum;
    if (needs_all)
        sums[count++] = pieces->whole_sum;
    qsort(sums, count, sizeof *sums, compare_sums);
    kernel->pieces = sums;
    kernel->piece_count = count;
    return true;
}

static uint32_t group_of(struct offcut_cuda_kernel *kernels, uint32_t number)
{
    while (kernels[number].group != number)
        number = kernels[number].group = kernels[kernels[number].group].group;
    return number;
}

static void tie(struct offcut_cuda_kernel *kernels, uint32_t a, uint32_t b)
{
    a = group_of(kernels, a);
    b = group_of(kernels, b);
    kernels[a > b ? a : b].group = a > b ? b : a;
}

/* The directives after the parameters show launch bounds and cluster sizes, also in a stand-in. */
static bool describe_kernel(struct kernel_finder *self, uint32_t definition,
                            const struct offcut_ptx_item *entry)
{
    const struct offcut_cuda_declaration *declaration = &self->lowered.declarations[definition];
    uint32_t number = self->kernels->count++;
    struct offcut_cuda_kernel *kernel = &self->kernels->items[number];
    *kernel =
        (struct offcut_cuda_kernel){ entry->name, .id = declaration->id, declaration->has_guard, number };
    restart(self);
    visit(self, definition);
    search(self);
    if (!find_pieces(self, kernel))
        return false;
    for (uint32_t i = 0; i < self->found_count; i++) {
        struct reached_declaration *reached = &self->reached[self->found[i]];
        const struct offcut_cuda_declaration *used = &self->lowered.declarations[self->found[i]];
        kernel->tokens += used->is_type ? 0 : used->end - used->first;
        if (reached->binds && reached->user) {
            tie(self->kernels->items, number, reached->user - 1);
            kernel->tie = offcut_span_of(offcut_arena_printf(
                self->arena, "%.*s", (int)name_of(self, used).size, name_of(self, used).data));
        }
        reached->user = reached->user ? reached->user : number + 1;
    }
    for (uint32_t i = 0; i < kernel->piece_count; i++)
        offcut_buf_add_le(&self->text, sizeof(uint64_t), kernel->pieces[i]);
    offcut_buf_add(&self->text, &self->lowered.rest, sizeof self->lowered.rest);
    offcut_buf_add_span(&self->text, entry->name);
    offcut_buf_add_span(
        &self->text,
        offcut_span_between(entry->params.size ? entry->params.data + entry->params.size : entry->tail.data,
                            entry->tail.data + entry->tail.size));
    kernel->key = offcut_digest_of(offcut_buf_span(&self->text));
    return true;
}

/* A sum of keys does not depend on the order of the kernels. */
static bool settle_groups(struct kernel_finder *self)
{
    struct offcut_cuda_kernel *kernels = self->kernels->items;
    uint32_t count = self->kernels->count;
    struct offcut_map ids = { .arena = self->arena };
    struct offcut_digest *sums = offcut_arena_new(self->arena, count, sizeof *sums);
    for (uint32_t i = 0; i < count; i++) {
        struct offcut_span id = { (const char *)&kernels[i].id, sizeof kernels[i].id };
        if (kernels[i].has_guard && offcut_map_get(&ids, id) != OFFCUT_NONE)
            tie(kernels, i, offcut_map_get(&ids, id));
        else if (kernels[i].has_guard)
            (void)offcut_map_put(&ids, id, i);
    }
    for (uint32_t i = 0; sums && i < count; i++) {
        kernels[i].group = group_of(kernels, i);
        for (size_t b = 0; b < sizeof sums->bytes; b++)
            sums[kernels[i].group].bytes[b] ^= kernels[i].key.bytes[b];
    }
    for (uint32_t i = 0; sums && i < count; i++) {
        const struct offcut_digest both[] = { kernels[i].key, sums[kernels[i].group] };
        kernels[i].key = offcut_digest_of((struct offcut_span){ (const char *)both, sizeof both });
    }
    return sums != NULL;
}

/* The guards' types tell what this run has compiled. */
static void key_module(struct kernel_finder *self)
{
    const struct offcut_cuda_lowered *lowered = &self->lowered;
    offcut_buf_resize(&self->text, 0);
    for (const struct offcut_cuda_declaration *item = lowered->declarations;
         item < lowered->declarations + lowered->count; item++)
        if (!item->is_type || !offcut_span_find(offcut_cuda_plain(&lowered->tokens, item->first, item->end),
                                                OFFCUT_CUDA_PREFIX))
            offcut_buf_add(&self->text, &item->sum, sizeof item->sum);
    for (uint32_t i = 0; i < self->kernels->count; i++)
        offcut_buf_add(&self->text, &self->kernels->items[i].key, sizeof(struct offcut_digest));
    self->kernels->key = offcut_digest_of(offcut_buf_span(&self->text));
}

static bool find_kernels(struct kernel_finder *self, struct offcut_error *err)
{
    const struct offcut_ptx *ptx = self->run->ptx;
    uint32_t entries = 0;
    for (uint32_t i = 0; i < ptx->item_count; i++)
        entries += ptx->items[i].kind == OFFCUT_PTX_ENTRY && ptx->items[i].defined;
    self->reached = offcut_arena_new(self->arena, self->lowered.count, sizeof *self->reached);
    self->found = offcut_arena_new(self->arena, self->lowered.count, sizeof *self->found);
    self->piece_turns = offcut_arena_new(self->arena, self->pieces->count, sizeof(uint32_t));
    self->found_pieces = offcut_arena_new(self->arena, self->pieces->count, sizeof(uint32_t));
    self->kernels->items = offcut_arena_new(self->arena, entries, sizeof *self->kernels->items);
    if (!offcut_arena_ok(self->arena, err))
        return false;
    rank_all(self);
    for (uint32_t i = 0; i < self->lowered.count && self->kernels->count < entries; i++) {
        const struct offcut_cuda_declaration *declaration = &self->lowered.declarations[i];
        const struct offcut_ptx_item *entry = declaration->is_kernel && declaration->is_definition
                                                  ? offcut_ptx_find(ptx, name_of(self, declaration))
                                                  : NULL;
        if (entry && entry->kind == OFFCUT_PTX_ENTRY && entry->defined && !describe_kernel(self, i, entry))
            return offcut_fail_memory(err);
    }
    if (self->kernels->count < entries)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the device code that cicc writes as C lacks a kernel");
    key_module(self);
    return (settle_groups(self) || offcut_fail_memory(err)) && offcut_arena_ok(self->arena, err);
}

bool offcut_cuda_kernels_find(struct offcut_arena *arena, const struct offcut_cuda_pieces *pieces,
                              const struct offcut_cuda_run_output *run, struct offcut_cuda_kernels *out,
                              struct offcut_error *err)
{
    *out = (struct offcut_cuda_kernels){ .ranks = offcut_ptx_ranks_in(arena) };
    struct kernel_finder self = { arena,
                                  pieces,
                                  run,
                                  out,
                                  .pieces_of.arena = arena,
                                  .text.arena = arena,
                                  .file = offcut_span_of(""),
                                  .file_number = OFFCUT_NONE };
    bool ok = offcut_cuda_lowered_read(arena, run->lowered, run->has_lines, &self.lowered, err) &&
              find_kernels(&self, err);
    offcut_cuda_tokens_free(&self.lowered.tokens);
    offcut_buf_free(&self.text);
    offcut_buf_free(&self.pieces_of);
    return ok;
}
