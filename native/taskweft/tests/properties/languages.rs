//! PDDL and HDDL, against planners that ground everything and try everything.

use std::collections::{BTreeSet, HashSet, VecDeque};

use serde_json::Value;

use crate::plain::list;
use crate::{Dice, answer, holds, with_search, wrong_step};

const OBJECTS: [&str; 2] = ["a", "b"];
pub const TERMS: [&str; 3] = ["?x", "?y", "a"];

/// Whether it holds, a predicate, and a term. No action changes the last predicate.
pub type Literal = (bool, usize, usize);
pub type State = BTreeSet<(usize, usize)>;
/// `?x`, `?y` and the constant, as objects.
pub type Binding = [usize; 3];

pub struct Action {
    pub needs: Vec<Literal>,
    pub effects: Vec<Literal>,
}

struct Method {
    task: usize,
    needs: Vec<Literal>,
    subtasks: Vec<Call>,
    order: Vec<(usize, usize)>,
}

#[derive(Clone, Copy)]
enum Call {
    Action(usize, usize),
    Task(usize, usize),
}

pub fn literal(dice: &mut Dice, predicates: usize, terms: &[usize]) -> Literal {
    (!dice.one_in(3), dice.below(predicates), dice.pick(terms))
}

pub fn actions(dice: &mut Dice) -> Vec<Action> {
    dice.some(4..=4, |dice| Action {
        needs: dice.some(0..=2, |dice| literal(dice, 4, &[0, 0, 2])),
        effects: dice.some(1..=2, |dice| literal(dice, 3, &[0, 0, 2])),
    })
}

pub fn are_met(literals: &[Literal], binding: Binding, state: &State) -> bool {
    literals.iter().all(|&(holds, predicate, term)| state.contains(&(predicate, binding[term])) == holds)
}

pub fn apply(action: &Action, object: usize, state: &State) -> Option<State> {
    let (binding, mut next) = ([object, 0, 0], state.clone());
    let facts = |sign: bool| {
        action
            .effects
            .iter()
            .filter(move |effect| effect.0 == sign)
            .map(move |&(_, predicate, term)| (predicate, binding[term]))
    };
    facts(false).for_each(|fact| _ = next.remove(&fact));
    next.extend(facts(true));
    are_met(&action.needs, binding, state).then_some(next)
}

pub fn conjunction(literals: &[Literal], terms: [&str; 3]) -> String {
    let written = |&(holds, predicate, term): &Literal| {
        if holds {
            format!("(p{predicate} {})", terms[term])
        } else {
            format!("(not (p{predicate} {}))", terms[term])
        }
    };
    format!("(and {})", literals.iter().map(written).collect::<String>())
}

pub fn texts(
    actions: &[Action],
    hierarchy: &str,
    network: &str,
    state: &State,
    goal: &[Literal],
) -> [String; 2] {
    let action = |(number, action): (usize, &Action)| {
        format!(
            "(:action a{number} :parameters (?x) :precondition {} :effect {})",
            conjunction(&action.needs, TERMS),
            conjunction(&action.effects, TERMS)
        )
    };
    let (actions, facts): (String, String) = (
        actions.iter().enumerate().map(action).collect(),
        state.iter().map(|(predicate, object)| format!("(p{predicate} {})", OBJECTS[*object])).collect(),
    );
    [
        format!(
            "(define (domain d) (:constants a) (:predicates (p0 ?x) (p1 ?x) (p2 ?x) (p3 ?x)) {hierarchy} {actions})"
        ),
        format!(
            "(define (problem p) (:domain d) (:objects b) {network} (:init {facts}) (:goal {}))",
            conjunction(goal, ["a", "b", "a"])
        ),
    ]
}

pub fn initial(dice: &mut Dice) -> State {
    (0..4).flat_map(|predicate| [(predicate, 0), (predicate, 1)]).filter(|_| dice.one_in(2)).collect()
}

