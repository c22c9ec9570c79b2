/* A function is decoded into steps, which are then run once in the order of the text, with what the optimiser
 * will know of each value. A local that is stored once holds that value. One that is also stepped by a
 * literal is a loop's counter, and gives the number of trips. Blocks behind a constant condition count for
 * nothing, and so do locals, and arithmetic on constants and on the counters of unrolled loops. clang lays a
 * loop out from its header to its latch, so what was counted between the two is multiplied by the trips.
 *
 * It is a guess, for correctness does not rest on it: widths and signs are ignored, and a callee has one size
 * whatever its arguments are. */
#include "split/ir/size.h"

#include "base/buf.h"
#include "split/ir/text.h"

#include <stdlib.h>

/* Fitted together with the costs in cost.c. */
enum {
    PLAIN_SIZE = OFFCUT_IR_INSTRUCTION_SIZE,
    DIVISION_SIZE = 30,
    BRANCH_SIZE = 19,
    ACCESS_SIZE = 22,       /* of memory; many are merged, or turn out to be of locals */
    FINAL_ACCESS_SIZE = 98, /* one that the optimiser has left, and with it the code around it */
    REFERENCE_SIZE = 2,     /* through a reference, or of constant memory */
};

/* Sizes up to which a loop is unrolled: without a pragma, with one, and with one but no known count. */
enum { AUTO_UNROLL_LIMIT = 2000, PRAGMA_UNROLL_LIMIT = 400000, RUNTIME_UNROLL_LIMIT = 400 };

enum { MOST_TRIPS = 8192, RUNTIME_UNROLL_COUNT = 4, MAX_GROWN = 1 << 26 };

enum operation {
    OTHER,
    LABEL,
    ALLOCA,
    CAST,
    ADDRESS,
    LOAD,
    STORE,
    BRANCH,
    CASE,
    CALL,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    REMAINDER,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    AND,
    OR,
    XOR,
    COMPARE,
    NOTHING
};

/* The outcomes for which a comparison is true. */
enum { LESS = 1, EQUAL = 2, GREATER = 4 };

enum knowledge {
    UNKNOWN,
    CONSTANT,
    PER_TRIP,  /* a constant in each trip of an unrolled loop; the number is that of the first */
    LOCAL,     /* an address within a local, which will be a register */
    REFERENCE, /* one that a helper was given, which more often than not is its caller's local */
};

struct known {
    enum knowledge kind;
    int64_t number;
};

/* A value's number within its function, or else a literal, or neither. */
struct operand {
    uint32_t value;
    struct known literal;
};

struct offcut_ir_step {
    enum operation operation;
    uint32_t result; /* or the label */
    struct operand a, b;
    uint32_t targets[2];
    uint32_t detail; /* a call's size, a comparison's outcomes, or whether a branch closes a loop or a load is
                        of constant memory */
};

struct offcut_ir_fact {
    struct known known;
    uint32_t step; /* 1 + the one that defines it */
    /* A local, which is `slot` to its casts and to itself. */
    uint32_t slot, stores, increment; /* the last is 1 + the step that gives a counter its next value */
    bool escapes;
    struct known contents;
    /* A block. */
    uint32_t entries; /* the branches to it that may be taken, but for its latch */
    bool is_loop, wants_unrolling, forbids_unrolling;
    uint32_t trips; /* 0 if unknown */
    uint64_t grown_before;
};

/* Fact 0 stands for no value. */
static uint32_t value_named(struct offcut_ir_sizer *self, struct offcut_span name)
{
    uint32_t value = offcut_ir_body_value(&self->body, name) - self->body.first_value + 1;
    if (value < self->fact_count)
        return value;
    struct offcut_ir_fact *facts =
        offcut_grow(self->facts, &self->fact_capacity, (size_t)value + 1, sizeof *facts);
    self->body.failed |= !facts;
    if (!facts)
        return 0;
    for (self->facts = facts; self->fact_count <= value;)
        facts[self->fact_count++] = (struct offcut_ir_fact){ 0 };
    return value;
}

static struct operand operand_of(struct offcut_ir_sizer *self, struct offcut_span token)
{
    if (offcut_ir_is_value(token))
        return (struct operand){ .value = value_named(self, token) };
    if (offcut_span_is(token, "true") || offcut_span_is(token, "false"))
        return (struct operand){ .literal = { CONSTANT, token.data[0] == 't' } };
    size_t sign = token.size && token.data[0] == '-';
    int64_t number = offcut_ir_number((struct offcut_span){ token.data + sign, token.size - sign });
    return (
        struct operand){ .literal = { number == UINT32_MAX ? UNKNOWN : CONSTANT, sign ? -number : number } };
}

