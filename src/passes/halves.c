/* What the caller lets be stored in 16-bit floats. */
#include "passes/passes.h"

/* So that no two threads write halves of the same word. */
static bool has_whole_quads(const Graph *g, Node *x) {
    return constant_of(g, x->shape.dims[x->shape.rank - 1]) % 4 == 0;
}

/* The state that `node` is, perhaps after a write of new positions; or NULL. */
static Node *cache_behind(Node *node) {
    if (node->primitive == PRIM_UPDATE && node->slice.axis < node->shape.rank - 1)
        node = node->inputs[0];
    return node->primitive == PRIM_STATE ? node : NULL;
}

/* State that methods share is left alone, since another may not use it as a cache. */
void halve_caches(Graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        for (int k = 1; node->primitive == PRIM_ATTENTION && k < 3; k++) {
            Node *cache =
                cache_behind(node->inputs[k]->primitive == PRIM_SLICE ? node->inputs[k]->inputs[0]
                                                                      : node->inputs[k]);
            if (cache && !g->states.items[cache->index].shared_key && has_whole_quads(g, cache))
                cache->dtype = DTYPE_F16;
        }
    }
}

/* The store does the rounding. */
static Node *halve(Graph *g, Node *weights) {
    Node *halves = build_copy(g, weights);
    halves->dtype = DTYPE_F16;
    halves->only_rounds = weights->primitive != PRIM_MAP; /* or it will take that map in */
    return halves;
}

bool halve_weights(Graph *g) {
    size_t count = g->nodes.count;
    Node **halved = ARENA_NEW(g->arena, Node *, count);
    TRY(halved);
    for (size_t i = 0; i < count && graph_ok(g); i++) {
        Node *node = g->nodes.items[i];
        bool takes_floats = node->primitive == PRIM_MATMUL || node->primitive == PRIM_CONV;
        node->allows_half =
            !node->is_constant && (takes_floats || node->primitive == PRIM_MATMUL_Q4);
        if (node->is_constant || !takes_floats) continue;
        Node *weights = node->inputs[1];
        if (!weights->is_constant || !node_is_float(weights) || weights->primitive == PRIM_EXPAND ||
            !has_whole_quads(g, weights))
            continue;
        graph_move_cursor(g, weights);
        g->cursor.origins = node->origins;
        g->cursor.guard = SYM_ONE;
        if (!halved[weights->id]) halved[weights->id] = halve(g, weights);
        node->inputs[1] = halved[weights->id];
    }
    return graph_tidy(g);
}
