//! Lists the ways of a piece.
//!
//! A piece is *stable* if it reads only its setting, tallies and flags of its own. Its ways are then listed once, in the
//! initial state. Those of any other piece are listed again for each place that it is to go to.

use smallvec::SmallVec;

use super::chains::{Chains, Key, magnitude};
use super::pieces::{Listed, Pieces, Source, Way};
use crate::error::Result;
use crate::optimise::probe::{Ending, Pins, Role, Script, Shared, Touch, each_way};
use crate::schedule::NEVER;
use crate::solution::Solution;
use crate::state::Fingerprint;

/// Makes sure that a piece has the ways that it would have at `key`. Ways share rows only within one `part` of one unit.
/// Unless it `is_thorough`, it leaves out ways that have always cost more than two others do now.
pub(super) fn list_ways<'d>(
    pieces: &mut Pieces<'d>,
    solution: &mut Solution<'d>,
    chains: &mut Chains,
    (piece, part): (usize, (usize, usize)),
    (key, is_thorough): (Key, bool),
) -> Result<()> {
    let mut listing = Listing {
        pieces,
        solution,
        chains,
        piece,
        part,
        is_thorough,
        is_stable: true,
        rests: SmallVec::new(),
    };
    if listing.pieces.all[piece].is_stable.is_none() {
        listing.run(Source::Initial)?;
        listing.pieces.all[piece].is_stable = Some(listing.is_stable);
    }
    if listing.pieces.all[piece].is_stable == Some(false) { listing.run(Source::At(key)) } else { Ok(()) }
}

struct Listing<'a, 'd> {
    pieces: &'a mut Pieces<'d>,
    solution: &'a mut Solution<'d>,
    chains: &'a mut Chains,
    piece: usize,
    part: (usize, usize),
    is_thorough: bool,
    is_stable: bool,
    /// Two of the different things that the ways leave for later.
    rests: SmallVec<Option<usize>, 2>,
}

impl Listing<'_, '_> {
    fn run(&mut self, source: Source) -> Result<()> {
        let own = &mut self.pieces.all[self.piece];
        let (mut ways, mut listed, mut next) =
            (std::mem::take(&mut own.ways), std::mem::take(&mut own.listed), 0);
        ways.clear();
        let mut lowest = [f64::INFINITY; 2];
        let is_whole = each_way(|pins, open| {
            let known = listed.get(next).filter(|known| known.pins == *pins);
            let is_unchanged = |known: &&Listed| {
                let mut inputs = known.chains.iter().zip(&known.inputs);
                matches!(source, Source::At(key) if inputs.all(|(chain, value)| self.chains.all[*chain as usize].value_at(key) == *value))
            };
            let is_dear =
                !self.is_thorough && known.and_then(|known| known.cost).is_some_and(|cost| cost > lowest[1]);
            let (ending, way) = match known.filter(|known| is_dear || is_unchanged(known)) {
                Some(_) if is_dear => (Ending::Failed, None),
                Some(known) => (Ending::Done, known.way.clone()),
                None => {
                    let (ending, way) =
                        self.try_pins(pins, source, known.map_or(&[], |known| &known.chains))?;
                    open.append(&mut self.pieces.probe.run.open);
                    if let (Source::At(key), Ending::Done | Ending::Failed) = (source, ending) {
                        listed.resize_with(listed.len().max(next + 1), Listed::default);
                        listed[next] = self.remember(
                            pins,
                            key,
                            way.clone(),
                            Some(&listed[next])
                                .filter(|known| known.pins == *pins)
                                .and_then(|known| known.cost),
                        );
                    }
                    (ending, way)
                }
            };
            next += usize::from(ending != Ending::Open);
            self.pieces.probe.work += 8;
            way.iter()
                .for_each(|way| lowest = [lowest[0].min(way.cost), lowest[1].min(lowest[0].max(way.cost))]);
            ways.extend(way.filter(|way| ways.last().is_none_or(|last| last.pins != way.pins)));
            Ok(ending)
        })?;
        self.pieces.is_overgrown |= !is_whole;
        let own = &mut self.pieces.all[self.piece];
        (own.ways, own.listed, own.is_tied) = (ways, listed, own.is_tied || self.rests.len() > 1);
        Ok(())
    }

