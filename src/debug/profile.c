#include "debug/profile.h"

#include <stdlib.h>
#include <string.h>

#include "debug/survey.h"

static void add_work(pteron_work *sum, pteron_work more) {
    sum->seconds += more.seconds;
    sum->flops += more.flops;
    sum->bytes += more.bytes;
    sum->dispatches += more.dispatches;
}

static ProfiledOperator *find(const Profiler *p, pteron_operator_id id) {
    return table_get(&p->operators, &id, sizeof id);
}

/* The operators of an unrolled loop come up more than once, and are listed once. */
static bool list_operators(Profiler *p, const Graph *g, const bool *is_working) {
    pteron_profile *out = p->out;
    for (size_t i = 0; i < g->origins.count; i++) {
        pteron_operator_id id = origin_id(&g->origins.items[i]);
        if (find(p, id)) continue;
        ProfiledOperator *op = ARENA_NEW(&out->arena, ProfiledOperator, 1);
        TRY(op && LIST_PUSH(&out->arena, &out->operators, op) &&
            table_put(&out->arena, &p->operators, &id, sizeof id, op));
        *op = (ProfiledOperator){{id, arena_string(&out->arena, g->origins.items[i].name)},
                                 is_working[i]};
        TRY(op->traced.name);
        const pteron_traced_operator *traced = pteron_lineage_find(out->lineage, id);
        if (traced) op->traced.provenance = traced->provenance;
    }
    return true;
}

static bool survey_operators(Profiler *p, const pteron_program *program, uint32_t method,
                             Error *error) {
    Arena scratch = {0};
    Graph g;
    const bool *is_working = NULL;
    if (survey_method(program, method, &scratch, &g, error))
        is_working = find_working_operators(&g, &scratch);
    bool listed = is_working && list_operators(p, &g, is_working);
    arena_free(&scratch);
    return listed;
}

static bool add_dispatch(Profiler *p, const pteron_dispatch_time *time) {
    Arena *arena = &p->out->arena;
    const pteron_traced_operator **operators =
        ARENA_NEW(arena, const pteron_traced_operator *, time->operator_count);
    TRY(operators);
    Citations citations = {0};
    for (size_t i = 0; i < time->operator_count; i++) {
        const pteron_traced_operator *op = &find(p, time->operator_ids[i])->traced;
        operators[i == time->main_operator ? 0 : i + (i < time->main_operator)] = op;
        TRY(citations_add(&citations, &op->provenance, arena));
    }
    TimedRun *run = &p->runs.items[p->runs.count - 1];
    if (time->start_seconds == 0) run->stage_start = run->end;
    pteron_profiled_dispatch dispatch = {arena_string(&p->out->arena, time->kernel),
                                         MAX(run->stage_start + time->start_seconds, run->end),
                                         {time->seconds, time->flops, time->bytes, 1},
                                         operators,
                                         time->operator_count,
                                         citations_provenance(&citations)};
    run->end = dispatch.start_seconds + time->seconds;
    add_work(&run->work, dispatch.work);
    pteron_dispatch_shapes shapes = time->shapes;
    shapes.inputs = arena_copy(arena, shapes.inputs, shapes.input_count * sizeof *shapes.inputs);
    return dispatch.kernel && shapes.inputs && LIST_PUSH(arena, &run->dispatches, dispatch) &&
           LIST_PUSH(arena, &run->shapes, shapes);
}

bool profiler_add_run(Profiler *profiler) {
    return LIST_PUSH(&profiler->out->arena, &profiler->runs, (TimedRun){0});
}

void profiler_add_dispatch(void *profiler, const pteron_dispatch_time *time) {
    Profiler *p = profiler;
    p->failed |= !add_dispatch(p, time);
}

static int by_time(const void *left, const void *right) {
    double a = ((const TimedRun *)left)->work.seconds;
    double b = ((const TimedRun *)right)->work.seconds;
    return (a > b) - (a < b);
}

static void keep_median_run(Profiler *p) {
    TimedRun *runs = p->runs.items + 1;
    size_t count = p->runs.count - 1;
    qsort(runs, count, sizeof *runs, by_time);
    const TimedRun *median = &runs[(count - 1) / 2];
    p->out->info.work = median->work;
    p->out->info.dispatches = median->dispatches.items;
    p->out->info.shapes = median->shapes.items;
    p->out->info.dispatch_count = median->dispatches.count;
}

static void charge_operators(const Profiler *p) {
    for (size_t i = 0; i < p->out->info.dispatch_count; i++) {
        const pteron_profiled_dispatch *dispatch = &p->out->info.dispatches[i];
        for (size_t k = 0; k < dispatch->operator_count; k++) {
            ProfiledOperator *op = find(p, dispatch->operators[k]->id);
            if (!op->was_dispatched) op->start_seconds = dispatch->start_seconds;
            op->was_dispatched = true;
            if (k == 0) op->seconds += dispatch->work.seconds;
        }
    }
}

/* Each of these names the total that an operator is charged to. */
typedef pteron_total Heading(const pteron_traced_operator *op);

