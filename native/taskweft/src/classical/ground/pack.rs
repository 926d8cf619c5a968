//! Lays out the packed state, and rewrites the drafts in its terms. What never changes becomes a constant.
//!
//! A fluent with two values has one bit, and one with more has a bit for each.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::draft::{Draft, Subject};
use super::fluents::{Fluents, Range};
use super::prune::Kept;
use crate::classical::logic::{Formula, Leaf, Logic, Number, Term, Test};
use crate::classical::task::{Axiom, Effect, Operator, Reading, Task, set};
use crate::error::Result;
use crate::model::Domain;
use crate::state::{State, Value};

struct Packer<'a> {
    fluents: &'a Fluents,
    old: &'a Logic,
    task: Task,
    /// What each atom becomes.
    atoms: Vec<Formula>,
    /// For each fluent that is kept: its bits, or its word.
    places: Vec<Option<std::ops::Range<u32>>>,
    formulas: HashMap<Formula, Formula>,
    numbers: HashMap<Number, Number>,
    /// The last draft that has surely written each fluent.
    settled: Vec<usize>,
}

pub(super) fn pack(
    drafts: Vec<Draft>,
    parts: usize,
    (fluents, kept): (&Fluents, &Kept),
    old: &Logic,
    domain: &Domain,
    state: &State,
) -> Result<Task> {
    state.meter.spend(8 * fluents.atoms.len())?;
    let (formulas, numbers, task) = Default::default();
    let (atoms, places) = (vec![Formula::FALSE; fluents.atoms.len()], vec![None; fluents.all.len()]);
    let settled = vec![usize::MAX; fluents.all.len()];
    let mut packer = Packer { fluents, old, task, atoms, places, formulas, numbers, settled };
    packer.lay_out(kept);
    let (mut ways, mut rules) = (vec![Vec::new(); parts], Vec::new());
    for (number, draft) in drafts.into_iter().enumerate() {
        state.meter.spend(16 + 4 * (draft.needs.len() + draft.effects.len()) + old.work.take())?;
        let Some(needs) = packer.needs(&draft) else { continue };
        match draft.subject {
            Subject::Call(call) => {
                let operator = packer.operator(number, &draft, call, needs);
                packer.task.operators.extend(
                    Some(operator).filter(|operator| operator.effects.len() + operator.updates.len() > 0),
                );
            }
            Subject::Goal(part) => ways[part as usize].push(packer.task.logic.all(needs.to_vec())),
            Subject::Rule(fluent) => {
                let axiom = domain.names.variable_of(fluents.cell(fluent), state).axiom.as_ref();
                let (body, bits) =
                    (packer.task.logic.all(needs.to_vec()), packer.places[fluent as usize].clone());
                rules.extend(axiom.zip(bits).map(|(axiom, bits)| {
                    (
                        axiom.stratum,
                        Axiom {
                            bit: bits.start,
                            body,
                            is_recursive: axiom.is_recursive,
                            readers: Vec::new(),
                        },
                    )
                }));
            }
        }
    }
    let mut task = packer.task;
    task.goal = ways.into_iter().map(|ways| task.logic.any(ways)).collect();
    state
        .meter
        .spend(rules.iter().map(|(_, axiom)| 8 + task.logic.extent(axiom.body).size as usize).sum())?;
    task.axioms = stratified(rules, &task.logic);
    let is_exact = |formula: &Formula| !task.logic.extent(*formula).is_inexact;
    // The derived atoms of a real state could not be told.
    if !task.axioms.iter().all(|axiom| is_exact(&axiom.body)) {
        return Ok(Task::default());
    }
    task.is_exact = task.goal.iter().all(is_exact)
        && task.operators.iter().all(|operator| {
            operator.needs.iter().chain(operator.effects.iter().map(|effect| &effect.condition)).all(is_exact)
                && operator.surcharge.is_none_or(|surcharge| !task.logic.extent_of(surcharge).is_inexact)
        });
    let mut initial = std::mem::take(&mut task.initial);
    task.derive(&mut initial);
    Ok(Task { initial, ..task })
}

