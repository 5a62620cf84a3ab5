/* The public interface, on the trained classifier. expected.npy holds PyTorch's result. */
#include <math.h>
#include <stdlib.h>

#include "classifier.h"

enum { CLASSES = 10 };

static const pteron_source MODEL = {FASHION "model.pte"};
static Error error;

static Classifier load(pteron_device *device, const pteron_model_options *options) {
    Classifier objects;
    assert_int_equal(pteron_program_open(&MODEL, NULL, &objects.program, NULL), PTERON_OK);
    pteron_model_load(device, objects.program, options, &objects.model, &error);
    assert_no_error(error);
    assert_int_equal(pteron_session_create(objects.model, &objects.session, NULL), PTERON_OK);
    return objects;
}

static void assert_classifies(pteron_session *session, pteron_tensor output) {
    pteron_session_run(session, NULL, &ankle_boot, 1, &output, 1, &error);
    assert_no_error(error);
    assert_int_equal(output.size, CLASSES * sizeof(float));
    for (int i = 0; i < CLASSES; i++)
        assert_true(fabsf(floats(output)[i] - floats(ankle_boot_scores)[i]) < 1e-4F);
}

TEST(a_program_describes_itself) {
    pteron_program *program;
    const pteron_method_info *method;
    assert_int_equal(pteron_program_open(&MODEL, NULL, &program, NULL), PTERON_OK);
    assert_int_equal(pteron_program_find_method(program, NULL, &method, NULL), PTERON_OK);
    assert_ptr_equal(pteron_program_method(program, 0), method);
    assert_null(pteron_program_method(program, pteron_program_method_count(program)));
    assert_null(pteron_program_warning(program));
    assert_true(method->input_count == 1 && method->output_count == 1);
    assert_memory_equal(method->inputs[0].shape + 1, SIZES(1, 28, 28), 3 * sizeof(int64_t));
    assert_int_equal(method->outputs[0].shape[1], CLASSES);

    pteron_program_find_method(program, "backward", &method, &error);
    assert_error(error, ARGUMENT, "choose one of: forward");
    assert_null(method);
    pteron_program_release(program);
}

TEST(a_warm_run_allocates_nothing_and_can_fill_the_callers_buffer) {
    Classifier objects = load(*state, NULL);
    assert_classifies(objects.session, (pteron_tensor){0});
    float scores[CLASSES] = {0};
    assert_classifies(objects.session, (pteron_tensor){.data = scores, .size = sizeof scores});
    assert_true(fabsf(scores[0] - floats(ankle_boot_scores)[0]) < 1e-4F);
    const pteron_run_report *report = pteron_session_last_run(objects.session);
    assert_int_equal(report->allocations, 0);
    assert_int_equal(report->readbacks, 1);
    assert_int_equal(report->bytes_uploaded, ankle_boot.size);
    classifier_release(&objects);
}

static void note_progress(void *context, uint64_t done, uint64_t total) {
    uint64_t *latest = context;
    assert_in_range(done, latest[0], total);
    latest[0] = done;
    latest[1] = total;
}

TEST(progress_ends_at_the_total) {
    uint64_t latest[2] = {0};
    pteron_model_options options = {sizeof options, note_progress, latest};
    Classifier loaded = load(*state, &options);
    classifier_release(&loaded);
    assert_true(latest[0] > 0 && latest[0] == latest[1]);
}

TEST(a_session_outlives_all_that_it_was_made_from) {
    void *device;
    assert_int_equal(open_device(&device), 0);
    Classifier objects = load(device, NULL);
    pteron_device_release(device);
    pteron_program_release(objects.program);
    pteron_model_release(objects.model);
    assert_int_equal(pteron_session_reset(objects.session, NULL), PTERON_OK);
    assert_classifies(objects.session, (pteron_tensor){0});
    pteron_session_release(objects.session);
}

