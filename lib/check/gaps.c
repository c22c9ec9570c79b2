#include "check/gaps.h"

#include "format/elf/elf.h"
#include "format/kind.h"
#include "format/kpack.h"
#include "format/listing.h"

/* Adjacent containers of one section that are all placed or all not, and their images. */
struct container_run {
    const struct offcut_container *containers;
    const struct offcut_image *images;
    size_t count, image_count;
};

bool offcut_container_is_unplaced(const struct offcut_container *container)
{
    return container->found_by_search ? container->wrapped != OFFCUT_WRAPPED_YES
                                      : container->wrapped == OFFCUT_WRAPPED_NO;
}

static bool is_idle(const struct offcut_image *images, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!images[i].is_idle)
            return false;
    return true;
}

static size_t count_entries(const struct offcut_container *container)
{
    size_t count = 0;
    for (size_t i = 0; i < container->count; i++)
        count += container->entries[i].kind != OFFCUT_ENTRY_EMPTY;
    return count;
}

static void report_unplaced(struct offcut_check *check, struct offcut_location location,
                            struct container_run run)
{
    size_t size = 0, entries = 0, examined = 0;
    bool is_sound = true;
    for (size_t i = 0; i < run.count; i++) {
        size += run.containers[i].size;
        entries += count_entries(&run.containers[i]);
        is_sound &= !run.containers[i].error;
    }
    for (size_t i = 0; i < run.image_count; i++)
        examined += run.images[i].examined;
    /* Each link by nvcc adds an empty module, whose wrapper an optimising host compiler drops. Whatever might
     * load it would find nothing there. */
    if (!run.containers->found_by_search && is_sound && examined == entries &&
        is_idle(run.images, run.image_count))
        return;
    offcut_check_report(check, OFFCUT_RULE_NOT_EXAMINED, location,
                        "%zu container%s of %zu bytes in %.100s, %s: the code of %zu of %zu entries was "
                        "checked, but what loads it, and for which GPUs, is unknown",
                        run.count, run.count == 1 ? "" : "s", size,
                        run.containers->section ? run.containers->section : "the file",
                        run.containers->found_by_search ? "outside the known sections" : "with no wrapper",
                        examined, entries);
}

/* `run` is one container that is placed. */
static void report_placed(struct offcut_check *check, struct offcut_location location,
                          struct container_run run)
{
    const struct offcut_container *container = run.containers;
    /* A device link of PTX has no entries, and in an object it cannot be told from other fat binaries. */
    bool is_loaded = container->kind == OFFCUT_CONTAINER_BUNDLE ||
                     (container->wrapped == OFFCUT_WRAPPED_YES && container->role != OFFCUT_ROLE_DEVICE_LINK);
    bool has_target = false;
    for (size_t i = 0; i < container->count; i++)
        has_target |= container->entries[i].target != NULL;
    if (is_loaded && !container->error && !has_target && run.image_count == 0)
        offcut_check_no_code(check, location, "it has no entry for a GPU");
    /* The driver does not link LTO IR, so once a link has taken that in, nothing of it can run. */
    for (size_t i = 0; i < run.image_count; i++)
        if (run.images[i].kind == OFFCUT_ENTRY_LTO_IR && run.images[i].role != OFFCUT_ROLE_LINK_INPUT)
            offcut_check_report(check, OFFCUT_RULE_NOT_EXAMINED, run.images[i].location,
                                "it is LTO IR, which a link turns into machine code");
}

static bool continues(struct container_run run, const struct offcut_container *next)
{
    return offcut_container_is_unplaced(run.containers) && offcut_container_is_unplaced(next) &&
           next->member == run.containers->member && next->section == run.containers->section;
}

static void report_containers(struct offcut_check *check, size_t first,
                              const struct offcut_inventory *inventory)
{
    for (size_t start = 0, end = 0, next = first; start < inventory->count; start = end) {
        struct container_run run = { .containers = &inventory->containers[start] };
        for (end = start + 1; end < inventory->count && continues(run, &inventory->containers[end]);)
            end++;
        run.count = end - start;
        for (; next < check->image_count && check->images[next].location.bundle <= end; next++)
            if (run.image_count++ == 0)
                run.images = &check->images[next];
        struct offcut_location location = offcut_check_container_location(check, inventory, run.containers);
        if (offcut_container_is_unplaced(run.containers))
            report_unplaced(check, location, run);
        else
            report_placed(check, location, run);
    }
}

