#include "driver/nvcc/device/accounts.h"

#include "exec/kernel_times.h"
#include "split/bottleneck.h"

struct counted_part {
    struct offcut_buf names; /* spans */
    struct offcut_span tie;
    uint32_t group_count;
    double seconds;
    bool is_compiled;
};

static uint32_t count_entries(struct offcut_span ptx)
{
    uint32_t count = 0;
    for (struct offcut_span line; offcut_span_line(&ptx, &line);)
        count += (offcut_span_starts(line, ".entry ") || offcut_span_starts(line, ".visible .entry ") ||
                  offcut_span_starts(line, ".weak .entry ")) &&
                 line.data[line.size - 1] != ';' && offcut_span_find(line, "(");
    return count;
}

/* If a number of parts is asked for, the groups take turns. */
static uint32_t find_parts(const struct offcut_rounds *rounds, uint32_t most, struct counted_part *parts,
                           uint32_t *places)
{
    uint32_t groups = 0;
    for (uint32_t i = 0; i < rounds->kernels.count; i++) {
        const struct offcut_cuda_kernel *kernel = &rounds->kernels.items[i];
        bool is_first = rounds->records[i].group == i;
        places[i] = is_first ? groups++ % most : places[rounds->records[i].group];
        struct counted_part *part = &parts[places[i]];
        part->names.arena = &rounds->front->tools->build->arena;
        offcut_buf_add(&part->names, &kernel->name, sizeof kernel->name);
        part->tie = kernel->tie.size ? kernel->tie : part->tie;
        part->group_count += is_first;
        part->seconds += rounds->records[i].seconds;
        part->is_compiled |= rounds->is_compiled[i];
    }
    return groups < most ? groups : most;
}

/* A run may have begun before the action did, so the action's jobs do not tell what it took. */
static void note_times(const struct offcut_rounds *rounds, struct offcut_action *action)
{
    double reused = 0;
    for (uint32_t i = 0; rounds->is_merged && i < rounds->kernels.count; i++) {
        if (rounds->is_compiled[i])
            offcut_kernel_times_note(action->build, offcut_nvcc_value(rounds->front->pair->job, "-arch"),
                                     rounds->kernels.items[i].name, rounds->records[i].seconds, false);
        else
            reused += rounds->records[i].seconds;
    }
    offcut_build_note_saving(action->build, reused);
    action->cpu_seconds = reused;
    for (size_t i = 0; i < rounds->supply_count; i++)
        action->cpu_seconds += rounds->supplies[i]->run ? rounds->supplies[i]->run->action.cpu_seconds : 0;
}

void offcut_accounts_settle(struct offcut_rounds *rounds, struct offcut_action *action)
{
    struct offcut_build *build = action->build;
    note_times(rounds, action);
    if (!rounds->is_merged || !rounds->kernels.count) {
        action->parts = 1;
        build->tally.kernels_compiled += action->kernels = count_entries(rounds->output);
        offcut_build_count_part(build, false);
        rounds->whole = rounds->whole ? rounds->whole : "the source has fewer than two kernels";
        return;
    }
    struct counted_part *parts = offcut_arena_new(&build->arena, rounds->kernels.count, sizeof *parts);
    uint32_t *places = offcut_arena_new(&build->arena, rounds->kernels.count, sizeof *places);
    if (!parts || !places)
        return;
    action->kernels = rounds->kernels.count;
    action->parts =
        find_parts(rounds, build->settings->parts ? build->settings->parts : action->kernels, parts, places);
    for (uint32_t i = 0; i < action->kernels; i++)
        (*(rounds->is_compiled[i] ? &build->tally.kernels_compiled : &build->tally.kernels_cached))++;
    json_t *accounts = json_array();
    for (const struct counted_part *part = parts; part < parts + action->parts && !build->arena.failed;
         part++) {
        offcut_build_count_part(build, !part->is_compiled);
        (void)json_array_append_new(
            accounts, offcut_bottleneck_of_kernels((const struct offcut_span *)part->names.data,
                                                   part->names.size / sizeof(struct offcut_span),
                                                   rounds->is_spent        ? OFFCUT_COMPANY_BUDGET
                                                   : part->group_count > 1 ? OFFCUT_COMPANY_COUNTED
                                                                           : OFFCUT_COMPANY_TIED,
                                                   part->tie, part->seconds));
    }
    offcut_build_note_bottleneck(build, offcut_nvcc_value(rounds->front->pair->job, "-arch"), accounts);
    json_decref(accounts);
    if (action->parts == 1)
        rounds->whole = action->kernels == 1 ? "the source has fewer than two kernels"
                        : rounds->is_spent   ? "cicc's code for a kernel depends on the kernels before it"
                                             : "all of its kernels belong together";
}
