/* Coverage is judged for each group and never for a file as a whole: the runtime looks in one bundle for each
 * source file, whatever the others hold.
 *
 * The exception is nvcc's device link. If its output has no cubin for the GPU, the driver links the inputs
 * anew, for which each must have a cubin or PTX. Otherwise they are not loaded. */
#include "check/coverage.h"

#include "check/gaps.h"
#include "check/needs.h"
#include "format/nvidia/fatbin.h"

#include <stdlib.h>

/* What the inputs of one file's device links can do for one GPU. */
struct relink {
    bool has_inputs, is_needed;
    uint32_t obstacle; /* the bundle of an input that has nothing for it, or 0 */
};

static enum offcut_support support_of(const struct offcut_image *image, const struct offcut_target *device)
{
    if (image->is_partial || image->kind == OFFCUT_ENTRY_TILE_IR ||
        (image->kind == OFFCUT_ENTRY_LTO_IR && image->role == OFFCUT_ROLE_LINK_INPUT))
        return OFFCUT_RUNS_NOT;
    if (image->kind == OFFCUT_ENTRY_SPIRV)
        return device->vendor == OFFCUT_VENDOR_AMD ? OFFCUT_RUNS_AFTER_JIT : OFFCUT_RUNS_NOT;
    return offcut_target_runs_on(&image->target, device);
}

/* Runtimes take machine code first; then the nearest capability, or a processor's own code before generic
 * code. */
static unsigned rank_of(const struct offcut_image *image, const struct offcut_target *device)
{
    enum { STEP = 1 << 16 };
    enum offcut_support support = support_of(image, device);
    unsigned nearness = image->target.nvidia.number * 2 +
                        (image->target.nvidia.variant != OFFCUT_NVARCH_BASE) +
                        !offcut_arch_is_generic(image->target.amd.processor);
    return support == OFFCUT_RUNS_NOT ? 0 : (unsigned)support * STEP + nearness;
}

static struct offcut_image *best_for(struct offcut_group group, const struct offcut_target *device)
{
    struct offcut_image *best = NULL;
    for (size_t i = 0; i < group.count; i++)
        if (rank_of(group.images[i], device) > (best ? rank_of(best, device) : 0))
            best = group.images[i];
    return best;
}

static enum offcut_support choose(struct offcut_group group, const struct offcut_target *device)
{
    struct offcut_image *best = best_for(group, device);
    if (!best)
        return OFFCUT_RUNS_NOT;
    best->is_chosen = true;
    return support_of(best, device);
}

static void add_word(struct offcut_buf *list, const char *word)
{
    offcut_buf_printf(list, "%s%s", list->size ? ", " : "", word);
}

/* The devices that one name stands for, by how they fare. */
struct gpu_support {
    struct offcut_buf missing, partial;
    bool needs_jit;
};

/* A processor counts as served if one of its usual modes is: xnack is off unless the user turns it on. */
static void serve_amd(struct offcut_group group, const struct offcut_arch *name, struct gpu_support *out)
{
    struct offcut_arch devices[OFFCUT_MAX_DEVICES];
    size_t count = offcut_arch_devices(name, devices);
    for (size_t start = 0, end = 0; start < count; start = end) {
        size_t partial_before = out->partial.size;
        bool is_served = false;
        for (; end < count && strcmp(devices[end].processor, devices[start].processor) == 0; end++) {
            enum offcut_support support = choose(group, &(struct offcut_target){ .amd = devices[end] });
            out->needs_jit |= support == OFFCUT_RUNS_AFTER_JIT;
            is_served |=
                support != OFFCUT_RUNS_NOT && (name->xnack || devices[end].xnack != OFFCUT_FEATURE_ON);
            if (support == OFFCUT_RUNS_NOT)
                add_word(&out->partial, offcut_arch_name(&devices[end]).text);
        }
        if (!is_served) {
            offcut_buf_resize(&out->partial, partial_before);
            add_word(&out->missing, devices[start].processor);
        }
    }
}

