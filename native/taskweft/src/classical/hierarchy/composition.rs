//! The relaxed composition of a hierarchy: a task with two more atoms for each job, that it is wanted and that it is done.
//!
//! A job that is wanted makes the parts of each of its ways wanted, once that way's condition holds. An action runs only if it is wanted, and a method is done once the
//! parts of one of its ways are. The order of the parts is left out.

use std::ops::Range;

use smallvec::SmallVec;

use crate::classical::ground::Network;
use crate::classical::lists::Lists;
use crate::classical::logic::Formula;
use crate::classical::task::{Effect, Operator, Task};
use crate::error::Result;
use crate::limits::Meter;
use crate::model::Callee;

pub(super) const NONE: u32 = u32::MAX;

pub(super) struct Composition {
    /// Its first operators are the ways that can be finished, and the rest make parts wanted.
    pub(super) task: Task,
    /// The way that each of those first operators is.
    pub(super) ways: Vec<u32>,
    /// For each job, its operators, and the atom that it is wanted. The next atom is that it is done.
    pub(super) operators: Vec<Range<u32>>,
    pub(super) wanted: Vec<u32>,
}

/// Whether each way can be finished, with parts that can.
fn finishable(network: &Network, meter: &Meter) -> Result<Vec<bool>> {
    let mut parts = Lists::default();
    network.ways.iter().for_each(|way| parts.push(&way.parts));
    let (users, mut is_done) = (parts.inverse(network.jobs.len(), meter)?, vec![false; network.jobs.len()]);
    let lacks = network
        .ways
        .iter()
        .zip(&network.task.goal)
        .map(|(way, condition)| way.parts.len() + usize::from(*condition == Formula::FALSE));
    let mut lacks = Vec::from_iter(lacks);
    let mut pending = Vec::from_iter((0..lacks.len()).filter(|way| lacks[*way] == 0));
    while let Some(job) = pending.pop().map(|way| network.ways[way].job) {
        meter.spend(4)?;
        for &user in if std::mem::replace(&mut is_done[job as usize], true) { &[] } else { users.of(job) } {
            lacks[user as usize] -= 1;
            pending.extend((lacks[user as usize] == 0).then_some(user as usize));
        }
    }
    Ok(lacks.into_iter().map(|lacks| lacks == 0).collect())
}

fn giving(atom: u32) -> Effect {
    Effect { condition: Formula::TRUE, word: atom / 64, mask: 1 << (atom % 64), set: 1 << (atom % 64) }
}

fn operator(needs: SmallVec<Formula, 6>, effects: SmallVec<Effect, 2>, cost: f64) -> Operator {
    Operator { call: 0, needs, effects, updates: Box::default(), cost, surcharge: None, duration: None }
}

impl Composition {
    pub(super) fn new(network: &Network, meter: &Meter) -> Result<Self> {
        let (real, is_finishable) = (&network.task, finishable(network, meter)?);
        let mut effects = vec![&[][..]; network.ways.len()];
        real.operators.iter().for_each(|operator| effects[operator.call as usize] = &operator.effects[..]);
        let (mut wanted, mut jobs) = (vec![NONE; network.jobs.len()], Vec::new());
        let mut want = |job: u32, jobs: &mut Vec<u32>| {
            if wanted[job as usize] == NONE {
                wanted[job as usize] = (64 * real.bit_words + 2 * jobs.len()) as u32;
                jobs.push(job);
            }
            wanted[job as usize]
        };
        let goal = network.roots.iter().map(|root| Formula::atom(want(*root, &mut jobs) + 1)).collect();
        let (mut task, mut ways) = (Task { logic: real.logic.clone(), goal, ..Task::default() }, Vec::new());
        let (mut operators, mut spreaders, mut next) = (vec![0..0; network.jobs.len()], Vec::new(), 0);
        while let Some(&job) = jobs.get(next) {
            let (own, first, mut spreads) = (want(job, &mut jobs), ways.len() as u32, Vec::new());
            let start = network.ways.partition_point(|way| way.job < job);
            let all = (start..).zip(&network.ways[start..]).take_while(|(_, way)| way.job == job);
            for (number, way) in all.filter(|(number, _)| is_finishable[*number]) {
                meter.spend(32 + 8 * way.parts.len())?;
                let is_action = matches!(network.jobs[job as usize].0, Callee::Action(_));
                let atoms = SmallVec::<_, 4>::from_iter(way.parts.iter().map(|part| want(*part, &mut jobs)));
                let mut needs = SmallVec::from_iter(
                    atoms.iter().map(|atom| atom + 1).chain(is_action.then_some(own)).map(Formula::atom),
                );
                real.logic.conjuncts(real.goal[number], &mut needs);
                let effects = effects[number].iter().copied().chain([giving(own + 1)]).collect();
                task.operators.push(operator(needs, effects, f64::from(u8::from(is_action))));
                ways.push(number as u32);
                spreads.extend(atoms.into_iter().map(|atom| (real.goal[number], atom)));
            }
            spreads.sort_unstable();
            spreads.dedup();
            for spreads in spreads.chunk_by(|a, b| a.0 == b.0) {
                let mut needs = [Formula::atom(own)].into();
                real.logic.conjuncts(spreads[0].0, &mut needs);
                spreaders.push(operator(needs, spreads.iter().map(|(_, atom)| giving(*atom)).collect(), 0.0));
            }
            (operators[job as usize], next) = (first..ways.len() as u32, next + 1);
        }
        task.operators.extend(spreaders);
        task.bit_words = real.bit_words + (2 * jobs.len()).div_ceil(64);
        task.initial = vec![0; task.bit_words];
        Ok(Self { task, ways, operators, wanted })
    }
}
