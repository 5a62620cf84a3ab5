/* What the library in wgpu/ does and wgpu-native does not: matrices, and failures without aborts.
 */
#include <stdlib.h>

#include "gpu/webgpu_device.h"
#include "support.h"

enum { MAX_SIZE = 16, MAX_SUBGROUPS = 32, FLOATS = MAX_SUBGROUPS * MAX_SIZE * MAX_SIZE + 1 };
static const size_t BYTES = FLOATS * sizeof(float);

typedef struct Bench {
    Gpu *gpu;
    GpuBuffer *parameters, *input, *output, *readback;
    Error error;
} Bench;

static Bench begin(GpuLimits limits) {
    Bench b = {0};
    assert_true(gpu_open(getenv("PTERON_DEVICE"), limits, &b.gpu, &b.error));
    assert_false(b.gpu->api.is_stock);
    b.parameters = gpu_buffer_create(b.gpu, GPU_PARAMETERS, 16, &b.error);
    b.input = gpu_buffer_create(b.gpu, GPU_STORAGE, BYTES, &b.error);
    b.output = gpu_buffer_create(b.gpu, GPU_STORAGE, BYTES, &b.error);
    b.readback = gpu_buffer_create(b.gpu, GPU_READBACK, BYTES, &b.error);
    assert_no_error(b.error);
    return b;
}

static void end(Bench *b) {
    GpuBuffer *buffers[] = {b->parameters, b->input, b->output, b->readback};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        gpu_buffer_release(b->gpu, buffers[i]);
    gpu_close(b->gpu);
}

static bool read_back(Bench *b, GpuBuffer *buffer, size_t size, float *out) {
    GpuRead read;
    gpu_read_start(b->gpu, buffer, size, &read);
    gpu_wait(b->gpu, &read);
    const uint8_t *bytes = gpu_read_bytes(b->gpu, &read, &b->error);
    if (bytes) memcpy(out, bytes, size);
    gpu_read_end(b->gpu, &read);
    return bytes;
}

static GpuPipeline *compile_product(Bench *b, uint32_t size) {
    File file = read_file(TESTS "matrix_product.wgsl");
    Text source = {0};
    for (size_t i = 0; i < file.size; i++) {
        if (file.bytes[i] == '$')
            text_printf(&source, "%u", size);
        else
            text_printf(&source, "%c", file.bytes[i]);
    }
    free(file.bytes);
    GpuShader shader = {text_string(&source), 2, .writable = 2, .uses_subgroups = true};
    GpuCompilation *compilation = gpu_compile_start(b->gpu, &shader, 1, &b->error);
    bool compiled = compilation && gpu_compile_finish(b->gpu, compilation, &b->error);
    text_free(&source);
    return compiled ? shader.pipeline : NULL;
}

/* The sums pass 2,048, so f16 could not hold them. */
static void check_product(Bench *b, const GpuPipeline *pipeline) {
    const GpuInfo *info = gpu_info(b->gpu);
    size_t n = info->matrix_size;
    static float operands[2 * MAX_SIZE * MAX_SIZE];
    static float product[FLOATS];
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        operands[i] = (float)random_below(200) - 50;
    gpu_buffer_write(b->gpu, b->input, 0, operands, sizeof operands);
    GpuBinding bindings[] = {{b->parameters, 0, 16}, {b->input, 0, BYTES}, {b->output, 0, BYTES}};
    GpuDispatch dispatch = {pipeline, gpu_bind(b->gpu, pipeline, bindings, 3), {1, 1}};
    GpuCopy copy = {b->output, b->readback, .size = BYTES};
    assert_true(gpu_submit(b->gpu, &(GpuCommands){{0}, &dispatch, 1, {&copy, 1}}, &b->error));
    assert_true(read_back(b, b->readback, BYTES, product));
    gpu_unbind(b->gpu, dispatch.bindings);

    for (size_t i = 0; i < n * n; i++) {
        float sum = 0;
        for (size_t k = 0; k < n; k++)
            sum += operands[i / n * n + k] * operands[n * n + k * n + i % n];
        assert_int_equal((int)product[i], (int)sum);
    }
    assert_in_range(product[FLOATS - 1], info->least_subgroup_size, info->most_subgroup_size);
}

