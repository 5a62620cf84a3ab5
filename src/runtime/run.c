#include "runtime/run.h"

#include <stdlib.h>
#include <string.h>

/* The first submit is short, so that the GPU starts while the host encodes the rest. None is long
 * enough to look like a hang. */
enum { FIRST_CHUNK = 16, CHUNK_GROWTH = 3, LARGEST_CHUNK = 256, MAX_COPIES = 16 };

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

static bool time_dispatches(Run *run, Error *error) {
    const Plan *plan = run->plan;
    const Graph *g = &run->method->graph;
    Arena scratch = {0};
    double *seconds = ARENA_NEW(&scratch, double, plan->count);
    const char **names = ARENA_NEW(&scratch, const char *, g->origins.count);
    bool timed = seconds && names &&
                 gpu_time(run->session->workspace.gpu, plan->commands, plan->count, seconds, error);
    for (size_t i = 0; timed && i < plan->count; i++) {
        const Dispatch *dispatch = &plan->dispatches[i];
        for (uint32_t k = 0; k < dispatch->origins.count; k++)
            names[k] = g->origins.items[dispatch->origins.items[k]].name;
        pteron_dispatch_time time = {dispatch->kernel, names, dispatch->origins.count,
                                     .seconds = seconds[i]};
        memcpy(time.sizes, dispatch->sizes, sizeof time.sizes);
        run->options.on_dispatch_time(run->options.context, &time);
    }
    arena_free(&scratch);
    return timed;
}

/* Results that lie next to each other travel in one copy. */
static size_t list_copies(const Run *run, GpuCopy copies[MAX_COPIES]) {
    const Workspace *workspace = &run->session->workspace;
    const Plan *plan = run->plan;
    size_t count = 0;
    for (size_t i = !plan_reports_status(plan); i <= plan->downloads.count; i++) {
        const Storage *storage = i ? plan->downloads.items[i - 1].storage : plan->status;
        GpuCopy *last = count ? &copies[count - 1] : NULL;
        if (!last || (count < MAX_COPIES &&
                      last->offset + last->size + GPU_BINDING_ALIGNMENT <= storage->offset)) {
            last = &copies[count++];
            *last = (GpuCopy){workspace->results->handle, workspace->readback.handle,
                              .offset = storage->offset};
        }
        last->size = storage->offset + storage_bytes(storage) - last->offset;
        run->session->report.bytes_read_back += dtype_bytes(storage->dtype, storage->count);
    }
    return count;
}

static bool submit(Run *run, Error *error) {
    pteron_run_report *report = &run->session->report;
    Gpu *gpu = run->session->workspace.gpu;
    const GpuDispatch *commands = run->plan->commands;
    size_t left = run->plan->count;
    report->dispatches += left;
    if (run->options.on_dispatch_time) {
        TRY(time_dispatches(run, error));
        left = 0;
    }
    for (size_t chunk = FIRST_CHUNK; left >= 2 * chunk;
         chunk = MIN(chunk * CHUNK_GROWTH, (size_t)LARGEST_CHUNK)) {
        TRY(gpu_submit(gpu, commands, chunk, NULL, 0, error));
        report->submits++;
        commands += chunk;
        left -= chunk;
    }

    GpuCopy copies[MAX_COPIES];
    size_t copy_count = list_copies(run, copies);
    if (left || copy_count) {
        TRY(gpu_submit(gpu, commands, left, copies, copy_count, error));
        report->submits++;
    }
    if (copy_count) {
        gpu_read_start(gpu, copies[0].to, (size_t)run->plan->result_bytes, &run->read);
        report->readbacks++;
    }
    return true;
}

/* Whatever can refuse the run comes before the submit, which is what changes state. */
static bool start_stage(Run *run, Error *error) {
    const Graph *g = &run->method->graph;
    Number *values = run->held->values;
    symbols_evaluate(&g->symbols, run->stage, read_leaf, run, values);
    TRY(graph_verify(g, run->stage, values, error));
    TRY(find_plan(run, error));
    if (run->stage == g->last_stage) TRY(check_outputs(run, error));

    Plan *plan = run->plan;
    pteron_session *session = run->session;
    TRY(plan_prepare(plan, &session->workspace, values, error));
    for (size_t i = 0; i < plan->uploads.count; i++)
        TRY(upload_input(run, &plan->uploads.items[i], error));
    session->report.peak_live_bytes = MAX(session->report.peak_live_bytes, plan->peak_live_bytes);
    return submit(run, error);
}

static bool take_results(Run *run, const uint8_t *results, Error *error) {
    const Graph *g = &run->method->graph;
    if (results) TRY(plan_check_status(run->plan, g, results, error));
    run->is_done = run->stage == g->last_stage;
    if (run->is_done) return deliver_outputs(run, results, error);

    run->stage++;
    run->item = number_integer(0); /* for a read in a branch that did not run */
    if (results && run->plan->downloads.count) {
        const Storage *item = run->plan->downloads.items[0].storage;
        double value = dtype_read_real(item->dtype, results + item->offset, 0);
        run->item =
            dtype_is_float(item->dtype) ? number_real(value) : number_integer((int64_t)value);
    }
    return true;
}

static bool finish_stage(Run *run, Error *error) {
    if (!run->read.buffer) return take_results(run, NULL, error);
    Gpu *gpu = run->session->workspace.gpu;
    const uint8_t *results = gpu_read_bytes(gpu, &run->read, error);
    bool taken = results && take_results(run, results, error);
    gpu_read_end(gpu, &run->read);
    return taken;
}

bool run_begin(Run *run, Error *error) {
    pteron_session *session = run->session;
    const pteron_run_report *last = &session->report;
    session->report = (pteron_run_report){
        .weight_bytes = last->weight_bytes, .state_bytes = last->state_bytes, .reason = ""};
    session->workspace.allocations = 0;

    uint32_t index;
    TRY(program_find_method(session->model->program, run->options.method, &index, error));
    run->method = &session->model->methods[index];
    run->held = &session->methods[index];
    return check_inputs(run, error) && start_stage(run, error);
}

bool run_step(Run *run, Error *error) {
    TRY(finish_stage(run, error));
    if (!run->is_done) return start_stage(run, error);
    pteron_session *session = run->session;
    session->report.allocations = session->workspace.allocations;
    session->report.activation_bytes =
        workspace_bytes(&session->workspace) + 4 * run->plan->word_count;
    return true;
}

pteron_status pteron_session_run(pteron_session *session, const pteron_run_options *options,
                                 const pteron_tensor *inputs, size_t input_count,
                                 pteron_tensor *outputs, size_t output_count, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    Run run = {session, .inputs = inputs, .input_count = input_count, .outputs = outputs,
               .output_count = output_count};
    bool is_sound = api_require(session, "the session", error) &&
                    api_options(&run.options, sizeof run.options, options, error) &&
                    run_begin(&run, error);
    while (is_sound && !run.is_done) {
        gpu_wait(session->workspace.gpu, &run.read);
        is_sound = run_step(&run, error);
    }
    return api_end(is_sound, error);
}
