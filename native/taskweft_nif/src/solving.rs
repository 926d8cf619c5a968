//! The calls that take a compiled domain and terms.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustler::{Atom, Binary, Encoder, Env, ResourceArc, Term};
use taskweft::calls::{self, Board};
use taskweft::json::{Json, Tape};
use taskweft::{
    Ask, Call, Cause, Cell, Clock, Domain, Error, History, Meter, Millis, Objective, Observation, Parted,
    Picture, Problem, Request, Result, Search, Status, Trace, World,
};

use crate::decode::{Args, malformed};
use crate::encode::{self, Values, list, ok};
use crate::resources::{self, OwnedSearch, Pending, stale};

rustler::atoms! {
    paused, exhausted, question, cost, schedule, tree, record, state, table, outline, gantt, mermaid, mermaid_gantt, json, ipc,
    get, put, begin, finish, snapshot, settle,
}

/// `{:asked, tasks, state, writes, answers, minimize, seed, fast, origin, reference_date}`, or nil for the document's own.
#[derive(Default)]
struct Asked<'a> {
    tapes: [Option<Tape<'a>>; 4],
    minimize: Option<Objective>,
    seed: u64,
    fast: bool,
    clock: Clock,
}

impl<'a> Asked<'a> {
    fn decode(term: Term<'a>, meter: &mut Meter) -> Result<Self> {
        if crate::nil() == term {
            return Ok(Self::default());
        }
        let mut args = Args::of(term)?;
        let _tag = args.term()?;
        let mut tape = |name| args.optional_tape(name, meter);
        let tapes = [tape("tasks")?, tape("state")?, tape("blackboard")?, tape("answers")?];
        let minimize = Some(args.take::<Atom>()?)
            .filter(|name| *name != crate::nil())
            .map(|name| if name == cost() { Objective::Cost } else { Objective::Makespan });
        Ok(Self {
            tapes,
            minimize,
            seed: args.take()?,
            fast: args.take()?,
            clock: crate::text_calls::clock(&mut args, meter)?,
        })
    }

    fn ask(&self) -> Ask<'_> {
        let [tasks, state, writes, _] = self.tapes.each_ref().map(|tape| tape.as_ref().map(Tape::root));
        Ask {
            tasks,
            state,
            writes,
            minimize: self.minimize,
            seed: self.seed,
            fast: self.fast,
            clock: self.clock,
        }
    }

    /// Tells the world what predicates have said before.
    fn inform(&self, world: &mut World) -> Result<()> {
        self.tapes[3]
            .iter()
            .flat_map(|answers| answers.root().items())
            .try_for_each(|answer| world.answer(answer))
    }
}

/// A call on a domain, with what it asks.
struct Job<'a> {
    env: Env<'a>,
    domain: &'a Arc<Domain>,
    asked: Asked<'a>,
    args: Args<'a>,
    meter: Meter,
}

fn job<'a>(
    env: Env<'a>,
    mut args: Args<'a>,
    mut meter: Meter,
    run: impl FnOnce(&mut Job<'a>) -> Result<Term<'a>>,
) -> Result<Term<'a>> {
    let Some(domain) = resources::domain(args.term()?) else { return Ok(stale().to_term(env)) };
    let asked = Asked::decode(args.term()?, &mut meter)?;
    let mut job = Job { env, domain, asked, args, meter };
    run(&mut job).map_err(|error| domain.locate(error, &job.meter))
}

/// Hands a predicate's question to Elixir, which answers it and calls again.
fn asking<'a>(
    env: Env<'a>,
    world: &World,
    result: Result<Term<'a>>,
    pending: impl Encoder,
) -> Result<Term<'a>> {
    match result.as_ref().map_err(Error::cause) {
        Err(Cause::Question { name, args, epoch, .. }) => {
            Ok((question(), name, Values::new(env, &world.state, 0).values(args), epoch, pending).encode(env))
        }
        _ => result,
    }
}

