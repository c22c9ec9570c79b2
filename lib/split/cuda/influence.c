#include "split/cuda/influence.h"

#include "base/hash.h"

#include <stdlib.h>

/* A name is declared before it is used, so only overloads and definitions that come later need another. */
enum { MOST_PASSES = 32 };

struct influence_finder {
    const struct offcut_cuda_source *source;
    const struct offcut_cuda_lexeme *items;
    struct offcut_cuda_influence *influence;
    bool changed;
};

struct text_sums {
    uint64_t *entities, *functions;
};

static struct text_sums sum_up(const struct offcut_cuda_source *source, struct offcut_arena *arena)
{
    struct text_sums sums = { offcut_arena_new(arena, source->entity_count, sizeof(uint64_t)),
                              offcut_arena_new(arena, source->function_count, sizeof(uint64_t)) };
    for (uint32_t i = 0; sums.entities && i < source->entity_count; i++)
        for (struct offcut_cuda_stretch part = { 0 };
             offcut_cuda_next_stretch(source, &source->entities[i], &part);)
            sums.entities[i] = 31 * sums.entities[i] +
                               offcut_checksum(offcut_cuda_plain(&source->tokens, part.first, part.end));
    for (uint32_t i = 0; sums.functions && i < source->function_count; i++)
        sums.functions[i] = offcut_checksum(
            offcut_cuda_plain(&source->tokens, source->functions[i].first, source->functions[i].close));
    return sums;
}

static struct offcut_span bytes_of(const uint64_t *sum)
{
    return (struct offcut_span){ (const char *)sum, sizeof *sum };
}

static struct offcut_map set_of(const uint64_t *sums, uint32_t count, struct offcut_arena *arena)
{
    struct offcut_map set = { .arena = arena };
    for (uint32_t i = 0; i < count; i++)
        (void)offcut_map_put(&set, bytes_of(&sums[i]), i);
    return set;
}

static void flag_word(struct influence_finder *self, uint32_t word, unsigned flag)
{
    self->changed |= !(self->influence->names[word] & flag);
    self->influence->names[word] |= (uint8_t)flag;
}

static void flag_names(struct influence_finder *self, const struct offcut_cuda_entity *entity, unsigned flag)
{
    for (uint32_t n = entity->first_name; n < entity->first_name + entity->name_count; n++)
        flag_word(self, self->source->names[n], flag);
}

static void give_influence(struct influence_finder *self, uint32_t entity)
{
    self->influence->entities[entity] = true;
    flag_names(self, &self->source->entities[entity], OFFCUT_NAME_HAS_INFLUENCE);
}

static void flag_host_names(struct influence_finder *self, const struct offcut_cuda_source *host,
                            const struct offcut_cuda_entity *entity, const struct offcut_span *spellings)
{
    for (uint32_t n = entity->first_name; n < entity->first_name + entity->name_count; n++) {
        uint32_t word = offcut_map_get(&self->source->tokens.words, spellings[host->names[n]]);
        if (word != OFFCUT_NONE)
            flag_word(self, word, OFFCUT_NAME_HAS_INFLUENCE);
    }
}

/* The toolkit declares the same interface in both passes, by different words. */
static bool compare_passes(struct influence_finder *self, const struct offcut_cuda_source *host)
{
    const struct offcut_cuda_source *source = self->source;
    struct offcut_arena *arena = offcut_cuda_arena(source);
    struct text_sums ours = sum_up(source, arena), theirs = sum_up(host, arena);
    struct offcut_span *spellings = offcut_arena_new(arena, host->tokens.word_count, sizeof *spellings);
    if (arena->failed)
        return false;
    for (uint32_t at = 0; at < host->tokens.count; at++)
        if (offcut_cuda_is_name(&host->tokens.items[at]))
            spellings[host->tokens.items[at].value] = offcut_cuda_spelling(&host->tokens, at);
    struct offcut_map our_entities = set_of(ours.entities, source->entity_count, arena),
                      their_entities = set_of(theirs.entities, host->entity_count, arena),
                      their_functions = set_of(theirs.functions, host->function_count, arena);
    for (uint32_t i = 0; i < source->function_count; i++)
        self->influence->functions[i] =
            offcut_map_get(&their_functions, bytes_of(&ours.functions[i])) != OFFCUT_NONE;
    for (uint32_t i = 0; i < source->entity_count; i++)
        if (!source->entities[i].is_toolkit &&
            offcut_map_get(&their_entities, bytes_of(&ours.entities[i])) == OFFCUT_NONE)
            give_influence(self, i);
    for (uint32_t i = 0; i < host->entity_count; i++)
        if (!host->entities[i].is_toolkit &&
            offcut_map_get(&our_entities, bytes_of(&theirs.entities[i])) == OFFCUT_NONE)
            flag_host_names(self, host, &host->entities[i], spellings);
    offcut_map_free(&our_entities);
    offcut_map_free(&their_entities);
    offcut_map_free(&their_functions);
    return !arena->failed;
}

