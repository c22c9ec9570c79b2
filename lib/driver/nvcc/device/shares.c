#include "driver/nvcc/device/shares.h"

#include <stdlib.h>

enum { MOST_RUNS = 64 };
#define LEAST_SECONDS_OF_A_RUN 0.5

/* The other architectures want the idle tokens too. */
uint32_t offcut_shares_possible(const struct offcut_nvcc_front *front)
{
    struct offcut_build *build = front->tools->build;
    uint32_t others = offcut_scheduler_idle_tokens(build->scheduler, MOST_RUNS),
             sharers = front->tools->modules_at_work;
    if (offcut_runner_is_worth_trying(&build->runner) && !offcut_cicc_records_lines(front->pair->job))
        others += offcut_runner_jobs(build->settings);
    others /= sharers ? sharers : 1;
    return 1 + (others < MOST_RUNS ? others : MOST_RUNS);
}

uint32_t offcut_shares_worthwhile(uint32_t possible, double seconds, double front_end_seconds)
{
    double runs =
        seconds / (front_end_seconds > LEAST_SECONDS_OF_A_RUN ? front_end_seconds : LEAST_SECONDS_OF_A_RUN);
    return runs >= possible ? possible : runs >= 1 ? (uint32_t)runs : 1;
}

struct dealt_group {
    size_t first, count;
    double weight;
    bool goes_first;
};

static int compare_kernels(const void *left, const void *right)
{
    const struct offcut_shared_kernel *a = left, *b = right;
    return a->group != b->group ? (a->group > b->group) - (a->group < b->group)
                                : (a->id > b->id) - (a->id < b->id);
}

static int compare_groups(const void *left, const void *right)
{
    const struct dealt_group *a = left, *b = right;
    return a->goes_first != b->goes_first ? b->goes_first - a->goes_first
           : a->weight != b->weight       ? (a->weight < b->weight) - (a->weight > b->weight)
                                          : (a->first > b->first) - (a->first < b->first);
}

/* The heaviest group goes to the lightest share. */
uint32_t offcut_shares_deal(struct offcut_arena *arena, struct offcut_shared_kernel *kernels, size_t count,
                            uint32_t most)
{
    struct dealt_group *groups = offcut_arena_new(arena, count, sizeof *groups);
    double *loads = offcut_arena_new(arena, count + 1, sizeof *loads);
    size_t group_count = 0;
    uint32_t shares = 0;
    if (!groups || !loads || !count)
        return 1;
    qsort(kernels, count, sizeof *kernels, compare_kernels);
    for (size_t i = 0; i < count; i++) {
        if (!i || kernels[i].group != kernels[i - 1].group)
            groups[group_count++].first = i;
        groups[group_count - 1].count++;
        groups[group_count - 1].weight += kernels[i].weight;
        groups[group_count - 1].goes_first |= kernels[i].goes_first;
    }
    qsort(groups, group_count, sizeof *groups, compare_groups);
    for (const struct dealt_group *group = groups; group < groups + group_count; group++) {
        uint32_t share = 0;
        if (!shares || (shares < most && !group->goes_first))
            share = shares++;
        else
            for (uint32_t i = 1; i < shares; i++)
                share = loads[i] < loads[share] ? i : share;
        loads[share] += group->weight;
        for (size_t i = group->first; i < group->first + group->count; i++)
            kernels[i].share = share;
    }
    return shares;
}

struct offcut_cuda_choice offcut_shares_choose(struct offcut_arena *arena,
                                               const struct offcut_shared_kernel *kernels, size_t count,
                                               uint32_t share)
{
    uint64_t *ids = offcut_arena_new(arena, count, sizeof *ids);
    struct offcut_cuda_choice choice = { ids, 0, false };
    for (size_t i = 0; ids && i < count; i++)
        if (kernels[i].share == share)
            ids[choice.count++] = kernels[i].id;
    return choice;
}
