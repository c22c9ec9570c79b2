#include "driver/nvcc/device/rounds.h"

#include <stdlib.h>

enum { MOST_ROUNDS = 4 };
#define LEAST_KERNEL_SECONDS 0.001
/* When a first run has taken this long, in seconds and in front ends, it has work that others could share. */
#define LEAST_PATIENCE 1.0
#define PATIENCE 1.5

static struct offcut_build *build_of(const struct offcut_rounds *self)
{
    return self->front->tools->build;
}

static uint32_t parts_wanted(const struct offcut_rounds *self)
{
    return build_of(self)->settings->parts;
}

static void free_supply(void *supply)
{
    offcut_ptx_free(&((struct offcut_supply *)supply)->ptx);
}

static void add_supply(struct offcut_rounds *self, struct offcut_cicc *run)
{
    struct offcut_arena *arena = &build_of(self)->arena;
    struct offcut_supply *supply = offcut_arena_new(arena, 1, sizeof *supply);
    struct offcut_supply **supplies =
        offcut_grow_in(arena, self->supplies, &self->supply_capacity, self->supply_count + 1, sizeof(void *));
    self->supplies = supplies ? supplies : self->supplies;
    if (supply && supplies && offcut_arena_defer(arena, free_supply, supply)) {
        supply->run = run;
        supplies[self->supply_count++] = supply;
    }
}

static void add_run(struct offcut_rounds *self, const struct offcut_cuda_choice *choice,
                    struct offcut_span id, bool may_travel)
{
    struct offcut_cicc *run = offcut_cicc_add(self->front, choice, id, may_travel);
    if (run)
        add_supply(self, run);
}

static void follow_round(struct offcut_rounds *self, const char *label, bool (*run)(void *owner))
{
    struct offcut_job *next = offcut_job_then(&build_of(self)->graph, NULL, label, run, self);
    for (size_t i = self->round_start; i < self->supply_count; i++)
        offcut_job_needs(next, self->supplies[i]->run->job);
}

static uint32_t deal(const struct offcut_rounds *self, struct offcut_shared_kernel *kernels, size_t count,
                     double front_end_seconds)
{
    double seconds = 0;
    for (size_t i = 0; i < count; i++)
        seconds += kernels[i].weight;
    uint32_t most = parts_wanted(self) ? parts_wanted(self)
                                       : offcut_shares_worthwhile(offcut_shares_possible(self->front),
                                                                  seconds, front_end_seconds);
    return offcut_shares_deal(&build_of(self)->arena, kernels, count, most);
}

static struct offcut_span bytes_of_id(const uint64_t *id)
{
    return (struct offcut_span){ (const char *)id, sizeof *id };
}

static struct offcut_buf list_unchanged(const struct offcut_history *history, struct offcut_map *listed)
{
    struct offcut_buf ids = { .arena = listed->arena };
    for (const struct offcut_past_version *version = history->versions;
         version < history->versions + history->count; version++)
        for (const struct offcut_past_kernel *kernel = version->kernels;
             kernel < version->kernels + version->kernel_count; kernel++)
            if (kernel->is_unchanged && offcut_map_get(listed, bytes_of_id(&kernel->id)) == OFFCUT_NONE &&
                offcut_map_put(listed, bytes_of_id(&kernel->id), 0))
                offcut_buf_add(&ids, &kernel->id, sizeof kernel->id);
    return ids;
}

/* The first run also compiles the kernels that the history does not know. */
static void plan_from_history(struct offcut_rounds *self, struct offcut_span id)
{
    struct offcut_arena *arena = &build_of(self)->arena;
    const struct offcut_past_version *latest = self->history->versions;
    struct offcut_map unchanged = { .arena = arena };
    struct offcut_buf absent = list_unchanged(self->history, &unchanged);
    struct offcut_shared_kernel *changed = offcut_arena_new(arena, latest->kernel_count, sizeof *changed);
    size_t count = 0;
    for (const struct offcut_past_kernel *kernel = latest->kernels;
         changed && kernel < latest->kernels + latest->kernel_count; kernel++)
        if (kernel->has_guard && offcut_map_get(&unchanged, bytes_of_id(&kernel->id)) == OFFCUT_NONE)
            changed[count++] = (struct offcut_shared_kernel){ kernel->id, kernel->group, kernel->needs_base,
                                                              .weight = kernel->seconds };
    uint32_t shares = deal(self, changed, count, latest->front_end_seconds);
    for (size_t i = 0; i < count; i++)
        if (changed[i].share)
            offcut_buf_add(&absent, &changed[i].id, sizeof changed[i].id);
    add_run(
        self,
        &(struct offcut_cuda_choice){ (const uint64_t *)absent.data, absent.size / sizeof(uint64_t), true },
        id, false);
    for (uint32_t share = 1; share < shares; share++) {
        const struct offcut_cuda_choice choice = offcut_shares_choose(arena, changed, count, share);
        add_run(self, &choice, id, true);
    }
}

