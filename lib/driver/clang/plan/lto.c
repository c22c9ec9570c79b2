#include "driver/clang/plan/lto.h"

#include "base/file.h"
#include "format/archive.h"
#include "split/ir/bitcode.h"

#include <ctype.h>

enum {
    ALONE = OFFCUT_ALONE,
    PREFIX = OFFCUT_JOINED,
    VALUE = OFFCUT_EQUALS | OFFCUT_SEPARATE,
    LETTER = OFFCUT_JOINED | OFFCUT_SEPARATE,
};

enum lld_meaning {
    UNKNOWN,
    KEPT,
    LLVM_OPTION,
    REMARKS,
    SIDE_FILE,
    PROCESSOR,
    OUTPUT,
    PARTITIONS,
    DROPPED,
    INPUT_MODE,
    FOLDER,
    LIBRARY
};

/* Names are without their dashes, of which lld takes one or two. The first match wins. */
static const struct offcut_option options[] = {
    { "flavor", VALUE, KEPT, 0 },
    { "shared", ALONE, KEPT, 0 },
    { "no-undefined", ALONE, KEPT, 0 },
    { "allow-shlib-undefined", ALONE, KEPT, 0 },
    { "allow-multiple-definition", ALONE, KEPT, 0 },
    { "export-dynamic", ALONE, KEPT, 0 },
    { "Bsymbolic", PREFIX, KEPT, 0 },
    { "gc-sections", ALONE, KEPT, 0 },
    { "no-gc-sections", ALONE, KEPT, 0 },
    { "build-id", PREFIX, KEPT, 0 },
    { "strip-debug", ALONE, KEPT, 0 },
    { "compress-debug-sections", VALUE, KEPT, 0 },
    { "fatal-warnings", ALONE, KEPT, 0 },
    { "no-fatal-warnings", ALONE, KEPT, 0 },
    { "color-diagnostics", PREFIX, KEPT, 0 },
    { "error-limit", VALUE, KEPT, 0 },
    { "undefined", VALUE, KEPT, 0 },
    { "lto-O", PREFIX, KEPT, 0 },
    { "lto-CGO", PREFIX, KEPT, 0 },
    { "plugin-opt=thinlto", ALONE, KEPT, 0 },
    { "plugin-opt=O", PREFIX, KEPT, 0 },
    { "plugin-opt=mcpu=", PREFIX, PROCESSOR, 0 },
    { "plugin-opt=-pass-remarks=", PREFIX, REMARKS, 0 },
    { "plugin-opt=-pass-remarks-missed=", PREFIX, REMARKS, 0 },
    { "plugin-opt=-pass-remarks-analysis=", PREFIX, REMARKS, 0 },
    { "plugin-opt=dwo_dir=", PREFIX, SIDE_FILE, 0 },
    { "plugin-opt=opt-remarks-filename=", PREFIX, SIDE_FILE, 0 },
    { "plugin-opt=opt-remarks-", PREFIX, KEPT, 0 },
    { "plugin-opt=-", PREFIX, LLVM_OPTION, 0 },
    { "mllvm", VALUE, LLVM_OPTION, 0 },
    /* Parts take the place of the linker's own ways to use several cores. */
    { "lto-partitions=", PREFIX, PARTITIONS, 0 },
    { "plugin-opt=lto-partitions=", PREFIX, PARTITIONS, 0 },
    { "plugin-opt=jobs=", PREFIX, DROPPED, 0 },
    { "thinlto-jobs=", PREFIX, DROPPED, 0 },
    { "threads", VALUE, DROPPED, 0 },
    { "whole-archive", ALONE, INPUT_MODE, 0 },
    { "no-whole-archive", ALONE, INPUT_MODE, 0 },
    { "start-group", ALONE, INPUT_MODE, 0 },
    { "end-group", ALONE, INPUT_MODE, 0 },
    { "start-lib", ALONE, INPUT_MODE, 0 },
    { "end-lib", ALONE, INPUT_MODE, 0 },
    { "m", VALUE, KEPT, 0 },
    { "z", VALUE, KEPT, 0 },
    { "u", VALUE, KEPT, 0 },
    { "o", VALUE, OUTPUT, 0 },
    { "L", LETTER, FOLDER, 0 },
    { "l", LETTER, LIBRARY, 0 },
};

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

static enum offcut_reason refusal_of(const struct offcut_option_match *found)
{
    if (found->option->meaning == SIDE_FILE)
        return OFFCUT_REASON_EXTRA_OUTPUT;
    if (found->option->meaning != UNKNOWN)
        return found->option->meaning == LLVM_OPTION ? refusal_of_llvm_option(found->value)
                                                     : OFFCUT_REASON_NONE;
    if (*found->value != '-' && *found->value != '@')
        return OFFCUT_REASON_NONE; /* an input */
    if (strstr(found->value, "save-temps") || strstr(found->value, "emit-"))
        return OFFCUT_REASON_INTERMEDIATE_OUTPUT;
    return strstr(found->value, "remarks") || strstr(found->value, "time-trace") ||
                   strstr(found->value, "Map")
               ? OFFCUT_REASON_EXTRA_OUTPUT
               : OFFCUT_REASON_OPTION;
}

