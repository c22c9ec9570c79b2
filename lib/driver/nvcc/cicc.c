#include "driver/nvcc/cicc.h"

#include "base/file.h"
#include "base/option.h"
#include "cache/record.h"
#include "split/cuda/lex.h"
#include "split/cuda/lowered.h"

#define LOWERED_OPTION "--gen_device_file_name"
#define ID_OPTION "--module_id_file_name"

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

static const char *in_own_folder(const struct offcut_cicc *run, const char *planned)
{
    struct offcut_buf word = { .arena = &run->tools->build->arena };
    offcut_buf_add_replacing(&word, offcut_span_of(planned), run->tools->folder, run->action.prefix);
    return offcut_buf_text(&word);
}

/* Line information names the working folder, and holds the times of the source files. */
static bool records_folder(const struct offcut_cicc *run)
{
    return offcut_strv_has(&run->job->argv, "-generate-line-info") || offcut_strv_has(&run->job->argv, "-g");
}

/* A part is compiled as if its source lay in no folder, so that every checkout has the same key. */
static bool is_placeless(const struct offcut_cicc *run)
{
    return run->role == OFFCUT_CICC_PART && !run->unit->relocatable && !records_folder(run);
}

/* The text is keyed without its roots. The lowered code has every string that the device uses, so it shows
 * whether a result may be used with other roots. */
static bool moves(const struct offcut_cicc *run)
{
    return run->roots && run->role != OFFCUT_CICC_STUB_ONLY && !run->unit->relocatable &&
           !records_folder(run) && offcut_nvcc_writes_text(run->job);
}

static bool names_root(const struct offcut_roots *roots, struct offcut_span text)
{
    for (size_t i = 0; roots && i < roots->dirs.list.count; i++)
        if (offcut_span_find(text, roots->dirs.list.items[i]))
            return true;
    return false;
}

static bool is_of_split(const struct offcut_cicc *run)
{
    return run->role == OFFCUT_CICC_SURVEY || run->role == OFFCUT_CICC_PART;
}

static void replace_id(struct offcut_action *action, struct offcut_span from, struct offcut_span to)
{
    struct offcut_buf *texts[] = { &action->files[OFFCUT_CICC_OUTPUT], &action->files[OFFCUT_CICC_STUB],
                                   &action->log, NULL };
    for (size_t i = 0; texts[i]; i++)
        offcut_nvcc_id_replace(texts[i], from, to);
}

void offcut_cicc_restore_id(struct offcut_cicc *run)
{
    if (run->id)
        replace_id(&run->action, offcut_buf_span(&run->given_id), offcut_buf_span(&run->id->final));
}

bool offcut_cicc_adopt_id(struct offcut_cicc *run, const struct offcut_nvcc_id *id)
{
    run->given_id = run->action.files[OFFCUT_CICC_ID];
    if (!offcut_nvcc_id_matches(id, offcut_buf_span(&run->given_id)) ||
        (id->is_random && !offcut_nvcc_writes_text(run->job)))
        return false;
    run->id = id;
    offcut_cicc_restore_id(run);
    return true;
}

static void ask_for_file(const struct offcut_cicc *run, const char *option, const char *name,
                         struct offcut_strv *argv)
{
    if (offcut_nvcc_value(run->job, option))
        return;
    offcut_strv_add(argv, option);
    offcut_strv_printf(argv, "%s%s", run->action.prefix, name);
}

static void add_own_options(const struct offcut_cicc *run, struct offcut_strv *argv)
{
    if (!run->id) {
        offcut_nvcc_tools_seed(run->tools, run->job, argv);
        offcut_strv_add(argv, "--gen_module_id_file");
    }
    /* nvcc asks for no stub under -ptx, and cicc then writes neither the ID nor the lowered code. */
    if (!run->id || is_of_split(run) || moves(run))
        ask_for_file(run, "--stub_file_name", "stub.c", argv);
    if (is_of_split(run) || moves(run))
        ask_for_file(run, LOWERED_OPTION, "lowered.gpu", argv);
    if (run->role == OFFCUT_CICC_STUB_ONLY)
        offcut_strv_add(argv, "--device-syntax-only");
}

