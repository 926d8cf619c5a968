//! The real states, whatever the actions do. A move is a call.
//!
//! They are not stored. A state is the way by which it was first reached, and the one real state is moved between them
//! by undoing and redoing steps.

use hashbrown::HashSet;

use super::{Context, ROOT, Space};
use crate::classical::query::{GoalQuery, apply, candidates};
use crate::classical::task::Task;
use crate::error::Result;
use crate::ids::ActionId;
use crate::model::Call;
use crate::state::{Fingerprint, FingerprintMap, Value};

#[derive(Clone, Copy)]
struct Way {
    parent: u32,
    call: u32,
    depth: u32,
}

#[derive(Default)]
pub(crate) struct Live {
    ways: Vec<Way>,
    numbers: FingerprintMap<u32>,
    /// The task's own come first.
    calls: Vec<Call>,
    call_numbers: FingerprintMap<u32>,
    /// The states from the root to where the real one is, each with the trail's mark there.
    path: Vec<(u32, u32)>,
    first_step: u32,
    /// With `math/random`, the number of steps is part of the state.
    counts_steps: bool,
    used_up: HashSet<u32>,
    packed: Vec<u64>,
}

impl Live {
    pub(crate) fn new(task: &Task, query: &mut GoalQuery, counts_steps: bool) -> Result<Self> {
        let (ways, path) =
            (vec![Way { parent: ROOT, call: 0, depth: 0 }], vec![(ROOT, query.world.state.mark())]);
        let mut space = Self { ways, path, first_step: query.world.step, counts_steps, ..Self::default() };
        query.world.state.spend(8 * task.calls.len())?;
        // An operator names its call by its place, so a call that is listed twice keeps both places.
        space.calls = task.calls.clone();
        for (number, call) in task.calls.iter().enumerate().rev() {
            space.call_numbers.insert(call.fingerprint(), number as u32);
        }
        space.numbers.insert(space.fingerprint(query, 0), ROOT);
        Ok(space)
    }

    pub(crate) fn number(&mut self, action: ActionId, args: &[Value]) -> u32 {
        let fingerprint = Call::fingerprint_of(action, args);
        self.call_numbers.get(fingerprint).unwrap_or_else(|| {
            self.call_numbers.insert(fingerprint, self.calls.len() as u32);
            self.calls.push(Call { action, args: args.into() });
            self.calls.len() as u32 - 1
        })
    }

    fn fingerprint(&self, query: &mut GoalQuery, depth: u32) -> Fingerprint {
        query.world.state.fingerprint().with(if self.counts_steps { depth.into() } else { 0 }, 0)
    }

    /// The calls by which a state was first reached.
    pub(crate) fn steps_to(&self, state: u32) -> Vec<Call> {
        let ways = std::iter::successors(Some(self.ways[state as usize]), |way| {
            Some(self.ways[way.parent as usize])
        });
        let mut steps = Vec::from_iter(
            ways.take_while(|way| way.depth > 0).map(|way| self.calls[way.call as usize].clone()),
        );
        steps.reverse();
        steps
    }

    /// Moves the real state.
    fn visit(&mut self, target: u32, query: &mut GoalQuery) -> Result<()> {
        let (mut ahead, mut state) = (smallvec::SmallVec::<u32, 32>::new(), target);
        while self
            .path
            .get(self.ways[state as usize].depth as usize)
            .is_none_or(|(on_path, _)| *on_path != state)
        {
            ahead.push(state);
            state = self.ways[state as usize].parent;
        }
        self.path.truncate(self.ways[state as usize].depth as usize + 1);
        query.world.state.undo(self.path[self.path.len() - 1].1);
        query.world.step = self.first_step + self.ways[state as usize].depth;
        for state in ahead.into_iter().rev() {
            apply(query.domain, query.world, &self.calls[self.ways[state as usize].call as usize])?;
            query.world.step += 1;
            self.path.push((state, query.world.state.mark()));
        }
        Ok(())
    }
}

impl Space for Live {
    fn moves(
        &mut self,
        state: u32,
        Context { model, query, .. }: &mut Context,
        moves: &mut Vec<u32>,
    ) -> Result<()> {
        self.visit(state, query)?;
        moves.clear();
        candidates(query.domain, query.world, |world, action, args| {
            moves.extend(
                (!query.barred.contains(action, args, &world.state)).then(|| self.number(action, args)),
            );
        })?;
        model.charge(8 * moves.len());
        Ok(())
    }

    fn move_of(&self, operator: u32, _: u32, task: &Task) -> Option<u32> {
        task.has_fixed_ranges.then(|| task.operators[operator as usize].call)
    }

    fn apply(
        &mut self,
        state: u32,
        call: u32,
        Context { model, query, .. }: &mut Context,
    ) -> Result<Option<(u32, f64)>> {
        self.visit(state, query)?;
        model.charge(16);
        if !apply(query.domain, query.world, &self.calls[call as usize])? {
            return Ok(None);
        }
        let depth = self.ways[state as usize].depth + 1;
        let fingerprint = self.fingerprint(query, depth);
        let next = self.numbers.get(fingerprint).unwrap_or_else(|| {
            self.numbers.insert(fingerprint, self.ways.len() as u32);
            self.ways.push(Way { parent: state, call, depth });
            self.path.push((self.ways.len() as u32 - 1, query.world.state.mark()));
            self.ways.len() as u32 - 1
        });
        Ok(Some((next, query.world.measured.cost)))
    }

    fn is_goal(&mut self, state: u32, Context { query, .. }: &mut Context) -> Result<bool> {
        self.visit(state, query)?;
        Ok(!self.used_up.contains(&state) && query.world.has_achieved(query.goal, query.args)?)
    }

    fn packed(&mut self, state: u32, Context { model, query, .. }: &mut Context) -> Result<&[u64]> {
        self.visit(state, query)?;
        model.task.read(query.world, &mut self.packed).map(|()| &self.packed[..])
    }

    fn call(&self, step: u32, _: &Task) -> Call {
        self.calls[step as usize].clone()
    }

    fn use_up(&mut self, state: u32) {
        self.used_up.insert(state);
    }

    fn leave(&mut self, query: &mut GoalQuery) {
        self.path.truncate(1);
        query.world.state.undo(self.path[0].1);
        query.world.step = self.first_step;
    }
}
