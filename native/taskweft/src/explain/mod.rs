//! Why there is no plan. The search runs again with a recorder, which keeps the failures at the furthest point.

use crate::diagnostics::{Diagnostic, Finding, printable};
use crate::error::Result;
use crate::eval::FailedGuard;
use crate::ids::{EntryId, NodeId};
use crate::model::Call;
use crate::search::{Control, Refuted, SEEN_BEFORE, Verdict};
use crate::solution::{Solution, labels};

const MOST_REASONS: usize = 24;
/// A longer chain keeps its two ends.
const LONGEST_CHAIN: usize = 24;

#[derive(Clone)]
pub(crate) struct Reason {
    /// The tasks that led to the failure, outermost first, each with the alternative that it was in.
    pub(crate) chain: Vec<(String, Option<String>)>,
    pub(crate) failed: FailedGuard,
}

#[derive(Default)]
pub(crate) struct Recorder {
    /// Failures before this point of progress are not recorded.
    furthest: (usize, usize),
    /// Only the number of steps counts as progress.
    counts_steps: bool,
    /// The entry of a fork that is sure to fail, and why. The machine tries just one order of its branches, so any
    /// other failure in it might be mended by another order, and is no reason.
    refuted: Option<(EntryId, Vec<Reason>)>,
    pub(crate) reasons: Vec<Reason>,
}

impl Recorder {
    pub(crate) fn from(furthest: (usize, usize)) -> Self {
        Self { furthest, ..Self::default() }
    }

    pub(crate) fn by_steps() -> Self {
        Self { counts_steps: true, ..Self::default() }
    }

    pub(crate) fn furthest(&self) -> (usize, usize) {
        self.furthest
    }

    fn progress(&self, solution: &Solution) -> (usize, usize) {
        if self.counts_steps { (0, solution.steps.len()) } else { solution.progress() }
    }

    fn record(&mut self, solution: &Solution, failed: FailedGuard, alternative: Option<u32>) -> Result<()> {
        let is_further = self.progress(solution) > self.furthest;
        // A situation that failed before has given its own reasons.
        let is_wanted =
            self.reasons.len() < MOST_REASONS && (self.reasons.is_empty() || failed.text != SEEN_BEFORE);
        if !is_further && !is_wanted {
            return Ok(());
        }
        // The budget may end here, and then the earlier reasons must still stand.
        let is_it = |reason: &Reason| reason.failed.place == failed.place;
        let found = match &self.refuted {
            Some((_, refuted)) if !refuted.is_empty() && !refuted.iter().any(is_it) => refuted.clone(),
            _ => vec![Reason { chain: chain(solution, alternative)?, failed }],
        };
        if is_further {
            self.furthest = self.progress(solution);
            self.reasons.clear();
        }
        for Reason { chain, failed } in found {
            if !self.reasons.iter().any(|known| known.chain == chain && known.failed.text == failed.text) {
                self.reasons.push(Reason { chain, failed });
            }
        }
        Ok(())
    }
}

impl<'d> Control<'d> for Recorder {
    fn review(&mut self, solution: &mut Solution<'d>) -> Result<Verdict> {
        self.rewound(solution);
        Ok(Verdict::Proceed)
    }

    fn rewound(&mut self, solution: &mut Solution<'d>) {
        self.refuted.take_if(|(fork, _)| solution.log.next_id() <= *fork);
        solution.world.failed_guards = (self.progress(solution) >= self.furthest).then(Vec::new);
    }

    fn failed(&mut self, solution: &mut Solution<'d>, alternative: Option<u32>) -> Result<()> {
        let failed_guards = solution.world.failed_guards.as_mut().map(std::mem::take).unwrap_or_default();
        failed_guards.into_iter().try_for_each(|failed| self.record(solution, failed, alternative))
    }

    fn wants_failure(&mut self, solution: &Solution<'d>, refuted: &[Refuted]) -> Result<bool> {
        let (chain, mut refuted) = (chain(solution, None)?, refuted.to_vec());
        refuted.sort_unstable();
        refuted.dedup();
        let reason = |(place, name)| {
            let name = solution.world.state.text(name);
            let text = format!("`{name}` fails here in every order of the branches");
            Reason { chain: chain.clone(), failed: FailedGuard { text, place, operands: Vec::new() } }
        };
        self.refuted =
            Some((solution.log.next_id(), refuted.into_iter().take(MOST_REASONS).map(reason).collect()));
        Ok(true)
    }
}

/// The tasks above the head, which has failed in `alternative`.
fn chain(solution: &Solution, alternative: Option<u32>) -> Result<Vec<(String, Option<String>)>> {
    let is_shown = |node: &NodeId| solution.tasks.nodes[*node].work.is_shown(solution.domain);
    let nodes: Vec<_> = solution.tasks.lineage(solution.head).filter(is_shown).collect();
    solution.world.state.meter.spend(64 + nodes.len())?;
    let skipped = LONGEST_CHAIN / 2..nodes.len().saturating_sub(LONGEST_CHAIN / 2);
    let link = |(at, node): (usize, NodeId)| {
        if skipped.contains(&at) {
            return (at == skipped.start).then(|| ("…".to_owned(), None));
        }
        let taken = if Some(node) == solution.head {
            alternative
        } else {
            solution.entry_of(node).map(|entry| solution.log[entry].alternative)
        };
        Some((
            labels::task(solution, node),
            taken.and_then(|taken| labels::alternative(solution, node, taken)),
        ))
    };
    Ok(nodes.into_iter().rev().enumerate().filter_map(link).collect())
}

/// Each reason as a message, at the place of its guard.
pub(crate) fn locate(solution: &Solution, reasons: &[Reason]) -> Result<Vec<Diagnostic>> {
    let findings = reasons.iter().map(|reason| Finding::error(reason.failed.place, "")).collect();
    let places = solution.domain.diagnose(findings, &solution.world.state.meter)?;
    let described = |(reason, place): (&Reason, Diagnostic)| {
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
        let guard =
            place.written.as_ref().map(|text| format!("`{text}` does not hold: ")).unwrap_or_default();
        Diagnostic { message: printable(&(chain + &guard + &reason.failed.text)), ..place }
    };
    Ok(reasons.iter().zip(places).map(described).collect())
}

/// Why a call cannot run in the present state.
pub(crate) fn why_not(solution: &mut Solution, call: &Call) -> Result<Reason> {
    let (action, world) = (&solution.domain.actions[call.action], &mut solution.world);
    world.failed_guards = Some(Vec::new());
    world.load(&call.args);
    world.apply(action)?;
    let failed = world.failed_guards.take().and_then(|mut failed_guards| failed_guards.pop());
    let failed = failed.unwrap_or(FailedGuard {
        text: "cannot run".to_owned(),
        place: action.place,
        operands: Vec::new(),
    });
    Ok(Reason { chain: vec![(labels::call(&world.state, action.name, &call.args), None)], failed })
}
