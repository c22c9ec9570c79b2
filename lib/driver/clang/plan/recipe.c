/* Jobs are joined by their file names: what one writes, the next one reads. */
#include "driver/clang/plan/recipe.h"

#include "driver/clang/plan/side_files.h"
#include "driver/ptxas.h"
#include "target/arch.h"

#include <stdlib.h>

struct recipe_reader {
    struct offcut_recipe *recipe;
    const struct offcut_plan *plan;
    enum offcut_reason *reason;
    struct offcut_error *err;
};

static bool refuse(const struct recipe_reader *self, enum offcut_reason reason, const char *text,
                   const char *subject)
{
    *self->reason = reason;
    return offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "%s%s", text, subject);
}

static bool compiles_device_code(const struct offcut_cc1 *cc1)
{
    return cc1->is_device && !offcut_starts(cc1->action, "-E") && strcmp(cc1->action, "-fsyntax-only") != 0;
}

static bool check_compile(const struct recipe_reader *self, const struct offcut_cc1 *cc1)
{
    if (cc1->refusal)
        return refuse(self, cc1->refusal, "the compiler is given ", cc1->refused);
    if (strcmp(cc1->source, "-") == 0)
        return refuse(self, OFFCUT_REASON_OPTION, "the source is standard input", "");
    if (offcut_plan_is_temporary(self->plan, cc1->source))
        return refuse(self, OFFCUT_REASON_INTERMEDIATE_OUTPUT, "the source is another job's output", "");
    if (cc1->embedded_count > 1)
        return refuse(self, OFFCUT_REASON_UNKNOWN_PLAN, "the host embeds several files, such as ",
                      cc1->gpu_binary);
    if (!cc1->output || strcmp(cc1->output, "-") == 0 || (cc1->depfile && strcmp(cc1->depfile, "-") == 0))
        return refuse(self, OFFCUT_REASON_OPTION, "the result goes to standard output", "");
    return true;
}

static bool writes_bitcode(const struct offcut_cc1 *cc1)
{
    return !cc1->is_cuda && strcmp(cc1->action, "-emit-llvm-bc") == 0;
}

static const char *language_of(const struct offcut_cc1 *cc1)
{
    return cc1->front_end.items[cc1->front_end.count - 2];
}

static bool is_relocatable(const struct offcut_cc1 *cc1)
{
    return offcut_strv_has(&cc1->front_end, "-fgpu-rdc") && offcut_starts(language_of(cc1), "hip");
}

static bool check_device(const struct recipe_reader *self, const struct offcut_cc1 *cc1)
{
    if (!(cc1->is_cuda ? offcut_starts(cc1->triple, "nvptx")
                       : offcut_triple_is_amd(offcut_span_of(cc1->triple))))
        return refuse(self, OFFCUT_REASON_UNKNOWN_PLAN, "the target is ", cc1->triple);
    return check_compile(self, cc1) &&
           (*cc1->action || refuse(self, OFFCUT_REASON_INTERMEDIATE_OUTPUT,
                                   "device code is compiled to neither code nor IR", ""));
}

/* The value of "-NAME=VALUE" or "--NAME=VALUE"; "" for a bare name; NULL for another option. */
static const char *bundler_option(char *const *word, const char *name)
{
    const struct offcut_option option = { name, OFFCUT_EQUALS, true, 0 };
    struct offcut_option_match found = offcut_option_match(&option, 1, word);
    return found.option->meaning ? found.value : NULL;
}

static void add_list(struct offcut_strv *out, const char *list)
{
    for (const char *end; (end = strchrnul(list, ',')) > list; list = end + (*end == ','))
        offcut_strv_add_span(out, offcut_span_between(list, end));
}

