/* torchvision's operators on boxes. */
#include <math.h>

#include "graph/arithmetic.h"
#include "import/operators.h"

/* PyTorch compares a float with a double, which is to compare it with the float below. */
static Sym arg_threshold(Call *c, int index) {
    double threshold = sym_entry(&c->g->symbols, arg_number(c, index))->constant.real;
    if (!sym_is_constant(&c->g->symbols, arg_number(c, index))) return arg_number(c, index);
    float rounded = (float)threshold;
    return sym_real(c->g, rounded > threshold ? nextafterf(rounded, -INFINITY) : rounded);
}

/* The variant says whether boxes come in groups, which leave each other alone. */
static Node *lower_nms(Call *c) {
    Graph *g = c->g;
    Node *boxes = build_promote(g, arg_tensor(c, 0), DTYPE_F32);
    Node *scores = arg_tensor(c, 1);
    if (!require_rank(g, boxes, 2, 2) || !require_rank(g, scores, 1, 1)) return scores;
    graph_require_equal(g, size_of(g, boxes, 0), size_of(g, scores, 0),
                        "%lld boxes have %lld scores; pass one for each");
    graph_require_equal(g, size_of(g, boxes, 1), sym_int(g, 4),
                        "a box has %lld numbers; pass %lld");
    Node *order = build_sort(g, scores, 0, true);
    Node *groups = !c->variant ? build_expand(g, build_zero(g), order->shape)
                               : build_take(g, arg_tensor(c, 3), order, 0);
    if (!require_rank(g, groups, 1, 1)) return scores;
    /* A group's first place in their order names it in 32 bits. */
    if (c->variant)
        groups = build_search(g, build_take(g, groups, build_sort(g, groups, 0, false), 0), groups,
                              false);
    Node *inputs[] = {build_take(g, boxes, order, 0), build_held_as(g, groups, DTYPE_I32)};
    Node node = {PRIM_SUPPRESS, DTYPE_I32, order->shape, .threshold = arg_threshold(c, 2)};
    return build_take(g, order, build_nonzero_positions(g, graph_add(g, node, inputs, 2)), 0);
}

/* The variant says whether it takes maxima. */
static Node *lower_regions(Call *c) {
    Graph *g = c->g;
    Node *x = build_promote(g, arg_tensor(c, 0), DTYPE_F32);
    Node *regions = build_promote(g, arg_tensor(c, 1), DTYPE_F32);
    if (!require_rank(g, x, 4, 4) || !require_rank(g, regions, 2, 2)) return x;
    graph_require_equal(g, size_of(g, regions, 1), sym_int(g, 5),
                        "a region has %lld numbers; pass %lld");
    graph_require(g, sym_less(g, SYM_ZERO, element_count(g, x)),
                  "the image is empty; pass one with pixels", SYM_ZERO, SYM_ZERO);
    Node node = {
        PRIM_REGIONS, DTYPE_F32,
        SHAPE(size_of(g, regions, 0), arg_size(c, 3), arg_size(c, 4), size_of(g, x, 1)),
        .regions = {arg_number(c, 2), arg_size_or(c, 5, SYM_ZERO), arg_flag(c, 6), c->variant}};
    require_sizes(g, &node.shape);
    Node *inputs[] = {build_move_axis(g, x, 1, -1), regions};
    return build_move_axis(g, graph_add(g, node, inputs, 2), -1, 1);
}

const Operator DETECTION_OPERATORS[] = {
    {"pteron.batched_nms", lower_nms, true},
    {"torchvision.nms", lower_nms, false},
    {"torchvision.roi_align", lower_regions, false},
    {"torchvision.roi_pool", lower_regions, true},
    {0},
};
