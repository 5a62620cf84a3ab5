/* Lineage, comparisons and profiles as JSON, and as the files that are made of it. */
#include <string.h>

#include "base/json.h"
#include "debug/compare.h"
#include "debug/profile.h"
#include "runtime/objects.h"

/* report.html, which draws whatever JSON is put in the place of its marker. */
extern const char REPORT_PAGE[];
static const char PAGE_MARKER[] = "{{report}}";

static void put_id(Json *json, pteron_operator_id id) {
    json_put_integer(json, "instruction", id.instruction);
    json_put_integer(json, "node_id", id.node_id);
}

static void put_line(Json *json, const char *key, const pteron_source_line *source) {
    if (!source) {
        json_put_string(json, key, NULL);
        return;
    }
    json_open(json, key, '{');
    json_put_string(json, "file", source->file);
    json_put_integer(json, "line", source->line);
    json_put_string(json, "text", source->text);
    json_close(json, '}');
}

static void put_provenance(Json *json, const pteron_provenance *provenance) {
    json_put_string(json, "module", provenance->node_count ? provenance->nodes[0]->module : NULL);
    json_open(json, "nodes", '[');
    for (size_t i = 0; i < provenance->node_count; i++)
        json_put_string(json, NULL, provenance->nodes[i]->name);
    json_close(json, ']');
    json_open(json, "sources", '[');
    for (size_t i = 0; i < provenance->line_count; i++)
        put_line(json, NULL, provenance->lines[i]);
    json_close(json, ']');
}

static void put_operator(Json *json, const pteron_traced_operator *op) {
    json_open(json, NULL, '{');
    json_put_string(json, "op", op->name);
    put_id(json, op->id);
    put_provenance(json, &op->provenance);
    json_close(json, '}');
}

/* Lineage */

