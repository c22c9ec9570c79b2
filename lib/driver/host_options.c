/* The lists name options by how they begin. */
#include "driver/host_options.h"

#include "base/option.h"

/* Exceptions to the prefixes below. */
static const char *const opaque[] = { "-gsplit-dwarf", "-gmodules", "-gen-", "-load",
                                      "-mlink-",       "-module-",  NULL };

/* What may follow each comma of -Wa and of -Wp. */
static const char *const for_assembler[] = { "--noexecstack",
                                             "-m",
                                             "--gdwarf",
                                             "-gdwarf",
                                             "--compress-debug-sections",
                                             "--generate-missing-build-notes",
                                             "--fatal-warnings",
                                             NULL };
static const char *const for_preprocessor[] = { "-D", "-U", NULL };

/* Missing on purpose are those that the back end takes from the language options, which "-x ir" does not read
 * (-mthread-model, -exception-model); those that record the module's file or report by source location
 * (sanitizers, profiles, remarks); and -gembed-source, with which no edit could hit. */
/* clang-format off */
static const char *const separable[] = {
    "-cc1", "-clear-ast-before-backend", "--compress-debug-sections", "-debugger-tuning=", "-disable-free",
    "-disable-llvm-verifier", "-discard-value-names", "-dwarf-version=", "-enable-tlsdesc",
    "--gpu-max-threads-per-block=", "-mbranch-target-enforce", "-mcmodel=", "-mcode-object-version=",
    "-mconstructor-aliases", "-mframe-pointer=", "-mguarded-control-stack", "-mlarge-data-threshold=",
    "-mnoexecstack", "-mprefer-vector-width=", "-mprintf-kind=", "--mrelax-relocations",
    "-msign-return-address", "-munsafe-fp-atomics", "--no-offloadlib", "-nobuiltininc", "-nogpulib",
    "-nostdinc++", "-nostdsysteminc", "-O", "--offload-new-driver", "-pedantic", "-pic-is-pie", "-pthread",
    "-Qn", "-relaxed-aliasing", "-stack-protector", "-std=", "-treat-scalable-fixed-error-as-warning",
    "-vectorize-", "-W", "-faddrsig", "-faligned-alloc", "-fallow-half-arguments-and-returns",
    "-fansi-escape-codes", "-fatomic-", "-fbracket-depth", "-fcf-protection", "-fchar8_t",
    "-fclang-abi-compat=", "-fcommon", "-fconstexpr-", "-fcoroutines", "-fcuda-allow-variadic-functions",
    "-fcxx-exceptions", "-fdata-sections", "-fdeclspec", "-fdelayed-template-parsing", "-fdeprecated-macro",
    "-fdiagnostics-absolute-paths", "-fdiagnostics-show-", "-fdwarf2-cfi-asm", "-ferror-limit",
    "-fexceptions", "-ffp-contract=",
    "-ffp-exception-behavior=ignore", "-ffunction-sections", "-fgnu-keywords", "-fgnuc-version=", "-fgpu-",
    "-fhalf-no-semantic-interposition", "-fhip-", "-finline-functions", "-finline-hint-functions",
    "-fmacro-backtrace-limit", "-fmath-errno", "-fms-compatibility", "-fms-extensions", "-fno-builtin",
    "-fno-caret-diagnostics", "-fno-delete-null-pointer-checks", "-fno-gpu-", "-fno-hip-",
    "-fno-implicit-modules", "-fno-inline", "-fno-jump-tables", "-fno-offload-uniform-block",
    "-fno-optimize-sibling-calls", "-fno-plt", "-fno-rounding-math", "-fno-rtti", "-fno-show-column",
    "-fno-signed-char", "-fno-sized-deallocation", "-fno-threadsafe-statics", "-fno-unroll-loops",
    "-foffload-uniform-block", "-fsized-deallocation", "-fskip-odr-check-in-gmf",
    "-fstack-clash-protection", "-fstrict-flex-arrays=", "-ftemplate-", "-ftls-model=",
    "-ftrivial-auto-var-init", "-funroll-loops", "-funwind-tables", "-fuse-cuid=", "-fvisibility",
    "-fwrapv",
    /* Debug information. */
    "-debug-forward-template-params", "-debug-info-kind=", "-debug-info-macro", "-gdwarf64", "-ggnu-pubnames",
    "-gkey-instructions", "-gno-column-info", "-gpubnames", "-gsimple-template-names=", "-gstrict-dwarf",
    /* Fast math. */
    "-complex-range=", "-fapprox-func", "-fcx-", "-fdenormal-fp-math", "-ffast-math",
    "-ffinite-math-only", "-fno-signed-zeros", "-freciprocal-math", "-funsafe-math-optimizations",
    "-menable-no-infs", "-menable-no-nans", "-menable-unsafe-fp-math", "-mreassociate",
    /* OpenMP on the host. */
    "-fno-openmp-extensions", "-fopenmp-extensions", "-fopenmp-simd", "-fopenmp-version=", NULL
};

