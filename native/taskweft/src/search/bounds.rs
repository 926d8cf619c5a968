//! Bounds on the values of expressions, from their literals and from the variables that no action changes.

use crate::error::Result;
use crate::eval::World;
use crate::model::{Domain, Expr, Pointer, Step};
use crate::state::{Cell, Kind, Value};

/// What [`range`] has found. A table of distances is too large to go through twice.
#[derive(Default)]
pub(crate) struct Ranges(hashbrown::HashMap<(Cell, Value), Option<(f64, f64)>>);

/// The least and the greatest number that a pointer can read in the present state, whatever its keys; none if it
/// may read something else. Null is left out, since arithmetic on it is an error.
pub(super) fn range(world: &mut World, known: &mut Ranges, pointer: &Pointer) -> Result<Option<(f64, f64)>> {
    if let Some(range) = known.0.get(&(pointer.start, pointer.default)) {
        return Ok(*range);
    }
    Ok(*known.0.entry((pointer.start, pointer.default)).or_insert(scan(world, pointer)?))
}

fn scan(world: &mut World, pointer: &Pointer) -> Result<Option<(f64, f64)>> {
    let (mut range, mut pending) = ((f64::INFINITY, f64::NEG_INFINITY), vec![Some(pointer.start), None]);
    while let Some(cell) = pending.pop() {
        world.state.spend(2)?;
        let value = cell.map_or(pointer.default, |cell| world.state.raw(cell));
        match (value.number(), cell) {
            (Some(number), _) if !number.is_nan() => range = (range.0.min(number), range.1.max(number)),
            (_, Some(cell)) if value == Value::BRANCH => pending.extend(world.state.children(cell).map(Some)),
            _ if value.kind == Kind::Null || (value.is_absent() && !world.state.has_lists()) => {}
            _ => return Ok(None),
        }
    }
    Ok(Some(range).filter(|(least, greatest)| least <= greatest))
}

/// A lower bound on an expression in the action with this body.
pub(crate) fn least(
    domain: &Domain,
    world: &mut World,
    known: &mut Ranges,
    body: &[Step],
    expr: &Expr,
) -> Result<f64> {
    Ok(match expr {
        Expr::Literal(value) => value.number().unwrap_or(f64::NEG_INFINITY),
        Expr::Call { node, inputs, .. }
            if matches!(node.name, "math/add" | "math/mul" | "math/max" | "math/min") =>
        {
            let (a, b) = (
                least(domain, world, known, body, &inputs[0])?,
                least(domain, world, known, body, &inputs[1])?,
            );
            match node.name {
                "math/add" => a + b,
                "math/max" => a.max(b),
                "math/min" => a.min(b),
                _ if a >= 0.0 && b >= 0.0 => a * b,
                _ => f64::NEG_INFINITY,
            }
        }
        Expr::Slot(slot) => {
            match body.iter().find(|step| matches!(step, Step::Bind(bound, _) if bound == slot)) {
                Some(Step::Bind(_, read @ Expr::Read(_))) => least(domain, world, known, body, read)?,
                _ => f64::NEG_INFINITY,
            }
        }
        Expr::Read(pointer) if !domain.names.variable_of(pointer.start, &world.state).written => {
            range(world, known, pointer)?.map_or(f64::NEG_INFINITY, |(least, _)| least.min(1e300))
        }
        _ => f64::NEG_INFINITY,
    })
}
