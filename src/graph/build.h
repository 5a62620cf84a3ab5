/* Builders add primitives to a graph, and hold their shape rules. They accept anything that a file
 * can say: a rank or axis that makes no sense fails the graph, and a size becomes a check. Axes can
 * be negative, as in PyTorch. */
#pragma once

#include "graph/graph.h"

/* Sizes */

static inline Sym sym_int(Graph *g, int64_t value) {
    return sym_constant(&g->symbols, number_integer(value));
}

static inline Sym sym_real(Graph *g, double value) {
    return sym_constant(&g->symbols, number_real(value));
}

static inline Sym sym_unary(Graph *g, SymOp op, Sym a) {
    return sym_apply(&g->symbols, op, a, SYM_ZERO, SYM_ZERO);
}

static inline Sym sym_binary(Graph *g, SymOp op, Sym a, Sym b) {
    return sym_apply(&g->symbols, op, a, b, SYM_ZERO);
}

static inline Sym sym_select(Graph *g, Sym condition, Sym if_true, Sym if_false) {
    return sym_apply(&g->symbols, SYM_SELECT, condition, if_true, if_false);
}

#define sym_add(g, a, b) sym_binary(g, SYM_ADD, a, b)
#define sym_sub(g, a, b) sym_binary(g, SYM_SUB, a, b)
#define sym_mul(g, a, b) sym_binary(g, SYM_MUL, a, b)
#define sym_div(g, a, b) sym_binary(g, SYM_FLOOR_DIV, a, b)
#define sym_min(g, a, b) sym_binary(g, SYM_MIN, a, b)
#define sym_max(g, a, b) sym_binary(g, SYM_MAX, a, b)
#define sym_equal(g, a, b) sym_binary(g, SYM_EQUAL, a, b)
#define sym_less(g, a, b) sym_binary(g, SYM_LESS, a, b)
#define sym_not(g, a) sym_equal(g, a, SYM_ZERO)
#define sym_at_most(g, a, b) sym_not(g, sym_less(g, b, a))
#define sym_and(g, a, b) sym_mul(g, a, b)
#define sym_or(g, a, b) sym_max(g, a, b)

/* A real is truncated. */
Sym sym_as_integer(Graph *g, Sym number);
Sym sym_product(Graph *g, const Sym *factors, int count);
Sym size_of(Graph *g, const Node *x, int64_t axis);
Sym element_count(Graph *g, const Node *x);
/* The axis counted from the front. A rank of 0 counts as 1. */
int normalize_axis(Graph *g, int64_t axis, int rank);
Shape shape_insert(Graph *g, Shape shape, int axis, Sym size);
Shape shape_remove(Shape shape, int axis);
Shape broadcast_shapes(Graph *g, Shape a, Shape b);
bool require_rank(Graph *g, const Node *x, int lowest, int highest);
void require_sizes(Graph *g, const Shape *shape);
/* Names a SYM_INPUT_SIZE for a message. */
const char *name_axis(Graph *g, Sym size);
/* That a slice lies within an axis of size `size`. */
void require_within(Graph *g, Sym start, Sym length, int64_t step, Sym size);

#define SHAPE(...) ((Shape){(int)COUNT_OF(((Sym[]){__VA_ARGS__})), {__VA_ARGS__}})
#define ORDER(...) ((const int[MAX_RANK]){__VA_ARGS__})

/* Leaves and views */

/* These two add an input to a graph that is the library's own: a tensor, or a number. */
Node *build_input(Graph *g, const pteron_tensor *like);
Sym build_number_input(Graph *g);
Node *build_constant(Graph *g, FileRange range, DType dtype, Shape shape);
Node *build_iota(Graph *g, Sym count);
/* 1, 2, 3..., which a search turns into "how many are at most 0, 1, 2...". */
Node *build_ordinals(Graph *g, Sym count);
/* One size can be the constant -1. */
Node *build_reshape(Graph *g, Node *x, Shape shape);
Node *build_unsqueeze(Graph *g, Node *x, int64_t axis);
Node *build_flatten(Graph *g, Node *x);
Node *build_at_least_1d(Graph *g, Node *x);
/* Makes a vector broadcast along one axis of a tensor of rank `rank`. A number stays as it is. */
Node *build_along_axis(Graph *g, Node *vector, int64_t axis, int rank);
Node *build_permute(Graph *g, Node *x, const int *order);
/* Undoes that. The axes of `order` count from the front. */
Node *build_unpermute(Graph *g, Node *x, const int *order);
Node *build_move_axis(Graph *g, Node *x, int64_t from, int64_t to);
Node *build_transpose(Graph *g, Node *x, int64_t first, int64_t second);
Node *build_expand(Graph *g, Node *x, Shape shape);
/* `length` elements from `start`, all of which must exist. The step can be negative. */
Node *build_slice(Graph *g, Node *x, int64_t axis, Sym start, Sym length, int64_t step);
Node *build_select(Graph *g, Node *x, int64_t axis, Sym index);
Node *build_flip(Graph *g, Node *x, int64_t axis);
/* Strides and offset count elements of `x` in row-major order. */
Node *build_restride(Graph *g, Node *x, Shape shape, const Sym *strides, Sym offset);
Node *build_choose(Graph *g, Sym condition, Node *if_true, Node *if_false);

