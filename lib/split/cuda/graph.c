/* An entity refers to every entity whose name it mentions, so the graph has too many edges, never too few
 * that the source shows. cicc inlines nearly everything: a kernel costs what it reaches, and sharing saves
 * nothing. Costs are scaled for the partitioner, so that its price of a process is that of the front end. */
#include "split/cuda/graph.h"

#include "split/cuda/friends.h"
#include "split/partition.h"

#include <stdlib.h>

enum {
    RUNS_PER_PART = 14,           /* a part holds this many times the work that its front end costs */
    KERNEL_COST = 10000,          /* microseconds, for an empty one */
    LIBRARY_KERNEL_COST = 150000, /* the library is not indexed; this is usual for CUB */
    MOST_USES = 1000,
    AFFINITY_COST = OFFCUT_PROCESS_COST / 30, /* of a definition, so that its instances lie side by side */
};

static bool is_helper(const struct offcut_cuda_entity *entity)
{
    return !entity->is_kernel && !entity->is_host_function && !entity->is_instantiation;
}

/* To the newest node, once per target. `seen` holds, per entity, the last node that referred to it, plus 1.
 */
static bool add_edge(struct offcut_cuda_graph *self, uint32_t target, uint32_t *seen)
{
    struct offcut_graph *graph = &self->graph;
    if (target == OFFCUT_NONE || seen[target] == graph->node_count)
        return true;
    seen[target] = graph->node_count;
    uint32_t *edges =
        offcut_grow(graph->edges, &self->edge_capacity, (size_t)graph->edge_count + 1, sizeof *edges);
    if (!edges)
        return false;
    graph->edges = edges;
    edges[graph->edge_count++] = target;
    graph->nodes[graph->node_count - 1].edge_count++;
    return true;
}

static struct offcut_graph_node *add_node(struct offcut_graph *graph, struct offcut_span name)
{
    graph->nodes[graph->node_count] =
        (struct offcut_graph_node){ .name = name, .first_edge = graph->edge_count };
    return &graph->nodes[graph->node_count++];
}

/* The libraries are full of words that mean something else further down. There a name means something of the
 * libraries, and if that is declared later, a function that is called. That may be the user's too. */
static bool add_mentions(struct offcut_cuda_graph *self, uint32_t number, const struct offcut_map *library,
                         uint32_t *seen)
{
    const struct offcut_cuda_entity *entities = self->source->entities;
    bool ok = true, in_library = entities[number].is_library;
    struct offcut_cuda_lexer lexer = offcut_cuda_lexer_of(entities[number].text);
    for (struct offcut_cuda_token token = offcut_cuda_next(&lexer), next; ok && token.kind != OFFCUT_CUDA_END;
         token = next) {
        next = offcut_cuda_next(&lexer);
        uint32_t target = token.kind == OFFCUT_CUDA_WORD
                              ? offcut_map_get(in_library ? library : &self->helpers, token.text)
                              : OFFCUT_NONE;
        if (target != OFFCUT_NONE && (!in_library || target <= number ||
                                      (entities[target].is_function && offcut_cuda_is_sign(next, '('))))
            ok = add_edge(self, target, seen);
        uint32_t own = in_library && offcut_cuda_is_sign(next, '(')
                           ? offcut_map_get(&self->helpers, token.text)
                           : OFFCUT_NONE;
        if (ok && own != OFFCUT_NONE && !entities[own].is_library && entities[own].is_function)
            ok = add_edge(self, own, seen);
    }
    return ok;
}

/* Puts the wanted helpers of the libraries, or those of the user, ahead of their overloads. */
static bool chain_overloads(struct offcut_cuda_graph *self, const bool *wanted, struct offcut_map *library,
                            uint32_t *overloads)
{
    bool ok = true;
    for (uint32_t i = (uint32_t)self->source->count; ok && i-- > 0;) {
        const struct offcut_cuda_entity *entity = &self->source->entities[i];
        if (!wanted[i] || !is_helper(entity) || entity->is_library != (library != NULL))
            continue;
        overloads[i] = offcut_map_get(&self->helpers, entity->name);
        ok = offcut_map_put(&self->helpers, entity->name, i) &&
             (!library || offcut_map_put(library, entity->name, i));
    }
    return ok;
}

