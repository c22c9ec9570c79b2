/* The job is cut in two as -save-temps cuts it: the front end writes unoptimised bitcode, with the order of
 * its use lists, and "-x ir" compiles that. The object is cached under the bitcode. Whenever the back end has
 * anything to say, the plan's own job runs instead, for only that knows the source locations. */
#include "driver/clang/host.h"

#include "base/file.h"
#include "driver/clang/heap.h"
#include "exec/disk_full.h"

/* Options under which the job stays in one piece, by how they begin. */
static const char *const whole_job_options[] = {
    /* The back end takes these from the language options, which "-x ir" does not read. */
    "-ffp-contract=fast",
    "-ffast-math",
    "-funsafe-math",
    "-ffinite-math",
    "-menable-",
    "-mreassociate",
    "-freciprocal-math",
    "-fno-signed-zeros",
    "-fapprox-func",
    "-cl-",
    "-exception-model",
    "-mthread-model",
    "-fno-builtin",
    "-ffreestanding",
    "-fenable-matrix",
    "-fopenmp",
    "--hipstdpar",
    /* These record the name of the module's file, or report by source location. */
    "-fsanitize",
    "-fprofile",
    "-fmemory-profile",
    "-fcoverage",
    "-coverage",
    "-fxray",
    "-fembed",
    "-fbasic-block",
    "-ffat-lto",
    "-flto",
    "-R",
    /* Debug information holds the source's checksum, so no edit would hit. */
    "-debug-info-kind=",
};

static bool can_be_cut(const struct offcut_cc1 *cc1)
{
    /* CUDA fuses across statements by default, which is a language option too. */
    if (strcmp(cc1->action, "-emit-obj") != 0 || !cc1->optimizes || cc1->is_cuda)
        return false;
    for (size_t i = 1; i < cc1->back_end.count; i++) {
        const char *option = cc1->back_end.items[i];
        for (size_t o = 0; o < OFFCUT_COUNT(whole_job_options); o++)
            if (offcut_starts(option, whole_job_options[o]) &&
                strcmp(option, "-ffp-contract=fast-honor-pragmas") != 0)
                return false;
    }
    return true;
}

/* Leaves the output in the scratch file `path` and in *out. */
static enum offcut_step_end run_front_end(struct offcut_step *step, const struct offcut_strv *arguments,
                                          bool whole, const char *path, struct offcut_buf *out)
{
    struct offcut_strv all = { 0 };
    struct offcut_error err;
    offcut_strv_extend(&all, arguments);
    offcut_strv_add_each(&all, "-o", path, NULL);
    if (whole)
        offcut_strv_add(&all, step->cc1->action);
    else
        offcut_strv_add_each(&all, "-emit-llvm-bc", "-emit-llvm-uselists", "-disable-llvm-passes", NULL);
    enum offcut_step_end end = offcut_step_run(step, whole ? "host" : "host front end", &all);
    offcut_strv_free(&all);
    if (end != OFFCUT_STEP_PASSED)
        return end;
    if (!offcut_file_read(path, out, &err)) {
        (void)offcut_launch_give_up(step->launch, OFFCUT_REASON_SYSTEM, &err);
        return OFFCUT_STEP_ABANDONED;
    }
    offcut_step_record_inputs(step);
    return end;
}

/* The bitcode writer assembles file-scope assembly to list its symbols, without the job's options. */
static bool assembler_spoke(const struct offcut_step *step)
{
    return offcut_span_find(offcut_buf_span(&step->log), "<inline asm>:") ||
           offcut_span_find(offcut_buf_span(&step->log), "<unknown>:");
}

static struct offcut_digest make_key(const struct offcut_step *step, const struct offcut_digest *compiler,
                                     struct offcut_span bitcode)
{
    struct offcut_hash key;
    offcut_hash_begin(&key, "host object 1");
    offcut_hash_digest(&key, "compiler", compiler);
    for (size_t i = 1; i < step->cc1->back_end.count; i++)
        offcut_launch_key_argument(step->launch, step->cc1->back_end.items[i], &key);
    offcut_hash_field(&key, "bitcode", bitcode);
    return offcut_hash_end(&key);
}

/* False if it failed, or printed anything. */
static bool run_back_end(struct offcut_step *step, const char *input, const char *output)
{
    struct offcut_strv argv = { 0 }, env = { 0 };
    struct offcut_buf log = { 0 };
    offcut_strv_extend(&argv, &step->cc1->back_end);
    offcut_strv_add_each(&argv, step->cc1->action, "-o", output, "-x", "ir", input, NULL);
    offcut_heap_add_settings(&env);
    struct offcut_command command = { .argv = &argv, .env = &env, .out = &log, .log = &log };
    struct offcut_exit result;
    struct offcut_error err;
    bool ok = offcut_pool_run(step->launch->pool, "host back end", &command, &result, &err);
    if (ok && offcut_starved(&result, offcut_buf_span(&log), step->launch->scratch.data)) {
        offcut_error_set(&err, OFFCUT_ETOOL, "host back end failed with status %d: %s", result.status,
                         offcut_buf_text(&log));
        (void)offcut_launch_give_up(step->launch, OFFCUT_REASON_JOB_FAILED, &err);
    }
    ok =
        ok && result.status == 0 && !log.size && !log.failed && offcut_file_read(output, &step->result, &err);
    offcut_strv_free(&argv);
    offcut_strv_free(&env);
    offcut_buf_free(&log);
    return ok;
}

/* A step that cannot be cached may hold assembly that includes a file, which its bitcode does not show. */
static bool obtain_object(struct offcut_step *step, const struct offcut_digest *compiler,
                          struct offcut_span bitcode, const char *input, const char *output)
{
    struct offcut_store *store = &step->launch->store;
    if (!step->cacheable)
        return run_back_end(step, input, output);
    struct offcut_digest key = make_key(step, compiler, bitcode);
    if (offcut_store_get_shared(store, &key, &step->result)) {
        step->launch->tally.host_objects_cached++;
        return true;
    }
    if (!run_back_end(step, input, output))
        return false;
    offcut_store_put_shared(store, &key, offcut_buf_span(&step->result));
    return true;
}

enum offcut_step_end offcut_host_compile(struct offcut_step *step, const struct offcut_digest *compiler,
                                         const struct offcut_strv *arguments)
{
    struct offcut_strv paths = { 0 };
    struct offcut_buf bitcode = { 0 };
    struct offcut_error err;
    offcut_strv_printf(&paths, "%s.bc", offcut_buf_text(&step->prefix));
    offcut_strv_printf(&paths, "%s.o", offcut_buf_text(&step->prefix));
    enum offcut_step_end end = OFFCUT_STEP_ABANDONED;
    bool whole = !can_be_cut(step->cc1);
    if (!offcut_strv_ok(&paths, &err)) {
        whole = offcut_launch_give_up(step->launch, OFFCUT_REASON_SYSTEM, &err);
    } else if (!whole) {
        end = run_front_end(step, arguments, false, paths.items[0], &bitcode);
        whole = (end != OFFCUT_STEP_ABANDONED && assembler_spoke(step)) ||
                (end == OFFCUT_STEP_PASSED &&
                 !obtain_object(step, compiler, offcut_buf_span(&bitcode), paths.items[0], paths.items[1]));
    }
    if (whole) {
        offcut_step_restart(step);
        end = run_front_end(step, arguments, true, paths.items[1], &step->result);
    }
    if (end == OFFCUT_STEP_PASSED)
        offcut_step_store(step);
    offcut_strv_free(&paths);
    offcut_buf_free(&bitcode);
    return end;
}
