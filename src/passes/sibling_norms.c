/* The norms of queries and of keys, which lie side by side in a merged product, become one. */
#include "passes/matching.h"
#include "passes/passes.h"

/* gains * normalize(permute(reshape(slice))), where each view but the slice can be absent. */
typedef struct HeadNorm {
    Node *result;
    Node *gains;
    const Node *norm;
    const Node *permute;
    const Node *heads;
    const Node *slice;
} HeadNorm;

static bool match_norm(Graph *g, Node *node, const bool *is_constant, HeadNorm *out) {
    int side = input_of(argument_of(node, OP_MUL, 1), PRIM_NORMALIZE) != NULL;
    *out = (HeadNorm){node, argument_of(node, OP_MUL, !side), argument_of(node, OP_MUL, side)};
    Node *x = input_of(out->norm, PRIM_NORMALIZE);
    ONLY_IF(x && out->norm->uses == 1 && out->norm->normalize.axes == 1 && node->guard == SYM_ONE &&
            is_constant[out->gains->id] &&
            shape_equal(&out->gains->shape, &SHAPE(size_of(g, x, -1))));
    int last = x->shape.rank - 1;
    if (x->primitive == PRIM_PERMUTE && x->order[last] == last) {
        out->permute = x;
        x = x->inputs[0];
    }
    out->heads = x;
    out->slice = unreshaped(x);
    Sym length = size_of(g, out->slice, -1);
    Sym width = size_of(g, x, -1);
    return out->slice->primitive == PRIM_SLICE && out->slice->slice.step == 1 &&
           out->slice->slice.axis == out->slice->shape.rank - 1 && width != SYM_ZERO &&
           sym_is_constant(&g->symbols, length) &&
           sym_binary(g, SYM_MOD, length, width) == SYM_ZERO;
}

static bool follows(Graph *g, const HeadNorm *first, const HeadNorm *second) {
    return first->result->stage == second->result->stage &&
           first->slice->inputs[0] == second->slice->inputs[0] &&
           sym_add(g, first->slice->slice.start, size_of(g, first->slice, -1)) ==
               second->slice->slice.start &&
           shape_equal(&first->gains->shape, &second->gains->shape) &&
           first->norm->normalize.mode == second->norm->normalize.mode &&
           first->norm->normalize.epsilon == second->norm->normalize.epsilon;
}

static void merge(Graph *g, const HeadNorm pair[2]) {
    graph_move_cursor(g, pair[0].norm);
    inherit_lead(g, pair[0].norm);
    Sym width = size_of(g, pair[0].gains, 0);
    Sym heads[2];
    Node *gains[2];
    for (int i = 0; i < 2; i++) {
        inherit_origins(g, pair[i].norm);
        inherit_origins(g, pair[i].result);
        heads[i] = sym_div(g, size_of(g, pair[i].slice, -1), width);
        gains[i] = build_expand(g, pair[i].gains, SHAPE(heads[i], width));
    }
    const Node *slice = pair[0].slice;
    Sym rows = sym_product(g, slice->shape.dims, slice->shape.rank - 1);
    Sym all = sym_add(g, heads[0], heads[1]);
    Node *x = build_slice(g, slice->inputs[0], -1, slice->slice.start, sym_mul(g, all, width), 1);
    Node *y =
        build_normalize(g, build_reshape(g, x, SHAPE(rows, all, width)),
                        pair[0].norm->normalize.mode, 1U << 2, pair[0].norm->normalize.epsilon);
    y = build_binary(g, OP_MUL, y, build_concat(g, gains, 2, 0));
    for (int i = 0; i < 2; i++) {
        Node *part = build_slice(g, y, 1, i ? heads[0] : SYM_ZERO, heads[i], 1);
        part = build_reshape(g, part, pair[i].heads->shape);
        pair[i].result->replacement =
            pair[i].permute ? build_permute(g, part, pair[i].permute->order) : part;
    }
}

bool merge_sibling_norms(Graph *g) {
    const bool *is_constant = find_constants(g);
    TRY(is_constant);
    HeadNorm pair[2] = {0};
    for (size_t i = 0, count = g->nodes.count; i < count && graph_ok(g); i++) {
        if (!match_norm(g, g->nodes.items[i], is_constant, &pair[1])) continue;
        bool is_pair = pair[0].result && follows(g, &pair[0], &pair[1]);
        if (is_pair) merge(g, pair);
        pair[0] = is_pair ? (HeadNorm){0} : pair[1];
    }
    return graph_tidy(g);
}