/* Elementwise. Operands broadcast, and integers become floats if any other operand is one. */

Node *build_fill(Graph *g, Sym value, DType dtype, Shape shape);
Node *build_float(Graph *g, double value);
Node *build_integer(Graph *g, int64_t value);
Node *build_number(Graph *g, Sym value);
/* The same values, in a tensor of their own. */
Node *build_copy(Graph *g, Node *x);
Node *build_unary(Graph *g, Op op, Node *x);
Node *build_binary(Graph *g, Op op, Node *a, Node *b);
Node *build_where(Graph *g, Node *condition, Node *if_true, Node *if_false);
/* a * b + c, of floats. */
Node *build_fma(Graph *g, Node *a, Node *b, Node *c);
/* Random numbers between 0 and 1, and never either, that depend on the two words of a key. */
Node *build_uniform(Graph *g, const Sym *key, Shape shape);
/* To F32 or I32, whichever `dtype` is computed in. */
Node *build_promote(Graph *g, Node *x, DType dtype);
/* The same for the weights of a product or window, whose kernels convert bytes as they read. */
Node *build_promote_weights(Graph *g, Node *weights, DType dtype);
/* That too, and in 32 bits unless `dtype` needs more. */
Node *build_held_as(Graph *g, Node *x, DType dtype);
/* As a result of type `dtype` is: narrow integers wrap. Floats keep their precision. */
Node *build_narrow(Graph *g, Node *x, DType dtype);
/* As an explicit cast is: 16-bit floats are rounded too. */
Node *build_cast(Graph *g, Node *x, DType dtype);
/* The word of a fault where `is_wrong` is true, and 0 elsewhere. */
Node *build_fault(Graph *g, Node *is_wrong, Fault fault);
/* Fails the run if any of these words is not 0. */
void build_assertion(Graph *g, Node *faults);
/* The integers `x`, whose use fails the run if any of `is_wrong` is true. */
Node *build_check(Graph *g, Node *x, Node *is_wrong, Fault fault);

/* Joining and indexing */

Node *build_concat(Graph *g, Node *const *parts, int count, int64_t axis);
/* The two side by side, on a new last axis. */
Node *build_pairs(Graph *g, Node *first, Node *second);
/* A negative amount cuts. */
Node *build_pad(Graph *g, Node *x, int64_t axis, Sym before, Sym after, Sym value, DType dtype);
Node *build_update(Graph *g, Node *x, Node *part, int64_t axis, Sym start, int64_t step);
/* As torch.gather, but on the other axes the two broadcast. A bad index fails the run. */
Node *build_gather(Graph *g, Node *x, Node *index, int64_t axis);
/* The axis of `x` gives way to all those of `index`. */
Node *build_take(Graph *g, Node *x, Node *index, int64_t axis);
/* One element, for the host. Unless it comes straight from an input, this ends the stage. */
Sym build_item(Graph *g, Node *x, Sym position);
/* As torch.searchsorted: how many of a vector, or of each row, are less than each value, or equal
 * too. */
Node *build_search(Graph *g, Node *sorted, Node *values, bool counts_equal);
/* In row-major order. Their number ends the stage. */
Node *build_nonzero_positions(Graph *g, Node *x);
/* As a stable torch.argsort. */
Node *build_sort(Graph *g, Node *x, int64_t axis, bool is_descending);
/* As torch.scatter, but the index broadcasts to the values on the other axes. Values with equal
 * indices take effect in order, joined by `op`, or by SCATTER_REPLACE. */
Node *build_scatter(Graph *g, Node *x, Node *index, Node *values, int64_t axis, Op op);
/* A scatter that replaces, and is an update where the host can tell that `x` is a state and `index`
 * a run of its rows. `checked` is `index`, or that with the negative ones counted from the end. */
Node *build_cache_write(Graph *g, Node *x, Node *index, Node *checked, Node *values, int64_t axis);

/* Loops. What is built between the beginning of one and its end is its body, which nothing after it
 * may use but through a variable. */

