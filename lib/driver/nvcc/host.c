/* The compile is keyed by its own preprocessed text. cudafe++ leaves kernels' bodies under "#if 0", so an
 * edit within one is a hit here. */
#include "driver/nvcc/host.h"

#include "base/file.h"
#include "base/option.h"
#include "driver/nvcc/side_options.h"
#include "driver/portable_options.h"
#include "exec/disk_full.h"
#include "format/elf/object.h"
#include "split/cuda/lex.h"

#include <inttypes.h>

#define DATA_LINE "\".quad "
#define DATA_ARRAY " fatbinData["
#define SMALLEST_PTX ".version 7.0\n.target sm_80\n.address_size 64\n"

enum { CONTAINER, C_TEXT }; /* the placeholder's files */

/* The object of a command that links lies in the scratch folder, whose name is in no key. */
void offcut_nvcc_host_describe(const struct offcut_nvcc_tools *tools, const struct offcut_nvcc_recipe *unit,
                               struct offcut_action *action)
{
    struct offcut_nvcc_host_files files = offcut_nvcc_host_files_of(tools, unit);
    offcut_nvcc_host_files_describe(&files, action);
    if (files.obstacle)
        offcut_action_forgo_cache(action, files.obstacle);
    else if (files.names_output && !offcut_starts(unit->output, tools->folder))
        offcut_action_input(action, NULL, offcut_span_of(unit->output));
}

void offcut_nvcc_host_open(struct offcut_nvcc_host *self, struct offcut_nvcc_tools *tools,
                           const struct offcut_nvcc_recipe *unit, struct offcut_buf *code,
                           const struct offcut_nvcc_id *id)
{
    struct offcut_arena *arena = &tools->build->arena;
    *self = (struct offcut_nvcc_host){ tools,
                                       unit,
                                       code,
                                       .id = id,
                                       .stub.guessed = offcut_event_add(&tools->build->graph),
                                       .object.arena = arena,
                                       .files = offcut_nvcc_host_files_of(tools, unit),
                                       .headers = offcut_nvcc_headers_in(arena),
                                       .early_stub.arena = arena };
    self->opaque = self->files.obstacle;
    const char *const *coverage = OFFCUT_NAMES("coverage", "-ftest-coverage", "-fprofile-");
    self->has_coverage =
        offcut_option_find(&unit->host->argv, coverage) || offcut_option_find(&tools->host_words, coverage);
}

/* Such a compile is never early: an object with the placeholder must not appear under the real name. */
static bool writes_output(const struct offcut_nvcc_host *self)
{
    return self->opaque || self->files.names_output;
}

static bool defers_code(const struct offcut_strv *argv)
{
    bool lto = false;
    for (size_t i = 1; i < argv->count; i++)
        lto = offcut_starts(argv->items[i], "-flto") || (lto && strcmp(argv->items[i], "-fno-lto") != 0);
    return lto;
}

/* The C text depends on fatbinary's options, and on its images only through the data. */
static bool make_placeholder(struct offcut_nvcc_host *self)
{
    const struct offcut_nvcc_job *job = self->unit->fatbinary;
    struct offcut_build *build = self->tools->build;
    struct offcut_action *action = &self->placeholder;
    struct offcut_strv argv = { .arena = &build->arena };
    offcut_nvcc_open_action(self->tools, action, "fatbinary placeholder",
                            OFFCUT_ACTION_UNCACHED | OFFCUT_ACTION_CARELESS);
    action->paths[CONTAINER] =
        offcut_build_text(build, "%s%zu.placeholder", self->tools->folder, self->unit->number);
    action->paths[C_TEXT] = offcut_nvcc_value(job, "--embedded-fatbin");
    const char *ptx = offcut_build_text(build, "%s.ptx", action->paths[CONTAINER]);
    for (size_t i = 0; i < job->argv.count; i++)
        if (!offcut_starts(job->argv.items[i], "--image") && !offcut_starts(job->argv.items[i], "--create"))
            offcut_strv_add(&argv, job->argv.items[i]);
    offcut_strv_printf(&argv, "--image3=kind=ptx,sm=80,file=%s", ptx);
    offcut_strv_printf(&argv, "--create=%s", action->paths[CONTAINER]);
    offcut_action_command(action, &argv, 0);
    offcut_action_input(action, ptx, offcut_span_of(SMALLEST_PTX));
    return offcut_action_execute(action);
}

