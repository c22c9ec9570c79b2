#include "driver/clang/plan/expansion.h"

#include "driver/clang/plan/link_recipe.h"
#include "target/arch.h"

static bool is_scratch(const struct offcut_expansion *self, const char *path)
{
    return offcut_starts(path, self->scratch);
}

/* Images read "--image=file=PATH,triple=TRIPLE,arch=ARCH,kind=hip". */
static bool read_images(struct offcut_expansion *self)
{
    const struct offcut_strv *job = &self->plan->jobs[self->packager];
    self->files.arena = self->architectures.arena = job->arena;
    for (size_t i = 1; i < job->count; i++) {
        if (!offcut_starts(job->items[i], "--image=file="))
            continue;
        const char *file = job->items[i] + strlen("--image=file="), *end = strstr(file, ",triple=");
        const char *arch = end ? strstr(end, ",arch=") : NULL;
        if (!arch || !offcut_triple_is_amd(offcut_span_of(end + strlen(",triple="))) ||
            !strstr(end, ",kind=hip") || !is_scratch(self, file))
            return false;
        arch += strlen(",arch=");
        offcut_strv_add_span(&self->files, offcut_span_between(file, end));
        offcut_strv_add_span(&self->architectures, offcut_span_between(arch, strchrnul(arch, ',')));
    }
    return self->files.count > 0 && !job->arena->failed;
}

static bool find_wrapper(struct offcut_expansion *self)
{
    const struct offcut_plan *plan = self->plan;
    for (size_t next = self->packager, hops = 0; hops < 2; hops++) {
        size_t output = offcut_option_output(&plan->jobs[next]);
        if (!output || !is_scratch(self, self->wrapper_input = plan->jobs[next].items[output]))
            return false;
        if (hops == 0)
            self->package = self->wrapper_input;
        next = offcut_recipe_consumer(plan, next, self->wrapper_input);
        if (next == plan->count || offcut_strv_has(&plan->jobs[next], "-fgpu-rdc"))
            return false;
        self->wrapper = next;
        if (offcut_plan_is_linker_wrapper(&plan->jobs[next]))
            return offcut_option_output(&plan->jobs[next]) &&
                   offcut_strv_has(&plan->jobs[next], hops == 0 ? "--emit-fatbin-only" : "-r");
    }
    return false;
}

bool offcut_expansion_find(struct offcut_expansion *self)
{
    return offcut_plan_is_packager(&self->plan->jobs[self->packager]) && read_images(self) &&
           find_wrapper(self);
}

/* The front end's output for the entry that a link's output becomes; NULL if there is none. */
static const char *module_for(const struct offcut_expansion *self, const struct offcut_unit_recipe *bundle,
                              const char *code_object)
{
    for (size_t e = 0; e < bundle->entry_files.count; e++) {
        if (strcmp(bundle->entry_files.items[e], code_object) != 0)
            continue;
        for (size_t i = 0; i < self->files.count; i++)
            if (strcmp(offcut_arch_of_entry(bundle->entry_ids.items[e]), self->architectures.items[i]) == 0)
                return self->files.items[i];
    }
    return NULL;
}

/* Gives a link the front end's output in place of the wrapper's copy. */
static bool connect_link(const struct offcut_expansion *self, const struct offcut_unit_recipe *bundle,
                         struct offcut_strv *job, struct offcut_error *err)
{
    size_t output = offcut_option_output(job), input = 0, inputs = 0;
    for (size_t i = 1; i < job->count; i++) {
        if (i != output && is_scratch(self, job->items[i])) {
            input = i;
            inputs++;
        }
    }
    const char *module = output && inputs == 1 ? module_for(self, bundle, job->items[output]) : NULL;
    if (module)
        offcut_strv_set(job, input, module);
    return module ||
           offcut_fail(err, OFFCUT_EUNSUPPORTED, "the linker wrapper's links do not match the architectures");
}

static bool connect_jobs(struct offcut_expansion *self, enum offcut_reason *reason, struct offcut_error *err)
{
    struct offcut_strv *bundler = &self->links.jobs[self->links.count - 1];
    const struct offcut_strv *wrapper = &self->plan->jobs[self->wrapper];
    const char *output =
        self->wrapper_input == self->package ? wrapper->items[offcut_option_output(wrapper)] : self->package;
    struct offcut_unit_recipe bundle = { 0 };
    bool ok =
        offcut_recipe_read_bundler(bundler, &bundle, reason, err) && offcut_arena_ok(bundler->arena, err);
    if (ok)
        *reason = OFFCUT_REASON_NEW_DRIVER;
    for (size_t i = 0; ok && i + 1 < self->links.count; i++)
        ok = connect_link(self, &bundle, &self->links.jobs[i], err);
    for (size_t i = 1; ok && i < bundler->count; i++)
        if (offcut_link_bundler_output(bundler->items[i]))
            offcut_strv_set(bundler, i, offcut_arena_printf(bundler->arena, "-output=%s", output));
    return ok;
}

/* Puts `count` jobs in the place of one. There is room. */
static void replace_job(struct offcut_plan *plan, size_t index, const struct offcut_strv *jobs, size_t count)
{
    memmove(plan->jobs + index + count, plan->jobs + index + 1, (plan->count - index - 1) * sizeof *jobs);
    for (size_t i = 0; i < count; i++)
        plan->jobs[index + i] = jobs[i];
    plan->count = plan->count + count - 1;
}

static bool splice(struct offcut_expansion *self, struct offcut_error *err)
{
    struct offcut_plan *plan = self->plan;
    struct offcut_strv *jobs = offcut_grow_in(plan->arena, plan->jobs, &plan->capacity,
                                              plan->count + self->links.count, sizeof *jobs);
    if (!jobs)
        return offcut_fail_memory(err);
    plan->jobs = jobs;
    if (self->wrapper_input == self->package) {
        offcut_buf_add_span(&plan->messages, offcut_buf_span(&self->links.messages));
        replace_job(plan, self->wrapper, NULL, 0);
    }
    replace_job(plan, self->packager, self->links.jobs, self->links.count);
    return true;
}

bool offcut_expansion_apply(struct offcut_expansion *self, enum offcut_reason *reason,
                            struct offcut_error *err)
{
    *reason = OFFCUT_REASON_NEW_DRIVER;
    if (self->links.count != self->files.count + 1)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "the linker wrapper does not link each architecture once");
    return connect_jobs(self, reason, err) && splice(self, err);
}
