/* clang can link only bitcode into a compile, so the parts that miss the cache first pass through an
 * assembler, several to a process. */
#include "driver/clang/parts.h"

#include "base/file.h"
#include "driver/heap.h"
#include "exec/kernel_times.h"

#include <unistd.h>

/* About three times the cost of starting the assembler, and soon done, so that compiles can begin. */
enum { BATCH_BYTES = 1 << 21, BATCH_PARTS = 256 };

/* Below this, a further process costs every cold build more than it saves an edit. */
enum { LEAST_TO_CUT = 2 * OFFCUT_PROCESS_COST };

struct batch {
    struct offcut_device *device;
    struct offcut_job *job;
    struct offcut_device_part *first;
    size_t bytes, count;
};

static bool assemble(void *owner)
{
    const struct batch *batch = owner;
    struct offcut_build *build = batch->device->step.build;
    struct offcut_strv argv = { .arena = &build->arena };
    struct offcut_buf log = { .arena = &build->arena };
    offcut_cc1_assembler(batch->device->step.cc1, &argv);
    size_t first_input = argv.count;
    for (struct offcut_device_part *part = batch->first; part; part = part->next_in_batch)
        if (!offcut_action_is_cached(&part->action))
            offcut_strv_add(&argv, part->text);
    struct offcut_command command = { .argv = &argv,
                                      .env = offcut_heap_env(OFFCUT_HEAP_GROWING),
                                      .log = &log };
    if (argv.count > first_input &&
        !offcut_build_check_call(build, offcut_device_label(batch->device, "assemble"), command,
                                 OFFCUT_REASON_PART_FAILED))
        return false;
    for (size_t i = first_input; i < argv.count; i++)
        (void)unlink(argv.items[i]);
    /* Invalid debug information is only a warning, and is then dropped. */
    return !log.size ||
           offcut_build_refuse(build, OFFCUT_REASON_PART_FAILED, "a part is not valid IR: %s", log.data);
}

static struct batch *add_batch(struct offcut_device *device)
{
    struct offcut_build *build = device->step.build;
    struct batch *batch = offcut_arena_new(&build->arena, 1, sizeof *batch);
    if (batch)
        *batch = (struct batch){ device, .job = offcut_job_add(&build->graph, "gather parts",
                                                               OFFCUT_PRIORITY_ASSEMBLER, assemble, batch) };
    return batch;
}

static const char *add_temporary(struct offcut_action *action, const char *extension)
{
    const char *path = offcut_build_text(action->build, "%s.%s", action->prefix, extension);
    offcut_strv_add(&action->temporaries, path);
    return path;
}

/* From clang 21 on, the new driver optimises twice even without -fgpu-rdc. The module is split before the
 * first time, and each part goes through both. */
static void describe_commands(const struct offcut_device *device, const struct offcut_split *split,
                              struct offcut_action *action)
{
    const struct offcut_mode *mode = device->unit->mode;
    struct offcut_strv argv = { .arena = &action->build->arena }, kept = { .arena = argv.arena };
    const char *input = add_temporary(action, "bc");
    offcut_cc1_assembler(device->step.cc1, &argv);
    offcut_action_command(action, &argv, OFFCUT_COMMAND_IMPLIED | OFFCUT_COMMAND_LITERAL);
    offcut_strv_free(&argv);
    if (mode->compiler_passes) {
        const char *output = mode->linker_passes ? add_temporary(action, "opt.bc") : action->paths[0];
        offcut_cc1_part_compiler(device->step.cc1, input, output, &argv);
        offcut_action_command(action, &argv, 0);
        offcut_strv_free(&argv);
        input = output;
    }
    if (mode->linker_passes) {
        /* The linker would make each copy local, and a constant would have several addresses. */
        offcut_ir_writer_shared_copies(split->writer, &kept);
        offcut_lto_part_compiler(&device->recipe->lto, &kept, input, action->paths[0], &argv);
        offcut_action_command(action, &argv, 0);
        offcut_strv_free(&argv);
    }
}

static void add_part(struct offcut_device *device, const struct offcut_split *split, uint32_t number,
                     struct offcut_span text, struct batch *batch)
{
    struct offcut_build *build = device->step.build;
    struct offcut_device_part *part = &device->parts[number];
    struct offcut_action *action = &part->action;
    uint64_t cost = split->partition.parts[number].cost;
    /* The scan of the sources misses a directive that is made of pieces, and a link has no sources. */
    bool includes_file = offcut_scan_mentions_file_directive(text);
    if (includes_file)
        offcut_action_forgo_cache(&device->step.action, "assembly in device code includes a file");
    offcut_action_open(action, build,
                       offcut_build_text(build, "%s part %u (estimate %.2f s)", device->step.cc1->processor,
                                         number, (double)cost / 1e6),
                       offcut_build_text(build, "%s-%spart%u", device->step.prefix,
                                         device->ties_all_pointers ? "tied-" : "", number),
                       OFFCUT_ACTION_IS_PART |
                           (includes_file ? OFFCUT_ACTION_UNCACHED : OFFCUT_ACTION_TRAVELS));
    part->text = offcut_build_text(build, "%s.ll", action->prefix);
    action->paths[0] = offcut_build_text(build, "%s.o", action->prefix);
    action->env = offcut_heap_env(OFFCUT_HEAP_GROWING);
    action->reason = OFFCUT_REASON_PART_FAILED;
    action->needs = batch->job;
    action->priority = cost;
    offcut_action_input(action, part->text, text);
    describe_commands(device, split, action);
    if (!offcut_action_add(action))
        return;
    part->next_in_batch = batch->first;
    batch->first = part;
    batch->bytes += text.size;
    batch->count++;
}

