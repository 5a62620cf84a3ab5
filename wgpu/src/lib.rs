//! The part of webgpu.h and wgpu.h that src/gpu/webgpu_library.h lists, over the `wgpu` crate, and
//! the functions of src/gpu/pteron_wgpu.h. It serves that one caller: compute work on buffers, with
//! no labels. Every pointer must be as those headers say, which is all that `unsafe` relies on.
//!
//! Submits and waits go to wgpu's core, which gives their failures as values and the index of
//! a submission as a number.
#![allow(non_snake_case, non_upper_case_globals)]

mod abi;
mod adapter;
mod cache;
mod commands;
mod convert;
mod device;
mod limits;
mod object;
mod pipelines;
mod queue;
mod reporter;

// Has cargo compile again when this hash changes: see cmake/wgpu_crate.cmake.
const _: Option<&str> = option_env!("PTERON_WGPU_SOURCES");
