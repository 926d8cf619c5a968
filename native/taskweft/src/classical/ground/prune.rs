//! Keeps the drafts that can be reached if nothing is ever undone, and the fluents that the goal depends on.

use super::draft::{Draft, Subject};
use super::fluents::{Fluents, Range};
use crate::classical::logic::{Formula, Leaf, Logic};
use crate::error::Result;
use crate::limits::Meter;

pub(super) struct Kept {
    /// For each atom.
    pub(super) is_reached: Vec<bool>,
    /// For each fluent: how many of its values are reached or, for a number, 2 if it changes.
    pub(super) counts: Vec<u32>,
    pub(super) is_relevant: Vec<bool>,
}

impl Kept {
    /// Whether a formula may hold in some state that is reached so far.
    fn admits(&self, formula: Formula, fluents: &Fluents, logic: &Logic) -> bool {
        logic.work.update(|work| work + 1);
        match (formula.as_atom(), logic.parts(formula)) {
            (Some(atom), _) if fluents.all[fluents.of_atom(atom) as usize].range == Range::Derived => true,
            (Some(atom), _) if formula.is_negated() => {
                self.counts[fluents.of_atom(atom) as usize] > u32::from(self.is_reached[atom as usize])
            }
            (Some(atom), _) => self.is_reached[atom as usize],
            (None, Some((count, parts))) => {
                parts.filter(|part| self.admits(*part, fluents, logic)).nth(count - 1).is_some()
            }
            (None, None) => formula != Formula::FALSE,
        }
    }
}

pub(super) fn prune(
    drafts: &mut Vec<Draft>,
    fluents: &Fluents,
    logic: &Logic,
    meter: &Meter,
) -> Result<Kept> {
    let (count, mut is_kept) = (fluents.all.len(), vec![false; drafts.len()]);
    let mut kept = Kept {
        is_reached: vec![false; fluents.atoms.len()],
        counts: vec![0; count],
        is_relevant: vec![false; count],
    };
    reach(drafts, &mut is_kept, &mut kept, fluents, logic, meter)?;
    keep_relevant(drafts, &mut is_kept, &mut kept, fluents, logic, meter)?;
    let mut is_kept = is_kept.into_iter();
    drafts.retain(|_| is_kept.next() == Some(true));
    Ok(kept)
}

/// A draft waits for the first atom that it lacks, or for any other value of a negated one, or else for the next round.
fn reach(
    drafts: &[Draft],
    is_kept: &mut [bool],
    kept: &mut Kept,
    fluents: &Fluents,
    logic: &Logic,
    meter: &Meter,
) -> Result<()> {
    for (fluent, known) in fluents.all.values().enumerate() {
        known.values.first().inspect(|initial| kept.is_reached[**initial as usize] = true);
        kept.counts[fluent] = 1;
    }
    let (mut pending, mut put_off) = (Vec::from_iter((0..drafts.len()).rev()), Vec::new());
    let (mut waiting, mut waiting_for_other) =
        (vec![Vec::new(); fluents.atoms.len()], vec![Vec::new(); fluents.all.len()]);
    let mut has_gained = false;
    while let Some(number) = pending.pop() {
        let draft = &drafts[number];
        meter.spend(4 + draft.effects.len() + logic.work.take())?;
        match draft.needs.iter().find(|need| !kept.admits(**need, fluents, logic)) {
            Some(need) => match need.as_atom() {
                Some(atom) if need.is_negated() => {
                    waiting_for_other[fluents.of_atom(atom) as usize].push(number)
                }
                Some(atom) => waiting[atom as usize].push(number),
                None => put_off.push(number),
            },
            None => {
                is_kept[number] = true;
                draft.updates.iter().for_each(|(fluent, _)| kept.counts[*fluent as usize] = 2);
                for &(_, atom) in &draft.effects {
                    if !std::mem::replace(&mut kept.is_reached[atom as usize], true) {
                        kept.counts[fluents.of_atom(atom) as usize] += 1;
                        pending.append(&mut waiting[atom as usize]);
                        pending.append(&mut waiting_for_other[fluents.of_atom(atom) as usize]);
                        has_gained = true;
                    }
                }
            }
        }
        if pending.is_empty() && std::mem::take(&mut has_gained) {
            pending.extend(put_off.drain(..).rev());
        }
    }
    Ok(())
}

/// A fluent is relevant if the goal reads it, or something that changes a relevant fluent does.
fn keep_relevant(
    drafts: &[Draft],
    is_kept: &mut [bool],
    kept: &mut Kept,
    fluents: &Fluents,
    logic: &Logic,
    meter: &Meter,
) -> Result<()> {
    // The drafts that write each fluent, each with the condition or the value of that write.
    let (mut writers, mut pending) = (vec![Vec::new(); fluents.all.len()], Vec::new());
    let mut read = |leaf: Leaf, pending: &mut Vec<u32>| {
        let fluent = match leaf {
            Leaf::Atom(atom) => fluents.of_atom(atom),
            Leaf::Variable(fluent) => fluent,
        };
        let may_change =
            kept.counts[fluent as usize] > 1 || fluents.all[fluent as usize].range == Range::Derived;
        pending.extend(
            (may_change && !std::mem::replace(&mut kept.is_relevant[fluent as usize], true))
                .then_some(fluent),
        );
    };
    for (number, draft) in drafts.iter().enumerate().filter(|(number, _)| is_kept[*number]) {
        meter.spend(4 + 2 * draft.effects.len())?;
        match draft.subject {
            Subject::Goal(_) => {
                draft.needs.iter().for_each(|need| logic.visit(*need, &mut |leaf| read(leaf, &mut pending)))
            }
            Subject::Rule(fluent) => writers[fluent as usize].push((number as u32, Ok(Formula::TRUE))),
            Subject::Call(_) => {
                let effects =
                    draft.effects.iter().map(|&(condition, atom)| (fluents.of_atom(atom), Ok(condition)));
                for (fluent, how) in
                    effects.chain(draft.updates.iter().map(|&(fluent, value)| (fluent, Err(value))))
                {
                    writers[fluent as usize].push((number as u32, how));
                }
            }
        }
    }
    is_kept
        .iter_mut()
        .zip(drafts)
        .for_each(|(is_kept, draft)| *is_kept &= matches!(draft.subject, Subject::Goal(_)));
    while let Some(fluent) = pending.pop() {
        let visit = &mut |leaf| read(leaf, &mut pending);
        for &(number, how) in &writers[fluent as usize] {
            meter.spend(1 + logic.work.take())?;
            match how {
                Ok(condition) => logic.visit(condition, visit),
                Err(value) => logic.visit_number(value, visit),
            }
            if !std::mem::replace(&mut is_kept[number as usize], true) {
                let draft = &drafts[number as usize];
                draft.needs.iter().for_each(|need| logic.visit(*need, visit));
                draft
                    .surcharge
                    .iter()
                    .chain(&draft.duration)
                    .for_each(|number| logic.visit_number(*number, visit));
            }
        }
    }
    Ok(())
}
