#include "import/call.h"

#include "import/hidden_int64.h"

static const FileValue NONE = {.kind = FILE_NONE};

static int32_t index_at(Indices indices, int position) {
    return position >= 0 && (uint32_t)position < indices.count ? indices.items[position] : -1;
}

static int32_t value_at(const Call *c, int index) {
    return index_at(c->arguments, index);
}

static const FileValue *argument(const Call *c, int index) {
    int32_t value = value_at(c, index);
    return value < 0 ? &NONE : &c->frame->values.items[value];
}

bool arg_is_none(const Call *c, int index) {
    return argument(c, index)->kind == FILE_NONE;
}

bool arg_is_tensor(const Call *c, int index) {
    return argument(c, index)->kind == FILE_TENSOR;
}

bool arg_is_list(const Call *c, int index) {
    return argument(c, index)->kind == FILE_LITERALS || argument(c, index)->kind == FILE_REFERENCES;
}

static Node *seen_part(Call *c, int32_t value) {
    Node *x = frame_tensor(c->frame, value);
    if (c->part == PART_WHOLE || !node_is_float(x)) return x;
    if (frame_declared(c->frame, value)->is_complex)
        return build_select(c->g, x, -1, c->part == PART_REAL ? SYM_ZERO : SYM_ONE);
    return c->part == PART_REAL ? x : build_fill(c->g, SYM_ZERO, DTYPE_F32, x->shape);
}

Node *arg_tensor(Call *c, int index) {
    return seen_part(c, value_at(c, index));
}

Node *arg_optional_tensor(Call *c, int index) {
    return arg_is_none(c, index) ? NULL : arg_tensor(c, index);
}

Node *arg_mutable_tensor(Call *c, int index) {
    return frame_mutable_tensor(c->frame, value_at(c, index));
}

void arg_store(Call *c, int index, Node *node) {
    frame_set_tensor(c->frame, value_at(c, index), node);
}

const FileTensor *arg_declared(Call *c, int index) {
    return frame_declared(c->frame, value_at(c, index));
}

Node *arg_operand(Call *c, int index, DType dtype) {
    if (c->part == PART_IMAGINARY && arg_is_tensor(c, index) && !arg_declared(c, index)->is_complex)
        return build_fill(c->g, SYM_ZERO, dtype, arg_tensor(c, index)->shape);
    /* An integer that is about to become a float need not fit 32 bits. */
    if (arg_is_tensor(c, index) && !frame_is_scalar_constant(c->frame, value_at(c, index)))
        return build_promote(c->g, arg_tensor(c, index), dtype);
    return build_fill(c->g, arg_number(c, index), dtype, (Shape){0});
}

Node *arg_promoted(Call *c, int index) {
    return arg_operand(c, index, result_dtype(c));
}

static Number known_at_load(Graph *g, Sym number) {
    if (!sym_is_constant(&g->symbols, number))
        graph_fail(g, PTERON_ERROR_UNSUPPORTED,
                   "an axis, step or option is computed at run time; make it a constant");
    return sym_entry(&g->symbols, number)->constant;
}

static Sym number_at(Call *c, int index) {
    return frame_number(c->frame, value_at(c, index));
}

Sym arg_number(Call *c, int index) {
    if (c->part == PART_IMAGINARY) return SYM_ZERO;
    Sym number = number_at(c, index);
    graph_note_clue(c->g, CLUE_NUMBER, SYM_ZERO, number);
    return number;
}

Sym arg_size(Call *c, int index) {
    return sym_as_integer(c->g, number_at(c, index));
}

Sym arg_size_or(Call *c, int index, Sym fallback) {
    return arg_is_none(c, index) ? fallback : arg_size(c, index);
}

int64_t arg_int(Call *c, int index) {
    return known_at_load(c->g, number_at(c, index)).integer;
}

bool arg_flag(Call *c, int index) {
    return !arg_is_none(c, index) && arg_int(c, index) != 0;
}

bool arg_equals(Call *c, int index, double value) {
    if (arg_is_none(c, index) || arg_is_tensor(c, index)) return false;
    Sym number = number_at(c, index);
    const SymEntry *entry = sym_entry(&c->g->symbols, number);
    return entry->op == SYM_CONSTANT && entry->constant.real == value;
}

const char *arg_string(Call *c, int index) {
    if (argument(c, index)->kind == FILE_STRING) return argument(c, index)->string;
    if (!arg_is_none(c, index)) GRAPH_INVALID(c->g, "an argument should be a string and is not");
    return "";
}

