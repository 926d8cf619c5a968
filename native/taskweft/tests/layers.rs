//! Data flows one way: a module may use only those before it.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::fs;
use std::path::Path;

const LAYERS: [&str; 17] = [
    "diagnostics",
    "error",
    "limits",
    "json",
    "time",
    "state",
    "nodes",
    "rebac",
    "model",
    "eval",
    "schedule",
    "forward",
    "search",
    "report",
    "document",
    "pddl",
    "calls",
];

fn source_of(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(files) => files.map(|file| source_of(&file.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path.with_extension("rs")).unwrap(),
    }
}

#[test]
fn no_module_uses_a_later_one() {
    for (layer, module) in LAYERS.iter().enumerate() {
        let source = source_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module));
        let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
        for used in code.flat_map(|line| line.split("crate::").skip(1)) {
            assert!(LAYERS[..=layer].iter().any(|earlier| used.starts_with(earlier)), "{module} uses {used}");
        }
    }
}
