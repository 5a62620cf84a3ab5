#include "passes/passes.h"

/* The axis of an input that `node` would like to be contiguous, or -1. */
static int wanted_axis(const Graph *g, const Node *node, const Node *input) {
    int last = input->shape.rank - 1;
    int axis = placement_of(g, node)->inner_axis;
    switch (node->primitive) {
    case PRIM_MATMUL:
    case PRIM_SPANS:
    case PRIM_CONV:
    case PRIM_POOL:
    case PRIM_DELTA_RULE:
    case PRIM_RECURRENCE:
    case PRIM_REGIONS:
    case PRIM_NORMALIZE:
    case PRIM_ATTENTION: return last;
    case PRIM_PERMUTE: return axis < 0 ? -1 : node->order[axis];
    case PRIM_RESHAPE: return axis >= 0 && axis == node->shape.rank - 1 ? last : -1;
    case PRIM_EXPAND:
    case PRIM_SLICE:
    case PRIM_CHOOSE:
    case PRIM_MAP:
    case PRIM_CONCAT:
    case PRIM_UPDATE: return input->shape.rank == node->shape.rank ? axis : -1;
    default: return -1;
    }
}

/* Kernels read any strides, so this only makes them faster. Of several readers, the first wins. */
void choose_layouts(Graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++)
        g->placements[i].inner_axis = -1;
    for (size_t i = g->nodes.count; i-- > 0;) {
        const Node *node = g->nodes.items[i];
        for (int k = 0; k < node->input_count; k++) {
            int axis = wanted_axis(g, node, node->inputs[k]);
            if (axis >= 0) placement_of(g, node->inputs[k])->inner_axis = axis;
        }
    }
}
