#include "driver/nvcc/side_options.h"

enum { HAS_PATH = 1, INTERNAL = 2 }; /* a row's detail */

#define ANY_VALUE (OFFCUT_JOINED | OFFCUT_SEPARATE)
#define LONG_VALUE (OFFCUT_EQUALS | OFFCUT_SEPARATE)

static const struct offcut_option options[] = {
    { "-MD", OFFCUT_ALONE, OFFCUT_SIDE_DEPENDENCIES, 0 },
    { "-MMD", OFFCUT_ALONE, OFFCUT_SIDE_DEPENDENCIES, 0 },
    { "-MP", OFFCUT_ALONE, OFFCUT_SIDE_DEPENDENCIES, 0 },
    { "-MT", ANY_VALUE, OFFCUT_SIDE_DEPENDENCIES, 0 },
    { "-MQ", ANY_VALUE, OFFCUT_SIDE_DEPENDENCIES, 0 },
    { "-MF", ANY_VALUE, OFFCUT_SIDE_DEPENDENCIES, HAS_PATH },
    { "-Wp,-MD,", OFFCUT_JOINED, OFFCUT_SIDE_DEPENDENCIES, HAS_PATH },
    { "-Wp,-MMD,", OFFCUT_JOINED, OFFCUT_SIDE_DEPENDENCIES, HAS_PATH },
    { "-Wp,-MP", OFFCUT_ALONE, OFFCUT_SIDE_DEPENDENCIES, 0 },
    { "-Wp,-MT,", OFFCUT_JOINED, OFFCUT_SIDE_DEPENDENCIES, 0 },

    { "-gsplit-dwarf", OFFCUT_JOINED, OFFCUT_SIDE_SPLIT_DWARF, 0 },
    { "--coverage", OFFCUT_ALONE, OFFCUT_SIDE_COVERAGE_NOTES, 0 },
    { "-coverage", OFFCUT_ALONE, OFFCUT_SIDE_COVERAGE_NOTES, 0 },
    { "-ftest-coverage", OFFCUT_ALONE, OFFCUT_SIDE_COVERAGE_NOTES, 0 },
    { "-coverage-notes-file", LONG_VALUE, OFFCUT_SIDE_COVERAGE_NOTES, INTERNAL },
    { "-fstack-usage", OFFCUT_ALONE, OFFCUT_SIDE_STACK_USAGE, 0 },
    { "-stack-usage-file", OFFCUT_SEPARATE, OFFCUT_SIDE_STACK_USAGE, INTERNAL },
    { "-fcallgraph-info", OFFCUT_JOINED, OFFCUT_SIDE_CALL_GRAPH, 0 },
    { "-ftime-trace", OFFCUT_ALONE, OFFCUT_SIDE_TIME_TRACE, 0 },
    { "-ftime-trace=", OFFCUT_JOINED, OFFCUT_SIDE_TIME_TRACE, HAS_PATH },

    { "-include-pch", OFFCUT_SEPARATE, OFFCUT_SIDE_INPUT, HAS_PATH },
    { "-fauto-profile=", OFFCUT_JOINED, OFFCUT_SIDE_INPUT, HAS_PATH },
    { "-fprofile-instr-use=", OFFCUT_JOINED, OFFCUT_SIDE_INPUT, HAS_PATH },
    { "-fprofile-instrument-use-path=", OFFCUT_JOINED, OFFCUT_SIDE_INPUT, HAS_PATH },
    { "-fprofile-list=", OFFCUT_JOINED, OFFCUT_SIDE_INPUT, HAS_PATH },
    { "-fprofile-sample-use=", OFFCUT_JOINED, OFFCUT_SIDE_INPUT, HAS_PATH },
    { "-fprofile-use=", OFFCUT_JOINED, OFFCUT_SIDE_INPUT, HAS_PATH },

    { "-coverage-data-file", LONG_VALUE, OFFCUT_SIDE_NO_FILE, 0 },
#define NO_FILE(start)                               \
    {                                                \
        start, OFFCUT_JOINED, OFFCUT_SIDE_NO_FILE, 0 \
    }
    NO_FILE("-fcondition-coverage"),
    NO_FILE("-fcoverage-mapping"),
    NO_FILE("-fcoverage-mcdc"),
    NO_FILE("-fprofile-abs-path"),
    NO_FILE("-fprofile-arcs"),
    NO_FILE("-fprofile-correction"),
    NO_FILE("-fprofile-dir="),
    NO_FILE("-fprofile-exclude-files="),
    NO_FILE("-fprofile-filter-files="),
    NO_FILE("-fprofile-generate"),
    NO_FILE("-fprofile-instr-generate"),
    NO_FILE("-fprofile-instrument="),
    NO_FILE("-fprofile-instrument-path="),
    NO_FILE("-fprofile-instrument-use="),
    NO_FILE("-fprofile-prefix-"),
    NO_FILE("-fprofile-reproducible="),
    NO_FILE("-fprofile-update="),
    NO_FILE("-fprofile-values"),
    NO_FILE("-ftime-trace-granularity="),
    NO_FILE("-ftime-trace-verbose"),
};