static bool read_bundler(const struct recipe_reader *self, const struct offcut_strv *job,
                         struct offcut_unit_recipe *unit)
{
    unit->entry_ids.arena = unit->entry_files.arena = job->arena;
    for (size_t i = 1; i < job->count; i++) {
        const char *argument = job->items[i], *value;
        if ((value = bundler_option(job->items + i, "targets")))
            add_list(&unit->entry_ids, value);
        else if ((value = bundler_option(job->items + i, "input")))
            offcut_strv_add(&unit->entry_files, value);
        else if ((value = bundler_option(job->items + i, "output")))
            unit->output = value;
        else if (bundler_option(job->items + i, "compress"))
            unit->wants_compression = true;
        else if ((value = bundler_option(job->items + i, "compression-level")))
            unit->compression_level = (int)strtol(value, NULL, 10);
        else if (strcmp(argument, "-type=o") != 0 && strcmp(argument, "-bundle-align=4096") != 0)
            return refuse(self, OFFCUT_REASON_UNKNOWN_PLAN, "the bundler is given ", argument);
    }
    return (unit->output && unit->entry_ids.count == unit->entry_files.count) ||
           refuse(self, OFFCUT_REASON_UNKNOWN_PLAN, "the bundler's inputs do not match its targets", "");
}

bool offcut_recipe_read_bundler(const struct offcut_strv *job, struct offcut_unit_recipe *unit,
                                enum offcut_reason *reason, struct offcut_error *err)
{
    unit->bundler = job;
    return read_bundler(&(struct recipe_reader){ .reason = reason, .err = err }, job, unit);
}

const char *offcut_recipe_output_of(const struct offcut_strv *job)
{
    size_t output = offcut_option_output(job);
    for (size_t i = 1; !output && offcut_plan_runs(job, "clang-offload-bundler") && i < job->count; i++)
        if (bundler_option(job->items + i, "output"))
            return bundler_option(job->items + i, "output");
    return output ? job->items[output] : "";
}

const char *offcut_recipe_image_file(const char *argument)
{
    const char *field = offcut_starts(argument, "--image") ? strstr(argument, ",file=") : NULL;
    return field ? field + strlen(",file=") : NULL;
}

static bool read_fatbinary(const struct recipe_reader *self, const struct offcut_strv *job,
                           struct offcut_unit_recipe *unit)
{
    static const char *const plain[] = { "-64", "-32", "-g", "--cuda" };
    unit->entry_files.arena = job->arena;
    for (size_t i = 1; i < job->count; i++) {
        const char *argument = job->items[i], *image = offcut_recipe_image_file(argument);
        bool known = false;
        for (size_t p = 0; p < OFFCUT_COUNT(plain); p++)
            known |= strcmp(argument, plain[p]) == 0;
        if (image)
            offcut_strv_add(&unit->entry_files, image);
        else if (strcmp(argument, "--create") == 0 && !unit->output)
            unit->output = job->items[++i];
        else if (offcut_starts(argument + strspn(argument, "-"), "compress"))
            unit->wants_compression = true;
        else if (!known)
            return refuse(self, OFFCUT_REASON_UNKNOWN_PLAN, "fatbinary is given ", argument);
    }
    return unit->output || refuse(self, OFFCUT_REASON_UNKNOWN_PLAN, "fatbinary is given no output", "");
}

/* Whether an argument is the path, or ends in "=path". */
static bool mentions(const struct offcut_strv *job, const char *path)
{
    size_t size = strlen(path);
    for (size_t i = 1; i < job->count; i++) {
        size_t whole = strlen(job->items[i]);
        if (whole >= size && strcmp(job->items[i] + whole - size, path) == 0 &&
            (whole == size || job->items[i][whole - size - 1] == '='))
            return true;
    }
    return false;
}

size_t offcut_recipe_consumer(const struct offcut_plan *plan, size_t producer, const char *path)
{
    size_t job = producer + 1;
    while (job < plan->count && !mentions(&plan->jobs[job], path))
        job++;
    return job;
}

/* With archives on the command line, the bundler first takes their device code out for lld. */
static void place_link_inputs(const struct recipe_reader *self, size_t link)
{
    for (size_t i = 0; i < link; i++) {
        const struct offcut_strv *job = &self->plan->jobs[i];
        for (size_t a = 1; offcut_strv_has(job, "-unbundle") && a < job->count; a++) {
            const char *output = bundler_option(job->items + a, "output");
            if (output && mentions(&self->plan->jobs[link], output))
                self->recipe->places[i] = OFFCUT_PLACE_BEFORE;
        }
    }
}

