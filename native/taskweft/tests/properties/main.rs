//! Holds the engine against plain, slow programs that share no code with it, on seeded random input.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod achieving;
mod domains;
mod durative;
mod formulas;
mod languages;
mod networks;
mod optimising;
mod plain;
mod planning;
mod pruning;
mod relations;
mod repairing;
mod scheduling;
mod times;

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestError, TestRng, TestRunner};
use serde_json::Value;
use taskweft::calls::{self, Shape};
use taskweft::json::Tape;
use taskweft::{
    Ask, Call, Cause, Clock, Domain, Error, Limits, Meter, Picture, Problem, Request, Search, Source, Sources,
};

/// The random choices of one case. They come from a list that proptest shrinks towards zeros, and a zero gives the
/// first of some items or the fewest, so a failing case shrinks to a small document.
pub struct Dice(std::vec::IntoIter<u8>);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        usize::from(self.0.next().unwrap_or(0)) % bound
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == chances - 1
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    pub fn some<T>(
        &mut self,
        counts: std::ops::RangeInclusive<usize>,
        mut make: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        (0..counts.start() + self.below(counts.clone().count())).map(|_| make(self)).collect()
    }
}

/// Runs a property on the same seeds every time. It names what each case turned out to be, and
/// each of `kinds` must turn up often enough for the property to mean something.
pub fn holds(cases: u32, kinds: &[&str], property: impl Fn(&mut Dice) -> &'static str) {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let config = ProptestConfig {
        cases,
        failure_persistence: None,
        max_shrink_iters: 4000,
        ..ProptestConfig::default()
    };
    let seen = std::cell::RefCell::new(Vec::new());
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&prop::collection::vec(any::<u8>(), 1000), |rolls| {
        let kind = property(&mut Dice(rolls.into_iter()));
        seen.borrow_mut().push(kind);
        Ok(())
    });
    if let Err(TestError::Fail(why, _rolls)) = outcome {
        panic!("{why}");
    }
    for kind in kinds {
        let count = seen.borrow().iter().filter(|seen| *seen == kind).count();
        assert!(count >= 10, "only {count} cases of {kind}");
    }
}

pub fn meter() -> Meter {
    Meter::new(Limits { time: std::time::Duration::from_secs(600), ..Limits::DEFAULT })
}

pub fn decoded(answer: taskweft::Result<Vec<u8>>) -> Result<Value, String> {
    answer.map(|json| serde_json::from_slice(&json).unwrap()).map_err(|error| error.to_string())
}

pub fn plan(document: &Value) -> Result<Value, String> {
    decoded(calls::plan(document.to_string().as_bytes(), Clock::default(), Shape::Answer, meter()))
}

pub fn replan(document: &Value, plan: &Value, fail_step: i64) -> Value {
    let answer =
        calls::replan(document.to_string().as_bytes(), plan.to_string().as_bytes(), fail_step, meter());
    decoded(answer).unwrap_or_else(|error| panic!("{error} in {document}"))
}

/// Has `run` work with a search for the document's tasks, and with these steps as the search knows them.
pub fn with_search<T>(texts: &[&str], steps: &[Value], run: impl FnOnce(&mut Search, Vec<Call>) -> T) -> T {
    let sources: Vec<_> = texts.iter().map(|text| Source::unnamed(text.as_bytes())).collect();
    let (domain, steps) =
        (Domain::compile(Sources::of(&sources), meter()).unwrap(), Value::from(steps).to_string());
    let (tape, mut request) =
        (Tape::parse(Source::unnamed(steps.as_bytes()), &meter()).unwrap(), Request::new(&domain, meter()));
    let steps = request.steps(tape.root()).unwrap();
    let (problem, state) = Problem::read(&domain, Ask::default(), request).unwrap();
    run(&mut Search::new(&domain, &problem, state).unwrap(), steps)
}

pub fn answer(search: &Search) -> Value {
    serde_json::from_str(&taskweft::draw(search.found(), Picture::Json, search.quality()).unwrap()).unwrap()
}

/// The first wrong step, if there is one.
pub fn wrong_step(texts: &[&str], steps: &[Value]) -> Option<usize> {
    match with_search(texts, steps, |search, steps| search.validate(&steps, None)).map_err(Error::into_cause)
    {
        Ok(()) => None,
        Err(Cause::InvalidPlan { step, .. }) => Some(step),
        Err(other) => panic!("{other} in {texts:?}"),
    }
}

/// The soundness contract.
pub fn assert_replays(document: &Value, answer: &Value) {
    let replayed = replan(document, answer, -1);
    let steps = answer["plan"].as_array().unwrap().len();
    assert_eq!(
        (&replayed["fail_step"], &replayed["completed_steps"]),
        (&(-1).into(), &steps.into()),
        "{document}"
    );
    assert_eq!(replayed["strategy"], "complete", "{document}");
}
