/* For each requested architecture, what the runtime would choose for it stays. Whatever else could run on it
 * is a fallback that would never be used, and goes. */
#include "repack/container/select.h"

#include "format/nvidia/fatbin.h"

enum { MAX_NAMED = 16 };

struct offcut_choice offcut_choice_named(const char *name)
{
    struct offcut_choice choice = { .form = OFFCUT_FORM_SPIRV };
    struct offcut_error ignored;
    if (strcmp(name, "amdgcnspirv") != 0)
        choice.form = offcut_target_parse(offcut_span_of(name), &choice.target, &ignored)
                          ? OFFCUT_FORM_CODE
                          : OFFCUT_FORM_UNKNOWN;
    return choice;
}

static bool serves(const struct offcut_choice *choice, enum offcut_form form,
                   const struct offcut_target *wanted)
{
    return choice->form == form && offcut_target_selects(wanted, &choice->target);
}

/* A request that leaves a feature open is one for both settings, so it keeps a generic target unless code for
 * the processor itself covers the same. */
static bool select_amd(struct offcut_choice *choices, size_t count, const struct offcut_target *wanted)
{
    bool found = false, covered = false;
    for (size_t i = 0; i < count; i++) {
        if (!serves(&choices[i], OFFCUT_FORM_CODE, wanted) ||
            strcmp(choices[i].target.amd.processor, wanted->amd.processor) != 0)
            continue;
        found = choices[i].keep = true;
        covered |= offcut_target_runs_on(&choices[i].target, wanted) == OFFCUT_RUNS;
    }
    for (size_t i = 0; !covered && i < count; i++) {
        if (serves(&choices[i], OFFCUT_FORM_CODE, wanted))
            found = choices[i].keep = true;
    }
    for (size_t i = 0; !covered && i < count; i++)
        covered = choices[i].form == OFFCUT_FORM_CODE &&
                  offcut_target_runs_on(&choices[i].target, wanted) == OFFCUT_RUNS;
    for (size_t i = 0; !covered && i < count; i++)
        if (choices[i].form == OFFCUT_FORM_SPIRV)
            found = choices[i].keep = true;
    return found;
}

/* Keeps the entries with the highest number that runs on the device, of those whose suffix has its bit in
 * `variants`. */
static bool keep_newest(struct offcut_choice *choices, size_t count, enum offcut_form form,
                        const struct offcut_target *wanted, bool ptx, unsigned variants)
{
    struct offcut_target device = *wanted;
    device.nvidia.real = !ptx;
    device.nvidia.ptx = ptx;
    unsigned newest = 0;
    for (int keeping = 0; keeping < 2; keeping++) {
        for (size_t i = 0; i < count; i++) {
            const struct offcut_nvarch *code = &choices[i].target.nvidia;
            if (!serves(&choices[i], form, &device) || !(variants >> code->variant & 1) ||
                code->number < newest)
                continue;
            newest = code->number;
            choices[i].keep |= keeping;
        }
    }
    return newest != 0;
}

/* A Tegra with no cubin of its own may yet load the nearest of its major version. */
static void keep_disputed(struct offcut_choice *choices, size_t count, unsigned device)
{
    struct offcut_choice *nearest = NULL;
    for (struct offcut_choice *choice = choices; choice < choices + count; choice++)
        if (choice->form == OFFCUT_FORM_CODE && offcut_nvarch_is_disputed(&choice->target.nvidia, device) &&
            (!nearest || choice->target.nvidia.number > nearest->target.nvidia.number))
            nearest = choice;
    if (nearest)
        nearest->keep = true;
}

static bool select_for_device(struct offcut_choice *choices, size_t count, const struct offcut_target *wanted,
                              unsigned variants)
{
    bool found =
        wanted->nvidia.real && keep_newest(choices, count, OFFCUT_FORM_CODE, wanted, false, variants);
    if (!found && wanted->nvidia.real)
        keep_disputed(choices, count, wanted->nvidia.number);
    if (!found || wanted->nvidia.ptx)
        found |= keep_newest(choices, count, OFFCUT_FORM_CODE, wanted, true, variants);
    return found;
}

/* A family, and PTX with no suffix, also stand for later devices, on which code with a suffix may not run.
 * LTO IR is no code for any device, but a container may have nothing else. */
