//! Writes, submits, waits and reads.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use wgpu::wgc::device::WaitIdleError;
use wgpu::wgt::PollType;
use wgpu::{Buffer, wgc};

use crate::abi::*;
use crate::commands::Commands;
use crate::convert::{array, view};
use crate::device::Device;
use crate::object::{INVALID, Object, Owned, Shared, argument, call, create};

pub struct Queue {
    queue: wgpu::Queue,
    core: Arc<wgc::device::queue::Queue>,
}

#[unsafe(no_mangle)]
extern "C" fn wgpuDeviceGetQueue(device: Shared<Device>) -> Owned<Queue> {
    create(device, |Device { queue, .. }| Queue {
        queue: queue.clone(),
        core: queue.as_core().expect(INVALID),
    })
}

#[unsafe(no_mangle)]
extern "C" fn wgpuQueueGetTimestampPeriod(queue: Shared<Queue>) -> f32 {
    call(queue, |Queue { queue, .. }| queue.get_timestamp_period())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuQueueWriteBuffer(
    queue: Shared<Queue>,
    buffer: Shared<Buffer>,
    offset: u64,
    bytes: *const u8,
    size: usize,
) {
    let bytes = unsafe { array(bytes, size) };
    call(queue, |Queue { queue, .. }| queue.write_buffer(argument(buffer), offset, bytes));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wgpuQueueSubmitForIndex(
    queue: Shared<Queue>,
    count: usize,
    commands: *const Shared<Commands>,
) -> u64 {
    let Some(Object { inner: Queue { core, .. }, reporter }) = queue else { return 0 };
    let index = reporter.guard_queue(|| match unsafe { array(commands, count) } {
        &[only] => core.submit(slice::from_ref(argument(only))),
        all => core.submit(&all.iter().map(|&each| Arc::clone(argument(each))).collect::<Vec<_>>()),
    });
    index.unwrap_or(0)
}

/// Gives whether the queue is empty. A wait that fails would fail again, so it loses the device.
#[unsafe(no_mangle)]
extern "C" fn wgpuDevicePoll(device: &Object<Device>, waits: u32, submission: Option<&u64>) -> u32 {
    let how = match waits {
        0 => PollType::Poll,
        _ => PollType::Wait { submission_index: submission.copied(), timeout: None },
    };
    device.reporter.guard_queue(|| match device.inner.core.poll(how) {
        Ok(status) => status.is_queue_empty().into(),
        Err(WaitIdleError::Timeout) => 0,
        Err(why) => {
            device.reporter.loss(WGPUDeviceLostReason_Unknown, &why.to_string());
            0
        }
    })
}

// webgpu.h lets this callback come on any thread.
unsafe impl Send for WGPUBufferMapCallbackInfo {}

impl WGPUBufferMapCallbackInfo {
    fn answer(self, status: u32, message: &str) {
        unsafe { (self.callback)(status, view(message), self.userdata1, self.userdata2) }
    }
}

fn map(
    buffer: Shared<Buffer>,
    mode: u64,
    range: Range<u64>,
    to: WGPUBufferMapCallbackInfo,
) -> Option<()> {
    let Object { inner: buffer, reporter } = buffer.filter(|_| mode == WGPUMapMode_Read)?;
    let part = reporter.guard(|| Some(buffer.slice(range)))?;
    let buffer = buffer.clone();
    reporter.guard_queue(|| {
        part.map_async(wgpu::MapMode::Read, move |result| match result {
            Ok(()) => to.answer(WGPUMapAsyncStatus_Success, ""),
            Err(why) => {
                // wgpu would still count it as mapped, and refuse the next try.
                buffer.unmap();
                to.answer(WGPUMapAsyncStatus_Error, &why.to_string());
            }
        });
    });
    Some(())
}

fn range(offset: usize, size: usize) -> Range<u64> {
    offset as u64..offset.saturating_add(size) as u64
}

#[unsafe(no_mangle)]
extern "C" fn wgpuBufferMapAsync(
    buffer: Shared<Buffer>,
    mode: u64,
    offset: usize,
    size: usize,
    to: WGPUBufferMapCallbackInfo,
) -> WGPUFuture {
    if map(buffer, mode, range(offset, size), to).is_none() {
        to.answer(
            WGPUMapAsyncStatus_Error,
            "only a part of a valid buffer can be mapped, to be read",
        );
    }
    WGPUFuture { id: 0 }
}

/// The bytes outlast wgpu's view of them, and stay until the buffer is unmapped.
#[unsafe(no_mangle)]
extern "C" fn wgpuBufferGetConstMappedRange(
    buffer: Shared<Buffer>,
    offset: usize,
    size: usize,
) -> *const u8 {
    call(buffer, |buffer| match buffer.get_mapped_range(range(offset, size)) {
        Ok(bytes) => bytes.as_ptr(),
        Err(why) => panic!("{why}"),
    })
}

#[unsafe(no_mangle)]
extern "C" fn wgpuBufferUnmap(buffer: Shared<Buffer>) {
    call(buffer, Buffer::unmap);
}
