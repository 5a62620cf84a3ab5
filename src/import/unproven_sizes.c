#include "import/unproven_sizes.h"

#include <math.h>

#define ADVICE                                                                                    \
    " is %lld, and the file may have its exported size of %lld built in; pass that size, or "     \
    "export with pteron.export. If the axis is dynamic, load with trust_export (--trust-export, " \
    "trustExport)"

/* Stands for several axes, or for data. */
#define SEVERAL UINT32_MAX

enum { SMALLEST_TELLING_SIZE = 7 }; /* 2, 3 and 6 are the constants of common activations */

enum { WIDEST_BORDER = 4 }; /* that is cropped from images of any size */

/* What a size is, which says how much may have been worked out from it. */
typedef enum Role { ANY_COUNT, IMAGE_SIDE, OTHER_AXIS } Role;

/* What is known of a size. An axis of an input is the Sym that reads it. */
typedef struct Size {
    Sym axis;        /* the one that it depends on; SYM_ZERO for none, or SEVERAL */
    bool is_pinned;  /* a check holds this axis to its bound */
    bool is_live;    /* it is proven to vary, so no number can stand for it */
    bool is_read;    /* the program asks for this axis at run time */
    bool is_spatial; /* a window slides along this axis */
    bool is_cut;     /* a slice is taken along this axis */
    bool is_weighed; /* against the file's numbers, which need be done only once */
    bool is_held;
} Size;

typedef struct Inference {
    Frame *frame;
    Graph *g;
    size_t count; /* of the Syms that there were at the start */
    Size *sizes;
    Number *bounds;
    LIST(Sym) axes;
    Table numbers; /* of the file, as floats */
    Table extents; /* of the tensors that it makes from nothing */
    bool has_free_number;
} Inference;

static Number read_bound(void *context, SymOp op, int64_t index, int64_t where) {
    const Graph *g = context;
    return number_integer(op == SYM_INPUT_SIZE ? g->inputs.items[index].info.shape[where] : 0);
}

static Sym either_axis(Sym a, Sym b) {
    return !a || a == b ? b : b ? SEVERAL : a;
}

static void find_pinned_axes(Inference *in) {
    for (size_t i = 0; i < in->g->checks.count; i++) {
        const Check *check = &in->g->checks.items[i];
        const SymEntry *condition = sym_entry(&in->g->symbols, check->condition);
        for (int side = 0; side < 2 && condition->op == SYM_EQUAL && check->guard == SYM_ONE;
             side++)
            if (sym_entry(&in->g->symbols, condition->operands[side])->op == SYM_INPUT_SIZE &&
                sym_is_constant(&in->g->symbols, condition->operands[!side]))
                in->sizes[condition->operands[side]].is_pinned = true;
    }
}

static bool trace_axes(Inference *in) {
    const Symbols *symbols = &in->g->symbols;
    for (size_t i = 0; i < symbols->variables.count; i++) {
        Sym sym = symbols->variables.items[i];
        const SymEntry *entry = sym_entry(symbols, sym);
        Size *size = &in->sizes[sym];
        for (int k = 0; k < 3; k++)
            size->axis = either_axis(size->axis, in->sizes[entry->operands[k]].axis);
        if (entry->is_from_data) *size = (Size){SEVERAL, .is_live = true};
        if (entry->op == SYM_INPUT_SIZE && !size->is_pinned)
            TRY(LIST_PUSH(in->g->arena, &in->axes, size->axis = sym));
    }
    return true;
}

/* The one axis of an input on which all these sizes depend, or NULL. */
static Size *sole_axis(const Inference *in, const Sym *dims, int count) {
    Sym axis = SYM_ZERO;
    for (int i = 0; i < count; i++)
        axis = either_axis(axis, in->sizes[dims[i]].axis);
    return axis && axis != SEVERAL ? &in->sizes[axis] : NULL;
}

static void prove_axes(Inference *in) {
    const Frame *frame = in->frame;
    for (uint32_t i = 0; i < frame->values.count; i++) {
        const Node *node = frame->slots[i].node;
        if (!node || !frame->values.items[i].tensor->is_dynamic) continue;
        Size *axis = sole_axis(in, node->shape.dims, node->shape.rank);
        if (axis) axis->is_live = true;
    }
    for (size_t i = 0; i < in->g->clues.count; i++) {
        const Clue *clue = &in->g->clues.items[i];
        Size *axis = clue->kind == CLUE_SIZE_READ ? sole_axis(in, &clue->size, 1) : NULL;
        if (axis) axis->is_live = axis->is_read = true;
    }
}

static uint32_t input_of(const Inference *in, Sym axis) {
    return (uint32_t)constant_of(in->g, sym_entry(&in->g->symbols, axis)->operands[0]);
}

static void spread_life(Inference *in) {
    for (Sym sym = 0; sym < in->count; sym++)
        for (int k = 0; k < 3; k++)
            in->sizes[sym].is_live |=
                in->sizes[sym_entry(&in->g->symbols, sym)->operands[k]].is_live;
}

