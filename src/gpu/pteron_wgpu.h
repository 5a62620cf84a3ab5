/* What Pteron's own WebGPU library, in wgpu/, has besides the functions of wgpu-native. */
#pragma once

#include <webgpu.h>

typedef enum WGPUPteronScalarType {
    WGPUPteronScalarType_Other,
    WGPUPteronScalarType_F16,
    WGPUPteronScalarType_F32,
} WGPUPteronScalarType;

/* A subgroup can multiply m by k with k by n. */
typedef struct WGPUPteronMatrixShape {
    uint32_t m, n, k;
    WGPUPteronScalarType operandType;
    WGPUPteronScalarType resultType;
} WGPUPteronMatrixShape;

/* False past the last shape. */
WGPUBool wgpuPteronAdapterGetMatrixShape(WGPUAdapter adapter, size_t index,
                                         WGPUPteronMatrixShape *out_shape);

/* The rest need WGPUNativeFeature_PipelineCache, and report no errors. */

/* A file's name, the same for devices that can share a cache. It lasts as long as the device. */
WGPUStringView wgpuPteronDeviceGetCacheKey(WGPUDevice device);

/* Gives all later pipelines a cache. The driver trusts the bytes, which must be none or those of an
 * earlier read. False if they were not taken, as another driver's are not: it then starts empty. */
WGPUBool wgpuPteronDeviceStartCache(WGPUDevice device, const uint8_t *bytes, size_t size);

typedef void (*WGPUPteronCacheCallback)(const uint8_t *bytes, size_t size, void *context);

/* Calls back before it returns, or not at all. */
void wgpuPteronDeviceReadCache(WGPUDevice device, WGPUPteronCacheCallback callback, void *context);
