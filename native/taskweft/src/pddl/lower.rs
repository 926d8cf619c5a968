//! A lifted problem to the model: its facts, its actions and its goal.

use super::joins::Frame;
use super::lifted::{Amount, Condition, Lifted, Literal, Operator, Relation, Term};
use crate::diagnostics::Place;
use crate::error::Result;
use crate::limits::Meter;
use crate::model::{
    Achieve, Action, Callee, Cell, Clause, Domain, Effect, Expr, Form, Format, Guard, Measures, Method,
    Names, Operation, Order, Phase, Pointer, Ranges, Step, Symbol, Task, Traits, Value, Variable,
};
use crate::state::State;

pub(super) struct Lowering<'l> {
    pub(super) lifted: &'l Lifted<'l>,
    pub(super) state: State<'static>,
    /// The predicates are the first variables.
    pub(super) names: Names,
    pub(super) traits: Traits,
    pub(super) methods: Vec<Method>,
    pub(super) objects: Vec<Symbol>,
    pub(super) fact_counts: Vec<usize>,
    type_cells: Vec<Option<Cell>>,
    /// Types and further copies of predicates are under this cell, which is no part of a state that is shown.
    hidden: Cell,
}

pub(super) fn lower(lifted: &Lifted, meter: Meter) -> Result<Domain> {
    let mut lowering = Lowering::new(lifted, meter.clone());
    let tasks = match (&lifted.network, &lifted.goal) {
        (None, Some(goal)) => {
            let frame = Frame::new(&goal.types, 0);
            let conditions = goal
                .conditions
                .iter()
                .map(|condition| lowering.test(condition, &frame))
                .collect::<Result<_>>()?;
            Some(vec![Task::Form(Box::new(Form::Achieve(Achieve {
                bindings: Vec::new(),
                conditions,
                fast: false,
                place: goal.place,
            })))])
        }
        _ => None,
    };
    let tasks = lowering.hierarchy()?.or(tasks);
    // Every copy of a predicate must exist before effects and facts are written to them all.
    let guarded =
        lifted.operators.iter().map(|operator| lowering.guards_of(operator)).collect::<Result<Vec<_>>>()?;
    let actions = lifted
        .operators
        .iter()
        .zip(guarded)
        .map(|(operator, guarded)| lowering.action(operator, guarded))
        .collect();
    lowering.set_facts()?;

    let Lowering { state, names, traits, methods, .. } = lowering;
    let (graph, awaited, warnings, sources) = Default::default();
    // `achieve` finds the cheapest plan by itself.
    let minimize = (lifted.minimizes_cost && lifted.network.is_some()).then_some(crate::Objective::Cost);
    let (initial, name, format) = (state.freeze(), lifted.name.map(str::to_owned), Format::Pddl);
    let mut domain = Domain {
        initial,
        names,
        actions,
        methods,
        graph,
        tasks,
        traits,
        minimize,
        awaited,
        name,
        warnings,
        format,
        sources,
    };
    domain.mark_loops(meter);
    Ok(domain)
}

