/* An option is known if host_options.h calls it self-contained, or if it has a row here. */
#include "driver/portable_options.h"

#include "base/option.h"
#include "driver/host_options.h"

enum {
    KNOWN = 1 << 8,
    PATHS = OFFCUT_RECORDS_PATHS,
    FOLDER = OFFCUT_RECORDS_FOLDER,
    POSITIONS = OFFCUT_RECORDS_POSITIONS,
    COMMENTS = OFFCUT_RECORDS_COMMENTS,
    DEBUG_INFO = OFFCUT_RECORDS_DEBUG_INFO,
    LAYOUT = OFFCUT_RECORDS_LAYOUT
};

/* The first match wins. */
static const struct offcut_option options[] = {
#define ROW(name, effects)              \
    {                                   \
        name, OFFCUT_JOINED, effects, 0 \
    }
    { "-aux-target-cpu", OFFCUT_SEPARATE, KNOWN, 0 },
    { "-aux-target-feature", OFFCUT_SEPARATE, KNOWN, 0 },
    { "-mllvm", OFFCUT_SEPARATE, KNOWN, 0 },
    { "-target-feature", OFFCUT_SEPARATE, KNOWN, 0 },
    ROW("-aux-target-", KNOWN),
    ROW("-cuid=", KNOWN),
    ROW("-dwarf-debug-flags", KNOWN),
    ROW("-fapply-global-visibility-to-externs", KNOWN),
    ROW("-fbinutils-version=", KNOWN),
    ROW("-fblocks", KNOWN),
    ROW("-fconvergent-functions", KNOWN),
    ROW("-fforce-emit-vtables", KNOWN),
    ROW("-fcuda-", KNOWN),
    ROW("-mlink-b", KNOWN),
    ROW("-no-integrated-as", KNOWN),
    ROW("--no-system-header-prefix=", KNOWN),
    ROW("--system-header-prefix=", KNOWN),
    ROW("-R", KNOWN),
    ROW("-record-command-line", KNOWN),
    ROW("-source-date-epoch", KNOWN),
    ROW("-target-sdk-version=", KNOWN),

    /* Side files, in the front end's spelling. They are searched for paths like any output. */
    ROW("-split-dwarf-", KNOWN),
    ROW("-stack-usage-file", KNOWN | POSITIONS),
    ROW("-ftime-trace=", KNOWN | POSITIONS),
    ROW("-ftime-trace-granularity=", KNOWN),

    ROW("-fsanitize", PATHS | POSITIONS),
    /* IR has the offset of each inline assembly statement among all the sources. */
    ROW("-flto", PATHS | COMMENTS),
    ROW("-ffat-lto-objects", PATHS | COMMENTS),
    ROW("-emit-llvm", PATHS | COMMENTS),
    ROW("-fgpu-rdc", PATHS),
    ROW("-fopenmp-targets", PATHS | FOLDER | POSITIONS), /* Its names have the inode of the file. */
    ROW("-fopenacc", PATHS | FOLDER | POSITIONS),
    ROW("-fdiagnostics-absolute-paths", PATHS | FOLDER),
    ROW("-gz", PATHS),
    ROW("--compress-debug-sections", PATHS),
    ROW("-Wa,--compress-debug-sections", PATHS),
    ROW("-gcodeview", OFFCUT_RECORDS_ANYTHING),

    ROW("-g0", 0),
    ROW("-gno-", 0),
    ROW("-g", DEBUG_INFO | POSITIONS),
    ROW("-Wa,--gdwarf", OFFCUT_RECORDS_ANYTHING),
    ROW("-Wa,-gdwarf", OFFCUT_RECORDS_ANYTHING),
    ROW("-debug-info-kind=", DEBUG_INFO | POSITIONS | COMMENTS), /* It has a checksum of each file. */

    { "-C", OFFCUT_ALONE, COMMENTS, 0 },
    { "-CC", OFFCUT_ALONE, COMMENTS, 0 },
    ROW("-finput-charset", COMMENTS),
    ROW("-trigraphs", COMMENTS),
    ROW("-Wdocumentation", COMMENTS),
    ROW("-Weverything", COMMENTS),

    ROW("-Wno-", 0),
    ROW("-Werror=atomic-alignment", 0), /* clang's driver adds it. */
    { "-Werror", OFFCUT_ALONE, 0, 0 },
    ROW("-W", LAYOUT),
    ROW("-pedantic", LAYOUT),
    ROW("--pedantic", LAYOUT),
    ROW("--all-warnings", LAYOUT),
    ROW("--extra-warnings", LAYOUT),
#undef ROW
};

void offcut_effects_add(struct offcut_effects *self, unsigned effects, const char *option)
{
    self->all |= effects;
    if (effects & PATHS && !self->obstacle)
        self->obstacle = option;
}

void offcut_effects_take_command(struct offcut_effects *self, const struct offcut_strv *words)
{
    struct offcut_strv others = { .arena = words->arena };
    for (size_t i = 0; i < words->count;) {
        struct offcut_option_match found =
            offcut_option_match(options, OFFCUT_COUNT(options), words->items + i);
        offcut_effects_add(self, (unsigned)found.option->meaning & ~(unsigned)KNOWN, words->items[i]);
        if (!(found.option->meaning & KNOWN))
            offcut_strv_add(&others, words->items[i]);
        i += found.word_count;
    }
    const char *unknown = offcut_host_option_without(&others, OFFCUT_HOST_SELF_CONTAINED);
    if (unknown || others.failed)
        offcut_effects_add(self, OFFCUT_RECORDS_ANYTHING, unknown);
}

struct offcut_portability offcut_portability_with(struct offcut_arena *arena,
                                                  const struct offcut_effects *of_options, const char *source)
{
    unsigned effects = of_options->all;
    return (struct offcut_portability){
        .roots = offcut_roots_in(arena, source),
        .has_debug_info = effects & DEBUG_INFO,
        .ignores_folder = !(effects & FOLDER) && !(effects & DEBUG_INFO && effects & PATHS),
        .ignores_comments = !(effects & COMMENTS),
        .warns_of_layout = effects & LAYOUT,
        .records_positions = effects & POSITIONS,
        .obstacle = of_options->obstacle,
    };
}
