//! Opening a device, and its buffers and queries.

use std::ptr;
use std::sync::{Arc, OnceLock};

use wgpu::{BufferUsages, wgc};

use crate::abi::*;
use crate::adapter::{Adapter, feature};
use crate::convert::{array, flags, ready, view};
use crate::limits;
use crate::object::{Object, Owned, Shared, call, create};
use crate::reporter::{Reporter, catch};

pub struct Device {
    pub cache: OnceLock<wgpu::PipelineCache>,
    pub cache_key: String,
    pub queue: wgpu::Queue,
    pub device: wgpu::Device,
    pub core: Arc<wgc::device::Device>,
}

fn report_to(reporter: &Arc<Reporter>, device: &wgpu::Device) {
    let to = Arc::clone(reporter);
    device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
        let kind = match error {
            wgpu::Error::OutOfMemory { .. } => WGPUErrorType_OutOfMemory,
            wgpu::Error::Validation { .. } => WGPUErrorType_Validation,
            wgpu::Error::Internal { .. } => WGPUErrorType_Internal,
        };
        to.error(kind, &error.to_string());
    }));
    let to = Arc::clone(reporter);
    device.set_device_lost_callback(move |_, why| to.loss(WGPUDeviceLostReason_Unknown, &why));
}

unsafe fn open(
    adapter: &wgpu::Adapter,
    given: &WGPUDeviceDescriptor,
) -> Result<Object<Device>, String> {
    let names = unsafe { array(given.requiredFeatures, given.requiredFeatureCount) };
    let features =
        names.iter().try_fold(wgpu::Features::empty(), |all, &name| Some(all | feature(name)?));
    let mut required_limits = wgpu::Limits::default().or_worse_values_from(&adapter.limits());
    if let Some(wanted) = unsafe { given.requiredLimits.as_ref() } {
        required_limits = adapter.limits();
        limits::read(wanted, &mut required_limits);
    }
    let descriptor = wgpu::DeviceDescriptor {
        required_features: features.ok_or("a feature is unknown")?,
        required_limits,
        // This permits the cooperative matrices, and turns nothing on.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..Default::default()
    };
    let (device, queue) =
        ready(adapter.request_device(&descriptor)).map_err(|why| why.to_string())?;
    let reporter = Arc::new(Reporter::new(given));
    report_to(&reporter, &device);
    let inner = Device {
        cache: OnceLock::new(),
        cache_key: wgpu::util::pipeline_cache_key(&adapter.get_info()).unwrap_or_default(),
        core: device.as_core().ok_or("the device is not native")?,
        queue,
        device,
    };
    Ok(Object { inner, reporter })
}

/// Answers before it returns.
#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuAdapterRequestDevice(
    adapter: &Adapter,
    given: &WGPUDeviceDescriptor,
    to: WGPURequestDeviceCallbackInfo,
) -> WGPUFuture {
    let (status, device, message) =
        match catch(|| unsafe { open(&adapter.adapter, given) }).flatten() {
            Ok(device) => {
                (WGPURequestDeviceStatus_Success, Box::into_raw(Box::new(device)), String::new())
            }
            Err(why) => (WGPURequestDeviceStatus_Error, ptr::null_mut(), why),
        };
    unsafe { (to.callback)(status, device.cast(), view(&message), to.userdata1, to.userdata2) };
    WGPUFuture { id: 0 }
}

/// wgpu would drop every error from here on, and tell of the loss only once the queue is empty.
#[unsafe(no_mangle)]
extern "C" fn wgpuDeviceDestroy(device: &Object<Device>) {
    device.reporter.loss(WGPUDeviceLostReason_Destroyed, "it was destroyed");
    device.reporter.guard(|| device.inner.device.destroy());
}

#[unsafe(no_mangle)]
extern "C" fn wgpuDeviceGetLimits(device: Shared<Device>, out: &mut WGPULimits) -> u32 {
    call(device, |Device { device, .. }| {
        limits::write(&device.limits(), out);
        WGPUStatus_Success
    })
}

#[unsafe(no_mangle)]
extern "C" fn wgpuDeviceCreateBuffer(
    device: Shared<Device>,
    given: &WGPUBufferDescriptor,
) -> Owned<wgpu::Buffer> {
    let usages = [
        (WGPUBufferUsage_MapRead, BufferUsages::MAP_READ),
        (WGPUBufferUsage_CopySrc, BufferUsages::COPY_SRC),
        (WGPUBufferUsage_CopyDst, BufferUsages::COPY_DST),
        (WGPUBufferUsage_Uniform, BufferUsages::UNIFORM),
        (WGPUBufferUsage_Storage, BufferUsages::STORAGE),
        (WGPUBufferUsage_QueryResolve, BufferUsages::QUERY_RESOLVE),
    ];
    create(device, |Device { device, .. }| {
        device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: given.size,
            usage: flags(given.usage, BufferUsages::empty(), &usages),
            mapped_at_creation: given.mappedAtCreation != 0,
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn wgpuDeviceCreateQuerySet(
    device: Shared<Device>,
    given: &WGPUQuerySetDescriptor,
) -> Owned<wgpu::QuerySet> {
    create(device, |Device { device, .. }| {
        assert!(given.r#type == WGPUQueryType_Timestamp, "only timestamps can be queried");
        let ty = wgpu::QueryType::Timestamp;
        device.create_query_set(&wgpu::QuerySetDescriptor { label: None, ty, count: given.count })
    })
}
