/* Jobs are joined by the files that they name, not by their order, which differs between releases. */
#include "driver/nvcc/recipe.h"

#include "base/file.h"
#include "driver/nvcc/side_options.h"
#include "driver/ptxas.h"

#define ID_OPTION "--module_id_file_name"
#define SOURCE_IN_PTX "-show-src"
#define TILE_OPTION "--enable-tile"

struct nvcc_recipe_reader {
    struct offcut_nvcc_plan *plan;
    const char *folder;
    enum offcut_reason *reason;
    struct offcut_error *err;
};

static bool unknown(const struct nvcc_recipe_reader *self, const struct offcut_nvcc_job *job, const char *why)
{
    return offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "the step %s %s", offcut_path_name(job->argv.items[0]),
                       why);
}

static bool same(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

/* Also as the end of an argument: fatbinary has --image3=kind=elf,sm=80,file=PATH. */
static bool names(const struct offcut_nvcc_job *job, const char *path)
{
    for (size_t i = 1; path && i < job->argv.count; i++) {
        const char *equals = strstr(job->argv.items[i], "file=");
        if (same(job->argv.items[i], path) || (equals && same(equals + strlen("file="), path)))
            return true;
    }
    return false;
}

static bool find_feeder(const struct nvcc_recipe_reader *self, struct offcut_nvcc_job *job,
                        enum offcut_nvcc_kind kind, struct offcut_nvcc_pair *out)
{
    for (struct offcut_nvcc_job *other = self->plan->jobs; other < job; other++) {
        const char *output = offcut_nvcc_value(other, "-o");
        if (other->kind == kind && names(job, output) &&
            (kind == OFFCUT_NVCC_CICC || offcut_starts(output, self->folder))) {
            *out = (struct offcut_nvcc_pair){ other, job, output };
            return true;
        }
    }
    return false;
}

/* A scratch file under an option that we do not know could be an input or an output. */
static bool check_files(const struct nvcc_recipe_reader *self, const struct offcut_nvcc_pair *pair)
{
    static const char *const known[] = {
        "-o", "-olto", ID_OPTION, "--gen_c_file_name", "--stub_file_name", "--gen_device_file_name"
    };
    const struct offcut_strv *argv = &pair->job->argv;
    for (size_t i = 1; i < argv->count; i++) {
        bool is_known = !strstr(argv->items[i], self->folder) || same(argv->items[i], pair->input);
        for (size_t k = 0; k < OFFCUT_COUNT(known); k++)
            is_known |= same(argv->items[i - 1], known[k]);
        if (!is_known)
            return unknown(self, pair->job, "names a file whose role is not known");
    }
    return true;
}

static bool refuse(const struct nvcc_recipe_reader *self, const struct offcut_nvcc_job *job,
                   const char *option)
{
    *self->reason = OFFCUT_REASON_OPTION;
    return offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "%s is given %s", offcut_path_name(job->argv.items[0]),
                       option);
}

/* These would have every pass write one file, or hide which headers were read. The files that a pass writes
 * beside its text are lost with nvcc's temporary ones, or the host compile writes them again. */
static bool prepare_preprocessor(const struct nvcc_recipe_reader *self, struct offcut_nvcc_job *job,
                                 struct offcut_nvcc_recipe *unit)
{
    const char *path = offcut_side_option_with_path(&job->argv).path;
    unit->side_file = path ? path : unit->side_file;
    offcut_side_options_drop(&job->argv);
    for (size_t i = 1; i < job->argv.count; i++) {
        const char *word = job->argv.items[i];
        if (offcut_starts(word, "-M") || (offcut_starts(word, "-Wp,") && strstr(word, ",-M")) ||
            same(word, "-P") || same(word, "-v") || offcut_starts(word, "-save-temps") ||
            offcut_starts(word, "--save-temps"))
            return refuse(self, job, word);
    }
    return true;
}

