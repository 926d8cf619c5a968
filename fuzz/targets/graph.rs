//! A relationship graph, an expression over it, and facts.
#![no_main]

use taskweft::calls::relations;
use taskweft_fuzz::{meter, parts};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [graph, expression, facts] = parts(input);
    let _ = relations::check(graph, "a", expression, "b", 8, meter());
    let _ = relations::expand(graph, "R", "b", 8, meter());
    let _ = relations::add_edge(graph, ["a", "R", "b"], meter());
    let _ = relations::parse_relation_edges(facts, 0.5, meter());
});
