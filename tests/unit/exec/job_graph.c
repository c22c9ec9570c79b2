/* The order in which jobs start. With one token it is fixed, and a job with a high priority runs at the first
 * moment that the graph allows. */
#include "jobs.h"

static void assert_order(uint32_t tokens, const char *order)
{
    assert_true(run_jobs(tokens));
    assert_string_equal(jobs.order, order);
}

static void runs_an_empty_graph(void **state)
{
    (void)state;
    assert_order(1, "");
}

static void starts_by_priority_and_then_as_added(void **state)
{
    (void)state;
    add('a', 1, NULL);
    add('b', 5, NULL);
    add('c', OFFCUT_PRIORITY_URGENT(1), NULL);
    add('d', 5, NULL);
    add('e', OFFCUT_PRIORITY_URGENT(0), NULL);
    add('f', 5, NULL);
    assert_order(1, "ecbdfa");
}

static void waits_for_every_edge(void **state)
{
    (void)state;
    struct offcut_job *last = add('a', 9, NULL), *first = add('d', 1, NULL);
    offcut_job_needs(last, add('b', 2, NULL));
    offcut_job_needs(last, add('c', 3, NULL));
    offcut_job_needs(task('b')->job, first);
    offcut_job_needs(task('c')->job, first);
    offcut_job_needs(last, first);
    offcut_job_needs(last, first);
    offcut_job_needs(last, NULL);
    offcut_job_needs(NULL, last);
    assert_order(1, "dcba");
}

static bool add_x_after_a(void)
{
    offcut_job_needs(add('x', 1, NULL), task('a')->job);
    return true;
}

static void an_edge_to_a_complete_job_is_met(void **state)
{
    (void)state;
    add('a', 2, NULL);
    add('b', 1, add_x_after_a);
    assert_order(1, "abx");
}

static bool add_y(void)
{
    return add('y', 1, NULL);
}

static bool add_x_that_adds_y(void)
{
    return add('x', 1, add_y);
}

static void a_job_is_complete_only_with_those_that_it_added(void **state)
{
    (void)state;
    offcut_job_needs(add('b', 9, NULL), add('a', 5, add_x_that_adds_y));
    assert_order(1, "axyb");
}

/* If x were free to start, it would get the other token before b. */
static bool add_x_and_let_b_pass(void)
{
    add('x', 9, NULL);
    offcut_event_signal(jobs.event);
    await_start('b');
    note('.');
    return true;
}

static void a_job_is_held_until_its_adder_returns(void **state)
{
    (void)state;
    add('a', 5, add_x_and_let_b_pass);
    offcut_job_needs(add('b', 1, NULL), jobs.event);
    assert_order(2, "ab.x");
}

static bool release_y_but_not_x(void)
{
    add_y();
    offcut_job_release(&jobs.graph);
    return await_start('y') && add_x_and_let_b_pass();
}

static void release_frees_the_jobs_added_so_far(void **state)
{
    (void)state;
    add('a', 5, release_y_but_not_x);
    offcut_job_needs(add('b', 1, NULL), jobs.event);
    assert_order(2, "ayb.x");
}

static bool go_on_with_x_and_y(void)
{
    struct offcut_job *before = add('z', 4, NULL);
    offcut_job_then(&jobs.graph, NULL, "x", run_task, task('x'));
    offcut_job_then(&jobs.graph, before, "y", run_task, task('y'));
    return offcut_job_priority(&jobs.graph) == 5;
}

/* x goes before b, which was added earlier. z has another priority, and so goes behind c. */
static void a_job_that_goes_on_keeps_its_adders_place(void **state)
{
    (void)state;
    add('a', 5, go_on_with_x_and_y);
    add('b', 5, NULL);
    add('c', 4, NULL);
    add('d', 3, NULL);
    assert_order(1, "axbczyd");
}

static bool signal_twice_and_await_b(void)
{
    offcut_event_signal(jobs.event);
    offcut_event_signal(jobs.event);
    offcut_event_signal(NULL);
    await_start('b');
    note('.');
    return true;
}

static void an_event_frees_jobs_while_its_job_still_runs(void **state)
{
    (void)state;
    add('a', 1, signal_twice_and_await_b);
    offcut_job_needs(add('b', 2, NULL), jobs.event);
    offcut_job_needs(add('c', 3, NULL), jobs.event);
    offcut_job_needs(task('c')->job, task('a')->job);
    assert_order(2, "ab.c");
}

static void an_event_that_never_comes_is_an_error(void **state)
{
    (void)state;
    offcut_job_needs(add('a', 2, NULL), jobs.event);
    add('b', 1, NULL);
    assert_false(run_jobs(2));
    assert_string_equal(jobs.order, "b");
    assert_string_equal(jobs.err.text, "jobs wait for what never comes");
}

static void a_cycle_is_an_error(void **state)
{
    (void)state;
    offcut_job_needs(add('a', 1, NULL), add('b', 1, NULL));
    offcut_job_needs(task('b')->job, task('a')->job);
    assert_false(run_jobs(2));
    assert_string_equal(jobs.order, "");
}

static bool signal_and_add_x(void)
{
    offcut_event_signal(jobs.event);
    return add_x_that_adds_y();
}

/* Each node as "LABEL<WAITS", with the labels of those that it comes after in the order of their nodes. */
static void describe_nodes(const json_t *nodes, struct offcut_buf *out)
{
    size_t i, k;
    const json_t *node, *wait;
    json_array_foreach (nodes, i, node) {
        offcut_buf_printf(out, " %s%s<", json_string_value(json_object_get(node, "job")),
                          json_is_true(json_object_get(node, "needs_token")) ? "" : "*");
        for (size_t other = 0; other < json_array_size(nodes); other++)
            json_array_foreach (json_object_get(node, "after"), k, wait)
                if ((size_t)json_integer_value(json_array_get(wait, 0)) == other)
                    offcut_buf_add_text(
                        out, json_string_value(json_object_get(json_array_get(nodes, other), "job")));
    }
}

