//! The calls on a plan that Elixir holds as data. Each rebuilds the search that found it.

use rustler::{Atom, Binary, Encoder, Env, Term};
use taskweft::json::Json;
use taskweft::{
    Cell, History, Millis, NodeKind, Observation, Picture, Progress, Request, Result, Search, Trace,
};

use crate::decode::{Args, malformed};
use crate::encode::{diagnostics, list, no_plan, ok};
use crate::job::Job;
use crate::values::{self, Values};

rustler::atoms! {
    schedule_ = "schedule", tree_ = "tree", record, table, outline, gantt, mermaid, mermaid_gantt, json, ipc,
    root, task, goal, multigoal, action,
}

/// Reads `{steps, trace, observations, banned, newly_seen}`, and has `run` go on from the rebuilt plan.
fn recall<'a>(
    job: &mut Job<'a>,
    run: impl FnOnce(&mut Search, Vec<Observation>) -> Result<Term<'a>>,
) -> Result<Term<'a>> {
    let (mut stored, meter) = (Args::of(job.args.term()?)?, &mut job.meter);
    let (steps, trace) = (stored.tape("steps", meter)?, stored.take::<Binary>()?);
    meter.admit(trace.len())?;
    let (seen, banned, newly_seen) =
        (stored.tape("observed", meter)?, stored.tape("steps", meter)?, stored.tape("observed", meter)?);
    let mut request = job.request();
    let (steps, banned) = (request.steps(steps.root())?, request.steps(banned.root())?);
    let (observations, newly_seen) =
        (observations(&mut request, seen.root())?, observations(&mut request, newly_seen.root())?);
    job.search(request, |search| {
        search.recall(&Trace::from_bytes(&trace)?, steps, History { observations, banned })?;
        run(search, newly_seen)
    })
}

/// Each is `[after_steps, state, removed, elapsed]`.
fn observations<'j>(request: &mut Request<'j, '_>, listed: Json<'j>) -> Result<Vec<Observation>> {
    let read = |seen: Json<'j>| {
        let [after_steps, state, removed, elapsed] =
            seen.items().collect::<Vec<_>>().try_into().map_err(|_| malformed())?;
        let number = |json: Json| json.number().ok_or_else(malformed);
        let (after_steps, elapsed) = (number(after_steps)? as u32, Millis(number(elapsed)? as i64));
        Observation::read(request, after_steps, state, removed, elapsed)
    };
    listed.items().map(read).collect()
}

/// `{:ok, {plan, strategy, repeats}}`, or `{:no_plan, reasons}`.
pub fn repair<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (env, ran, ahead) = (job.env, job.args.take()?, job.tape("finished")?);
    let ahead: Vec<_> = ahead.root().items().filter_map(Json::number).map(|step| step as usize).collect();
    let (banned, explains): (_, bool) = (job.args.take()?, job.args.take()?);
    recall(job, |search, mut newly_seen| {
        let seen = newly_seen.pop().ok_or_else(malformed)?;
        let repair = search.repair(&Progress { ran, ahead: &ahead, banned }, seen)?;
        let Some(strategy) = repair.strategy else {
            let reasons = if explains { search.why_no_plan()? } else { Vec::new() };
            return Ok((no_plan(), diagnostics(env, &reasons)).encode(env));
        };
        let plan = values::plan(env, search, repair.finished)?;
        Ok(ok(env, (plan, strategy.name(), values::steps(env, search, repair.repeats.into_iter()))))
    })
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
    recall(job, |search, _| {
        let first = first.min(search.step_count());
        let shown = match pictures.into_iter().find(|(name, _)| *name == what) {
            Some((_, picture)) => search.draw(picture, first, optimal)?.encode(env),
            None if what == schedule_() => schedule(env, search, first)?,
            None if what == tree_() => tree(env, search, first)?,
            None if what == record() => values::record(env, search),
            None => {
                search.world.state.afford_contents(0)?;
                Values::new(env, &search.world.state, 0).contents(Cell::ROOT)
            }
        };
        Ok(ok(env, shown))
    })
}

/// `{start, duration, latest_start | nil, after, resources}` for each step, in milliseconds.
fn schedule<'a>(env: Env<'a>, search: &mut Search, first: usize) -> Result<Term<'a>> {
    search.admit_steps(first)?;
    let (slots, origin) = (search.schedule()?, search.origin().0);
    let mut values = Values::new(env, &search.world.state, slots.len());
    Ok(list(
        env,
        slots.into_iter().skip(first).map(|slot| {
            let latest_start = slot.slack.as_ref().map(|slack| origin + slack.latest_start.0);
            let slack = slot.slack.unwrap_or_default();
            let after: Vec<_> =
                slack.after.iter().filter_map(|step| (*step as usize).checked_sub(first)).collect();
            (origin + slot.start.0, slot.duration.0, latest_start, after, values.values(&slack.resources))
                .encode(env)
        }),
    ))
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
        let name = node.name.map_or_else(|| search.label_of(node).encode(env), |name| values.symbol(name));
        let children = list(env, node.children.iter().map(|child| terms[*child as usize]));
        terms[id] = (
            kind,
            name,
            values.values(search.args_of(node)),
            search.alternative_of(node),
            node.first_step,
            children,
        )
            .encode(env);
    }
    Ok(terms[0])
}
