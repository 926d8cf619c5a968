//! A ground copy of the actions in which a key may hold many values at once, so that nothing is ever undone.
//! Whatever it cannot express it leaves out, always in the direction of making the goal easier.
//!
//! A fact is kept as a need only if every way of making it true is some operator's effect. That assumes:
//! - A write changes only its own cell and those below. An append changes an index that it does not name.
//! - Each effect's cell and value are known without the state.
//! - A cell has one default, whichever pointer names it.
//!
//! A variable that breaks one of these is *wild*, and nothing is needed of it. The relaxation also assumes that
//! its calls are all that there can be, so it is not used where an action can add to a range.

use hashbrown::{HashMap, HashSet};

use super::Quest;
use super::estimate::{Estimator, Fact, Operator};
use crate::error::{Result, unless_faulty};
use crate::eval::World;
use crate::model::{
    Action, Binding, Call, Domain, Expr, FlowKind, Guard, Key, Operation, Pointer, Slot, Step, Target,
};
use crate::nodes::Rule;
use crate::state::{Cell, Value};

struct Relaxer<'a, 'd> {
    domain: &'d Domain,
    world: &'a mut World<'d>,
    facts: Vec<Fact>,
    numbers: HashMap<(Cell, Value), u32>,
    defaults: HashMap<Cell, Value>,
    /// Slots whose values depend on the state.
    unknown: Vec<Slot>,
    /// Variables that get values, or keys, that cannot be foreseen.
    wild: HashSet<u32>,
    written: HashSet<Cell>,
    /// The depth down to which each variable's keys are ranges.
    ranges: HashMap<u32, u32>,
    has_moving_ranges: bool,
    has_shrinking_ranges: bool,
}

/// None where the actions can add to their own ranges, so that no list of their calls is whole.
pub(super) fn relax(quest: &mut Quest) -> Result<Option<Estimator>> {
    let mut relaxer = Relaxer {
        domain: quest.domain,
        world: quest.world,
        facts: Vec::new(),
        numbers: HashMap::new(),
        defaults: HashMap::new(),
        unknown: Vec::new(),
        wild: HashSet::new(),
        written: HashSet::new(),
        ranges: HashMap::new(),
        has_moving_ranges: false,
        has_shrinking_ranges: false,
    };
    let usable = || {
        quest
            .domain
            .actions
            .entries()
            .filter_map(|(index, action)| Some((action, index, &action.ranges.as_ref()?.ever)))
    };
    usable().flat_map(|(.., ever)| ever).for_each(|guard| relaxer.note_range(guard));

    let (mut operators, mut frame) = (Vec::new(), Vec::new());
    for (action, index, ever) in usable() {
        let mut resume = false;
        while relaxer.world.matches(ever, std::mem::replace(&mut resume, true))? {
            relaxer.world.state.spend(4 * action.weight as usize)?;
            frame.clone_from(&relaxer.world.slots);
            let call = Call { action: index, args: frame[..action.arity as usize].into() };
            if !quest.barred.contains(index, &call.args, &relaxer.world.state) {
                operators.extend(
                    relaxer.operator(action)?.map(|operator| Operator { call: Some(call), ..operator }),
                );
            }
            relaxer.world.load(&frame);
        }
    }
    let mut goal = Operator::default();
    relaxer.unknown.clear();
    for (binding, keys, wanted) in Binding::with_args(&quest.goal.bindings, quest.args) {
        if let Target::Variable { cell, default } = binding.target {
            let cell = relaxer.world.bound_cell(cell, keys);
            goal.needs.extend(relaxer.fact(cell, wanted, default));
        }
    }
    relaxer.world.load_captures(quest.goal, quest.args);
    for (condition, _) in &quest.goal.conditions {
        relaxer.require(condition, &mut goal)?;
    }
    if relaxer.has_moving_ranges {
        return Ok(None);
    }
    let state = &relaxer.world.state;
    // Writing above a key changes it too.
    let is_foreseen = |fact: &Fact| {
        !relaxer.wild.contains(&state.origin(fact.cell).variable)
            && !state.lineage(fact.cell).skip(1).any(|above| relaxer.written.contains(&above))
    };
    let foreseen: Vec<_> = relaxer.facts.iter().map(is_foreseen).collect();
    operators
        .iter_mut()
        .chain([&mut goal])
        .for_each(|operator| operator.needs.retain(|fact| foreseen[*fact as usize]));
    let mut estimator = Estimator::new(relaxer.facts, operators, &goal.needs, relaxer.world)?;
    estimator.calls_stay_in_range = !relaxer.has_shrinking_ranges;
    Ok(Some(estimator))
}

impl Relaxer<'_, '_> {
    fn variable(&self, cell: Cell) -> u32 {
        self.world.state.origin(cell).variable
    }

    fn is_written(&self, pointer: &Pointer) -> bool {
        self.domain.names.variables[self.variable(pointer.start) as usize].written
    }

    fn note_range(&mut self, guard: &Guard) {
        let Guard::Each(_, range) = guard else { return };
        if self.is_written(range) {
            let depth = self.world.state.origin(range.start).depth + range.keys.len() as u32;
            let known = self.ranges.entry(self.variable(range.start)).or_default();
            *known = depth.max(*known);
        }
        self.has_moving_ranges |= range.keys.iter().any(|key| !self.is_known_key(key));
    }

    fn is_known_key(&self, key: &Key) -> bool {
        match key {
            Key::Name(_) => true,
            Key::Slot(slot) => !self.unknown.contains(slot),
            Key::Text(template) => self.is_constant(&Expr::Text(template.clone())),
            Key::Computed(expr) => self.is_constant(expr),
        }
    }

