#include "runtime/run.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/random.h"
#include "runtime/certificate.h"
#include "runtime/device_tensor.h"

static bool make_plan(Run *run, Plan **out_plan, Error *error) {
    pteron_session *session = run->session;
    PlanRequest request = {&run->method->graph,
                           run->held->values,
                           run->stage,
                           .weights = run->method->weights,
                           .carried = run->held->carried,
                           .states = run->held->states,
                           .workspace = &session->workspace,
                           .pipelines = &session->model->device->pipelines,
                           .profile = &session->model->device->profile,
                           .tuning = session->tuning};
    Plan *plan = malloc(sizeof *plan);
    TRY(plan);
    if (plan_make(plan, &request, error)) {
        *out_plan = plan;
        return true;
    }
    plan_free(plan, session->workspace.gpu);
    free(plan);
    return false;
}

static bool find_plan(Run *run, Error *error) {
    Plan **plans = run->held->stages[run->stage].plans;
    size_t at = 0;
    while (at + 1 < PLANS_PER_STAGE && plans[at] && !plan_fits(plans[at], run->held->values))
        at++;
    run->plan = plans[at];
    if (!run->plan || !plan_fits(run->plan, run->held->values)) {
        TRY(make_plan(run, &run->plan, error));
        if (plans[at]) plan_free(plans[at], run->session->workspace.gpu);
        free(plans[at]);
    }
    memmove((void *)(plans + 1), (void *)plans, at * sizeof(Plan *));
    plans[0] = run->plan;
    return true;
}

/* For a failure of work that was submitted, which may or may not have written the state. */
static bool abandon(const Run *run, Error *error) {
    if (error_is_not_yet(error)) return false;
    pteron_session *session = run->session;
    receipt_void(&session->workspace);
    if (run->upstream) run->upstream->has_stale_status = true;
    session->is_spoiled |= session->has_unproven_state;
    error_set_out_of_memory(error);
    return false;
}

static bool writes_state(const Run *run) {
    const Graph *g = &run->method->graph;
    for (size_t i = 0; run->stage == g->last_stage && i < g->states.count; i++)
        if (g->states.items[i].after != g->states.items[i].before) return true;
    return false;
}

static bool launch(Run *run, Error *error) {
    Plan *plan = run->plan;
    pteron_session *session = run->session;
    if (session->workspace.tally.graph && plan->result_bytes > session->workspace.results->size) {
        Stream stream = run_stream(run);
        if (!stream_settle(&stream, error)) return abandon(run, error);
    }
    if (!receipts_collect(&session->workspace, error)) return abandon(run, error);
    TRY(plan_prepare(plan, &session->workspace, run->held->values, error));
    if (!gpu_confirm(session->workspace.gpu, error))
        return error_add_need(error, "activations, at the least", plan->peak_live_bytes);
    TRY(run->selection =
            plan_select(plan, &run->method->graph, session->workspace.gpu, run->discard));
    for (size_t i = 0; run->selection->count && i < plan->uploads.count; i++)
        TRY(upload_input(run, &plan->uploads.items[i], error));
    session->report.peak_live_bytes = MAX(session->report.peak_live_bytes, plan->peak_live_bytes);
    session->has_unproven_state |= writes_state(run);
    return submit_stage(run, error) || abandon(run, error);
}

/* Brings the numbers up to date for the stage, and goes past each loop that has ended. */
static void enter_stage(Run *run) {
    const Graph *g = &run->method->graph;
    Number *values = run->held->values;
    symbols_evaluate(&g->symbols, run->stage, read_leaf, run, values);
    for (size_t i = 0; i < g->loops.count; i++) {
        const Loop *loop = &g->loops.items[i];
        if (loop->test_stage != run->stage || values[loop->goes_on].integer) continue;
        run->stage = loop->last_stage + 1;
        run->item = number_integer(0);
        symbols_evaluate(&g->symbols, run->stage, read_leaf, run, values);
    }
}

