//! A plan as a statechart, in the JSON that XState's `createMachine` takes.
//!
//! A task is a sequence of stages, and the parts of one stage are parallel regions. A wait that the nesting cannot
//! say is a state that listens for the awaited step's end, so the chart needs no guards and no code.

use serde_json::json;

use super::pictures::caption;
use super::{TreeNode, Writer};
use crate::error::Result;
use crate::solution::{NodeKind, Solution};

/// A task this deep lists its steps without the tasks between, since XState enters states by recursion.
const DEEPEST: usize = 16;

pub(super) fn draw(solution: &Solution, tree: &[TreeNode]) -> Result<String> {
    let in_sequence = |place: usize| place.checked_sub(1).into_iter().collect();
    let slots = solution.schedule()?.into_iter().enumerate();
    let waits = slots.map(|(place, slot)| {
        let waits = slot.slack.map_or_else(|| in_sequence(place), |slack| slack.after.to_vec());
        solution.world.state.meter.spend(waits.len()).map(|()| waits)
    });
    let out = Writer::new(&solution.world.state.meter);
    let mut chart = Chart { solution, tree, waits: waits.collect::<Result<_>>()?, out };
    chart.out.raw("{\"id\":\"plan\",");
    chart.contents(0)?;
    chart.out.raw("}\n").finish_text()
}

struct Chart<'a> {
    solution: &'a Solution<'a>,
    tree: &'a [TreeNode],
    /// For each step, those that it waits for and that no sequence has yet put before it.
    waits: Vec<Vec<usize>>,
    out: Writer,
}

/// A node of the tree, and the places in the plan of the steps under it.
struct Part {
    node: usize,
    steps: Vec<usize>,
}

impl Chart<'_> {
    fn contents(&mut self, id: usize) -> Result<()> {
        self.out.raw("\"description\":").value(&caption(self.solution, &self.tree[id]));
        if self.tree[id].kind == NodeKind::Action {
            return self.step(self.tree[id].first_step);
        }
        let parts = self.parts(id);
        let cost = parts.iter().flat_map(|part| &part.steps).map(|step| 16 + self.waits[*step].len()).sum();
        self.solution.world.state.meter.spend(cost)?;
        let stages = stages(parts, &mut self.waits);
        let name = |stage: &Vec<usize>| match stage[..] {
            [only] => self.name(only),
            _ => format!("parallel{}", stage[0]),
        };
        let names: Vec<_> = stages.iter().map(name).chain(["done".to_owned()]).collect();
        self.out.raw(",\"initial\":").value(&names[0]).raw(",\"states\":{");
        for (stage, [name, next]) in stages.iter().zip(names.array_windows()) {
            self.out.value(name).raw(":{");
            match stage[..] {
                [only] => self.contents(only)?,
                _ => self.regions(stage)?,
            }
            self.out.raw(",\"onDone\":").value(next).raw("},");
        }
        self.out.raw("\"done\":{\"type\":\"final\"}}");
        Ok(())
    }

    fn regions(&mut self, nodes: &[usize]) -> Result<()> {
        self.out.raw("\"type\":\"parallel\",\"states\":{");
        for (index, node) in nodes.iter().enumerate() {
            let name = self.name(*node);
            self.out.raw(if index > 0 { "," } else { "" }).value(&name).raw(":{");
            self.contents(*node)?;
            self.out.raw("}");
        }
        self.out.raw("}");
        Ok(())
    }

    fn step(&mut self, place: usize) -> Result<()> {
        let (state, waits, out) = (&self.solution.world.state, &self.waits[place], &mut self.out);
        let until_end = |out: &mut Writer, step: usize| {
            _ = out.raw("\"on\":").value(&json!({ format!("done.{step}"): "done" }))
        };
        state.meter.spend(64 * (1 + waits.len()))?;
        out.raw(",\"initial\":")
            .value(if waits.is_empty() { "running" } else { "waiting" })
            .raw(",\"states\":{");
        for (index, awaited) in waits.iter().enumerate() {
            out.raw(if index > 0 {
                ","
            } else {
                "\"waiting\":{\"type\":\"parallel\",\"onDone\":\"running\",\"states\":{"
            });
            until_end(
                out.value(&format!("for{awaited}")).raw(":{\"initial\":\"open\",\"states\":{\"open\":{"),
                *awaited,
            );
            out.raw("},\"done\":{\"type\":\"final\"}}}").raw(if index + 1 == waits.len() {
                "}},"
            } else {
                ""
            });
        }
        let (name, args) = self.solution.named_step(place);
        out.raw("\"running\":{\"entry\":{\"type\":\"start\",\"params\":{\"step\":").value(&place);
        out.raw(",\"call\":").call(state, name, args);
        until_end(out.raw("}},"), place);
        out.raw("},\"done\":{\"type\":\"final\"}}");
        Ok(())
    }

    /// Names are numbered, since XState gives a meaning to the dots and hashes that a user's may have.
    fn name(&self, id: usize) -> String {
        match &self.tree[id] {
            TreeNode { kind: NodeKind::Action, first_step, .. } => format!("step{first_step}"),
            _ => format!("task{id}"),
        }
    }

    /// The parts of a task that have steps, by their first steps.
    fn parts(&self, id: usize) -> Vec<Part> {
        let task = &self.tree[id];
        let nodes = if task.depth < DEEPEST { task.children.clone() } else { self.actions(id) };
        let steps =
            |node| self.actions(node).into_iter().map(|action| self.tree[action].first_step).collect();
        let parts = nodes.into_iter().map(|node| Part { node, steps: steps(node) });
        let mut parts: Vec<_> = parts.filter(|part| !part.steps.is_empty()).collect();
        parts.iter_mut().for_each(|part| part.steps.sort_unstable());
        parts.sort_by_key(|part| part.steps[0]);
        parts
    }

    fn actions(&self, id: usize) -> Vec<usize> {
        let (mut pending, mut actions) = (vec![id], Vec::new());
        while let Some(id) = pending.pop() {
            pending.extend(&self.tree[id].children);
            actions.extend((self.tree[id].kind == NodeKind::Action).then_some(id));
        }
        actions
    }
}

