/* Products that read the same input, such as Q, K and V, or gate and up, become one product with
 * their weights side by side. Biases go along, and so do the activation and product of gate and up.
 */
#include "passes/matching.h"
#include "passes/passes.h"

enum { MAX_SIBLINGS = 8 };

typedef struct Siblings {
    Node *items[MAX_SIBLINGS];
    int count;
    int64_t elements; /* of their levels */
} Siblings;

typedef struct Merger {
    Graph *g;
    /* By node. */
    const bool *is_constant;
    Node **last_readers;
    bool *is_tail;
    Siblings **by_input;
} Merger;

/* A product that only ends up in an output stays apart, so that a caller can skip it. */
static void find_tails_and_readers(const Merger *m) {
    const Graph *g = m->g;
    for (size_t i = 0; i < g->outputs.count; i++)
        if (g->outputs.items[i].node) m->is_tail[g->outputs.items[i].node->id] = true;
    for (size_t i = g->nodes.count; i-- > 0;) {
        Node *node = g->nodes.items[i];
        bool is_light = primitive_is_view(node->primitive) || node->primitive == PRIM_MAP ||
                        node->primitive == PRIM_CONCAT;
        for (int k = 0; k < node->input_count; k++) {
            uint32_t input = node->inputs[k]->id;
            m->is_tail[input] |= m->is_tail[i] && is_light;
            if (!m->last_readers[input]) m->last_readers[input] = node;
        }
    }
}

static Node *only_reader(const Merger *m, const Node *node) {
    return node->uses == 1 ? m->last_readers[node->id] : NULL;
}

static Node *bias_of(const Merger *m, const Node *product) {
    const Node *sum = only_reader(m, product);
    Node *bias = argument_of(sum, OP_ADD, 1);
    return bias && m->is_constant[bias->id] && sum->guard == SYM_ONE &&
                   shape_equal(&bias->shape, &SHAPE(size_of(m->g, product, -1)))
               ? bias
               : NULL;
}

static Node *with_bias(const Merger *m, Node *product) {
    return bias_of(m, product) ? only_reader(m, product) : product;
}

/* Once merged, it would leave that map a dispatch of its own. */
static bool has_epilogue(const Merger *m, Node *product) {
    const Node *reader = only_reader(m, with_bias(m, product));
    while (reader && (reader->primitive == PRIM_RESHAPE || reader->primitive == PRIM_PERMUTE))
        reader = only_reader(m, reader);
    return reader && reader->primitive == PRIM_MAP;
}

static Siblings **siblings_of(const Merger *m, const Node *product) {
    return &m->by_input[unreshaped(product->inputs[0])->id];
}

static bool can_merge(const Merger *m, const Node *node) {
    ONLY_IF(node->primitive == PRIM_MATMUL && node_is_float(node) && !node->is_wide &&
            !m->is_constant[node->id] && !m->is_tail[node->id] && node->guard == SYM_ONE &&
            node->inputs[1]->shape.rank == 2);
    for (int i = 1; i < node->input_count; i++)
        ONLY_IF(m->is_constant[node->inputs[i]->id]);
    return true;
}

static bool can_join(const Siblings *siblings, const Node *product) {
    const Node *first = siblings->items[0];
    ONLY_IF(siblings->count < MAX_SIBLINGS && first->stage == product->stage &&
            first->allows_half == product->allows_half &&
            first->input_count == product->input_count &&
            first->format.is_packed == product->format.is_packed &&
            shape_equal(&first->inputs[0]->shape, &product->inputs[0]->shape));
    for (int i = 1; i < first->input_count; i++)
        ONLY_IF(first->inputs[i]->shape.dims[0] == product->inputs[i]->shape.dims[0] &&
                width_in_file(first->inputs[i]) == width_in_file(product->inputs[i]));
    return true;
}

static Node *join_inputs(Graph *g, const Siblings *siblings, int input) {
    Node *parts[MAX_SIBLINGS];
    for (int i = 0; i < siblings->count; i++)
        parts[i] = siblings->items[i]->inputs[input];
    return input ? build_concat(g, parts, siblings->count, 1) : NULL;
}

