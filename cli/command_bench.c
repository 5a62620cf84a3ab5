#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "command.h"
#include "inputs.h"
#include "loader.h"
#include "terminal.h"
#include "values.h"

/* Without --runs, time is the limit, between these counts. */
static const double DEFAULT_SECONDS = 3;
enum { FEWEST_DEFAULT_RUNS = 5, MOST_DEFAULT_RUNS = 1000 };

typedef struct Timings {
    double first_ms;
    double *sorted_ms;
    size_t count;
} Timings;

static bool time_run(LoadedModel *model, const InputList *inputs, double *out_ms) {
    double start = seconds_now();
    bool ok = model_run(model, inputs->tensors);
    *out_ms = 1000 * (seconds_now() - start);
    return ok;
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Free `out_timings->sorted_ms` even if this fails. */
static bool measure(const Options *options, LoadedModel *model, const InputList *inputs,
                    Timings *out_timings) {
    size_t fewest = options->runs ? options->runs : FEWEST_DEFAULT_RUNS;
    size_t most = options->runs ? options->runs : MOST_DEFAULT_RUNS;
    double *samples = allocate(most, sizeof *samples);
    *out_timings = (Timings){.sorted_ms = samples};

    if (!time_run(model, inputs, &out_timings->first_ms)) return false;
    for (size_t i = 0; i < options->warmup; i++) {
        if (!model_run(model, inputs->tensors)) return false;
    }
    double deadline = seconds_now() + DEFAULT_SECONDS;
    size_t count = 0;
    while (count < fewest || (count < most && seconds_now() < deadline)) {
        if (!time_run(model, inputs, &samples[count++])) return false;
    }
    qsort(samples, count, sizeof *samples, compare_doubles);
    out_timings->count = count;
    return true;
}

/* Interpolates between neighbors, as NumPy does. */
static double percentile(const Timings *times, double percent) {
    double position = percent / 100 * (double)(times->count - 1);
    size_t below = (size_t)position;
    size_t above = below + 1 < times->count ? below + 1 : below;
    const double *sorted = times->sorted_ms;
    return sorted[below] + (position - (double)below) * (sorted[above] - sorted[below]);
}

static void print_subject(const LoadedModel *model, const InputList *inputs) {
    fputs("device      ", stdout);
    print_name(pteron_device_adapter(model->device)->name);
    fputs("\nmethod      ", stdout);
    print_name(model->method->name);
    putchar('(');
    for (size_t i = 0; i < inputs->count; i++) {
        pteron_value_info value = value_describe(&model->method->inputs[i], &inputs->tensors[i]);
        if (i > 0) fputs(", ", stdout);
        value_print(&value);
    }
    puts(")");
}

static void print_work(const pteron_run_report *run) {
    printf("each run    %" PRIu64 " dispatch%s, %" PRIu64 " submit%s, %" PRIu64 " allocation%s\n",
           run->dispatches, run->dispatches == 1 ? "" : "es", run->submits, plural(run->submits),
           run->allocations, plural(run->allocations));
    fputs("transfers   ", stdout);
    print_bytes(run->bytes_uploaded);
    fputs(" uploaded, ", stdout);
    print_bytes(run->bytes_read_back);
    fputs(" read back\nGPU memory  ", stdout);
    print_bytes(run->weight_bytes);
    fputs(" weights, ", stdout);
    print_bytes(run->state_bytes);
    fputs(" state, ", stdout);
    print_bytes(run->activation_bytes);
    fputs(" activations (", stdout);
    print_bytes(run->peak_live_bytes);
    puts(" live at the peak)");
}

static void print_report(const LoadedModel *model, const InputList *inputs, const Timings *times) {
    print_subject(model, inputs);
    printf("load        %.1f ms, after %.1f ms to open the device\n", 1000 * model->load_seconds,
           1000 * model->device_seconds);
    printf("first run   %.1f ms\n", times->first_ms);
    printf("median      %.3f ms, of %zu run%s\n", percentile(times, 50), times->count,
           plural(times->count));
    printf("spread      min %.3f, p10 %.3f, p90 %.3f, max %.3f ms\n", percentile(times, 0),
           percentile(times, 10), percentile(times, 90), percentile(times, 100));
    print_work(pteron_session_last_run(model->session));
}

static void write_report(const LoadedModel *model, const InputList *inputs, const Timings *times) {
    Json json = json_begin();
    json_put_string(&json, "device", pteron_device_adapter(model->device)->name);
    json_put_string(&json, "method", model->method->name);
    json_open(&json, "inputs", '[');
    for (size_t i = 0; i < inputs->count; i++) {
        pteron_value_info value = value_describe(&model->method->inputs[i], &inputs->tensors[i]);
        json_open(&json, NULL, '{');
        value_write_json(&json, &value);
        json_close(&json, '}');
    }
    json_close(&json, ']');

    json_put_real(&json, "device_ms", 1000 * model->device_seconds);
    json_put_real(&json, "load_ms", 1000 * model->load_seconds);
    json_put_real(&json, "first_run_ms", times->first_ms);
    json_put_count(&json, "runs", times->count);
    json_put_real(&json, "min_ms", percentile(times, 0));
    json_put_real(&json, "p10_ms", percentile(times, 10));
    json_put_real(&json, "median_ms", percentile(times, 50));
    json_put_real(&json, "p90_ms", percentile(times, 90));
    json_put_real(&json, "max_ms", percentile(times, 100));

    const pteron_run_report *run = pteron_session_last_run(model->session);
    json_put_count(&json, "dispatches", run->dispatches);
    json_put_count(&json, "submits", run->submits);
    json_put_count(&json, "readbacks", run->readbacks);
    json_put_count(&json, "allocations", run->allocations);
    json_put_count(&json, "bytes_uploaded", run->bytes_uploaded);
    json_put_count(&json, "bytes_read_back", run->bytes_read_back);
    json_put_count(&json, "weight_bytes", run->weight_bytes);
    json_put_count(&json, "state_bytes", run->state_bytes);
    json_put_count(&json, "activation_bytes", run->activation_bytes);
    json_put_count(&json, "peak_live_bytes", run->peak_live_bytes);
    json_end(&json);
}

static ExitStatus execute_bench(const Options *options) {
    LoadedModel model = {0};
    InputList inputs = {0};
    Timings times = {0};
    bool ok = model_open(options, &model) && inputs_read_or_synthesize(options, &model, &inputs) &&
              model_upload(&model, options) && measure(options, &model, &inputs, &times);
    if (ok) (options->json ? write_report : print_report)(&model, &inputs, &times);
    free(times.sorted_ms);
    inputs_release(&inputs);
    model_release(&model);
    return inputs.wrong_usage ? STATUS_WRONG_USAGE : status_of(ok);
}

const Command BENCH_COMMAND = {
    .name = "bench",
    .summary = "time a model and report its dispatches and memory",
    .description =
        "Times a method (forward by default) from host to host: upload, compute and\n"
        "readback. Without -i, inputs have their largest shapes; floats are random and\n"
        "integers are zero. Without --runs, it times 3 seconds' worth, from 5 to 1000.\n",
    .syntax.takes_model = true,
    .syntax.options = PROGRAM_OPTIONS | INPUT_OPTIONS | OPTION(DEVICE) | OPTION(HALF_PRECISION) |
                      OPTION(FLOAT64_AS_FLOAT32) | OPTION(RUNS) | OPTION(WARMUP) | OPTION(JSON),
    .execute = execute_bench,
};
