/* Attention, from the products, mask and softmax that exporters spell out. */
#include "passes/matching.h"

/* What a pattern has matched so far, on its way from its last node back to its inputs. */
typedef struct Match {
    Graph *g;
    Sym scale;
    Origins origins;
    bool mask_replaces;
    Sym cap;
} Match;

/* A node inside a pattern must have no other reader, or it would be computed twice. */
static bool absorb(Match *match, const Node *node) {
    if (!node || node->uses != 1) return false;
    graph_add_origins(match->g, &match->origins, node);
    return true;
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

/* Also goes past permutations, to a scale that was applied before the heads were split. */
static Node *skip_scales(Match *match, Node *node) {
    node = skip_regrouping(match, node, true);
    Node *scaled = node;
    while (scaled->uses == 1 &&
           (scaled->primitive == PRIM_RESHAPE || scaled->primitive == PRIM_PERMUTE))
        scaled = scaled->inputs[0];
    Node *factor = argument_of(scaled, OP_MUL, 1);
    if (scaled != node && is_number(factor) && absorb(match, scaled)) {
        match->scale = sym_mul(match->g, match->scale, number_of(factor));
        scaled->replacement = argument_of(scaled, OP_MUL, 0);
    }
    return node;
}

/* The heads [B, H / n, T, D] that `x`, which is [B, H, T, D], has n times each; or else `x`. */
static Node *distinct_heads(Graph *g, Node *x) {
    const Node *repeated = unreshaped(x);
    Node *heads = input_of(repeated, PRIM_EXPAND);
    if (!heads || heads->shape.rank < 4 || heads->shape.rank != repeated->shape.rank) return x;
    Shape once = repeated->shape;
    once.dims[once.rank - 3] = SYM_ONE;
    if (once.rank > 5 || !shape_equal(&once, &heads->shape) || once.dims[0] != x->shape.dims[0] ||
        !same_matrices(&once, &x->shape))
        return x;
    return build_reshape(g, heads,
                         SHAPE(once.dims[0], once.dims[1], size_of(g, x, -2), size_of(g, x, -1)));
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
        if (!(filling_of(g, value) <= MASKING_VALUE) || !absorb(match, masked)) continue;
        *scores = argument_of(masked, OP_WHERE, 3 - filled);
        match->mask_replaces = true;
        Node *zero = build_float(g, 0);
        return build_where(g, argument_of(masked, OP_WHERE, 0), filled == 1 ? value : zero,
                           filled == 1 ? zero : value);
    }
    return NULL;
}

/* Goes back past cap * tanh(x), whose factor `match` has gathered as its scale. */
static Node *skip_cap(Match *match, Node *node) {
    Node *x = argument_of(node, OP_TANH, 0);
    const SymEntry *cap = sym_entry(&match->g->symbols, match->scale);
    if (!x || cap->op != SYM_CONSTANT || !absorb(match, node)) return node;
    match->cap = match->scale;
    match->scale = sym_real(match->g, 1);
    return skip_regrouping(match, x, true);
}

/* softmax(q @ k * scale + mask) @ v */
Node *recover_attention(Graph *g, Node *node) {
    if (!is_batched_product(node) || !fits_a_head(g, node, -1)) return NULL;
    Match match = {g, sym_real(g, 1), node->origins};
    Node *softmax = skip_regrouping(&match, node->inputs[0], false);
    if (node->allows_half && cast_argument(softmax) && absorb(&match, softmax))
        softmax = cast_argument(softmax);
    Node *scores = input_of(softmax, PRIM_NORMALIZE);
    if (!scores || scores->shape.rank < 3 || softmax->normalize.axes != 1 ||
        !absorb(&match, softmax))
        return NULL;
    bool is_safe = softmax->normalize.mode == NORMALIZE_SAFE_SOFTMAX;
    if (!is_safe && softmax->normalize.mode != NORMALIZE_SOFTMAX) return NULL;

    const Shape *shape = &scores->shape;
    Node *mask = split_mask(&match, &scores);
    Node *product = skip_cap(&match, skip_regrouping(&match, scores, true));
    if (!shape_equal(&scores->shape, shape) || !is_batched_product(product) ||
        !fits_a_head(g, product->inputs[0], -1) || !absorb(&match, product))
        return NULL;

    Node *q = skip_scales(&match, product->inputs[0]);
    Node *k = skip_scales(&match, product->inputs[1]);
    g->cursor.origins = match.origins;
    inherit_lead(g, product);
    k = build_transpose(g, by_head(g, k, shape), 2, 3);
    Node *v = by_head(g, node->inputs[1], shape);
    Node *shared[] = {distinct_heads(g, k), distinct_heads(g, v)};
    if (shared[0]->shape.dims[1] == shared[1]->shape.dims[1]) {
        k = shared[0];
        v = shared[1];
    }
    Node *y = build_attention(g, build_transpose(g, by_head(g, q, shape), 1, 2),
                              build_transpose(g, k, 1, 2), build_transpose(g, v, 1, 2),
                              mask ? by_head(g, build_expand(g, mask, *shape), shape) : NULL,
                              match.scale, NULL);
    y->allows_half = node->allows_half;
    y->attention.cap = match.cap;
    y->attention.gives_nan = !is_safe;
    y->attention.mask_replaces = match.mask_replaces;
    return build_reshape(g, build_transpose(g, y, 1, 2), node->shape);
}