static void leave_stage(Run *run) {
    const Graph *g = &run->method->graph;
    uint32_t left = run->stage++;
    run->item = number_integer(0); /* for a first turn, or a read in a branch that did not run */
    for (size_t i = 0; i < g->loops.count; i++) {
        const Loop *loop = &g->loops.items[i];
        if (loop->last_stage != left) continue;
        run->stage = loop->first_stage;
        run->key = derive_key(run->key, UINT64_MAX); /* which is no draw's number */
        run->item = number_integer(run->held->values[loop->turn].integer + 1);
    }
}

/* Whatever can refuse the run comes before the submit, which is what changes state. */
static bool start_stage(Run *run, Error *error) {
    const Graph *g = &run->method->graph;
    enter_stage(run);
    TRY(graph_verify(g, run->stage, run->held->values, error));
    TRY(find_plan(run, error));
    if (run->stage == g->last_stage) TRY(check_outputs(run, error));
    run->is_submitted = launch(run, error);
    if (run->is_submitted || error_is_not_yet(error)) return run->is_submitted;

    Gpu *gpu = run->session->workspace.gpu;
    bool is_callers =
        error->status == PTERON_ERROR_ARGUMENT || error->status == PTERON_ERROR_INTERRUPTED;
    if (!gpu_check(gpu, error) || !is_callers) plan_leave_gpu(run->plan, gpu);
    return false;
}

static bool take_results(Run *run, const uint8_t *results, Error *error) {
    const Graph *g = &run->method->graph;
    if (results) TRY(receipt_check(&run->tally, results, error));
    if (results && run->upstream)
        TRY(receipt_check(&run->upstream_tally, results + sizeof(Receipt), error));
    run->is_done = run->stage == g->last_stage;
    if (run->is_done) return deliver_outputs(run, results, error);

    leave_stage(run);
    if (results && run->plan->downloads.count) {
        const Storage *item = run->plan->downloads.items[0].storage;
        run->item =
            read_element(item->dtype, results + item->offset, 0, dtype_is_float(item->dtype));
    }
    return true;
}

/* All that a stage waits for. The times come last, since the caller is told of them only once. */
static bool await_stage(Run *run, Error *error) {
    Workspace *workspace = &run->session->workspace;
    if (run->read.buffer)
        TRY(gpu_await(workspace->gpu, &run->read, error) &&
            (!run->upstream || receipts_collect(run->upstream, error)) &&
            receipts_collect(workspace, error));
    return !run->options.on_dispatch_time || report_dispatch_times(run, error);
}

static bool finish_stage(Run *run, Error *error) {
    bool ok = await_stage(run, error);
    if (error_is_not_yet(error)) return false;
    run->is_submitted = false;
    if (!run->read.buffer) return ok ? take_results(run, NULL, error) : abandon(run, error);

    Gpu *gpu = run->session->workspace.gpu;
    const uint8_t *results = ok ? gpu_read_bytes(gpu, &run->read, error) : NULL;
    bool taken = results && take_results(run, results, error);
    gpu_read_end(gpu, &run->read);
    if (!taken) return abandon(run, error);
    run->session->has_unproven_state = false;
    return true;
}

static bool overlap(const pteron_tensor *a, const pteron_tensor *b) {
    uintptr_t x = (uintptr_t)a->data;
    uintptr_t y = (uintptr_t)b->data;
    return x && y && x < y + b->size && y < x + a->size;
}

static bool find_discard(const Run *run, pteron_certificate *certificate, uint32_t method,
                         Discard *out_discard, Error *reason) {
    TRY(certificate_apply(certificate, run->session->model->program, method, out_discard, reason));
    for (size_t i = 0; i < run->output_count; i++)
        if (i != out_discard->output &&
            overlap(&run->outputs[i], &run->outputs[out_discard->output]))
            return FAIL(reason, ARGUMENT,
                        "output %u shares its buffer with output %zu; give each its own",
                        out_discard->output, i);
    return true;
}

