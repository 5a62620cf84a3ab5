#include "rig.h"

#include <math.h>
#include <string.h>

#include "base/shape_text.h"
#include "kernels/tiles.h"
#include "passes/passes.h"

static int open_with(void **state, bool default_limits) {
    pteron_device_options options = {sizeof options, .default_limits = default_limits};
    pteron_device *device;
    Error error;
    if (pteron_device_open(&options, &device, &error)) print_error("%s\n", error.message);
    *state = device;
    return device ? 0 : -1;
}

int open_device(void **state) {
    return open_with(state, false);
}

int open_device_at_default_limits(void **state) {
    return open_with(state, true);
}

int close_device(void **state) {
    pteron_device_release(*state);
    return 0;
}

void rig_begin(Rig *rig, void **state) {
    *rig = (Rig){
        .g = &rig->method.graph,
        .program = {.references = 1, .pte.method_count = 1, .methods = &rig->info},
        .info = {.name = "forward"},
        .model = {.references = 1, *state, &rig->program, .methods = &rig->method},
    };
    assert_true(graph_init(rig->g, &rig->model.arena, &rig->error));
}

static Node *add_input(Rig *rig, const int64_t *sizes, int rank, bool is_dynamic) {
    Graph *g = rig->g;
    Port port = {.info = {.rank = (uint32_t)rank, .dynamic = is_dynamic}};
    Node node = {PRIM_INPUT, DTYPE_F32, {rank}, .index = (uint32_t)g->inputs.count};
    for (int axis = 0; axis < rank; axis++) {
        port.info.shape[axis] = sizes[axis];
        node.shape.dims[axis] =
            is_dynamic ? sym_leaf(&g->symbols, SYM_INPUT_SIZE, node.index, sym_int(g, axis), false)
                       : sym_int(g, sizes[axis]);
    }
    assert_true(LIST_PUSH(g->arena, &g->inputs, port));
    return graph_add(g, node, NULL, 0);
}

Node *rig_input(Rig *rig, const int64_t *bounds, int rank) {
    return add_input(rig, bounds, rank, true);
}

Node *rig_fixed_input(Rig *rig, const int64_t *sizes, int rank) {
    return add_input(rig, sizes, rank, false);
}

void rig_output(Rig *rig, Node *output) {
    assert_no_error(rig->error);
    Port port = {.info.rank = (uint32_t)output->shape.rank, .node = output};
    assert_true(LIST_PUSH(rig->g->arena, &rig->g->outputs, port));
}

void rig_compile(Rig *rig, Node *output) {
    Graph *g = rig->g;
    rig_output(rig, output);
    assert_true(graph_tidy(g));
    uint64_t limit = pteron_device_adapter(rig->model.device)->max_binding_bytes;
    assert_true(optimize(g, (PassOptions){.max_binding_bytes = limit}));
    for (size_t i = 0; i < g->nodes.count; i++)
        assert_false(g->placements[i].is_weight); /* a rig loads nothing */
    rig->method.initial_values = ARENA_NEW(g->arena, InitialValue, g->states.count);
    pteron_session_create(&rig->model, &rig->session, &rig->error);
    assert_no_error(rig->error);
}

void rig_tune(Rig *rig, Tuning tuning) {
    pteron_session_release(rig->session);
    assert_int_equal(pteron_session_create(&rig->model, &rig->session, NULL), PTERON_OK);
    rig->session->tuning = tuning;
}

bool rig_can_try(const Rig *rig, int tile) {
    const pteron_device *device = rig->model.device;
    Arithmetic arithmetic = tile_numbered(tile)->arithmetic;
    if (arithmetic == ARITHMETIC_PLAIN) return true;
    bool is_smallest = tile_numbered(tile - 1)->arithmetic != arithmetic;
    return gpu_info(device->gpu)->matrix_size && (is_smallest || !device->profile.is_cpu);
}

bool rig_ran(const Rig *rig, const char *kernel) {
    const Plan *plan = rig->session->held[0].stages[0].plans[0];
    for (size_t i = 0; i < plan->count; i++)
        if (strcmp(plan->dispatches[i].kernel, kernel) == 0) return true;
    return false;
}

void rig_end(Rig *rig) {
    pteron_session_release(rig->session);
    arena_free(&rig->model.arena);
}

pteron_tensor rig_zeros(Rig *rig, const int64_t *sizes, int rank) {
    size_t count = (size_t)product_of(sizes, rank);
    pteron_tensor tensor = {PTERON_FLOAT32, (uint32_t)rank,
                            .data = ARENA_NEW(&rig->model.arena, float, count),
                            .size = count * sizeof(float)};
    assert_non_null(tensor.data);
    memcpy(tensor.shape, sizes, (size_t)rank * sizeof *sizes);
    return tensor;
}

pteron_tensor rig_random(Rig *rig, const int64_t *sizes, int rank) {
    pteron_tensor tensor = rig_zeros(rig, sizes, rank);
    for (size_t i = 0; i < tensor.size / sizeof(float); i++)
        floats(tensor)[i] = (float)random_below(15) - 7;
    return tensor;
}

static bool is_close(pteron_tensor output, pteron_tensor expected, double tolerance) {
    assert_string_equal(shape_text(output.shape, (int)output.rank).chars,
                        shape_text(expected.shape, (int)expected.rank).chars);
    for (size_t i = 0; i < expected.size / sizeof(float); i++) {
        if (fabsf(floats(output)[i] - floats(expected)[i]) <= tolerance) continue;
        print_error("element %zu of %s is %g, and should be %g\n", i,
                    shape_text(output.shape, (int)output.rank).chars, floats(output)[i],
                    floats(expected)[i]);
        return false;
    }
    return true;
}

bool rig_gives(Rig *rig, const pteron_tensor *inputs, const pteron_tensor *expected,
               double tolerance) {
    const Graph *g = rig->g;
    pteron_tensor *outputs = ARENA_NEW(g->arena, pteron_tensor, g->outputs.count);
    assert_non_null(outputs);
    pteron_session_run(rig->session, NULL, inputs, g->inputs.count, outputs, g->outputs.count,
                       &rig->error);
    assert_no_error(rig->error);
    for (size_t i = 0; i < g->outputs.count; i++)
        ONLY_IF(is_close(outputs[i], expected[i], tolerance));
    return true;
}