TEST(objects_are_released_in_any_order) {
    static const char *const ORDERS[] = {"pms", "psm", "mps", "msp", "spm", "smp"};
    for (size_t i = 0; i < COUNT_OF(ORDERS); i++) {
        Classifier objects = load(*state, NULL);
        for (const char *next = ORDERS[i]; *next; next++) {
            if (objects.session) assert_classifies(objects.session, (pteron_tensor){0});
            classifier_release(&(Classifier){*next == 'p' ? objects.program : NULL,
                                             *next == 'm' ? objects.model : NULL,
                                             *next == 's' ? objects.session : NULL});
            if (*next == 's') objects.session = NULL;
        }
    }
}

TEST(null_arguments_are_refused) {
    Classifier objects = load(*state, NULL);
    Classifier made = objects;
    pteron_tensor output = {0};
    size_t count;
    const pteron_method_info *method;
    pteron_status statuses[] = {
        pteron_program_open(NULL, NULL, &made.program, NULL),
        pteron_program_open(&(pteron_source){0}, NULL, &made.program, NULL),
        pteron_program_open(&MODEL, NULL, NULL, NULL),
        pteron_program_open(&MODEL,
                            &(pteron_program_options){sizeof(pteron_program_options), NULL, 1},
                            &made.program, NULL),
        pteron_program_check(NULL, NULL),
        pteron_program_find_method(NULL, NULL, &method, NULL),
        pteron_program_find_method(objects.program, NULL, NULL, NULL),
        pteron_list_adapters(NULL, 1, &count, NULL),
        pteron_list_adapters(NULL, 0, NULL, NULL),
        pteron_device_open(NULL, NULL, NULL),
        pteron_model_load(NULL, objects.program, NULL, &made.model, NULL),
        pteron_model_load(*state, NULL, NULL, &made.model, NULL),
        pteron_model_load(*state, objects.program, NULL, NULL, NULL),
        pteron_session_create(NULL, &made.session, NULL),
        pteron_session_create(objects.model, NULL, NULL),
        pteron_session_reset(NULL, NULL),
        pteron_session_run(NULL, NULL, &ankle_boot, 1, &output, 1, NULL),
        pteron_session_run(objects.session, NULL, NULL, 1, &output, 1, NULL),
        pteron_session_run(objects.session, NULL, &ankle_boot, 1, NULL, 1, NULL),
        pteron_npy_parse(NULL, 1, &output, NULL),
        pteron_npy_header(NULL, NULL, NULL, NULL),
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (statuses[i] != PTERON_ERROR_ARGUMENT) fail_msg("call %zu gave %d", i, statuses[i]);
    assert_true(!made.program && !made.model && !made.session);
    assert_true(!pteron_program_method(NULL, 0) && !pteron_program_warning(NULL));
    assert_true(!pteron_device_adapter(NULL) && !pteron_session_last_run(NULL));
    pteron_device_release(NULL);
    classifier_release(&objects);
}

static void run_on(pteron_session *session, pteron_tensor input) {
    pteron_tensor output = {0};
    pteron_session_run(session, NULL, &input, 1, &output, 1, &error);
}

TEST(a_refused_run_leaves_the_session_usable) {
    Classifier objects = load(*state, NULL);
    pteron_session *session = objects.session;
    void *data = ankle_boot.data;
    run_on(session, (pteron_tensor){PTERON_INT32, 4, {1, 1, 28, 28}, data, ankle_boot.size});
    assert_error(error, ARGUMENT, "is int32, and the method takes float32");
    run_on(session, (pteron_tensor){PTERON_FLOAT32, 99, {1, 1, 28, 28}, data, ankle_boot.size});
    assert_error(error, ARGUMENT, "rank 99");
    run_on(session, (pteron_tensor){PTERON_FLOAT32, 4, {1, 1, 28, 29}, data, ankle_boot.size});
    assert_error(error, ARGUMENT, "[1, 1, 28, 29]");
    run_on(session, (pteron_tensor){PTERON_FLOAT32, 4, {-1, 1, 28, 28}, data, ankle_boot.size});
    assert_error(error, ARGUMENT, "[-1, 1, 28, 28]");
    run_on(session, (pteron_tensor){PTERON_FLOAT32, 4, {1, 1, 28, 28}, data, ankle_boot.size - 1});
    assert_error(error, ARGUMENT, "needs 3136");
    run_on(session, (pteron_tensor){PTERON_FLOAT32, 4, {1, 1, 28, 28}, NULL, ankle_boot.size});
    assert_error(error, ARGUMENT, "has 0 bytes");

    float scores[CLASSES - 1];
    pteron_tensor output = {.data = scores, .size = sizeof scores};
    pteron_session_run(session, NULL, &ankle_boot, 1, &output, 1, &error);
    assert_error(error, ARGUMENT, "output 0 needs 40 bytes");
    pteron_session_run(session, NULL, &ankle_boot, 0, &output, 1, &error);
    assert_error(error, ARGUMENT, "takes 1 input, and got 0");
    pteron_session_run(session, &(pteron_run_options){0}, &ankle_boot, 1, &output, 1, &error);
    assert_error(error, ARGUMENT, "sizeof");

    assert_classifies(session, (pteron_tensor){0});
    classifier_release(&objects);
}

static bool skips(pteron_session *session) {
    pteron_session_run(session, NULL, &ankle_boot, 1, &(pteron_tensor){0}, 1, &error);
    assert_no_error(error);
    return pteron_session_last_run(session)->suppressed;
}

static void *skips_on_this_thread(void *session) {
    return skips(session) ? session : NULL;
}

TEST(scopes_nest_and_belong_to_their_thread) {
    Classifier objects = load(*state, NULL);
    pteron_session *session = objects.session;
    pteron_certificate *certificate;
    pteron_program_certify(objects.program, NULL, 0, PTERON_PROOF_LIVENESS, &certificate, &error);
    assert_no_error(error);
    assert_int_equal(pteron_session_push_discard(session, certificate, NULL), PTERON_OK);
    pteron_certificate_release(certificate);
    assert_true(skips(session));

    pthread_t other;
    void *skipped_there;
    assert_int_equal(pthread_create(&other, NULL, skips_on_this_thread, session), 0);
    assert_int_equal(pthread_join(other, &skipped_there), 0);
    assert_null(skipped_there);

    assert_int_equal(pteron_session_push_discard(session, NULL, NULL), PTERON_OK);
    assert_classifies(session, (pteron_tensor){0});
    assert_int_equal(pteron_session_pop_discard(session, NULL), PTERON_OK);
    assert_true(skips(session));
    assert_int_equal(pteron_session_pop_discard(session, NULL), PTERON_OK);
    assert_classifies(session, (pteron_tensor){0});
    pteron_session_pop_discard(session, &error);
    assert_error(error, ARGUMENT, "no scope open");
    classifier_release(&objects);
}

TEST(the_wrong_file_is_named_for_what_it_is) {
    pteron_program *program;
    pteron_program_open(&(pteron_source){FASHION "missing.pte"}, NULL, &program, &error);
    assert_error(error, IO, "missing.pte");
    pteron_program_open(&(pteron_source){FASHION ".."}, NULL, &program, &error);
    assert_error(error, IO, "a folder with no .pte file");
    pteron_program_open(&(pteron_source){FASHION "expected.npy"}, NULL, &program, &error);
    assert_error(error, FORMAT, "a NumPy array");
    pteron_program_options options = {sizeof options, &MODEL, 1};
    pteron_program_open(&MODEL, &options, &program, &error);
    assert_error(error, FORMAT, "pass a .ptd file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_describes_itself),
        cmocka_unit_test(a_warm_run_allocates_nothing_and_can_fill_the_callers_buffer),
        cmocka_unit_test(progress_ends_at_the_total),
        cmocka_unit_test(a_session_outlives_all_that_it_was_made_from),
        cmocka_unit_test(objects_are_released_in_any_order),
        cmocka_unit_test(null_arguments_are_refused),
        cmocka_unit_test(a_refused_run_leaves_the_session_usable),
        cmocka_unit_test(scopes_nest_and_belong_to_their_thread),
        cmocka_unit_test(the_wrong_file_is_named_for_what_it_is),
    };
    return cmocka_run_group_tests(tests, classifier_set_up, classifier_tear_down);
}
