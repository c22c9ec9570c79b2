/* The checker, from a file's bytes to each form of output: AMD metadata and descriptors, .nv.info, and PTX.
 */
#include "check/budget/budget.h"
#include "check/compare.h"
#include "check/consistency.h"
#include "check/coverage.h"
#include "check/examine.h"
#include "check/render/render.h"

#include "fuzz.h"

static void check_json(void (*render)(const struct offcut_check *, struct offcut_buf *),
                       const struct offcut_check *check)
{
    struct offcut_buf text = { 0 };
    render(check, &text);
    json_t *value = json_loadb(text.data, text.size, 0, NULL);
    FUZZ_CHECK(value);
    json_decref(value);
    offcut_buf_free(&text);
}

static void check_written_budget(struct offcut_check *check)
{
    struct offcut_buf text = { 0 };
    struct offcut_budget budget;
    struct offcut_error err;
    offcut_budget_write(check, &text);
    FUZZ_CHECK(offcut_budget_parse("budget", offcut_buf_span(&text), &budget, &err));
    offcut_budget_apply(&budget, check);
    FUZZ_CHECK(budget.count == 0 || check->tally[OFFCUT_RULE_UNUSED_BUDGET] == 0);
    offcut_budget_free(&budget);
    offcut_buf_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct offcut_span bytes = { (const char *)data, size };
    struct offcut_check_options options = { .oldest = { 501, 470 },
                                            .limit = FUZZ_LIMIT,
                                            .fingerprints = true };
    struct offcut_check check = { .options = &options }, again = { .options = &options };
    struct offcut_buf text = { 0 };
    struct offcut_error err;
    if (offcut_span_starts(bytes, "!<thin>")) /* It would have other files read. */
        return 0;
    FUZZ_CHECK(offcut_targets_parse("gfx90a,gfx10-3-generic,sm_90", &options.gpus, &err));
    offcut_examine_bytes(&check, "k-gfx90a", bytes, false);
    FUZZ_CHECK(check.image_count + check.finding_count > 0);
    offcut_check_coverage(&check);
    offcut_check_consistency(&check);
    /* Rendering costs far more than reading, so only some inputs get that far. */
    if (size % 4 == 0) {
        offcut_examine_bytes(&again, "again", bytes, false);
        offcut_check_compare(&check, &again);
        FUZZ_CHECK(check.tally[OFFCUT_RULE_VARIABLE_DIFFERS] + check.tally[OFFCUT_RULE_REGISTRATION_DIFFERS] +
                       check.tally[OFFCUT_RULE_SHARED_UNIT_NAME] ==
                   0);
        FUZZ_CHECK(check.comparison.lost + check.comparison.added +
                       check.tally[OFFCUT_RULE_INSTRUCTIONS_DIFFER] ==
                   0);
        check_written_budget(&check);
        offcut_render_text(&check, (struct offcut_text_style){ .resources = true }, &text);
        FUZZ_CHECK(!memchr(text.data, '\033', text.size));
    }
    if (size % 32 == 0) {
        offcut_render_html(&check, &text);
        check_json(offcut_render_json, &check);
        check_json(offcut_render_sarif, &check);
    }
    offcut_buf_free(&text);
    offcut_check_free(&check);
    offcut_check_free(&again);
    offcut_targets_free(&options.gpus);
    return 0;
}
