/* An entry is a record (cache/record.h) of standard output, standard error and the files. */
#include "exec/action.h"

#include "base/file.h"
#include "cache/record.h"
#include "exec/disk_full.h"

void offcut_memo_key_arguments(struct offcut_hash *key, const struct offcut_strv *argv, const char *folder)
{
    struct offcut_buf word = { 0 };
    for (size_t i = 1; i < argv->count; i++) {
        offcut_buf_resize(&word, 0);
        offcut_buf_add_replacing(&word, offcut_span_of(argv->items[i]), folder, "<scratch>/");
        offcut_hash_text(key, "argument", word.failed ? argv->items[i] : offcut_buf_text(&word));
    }
    offcut_buf_free(&word);
}

bool offcut_memo_look_up(struct offcut_launch *launch, struct offcut_hash *key, struct offcut_memo *memo)
{
    offcut_hash_text(key, "offcut", OFFCUT_VERSION);
    memo->key = offcut_hash_end(key);
    struct offcut_buf entry = { 0 };
    bool hit = offcut_store_get_shared(&launch->store, &memo->key, &entry);
    if (hit) {
        struct offcut_record_reader in = { .rest = offcut_buf_span(&entry) };
        offcut_buf_add_span(&memo->out, offcut_record_bytes(&in));
        offcut_buf_add_span(&memo->log, offcut_record_bytes(&in));
        for (size_t i = 0; i < OFFCUT_MEMO_FILES; i++) {
            offcut_buf_add_span(&memo->files[i], offcut_record_bytes(&in));
            hit &= !memo->files[i].failed;
        }
        if (!(hit &= !in.failed && !memo->out.failed && !memo->log.failed))
            offcut_memo_free(memo);
    }
    offcut_buf_free(&entry);
    return hit;
}

bool offcut_memo_look_up_step(struct offcut_launch *launch, struct offcut_hash *key, struct offcut_memo *memo)
{
    bool hit = offcut_memo_look_up(launch, key, memo);
    launch->tally.steps++;
    launch->tally.steps_cached += hit;
    return hit;
}

bool offcut_memo_run(struct offcut_launch *launch, const struct offcut_memo_run *run,
                     struct offcut_memo *memo, struct offcut_error *err)
{
    struct offcut_buf log = { 0 };
    struct offcut_command command = { .argv = run->argv,
                                      .env = run->env,
                                      .out = &memo->out,
                                      .log = &log,
                                      .log_like_ours = run->log_like_ours };
    struct offcut_exit result;
    launch->tally.jobs_planned++;
    bool ok = offcut_pool_run(launch->pool, run->label, &command, &result, err);
    bool starved = ok && offcut_starved(&result, offcut_buf_span(&log), offcut_buf_text(&launch->scratch));
    launch->tally.jobs_done++;
    offcut_buf_add_replacing(&memo->log, offcut_buf_span(&log), run->folder, "");
    ok = ok && offcut_buf_ok(&log, err) && offcut_buf_ok(&memo->log, err) && offcut_buf_ok(&memo->out, err) &&
         (result.status == 0 || offcut_fail(err, OFFCUT_ETOOL, "%s failed with status %d: %s", run->label,
                                            result.status, offcut_buf_text(&memo->log)));
    for (size_t i = 0; ok && i < OFFCUT_MEMO_FILES; i++)
        if (run->files[i] && offcut_file_is_regular(run->files[i]))
            ok = offcut_file_read(run->files[i], &memo->files[i], err) &&
                 offcut_disk_has_room(run->files[i], err) &&
                 (!run->ignores_write_errors ||
                  offcut_disk_wrote_all(run->files[i], offcut_buf_span(&memo->files[i]), err));
    offcut_buf_free(&log);
    if (starved)
        return offcut_launch_give_up(launch, OFFCUT_REASON_JOB_FAILED, err);
    return ok || offcut_memo_give_up_if_starved(launch, err);
}

void offcut_memo_store(struct offcut_launch *launch, const struct offcut_memo *memo)
{
    if (!launch->store.dir)
        return;
    struct offcut_buf entry = { 0 };
    offcut_record_add(&entry, offcut_buf_span(&memo->out));
    offcut_record_add(&entry, offcut_buf_span(&memo->log));
    for (size_t i = 0; i < OFFCUT_MEMO_FILES; i++)
        offcut_record_add(&entry, offcut_buf_span(&memo->files[i]));
    if (!entry.failed)
        offcut_store_put_shared(&launch->store, &memo->key, offcut_buf_span(&entry));
    offcut_buf_free(&entry);
}

void offcut_memo_free(struct offcut_memo *memo)
{
    offcut_buf_free(&memo->out);
    offcut_buf_free(&memo->log);
    for (size_t i = 0; i < OFFCUT_MEMO_FILES; i++)
        offcut_buf_free(&memo->files[i]);
}

bool offcut_memo_give_up(struct offcut_launch *launch, const struct offcut_error *err)
{
    return offcut_launch_give_up(
        launch, err->code == OFFCUT_ETOOL ? OFFCUT_REASON_JOB_FAILED : OFFCUT_REASON_SYSTEM, err);
}

bool offcut_memo_give_up_if_starved(struct offcut_launch *launch, const struct offcut_error *err)
{
    return (err->code == OFFCUT_EWRITE || err->code == OFFCUT_ENOMEM) && offcut_memo_give_up(launch, err);
}
