/* errno and the floating-point exception flags. A loop must leave them as its serial form would, so the
 * runtime keeps its own calls and arithmetic out of them. */
#ifndef OFFCUT_RUNTIME_STATUS_H
#define OFFCUT_RUNTIME_STATUS_H

#include <fenv.h>
#include <stdbool.h>

/* What some iterations have done to them. */
struct offcut_status {
    int error;      /* the last value that errno was set to, or 0 */
    int exceptions; /* the bits FE_* that were raised */
};

/* A thread's own, while the runtime works in it. */
struct offcut_held_status {
    int error;
    fenv_t environment;
};

/* Whether an exception would send this thread a signal. */
bool offcut_status_traps(void);

/* Saves errno and the floating-point environment, and turns traps off. The rounding mode stays. */
void offcut_status_hold(struct offcut_held_status *held);
/* Puts them back, with what a loop has added. */
void offcut_status_release(const struct offcut_held_status *held, struct offcut_status added);

/* In a thread whose status is held, or is the runtime's: the second tells what was set since the first. */
void offcut_status_clear(void);
struct offcut_status offcut_status_read(void);

#endif