void offcut_gaps_report(struct offcut_check *check, size_t first, const struct offcut_inventory *inventory)
{
    const struct offcut_location file =
        offcut_check_location(check, check->files[check->file_count - 1].path);
    struct offcut_buf text = { 0 };
    report_containers(check, first, inventory);
    for (size_t i = 0; i < inventory->omission_count; i++) {
        const struct offcut_omission *omission = &inventory->omissions[i];
        if (omission->reason == OFFCUT_OMITTED_NO_WRAPPER) /* Those are among the containers. */
            continue;
        check->has_moved_code |= omission->reason == OFFCUT_OMITTED_KPACK;
        struct offcut_location location = file;
        location.member = offcut_check_keep_text(check, omission->member);
        offcut_buf_resize(&text, 0);
        offcut_listing_omission(omission, &text);
        offcut_check_report(check, OFFCUT_RULE_NOT_EXAMINED, location, "%s", offcut_buf_text(&text));
    }
    offcut_buf_free(&text);
    if (inventory->unmet_wrappers)
        offcut_check_report(check, OFFCUT_RULE_NOT_EXAMINED, file,
                            "it registers device code that is not in the file, through %zu wrapper%s",
                            inventory->unmet_wrappers, inventory->unmet_wrappers == 1 ? "" : "s");
}

bool offcut_gaps_has_moved_code(const struct offcut_check *check, enum offcut_vendor vendor)
{
    return vendor == OFFCUT_VENDOR_AMD && check->has_moved_code;
}

static bool mentions_device_code(struct offcut_span bytes)
{
    return offcut_span_find(bytes, ".hip_fatbin") || offcut_span_find(bytes, ".nv_fatbin") ||
           offcut_span_find(bytes, "-amd-amdhsa") || offcut_span_find(bytes, "nvptx64-nvidia");
}

const char *offcut_gaps_hidden_code(struct offcut_span bytes)
{
    if (offcut_span_starts(bytes, OFFCUT_BITCODE_MAGIC))
        return mentions_device_code(bytes) ? "it is LLVM bitcode, which a link turns into machine code"
                                           : NULL;
    if (offcut_span_starts(bytes, OFFCUT_KPACK_ARCHIVE_MAGIC))
        return "the archives of rocm-kpack are not read";
    if (offcut_span_starts(bytes, "MZ")) /* Its section names have at most 8 bytes. */
        return offcut_span_find(bytes, ".nv_fatb") || offcut_span_find(bytes, ".hip_fat")
                   ? "Windows files are not read"
                   : NULL;
    struct offcut_elf elf;
    struct offcut_error err;
    bool is_other_class =
        !offcut_elf_open(bytes, &elf, &err) && offcut_elf_detect(bytes) && err.code == OFFCUT_EUNSUPPORTED;
    offcut_elf_close(&elf);
    return is_other_class && mentions_device_code(bytes) ? "only 64-bit little-endian ELF files are read"
                                                         : NULL;
}

struct offcut_mark offcut_gaps_mark(const struct offcut_check *check)
{
    struct offcut_mark mark = { .images = check->image_count };
    for (size_t rule = 0; rule < OFFCUT_RULE_COUNT; rule++)
        mark.findings += check->tally[rule];
    return mark;
}

void offcut_gaps_expect_code(struct offcut_check *check, struct offcut_mark since, const char *path)
{
    size_t count = check->image_count - since.images;
    if (offcut_gaps_mark(check).findings != since.findings)
        return;
    if (count == 0)
        offcut_check_no_code(check, offcut_check_location(check, path),
                             "no fat binary or device code was found");
    else if (check->options->gpus.count && is_idle(&check->images[since.images], count))
        offcut_check_no_code(check, offcut_check_location(check, path),
                             "it has no kernels or device variables");
}
