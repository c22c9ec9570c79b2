/* The cubin must not depend on how many tokens happened to be free. On one thread ptxas orders symbols
 * otherwise than on several, so a large module always gets at least two; with a single token they share one
 * CPU. The count is also recorded in a note, where it is set to 2: the result is then, byte for byte, what
 * ptxas writes on two threads. */
#include "driver/ptxas.h"

#include "cache/inputs/manifest.h"
#include "driver/toolkit.h"
#include "format/elf/elf.h"
#include "split/cuda/lex.h"

#include <sched.h>
#include <stdlib.h>

#define FIRST_RELEASE_WITH_THREADS OFFCUT_CUDA(12, 8)
#define THREADS_OPTION "-split-compile"
/* ptxas frees most of its heap after each kernel. If glibc keeps that, it needs up to an eighth less time. */
#define MALLOC_SETTINGS                                                                                      \
    "GLIBC_TUNABLES=glibc.malloc.top_pad=67108864:glibc.malloc.trim_threshold=1073741824:glibc.malloc.mmap_" \
    "threshold=33554432"
#define OPTIONS_NOTE ".note.nv.tkinfo"

enum {
    MOST_THREADS = 9,           /* one digit; reading the module takes a tenth of the time, on one thread */
    SMALLEST_THREADED = 200000, /* bytes of PTX: about half a second of work */
};

const char *offcut_ptxas_refused(const struct offcut_strv *job)
{
    static const char *const options[] = { "-optf", "-options-file", "-apply-controls", "-fdevice-time-trace",
                                           "-timeTraceFile" };
    for (size_t i = 1; i < job->count; i++)
        for (size_t o = 0; o < OFFCUT_COUNT(options); o++)
            if (offcut_starts(job->items[i] + offcut_starts(job->items[i], "--"), options[o]))
                return job->items[i];
    return NULL;
}

static bool takes_threads(const struct offcut_ptxas *ptxas)
{
    for (size_t i = 1; i < ptxas->job->count; i++)
        if (strstr(ptxas->job->items[i], THREADS_OPTION))
            return false; /* The user has chosen. */
    return ptxas->release >= FIRST_RELEASE_WITH_THREADS && ptxas->ptx.size >= SMALLEST_THREADED;
}

static void hide_thread_count(struct offcut_buf *cubin)
{
    struct offcut_elf elf;
    struct offcut_error ignored;
    bool readable = offcut_elf_open(offcut_buf_span(cubin), &elf, &ignored);
    for (size_t i = 0; readable && i < elf.section_count; i++) {
        struct offcut_span note = elf.sections[i].bytes;
        const char *option = strcmp(elf.sections[i].name, OPTIONS_NOTE) == 0
                                 ? offcut_span_find(note, THREADS_OPTION " ")
                                 : NULL;
        if (option && option + strlen(THREADS_OPTION " ") < note.data + note.size)
            cubin->data[(size_t)(option - cubin->data) + strlen(THREADS_OPTION " ")] = '2';
    }
    offcut_elf_close(&elf);
}

/* Keeps this thread, and so its children, on the CPU where it runs now. There is no need if the launch holds
 * a token for every CPU. On true, *before is for undoing it. */
static bool confine(struct offcut_pool *pool, cpu_set_t *before)
{
    int cpu = sched_getcpu();
    if (cpu < 0 || sched_getaffinity(0, sizeof *before, before) != 0 ||
        offcut_pool_tokens_held(pool) >= (uint32_t)CPU_COUNT(before))
        return false;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)cpu, &one);
    return sched_setaffinity(0, sizeof one, &one) == 0;
}

