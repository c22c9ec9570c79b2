/* cicc needs the module ID, which cudafe++ writes at its very end. If a token lies idle until then, cicc
 * starts with a guess, and its results get the right ID afterwards. */
#include "driver/nvcc/device/module.h"

#include "base/option.h"
#include "cache/record.h"
#include "driver/nvcc/device/accounts.h"
#include "split/cuda/passes.h"
#include "split/cuda/view.h"

/* The action's other files are those of a run. */
enum { NOTES = OFFCUT_CICC_LOWERED };

/* What a hit depends on beyond its key. */
struct module_notes {
    unsigned char text_sum[16], bodies_sum[16], leader_sum[16];
    uint64_t own_bodies;
    struct offcut_digest code;
    bool fits_view; /* it is right for any text with this view on which cudafe++ is silent */
    bool may_move;  /* it is right with other roots */
    struct offcut_span whole;
    struct offcut_roots roots;
};

static struct offcut_build *build_of(const struct offcut_nvcc_module *self)
{
    return self->front->tools->build;
}

static struct offcut_nvcc_job *job_of(const struct offcut_nvcc_module *self)
{
    return self->front->pair->job;
}

static const struct offcut_nvcc_module *leader_of(const struct offcut_nvcc_module *self)
{
    return self->leader ? self->leader : self;
}

static const struct offcut_cuda_source *index_of(const struct offcut_nvcc_module *self)
{
    return self->front->has_index ? &self->front->index : NULL;
}

const char *offcut_nvcc_module_obstacle(const struct offcut_nvcc_tools *tools,
                                        const struct offcut_nvcc_job *job)
{
    static const struct {
        const char *option, *why;
    } obstacles[] = {
        { "--debug_mode", "-G describes the module as a whole" },
        { "-g", "-G describes the module as a whole" },
        { "-lto", "its output is not PTX" },
        { "-olto", "its output is not PTX alone" },
        { "--emit-optix-ir", "its output is not PTX" },
        { "--c++03", "C++03 cannot tell a template's instances apart" },
    };
    if (tools->build->settings->parts == 1)
        return "OFFCUT_PARTS is 1";
    for (size_t i = 0; i < OFFCUT_COUNT(obstacles); i++)
        if (offcut_strv_has(&job->argv, obstacles[i].option))
            return obstacles[i].why;
    return NULL;
}

static bool is_placeless(const struct offcut_nvcc_module *self)
{
    return !self->unit->relocatable && !offcut_cicc_records_lines(job_of(self)) &&
           offcut_nvcc_writes_text(job_of(self));
}

static bool names_root(const struct offcut_roots *roots, struct offcut_span text)
{
    for (size_t i = 0; i < roots->dirs.list.count; i++)
        if (offcut_span_find(text, roots->dirs.list.items[i]))
            return true;
    return false;
}

/* The text is keyed without the unit's roots unless a constant expression may get at them. The lowered code
 * has every string that the device uses, so it shows whether a result may be used with other roots. */
static void choose_roots(struct offcut_nvcc_module *self)
{
    const struct offcut_reach *reach = &self->front->reach;
    if (reach->roots && reach->roots->dirs.list.count && !reach->is_unknown && is_placeless(self) &&
        !self->id_made &&
        (!reach->folded.list.count ||
         (self->outline.size && !names_root(reach->roots, offcut_buf_span(&self->outline)))))
        self->roots = reach->roots;
}

/* cicc escapes some characters, and cuts a long string into several literals. */
static bool strings_name_root(const struct offcut_roots *roots, struct offcut_span lowered)
{
    struct offcut_cuda_lexer lexer = offcut_cuda_lexer_of(lowered);
    struct offcut_buf strings = { 0 };
    for (struct offcut_cuda_token token; (token = offcut_cuda_next(&lexer)).kind != OFFCUT_CUDA_END;)
        if (token.kind == OFFCUT_CUDA_LITERAL)
            offcut_marker_add_path(&(struct offcut_marker){ .file = token.text }, &strings);
    bool names =
        !lowered.size || lexer.obstacle || strings.failed || names_root(roots, offcut_buf_span(&strings));
    offcut_buf_free(&strings);
    return names;
}

