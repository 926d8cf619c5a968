//! What Elixir can ask of a plan: its schedule, tree, record, final state and pictures.

use rustler::{Atom, Encoder, Env, Term};
use taskweft::{Cell, NodeKind, Picture, Result, Search};

use crate::encode::{list, ok, try_list};
use crate::job::Job;
use crate::values::{self, Values};

use crate::plans::recall;

rustler::atoms! {
    schedule_ = "schedule", tree_ = "tree", record, table, outline, gantt, mermaid, mermaid_gantt, json, ipc,
    root, task, goal, multigoal, action,
}

pub fn inspect<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (env, what, first): (_, Atom, usize) = (job.env, job.args.take()?, job.args.take()?);
    let optimal: Option<bool> = job.args.take()?;
    let pictures = [
        (table(), Picture::Table),
        (outline(), Picture::Tree),
        (gantt(), Picture::Gantt),
        (mermaid(), Picture::Mermaid),
        (mermaid_gantt(), Picture::MermaidGantt),
        (json(), Picture::Json),
        (ipc(), Picture::Ipc),
    ];
    let show = |search: &mut Search, _| {
        let first = first.min(search.step_count());
        Ok(match pictures.into_iter().find(|(name, _)| *name == what) {
            Some((_, picture)) => search.draw(picture, first, optimal)?.encode(env),
            None if what == schedule_() => schedule(env, search, first)?,
            None if what == tree_() => tree(env, search, first)?,
            None if what == record() => values::record(env, search),
            None => Values::new(env, &search.world.state, 0).contents(Cell::ROOT)?,
        })
    };
    recall(job, show, |_, shown| Ok(ok(env, shown)))
}

/// `{start, duration, latest_start | nil, after, resources}` for each step, in milliseconds.
fn schedule<'a>(env: Env<'a>, search: &mut Search, first: usize) -> Result<Term<'a>> {
    search.admit_steps(first)?;
    let (slots, origin) = (search.schedule()?, search.origin().0);
    let mut values = Values::new(env, &search.world.state, slots.len());
    try_list(
        env,
        slots.into_iter().skip(first).map(|slot| {
            let latest_start = slot.slack.as_ref().map(|slack| origin + slack.latest_start.0);
            let slack = slot.slack.unwrap_or_default();
            let after: Vec<_> =
                slack.after.iter().filter_map(|step| (*step as usize).checked_sub(first)).collect();
            search.world.state.meter.export(16 * (8 + after.len()))?;
            Ok((
                origin + slot.start.0,
                slot.duration.0,
                latest_start,
                after,
                values.values(&slack.resources)?,
            )
                .encode(env))
        }),
    )
}

/// `{kind, name, args, alternative, first_step, children}`, built from the leaves so that depth costs no stack.
fn tree<'a>(env: Env<'a>, search: &mut Search, first: usize) -> Result<Term<'a>> {
    let nodes = search.tree(first)?;
    let (mut terms, mut values) =
        (vec![crate::nil().to_term(env); nodes.len()], Values::new(env, &search.world.state, nodes.len()));
    for (id, node) in nodes.iter().enumerate().rev() {
        let kind = match node.kind {
            NodeKind::Root => root(),
            NodeKind::Task => task(),
            NodeKind::Goal => goal(),
            NodeKind::MultiGoal => multigoal(),
            NodeKind::Action => action(),
        };
        let name =
            node.name.map_or_else(|| Ok(search.label_of(node).encode(env)), |name| values.symbol(name))?;
        let children = list(env, node.children.iter().map(|child| terms[*child as usize]));
        terms[id] = (
            kind,
            name,
            values.values(search.args_of(node))?,
            search.alternative_of(node),
            node.first_step,
            children,
        )
            .encode(env);
    }
    Ok(terms[0])
}
