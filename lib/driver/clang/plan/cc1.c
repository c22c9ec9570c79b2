#include "driver/clang/plan/cc1.h"

#include "base/file.h"
#include "base/option.h"
#include "cache/inputs/depfile.h"
#include "target/arch.h"

enum meaning {
    PLAIN,
    /* Offcut supplies these itself. */
    ACTION,
    OUTPUT,
    GPU_BINARY,
    PACKAGE,
    DEPFILE,
    DEPFILE_TARGET,
    DEPFILE_PHONY,
    DEPFILE_SYSTEM,
    IGNORED,
    /* The front end gets these, and parts do not. */
    FRONT_END,
    FRONT_END_FILE,
    PRECOMPILED_HEADER,
    SIDE_FILE,
    SEARCH_DIR,
    QUOTE_DIR,
    SYSTEM_DIR,
    FORCED_INCLUDE,
    MACRO,
    FIXED_CLOCK,
    RECORDED_COMMAND,
    UNTRACKABLE,
    /* All get these. */
    TRIPLE,
    PROCESSOR,
    LLVM_OPTION,
    OPTIMIZATION,
    COMPRESSED_DEBUG,
    DEBUG_KIND,
    SANITIZERS,
};

/* A row's detail is a reason to refuse the option or the kind of a side file, with these flags. */
enum { BOTH_SIDES = 0, DEVICE_SIDE = 1 << 8, ONE_PIECE = 1 << 9 };
enum { VALUE = OFFCUT_EQUALS | OFFCUT_SEPARATE };
enum { ALONE = OFFCUT_ALONE, PREFIX = OFFCUT_JOINED, SEPARATE = OFFCUT_SEPARATE, EITHER = PREFIX | SEPARATE };