static uint32_t first_operator(const struct offcut_cuda_graph *self)
{
    return offcut_map_get(&self->helpers, offcut_span_of("operator"));
}

/* Makes a node for each entity, and edges among the `wanted` ones. */
static bool connect(struct offcut_cuda_graph *self, const bool *wanted, bool kernels_use_operators)
{
    const struct offcut_cuda_entity *entities = self->source->entities;
    size_t count = self->source->count;
    uint32_t *overloads = calloc(count + 1, sizeof *overloads), *seen = calloc(count + 1, sizeof *seen);
    struct offcut_map library = { 0 };
    offcut_map_free(&self->helpers);
    self->graph.node_count = self->graph.edge_count = 0;
    bool ok = overloads && seen && chain_overloads(self, wanted, &library, overloads) &&
              chain_overloads(self, wanted, NULL, overloads);
    for (uint32_t i = 0; ok && i < count; i++) {
        struct offcut_graph_node *node = add_node(&self->graph, entities[i].name);
        node->cost = entities[i].is_kernel ? AFFINITY_COST : 0;
        if (entities[i].binds)
            offcut_node_tie(node, OFFCUT_TIE_VARIABLE);
        if (wanted[i])
            ok = (!is_helper(&entities[i]) || add_edge(self, overloads[i], seen)) &&
                 add_mentions(self, i, &library, seen) &&
                 (!entities[i].is_kernel || !kernels_use_operators ||
                  add_edge(self, first_operator(self), seen));
    }
    offcut_map_free(&library);
    free(overloads);
    free(seen);
    return ok;
}

/* Connects the graph again. Of the libraries, only what leads to a shared variable stays. An operator is used
 * without its name, so if one leads there, every kernel may. */
static bool keep_ways_to_shared(struct offcut_cuda_graph *self, bool *wanted, struct offcut_error *err)
{
    const struct offcut_cuda_source *source = self->source;
    struct offcut_graph reversed = { 0 };
    struct offcut_search users = { 0 };
    bool ok =
        offcut_graph_reverse(&self->graph, &reversed, err) && offcut_search_open(&users, &reversed, err);
    for (uint32_t i = 0; ok && i < source->count; i++)
        if (source->entities[i].has_shared)
            offcut_search_from(&users, i);
    for (uint32_t i = 0; ok && i < source->count; i++)
        wanted[i] &= !source->entities[i].is_library || offcut_search_has(&users, i);
    ok =
        ok && connect(self, wanted,
                      first_operator(self) != OFFCUT_NONE && offcut_search_has(&users, first_operator(self)));
    offcut_search_close(&users);
    offcut_graph_free(&reversed);
    return ok;
}

bool offcut_cuda_graph_open(const struct offcut_cuda_source *source, bool relocatable,
                            struct offcut_cuda_graph *out, struct offcut_error *err)
{
    size_t count = source->count;
    *out = (struct offcut_cuda_graph){ .source = source,
                                       .graph.nodes = calloc(count + 1, sizeof *out->graph.nodes),
                                       .weights = calloc(count + 1, sizeof *out->weights),
                                       .run_cost = offcut_cuda_front_end_cost(source) };
    bool *wanted = calloc(count + 1, sizeof *wanted);
    bool ok = out->graph.nodes && out->weights && wanted && count < OFFCUT_NONE;
    for (size_t i = 0; ok && i < count; i++) {
        const struct offcut_cuda_entity *entity = &source->entities[i];
        wanted[i] =
            (entity->is_kernel || is_helper(entity)) && (!entity->is_library || source->has_outer_shared);
        if (wanted[i] && !entity->is_library)
            out->weights[i] = offcut_cuda_weigh(entity);
        if (relocatable && entity->is_exported && !entity->is_library)
            out->run_cost += offcut_cuda_cost(&out->weights[i], OFFCUT_CUDA_USUAL_TRIPS);
    }
    ok = ok && connect(out, wanted, false) &&
         (!source->has_outer_shared || keep_ways_to_shared(out, wanted, err));
    free(wanted);
    return (ok || offcut_fail_memory(err)) && offcut_cuda_check_friends(source->text, err);
}

