//! Methods, and the tasks that they break into.

use smallvec::SmallVec;

use super::{Expr, Guard, Key, Pointer, Slot, Timing};
use crate::diagnostics::Place;
use crate::ids::{ActionId, MethodId};
use crate::state::{Cell, State, Symbol, Value};

pub(crate) struct Method {
    pub(crate) name: Symbol,
    pub(crate) arity: u32,
    pub(crate) alternatives: Vec<Alternative>,
    /// A scan takes its first match and never comes back for another.
    pub(crate) commits: bool,
    /// It may turn up in its own decomposition.
    pub(crate) recursive: bool,
    /// It may turn up twice with the same tasks after it.
    pub(crate) in_loop: bool,
    /// The reader made it to bind names late, and reports leave it out.
    pub(crate) hidden: bool,
    /// Where there are this many, the first alternatives stand for the others with their subtasks in one fixed order.
    /// They are faster to search, and may miss plans.
    pub(crate) linearised: usize,
    pub(crate) place: Place,
}

impl Method {
    /// Whether a call may have more than one way.
    #[inline]
    pub(crate) fn has_choice(&self) -> bool {
        self.alternatives.len() > 1 || self.alternatives.iter().any(|only| only.resumable_slots > 0)
    }

    /// The place of an alternative among those that the document has.
    pub(crate) fn number_of(&self, alternative: u32) -> u32 {
        alternative.checked_sub(self.linearised as u32).unwrap_or(alternative)
    }

    pub(crate) fn new(name: Symbol, arity: u32, alternatives: Vec<Alternative>, place: Place) -> Self {
        Self {
            name,
            arity,
            alternatives,
            commits: false,
            recursive: false,
            in_loop: false,
            hidden: false,
            linearised: 0,
            place,
        }
    }
}

#[derive(Default)]
pub(crate) struct Alternative {
    pub(crate) name: Option<Symbol>,
    pub(crate) guards: Vec<Guard>,
    pub(crate) subtasks: Vec<Task>,
    pub(crate) max_span: Option<Box<Timing>>,
    pub(crate) holds: Vec<(Expr, Place)>,
    /// The `while` conditions. For planning, they are among the guards too.
    pub(crate) invariants: Vec<(Expr, Place)>,
    /// The slots that its parameters and bound names take.
    pub(crate) frame: Slot,
    /// The steps of other branches may come between its guards and its subtasks.
    pub(crate) yields: bool,
    /// The slots to keep for the next match; 0 if there can be only one.
    pub(crate) resumable_slots: Slot,
    pub(crate) weight: u32,
}

impl Alternative {
    /// Whether its subtasks may get other arguments in another state.
    pub(crate) fn is_variable(&self) -> bool {
        let mut is_variable =
            self.guards.iter().any(|guard| matches!(guard, Guard::Bind(..) | Guard::Each(..)));
        let is_fixed = |arg: &Expr| matches!(arg, Expr::Literal(_) | Expr::Slot(_));
        for task in &self.subtasks {
            task.visit(&mut |task| {
                is_variable |= matches!(task, Task::Action(_, args) | Task::Method(_, args) if !args.iter().all(is_fixed))
            });
        }
        is_variable
    }
}

#[repr(u8)]
pub(crate) enum Task {
    Action(ActionId, Vec<Expr>),
    Method(MethodId, Vec<Expr>),
    Form(Box<Form>),
    Parallel(Box<Parallel>),
}

pub(crate) struct Parallel {
    pub(crate) branches: Vec<Task>,
    /// Pairs of branches, of which the first must end before the second starts. They form no cycle.
    pub(crate) order: Vec<(usize, usize)>,
    /// The steps of the branches may mix on the state.
    pub(crate) interleave: bool,
}

pub(crate) enum Form {
    Goal(Goal),
    Achieve(Achieve),
    ForEach(ForEach),
}

pub(crate) struct Goal {
    pub(crate) bindings: Vec<Binding>,
    /// A multigoal tries each unmet binding as the next.
    pub(crate) any_order: bool,
}

/// In the agenda, its arguments are its keys and then its value.
pub(crate) struct Binding {
    pub(crate) target: Target,
    pub(crate) keys: SmallVec<Key, 1>,
    pub(crate) value: Expr,
    pub(crate) method: Option<MethodId>,
    pub(crate) place: Place,
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    Variable { cell: Cell, default: Value },
    Relation(Symbol),
}

#[derive(Default)]
pub(crate) struct Achieve {
    pub(crate) bindings: Vec<Binding>,
    /// Conditions that are more than a key and a value.
    pub(crate) conditions: Vec<(Expr, Place)>,
    /// The slots of the enclosing frame that those read: its last arguments in the agenda.
    pub(crate) captures: Vec<Slot>,
    /// The conditions as they were written.
    pub(crate) text: Option<Symbol>,
    pub(crate) fast: bool,
    pub(crate) place: Place,
}

