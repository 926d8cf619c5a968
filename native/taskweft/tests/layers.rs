//! Data flows one way: a folder may use only those before it, and the files of the engine form no cycle.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: [&str; 26] = [
    "ids",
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
    "classical",
    "solution",
    "search",
    "replay",
    "optimise",
    "explain",
    "validate",
    "repair",
    "planner",
    "execute",
    "report",
    "document",
    "pddl",
    "calls",
];

/// The files and the folders that a module consists of.
fn parts_of(module: &Path) -> Vec<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module);
    fs::read_dir(&path)
        .map_or(vec![path.with_extension("rs")], |files| files.map(|file| file.unwrap().path()).collect())
}

fn files_of(module: &Path) -> Vec<PathBuf> {
    parts_of(module)
        .into_iter()
        .flat_map(|part| if part.is_dir() { files_of(&part) } else { vec![part] })
        .collect()
}

/// What follows each `prefix` in the file's code.
fn uses(file: &Path, prefix: &str) -> Vec<String> {
    let source = fs::read_to_string(file).unwrap();
    let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    code.split(prefix).skip(1).map(|rest| rest.split(';').next().unwrap().to_owned()).collect()
}

#[test]
fn no_folder_uses_a_later_one() {
    for (layer, module) in LAYERS.iter().enumerate() {
        for used in files_of(module.as_ref()).iter().flat_map(|file| uses(file, "crate::")) {
            let name = used.split("::").next().unwrap();
            assert!(LAYERS[..=layer].contains(&name), "{module} uses {name}");
        }
    }
}

#[test]
fn the_files_of_the_engine_form_no_cycle() {
    let engine = ["schedule", "solution", "search", "replay", "optimise", "validate", "repair", "planner"];
    for module in engine.into_iter().chain(["optimise/branches", "optimise/probe", "optimise/resources"]) {
        let mut left = parts_of(module.as_ref());
        let name = |file: &PathBuf| file.file_stem().unwrap().to_str().unwrap().to_owned();
        let needs = |file: &PathBuf, other: &PathBuf| {
            let inner = || {
                files_of(file)
                    .iter()
                    .flat_map(|inner| uses(inner, &format!("use crate::{module}::")))
                    .collect()
            };
            let words: Vec<_> = if file.is_dir() { inner() } else { uses(file, "use super::") };
            let words = words.join(" ");
            file != other
                && words
                    .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                    .any(|word| word == name(other))
        };
        while let Some(free) = left.iter().position(|file| !left.iter().any(|other| needs(file, other))) {
            left.remove(free);
        }
        assert_eq!(left, Vec::<PathBuf>::new());
    }
}
