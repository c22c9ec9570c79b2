/* Tokens, cancelling and programs. For the order of jobs, see job_graph.c. */
#include "jobs.h"
#include "workspace.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>

static bool await_a_b_and_c(void)
{
    return await_start('a') && await_start('b') && await_start('c');
}

static void runs_as_many_jobs_as_there_are_tokens(void **state)
{
    (void)state;
    for (const char *name = "abcdefgh"; *name; name++)
        add(*name, 1, await_a_b_and_c);
    assert_true(run_jobs(3));
    assert_int_equal(jobs.count, 8);
    assert_int_equal(jobs.summary.most_jobs, 3);
    assert_string_equal(jobs.summary.job_source, "fixed");
}

static void light_and_remote_jobs_need_no_token(void **state)
{
    (void)state;
    add('a', 1, await_a_b_and_c);
    add_as(OFFCUT_JOB_REMOTE, 'b', 1, await_a_b_and_c);
    task('c')->body = await_a_b_and_c;
    offcut_job_add(&jobs.graph, "c", OFFCUT_PRIORITY_LIGHT, run_task, task('c'));
    assert_true(run_jobs(1));
    assert_int_equal(jobs.summary.most_jobs, 1);
}

/* The remote jobs that have started wait for c. */
static bool count_waiting_remote_jobs(void)
{
    await_start('a');
    await_start('b');
    pthread_mutex_lock(&jobs.graph.lock);
    note(jobs.graph.ready[OFFCUT_JOB_REMOTE] == task('d')->job ? '+' : '-');
    pthread_mutex_unlock(&jobs.graph.lock);
    return add_as(OFFCUT_JOB_LIGHT, 'c', OFFCUT_PRIORITY_LIGHT, NULL);
}

static void remote_jobs_have_a_limit_of_their_own(void **state)
{
    (void)state;
    jobs.options.remote_jobs = 2;
    for (const char *name = "abd"; *name; name++)
        add_as(OFFCUT_JOB_REMOTE, *name, 1, await_a_b_and_c);
    add('e', 1, count_waiting_remote_jobs);
    assert_true(run_jobs(8));
    assert_non_null(strstr(jobs.order, "+cd"));
}

static bool add_spare_jobs(void)
{
    offcut_job_add_spare(&jobs.graph, "x", 0, run_task, task('x'));
    offcut_job_add_spare(&jobs.graph, "y", HANG_SECONDS, run_task, task('y'));
    return true;
}

static void a_spare_job_never_runs_on_a_token_that_is_wanted(void **state)
{
    (void)state;
    offcut_job_needs(add('b', 1, NULL), add('a', 5, add_spare_jobs));
    assert_true(run_jobs(1));
    assert_string_equal(jobs.order, "ab");
}

static bool await_x(void)
{
    return await_start('x');
}

static void a_spare_job_takes_an_idle_token_when_its_time_has_come(void **state)
{
    (void)state;
    offcut_job_needs(add('b', 1, await_x), add('a', 5, add_spare_jobs));
    assert_true(run_jobs(3));
    assert_non_null(strchr(jobs.order, 'x'));
    assert_null(strchr(jobs.order, 'y'));
}

static bool sleep_until_stopped(void)
{
    struct offcut_strv argv = { .arena = &jobs.arena };
    struct offcut_exit result;
    struct offcut_error err;
    offcut_strv_add_each(&argv, "sleep", "1000", NULL);
    return !offcut_scheduler_spawn(jobs.scheduler, "sleep", &(struct offcut_command){ .argv = &argv },
                                   &result, &err) &&
           strstr(err.text, "was stopped");
}

static bool stop_a(void)
{
    await_start('a');
    usleep(50000);
    offcut_scheduler_stop(jobs.scheduler, task('a')->job);
    return true;
}

static void a_job_that_is_stopped_loses_its_program_and_the_rest_goes_on(void **state)
{
    (void)state;
    offcut_job_needs(add('c', 1, NULL), add('a', 5, sleep_until_stopped));
    add('b', 1, stop_a);
    assert_true(run_jobs(2));
    assert_non_null(strchr(jobs.order, 'c'));
    assert_int_equal(jobs.summary.restarted, 0);
}

static bool add_x_and_fail(void)
{
    return !add('x', 9, NULL);
}

static bool cancel(void)
{
    offcut_scheduler_cancel(jobs.scheduler);
    return true;
}