/* The caret under such a line would be in the wrong column elsewhere. */
static bool quotes_root(const struct offcut_roots *roots, struct offcut_span log)
{
    for (struct offcut_span line; offcut_span_line(&log, &line);)
        if (offcut_span_starts(line, " ") && names_root(roots, line))
            return true;
    return false;
}

static void sum_without_roots(const struct offcut_roots *roots, const struct offcut_buf *text,
                              unsigned char out[16])
{
    struct offcut_buf hidden = { .arena = text->arena };
    if (roots)
        offcut_roots_hide(roots, offcut_buf_span(text), &hidden);
    offcut_checksum_128(offcut_buf_span(roots ? &hidden : text), out);
    offcut_buf_free(&hidden);
}

static void write_notes(struct offcut_nvcc_module *self, bool fits_view)
{
    struct offcut_buf *notes = &self->action.files[NOTES];
    const struct offcut_roots *roots = self->roots;
    unsigned char sum[16];
    sum_without_roots(self->roots, &self->front->text, sum);
    offcut_record_add(notes, (struct offcut_span){ (const char *)sum, sizeof sum });
    offcut_record_add(notes, (struct offcut_span){ (const char *)self->view_sums.bodies, sizeof sum });
    offcut_record_add(notes,
                      (struct offcut_span){ (const char *)leader_of(self)->front->token_sum, sizeof sum });
    offcut_record_add_number(notes, self->own_bodies);
    offcut_record_add_digest(notes, &self->rounds.kernels.key);
    offcut_record_add_number(notes, fits_view);
    offcut_record_add_number(
        notes, roots && (fits_view || !self->front->reach.folded.list.count) &&
                   !strings_name_root(
                       roots, offcut_buf_span(&self->rounds.base->action.files[OFFCUT_CICC_LOWERED])) &&
                   !quotes_root(roots, offcut_buf_span(&self->action.log)));
    offcut_record_add(notes, offcut_span_of(self->rounds.whole ? self->rounds.whole : ""));
    for (size_t i = 0; roots && i < roots->dirs.list.count; i++)
        offcut_record_add(notes, offcut_span_of(roots->dirs.list.items[i]));
}

static bool read_notes(struct offcut_nvcc_module *self, struct module_notes *out)
{
    struct offcut_record_reader in = { .rest = offcut_buf_span(&self->action.files[NOTES]) };
    *out = (struct module_notes){ .roots = offcut_roots_in(&build_of(self)->arena, NULL) };
    offcut_record_fixed(&in, out->text_sum, sizeof out->text_sum);
    offcut_record_fixed(&in, out->bodies_sum, sizeof out->bodies_sum);
    offcut_record_fixed(&in, out->leader_sum, sizeof out->leader_sum);
    out->own_bodies = offcut_record_number(&in);
    out->code = offcut_record_digest(&in);
    out->fits_view = offcut_record_number(&in);
    out->may_move = offcut_record_number(&in);
    out->whole = offcut_record_bytes(&in);
    while (in.rest.size && !in.failed)
        offcut_roots_add(&out->roots, offcut_record_bytes(&in));
    return !in.failed;
}

/* Line markers in the stub may name the source. */
static bool move_stub(struct offcut_nvcc_module *self, const struct module_notes *notes)
{
    const struct offcut_roots *roots = self->roots;
    struct offcut_buf *stub = &self->action.files[OFFCUT_CICC_STUB], hidden = { .arena = stub->arena };
    bool is_same = !roots || roots->dirs.list.count == notes->roots.dirs.list.count;
    for (size_t i = 0; roots && is_same && i < roots->dirs.list.count; i++)
        is_same = strcmp(roots->dirs.list.items[i], notes->roots.dirs.list.items[i]) == 0;
    if (is_same || !notes->may_move)
        return is_same;
    offcut_roots_hide(&notes->roots, offcut_buf_span(stub), &hidden);
    offcut_buf_resize(stub, 0);
    return offcut_roots_show(roots, offcut_buf_span(&hidden), stub);
}

