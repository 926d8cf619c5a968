//! Mermaid diagrams, for Livebook and GitHub. Mermaid refuses a large diagram, so a large plan's detail is folded.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::TreeNode;
use super::pictures::{Row, column_width};
use crate::solution::{NodeKind, Solution};
use crate::time::Clock;

/// Mermaid's default `maxTextSize` and `maxEdges`.
const MOST_TEXT: usize = 50_000;
const MOST_EDGES: usize = 500;
const LONGEST_LABEL: usize = 300;

/// The fullest diagram that Mermaid takes. `draw` is given how many items it may show.
fn fitted(most: usize, draw: impl Fn(usize) -> String) -> String {
    let counts = std::iter::successors(Some(most), |count| (*count > 2).then(|| count * 2 / 3));
    counts.map(draw).find(|text| text.len() <= MOST_TEXT).unwrap_or_default()
}

/// Whatever could mean something to Mermaid, Markdown or HTML becomes an entity code.
fn escape(text: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || character == ' ';
    text.chars()
        .take(LONGEST_LABEL)
        .chain(text.chars().nth(LONGEST_LABEL).map(|_| '…'))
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

/// How many children of each node are shown: whole levels while they fit, and then the first of each node's.
/// One edge is kept for each node that has more.
fn shown_children(tree: &[TreeNode], mut edges: usize) -> BTreeMap<usize, usize> {
    let (mut shown, mut level) = (BTreeMap::new(), vec![0]);
    while !level.is_empty() {
        let is_task = |id: &usize| !tree[*id].children.is_empty();
        let price = |share: usize| -> usize {
            let children = level.iter().map(|id| &tree[*id].children);
            children
                .map(|all| {
                    all.iter().take(share).map(|id| 1 + usize::from(is_task(id))).sum::<usize>()
                        + usize::from(all.len() > share)
                })
                .sum()
        };
        let widest = level.iter().map(|id| tree[*id].children.len()).max().unwrap_or(0);
        let share = (1..=widest.min(edges)).rev().find(|share| price(*share) <= edges).unwrap_or(0);
        let paid = price(share);
        shown.extend(level.iter().map(|id| (*id, share.min(tree[*id].children.len()))));
        level = level.iter().flat_map(|id| tree[*id].children.iter().take(share)).copied().collect();
        edges = (edges + level.iter().filter(|id| is_task(id)).count()).saturating_sub(paid);
    }
    shown
}

pub(super) fn flowchart(solution: &Solution, tree: &[TreeNode]) -> String {
    let mut steps = Vec::from_iter(tree.iter().map(|node| usize::from(node.kind == NodeKind::Action)));
    for (id, node) in tree.iter().enumerate().rev() {
        node.parent.inspect(|parent| steps[*parent] += steps[id]);
    }
    fitted(MOST_EDGES, |edges| folded_flowchart(solution, tree, &steps, edges))
}

/// `steps` has the number of steps under each node.
fn folded_flowchart(solution: &Solution, tree: &[TreeNode], steps: &[usize], edges: usize) -> String {
    let mut out = String::from("flowchart LR\n");
    let shown = shown_children(tree, edges);
    for (id, node) in shown.keys().map(|id| (id, &tree[*id])) {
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
    for (id, count) in shown.into_iter().filter(|(id, count)| tree[*id].children.len() > *count) {
        let hidden: usize = tree[id].children[count..].iter().map(|child| steps[*child]).sum();
        let _ = writeln!(
            out,
            "  n{id} -.-> more{id}[\"{hidden}{} steps\"]",
            if count > 0 { " more" } else { "" }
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
    // No bar takes fewer than 40 characters.
    fitted(MOST_TEXT / 40, |bars| folded_gantt(rows, &sections, clock, bars))
}

type Sections<'r> = BTreeMap<Option<&'r String>, Vec<(usize, &'r Row)>>;

/// Where there are too many, neighbouring steps share a bar, and the last resources share a section.
fn folded_gantt(rows: &[Row], sections: &Sections, clock: Clock, bars: usize) -> String {
    let steps_in_bar = sections.values().map(Vec::len).sum::<usize>().div_ceil(bars).max(1);
    let own_sections = if steps_in_bar == 1 { bars } else { bars / 2 };
    let mut others = Vec::from_iter(sections.values().skip(own_sections).flatten().copied());
    others.sort_by_key(|(index, _)| *index);
    others.dedup_by_key(|(index, _)| *index);
    let other = "other resources".to_owned();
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
    let own = sections.iter().take(own_sections).map(|(resource, steps)| (*resource, steps));
    for (resource, steps) in own.chain((!others.is_empty()).then_some((Some(&other), &others))) {
        let _ = writeln!(
            out,
            "  section {}",
            resource
                .filter(|resource| !resource.trim().is_empty())
                .map_or("steps".to_owned(), |resource| escape(resource))
        );
        for bar in steps.chunks(steps_in_bar) {
            let slots = bar.iter().map(|(_, row)| &row.slot);
            let (from, to) =
                slots.fold((i64::MAX, 0), |(from, to), slot| (from.min(slot.start.0), to.max(slot.end().0)));
            let more = if bar.len() > 1 { format!(" and {} more", bar.len() - 1) } else { String::new() };
            let start = clock
                .date()
                .unwrap_or(jiff::civil::date(2001, 1, 1).at(0, 0, 0, 0))
                .saturating_add(jiff::SignedDuration::from_millis(from));
            let (start, shape) =
                (start.strftime("%Y-%m-%d %H:%M:%S%.3f"), if from == to { "milestone, " } else { "" });
            // The word keeps a label from reading as a date or a keyword.
            let _ = writeln!(
                out,
                "  step {} :{shape}{start}, {}ms",
                escape(&format!("{} {}", bar[0].0, bar[0].1.label)) + &more,
                to - from
            );
        }
    }
    out
}
