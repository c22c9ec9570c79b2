#include "split/cuda/pieces.h"

#include "base/hash.h"
#include "split/cuda/host_code.h"

#include <stdlib.h>

struct piece_maker {
    const struct offcut_cuda_source *source;
    const struct offcut_cuda_lexeme *items;
    struct offcut_cuda_pieces *pieces;
    struct offcut_buf made, edges, lines, text; /* the first three become the arrays */
    uint32_t *files;                            /* by marker */
    uint32_t *first_declarer, *next_declarer;   /* lists by word, of places in source->names */
    uint32_t *declarers;                        /* by such a place: the entity */
    uint32_t *mentioned;                        /* by word: the latest piece that does, plus 1 */
    struct offcut_buf pragmas;                  /* the tokens of those that may change code */
    uint64_t pragma_sum;
    bool by_position;
};

static bool may_change_code(struct offcut_span directive)
{
    static const char *const harmless[] = { "nv_diag",
                                            "diag_",
                                            "GCC diagnostic",
                                            "clang diagnostic",
                                            "GCC system_header",
                                            "GCC visibility",
                                            "GCC unroll",
                                            "GCC ivdep",
                                            "unroll",
                                            "nounroll",
                                            "omp ",
                                            "message",
                                            "once",
                                            "region",
                                            "endregion",
                                            "nv_exec_check_disable",
                                            "hd_warning_disable",
                                            "push_macro",
                                            "pop_macro",
                                            "pack" };
    if (!offcut_span_starts(directive, "#pragma "))
        return true;
    directive = offcut_span_between(directive.data + strlen("#pragma "), directive.data + directive.size);
    for (size_t i = 0; i < OFFCUT_COUNT(harmless); i++)
        if (offcut_span_starts(directive, harmless[i]))
            return false;
    return true;
}

/* "pack" shows in the lowered code. An unknown pragma may act on all that follows it, and a template is
 * instantiated at the end. */
static void find_pragmas(struct piece_maker *self)
{
    const struct offcut_cuda_tokens *tokens = &self->source->tokens;
    for (uint32_t at = 0; at < tokens->count; at++) {
        if (self->items[at].kind != OFFCUT_CUDA_DIRECTIVE ||
            !may_change_code(offcut_cuda_spelling(tokens, at)))
            continue;
        offcut_buf_add(&self->pragmas, &at, sizeof at);
        offcut_buf_add_span(&self->text, offcut_cuda_spelling(tokens, at));
    }
    self->pragma_sum = offcut_checksum(offcut_buf_span(&self->text));
    offcut_buf_resize(&self->text, 0);
}

