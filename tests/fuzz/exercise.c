#include "exercise.h"

#include <string.h>

#include "base/sha256.h"
#include "pteron_debug.h"
#include "require.h"
#include "runtime/objects.h"

enum { MAX_TENSOR_BYTES = 1 << 20 };

/* Only its end counts, since a message can quote the file. */
static bool blames_pteron(const char *message) {
    const char *last_clause = strrchr(message, ';');
    return last_clause && strcmp(last_clause, "; report this as a bug in Pteron") == 0;
}

bool succeeded(pteron_status status, const pteron_error *error) {
    REQUIRE(status == error->status && (status == PTERON_OK) == (error->message[0] == '\0'));
    if (status == PTERON_ERROR_DEVICE || blames_pteron(error->message)) {
        fprintf(stderr, "%s\n", error->message);
        abort();
    }
    return status == PTERON_OK;
}

/* The idle GPUs stay open, so that each shader is written only once. */
static pteron_device *device_for(uint32_t dice) {
    static const char *const NAMES[] = {"plain", "large", "large", "small"};
    static pteron_device *devices[COUNT_OF(NAMES)];
    size_t i = dice % COUNT_OF(NAMES);
    pteron_device_options options = {sizeof options, NAMES[i]};
    REQUIRE(devices[i] || pteron_device_open(&options, &devices[i], NULL) == PTERON_OK);
    devices[i]->pipelines.most_turns = 0; /* the probe of loops read zeros */
    return devices[i];
}

/* Zeros. Each digit of `dice` says how far a dynamic size falls short of its bound. */
static pteron_tensor make_input(const pteron_value_info *info, uint32_t dice) {
    static uint8_t zeros[MAX_TENSOR_BYTES];
    pteron_tensor input = {info->dtype, info->rank, .data = zeros, sizeof zeros};
    for (uint32_t axis = 0; axis < info->rank; axis++, dice /= 8) {
        int64_t bound = info->shape[axis];
        int64_t sizes[8] = {bound, bound, bound, bound, bound - 1, bound / 2, 1, 0};
        input.shape[axis] = info->dynamic && bound > 1 ? sizes[dice % 8] : bound;
    }
    return input;
}

static void run_method(pteron_session *session, const pteron_method_info *method, uint32_t dice,
                       pteron_certificate *discard) {
    static uint8_t room[MAX_TENSOR_BYTES];
    pteron_tensor *inputs = calloc(method->input_count + 1, sizeof *inputs);
    pteron_tensor *outputs = calloc(method->output_count + 1, sizeof *outputs);
    REQUIRE(inputs && outputs);
    int64_t number = (int64_t)(dice % 5) - 1;
    for (size_t i = 0; i < method->input_count; i++) {
        inputs[i] = make_input(&method->inputs[i], dice);
        if (dice && inputs[i].dtype == PTERON_INT64 &&
            product_of(inputs[i].shape, (int)inputs[i].rank) == 1)
            inputs[i].data = &number;
    }
    for (size_t i = 0; i < method->output_count; i++) {
        bool is_apart = discard && i == pteron_certificate_describe(discard)->output;
        outputs[i] = (pteron_tensor){.data = room + is_apart * sizeof room / 2, sizeof room / 2};
    }
    pteron_run_options options = {sizeof options, method->name, .discard = discard};
    SUCCEEDS(pteron_session_run, session, &options, inputs, method->input_count, outputs,
             method->output_count);
    free(inputs);
    free(outputs);
}

static void run_methods(pteron_program *program, pteron_session *session, uint32_t dice) {
    for (size_t i = 0; i < pteron_program_method_count(program); i++) {
        const pteron_method_info *method;
        pteron_certificate *discard;
        /* Two methods can have one name, which then means the first. */
        const char *name = pteron_program_method(program, i)->name;
        REQUIRE(pteron_program_find_method(program, name, &method, NULL) == PTERON_OK);
        SUCCEEDS(pteron_program_certify, program, name, dice % (method->output_count + 1),
                 (pteron_proof)(dice / 8 % 2), &discard);
        run_method(session, method, 0, NULL);
        run_method(session, method, dice, discard);
        pteron_certificate_release(discard);
    }
}

static pteron_status open_runnable(const Parts *parts, pteron_program **program, Error *error) {
    pteron_program_options files = {sizeof files, &parts->files[1], MAX(parts->count, 1) - 1};
    pteron_program_release(*program);
    pteron_status status = pteron_program_open(&parts->files[0], &files, program, error);
    return status ? status : pteron_program_check(*program, error);
}

