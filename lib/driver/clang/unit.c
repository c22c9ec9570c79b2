/* The host compile does not wait for device code: it embeds a placeholder, which is swapped for the fat
 * binary afterwards. Where the object does not allow that, as with host LTO, it is compiled last, as clang
 * does. So it is where a sanitizer puts a guard zone behind CUDA's fat binary, and records its size. */
#include "driver/clang/unit.h"

#include "cache/inputs/depfile.h"
#include "driver/clang/device.h"
#include "driver/clang/host.h"
#include "driver/clang/relocatable.h"
#include "format/elf/object.h"

#include <stdlib.h>

#define PLACEHOLDER "Offcut puts the fat binary here."
#define PACKAGE_SECTION ".llvm.offloading"

const char *offcut_unit_wrapped_fat_binary(struct offcut_build *build,
                                           const struct offcut_unit_recipe *recipe)
{
    return offcut_build_text(build, "%s.hipfb", recipe->host->gpu_binary);
}

/* The host gets the package of empty modules, from which the wrapper will know the architectures. */
static bool deliver_to_wrapper(void *owner)
{
    struct offcut_unit *self = owner;
    struct offcut_span fat_binary = offcut_buf_span(self->fat_binary);
    self->fat_binary = &self->package;
    return offcut_build_write(self->build, offcut_unit_wrapped_fat_binary(self->build, self->recipe),
                              fat_binary) &&
           offcut_build_read(self->build, self->recipe->host->gpu_binary, &self->package);
}

static const struct offcut_mode modes[] = {
    [OFFCUT_UNIT_PLAIN] = { offcut_device_compile, .compiler_passes = true },
    [OFFCUT_UNIT_BITCODE] = { offcut_device_compile, .compiler_passes = true, .linker_passes = true },
    [OFFCUT_UNIT_WRAPPED] = { offcut_device_compile, .compiler_passes = true, .linker_passes = true,
                              .deliver = deliver_to_wrapper, .section = PACKAGE_SECTION },
    [OFFCUT_UNIT_RELOCATABLE] = { offcut_device_compile, .deliver = offcut_relocatable_deliver,
                                  .section = PACKAGE_SECTION },
    [OFFCUT_UNIT_LINKED] = { offcut_relocatable_link, .linker_passes = true },
};

static bool compile_host_early(void *owner)
{
    (void)offcut_host_add(&((struct offcut_unit *)owner)->host, offcut_span_of(PLACEHOLDER));
    return true;
}

static bool host_waits(const struct offcut_cc1 *host)
{
    return strcmp(host->action, "-emit-obj") != 0 || host->needs_fat_binary;
}

static bool embed(void *owner)
{
    struct offcut_unit *self = owner;
    const char *section = self->mode->section ? self->mode->section : self->vendor->section;
    struct offcut_span fat_binary = offcut_buf_span(self->fat_binary);
    if (!host_waits(self->recipe->host)) {
        struct offcut_span object = offcut_buf_span(&self->host.action.files[0]);
        struct offcut_buf filled = { .arena = &self->build->arena };
        struct offcut_error ignored;
        /* A file that has nothing to register embeds nothing. */
        if (!offcut_span_find(object, section) && !offcut_span_find(object, PLACEHOLDER))
            return true;
        if (offcut_object_fill(object, section, offcut_span_of(PLACEHOLDER), fat_binary, &filled, &ignored)) {
            self->host.action.files[0] = filled;
            return true;
        }
    }
    (void)offcut_host_add(&self->host, fat_binary);
    return true;
}

/* The last job that is to write a dependency file, or NULL. */
static const struct offcut_cc1 *depfile_asker(const struct offcut_unit_recipe *recipe)
{
    if (recipe->host && recipe->host->depfile)
        return recipe->host;
    for (size_t i = recipe->device_count; i-- > 0;)
        if (recipe->devices[i].compile->depfile)
            return recipe->devices[i].compile;
    return NULL;
}

/* The devices' steps, then the host's, which stays empty if there is no host compile. */
static struct offcut_step *step_at(struct offcut_unit *self, size_t index)
{
    return index < self->recipe->device_count ? &self->devices[index].step : &self->host;
}

static void open_steps(struct offcut_unit *self)
{
    const struct offcut_unit_recipe *recipe = self->recipe;
    const struct offcut_cc1 *asker = depfile_asker(recipe);
    size_t compiles = 0;
    for (size_t i = 0; i < self->command->plan.count; i++)
        compiles += offcut_cc1_is(&self->command->plan.jobs[i]);
    for (size_t i = 0; i <= recipe->device_count; i++)
        *step_at(self, i) = (struct offcut_step){
            .build = self->build,
            .cc1 = i < recipe->device_count ? recipe->devices[i].compile : recipe->host,
            .prefix = offcut_clang_prefix(self->command),
            .clang_release = offcut_plan_clang_release(&self->command->plan),
            .omits_system_headers = asker && !asker->depfile_system,
            .is_of_only_source = compiles <= recipe->device_count + (recipe->host != NULL),
            .is_linked = i < recipe->device_count && recipe->devices[i].link,
            .earlier = i ? step_at(self, i - 1) : NULL,
            .parsed = offcut_event_add(&self->build->graph),
        };
}

