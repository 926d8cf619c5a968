//! Goes over the keys of an object or the items of a list, and reduces them to one value.

use super::World;
use crate::error::Result;
use crate::model::{Expr, Fold, Guard, Reduction};

use crate::state::{Kind, Value};

impl World<'_> {
    #[inline(never)]
    pub(super) fn fold(&mut self, fold: &Fold) -> Result<Value> {
        let own = fold.slot as usize..(fold.slot + Guard::EACH_SLOTS) as usize;
        let frame: [_; Guard::EACH_SLOTS as usize] = std::array::from_fn(|at| self.slots[own.start + at]);
        // An empty collection is no reason for a failure by itself.
        let failed_guards = self.failed_guards.take();
        let value = self.reduce(fold);
        self.slots[own].copy_from_slice(&frame);
        self.failed_guards = failed_guards;
        value
    }

    fn reduce(&mut self, fold: &Fold) -> Result<Value> {
        let (reduction, slot) = (fold.reduction, fold.slot as usize);
        let sought =
            if reduction == Reduction::Contains { self.evaluate(&fold.element)? } else { Value::NULL };
        let (mut stands, mut total, mut count) = (self.first_of(fold)?, None, 0);
        let items = self.slots[slot + 1];
        match reduction {
            Reduction::Size if stands && items.is_compound() => {
                return Ok(((self.state.items(items).len() / items.kind.stride()) as i64).into());
            }
            Reduction::Contains if stands && items.kind != Kind::List => {
                let key = self.as_key(sought, fold.place)?;
                return Ok(match items.kind {
                    Kind::Object => self.state.position(items, key).is_some().into(),
                    _ => self.stand_on(fold.slot, key.into(), || 1)?.into(),
                });
            }
            _ => {}
        }
        while stands {
            self.state.spend(fold.weight)?;
            if fold.filter.as_ref().map_or(Ok(true), |filter| self.holds(filter, fold.place))? {
                match reduction {
                    Reduction::All if !self.holds(&fold.element, fold.place)? => return Ok(Value::FALSE),
                    Reduction::Any if self.holds(&fold.element, fold.place)? => return Ok(Value::TRUE),
                    Reduction::Contains if self.state.equal(self.slots[slot], sought)? => {
                        return Ok(Value::TRUE);
                    }
                    Reduction::Size => count += 1,
                    Reduction::Count => {
                        count += i64::from(self.evaluate(&fold.element)?.truth() != Some(false))
                    }
                    Reduction::Sum | Reduction::Min | Reduction::Max => {
                        total = Some(self.add_to(total, fold)?)
                    }
                    _ => {}
                }
            }
            stands = self.advance(fold.slot, &[])?;
        }
        Ok(total.unwrap_or(match reduction {
            Reduction::All => Value::TRUE,
            Reduction::Any | Reduction::Contains => Value::FALSE,
            Reduction::Size | Reduction::Count | Reduction::Sum => count.into(),
            Reduction::Min => f64::INFINITY.into(),
            Reduction::Max => f64::NEG_INFINITY.into(),
        }))
    }

    /// An object in the state is gone over where it is, and is not first made into a value.
    fn first_of(&mut self, fold: &Fold) -> Result<bool> {
        if let Expr::Read(pointer) = &fold.source {
            return self.begin(fold.slot, pointer);
        }
        match self.evaluate(&fold.source)? {
            items if items.is_compound() || items == Value::NULL => {
                Ok(self.stand_on_item(fold.slot, items, 0))
            }
            other => {
                Err(self.misfit(fold.reduction.name(), "a list or an object", &[], &[other], fold.place))
            }
        }
    }

    #[inline(never)]
    fn add_to(&mut self, total: Option<Value>, fold: &Fold) -> Result<Value> {
        let (value, name) = (self.evaluate(&fold.element)?, fold.reduction.name());
        let is_sum = fold.reduction == Reduction::Sum;
        let Some(node) = fold.joiner.filter(|_| value != Value::NULL) else {
            return Err(self.misfit(
                name,
                "numbers",
                std::slice::from_ref(&fold.element),
                &[value],
                fold.place,
            ));
        };
        let total = total.unwrap_or(if is_sum { 0.into() } else { value });
        self.call(node, &[Expr::Literal(total), Expr::Literal(value)], fold.place)
    }
}
