//! C's strings, arrays, flags and chains, as Rust has them.

use std::ffi::CStr;
use std::ops::BitOr;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use crate::abi::*;

pub fn view(text: &str) -> WGPUStringView {
    WGPUStringView { data: text.as_ptr(), length: text.len() }
}

pub unsafe fn text<'a>(view: WGPUStringView) -> &'a str {
    let bytes = match view.length {
        WGPU_STRLEN if view.data.is_null() => &[],
        WGPU_STRLEN => unsafe { CStr::from_ptr(view.data.cast()) }.to_bytes(),
        length => unsafe { array(view.data, length) },
    };
    str::from_utf8(bytes).expect("a string is not UTF-8")
}

pub unsafe fn array<'a, T>(items: *const T, count: usize) -> &'a [T] {
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(items, count) } }
}

pub fn flags<F: BitOr<Output = F> + Copy>(bits: u64, none: F, meanings: &[(u64, F)]) -> F {
    meanings.iter().filter(|(bit, _)| bits & bit != 0).fold(none, |all, &(_, flag)| all | flag)
}

pub unsafe fn find_in_chain<'a, T>(mut chain: Chain, kind: u32) -> Option<&'a T> {
    while let Some(link) = unsafe { chain.as_ref() } {
        if link.sType == kind {
            return unsafe { chain.cast::<T>().as_ref() };
        }
        chain = link.next;
    }
    None
}

/// Outside a browser, wgpu's futures are ready when they are made.
pub fn ready<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => panic!("wgpu did not answer at once"),
    }
}
