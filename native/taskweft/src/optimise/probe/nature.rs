//! What the text of a domain says about its methods and variables.

use hashbrown::HashSet;

use crate::error::Result;
use crate::eval::World;
use crate::ids::{MethodId, Table};
use crate::model::{Action, Domain, Effect, Expr, Form, Guard, Operation, Slot, Step, Task};
use crate::solution::Work;
use crate::state::{Cell, State};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// No action writes it.
    Fixed,
    /// Actions add to it or take from it, as they do with a load.
    Tally,
    /// A tally that goes one way, by amounts that do not depend on the state, and that nothing but checks reads. So its
    /// last value is the same in any order, and it changes no cost.
    Total,
    /// It says whether something is so, or is set only where it has just been found to hold a certain literal.
    Flag,
    /// Any other, such as a place.
    Setting,
}

pub(crate) struct Nature {
    roles: Vec<Role>,
    /// For each method: whether it may lead to what a probe cannot run, and whether to a loop.
    methods: Table<MethodId, (bool, bool)>,
    pub(crate) has_limits_in_time: bool,
}

impl Nature {
    pub(super) fn of(domain: &Domain, world: &mut World) -> Result<Self> {
        let written = domain.names.variables.iter().map(|variable| variable.written);
        let roles = written.map(|is_written| if is_written { Role::Setting } else { Role::Fixed }).collect();
        let is_limited = |action: &Action| {
            action.measures().is_some_and(|all| all.deadline.is_some() || all.due.is_some())
        };
        let has_spans =
            domain.methods.iter().flat_map(|method| &method.alternatives).any(|way| way.max_span.is_some());
        let mut nature = Self {
            roles,
            methods: vec![(false, false); domain.methods.len()].into(),
            has_limits_in_time: has_spans || domain.actions.iter().any(is_limited),
        };
        nature.find_flags(domain, world)?;
        nature.find_tallies(domain, world)?;
        nature.demote_totals_in_use(domain, world);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (id, method) in domain.methods.entries().rev() {
                world.state.spend(4 * method.alternatives.len())?;
                let found = nature.within(method.alternatives.iter().flat_map(|way| &way.subtasks));
                has_changed |= std::mem::replace(&mut nature.methods[id], found) != found;
            }
        }
        Ok(nature)
    }

    fn find_flags(&mut self, domain: &Domain, world: &World) -> Result<()> {
        let mut is_flag = vec![true; self.roles.len()];
        for action in domain.actions.iter() {
            let expected = Vec::from_iter(action.body.iter().filter_map(|step| match step {
                Step::Check(Expr::Is(pair, true), _) if matches!(pair.1, Expr::Literal(_)) => Some(&pair.0),
                _ => None,
            }));
            for effect in action.effects() {
                world.state.meter.spend(2 + expected.len())?;
                is_flag[world.state.origin(effect.pointer.start).variable as usize] &= match &effect.operation
                {
                    Operation::Set(Expr::Literal(value)) if value.truth().is_some() => true,
                    Operation::Set(_) => expected.iter().any(|read| read.is_same(&effect.pointer)),
                    Operation::Clear | Operation::Retract => true,
                };
            }
        }
        self.roles
            .iter_mut()
            .zip(is_flag)
            .filter(|(role, is_flag)| *is_flag && **role == Role::Setting)
            .for_each(|(role, _)| *role = Role::Flag);
        Ok(())
    }

    fn find_tallies(&mut self, domain: &Domain, world: &World) -> Result<()> {
        // For each variable: whether anything is added, whether anything is taken, and whether it changes otherwise.
        let mut changes = vec![[false; 3]; self.roles.len()];
        for action in domain.actions.iter() {
            world.state.meter.spend(action.weight as usize)?;
            let varying = varying_slots(action, world);
            let has_flow = action.body.iter().any(|step| matches!(step, Step::Flow(_)));
            for effect in action.effects() {
                let changes = &mut changes[world.state.origin(effect.pointer.start).variable as usize];
                match &effect.operation {
                    Operation::Set(Expr::Call { node, inputs, .. })
                        if matches!(node.name, "math/add" | "math/sub") =>
                    {
                        changes[usize::from(node.name == "math/sub")] = true;
                        changes[2] |= has_flow
                            || varies(&inputs[1], &varying, world)
                            || !matches!(&inputs[0], Expr::Read(read) if read.is_same(&effect.pointer))
                            || effect.pointer.default.number().is_some_and(|default| default != 0.0);
                    }
                    _ => changes[2] = true,
                }
            }
        }
        for (role, [rises, falls, varies]) in self.roles.iter_mut().zip(changes) {
            if rises || falls {
                *role = if varies || (rises && falls) { Role::Tally } else { Role::Total };
            }
        }
        Ok(())
    }

    fn demote_totals_in_use(&mut self, domain: &Domain, world: &World) {
        let mut demote = |expr: &Expr| {
            expr.visit_pointers(&mut |pointer| {
                let role = &mut self.roles[world.state.origin(pointer.start).variable as usize];
                *role = if *role == Role::Total { Role::Tally } else { *role };
            })
        };
        for step in domain.actions.iter().flat_map(|action| Step::within(&action.body)) {
            if let Step::Effect(effect) = step {
                effect.pointer.computed_keys().for_each(&mut demote);
            }
            match step {
                Step::Flow(flow) => flow.inputs.iter().for_each(&mut demote),
                Step::Effect(Effect {
                    pointer,
                    operation: Operation::Set(Expr::Call { inputs, .. }),
                    ..
                }) => inputs
                    .iter()
                    .filter(|input| !matches!(input, Expr::Read(read) if read.is_same(pointer)))
                    .for_each(&mut demote),
                Step::Effect(Effect { operation: Operation::Set(expr), .. }) | Step::Bind(_, expr) => {
                    demote(expr)
                }
                Step::Measure(measures) => measures.exprs().for_each(&mut demote),
                _ => {}
            }
        }
        for guard in domain.methods.iter().flat_map(|method| &method.alternatives).flat_map(|way| &way.guards)
        {
            if let Guard::Bind(_, expr) = guard {
                demote(expr);
            }
        }
    }

    fn within<'t>(&self, tasks: impl Iterator<Item = &'t Task>) -> (bool, bool) {
        let (mut is_foreign, mut loops) = (false, false);
        let mut look = |task: &Task| {
            let own = match (task, task.form()) {
                (Task::Action(..), _) => (false, false),
                (Task::Method(method, _), _) => self.methods[*method],
                (_, Some(Form::ForEach(for_each))) => (for_each.parallel, true),
                _ => (true, false),
            };
            (is_foreign, loops) = (is_foreign | own.0, loops | own.1);
        };
        tasks.for_each(|task| task.visit(&mut look));
        (is_foreign, loops)
    }

    #[inline]
    pub(crate) fn role(&self, cell: Cell, state: &State) -> Role {
        self.roles.get(state.origin(cell).variable as usize).copied().unwrap_or(Role::Fixed)
    }

    /// Whether a task is one piece of work, which a probe can run. Outside `parallel`, a loop is many.
    pub(crate) fn is_piece(&self, work: Work, in_branch: bool) -> bool {
        let (is_foreign, loops) = match work {
            Work::Action(_) => (false, false),
            Work::Method(method) => self.methods[method],
            Work::Form(Form::ForEach(for_each)) => {
                (for_each.parallel || self.within(for_each.subtasks.iter()).0, true)
            }
            _ => (true, false),
        };
        !is_foreign && (in_branch || !loops)
    }
}

/// The names that an action binds to something that actions write.
fn varying_slots(action: &Action, world: &World) -> HashSet<Slot> {
    let mut varying = HashSet::new();
    for step in &action.body {
        if let Step::Bind(slot, bound) = step
            && varies(bound, &varying, world)
        {
            varying.insert(*slot);
        }
    }
    varying
}

fn varies(expr: &Expr, varying: &HashSet<Slot>, world: &World) -> bool {
    let mut varies = false;
    expr.visit_pointers(&mut |pointer| varies |= world.may_change(pointer));
    expr.visit_slots(&mut |slot| varies |= varying.contains(&slot));
    varies
}
