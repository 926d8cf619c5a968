//! Expression text, as a guard, an effect and a goal.
#![no_main]

use taskweft::Clock;
use taskweft::calls::{self, Shape};
use taskweft::json::Node;
use taskweft_fuzz::meter;

const AROUND: [(&str, &str); 3] = [
    (r#""body": [{"eval": "#, r#"}]}}, "tasks": [["a", [1, {"k": 2}]]]}"#),
    (r#""body": [{"do": "#, r#"}]}}, "tasks": [["a", "k"], ["a", 0]]}"#),
    (r#""ranges": {"x": "/l"}, "body": [{"do": "n += 1"}]}}, "tasks": [{"achieve": "#, "}]}"),
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut tape = taskweft::json::Tape::default();
    tape.push(Node::Text(text.into()));
    for (before, after) in AROUND {
        let document = format!(
            r#"{{"variables": [{{"name": "n", "init": 1}}, {{"name": "l", "init": [1, "k"]}}, {{"name": "o", "init": {{"k": {{"k": true}}}}}}],
                "actions": {{"a": {{"params": ["x"], {before}{}{after}"#,
            tape.root()
        );
        let _ = calls::plan(document.as_bytes(), Clock::default(), Shape::Explained, meter());
    }
});
