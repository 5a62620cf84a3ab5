//! What a handle points to. Each has one owner, since Pteron adds no references.

use std::sync::Arc;

use crate::abi::Pointer;
use crate::reporter::Reporter;

/// A device, or something of a device's.
pub struct Object<T> {
    pub inner: T,
    pub reporter: Arc<Reporter>,
}

/// A handle is NULL if its making panicked. That was reported, so a call on it does nothing.
pub type Owned<T> = Option<Box<Object<T>>>;
pub type Shared<'a, T> = Option<&'a Object<T>>;
pub type Exclusive<'a, T> = Option<&'a mut Object<T>>;

pub const INVALID: &str = "an object is invalid, or its use has ended";

pub fn call<T, R: Default>(object: Shared<T>, work: impl FnOnce(&T) -> R) -> R {
    object.map(|object| object.reporter.guard(|| work(&object.inner))).unwrap_or_default()
}

pub fn create<T, U>(parent: Shared<T>, work: impl FnOnce(&T) -> U) -> Owned<U> {
    let inner = call(parent, |parent| Some(work(parent)))?;
    Some(parent?.child(inner))
}

impl<T> Object<T> {
    pub fn child<U>(&self, inner: U) -> Box<Object<U>> {
        Box::new(Object { inner, reporter: Arc::clone(&self.reporter) })
    }
}

pub fn argument<'a, T>(object: Shared<'a, T>) -> &'a T {
    &object.expect(INVALID).inner
}

/// A handle within a descriptor.
pub unsafe fn member<'a, T>(handle: Pointer) -> &'a T {
    argument(unsafe { handle.cast::<Object<T>>().as_ref() })
}

macro_rules! releases {
    ($($name:ident: $type:ty,)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(object: Owned<$type>) {
            if let Some(object) = object {
                let Object { inner, reporter } = *object;
                reporter.guard(|| drop(inner));
            }
        }
    )*};
}

releases! {
    wgpuBindGroupLayoutRelease: wgpu::BindGroupLayout,
    wgpuBindGroupRelease: wgpu::BindGroup,
    wgpuBufferRelease: wgpu::Buffer,
    wgpuCommandBufferRelease: crate::commands::Commands,
    wgpuCommandEncoderRelease: crate::commands::Encoder,
    wgpuComputePassEncoderRelease: crate::commands::Pass,
    wgpuComputePipelineRelease: wgpu::ComputePipeline,
    wgpuDeviceRelease: crate::device::Device,
    wgpuPipelineLayoutRelease: wgpu::PipelineLayout,
    wgpuQuerySetRelease: wgpu::QuerySet,
    wgpuQueueRelease: crate::queue::Queue,
    wgpuShaderModuleRelease: wgpu::ShaderModule,
}
