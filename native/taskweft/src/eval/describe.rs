//! Says in words why a guard does not hold.

use super::World;
use crate::diagnostics::Place;
use crate::model::{Expr, Key, Pointer, Reduction};
use crate::nodes::Rule;
use crate::state::Value;

/// A guard that failed.
#[derive(Clone)]
pub(crate) struct FailedGuard {
    pub(crate) text: String,
    pub(crate) place: Place,
    pub(crate) operands: Vec<Value>,
}

/// How deep into an expression a description goes.
const DEEPEST: usize = 8;

impl World<'_> {
    #[inline]
    pub(super) fn record_failure(&mut self, expr: &Expr, place: Place) {
        if self.failed_guards.is_some() {
            self.record_failure_with(expr, place, "");
        }
    }

    #[cold]
    pub(crate) fn record_failure_with(&mut self, expr: &Expr, place: Place, remark: &str) {
        self.record_reason(place, |world, operands| world.describe(expr, true, DEEPEST, operands) + remark);
    }

    #[cold]
    pub(super) fn record_emptiness(&mut self, pointer: &Pointer) {
        self.record_reason(pointer.place, |world, _| {
            format!("{} has no keys or items", world.render_pointer(pointer))
        });
    }

    pub(crate) fn record_reason(
        &mut self,
        place: Place,
        text: impl FnOnce(&mut Self, &mut Vec<Value>) -> String,
    ) {
        const MOST: usize = 12;
        let Some(mut failed_guards) = self.failed_guards.take() else { return };
        if failed_guards.len() < MOST {
            let mut operands = Vec::new();
            failed_guards.push(FailedGuard { text: text(self, &mut operands), place, operands });
        }
        self.failed_guards = Some(failed_guards);
    }

    /// Why `expr` is not `wanted`.
    fn describe(&mut self, expr: &Expr, wanted: bool, depth: usize, operands: &mut Vec<Value>) -> String {
        let equality = |equal: bool| if equal == wanted { "" } else { "anything but " };
        match expr {
            Expr::Is(pair, equal) => {
                self.compare(&Expr::Read(Box::new(pair.0.clone())), equality(*equal), &pair.1, operands)
            }
            Expr::Equal(pair, equal) => self.compare(&pair[0], equality(*equal), &pair[1], operands),
            Expr::Call { node, inputs, .. } if depth > 0 => match (&node.rule, &inputs[..]) {
                (Rule::Order(_, words) | Rule::Near(_, words), [a, b]) => {
                    self.compare(a, words[usize::from(!wanted)], b, operands)
                }
                (Rule::Not, [inner]) => self.describe(inner, !wanted, depth - 1, operands),
                (Rule::Lazy(decisive, _), _) => {
                    let mut reasons = Vec::new();
                    for input in inputs {
                        if self.peek(input).truth() != Some(wanted)
                            && (reasons.is_empty() || wanted == *decisive)
                        {
                            reasons.push(self.describe(input, wanted, depth - 1, operands));
                        }
                    }
                    reasons.join(", or else ")
                }
                _ => {
                    operands.extend(inputs.iter().map(|input| self.peek(input)));
                    self.compare(expr, "", &Expr::Literal(wanted.into()), &mut Vec::new())
                }
            },
            Expr::Related { formula, ends, .. } => {
                operands.extend(ends.iter().map(|end| self.peek(end)));
                let (subject, object) = (self.render(&ends[0]), self.render(&ends[1]));
                let verb = if wanted { "lacks" } else { "must not have" };
                format!("{subject} {verb} the relation {} to {object}", formula.render(&self.state))
            }
            Expr::Exists(pointer) => {
                format!("{} {}", self.render_pointer(pointer), if wanted { "is not set" } else { "is set" })
            }
            Expr::Any(_, some) if *some == wanted => "no objects meet the condition".to_owned(),
            Expr::Any(..) => "the condition fails for some objects".to_owned(),
            Expr::Literal(_) => "the guard can never hold".to_owned(),
            _ => self.compare(expr, "", &Expr::Literal(wanted.into()), operands),
        }
    }

    fn compare(&mut self, a: &Expr, relation: &str, b: &Expr, operands: &mut Vec<Value>) -> String {
        let (left, right) = (self.peek(a), self.peek(b));
        operands.extend([left, right]);
        let is_plain = |expr: &Expr| matches!(expr, Expr::Literal(_) | Expr::Slot(_) | Expr::Text(_));
        let subject = if is_plain(a) { "the value".to_owned() } else { self.render(a) };
        let source = if is_plain(b) { String::new() } else { format!(" ({})", self.render(b)) };
        let mut text = format!(
            "{subject} is {}, needs {relation}{}{source}",
            self.state.show(left),
            self.state.show(right)
        );

        let mut reads = Vec::new();
        let mut has_fold = false;
        for side in [a, b].into_iter().filter(|side| !matches!(side, Expr::Read(_))) {
            side.visit(&mut |inner| {
                has_fold |= matches!(inner, Expr::Fold(_));
                reads.extend(matches!(inner, Expr::Read(_)).then_some(inner));
            });
        }
        // What a fold reads has no one value.
        reads.retain(|_| !has_fold);
        for (index, read) in reads.into_iter().take(DEEPEST).enumerate() {
            let (name, value) = (self.render(read), self.peek(read));
            text += &format!(
                "{} {name} is {}",
                if index == 0 { ", where" } else { " and" },
                self.state.show(value)
            );
        }
        text
    }

    /// The value for a message: a fault here is not the one being described.
    fn peek(&mut self, expr: &Expr) -> Value {
        self.evaluate(expr).unwrap_or(Value::NULL)
    }

    /// The expression as a reader would write it, with the keys of its pointers filled in.
    pub(super) fn render(&mut self, expr: &Expr) -> String {
        self.render_to(expr, DEEPEST)
    }

    fn render_to(&mut self, expr: &Expr, depth: usize) -> String {
        let (name, inputs) = match expr {
            Expr::Read(pointer) | Expr::Derived(pointer) => return self.render_pointer(pointer),
            Expr::Fold(fold) if depth > 0 => {
                let source = self.render_to(&fold.source, depth - 1);
                return match fold.reduction {
                    Reduction::Contains => {
                        format!("{} in {source}", self.render_to(&fold.element, depth - 1))
                    }
                    reduction => format!("{} over {source}", reduction.name()),
                };
            }
            Expr::Call { node, inputs, .. } if depth > 0 => (node.short_name().to_owned(), inputs),
            Expr::Host { name, args, .. } if depth > 0 => (self.state.text(*name).to_owned(), args),
            _ => {
                let value = self.peek(expr);
                return self.state.show(value).to_string();
            }
        };
        let inputs: Vec<_> = inputs.iter().map(|input| self.render_to(input, depth - 1)).collect();
        format!("{name}({})", inputs.join(", "))
    }

    pub(super) fn render_pointer(&mut self, pointer: &Pointer) -> String {
        let key = |key: &Key| self.key(key, pointer.place).ok().map(|key| self.state.text(key).to_owned());
        let keys = crate::json::pointer(pointer.keys.iter().map_while(key).collect::<Vec<_>>());
        format!("`{}{keys}`", self.state.pointer(pointer.start))
    }
}
