#include "split/cuda/passes.h"

#include "base/hash.h"
#include "split/cuda/host_code.h"

/* One text's checksums, as a list and as a set. */
struct pass_sums {
    const struct offcut_cuda_source *source;
    uint64_t *entities, *functions;
    struct offcut_map all;
    bool *device_uses; /* by word: whether the body of a device function has it */
};

struct pass_comparison {
    const struct offcut_cuda_source *source;
    bool *differs;   /* by word */
    bool all_differ; /* as with an operator, which is used without a name */
    bool has_changed;
};

/* A name is declared before it is used, so only overloads and definitions that come later need another. */
enum { MOST_ROUNDS = 16 };

static uint64_t join_sums(uint64_t sum, uint64_t next)
{
    const uint64_t both[] = { sum, next };
    return offcut_checksum((struct offcut_span){ (const char *)both, sizeof both });
}

static struct offcut_span bytes_of(const uint64_t *sum)
{
    return (struct offcut_span){ (const char *)sum, sizeof *sum };
}

/* A host template's body is a part of its declaration, for whoever uses it instantiates that. */
static void sum_entity(struct pass_sums *self, uint32_t number)
{
    const struct offcut_cuda_source *source = self->source;
    const struct offcut_cuda_entity *entity = &source->entities[number];
    uint64_t *sum = &self->entities[number];
    for (struct offcut_cuda_stretch part = { 0 }; offcut_cuda_next_stretch(source, entity, &part);)
        *sum = join_sums(*sum, offcut_checksum(offcut_cuda_plain(&source->tokens, part.first, part.end)));
    for (uint32_t i = entity->first_function; i < entity->first_function + entity->function_count; i++) {
        const struct offcut_cuda_function *function = &source->functions[i];
        for (uint32_t at = function->open; function->space != OFFCUT_CUDA_HOST && at < function->close; at++)
            if (offcut_cuda_is_name(&source->tokens.items[at]))
                self->device_uses[source->tokens.items[at].value] = true;
        if (function->space != OFFCUT_CUDA_HOST)
            continue;
        self->functions[i] =
            offcut_checksum(offcut_cuda_plain(&source->tokens, function->first, function->close));
        (void)offcut_map_put(&self->all, bytes_of(&self->functions[i]), i);
        *sum = function->is_templated ? join_sums(*sum, self->functions[i]) : *sum;
    }
    (void)offcut_map_put(&self->all, bytes_of(sum), number);
}

static struct pass_sums sum_up(const struct offcut_cuda_source *source, struct offcut_arena *arena)
{
    struct pass_sums sums = { source,
                              offcut_arena_new(arena, source->entity_count, sizeof(uint64_t)),
                              offcut_arena_new(arena, source->function_count, sizeof(uint64_t)),
                              { .arena = arena },
                              offcut_arena_new(arena, source->tokens.word_count, sizeof(bool)) };
    for (uint32_t i = 0; sums.entities && sums.functions && sums.device_uses && i < source->entity_count; i++)
        sum_entity(&sums, i);
    return sums;
}

/* The entity may be of either text. */
static void mark_entity(struct pass_comparison *self, const struct offcut_cuda_source *source,
                        const struct offcut_cuda_entity *entity)
{
    self->all_differ |= entity->parameters && !entity->name_count;
    for (uint32_t n = entity->first_name; n < entity->first_name + entity->name_count; n++) {
        uint32_t word = offcut_map_get(&self->source->tokens.words,
                                       offcut_cuda_spelling(&source->tokens, source->names[n]));
        if (word != OFFCUT_NONE && !self->differs[word])
            self->has_changed = self->differs[word] = true;
    }
}

static void mark_missing(struct pass_comparison *self, const struct pass_sums *has,
                         const struct pass_sums *lacks)
{
    for (uint32_t i = 0; i < has->source->entity_count; i++)
        if (offcut_map_get(&lacks->all, bytes_of(&has->entities[i])) == OFFCUT_NONE)
            mark_entity(self, has->source, &has->source->entities[i]);
}

static bool mentions(const struct pass_comparison *self, uint32_t first, uint32_t end)
{
    const struct offcut_cuda_lexeme *items = self->source->tokens.items;
    for (uint32_t at = first; at < end; at++)
        if (offcut_cuda_is_name(&items[at]) && self->differs[items[at].value])
            return true;
    return false;
}

static bool declaration_mentions(const struct pass_comparison *self, const struct offcut_cuda_entity *entity)
{
    for (struct offcut_cuda_stretch part = { 0 }; offcut_cuda_next_stretch(self->source, entity, &part);)
        if (mentions(self, part.first, part.end))
            return true;
    for (uint32_t i = 0; i < entity->function_count; i++) {
        const struct offcut_cuda_function *function = &self->source->functions[entity->first_function + i];
        if (function->space == OFFCUT_CUDA_HOST && function->is_templated &&
            mentions(self, function->open, function->close))
            return true;
    }
    return false;
}

/* Names are not looked up, so all that share one differ together. */
static void spread(struct pass_comparison *self)
{
    const struct offcut_cuda_source *source = self->source;
    for (unsigned round = 0; self->has_changed && !(self->all_differ |= round == MOST_ROUNDS); round++) {
        self->has_changed = false;
        for (uint32_t i = 0; i < source->entity_count; i++)
            if (declaration_mentions(self, &source->entities[i]))
                mark_entity(self, source, &source->entities[i]);
    }
}

/* If only the other's device code uses a name, host code may hold our last use, without which cicc warns. */
static void mark_their_uses(struct pass_comparison *self, const struct pass_sums *ours,
                            const struct pass_sums *theirs)
{
    const struct offcut_cuda_source *source = self->source;
    for (const struct offcut_cuda_entity *entity = source->entities;
         entity < source->entities + source->entity_count; entity++) {
        for (uint32_t n = entity->first_name;
             !entity->is_library && n < entity->first_name + entity->name_count; n++) {
            uint32_t word = source->tokens.items[source->names[n]].value,
                     their_word = offcut_map_get(&theirs->source->tokens.words,
                                                 offcut_cuda_spelling(&source->tokens, source->names[n]));
            self->differs[word] |=
                !ours->device_uses[word] && their_word != OFFCUT_NONE && theirs->device_uses[their_word];
        }
    }
}

uint64_t offcut_cuda_sum_own_bodies(const struct offcut_cuda_source *source,
                                    const struct offcut_cuda_source *other)
{
    struct offcut_arena *arena = offcut_cuda_arena(source);
    struct pass_sums ours = sum_up(source, arena), theirs = sum_up(other, arena);
    struct pass_comparison self = { source, offcut_arena_new(arena, source->tokens.word_count, sizeof(bool)),
                                    .all_differ = false };
    uint64_t sum = 0;
    if (!self.differs || arena->failed)
        return 0;
    mark_missing(&self, &ours, &theirs);
    mark_missing(&self, &theirs, &ours);
    spread(&self);
    mark_their_uses(&self, &ours, &theirs);
    for (uint32_t i = 0; i < source->function_count; i++) {
        const struct offcut_cuda_function *function = &source->functions[i];
        if (offcut_cuda_is_plain(source, function) &&
            (self.all_differ || offcut_map_get(&theirs.all, bytes_of(&ours.functions[i])) == OFFCUT_NONE ||
             mentions(&self, function->first, function->close)))
            sum = join_sums(join_sums(sum, i), ours.functions[i]);
    }
    offcut_map_free(&ours.all);
    offcut_map_free(&theirs.all);
    return sum;
}
