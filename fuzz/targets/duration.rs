//! A duration, an origin and a reference date.
#![no_main]

use taskweft::Clock;
use taskweft::calls::{self, Shape};
use taskweft_fuzz::{meter, parts};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [duration, origin, date] = parts(input).map(String::from_utf8_lossy);
    let document =
        format!(r#"{{"actions": {{"a": {{"duration": "{duration}"}}}}, "tasks": [["a"], ["a"]]}}"#);
    let _ = calls::plan(
        document.as_bytes(),
        Clock::new(&origin, &date).unwrap_or_default(),
        Shape::Answer,
        meter(),
    );
});
