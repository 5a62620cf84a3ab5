#include <stdio.h>

#include "command.h"
#include "loader.h"
#include "pteron_debug.h"
#include "terminal.h"
#include "values.h"

typedef struct Inspection {
    const char *path;
    const pteron_program *program;
    const pteron_method_info *only; /* NULL for every method */
    const char *problem;            /* NULL if the program can run */
} Inspection;

static size_t method_count(const Inspection *subject) {
    return subject->only ? 1 : pteron_program_method_count(subject->program);
}

static const pteron_method_info *method_at(const Inspection *subject, size_t index) {
    return subject->only ? subject->only : pteron_program_method(subject->program, index);
}

static void print_values(const char *role, const pteron_value_info *values,
                         const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        printf("  %s%zu: ", role, i);
        value_print(&values[i]);
        if (names[i]) {
            fputs(", named ", stdout);
            print_name(names[i]);
        }
        putchar('\n');
    }
}

static void print_method(const pteron_method_info *method) {
    print_name(method->name);
    putchar('\n');
    print_values("input", method->inputs, method->input_names, method->input_count);
    print_values("output", method->outputs, method->output_names, method->output_count);
    fputs("  weights: ", stdout);
    print_bytes(method->weight_bytes);
    fputs("\n  state: ", stdout);
    print_bytes(method->state_bytes);
    printf("\n  delegate calls: %zu\n", method->delegate_calls);

    if (method->operator_count > 0) puts("  operators:");
    for (size_t i = 0; i < method->operator_count; i++) {
        const pteron_operator_info *op = &method->operators[i];
        printf("  %6zu  %-9s  ", op->count, op->delegated ? "delegated" : "kernel");
        print_name(op->name);
        puts(op->supported ? "" : "  (unsupported)");
    }
}

static void print_inspection(const Inspection *subject) {
    for (size_t i = 0; i < method_count(subject); i++) {
        print_method(method_at(subject, i));
        putchar('\n');
    }
    if (subject->problem) {
        fputs("Pteron cannot run this program: ", stdout);
        print_name(subject->problem);
        putchar('\n');
    } else {
        puts("Pteron can run this program.");
    }
}

static void write_values(Json *json, const char *key, const pteron_value_info *values,
                         const char *const *names, size_t count) {
    json_open(json, key, '[');
    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        if (names[i]) json_put_string(json, "name", names[i]);
        value_write_json(json, &values[i]);
        json_put_bool(json, "dynamic", values[i].dynamic);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_method(Json *json, const pteron_method_info *method) {
    json_open(json, NULL, '{');
    json_put_string(json, "name", method->name);
    write_values(json, "inputs", method->inputs, method->input_names, method->input_count);
    write_values(json, "outputs", method->outputs, method->output_names, method->output_count);
    json_put_count(json, "weight_bytes", method->weight_bytes);
    json_put_count(json, "state_bytes", method->state_bytes);
    json_put_count(json, "delegate_calls", method->delegate_calls);
    json_open(json, "operators", '[');
    for (size_t i = 0; i < method->operator_count; i++) {
        const pteron_operator_info *op = &method->operators[i];
        json_open(json, NULL, '{');
        json_put_string(json, "name", op->name);
        json_put_count(json, "count", op->count);
        json_put_bool(json, "delegated", op->delegated);
        json_put_bool(json, "supported", op->supported);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_inspection(const Inspection *subject) {
    Json json = json_begin();
    json_put_string(&json, "path", subject->path);
    json_put_bool(&json, "runnable", !subject->problem);
    json_put_string(&json, "problem", subject->problem);
    json_put_string(&json, "warning", pteron_program_warning(subject->program));
    json_open(&json, "methods", '[');
    for (size_t i = 0; i < method_count(subject); i++) {
        write_method(&json, method_at(subject, i));
    }
    json_close(&json, ']');
    json_end(&json);
}

static bool inspect(const Options *options, pteron_program *program) {
    Inspection subject = {.path = options->model, .program = program};
    pteron_error error;
    if (options->method) {
        pteron_status status =
            pteron_program_find_method(program, options->method, &subject.only, &error);
        if (!succeeded(status, &error)) return false;
    }
    if (pteron_program_check(program, &error) != PTERON_OK) subject.problem = error.message;
    pteron_error_add_source(&error, program, NULL);
    (options->json ? write_inspection : print_inspection)(&subject);
    return true;
}

static ExitStatus execute_inspect(const Options *options) {
    pteron_program *program = NULL;
    bool ok = program_open(options, &program) && inspect(options, program);
    pteron_program_release(program);
    return status_of(ok);
}

const Command INSPECT_COMMAND = {
    .name = "inspect",
    .summary = "list a model's methods, shapes, operators and memory",
    .description = "Describes every method, or the one that -m names, and says whether Pteron can\n"
                   "run the program. Needs no GPU.\n",
    .syntax.takes_model = true,
    .syntax.options = PROGRAM_OPTIONS | OPTION(JSON),
    .execute = execute_inspect,
};
