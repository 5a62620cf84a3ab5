#include "passes/passes.h"

static bool all_constant(const Graph *g, const Sym *syms, int count) {
    for (int i = 0; i < count; i++)
        if (!sym_is_constant(&g->symbols, syms[i])) return false;
    return true;
}

static bool window_is_constant(const Graph *g, const Window *window) {
    return all_constant(g, window->kernel, SPATIAL_AXES) &&
           all_constant(g, window->stride, SPATIAL_AXES) &&
           all_constant(g, window->padding, SPATIAL_AXES) &&
           all_constant(g, window->dilation, SPATIAL_AXES);
}

static bool attributes_are_constant(const Graph *g, const Node *node) {
    switch (node->primitive) {
    case PRIM_INPUT:
    case PRIM_STATE:
    case PRIM_VARIABLE:
    case PRIM_CHOOSE:
    case PRIM_ASSIGN:
    case PRIM_READ:
    case PRIM_ASSERT: return false;
    case PRIM_SLICE:
    case PRIM_UPDATE: return all_constant(g, &node->slice.start, 1);
    case PRIM_RESTRIDE:
        return all_constant(g, node->restride.strides, node->shape.rank) &&
               all_constant(g, &node->restride.offset, 1);
    case PRIM_MAP:
        for (int i = 0; i < node->expression.count; i++)
            if (!all_constant(g, &node->expression.steps[i].scalar, 1)) return false;
        return true;
    case PRIM_SUPPRESS: return all_constant(g, &node->threshold, 1);
    case PRIM_REGIONS:
        return all_constant(g, (Sym[]){node->regions.scale, node->regions.samples}, 2);
    case PRIM_CUTOFF: return all_constant(g, &node->goal, 1);
    case PRIM_CONV: return window_is_constant(g, &node->conv.window);
    case PRIM_POOL: return window_is_constant(g, &node->pool.window);
    case PRIM_NORMALIZE: return all_constant(g, &node->normalize.epsilon, 1);
    case PRIM_ATTENTION:
        return all_constant(
            g, (Sym[]){node->attention.scale, node->attention.cap, node->attention.position}, 3);
    case PRIM_SCATTER: return all_constant(g, &node->scatter.is_one_row, 1);
    default: return true;
    }
}

/* The checks of a branch hold only when it is taken, so nothing in one is computed at load. */
const bool *find_constants(Graph *g) {
    bool *is_constant = ARENA_NEW(g->arena, bool, g->nodes.count);
    for (size_t i = 0; is_constant && i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        is_constant[i] = (node->guard == SYM_ONE || node->primitive == PRIM_CONSTANT) &&
                         all_constant(g, node->shape.dims, node->shape.rank) &&
                         attributes_are_constant(g, node);
        for (int k = 0; k < node->input_count; k++)
            is_constant[i] &= is_constant[node->inputs[k]->id];
    }
    return is_constant;
}

/* Some constants cost a run nothing as they are, and would only grow by being stored. */
static bool is_worth_storing(const Node *node) {
    if (node->primitive == PRIM_CONSTANT) return true;
    bool is_rearranged = false;
    for (; primitive_is_view(node->primitive); node = node->inputs[0]) {
        if (node->primitive == PRIM_EXPAND || node->primitive == PRIM_RESTRIDE) return false;
        is_rearranged |= node->primitive != PRIM_RESHAPE;
    }
    if (node->primitive == PRIM_CONSTANT) return is_rearranged && dtype_bits(node->dtype) > 8;
    return node->input_count > 0;
}

void choose_weights(Graph *g, const bool *is_constant) {
    for (size_t i = 0; i < g->outputs.count; i++)
        if (g->outputs.items[i].node) placement_of(g, g->outputs.items[i].node)->is_run = true;
    for (size_t i = 0; i < g->states.count; i++)
        placement_of(g, g->states.items[i].after)->is_run = true;

    for (size_t i = g->nodes.count; i-- > 0;) {
        const Node *node = g->nodes.items[i];
        Placement *own = placement_of(g, node);
        own->is_run |= primitive_is_root(node->primitive);
        own->is_weight = own->is_run && is_constant && is_constant[i] && is_worth_storing(node);
        own->is_run &= !own->is_weight;
        for (int k = 0; own->is_run && k < node->input_count; k++)
            placement_of(g, node->inputs[k])->is_run = true;
    }
}