static void add_data_lines(struct offcut_span container, struct offcut_buf *out)
{
    enum { PER_LINE = 4 };
    size_t count = container.size / sizeof(uint64_t);
    for (size_t i = 0; i < count; i++)
        offcut_buf_printf(out, "%s0x%016" PRIx64 "%s", i % PER_LINE ? "," : DATA_LINE,
                          offcut_load_le(container.data + i * sizeof(uint64_t), sizeof(uint64_t)),
                          i % PER_LINE == PER_LINE - 1 || i + 1 == count ? "\\n\"\n" : "");
}

/* fatbinary's C text, with `container` for its data. */
static bool write_wrapper(const struct offcut_nvcc_host *self, struct offcut_span container)
{
    struct offcut_build *build = self->tools->build;
    struct offcut_buf text = { .arena = &build->arena };
    bool has_data = false;
    for (struct offcut_span rest = offcut_buf_span(&self->placeholder.files[C_TEXT]), line;
         offcut_span_line(&rest, &line);) {
        const char *array = offcut_span_find(line, DATA_ARRAY);
        if (array)
            offcut_buf_printf(&text, "%.*s" DATA_ARRAY "%zu];\n", (int)(array - line.data), line.data,
                              container.size / sizeof(uint64_t));
        else if (!offcut_span_starts(line, DATA_LINE))
            offcut_buf_printf(&text, "%.*s\n", (int)line.size, line.data);
        else if (!has_data)
            add_data_lines(container, &text);
        has_data |= offcut_span_starts(line, DATA_LINE);
    }
    return has_data && container.size % sizeof(uint64_t) == 0
               ? offcut_build_write(build, self->placeholder.paths[C_TEXT], offcut_buf_span(&text))
               : offcut_build_refuse(build, OFFCUT_REASON_SYSTEM,
                                     "fatbinary's C text is not in the known form");
}

/* The stub names itself in a line marker, from which its folder was taken so that objects are reproducible.
 * Coverage tools would seek such a file in the project. */
static bool write_stub(const struct offcut_nvcc_host *self, struct offcut_span stub)
{
    struct offcut_build *build = self->tools->build;
    const char *path = offcut_nvcc_value(self->unit->stub_writer, "--stub_file_name");
    struct offcut_buf text = { .arena = &build->arena };
    offcut_buf_add_replacing(
        &text, stub,
        self->has_coverage ? offcut_build_text(build, "# 1 \"%s\"", offcut_path_name(path)) : NULL,
        offcut_build_text(build, "# 1 \"%s\"", path));
    return offcut_build_write(build, path, offcut_buf_span(&text));
}

struct offcut_strv offcut_nvcc_host_command(const struct offcut_nvcc_recipe *unit, const char *action,
                                            const char *output)
{
    const struct offcut_strv *planned = &unit->host->argv;
    struct offcut_strv argv = { .arena = planned->arena };
    for (size_t i = 0; i < planned->count; i++)
        offcut_strv_add(&argv, planned->items[i] == unit->output      ? output
                               : strcmp(planned->items[i], "-c") == 0 ? action
                                                                      : planned->items[i]);
    return argv;
}

/* Debug information names the file that is compiled. An early failure may be that of a stub which was guessed
 * wrong; the second attempt will tell. */
static void open_run(const struct offcut_nvcc_host *self, struct offcut_action *run, const char *action,
                     unsigned flags, bool is_early)
{
    struct offcut_build *build = self->tools->build;
    const char *output = offcut_build_text(build, "%s%zu.host.o", self->tools->folder, self->unit->number);
    bool compiles = strcmp(action, "-c") == 0, is_direct = compiles && writes_output(self);
    struct offcut_strv argv =
        offcut_nvcc_host_command(self->unit, action, is_direct ? self->unit->output : output);
    if (!compiles)
        offcut_side_options_drop(&argv);
    if (!self->has_coverage)
        offcut_strv_printf(&argv, "-fdebug-prefix-map=%s=.", build->scratch);
    offcut_nvcc_open_action(self->tools, run, compiles ? "host compile" : "preprocess",
                            flags | OFFCUT_ACTION_TERMINAL);
    run->paths[0] = is_direct ? NULL : output;
    run->reason = is_early ? OFFCUT_REASON_NONE : run->reason;
    offcut_action_command(run, &argv, OFFCUT_COMMAND_LITERAL);
}

