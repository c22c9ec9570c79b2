#include "launch/doctor.h"

#include "base/file.h"
#include "base/scratch.h"
#include "driver/clang/hip_runtime.h"
#include "driver/nvcc/nvcc.h"
#include "format/amd/comgr_probe.h"
#include "launch/doctor_farm.h"
#include "launch/launch.h"
#include "launch/links.h"

#include <stdlib.h>

enum { OLDEST_CLANG = 15, NEWEST_CLANG_SOUGHT = 30 };

static const char probe_source[] =
    "#ifdef WITH_HEADERS\n"
    "#include <hip/hip_runtime.h>\n"
    "#elif !defined(__NVCC__)\n"
    "struct dim3 { unsigned x, y, z; };\n"
    "extern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);\n"
    "#endif\n"
    "__attribute__((global)) void first(int *p) { *p += 1; }\n"
    "__attribute__((global)) void second(int *p) { *p *= 3; }\n";

void offcut_doctor_find(struct offcut_strv *compilers)
{
    const char *rocm = getenv("ROCM_PATH");
    struct offcut_arena arena;
    struct offcut_strv names = { .arena = &arena }, seen = names;
    offcut_arena_open(&arena);
    offcut_strv_add_each(&names, "hipcc", "amdclang++", NULL);
    offcut_strv_printf(&names, "%s/bin/hipcc", rocm && *rocm ? rocm : "/opt/rocm");
    offcut_strv_printf(&names, "%s/bin/amdclang++", rocm && *rocm ? rocm : "/opt/rocm");
    for (int release = NEWEST_CLANG_SOUGHT; release >= OLDEST_CLANG; release--)
        offcut_strv_printf(&names, "clang++-%d", release);
    offcut_strv_add_each(&names, "clang++", "nvcc", NULL);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = offcut_links_find(&arena, names.items[i]);
        char *real = path ? realpath(path, NULL) : NULL;
        if (real && !offcut_strv_has(&seen, real)) {
            offcut_strv_add(&seen, real);
            offcut_strv_add(compilers, path);
        }
        free(real);
    }
    offcut_arena_close(&arena);
}

json_t *offcut_doctor_runtime_warning(const json_t *findings)
{
    struct offcut_comgr own = offcut_comgr_probe(NULL);
    const char *fault = own.verdict == OFFCUT_COMGR_FAULTY ? own.text : NULL;
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *comgr = json_object_get(json_array_get(findings, i), "comgr");
        const char *verdict = json_string_value(json_object_get(comgr, "verdict"));
        if (verdict && strcmp(verdict, offcut_comgr_verdict_name(OFFCUT_COMGR_FAULTY)) == 0)
            fault = json_string_value(json_object_get(comgr, "detail"));
    }
    struct offcut_buf text = { 0 };
    if (fault)
        offcut_buf_printf(&text,
                          "%s. Offcut does not compress for it unless told to. Run programs that have "
                          "compressed code all the same with AMD_COMGR_CACHE=0.",
                          fault);
    json_t *warning = offcut_json_text(fault ? offcut_buf_text(&text) : NULL);
    offcut_buf_free(&text);
    return warning;
}

static void set_text(json_t *result, const char *key, const char *text)
{
    (void)json_object_set_new(result, key,
                              offcut_json_span((struct offcut_span){ text, strcspn(text, "\n") }));
}

static void describe_runtime(const struct offcut_cc1 *compile, json_t *result)
{
    struct offcut_hip_runtime runtime = { .folders.arena = compile->front_end.arena };
    offcut_hip_runtime_of_compile(compile, &runtime);
    struct offcut_comgr comgr = offcut_comgr_probe(&runtime.folders);
    (void)json_object_set_new(result, "hip_release", json_integer(runtime.release));
    (void)json_object_set_new(result, "comgr",
                              json_pack("{s:s, s:o}", "verdict", offcut_comgr_verdict_name(comgr.verdict),
                                        "detail", offcut_json_text(comgr.text)));
}

static void read_versions(const struct offcut_strv *command, const char *scratch, json_t *result)
{
    struct offcut_arena arena;
    struct offcut_plan plan;
    struct offcut_recipe recipe;
    struct offcut_error err;
    enum offcut_reason reason;
    offcut_arena_open(&arena);
    if (!offcut_plan_ask(&arena, command, scratch, &plan, &err))
        set_text(result, "problem", err.text);
    else if (offcut_recipe_read(&plan, &recipe, &reason, &err) && recipe.device_count > 0)
        describe_runtime(recipe.devices[0].compile, result);
    if (plan.version.size)
        set_text(result, "version", plan.version.data);
    offcut_arena_close(&arena);
}

