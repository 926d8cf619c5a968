//! Compiles a task into the AND/OR graph of its delete relaxation, which all the heuristics share.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::graph::{Achiever, Comparison, Graph, NONE, Rate};
use super::linear::{Key, Linear};
use crate::classical::logic::{Formula, Leaf, Logic, Number, Term, Test};
use crate::classical::task::{Operator, Task, bits_in, has, set};
use crate::error::Result;
use crate::limits::Meter;

type Facts = SmallVec<u32, 8>;

struct Builder<'t> {
    task: &'t Task,
    graph: Graph,
    facts: HashMap<Formula, u32>,
    /// The comparisons that stand for no formula, by their sums.
    implied: HashMap<(Key, bool), u32>,
    /// For each operator, one fact for all its needs, once that has been wanted.
    readiness: Vec<u32>,
    /// The derived atoms that have been needed, and have no achiever yet.
    derived: Vec<Formula>,
}

pub(crate) fn relax(task: &Task, meter: &Meter) -> Result<Graph> {
    let atoms = 64 * task.bit_words as u32;
    let graph = Graph {
        formulas: (0..atoms).map(Formula::atom).collect(),
        positive: vec![0; task.bit_words],
        negative: vec![0; task.bit_words],
        negations: vec![NONE; atoms as usize],
        ..Graph::default()
    };
    let (facts, implied, derived) = Default::default();
    let mut builder =
        Builder { task, graph, facts, implied, readiness: vec![NONE; task.operators.len()], derived };
    builder.graph.always = builder.new_fact(Formula::TRUE);
    builder.graph.goal = task.goal.iter().map(|part| builder.fact(*part)).collect();
    builder.graph.done = builder.new_fact(Formula::UNKNOWN);
    builder.join(builder.graph.goal[..].into(), task.goal.len(), builder.graph.done);

    // An effect gives only the facts that something needs, so all needs come first.
    for operator in &task.operators {
        meter.spend(4 + operator.needs.len() + operator.effects.len() + task.logic.work.take())?;
        let conditions = operator.effects.iter().map(|effect| effect.condition);
        let guarded = operator.updates.iter().map(|update| guarded(*update, &task.logic).0);
        operator
            .needs
            .iter()
            .copied()
            .chain(conditions)
            .chain(guarded)
            .for_each(|need| _ = builder.needs_of(need));
    }
    builder.add_axioms(meter)?;
    for (number, operator) in task.operators.iter().enumerate() {
        meter.spend(16 + 2 * operator.needs.len() + 8 * operator.effects.len() + task.logic.work.take())?;
        builder.add_effects(number as u32, operator);
    }
    builder.add_rates(meter)?;
    let graph = builder.graph;
    let (needed_by, given_by) =
        (graph.needs.inverse(graph.fact_count(), meter)?, graph.gives.inverse(graph.fact_count(), meter)?);
    Ok(Graph { needed_by, given_by, ..graph })
}

/// The condition of an update, and the value that it then gives.
fn guarded((word, value): (u32, Number), logic: &Logic) -> (Formula, Number) {
    match *logic.term(value) {
        Term::If(condition, new, old) if *logic.term(old) == Term::Variable(word) => (condition, new),
        _ => (Formula::TRUE, value),
    }
}

