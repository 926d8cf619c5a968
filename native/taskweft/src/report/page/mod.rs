//! A plan as one HTML page that needs no other file. The page's script draws it from JSON, so users' text stays text.

use hashbrown::HashMap;
use indexmap::IndexMap;

use super::pictures::{Row, caption};
use super::{TreeNode, Writer};
use crate::diagnostics::printable;
use crate::error::Result;
use crate::solution::{NodeKind, Solution};
use crate::state::{Cell, Kind, Value};

/// A step shows this many of its changes, and a value that weighs this much.
const MOST_CHANGES: usize = 24;
const HEAVIEST: usize = 2000;

pub(super) fn draw(solution: &Solution, tree: &[TreeNode], rows: &[Row], summary: &str) -> Result<String> {
    let mut out = Writer::new(&solution.world.state.meter);
    out.raw("{\"summary\":").value(summary).raw(",\"origin\":").value(&solution.origin().0);
    out.raw(",\"zero\":").value(&solution.unix_zero()).raw(",\"nodes\":").list(tree, |out, node| {
        let step = (node.kind == NodeKind::Action).then_some(node.first_step);
        out.value(&(step.is_none().then(|| caption(solution, node)), step, &node.children));
    });
    // Steps that share a list of waits give the place of the first that has it.
    let (mut firsts, changes) = (HashMap::new(), (0..rows.len()).map(|place| changes(solution, place)));
    let changes: Vec<_> = changes.collect::<Result<_>>()?;
    out.raw(",\"steps\":").list(rows.iter().enumerate(), |out, (place, Row { label, slot, resources })| {
        out.raw("[").value(&(label, slot.start.0, slot.end().0, resources, &changes[place])).raw(",");
        match &slot.slack {
            None => out.value(place.checked_sub(1).as_slice()),
            Some(slack) => match *firsts.entry(slack.after.as_ptr()).or_insert(place) {
                first if first == place => out.value(&*slack.after),
                first => out.value(&first),
            },
        };
        out.raw("]");
    });
    // JSON has `<` only inside strings, where this escape keeps it from ending the script.
    let data = out.raw("}").finish_text()?;
    solution.world.state.meter.afford(2 * data.len() + 10 * data.matches('<').count())?;
    let (style, body, script) =
        (include_str!("page.css"), include_str!("page.html"), include_str!("page.js"));
    Ok(format!(
        "{body}<style>\n{style}</style>\n<script id=\"plan\" type=\"application/json\">{}</script>\n<script>\n{script}</script>\n",
        data.replace('<', "\\u003c")
    ))
}

/// Each key that a step changes, with its values before and after.
fn changes(solution: &Solution, place: usize) -> Result<Vec<[String; 3]>> {
    let (state, mut cells) = (&solution.world.state, IndexMap::<Cell, [Value; 2]>::new());
    for change in solution.changes_of(solution.step_at(place)) {
        cells.entry(change.cell).or_insert([change.old; 2])[1] = change.new;
    }
    state.meter.spend(16 * cells.len())?;
    cells.retain(|cell, [old, new]| {
        // A PDDL fact is also kept with its arguments in other orders, and the way to a key is no value.
        let own = solution.domain.names.variable_of(*cell, state).copies.first();
        old != new
            && own.is_none_or(|(own, _)| state.lineage(*cell).last() == Some(*own))
            && [old, new].iter().any(|value| !value.is_absent() && !value.is_branch())
    });
    let show = |value: Value| match value.kind {
        Kind::Absent => "unset".to_owned(),
        Kind::Branch => "an object".to_owned(),
        Kind::List if state.weight(value) > HEAVIEST => "a long list".to_owned(),
        _ if state.weight(value) > HEAVIEST => "a long text".to_owned(),
        _ => printable(&state.show(value).to_string()),
    };
    let shown = cells
        .iter()
        .take(MOST_CHANGES)
        .map(|(cell, [old, new])| [printable(&state.pointer(*cell)), show(*old), show(*new)]);
    let more = (cells.len() > MOST_CHANGES)
        .then(|| [format!("and {} more", cells.len() - MOST_CHANGES), String::new(), String::new()]);
    let all = Vec::from_iter(shown.chain(more));
    state.meter.spend(all.iter().flatten().map(String::len).sum())?;
    Ok(all)
}
