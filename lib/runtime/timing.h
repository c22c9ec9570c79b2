/* How fast one kernel runs in each place, and when a place that seems slower gets another chance. This is
 * arithmetic alone: the caller has the clock and the lock. */
#ifndef OFFCUT_RUNTIME_TIMING_H
#define OFFCUT_RUNTIME_TIMING_H

#include "runtime/state.h"

/* Zero-initialise to start. */
struct offcut_timings {
    struct offcut_timing {
        double seconds; /* for a unit of work; 0 until it is measured */
        double work;    /* that the figure stands for, and so its weight against the next launch */
    } in[OFFCUT_PLACES];
    double credit; /* seconds that trials may lose */
    bool trying;   /* a trial is under way, of this place: */
    enum offcut_place tried;
};

/* A place, and the time that a launch is expected to take there. */
struct offcut_candidate {
    enum offcut_place place;
    double seconds;
};

/* The best of `count` options, which is at least 1; or the second best, during a trial. */
enum offcut_place offcut_timings_choose(struct offcut_timings *timings,
                                        const struct offcut_candidate *options, unsigned count);

/* Counts a launch. `seconds` is its time without copies and the place's latency. */
void offcut_timings_learn(struct offcut_timings *timings, enum offcut_place place, double work,
                          double seconds);

#endif
