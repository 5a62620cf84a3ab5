/* Long work goes in short submits, of which a system can kill any and a caller can stop the rest.
 */
#include <stdio.h>

#include "classifier.h"
#include "gpu/webgpu_device.h"

enum { TINY_SUBMIT = 20000 }; /* so that every dispatch is cut, and receipts fill up */

static WebGpu real;
static int submits_until_kill;

/* As macOS does: the submit is reported done, and its commands never run. */
static WGPUSubmissionIndex submit_or_kill(WGPUQueue queue, size_t count,
                                          const WGPUCommandBuffer *commands) {
    return real.QueueSubmitForIndex(queue, submits_until_kill-- == 0 ? 0 : count, commands);
}

static uint64_t submits_of_a_run(const Classifier *classifier) {
    Error error = {0};
    assert_true(classifier_run(classifier, NULL, &error));
    return pteron_session_last_run(classifier->session)->submits;
}

TEST(dispatches_that_are_cut_give_the_same_result) {
    pteron_device *device = *state;
    uint64_t usual = device->profile.submit_work;
    Classifier classifier = {0};
    device->profile.submit_work = TINY_SUBMIT;
    assert_true(classifier_load(&classifier, device, &(Error){0}));
    assert_true(submits_of_a_run(&classifier) > RECEIPT_MARKS);
    device->profile.submit_work = usual;
    assert_int_equal(submits_of_a_run(&classifier), 1);
    classifier_release(&classifier);
}

TEST(a_killed_submit_fails_the_run) {
    pteron_device *device = *state;
    uint64_t usual = device->profile.submit_work;
    Classifier classifier = {0};
    assert_true(classifier_load(&classifier, device, &(Error){0}));
    real = device->gpu->api;
    device->gpu->api.QueueSubmitForIndex = submit_or_kill;
    const uint64_t works[] = {usual, TINY_SUBMIT};
    for (size_t i = 0; i < COUNT_OF(works); i++) {
        device->profile.submit_work = works[i];
        submits_until_kill = -1;
        int count = (int)submits_of_a_run(&classifier);
        const int victims[] = {0, RECEIPT_MARKS, RECEIPT_MARKS + 1, count / 2, count - 1};
        for (size_t k = 0; k < COUNT_OF(victims); k++) {
            Error error = {0};
            submits_until_kill = MIN(victims[k], count - 1);
            assert_false(classifier_run(&classifier, NULL, &error));
            assert_error(error, DEVICE, "stopped the GPU");
            assert_int_equal(submits_of_a_run(&classifier), count);
        }
    }
    classifier_release(&classifier);

    Error error = {0};
    Classifier latecomer = {0};
    submits_until_kill = 0;
    assert_false(classifier_load(&latecomer, device, &error));
    assert_error(error, DEVICE, "stopped the GPU");
    classifier_release(&latecomer);
    device->profile.submit_work = usual;
    device->gpu->api = real;
}

static bool is_interrupted(void *questions_left) {
    return (*(int *)questions_left)-- == 0;
}

TEST(a_caller_can_interrupt_a_load_and_a_run) {
    (void)state;
    int questions_left = -1;
    pteron_device_options options = {sizeof options, .is_interrupted = is_interrupted,
                                     &questions_left};
    pteron_device *device;
    Classifier classifier = {0};
    Error error = {0};
    assert_int_equal(pteron_device_open(&options, &device, NULL), PTERON_OK);
    questions_left = 0;
    assert_false(classifier_load(&classifier, device, &error));
    assert_error(error, INTERRUPTED, "interrupted");
    assert_true(classifier_load(&classifier, device, &error));

    device->profile.submit_work = TINY_SUBMIT;
    questions_left = 2;
    assert_false(classifier_run(&classifier, NULL, &error));
    assert_error(error, INTERRUPTED, "interrupted");
    uint64_t before_stopping = pteron_session_last_run(classifier.session)->submits;
    assert_true(submits_of_a_run(&classifier) > before_stopping);
    classifier_release(&classifier);
    pteron_device_release(device);
}

static WGPUBool poll_without_blocking(WGPUDevice device, WGPUBool waits,
                                      const WGPUSubmissionIndex *submission) {
    assert_false(waits);
    return real.DevicePoll(device, waits, submission);
}

TEST(a_wait_on_metal_never_blocks) {
    (void)state;
    pteron_device *device;
    Classifier classifier = {0};
    assert_int_equal(pteron_device_open(NULL, &device, NULL), PTERON_OK);
    pteron_adapter_info *adapter = &device->gpu->info.adapter;
    (void)snprintf(adapter->backend, sizeof adapter->backend, "Metal");
    real = device->gpu->api;
    device->gpu->api.DevicePoll = poll_without_blocking;
    assert_true(classifier_load(&classifier, device, &(Error){0}));
    assert_int_equal(submits_of_a_run(&classifier), 1);
    classifier_release(&classifier);
    pteron_device_release(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dispatches_that_are_cut_give_the_same_result),
        cmocka_unit_test(a_killed_submit_fails_the_run),
        cmocka_unit_test(a_caller_can_interrupt_a_load_and_a_run),
        cmocka_unit_test(a_wait_on_metal_never_blocks),
    };
    return cmocka_run_group_tests(tests, classifier_set_up, classifier_tear_down);
}
