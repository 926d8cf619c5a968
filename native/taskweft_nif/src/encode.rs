//! The planner's types to terms. No atom is made from input.

use std::collections::HashMap;

use rustler::types::tuple::make_tuple;
use rustler::{Atom, Encoder, Env, NewBinary, NifStruct, Term};
use taskweft::{
    Cause, Cell, Content, Diagnostic, NodeKind, Result, Search, Severity, State, Symbol, Value, View,
};

rustler::atoms! {
    slice_spent, needs_file, no_plan, time_limit, memory_limit, invalid_document, invalid_argument, warning,
    float, nan, infinity, neg_infinity, root, task, goal, multigoal, action,
}

pub fn binary<'a>(env: Env<'a>, bytes: &[u8]) -> Term<'a> {
    NewBinary::from_slice(env, bytes).into()
}

pub fn ok<'a>(env: Env<'a>, term: impl Encoder) -> Term<'a> {
    make_tuple(env, &[crate::ok().to_term(env), term.encode(env)])
}

pub fn list<'a>(env: Env<'a>, items: impl DoubleEndedIterator<Item = Term<'a>>) -> Term<'a> {
    items.rfold(Term::list_new_empty(env), Term::list_prepend)
}

pub fn result<'a>(env: Env<'a>, result: Result<Term<'a>>) -> Term<'a> {
    result.unwrap_or_else(|error| {
        let (reason, faults) = match error.cause() {
            Cause::SliceSpent => return slice_spent().to_term(env),
            Cause::NeedsFile(path) => return (needs_file(), path).encode(env),
            Cause::NoPlan => (no_plan(), &[][..]),
            Cause::TimeBudget | Cause::Cancelled => (time_limit(), &[][..]),
            Cause::MemoryBudget => (memory_limit(), &[][..]),
            Cause::Argument(_) => (invalid_argument(), &[][..]),
            Cause::Document(faults) => (invalid_document(), &faults[..]),
            Cause::Evaluation(_) | Cause::Question { .. } => (invalid_document(), &[][..]),
        };
        (crate::error(), reason, error.to_string(), diagnostics(env, faults)).encode(env)
    })
}

#[derive(NifStruct)]
#[module = "Taskweft.Diagnostic"]
#[rustler(encode)]
struct Located {
    severity: Atom,
    message: String,
    help: Option<String>,
    file: Option<String>,
    pointer: Option<String>,
    line: Option<usize>,
    column: Option<usize>,
    excerpt: Option<String>,
}

pub fn diagnostics<'a>(env: Env<'a>, diagnostics: &[Diagnostic]) -> Term<'a> {
    let located = |Diagnostic { severity, message, help, file, pointer, position }: Diagnostic| {
        let (line, column) = position.as_ref().map(|at| (at.line, at.column)).unzip();
        let severity = if severity == Severity::Error { crate::error() } else { warning() };
        Located {
            severity,
            message,
            help,
            file,
            pointer,
            line,
            column,
            excerpt: position.map(|at| at.excerpt),
        }
        .encode(env)
    };
    list(env, diagnostics.iter().cloned().map(located))
}

/// Encodes the values of one state.
pub struct Values<'a, 's> {
    env: Env<'a>,
    state: &'s State<'s>,
    /// In a long answer each string is made once, and shared.
    strings: Option<HashMap<&'s str, Term<'a>>>,
}

impl<'a, 's> Values<'a, 's> {
    pub fn new(env: Env<'a>, state: &'s State<'s>, expected: usize) -> Self {
        Self { env, state, strings: (expected > 4096).then(HashMap::new) }
    }

    fn text(&mut self, text: &'s str) -> Term<'a> {
        let make = || binary(self.env, text.as_bytes());
        self.strings.as_mut().map_or_else(make, |strings| *strings.entry(text).or_insert_with(make))
    }

    pub fn symbol(&mut self, symbol: Symbol) -> Term<'a> {
        self.text(self.state.text(symbol))
    }

    pub fn value(&mut self, value: Value) -> Term<'a> {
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
            View::List(items) => self.values(items),
            View::Object(items) => {
                map(env, items.as_chunks().0.iter().map(|&[key, value]| (self.value(key), self.value(value))))
            }
        }
    }

    pub fn values(&mut self, values: &[Value]) -> Term<'a> {
        list(self.env, values.iter().map(|value| self.value(*value)))
    }

    pub fn call(&mut self, (name, args): (Symbol, &[Value])) -> Term<'a> {
        self.values(args).list_prepend(self.symbol(name))
    }

    /// All that is set under a cell, as nested maps.
    pub fn contents(&mut self, cell: Cell) -> Term<'a> {
        let (env, state) = (self.env, self.state);
        map(
            env,
            state.entries(cell).map(|(key, content)| match content {
                Content::Value(value) => (self.text(key), self.value(value)),
                Content::Keys(cell) => (self.text(key), self.contents(cell)),
            }),
        )
    }

    /// `[keys, value]` for each key that is set, and `[keys]` for each that is cleared.
    pub fn writes(&mut self, writes: &[(Cell, Value)]) -> Term<'a> {
        let env = self.env;
        list(
            env,
            writes.iter().map(|&(cell, value)| {
                let keys = list(env, self.state.path(cell).into_iter().map(|key| self.symbol(key)));
                let value = if value.is_branch() {
                    Some(Term::map_new(env))
                } else {
                    (!value.is_absent()).then(|| self.value(value))
                };
                list(env, value.into_iter()).list_prepend(keys)
            }),
        )
    }
}

fn map<'a>(env: Env<'a>, entries: impl Iterator<Item = (Term<'a>, Term<'a>)>) -> Term<'a> {
    let (keys, values): (Vec<_>, Vec<_>) = entries.unzip();
    Term::map_from_term_arrays(env, &keys, &values).unwrap_or_else(|_| Term::map_new(env))
}

pub fn steps<'a>(env: Env<'a>, search: &Search, steps: impl DoubleEndedIterator<Item = usize>) -> Term<'a> {
    let mut values = Values::new(env, &search.world.state, steps.size_hint().0);
    list(env, steps.map(|step| values.call(search.named_step(step))))
}

/// `{steps, trace, cost, optimal}` for the steps from `first` on.
pub fn plan<'a>(env: Env<'a>, search: &mut Search, first: usize) -> Result<Term<'a>> {
    search.admit_steps(first)?;
    let cost = search.cost_from(first);
    let cost = if cost == (cost as i64) as f64 { (cost as i64).encode(env) } else { cost.encode(env) };
    let (steps, trace) =
        (steps(env, search, first..search.step_count()), binary(env, &search.trace().to_bytes()));
    Ok(make_tuple(env, &[steps, trace, cost, search.is_optimal().encode(env)]))
}

/// `{start, duration, latest_start | nil, after, resources}` for each step, in milliseconds.
pub fn schedule<'a>(env: Env<'a>, search: &mut Search, first: usize) -> Result<Term<'a>> {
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
pub fn tree<'a>(env: Env<'a>, search: &mut Search, first: usize) -> Result<Term<'a>> {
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
