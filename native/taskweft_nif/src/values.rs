//! Values, states, steps and questions to terms. Each term is charged to the call before it is made.

use rustler::{Encoder, Env, NifMap, Term};
use taskweft::{
    Cell, Content, Error, Quality, Question, Result, Search, Solution, State, Suspension, Symbol, Value,
    View, World, cost_value,
};

use crate::encode::{binary, list, try_list};

rustler::atoms! { float, nan, infinity, neg_infinity, question_ = "question" }

/// Encodes the values of one state.
pub struct Values<'a, 's> {
    env: Env<'a>,
    state: &'s State<'s>,
    /// The last string that fell on each place. Names come again and again, and one term serves for all.
    recent: Vec<Option<(&'s str, Term<'a>)>>,
}

impl<'a, 's> Values<'a, 's> {
    pub fn new(env: Env<'a>, state: &'s State<'s>, expected: usize) -> Self {
        Self { env, state, recent: vec![None; if expected > 8 { expected.min(509) } else { 0 }] }
    }

    /// Parts that are shared count each time, since a term that is sent to a process is copied apart.
    #[inline]
    pub fn value(&mut self, value: Value) -> Result<Term<'a>> {
        self.state.meter.export(self.state.weight(value)).map(|()| self.paid_for(value))
    }

    pub fn symbol(&mut self, symbol: Symbol) -> Result<Term<'a>> {
        self.value(symbol.into())
    }

    pub fn values(&mut self, values: &[Value]) -> Result<Term<'a>> {
        try_list(self.env, values.iter().map(|value| self.value(*value)))
    }

    pub fn call(&mut self, (name, args): (Symbol, &[Value])) -> Result<Term<'a>> {
        Ok(self.values(args)?.list_prepend(self.symbol(name)?))
    }

    /// All that is set under a cell, as nested maps.
    pub fn contents(&mut self, cell: Cell) -> Result<Term<'a>> {
        let mut entries = Vec::new();
        for (key, content) in self.state.entries(cell) {
            let content = match content {
                Content::Value(value) => self.value(value)?,
                Content::Keys(cell) => self.contents(cell)?,
            };
            entries.push((self.value(key)?, content));
        }
        Ok(map(self.env, entries.into_iter()))
    }

    fn paid_for(&mut self, value: Value) -> Term<'a> {
        let env = self.env;
        match self.state.view(value) {
            View::Text(text) => self.text(text),
            View::Null => crate::nil().to_term(env),
            View::Bool(bool) => bool.encode(env),
            View::Int(int) => int.encode(env),
            View::Float(number) if number.is_finite() => number.encode(env),
            View::Float(number) if number.is_nan() => (float(), nan()).encode(env),
            View::Float(number) => {
                (float(), if number > 0.0 { infinity() } else { neg_infinity() }).encode(env)
            }
            View::List(items) => list(env, items.iter().map(|item| self.paid_for(*item))),
            View::Object(items) => map(
                env,
                items.as_chunks().0.iter().map(|&[key, value]| (self.paid_for(key), self.paid_for(value))),
            ),
        }
    }

    #[inline]
    fn text(&mut self, text: &'s str) -> Term<'a> {
        let place = (text.as_ptr().addr() as u32).checked_rem(self.recent.len() as u32);
        match place.map(|place| &mut self.recent[place as usize]) {
            Some(Some((known, term))) if std::ptr::eq(*known, text) => *term,
            Some(recent) => recent.insert((text, binary(self.env, text.as_bytes()))).1,
            None => binary(self.env, text.as_bytes()),
        }
    }
}

fn map<'a>(env: Env<'a>, entries: impl Iterator<Item = (Term<'a>, Term<'a>)>) -> Term<'a> {
    let (keys, values): (Vec<_>, Vec<_>) = entries.unzip();
    Term::map_from_term_arrays(env, &keys, &values).unwrap_or_else(|_| Term::map_new(env))
}

pub fn steps<'a>(
    env: Env<'a>,
    solution: &Solution,
    places: impl DoubleEndedIterator<Item = usize>,
) -> Result<Term<'a>> {
    let mut values = Values::new(env, &solution.world.state, places.size_hint().0);
    try_list(env, places.map(|place| values.call(solution.named_step(place))))
}

/// `{optimal, bound}`, or nil if nothing is minimised.
pub fn quality<'a>(env: Env<'a>, search: &Search) -> Term<'a> {
    let number = |bound: f64| match search.found().world.state.view(cost_value(bound)) {
        View::Int(whole) => whole.encode(env),
        _ => bound.encode(env),
    };
    search.quality().map(|Quality { is_optimal, bound }| (is_optimal, bound.map(number))).encode(env)
}

/// `{steps, trace, cost, quality, value}`, where the value is that of what is minimised.
pub fn plan<'a>(env: Env<'a>, search: &Search) -> Result<Term<'a>> {
    let solution = search.found();
    solution.admit_steps()?;
    let cost = Values::new(env, &solution.world.state, 0).value(solution.cost())?;
    let (steps, trace) =
        (steps(env, solution, 0..solution.step_count())?, binary(env, &search.trace()?.to_bytes()));
    Ok((steps, trace, cost, quality(env, search), solution.value()).encode(env))
}

#[derive(NifMap)]
#[rustler(encode)]
pub struct Repaired<'a> {
    found: Term<'a>,
    strategy: Term<'a>,
    repeats: Term<'a>,
    finished: Term<'a>,
    banned: Term<'a>,
}

pub fn repaired<'a>(env: Env<'a>, search: &mut Search) -> Result<Repaired<'a>> {
    let ((strategy, repeats), solution) = (search.outcome(), search.found());
    let mut values = Values::new(env, &solution.world.state, solution.step_count());
    let [finished, banned] =
        search.history().map(|calls| try_list(env, calls.into_iter().map(|call| values.call(call))));
    let (found, repeats) = (plan(env, search)?, steps(env, solution, repeats.into_iter())?);
    Ok(Repaired {
        found,
        strategy: strategy.name().encode(env),
        repeats,
        finished: finished?,
        banned: banned?,
    })
}

pub fn record<'a>(env: Env<'a>, solution: &Solution) -> Term<'a> {
    list(env, solution.traversal_record().map(|alternative| alternative.encode(env)))
}

/// `{name, args, epoch}` for each question that is to be answered, if the error is a predicate's. The first has
/// stopped the call, and any others are likely to come after it.
pub fn questions<'a>(env: Env<'a>, world: &World, error: &Error) -> Result<Option<Term<'a>>> {
    let Some(Suspension::Question { .. }) = error.suspension() else { return Ok(None) };
    let mut values = Values::new(env, &world.state, world.asked_later().len());
    let question = |Question { name, args, epoch }: &Question| {
        let args = try_list(env, args.iter().map(|arg| values.value(*arg)))?;
        Ok((values.value((*name).into())?, args, epoch).encode(env))
    };
    try_list(env, world.asked_later().iter().chain(world.asked()).map(question)).map(Some)
}

/// For a call that cannot pause, and so starts again once it has the answers.
pub fn asking<'a>(env: Env<'a>, world: &World, result: Result<Term<'a>>) -> Result<Term<'a>> {
    result.or_else(|error| {
        questions(env, world, &error)?.map(|all| (question_(), all, crate::nil()).encode(env)).ok_or(error)
    })
}