static void report_missing(struct offcut_check *check, struct offcut_group group,
                           struct offcut_location location, const char *devices, uint32_t obstacle)
{
    struct offcut_buf has = { 0 };
    const struct offcut_image *fullest = group.images[0];
    for (size_t i = 0; i < group.count; i++) {
        add_word(&has, group.images[i]->location.target ? group.images[i]->location.target : "SPIR-V");
        if (group.images[i]->is_partial)
            offcut_buf_add_text(&has, " (from only some of the objects that were joined)");
        fullest = group.images[i]->kernel_count > fullest->kernel_count ? group.images[i] : fullest;
    }
    if (obstacle)
        offcut_buf_printf(&has, ", and the driver cannot link more, for bundle %u has no PTX for it",
                          obstacle);
    struct offcut_finding *finding =
        offcut_check_report(check, OFFCUT_RULE_MISSING_ARCHITECTURE, location,
                            "nothing runs on %s; there is code for %s", devices, offcut_buf_text(&has));
    if (finding)
        finding->affected = (uint32_t)(fullest - check->images);
    offcut_buf_free(&has);
}

static bool may_compile_tiles(struct offcut_group group, const struct offcut_target *device)
{
    for (size_t i = 0; i < group.count; i++)
        if (group.images[i]->kind == OFFCUT_ENTRY_TILE_IR)
            return device->nvidia.number >= OFFCUT_FIRST_TILE_ARCH;
    return false;
}

static void serve(struct offcut_check *check, struct offcut_group group, const struct offcut_target *gpu,
                  struct relink *relink)
{
    bool is_link = group.images[0]->role == OFFCUT_ROLE_DEVICE_LINK && gpu->vendor == OFFCUT_VENDOR_NVIDIA;
    struct gpu_support service = { 0 };
    struct offcut_target device = *gpu;
    device.nvidia = (struct offcut_nvarch){ .number = gpu->nvidia.number, .real = true };
    struct offcut_arch_name name = offcut_target_name(&device);
    if (gpu->vendor == OFFCUT_VENDOR_AMD) {
        serve_amd(group, &gpu->amd, &service);
    } else {
        enum offcut_support support = choose(group, &device);
        if (support == OFFCUT_RUNS_NOT && is_link && relink->has_inputs && !relink->obstacle) {
            support = OFFCUT_RUNS_AFTER_JIT;
            relink->is_needed = true;
        }
        service.needs_jit = support == OFFCUT_RUNS_AFTER_JIT;
        if (support == OFFCUT_RUNS_NOT)
            add_word(&service.missing, name.text);
    }
    struct offcut_location location = offcut_group_location(group);
    location.target = offcut_check_keep_text(check, name.text);
    if (service.missing.size && may_compile_tiles(group, &device))
        offcut_check_report(
            check, OFFCUT_RULE_NOT_EXAMINED, location,
            "it runs only if the driver can compile its Tile IR for this GPU, which is unknown");
    else if (service.missing.size)
        report_missing(check, group, location, service.missing.data, is_link ? relink->obstacle : 0);
    if (service.partial.size)
        offcut_check_report(check, OFFCUT_RULE_PARTIAL_ARCHITECTURE, location, "nothing runs on %s",
                            service.partial.data);
    if (service.needs_jit)
        offcut_check_report(check, OFFCUT_RULE_NEEDS_JIT, location, "it runs after JIT compilation of its %s",
                            gpu->vendor == OFFCUT_VENDOR_AMD ? "SPIR-V"
                            : is_link                        ? "inputs' PTX"
                                                             : "PTX");
    (void)offcut_check_has(check, !service.missing.failed && !service.partial.failed);
    offcut_buf_free(&service.missing);
    offcut_buf_free(&service.partial);
}

static bool names_vendor(const struct offcut_targets *gpus, enum offcut_vendor vendor)
{
    for (size_t i = 0; i < gpus->count; i++)
        if (gpus->items[i].vendor == vendor)
            return true;
    return false;
}

