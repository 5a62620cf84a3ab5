/* Random graphs against plain loops. What is at stake is the planner: fusion through views, concats
 * that share storage, updates in place, state, stages and the reuse of buffers. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "rig.h"

enum { GRAPHS = 40, STEPS = 14, RUNS = 3, INPUTS = 2, STATES = 2, MAX_VALUES = 64 };
/* Elements are whole numbers within BOUND, so every result is exact. */
enum { BOUND = 128, MODULUS = 61, MAX_COUNT = 600, HIGHEST_RANK = 4 };

/* A node, with what it should come to in this run. */
typedef struct Value {
    Node *node;
    pteron_tensor tensor;
    int64_t bound;
    bool is_read;
} Value;

typedef struct Trial {
    Rig rig;
    Value values[MAX_VALUES];
    int count;
    Value *parts[MAX_VALUES]; /* of the latest concat, which a later one can extend */
    int part_count;
    int joined_axis;
    pteron_tensor inputs[INPUTS];
    pteron_tensor states[STATES];
    pteron_tensor outputs[MAX_VALUES];
} Trial;

static int below(int64_t limit) {
    return (int)random_below((uint64_t)limit);
}

static int rank_of(const Value *x) {
    return (int)x->tensor.rank;
}

static int64_t value_count(const Value *x) {
    return product_of(x->tensor.shape, rank_of(x));
}

static int64_t stride_of(const Value *x, int axis) {
    return product_of(x->tensor.shape + axis + 1, rank_of(x) - axis - 1);
}

static int64_t coordinate(const Value *x, int64_t index, int axis) {
    return index / stride_of(x, axis) % x->tensor.shape[axis];
}

/* The element of `x` that has the coordinates of `y`'s at `index`, but `position` along `axis`. */
static float *element(const Value *x, const Value *y, int64_t index, int axis, int64_t position) {
    float *at = floats(x->tensor);
    for (int i = 0; i < rank_of(x); i++)
        if (x->tensor.shape[i] > 1)
            at += (i == axis ? position : coordinate(y, index, i)) * stride_of(x, i);
    return at;
}

static Value *add_value(Trial *t, Node *node, int64_t bound) {
    assert_no_error(t->rig.error);
    int64_t sizes[MAX_RANK] = {0};
    for (int axis = 0; axis < node->shape.rank; axis++)
        sizes[axis] = sym_entry(&t->rig.g->symbols, node->shape.dims[axis])->constant.integer;
    assert_true(t->count < MAX_VALUES);
    t->values[t->count] = (Value){node, rig_zeros(&t->rig, sizes, node->shape.rank), bound};
    return &t->values[t->count++];
}

static Node *take(Value *x) {
    x->is_read = true;
    return x->node;
}

/* A value of the shape of `x`, but for one axis, which can be -1. Unread ones are preferred. */
static Value *partner(Trial *t, const Value *x, int free_axis, bool broadcasts) {
    for (int tries = 0;; tries++) {
        Value *y = &t->values[below(t->count)];
        bool fits = rank_of(y) == rank_of(x) && (!y->is_read || tries > t->count);
        for (int axis = 0; fits && axis < rank_of(x); axis++)
            fits = axis == free_axis || y->tensor.shape[axis] == x->tensor.shape[axis] ||
                   (broadcasts && y->tensor.shape[axis] == 1);
        if (fits) return y;
    }
}

/* 1 if the first element of some value is positive, and else 0. */
static Sym draw_bit(Trial *t, int *out_bit) {
    Graph *g = t->rig.g;
    Value *x = &t->values[below(2) ? 0 : below(t->count)];
    *out_bit = floats(x->tensor)[0] > 0;
    return sym_less(g, SYM_ZERO, build_item(g, take(x), SYM_ZERO));
}

typedef void (*Operation)(Trial *t, Value *x, int axis);

static void transpose(Trial *t, Value *x, int axis) {
    int other = below(rank_of(x));
    Value *y = add_value(t, build_transpose(t->rig.g, take(x), axis, other), x->bound);
    for (int64_t i = 0; i < value_count(y); i++) {
        int64_t from = 0;
        for (int at = 0; at < rank_of(y); at++)
            from += coordinate(y, i, at) * stride_of(x, at == axis    ? other
                                                        : at == other ? axis
                                                                      : at);
        floats(y->tensor)[i] = floats(x->tensor)[from];
    }
}

static void reshape(Trial *t, Value *x, int axis) {
    Shape shape = {1 + (axis + below(2)) % HIGHEST_RANK};
    int64_t rest = value_count(x);
    for (int i = shape.rank; i-- > 0;) {
        int64_t size = i ? 1 + below(MIN(rest, 8)) : rest;
        while (rest % size)
            size--;
        shape.dims[i] = sym_int(t->rig.g, size);
        rest /= size;
    }
    Value *y = add_value(t, build_reshape(t->rig.g, take(x), shape), x->bound);
    memcpy(y->tensor.data, x->tensor.data, x->tensor.size);
}