static bool was_spent(const struct offcut_rounds *self)
{
    return self->history->count && self->history->versions->spent_key.size &&
           self->history->versions->kernel_count;
}

/* If parts are asked for, a survey must name the kernels first. */
static void plan_first_round(struct offcut_rounds *self, struct offcut_span id)
{
    self->round_start = self->supply_count;
    self->base_supply = (uint32_t)self->supply_count;
    if (!self->whole && was_spent(self))
        add_run(self,
                &(struct offcut_cuda_choice){ .compiles_others =
                                                  !self->history->versions->kernels->is_unchanged },
                id, false);
    else if (!self->whole && self->history->count)
        plan_from_history(self, id);
    else
        add_run(self,
                self->whole ? NULL : &(struct offcut_cuda_choice){ .compiles_others = !parts_wanted(self) },
                id, false);
}

static bool end_first_round(void *owner)
{
    offcut_event_signal(((struct offcut_rounds *)owner)->first_round);
    return true;
}

void offcut_rounds_open(struct offcut_rounds *self)
{
    pthread_mutex_init(&self->lock, NULL);
    self->first_round = offcut_event_add(&build_of(self)->graph);
    for (uint32_t i = 0; !self->whole && i < self->history->count; i++)
        add_supply(self, NULL);
    self->round_start = self->supply_count;
}

void offcut_rounds_begin(struct offcut_rounds *self, struct offcut_span guess)
{
    pthread_mutex_lock(&self->lock);
    if (!self->has_begun) {
        self->has_begun = true;
        plan_first_round(self, guess);
        follow_round(self, "end round", end_first_round);
    }
    pthread_mutex_unlock(&self->lock);
}

void offcut_rounds_abandon(struct offcut_rounds *self)
{
    pthread_mutex_lock(&self->lock);
    self->has_begun = true;
    for (size_t i = self->round_start; i < self->supply_count; i++)
        offcut_scheduler_stop(build_of(self)->scheduler, self->supplies[i]->run->action.job);
    pthread_mutex_unlock(&self->lock);
}

static bool take_round(void *owner);

/* With no `choice`, the text is compiled as it is. */
static bool start_again(struct offcut_rounds *self, const struct offcut_cuda_choice *choice)
{
    self->round_start = self->supply_count;
    self->base_supply = (uint32_t)self->supply_count;
    self->has_kernels = self->is_spent = false;
    add_run(self, choice, self->id, false);
    follow_round(self, "take kernels", take_round);
    return true;
}

static bool compile_plainly(struct offcut_rounds *self, const char *why)
{
    self->whole = offcut_build_text(build_of(self), "%s", why);
    return start_again(self, NULL);
}

static bool compile_all(struct offcut_rounds *self)
{
    return start_again(self, &(struct offcut_cuda_choice){ .compiles_others = true });
}

/* A run of all kernels is a module as it stands. */
static bool stop_merging(struct offcut_rounds *self, const char *why)
{
    if (!self->base->compiles_all)
        return compile_all(self);
    self->whole = offcut_build_text(build_of(self), "%s", why);
    self->output = offcut_buf_span(&self->base->action.files[OFFCUT_CICC_OUTPUT]);
    return self->then(self->owner);
}