static struct operand take(struct offcut_ir_sizer *self, struct offcut_span *list)
{
    return operand_of(self, offcut_ir_take_operand(list).value);
}

static enum operation operation_of(struct offcut_span opcode)
{
    static const struct {
        char name[16];
        enum operation operation;
    } names[] = {
        { "load", LOAD },
        { "store", STORE },
        { "call", CALL },
        { "alloca", ALLOCA },
        { "addrspacecast", CAST },
        { "br", BRANCH },
        { "getelementptr", ADDRESS },
        { "add", ADD },
        { "mul", MULTIPLY },
        { "icmp", COMPARE },
        { "sext", CAST },
        { "zext", CAST },
        { "trunc", CAST },
        { "bitcast", CAST },
        { "sub", SUBTRACT },
        { "sdiv", DIVIDE },
        { "udiv", DIVIDE },
        { "srem", REMAINDER },
        { "urem", REMAINDER },
        { "shl", SHIFT_LEFT },
        { "ashr", SHIFT_RIGHT },
        { "lshr", SHIFT_RIGHT },
        { "and", AND },
        { "or", OR },
        { "xor", XOR },
        { "switch", CASE },
        { "ret", NOTHING },
        { "unreachable", NOTHING },
        { "extractvalue", NOTHING },
        { "insertvalue", NOTHING },
    };
    for (size_t i = 0; i < OFFCUT_COUNT(names); i++)
        if (names[i].name[0] == opcode.data[0] && offcut_span_is(opcode, names[i].name))
            return names[i].operation;
    if (!offcut_ir_is_name_char(opcode.data[0]))
        return NOTHING;
    if (opcode.data[0] == 'i' && opcode.size > 1 && offcut_ir_is_digit(opcode.data[1]))
        return CASE;
    return OTHER;
}

static uint32_t outcomes_of(struct offcut_span predicate)
{
    if (predicate.size < 3)
        return offcut_span_is(predicate, "eq") ? EQUAL : LESS | GREATER;
    return (predicate.data[1] == 'l' ? LESS : GREATER) | (predicate.data[2] == 'e' ? EQUAL : 0);
}

static uint32_t add_entry(struct offcut_ir_sizer *self, struct offcut_span label)
{
    uint32_t block = offcut_ir_is_value(label) ? value_named(self, label) : 0;
    self->facts[block].entries++;
    return block;
}

static void read_loop_hints(const struct offcut_ir *ir, const struct offcut_ir_entity *loop,
                            struct offcut_ir_fact *header)
{
    header->is_loop = true;
    OFFCUT_IR_EACH_REF (ref, ir, loop) {
        const struct offcut_ir_entity *hint = offcut_ir_target(ir, ref);
        struct offcut_span text = hint ? offcut_ir_slice(ir, hint->begin, hint->end) : offcut_span_of("");
        header->wants_unrolling |=
            offcut_span_find(text, "loop.unroll.enable") || offcut_span_find(text, "loop.unroll.full");
        header->forbids_unrolling |= offcut_span_find(text, "loop.unroll.disable") != NULL;
    }
}

static void decode_branch(struct offcut_ir_sizer *self, const struct offcut_ir_line *line,
                          struct offcut_ir_step *step)
{
    struct offcut_span list = line->operands;
    struct offcut_ir_operand first = offcut_ir_take_operand(&list);
    if (offcut_span_is(first.type, "label")) {
        step->a.literal = (struct known){ CONSTANT, true };
        step->targets[0] = add_entry(self, first.value);
    } else {
        step->a = operand_of(self, first.value);
        step->targets[0] = add_entry(self, offcut_ir_take_operand(&list).value);
        step->targets[1] = add_entry(self, offcut_ir_take_operand(&list).value);
    }
    const char *mark = offcut_span_find(list, "!llvm.loop");
    for (const struct offcut_ir_ref *ref = line->refs; mark && ref < line->refs_end; ref++) {
        if (self->module->ir->text.data + ref->offset < mark || ref->target == OFFCUT_NONE)
            continue;
        step->detail = self->facts[step->targets[0]].step > 0;
        self->facts[step->targets[0]].entries -= step->detail;
        read_loop_hints(self->module->ir, offcut_ir_target(self->module->ir, ref),
                        &self->facts[step->targets[0]]);
        break;
    }
}

static void let_escape(struct offcut_ir_sizer *self, struct operand operand)
{
    self->facts[self->facts[operand.value].slot].escapes = true;
}

