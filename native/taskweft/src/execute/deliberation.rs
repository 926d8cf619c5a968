//! Decides what becomes of a runner's plan, by cutting it at the present and repairing it.
//!
//! One search gives the first plan, in written order, that repeats no finished step. Two further searches are needed
//! only if that differs from the plan that is running:
//!
//! - If a half-done task has found a better alternative, it may be the runner's own steps that opened it, and then
//!   any news at all would preempt. So the search is made again without the news, and what it finds is excluded.
//! - If the new plan is no better, the old one is followed once more through its tasks. It stays if that works.

use super::outcome::{Candidate, Check, NewPlan, Outcome};
use crate::error::{Cause, Result};
use crate::json::Tape;
use crate::model::{Call, rounding};
use crate::planner::Search;
use crate::repair::{Begun, Course, Effects, Policy, Standing, read_writes};
use crate::search::Status;
use crate::solution::Solution;
use crate::state::Patch;

/// The decomposition steps that go into improving a minimised plan once some steps have begun, since none starts meanwhile.
const IMPROVING: u64 = 50_000;

/// A step that has begun: its place in the plan, its times, and the JSON of what it did as it began and as it ended.
pub struct StepReport<'j> {
    pub place: usize,
    pub start: i64,
    pub end: i64,
    pub effects: [&'j [u8]; 2],
}

/// How far a runner has come.
pub struct Situation<'j> {
    pub course: Option<&'j [u8]>,
    /// In the order in which they ended.
    pub finished: Vec<StepReport<'j>>,
    pub running: Vec<StepReport<'j>>,
    /// The places of the steps that have failed or been aborted.
    pub stopped: Vec<usize>,
    /// The writes that take back the news, last news first.
    pub news: Vec<&'j [u8]>,
    pub now: i64,
}

#[derive(Clone, Copy, Default)]
pub struct Manner {
    /// Half-done tasks may take better alternatives; with `needs_news`, only those that the news has opened.
    pub reconsiders: bool,
    pub needs_news: bool,
    /// The runner can still go on with the old plan.
    pub may_keep: bool,

    pub lifts_bans: bool,
    pub may_sketch: bool,
    pub step_limit: Option<u64>,
}

enum Stage {
    Searching,
    /// With the better plan, for as long as nothing has been excluded.
    WithoutNews(Option<Box<NewPlan>>),
    /// Following the old plan, until that count of decompositions.
    Following(Box<NewPlan>, u64),
}

pub struct Deliberation<'d> {
    standing: Standing<'d>,
    manner: Manner,
    policy: Policy,
    is_first: bool,
    is_broken: bool,
    /// The calls to ban, until it turns out that there is no plan without them.
    failed: Vec<Call>,
    has_no_repair: bool,
    /// Makes the state what it would be without the news. Empty once that has been looked at.
    without_news: Patch,
    stage: Stage,
    /// The search has been set up for the stage.
    is_ready: bool,
    /// Is set once the search has a plan.
    improves_until: Option<u64>,
}

impl<'d> Deliberation<'d> {
    /// The search must be new, and its state the runner's blackboard.
    pub fn new(
        search: &mut Search<'d>,
        situation: &Situation,
        failed: Vec<Call>,
        manner: Manner,
    ) -> Result<(Self, Check)> {
        let solution = search.solution();
        (solution.is_live, solution.marks_rounds) = (true, true);
        let mut without_news = Patch::new();
        for writes in &situation.news {
            let tape = Tape::parse_own(writes, &solution.world.state.meter)?;
            without_news.extend(read_writes(tape.root(), &solution.domain.names, &mut solution.world.state)?);
        }
        let mut standing = situation
            .course
            .map_or(Ok(Standing::at_start()), |course| cut(solution, course, situation, &without_news))?;
        standing.set_time(situation.now);
        if manner.lifts_bans {
            standing.lift_bans();
        }
        let (halted, aborted) = standing.test_invariants(solution)?;
        let (can_go_on, blamed) = standing.replay(solution, &failed)?;
        let is_broken = !halted.is_empty() || !can_go_on;
        let check = match aborted.is_empty() {
            false => Check::Halts(aborted),
            true if is_broken => Check::Broken,
            true => Check::Runs,
        };
        let reconsiders =
            manner.reconsiders && solution.objective().is_none() && !solution.problem.traits.unranked;
        without_news.extend(standing.hopes());
        without_news.retain(|_| manner.needs_news);
        // A cheaper plan may lie in any branch.
        let blamed = (!manner.reconsiders || solution.objective().is_none()).then_some(blamed);
        let policy = Policy { reconsiders, halted, blamed, may_redo_tasks: is_broken, ..Policy::default() };
        let is_first = situation.course.is_none();
        // With no defer, a first plan needs no control.
        let is_ready =
            is_first && !solution.may_postpone() && (situation.now == 0 || solution.timeline.is_none());
        let (stage, has_no_repair) = (Stage::Searching, false);
        Ok((
            Self {
                standing,
                manner,
                policy,
                is_first,
                is_broken,
                failed,
                has_no_repair,
                without_news,
                stage,
                is_ready,
                improves_until: None,
            },
            check,
        ))
    }

