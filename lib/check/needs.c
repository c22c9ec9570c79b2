/* What counts is the code for the GPUs that were asked about. If none was, it is the code for every GPU that
 * the group was built for: all machine code, SPIR-V, and PTX for a GPU that none of its cubins runs on. */
#include "check/needs.h"

#include "check/code.h"
#include "target/release.h"

#include <stdio.h>

bool offcut_need_is_lower_bound(enum offcut_vendor vendor, unsigned version)
{
    return vendor == OFFCUT_VENDOR_NVIDIA && version == offcut_driver_beyond_table();
}

struct offcut_arch_name offcut_need_number(enum offcut_vendor vendor, unsigned version)
{
    struct offcut_arch_name name;
    if (vendor == OFFCUT_VENDOR_AMD)
        (void)snprintf(name.text, sizeof name.text, "%u.%u", version / 100, version % 100);
    else
        (void)snprintf(name.text, sizeof name.text, "%u", version);
    return name;
}

static const char *runtime_of(enum offcut_vendor vendor)
{
    return vendor == OFFCUT_VENDOR_AMD ? "ROCm" : "driver";
}

struct offcut_arch_name offcut_need_name(enum offcut_vendor vendor, unsigned version)
{
    struct offcut_arch_name name;
    if (offcut_need_is_lower_bound(vendor, version))
        (void)snprintf(name.text, sizeof name.text, "a driver newer than %u", version - 1);
    else
        (void)snprintf(name.text, sizeof name.text, "%s %.32s", runtime_of(vendor),
                       offcut_need_number(vendor, version).text);
    return name;
}

static bool is_spare(struct offcut_group group, const struct offcut_image *image)
{
    if (image->kind != OFFCUT_ENTRY_PTX && image->kind != OFFCUT_ENTRY_LTO_IR)
        return false;
    for (size_t i = 0; i < group.count; i++)
        if (offcut_target_runs_on(&group.images[i]->target, &image->target) == OFFCUT_RUNS)
            return true;
    return false;
}

static void raise_file(struct offcut_check *check, const struct offcut_image *image)
{
    offcut_need_raise(&check->files[image->file].needs[image->target.vendor], image->need.version,
                      image->need.cause);
}

static void judge(struct offcut_check *check, const struct offcut_image *image)
{
    enum offcut_vendor vendor = image->target.vendor;
    unsigned oldest = check->options->oldest[vendor];
    if (oldest && image->need.version > oldest) {
        /* Each cause is named, so that mending one does not just bring up the next. */
        struct offcut_buf causes = { 0 };
        for (size_t i = 0; i < image->cause_count; i++)
            if (image->causes[i].version > oldest)
                offcut_buf_printf(&causes, "%s%s needs %s", causes.size ? "; " : "", image->causes[i].cause,
                                  offcut_need_name(vendor, image->causes[i].version).text);
        offcut_check_report(check, OFFCUT_RULE_RUNTIME_TOO_OLD, image->location, "%s %s cannot load it: %s",
                            runtime_of(vendor), offcut_need_number(vendor, oldest).text,
                            offcut_buf_text(&causes));
        offcut_buf_free(&causes);
    } else if (oldest && offcut_need_is_lower_bound(vendor, image->need.version)) {
        offcut_check_report(
            check, OFFCUT_RULE_NOT_EXAMINED, image->location,
            "%s is newer than this release of Offcut, so it is unknown whether driver %u loads it",
            image->need.cause, oldest);
    }
}

void offcut_needs_check(struct offcut_check *check, struct offcut_group group)
{
    bool has_chosen = false;
    for (size_t i = 0; i < group.count; i++)
        has_chosen |= group.images[i]->is_chosen;
    if (!has_chosen && group.images[0]->role == OFFCUT_ROLE_LINK_INPUT)
        return;
    const struct offcut_image *neediest = NULL;
    for (size_t i = 0; i < group.count; i++) {
        const struct offcut_image *image = group.images[i];
        if (has_chosen ? !image->is_chosen : is_spare(group, image))
            continue;
        raise_file(check, image);
        neediest = !neediest || image->need.version > neediest->need.version ? image : neediest;
    }
    if (neediest)
        judge(check, neediest);
}

void offcut_needs_add_unplaced(struct offcut_check *check)
{
    struct offcut_image *members[OFFCUT_MAX_IMAGES];
    for (size_t start = 0, end = 0; start < check->image_count; start = end) {
        const struct offcut_image *first = &check->images[start];
        struct offcut_group group = { members, 0 };
        for (; end < check->image_count && check->images[end].file == first->file &&
               check->images[end].location.bundle == first->location.bundle;
             end++)
            if (check->images[end].group == OFFCUT_NONE && check->images[end].has_target &&
                !check->images[end].is_idle)
                members[group.count++] = &check->images[end];
        for (size_t i = 0; i < group.count; i++)
            if (!is_spare(group, members[i]))
                raise_file(check, members[i]);
    }
}
