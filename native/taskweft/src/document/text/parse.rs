//! Text to a syntax tree, by precedence climbing. A tree's height is limited, since all that follows recurses over it.

use std::borrow::Cow;

use winnow::ascii::{digit1, take_escaped};
use winnow::combinator::{alt, dispatch, eof, fail, not, opt, peek, terminated};
use winnow::error::ParserError;
use winnow::stream::Location;
use winnow::token::{any, one_of, take_till, take_while};
use winnow::{LocatingSlice, Parser};

use super::syntax::{Assignment, Syntax, Term};
use crate::diagnostics::Token;
use crate::state::Value;

type Input<'t> = LocatingSlice<&'t str>;
type Result<T> = std::result::Result<T, Fault>;

const DEEPEST: usize = 100;
const KEYWORDS: [&str; 6] = ["and", "or", "not", "in", "for", "if"];

/// How tightly each kind of operator binds.
const OR: u8 = 1;
const AND: u8 = 2;
const COMPARISON: u8 = 3;
const SUM: u8 = 4;
const PRODUCT: u8 = 5;
const PREFIX: u8 = 6;

pub(super) struct Fault {
    at: usize,
    kind: FaultKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum FaultKind {
    /// Another alternative may match.
    Mismatch,
    Expected(&'static str),
    Refused(&'static str),
}

impl<'t> ParserError<Input<'t>> for Fault {
    type Inner = Self;

    fn from_input(input: &Input<'t>) -> Self {
        Self { at: input.current_token_start(), kind: FaultKind::Mismatch }
    }

    fn is_backtrack(&self) -> bool {
        self.kind == FaultKind::Mismatch
    }

    fn into_inner(self) -> Result<Self> {
        Ok(self)
    }
}

impl Fault {
    /// The token at fault, a message, and how to mend it.
    pub(super) fn describe(self, text: &str) -> (Token, String, Option<&'static str>) {
        let rest = &text[self.at..];
        let is_sign = |sign: char| "=<>!&|*".contains(sign);
        let runs = [rest.trim_start_matches(is_name_part), rest.trim_start_matches(is_sign)];
        let length = runs.iter().map(|after| rest.len() - after.len()).max().unwrap_or(0);
        let found = &rest[..length.max(rest.ceil_char_boundary(1))];
        let message = match self.kind {
            FaultKind::Refused(why) => return (self.at..self.at + found.len(), why.to_owned(), None),
            FaultKind::Expected(wanted) if found.is_empty() => {
                format!("expected {wanted}, but the text ends")
            }
            FaultKind::Expected(wanted) => format!("expected {wanted}, got `{found}`"),
            FaultKind::Mismatch => format!("unexpected `{found}`"),
        };
        (self.at..self.at + found.len(), message, mend(found))
    }
}

fn mend(found: &str) -> Option<&'static str> {
    Some(match found {
        "=" => r#"compare with `==`; to set a key, use a step {"do": "x = 1"}"#,
        "==" => r#"set a key with `=`; to compare, use a step {"eval": "x == 1"}"#,
        "{" | "}" => "write a name without braces",
        "&" | "AND" => "write `and`",
        "|" | "OR" => "write `or`",
        "≥" | "≤" | "≠" | "=>" | "=<" | ">" | "===" => "the comparisons are == != < <= > >=",
        "‘" | "’" | "“" | "”" | "`" => "put text in straight quotes, as in 'depot'",
        "−" | "–" => "write a plain `-`",
        "?" | "if" => "write select(condition, a, b)",
        "^" | "*" | "**" => "for a power, write pow(a, b)",
        "/" => "write `stock[item]` for the pointer /stock/{item}",
        "," | ";" => r#"join conditions with `and`, and give each effect its own {"do": …}"#,
        _ => return None,
    })
}

pub(super) fn expression(text: &str) -> Result<Term<'_>> {
    let input = &mut Input::new(text);
    let term = operation(input, 0, 0)?;
    expect(input, eof, "an operator").map(|_| term)
}

/// `drive(van, to)`. A task's name is whatever stands before the parenthesis.
pub(super) fn task(text: &str) -> Result<(&str, Vec<Term<'_>>)> {
    let input = &mut Input::new(text);
    let name = expect(input, terminated(take_till(1.., '('), '('), "a task's name")?;
    let args = items(input, Vec::new(), ')', 0)?;
    expect(input, eof, "the end of the call").map(|_| (name.trim(), args))
}

pub(super) fn assignment(text: &str) -> Result<Assignment<'_>> {
    let input = &mut Input::new(text);
    let assignment = match operand(input, 0)? {
        Term { form: Syntax::Call(name, mut args), .. } if name == "clear" && args.len() == 1 => {
            Assignment { target: args.remove(0), node: None, value: None }
        }
        target => {
            let sign = alt((
                "+=".value(Some("math/add")),
                "-=".value(Some("math/sub")),
                terminated('=', not('=')).value(None),
            ));
            let node = expect(input, sign, "`=`, `+=` or `-=`")?;
            Assignment { target, node, value: Some(operation(input, 0, 0)?) }
        }
    };
    expect(input, eof, "an operator").map(|_| assignment)
}