static bool exhaust_the_arena(void)
{
    return !offcut_arena_new(&jobs.arena, SIZE_MAX, 1);
}

static bool interrupt(void)
{
    kill(getpid(), SIGTERM);
    while (!offcut_scheduler_is_cancelled(jobs.scheduler))
        usleep(1000);
    return true;
}

static void assert_stops_the_rest(bool (*body)(void), const char *message)
{
    offcut_job_needs(add_as(OFFCUT_JOB_LIGHT, 'c', OFFCUT_PRIORITY_LIGHT, NULL), add('a', 2, body));
    add('b', 1, NULL);
    assert_false(run_jobs(1));
    assert_string_equal(jobs.order, "a");
    assert_string_equal(jobs.err.text, message);
}

static void a_failed_job_stops_the_rest(void **state)
{
    (void)state;
    assert_stops_the_rest(add_x_and_fail, "the build was cancelled");
    assert_int_equal(jobs.summary.signal, 0);
}

static void cancelling_stops_the_rest(void **state)
{
    (void)state;
    assert_stops_the_rest(cancel, "the build was cancelled");
}

static void a_failed_arena_stops_the_rest(void **state)
{
    (void)state;
    assert_stops_the_rest(exhaust_the_arena, "out of memory");
}

static void a_signal_stops_the_rest_and_is_reported(void **state)
{
    (void)state;
    assert_true(signal(SIGTERM, SIG_DFL) != SIG_ERR);
    assert_stops_the_rest(interrupt, "the build was cancelled");
    assert_int_equal(jobs.summary.signal, SIGTERM);
}

static struct {
    const char *script;
    struct offcut_buf out, log;
    struct offcut_exit exit;
    bool ok;
    int fifo;
} program;

static bool spawn(void)
{
    struct offcut_strv argv = { .arena = &jobs.arena };
    struct offcut_error err;
    offcut_strv_add_each(&argv, "sh", "-c", program.script, NULL);
    program.out = program.log = (struct offcut_buf){ .arena = &jobs.arena };
    offcut_buf_add_text(&program.out, "before ");
    struct offcut_command command = { .argv = &argv, .out = &program.out, .log = &program.log };
    program.ok = offcut_scheduler_spawn(jobs.scheduler, "shell", &command, &program.exit, &err);
    return true;
}

static bool fail_once_the_program_runs(void)
{
    char byte;
    program.fifo = open("fifo", O_RDONLY | O_CLOEXEC);
    note(read(program.fifo, &byte, 1) == 1 ? '+' : '-');
    return false;
}

/* The pipe ends only when the shell's child is gone too. */
static void a_failed_job_ends_programs_with_their_children(void **state)
{
    (void)state;
    char byte;
    assert_int_equal(mkfifo("fifo", 0600), 0);
    program.script = "(echo; exec sleep 150) >fifo & wait";
    add('a', 1, spawn);
    add('b', 1, fail_once_the_program_runs);
    assert_false(run_jobs(2));
    assert_non_null(strchr(jobs.order, '+'));
    assert_false(program.ok);
    assert_int_equal(jobs.summary.restarted, 0);
    assert_int_equal(read(program.fifo, &byte, 1), 0);
    close(program.fifo);
}

static bool cancel_and_spawn(void)
{
    return cancel() && spawn();
}

static void no_program_starts_after_cancelling(void **state)
{
    (void)state;
    program.script = "true";
    add('a', 1, cancel_and_spawn);
    assert_false(run_jobs(1));
    assert_false(program.ok);
    for (const struct offcut_trace_span *span = jobs.summary.spans; span; span = span->next)
        assert_false(span->is_program);
}

static void assert_program_ends(const char *script, int status, uint32_t restarts)
{
    program.script = script;
    add('a', 1, spawn);
    assert_true(run_jobs(1));
    assert_true(program.ok);
    assert_int_equal(program.exit.status, status);
    assert_int_equal(jobs.summary.restarted, restarts);
}

static void a_killed_program_is_run_again_and_its_output_dropped(void **state)
{
    (void)state;
    assert_program_ends("echo out; echo log >&2; test -e again || { : >again; kill -KILL $$; }", 0, 1);
    assert_string_equal(program.out.data, "before out\n");
    assert_string_equal(program.log.data, "log\n");
}

static void a_program_that_is_always_killed_is_given_up(void **state)
{
    (void)state;
    assert_program_ends("kill -KILL $$", 128 + SIGKILL, 2);
}

