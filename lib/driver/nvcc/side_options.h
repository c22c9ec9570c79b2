/* The options of a host compiler that have it write or read a known file besides the object, or record the
 * object's name. For those that do neither, see driver/host_options.h. */
#ifndef OFFCUT_DRIVER_NVCC_SIDE_OPTIONS_H
#define OFFCUT_DRIVER_NVCC_SIDE_OPTIONS_H

#include "base/option.h"

enum offcut_nvcc_side_kind {
    OFFCUT_SIDE_UNKNOWN,
    OFFCUT_SIDE_NO_FILE, /* such as counters, whose file the program writes */
    OFFCUT_SIDE_INPUT,
    OFFCUT_SIDE_DEPENDENCIES,
    OFFCUT_SIDE_SPLIT_DWARF,
    OFFCUT_SIDE_COVERAGE_NOTES,
    OFFCUT_SIDE_STACK_USAGE,
    OFFCUT_SIDE_CALL_GRAPH,
    OFFCUT_SIDE_TIME_TRACE,
    OFFCUT_SIDE_KINDS
};

struct offcut_side_option {
    enum offcut_nvcc_side_kind kind;
    size_t word_count;
    const char *path; /* of the file, if the option gives it */
    bool is_internal; /* it is how clang's driver tells the front end */
};

/* The option that starts at words[0], in a list that ends with NULL. */
struct offcut_side_option offcut_side_option_at(char *const *words);
/* What replaces the object's extension in the name of a file that is written. */
const char *offcut_side_extension(enum offcut_nvcc_side_kind kind);
/* The first option of the command that gives the path of a file to write; else one whose kind is unknown. */
struct offcut_side_option offcut_side_option_with_path(const struct offcut_strv *argv);
/* Changes a preprocessor's command so that it writes nothing but beside its output, even if it is made to
 * compile. The list must be in an arena. */
void offcut_side_options_drop(struct offcut_strv *argv);

#endif
