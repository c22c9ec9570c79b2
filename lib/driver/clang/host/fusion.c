/* Each function's "target-features" attribute lists all that it may use. Attributes are in one block near the
 * start of the module, with one operand for each character. */
#include "driver/clang/host/fusion.h"

#include "base/option.h"
#include "driver/clang/host/bitstream.h"

/* How the features of x86 begin that are FMA or FMA4, or bring them. */
static const char *const fusing_features[] = { "+fma", "+xop", "+avx512", "+avx10", NULL };

static bool fuses_freely(const struct offcut_cc1 *cc1)
{
    return offcut_strv_has(&cc1->back_end, "-ffp-contract=fast");
}

bool offcut_job_may_fuse(const struct offcut_cc1 *cc1)
{
    bool is_plain_x86 = strcmp(cc1->processor, "x86-64") == 0 || strcmp(cc1->processor, "x86-64-v2") == 0;
    return fuses_freely(cc1) && (!is_plain_x86 || offcut_option_find(&cc1->back_end, fusing_features));
}

static bool read_attributes(struct offcut_span bitcode, struct offcut_buf *out)
{
    struct offcut_block module;
    struct offcut_block_entry entry, record;
    if (!offcut_block_of_module(bitcode, &module))
        return false;
    while (offcut_block_next(&module, &entry)) {
        if (entry.is_block && entry.block.id == OFFCUT_BLOCK_ATTRIBUTE_GROUPS) {
            entry.block.text = out;
            while (offcut_block_next(&entry.block, &record))
                continue;
            return entry.block.complete && !out->failed;
        }
    }
    return false;
}

bool offcut_module_may_fuse(const struct offcut_cc1 *cc1, struct offcut_span bitcode)
{
    if (!fuses_freely(cc1))
        return false;
    struct offcut_buf attributes = { 0 };
    bool may = !read_attributes(bitcode, &attributes);
    for (const char *const *feature = fusing_features; !may && *feature; feature++)
        may = offcut_span_find(offcut_buf_span(&attributes), *feature) != NULL;
    offcut_buf_free(&attributes);
    return may;
}
