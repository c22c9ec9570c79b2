#include "driver/toolkit.h"

#include "base/option.h"
#include "format/nvidia/fatbin.h"

#include <stdlib.h>

#define OLDEST_RELEASE OFFCUT_CUDA(12, 0)
#define FIRST_UNKNOWN_RELEASE OFFCUT_CUDA(14, 0)
/* Drivers read zstd from 12.4 on, but a program built with any 12.x may meet the driver of 12.0. */
#define FIRST_RELEASE_FOR_ZSTD OFFCUT_CUDA(13, 0)

unsigned offcut_toolkit_release(struct offcut_build *build, const char *program)
{
    struct offcut_strv argv = { .arena = &build->arena };
    struct offcut_action query;
    offcut_strv_add_each(&argv, program, "--version", NULL);
    offcut_action_open(&query, build, "toolkit release", build->scratch, OFFCUT_ACTION_UNCACHED);
    offcut_action_command(&query, &argv, 0);
    const char *found =
        offcut_action_execute(&query) ? strstr(offcut_buf_text(&query.out), ", release ") : NULL;
    char *number = NULL;
    unsigned major = found ? (unsigned)strtoul(found + strlen(", release "), &number, 10) : 0;
    return major && *number == '.' ? OFFCUT_CUDA(major, (unsigned)strtoul(number + 1, NULL, 10)) : 0;
}

bool offcut_toolkit_check(struct offcut_build *build, unsigned release)
{
    if (release >= OLDEST_RELEASE && release < FIRST_UNKNOWN_RELEASE)
        return true;
    if (release == 0)
        return offcut_build_refuse(build, OFFCUT_REASON_UNKNOWN_TOOLKIT,
                                   "the CUDA toolkit does not name its release");
    return offcut_build_refuse(build, OFFCUT_REASON_UNKNOWN_TOOLKIT,
                               "this is CUDA %u.%u, and only 12 and 13 are known",
                               release / OFFCUT_CUDA(1, 0), release % OFFCUT_CUDA(1, 0));
}

static bool has_compression_options(const struct offcut_strv *argv)
{
    return offcut_option_find(argv, OFFCUT_NAMES("compress"));
}

static struct offcut_compression compression_of(const struct offcut_settings *settings)
{
    return settings->compress_auto ? (struct offcut_compression){ .mode = OFFCUT_COMPRESS_FAST }
                                   : settings->compression;
}

static bool is_left_to_compiler(const struct offcut_settings *settings, const struct offcut_strv *argv)
{
    return settings->outer_cache || (settings->compress_auto && has_compression_options(argv));
}

const char *offcut_toolkit_compression_name(const struct offcut_settings *settings,
                                            const struct offcut_strv *argv)
{
    return is_left_to_compiler(settings, argv) ? "compiler"
                                               : offcut_compression_name(compression_of(settings));
}

static enum offcut_nvcodec codec_of(const struct offcut_fatbinary *self)
{
    return self->release >= FIRST_RELEASE_FOR_ZSTD ? OFFCUT_NVCODEC_ZSTD : OFFCUT_NVCODEC_LZ4;
}

static bool compress(void *owner)
{
    struct offcut_fatbinary *self = owner;
    struct offcut_build *build = self->run.build;
    struct offcut_error err;
    return offcut_nvfatbin_recompress(offcut_buf_span(&self->run.files[0]), compression_of(build->settings),
                                      codec_of(self), self->container, &err) ||
           offcut_build_blame(build, &err);
}

struct offcut_job *offcut_fatbinary_add(struct offcut_fatbinary *self, struct offcut_build *build)
{
    bool as_planned = is_left_to_compiler(build->settings, &self->argv);
    build->compression = offcut_toolkit_compression_name(build->settings, &self->argv);
    if (!as_planned && !has_compression_options(&self->argv))
        offcut_strv_add(&self->argv, "-compress=false");
    offcut_action_open(&self->run, build, "fatbinary", build->scratch,
                       OFFCUT_ACTION_UNCACHED | OFFCUT_ACTION_CARELESS);
    self->run.env = self->env;
    self->run.paths[0] = self->output;
    self->run.reason = OFFCUT_REASON_JOB_FAILED;
    offcut_action_command(&self->run, &self->argv, 0);
    self->container = as_planned ? &self->run.files[0] : &self->compression.files[0];
    if (!offcut_action_execute(&self->run) || as_planned)
        return NULL;
    offcut_driver_open_compression(&self->compression, build, "compress", compression_of(build->settings),
                                   compress, self);
    offcut_action_setting(&self->compression, "NVIDIA's codec", codec_of(self));
    offcut_action_input(&self->compression, NULL, offcut_buf_span(&self->run.files[0]));
    return offcut_action_add(&self->compression);
}
