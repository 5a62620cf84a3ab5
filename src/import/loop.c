#include "import/loop.h"

#include <string.h>

static bool is_call(const Instruction *instruction, const char *name, uint32_t argument_count) {
    return instruction->kind == INSTRUCTION_KERNEL && strcmp(instruction->name, name) == 0 &&
           instruction->arguments.count == argument_count;
}

/* A turn starts by selecting a row. It ends by storing its results, counting and comparing. */
bool loop_begin(Loop *loop, Frame *frame, const PteMethod *method, uint32_t jump) {
    Graph *g = frame->g;
    const Instruction *instructions = method->instructions;
    uint32_t head = instructions[jump].target;
    if (jump - head < 3 || !is_call(&instructions[head], "aten::select_copy.int_out", 5) ||
        !is_call(&instructions[jump - 1], "executorch_prim::eq.Scalar", 3))
        return FAIL(g->error, UNSUPPORTED, "a loop is neither a map nor a scan; make it one");

    const int32_t *compared = instructions[jump - 1].arguments.items;
    *loop =
        (Loop){frame,
               .counter = compared[0],
               .length = frame_number(frame, compared[1]),
               .most_turns = frame_declared(frame, instructions[head].arguments.items[0])->sizes[0],
               .outer_guard = g->cursor.guard,
               .first_state = g->states.count};
    graph_require(g, sym_at_most(g, loop->length, sym_int(g, loop->most_turns)),
                  "a loop has %lld turns and was exported for %lld; pass a shorter input",
                  loop->length, sym_int(g, loop->most_turns));

    for (const Instruction *store = &instructions[jump - 3];; store--) {
        bool is_stacked = is_call(store, "executorch_prim::et_copy_index.tensor", 3);
        if (!is_stacked && !is_call(store, "aten::copy_", 4)) return graph_ok(g);
        const int32_t *stored = store->arguments.items;
        LoopResult result = {stored[0], stored[is_stacked], is_stacked};
        TRY(LIST_PUSH(g->arena, &loop->results, result));
    }
}

/* A turn that is not taken adds no row, and leaves the last value as it was. */
static void keep_result(Loop *loop, LoopResult *result, Sym is_taken) {
    Graph *g = loop->frame->g;
    Node *value = frame_tensor(loop->frame, result->source);
    if (result->is_stacked) value = build_unsqueeze(g, value, 0);
    Sym guard = g->cursor.guard;
    g->cursor.guard = loop->outer_guard;
    if (is_taken != SYM_ONE && result->last) {
        Node *otherwise = result->is_stacked
                              ? build_slice(g, result->rows.items[0], 0, SYM_ZERO, SYM_ZERO, 1)
                              : result->last;
        value = build_choose(g, is_taken, value, otherwise);
    }
    result->last = value;
    if (result->is_stacked && !LIST_PUSH(g->arena, &result->rows, value))
        error_set_out_of_memory(g->error);
    g->cursor.guard = guard;
}

static void store_results(Loop *loop) {
    Graph *g = loop->frame->g;
    for (size_t i = 0; i < loop->results.count && graph_ok(g); i++) {
        const LoopResult *result = &loop->results.items[i];
        Node *value = result->last;
        if (result->is_stacked) {
            value = build_concat(g, result->rows.items, (int)result->rows.count, 0);
            Shape shape = value->shape;
            shape.dims[0] = loop->length;
            value = build_reshape(g, value, shape);
        }
        frame_set_tensor(loop->frame, result->target, value);
    }
    if (graph_ok(g)) frame_set_number(loop->frame, loop->counter, loop->length);
}

static Sym reaches(const Loop *loop, int64_t turn) {
    Graph *g = loop->frame->g;
    return sym_less(g, sym_int(g, turn), loop->length);
}

bool loop_continues(Loop *loop) {
    Graph *g = loop->frame->g;
    for (size_t i = 0; i < loop->results.count && graph_ok(g); i++)
        keep_result(loop, &loop->results.items[i], reaches(loop, loop->turns));
    leave_guard(g, loop->outer_guard, loop->first_state);
    loop->first_state = g->states.count;

    Sym is_taken = reaches(loop, ++loop->turns);
    if (is_taken == SYM_ZERO || loop->turns >= loop->most_turns || !graph_ok(g)) {
        store_results(loop);
        return false;
    }
    g->cursor.guard = sym_and(g, loop->outer_guard, is_taken);
    return true;
}