/* A function that is passed to a helper is taken to be called once. */
static void decode_call(struct offcut_ir_sizer *self, const struct offcut_ir_line *line,
                        struct offcut_ir_step *step)
{
    const struct offcut_ir *ir = self->module->ir;
    struct offcut_span arguments, name = offcut_ir_callee(line, &arguments);
    if (offcut_span_starts(name, "@llvm.lifetime.") || offcut_span_starts(name, "@llvm.dbg."))
        return;
    uint64_t size = offcut_span_starts(name, "@llvm.mem") ? REFERENCE_SIZE
                    : name.size && name.data[0] != '@'    ? PLAIN_SIZE
                                                          : 0;
    for (const struct offcut_ir_ref *ref = line->refs; ref < line->refs_end; ref++) {
        const struct offcut_ir_entity *callee = offcut_ir_target(ir, ref);
        if (!callee || callee->kind == OFFCUT_IR_VARIABLE || !offcut_ir_is_global(callee))
            continue;
        uint32_t known = self->call_sizes[self->module->node_of[ref->target]];
        if (callee->linkage != OFFCUT_IR_DECLARATION)
            size += known ? known : OFFCUT_IR_CALL_SIZE;
        else if (!size && arguments.size) /* Without any it reads a register, which is done once. */
            size = PLAIN_SIZE;
    }
    step->detail = size < MAX_GROWN ? (uint32_t)size : MAX_GROWN;
    while (arguments.size)
        let_escape(self, take(self, &arguments));
}

static const struct offcut_ir_step *definition_of(const struct offcut_ir_sizer *self, uint32_t value)
{
    return value && self->facts[value].step ? &self->steps[self->facts[value].step - 1] : NULL;
}

/* The local that the value is loaded from, or 0. */
static uint32_t source_of(const struct offcut_ir_sizer *self, uint32_t value)
{
    const struct offcut_ir_step *step = definition_of(self, value);
    if (step && step->operation == CAST)
        step = definition_of(self, step->a.value);
    return step && step->operation == LOAD ? self->facts[step->b.value].slot : 0;
}

static void note_store(struct offcut_ir_sizer *self, const struct offcut_ir_step *store)
{
    uint32_t slot = self->facts[store->b.value].slot;
    const struct offcut_ir_step *next = definition_of(self, store->a.value);
    let_escape(self, store->a);
    self->facts[slot].stores++;
    if (slot && next && next->operation >= ADD && next->operation <= SHIFT_RIGHT &&
        next->b.literal.kind == CONSTANT && source_of(self, next->a.value) == slot)
        self->facts[slot].increment = self->facts[store->a.value].step;
}

/* `b` becomes the last index that is not a literal; clang writes no more than one. */
static void decode_address(struct offcut_ir_sizer *self, struct offcut_span list, struct offcut_ir_step *step)
{
    (void)offcut_ir_take_operand(&list);
    step->a = take(self, &list);
    step->b.literal.kind = CONSTANT;
    while (list.size) {
        struct operand index = take(self, &list);
        if (index.value)
            step->b = index;
    }
    let_escape(self, step->a);
}

static void decode_operands(struct offcut_ir_sizer *self, const struct offcut_ir_line *line,
                            struct offcut_ir_step *step)
{
    struct offcut_span list = line->operands;
    const char *end = list.data + list.size;
    switch (step->operation) {
    case ALLOCA:
        self->is_optimized = self->module->pipeline.linked;
        self->facts[step->result].slot = step->result;
        break;
    case CAST: {
        const char *value = offcut_ir_skip_blanks(offcut_ir_skip_type(list.data, end), end);
        const char *percent = memchr(list.data, '%', list.size);
        value = percent && percent > value ? percent : value; /* It may have flags. */
        step->a = operand_of(self, offcut_span_between(value, offcut_ir_skip_token(value, end)));
        self->facts[step->result].slot = self->facts[step->a.value].slot;
        break;
    }
    case ADDRESS:
        decode_address(self, list, step);
        break;
    case BRANCH:
        decode_branch(self, line, step);
        break;
    case CASE:
        (void)offcut_ir_take_operand(&list);
        list.size -= list.size && end[-1] == '[';
        step->targets[0] = add_entry(self, offcut_ir_take_operand(&list).value);
        break;
    case CALL:
        decode_call(self, line, step);
        break;
    case LOAD:
        (void)offcut_ir_take_operand(&list);
        step->detail = offcut_span_starts(list, " ptr addrspace(4) ");
        step->b = take(self, &list);
        break;
    case OTHER:
        break;
    default:
        step->detail = step->operation == COMPARE ? outcomes_of(offcut_ir_word(list.data, end)) : 0;
        step->a = take(self, &list);
        step->b = take(self, &list);
        if (step->operation == STORE)
            note_store(self, step);
    }
}