static bool try_compile(const struct offcut_settings *settings, const struct offcut_strv *command,
                        json_t *result)
{
    struct offcut_settings trial = *settings;
    trial.cache_on = false;
    trial.runner_timeout = offcut_doctor_runner_timeout(settings);
    trial.jobs = 2;
    trial.parts = 2;
    struct offcut_build build = { .settings = &trial };
    offcut_launch_run(&build, command->items);
    bool splits = build.outcome == OFFCUT_BUILT && !build.summary.signal && build.tally.parts_compiled == 2;
    if (splits) {
        (void)json_object_del(result, "problem");
        (void)json_object_set_new(result, "compression", offcut_json_text(build.compression));
        if (settings->runner)
            (void)json_object_set_new(result, "runner_problem", offcut_json_text(build.runner.problem));
    } else if (build.outcome == OFFCUT_FALLBACK) {
        set_text(result, "problem", build.detail.text);
    } else if (build.outcome != OFFCUT_NO_DEVICE_CODE) {
        set_text(result, "problem", offcut_buf_text(&build.log));
    }
    if (build.summary.signal)
        (void)json_object_set_new(result, "signal", json_integer(build.summary.signal));
    offcut_build_close(&build);
    return splits;
}

static bool probe(const struct offcut_settings *settings, const char *compiler, const char *scratch,
                  bool with_headers, json_t *result)
{
    struct offcut_strv command = { 0 };
    struct offcut_error err;
    offcut_strv_add_each(&command, compiler, "-O2", "--offload-arch=gfx90a", "--cuda-device-only",
                         "--gpu-bundle-output", "-c", "-x", "hip", NULL);
    offcut_strv_printf(&command, "%s/probe.cu", scratch);
    bool ready = offcut_strv_ok(&command, &err) &&
                 offcut_file_write(command.items[command.count - 1], offcut_span_of(probe_source), &err);
    offcut_strv_add(&command, "-o");
    offcut_strv_printf(&command, "%s/probe.hipfb", scratch);
    if (with_headers)
        offcut_strv_add(&command, "-DWITH_HEADERS");
    else
        offcut_strv_add_each(&command, "-nogpuinc", "-nogpulib", NULL);
    ready = ready && offcut_strv_ok(&command, &err);
    if (ready)
        read_versions(&command, scratch, result);
    else
        set_text(result, "problem", err.text);
    bool splits = ready && try_compile(settings, &command, result);
    offcut_strv_free(&command);
    return splits;
}

static bool probe_nvcc(const struct offcut_settings *settings, const char *compiler, const char *scratch,
                       json_t *result)
{
    struct offcut_strv command = { 0 };
    struct offcut_buf version = { 0 };
    struct offcut_error err;
    offcut_strv_add_each(&command, compiler, "--version", NULL);
    bool ready = offcut_process_check(&command, &version, &err);
    const char *release = strstr(offcut_buf_text(&version), "Cuda compilation tools");
    if (release)
        set_text(result, "version", release);
    offcut_strv_free(&command);
    offcut_strv_add_each(&command, compiler, "-c", "-o", NULL);
    offcut_strv_printf(&command, "%s/probe.o", scratch);
    offcut_strv_printf(&command, "%s/probe.cu", scratch);
    ready = ready && offcut_strv_ok(&command, &err) &&
            offcut_file_write(command.items[command.count - 1], offcut_span_of(probe_source), &err);
    if (!ready)
        set_text(result, "problem", err.text);
    bool splits = ready && try_compile(settings, &command, result);
    offcut_buf_free(&version);
    offcut_strv_free(&command);
    return splits;
}

json_t *offcut_doctor_examine(const struct offcut_settings *settings, const char *compiler)
{
    bool is_nvcc = offcut_driver_is_named(&offcut_nvcc_driver, compiler);
    json_t *result =
        json_pack("{s:o, s:s}", "compiler", offcut_json_text(compiler), "language", is_nvcc ? "cuda" : "hip");
    struct offcut_buf scratch = { 0 };
    struct offcut_error err;
    bool with_headers = false, splits = false;
    int lock;
    struct offcut_arena arena;
    offcut_arena_open(&arena);
    const char *real = offcut_links_find(&arena, compiler);
    compiler = real ? real : compiler;
    if (offcut_scratch_open(&scratch, &lock, &err)) {
        if (is_nvcc)
            splits = probe_nvcc(settings, compiler, scratch.data, result);
        else
            splits = (with_headers = probe(settings, compiler, scratch.data, true, result)) ||
                     (!json_object_get(result, "signal") &&
                      probe(settings, compiler, scratch.data, false, result));
        offcut_scratch_close(&scratch, lock);
    } else {
        set_text(result, "problem", err.text);
    }
    (void)json_object_set_new(result, "splits", json_boolean(splits));
    (void)json_object_set_new(result, "hip_headers", json_boolean(with_headers));
    offcut_buf_free(&scratch);
    offcut_arena_close(&arena);
    return result;
}