static uint64_t cost_from(const struct offcut_cuda_graph *self, struct offcut_search *search, uint32_t node,
                          uint64_t trips)
{
    uint64_t cost = KERNEL_COST;
    offcut_search_restart(search);
    offcut_search_from(search, node);
    for (uint32_t i = 0; i < search->count; i++) {
        uint32_t found = search->found[i];
        const struct offcut_cuda_entity *entity =
            found < self->source->count ? &self->source->entities[found] : NULL;
        if (entity && !entity->is_library)
            cost += offcut_cuda_cost(&self->weights[found], trips);
        else if (entity && entity->is_kernel)
            cost += LIBRARY_KERNEL_COST;
    }
    return cost;
}

/* How often the entity is likely to be compiled; adds that to the count of each name that it mentions. Users
 * of a name follow its definition, so going backwards finds each count complete. */
static uint32_t count_uses(const struct offcut_cuda_entity *entity, struct offcut_map *uses, bool *ok)
{
    uint32_t own = entity->parameters.size ? offcut_map_get(uses, entity->name) : 1;
    struct offcut_cuda_lexer lexer = offcut_cuda_lexer_of(entity->text);
    for (struct offcut_cuda_token token;
         own != OFFCUT_NONE && (token = offcut_cuda_next(&lexer)).kind != OFFCUT_CUDA_END;) {
        if (token.kind != OFFCUT_CUDA_WORD ||
            (!entity->is_instantiation && offcut_span_equal(token.text, entity->name)))
            continue;
        uint32_t before = offcut_map_get(uses, token.text), sum = own + (before == OFFCUT_NONE ? 0 : before);
        *ok &= offcut_map_put(uses, token.text, sum < MOST_USES ? sum : MOST_USES);
    }
    return own == OFFCUT_NONE ? 0 : own;
}

bool offcut_cuda_graph_promises(const struct offcut_cuda_graph *self, struct offcut_error *why)
{
    struct offcut_map uses = { 0 };
    struct offcut_search search;
    uint64_t kernels = 0, cost = 0;
    bool ok = offcut_search_open(&search, &self->graph, why);
    for (uint32_t i = (uint32_t)self->source->count; ok && i-- > 0;) {
        const struct offcut_cuda_entity *entity = &self->source->entities[i];
        uint32_t instances = entity->is_library ? 0 : count_uses(entity, &uses, &ok);
        if (entity->is_kernel && instances) {
            kernels += instances;
            cost += instances * cost_from(self, &search, i, OFFCUT_CUDA_USUAL_TRIPS);
        }
    }
    offcut_search_close(&search);
    offcut_map_free(&uses);
    if (!ok)
        return offcut_fail_memory(why);
    if (kernels < 2)
        return offcut_fail(why, OFFCUT_EUNSUPPORTED, "the source has fewer than two kernels of its own");
    return cost >= RUNS_PER_PART * self->run_cost ||
           offcut_fail(why, OFFCUT_EUNSUPPORTED,
                       "its kernels cost little beside the front end, which each part repeats");
}

static int compare_instances(const void *left, const void *right)
{
    const struct offcut_cuda_instance *a = left, *b = right;
    if (a->entity != b->entity)
        return a->entity < b->entity ? -1 : 1;
    return a->id != b->id ? (a->id > b->id) - (a->id < b->id) : offcut_span_compare(a->name, b->name);
}