static void note_internal(struct influence_finder *self, const struct offcut_cuda_entity *entity)
{
    const struct offcut_cuda_source *source = self->source;
    for (uint32_t n = entity->first_name; n < entity->first_name + entity->name_count; n++)
        if (!entity->parameters || self->influence->names[source->names[n]] & OFFCUT_NAME_IS_INTERNAL)
            flag_word(self, source->names[n], OFFCUT_NAME_HAS_UNCLEAR_USES);
    flag_names(self, entity, OFFCUT_NAME_IS_INTERNAL);
    for (uint32_t i = 0; entity->is_type && i < entity->function_count; i++)
        if (source->functions[entity->first_function + i].name != OFFCUT_NONE)
            flag_word(self, source->functions[entity->first_function + i].name, OFFCUT_NAME_HAS_UNCLEAR_USES);
}

/* cicc warns if its last use goes, and no name shows that. */
static bool is_internal_operator(const struct influence_finder *self, const struct offcut_cuda_entity *entity)
{
    bool is_one = entity->is_operator && entity->is_internal && !entity->is_library && !entity->is_templated;
    for (uint32_t at = entity->first; is_one && at < entity->parameters; at++)
        is_one = offcut_cuda_word(&self->items[at]) != OFFCUT_WORD_INLINE;
    return is_one;
}

static bool describe_names(struct influence_finder *self)
{
    const struct offcut_cuda_source *source = self->source;
    for (const struct offcut_cuda_entity *entity = source->entities;
         entity < source->entities + source->entity_count; entity++) {
        flag_names(self, entity, OFFCUT_NAME_IS_DECLARED);
        if ((entity->is_type && !entity->is_class) || entity->is_unclear)
            flag_names(self, entity, OFFCUT_NAME_MAY_BE_SCALAR);
        if (entity->is_type || entity->is_unclear)
            flag_names(self, entity, OFFCUT_NAME_IS_TYPE);
        else if (entity->parameters)
            flag_names(self, entity, OFFCUT_NAME_IS_FUNCTION);
        if (entity->is_internal && !entity->is_library)
            note_internal(self, entity);
        if (is_internal_operator(self, entity))
            return false;
    }
    return true;
}

static bool has_flagged_name(const struct influence_finder *self, const struct offcut_cuda_entity *entity,
                             unsigned flag)
{
    for (uint32_t n = entity->first_name; n < entity->first_name + entity->name_count; n++)
        if (self->influence->names[self->source->names[n]] & flag)
            return true;
    return false;
}

static void flag_words(struct influence_finder *self, uint32_t first, uint32_t end, unsigned flag)
{
    for (uint32_t at = first; at < end; at++)
        if (offcut_cuda_is_name(&self->items[at]))
            flag_word(self, self->items[at].value, flag);
}

/* What a template means can depend on when it is first instantiated, as with a trait that tells whether a
 * type is complete. That matters if device code uses it. */
static bool find_device_names(struct influence_finder *self)
{
    const struct offcut_cuda_source *source = self->source;
    for (unsigned pass = 0; pass < MOST_PASSES; pass++) {
        self->changed = false;
        for (uint32_t i = source->entity_count; i-- > 0;) {
            const struct offcut_cuda_entity *entity = &source->entities[i];
            if (entity->is_library ||
                !(entity->has_device_code || has_flagged_name(self, entity, OFFCUT_NAME_IS_ON_DEVICE)))
                continue;
            for (struct offcut_cuda_stretch part = { 0 }; offcut_cuda_next_stretch(source, entity, &part);)
                flag_words(self, part.first, part.end, OFFCUT_NAME_IS_ON_DEVICE);
            for (uint32_t k = 0; k < entity->function_count; k++) {
                const struct offcut_cuda_function *function = &source->functions[entity->first_function + k];
                if (function->space != OFFCUT_CUDA_HOST || entity->has_device_code)
                    flag_words(self, function->open, function->close, OFFCUT_NAME_IS_ON_DEVICE);
            }
        }
        if (!self->changed)
            return true;
    }
    return false;
}

/* The toolkit's plain headers hold the vector types and the mathematical functions. */
static bool is_origin(const struct influence_finder *self, const struct offcut_cuda_entity *entity)
{
    return entity->has_device_object || (entity->has_device_code && !entity->is_toolkit) ||
           (!entity->is_library && entity->is_templated &&
            (entity->defines_friend || has_flagged_name(self, entity, OFFCUT_NAME_IS_ON_DEVICE)));
}

/* A member has influence only if its class has. `own` is the token of the name that is being declared. */
static bool mentions(const struct influence_finder *self, uint32_t first, uint32_t end, uint32_t own)
{
    for (const struct offcut_cuda_lexeme *token = &self->items[first]; token < &self->items[end]; token++)
        if (token->kind == OFFCUT_CUDA_WORD &&
            self->influence->names[token->value] & OFFCUT_NAME_HAS_INFLUENCE && token != &self->items[own] &&
            (!offcut_cuda_is_member(token) || token[-1].sign == ':'))
            return true;
    return false;
}