static void slice(Trial *t, Value *x, int axis) {
    Graph *g = t->rig.g;
    int64_t size = x->tensor.shape[axis];
    int step = (int[]){1, 1, 2, -1}[below(4)];
    int start = step < 0 ? (int)size - 1 : below(size);
    int64_t length = step < 0 ? size : ceil_div(size - start, step);
    int bit = 0;
    Sym back = start > 0 && step > 0 && below(2) ? draw_bit(t, &bit) : SYM_ZERO;
    Sym first = sym_sub(g, sym_int(g, start), back);
    Value *y =
        add_value(t, build_slice(g, take(x), axis, first, sym_int(g, length), step), x->bound);
    for (int64_t i = 0; i < value_count(y); i++)
        floats(y->tensor)[i] = *element(x, y, i, axis, start - bit + step * coordinate(y, i, axis));
}

static void expand(Trial *t, Value *x, int axis) {
    Shape shape = x->node->shape;
    if (shape.dims[axis] == SYM_ONE) shape.dims[axis] = sym_int(t->rig.g, 2 + below(3));
    Value *y = add_value(t, build_expand(t->rig.g, take(x), shape), x->bound);
    for (int64_t i = 0; i < value_count(y); i++)
        floats(y->tensor)[i] = *element(x, y, i, -1, 0);
}

static void subtract(Trial *t, Value *x, int axis) {
    Value *other = partner(t, x, -1, axis % 2 == 0);
    Node *node =
        build_binary(t->rig.g, OP_SUB, take(other), build_unary(t->rig.g, OP_RELU, take(x)));
    Value *y = add_value(t, node, x->bound + other->bound);
    for (int64_t i = 0; i < value_count(y); i++)
        floats(y->tensor)[i] = *element(other, y, i, -1, 0) - fmaxf(floats(x->tensor)[i], 0);
}

static void join(Trial *t, Value *x, int axis) {
    if (t->part_count == 0 || t->part_count == 4 || below(2)) {
        t->parts[0] = x;
        t->part_count = 1;
        t->joined_axis = axis;
    }
    axis = t->joined_axis;
    t->parts[t->part_count++] = partner(t, t->parts[0], axis, false);
    Node *nodes[MAX_VALUES];
    for (int part = 0; part < t->part_count; part++)
        nodes[part] = take(t->parts[part]);
    Value *y = add_value(t, build_concat(t->rig.g, nodes, t->part_count, axis), 0);
    for (int64_t part = 0, start = 0; part < t->part_count; part++) {
        const Value *from = t->parts[part];
        for (int64_t i = 0; i < value_count(from); i++)
            *element(y, from, i, axis, start + coordinate(from, i, axis)) = floats(from->tensor)[i];
        start += from->tensor.shape[axis];
        y->bound = MAX(y->bound, from->bound);
    }
}

static void update(Trial *t, Value *x, int axis) {
    Graph *g = t->rig.g;
    Value *part = partner(t, x, axis, false);
    if (part->tensor.shape[axis] > x->tensor.shape[axis]) return;
    int start = below(x->tensor.shape[axis] - part->tensor.shape[axis] + 1);
    int bit = 0;
    Sym first = sym_sub(g, sym_int(g, start), start > 0 && below(2) ? draw_bit(t, &bit) : SYM_ZERO);
    Value *y = add_value(t, build_update(g, take(x), take(part), axis, first, 1),
                         MAX(x->bound, part->bound));
    memcpy(y->tensor.data, x->tensor.data, x->tensor.size);
    for (int64_t i = 0; i < value_count(part); i++)
        *element(y, part, i, axis, start - bit + coordinate(part, i, axis)) =
            floats(part->tensor)[i];
}

static void sum(Trial *t, Value *x, int axis) {
    Node *node = build_reduce(t->rig.g, take(x), OP_ADD, 1U << axis);
    Value *y = add_value(t, node, x->bound * x->tensor.shape[axis]);
    for (int64_t i = 0; i < value_count(x); i++)
        *element(y, x, i, -1, 0) += floats(x->tensor)[i];
}

static void running_sum(Trial *t, Value *x, int axis) {
    Node *node = build_running_sum(t->rig.g, take(x), axis);
    Value *y = add_value(t, node, x->bound * x->tensor.shape[axis]);
    for (int64_t i = 0; i < value_count(y); i++)
        for (int64_t k = 0; k <= coordinate(y, i, axis); k++)
            floats(y->tensor)[i] += *element(x, y, i, axis, k);
}

/* By the transpose of a partner. */
static void multiply(Trial *t, Value *x, int axis) {
    if (rank_of(x) < 2) return;
    Graph *g = t->rig.g;
    axis = rank_of(x) - 2;
    Value *other = partner(t, x, axis, false);
    int64_t depth = x->tensor.shape[axis + 1];
    if (value_count(x) / depth * other->tensor.shape[axis] > MAX_COUNT || depth > MAX_COUNT) return;
    Node *node = build_matmul(g, take(x), build_transpose(g, take(other), -1, -2));
    Value *y = add_value(t, node, x->bound * other->bound * depth);
    int64_t rows = y->tensor.shape[axis];
    int64_t cols = y->tensor.shape[axis + 1];
    for (int64_t i = 0; i < value_count(y); i++)
        for (int64_t k = 0; k < depth; k++)
            floats(y->tensor)[i] +=
                floats(x->tensor)[i / cols * depth + k] *
                floats(other->tensor)[(i / cols / rows * cols + i % cols) * depth + k];
}

