/* Rotary embeddings, however they are spelled, cut a tensor in two, work on the parts and join them
 * again. As one map over both, that fuses with what follows, up to the write into a cache. */
#include "passes/matching.h"

enum { DEEPEST_PART = 2, MOST_LEAVES = 18 };

static bool is_inner_map(const Node *node, int depth) {
    return node->primitive == PRIM_MAP && node->input_count > 0 && node->uses == 1 &&
           depth < DEEPEST_PART;
}

/* The tensor that a part takes some columns of; or NULL. */
static const Node *source_of(Node *part, int depth) {
    const Node *source = NULL;
    for (int i = 0; is_inner_map(part, depth) && i < part->input_count && !source; i++)
        source = source_of(part->inputs[i], depth + 1);
    const Node *slice = unreshaped(part);
    bool is_columns = slice->primitive == PRIM_SLICE && slice->slice.axis == slice->shape.rank - 1;
    return is_columns ? slice->inputs[0] : source;
}

/* Gives both parts a new axis, along which they will lie side by side. */
typedef struct Pairing {
    Graph *g;
    int axis; /* from the end */
    Shape shape;
    int leaf_count;
    const Node *leaves[MOST_LEAVES];
    Node *views[MOST_LEAVES];
} Pairing;

static Node *view_of(Pairing *p, Node *leaf) {
    int at = 0;
    while (at < p->leaf_count && p->leaves[at] != leaf)
        at++;
    if (at == p->leaf_count) {
        p->leaves[p->leaf_count++] = leaf;
        p->views[at] = leaf->shape.rank ? build_unsqueeze(p->g, leaf, p->axis) : leaf;
    }
    return p->views[at];
}

/* Its maps take the whole shape, so that they are inlined. */
static Node *with_axis(Pairing *p, Node *part, int depth) {
    if (!is_inner_map(part, depth)) return view_of(p, part);
    Node *inputs[MAX_OPERANDS];
    for (int i = 0; i < part->input_count; i++)
        inputs[i] = with_axis(p, part->inputs[i], depth + 1);
    inherit_origins(p->g, part);
    return graph_add(p->g, (Node){PRIM_MAP, part->dtype, p->shape, .expression = part->expression},
                     inputs, part->input_count);
}

Node *recover_rotation(Graph *g, Node *node) {
    int rank = node->shape.rank;
    if (node->primitive != PRIM_CONCAT || node->input_count != 2 || node->axis != rank - 1 ||
        rank == MAX_RANK || !node_is_float(node))
        return NULL;
    Node *parts[] = {node->inputs[0], node->inputs[1]};
    bool is_interleaved = size_of(g, parts[0], -1) == SYM_ONE;
    Shape shape = is_interleaved ? shape_remove(node->shape, rank - 1) : parts[0]->shape;
    for (int i = 0; i < 2; i++) {
        if (is_interleaved && parts[i]->uses == 1) parts[i] = unreshaped(parts[i]);
        if (!shape_equal(&parts[i]->shape, &shape)) return NULL;
    }
    if (!source_of(parts[0], 0) || source_of(parts[0], 0) != source_of(parts[1], 0)) return NULL;

    Sym two = sym_int(g, 2);
    Pairing p = {g, is_interleaved ? -1 : -2, shape_insert(g, shape, rank - 1, two)};
    Node *is_second = build_along_axis(g, build_iota(g, two), p.axis, p.shape.rank);
    Node *first = with_axis(&p, parts[0], 0);
    Node *second = with_axis(&p, parts[1], 0);
    return build_reshape(g, build_where(g, is_second, second, first), node->shape);
}
