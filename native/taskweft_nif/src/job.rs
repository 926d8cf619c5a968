//! A call on a compiled domain, and what it asks.

use rustler::{Atom, Env, Term};
use taskweft::calls::Start;
use taskweft::json::Tape;
use taskweft::{Ask, Clock, Meter, Objective, Request, Result, World};

use crate::decode::Args;
use crate::domains::{self, stale};

rustler::atoms! { cost }

/// `{:asked, tasks, state, nil, answers, minimize, seed, fast, origin, reference_date, added}`.
/// Stored plans hold this tuple, and those of release 0.4.0 lack its last element.
struct Asked<'a> {
    added: Option<Tape<'a>>,
    tasks: Option<Tape<'a>>,
    state: Option<Tape<'a>>,

    answers: Option<Tape<'a>>,
    minimize: Option<Atom>,
    seed: u64,
    fast: bool,
    clock: Clock,
}

impl<'a> Asked<'a> {
    fn decode(term: Term<'a>, meter: &Meter) -> Result<Self> {
        let mut args = Args::of(term)?;
        let _tag = args.term()?;
        Ok(Self {
            tasks: args.optional_tape("tasks", meter)?,
            state: args.optional_tape("state", meter)?,
            answers: args.term().and_then(|_unused| args.optional_tape("answers", meter))?,
            minimize: Some(args.take()?).filter(|name| *name != crate::nil()),
            seed: args.take()?,
            fast: args.take()?,
            clock: args.clock(meter)?,
            added: if args.is_empty() { None } else { args.optional_tape("add_tasks", meter)? },
        })
    }
}

pub struct Job<'a> {
    pub env: Env<'a>,
    pub start: &'a Start,
    /// None asks for the document's own tasks, in its own state.
    asked: Option<Asked<'a>>,
    /// Those that follow the handle and what is asked.
    pub args: Args<'a>,
    pub meter: Meter,
}

impl<'a> Job<'a> {
    #[inline]
    pub fn run(
        env: Env<'a>,
        mut args: Args<'a>,
        meter: Meter,
        operation: fn(&mut Self) -> Result<Term<'a>>,
    ) -> Result<Term<'a>> {
        let Some(start) = domains::start(args.term()?) else { return Ok(stale().to_term(env)) };
        let asked = Some(args.term()?).filter(|asked| crate::nil() != *asked);
        let asked = asked.map(|asked| Asked::decode(asked, &meter)).transpose()?;
        let mut job = Self { env, start, asked, args, meter };
        operation(&mut job).map_err(|error| start.domain.locate(error, &job.meter))
    }

    pub fn ask(&self) -> Ask<'_> {
        self.asked.as_ref().map_or_else(Ask::default, |asked| Ask {
            tasks: asked.tasks.as_ref().map(Tape::root),
            added: asked.added.as_ref().map(Tape::root),
            state: asked.state.as_ref().map(Tape::root),
            writes: None,
            minimize: asked
                .minimize
                .map(|name| if name == cost() { Objective::Cost } else { Objective::Makespan }),
            seed: asked.seed,
            fast: asked.fast,
            clock: asked.clock,
        })
    }

    pub fn tape(&mut self, what: &str) -> Result<Tape<'a>> {
        self.args.tape(what, &self.meter)
    }

    pub fn request<'j>(&self) -> Request<'j, 'a> {
        self.start.request(self.meter.clone())
    }

    /// Tells the world what predicates have said before.
    pub fn inform(&self, world: &mut World) -> Result<()> {
        let answers = self.asked.iter().flat_map(|asked| &asked.answers);
        answers.flat_map(|answers| answers.root().items()).try_for_each(|answer| world.answer(answer))
    }
}
