/* A method is watched twice. With every result observed, each operator runs alone, which places a
 * fault most finely. With only the ends of kernels observed, it runs fused, as it normally does.
 *
 * PyTorch rounds each 16-bit result and the GPU does not, and later operators can magnify that
 * without bound. So in a method with such results, one that differs is only a suspect, until it
 * also differs on the reference's inputs. */
#include "debug/compare.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/shape_text.h"
#include "debug/capture.h"
#include "debug/difference.h"
#include "debug/outputs.h"
#include "debug/reference.h"
#include "debug/survey.h"

/* Results are read back in one buffer, and every device allows twice this. */
enum { BYTES_PER_CAPTURE = 128 << 20 };

typedef enum Mode { ALONE, FUSED, MODE_COUNT } Mode;

typedef struct Probe {
    pteron_compared_value value;
    const StoredTensor *expected;
    const char *expected_type; /* NULL for a step */
    const char *step;
    bool was_measured;
    bool is_suspect;
    bool follows_inputs;
    bool is_masked;
} Probe;

/* The arrays go by result. */
typedef struct Comparer {
    pteron_comparison *out;
    Target target;
    double tolerance;
    const Reference *reference; /* can be NULL */
    Arena scratch;
    Graph graph;
    const bool *is_working; /* by origin */
    double *roundings;      /* by origin: the tolerance of its 16-bit results, or 0 */
    double rounding;        /* the largest of those; 0 if the caller chose a tolerance */
    Probe *probes;
    bool *is_step;
    bool *is_end; /* by origin: a kernel of a normal run ends with it */
    ComparedOutputs outputs;
    bool *is_observed[MODE_COUNT];
    const Region *regions[MODE_COUNT];
} Comparer;

/* Whether the result can be judged. */
static bool find_partner(const Comparer *c, const OperatorResult *result, Probe *probe) {
    const pteron_lineage *lineage = c->out->lineage;
    Partner partner =
        lineage ? lineage_partner(lineage, probe->value.id, result->index) : (Partner){0};
    if (!partner.node || (partner.step && !c->reference)) return !c->reference;
    probe->value.node = &lineage->info.nodes[partner.node - 1];
    if (!c->reference) return true;

    const FxNode *node = &lineage->graph->nodes.items[partner.node - 1];
    if (partner.step) {
        probe->step = partner.step;
        probe->expected =
            reference_find_step(c->reference, node->info.name, partner.step, partner.result);
        return probe->expected;
    }
    ONLY_IF(partner.result < node->results.count);
    probe->expected_type = node->results.items[partner.result];
    probe->expected = reference_find(c->reference, node->info.name, partner.result);
    return probe->expected;
}

static bool find_roundings(Comparer *c) {
    const Graph *g = &c->graph;
    TRY(c->roundings = ARENA_NEW(&c->scratch, double, g->origins.count));
    for (size_t i = 0; c->reference && !c->tolerance && i < g->results.count; i++) {
        const OperatorResult *result = &g->results.items[i];
        if (!c->is_working[result->origin] || !dtype_is_float(result->dtype) ||
            dtype_bits(result->dtype) > 16)
            continue;
        c->roundings[result->origin] = tolerance_for(result->dtype, 0);
        c->rounding = fmax(c->rounding, c->roundings[result->origin]);
    }
    return true;
}

static bool run_normally(Comparer *c, Error *error) {
    size_t origin_count = c->graph.origins.count;
    TRY(c->is_end = ARENA_NEW(&c->scratch, bool, origin_count));
    OutputRules rules = {c->tolerance, c->rounding, .must_fit = !c->out->lineage};
    Capture normal = {0};
    bool ran = capture_run(&normal, &c->target, error) &&
               find_kernel_ends(&normal, c->is_end, origin_count) &&
               (!c->reference ||
                compare_outputs(&normal, c->reference, rules, &c->scratch, &c->outputs, error));
    capture_end(&normal);
    return ran;
}

