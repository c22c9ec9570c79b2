#include "driver/nvcc/cicc.h"

#include "base/file.h"
#include "split/cuda/lowered.h"

#define LOWERED_OPTION "--gen_device_file_name"

/* How many words to leave out, from this one on. The survey has already judged the warnings, and the parts
 * are the parallelism that --split-compile asks for. */
static size_t dropped_words(const struct offcut_cicc *run, const char *word)
{
    if (strcmp(word, "--gen_module_id_file") == 0)
        return 1;
    if (run->role == OFFCUT_CICC_PART && strcmp(word, "--promote_warnings") == 0)
        return 1;
    return run->role != OFFCUT_CICC_WHOLE && strcmp(word, "-split-compile") == 0 ? 2 : 0;
}

static void add_path(const struct offcut_cicc *run, const char *planned, struct offcut_buf *out)
{
    offcut_buf_add_replacing(out, offcut_span_of(planned), run->tools->folder.data,
                             offcut_buf_text(&run->folder));
}

static bool records_folder(const struct offcut_cicc *run)
{
    const struct offcut_strv *argv = &run->pair->job->argv;
    return offcut_strv_has(argv, "-generate-line-info") || offcut_strv_has(argv, "-g");
}

/* A part is compiled as if its source lay in no folder, so that every checkout has the same key. */
static bool is_placeless(const struct offcut_cicc *run)
{
    return run->role == OFFCUT_CICC_PART && !run->unit->relocatable && !records_folder(run);
}

bool offcut_cicc_writes_text(const struct offcut_nvcc_job *job)
{
    return !offcut_strv_has(&job->argv, "-lto") && !offcut_strv_has(&job->argv, "-olto") &&
           !offcut_strv_has(&job->argv, "--emit-optix-ir");
}

static void choose_id(struct offcut_cicc *run)
{
    if (!run->id)
        return;
    bool blank = offcut_cicc_writes_text(run->pair->job);
    offcut_buf_add_span(&run->given_id, offcut_buf_span(blank ? &run->id->blank : &run->id->final));
    if (is_placeless(run))
        offcut_nvcc_id_forget_place(&run->given_id);
}

/* False, with the results dropped, if memory runs out. */
static bool restore_id(struct offcut_cicc *run)
{
    struct offcut_buf *texts[] = { &run->memo.files[OFFCUT_CICC_OUTPUT], &run->memo.files[OFFCUT_CICC_STUB],
                                   &run->memo.log, NULL };
    bool ok = true;
    for (size_t i = 0; run->id && texts[i]; i++) {
        offcut_nvcc_id_replace(texts[i], offcut_buf_span(&run->given_id), offcut_buf_span(&run->id->final));
        ok &= !texts[i]->failed;
    }
    if (!ok)
        offcut_memo_free(&run->memo);
    return ok;
}

bool offcut_cicc_adopt_id(struct offcut_cicc *run, const struct offcut_nvcc_id *id)
{
    struct offcut_span made = offcut_buf_span(&run->memo.files[OFFCUT_CICC_ID]);
    if (!offcut_nvcc_id_matches(id, made) || (id->is_random && !offcut_cicc_writes_text(run->pair->job)))
        return false;
    run->id = id;
    offcut_buf_add_span(&run->given_id, made);
    return !run->given_id.failed && restore_id(run);
}

static bool is_of_split(const struct offcut_cicc *run)
{
    return run->role == OFFCUT_CICC_SURVEY || run->role == OFFCUT_CICC_PART;
}

static void ask_for_file(struct offcut_cicc *run, const char *option, const char *name)
{
    if (offcut_nvcc_value(run->pair->job, option))
        return;
    offcut_strv_add(&run->argv, option);
    offcut_strv_printf(&run->argv, "%s%s", offcut_buf_text(&run->folder), name);
}