    fn is_constant(&self, expr: &Expr) -> bool {
        let mut is_constant = true;
        expr.visit_pointers(&mut |pointer| is_constant &= !self.is_written(pointer));
        expr.visit(&mut |inner| is_constant &= !matches!(inner, Expr::Random { .. } | Expr::Host { .. }));
        if !self.unknown.is_empty() {
            expr.visit_slots(&mut |slot| is_constant &= !self.unknown.contains(&slot));
        }
        is_constant
    }

    /// The value that the expression has in every state. A fault is for the real search to meet.
    fn constant(&mut self, expr: &Expr) -> Result<Option<Value>> {
        if !matches!(expr, Expr::Literal(_)) && !self.is_constant(expr) {
            return Ok(None);
        }
        unless_faulty(self.world.evaluate(expr))
    }

    fn cell(&mut self, pointer: &Pointer) -> Result<Option<Cell>> {
        if pointer.keys.iter().all(|key| self.is_known_key(key)) {
            unless_faulty(self.world.cell(pointer))
        } else {
            Ok(None)
        }
    }

    fn fact(&mut self, cell: Cell, value: Value, default: Value) -> Option<u32> {
        let value = Fact::canonical(value)?;
        if *self.defaults.entry(cell).or_insert(default) != default {
            self.wild.insert(self.variable(cell));
        }
        Some(*self.numbers.entry((cell, value)).or_insert_with(|| {
            self.facts.push(Fact { cell, value, default });
            self.facts.len() as u32 - 1
        }))
    }

    /// None if the call in the frame can never run.
    fn operator(&mut self, action: &Action) -> Result<Option<Operator>> {
        let (mut operator, mut has_changed) = (Operator { cost: 1.0, ..Operator::default() }, false);
        self.unknown.clear();
        // A flow is taken to have all of its effects, and none of its checks.
        for step in Step::within(&action.body) {
            match step {
                Step::Flow(flow) => {
                    has_changed = true;
                    if let FlowKind::For(index) = flow.kind {
                        self.unknown.push(index);
                    }
                }
                Step::Bind(slot, expr) => match self.constant(expr)? {
                    Some(value) => self.world.slots[*slot as usize] = value,
                    None => self.unknown.push(*slot),
                },
                Step::Check(expr, _) if !has_changed && !self.require(expr, &mut operator)? => {
                    return Ok(None);
                }
                Step::Check(..) => {}
                Step::Measure(measures) => {
                    if let Some((cost, _)) = &measures.cost {
                        operator.cost = self.constant(cost)?.and_then(Value::number).unwrap_or(0.0).max(0.0);
                    }
                }
                Step::Effect(effect) => {
                    has_changed = true;
                    let value = match &effect.operation {
                        Operation::Set(expr) => self.constant(expr)?,
                        Operation::Clear => {
                            self.has_shrinking_ranges |=
                                self.ranges.contains_key(&self.variable(effect.pointer.start));
                            Some(effect.pointer.default)
                        }
                        Operation::Retract => continue,
                    };
                    self.give(&effect.pointer, value, &mut operator)?;
                }
                Step::Together(clauses) => {
                    for clause in clauses.iter().filter(|clause| !clause.adds.is_empty()) {
                        let guards: Vec<_> = clause
                            .guards
                            .iter()
                            .filter(|guard| guard.expr().is_none_or(|expr| self.is_constant(expr)))
                            .cloned()
                            .collect();
                        let mut resume = false;
                        while self.world.matches(&guards, std::mem::replace(&mut resume, true))? {
                            clause.adds.iter().try_for_each(|pointer| {
                                self.give(pointer, Some(Value::TRUE), &mut operator)
                            })?;
                        }
                    }
                }
            }
        }
        // Effects under a quantifier give the same fact again and again.
        operator.gives.sort_unstable();
        operator.gives.dedup();
        operator.gives.shrink_to_fit();
        Ok(Some(operator))
    }

    /// Adds the facts that a guard needs. False if it can never hold.
    fn require(&mut self, guard: &Expr, operator: &mut Operator) -> Result<bool> {
        let (pointer, value) = match guard {
            Expr::Is(pair, true) if self.is_written(&pair.0) => (&pair.0, self.constant(&pair.1)?),
            Expr::Read(pointer) if self.is_written(pointer) => (&**pointer, Some(Value::TRUE)),
            Expr::Call { node, inputs, .. } if matches!(node.rule, Rule::Lazy(false, _)) => {
                return Ok(self.require(&inputs[0], operator)? && self.require(&inputs[1], operator)?);
            }
            _ => return Ok(self.constant(guard)?.and_then(Value::truth) != Some(false)),
        };
        if let (Some(cell), Some(value)) = (self.cell(pointer)?, value) {
            operator.needs.extend(self.fact(cell, value, pointer.default));
        }
        Ok(true)
    }

    fn give(&mut self, pointer: &Pointer, value: Option<Value>, operator: &mut Operator) -> Result<()> {
        self.world.state.spend(8)?;
        let (cell, variable) = (self.cell(pointer)?, self.variable(pointer.start));
        if let Some(depth) = self.ranges.get(&variable) {
            let state = &self.world.state;
            self.has_moving_ranges |=
                cell.is_none_or(|cell| state.raw(cell).is_absent() || state.origin(cell).depth <= *depth);
        }
        let state = &self.world.state;
        let cell =
            cell.filter(|cell| state.lineage(*cell).all(|above| state.text(state.origin(above).key) != "-"));
        match cell.zip(value).and_then(|(cell, value)| Some((cell, self.fact(cell, value, pointer.default)?)))
        {
            Some((cell, fact)) => {
                self.written.insert(cell);
                operator.gives.push(fact);
            }
            None => _ = self.wild.insert(variable),
        }
        Ok(())
    }
}
