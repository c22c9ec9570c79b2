/* After the survey, the precompiled header is written and tried on a probe: a source of the same directives
 * and a few definitions. If the headers emit anything by themselves, or the survey has a doubt, the real
 * front end compiles the probe too, and the two must agree. */
#include "driver/clang/preamble/write.h"

#include "base/file.h"
#include "cache/inputs/depfile.h"
#include "cache/inputs/manifest.h"
#include "driver/clang/preamble/deprecations.h"
#include "driver/clang/preamble/messages.h"
#include "driver/clang/preamble/module.h"
#include "driver/clang/preamble/survey.h"

#include <stdlib.h>
#include <unistd.h>

#define PROBE "offcut_probe"

enum { MOST_RESPELT = 8 };

/* They show what pragmas have left in force: packing, sections, attributes, optimisation, floating point. */
static const char probe_code[] =
    "#pragma clang diagnostic push\n"
    "#pragma clang diagnostic ignored \"-Weverything\"\n"
    "struct offcut_probe_s { char offcut_c; double offcut_d; };\n"
    "#define OFFCUT_PROBE(offcut_name) float offcut_name(float offcut_x) "
    "{ return offcut_x * offcut_x + offcut_x / float(sizeof(offcut_probe_s) + __COUNTER__); }\n"
    "OFFCUT_PROBE(offcut_probe_host)\n"
    "__attribute__((device)) OFFCUT_PROBE(offcut_probe_device)\n"
    "int offcut_probe_data = 1, offcut_probe_zero;\n"
    "extern const int offcut_probe_constant = 1;\n"
    "#pragma clang diagnostic pop\n";

struct preamble_writer {
    const struct offcut_front_end *front_end;
    struct offcut_arena *arena;
    struct offcut_survey survey;
    struct offcut_preamble *out;
    struct offcut_error *err;
};

static bool mentions(const char *path, const char *word)
{
    struct offcut_buf text = { 0 };
    struct offcut_error ignored;
    bool found = !offcut_file_read(path, &text, &ignored) || offcut_span_find(offcut_buf_span(&text), word);
    offcut_buf_free(&text);
    return found;
}

static bool fits_before(const struct offcut_front_end *self, const struct offcut_open_file *open,
                        const struct offcut_directive *end, const struct offcut_strv *files,
                        struct offcut_error *err)
{
    for (size_t i = 0; i < files->count; i++) {
        struct offcut_stamp stamp = { 0 };
        (void)offcut_files_look(&self->build->files, files->items[i], &stamp);
        if ((stamp.device == open->stamp.device && stamp.inode == open->stamp.inode) ||
            (open->guard && mentions(files->items[i], open->guard)))
            return offcut_fail(err, OFFCUT_EUNSUPPORTED, "%s depends on the include guard of %s",
                               files->items[i], open->path);
    }
    for (; open->guard && end; end = end->previous)
        if (!end->name && strstr(end->text, open->guard))
            return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the include guard of %s is defined", open->path);
    return true;
}

bool offcut_preamble_fits(const struct offcut_front_end *self, const struct offcut_directive *end,
                          const struct offcut_strv *files, const struct offcut_strv *predefined,
                          struct offcut_error *err)
{
    for (const struct offcut_open_file *open = end ? end->file : NULL; open;
         open = open->included_by ? open->included_by->file : NULL) {
        if (open->guard && (offcut_strv_has(predefined, open->guard) ||
                            strstr(offcut_buf_text(&self->cc1->inputs.macros), open->guard)))
            return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the include guard of %s is defined", open->path);
        if (!fits_before(self, open, end, files, err))
            return false;
    }
    return true;
}

/* clang makes each path absolute, and drops its "." and its empty parts. Gives what comes before the first
 * change, and that with the name after it. */
static bool respell(const char *path, const char *folder, struct offcut_buf *stem, struct offcut_buf *longer)
{
    const char *dot = strstr(path, "/./"), *empty = strstr(path, "//");
    const char *rest = *path != '/' ? path : dot && (!empty || dot < empty) ? dot : empty;
    if (!rest)
        return false;
    if (rest == path && *path != '/')
        offcut_buf_add_text(stem, folder);
    offcut_buf_printf(stem, "%.*s/", (int)(rest - path), path);
    while (*rest == '/' || offcut_starts(rest, "./"))
        rest++;
    offcut_buf_printf(longer, "%s%.*s", offcut_buf_text(stem), (int)strcspn(rest, "/"), rest);
    return true;
}

/* A prefix map could rename the new spelling, which no search would then find. */
static bool note_respelt(struct preamble_writer *self)
{
    struct offcut_set stems = { .list.arena = self->arena }, longer = stems;
    const struct offcut_strv *files = &self->survey.files.list;
    char *folder = get_current_dir_name();
    for (size_t i = 0; folder && i < files->count; i++) {
        struct offcut_buf stem = { .arena = self->arena }, name = stem;
        if (respell(files->items[i], strcmp(folder, "/") == 0 ? "" : folder, &stem, &name)) {
            offcut_set_add(&stems, offcut_buf_span(&stem));
            offcut_set_add(&longer, offcut_buf_span(&name));
        }
    }
    bool ok = folder || offcut_fail_errno(self->err, ".", "name the working folder");
    free(folder);
    self->out->respelt = longer.list.count > MOST_RESPELT ? stems.list : longer.list;
    for (size_t i = 0; ok && stems.list.count && i < self->front_end->words->count; i++)
        if (offcut_starts(self->front_end->words->items[i], "-fmacro-prefix-map="))
            ok = offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "headers with relative paths meet a prefix map");
    return ok;
}

