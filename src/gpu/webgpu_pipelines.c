/* Compiling shaders, and binding buffers to them. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/sha256.h"
#include "base/text.h"
#include "gpu/system.h"
#include "gpu/webgpu_device.h"

enum { MAX_COMPILER_THREADS = 16, COMPILER_STACK_BYTES = 8 << 20 };

void layout_release(const WebGpu *api, Layout layout) {
    api->PipelineLayoutRelease(layout.pipeline);
    api->BindGroupLayoutRelease(layout.bindings);
}

static bool find_layout(Gpu *gpu, const GpuShader *shader, Layout *out_layout, Error *error) {
    for (size_t i = 0; i < gpu->layouts.count; i++) {
        *out_layout = gpu->layouts.items[i];
        if (out_layout->storage_count == shader->storage_count &&
            out_layout->writable == shader->writable)
            return true;
    }

    WGPUBindGroupLayoutEntry entries[1 + GPU_MAX_STORAGE_BINDINGS] = {
        {.visibility = WGPUShaderStage_Compute, .buffer.type = WGPUBufferBindingType_Uniform}};
    for (int i = 0; i < shader->storage_count; i++)
        entries[1 + i] = (WGPUBindGroupLayoutEntry){
            .binding = (uint32_t)(1 + i),
            .visibility = WGPUShaderStage_Compute,
            .buffer.type = shader->writable >> i & 1U ? WGPUBufferBindingType_Storage
                                                      : WGPUBufferBindingType_ReadOnlyStorage};
    Layout layout = {.storage_count = shader->storage_count, .writable = shader->writable};
    layout.bindings = gpu->api.DeviceCreateBindGroupLayout(
        gpu->device, &(WGPUBindGroupLayoutDescriptor){
                         .entryCount = 1 + (size_t)shader->storage_count, .entries = entries});
    layout.pipeline = gpu->api.DeviceCreatePipelineLayout(
        gpu->device, &(WGPUPipelineLayoutDescriptor){.bindGroupLayoutCount = 1,
                                                     .bindGroupLayouts = &layout.bindings});
    *out_layout = layout;
    bool is_kept = gpu_check(gpu, error) && LIST_PUSH(&gpu->arena, &gpu->layouts, layout);
    if (!is_kept) layout_release(&gpu->api, layout);
    return is_kept;
}

/* For other compilers to check. The file is named by the workgroup memory that it may take, and by
 * its hash, so each shader is saved once. */
static void save_shader(const Gpu *gpu, const char *source, const char *folder) {
    Sha256 hash;
    char name[SHA256_HEX_LENGTH + 1];
    sha256_begin(&hash);
    sha256_add(&hash, source, strlen(source));
    sha256_end(&hash, name);

    Text path = {0};
    text_printf(&path, "%s/%u-%.16s.wgsl", folder, gpu->info.workgroup_bytes, name);
    FILE *file = path.failed ? NULL : fopen(path.chars, "wx");
    if (file) {
        bool is_written = fputs(source, file) >= 0;
        if (fclose(file) || !is_written) remove(path.chars);
    }
    text_free(&path);
}

static void compile(Gpu *gpu, const GpuShader *shader) {
    const char *folder = getenv("PTERON_SAVE_SHADERS");
    if (folder && *folder) save_shader(gpu, shader->source, folder);
    WGPUShaderSourceWGSL source = {.chain.sType = WGPUSType_ShaderSourceWGSL,
                                   .code = {shader->source, WGPU_STRLEN}};
    /* Plans prove every address, and kernels check the indices that come from data. */
    WGPUShaderRuntimeChecks checks =
        gpu->checks_shaders ? WGPUShaderRuntimeChecks_BoundsChecks : WGPUShaderRuntimeChecks_None;
    WGPUShaderModule module = gpu->api.DeviceCreateShaderModuleTrusted(
        gpu->device, &(WGPUShaderModuleDescriptor){.nextInChain = &source.chain}, checks);
    shader->pipeline->handle = gpu->api.DeviceCreateComputePipeline(
        gpu->device, &(WGPUComputePipelineDescriptor){
                         .layout = shader->pipeline->layout.pipeline,
                         .compute = {.module = module, .entryPoint = {"main", WGPU_STRLEN}},
                     });
    gpu->api.ShaderModuleRelease(module);
}

