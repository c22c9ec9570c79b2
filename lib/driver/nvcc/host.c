/* The compile is keyed by its own preprocessed text. cudafe++ leaves kernels' bodies under "#if 0", so an
 * edit within one is a hit here. */
#include "driver/nvcc/host.h"

#include "base/file.h"
#include "cache/inputs/scan.h"
#include "format/elf/object.h"
#include "split/cuda/lex.h"

#include <inttypes.h>

#define DATA_LINE "\".quad "
#define DATA_ARRAY " fatbinData["
#define SMALLEST_PTX ".version 7.0\n.target sm_80\n.address_size 64\n"

/* With these the compiler reads or writes further files, or names things after its output. */
static const char *const opaque_options[] = {
    "-gsplit-dwarf",
    "--coverage",
    "-coverage",
    "-ftest-coverage",
    "-fprofile-",
    "-fauto-profile",
    "-fplugin",
    "-fdump-",
    "-fpass-plugin",
    "-fstack-usage",
    "-fcallgraph-info",
    "-fopt-info",
    "-ftime-",
    "-Wa,-a",
    "-Wa,--MD",
    "-fsave-optimization-record",
    "-fbranch-probabilities",
    "-aux-info",
    "-fdiagnostics-format",
    "-fmodules",
    "-fmodule-mapper",
    "-include-pch",
    "-fpch-preprocess",
    "@",
};

static void find_opaque_option(struct offcut_nvcc_host *self, const struct offcut_strv *words)
{
    for (size_t i = 1; i < words->count; i++)
        for (size_t o = 0; o < OFFCUT_COUNT(opaque_options); o++)
            if (offcut_starts(words->items[i], opaque_options[o]))
                offcut_error_set(&self->opaque, OFFCUT_EUNSUPPORTED, "the host compiler is given %s",
                                 words->items[i]);
}

/* A wrapper or a specs file can add options. */
void offcut_nvcc_host_open(struct offcut_nvcc_host *self)
{
    find_opaque_option(self, &self->tools->host_words);
    find_opaque_option(self, &self->unit->host->argv);
}

static bool is_opaque(const struct offcut_nvcc_host *self)
{
    return self->opaque.text[0] != '\0';
}

static bool defers_code(const struct offcut_strv *argv)
{
    bool lto = false;
    for (size_t i = 1; i < argv->count; i++)
        lto = offcut_starts(argv->items[i], "-flto") || (lto && strcmp(argv->items[i], "-fno-lto") != 0);
    return lto;
}