static bool read_host(const struct recipe_reader *self, size_t bundler, struct offcut_unit_recipe *unit)
{
    size_t job = offcut_recipe_consumer(self->plan, bundler, unit->output);
    if (job == self->plan->count)
        return strcmp(unit->output, "-") != 0 ||
               refuse(self, OFFCUT_REASON_OPTION, "the result goes to standard output", "");
    unit->host = &self->recipe->compiles[job];
    if (!unit->host->gpu_binary || strcmp(unit->host->gpu_binary, unit->output) != 0)
        return refuse(self, OFFCUT_REASON_UNKNOWN_PLAN, "the fat binary goes to ",
                      self->plan->jobs[job].items[0]);
    self->recipe->places[job] = OFFCUT_PLACE_IN_UNIT;
    unit->output = unit->host->output;
    if (unit->host->embeds_package && unit->kind != OFFCUT_UNIT_BITCODE)
        return refuse(self, OFFCUT_REASON_NEW_DRIVER, "the host object is left to the linker wrapper", "");
    if (unit->host->embeds_package)
        unit->kind = OFFCUT_UNIT_WRAPPED;
    return check_compile(self, unit->host);
}

static bool start_unit(const struct recipe_reader *self, size_t link, struct offcut_device_recipe *device)
{
    struct offcut_unit_recipe *unit = &self->recipe->units[self->recipe->unit_count++];
    *unit =
        (struct offcut_unit_recipe){ .devices = device, .device_count = 1, .output = device->code_object };
    unit->kind = writes_bitcode(device->compile) ? OFFCUT_UNIT_BITCODE : OFFCUT_UNIT_PLAIN;
    size_t bundler = offcut_recipe_consumer(self->plan, link, device->code_object);
    if (bundler == self->plan->count)
        return strcmp(unit->output, "-") != 0 ||
               refuse(self, OFFCUT_REASON_OPTION, "the result goes to standard output", "");
    const struct offcut_strv *job = &self->plan->jobs[bundler];
    bool is_cuda = device->compile->is_cuda;
    if (!offcut_plan_runs(job, is_cuda ? "fatbinary" : "clang-offload-bundler") ||
        self->recipe->places[bundler] == OFFCUT_PLACE_IN_UNIT)
        return refuse(self, OFFCUT_REASON_UNKNOWN_PLAN, "a code object goes to ", job->items[0]);
    self->recipe->places[bundler] = OFFCUT_PLACE_IN_UNIT;
    unit->bundler = job;
    unit->output = NULL;
    return (is_cuda ? read_fatbinary(self, job, unit) : read_bundler(self, job, unit)) &&
           read_host(self, bundler, unit);
}

bool offcut_recipe_read_lto(const struct offcut_strv *job, struct offcut_device_recipe *device,
                            enum offcut_reason *reason, struct offcut_error *err)
{
    if (!offcut_lto_parse(job, &device->lto, reason, err))
        return false;
    struct offcut_strv *of_objects = offcut_arena_new(job->arena, 1, sizeof *of_objects);
    if (!of_objects)
        return offcut_fail_memory(err);
    of_objects->arena = job->arena;
    offcut_lto_linker(&device->lto, device->compile->output, of_objects);
    if (!offcut_strv_ok(of_objects, err))
        return false;
    device->link = of_objects;
    device->code_object = device->link->items[offcut_option_output(device->link)];
    return true;
}

/* Each part goes through both the compiler and the linker's passes, so it must be all that the link has. Any
 * other link runs as planned, on the whole module. */
