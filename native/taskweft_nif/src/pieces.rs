//! The JSON that a runner keeps, as iodata.
//!
//! A binary of more than 64 bytes lives outside its process's heap. A process that holds many of those has its whole
//! heap collected at every second collection, which would take most of a crowd's time. So short text is cut up.

use rustler::{Binary, Decoder, Env, NifResult, Term};

use crate::encode::{binary, list};

const LARGEST_ON_HEAP: usize = 64;
const MOST_PIECES: usize = 64;

pub fn pieces<'a>(env: Env<'a>, text: &[u8]) -> Term<'a> {
    match text.len().div_ceil(LARGEST_ON_HEAP) {
        2..=MOST_PIECES => list(env, text.chunks(LARGEST_ON_HEAP).map(|piece| binary(env, piece))),
        _ => binary(env, text),
    }
}

#[derive(Clone, Copy)]
pub struct Joined<'a>(pub &'a [u8]);

impl<'a> Decoder<'a> for Joined<'a> {
    fn decode(term: Term<'a>) -> NifResult<Self> {
        Binary::from_iolist(term).map(|text| Self(text.as_slice()))
    }
}