static Node *join(Graph *g, const Siblings *siblings) {
    const Node *first = siblings->items[0];
    graph_move_cursor(g, first);
    inherit_lead(g, first);
    for (int i = 0; i < siblings->count; i++)
        inherit_origins(g, siblings->items[i]);
    Matrices matrices = {join_inputs(g, siblings, 1), .is_packed = first->format.is_packed};
    matrices.scales = join_inputs(g, siblings, first->format.scales);
    matrices.zero_points = join_inputs(g, siblings, first->format.zero_points);
    Node *all = build_product(g, first->inputs[0], matrices);
    all->allows_half = first->allows_half;
    return all;
}

/* If `node` is an activation of a value that nothing else reads, that value. */
static Node *activated(const Node *node, Op *out_activation) {
    static const Op WHOLE[] = {OP_GELU, OP_GELU_TANH, OP_RELU, OP_SILU};
    if (!node || node->uses != 1) return NULL;
    for (size_t i = 0; i < COUNT_OF(WHOLE); i++) {
        Node *x = argument_of(node, *out_activation = WHOLE[i], 0);
        if (x) return x->uses == 1 ? x : NULL;
    }
    for (int side = 0; side < 2; side++) {
        Node *x = argument_of(node, OP_MUL, side);
        const Node *sigmoid = argument_of(node, OP_MUL, !side);
        if (x && x == argument_of(sigmoid, OP_SIGMOID, 0) && x->uses == 2 && sigmoid->uses == 1)
            return x;
    }
    return NULL;
}

static bool are_the_pair(const Siblings *pair, const Node *a, const Node *b) {
    ONLY_IF(pair && pair->count == 2);
    return (pair->items[0] == a && pair->items[1] == b) ||
           (pair->items[0] == b && pair->items[1] == a);
}

/* A linear layer that is not delegated flattens its input, and reshapes its result. */
static Node *product_behind(Node *x) {
    Node *product = unreshaped(x);
    return input_of(product, PRIM_MATMUL) && !product->is_wide &&
                   (product == x || product->uses == 1)
               ? product
               : NULL;
}

/* Kernels take four columns at a time, so the second half must start at a multiple of that. */
static bool can_gate(Graph *g, Node *gate, Node *up) {
    return up->uses == 1 && shape_equal(&gate->shape, &up->shape) &&
           shape_equal(&unreshaped(gate)->shape, &unreshaped(up)->shape) &&
           constant_of(g, size_of(g, unreshaped(up), -1)) % 4 == 0;
}

/* Gate and up as one product, if they are siblings. */
static Node *join_gate_and_up(const Merger *m, Node *gate, Node *up) {
    Siblings products = {{product_behind(gate), product_behind(up)}, 2};
    Siblings *pair = products.items[0] ? *siblings_of(m, products.items[0]) : NULL;
    if (!are_the_pair(pair, products.items[0], products.items[1]) || !can_gate(m->g, gate, up))
        return NULL;
    pair->count = 0;
    return join(m->g, &products);
}

static bool is_half_of(Graph *g, const Node *part, const Node *whole, int which) {
    Sym half = sym_div(g, size_of(g, whole, -1), sym_int(g, 2));
    return input_of(part, PRIM_SLICE) == whole && part->slice.axis == whole->shape.rank - 1 &&
           part->slice.step == 1 && part->slice.start == (which ? half : SYM_ZERO) &&
           size_of(g, part, -1) == half;
}

/* The same, if the model has them as the halves of one. */
static Node *whole_of_gate_and_up(const Merger *m, Node *gate, Node *up) {
    Graph *g = m->g;
    Node *whole = input_of(gate, PRIM_SLICE);
    Node *product = whole && whole->uses == 2 ? product_behind(whole) : NULL;
    const Siblings *alone = product ? *siblings_of(m, product) : NULL;
    if (!alone || alone->count != 1 || alone->items[0] != product ||
        size_of(g, whole, -1) != size_of(g, product, -1) ||
        constant_of(g, size_of(g, product, -1)) % 8 || !is_half_of(g, gate, whole, 0) ||
        !is_half_of(g, up, whole, 1) || up->uses != 1)
        return NULL;
    graph_move_cursor(g, product);
    inherit_lead(g, product);
    return graph_add(g, *product, product->inputs, product->input_count);
}