static bool add_front_end(const struct nvcc_recipe_reader *self, struct offcut_nvcc_job *job,
                          struct offcut_nvcc_recipe *unit)
{
    struct offcut_nvcc_pair *pair =
        job->kind == OFFCUT_NVCC_CICC ? &unit->ciccs[unit->cicc_count++] : &unit->cudafe;
    const char *source = offcut_nvcc_value(job, "--orig_src_file_name");
    /* Tile kernels go through another code generator, into a second fat binary. Even where they are only
     * parsed, the index would take them for host functions. */
    if (offcut_strv_has(&job->argv, TILE_OPTION))
        return refuse(self, job, TILE_OPTION);
    if (pair->job || !source || (unit->source && !same(source, unit->source)))
        return unknown(self, job, "shares its files with another source's");
    if (!find_feeder(self, job, OFFCUT_NVCC_PREPROCESS, pair) || pair->feeder->unit ||
        !offcut_nvcc_value(job, job->kind == OFFCUT_NVCC_CICC ? "-o" : "--gen_c_file_name"))
        return unknown(self, job, "has no input or output of its own");
    unit->source = source;
    unit->relocatable |= offcut_strv_has(&job->argv, "--device-c");
    job->unit = pair->feeder->unit = unit->number;
    return check_files(self, pair) && prepare_preprocessor(self, pair->feeder, unit);
}

static bool reads_from(const struct offcut_nvcc_job *job, const struct offcut_nvcc_pair *pairs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (names(job, offcut_nvcc_value(pairs[i].job, "-o")) ||
            names(job, offcut_nvcc_value(pairs[i].job, "-olto")))
            return true;
    return false;
}

static bool add_job(const struct nvcc_recipe_reader *self, struct offcut_nvcc_job *job, const char *id_file,
                    struct offcut_nvcc_recipe *unit)
{
    struct offcut_nvcc_pair pair;
    if ((job->kind == OFFCUT_NVCC_CICC || job->kind == OFFCUT_NVCC_CUDAFE) &&
        same(offcut_nvcc_value(job, ID_OPTION), id_file))
        return add_front_end(self, job, unit);
    if (job->kind == OFFCUT_NVCC_PTXAS && find_feeder(self, job, OFFCUT_NVCC_CICC, &pair) &&
        pair.feeder->unit == unit->number) {
        unit->ptxases[unit->ptxas_count++] = pair;
        job->unit = unit->number;
        const char *refused = offcut_ptxas_refused(&job->argv);
        return refused ? refuse(self, job, refused) : check_files(self, &pair);
    }
    if (job->kind == OFFCUT_NVCC_FATBINARY && !unit->fatbinary && offcut_nvcc_value(job, "--create") &&
        (reads_from(job, unit->ciccs, unit->cicc_count) ||
         reads_from(job, unit->ptxases, unit->ptxas_count))) {
        unit->fatbinary = job;
        job->unit = unit->number;
    } else if (job->kind == OFFCUT_NVCC_OTHER && !unit->host && unit->cudafe.job && unit->fatbinary &&
               offcut_strv_has(&job->argv, "-c") && offcut_nvcc_value(job, "-o") &&
               names(job, offcut_nvcc_value(unit->cudafe.job, "--gen_c_file_name"))) {
        unit->host = job;
        job->unit = unit->number;
    }
    return true;
}

/* So that the output appears whole or not at all. Under -ptx, a ptxas that only checks reads it. */
static bool divert_output(const struct nvcc_recipe_reader *self, struct offcut_nvcc_job *job,
                          const char *option, struct offcut_nvcc_recipe *unit)
{
    struct offcut_arena *arena = self->plan->arena;
    if (!(unit->output = offcut_nvcc_value(job, option)))
        return unknown(self, job, "has no output");
    unit->diverted = offcut_arena_printf(arena, "%s%zu.output", self->folder, unit->number);
    for (struct offcut_nvcc_pair *pair = unit->ptxases; pair < unit->ptxases + unit->ptxas_count; pair++)
        if (pair->feeder == job && offcut_strv_has(&pair->job->argv, unit->output))
            offcut_strv_replace(&pair->job->argv, unit->output, pair->input = unit->diverted);
    /* The value is the end of one of the job's words. */
    for (size_t i = 1; i < job->argv.count; i++) {
        const char *word = job->argv.items[i];
        if (word + strlen(word) == unit->output + strlen(unit->output))
            offcut_strv_set(
                &job->argv, i,
                offcut_arena_printf(arena, "%.*s%s", (int)(unit->output - word), word, unit->diverted));
    }
    return true;
}