/// Groups the parts into stages that follow one another, and drops the waits which that order implies.
fn stages(parts: Vec<Part>, waits: &mut [Vec<usize>]) -> Vec<Vec<usize>> {
    let mut steps: Vec<_> = parts.iter().flat_map(|part| part.steps.iter().copied()).collect();
    steps.sort_unstable();
    let cuts = cuts(&steps, waits);
    let (mut stages, mut opening, mut reach) = (Vec::<Vec<_>>::new(), 0, 0);
    for Part { node, steps: own } in parts {
        match stages.last_mut() {
            Some(stage) if reach > own[0] || cuts.binary_search(&own[0]).is_err() => stage.push(node),
            Some(_) => {
                stages.push(vec![node]);
                opening = own[0];
            }
            None => stages.push(vec![node]),
        }
        for step in own {
            waits[step].retain(|awaited| *awaited >= opening);
            reach = reach.max(step);
        }
    }
    stages
}

/// Each of the steps, given in order, such that it and all later ones wait for all earlier ones.
///
/// That holds if each step that can start the later group waits directly for each that can end the earlier one. A step
/// that waits for one outside must listen from the start, so no cut comes before it.
fn cuts(steps: &[usize], waits: &[Vec<usize>]) -> Vec<usize> {
    let index = |step: &usize| steps.binary_search(step).ok();
    let edges = || (0..steps.len()).flat_map(|to| waits[steps[to]].iter().map(move |from| (index(from), to)));
    let (mut last_wait, mut first_waiter) = (vec![0; steps.len()], vec![steps.len(); steps.len()]);
    let mut last_listener = 0;
    for (from, to) in edges() {
        match from {
            Some(from) => (last_wait[to], first_waiter[from]) = (from, first_waiter[from].min(to)),
            None => last_listener = to,
        }
    }
    // How the numbers of starters, enders and waits between the two change from one cut to the next.
    let mut changes = vec![[0_i64; 3]; steps.len() + 2];
    let mut count = |kind: usize, after: usize, until: usize| {
        changes[after + 1][kind] += 1;
        changes[until.max(after) + 1][kind] -= 1;
    };
    for step in 0..steps.len() {
        count(0, last_wait[step], step);
        count(1, step, first_waiter[step]);
    }
    for (from, to) in edges().filter_map(|(from, to)| Some((from?, to))) {
        count(2, from.max(last_wait[to]), to.min(first_waiter[from]));
    }
    let mut counts = [0; 3];
    let is_cut = |cut: &usize| {
        counts = std::array::from_fn(|kind| counts[kind] + changes[*cut][kind]);
        *cut > last_listener && counts[0] * counts[1] == counts[2]
    };
    (0..steps.len()).filter(is_cut).map(|cut| steps[cut]).collect()
}
