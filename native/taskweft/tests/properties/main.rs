//! Holds the engine against plain, slow programs that share no code with it, on seeded random input.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod achieving;
mod domains;
mod plain;
mod planning;
mod pruning;
mod relations;
mod reordering;
mod scheduling;

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};
use serde_json::Value;
use taskweft::calls::{self, Shape};
use taskweft::{Clock, Limits, Meter};

/// Numbers from one seed.
pub struct Dice(u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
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
    let config =
        ProptestConfig { cases, failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() };
    let seen = std::cell::RefCell::new(Vec::new());
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&any::<u64>(), |seed| {
        let kind = property(&mut Dice(seed));
        seen.borrow_mut().push(kind);
        Ok(())
    });
    outcome.unwrap();
    for kind in kinds {
        assert!(seen.borrow().iter().filter(|seen| *seen == kind).count() >= 10, "too few cases of {kind}");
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
