/* One search over a part gives what each cluster adds to those before it, and so the costliest. If that makes
 * up most of the part, it is the cause: through one kernel, or else through the tie that most of its kernels
 * reach. Otherwise the part is many clusters, which the partitioner chose not to part. */
#include "split/bottleneck.h"

#include <stdlib.h>

enum { MOST_NAMES = 8 };

/* A part is worth the author's time if it is slow in itself, and beside the rest or however many cores run.
 */
#define SEVERE_SECONDS 2.0
#define SEVERE_SHARE (1.0 / 3)
#define ALWAYS_SEVERE_SECONDS 30.0

struct cause {
    const char *name, *detail, *advice;
};

static const struct cause large_kernel = {
    "large-kernel", "one kernel takes most of the time, and a kernel is never cut",
    "unroll less, mark large helpers __noinline__, or turn its variants into kernels of their own"
};
static const struct cause shared_code = {
    "shared-code", "they call the same large functions, which each further part would compile again",
    "make the shared functions smaller, or set OFFCUT_PARTS to spend more CPU time on a shorter wait"
};
static const struct cause part_count = { "part-count", "no more parts were asked for",
                                         "raise OFFCUT_PARTS, or offcut-split's -n" };
static const struct cause cheap = { "cost", "they were estimated to be too cheap for more parts",
                                    "set OFFCUT_PARTS, or offcut-split's -n, to ask for more" };
static const struct cause module_data = {
    "module-data", "code and data that no kernel reaches are compiled once, in one part",
    "remove unused device functions and variables, or make them static or inline"
};

static const struct cause unjoinable = {
    "ptx-conflict", "they share a function or a variable that cicc has fitted to all of them",
    "let shared functions be inlined, or move the kernels to separate files"
};

static const struct cause spent_budget = {
    "loop-budget", "nested loops in one kernel change how cicc optimises the kernels after it",
    "move the kernels that you edit to another file"
};

static const char *const tie_advice[OFFCUT_TIE_COUNT] = {
    [OFFCUT_TIE_ENTRY] = "launch the kernel from the host, or call a __device__ function that both share",
    [OFFCUT_TIE_ALIAS] = "use the target's own name instead of the alias",
    [OFFCUT_TIE_VARIABLE] =
        "make it const if it is never written, remove it if it is never read, or drop its 'static'",
    [OFFCUT_TIE_RECURSION] = "replace the recursion by a loop, or by one function that calls itself",
    [OFFCUT_TIE_INDIRECT] =
        ("replace the function table or virtual call by a switch or a template argument, or "
         "move kernels that share no pointers to separate files"),
    [OFFCUT_TIE_PRINTF] = "use -mprintf-kind=hostcall, or leave printf out of release builds",
    [OFFCUT_TIE_LDS] =
        "declare the __shared__ memory in the kernels and pass a pointer, or let the function be inlined",
    [OFFCUT_TIE_ASSEMBLY] = "move the file-level asm into the functions that need it",
};

static struct cause cause_of_tie(enum offcut_tie tie, enum offcut_dialect dialect)
{
    struct cause cause = { offcut_tie_name(tie), offcut_tie_text(tie, dialect), tie_advice[tie] };
    if (tie == OFFCUT_TIE_PRINTF && dialect != OFFCUT_DIALECT_IR) {
        cause.advice =
            "define NDEBUG and leave printf out of release builds, or move such kernels to separate files";
    } else if (tie == OFFCUT_TIE_VARIABLE && dialect == OFFCUT_DIALECT_PTX) {
        cause.advice = "pass its address to the kernels as an argument";
    } else if (tie == OFFCUT_TIE_VARIABLE && dialect == OFFCUT_DIALECT_NVPTX_IR) {
        cause.advice = "drop its 'static', or make the variable const or the function __forceinline__";
    } else if (tie == OFFCUT_TIE_VARIABLE && dialect == OFFCUT_DIALECT_CUDA_SOURCE) {
        cause.advice =
            "let the function be inlined, declare shared memory inside the kernels, or move the kernels "
            "to separate files";
    }
    return cause;
}