/* A functor or a lambda reaches the kernel as a template argument, which only the mangled name shows. There,
 * each name has its length in front. */
static bool add_arguments(struct offcut_cuda_graph *self, struct offcut_span name, uint32_t *seen)
{
    bool ok = true;
    for (size_t at = 0; ok && at < name.size; at++) {
        size_t size = 0, end = at;
        for (; end < name.size && name.data[end] >= '0' && name.data[end] <= '9' && size < name.size; end++)
            size = size * 10 + (size_t)(name.data[end] - '0');
        if (size && size <= name.size - end)
            ok = add_edge(self, offcut_map_get(&self->helpers, (struct offcut_span){ name.data + end, size }),
                          seen);
    }
    return ok;
}

/* Instances that the source cannot tell apart become one node. Until the parts are known, `part` holds it. */
static bool add_instances(struct offcut_cuda_graph *self, struct offcut_cuda_instance *instances,
                          size_t count)
{
    struct offcut_graph *graph = &self->graph;
    struct offcut_graph_node *nodes = realloc(graph->nodes, (graph->node_count + count + 1) * sizeof *nodes);
    if (nodes)
        graph->nodes = nodes;
    uint32_t *seen = calloc(self->source->count + 1, sizeof *seen);
    bool ok = nodes && seen;
    for (size_t i = 0; ok && i < count; i++) {
        if (i == 0 || instances[i].entity != instances[i - 1].entity ||
            instances[i].id != instances[i - 1].id)
            add_node(graph, instances[i].name)->role = OFFCUT_ROLE_ENTRY;
        instances[i].part = graph->node_count - 1;
        ok = add_edge(self, instances[i].entity, seen) && add_arguments(self, instances[i].name, seen);
    }
    free(seen);
    return ok;
}

bool offcut_cuda_graph_group(struct offcut_cuda_graph *self, struct offcut_cuda_instance *instances,
                             size_t count, uint32_t parts, uint32_t *part_count, struct offcut_error *err)
{
    if (count)
        qsort(instances, count, sizeof *instances, compare_instances);
    struct offcut_search search = { 0 };
    struct offcut_partition partition = { 0 };
    bool ok = (add_instances(self, instances, count) || offcut_fail_memory(err)) &&
              offcut_search_open(&search, &self->graph, err);
    uint64_t total = 0;
    for (size_t i = 0; ok && i < count; i++) {
        uint64_t cost = cost_from(self, &search, instances[i].part, offcut_cuda_trips(instances[i].name));
        self->graph.nodes[instances[i].part].cost += cost * OFFCUT_PROCESS_COST / self->run_cost;
        total += instances[i].cost = cost;
    }
    /* The survey is paid for, so two parts cost no more than starting again with one. */
    uint64_t worthwhile = 2 + total / (RUNS_PER_PART * self->run_cost);
    ok = ok && offcut_partition_make(&self->graph,
                                     parts ? parts : (uint32_t)(worthwhile < count ? worthwhile : count),
                                     &partition, err);
    for (size_t i = 0; ok && i < count; i++)
        instances[i].part = partition.placements[instances[i].part].home;
    if (ok)
        self->accounts =
            offcut_bottleneck_accounts(&self->graph, &partition, OFFCUT_DIALECT_CUDA_SOURCE, parts != 0);
    offcut_bottleneck_scale(self->accounts, (double)self->run_cost / (double)OFFCUT_PROCESS_COST);
    *part_count = partition.part_count;
    offcut_partition_free(&partition);
    offcut_search_close(&search);
    return ok;
}

void offcut_cuda_graph_close(struct offcut_cuda_graph *graph)
{
    offcut_graph_free(&graph->graph);
    offcut_map_free(&graph->helpers);
    free(graph->weights);
    json_decref(graph->accounts);
    *graph = (struct offcut_cuda_graph){ 0 };
}