static void check_refusal(Bench *b) {
    assert_int_equal(gpu_info(b->gpu)->matrix_size, 0);
    assert_null(compile_product(b, 8));
    assert_error(b->error, DEVICE, "the GPU refused");
}

TEST(matrices_multiply_where_they_are_offered) {
    Bench b = begin(LIMITS_OF_ADAPTER);
    const GpuInfo *info = gpu_info(b.gpu);
    if (strstr(info->adapter.name, "llvmpipe")) {
        assert_int_equal(info->matrix_size, 8);
        assert_int_equal(info->least_subgroup_size, info->most_subgroup_size);
        assert_int_equal(info->vendor_id, 0x10005); /* Mesa's, from Khronos */
    }
    if (info->matrix_size) {
        GpuPipeline *pipeline = compile_product(&b, info->matrix_size);
        assert_no_error(b.error);
        check_product(&b, pipeline);
    } else {
        check_refusal(&b);
    }
    end(&b);
}

TEST(default_limits_have_no_matrices) {
    Bench b = begin(LIMITS_DEFAULT);
    assert_int_equal(gpu_info(b.gpu)->most_subgroup_size, 1);
    check_refusal(&b);
    end(&b);
}

static bool echoes(Bench *b) {
    float sent = (float)random_below(1000);
    float received = -1;
    GpuCopy copy = {b->input, b->readback, .size = sizeof sent};
    gpu_buffer_write(b->gpu, b->input, 0, &sent, sizeof sent);
    return gpu_submit(b->gpu, &(GpuCommands){.before = {&copy, 1}}, &b->error) &&
           read_back(b, b->readback, sizeof received, &received) && received == sent;
}

TEST(a_failed_submit_is_an_error) {
    Bench b = begin(LIMITS_OF_ADAPTER);
    GpuRecording *recording = gpu_record(b.gpu, &(GpuCommands){0});
    assert_true(gpu_submit_recording(b.gpu, recording, &b.error));
    assert_false(gpu_submit_recording(b.gpu, recording, &b.error));
    assert_error(b.error, DEVICE, "the GPU refused");
    gpu_recording_release(b.gpu, recording);
    assert_true(echoes(&b));
    end(&b);
}

TEST(a_failed_map_is_an_error) {
    Bench b = begin(LIMITS_OF_ADAPTER);
    const size_t sizes[] = {3, 2 * BYTES};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_false(read_back(&b, b.readback, sizes[i], &(float){0}));
        assert_error(b.error, DEVICE, "the GPU refused");
        assert_true(echoes(&b));
    }
    end(&b);
}

TEST(a_failed_wait_loses_the_device) {
    Bench b = begin(LIMITS_OF_ADAPTER);
    b.gpu->api.DevicePoll(b.gpu->device, true, &(WGPUSubmissionIndex){1000});
    assert_false(echoes(&b));
    assert_error(b.error, DEVICE, "open the device again");
    end(&b);
}

TEST(a_panic_is_an_error) {
    Bench b = begin(LIMITS_OF_ADAPTER);
    /* The descriptor has no source. */
    assert_null(b.gpu->api.DeviceCreateShaderModuleTrusted(b.gpu->device,
                                                           &(WGPUShaderModuleDescriptor){0}, 0));
    assert_false(gpu_check(b.gpu, &b.error));
    assert_error(b.error, DEVICE, "only WGSL compiles");
    assert_true(echoes(&b));

    assert_false(gpu_submit_recording(b.gpu, NULL, &b.error));
    assert_error(b.error, DEVICE, "open the device again");
    end(&b);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matrices_multiply_where_they_are_offered),
        cmocka_unit_test(default_limits_have_no_matrices),
        cmocka_unit_test(a_failed_submit_is_an_error),
        cmocka_unit_test(a_failed_map_is_an_error),
        cmocka_unit_test(a_failed_wait_loses_the_device),
        cmocka_unit_test(a_panic_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
