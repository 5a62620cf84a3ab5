/* What the recoveries of patterns share. A matcher takes NULL and gives NULL, so they nest. */
#pragma once

#include <math.h>

#include "graph/build.h"

/* Until maps are fused, each is one operation. NULL unless `node` is that one. */
static inline Node *argument_of(const Node *node, Op op, int index) {
    if (!node || node->primitive != PRIM_MAP) return NULL;
    const Step *last = &node->expression.steps[node->expression.count - 1];
    return last->op == op ? node->inputs[last->arguments[index]] : NULL;
}

static inline Node *input_of(const Node *node, Primitive primitive) {
    return node && node->primitive == primitive ? node->inputs[0] : NULL;
}

static inline Node *unreshaped(Node *node) {
    return node && node->primitive == PRIM_RESHAPE ? node->inputs[0] : node;
}

/* What `node` rounds to 16 bits; or NULL. */
static inline Node *cast_argument(const Node *node) {
    Node *x = argument_of(node, OP_TO_HALF, 0);
    return x ? x : argument_of(node, OP_TO_BFLOAT, 0);
}

static inline bool same_matrices(const Shape *a, const Shape *b) {
    return a->rank >= 2 && b->rank >= 2 && a->dims[a->rank - 1] == b->dims[b->rank - 1] &&
           a->dims[a->rank - 2] == b->dims[b->rank - 2];
}

/* Far from the 0 with which a mask keeps a score. */
#define MASKING_VALUE (-1e30)

/* The type in which the file holds all of what `node` only rearranges; or else the computed one. */
DType width_in_file(const Node *node);

/* Each read of a view that the exporter left implicit makes its own reshape. */
static inline bool same_tensor(const Node *a, const Node *b) {
    const Node *base = input_of(a, PRIM_RESHAPE);
    return a == b ||
           (base && base == input_of(b, PRIM_RESHAPE) && shape_equal(&a->shape, &b->shape));
}

static inline bool is_number(const Node *node) {
    return node && node_is_fill(node) && node->shape.rank == 0;
}

/* NaN unless the node is one constant throughout. */
static inline double filling_of(const Graph *g, const Node *node) {
    if (!node || !node_is_fill(node)) return NAN;
    const SymEntry *entry = sym_entry(&g->symbols, number_of(node));
    return entry->op == SYM_CONSTANT ? entry->constant.real : NAN;
}

/* Whether `node` has the shape of `x`, with one element for each row. */
static inline bool is_per_row_of(const Node *node, const Node *x) {
    Shape per_row = x->shape;
    per_row.dims[per_row.rank - 1] = SYM_ONE;
    return shape_equal(&node->shape, &per_row);
}

/* Makes what is built next stand for the operators behind `node` too. */
static inline void inherit_origins(Graph *g, const Node *node) {
    graph_add_origins(g, &g->cursor.origins, node);
}

/* The same, and a profile charges it to that node's operator. */
static inline void inherit_lead(Graph *g, const Node *node) {
    inherit_origins(g, node);
    if (node->origins.count) g->cursor.origins.lead = origins_lead(node->origins) + 1;
}

/* Each gives what takes the place of `node`, if that ends its pattern, and otherwise NULL. */
Node *recover_attention(Graph *g, Node *node);
Node *recover_causality(Graph *g, Node *node);
Node *recover_rotation(Graph *g, Node *node);
Node *recover_slice(Graph *g, Node *node);
Node *recover_norm(Graph *g, Node *node);
Node *recover_quantized_product(Graph *g, Node *node);
Node *recover_indexed_product(Graph *g, Node *node);