static bool fits_text(const struct offcut_nvcc_module *self, const struct module_notes *notes)
{
    unsigned char sum[16];
    if (memcmp(notes->bodies_sum, self->view_sums.bodies, sizeof notes->bodies_sum) != 0)
        return false;
    if (notes->fits_view && !(self->host && self->host->cudafe.log.size))
        return true;
    sum_without_roots(self->roots, &self->front->text, sum);
    return memcmp(sum, notes->text_sum, sizeof sum) == 0;
}

static bool leader_vouches(const struct offcut_nvcc_module *self, const struct module_notes *notes)
{
    return self->asks_leader && notes->fits_view && notes->own_bodies == self->own_bodies &&
           self->leader->has_code &&
           offcut_history_had_code(&self->leader->history, notes->leader_sum, &self->leader->code);
}

static bool accept(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    struct module_notes notes;
    return read_notes(self, &notes) && (fits_text(self, &notes) || leader_vouches(self, &notes)) &&
           move_stub(self, &notes);
}

static struct offcut_span set_neutral_id(struct offcut_nvcc_module *self, const struct offcut_nvcc_id *id)
{
    offcut_buf_add_span(&self->neutral_id,
                        offcut_buf_span(offcut_nvcc_writes_text(job_of(self)) ? &id->blank : &id->final));
    if (is_placeless(self))
        offcut_nvcc_id_forget_place(&self->neutral_id);
    return offcut_buf_span(&self->neutral_id);
}

/* An output that is not text keeps the ID that cicc has made. */
static struct offcut_span name_made_id(void *owner, struct offcut_span made)
{
    struct offcut_nvcc_module *self = owner;
    struct offcut_nvcc_id id;
    struct offcut_error err;
    offcut_buf_resize(&self->action.files[OFFCUT_CICC_ID], 0);
    offcut_buf_add_span(&self->action.files[OFFCUT_CICC_ID], made);
    if (!offcut_nvcc_id_open(&build_of(self)->arena, made, &(struct offcut_digest){ 0 }, &id, &err)) {
        (void)offcut_build_blame(build_of(self), &err);
        return offcut_span_of("");
    }
    offcut_buf_resize(&id.final, 0);
    offcut_buf_add_span(&id.final, made);
    return set_neutral_id(self, &id);
}

static void remember(const struct offcut_nvcc_module *self)
{
    const struct offcut_rounds *rounds = &self->rounds;
    const struct offcut_past_version version = { self->action.key,
                                                 { (const char *)&self->view_sums, sizeof self->view_sums },
                                                 .id = rounds->id,
                                                 rounds->front_end_seconds,
                                                 { (const char *)&rounds->kernels.key,
                                                   rounds->is_spent ? sizeof rounds->kernels.key : 0 },
                                                 rounds->records,
                                                 rounds->kernels.count };
    if (rounds->is_merged && !rounds->has_own_messages && self->action.cacheable)
        offcut_history_add(&self->history, &version, rounds->kernels.items, rounds->output);
}

static bool take_result(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    struct offcut_rounds *rounds = &self->rounds;
    struct offcut_action *action = &self->action;
    const struct offcut_action *base = &rounds->base->action;
    self->front->tools->modules_at_work--;
    offcut_buf_add_span(&action->files[OFFCUT_CICC_OUTPUT], rounds->output);
    offcut_buf_add_span(&action->files[OFFCUT_CICC_LTO_OUTPUT],
                        offcut_buf_span(&base->files[OFFCUT_CICC_LTO_OUTPUT]));
    offcut_buf_add_span(&action->out, offcut_buf_span(&base->out));
    offcut_cuda_restore_messages(offcut_buf_span(&base->log), &action->log);
    bool is_detached =
        offcut_cuda_detach_stub(index_of(self), offcut_buf_span(&base->files[OFFCUT_CICC_STUB]),
                                offcut_cicc_stub_name(job_of(self)), &action->files[OFFCUT_CICC_STUB]);
    offcut_accounts_settle(rounds, action);
    write_notes(self, is_detached && rounds->is_merged && !rounds->kernels.runs_host_code &&
                          !action->out.size && !action->log.size);
    remember(self);
    return true;
}

