#include "driver/nvcc/options.h"

#include "base/args.h"
#include "base/file.h"
#include "base/process.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { MAX_DEPTH = 32, MAX_FILES = 4096 };

enum meaning {
    QUERY,
    REFUSED,
    PHONY,
    OMITS_SYSTEM,
    /* From here on they take a value. */
    REFUSED_WITH_VALUE,
    PASSED_ON,
    OPTIONS_FILE,
    OUTPUT,
    OUTPUT_DIR,
    TARGET,
};

static const struct option {
    const char *name, *short_name;
    enum meaning meaning;
    enum offcut_reason refusal;
} options[] = {
    { "--dryrun", "-dryrun", QUERY, 0 },
    { "--verbose", "-v", QUERY, 0 },
    { "--version", "-V", QUERY, 0 },
    { "--help", "-h", QUERY, 0 },
    { "--list-gpu-arch", "-arch-ls", QUERY, 0 },
    { "--list-gpu-code", "-code-ls", QUERY, 0 },
    { "--preprocess", "-E", QUERY, 0 },
    { "--generate-dependencies", "-M", QUERY, 0 },
    { "--generate-nonsystem-dependencies", "-MM", QUERY, 0 },
    { "--clean-targets", "-clean", QUERY, 0 },
    { "--keep", "-keep", REFUSED, OFFCUT_REASON_INTERMEDIATE_OUTPUT },
    { "--save-temps", "-save-temps", REFUSED, OFFCUT_REASON_INTERMEDIATE_OUTPUT },
    { "--keep-dir", "-keep-dir", REFUSED_WITH_VALUE, OFFCUT_REASON_INTERMEDIATE_OUTPUT },
    { "--cuda", "-cuda", REFUSED, OFFCUT_REASON_INTERMEDIATE_OUTPUT },
    { "--time", "-time", REFUSED_WITH_VALUE, OFFCUT_REASON_EXTRA_OUTPUT },
    { "--fdevice-time-trace", "-fdevice-time-trace", REFUSED_WITH_VALUE, OFFCUT_REASON_EXTRA_OUTPUT },
    { "--run", "-run", REFUSED, OFFCUT_REASON_OPTION },
    { "--source-in-ptx", "-src-in-ptx", REFUSED, OFFCUT_REASON_OPTION },
    { "--fdevice-syntax-only", "-fdevice-syntax-only", REFUSED, OFFCUT_REASON_OPTION },
    { "--dependency-drive-prefix", "-ddp", REFUSED_WITH_VALUE, OFFCUT_REASON_OPTION },
    { "--drive-prefix", "-dp", REFUSED_WITH_VALUE, OFFCUT_REASON_OPTION },
    { "--generate-dependency-targets", "-MP", PHONY, 0 },
    { "--generate-nonsystem-dependencies-with-compile", "-MMD", OMITS_SYSTEM, 0 },
    { "--compiler-options", "-Xcompiler", PASSED_ON, 0 },
    { "--linker-options", "-Xlinker", PASSED_ON, 0 },
    { "--archive-options", "-Xarchive", PASSED_ON, 0 },
    { "--ptxas-options", "-Xptxas", PASSED_ON, 0 },
    { "--nvlink-options", "-Xnvlink", PASSED_ON, 0 },
    { "--fatbin-options", "-Xfatbin", PASSED_ON, 0 },
    { "--cudafe-options", "-Xcudafe", PASSED_ON, 0 },
    { "--options-file", "-optf", OPTIONS_FILE, 0 },
    { "--output-file", "-o", OUTPUT, 0 },
    { "--output-directory", "-odir", OUTPUT_DIR, 0 },
    { "--dependency-target-name", "-MT", TARGET, 0 },
};

/* The option at *index, or NULL. Moves *index to its last word. */
static const struct option *match(const struct offcut_strv *words, size_t *index, const char **value)
{
    const char *word = words->items[*index];
    struct offcut_span name = { word, strcspn(word, "=") };
    *value = word[name.size] ? word + name.size + 1 : "";
    for (size_t i = 0; i < OFFCUT_COUNT(options); i++) {
        if (!offcut_span_is(name, options[i].name) && !offcut_span_is(name, options[i].short_name))
            continue;
        if (options[i].meaning >= REFUSED_WITH_VALUE && !word[name.size] && *index + 1 < words->count)
            *value = words->items[++*index];
        return &options[i];
    }
    return NULL;
}