static bool finish_unit(const struct nvcc_recipe_reader *self, struct offcut_nvcc_job *cicc,
                        struct offcut_nvcc_recipe *unit)
{
    size_t id_writers = unit->cudafe.job != NULL;
    for (size_t i = 0; i < unit->cicc_count; i++) {
        const char *stub = offcut_nvcc_value(unit->ciccs[i].job, "--stub_file_name");
        id_writers += offcut_nvcc_makes_id(unit->ciccs[i].job);
        if (stub && unit->cudafe.job &&
            same(offcut_path_name(stub), offcut_nvcc_value(unit->cudafe.job, "--stub_file_name")))
            unit->stub_writer = unit->ciccs[i].job;
    }
    if (id_writers != 1)
        return unknown(self, cicc, "has no single source for its module ID");
    if (unit->cudafe.job) {
        if (!unit->host || !unit->stub_writer || !offcut_nvcc_value(unit->fatbinary, "--embedded-fatbin"))
            return unknown(self, unit->cudafe.job, "leads to no host compile");
        unit->output = offcut_nvcc_value(unit->host, "-o");
        return true;
    }
    if (unit->fatbinary)
        return divert_output(self, unit->fatbinary, "--create", unit);
    struct offcut_nvcc_job *ptxas = unit->ptxas_count ? unit->ptxases[0].job : NULL;
    if (unit->cicc_count > 1 || unit->ptxas_count > 1)
        return unknown(self, cicc, "leads to several outputs");
    return divert_output(self, ptxas && offcut_nvcc_value(ptxas, "-o") ? ptxas : cicc, "-o", unit);
}

/* cicc would copy lines of the source into comments, which fatbinary and ptxas drop. */
static bool drop_source_comments(const struct nvcc_recipe_reader *self, const struct offcut_nvcc_recipe *unit)
{
    for (const struct offcut_nvcc_pair *pair = unit->ciccs; pair < unit->ciccs + unit->cicc_count; pair++) {
        if (offcut_strv_has(&pair->job->argv, SOURCE_IN_PTX) && names(pair->job, unit->diverted))
            return refuse(self, pair->job, SOURCE_IN_PTX);
        offcut_strv_remove(&pair->job->argv, SOURCE_IN_PTX);
    }
    return true;
}

static bool read_unit(const struct nvcc_recipe_reader *self, struct offcut_nvcc_job *cicc,
                      struct offcut_nvcc_recipe *unit)
{
    const char *id_file = offcut_nvcc_value(cicc, ID_OPTION);
    unit->ciccs = offcut_arena_new(self->plan->arena, self->plan->count, sizeof *unit->ciccs);
    unit->ptxases = offcut_arena_new(self->plan->arena, self->plan->count, sizeof *unit->ptxases);
    bool ok = ((unit->ciccs && unit->ptxases) || offcut_fail_memory(self->err)) &&
              (id_file || unknown(self, cicc, "has no module ID"));
    for (size_t i = 0; ok && i < self->plan->count; i++)
        ok = self->plan->jobs[i].unit || add_job(self, &self->plan->jobs[i], id_file, unit);
    return ok && finish_unit(self, cicc, unit) && drop_source_comments(self, unit) &&
           offcut_arena_ok(self->plan->arena, self->err);
}

static bool is_known_later_job(const struct offcut_nvcc_job *job, const struct offcut_nvcc_recipe *unit)
{
    const char *program = job->argv.items[0], *name = offcut_path_name(program);
    return unit->host && job->kind != OFFCUT_NVCC_PREPROCESS &&
           (job->kind == OFFCUT_NVCC_FATBINARY || job->kind == OFFCUT_NVCC_PTXAS || same(name, "nvlink") ||
            same(name, "ar") || same(program, unit->host->argv.items[0]) ||
            (job->kind == OFFCUT_NVCC_OTHER && strstr(name, "++")));
}