static bool place_probes(Comparer *c) {
    const Graph *g = &c->graph;
    TRY(c->is_step = ARENA_NEW(&c->scratch, bool, g->results.count));
    TRY(c->probes = ARENA_NEW(&c->scratch, Probe, g->results.count));
    bool *is_channels_last = ARENA_NEW(&c->scratch, bool, g->results.count);
    TRY(c->target.is_channels_last = is_channels_last);
    for (Mode mode = ALONE; mode < MODE_COUNT; mode++)
        TRY(c->is_observed[mode] = ARENA_NEW(&c->scratch, bool, g->results.count));

    for (size_t i = 0; i < g->results.count; i++) {
        const OperatorResult *result = &g->results.items[i];
        const Origin *origin = &g->origins.items[result->origin];
        c->probes[i].value =
            (pteron_compared_value){origin_id(origin), arena_string(&c->out->arena, origin->name)};
        TRY(c->probes[i].value.operator_name);
        is_channels_last[i] = lineage_is_channels_last(c->out->lineage, origin_id(origin));
        c->is_observed[ALONE][i] = c->is_working[result->origin] && result_is_observable(result) &&
                                   find_partner(c, result, &c->probes[i]);
        c->is_step[i] = c->probes[i].step;
        c->is_observed[FUSED][i] = c->is_observed[ALONE][i] && c->is_end[result->origin];
    }
    c->regions[ALONE] = find_regions(g, c->is_observed[ALONE], c->is_step, &c->scratch);
    return c->regions[ALONE];
}

/* `type` is such as "float32[1,?,4]". */
static bool has_shape_of(const pteron_tensor *tensor, const char *type) {
    const char *at = strchr(type, '[');
    for (uint32_t axis = 0; at && axis < tensor->rank; axis++) {
        ONLY_IF(at[0] != ']' && at[1] != ']');
        ONLY_IF(at[1] == '?' || strtoll(at + 1, NULL, 10) == tensor->shape[axis]);
        at = strpbrk(at + 1, ",]");
    }
    return at && at[tensor->rank == 0] == ']';
}

static bool read_expected(const Comparer *c, const Probe *probe, Arena *arena,
                          pteron_tensor *out_tensor, Error *error) {
    TRY(reference_read(c->reference, probe->expected, arena, out_tensor, error));
    if (probe->step || has_shape_of(out_tensor, probe->expected_type)) return true;
    error_set(error, PTERON_ERROR_ARGUMENT,
              "in the reference, %s has shape %s, and it was exported as %s; make the reference "
              "from the model that was exported",
              probe->value.node->name, shape_text(out_tensor->shape, (int)out_tensor->rank).chars,
              probe->expected_type);
    const pteron_source_line *source = probe->value.node->source;
    if (source) error_append(error, " (%s:%u: %s)", source->file, source->line, source->text);
    return false;
}

static void set_shape(pteron_compared_value *value, const pteron_tensor *tensor) {
    value->rank = tensor->rank;
    memcpy(value->shape, tensor->shape, sizeof value->shape);
}

/* A float is as coarse as any result on the way to it that could not be compared. */
static double tolerance_of(const Comparer *c, size_t index) {
    double tolerance = tolerance_for(c->graph.results.items[index].dtype, c->tolerance);
    Origins origins = c->regions[ALONE][index].origins;
    for (uint32_t i = 0; tolerance && i < origins.count; i++)
        tolerance = fmax(tolerance, c->roundings[origins.items[i]]);
    return tolerance;
}

/* A pass of the exporter can change what a node gives and leave no trace. That is not measured. */
static bool measure_against_reference(Comparer *c, size_t index, const pteron_tensor *got,
                                      pteron_difference *out_difference, Error *error) {
    Probe *probe = &c->probes[index];
    Arena arena = {0};
    pteron_tensor expected;
    bool was_read = read_expected(c, probe, &arena, &expected, error);
    probe->was_measured =
        was_read && dtype_is_float((DType)got->dtype) == dtype_is_float((DType)expected.dtype) &&
        count_of(got) == count_of(&expected);
    if (probe->was_measured) {
        *out_difference = difference_between(got, &expected, tolerance_of(c, index));
        set_shape(&probe->value, &expected);
    }
    arena_free(&arena);
    return was_read;
}