/* After -Wp, a further comma starts another option. */
struct offcut_side_option offcut_side_option_at(char *const *words)
{
    struct offcut_option_match found = offcut_option_match(options, OFFCUT_COUNT(options), words);
    if (!found.option->meaning || (offcut_starts(words[0], "-Wp,") && strchr(found.value, ',')))
        return (struct offcut_side_option){ .word_count = 1 };
    return (struct offcut_side_option){ (enum offcut_nvcc_side_kind)found.option->meaning, found.word_count,
                                        found.option->detail & HAS_PATH ? found.value : NULL,
                                        found.option->detail & INTERNAL };
}

const char *offcut_side_extension(enum offcut_nvcc_side_kind kind)
{
    static const char *const extensions[OFFCUT_SIDE_KINDS] = {
        [OFFCUT_SIDE_DEPENDENCIES] = ".d",      [OFFCUT_SIDE_SPLIT_DWARF] = ".dwo",
        [OFFCUT_SIDE_COVERAGE_NOTES] = ".gcno", [OFFCUT_SIDE_STACK_USAGE] = ".su",
        [OFFCUT_SIDE_CALL_GRAPH] = ".ci",       [OFFCUT_SIDE_TIME_TRACE] = ".json",
    };
    return extensions[kind];
}

struct offcut_side_option offcut_side_option_with_path(const struct offcut_strv *argv)
{
    for (size_t i = 0; i < argv->count;) {
        struct offcut_side_option option = offcut_side_option_at(argv->items + i);
        if (option.path && option.kind != OFFCUT_SIDE_INPUT)
            return option;
        i += option.word_count;
    }
    return (struct offcut_side_option){ .kind = OFFCUT_SIDE_UNKNOWN };
}

/* Under -S, clang writes a .dwo in the working folder. The option itself stays, for with older compilers it
 * implies -g, which shows in the preprocessed text. */
void offcut_side_options_drop(struct offcut_strv *argv)
{
    struct offcut_strv kept = { .arena = argv->arena };
    for (size_t i = 0; i < argv->count;) {
        struct offcut_side_option option = offcut_side_option_at(argv->items + i);
        if (option.kind == OFFCUT_SIDE_TIME_TRACE)
            offcut_strv_add(&kept, "-ftime-trace");
        else if (option.kind == OFFCUT_SIDE_SPLIT_DWARF)
            offcut_strv_add_each(&kept, argv->items[i], "-gno-split-dwarf", NULL);
        else
            for (size_t k = 0; option.kind != OFFCUT_SIDE_DEPENDENCIES && k < option.word_count; k++)
                offcut_strv_add(&kept, argv->items[i + k]);
        i += option.word_count;
    }
    *argv = kept;
}
