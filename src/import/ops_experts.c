/* A mixture of experts as one operator: its router, and gated layers of quantized weights. */
#include <float.h>
#include <string.h>

#include "import/operators.h"
#include "import/torchao_weights.h"

enum { TOKENS, ROUTER, BIAS, UP, DOWN, CHOSEN, EXPERTS, HIDDEN, WIDTH, GROUP, BITS, SCORE, SCALE };
enum { SLOT_AXIS = 1 };

/* Both are [tokens, slots]. */
typedef struct Routes {
    Node *experts;
    Node *weights;
} Routes;

static Routes best_routes(Call *c, Node *scores, Node *ranked) {
    Graph *g = c->g;
    Node *order = build_sort(g, ranked, SLOT_AXIS, true);
    Node *experts = build_slice(g, order, SLOT_AXIS, SYM_ZERO, arg_size(c, CHOSEN), 1);
    return (Routes){experts, build_gather(g, scores, experts, SLOT_AXIS)};
}

static Routes route_by_softmax(Call *c, Node *logits) {
    Routes routes = best_routes(c, logits, logits);
    routes.weights =
        build_normalize(c->g, routes.weights, NORMALIZE_SOFTMAX, 1U << SLOT_AXIS, SYM_ZERO);
    return routes;
}

/* The bias sways the choice, and not the weights. */
static Routes route_by_sigmoid(Call *c, Node *logits) {
    Graph *g = c->g;
    Node *scores = build_unary(g, OP_SIGMOID, logits);
    Node *bias = arg_tensor(c, BIAS);
    bool has_bias = element_count(g, bias) != SYM_ZERO;
    Routes routes =
        best_routes(c, scores, has_bias ? build_binary(g, OP_ADD, scores, bias) : scores);
    Node *total = build_reduce(g, routes.weights, OP_ADD, 1U << SLOT_AXIS);
    total = build_binary(g, OP_MAXIMUM, total, build_float(g, FLT_MIN));
    routes.weights = build_binary(g, OP_MUL, build_binary(g, OP_DIV, routes.weights, total),
                                  arg_operand(c, SCALE, DTYPE_F32));
    return routes;
}

static Node *apply_experts(Call *c, int index, Node *x, Node *experts, int64_t depth,
                           int64_t columns) {
    TorchaoLayout layout = {arg_int(c, BITS), arg_int(c, GROUP), depth, columns};
    Matrices matrices = arg_torchao_matrices(c, index, layout);
    matrices.experts = experts;
    graph_require_equal(c->g, size_of(c->g, matrices.levels, 0), arg_size(c, EXPERTS),
                        "there are weights for %lld experts, not %lld");
    return build_product(c->g, x, matrices);
}

static Node *lower_quantized_experts(Call *c) {
    Graph *g = c->g;
    Node *x = arg_tensor(c, TOKENS);
    bool is_sigmoid = strcmp(arg_string(c, SCORE), "sigmoid") == 0;
    if (!is_sigmoid && strcmp(arg_string(c, SCORE), "softmax") != 0)
        return graph_fail(g, PTERON_ERROR_UNSUPPORTED,
                          "its router is of an unknown kind; export with sigmoid or softmax");
    if (!require_rank(g, x, 2, 2)) return x;
    Sym width =
        graph_require_equal(g, size_of(g, x, 1), arg_size(c, WIDTH),
                            "the input has width %lld and the experts take %lld; pass that width");
    Node *logits = build_matmul(g, x, build_transpose(g, arg_tensor(c, ROUTER), 0, -1));
    Routes routes = (is_sigmoid ? route_by_sigmoid : route_by_softmax)(c, logits);

    Shape by_slot = shape_insert(g, routes.experts->shape, 2, width);
    Sym slots = element_count(g, routes.experts);
    Node *experts = build_reshape(g, routes.experts, SHAPE(slots, SYM_ONE, SYM_ONE));
    Node *rows = build_reshape(g, build_expand(g, build_unsqueeze(g, x, SLOT_AXIS), by_slot),
                               SHAPE(slots, SYM_ONE, width));
    Sym hidden = arg_size(c, HIDDEN);
    rows = apply_experts(c, UP, rows, experts, arg_int(c, WIDTH),
                         saturating_mul(arg_int(c, HIDDEN), 2));
    Node *gate = build_unary(g, OP_SILU, build_slice(g, rows, -1, SYM_ZERO, hidden, 1));
    rows = build_binary(g, OP_MUL, gate, build_slice(g, rows, -1, hidden, hidden, 1));
    rows = apply_experts(c, DOWN, rows, experts, arg_int(c, HIDDEN), arg_int(c, WIDTH));

    rows = build_binary(g, OP_MUL, build_reshape(g, rows, by_slot),
                        build_unsqueeze(g, routes.weights, -1));
    return build_drop_axes(g, build_reduce(g, rows, OP_ADD, 1U << SLOT_AXIS), 1U << SLOT_AXIS);
}

const Operator EXPERT_OPERATORS[] = {
    {"llama.quantized_moe_ffn", lower_quantized_experts},
    {0},
};