impl<'a> Job<'a> {
    fn search(
        &self,
        request: Request<'_, 'a>,
        run: impl FnOnce(&mut Search) -> Result<Term<'a>>,
    ) -> Result<Term<'a>> {
        let (problem, state) = Problem::read(self.domain, self.asked.ask(), request.renew())?;
        let mut search = Search::new(self.domain, &problem, state)?;
        self.asked.inform(&mut search.world)?;
        let result = run(&mut search);
        asking(self.env, &search.world, result, crate::nil())
    }

    fn request<'j>(&self) -> Request<'j, 'a> {
        Request::new(self.domain, self.meter.clone())
    }

    /// Reads `{steps, trace, observations, banned}`, and has `run` go on from the rebuilt plan.
    fn recall(
        &mut self,
        run: impl FnOnce(&mut Search, Vec<Observation>) -> Result<Term<'a>>,
    ) -> Result<Term<'a>> {
        let (mut stored, meter) = (Args::of(self.args.term()?)?, &mut self.meter);
        let (steps, trace) = (stored.tape("steps", meter)?, stored.take::<Binary>()?);
        meter.admit(trace.len())?;
        let (seen, banned, newly_seen) =
            (stored.tape("observed", meter)?, stored.tape("steps", meter)?, stored.tape("observed", meter)?);
        let mut request = self.request();
        let (steps, banned) = (request.steps(steps.root())?, request.steps(banned.root())?);
        let (observations, newly_seen) =
            (observations(&mut request, seen.root())?, observations(&mut request, newly_seen.root())?);
        self.search(request, |search| {
            search.recall(&Trace::from_bytes(&trace)?, steps, History { observations, banned })?;
            run(search, newly_seen)
        })
    }

    fn with_world(&self, run: impl FnOnce(&Problem, &mut World<'a>) -> Result<Term<'a>>) -> Result<Term<'a>> {
        let (problem, mut world) = Problem::open(self.domain, self.asked.ask(), self.request())?;
        self.asked.inform(&mut world)?;
        let result = run(&problem, &mut world);
        asking(self.env, &world, result, crate::nil())
    }

    fn calls(&self, world: &mut World, calls: &[Call]) -> Result<Term<'a>> {
        world.state.spend(8 * calls.len())?;
        let mut values = Values::new(self.env, &world.state, calls.len());
        Ok(list(self.env, calls.iter().map(|call| values.call((self.domain.action_name(call), &call.args)))))
    }
}

/// Each is `[after_steps, state, removed, elapsed]`.
fn observations<'j>(request: &mut Request<'j, '_>, listed: Json<'j>) -> Result<Vec<Observation>> {
    let read = |seen: Json<'j>| {
        let [after_steps, state, removed, elapsed] =
            seen.items().collect::<Vec<_>>().try_into().map_err(|_| malformed())?;
        let number = |json: Json| json.number().ok_or_else(malformed);
        Observation::read(
            request,
            number(after_steps)? as u32,
            state,
            removed,
            Millis(number(elapsed)? as i64),
        )
    };
    listed.items().map(read).collect()
}

/// `{:ok, plan}`, or for a sliced search `{:ok, steps, record, used}`, `{:exhausted, used}` or `{:paused, pending, used}`.
fn outcome<'a>(env: Env<'a>, search: &mut Search, status: Status, used: Option<u64>) -> Result<Term<'a>> {
    match (status, used) {
        (Status::Found, None) => Ok(ok(env, encode::plan(env, search, 0)?)),
        (Status::Found, Some(used)) => {
            search.admit_steps(0)?;
            let record: Vec<_> = search.traversal_record().collect();
            Ok((crate::ok(), encode::steps(env, search, 0..search.step_count()), record, used).encode(env))
        }
        (_, None) => Err(Cause::NoPlan.into()),
        (_, Some(used)) => Ok((exhausted(), used).encode(env)),
    }
}

