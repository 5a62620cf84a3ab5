#include "import/frame.h"

/* With share_mutable_buffers, the exporter puts the state of all methods in this arena. */
enum { SHARED_STATE_ARENA = 2 };

/* What lies at an address of the exporter's memory plan. Values and states count from 1 here. */
typedef struct Address {
    Slot latest;
    uint32_t initial; /* the first value here that has data */
    uint32_t state;   /* the first of the frame's that is here */
} Address;

static bool is_empty(const FileTensor *tensor) {
    return product_of(tensor->sizes, tensor->rank) == 0;
}

/* NULL, with the graph failed, if memory ran out. */
static Address *address_of(Frame *frame, const FileTensor *tensor) {
    Arena *arena = frame->g->arena;
    uint64_t key[] = {tensor->arena, tensor->arena_offset};
    Address *address = table_get(&frame->addresses, key, sizeof key);
    if (address) return address;
    address = ARENA_NEW(arena, Address, 1);
    if (address && table_put(arena, &frame->addresses, key, sizeof key, address)) return address;
    error_set_out_of_memory(frame->g->error);
    return NULL;
}

bool frame_init(Frame *frame, Graph *g, const Pte *pte, FileValues values) {
    *frame = (Frame){g, pte, values, .slots = ARENA_NEW(g->arena, Slot, values.count)};
    for (uint32_t i = values.count; i-- > 0;) {
        const FileValue *value = &values.items[i];
        if (value->kind != FILE_TENSOR || !value->tensor->is_planned || !value->tensor->has_data ||
            is_empty(value->tensor))
            continue;
        Address *address = address_of(frame, value->tensor);
        TRY(address);
        address->initial = i + 1;
    }
    return frame->slots;
}

static void change(Frame *frame, int32_t value, Slot *slot, Slot contents) {
    if (frame->open_branches &&
        !LIST_PUSH(frame->g->arena, &frame->changes, (Change){value, slot, *slot}))
        error_set_out_of_memory(frame->g->error);
    contents.was_read = slot->was_read;
    *slot = contents;
}

int32_t frame_undo(Frame *frame, Slot *out_undone) {
    Change newest = frame->changes.items[--frame->changes.count];
    *out_undone = *newest.slot;
    newest.before.was_read = newest.slot->was_read;
    *newest.slot = newest.before;
    return newest.value;
}

Shape declared_shape(Graph *g, const FileTensor *tensor) {
    Shape shape = {.rank = tensor->rank};
    for (int i = 0; i < tensor->rank; i++)
        shape.dims[i] = sym_int(g, tensor->sizes[i]);
    return shape;
}

Sym declared_width(Graph *g, const FileTensor *tensor) {
    return sym_int(g, tensor->rank ? tensor->sizes[tensor->rank - 1] : 1);
}

static Shape stored_shape(Graph *g, const FileTensor *tensor) {
    Shape shape = {.rank = tensor->rank};
    for (int i = 0; i < tensor->rank; i++)
        shape.dims[i] = sym_int(g, tensor->sizes[tensor->order[i]]);
    return shape;
}

static Node *from_stored_order(Graph *g, Node *stored, const FileTensor *tensor) {
    return build_unpermute(g, stored, tensor->order);
}

const FileTensor *frame_declared(Frame *frame, int32_t value) {
    static const FileTensor SCALAR = {0};
    if (value >= 0 && frame->values.items[value].kind == FILE_TENSOR)
        return frame->values.items[value].tensor;
    GRAPH_INVALID(frame->g, "an argument should be a tensor and is not");
    return &SCALAR;
}

DType frame_dtype(Frame *frame, int32_t value) {
    DType dtype = frame_declared(frame, value)->dtype;
    return dtype == DTYPE_I32 && frame->hides_int64 ? DTYPE_I64 : dtype;
}

