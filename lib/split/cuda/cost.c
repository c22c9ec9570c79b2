/* The back end's time goes with the size of the code after unrolling. A loop counts as unrolled if a pragma
 * says so, or if its bound is a small literal or a template parameter. */
#include "split/cuda/cost.h"

#include <stdlib.h>

enum {
    TOKEN_COST = 40,           /* microseconds */
    FRONT_END_BYTE_COST = 300, /* nanoseconds */
    MOST_TRIPS = 32,           /* beyond this, a number is more likely a block size than a trip count */
    MOST_COPIES = 1024,
    DEEPEST_LOOP = 16,
};

struct source_loop {
    size_t braces; /* open around the loop statement */
    uint64_t copies;
    unsigned unknown;
};

static uint64_t number_at(const char *at, const char *end)
{
    uint64_t value = 0;
    for (; at < end && *at >= '0' && *at <= '9' && value < UINT32_MAX; at++)
        value = value * 10 + (uint64_t)(*at - '0');
    return value;
}

static bool is_parameter(const struct offcut_cuda_entity *entity, struct offcut_span word)
{
    struct offcut_cuda_lexer lexer =
        offcut_cuda_lexer_of(entity->parameters.size ? entity->parameters : offcut_span_of(""));
    for (struct offcut_cuda_token token; (token = offcut_cuda_next(&lexer)).kind != OFFCUT_CUDA_END;)
        if (offcut_span_equal(token.text, word))
            return true;
    return false;
}

/* Reads the parentheses of a for loop, and multiplies `loop` by it. `pragma` is the line before, if any. */
static void read_loop(struct offcut_cuda_lexer *lexer, const struct offcut_cuda_entity *entity,
                      struct offcut_span pragma, struct source_loop *loop)
{
    struct offcut_cuda_token token, previous = { 0 }, bound = { 0 }, start = { 0 };
    size_t depth = 0, semicolons = 0;
    do {
        token = offcut_cuda_next(lexer);
        depth += offcut_cuda_is_sign(token, '(');
        depth -= depth && offcut_cuda_is_sign(token, ')');
        if (offcut_cuda_is_sign(token, ';') && ++semicolons <= 2)
            *(semicolons == 1 ? &start : &bound) = previous;
        previous = token;
    } while (depth && token.kind != OFFCUT_CUDA_END);

    bool asked = offcut_span_starts(pragma, "#pragma unroll"),
         from_constant = start.kind == OFFCUT_CUDA_NUMBER;
    size_t count_at = strlen("#pragma unroll ");
    uint64_t trips =
        asked && pragma.size > count_at ? number_at(pragma.data + count_at, pragma.data + pragma.size) : 0;
    if (!trips && bound.kind == OFFCUT_CUDA_NUMBER && (asked || from_constant))
        trips = number_at(bound.text.data, bound.text.data + bound.text.size);
    if (trips && (asked || trips <= MOST_TRIPS))
        loop->copies = loop->copies * trips < MOST_COPIES ? loop->copies * trips : MOST_COPIES;
    else if (asked || (from_constant && bound.kind == OFFCUT_CUDA_WORD && is_parameter(entity, bound.text)))
        loop->unknown += loop->unknown + 1 < OFFCUT_CUDA_UNROLL_DEPTH;
}

struct offcut_cuda_weight offcut_cuda_weigh(const struct offcut_cuda_entity *entity)
{
    struct offcut_cuda_weight weight = { 0 };
    struct offcut_cuda_lexer lexer = offcut_cuda_lexer_of(entity->text);
    struct source_loop loops[DEEPEST_LOOP] = { { .copies = 1 } };
    struct offcut_span pragma = { 0 };
    size_t depth = 0, braces = 0;
    for (struct offcut_cuda_token token; (token = offcut_cuda_next(&lexer)).kind != OFFCUT_CUDA_END;) {
        weight.tokens[loops[depth].unknown] += loops[depth].copies;
        if (offcut_cuda_is_word(token, "for") && depth + 1 < DEEPEST_LOOP) {
            loops[depth + 1] = loops[depth];
            loops[++depth].braces = braces;
            read_loop(&lexer, entity, pragma, &loops[depth]);
        }
        pragma = token.kind == OFFCUT_CUDA_DIRECTIVE ? token.text : (struct offcut_span){ 0 };
        braces += offcut_cuda_is_sign(token, '{');
        braces -= braces && offcut_cuda_is_sign(token, '}');
        if (offcut_cuda_is_sign(token, ';') || offcut_cuda_is_sign(token, '}'))
            while (depth && loops[depth].braces >= braces)
                depth--;
    }
    return weight;
}

uint64_t offcut_cuda_cost(const struct offcut_cuda_weight *weight, uint64_t trips)
{
    uint64_t tokens = 0;
    for (uint64_t i = 0, copies = 1; i < OFFCUT_CUDA_UNROLL_DEPTH; i++) {
        tokens += weight->tokens[i] * copies;
        copies = copies * trips < MOST_COPIES ? copies * trips : MOST_COPIES;
    }
    return tokens * TOKEN_COST;
}

/* The geometric mean of literals such as Li16E. */
uint64_t offcut_cuda_trips(struct offcut_span name)
{
    enum { MOST_LITERALS = 8 };
    uint64_t product = 1;
    unsigned count = 0;
    for (size_t i = 0; i + 2 < name.size && count < MOST_LITERALS; i++) {
        uint64_t value = name.data[i] == 'L' && strchr("ijlm", name.data[i + 1])
                             ? number_at(name.data + i + 2, name.data + name.size)
                             : 0;
        if (value >= 4) { /* Smaller ones are mostly switches. */
            product *= value < (uint64_t)MOST_TRIPS * 2 ? value : (uint64_t)MOST_TRIPS * 2;
            count++;
        }
    }
    for (uint64_t trips = 1; count; trips++) {
        uint64_t power = 1;
        for (unsigned i = 0; i < count; i++)
            power *= trips;
        if (power >= product || trips == MOST_TRIPS)
            return trips;
    }
    return OFFCUT_CUDA_USUAL_TRIPS;
}

uint64_t offcut_cuda_front_end_cost(const struct offcut_cuda_source *source)
{
    return (uint64_t)source->text.size * FRONT_END_BYTE_COST / 1000 + 1;
}
