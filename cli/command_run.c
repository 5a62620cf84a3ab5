#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/shape_text.h"
#include "classes.h"
#include "command.h"
#include "file.h"
#include "inputs.h"
#include "loader.h"
#include "system.h"
#include "tensor.h"
#include "terminal.h"
#include "values.h"

enum {
    PREVIEW_ELEMENTS = 10,
    PREVIEW_DIGITS = 6,
    EXACT_DIGITS = 9, /* enough to read a float32 back unchanged */
};

static size_t shown_classes(const Options *options, const LabelList *labels) {
    return options->top < labels->count ? options->top : labels->count;
}

static void print_classes(const pteron_tensor *scores, const LabelList *labels, size_t shown) {
    size_t rows = tensor_count(scores) / labels->count;
    for (size_t row = 0; row < rows; row++) {
        if (rows > 1) printf("  row %zu\n", row);
        RankedClass *classes = classes_rank(scores, row, labels->count);
        for (size_t i = 0; i < shown; i++) {
            printf("  %6.2f%%  ", 100 * classes[i].probability);
            print_name(labels->names[classes[i].index]);
            putchar('\n');
        }
        free(classes);
    }
}

static void print_preview(pteron_value_kind kind, const pteron_tensor *tensor) {
    if (kind == PTERON_VALUE_NONE || tensor->size == 0) return;
    fputs("  ", stdout);
    if (kind == PTERON_VALUE_STRING) {
        print_text(tensor->data, tensor->size);
    } else {
        size_t count = tensor_count(tensor);
        for (size_t i = 0; i < count && i < PREVIEW_ELEMENTS; i++) {
            printf("%s%s", i ? " " : "", format_element(tensor, i, PREVIEW_DIGITS).text);
        }
        if (count > PREVIEW_ELEMENTS) fputs(" ...", stdout);
    }
    putchar('\n');
}

static void print_outputs(const Options *options, const LoadedModel *model,
                          const LabelList *labels) {
    for (size_t i = 0; i < model->method->output_count; i++) {
        printf("output%zu: ", i);
        if (model_skipped(model, i)) {
            puts("skipped");
            continue;
        }
        const pteron_tensor *tensor = &model->outputs[i];
        pteron_value_info value = value_describe(&model->method->outputs[i], tensor);
        value_print(&value);
        putchar('\n');
        if (labels_fit(labels, tensor)) {
            print_classes(tensor, labels, shown_classes(options, labels));
        } else {
            print_preview(value.kind, tensor);
        }
    }
}

static void write_classes(Json *json, const pteron_tensor *scores, const LabelList *labels,
                          size_t shown) {
    json_open(json, "top", '[');
    for (size_t row = 0; row < tensor_count(scores) / labels->count; row++) {
        RankedClass *classes = classes_rank(scores, row, labels->count);
        json_open(json, NULL, '[');
        for (size_t i = 0; i < shown; i++) {
            json_open(json, NULL, '{');
            json_put_count(json, "index", classes[i].index);
            json_put_string(json, "label", labels->names[classes[i].index]);
            json_put_real(json, "score", classes[i].score);
            json_put_real(json, "probability", classes[i].probability);
            json_close(json, '}');
        }
        json_close(json, ']');
        free(classes);
    }
    json_close(json, ']');
}

static void write_elements(Json *json, pteron_value_kind kind, const pteron_tensor *tensor) {
    if (kind == PTERON_VALUE_STRING) {
        json_put_text(json, "text", tensor->data, tensor->size);
        return;
    }
    json_open(json, "values", '[');
    for (size_t i = 0; i < tensor_count(tensor); i++) {
        ElementText element = format_element(tensor, i, EXACT_DIGITS);
        json_put_literal(json, NULL, isfinite(tensor_element(tensor, i)) ? element.text : "null");
    }
    json_close(json, ']');
}

static void write_output(Json *json, const Options *options, const LoadedModel *model, size_t index,
                         const LabelList *labels) {
    if (model_skipped(model, index)) {
        json_put_bool(json, "skipped", true);
        return;
    }
    const pteron_tensor *tensor = &model->outputs[index];
    pteron_value_info value = value_describe(&model->method->outputs[index], tensor);
    value_write_json(json, &value);
    if (!options->output_folder) write_elements(json, value.kind, tensor);
    if (labels_fit(labels, tensor)) {
        write_classes(json, tensor, labels, shown_classes(options, labels));
    }
}

