#include "check/quick.h"

#include "check/examine.h"
#include "check/render/render.h"

enum { LONGEST_NAME = 300 };

bool offcut_check_quickly(struct offcut_span code, struct offcut_error *err)
{
    const struct offcut_check_options options = { .limit = OFFCUT_DEFAULT_MAX_SIZE };
    struct offcut_check check = { .options = &options };
    offcut_examine_bytes(&check, "", code, false);
    bool ok = offcut_check_ok(&check, err);
    for (size_t i = 0; ok && i < check.finding_count; i++) {
        struct offcut_finding finding = check.findings[i];
        if (offcut_check_severity(&check, finding.rule) != OFFCUT_ERROR)
            continue;
        struct offcut_buf text = { 0 };
        finding.location.bundle = OFFCUT_NONE;
        offcut_render_finding(&check, &finding, LONGEST_NAME, &text);
        ok = offcut_fail(err, OFFCUT_EFORMAT, "%s [%s]", offcut_buf_text(&text),
                         offcut_rules[finding.rule].id);
        offcut_buf_free(&text);
    }
    offcut_check_free(&check);
    return ok;
}
