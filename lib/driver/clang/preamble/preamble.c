#include "driver/clang/preamble/preamble.h"

#include "base/file.h"
#include "base/option.h"
#include "cache/inputs/depfile.h"
#include "driver/clang/preamble/choice.h"
#include "driver/clang/preamble/deprecations.h"
#include "driver/clang/preamble/messages.h"
#include "driver/clang/preamble/module.h"
#include "driver/clang/preamble/survey.h"
#include "driver/clang/preamble/suspects.h"
#include "driver/portable_options.h"
#include "exec/action.h"

#include <ctype.h>

static const char *const of_one_source[] = { "-cuid=",
                                             "-fdebug-compilation-dir=",
                                             "-fcoverage-compilation-dir=",
                                             "-object-file-name=",
                                             "-fcrash-diagnostics-dir=",
                                             NULL };

/* Debug information would lack the headers' using declarations. The other options report on the work itself,
 * or judge a header by its name. */
static const char *obstacle_in_command(const struct offcut_front_end *self)
{
    struct offcut_strv words = { .arena = &self->build->arena };
    struct offcut_effects effects = { 0 };
    for (size_t i = 0; i < self->words->count; i++)
        if (!offcut_option_is(self->words->items[i], of_one_source))
            offcut_strv_add(&words, self->words->items[i]);
    offcut_effects_take_command(&effects, &words);
    if (effects.all == OFFCUT_RECORDS_ANYTHING)
        return effects.obstacle ? effects.obstacle : "an unknown option";
    if (offcut_strv_has(&words, "-H"))
        return "-H";
    return offcut_option_find(
        &words,
        OFFCUT_NAMES("-debug-info-kind=", "-R", "-Weverything", "-Wunused-macros", "-Werror=unused-macros",
                     "-Wsystem-headers", OFFCUT_INCLUSIONS_OPTION, "-include-pch", "-fopenmp-targets",
                     "-fgpu-defer-diag", "-foffload-implicit-host-device-templates",
                     "-fdelayed-template-parsing", "-fdiagnostics-show-note-include-stack",
                     "-fdiagnostics-absolute-paths", "-fdiagnostics-format", "-fno-show-source-location",
                     "--system-header-prefix=", "--no-system-header-prefix=", "-fkeep-", "-femit-all-decls"));
}

static bool has_relative_paths(const struct offcut_cc1 *cc1)
{
    const struct offcut_strv *dirs = &cc1->inputs.search_dirs.list, *forced = &cc1->inputs.forced_includes;
    bool has = *cc1->source != '/';
    for (size_t i = 0; i < dirs->count; i++)
        has |= *dirs->items[i] != '/';
    for (size_t i = 0; i < forced->count; i++)
        has |= *forced->items[i] != '/' && offcut_file_is_regular(forced->items[i]);
    return has;
}

static bool hash_flags(struct offcut_front_end *self)
{
    struct offcut_build *build = self->build;
    struct offcut_strv env = offcut_build_env(build, NULL);
    struct offcut_digest compiler, offcut;
    struct offcut_error ignored;
    if (!offcut_identity_of(&build->identities, self->words->items[0], &env, &compiler, &ignored) ||
        !offcut_identity_of_self(&build->identities, &offcut, &ignored))
        return false;
    offcut_hash_begin(&self->flags, "preamble 1");
    offcut_hash_digest(&self->flags, "compiler", &compiler);
    offcut_hash_digest(&self->flags, "offcut", &offcut);
    for (size_t i = 1; i + 1 < self->words->count; i++)
        if (!offcut_option_is(self->words->items[i], of_one_source) &&
            strcmp(self->words->items[i - 1], "-main-file-name") != 0)
            offcut_hash_text(&self->flags, "argument", self->words->items[i]);
    if (has_relative_paths(self->cc1))
        offcut_action_hash_folder(&self->flags);
    if (!self->opening.keeps_spellings)
        offcut_hash_text(&self->flags, "source's folder", self->opening.folder);
    return true;
}

/* Only unoptimised IR shows what a preamble may have changed. */
static bool is_eligible(struct offcut_front_end *self)
{
    const struct offcut_cc1 *cc1 = self->cc1;
    if (self->build->settings->preambles == OFFCUT_PREAMBLES_NEVER || cc1->is_cuda || cc1->side_file_count ||
        !offcut_strv_has(self->arguments, "-disable-llvm-passes") || strchr(cc1->source, ';'))
        return false;
    const char *obstacle = obstacle_in_command(self);
    if (obstacle)
        offcut_build_note_preamble_problem(self->build,
                                           offcut_build_text(self->build, "the command has %s", obstacle));
    return !obstacle && offcut_opening_read(&self->build->arena, cc1, self->clang_release, &self->opening) &&
           hash_flags(self);
}

