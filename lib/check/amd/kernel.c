/* A kernel is described twice: by its metadata, for the runtime, and by a descriptor of 64 bytes, for the
 * hardware.
 *
 *    0  u32 LDS                     16  i64 entry, from here    52  u32 rsrc2
 *    4  u32 scratch                 44  u32 rsrc3               56  u16 properties
 *    8  u32 size of the arguments   48  u32 rsrc1               58  u16 preloading
 *
 * Only what holds for every compiler is checked. In particular a descriptor may ask for more registers than
 * are used: amdgpu_waves_per_eu works that way, and gfx11 pads the user SGPRs. */
#include "check/amd/kernel.h"

#include <inttypes.h>

enum { ENTRY_ALIGNMENT = 256, SGPR_GRANULE = 8, ACCUM_GRANULE = 4, MOST_OF_A_KIND = 256 };
enum { LDS_AT = 0, SCRATCH_AT = 4, KERNARG_AT = 8 };
enum { RSRC3_AT = 44, RSRC1_AT = 48, RSRC2_AT = 52, PROPERTIES_AT = 56, PRELOAD_AT = 58 };
/* Of rsrc1: rounding, denormals, clamping, IEEE mode and half-precision overflow. */
enum { FLOAT_MODES = 0xff << 12 | 1 << 21 | 1 << 23 | 1 << 26 };

struct kernel_check {
    struct offcut_amd_object *object;
    struct offcut_check *check;
    const struct offcut_kernel_metadata *metadata;
    const uint32_t *values;
    struct offcut_checked_kernel *kernel;
    struct offcut_location location;
    const char *descriptor;
};

static uint32_t field(const struct kernel_check *self, size_t at, unsigned first_bit, unsigned bits)
{
    return (uint32_t)(offcut_load_le(self->descriptor + at, 4) >> first_bit & ((UINT64_C(1) << bits) - 1));
}

static uint32_t value_or_0(const struct kernel_check *self, enum offcut_key key)
{
    return self->values[key] == OFFCUT_ABSENT ? 0 : self->values[key];
}

static bool is_complete(const struct kernel_check *self)
{
    const char *missing = !self->metadata->name.size     ? ".name"
                          : !self->metadata->symbol.size ? ".symbol"
                                                         : NULL;
    for (enum offcut_key key = 0; !missing && key < OFFCUT_KEY_FIRST_OPTIONAL; key++)
        if (self->values[key] == OFFCUT_ABSENT)
            missing = offcut_key_name(key);
    for (size_t i = 0; !missing && i < self->metadata->argument_count; i++) {
        const struct offcut_kernel_argument *argument = &self->metadata->arguments[i];
        if (argument->offset == OFFCUT_ABSENT || argument->size == OFFCUT_ABSENT || !argument->kind.size)
            missing = ".offset, .size or .value_kind for an argument";
    }
    if (missing)
        offcut_check_report(self->check, OFFCUT_RULE_KERNEL_METADATA, self->location,
                            "its metadata has no valid %s", missing);
    return !missing;
}

static void read_figures(const struct kernel_check *self)
{
    static const struct {
        enum offcut_figure figure;
        enum offcut_key key;
    } sources[] = {
        { OFFCUT_FIGURE_REGISTERS, OFFCUT_KEY_VGPRS },
        { OFFCUT_FIGURE_AGPRS, OFFCUT_KEY_AGPRS },
        { OFFCUT_FIGURE_SGPRS, OFFCUT_KEY_SGPRS },
        { OFFCUT_FIGURE_SHARED, OFFCUT_KEY_LDS },
        { OFFCUT_FIGURE_SCRATCH, OFFCUT_KEY_SCRATCH },
        { OFFCUT_FIGURE_DYNAMIC_STACK, OFFCUT_KEY_DYNAMIC_STACK },
        { OFFCUT_FIGURE_SPILLS, OFFCUT_KEY_VGPR_SPILLS },
        { OFFCUT_FIGURE_SGPR_SPILLS, OFFCUT_KEY_SGPR_SPILLS },
        { OFFCUT_FIGURE_THREADS, OFFCUT_KEY_THREADS },
        { OFFCUT_FIGURE_WAVE_SIZE, OFFCUT_KEY_WAVE_SIZE },
    };
    for (size_t i = 0; i < OFFCUT_COUNT(sources); i++)
        self->kernel->figures[sources[i].figure] = value_or_0(self, sources[i].key);
    if (value_or_0(self, OFFCUT_KEY_VGPR_SPILLS))
        offcut_check_report(self->check, OFFCUT_RULE_SPILLS, self->location,
                            "%" PRIu32 " vector registers are spilled", self->values[OFFCUT_KEY_VGPR_SPILLS]);
}