fn solved(texts: &[String; 2]) -> Option<Vec<Value>> {
    with_search(&[&texts[0], &texts[1]], &[], |search, _| {
        let outcome =
            search.solve().inspect_err(|error| assert_eq!(error.to_string(), "no_plan", "{texts:?}"));
        outcome.ok().map(|()| list(&answer(search)["plan"]).to_vec())
    })
}

pub fn ground(step: &Value) -> (usize, usize) {
    (step[0].as_str().unwrap()[1..].parse().unwrap(), usize::from(step[1] == "b"))
}

#[test]
fn pddl_plans_are_as_short_as_breadth_first_search_finds() {
    holds(300, &["plan", "no plan"], |dice| {
        let (actions, start, goal) =
            (actions(dice), initial(dice), dice.some(1..=3, |dice| literal(dice, 3, &[0, 1])));
        let (mut seen, mut pending, mut shortest) =
            (HashSet::from([start.clone()]), VecDeque::from([(start.clone(), 0)]), None);
        while let Some((state, length)) = pending.pop_front().filter(|_| shortest.is_none()) {
            shortest = are_met(&goal, [0, 1, 0], &state).then_some(length);
            let next =
                actions.iter().flat_map(|action| (0..2).filter_map(|object| apply(action, object, &state)));
            pending.extend(next.filter(|next| seen.insert(next.clone())).map(|next| (next, length + 1)));
        }
        let texts = texts(&actions, "", "", &start, &goal);
        let Some(steps) = solved(&texts) else {
            assert!(shortest.is_none(), "{texts:?}");
            return "no plan";
        };
        let end = steps
            .iter()
            .map(ground)
            .try_fold(start, |state, (action, object)| apply(&actions[action], object, &state));
        assert!(
            Some(steps.len()) == shortest && end.is_some_and(|end| are_met(&goal, [0, 1, 0], &end)),
            "{texts:?}"
        );
        "plan"
    });
}

/// A method of `task`, which calls only later tasks.
fn method(dice: &mut Dice, task: Option<usize>) -> Method {
    let lowest = task.map_or(0, |task| task + 1);
    let call = |dice: &mut Dice| match dice.below(if task.is_some() { 3 } else { 2 }) {
        0 if lowest < 2 => Call::Task(lowest + dice.below(2 - lowest), dice.below(3)),
        _ => Call::Action(dice.below(4), dice.below(3)),
    };
    let subtasks = dice.some(if task.is_some() { 0..=2 } else { 2..=3 }, call);
    let pairs = [(1, 0), (1, 2), (0, 2)].into_iter().filter(|(a, b)| *a.max(b) < subtasks.len());
    let needs = dice.some(0..=usize::from(task.is_some()), |dice| literal(dice, 4, &[0, 1]));
    Method { task: task.unwrap_or(0), needs, order: pairs.filter(|_| dice.one_in(2)).collect(), subtasks }
}

fn network_text(method: &Method) -> String {
    let subtask = |(number, call): (usize, &Call)| match *call {
        Call::Action(action, term) => format!("(s{number} (a{action} {}))", TERMS[term]),
        Call::Task(task, term) => format!("(s{number} (t{task} {}))", TERMS[term]),
    };
    let order: String =
        method.order.iter().map(|(before, after)| format!("(< s{before} s{after})")).collect();
    format!(
        ":subtasks (and {}) :ordering (and {order})",
        method.subtasks.iter().enumerate().map(subtask).collect::<String>()
    )
}

/// A task with its object, its own number, and the numbers of those that it waits for.
type Item = (Call, usize, Vec<usize>);

/// Progression. A method's precondition is tested when it is applied, which may be any time before its subtasks.
struct Plain<'a> {
    actions: &'a [Action],
    methods: &'a [Method],
    goal: &'a [Literal],
    /// The steps to take, if they are not free.
    given: Option<Vec<(usize, usize)>>,
    count: usize,
}

