//! Amounts of resources: what a step or an alternative asks for, and how much there is.

use hashbrown::HashMap;

use super::World;
use crate::diagnostics::Place;
use crate::error::{Error, Result};
use crate::model::Expr;
use crate::state::{Kind, State, Symbol, Value};

/// Amounts are kept in millionths, so that their sums are exact.
const UNIT: i64 = 1_000_000;
const LARGEST: f64 = 1e12;

#[derive(Clone, Copy)]
pub(crate) struct Demand {
    pub(crate) name: Symbol,
    pub(crate) amount: i64,
    pub(crate) place: Place,
}

impl Demand {
    pub(crate) fn new(name: Symbol, units: f64, place: Place) -> Option<Self> {
        (0.0..=LARGEST).contains(&units).then_some(Self {
            name,
            amount: (units * UNIT as f64).round() as i64,
            place,
        })
    }

    pub(crate) fn units(&self) -> f64 {
        self.amount as f64 / UNIT as f64
    }
}

/// The capacity of each resource.
#[derive(Clone, Default)]
pub(crate) struct Amounts(HashMap<Symbol, i64>);

impl Amounts {
    pub(crate) fn of(&self, resource: Symbol) -> i64 {
        self.0.get(&resource).copied().unwrap_or(UNIT)
    }

    /// No schedule can meet a demand above the capacity, so that is a fault of the document.
    pub(crate) fn admit(&self, demand: &Demand, state: &State) -> Result<()> {
        let capacity = Demand { amount: self.of(demand.name), ..*demand };
        if demand.amount <= capacity.amount {
            return Ok(());
        }
        let (name, wanted, capacity) = (state.show(demand.name.into()), demand.units(), capacity.units());
        Err(Error::at(
            demand.place,
            format!("this needs {wanted} of `{name:#}`, whose capacity is {capacity}"),
        ))
    }
}

impl World<'_> {
    /// Each entry gives a name, a list of names or an object of amounts. A resource that comes twice counts once.
    pub(crate) fn demands(&mut self, entries: &[(Expr, Place)], demands: &mut Vec<Demand>) -> Result<()> {
        demands.clear();
        for (expr, place) in entries {
            let given = self.evaluate(expr)?;
            if !self.add_demands(given, *place, demands)? {
                let wants = "a name, a list of names or an object of amounts from 0 to 1e12";
                return Err(self.misfit("a resource", wants, std::slice::from_ref(expr), &[given], *place));
            }
        }
        let mut at = 0;
        while let Some(&demand) = demands.get(at) {
            self.state.spend(1 + at / 8)?;
            match demands[..at].iter_mut().find(|earlier| earlier.name == demand.name) {
                Some(earlier) => earlier.amount = earlier.amount.max(demand.amount),
                None if demand.amount > 0 => {
                    at += 1;
                    continue;
                }
                None => {}
            }
            demands.remove(at);
        }
        Ok(())
    }

    /// A later entry replaces what an earlier one says of a resource.
    pub(crate) fn capacities(&mut self, entries: &[(Expr, Place)]) -> Result<Amounts> {
        let mut all = Vec::new();
        for (expr, place) in entries {
            let given = self.evaluate(expr)?;
            if given.kind != Kind::Object || !self.add_demands(given, *place, &mut all)? {
                let wants = "an object of capacities from 0 to 1e12";
                return Err(self.misfit("`resources`", wants, std::slice::from_ref(expr), &[given], *place));
            }
        }
        Ok(Amounts(all.iter().map(|capacity| (capacity.name, capacity.amount)).collect()))
    }

    /// False if the value has the wrong shape.
    fn add_demands(&mut self, given: Value, place: Place, demands: &mut Vec<Demand>) -> Result<bool> {
        let count = if given.is_compound() { self.state.items(given).len() } else { 1 };
        self.state.spend(4 * count)?;
        for at in (0..count).step_by(given.kind.stride()) {
            let name = if given.is_compound() { self.state.items(given)[at] } else { given };
            let units =
                if given.kind == Kind::Object { self.state.items(given)[at + 1].number() } else { Some(1.0) };
            if !matches!(name.simplified().kind, Kind::Text | Kind::Int) {
                return Ok(false);
            }
            let name = self.as_key(name, place)?;
            let Some(demand) = units.and_then(|units| Demand::new(name, units, place)) else {
                return Ok(false);
            };
            demands.push(demand);
        }
        Ok(true)
    }
}