static void add_open_headers(const struct offcut_open_file *file, struct offcut_set *out)
{
    if (file->included_by)
        add_open_headers(file->included_by->file, out);
    offcut_set_add(out, offcut_span_of(offcut_depfile_spelling(file->path)));
}

/* clang lists the preamble's files first, in an order and a spelling of its own. */
static bool list_files(const struct offcut_front_end *self, const struct offcut_preamble *preamble,
                       struct offcut_front_end_run *run, struct offcut_strv *later)
{
    struct offcut_set files = { .list.arena = &self->build->arena }, known = files;
    size_t next = 0;
    offcut_set_extend(&known, &preamble->files);
    offcut_set_extend(&known, &preamble->listed);
    offcut_set_add(&known, offcut_span_of(offcut_deprecations_path(self)));
    for (size_t i = 0; i < run->files.list.count; i++)
        if (!offcut_set_has(&known, offcut_span_of(run->files.list.items[i])))
            offcut_strv_add(later, run->files.list.items[i]);
    add_open_headers(self->opening.source, &files);
    for (size_t count = 1; preamble->end && count <= preamble->end->count; count++) {
        const char *start = count <= preamble->starts.count ? preamble->starts.items[count - 1] : "";
        for (; *start && next < preamble->files.count && strcmp(preamble->files.items[next], start) != 0;
             next++)
            offcut_set_add(&files, offcut_span_of(preamble->files.items[next]));
        if (*start)
            add_open_headers(offcut_directive_at(preamble->end, count)->file, &files);
    }
    offcut_set_extend(&files, &preamble->files);
    offcut_set_extend(&files, later);
    bool has_open_headers = true;
    for (const struct offcut_directive *at = preamble->end; at; at = at->file->included_by)
        has_open_headers &= offcut_strv_has(later, offcut_depfile_spelling(at->file->path));
    run->files = files;
    return has_open_headers;
}

static bool is_word_char(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* As a macro's argument, or in the definition of an alias. */
static bool is_passed_on(struct offcut_span before, const char *after, const char *end)
{
    while (before.size &&
           (isspace((unsigned char)before.data[before.size - 1]) || before.data[before.size - 1] == ':'))
        before.size--;
    return before.size && after < end &&
           (*after == ')' || *after == ',' || *after == ';' ||
            (before.size >= strlen("typedef") &&
             offcut_starts(before.data + before.size - strlen("typedef"), "typedef")));
}

/* If `word` ends in "::" it is a class, whose other uses define no member. */
static bool has_word(struct offcut_span text, const char *word)
{
    const char *end = text.data + text.size;
    size_t size = strcspn(word, ":");
    for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), word, size)); at++) {
        const char *after = at + size;
        if ((at > text.data && is_word_char(at[-1])) || (after < end && is_word_char(*after)))
            continue;
        while (after < end && isspace((unsigned char)*after))
            after++;
        if (offcut_span_starts(offcut_span_between(after, end), word + size) ||
            is_passed_on(offcut_span_between(text.data, at), after, end))
            return true;
    }
    return false;
}

/* A precompiled header does not keep what pragmas have pushed, or which private fields are unused so far. */
static bool needs_lost_state(const struct offcut_front_end *self, const struct offcut_preamble *preamble,
                             const char *path)
{
    struct offcut_buf bytes = { 0 };
    struct offcut_strv popped = { .arena = &self->build->arena };
    struct offcut_error ignored;
    bool needs = !offcut_file_read(path, &bytes, &ignored);
    struct offcut_span text = offcut_buf_span(&bytes);
    offcut_survey_macros_after(text, "pop_macro", &popped);
    for (size_t i = 0; i < popped.count; i++)
        needs |= offcut_strv_has(&preamble->pushed, popped.items[i]);
    if (!offcut_inputs_is_system(&self->cc1->inputs, path)) {
        needs |= offcut_span_count(text, "diagnostic pop") > offcut_span_count(text, "diagnostic push");
        for (size_t i = 0; !needs && i < preamble->completers.count; i++)
            needs = has_word(text, preamble->completers.items[i]);
    }
    offcut_buf_free(&bytes);
    return needs;
}

