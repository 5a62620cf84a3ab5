//! Failures, panics among them, go to the callbacks of the device.

use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::abi::*;
use crate::convert::view;

/// Gives the message of a panic in place of the panic.
pub fn catch<R>(work: impl FnOnce() -> R) -> Result<R, String> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|cause| match cause.downcast::<String>() {
        Ok(message) => *message,
        Err(cause) => cause.downcast_ref::<&str>().unwrap_or(&"wgpu panicked").to_string(),
    })
}

pub struct Reporter {
    on_error: WGPUUncapturedErrorCallbackInfo,
    on_loss: WGPUDeviceLostCallbackInfo,
    is_lost: AtomicBool,
}

// webgpu.h lets these callbacks come on any thread.
unsafe impl Send for Reporter {}
unsafe impl Sync for Reporter {}

impl Reporter {
    pub fn new(descriptor: &WGPUDeviceDescriptor) -> Self {
        Self {
            on_error: descriptor.uncapturedErrorCallbackInfo,
            on_loss: descriptor.deviceLostCallbackInfo,
            is_lost: AtomicBool::new(false),
        }
    }

    pub fn error(&self, kind: u32, message: &str) {
        let to = &self.on_error;
        if let Some(callback) = to.callback {
            unsafe { callback(&ptr::null(), kind, view(message), to.userdata1, to.userdata2) }
        }
    }

    /// Only the first loss is told.
    pub fn loss(&self, reason: u32, message: &str) {
        let to = &self.on_loss;
        if let (false, Some(callback)) = (self.is_lost.swap(true, Ordering::AcqRel), to.callback) {
            unsafe { callback(&ptr::null(), reason, view(message), to.userdata1, to.userdata2) }
        }
    }

    /// A panic is an error of the call, which then gives zero or NULL.
    pub fn guard<R: Default>(&self, work: impl FnOnce() -> R) -> R {
        catch(work).inspect_err(|why| self.error(WGPUErrorType_Internal, why)).unwrap_or_default()
    }

    /// For work that someone waits on. After a panic it may never end, so the device is lost.
    pub fn guard_queue<R: Default>(&self, work: impl FnOnce() -> R) -> R {
        catch(work)
            .inspect_err(|why| self.loss(WGPUDeviceLostReason_Unknown, why))
            .unwrap_or_default()
    }
}
