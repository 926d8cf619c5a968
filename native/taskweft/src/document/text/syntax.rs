//! The syntax tree of an expression.

use std::borrow::Cow;

use crate::diagnostics::Token;
use crate::state::Value;

pub(super) struct Term<'t> {
    pub(super) form: Syntax<'t>,
    /// What an error underlines: a name, a literal or an operator.
    pub(super) token: Token,
    pub(super) height: usize,
}

pub(super) enum Syntax<'t> {
    /// A number, a boolean or null.
    Scalar(Value),
    Text(Cow<'t, str>),
    Name(&'t str),
    List(Vec<Term<'t>>),
    /// `a[b]`, and `a.b` as `a['b']`.
    Index(Box<[Term<'t>; 2]>),
    /// An operator is a call of its node.
    Call(Cow<'t, str>, Vec<Term<'t>>),
    /// `function(element for name in source if filter)`, with those three or two terms.
    Comprehension {
        function: Cow<'t, str>,
        name: &'t str,
        parts: Vec<Term<'t>>,
    },
}

/// `target = value`, `target += value`, or `clear(target)`.
pub(super) struct Assignment<'t> {
    pub(super) target: Term<'t>,
    /// The node that joins the old value and the new.
    pub(super) node: Option<&'static str>,
    pub(super) value: Option<Term<'t>>,
}

impl<'t> Term<'t> {
    #[inline]
    pub(super) fn new(form: Syntax<'t>, token: Token) -> Self {
        let parts = match &form {
            Syntax::List(parts) | Syntax::Call(_, parts) | Syntax::Comprehension { parts, .. } => &parts[..],
            Syntax::Index(parts) => &parts[..],
            _ => &[],
        };
        Self { height: 1 + parts.iter().map(|part| part.height).max().unwrap_or(0), form, token }
    }
}
