//! A PDDL domain and its problem, in one text.
#![no_main]

use taskweft_fuzz::exercise;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    exercise(&[b"; PDDL\n", input].concat());
});