/* The C text depends on fatbinary's options, and on its images only through the data. */
static bool make_wrapper(struct offcut_nvcc_host *self, struct offcut_error *err)
{
    const struct offcut_nvcc_job *job = self->unit->fatbinary;
    struct offcut_strv argv = { 0 }, paths = { 0 };
    struct offcut_memo memo = { 0 };
    offcut_strv_printf(&paths, "%s%zu.placeholder.ptx", self->tools->folder.data, self->unit->number);
    offcut_strv_printf(&paths, "%s%zu.placeholder", self->tools->folder.data, self->unit->number);
    if (!offcut_strv_ok(&paths, err)) {
        offcut_strv_free(&paths);
        return false;
    }
    for (size_t i = 0; i < job->argv.count; i++)
        if (!offcut_starts(job->argv.items[i], "--image") && !offcut_starts(job->argv.items[i], "--create"))
            offcut_strv_add(&argv, job->argv.items[i]);
    offcut_strv_printf(&argv, "--image3=kind=ptx,sm=80,file=%s", paths.items[0]);
    offcut_strv_printf(&argv, "--create=%s", paths.items[1]);
    struct offcut_memo_run run = { .label = "fatbinary placeholder",
                                   .argv = &argv,
                                   .env = &self->tools->plan->env,
                                   .files = { paths.items[1], offcut_nvcc_value(job, "--embedded-fatbin") },
                                   .ignores_write_errors = true };
    bool ok = offcut_file_write(paths.items[0], offcut_span_of(SMALLEST_PTX), err) &&
              offcut_memo_run(self->tools->launch, &run, &memo, err);
    offcut_buf_add_span(&self->placeholder, offcut_buf_span(&memo.files[0]));
    offcut_buf_add_span(&self->wrapper, offcut_buf_span(&memo.files[1]));
    offcut_memo_free(&memo);
    offcut_strv_free(&argv);
    offcut_strv_free(&paths);
    return ok && offcut_buf_ok(&self->placeholder, err) && offcut_buf_ok(&self->wrapper, err);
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

/* The wrapper, with `container` for its data. */
static bool write_wrapper(const struct offcut_nvcc_host *self, struct offcut_span container,
                          struct offcut_error *err)
{
    struct offcut_buf text = { 0 };
    bool has_data = false;
    for (struct offcut_span rest = offcut_buf_span(&self->wrapper), line; offcut_span_line(&rest, &line);) {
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
    bool ok = ((has_data && container.size % sizeof(uint64_t) == 0) ||
               offcut_fail(err, OFFCUT_EUNSUPPORTED, "fatbinary's C text is not in the known form")) &&
              offcut_buf_ok(&text, err) &&
              offcut_file_write(offcut_nvcc_value(self->unit->fatbinary, "--embedded-fatbin"),
                                offcut_buf_span(&text), err);
    offcut_buf_free(&text);
    return ok;
}

/* The plan's command with another action and output. Debug information names the file that is compiled. */
static void make_command(const struct offcut_nvcc_host *self, const char *action, const char *output,
                         struct offcut_strv *out)
{
    const struct offcut_nvcc_job *job = self->unit->host;
    const char *planned = offcut_nvcc_value(job, "-o");
    for (size_t i = 0; i < job->argv.count; i++)
        offcut_strv_add(out, job->argv.items[i] == planned           ? output
                             : strcmp(job->argv.items[i], "-c") == 0 ? action
                                                                     : job->argv.items[i]);
    if (!is_opaque(self))
        offcut_strv_printf(out, "-fdebug-prefix-map=%s=.", self->tools->launch->scratch.data);
}

static bool run(struct offcut_nvcc_host *self, const char *action, const char *output,
                struct offcut_memo *memo, struct offcut_error *err)
{
    struct offcut_strv argv = { 0 };
    make_command(self, action, output, &argv);
    bool compiles = strcmp(action, "-c") == 0;
    struct offcut_memo_run how = { .label = compiles ? "host compile" : "preprocess",
                                   .argv = &argv,
                                   .env = &self->tools->plan->env,
                                   .files = { is_opaque(self) ? NULL : output },
                                   .folder = self->tools->folder.data,
                                   .log_like_ours = true };
    bool ok = offcut_memo_run(self->tools->launch, &how, memo, err);
    offcut_strv_free(&argv);
    return ok;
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

static bool make_key(struct offcut_nvcc_host *self, struct offcut_hash *key, struct offcut_error *err)
{
    const char *folder = self->tools->folder.data;
    struct offcut_memo preprocessed = { 0 };
    struct offcut_buf text = { 0 };
    struct offcut_strv argv = { 0 };
    bool ok = run(self, "-E", self->output.data, &preprocessed, err);
    ok = ok && offcut_nvcc_headers_take(&preprocessed.files[0], folder, &self->headers, err);
    offcut_buf_add_replacing(&text, offcut_buf_span(&preprocessed.files[0]), folder, "");
    if (has_file_directive(offcut_buf_span(&text)))
        offcut_error_set(&self->opaque, OFFCUT_EUNSUPPORTED, "%s has the assembler read a file",
                         self->unit->source);
    make_command(self, "-c", "", &argv);
    offcut_hash_begin(key, "nvcc host 1");
    offcut_hash_digest(key, "compiler", &self->tools->host);
    offcut_memo_key_arguments(key, &argv, self->tools->launch->scratch.data);
    offcut_nvcc_key_folder(key);
    offcut_hash_field(key, "text", offcut_buf_span(&text));
    ok = ok && offcut_buf_ok(&text, err) && offcut_strv_ok(&argv, err);
    offcut_strv_free(&argv);
    offcut_buf_free(&text);
    offcut_memo_free(&preprocessed);
    return ok;
}

/* The key has the text that was preprocessed, but the compile reads the headers again. */
static bool headers_rest(const struct offcut_nvcc_host *self)
{
    struct offcut_recheck recheck = { .snapshot = &self->tools->launch->snapshot };
    struct offcut_stamp stamp;
    struct offcut_error ignored;
    for (size_t i = 0; i < self->headers.all.list.count; i++)
        (void)offcut_recheck_path(&recheck, self->headers.all.list.items[i], &stamp);
    return offcut_recheck_close(&recheck, &ignored);
}

/* The stub names itself in a line marker, from which its folder was taken so that objects are reproducible.
 * Coverage tools would seek such a file in the project. */
static bool write_stub(const struct offcut_nvcc_host *self, struct offcut_span stub, struct offcut_error *err)
{
    const char *path = offcut_nvcc_value(self->unit->stub_writer, "--stub_file_name");
    struct offcut_buf bare = { 0 }, full = { 0 }, text = { 0 };
    offcut_buf_printf(&bare, "# 1 \"%s\"", offcut_path_name(path));
    offcut_buf_printf(&full, "# 1 \"%s\"", path);
    offcut_buf_add_replacing(&text, stub, is_opaque(self) ? bare.data : NULL, offcut_buf_text(&full));
    text.failed |= bare.failed || full.failed;
    bool ok = offcut_buf_ok(&text, err) && offcut_file_write(path, offcut_buf_span(&text), err);
    offcut_buf_free(&bare);
    offcut_buf_free(&full);
    offcut_buf_free(&text);
    return ok;
}

/* Writes the files that the compile includes, and makes its key if it is to have one. */
static bool prepare(struct offcut_nvcc_host *self, struct offcut_span stub, struct offcut_span container,
                    struct offcut_hash *key, struct offcut_error *err)
{
    bool ok = write_stub(self, stub, err) && write_wrapper(self, container, err) &&
              (is_opaque(self) || !self->tools->launch->store.dir || make_key(self, key, err));
    return ok || offcut_memo_give_up_if_starved(self->tools->launch, err);
}

/* A compile with messages is not kept: they quote lines of the source, comments included. */
static bool compile(struct offcut_nvcc_host *self, struct offcut_hash *key, struct offcut_memo *memo,
                    struct offcut_error *err)
{
    struct offcut_launch *launch = self->tools->launch;
    bool cached = launch->store.dir != NULL;
    if (cached && offcut_memo_look_up_step(launch, key, memo))
        return true;
    if (!run(self, "-c", self->output.data, memo, err))
        return false;
    if (cached && !memo->log.size && headers_rest(self))
        offcut_memo_store(launch, memo);
    return true;
}

bool offcut_nvcc_host_start(struct offcut_nvcc_host *self, void (*named)(void *owner), void *owner)
{
    struct offcut_error err;
    struct offcut_hash key;
    offcut_buf_printf(&self->output, "%s%zu.host.o", self->tools->folder.data, self->unit->number);
    if (!offcut_buf_ok(&self->output, &err) || !make_wrapper(self, &err))
        return offcut_memo_give_up(self->tools->launch, &err);
    /* A failure may be that of a stub which was guessed wrong; the second attempt will tell. */
    if (is_opaque(self) || defers_code(&self->tools->host_words) ||
        !prepare(self, offcut_buf_span(&self->stub), offcut_buf_span(&self->placeholder), &key, &err) ||
        is_opaque(self))
        return true;
    named(owner);
    if (!compile(self, &key, &self->early, &err))
        offcut_memo_free(&self->early);
    return true;
}

bool offcut_nvcc_host_finish(struct offcut_nvcc_host *self, struct offcut_span stub,
                             struct offcut_span container, struct offcut_buf *out)
{
    struct offcut_error err;
    if (self->early.files[0].size && offcut_span_equal(stub, offcut_buf_span(&self->stub)) &&
        offcut_object_fill(offcut_buf_span(&self->early.files[0]),
                           self->unit->relocatable ? "__nv_relfatbin" : ".nv_fatbin",
                           offcut_buf_span(&self->placeholder), container, out, &err)) {
        offcut_nvcc_take_messages(self->unit->host, &self->early);
        return true;
    }
    offcut_buf_free(out);
    struct offcut_memo late = { 0 };
    struct offcut_hash key;
    bool ok = prepare(self, stub, container, &key, &err) &&
              (is_opaque(self) ? run(self, "-c", self->unit->output.data, &late, &err)
                               : compile(self, &key, &late, &err));
    offcut_buf_add_span(out, offcut_buf_span(&late.files[0]));
    offcut_nvcc_take_messages(self->unit->host, &late);
    offcut_memo_free(&late);
    return (ok && offcut_buf_ok(out, &err)) || offcut_memo_give_up(self->tools->launch, &err);
}

void offcut_nvcc_host_close(struct offcut_nvcc_host *self)
{
    offcut_nvcc_headers_free(&self->headers);
    offcut_buf_free(&self->stub);
    offcut_buf_free(&self->output);
    offcut_buf_free(&self->placeholder);
    offcut_buf_free(&self->wrapper);
    offcut_memo_free(&self->early);
}