static void decode(struct offcut_ir_sizer *self, const struct offcut_ir_line *line)
{
    struct offcut_ir_step step = { .operation = line->label.size    ? LABEL
                                                : line->opcode.size ? operation_of(line->opcode)
                                                                    : NOTHING };
    if (step.operation == NOTHING)
        return;
    if (line->label.size || line->result.size)
        step.result = value_named(self, line->label.size ? line->label : line->result);
    if (step.operation != LABEL)
        decode_operands(self, line, &step);
    struct offcut_ir_step *steps =
        offcut_grow(self->steps, &self->step_capacity, self->step_count + 1, sizeof *steps);
    self->body.failed |= !steps;
    if (!steps)
        return;
    self->steps = steps;
    steps[self->step_count++] = step;
    self->facts[step.result].step = (uint32_t)self->step_count;
}

static struct known known_of(const struct offcut_ir_sizer *self, struct operand operand)
{
    return operand.value ? self->facts[operand.value].known : operand.literal;
}

static bool is_folded(struct known known)
{
    return known.kind == CONSTANT || known.kind == PER_TRIP;
}

static int64_t calculate(const struct offcut_ir_step *step, int64_t a, int64_t b)
{
    switch (step->operation) {
    case ADD:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case SUBTRACT:
        return (int64_t)((uint64_t)a - (uint64_t)b);
    case MULTIPLY:
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case DIVIDE:
        return b > 0 ? a / b : 0;
    case REMAINDER:
        return b > 0 ? a % b : 0;
    case SHIFT_LEFT:
        return (int64_t)((uint64_t)a << (b & 63));
    case SHIFT_RIGHT:
        return (int64_t)((uint64_t)a >> (b & 63));
    case AND:
        return a & b;
    case OR:
        return a | b;
    case XOR:
        return a ^ b;
    default:
        return (step->detail & (a < b ? LESS : a == b ? EQUAL : GREATER)) != 0;
    }
}

/* The state of the run. */
struct position {
    uint32_t block;
    bool is_dead;
    uint64_t grown;
};

/* For a comparison in a loop's header. If it tells the trips, the counter is known from then on. */
static struct known count_trips(struct offcut_ir_sizer *self, const struct offcut_ir_step *test,
                                struct offcut_ir_fact *header)
{
    struct offcut_ir_fact *counter = &self->facts[source_of(self, test->a.value)];
    struct known bound = known_of(self, test->b);
    if (!counter->increment || counter->stores != 2 || !is_folded(counter->contents) || !is_folded(bound))
        return (struct known){ UNKNOWN, 0 };
    const struct offcut_ir_step *increment = &self->steps[counter->increment - 1];
    uint32_t trips = 0;
    for (int64_t at = counter->contents.number; trips <= MOST_TRIPS && calculate(test, at, bound.number);
         trips++)
        at = calculate(increment, at, increment->b.literal.number);
    if (trips == 0 && counter->contents.kind == CONSTANT && bound.kind == CONSTANT)
        return (struct known){ CONSTANT, false };
    if (trips > MOST_TRIPS || header->forbids_unrolling)
        return (struct known){ UNKNOWN, 0 };
    header->trips = trips ? trips : 1;
    counter->contents.kind = PER_TRIP;
    return (struct known){ PER_TRIP, true };
}

static uint32_t run_arithmetic(struct offcut_ir_sizer *self, const struct offcut_ir_step *step,
                               uint32_t block)
{
    struct known a = known_of(self, step->a), b = known_of(self, step->b),
                 *result = &self->facts[step->result].known;
    if (is_folded(a) && is_folded(b))
        *result = (struct known){ a.kind > b.kind ? a.kind : b.kind, calculate(step, a.number, b.number) };
    else if (step->operation == COMPARE && self->facts[block].is_loop && !self->facts[block].trips)
        *result = count_trips(self, step, &self->facts[block]);
    if (result->kind != UNKNOWN)
        return 0;
    return (step->operation == DIVIDE || step->operation == REMAINDER) && !is_folded(b) ? DIVISION_SIZE
                                                                                        : PLAIN_SIZE;
}

static uint32_t run_access(struct offcut_ir_sizer *self, const struct offcut_ir_step *step)
{
    uint32_t number = self->facts[step->b.value].slot;
    struct offcut_ir_fact *slot = &self->facts[number];
    if (!number) {
        enum knowledge address = known_of(self, step->b).kind;
        if (address == LOCAL)
            return 0;
        if (address == REFERENCE || step->detail)
            return REFERENCE_SIZE;
        return self->is_optimized ? FINAL_ACCESS_SIZE : ACCESS_SIZE;
    }
    if (step->operation == STORE)
        slot->contents = known_of(self, step->a);
    else if (slot->stores == 1 ? !slot->escapes || slot->contents.kind != CONSTANT
                               : slot->increment && slot->contents.kind == PER_TRIP)
        self->facts[step->result].known = slot->contents;
    return 0;
}

