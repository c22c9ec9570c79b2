/* Prints how many of two tasks repack's workers run at once, if each works on 100 MiB. */
#include "repack/workers.h"

#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum { TASKS = 2, TASK_BYTES = 100 << 20, PATIENCE_MS = 1000 };

static atomic_uint running, most = 1;

static bool wait_for_company(const struct offcut_repack_task *task, const void *context,
                             struct offcut_error *err)
{
    (void)context, (void)err;
    if (++running == TASKS)
        most = TASKS;
    for (int waited = 0; task->order == 0 && most < TASKS && waited < PATIENCE_MS; waited++)
        nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
    running--;
    return true;
}

int main(void)
{
    struct offcut_repack_task tasks[TASKS] = { { .weight = TASK_BYTES }, { .weight = TASK_BYTES } };
    struct offcut_error err;
    if (!offcut_workers_run(tasks, TASKS, wait_for_company, NULL, "", &(struct offcut_repack_options){ 0 },
                            &err))
        return 1;
    printf("%u\n", most);
    return 0;
}