static bool is_unproven(const Inference *in, Sym size) {
    return size < in->count && in->sizes[size].axis && !in->sizes[size].is_live;
}

static void hold(Inference *in, Sym size) {
    if (in->sizes[size].axis != SEVERAL) size = in->sizes[size].axis;
    if (in->sizes[size].is_held) return;
    in->sizes[size].is_held = true;
    Graph *g = in->g;
    Sym bound = sym_int(g, in->bounds[size].integer);
    const char *name = in->sizes[size].axis == size ? name_axis(g, size) : "a count of elements";
    graph_require_of(g, name, sym_equal(g, size, bound), ADVICE, size, bound);
}

static bool note(Inference *in, Table *table, double value) {
    float key = fabsf((float)value);
    return table_get(table, &key, sizeof key) ||
           table_put(in->g->arena, table, &key, sizeof key, in);
}

static bool holds_any(const Table *table, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i] != 1 && table_get(table, &(float){(float)values[i]}, sizeof(float)))
            return true;
    return false;
}

static bool note_numbers(Inference *in) {
    for (size_t i = 0; i < in->g->clues.count; i++) {
        const Clue *clue = &in->g->clues.items[i];
        double size = fabs(clue->value);
        if (clue->kind == CLUE_NUMBER || clue->kind == CLUE_ELEMENT)
            TRY(note(in, &in->numbers, size));
        /* Beyond these lie epsilons, and what fills a mask. */
        in->has_free_number |= clue->kind == CLUE_NUMBER && size != 1 && size > 1e-4 && size < 1e9;
    }
    return true;
}

static bool has_size(const Shape *shape, Sym size) {
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] == size) return true;
    return false;
}

/* Of an arange, a fill or an expansion, unless it evidently follows the unproven sizes. */
static bool note_extents(Inference *in, const Node *node) {
    if (node->primitive != PRIM_IOTA && node->primitive != PRIM_EXPAND && !node_is_fill(node))
        return true;
    for (int i = 0; i < node->shape.rank; i++)
        if (is_unproven(in, node->shape.dims[i])) return true;
    for (int i = 0; i < node->shape.rank; i++) {
        Sym size = node->shape.dims[i];
        bool is_given = node->input_count && has_size(&node->inputs[0]->shape, size);
        if (sym_is_constant(&in->g->symbols, size) && !is_given)
            TRY(note(in, &in->extents, (double)constant_of(in->g, size)));
    }
    return true;
}

/* Whether the file has a number that people commonly work out from such a size. */
static bool is_built_in(const Inference *in, double n, Role role) {
    double plain[] = {n, 1 / n, sqrt(n), 1 / sqrt(n)};
    double worked[] = {n - 1, n + 1, 1 / (n - 1), 1 / (n + 1), 2 * n,   n / 2,       floor(n / 2),
                       2 / n, n * n, 1 / (n * n), log(n),      log2(n), 2 * M_PI / n};
    double extents[] = {n, n - 1, n + 1, 2 * n, floor(n / 2)};
    if (role == ANY_COUNT) return n >= SMALLEST_TELLING_SIZE && holds_any(&in->numbers, plain, 2);
    return holds_any(&in->numbers, plain, COUNT_OF(plain)) ||
           (role == OTHER_AXIS && holds_any(&in->numbers, worked, COUNT_OF(worked))) ||
           holds_any(&in->extents, extents, COUNT_OF(extents));
}

/* Axes that the export made equal are all read from one of them. So an axis that is never read may
 * be the twin of one that is, in another input with the same bound. */
static bool tie_twins(Inference *in, Sym axis) {
    Graph *g = in->g;
    Size *size = &in->sizes[axis];
    Sym bound = sym_int(g, in->bounds[axis].integer);
    Sym twin = SYM_ZERO;
    Sym fits = size->is_live ? SYM_ZERO : sym_equal(g, axis, bound);
    TRY(graph_spend(g, in->axes.count));
    for (size_t i = 0; i < in->axes.count && !size->is_read; i++) {
        Sym other = in->axes.items[i];
        if (!in->sizes[other].is_read || input_of(in, other) == input_of(in, axis) ||
            in->bounds[other].integer != in->bounds[axis].integer)
            continue;
        twin = other;
        fits = sym_or(g, fits, sym_equal(g, axis, other));
    }
    if (!twin) return true;
    if (!size->is_live && is_built_in(in, in->bounds[axis].real, ANY_COUNT)) hold(in, axis);
    size->is_live = true;
    graph_require_of(g, name_axis(g, axis), fits,
                     " is %lld, and the file may take it for another input's %lld; pass equal "
                     "sizes, or export with pteron.export. If they can differ, load with "
                     "trust_export (--trust-export, trustExport)",
                     axis, twin);
    return true;
}

static void weigh_size(Inference *in, Sym size) {
    if (!is_unproven(in, size) || in->sizes[size].is_weighed) return;
    in->sizes[size].is_weighed = true;
    Role role = in->sizes[size].is_spatial ? IMAGE_SIDE : OTHER_AXIS;
    if (is_built_in(in, in->bounds[size].real, in->sizes[size].axis == size ? role : ANY_COUNT))
        hold(in, size);
}

