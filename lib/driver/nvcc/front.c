#include "driver/nvcc/front.h"

#include "split/cuda/lex.h"

/* Blanked #include lines shift the text's own line numbers, which debug information and LTO's IR record for a
 * lambda. With -C, a comment on such a line would be lost. */
static bool needs_exact_text(const struct offcut_nvcc_pair *pair)
{
    bool is_module = pair->job && pair->job->kind == OFFCUT_NVCC_CICC;
    return offcut_strv_has(&pair->feeder->argv, "-C") || offcut_strv_has(&pair->feeder->argv, "-CC") ||
           (is_module && (offcut_strv_has(&pair->job->argv, "-g") || !offcut_nvcc_writes_text(pair->job)));
}

/* `option` may be NULL. */
static bool run_preprocessor(const struct offcut_nvcc_front *self, const char *option,
                             struct offcut_action *run)
{
    struct offcut_strv argv = { .arena = &self->tools->build->arena };
    offcut_strv_extend(&argv, &self->pair->feeder->argv);
    offcut_strv_add_each(&argv, option, NULL);
    offcut_nvcc_open_action(self->tools, run, "preprocess", OFFCUT_ACTION_UNCACHED | OFFCUT_ACTION_TERMINAL);
    run->paths[0] = self->pair->input;
    offcut_action_command(run, &argv, 0);
    return offcut_action_execute(run);
}

/* An index has the tokens already. */
static void sum_tokens(struct offcut_nvcc_front *self)
{
    struct offcut_span text = offcut_buf_span(&self->text);
    struct offcut_cuda_lexer lexer = offcut_cuda_lexer_of(self->has_index ? offcut_span_of("") : text);
    struct offcut_buf tokens = { 0 };
    char *at = offcut_buf_reserve(&tokens, 2 * text.size), *start = at;
    for (uint32_t i = 0; at; i++) {
        struct offcut_span token =
            self->has_index ? offcut_cuda_spelling(&self->index.tokens, i) : offcut_cuda_next(&lexer).text;
        if (self->has_index ? i == self->index.tokens.count : !token.size)
            break;
        if (token.size)
            at = mempcpy(mempcpy(at, token.data, token.size), " ", 1);
    }
    offcut_checksum_128(lexer.obstacle || !at ? text : offcut_span_between(start, at), self->token_sum);
    offcut_buf_free(&tokens);
}

static void make_index(struct offcut_nvcc_front *self)
{
    struct offcut_error why;
    self->has_index =
        offcut_cuda_source_read(&self->tools->build->arena, offcut_buf_span(&self->text), &self->index, &why);
    self->no_index = self->has_index ? NULL : offcut_build_text(self->tools->build, "%s", why.text);
}

bool offcut_nvcc_preprocess(void *owner)
{
    struct offcut_nvcc_front *self = owner;
    struct offcut_build *build = self->tools->build;
    struct offcut_action run;
    struct offcut_error err;
    self->headers = offcut_nvcc_headers_in(&build->arena);
    if (!run_preprocessor(self, OFFCUT_NVCC_SHOW_INCLUDES, &run))
        return false;
    if (!offcut_nvcc_headers_take(&run.files[0], self->tools->folder, &self->headers, &err))
        return offcut_build_give_up(build, OFFCUT_REASON_OPTION, &err);
    if (self->headers.all.list.count == 0) /* There is always cuda_runtime.h. */
        return offcut_build_refuse(build, OFFCUT_REASON_OPTION, "the preprocessor writes no line markers");
    if (needs_exact_text(self->pair)) {
        offcut_action_clear(&run);
        if (!run_preprocessor(self, NULL, &run))
            return false;
    }
    offcut_nvcc_take_messages(self->pair->feeder, &run);
    self->text = run.files[0];
    if (self->wants_index)
        make_index(self);
    sum_tokens(self);
    if (self->reach.roots)
        offcut_reach_read(&self->reach, offcut_buf_span(&self->text));
    return true;
}

bool offcut_nvcc_separate(void *owner)
{
    struct offcut_nvcc_front *self = owner;
    const struct offcut_nvcc_job *job = self->pair->job;
    struct offcut_strv argv = { .arena = &self->tools->build->arena };
    offcut_strv_add(&argv, job->argv.items[0]);
    offcut_nvcc_tools_seed(self->tools, job, &argv);
    offcut_strv_add_argv(&argv, job->argv.items + 1);
    offcut_nvcc_open_action(self->tools, &self->cudafe, "cudafe++", OFFCUT_ACTION_IS_STEP);
    self->cudafe.paths[OFFCUT_CUDAFE_CODE] = offcut_nvcc_value(job, "--gen_c_file_name");
    self->cudafe.paths[OFFCUT_CUDAFE_ID] = offcut_nvcc_value(job, "--module_id_file_name");
    offcut_action_command(&self->cudafe, &argv, OFFCUT_COMMAND_LITERAL);
    offcut_action_input(&self->cudafe, self->pair->input, offcut_buf_span(&self->text));
    (void)offcut_action_add(&self->cudafe);
    return true;
}
