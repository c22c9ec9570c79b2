/* Runs a call in the user's own memory. */
#ifndef OFFCUT_RUNTIME_ON_HOST_H
#define OFFCUT_RUNTIME_ON_HOST_H

#include "runtime/call.h"
#include "runtime/state.h"
#include "runtime/status.h"

/* `place` is OFFCUT_THREADS or OFFCUT_SERIAL; returns the one that it came to. The caller has no lock, and
 * holds its thread's status. */
enum offcut_place offcut_run_on_host(const struct offcut_call *call, enum offcut_place place,
                                     struct offcut_status *status);

#endif