/* The product of each run of axes, as in `x.numel()` or the divisor of a mean. */
static void weigh_products(Inference *in, const Shape *shape) {
    for (int first = 0; first < shape->rank; first++) {
        double product = in->bounds[shape->dims[first]].real;
        for (int last = first + 1; last < shape->rank; last++) {
            product *= in->bounds[shape->dims[last]].real;
            if (in->sizes[shape->dims[first]].is_live || in->sizes[shape->dims[last]].is_live)
                break;
            for (int i = first; i <= last && is_built_in(in, product, ANY_COUNT); i++)
                if (is_unproven(in, shape->dims[i])) hold(in, shape->dims[i]);
        }
    }
}

/* As in `x.view(-1, x.shape[1])`: an axis goes, and its bound comes back as a constant. */
static void weigh_reshape(Inference *in, const Shape *from, const Shape *to) {
    for (int first = 0; first < from->rank; first++) {
        int64_t product = 1;
        for (int last = first; last < from->rank && !in->sizes[from->dims[last]].is_live; last++) {
            product = saturating_mul(product, in->bounds[from->dims[last]].integer);
            Sym constant = sym_int(in->g, product);
            for (int i = first; i <= last && has_size(to, constant) && !has_size(from, constant);
                 i++)
                if (is_unproven(in, from->dims[i]) && !has_size(to, from->dims[i]))
                    hold(in, from->dims[i]);
        }
    }
}

static void weigh_node(Inference *in, const Node *node) {
    for (int i = 0; i < node->shape.rank; i++)
        weigh_size(in, node->shape.dims[i]);
    if (node->primitive == PRIM_INPUT) weigh_products(in, &node->shape);
    if (!node->input_count) return;
    const Shape *from = &node->inputs[0]->shape;
    if (node->primitive == PRIM_REDUCE) weigh_products(in, from);
    if (node->primitive == PRIM_RESHAPE) weigh_reshape(in, from, &node->shape);
}

static void weigh_positions(Inference *in) {
    for (size_t i = 0; i < in->g->clues.count; i++) {
        const Clue *clue = &in->g->clues.items[i];
        if (clue->kind != CLUE_POSITION || !is_unproven(in, clue->size)) continue;
        const Size *axis = sole_axis(in, &clue->size, 1);
        double distance = fabs(clue->value);
        if (distance > (axis && axis->is_spatial ? WIDEST_BORDER : 1) && distance < INT32_MAX)
            hold(in, clue->size);
    }
}

static void note_use(Inference *in, const Node *node) {
    if (!node->input_count) return;
    const Shape *from = &node->inputs[0]->shape;
    Size *cut =
        node->primitive == PRIM_SLICE ? sole_axis(in, &from->dims[node->slice.axis], 1) : NULL;
    if (cut) cut->is_cut = true;
    for (int i = 0;
         (node->primitive == PRIM_CONV || node->primitive == PRIM_POOL) && i < SPATIAL_AXES; i++) {
        Size *axis = sole_axis(in, &from->dims[from->rank - 2 - i], 1);
        if (axis) axis->is_spatial = true;
    }
}

/* Where one axis already explains why an input is dynamic, nothing speaks for the others, and any
 * number could come from them. The sides of an image are let off: they vary together. */
static void hold_unexplained(Inference *in, const Shape *input) {
    bool is_explained = false;
    for (int i = 0; i < input->rank; i++)
        is_explained |= in->sizes[input->dims[i]].is_live;
    for (int i = 0; i < input->rank && is_explained; i++) {
        const Size *size = &in->sizes[input->dims[i]];
        if (is_unproven(in, input->dims[i]) && !size->is_spatial &&
            (in->has_free_number || size->is_cut))
            hold(in, input->dims[i]);
    }
}

bool hold_unproven_sizes(Frame *frame) {
    Graph *g = frame->g;
    Inference in = {frame, g, g->symbols.entries.count};
    TRY(in.sizes = ARENA_NEW(g->arena, Size, in.count));
    TRY(in.bounds = ARENA_NEW(g->arena, Number, in.count));
    symbols_fill_constants(&g->symbols, in.bounds);
    symbols_evaluate(&g->symbols, 0, read_bound, g, in.bounds);

    find_pinned_axes(&in);
    TRY(trace_axes(&in));
    prove_axes(&in);
    TRY(note_numbers(&in));
    for (size_t i = 0; i < in.axes.count; i++)
        TRY(tie_twins(&in, in.axes.items[i]));
    spread_life(&in);

    for (size_t i = 0; i < g->nodes.count; i++) {
        note_use(&in, g->nodes.items[i]);
        TRY(note_extents(&in, g->nodes.items[i]));
    }
    weigh_positions(&in);
    for (size_t i = 0; i < g->nodes.count; i++)
        weigh_node(&in, g->nodes.items[i]);
    for (size_t i = 0; i < g->nodes.count; i++)
        if (g->nodes.items[i]->primitive == PRIM_INPUT)
            hold_unexplained(&in, &g->nodes.items[i]->shape);
    return graph_ok(g);
}
