//! Actions: the steps of their bodies, and what they cost and need.

use super::{Expr, Flow, Guard, Pointer, Slot};
use crate::diagnostics::Place;
use crate::nodes::Node;
use crate::state::Cell;
use crate::state::Symbol;
use crate::time::Span;

pub(crate) struct Action {
    pub(crate) name: Symbol,
    pub(crate) arity: u32,
    pub(crate) body: Vec<Step>,
    /// The duration, where it does not depend on the arguments or the state.
    pub(crate) duration: Span,
    /// None if `achieve` cannot use the action.
    pub(crate) ranges: Option<Box<Ranges>>,
    /// For a PDDL action: the facts that it might add if none were ever deleted.
    pub(crate) sources: Box<[Clause]>,
    /// Units of work in one use.
    pub(crate) weight: u32,
    pub(crate) place: Place,
    pub(crate) conduct: Conduct,
}

/// What only a runner needs to know of an action.
#[derive(Default)]
pub(crate) struct Conduct {
    /// The `while` conditions. For planning, they are among the checks too.
    pub(crate) invariants: Vec<(Expr, Place)>,
    pub(crate) on_abort: Vec<Step>,
    /// How often a call is tried again after its first failure.
    pub(crate) retries: u32,
}

/// Guards that bind every parameter of an action.
pub(crate) struct Ranges {
    /// Their matches include all arguments with which the action can run in the present state.
    pub(crate) now: Vec<Guard>,
    /// The matches of these lists include all arguments with which it can run in any state that has no further keys.
    pub(crate) ever: Vec<Vec<Guard>>,
}

#[repr(u8)]
pub(crate) enum Step {
    Bind(Slot, Expr),
    Check(Expr, Place),
    /// Stands before the first effect, so that costs and times see the state in which the step starts.
    Measure(Box<Measures>),
    Effect(Effect),
    /// Effects whose conditions all see the state before any of them; what they remove goes first.
    Together(Box<[Clause]>, Phase),
    Flow(Box<Flow>),
}

impl Step {
    /// None if it changes nothing.
    #[inline]
    pub(crate) fn phase(&self) -> Option<Phase> {
        match self {
            Step::Effect(effect) => Some(effect.phase),
            Step::Flow(flow) => Some(flow.phase),
            Step::Together(_, phase) => Some(*phase),
            Step::Bind(..) | Step::Check(..) | Step::Measure(_) => None,
        }
    }

    /// These steps and all those inside them, in written order.
    pub(crate) fn within(steps: &[Step]) -> impl Iterator<Item = &Step> {
        let (mut present, mut pending) = (steps.iter(), Vec::new());
        std::iter::from_fn(move || {
            loop {
                match present.next() {
                    Some(step @ Step::Flow(flow)) => {
                        pending.push(std::mem::take(&mut present));
                        pending.extend(flow.blocks.iter().rev().map(|block| block.iter()));
                        return Some(step);
                    }
                    Some(step) => return Some(step),
                    None => present = pending.pop()?,
                }
            }
        })
    }
}

#[derive(Default)]
pub(crate) struct Clause {
    pub(crate) guards: Vec<Guard>,
    pub(crate) removes: Vec<Pointer>,
    pub(crate) adds: Vec<Pointer>,
    pub(crate) updates: Vec<Update>,
    /// What each match adds to the step's cost.
    pub(crate) cost: Option<(Expr, Place)>,
}

/// Sets a number or, with a node, joins a value to the one that is there by then.
pub(crate) struct Update {
    pub(crate) pointer: Pointer,
    pub(crate) node: Option<&'static Node>,
    pub(crate) value: Expr,
}

impl Update {
    /// The pairs of places in a list of updates that may not be made together: they change one cell, and do not both
    /// add or subtract.
    pub(crate) fn clashes<'u>(
        updates: impl Iterator<Item = (Cell, &'u Self)> + Clone,
    ) -> impl Iterator<Item = (usize, usize)> {
        let adds =
            |update: &Self| update.node.is_some_and(|node| matches!(node.name, "math/add" | "math/sub"));
        let mut all = Vec::new();
        if updates.clone().nth(1).is_some() && !updates.clone().all(|(_, update)| adds(update)) {
            all.extend(updates.enumerate().map(|(at, (cell, update))| (cell, adds(update), at)));
        }
        all.sort_unstable();
        clashing_pairs(all)
    }
}