static bool has_file_directive(struct offcut_span text)
{
    if (!offcut_scan_mentions_file_directive(text))
        return false;
    struct offcut_cuda_lexer lexer = offcut_cuda_lexer_of(text);
    for (struct offcut_cuda_token token; (token = offcut_cuda_next(&lexer)).kind != OFFCUT_CUDA_END;)
        if (token.kind == OFFCUT_CUDA_LITERAL && offcut_scan_mentions_file_directive(token.text))
            return true;
    return lexer.obstacle != NULL;
}

static bool has_raw_lines(struct offcut_span text)
{
    if (!offcut_span_find(text, "R\""))
        return false;
    struct offcut_cuda_lexer lexer = offcut_cuda_lexer_of(text);
    while (offcut_cuda_next(&lexer).kind != OFFCUT_CUDA_END)
        continue;
    return lexer.has_raw_lines || lexer.obstacle;
}

/* Line numbers reach the object only through options such as -g, built-in functions, and clang's names for
 * lambdas. They reach messages too, but a compile that has any is not cached. GCC does not judge indentation
 * in a text with line markers. A raw string may hold blank lines. */
static void drop_line_numbers(const struct offcut_nvcc_host *self, struct offcut_buf *text)
{
    struct offcut_effects effects = { 0 };
    offcut_effects_take_command(&effects, &self->unit->host->argv);
    offcut_effects_take_command(&effects, &self->tools->host_words);
    struct offcut_span rest = offcut_buf_span(text), line;
    if (effects.all & ~(unsigned)OFFCUT_RECORDS_LAYOUT || self->files.names_output ||
        offcut_span_find(rest, "__builtin_LINE") || offcut_span_find(rest, "__builtin_source_location") ||
        has_raw_lines(rest) || offcut_strv_has(&self->tools->host_words, "-cc1"))
        return;
    struct offcut_buf bare = { .arena = text->arena };
    struct offcut_marker wanted = { 0 }, written = { 0 };
    while (offcut_span_line(&rest, &line)) {
        if (!line.size || offcut_marker_parse(line, &wanted))
            continue;
        if (!offcut_span_equal(wanted.file, written.file) || wanted.is_system != written.is_system ||
            wanted.is_c != written.is_c)
            offcut_buf_printf(&bare, "#%d%d%.*s\n", wanted.is_system, wanted.is_c, (int)wanted.file.size,
                              wanted.file.data);
        written = wanted;
        while (line.size > 1 && *line.data == ' ')
            line = (struct offcut_span){ line.data + 1, line.size - 1 };
        offcut_buf_add_span(&bare, line);
        if (*line.data == '#' || !strchr(";{}", line.data[line.size - 1]))
            offcut_buf_add_char(&bare, '\n');
    }
    offcut_buf_free(text);
    *text = bare;
}

static bool preprocess(struct offcut_nvcc_host *self, bool is_early, struct offcut_buf *text)
{
    struct offcut_action run;
    struct offcut_error err;
    open_run(self, &run, "-E", OFFCUT_ACTION_UNCACHED, is_early);
    if (!offcut_action_execute(&run))
        return false;
    if (!offcut_nvcc_headers_take(&run.files[0], self->tools->folder, &self->headers, &err))
        return offcut_build_fail(run.build, &err);
    offcut_buf_add_replacing(text, offcut_buf_span(&run.files[0]), self->tools->folder, "");
    offcut_action_clear(&run);
    if (has_file_directive(offcut_buf_span(text)))
        self->opaque = offcut_build_text(run.build, "%s has the assembler read a file", self->unit->source);
    drop_line_numbers(self, text);
    return true;
}

