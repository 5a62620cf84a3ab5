/* Fails each host allocation and each WebGPU call in turn. The linker sends allocations here. A
 * WebGPU call is spoiled and then really made, since wgpu-native can panic where a mock would not.
 * The sanitizers see to leaks. */
#include <stdio.h>
#include <stdlib.h>

#include "classifier.h"
#include "gpu/webgpu_device.h"

typedef enum Target { NOTHING, ALLOCATIONS, GPU_CALLS } Target;

static _Atomic Target target;
static atomic_int countdown;
static WebGpu real;

static bool fails(Target kind) {
    return target == kind && countdown-- == 0;
}

/* NOLINTBEGIN(*-identifier*, misc-use-internal-linkage): the linker's names */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);

void *__wrap_malloc(size_t size) {
    return fails(ALLOCATIONS) ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return fails(ALLOCATIONS) ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size) {
    return fails(ALLOCATIONS) ? NULL : __real_realloc(memory, size);
}
/* NOLINTEND(*-identifier*, misc-use-internal-linkage) */

static const uint64_t TOO_FAR = UINT64_C(1) << 50;

static WGPUBuffer create_buffer(WGPUDevice device, const WGPUBufferDescriptor *given) {
    WGPUBufferDescriptor descriptor = *given;
    if (fails(GPU_CALLS)) descriptor.size = TOO_FAR;
    return real.DeviceCreateBuffer(device, &descriptor);
}

static WGPUBindGroup create_bind_group(WGPUDevice device, const WGPUBindGroupDescriptor *given) {
    WGPUBindGroupDescriptor descriptor = *given;
    descriptor.entryCount -= fails(GPU_CALLS);
    return real.DeviceCreateBindGroup(device, &descriptor);
}

static WGPUBindGroupLayout create_layout(WGPUDevice device,
                                         const WGPUBindGroupLayoutDescriptor *given) {
    WGPUBindGroupLayoutEntry twice[] = {given->entries[0], given->entries[0]};
    WGPUBindGroupLayoutDescriptor spoiled = {.entryCount = 2, .entries = twice};
    return real.DeviceCreateBindGroupLayout(device, fails(GPU_CALLS) ? &spoiled : given);
}

static WGPUShaderModule create_shader(WGPUDevice device, const WGPUShaderModuleDescriptor *given,
                                      WGPUShaderRuntimeChecks checks) {
    WGPUShaderSourceWGSL source = {.chain.sType = WGPUSType_ShaderSourceWGSL, .code = {"?", 1}};
    WGPUShaderModuleDescriptor spoiled = {.nextInChain = &source.chain};
    return real.DeviceCreateShaderModuleTrusted(device, fails(GPU_CALLS) ? &spoiled : given,
                                                checks);
}

static WGPUComputePipeline create_pipeline(WGPUDevice device,
                                           const WGPUComputePipelineDescriptor *given) {
    WGPUComputePipelineDescriptor descriptor = *given;
    if (fails(GPU_CALLS)) descriptor.compute.entryPoint.length = 1;
    return real.DeviceCreateComputePipeline(device, &descriptor);
}

static WGPUQuerySet create_queries(WGPUDevice device, const WGPUQuerySetDescriptor *given) {
    WGPUQuerySetDescriptor descriptor = *given;
    if (fails(GPU_CALLS)) descriptor.count = 0;
    return real.DeviceCreateQuerySet(device, &descriptor);
}

static void write_buffer(WGPUQueue queue, WGPUBuffer buffer, uint64_t offset, const void *bytes,
                         size_t size) {
    real.QueueWriteBuffer(queue, buffer, fails(GPU_CALLS) ? TOO_FAR : offset, bytes, size);
}

static void dispatch(WGPUComputePassEncoder pass, uint32_t x, uint32_t y, uint32_t z) {
    real.ComputePassEncoderDispatchWorkgroups(pass, x, y, fails(GPU_CALLS) ? UINT32_MAX : z);
}

static void copy(WGPUCommandEncoder encoder, WGPUBuffer from, uint64_t from_offset, WGPUBuffer to,
                 uint64_t to_offset, uint64_t size) {
    real.CommandEncoderCopyBufferToBuffer(encoder, from, from_offset, to, to_offset,
                                          fails(GPU_CALLS) ? TOO_FAR : size);
}

static WGPUFuture map(WGPUBuffer buffer, WGPUMapMode mode, size_t offset, size_t size,
                      WGPUBufferMapCallbackInfo callback) {
    return real.BufferMapAsync(buffer, mode, offset + fails(GPU_CALLS), size, callback);
}

static void intercept(pteron_device *device) {
    WebGpu *api = &device->gpu->api;
    real = *api;
    api->DeviceCreateBuffer = create_buffer;
    api->DeviceCreateBindGroup = create_bind_group;
    api->DeviceCreateBindGroupLayout = create_layout;
    api->DeviceCreateShaderModuleTrusted = create_shader;
    api->DeviceCreateComputePipeline = create_pipeline;
    api->DeviceCreateQuerySet = create_queries;
    api->QueueWriteBuffer = write_buffer;
    api->ComputePassEncoderDispatchWorkgroups = dispatch;
    api->CommandEncoderCopyBufferToBuffer = copy;
    api->BufferMapAsync = map;
}

static void ignore_time(void *context, const pteron_dispatch_time *time) {
    (void)context, (void)time;
}

static bool use(Classifier *classifier, pteron_device *device, Error *error) {
    pteron_run_options timed = {sizeof timed};
    if (pteron_device_adapter(device)->timestamps) timed.on_dispatch_time = ignore_time;
    TRY(classifier_load(classifier, device, error));
    for (int run = 0; run < 3; run++) /* the third submits what the second recorded */
        TRY(classifier_run(classifier, NULL, error));
    return classifier_run(classifier, &timed, error);
}

