//! Objects that are meant as nodes but are not written as one. Taken as data, such an object equals nothing,
//! so a `neq` with it would always hold.

use super::text;
use crate::json::Json;
use crate::nodes::find_node;

const FAMILIES: [&str; 8] = ["math", "pointer", "variable", "type", "ref", "rebac", "host", "flow"];

/// The pointer of `{"pointer/get": pointer}`, which mirrors `pointer/set`.
pub(super) fn short_read(json: Json<'_>) -> Option<Json<'_>> {
    json.get("pointer/get").filter(|_| json.entries().len() == 1)
}

/// Whether an expression is worked out, and not taken as a list or an object.
pub(super) fn is_node(json: Json) -> bool {
    json.get("type").is_some() || short_read(json).is_some() || text::in_expr(json).is_some()
}

fn has_family(name: &str) -> bool {
    name.split_once('/').is_some_and(|(family, _)| FAMILIES.contains(&family))
}

/// Data may have a `type` such as "length", but hardly with a family or a first input, or a family in a key.
pub(super) fn is_plainly_node(json: Json) -> bool {
    let names_node = |value: Json| {
        value
            .text()
            .is_some_and(|name| find_node(name).is_some() && (has_family(name) || json.get("a").is_some()))
    };
    let is_heading = |key: &str| ["type", "@type", "Type", "op", "operator", "node", "kind"].contains(&key);
    text::in_expr(json).is_some()
        || json.entries().any(|(key, value)| {
            (has_family(key) && find_node(key).is_some()) || (is_heading(key) && names_node(value))
        })
}

/// For an object with no `type`, in a place where a node may stand.
pub(super) fn looks_like_node(json: Json) -> bool {
    let is_pointer = |value: Json| value.text().is_some_and(|text| text.starts_with('/'));
    let is_alone = json.entries().len() == 1;
    is_plainly_node(json)
        || json.entries().any(|(key, value)| match key {
            "pointer" => is_pointer(value),
            "eval" | "expr" | "variable" | "var" => is_alone,
            _ if has_family(key) => true,
            // Such as {"not": {…}}, {"add": [1, 2]} and {"get": "/door"}.
            _ if is_alone => {
                (value.is_list() || value.is_object() || is_pointer(value)) && find_node(key).is_some()
            }
            _ => value.text().is_some_and(|name| has_family(name) && find_node(name).is_some()),
        })
}
