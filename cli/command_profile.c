#include <stdio.h>

#include "base/shape_text.h"
#include "command.h"
#include "inputs.h"
#include "loader.h"
#include "report.h"
#include "tensor.h"
#include "terminal.h"

enum { MAX_TOTALS_SHOWN = 10 };

static double per(double amount, double seconds) {
    return seconds > 0 ? amount / seconds : 0;
}

static void print_heading(const char *label) {
    printf("\n%10s %6s %9s %8s  %s\n", "ms", "%", "GFLOP/s", "GB/s", label);
}

static void print_work(const pteron_work *work, const pteron_profile_info *info) {
    printf("%10.3f %6.1f %9.1f %8.1f  ", 1e3 * work->seconds,
           per(100 * work->seconds, info->work.seconds),
           per(1e-9 * (double)work->flops, work->seconds),
           per(1e-9 * (double)work->bytes, work->seconds));
}

static void print_shapes(const pteron_dispatch_shapes *shapes) {
    for (size_t i = 0; i < shapes->input_count; i++) {
        printf(" %s", shape_text(shapes->inputs[i].sizes, (int)shapes->inputs[i].rank).chars);
    }
    printf(" -> %s", shape_text(shapes->result.sizes, (int)shapes->result.rank).chars);
}

static void print_dispatch(const pteron_profile_info *info, size_t index) {
    const pteron_profiled_dispatch *dispatch = &info->dispatches[index];
    print_work(&dispatch->work, info);
    printf("%-15s ", dispatch->kernel);
    if (dispatch->operator_count) {
        const pteron_traced_operator *main_operator = dispatch->operators[0];
        print_name(main_operator->name);
        if (dispatch->operator_count > 1) printf(" +%zu", dispatch->operator_count - 1);
        putchar(' ');
        if (main_operator->provenance.line_count) print_place(main_operator->provenance.lines[0]);
    }
    print_shapes(&info->shapes[index]);
    putchar('\n');
}

static void print_totals(const char *label, pteron_totals totals, const pteron_profile_info *info) {
    if (totals.count) print_heading(label);
    for (size_t i = 0; i < totals.count && i < MAX_TOTALS_SHOWN; i++) {
        const pteron_total *total = &totals.items[i];
        print_work(&total->work, info);
        if (total->source) {
            print_place(total->source);
            fputs(": ", stdout);
        }
        print_name(*total->name || total->source ? total->name : "(none)");
        putchar('\n');
    }
    if (totals.count > MAX_TOTALS_SHOWN) {
        printf("%38s%zu more, in --json and --html\n", "", totals.count - MAX_TOTALS_SHOWN);
    }
}

static void print_profile(const pteron_profile_info *info) {
    print_name(info->method);
    fputs(" on ", stdout);
    print_name(info->device);
    printf(": %.3f ms in %zu dispatch%s\n", 1e3 * info->work.seconds, info->dispatch_count,
           info->dispatch_count == 1 ? "" : "es");
    print_heading("dispatch");
    for (size_t i = 0; i < info->dispatch_count; i++) {
        print_dispatch(info, i);
    }
    print_totals("operator", info->by_operator, info);
    print_totals("module", info->by_module, info);
    print_totals("line", info->by_line, info);
}

static bool render(pteron_profile *profile, pteron_report_format format, const char *path) {
    pteron_report report;
    pteron_error error;
    return succeeded(pteron_profile_render(profile, format, &report, &error), &error) &&
           report_write(report, path);
}

static bool measure(const Options *options, const LoadedModel *model, const InputList *inputs,
                    pteron_profile **out_profile) {
    pteron_source lineage;
    pteron_profile_options how = {sizeof how, subject_of(options, &lineage), options->runs};
    pteron_error error;
    pteron_status status = pteron_session_profile(model->session, &how, inputs->tensors,
                                                  inputs->count, out_profile, &error);
    return succeeded(status, &error);
}

static bool conclude(const Options *options, pteron_profile *profile) {
    if (options->trace && !render(profile, PTERON_REPORT_TRACE, options->trace)) return false;
    if (options->etdump && !render(profile, PTERON_REPORT_ETDUMP, options->etdump)) return false;
    if (options->html && !render(profile, PTERON_REPORT_HTML, options->html)) return false;
    if (options->json) return render(profile, PTERON_REPORT_JSON, NULL);
    print_profile(pteron_profile_describe(profile));
    return true;
}

static ExitStatus execute_profile(const Options *options) {
    LoadedModel model = {0};
    InputList inputs = {0};
    pteron_profile *profile = NULL;
    bool ok = model_open(options, &model) && inputs_read_or_synthesize(options, &model, &inputs) &&
              model_upload(&model, options) && measure(options, &model, &inputs, &profile) &&
              conclude(options, profile);
    pteron_profile_release(profile);
    inputs_release(&inputs);
    model_release(&model);
    return inputs.wrong_usage ? STATUS_WRONG_USAGE : status_of(ok);
}

const Command PROFILE_COMMAND = {
    .name = "profile",
    .summary = "time each dispatch, and sum by operator, module and source line",
    .description =
        "Times each dispatch on the GPU, and reports the median of 5 runs, or of --runs.\n"
        "Modules and source lines need the model's lineage. Without -i, inputs are made\n"
        "up as for bench.\n",
    .syntax.takes_model = true,
    .syntax.options = PROGRAM_OPTIONS | INPUT_OPTIONS | OPTION(DEVICE) | OPTION(HALF_PRECISION) |
                      OPTION(FLOAT64_AS_FLOAT32) | OPTION(RUNS) | OPTION(GRAPH) | OPTION(LINEAGE) |
                      OPTION(TRACE) | OPTION(ETDUMP) | OPTION(HTML) | OPTION(JSON),
    .execute = execute_profile,
};