/* The first match wins, so a name stands before its prefixes. */
static const struct offcut_option options[] = {
#define OPTION(name, forms, meaning) \
    {                                \
        name, forms, meaning, 0      \
    }
#define REFUSE(name, forms, why, side)                   \
    {                                                    \
        name, forms, PLAIN, OFFCUT_REASON_##why | (side) \
    }
#define WHOLE(name, forms, meaning)     \
    {                                   \
        name, forms, meaning, ONE_PIECE \
    }
#define WRITES(name, forms, kind)                  \
    {                                              \
        name, forms, SIDE_FILE, OFFCUT_SIDE_##kind \
    }
    OPTION("-emit-obj", ALONE, ACTION),
    OPTION("-emit-llvm-bc", ALONE, ACTION),
    OPTION("-emit-llvm", ALONE, ACTION),
    OPTION("-S", ALONE, ACTION),
    OPTION("-E", ALONE, ACTION),
    OPTION("-Eonly", ALONE, ACTION),
    OPTION("-fsyntax-only", ALONE, ACTION),
    OPTION("-o", SEPARATE, OUTPUT),
    OPTION("-fcuda-include-gpubinary", SEPARATE, GPU_BINARY),
    OPTION("-foffload-include-binary", SEPARATE, GPU_BINARY),
    OPTION("-fembed-offload-object=", PREFIX, PACKAGE),
    OPTION("-dependency-file", SEPARATE, DEPFILE),
    OPTION("-MT", SEPARATE, DEPFILE_TARGET),
    OPTION("-MP", ALONE, DEPFILE_PHONY),
    OPTION("-sys-header-deps", ALONE, DEPFILE_SYSTEM),
    OPTION("-dumpdir", SEPARATE, IGNORED),

    OPTION("-x", SEPARATE, FRONT_END),
    OPTION("-main-file-name", SEPARATE, FRONT_END),
    OPTION("-cuid=", PREFIX, FRONT_END),
    OPTION("-resource-dir", SEPARATE, FRONT_END),
    OPTION("-isysroot", EITHER, FRONT_END),
    OPTION("-U", EITHER, FRONT_END),
    OPTION("-fdebug-compilation-dir", EITHER, FRONT_END),
    OPTION("-fcoverage-compilation-dir", EITHER, FRONT_END),
    OPTION("-fdebug-prefix-map=", PREFIX, FRONT_END),
    OPTION("-fmacro-prefix-map=", PREFIX, FRONT_END),
    OPTION("-fcoverage-prefix-map=", PREFIX, FRONT_END),
    OPTION("-fcrash-diagnostics-dir=", PREFIX, FRONT_END),
    OPTION("-object-file-name", EITHER, FRONT_END),
    OPTION("-fcolor-diagnostics", ALONE, FRONT_END),
    OPTION("-fmessage-length=", PREFIX, FRONT_END),
    OPTION("-H", ALONE, FRONT_END),
    OPTION("-ftime-trace-", PREFIX, FRONT_END),
    OPTION("-opt-record-format", SEPARATE, FRONT_END),
    OPTION("-opt-record-passes", SEPARATE, FRONT_END),
    OPTION("-mlink-builtin-bitcode", SEPARATE, FRONT_END_FILE),
    OPTION("-mlink-bitcode-file", SEPARATE, FRONT_END_FILE),
    OPTION("-fdepfile-entry=", PREFIX, FRONT_END_FILE),
    OPTION("-source-date-epoch", SEPARATE, FIXED_CLOCK),
    OPTION("-dwarf-debug-flags", SEPARATE, RECORDED_COMMAND),
    OPTION("-record-command-line", SEPARATE, RECORDED_COMMAND),
    OPTION("-D", EITHER, MACRO),
    OPTION("-I", EITHER, SEARCH_DIR),
    OPTION("-iquote", EITHER, QUOTE_DIR),
    OPTION("-isystem-after", EITHER, SYSTEM_DIR),
    OPTION("-isystem", EITHER, SYSTEM_DIR),
    OPTION("-idirafter", EITHER, SYSTEM_DIR),
    OPTION("-internal-isystem", EITHER, SYSTEM_DIR),
    OPTION("-internal-externc-isystem", EITHER, SYSTEM_DIR),
    OPTION("-c-isystem", EITHER, FRONT_END),
    OPTION("-cxx-isystem", EITHER, SYSTEM_DIR),
    OPTION("-objc-isystem", EITHER, FRONT_END),
    OPTION("-objcxx-isystem", EITHER, FRONT_END),
    OPTION("-include-pch", SEPARATE, PRECOMPILED_HEADER),
    OPTION("-include", EITHER, FORCED_INCLUDE),
    OPTION("-imacros", EITHER, FORCED_INCLUDE),
    OPTION("-iprefix", EITHER, UNTRACKABLE),
    OPTION("-iwithprefixbefore", EITHER, UNTRACKABLE),
    OPTION("-iwithprefix", EITHER, UNTRACKABLE),
    OPTION("-iwithsysroot", EITHER, UNTRACKABLE),
    OPTION("-iframework", EITHER, UNTRACKABLE),
    OPTION("-F", EITHER, UNTRACKABLE),
    OPTION("-ivfsoverlay", EITHER, UNTRACKABLE),
    OPTION("-remap-file", SEPARATE, UNTRACKABLE),
    OPTION("-fmodule-file=", PREFIX, UNTRACKABLE),
    OPTION("-fprebuilt-module-path=", PREFIX, UNTRACKABLE),
    OPTION("-ftrigraphs", ALONE, UNTRACKABLE),

    OPTION("-triple", SEPARATE, TRIPLE),
    OPTION("-target-cpu", SEPARATE, PROCESSOR),
    OPTION("-emit-llvm-uselists", ALONE, PLAIN),
    OPTION("-target-feature", SEPARATE, PLAIN),
    OPTION("-aux-target-feature", SEPARATE, PLAIN),
    OPTION("-mllvm", SEPARATE, LLVM_OPTION),
    OPTION("-O", PREFIX, OPTIMIZATION),
    OPTION("--compress-debug-sections", PREFIX, COMPRESSED_DEBUG),
    OPTION("-debug-info-kind=", PREFIX, DEBUG_KIND),

    WRITES("-ftime-trace", OFFCUT_EQUALS, TRACE),
    WRITES("-opt-record-file", SEPARATE, OF_ANY_JOB),
    WRITES("-serialize-diagnostic-file", SEPARATE, OF_ANY_JOB),
    WRITES("-split-dwarf-output", SEPARATE, OF_BACK_END),
    WRITES("-stack-usage-file", SEPARATE, OF_BACK_END),
    { "-coverage-notes-file", VALUE, SIDE_FILE, OFFCUT_SIDE_COVERAGE_NOTES | ONE_PIECE },

    /* These name files that the job does not read, or report on all its work. */
    WHOLE("-split-dwarf-file", SEPARATE, FRONT_END),
    WHOLE("-coverage-data-file", VALUE, FRONT_END),
    WHOLE("-fprofile-instrument-path=", PREFIX, FRONT_END),
    WHOLE("-ftime-report", PREFIX, FRONT_END),
    /* A part has no source to quote in a remark, and instrumentation adds to the module as a whole. */
    WHOLE("-Rpass", PREFIX, PLAIN),
    WHOLE("-fsanitize=", PREFIX, SANITIZERS),
    WHOLE("-fsanitize-coverage", PREFIX, PLAIN),
    WHOLE("-fprofile-instrument", PREFIX, PLAIN),
    WHOLE("-fprofile-sample-use", PREFIX, PLAIN),
    WHOLE("-fprofile-arcs", ALONE, PLAIN),
    WHOLE("-finstrument-function", PREFIX, PLAIN),
    WHOLE("-fmemory-profile", PREFIX, PLAIN),
    WHOLE("--hipstdpar", PREFIX, PLAIN),
    WHOLE("-mlink-builtin-bitcode-postopt", ALONE, PLAIN),
    WHOLE("-disable-llvm-passes", ALONE, PLAIN),
    WHOLE("-fmerge-functions", ALONE, PLAIN),
    { "-mcode-object-version=2", ALONE, PLAIN, ONE_PIECE | DEVICE_SIDE },
    WHOLE("-flto=thin", ALONE, PLAIN),

    REFUSE("-save-temps", PREFIX, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-fembed-bitcode", PREFIX, INTERMEDIATE_OUTPUT, DEVICE_SIDE),
    REFUSE("-diagnostic-log-file", SEPARATE, EXTRA_OUTPUT, BOTH_SIDES),
    REFUSE("-header-include-file", SEPARATE, EXTRA_OUTPUT, BOTH_SIDES),
    REFUSE("-dependency-dot", SEPARATE, EXTRA_OUTPUT, BOTH_SIDES),
    REFUSE("-stats-file=", PREFIX, EXTRA_OUTPUT, BOTH_SIDES),
    REFUSE("-fthin-link-bitcode=", PREFIX, EXTRA_OUTPUT, BOTH_SIDES),
    REFUSE("-fmodule-output", PREFIX, EXTRA_OUTPUT, BOTH_SIDES),
    /* After -Xclang, another action wins over the job's own. */
    REFUSE("-emit-", PREFIX, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-ast-", PREFIX, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-dump-", PREFIX, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-rewrite-", PREFIX, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-fixit", PREFIX, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-print-", PREFIX, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-extract-api", PREFIX, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-analyze", ALONE, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-migrate", ALONE, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-module-file-info", ALONE, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-verify-pch", ALONE, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-templight-dump", ALONE, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-init-only", ALONE, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    REFUSE("-compiler-options-dump", ALONE, INTERMEDIATE_OUTPUT, BOTH_SIDES),
    /* A plugin may need to see the whole module, and may read and write any file. */
    REFUSE("-plugin", SEPARATE, OPTION, BOTH_SIDES),
    REFUSE("-load", SEPARATE, OPTION, BOTH_SIDES),
    REFUSE("-fpass-plugin=", PREFIX, OPTION, BOTH_SIDES),
    REFUSE("-fmodules", ALONE, OPTION, BOTH_SIDES),
    REFUSE("-working-directory", EITHER, OPTION, BOTH_SIDES),
    REFUSE("-MV", ALONE, OPTION, BOTH_SIDES),
#undef OPTION
#undef REFUSE
#undef WHOLE
#undef WRITES
};

static void add_search_dir(struct offcut_cc1 *cc1, const struct offcut_option_match *found)
{
    const char *dir = offcut_depfile_spelling(found->value);
    if (*dir == '=' || offcut_starts(dir, "$SYSROOT") || offcut_file_is_regular(dir))
        cc1->uncacheable = found->value; /* relative to the system root, or a header map */
    struct offcut_buf prefix = { .arena = cc1->front_end.arena };
    if (*dir && strcmp(dir, ".") != 0)
        offcut_buf_printf(&prefix, "%s%s", dir, dir[strlen(dir) - 1] == '/' ? "" : "/");
    offcut_set_add(&cc1->inputs.search_dirs, offcut_buf_span(&prefix));
    if (found->option->meaning == SYSTEM_DIR)
        offcut_set_add(&cc1->inputs.system_dirs, offcut_buf_span(&prefix));
    if (found->option->meaning == QUOTE_DIR)
        offcut_set_add(&cc1->inputs.own_dirs, offcut_buf_span(&prefix));
}

/* A file that is named directly is the user's, and so is what it includes from beside it. */
static void add_own_file(struct offcut_cc1 *cc1, const char *path)
{
    path = offcut_depfile_spelling(path);
    if (offcut_file_is_regular(path))
        offcut_set_add(&cc1->inputs.own_dirs, offcut_span_between(path, offcut_path_name(path)));
}

/* Before its words go to `front_end`. */
static void add_side_file(struct offcut_cc1 *cc1, const struct offcut_option_match *found)
{
    if (cc1->side_file_count == OFFCUT_SIDE_FILES) {
        cc1->refusal = OFFCUT_REASON_EXTRA_OUTPUT;
        cc1->refused = found->option->name;
        return;
    }
    cc1->side_files[cc1->side_file_count++] =
        (struct offcut_side_file){ found->option->name, found->value, found->word_count == 1,
                                   cc1->front_end.count + found->word_count - 1,
                                   .kind = (enum offcut_side_kind)(found->option->detail % DEVICE_SIDE) };
}

static void take_meaning(struct offcut_cc1 *cc1, const struct offcut_option_match *found)
{
    const char *value = found->value;
    switch (found->option->meaning) {
    case ACTION:
        cc1->action = found->option->name;
        break;
    case OUTPUT:
        cc1->output = value;
        break;
    case GPU_BINARY:
    case PACKAGE:
        cc1->embeds_package = found->option->meaning == PACKAGE;
        cc1->embedded_count++;
        cc1->gpu_binary = value;
        cc1->embedding_option = found->option->name;
        break;
    case DEPFILE:
        cc1->depfile = value;
        break;
    case DEPFILE_TARGET:
        offcut_strv_add(&cc1->depfile_targets, value);
        break;
    case DEPFILE_PHONY:
        cc1->depfile_phony = true;
        break;
    case DEPFILE_SYSTEM:
        cc1->depfile_system = true;
        break;
    case SEARCH_DIR:
    case QUOTE_DIR:
    case SYSTEM_DIR:
        add_search_dir(cc1, found);
        break;
    case FORCED_INCLUDE:
        offcut_strv_add(&cc1->inputs.forced_includes, value);
        add_own_file(cc1, value);
        break;
    case MACRO:
        offcut_inputs_add_macro(&cc1->inputs, value);
        break;
    case FIXED_CLOCK:
        cc1->inputs.fixed_clock = true;
        break;
    case PRECOMPILED_HEADER:
        cc1->precompiled_header = value;
        if (!offcut_file_is_regular(value))
            cc1->uncacheable = value; /* a folder, from which clang picks one */
        break;
    case SIDE_FILE:
        add_side_file(cc1, found);
        break;
    case UNTRACKABLE:
        cc1->uncacheable = found->option->name;
        break;
    case TRIPLE:
        cc1->triple = value;
        break;
    case PROCESSOR:
        cc1->processor = value;
        break;
    case LLVM_OPTION:
        cc1->internalizes |= strcmp(value, "-amdgpu-internalize-symbols") == 0;
        cc1->inlines_all |= strcmp(value, "-amdgpu-function-calls=false") == 0;
        break;
    case OPTIMIZATION:
        cc1->optimizes = strcmp(value, "0") != 0;
        break;
    case COMPRESSED_DEBUG:
        cc1->compresses_debug_info = true;
        break;
    case DEBUG_KIND:
        cc1->writes_dwarf = strcmp(value, "line-directives-only") != 0;
        break;
    case SANITIZERS:
        cc1->needs_fat_binary |= cc1->is_cuda && strstr(value, "address") != NULL;
        break;
    default:
        break;
    }
}

/* The driver records its own command line, to which we added an option. */
static void add_recorded_command(struct offcut_strv *out, const struct offcut_option_match *found)
{
    static const char added[] = " -###";
    const char *at = strstr(found->value, added);
    offcut_strv_add(out, found->option->name);
    offcut_strv_printf(out, "%.*s%s", at ? (int)(at - found->value) : 0, found->value,
                       at ? at + strlen(added) : found->value);
}

static void route(struct offcut_cc1 *cc1, char *const *words, const struct offcut_option_match *found)
{
    int meaning = found->option->meaning;
    bool for_all = meaning == PLAIN || meaning >= TRIPLE;
    if (meaning == RECORDED_COMMAND) {
        add_recorded_command(&cc1->front_end, found);
        return;
    }
    for (size_t i = 0; (for_all || meaning >= FRONT_END) && i < found->word_count; i++) {
        offcut_strv_add(&cc1->front_end, words[i]);
        if (for_all)
            offcut_strv_add(&cc1->back_end, words[i]);
    }
    bool reads = for_all || meaning == FRONT_END_FILE || meaning == PRECOMPILED_HEADER;
    const char *file = reads ? offcut_named_file(found->value) : NULL;
    if (file)
        offcut_strv_add(&cc1->inputs.named_files, file);
}

static void take_detail(struct offcut_cc1 *cc1, const char *word, const struct offcut_option *option)
{
    if (option->detail & DEVICE_SIDE && !cc1->is_device)
        return;
    if (option->detail & ONE_PIECE && !cc1->whole)
        cc1->whole = word;
    if (option->meaning == PLAIN && option->detail % DEVICE_SIDE && !cc1->refusal) {
        cc1->refusal = (enum offcut_reason)(option->detail % DEVICE_SIDE);
        cc1->refused = word;
    }
}

/* Before clang 17, a command that also links leaves it to the job to name the notes. */
static bool hides_coverage_notes(const struct offcut_strv *job)
{
    return offcut_strv_has(job, "-ftest-coverage") &&
           !offcut_option_find(job, OFFCUT_NAMES("-coverage-notes-file"));
}

bool offcut_cc1_is(const struct offcut_strv *job)
{
    return job->count > 2 && strcmp(job->items[1], "-cc1") == 0;
}

void offcut_cc1_parse(const struct offcut_strv *job, struct offcut_cc1 *out)
{
    *out = (struct offcut_cc1){ .source = job->items[job->count - 1],
                                .triple = "",
                                .processor = "",
                                .action = "",
                                .inputs = offcut_inputs_in(job->arena) };
    out->depfile_targets.arena = out->front_end.arena = out->back_end.arena = job->arena;
    out->is_device = offcut_strv_has(job, "-fcuda-is-device");
    out->is_cuda = offcut_starts(job->items[job->count - 2], "cuda"); /* The job ends "-x LANGUAGE FILE". */
    offcut_strv_add(&out->front_end, job->items[0]);
    offcut_strv_add(&out->back_end, job->items[0]);
    for (size_t i = 1; i + 1 < job->count;) {
        struct offcut_option_match found =
            offcut_option_match(options, OFFCUT_COUNT(options), job->items + i);
        take_meaning(out, &found);
        route(out, job->items + i, &found);
        take_detail(out, job->items[i], found.option);
        i += found.word_count;
    }
    offcut_strv_add(&out->front_end, out->source);
    add_own_file(out, out->source);
    if (!*out->processor) /* From clang 24 on, it is in the triple alone. */
        out->processor =
            *offcut_arch_of_triple(out->triple) ? offcut_arch_of_triple(out->triple) : out->triple;
    if (hides_coverage_notes(job)) {
        out->refusal = OFFCUT_REASON_EXTRA_OUTPUT;
        out->refused = "-ftest-coverage, and no name for its notes";
    }
    /* Relocatable CUDA code has a section of its own in the host object. */
    out->needs_fat_binary |= out->is_cuda && !out->embeds_package && offcut_strv_has(job, "-fgpu-rdc");
}

bool offcut_cc1_emits_ir(const struct offcut_cc1 *cc1)
{
    return offcut_starts(cc1->action, "-emit-llvm");
}

void offcut_cc1_embed(const struct offcut_cc1 *cc1, const char *path, struct offcut_strv *out)
{
    if (cc1->embeds_package)
        offcut_strv_printf(out, "%s%s", cc1->embedding_option, path);
    else if (cc1->gpu_binary)
        offcut_strv_add_each(out, cc1->embedding_option, path, NULL);
}

/* Unlike the plan's own jobs this one runs the verifier, without which clang compiles invalid IR. */
void offcut_cc1_assembler(const struct offcut_cc1 *cc1, struct offcut_strv *out)
{
    offcut_strv_add_each(out, cc1->back_end.items[0], "-cc1", "-triple", cc1->triple, "-emit-llvm-bc",
                         "-disable-llvm-passes", "-x", "ir", NULL);
}

/* The part is linked into an empty source file. With "-x ir" clang would skip its language options, and with
 * them the floating-point fusion mode: results would change under -ffp-contract=fast. */
void offcut_cc1_part_compiler(const struct offcut_cc1 *cc1, const char *bitcode, const char *object,
                              struct offcut_strv *out)
{
    offcut_strv_extend(out, &cc1->back_end);
    offcut_strv_add_each(out, cc1->action, "-mlink-bitcode-file", bitcode, "-o", object, "-x",
                         cc1->is_cuda ? "cuda" : "hip", "/dev/null", NULL);
}