static size_t pragmas_before(const struct piece_maker *self, uint32_t token)
{
    const uint32_t *pragmas = (const uint32_t *)self->pragmas.data;
    size_t low = 0;
    for (size_t high = self->pragmas.size / sizeof *pragmas; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (pragmas[middle] < token)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void number_files(struct piece_maker *self)
{
    const struct offcut_cuda_tokens *tokens = &self->source->tokens;
    struct offcut_set *files = &self->pieces->files;
    for (uint32_t i = 0; i < tokens->marker_count; i++) {
        if (i && offcut_span_equal(tokens->markers[i].file, tokens->markers[i - 1].file)) {
            self->files[i] = self->files[i - 1];
            continue;
        }
        if (tokens->markers[i].file.size)
            offcut_marker_add_path(&(struct offcut_marker){ .file = tokens->markers[i].file }, &self->text);
        offcut_set_add(files, offcut_buf_span(&self->text));
        self->files[i] = offcut_map_get(&files->index, offcut_buf_span(&self->text));
        offcut_buf_resize(&self->text, 0);
    }
}

static void list_declarers(struct piece_maker *self)
{
    const struct offcut_cuda_source *source = self->source;
    memset(self->first_declarer, 0xff, source->tokens.word_count * sizeof *self->first_declarer);
    for (uint32_t i = 0; i < source->entity_count; i++) {
        const struct offcut_cuda_entity *entity = &source->entities[i];
        if (entity->is_library || (entity->is_unclear && entity->has_device_object) ||
            (entity->parameters && entity->function_count &&
             source->functions[entity->first_function].space != OFFCUT_CUDA_ANYWHERE))
            continue;
        for (uint32_t n = entity->first_name; n < entity->first_name + entity->name_count; n++) {
            self->declarers[n] = i;
            self->next_declarer[n] = self->first_declarer[self->items[source->names[n]].value];
            self->first_declarer[self->items[source->names[n]].value] = n;
        }
    }
}

static void add_lines(struct piece_maker *self, uint32_t first, uint32_t end, uint32_t piece)
{
    for (uint32_t at = first; at < end; at++) {
        const struct offcut_cuda_lexeme *token = &self->items[at];
        if (at == first || token->line != token[-1].line || token->marker != token[-1].marker)
            offcut_buf_add(&self->lines,
                           &(struct offcut_cuda_line){ self->files[token->marker], token->line, piece },
                           sizeof(struct offcut_cuda_line));
    }
}

/* The text of a line tells its columns. */
static void add_positions(struct piece_maker *self, uint32_t first, uint32_t end)
{
    const struct offcut_cuda_tokens *tokens = &self->source->tokens;
    const char *start = tokens->text.data + self->items[first].offset;
    const char *line_end = memrchr(tokens->text.data, '\n', self->items[first].offset);
    offcut_buf_add_span(&self->text, tokens->markers[self->items[first].marker].file);
    offcut_buf_add_le(&self->text, sizeof(uint32_t), self->items[first].line);
    offcut_buf_add_le(&self->text, sizeof(uint32_t),
                      (uint64_t)(start - (line_end ? line_end : tokens->text.data)));
    offcut_buf_add_span(&self->text,
                        offcut_span_between(start, tokens->text.data + self->items[end - 1].offset));
}

static void add_edges(struct piece_maker *self, uint32_t piece, uint32_t word)
{
    for (uint32_t n = self->first_declarer[word]; n != OFFCUT_NONE && self->mentioned[word] != piece + 1;
         n = self->next_declarer[n])
        offcut_buf_add(&self->edges, &self->declarers[n], sizeof(uint32_t));
    self->mentioned[word] = piece + 1;
}

/* To the piece that is being made. */
static void add_tokens(struct piece_maker *self, const struct offcut_cuda_entity *entity, uint32_t first,
                       uint32_t end)
{
    uint32_t piece = (uint32_t)(self->made.size / sizeof(struct offcut_cuda_piece));
    offcut_buf_add_span(&self->text, offcut_cuda_plain(&self->source->tokens, first, end));
    offcut_buf_add_le(&self->text, sizeof(uint64_t), self->pragma_sum + pragmas_before(self, first));
    if (self->by_position)
        add_positions(self, first, end);
    add_lines(self, first, end, piece);
    for (uint32_t at = first; !entity->is_library && at < end; at++)
        for (uint32_t word, done = 0;
             (word = offcut_cuda_next_word(&self->source->tokens, at, &done)) != OFFCUT_NONE;)
            add_edges(self, piece, word);
}

static void end_piece(struct piece_maker *self, size_t edges_before)
{
    const struct offcut_cuda_piece piece = {
        offcut_checksum(offcut_buf_span(&self->text)), (uint32_t)(edges_before / sizeof(uint32_t)),
        (uint32_t)((self->edges.size - edges_before) / sizeof(uint32_t))
    };
    offcut_buf_add(&self->made, &piece, sizeof piece);
    offcut_buf_resize(&self->text, 0);
}

static void add_host_statements(struct piece_maker *self, const struct offcut_cuda_entity *entity,
                                const struct offcut_cuda_function *function)
{
    const struct offcut_cuda_lexeme *items = self->items;
    bool has_braces = false;
    for (uint32_t first = function->open + 1, at = first; at <= function->close;) {
        if (!offcut_cuda_is_one_of(&items[at], ";}") &&
            !(items[at].sign == '{' && offcut_cuda_opens_block(items, at))) {
            for (uint32_t end = offcut_cuda_after(&self->source->tokens, at); at < end; at++)
                has_braces |= items[at].sign == '{';
            continue;
        }
        if (has_braces) {
            size_t edges = self->edges.size;
            add_tokens(self, entity, first, at);
            end_piece(self, edges);
        } else {
            add_lines(self, first, at, OFFCUT_NONE);
        }
        has_braces = false;
        first = ++at;
    }
}

static void add_bodies(struct piece_maker *self, uint32_t number)
{
    const struct offcut_cuda_entity *entity = &self->source->entities[number];
    for (uint32_t i = 0; i < entity->function_count; i++) {
        const struct offcut_cuda_function *function = &self->source->functions[entity->first_function + i];
        if (function->space == OFFCUT_CUDA_HOST) {
            add_host_statements(self, entity, function);
        } else if (function->space != OFFCUT_CUDA_ANYWHERE) {
            size_t edges = self->edges.size;
            offcut_buf_add(&self->edges, &number, sizeof number);
            add_tokens(self, entity, function->first, function->close + 1);
            end_piece(self, edges);
        }
    }
}

static int compare_lines(const void *left, const void *right)
{
    const struct offcut_cuda_line *a = left, *b = right;
    return a->file != b->file   ? (a->file > b->file) - (a->file < b->file)
           : a->line != b->line ? (a->line > b->line) - (a->line < b->line)
                                : (a->piece > b->piece) - (a->piece < b->piece);
}

static void make_pieces(struct piece_maker *self)
{
    const struct offcut_cuda_source *source = self->source;
    find_pragmas(self);
    number_files(self);
    list_declarers(self);
    for (const struct offcut_cuda_entity *entity = source->entities;
         entity < source->entities + source->entity_count; entity++) {
        size_t edges = self->edges.size;
        for (struct offcut_cuda_stretch part = { 0 }; offcut_cuda_next_stretch(source, entity, &part);)
            add_tokens(self, entity, part.first, part.end);
        end_piece(self, edges);
    }
    for (uint32_t i = 0; i < source->entity_count; i++)
        add_bodies(self, i);
}

bool offcut_cuda_pieces_make(const struct offcut_cuda_source *source, bool by_position,
                             struct offcut_cuda_pieces *out)
{
    struct offcut_arena *arena = offcut_cuda_arena(source);
    const struct offcut_buf empty = { .arena = arena };
    struct piece_maker self = { source,           source->tokens.items,      out, empty, empty, empty, empty,
                                .pragmas = empty, .by_position = by_position };
    *out = (struct offcut_cuda_pieces){ .files.list.arena = arena,
                                        .whole_sum = offcut_checksum(source->tokens.text) };
    self.files = offcut_arena_new(arena, source->tokens.marker_count, sizeof(uint32_t));
    self.first_declarer = offcut_arena_new(arena, source->tokens.word_count, sizeof(uint32_t));
    self.mentioned = offcut_arena_new(arena, source->tokens.word_count, sizeof(uint32_t));
    self.next_declarer = offcut_arena_new(arena, source->name_count, sizeof(uint32_t));
    self.declarers = offcut_arena_new(arena, source->name_count, sizeof(uint32_t));
    if (arena->failed)
        return false;
    make_pieces(&self);
    offcut_buf_free(&self.text);
    out->items = (struct offcut_cuda_piece *)self.made.data;
    out->count = (uint32_t)(self.made.size / sizeof *out->items);
    out->edges = (uint32_t *)self.edges.data;
    out->lines = (struct offcut_cuda_line *)self.lines.data;
    if ((out->line_count = (uint32_t)(self.lines.size / sizeof *out->lines)))
        qsort(out->lines, out->line_count, sizeof *out->lines, compare_lines);
    return !arena->failed;
}

uint32_t offcut_cuda_pieces_file(const struct offcut_cuda_pieces *pieces, struct offcut_span file)
{
    struct offcut_buf path = { .arena = pieces->files.list.arena };
    if (file.size)
        offcut_marker_add_path(&(struct offcut_marker){ .file = file }, &path);
    uint32_t number = offcut_map_get(&pieces->files.index, offcut_buf_span(&path));
    offcut_buf_free(&path);
    return number;
}

const struct offcut_cuda_line *offcut_cuda_pieces_on(const struct offcut_cuda_pieces *pieces, uint32_t file,
                                                     uint32_t line, uint32_t *count)
{
    const struct offcut_cuda_line wanted = { file, line, 0 };
    uint32_t low = 0;
    for (uint32_t high = pieces->line_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (compare_lines(&pieces->lines[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *count = 0;
    while (low + *count < pieces->line_count && pieces->lines[low + *count].file == file &&
           pieces->lines[low + *count].line == line)
        ++*count;
    return *count ? &pieces->lines[low] : NULL;
}
