/* A part must not change when another kernel does, so nothing in it may depend on a position in the module.
 * Types, attribute groups, metadata and private globals are therefore renumbered in the order in which the
 * part first mentions them, and source offsets (!srcloc) are left out. */
#include "split/ir/emit.h"

#include "base/hash.h"
#include "split/ir/text.h"
#include "split/patch.h"

#include <inttypes.h>
#include <stdlib.h>

#define UNIT_ID_PREFIX "@__hip_cuid_"
/* String tables share tails, so the placeholder ends in a character that ends no real symbol. */
#define UNIT_ID_TAG "cuid~~~~"

static enum offcut_ir_section section_of(const struct offcut_ir_entity *entity)
{
    switch (entity->kind) {
    case OFFCUT_IR_TYPE:
        return OFFCUT_IR_TYPES;
    case OFFCUT_IR_COMDAT:
        return OFFCUT_IR_COMDATS;
    case OFFCUT_IR_ATTRIBUTES:
        return OFFCUT_IR_GROUPS;
    case OFFCUT_IR_METADATA:
        return OFFCUT_IR_NODES;
    default:
        return OFFCUT_IR_GLOBALS;
    }
}

static bool is_mentioned(const struct offcut_ir_writer *writer, uint32_t entity)
{
    return writer->mentions[entity].stamp == writer->stamp;
}

void offcut_ir_mention(struct offcut_ir_writer *writer, uint32_t entity)
{
    if (is_mentioned(writer, entity))
        return;
    struct offcut_ir_queue *queue = &writer->queues[section_of(&writer->ir->entities[entity])];
    uint32_t *entities = offcut_grow(queue->entities, &queue->capacity, queue->count + 1, sizeof *entities);
    if (!entities) {
        writer->failed = true;
        return;
    }
    writer->mentions[entity] = (struct offcut_ir_mention){ writer->stamp, (uint32_t)queue->count };
    queue->entities = entities;
    entities[queue->count++] = entity;
}

/* LLVM tells equal type names apart with a module-wide counter, as in %struct.anon.17. Its linker also merges
 * types of one layout under the name that it meets first, so there any kernel may name another's types.
 * With clang 15, a new unnamed struct can still change the parts of later kernels that have one. */
static void emit_type_name(const struct offcut_ir_writer *writer, struct offcut_span name, uint32_t number,
                           struct offcut_buf *out)
{
    if (writer->module->pipeline.linked || offcut_ir_is_digit(name.data[1]))
        name = offcut_span_of("%anon");
    bool quoted = name.data[1] == '"';
    size_t size = name.size - quoted;
    for (size_t digits = size;; digits = size) {
        while (offcut_ir_is_digit(name.data[digits - 1]))
            digits--;
        if (digits == size || name.data[digits - 1] != '.')
            break;
        size = digits - 1;
    }
    offcut_buf_add(out, name.data, size);
    offcut_buf_add_char(out, '.');
    offcut_buf_add_decimal(out, number);
    offcut_buf_add_text(out, quoted ? "\"" : "");
}

static bool emit_unit_id(const struct offcut_ir_writer *writer, struct offcut_span name,
                         struct offcut_buf *out)
{
    size_t prefix = strlen(UNIT_ID_PREFIX);
    if (!writer->patches || writer->module->pipeline.linked || !offcut_span_starts(name, UNIT_ID_PREFIX) ||
        name.size > prefix + OFFCUT_PATCH_SIZE)
        return false;
    struct offcut_patch patch = { 0 };
    memcpy(patch.tag, UNIT_ID_TAG, sizeof patch.tag);
    memcpy(patch.value, name.data + prefix, name.size - prefix);
    offcut_buf_add(writer->patches, &patch, sizeof patch);
    offcut_buf_add_text(out, "@\"__hip_cuid_" OFFCUT_PATCH_MARK UNIT_ID_TAG "\"");
    return true;
}

