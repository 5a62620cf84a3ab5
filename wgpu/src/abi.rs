//! The structs and constants of webgpu.h, wgpu.h and src/gpu/pteron_wgpu.h, by their C names.
//! tests/abi.rs holds each to those headers.
#![allow(non_upper_case_globals)]

use std::ffi::c_void;

/// An object, a context, or something that Pteron leaves NULL.
pub type Pointer = *const c_void;
pub type Chain = *const WGPUChainedStruct;

pub type ErrorCallback =
    unsafe extern "C" fn(*const Pointer, u32, WGPUStringView, Pointer, Pointer);
pub type DeviceCallback = unsafe extern "C" fn(u32, Pointer, WGPUStringView, Pointer, Pointer);
pub type MapCallback = unsafe extern "C" fn(u32, WGPUStringView, Pointer, Pointer);
pub type CacheCallback = unsafe extern "C" fn(*const u8, usize, Pointer);

macro_rules! structs {
    ($($name:ident { $($field:ident: $type:ty,)* })*) => {
        $(#[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name { $(pub $field: $type,)* })*

        /// Expressions in C, and the values that they have here.
        #[cfg(test)]
        pub const LAYOUTS: &[(&str, usize)] = &[$(
            (concat!("sizeof(", stringify!($name), ")"), size_of::<$name>()),
            $((
                concat!("offsetof(", stringify!($name), ",", stringify!($field), ")"),
                std::mem::offset_of!($name, $field),
            ), (
                concat!("sizeof((", stringify!($name), "*)0)->", stringify!($field)),
                size_of::<$type>(),
            ),)*
        )*];
    };
}

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub const $name: $type = $value;)*

        #[cfg(test)]
        pub const CONSTANTS: &[(&str, u64)] = &[$((stringify!($name), $name as u64),)*];
    };
}

