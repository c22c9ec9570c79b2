/* Sends parts through OFFCUT_RUNNER, a command prefix that runs "offcut --serve-part" somewhere else. Where
 * and when is the prefix's business. A part that does not come back is left for its owner to compile. */
#ifndef OFFCUT_EXEC_RUNNER_H
#define OFFCUT_EXEC_RUNNER_H

#include "base/buf.h"
#include "base/hash.h"
#include "base/strv.h"
#include "exec/scheduler.h"

#include <pthread.h>

struct offcut_launch;

/* What the parts of one command share. */
struct offcut_runner {
    struct offcut_strv argv; /* empty if there is no runner */
    struct offcut_buf outage;
    pthread_mutex_t lock; /* guards the identities and the problem */
    struct offcut_strv programs;
    struct offcut_buf identities; /* a digest for each of those */
    atomic_uint trips, successes, failures, timeouts;
    atomic_bool resting;         /* after an earlier command's outage */
    struct offcut_error problem; /* the first; empty text if there was none */
};

/* Once the launch has its pool. */
void offcut_runner_open(struct offcut_launch *launch);
/* Leaves the counts and the problem. */
void offcut_runner_close(struct offcut_runner *runner);

/* One part's way there and back. */
struct offcut_trip {
    struct offcut_launch *launch;
    struct offcut_task task, *then;
    unsigned number;
    struct offcut_buf request;
    struct offcut_digest key;    /* of the reply */
    struct offcut_error failure; /* empty text if there was none */

    /* The result. */
    bool succeeded;
    struct offcut_buf out, log, output, by_product;
    double cpu_seconds;
};

/* NULL if the part should be compiled here. `output` is the file in the scratch folder to bring back. */
struct offcut_trip *offcut_trip_begin(struct offcut_launch *launch, const char *output);
/* Names a file that the next command reads. One in the scratch folder is sent along; any other must be the
 * same at the far end. */
void offcut_trip_add_file(struct offcut_trip *trip, const char *path);
/* `env` may be NULL. */
void offcut_trip_add_command(struct offcut_trip *trip, const struct offcut_strv *argv,
                             const struct offcut_strv *env);
/* Names a second file to bring back, which the commands so far write. */
void offcut_trip_add_by_product(struct offcut_trip *trip, const char *path);
/* Makes the trip without a job token, and then submits `then`, whatever came of it. */
void offcut_trip_submit(struct offcut_trip *trip, struct offcut_task *then);
/* Accepts NULL. */
void offcut_trip_free(struct offcut_trip *trip);

#endif
