/* Plans in which the linker compiles device code. The input is the driver's plan, and after a form feed what
 * the linker wrapper prints when it is asked for its jobs. Nothing is run. */
#include "driver/clang/hip_runtime.h"
#include "driver/clang/linker_wrapper.h"
#include "driver/clang/plan/expansion.h"
#include "driver/clang/plan/link_recipe.h"

#include "fuzz.h"

#define SCRATCH "/t m"

static void derive_commands(const struct offcut_device_recipe *device)
{
    const struct offcut_lto *lto = &device->lto;
    struct offcut_strv argv = { .arena = lto->options.arena };
    FUZZ_CHECK(lto->processor && strcmp(device->code_object, lto->output) == 0);
    offcut_lto_resolver(lto, "module.bc", &argv);
    offcut_lto_part_compiler(lto, &lto->files, "part.bc", "part.o", &argv); /* Any text serves as symbols. */
}

static void read_link(const struct offcut_strv *jobs, size_t bundler)
{
    struct offcut_link_recipe link;
    struct offcut_error err;
    enum offcut_reason reason = OFFCUT_REASON_NONE;
    bool understood = offcut_link_recipe_read(jobs, bundler, &link, &reason, &err);
    FUZZ_CHECK(understood ? link.unit.output && link.unit.device_count > 0
                          : offcut_reason_name(reason) != NULL);
    for (size_t i = 0; understood && i < link.unit.device_count; i++)
        derive_commands(&link.unit.devices[i]);
}

/* One twin's outputs are linked to the other's, argument by argument. */
static void check_twins(const struct offcut_strv *jobs, size_t count)
{
    size_t *next = calloc(count + 1, sizeof *next);
    FUZZ_CHECK(next);
    offcut_link_find_twins(jobs, count, next);
    for (size_t i = 0; i < count; i++) {
        const struct offcut_strv *job = &jobs[i], *twin = &jobs[next[i]];
        FUZZ_CHECK(next[i] == 0 || (next[i] > i && next[i] < count && twin->count == job->count));
        for (size_t a = 0; next[i] && a < job->count; a++)
            FUZZ_CHECK(offcut_link_bundler_output(job->items[a])
                           ? offcut_link_bundler_output(twin->items[a]) != NULL
                           : strcmp(job->items[a], twin->items[a]) == 0);
    }
    free(next);
}

static bool expand(struct offcut_plan *plan, struct offcut_span log)
{
    bool ok = true;
    for (size_t i = 0; ok && i < plan->count; i++) {
        struct offcut_expansion expansion = { .plan = plan, .scratch = SCRATCH, .packager = i };
        struct offcut_error err;
        enum offcut_reason reason = OFFCUT_REASON_UNKNOWN_PLAN;
        if (offcut_expansion_find(&expansion))
            ok = offcut_linker_wrapper_read_log(plan->arena, log, SCRATCH, &expansion.links, &err) &&
                 offcut_expansion_apply(&expansion, &reason, &err);
        FUZZ_CHECK(ok || offcut_reason_name(reason));
    }
    return ok;
}

static void read_plan(struct offcut_arena *arena, struct offcut_span text, struct offcut_span log)
{
    struct offcut_plan plan;
    struct offcut_recipe recipe = { 0 };
    struct offcut_error err;
    enum offcut_reason reason;
    size_t bundler;
    if (offcut_plan_parse(arena, text, &plan, &err) && expand(&plan, log) &&
        offcut_recipe_read(&plan, &recipe, &reason, &err) &&
        offcut_link_find_bundler(&recipe, &bundler, &reason, &err) && bundler < plan.count) {
        check_twins(plan.jobs, bundler);
        read_link(plan.jobs, bundler);
        struct offcut_hip_runtime runtime = { .folders.arena = arena };
        offcut_hip_runtime_of_link(&plan.jobs[plan.count - 1], &runtime);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct offcut_span text = { (const char *)data, size }, log = text;
    const char *feed = offcut_span_find(text, "\f");
    if (feed) {
        log = offcut_span_between(feed + 1, text.data + size);
        text = offcut_span_between(text.data, feed);
    }
    struct offcut_arena arena;
    offcut_arena_open(&arena);
    read_plan(&arena, text, log);
    struct offcut_plan links = { 0 };
    struct offcut_error err;
    if (offcut_linker_wrapper_read_log(&arena, log, SCRATCH, &links, &err) && links.count > 0)
        read_link(links.jobs, links.count - 1);
    offcut_arena_close(&arena);
    return 0;
}
