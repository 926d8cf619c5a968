//! When to accept a worse plan: simulated annealing, in rounds that grow, each of which starts from the best plan.
//!
//! The first round accepts nothing worse. What the worse plans of a round have lost sets the heat of the next, so the
//! units of a cost make no difference. A round that is the last for which there is time cools by the clock.

use crate::eval::Random;
use crate::limits::Meter;

/// Each round is this many times as long as the last, and ends with this share of its heat.
const GROWTH: u64 = 3;
const COOLING: f64 = 0.025;

pub(super) struct Annealing {
    size: u64,
    /// The iterations of this round, and those that it has had.
    length: u64,
    done: u64,
    heat: f64,
    losses: Vec<f64>,
    /// The best value when the last round ended.
    best: f64,
    /// The seconds that the search had had, and had left, when the round began.
    began: Option<(f32, f32)>,
    /// The time limit will end the search, so its result may differ from run to run.
    pub(super) is_hurried: bool,
}

impl Annealing {
    pub(super) fn new(size: usize) -> Self {
        let size = size as u64;
        Self {
            size,
            length: 50 + size,
            done: 0,
            heat: 0.0,
            losses: Vec::new(),
            best: f64::INFINITY,
            began: None,
            is_hurried: false,
        }
    }

    /// How much worse the next plan may be.
    pub(super) fn allowance(&mut self, meter: &Meter, random: &mut Random) -> f64 {
        let (_, had) = *self.began.get_or_insert_with(|| (meter.spent().as_secs_f32(), meter.time_left()));
        let progress = match self.is_hurried {
            true => f64::from(1.0 - meter.time_left() / had).clamp(0.0, 1.0),
            false => self.done as f64 / self.length as f64,
        };
        self.heat * libm::pow(COOLING, progress) * -libm::log(1.0 - random.fraction())
    }

    /// Whether it wants to know what the next plan loses, however much that is.
    pub(super) fn is_measuring(&self) -> bool {
        self.length - self.done <= 128
    }

    /// Counts an iteration, and says whether that ends the round.
    pub(super) fn count(&mut self, loss: Option<f64>, best: f64, meter: &Meter) -> bool {
        self.losses.extend(loss.filter(|_| self.is_measuring()));
        self.done += u64::from(!self.is_hurried);
        if self.done < self.length {
            return false;
        }
        let has_gained = best < std::mem::replace(&mut self.best, best);
        let took = meter.spent().as_secs_f32() - self.began.take().map_or(0.0, |(began, _)| began);
        // While rounds still gain, one that takes all the time that is left does better than two.
        self.is_hurried = if has_gained { 2.5 } else { 1.0 } * GROWTH as f32 * took > meter.time_left();
        let next = self.length as f64
            * if self.is_hurried { f64::from(meter.time_left() / took) } else { GROWTH as f64 };
        // A round with few iterations for each slot could not recover from much heat.
        let share = (next / (100.0 * self.size as f64)).clamp(0.0, 1.0).sqrt();
        self.losses.sort_unstable_by(f64::total_cmp);
        self.heat = self.losses.get(self.losses.len() / 4).map_or(self.heat, |loss| 2.0 * share * loss);
        self.losses.clear();

        (self.length, self.done) = (self.length.saturating_mul(GROWTH), 0);
        true
    }
}
