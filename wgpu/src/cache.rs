//! The bytes of the driver's pipeline cache, in and out. No failure here is reported.

use wgpu::ErrorFilter;

use crate::abi::*;
use crate::convert::{array, ready, view};
use crate::device::Device;
use crate::object::Object;
use crate::reporter::catch;

#[unsafe(no_mangle)]
extern "C" fn wgpuPteronDeviceGetCacheKey(device: &Object<Device>) -> WGPUStringView {
    view(&device.inner.cache_key)
}

/// An invalid cache would make every pipeline invalid, so it is none.
unsafe fn create(device: &wgpu::Device, data: Option<&[u8]>) -> Option<wgpu::PipelineCache> {
    let filters = [ErrorFilter::Validation, ErrorFilter::OutOfMemory, ErrorFilter::Internal];
    let scopes = filters.map(|filter| device.push_error_scope(filter));
    let descriptor = wgpu::PipelineCacheDescriptor { label: None, data, fallback: false };
    let cache = unsafe { device.create_pipeline_cache(&descriptor) };
    let errors = scopes.into_iter().rev().filter_map(|scope| ready(scope.pop())).count();
    (errors == 0).then_some(cache)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuPteronDeviceStartCache(
    device: &Object<Device>,
    bytes: *const u8,
    size: usize,
) -> u32 {
    let Device { device, cache, .. } = &device.inner;
    let start = |data| {
        let created = catch(|| unsafe { create(device, data) }).ok().flatten();
        created.is_some_and(|created| cache.set(created).is_ok())
    };
    let is_taken = size > 0 && start(Some(unsafe { array(bytes, size) }));
    if !is_taken {
        start(None);
    }
    is_taken.into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuPteronDeviceReadCache(
    device: &Object<Device>,
    callback: CacheCallback,
    context: Pointer,
) {
    if let Ok(Some(bytes)) = catch(|| device.inner.cache.get()?.get_data()) {
        unsafe { callback(bytes.as_ptr(), bytes.len(), context) }
    }
}
