//! A lifted problem to the model: its names, its facts and its goal.

use super::joins::Frame;
use super::lifted::{Lifted, Role, Term};
use crate::diagnostics::Place;
use crate::error::Result;
use crate::ids::{ActionId, Id, MethodId, Table};
use crate::limits::Meter;
use crate::model::{
    Achieve, Callee, Domain, Form, Method, Names, Objective, Order, Task, Traits, Type, Variable,
};
use crate::state::{Cell, State, Symbol, Value};

pub(super) struct Lowering<'l> {
    pub(super) lifted: &'l Lifted<'l>,
    pub(super) state: State<'static>,
    /// The predicates are the first variables.
    pub(super) names: Names,
    pub(super) traits: Traits,
    pub(super) methods: Table<MethodId, Method>,
    pub(super) objects: Vec<Symbol>,
    pub(super) fact_counts: Vec<usize>,
    type_cells: Vec<Option<Cell>>,
    /// Types and further copies of predicates are under this cell, which is no part of a state that is shown.
    hidden: Cell,
}

pub(super) fn lower(lifted: &Lifted, meter: Meter) -> Result<Domain> {
    let mut lowering = Lowering::new(lifted, meter);
    let tasks = match (&lifted.network, &lifted.goal) {
        (None, Some(goal)) => {
            let frame = Frame::new(&goal.types, 0);
            let conditions = goal
                .conditions
                .iter()
                .map(|condition| lowering.test(condition, &frame))
                .collect::<Result<_>>()?;
            Some(vec![Task::Form(Box::new(Form::Achieve(Achieve {
                conditions,
                place: goal.place,
                ..Achieve::default()
            })))])
        }
        _ => None,
    };
    let tasks = lowering.hierarchy()?.or(tasks);
    super::axioms::lower(&mut lowering)?;
    // Every copy of a predicate must exist before effects and facts are written to them all.
    let operators = || lifted.operators.iter().chain(lifted.snap_actions.iter().flatten());
    let subtasks = lifted.recipes.iter().chain(&lifted.network).flat_map(|recipe| &recipe.subtasks);
    let called: hashbrown::HashSet<_> =
        subtasks.filter_map(|(callee, _)| Some(callee.action()?.index())).collect();
    let is_used = |number| lifted.network.is_none() || called.contains(&number);
    let guarded = operators()
        .enumerate()
        .map(|(number, operator)| lowering.guards_of(operator, is_used(number)))
        .collect::<Result<Vec<_>>>()?;
    let mut actions = Vec::from_iter(
        operators().zip(guarded).map(|(operator, guarded)| lowering.action(operator, guarded)),
    );
    let snap_actions = lifted.snap_actions.as_ref().map(|_| actions.split_off(lifted.operators.len()).into());
    lowering.set_facts()?;

    let Lowering { state, names, traits, mut methods, .. } = lowering;
    // `achieve` finds the cheapest plan by itself.
    let minimize = (lifted.metric.has_costs && lifted.network.is_some()).then_some(Objective::Cost);
    let lowered =
        Domain::new(state, (names, traits), (actions, std::mem::take(methods.items_mut())), super::locate);
    Ok(Domain { tasks, snap_actions, minimize, name: lifted.name.map(str::to_owned), ..lowered })
}

impl<'l> Lowering<'l> {
    fn new(lifted: &'l Lifted, meter: Meter) -> Self {
        let (mut state, mut names) =
            (State::blank((64 + 2 * lifted.facts.len()).min(1 << 20), meter), Names::default());
        let objects = lifted.objects.iter().map(|object| state.intern(object)).collect();
        names.objects = Vec::clone(&objects);
        let hidden = state.hidden_branch(lifted.predicates.len() as u32);
        for (index, predicate) in lifted.predicates.iter().enumerate() {
            let name = state.intern(predicate.name);
            let cell = state.new_cell(Cell::ROOT, name, index as u32);
            let copies = vec![(cell, (0..predicate.types.len() as u8).collect())];
            let (default, declared_type) = match lifted.roles[index] {
                Role::Fact | Role::Derived => (Value::FALSE, None),
                Role::Function => (Value::NULL, Some(Type::Float)),
                Role::Tally => (0.0.into(), Some(Type::Float)),
            };
            names.variables.push(Variable {
                declared: true,
                default,
                declared_type,
                written: lifted.is_written[index],
                is_tally: lifted.roles[index] == Role::Tally,
                copies,
                ..Variable::undeclared(name, cell, predicate.place)
            });
        }
        names.variables.push(Variable::undeclared(state.origin(hidden).key, hidden, Place::NOWHERE));
        let mut fact_counts = vec![0; lifted.predicates.len()];
        lifted.facts.iter().for_each(|(fact, _)| fact_counts[fact.predicate()] += 1);

        let callees = (0..lifted.operators.len())
            .map(ActionId::new)
            .map(Callee::Action)
            .chain((0..lifted.tasks.len()).map(MethodId::new).map(Callee::Method));
        for (callee, signature) in callees.map(|callee| (callee, lifted.signature(callee))) {
            names.callees.insert(state.intern(signature.name), (callee, signature.types.len() as u32));
        }
        let (metric, durative) = (lifted.metric, lifted.is_durative());
        let widest = names.callees.values().map(|(_, arity)| *arity).max().unwrap_or(0);
        let traits = Traits {
            costed: metric.has_costs,
            timed: durative,
            durative,
            wants_speed: durative && (metric.has_time || !metric.has_costs),
            has_no_proofs: durative || metric.is_ignored,
            slots: widest,
            unranked: true,
            ..Traits::default()
        };
        Self {
            lifted,
            state,
            names,
            traits,
            methods: Table::default(),
            objects,
            fact_counts,
            type_cells: vec![None; lifted.types.len()],
            hidden,
        }
    }

    pub(super) fn type_cell(&mut self, of_type: u32) -> Cell {
        *self.type_cells[of_type as usize].get_or_insert_with(|| {
            let name = self.state.intern(&self.lifted.types[of_type as usize].0);
            self.state.cell(self.hidden, name)
        })
    }

    /// The cell under which a predicate's facts are kept with their arguments in this order.
    pub(super) fn copy_in_order(&mut self, predicate: u32, order: Order) -> Cell {
        let variable = &mut self.names.variables[predicate as usize];
        variable.copies.iter().find(|(_, known)| *known == order).map(|(cell, _)| *cell).unwrap_or_else(
            || {
                let name = self
                    .state
                    .intern(&format!("{} by {order:?}", self.lifted.predicates[predicate as usize].name));
                let cell = self.state.new_cell(self.hidden, name, predicate);
                variable.copies.push((cell, order));
                cell
            },
        )
    }

    fn set_facts(&mut self) -> Result<()> {
        for (fact, value) in &self.lifted.facts {
            self.state.spend(16)?;
            let key = |at: &u8| {
                if let Term::Object(object) = fact.args[*at as usize] {
                    self.objects[object as usize]
                } else {
                    Symbol(0)
                }
            };
            for (cell, order) in &self.names.variables[fact.predicate()].copies {
                self.state.plant_chain(*cell, order.iter().map(key), value.map_or(Value::TRUE, Value::from));
            }
        }
        for (cell, (_, members)) in self
            .type_cells
            .iter()
            .zip(&self.lifted.types)
            .filter_map(|(cell, of_type)| Some(((*cell)?, of_type)))
        {
            self.state.spend(4 * members.len())?;
            members.iter().for_each(|object| {
                self.state.plant_chain(cell, [self.objects[*object as usize]], Value::TRUE)
            });
        }
        Ok(())
    }
}
