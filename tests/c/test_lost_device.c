/* Really destroys the device, at each moment of a run. If a panic escapes, this program dies. */
#include "classifier.h"
#include "gpu/system.h"
#include "gpu/webgpu_device.h"

static WebGpu real;
static WGPUDevice doomed;

static void destroy(WGPUDevice device) {
    ((WGPUProcDeviceDestroy)system_find_function(real.library, "wgpuDeviceDestroy"))(device);
}

static WGPUCommandEncoder destroy_and_encode(WGPUDevice device,
                                             const WGPUCommandEncoderDescriptor *descriptor) {
    destroy(device);
    return real.DeviceCreateCommandEncoder(device, descriptor);
}

static WGPUFuture destroy_and_map(WGPUBuffer buffer, WGPUMapMode mode, size_t offset, size_t size,
                                  WGPUBufferMapCallbackInfo callback) {
    destroy(doomed);
    return real.BufferMapAsync(buffer, mode, offset, size, callback);
}

static WGPUBool destroy_and_poll(WGPUDevice device, WGPUBool waits,
                                 const WGPUSubmissionIndex *submission) {
    destroy(device);
    return real.DevicePoll(device, waits, submission);
}

static Failures *failures;

/* As if another thread had just heard of a loss. The read's callback then comes after the run. */
static WGPUFuture map_and_report_loss(WGPUBuffer buffer, WGPUMapMode mode, size_t offset,
                                      size_t size, WGPUBufferMapCallbackInfo callback) {
    WGPUFuture future = real.BufferMapAsync(buffer, mode, offset, size, callback);
    failures_on_loss(NULL, WGPUDeviceLostReason_Unknown, (WGPUStringView){0}, failures, NULL);
    return future;
}

typedef enum Moment { BETWEEN_RUNS, IN_ENCODING, IN_MAPPING, IN_WAITING, ELSEWHERE } Moment;

static void lose_device(Moment moment, pteron_device *other_device) {
    pteron_device *device;
    Classifier victim = {0};
    Classifier latecomer = {0};
    Error error = {0};
    assert_int_equal(pteron_device_open(NULL, &device, NULL), PTERON_OK);
    assert_true(classifier_load(&victim, device, &error));
    for (int run = 0; run < 2; run++) /* so that the next is already encoded */
        assert_true(classifier_run(&victim, NULL, &error));

    WebGpu *api = &device->gpu->api;
    real = *api;
    doomed = device->gpu->device;
    if (moment == BETWEEN_RUNS) destroy(doomed);
    if (moment == IN_ENCODING) api->DeviceCreateCommandEncoder = destroy_and_encode;
    if (moment == IN_MAPPING) api->BufferMapAsync = destroy_and_map;
    if (moment == IN_WAITING) api->DevicePoll = destroy_and_poll;
    failures = &device->gpu->failures;
    if (moment == ELSEWHERE) api->BufferMapAsync = map_and_report_loss;
    for (int run = 0; run < 2; run++) {
        assert_false(classifier_run(&victim, NULL, &error));
        assert_error(error, DEVICE, "open the device again");
    }
    assert_false(classifier_load(&latecomer, device, &error));
    assert_error(error, DEVICE, "open the device again");
    classifier_release(&victim);
    pteron_device_release(device);

    assert_true(classifier_load(&latecomer, other_device, &error));
    assert_true(classifier_run(&latecomer, NULL, &error));
    classifier_release(&latecomer);
}

TEST(between_runs) {
    lose_device(BETWEEN_RUNS, *state);
}

TEST(while_commands_are_encoded) {
    lose_device(IN_ENCODING, *state);
}

TEST(after_the_submit) {
    lose_device(IN_MAPPING, *state);
}

TEST(during_the_wait) {
    lose_device(IN_WAITING, *state);
}

TEST(with_a_read_pending) {
    lose_device(ELSEWHERE, *state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(between_runs),        cmocka_unit_test(while_commands_are_encoded),
        cmocka_unit_test(after_the_submit),    cmocka_unit_test(during_the_wait),
        cmocka_unit_test(with_a_read_pending),
    };
    return cmocka_run_group_tests(tests, classifier_set_up, classifier_tear_down);
}
