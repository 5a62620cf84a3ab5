/* Products with matrices that are looked up first, as products that read only the chosen ones.
 *
 * Between the lookup and the product lie any reshapes and permutations, since einsum spells them in
 * many ways. So the views are followed as strides. */
#include "passes/matching.h"

enum { MOST_VIEWS = 16, MOST_RUNS = 4 * MAX_RANK, NO_STRIDE = -1 };

typedef struct Run {
    int64_t size; /* 0 for the outermost, which has no end, and so serves any number of tokens */
    int64_t stride;
} Run;

/* Where a view's elements lie in the lookup's result. The innermost run is the last. */
typedef struct Runs {
    Run items[MOST_RUNS];
    int count;
} Runs;

static bool push_run(Runs *runs, Run run) {
    Run *outer = &runs->items[runs->count - 1];
    ONLY_IF(run.stride != NO_STRIDE && runs->count < MOST_RUNS);
    if (run.size == 1) return true;
    if (outer->stride == run.size * run.stride)
        *outer = (Run){outer->size * run.size, run.stride};
    else
        runs->items[runs->count++] = run;
    return true;
}

/* Takes off an innermost axis. It has NO_STRIDE if it would span runs. */
static Run pop_run(Runs *runs, int64_t size) {
    Run *inner = &runs->items[runs->count - 1];
    if (size < 1 || inner->size % size || saturating_mul(inner->stride, size) >= MAX_ELEMENTS)
        return (Run){size, NO_STRIDE};
    Run run = {size, inner->stride};
    *inner = (Run){inner->size / size, inner->stride * size};
    runs->count -= inner->size == 1;
    return run;
}

static bool pops_stride(Runs *runs, int64_t size, int64_t stride) {
    Run run = pop_run(runs, size);
    return run.stride == stride || size == 1;
}

/* 0 unless it is known at load. */
static int64_t fixed_size(const Graph *g, const Node *node, int axis) {
    Sym size = node->shape.dims[axis];
    return sym_is_constant(&g->symbols, size) ? constant_of(g, size) : 0;
}

static bool permute_runs(const Graph *g, Runs *runs, const Node *permute) {
    int first = permute->order[0] == 0; /* which then can have any size */
    Run axes[MAX_RANK];
    for (int i = permute->shape.rank; i-- > first;)
        axes[i] = pop_run(runs, fixed_size(g, permute->inputs[0], i));
    for (int i = first; i < permute->shape.rank; i++)
        ONLY_IF(push_run(runs, axes[permute->order[i]]));
    return true;
}

/* The lookup of matrices that `x` is a view of, or NULL. Bytes may be cast on the way. */
static Node *find_lookup(const Graph *g, Node *x, Runs *out_runs) {
    const Node *permutes[MOST_VIEWS];
    int count = 0;
    for (int views = 0; views < MOST_VIEWS; views++, x = x->inputs[0]) {
        if (x->primitive == PRIM_PERMUTE)
            permutes[count++] = x;
        else if (x->primitive != PRIM_RESHAPE && !argument_of(x, OP_TO_FLOAT, 0))
            break;
    }
    if (x->primitive != PRIM_GATHER || x->shape.rank != 3 || x->axis != 0 ||
        !shape_equal(&x->inputs[1]->shape, &SHAPE(x->shape.dims[0], SYM_ONE, SYM_ONE)))
        return NULL;
    *out_runs = (Runs){{{0, 1}}, 1};
    while (count-- > 0)
        if (!permute_runs(g, out_runs, permutes[count])) return NULL;
    return x;
}

/* Whether each matrix of a view is `slots` chosen ones side by side, with these axes. */
static bool holds_matrices(Runs runs, int64_t slots, Run depth, Run columns) {
    int64_t elements = depth.size * columns.size;
    return pops_stride(&runs, columns.size, columns.stride) &&
           pops_stride(&runs, slots, elements) && pops_stride(&runs, depth.size, depth.stride) &&
           runs.count == 1 && runs.items[0].stride == slots * elements;
}

/* `x` is [B, M, K], and the result is [B, M, slots * N]. */
static Node *multiply_by_slots(Graph *g, const Node *product, Node *x, Matrices matrices,
                               Sym slots) {
    const Sym *dims = x->shape.dims;
    Sym count = sym_mul(g, dims[0], slots);
    Sym columns = size_of(g, matrices.levels, -1);
    Node *rows = build_unsqueeze(g, build_promote(g, x, DTYPE_F32), 1);
    rows = build_expand(g, rows, SHAPE(dims[0], slots, dims[1], dims[2]));
    matrices.experts = build_reshape(g, matrices.experts, SHAPE(count, SYM_ONE, SYM_ONE));
    Node *y = build_product(g, build_reshape(g, rows, SHAPE(count, dims[1], dims[2])), matrices);
    y->allows_half = product->allows_half;
    if (slots == SYM_ONE) return y;
    y = build_transpose(g, build_reshape(g, y, SHAPE(dims[0], slots, dims[1], columns)), 1, 2);
    return build_reshape(g, y, SHAPE(dims[0], dims[1], sym_mul(g, slots, columns)));
}

static Node *multiply_in_place(Graph *g, const Node *product, Node *x, Node *chosen) {
    Runs runs;
    Node *lookup = find_lookup(g, chosen, &runs);
    if (!lookup) return NULL;
    Node *all = lookup->inputs[0];
    Run axes[] = {{fixed_size(g, all, 1), fixed_size(g, all, 2)}, {fixed_size(g, all, 2), 1}};
    int64_t width = fixed_size(g, chosen, 2);
    if (!axes[0].size || !axes[1].size ||
        saturating_mul(axes[0].size, axes[1].size) >= MAX_ELEMENTS)
        return NULL;

    for (int is_transposed = 0; is_transposed < 2; is_transposed++) {
        Run depth = axes[is_transposed];
        Run columns = axes[!is_transposed];
        int64_t slots = width / columns.size;
        if (depth.size != fixed_size(g, chosen, 1) || width % columns.size ||
            !holds_matrices(runs, slots, depth, columns))
            continue;
        inherit_origins(g, lookup);
        Matrices matrices = {is_transposed ? build_transpose(g, all, 1, 2) : all,
                             .experts = lookup->inputs[1]};
        return multiply_by_slots(g, product, x, matrices, sym_int(g, slots));
    }
    return NULL;
}

/* bmm(x, matrices[experts]), or bmm(matrices[experts], column). */
Node *recover_indexed_product(Graph *g, Node *node) {
    Node *left = input_of(node, PRIM_MATMUL);
    if (!left || node->input_count != 2 || !node_is_float(node) || node->inputs[1]->shape.rank != 3)
        return NULL;
    Node *right = node->inputs[1];
    Node *y = multiply_in_place(g, node, left, right);
    if (y || right->shape.dims[2] != SYM_ONE) return y;
    Node *row = build_reshape(g, right, SHAPE(right->shape.dims[0], SYM_ONE, right->shape.dims[1]));
    y = multiply_in_place(g, node, row, build_transpose(g, left, 1, 2));
    return y ? build_reshape(g, y, node->shape) : NULL;
}