/* -inf is a mask if the model spelled it out or stored it, or if it was handed on from a mask. */
static pteron_difference measure_alone(Comparer *c, size_t index, const pteron_tensor *got) {
    Probe *probe = &c->probes[index];
    const Region *region = &c->regions[ALONE][index];
    bool may_be_masked = region->makes_mask;
    probe->follows_inputs = region->reads_inputs;
    for (size_t i = 0; i < region->sources.count; i++) {
        may_be_masked |= c->probes[region->sources.items[i]].is_masked;
        probe->follows_inputs |= c->probes[region->sources.items[i]].follows_inputs;
    }
    probe->was_measured = true;
    set_shape(&probe->value, got);
    return difference_from_finite(got, may_be_masked || !probe->follows_inputs, &probe->is_masked);
}

static bool judge(Comparer *c, Mode mode, size_t index, const pteron_tensor *got, Error *error) {
    pteron_difference difference = {0};
    if (c->reference)
        TRY(measure_against_reference(c, index, got, &difference, error));
    else
        difference = measure_alone(c, index, got);
    pteron_compared_value *value = &c->probes[index].value;
    bool is_inherited = c->rounding && difference.max_error <= 2 * value->difference.max_error;
    value->only_when_fused =
        mode == FUSED && difference.is_bad && !value->difference.is_bad && !is_inherited;
    if (mode == ALONE || value->only_when_fused) value->difference = difference;
    return true;
}

static uint64_t bytes_of(const Comparer *c, size_t index) {
    const OperatorResult *result = &c->graph.results.items[index];
    const StoredTensor *expected = c->probes[index].expected;
    /* The reference tells the live size, if its elements are no narrower than the GPU's. */
    if (expected && dtype_bits(result->dtype) >= 32) return expected->size;
    uint64_t most = (uint64_t)MIN(result->max_count, MAX_ELEMENTS);
    return 4 * (expected ? MIN(most, expected->size) : most);
}

/* Takes as many results from `*next` on as one capture can hold. */
static bool fill_capture(const Comparer *c, Mode mode, size_t *next, Capture *capture) {
    for (uint64_t bytes = 0; *next < c->graph.results.count; ++*next) {
        if (!c->is_observed[mode][*next]) continue;
        bytes += bytes_of(c, *next);
        if (bytes > BYTES_PER_CAPTURE && capture->results.count) break;
        TRY(LIST_PUSH(&capture->arena, &capture->results, *next));
    }
    return true;
}

static bool watch(Comparer *c, Mode mode, Error *error) {
    bool ok = true;
    for (size_t next = 0; ok && next < c->graph.results.count;) {
        Capture capture = {0};
        ok = fill_capture(c, mode, &next, &capture) &&
             (!capture.results.count || capture_run(&capture, &c->target, error));
        for (size_t i = 0; ok && i < capture.results.count; i++)
            ok = judge(c, mode, capture.results.items[i], &capture.tensors[i], error);
        capture_end(&capture);
    }
    /* By the fused run, the steps that remain are known to be the export's. */
    const bool *is_doubted = mode == ALONE ? c->is_step : NULL;
    /* What could not be measured after all belongs to the region of the next that could. */
    for (size_t i = 0; i < c->graph.results.count; i++)
        c->is_observed[mode][i] &= c->probes[i].was_measured;
    c->regions[mode] =
        ok ? find_regions(&c->graph, c->is_observed[mode], is_doubted, &c->scratch) : NULL;
    return c->regions[mode];
}

static const Region *region_of(const Comparer *c, size_t index) {
    return &c->regions[c->probes[index].value.only_when_fused ? FUSED : ALONE][index];
}

/* Results that are views of one another stand or fall together. */
static uint32_t storage_of(const Comparer *c, size_t index) {
    return node_beneath(c->graph.results.items[index].node)->id;
}

