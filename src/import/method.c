/* Walks a method's instructions. A jump back makes a loop, and a jump forward that depends on the
 * inputs makes two guarded branches. */
#include <string.h>

#include "base/limits.h"
#include "format/vulkan.h"
#include "format/xnnpack.h"
#include "import/import.h"
#include "import/loop.h"
#include "import/operators.h"
#include "import/signature.h"
#include "import/unproven_sizes.h"

typedef struct Walk {
    Graph *g;
    const PteMethod *method;
    Frame frame;
    Signature signature;
    uint32_t *loop_ends; /* by instruction: the jump back to it, or 0 */
    int nesting;
} Walk;

static bool walk_range(Walk *walk, uint32_t start, uint32_t end);

static void declare_tensor_input(Walk *walk, uint32_t index, int32_t value) {
    Graph *g = walk->g;
    const FileTensor *tensor = frame_declared(&walk->frame, value);
    Node node = {PRIM_INPUT, dtype_computed(tensor->dtype), declared_shape(g, tensor),
                 graph_holds_wide(g, tensor->dtype), .index = index};
    /* No axis with a bound below 2 can be dynamic. Only a signature says which of the rest are. */
    for (int axis = 0; axis < tensor->rank && tensor->is_dynamic; axis++) {
        if (tensor->sizes[axis] < 2) continue;
        node.shape.dims[axis] =
            walk->method->signature
                ? signature_size(&walk->signature, index, axis, tensor->sizes[axis])
                : sym_leaf(&g->symbols, SYM_INPUT_SIZE, index, sym_int(g, axis), false);
        const Pte *pte = walk->frame.pte;
        g->lists_clues = !walk->method->signature && !pte->is_trusted && !pte->is_lone_blob;
    }
    frame_set_tensor(&walk->frame, value, graph_add(g, node, NULL, 0));
}

static bool declare_inputs(Walk *walk) {
    Graph *g = walk->g;
    for (uint32_t i = 0; i < walk->method->inputs.count; i++) {
        int32_t value = walk->method->inputs.items[i];
        const FileValue *declared = &walk->method->values.items[value];
        Port port = {.info = describe_value(declared)};
        if (port.info.kind == PTERON_VALUE_STRING) port.string = declared->string;
        port.takes_anything = walk->frame.pte->is_trusted && !walk->method->signature;
        TRY(LIST_PUSH(g->arena, &g->inputs, port));
        if (port.info.kind == PTERON_VALUE_TENSOR) declare_tensor_input(walk, i, value);
        if (port.info.kind == PTERON_VALUE_NUMBER)
            frame_set_number(
                &walk->frame, value,
                sym_leaf(&g->symbols, SYM_INPUT_ITEM, i, SYM_ZERO, declared->kind == FILE_REAL));
    }
    return graph_ok(g);
}

/* A number that no instruction reads was traced as a constant, so no other value is right. */
static void require_traced_numbers(Walk *walk) {
    Graph *g = walk->g;
    g->cursor.origins = (Origins){0};
    for (uint32_t i = 0; i < walk->method->inputs.count; i++) {
        int32_t value = walk->method->inputs.items[i];
        const Slot *slot = &walk->frame.slots[value];
        if (g->inputs.items[i].info.kind != PTERON_VALUE_NUMBER || slot->was_read) continue;
        Sym traced = literal_number(g, &walk->method->values.items[value]);
        graph_require(g, sym_equal(g, slot->number, traced),
                      "input %lld was fixed at export; pass the value that it was exported with",
                      sym_int(g, i), SYM_ZERO);
    }
}

static bool declare_outputs(Walk *walk) {
    Graph *g = walk->g;
    for (uint32_t i = 0; i < walk->method->outputs.count; i++) {
        int32_t value = walk->method->outputs.items[i];
        const FileValue *declared = &walk->method->values.items[value];
        if (declared->kind == FILE_LITERALS || declared->kind == FILE_REFERENCES)
            return FAIL(g->error, UNSUPPORTED, "output %u is a list; return its items instead", i);
        Port port = {.info = describe_value(declared)};
        if (port.info.kind == PTERON_VALUE_TENSOR) port.node = frame_tensor(&walk->frame, value);
        if (port.info.kind == PTERON_VALUE_NUMBER) port.number = frame_number(&walk->frame, value);
        if (port.info.kind == PTERON_VALUE_STRING) port.string = declared->string;
        TRY(LIST_PUSH(g->arena, &g->outputs, port));
    }
    return graph_ok(g);
}