static void a_program_that_fails_is_not_run_again(void **state)
{
    (void)state;
    assert_program_ends("exit 3", 3, 0);
    assert_true(jobs.summary.spans->is_program);
    assert_string_equal(jobs.summary.spans->label, "shell");
    assert_null(jobs.summary.spans->next);
}

static bool note_widening(uint32_t most, uint32_t sharers)
{
    note((char)('0' + offcut_scheduler_widen(jobs.scheduler, most, sharers)));
    return true;
}

static bool take_all(void)
{
    return note_widening(100, 1);
}

static bool take_two(void)
{
    return note_widening(2, 1);
}

static bool take_a_third(void)
{
    return note_widening(100, 3);
}

static bool take_all_and_go_on(void)
{
    offcut_job_needs(add('z', 1, take_all), add('y', 1, take_a_third));
    return take_all();
}

static void widening_takes_a_share_of_the_free_tokens(void **state)
{
    static const struct {
        bool (*body)(void);
        const char *order;
    } cases[] = {
        { take_all, "a6" }, { take_two, "a2" }, { take_a_third, "a2" }, { take_all_and_go_on, "a6y2z6" }
    };
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++) {
        jobs_close(state);
        jobs_open(state);
        add('a', 1, cases[i].body);
        assert_true(run_jobs(7));
        assert_string_equal(jobs.order, cases[i].order);
        assert_int_equal(jobs.summary.most_jobs, 1 + cases[i].order[1] - '0');
    }
}

/* Keeps the scheduler from handing out tokens until the task w has been started. */
static void stall(void *owner, uint32_t ended, uint32_t added)
{
    (void)owner, (void)ended, (void)added;
    sem_post(&task('s')->started);
    await_start('w');
}

static bool widen_while_x_waits(void)
{
    await_start('s');
    add('x', 1, NULL);
    offcut_job_release(&jobs.graph);
    take_all();
    return sem_post(&task('w')->started) == 0;
}

static void widening_leaves_tokens_to_a_waiting_job(void **state)
{
    (void)state;
    jobs.options.progress = stall;
    add('a', 1, widen_while_x_waits);
    assert_true(run_jobs(4));
    assert_string_equal(jobs.order, "a0x");
}

static int count_processors(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : -1;
}

static int processors[2];

static bool widen_and_count(void)
{
    take_all();
    processors[0] = count_processors();
    return true;
}

static bool count_afterwards(void)
{
    processors[1] = count_processors();
    return true;
}

static void a_job_that_cannot_widen_gets_one_processor(void **state)
{
    (void)state;
    add('a', 2, widen_and_count);
    add('b', 1, count_afterwards);
    assert_true(run_jobs(1));
    assert_string_equal(jobs.order, "a0b");
    assert_int_equal(processors[0], 1);
    assert_int_equal(processors[1], count_processors());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOBS_TEST(runs_as_many_jobs_as_there_are_tokens),
        JOBS_TEST(light_and_remote_jobs_need_no_token),
        JOBS_TEST(remote_jobs_have_a_limit_of_their_own),
        JOBS_TEST(a_spare_job_never_runs_on_a_token_that_is_wanted),
        JOBS_TEST(a_spare_job_takes_an_idle_token_when_its_time_has_come),
        JOBS_TEST(a_job_that_is_stopped_loses_its_program_and_the_rest_goes_on),
        JOBS_TEST(a_failed_job_stops_the_rest),
        JOBS_TEST(cancelling_stops_the_rest),
        JOBS_TEST(a_failed_arena_stops_the_rest),
        JOBS_TEST(a_signal_stops_the_rest_and_is_reported),
        JOBS_TEST(a_failed_job_ends_programs_with_their_children),
        JOBS_TEST(no_program_starts_after_cancelling),
        JOBS_TEST(a_killed_program_is_run_again_and_its_output_dropped),
        JOBS_TEST(a_program_that_is_always_killed_is_given_up),
        JOBS_TEST(a_program_that_fails_is_not_run_again),
        JOBS_TEST(widening_takes_a_share_of_the_free_tokens),
        JOBS_TEST(widening_leaves_tokens_to_a_waiting_job),
        JOBS_TEST(a_job_that_cannot_widen_gets_one_processor),
    };
    return cmocka_run_group_tests(tests, workspace_enter, workspace_leave);
}