static bool read_bitcode_link(const struct recipe_reader *self, size_t job, size_t link,
                              struct offcut_device_recipe *device)
{
    struct offcut_cc1 *cc1 = &self->recipe->compiles[job];
    struct offcut_device_recipe in_parts = *device;
    if (!offcut_recipe_read_lto(&self->plan->jobs[link], &in_parts, self->reason, self->err)) {
        device->whole = offcut_arena_printf(self->plan->arena, "%s", self->err->text);
        return *self->reason != OFFCUT_REASON_INTERMEDIATE_OUTPUT && !self->plan->arena->failed;
    }
    if (in_parts.lto.files.count != 1) {
        device->whole = "the device linker is given further inputs";
        return true;
    }
    *device = in_parts;
    /* Before a link-time build, the compiler leaves it to the linker which functions are kept. */
    cc1->internalizes &= !offcut_strv_has(&cc1->back_end, "-flto=full");
    cc1->whole = cc1->whole ? cc1->whole : device->lto.remarks;
    device->keeps_use_lists = offcut_strv_has(&cc1->front_end, "-emit-llvm-uselists");
    /* In text, the order of use lists would be directives that name positions in the module. That order
     * sways the scheduler, and lld's partitions lose it on their way there; so then must the parts. */
    offcut_strv_remove(&cc1->front_end, "-emit-llvm-uselists");
    if (device->lto.partitions)
        offcut_strv_remove(&cc1->back_end, "-emit-llvm-uselists");
    return true;
}

static size_t count_images(const struct offcut_strv *packager)
{
    size_t count = 0;
    for (size_t i = 1; i < packager->count; i++)
        count += offcut_starts(packager->items[i], "--image");
    return count;
}

static bool read_packager(const struct recipe_reader *self, size_t host, struct offcut_unit_recipe *unit)
{
    size_t job = 0;
    while (job < host &&
           !(offcut_plan_is_packager(&self->plan->jobs[job]) &&
             strcmp(offcut_recipe_output_of(&self->plan->jobs[job]), unit->host->gpu_binary) == 0))
        job++;
    if (job == host || count_images(&self->plan->jobs[job]) != unit->device_count)
        return refuse(self, OFFCUT_REASON_UNKNOWN_PLAN, "the host embeds device code from elsewhere", "");
    self->recipe->places[job] = OFFCUT_PLACE_IN_UNIT;
    unit->bundler = &self->plan->jobs[job];
    return true;
}

/* The lld or ptxas job that takes a device compile's output; the job count if there is none. */
static size_t find_link(const struct recipe_reader *self, size_t job)
{
    const struct offcut_cc1 *cc1 = &self->recipe->compiles[job];
    bool is_linkable = writes_bitcode(cc1) || strcmp(cc1->action, cc1->is_cuda ? "-S" : "-emit-obj") == 0;
    if (!cc1->is_device || !cc1->output || !is_linkable || is_relocatable(cc1))
        return self->plan->count;
    size_t link = offcut_recipe_consumer(self->plan, job, cc1->output);
    const struct offcut_strv *linker = link < self->plan->count ? &self->plan->jobs[link] : NULL;
    /* --ptxas-path may name ptxas anything. */
    return linker &&
                   (cc1->is_cuda ? offcut_strv_has(linker, "--gpu-name") : offcut_plan_runs(linker, "lld")) &&
                   offcut_option_output(linker) && offcut_strv_has(linker, cc1->output)
               ? link
               : self->plan->count;
}

static bool is_packaged(const struct offcut_plan *plan, const char *path)
{
    const char *image = offcut_arena_printf(plan->arena, "--image=file=%s,", path);
    for (size_t i = 0; i < plan->count; i++)
        if (offcut_plan_is_packager(&plan->jobs[i]) &&
            offcut_option_find(&plan->jobs[i], OFFCUT_NAMES(image)))
            return true;
    return false;
}

/* Or else would, if the command did not stop at the code object. */
static bool goes_to_fat_binary(const struct recipe_reader *self, size_t job)
{
    size_t link = find_link(self, job);
    return link < self->plan->count &&
           !(self->recipe->compiles[job].is_cuda &&
             is_packaged(self->plan, offcut_recipe_output_of(&self->plan->jobs[link])));
}