pteron_model *load(const Parts *parts) {
    pteron_model_options options = {sizeof options, .half_cache = parts->dice / 4 % 4 == 1,
                                    .half_precision = parts->dice / 4 % 4 == 0};
    pteron_device *device = device_for(parts->dice);
    pteron_program *program = NULL;
    pteron_model *model = NULL;
    if (SUCCEEDS(open_runnable, parts, &program))
        SUCCEEDS(pteron_model_load, device, program, &options, &model);
    pteron_program_release(program);
    return model;
}

static void exercise_program(const Parts *parts) {
    pteron_model *model = load(parts);
    pteron_session *session = NULL;
    if (model && SUCCEEDS(pteron_session_create, model, &session)) {
        run_methods(model->program, session, parts->dice / 16);
        REQUIRE(SUCCEEDS(pteron_session_reset, session));
    }
    pteron_session_release(session);
    pteron_model_release(model);
}

/* Whoever writes a file can write its checksum too. */
static void sign_lineage(const pteron_source *lineage) {
    size_t at = strlen("pteron lineage 1\n");
    size_t signed_from = at + SHA256_HEX_LENGTH;
    if (lineage->size < signed_from) return;
    uint8_t *bytes = (uint8_t *)lineage->bytes;
    char digest[SHA256_HEX_LENGTH + 1];
    Sha256 hash;
    sha256_begin(&hash);
    sha256_add(&hash, bytes + signed_from, lineage->size - signed_from);
    sha256_end(&hash, digest);
    memcpy(bytes + at, digest, SHA256_HEX_LENGTH);
}

static void trace(pteron_program *program, pteron_subject subject) {
    pteron_lineage_options options = {sizeof options, subject};
    pteron_lineage *lineage;
    pteron_report report;
    if (SUCCEEDS(pteron_lineage_open, program, &options, &lineage))
        REQUIRE(SUCCEEDS(pteron_lineage_render, lineage, PTERON_REPORT_JSON, &report));
    pteron_lineage_release(lineage);
}

static void compare(pteron_program *program, pteron_subject subject, const Parts *parts) {
    pteron_compare_options options = {sizeof options, subject, &parts->files[2]};
    pteron_report_format format = parts->dice / 8 % 2 ? PTERON_REPORT_JSON : PTERON_REPORT_HTML;
    pteron_device *device = device_for(0);
    pteron_comparison *comparison;
    pteron_report report;
    if (SUCCEEDS(pteron_compare, device, program, &options, NULL, 0, &comparison))
        REQUIRE(SUCCEEDS(pteron_comparison_render, comparison, format, &report));
    pteron_comparison_release(comparison);
}

static void profile(pteron_program *program, pteron_subject subject, uint32_t dice) {
    pteron_profile_options options = {sizeof options, subject, .runs = 1};
    const pteron_method_info *method;
    pteron_model *model = NULL;
    pteron_session *session = NULL;
    pteron_profile *times = NULL;
    pteron_report report;
    if (!pteron_program_find_method(program, NULL, &method, NULL) && method->input_count == 1 &&
        !pteron_model_load(device_for(0), program, NULL, &model, NULL) &&
        !pteron_session_create(model, &session, NULL)) {
        pteron_tensor input = make_input(method->inputs, 0);
        if (SUCCEEDS(pteron_session_profile, session, &options, &input, 1, &times))
            REQUIRE(
                SUCCEEDS(pteron_profile_render, times, (pteron_report_format)(dice % 4), &report));
    }
    pteron_profile_release(times);
    pteron_session_release(session);
    pteron_model_release(model);
}

static void exercise_debugging(const Parts *parts) {
    pteron_program *program;
    if (pteron_program_open(&parts->files[0], NULL, &program, NULL)) return;
    sign_lineage(&parts->files[1]);
    pteron_subject subject = {.graph = parts->dice / 16 % 4 ? NULL : "edge", &parts->files[1]};
    trace(program, subject);
    if (parts->dice / 64 % 4)
        compare(program, subject, parts);
    else
        profile(program, subject, parts->dice);
    pteron_program_release(program);
}

int fuzz_program(const uint8_t *input, size_t size) {
    Parts parts = parts_split(input, size);
    exercise_program(&parts);
    parts_free(&parts);
    return 0;
}

int fuzz_debugging(const uint8_t *input, size_t size) {
    Parts parts = parts_split(input, size);
    exercise_debugging(&parts);
    parts_free(&parts);
    return 0;
}