static void read_arguments(const struct kernel_check *self)
{
    struct offcut_buf layout = { 0 }, hidden = { 0 };
    uint64_t end = 0;
    bool is_sound = true;
    for (size_t i = 0; i < self->metadata->argument_count; i++) {
        const struct offcut_kernel_argument *argument = &self->metadata->arguments[i];
        if (is_sound && argument->offset < end) {
            is_sound = false;
            offcut_check_report(self->check, OFFCUT_RULE_ARGUMENT_BOUNDS, self->location,
                                "argument %zu starts at %" PRIu32 ", and the one before ends at %" PRIu64,
                                i + 1, argument->offset, end);
        }
        end = (uint64_t)argument->offset + argument->size;
        if (!offcut_span_starts(argument->kind, "hidden_")) {
            offcut_buf_add_text(&layout, layout.size ? ", " : "");
            offcut_buf_add_decimal(&layout, argument->size);
            offcut_buf_add_char(&layout, '@');
            offcut_buf_add_decimal(&layout, argument->offset);
        } else if (self->check->options->fingerprints) {
            offcut_buf_add_span(&hidden, argument->kind);
        }
    }
    if (is_sound && end > self->values[OFFCUT_KEY_KERNARG_SIZE])
        offcut_check_report(self->check, OFFCUT_RULE_ARGUMENT_BOUNDS, self->location,
                            "its arguments end at %" PRIu64 ", but have only %" PRIu32 " bytes", end,
                            self->values[OFFCUT_KEY_KERNARG_SIZE]);
    self->kernel->arguments = offcut_check_keep(self->check, offcut_buf_span(&layout));
    self->kernel->hidden = offcut_check_keep(self->check, offcut_buf_span(&hidden));
    (void)offcut_check_has(self->check, !layout.failed && !hidden.failed);
    offcut_buf_free(&layout);
    offcut_buf_free(&hidden);
}

static bool within(const struct kernel_check *self, enum offcut_key key, uint32_t most)
{
    if (value_or_0(self, key) > most)
        offcut_check_report(self->check, OFFCUT_RULE_HARDWARE_LIMIT, self->location,
                            "%s is %" PRIu32 "; the most is %" PRIu32, offcut_key_name(key),
                            self->values[key], most);
    return value_or_0(self, key) <= most;
}

/* False if the registers or the wave size are past the limits, so that nothing can be derived from them. */
static bool check_limits(const struct kernel_check *self)
{
    const struct offcut_amd_limits *limits = self->object->limits;
    uint32_t wave_size = self->values[OFFCUT_KEY_WAVE_SIZE];
    if (within(self, OFFCUT_KEY_THREADS, OFFCUT_MAX_THREADS) && self->values[OFFCUT_KEY_THREADS] == 0)
        offcut_check_report(self->check, OFFCUT_RULE_HARDWARE_LIMIT, self->location, "%s is 0",
                            offcut_key_name(OFFCUT_KEY_THREADS));
    if (!limits)
        return false;
    if (wave_size != 64 && (wave_size != 32 || limits->generation < 10)) {
        offcut_check_report(self->check, OFFCUT_RULE_HARDWARE_LIMIT, self->location,
                            "this GPU has no waves of %" PRIu32 " threads", wave_size);
        return false;
    }
    bool has_both = limits->joins_lds && self->values[OFFCUT_KEY_WGP_MODE] != 0;
    (void)within(self, OFFCUT_KEY_LDS, limits->lds * (has_both ? 2 : 1));
    (void)within(self, OFFCUT_KEY_SCRATCH, offcut_amd_most_scratch(limits, wave_size));
    return within(self, OFFCUT_KEY_VGPRS, limits->most_vgprs) &&
           within(self, OFFCUT_KEY_AGPRS, MOST_OF_A_KIND) && within(self, OFFCUT_KEY_SGPRS, OFFCUT_MAX_SGPRS);
}