static bool is_substituted(const Comparer *c, const Capture *capture, size_t index) {
    for (size_t i = 0; i < capture->substitutes.count; i++)
        if (storage_of(c, capture->substitutes.items[i].result) == storage_of(c, index))
            return true;
    return false;
}

static bool substitute_sources(const Comparer *c, size_t index, Capture *capture, Error *error) {
    const Region *region = region_of(c, index);
    for (size_t i = 0; i < region->sources.count; i++) {
        Substitute substitute = {region->sources.items[i]};
        if (!c->graph.results.items[substitute.result].node->input_count ||
            is_substituted(c, capture, substitute.result))
            continue;
        TRY(read_expected(c, &c->probes[substitute.result], &capture->arena, &substitute.tensor,
                          error) &&
            LIST_PUSH(&capture->arena, &capture->substitutes, substitute));
    }
    return true;
}

static bool rerun(Comparer *c, size_t index, Error *error) {
    Capture capture = {0};
    bool ran = LIST_PUSH(&capture.arena, &capture.results, index) &&
               substitute_sources(c, index, &capture, error) &&
               capture_run(&capture, &c->target, error) &&
               measure_against_reference(c, index, &capture.tensors[0], &c->out->rerun, error);
    capture_end(&capture);
    c->out->info.rerun = &c->out->rerun;
    return ran;
}

/* A result cannot be both given and computed. */
static bool can_join(const Comparer *c, const Capture *capture, size_t index) {
    const Region *region = region_of(c, index);
    for (size_t i = 0; i < region->sources.count; i++)
        for (size_t k = 0; k < capture->results.count; k++)
            ONLY_IF(storage_of(c, capture->results.items[k]) !=
                    storage_of(c, region->sources.items[i]));
    return !is_substituted(c, capture, index);
}

static bool gather_suspects(Comparer *c, Capture *capture, Error *error) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < c->graph.results.count; i++) {
        if (!c->probes[i].is_suspect || !can_join(c, capture, i)) continue;
        bytes += bytes_of(c, i);
        if (bytes > BYTES_PER_CAPTURE && capture->results.count) break;
        c->probes[i].is_suspect = false;
        TRY(LIST_PUSH(&capture->arena, &capture->results, i) &&
            substitute_sources(c, i, capture, error));
    }
    return true;
}

static bool try_suspects(Comparer *c, Error *error) {
    for (size_t i = 0; c->rounding && i < c->graph.results.count; i++)
        c->probes[i].is_suspect = c->probes[i].value.difference.is_bad;
    bool ok = true;
    for (size_t tried = 1; ok && tried;) {
        Capture capture = {0};
        ok = gather_suspects(c, &capture, error);
        tried = capture.results.count;
        ok = ok && (!tried || capture_run(&capture, &c->target, error));
        for (size_t i = 0; ok && i < tried; i++) {
            size_t index = capture.results.items[i];
            pteron_difference own = {0};
            ok = measure_against_reference(c, index, &capture.tensors[i], &own, error);
            c->probes[index].value.difference.is_bad = own.is_bad;
        }
        capture_end(&capture);
    }
    return ok;
}

/* PyTorch may have taken other steps than the export. So one that differs counts only if the
 * result of its node differs too, and is otherwise taken as not compared. */
static bool drop_stray_steps(Comparer *c) {
    const pteron_lineage *lineage = c->out->lineage;
    if (!lineage || !c->reference) return true;
    bool *is_bad = ARENA_NEW(&c->scratch, bool, lineage->info.node_count);
    TRY(is_bad);
    for (size_t i = 0; i < c->graph.results.count; i++) {
        const pteron_compared_value *value = &c->probes[i].value;
        if (value->difference.is_bad && !c->is_step[i])
            is_bad[value->node - lineage->info.nodes] = true;
    }
    for (size_t i = 0; i < c->graph.results.count; i++) {
        const pteron_compared_value *value = &c->probes[i].value;
        if (value->difference.is_bad && !is_bad[value->node - lineage->info.nodes])
            c->is_observed[ALONE][i] = c->is_observed[FUSED][i] = false;
    }
    return true;
}

