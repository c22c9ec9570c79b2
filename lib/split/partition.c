/* Each cluster gets a 64-bit key that does not depend on the other clusters' positions. The clusters are
 * sorted by key, and a group is cut at the first bit in which its keys differ, for as long as cutting pays.
 * The parts are thus the leaves of a binary trie: adding, removing or editing a kernel changes its own
 * leaf, and at most decides whether that leaf is cut again.
 *
 * The key starts with the cluster's class. Then comes a weighted MinHash of the helpers that it shares with
 * others, so clusters with the same heavy helpers lie side by side and are parted last. That also keeps their
 * code the stock code: alone with a helper, a kernel has it specialised for its own arguments. The lower half
 * is a hash of the kernel's name. A cut pays when the group is large beside the cost of a process, and the
 * helpers that both halves need are small beside the group. */
#include "split/partition.h"

#include "base/hash.h"

#include <stdlib.h>

/* Costs are in microseconds. */
enum {
    HEAVY_KERNEL = 5000,     /* lighter kernels are kept apart, so that editing one stays cheap */
    LARGEST_LIGHT = 360000,  /* a group of light kernels is left whole up to this cost... */
    LARGEST_HEAVY = 1000000, /* ...and heavy ones up to this, about what the front end takes anyway */
    LONG_GROUP = 4000000,    /* in a group this slow, a cut pays if it shortens the wait by a fifth */
    LONG_GROUP_SHARE = 8,    /* and, with limits_duplication, repeats at most an eighth of it */
    FEWEST_PARTS = 4,        /* an edit to a small file should not recompile all of it */
    HELPER_COST_FLOOR = 500, /* cheaper helpers are in every kernel and say nothing about affinity */
};

/* Groups are cut at these two bits whatever they share. With buffered printf, every kernel of a module that
 * has format strings asks for the buffer. */
#define KEY_PRINTF (UINT64_C(1) << 63)
#define KEY_HEAVY (UINT64_C(1) << 62)
#define KEY_CLASS (KEY_PRINTF | KEY_HEAVY)

struct unit {
    uint64_t key;
    struct offcut_span name;
    uint32_t cluster;
};

/* A run of units. `middle` is where it would be cut; 0 if it cannot be. */
struct group {
    uint32_t begin, end, middle;
    uint64_t cost, left_cost, right_cost;
};

struct partitioner {
    const struct offcut_graph *graph;
    const struct offcut_clusters *clusters;
    struct offcut_search search;
    struct unit *units;
    struct group *groups;
    uint32_t *heap; /* of groups, the most urgent first */
    uint32_t unit_count, group_count, heap_count;
};

static void search_cluster(struct partitioner *self, uint32_t number)
{
    const struct offcut_cluster *cluster = &self->clusters->items[number];
    for (uint32_t i = 0; i < cluster->root_count; i++)
        offcut_search_from(&self->search, self->clusters->roots[cluster->first_root + i]);
}

/* Records that `owner` reaches `start`. A node changes at most twice, so all calls together are linear.
 * `stack` has room for every node. */
static void claim(const struct offcut_graph *graph, uint32_t start, uint32_t owner,
                  struct offcut_placement *placements, uint32_t *stack)
{
    uint32_t depth = 0;
    for (const uint32_t *next = &start, *end = next + 1;;) {
        for (; next < end; next++) {
            struct offcut_placement *place = &placements[*next];
            if (place->shared || place->home == owner)
                continue;
            if (place->home == OFFCUT_NONE)
                place->home = owner;
            else
                place->shared = true;
            stack[depth++] = *next;
        }
        if (depth == 0)
            return;
        const struct offcut_graph_node *node = &graph->nodes[stack[--depth]];
        next = graph->edges + node->first_edge;
        end = next + node->edge_count;
    }
}

static void claim_cluster(struct partitioner *self, uint32_t number, uint32_t owner,
                          struct offcut_placement *placements)
{
    const struct offcut_cluster *cluster = &self->clusters->items[number];
    offcut_search_restart(&self->search); /* Its list serves as the stack. */
    for (uint32_t i = 0; i < cluster->root_count; i++)
        claim(self->graph, self->clusters->roots[cluster->first_root + i], owner, placements,
              self->search.found);
}