#[inline(always)]
fn is_name_part(letter: char) -> bool {
    // Many scripts have marks within their words, which are neither letters nor digits.
    letter.is_ascii_alphanumeric()
        || letter == '_'
        || letter == '?'
        || (!letter.is_ascii() && unicode_ident::is_xid_continue(letter))
}

fn name<'t>(input: &mut Input<'t>) -> Result<&'t str> {
    take_while(1.., is_name_part).parse_next(input)
}

fn word<'t>(word: &'static str) -> impl Parser<Input<'t>, &'t str, Fault> {
    name.verify(move |name: &str| name == word)
}

#[inline(always)]
fn spaces(input: &mut Input) -> Result<()> {
    take_while(0.., char::is_whitespace).void().parse_next(input)
}

/// What `parser` matches after any spaces, if it does.
#[inline(always)]
fn next<'t, T>(input: &mut Input<'t>, parser: impl Parser<Input<'t>, T, Fault>) -> Result<Option<T>> {
    spaces(input)?;
    opt(parser).parse_next(input)
}

fn expect<'t, T>(
    input: &mut Input<'t>,
    parser: impl Parser<Input<'t>, T, Fault>,
    wanted: &'static str,
) -> Result<T> {
    next(input, parser)?.ok_or(Fault { at: input.current_token_start(), kind: FaultKind::Expected(wanted) })
}

fn refuse<T>(at: usize, why: &'static str) -> Result<T> {
    Err(Fault { at, kind: FaultKind::Refused(why) })
}

const TOO_DEEP: &str = "the expression is more than 100 levels deep; split it, or name its parts in \"bind\"";

#[inline(always)]
fn term(form: Syntax<'_>, token: Token) -> Result<Term<'_>> {
    let term = Term::new(form, token);
    if term.height > DEEPEST { refuse(term.token.start, TOO_DEEP) } else { Ok(term) }
}

fn call<'t>(node: &'static str, args: Vec<Term<'t>>, token: Token) -> Result<Term<'t>> {
    term(Syntax::Call(node.into(), args), token)
}

#[inline(never)]
fn infix(input: &mut Input) -> Result<(&'static str, u8)> {
    dispatch! { peek(any);
        '+' => any.value(("math/add", SUM)),
        '-' => any.value(("math/sub", SUM)),
        '*' => terminated(any, not('*')).value(("math/mul", PRODUCT)),
        '/' => any.value(("math/div", PRODUCT)),
        '%' => any.value(("math/rem", PRODUCT)),
        '<' => alt(("<=".value(("math/le", COMPARISON)), "<".value(("math/lt", COMPARISON)))),
        '>' => alt((">=".value(("math/ge", COMPARISON)), ">".value(("math/gt", COMPARISON)))),
        '=' => terminated("==", not('=')).value(("math/eq", COMPARISON)),
        '!' => "!=".value(("math/neq", COMPARISON)),
        '&' | 'a' => alt(("&&", word("and"))).value(("math/and", AND)),
        '|' | 'o' => alt(("||", word("or"))).value(("math/or", OR)),
        'i' => word("in").value(("in", COMPARISON)),
        'n' => (word("not"), spaces, word("in")).value(("not in", COMPARISON)),
        _ => fail,
    }
    .parse_next(input)
}

/// Operands that are joined by operators which bind more tightly than `above`.
fn operation<'t>(input: &mut Input<'t>, above: u8, depth: usize) -> Result<Term<'t>> {
    let (mut left, mut last) = (operand(input, depth)?, 0);
    while let Some(((node, power), token)) =
        next(input, infix.verify(|(_, power)| *power > above).with_span())?
    {
        if (last, power) == (COMPARISON, COMPARISON) {
            return refuse(token.start, "comparisons do not chain; write `a < b and b < c`");
        }
        let right = operation(input, power, depth + 1)?;
        (left, last) = (call(node, vec![left, right], token)?, power);
    }
    Ok(left)
}

fn operand<'t>(input: &mut Input<'t>, depth: usize) -> Result<Term<'t>> {
    let prefix = dispatch! { peek(any);
        '-' => any.value(("math/neg", PREFIX)),
        '!' => any.value(("math/not", PREFIX)),
        'n' => word("not").value(("math/not", AND)),
        _ => fail,
    };
    let prefix = next(input, prefix.with_span())?;
    if depth > DEEPEST {
        return refuse(input.current_token_start(), TOO_DEEP);
    } else if let Some(((node, power), token)) = prefix {
        return call(node, vec![operation(input, power, depth + 1)?], token);
    }
    let mut base = match opt(one_of(['(', '[']).with_span()).parse_next(input)? {
        Some(('(', _)) => {
            let inner = operation(input, 0, depth + 1)?;
            expect(input, ')', "`)`").map(|_| inner)?
        }
        Some((_, token)) => term(Syntax::List(items(input, Vec::new(), ']', depth)?), token)?,
        None => atom(input)?,
    };
    while let Some((sign, token)) = next(input, one_of(['[', '.', '(']).with_span())? {
        base = match sign {
            '(' => arguments(input, base, depth)?,
            _ => {
                let key = if sign == '.' { field(input)? } else { key(input, depth)? };
                term(Syntax::Index(Box::new([base, key])), token)?
            }
        };
    }
    Ok(base)
}

