/* Budget files, and the forms of kernels' names. */
#include "check/budget/budget.h"
#include "check/examine.h"
#include "check/names.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char ptx[] = ".version 8.4 .target sm_90a .entry _ZN12_GLOBAL__N_11kEv() { ret; }";
    const struct offcut_check_options options = { .limit = FUZZ_LIMIT };
    struct offcut_check check = { .options = &options };
    struct offcut_budget budget;
    struct offcut_buf name = { 0 }, stable = { 0 };
    struct offcut_error err;
    offcut_examine_bytes(&check, "k.ptx", offcut_span_of(ptx), false);
    if (offcut_budget_parse("budget", (struct offcut_span){ (const char *)data, size }, &budget, &err))
        offcut_budget_apply(&budget, &check);
    else
        FUZZ_CHECK(offcut_starts(err.text, "budget:") && err.text[strlen("budget:")] > '0');
    offcut_buf_add(&name, data, size);
    offcut_name_stable(offcut_buf_text(&name), &stable);
    FUZZ_CHECK(
        fuzz_within(offcut_name_template(offcut_name_short(offcut_buf_text(&name))), offcut_buf_span(&name)));
    offcut_buf_free(&name);
    offcut_buf_free(&stable);
    offcut_budget_free(&budget);
    offcut_check_free(&check);
    return 0;
}
