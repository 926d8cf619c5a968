//! The calls on a plan that Elixir holds as data. Each rebuilds the search that found it.

use crate::solving::{self, Wanted};
use rustler::{Atom, Binary, Encoder, Env, Term};
use taskweft::calls::Session;
use taskweft::json::Json;
use taskweft::{
    Cell, History, Millis, NodeKind, Observation, Picture, Progress, Repairing, Request, Result, Search,
    Trace,
};

use crate::decode::{Args, malformed};
use crate::encode::{list, ok};
use crate::job::Job;
use crate::values::{self, Values, asking};

rustler::atoms! {
    schedule_ = "schedule", tree_ = "tree", record, table, outline, gantt, mermaid, mermaid_gantt, json, ipc,
    root, task, goal, multigoal, action,
}

/// Reads `{steps, trace, observations, banned, newly_seen}`, and has `run` go on from the rebuilt plan.
fn recall<'a, T>(
    job: &mut Job<'a>,
    run: impl FnOnce(&mut Search, Vec<Observation>) -> Result<T>,
    reply: impl FnOnce(Session, T) -> Result<Term<'a>>,
) -> Result<Term<'a>> {
    let (mut stored, meter) = (Args::of(job.args.term()?)?, &mut job.meter);
    let (steps, trace) = (stored.tape("steps", meter)?, stored.take::<Binary>()?);
    meter.admit(trace.len())?;
    let (seen, banned, news) =
        (stored.tape("observed", meter)?, stored.tape("steps", meter)?, stored.tape("observed", meter)?);
    let (mut calls, mut history, mut newly_seen) = (Vec::new(), History::default(), Vec::new());
    let mut session = Session::open_with(job.start.clone(), job.ask(), job.meter.clone(), |request| {
        (calls, history.banned) = (request.steps(steps.root())?, request.steps(banned.root())?);
        (history.observations, newly_seen) =
            (observations(request, seen.root())?, observations(request, news.root())?);
        Ok(())
    })?;
    let result = session.with(|search| {
        job.inform(&mut search.world)?;
        search.recall(&Trace::from_bytes(&trace)?, calls, history)?;
        run(search, newly_seen)
    });
    match result {
        Ok(result) => reply(session, result),
        Err(error) => session.with(|search| asking(job.env, &search.world, Err(error))),
    }
}

pub fn repair<'a>(job: &mut Job<'a>) -> Result<Term<'a>> {
    let (env, ran, ahead) = (job.env, job.args.take()?, job.tape("finished")?);
    let ahead: Vec<_> = ahead.root().items().filter_map(Json::number).map(|step| step as usize).collect();
    let (progress, explains) = (Progress { ran, ahead: &ahead, banned: job.args.take()? }, job.args.take()?);
    recall(
        job,
        |search, mut news| Repairing::begin(search, &progress, news.pop().ok_or_else(malformed)?),
        |session, repairing| {
            solving::begin(env, session, Wanted::Repair { repairing: Box::new(repairing), explains })
        },
    )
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
            None => {
                search.world.state.afford_contents(0)?;
                Values::new(env, &search.world.state, 0).contents(Cell::ROOT)
            }
        })
    };
    recall(job, show, |_, shown| Ok(ok(env, shown)))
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