int list_length(Call *c, int index) {
    const FileValue *list = argument(c, index);
    if (list->kind == FILE_LITERALS) return (int)list->literals.count;
    if (list->kind == FILE_REFERENCES) return (int)list->references.count;
    return list->kind != FILE_NONE;
}

int32_t list_value(Call *c, int index, int item) {
    const FileValue *list = argument(c, index);
    if (list->kind == FILE_REFERENCES) return index_at(list->references, item);
    return item == 0 ? value_at(c, index) : -1;
}

Sym list_number(Call *c, int index, int item) {
    const FileValue *list = argument(c, index);
    if (list->kind != FILE_LITERALS) return frame_number(c->frame, list_value(c, index, item));
    return literal_number(c->g, (uint32_t)item < list->literals.count ? &list->literals.items[item]
                                                                      : &NONE);
}

Sym list_size(Call *c, int index, int item) {
    return sym_as_integer(c->g, list_number(c, index, item));
}

int64_t list_int(Call *c, int index, int item) {
    return known_at_load(c->g, list_number(c, index, item)).integer;
}

Node *list_tensor(Call *c, int index, int item) {
    int32_t value = list_value(c, index, item);
    if (value < 0 || c->frame->values.items[value].kind == FILE_NONE) return NULL;
    return seen_part(c, value);
}

const FileTensor *list_declared(Call *c, int index, int item) {
    return frame_declared(c->frame, list_value(c, index, item));
}

Shape arg_shape(Call *c, int index) {
    Shape shape = {0};
    for (int i = 0; i < list_length(c, index) && graph_ok(c->g); i++)
        shape = shape_insert(c->g, shape, shape.rank, list_size(c, index, i));
    return shape;
}

unsigned arg_axes(Call *c, int index, int rank) {
    unsigned axes = 0;
    for (int i = 0; i < list_length(c, index); i++)
        axes |= 1U << normalize_axis(c->g, list_int(c, index, i), rank);
    return axes ? axes : (1U << rank) - 1;
}

unsigned arg_unit_axes(Call *c, int index, int rank) {
    unsigned axes = arg_axes(c, index, rank);
    for (int axis = 0; axis < MAX_RANK; axis++)
        if (arg_declared(c, 0)->sizes[axis] != 1) axes &= ~(1U << axis);
    return axes;
}

const FileTensor *result_declared(Call *c, int index) {
    return frame_declared(c->frame, index_at(c->results, index));
}

DType result_dtype(Call *c) {
    return frame_dtype(c->frame, index_at(c->results, 0));
}

int result_rank(Call *c) {
    return result_declared(c, 0)->rank - result_declared(c, 0)->is_complex;
}

bool result_is_empty(Call *c, int index) {
    const FileTensor *declared = result_declared(c, index);
    return product_of(declared->sizes, declared->rank) == 0;
}

void allow_half(const Call *c) {
    for (size_t i = c->first_node; i < c->g->nodes.count; i++) {
        Node *node = c->g->nodes.items[i];
        node->allows_half = node_is_product(node) || node->primitive == PRIM_ATTENTION;
    }
}

void set_result(Call *c, int index, Node *node) {
    DType dtype = result_declared(c, index)->dtype;
    if (!graph_ok(c->g)) return;
    if (c->part == PART_REAL) c->real_parts[index] = node;
    if (c->part == PART_REAL || (c->part == PART_IMAGINARY && !c->real_parts[index])) return;
    if (c->part == PART_IMAGINARY) node = build_pairs(c->g, c->real_parts[index], node);
    if (dtype == DTYPE_F16 || dtype == DTYPE_BF16) allow_half(c);
    if (dtype == DTYPE_I32 && c->frame->hides_int64) node = check_hidden_growth(c, node);
    frame_set_tensor(c->frame, index_at(c->results, index), node);
}

Node *set_number_result(Call *c, Sym number) {
    if (index_at(c->results, 0) < 0) return GRAPH_INVALID(c->g, "it has no result");
    frame_set_number(c->frame, c->results.items[0], number);
    return NULL;
}

Sym wrap_index(Graph *g, Sym index, Sym size) {
    graph_note_clue(g, CLUE_POSITION, size, index);
    return sym_select(g, sym_less(g, index, SYM_ZERO), sym_add(g, index, size), index);
}