/* Replaces `node` with one gated product if it is activation(gate) * up. */
static void merge_gated(const Merger *m, Node *node) {
    Graph *g = m->g;
    for (int side = 0; side < 2; side++) {
        Op activation;
        const Node *gated = argument_of(node, OP_MUL, side);
        Node *gate = activated(gated, &activation);
        Node *up = argument_of(node, OP_MUL, !side);
        Node *both = gate ? join_gate_and_up(m, gate, up) : NULL;
        if (gate && !both) both = whole_of_gate_and_up(m, gate, up);
        if (!both || !graph_ok(g)) continue;

        inherit_origins(g, node);
        inherit_origins(g, gated);
        for (int i = 0; i < gated->input_count; i++)
            inherit_origins(g, gated->inputs[i]);
        both->origins = g->cursor.origins;
        both->shape.dims[both->shape.rank - 1] = sym_div(g, size_of(g, both, -1), sym_int(g, 2));
        both->product.is_gated = true;
        both->product.activation = activation;
        node->replacement = build_reshape(g, both, up->shape);
        return;
    }
}

/* Adding -0 changes nothing. */
static Node *add_biases(const Merger *m, const Siblings *siblings, Node *all) {
    Graph *g = m->g;
    Node *biases[MAX_SIBLINGS];
    bool has_any = false;
    for (int i = 0; i < siblings->count; i++) {
        Node *product = siblings->items[i];
        inherit_origins(g, with_bias(m, product));
        biases[i] = bias_of(m, product);
        has_any |= biases[i] != NULL;
        if (!biases[i])
            biases[i] = build_fill(g, sym_real(g, -0.0), DTYPE_F32, SHAPE(size_of(g, product, -1)));
    }
    return has_any ? build_binary(g, OP_ADD, all, build_concat(g, biases, siblings->count, 0))
                   : all;
}

static void merge(const Merger *m, const Siblings *candidates) {
    Graph *g = m->g;
    Siblings siblings = {0};
    for (int i = 0; i < candidates->count; i++)
        if (!has_epilogue(m, candidates->items[i]))
            siblings.items[siblings.count++] = candidates->items[i];
    if (siblings.count < 2) return;

    Node *all = add_biases(m, &siblings, join(g, &siblings));
    Sym start = SYM_ZERO;
    for (int i = 0; i < siblings.count; i++) {
        Node *result = with_bias(m, siblings.items[i]);
        graph_move_cursor(g, result);
        result->replacement = build_slice(g, all, -1, start, size_of(g, result, -1), 1);
        start = sym_add(g, start, size_of(g, result, -1));
    }
}

static bool gather_siblings(const Merger *m, uint64_t max_bytes) {
    Graph *g = m->g;
    for (size_t i = 0; i < g->nodes.count; i++) {
        Node *node = g->nodes.items[i];
        if (!can_merge(m, node)) continue;
        Siblings **siblings = siblings_of(m, node);
        if (!*siblings) TRY(*siblings = ARENA_NEW(g->arena, Siblings, 1));
        int64_t elements =
            saturating_add((*siblings)->elements, constant_count(g, node->inputs[1]));
        if (((*siblings)->count && !can_join(*siblings, node)) ||
            (uint64_t)elements > max_bytes / sizeof(float))
            continue;
        (*siblings)->items[(*siblings)->count++] = node;
        (*siblings)->elements = elements;
    }
    return true;
}

bool merge_sibling_products(Graph *g, uint64_t max_bytes) {
    size_t count = g->nodes.count;
    Merger m = {g, find_constants(g), ARENA_NEW(g->arena, Node *, count),
                ARENA_NEW(g->arena, bool, count), ARENA_NEW(g->arena, Siblings *, count)};
    TRY(m.is_constant && m.last_readers && m.is_tail && m.by_input);
    find_tails_and_readers(&m);
    TRY(gather_siblings(&m, max_bytes));
    for (size_t i = 0; i < count && graph_ok(g); i++)
        merge_gated(&m, g->nodes.items[i]);
    for (size_t i = 0; i < count; i++)
        if (m.by_input[i]) merge(&m, m.by_input[i]);
    return graph_tidy(g);
}