static bool make(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    struct offcut_rounds *rounds = &self->rounds;
    self->front->tools->modules_at_work++;
    rounds->id = offcut_buf_span(&self->neutral_id);
    rounds->front_end_seconds = self->history.count ? self->history.versions->front_end_seconds
                                : self->host        ? self->host->cudafe.cpu_seconds
                                                    : 0;
    offcut_rounds_finish(rounds);
    return true;
}

static bool write_module(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    struct offcut_build *build = build_of(self);
    struct offcut_action *action = &self->action;
    struct offcut_buf stub = { .arena = &build->arena };
    struct module_notes notes;
    if (!read_notes(self, &notes) ||
        !offcut_cuda_attach_stub(index_of(self), offcut_buf_span(&action->files[OFFCUT_CICC_STUB]),
                                 offcut_cicc_stub_name(job_of(self)), &stub))
        return offcut_build_refuse(build, OFFCUT_REASON_SYSTEM, "a cached module does not fit its source");
    if (notes.whole.size)
        build->whole = notes.whole.data;
    struct offcut_buf *texts[] = { &action->files[OFFCUT_CICC_OUTPUT], &stub, &action->log, NULL };
    for (size_t i = 0; texts[i] && offcut_nvcc_writes_text(job_of(self)); i++)
        offcut_nvcc_id_replace(texts[i], offcut_buf_span(&self->neutral_id),
                               offcut_buf_span(&self->id->final));
    offcut_nvcc_take_messages(job_of(self), action);
    self->output = offcut_buf_span(&action->files[OFFCUT_CICC_OUTPUT]);
    if (self->stub)
        self->stub->final = offcut_buf_span(&stub);
    offcut_nvcc_stub_guess(self->stub, offcut_buf_span(&stub), offcut_buf_span(&self->id->final));
    const char *lto_output = offcut_nvcc_value(job_of(self), "-olto");
    return offcut_build_write(build, offcut_nvcc_value(job_of(self), "-o"), self->output) &&
           (!lto_output ||
            offcut_build_write(build, lto_output, offcut_buf_span(&action->files[OFFCUT_CICC_LTO_OUTPUT])));
}

static void answer(struct offcut_nvcc_module *self)
{
    struct module_notes notes;
    if ((self->has_code = read_notes(self, &notes) && notes.fits_view)) {
        self->code = notes.code;
        offcut_history_note_code(&self->history, self->front->token_sum, &self->code);
    }
    offcut_event_signal(self->answered);
}

static bool take_module(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    if (self->action.cached)
        offcut_rounds_abandon(&self->rounds);
    if (self->answered)
        answer(self);
    if (!self->id_made)
        return write_module(self);
    self->made_id = offcut_buf_span(&self->action.files[OFFCUT_CICC_ID]);
    if (self->action.cached) {
        const char *made =
            offcut_build_text(build_of(self), "%s", offcut_buf_text(&self->action.files[OFFCUT_CICC_ID]));
        if (!name_made_id(self, self->made_id = offcut_span_of(made)).size)
            return false;
    }
    offcut_event_signal(self->id_made);
    return offcut_job_then(&build_of(self)->graph, self->id_known, "write module", write_module, self);
}