static bool has_back_end_messages(const struct offcut_action *run)
{
    for (struct offcut_span rest = offcut_buf_span(&run->log), line; offcut_span_line(&rest, &line);)
        if (line.size && !offcut_span_starts(line, " ") && !offcut_span_starts(line, "Remark: ") &&
            !offcut_span_find(line, "): warning #") && !offcut_span_find(line, "): remark #") &&
            !offcut_span_find(line, "): note #"))
            return true;
    return run->out.size > 0;
}

static bool is_compiled_in(const struct offcut_supply *supply, struct offcut_span name)
{
    const struct offcut_ptx_item *entry = supply->is_read ? offcut_ptx_find(&supply->ptx, name) : NULL;
    return entry && entry->kind == OFFCUT_PTX_ENTRY && entry->defined &&
           !offcut_span_find(entry->body, OFFCUT_CUDA_ABSENT);
}

/* Gives the supply each group that has none yet, and of which it `has` all kernels. */
static void pick_from(struct offcut_rounds *self, uint32_t supply, bool *has)
{
    const struct offcut_cuda_kernel *kernels = self->kernels.items;
    for (uint32_t i = 0; i < self->kernels.count; i++)
        has[kernels[i].group] &= has[i];
    for (uint32_t i = 0; i < self->kernels.count; i++)
        if (has[kernels[i].group] && self->picks[i].module == OFFCUT_NONE)
            self->picks[i].module = supply;
}

static void pick_from_version(struct offcut_rounds *self, uint32_t number, bool *has)
{
    struct offcut_arena *arena = &build_of(self)->arena;
    const struct offcut_past_version *version = &self->history->versions[number];
    struct offcut_supply *supply = self->supplies[number];
    struct offcut_map keys = { .arena = arena };
    bool is_wanted = false;
    for (uint32_t i = 0; i < version->kernel_count; i++)
        (void)offcut_map_put(
            &keys,
            (struct offcut_span){ (const char *)&version->kernels[i].key, sizeof(struct offcut_digest) }, i);
    for (uint32_t i = 0; i < self->kernels.count; i++) {
        uint32_t past = offcut_map_get(&keys, (struct offcut_span){ (const char *)&self->kernels.items[i].key,
                                                                    sizeof(struct offcut_digest) });
        if ((has[i] = past != OFFCUT_NONE && self->picks[i].module == OFFCUT_NONE))
            self->records[i].seconds = version->kernels[past].seconds;
        is_wanted |= has[i];
    }
    offcut_map_free(&keys);
    struct offcut_buf text = { .arena = arena };
    struct offcut_error ignored;
    if (is_wanted && !supply->is_read && !supply->ptx.path)
        supply->is_read = offcut_history_fetch(self->history, version, self->id, &text) &&
                          offcut_ptx_index("a cached module", offcut_buf_span(&text), &supply->ptx, &ignored);
    for (uint32_t i = 0; i < self->kernels.count; i++)
        has[i] = has[i] && is_compiled_in(supply, self->kernels.items[i].name);
    pick_from(self, number, has);
}

static void forget_picks(struct offcut_rounds *self)
{
    for (uint32_t i = 0; i < self->kernels.count; i++)
        self->picks[i] = (struct offcut_ptx_pick){ self->kernels.items[i].name, .module = OFFCUT_NONE };
}

/* The base comes first, as it has what was in conflict; then the later runs. */
static void pick_from_runs(struct offcut_rounds *self, bool *has)
{
    for (size_t i = self->supply_count + 1; i-- > self->history->count;) {
        uint32_t number = i == self->supply_count ? self->base_supply : (uint32_t)i;
        const struct offcut_supply *supply = self->supplies[number];
        bool is_spent = supply->run->budget != OFFCUT_CUDA_BUDGET_WHOLE;
        self->is_spent |= is_spent && supply->is_read;
        for (uint32_t k = 0; k < self->kernels.count; k++)
            has[k] = (!is_spent || supply->run->compiles_all) &&
                     is_compiled_in(supply, self->kernels.items[k].name);
        pick_from(self, number, has);
    }
}

/* Those would come from the base, whatever its kernels have left of the budget. */
static bool base_has_functions(const struct offcut_rounds *self)
{
    const struct offcut_ptx *ptx = &self->supplies[self->base_supply]->ptx;
    for (uint32_t i = 0; i < ptx->item_count; i++)
        if (ptx->items[i].kind == OFFCUT_PTX_FUNCTION && ptx->items[i].defined)
            return true;
    return false;
}