static void put_node(Json *json, const pteron_graph_node *node) {
    json_open(json, NULL, '{');
    json_put_string(json, "name", node->name);
    json_put_string(json, "target", node->target);
    json_put_string(json, "module", node->module);
    json_put_integer(json, "handle", node->handle);
    put_line(json, "source", node->source);
    json_open(json, "operators", '[');
    for (size_t i = 0; i < node->operator_count; i++) {
        json_open(json, NULL, '{');
        put_id(json, node->operators[i]);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void put_lineage(Json *json, const pteron_lineage_info *info) {
    json_open(json, NULL, '{');
    json_put_string(json, "method", info->method);
    json_put_string(json, "graph", info->graph);
    json_put_strings(json, "graphs", info->graphs, info->graph_count);
    json_put_strings(json, "inserted", info->inserted, info->inserted_count);
    json_open(json, "nodes", '[');
    for (size_t i = 0; i < info->node_count; i++)
        put_node(json, &info->nodes[i]);
    json_close(json, ']');
    json_open(json, "operators", '[');
    for (size_t i = 0; i < info->operator_count; i++)
        put_operator(json, &info->operators[i]);
    json_close(json, ']');
    json_close(json, '}');
}

/* Comparisons */

static void put_difference(Json *json, const pteron_difference *difference, uint32_t rank) {
    json_put_bool(json, "bad", difference->is_bad);
    json_put_real(json, "max_error", difference->max_error);
    json_put_real(json, "magnitude", difference->magnitude);
    json_put_real(json, "mse", difference->mse);
    json_put_real(json, "l1", difference->l1);
    json_put_real(json, "snr", difference->snr);
    json_put_integer(json, "non_finite", (int64_t)difference->non_finite);
    json_put_integers(json, "worst", difference->worst, rank);
    json_put_real(json, "got", difference->got);
    json_put_real(json, "expected", difference->expected);
}

static void put_value(Json *json, const char *key, const pteron_comparison_info *info,
                      const pteron_compared_value *value) {
    json_open(json, key, '{');
    json_put_string(json, "op", value->operator_name);
    put_id(json, value->id);
    json_put_string(json, "node", value->node ? value->node->name : NULL);
    json_put_string(json, "part", info->parts[value - info->values]);
    put_provenance(json, &value->provenance);
    json_put_integers(json, "shape", value->shape, value->rank);
    put_difference(json, &value->difference, value->rank);
    json_put_bool(json, "only_when_fused", value->only_when_fused);
    json_close(json, '}');
}

static void put_comparison(Json *json, const char *key, const pteron_comparison_info *info) {
    json_open(json, key, '{');
    json_put_string(json, "method", info->method);
    json_put_string(json, "graph", info->graph);
    json_put_bool(json, "has_reference", info->has_reference);
    json_put_integer(json, "operators", (int64_t)info->operator_count);
    json_put_integer(json, "uncompared", (int64_t)info->uncompared_count);
    if (info->first_bad)
        put_value(json, "first_bad", info, info->first_bad);
    else
        json_put_string(json, "first_bad", NULL);
    if (info->first_bad && info->rerun) {
        json_open(json, "rerun", '{');
        put_difference(json, info->rerun, info->first_bad->rank);
        json_close(json, '}');
    } else {
        json_put_string(json, "rerun", NULL);
    }
    json_open(json, "values", '[');
    for (size_t i = 0; i < info->value_count; i++)
        put_value(json, NULL, info, &info->values[i]);
    json_close(json, ']');
    json_close(json, '}');
}

/* Profiles */

static void put_work(Json *json, const pteron_work *work) {
    json_put_real(json, "seconds", work->seconds);
    json_put_integer(json, "flops", (int64_t)work->flops);
    json_put_integer(json, "bytes", (int64_t)work->bytes);
    json_put_real(json, "flops_per_second",
                  work->seconds > 0 ? (double)work->flops / work->seconds : 0);
    json_put_real(json, "bytes_per_second",
                  work->seconds > 0 ? (double)work->bytes / work->seconds : 0);
}

static void put_shapes(Json *json, const pteron_dispatch_shapes *shapes) {
    json_open(json, "input_shapes", '[');
    for (size_t i = 0; i < shapes->input_count; i++)
        json_put_integers(json, NULL, shapes->inputs[i].sizes, shapes->inputs[i].rank);
    json_close(json, ']');
    json_put_integers(json, "shape", shapes->result.sizes, shapes->result.rank);
}

static void put_dispatch(Json *json, const char *key, const pteron_profile_info *info,
                         size_t index) {
    const pteron_profiled_dispatch *dispatch = &info->dispatches[index];
    json_open(json, key, '{');
    json_put_string(json, "kernel", dispatch->kernel);
    json_put_real(json, "start_seconds", dispatch->start_seconds);
    put_shapes(json, &info->shapes[index]);
    put_work(json, &dispatch->work);
    put_provenance(json, &dispatch->provenance);
    json_open(json, "operators", '[');
    for (size_t i = 0; i < dispatch->operator_count; i++)
        put_operator(json, dispatch->operators[i]);
    json_close(json, ']');
    json_close(json, '}');
}

static void put_totals(Json *json, const char *key, pteron_totals totals) {
    json_open(json, key, '[');
    for (size_t i = 0; i < totals.count; i++) {
        json_open(json, NULL, '{');
        json_put_string(json, "name", totals.items[i].name);
        put_line(json, "source", totals.items[i].source);
        json_put_integer(json, "dispatches", (int64_t)totals.items[i].work.dispatches);
        put_work(json, &totals.items[i].work);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_profile(Json *json, const char *key, const pteron_profile_info *info) {
    json_open(json, key, '{');
    json_put_string(json, "method", info->method);
    json_put_string(json, "graph", info->graph);
    json_put_string(json, "device", info->device);
    put_work(json, &info->work);
    json_open(json, "dispatches", '[');
    for (size_t i = 0; i < info->dispatch_count; i++)
        put_dispatch(json, NULL, info, i);
    json_close(json, ']');
    put_totals(json, "by_operator", info->by_operator);
    put_totals(json, "by_module", info->by_module);
    put_totals(json, "by_line", info->by_line);
    json_close(json, '}');
}

/* The Trace Event format, which counts microseconds. */
static void put_trace(Json *json, const pteron_profile_info *info) {
    json_open(json, NULL, '{');
    json_open(json, "traceEvents", '[');
    for (size_t i = 0; i < info->dispatch_count; i++) {
        const pteron_profiled_dispatch *dispatch = &info->dispatches[i];
        json_open(json, NULL, '{');
        json_put_string(json, "name",
                        dispatch->operator_count ? dispatch->operators[0]->name : dispatch->kernel);
        json_put_string(json, "cat", dispatch->kernel);
        json_put_string(json, "ph", "X");
        json_put_integer(json, "pid", 1);
        json_put_integer(json, "tid", 1);
        json_put_real(json, "ts", 1e6 * dispatch->start_seconds);
        json_put_real(json, "dur", 1e6 * dispatch->work.seconds);
        put_dispatch(json, "args", info, i);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

/* Files */

static void begin_page(Json *json, const pteron_lineage *lineage) {
    text_append(json->out, REPORT_PAGE, (size_t)(strstr(REPORT_PAGE, PAGE_MARKER) - REPORT_PAGE));
    json_open(json, NULL, '{');
    json_open(json, "files", '[');
    for (uint32_t i = 0; lineage && i < lineage->file.files.count; i++) {
        const SourceFile *file = &lineage->file.files.items[i];
        json_put_strings(json, NULL, (const char *[]){file->path, file->text}, 2);
    }
    json_close(json, ']');
}

static void end_page(Json *json) {
    json_close(json, '}');
    text_printf(json->out, "%s", strstr(REPORT_PAGE, PAGE_MARKER) + strlen(PAGE_MARKER));
}

/* Nothing was written if the format is not one of the object's. */
static pteron_status deliver(Text *text, Arena *arena, pteron_report *out_report, Error *error) {
    if (text->length == 0 && !text->failed)
        error_set(error, PTERON_ERROR_ARGUMENT,
                  "this report has no such format; see pteron_report_format");
    const char *bytes =
        text->length && !text->failed ? arena_copy(arena, text->chars, text->length) : NULL;
    *out_report = (pteron_report){bytes, bytes ? text->length : 0};
    text_free(text);
    return api_end(bytes, error);
}

pteron_status pteron_lineage_render(pteron_lineage *lineage, pteron_report_format format,
                                    pteron_report *out_report, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (!api_require(lineage && out_report, "an argument", error)) return error->status;
    Text text = {0};
    if (format == PTERON_REPORT_JSON) put_lineage(&(Json){&text}, &lineage->info);
    return deliver(&text, &lineage->arena, out_report, error);
}

pteron_status pteron_comparison_render(pteron_comparison *comparison, pteron_report_format format,
                                       pteron_report *out_report, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (!api_require(comparison && out_report, "an argument", error)) return error->status;
    Text text = {0};
    Json json = {&text};
    if (format == PTERON_REPORT_JSON) put_comparison(&json, NULL, &comparison->info);
    if (format == PTERON_REPORT_HTML) {
        begin_page(&json, comparison->lineage);
        put_comparison(&json, "comparison", &comparison->info);
        end_page(&json);
    }
    return deliver(&text, &comparison->arena, out_report, error);
}

pteron_status pteron_profile_render(pteron_profile *profile, pteron_report_format format,
                                    pteron_report *out_report, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (!api_require(profile && out_report, "an argument", error)) return error->status;
    Text text = {0};
    Json json = {&text};
    switch (format) {
    case PTERON_REPORT_JSON: put_profile(&json, NULL, &profile->info); break;
    case PTERON_REPORT_TRACE: put_trace(&json, &profile->info); break;
    case PTERON_REPORT_ETDUMP: write_etdump(profile, &text); break;
    case PTERON_REPORT_HTML:
        begin_page(&json, profile->lineage);
        put_profile(&json, "profile", &profile->info);
        end_page(&json);
        break;
    }
    return deliver(&text, &profile->arena, out_report, error);
}