/* With --keep, a.cu and a.cpp both become a.o. */
static bool check_output(const struct nvcc_recipe_reader *self, const struct offcut_nvcc_job *job)
{
    for (const struct offcut_nvcc_job *other = self->plan->jobs; other < job; other++)
        if (same(offcut_nvcc_value(other, "-o"), offcut_nvcc_value(job, "-o")))
            return unknown(self, job, "shares its output with another source's");
    return true;
}

static bool removes_scratch_file(const struct nvcc_recipe_reader *self, const struct offcut_nvcc_job *job)
{
    return same(offcut_path_name(job->argv.items[0]), "rm") && job->argv.count == 2 &&
           offcut_starts(job->argv.items[1], self->folder);
}

/* Without a host compile, there is still a host preprocessor if dependencies are asked for. */
static bool add_depfile(const struct nvcc_recipe_reader *self, struct offcut_nvcc_job *job,
                        struct offcut_nvcc_recipes *units)
{
    struct offcut_nvcc_recipe *unit = &units->items[0];
    if (units->count > 1 || unit->depfile)
        return offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "dependencies are asked of several source files");
    if (!offcut_span_find(unit->ciccs[0].job->line,
                          offcut_arena_printf(self->plan->arena, "\"%s\"", unit->source)))
        return unknown(self, unit->ciccs[0].job, "has the shell change the name of the source");
    unit->depfile = job;
    job->unit = unit->number;
    for (struct offcut_nvcc_job *other = self->plan->jobs; other < job && !unit->cudafe.feeder; other++) {
        const char *output = offcut_nvcc_value(other, "-o");
        if (other->kind == OFFCUT_NVCC_PREPROCESS && !other->unit && names(other, unit->source) && output &&
            offcut_starts(output, self->folder)) {
            unit->cudafe = (struct offcut_nvcc_pair){ .feeder = other, .input = output };
            other->unit = unit->number;
            return prepare_preprocessor(self, other, unit);
        }
    }
    return true;
}

/* Such a file is what its last writer left, so that must be the only unit's host compile. */
static bool check_side_file(const struct nvcc_recipe_reader *self, const struct offcut_nvcc_recipes *units)
{
    const struct offcut_nvcc_recipe *unit = &units->items[0];
    if (!unit->side_file || (unit->host && units->count == 1))
        return true;
    *self->reason = OFFCUT_REASON_EXTRA_OUTPUT;
    return offcut_fail(self->err, OFFCUT_EUNSUPPORTED, "several steps write %s", unit->side_file);
}

bool offcut_nvcc_recipes_read(struct offcut_nvcc_plan *plan, const char *folder,
                              struct offcut_nvcc_recipes *out, enum offcut_reason *reason,
                              struct offcut_error *err)
{
    struct nvcc_recipe_reader self = { plan, folder, reason, err };
    *reason = OFFCUT_REASON_UNKNOWN_PLAN;
    *out = (struct offcut_nvcc_recipes){ .items =
                                             offcut_arena_new(plan->arena, plan->count, sizeof *out->items) };
    if (!out->items)
        return offcut_fail_memory(err);
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->jobs[i].kind != OFFCUT_NVCC_CICC || plan->jobs[i].unit)
            continue;
        struct offcut_nvcc_recipe *unit = &out->items[out->count++];
        unit->number = out->count;
        if (!read_unit(&self, &plan->jobs[i], unit))
            return false;
    }
    if (out->count == 0)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the plan compiles device code without cicc");
    for (size_t i = 0; i < plan->count; i++)
        if (plan->jobs[i].kind == OFFCUT_NVCC_DEPFILE && !add_depfile(&self, &plan->jobs[i], out))
            return false;
    if (!check_side_file(&self, out))
        return false;
    for (size_t i = 0; i < plan->count; i++) {
        struct offcut_nvcc_job *job = &plan->jobs[i];
        if (removes_scratch_file(&self, job))
            job->unit = 1; /* and is never run: the file need not exist, and goes with the folder */
        if (!job->unit && !is_known_later_job(job, &out->items[0]))
            return unknown(&self, job, "is not known");
        if (!check_output(&self, job))
            return false;
    }
    return true;
}
