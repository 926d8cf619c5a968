//! The loop: take up the head of the task network, or backtrack to the last choice.
//!
//! Each move either completes or leaves the machine as it was. So after a spent slice or a question to the host,
//! `run` can be called again, and goes on as if it had never stopped.

use super::achieve::Forwards;
use super::control::{Control, Dependency, Preference, Verdict};
use super::goals::GoalIndices;
use super::refine::{Cursor, Refined};
use super::rounds::Rounds;
use super::transpositions::Transpositions;
use super::{branches, loops, methods, relaxation, steps};
use crate::classical::Effort;
use crate::error::{Result, Suspension};
use crate::ids::{ForkId, NodeId};
use crate::limits::discard;
use crate::model::{Form, Quality};
use crate::schedule::Sharing;
use crate::solution::{Mark, Mode, Order, Phase, Solution, Work};
use crate::state::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Found,
    /// There is no plan, or no further one.
    Exhausted,
    /// The allowed number of decomposition steps is used.
    Paused,
}

/// What a search looks among.
#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    /// The steps come in a given order, in which any branches may mix.
    pub(crate) follows_steps: bool,
    /// They take their resources in that order too.
    pub(crate) shares_in_order: bool,
    /// A step that breaks a time constraint does not fail.
    pub(crate) overlooks_time: bool,
    /// Every plan is wanted, so two ways to one situation are not as good as each other.
    pub(crate) enumerates: bool,
}

/// Where to go on with a task if all that follows its present way fails.
#[derive(Clone, Copy)]
struct Choice {
    mark: Mark,
    cursor: Cursor,
    /// The frame to resume from is in `Machine::frames` from here on.
    frame: u32,
    /// Only this way is left: those after it were tried first.
    is_put_off: bool,
}

#[derive(Clone, Copy)]
enum Next {
    Round,
    Task,
    Backtrack,
    /// A choice that a suspension cut short.
    Choice(Choice),
}

pub(crate) struct Machine<'d> {
    pub(crate) solution: Solution<'d>,
    pub(crate) options: Options,
    pub(crate) rounds: Rounds,
    /// The number of tasks taken up so far.
    pub(crate) decompositions: u64,
    /// The solution before its first task.
    pub(crate) origin: Mark,
    next: Next,
    choices: Vec<Choice>,
    frames: Vec<Value>,
    table: Transpositions,
    goals: GoalIndices,
    forwards: Forwards,
    /// The count of decompositions at which the present run pauses.
    until: u64,
}

impl<'d> Machine<'d> {
    #[inline(always)]
    pub(crate) fn new(solution: Solution<'d>) -> Self {
        Self {
            options: Options::default(),
            rounds: Rounds::new(solution.domain.traits.unranked),
            decompositions: 0,
            origin: solution.mark(),
            next: Next::Round,
            choices: Vec::new(),
            frames: Vec::new(),
            table: Transpositions::default(),
            goals: GoalIndices::default(),
            forwards: Forwards::default(),
            until: u64::MAX,
            solution,
        }
    }

    /// Makes the next run a new search.
    pub(crate) fn reset(&mut self, options: Options) {
        (self.options, self.rounds) = (options, Rounds::new(self.solution.domain.traits.unranked));
        self.restart_round();
    }

    /// Makes the next run a new search, in the given rounds.
    pub(crate) fn reset_to(&mut self, rounds: Rounds) {
        self.reset(Options::default());
        self.rounds = rounds;
    }

    /// What has been proved of the steps that reach a goal at top level.
    pub(crate) fn quality(&self) -> Option<Quality> {
        self.forwards.quality(&self.solution)
    }

    /// Whether some task so far could have been done in another way.
    pub(crate) fn has_choices(&self) -> bool {
        !self.choices.is_empty()
    }

    pub(crate) fn restart_round(&mut self) {
        self.next = Next::Round;
    }

    /// Makes the next run look past the plan that has been found.
    pub(crate) fn reject_plan(&mut self, dependency: Dependency) {
        self.table.depend_on(dependency);
        self.rounds.renew_patience();
        self.next = Next::Backtrack;
    }

    /// Gives back what the search remembers, once only its plan is wanted.
    pub(crate) fn forget(&mut self) {
        let memory = (
            std::mem::take(&mut self.table),
            std::mem::take(&mut self.choices),
            std::mem::take(&mut self.forwards),
        );
        if self.solution.world.state.meter.holds_much() {
            discard(memory);
        }
    }

