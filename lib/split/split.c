#include "split/split.h"

#include "split/ir/build.h"

bool offcut_split_open(const char *path, struct offcut_span text, const struct offcut_split_options *options,
                       struct offcut_split *split, struct offcut_error *err)
{
    *split = (struct offcut_split){ .counted = options->parts != 0 };
    if (!offcut_ir_index(path, text, &split->ir, err) ||
        !offcut_ir_graph_build(&split->ir, options->pipeline, &split->module, err))
        return false;
    split->module.graph.limits_duplication = true;
    split->module.graph.least_to_cut = options->least_to_cut;
    return offcut_partition_make(&split->module.graph, options->parts, &split->partition, err) &&
           offcut_ir_writer_open(&split->module, &split->partition, &split->writer, err);
}

void offcut_split_close(struct offcut_split *split)
{
    offcut_ir_writer_close(split->writer);
    offcut_partition_free(&split->partition);
    offcut_ir_graph_free(&split->module);
    offcut_ir_free(&split->ir);
    split->writer = NULL;
}

/* What an explanation needs, in any language. */
struct explained_split {
    const struct offcut_graph *graph;
    const struct offcut_partition *partition;
    enum offcut_dialect dialect;
};

static bool list_kernels(const struct explained_split *subject, const struct offcut_cluster *cluster,
                         json_t *list)
{
    for (uint32_t i = 0; i < cluster->root_count; i++) {
        uint32_t root = subject->partition->clusters.roots[cluster->first_root + i];
        const struct offcut_graph_node *node = &subject->graph->nodes[root];
        if (node->role == OFFCUT_ROLE_ENTRY && json_array_append_new(list, offcut_json_span(node->name)) != 0)
            return false;
    }
    return true;
}

static bool add_reason(json_t *reasons, const char *name, const char *text, json_t *symbol, json_t *kernels)
{
    return json_array_append_new(reasons, json_pack("{s:s, s:s, s:o, s:O}", "reason", name, "detail", text,
                                                    "symbol", symbol, "kernels", kernels)) == 0;
}

static bool explain_cluster(const struct explained_split *subject, const struct offcut_cluster *cluster,
                            json_t *reasons)
{
    json_t *kernels = json_array();
    bool ok = list_kernels(subject, cluster, kernels);
    for (enum offcut_tie tie = OFFCUT_TIE_NONE; ok && tie < OFFCUT_TIE_COUNT; tie++)
        if (cluster->entry_count > 1 && cluster->example[tie] != OFFCUT_NONE)
            ok = add_reason(reasons, offcut_tie_name(tie), offcut_tie_text(tie, subject->dialect),
                            offcut_json_span(subject->graph->nodes[cluster->example[tie]].name), kernels);
    json_decref(kernels);
    return ok;
}

static json_t *explain(const struct explained_split *subject, uint32_t number)
{
    const struct offcut_partition *partition = subject->partition;
    const struct offcut_part *part = &partition->parts[number];
    json_t *kernels = json_array(), *reasons = json_array();
    uint32_t free_to_part = 0;
    bool ok = true;
    for (uint32_t i = 0; ok && i < part->cluster_count; i++) {
        const struct offcut_cluster *cluster =
            &partition->clusters.items[partition->order[part->first_cluster + i]];
        free_to_part += cluster->entry_count > 0;
        ok = list_kernels(subject, cluster, kernels) && explain_cluster(subject, cluster, reasons);
    }
    if (ok && free_to_part > 1)
        ok = add_reason(reasons, "cost", "they are cheap, share helpers, or no more parts were asked for",
                        json_null(), kernels);
    json_t *result = json_pack("{s:o, s:f, s:b, s:o}", "kernels", kernels, "cost", (double)part->cost / 1e6,
                               "holds_module_data", number == partition->module_part, "together", reasons);
    if (ok)
        return result;
    json_decref(result);
    return NULL;
}

static enum offcut_dialect dialect_of(const struct offcut_split *split)
{
    return split->module.for_ptx ? OFFCUT_DIALECT_NVPTX_IR : OFFCUT_DIALECT_IR;
}

json_t *offcut_split_explain(const struct offcut_split *split, uint32_t part)
{
    return explain(&(struct explained_split){ &split->module.graph, &split->partition, dialect_of(split) },
                   part);
}

json_t *offcut_split_accounts(const struct offcut_split *split)
{
    return offcut_bottleneck_accounts(&split->module.graph, &split->partition, dialect_of(split),
                                      split->counted);
}

json_t *offcut_split_explain_ptx(const struct offcut_ptx_split *split, uint32_t part)
{
    return explain(&(struct explained_split){ &split->graph, &split->partition, OFFCUT_DIALECT_PTX }, part);
}