structs! {
    WGPUStringView {
        data: *const u8,
        length: usize,
    }
    WGPUChainedStruct {
        next: Chain,
        sType: u32,
    }
    WGPUFuture {
        id: u64,
    }
    WGPUInstanceDescriptor {
        nextInChain: Chain,
        requiredFeatureCount: usize,
        requiredFeatures: Pointer,
        requiredLimits: Pointer,
    }
    WGPUInstanceExtras {
        chain: WGPUChainedStruct,
        backends: u64,
        flags: u64,
        dx12ShaderCompiler: u32,
        gles3MinorVersion: u32,
        glFenceBehaviour: u32,
        dxcPath: WGPUStringView,
        dxcMaxShaderModel: u32,
        dx12PresentationSystem: u32,
        budgetForDeviceCreation: Pointer,
        budgetForDeviceLoss: Pointer,
        displayHandle: [usize; 3],
    }
    WGPUAdapterInfo {
        nextInChain: Chain,
        vendor: WGPUStringView,
        architecture: WGPUStringView,
        device: WGPUStringView,
        description: WGPUStringView,
        backendType: u32,
        adapterType: u32,
        vendorID: u32,
        deviceID: u32,
        subgroupMinSize: u32,
        subgroupMaxSize: u32,
    }
    WGPULimits {
        nextInChain: Chain,
        maxTextureDimension1D: u32,
        maxTextureDimension2D: u32,
        maxTextureDimension3D: u32,
        maxTextureArrayLayers: u32,
        maxBindGroups: u32,
        maxBindGroupsPlusVertexBuffers: u32,
        maxBindingsPerBindGroup: u32,
        maxDynamicUniformBuffersPerPipelineLayout: u32,
        maxDynamicStorageBuffersPerPipelineLayout: u32,
        maxSampledTexturesPerShaderStage: u32,
        maxSamplersPerShaderStage: u32,
        maxStorageBuffersPerShaderStage: u32,
        maxStorageTexturesPerShaderStage: u32,
        maxUniformBuffersPerShaderStage: u32,
        maxUniformBufferBindingSize: u64,
        maxStorageBufferBindingSize: u64,
        minUniformBufferOffsetAlignment: u32,
        minStorageBufferOffsetAlignment: u32,
        maxVertexBuffers: u32,
        maxBufferSize: u64,
        maxVertexAttributes: u32,
        maxVertexBufferArrayStride: u32,
        maxInterStageShaderVariables: u32,
        maxColorAttachments: u32,
        maxColorAttachmentBytesPerSample: u32,
        maxComputeWorkgroupStorageSize: u32,
        maxComputeInvocationsPerWorkgroup: u32,
        maxComputeWorkgroupSizeX: u32,
        maxComputeWorkgroupSizeY: u32,
        maxComputeWorkgroupSizeZ: u32,
        maxComputeWorkgroupsPerDimension: u32,
        maxImmediateSize: u32,
    }
    WGPUPteronMatrixShape {
        m: u32,
        n: u32,
        k: u32,
        operandType: u32,
        resultType: u32,
    }
    WGPUQueueDescriptor {
        nextInChain: Chain,
        label: WGPUStringView,
    }
    WGPUDeviceLostCallbackInfo {
        nextInChain: Chain,
        mode: u32,
        callback: Option<ErrorCallback>,
        userdata1: Pointer,
        userdata2: Pointer,
    }
    WGPUUncapturedErrorCallbackInfo {
        nextInChain: Chain,
        callback: Option<ErrorCallback>,
        userdata1: Pointer,
        userdata2: Pointer,
    }
    WGPURequestDeviceCallbackInfo {
        nextInChain: Chain,
        mode: u32,
        callback: DeviceCallback,
        userdata1: Pointer,
        userdata2: Pointer,
    }
    WGPUBufferMapCallbackInfo {
        nextInChain: Chain,
        mode: u32,
        callback: MapCallback,
        userdata1: Pointer,
        userdata2: Pointer,
    }
    WGPUDeviceDescriptor {
        nextInChain: Chain,
        label: WGPUStringView,
        requiredFeatureCount: usize,
        requiredFeatures: *const u32,
        requiredLimits: *const WGPULimits,
        defaultQueue: WGPUQueueDescriptor,
        deviceLostCallbackInfo: WGPUDeviceLostCallbackInfo,
        uncapturedErrorCallbackInfo: WGPUUncapturedErrorCallbackInfo,
    }
    WGPUBufferDescriptor {
        nextInChain: Chain,
        label: WGPUStringView,
        usage: u64,
        size: u64,
        mappedAtCreation: u32,
    }
    WGPUQuerySetDescriptor {
        nextInChain: Chain,
        label: WGPUStringView,
        r#type: u32,
        count: u32,
    }
    WGPUBufferBindingLayout {
        nextInChain: Chain,
        r#type: u32,
        hasDynamicOffset: u32,
        minBindingSize: u64,
    }
    WGPUSamplerBindingLayout {
        nextInChain: Chain,
        r#type: u32,
    }
    WGPUTextureBindingLayout {
        nextInChain: Chain,
        sampleType: u32,
        viewDimension: u32,
        multisampled: u32,
    }
    WGPUStorageTextureBindingLayout {
        nextInChain: Chain,
        access: u32,
        format: u32,
        viewDimension: u32,
    }
    WGPUBindGroupLayoutEntry {
        nextInChain: Chain,
        binding: u32,
        visibility: u64,
        bindingArraySize: u32,
        buffer: WGPUBufferBindingLayout,
        sampler: WGPUSamplerBindingLayout,
        texture: WGPUTextureBindingLayout,
        storageTexture: WGPUStorageTextureBindingLayout,
    }
    WGPUBindGroupLayoutDescriptor {
        nextInChain: Chain,
        label: WGPUStringView,
        entryCount: usize,
        entries: *const WGPUBindGroupLayoutEntry,
    }
    WGPUBindGroupEntry {
        nextInChain: Chain,
        binding: u32,
        buffer: Pointer,
        offset: u64,
        size: u64,
        sampler: Pointer,
        textureView: Pointer,
    }
    WGPUBindGroupDescriptor {
        nextInChain: Chain,
        label: WGPUStringView,
        layout: Pointer,
        entryCount: usize,
        entries: *const WGPUBindGroupEntry,
    }
    WGPUPipelineLayoutDescriptor {
        nextInChain: Chain,
        label: WGPUStringView,
        bindGroupLayoutCount: usize,
        bindGroupLayouts: *const Pointer,
        immediateSize: u32,
    }
    WGPUShaderModuleDescriptor {
        nextInChain: Chain,
        label: WGPUStringView,
    }
    WGPUShaderSourceWGSL {
        chain: WGPUChainedStruct,
        code: WGPUStringView,
    }
    WGPUComputeState {
        nextInChain: Chain,
        module: Pointer,
        entryPoint: WGPUStringView,
        constantCount: usize,
        constants: Pointer,
    }
    WGPUComputePipelineDescriptor {
        nextInChain: Chain,
        label: WGPUStringView,
        layout: Pointer,
        compute: WGPUComputeState,
    }
    WGPUPassTimestampWrites {
        nextInChain: Chain,
        querySet: Pointer,
        beginningOfPassWriteIndex: u32,
        endOfPassWriteIndex: u32,
    }
    WGPUComputePassDescriptor {
        nextInChain: Chain,
        label: WGPUStringView,
        timestampWrites: *const WGPUPassTimestampWrites,
    }
}