/* Sets exam->descriptor, and gives the function that it leads to or OFFCUT_NONE. */
static uint32_t find_descriptor(struct kernel_check *self)
{
    const struct offcut_amd_object *object = self->object;
    uint32_t index = offcut_map_get(&object->globals, self->metadata->symbol);
    if (index == OFFCUT_NONE) {
        if (object->symbols.count)
            offcut_check_report(self->check, OFFCUT_RULE_KERNEL_SYMBOL, self->location,
                                "there is no global symbol %.*s", OFFCUT_QUOTE(self->metadata->symbol));
        return OFFCUT_NONE;
    }
    GElf_Sym symbol = offcut_elf_symbol(&object->symbols, index);
    struct offcut_span bytes = offcut_amd_symbol_bytes(object, &symbol);
    if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || bytes.size != OFFCUT_DESCRIPTOR_SIZE ||
        symbol.st_value % OFFCUT_DESCRIPTOR_SIZE) {
        offcut_check_report(self->check, OFFCUT_RULE_KERNEL_SYMBOL, self->location,
                            "its descriptor is not an object of 64 bytes at a multiple of 64");
        return OFFCUT_NONE;
    }
    self->descriptor = bytes.data;
    uint64_t entry = symbol.st_value + offcut_load_le(bytes.data + OFFCUT_DESCRIPTOR_ENTRY_AT, 8);
    uint32_t function = offcut_amd_function_at(object, entry);
    if (object->header.linked && (function == OFFCUT_NONE || entry % ENTRY_ALIGNMENT))
        offcut_check_report(
            self->check, OFFCUT_RULE_KERNEL_SYMBOL, self->location,
            "its descriptor leads to 0x%" PRIx64 ", which is not a function at a multiple of 256", entry);
    return function;
}

static void expect(const struct kernel_check *self, enum offcut_key key, uint32_t described)
{
    if (self->values[key] != OFFCUT_ABSENT && self->values[key] != described)
        offcut_check_report(self->check, OFFCUT_RULE_DESCRIPTOR_MISMATCH, self->location,
                            "%s is %" PRIu32 ", but the descriptor has %" PRIu32, offcut_key_name(key),
                            self->values[key], described);
}

static void check_agreement(const struct kernel_check *self)
{
    expect(self, OFFCUT_KEY_LDS, field(self, LDS_AT, 0, 32));
    expect(self, OFFCUT_KEY_SCRATCH, field(self, SCRATCH_AT, 0, 32));
    if (field(self, KERNARG_AT, 0, 32)) /* 0 leaves it unsaid */
        expect(self, OFFCUT_KEY_KERNARG_SIZE, field(self, KERNARG_AT, 0, 32));
    expect(self, OFFCUT_KEY_WAVE_SIZE, field(self, PROPERTIES_AT, 10, 1) ? 32 : 64);
    expect(self, OFFCUT_KEY_DYNAMIC_STACK, field(self, PROPERTIES_AT, 11, 1));
    expect(self, OFFCUT_KEY_WGP_MODE, field(self, RSRC1_AT, 29, 1));
}

static const char *invalidity(const struct kernel_check *self)
{
    static const unsigned char reserved[][2] = { { 12, 16 }, { 24, 44 }, { 60, 64 } };
    static const unsigned char sgprs_of_property[] = { 4, 2, 2, 2, 2, 2, 1 };
    const struct offcut_amd_limits *limits = self->object->limits;
    for (size_t i = 0; i < OFFCUT_COUNT(reserved); i++)
        for (size_t at = reserved[i][0]; at < reserved[i][1]; at++)
            if (self->descriptor[at])
                return "a reserved byte is not zero";
    if (field(self, RSRC2_AT, 15, 9) || (limits->generation < 12 && field(self, RSRC2_AT, 6, 1)))
        return "it sets the LDS blocks or the trap handler, which are the runtime's to set";
    if (field(self, SCRATCH_AT, 0, 32) && !field(self, RSRC2_AT, 0, 1))
        return "it has a scratch size, but scratch is off";
    uint32_t needed = field(self, PRELOAD_AT, 0, 7);
    for (unsigned bit = 0; bit < OFFCUT_COUNT(sgprs_of_property); bit++)
        needed += field(self, PROPERTIES_AT, bit, 1) * sgprs_of_property[bit];
    return field(self, RSRC2_AT, 1, 6) < needed ? "it enables more user SGPRs than it counts" : NULL;
}

