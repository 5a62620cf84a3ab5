/* What a mask hides is found from its values, once for all the layers that have it. */
#include "graph/identity.h"
#include "passes/matching.h"
#include "passes/passes.h"

/* With fewer keys, attention has no tile to skip. */
enum { FEWEST_KEYS = 65 };

/* Without the views that only repeat its rows. */
static Node *distinct_rows(Graph *g, Node *mask) {
    for (Node *rows; (rows = input_of(mask, PRIM_EXPAND)); mask = rows)
        if (rows->shape.rank == 0 || size_of(g, rows, -1) != size_of(g, mask, -1)) break;
    return mask;
}

static bool has_many_keys(const Graph *g, const Node *mask) {
    Sym keys = mask->shape.dims[mask->shape.rank - 1];
    return !sym_is_constant(&g->symbols, keys) || constant_of(g, keys) >= FEWEST_KEYS;
}

static bool needs_spans(const Graph *g, const Node *node) {
    ONLY_IF(node->primitive == PRIM_ATTENTION && node->input_count > ATTENTION_MASK);
    return has_many_keys(g, node->inputs[ATTENTION_MASK]);
}

static void give_spans(Graph *g, Node *attention, Node *spans) {
    Node *const *old = attention->inputs;
    Shape shape = old[ATTENTION_MASK]->shape;
    Node *mask = build_expand(g, spans->inputs[0], shape);
    shape.dims[shape.rank - 1] = size_of(g, spans, -1);
    Node *inputs[] = {old[0], old[1], old[2], mask, build_expand(g, spans, shape)};
    attention->replacement = graph_add(g, *attention, inputs, (int)COUNT_OF(inputs));
}

static bool share_spans(Graph *g, Arena *scratch) {
    Identities identities = {scratch};
    size_t count = g->nodes.count;
    const uint32_t *numbers = identify_nodes(&identities, g, needs_spans);
    Node **by_number = ARENA_NEW(scratch, Node *, identities.count + 1);
    TRY(numbers && by_number);
    for (size_t i = 0; i < count && graph_ok(g); i++) {
        Node *node = g->nodes.items[i];
        if (!needs_spans(g, node)) continue;
        Node *rows = distinct_rows(g, node->inputs[ATTENTION_MASK]);
        Node **spans = &by_number[numbers[rows->id]];
        graph_move_cursor(g, node);
        if (!*spans || (*spans)->guard != node->guard) *spans = build_spans(g, rows);
        if (graph_ok(g)) give_spans(g, node, *spans);
    }
    return true;
}

bool find_spans(Graph *g) {
    Arena scratch = {0};
    bool shared = share_spans(g, &scratch);
    arena_free(&scratch);
    return shared && graph_tidy(g);
}