struct explainer {
    const struct offcut_graph *graph;
    const struct offcut_partition *partition;
    enum offcut_dialect dialect;
    bool counted;
    struct offcut_graph reversed;
    struct offcut_search below, above;
};

/* A run of clusters in offcut_partition.order. */
struct cluster_run {
    uint32_t first, count;
};

static const struct offcut_cluster *cluster_at(const struct explainer *self, uint32_t position)
{
    return &self->partition->clusters.items[self->partition->order[position]];
}

static uint32_t root_of(const struct explainer *self, const struct offcut_cluster *cluster, uint32_t index)
{
    return self->partition->clusters.roots[cluster->first_root + index];
}

/* Goes on with the search, and returns the cost of what is new. */
static uint64_t cost_added_by(struct explainer *self, uint32_t root)
{
    uint64_t cost = 0;
    uint32_t next = self->below.count;
    for (offcut_search_from(&self->below, root); next < self->below.count; next++)
        cost += self->graph->nodes[self->below.found[next]].cost;
    return cost;
}

/* The costliest of a part's clusters and roots. What several reach counts for the first. */
struct survey {
    uint32_t position, root, kernel_clusters;
    uint64_t total, cluster_cost, root_cost;
};

static struct survey survey_part(struct explainer *self, struct cluster_run run)
{
    struct survey survey = { .position = run.first, .root = OFFCUT_NONE };
    offcut_search_restart(&self->below);
    for (uint32_t position = run.first; position < run.first + run.count; position++) {
        const struct offcut_cluster *cluster = cluster_at(self, position);
        uint64_t cost = 0;
        for (uint32_t i = 0; i < cluster->root_count; i++) {
            uint32_t root = root_of(self, cluster, i);
            uint64_t added = cost_added_by(self, root);
            cost += added;
            if (survey.root == OFFCUT_NONE || added > survey.root_cost) {
                survey.root = root;
                survey.root_cost = added;
            }
        }
        survey.total += cost;
        survey.kernel_clusters += cluster->entry_count > 0;
        if (cost > survey.cluster_cost) {
            survey.position = position;
            survey.cluster_cost = cost;
        }
    }
    return survey;
}

/* What the part would cost without that root, or without the cluster at that position. */
static uint64_t cost_without(struct explainer *self, struct cluster_run run, uint32_t root, uint32_t position)
{
    uint64_t cost = 0;
    offcut_search_restart(&self->below);
    for (uint32_t at = run.first; at < run.first + run.count; at++)
        for (uint32_t i = 0; at != position && i < cluster_at(self, at)->root_count; i++)
            if (root_of(self, cluster_at(self, at), i) != root)
                cost += cost_added_by(self, root_of(self, cluster_at(self, at), i));
    return cost;
}

static uint32_t costliest_helper(const struct explainer *self)
{
    const struct offcut_graph_node *nodes = self->graph->nodes;
    uint32_t choice = OFFCUT_NONE;
    for (uint32_t i = 0; i < self->below.count; i++) {
        uint32_t node = self->below.found[i];
        if (nodes[node].role != OFFCUT_ROLE_ENTRY && self->reversed.nodes[node].edge_count > 1 &&
            (choice == OFFCUT_NONE || nodes[node].cost > nodes[choice].cost))
            choice = node;
    }
    return choice;
}

static uint32_t kernels_bound_by(struct explainer *self, const struct offcut_cluster *cluster,
                                 enum offcut_tie tie)
{
    offcut_search_restart(&self->above);
    offcut_search_from(&self->above, cluster->example[tie]);
    /* Only one cluster can have such a tie, so this pass is not repeated. */
    for (uint32_t i = 0; tie >= OFFCUT_TIE_FIRST_MODULE_WIDE && i < self->graph->node_count; i++)
        if (offcut_node_tied(&self->graph->nodes[i], tie))
            offcut_search_from(&self->above, i);
    uint32_t count = 0;
    for (uint32_t i = 0; i < cluster->root_count; i++)
        count += offcut_search_has(&self->above, root_of(self, cluster, i));
    return count;
}