static bool expand(const struct offcut_strv *words, unsigned depth, unsigned *files, struct offcut_strv *out,
                   struct offcut_error *err);

static bool expand_file(struct offcut_span name, unsigned depth, unsigned *files, struct offcut_strv *out,
                        struct offcut_error *err)
{
    struct offcut_buf path = { 0 }, text = { 0 };
    struct offcut_strv words = { 0 };
    offcut_buf_add_span(&path, name);
    const char *file = offcut_buf_text(&path);
    bool ok =
        ((depth < MAX_DEPTH && ++*files <= MAX_FILES) ||
         offcut_fail(err, OFFCUT_EUSAGE, "%s: options files nest more than %d deep or number more than %d",
                     file, MAX_DEPTH, MAX_FILES)) &&
        (offcut_file_is_regular(file) ||
         offcut_fail(err, OFFCUT_EUNSUPPORTED, "the options file %s is not a regular file", file)) &&
        offcut_file_read(file, &text, err);
    offcut_args_split(offcut_buf_span(&text), &words);
    ok = ok && offcut_strv_ok(&words, err) && expand(&words, depth + 1, files, out, err);
    offcut_buf_free(&path);
    offcut_buf_free(&text);
    offcut_strv_free(&words);
    return ok;
}

static bool expand(const struct offcut_strv *words, unsigned depth, unsigned *files, struct offcut_strv *out,
                   struct offcut_error *err)
{
    for (size_t i = 0; i < words->count; i++) {
        size_t first = i;
        const char *value;
        const struct option *option = match(words, &i, &value);
        if (!option || option->meaning != OPTIONS_FILE) {
            while (first <= i)
                offcut_strv_add(out, words->items[first++]);
            continue;
        }
        for (size_t size; *value; value += size + (value[size] == ','))
            if ((size = strcspn(value, ",")) &&
                !expand_file((struct offcut_span){ value, size }, depth, files, out, err))
                return false;
    }
    return offcut_strv_ok(out, err);
}

static void add_variable(const struct offcut_strv *env, const char *name, struct offcut_strv *words)
{
    const char *value = offcut_env_get(env, name);
    if (value)
        offcut_args_split(offcut_span_of(value), words);
}

static bool is_stream(const char *word)
{
    struct stat info;
    return strcmp(word, "-") == 0 ||
           (*word != '-' && stat(word, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode));
}

bool offcut_nvcc_options_read(const struct offcut_strv *args, const struct offcut_strv *env,
                              struct offcut_nvcc_options *out, struct offcut_error *err)
{
    *out = (struct offcut_nvcc_options){ 0 };
    struct offcut_strv given = { 0 };
    add_variable(env, "NVCC_PREPEND_FLAGS", &given);
    offcut_strv_extend(&given, args);
    add_variable(env, "NVCC_APPEND_FLAGS", &given);
    unsigned files = 0;
    bool ok = offcut_strv_ok(&given, err) && expand(&given, 0, &files, &out->words, err);
    offcut_strv_free(&given);
    for (size_t i = 0; ok && i < out->words.count; i++) {
        const char *word = out->words.items[i], *value;
        const struct option *option = match(&out->words, &i, &value);
        if (option ? option->meaning == OUTPUT && strcmp(value, "-") == 0 : is_stream(word))
            out->stream = option ? value : word;
        if (!option)
            continue;
        out->is_query |= option->meaning == QUERY;
        out->depfile_phony |= option->meaning == PHONY;
        out->depfile_omits_system |= option->meaning == OMITS_SYSTEM;
        if (option->refusal) {
            out->refusal = option->refusal;
            out->refused = word;
        } else if (option->meaning == OUTPUT) {
            out->output = value;
        } else if (option->meaning == OUTPUT_DIR) {
            out->output_dir = value;
        } else if (option->meaning == TARGET) {
            out->depfile_target = value;
        }
    }
    return ok;
}

void offcut_nvcc_options_free(struct offcut_nvcc_options *self)
{
    offcut_strv_free(&self->words);
}
