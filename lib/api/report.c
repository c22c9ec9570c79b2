/* Runs the steps of offcut-check that need no demangler, which takes a child process, on an open file. */
#include "api/file.h"

#include "check/consistency.h"
#include "check/coverage.h"
#include "check/examine.h"
#include "check/options.h"
#include "check/render/render.h"

#include <stdlib.h>

struct offcut_api_finding {
    const struct offcut_check *check;
    const struct offcut_finding *found;
};

struct offcut_api_report {
    struct offcut_check_options options;
    struct offcut_check check;
    struct offcut_api_finding *findings;
};

static bool take_option(void *context, const char *name, const char *value, struct offcut_error *err)
{
    return offcut_check_option(context, name, value, err);
}

static bool run_check(const offcut_file_t *file, const char *const *options, struct offcut_api_report *report,
                      struct offcut_error *err)
{
    static const char *const valid[] = { "arch=",    "min-rocm=", "min-driver=", "ignore=",
                                         "fail-on=", "max-size=", NULL };
    struct offcut_check *check = &report->check;
    report->options.limit = file->options.limit;
    check->options = &report->options;
    if (!offcut_call_options(options, valid, take_option, &report->options, err))
        return false;
    offcut_examine_bytes(check, file->name, file->bytes, false);
    offcut_check_coverage(check);
    offcut_check_consistency(check);
    report->findings = calloc(check->finding_count + 1, sizeof *report->findings);
    if (!report->findings)
        return offcut_fail_memory(err);
    for (size_t i = 0; i < check->finding_count; i++)
        report->findings[i] = (struct offcut_api_finding){ check, &check->findings[i] };
    return offcut_check_ok(check, err);
}

offcut_status_t offcut_file_check(const offcut_file_t *file, const char *const *options,
                                  offcut_report_t **out, char **message)
{
    struct offcut_error err;
    struct offcut_api_report *report = calloc(1, sizeof *report);
    bool ok = report ? run_check(file, options, report, &err) : offcut_fail_memory(&err);
    if (!ok)
        offcut_report_free(report);
    *out = ok ? report : NULL;
    return offcut_call_result(ok, &err, message);
}

void offcut_report_free(offcut_report_t *report)
{
    if (!report)
        return;
    free(report->findings);
    offcut_check_free(&report->check);
    offcut_targets_free(&report->options.gpus);
    free(report);
}

offcut_verdict_t offcut_report_verdict(const offcut_report_t *report)
{
    static const offcut_verdict_t verdicts[] = { [OFFCUT_PASSED] = OFFCUT_VERDICT_PASSED,
                                                 [OFFCUT_INCOMPLETE] = OFFCUT_VERDICT_INCOMPLETE,
                                                 [OFFCUT_FAILED] = OFFCUT_VERDICT_FAILED };
    return verdicts[offcut_check_summary(&report->check).outcome];
}

size_t offcut_report_finding_count(const offcut_report_t *report)
{
    return report->check.finding_count;
}

const offcut_finding_t *offcut_report_finding(const offcut_report_t *report, size_t index)
{
    return index < report->check.finding_count ? &report->findings[index] : NULL;
}

offcut_status_t offcut_report_json(const offcut_report_t *report, char **text, char **message)
{
    struct offcut_error err;
    struct offcut_buf json = { 0 };
    offcut_render_json(&report->check, &json);
    bool ok = offcut_buf_ok(&json, &err);
    if (!ok)
        offcut_buf_free(&json);
    *text = json.data;
    return offcut_call_result(ok, &err, message);
}

const char *offcut_finding_id(const offcut_finding_t *finding)
{
    return offcut_rules[finding->found->rule].id;
}

offcut_severity_t offcut_finding_severity(const offcut_finding_t *finding)
{
    static const offcut_severity_t severities[] = { [OFFCUT_NOTE] = OFFCUT_SEVERITY_NOTE,
                                                    [OFFCUT_WARNING] = OFFCUT_SEVERITY_WARNING,
                                                    [OFFCUT_ERROR] = OFFCUT_SEVERITY_ERROR };
    return severities[offcut_check_severity(finding->check, finding->found->rule)];
}

const char *offcut_finding_message(const offcut_finding_t *finding)
{
    return finding->found->text;
}

const char *offcut_finding_advice(const offcut_finding_t *finding)
{
    return offcut_rules[finding->found->rule].advice;
}

const char *offcut_finding_member(const offcut_finding_t *finding)
{
    return finding->found->location.member;
}

const char *offcut_finding_target(const offcut_finding_t *finding)
{
    return finding->found->location.target;
}

const char *offcut_finding_kernel(const offcut_finding_t *finding)
{
    return offcut_check_name(finding->check, finding->found->location.name);
}