/* Ends the stage, and gives the number that the next is handed. */
Sym graph_next_stage(Graph *g, bool gives_real);
/* It can be read from the next stage on. */
Node *build_variable(Graph *g, Node *initial);
Node *build_blank_variable(Graph *g, DType dtype, bool is_wide, Shape shape);
void build_assignment(Graph *g, Node *variable, Node *value);
void build_row_assignment(Graph *g, Node *variable, Sym row, Node *value);
Loop loop_begin_counted(Graph *g, Sym turns);
/* Such a loop needs one test, after a read. */
Loop loop_begin(Graph *g);
void loop_test(Graph *g, Loop *loop, Sym goes_on);
void loop_end(Graph *g, Loop loop);

/* Reductions. Sets of axes are bit masks. */

/* `op` is OP_ADD, OP_MUL, OP_MAXIMUM or OP_MINIMUM. The axes are kept, with size 1. */
Node *build_reduce(Graph *g, Node *x, Op op, unsigned axes);
/* Where `x` holds `best`, or a NaN. */
Node *build_is_best(Graph *g, Node *x, Node *best);
/* The first such position along `axes`. */
Node *build_position_of(Graph *g, Node *x, Node *best, unsigned axes);
/* The least of `labels` at such positions. */
Node *build_label_of(Graph *g, Node *x, Node *best, Node *labels, unsigned axes);
Node *build_mean(Graph *g, Node *x, unsigned axes);
/* The sum of the squared deviations from `mean`, over the count less `correction`. */
Node *build_variance(Graph *g, Node *x, Node *mean, unsigned axes, Sym correction);
Sym reduced_count(Graph *g, const Node *x, unsigned axes);
Node *build_drop_axes(Graph *g, Node *x, unsigned axes);
Node *build_normalize(Graph *g, Node *x, NormalizeMode mode, unsigned axes, Sym epsilon);
/* `op` is as for build_reduce. */
Node *build_scan(Graph *g, Node *x, Op op, int64_t axis);
Node *build_running_sum(Graph *g, Node *x, int64_t axis);
/* Over all of `x`. The weights are integers, and their sum must fit 32 bits. */
Node *build_cutoff(Graph *g, Node *x, Node *weights, Sym goal);

/* Products and windows. Images are [batch, channels, ...], with one to three spatial axes, which
 * are the last of a Window's three. */

typedef struct Convolution {
    Window window; /* the kernel is taken from the weights */
    Sym output_padding[SPATIAL_AXES];
    int64_t groups;
    bool is_transposed;
} Convolution;

/* The parts of a WeightFormat. All but the levels can be NULL. */
typedef struct Matrices {
    Node *levels;
    Node *scales;
    Node *zero_points;
    Node *experts;
    bool is_packed;
} Matrices;

Matrices matrices_of(const Node *product);
/* Gives a product or a convolution other weights of the same shape. */
void set_matrices(Graph *g, Node *product, Matrices matrices);

Window window_identity(void);
Node *build_matmul(Graph *g, Node *a, Node *b);
Node *build_product(Graph *g, Node *x, Matrices matrices);
Node *build_convolution(Graph *g, Node *x, Node *weights, Convolution convolution);
/* Each pixel of [B, C, H, W] becomes a square of `repeats` by `repeats`. */
Node *build_repeated_pixels(Graph *g, Node *x, int64_t repeats);
/* The convolution of such an image, in fewer products; or NULL if there is no such way. */
Node *build_subpixel_convolution(Graph *g, Node *x, Node *weights, Convolution convolution);
/* From the gradient of a convolution's result. Tensors and shapes have one rank, from 3 to 5. */
Node *build_input_gradient(Graph *g, Node *dy, Shape input, Node *weights, Convolution convolution);
Node *build_weight_gradient(Graph *g, Node *dy, Node *x, Shape weights, Convolution convolution);
/* In floats, whatever `x` holds. */
Node *build_pool(Graph *g, Node *x, PoolMode mode, Window window, bool rounds_up);
/* `mask` is NULL, or is added to the scores [B, H, S, T]. `position` is NULL unless causal. */
Node *build_attention(Graph *g, Node *q, Node *k, Node *v, Node *mask, Sym scale,
                      const Sym *position);
Node *build_spans(Graph *g, Node *mask);

typedef struct Recurrence {
    Node *outputs;
    Node *state; /* after the last token */
} Recurrence;

/* For each token, the state's rows decay, it gains key * rate * (value - key @ state), and the
 * output is query @ state. */
Recurrence build_delta_rule(Graph *g, Node *const given[DELTA_INPUTS]);
