#include "driver/clang/hip_runtime.h"

#include "base/file.h"
#include "driver/outer_cache.h"
#include "format/amd/comgr_probe.h"
#include "target/arch.h"

#include <stdlib.h>

#define LIBRARY "libamdhip64.so"

enum { HIGHEST_ZSTD_LEVEL = 22, LEVEL_OF_MAX = 19 };

static unsigned value_of(const char *header, const char *definition)
{
    const char *found = strstr(header, definition);
    return found ? (unsigned)strtoul(found + strlen(definition), NULL, 10) : 0;
}

void offcut_hip_runtime_of_compile(const struct offcut_cc1 *cc1, struct offcut_hip_runtime *out)
{
    const struct offcut_strv *dirs = &cc1->inputs.search_dirs.list;
    struct offcut_error ignored;
    /* With several installed, serve the oldest: the order on the command line is not the search order. */
    for (size_t i = 0; i < dirs->count; i++) {
        struct offcut_buf text = { .arena = out->folders.arena };
        if (!offcut_file_read(offcut_arena_printf(text.arena, "%ship/hip_version.h", dirs->items[i]), &text,
                              &ignored))
            continue;
        unsigned found = OFFCUT_ROCM(value_of(offcut_buf_text(&text), "define HIP_VERSION_MAJOR"),
                                     value_of(offcut_buf_text(&text), "define HIP_VERSION_MINOR"));
        if (found && (!out->release || found < out->release))
            out->release = found;
        bool is_system = offcut_set_has(&cc1->inputs.system_dirs, offcut_span_of(dirs->items[i]));
        /* Its comgr will be run, which a plain -Iinclude in a checkout must not bring about. */
        if (is_system || *dirs->items[i] == '/')
            offcut_strv_printf(&out->folders, "%s..", dirs->items[i]);
        if (!is_system)
            break; /* -I comes before all system folders. */
    }
}

static void read_library(const char *path, struct offcut_hip_runtime *out)
{
    char *real = realpath(path, NULL), *end = NULL;
    if (!real)
        return;
    unsigned long major = 0;
    if (offcut_starts(offcut_path_name(real), LIBRARY "."))
        major = strtoul(offcut_path_name(real) + strlen(LIBRARY "."), &end, 10);
    if (major)
        out->release = (unsigned)OFFCUT_ROCM(major, *end == '.' ? strtoul(end + 1, NULL, 10) : 0);
    offcut_strv_add_span(&out->folders, offcut_path_dir(real));
    free(real);
}

void offcut_hip_runtime_of_link(const struct offcut_strv *job, struct offcut_hip_runtime *out)
{
    for (size_t i = 1; i < job->count; i++) {
        if (offcut_starts(offcut_path_name(job->items[i]), LIBRARY)) {
            read_library(job->items[i], out);
            return;
        }
    }
    bool searches = offcut_strv_has(job, "-lamdhip64");
    for (size_t i = 1; searches && i < job->count; i++) {
        static const struct offcut_option folder = { "-L", OFFCUT_JOINED | OFFCUT_SEPARATE, true, 0 };
        struct offcut_option_match found = offcut_option_match(&folder, 1, job->items + i);
        const char *path =
            found.option->meaning ? offcut_arena_printf(out->folders.arena, "%s/" LIBRARY, found.value) : "";
        if (offcut_file_is_regular(path)) {
            read_library(path, out);
            return;
        }
    }
}

static bool release_reads_compressed(unsigned release, unsigned min_rocm,
                                     const struct offcut_unit_recipe *unit)
{
    unsigned needed = OFFCUT_ROCM(6, 2);
    if (min_rocm && (!release || min_rocm < release))
        release = min_rocm;
    for (size_t i = 0; i < unit->entry_ids.count; i++)
        if (offcut_arch_is_generic(unit->entry_ids.items[i]))
            needed = OFFCUT_ROCM(7, 0);
    return release >= needed;
}

/* What the compiler would do by itself. */
static struct offcut_compression as_asked(const struct offcut_unit_recipe *unit)
{
    if (unit->wants_compression && unit->compression_level > 0)
        return (struct offcut_compression){ OFFCUT_COMPRESS_LEVEL,
                                            unit->compression_level < HIGHEST_ZSTD_LEVEL
                                                ? unit->compression_level
                                                : HIGHEST_ZSTD_LEVEL };
    return (struct offcut_compression){ .mode = unit->wants_compression ? OFFCUT_COMPRESS_FAST
                                                                        : OFFCUT_COMPRESS_OFF };
}

static int level_of(struct offcut_compression how)
{
    return how.mode == OFFCUT_COMPRESS_MAX ? LEVEL_OF_MAX : how.mode == OFFCUT_COMPRESS_LEVEL ? how.level : 0;
}

static void warn_of_named_mode(struct offcut_build *build, struct offcut_compression asked)
{
    struct offcut_compression named = build->settings->overruled.compression;
    if ((named.mode == OFFCUT_COMPRESS_OFF) == (asked.mode == OFFCUT_COMPRESS_OFF) &&
        level_of(named) == level_of(asked))
        return;
    struct offcut_buf advice = { .arena = &build->arena };
    offcut_buf_printf(&advice, "pass --%soffload-compress", named.mode == OFFCUT_COMPRESS_OFF ? "no-" : "");
    if (level_of(named))
        offcut_buf_printf(&advice, " --offload-compression-level=%d", level_of(named));
    offcut_outer_cache_warn(build, "OFFCUT_COMPRESS", offcut_buf_text(&advice));
}

struct offcut_compression offcut_hip_runtime_compression(struct offcut_build *build,
                                                         const struct offcut_unit_recipe *unit,
                                                         const struct offcut_hip_runtime *runtime,
                                                         bool declined)
{
    struct offcut_hip_runtime own = { .folders.arena = &build->arena };
    if (!runtime) {
        offcut_hip_runtime_of_compile(unit->devices[0].compile, &own);
        runtime = &own;
    }
    const struct offcut_settings *settings = build->settings;
    struct offcut_compression how = settings->compress_auto ? as_asked(unit) : settings->compression;
    bool undecided = settings->compress_auto && !unit->wants_compression && !declined;
    if (settings->overruled.names_mode)
        warn_of_named_mode(build, how);
    else if (undecided && !release_reads_compressed(runtime->release, 0, unit) &&
             release_reads_compressed(runtime->release, settings->overruled.min_rocm, unit))
        offcut_outer_cache_warn(build, "OFFCUT_MIN_ROCM", "pass --offload-compress");

    if (undecided && !settings->outer_cache &&
        release_reads_compressed(runtime->release, settings->min_rocm, unit) &&
        offcut_comgr_probe(&runtime->folders).verdict == OFFCUT_COMGR_SOUND)
        return (struct offcut_compression){ .mode = OFFCUT_COMPRESS_FAST };
    if (how.mode == OFFCUT_COMPRESS_OFF)
        return how;
    struct offcut_comgr comgr = offcut_comgr_probe(&runtime->folders);
    if (comgr.verdict == OFFCUT_COMGR_FAULTY)
        offcut_build_warn(build, "%s, so programs that use it may run the wrong kernels; build without %s",
                          comgr.text, settings->compress_auto ? "--offload-compress" : "OFFCUT_COMPRESS");
    return how;
}