static struct offcut_job *add_front_end(struct offcut_job_graph *graph, uint64_t priority,
                                        bool (*start)(void *owner), void *owner)
{
    struct offcut_job *job = offcut_job_add(graph, "look up step", priority, start, owner);
    if (job)
        job->may_share = true;
    return job;
}

static bool packs(const struct offcut_mode *mode)
{
    return mode->compiler_passes || mode->linker_passes;
}

static bool pack(void *owner)
{
    struct offcut_unit *self = owner;
    for (size_t i = 0; i < self->recipe->device_count; i++)
        if (!offcut_step_fill_id(&self->devices[i].step))
            return false;
    return (packs(self->mode) ? self->vendor->pack : self->mode->deliver)(self);
}

static bool add_jobs(void *owner)
{
    struct offcut_unit *self = owner;
    struct offcut_job_graph *graph = &self->build->graph;
    const struct offcut_unit_recipe *recipe = self->recipe;
    const struct offcut_mode *mode = self->mode;
    struct offcut_job *last = offcut_job_add(graph, "pack", OFFCUT_PRIORITY_MODULE, pack, self);
    for (size_t i = 0; i < recipe->device_count; i++) {
        struct offcut_device *device = &self->devices[i];
        device->unit = self;
        device->recipe = &recipe->devices[i];
        device->module = offcut_build_text(self->build, "%s.ll", device->step.prefix);
        offcut_job_needs(last, add_front_end(graph, OFFCUT_PRIORITY_FRONT_END, mode->start, device));
    }
    if (packs(mode) && mode->deliver)
        last = offcut_job_then(graph, last, "deliver", mode->deliver, self);
    if (!recipe->host)
        return true;
    struct offcut_job *object = offcut_job_add(graph, "embed", OFFCUT_PRIORITY_HOST, embed, self);
    offcut_job_needs(object, last);
    if (!host_waits(recipe->host))
        offcut_job_needs(object, add_front_end(graph, OFFCUT_PRIORITY_HOST, compile_host_early, self));
    return true;
}

struct offcut_job *offcut_unit_add(struct offcut_unit *self)
{
    struct offcut_build *build = self->build = self->command->build;
    self->vendor = self->recipe->devices[0].compile->is_cuda ? &offcut_vendor_nvidia : &offcut_vendor_amd;
    self->mode = &modes[self->recipe->kind];
    self->package.arena = &build->arena;
    if (!(self->devices = offcut_arena_new(&build->arena, self->recipe->device_count, sizeof *self->devices)))
        return NULL;
    open_steps(self);
    return offcut_job_add(&build->graph, "unit", OFFCUT_PRIORITY_LIGHT, add_jobs, self);
}

void offcut_unit_report(struct offcut_unit *self)
{
    for (size_t i = 0; i <= self->recipe->device_count && (i == 0 || !step_at(self, i - 1)->rejected); i++) {
        offcut_buf_add_span(&self->build->out, offcut_buf_span(&step_at(self, i)->action.out));
        offcut_buf_add_span(&self->build->log, offcut_buf_span(&step_at(self, i)->action.log));
    }
}

static bool write_depfile(struct offcut_unit *self)
{
    const struct offcut_cc1 *asker = depfile_asker(self->recipe);
    if (!asker)
        return true;
    struct offcut_set files = { .list.arena = &self->build->arena };
    struct offcut_buf text = { .arena = &self->build->arena };
    for (size_t i = self->recipe->device_count + 1; i-- > 0;)
        offcut_set_extend(&files, &step_at(self, i)->action.dependencies.list);
    offcut_depfile_write(&asker->depfile_targets, &files.list, asker->depfile_phony, asker->source, &text);
    char *target = realpath(asker->depfile, NULL); /* clang writes this file through a link */
    bool ok = offcut_build_publish(self->build, target ? target : asker->depfile, offcut_buf_span(&text));
    free(target);
    return ok;
}

bool offcut_unit_publish(void *owner)
{
    struct offcut_unit *self = owner;
    const struct offcut_buf *result = self->recipe->host ? &self->host.action.files[0] : self->fat_binary;
    offcut_unit_report(self);
    return offcut_step_fill_id(&self->host) && write_depfile(self) &&
           offcut_build_publish(self->build, self->recipe->output, offcut_buf_span(result));
}