static void clear_placements(const struct offcut_graph *graph, struct offcut_placement *placements)
{
    for (uint32_t i = 0; i < graph->node_count; i++)
        placements[i] = (struct offcut_placement){ .home = OFFCUT_NONE };
}

/* For each node, the smallest draw among the shared helpers that it reaches. A draw is a hash divided by
 * the helper's cost, in the upper half, and a second hash that names the helper, in the lower. */
static uint64_t *draw_helpers(struct partitioner *self, struct offcut_placement *scratch)
{
    const struct offcut_graph *graph = self->graph;
    clear_placements(graph, scratch);
    for (uint32_t i = 0; i < self->clusters->count; i++)
        claim_cluster(self, i, i, scratch);
    uint32_t *order = offcut_graph_bottom_up(graph);
    uint64_t *draws = order ? malloc(((size_t)graph->node_count + 1) * sizeof *draws) : NULL;
    if (draws)
        memset(draws, 0xff, graph->node_count * sizeof *draws);
    for (uint32_t i = 0; draws && i < graph->node_count; i++) {
        const struct offcut_graph_node *node = &graph->nodes[order[i]];
        uint64_t *draw = &draws[order[i]];
        if (scratch[order[i]].shared && node->cost >= HELPER_COST_FLOOR) {
            uint64_t hash = offcut_checksum(node->name);
            *draw = (hash >> 32) / (node->cost / HELPER_COST_FLOOR) << 32 | (hash & UINT32_MAX);
        }
        for (uint32_t e = node->first_edge; e < node->first_edge + node->edge_count; e++)
            if (draws[graph->edges[e]] < *draw)
                *draw = draws[graph->edges[e]];
    }
    free(order);
    return draws;
}

static struct unit make_unit(const struct partitioner *self, uint32_t number, const uint64_t *draws)
{
    const struct offcut_cluster *cluster = &self->clusters->items[number];
    struct unit unit = { .cluster = number };
    uint64_t draw = UINT64_MAX, cost = 0;
    for (uint32_t i = 0; i < cluster->root_count; i++) {
        uint32_t root = self->clusters->roots[cluster->first_root + i];
        const struct offcut_graph_node *node = &self->graph->nodes[root];
        if (node->role != OFFCUT_ROLE_ENTRY)
            continue;
        if (!unit.name.data || offcut_span_compare(node->name, unit.name) < 0)
            unit.name = node->name;
        if (draws[root] < draw)
            draw = draws[root];
        cost += node->cost;
    }
    unit.key = (draw << 32 & ~KEY_CLASS) | (offcut_checksum(unit.name) & UINT32_MAX);
    if (cluster->example[OFFCUT_TIE_PRINTF] != OFFCUT_NONE)
        unit.key |= KEY_PRINTF;
    if (cost >= HEAVY_KERNEL)
        unit.key |= KEY_HEAVY;
    return unit;
}

static int compare_units(const void *left, const void *right)
{
    const struct unit *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : offcut_span_compare(a->name, b->name);
}

static bool make_units(struct partitioner *self, struct offcut_placement *scratch, struct offcut_error *err)
{
    uint64_t *draws = draw_helpers(self, scratch);
    if (!draws)
        return offcut_fail_memory(err);
    for (uint32_t i = 0; i < self->clusters->count; i++)
        if (self->clusters->items[i].entry_count)
            self->units[self->unit_count++] = make_unit(self, i, draws);
    free(draws);
    qsort(self->units, self->unit_count, sizeof *self->units, compare_units);
    return true;
}

static uint64_t cost_of(struct partitioner *self, uint32_t begin, uint32_t end)
{
    offcut_search_restart(&self->search);
    for (uint32_t i = begin; i < end; i++)
        search_cluster(self, self->units[i].cluster);
    uint64_t cost = OFFCUT_PROCESS_COST;
    for (uint32_t i = 0; i < self->search.count; i++)
        cost += self->graph->nodes[self->search.found[i]].cost;
    return cost;
}