static bool note_deprecations(struct preamble_writer *self, const char *path)
{
    struct offcut_buf pragmas = { .arena = self->arena };
    bool ok = offcut_deprecations_find(self->front_end, path, &self->out->predefined, &pragmas, self->err);
    self->out->deprecations = offcut_buf_span(&pragmas);
    return ok;
}

static bool note_starts(struct preamble_writer *self, const struct offcut_front_end_run *run)
{
    const struct offcut_strv *entered = &run->inclusions.paths;
    size_t next = 0;
    for (size_t count = 1; self->out->end && count <= self->out->end->count; count++) {
        const struct offcut_directive *directive = offcut_directive_at(self->out->end, count);
        size_t place = offcut_inclusions_find(&run->inclusions, directive, 1);
        bool is_new = place < entered->count && place >= next;
        for (size_t i = 0; is_new && i < place; i++)
            is_new = strcmp(entered->items[i], entered->items[place]) != 0;
        next = is_new ? place + 1 : next;
        offcut_strv_add(&self->out->starts, is_new ? entered->items[place] : "");
        if (directive->path && !directive->is_conditional &&
            !offcut_set_has(&run->files, offcut_span_of(offcut_depfile_spelling(directive->path))))
            return offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "%s is not where it seemed to be",
                               directive->name);
    }
    return true;
}

/* The file's text is in the result, so that it need not exist later. Times are left to the manifest. */
static bool precompile(struct preamble_writer *self, const char *path)
{
    struct offcut_buf text = { .arena = self->arena };
    struct offcut_strv arguments = { .arena = self->arena };
    offcut_directives_write(self->out->end, &text);
    offcut_strv_add_each(&arguments, "-emit-pch", "-fno-pch-timestamp", "-fmodules-embed-all-files",
                         OFFCUT_INCLUSIONS_OPTION, "-o", self->out->path, NULL);
    struct offcut_front_end_run run =
        offcut_front_end_run(self->front_end, "write preamble", path, &text, &arguments);
    if (!run.passed)
        return offcut_fail(self->err, OFFCUT_ETOOL, "the headers cannot be compiled by themselves");
    for (size_t i = 1; i < run.files.list.count; i++) {
        offcut_strv_add(&self->out->files, run.files.list.items[i]);
        self->out->weight += offcut_stamp_at(run.files.list.items[i]).size;
    }
    self->out->messages = offcut_buf_span(&run.log);
    offcut_buf_resize(&text, 0);
    if (!offcut_messages_join(self->out->messages, offcut_span_of(""), "", self->out->end, &text))
        return offcut_fail(self->err, OFFCUT_EUNSUPPORTED,
                           "the headers give other warnings once precompiled");
    return note_starts(self, &run);
}

static bool has_doubts(const struct preamble_writer *self)
{
    const struct offcut_declarations *found = &self->survey.declarations;
    return self->out->messages.size || (self->front_end->cc1->is_device && found->shared_variables.count) ||
           found->has_pragma_outside_code ||
           (found->has_private_fields && self->survey.warns_of_private_fields);
}

/* clang may spell the paths in them otherwise, which a use would notice. What must not happen is that one is
 * lost or doubled. */
static size_t count_warnings(struct offcut_span log)
{
    size_t count = 0;
    for (struct offcut_span line; offcut_span_line(&log, &line);)
        count += offcut_span_find(line, "warning: ") || offcut_span_find(line, "remark: ");
    return count;
}

/* Of the command line, or of a directive that is carried out again. */
static bool warns_again(struct offcut_span log)
{
    for (struct offcut_span line; offcut_span_line(&log, &line);)
        if (offcut_span_find(line, "warning: ") &&
            (offcut_span_find(line, PROBE) || offcut_span_find(line, "<") == line.data ||
             !offcut_span_find(line, ".")))
            return true;
    return false;
}

/* The headers' unused functions are no errors yet. */
static struct offcut_front_end_run compile_probe(const struct preamble_writer *self, bool uses_preamble,
                                                 struct offcut_buf *module)
{
    const struct offcut_front_end *front_end = self->front_end;
    const char *output = offcut_front_end_file(front_end, "probe.ll");
    struct offcut_buf text = { .arena = self->arena };
    struct offcut_strv arguments = { .arena = self->arena };
    struct offcut_error ignored;
    offcut_directives_write(self->out->end, &text);
    offcut_buf_add_text(&text, probe_code);
    offcut_strv_add_each(&arguments, "-emit-llvm", "-disable-llvm-passes", "-Wno-error", "-o", output,
                         uses_preamble ? "-include-pch" : NULL, self->out->path, NULL);
    if (uses_preamble && !offcut_deprecations_pass(front_end, self->out->deprecations, &arguments))
        return (struct offcut_front_end_run){ .passed = false };
    struct offcut_front_end_run run = offcut_front_end_run(
        front_end, uses_preamble ? "try preamble" : "check preamble",
        offcut_arena_printf(self->arena, "%s" PROBE, front_end->opening.folder), &text, &arguments);
    run.passed = run.passed && (!uses_preamble || offcut_module_restore_order(output, &self->out->weak)) &&
                 offcut_file_read(output, module, &ignored);
    return run;
}