/* Of equals, the later: a function table is a static variable too. */
static enum offcut_tie strongest_tie(struct explainer *self, const struct offcut_cluster *cluster)
{
    enum offcut_tie choice = OFFCUT_TIE_NONE;
    uint32_t most = 0;
    for (enum offcut_tie tie = OFFCUT_TIE_NONE; tie < OFFCUT_TIE_COUNT; tie++) {
        uint32_t count = cluster->example[tie] == OFFCUT_NONE ? 0 : kernels_bound_by(self, cluster, tie);
        if (count && count >= most) {
            most = count;
            choice = tie;
        }
    }
    return choice;
}

/* Keeps `top` sorted by falling cost. */
static void rank_kernel(const struct offcut_graph_node *node, const struct offcut_graph_node **top,
                        uint32_t before)
{
    uint32_t place = before < MOST_NAMES ? before : MOST_NAMES;
    for (; place > 0 && top[place - 1]->cost < node->cost; place--)
        top[place] = top[place - 1];
    top[place] = node;
}

/* Names the kernels of `run`, or if that is empty, `symbol` alone. */
static json_t *describe(const struct explainer *self, struct cause cause, uint32_t symbol,
                        struct cluster_run run)
{
    const struct offcut_graph_node *nodes = self->graph->nodes, *top[MOST_NAMES + 1];
    uint32_t count = 0;
    if (run.count == 0)
        top[count++] = &nodes[symbol];
    for (uint32_t position = run.first; position < run.first + run.count; position++) {
        const struct offcut_cluster *cluster = cluster_at(self, position);
        for (uint32_t i = 0; i < cluster->root_count; i++)
            if (nodes[root_of(self, cluster, i)].role == OFFCUT_ROLE_ENTRY)
                rank_kernel(&nodes[root_of(self, cluster, i)], top, count++);
    }
    json_t *names = json_array();
    for (uint32_t i = 0; i < count && i < MOST_NAMES; i++)
        (void)json_array_append_new(names, offcut_json_span(top[i]->name));
    return json_pack("{s:s, s:o, s:I, s:o, s:s, s:s}", "reason", cause.name, "symbol",
                     symbol == OFFCUT_NONE ? json_null() : offcut_json_span(nodes[symbol].name),
                     "kernel_count", (json_int_t)count, "kernels", names, "detail", cause.detail, "advice",
                     cause.advice);
}

static json_t *account_for(struct explainer *self, const struct offcut_part *part)
{
    struct cluster_run all = { part->first_cluster, part->cluster_count };
    struct survey survey = survey_part(self, all);
    if (survey.root == OFFCUT_NONE)
        return describe(self, module_data, OFFCUT_NONE, all);
    const struct offcut_cluster *cluster = cluster_at(self, survey.position);
    struct cluster_run costliest = { survey.position, 1 };
    bool one_root = 3 * cost_without(self, all, survey.root, OFFCUT_NONE) < survey.total;
    if (one_root || survey.kernel_clusters < 2 ||
        2 * cost_without(self, all, OFFCUT_NONE, survey.position) < survey.total) {
        enum offcut_tie tie =
            !one_root && cluster->entry_count > 1 ? strongest_tie(self, cluster) : OFFCUT_TIE_NONE;
        if (tie != OFFCUT_TIE_NONE)
            return describe(self, cause_of_tie(tie, self->dialect), cluster->example[tie], costliest);
        return self->graph->nodes[survey.root].role == OFFCUT_ROLE_ENTRY
                   ? describe(self, large_kernel, survey.root, (struct cluster_run){ 0 })
                   : describe(self, module_data, survey.root, costliest);
    }
    if (self->counted)
        return describe(self, part_count, OFFCUT_NONE, all);
    /* Two halves cost more than the whole by what they share. */
    struct cluster_run left = { all.first, all.count / 2 },
                       right = { left.first + left.count, all.count - left.count };
    uint64_t halves = survey_part(self, left).total + survey_part(self, right).total;
    if (halves - survey.total <= survey.total / OFFCUT_DUPLICATION_SHARE)
        return describe(self, cheap, OFFCUT_NONE, all);
    return describe(self, shared_code, costliest_helper(self), all);
}