/* A tensor is true if all its elements are. */
static Sym condition_of(Walk *walk, int32_t value) {
    Graph *g = walk->g;
    if (walk->method->values.items[value].kind != FILE_TENSOR)
        return sym_not(g, sym_not(g, frame_number(&walk->frame, value)));
    Node *x = frame_tensor(&walk->frame, value);
    if (element_count(g, x) == SYM_ONE) return sym_not(g, sym_not(g, build_item(g, x, SYM_ZERO)));
    Node *falsehoods = build_reduce(g, build_unary(g, OP_IS_ZERO, x), OP_ADD, ~0U);
    return sym_not(g, build_item(g, falsehoods, SYM_ZERO));
}

static bool walk_nested(Walk *walk, uint32_t start, uint32_t end) {
    if (walk->nesting > MAX_NESTING)
        return FAIL(walk->g->error, UNSUPPORTED,
                    "branches and loops nest more than %d deep; flatten them", MAX_NESTING);
    OpenLoop *outer = walk->frame.open_loop;
    walk->frame.open_loop = NULL;
    walk->nesting++;
    TRY(walk_range(walk, start, end));
    walk->nesting--;
    bool is_closed = !walk->frame.open_loop;
    walk->frame.open_loop = outer;
    return is_closed || FAIL(walk->g->error, FORMAT, "a while_loop has no end; export it again");
}

static bool find_loops(Walk *walk) {
    const PteMethod *method = walk->method;
    TRY(walk->loop_ends = ARENA_NEW(walk->g->arena, uint32_t, method->instruction_count));
    for (uint32_t at = 0; at < method->instruction_count; at++)
        if (method->instructions[at].kind == INSTRUCTION_JUMP_IF_FALSE &&
            method->instructions[at].target < at)
            walk->loop_ends[method->instructions[at].target] = at;
    return true;
}

static bool walk_loop(Walk *walk, uint32_t *at) {
    uint32_t head = *at;
    uint32_t jump = walk->loop_ends[head];
    *at = jump + 1;
    FileLoop loop;
    return file_loop_begin(&loop, &walk->frame, walk->method, jump) &&
           walk_nested(walk, head, jump) && file_loop_end(&loop);
}

/* What the two branches of a cond left in a value that at least one of them changed. */
typedef struct Outcome {
    int32_t value;
    bool is_changed[2];
    Slot slots[2];
} Outcome;

typedef struct Cond {
    Sym condition;
    Table by_value;
    LIST(Outcome *) outcomes;
} Cond;

/* Changes are undone from the newest, so the first that is seen is the outcome. */
static bool note_outcome(Cond *cond, int branch, int32_t value, Slot slot, Arena *arena) {
    Outcome *outcome = table_get(&cond->by_value, &value, sizeof value);
    if (!outcome) {
        TRY(outcome = arena_copy(arena, &(Outcome){.value = value}, sizeof *outcome));
        TRY(table_put(arena, &cond->by_value, &value, sizeof value, outcome) &&
            LIST_PUSH(arena, &cond->outcomes, outcome));
    }
    if (!outcome->is_changed[branch]) outcome->slots[branch] = slot;
    outcome->is_changed[branch] = true;
    return true;
}

/* Branch 0 runs if the condition is true. The frame is left as it was. */
static bool walk_branch(Walk *walk, Cond *cond, int branch, uint32_t start, uint32_t end) {
    Graph *g = walk->g;
    Frame *frame = &walk->frame;
    size_t outer_changes = frame->changes.count;
    Sym outer_guard = g->cursor.guard;
    size_t outer_states = g->states.count;

    Sym is_taken = branch == 0 ? cond->condition : sym_not(g, cond->condition);
    g->cursor.guard = sym_and(g, outer_guard, is_taken);
    frame->open_branches++;
    TRY(walk_nested(walk, start, end));
    frame->open_branches--;
    while (frame->changes.count > outer_changes) {
        Slot undone;
        int32_t value = frame_undo(frame, &undone);
        if (value >= 0) TRY(note_outcome(cond, branch, value, undone, g->arena));
    }
    leave_guard(g, outer_guard, outer_states);
    return true;
}

