//! Derived facts. They are not stored: each is worked out when it is read, with only the facts that it rests on.
//!
//! A fact starts as false, and its axiom is evaluated again whenever one that it has read turns true. That ends at the
//! least fixed point, and needs no recursion.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashMap;

use super::World;
use crate::error::Result;
use crate::model::{Axiom, Pointer};
use crate::state::{Cell, Fingerprint};

#[derive(Default)]
pub(super) struct Derivations {
    /// The state that they hold in.
    fingerprint: Fingerprint,
    /// With the facts whose axioms have found each false.
    known: HashMap<Cell, (bool, Vec<Cell>)>,
    /// Lowest stratum first, and in one stratum the latest first.
    pending: BinaryHeap<(Reverse<u32>, Cell)>,
    /// The fact whose axiom is being evaluated, and its stratum.
    present: Option<(Cell, u32)>,
    /// That axiom has read a fact of a lower stratum which is yet to be worked out.
    is_early: bool,
}

impl<'d> World<'d> {
    fn axiom_of(&self, fact: Cell) -> Option<&'d Axiom> {
        self.variables.get(self.state.origin(fact).variable as usize)?.axiom.as_deref()
    }

    /// Puts a derived fact's arguments into the frame.
    pub(crate) fn load_axiom(&mut self, fact: Cell) -> Option<&'d Axiom> {
        for cell in self.state.lineage(fact) {
            let origin = self.state.origin(cell);
            (origin.depth as usize).checked_sub(2).inspect(|slot| self.slots[*slot] = origin.key.into());
        }
        self.axiom_of(fact)
    }

    #[inline(never)]
    pub(super) fn is_derived(&mut self, pointer: &Pointer) -> Result<bool> {
        let (fact, fingerprint) = (self.cell(pointer)?, self.state.fingerprint());
        let stratum = self.axiom_of(fact).map_or(0, |axiom| axiom.stratum);
        let all = self.derivations.get_or_insert_default();
        // A schedule must hear of all that a fact rests on.
        if all.present.is_none() && (all.fingerprint != fingerprint || self.accesses.is_some()) {
            **all = Derivations { fingerprint, ..Derivations::default() };
        }
        let is_new = !all.known.contains_key(&fact);
        all.pending.extend(is_new.then_some((Reverse(stratum), fact)));
        let (holds, readers) = all.known.entry(fact).or_default();
        let Some((reader, own)) = all.present else {
            let (frame, failed_guards) = (self.slots.clone(), self.failed_guards.take());
            let holds = self.settle(fact).inspect_err(|_| self.derivations = None);
            (self.slots, self.failed_guards) = (frame, failed_guards);
            return holds;
        };
        readers.extend((!*holds && stratum == own).then_some(reader));
        all.is_early |= is_new && stratum < own;
        Ok(*holds)
    }

    fn settle(&mut self, wanted: Cell) -> Result<bool> {
        while let Some((Reverse(stratum), fact)) = self.derivations.get_or_insert_default().pending.pop() {
            self.state.spend(16)?;
            let all = self.derivations.get_or_insert_default();
            if all.known.get(&fact).is_some_and(|(holds, _)| *holds) {
                continue;
            }
            all.present = Some((fact, stratum));
            let holds =
                self.load_axiom(fact).map_or(Ok(false), |axiom| self.holds(&axiom.body, axiom.place))?;
            let all = self.derivations.get_or_insert_default();
            all.present = None;
            if std::mem::take(&mut all.is_early) {
                all.pending.push((Reverse(stratum), fact));
            } else if holds && let Some((_, readers)) = all.known.insert(fact, (true, Vec::new())) {
                all.pending.extend(readers.into_iter().map(|reader| (Reverse(stratum), reader)));
            }
        }
        Ok(self.derivations.as_ref().and_then(|all| all.known.get(&wanted)).is_some_and(|(holds, _)| *holds))
    }
}
