/* A lookup at positions that count up, as in a table of rotary angles, is a slice of the table. */
#include "graph/progressions.h"
#include "passes/matching.h"

enum { DEEPEST_INDEX = 8 };

/* To make the host read another input, such as a token, would have it wait for the GPU. */
static bool is_known_to_host(const Graph *g, const Node *x, int depth) {
    if (x->primitive == PRIM_INPUT) return symbols_have_leaf(&g->symbols, SYM_INPUT_ITEM, x->index);
    ONLY_IF(depth < DEEPEST_INDEX && x->input_count <= 2);
    for (int i = 0; i < x->input_count; i++)
        ONLY_IF(is_known_to_host(g, x->inputs[i], depth + 1));
    return true;
}

Node *recover_slice(Graph *g, Node *node) {
    Node *table = input_of(node, PRIM_GATHER);
    if (!table) return NULL;
    Node *index = node->inputs[1];
    Sym count = index->shape.dims[node->axis];
    Shape sliced = table->shape;
    sliced.dims[node->axis] = count;
    Sym first;
    if (!shape_equal(&sliced, &node->shape) || !counts_along(index, node->axis) ||
        !is_known_to_host(g, index, 0) || !find_first(g, index, &first) ||
        !sym_entry(&g->symbols, first)->is_from_data)
        return NULL;
    first = sym_select(g, sym_equal(g, count, SYM_ZERO), SYM_ZERO, first);
    return build_slice(g, table, node->axis, first, count, 1);
}
