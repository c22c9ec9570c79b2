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
    ROW("-aux-target-", KNOWN),
    ROW("-cuid=", KNOWN),
    ROW("-dwarf-debug-flags", KNOWN),
    ROW("-fapply-global-visibility-to-externs", KNOWN),
    ROW("-fconvergent-functions", KNOWN),
    ROW("-fcuda-", KNOWN),
    ROW("-mlink-b", KNOWN),
    ROW("-no-integrated-as", KNOWN),
    ROW("-R", KNOWN),
    ROW("-record-command-line", KNOWN),
    ROW("-source-date-epoch", KNOWN),
    ROW("-target-sdk-version=", KNOWN),

    ROW("-fsanitize", PATHS | POSITIONS),
    ROW("-flto", PATHS),
    ROW("-ffat-lto-objects", PATHS),
    ROW("-emit-llvm", PATHS),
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

unsigned offcut_option_effects(const struct offcut_strv *words)
{
    struct offcut_strv others = { 0 };
    unsigned effects = 0;
    for (size_t i = 0; i < words->count; i++) {
        unsigned row =
            (unsigned)offcut_option_match(options, OFFCUT_COUNT(options), words->items + i).option->meaning;
        effects |= row & ~(unsigned)KNOWN;
        if (!(row & KNOWN))
            offcut_strv_add(&others, words->items[i]);
    }
    if (others.failed || offcut_host_option_without(&others, OFFCUT_HOST_SELF_CONTAINED))
        effects = OFFCUT_RECORDS_ANYTHING;
    offcut_strv_free(&others);
    return effects;
}

struct offcut_portability offcut_portability_with(struct offcut_arena *arena, unsigned effects,
                                                  const char *source)
{
    return (struct offcut_portability){
        .roots = offcut_roots_in(arena, source),
        .has_debug_info = effects & DEBUG_INFO,
        .ignores_folder = !(effects & FOLDER) && !(effects & DEBUG_INFO && effects & PATHS),
        .ignores_comments = !(effects & COMMENTS),
        .warns_of_layout = effects & LAYOUT,
        .records_positions = effects & POSITIONS,
    };
}
