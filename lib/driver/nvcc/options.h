/* The few options of nvcc that its dry run does not show the effect of. */
#ifndef OFFCUT_DRIVER_NVCC_OPTIONS_H
#define OFFCUT_DRIVER_NVCC_OPTIONS_H

#include "base/strv.h"
#include "exec/reason.h"

struct offcut_nvcc_options {
    bool is_query; /* the command compiles nothing, or is about what nvcc prints */
    enum offcut_reason refusal;
    const char *refused; /* the option that is the cause of `refusal` */
    const char *stream;  /* a file that is a pipe or the like, which even a dry run may use up; or NULL */

    const char *output, *output_dir, *depfile_target; /* NULL if not given */
    bool depfile_phony, depfile_omits_system;
};

/* Reads options files, NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS in, into the arena of `args`. `env` is as in
 * offcut_command. Fails if an options file cannot be read, which is for nvcc to report. */
bool offcut_nvcc_options_read(const struct offcut_strv *args, const struct offcut_strv *env,
                              struct offcut_nvcc_options *out, struct offcut_error *err);

#endif