impl Builder<'_> {
    fn new_fact(&mut self, formula: Formula) -> u32 {
        self.graph.formulas.push(formula);
        self.graph.formulas.len() as u32 - 1
    }

    fn add(&mut self, mut needs: Facts, achiever: Achiever, gives: &[u32]) {
        needs.extend(needs.is_empty().then_some(self.graph.always));
        self.task.logic.work.update(|work| work + needs.len() + gives.len());
        self.graph
            .achievers
            .push(Achiever { wants: achiever.wants.clamp(1, needs.len() as u32), ..achiever });
        self.graph.needs.push(&needs);
        self.graph.gives.push(gives);
    }

    fn join(&mut self, needs: Facts, wants: usize, fact: u32) {
        self.add(needs, Achiever { wants: wants as u32, operator: NONE, rate: NONE }, &[fact]);
    }

    fn needs_of(&mut self, formula: Formula) -> Facts {
        let mut conjuncts = SmallVec::<_, 8>::new();
        self.task.logic.conjuncts(formula, &mut conjuncts);
        conjuncts.into_iter().map(|part| self.fact(part)).collect()
    }

    fn fact(&mut self, formula: Formula) -> u32 {
        let (task, logic) = (self.task, &self.task.logic);
        if let Some(bit) = formula.as_atom() {
            let needed =
                if formula.is_negated() { &mut self.graph.negative } else { &mut self.graph.positive };
            if !has(needed, bit) {
                set(needed, bit);
                self.derived.extend(task.derived_words.contains(&(bit as usize / 64)).then_some(formula));
                if formula.is_negated() {
                    self.graph.negations[bit as usize] = self.new_fact(formula);
                }
            }
            return if formula.is_negated() { self.graph.negations[bit as usize] } else { bit };
        } else if formula == Formula::TRUE || formula == Formula::UNKNOWN {
            return self.graph.always;
        } else if let Some(fact) = self.facts.get(&formula) {
            return *fact;
        }
        let fact = self.new_fact(if logic.extent(formula).is_inexact { Formula::UNKNOWN } else { formula });
        self.facts.insert(formula, fact);
        match (logic.parts(formula), logic.test(formula)) {
            (Some((count, parts)), _) => {
                let needs = parts.map(|part| self.fact(part)).collect();
                self.join(needs, count, fact);
            }
            (_, Test::Positive(number)) => {
                let sum = Linear::of(*number, if formula.is_negated() { -1.0 } else { 1.0 }, logic);
                self.graph.comparisons.push(Comparison::new(fact, sum, !formula.is_negated()));
            }
            (_, Test::Defined(_)) => {
                self.graph.comparisons.push(Comparison::new(fact, Linear::default(), true))
            }
            _ => {}
        }
        fact
    }

    fn implied(&mut self, sum: Linear, is_strict: bool) -> u32 {
        let next = self.graph.fact_count() as u32;
        let fact = *self.implied.entry((sum.key(), is_strict)).or_insert(next);
        if fact == next {
            self.new_fact(Formula::UNKNOWN);
            self.graph.comparisons.push(Comparison::new(fact, sum, is_strict));
        }
        fact
    }

    /// An atom that depends on itself may become false for want of support, so its negation is taken to be free.
    fn add_axioms(&mut self, meter: &Meter) -> Result<()> {
        let axioms: HashMap<_, _> = self.task.axioms.iter().map(|axiom| (Some(axiom.bit), axiom)).collect();
        while let Some(literal) = self.derived.pop() {
            meter.spend(16 + self.task.logic.work.take())?;
            let Some(axiom) = axioms.get(&literal.as_atom()) else { continue };
            let is_free = literal.is_negated() && axiom.is_recursive;
            let needs = self.needs_of(if is_free {
                Formula::TRUE
            } else {
                axiom.body.negated_if(literal.is_negated())
            });
            let fact = self.fact(literal);
            self.join(needs, usize::MAX, fact);
        }
        Ok(())
    }

    fn ready(&mut self, operator: u32) -> u32 {
        if self.readiness[operator as usize] == NONE {
            let needs =
                self.task.operators[operator as usize].needs.iter().map(|need| self.fact(*need)).collect();
            self.readiness[operator as usize] = self.new_fact(Formula::UNKNOWN);
            self.join(needs, usize::MAX, self.readiness[operator as usize]);
        }
        self.readiness[operator as usize]
    }

    fn add_effects(&mut self, number: u32, operator: &Operator) {
        let mut effects = SmallVec::<_, 8>::from(&operator.effects[..]);
        effects.sort_by_key(|effect| effect.condition);
        for effects in effects.chunk_by(|a, b| a.condition == b.condition) {
            let (graph, mut gives) = (&self.graph, Facts::new());
            for effect in effects {
                let word = effect.word as usize;
                gives.extend(bits_in(effect.set & graph.positive[word], effect.word));
                let cleared = bits_in(effect.mask & !effect.set & graph.negative[word], effect.word);
                gives.extend(cleared.map(|bit| graph.negations[bit as usize]));
            }
            let needs: Facts = match effects[0].condition {
                _ if gives.is_empty() => continue,
                Formula::TRUE => operator.needs.iter().map(|need| self.fact(*need)).collect(),
                condition => self.needs_of(condition).into_iter().chain([self.ready(number)]).collect(),
            };
            self.add(needs, Achiever { wants: NONE, operator: number, rate: NONE }, &gives);
        }
    }

    /// Lets each comparison be achieved by the operators that change it.
    fn add_rates(&mut self, meter: &Meter) -> Result<()> {
        let (task, stated, mut next) = (self.task, self.graph.comparisons.len(), 0);
        let mut writers = vec![Vec::new(); task.initial.len() - task.bit_words];
        for (operator, number) in task.operators.iter().zip(0..).take_while(|_| stated > 0) {
            operator
                .updates
                .iter()
                .for_each(|(word, _)| writers[*word as usize - task.bit_words].push(number));
        }
        while let Some(comparison) = self.graph.comparisons.get(next) {
            let (mut leaves, formula) = (Vec::new(), self.graph.formulas[comparison.fact as usize]);
            comparison
                .sum
                .parts
                .iter()
                .for_each(|(part, _)| task.logic.visit_number(*part, &mut |leaf| leaves.push(leaf)));
            task.logic.visit(formula, &mut |leaf| leaves.push(leaf));
            let mut operators = Vec::new();
            for leaf in leaves {
                match leaf {
                    Leaf::Variable(word) => operators.extend(&writers[word as usize - task.bit_words]),
                    // It depends on more than numbers, so nothing is known of what achieves it.
                    Leaf::Atom(_) => self.join(Facts::new(), 1, self.graph.comparisons[next].fact),
                }
            }
            operators.sort_unstable();
            operators.dedup();
            for operator in operators {
                meter.spend(32 + task.logic.work.take())?;
                self.add_rate(next as u32, operator, next < stated);
            }
            next += 1;
        }
        Ok(())
    }

    /// With `implies`, the achiever also needs to move the comparison the right way, which is one more comparison.
    fn add_rate(&mut self, comparison: u32, number: u32, implies: bool) {
        let (logic, operator) = (&self.task.logic, &self.task.operators[number as usize]);
        let Comparison { fact, ref sum, .. } = self.graph.comparisons[comparison as usize];
        let (mut after, mut conditions, mut assigns) = (sum.clone(), SmallVec::<_, 1>::new(), false);
        let mut change = Linear::default();
        let mut is_linear = !sum.parts.is_empty();
        for &(part, weight) in &sum.parts {
            let Term::Variable(word) = *logic.term(part) else {
                is_linear = false;
                continue;
            };
            let Some(update) = operator.updates.iter().find(|(own, _)| *own == word) else { continue };
            let (condition, value) = guarded(*update, logic);
            assigns |= !Linear::of(value, 1.0, logic).parts.contains(&(part, 1.0));
            conditions.push(condition);
            for linear in [&mut after, &mut change] {
                linear.add(value, weight, logic);
                linear.parts.push((part, -weight));
            }
        }
        conditions.dedup();
        let (after, change, mut needs) = (after.tidied(), change.tidied(), Facts::new());
        if assigns {
            let least = &mut self.graph.comparisons[comparison as usize].after_jump;
            *least = least.min(if after.parts.is_empty() { -after.constant } else { 0.0 });
        }
        let step = match conditions[..] {
            [condition] if is_linear => {
                needs = self.needs_of(condition);
                // An increase must be by more than nothing, and an assignment must leave the comparison true.
                match (assigns, if assigns { after } else { change }) {
                    (false, change) if change.parts.is_empty() && change.constant <= 0.0 => return,
                    (false, change) if change.parts.is_empty() => Some(change.constant),
                    (true, after) if after.parts.is_empty() && after.constant < -1e-6 => return,
                    (true, after) if after.parts.is_empty() => Some(f64::INFINITY),
                    (_, sum) => {
                        needs.extend(implies.then(|| self.implied(sum, !assigns)));
                        None
                    }
                }
            }
            _ => None,
        };
        needs.push(self.ready(number));
        self.graph.rates.push(Rate { comparison, step });
        self.add(
            needs,
            Achiever { wants: NONE, operator: number, rate: self.graph.rates.len() as u32 - 1 },
            &[fact],
        );
    }
}
