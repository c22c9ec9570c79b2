#include "driver/nvcc/options.h"

#include "base/args.h"
#include "base/file.h"
#include "base/option.h"
#include "base/process.h"

#include <sys/stat.h>

enum { MAX_DEPTH = 32, MAX_FILES = 4096 };

enum nvcc_meaning {
    UNKNOWN,
    QUERY,
    REFUSED,
    PHONY,
    OMITS_SYSTEM,
    PASSED_ON,
    OPTIONS_FILE,
    OUTPUT,
    OUTPUT_DIR,
    TARGET
};

/* A row's detail is a reason to refuse the option. */
static const struct offcut_option options[] = {
#define BOTH(name, short_name, forms, meaning, reason) \
    { name, forms, meaning, reason },                  \
    {                                                  \
        short_name, forms, meaning, reason             \
    }
#define FLAG(name, short_name, meaning, reason) BOTH(name, short_name, OFFCUT_EQUALS, meaning, reason)
#define VALUED(name, short_name, meaning, reason) \
    BOTH(name, short_name, OFFCUT_EQUALS | OFFCUT_SEPARATE, meaning, reason)
    FLAG("--dryrun", "-dryrun", QUERY, 0),
    FLAG("--verbose", "-v", QUERY, 0),
    FLAG("--verbose2", "-v2", QUERY, 0),
    FLAG("--version", "-V", QUERY, 0),
    FLAG("--help", "-h", QUERY, 0),
    FLAG("--list-gpu-arch", "-arch-ls", QUERY, 0),
    FLAG("--list-gpu-code", "-code-ls", QUERY, 0),
    FLAG("--preprocess", "-E", QUERY, 0),
    FLAG("--generate-dependencies", "-M", QUERY, 0),
    FLAG("--generate-nonsystem-dependencies", "-MM", QUERY, 0),
    FLAG("--clean-targets", "-clean", QUERY, 0),
    FLAG("--keep", "-keep", REFUSED, OFFCUT_REASON_INTERMEDIATE_OUTPUT),
    FLAG("--save-temps", "-save-temps", REFUSED, OFFCUT_REASON_INTERMEDIATE_OUTPUT),
    VALUED("--keep-dir", "-keep-dir", REFUSED, OFFCUT_REASON_INTERMEDIATE_OUTPUT),
    FLAG("--cuda", "-cuda", REFUSED, OFFCUT_REASON_INTERMEDIATE_OUTPUT),
    VALUED("--time", "-time", REFUSED, OFFCUT_REASON_EXTRA_OUTPUT),
    VALUED("--fdevice-time-trace", "-fdevice-time-trace", REFUSED, OFFCUT_REASON_EXTRA_OUTPUT),
    FLAG("--run", "-run", REFUSED, OFFCUT_REASON_OPTION),
    FLAG("--fdevice-syntax-only", "-fdevice-syntax-only", REFUSED, OFFCUT_REASON_OPTION),
    VALUED("--apply-controls", "-apply-controls", REFUSED, OFFCUT_REASON_OPTION),
    VALUED("--dependency-drive-prefix", "-ddp", REFUSED, OFFCUT_REASON_OPTION),
    VALUED("--drive-prefix", "-dp", REFUSED, OFFCUT_REASON_OPTION),
    FLAG("--generate-dependency-targets", "-MP", PHONY, 0),
    FLAG("--generate-nonsystem-dependencies-with-compile", "-MMD", OMITS_SYSTEM, 0),
    VALUED("--compiler-options", "-Xcompiler", PASSED_ON, 0),
    VALUED("--linker-options", "-Xlinker", PASSED_ON, 0),
    VALUED("--archive-options", "-Xarchive", PASSED_ON, 0),
    VALUED("--ptxas-options", "-Xptxas", PASSED_ON, 0),
    VALUED("--nvlink-options", "-Xnvlink", PASSED_ON, 0),
    VALUED("--nvprune-options", "-Xnvprune", PASSED_ON, 0),
    VALUED("--tileiras-options", "-Xtileiras", PASSED_ON, 0),
    VALUED("--fatbin-options", "-Xfatbin", PASSED_ON, 0),
    VALUED("--cudafe-options", "-Xcudafe", PASSED_ON, 0),
    VALUED("--options-file", "-optf", OPTIONS_FILE, 0),
    VALUED("--output-file", "-o", OUTPUT, 0),
    VALUED("--output-directory", "-odir", OUTPUT_DIR, 0),
    VALUED("--dependency-target-name", "-MT", TARGET, 0),
};

static bool expand(const struct offcut_strv *words, unsigned depth, unsigned *files, struct offcut_strv *out,
                   struct offcut_error *err);

static bool expand_file(struct offcut_span name, unsigned depth, unsigned *files, struct offcut_strv *out,
                        struct offcut_error *err)
{
    struct offcut_buf text = { .arena = out->arena };
    struct offcut_strv words = { .arena = out->arena };
    const char *file = offcut_arena_printf(out->arena, "%.*s", (int)name.size, name.data);
    bool ok =
        ((depth < MAX_DEPTH && ++*files <= MAX_FILES) ||
         offcut_fail(err, OFFCUT_EUSAGE, "%s: options files nest more than %d deep or number more than %d",
                     file, MAX_DEPTH, MAX_FILES)) &&
        (offcut_file_is_regular(file) ||
         offcut_fail(err, OFFCUT_EUNSUPPORTED, "the options file %s is not a regular file", file)) &&
        offcut_file_read(file, &text, err);
    offcut_args_split(offcut_buf_span(&text), &words);
    return ok && expand(&words, depth + 1, files, out, err);
}

static bool expand(const struct offcut_strv *words, unsigned depth, unsigned *files, struct offcut_strv *out,
                   struct offcut_error *err)
{
    for (size_t i = 0; i < words->count;) {
        struct offcut_option_match found =
            offcut_option_match(options, OFFCUT_COUNT(options), words->items + i);
        bool names_files = found.option->meaning == OPTIONS_FILE;
        const char *value = names_files ? found.value : "";
        for (size_t end = i + found.word_count; i < end; i++)
            if (!names_files)
                offcut_strv_add(out, words->items[i]);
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
    struct offcut_strv given = { .arena = args->arena }, words = { .arena = args->arena };
    add_variable(env, "NVCC_PREPEND_FLAGS", &given);
    offcut_strv_extend(&given, args);
    add_variable(env, "NVCC_APPEND_FLAGS", &given);
    unsigned files = 0;
    if (!expand(&given, 0, &files, &words, err))
        return false;
    for (size_t i = 0; i < words.count;) {
        struct offcut_option_match found =
            offcut_option_match(options, OFFCUT_COUNT(options), words.items + i);
        int meaning = found.option->meaning;
        if (meaning == UNKNOWN ? is_stream(found.value) : meaning == OUTPUT && strcmp(found.value, "-") == 0)
            out->stream = found.value;
        out->is_query |= meaning == QUERY;
        out->depfile_phony |= meaning == PHONY;
        out->depfile_omits_system |= meaning == OMITS_SYSTEM;
        if (meaning == REFUSED) {
            out->refusal = (enum offcut_reason)found.option->detail;
            out->refused = words.items[i];
        } else if (meaning >= OUTPUT) {
            *(meaning == OUTPUT       ? &out->output
              : meaning == OUTPUT_DIR ? &out->output_dir
                                      : &out->depfile_target) = found.value;
        }
        i += found.word_count;
    }
    return true;
}
