//! Plans for people to read. Every label has been through `printable`, so a name cannot drive a terminal.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use super::{TreeNode, Writer, tree};
use crate::diagnostics::printable;
use crate::error::Result;
use crate::model::{Objective, Quality, cost_value};
use crate::schedule::Slot;
use crate::solution::{NodeKind, Solution, labels};
use crate::time::Millis;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Picture {
    Table,
    Tree,
    Gantt,
    /// The tree as a Mermaid flowchart.
    Mermaid,
    MermaidGantt,
    /// As XState reads it.
    Statechart,
    Json,
    Html,
    /// The format of the International Planning Competition.
    Ipc,
}

/// One step, with its times counted from the origin.
pub(super) struct Row {
    pub(super) label: String,
    pub(super) slot: Slot,
    pub(super) resources: Vec<String>,
}

/// `quality` is what the search that found the plan proved.
pub fn draw(solution: &Solution, picture: Picture, quality: Option<Quality>) -> Result<String> {
    solution.world.state.meter.leave_slice()?;
    solution.admit_steps()?;
    Ok(match picture {
        Picture::Table => table(solution, &rows(solution)?, quality),
        Picture::Html => {
            let rows = rows(solution)?;
            super::page::draw(solution, &tree(solution)?, &rows, &summary(solution, &rows, quality))?
        }
        Picture::Gantt => super::gantt::draw(&rows(solution)?, solution.origin()),
        Picture::MermaidGantt => super::mermaid::gantt(&rows(solution)?, solution.problem.clock),
        Picture::Tree => outline(solution, &tree(solution)?),
        Picture::Mermaid => super::mermaid::flowchart(solution, &tree(solution)?),
        Picture::Statechart => super::statechart::draw(solution, &tree(solution)?)?,
        Picture::Ipc => super::ipc::draw(solution)?,
        Picture::Json => Writer::new(&solution.world.state.meter)
            .raw("{")
            .answer(solution, quality)?
            .raw("}\n")
            .finish_text()?,
    })
}

fn rows(solution: &Solution) -> Result<Vec<Row>> {
    let state = &solution.world.state;
    let row = |(place, slot): (usize, Slot)| {
        let names = slot.slack.iter().flat_map(|slack| &slack.resources);
        let resources: Vec<_> =
            names.map(|name| printable(&format!("{:#}", state.show((*name).into())))).collect();
        let label = labels::task(solution, solution.steps[solution.step_at(place)].node);
        // A chart draws the label once more in the lane of each resource, with every character escaped.
        state.meter.export((1 + resources.len()) * (256 + 8 * label.len())).map(|()| Row {
            label,
            slot,
            resources,
        })
    };
    solution.schedule()?.into_iter().enumerate().map(row).collect()
}

fn table(solution: &Solution, rows: &[Row], quality: Option<Quality>) -> String {
    let at = |time: Millis| Millis(solution.origin().0 + time.0).to_string();
    let cells = |(index, Row { label, slot, .. }): (usize, &Row)| {
        [index.to_string(), label.clone(), at(slot.start), at(slot.end()), slot.duration.to_string()]
    };
    let heading = ["#", "step", "start", "end", "duration"].map(str::to_owned);
    let lines: Vec<_> = [heading].into_iter().chain(rows.iter().enumerate().map(cells)).collect();
    let widths: [usize; 5] =
        std::array::from_fn(|column| column_width(lines.iter().map(|line| &line[column][..])));
    let mut out = String::new();
    for line in lines.iter().filter(|_| !rows.is_empty()) {
        let padded: Vec<_> = line.iter().zip(widths).map(|(cell, width)| pad(cell, width)).collect();
        let _ = writeln!(out, "{}", padded.join("  ").trim_end());
    }
    out + &summary(solution, rows, quality) + "\n"
}

fn summary(solution: &Solution, rows: &[Row], quality: Option<Quality>) -> String {
    let total = rows.iter().map(|row| row.slot.end()).max().unwrap_or_default();
    let mut out = format!("{} step{}, {total}", rows.len(), if rows.len() == 1 { "" } else { "s" });
    if solution.problem.traits.costed {
        let _ = write!(out, ", cost {}", solution.world.state.show(solution.cost()));
    }
    let _ = match quality.map(|quality| (quality.is_optimal, quality.bound.filter(|bound| *bound > 0.0))) {
        None => Ok(()),
        Some((true, _)) => write!(out, ", optimal"),
        Some((false, None)) => write!(out, ", the best found in the budget"),
        Some((false, Some(bound))) if solution.problem.minimize == Some(Objective::Makespan) => {
            write!(out, ", the best found in the budget; none takes less than {}", Millis(bound as i64))
        }
        Some((false, Some(bound))) => write!(
            out,
            ", the best found in the budget; none costs less than {}",
            solution.world.state.show(cost_value(bound))
        ),
    };
    out
}

/// The label of a node, with the alternative that a task took.
pub(super) fn caption(solution: &Solution, node: &TreeNode) -> String {
    node.label(solution)
        + &node.alternative_name(solution).map_or(String::new(), |name| format!(" [{}]", printable(&name)))
}

fn outline(solution: &Solution, tree: &[TreeNode]) -> String {
    /// A long recursion would fill the screen with margins.
    const DEEPEST: usize = 24;
    let (mut out, mut has_more) = (String::new(), Vec::new());
    let mut stack = vec![0];
    while let Some(id) = stack.pop() {
        let node = &tree[id];
        stack.extend(node.children.iter().rev());
        if let Some(parent) = node.parent {
            let is_last = tree[parent].children.last() == Some(&id);
            has_more.truncate(node.depth - 1);
            out.extend(has_more.iter().take(DEEPEST).map(|more| if *more { "│  " } else { "   " }));
            out += &if has_more.len() > DEEPEST { format!("({}) ", node.depth) } else { String::new() };
            out += if is_last { "└─ " } else { "├─ " };
            has_more.push(!is_last);
        }
        let number =
            if node.kind == NodeKind::Action { format!("{}. ", node.first_step) } else { String::new() };
        let _ = writeln!(out, "{number}{}", caption(solution, node));
    }
    out
}

/// One very long cell overflows, and does not widen every line.
pub(super) fn column_width<'a>(cells: impl Iterator<Item = &'a str>) -> usize {
    cells.map(UnicodeWidthStr::width).max().unwrap_or(0).min(72)
}

pub(super) fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}