static const char *const self_contained[] = {
    "--all-warnings", "-ansi", "-auxbase", "-B", "-c-isystem", "-complex-range", "-cxx-isystem", "-D",
    "-dD", "-debug-info-", "-dumpbase", "-dumpdir", "-emit-llvm", "--extra-warnings", "-g", "--gcc-", "-I",
    "-idirafter", "-imultiarch", "-imultilib", "-internal-", "-iplugindir=", "-iprefix", "-iquote",
    "-isysroot", "-isystem", "-L", "-l", "-m", "-no-canonical-prefixes", "-no-integrated-as", "-no-pie",
    "--no-warnings", "-nostdinc", "-nostdlib", "-objc-isystem", "-objcxx-isystem", "-object-file-name",
    "--param", "--pedantic", "-pg", "-pie", "-pipe", "-quiet", "-Qunused-arguments", "-rdynamic",
    "-resource-dir", "-Rpass", "-shared", "-specs=", "-static", "--std=", "-stdlib=", "--sysroot",
    "--target=", "-trigraphs", "-U", "-undef", "-version", "-fabi-compat-version", "-fabi-version",
    "-faccess-control", "-faggressive-loop-", "-falign-", "-faligned-new", "-fallocation-dce",
    "-fallow-store-data-races", "-fanalyzer", "-fapprox-func", "-fasan-shadow-offset", "-fasm",
    "-fassociative-math", "-fasynchronous-unwind-tables", "-fauto-inc-dec", "-fbit-tests",
    "-fbranch-count-reg", "-fbuiltin", "-fcall-saved-", "-fcall-used-", "-fcaller-saves",
    "-fcanonical-system-headers", "-fcaret-diagnostics", "-fcheck-new", "-fchecking", "-fcode-hoisting",
    "-fcolor-diagnostics", "-fcombine-stack-adjustments", "-fcompare-elim", "-fcomplex-range", "-fconcepts",
    "-fconserve-stack", "-fcoverage-compilation-dir", "-fcoverage-prefix-map", "-fcprop-registers",
    "-fcrash-diagnostics", "-fcrossjumping", "-fcse-", "-fcx-", "-fdce", "-fdebug-", "-fdeclone-ctor-dtor",
    "-fdefer-pop", "-fdelete-", "-fdenormal-fp-math", "-fdevirtualize", "-fdiagnostics-color",
    "-fdiagnostics-column-", "-fdiagnostics-generate-patch", "-fdiagnostics-parseable-fixits",
    "-fdiagnostics-path-format", "-fdiagnostics-plain-output", "-fdiagnostics-urls",
    "-fdollars-in-identifiers", "-fdse", "-fearly-inlining", "-felide-", "-feliminate-",
    "-femit-class-debug-always", "-femit-struct-debug-", "-femulated-tls", "-fenforce-eh-specs",
    "-fexcess-precision", "-fexec-charset", "-fexpensive-optimizations", "-fexperimental-library",
    "-fext-numeric-literals", "-fextended-identifiers", "-fextern-tls-init", "-ffast-math",
    "-ffat-lto-objects", "-ffile-compilation-dir", "-ffile-prefix-map", "-ffinite-", "-ffixed-",
    "-ffloat-store", "-ffold-simple-inlines", "-fforce-addr", "-fforce-dwarf-frame", "-fforward-propagate",
    "-ffp-", "-ffreestanding", "-ffunction-cse", "-fgcse", "-fgnu", "-fgraphite",
    "-fguess-branch-probability", "-fharden", "-fhoist-adjacent-loads", "-fident", "-fif-conversion",
    "-fimplement-inlines", "-fimplicit-constexpr", "-fimplicit-inline-templates", "-fimplicit-templates",
    "-findirect-inlining", "-finline", "-finput-charset", "-finstrument-functions", "-fintegrated-as",
    "-fipa-", "-fira-algorithm", "-fira-hoist-pressure", "-fira-loop-pressure", "-fira-region",
    "-fira-share-", "-fisolate-erroneous-", "-fivopts", "-fjump-tables", "-fkeep-", "-flarge-source-files",
    "-flax-vector-conversions", "-flifetime-dse", "-flimit-", "-flive-range-shrinkage", "-floop-",
    "-flra-remat", "-flto", "-fmacro-prefix-map", "-fmax-errors", "-fmax-include-depth", "-fmerge-",
    "-fmessage-length", "-fmodulo-sched", "-fmove-loop-", "-fnew-inheriting-ctors", "-fnew-ttp-matching",
    "-fno-", "-fnon-call-exceptions", "-fnothrow-opt", "-fomit-frame-pointer", "-fopenacc", "-fopenmp",
    "-foperator-names", "-foptimize-", "-fpack-struct", "-fpartial-inlining", "-fpatchable-function-entry",
    "-fpch-instantiate-templates", "-fpeel-loops", "-fpeephole", "-fpermissive", "-fPIC", "-fpic", "-fPIE",
    "-fpie", "-fplt", "-fpredictive-commoning", "-fprefetch-loop-arrays", "-fpretty-templates",
    "-fprintf-return-value", "-frandom-seed", "-freciprocal-math", "-frecord-gcc-switches",
    "-freg-struct-return", "-frename-registers", "-freorder-", "-frerun-", "-frounding-math", "-frtti",
    "-fsanitize", "-fsched-", "-fsched2-", "-fschedule-", "-fsection-anchors", "-fsel-sched-",
    "-fselective-scheduling", "-fsemantic-interposition", "-fshort-", "-fshow-column", "-fshrink-wrap",
    "-fsignaling-nans", "-fsigned-", "-fsimd-cost-model", "-fsingle-precision-constant", "-fslp-vectorize",
    "-fspell-checking", "-fsplit-ivs-in-unroller", "-fsplit-loops", "-fsplit-lto-unit", "-fsplit-paths",
    "-fsplit-stack", "-fssa-", "-fstack-check", "-fstack-protector", "-fstack-reuse",
    "-fstack-size-section", "-fstandalone-debug", "-fstdarg-opt", "-fstore-merging", "-fstrength-reduce",
    "-fstrict-", "-fstrong-eval-order", "-ftabstop", "-fthread-jumps", "-fthreadsafe-statics",
    "-ftoplevel-reorder", "-ftracer", "-ftrack-macro-expansion", "-ftrampolines", "-ftrapping-math",
    "-ftrapv", "-ftree-", "-funique-section-names", "-funit-at-a-time", "-funroll-",
    "-funsafe-loop-optimizations", "-funsafe-math-optimizations", "-funsigned-", "-funswitch-loops",
    "-fuse-", "-fvar-tracking", "-fvariable-expansion-in-unroller", "-fveclib=", "-fvect", "-fverbose-asm",
    "-fversion-loops-for-strides", "-fwarn-stack-size=", "-fweak", "-fweb", "-fwhole-program",
    "-fwide-exec-charset", "-fworking-directory", "-fzero-", NULL
};
/* clang-format on */

