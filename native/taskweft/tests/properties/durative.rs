//! Durative actions, against a search over their starts and ends, and a checker of timed plans.

use std::collections::HashSet;

use taskweft::Picture;

use crate::languages::{
    Action, Literal, State, TERMS, actions, apply, are_met, conjunction, initial, literal,
};
use crate::{Dice, holds, with_search};

struct Durative {
    start: Action,
    invariants: Vec<Literal>,
    end: Action,
    seconds: usize,
}

fn durative(dice: &mut Dice) -> Vec<Durative> {
    let halves = actions(dice).into_iter().zip(actions(dice));
    Vec::from_iter(halves.map(|(mut start, mut end)| {
        start.needs.truncate(1);
        end.needs.truncate(usize::from(dice.one_in(3)));
        let invariants = dice.some(0..=1, |dice| literal(dice, 4, &[0, 2]));
        Durative { start, invariants, end, seconds: 1 + dice.below(5) }
    }))
}

fn texts(actions: &[Durative], start: &State, goal: &[Literal]) -> [String; 2] {
    let action = |(number, Durative { start, invariants, end, seconds }): (usize, &Durative)| {
        let [a, b, c, d, e] = [&start.needs, invariants, &end.needs, &start.effects, &end.effects]
            .map(|part| conjunction(part, TERMS));
        format!(
            "(:durative-action a{number} :parameters (?x) :duration (= ?duration {seconds})
              :condition (and (at start {a}) (over all {b}) (at end {c})) :effect (and (at start {d}) (at end {e})))"
        )
    };
    crate::languages::texts(&[], &String::from_iter(actions.iter().enumerate().map(action)), "", start, goal)
}

/// Whether the goal can be reached with at most `most` actions running at once, if they could take any time.
fn is_reachable(actions: &[Durative], start: &State, goal: &[Literal], most: usize) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![(start.clone(), 0u8)]);
    while let Some((state, running)) = pending.pop() {
        if running == 0 && are_met(goal, [0, 1, 0], &state) {
            return true;
        }
        let next = (0..8).filter_map(|call| {
            let (action, after) = (&actions[call / 2], running ^ 1 << call);
            let next = apply(if after > running { &action.start } else { &action.end }, call % 2, &state)?;
            let is_kept = |call: usize| {
                after >> call & 1 == 0 || are_met(&actions[call / 2].invariants, [call % 2, 0, 0], &next)
            };
            (after.count_ones() as usize <= most && (0..8).all(is_kept)).then_some((next, after))
        });
        pending.extend(next.filter(|next| seen.insert(next.clone())));
    }
    false
}

/// Each line's start and end in hundredths of a second, with its action and its object.
fn timed(plan: &str) -> Vec<([i64; 2], usize, usize)> {
    let step = |line: &str| {
        let words =
            Vec::from_iter(line.split([':', ' ', '(', ')', '[', ']']).filter(|word| !word.is_empty()));
        let [start, length] =
            [words[0], words[3]].map(|time| (100.0 * time.parse::<f64>().unwrap()).round() as i64);
        ([start, start + length], words[1][1..].parse().unwrap(), usize::from(words[2] == "b"))
    };
    plan.lines().filter(|line| !line.starts_with(';')).map(step).collect()
}

/// PDDL 2.1's rules: what happens at one time must not interfere, and invariants hold between a start and its end.
fn is_valid(
    actions: &[Durative],
    mut state: State,
    goal: &[Literal],
    plan: &[([i64; 2], usize, usize)],
) -> bool {
    let mut times = Vec::from_iter(plan.iter().flat_map(|step| step.0));
    times.sort_unstable();
    times.dedup();
    for time in times {
        let halves = plan.iter().flat_map(|&(times, action, object)| {
            [(times[0], &actions[action].start, object), (times[1], &actions[action].end, object)]
        });
        let now = Vec::from_iter(halves.filter(|half| half.0 == time));
        let facts = |literals: &[Literal], object| {
            Vec::from_iter(
                literals.iter().map(|&(holds, predicate, term)| (holds, (predicate, [object, 0, 0][term]))),
            )
        };
        for (at, (_, half, object)) in now.iter().enumerate() {
            let others = now.iter().enumerate().filter(|(other, _)| *other != at);
            let interferes = others.flat_map(|(_, (_, other, object))| facts(&other.effects, *object)).any(
                |(sign, fact)| {
                    facts(&half.needs, *object).iter().any(|need| need.1 == fact)
                        || facts(&half.effects, *object).contains(&(!sign, fact))
                },
            );
            let Some(next) = apply(half, *object, &state).filter(|_| !interferes) else { return false };
            state = next;
        }
        let mut running = plan.iter().filter(|([start, end], ..)| (*start..*end).contains(&time));
        if !running.all(|&(_, action, object)| are_met(&actions[action].invariants, [object, 0, 0], &state)) {
            return false;
        }
    }
    are_met(goal, [0, 1, 0], &state)
}

#[test]
fn durative_plans_are_valid_and_no_plan_holds_however_actions_overlap() {
    holds(400, &["side by side", "in turn", "must overlap", "no plan"], |dice| {
        let (actions, start) = (durative(dice), initial(dice));
        let goal = dice.some(1..=2, |dice| literal(dice, 3, &[0]));
        let goal = Vec::from_iter(
            goal.iter().flat_map(|&(holds, predicate, _)| [(holds, predicate, 0), (holds, predicate, 1)]),
        );
        let texts = texts(&actions, &start, &goal);
        let outcome = with_search(&[&texts[0], &texts[1]], &[], |search, _| {
            search
                .solve()
                .and_then(|()| taskweft::draw(search.found(), Picture::Ipc, None))
                .map_err(|error| error.to_string())
        });
        assert_eq!(outcome.is_ok(), is_reachable(&actions, &start, &goal, 1), "{outcome:?} for {texts:?}");
        match outcome {
            Ok(text) => {
                let plan = timed(&text);
                assert!(is_valid(&actions, start, &goal, &plan), "{text} for {texts:?}");
                if plan.windows(2).any(|pair| pair[1].0[0] < pair[0].0[1]) {
                    "side by side"
                } else {
                    "in turn"
                }
            }
            Err(error) if error == "no_plan" => {
                assert!(!is_reachable(&actions, &start, &goal, 8), "{texts:?}");
                "no plan"
            }
            Err(error) => {
                assert!(error.contains("must overlap"), "{error} for {texts:?}");
                "must overlap"
            }
        }
    });
}
