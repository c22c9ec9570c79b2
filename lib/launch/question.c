#include "launch/question.h"

#include "base/file.h"

static bool has_extension(const char *arg, const char *extension)
{
    const char *dot = strrchr(arg, '.');
    return *arg != '-' && dot && strcmp(dot, extension) == 0;
}

/* The value of -x at that argument, or "". */
static const char *language_at(const struct offcut_strv *args, size_t index)
{
    const char *arg = args->items[index];
    if (!offcut_starts(arg, "-x"))
        return "";
    arg += strlen("-x");
    return *arg ? arg + (*arg == '=') : index + 1 < args->count ? args->items[index + 1] : "";
}

enum offcut_driver_hint offcut_driver_hint_of(const struct offcut_strv *args)
{
    bool for_nvcc = false, has_cuda_file = false, names_language = false;
    for (size_t i = 0; i < args->count; i++) {
        const char *arg = args->items[i], *language = language_at(args, i);
        if (offcut_starts(arg, "--offload-arch=") || offcut_starts(arg, "--cuda-gpu-arch=") ||
            strcmp(arg, "--hip-link") == 0 || has_extension(arg, ".hip") || strcmp(language, "hip") == 0 ||
            strcmp(language, "cuda") == 0)
            return OFFCUT_HINT_CLANG;
        for_nvcc |= strcmp(language, "cu") == 0 || offcut_starts(arg, "-gencode") ||
                    offcut_starts(arg, "--generate-code") || offcut_starts(arg, "-arch=sm_");
        has_cuda_file |= has_extension(arg, ".cu");
        names_language |= strcmp(language, "c") == 0 || strcmp(language, "c++") == 0;
    }
    return for_nvcc || (has_cuda_file && !names_language) ? OFFCUT_HINT_NVCC : OFFCUT_HINT_NONE;
}

/* A GPU compiler may take any source for device code. */
static bool may_compile_device_code(const struct offcut_question *question)
{
    static const char *const queries[] = { "-E", "-M", "-MM", "-fsyntax-only", "--version", "--help" };
    const struct offcut_strv *args = question->args;
    for (size_t i = 0; i < OFFCUT_COUNT(queries); i++)
        if (offcut_strv_has(args, queries[i]))
            return false;
    for (size_t i = 0; i < args->count; i++)
        if (offcut_starts(args->items[i], "-dump") || offcut_starts(args->items[i], "-print-") ||
            offcut_starts(args->items[i], "--print-"))
            return false;
    const char *name = offcut_path_name(question->argv->items[0]);
    return offcut_driver_hint_of(args) != OFFCUT_HINT_NONE ||
           (offcut_strv_has(args, "-c") && (strstr(name, "nvcc") || strstr(name, "hipcc")));
}

/* The file after -o, or else each that a compiler would choose. */
static void guess_outputs(const struct offcut_strv *args, struct offcut_strv *out)
{
    for (size_t i = 0; i < args->count; i++) {
        const char *arg = args->items[i];
        if ((strcmp(arg, "-o") == 0 || strcmp(arg, "--output-file") == 0) && i + 1 < args->count) {
            offcut_strv_add(out, args->items[i + 1]);
            return;
        }
    }
    offcut_strv_add(out, "a.out");
    for (size_t i = 0; i < args->count; i++) {
        const char *arg = args->items[i], *name = offcut_path_name(arg), *dot = strrchr(name, '.');
        if (offcut_starts(arg, "-o"))
            offcut_strv_add(out, arg + strlen("-o") + (arg[strlen("-o")] == '='));
        else if (*arg != '-' && dot && strcmp(dot, ".o") != 0)
            offcut_strv_printf(out, "%.*s.o", (int)(dot - name), name);
    }
}

static const char *find_written(const struct offcut_strv *outputs, const struct offcut_buf *stamps)
{
    for (size_t i = 0; i < stamps->size / sizeof(struct offcut_stamp); i++) {
        struct offcut_stamp now = offcut_stamp_at(outputs->items[i]);
        if (memcmp(&now, stamps->data + i * sizeof now, sizeof now) != 0 &&
            offcut_file_is_regular(outputs->items[i]))
            return outputs->items[i];
    }
    return NULL;
}

static bool judge(struct offcut_launch *launch, const struct offcut_question *question, int status,
                  const char *written)
{
    struct offcut_span answer = offcut_buf_span(&question->answer);
    bool answered = offcut_span_find(answer, question->mark);
    if (answered && status == 0 && !written)
        return true;
    if (written && status == 0 && !answered &&
        !offcut_span_find(offcut_buf_span(&launch->out), question->mark)) {
        launch->ran = true;
        offcut_buf_add_span(&launch->log, answer);
        pthread_mutex_lock(&launch->lock);
        offcut_buf_add_text(&launch->output, written);
        pthread_mutex_unlock(&launch->lock);
    }
    if (!may_compile_device_code(question) || (status != 0 && offcut_span_find(answer, question->complaint)))
        return false;
    return offcut_launch_refuse(launch, OFFCUT_REASON_UNKNOWN_PLAN, "%s %s", question->argv->items[0],
                                answered      ? "does more than run the compiler"
                                : launch->ran ? "compiles when it is asked for its plan"
                                              : "prints no plan on standard error");
}

bool offcut_question_ask(struct offcut_launch *launch, struct offcut_question *question)
{
    struct offcut_strv outputs = { 0 };
    struct offcut_buf stamps = { 0 }, program = { 0 };
    guess_outputs(question->args, &outputs);
    for (size_t i = 0; i < outputs.count; i++) {
        struct offcut_stamp stamp = offcut_stamp_at(outputs.items[i]);
        offcut_buf_add(&stamps, &stamp, sizeof stamp);
    }
    struct offcut_command command = { .argv = question->argv,
                                      .env = question->env,
                                      .out = &launch->out,
                                      .log = &question->answer,
                                      .log_like_ours = true };
    struct offcut_exit result;
    struct offcut_error err;
    bool ok = offcut_strv_ok(&outputs, &err) && offcut_buf_ok(&stamps, &err) &&
              offcut_pool_run(launch->pool, "plan", &command, &result, &err) &&
              offcut_buf_ok(&question->answer, &err);
    if (ok)
        ok = judge(launch, question, result.status, find_written(&outputs, &stamps));
    else if (question->argv->failed || offcut_program_find(question->argv->items[0], &program))
        (void)offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err);
    offcut_strv_free(&outputs);
    offcut_buf_free(&stamps);
    offcut_buf_free(&program);
    return ok;
}