    /// Searches until `decompositions` is `until`.
    #[inline]
    pub(crate) fn run<C: Control<'d> + ?Sized>(&mut self, control: &mut C, until: u64) -> Result<Status> {
        self.until = until;
        match self.advance(control, until) {
            Err(error) if matches!(error.suspension(), Some(Suspension::StepsSpent)) => Ok(Status::Paused),
            status => status,
        }
    }

    fn advance<C: Control<'d> + ?Sized>(&mut self, control: &mut C, until: u64) -> Result<Status> {
        loop {
            let advanced = match self.next {
                Next::Task => match if control.is_plain() { Verdict::Proceed } else { self.review(control)? }
                {
                    Verdict::Accept => return Ok(Status::Found),
                    Verdict::Proceed => match self.solution.head {
                        None => return Ok(Status::Found),
                        Some(_) if self.decompositions >= until => return Ok(Status::Paused),
                        Some(head) => self.take_up(control, head)?,
                    },
                    Verdict::Moved => true,
                    Verdict::Reject(dependency) => {
                        self.table.has_cut_by_bound |= dependency != Dependency::Situation;
                        self.table.depend_on(dependency);
                        false
                    }
                },
                Next::Backtrack if self.decompositions >= until => return Ok(Status::Paused),
                Next::Backtrack => match self.backtrack(control) {
                    Some(choice) => self.choose(control, choice)?,
                    None if matches!(self.next, Next::Round) => continue,
                    None => return Ok(Status::Exhausted),
                },
                Next::Choice(choice) => self.choose(control, choice)?,
                Next::Round => {
                    self.begin(
                        control,
                        self.rounds.mode(self.options.follows_steps, self.options.shares_in_order),
                    )?;
                    continue;
                }
            };
            self.decompositions += 1;
            self.next = if advanced { Next::Task } else { Next::Backtrack };
            if !advanced {
                self.rounds.note_failure(self.solution.progress());
                control.failed(&mut self.solution, None)?;
            }
        }
    }

    /// Goes back to before the first task, for a search or a replay in this mode.
    pub(crate) fn begin<C: Control<'d> + ?Sized>(&mut self, control: &mut C, mode: Mode) -> Result<()> {
        self.choices.clear();
        self.frames.clear();
        self.table.begin_round(&self.solution, self.options.enumerates);
        self.rewind(control, self.origin);
        self.forwards.clear();
        let (solution, first) = (&mut self.solution, self.origin.next_node());
        solution.mode = mode;
        let tries_orders = mode.order == Order::Free
            && !self.rounds.is_guided()
            && solution.timeline.is_some()
            && !solution.problem.traits.random;
        solution.footprints = tries_orders.then(Box::default);
        if let Some(timeline) = &mut solution.timeline {
            timeline.sharing = mode.sharing;
            timeline.capacities = solution.world.capacities(&solution.domain.capacities)?;
        }
        if !control.push_start(solution) {
            solution.push_problem(None)?;
        }
        if mode.sharing == Sharing::Deferred {
            solution.tasks.push(Work::Conflict, [], None);
        }
        (solution.head, self.next) = (solution.tasks.chain(first, None), Next::Task);
        self.rounds.begin();
        Ok(())
    }

    pub(crate) fn review<C: Control<'d> + ?Sized>(&mut self, control: &mut C) -> Result<Verdict> {
        let mark = self.solution.mark();
        control.review(&mut self.solution).inspect_err(|_| self.rewind(control, mark))
    }

    /// Undoes all that came after the last choice, and gives it. With none, the round or the search is over.
    #[inline(always)]
    fn backtrack<C: Control<'d> + ?Sized>(&mut self, control: &mut C) -> Option<Choice> {
        if self.table.must_start_again() || self.rounds.has_stalled() {
            self.next = Next::Round;
        } else if let Some(choice) = self.choices.pop() {
            self.table.has_backtracked = true;
            self.rewind(control, choice.mark);
            return Some(choice);
        } else if self.end_round(control) {
            self.next = Next::Round;
        }
        None
    }

    /// Every choice has failed. Says whether another round might still find a plan.
    #[cold]
    fn end_round<C: Control<'d> + ?Sized>(&mut self, control: &mut C) -> bool {
        let may_nest = self.table.recursions.has_cut && control.may_nest(self.rounds.nesting() + 1);
        let may_share = self.solution.problem.traits.has_resources && !self.options.shares_in_order;
        self.rounds.exhausted(may_nest, may_share && self.table.time_has_mattered())
    }

    #[inline(always)]
    pub(crate) fn rewind<C: Control<'d> + ?Sized>(&mut self, control: &mut C, mark: Mark) {
        self.solution.rewind(mark);
        self.table.rewind(mark.entry(), self.rounds.is_hasty());
        self.forwards.rewind(mark.entry());
        control.rewound(&mut self.solution);
    }

    #[inline(always)]
    fn take_up<C: Control<'d> + ?Sized>(&mut self, control: &mut C, head: NodeId) -> Result<bool> {
        let work = self.solution.tasks.nodes[head].work;
        match work {
            Work::Action(action) if self.solution.is_sequence() => {
                steps::take_plainly(&mut self.solution, head, action)
            }
            Work::Method(_) if self.solution.tasks.frontier.focus.phase != Phase::Due => {
                self.take_compound(control, head, work)
            }
            _ => match self.move_on(control, head)? {
                Some(advanced) => Ok(advanced),
                None => self.take_compound(control, head, work),
            },
        }
    }

    #[inline(always)]
    fn take_compound<C: Control<'d> + ?Sized>(
        &mut self,
        control: &mut C,
        head: NodeId,
        work: Work,
    ) -> Result<bool> {
        if !self.table.admits(&mut self.solution, control, (head, work), self.rounds.nesting())? {
            return Ok(false);
        }
        let (mark, frame) = (self.solution.mark(), self.frames.len() as u32);
        self.choose(control, Choice { mark, cursor: Cursor::default(), frame, is_put_off: false })
    }

    /// Makes the move at the head if that needs no choice, and says whether it succeeded.
    #[inline(never)]
    pub(crate) fn move_on<C: Control<'d> + ?Sized>(
        &mut self,
        control: &mut C,
        head: NodeId,
    ) -> Result<Option<bool>> {
        let (mark, solution) = (self.solution.mark(), &mut self.solution);
        let moved = match solution.tasks.nodes[head].work {
            work if solution.tasks.frontier.focus.phase == Phase::Due && !work.is_marker() => {
                branches::pause(solution, head).map(|()| true)
            }
            Work::Action(action) => {
                let taken = steps::take(solution, head, action, &mut self.table, self.options.overlooks_time);
                if let (Ok(false), Some((deadline, _))) = (&taken, solution.world.measured.deadline) {
                    self.rounds.note_deadline(&solution.tasks.frontier, deadline.fixed());
                }
                taken
            }
            Work::Fork(fork) => self.open(control, fork),
            Work::EndBranch => {
                let skips_twins = solution.mode.order == Order::Free
                    && self.table.time_has_mattered()
                    && !self.rounds.is_guided();
                branches::end(solution, head, skips_twins).inspect(|ended| {
                    if skips_twins && !ended {
                        self.table.depend_on(Dependency::Time);
                    }
                })
            }
            work if work.is_marker() => {
                solution.pass(head);
                Ok(true)
            }
            _ => return Ok(None),
        };
        if !matches!(moved, Ok(true)) {
            // The reasons for a failure outlast the backtracking.
            let failed_guards = self.solution.world.failed_guards.take();
            self.rewind(control, mark);
            self.solution.world.failed_guards = failed_guards;
        }
        moved.map(Some)
    }

    /// Before it tries the orders of a fork, the machine looks for a branch that fails in all of them.
    fn open<C: Control<'d> + ?Sized>(&mut self, control: &mut C, fork: ForkId) -> Result<bool> {
        let solution = &mut self.solution;
        self.rounds.meet_choice_of_order(solution.tasks.frontier.forks[fork].branches().len() > 1);
        let is_outermost = solution.tasks.frontier.focus.branch.is_none();
        // After a call has failed, it is likely enough that some branch has no way left.
        let is_likely =
            self.rounds.looks_ahead() || (solution.past.has_failures && !self.options.overlooks_time);
        let looks_ahead = is_likely
            && is_outermost
            && !self.options.follows_steps
            && !solution.problem.traits.unranked
            && !solution.may_postpone();
        let (hopeless, refuted) =
            if looks_ahead { relaxation::hopeless_part(solution, control, fork)? } else { None }.unzip();
        if let Some(refuted) = refuted {
            self.table.depend_on(Dependency::Time);
            if !control.wants_failure(solution, &refuted)? {
                return Ok(false);
            }
        }
        branches::open(solution, fork, hopeless, |solution, branch, identity| {
            Ok(control.rank(solution, branch)?.or(self.rounds.rank_of(identity)))
        })
        .map(|()| true)
    }

    /// Tries the next way of doing a task, and keeps a choice for the way after it.
    #[inline(always)]
    fn choose<C: Control<'d> + ?Sized>(&mut self, control: &mut C, choice: Choice) -> Result<bool> {
        let Some(head) = choice.mark.head else { return Ok(false) };
        if choice.cursor.resumes {
            self.solution.world.load(&self.frames[choice.frame as usize..]);
        }
        let refined =
            self.refine(control, head, choice.cursor).inspect_err(|_| self.suspend(control, choice))?;
        let mut frame = choice.frame;
        let preference = match refined {
            Refined::Failed => Preference::Take,
            _ if control.is_plain() && !self.rounds.shuffles() => Preference::Take,
            _ => self.prefer(control, &choice, &refined, &mut frame),
        };
        self.frames.truncate(frame as usize);
        if let (Refined::More(cursor, slots), false) = (&refined, choice.is_put_off) {
            self.frames.extend_from_slice(&self.solution.world.slots[..*slots as usize]);
            self.choices.push(Choice { cursor: *cursor, frame, ..choice });
        }
        if preference != Preference::Take {
            self.rewind(control, choice.mark);
        }
        Ok(preference == Preference::Take && !matches!(refined, Refined::Failed))
    }

    #[cold]
    fn suspend<C: Control<'d> + ?Sized>(&mut self, control: &mut C, choice: Choice) {
        self.rewind(control, choice.mark);
        self.next = Next::Choice(choice);
    }

    /// A way that is put off keeps its choice and its frame, below those of the ways after it.
    #[inline(never)]
    fn prefer<C: Control<'d> + ?Sized>(
        &mut self,
        control: &mut C,
        choice: &Choice,
        refined: &Refined,
        frame: &mut u32,
    ) -> Preference {
        let work = choice.mark.head.map(|head| self.solution.tasks.nodes[head].work);
        let is_method = matches!(work, Some(Work::Method(_)));
        let may_wait = is_method
            || matches!(work, Some(Work::Reopened(..)))
            || matches!(work.and_then(Work::form), Some(Form::Goal(_)));
        let mut preference = control.prefer(&self.solution, choice.mark.next_node());
        if is_method && self.rounds.puts_off(self.decompositions) {
            preference = preference.max(Preference::PutOff);
        }
        if preference != Preference::PutOff {
            return preference;
        } else if choice.is_put_off || !may_wait || !matches!(refined, Refined::More(..)) {
            return Preference::Take;
        }
        self.choices.push(Choice { is_put_off: true, ..*choice });
        *frame = self.frames.len() as u32;
        Preference::PutOff
    }

    /// Does a compound task in its next way. To resume a match, the frame must hold it.
    #[inline(always)]
    pub(crate) fn refine<C: Control<'d> + ?Sized>(
        &mut self,
        control: &mut C,
        head: NodeId,
        cursor: Cursor,
    ) -> Result<Refined> {
        let refined = match self.solution.tasks.nodes[head].work {
            Work::Method(method) => {
                let method = &self.solution.domain.methods[method];
                self.rounds.meet_choice_of_order(method.linearised > 0);
                methods::decompose(&mut self.solution, control, head, method, cursor)?
            }
            work => self.refine_form(control, head, work, cursor)?,
        };
        if !matches!(refined, Refined::Failed) {
            branches::pause_if_stepless(&mut self.solution, head);
        }
        Ok(refined)
    }

    #[inline(never)]
    fn refine_form<C: Control<'d> + ?Sized>(
        &mut self,
        control: &mut C,
        head: NodeId,
        work: Work<'d>,
        cursor: Cursor,
    ) -> Result<Refined> {
        let solution = &mut self.solution;
        match work {
            Work::Form(form) | Work::Again(form) | Work::Stepwise(form) => match form {
                Form::Goal(goal) => self.goals.pursue(solution, head, (form, goal), cursor),
                Form::ForEach(for_each) => loops::unroll(solution, head, for_each).map(|()| Refined::Done),
                Form::Achieve(achieve) => {
                    // A runner's budget must hold the search over actions too.
                    let allowed = self.until.saturating_sub(self.decompositions);
                    self.forwards.effort = solution.is_live.then_some(Effort { spent: 0, allowed });
                    let refined = self.forwards.achieve(
                        solution,
                        control,
                        head,
                        (form, achieve),
                        cursor,
                        &mut self.table,
                    );
                    self.decompositions += self.forwards.effort.as_ref().map_or(0, |effort| effort.spent);
                    refined
                }
            },
            Work::Round(for_each) => loops::retest(solution, head, for_each).map(|()| Refined::Done),
            Work::Turn(fork) => {
                // Resources that are taken in turn depend on the order, and so does what a bound cuts off.

                let skips_equals = !(self.table.has_cut_by_bound
                    || (solution.takes_resources_in_turn() && self.table.time_has_mattered()));
                let turn = (fork, control.next_branch(solution, fork));
                let refined = branches::take_turn(solution, head, turn, cursor, skips_equals);
                if matches!(refined, Refined::Failed) {
                    self.rounds.blame(&solution.tasks.frontier, fork);
                }
                Ok(refined)
            }
            Work::Conflict => {
                self.table.depend_on(Dependency::Time);
                let refined = steps::resolve_conflict(solution, head, cursor)?;
                // Looking for a conflict takes as long as planning a good part of the steps does.
                self.decompositions += solution.steps.len() as u64;
                Ok(refined)
            }
            _ => Ok(control.reopen(solution, head, cursor)?.unwrap_or(Refined::Failed)),
        }
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        if self.solution.world.state.meter.holds_much() {
            self.forget();
        }
    }
}