fn key<'t>(input: &mut Input<'t>, depth: usize) -> Result<Term<'t>> {
    let key = operation(input, 0, depth + 1)?;
    expect(input, ']', "`]`").map(|_| key)
}

#[inline(never)]
fn field<'t>(input: &mut Input<'t>) -> Result<Term<'t>> {
    let (name, token) = expect(input, name.with_span(), "a key's name")?;
    term(Syntax::Text(name.into()), token)
}

/// The rest of a list, up to and with `end`. A last comma is allowed.
fn items<'t>(
    input: &mut Input<'t>,
    mut items: Vec<Term<'t>>,
    end: char,
    depth: usize,
) -> Result<Vec<Term<'t>>> {
    let wanted = if end == ']' { "`,` or `]`" } else { "`,` or `)`" };
    while (items.is_empty() || expect(input, one_of([',', end]), wanted)? == ',')
        && next(input, end)?.is_none()
    {
        items.push(operation(input, 0, depth + 1)?);
    }
    Ok(items)
}

#[inline(never)]
fn arguments<'t>(input: &mut Input<'t>, callee: Term<'t>, depth: usize) -> Result<Term<'t>> {
    let (function, token) = function_name(callee)?;
    if next(input, ')')?.is_some() {
        return term(Syntax::Call(function, Vec::new()), token);
    }
    let mut parts = vec![operation(input, 0, depth + 1)?];
    if next(input, word("for"))?.is_none() {
        return term(Syntax::Call(function, items(input, parts, ')', depth)?), token);
    }
    let name = expect(input, name.verify(|name: &str| !KEYWORDS.contains(&name)), "a name")?;
    expect(input, word("in"), "`in`")?;
    parts.push(operation(input, 0, depth + 1)?);
    if next(input, word("if"))?.is_some() {
        parts.push(operation(input, 0, depth + 1)?);
    }
    expect(input, ')', "`)`")?;
    term(Syntax::Comprehension { function, name, parts }, token)
}

/// `max`, or `host.check` for `host/check`.
#[inline(never)]
fn function_name(callee: Term<'_>) -> Result<(Cow<'_, str>, Token)> {
    match &callee.form {
        Syntax::Name(name) => return Ok(((*name).into(), callee.token)),
        Syntax::Index(parts) => {
            if let (Syntax::Name(family), Syntax::Text(name)) = (&parts[0].form, &parts[1].form) {
                return Ok((format!("{family}/{name}").into(), parts[0].token.start..parts[1].token.end));
            }
        }
        _ => {}
    }
    refuse(callee.token.start, "only a function's name can stand before `(`; to multiply, write `*`")
}

#[inline(never)]
fn atom<'t>(input: &mut Input<'t>) -> Result<Term<'t>> {
    let named = |name: &'t str| match name {
        "true" | "false" => Some(Syntax::Scalar((name == "true").into())),
        "null" => Some(Syntax::Scalar(Value::NULL)),
        _ => (!KEYWORDS.contains(&name)).then_some(Syntax::Name(name)),
    };
    let atom = dispatch! { peek(any);
        '0'..='9' => number.map(Syntax::Scalar),
        '\'' | '"' => quoted.map(Syntax::Text),
        _ => name.verify_map(named),
    };
    let (form, token) = expect(input, atom.with_span(), "a value")?;
    term(form, token)
}

fn number(input: &mut Input) -> Result<Value> {
    let (at, exponent) = (input.current_token_start(), (one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1));
    let text = (digit1, opt(('.', digit1)), opt(exponent)).take().parse_next(input)?;
    let number = match text.bytes().all(|byte| byte.is_ascii_digit()) {
        true => text.parse::<i64>().ok().map(Value::from),
        false => text.parse::<f64>().ok().filter(|float| float.is_finite()).map(Value::from),
    };
    number.map_or_else(|| refuse(at, "the number does not fit in 64 bits"), Ok)
}

fn quoted<'t>(input: &mut Input<'t>) -> Result<Cow<'t, str>> {
    let (at, quote) = (input.current_token_start(), any.parse_next(input)?);
    let inside = take_escaped(take_till(1.., [quote, '\\']), '\\', one_of(['\\', '\'', '"']));
    let Some(text) = opt(terminated(inside, quote)).parse_next(input)? else {
        return refuse(at, r#"the text has no closing quote, or a `\` that is not before \, ' or ""#);
    };
    let mut is_escaped = false;
    let is_kept = |letter: &char| {
        is_escaped = !is_escaped && *letter == '\\';
        !is_escaped
    };
    Ok(if text.contains('\\') { text.chars().filter(is_kept).collect() } else { text.into() })
}
