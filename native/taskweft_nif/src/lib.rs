//! The planner as a NIF: this crate converts terms, picks schedulers, and locks a journal's file.

mod board;
mod dead_ends;
mod decode;
mod deliberating;
mod domains;
mod encode;
mod job;
mod lock;
mod pieces;
mod plans;
mod requests;
mod schedulers;
mod solving;
mod tape;
mod text_calls;
mod values;
mod views;

use rustler::types::atom::{error, nil, ok};

rustler::init!("Elixir.Taskweft.NIF", load = schedulers::load);