/* Adds the job as one more of the recipe's devices, with its link if it has one. */
static bool add_device(const struct recipe_reader *self, size_t job)
{
    struct offcut_recipe *recipe = self->recipe;
    const struct offcut_cc1 *cc1 = &recipe->compiles[job];
    struct offcut_device_recipe *device = &recipe->devices[recipe->device_count++];
    size_t link = find_link(self, job);
    *device = (struct offcut_device_recipe){ .compile = cc1, .code_object = cc1->output };
    recipe->places[job] = OFFCUT_PLACE_IN_UNIT;
    if (link == self->plan->count)
        return true;
    struct offcut_strv *linker = &self->plan->jobs[link];
    if (cc1->is_cuda && offcut_ptxas_refused(linker))
        return refuse(self, OFFCUT_REASON_OPTION, "ptxas is given ", offcut_ptxas_refused(linker));
    if (!cc1->is_cuda)
        offcut_lto_drop_side_files(self->plan, linker, writes_bitcode(cc1));
    recipe->places[link] = OFFCUT_PLACE_IN_UNIT;
    place_link_inputs(self, link);
    device->link = device->planned_link = linker;
    device->code_object = offcut_recipe_output_of(linker);
    return true;
}

/* new_driver.h has taken the wrapper out of every plan in which HIP code that is not relocatable can be
 * split. */
static bool check_wrapper(const struct recipe_reader *self, size_t job)
{
    const struct offcut_cc1 *cc1 = &self->recipe->compiles[job];
    for (size_t i = job; writes_bitcode(cc1) && !is_relocatable(cc1) && i < self->plan->count; i++)
        if (offcut_plan_is_linker_wrapper(&self->plan->jobs[i]))
            return refuse(self, OFFCUT_REASON_NEW_DRIVER, "the plan runs ", self->plan->jobs[i].items[0]);
    return true;
}

/* Takes the compiles of one source, from `first` on. Where the old driver also links, the host's comes first;
 * it embeds nothing, and is treated as one more device so that its messages keep their place. */
static bool read_unpacked(const struct recipe_reader *self, size_t first)
{
    struct offcut_recipe *recipe = self->recipe;
    const struct offcut_cc1 *leader = &recipe->compiles[first];
    struct offcut_unit_recipe *unit = &recipe->units[recipe->unit_count++];
    *unit = (struct offcut_unit_recipe){ .kind = OFFCUT_UNIT_RELOCATABLE,
                                         .devices = &recipe->devices[recipe->device_count] };
    for (size_t job = first; job < self->plan->count; job++) {
        const struct offcut_cc1 *cc1 = &recipe->compiles[job];
        if (!cc1->source || recipe->places[job] == OFFCUT_PLACE_IN_UNIT ||
            strcmp(language_of(cc1), language_of(leader)) != 0 || strcmp(cc1->source, leader->source) != 0)
            continue;
        if (!(cc1->is_device ? check_device(self, cc1) && check_wrapper(self, job)
                             : check_compile(self, cc1)))
            return false;
        if (!cc1->is_device && job > first) {
            recipe->places[job] = OFFCUT_PLACE_IN_UNIT;
            unit->host = cc1;
            unit->output = cc1->output;
            return !cc1->gpu_binary || read_packager(self, job, unit);
        }
        if (goes_to_fat_binary(self, job))
            return refuse(self, OFFCUT_REASON_UNKNOWN_PLAN, "only some architectures are linked", "");
        if (!add_device(self, job))
            return false;
        unit->output = unit->devices[unit->device_count++].code_object;
    }
    return true;
}

static bool read_device(const struct recipe_reader *self, size_t job)
{
    struct offcut_recipe *recipe = self->recipe;
    const struct offcut_cc1 *cc1 = &recipe->compiles[job];
    size_t link = find_link(self, job);
    if (!check_device(self, cc1) || !add_device(self, job))
        return false;
    struct offcut_device_recipe *device = &recipe->devices[recipe->device_count - 1];
    if (writes_bitcode(cc1) && !read_bitcode_link(self, job, link, device))
        return false;
    if (recipe->unit_count == 0 ||
        !offcut_strv_has(&recipe->units[recipe->unit_count - 1].entry_files, device->code_object))
        return start_unit(self, link, device);
    struct offcut_unit_recipe *unit = &recipe->units[recipe->unit_count - 1];
    unit->device_count++;
    return writes_bitcode(cc1) == (unit->kind != OFFCUT_UNIT_PLAIN) ||
           refuse(self, OFFCUT_REASON_UNKNOWN_PLAN, "only some architectures are compiled to bitcode", "");
}