static bool passes_probe(struct preamble_writer *self)
{
    struct offcut_buf module = { .arena = self->arena }, real_module = module;
    struct offcut_front_end_run run = compile_probe(self, true, &module);
    if (!run.passed)
        return offcut_fail(self->err, OFFCUT_ETOOL, "the headers cannot be used by themselves");
    for (size_t i = 0; i < run.files.list.count; i++)
        if (!offcut_set_has(&self->survey.files, offcut_span_of(run.files.list.items[i])))
            offcut_strv_add(&self->out->listed, run.files.list.items[i]);
    if (!warns_again(offcut_buf_span(&run.log)) && !has_doubts(self) &&
        !offcut_module_has_more(offcut_buf_span(&module), &self->out->weak, PROBE))
        return true;
    struct offcut_front_end_run real = compile_probe(self, false, &real_module);
    struct offcut_digest ours = offcut_module_digest(offcut_buf_span(&module)),
                         theirs = offcut_module_digest(offcut_buf_span(&real_module));
    if (!real.passed || memcmp(&ours, &theirs, sizeof ours) != 0)
        return offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "the headers give other code once precompiled");
    return count_warnings(offcut_buf_span(&real.log)) ==
               count_warnings(self->out->messages) + count_warnings(offcut_buf_span(&run.log)) ||
           offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "the headers give other warnings once precompiled");
}

/* The project's headers are looked for anew at each use. The manifest has the search for the others. */
static bool make_manifest(struct preamble_writer *self, uint64_t started)
{
    struct offcut_inputs inputs = self->front_end->cc1->inputs;
    struct offcut_portability portability = { .roots = offcut_roots_in(self->arena, NULL) };
    struct offcut_reported reported = { &self->out->files, .started = started };
    struct offcut_buf manifest = { .arena = self->arena };
    inputs.fixed_clock = true; /* The survey saw no use of it. */
    inputs.macros = manifest;
    offcut_buf_add_span(&inputs.macros, offcut_buf_span(&self->front_end->cc1->inputs.macros));
    for (const struct offcut_directive *at = self->out->end; at; at = at->previous)
        if (!at->path && at->name)
            offcut_buf_printf(&inputs.macros, "#include <%s>\n", at->name);
        else if (!at->path)
            offcut_buf_printf(&inputs.macros, "%s\n", at->text);
    bool ok = offcut_manifest_make(&self->front_end->build->snapshot, &inputs, &portability, &reported,
                                   &manifest, self->err);
    self->out->manifest = offcut_buf_span(&manifest);
    return ok;
}

struct offcut_preamble *offcut_preamble_write(const struct offcut_front_end *front_end,
                                              const struct offcut_directive *end, struct offcut_error *err)
{
    struct offcut_arena *arena = &front_end->build->arena;
    const struct offcut_strv empty = { .arena = arena };
    struct offcut_preamble *out = offcut_arena_new(arena, 1, sizeof *out);
    struct preamble_writer self = { front_end, arena, .out = out, .err = err };
    const char *path = offcut_arena_printf(arena, "%s" OFFCUT_PREAMBLE_NAME, front_end->opening.folder);
    uint64_t started = offcut_stamp_clock();
    if (!(out || offcut_fail_memory(err)) || !offcut_survey_make(front_end, end, path, &self.survey, err) ||
        !offcut_preamble_fits(front_end, end, &self.survey.files.list, &self.survey.predefined.list, err))
        return NULL;
    const struct offcut_declarations *found = &self.survey.declarations;
    *out =
        (struct offcut_preamble){ end,
                                  offcut_front_end_file(front_end, "preamble.pch"),
                                  .files = empty,
                                  .starts = empty,
                                  .listed = empty,
                                  .predefined = self.survey.predefined.list,
                                  .pushed = self.survey.pushed.list,
                                  .unregistered = front_end->cc1->is_device ? empty : found->shared_variables,
                                  .patterns = found->patterns.list,
                                  .weak = found->weak,
                                  .completers =
                                      self.survey.warns_of_private_fields ? found->completers.list : empty,
                                  .cleared.list = empty };
    bool ok = note_respelt(&self) && note_deprecations(&self, path) && precompile(&self, path) &&
              passes_probe(&self) && make_manifest(&self, started) &&
              (offcut_preamble_store(front_end, out) ||
               offcut_fail(err, OFFCUT_EWRITE, "the cache does not take the precompiled header"));
    return ok ? out : NULL;
}
