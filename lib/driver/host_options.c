/* The lists name options by how they begin. */
#include "driver/host_options.h"

#include "base/option.h"

/* Exceptions to the prefixes below. */
static const char *const opaque[] = { "-gsplit-dwarf", "-gmodules", "-gen-",    "-load", "-Wa,",
                                      "-Wp,",          "-mlink-",   "-module-", NULL };

/* These come before the exceptions, and count only without a second option behind a comma. */
static const char *const passed_on[] = {
    "-Wa,--noexecstack", "-Wa,-m", "-Wa,--gdwarf", "-Wa,--compress-debug-sections", "-Wp,-D", "-Wp,-U", NULL
};

/* Missing on purpose are those that the back end takes from the language options, which "-x ir" does not read
 * (fast math, -fno-builtin, -fopenmp); those that record the module's file or report by source location
 * (sanitizers, profiles, remarks); and debug information, whose source checksum would let no edit hit. */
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
    "-fexceptions", "-ffp-contract=fast-honor-pragmas", "-ffp-contract=off", "-ffp-contract=on",
    "-ffp-exception-behavior=ignore", "-ffunction-sections", "-fgnu-keywords", "-fgnuc-version=", "-fgpu-",
    "-fhalf-no-semantic-interposition", "-fhip-", "-finline-functions", "-finline-hint-functions",
    "-fmacro-backtrace-limit", "-fmath-errno", "-fms-compatibility", "-fms-extensions",
    "-fno-caret-diagnostics", "-fno-delete-null-pointer-checks", "-fno-gpu-", "-fno-hip-",
    "-fno-implicit-modules", "-fno-inline", "-fno-jump-tables", "-fno-offload-uniform-block",
    "-fno-optimize-sibling-calls", "-fno-plt", "-fno-rounding-math", "-fno-rtti", "-fno-show-column",
    "-fno-signed-char", "-fno-sized-deallocation", "-fno-threadsafe-statics", "-fno-unroll-loops",
    "-foffload-uniform-block", "-fsized-deallocation", "-fskip-odr-check-in-gmf",
    "-fstack-clash-protection", "-fstrict-flex-arrays=", "-ftemplate-", "-ftls-model=",
    "-ftrivial-auto-var-init", "-funroll-loops", "-funwind-tables", "-fuse-cuid=", "-fvisibility",
    "-fwrapv", NULL
};