    /// Goes on until the search has taken up `until` tasks in all. None if it has paused.
    pub fn run(&mut self, search: &mut Search<'d>, until: u64) -> Result<Option<Outcome>> {
        loop {
            if !self.is_ready {
                self.set_up(search)?;
            }
            let limit = self.limit(search);
            let allowed = until.min(limit).saturating_sub(search.decompositions());
            let status = match &self.stage {
                Stage::Following(..) => {
                    let left = self.standing.left.iter().map(|step| step.call.clone());
                    search.follow(
                        &Vec::from_iter(self.standing.running(search.found()).into_iter().chain(left)),
                        allowed,
                    )?
                }
                _ => search.run(allowed)?,
            };
            let is_at_limit = search.decompositions() >= limit;
            let outcome = match (&self.stage, status) {
                (_, Status::Paused) if !is_at_limit && search.decompositions() >= until => {
                    // The blackboard may have changed by the time that it goes on.
                    self.manner.may_sketch = false;
                    return Ok(None);
                }
                (_, Status::Paused) if !is_at_limit => None,
                (Stage::Following(..), _) => self.compare(search, status)?,
                (_, Status::Paused) if search.settle_for_best() => None,
                (_, Status::Paused) => return Err(Cause::StepBudget.into()),
                (Stage::WithoutNews(_), _) => self.exclude(search, status),
                (_, Status::Exhausted) => self.do_without_bans()?,
                (_, Status::Found) => self.weigh(search)?,
            };
            if outcome.is_some() {
                return Ok(outcome);
            }
        }
    }

    fn limit(&mut self, search: &Search) -> u64 {
        let limit = self.manner.step_limit.unwrap_or(u64::MAX);
        match self.stage {
            Stage::Following(_, until) => until,
            _ if search.has_plan() && !self.is_first => {
                limit.min(*self.improves_until.get_or_insert(search.decompositions() + IMPROVING))
            }

            _ => limit,
        }
    }

    fn set_up(&mut self, search: &mut Search<'d>) -> Result<()> {
        let supposed =
            if matches!(self.stage, Stage::WithoutNews(_)) { &self.without_news } else { &Patch::new() };
        let policy = Policy { keeps_ways: matches!(self.stage, Stage::Following(..)), ..self.policy.clone() };
        let repairer =
            self.standing.repair(&mut search.machine, search.initial, policy, (&self.failed, supposed))?;
        search.begin_repair(repairer, 0, false);
        // It pauses at each better plan, so that the limit on improving can begin to hold.
        (search.reports, self.is_ready, self.improves_until) = (!self.is_first, true, None);
        Ok(())
    }

    fn turn_to(&mut self, stage: Stage) -> Option<Outcome> {
        (self.stage, self.is_ready) = (stage, false);
        None
    }

    fn do_without_bans(&mut self) -> Result<Option<Outcome>> {
        if std::mem::take(&mut self.failed).is_empty() {
            return Err(Cause::NoPlan.into());
        }
        self.has_no_repair = true;
        Ok(self.turn_to(Stage::Searching))
    }

