/* Each trial gives a JSON object, which is printed as text at once, for the next may take seconds. */
#include "doctor.h"

#include "common/cli.h"

#include "exec/tokens.h"
#include "launch/doctor.h"
#include "launch/doctor_farm.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define TOOL "offcut"

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static bool holds(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* A trial reads the signals that arrive while it runs. */
static json_t *unless_interrupted(json_t *finding)
{
    json_int_t interruption = json_integer_value(json_object_get(finding, "signal"));
    if (interruption)
        (void)raise((int)interruption);
    return finding;
}

static void print_service(const char *title, const char *name, const char *state, const json_t *finding)
{
    if (!name)
        return;
    printf("%s: %s (%s)\n", title, name, state);
    if (text_at(finding, "problem"))
        printf("  %s\n", text_at(finding, "problem"));
    if (text_at(finding, "note"))
        printf("  %s\n", text_at(finding, "note"));
}

static const char *remote_state(const json_t *remote)
{
    if (!holds(remote, "reachable"))
        return "not reached";
    if (holds(remote, "read_only"))
        return "reachable, read-only";
    return holds(remote, "writable") ? "reachable, writable" : "reachable, not writable";
}

static void print_finding(const json_t *finding)
{
    const char *version = text_at(finding, "version"), *problem = text_at(finding, "problem");
    long long release = json_integer_value(json_object_get(finding, "hip_release"));
    printf("\n%s%s%s\n", text_at(finding, "compiler"), version ? ": " : "", version ? version : "");
    if (!holds(finding, "splits")) {
        printf("  Not split; its commands run unchanged. %s\n", problem ? problem : "");
        return;
    }
    if (strcmp(text_at(finding, "language"), "cuda") == 0) {
        printf("  Splits and caches CUDA compiles.\n  Compression: %s.\n", text_at(finding, "compression"));
        return;
    }
    printf("  Splits and caches HIP compiles%s.\n", holds(finding, "hip_headers")
                                                        ? ""
                                                        : ", but only with -nogpuinc -nogpulib: it has no "
                                                          "HIP headers and device libraries that it can use");
    printf("  Compression: %s", text_at(finding, "compression") ? text_at(finding, "compression") : "off");
    if (release)
        printf(" (HIP %lld.%lld; runtimes read compressed bundles from 6.2 on)", release / 100,
               release % 100);
    printf(".\n");
    const json_t *comgr = json_object_get(finding, "comgr");
    if (text_at(comgr, "detail"))
        printf("  comgr: %s.\n", text_at(comgr, "detail"));
}

static bool cache_is_writable(const struct offcut_store *store)
{
    int lock = store->dir ? offcut_store_lock(store, "size") : -1;
    return lock >= 0 && close(lock) == 0 && access(store->dir, W_OK) == 0;
}

static void print_machine(const struct offcut_settings *settings, bool writable,
                          const struct offcut_tokens *tokens)
{
    printf("Cache: %s (%s)\n", settings->cache_dir ? settings->cache_dir : "none",
           !settings->cache_on ? "turned off"
           : writable          ? "writable"
                               : "not writable");
    if (tokens->source == OFFCUT_TOKENS_JOBSERVER)
        printf("Jobs:  from the jobserver\n");
    else
        printf("Jobs:  %u%s\n", tokens->limit,
               tokens->source == OFFCUT_TOKENS_SLOTS ? ", shared by all launchers" : "");
}

static json_t *examine_compilers(const struct offcut_settings *settings, char *const names[], bool as_json)
{
    struct offcut_strv compilers = { 0 };
    offcut_strv_add_argv(&compilers, names);
    if (!*names)
        offcut_doctor_find(&compilers);
    json_t *findings = json_array();
    for (size_t i = 0; i < compilers.count; i++) {
        json_t *finding = unless_interrupted(offcut_doctor_examine(settings, compilers.items[i]));
        if (finding && !as_json)
            print_finding(finding);
        if (text_at(finding, "runner_problem") && !as_json)
            printf("  The runner does not compile its parts: %s\n", text_at(finding, "runner_problem"));
        (void)json_array_append_new(findings, finding);
    }
    if (!as_json && compilers.count == 0)
        printf("\nNo GPU compiler was found on PATH or under ROCM_PATH. On Debian: apt install hipcc\n");
    offcut_strv_free(&compilers);
    return findings;
}

int doctor(const struct offcut_settings *settings, const struct offcut_store *store, char *const names[],
           bool as_json)
{
    struct offcut_tokens tokens;
    offcut_tokens_open(&tokens, settings->jobs);
    offcut_tokens_close(&tokens);
    bool writable = settings->cache_on && cache_is_writable(store), any = false;
    if (!as_json)
        print_machine(settings, writable, &tokens);
    json_t *remote = offcut_doctor_remote(settings);
    if (!as_json)
        print_service("Shared cache", text_at(remote, "location"), remote_state(remote), remote);
    json_t *runner = unless_interrupted(offcut_doctor_runner(settings));
    if (!as_json)
        print_service("Runner", text_at(runner, "prefix"), holds(runner, "answers") ? "answers" : "no answer",
                      runner);

    struct offcut_settings trial = *settings;
    trial.runner = holds(runner, "answers") ? settings->runner : NULL;
    json_t *findings = examine_compilers(&trial, names, as_json);
    for (size_t i = 0; i < json_array_size(findings); i++)
        any |= holds(json_array_get(findings, i), "splits");
    json_t *warning = offcut_doctor_runtime_warning(findings);
    if (json_is_string(warning) && !as_json)
        printf("\nWarning: %s\n", json_string_value(warning));
    json_t *all =
        json_pack("{s:o, s:b, s:s, s:o, s:o, s:o, s:o}", "cache_dir", offcut_json_text(store->dir),
                  "cache_writable", writable, "job_source", offcut_tokens_describe(&tokens), "remote_cache",
                  remote, "runner", runner, "toolchains", findings, "runtime_warning", warning);
    if (as_json)
        return cli_print_json(TOOL, all) == CLI_OK && any ? CLI_OK : CLI_FAILED;
    json_decref(all);
    return any ? CLI_OK : CLI_FAILED;
}
