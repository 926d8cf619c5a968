//! The methods and the problem of an HDDL domain whose declarations are sound, so that the fuzzer gets past them.
#![no_main]

use taskweft_fuzz::exercise;

const DECLARATIONS: &[u8] = b"(define (domain courier) (:types Letter Town)
  (:predicates (Road ?from ?to - Town) (CourierIn ?t - Town) (In ?l - Letter ?t - Town) (Carried ?l - Letter))";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    exercise(&[DECLARATIONS, input].concat());
});