static void merge_branches(Walk *walk, const Cond *cond) {
    Graph *g = walk->g;
    Frame *frame = &walk->frame;
    for (size_t i = cond->outcomes.count; i-- > 0;) {
        const Outcome *outcome = cond->outcomes.items[i];
        int32_t value = outcome->value;
        Slot a = outcome->is_changed[0] ? outcome->slots[0] : frame->slots[value];
        Slot b = outcome->is_changed[1] ? outcome->slots[1] : frame->slots[value];
        if (!a.is_written || !b.is_written) continue;
        if (a.node)
            frame_set_tensor(frame, value, build_choose(g, cond->condition, a.node, b.node));
        else
            frame_set_number(frame, value, sym_select(g, cond->condition, a.number, b.number));
    }
}

/* torch.cond is a jump to the second branch, and a jump over it at the end of the first. */
static bool walk_jump(Walk *walk, uint32_t *at, uint32_t end) {
    Graph *g = walk->g;
    const Instruction *jump = &walk->method->instructions[*at];
    if (jump->target <= *at)
        return FAIL(g->error, UNSUPPORTED, "a loop is neither a map nor a scan; make it one");
    graph_begin_operator(g, (Origin){"cond", *at, -1});
    Sym condition = condition_of(walk, jump->source);
    TRY(graph_ok(g));
    if (sym_is_constant(&g->symbols, condition)) {
        *at = condition == SYM_ZERO ? jump->target : *at + 1;
        return true;
    }

    bool is_forward = jump->target > *at + 1 && jump->target <= end;
    const Instruction *over = is_forward ? &walk->method->instructions[jump->target - 1] : NULL;
    if (!over || over->kind != INSTRUCTION_JUMP_IF_FALSE || over->target < jump->target ||
        over->target > end || condition_of(walk, over->source) != SYM_ZERO)
        return FAIL(g->error, UNSUPPORTED, "a jump is not that of a torch.cond; make it one");

    Cond cond = {.condition = condition};
    TRY(walk_branch(walk, &cond, 0, *at + 1, jump->target - 1));
    TRY(walk_branch(walk, &cond, 1, jump->target, over->target));
    merge_branches(walk, &cond);
    *at = over->target;
    return graph_ok(g);
}

static bool walk_instruction(Walk *walk, uint32_t at) {
    const Instruction *instruction = &walk->method->instructions[at];
    Frame *frame = &walk->frame;
    switch (instruction->kind) {
    case INSTRUCTION_KERNEL:
        return import_operator(frame, (Origin){instruction->name, at, -1}, instruction->arguments);
    case INSTRUCTION_DELEGATE:
        if (strcmp(instruction->delegate->backend, VULKAN_BACKEND) == 0)
            return import_vulkan_call(frame, walk->method, at);
        if (strcmp(instruction->delegate->backend, XNNPACK_BACKEND) == 0)
            return import_xnnpack_call(frame, at, instruction);
        return FAIL(walk->g->error, UNSUPPORTED, "%s is not supported",
                    instruction->delegate->backend);
    case INSTRUCTION_MOVE:
        if (marks_assertion(instruction))
            signature_assert(&walk->signature, at);
        else
            frame_copy(frame, (int32_t)instruction->target, frame, instruction->source);
        return graph_ok(walk->g);
    default: return true;
    }
}

static bool walk_range(Walk *walk, uint32_t start, uint32_t end) {
    for (uint32_t at = start; at < end;) {
        TRY(graph_spend(walk->g, 1 + (uint64_t)walk->method->instructions[at].arguments.count));
        if (walk->loop_ends[at] && walk->loop_ends[at] < end)
            TRY(walk_loop(walk, &at));
        else if (walk->method->instructions[at].kind == INSTRUCTION_JUMP_IF_FALSE)
            TRY(walk_jump(walk, &at, end));
        else
            TRY(walk_instruction(walk, at++));
    }
    return true;
}

bool import_method(const Pte *pte, const PteMethod *method, Graph *g) {
    Walk walk = {.g = g, .method = method};
    TRY(frame_init(&walk.frame, g, pte, method->values));
    TRY(signature_open(&walk.signature, &walk.frame, method) && declare_inputs(&walk));
    signature_require(&walk.signature);
    TRY(find_loops(&walk) && walk_nested(&walk, 0, method->instruction_count));
    TRY(declare_outputs(&walk));
    require_traced_numbers(&walk);
    if (g->lists_clues) TRY(hold_unproven_sizes(&walk.frame));
    g->lists_clues = false;
    frame_finish(&walk.frame);
    return graph_tidy(g);
}
