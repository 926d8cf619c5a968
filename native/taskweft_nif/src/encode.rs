//! Replies and errors to terms. No atom is made from input.

use rustler::{Atom, Encoder, Env, NewBinary, NifStruct, Term};
use taskweft::{Cause, Diagnostic, Result, Severity, Suspension};

rustler::atoms! {
    slice_spent, needs_file, needs_plain_data, no_plan, time_limit, memory_limit, step_limit, invalid_document, invalid_argument, invalid_plan, warning,
}

pub fn binary<'a>(env: Env<'a>, bytes: &[u8]) -> Term<'a> {
    NewBinary::from_slice(env, bytes).into()
}

pub fn ok<'a>(env: Env<'a>, term: impl Encoder) -> Term<'a> {
    (crate::ok(), term).encode(env)
}

pub fn list<'a>(env: Env<'a>, items: impl DoubleEndedIterator<Item = Term<'a>>) -> Term<'a> {
    items.rfold(Term::list_new_empty(env), Term::list_prepend)
}

pub fn try_list<'a>(
    env: Env<'a>,
    items: impl DoubleEndedIterator<Item = Result<Term<'a>>>,
) -> Result<Term<'a>> {
    items.rev().try_fold(Term::list_new_empty(env), |rest, item| Ok(rest.list_prepend(item?)))
}

pub fn result<'a>(env: Env<'a>, result: Result<Term<'a>>) -> Term<'a> {
    result.unwrap_or_else(|error| {
        let (reason, faults) = match error.cause() {
            Cause::InvalidPlan { step, reasons } => {
                return (
                    crate::error(),
                    (invalid_plan(), step),
                    error.to_string(),
                    diagnostics(env, reasons),
                )
                    .encode(env);
            }
            Cause::Unfinished { limit, reasons } => (
                if matches!(limit.cause(), Cause::MemoryBudget) { memory_limit() } else { time_limit() },
                &reasons[..],
            ),
            Cause::Suspended(Suspension::SliceSpent) => return slice_spent().to_term(env),
            Cause::Suspended(Suspension::NeedsFile(path)) => return (needs_file(), path).encode(env),
            Cause::Suspended(Suspension::NeedsPlainData) => return needs_plain_data().to_term(env),
            Cause::NoPlan => (no_plan(), &[][..]),
            Cause::TimeBudget | Cause::Cancelled => (time_limit(), &[][..]),
            Cause::MemoryBudget => (memory_limit(), &[][..]),
            Cause::StepBudget => (step_limit(), &[][..]),
            Cause::Argument(_) => (invalid_argument(), &[][..]),
            Cause::Document(faults) => (invalid_document(), &faults[..]),
            Cause::Evaluation(_) | Cause::Suspended(_) => (invalid_document(), &[][..]),
        };
        (crate::error(), reason, error.to_string(), diagnostics(env, faults)).encode(env)
    })
}

#[derive(NifStruct)]
#[module = "Taskweft.Diagnostic"]
#[rustler(encode)]
struct Located {
    severity: Atom,
    message: String,
    help: Option<String>,
    file: Option<String>,
    pointer: Option<String>,
    line: Option<usize>,
    column: Option<usize>,
    excerpt: Option<String>,
}

pub fn diagnostics<'a>(env: Env<'a>, diagnostics: &[Diagnostic]) -> Term<'a> {
    let located = |Diagnostic { severity, message, help, file, pointer, position, .. }: Diagnostic| {
        let (line, column) = position.as_ref().map(|at| (at.line, at.column)).unzip();
        let severity = if severity == Severity::Error { crate::error() } else { warning() };
        Located {
            severity,
            message,
            help,
            file,
            pointer,
            line,
            column,
            excerpt: position.map(|at| at.excerpt),
        }
        .encode(env)
    };
    list(env, diagnostics.iter().cloned().map(located))
}
