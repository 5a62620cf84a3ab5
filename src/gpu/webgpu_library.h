/* The native WebGPU library, loaded by path so that Pteron starts, and can inspect, without it. */
#pragma once

#include <webgpu.h>
#include <wgpu.h>

#include "base/error.h"
#include "gpu/pteron_wgpu.h"

/* clang-format off */
#define STANDARD_FUNCTIONS(X)                                                                      \
    X(AdapterGetInfo) X(AdapterGetLimits) X(AdapterHasFeature) X(AdapterInfoFreeMembers)           \
    X(AdapterRelease) X(AdapterRequestDevice) X(BindGroupLayoutRelease) X(BindGroupRelease)        \
    X(BufferGetConstMappedRange) X(BufferMapAsync) X(BufferRelease) X(BufferUnmap)                 \
    X(CommandBufferRelease) X(CommandEncoderBeginComputePass) X(CommandEncoderClearBuffer)         \
    X(CommandEncoderCopyBufferToBuffer) X(CommandEncoderFinish) X(CommandEncoderRelease)           \
    X(CommandEncoderResolveQuerySet) X(ComputePassEncoderDispatchWorkgroups)                       \
    X(ComputePassEncoderEnd) X(ComputePassEncoderRelease) X(ComputePassEncoderSetBindGroup)        \
    X(ComputePassEncoderSetPipeline) X(ComputePipelineRelease) X(CreateInstance)                   \
    X(DeviceCreateBindGroup) X(DeviceCreateBindGroupLayout) X(DeviceCreateBuffer)                  \
    X(DeviceCreateCommandEncoder) X(DeviceCreateComputePipeline) X(DeviceCreatePipelineLayout)     \
    X(DeviceCreateQuerySet) X(DeviceGetLimits) X(DeviceGetQueue) X(DeviceRelease)                  \
    X(InstanceRelease) X(PipelineLayoutRelease) X(QuerySetRelease) X(QueueRelease)                 \
    X(QueueWriteBuffer) X(ShaderModuleRelease)

/* What wgpu-native adds to the standard. */
#define EXTENSION_FUNCTIONS(X)                                                                     \
    X(DeviceCreateShaderModuleTrusted) X(DevicePoll) X(InstanceEnumerateAdapters)                  \
    X(QueueGetTimestampPeriod) X(QueueSubmitForIndex)

/* Only Pteron's own library has these. With wgpu-native they are NULL. */
#define OWN_FUNCTIONS(X)                                                                           \
    X(PteronAdapterGetMatrixShape) X(PteronDeviceGetCacheKey) X(PteronDeviceReadCache)             \
    X(PteronDeviceStartCache)
/* clang-format on */

typedef struct WebGpu {
#define X(name) __typeof__(wgpu##name) *(name);
    STANDARD_FUNCTIONS(X)
    EXTENSION_FUNCTIONS(X)
    OWN_FUNCTIONS(X)
#undef X
    void *library;
    bool is_stock; /* it is wgpu-native */
} WebGpu;

bool webgpu_load(WebGpu *api, Error *error);