/* Where the budget is spent, only a run of all kernels of the same code will do. */
static bool pick_kernels(struct offcut_rounds *self)
{
    const struct offcut_history *history = self->history;
    const struct offcut_span key = { (const char *)&self->kernels.key, sizeof self->kernels.key };
    bool *has = offcut_arena_new(&build_of(self)->arena, self->kernels.count, sizeof *has);
    if (!has)
        return false;
    forget_picks(self);
    pick_from_runs(self, has);
    for (uint32_t i = 0; i < history->count; i++)
        self->is_spent |= offcut_span_equal(history->versions[i].spent_key, key);
    if (self->is_spent && !self->base->compiles_all)
        forget_picks(self);
    for (uint32_t i = 0; i < history->count && !(self->is_spent && base_has_functions(self)); i++)
        if (offcut_span_equal(history->versions[i].spent_key,
                              (struct offcut_span){ key.data, self->is_spent ? key.size : 0 }))
            pick_from_version(self, i, has);
    return true;
}

/* Only whole runs are measured, so a run's kernels share its time by the size of their code. A run with next
 * to nothing to compile has measured the front end. */
static void apportion_time(struct offcut_rounds *self)
{
    double all = 0;
    double *sizes = offcut_arena_new(&build_of(self)->arena, self->supply_count, sizeof *sizes);
    for (uint32_t i = 0; sizes && i < self->kernels.count; i++) {
        sizes[self->picks[i].module] += (double)self->picks[i].size;
        all += (double)self->picks[i].size;
    }
    for (size_t i = self->history->count; sizes && i < self->supply_count; i++) {
        double seconds = self->supplies[i]->run->action.cpu_seconds;
        if (self->supplies[i]->is_read && (20 * sizes[i] < all || seconds < self->front_end_seconds))
            self->front_end_seconds = seconds;
    }
    for (uint32_t i = 0; sizes && i < self->kernels.count; i++) {
        const struct offcut_ptx_pick *pick = &self->picks[i];
        const struct offcut_cicc *run = self->supplies[pick->module]->run;
        double work = run ? run->action.cpu_seconds - self->front_end_seconds : 0;
        if (run)
            self->records[i].seconds =
                LEAST_KERNEL_SECONDS + (work > 0 ? work * (double)pick->size / sizes[pick->module] : 0);
        self->is_compiled[i] = run != NULL;
    }
}

/* Joins the groups of the keys with those of the merge. */
static void record_groups(struct offcut_rounds *self)
{
    struct offcut_past_kernel *records = self->records;
    for (uint32_t i = 0; i < self->kernels.count; i++) {
        const struct offcut_cuda_kernel *kernel = &self->kernels.items[i];
        records[i] = (struct offcut_past_kernel){ kernel->key,
                                                  kernel->id,
                                                  i,
                                                  kernel->has_guard,
                                                  self->picks[i].needs_base,
                                                  .seconds = records[i].seconds };
        const uint32_t others[] = { self->is_spent ? 0 : kernel->group, self->picks[i].group };
        for (size_t k = 0; k < OFFCUT_COUNT(others); k++) {
            uint32_t a = i, b = others[k];
            while (records[a].group != a)
                a = records[a].group;
            while (records[b].group != b)
                b = records[b].group;
            records[a > b ? a : b].group = a > b ? b : a;
        }
    }
    for (uint32_t i = 0; i < self->kernels.count; i++)
        records[i].group = records[records[i].group].group;
}

