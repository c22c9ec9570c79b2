/* Repacks the files of a wheel, and keeps its RECORD true. Errors start with WHEEL or WHEEL/MEMBER. */
#ifndef OFFCUT_REPACK_WHEEL_H
#define OFFCUT_REPACK_WHEEL_H

#include "format/wheel/record.h"
#include "format/wheel/zip.h"
#include "repack/detect.h"
#include "repack/input.h"
#include "repack/output.h"

/* What all outputs need to know of the input. The arrays have an item for each member. */
struct offcut_wheel_input {
    const char *path;
    struct offcut_zip zip;
    struct offcut_wheel_file {
        bool has_code;     /* and is not excluded */
        uint64_t checksum; /* of its contents */
    } * files;
    struct offcut_record_row *rows;
    size_t record; /* the member that is RECORD, if any has code */
    bool has_code, has_true_record;
    struct offcut_strv warnings;
};

/* Whether a file that is not excluded has code to repack. If none has, adds warnings as offcut_detect_code()
 * does. It unpacks only as many files as it must. */
bool offcut_wheel_has_code(struct offcut_span bytes, const char *path,
                           const struct offcut_repack_options *options, bool *found,
                           struct offcut_strv *warnings, struct offcut_error *err);

/* Borrows the bytes and the path. Free *out after a failure too. */
bool offcut_wheel_input_read(struct offcut_span bytes, const char *path,
                             const struct offcut_repack_options *options, struct offcut_wheel_input *out,
                             struct offcut_error *err);
/* As offcut_input_devices(), for all its files. */
bool offcut_wheel_input_devices(const struct offcut_wheel_input *wheel, uint64_t limit,
                                struct offcut_set *devices, struct offcut_error *err);
/* Writes a wheel to the open output, and checks it. Free result->warnings after a failure too. */
bool offcut_wheel_input_repack(const struct offcut_wheel_input *wheel,
                               const struct offcut_repack_options *options, struct offcut_output *output,
                               struct offcut_repack_result *result, struct offcut_error *err);
/* Accepts a zeroed one. */
void offcut_wheel_input_free(struct offcut_wheel_input *wheel);

#endif
