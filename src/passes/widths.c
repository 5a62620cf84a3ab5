/* An int64 is held in 32 bits in each run whose inputs prove that enough.
 *
 * Every integer gets a bound M, with -M <= x < M, as a symbol. Past 2^31 its value no longer
 * matters, and a bound that is not a number counts as past. */
#include <math.h>

#include "passes/passes.h"

typedef struct Bounder {
    Graph *g;
    Sym *bounds; /* by node */
    Sym word;    /* that of any 32 bits */
    Sym none;
} Bounder;

static bool is_wide_integer(const Node *node) {
    return node->is_wide && !node_is_float(node);
}

static bool has_wide_integers(const Node *node) {
    for (int i = 0; node->primitive == PRIM_MAP && i < node->expression.count; i++)
        if (node->expression.steps[i].is_wide && !node->expression.steps[i].is_float) return true;
    return is_wide_integer(node);
}

static Sym as_real(Graph *g, Sym number) {
    return sym_unary(g, SYM_TO_REAL, number);
}

static Sym exceeds_word(const Bounder *b, Sym bound) {
    return sym_not(b->g, sym_less(b->g, bound, sym_real(b->g, 0x1p31 + 0.5)));
}

/* Settles the width of what has this bound, and returns a bound that holds at that width. */
static Sym settle(const Bounder *b, Sym *is_wide, Sym bound) {
    if (!*is_wide) return sym_min(b->g, bound, b->word);
    *is_wide = exceeds_word(b, bound);
    return sym_select(b->g, *is_wide, b->none, bound);
}

static Sym bound_of_number(Graph *g, Sym number) {
    Sym real = as_real(g, number);
    return sym_max(g, sym_add(g, real, SYM_ONE), sym_sub(g, SYM_ZERO, real));
}

static Sym bound_of_step(const Bounder *b, const Node *map, const Step *step, const Sym *earlier) {
    Graph *g = b->g;
    if (step->op == OP_OPERAND) return b->bounds[map->inputs[step->arguments[0]]->id];
    if (step->op == OP_SCALAR) return bound_of_number(g, step->scalar);
    if (op_info(step->op)->type == OP_TYPE_PREDICATE) return sym_real(g, 2);
    Sym x = earlier[step->arguments[0]];
    Sym y = earlier[step->arguments[1]];
    switch (step->op) {
    case OP_ADD:
    case OP_SUB: return sym_add(g, x, y);
    case OP_MUL: return sym_add(g, sym_mul(g, x, y), SYM_ONE);
    case OP_POW: return sym_add(g, sym_binary(g, SYM_POW, x, y), SYM_ONE);
    case OP_SHIFT_LEFT: return sym_mul(g, x, sym_binary(g, SYM_POW, sym_int(g, 2), y));
    case OP_NEG:
    case OP_ABS:
    case OP_DIV_FLOOR:
    case OP_DIV_TRUNC: return sym_add(g, x, SYM_ONE);
    case OP_FMOD:
    case OP_REMAINDER: return y;
    case OP_MAXIMUM:
    case OP_MINIMUM: return sym_max(g, x, y);
    case OP_WHERE: return sym_max(g, y, earlier[step->arguments[2]]);
    case OP_AND:
    case OP_OR:
    case OP_XOR: /* these keep within the next power of two */
        x = sym_max(g, x, y);
        return sym_min(g, sym_add(g, x, x), sym_max(g, x, b->word));
    case OP_GCD:
    case OP_EXPONENT:
    case OP_TO_INTEGER: return b->none;
    default: return x;
    }
}

static Sym bound_of_map(const Bounder *b, Node *map) {
    Sym bounds[MAX_STEPS] = {0};
    int count = map->expression.count;
    for (int i = 0; i < count; i++) {
        Step *step = &map->expression.steps[i];
        if (step->is_float) continue;
        bounds[i] = bound_of_step(b, map, step, bounds);
        if (step->op != OP_OPERAND) bounds[i] = settle(b, &step->is_wide, bounds[i]);
    }
    return count > 0 ? bounds[count - 1] : b->none;
}

static Sym bound_of_total(const Bounder *b, Op op, Sym term, Sym count) {
    Graph *g = b->g;
    if (op == OP_ADD) return sym_mul(g, term, sym_max(g, count, SYM_ONE));
    return op == OP_MUL ? sym_add(g, sym_binary(g, SYM_POW, term, count), SYM_ONE) : term;
}