/* An action removes the files that it reads by itself. */
static bool read_output(struct offcut_nvcc_host *self)
{
    struct offcut_error err;
    return (offcut_file_read(self->unit->output, &self->compile.files[0], &err) &&
            offcut_disk_has_room(self->unit->output, &err)) ||
           offcut_action_fail(&self->compile, &err);
}

/* Messages quote lines of the source, comments included. And the key has the text that was preprocessed, but
 * the compile reads the headers again. */
static bool keep_if_sound(void *owner)
{
    struct offcut_nvcc_host *self = owner;
    if (!self->opaque && writes_output(self) && !read_output(self))
        return false;
    if (!(self->compile.cacheable &= !self->compile.log.size))
        return true;
    struct offcut_recheck recheck;
    offcut_recheck_open(&recheck, &self->tools->build->snapshot);
    struct offcut_stamp stamp;
    struct offcut_error ignored;
    for (size_t i = 0; i < self->headers.all.list.count; i++)
        (void)offcut_recheck_path(&recheck, self->headers.all.list.items[i], &stamp);
    self->compile.cacheable = offcut_recheck_close(&recheck, &ignored);
    return true;
}

/* Returns NULL if there is no compile to wait for. One that is opaque is never early. */
static struct offcut_job *add_compile(struct offcut_nvcc_host *self, struct offcut_span stub,
                                      struct offcut_span container, bool is_early)
{
    struct offcut_build *build = self->tools->build;
    struct offcut_buf text = { .arena = &build->arena };
    bool has_cache = build->store.dir;
    if (!write_stub(self, stub) || !write_wrapper(self, container) ||
        (has_cache && !self->opaque && !preprocess(self, is_early, &text)) || (is_early && self->opaque))
        return NULL;
    open_run(self, &self->compile, "-c",
             has_cache && !self->opaque ? OFFCUT_ACTION_IS_STEP : OFFCUT_ACTION_UNCACHED, is_early);
    self->compile.revise = keep_if_sound;
    self->compile.owner = self;
    offcut_action_names_folder(&self->compile);
    offcut_nvcc_host_files_describe(&self->files, &self->compile);
    offcut_action_input(&self->compile, NULL, offcut_buf_span(&text));
    offcut_buf_free(&text);
    return offcut_action_add(&self->compile);
}

bool offcut_nvcc_host_start(void *owner)
{
    struct offcut_nvcc_host *self = owner;
    struct offcut_span final = offcut_buf_span(&self->id->final);
    offcut_nvcc_id_replace(self->code, self->made_id, final);
    offcut_buf_add_span(&self->early_stub, self->stub.guess);
    offcut_nvcc_id_replace(&self->early_stub, self->stub.guessed_id, final);
    if (!offcut_build_write(self->tools->build,
                            offcut_nvcc_value(self->unit->cudafe.job, "--gen_c_file_name"),
                            offcut_buf_span(self->code)) ||
        !make_placeholder(self))
        return false;
    offcut_buf_free(self->code);
    if (!writes_output(self) && !defers_code(&self->tools->host_words))
        (void)add_compile(self, offcut_buf_span(&self->early_stub),
                          offcut_buf_span(&self->placeholder.files[CONTAINER]), true);
    return true;
}

static bool take_object(void *owner)
{
    struct offcut_nvcc_host *self = owner;
    self->object = self->compile.files[0];
    offcut_nvcc_take_messages(self->unit->host, &self->compile);
    return true;
}

bool offcut_nvcc_host_finish(void *owner)
{
    struct offcut_nvcc_host *self = owner;
    struct offcut_span container = offcut_buf_span(self->container);
    struct offcut_error ignored;
    if (self->compile.files[0].size && !self->compile.failure &&
        offcut_span_equal(self->stub.final, offcut_buf_span(&self->early_stub)) &&
        offcut_object_fill(offcut_buf_span(&self->compile.files[0]),
                           self->unit->relocatable ? "__nv_relfatbin" : ".nv_fatbin",
                           offcut_buf_span(&self->placeholder.files[CONTAINER]), container, &self->object,
                           &ignored)) {
        offcut_nvcc_take_messages(self->unit->host, &self->compile);
        return true;
    }
    return offcut_job_then(&self->tools->build->graph, add_compile(self, self->stub.final, container, false),
                           "take object", take_object, self);
}
