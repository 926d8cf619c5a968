//! Expressions as text, such as `stock[item] >= 2 and not closed`.
//!
//! [`parse`] makes a syntax tree and knows no names. [`resolve`] turns that into the same model as nodes become.

mod parse;
mod resolve;
mod syntax;

use smallvec::SmallVec;

use super::reader::Reader;
use crate::diagnostics::{Finding, Place, Token};
use crate::json::Json;
use crate::model::{Expr, Operation, Pointer};
pub(super) use resolve::Mention;
use resolve::Resolver;

/// One text is evaluated with no look at the clock, so it must be short.
const LONGEST: usize = 10_000;

/// The text of `{"expr": text}`.
#[inline]
pub(super) fn in_expr(json: Json<'_>) -> Option<Json<'_>> {
    (json.entries().len() == 1).then(|| json.get("expr"))?.filter(|text| text.text().is_some())
}

/// The text of a condition: any string but one whole template.
#[inline]
pub(super) fn in_condition(json: Json<'_>) -> Option<Json<'_>> {
    let is_template = |text: &str| {
        text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).is_some_and(|name| !name.contains('}'))
    };
    json.text().map_or_else(|| in_expr(json), |text| (!is_template(text)).then_some(json))
}

#[inline(never)]
pub(super) fn expression<'j>(reader: &mut Reader<'j, '_>, json: Json<'j>) -> Expr {
    let term = parsed(reader, json, parse::expression);
    term.map_or(Expr::FAULTY, |term| Resolver::new(reader, json.place).expr(&term))
}

/// The parts of a condition that `and` joins. As guards of their own, each can be tested early and explained.
#[inline(never)]
pub(super) fn conjuncts<'j>(reader: &mut Reader<'j, '_>, json: Json<'j>) -> SmallVec<(Expr, Place), 1> {
    let mut conjuncts = SmallVec::new();
    if let Some(term) = parsed(reader, json, parse::expression) {
        Resolver::new(reader, json.place).conjuncts(&term, &mut conjuncts);
    }
    conjuncts
}

#[inline(never)]
pub(super) fn effect<'j>(reader: &mut Reader<'j, '_>, json: Json<'j>) -> Option<(Pointer, Operation)> {
    let assignment = parsed(reader, json, parse::assignment)?;
    Resolver::new(reader, json.place).effect(&assignment)
}

/// The name and the arguments of a call.
#[inline(never)]
pub(super) fn call<'j>(reader: &mut Reader<'j, '_>, json: Json<'j>) -> Option<(&'j str, Vec<Expr>)> {
    let (name, args) = parsed(reader, json, parse::task)?;
    Some((name, Resolver::new(reader, json.place).exprs(&args)))
}

fn parsed<'j, T>(
    reader: &mut Reader<'j, '_>,
    json: Json<'j>,
    parse: fn(&'j str) -> Result<T, parse::Fault>,
) -> Option<T> {
    let text = reader.text(json, "an expression")?;
    if text.len() > LONGEST {
        reader.error(
            json.place,
            format!("an expression may have {LONGEST} bytes; put long lists in variables"),
        );
        return None;
    }
    reader.text_nodes += text.len() / 3;
    let parsed = reader.pace(text.len() / 4).then(|| parse(text))?;
    let report = |fault: parse::Fault| {
        let (token, message, help): (Token, _, _) = fault.describe(text);
        reader.report(Finding::error(json.place, message).help(help.map(str::to_owned)).within(token));
    };
    parsed.map_err(report).ok()
}
