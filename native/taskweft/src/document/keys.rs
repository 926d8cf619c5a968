//! The keys of each kind of object. The reader and the JSON Schema both take them from here.

/// Those at top level that bear on the plan. Any other is a note, unless it looks like one of these.
pub(super) const PLANNING: [&str; 10] = [
    "variables",
    "actions",
    "methods",
    "goals",
    "tasks",
    "todo_list",
    "capabilities",
    "minimize",
    "imports",
    "resources",
];
pub(super) const TOP_LEVEL_NOTES: [&str; 3] = ["version", "source", "enums"];
pub(super) const TYPES: [&str; 5] =
    ["domain:Definition", "domain:MetaDomain", "domain:Problem", "udon:Vocabulary", "udon:VocabularyModule"];

pub(super) const VARIABLE: [&str; 4] = ["name", "type", "init", "default"];
pub(super) const ACTION: [&str; 13] = [
    "params",
    "body",
    "bind",
    "duration",
    "cost",
    "resources",
    "earliest",
    "deadline",
    "ranges",
    "due",
    "late_cost",
    "while",
    "attempts",
];
pub(super) const STEP: [&str; 8] =
    ["eval", "pointer/set", "value", "pointer/add", "pointer/sub", "pointer/clear", "phase", "do"];
pub(super) const FLOWS: [&str; 5] = ["flow/sequence", "flow/branch", "flow/switch", "flow/for", "flow/while"];
pub(super) const BRANCH: [&str; 3] = ["condition", "true", "false"];
pub(super) const SWITCH: [&str; 4] = ["selection", "default", "cases", "configuration"];
pub(super) const FOR: [&str; 4] = ["startIndex", "endIndex", "loopBody", "completed"];
pub(super) const WHILE: [&str; 3] = ["condition", "loopBody", "completed"];
pub(super) const PHASES: [&str; 4] = ["plan_only", "on_start", "on_success", "on_abort"];
pub(super) const CHECK: [&str; 1] = ["eval"];
pub(super) const BIND: [&str; 4] = ["name", "pointer", "value", "each"];
pub(super) const METHOD: [&str; 4] = ["params", "check", "alternatives", "scan"];
pub(super) const ALTERNATIVE: [&str; 7] = ["name", "subtasks", "check", "bind", "max_span", "holds", "while"];
pub(super) const SCAN: [&str; 5] = ["over", "branches", "recurse", "done", "done_subtasks"];
pub(super) const GOAL_BINDING: [&str; 2] = ["pointer", "eq"];
pub(super) const GOAL: [&str; 1] = ["goal"];
pub(super) const MULTIGOAL: [&str; 1] = ["multigoal"];
pub(super) const ACHIEVE: [&str; 2] = ["achieve", "fast"];
pub(super) const PARALLEL: [&str; 3] = ["parallel", "after", "interleave"];
pub(super) const FOR_EACH: [&str; 7] =
    ["for_each", "bind", "check", "subtasks", "parallel", "after", "interleave"];
pub(super) const DEFER: [&str; 1] = ["defer"];
pub(super) const LOOP: [&str; 2] = ["name", "in"];
pub(super) const CAPABILITIES: [&str; 3] = ["entities", "graph", "actions"];
pub(super) const GRAPH: [&str; 2] = ["edges", "definitions"];
pub(super) const EDGE: [&str; 3] = ["subject", "rel", "object"];
pub(super) const RELATION_TYPES: [&str; 5] =
    ["base", "union", "intersection", "difference", "tuple_to_userset"];
pub(super) const BASE: [&str; 2] = ["type", "rel"];
pub(super) const PAIR: [&str; 3] = ["type", "a", "b"];
pub(super) const PIVOT: [&str; 3] = ["type", "pivot_rel", "inner"];

/// Allowed on any object.
#[inline]
pub(super) fn is_note(key: &str) -> bool {
    key == "name" || key == "description" || key.starts_with('@')
}

/// Keys of other planners' formats, and what to write here.
pub(super) fn habit(key: &str) -> Option<&'static str> {
    Some(match key {
        "state" | "initial_state" => {
            r#"state goes in "variables": [{"name": "loc", "init": {"ann": "home"}}]"#
        }
        "pre" | "precondition" | "preconditions" => {
            r#"preconditions are {"eval": …} entries, in an action's "body" or an alternative's "check""#
        }
        "eff" | "effect" | "effects" => {
            r#"effects go in an action's "body", as {"pointer/set": "/loc/{who}", "value": …}"#
        }
        "parameters" | "args" => r#"parameters are named in "params""#,
        "maximize" | "maximise" => {
            r#"only "minimize" exists; give each action a "cost" that falls as its worth rises"#
        }
        _ => return None,
    })
}