static bool read_units(const struct recipe_reader *self)
{
    const struct offcut_cc1 *compiles = self->recipe->compiles;
    bool any = false;
    for (size_t i = 0; i < self->plan->count; i++)
        any |= compiles_device_code(&compiles[i]);
    for (size_t i = 0; any && i < self->plan->count; i++) {
        if (!compiles[i].source || self->recipe->places[i] == OFFCUT_PLACE_IN_UNIT)
            continue;
        if (!is_relocatable(&compiles[i]) && !compiles_device_code(&compiles[i]))
            continue;
        if (!(goes_to_fat_binary(self, i) ? read_device(self, i) : read_unpacked(self, i)))
            return false;
    }
    return true;
}

/* Those outside the units run last, and so would have the last word. */
static bool check_other_compiles(const struct recipe_reader *self)
{
    for (size_t i = 0; self->recipe->unit_count && i < self->plan->count; i++) {
        const struct offcut_side_file *file =
            offcut_side_files_find(&self->recipe->compiles[i], OFFCUT_SIDE_OVERWRITTEN);
        if (file && self->recipe->places[i] != OFFCUT_PLACE_IN_UNIT)
            return refuse(self, OFFCUT_REASON_EXTRA_OUTPUT, "several sources write ", file->path);
    }
    return true;
}

/* Every entry but the host's empty one must be a code object or PTX that we make. */
static bool check_entries(const struct recipe_reader *self, const struct offcut_unit_recipe *unit)
{
    size_t filled = 0, ours = unit->device_count;
    for (struct offcut_device_recipe *device = unit->devices; device < unit->devices + unit->device_count;
         device++) {
        device->keeps_ptx = offcut_strv_has(&unit->entry_files, device->compile->output);
        ours += device->keeps_ptx;
    }
    for (size_t i = 0; i < unit->entry_files.count; i++)
        filled += strcmp(unit->entry_files.items[i], "/dev/null") != 0;
    return unit->entry_files.count == 0 || filled == ours ||
           refuse(self, OFFCUT_REASON_UNKNOWN_PLAN, "the fat binary has entries from elsewhere", "");
}

bool offcut_recipe_read(const struct offcut_plan *plan, struct offcut_recipe *out, enum offcut_reason *reason,
                        struct offcut_error *err)
{
    *reason = OFFCUT_REASON_SYSTEM;
    *out =
        (struct offcut_recipe){ .plan = plan,
                                .compiles = offcut_arena_new(plan->arena, plan->count, sizeof *out->compiles),
                                .places = offcut_arena_new(plan->arena, plan->count, sizeof *out->places),
                                .devices = offcut_arena_new(plan->arena, plan->count, sizeof *out->devices),
                                .units = offcut_arena_new(plan->arena, plan->count, sizeof *out->units) };
    if (!out->compiles || !out->places || !out->devices || !out->units)
        return offcut_fail_memory(err);
    const struct recipe_reader self = { out, plan, reason, err };
    for (size_t i = 0; i < plan->count; i++)
        if (offcut_cc1_is(&plan->jobs[i]))
            offcut_cc1_parse(&plan->jobs[i], &out->compiles[i]);
    if (!offcut_arena_ok(plan->arena, err))
        return false;
    offcut_side_files_assign(plan, out->compiles);
    if (!read_units(&self) || !check_other_compiles(&self))
        return false;
    for (size_t i = 0; i < out->unit_count; i++)
        if (!check_entries(&self, &out->units[i]))
            return false;
    return offcut_arena_ok(plan->arena, err);
}