bool offcut_ir_is_nameless(const struct offcut_ir *ir, const struct offcut_ir_entity *entity)
{
    return entity->linkage == OFFCUT_IR_PRIVATE ||
           (offcut_ir_is_local(entity) && offcut_ir_is_digit(ir->text.data[entity->name + 1]));
}

bool offcut_ir_is_merged_literal(const struct offcut_ir_writer *writer, const struct offcut_ir_entity *entity)
{
    return writer->module->for_ptx && !writer->module->pipeline.unoptimized &&
           entity->linkage == OFFCUT_IR_PRIVATE && (entity->flags & OFFCUT_IR_CONSTANT) &&
           (entity->flags & OFFCUT_IR_UNNAMED_ADDRESS);
}

void offcut_ir_emit_global_name(const struct offcut_ir_writer *writer, uint32_t index, struct offcut_buf *out)
{
    const struct offcut_ir_entity *entity = &writer->ir->entities[index];
    struct offcut_span name = offcut_ir_name(writer->ir, entity);
    bool unnamed = offcut_ir_is_digit(name.data[1]), local = offcut_ir_is_local(entity);
    enum offcut_ir_form form = local ? offcut_ir_form_of(writer, index) : OFFCUT_IR_AS_IS;
    bool nameless = offcut_ir_is_nameless(writer->ir, entity), for_ptx = writer->module->for_ptx;
    if (nameless && form == OFFCUT_IR_AS_IS && !for_ptx) {
        offcut_buf_add_text(out, entity->linkage == OFFCUT_IR_PRIVATE ? "@.private." : "@__unnamed_");
        offcut_buf_add_decimal(out, writer->mentions[index].number);
    } else if (entity->linkage == OFFCUT_IR_PRIVATE || (nameless && for_ptx)) {
        /* The join knows literals by clang's name for them. */
        offcut_buf_printf(out, "@%s%016" PRIx64 "%s",
                          offcut_ir_is_merged_literal(writer, entity) ? ".str." : "__literal_",
                          writer->value_names[writer->module->node_of[index]], writer->suffix);
    } else if (unnamed || form != OFFCUT_IR_AS_IS) {
        bool quoted = name.data[1] == '"';
        offcut_buf_printf(out, "@%s%.*s%s%s", unnamed ? "__shared_" : "", (int)(name.size - 1 - quoted),
                          name.data + 1, writer->suffix, quoted ? "\"" : "");
    } else if (!emit_unit_id(writer, name, out)) {
        offcut_buf_add_span(out, name);
    }
}

void offcut_ir_emit_name(struct offcut_ir_writer *writer, uint32_t entity, struct offcut_buf *out)
{
    struct offcut_span name = offcut_ir_name(writer->ir, &writer->ir->entities[entity]);
    offcut_ir_mention(writer, entity);
    switch (section_of(&writer->ir->entities[entity])) {
    case OFFCUT_IR_TYPES:
        emit_type_name(writer, name, writer->mentions[entity].number, out);
        break;
    case OFFCUT_IR_GLOBALS:
        offcut_ir_emit_global_name(writer, entity, out);
        break;
    default:
        offcut_buf_add_char(out, name.data[0]);
        offcut_buf_add_decimal(out, writer->mentions[entity].number);
    }
}

/* The linker keeps one group of each name, so a group whose members may lie in several parts is dissolved;
 * weak linkage alone still merges them. */
static bool keeps_comdat(const struct offcut_ir_writer *writer, uint32_t member, uint32_t comdat)
{
    return writer->module->users[comdat] == 1 && !offcut_ir_is_local(&writer->ir->entities[member]) &&
           offcut_ir_form_of(writer, member) == OFFCUT_IR_AS_IS;
}