static void add_own_options(struct offcut_cicc *run)
{
    if (!run->id) {
        offcut_nvcc_tools_seed(run->tools, run->pair->job, &run->argv);
        offcut_strv_add(&run->argv, "--gen_module_id_file");
    }
    /* nvcc asks for no stub under -ptx, and cicc then writes neither the ID nor the lowered code. */
    if (!run->id || is_of_split(run))
        ask_for_file(run, "--stub_file_name", "stub.c");
    if (is_of_split(run))
        ask_for_file(run, LOWERED_OPTION, "lowered.gpu");
    if (run->role == OFFCUT_CICC_SCOUT)
        offcut_strv_add(&run->argv, "--device-syntax-only");
}

static void make_command(struct offcut_cicc *run)
{
    const struct offcut_nvcc_job *job = run->pair->job;
    offcut_buf_printf(&run->folder, "%scicc-%u/", run->tools->folder.data, run->tools->runs++);
    struct offcut_buf word = { 0 };
    for (size_t i = 0; i < job->argv.count;) {
        size_t dropped = dropped_words(run, job->argv.items[i]);
        if (strcmp(job->argv.items[i], "--module_id_file_name") == 0)
            add_own_options(run);
        offcut_buf_resize(&word, 0);
        add_path(run, job->argv.items[i], &word);
        bool loses_folder =
            is_placeless(run) && i > 0 && offcut_starts(job->argv.items[i - 1], "--orig_src_");
        if (!dropped)
            offcut_strv_add(&run->argv,
                            loses_folder ? offcut_path_name(offcut_buf_text(&word)) : offcut_buf_text(&word));
        i += dropped ? dropped : 1;
    }
    run->argv.failed |= word.failed || run->folder.failed || run->given_id.failed;
    offcut_buf_free(&word);
}

bool offcut_cicc_look_up(struct offcut_cicc *run)
{
    struct offcut_launch *launch = run->tools->launch;
    choose_id(run);
    make_command(run);
    struct offcut_hash key;
    offcut_hash_begin(&key, "cicc run 3");
    offcut_hash_digest(&key, "program", &run->tools->cicc);
    offcut_hash_number(&key, "role", run->role);
    offcut_memo_key_arguments(&key, &run->argv, run->folder.data);
    offcut_hash_field(&key, "module ID", offcut_buf_span(&run->given_id));
    if (records_folder(run))
        offcut_nvcc_key_folder(&key);
    if (launch->store.dir)
        offcut_hash_field(&key, "text", run->text);
    bool hit = !run->argv.failed &&
               (run->role == OFFCUT_CICC_SURVEY ? offcut_memo_look_up_step(launch, &key, &run->memo)
                                                : offcut_memo_look_up(launch, &key, &run->memo));
    return hit && restore_id(run);
}

static const char *value_of(const struct offcut_cicc *run, const char *option)
{
    return offcut_nvcc_value(&(const struct offcut_nvcc_job){ .argv = run->argv }, option);
}

/* Appends the path of the text to *input. */
static bool write_inputs(const struct offcut_cicc *run, struct offcut_buf *input, struct offcut_error *err)
{
    add_path(run, run->pair->input, input);
    return offcut_strv_ok(&run->argv, err) && offcut_buf_ok(input, err) &&
           offcut_dir_make(run->folder.data, err) && offcut_file_write(input->data, run->text, err) &&
           (!run->id ||
            offcut_file_write(value_of(run, "--module_id_file_name"), offcut_buf_span(&run->given_id), err));
}

/* Line information names the working folder, and holds the times of the source files. */
bool offcut_cicc_send(struct offcut_cicc *run, struct offcut_task *then)
{
    if (records_folder(run) || run->argv.failed ||
        !(run->trip = offcut_trip_begin(run->tools->launch, value_of(run, "-o"))))
        return false;
    struct offcut_buf input = { 0 }, library = { 0 };
    offcut_nvcc_tools_libdevice(run->tools, run->pair->job, &library);
    if (write_inputs(run, &input, &run->trip->failure)) {
        offcut_trip_add_file(run->trip, input.data);
        if (run->id)
            offcut_trip_add_file(run->trip, value_of(run, "--module_id_file_name"));
        offcut_trip_add_file(run->trip, offcut_buf_text(&library));
        offcut_trip_add_command(run->trip, &run->argv, &run->tools->plan->env);
        offcut_trip_add_by_product(run->trip, value_of(run, LOWERED_OPTION));
    }
    (void)offcut_dir_remove(run->folder.data);
    offcut_buf_free(&input);
    offcut_buf_free(&library);
    offcut_trip_submit(run->trip, then);
    return true;
}