static void branch(Trial *t, Value *x, int axis) {
    Graph *g = t->rig.g;
    Value *other = partner(t, x, -1, false);
    int bit;
    Sym condition = draw_bit(t, &bit);
    g->cursor.guard = condition;
    Node *negated = build_unary(g, OP_NEG, take(x));
    g->cursor.guard = sym_not(g, condition);
    Node *flipped = build_flip(g, take(other), axis);
    g->cursor.guard = SYM_ONE;
    Value *y =
        add_value(t, build_choose(g, condition, negated, flipped), MAX(x->bound, other->bound));
    int64_t last = y->tensor.shape[axis] - 1;
    for (int64_t i = 0; i < value_count(y); i++)
        floats(y->tensor)[i] = bit ? -floats(x->tensor)[i]
                                   : *element(other, y, i, axis, last - coordinate(y, i, axis));
}

static void keep_within_bound(Trial *t, Value *x) {
    if (x->bound <= BOUND) return;
    x->node = build_binary(t->rig.g, OP_FMOD, x->node, build_float(t->rig.g, MODULUS));
    x->bound = MODULUS;
    for (int64_t i = 0; i < value_count(x); i++)
        floats(x->tensor)[i] = fmodf(floats(x->tensor)[i], MODULUS);
}

static void add_leaves(Trial *t, int run, const Trial *previous) {
    Graph *g = t->rig.g;
    int rank = 1 + below(HIGHEST_RANK);
    int64_t sizes[HIGHEST_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = 1 + below(rank < 3 ? 8 : 4);
    for (int i = 0; i < INPUTS; i++) {
        Value *x = add_value(t, rig_fixed_input(&t->rig, sizes, rank), 7);
        for (int64_t at = 0; at < value_count(x); at++)
            floats(x->tensor)[at] = (float)((below(15) + 5 * run) % 15 - 7);
        t->inputs[i] = x->tensor;
    }
    for (uint32_t i = 0; i < STATES; i++) {
        Node node = {PRIM_STATE, DTYPE_F32, t->values[0].node->shape, .index = i};
        Value *x = add_value(t, graph_add(g, node, NULL, 0), BOUND);
        assert_true(LIST_PUSH(g->arena, &g->states, (State){x->node}));
        if (previous) x->tensor = previous->states[i];
    }
}

/* A seed gives the same graph for every run, with that run's values. Returns its last output. */
static Node *generate(Trial *t, int run, const Trial *previous) {
    static const Operation OPERATIONS[] = {
        transpose, transpose, reshape, reshape, slice,  expand, subtract,    subtract, subtract,
        join,      join,      join,    update,  update, sum,    running_sum, multiply, branch};
    add_leaves(t, run, previous);
    for (int step = 0; step < STEPS; step++) {
        Value *x = &t->values[below(3) ? t->count - 1 : below(t->count)];
        if (value_count(x) > MAX_COUNT) continue;
        int axis = below(rank_of(x));
        OPERATIONS[below(COUNT_OF(OPERATIONS))](t, x, axis);
        keep_within_bound(t, &t->values[t->count - 1]);
    }
    for (int i = 0; i < STATES; i++) {
        Value *after = partner(t, &t->values[0], -1, false);
        t->rig.g->states.items[i].after = take(after);
        t->states[i] = after->tensor;
    }
    for (int i = INPUTS + STATES;; i++) {
        bool is_last = i >= t->count - 1;
        const Value *x = &t->values[MIN(i, t->count - 1)];
        if (x->is_read && !is_last && below(10)) continue;
        t->outputs[t->rig.g->outputs.count] = x->tensor;
        if (is_last) return x->node;
        rig_output(&t->rig, x->node);
    }
}

/* PTERON_TEST_GRAPHS asks for a longer search. */
TEST(random_graphs_give_what_plain_loops_do) {
    static Trial trials[RUNS];
    const char *asked = getenv("PTERON_TEST_GRAPHS");
    uint64_t graphs = asked ? strtoull(asked, NULL, 10) : GRAPHS;
    for (uint64_t seed = 0; seed < graphs; seed++) {
        memset(trials, 0, sizeof trials);
        for (int run = 0; run < RUNS; run++) {
            Trial *t = &trials[run];
            rig_begin(&t->rig, state);
            random_restart(seed);
            Node *last = generate(t, run, run ? t - 1 : NULL);
            if (run == 0) rig_compile(&t->rig, last);
            if (!rig_gives(&trials[0].rig, t->inputs, t->outputs, 0))
                fail_msg("graph %d is wrong in run %d", (int)seed, run);
        }
        for (int run = 0; run < RUNS; run++)
            rig_end(&trials[run].rig);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_give_what_plain_loops_do),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
