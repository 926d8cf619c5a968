//! Mermaid diagrams, for Livebook and GitHub.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::TreeNode;
use super::pictures::{Row, column_width};
use crate::solution::{NodeKind, Solution};
use crate::time::Clock;

/// Whatever could mean something to Mermaid, Markdown or HTML becomes an entity code.
fn escape(text: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || character == ' ';
    text.chars()
        .map(
            |character| {
                if is_plain(character) {
                    character.to_string()
                } else {
                    format!("#{};", u32::from(character))
                }
            },
        )
        .collect()
}

pub(super) fn flowchart(solution: &Solution, tree: &[TreeNode]) -> String {
    let mut out = String::from("flowchart LR\n");
    for (id, node) in tree.iter().enumerate() {
        let (open, close) = match node.kind {
            NodeKind::Action => ("[", "]"),
            NodeKind::Task | NodeKind::Root => ("([", "])"),
            NodeKind::Goal | NodeKind::MultiGoal => ("{{", "}}"),
        };
        let edge = node.parent.map_or(String::new(), |parent| format!("n{parent} --> "));
        let number =
            if node.kind == NodeKind::Action { format!("{}. ", node.first_step) } else { String::new() };
        let _ = writeln!(
            out,
            "  {edge}n{id}{open}\"{}\"{close}",
            escape(&(number + &super::pictures::caption(solution, node)))
        );
    }
    out
}

/// A section for each resource. Mermaid needs dates, so with no reference date the chart starts on a day that
/// its axis does not show.
pub(super) fn gantt(rows: &[Row], clock: Clock) -> String {
    let mut sections = BTreeMap::<_, Vec<_>>::new();
    for (index, row) in rows.iter().enumerate() {
        let lanes = row.resources.iter().map(Some).chain(row.resources.is_empty().then_some(None));
        lanes.for_each(|resource| sections.entry(resource).or_default().push((index, row)));
    }
    let total = rows.iter().map(|row| row.slot.end().0).max().unwrap_or(0);
    let axis = if clock.has_calendar() {
        if total >= 600_000 { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d %H:%M:%S" }
    } else if total >= 86_400_000 {
        "day %-j %H:%M"
    } else if total >= 600_000 {
        "%H:%M"
    } else {
        "%M:%S"
    };
    // Mermaid does not widen its margin for the names of sections.
    let margin = 24 + 7 * column_width(sections.keys().flatten().map(|resource| resource.as_str())).max(7);
    let mut out = format!(
        "%%{{init: {{\"gantt\": {{\"leftPadding\": {margin}}}}}}}%%\ngantt\n  dateFormat YYYY-MM-DD HH:mm:ss.SSS\n  axisFormat {axis}\n  todayMarker off\n"
    );
    for (resource, steps) in sections {
        let _ = writeln!(
            out,
            "  section {}",
            resource
                .filter(|resource| !resource.trim().is_empty())
                .map_or("steps".to_owned(), |resource| escape(resource))
        );
        for (index, Row { label, slot, .. }) in steps {
            let start = clock
                .date()
                .unwrap_or(jiff::civil::date(2001, 1, 1).at(0, 0, 0, 0))
                .saturating_add(jiff::SignedDuration::from_millis(slot.start.0));
            let (start, shape) = (
                start.strftime("%Y-%m-%d %H:%M:%S%.3f"),
                if slot.duration.0 == 0 { "milestone, " } else { "" },
            );
            // The word keeps a label from reading as a date or a keyword.
            let _ = writeln!(
                out,
                "  step {} :{shape}{start}, {}ms",
                escape(&format!("{index} {label}")),
                slot.duration.0
            );
        }
    }
    out
}