static bool select_nvidia(struct offcut_choice *choices, size_t count, const struct offcut_target *wanted)
{
    enum {
        PORTABLE = 1 << OFFCUT_NVARCH_BASE,
        IN_FAMILY = PORTABLE | 1 << OFFCUT_NVARCH_FAMILY,
        ANY = IN_FAMILY | 1 << OFFCUT_NVARCH_SPECIFIC
    };
    bool found = select_for_device(choices, count, wanted, ANY), has_code = false;
    if (wanted->nvidia.variant == OFFCUT_NVARCH_BASE && wanted->nvidia.ptx)
        (void)keep_newest(choices, count, OFFCUT_FORM_CODE, wanted, true, PORTABLE);
    if (wanted->nvidia.variant == OFFCUT_NVARCH_FAMILY) {
        (void)select_for_device(choices, count, wanted, IN_FAMILY);
        for (struct offcut_target member = *wanted; ++member.nvidia.number % 10;)
            (void)select_for_device(choices, count, &member, ANY);
    }
    for (size_t i = 0; i < count; i++) {
        has_code |= choices[i].form == OFFCUT_FORM_CODE;
        found |= choices[i].form == OFFCUT_FORM_TILE_IR && wanted->nvidia.number >= OFFCUT_FIRST_TILE_ARCH;
    }
    return (keep_newest(choices, count, OFFCUT_FORM_LTO_IR, wanted, true, ANY) && !has_code) || found;
}

static bool fail_missing(const struct offcut_choice *choices, size_t count,
                         const struct offcut_target *wanted, struct offcut_error *err)
{
    struct offcut_buf names = { 0 };
    for (size_t i = 0, named = 0; i < count && named <= MAX_NAMED; i++) {
        if (choices[i].form == OFFCUT_FORM_UNKNOWN)
            continue;
        struct offcut_arch_name name = offcut_target_name(&choices[i].target);
        offcut_buf_printf(&names, "%s%s", named ? ", " : "",
                          named == MAX_NAMED                       ? "and more"
                          : choices[i].form == OFFCUT_FORM_SPIRV   ? "amdgcnspirv"
                          : choices[i].form == OFFCUT_FORM_TILE_IR ? "Tile IR"
                                                                   : name.text);
        named++;
    }
    offcut_error_set(err, OFFCUT_EUNSUPPORTED,
                     "it has no code for %s, only for %s; use --allow-missing to accept that",
                     offcut_target_name(wanted).text, offcut_buf_text(&names));
    offcut_buf_free(&names);
    return false;
}

static bool has_vendor(const struct offcut_choice *choices, size_t count, enum offcut_vendor vendor)
{
    for (size_t i = 0; i < count; i++)
        if (choices[i].form != OFFCUT_FORM_UNKNOWN && choices[i].target.vendor == vendor)
            return true;
    return false;
}

bool offcut_select(struct offcut_choice *choices, size_t count, const struct offcut_repack_options *options,
                   unsigned *traits, struct offcut_error *err)
{
    bool has_code = false, asked = false;
    for (size_t i = 0; i < count; i++) {
        choices[i].keep = !options->target_count || choices[i].form == OFFCUT_FORM_UNKNOWN ||
                          choices[i].form == OFFCUT_FORM_TILE_IR;
        has_code |= choices[i].form != OFFCUT_FORM_UNKNOWN;
    }
    const struct offcut_target *missing = NULL;
    for (size_t i = 0; i < options->target_count; i++) {
        const struct offcut_target *wanted = &options->targets[i];
        if (!has_vendor(choices, count, wanted->vendor))
            continue; /* One list may serve the containers of both vendors. */
        asked = true;
        bool found = wanted->vendor == OFFCUT_VENDOR_AMD ? select_amd(choices, count, wanted)
                                                         : select_nvidia(choices, count, wanted);
        if (!found && !missing)
            missing = wanted;
    }
    if (has_code && !asked && options->target_count)
        missing = options->targets;
    if (!missing)
        return true;
    *traits |= OFFCUT_HAS_GAP;
    return options->allow_missing || fail_missing(choices, count, missing, err);
}

void offcut_select_devices(const struct offcut_choice *choices, size_t count, struct offcut_set *devices)
{
    for (size_t i = 0; i < count; i++) {
        if (choices[i].form != OFFCUT_FORM_CODE && choices[i].form != OFFCUT_FORM_LTO_IR)
            continue;
        struct offcut_target device = choices[i].target;
        device.amd.sramecc = device.amd.xnack = OFFCUT_FEATURE_ANY;
        device.nvidia = (struct offcut_nvarch){ .number = device.nvidia.number, .real = true };
        (void)offcut_set_add(devices, offcut_span_of(offcut_target_name(&device).text));
    }
}
