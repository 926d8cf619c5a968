//! What a finished search has to show: its steps, schedule and tree, as data, JSON and pictures.

mod answer;
mod gantt;
mod mermaid;
mod pictures;
mod tree;

pub(crate) use answer::Writer;
pub use pictures::Picture;
pub use tree::{NodeKind, TreeNode};

use crate::diagnostics::{Diagnostic, Finding, printable};
use crate::error::{Error, Result};
use crate::model::{Binding, Form, Symbol, Target, Value};
use crate::schedule::{Millis, Slot};
use crate::search::{Reason, Search, Work};
use crate::state::State;

/// A goal's binding as a pointer; a relation stands in the variable's place.
pub(crate) fn binding_path(state: &State, binding: &Binding, keys: &[Value]) -> String {
    let keys = keys.iter().filter_map(|key| key.symbol());
    crate::json::pointer([binding_name(state, binding)].into_iter().chain(keys).map(|key| state.text(key)))
}

fn binding_name(state: &State, binding: &Binding) -> Symbol {
    match binding.target {
        Target::Variable { cell, .. } => state.origin(cell).key,
        Target::Relation(relation) => relation,
    }
}

impl Search<'_> {
    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// The name and the arguments of a step.
    #[inline]
    pub fn named_step(&self, step: usize) -> (Symbol, &[Value]) {
        let (action, args) = self.step(step);
        (self.domain.actions[action as usize].name, args)
    }

    /// The cost of the steps from `first` on.
    pub fn cost_from(&self, first: usize) -> f64 {
        self.cost() - first.checked_sub(1).map_or(0.0, |last| self.steps[last].cost)
    }

    /// Comes before the steps from `first` on are written out: they must fit the budget, and JSON must hold them.
    pub fn admit_steps(&mut self, first: usize) -> Result<()> {
        const BYTES_PER_STEP: usize = 128;
        let mut bytes = 0;
        for step in first..self.steps.len() {
            let (name, args) = self.named_step(step);
            let weight = args
                .iter()
                .fold(2 * self.world.state.text(name).len(), |sum, arg| sum + self.world.state.weight(*arg));
            bytes += BYTES_PER_STEP + 2 * weight;
            self.world.state.afford(8 + weight / 16, bytes)?;
            let (action, args) = self.step(step);
            if let Some(arg) = args.iter().find(|arg| !self.world.state.is_finite(**arg)) {
                let message = format!(
                    "step {step} has the argument {}, and a plan holds only finite numbers",
                    self.world.state.show(*arg)
                );
                return Err(Error::at(self.domain.actions[action as usize].place, message));
            }
        }
        // Checking them is the least of it, and the rest of the work cannot be stopped.
        self.world.state.spend(bytes / 24)
    }

    /// The times of every step, counted from the origin.
    pub fn schedule(&mut self) -> Result<Vec<Slot>> {
        if let Some(timeline) = &self.timeline {
            return timeline.slots(&mut self.world.state);
        }
        let (mut slots, mut start) = (Vec::with_capacity(self.steps.len()), 0);
        for step in 0..self.steps.len() {
            start = start.max(self.not_before(step));
            let duration =
                self.problem.clock.length(self.domain.actions[self.step(step).0 as usize].duration, start)?;
            slots.push(Slot { start: Millis(start), duration: Millis(duration), slack: None });
            start += duration;
        }
        Ok(slots)
    }

    pub fn origin(&self) -> Millis {
        self.problem.clock.origin
    }

    pub(crate) fn call_label(&self, name: Symbol, args: &[Value]) -> String {
        let args: Vec<_> = args.iter().map(|arg| format!("{:#}", self.world.state.show(*arg))).collect();
        printable(&format!("{}({})", self.world.state.text(name), args.join(", ")))
    }

    /// A task as people read it, such as `load(van, p3)`.
    pub(crate) fn label(&self, node: u32) -> String {
        const MOST_BINDINGS: usize = 4;
        let (state, args) = (&self.world.state, self.agenda.args(node));
        match self.agenda.node(node).work {
            Work::Action(action) => self.call_label(self.domain.actions[action as usize].name, args),
            Work::Method(method) => self.call_label(self.domain.methods[method as usize].name, args),
            work => {
                let bindings = if let Work::Form(form) = work { form.bindings() } else { &[] };
                let shown = |(binding, keys, wanted)| {
                    format!("{} = {:#}", binding_path(state, binding, keys), state.show(wanted))
                };
                let mut shown: Vec<_> =
                    Binding::with_args(bindings, args).take(MOST_BINDINGS).map(shown).collect();
                shown.extend((bindings.len() > MOST_BINDINGS).then(|| "…".to_owned()));
                printable(&format!("{}({})", NodeKind::of(work).name(), shown.join(", ")))
            }
        }
    }

    pub(crate) fn alternative_name(&self, node: u32, alternative: u32) -> Option<String> {
        let Work::Method(method) = self.agenda.node(node).work else { return None };
        let name = self.domain.methods[method as usize].alternatives.get(alternative as usize)?.name;
        Some(name.map_or_else(
            || format!("alternative {alternative}"),
            |name| self.world.state.text(name).to_owned(),
        ))
    }

    /// Why there is no plan: each guard that failed at the furthest point, with the tasks that led to it.
    pub fn why_no_plan(&mut self) -> Result<Vec<Diagnostic>> {
        Ok(self.located_reasons()?.into_iter().map(|(_, diagnostic)| diagnostic).collect())
    }

    fn located_reasons(&mut self) -> Result<Vec<(Reason, Diagnostic)>> {
        let reasons = self.reasons()?;
        let findings = reasons.iter().map(|reason| Finding::error(reason.doubt.place, "")).collect();
        let places = self.domain.diagnose(findings, self.world.state.meter.clone())?;
        let described = |(reason, place): (Reason, Diagnostic)| {
            let tasks: Vec<_> = reason.chain.iter().map(|(task, _)| format!("`{task}`")).collect();
            let alternative = reason
                .chain
                .last()
                .and_then(|(_, alternative)| alternative.as_ref())
                .map(|name| format!(" [{name}]"));
            let chain = if tasks.is_empty() {
                String::new()
            } else {
                format!("{}{}: ", tasks.join(" → "), alternative.unwrap_or_default())
            };
            let message = printable(&(chain + &reason.doubt.text));
            (reason, Diagnostic { message, ..place })
        };
        Ok(reasons.into_iter().zip(places).map(described).collect())
    }
}

impl NodeKind {
    fn of(work: Work) -> Self {
        match work {
            Work::Action(_) => Self::Action,
            Work::Form(Form::Goal(goal)) if goal.any_order => Self::MultiGoal,
            Work::Form(Form::Goal(_) | Form::Achieve(_)) => Self::Goal,
            _ => Self::Task,
        }
    }
}
