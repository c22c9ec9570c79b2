/* Both trials ignore the notes of earlier outages (cache/outage.h), and leave none. */
#include "launch/doctor_farm.h"

#include "base/file.h"
#include "base/scratch.h"
#include "exec/memory.h"
#include "launch/launch.h"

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

static void do_nothing(void *owner)
{
    (void)owner;
}

/* An errand without a command, whose output is its input. */
static bool send_probe(struct offcut_launch *launch, struct offcut_error *err)
{
    struct offcut_buf path = { 0 };
    struct offcut_trip *trip = NULL;
    struct offcut_task after = { .run = do_nothing, .light = true };
    offcut_buf_printf(&path, "%s/probe", launch->scratch.data);
    offcut_runner_open(launch);
    bool ok = offcut_buf_ok(&path, err) && offcut_file_write(path.data, offcut_span_of(PROBE_TEXT), err) &&
              ((trip = offcut_trip_begin(launch, path.data)) != NULL || offcut_fail_memory(err));
    if (ok) {
        offcut_trip_add_file(trip, path.data);
        offcut_trip_submit(trip, &after);
        (void)offcut_pool_wait(launch->pool);
        ok = trip->succeeded;
        *err = trip->failure;
    }
    offcut_trip_free(trip);
    offcut_runner_close(&launch->runner);
    offcut_buf_free(&path);
    return ok;
}

json_t *offcut_doctor_runner(const struct offcut_settings *settings)
{
    if (!settings->runner)
        return json_null();
    struct offcut_settings trial = *settings;
    trial.runner_timeout = offcut_doctor_runner_timeout(settings);
    struct offcut_launch launch = { .settings = &trial, .lock = PTHREAD_MUTEX_INITIALIZER };
    struct offcut_error err;
    int lock;
    bool answers = false;
    if (offcut_pool_open(1, OFFCUT_MEMORY_UNCHECKED, NULL, NULL, &launch.pool, &err) &&
        offcut_scratch_open(&launch.scratch, &lock, &err)) {
        answers = send_probe(&launch, &err);
        offcut_scratch_close(&launch.scratch, lock);
    }
    launch.summary = offcut_pool_close(launch.pool);
    json_t *result = json_pack("{s:o, s:b, s:o}", "prefix", shown_value(settings, "runner"), "answers",
                               answers, "problem", offcut_json_text(answers ? NULL : err.text));
    if (launch.summary.signal)
        (void)json_object_set_new(result, "signal", json_integer(launch.summary.signal));
    offcut_launch_free(&launch);
    return result;
}
