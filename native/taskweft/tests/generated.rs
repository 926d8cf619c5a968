//! The JSON Schema and the manual's list of nodes are made from the reader's tables. `BLESS=1 cargo test` rewrites them.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use taskweft::{Domain, Limits, Meter, NODES, Source, Sources};

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn assert_current(path: &str, text: &str) {
    if std::env::var_os("BLESS").is_some() {
        fs::write(in_project(path), text).unwrap();
    }
    assert!(
        fs::read_to_string(in_project(path)).unwrap() == text,
        "{path} is out of date: run BLESS=1 cargo test"
    );
}

#[test]
fn the_schema_file_is_current() {
    assert_current("priv/schemas/document.schema.json", &format!("{:#}\n", taskweft::schema()));
}

#[test]
fn the_manual_lists_every_node() {
    const HEADING: &str = "| Node | Inputs | Options | Outputs |\n|---|---|---|---|\n";
    let page = fs::read_to_string(in_project("docs/expressions.md")).unwrap();
    let row = |node: &taskweft::Node| {
        format!(
            "| `{}` | {} | {} | {} |\n",
            node.name,
            node.inputs.join(", "),
            node.options().join(", "),
            node.outputs.join(", ")
        )
    };
    assert_current(
        "docs/expressions.md",
        &[page.split_once(HEADING).unwrap().0, HEADING, &NODES.iter().map(row).collect::<String>()].concat(),
    );
}

/// The pointers of all objects that the format gives fixed keys.
fn fixed_objects(value: &Value, pointer: String, found: &mut Vec<String>) {
    let is_fixed =
        ["params", "body", "subtasks", "eval", "pointer/set", "each", "init", "for_each", "entities", "in"];
    found.extend(is_fixed.iter().any(|key| value.get(key).is_some()).then(|| pointer.clone()));
    let items =
        value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
    for (key, inner) in items
        .chain(value.as_object().into_iter().flatten().map(|(key, inner)| (key.replace('/', "~1"), inner)))
    {
        fixed_objects(inner, format!("{pointer}/{key}"), found);
    }
}

#[test]
fn the_schema_and_the_reader_agree_on_every_example_and_on_a_stray_key_anywhere_in_it() {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:taskweft", taskweft::schema()).unwrap();
    let schema = compiler.compile("urn:taskweft", &mut schemas).unwrap();
    let verdicts = |document: &Value| {
        let read = Domain::compile(
            Sources::of(&[Source::unnamed(document.to_string().as_bytes())]),
            Meter::new(Limits::DEFAULT),
        );
        (schemas.validate(document, schema).is_ok(), read.is_ok())
    };
    let paths = fs::read_dir(in_project("priv/plans/domains")).unwrap().map(|entry| entry.unwrap().path());
    let mut tried = 0;
    for path in paths.filter(|path| path.extension().unwrap() == "jsonld") {
        let (document, mut objects): (Value, _) =
            (serde_json::from_slice(&fs::read(&path).unwrap()).unwrap(), Vec::new());
        assert_eq!(verdicts(&document), (true, true), "{path:?}");
        fixed_objects(&document, String::new(), &mut objects);
        for (pointer, (key, is_allowed)) in
            objects.iter().flat_map(|pointer| [(pointer, ("stray", false)), (pointer, ("description", true))])
        {
            let mut changed = document.clone();
            changed.pointer_mut(pointer).unwrap()[key] = json!("note");
            assert_eq!(verdicts(&changed), (is_allowed, is_allowed), "{key} at {pointer} in {path:?}");
            tried += 1;
        }
    }
    assert!(tried > 100);
}
