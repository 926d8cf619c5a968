//! A JSON-LD document.
#![no_main]

use taskweft::{Source, Sources};
use taskweft_fuzz::{exercise, meter};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = taskweft::load(Sources::of(&[Source::unnamed(input)]), meter());
    exercise(input);
});