static void emit_ref(struct offcut_ir_writer *writer, uint32_t user, const struct offcut_ir_ref *ref,
                     struct offcut_buf *out)
{
    const struct offcut_ir *ir = writer->ir;
    if (ref->kind == OFFCUT_IR_SOURCE_LOC)
        return;
    if (ref->kind == OFFCUT_IR_IN_COMDAT) {
        if (keeps_comdat(writer, user, ref->target)) {
            offcut_ir_mention(writer, ref->target);
            offcut_buf_add(out, ir->text.data + ref->offset, ref->size);
        }
        return;
    }
    /* Metadata may name a global, but never brings it into a part. */
    if (!offcut_ir_is_global(&ir->entities[user]) && offcut_ir_is_global(&ir->entities[ref->target]) &&
        !is_mentioned(writer, ref->target))
        offcut_buf_add_text(out, "null");
    else
        offcut_ir_emit_name(writer, ref->target, out);
}

/* The entity's first reference at or after `offset`. */
static const struct offcut_ir_ref *ref_from(const struct offcut_ir *ir, const struct offcut_ir_entity *entity,
                                            uint32_t offset)
{
    const struct offcut_ir_ref *low = ir->refs + entity->first_ref, *high = low + entity->ref_count;
    while (low < high) {
        const struct offcut_ir_ref *middle = low + (high - low) / 2;
        if (middle->offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void offcut_ir_emit(struct offcut_ir_writer *writer, uint32_t entity, uint32_t begin, uint32_t end,
                    struct offcut_buf *out)
{
    const struct offcut_ir *ir = writer->ir;
    const struct offcut_ir_ref *last = ref_from(ir, &ir->entities[entity], end);
    for (const struct offcut_ir_ref *ref = ref_from(ir, &ir->entities[entity], begin); ref < last; ref++) {
        if (ref->offset > begin)
            offcut_buf_add_span(out, offcut_ir_slice(ir, begin, ref->offset));
        emit_ref(writer, entity, ref, out);
        begin = ref->offset + ref->size;
    }
    if (begin < end)
        offcut_buf_add_span(out, offcut_ir_slice(ir, begin, end));
}

/* Whether the reference is the value of a field, as in "imports: !12". */
static bool is_field(const struct offcut_ir *ir, const struct offcut_ir_ref *ref, const char *label)
{
    size_t size = strlen(label);
    return ref->offset >= size && memcmp(ir->text.data + ref->offset - size, label, size) == 0;
}

static int compare_numbers(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* The descriptions of the variables that this part defines. Those of constants that have no storage go with
 * the module's part. */
static void emit_debug_globals(struct offcut_ir_writer *writer, const struct offcut_ir_entity *list,
                               struct offcut_buf *out)
{
    uint32_t *numbers = calloc((size_t)list->ref_count + 1, sizeof *numbers);
    size_t count = 0;
    writer->failed |= !numbers;
    OFFCUT_IR_EACH_REF (ref, writer->ir, list) {
        if (!numbers || ref->kind != OFFCUT_IR_USE)
            continue;
        if (writer->module->users[ref->target] == 0 && writer->part == writer->partition->module_part)
            offcut_ir_mention(writer, ref->target);
        if (is_mentioned(writer, ref->target))
            numbers[count++] = writer->mentions[ref->target].number;
    }
    if (count)
        qsort(numbers, count, sizeof *numbers, compare_numbers);
    offcut_buf_add_text(out, "!{");
    for (size_t i = 0; i < count; i++)
        offcut_buf_printf(out, "%s!%u", i ? ", " : "", numbers[i]);
    offcut_buf_add_char(out, '}');
    free(numbers);
}

/* A compile unit lists every enum, using-declaration and macro of the file. One part is enough for those:
 * they are most of the debug information, and any edit may change them. */
static void emit_compile_unit(struct offcut_ir_writer *writer, uint32_t index, struct offcut_buf *out)
{
    const struct offcut_ir *ir = writer->ir;
    const struct offcut_ir_entity *unit = &ir->entities[index];
    uint32_t done = unit->begin;
    OFFCUT_IR_EACH_REF (ref, ir, unit) {
        bool is_globals = is_field(ir, ref, "globals: ");
        bool file_wide = is_field(ir, ref, "enums: ") || is_field(ir, ref, "retainedTypes: ") ||
                         is_field(ir, ref, "imports: ") || is_field(ir, ref, "macros: ");
        if (ref->kind != OFFCUT_IR_USE ||
            !(is_globals || (file_wide && writer->part != writer->partition->module_part)))
            continue;
        /* The comma before the field goes too: an absent list must read like an emptied one. */
        const char *comma = memrchr(ir->text.data + done, ',', ref->offset - done);
        if (!comma)
            continue;
        offcut_ir_emit(writer, index, done, (uint32_t)(comma - ir->text.data), out);
        size_t mark = out->size;
        if (is_globals) {
            offcut_buf_add_text(out, ", globals: ");
            emit_debug_globals(writer, &ir->entities[ref->target], out);
            if (out->size == mark + strlen(", globals: !{}"))
                offcut_buf_resize(out, mark);
        }
        done = ref->offset + ref->size;
    }
    offcut_ir_emit(writer, index, done, unit->end, out);
}

static bool read_hex(const char *digits, char *bytes, size_t size)
{
    static const char hex[16] = { '0', '1', '2', '3', '4', '5', '6', '7',
                                  '8', '9', 'a', 'b', 'c', 'd', 'e', 'f' };
    for (size_t i = 0; i < size; i++) {
        const char *high = memchr(hex, digits[2 * i], sizeof hex),
                   *low = memchr(hex, digits[2 * i + 1], sizeof hex);
        if (!high || !low)
            return false;
        bytes[i] = (char)((high - hex) << 4 | (low - hex));
    }
    return true;
}

/* Writes a !DIFile with a placeholder, made from its name and folder, for its MD5 sum. */
static bool emit_file_late(struct offcut_ir_writer *writer, uint32_t index, struct offcut_buf *out)
{
    static const char label[] = "CSK_MD5, checksum: \"";
    const struct offcut_ir_entity *file = &writer->ir->entities[index];
    const char *text = writer->ir->text.data;
    const char *sum = offcut_span_find(offcut_ir_slice(writer->ir, file->name_end, file->end), label);
    if (!sum)
        return false;
    uint32_t begin = (uint32_t)(sum - text + (ptrdiff_t)strlen(label)), end = begin + 2 * OFFCUT_PATCH_SIZE;
    struct offcut_patch patch;
    if (end >= file->end || !read_hex(text + begin, patch.value, sizeof patch.value))
        return false;
    offcut_store_le(patch.tag, sizeof patch.tag,
                    offcut_checksum(offcut_span_between(text + file->name_end, sum)));
    offcut_buf_add(writer->patches, &patch, sizeof patch);
    char digits[2 * OFFCUT_PATCH_SIZE + 1];
    offcut_hex(OFFCUT_PATCH_MARK, strlen(OFFCUT_PATCH_MARK), digits);
    offcut_hex(patch.tag, sizeof patch.tag, digits + strlen(digits));
    offcut_ir_emit(writer, index, file->begin, begin, out);
    offcut_buf_add_text(out, digits);
    offcut_ir_emit(writer, index, end, file->end, out);
    return true;
}

static void emit_entry(struct offcut_ir_writer *writer, uint32_t index, struct offcut_buf *out)
{
    const struct offcut_ir_entity *entity = &writer->ir->entities[index];
    struct offcut_span value = offcut_ir_slice(writer->ir, entity->name_end, entity->end);
    if (offcut_span_starts(value, " = distinct !DICompileUnit("))
        emit_compile_unit(writer, index, out);
    else if (!writer->patches || writer->module->pipeline.compresses_debug_info ||
             !offcut_span_starts(value, " = !DIFile(") || !emit_file_late(writer, index, out))
        offcut_ir_emit(writer, index, entity->begin, entity->end, out);
    offcut_buf_add_char(out, '\n');
}

/* Annotations like !{ptr @f, !"kernel", i32 1} go with the definitions that they name. */
static bool annotates_this_part(const struct offcut_ir_writer *writer, const struct offcut_ir_entity *node)
{
    OFFCUT_IR_EACH_REF (ref, writer->ir, node) {
        const struct offcut_ir_entity *target = offcut_ir_target(writer->ir, ref);
        if (target && offcut_ir_is_global(target) &&
            (!is_mentioned(writer, ref->target) ||
             offcut_ir_form_of(writer, ref->target) == OFFCUT_IR_DECLARED))
            return false;
    }
    return true;
}

/* Older linkers put this flag on a module, and reject one that has it already. */
static bool is_linkers_mark(const struct offcut_ir_writer *writer, const struct offcut_ir_entity *node)
{
    return writer->module->pipeline.linked &&
           offcut_span_find(offcut_ir_slice(writer->ir, node->begin, node->end), "!\"LTOPostLink\"");
}

/* Every linked unit adds its compiler and language to these lists, where a repeat says nothing. */
static bool repeats_version(const struct offcut_ir *ir, const struct offcut_ir_entity *list,
                            const struct offcut_ir_ref *ref)
{
    static const char *const lists[] = { "!llvm.ident", "!opencl.ocl.version", NULL };
    if (!offcut_ir_word_in(offcut_ir_name(ir, list), lists))
        return false;
    const struct offcut_ir_ref *first = ir->refs + list->first_ref;
    while (first->target != ref->target)
        first++;
    return first < ref;
}

static bool uses_printf_table(const struct offcut_ir_writer *writer)
{
    const struct offcut_ir_queue *globals = &writer->queues[OFFCUT_IR_GLOBALS];
    for (size_t i = 0; i < globals->count; i++)
        if (offcut_node_tied(&writer->module->graph.nodes[writer->module->node_of[globals->entities[i]]],
                             OFFCUT_TIE_PRINTF))
            return true;
    return !writer->module->knows_printf_users;
}

static void emit_named_metadata(struct offcut_ir_writer *writer, const struct offcut_ir_entity *list,
                                struct offcut_buf *out)
{
    struct offcut_span name = offcut_ir_name(writer->ir, list);
    if (offcut_span_is(name, "!llvm.printf.fmts") && !uses_printf_table(writer))
        return;
    offcut_buf_add_span(out, name);
    offcut_buf_add_text(out, " = !{");
    const char *separator = "";
    OFFCUT_IR_EACH_REF (ref, writer->ir, list) {
        const struct offcut_ir_entity *node = offcut_ir_target(writer->ir, ref);
        if (!node || node->kind != OFFCUT_IR_METADATA || !annotates_this_part(writer, node) ||
            is_linkers_mark(writer, node) ||
            (writer->module->pipeline.linked && repeats_version(writer->ir, list, ref)))
            continue;
        offcut_buf_add_text(out, separator);
        offcut_ir_emit_name(writer, ref->target, out);
        separator = ", ";
    }
    offcut_buf_add_text(out, "}\n");
}

void offcut_ir_emit_tables(struct offcut_ir_writer *writer)
{
    /* Each can mention only its own kind and later ones. */
    static const enum offcut_ir_section order[] = { OFFCUT_IR_NODES, OFFCUT_IR_GROUPS, OFFCUT_IR_TYPES,
                                                    OFFCUT_IR_COMDATS };
    for (uint32_t i = 0; i < writer->module_wide_count; i++) {
        const struct offcut_ir_entity *entity = &writer->ir->entities[writer->module_wide[i]];
        if (entity->kind == OFFCUT_IR_NAMED_METADATA)
            emit_named_metadata(writer, entity, &writer->queues[OFFCUT_IR_NODES].text);
    }
    for (size_t s = 0; s < OFFCUT_COUNT(order); s++) {
        struct offcut_ir_queue *queue = &writer->queues[order[s]];
        for (size_t i = 0; i < queue->count; i++)
            emit_entry(writer, queue->entities[i], &queue->text);
    }
}

/* Whether two copies of a local constant could be told apart. A string literal's can, although it is marked
 * unnamed_addr: a constexpr pointer to it has one value. What only initialises a local array cannot. */
static bool has_identity(const struct offcut_ir *ir, const struct offcut_ir_entity *constant)
{
    struct offcut_span name = offcut_ir_name(ir, constant);
    return !(constant->flags & OFFCUT_IR_UNNAMED_ADDRESS) ||
           (constant->linkage == OFFCUT_IR_PRIVATE && !offcut_span_starts(name, "@__const.") &&
            !offcut_span_starts(name, "@\"__const."));
}

static enum offcut_ir_form form_of_variable(const struct offcut_ir *ir, const struct offcut_ir_entity *entity,
                                            enum offcut_graph_role role, bool at_home)
{
    bool local = offcut_ir_is_local(entity), constant = entity->flags & OFFCUT_IR_CONSTANT;
    if (role == OFFCUT_ROLE_COPY)
        return local && constant && has_identity(ir, entity) ? OFFCUT_IR_MERGED_COPY : OFFCUT_IR_AS_IS;
    if (at_home)
        return local ? OFFCUT_IR_PROMOTED : OFFCUT_IR_AS_IS;
    return constant && entity->linkage == OFFCUT_IR_EXTERNAL ? OFFCUT_IR_FOLDABLE_COPY : OFFCUT_IR_DECLARED;
}

enum offcut_ir_form offcut_ir_form_of(const struct offcut_ir_writer *writer, uint32_t index)
{
    const struct offcut_ir_entity *entity = &writer->ir->entities[index];
    const struct offcut_graph_node *node = &writer->module->graph.nodes[writer->module->node_of[index]];
    const struct offcut_placement *place = &writer->partition->placements[writer->module->node_of[index]];
    bool at_home = place->home == writer->part;
    if (entity->linkage == OFFCUT_IR_DECLARATION || entity->linkage == OFFCUT_IR_AVAILABLE_EXTERNALLY ||
        writer->module->for_ptx)
        return OFFCUT_IR_AS_IS;
    if (entity->kind == OFFCUT_IR_VARIABLE)
        return place->shared ? form_of_variable(writer->ir, entity, node->role, at_home) : OFFCUT_IR_AS_IS;
    if (node->role == OFFCUT_ROLE_ENTRY)
        return at_home ? OFFCUT_IR_AS_IS : OFFCUT_IR_DECLARED;
    /* On a GPU even an inline function may not be merged: the copy that wins could need more registers. */
    if (offcut_ir_is_local(entity) || !writer->module->for_gpu || (node->required && at_home))
        return OFFCUT_IR_AS_IS;
    /* The passes treat a local function differently, so it must not become one sooner than in the whole. */
    if (writer->module->pipeline.linker_internalizes &&
        offcut_span_find(offcut_ir_slice(writer->ir, entity->begin, entity->rest), " hidden"))
        return OFFCUT_IR_HIDDEN_COPY;
    /* Where nothing else makes it local, the only copy stays as it is: its linkage bears on its stack frame.
     */
    return writer->module->pipeline.unoptimized && !writer->module->pipeline.linked && !place->shared
               ? OFFCUT_IR_AS_IS
               : OFFCUT_IR_LOCAL_COPY;
}

struct offcut_span offcut_ir_value_of(const struct offcut_ir *ir, const struct offcut_ir_entity *entity)
{
    struct offcut_span value = offcut_ir_slice(ir, entity->rest, entity->end);
    const char *attachment = offcut_span_find(value, ", !dbg !");
    return attachment ? offcut_span_between(value.data, attachment) : value;
}