static void write_outputs(const Options *options, const LoadedModel *model,
                          const LabelList *labels) {
    Json json = json_begin();
    json_put_string(&json, "method", model->method->name);
    json_put_string(&json, "device", pteron_device_adapter(model->device)->name);
    const pteron_run_report *run = pteron_session_last_run(model->session);
    json_put_count(&json, "dispatches", run->dispatches);
    json_put_count(&json, "bytes_read_back", run->bytes_read_back);
    json_put_bool(&json, "suppressed", run->suppressed);
    json_put_string(&json, "reason", *run->reason ? run->reason : NULL);
    json_open(&json, "outputs", '[');
    for (size_t i = 0; i < model->method->output_count; i++) {
        json_open(&json, NULL, '{');
        write_output(&json, options, model, i, labels);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_end(&json);
}

static bool save_outputs(const LoadedModel *model, const char *folder) {
    size_t capacity = strlen(folder) + sizeof "/output18446744073709551615.npy";
    char *path = allocate(capacity, 1);
    bool ok = true;
    for (size_t i = 0; ok && i < model->method->output_count; i++) {
        snprintf(path, capacity, "%s/output%zu.npy", folder, i);
        /* The file of an earlier run would pass for a result of this one. */
        ok = model_skipped(model, i) ? file_remove(path) : tensor_save(&model->outputs[i], path);
    }
    free(path);
    return ok;
}

static bool check_labels(const char *path, const LabelList *labels, const LoadedModel *model) {
    size_t first_kept = model_skipped(model, 0) ? 1 : 0;
    if (first_kept == model->method->output_count) {
        return FAIL("%s has no output to label; leave out --labels", model->method->name);
    }
    for (size_t i = 0; i < model->method->output_count; i++) {
        if (!model_skipped(model, i) && labels_fit(labels, &model->outputs[i])) return true;
    }
    const pteron_tensor *first = &model->outputs[first_kept];
    return FAIL(
        "%s has %zu label%s, but no output has that many classes (output%zu is %s); give the "
        "labels that the model was trained on, one on each line",
        path, labels->count, plural(labels->count), first_kept,
        shape_text(first->shape, (int)first->rank).chars);
}

static bool run_once(const Options *options, LoadedModel *model, const InputList *inputs) {
    if (!model_run(model, inputs->tensors)) return false;
    const pteron_run_report *run = pteron_session_last_run(model->session);
    if (model->discard && !run->suppressed) {
        note("%s does not hold, so no output was skipped: %s", options->certificate, run->reason);
    }
    return true;
}

static bool check_usage(const Options *options) {
    return options->labels || !(options->given & OPTION(TOP)) || system_is_folder(options->model) ||
           FAIL("--top counts classes; add --labels FILE to name them");
}

static bool find_labels(const Options *options, const pteron_program *program,
                        LabelList *out_labels) {
    if (options->labels) return labels_read(options->labels, out_labels);
    *out_labels = labels_of_program(program);
    return true;
}

static ExitStatus execute_run(const Options *options) {
    const char *folder = options->output_folder;
    LoadedModel model = {0};
    InputList inputs = {0};
    LabelList labels = {0};
    bool ok = model_open(options, &model) && inputs_read(options, &model, &inputs) &&
              find_labels(options, model.program, &labels) &&
              (!options->certificate || model_read_certificate(&model, options->certificate)) &&
              (!folder || file_make_folder(folder)) && model_upload(&model, options) &&
              run_once(options, &model, &inputs) && (!folder || save_outputs(&model, folder)) &&
              (!options->labels || check_labels(options->labels, &labels, &model));
    if (ok) (options->json ? write_outputs : print_outputs)(options, &model, &labels);
    labels_release(&labels);
    inputs_release(&inputs);
    model_release(&model);
    return inputs.wrong_usage ? STATUS_WRONG_USAGE : status_of(ok);
}

const Command RUN_COMMAND = {
    .name = "run",
    .summary = "run a model on arrays, pictures or numbers",
    .description =
        "Runs a method (forward by default) and prints its outputs. Give one -i for each\n"
        "input, in order. A PNG or JPEG is scaled and cropped to fit its input.\n"
        "\n"
        "  pteron run FOLDER -i cat.jpg\n"
        "  pteron run model.pte -i x.npy -i 0.5 -o results\n"
        "  pteron run resnet.pte -i cat.jpg --labels imagenet.txt --resize 256 \\\n"
        "      --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225\n",
    .syntax.takes_model = true,
    .syntax.options = PROGRAM_OPTIONS | INPUT_OPTIONS | OPTION(DEVICE) | OPTION(HALF_PRECISION) |
                      OPTION(FLOAT64_AS_FLOAT32) | OPTION(SEED) | OPTION(OUTPUT) | OPTION(DISCARD) |
                      OPTION(LABELS) | OPTION(TOP) | OPTION(JSON),
    .check_usage = check_usage,
    .execute = execute_run,
};
