#include "debug/capture.h"

#include <string.h>

#include "graph/build.h"

static Node *as_in_model(Graph *g, const Capture *capture, size_t result) {
    Node *node = g->results.items[result].node;
    graph_move_cursor(g, node);
    return capture->target->is_channels_last[result] ? build_move_axis(g, node, -1, 1) : node;
}

static Node *undo_view(Graph *g, const Node *view, Node *x) {
    if (view->primitive == PRIM_RESHAPE) return build_reshape(g, x, view->inputs[0]->shape);
    return build_unpermute(g, x, view->order);
}

static bool substitute(Graph *g, const Capture *capture, const Substitute *given) {
    Node *node = as_in_model(g, capture, given->result);
    Port port = {.info = {.dtype = given->tensor.dtype, .rank = given->tensor.rank}};
    memcpy(port.info.shape, given->tensor.shape, sizeof port.info.shape);
    Node input = {PRIM_INPUT, dtype_computed(node->dtype), node->shape, node->is_wide,
                  .index = (uint32_t)g->inputs.count};
    Node *shown = node_beneath(node);
    graph_move_cursor(g, shown);
    Node *value = graph_add(g, input, NULL, 0);
    for (; node != shown; node = node->inputs[0])
        value = undo_view(g, node, value);
    shown->replacement = value;
    return LIST_PUSH(g->arena, &g->inputs, port);
}

static bool edit_graph(const void *context, Graph *g) {
    const Capture *capture = context;
    for (size_t i = 0; i < capture->results.count; i++) {
        Node *node = as_in_model(g, capture, capture->results.items[i]);
        Port port = {
            {.dtype = (pteron_dtype)dtype_widened(dtype_computed(node->dtype), node->is_wide),
             .rank = (uint32_t)node->shape.rank},
            node};
        TRY(LIST_PUSH(g->arena, &g->outputs, port));
    }
    for (size_t i = 0; i < capture->substitutes.count; i++)
        TRY(substitute(g, capture, &capture->substitutes.items[i]));
    g->lists_results = false;
    return graph_tidy(g);
}

bool capture_run(Capture *capture, const Target *target, Error *error) {
    const pteron_method_info *method = &target->program->methods[target->method];
    size_t input_count = target->input_count + capture->substitutes.count;
    size_t output_count = method->output_count + capture->results.count;
    pteron_tensor *inputs = ARENA_NEW(&capture->arena, pteron_tensor, input_count);
    pteron_tensor *outputs = ARENA_NEW(&capture->arena, pteron_tensor, output_count);
    TRY(inputs && outputs);
    for (size_t i = 0; i < input_count; i++)
        inputs[i] = i < target->input_count
                        ? target->inputs[i]
                        : capture->substitutes.items[i - target->input_count].tensor;
    capture->target = target;
    capture->outputs = outputs;
    capture->tensors = outputs + method->output_count;

    pteron_model *model;
    GraphEditor editor = {edit_graph, capture, target->method};
    TRY(model_load(target->device, target->program, NULL, &editor, &model, error));
    pteron_run_options options = {sizeof options, method->name};
    bool ran = pteron_session_create(model, &capture->session, error) == PTERON_OK &&
               pteron_session_run(capture->session, &options, inputs, input_count, outputs,
                                  output_count, error) == PTERON_OK;
    pteron_model_release(model);
    return ran;
}

void capture_end(Capture *capture) {
    pteron_session_release(capture->session);
    arena_free(&capture->arena);
    *capture = (Capture){0};
}

/* An operator can take several dispatches, and the last of them can go on to the next operator. */
static void mark_ends(const Plan *plan, bool *is_end, bool *is_inner) {
    for (size_t i = 0; i < plan->count; i++) {
        Origins origins = plan->dispatches[i].origins;
        for (uint32_t k = 0; k < origins.count; k++) {
            uint32_t origin = origins.items[k];
            is_inner[origin] |= k + 1 < origins.count;
            is_end[origin] = !is_inner[origin];
        }
    }
}

bool find_kernel_ends(Capture *normal, bool *out_is_end, size_t origin_count) {
    bool *is_inner = ARENA_NEW(&normal->arena, bool, origin_count);
    TRY(is_inner);
    uint32_t method = normal->target->method;
    const SessionMethod *held = &normal->session->held[method];
    uint32_t last_stage = normal->session->model->methods[method].graph.last_stage;
    for (uint32_t stage = 0; stage <= last_stage; stage++)
        if (held->stages[stage].plans[0])
            mark_ends(held->stages[stage].plans[0], out_is_end, is_inner);
    return true;
}
