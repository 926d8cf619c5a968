//! What a step has done, and its stored form. It is kept by names, so it does not change when its domain does.

use hashbrown::HashSet;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::diagnostics::Place;
use crate::error::{Error, Result};
use crate::eval::{Access, Demand};
use crate::json::{Json, Tape};
use crate::model::Names;
use crate::state::{Cell, Exact, Patch, State, Value};

const ACCESSES: [&str; 3] = ["reads", "sets", "rekeys"];

#[derive(Clone, Default)]
pub(crate) struct Effects {
    pub(crate) cost: f64,
    pub(crate) writes: Patch,
    /// Takes the writes back.
    pub(crate) reversal: Patch,
    pub(crate) accesses: Vec<(Cell, Access)>,
    pub(crate) demands: Vec<Demand>,
    /// For a runner's step that has not ended: the names that its action has bound.
    pub(crate) bound: Vec<Value>,
    /// For a runner's step: the writes that were only planned, and had not come about when it ended.
    pub(crate) hoped: Patch,
}

impl Effects {
    /// Adds the writes of a later phase.
    pub(crate) fn extend(&mut self, writes: &[(Cell, Value)], reversal: &[(Cell, Value)]) {
        self.writes.extend(writes);
        self.reversal.splice(..0, reversal.iter().copied());
    }

    /// A reversal is stored only if it cannot be worked out again.
    pub(crate) fn stored<'a>(
        &'a self,
        state: &'a State,
        has_reversal: bool,
    ) -> Result<impl Serialize + use<'a>> {
        state.afford_patch(&self.writes)?;
        state.afford_patch(&self.reversal)?;
        state.afford_values(self.bound.iter().copied())?;
        Ok(Stored { effects: self, state, has_reversal })
    }

    /// The JSON of a runner's step, which is no bytes at all if there is nothing to keep.
    pub(crate) fn to_bytes(&self, state: &State) -> Result<Vec<u8>> {
        let bytes = crate::json::to_bytes(&self.stored(state, true)?)?;
        Ok(if bytes == b"{}" { Vec::new() } else { bytes })
    }

    pub(crate) fn parse(bytes: &[u8], names: &Names, state: &mut State) -> Result<Self> {
        if bytes.is_empty() {
            Ok(Self::default())
        } else {
            Self::read(Tape::parse_own(bytes, &state.meter)?.root(), names, state)
        }
    }

    /// Reads the keys that `stored` wrote. One that is left out is empty.
    pub(crate) fn read(json: Json, names: &Names, state: &mut State) -> Result<Self> {
        let mut effects = Self::default();
        for (key, value) in json.entries() {
            state.spend(8 * (1 + value.items().len()))?;
            match (key, ACCESSES.iter().position(|known| *known == key)) {
                ("cost", _) => effects.cost = value.number().unwrap_or(0.0).max(0.0),
                ("uses", _) => effects.demands = read_demands(value, Place::NOWHERE, state)?,
                ("writes" | "before" | "hoped" | "bound", _) | (_, Some(_)) if !value.is_list() => {
                    return Err(Error::argument(format!("expected \"{key}\" to be an array")));
                }
                ("writes", _) => effects.writes = read_writes(value, names, state)?,
                ("before", _) => effects.reversal = read_writes(value, names, state)?,
                ("hoped", _) => effects.hoped = read_writes(value, names, state)?,
                ("bound", _) => effects.bound = state.import_all(value)?,
                (_, Some(access)) => effects.accesses.extend(
                    value.items().filter_map(|keys| Some((state.cell_at(keys)?, Access::ALL[access]))),
                ),
                _ => {}
            }
        }
        Ok(effects)
    }
}

struct Stored<'a> {
    effects: &'a Effects,
    state: &'a State<'a>,
    has_reversal: bool,
}

impl Serialize for Stored<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let (&Self { effects, state, has_reversal }, mut map) = (self, serializer.serialize_map(None)?);
        if effects.cost > 0.0 {
            map.serialize_entry("cost", &effects.cost)?;
        }
        let reversal = if has_reversal { &effects.reversal[..] } else { &[] };
        for (key, patch) in [("writes", &effects.writes[..]), ("before", reversal), ("hoped", &effects.hoped)]
        {
            if !patch.is_empty() {
                map.serialize_entry(key, &Exact(state, patch))?;
            }
        }
        if !effects.bound.is_empty() {
            map.serialize_entry("bound", &Exact(state, &effects.bound[..]))?;
        }
        if !effects.demands.is_empty() {
            map.serialize_entry("uses", &Demands(state, &effects.demands))?;
        }
        for (key, access) in ACCESSES.into_iter().zip(Access::ALL) {
            let cells: Vec<_> =
                effects.accesses.iter().filter(|own| own.1 == access).map(|own| own.0).collect();
            if !cells.is_empty() {
                map.serialize_entry(key, &Exact(state, &cells[..]))?;
            }
        }
        map.end()
    }
}

/// An object of amounts.
pub(super) struct Demands<'a>(pub(super) &'a State<'a>, pub(super) &'a [Demand]);

impl Serialize for Demands<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(self.1.iter().map(|demand| (self.0.text(demand.name), demand.units())))
    }
}

pub(super) fn read_demands(object: Json, place: Place, state: &mut State) -> Result<Vec<Demand>> {
    let demand = |(name, units): (&str, Json)| {
        let demand = units.number().and_then(|units| Demand::new(state.intern(name), units, place));
        demand.ok_or_else(|| Error::argument(format!("expected an amount of `{name}`")))
    };
    object.entries().map(demand).collect()
}

/// An edited domain may keep a PDDL predicate in copies that the writes do not know, so those are added.
pub(crate) fn read_writes(writes: Json, names: &Names, state: &mut State) -> Result<Patch> {
    let (mut patch, mut known, mut missing) = (state.import_patch(writes)?, None, Patch::new());
    for &(cell, value) in patch.iter() {
        let copies =
            names.variables.get(state.origin(cell).variable as usize).map(|variable| &variable.copies[..]);
        let Some([(first, order), others @ ..]) = copies else { continue };
        let path = state.path(cell);
        if path.len() != 1 + order.len() || !state.lineage(cell).any(|above| above == *first) {
            continue;
        }
        let known = known.get_or_insert_with(|| patch.iter().map(|write| write.0).collect::<HashSet<_>>());
        let copies = others.iter().map(|copy| state.fact_in(&path[1..], copy));
        missing.extend(copies.filter(|copy| !known.contains(copy)).map(|copy| (copy, value)));
    }
    patch.extend(missing);
    Ok(patch)
}