constants! {
    WGPU_STRLEN: usize = usize::MAX;
    WGPU_WHOLE_SIZE: u64 = u64::MAX;
    WGPUSType_ShaderSourceWGSL: u32 = 2;
    WGPUSType_InstanceExtras: u32 = 0x30004;
    WGPUStatus_Success: u32 = 1;
    WGPUBackendType_Undefined: u32 = 0;
    WGPUBackendType_D3D12: u32 = 4;
    WGPUBackendType_Metal: u32 = 5;
    WGPUBackendType_Vulkan: u32 = 6;
    WGPUAdapterType_DiscreteGPU: u32 = 1;
    WGPUAdapterType_IntegratedGPU: u32 = 2;
    WGPUAdapterType_CPU: u32 = 3;
    WGPUAdapterType_Unknown: u32 = 4;
    WGPUFeatureName_TimestampQuery: u32 = 9;
    WGPUFeatureName_ShaderF16: u32 = 11;
    WGPUNativeFeature_Subgroup: u32 = 0x30021;
    WGPUNativeFeature_SubgroupBarrier: u32 = 0x30023;
    WGPUNativeFeature_PipelineCache: u32 = 0x3002b;
    WGPUNativeFeature_CooperativeMatrix: u32 = 0x3003b;
    WGPURequestDeviceStatus_Success: u32 = 1;
    WGPURequestDeviceStatus_Error: u32 = 3;
    WGPUErrorType_Validation: u32 = 2;
    WGPUErrorType_OutOfMemory: u32 = 3;
    WGPUErrorType_Internal: u32 = 4;
    WGPUDeviceLostReason_Unknown: u32 = 1;
    WGPUDeviceLostReason_Destroyed: u32 = 2;
    WGPUMapAsyncStatus_Success: u32 = 1;
    WGPUMapAsyncStatus_Error: u32 = 3;
    WGPUBufferBindingType_Uniform: u32 = 2;
    WGPUBufferBindingType_Storage: u32 = 3;
    WGPUBufferBindingType_ReadOnlyStorage: u32 = 4;
    WGPUQueryType_Timestamp: u32 = 2;
    WGPUInstanceBackend_Vulkan: u64 = 0x1;
    WGPUInstanceBackend_Metal: u64 = 0x4;
    WGPUInstanceBackend_DX12: u64 = 0x8;
    WGPUInstanceFlag_Debug: u64 = 0x1;
    WGPUInstanceFlag_Validation: u64 = 0x2;
    WGPUInstanceFlag_DiscardHalLabels: u64 = 0x4;
    WGPUDx12Compiler_Dxc: u32 = 0x2;
    WGPUBufferUsage_MapRead: u64 = 0x1;
    WGPUBufferUsage_CopySrc: u64 = 0x4;
    WGPUBufferUsage_CopyDst: u64 = 0x8;
    WGPUBufferUsage_Uniform: u64 = 0x40;
    WGPUBufferUsage_Storage: u64 = 0x80;
    WGPUBufferUsage_QueryResolve: u64 = 0x200;
    WGPUMapMode_Read: u64 = 0x1;
    WGPUShaderRuntimeChecks_BoundsChecks: u64 = 0x1;
    WGPUShaderRuntimeChecks_ForceLoopBounding: u64 = 0x2;
    WGPUPteronScalarType_Other: u32 = 0;
    WGPUPteronScalarType_F16: u32 = 1;
    WGPUPteronScalarType_F32: u32 = 2;
}