const char *offcut_lto_untracked_option(const struct offcut_strv *job)
{
    for (size_t i = 1; i < job->count;) {
        struct offcut_option_match found =
            offcut_option_match(options, OFFCUT_COUNT(options), job->items + i);
        if (refusal_of(&found) || found.option->meaning >= FOLDER)
            return job->items[i];
        i += found.word_count;
    }
    return NULL;
}

static size_t count_inputs(const struct offcut_strv *job)
{
    size_t count = 0;
    for (size_t i = 1; i < job->count;) {
        struct offcut_option_match found =
            offcut_option_match(options, OFFCUT_COUNT(options), job->items + i);
        count += found.option->meaning == UNKNOWN || found.option->meaning == LIBRARY;
        i += found.word_count;
    }
    return count;
}

void offcut_lto_drop_side_files(const struct offcut_plan *plan, struct offcut_strv *job, bool is_bitcode)
{
    bool compiles = is_bitcode || count_inputs(job) > 1;
    struct offcut_strv dropped = { .arena = job->arena };
    for (size_t i = 1; i < job->count;) {
        struct offcut_option_match found =
            offcut_option_match(options, OFFCUT_COUNT(options), job->items + i);
        if (found.option->meaning == SIDE_FILE && (!compiles || offcut_plan_is_temporary(plan, found.value)))
            offcut_strv_add(&dropped, job->items[i]);
        i += found.word_count;
    }
    for (size_t i = 0; i < dropped.count; i++)
        offcut_strv_remove(job, dropped.items[i]);
}

/* As lld does: every -L counts, wherever it stands. */
static bool find_library(const struct offcut_strv *folders, const char *name, struct offcut_strv *files)
{
    static const char *const endings[] = { ".so", ".a" };
    for (size_t i = 0; i < folders->count; i++) {
        for (size_t e = 0; e < OFFCUT_COUNT(endings); e++) {
            const char *path =
                *name == ':'
                    ? offcut_arena_printf(files->arena, "%s/%s", folders->items[i], name + 1)
                    : offcut_arena_printf(files->arena, "%s/lib%s%s", folders->items[i], name, endings[e]);
            if (offcut_file_is_regular(path)) {
                offcut_strv_add(files, path);
                return true;
            }
        }
    }
    return false;
}

static void take_option(struct offcut_lto *lto, char *const *words, const struct offcut_option_match *found)
{
    int meaning = found->option->meaning;
    if (meaning == UNKNOWN)
        offcut_strv_add(&lto->files, words[0]);
    else if (meaning == OUTPUT)
        lto->output = found->value;
    else if (meaning == PROCESSOR)
        lto->processor = found->value;
    else if (meaning == REMARKS)
        lto->remarks = words[0];
    else if (meaning == PARTITIONS)
        lto->partitions = strcmp(found->value, "1") != 0;
    else if (meaning == LLVM_OPTION)
        lto->inlines_all |= strstr(found->value, "amdgpu-function-calls=false") != NULL;
    for (size_t i = 0; (meaning < OUTPUT || meaning > DROPPED) && i < found->word_count; i++)
        offcut_strv_add(meaning == UNKNOWN || meaning >= INPUT_MODE ? &lto->inputs : &lto->options, words[i]);
}

bool offcut_lto_is(const struct offcut_strv *job)
{
    return offcut_plan_runs(job, "lld") && offcut_option_find(job, OFFCUT_NAMES("-plugin-opt=mcpu=gfx"));
}

bool offcut_lto_parse(const struct offcut_strv *job, struct offcut_lto *out, enum offcut_reason *reason,
                      struct offcut_error *err)
{
    struct offcut_arena *arena = job->arena;
    struct offcut_strv folders = { .arena = arena }, libraries = { .arena = arena };
    *out = (struct offcut_lto){ .options.arena = arena, .inputs.arena = arena, .files.arena = arena };
    offcut_strv_add(&out->options, job->items[0]);
    for (size_t i = 1; i < job->count;) {
        struct offcut_option_match found =
            offcut_option_match(options, OFFCUT_COUNT(options), job->items + i);
        if ((*reason = refusal_of(&found)))
            return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the device linker is given %s",
                               job->items[i + found.word_count - 1]);
        take_option(out, job->items + i, &found);
        if (found.option->meaning >= FOLDER)
            offcut_strv_add(found.option->meaning == FOLDER ? &folders : &libraries, found.value);
        i += found.word_count;
    }
    *reason = OFFCUT_REASON_OPTION;
    for (size_t i = 0; i < libraries.count; i++)
        if (!find_library(&folders, libraries.items[i], &out->files))
            return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                               "the device linker is given -l%s, which is not found", libraries.items[i]);
    *reason = OFFCUT_REASON_UNKNOWN_PLAN;
    return offcut_arena_ok(arena, err) &&
           ((out->output && out->processor) ||
            offcut_fail(err, OFFCUT_EUNSUPPORTED, "the device linker is given no output or no processor"));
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
 * next command need verify, for each part is verified when it is assembled.
 *
 * The module comes without the order of its use lists, which no option keeps and which only disassembling
 * every input would recover. That is the one cause of differences from a stock link without partitions. */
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
    struct offcut_buf pattern = { .arena = out->arena };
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
