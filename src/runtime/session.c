/* Sessions, and the state that each holds. */
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/initial_values.h"

static bool provide_state(pteron_session *session, const Method *method, size_t index,
                          Buffer **out_buffer, Error *error) {
    const Graph *g = &method->graph;
    const State *state = &g->states.items[index];
    Gpu *gpu = session->workspace.gpu;
    Storage storage = {weight_dtype(state->before), constant_count(g, state->before)};
    if (storage.count >= MAX_ELEMENTS ||
        storage_bytes(&storage) > gpu_info(gpu)->adapter.max_binding_bytes)
        return FAIL(error, UNSUPPORTED,
                    "a state of %" PRId64
                    " elements is more than this device binds; export a smaller one",
                    storage.count);

    for (size_t i = 0; state->shared_key && i < session->states.count; i++) {
        SessionState *other = session->states.items[i];
        *out_buffer = &other->buffer;
        if (other->shared_key == state->shared_key && other->buffer.size == storage_bytes(&storage))
            return true;
    }
    SessionState *held = ARENA_NEW(&session->arena, SessionState, 1);
    TRY(held && LIST_PUSH(&session->arena, &session->states, held));
    *held = (SessionState){state->shared_key, &method->initial_values[index],
                           .buffer.size = storage_bytes(&storage)};
    session->report.state_bytes += held->buffer.size;
    held->buffer.handle = gpu_buffer_create(gpu, GPU_STORAGE, held->buffer.size, error);
    if (!held->buffer.handle)
        return error_add_need(error, "the session's state so far", session->report.state_bytes);
    *out_buffer = &held->buffer;
    write_initial_value(gpu, held->initial, held->buffer.handle);
    return true;
}

static bool prepare_method(pteron_session *session, uint32_t index, Error *error) {
    const Graph *g = &session->methods[index].graph;
    SessionMethod *method = &session->held[index];
    Arena *arena = &session->arena;
    TRY(method->values = ARENA_NEW(arena, Number, g->symbols.entries.count));
    TRY(method->carried = ARENA_NEW(arena, Buffer *, g->nodes.count));
    TRY(method->states = ARENA_NEW(arena, Buffer *, g->states.count));
    TRY(method->stages = ARENA_NEW(arena, PlanCache, (size_t)g->last_stage + 1));
    TRY(method->outputs = ARENA_NEW(arena, HostBuffer, g->outputs.count));
    symbols_fill_constants(&g->symbols, method->values);
    for (size_t i = 0; i < g->states.count; i++)
        TRY(provide_state(session, &session->methods[index], i, &method->states[i], error));
    return true;
}

/* PTERON_TILE has the fields of a Tuning, between commas. */
static Tuning tuning_from_environment(void) {
    const char *text = getenv("PTERON_TILE");
    if (!text) return (Tuning){0};
    char *end;
    Tuning tuning = {.tile = (int)strtol(text, &end, 10)};
    if (*end == ',') tuning.splits = (int)strtol(end + 1, &end, 10);
    if (*end == ',') tuning.attention_tile = (int)strtol(end + 1, NULL, 10);
    return tuning;
}

static bool prepare_session(pteron_session *session, Error *error) {
    const pteron_model *model = session->model;
    session->tuning = tuning_from_environment();
    session->report = (pteron_run_report){.weight_bytes = model->weight_bytes, .reason = ""};
    TRY(workspace_init(&session->workspace, model->device->gpu));
    session->workspace.trusts_submits = model->device->profile.reports_killed_work;
    TRY(session->held = ARENA_NEW(&session->arena, SessionMethod, session->method_count));
    for (uint32_t i = 0; i < session->method_count; i++)
        TRY(prepare_method(session, i, error));
    return gpu_check(model->device->gpu, error);
}

bool session_create(pteron_model *model, const Method *methods, size_t count,
                    pteron_session **out_session, Error *error) {
    pteron_session *session = calloc(1, sizeof *session);
    TRY(session);
    session->model = model;
    session->methods = methods;
    session->method_count = count;
    model->references++;
    if (prepare_session(session, error))
        *out_session = session;
    else
        pteron_session_release(session);
    return *out_session;
}

pteron_status pteron_session_create(pteron_model *model, pteron_session **out_session,
                                    pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (out_session) *out_session = NULL;
    return api_end(api_require(model && out_session, "an argument", error) &&
                       session_create(model, model->methods, model->program->pte.method_count,
                                      out_session, error),
                   error);
}

static void free_method(SessionMethod *method, const Graph *g, Gpu *gpu) {
    for (uint32_t stage = 0; method->stages && stage <= g->last_stage; stage++) {
        Plan **plans = method->stages[stage].plans;
        for (int i = 0; i < PLANS_PER_STAGE && plans[i]; i++) {
            plan_free(plans[i], gpu);
            free(plans[i]);
        }
    }
    for (size_t i = 0; method->outputs && i < g->outputs.count; i++)
        free(method->outputs[i].data);
}

void pteron_session_release(pteron_session *session) {
    if (!session) return;
    pteron_model *model = session->model;
    Gpu *gpu = model->device->gpu;
    for (uint32_t i = 0; session->held && i < session->method_count; i++)
        free_method(&session->held[i], &session->methods[i].graph, gpu);
    for (size_t i = 0; i < session->states.count; i++)
        gpu_buffer_release(gpu, session->states.items[i]->buffer.handle);
    for (size_t i = 0; i < session->scopes.count; i++)
        pteron_certificate_release(session->scopes.items[i].certificate);
    workspace_free(&session->workspace);
    arena_free(&session->arena);
    free(session->conversion.data);
    free(session->spans.data);
    free(session);
    pteron_model_release(model);
}

void pteron_session_seed(pteron_session *session, uint64_t seed) {
    if (!session) return;
    session->seed = seed;
    for (size_t i = 0; i < session->method_count; i++)
        session->held[i].runs = 0;
}

static bool reset_session(pteron_session *session, Error *error) {
    TRY(api_require(session, "the session", error));
    Gpu *gpu = session->workspace.gpu;
    pteron_session_seed(session, session->seed);
    receipt_void(&session->workspace);
    session->is_spoiled = true;
    for (size_t i = 0; i < session->states.count; i++) {
        const SessionState *held = session->states.items[i];
        TRY(gpu_buffer_clear(gpu, held->buffer.handle, error));
        write_initial_value(gpu, held->initial, held->buffer.handle);
    }
    TRY(gpu_check(gpu, error));
    session->is_spoiled = session->has_unproven_state = false;
    return true;
}

pteron_status pteron_session_reset(pteron_session *session, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(reset_session(session, error), error);
}

const pteron_run_report *pteron_session_last_run(const pteron_session *session) {
    return session ? &session->report : NULL;
}
