#include "repack/detect.h"

#include "format/archive.h"
#include "format/listing.h"
#include "format/scan.h"

static bool wants_nothing(void *context, const struct offcut_inventory_entry *entry)
{
    (void)context;
    (void)entry;
    return false;
}

static void warn_of(const char *name, const struct offcut_omission *omission, struct offcut_strv *warnings)
{
    struct offcut_buf text = { 0 };
    offcut_listing_omission(omission, &text);
    offcut_strv_printf(warnings, "%s: %s", name, offcut_buf_text(&text));
    warnings->failed |= text.failed;
    offcut_buf_free(&text);
}

/* A file that cannot be parsed counts only if a container was seen in it. */
bool offcut_detect_code(struct offcut_span bytes, const char *name, uint64_t limit, enum offcut_holding *out,
                        struct offcut_strv *warnings, struct offcut_error *err)
{
    /* With no path a thin archive is passed over, and its members are left to be found as files. */
    const struct offcut_inventory_options options = { .limit = limit,
                                                      .trusts_hashes = true,
                                                      .path = offcut_archive_detect(bytes) ? NULL : name,
                                                      .wants = wants_nothing };
    struct offcut_inventory inventory;
    bool ok = offcut_inventory_scan(bytes, &options, &inventory, err) || err->code != OFFCUT_ENOMEM;
    *out = inventory.kind == OFFCUT_FILE_PACKED ? OFFCUT_HOLDS_PACKED
           : inventory.omission_count           ? OFFCUT_HOLDS_UNEXAMINED
                                                : OFFCUT_HOLDS_NOTHING;
    for (size_t i = 0; i < inventory.count; i++) /* The host code knows the size of one that is embedded. */
        if (inventory.containers[i].role != OFFCUT_ROLE_EMBEDDED)
            *out = OFFCUT_HOLDS_CODE;
    if (*out != OFFCUT_HOLDS_CODE && inventory.omission_count)
        warn_of(name, inventory.omissions, warnings);
    offcut_inventory_free(&inventory);
    return ok && offcut_strv_ok(warnings, err);
}

/* Among the targets of two source files, one that seems to be spare may be all that one of them has. With a
 * limit of 0 the scan unpacks nothing, and the faults that it finds are left to input.c. */
bool offcut_require_separate_units(struct offcut_span bytes, struct offcut_error *err)
{
    enum offcut_file_kind kind = offcut_file_kind_of(bytes);
    if (kind != OFFCUT_FILE_HOST_OBJECT && kind != OFFCUT_FILE_ARCHIVE)
        return true;
    struct offcut_inventory inventory;
    bool ok = offcut_inventory_scan(bytes, &(struct offcut_inventory_options){ .wants = wants_nothing },
                                    &inventory, err) ||
              err->code != OFFCUT_ENOMEM;
    const char *member = NULL, *why = NULL;
    for (size_t i = 0; !why && i < inventory.count; i++) {
        member = inventory.containers[i].member;
        if (inventory.containers[i].is_partial)
            why = "it joins objects with different architectures";
    }
    for (size_t i = 0; !why && i < inventory.omission_count; i++) {
        member = inventory.omissions[i].member;
        if (inventory.omissions[i].reason == OFFCUT_OMITTED_JOINED)
            why = "it may join several objects, and which code came from which is not examined";
    }
    if (why)
        ok = offcut_fail(err, OFFCUT_EUNSUPPORTED,
                         "%.200s%s%s; choose the architectures before `ld -r` and strip",
                         member ? member : "", member ? ": " : "", why);
    offcut_inventory_free(&inventory);
    return ok;
}
