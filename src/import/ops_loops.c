/* torch.while_loop, which ExecuTorch cannot emit. `pteron.export` writes its condition and its body
 * in line, between three operators of its own. */
#include "base/limits.h"
#include "import/operators.h"

struct OpenLoop {
    OpenLoop *outer;
    Loop loop;
    Node **variables;
    int count;
    size_t outer_changes;
};

static void give_variables(Call *c, const OpenLoop *open) {
    for (int i = 0; i < open->count; i++)
        set_result(c, i, open->variables[i]);
}

static Node *lower_begin(Call *c) {
    Graph *g = c->g;
    OpenLoop *open = ARENA_NEW(g->arena, OpenLoop, 1);
    int count = list_length(c, 0);
    Node **variables = ARENA_NEW(g->arena, Node *, (size_t)count);
    if (!open || !variables) return graph_fail_for_memory(g);
    for (int i = 0; i < count; i++)
        variables[i] = frame_variable(c->frame, list_value(c, 0, i));
    *open = (OpenLoop){c->frame->open_loop, loop_begin(g), variables, count};
    c->frame->open_loop = open;
    give_variables(c, open);
    return NULL;
}

static Node *lower_test(Call *c) {
    Graph *g = c->g;
    OpenLoop *open = c->frame->open_loop;
    if (!open || open->loop.test_stage) return GRAPH_INVALID(g, "it is out of its place in a loop");
    Node *goes_on = build_copy(g, build_unary(g, OP_TO_BOOL, arg_tensor(c, 0)));
    loop_test(g, &open->loop, build_item(g, goes_on, SYM_ZERO));
    Sym most = sym_int(g, MAX_TURNS_OF_WHILE);
    graph_require(g, sym_or(g, sym_less(g, open->loop.turn, most), sym_not(g, open->loop.goes_on)),
                  "a while_loop has not ended after %lld turns; check its condition", most,
                  SYM_ZERO);
    open->outer_changes = c->frame->changes.count;
    c->frame->open_branches++;
    give_variables(c, open);
    return NULL;
}

/* The body may never run, so nothing that it computed can be used after it. */
static void forget_body(Frame *frame, size_t outer_changes) {
    frame->open_branches--;
    while (frame->changes.count > outer_changes) {
        Slot undone;
        int32_t value = frame_undo(frame, &undone);
        if (value >= 0) frame->slots[value].is_withheld = undone.is_written;
    }
}

static Node *lower_end(Call *c) {
    Graph *g = c->g;
    OpenLoop *open = c->frame->open_loop;
    if (!open || !open->loop.test_stage)
        return GRAPH_INVALID(g, "it is out of its place in a loop");
    for (int i = 0; i < open->count; i++)
        build_assignment(g, open->variables[i], frame_tensor(c->frame, list_value(c, 0, i)));
    forget_body(c->frame, open->outer_changes);
    loop_end(g, open->loop);
    c->frame->open_loop = open->outer;
    give_variables(c, open);
    return NULL;
}

const Operator LOOP_OPERATORS[] = {
    {"pteron.while_begin", lower_begin},
    {"pteron.while_end", lower_end},
    {"pteron.while_test", lower_test},
    {0},
};