static void check_registers(const struct kernel_check *self, uint32_t allocated)
{
    const struct offcut_amd_limits *limits = self->object->limits;
    uint32_t vgprs = self->values[OFFCUT_KEY_VGPRS], agprs = value_or_0(self, OFFCUT_KEY_AGPRS);
    uint32_t accum = (field(self, RSRC3_AT, 0, 6) + 1) * ACCUM_GRANULE;
    uint32_t sgprs = (field(self, RSRC1_AT, 6, 4) + 1) * SGPR_GRANULE;
    if (allocated < vgprs || allocated < agprs)
        offcut_check_report(self->check, OFFCUT_RULE_REGISTER_COUNT, self->location,
                            "it uses %" PRIu32 " vector registers, but gets %" PRIu32,
                            vgprs > agprs ? vgprs : agprs, allocated);
    else if (limits->unified && (accum > allocated || accum + agprs > allocated))
        offcut_check_report(self->check, OFFCUT_RULE_REGISTER_COUNT, self->location,
                            "its %" PRIu32 " accumulation registers start at %" PRIu32
                            ", but it gets %" PRIu32 " in all",
                            agprs, accum, allocated);
    else if (limits->unified && vgprs > accum + agprs && self->values[OFFCUT_KEY_AGPRS] != OFFCUT_ABSENT &&
             agprs)
        offcut_check_report(self->check, OFFCUT_RULE_REGISTER_COUNT, self->location,
                            "its accumulation registers start at %" PRIu32 ", among its %" PRIu32
                            " other vector registers",
                            accum, vgprs - agprs);
    if (limits->generation < 10 && sgprs < self->values[OFFCUT_KEY_SGPRS])
        offcut_check_report(self->check, OFFCUT_RULE_REGISTER_COUNT, self->location,
                            "it uses %" PRIu32 " scalar registers, but gets %" PRIu32,
                            self->values[OFFCUT_KEY_SGPRS], sgprs);
}

static void check_against_hardware(const struct kernel_check *self)
{
    const struct offcut_amd_limits *limits = self->object->limits;
    uint32_t wave_size = limits->generation >= 10 && field(self, PROPERTIES_AT, 10, 1) ? 32 : 64;
    struct offcut_usage usage = {
        .registers = (field(self, RSRC1_AT, 0, 6) + 1) * offcut_amd_encoding_granule(limits, wave_size),
        .shared = self->values[OFFCUT_KEY_LDS],
        .threads = self->values[OFFCUT_KEY_THREADS],
        .exact = self->metadata->has_required_size,
        .sgprs = self->values[OFFCUT_KEY_SGPRS],
        .wave_size = wave_size,
        .pairs_cus = limits->generation >= 10 && field(self, RSRC1_AT, 29, 1),
    };
    const char *fault = invalidity(self);
    if (fault)
        offcut_check_report(self->check, OFFCUT_RULE_DESCRIPTOR_INVALID, self->location, "%s", fault);
    if (wave_size == self->values[OFFCUT_KEY_WAVE_SIZE])
        check_registers(self, usage.registers);
    self->kernel->figures[OFFCUT_FIGURE_OCCUPANCY] = offcut_amd_occupancy(limits, &usage);
}

void offcut_amd_examine_kernel(struct offcut_amd_object *object,
                               const struct offcut_kernel_metadata *metadata)
{
    struct kernel_check self = {
        .object = object, .check = object->check, .metadata = metadata, .values = metadata->values
    };
    self.kernel =
        offcut_check_add_kernel(self.check, metadata->name.size ? metadata->name : metadata->symbol);
    if (!self.kernel)
        return;
    self.location = offcut_check_kernel_location(self.check, self.kernel);
    if (!is_complete(&self))
        return;
    read_figures(&self);
    read_arguments(&self);
    bool is_within = check_limits(&self);
    uint32_t function = find_descriptor(&self);
    if (!self.descriptor)
        return;
    check_agreement(&self);
    if (is_within)
        check_against_hardware(&self);
    if (function == OFFCUT_NONE)
        return;
    size_t size = object->functions[function].code.size;
    self.kernel->figures[OFFCUT_FIGURE_CODE_SIZE] = (uint32_t)size;
    /* Before v5 an unknown callee shows only in the scratch size. */
    bool is_indirect = value_or_0(&self, OFFCUT_KEY_DYNAMIC_STACK) ||
                       (object->header.version < 5 && self.values[OFFCUT_KEY_SCRATCH] >= 16384);
    if (size && function < object->calls.count)
        self.kernel->fingerprint =
            offcut_calls_mix(offcut_calls_fingerprint(&object->calls, function, is_indirect),
                             field(&self, RSRC1_AT, 0, 32) & FLOAT_MODES);
}