static struct group make_group(struct partitioner *self, uint32_t begin, uint32_t end, uint64_t cost)
{
    struct group group = { .begin = begin, .end = end, .cost = cost };
    if (end - begin < 2)
        return group;
    uint64_t difference = self->units[begin].key ^ self->units[end - 1].key;
    group.middle = begin + 1;
    if (difference) {
        uint64_t bit = UINT64_C(1) << (63 - __builtin_clzll(difference));
        while (!(self->units[group.middle].key & bit))
            group.middle++;
    }
    group.left_cost = cost_of(self, begin, group.middle);
    group.right_cost = cost_of(self, group.middle, end);
    return group;
}

static void cut(struct partitioner *self, uint32_t index)
{
    struct group whole = self->groups[index];
    self->groups[index] = make_group(self, whole.begin, whole.middle, whole.left_cost);
    self->groups[self->group_count++] = make_group(self, whole.middle, whole.end, whole.right_cost);
}

/* What both halves would have to compile. */
static uint64_t duplicated_by_cut(const struct group *group)
{
    return group->left_cost + group->right_cost - group->cost - OFFCUT_PROCESS_COST;
}

static bool is_too_cheap(const struct partitioner *self, const struct group *group)
{
    return group->cost - OFFCUT_PROCESS_COST < self->graph->least_to_cut;
}

static bool cut_pays(const struct partitioner *self, const struct group *group)
{
    uint64_t key = self->units[group->begin].key;
    if (!group->middle)
        return false;
    uint64_t classes = (key ^ self->units[group->middle].key) & KEY_CLASS;
    if ((classes & KEY_PRINTF) || (classes && !is_too_cheap(self, group)))
        return true;
    if (group->cost <= (key & KEY_HEAVY ? LARGEST_HEAVY : LARGEST_LIGHT))
        return false;
    if (self->graph->limits_duplication && duplicated_by_cut(group) > group->cost / LONG_GROUP_SHARE)
        return false;
    uint64_t longer = group->left_cost > group->right_cost ? group->left_cost : group->right_cost;
    return duplicated_by_cut(group) <= group->cost / OFFCUT_DUPLICATION_SHARE ||
           (group->cost >= LONG_GROUP && longer <= group->cost - group->cost / 5);
}

/* How much a further cut is wanted, for cut_until(); 0 is not at all. */
static uint64_t by_cost(const struct partitioner *self, const struct group *group)
{
    (void)self;
    return group->cost;
}

static uint64_t by_count_if_cheap(const struct partitioner *self, const struct group *group)
{
    return duplicated_by_cut(group) <= OFFCUT_PROCESS_COST && !is_too_cheap(self, group)
               ? group->end - group->begin
               : 0;
}

typedef uint64_t priority_of(const struct partitioner *self, const struct group *group);

static bool goes_first(const struct partitioner *self, uint32_t a, uint32_t b, priority_of *priority)
{
    uint64_t left = priority(self, &self->groups[a]), right = priority(self, &self->groups[b]);
    return left != right ? left > right : a < b;
}

static void offer(struct partitioner *self, uint32_t group, priority_of *priority)
{
    if (!self->groups[group].middle || !priority(self, &self->groups[group]))
        return;
    size_t place = self->heap_count++;
    for (; place && goes_first(self, group, self->heap[(place - 1) / 2], priority); place = (place - 1) / 2)
        self->heap[place] = self->heap[(place - 1) / 2];
    self->heap[place] = group;
}

static uint32_t take_first(struct partitioner *self, priority_of *priority)
{
    uint32_t *heap = self->heap, first = heap[0], last = heap[--self->heap_count];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < self->heap_count; place = child) {
        child += child + 1 < self->heap_count && goes_first(self, heap[child + 1], heap[child], priority);
        if (goes_first(self, last, heap[child], priority))
            break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return first;
}