static void drop_accounts(void *owner)
{
    json_decref(((struct offcut_device *)owner)->accounts);
}

static bool add_parts(struct offcut_device *device, const struct offcut_split *split,
                      struct offcut_error *err)
{
    struct offcut_build *build = device->step.build;
    struct offcut_buf text = { .arena = &build->arena };
    struct batch *batch = NULL;
    device->parts = offcut_arena_new(&build->arena, split->partition.part_count, sizeof *device->parts);
    if (!device->parts ||
        !(device->ties_all_pointers || offcut_arena_defer(&build->arena, drop_accounts, device)))
        return offcut_fail_memory(err);
    drop_accounts(device);
    device->accounts = offcut_split_accounts(split);
    device->shares = offcut_kernel_times_divide(build, &split->module.graph, &split->partition);
    for (device->part_count = 0; device->part_count < split->partition.part_count; device->part_count++) {
        struct offcut_buf *patches = &device->parts[device->part_count].patches;
        patches->arena = &build->arena;
        offcut_buf_resize(&text, 0);
        if (!offcut_ir_writer_part(split->writer, device->part_count, &text,
                                   device->unit->vendor->patches ? patches : NULL, err))
            return false;
        if (!batch && !(batch = add_batch(device)))
            return offcut_fail_memory(err);
        add_part(device, split, device->part_count, offcut_buf_span(&text), batch);
        if (batch->bytes >= BATCH_BYTES || batch->count >= BATCH_PARTS) {
            offcut_job_release(&build->graph);
            batch = NULL;
        }
    }
    offcut_job_release(&build->graph);
    offcut_buf_free(&text);
    return true;
}

static bool has_assumptions(const struct offcut_device *device)
{
    return device->assumptions.kernels.list.count || device->assumptions.functions.list.count;
}

bool offcut_parts_are_confirmed(const struct offcut_device *device)
{
    if (!has_assumptions(device))
        return true;
    for (uint32_t i = 0; i < device->part_count; i++)
        if (i != device->assumptions.tied_part &&
            !device->unit->vendor->confirms(device, offcut_buf_span(&device->parts[i].action.files[0])))
            return false;
    (void)unlink(device->module);
    return true;
}

bool offcut_parts_split(void *owner)
{
    struct offcut_device *device = owner;
    struct offcut_build *build = device->step.build;
    const struct offcut_cc1 *cc1 = device->step.cc1;
    const struct offcut_mode *mode = device->unit->mode;
    const struct offcut_split_options options = {
        .parts = build->settings->parts,
        .least_to_cut = LEAST_TO_CUT,
        .pipeline = { .internalizes = cc1->internalizes && cc1->optimizes,
                      .linker_internalizes = mode->compiler_passes && mode->linker_passes &&
                                             !cc1->internalizes && cc1->optimizes,
                      .inlines_all = cc1->inlines_all,
                      .unoptimized = !cc1->optimizes,
                      .compresses_debug_info = cc1->compresses_debug_info,
                      .linked = !mode->compiler_passes,
                      .assumes_direct_calls = !device->ties_all_pointers },
    };
    struct offcut_view view;
    struct offcut_split split = { 0 };
    struct offcut_error err;
    bool ok = offcut_view_open(device->module, &view, &err) &&
              offcut_split_open(device->module, view.bytes, &options, &split, &err);
    if (ok && device->unit->vendor->inspect)
        device->unit->vendor->inspect(device, &split);
    device->assumptions = (struct offcut_ir_assumptions){ .kernels.list.arena = &build->arena,
                                                          .functions.list.arena = &build->arena };
    ok = ok && (device->whole ||
                (offcut_ir_list_assumptions(&split.module, &split.partition, &device->assumptions, &err) &&
                 add_parts(device, &split, &err)));
    offcut_split_close(&split);
    offcut_view_close(&view);
    if (!has_assumptions(device))
        (void)unlink(device->module);
    if (ok && !device->whole && !device->ties_all_pointers)
        offcut_step_record_inputs(&device->step);
    return ok || (err.code == OFFCUT_EFORMAT
                      ? offcut_device_forgo_parts(device, OFFCUT_REASON_UNREADABLE_IR, err.text)
                      : offcut_build_fail(build, &err));
}
