//! The JSON Schema of a document, built from the reader's own keys and the catalogue of nodes.

use serde_json::{Map, Value, json};

use super::keys;
use crate::model::Type;
use crate::nodes::NODES;

/// An object with exactly these keys, and notes. There is a schema for each key, or this does not compile.
fn object<const N: usize>(keys: [&str; N], schemas: [Value; N], required: &[&str]) -> Value {
    let mut properties: Map<_, _> =
        [("name".to_owned(), json!(true)), ("description".to_owned(), json!(true))].into_iter().collect();
    properties.extend(keys.map(str::to_owned).into_iter().zip(schemas));
    json!({ "type": "object", "properties": properties, "required": required, "patternProperties": { "^@": true }, "additionalProperties": false })
}

fn of(definition: &str) -> Value {
    json!({ "$ref": format!("#/$defs/{definition}") })
}

fn list(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

fn map(values: Value) -> Value {
    json!({ "type": "object", "additionalProperties": values })
}

fn named(definition: &str) -> Value {
    json!({ "type": "object", "patternProperties": { "^(@|name$|description$)": true }, "additionalProperties": of(definition) })
}

fn one_of_keys(mut schema: Value, keys: &[&str]) -> Value {
    schema["oneOf"] = keys.iter().map(|key| json!({ "required": [key] })).collect();
    schema
}

pub fn schema() -> Value {
    let (text, flag, any) = (|| json!({ "type": "string" }), || json!({ "type": "boolean" }), || json!(true));
    let (pointer, expr, timing) = (|| of("pointer"), || of("expression"), || of("duration"));
    let (tasks, binds, checks) =
        (|| list(of("task")), || list(of("bind")), || json!({ "anyOf": [text(), list(of("check"))] }));
    let relation_type = |range: std::ops::Range<usize>| json!({ "enum": keys::RELATION_TYPES[range] });
    let node_names: std::collections::BTreeSet<_> =
        NODES.iter().flat_map(|node| [node.name, node.short_name()]).collect();
    let sections = [
        list(of("variable")),
        named("action"),
        named("method"),
        json!({ "anyOf": [list(of("binding")), named("method")] }),
        tasks(),
        tasks(),
        object(keys::CAPABILITIES, [map(list(text())), of("graph"), map(list(text()))], &[]),
        json!({ "enum": ["cost", "makespan"] }),
        map(json!({ "anyOf": [text(), { "$ref": "#" }] })),
        json!({ "type": ["object", "string"] }),
    ];
    let mut properties: Map<_, _> =
        [("@type".to_owned(), json!({ "enum": keys::TYPES })), ("name".to_owned(), text())]
            .into_iter()
            .collect();
    properties.extend(keys::PLANNING.map(str::to_owned).into_iter().zip(sections));
    let phase = || json!({ "enum": keys::PHASES });
    let step = [expr(), pointer(), expr(), pointer(), pointer(), pointer(), phase(), text()];
    let steps = || list(of("step"));
    let mut switch = object(keys::SWITCH, [expr(), steps(), any(), any()], &["selection"]);
    switch["patternProperties"]["^(0|-?[1-9][0-9]*)$"] = steps();
    let sockets = [
        json!({ "anyOf": [steps(), named("steps")] }),
        object(keys::BRANCH, [expr(), steps(), steps()], &["condition"]),
        switch,
        object(keys::FOR, [expr(), expr(), steps(), steps()], &["endIndex"]),
        object(keys::WHILE, [expr(), steps(), steps()], &["condition"]),
    ];
    let effects = ["eval", "do", "pointer/set", "pointer/add", "pointer/sub", "pointer/clear"];
    let flows = keys::FLOWS
        .into_iter()
        .zip(sockets)
        .map(|(name, sockets)| object([name, "phase"], [sockets, phase()], &[name]));
    let kinds_of_step =
        Vec::from_iter([one_of_keys(object(keys::STEP, step, &[]), &effects)].into_iter().chain(flows));
    let action = [
        list(text()),
        list(of("step")),
        binds(),
        timing(),
        expr(),
        list(expr()),
        of("moment"),
        of("moment"),
        map(pointer()),
        of("moment"),
        expr(),
        checks(),
        json!({ "type": "integer", "minimum": 1 }),
    ];
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Taskweft document",
        "description": "A planning domain or problem. Names, argument counts and the inputs of nodes are checked by the planner.",
        "type": "object",
        "properties": properties,
        "not": { "required": ["tasks", "todo_list"] },
        "$defs": {
            "pointer": { "type": "string", "pattern": "^/" },
            "duration": { "anyOf": [{ "type": "string", "pattern": "^\\s*\\+?[Pp]|\\{" }, of("node"), { "type": "object", "required": ["pointer/get"] }, { "type": "object", "required": ["expr"] }] },
            "moment": { "anyOf": [timing(), { "type": ["string", "null"], "pattern": "^\\s*[0-9]{4}-" }] },
            "node": { "type": "object", "required": ["type"], "properties": { "type": { "enum": node_names }, "rel": of("relation") }, "additionalProperties": expr() },
            "expression": { "if": { "type": "object", "required": ["type"] }, "then": of("node") },
            "variable": object(keys::VARIABLE, [text(), json!({ "enum": Type::ALL.map(|(name, _)| name) }), any(), any()], &["name"]),
            "action": object(keys::ACTION, action, &[]),
            "step": { "anyOf": kinds_of_step },
            "steps": steps(),
            "check": object(keys::CHECK, [expr()], &keys::CHECK),
            "bind": one_of_keys(object(keys::BIND, [text(), pointer(), expr(), pointer()], &["name"]), &keys::BIND[1..]),
            "method": one_of_keys(object(keys::METHOD, [list(text()), checks(), list(of("alternative")), of("scan")], &[]), &keys::METHOD[2..]),
            "alternative": object(keys::ALTERNATIVE, [any(), tasks(), checks(), binds(), timing(), list(expr()), checks()], &[]),
            "scan": object(keys::SCAN, [text(), list(of("alternative")), text(), checks(), tasks()], &["over"]),
            "binding": object(keys::GOAL_BINDING, [pointer(), any()], &keys::GOAL_BINDING),
            "bindings": { "type": "object", "minProperties": 1, "additionalProperties": { "minProperties": 1 } },
            "task": { "anyOf": [
                { "type": "array", "minItems": 1, "prefixItems": [text()] },
                { "type": "string", "pattern": "\\(" },
                object(keys::GOAL, [json!({ "type": "array", "minItems": 1, "items": of("binding") })], &keys::GOAL),
                object(keys::DEFER, [of("task")], &keys::DEFER),
                object(keys::MULTIGOAL, [of("bindings")], &keys::MULTIGOAL),
                object(keys::ACHIEVE, [json!({ "anyOf": [of("bindings"), text()] }), flag()], &["achieve"]),
                object(keys::PARALLEL, [json!({ "anyOf": [tasks(), map(of("task"))] }), map(list(text())), flag()], &["parallel"]),
                object(keys::FOR_EACH, [object(keys::LOOP, [text(), pointer()], &keys::LOOP), binds(), checks(), tasks(), flag(), expr(), flag()], &["for_each"]),
            ] },
            "graph": object(keys::GRAPH, [list(object(keys::EDGE, [text(), text(), text()], &keys::EDGE)), map(of("relation"))], &[]),
            "relation": { "anyOf": [
                text(),
                object(keys::BASE, [relation_type(0..1), text()], &keys::BASE),
                object(keys::PAIR, [relation_type(1..4), of("relation"), of("relation")], &keys::PAIR),
                object(keys::PIVOT, [relation_type(4..5), text(), of("relation")], &keys::PIVOT),
            ] },
        },
    })
}