static void cut_until(struct partitioner *self, uint32_t count, priority_of *priority)
{
    for (uint32_t i = 0; i < self->group_count; i++)
        offer(self, i, priority);
    while (self->group_count < count && self->heap_count) {
        uint32_t choice = take_first(self, priority);
        cut(self, choice);
        offer(self, choice, priority);
        offer(self, self->group_count - 1, priority);
    }
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

static void make_groups(struct partitioner *self, uint32_t parts)
{
    self->groups[self->group_count++] =
        make_group(self, 0, self->unit_count, cost_of(self, 0, self->unit_count));
    if (parts) {
        cut_until(self, parts, by_cost);
    } else {
        for (uint32_t i = 0; i < self->group_count; i++)
            while (cut_pays(self, &self->groups[i]))
                cut(self, i);
        cut_until(self, FEWEST_PARTS, by_count_if_cheap);
    }
    qsort(self->groups, self->group_count, sizeof *self->groups, compare_groups);
}

/* Numbers each part after its first kernel. On a clash, the later part takes the next free number. */
static bool name_parts(const struct partitioner *self, struct offcut_partition *out, struct offcut_error *err)
{
    struct offcut_map taken = { 0 };
    bool ok = true;
    for (uint32_t i = 0; ok && self->unit_count && i < out->part_count; i++) {
        uint32_t *id = &out->parts[i].id;
        struct offcut_span bytes = { (const char *)id, sizeof *id };
        for (*id = (uint32_t)self->units[self->groups[i].begin].key;
             offcut_map_get(&taken, bytes) != OFFCUT_NONE;)
            ++*id;
        ok = offcut_map_put(&taken, bytes, i);
    }
    offcut_map_free(&taken);
    return ok || offcut_fail_memory(err);
}

static void make_parts(struct partitioner *self, struct offcut_partition *out)
{
    uint32_t placed = 0;
    clear_placements(self->graph, out->placements);
    for (out->part_count = 0; out->part_count < self->group_count; out->part_count++) {
        const struct group *group = &self->groups[out->part_count];
        uint32_t first = placed;
        /* Without kernels of its own, the module's cluster is not worth a process. */
        if (first == 0 && self->clusters->items[OFFCUT_MODULE_CLUSTER].entry_count == 0)
            out->order[placed++] = OFFCUT_MODULE_CLUSTER;
        for (uint32_t i = group->begin; i < group->end; i++)
            out->order[placed++] = self->units[i].cluster;
        out->parts[out->part_count] = (struct offcut_part){ .first_cluster = first,
                                                            .cluster_count = placed - first,
                                                            .cost = group->cost };
        for (uint32_t i = first; i < placed; i++) {
            claim_cluster(self, out->order[i], out->part_count, out->placements);
            if (out->order[i] == OFFCUT_MODULE_CLUSTER)
                out->module_part = out->part_count;
        }
    }
    for (uint32_t i = 0; i < self->graph->node_count; i++)
        if (out->placements[i].shared && self->graph->nodes[i].role == OFFCUT_ROLE_SINGLE)
            out->placements[i].home = out->module_part;
}

bool offcut_partition_make(const struct offcut_graph *graph, uint32_t parts, struct offcut_partition *out,
                           struct offcut_error *err)
{
    *out = (struct offcut_partition){ 0 };
    if (!offcut_clusters_find(graph, &out->clusters, err))
        return false;
    size_t most = out->clusters.count;
    struct partitioner self = { .graph = graph,
                                .clusters = &out->clusters,
                                .units = calloc(most, sizeof *self.units),
                                .groups = calloc(most, sizeof *self.groups),
                                .heap = calloc(most, sizeof *self.heap) };
    out->order = calloc(most, sizeof *out->order);
    out->parts = calloc(most, sizeof *out->parts);
    out->placements = calloc((size_t)graph->node_count + 1, sizeof *out->placements);
    bool ok = ((self.units && self.groups && self.heap && out->order && out->parts && out->placements) ||
               offcut_fail_memory(err)) &&
              offcut_search_open(&self.search, graph, err) && make_units(&self, out->placements, err);
    if (ok) {
        make_groups(&self, parts);
        make_parts(&self, out);
        ok = name_parts(&self, out, err);
    }
    offcut_search_close(&self.search);
    free(self.units);
    free(self.groups);
    free(self.heap);
    return ok;
}

void offcut_partition_free(struct offcut_partition *partition)
{
    offcut_clusters_free(&partition->clusters);
    free(partition->order);
    free(partition->parts);
    free(partition->placements);
    *partition = (struct offcut_partition){ 0 };
}