static void the_trace_has_adders_edges_descendants_and_events(void **state)
{
    (void)state;
    offcut_job_needs(add('b', 9, NULL), add('a', 5, signal_and_add_x));
    offcut_job_needs(add('c', 7, NULL), jobs.event);
    offcut_job_needs(add_as(OFFCUT_JOB_LIGHT, 'd', OFFCUT_PRIORITY_LIGHT, NULL), task('b')->job);
    assert_order(1, "acxybd");
    json_t *events = offcut_trace_events(&jobs.graph, jobs.summary.spans, 0);
    assert_int_equal(json_array_size(events), strlen(jobs.order) + 1);
    for (size_t i = 0; jobs.order[i]; i++)
        assert_string_equal(json_string_value(json_object_get(json_array_get(events, i), "name")),
                            task(jobs.order[i])->name);
    const json_t *graph = json_object_get(json_array_get(events, strlen(jobs.order)), "args");
    struct offcut_buf text = { .arena = &jobs.arena };
    describe_nodes(json_object_get(graph, "nodes"), &text);
    json_decref(events);
    assert_string_equal(offcut_buf_text(&text), " a< c<a x<a y<x b<axy d*<b");
}

/* A random tree of adders, with edges from each job to earlier jobs of the same adder. */

enum { NODES = 60, MOST_NEEDS = 3, REMOTE_JOBS = 2, SEEDS = 60 };

static struct node {
    struct node *adder, *needs[MOST_NEEDS]; /* each may be NULL */
    uint64_t priority;
    struct offcut_job *job;
    enum offcut_job_kind kind;
    atomic_uint runs, start, end; /* the last two by `ticks` */
} nodes[NODES];

static atomic_uint ticks, at_once[OFFCUT_JOB_LOCAL + 1], over_limit;

static bool run_node(void *owner);

static void add_nodes_of(const struct node *adder)
{
    for (struct node *node = nodes; node < nodes + NODES; node++) {
        if (node->adder != adder)
            continue;
        node->job = offcut_job_add_as(&jobs.graph, node->kind, "node", node->priority, run_node, node);
        for (size_t i = 0; i < MOST_NEEDS; i++)
            offcut_job_needs(node->job, node->needs[i] ? node->needs[i]->job : NULL);
    }
}

static bool run_node(void *owner)
{
    const uint32_t limits[] = {
        [OFFCUT_JOB_LIGHT] = NODES, [OFFCUT_JOB_REMOTE] = REMOTE_JOBS, [OFFCUT_JOB_LOCAL] = jobs.options.jobs
    };
    struct node *self = owner;
    self->start = ++ticks;
    self->runs++;
    over_limit += ++at_once[self->kind] > limits[self->kind];
    add_nodes_of(self);
    if (self->priority % 2)
        usleep(1); /* lets other jobs overlap this one */
    at_once[self->kind]--;
    self->end = ++ticks;
    return true;
}

static void make_nodes(uint64_t seed)
{
    memset(nodes, 0, sizeof nodes);
    for (uint32_t i = 0; i < NODES; i++) {
        struct node *node = &nodes[i];
        uint32_t kind = sample_random(&seed) % 6;
        node->kind = kind < OFFCUT_JOB_LOCAL ? kind : OFFCUT_JOB_LOCAL;
        node->priority = sample_random(&seed) % 4;
        node->adder = i && sample_random(&seed) % 3 ? &nodes[sample_random(&seed) % (i / 4 + 1)] : NULL;
        for (size_t count = 0, tries = 0; i && count < MOST_NEEDS && tries < 8; tries++) {
            struct node *other = &nodes[sample_random(&seed) % i];
            if (other->adder == node->adder)
                node->needs[count++] = other;
        }
    }
}

static void assert_after_all_of(const struct node *node, const struct node *needed)
{
    for (const struct node *other = nodes; other < nodes + NODES; other++)
        for (const struct node *above = other; above; above = above->adder)
            if (above == needed)
                assert_true(other->end < node->start);
}

static void random_graphs_run_once_in_order_and_within_the_limits(void **state)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        jobs_close(state);
        jobs_open(state);
        jobs.options.remote_jobs = REMOTE_JOBS;
        make_nodes(seed);
        add_nodes_of(NULL);
        assert_true(run_jobs(1 + seed % 4));
        assert_int_equal(over_limit, 0);
        for (const struct node *node = nodes; node < nodes + NODES; node++) {
            assert_int_equal(node->runs, 1);
            assert_true(!node->adder || node->adder->end < node->start);
            for (size_t i = 0; i < MOST_NEEDS; i++)
                assert_after_all_of(node, node->needs[i]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOBS_TEST(runs_an_empty_graph),
        JOBS_TEST(starts_by_priority_and_then_as_added),
        JOBS_TEST(waits_for_every_edge),
        JOBS_TEST(an_edge_to_a_complete_job_is_met),
        JOBS_TEST(a_job_is_complete_only_with_those_that_it_added),
        JOBS_TEST(a_job_is_held_until_its_adder_returns),
        JOBS_TEST(release_frees_the_jobs_added_so_far),
        JOBS_TEST(a_job_that_goes_on_keeps_its_adders_place),
        JOBS_TEST(an_event_frees_jobs_while_its_job_still_runs),
        JOBS_TEST(an_event_that_never_comes_is_an_error),
        JOBS_TEST(a_cycle_is_an_error),
        JOBS_TEST(the_trace_has_adders_edges_descendants_and_events),
        JOBS_TEST(random_graphs_run_once_in_order_and_within_the_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
