//! The planner as a NIF: this crate converts terms and picks schedulers, and does nothing else.

mod board;
mod decode;
mod domains;
mod encode;
mod job;
mod plans;
mod questions;
mod requests;
mod schedulers;
mod solving;
mod tape;
mod text_calls;
mod values;
mod views;

use rustler::types::atom::{error, nil, ok};

/// The C library's allocator gives its pages back after each mid-sized call, which doubles that call's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

rustler::init!("Elixir.Taskweft.NIF");
