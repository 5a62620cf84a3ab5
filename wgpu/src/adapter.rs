//! The instance and its adapters. There are no callbacks yet, so a panic gives an empty answer.

use std::sync::Once;

use wgpu::{Backends, Dx12Compiler, Features, InstanceFlags};

use crate::abi::*;
use crate::convert::{find_in_chain, flags, ready, text, view};
use crate::limits;
use crate::reporter::catch;

/// The adapters are found once, so that the count which C asks for first stays true.
type Instance = Vec<Adapter>;

#[derive(Clone)]
pub struct Adapter {
    pub adapter: wgpu::Adapter,
    info: wgpu::AdapterInfo,
}

pub fn feature(name: u32) -> Option<Features> {
    match name {
        WGPUFeatureName_ShaderF16 => Some(Features::SHADER_F16),
        WGPUFeatureName_TimestampQuery => Some(Features::TIMESTAMP_QUERY),
        WGPUNativeFeature_CooperativeMatrix => Some(Features::EXPERIMENTAL_COOPERATIVE_MATRIX),
        WGPUNativeFeature_PipelineCache => Some(Features::PIPELINE_CACHE),
        WGPUNativeFeature_Subgroup => Some(Features::SUBGROUP),
        WGPUNativeFeature_SubgroupBarrier => Some(Features::SUBGROUP_BARRIER),
        _ => None,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuCreateInstance(
    given: Option<&WGPUInstanceDescriptor>,
) -> Option<Box<Instance>> {
    // Panics are reported as errors, and not printed too. The hook is this library's alone.
    static QUIET: Once = Once::new();
    QUIET.call_once(|| std::panic::set_hook(Box::new(|_| ())));

    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    let extras: Option<&WGPUInstanceExtras> = given
        .and_then(|given| unsafe { find_in_chain(given.nextInChain, WGPUSType_InstanceExtras) });
    if let Some(extras) = extras {
        let backends = [
            (WGPUInstanceBackend_Vulkan, Backends::VULKAN),
            (WGPUInstanceBackend_Metal, Backends::METAL),
            (WGPUInstanceBackend_DX12, Backends::DX12),
        ];
        let options = [
            (WGPUInstanceFlag_Debug, InstanceFlags::DEBUG),
            (WGPUInstanceFlag_Validation, InstanceFlags::VALIDATION),
            (WGPUInstanceFlag_DiscardHalLabels, InstanceFlags::DISCARD_HAL_LABELS),
        ];
        descriptor.backends = flags(extras.backends, Backends::empty(), &backends);
        descriptor.flags = flags(extras.flags, InstanceFlags::empty(), &options);
        descriptor.backend_options.dx12.shader_compiler =
            if extras.dx12ShaderCompiler == WGPUDx12Compiler_Dxc {
                Dx12Compiler::DynamicDxc { dxc_path: unsafe { text(extras.dxcPath) }.to_owned() }
            } else {
                Dx12Compiler::Fxc
            };
    }
    catch(|| {
        let found = ready(wgpu::Instance::new(descriptor).enumerate_adapters(Backends::all()));
        let describe = |adapter: wgpu::Adapter| Adapter { info: adapter.get_info(), adapter };
        Box::new(found.into_iter().map(describe).collect())
    })
    .ok()
}

#[unsafe(no_mangle)]
extern "C" fn wgpuInstanceRelease(instance: Box<Instance>) {
    let _ = catch(|| drop(instance));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuInstanceEnumerateAdapters(
    instance: &Instance,
    _options: Pointer,
    out: *mut Box<Adapter>,
) -> usize {
    if !out.is_null() {
        for (i, adapter) in instance.iter().enumerate() {
            unsafe { out.add(i).write(Box::new(adapter.clone())) }
        }
    }
    instance.len()
}

#[unsafe(no_mangle)]
extern "C" fn wgpuAdapterRelease(adapter: Box<Adapter>) {
    let _ = catch(|| drop(adapter));
}

/// The strings are the adapter's, and last as long.
#[unsafe(no_mangle)]
extern "C" fn wgpuAdapterGetInfo(Adapter { info, .. }: &Adapter, out: &mut WGPUAdapterInfo) -> u32 {
    *out = WGPUAdapterInfo {
        nextInChain: out.nextInChain,
        vendor: view(&info.driver),
        architecture: view(""),
        device: view(&info.name),
        description: view(&info.driver_info),
        backendType: match info.backend {
            wgpu::Backend::Vulkan => WGPUBackendType_Vulkan,
            wgpu::Backend::Metal => WGPUBackendType_Metal,
            wgpu::Backend::Dx12 => WGPUBackendType_D3D12,
            _ => WGPUBackendType_Undefined,
        },
        adapterType: match info.device_type {
            wgpu::DeviceType::DiscreteGpu => WGPUAdapterType_DiscreteGPU,
            wgpu::DeviceType::IntegratedGpu => WGPUAdapterType_IntegratedGPU,
            wgpu::DeviceType::Cpu => WGPUAdapterType_CPU,
            _ => WGPUAdapterType_Unknown,
        },
        vendorID: info.vendor,
        deviceID: info.device,
        subgroupMinSize: info.subgroup_min_size,
        subgroupMaxSize: info.subgroup_max_size,
    };
    WGPUStatus_Success
}

#[unsafe(no_mangle)]
extern "C" fn wgpuAdapterInfoFreeMembers(_info: WGPUAdapterInfo) {}

#[unsafe(no_mangle)]
extern "C" fn wgpuAdapterGetLimits(adapter: &Adapter, out: &mut WGPULimits) -> u32 {
    catch(|| limits::write(&adapter.adapter.limits(), out)).map_or(0, |()| WGPUStatus_Success)
}

#[unsafe(no_mangle)]
extern "C" fn wgpuAdapterHasFeature(adapter: &Adapter, name: u32) -> u32 {
    let features = catch(|| adapter.adapter.features()).unwrap_or_default();
    feature(name).is_some_and(|feature| features.contains(feature)).into()
}

fn scalar_type(scalar: wgpu::CooperativeScalarType) -> u32 {
    match scalar {
        wgpu::CooperativeScalarType::F16 => WGPUPteronScalarType_F16,
        wgpu::CooperativeScalarType::F32 => WGPUPteronScalarType_F32,
        _ => WGPUPteronScalarType_Other,
    }
}

#[unsafe(no_mangle)]
extern "C" fn wgpuPteronAdapterGetMatrixShape(
    adapter: &Adapter,
    index: usize,
    out: &mut WGPUPteronMatrixShape,
) -> u32 {
    let shapes = catch(|| adapter.adapter.cooperative_matrix_properties()).unwrap_or_default();
    let Some(shape) = shapes.get(index) else { return 0 };
    *out = WGPUPteronMatrixShape {
        m: shape.m_size,
        n: shape.n_size,
        k: shape.k_size,
        operandType: scalar_type(shape.ab_type),
        resultType: scalar_type(shape.cr_type),
    };
    1
}