/// Most searches end in their first call and need no resource, so one is made only for those that do not.
pub fn solve<'a>(env: Env<'a>, args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    job(env, args, meter, |job| {
        let (allowed, mut goes_on): (Option<u64>, _) = (job.args.take()?, false);
        let first_try = job.search(job.request(), |search| {
            let status = search.run(allowed.unwrap_or(u64::MAX));
            goes_on = status.as_ref().map_or_else(
                |error| matches!(error.cause(), Cause::Question { .. }),
                |status| *status == Status::Paused,
            );
            outcome(env, search, status?, allowed.map(|_| search.decompositions()))
        });
        if !goes_on {
            return first_try;
        }
        let (problem, state) = Problem::read(job.domain, job.asked.ask(), job.request())?;
        let state = Parted::new(state);
        let search = OwnedSearch::try_new((job.domain.clone(), problem), |(domain, problem)| {
            Search::new(domain, problem, state.rejoin(domain))
        })?;
        let pending = ResourceArc::new(Pending(Mutex::new(Some((search, Duration::ZERO)))));
        go_on(env, &pending, allowed, None, job.meter.clone())
    })
}

pub fn resume<'a>(env: Env<'a>, mut args: Args<'a>, mut meter: Meter) -> Result<Term<'a>> {
    let Ok(pending) = args.take::<ResourceArc<Pending>>() else { return Ok(stale().to_term(env)) };
    let (allowed, answer) = (args.take()?, args.optional_tape("answer", &mut meter)?);
    go_on(env, &pending, allowed, answer.as_ref().map(Tape::root), meter)
}

fn go_on<'a>(
    env: Env<'a>,
    pending: &ResourceArc<Pending>,
    allowed: Option<u64>,
    answer: Option<Json>,
    meter: Meter,
) -> Result<Term<'a>> {
    // Another process may hold a copy of the runner, and must not be waited for.
    let Some(mut slot) = pending.0.try_lock().ok().filter(|slot| slot.is_some()) else {
        return Ok(stale().to_term(env));
    };
    let Some((owned, spent)) = slot.as_mut() else { return Err(malformed()) };
    let (result, goes_on) = owned.with_dependent_mut(|(domain, _), search| {
        search.world.state.meter.continue_as(meter.clone(), *spent);
        let before = search.decompositions();
        let status = answer
            .map_or(Ok(()), |answer| search.world.answer(answer))
            .and_then(|()| search.run(allowed.unwrap_or(u64::MAX)));
        let used = search.decompositions() - before;
        let is_paused = matches!(status, Ok(Status::Paused));
        let result = match status {
            Ok(Status::Paused) => Ok((paused(), pending, used).encode(env)),
            status => status.and_then(|status| outcome(env, search, status, allowed.map(|_| used))),
        };
        let is_asking = result.as_ref().is_err_and(|error| matches!(error.cause(), Cause::Question { .. }));
        let result =
            asking(env, &search.world, result, (pending, used)).map_err(|error| domain.locate(error, &meter));
        let is_cut_short = result.as_ref().is_err_and(|error| matches!(error.cause(), Cause::SliceSpent));
        (result, is_paused || is_asking || is_cut_short)
    });
    *spent += meter.elapsed();
    slot.take_if(|_| !goes_on);
    result
}

pub fn inspect<'a>(env: Env<'a>, args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    job(env, args, meter, |job| {
        let (what, first): (Atom, usize) = (job.args.take()?, job.args.take()?);
        let pictures = [
            (table(), Picture::Table),
            (outline(), Picture::Tree),
            (gantt(), Picture::Gantt),
            (mermaid(), Picture::Mermaid),
        ];
        let pictures = pictures.into_iter().chain([
            (mermaid_gantt(), Picture::MermaidGantt),
            (json(), Picture::Json),
            (ipc(), Picture::Ipc),
        ]);
        let optimal: Option<bool> = job.args.take()?;
        job.recall(|search, _| {
            let first = first.min(search.step_count());
            let shown = match pictures.clone().find(|(name, _)| *name == what) {
                Some((_, picture)) => search.draw(picture, first, optimal)?.encode(env),
                None if what == schedule() => encode::schedule(env, search, first)?,
                None if what == tree() => encode::tree(env, search, first)?,
                None if what == record() => search.traversal_record().collect::<Vec<_>>().encode(env),
                None => {
                    search.world.state.afford_contents(0)?;
                    Values::new(env, &search.world.state, 0).contents(Cell::ROOT)
                }
            };
            Ok(ok(env, shown))
        })
    })
}

