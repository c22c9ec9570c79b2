/* The lists name options by how they begin. */
#include "driver/host_options.h"

#include "base/option.h"

/* Exceptions to the prefixes below. */
static const char *const opaque[] = { "-gsplit-dwarf", "-gmodules", "-gen-",    "-Wa,",
                                      "-Wp,",          "-mlink-",   "-module-", NULL };

/* Before the exceptions. */
static const char *const passed_on[] = {
    "-Wa,--noexecstack", "-Wa,-m", "-Wa,--gdwarf", "-Wa,--compress-debug-sections", "-Wp,-D", "-Wp,-U", NULL
};

/* Missing on purpose are those that the back end takes from the language options, which "-x ir" does not read
 * (fast math, -fno-builtin, -fopenmp); those that record the module's file or report by source location
 * (sanitizers, profiles, remarks); and debug information, whose checksum of the source would let no edit hit.
 */
/* clang-format off */
static const char *const separable[] = {
    "-cc1", "-O", "-W", "-pedantic", "-std=", "-pthread", "-pic-is-pie", "-Qn", "-disable-free",
    "-disable-llvm-verifier", "-discard-value-names", "-clear-ast-before-backend", "-debugger-tuning=",
    "-dwarf-version=", "-vectorize-", "-relaxed-aliasing", "-enable-tlsdesc", "-nogpulib",
    "--no-offloadlib", "--offload-new-driver", "-nostdsysteminc", "-nostdinc++", "-nobuiltininc",
    "--mrelax-relocations", "-treat-scalable-fixed-error-as-warning", "--gpu-max-threads-per-block=",
    "-stack-protector", "-mconstructor-aliases", "-mframe-pointer=", "-mcmodel=", "-mlarge-data-threshold=",
    "-mbranch-target-enforce", "-mguarded-control-stack", "-msign-return-address", "-mcode-object-version=",
    "-mprintf-kind=", "-munsafe-fp-atomics", "-faddrsig", "-faligned-alloc",
    "-fallow-half-arguments-and-returns", "-fatomic-", "-fbracket-depth", "-fcf-protection",
    "-fclang-abi-compat=", "-fconstexpr-", "-fcoroutines", "-fcuda-allow-variadic-functions",
    "-fcxx-exceptions", "-fdata-sections", "-fdelayed-template-parsing", "-fdeprecated-macro",
    "-fdiagnostics-show-", "-fdwarf2-cfi-asm", "-ferror-limit", "-fexceptions",
    "-ffp-contract=fast-honor-pragmas", "-ffp-contract=off", "-ffp-contract=on", "-ffunction-sections",
    "-fgnu-keywords", "-fgnuc-version=", "-fgpu-", "-fhalf-no-semantic-interposition", "-fhip-",
    "-fmacro-backtrace-limit", "-fmath-errno", "-fms-extensions", "-fno-caret-diagnostics",
    "-fno-delete-null-pointer-checks", "-fno-gpu-", "-fno-hip-", "-fno-implicit-modules",
    "-fno-jump-tables", "-fno-offload-uniform-block", "-fno-plt", "-fno-rounding-math", "-fno-rtti",
    "-fno-show-column", "-fno-signed-char", "-fno-sized-deallocation", "-fno-threadsafe-statics",
    "-fno-unroll-loops", "-foffload-uniform-block", "-fsized-deallocation", "-fskip-odr-check-in-gmf",
    "-fstack-clash-protection", "-ftemplate-", "-funroll-loops", "-funwind-tables", "-fvisibility",
    "-fwrapv", NULL
};

static const char *const self_contained[] = {
    "-D", "-U", "-I", "-L", "-l", "-g", "-m", "-quiet", "-version", "-pipe", "-ansi", "-nostdinc",
    "-nostdlib", "-stdlib=", "-shared", "-static", "-rdynamic", "-pie", "-no-pie", "-pg", "--param",
    "--sysroot", "--target=", "--gcc-", "-B", "-Qunused-arguments", "-debug-info-", "-resource-dir",
    "-internal-", "-isystem", "-isysroot", "-iquote", "-idirafter", "-imultiarch", "-iprefix", "-dumpbase",
    "-dumpdir", "-main-file-name", "-object-file-name", "-fno-", "-fPIC", "-fPIE", "-fpic", "-fpie",
    "-fabi-version", "-falign-", "-faligned-new", "-fapprox-func", "-fassociative-math",
    "-fasynchronous-unwind-tables", "-fbuiltin", "-fchar8_t", "-fcheck-new", "-fcolor-diagnostics",
    "-fcommon", "-fcomplex-range", "-complex-range", "-fconcepts", "-fcoverage-compilation-dir",
    "-fcoverage-prefix-map", "-fcx-", "-fdebug-", "-fdenormal-fp-math", "-fdevirtualize",
    "-fdiagnostics-color", "-fdiagnostics-urls", "-fdollars-in-identifiers", "-fexcess-precision",
    "-fexec-charset", "-fext-numeric-literals", "-ffast-math", "-ffat-lto-objects", "-ffile-prefix-map",
    "-ffinite-", "-ffloat-store", "-ffp-", "-ffreestanding", "-fgcse", "-fgnu", "-fhardened", "-finline",
    "-finput-charset", "-finstrument-functions", "-fipa-", "-fkeep-", "-floop-", "-flto",
    "-fmacro-prefix-map", "-fmax-errors", "-fmerge-", "-fmessage-length", "-fnon-call-exceptions",
    "-fomit-frame-pointer", "-fopenacc", "-fopenmp", "-foptimize-sibling-calls", "-fpack-struct",
    "-fpeel-loops", "-fpermissive", "-fplt", "-fprefetch-loop-arrays", "-frandom-seed", "-freciprocal-math",
    "-freorder-", "-frounding-math", "-frtti", "-fsanitize", "-fschedule-insns", "-fsemantic-interposition",
    "-fshort-", "-fsignaling-nans", "-fsigned-", "-fstack-check", "-fstack-protector", "-fstrict-",
    "-fthreadsafe-statics", "-ftls-model", "-ftrack-macro-expansion", "-ftrapping-math", "-ftrapv",
    "-ftree-", "-ftrivial-auto-var-init", "-funroll-", "-funsafe-math-optimizations", "-funsigned-",
    "-funswitch-loops", "-fuse-", "-fvect", "-fzero-", NULL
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
        return OFFCUT_HOST_SELF_CONTAINED;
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