/* False if the work ended before the failure's turn came. Work that was done ahead can fail
 * unnoticed, so success is allowed, but never a wrong result. */
static bool survives(Target kind, int turn, pteron_device *device, const Classifier *bystander) {
    Classifier victim = {0};
    Error error = {0};
    countdown = turn;
    target = kind;
    bool succeeded = use(&victim, device, &error);
    target = NOTHING;
    if (!succeeded && kind == ALLOCATIONS) assert_error(error, MEMORY, "memory ran out");
    if (!succeeded && kind == GPU_CALLS) assert_error(error, DEVICE, "the GPU");

    assert_true(classifier_run(bystander, NULL, &error));
    bool recovered = use(&victim, device, &error);
    assert_no_error(error);
    assert_true(recovered);
    classifier_release(&victim);
    return countdown < 0;
}

static void fail_each(Target kind, pteron_device *device) {
    Classifier bystander = {0};
    Error error = {0};
    assert_true(use(&bystander, device, &error));
    int turn = 0;
    while (survives(kind, turn, device, &bystander))
        turn++;
    printf("%d failures injected\n", turn);
    assert_true(turn > 20);
    classifier_release(&bystander);
}

TEST(each_allocation_can_fail) {
    fail_each(ALLOCATIONS, *state);
}

TEST(each_gpu_call_can_fail) {
    fail_each(GPU_CALLS, *state);
}

static void forget_pipelines(pteron_device *device) {
    Gpu *gpu = device->gpu;
    device->pipelines.by_recipe = (Table){0};
    while (gpu->layouts.count)
        layout_release(&gpu->api, gpu->layouts.items[--gpu->layouts.count]);
}

/* Compiling is slow, so this takes a graph with one shader. */
static bool survives_compiling(Target kind, int turn, void **state) {
    Rig rig;
    rig_begin(&rig, state);
    rig_compile(&rig, build_unary(rig.g, OP_ABS, rig_fixed_input(&rig, COUNTED_SIZES(1))));
    pteron_tensor x = rig_zeros(&rig, COUNTED_SIZES(1));
    pteron_tensor y = rig_zeros(&rig, COUNTED_SIZES(1));
    floats(x)[0] = -(floats(y)[0] = 3);
    forget_pipelines(*state);

    countdown = turn;
    target = kind;
    pteron_status status =
        pteron_session_run(rig.session, NULL, &x, 1, &(pteron_tensor){0}, 1, NULL);
    target = NOTHING;
    pteron_status failure = kind == ALLOCATIONS ? PTERON_ERROR_MEMORY : PTERON_ERROR_DEVICE;
    assert_int_equal(status, countdown < 0 ? failure : PTERON_OK);
    assert_true(rig_gives(&rig, &x, &y, 0));
    rig_end(&rig);
    return countdown < 0;
}

TEST(each_step_of_compiling_can_fail) {
    int count = 0;
    for (Target kind = ALLOCATIONS; kind <= GPU_CALLS; kind++)
        for (int turn = 0; survives_compiling(kind, turn, state); turn++)
            count++;
    printf("%d failures injected\n", count);
    assert_true(count > 10);
}

TEST(each_allocation_in_opening_a_device_can_fail) {
    pteron_device *device = NULL;
    for (int turn = 0; !device; turn++) {
        Error error;
        countdown = turn;
        target = ALLOCATIONS;
        pteron_device_open(NULL, &device, &error);
        target = NOTHING;
        if (!device) assert_error(error, MEMORY, "memory ran out");
    }
    assert_true(countdown >= 0);
    pteron_device_release(device);
}

static Gpu *exhausted;

static WGPUBuffer run_out_of_memory(WGPUDevice device, const WGPUBufferDescriptor *descriptor) {
    failures_on_error(&device, WGPUErrorType_OutOfMemory, (WGPUStringView){0}, &exhausted->failures,
                      NULL);
    return real.DeviceCreateBuffer(device, descriptor);
}

TEST(a_lack_of_gpu_memory_says_how_much_was_needed) {
    pteron_device *device = *state;
    Classifier classifier = {0};
    Error error = {0};
    exhausted = device->gpu;
    device->gpu->api.DeviceCreateBuffer = run_out_of_memory;
    assert_false(classifier_load(&classifier, device, &error));
    device->gpu->api.DeviceCreateBuffer = real.DeviceCreateBuffer;
    Error first = error;
    assert_true(classifier_load(&classifier, device, &error));
    char words[80];
    (void)snprintf(words, sizeof words, "%llu bytes are needed for the weights, and GPU memory ran",
                   (unsigned long long)classifier.model->weight_bytes);
    assert_error(first, MEMORY, words);

    device->gpu->api.DeviceCreateBuffer = run_out_of_memory;
    assert_false(classifier_run(&classifier, NULL, &error));
    device->gpu->api.DeviceCreateBuffer = real.DeviceCreateBuffer;
    assert_error(error, MEMORY, "bytes are needed for activations");
    assert_true(classifier_run(&classifier, NULL, &error));
    classifier_release(&classifier);
}

static int set_up(void **state) {
    int failed = classifier_set_up(state);
    if (!failed) intercept(*state);
    return failed;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_allocation_can_fail),
        cmocka_unit_test(each_gpu_call_can_fail),
        cmocka_unit_test(each_step_of_compiling_can_fail),
        cmocka_unit_test(each_allocation_in_opening_a_device_can_fail),
        cmocka_unit_test(a_lack_of_gpu_memory_says_how_much_was_needed),
    };
    return cmocka_run_group_tests(tests, set_up, classifier_tear_down);
}