static Sym bound_of_input(const Bounder *b, const Node *input) {
    Graph *g = b->g;
    int bits = dtype_bits((DType)g->inputs.items[input->index].info.dtype);
    return bits < 32 ? sym_real(g, 1 << bits)
                     : sym_leaf(&g->symbols, SYM_INPUT_BOUND, input->index, SYM_ZERO, true);
}

static Sym bound_of(const Bounder *b, Node *node) {
    Graph *g = b->g;
    Sym largest = sym_real(g, 1);
    for (int i = 0; node->primitive != PRIM_MAP && i < node_value_inputs(node); i++)
        largest = i ? sym_max(g, largest, b->bounds[node->inputs[i]->id])
                    : b->bounds[node->inputs[0]->id];
    const Node *x = node->input_count ? node->inputs[0] : node;
    switch (node->primitive) {
    case PRIM_INPUT: return bound_of_input(b, node);
    case PRIM_CONSTANT: return sym_real(g, node->constant.bound);
    case PRIM_MAP: return bound_of_map(b, node);
    case PRIM_SUPPRESS: return sym_real(g, 2);
    case PRIM_IOTA:
    case PRIM_SORT:
    case PRIM_SEARCH: return bound_of_number(g, size_of(g, x, -1));
    case PRIM_SCAN: return bound_of_total(b, node->scan_op, largest, size_of(g, x, -1));
    case PRIM_REDUCE:
        return bound_of_total(b, node->reduce.op, largest,
                              sym_product(g, x->shape.dims + node->shape.rank, node->reduce.axes));
    case PRIM_SCATTER:
        return bound_of_total(b, node->scatter.op, largest,
                              sym_add(g, size_of(g, node->inputs[1], node->scatter.axis), SYM_ONE));
    case PRIM_MATMUL:
    case PRIM_CONV:
        return bound_of_total(b, OP_ADD, sym_add(g, sym_mul(g, largest, largest), SYM_ONE),
                              node->primitive == PRIM_CONV ? element_count(g, node->inputs[1])
                                                           : size_of(g, x, -1));
    case PRIM_CONCAT:
    case PRIM_UPDATE:
    case PRIM_GATHER:
    case PRIM_READ: return largest;
    default: return primitive_is_view(node->primitive) ? largest : b->none;
    }
}

/* A float64 input that comes in 32 bits stays so, and so do its views. */
static void settle_floats(const Bounder *b, Node *node) {
    if (node->primitive == PRIM_INPUT) node->is_wide = exceeds_word(b, bound_of_input(b, node));
}

/* A buffer of the caller's on the GPU holds 32-bit elements. */
static void settle_output(Graph *g, uint32_t index) {
    Port *port = &g->outputs.items[index];
    if (!port->node || !port->node->is_wide) return;
    Sym has_room = sym_leaf(&g->symbols, SYM_OUTPUT_CAN_BE_WIDE, index, SYM_ZERO, false);
    port->is_wide = sym_and(g, port->node->is_wide, has_room);
}

bool choose_widths(Graph *g) {
    Bounder b = {g, ARENA_NEW(g->arena, Sym, g->nodes.count), sym_real(g, 0x1p31),
                 sym_real(g, INFINITY)};
    bool *is_wanted = ARENA_NEW(g->arena, bool, g->nodes.count);
    TRY(b.bounds && is_wanted);
    for (size_t i = g->nodes.count; i-- > 0;) {
        const Node *node = g->nodes.items[i];
        is_wanted[i] |= has_wide_integers(node);
        for (int k = 0; is_wanted[i] && k < node_value_inputs(node); k++)
            is_wanted[node->inputs[k]->id] |= !node_is_float(node->inputs[k]);
    }
    for (size_t i = 0; i < g->nodes.count; i++) {
        Node *node = g->nodes.items[i];
        Sym bound = is_wanted[i] ? bound_of(&b, node) : SYM_ZERO;
        if (node_is_float(node) && node->is_wide) settle_floats(&b, node);
        if (is_wanted[i] && !node_is_float(node)) b.bounds[i] = settle(&b, &node->is_wide, bound);
    }
    for (uint32_t i = 0; i < g->outputs.count; i++)
        settle_output(g, i);
    return graph_ok(g);
}