/// A `defer` is a loop too, with one round and no key.
#[derive(Default)]
pub(crate) struct ForEach {
    pub(crate) is_deferred: bool,
    /// The slots of the enclosing frame that it reads: its arguments in the agenda.
    pub(crate) captures: Vec<Slot>,
    pub(crate) key: Slot,
    pub(crate) guards: Vec<Guard>,
    pub(crate) subtasks: Vec<Task>,
    pub(crate) parallel: bool,
    pub(crate) interleave: bool,
    /// Gives the keys of the rounds that must end before this one starts.
    pub(crate) after: Option<(Expr, Place)>,
    pub(crate) weight: u32,
}

impl ForEach {
    /// The pointer to its keys or items.
    pub(crate) fn range(&self) -> Option<&Pointer> {
        self.guards
            .iter()
            .find_map(|guard| if let Guard::Each(_, range) = guard { Some(range) } else { None })
    }
}

/// A cycle among `count` branches, each of which waits for the next; none if there is no cycle.
pub(crate) fn find_cycle(count: usize, order: &[(usize, usize)]) -> Option<Vec<usize>> {
    let mut graph = petgraph::graph::DiGraph::<(), (), usize>::with_capacity(count, order.len());
    graph.extend_with_edges(order.iter().map(|&(before, after)| (after, before)));
    let mut knots = petgraph::algo::kosaraju_scc(&graph).into_iter();
    let knot: hashbrown::HashSet<_> =
        knots.find(|knot| knot.len() > 1 || graph.contains_edge(knot[0], knot[0]))?.into_iter().collect();
    // In such a knot every branch waits for another, so a walk comes back to where it has been.
    let (mut walk, mut places, mut next) = (Vec::new(), hashbrown::HashMap::new(), *knot.iter().min()?);
    while places.try_insert(next, walk.len()).is_ok() {
        walk.push(next.index());
        next = graph.neighbors(next).find(|awaited| knot.contains(awaited))?;
    }
    Some(walk.split_off(places[&next]))
}

/// Says which names wait for each other.
pub(crate) fn cycle_message(cycle: &[usize], name: impl Fn(usize) -> String) -> String {
    const SHOWN: usize = 12;
    let mut names: Vec<_> = cycle.iter().take(SHOWN).map(|branch| format!("`{}`", name(*branch))).collect();
    names.extend((cycle.len() > SHOWN).then(|| "…".to_owned()));
    names.extend(names.first().cloned());
    format!("`after` has a cycle: {}", names.join(" waits for "))
}

impl Form {
    pub(crate) fn bindings(&self) -> &[Binding] {
        match self {
            Form::Goal(Goal { bindings, .. }) | Form::Achieve(Achieve { bindings, .. }) => bindings,
            Form::ForEach(_) => &[],
        }
    }

    pub(crate) fn captures(&self) -> &[Slot] {
        match self {
            Form::Achieve(Achieve { captures, .. }) | Form::ForEach(ForEach { captures, .. }) => captures,
            Form::Goal(_) => &[],
        }
    }
}

impl Binding {
    /// Its variable or its relation.
    pub(crate) fn name(&self, state: &State) -> Symbol {
        match self.target {
            Target::Variable { cell, .. } => state.origin(cell).key,
            Target::Relation(relation) => relation,
        }
    }

    /// As a pointer, in which a relation stands in the variable's place.
    pub(crate) fn path(&self, keys: &[Value], state: &State) -> String {
        let name = Value::from(self.name(state));
        crate::json::pointer([&name].into_iter().chain(keys).map(|key| format!("{:#}", state.show(*key))))
    }

    /// Pairs each binding with its keys and its value, taken from the arguments of its task.
    pub(crate) fn with_args<'b, 'v>(
        bindings: &'b [Binding],
        mut args: &'v [Value],
    ) -> impl Iterator<Item = (&'b Binding, &'v [Value], Value)> {
        bindings.iter().map_while(move |binding| {
            let (value, keys) = args.split_off(..=binding.keys.len())?.split_last()?;
            Some((binding, keys, *value))
        })
    }
}

impl Task {
    /// Calls `visit` on the task and on each one written inside it.
    pub(crate) fn visit<'t>(&'t self, visit: &mut impl FnMut(&'t Task)) {
        visit(self);
        let inner = match (self, self.form()) {
            (Task::Parallel(parallel), _) => &parallel.branches[..],
            (_, Some(Form::ForEach(for_each))) => &for_each.subtasks,
            _ => &[],
        };
        inner.iter().for_each(|task| task.visit(visit));
    }

    pub(crate) fn form(&self) -> Option<&Form> {
        if let Task::Form(form) = self { Some(form) } else { None }
    }

    /// Calls `visit` on each method that the task may call.
    pub(crate) fn visit_methods(&self, visit: &mut impl FnMut(MethodId)) {
        self.visit(&mut |task| match (task, task.form()) {
            (Task::Method(method, _), _) => visit(*method),
            (_, Some(Form::Goal(goal))) => {
                goal.bindings.iter().filter_map(|binding| binding.method).for_each(&mut *visit);
            }
            _ => {}
        });
    }
}