/* Compiles the groups that have no supply, or are in conflict. Those make a new base. */
static bool add_round(struct offcut_rounds *self, bool has_conflicts)
{
    struct offcut_arena *arena = &build_of(self)->arena;
    struct offcut_shared_kernel *wanted = offcut_arena_new(arena, self->kernels.count, sizeof *wanted);
    bool *is_wanted = offcut_arena_new(arena, self->kernels.count, sizeof *is_wanted);
    size_t count = 0;
    if (!wanted || !is_wanted)
        return false;
    record_groups(self);
    for (uint32_t i = 0; i < self->kernels.count; i++)
        is_wanted[self->records[i].group] |= has_conflicts
                                                 ? self->picks[i].is_conflicted || self->picks[i].needs_base
                                                 : self->picks[i].module == OFFCUT_NONE;
    for (uint32_t i = 0; i < self->kernels.count; i++) {
        const struct offcut_cuda_kernel *kernel = &self->kernels.items[i];
        if (is_wanted[self->records[i].group] && kernel->has_guard)
            wanted[count++] =
                (struct offcut_shared_kernel){ kernel->id, self->records[i].group, has_conflicts,
                                               .weight = (double)kernel->tokens * self->seconds_per_token };
    }
    self->round_start = self->supply_count;
    self->base_supply = has_conflicts ? (uint32_t)self->supply_count : self->base_supply;
    for (uint32_t share = 0, shares = deal(self, wanted, count, self->front_end_seconds); share < shares;
         share++) {
        const struct offcut_cuda_choice choice = offcut_shares_choose(arena, wanted, count, share);
        add_run(self, &choice, self->id, shares > 1);
    }
    follow_round(self, "take kernels", take_round);
    return true;
}

static bool merge(struct offcut_rounds *self)
{
    struct offcut_arena *arena = &build_of(self)->arena;
    const struct offcut_ptx **modules = offcut_arena_new(arena, self->supply_count, sizeof(void *));
    static const struct offcut_ptx unread;
    bool is_complete = true, has_conflicts = false;
    if (!modules || !pick_kernels(self))
        return false;
    for (size_t i = 0; i < self->supply_count; i++)
        modules[i] = self->supplies[i]->is_read ? &self->supplies[i]->ptx : &unread;
    for (uint32_t i = 0; i < self->kernels.count; i++) {
        self->picks[i].group = i;
        is_complete &= self->picks[i].module != OFFCUT_NONE;
    }
    const struct offcut_ptx_merge merge = { modules,
                                            (uint32_t)self->supply_count,
                                            self->base_supply,
                                            self->picks,
                                            self->kernels.count,
                                            OFFCUT_CUDA_ABSENT,
                                            &self->kernels.ranks };
    struct offcut_buf merged = { .arena = arena };
    struct offcut_error why = { .text = "its kernels could not be told apart" };
    if (is_complete && offcut_ptx_merge(&merge, &merged, &why)) {
        self->output = offcut_buf_span(&merged);
        self->is_merged = true;
        apportion_time(self);
        record_groups(self);
        return self->then(self->owner);
    }
    for (uint32_t i = 0; i < self->kernels.count; i++)
        has_conflicts |= self->picks[i].is_conflicted;
    if (self->base->compiles_all || ++self->round == MOST_ROUNDS || (is_complete && !has_conflicts))
        return stop_merging(self, why.text);
    return self->is_spent || was_spent(self) ? compile_all(self) : add_round(self, has_conflicts);
}

static bool find_kernels(struct offcut_rounds *self, struct offcut_error *why)
{
    struct offcut_arena *arena = &build_of(self)->arena;
    const struct offcut_cuda_run_output output = {
        offcut_buf_span(&self->base->action.files[OFFCUT_CICC_LOWERED]),
        &self->supplies[self->base_supply]->ptx, offcut_cicc_records_lines(self->front->pair->job),
        self->is_relocatable
    };
    if (!offcut_cuda_kernels_find(arena, self->pieces, &output, &self->kernels, why))
        return false;
    self->picks = offcut_arena_new(arena, self->kernels.count, sizeof *self->picks);
    self->records = offcut_arena_new(arena, self->kernels.count, sizeof *self->records);
    self->is_compiled = offcut_arena_new(arena, self->kernels.count, sizeof *self->is_compiled);
    double seconds = 0, tokens = 1;
    for (uint32_t i = 0; self->history->count && i < self->history->versions->kernel_count; i++)
        seconds += self->history->versions->kernels[i].seconds;
    for (uint32_t i = 0; i < self->kernels.count; i++)
        tokens += (double)self->kernels.items[i].tokens;
    self->seconds_per_token = self->trial.took_over ? self->trial.seconds_per_token
                              : parts_wanted(self)  ? 1
                                                    : seconds / tokens;
    return self->has_kernels = offcut_arena_ok(arena, why);
}