/* Short names, which begin other options too, and those whose values look like options. */
static const struct offcut_option exact[] = {
    { "-w", OFFCUT_ALONE, OFFCUT_HOST_SEPARABLE, 0 },
    { "-fopenmp", OFFCUT_ALONE, OFFCUT_HOST_SEPARABLE, 0 },
    { "-mllvm", OFFCUT_SEPARATE, OFFCUT_HOST_SEPARABLE, 0 },
    { "-mrelocation-model", OFFCUT_SEPARATE, OFFCUT_HOST_SEPARABLE, 0 },
    { "-pic-level", OFFCUT_SEPARATE, OFFCUT_HOST_SEPARABLE, 0 },
    { "-triple", OFFCUT_SEPARATE, OFFCUT_HOST_SEPARABLE, 0 },
    { "-aux-triple", OFFCUT_SEPARATE, OFFCUT_HOST_SEPARABLE, 0 },
    { "-target-abi", OFFCUT_SEPARATE, OFFCUT_HOST_SEPARABLE, 0 },
    { "-target-cpu", OFFCUT_SEPARATE, OFFCUT_HOST_SEPARABLE, 0 },
    { "-target-feature", OFFCUT_SEPARATE, OFFCUT_HOST_SEPARABLE, 0 },
    { "-tune-cpu", OFFCUT_SEPARATE, OFFCUT_HOST_SEPARABLE, 0 },
    { "-include", OFFCUT_SEPARATE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-imacros", OFFCUT_SEPARATE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-o", OFFCUT_SEPARATE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-x", OFFCUT_SEPARATE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-Xlinker", OFFCUT_SEPARATE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-Xclang", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 }, /* The next word is judged by itself. */
    { "-free", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-fdiagnostics-format=json", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-p", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-s", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-c", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-C", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-CC", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-S", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-v", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
};

static bool passes_on(const char *word, const char *const *names)
{
    while ((word = strchr(word, ',')))
        if (!offcut_option_is(++word, names))
            return false;
    return true;
}

/* 0 if it has none. A word that is no option is a program, a file, or the value of the option before it. */
static int trait_of(const char *word)
{
    if (*word != '-')
        return *word == '@' ? 0 : OFFCUT_HOST_SEPARABLE;
    if (offcut_starts(word, "-Wa,") || offcut_starts(word, "-Wp,"))
        return passes_on(word, word[2] == 'a' ? for_assembler : for_preprocessor) ? OFFCUT_HOST_SELF_CONTAINED
                                                                                  : 0;
    if (offcut_starts(word, "-fopt-info")) /* A value names a file for the remarks. */
        return strchr(word, '=') ? 0 : OFFCUT_HOST_SELF_CONTAINED;
    if (offcut_option_is(word, opaque))
        return 0;
    return offcut_option_is(word, separable)        ? OFFCUT_HOST_SEPARABLE
           : offcut_option_is(word, self_contained) ? OFFCUT_HOST_SELF_CONTAINED
                                                    : 0;
}

const char *offcut_host_option_without(const struct offcut_strv *words, enum offcut_host_trait trait)
{
    for (size_t i = 0; i < words->count;) {
        struct offcut_option_match found = offcut_option_match(exact, OFFCUT_COUNT(exact), words->items + i);
        if ((found.option->meaning ? found.option->meaning : trait_of(words->items[i])) < (int)trait)
            return words->items[i];
        i += found.word_count;
    }
    return NULL;
}
