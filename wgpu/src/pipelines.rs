//! Shaders, pipelines, and what binds buffers to them.

use std::num::NonZero;

use wgpu::BufferBindingType;

use crate::abi::*;
use crate::convert::{array, find_in_chain, text};
use crate::device::Device;
use crate::object::{Owned, Shared, create, member};

fn layout_entry(given: &WGPUBindGroupLayoutEntry) -> wgpu::BindGroupLayoutEntry {
    wgpu::BindGroupLayoutEntry {
        binding: given.binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty: match given.buffer.r#type {
                WGPUBufferBindingType_Uniform => BufferBindingType::Uniform,
                WGPUBufferBindingType_Storage => BufferBindingType::Storage { read_only: false },
                WGPUBufferBindingType_ReadOnlyStorage => {
                    BufferBindingType::Storage { read_only: true }
                }
                _ => panic!("only buffers can be bound"),
            },
            has_dynamic_offset: given.buffer.hasDynamicOffset != 0,
            min_binding_size: NonZero::new(given.buffer.minBindingSize),
        },
        count: None,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuDeviceCreateBindGroupLayout(
    device: Shared<Device>,
    given: &WGPUBindGroupLayoutDescriptor,
) -> Owned<wgpu::BindGroupLayout> {
    create(device, |Device { device, .. }| {
        let entries = unsafe { array(given.entries, given.entryCount) };
        let entries = &entries.iter().map(layout_entry).collect::<Vec<_>>();
        device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuDeviceCreatePipelineLayout(
    device: Shared<Device>,
    given: &WGPUPipelineLayoutDescriptor,
) -> Owned<wgpu::PipelineLayout> {
    create(device, |Device { device, .. }| {
        let layouts = unsafe { array(given.bindGroupLayouts, given.bindGroupLayoutCount) };
        let layouts: Vec<_> = layouts.iter().map(|&each| Some(unsafe { member(each) })).collect();
        device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &layouts,
            immediate_size: given.immediateSize,
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuDeviceCreateShaderModuleTrusted(
    device: Shared<Device>,
    given: &WGPUShaderModuleDescriptor,
    checks: u64,
) -> Owned<wgpu::ShaderModule> {
    let checks = wgpu::ShaderRuntimeChecks {
        bounds_checks: checks & WGPUShaderRuntimeChecks_BoundsChecks != 0,
        force_loop_bounding: checks & WGPUShaderRuntimeChecks_ForceLoopBounding != 0,
        // wgpu.h cannot turn this off, so a division by zero gives what WGSL says.
        int_div_checks: true,
        ..wgpu::ShaderRuntimeChecks::unchecked()
    };
    create(device, |Device { device, .. }| unsafe {
        let wgsl: &WGPUShaderSourceWGSL =
            find_in_chain(given.nextInChain, WGPUSType_ShaderSourceWGSL)
                .expect("only WGSL compiles");
        let source = wgpu::ShaderSource::Wgsl(text(wgsl.code).into());
        device.create_shader_module_trusted(
            wgpu::ShaderModuleDescriptor { label: None, source },
            checks,
        )
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuDeviceCreateComputePipeline(
    device: Shared<Device>,
    given: &WGPUComputePipelineDescriptor,
) -> Owned<wgpu::ComputePipeline> {
    create(device, |Device { device, cache, .. }| {
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(unsafe { member(given.layout) }),
            module: unsafe { member(given.compute.module) },
            entry_point: Some(unsafe { text(given.compute.entryPoint) }),
            compilation_options: wgpu::PipelineCompilationOptions {
                // As in wgpu-native. Kernels write workgroup memory before they read it.
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: cache.get(),
        })
    })
}

unsafe fn entry<'a>(given: &WGPUBindGroupEntry) -> wgpu::BindGroupEntry<'a> {
    let binding = wgpu::BufferBinding {
        buffer: unsafe { member(given.buffer) },
        offset: given.offset,
        size: (given.size != WGPU_WHOLE_SIZE)
            .then(|| NonZero::new(given.size).expect("a binding is empty")),
    };
    wgpu::BindGroupEntry {
        binding: given.binding,
        resource: wgpu::BindingResource::Buffer(binding),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuDeviceCreateBindGroup(
    device: Shared<Device>,
    given: &WGPUBindGroupDescriptor,
) -> Owned<wgpu::BindGroup> {
    create(device, |Device { device, .. }| unsafe {
        let entries = array(given.entries, given.entryCount);
        device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: member(given.layout),
            entries: &entries.iter().map(|each| entry(each)).collect::<Vec<_>>(),
        })
    })
}
