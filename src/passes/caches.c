#include "passes/passes.h"

/* The state that `node` is, perhaps after a write of new positions; or NULL. */
static Node *cache_behind(Node *node) {
    if (node->primitive == PRIM_UPDATE && node->slice.axis < node->shape.rank - 1)
        node = node->inputs[0];
    return node->primitive == PRIM_STATE ? node : NULL;
}

/* Rows of whole quads mean that no two threads write halves of the same word. State that methods
 * share is left alone, since another may not use it as a cache. */
void halve_caches(Graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        for (int k = 1; node->primitive == PRIM_ATTENTION && k < 3; k++) {
            Node *cache =
                cache_behind(node->inputs[k]->primitive == PRIM_SLICE ? node->inputs[k]->inputs[0]
                                                                      : node->inputs[k]);
            if (!cache || g->states.items[cache->index].shared_key) continue;
            Sym width = size_of(g, cache, -1);
            if (sym_entry(&g->symbols, width)->constant.integer % 4 == 0) cache->dtype = DTYPE_F16;
        }
    }
}