static bool judge_module(struct offcut_front_end *self, const struct offcut_preamble *preamble,
                         struct offcut_span messages, struct offcut_error *why)
{
    const char *path = self->arguments->items[offcut_option_place(self->arguments, "-o", "-o")];
    struct offcut_view view = { 0 };
    struct offcut_suspects found = { 0 };
    bool ok = ((!self->cc1->is_device || offcut_module_restore_order(path, &preamble->weak)) &&
               offcut_view_open(path, &view, why) &&
               offcut_suspects_find(view.bytes, self->cc1->is_device, &preamble->patterns,
                                    &preamble->unregistered, &preamble->cleared, &found)) ||
              offcut_fail(why, OFFCUT_EFORMAT, "the IR is not understood");
    self->suspects = found.symbols;
    if (ok && found.hopeless)
        ok = offcut_fail(why, OFFCUT_EUNSUPPORTED, "%s may be named or registered otherwise", found.hopeless);
    if (ok && self->suspects.count)
        ok = offcut_fail(why, OFFCUT_EUNSUPPORTED, "only the real front end can tell whether %s is allowed",
                         self->suspects.items[0]);
    for (size_t i = 0; ok && i < preamble->respelt.count; i++)
        if (offcut_span_find(messages, preamble->respelt.items[i]) ||
            offcut_module_may_hold(view.bytes, preamble->respelt.items[i]))
            ok = offcut_fail(why, OFFCUT_EUNSUPPORTED, "the path %s would be spelt otherwise",
                             preamble->respelt.items[i]);
    offcut_view_close(&view);
    return ok;
}

static bool judge(struct offcut_front_end *self, const struct offcut_preamble *preamble,
                  struct offcut_front_end_run *run, struct offcut_error *why)
{
    struct offcut_buf messages = { .arena = &self->build->arena };
    struct offcut_strv later = { .arena = messages.arena };
    if (!list_files(self, preamble, run, &later))
        return offcut_fail(why, OFFCUT_EUNSUPPORTED, "a header is not where it seemed to be");
    if (!offcut_messages_join(preamble->messages, offcut_buf_span(&run->log), self->cc1->source,
                              preamble->end, &messages))
        return offcut_fail(why, OFFCUT_EUNSUPPORTED, "the messages would read otherwise");
    run->log = messages;
    for (size_t i = 0; i < later.count; i++)
        if (needs_lost_state(self, preamble, later.items[i]))
            return offcut_fail(why, OFFCUT_EUNSUPPORTED, "%s may depend on what a precompiled header loses",
                               later.items[i]);
    return judge_module(self, preamble, offcut_buf_span(&messages), why);
}

/* Errors are the real front end's to report. */
struct offcut_front_end_run offcut_preamble_use(struct offcut_front_end *self)
{
    struct offcut_preamble *preamble =
        (self->is_eligible = is_eligible(self)) ? offcut_preamble_choose(self) : NULL;
    struct offcut_strv arguments = { .arena = &self->build->arena };
    if (!preamble || !offcut_deprecations_pass(self, preamble->deprecations, &arguments))
        return (struct offcut_front_end_run){ .passed = false };
    struct offcut_error why = { .text = "the source does not compile with it" };
    offcut_strv_extend(&arguments, self->arguments);
    offcut_strv_add_each(&arguments, "-include-pch", preamble->path, OFFCUT_INCLUSIONS_OPTION, NULL);
    struct offcut_front_end_run run = offcut_front_end_run(self, self->label, NULL, NULL, &arguments);
    if ((run.passed = run.passed && judge(self, preamble, &run, &why) && !self->build->arena.failed)) {
        self->build->tally.preambles_used++;
        preamble->uses++;
        offcut_preamble_store_history(self, preamble);
        offcut_preamble_note_demand(self, preamble, &run.inclusions);
    } else if (!self->build->ended) {
        offcut_build_note_preamble_problem(self->build, why.text);
        self->failed = preamble;
    }
    return run;
}

void offcut_preamble_watch(const struct offcut_front_end *self, struct offcut_strv *argv)
{
    if (self->is_eligible)
        offcut_strv_add(argv, OFFCUT_INCLUSIONS_OPTION);
}

void offcut_preamble_learn(struct offcut_front_end *self, struct offcut_buf *out, bool has_passed)
{
    if (!self->is_eligible)
        return;
    struct offcut_inclusions inclusions = offcut_inclusions_take(out);
    if (has_passed && self->failed) {
        self->failed->wasted += !self->suspects.count;
        offcut_set_extend(&self->failed->cleared, &self->suspects);
        offcut_preamble_store_history(self, self->failed);
    }
    if (has_passed)
        offcut_preamble_note_demand(self, NULL, &inclusions);
}
