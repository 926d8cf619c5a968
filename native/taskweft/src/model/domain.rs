//! A domain: immutable once read, and shared by any number of searches.

use super::{Action, Call, Expr, Method, Names, Task};
use crate::diagnostics::{Diagnostic, Finding, Place, Source, Sources};
use crate::error::{Cause, Error, Result, Suspension};
use crate::ids::{ActionId, MethodId, Table};
use crate::limits::Meter;
use crate::rebac::Graph;
use crate::state::{Cell, Layer, State, Symbol};

pub struct Domain {
    pub(crate) initial: Layer,
    pub(crate) names: Names,
    pub(crate) actions: Table<ActionId, Action>,
    /// The starts and the ends of durative actions as actions of their own, to tell whether overlapping could help.
    pub(crate) snap_actions: Option<Table<ActionId, Action>>,
    pub(crate) methods: Table<MethodId, Method>,
    /// Each gives an object with the capacities of some resources.
    pub(crate) capacities: Vec<(Expr, Place)>,
    pub(crate) graph: Graph,
    pub(crate) tasks: Option<Vec<Task>>,

    pub(crate) traits: Traits,
    pub(crate) minimize: Option<Objective>,
    /// Literal keys that are read but not set, which a call's own state must supply.
    pub(crate) awaited: Vec<(Cell, Finding)>,
    pub(crate) name: Option<String>,
    /// What the reader had to assume.
    pub warnings: Vec<Diagnostic>,
    pub(crate) locator: Locator,
    pub(crate) bytes: usize,
    /// The texts, kept to say where a fault is.
    pub(crate) sources: Vec<(Option<String>, Box<[u8]>)>,
}

/// Finds places in the texts. Only the reader that made a place knows what it counts.
pub(crate) type Locator = fn(Vec<Finding>, Sources, &Meter) -> Result<Vec<Diagnostic>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objective {
    Cost,
    Makespan,
}

/// The forms that a document uses. The search pays only for those.
#[derive(Clone, Default)]
pub(crate) struct Traits {
    /// Steps are kept in a temporal network.
    pub(crate) timed: bool,
    pub(crate) costed: bool,
    pub(crate) has_resources: bool,
    /// What a plan costs depends on when its steps end.
    pub(crate) has_dues: bool,
    pub(crate) random: bool,
    pub(crate) defers: bool,
    /// The order in which things are declared is no preference, so any plan will do.
    pub(crate) unranked: bool,
    /// The steps of an `achieve` wait for each other only as the state demands.
    pub(crate) durative: bool,
    /// Of two such plans, the one that ends first is the better.
    pub(crate) wants_speed: bool,
    /// A better plan may exist than any that the search looks among.
    pub(crate) has_no_proofs: bool,
    /// The size of the largest frame.
    pub(crate) slots: u32,
    /// Variables whose order of keys can decide a plan.
    pub(crate) ordered: Vec<u32>,
    /// The variables that a call's own tasks read.
    pub(crate) read: Vec<u32>,
}

impl Domain {
    /// A domain with no tasks and no graph, whose initial state is `state`.
    pub(crate) fn new(
        state: State,
        (names, traits): (Names, Traits),
        (actions, methods): (Vec<Action>, Vec<Method>),
        locator: Locator,
    ) -> Self {
        let (actions, mut methods) = (actions.into(), methods.into());
        super::loops::mark(&mut methods, &state, &names);
        Self {
            initial: state.freeze(),
            names,
            actions,
            methods,
            traits,
            locator,
            snap_actions: None,

            bytes: 0,
            capacities: Vec::new(),
            graph: Graph::default(),
            tasks: None,
            minimize: None,
            awaited: Vec::new(),
            name: None,
            warnings: Vec::new(),
            sources: Vec::new(),
        }
    }

    /// Finds the places of faults, and keeps their order.
    pub(crate) fn diagnose(&self, findings: Vec<Finding>, meter: &Meter) -> Result<Vec<Diagnostic>> {
        meter.leave_slice()?;

        let sources: Vec<_> = self.sources().collect();
        (self.locator)(findings, Sources::of(&sources), meter)
    }

    /// Says where in the document a fault that was met while planning is.
    pub fn locate(&self, error: Error, meter: &Meter) -> Error {
        let finding = match error.cause() {
            Cause::Evaluation(finding) => finding.clone(),
            Cause::Suspended(Suspension::Question { place, .. }) => Finding::error(*place, error.to_string())
                .help("give it to Taskweft.solve or a runner in `predicates:`".to_owned()),
            _ => return error,
        };
        self.diagnose(vec![finding], meter).map_or_else(|stop| stop, |faults| Cause::Document(faults).into())
    }

    pub fn action_name(&self, call: &Call) -> Symbol {
        self.actions[call.action].name
    }

    pub fn action_names(&self) -> impl DoubleEndedIterator<Item = Symbol> {
        self.actions.iter().map(|action| action.name)
    }

    /// The initial state, to be changed by one call.
    pub fn state(&self, meter: Meter) -> State<'_> {
        State::over(&self.initial, meter)
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The numbers of methods and variables.
    pub fn counts(&self) -> (usize, usize) {
        let methods = self.methods.iter().filter(|method| !method.hidden).count();
        (methods, self.names.variables.iter().filter(|variable| variable.declared).count())
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = Source<'_>> {
        self.sources.iter().map(|(file, bytes)| Source { file: file.as_deref(), bytes })
    }

    /// The memory that the domain holds.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