static bool take_trip(struct offcut_cicc *run, struct offcut_error *err)
{
    struct offcut_memo *memo = &run->memo;
    offcut_buf_add_span(&memo->out, offcut_buf_span(&run->trip->out));
    offcut_buf_add_replacing(&memo->log, offcut_buf_span(&run->trip->log), run->folder.data, "");
    memo->files[OFFCUT_CICC_OUTPUT] = run->trip->output;
    memo->files[OFFCUT_CICC_LOWERED] = run->trip->by_product;
    run->trip->by_product = run->trip->output = (struct offcut_buf){ 0 };
    return offcut_buf_ok(&memo->out, err) && offcut_buf_ok(&memo->log, err);
}

static bool digest_lowered(struct offcut_cicc *run, struct offcut_error *err)
{
    struct offcut_buf *file = &run->memo.files[OFFCUT_CICC_LOWERED], text = *file;
    *file = (struct offcut_buf){ 0 };
    const struct offcut_buf *id = run->id ? &run->given_id : &run->memo.files[OFFCUT_CICC_ID];
    bool ok = offcut_cuda_lowered_digest(offcut_buf_span(&text), offcut_buf_span(id), file, err);
    offcut_buf_free(&text);
    return ok;
}

bool offcut_cicc_compile(struct offcut_cicc *run, struct offcut_error *err)
{
    static const char *const labels[] = { [OFFCUT_CICC_WHOLE] = "cicc",
                                          [OFFCUT_CICC_SURVEY] = "cicc survey",
                                          [OFFCUT_CICC_PART] = "cicc part",
                                          [OFFCUT_CICC_SCOUT] = "cicc stub" };
    static const char *const options[OFFCUT_MEMO_FILES] = { [OFFCUT_CICC_OUTPUT] = "-o",
                                                            [OFFCUT_CICC_LOWERED] = LOWERED_OPTION,
                                                            [OFFCUT_CICC_STUB] = "--stub_file_name",
                                                            [OFFCUT_CICC_ID] = "--module_id_file_name",
                                                            [OFFCUT_CICC_LTO_OUTPUT] = "-olto" };
    struct offcut_launch *launch = run->tools->launch;
    struct offcut_memo_run how = { .label = labels[run->role],
                                   .argv = &run->argv,
                                   .env = &run->tools->plan->env,
                                   .folder = run->folder.data };
    for (size_t i = 0; i < (run->role == OFFCUT_CICC_PART ? OFFCUT_CICC_STUB : OFFCUT_MEMO_FILES); i++)
        how.files[i] = i != OFFCUT_CICC_LOWERED || is_of_split(run) ? value_of(run, options[i]) : NULL;
    struct offcut_buf input = { 0 };
    bool ok = run->trip && run->trip->succeeded
                  ? take_trip(run, err)
                  : write_inputs(run, &input, err) && offcut_memo_run(launch, &how, &run->memo, err);
    if (ok) {
        struct offcut_buf *stub = &run->memo.files[OFFCUT_CICC_STUB], written = *stub;
        *stub = (struct offcut_buf){ 0 };
        offcut_buf_add_replacing(stub, offcut_buf_span(&written), run->folder.data, "");
        offcut_buf_free(&written);
        if ((ok = offcut_buf_ok(stub, err) && digest_lowered(run, err)))
            offcut_memo_store(launch, &run->memo);
        ok = ok && (restore_id(run) || offcut_fail_memory(err));
    }
    if (run->folder.size)
        (void)offcut_dir_remove(run->folder.data); /* Each holds the whole source twice. */
    offcut_buf_free(&input);
    return ok || offcut_memo_give_up_if_starved(launch, err);
}

void offcut_cicc_close(struct offcut_cicc *run)
{
    offcut_strv_free(&run->argv);
    offcut_buf_free(&run->folder);
    offcut_buf_free(&run->given_id);
    offcut_trip_free(run->trip);
    run->trip = NULL;
    offcut_memo_free(&run->memo);
}
