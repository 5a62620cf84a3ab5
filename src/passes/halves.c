/* What the caller or the file lets be rounded to 16-bit floats. */
#include "base/table.h"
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

static void choose_caches(Graph *g, bool all) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        for (int k = 1; node->primitive == PRIM_ATTENTION && k < 3; k++) {
            Node *cache = cache_behind(node->inputs[k]);
            if (!cache || !has_whole_quads(g, cache)) continue;
            State *state = &g->states.items[cache->index];
            state->is_halved |=
                all || (node->allows_half && dtype_bits(state->initial_dtype) == 16);
        }
    }
}

/* As an encoder replaces its decoder's keys. Any other method might write half a word. */
static bool is_only_replaced(const Graph *g, const State *state) {
    Node *x = state->before;
    return x->uses == 0 && x->shape.rank > 0 && weight_dtype(x) == DTYPE_F32 &&
           has_whole_quads(g, x);
}

/* Of the methods that share a state, on whether to halve it. */
typedef struct Votes {
    bool is_wanted;
    bool is_refused;
} Votes;

static bool vote(Graph *g, Table *by_key) {
    for (size_t i = 0; i < g->states.count; i++) {
        const State *state = &g->states.items[i];
        if (!state->shared_key) continue;
        Votes *votes = table_get(by_key, &state->shared_key, sizeof state->shared_key);
        if (!votes) {
            TRY(votes = ARENA_NEW(g->arena, Votes, 1));
            TRY(table_put(g->arena, by_key, &state->shared_key, sizeof state->shared_key, votes));
        }
        votes->is_wanted |= state->is_halved;
        votes->is_refused |= !state->is_halved && !is_only_replaced(g, state);
    }
    return true;
}

static void follow_votes(Graph *g, const Table *by_key) {
    for (size_t i = 0; i < g->states.count; i++) {
        State *state = &g->states.items[i];
        const Votes *votes = table_get(by_key, &state->shared_key, sizeof state->shared_key);
        if (votes) state->is_halved = votes->is_wanted && !votes->is_refused;
        if (state->is_halved) state->before->dtype = DTYPE_F16;
    }
}

bool halve_caches(Graph *const *methods, size_t count, bool all) {
    Table votes = {0};
    for (size_t i = 0; i < count; i++) {
        choose_caches(methods[i], all);
        TRY(vote(methods[i], &votes));
    }
    for (size_t i = 0; i < count; i++)
        follow_votes(methods[i], &votes);
    return true;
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