static pteron_total operator_heading(const pteron_traced_operator *op) {
    return (pteron_total){op->name};
}

static pteron_total module_heading(const pteron_traced_operator *op) {
    return (pteron_total){op->provenance.node_count ? op->provenance.nodes[0]->module : ""};
}

static pteron_total line_heading(const pteron_traced_operator *op) {
    if (!op->provenance.line_count) return (pteron_total){""};
    return (pteron_total){op->provenance.lines[0]->text, op->provenance.lines[0]};
}

static int longest_first(const void *left, const void *right) {
    double a = ((const pteron_total *)left)->work.seconds;
    double b = ((const pteron_total *)right)->work.seconds;
    return (a < b) - (a > b);
}

static bool sum_by(pteron_profile *profile, Heading *heading_of, pteron_totals *out_totals) {
    pteron_total *totals = ARENA_NEW(&profile->arena, pteron_total, profile->info.dispatch_count);
    TRY(totals);
    size_t count = 0;
    for (size_t i = 0; i < profile->info.dispatch_count; i++) {
        const pteron_profiled_dispatch *dispatch = &profile->info.dispatches[i];
        pteron_total heading =
            dispatch->operator_count ? heading_of(dispatch->operators[0]) : (pteron_total){""};
        size_t at = 0;
        while (at < count &&
               (totals[at].source != heading.source || strcmp(totals[at].name, heading.name) != 0))
            at++;
        if (at == count) totals[count++] = heading;
        add_work(&totals[at].work, dispatch->work);
    }
    qsort(totals, count, sizeof *totals, longest_first);
    *out_totals = (pteron_totals){totals, count};
    return true;
}

bool profiler_begin(Profiler *profiler, pteron_program *program, const pteron_subject *subject,
                    const char *device, Error *error) {
    *profiler = (Profiler){calloc(1, sizeof(pteron_profile))};
    pteron_profile *out = profiler->out;
    uint32_t index;
    TRY(out && program_find_method(program, subject->method, &index, error));
    TRY(lineage_open_if_any(program, subject, NULL, &out->lineage, error));
    out->info = (pteron_profile_info){arena_string(&out->arena, program->methods[index].name),
                                      out->lineage ? out->lineage->info.graph : NULL,
                                      arena_string(&out->arena, device)};
    return out->info.method && out->info.device &&
           survey_operators(profiler, program, index, error);
}

bool profiler_end(Profiler *profiler) {
    TRY(!profiler->failed);
    keep_median_run(profiler);
    charge_operators(profiler);
    pteron_profile *out = profiler->out;
    TRY(sum_by(out, operator_heading, &out->info.by_operator));
    return !out->lineage || (sum_by(out, module_heading, &out->info.by_module) &&
                             sum_by(out, line_heading, &out->info.by_line));
}

static bool time_runs(Profiler *p, pteron_session *session, size_t count,
                      const pteron_tensor *inputs, size_t input_count, Error *error) {
    const pteron_method_info *method;
    TRY(pteron_program_find_method(session->model->program, p->out->info.method, &method, error) ==
        PTERON_OK);
    pteron_tensor *outputs = ARENA_NEW(&p->out->arena, pteron_tensor, method->output_count);
    TRY(outputs);
    pteron_run_options options = {sizeof options, method->name, profiler_add_dispatch, p};
    for (size_t i = 0; i <= count; i++) {
        memset(outputs, 0, method->output_count * sizeof *outputs);
        TRY(profiler_add_run(p) &&
            pteron_session_run(session, &options, inputs, input_count, outputs,
                               method->output_count, error) == PTERON_OK);
    }
    return true;
}

static bool make_profile(pteron_session *session, const pteron_profile_options *given,
                         const pteron_tensor *inputs, size_t input_count,
                         pteron_profile **out_profile, Error *error) {
    TRY(api_require(out_profile, "out_profile", error));
    *out_profile = NULL;
    pteron_profile_options options;
    TRY(api_require(session, "the session", error) &&
        api_options(&options, sizeof options, given, error));
    const pteron_model *model = session->model;
    Profiler p;
    if (profiler_begin(&p, model->program, &options.subject,
                       pteron_device_adapter(model->device)->name, error) &&
        time_runs(&p, session, options.runs ? options.runs : DEFAULT_TIMED_RUNS, inputs,
                  input_count, error) &&
        profiler_end(&p))
        *out_profile = p.out;
    else
        pteron_profile_release(p.out);
    pteron_error_add_source(error, session->model->program, options.subject.method);
    return *out_profile;
}

pteron_status pteron_session_profile(pteron_session *session, const pteron_profile_options *options,
                                     const pteron_tensor *inputs, size_t input_count,
                                     pteron_profile **out_profile, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(make_profile(session, options, inputs, input_count, out_profile, error), error);
}

const pteron_profile_info *pteron_profile_describe(const pteron_profile *profile) {
    return profile ? &profile->info : NULL;
}

void pteron_profile_release(pteron_profile *profile) {
    if (!profile) return;
    pteron_lineage_release(profile->lineage);
    arena_free(&profile->arena);
    free(profile);
}