/* An error that has nothing to do with the guards is the source's own, which nvcc is to report. */
static bool handle_failure(struct offcut_rounds *self, const struct offcut_action *run)
{
    struct offcut_span log = offcut_buf_span(&run->log);
    if (offcut_span_find(log, "): error") && !offcut_span_find(log, OFFCUT_CUDA_PREFIX))
        return offcut_build_refuse(build_of(self), OFFCUT_REASON_JOB_FAILED, "%s", run->failure);
    return compile_plainly(self, run->failure);
}

static void take_over(struct offcut_rounds *self)
{
    self->round_start = self->supply_count;
    self->base_supply = (uint32_t)self->supply_count;
    self->front_end_seconds = self->trial.runs[0]->action.cpu_seconds;
    for (uint32_t i = 0; i < self->trial.run_count; i++)
        add_supply(self, self->trial.runs[i]);
}

static bool take_round(void *owner)
{
    struct offcut_rounds *self = owner;
    struct offcut_error why;
    if (build_of(self)->arena.failed)
        return false;
    self->base = self->supplies[self->base_supply]->run;
    for (size_t i = self->round_start; i < self->supply_count; i++) {
        struct offcut_supply *supply = self->supplies[i];
        const struct offcut_action *action = &supply->run->action;
        if (action->failure)
            return handle_failure(self, action);
        if (supply->run != self->base) /* Every run has the same. */
            offcut_buf_free(&supply->run->action.files[OFFCUT_CICC_LOWERED]);
        if (!self->id.size && !(self->id = self->name_id(self->owner, supply->run->id)).size)
            return false;
        if (!offcut_cicc_take_id(supply->run, self->id)) {
            for (size_t k = self->round_start; k < i; k++)
                self->supplies[k]->is_read = false;
            plan_first_round(self, self->id);
            follow_round(self, "take kernels", take_round);
            return true;
        }
        if (self->whole)
            return stop_merging(self, self->whole);
        if (supply->run->budget == OFFCUT_CUDA_BUDGET_UNREAD)
            return compile_plainly(self, "cicc's output is not in the known form");
        if (offcut_span_find(offcut_buf_span(&action->log), OFFCUT_CUDA_GAUGE))
            return compile_plainly(self, "a message names the kernel that Offcut adds");
        if (supply->run->breaks_lines && action->log.size)
            return compile_plainly(self, "a message may quote a line on which a kernel's body starts");
        if ((self->has_own_messages |= has_back_end_messages(action)) && !self->base->compiles_all)
            return stop_merging(self, NULL);
        if (!(supply->is_read = offcut_ptx_index(
                  "cicc's output", offcut_buf_span(&action->files[OFFCUT_CICC_OUTPUT]), &supply->ptx, &why)))
            return stop_merging(self, why.text);
    }
    offcut_nvcc_stub_guess(self->stub, offcut_buf_span(&self->base->action.files[OFFCUT_CICC_STUB]),
                           self->id);
    return self->has_kernels || find_kernels(self, &why) ? merge(self) : stop_merging(self, why.text);
}

static bool take_first_round(void *owner)
{
    struct offcut_rounds *self = owner;
    if (self->trial.whole)
        offcut_trial_end(&self->trial);
    if (self->trial.took_over)
        take_over(self);
    return take_round(self);
}

void offcut_rounds_finish(struct offcut_rounds *self)
{
    offcut_rounds_begin(self, self->id);
    if (build_of(self)->arena.failed)
        return;
    struct offcut_cicc *first = self->supplies[self->base_supply]->run;
    if (!self->whole && first->compiles_all && !was_spent(self)) {
        self->trial = (struct offcut_trial){ self->front, self->pieces, self->is_relocatable,
                                             self->id,    self->stub,   .whole = first };
        double patience = PATIENCE * self->front_end_seconds;
        offcut_trial_plan(&self->trial, patience > LEAST_PATIENCE ? patience : LEAST_PATIENCE);
    }
    (void)offcut_job_then(&build_of(self)->graph, self->first_round, "take kernels", take_first_round, self);
}
