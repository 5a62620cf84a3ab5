/* What the caller or the file lets be rounded to 16-bit floats. */
#include "passes/passes.h"

/* So that no two threads write halves of the same word. */
static bool has_whole_quads(const Graph *g, Node *x) {
    return constant_of(g, x->shape.dims[x->shape.rank - 1]) % 4 == 0;
}

/* The state of which `node` is a view, perhaps after a write of new positions; or NULL. */
static Node *cache_behind(Node *node) {
    while (node->primitive == PRIM_RESHAPE || node->primitive == PRIM_PERMUTE ||
           node->primitive == PRIM_SLICE)
        node = node->inputs[0];
    if (node->primitive == PRIM_UPDATE && node->slice.axis < node->shape.rank - 1)
        node = node->inputs[0];
    return node->primitive == PRIM_STATE ? node : NULL;
}

static bool is_half_in_file(const State *state) {
    return dtype_bits(state->initial_dtype) == 16 && state->initial.size == 0;
}

/* State that methods share is left alone, since another may not use it as a cache. */
void halve_caches(Graph *g, bool all) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        for (int k = 1; node->primitive == PRIM_ATTENTION && k < 3; k++) {
            Node *cache = cache_behind(node->inputs[k]);
            State *state = cache ? &g->states.items[cache->index] : NULL;
            if (!state || state->shared_key || !has_whole_quads(g, cache)) continue;
            state->is_halved |= all || (node->allows_half && is_half_in_file(state));
            if (state->is_halved) cache->dtype = DTYPE_F16;
        }
    }
}

/* Whether the node's values have been through 16 bits, with no product in float32 since. */
static bool is_rough(const Node *node, const bool *rough) {
    if (node_is_product(node) || node->primitive == PRIM_ATTENTION) return node->allows_half;
    for (int i = 0; i < node->input_count; i++)
        if (rough[node->inputs[i]->id]) return true;
    return false;
}

/* PyTorch spells 16-bit attention out in float32, so only the products before it show its type. */
bool allow_halves(Graph *g, bool everywhere) {
    bool *rough = ARENA_NEW(g->arena, bool, g->nodes.count);
    const bool *is_constant = find_constants(g);
    TRY(rough && is_constant);
    g->is_in_half_precision = everywhere;
    for (size_t i = 0; i < g->nodes.count; i++) {
        Node *node = g->nodes.items[i];
        if (node_is_product(node)) node->allows_half |= everywhere && !is_constant[i];
        if (node->primitive == PRIM_ATTENTION)
            node->allows_half |= everywhere || (rough[node->inputs[ATTENTION_QUERIES]->id] &&
                                                rough[node->inputs[ATTENTION_KEYS]->id] &&
                                                rough[node->inputs[ATTENTION_VALUES]->id]);
        rough[node->id] = is_rough(node, rough);
    }
    return true;
}
