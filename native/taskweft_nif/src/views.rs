//! What Elixir can ask of a plan: its schedule, tree, record, final state, history and pictures.

use std::sync::Arc;

use rustler::{Atom, Encoder, Env, NifMap, Term};
use taskweft::{Cell, NodeKind, Picture, Quality, Result, Search, Solution};

use crate::encode::{binary, list, ok, try_list};
use crate::job::Job;
use crate::plans::recall;
use crate::values::{self, Values};

rustler::atoms! {
    schedule_ = "schedule", tree_ = "tree", record, history, whole,
    table, outline, gantt, mermaid, mermaid_gantt, xstate, json, html, ipc,
    root, task, goal, multigoal, action,
}

pub fn inspect<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (env, what, (optimal, bound)): (_, Atom, (Option<bool>, _)) =
        (job.env, job.args.take()?, job.args.take()?);
    let quality = optimal.map(|is_optimal| Quality { is_optimal, bound });
    let pictures = [
        (table(), Picture::Table),
        (outline(), Picture::Tree),
        (gantt(), Picture::Gantt),
        (mermaid(), Picture::Mermaid),
        (mermaid_gantt(), Picture::MermaidGantt),
        (xstate(), Picture::Statechart),
        (json(), Picture::Json),
        (html(), Picture::Html),
        (ipc(), Picture::Ipc),
    ];
    let show = |search: &mut Search, _| {
        if what == whole() {
            return Ok(values::repaired(env, search)?.encode(env));
        }
        let solution = search.found();
        Ok(match pictures.into_iter().find(|(name, _)| *name == what) {
            Some((_, picture)) => taskweft::draw(solution, picture, quality)?.encode(env),
            None if what == schedule_() => (schedule(env, solution)?, solution.unix_zero()).encode(env),
            None if what == tree_() => tree(env, solution)?,
            None if what == record() => values::record(env, solution),
            None if what == history() => binary(env, &search.record()?),
            None => Values::new(env, &solution.world.state, 0).contents(Cell::ROOT)?,
        })
    };
    recall(job, None, show, |_, shown| Ok(ok(env, shown)))
}

/// `Taskweft.Plan.slot`
#[derive(NifMap)]
#[rustler(encode)]
struct Slot<'a> {
    step: Term<'a>,
    start: i64,
    end: i64,
    duration: i64,
    latest_start: Option<i64>,
    after: Term<'a>,
    resources: Term<'a>,
}

fn schedule<'a>(env: Env<'a>, solution: &Solution) -> Result<Term<'a>> {
    solution.admit_steps()?;
    let (slots, origin) = (solution.schedule()?, solution.origin().0);
    let mut values = Values::new(env, &solution.world.state, slots.len());
    let mut after = (Arc::default(), Term::list_new_empty(env));
    let encode = |(place, slot): (usize, taskweft::Slot)| {
        let (start, end, duration) = (origin + slot.start.0, origin + slot.end().0, slot.duration.0);
        let (latest_start, slack) =
            (slot.slack.as_ref().map(|slack| origin + slack.latest_start.0), slot.slack.unwrap_or_default());
        solution.world.state.meter.export(16 * (12 + slack.after.len()))?;
        let (step, resources) = (
            values.call(solution.named_step(place))?,
            try_list(env, slack.resources.iter().map(|name| values.symbol(*name)))?,
        );
        if !Arc::ptr_eq(&after.0, &slack.after) {
            after = (slack.after.clone(), slack.after[..].encode(env));
        }
        Ok(Slot { step, start, end, duration, latest_start, after: after.1, resources }.encode(env))
    };
    try_list(env, slots.into_iter().enumerate().map(encode))
}

/// `Taskweft.Plan.tree`
#[derive(NifMap)]
#[rustler(encode)]
struct Tree<'a> {
    kind: Atom,
    name: Term<'a>,
    args: Term<'a>,
    alternative: Option<String>,
    first_step: usize,
    children: Term<'a>,
}

/// It is built from the leaves, so that depth costs no stack.
fn tree<'a>(env: Env<'a>, solution: &Solution) -> Result<Term<'a>> {
    let nodes = taskweft::tree(solution)?;
    let (mut terms, mut values) =
        (vec![crate::nil().to_term(env); nodes.len()], Values::new(env, &solution.world.state, nodes.len()));
    for (id, node) in nodes.iter().enumerate().rev() {
        let kind = match node.kind {
            NodeKind::Root => root(),
            NodeKind::Task => task(),
            NodeKind::Goal => goal(),
            NodeKind::MultiGoal => multigoal(),
            NodeKind::Action => action(),
        };
        let name =
            node.name.map_or_else(|| Ok(node.label(solution).encode(env)), |name| values.symbol(name))?;
        let (args, children) =
            (values.values(node.args(solution))?, list(env, node.children.iter().map(|child| terms[*child])));
        terms[id] = Tree {
            kind,
            name,
            args,
            alternative: node.alternative_name(solution),
            first_step: node.first_step,
            children,
        }
        .encode(env);
    }
    Ok(terms[0])
}
