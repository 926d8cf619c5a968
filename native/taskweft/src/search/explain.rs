//! Why there is no plan. The search is run again with a witness, which notes each failure at the furthest point.

use super::{Search, Work};
use crate::diagnostics::Place;
use crate::error::{Cause, Result};
use crate::eval::{Doubt, World};
use crate::model::{Binding, Call, Target};
use crate::state::Value;

pub(crate) struct Reason {
    /// The tasks that led to the failure, outermost first, each with the alternative that it was in.
    pub(crate) chain: Vec<(String, Option<String>)>,
    pub(crate) doubt: Doubt,
}

pub(super) struct Witness {
    at: (u32, u32),
    reasons: Vec<Reason>,
}

const MOST_REASONS: usize = 24;
/// A longer chain keeps its two ends.
const LONGEST_CHAIN: usize = 24;

impl Search<'_> {
    /// Follows a search that has found no plan.
    pub(crate) fn reasons(&mut self) -> Result<Vec<Reason>> {
        self.world.state.meter.leave_slice()?;
        self.witness = Some(Box::new(Witness { at: self.furthest, reasons: Vec::new() }));
        self.begin_round();
        // The proof stands even if there is no budget left to explain it in full.
        self.world.state.meter.reserve(0.05);
        let mut outcome = Ok(super::Status::Paused);
        while matches!(outcome, Ok(super::Status::Paused))
            && self.witness.as_ref().is_some_and(|witness| witness.reasons.len() < MOST_REASONS)
        {
            outcome = self.find_next(self.decompositions + 256);
        }
        self.world.state.meter.reserve(0.0);
        self.world.doubts = None;
        let reasons = self.witness.take().map(|witness| witness.reasons).unwrap_or_default();
        outcome.err().filter(|error| !matches!(error.cause(), Cause::TimeBudget)).map_or(Ok(reasons), Err)
    }

    #[inline(always)]
    pub(super) fn watch(&mut self) {
        if let Some(witness) = &self.witness {
            self.world.doubts = (self.progress() == witness.at).then(Vec::new);
        }
    }

    #[inline]
    pub(super) fn forget_doubts(&mut self) {
        if self.witness.is_some() {
            self.watch();
        }
    }

    /// Turns the doubts raised at the head, in the given alternative of it, into reasons.
    #[inline]
    pub(super) fn testify(&mut self, alternative: Option<u32>) -> Result<()> {
        if self.witness.is_none() { Ok(()) } else { self.take_testimony(alternative) }
    }

    #[cold]
    fn take_testimony(&mut self, alternative: Option<u32>) -> Result<()> {
        for doubt in self.world.doubts.as_mut().map(std::mem::take).unwrap_or_default() {
            let mut nodes: Vec<_> = self
                .agenda
                .lineage(self.head)
                .filter(|node| self.agenda.node(*node).work.is_shown(self.domain))
                .collect();
            self.world.state.spend(64 + nodes.len())?;
            nodes.reverse();
            let skipped =
                (LONGEST_CHAIN / 2)..nodes.len().saturating_sub(LONGEST_CHAIN / 2).max(LONGEST_CHAIN / 2);
            let link = |(at, node): (usize, u32)| {
                let taken = if node == self.head {
                    alternative
                } else {
                    self.entry_of(node).map(|entry| self.log[entry as usize].alternative)
                };
                let link = || (self.label(node), taken.and_then(|taken| self.alternative_name(node, taken)));
                if skipped.contains(&at) {
                    (at == skipped.start).then(|| ("…".to_owned(), None))
                } else {
                    Some(link())
                }
            };
            let chain: Vec<_> = nodes.into_iter().enumerate().filter_map(link).collect();
            let Some(witness) = &mut self.witness else { break };
            let is_known =
                witness.reasons.iter().any(|known| known.chain == chain && known.doubt.text == doubt.text);
            if !is_known && witness.reasons.len() < MOST_REASONS {
                witness.reasons.push(Reason { chain, doubt });
            }
        }
        Ok(())
    }

    #[cold]
    pub(super) fn blame_loop(&mut self) -> Result<()> {
        let place = match self.agenda.node(self.head).work {
            Work::Method(method) => self.domain.methods[method as usize].place,
            _ => Place::NOWHERE,
        };
        // A situation that failed before has given its own reasons.
        if self.witness.as_ref().is_some_and(|witness| witness.reasons.is_empty()) {
            self.watch();
            self.world.raise_doubt(place, |_, _| {
                "comes back to a state that has been tried, with the same tasks left".to_owned()
            });
        }
        self.testify(None)
    }

    /// `late` is the node of the step that suffers, if that is an earlier one.
    pub(super) fn blame_time(&mut self, late: Option<u32>, violation: usize) {
        let Some(violation) = self
            .timeline
            .as_ref()
            .filter(|_| self.world.doubts.is_some())
            .map(|timeline| timeline.violations[violation].clone())
        else {
            return;
        };
        let subject = late.map_or(String::new(), |node| format!("delays `{}`, which ", self.label(node)));
        self.world.raise_doubt(violation.place, |_, _| subject + &violation.text);
    }

    /// Why a call cannot run in the present state.
    pub(crate) fn why_not(&mut self, call: &Call) -> Result<String> {
        let action = &self.domain.actions[call.action as usize];
        self.world.doubts = Some(Vec::new());
        self.world.load(&call.args);
        self.world.apply(action)?;
        let why = self.world.doubts.take().into_iter().flatten().map(|doubt| doubt.text).collect::<String>();
        Ok(format!("`{}`: {why}", self.call_label(action.name, &call.args)))
    }
}

pub(super) fn blame_binding(
    world: &mut World,
    binding: &Binding,
    keys: &[Value],
    (found, wanted): (Value, Value),
    why: &str,
) {
    world.raise_doubt(binding.place, |world, operands| {
        operands.extend([found, wanted]);
        let state = &world.state;
        let path = binding.path(keys, state);
        match binding.target {
            Target::Variable { .. } => {
                format!("`{path}` is {}, needs {}, {why}", state.show(found), state.show(wanted))
            }
            Target::Relation(_) => format!("`{path}` does not hold for {}, {why}", state.show(wanted)),
        }
    });
}
