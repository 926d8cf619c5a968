//! A plan in the formats of the International Planning Competition, which its validators read.

use std::collections::BTreeSet;

use super::{TreeNode, tree};
use crate::diagnostics::printable;
use crate::error::Result;
use crate::ids::Id;
use crate::model::{Action, Expr, Step};
use crate::nodes::{Node, Rule};
use crate::solution::{NodeKind, Solution};

pub(super) fn draw(solution: &Solution) -> Result<String> {
    match solution.problem.traits.durative && solution.domain.methods.is_empty() {
        true => timed(solution),
        false => Ok(untimed(solution, &tree(solution)?)),
    }
}

/// With a hierarchy, the steps and then their decomposition; without, the steps as PDDL validators read them.
fn untimed(solution: &Solution, tree: &[TreeNode]) -> String {
    let state = &solution.world.state;
    let call = |node: &TreeNode| {
        let words = node.name.map(Into::into).into_iter().chain(node.args(solution).iter().copied());
        printable(&words.map(|word| format!("{:#}", state.show(word))).collect::<Vec<_>>().join(" "))
    };
    let of_kind = |kind| tree.iter().enumerate().filter(move |(_, node)| node.kind == kind);
    if of_kind(NodeKind::Goal).next().is_some() && of_kind(NodeKind::Task).next().is_none() {
        return of_kind(NodeKind::Action).map(|(_, node)| format!("({})\n", call(node))).collect();
    }
    let children =
        |node: &TreeNode| node.children.iter().map(|child| format!(" {child}")).collect::<String>();
    let mut out = String::from("==>\n");
    let mut actions: Vec<_> = of_kind(NodeKind::Action).collect();
    actions.sort_by_key(|(_, node)| node.first_step);
    out.extend(actions.into_iter().map(|(id, node)| format!("{id} {}\n", call(node))));
    out += &format!("root{}\n", children(&tree[0]));
    let method = |node: &TreeNode| printable(&node.alternative_name(solution).unwrap_or_default());
    out.extend(
        of_kind(NodeKind::Task)
            .map(|(id, node)| format!("{id} {} -> {}{}\n", call(node), method(node), children(node))),
    );
    out + "<==\n"
}

/// Whether an action may pass without reading all that its conditions name.
fn may_skip_reads(action: &Action) -> bool {
    let mut may_skip = false;
    for step in &action.body {
        match step {
            Step::Check(expr, _) => expr.visit(&mut |inner| {
                may_skip |= matches!(
                    inner,
                    Expr::Any(..)
                        | Expr::Derived(_)
                        | Expr::Call { node: Node { rule: Rule::Lazy(..), .. }, .. }
                )
            }),
            Step::Together(clauses, _) => may_skip |= clauses.iter().any(|clause| !clause.guards.is_empty()),
            _ => {}
        }
    }
    may_skip
}

/// In PDDL a step cannot start at the very moment at which one that it waits for ends, so a gap is left there.
/// Nor may one change, at that moment, a fact that another names but did not need. Where that can be, no two coincide.
fn timed(solution: &Solution) -> Result<String> {
    const GAP: f64 = 0.01;
    let (state, mut ends, mut lines) = (&solution.world.state, Vec::new(), Vec::new());
    let (keeps_apart, mut moments) = (solution.domain.actions.iter().any(may_skip_reads), BTreeSet::new());
    let micros = |seconds: f64| (seconds * 1e6).round() as i64;
    for (place, slot) in solution.schedule()?.into_iter().enumerate() {
        let awaited = slot.slack.iter().flat_map(|slack| &*slack.after).filter_map(|step| ends.get(*step));
        let mut start = awaited.fold(slot.start.0 as f64 / 1e3, |start: f64, end: &f64| start.max(end + GAP));
        let rounded = (slot.duration.0 > 0).then_some(slot.duration.0 as f64 / 1e3);
        let seconds = solution.seconds.get(solution.step_at(place).index()).copied().flatten().or(rounded);
        let both = |start: f64| [start, start + seconds.unwrap_or(0.0)];
        let is_near = |time: &f64| {
            moments.range(micros(time - 0.99 * GAP)..=micros(time + 0.99 * GAP)).next().is_some()
        };
        while keeps_apart && both(start).iter().any(is_near) {
            state.meter.spend(16)?;
            start += GAP;
        }
        moments.extend(both(start).map(micros));
        let (name, args) = solution.named_step(place);
        let words = [&name.into()]
            .into_iter()
            .chain(args)
            .map(|word| format!("{:#}", state.show(*word)))
            .collect::<Vec<_>>();
        let (start, length) =
            ((start * 1e6).round() / 1e6, seconds.map_or(String::new(), |seconds| format!(" [{seconds}]")));
        ends.push(start + seconds.unwrap_or(0.0));
        lines.push((start, format!("{start:?}: ({}){length}\n", printable(&words.join(" ")))));
    }
    lines.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(lines.into_iter().map(|(_, line)| line).collect())
}
