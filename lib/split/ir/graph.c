#include "split/ir/graph.h"

#include "target/arch.h"

#include <stdlib.h>

/* With -fgpu-rdc, clang lists what the host uses and another unit may define in an array that no code reads.
 * Once all that is defined, the array only keeps it alive, as llvm.compiler.used does. */
static bool lists_host_uses(const struct offcut_ir *ir, const struct offcut_ir_entity *variable)
{
    if (!offcut_span_starts(offcut_ir_name(ir, variable), "@__clang_gpu_used_external") ||
        !offcut_triple_is_amd(ir->triple))
        return false;
    OFFCUT_IR_EACH_REF (ref, ir, variable) {
        const struct offcut_ir_entity *member = offcut_ir_target(ir, ref);
        if (member && member->linkage == OFFCUT_IR_DECLARATION)
            return false;
    }
    return true;
}

bool offcut_ir_is_used_list(const struct offcut_ir *ir, const struct offcut_ir_entity *entity)
{
    struct offcut_span name = offcut_ir_name(ir, entity);
    return entity->kind == OFFCUT_IR_VARIABLE &&
           (offcut_span_is(name, "@llvm.used") || offcut_span_is(name, "@llvm.compiler.used") ||
            lists_host_uses(ir, entity));
}

bool offcut_ir_has_attribute(const struct offcut_ir *ir, const struct offcut_ir_entity *function,
                             const char *keyword)
{
    OFFCUT_IR_EACH_REF (ref, ir, function) {
        if (ref->offset >= function->body)
            break;
        const struct offcut_ir_entity *group = offcut_ir_target(ir, ref);
        if (group && group->kind == OFFCUT_IR_ATTRIBUTES &&
            offcut_span_find(offcut_ir_slice(ir, group->begin, group->end), keyword))
            return true;
    }
    return false;
}

void offcut_ir_graph_free(struct offcut_ir_graph *self)
{
    offcut_graph_free(&self->graph);
    free(self->node_of);
    free(self->entity_of);
    free(self->users);
    free(self->stays_a_call);
    free(self->assumed);
    *self = (struct offcut_ir_graph){ 0 };
}
