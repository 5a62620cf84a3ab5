/* A loop is a run of stages that the host repeats. Its body is planned once: the number of the turn
 * is a parameter, and what passes from turn to turn lies in variables. */
#include "base/limits.h"
#include "graph/build.h"

Sym graph_next_stage(Graph *g, bool gives_real) {
    if (g->last_stage == MAX_STAGES)
        graph_fail(g, PTERON_ERROR_UNSUPPORTED,
                   "it has more than %d loops and results that the host must read; use torch.where "
                   "for some branches",
                   MAX_STAGES);
    Sym handed_over = sym_leaf(&g->symbols, SYM_READ, g->last_stage, SYM_ZERO, gives_real);
    g->cursor.stage = ++g->last_stage;
    return handed_over;
}

Node *build_blank_variable(Graph *g, DType dtype, bool is_wide, Shape shape) {
    require_sizes(g, &shape);
    return graph_add(g, (Node){PRIM_VARIABLE, dtype_computed(dtype), shape, is_wide}, NULL, 0);
}

Node *build_variable(Graph *g, Node *initial) {
    bool is_wide = initial->is_wide || (node_is_float(initial) && g->cursor.has_float64);
    Node *variable = build_blank_variable(g, initial->dtype, is_wide, initial->shape);
    build_assignment(g, variable, initial);
    return variable;
}

static void add_assignment(Graph *g, Node *variable, Node *value, Shape shape, Sym first_row) {
    if (!require_rank(g, value, shape.rank, shape.rank)) return;
    for (int i = 0; i < shape.rank; i++)
        graph_require_equal(g, value->shape.dims[i], shape.dims[i],
                            "a size of %lld becomes %lld in a loop; keep its shapes as they start");
    Node *inputs[] = {variable, build_promote(g, value, variable->dtype)};
    graph_add(g, (Node){PRIM_ASSIGN, DTYPE_I32, .slice = {0, first_row, 1}}, inputs, 2);
}

void build_assignment(Graph *g, Node *variable, Node *value) {
    add_assignment(g, variable, value, variable->shape, SYM_ZERO);
}

void build_row_assignment(Graph *g, Node *variable, Sym row, Node *value) {
    require_within(g, row, SYM_ONE, 1, size_of(g, variable, 0));
    Shape shape = variable->shape;
    shape.dims[0] = SYM_ONE;
    add_assignment(g, variable, build_unsqueeze(g, value, 0), shape, row);
}

Loop loop_begin(Graph *g) {
    Sym turn = graph_next_stage(g, false);
    return (Loop){turn, .first_stage = g->last_stage};
}

void loop_test(Graph *g, Loop *loop, Sym goes_on) {
    loop->test_stage = g->last_stage;
    loop->goes_on = sym_and(g, g->cursor.guard, goes_on);
}

Loop loop_begin_counted(Graph *g, Sym turns) {
    Loop loop = loop_begin(g);
    loop_test(g, &loop, sym_less(g, loop.turn, turns));
    return loop;
}

void loop_end(Graph *g, Loop loop) {
    loop.last_stage = g->last_stage;
    graph_next_stage(g, false);
    if (!LIST_PUSH(g->arena, &g->loops, loop)) graph_fail_for_memory(g);
}