static bool assemble(struct offcut_launch *launch, const struct offcut_ptxas *ptxas,
                     struct offcut_memo *result)
{
    bool threaded = takes_threads(ptxas);
    uint32_t borrowed = threaded ? offcut_pool_borrow(launch->pool, MOST_THREADS - 1, ptxas->sharers) : 0;
    struct offcut_strv argv = { 0 }, env = { 0 };
    offcut_strv_extend(&argv, ptxas->job);
    if (ptxas->env)
        offcut_strv_extend(&env, ptxas->env);
    if (!getenv("GLIBC_TUNABLES"))
        offcut_strv_add(&env, MALLOC_SETTINGS);
    argv.failed |= env.failed;
    if (threaded)
        offcut_strv_printf(&argv, "-" THREADS_OPTION "=%u", borrowed ? borrowed + 1 : 2);
    struct offcut_buf folder = { 0 };
    offcut_buf_printf(&folder, "%s/", launch->scratch.data);
    struct offcut_memo_run run = { .label = "ptxas",
                                   .argv = &argv,
                                   .env = &env,
                                   .files = { ptxas->output },
                                   .folder = folder.data,
                                   .ignores_write_errors = true };
    struct offcut_error err;
    cpu_set_t cpus;
    bool confined = threaded && !borrowed && confine(launch->pool, &cpus);
    bool ok = offcut_memo_run(launch, &run, result, &err);
    if (confined)
        (void)sched_setaffinity(0, sizeof cpus, &cpus);
    offcut_pool_return(launch->pool, borrowed);
    if (ok && threaded)
        hide_thread_count(&result->files[0]);
    offcut_buf_free(&folder);
    offcut_strv_free(&argv);
    offcut_strv_free(&env);
    return ok || offcut_memo_give_up(launch, &err);
}

/* Line information holds the time and the size of each file that a .file directive names, as a path or as a
 * folder and a name. */
static void add_times(struct offcut_span ptx, struct offcut_buf *out)
{
    struct offcut_buf path = { 0 };
    for (const char *at; (at = offcut_span_find(ptx, ".file"));) {
        struct offcut_span line = { at, 0 };
        ptx = offcut_span_between(at, ptx.data + ptx.size);
        (void)offcut_span_line(&ptx, &line);
        struct offcut_cuda_lexer lexer = offcut_cuda_lexer_of(line);
        offcut_buf_resize(&path, 0);
        for (struct offcut_cuda_token token; (token = offcut_cuda_next(&lexer)).kind != OFFCUT_CUDA_END;) {
            if (token.kind != OFFCUT_CUDA_LITERAL)
                continue;
            offcut_buf_add_text(&path, path.size ? "/" : "");
            offcut_marker_add_path(&(struct offcut_marker){ .file = token.text }, &path);
        }
        if (path.size)
            offcut_manifest_add_time(path.data, out);
    }
    out->failed |= path.failed;
    offcut_buf_free(&path);
}

static bool obtain(struct offcut_launch *launch, const struct offcut_ptxas *ptxas, struct offcut_span times,
                   struct offcut_memo *result)
{
    struct offcut_hash key;
    offcut_hash_begin(&key, "ptxas 1");
    offcut_hash_digest(&key, "program", &ptxas->identity);
    for (size_t i = 1; i < ptxas->job->count; i++) {
        const char *argument = ptxas->job->items[i];
        bool is_file =
            strcmp(argument, ptxas->input) == 0 || (ptxas->output && strcmp(argument, ptxas->output) == 0);
        offcut_hash_text(&key, is_file ? "file" : "argument", is_file ? "" : argument);
    }
    if (launch->store.dir)
        offcut_hash_field(&key, "ptx", ptxas->ptx);
    offcut_hash_field(&key, "times", times);
    if (offcut_memo_look_up_step(launch, &key, result))
        return true;
    if (!assemble(launch, ptxas, result) ||
        (result->files[0].size && !offcut_launch_check(launch, offcut_buf_span(&result->files[0]))))
        return false;
    if (offcut_manifest_holds(&launch->files, times))
        offcut_memo_store(launch, result);
    return true;
}

bool offcut_ptxas_run(struct offcut_launch *launch, const struct offcut_ptxas *ptxas,
                      struct offcut_memo *result)
{
    struct offcut_buf times = { 0 };
    struct offcut_error err;
    if (launch->store.dir && ptxas->output)
        add_times(ptxas->ptx, &times);
    offcut_buf_add_span(ptxas->times, offcut_buf_span(&times));
    bool ok = (offcut_buf_ok(&times, &err) && offcut_buf_ok(ptxas->times, &err)) ||
              offcut_memo_give_up(launch, &err);
    ok = ok && obtain(launch, ptxas, offcut_buf_span(&times), result);
    offcut_buf_free(&times);
    return ok;
}
