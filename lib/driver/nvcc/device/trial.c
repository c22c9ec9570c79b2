#include "driver/nvcc/device/trial.h"

enum { LEAST_SHARES = 16 }; /* the sample is one of them for each idle token */
#define WORTH_STOPPING 0.8  /* of the time that the first run has left */

static struct offcut_build *build_of(const struct offcut_trial *self)
{
    return self->front->tools->build;
}

/* Runs the function, unless the trial has ended. */
static bool while_open(struct offcut_trial *self, void (*step)(struct offcut_trial *self))
{
    pthread_mutex_lock(&self->lock);
    if (!self->has_ended)
        step(self);
    pthread_mutex_unlock(&self->lock);
    return true;
}

static double weight_of(const struct offcut_trial *self, uint32_t first_share, uint32_t end)
{
    double weight = 0;
    for (uint32_t i = 0; i < self->kernel_count; i++)
        weight += self->kernels[i].share >= first_share && self->kernels[i].share < end
                      ? self->kernels[i].weight
                      : 0;
    return weight;
}

static void decide(struct offcut_trial *self)
{
    double front_end = self->runs[0]->action.cpu_seconds, sampled = 0;
    for (uint32_t i = 1; i < self->run_count; i++) {
        if (self->runs[i]->action.failure || self->runs[i]->budget != OFFCUT_CUDA_BUDGET_WHOLE)
            return;
        sampled +=
            self->runs[i]->action.cpu_seconds > front_end ? self->runs[i]->action.cpu_seconds - front_end : 0;
    }
    uint32_t left = self->share_count - (self->run_count - 1);
    self->seconds_per_token = sampled / weight_of(self, left, self->share_count);
    double work = self->seconds_per_token * weight_of(self, 0, left),
           heaviest = self->seconds_per_token * weight_of(self, 0, left > 0);
    /* The first run's token is free then too. */
    double each = work / offcut_shares_worthwhile(offcut_shares_possible(self->front) + 1, work, front_end);
    double remaining = front_end + work + sampled - (offcut_now() - self->whole->action.started);
    if ((self->took_over =
             !left || front_end + (each > heaviest ? each : heaviest) < WORTH_STOPPING * remaining))
        offcut_scheduler_stop(build_of(self)->scheduler, self->whole->action.job);
}

static bool take_sample(void *owner)
{
    return while_open(owner, decide);
}

/* The last shares are the lightest. */
static void add_sample(struct offcut_trial *self)
{
    struct offcut_build *build = build_of(self);
    uint32_t runs = offcut_shares_possible(self->front);
    self->share_count = offcut_shares_deal(&build->arena, self->kernels, self->kernel_count,
                                           runs > LEAST_SHARES ? runs : LEAST_SHARES);
    runs = runs < self->share_count ? runs : self->share_count;
    struct offcut_cicc **all = offcut_arena_new(&build->arena, (size_t)runs + 1, sizeof(void *));
    if (!all || self->share_count < 2)
        return;
    all[0] = self->runs[0];
    self->runs = all;
    struct offcut_job *taken = offcut_job_then(&build->graph, NULL, "take sample", take_sample, self);
    for (uint32_t share = self->share_count - runs; share < self->share_count; share++) {
        const struct offcut_cuda_choice choice =
            offcut_shares_choose(&build->arena, self->kernels, self->kernel_count, share);
        if (!(all[self->run_count] = offcut_cicc_add(self->front, &choice, all[0]->id, true)))
            return;
        offcut_job_needs(taken, all[self->run_count++]->job);
    }
}

static bool begin_sample(void *owner)
{
    return while_open(owner, add_sample);
}

static bool list_kernels(struct offcut_trial *self, const struct offcut_action *survey)
{
    struct offcut_arena *arena = &build_of(self)->arena;
    struct offcut_ptx ptx;
    struct offcut_cuda_kernels kernels;
    struct offcut_error ignored;
    const struct offcut_cuda_run_output output = { offcut_buf_span(&survey->files[OFFCUT_CICC_LOWERED]), &ptx,
                                                   false, self->is_relocatable };
    bool ok =
        offcut_ptx_index("the survey", offcut_buf_span(&survey->files[OFFCUT_CICC_OUTPUT]), &ptx, &ignored) &&
        offcut_cuda_kernels_find(arena, self->pieces, &output, &kernels, &ignored) &&
        (self->kernels = offcut_arena_new(arena, kernels.count, sizeof *self->kernels));
    for (uint32_t i = 0; ok && i < kernels.count; i++)
        if (kernels.items[i].has_guard)
            self->kernels[self->kernel_count++] =
                (struct offcut_shared_kernel){ kernels.items[i].id, kernels.items[i].group,
                                               .weight = (double)kernels.items[i].tokens };
    offcut_ptx_free(&ptx);
    return ok;
}

/* The host compile comes before the sample. */
static void read_survey(struct offcut_trial *self)
{
    const struct offcut_action *survey = &self->runs[0]->action;
    if (survey->failure)
        return;
    offcut_nvcc_stub_guess(self->stub, offcut_buf_span(&survey->files[OFFCUT_CICC_STUB]), self->runs[0]->id);
    if (list_kernels(self, survey))
        offcut_job_add_spare(&build_of(self)->graph, "plan sample", 0.1, begin_sample, self);
}

static bool take_survey(void *owner)
{
    return while_open(owner, read_survey);
}

static void add_survey(struct offcut_trial *self)
{
    struct offcut_build *build = build_of(self);
    if (!(self->runs = offcut_arena_new(&build->arena, 1, sizeof(void *))) ||
        !(self->runs[0] = offcut_cicc_add(self->front, &(struct offcut_cuda_choice){ 0 }, self->id, false)))
        return;
    self->run_count = 1;
    (void)offcut_job_then(&build->graph, self->runs[0]->job, "take survey", take_survey, self);
}

static bool begin(void *owner);

/* The first run may have had to wait for its token. */
static void begin_if_due(struct offcut_trial *self)
{
    double started = self->whole->action.started, due = (started > 0 ? started : offcut_now()) + self->delay;
    if (offcut_now() >= due)
        add_survey(self);
    else
        offcut_job_add_spare(&build_of(self)->graph, "plan survey", due - offcut_now(), begin, self);
}

static bool begin(void *owner)
{
    return while_open(owner, begin_if_due);
}

void offcut_trial_plan(struct offcut_trial *self, double delay)
{
    pthread_mutex_init(&self->lock, NULL);
    self->delay = delay;
    offcut_job_add_spare(&build_of(self)->graph, "plan survey", 0, begin, self);
}

void offcut_trial_end(struct offcut_trial *self)
{
    pthread_mutex_lock(&self->lock);
    self->has_ended = true;
    for (uint32_t i = 0; !self->took_over && i < self->run_count; i++)
        offcut_scheduler_stop(build_of(self)->scheduler, self->runs[i]->action.job);
    pthread_mutex_unlock(&self->lock);
}