static bool cite_region(Comparer *c, const Region *region, pteron_provenance *out_provenance) {
    Citations citations = {0};
    for (uint32_t i = 0; i < region->origins.count; i++) {
        const Origin *origin = &c->graph.origins.items[region->origins.items[i]];
        const pteron_traced_operator *traced =
            pteron_lineage_find(c->out->lineage, origin_id(origin));
        if (traced) TRY(citations_add(&citations, &traced->provenance, &c->out->arena));
    }
    *out_provenance = citations_provenance(&citations);
    return true;
}

/* The values of a report, as they are listed. */
typedef struct Listing {
    pteron_compared_value *values;
    const char **parts;
    bool *was_compared; /* by origin */
    double drift;       /* the largest error, over its value's magnitude */
} Listing;

static double relative_error(const pteron_difference *difference) {
    return difference->max_error ? difference->max_error / difference->magnitude : 0;
}

static pteron_compared_value *list_value(Comparer *c, Listing *listing, pteron_compared_value value,
                                         const char *part) {
    pteron_comparison_info *info = &c->out->info;
    listing->parts[info->value_count] = part;
    pteron_compared_value *listed = &listing->values[info->value_count++];
    *listed = value;
    if (!info->first_bad && value.difference.is_bad) info->first_bad = listed;
    return listed;
}

static bool list_results(Comparer *c, Listing *listing, Error *error) {
    for (size_t i = 0; i < c->graph.results.count; i++) {
        if (!c->is_observed[ALONE][i]) continue;
        listing->was_compared[c->graph.results.items[i].origin] = true;
        pteron_compared_value *value =
            list_value(c, listing, c->probes[i].value, c->probes[i].step);
        listing->drift = fmax(listing->drift, relative_error(&value->difference));
        TRY(cite_region(c, region_of(c, i), &value->provenance));
        if (c->reference && value == c->out->info.first_bad) TRY(rerun(c, i, error));
    }
    return true;
}

static bool list_output(Comparer *c, Listing *listing, const ComparedOutput *output) {
    const Graph *g = &c->graph;
    Node *node = node_beneath(g->outputs.items[output->index].node);
    for (size_t i = 0; i < g->results.count; i++)
        if (node_beneath(g->results.items[i].node) == node)
            listing->was_compared[g->results.items[i].origin] = true;

    char part[sizeof "output 4294967295"];
    snprintf(part, sizeof part, "output %u", output->index);
    const char *kept = arena_string(&c->out->arena, part);
    pteron_compared_value *value = list_value(c, listing, output->value, kept);
    Origin origin =
        node->origins.count ? g->origins.items[node->origins.items[0]] : (Origin){"output", 0, -1};
    value->id = origin_id(&origin);
    value->operator_name = arena_string(&c->out->arena, origin.name);
    return kept && value->operator_name &&
           cite_region(c, &(Region){node->origins}, &value->provenance);
}

/* With lineage, an output tells something new only if it is wrong though all before it is right. */
static bool is_news(const Comparer *c, const Listing *listing, const pteron_difference *output) {
    if (!c->out->lineage) return true;
    bool is_inherited = c->rounding && relative_error(output) <= 2 * listing->drift;
    return output->is_bad && !c->out->info.first_bad && !is_inherited;
}

static bool conclude(Comparer *c, Error *error) {
    const Graph *g = &c->graph;
    size_t most = g->results.count + c->outputs.count;
    Listing listing = {ARENA_NEW(&c->out->arena, pteron_compared_value, most),
                       ARENA_NEW(&c->out->arena, const char *, most),
                       ARENA_NEW(&c->scratch, bool, g->origins.count)};
    TRY(listing.values && listing.parts && listing.was_compared);
    pteron_comparison_info *info = &c->out->info;
    info->values = listing.values;
    info->parts = listing.parts;
    TRY(list_results(c, &listing, error));
    for (size_t i = 0; i < c->outputs.count; i++)
        if (is_news(c, &listing, &c->outputs.items[i].value.difference))
            TRY(list_output(c, &listing, &c->outputs.items[i]));
    for (size_t i = 0; i < g->origins.count; i++) {
        info->operator_count += c->is_working[i];
        info->uncompared_count += c->is_working[i] && !listing.was_compared[i];
    }
    return true;
}