/// All of an action that needs a join.
struct Guarded<'t> {
    checks: Vec<Step>,
    ranges: Option<Box<Ranges>>,
    changes: Vec<(Vec<Guard>, Frame<'t>)>,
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
            names.variables.push(Variable {
                declared: true,
                default: Value::FALSE,
                copies,
                ..Variable::undeclared(name, cell, predicate.place)
            });
        }
        names.variables.push(Variable::undeclared(state.origin(hidden).key, hidden, Place::NOWHERE));
        let changed = lifted
            .operators
            .iter()
            .flat_map(|operator| &operator.changes)
            .flat_map(|change| &change.literals);
        changed.for_each(|literal| names.variables[predicate_of(literal)].written = true);
        let mut fact_counts = vec![0; lifted.predicates.len()];
        lifted.facts.iter().for_each(|(fact, _)| fact_counts[predicate_of(fact)] += 1);

        let callees = (0..lifted.operators.len() as u32)
            .map(Callee::Action)
            .chain((0..lifted.tasks.len() as u32).map(Callee::Method));
        for (callee, signature) in callees.map(|callee| (callee, lifted.signature(callee))) {
            names.callees.insert(state.intern(signature.name), (callee, signature.types.len() as u32));
        }
        let widest = names.callees.values().map(|(_, arity)| *arity).max().unwrap_or(0);
        let traits = Traits { costed: lifted.minimizes_cost, slots: widest, ..Traits::default() };
        Self {
            lifted,
            state,
            names,
            traits,
            methods: Vec::new(),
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

    fn is_static(&self, condition: &Condition) -> bool {
        let literal = condition.literal();
        literal.is_some_and(|literal| !matches!(literal.relation, Relation::Predicate(at) if self.names.variables[at as usize].written))
    }

    fn guards_of<'t>(&mut self, operator: &'t Operator) -> Result<Guarded<'t>> {
        let parameters: Vec<_> = (0..operator.signature.types.len() as u32).collect();
        let mut frame = Frame::new(&operator.types, parameters.len());
        let mut ranges = None;
        if self.lifted.network.is_none() {
            let lasting: Vec<_> =
                operator.conditions.iter().filter(|condition| self.is_static(condition)).cloned().collect();
            let [now, ever] = [&operator.conditions, &lasting].map(|conditions| {
                let mut frame = frame.clone();
                let mut guards = self.join(conditions, &parameters, &mut frame)?;
                guards.extend(
                    parameters.iter().map(|at| Guard::Bind(*at, self.term(Term::Variable(*at), &frame))),
                );
                Result::Ok(guards)
            });
            ranges = Some(Box::new(Ranges { now: now?, ever: ever? }));
        }
        parameters.iter().for_each(|at| frame.bind(*at, *at));
        let typed = parameters
            .iter()
            .filter_map(|at| self.type_test(*at, operator.types[*at as usize], operator.signature.place));
        let conditions: Vec<_> = operator.conditions.iter().cloned().chain(typed).collect();
        let checks = conditions
            .iter()
            .map(|condition| self.test(condition, &frame).map(|(expr, place)| Step::Check(expr, place)))
            .collect::<Result<_>>()?;
        let mut changes = Vec::new();
        for change in &operator.changes {
            // Each variable goes through its type, so that the relaxation can leave out any of the conditions.
            let mut frame = frame.clone();
            let mut guards = self.join(&[], &change.variables, &mut frame)?;
            guards.extend(self.join(&change.conditions, &[], &mut frame)?);
            changes.push((guards, frame));
        }
        Ok(Guarded { checks, ranges, changes })
    }

    /// The pointer to a fact in each copy of its predicate.
    fn pointers(&mut self, literal: &Literal, frame: &Frame) -> Vec<Pointer> {
        let copies = self.names.variables[predicate_of(literal)].copies.clone();
        copies
            .into_iter()
            .map(|(cell, order)| {
                self.pointer(cell, order.iter().map(|at| literal.args[*at as usize]), frame, literal.place)
            })
            .collect()
    }

    fn action(
        &mut self,
        operator: &Operator,
        Guarded { checks: mut body, ranges, changes }: Guarded,
    ) -> Action {
        let (signature, place) = (&operator.signature, operator.signature.place);
        if let (true, Some((_, frame))) = (self.lifted.minimizes_cost, changes.first()) {
            let amount = |amount: &Amount| match amount {
                Amount::Number(number) => Expr::Literal((*number).into()),
                Amount::Function(literal) => Expr::Read(Box::new(Pointer {
                    default: Value::NULL,
                    ..self.pointers(literal, frame).swap_remove(0)
                })),
            };
            let amounts: Vec<_> = operator.costs.iter().map(amount).collect();
            // An action whose cost is not defined cannot be used.
            let defined = amounts.iter().filter_map(|amount| {
                if let Expr::Read(pointer) = amount { Some(Expr::Exists(pointer.clone())) } else { None }
            });
            body.extend(defined.map(|is_defined| Step::Check(is_defined, place)));
            body.push(Step::Measure(Box::new(Measures {
                cost: Some((self.sum(amounts, place), place)),
                ..Measures::default()
            })));
        }
        let mut clauses = Vec::new();
        for (change, (guards, frame)) in operator.changes.iter().zip(changes) {
            let mut of = |holds: bool| {
                change
                    .literals
                    .iter()
                    .filter(|literal| literal.holds == holds)
                    .flat_map(|literal| self.pointers(literal, &frame))
                    .collect()
            };
            clauses.push(Clause { guards, removes: of(false), adds: of(true) });
        }
        let weight = 2
            + body.len()
            + clauses.iter().map(|clause| 2 * (clause.adds.len() + clause.removes.len())).sum::<usize>();
        match <[Clause; 1]>::try_from(clauses) {
            Ok([Clause { removes, adds, .. }]) => {
                let effect = |operation: fn() -> Operation| {
                    move |pointer| {
                        Step::Effect(Effect { pointer, operation: operation(), phase: Phase::OnSuccess })
                    }
                };
                body.extend(removes.into_iter().map(effect(|| Operation::Retract)));
                body.extend(adds.into_iter().map(effect(|| Operation::Set(Expr::Literal(Value::TRUE)))));
            }
            Err(clauses) => body.push(Step::Together(clauses)),
        }
        let (name, arity) = (self.state.intern(signature.name), signature.types.len() as u32);
        Action { name, arity, body, duration: Default::default(), ranges, weight: weight as u32, place }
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
            for (cell, order) in &self.names.variables[predicate_of(fact)].copies {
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

/// Effects and facts are known to be about predicates.
fn predicate_of(literal: &Literal) -> usize {
    if let Relation::Predicate(predicate) = literal.relation { predicate as usize } else { 0 }
}
