/* The launcher's settings. Each is a key in the files of config_file.h, and a variable: OFFCUT_ and the key
 * in capitals. An empty variable counts as unset. A new setting is a field here, a row in settings.c and a
 * row in share/doc/settings.md. */
#ifndef OFFCUT_CONFIG_SETTINGS_H
#define OFFCUT_CONFIG_SETTINGS_H

#include "base/strv.h"
#include "config/config_file.h"
#include "config/url.h"
#include "format/compression.h"
#include "target/release.h"

#include <stdint.h>

#define OFFCUT_MEMORY_UNCHECKED UINT64_MAX /* as `job_memory` */

enum offcut_preambles { OFFCUT_PREAMBLES_AUTO, OFFCUT_PREAMBLES_ALWAYS, OFFCUT_PREAMBLES_NEVER };

/* What was set, and is ignored behind another cache. */
struct offcut_overruled {
    bool names_mode;
    struct offcut_compression compression; /* if names_mode */
    unsigned min_rocm;
    uint32_t parts;
};

struct offcut_settings {
    uint32_t jobs;         /* 0: ask the jobserver or the machine's slots */
    uint64_t job_memory;   /* see offcut_memory_open() */
    uint32_t parts;        /* per architecture; 0: ask the cost model */
    const char *cache_dir; /* NULL if no folder can be named */
    bool cache_on;
    uint64_t cache_size;
    enum offcut_preambles preambles;
    bool compress_auto;
    struct offcut_compression compression; /* unless compress_auto */
    unsigned min_rocm;                     /* 0 if unset */
    bool strict, verify;
    const char *report, *trace;           /* NULL if unset */
    struct offcut_remote_options remote;  /* its location is NULL if unset */
    const char *runner;                   /* NULL if unset */
    uint32_t runner_jobs, runner_timeout; /* 0: see runner.c */
    const char *trusted_projects;         /* NULL if unset */

    const char *outer_cache; /* its name, or NULL; see outer_cache.h */
    struct offcut_overruled overruled;

    struct offcut_setting_value *values;                      /* one per row; they own the strings above */
    struct offcut_config_file files[OFFCUT_FROM_ENVIRONMENT]; /* by origin */
    struct offcut_strv warnings;
};

/* One setting, for display. */
struct offcut_setting_view {
    const char *key;
    char variable[64];
    const char *value; /* NULL if unset; never holds a secret */
    enum offcut_origin origin;
    const char *path; /* NULL unless it comes from a file */
    unsigned line;
};

/* Free *out after a failure too. */
bool offcut_settings_read(struct offcut_settings *out, struct offcut_error *err);
void offcut_settings_free(struct offcut_settings *settings);

/* False past the last setting. Without `settings`, it gives the default. */
bool offcut_settings_view(const struct offcut_settings *settings, size_t index,
                          struct offcut_setting_view *out);

#endif
