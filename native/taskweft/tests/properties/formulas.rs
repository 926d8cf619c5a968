//! Every kind of condition and effect, in PDDL and as expression text, against Dijkstra's search over all states.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use serde_json::{Map, Value, json};

use crate::plain::list;
use crate::{Dice, answer, holds, with_search};

/// A term is a place in this list: the two objects, the action's parameter, and the quantified variables.
const TERMS: [&str; 6] = ["a", "b", "x", "u", "v", "w"];
/// Actions change the first two predicates. The third never changes, and the fourth is derived.
const DERIVED: usize = 3;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct State {
    facts: [[bool; 2]; 4],
    numbers: [i64; 2],
}

enum Amount {
    Number(i64),
    Fluent(usize),
    Sum(&'static str, Box<[Amount; 2]>),
}

enum Formula {
    Fact(usize, usize),
    Same(usize, usize),
    Compare(&'static str, [Amount; 2]),
    Not(Box<Formula>),
    Both(&'static str, Box<[Formula; 2]>),
    /// `forall` or `exists`, with its variable.
    Each(&'static str, usize, Box<Formula>),
}

enum Effect {
    Set(usize, usize, bool),
    Update(&'static str, usize, Amount),
    When(Formula, Box<Effect>),
    Each(Box<Effect>),
}

struct Action {
    needs: Formula,
    effects: Vec<Effect>,
    cost: Amount,
}

#[derive(Clone, Copy)]
struct Scope {
    terms: usize,
    predicates: usize,
    has_numbers: bool,
}

impl Scope {
    fn term(self, dice: &mut Dice) -> usize {
        if dice.one_in(2) { self.terms - 1 } else { dice.below(self.terms) }
    }

    fn wider(self) -> Self {
        Self { terms: self.terms + 1, ..self }
    }
}

fn pddl_term(term: usize) -> String {
    format!("{}{}", if term < 2 { "" } else { "?" }, TERMS[term])
}

fn text_term(term: usize) -> String {
    if term < 2 { format!("'{}'", TERMS[term]) } else { format!("({})", TERMS[term]) }
}

impl Amount {
    fn random(dice: &mut Dice, scope: Scope, depth: usize) -> Self {
        match dice.below(if depth == 0 { 2 } else { 3 }) {
            0 => Self::Number(dice.below(4) as i64),
            1 => Self::Fluent(scope.term(dice)),
            _ => Self::Sum(
                dice.pick(&["+", "-", "*"]),
                [0, 1].map(|_| Self::random(dice, scope, depth - 1)).into(),
            ),
        }
    }

    fn value(&self, state: &State, objects: &[usize]) -> i64 {
        match self {
            Self::Number(number) => *number,
            Self::Fluent(term) => state.numbers[objects[*term]],
            Self::Sum(sign, sides) => {
                match (*sign, sides.each_ref().map(|side| side.value(state, objects))) {
                    ("+", [a, b]) => a + b,
                    ("-", [a, b]) => a - b,
                    (_, [a, b]) => a * b,
                }
            }
        }
    }

    fn pddl(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Fluent(term) => format!("(n {})", pddl_term(*term)),
            Self::Sum(sign, sides) => format!("({sign} {} {})", sides[0].pddl(), sides[1].pddl()),
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Fluent(term) => format!("n[{}]", text_term(*term)),
            Self::Sum(sign, sides) => format!("({} {sign} {})", sides[0].text(), sides[1].text()),
        }
    }
}

impl Formula {
    fn random(dice: &mut Dice, scope: Scope, depth: usize) -> Self {
        match dice.below(if depth == 0 { 6 } else { 13 }) {
            3 if scope.terms > 2 => Self::Same(scope.terms - 1, dice.below(scope.terms - 1)),
            4 | 5 if scope.has_numbers => Self::Compare(
                dice.pick(&["<", "<=", "=", ">=", ">"]),
                [Amount::Fluent(scope.term(dice)), Amount::random(dice, scope, 1)],
            ),
            0..6 => Self::Fact(dice.below(scope.predicates), scope.term(dice)),
            6 | 7 => Self::Not(Self::random(dice, scope, depth - 1).into()),
            8..=10 => Self::Both(
                dice.pick(&["and", "or", "imply"]),
                [0, 1].map(|_| Self::random(dice, scope, depth - 1)).into(),
            ),
            _ => Self::Each(
                dice.pick(&["forall", "exists"]),
                scope.terms,
                Self::random(dice, scope.wider(), depth - 1).into(),
            ),
        }
    }

    fn holds(&self, state: &State, objects: &[usize]) -> bool {
        match self {
            Self::Fact(predicate, term) => state.facts[*predicate][objects[*term]],
            Self::Same(a, b) => objects[*a] == objects[*b],
            Self::Compare(sign, [a, b]) => sign.contains(
                ['<', '=', '>'][(a.value(state, objects).cmp(&b.value(state, objects)) as i8 + 1) as usize],
            ),
            Self::Not(inner) => !inner.holds(state, objects),
            Self::Both(word, sides) => match (*word, sides.each_ref().map(|side| side.holds(state, objects)))
            {
                ("and", [a, b]) => a && b,
                ("or", [a, b]) => a || b,
                (_, [a, b]) => !a || b,
            },
            Self::Each(word, _, inner) => {
                let count =
                    (0..2).filter(|object| inner.holds(state, &[objects, &[*object]].concat())).count();
                count >= if *word == "forall" { 2 } else { 1 }
            }
        }
    }

    fn pddl(&self) -> String {
        match self {
            Self::Fact(predicate, term) => format!("(p{predicate} {})", pddl_term(*term)),
            Self::Same(a, b) => format!("(= {} {})", pddl_term(*a), pddl_term(*b)),
            Self::Compare(sign, [a, b]) => format!("({sign} {} {})", a.pddl(), b.pddl()),
            Self::Not(inner) => format!("(not {})", inner.pddl()),
            Self::Both(word, sides) => format!("({word} {} {})", sides[0].pddl(), sides[1].pddl()),
            Self::Each(word, term, inner) => format!("({word} ({}) {})", pddl_term(*term), inner.pddl()),
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Fact(predicate, term) => format!("p{predicate}[{}]", text_term(*term)),
            Self::Same(a, b) => format!("({} == {})", text_term(*a), text_term(*b)),
            Self::Compare("=", [a, b]) => format!("({} == {})", a.text(), b.text()),
            Self::Compare(sign, [a, b]) => format!("({} {sign} {})", a.text(), b.text()),
            Self::Not(inner) => format!("(not {})", inner.text()),
            Self::Both("imply", sides) => format!("(not {} or {})", sides[0].text(), sides[1].text()),
            Self::Both(word, sides) => format!("({} {word} {})", sides[0].text(), sides[1].text()),
            Self::Each(word, term, inner) => {
                format!(
                    "{}({} for {} in n)",
                    if *word == "forall" { "all" } else { "any" },
                    inner.text(),
                    TERMS[*term]
                )
            }
        }
    }
}

impl Effect {
    /// An effect on the numbers, or else on the facts.
    fn random(dice: &mut Dice, scope: Scope, is_update: bool) -> Self {
        match dice.below(5) {
            2 if scope.terms == 3 => Self::Each(Self::random(dice, scope.wider(), is_update).into()),
            3 => Self::When(Formula::random(dice, scope, 1), Self::simple(dice, scope, is_update).into()),
            _ => Self::simple(dice, scope, is_update),
        }
    }

    fn simple(dice: &mut Dice, scope: Scope, is_update: bool) -> Self {
        match is_update {
            true => Self::Update(
                dice.pick(&["increase", "decrease", "assign"]),
                scope.terms - 1,
                Amount::random(dice, scope, 1),
            ),
            false => Self::Set(dice.below(2), scope.term(dice), !dice.one_in(3)),
        }
    }

    /// In PDDL every effect reads the state `before`, and `sign` lets the deletions come first. A body runs in order.
    fn apply(&self, before: Option<(&State, bool)>, state: &mut State, objects: &[usize]) {
        let read = before.map_or(&*state, |(before, _)| before);
        let is_due = |holds: bool| before.is_none_or(|(_, sign)| sign == holds);
        match self {
            Self::Set(predicate, term, holds) if is_due(*holds) => {
                state.facts[*predicate][objects[*term]] = *holds
            }
            Self::Update(word, term, amount) if is_due(true) => {
                let (amount, number) = (amount.value(read, objects), &mut state.numbers[objects[*term]]);
                *number = match *word {
                    "increase" => *number + amount,
                    "decrease" => *number - amount,
                    _ => amount,
                };
            }
            Self::When(formula, inner) if formula.holds(read, objects) => inner.apply(before, state, objects),
            Self::Each(inner) => {
                (0..2).for_each(|object| inner.apply(before, state, &[objects, &[object]].concat()))
            }
            _ => {}
        }
    }

    fn pddl(&self) -> String {
        match self {
            Self::Set(predicate, term, true) => format!("(p{predicate} {})", pddl_term(*term)),
            Self::Set(predicate, term, false) => format!("(not (p{predicate} {}))", pddl_term(*term)),
            Self::Update(word, term, amount) => {
                format!("({word} (n {}) {})", pddl_term(*term), amount.pddl())
            }
            Self::When(formula, inner) => format!("(when {} {})", formula.pddl(), inner.pddl()),
            Self::Each(inner) => format!("(forall (?u) {})", inner.pddl()),
        }
    }

    fn step(&self) -> Value {
        match self {
            Self::Set(predicate, term, holds) => {
                json!({ "do": format!("p{predicate}[{}] = {holds}", text_term(*term)) })
            }
            Self::Update(word, term, amount) => {
                let sign = [("increase", "+="), ("decrease", "-=")]
                    .iter()
                    .find(|(own, _)| own == word)
                    .map_or("=", |found| found.1);
                json!({ "do": format!("n[{}] {sign} {}", text_term(*term), amount.text()) })
            }
            Self::When(formula, inner) => {
                json!({ "flow/branch": { "condition": formula.text(), "true": [inner.step()] } })
            }
            Self::Each(inner) => {
                let body = inner.step().to_string().replace("(u)", "select(index == 0, 'a', 'b')");
                json!({ "flow/for": { "endIndex": 2, "loopBody": [serde_json::from_str::<Value>(&body).unwrap()] } })
            }
        }
    }
}

struct Problem {
    is_pddl: bool,
    actions: Vec<Action>,
    /// The derived predicate holds of `x` where the first does, or where the second does and it holds of the other object.
    rule: [Formula; 2],
    start: State,
    goal: Formula,
}

impl Problem {
    fn random(dice: &mut Dice, is_pddl: bool) -> Self {
        let scope = Scope { terms: 3, predicates: if is_pddl { 4 } else { 3 }, has_numbers: !dice.one_in(3) };
        let actions = dice.some(4..=4, |dice| {
            let mut effects = dice.some(1..=2, |dice| Effect::random(dice, scope, false));
            effects.extend(
                dice.some(0..=usize::from(scope.has_numbers), |dice| Effect::random(dice, scope, true)),
            );
            let price = Amount::Number(dice.below(4) as i64);
            let square = Amount::Sum("*", [Amount::Fluent(2), Amount::Fluent(2)].into());
            Action {
                needs: Formula::random(dice, scope, 2),
                effects,
                cost: if dice.one_in(8) { square } else { price },
            }
        });
        let facts = [0; 4].map(|_| [0; 2].map(|_| dice.one_in(3)));
        let mut part = || Formula::random(dice, Scope { terms: 2, ..scope }, 2);
        Self {
            is_pddl,
            actions,
            goal: Formula::Both("and", [part(), part()].into()),
            rule: [0; 2].map(|_| Formula::random(dice, Scope { predicates: DERIVED, ..scope }, 1)),
            start: State { facts, numbers: [0; 2].map(|_| dice.below(3) as i64) },
        }
    }

    fn derived(&self, mut state: State) -> State {
        let [base, step] =
            self.rule.each_ref().map(|part| [0, 1].map(|object| part.holds(&state, &[0, 1, object])));
        state.facts[DERIVED] = [0, 1].map(|object| base[object] || (step[object] && base[1 - object]));
        state
    }

    /// No action runs once a number is out of bounds, so the states are few.
    fn apply(&self, (action, object): (usize, usize), state: &State) -> Option<(i64, State)> {
        let (action, objects, mut next) = (&self.actions[action], [0, 1, object], state.clone());
        let passes = if self.is_pddl { vec![Some((state, false)), Some((state, true))] } else { vec![None] };
        for before in passes {
            action.effects.iter().for_each(|effect| effect.apply(before, &mut next, &objects));
        }
        let can_run = action.needs.holds(state, &objects)
            && state.numbers.iter().all(|number| (-2..=5).contains(number));
        can_run.then(|| (action.cost.value(state, &objects), self.derived(next)))
    }

    fn least_cost(&self) -> Option<i64> {
        let (mut seen, mut pending) =
            (HashSet::new(), BinaryHeap::from([Reverse((0, self.derived(self.start.clone())))]));
        while let Some(Reverse((cost, state))) = pending.pop() {
            if self.goal.holds(&state, &[0, 1]) {
                return Some(cost);
            } else if seen.insert(state.clone()) {
                let next = (0..8).filter_map(|call| self.apply((call / 2, call % 2), &state));
                pending.extend(next.map(|(price, next)| Reverse((cost + price, next))));
            }
        }
        None
    }

    fn pddl(&self) -> Vec<String> {
        let action = |(number, action): (usize, &Action)| {
            format!(
                "(:action a{number} :parameters (?x) :precondition (and {} (forall (?u) (and (>= (n ?u) -2) (<= (n ?u) 5))))
                  :effect (and {} (increase (total-cost) {})))",
                action.needs.pddl(),
                String::from_iter(action.effects.iter().map(Effect::pddl)),
                action.cost.pddl()
            )
        };
        let facts = (0..2 * DERIVED).filter(|fact| self.start.facts[fact / 2][fact % 2]);
        let ([base, step], [a, b]) = (self.rule.each_ref().map(Formula::pddl), self.start.numbers);
        vec![
            format!(
                "(define (domain d) (:constants a b) (:predicates (p0 ?x) (p1 ?x) (p2 ?x) (p3 ?x)) (:functions (n ?x) (total-cost))
                  (:derived (p3 ?x) (or {base} (and {step} (exists (?y) (p3 ?y))))) {})",
                String::from_iter(self.actions.iter().enumerate().map(action))
            ),
            format!(
                "(define (problem p) (:domain d) (:init {} (= (n a) {a}) (= (n b) {b}) (= (total-cost) 0)) (:goal {}) (:metric minimize (total-cost)))",
                String::from_iter(facts.map(|fact| format!("(p{} {})", fact / 2, TERMS[fact % 2]))),
                self.goal.pddl()
            ),
        ]
    }

    fn document(&self) -> Vec<String> {
        let actions = self.actions.iter().enumerate().map(|(number, action)| {
            let checks = [action.needs.text(), "all(n[u] >= -2 and n[u] <= 5 for u in n)".to_owned()].map(|text| json!({ "eval": text }));
            let body = Vec::from_iter(checks.into_iter().chain(action.effects.iter().map(Effect::step)));
            (format!("a{number}"), json!({ "params": ["x"], "ranges": { "x": "/p2" }, "cost": { "expr": action.cost.text() }, "body": body }))
        });
        let facts = self
            .start
            .facts
            .iter()
            .enumerate()
            .map(|(at, [a, b])| json!({ "name": format!("p{at}"), "init": { "a": a, "b": b } }));
        let numbers =
            json!({ "name": "n", "init": { "a": self.start.numbers[0], "b": self.start.numbers[1] } });
        let (variables, tasks) =
            (Vec::from_iter(facts.chain([numbers])), json!([{ "achieve": self.goal.text() }]));
        vec![
            json!({ "variables": variables, "actions": Map::from_iter(actions), "tasks": tasks }).to_string(),
        ]
    }

    fn assert_solved(&self) -> &'static str {
        let (texts, least) = (if self.is_pddl { self.pddl() } else { self.document() }, self.least_cost());
        let found = with_search(&Vec::from_iter(texts.iter().map(String::as_str)), &[], |search, _| {
            search.solve().map(|()| answer(search)).map_err(|error| error.to_string())
        });
        let Ok(found) = found else {
            assert_eq!((found, least), (Err("no_plan".to_owned()), None), "{texts:?}");
            return "no plan";
        };
        let run = list(&found["plan"]).iter().try_fold(
            (0, self.derived(self.start.clone())),
            |(cost, state), step| {
                self.apply(crate::languages::ground(step), &state).map(|(price, next)| (cost + price, next))
            },
        );
        let cost = run.filter(|(_, end)| self.goal.holds(end, &[0, 1])).map(|(cost, _)| cost);
        assert!(
            cost.is_some() && cost == least && found["optimal"] == true,
            "{found}, not {least:?}, for {texts:?}"
        );
        assert_eq!(found["cost"].as_i64(), least, "{texts:?}");
        if list(&found["plan"]).len() > 1 { "long plan" } else { "short plan" }
    }
}

#[test]
fn pddl_with_numbers_rules_and_quantifiers_gives_the_cheapest_plan() {
    holds(600, &["long plan", "no plan"], |dice| Problem::random(dice, true).assert_solved());
}

#[test]
fn achieve_with_collections_and_flow_steps_gives_the_cheapest_plan() {
    holds(600, &["long plan", "no plan"], |dice| Problem::random(dice, false).assert_solved());
}