json_t *offcut_bottleneck_accounts(const struct offcut_graph *graph, const struct offcut_partition *partition,
                                   enum offcut_dialect dialect, bool counted)
{
    struct explainer self = {
        .graph = graph, .partition = partition, .dialect = dialect, .counted = counted
    };
    struct offcut_error ignored;
    json_t *accounts = json_array();
    bool ok = offcut_graph_reverse(graph, &self.reversed, &ignored) &&
              offcut_search_open(&self.below, graph, &ignored) &&
              offcut_search_open(&self.above, &self.reversed, &ignored);
    for (uint32_t i = 0; ok && i < partition->part_count; i++) {
        json_t *account = account_for(&self, &partition->parts[i]);
        ok = json_array_append_new(accounts, account) == 0 &&
             json_object_update_new(account,
                                    json_pack("{s:f, s:b}", "seconds", (double)partition->parts[i].cost / 1e6,
                                              "measured", false)) == 0;
    }
    offcut_search_close(&self.above);
    offcut_search_close(&self.below);
    offcut_graph_free(&self.reversed);
    if (ok)
        return accounts;
    json_decref(accounts);
    return NULL;
}

void offcut_bottleneck_measure(json_t *accounts, uint32_t part, double seconds)
{
    json_t *account = json_array_get(accounts, part);
    (void)json_real_set(json_object_get(account, "seconds"), seconds);
    (void)json_object_set_new(account, "measured", json_true());
}

static double seconds_of(const json_t *account)
{
    return json_real_value(json_object_get(account, "seconds"));
}

json_t *offcut_bottleneck_of_kernels(const struct offcut_span *names, size_t count,
                                     enum offcut_company company, struct offcut_span tie, double seconds)
{
    tie.size = company == OFFCUT_COMPANY_TIED ? tie.size : 0;
    struct cause cause = count == 1                          ? large_kernel
                         : company == OFFCUT_COMPANY_BUDGET  ? spent_budget
                         : company == OFFCUT_COMPANY_COUNTED ? part_count
                         : tie.size ? cause_of_tie(OFFCUT_TIE_VARIABLE, OFFCUT_DIALECT_CUDA_SOURCE)
                                    : unjoinable;
    json_t *list = json_array();
    for (size_t i = 0; i < count && i < MOST_NAMES; i++)
        (void)json_array_append_new(list, offcut_json_span(names[i]));
    tie = count == 1 ? *names : tie;
    return json_pack("{s:s, s:o, s:I, s:o, s:s, s:s, s:f, s:b}", "reason", cause.name, "symbol",
                     tie.size ? offcut_json_span(tie) : json_null(), "kernel_count", (json_int_t)count,
                     "kernels", list, "detail", cause.detail, "advice", cause.advice, "seconds", seconds,
                     "measured", false);
}

json_t *offcut_bottleneck_pick(const json_t *accounts)
{
    const json_t *slowest = NULL;
    double total = 0, most = 0;
    for (size_t i = 0; i < json_array_size(accounts); i++) {
        double seconds = seconds_of(json_array_get(accounts, i));
        total += seconds;
        if (seconds > most) {
            most = seconds;
            slowest = json_array_get(accounts, i);
        }
    }
    if (!slowest)
        return json_null();
    json_t *result = json_deep_copy(slowest);
    bool severe = most >= ALWAYS_SEVERE_SECONDS || (most >= SEVERE_SECONDS && most / total > SEVERE_SHARE);
    (void)json_object_update_new(result, json_pack("{s:f, s:b}", "share", most / total, "severe", severe));
    return result;
}