/* wgpu has no asynchronous compilation, so threads of our own stand in for it. */
struct GpuCompilation {
    Gpu *gpu;
    const GpuShader *shaders;
    size_t count;
    atomic_size_t next;
    pthread_t helpers[MAX_COMPILER_THREADS];
    size_t helper_count;
    atomic_bool has_failed;
    Error failure; /* of the thread that set has_failed */
};

static void *compile_until_done(void *context) {
    GpuCompilation *work = context;
    Error error = {0};
    for (size_t i = work->next++; i < work->count; i = work->next++) {
        compile(work->gpu, &work->shaders[i]);
        if (!gpu_check(work->gpu, &error) && !atomic_exchange(&work->has_failed, true))
            work->failure = error;
    }
    return NULL;
}

static bool add_pipelines(Gpu *gpu, GpuShader *shaders, size_t count, Error *error) {
    for (GpuShader *shader = shaders; shader < shaders + count; shader++) {
        TRY(shader->pipeline = ARENA_NEW(&gpu->arena, GpuPipeline, 1));
        TRY(find_layout(gpu, shader, &shader->pipeline->layout, error));
        TRY(LIST_PUSH(&gpu->arena, &gpu->pipelines, shader->pipeline));
    }
    return true;
}

GpuCompilation *gpu_compile_start(Gpu *gpu, GpuShader *shaders, size_t count, Error *error) {
    pthread_mutex_lock(&gpu->lock);
    bool added = add_pipelines(gpu, shaders, count, error);
    pthread_mutex_unlock(&gpu->lock);
    GpuCompilation *work = added ? malloc(sizeof *work) : NULL;
    if (!work) return NULL;
    *work = (GpuCompilation){.gpu = gpu, .shaders = shaders, .count = count};

    /* The caller keeps a processor, and puts it to this work when it comes to finish. */
    long others = system_processor_count() - 1;
    size_t wanted = MIN(count, (size_t)MIN(MAX(others, 0), MAX_COMPILER_THREADS));
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, COMPILER_STACK_BYTES);
    while (work->helper_count < wanted &&
           pthread_create(&work->helpers[work->helper_count], &attributes, compile_until_done,
                          work) == 0)
        work->helper_count++;
    pthread_attr_destroy(&attributes);
    return work;
}

bool gpu_compile_finish(Gpu *gpu, GpuCompilation *compilation, Error *error) {
    compile_until_done(compilation);
    for (size_t i = 0; i < compilation->helper_count; i++)
        pthread_join(compilation->helpers[i], NULL);
    bool has_failed = compilation->has_failed;
    if (has_failed)
        error_set(error, compilation->failure.status, "%s", compilation->failure.message);
    for (size_t i = 0; has_failed && i < compilation->count; i++) {
        GpuPipeline *pipeline = compilation->shaders[i].pipeline;
        gpu->api.ComputePipelineRelease(pipeline->handle);
        pipeline->handle = NULL;
    }
    if (!has_failed) pipeline_cache_touch(gpu->cache);
    free(compilation);
    return !has_failed;
}

GpuBindGroup *gpu_bind(Gpu *gpu, const GpuPipeline *pipeline, const GpuBinding *bindings,
                       int count) {
    WGPUBindGroupEntry entries[1 + GPU_MAX_STORAGE_BINDINGS];
    for (int i = 0; i < count; i++)
        entries[i] = (WGPUBindGroupEntry){.binding = (uint32_t)i,
                                          .buffer = (WGPUBuffer)bindings[i].buffer,
                                          .offset = bindings[i].offset,
                                          .size = bindings[i].size};
    WGPUBindGroupDescriptor descriptor = {
        .layout = pipeline->layout.bindings, .entryCount = (size_t)count, .entries = entries};
    return (GpuBindGroup *)gpu->api.DeviceCreateBindGroup(gpu->device, &descriptor);
}

void gpu_unbind(Gpu *gpu, GpuBindGroup *group) {
    if (group) gpu->api.BindGroupRelease((WGPUBindGroup)group);
}
