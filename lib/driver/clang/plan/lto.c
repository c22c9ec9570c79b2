#include "driver/clang/plan/lto.h"

#include "base/file.h"
#include "format/archive.h"
#include "split/ir/bitcode.h"

#include <ctype.h>

enum shape {
    ALONE,  /* exactly the name */
    PREFIX, /* the name, then any value */
    VALUE,  /* the value follows '=', or is the next argument */
    LETTER, /* the value is joined, or is the next argument */
};

enum meaning { KEPT, LLVM_OPTION, PROCESSOR, OUTPUT, PARTITIONS, DROPPED, INPUT_MODE, FOLDER, LIBRARY };

/* Names are without their dashes, of which lld takes one or two. The first match wins. */
static const struct option {
    const char *name;
    enum shape shape;
    enum meaning meaning;
} options[] = {
    { "flavor", VALUE, KEPT },
    { "shared", ALONE, KEPT },
    { "no-undefined", ALONE, KEPT },
    { "allow-shlib-undefined", ALONE, KEPT },
    { "allow-multiple-definition", ALONE, KEPT },
    { "export-dynamic", ALONE, KEPT },
    { "Bsymbolic", PREFIX, KEPT },
    { "gc-sections", ALONE, KEPT },
    { "no-gc-sections", ALONE, KEPT },
    { "build-id", PREFIX, KEPT },
    { "strip-debug", ALONE, KEPT },
    { "compress-debug-sections", VALUE, KEPT },
    { "fatal-warnings", ALONE, KEPT },
    { "no-fatal-warnings", ALONE, KEPT },
    { "color-diagnostics", PREFIX, KEPT },
    { "error-limit", VALUE, KEPT },
    { "undefined", VALUE, KEPT },
    { "lto-O", PREFIX, KEPT },
    { "lto-CGO", PREFIX, KEPT },
    { "plugin-opt=O", PREFIX, KEPT },
    { "plugin-opt=mcpu=", PREFIX, PROCESSOR },
    { "plugin-opt=-", PREFIX, LLVM_OPTION },
    { "mllvm", VALUE, LLVM_OPTION },
    /* Parts take the place of the linker's own ways to use several cores. */
    { "lto-partitions=", PREFIX, PARTITIONS },
    { "plugin-opt=lto-partitions=", PREFIX, PARTITIONS },
    { "plugin-opt=jobs=", PREFIX, DROPPED },
    { "thinlto-jobs=", PREFIX, DROPPED },
    { "threads", VALUE, DROPPED },
    { "whole-archive", ALONE, INPUT_MODE },
    { "no-whole-archive", ALONE, INPUT_MODE },
    { "start-group", ALONE, INPUT_MODE },
    { "end-group", ALONE, INPUT_MODE },
    { "start-lib", ALONE, INPUT_MODE },
    { "end-lib", ALONE, INPUT_MODE },
    { "m", VALUE, KEPT },
    { "z", VALUE, KEPT },
    { "u", VALUE, KEPT },
    { "o", VALUE, OUTPUT },
    { "L", LETTER, FOLDER },
    { "l", LETTER, LIBRARY },
};

struct occurrence {
    const struct option *option; /* NULL if it is unknown */
    size_t word_count;
    const char *value;
};

static struct occurrence read_option(char *const *words)
{
    size_t dashes = words[0][1] == '-' ? 2 : 1;
    for (const struct option *option = options; option < options + OFFCUT_COUNT(options); option++) {
        if (!offcut_starts(words[0] + dashes, option->name) || (!option->name[1] && dashes == 2))
            continue;
        const char *rest = words[0] + dashes + strlen(option->name);
        bool takes_next = option->shape == VALUE || option->shape == LETTER;
        if (!*rest && takes_next && words[1])
            return (struct occurrence){ option, 2, words[1] };
        if (option->shape == VALUE && *rest == '=')
            return (struct occurrence){ option, 1, rest + 1 };
        if (option->shape == PREFIX || option->shape == (*rest ? LETTER : ALONE))
            return (struct occurrence){ option, 1, rest };
    }
    return (struct occurrence){ NULL, 1, words[0] };
}

/* LLVM's options are many, and nearly all only steer the passes. */
static enum offcut_reason refusal_of_llvm_option(const char *option)
{
    static const char *const reports[] = { "pass-remarks", "print-", "debug-pass", "time-passes", "stats" };
    option += strspn(option, "-");
    for (size_t i = 0; i < OFFCUT_COUNT(reports); i++)
        if (offcut_starts(option, reports[i]))
            return OFFCUT_REASON_EXTRA_OUTPUT;
    return strstr(option, "hipstdpar") || offcut_starts(option, "load") ? OFFCUT_REASON_OPTION
                                                                        : OFFCUT_REASON_NONE;
}