bool frame_is_scalar_constant(Frame *frame, int32_t value) {
    const FileTensor *tensor = frame_declared(frame, value);
    return tensor->rank == 0 && tensor->has_data && !tensor->missing_key && !tensor->is_planned &&
           !frame->slots[value].is_written;
}

bool frame_read(Frame *frame, FileRange range, void *into) {
    enum { WORK_OF_A_READ = 32 }; /* a system call, beside an instruction's 1 */
    return graph_spend(frame->g, WORK_OF_A_READ) &&
           pte_read(frame->pte, range, into, frame->g->error);
}

static Sym read_element(Frame *frame, const FileTensor *tensor, int64_t index) {
    Graph *g = frame->g;
    uint8_t element[sizeof(int64_t)];
    FileRange range = {tensor->data.file, tensor->data.offset + dtype_bytes(tensor->dtype, index),
                       dtype_bytes(tensor->dtype, 1)};
    if (!frame_read(frame, range, element)) return SYM_ZERO;
    return dtype_is_float(tensor->dtype)
               ? sym_real(g, dtype_read_real(tensor->dtype, element, 0))
               : sym_int(g, dtype_read_integer(tensor->dtype, element, 0));
}

static void note_elements(Frame *frame, const FileTensor *tensor) {
    enum { MOST_ELEMENTS = 4 };
    int64_t count = product_of(tensor->sizes, tensor->rank);
    for (int64_t i = 0; frame->g->lists_clues && count <= MOST_ELEMENTS && i < count; i++)
        graph_note_clue(frame->g, count == 1 ? CLUE_NUMBER : CLUE_ELEMENT, SYM_ZERO,
                        read_element(frame, tensor, i));
}

/* A larger one is not worth reading at import, and is held in 64 bits. */
static void tighten_bound(Frame *frame, Node *constant) {
    enum { MOST_BYTES = 1 << 16, PIECE = 512 };
    FileRange range = constant->constant.range;
    if (!graph_ok(frame->g) || range.size > MOST_BYTES) return;
    double bound = 1;
    for (uint64_t done = 0; done < range.size; done += sizeof(int64_t[PIECE])) {
        int64_t piece[PIECE];
        uint64_t size = MIN(range.size - done, sizeof piece);
        if (!frame_read(frame, (FileRange){range.file, range.offset + done, size}, piece)) return;
        bound = MAX(bound, dtype_bound(DTYPE_I64, piece, size / sizeof *piece));
    }
    constant->constant.bound = bound;
}

static Node *make_constant(Frame *frame, const FileTensor *tensor) {
    Graph *g = frame->g;
    if (tensor->missing_key)
        return graph_fail(g, PTERON_ERROR_IO,
                          "the weight '%s' is in a .ptd file that was not given; pass every .ptd "
                          "that was exported with the program",
                          tensor->missing_key);

    note_elements(frame, tensor);
    /* `x * 2` is exported with the 2 as a tensor. As a number it takes no binding. */
    if (tensor->rank == 0)
        return build_held_as(
            g, build_fill(g, read_element(frame, tensor, 0), tensor->dtype, (Shape){0}),
            tensor->dtype);
    Node *stored = build_constant(g, tensor->data, tensor->dtype, stored_shape(g, tensor));
    if (tensor->dtype == DTYPE_I64) tighten_bound(frame, stored);
    return from_stored_order(g, stored, tensor);
}

static Node *add_state(Frame *frame, int32_t value, Shape shape, State state) {
    Graph *g = frame->g;
    StateSlot slot = {value, (uint32_t)g->states.count};
    Node node = {PRIM_STATE, dtype_computed(state.initial_dtype), shape,
                 graph_holds_wide(g, state.initial_dtype), .index = slot.state};
    state.before = state.after = graph_add(g, node, NULL, 0);
    if (!LIST_PUSH(g->arena, &g->states, state) || !LIST_PUSH(g->arena, &frame->states, slot))
        error_set_out_of_memory(g->error);

    const FileTensor *tensor = frame_declared(frame, value);
    Address *address = tensor->is_planned && graph_ok(g) ? address_of(frame, tensor) : NULL;
    if (address && !address->state) address->state = (uint32_t)frame->states.count;
    return state.before;
}

