/* Both trials ignore the notes of earlier outages (cache/remote/outage.h), and leave none. That of the cache
 * looks up one small entry, always the same, and unless it is read-only writes it and reads it back. */
#include "launch/doctor_farm.h"

#include "exec/build.h"
#include "exec/protocol.h"

#include <unistd.h>

#define PROBE_TEXT "offcut --doctor"

enum { RUNNER_SECONDS = 10 };

static json_t *shown_value(const struct offcut_settings *settings, const char *key)
{
    struct offcut_setting_view view;
    for (size_t i = 0; offcut_settings_view(settings, i, &view); i++)
        if (strcmp(view.key, key) == 0)
            return offcut_json_text(view.value);
    return json_null();
}

/* One look-up, and if that is answered and `writes` is set, one write. */
static struct offcut_remote_summary visit(const struct offcut_remote_options *options, bool writes)
{
    struct offcut_remote *remote = offcut_remote_open(options, NULL);
    if (!remote)
        return (struct offcut_remote_summary){ .failures = 1, .problem = "out of memory or descriptors" };
    struct offcut_hash hash;
    offcut_hash_begin(&hash, "doctor 1");
    struct offcut_digest key = offcut_hash_end(&hash);
    struct offcut_buf contents = { 0 };
    (void)offcut_remote_collect(remote, offcut_remote_ask(remote, &key), &contents);
    if (writes)
        offcut_remote_put(remote, &key, offcut_span_of(PROBE_TEXT));
    offcut_buf_free(&contents);
    return offcut_remote_close(remote, true);
}

json_t *offcut_doctor_remote(const struct offcut_settings *settings)
{
    const struct offcut_remote_options *options = &settings->remote;
    if (!options->location)
        return json_null();
    struct offcut_remote_summary seen = { .problem = "not used: OFFCUT_CACHE is off" };
    if (settings->cache_on && settings->cache_dir)
        seen = visit(options, true);
    else if (settings->cache_on)
        seen = (struct offcut_remote_summary){ .problem = "not used: there is no local cache" };
    bool reachable = seen.hits + seen.misses + seen.damaged > 0, written = seen.writes > 0;
    if (written)
        seen = visit(options, false);
    const char *folder = offcut_remote_folder(options->location),
               *problem = *seen.problem ? seen.problem : NULL;
    /* To a look-up, a missing folder is only a miss. Its file server has just answered, so this will not
     * hang. */
    if (reachable && folder && access(folder, F_OK) != 0) {
        reachable = false;
        problem = problem ? problem : "the folder does not exist";
    } else if (written && !seen.hits && !problem) {
        problem = seen.forbidden ? "an entry that was written cannot be read: HTTP status 403"
                                 : "an entry that was written is not found again";
    }
    return json_pack("{s:o, s:b, s:b, s:b, s:o, s:s?}", "location", shown_value(settings, "remote_cache"),
                     "read_only", options->read_only, "reachable", reachable, "writable",
                     written && seen.hits, "problem", offcut_json_text(problem), "note",
                     seen.forbidden && !written
                         ? "the look-up got HTTP status 403: a missing entry on S3, or else no access"
                         : NULL);
}

uint32_t offcut_doctor_runner_timeout(const struct offcut_settings *settings)
{
    return settings->runner_timeout ? settings->runner_timeout : RUNNER_SECONDS;
}

/* A request without a command, whose output is its input. Only the same release answers it. */
static bool send_probe(void *owner)
{
    struct offcut_build *build = owner;
    const char *path = offcut_build_text(build, "%s/probe", build->scratch);
    struct offcut_strv files = { .arena = &build->arena };
    struct offcut_buf message = { .arena = &build->arena }, reply = { .arena = &build->arena };
    const struct offcut_request request = { build->scratch, &files, .outputs = &path, .output_count = 1 };
    struct offcut_error err;
    offcut_strv_add(&files, path);
    return offcut_build_write(build, path, offcut_span_of(PROBE_TEXT)) &&
           (offcut_protocol_write_request(&request, &build->identities, &message, &err) ||
            offcut_build_fail(build, &err)) &&
           offcut_runner_exchange(&build->runner, build->scratch, &message, 0, &reply);
}

json_t *offcut_doctor_runner(const struct offcut_settings *settings)
{
    if (!settings->runner)
        return json_null();
    const struct offcut_settings trial = { .jobs = 1,
                                           .runner = settings->runner,
                                           .runner_timeout = offcut_doctor_runner_timeout(settings) };
    struct offcut_build build = { .settings = &trial };
    offcut_build_open(&build);
    (void)offcut_job_add(&build.graph, "probe", OFFCUT_PRIORITY_LIGHT, send_probe, &build);
    offcut_build_run(&build);
    bool answers = build.outcome == OFFCUT_BUILT;
    const char *problem = build.runner.problem ? build.runner.problem : build.detail.text;
    json_t *result = json_pack("{s:o, s:b, s:o}", "prefix", shown_value(settings, "runner"), "answers",
                               answers, "problem", offcut_json_text(answers ? NULL : problem));
    if (build.summary.signal)
        (void)json_object_set_new(result, "signal", json_integer(build.summary.signal));
    offcut_build_close(&build);
    return result;
}