/// `{:ok, {plan, strategy, repeats}}`
pub fn repair<'a>(env: Env<'a>, args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    job(env, args, meter, |job| {
        let (finished, bans_next): (usize, bool) = (job.args.take()?, job.args.take()?);
        job.recall(|search, newly_seen| {
            let seen = newly_seen
                .into_iter()
                .next()
                .filter(|_| finished <= search.step_count())
                .ok_or_else(malformed)?;
            let repair = search.repair(finished, bans_next, seen)?;
            let strategy = repair.strategy.ok_or(Cause::NoPlan)?;
            Ok(ok(
                env,
                (
                    encode::plan(env, search, finished)?,
                    strategy.name(),
                    encode::steps(env, search, repair.repeats.into_iter()),
                ),
            ))
        })
    })
}

pub fn explain<'a>(env: Env<'a>, args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    job(env, args, meter, |job| {
        job.search(job.request(), |search| {
            let has_plan = search.run(u64::MAX)? == Status::Found;
            Ok(ok(env, encode::diagnostics(env, &if has_plan { Vec::new() } else { search.why_no_plan()? })))
        })
    })
}

pub fn applicable<'a>(env: Env<'a>, args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    job(env, args, meter, |job| {
        job.with_world(|_, world| {
            calls::applicable(job.domain, world).and_then(|calls| Ok(ok(env, job.calls(world, &calls)?)))
        })
    })
}

/// `{:ok, {steps | nil, proved, states}}`
pub fn dead_ends<'a>(env: Env<'a>, args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    job(env, args, meter, |job| {
        job.with_world(|problem, world| {
            let found = calls::dead_ends(job.domain, problem, world)?;
            Ok(ok(
                env,
                (
                    found.steps.map(|steps| job.calls(world, &steps)).transpose()?,
                    found.is_proved,
                    found.states,
                ),
            ))
        })
    })
}

/// One operation on an agent's blackboard. Those that change it give `{:ok, {writes, result}}`.
pub fn board<'a>(env: Env<'a>, args: Args<'a>, meter: Meter) -> Result<Term<'a>> {
    job(env, args, meter, |job| {
        let (operation, argument): (Atom, _) = (job.args.take()?, job.args.tape("value", &mut job.meter)?);
        let (domain, ask, argument, meter) =
            (job.domain, job.asked.ask(), argument.root(), job.meter.clone());
        let changed = |board: &mut Board, result: Term<'a>| {
            let writes = board.writes()?;
            Ok(ok(env, (Values::new(env, &board.world.state, 0).writes(&writes), result)))
        };
        if operation == get() {
            let (mut board, value) = Board::get(domain, ask, argument, meter)?;
            board.world.state.spend(board.world.state.weight(value) / 2)?;
            return Ok(ok(env, Values::new(env, &board.world.state, 0).value(value)));
        } else if operation == put() {
            return Board::put(domain, ask, argument, meter)
                .and_then(|(mut board, has_changed)| changed(&mut board, has_changed.encode(env)));
        } else if operation == settle() {
            return Board::new(domain, ask, meter)
                .and_then(|mut board| changed(&mut board, crate::nil().encode(env)));
        } else if operation == snapshot() {
            let mut board = Board::new(domain, ask, meter)?;
            board.world.state.afford_contents(0)?;
            return Ok(ok(
                env,
                Values::new(env, &board.world.state, 0).writes(&board.world.state.snapshot()),
            ));
        }
        let (index, bound) = (job.args.take()?, job.args.tape("value", &mut job.meter)?);
        let (mut board, calls) = Board::at_step(domain, ask, argument, index, meter)?;
        let call = calls.first().ok_or_else(malformed)?;
        job.asked.inform(&mut board.world)?;
        let bound = if operation == begin() {
            board.begin(call)
        } else {
            board.finish(call, bound.root()).map(|()| None)
        };
        let bound = bound.map(|bound| {
            bound.map(|bound| Values::new(env, &board.world.state, 0).values(&bound)).encode(env)
        });
        let result = bound.and_then(|bound| changed(&mut board, bound));
        asking(env, &board.world, result, crate::nil())
    })
}