    fn remember(&self, pins: &Pins, key: Key, way: Option<Way>, least: Option<f64>) -> Listed {
        let is_cell = |chain: &&usize| matches!(self.chains.all[**chain].shared, Shared::Cell(_));
        let cells = self.pieces.touched.iter().filter(is_cell);
        let inputs: SmallVec<_, _> =
            cells.clone().map(|chain| self.chains.all[*chain].value_at(key)).collect();
        let own = way
            .as_ref()
            .map_or(inputs.is_empty().then_some(f64::INFINITY), |way| way.lane.is_none().then_some(way.cost));
        let cost = own.into_iter().chain(least).reduce(f64::min);
        Listed { cost, pins: pins.clone(), chains: cells.map(|chain| *chain as u32).collect(), inputs, way }
    }

    fn try_pins(&mut self, pins: &Pins, source: Source, likely: &[u32]) -> Result<(Ending, Option<Way>)> {
        let (pieces, piece) = (&mut *self.pieces, self.piece);
        let mut script = Script { pins, length: None, may_cut: pieces.all[piece].may_cut, is_lenient: true };
        let mut ending = pieces.run(self.solution, self.chains, (piece, script), source, likely)?;
        if let Ending::Cut(used, length) = ending {
            script = Script { pins: &pins[..used], length: Some(length), may_cut: false, ..script };
            ending = pieces.run(self.solution, self.chains, (piece, script), source, likely)?;
        }
        let (run, nature) = (&pieces.probe.run, &pieces.probe.nature);
        let is_foreign = |touch: &Touch| match touch.shared {
            Shared::Cell(cell) if touch.reads => match nature.role(cell, &self.solution.world.state) {
                Role::Setting => run.setting != Some(cell),
                Role::Flag => !touch.writes,
                _ => false,
            },
            _ => false,
        };
        self.is_stable &= ending == Ending::Open || !run.touches.iter().any(is_foreign);
        if ending != Ending::Done || run.doubted.iter().any(|cell| run.setting != Some(*cell)) {
            return Ok((ending, None));
        }
        let limits = run.steps.iter().map(|step| step.deadline.min(step.due.time().unwrap_or(NEVER)));
        pieces.all[piece].urgency = limits.fold(pieces.all[piece].urgency, i64::min);
        let (is_excused, rest) = (run.is_excused, pieces.rest());
        self.rests.extend((self.rests.len() < 2 && !self.rests.contains(&rest)).then_some(rest));
        let (way, is_initial) =
            (Way { rest, ..self.describe(script, source) }, matches!(source, Source::Initial));
        // With no lane, it would go to this very place.
        Ok((ending, (is_initial || way.lane.is_some() || !is_excused).then_some(way)))
    }

    /// The way of the last run.
    fn describe(&mut self, script: Script, source: Source) -> Way {
        let (Pieces { probe, touched, rows, .. }, chains) = (&mut *self.pieces, &mut self.chains.all);
        let run = &probe.run;
        let is_resource = |touch: &Touch| matches!(touch.shared, Shared::Resource(_));
        let lead = run.touches.iter().position(|touch| {
            run.setting.map_or(is_resource(touch), |cell| touch.shared == Shared::Cell(cell))
        });
        let (lane, lead) = (lead.map(|at| touched[at]), lead.map(|at| run.touches[at]));
        for chain in touched.iter() {
            let known = &mut chains[*chain].lane;
            *known = Some(lane.filter(|_| known.is_none_or(|known| known == lane)));
        }
        let row = matches!(source, Source::Initial).then(|| {
            let fingerprint = Fingerprint::EMPTY
                .with(self.part.0 as u64, self.part.1 as u64)
                .with(run.cost.to_bits(), run.doubted.len() as u64);
            let fingerprint = run.steps.iter().fold(fingerprint, |fingerprint, step| {
                fingerprint.with(step.duration as u64, (step.earliest ^ step.deadline) as u64)
            });
            let count = rows.len() as u32;
            *rows.entry(fingerprint).or_insert(count)
        });
        let alongside = run
            .touches
            .iter()
            .filter(|touch| is_resource(touch) && lead.is_some_and(|lead| lead.first == touch.first));
        let gains = touched
            .iter()
            .zip(&run.touches)
            .filter(|(chain, touch)| chains[**chain].total.is_some() && touch.writes);
        Way {
            pins: script.pins.into(),
            length: script.length,
            chains: touched.iter().map(|chain| *chain as u32).collect(),
            leading: run.touches.iter().take_while(|touch| touch.first == 0).count(),
            lane,
            through: alongside.chain(&lead).map(|touch| touch.last).max().unwrap_or(0),
            row,
            totals: gains.map(|(chain, touch)| (*chain as u32, magnitude(touch.value) as f32)).collect(),
            rest: None,
            cost: run.cost,
            due: run.steps.iter().map(|step| step.due).rfind(|due| due.time().is_some()).unwrap_or_default(),
        }
    }
}