static struct offcut_strv make_command(const struct offcut_cicc *run)
{
    const struct offcut_strv *planned = &run->job->argv;
    struct offcut_strv argv = { .arena = &run->tools->build->arena };
    for (size_t i = 0; i < planned->count;) {
        size_t dropped = dropped_words(run, planned->items[i]);
        if (strcmp(planned->items[i], ID_OPTION) == 0)
            add_own_options(run, &argv);
        const char *word = in_own_folder(run, planned->items[i]);
        bool loses_folder = is_placeless(run) && i > 0 && offcut_starts(planned->items[i - 1], "--orig_src_");
        if (!dropped)
            offcut_strv_add(&argv, loses_folder ? offcut_path_name(word) : word);
        i += dropped ? dropped : 1;
    }
    return argv;
}

static const char *real_source(const struct offcut_cicc *run)
{
    const char *path = offcut_nvcc_value(run->job, "--orig_src_path_name");
    return path ? path : run->unit->source;
}

/* cicc escapes some characters, and cuts a long string into several literals. */
static bool strings_name_root(const struct offcut_roots *roots, struct offcut_span lowered)
{
    struct offcut_cuda_lexer lexer = offcut_cuda_lexer_of(lowered);
    struct offcut_buf strings = { 0 };
    for (struct offcut_cuda_token token; (token = offcut_cuda_next(&lexer)).kind != OFFCUT_CUDA_END;)
        if (token.kind == OFFCUT_CUDA_LITERAL)
            offcut_marker_add_path(&(struct offcut_marker){ .file = token.text }, &strings);
    bool names = lexer.obstacle || strings.failed || names_root(roots, offcut_buf_span(&strings));
    offcut_buf_free(&strings);
    return names;
}

/* The caret under such a line would be in the wrong column elsewhere. */
static bool quotes_root(const struct offcut_cicc *run)
{
    for (struct offcut_span rest = offcut_buf_span(&run->action.log), line; offcut_span_line(&rest, &line);)
        if (offcut_span_starts(line, " ") && names_root(run->roots, line))
            return true;
    return false;
}

/* A record of whether the result may move, the source's path, and the roots. */
static void note_place(struct offcut_cicc *run, struct offcut_span lowered)
{
    struct offcut_buf *place = &run->action.files[OFFCUT_CICC_PLACE], ours = { .arena = place->arena };
    struct offcut_span id = offcut_buf_span(&run->action.files[OFFCUT_CICC_ID]);
    offcut_buf_add_span(&ours, id);
    bool knows_id = run->id || (offcut_nvcc_id_set_place(&ours, real_source(run)) &&
                                offcut_span_equal(offcut_buf_span(&ours), id));
    offcut_record_add_number(place, knows_id && lowered.size && !strings_name_root(run->roots, lowered) &&
                                        !quotes_root(run));
    offcut_record_add(place, offcut_span_of(real_source(run)));
    for (size_t i = 0; i < run->roots->dirs.list.count; i++)
        offcut_record_add(place, offcut_span_of(run->roots->dirs.list.items[i]));
}

/* The stub's line markers name the source. */
static bool move(void *owner)
{
    struct offcut_cicc *run = owner;
    struct offcut_buf *files = run->action.files, hidden = { .arena = files->arena }, id = hidden;
    struct offcut_record_reader in = { .rest = offcut_buf_span(&files[OFFCUT_CICC_PLACE]) };
    struct offcut_roots old = offcut_roots_in(files->arena, NULL);
    bool may_move = offcut_record_number(&in),
         is_same = offcut_span_is(offcut_record_bytes(&in), real_source(run));
    for (size_t i = 0; i < run->roots->dirs.list.count; i++) {
        struct offcut_span dir = offcut_record_bytes(&in);
        is_same &= offcut_span_is(dir, run->roots->dirs.list.items[i]);
        offcut_roots_add(&old, dir);
    }
    if (in.failed || is_same || !may_move)
        return !in.failed && is_same;
    offcut_roots_hide(&old, offcut_buf_span(&files[OFFCUT_CICC_STUB]), &hidden);
    offcut_buf_resize(&files[OFFCUT_CICC_STUB], 0);
    if (!run->id) {
        offcut_buf_add_span(&id, offcut_buf_span(&files[OFFCUT_CICC_ID]));
        (void)offcut_nvcc_id_set_place(&files[OFFCUT_CICC_ID], real_source(run));
    }
    bool ok = offcut_roots_show(run->roots, offcut_buf_span(&hidden), &files[OFFCUT_CICC_STUB]);
    replace_id(&run->action, offcut_buf_span(&id), offcut_buf_span(&files[OFFCUT_CICC_ID]));
    return ok;
}

