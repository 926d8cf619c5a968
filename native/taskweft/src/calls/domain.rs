//! Making a domain from texts in any format, and the questions that are asked of one.

use std::sync::{Arc, LazyLock};

use super::cache::{Cache, Compiled};
use crate::diagnostics::{Diagnostic, Finding, Source};
use crate::document::{self, Call, Request, Sources};
use crate::error::{Cause, Error, Result};
use crate::eval::World;
use crate::forward::{self, DeadEnds, Quest};
use crate::limits::Meter;
use crate::model::{Domain, Form, Format, Symbol, Task};
use crate::search::{Ask, Problem};
use crate::{pddl, state::FingerprintMap};

impl Domain {
    pub fn compile(sources: Sources, meter: Meter) -> Result<Self> {
        let mut domain = if pddl::is_pddl(sources) {
            pddl::compile(sources, meter)?
        } else {
            document::compile(sources, meter)?
        };
        domain.sources =
            sources.all().map(|source| (source.file.map(str::to_owned), source.bytes.into())).collect();
        Ok(domain)
    }

    /// As `compile`, through a cache that is bounded in bytes.
    pub fn cached(sources: Sources, meter: &mut Meter) -> Result<Arc<Self>> {
        static DOMAINS: LazyLock<Cache<Domain>> = LazyLock::new(Cache::new);
        let all: smallvec::SmallVec<[_; 2]> = sources.all().collect();
        DOMAINS.get(&all, meter, |meter| Self::compile(sources, meter))
    }

    /// Every error and warning.
    pub fn check(sources: Sources, meter: Meter) -> Result<Vec<Diagnostic>> {
        let checked = if pddl::is_pddl(sources) {
            pddl::compile(sources, meter).map(|domain| domain.warnings)
        } else {
            document::check(sources, meter)
        };
        checked.or_else(|error| match error.into_cause() {
            Cause::Document(faults) => Ok(faults),
            cause => Err(cause.into()),
        })
    }

    /// Finds the places of faults, and keeps their order.
    pub(crate) fn diagnose(&self, findings: Vec<Finding>, meter: Meter) -> Result<Vec<Diagnostic>> {
        meter.leave_slice()?;
        // The texts have passed their limits once, and a fault is worth naming even when the budget is spent.
        let meter = Meter::new(crate::Limits {
            time: std::time::Duration::MAX,
            memory: usize::MAX,
            input: usize::MAX,
            depth: usize::MAX,
        });
        match self.format {
            Format::JsonLd => document::locate(findings, self.sources(), meter),
            Format::Pddl => Ok(pddl::locate(findings, self.sources())),
        }
    }

    /// Says where in the document a fault that was met while planning is.
    pub fn locate(&self, error: Error, meter: &Meter) -> Error {
        let finding = match error.cause() {
            Cause::Evaluation(finding) => finding.clone(),
            Cause::Question { place, .. } => Finding::error(*place, error.to_string())
                .help("give it to Taskweft.solve or a runner in `predicates:`".to_owned()),
            _ => return error,
        };
        self.diagnose(vec![finding], meter.clone())
            .map_or_else(|stop| stop, |faults| Cause::Document(faults).into())
    }

    pub fn action_name(&self, call: &Call) -> Symbol {
        self.actions[call.action as usize].name
    }

    pub fn action_names(&self) -> impl Iterator<Item = Symbol> {
        self.actions.iter().map(|action| action.name)
    }
}

impl Compiled for Domain {
    fn is_from(&self, sources: &[Source]) -> bool {
        self.sources()
            .map(|own| (own.file, own.bytes))
            .eq(sources.iter().map(|source| (source.file, source.bytes)))
    }

    fn bytes(&self) -> usize {
        self.bytes()
    }
}

impl Problem {
    /// The world in which a question about the initial state is answered.
    pub fn open<'j, 'd>(
        domain: &'d Domain,
        ask: Ask<'j>,
        request: Request<'j, 'd>,
    ) -> Result<(Self, World<'d>)> {
        let (problem, state) = Self::read(domain, ask, request)?;
        let world = problem.world(domain, state);
        Ok((problem, world))
    }
}

/// The calls that can run now, of the actions whose parameters all have ranges.
pub fn applicable(domain: &Domain, world: &mut World) -> Result<Vec<Call>> {
    forward::applicable(domain, world)
}

/// Looks for dead ends on the way to the first `achieve` among the problem's tasks.
pub fn dead_ends<'d>(domain: &'d Domain, problem: &Problem, world: &mut World<'d>) -> Result<DeadEnds> {
    world.state.meter.leave_slice()?;
    let tasks = problem.tasks(domain).unwrap_or_default();
    let Some(Form::Achieve(goal)) =
        tasks.iter().filter_map(Task::form).find(|form| matches!(form, Form::Achieve(_)))
    else {
        return Err(Error::argument(
            "dead_ends needs a goal: give `goal:`, or an \"achieve\" among the document's tasks",
        ));
    };
    if domain.actions.iter().all(|action| action.ranges.is_none()) {
        return Err(Error::argument(
            "dead_ends can use no action: each parameter of an action needs its \"ranges\"",
        ));
    }
    let mut args = Vec::new();
    world.binding_args(&goal.bindings, &mut args)?;
    forward::dead_ends(
        &mut Quest {
            domain,
            world,
            goal,
            args: &args,
            barred: &FingerprintMap::default(),
            held: 0,
            ceiling: f64::INFINITY,
        },
        problem.traits.random,
    )
}