static Node *add_planned_state(Frame *frame, int32_t value, const Address *address) {
    /* What was read can be a view of the buffer, and then only the buffer has the initial value. */
    if (!frame_declared(frame, value)->has_data && address->initial)
        value = (int32_t)address->initial - 1;
    const FileTensor *tensor = frame_declared(frame, value);
    if (tensor->missing_key) return make_constant(frame, tensor);
    State state = {.initial = tensor->data, .initial_dtype = tensor->dtype};
    if (tensor->arena == SHARED_STATE_ARENA) state.shared_key = tensor->arena_offset + 1;
    Node *stored = add_state(frame, value, stored_shape(frame->g, tensor), state);
    return from_stored_order(frame->g, stored, tensor);
}

/* A planned tensor that no instruction wrote is a view of what lies at its address: the exporter
 * emits nothing for a static view. If nothing lies there yet, it is state. */
static Node *find_at_address(Frame *frame, int32_t value) {
    const FileTensor *tensor = frame_declared(frame, value);
    const Address *address = address_of(frame, tensor);
    if (!address) return &frame->g->placeholder;
    Node *base = address->latest.node;
    if (!base && address->state) {
        StateSlot slot = frame->states.items[address->state - 1];
        base = from_stored_order(frame->g, frame->g->states.items[slot.state].before,
                                 frame_declared(frame, slot.value));
    }
    if (!base) base = add_planned_state(frame, value, address);
    return build_reshape(frame->g, base, declared_shape(frame->g, tensor));
}

Node *frame_tensor(Frame *frame, int32_t value) {
    Graph *g = frame->g;
    const FileTensor *tensor = frame_declared(frame, value);
    if (!graph_ok(g)) return &g->placeholder;
    Slot *slot = &frame->slots[value];
    if (slot->node) return slot->node;
    if (is_empty(tensor)) return build_fill(g, SYM_ZERO, tensor->dtype, declared_shape(g, tensor));
    if (slot->is_withheld)
        return graph_fail(
            g, PTERON_ERROR_UNSUPPORTED,
            "the program uses a result that Pteron does not keep: one that serves only "
            "gradients, or one from within a while_loop; use just an operator's first "
            "result, and export loops with no delegate");
    if (tensor->is_planned) return find_at_address(frame, value);
    if (!tensor->has_data) return GRAPH_INVALID(g, "it reads a tensor that nothing has written");
    change(frame, value, slot, (Slot){.node = make_constant(frame, tensor)});
    return slot->node;
}

Node *frame_variable(Frame *frame, int32_t value) {
    Graph *g = frame->g;
    Node *initial = frame_tensor(frame, value);
    DType dtype = frame_dtype(frame, value);
    Node *variable = build_blank_variable(g, dtype, graph_holds_wide(g, dtype), initial->shape);
    build_assignment(g, variable, initial);
    return variable;
}

Sym literal_number(Graph *g, const FileValue *value) {
    if (value->kind == FILE_REAL) return sym_real(g, value->real);
    if (value->kind == FILE_INT || value->kind == FILE_BOOL) return sym_int(g, value->integer);
    GRAPH_INVALID(g, "an argument should be a number and is not");
    return SYM_ZERO;
}

Sym frame_number(Frame *frame, int32_t value) {
    if (value < 0) return literal_number(frame->g, &(FileValue){.kind = FILE_NONE});
    const FileValue *declared = &frame->values.items[value];
    if (declared->kind == FILE_TENSOR)
        return frame_is_scalar_constant(frame, value)
                   ? read_element(frame, declared->tensor, 0)
                   : build_item(frame->g, frame_tensor(frame, value), SYM_ZERO);
    Slot *slot = &frame->slots[value];
    slot->was_read = true;
    return slot->is_written ? slot->number : literal_number(frame->g, declared);
}

