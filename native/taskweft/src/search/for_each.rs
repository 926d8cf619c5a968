//! `for_each`. Its keys are settled when it comes up, unless a repair brings news of them.

use super::{Search, Work};
use crate::error::Result;
use crate::model::{ForEach, Guard, Pointer};
use crate::state::Value;

impl<'d> Search<'d> {
    #[inline(never)]
    pub(super) fn unroll(&mut self, for_each: &'d ForEach) -> Result<bool> {
        let (node, first, mut resume) = (self.head, self.agenda.len(), false);
        self.enter_loop(for_each);
        self.collect_accesses();
        self.world.note_ranges(&for_each.guards)?;
        let mark =
            |search: &mut Self, marker| for_each.parallel.then(|| search.agenda.push(marker, [], node));
        mark(self, Work::Fork);
        while self.world.matches(&for_each.guards, std::mem::replace(&mut resume, true))? {
            self.tick(for_each.weight)?;
            let round = self.course.is_some().then_some(self.agenda.len());
            if round.is_some() {
                let names = for_each.captures.iter().chain([&for_each.key]);
                self.agenda.push(
                    Work::Round(for_each, None),
                    names.map(|slot| self.world.slots[*slot as usize]),
                    node,
                );
            }
            self.agenda.push_tasks(&for_each.subtasks, round.unwrap_or(node), &mut self.world)?;
            if let Some(round) = round {
                self.agenda.nodes[round as usize].work =
                    Work::Round(for_each, Some(self.agenda.len() - round - 1));
            }
            mark(self, Work::EndBranch);
        }
        mark(self, Work::Join);
        self.open_scope(None)?;
        self.descend(first, 0, 0);
        Ok(true)
    }

    fn enter_loop(&mut self, for_each: &ForEach) {
        for (slot, value) in for_each.captures.iter().zip(self.agenda.args(self.head)) {
            self.world.slots[*slot as usize] = *value;
        }
        // A key that does not pass is no failure.
        self.world.doubts = None;
    }

    /// Goes on to one key's subtasks. After news, or when they are redone, the key must pass again or is dropped.
    #[inline(never)]
    pub(super) fn take_round(&mut self, for_each: &'d ForEach, is_made: bool) -> Result<bool> {
        let (node, first) = (self.head, self.agenda.len());
        if is_made && !self.has_news_of(for_each) {
            self.open_scope(None)?;
            self.advance(0, 0, self.agenda.node(node).next);
            return Ok(true);
        }
        self.enter_loop(for_each);
        let (agenda, key) = (&self.agenda, self.agenda.args(node).last().copied().unwrap_or(Value::NULL));
        // Of an item that a list has several times, as many rounds are kept as it still has.
        let rounds_left = || {
            let (owner, rest) = (agenda.node(node).parent, agenda.list(node));
            let rounds = rest.take_while(|(other, _)| *other != agenda.after(owner));
            rounds
                .filter(|(other, work)| {
                    matches!(work, Work::Round(..))
                        && agenda.node(*other).parent == owner
                        && agenda.args(*other).last() == Some(&key)
                })
                .count()
        };
        if self.world.matches_key(&for_each.guards, key, rounds_left)? {
            self.agenda.push_tasks(&for_each.subtasks, node, &mut self.world)?;
        }
        self.open_scope(None)?;
        self.descend(first, 0, 0);
        Ok(true)
    }

    /// Whether a variable that the loop chooses its keys by has been observed since it chose them.
    fn has_news_of(&self, for_each: &ForEach) -> bool {
        let began = self
            .entry_of(self.agenda.node(self.head).parent)
            .map_or(0, |entry| self.log[entry as usize].first_step);
        let observations = self.course.iter().flat_map(|course| &course.history.observations);
        let news = observations
            .filter(|seen| (began + 1..=self.world.step).contains(&seen.after_steps))
            .flat_map(|seen| &seen.patch);
        let (variable, mut has_news) = (|cell| self.world.state.origin(cell).variable, false);
        let mut look = |pointer: &Pointer| {
            has_news |= news.clone().any(|(cell, _)| variable(*cell) == variable(pointer.start))
        };
        for guard in &for_each.guards {
            match guard {
                Guard::Each(_, range) => look(range),
                guard => guard.expr().into_iter().for_each(|expr| expr.visit_pointers(&mut look)),
            }
        }
        has_news
    }
}