/* Takes the folder out of the stub, and keeps only a digest of the lowered code. */
static bool revise(void *owner)
{
    struct offcut_cicc *run = owner;
    struct offcut_action *action = &run->action;
    struct offcut_buf stub = action->files[OFFCUT_CICC_STUB], lowered = action->files[OFFCUT_CICC_LOWERED];
    action->files[OFFCUT_CICC_STUB] = action->files[OFFCUT_CICC_LOWERED] =
        (struct offcut_buf){ .arena = stub.arena };
    offcut_buf_add_replacing(&action->files[OFFCUT_CICC_STUB], offcut_buf_span(&stub), action->prefix, "");
    const struct offcut_buf *id = run->id ? &run->given_id : &action->files[OFFCUT_CICC_ID];
    struct offcut_error err;
    if (moves(run))
        note_place(run, offcut_buf_span(&lowered));
    bool ok = !is_of_split(run) || offcut_cuda_lowered_digest(offcut_buf_span(&lowered), offcut_buf_span(id),
                                                              &action->files[OFFCUT_CICC_LOWERED], &err);
    offcut_buf_free(&stub);
    offcut_buf_free(&lowered);
    return ok || offcut_action_fail(action, &err);
}

struct offcut_job *offcut_cicc_add(struct offcut_cicc *run, struct offcut_span text)
{
    static const char *const labels[] = { [OFFCUT_CICC_WHOLE] = "cicc",
                                          [OFFCUT_CICC_SURVEY] = "cicc survey",
                                          [OFFCUT_CICC_PART] = "cicc part",
                                          [OFFCUT_CICC_STUB_ONLY] = "cicc stub" };
    struct offcut_nvcc_tools *tools = run->tools;
    struct offcut_action *action = &run->action;
    bool is_part = run->role == OFFCUT_CICC_PART;
    if (is_part && !names_root(run->roots, text))
        run->roots = NULL; /* Its key then has nothing of the command's folders. */
    offcut_action_open(action, tools->build, labels[run->role],
                       offcut_build_text(tools->build, "%scicc-%u/", tools->folder, tools->runs++),
                       (run->role == OFFCUT_CICC_SURVEY ? OFFCUT_ACTION_IS_STEP : 0) |
                           (is_part && !records_folder(run) ? OFFCUT_ACTION_TRAVELS : 0));
    struct offcut_strv argv = make_command(run);
    action->env = &tools->plan.env;
    action->reason = run->role == OFFCUT_CICC_WHOLE ? OFFCUT_REASON_JOB_FAILED : OFFCUT_REASON_NONE;
    action->revise = revise;
    action->owner = run;
    if (moves(run)) {
        offcut_action_moves(action, run->roots);
        action->accept = move;
    }
    action->paths[OFFCUT_CICC_OUTPUT] =
        run->role == OFFCUT_CICC_STUB_ONLY ? NULL : offcut_option_value(&argv, "-o");
    action->paths[OFFCUT_CICC_LOWERED] =
        is_of_split(run) || moves(run) ? offcut_option_value(&argv, LOWERED_OPTION) : NULL;
    if (!is_part) {
        action->paths[OFFCUT_CICC_STUB] = offcut_option_value(&argv, "--stub_file_name");
        action->paths[OFFCUT_CICC_ID] = offcut_option_value(&argv, ID_OPTION);
        action->paths[OFFCUT_CICC_LTO_OUTPUT] = offcut_option_value(&argv, "-olto");
    }
    offcut_strv_add(&action->temporaries, action->prefix); /* It holds the whole source twice. */
    offcut_action_command(action, &argv, OFFCUT_COMMAND_LITERAL);
    offcut_action_input(action, in_own_folder(run, run->input), text);
    offcut_action_reads(action, offcut_nvcc_tools_libdevice(tools, run->job));
    if (records_folder(run))
        offcut_action_names_folder(action);
    if (run->id) {
        run->given_id.arena = &tools->build->arena;
        offcut_buf_add_span(
            &run->given_id,
            offcut_buf_span(offcut_nvcc_writes_text(run->job) ? &run->id->blank : &run->id->final));
        if (is_placeless(run) || moves(run))
            offcut_nvcc_id_forget_place(&run->given_id);
        offcut_action_input(action, offcut_option_value(&argv, ID_OPTION), offcut_buf_span(&run->given_id));
    }
    return offcut_action_add(action);
}