static void close_loop(const struct offcut_ir_fact *header, struct position *at)
{
    uint64_t body = at->grown > header->grown_before ? at->grown - header->grown_before : 0,
             unrolled = body * header->trips;
    if (header->trips && unrolled <= (header->wants_unrolling ? PRAGMA_UNROLL_LIMIT : AUTO_UNROLL_LIMIT))
        at->grown += unrolled - body;
    else if (header->wants_unrolling && body <= RUNTIME_UNROLL_LIMIT)
        at->grown += body * RUNTIME_UNROLL_COUNT;
}

static void run_branch(struct offcut_ir_sizer *self, const struct offcut_ir_step *step, struct position *at)
{
    struct known condition = known_of(self, step->a);
    for (int i = 0; i < 2; i++)
        if (at->is_dead || (condition.kind == CONSTANT && (condition.number & 1) == i))
            self->facts[step->targets[i]].entries--;
    if (!at->is_dead && step->operation == BRANCH && !is_folded(condition))
        at->grown += BRANCH_SIZE;
    if (!at->is_dead && step->detail)
        close_loop(&self->facts[step->targets[0]], at);
}

/* Returns the size of a step that neither starts nor ends a block. */
static uint32_t run(struct offcut_ir_sizer *self, const struct offcut_ir_step *step, uint32_t block)
{
    struct known *result = &self->facts[step->result].known;
    switch (step->operation) {
    case ALLOCA:
        result->kind = LOCAL;
        return 0;
    case CAST:
        *result = known_of(self, step->a);
        return 0;
    case ADDRESS:
        if (!is_folded(known_of(self, step->b)))
            return PLAIN_SIZE;
        *result = known_of(self, step->a);
        return 0;
    case LOAD:
    case STORE:
        return run_access(self, step);
    case CALL:
        return step->detail;
    case OTHER:
        return PLAIN_SIZE;
    default:
        return run_arithmetic(self, step, block);
    }
}

static uint32_t run_all(struct offcut_ir_sizer *self)
{
    struct position at = { .grown = 1 };
    for (const struct offcut_ir_step *step = self->steps; step < self->steps + self->step_count; step++) {
        self->facts[0] = (struct offcut_ir_fact){ 0 };
        if (step->operation == LABEL) {
            struct offcut_ir_fact *block = &self->facts[at.block = step->result];
            at.is_dead = block->entries == 0;
            block->grown_before = at.grown;
        } else if (step->operation == BRANCH || step->operation == CASE) {
            run_branch(self, step, &at);
        } else if (!at.is_dead) {
            at.grown += run(self, step, at.block);
        }
        if (at.grown > MAX_GROWN)
            at.grown = MAX_GROWN;
    }
    return (uint32_t)at.grown;
}

bool offcut_ir_size_of(struct offcut_ir_sizer *self, uint32_t node, struct offcut_ir_size *out)
{
    const struct offcut_ir_graph *module = self->module;
    const struct offcut_ir_entity *function = &module->ir->entities[module->entity_of[node]];
    offcut_ir_body_start(&self->body, module->ir, function);
    self->step_count = 0;
    self->is_optimized = true;
    self->fact_count = (size_t)self->body.parameter_count + 1;
    struct offcut_ir_fact *facts =
        offcut_grow(self->facts, &self->fact_capacity, self->fact_count, sizeof *facts);
    if (!facts)
        return false;
    self->facts = memset(facts, 0, self->fact_count * sizeof *facts);
    *out = (struct offcut_ir_size){ 0 };
    for (struct offcut_ir_line line; offcut_ir_body_line(&self->body, &line); out->lines++)
        decode(self, &line);
    if (self->body.failed)
        return false;
    if (!self->is_optimized && module->graph.nodes[node].role != OFFCUT_ROLE_ENTRY &&
        !offcut_ir_has_attribute(module->ir, function, " noinline "))
        for (uint32_t i = 1; i <= self->body.parameter_count; i++)
            self->facts[i].known.kind = REFERENCE;
    out->grown = run_all(self);
    return true;
}

void offcut_ir_sizer_free(struct offcut_ir_sizer *self)
{
    offcut_ir_body_free(&self->body);
    free(self->steps);
    free(self->facts);
}