static const char *const self_contained[] = {
    "--all-warnings", "-ansi", "-auxbase", "-B", "-c-isystem", "-complex-range", "-cxx-isystem", "-D",
    "-dD", "-debug-info-", "-dumpbase", "-dumpdir", "-emit-llvm", "--extra-warnings", "-g", "--gcc-", "-I",
    "-idirafter", "-imultiarch", "-imultilib", "-internal-", "-iplugindir=", "-iprefix", "-iquote",
    "-isysroot", "-isystem", "-L", "-l", "-m", "-no-canonical-prefixes", "-no-pie", "--no-warnings",
    "-nostdinc", "-nostdlib", "-objc-isystem", "-objcxx-isystem", "-object-file-name", "--param",
    "--pedantic", "-pg", "-pie", "-pipe", "-quiet", "-Qunused-arguments", "-rdynamic", "-resource-dir",
    "-shared", "-specs=", "-static", "--std=", "-stdlib=", "--sysroot", "--target=", "-trigraphs", "-U",
    "-undef", "-version", "-fabi-version", "-faccess-control", "-faggressive-loop-", "-falign-",
    "-faligned-new", "-fallow-store-data-races", "-fapprox-func", "-fassociative-math",
    "-fasynchronous-unwind-tables", "-fauto-inc-dec", "-fbranch-count-reg", "-fbuiltin", "-fcall-saved-",
    "-fcall-used-", "-fcaller-saves", "-fcanonical-system-headers", "-fcheck-new", "-fcode-hoisting",
    "-fcolor-diagnostics", "-fcomplex-range", "-fconcepts", "-fconserve-stack",
    "-fcoverage-compilation-dir", "-fcoverage-prefix-map", "-fcrossjumping", "-fcse-", "-fcx-", "-fdce",
    "-fdebug-", "-fdefer-pop", "-fdelete-", "-fdenormal-fp-math", "-fdevirtualize", "-fdiagnostics-color",
    "-fdiagnostics-column-", "-fdiagnostics-plain-output", "-fdiagnostics-urls", "-fdollars-in-identifiers",
    "-fdse", "-fearly-inlining", "-felide-", "-feliminate-", "-femit-class-debug-always",
    "-femit-struct-debug-", "-fexcess-precision", "-fexec-charset", "-fexpensive-optimizations",
    "-fext-numeric-literals", "-fextended-identifiers", "-ffast-math", "-ffat-lto-objects",
    "-ffile-prefix-map", "-ffinite-", "-ffixed-", "-ffloat-store", "-fforce-addr", "-fforward-propagate",
    "-ffp-", "-ffreestanding", "-fgcse", "-fgnu", "-fgraphite", "-fguess-branch-probability", "-fharden",
    "-fident", "-fif-conversion", "-fimplicit-constexpr", "-fimplicit-inline-templates",
    "-fimplicit-templates", "-findirect-inlining", "-finline", "-finput-charset", "-finstrument-functions",
    "-fipa-", "-fira-algorithm", "-fira-loop-pressure", "-fira-region", "-fisolate-erroneous-", "-fivopts",
    "-fjump-tables", "-fkeep-", "-flarge-source-files", "-flax-vector-conversions", "-flifetime-dse",
    "-flimit-", "-floop-", "-flto", "-fmacro-prefix-map", "-fmax-errors", "-fmax-include-depth", "-fmerge-",
    "-fmessage-length", "-fmodulo-sched", "-fmove-loop-", "-fnew-inheriting-ctors", "-fnew-ttp-matching",
    "-fno-", "-fnon-call-exceptions", "-fomit-frame-pointer", "-fopenacc", "-fopenmp", "-foperator-names",
    "-foptimize-", "-fpack-struct", "-fpartial-inlining", "-fpatchable-function-entry", "-fpeel-loops",
    "-fpeephole", "-fpermissive", "-fPIC", "-fpic", "-fPIE", "-fpie", "-fplt", "-fpredictive-commoning",
    "-fprefetch-loop-arrays", "-frandom-seed", "-freciprocal-math", "-frecord-gcc-switches",
    "-frename-registers", "-freorder-", "-frerun-", "-frounding-math", "-frtti", "-fsanitize",
    "-fsched-pressure", "-fschedule-", "-fsection-anchors", "-fsemantic-interposition", "-fshort-",
    "-fshow-column", "-fshrink-wrap", "-fsignaling-nans", "-fsigned-", "-fsimd-cost-model",
    "-fsingle-precision-constant", "-fsplit-ivs-in-unroller", "-fsplit-loops", "-fsplit-lto-unit",
    "-fsplit-paths", "-fsplit-stack", "-fstack-check", "-fstack-protector", "-fstack-reuse",
    "-fstandalone-debug", "-fstore-merging", "-fstrict-", "-fstrong-eval-order", "-ftabstop",
    "-fthread-jumps", "-fthreadsafe-statics", "-ftoplevel-reorder", "-ftracer", "-ftrack-macro-expansion",
    "-ftrapping-math", "-ftrapv", "-ftree-", "-funit-at-a-time", "-funroll-", "-funsafe-loop-optimizations",
    "-funsafe-math-optimizations", "-funsigned-", "-funswitch-loops", "-fuse-", "-fvar-tracking",
    "-fvariable-expansion-in-unroller", "-fveclib=", "-fvect", "-fwarn-stack-size=", "-fweb",
    "-fwhole-program", "-fwide-exec-charset", "-fworking-directory", "-fzero-", NULL
};
/* clang-format on */

/* Short names, which begin other options too, and those whose values look like options. */
static const struct offcut_option exact[] = {
    { "-w", OFFCUT_ALONE, OFFCUT_HOST_SEPARABLE, 0 },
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
    { "-s", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-c", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-C", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-CC", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-S", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
    { "-v", OFFCUT_ALONE, OFFCUT_HOST_SELF_CONTAINED, 0 },
};

/* 0 if it has none. A word that is no option is a program, a file, or the value of the option before it. */
static int trait_of(const char *word)
{
    if (*word != '-')
        return *word == '@' ? 0 : OFFCUT_HOST_SEPARABLE;
    if (offcut_option_is(word, passed_on))
        return strchr(word, ',') == strrchr(word, ',') ? OFFCUT_HOST_SELF_CONTAINED : 0;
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
