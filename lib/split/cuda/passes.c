#include "split/cuda/passes.h"

#include "base/hash.h"
#include "split/cuda/host_code.h"

/* One text's checksums, as a list and as a set. */
struct pass_sums {
    const struct offcut_cuda_source *source;
    uint64_t *entities, *functions;
    struct offcut_map all;
};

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
                              { .arena = arena } };
    for (uint32_t i = 0; sums.entities && sums.functions && i < source->entity_count; i++)
        sum_entity(&sums, i);
    return sums;
}

/* Marks, among `words`, the names of the entities that one text has and the other lacks. */
static void mark_names(const struct pass_sums *has, const struct pass_sums *lacks,
                       const struct offcut_map *words, bool *differs)
{
    const struct offcut_cuda_source *source = has->source;
    for (uint32_t i = 0; i < source->entity_count; i++) {
        const struct offcut_cuda_entity *entity = &source->entities[i];
        if (offcut_map_get(&lacks->all, bytes_of(&has->entities[i])) != OFFCUT_NONE)
            continue;
        for (uint32_t n = entity->first_name; n < entity->first_name + entity->name_count; n++) {
            uint32_t word = offcut_map_get(words, offcut_cuda_spelling(&source->tokens, source->names[n]));
            if (word != OFFCUT_NONE)
                differs[word] = true;
        }
    }
}

static bool mentions(const struct offcut_cuda_source *source, const struct offcut_cuda_function *function,
                     const bool *differs)
{
    for (uint32_t at = function->first; at < function->close; at++)
        if (offcut_cuda_is_name(&source->tokens.items[at]) && differs[source->tokens.items[at].value])
            return true;
    return false;
}

uint64_t offcut_cuda_sum_own_bodies(const struct offcut_cuda_source *source,
                                    const struct offcut_cuda_source *other)
{
    struct offcut_arena *arena = offcut_cuda_arena(source);
    struct pass_sums ours = sum_up(source, arena), theirs = sum_up(other, arena);
    bool *differs = offcut_arena_new(arena, source->tokens.word_count, sizeof *differs);
    uint64_t sum = 0;
    if (!differs || arena->failed)
        return 0;
    mark_names(&ours, &theirs, &source->tokens.words, differs);
    mark_names(&theirs, &ours, &source->tokens.words, differs);
    for (uint32_t i = 0; i < source->function_count; i++)
        if (offcut_cuda_is_plain(source, &source->functions[i]) &&
            (offcut_map_get(&theirs.all, bytes_of(&ours.functions[i])) == OFFCUT_NONE ||
             mentions(source, &source->functions[i], differs)))
            sum = join_sums(join_sums(sum, i), ours.functions[i]);
    offcut_map_free(&ours.all);
    offcut_map_free(&theirs.all);
    return sum;
}