void frame_set_tensor(Frame *frame, int32_t value, Node *node) {
    Graph *g = frame->g;
    const FileTensor *tensor = frame_declared(frame, value);
    if (!graph_ok(g)) return;
    if (node->shape.rank != tensor->rank) {
        GRAPH_INVALID(g, "its result has rank %d, and the file says %d", node->shape.rank,
                      tensor->rank);
        return;
    }
    for (int i = 0; i < tensor->rank && !tensor->is_dynamic; i++)
        graph_require_equal(
            g, node->shape.dims[i], sym_int(g, tensor->sizes[i]),
            "a size comes to %lld, and the export fixed it at %lld; pass sizes nearer "
            "to the export's example, or export again");

    Slot written = {build_held_as(g, node, frame_dtype(frame, value)), .is_written = true};
    change(frame, value, &frame->slots[value], written);
    Address *address = tensor->is_planned && !is_empty(tensor) ? address_of(frame, tensor) : NULL;
    if (address) change(frame, -1, &address->latest, written);
}

void frame_set_number(Frame *frame, int32_t value, Sym number) {
    FileValueKind kind = frame->values.items[value].kind;
    if (kind != FILE_INT && kind != FILE_BOOL && kind != FILE_REAL)
        GRAPH_INVALID(frame->g, "its result should be a number and is not");
    change(frame, value, &frame->slots[value], (Slot){.number = number, .is_written = true});
}

void frame_copy(Frame *to_frame, int32_t to, Frame *from_frame, int32_t from) {
    FileValueKind kind = to_frame->values.items[to].kind;
    if (kind == FILE_TENSOR)
        frame_set_tensor(to_frame, to, frame_tensor(from_frame, from));
    else if (kind != FILE_NONE)
        frame_set_number(to_frame, to, frame_number(from_frame, from));
}

void frame_set_state(Frame *frame, int32_t value, const FileTensor *initial) {
    State state = {.initial = initial->data, .initial_dtype = initial->dtype};
    Shape shape = declared_shape(frame->g, initial);
    frame_set_tensor(frame, value, add_state(frame, value, shape, state));
}

Node *frame_mutable_tensor(Frame *frame, int32_t value) {
    Node *node = frame_tensor(frame, value);
    if (node->primitive == PRIM_CONSTANT) {
        State state = {.initial = node->constant.range, .initial_dtype = node->constant.dtype};
        node = add_state(frame, value, node->shape, state);
        frame_set_tensor(frame, value, node);
    }
    return node;
}

void frame_finish(Frame *frame) {
    Graph *g = frame->g;
    for (size_t i = 0; i < frame->states.count && graph_ok(g); i++) {
        StateSlot slot = frame->states.items[i];
        const FileTensor *tensor = frame_declared(frame, slot.value);
        const Address *address = tensor->is_planned ? address_of(frame, tensor) : NULL;
        Node *after = address ? address->latest.node : frame->slots[slot.value].node;
        if (!after) continue;
        after = build_permute(g, build_reshape(g, after, declared_shape(g, tensor)), tensor->order);

        State *state = &g->states.items[slot.state];
        after =
            build_reshape(g, build_promote(g, after, state->before->dtype), state->before->shape);
        state->after = after;
    }
}

void leave_guard(Graph *g, Sym outer_guard, size_t first_state) {
    Sym guard = g->cursor.guard;
    g->cursor.guard = outer_guard;
    for (size_t i = first_state; i < g->states.count && guard != outer_guard; i++) {
        State *state = &g->states.items[i];
        state->after = build_choose(g, guard, state->after, state->before);
    }
}

bool frame_is_blank(Frame *frame, int32_t value) {
    const FileTensor *tensor = frame_declared(frame, value);
    return graph_ok(frame->g) && !frame->slots[value].node && tensor->arena != SHARED_STATE_ARENA;
}