static enum offcut_reason refusal_of(const struct occurrence *found)
{
    if (found->option)
        return found->option->meaning == LLVM_OPTION ? refusal_of_llvm_option(found->value)
                                                     : OFFCUT_REASON_NONE;
    if (strstr(found->value, "save-temps") || strstr(found->value, "emit-"))
        return OFFCUT_REASON_INTERMEDIATE_OUTPUT;
    return strstr(found->value, "remarks") || strstr(found->value, "time-trace") ||
                   strstr(found->value, "Map")
               ? OFFCUT_REASON_EXTRA_OUTPUT
               : OFFCUT_REASON_OPTION;
}

/* As lld does: every -L counts, wherever it stands. */
static bool find_library(const struct offcut_strv *folders, const char *name, struct offcut_strv *files)
{
    static const char *const endings[] = { ".so", ".a" };
    struct offcut_buf path = { 0 };
    bool found = false;
    for (size_t i = 0; !found && i < folders->count; i++) {
        for (size_t e = 0; !found && e < OFFCUT_COUNT(endings); e++) {
            offcut_buf_resize(&path, 0);
            if (*name == ':')
                offcut_buf_printf(&path, "%s/%s", folders->items[i], name + 1);
            else
                offcut_buf_printf(&path, "%s/lib%s%s", folders->items[i], name, endings[e]);
            found = offcut_file_is_regular(offcut_buf_text(&path));
        }
    }
    if (found)
        offcut_strv_add(files, path.data);
    offcut_buf_free(&path);
    return found;
}

struct search {
    struct offcut_strv folders, libraries;
};

static void take_option(struct offcut_lto *lto, char *const *words, const struct occurrence *found,
                        struct search *search)
{
    enum meaning meaning = found->option->meaning;
    if (meaning == OUTPUT)
        lto->output = found->value;
    else if (meaning == PROCESSOR)
        lto->processor = found->value;
    else if (meaning == PARTITIONS)
        lto->partitions = strcmp(found->value, "1") != 0;
    else if (meaning == LLVM_OPTION)
        lto->inlines_all |= strstr(found->value, "amdgpu-function-calls=false") != NULL;
    else if (meaning == FOLDER || meaning == LIBRARY)
        offcut_strv_add(meaning == FOLDER ? &search->folders : &search->libraries, found->value);
    for (size_t i = 0; (meaning < OUTPUT || meaning > DROPPED) && i < found->word_count; i++)
        offcut_strv_add(meaning >= INPUT_MODE ? &lto->inputs : &lto->options, words[i]);
}

static bool read_arguments(const struct offcut_strv *job, struct offcut_lto *out, struct search *search,
                           enum offcut_reason *reason, struct offcut_error *err)
{
    for (size_t i = 1; i < job->count;) {
        const char *word = job->items[i];
        if (*word != '-' && *word != '@') {
            offcut_strv_add(&out->inputs, word);
            offcut_strv_add(&out->files, word);
            i++;
            continue;
        }
        struct occurrence found =
            *word == '@' ? (struct occurrence){ NULL, 1, word } : read_option(job->items + i);
        if ((*reason = refusal_of(&found)))
            return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the device linker is given %s",
                               job->items[i + found.word_count - 1]);
        take_option(out, job->items + i, &found, search);
        i += found.word_count;
    }
    *reason = OFFCUT_REASON_OPTION;
    for (size_t i = 0; i < search->libraries.count; i++)
        if (!find_library(&search->folders, search->libraries.items[i], &out->files))
            return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                               "the device linker is given -l%s, which is not found",
                               search->libraries.items[i]);
    *reason = OFFCUT_REASON_UNKNOWN_PLAN;
    return (out->output && out->processor) ||
           offcut_fail(err, OFFCUT_EUNSUPPORTED, "the device linker is given no output or no processor");
}

bool offcut_lto_is(const struct offcut_strv *job)
{
    if (!strstr(offcut_path_name(job->items[0]), "lld"))
        return false;
    for (size_t i = 1; i < job->count; i++)
        if (offcut_starts(job->items[i], "-plugin-opt=mcpu=gfx"))
            return true;
    return false;
}

bool offcut_lto_parse(const struct offcut_strv *job, struct offcut_lto *out, enum offcut_reason *reason,
                      struct offcut_error *err)
{
    *out = (struct offcut_lto){ 0 };
    struct search search = { 0 };
    offcut_strv_add(&out->options, job->items[0]);
    bool ok = read_arguments(job, out, &search, reason, err);
    if (out->options.failed || out->inputs.failed || out->files.failed || search.folders.failed ||
        search.libraries.failed) {
        *reason = OFFCUT_REASON_SYSTEM;
        ok = offcut_fail_memory(err);
    }
    offcut_strv_free(&search.folders);
    offcut_strv_free(&search.libraries);
    return ok;
}