    fn exclude(&mut self, search: &Search, status: Status) -> Option<Outcome> {
        let known = self.policy.excluded.len();
        self.policy.excluded.extend(
            search
                .repairer()
                .filter(|_| status == Status::Found)
                .into_iter()
                .flat_map(|repairer| repairer.improvements()),
        );
        if self.policy.excluded.len() > known {
            return self.turn_to(Stage::WithoutNews(None));
        } else if let Stage::WithoutNews(plan) = &mut self.stage
            && plan.is_some()
        {
            return plan.take().map(Outcome::Planned);
        }
        self.without_news.clear();
        self.turn_to(Stage::Searching)
    }

    fn weigh(&mut self, search: &Search<'d>) -> Result<Option<Outcome>> {
        if let Some(sketch) = self.manner.may_sketch.then(|| NewPlan::sketch(search)).transpose()?.flatten() {
            return Ok(Some(Outcome::Planned(Box::new(sketch))));
        }
        let (candidate, is_minimised) =
            (Candidate::of(search, &self.standing)?, search.found().objective().is_some());
        if !self.without_news.is_empty()
            && search.repairer().is_some_and(|repairer| repairer.improvements().next().is_some())
        {
            let plan = candidate.into_plan(search, &self.standing, self.has_no_repair)?;
            return Ok(self.turn_to(Stage::WithoutNews(Some(plan))));
        }
        let may_keep = self.manner.may_keep && self.failed.is_empty();
        if may_keep && !is_minimised && candidate.is_like(&self.standing, !self.is_broken) {
            return Ok(Some(self.kept(candidate.record)));
        }
        let plan = candidate.into_plan(search, &self.standing, self.has_no_repair)?;
        if !may_keep || self.is_broken || plan.is_better {
            return Ok(Some(Outcome::Planned(plan)));
        }
        let patience = 10_000 + 32 * self.standing.left.len() as u64;
        Ok(self.turn_to(Stage::Following(plan, search.decompositions() + patience)))
    }

    /// The old plan's steps are known to run, so it also stays if it is too hard to follow.
    fn compare(&mut self, search: &Search<'d>, status: Status) -> Result<Option<Outcome>> {
        // The same steps may now come from other alternatives, and then it is no longer the old plan.
        let followed =
            (status == Status::Found).then(|| Candidate::of(search, &self.standing)).transpose()?;
        let other = followed.filter(|followed| followed.record != self.standing.record);
        let other =
            other.map(|other| other.into_plan(search, &self.standing, self.has_no_repair)).transpose()?;
        let Stage::Following(mut plan, _) = std::mem::replace(&mut self.stage, Stage::Searching) else {
            return Ok(None);
        };
        let values = plan.value.zip(search.found().value()).filter(|_| status == Status::Found);
        plan.is_better = values.is_some_and(|(new, old)| new + rounding(old) < old);
        Ok(Some(match other {
            _ if plan.is_better || status == Status::Exhausted => Outcome::Planned(plan),
            Some(other) => Outcome::Planned(if values.is_some() { other } else { plan }),
            None => self.kept(plan.record),
        }))
    }

    fn kept(&self, record: Vec<u32>) -> Outcome {
        Outcome::Kept { old_record: self.standing.record.clone(), record, has_no_repair: self.has_no_repair }
    }
}

fn cut<'d>(
    solution: &mut Solution<'d>,
    course: &[u8],
    situation: &Situation,
    news: &Patch,
) -> Result<Standing<'d>> {
    let tape = Tape::parse_own(course, &solution.world.state.meter)?;
    let (course, mut begun) = (Course::read(solution, tape.root())?, Vec::new());
    let (names, state) = (&solution.domain.names, &mut solution.world.state);
    for (number, step) in situation.finished.iter().chain(&situation.running).enumerate() {
        let [at_start, at_end] = step.effects.map(|json| Effects::parse(json, names, state));
        let (mut effects, at_end, is_running) = (at_start?, at_end?, number >= situation.finished.len());
        effects.extend(&at_end.writes, &at_end.reversal);
        effects.hoped = at_end.hoped;
        effects.bound.retain(|_| is_running);
        begun.push(Begun {
            place: step.place,
            times: (step.start, step.end.max(if is_running { situation.now } else { step.start })),
            effects,
        });
    }
    course.cut(solution, begun, situation.finished.len(), &situation.stopped, news)
}
