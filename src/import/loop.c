#include "import/loop.h"

#include <string.h>

static bool is_call(const Instruction *instruction, const char *name, uint32_t argument_count) {
    return instruction->kind == INSTRUCTION_KERNEL && strcmp(instruction->name, name) == 0 &&
           instruction->arguments.count == argument_count;
}

static bool find_results(FileLoop *loop, const Instruction *last_store) {
    Frame *frame = loop->frame;
    for (const Instruction *store = last_store;; store--) {
        bool is_stacked = is_call(store, "executorch_prim::et_copy_index.tensor", 3);
        if (!is_stacked && !is_call(store, "aten::copy_", 4)) return graph_ok(frame->g);
        const int32_t *stored = store->arguments.items;
        LoopResult result = {stored[0], is_stacked ? stored[1] : -1};
        if (!is_stacked) {
            result.variable = frame_variable(frame, result.target);
            frame_set_tensor(frame, result.target, result.variable);
        }
        TRY(graph_spend(frame->g, 1) && LIST_PUSH(frame->g->arena, &loop->results, result));
    }
}

/* A turn starts by selecting a row. It ends by storing its results, counting and comparing. */
bool file_loop_begin(FileLoop *loop, Frame *frame, const PteMethod *method, uint32_t jump) {
    Graph *g = frame->g;
    const Instruction *instructions = method->instructions;
    uint32_t head = instructions[jump].target;
    if (jump - head < 3 || !is_call(&instructions[head], "aten::select_copy.int_out", 5) ||
        !is_call(&instructions[jump - 1], "executorch_prim::eq.Scalar", 3))
        return FAIL(g->error, UNSUPPORTED, "a loop is neither a map nor a scan; make it one");

    graph_begin_operator(g, (Origin){"loop", jump, -1});
    const int32_t *compared = instructions[jump - 1].arguments.items;
    *loop = (FileLoop){frame, .counter = compared[0],
                       .length = sym_as_integer(g, frame_number(frame, compared[1]))};
    Sym rows = size_of(g, frame_tensor(frame, instructions[head].arguments.items[0]), 0);
    graph_require(
        g, sym_and(g, sym_less(g, SYM_ZERO, loop->length), sym_at_most(g, loop->length, rows)),
        "a loop has %lld turns over %lld rows; pass an input with rows", loop->length, rows);
    TRY(find_results(loop, &instructions[jump - 3]));
    loop->loop = loop_begin_counted(g, loop->length);
    if (graph_ok(g)) frame_set_number(frame, loop->counter, loop->loop.turn);
    return graph_ok(g);
}

static void stack_row(FileLoop *loop, LoopResult *result) {
    Graph *g = loop->frame->g;
    Node *row = frame_tensor(loop->frame, result->source);
    for (int i = 0; i < row->shape.rank; i++)
        if (sym_entry(&g->symbols, row->shape.dims[i])->stage >= loop->loop.first_stage)
            graph_fail(
                g, PTERON_ERROR_UNSUPPORTED,
                "a loop stacks results whose sizes come from its data; pad them to one size");
    DType dtype = frame_dtype(loop->frame, result->target);
    result->variable = build_blank_variable(g, dtype, graph_holds_wide(g, dtype),
                                            shape_insert(g, row->shape, 0, loop->length));
    build_row_assignment(g, result->variable, loop->loop.turn, row);
}

bool file_loop_end(FileLoop *loop) {
    Frame *frame = loop->frame;
    Graph *g = frame->g;
    for (size_t i = 0; i < loop->results.count; i++) {
        LoopResult *result = &loop->results.items[i];
        if (result->variable)
            build_assignment(g, result->variable, frame_tensor(frame, result->target));
        else
            stack_row(loop, result);
    }
    loop_end(g, loop->loop);
    for (size_t i = 0; i < loop->results.count; i++)
        frame_set_tensor(frame, loop->results.items[i].target, loop->results.items[i].variable);
    if (graph_ok(g)) frame_set_number(frame, loop->counter, loop->length);
    return graph_ok(g);
}
