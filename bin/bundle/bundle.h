/* The commands of offcut-bundle, and what they share. Each takes its own name as argv[0]. */
#ifndef OFFCUT_BIN_BUNDLE_H
#define OFFCUT_BIN_BUNDLE_H

#include "common/cli.h"

#include "base/file.h"
#include "format/amd/comgr_probe.h"
#include "format/fatbin.h"
#include "format/inventory.h"
#include "format/nvidia/fatbin.h"

#define BUNDLE_TOOL "offcut-bundle"

/* A command numbers its own long options from BUNDLE_OWN_OPTIONS on. */
enum { BUNDLE_VERSION = 256, BUNDLE_MAX_SIZE, BUNDLE_OWN_OPTIONS };

/* The last rows of every table of options. */
#define BUNDLE_COMMON_OPTIONS                                                                     \
    { "max-size", required_argument, NULL, BUNDLE_MAX_SIZE }, { "help", no_argument, NULL, 'h' }, \
        { "version", no_argument, NULL, BUNDLE_VERSION },                                         \
    {                                                                                             \
        0                                                                                         \
    }

int bundle_create(int argc, char **argv);
int bundle_list(int argc, char **argv);
int bundle_extract(int argc, char **argv);
int bundle_repack(int argc, char **argv);
/* Takes the command line of clang-offload-bundler. */
int bundle_with_clang_flags(int argc, char **argv);

/* Handles what getopt_long() returned, if the command has no case for it. False if the command is to end with
 * *status. */
bool bundle_common_option(int option, char **argv, uint64_t *max_size, int *status);
/* The value of --codec. For auto, *out is NULL. */
bool bundle_codec_parse(const char *name, const enum offcut_nvcodec **out, struct offcut_error *err);
/* Prints the error, and returns the status for its kind. */
int bundle_error(const struct offcut_error *err);
/* Prints the error of each container that has one, and returns the status. */
int bundle_report(const char *path, const struct offcut_inventory *inventory);

/* Whether a bundle is to stay plain unless the user names a mode. With no comgr at all it is for another
 * machine, of which nothing is known. */
bool bundle_comgr_is_unsafe(const struct offcut_comgr *comgr);
/* Says why the file's bundles are plain, or that they are at risk if they are compressed and comgr is faulty.
 */
void bundle_warn_of_comgr(const char *path, const struct offcut_comgr *comgr, bool is_compressed);

struct bundle_inputs {
    struct offcut_view *views;
    struct offcut_fatbin_input *items;
    size_t count;
};

/* Refuses an input that is also one of the outputs. Close *out after a failure too. */
bool bundle_inputs_open(char *const paths[], size_t count, char *const outputs[], size_t output_count,
                        struct bundle_inputs *out, struct offcut_error *err);
void bundle_inputs_close(struct bundle_inputs *inputs);

#endif
