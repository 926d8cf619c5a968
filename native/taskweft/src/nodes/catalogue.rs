//! Every expression node: its name, its inputs and its function.
//! The reader's checks and suggestions, the schema and the manual's list all come from this table.

use std::cmp::Ordering;
use std::f64::consts;
use std::sync::LazyLock;

use hashbrown::HashMap;

use super::algebra::{self as alg, Numbers, Output};
use super::colour;
use crate::state::{Kind, Value};

pub struct Node {
    pub name: &'static str,
    pub inputs: &'static [&'static str],
    /// Empty for a node with one output.
    pub outputs: &'static [&'static str],
    pub(crate) rule: Rule,
}

pub(crate) enum Rule {
    Constant(f64),
    /// Per component, on up to three numbers or lists of numbers.
    Float(fn(f64, f64, f64) -> f64),
    /// As `Float`, but integers stay integers; none is an overflow.
    Number(fn(i64, i64, i64) -> Option<i64>, fn(f64, f64, f64) -> f64),
    /// With the words for what it needs in order to hold, and in order not to.
    Order(fn(Ordering) -> bool, [&'static str; 2]),
    /// As `Order`, where numbers within `TOLERANCE` of each other are equal.
    Near(fn(Ordering) -> bool, [&'static str; 2]),
    /// On one or two scalars; none if they are not what it wants.
    Scalar(&'static str, fn(Value, Value) -> Option<Value>),
    Not,
    /// `and` and `or`: the first operand that decides alone, and the function on bits.
    Lazy(bool, fn(i32, i32) -> i32),
    Select,
    Combine,
    Extract,
    /// A key of an object or an index of a list, which gives null if there is none.
    Item,
    /// Gets its inputs and the number of the output or of the configuration.
    Algebra(&'static str, fn(&[Numbers], usize) -> Option<Output>),
    /// The reader turns it into an expression of its own.
    Read(Reading),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    Equal(bool),
    Switch,
    Random,
    Pointer,
    Variable,
    IsSet,
    Related,
    Host,
}

impl Node {
    pub(crate) fn short_name(&self) -> &'static str {
        self.name.split_once('/').map_or(self.name, |(_, short)| short)
    }

    /// Whether an output, an index or an order of rotation follows its inputs.
    pub(crate) fn has_selector(&self) -> bool {
        self.options().iter().any(|option| matches!(*option, "b" | "order"))
    }

    /// The keys that it takes beside its inputs, none of them required.
    pub fn options(&self) -> &'static [&'static str] {
        match (&self.rule, self.name) {
            (Rule::Read(Reading::Switch), _) => &["cases", "configuration"],
            (Rule::Read(Reading::Host), _) => &["args"],
            (Rule::Extract, _) => &["b", "output"],
            (_, "math/quatFromAngles") => &["order", "configuration"],
            (_, "math/mix") => &["t"],
            _ if self.outputs.is_empty() => &[],
            _ => &["b", "output"],
        }
    }
}

/// A node by its full name, or by its name without the family. The first in the table wins a short name.
pub(crate) fn find_node(name: &str) -> Option<&'static Node> {
    static BY_NAME: LazyLock<HashMap<&str, &Node>> = LazyLock::new(|| {
        NODES.iter().rev().flat_map(|node| [(node.name, node), (node.short_name(), node)]).collect()
    });
    BY_NAME.get(name).copied()
}

/// `a[b]` of a value. Only text can say this, so it is not in the table.
pub(crate) static ITEM: Node = node("[]", 2, Rule::Item);

/// PDDL's numbers are exact decimals, so three times 0.1 must equal 0.3.
pub(crate) const TOLERANCE: f64 = 1e-9;

/// PDDL's comparisons.
pub(crate) static NEAR: [Node; 5] = [
    node("<", 2, Rule::Near(Ordering::is_lt, ["less than ", "at least "])),
    node("<=", 2, Rule::Near(Ordering::is_le, ["at most ", "more than "])),
    node("=", 2, Rule::Near(Ordering::is_eq, ["", "anything but "])),
    node(">=", 2, Rule::Near(Ordering::is_ge, ["at least ", "less than "])),
    node(">", 2, Rule::Near(Ordering::is_gt, ["more than ", "at most "])),
];

const LETTERS: [&str; 16] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p"];

pub(crate) const fn letters(count: usize) -> &'static [&'static str] {
    LETTERS.split_at(count).0
}

const fn named(name: &'static str, inputs: &'static [&'static str], rule: Rule) -> Node {
    Node { name, inputs, outputs: &[], rule }
}

const fn node(name: &'static str, inputs: usize, rule: Rule) -> Node {
    named(name, letters(inputs), rule)
}

const fn giving(outputs: &'static [&'static str], node: Node) -> Node {
    Node { outputs, ..node }
}

/// NaN spreads, and −0 is less than 0.
fn min(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { std::cmp::min_by(a, b, f64::total_cmp) }
}

fn max(a: f64, b: f64) -> f64 {
    -min(-a, -b)
}

fn saturate(a: f64) -> f64 {
    min(max(a, 0.0), 1.0)
}

fn smooth_step(a: f64, b: f64, c: f64) -> f64 {
    let t = saturate((c - min(a, b)) / (b - a).abs());
    t * t * (3.0 - 2.0 * t)
}

fn pow(a: f64, b: f64) -> f64 {
    if b.is_nan() || (a.abs() == 1.0 && b.is_infinite()) { f64::NAN } else { a.powf(b) }
}

/// Bit operations see the low 32 bits.
pub(crate) fn bits(value: Value) -> Option<i32> {
    value.int().map(|int| int as i32)
}

pub(crate) fn int(bits: i32) -> Option<Value> {
    Some(i64::from(bits).into())
}

fn xor(a: Value, b: Value) -> Option<Value> {
    if a.kind == Kind::Int { int(bits(a)? ^ bits(b)?) } else { Some((a.truth()? ^ b.truth()?).into()) }
}

/// The specification wraps at 32 bits, which would turn a timestamp into another one.
fn float_to_int(a: Value, _: Value) -> Option<Value> {
    let float = a.number()?;
    let fits = (i64::MIN as f64..i64::MAX as f64).contains(&float) || float.is_nan();
    a.int().or(fits.then_some(float as i64)).map(Value::from)
}

use Rule::*;

const VALIDITY: &[&str] = &["value", "isValid"];
const TRS: &[&str] = &["translation", "rotation", "scale"];
const RGB: &[&str] = &["r", "g", "b"];
const LCH: &[&str] = &["l", "c", "h"];

#[rustfmt::skip]
pub static NODES: &[Node] = &[
    node("math/E", 0, Constant(consts::E)),
    node("math/Pi", 0, Constant(consts::PI)),
    node("math/Tau", 0, Constant(consts::TAU)),
    node("math/Inf", 0, Constant(f64::INFINITY)),
    node("math/NaN", 0, Constant(f64::NAN)),

    node("math/abs", 1, Number(|a, _, _| a.checked_abs(), |a, _, _| a.abs())),
    node("math/sign", 1, Number(|a, _, _| Some(a.signum()), |a, _, _| if a == 0.0 { a } else { a.signum() })),
    node("math/neg", 1, Number(|a, _, _| a.checked_neg(), |a, _, _| -a)),
    node("math/add", 2, Number(|a, b, _| a.checked_add(b), |a, b, _| a + b)),
    node("math/sub", 2, Number(|a, b, _| a.checked_sub(b), |a, b, _| a - b)),
    node("math/mul", 2, Number(|a, b, _| a.checked_mul(b), |a, b, _| a * b)),
    node("math/div", 2, Number(|a, b, _| if b == 0 { Some(0) } else { a.checked_div(b) }, |a, b, _| a / b)),
    node("math/rem", 2, Number(|a, b, _| Some(a.checked_rem(b).unwrap_or(0)), |a, b, _| a % b)),
    node("math/min", 2, Number(|a, b, _| Some(a.min(b)), |a, b, _| min(a, b))),
    node("math/max", 2, Number(|a, b, _| Some(a.max(b)), |a, b, _| max(a, b))),
    node("math/clamp", 3, Number(|a, b, c| Some(a.clamp(b.min(c), b.max(c))), |a, b, c| min(max(a, min(b, c)), max(b, c)))),
    node("math/trunc", 1, Float(|a, _, _| a.trunc())),
    node("math/floor", 1, Float(|a, _, _| a.floor())),
    node("math/ceil", 1, Float(|a, _, _| a.ceil())),
    node("math/round", 1, Float(|a, _, _| a.round())),
    node("math/fract", 1, Float(|a, _, _| a - a.floor())),
    node("math/saturate", 1, Float(|a, _, _| saturate(a))),
    node("math/mix", 3, Float(|a, b, c| (1.0 - c) * a + c * b)),
    node("math/smoothStep", 3, Float(smooth_step)),

    node("math/eq", 2, Read(Reading::Equal(true))),
    node("math/neq", 2, Read(Reading::Equal(false))),
    node("math/lt", 2, Order(Ordering::is_lt, ["less than ", "at least "])),
    node("math/le", 2, Order(Ordering::is_le, ["at most ", "more than "])),
    node("math/gt", 2, Order(Ordering::is_gt, ["more than ", "at most "])),
    node("math/ge", 2, Order(Ordering::is_ge, ["at least ", "less than "])),
    node("math/isNaN", 1, Scalar("a number", |a, _| Some(a.number()?.is_nan().into()))),
    node("math/isInf", 1, Scalar("a number", |a, _| Some(a.number()?.is_infinite().into()))),
    node("ref/eq", 2, Read(Reading::Equal(true))),

    named("math/select", &["condition", "a", "b"], Select),
    named("math/switch", &["selection", "default"], Read(Reading::Switch)),
    node("math/random", 0, Read(Reading::Random)),

    node("math/rad", 1, Float(|a, _, _| a.to_radians())),
    node("math/deg", 1, Float(|a, _, _| a.to_degrees())),
    node("math/sin", 1, Float(|a, _, _| a.sin())),
    node("math/cos", 1, Float(|a, _, _| a.cos())),
    node("math/tan", 1, Float(|a, _, _| a.tan())),
    node("math/asin", 1, Float(|a, _, _| a.asin())),
    node("math/acos", 1, Float(|a, _, _| a.acos())),
    node("math/atan", 1, Float(|a, _, _| a.atan())),
    node("math/atan2", 2, Float(|a, b, _| a.atan2(b))),
    node("math/sinh", 1, Float(|a, _, _| a.sinh())),
    node("math/cosh", 1, Float(|a, _, _| a.cosh())),
    node("math/tanh", 1, Float(|a, _, _| a.tanh())),
    node("math/asinh", 1, Float(|a, _, _| libm::asinh(a))),
    node("math/acosh", 1, Float(|a, _, _| libm::acosh(a))),
    node("math/atanh", 1, Float(|a, _, _| libm::atanh(a))),

    node("math/exp", 1, Float(|a, _, _| a.exp())),
    node("math/log", 1, Float(|a, _, _| a.ln())),
    node("math/log2", 1, Float(|a, _, _| a.log2())),
    node("math/log10", 1, Float(|a, _, _| a.log10())),
    node("math/sqrt", 1, Float(|a, _, _| a.sqrt())),
    node("math/cbrt", 1, Float(|a, _, _| a.cbrt())),
    node("math/pow", 2, Float(|a, b, _| pow(a, b))),

    node("math/length", 1, Algebra("a vector", alg::length)),
    giving(VALIDITY, node("math/normalize", 1, Algebra("a vector", alg::normalize))),
    node("math/dot", 2, Algebra("two vectors of one length", alg::dot)),
    node("math/cross", 2, Algebra("two float3", alg::cross)),
    named("math/rotate2D", &["a", "angle"], Algebra("a float2 and an angle", alg::rotate_2d)),
    named("math/rotate3D", &["a", "rotation"], Algebra("a float3 and a quaternion", alg::rotate_3d)),
    node("math/transform", 2, Algebra("a vector and a matrix of its size", alg::transform)),
    node("math/slerp", 3, Algebra("two float2 or two float3, and a number", alg::slerp)),

    node("math/transpose", 1, Algebra("a matrix", alg::transpose)),
    node("math/determinant", 1, Algebra("a matrix", alg::determinant)),
    giving(VALIDITY, node("math/inverse", 1, Algebra("a matrix", alg::inverse))),
    node("math/matMul", 2, Algebra("two matrices of one size", alg::multiply)),
    named("math/matCompose", TRS, Algebra("a float3, a quaternion and a float3", alg::compose)),
    giving(TRS, node("math/matDecompose", 1, Algebra("a float4x4", alg::decompose))),

    node("math/quatConjugate", 1, Algebra("a quaternion", alg::conjugate)),
    node("math/quatMul", 2, Algebra("two quaternions", alg::quat_multiply)),
    node("math/quatAngleBetween", 2, Algebra("two quaternions", alg::angle_between)),
    node("math/quatSlerp", 3, Algebra("two quaternions and a number", alg::quat_slerp)),
    node("math/quatFromDirections", 2, Algebra("two float3", alg::from_directions)),
    named("math/quatFromAxisAngle", &["axis", "angle"], Algebra("a float3 and an angle", alg::from_axis_angle)),
    giving(&["axis", "angle"], node("math/quatToAxisAngle", 1, Algebra("a quaternion", alg::to_axis_angle))),
    named("math/quatFromUpForward", &["up", "forward"], Algebra("two float3", alg::from_up_forward)),
    named("math/quatFromAngles", &["x", "y", "z"], Algebra("three angles", alg::from_angles)),

    node("math/combine2", 2, Combine),
    node("math/combine3", 3, Combine),
    node("math/combine4", 4, Combine),
    node("math/combine2x2", 4, Combine),
    node("math/combine3x3", 9, Combine),
    node("math/combine4x4", 16, Combine),
    node("math/extract2", 1, Extract),
    node("math/extract3", 1, Extract),
    node("math/extract4", 1, Extract),
    node("math/extract2x2", 1, Extract),
    node("math/extract3x3", 1, Extract),
    node("math/extract4x4", 1, Extract),

    node("math/not", 1, Not),
    node("math/and", 2, Lazy(false, |a, b| a & b)),
    node("math/or", 2, Lazy(true, |a, b| a | b)),
    node("math/xor", 2, Scalar("two booleans or two integers", xor)),
    node("math/asr", 2, Scalar("two integers", |a, b| int(bits(a)?.wrapping_shr(bits(b)? as u32)))),
    node("math/lsl", 2, Scalar("two integers", |a, b| int(bits(a)?.wrapping_shl(bits(b)? as u32)))),
    node("math/clz", 1, Scalar("an integer", |a, _| int(bits(a)?.leading_zeros() as i32))),
    node("math/ctz", 1, Scalar("an integer", |a, _| int(bits(a)?.trailing_zeros() as i32))),
    node("math/popcnt", 1, Scalar("an integer", |a, _| int(bits(a)?.count_ones() as i32))),

    giving(LCH, named("math/rgbToOkLCh", RGB, Algebra("three numbers", colour::rgb_to_oklch))),
    giving(RGB, named("math/rgbFromOkLCh", LCH, Algebra("three numbers", colour::rgb_from_oklch))),

    node("type/boolToInt", 1, Scalar("a boolean", |a, _| int(a.truth()?.into()))),
    node("type/boolToFloat", 1, Scalar("a boolean", |a, _| Some(f64::from(a.truth()?).into()))),
    node("type/intToBool", 1, Scalar("a number", |a, _| Some((a.number()? != 0.0).into()))),
    node("type/intToFloat", 1, Scalar("a number", |a, _| Some(a.number()?.into()))),
    node("type/floatToBool", 1, Scalar("a number", |a, _| Some((a.number()?.abs() > 0.0).into()))),
    node("type/floatToInt", 1, Scalar("a number that does not overflow 64 bits", float_to_int)),

    giving(VALIDITY, named("pointer/get", &["pointer"], Read(Reading::Pointer))),
    named("pointer/isSet", &["pointer"], Read(Reading::IsSet)),
    named("variable/get", &["variable"], Read(Reading::Variable)),
    named("rebac/check", &["rel", "subject", "object"], Read(Reading::Related)),
    named("host/check", &["name"], Read(Reading::Host)),
];
