#include <inttypes.h>
#include <stdio.h>

#include "base/shape_text.h"
#include "command.h"
#include "inputs.h"
#include "loader.h"
#include "report.h"
#include "tensor.h"
#include "terminal.h"

static void print_row(const pteron_compared_value *value, const char *part) {
    const pteron_difference *d = &value->difference;
    printf("%-3s %9.2e %9.2e %9.2e %7.1f  ", d->is_bad ? "BAD" : "", d->max_error, d->mse, d->l1,
           d->snr);
    if (value->node) print_name(value->node->name);
    if (value->node && part) fputs(", ", stdout);
    if (part) print_name(part);
    fputs(" (", stdout);
    print_name(value->operator_name);
    fputs(") ", stdout);
    if (value->provenance.line_count) print_place(value->provenance.lines[0]);
    putchar('\n');
}

static void print_provenance(const pteron_provenance *provenance) {
    for (size_t i = 0; i < provenance->node_count; i++) {
        fputs(i ? ", " : "nodes       ", stdout);
        print_name(provenance->nodes[i]->name);
        if (i + 1 == provenance->node_count) putchar('\n');
    }
    if (provenance->node_count && *provenance->nodes[0]->module) {
        fputs("module      ", stdout);
        print_name(provenance->nodes[0]->module);
        putchar('\n');
    }
    for (size_t i = 0; i < provenance->line_count; i++) {
        printf("%-12s", i ? "" : "source");
        print_name(provenance->lines[i]->file);
        printf(":%" PRIu32 ": ", provenance->lines[i]->line);
        print_name(provenance->lines[i]->text);
        putchar('\n');
    }
}

static void print_first_bad(const pteron_comparison_info *info) {
    const pteron_compared_value *bad = info->first_bad;
    const pteron_difference *d = &bad->difference;
    fputs("first bad   ", stdout);
    print_name(bad->operator_name);
    printf(", instruction %" PRIu32, bad->id.instruction);
    if (bad->id.node_id >= 0) printf(", node_id %" PRId32, bad->id.node_id);
    puts(bad->only_when_fused ? ", only in its fused kernel" : "");
    print_provenance(&bad->provenance);

    printf("element     %s of %s is %g", shape_text(d->worst, (int)bad->rank).chars,
           shape_text(bad->shape, (int)bad->rank).chars, d->got);
    if (info->has_reference) printf(", and should be %g", d->expected);
    if (d->non_finite) printf("; %" PRIu64 " stray NaN or infinite", d->non_finite);
    putchar('\n');
    if (!info->rerun) return;
    printf("cause       %s: on the reference's inputs it is off by %.2g\n",
           info->rerun->is_bad ? "this operator or its weights" : "drift from before it",
           info->rerun->max_error);
}

static void print_coverage(const pteron_comparison_info *info) {
    if (info->has_reference && !info->graph) {
        puts("checked     only the outputs; to check each operator, export with lineage=True");
        return;
    }
    printf("checked     %zu of %zu operators ", info->operator_count - info->uncompared_count,
           info->operator_count);
    fputs(info->has_reference ? "against the graph " : "for NaN and infinity", stdout);
    if (info->has_reference) print_name(info->graph);
    printf("; %zu could not be\n", info->uncompared_count);
}

static void print_comparison(const pteron_comparison_info *info) {
    if (info->has_reference) {
        printf("    %9s %9s %9s %7s  node\n", "max error", "MSE", "L1", "SNR, dB");
        for (size_t i = 0; i < info->value_count; i++) {
            print_row(&info->values[i], info->parts[i]);
        }
        putchar('\n');
    }
    print_coverage(info);
    if (info->first_bad) {
        print_first_bad(info);
    } else {
        puts("first bad   none");
    }
}

static bool render(pteron_comparison *comparison, pteron_report_format format, const char *path) {
    pteron_report report;
    pteron_error error;
    return succeeded(pteron_comparison_render(comparison, format, &report, &error), &error) &&
           report_write(report, path);
}

static bool compare(const Options *options, const LoadedModel *model, const InputList *inputs,
                    pteron_comparison **out_comparison) {
    pteron_source lineage;
    pteron_source reference = {.path = options->reference};
    pteron_compare_options how = {
        .size = sizeof how,
        .subject = subject_of(options, &lineage),
        .reference = options->reference ? &reference : NULL,
        .tolerance = options->tolerance,
    };
    pteron_error error;
    pteron_status status = pteron_compare(model->device, model->program, &how, inputs->tensors,
                                          inputs->count, out_comparison, &error);
    return succeeded(status, &error);
}

static bool conclude(const Options *options, pteron_comparison *comparison) {
    const pteron_comparison_info *info = pteron_comparison_describe(comparison);
    if (options->html && !render(comparison, PTERON_REPORT_HTML, options->html)) return false;
    if (options->json && !render(comparison, PTERON_REPORT_JSON, NULL)) return false;
    if (!options->json) print_comparison(info);
    return !info->first_bad;
}

static ExitStatus execute_compare(const Options *options) {
    LoadedModel model = {0};
    InputList inputs = {0};
    pteron_comparison *comparison = NULL;
    bool reads_inputs = options->inputs.count > 0 || !options->reference;
    bool ok = model_open(options, &model) &&
              (!reads_inputs || inputs_read(options, &model, &inputs)) &&
              model_open_device(&model, options->device) &&
              compare(options, &model, &inputs, &comparison) && conclude(options, comparison);
    pteron_comparison_release(comparison);
    inputs_release(&inputs);
    model_release(&model);
    return inputs.wrong_usage ? STATUS_WRONG_USAGE : status_of(ok);
}

const Command COMPARE_COMMAND = {
    .name = "compare",
    .summary = "find the first operator that differs from PyTorch, and its source line",
    .description =
        "Compares the result of each operator with a reference, which holds the inputs\n"
        "too. Without the model's lineage, it compares only the outputs. With -i in place\n"
        "of a reference, it finds the first NaN or infinity. The exit status is 1 if an\n"
        "operator is bad.\n",
    .syntax.takes_model = true,
    .syntax.options = PROGRAM_OPTIONS | INPUT_OPTIONS | OPTION(DEVICE) | OPTION(REFERENCE) |
                      OPTION(GRAPH) | OPTION(LINEAGE) | OPTION(TOLERANCE) | OPTION(HTML) |
                      OPTION(JSON),
    .execute = execute_compare,
};
