/* Attention, from the products, mask and softmax that exporters spell out. */
#include "passes/matching.h"

/* What a pattern has matched so far, on its way from its last node back to its inputs. */
typedef struct Match {
    Graph *g;
    Sym scale;
    Origins origins;
    bool mask_replaces;
} Match;

/* A node inside a pattern must have no other reader, or it would be computed twice. */
static bool absorb(Match *match, const Node *node) {
    if (!node || node->uses != 1) return false;
    graph_add_origins(match->g, &match->origins, node);
    return true;
}

static bool same_matrices(const Shape *a, const Shape *b) {
    return a->rank >= 2 && b->rank >= 2 && a->dims[a->rank - 1] == b->dims[b->rank - 1] &&
           a->dims[a->rank - 2] == b->dims[b->rank - 2];
}

/* Goes back past reshapes that only regroup batches. If `scales`, it also goes past products and
 * quotients with a number, which it gathers. */
static Node *skip_regrouping(Match *match, Node *node, bool scales) {
    for (Node *before;; node = before) {
        Op op = argument_of(node, OP_DIV, 0) ? OP_DIV : OP_MUL;
        const Node *factor = argument_of(node, op, 1);
        bool is_scaling = scales && is_number(factor);
        before = is_scaling ? argument_of(node, op, 0) : input_of(node, PRIM_RESHAPE);
        if (!before || !same_matrices(&before->shape, &node->shape) || !absorb(match, node))
            return node;
        if (is_scaling)
            match->scale = sym_binary(match->g, op == OP_DIV ? SYM_TRUE_DIV : SYM_MUL, match->scale,
                                      number_of(factor));
    }
}

static bool is_batched_product(const Node *node) {
    return node->primitive == PRIM_MATMUL && node_is_float(node) && node->inputs[1]->shape.rank > 2;
}

static bool fits_a_head(const Graph *g, const Node *x, int axis) {
    const SymEntry *width = sym_entry(&g->symbols, x->shape.dims[x->shape.rank + axis]);
    return width->op == SYM_CONSTANT && width->constant.integer <= MAX_HEAD_WIDTH;
}

/* [..., A, B] as [batch, heads, A, B]. */
static Node *by_head(Graph *g, Node *x, const Shape *scores) {
    Sym heads = scores->dims[scores->rank - 3];
    return build_reshape(g, x,
                         SHAPE(sym_product(g, scores->dims, scores->rank - 3), heads,
                               size_of(g, x, -2), size_of(g, x, -1)));
}

/* Far from the 0 that stands for a score which is kept. */
static bool is_masking_value(const Graph *g, const Node *node) {
    return filling_of(g, node) <= -1e30;
}

/* Takes a mask off `*scores`, whether it was added or filled in. */
static Node *split_mask(Match *match, Node **scores) {
    Graph *g = match->g;
    const Node *masked = *scores;
    if (argument_of(masked, OP_ADD, 0) && absorb(match, masked)) {
        *scores = argument_of(masked, OP_ADD, 0);
        return argument_of(masked, OP_ADD, 1);
    }
    for (int filled = 1; filled <= 2; filled++) {
        Node *value = argument_of(masked, OP_WHERE, filled);
        if (!is_masking_value(g, value) || !absorb(match, masked)) continue;
        *scores = argument_of(masked, OP_WHERE, 3 - filled);
        match->mask_replaces = true;
        Node *zero = build_float(g, 0);
        return build_where(g, argument_of(masked, OP_WHERE, 0), filled == 1 ? value : zero,
                           filled == 1 ? zero : value);
    }
    return NULL;
}

/* softmax(q @ k * scale + mask) @ v */
Node *recover_attention(Graph *g, Node *node) {
    if (!is_batched_product(node) || !fits_a_head(g, node, -1)) return NULL;
    Match match = {g, sym_real(g, 1), node->origins};
    Node *softmax = skip_regrouping(&match, node->inputs[0], false);
    Node *scores = input_of(softmax, PRIM_NORMALIZE);
    if (!scores || scores->shape.rank < 3 || softmax->normalize.axes != 1 ||
        !absorb(&match, softmax))
        return NULL;
    bool is_safe = softmax->normalize.mode == NORMALIZE_SAFE_SOFTMAX;
    if (!is_safe && softmax->normalize.mode != NORMALIZE_SOFTMAX) return NULL;

    const Shape *shape = &scores->shape;
    Node *mask = split_mask(&match, &scores);
    Node *product = skip_regrouping(&match, scores, true);
    if (!shape_equal(&scores->shape, shape) || !is_batched_product(product) ||
        !fits_a_head(g, product->inputs[0], -1) || !absorb(&match, product))
        return NULL;

    Node *q = skip_regrouping(&match, product->inputs[0], true);
    Node *k = skip_regrouping(&match, product->inputs[1], true);
    g->cursor.origins = match.origins;
    Node *y = build_attention(g, build_transpose(g, by_head(g, q, shape), 1, 2),
                              build_permute(g, by_head(g, k, shape), ORDER(0, 3, 1, 2)),
                              build_transpose(g, by_head(g, node->inputs[1], shape), 1, 2),
                              mask ? by_head(g, build_expand(g, mask, *shape), shape) : NULL,
                              match.scale, NULL);
    y->attention.gives_nan = !is_safe;
    y->attention.mask_replaces = match.mask_replaces;
    return build_reshape(g, build_transpose(g, y, 1, 2), node->shape);
}