static bool check_reference(const Comparer *c, Error *error) {
    const pteron_lineage *lineage = c->out->lineage;
    if (!lineage)
        return reference_output_count(c->reference) ||
               lineage_fail_absent(c->target.program, error);
    return strcmp(lineage->graph->fingerprint, c->reference->fingerprint) == 0 ||
           FAIL(error, ARGUMENT,
                "the reference has other nodes than the graph '%s'; make it from that graph, or "
                "name the graph that it was made from",
                lineage->graph->name);
}

static bool compare(Comparer *c, const pteron_subject *subject, Error *error) {
    pteron_program *program = c->target.program;
    pteron_comparison *out = c->out;
    TRY(pteron_program_check(program, error) == PTERON_OK);
    TRY(program_find_method(program, subject->method, &c->target.method, error));
    TRY(lineage_open_if_any(program, subject, c->reference ? c->reference->fingerprint : NULL,
                            &out->lineage, error));
    if (c->reference) TRY(check_reference(c, error));
    out->info = (pteron_comparison_info){
        arena_string(&c->out->arena, program->methods[c->target.method].name),
        out->lineage ? out->lineage->info.graph : NULL, c->reference != NULL};
    TRY(out->info.method &&
        survey_method(program, c->target.method, &c->scratch, &c->graph, error));
    TRY(c->is_working = find_working_operators(&c->graph, &c->scratch));
    return find_roundings(c) && run_normally(c, error) && place_probes(c) &&
           watch(c, ALONE, error) && try_suspects(c, error) && drop_stray_steps(c) &&
           watch(c, FUSED, error) && conclude(c, error);
}

static bool use_reference(Comparer *c, Reference *reference, const pteron_source *source,
                          Error *error) {
    if (c->target.input_count)
        return FAIL(error, ARGUMENT,
                    "a reference holds the inputs that it was made with; pass no others");
    TRY(reference_open(reference, source, error));
    c->reference = reference;
    c->target.inputs = reference->inputs;
    c->target.input_count = reference->input_count;
    return true;
}

static bool make_comparison(Target target, const pteron_compare_options *given,
                            pteron_comparison **out_comparison, Error *error) {
    TRY(api_require(out_comparison, "out_comparison", error));
    *out_comparison = NULL;
    pteron_compare_options options;
    TRY(api_require(target.inputs || !target.input_count, "the list of inputs", error) &&
        api_options(&options, sizeof options, given, error));
    if (!isfinite(options.tolerance) || options.tolerance < 0)
        return FAIL(error, ARGUMENT, "the tolerance is %g; pass a number above 0",
                    options.tolerance);

    Comparer c = {calloc(1, sizeof *c.out), target, options.tolerance};
    Reference reference = {0};
    if (c.out && (!options.reference || use_reference(&c, &reference, options.reference, error)) &&
        compare(&c, &options.subject, error))
        *out_comparison = c.out;
    else
        pteron_comparison_release(c.out);
    reference_close(&reference);
    arena_free(&c.scratch);
    pteron_error_add_source(error, target.program, options.subject.method);
    return *out_comparison;
}

pteron_status pteron_compare(pteron_device *device, pteron_program *program,
                             const pteron_compare_options *options, const pteron_tensor *inputs,
                             size_t input_count, pteron_comparison **out_comparison,
                             pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    Target target = {device, program, .inputs = inputs, .input_count = input_count};
    return api_end(make_comparison(target, options, out_comparison, error), error);
}

const pteron_comparison_info *pteron_comparison_describe(const pteron_comparison *comparison) {
    return comparison ? &comparison->info : NULL;
}

void pteron_comparison_release(pteron_comparison *comparison) {
    if (!comparison) return;
    pteron_lineage_release(comparison->lineage);
    arena_free(&comparison->arena);
    free(comparison);
}