fn stratified(mut rules: Vec<(u32, Axiom)>, logic: &Logic) -> Vec<Axiom> {
    // Rules are met from the goal backwards, so the reverse order needs the fewest second looks.
    rules.reverse();
    rules.sort_by_key(|(stratum, _)| *stratum);
    let numbers: HashMap<_, _> =
        rules.iter().enumerate().map(|(number, (_, axiom))| (Leaf::Atom(axiom.bit), number)).collect();
    for reader in 0..rules.len() {
        let (stratum, body) = (rules[reader].0, rules[reader].1.body);
        logic.visit(body, &mut |leaf| {
            let read =
                numbers.get(&leaf).map(|number| &mut rules[*number]).filter(|(own, _)| *own == stratum);
            read.into_iter().for_each(|(_, axiom)| axiom.readers.push(reader as u32));
        });
    }
    rules.into_iter().map(|(_, axiom)| axiom).collect()
}

impl Packer<'_> {
    fn lay_out(&mut self, kept: &Kept) {
        let (fluents, mut next, mut holding) = (self.fluents, 0, Vec::new());
        let of_range = |is_it: fn(&Range) -> bool| {
            fluents.all.iter().enumerate().filter(move |(_, (_, known))| is_it(&known.range))
        };
        for (fluent, (&cell, known)) in of_range(|range| *range == Range::Finite) {
            let mut values: SmallVec<u32, 2> =
                known.values.iter().copied().filter(|atom| kept.is_reached[*atom as usize]).collect();
            if !kept.is_relevant[fluent] {
                self.atoms[values[0] as usize] = Formula::TRUE;
                continue;
            }
            let value = |atom: u32| fluents.atoms[atom as usize].1;
            if let [first, second] = values[..] {
                let is_blank = value(first).or(Value::NULL).truth() == Some(false);
                let (blank, marked) = if is_blank { (first, second) } else { (second, first) };
                (self.atoms[blank as usize], values) = (!Formula::atom(next), [marked].into());
            }
            self.places[fluent] = Some(next..next + values.len() as u32);
            for atom in values {
                self.atoms[atom as usize] = Formula::atom(next);
                self.task.readings.push(Reading::Bit(cell, value(atom), next));
                holding.extend((value(atom) == known.initial).then_some(next));
                next += 1;
            }
        }
        let first_derived = next.div_ceil(64);
        next = 64 * first_derived;
        for (fluent, _) in
            of_range(|range| *range == Range::Derived).filter(|(fluent, _)| kept.is_relevant[*fluent])
        {
            fluents
                .atoms
                .get_index_of(&(fluent as u32, Value::TRUE))
                .inspect(|atom| self.atoms[*atom] = Formula::atom(next));
            self.places[fluent] = Some(next..next + 1);
            next += 1;
        }
        let task = &mut self.task;
        (task.bit_words, task.derived_words) =
            (next.div_ceil(64) as usize, first_derived as usize..next.div_ceil(64) as usize);
        task.initial = vec![0; task.bit_words];
        holding.into_iter().for_each(|bit| set(&mut task.initial, bit));
        for (fluent, (&cell, known)) in
            fluents.all.iter().enumerate().filter(|(fluent, _)| kept.is_relevant[*fluent])
        {
            let (Range::Numeric(default), word) = (known.range, task.initial.len() as u32) else { continue };
            self.places[fluent] = Some(word..word + 1);
            task.readings.push(Reading::Word(cell, default, word));
            task.initial.push((known.initial.number().unwrap_or(default) + 0.0).to_bits());
        }
    }

    fn formula(&mut self, formula: Formula) -> Formula {
        if let Some(atom) = formula.as_atom() {
            return self.atoms[atom as usize].negated_if(formula.is_negated());
        } else if [Formula::TRUE, Formula::FALSE, Formula::UNKNOWN].contains(&formula) {
            return formula;
        } else if let Some(known) = self.formulas.get(&formula) {
            return *known;
        }
        self.old.work.update(|work| work + 8);
        let packed = match self.old.test(formula) {
            Test::AtLeast(count, parts) => {
                let parts = parts.iter().map(|part| self.formula(*part)).collect();
                self.task.logic.at_least((*count).into(), parts)
            }
            Test::Positive(number) => {
                let number = self.number(*number);
                self.task.logic.positive(number)
            }
            Test::Defined(fluent) => self.places[*fluent as usize]
                .clone()
                .map_or(Formula::FALSE, |word| self.task.logic.defined(word.start)),
            Test::True | Test::Unknown => formula,
        };
        *self.formulas.entry(formula).or_insert(packed.negated_if(formula.is_negated()))
    }

    fn number(&mut self, number: Number) -> Number {
        if let Some(known) = self.numbers.get(&number) {
            return *known;
        }
        self.old.work.update(|work| work + 8);
        let term = match *self.old.term(number) {
            Term::Variable(fluent) => {
                match (&self.places[fluent as usize], &self.fluents.all[fluent as usize]) {
                    (Some(word), _) => Term::Variable(word.start),
                    (None, known) => {
                        let default =
                            if let Range::Numeric(default) = known.range { default } else { f64::NAN };
                        Term::Constant(known.initial.number().unwrap_or(default).to_bits())
                    }
                }
            }
            Term::Sum(ref parts) => Term::Sum(parts.iter().map(|part| self.number(*part)).collect()),
            Term::Apply(operation, a, b) => Term::Apply(operation, self.number(a), self.number(b)),
            Term::If(test, yes, no) => Term::If(self.formula(test), self.number(yes), self.number(no)),
            Term::Constant(bits) => Term::Constant(bits),
        };
        *self.numbers.entry(number).or_insert(self.task.logic.number(term))
    }

    /// None if they cannot all hold.
    fn needs(&mut self, draft: &Draft) -> Option<SmallVec<Formula, 6>> {
        let mut needs = SmallVec::new();
        for need in &draft.needs {
            let need = self.formula(*need);
            self.task.logic.conjuncts(need, &mut needs);
        }
        needs.sort_unstable();
        needs.dedup();
        let clashes = needs.windows(2).any(|pair| pair[0] == !pair[1]);
        (!clashes && !needs.contains(&Formula::FALSE)).then_some(needs)
    }

    fn operator(&mut self, number: usize, draft: &Draft, call: u32, needs: SmallVec<Formula, 6>) -> Operator {
        let mut effects = SmallVec::<Effect, 8>::new();
        for &(condition, atom) in draft.effects.iter().rev() {
            let fluent = self.fluents.of_atom(atom) as usize;
            let Some(bits) = self.places[fluent].clone().filter(|_| self.settled[fluent] != number) else {
                continue;
            };
            let (condition, literal) = (self.formula(condition), self.atoms[atom as usize]);
            let is_needed = |formula| formula != Formula::UNKNOWN && needs.contains(&formula);
            let condition = if is_needed(condition) { Formula::TRUE } else { condition };
            if condition == Formula::TRUE {
                self.settled[fluent] = number;
            } else if condition == Formula::FALSE || is_needed(!condition) {
                continue;
            }
            let marked = literal.as_atom().filter(|_| !literal.is_negated());
            // Where the old value is known, only its bit need be cleared.
            let old = needs
                .iter()
                .filter(|need| !need.is_negated())
                .find_map(|need| need.as_atom().filter(|bit| bits.contains(bit)));
            let written =
                old.map_or([bits, 0..0], |old| [old..old + 1, marked.map_or(0..0, |bit| bit..bit + 1)]);
            for bit in written.into_iter().flatten() {
                let (word, mask) = (bit / 64, 1 << (bit % 64));
                let set = if marked == Some(bit) { mask } else { 0 };
                match effects.last_mut().filter(|last| (last.condition, last.word) == (condition, word)) {
                    Some(later) => {
                        (later.set, later.mask) = (later.set | (set & !later.mask), later.mask | mask)
                    }
                    None => effects.push(Effect { condition, word, mask, set }),
                }
                self.old.work.update(|work| work + 1);
            }
        }
        let is_kept =
            |(fluent, value): &(u32, Number)| Some((self.places[*fluent as usize].clone()?.start, *value));
        let updates: SmallVec<_, 4> = draft.updates.iter().filter_map(is_kept).collect();
        Operator {
            call,
            needs,
            effects: effects.into_iter().rev().collect(),
            updates: updates.into_iter().map(|(word, value)| (word, self.number(value))).collect(),
            cost: draft.cost,
            surcharge: draft.surcharge.map(|surcharge| self.number(surcharge)),
            duration: draft.duration.map(|duration| self.number(duration)),
        }
    }
}