/* As in "90-real;90-virtual". */
static bool is_repeat(const struct offcut_targets *gpus, size_t index)
{
    const struct offcut_target *gpu = &gpus->items[index];
    for (size_t i = 0; gpu->vendor == OFFCUT_VENDOR_NVIDIA && i < index; i++)
        if (gpus->items[i].nvidia.number == gpu->nvidia.number)
            return true;
    return false;
}

/* `table` has a row for each file, with an item for each GPU of the options. */
static struct relink *relinks_of(const struct offcut_check *check, struct offcut_group group, void *table)
{
    return (struct relink *)table + group.images[0]->file * check->options->gpus.count;
}

static void try_input(struct offcut_check *check, struct offcut_group group, void *table)
{
    const struct offcut_targets *gpus = &check->options->gpus;
    struct relink *relinks = relinks_of(check, group, table);
    for (size_t i = 0; group.images[0]->role == OFFCUT_ROLE_LINK_INPUT && i < gpus->count; i++) {
        relinks[i].has_inputs = true;
        if (!relinks[i].obstacle && !best_for(group, &gpus->items[i]))
            relinks[i].obstacle = group.images[0]->location.bundle;
    }
}

static void cover(struct offcut_check *check, struct offcut_group group, void *table)
{
    const struct offcut_targets *gpus = &check->options->gpus;
    enum offcut_vendor vendor = group.images[0]->target.vendor;
    /* nvcc adds an empty module for its default architecture to each link, which is never loaded. HIP, in
     * contrast, may refuse to start for any bundle that lacks the GPU. */
    bool is_idle = true, has_own = names_vendor(gpus, vendor);
    for (size_t i = 0; i < group.count; i++)
        is_idle &= group.images[i]->is_idle;
    if (is_idle || group.images[0]->role == OFFCUT_ROLE_LINK_INPUT)
        return;
    for (size_t i = 0; i < gpus->count; i++)
        if ((gpus->items[i].vendor == vendor || !has_own) && !is_repeat(gpus, i))
            serve(check, group, &gpus->items[i], &relinks_of(check, group, table)[i]);
    offcut_needs_check(check, group);
}

static void cover_input(struct offcut_check *check, struct offcut_group group, void *table)
{
    const struct offcut_targets *gpus = &check->options->gpus;
    if (group.images[0]->role != OFFCUT_ROLE_LINK_INPUT)
        return;
    for (size_t i = 0; i < gpus->count; i++)
        if (relinks_of(check, group, table)[i].is_needed)
            (void)choose(group, &gpus->items[i]);
    offcut_needs_check(check, group);
}

/* With GPUs of both vendors named, each group answers for its own. Each vendor must then have some. */
static void check_vendors(struct offcut_check *check)
{
    const struct offcut_targets *gpus = &check->options->gpus;
    bool has_code[2] = { false, false };
    for (size_t i = 0; i < check->image_count; i++)
        has_code[check->images[i].target.vendor] |= check->images[i].has_target && !check->images[i].is_idle;
    for (size_t i = 0; check->image_count && i < gpus->count; i++) {
        enum offcut_vendor vendor = gpus->items[i].vendor, other = !vendor;
        if (has_code[vendor] || offcut_gaps_has_moved_code(check, vendor) || !has_code[other] ||
            !names_vendor(gpus, other))
            continue;
        struct offcut_location location = offcut_check_location(check, check->files[0].path);
        location.target = offcut_check_keep_text(check, offcut_target_name(&gpus->items[i]).text);
        offcut_check_report(check, OFFCUT_RULE_MISSING_ARCHITECTURE, location,
                            "no file has code for this vendor");
    }
}

void offcut_check_coverage(struct offcut_check *check)
{
    struct relink *relinks = calloc(check->file_count * check->options->gpus.count + 1, sizeof *relinks);
    if (offcut_check_has(check, relinks != NULL)) {
        offcut_groups_each(check, try_input, relinks);
        offcut_groups_each(check, cover, relinks);
        offcut_groups_each(check, cover_input, relinks);
    }
    free(relinks);
    offcut_needs_add_unplaced(check);
    check_vendors(check);
}
