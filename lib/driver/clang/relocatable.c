#include "driver/clang/relocatable.h"

#include "base/file.h"
#include "driver/clang/device.h"
#include "driver/heap.h"

#include <ctype.h>
#include <unistd.h>

/* Puts each module where the plan's later jobs look for it. */
bool offcut_relocatable_deliver(void *owner)
{
    struct offcut_unit *unit = owner;
    const struct offcut_unit_recipe *recipe = unit->recipe;
    unit->fat_binary = &unit->package;
    for (size_t i = 0; i < recipe->device_count; i++) {
        const struct offcut_step *step = &unit->devices[i].step;
        const char *path = recipe->devices[i].code_object;
        if (path == recipe->output)
            unit->fat_binary = &step->action.files[0];
        else if (!(offcut_plan_is_temporary(&unit->command->plan, path)
                       ? offcut_build_write
                       : offcut_build_publish)(unit->build, path, offcut_buf_span(&step->action.files[0])))
            return false;
    }
    return !recipe->bundler || (offcut_build_check_call(unit->build, "package",
                                                        (struct offcut_command){ .argv = recipe->bundler },
                                                        OFFCUT_REASON_JOB_FAILED) &&
                                offcut_build_read(unit->build, recipe->host->gpu_binary, &unit->package));
}

/* What lld has resolved for one architecture. */
struct resolution {
    struct offcut_device *device;
    const char *bitcode;
    struct offcut_cc1 tool; /* the step's, with the module's triple */
    struct offcut_buf log;
};

static bool run_tool(const struct offcut_device *device, const char *what, const struct offcut_strv *argv,
                     struct offcut_buf *log)
{
    struct offcut_command command = { .argv = argv, .env = offcut_heap_env(OFFCUT_HEAP_GROWING), .log = log };
    return offcut_build_check_call(device->step.build, offcut_device_label(device, what), command,
                                   OFFCUT_REASON_PART_FAILED);
}

/* No input has code for this architecture, or none that is used. */
static bool link_nothing(void *owner)
{
    const struct resolution *self = owner;
    const struct offcut_lto *lto = &self->device->recipe->lto;
    struct offcut_action *step = &self->device->step.action;
    struct offcut_strv argv = { .arena = &step->build->arena };
    offcut_strv_extend(&argv, &lto->options);
    offcut_strv_extend(&argv, &lto->inputs);
    offcut_strv_add_each(&argv, "-o", self->bitcode, NULL);
    return run_tool(self->device, "link", &argv, &step->log) &&
           offcut_build_read(step->build, self->bitcode, &step->files[0]);
}

/* What a compile's options would have told, had it been this command's. */
static bool check_module(struct offcut_build *build, const char *path)
{
    struct offcut_view view;
    struct offcut_error err;
    bool ok = offcut_view_open(path, &view, &err) || offcut_build_fail(build, &err);
    /* Under ThinLTO each input stays a module of its own, and the last overwrites the linker's. */
    if (ok && !offcut_span_find(view.bytes, "\nsource_filename = \"ld-temp.o\"\n"))
        ok = offcut_build_refuse(build, OFFCUT_REASON_OPTION, "device code is compiled for ThinLTO");
    if (ok &&
        (offcut_span_find(view.bytes, " sanitize_address ") || offcut_span_find(view.bytes, "\n@__profc_")))
        ok = offcut_build_refuse(build, OFFCUT_REASON_INSTRUMENTATION, "device code is instrumented");
    offcut_view_close(&view);
    return ok;
}

/* No job of a link names the triple, which from clang 24 on has the processor. It is in the bitcode's table
 * of strings, where nothing parts it from its neighbours. The disassembler warns if it is given the wrong
 * one. */
static void take_triple(struct resolution *self, struct offcut_span bitcode)
{
    static const char start[] = "amdgpu", end[] = "-amd-amdhsa";
    const char *last = bitcode.data + bitcode.size;
    for (const char *at; (at = offcut_span_find(bitcode, start));) {
        const char *rest = at + strlen(start);
        while (rest < last && (isxdigit((unsigned char)*rest) || *rest == '.'))
            rest++;
        bitcode = offcut_span_between(at + 1, last);
        if (offcut_span_starts(offcut_span_between(rest, last), end))
            self->tool.triple =
                offcut_build_text(self->device->step.build, "%.*s%s", (int)(rest - at), at, end);
    }
}

static struct offcut_strv disassembler(const struct resolution *self)
{
    const struct offcut_cc1 *tool = self->device->step.cc1;
    struct offcut_strv argv = { .arena = self->log.arena };
    offcut_strv_add_each(&argv, tool->back_end.items[0], "-cc1", "-triple", tool->triple, "-emit-llvm",
                         "-disable-llvm-passes", "-disable-llvm-verifier", "-o", self->device->module, "-x",
                         "ir", self->bitcode, NULL);
    return argv;
}

static bool make_code(void *owner)
{
    const struct resolution *self = owner;
    struct offcut_device *device = self->device;
    struct offcut_build *build = device->step.build;
    struct offcut_strv argv = disassembler(self);
    struct offcut_buf log = { .arena = &build->arena };
    if (!run_tool(device, "disassemble", &argv, &log))
        return false;
    (void)unlink(self->bitcode);
    if (log.size)
        return offcut_build_refuse(build, OFFCUT_REASON_UNREADABLE_IR, "%s", log.data);
    offcut_buf_add_span(&device->step.action.log, offcut_buf_span(&self->log));
    offcut_device_add_back_end(device);
    return check_module(build, device->module);
}

bool offcut_relocatable_link(void *owner)
{
    struct offcut_device *device = owner;
    struct offcut_build *build = device->step.build;
    struct offcut_action *action = &device->step.action;
    struct offcut_error err;
    if (!offcut_lto_check_files(&device->recipe->lto, &err))
        return offcut_build_give_up(
            build, err.code == OFFCUT_EUNSUPPORTED ? OFFCUT_REASON_UNKNOWN_PLAN : OFFCUT_REASON_JOB_FAILED,
            &err);
    struct resolution *self = offcut_arena_new(&build->arena, 1, sizeof *self);
    if (!self)
        return false;
    *self = (struct resolution){ device, offcut_build_text(build, "%s.bc", device->step.prefix),
                                 *device->step.cc1, .log.arena = &build->arena };
    device->step.cc1 = &self->tool;
    struct offcut_strv resolver = { .arena = &build->arena };
    struct offcut_view module = { 0 };
    offcut_lto_resolver(&device->recipe->lto, self->bitcode, &resolver);
    if (!run_tool(device, "resolve symbols", &resolver, &self->log))
        return false;
    if (offcut_file_is_regular(self->bitcode) && !offcut_view_open(self->bitcode, &module, &err))
        return offcut_build_fail(build, &err);
    take_triple(self, module.bytes);
    struct offcut_strv reader = disassembler(self);
    offcut_action_open(action, build, "start step", device->step.prefix,
                       OFFCUT_ACTION_IS_STEP | (module.bytes.size ? 0 : OFFCUT_ACTION_UNCACHED));
    action->make = module.bytes.size ? make_code : link_nothing;
    action->owner = self;
    offcut_action_command(action, &reader, OFFCUT_COMMAND_IMPLIED);
    offcut_device_describe_link(device);
    offcut_action_input(action, NULL, offcut_buf_span(&self->log));
    offcut_action_input(action, NULL, module.bytes);
    offcut_view_close(&module);
    (void)offcut_action_add(action);
    return true;
}