/* A function that is no template is compiled whether or not it is used, so its body passes nothing on. */
static bool passes_influence_on(const struct influence_finder *self, const struct offcut_cuda_entity *entity)
{
    for (struct offcut_cuda_stretch part = { 0 }; offcut_cuda_next_stretch(self->source, entity, &part);)
        if (mentions(self, part.first, part.end, entity->parameters ? entity->parameters - 1 : 0))
            return true;
    for (uint32_t i = 0; i < entity->function_count; i++) {
        const struct offcut_cuda_function *function = &self->source->functions[entity->first_function + i];
        if ((function->is_templated || function->is_qualified) &&
            mentions(self, function->open, function->close, 0))
            return true;
    }
    return false;
}

/* These are called without their names: by an expression, a range-based loop or a structured binding. */
static bool is_implicit(const struct influence_finder *self, const struct offcut_cuda_entity *entity)
{
    static const char *const names[] = { "begin", "end", "get" };
    for (size_t i = 0; entity->parameters && i < OFFCUT_COUNT(names); i++)
        for (uint32_t n = entity->first_name; n < entity->first_name + entity->name_count; n++)
            if (self->source->names[n] ==
                offcut_map_get(&self->source->tokens.words, offcut_span_of(names[i])))
                return true;
    return entity->is_operator;
}

static bool is_template_parameter(const struct influence_finder *self,
                                  const struct offcut_cuda_entity *entity, uint32_t word)
{
    for (uint32_t at = entity->first; entity->is_templated && at < entity->parameters; at++)
        if (offcut_cuda_word(&self->items[at]) == word &&
            offcut_cuda_is_one_of(&self->items[at + 1], ",>=") &&
            !offcut_cuda_is_one_of(&self->items[at - 1], "<,:"))
            return true;
    return false;
}

/* Whoever calls it has an argument of one of its parameters' classes. That is not certain if another
 * parameter takes any type, and this one has no arguments to deduce: false then. */
static bool pass_to_parameters(struct influence_finder *self, const struct offcut_cuda_entity *entity)
{
    bool has_class = false, has_deduced = false, takes_any = false;
    for (uint32_t at = entity->parameters, angles = 0; at < self->items[entity->parameters].value; at++) {
        const struct offcut_cuda_lexeme *token = &self->items[at];
        angles += (uint32_t)(token->sign == '<') - (angles && token->sign == '>');
        if (angles || token->kind != OFFCUT_CUDA_WORD || offcut_cuda_starts_scope(token + 1))
            continue;
        unsigned flags = self->influence->names[token->value];
        if (token->value == OFFCUT_WORD_AUTO ||
            (offcut_cuda_is_name(token) && is_template_parameter(self, entity, token->value))) {
            takes_any = true;
        } else if (flags & OFFCUT_NAME_IS_TYPE &&
                   (!(flags & OFFCUT_NAME_MAY_BE_SCALAR) || flags & OFFCUT_NAME_HAS_INFLUENCE)) {
            flag_word(self, token->value, OFFCUT_NAME_HAS_INFLUENCE);
            has_class = true;
            has_deduced |= token[1].sign == '<';
        }
    }
    return has_deduced || (has_class && !takes_any);
}

static bool spread(struct influence_finder *self)
{
    const struct offcut_cuda_source *source = self->source;
    for (unsigned pass = 0; pass < MOST_PASSES; pass++) {
        self->changed = false;
        for (uint32_t i = 0; i < source->entity_count; i++) {
            const struct offcut_cuda_entity *entity = &source->entities[i];
            if (!self->influence->entities[i] &&
                (is_origin(self, entity) || passes_influence_on(self, entity)))
                give_influence(self, i);
            if (self->influence->entities[i] && is_implicit(self, entity) &&
                (entity->is_templated || passes_influence_on(self, entity)) &&
                !pass_to_parameters(self, entity))
                return false;
        }
        if (!self->changed)
            return true;
    }
    return false;
}

bool offcut_cuda_influence_find(const struct offcut_cuda_source *device,
                                const struct offcut_cuda_source *host, struct offcut_cuda_influence *out)
{
    struct offcut_arena *arena = offcut_cuda_arena(device);
    struct influence_finder self = { device, device->tokens.items, out, false };
    *out = (struct offcut_cuda_influence){ offcut_arena_new(arena, device->tokens.word_count,
                                                            sizeof *out->names),
                                           offcut_arena_new(arena, device->entity_count, sizeof(bool)),
                                           offcut_arena_new(arena, device->function_count, sizeof(bool)) };
    if (arena->failed)
        return false;
    return describe_names(&self) && compare_passes(&self, host) && find_device_names(&self) && spread(&self);
}