/* Whatever stands in the way of skipping an output leaves a normal run. */
static void choose_discard(Run *run, uint32_t method) {
    pteron_session *session = run->session;
    pteron_certificate *certificate =
        run->options.discard ? run->options.discard : scoped_certificate(session);
    if (!certificate) return;
    error_clear(&session->reason);
    if (find_discard(run, certificate, method, &run->discard, &session->reason)) {
        session->report.suppressed = true;
        session->report.suppressed_output = run->discard.output;
    } else {
        error_set_out_of_memory(&session->reason);
        run->discard = (Discard){0};
        session->report.reason = session->reason.message;
    }
}

static void begin_report(const Run *run) {
    pteron_run_report *report = &run->session->report;
    *report = (pteron_run_report){.submits = run->input_readbacks,
                                  .readbacks = run->input_readbacks,
                                  .bytes_read_back = run->input_bytes_read_back,
                                  .weight_bytes = report->weight_bytes,
                                  .state_bytes = report->state_bytes,
                                  .reason = ""};
    run->session->workspace.allocations = run->input_readbacks;
}

bool run_begin(Run *run, uint32_t method, Error *error) {
    if (run->method) return run->is_submitted || start_stage(run, error);
    pteron_session *session = run->session;
    begin_report(run);

    run->method = &session->methods[method];
    run->held = &session->held[method];
    run->start_seconds = seconds_now();
    run->key = derive_key(derive_key(session->seed, method), run->held->runs);
    if (session->is_spoiled && run->method->graph.states.count)
        return FAIL(error, ARGUMENT, "an earlier call failed after it had changed the state; %s",
                    session->model->program->pte.is_lone_blob ? "load the method again"
                                                              : "reset the state first");
    TRY(check_inputs(run, error));
    choose_discard(run, method);
    return start_stage(run, error);
}

/* Asking can take the caller a lock, which a short run of many stages should not wait for. */
static bool goes_on(const Run *run, Error *error) {
    return seconds_now() - run->start_seconds < 0.1 ||
           device_goes_on(run->session->model->device, error);
}

bool run_to_end(Run *run, Error *error) {
    for (;;) {
        TRY((run->is_submitted || start_stage(run, error)) && finish_stage(run, error));
        if (run->is_done) break;
        TRY(goes_on(run, error));
    }
    pteron_session *session = run->session;
    run->held->runs++;
    session->report.allocations = session->workspace.allocations;
    session->report.activation_bytes =
        workspace_bytes(&session->workspace) + 4 * run->plan->word_count;
    return true;
}

bool run_whole(Run *run, uint32_t method, Error *error) {
    bool has_run = run_begin(run, method, error) && run_to_end(run, error);
    if (!error_is_not_yet(error)) run->method = NULL;
    return has_run;
}

Place run_output_place(const Run *run, uint32_t output) {
    const Transfer *download = run->plan->downloads.items;
    while (download->output != output)
        download++;
    return (Place){download->storage->buffer, download->storage->offset};
}

pteron_status pteron_session_run(pteron_session *session, const pteron_run_options *options,
                                 const pteron_tensor *inputs, size_t input_count,
                                 pteron_tensor *outputs, size_t output_count, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    Run run = {session, .inputs = inputs, .input_count = input_count, .outputs = outputs,
               .output_count = output_count};
    uint32_t method;
    bool ok = api_require(session, "the session", error) &&
              api_options(&run.options, sizeof run.options, options, error) &&
              program_find_method(session->model->program, run.options.method, &method, error) &&
              (run.options.device_inputs || run.options.device_outputs
                   ? run_with_device_tensors(&run, method, error)
                   : run_begin(&run, method, error) && run_to_end(&run, error));
    return api_end(ok, error);
}