impl Plain<'_> {
    fn replace(&mut self, items: &[Item], at: usize, method: &Method, binding: Binding) -> Vec<Item> {
        let (first, gone) = (self.count + 1, items.get(at).map(|item| item.1));
        self.count += method.subtasks.len();
        let parts = method.subtasks.iter().enumerate().map(|(number, call)| {
            let call = match *call {
                Call::Action(action, term) => Call::Action(action, binding[term]),
                Call::Task(task, term) => Call::Task(task, binding[term]),
            };
            (
                call,
                first + number,
                method.order.iter().filter(|pair| pair.1 == number).map(|pair| first + pair.0).collect(),
            )
        });
        let inherit = |(call, number, waits): &Item| {
            (
                *call,
                *number,
                waits
                    .iter()
                    .copied()
                    .chain((first..=self.count).filter(|_| gone.is_some_and(|gone| waits.contains(&gone))))
                    .collect(),
            )
        };
        items.iter().filter(|item| Some(item.1) != gone).map(inherit).chain(parts).collect()
    }

    fn seek(&mut self, state: &State, items: &[Item], taken: usize) -> bool {
        if items.is_empty() {
            return are_met(self.goal, [0, 1, 0], state)
                && self.given.as_ref().is_none_or(|given| given.len() == taken);
        }
        (0..items.len()).filter(|at| !items.iter().any(|other| items[*at].2.contains(&other.1))).any(|at| {
            match items[at].0 {
                Call::Action(action, object) => {
                    let is_next =
                        self.given.as_ref().is_none_or(|given| given.get(taken) == Some(&(action, object)));
                    is_next
                        && apply(&self.actions[action], object, state).is_some_and(|state| {
                            self.seek(&state, &[&items[..at], &items[at + 1..]].concat(), taken + 1)
                        })
                }
                Call::Task(task, object) => {
                    self.methods.iter().filter(|method| method.task == task).any(|method| {
                        [[object, 0, 0], [object, 1, 0]]
                            .into_iter()
                            .filter(|binding| are_met(&method.needs, *binding, state))
                            .any(|binding| {
                                let items = self.replace(items, at, method, binding);
                                self.seek(state, &items, taken)
                            })
                    })
                }
            }
        })
    }

    fn solves(&mut self, network: &Method, state: &State) -> bool {
        [[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0]].into_iter().any(|binding| {
            let items = self.replace(&[], 0, network, binding);
            self.seek(state, &items, 0)
        })
    }
}

#[test]
fn hddl_has_a_plan_exactly_where_progression_in_every_order_finds_one() {
    holds(1500, &["plan", "no plan"], |dice| {
        let (actions, start, goal) =
            (actions(dice), initial(dice), dice.some(0..=1, |dice| literal(dice, 3, &[0, 1])));
        let methods: Vec<_> =
            (0..2).flat_map(|task| dice.some(1..=2, |dice| method(dice, Some(task)))).collect();
        let network = method(dice, None);
        let written = |(number, method): (usize, &Method)| {
            format!(
                "(:method m{number} :parameters (?x ?y) :task (t{} ?x) :precondition {} {})",
                method.task,
                conjunction(&method.needs, TERMS),
                network_text(method)
            )
        };
        let hierarchy = format!(
            "(:task t0 :parameters (?x)) (:task t1 :parameters (?x)) {}",
            methods.iter().enumerate().map(written).collect::<String>()
        );
        let texts = texts(
            &actions,
            &hierarchy,
            &format!("(:htn :parameters (?x ?y) {})", network_text(&network)),
            &start,
            &goal,
        );
        let (steps, mut plain) = (
            solved(&texts),
            Plain { actions: &actions, methods: &methods, goal: &goal, given: None, count: 0 },
        );
        plain.given = steps.as_ref().map(|steps| steps.iter().map(ground).collect());
        assert_eq!(plain.solves(&network, &start), steps.is_some(), "{steps:?} for {texts:?}");
        steps.map_or("no plan", |steps| {
            assert_eq!(wrong_step(&[&texts[0], &texts[1]], &steps), None, "{steps:?} for {texts:?}");
            "plan"
        })
    });
}
