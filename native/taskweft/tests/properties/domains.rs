//! Random documents. Every action and method takes one key, and the state is a few small numbers.

use serde_json::{Map, Value, json};

use crate::Dice;

pub const KEYS: [&str; 3] = ["a", "b", "c"];
const ACTIONS: usize = 4;
const METHODS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Any method may call any other, and there are goals and scans.
    Looping,
    /// A method calls only later ones.
    Layered,
    /// As `Layered`, with costs and every form of time.
    Timed,
    /// Methods may call themselves last, with costs and deadlines.
    Wandering,
}

fn pointer(dice: &mut Dice, names: &[&str]) -> String {
    format!("/{}/{}", dice.pick(&["x", "y"]), key(dice, names))
}

fn key(dice: &mut Dice, names: &[&str]) -> String {
    if names.is_empty() || dice.one_in(3) {
        dice.pick(&KEYS).to_owned()
    } else {
        format!("{{{}}}", dice.pick(names))
    }
}

pub fn check(dice: &mut Dice, names: &[&str]) -> Value {
    let (node, at) = (dice.pick(&["math/eq", "math/neq", "math/neq", "math/le"]), pointer(dice, names));
    json!({ "eval": { "type": node, "a": { "type": "pointer/get", "pointer": at }, "b": dice.below(3) } })
}

fn seconds(dice: &mut Dice, from: usize, count: usize) -> Value {
    json!(format!("PT{}S", from + dice.below(count)))
}

pub fn action(dice: &mut Dice, style: Style) -> Value {
    let mut body = dice.some(0..=1, |dice| check(dice, &["k"]));
    body.extend(dice.some(0..=2, |dice| {
        let turned = json!({ "type": "math/add", "a": { "type": "pointer/get", "pointer": pointer(dice, &["k"]) }, "b": 1 });
        let value = if dice.one_in(3) { json!({ "type": "math/rem", "a": turned, "b": 3 }) } else { json!(dice.below(3)) };
        json!({ "pointer/set": pointer(dice, &["k"]), "value": value })
    }));
    let mut action = json!({ "params": ["k"], "body": body });
    if matches!(style, Style::Timed | Style::Wandering) {
        action["cost"] = if dice.one_in(3) {
            json!({ "type": "pointer/get", "pointer": "/price/{k}" })
        } else {
            json!(dice.below(4))
        };
        action["duration"] = seconds(dice, 0, 5);
        for (field, value) in [
            ("deadline", seconds(dice, 3, 10)),
            ("earliest", seconds(dice, 0, 8)),
            ("resources", json!([key(dice, &["k"])])),
        ] {
            if dice.one_in(3) {
                action[field] = value;
            }
        }
    }
    action
}

/// A task in method `owner`, or at top level with no names.
fn task(dice: &mut Dice, style: Style, owner: Option<usize>, names: &[&str], depth: usize) -> Value {
    let lowest = owner.filter(|_| style != Style::Looping).map_or(0, |owner| owner + 1);
    match dice.below(10) {
        0 if style == Style::Looping => {
            json!({ "goal": dice.some(1..=2, |dice| json!({ "pointer": pointer(dice, names), "eq": dice.below(3) })) })
        }
        1 if style == Style::Looping => {
            json!({ "multigoal": { "x": Map::from_iter(dice.some(1..=3, |dice| (dice.pick(&KEYS).to_owned(), json!(dice.below(3))))) } })
        }
        0..=2 if style == Style::Timed && depth < 2 => {
            json!({ "parallel": dice.some(2..=2, |dice| task(dice, style, owner, names, depth + 1)) })
        }
        3 if depth == 0 && style != Style::Wandering => {
            let names = [names, &["i"]].concat();
            let checks = dice.some(0..=usize::from(style != Style::Timed), |dice| check(dice, &names));
            let (parallel, subtask) =
                (style == Style::Timed && dice.one_in(2), task(dice, style, owner, &names, 2));
            json!({ "for_each": { "name": "i", "in": "/pair" }, "check": checks, "parallel": parallel, "subtasks": [subtask] })
        }
        4..=7 if lowest < METHODS => {
            json!([format!("m{}", lowest + dice.below(METHODS - lowest)), key(dice, names)])
        }
        _ => json!([format!("a{}", dice.below(ACTIONS)), key(dice, names)]),
    }
}

fn alternative(dice: &mut Dice, style: Style, owner: usize, names: &[&str]) -> Value {
    let chosen = &["e", "f"][..dice.pick(&[0, 0, 0, 1, 1, 2])];
    let names = [names, chosen].concat();
    let mut subtasks =
        dice.some(usize::from(style == Style::Timed)..=2, |dice| task(dice, style, Some(owner), &names, 0));
    if style == Style::Wandering && dice.one_in(3) {
        subtasks.push(json!([format!("m{owner}"), key(dice, &names)]));
    }
    let bind: Vec<_> = chosen.iter().map(|name| json!({ "name": name, "each": "/pair" })).collect();
    let mut alternative =
        json!({ "bind": bind, "check": dice.some(0..=2, |dice| check(dice, &names)), "subtasks": subtasks });
    if style == Style::Timed && dice.one_in(4) {
        alternative["max_span"] = seconds(dice, 2, 8);
    }
    alternative
}

pub fn variables(dice: &mut Dice) -> Value {
    let mut numbers = || Map::from_iter(KEYS.map(|key| (key.to_owned(), json!(dice.below(3)))));
    json!([
        { "name": "x", "init": numbers() }, { "name": "y", "init": numbers() }, { "name": "price", "init": numbers() },
        { "name": "pair", "init": { "b": true, "a": true } },
    ])
}

pub fn document(dice: &mut Dice, style: Style) -> Value {
    let actions = Map::from_iter((0..ACTIONS).map(|index| (format!("a{index}"), action(dice, style))));
    let mut methods = Map::from_iter((0..METHODS).map(|index| {
        let method = if style == Style::Looping && dice.one_in(6) {
            let branch = json!({ "check": [check(dice, &["_key"])], "subtasks": [task(dice, style, Some(index), &["_key"], 1)] });
            json!({ "params": ["k"], "scan": { "over": "x", "branches": [branch], "recurse": format!("m{index}") } })
        } else {
            json!({ "params": ["k"], "alternatives": dice.some(1..=3, |dice| alternative(dice, style, index, &["k"])) })
        };
        (format!("m{index}"), method)
    }));
    if style == Style::Looping {
        let step = |dice: &mut Dice| json!({ "subtasks": [[format!("a{}", dice.below(ACTIONS)), "{k}"]] });
        methods.insert(
            "x".to_owned(),
            json!({ "params": ["k", "wanted"], "alternatives": dice.some(1..=3, step) }),
        );
    }
    json!({ "variables": variables(dice), "actions": actions, "methods": methods, "tasks": dice.some(1..=3, |dice| task(dice, style, None, &[], 0)) })
}