/* nvcc names its files after the other architectures too. Only line information and LTO may record them. */
static bool look_up(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    const struct offcut_nvcc_tools *tools = self->front->tools;
    struct offcut_action *action = &self->action;
    const struct offcut_nvcc_job *job = job_of(self);
    offcut_nvcc_open_action(
        tools, action, "module",
        OFFCUT_ACTION_IS_STEP |
            (offcut_nvcc_module_obstacle(tools, job) && !is_placeless(self) ? 0 : OFFCUT_ACTION_NAMELESS));
    action->make = make;
    action->accept = accept;
    action->owner = self;
    if (self->roots)
        offcut_action_moves(action, self->roots);
    offcut_action_command(action, &job->argv, OFFCUT_COMMAND_IMPLIED | OFFCUT_COMMAND_LITERAL);
    offcut_action_reads(action, offcut_nvcc_tools_libdevice(tools, job));
    offcut_action_setting(action, "parts", tools->build->settings->parts);
    offcut_action_input(action, NULL,
                        offcut_buf_span(self->rounds.whole ? &self->front->text : &self->outline));
    if (!self->id_made)
        offcut_action_input(action, NULL, set_neutral_id(self, self->id));
    if (offcut_cicc_records_lines(job))
        offcut_action_names_folder(action);
    offcut_buf_free(&self->outline);
    return offcut_job_then(&tools->build->graph, offcut_action_add(action), "take module", take_module, self);
}

static bool begin_early(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    offcut_rounds_begin(&self->rounds, self->history.count ? self->history.versions->id : offcut_span_of(""));
    return true;
}

/* Whether a past version has this much of the view's sums. */
static bool history_has(const struct offcut_nvcc_module *self, size_t size)
{
    for (const struct offcut_past_version *version = self->history.versions;
         version < self->history.versions + self->history.count; version++)
        if (version->view.size >= size && memcmp(version->view.data, &self->view_sums, size) == 0)
            return true;
    return false;
}

/* A view that the history has will be a hit. */
static bool may_begin_early(const struct offcut_nvcc_module *self)
{
    return !self->id_made && !self->rounds.whole && !self->asks_leader &&
           !history_has(self, sizeof self->view_sums) &&
           (self->history.count || offcut_nvcc_tools_take_seed(self->front->tools));
}

static bool makes_warnings_errors(const struct offcut_nvcc_job *job)
{
    return offcut_option_find(&job->argv, OFFCUT_NAMES("--promote_warnings", "--diag_error"));
}

static bool read_source(struct offcut_nvcc_module *self)
{
    const struct offcut_cuda_source *source = &self->front->index;
    bool has_lines = offcut_cicc_records_lines(job_of(self)), has_cache = build_of(self)->store.dir;
    struct offcut_buf bodies = { .arena = self->outline.arena };
    if (!offcut_cuda_pieces_make(source, has_lines, &self->pieces))
        return false;
    if (has_cache)
        offcut_cuda_write_view(source, has_lines, !self->host || makes_warnings_errors(job_of(self)),
                               &self->outline, &bodies);
    choose_roots(self);
    sum_without_roots(self->roots, &self->outline, self->view_sums.outline);
    sum_without_roots(self->front->reach.folded.list.count ? NULL : self->roots, &bodies,
                      self->view_sums.bodies);
    offcut_buf_free(&bodies);
    offcut_history_load(self->front, &self->pieces, &self->history);
    if (has_cache && self->leader && index_of(self->leader)) {
        self->own_bodies = offcut_cuda_sum_own_bodies(source, index_of(self->leader));
        self->asks_leader = history_has(self, sizeof self->view_sums.outline);
    }
    return true;
}

bool offcut_nvcc_module_build(void *owner)
{
    struct offcut_nvcc_module *self = owner;
    struct offcut_build *build = build_of(self);
    const char *whole = offcut_nvcc_module_obstacle(self->front->tools, job_of(self));
    self->outline.arena = self->neutral_id.arena = &build->arena;
    if (!whole)
        whole = self->front->no_index;
    if (whole)
        choose_roots(self);
    else if (!read_source(self))
        return false;
    self->rounds = (struct offcut_rounds){
        self->front, self->unit->relocatable, whole,       &self->pieces, &self->history,
        self->stub,  .name_id = name_made_id, take_result, self
    };
    offcut_rounds_open(&self->rounds);
    if (may_begin_early(self))
        offcut_job_add_spare(&build->graph, "plan round", 0, begin_early, self);
    struct offcut_job *found =
        offcut_job_then(&build->graph, self->id_made ? NULL : self->id_known, "look up step", look_up, self);
    offcut_job_needs(found, self->asks_leader ? self->leader->answered : NULL);
    return found;
}