/// In each cell's run, those that do not add come first. Each of them is paired with all that follow it.
fn clashing_pairs(sorted: Vec<(Cell, bool, usize)>) -> impl Iterator<Item = (usize, usize)> {
    let (mut first, mut second) = (0, 0);
    std::iter::from_fn(move || {
        loop {
            let (cell, adds, at) = *sorted.get(first)?;
            second += 1;
            match sorted.get(second) {
                Some(other) if !adds && other.0 == cell => return Some((at, other.2)),
                _ => (first, second) = (first + 1, first + 1),
            }
        }
    })
}

pub(crate) struct Effect {
    pub(crate) pointer: Pointer,
    pub(crate) operation: Operation,
    pub(crate) phase: Phase,
}

pub(crate) enum Operation {
    Set(Expr),
    Clear,
    /// Clears a fact, and with it the keys above that led only to it.
    Retract,
}

impl Operation {
    /// With a node, it joins the value to the one that is there. With no value, it clears.
    #[inline]
    pub(crate) fn of(
        pointer: &Pointer,
        node: Option<&'static Node>,
        value: Option<Expr>,
        place: Place,
    ) -> Self {
        match (value, node) {
            (Some(value), Some(node)) => Self::Set(Expr::Call {
                node,
                inputs: [Expr::Read(Box::new(pointer.clone())), value].into(),
                place,
            }),
            (Some(value), None) => Self::Set(value),
            (None, _) => Self::Clear,
        }
    }
}

/// When an effect reaches an agent's real state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    PlanOnly,
    OnStart,
    OnSuccess,
    OnAbort,
}

impl Phase {
    /// What a plan expects of a step that has begun.
    pub(crate) const AT_END: &[Self] = &[Self::OnSuccess, Self::PlanOnly];
}

#[derive(Default)]
pub(crate) struct Measures {
    pub(crate) cost: Option<(Expr, Place)>,
    pub(crate) duration: Option<Timing>,
    pub(crate) earliest: Option<Timing>,
    pub(crate) deadline: Option<Timing>,
    /// A soft deadline, and the cost of each second past it.
    pub(crate) due: Option<Timing>,
    pub(crate) late_cost: Option<(Expr, Place)>,
    pub(crate) resources: Vec<(Expr, Place)>,
}

pub(crate) enum Timing {
    Fixed(Span, Place),
    Computed(Expr, Place),
}

impl Measures {
    pub(crate) fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let timings = [&self.duration, &self.earliest, &self.deadline, &self.due].into_iter().flatten();
        let timings = timings
            .filter_map(|timing| if let Timing::Computed(expr, _) = timing { Some(expr) } else { None });
        self.cost.iter().chain(&self.late_cost).chain(&self.resources).map(|(expr, _)| expr).chain(timings)
    }
}

impl Action {
    /// With those that a flow may skip or repeat.
    pub(crate) fn effects(&self) -> impl Iterator<Item = &Effect> {
        Step::within(&self.body)
            .filter_map(|step| if let Step::Effect(effect) = step { Some(effect) } else { None })
    }

    /// Calls `visit` on each pointer that a document's action may read, in its ranges or in its body.
    pub(crate) fn visit_reads(&self, visit: &mut impl FnMut(&Pointer)) {
        for guard in self.ranges.iter().flat_map(|ranges| &ranges.now) {
            if let Guard::Each(_, range) = guard {
                visit(range);
                range.visit_inner(visit);
            }
        }
        for step in Step::within(&self.body) {
            match step {
                Step::Bind(_, expr) | Step::Check(expr, _) => expr.visit_pointers(visit),
                Step::Measure(measures) => measures.exprs().for_each(|expr| expr.visit_pointers(visit)),
                Step::Flow(flow) => flow.inputs.iter().for_each(|expr| expr.visit_pointers(visit)),
                Step::Effect(Effect { pointer, operation, .. }) => {
                    pointer.visit_inner(visit);
                    if let Operation::Set(expr) = operation {
                        expr.visit_pointers(visit);
                    }
                }
                Step::Together(..) => {}
            }
        }
    }

    /// Whether its effects reach a runner's blackboard just as they do a planned state.
    pub(crate) fn goes_as_planned(&self) -> bool {
        self.effects().all(|effect| effect.phase != Phase::PlanOnly)
            && self.effects().is_sorted_by_key(|effect| effect.phase == Phase::OnSuccess)
    }

    pub(crate) fn measures(&self) -> Option<&Measures> {
        self.body
            .iter()
            .find_map(|step| if let Step::Measure(measures) = step { Some(&**measures) } else { None })
    }
}
