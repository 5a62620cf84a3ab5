//! Encoding.

use std::sync::Arc;

use wgpu::{Buffer, wgc};

use crate::abi::*;
use crate::convert::array;
use crate::device::Device;
use crate::object::{Exclusive, INVALID, Object, Owned, Shared, argument, create, member};

/// Each is None once it has ended.
pub type Encoder = Option<wgpu::CommandEncoder>;
pub type Pass = Option<wgpu::ComputePass<'static>>;

pub type Commands = Arc<wgc::command::CommandBuffer>;

fn encode<T, R: Default>(object: Exclusive<Option<T>>, work: impl FnOnce(&mut T) -> R) -> R {
    let Some(Object { inner, reporter }) = object else { return R::default() };
    reporter.guard(|| work(inner.as_mut().expect(INVALID)))
}

fn unless_whole(size: u64) -> Option<u64> {
    (size != WGPU_WHOLE_SIZE).then_some(size)
}

#[unsafe(no_mangle)]
extern "C" fn wgpuDeviceCreateCommandEncoder(
    device: Shared<Device>,
    _descriptor: Pointer,
) -> Owned<Encoder> {
    create(device, |Device { device, .. }| Some(device.create_command_encoder(&Default::default())))
}

#[unsafe(no_mangle)]
extern "C" fn wgpuCommandEncoderClearBuffer(
    encoder: Exclusive<Encoder>,
    buffer: Shared<Buffer>,
    offset: u64,
    size: u64,
) {
    encode(encoder, |encoder| encoder.clear_buffer(argument(buffer), offset, unless_whole(size)));
}

#[unsafe(no_mangle)]
extern "C" fn wgpuCommandEncoderCopyBufferToBuffer(
    encoder: Exclusive<Encoder>,
    from: Shared<Buffer>,
    from_offset: u64,
    to: Shared<Buffer>,
    to_offset: u64,
    size: u64,
) {
    encode(encoder, |encoder| {
        let (from, to) = (argument(from), argument(to));
        encoder.copy_buffer_to_buffer(from, from_offset, to, to_offset, unless_whole(size));
    });
}

#[unsafe(no_mangle)]
extern "C" fn wgpuCommandEncoderResolveQuerySet(
    encoder: Exclusive<Encoder>,
    queries: Shared<wgpu::QuerySet>,
    first: u32,
    count: u32,
    to: Shared<Buffer>,
    offset: u64,
) {
    encode(encoder, |encoder| {
        encoder.resolve_query_set(argument(queries), first..first + count, argument(to), offset);
    });
}

#[unsafe(no_mangle)]
extern "C" fn wgpuCommandEncoderFinish(
    encoder: Exclusive<Encoder>,
    _descriptor: Pointer,
) -> Owned<Commands> {
    let encoder = encoder?;
    let commands =
        encoder.reporter.guard(|| encoder.inner.take().expect(INVALID).finish().as_core())?;
    Some(encoder.child(commands))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuCommandEncoderBeginComputePass(
    encoder: Exclusive<Encoder>,
    given: Option<&WGPUComputePassDescriptor>,
) -> Owned<Pass> {
    let encoder = encoder?;
    let pass = encode(Some(encoder), |encoder| {
        let writes = given.and_then(|given| unsafe { given.timestampWrites.as_ref() });
        let timestamp_writes = writes.map(|writes| wgpu::ComputePassTimestampWrites {
            query_set: unsafe { member(writes.querySet) },
            beginning_of_pass_write_index: Some(writes.beginningOfPassWriteIndex),
            end_of_pass_write_index: Some(writes.endOfPassWriteIndex),
        });
        let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
        Some(encoder.begin_compute_pass(&descriptor).forget_lifetime())
    })?;
    Some(encoder.child(Some(pass)))
}

#[unsafe(no_mangle)]
extern "C" fn wgpuComputePassEncoderSetPipeline(
    pass: Exclusive<Pass>,
    pipeline: Shared<wgpu::ComputePipeline>,
) {
    encode(pass, |pass| pass.set_pipeline(argument(pipeline)));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuComputePassEncoderSetBindGroup(
    pass: Exclusive<Pass>,
    index: u32,
    group: Shared<wgpu::BindGroup>,
    offset_count: usize,
    offsets: *const u32,
) {
    let offsets = unsafe { array(offsets, offset_count) };
    encode(pass, |pass| pass.set_bind_group(index, argument(group), offsets));
}

#[unsafe(no_mangle)]
extern "C" fn wgpuComputePassEncoderDispatchWorkgroups(
    pass: Exclusive<Pass>,
    x: u32,
    y: u32,
    z: u32,
) {
    encode(pass, |pass| pass.dispatch_workgroups(x, y, z));
}

#[unsafe(no_mangle)]
extern "C" fn wgpuComputePassEncoderEnd(pass: Exclusive<Pass>) {
    if let Some(Object { inner, reporter }) = pass {
        reporter.guard(|| drop(inner.take()));
    }
}