void offcut_lto_free(struct offcut_lto *lto)
{
    offcut_strv_free(&lto->options);
    offcut_strv_free(&lto->inputs);
    offcut_strv_free(&lto->files);
}

/* The bundler leaves an empty file for an object that has no code for the architecture. */
static bool check_bitcode(const char *path, struct offcut_span bytes, struct offcut_error *err)
{
    return bytes.size == 0 || offcut_bitcode_detect(bytes) ||
           offcut_fail(err, OFFCUT_EUNSUPPORTED, "%s: the device linker is given code that is not bitcode",
                       path);
}

static bool check_thin_member(const char *archive, struct offcut_span name, struct offcut_error *err)
{
    struct offcut_buf path = { 0 };
    struct offcut_view view = { 0 };
    if (!offcut_span_starts(name, "/")) {
        offcut_buf_add_span(&path, offcut_path_dir(archive));
        offcut_buf_add_char(&path, '/');
    }
    offcut_buf_add_span(&path, name);
    bool ok = offcut_buf_ok(&path, err) && offcut_view_open(path.data, &view, err) &&
              check_bitcode(path.data, view.bytes, err);
    offcut_view_close(&view);
    offcut_buf_free(&path);
    return ok;
}

static bool check_archive(const char *path, struct offcut_span bytes, struct offcut_error *err)
{
    struct offcut_archive archive = offcut_archive_open(bytes);
    for (struct offcut_member member; offcut_archive_next(&archive, &member, err);) {
        if (!member.name.data)
            return true;
        if (!(archive.thin ? check_thin_member(path, member.name, err)
                           : check_bitcode(path, member.bytes, err)))
            return false;
    }
    return false;
}

bool offcut_lto_check_files(const struct offcut_lto *lto, struct offcut_error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < lto->files.count; i++) {
        const char *path = lto->files.items[i];
        struct offcut_view view;
        ok = offcut_view_open(path, &view, err) &&
             (offcut_archive_detect(view.bytes) ? check_archive(path, view.bytes, err)
                                                : check_bitcode(path, view.bytes, err));
        offcut_view_close(&view);
    }
    return ok;
}

/* Up to release 18, lld writes the module before the passes; from 19 on, after them. Neither it nor the
 * next command need verify, for each part is verified when it is assembled. */
void offcut_lto_resolver(const struct offcut_lto *lto, const char *bitcode, struct offcut_strv *out)
{
    offcut_strv_extend(out, &lto->options);
    offcut_strv_extend(out, &lto->inputs);
    offcut_strv_add_each(out, "--plugin-opt=emit-llvm", "--lto-newpm-passes=no-op-module", "--disable-verify",
                         "--threads=1", "-o", bitcode, NULL);
}

static char hex_value(char digit)
{
    return (char)(isdigit((unsigned char)digit) ? digit - '0' : toupper((unsigned char)digit) - 'A' + 10);
}

/* IR quotes an unusual name, and writes some of its bytes as \XX. */
static void keep_symbol(const char *name, struct offcut_strv *out)
{
    struct offcut_buf pattern = { 0 };
    for (const char *p = name; *p; p++) {
        char c = *p;
        if (c == '"')
            continue;
        if (c == '\\' && p[1] == '\\') {
            p++;
        } else if (c == '\\' && p[1] && p[2]) {
            c = (char)(hex_value(p[1]) << 4 | hex_value(p[2]));
            p += 2;
        }
        if (c && strchr("\\*?[{", c))
            offcut_buf_add_char(&pattern, '\\');
        offcut_buf_add_char(&pattern, c);
    }
    offcut_strv_printf(out, "--undefined-glob=%s", offcut_buf_text(&pattern));
    out->failed |= pattern.failed;
    offcut_buf_free(&pattern);
}

/* With --thinlto-index-only, lld writes the object and does not go on to link it, which would fail for the
 * variables of other parts. Unlike -u, --undefined-glob counts as a use from outside the bitcode. */
void offcut_lto_part_compiler(const struct offcut_lto *lto, const struct offcut_strv *kept,
                              const char *bitcode, const char *object, struct offcut_strv *out)
{
    offcut_strv_extend(out, &lto->options);
    for (size_t i = 0; i < kept->count; i++)
        keep_symbol(kept->items[i], out);
    offcut_strv_add_each(out, "--thinlto-index-only", "--disable-verify", "--threads=1", bitcode, "-o", NULL);
    offcut_strv_printf(out, "%s.unused", object);
    offcut_strv_printf(out, "--lto-obj-path=%s", object);
}

void offcut_lto_linker(const struct offcut_lto *lto, const char *object, struct offcut_strv *out)
{
    offcut_strv_extend(out, &lto->options);
    offcut_strv_add_each(out, object, "-o", lto->output, NULL);
}
