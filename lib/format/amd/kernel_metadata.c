#include "format/amd/kernel_metadata.h"

#define KEY(text)              \
    {                          \
        text, sizeof(text) - 1 \
    }

static const struct offcut_span keys[OFFCUT_KEY_COUNT] = {
    [OFFCUT_KEY_KERNARG_SIZE] = KEY(".kernarg_segment_size"),
    [OFFCUT_KEY_KERNARG_ALIGN] = KEY(".kernarg_segment_align"),
    [OFFCUT_KEY_LDS] = KEY(".group_segment_fixed_size"),
    [OFFCUT_KEY_SCRATCH] = KEY(".private_segment_fixed_size"),
    [OFFCUT_KEY_WAVE_SIZE] = KEY(".wavefront_size"),
    [OFFCUT_KEY_SGPRS] = KEY(".sgpr_count"),
    [OFFCUT_KEY_VGPRS] = KEY(".vgpr_count"),
    [OFFCUT_KEY_THREADS] = KEY(".max_flat_workgroup_size"),
    [OFFCUT_KEY_AGPRS] = KEY(".agpr_count"),
    [OFFCUT_KEY_SGPR_SPILLS] = KEY(".sgpr_spill_count"),
    [OFFCUT_KEY_VGPR_SPILLS] = KEY(".vgpr_spill_count"),
    [OFFCUT_KEY_DYNAMIC_STACK] = KEY(".uses_dynamic_stack"),
    [OFFCUT_KEY_WGP_MODE] = KEY(".workgroup_processor_mode"),
};

const char *offcut_key_name(enum offcut_key key)
{
    return keys[key].data;
}

static inline uint32_t number_of(const struct offcut_pack_head *value)
{
    uint64_t number;
    return offcut_pack_number(value, &number) && number < OFFCUT_ABSENT ? (uint32_t)number : OFFCUT_ABSENT;
}

static inline struct offcut_span text_of(const struct offcut_pack_head *value)
{
    return offcut_pack_is_string(value->type) ? value->text : offcut_span_of("");
}

/* The number of pairs of the map that comes next. Any other value is passed over, and has none. */
static inline uint64_t open_map(struct offcut_pack_reader *in)
{
    struct offcut_pack_head head;
    if (!offcut_pack_take(in, &head))
        return 0;
    if (offcut_pack_is_map(head.type))
        return head.values / 2;
    (void)offcut_pack_skip(in, head.values);
    return 0;
}

static inline bool take_pair(struct offcut_pack_reader *in, struct offcut_span *key,
                             struct offcut_pack_head *value)
{
    if (!offcut_pack_take(in, value) || (value->values && !offcut_pack_skip(in, value->values)))
        return false;
    *key = text_of(value);
    return offcut_pack_take(in, value);
}

static struct offcut_kernel_argument take_argument(struct offcut_pack_reader *in)
{
    struct offcut_kernel_argument argument = { OFFCUT_ABSENT, OFFCUT_ABSENT, offcut_span_of("") };
    struct offcut_span key;
    struct offcut_pack_head value;
    for (uint64_t left = open_map(in); left > 0 && take_pair(in, &key, &value); left--) {
        if (offcut_span_is(key, ".offset"))
            argument.offset = number_of(&value);
        else if (offcut_span_is(key, ".size"))
            argument.size = number_of(&value);
        else if (offcut_span_is(key, ".value_kind"))
            argument.kind = text_of(&value);
        if (value.values)
            (void)offcut_pack_skip(in, value.values);
    }
    return argument;
}

static bool take_arguments(struct offcut_pack_reader *in, uint64_t count, struct offcut_kernel_metadata *out)
{
    struct offcut_kernel_argument *items =
        offcut_grow(out->arguments, &out->capacity, count + 1, sizeof *items);
    if (!items)
        return false;
    out->arguments = items;
    for (out->argument_count = 0; out->argument_count < count; out->argument_count++)
        items[out->argument_count] = take_argument(in);
    return true;
}

bool offcut_kernel_metadata_take(struct offcut_pack_reader *in, struct offcut_kernel_metadata *out)
{
    out->name = out->symbol = offcut_span_of("");
    out->has_required_size = false;
    out->argument_count = 0;
    for (size_t i = 0; i < OFFCUT_KEY_COUNT; i++)
        out->values[i] = OFFCUT_ABSENT;
    struct offcut_span key;
    struct offcut_pack_head value;
    for (uint64_t left = open_map(in); left > 0 && take_pair(in, &key, &value); left--) {
        if (offcut_span_is(key, ".args") && offcut_pack_is_array(value.type)) {
            if (!take_arguments(in, value.values, out))
                return false;
            continue;
        }
        if (offcut_span_is(key, ".name"))
            out->name = text_of(&value);
        else if (offcut_span_is(key, ".symbol"))
            out->symbol = text_of(&value);
        else if (offcut_span_is(key, ".reqd_workgroup_size"))
            out->has_required_size = true;
        for (size_t i = 0; i < OFFCUT_KEY_COUNT; i++)
            if (offcut_span_equal(key, keys[i]))
                out->values[i] = number_of(&value);
        (void)offcut_pack_skip(in, value.values);
    }
    return true;
}
