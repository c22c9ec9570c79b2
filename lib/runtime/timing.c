/* A timing is a mean over a stretch of time, and not over a few launches. The system stalls a thread now and
 * then for milliseconds, which is many launches of a short loop; one stall must not condemn a place, though
 * constant ones should.
 *
 * So that no timing stays wrong for ever, a small share of the kernel's time is saved up, and then spent on
 * the second best place. Such a trial is a run of launches, since the first ones meet sleeping threads and
 * cold caches. Noise only ever slows a launch, so a trial's fast launch is believed at once. */
#include "runtime/timing.h"

#include <math.h>
#include <stddef.h>

/* A timing remembers the longer of these. */
#define REMEMBERED_SECONDS 0.05
#define REMEMBERED_LAUNCHES 3

#define TRIAL_SHARE 0.01
#define LEAST_TRIAL_CREDIT 0.001
/* Of its time, so that a trial ends even if the two places are equal. */
#define LEAST_TRIAL_LOSS 0.25

enum offcut_place offcut_timings_choose(struct offcut_timings *timings,
                                        const struct offcut_candidate *options, unsigned count)
{
    const struct offcut_candidate *best = options, *second = NULL;
    for (const struct offcut_candidate *option = options + 1; option < options + count; option++) {
        if (option->seconds < best->seconds) {
            second = best;
            best = option;
        } else if (!second || option->seconds < second->seconds) {
            second = option;
        }
    }
    bool continues = second && timings->trying && timings->tried == second->place;
    double loss = second ? fmax(second->seconds - best->seconds, second->seconds * LEAST_TRIAL_LOSS) : 0;
    timings->trying =
        second && loss <= timings->credit && (continues || timings->credit >= LEAST_TRIAL_CREDIT);
    if (!timings->trying)
        return best->place;
    timings->credit = fmin(timings->credit - loss, LEAST_TRIAL_CREDIT);
    timings->tried = second->place;
    return second->place;
}

void offcut_timings_learn(struct offcut_timings *timings, enum offcut_place place, double work,
                          double seconds)
{
    struct offcut_timing *timing = &timings->in[place];
    timings->credit += seconds * TRIAL_SHARE;
    if (timings->trying && timings->tried == place && seconds < timing->seconds * work) {
        /* With less weight, so that a launch that was merely lucky is soon outweighed. */
        *timing = (struct offcut_timing){ seconds / work, timing->work / 4 + work };
        return;
    }
    double weight =
        timing->seconds > 0
            ? fmin(timing->work, fmax(REMEMBERED_SECONDS / timing->seconds, REMEMBERED_LAUNCHES * work))
            : 0;
    *timing = (struct offcut_timing){ (timing->seconds * weight + seconds) / (weight + work), weight + work };
}
