//! Every way in which a call can end without an answer.

use std::fmt::Write;

use crate::diagnostics::{Diagnostic, Finding, Place, printable};

pub type Result<T> = std::result::Result<T, Error>;

/// Boxed, so that a `Result<Value>` travels in registers.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Cause>);

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("no_plan")]
    NoPlan,
    #[error("planner_time_budget_exceeded")]
    TimeBudget,
    #[error("planner_memory_budget_exceeded")]
    MemoryBudget,
    #[error("planner_step_budget_exceeded")]
    StepBudget,
    #[error("the caller is gone")]
    Cancelled,
    /// Nothing is wrong. The call waits, and a search goes on from where it was.
    #[error(transparent)]
    Suspended(Suspension),
    /// An argument other than the document is wrong.
    #[error("{0}")]
    Argument(String),
    #[error("{}", summary(.0))]
    Document(Vec<Diagnostic>),
    /// Steps that were given as a plan are not one.
    #[error("{}", summary(&.reasons[..1.min(.reasons.len())]))]
    InvalidPlan { step: usize, reasons: Vec<Diagnostic> },
    /// A search that was to be explained has come to a limit.
    #[error("{limit}; the search got no further than this:\n{}", summary(.reasons))]
    Unfinished { limit: Error, reasons: Vec<Diagnostic> },
    /// A fault met while planning; [`crate::Domain::locate`] turns it into `Document`.
    #[error("{}", .0.message)]
    Evaluation(Finding),
}

/// What a call waits for. It travels like an error only so that any depth of evaluation can stop for it.
#[derive(Debug, thiserror::Error)]
pub enum Suspension {
    /// The call needs more than the short slice that it was given.
    #[error("the time slice is spent")]
    SliceSpent,
    /// A search over actions has used the decomposition steps that it was allowed. The machine takes this as a pause.
    #[error("the allowed steps are spent")]
    StepsSpent,
    /// The search waits for a predicate of the host's; the world holds its arguments.
    #[error("host/check needs the predicate `{name}`, which this call cannot ask")]
    Question { name: String, place: Place },
    /// The host must read this file and call again.
    #[error("`{0}` is a file, and files are read only by load_file, compile_file or with base_dir")]
    NeedsFile(String),
    /// The host must turn a value of its own into plain data, and call again.
    #[error("a value is not plain data")]
    NeedsPlainData,
}

impl From<Suspension> for Error {
    #[cold]
    fn from(suspension: Suspension) -> Self {
        Cause::Suspended(suspension).into()
    }
}

impl Error {
    pub fn suspension(&self) -> Option<&Suspension> {
        if let Cause::Suspended(suspension) = self.cause() { Some(suspension) } else { None }
    }

    pub fn cause(&self) -> &Cause {
        &self.0
    }

    pub fn into_cause(self) -> Cause {
        *self.0
    }

    /// Whether time or memory ran out.
    pub(crate) fn is_budget(&self) -> bool {
        matches!(self.cause(), Cause::TimeBudget | Cause::MemoryBudget)
    }

    #[cold]
    pub fn argument(message: impl Into<String>) -> Self {
        Cause::Argument(printable(&message.into())).into()
    }

    #[cold]
    pub(crate) fn at(place: Place, message: impl Into<String>) -> Self {
        Finding::error(place, message).into()
    }

    /// Gives a place to a fault that was found by code which knows none.
    #[cold]
    pub(crate) fn placed(self, place: Place) -> Self {
        match self.into_cause() {
            Cause::Argument(message) => Self::at(place, message),
            cause => cause.into(),
        }
    }

    /// Says which argument of a call the fault is in.
    #[cold]
    pub(crate) fn within(self, argument: &str) -> Self {
        match self.cause() {
            Cause::Document(_) | Cause::Argument(_) => Cause::Argument(format!("{argument}: {self}")).into(),
            _ => self,
        }
    }
}

/// For a look ahead, which leaves a fault of the document for the real search to meet.
pub(crate) fn unless_faulty<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.cause(), Cause::Evaluation(_) | Cause::Argument(_)) => Ok(None),
        result => result.map(Some),
    }
}

impl From<Cause> for Error {
    #[cold]
    fn from(cause: Cause) -> Self {
        Self(Box::new(cause))
    }
}

impl From<Box<Diagnostic>> for Error {
    fn from(diagnostic: Box<Diagnostic>) -> Self {
        Cause::Document(vec![*diagnostic]).into()
    }
}

impl From<Finding> for Error {
    #[cold]
    fn from(finding: Finding) -> Self {
        Cause::Evaluation(finding).into()
    }
}

fn summary(diagnostics: &[Diagnostic]) -> String {
    const SHOWN: usize = 10;
    let lines: Vec<_> = diagnostics.iter().take(SHOWN).map(Diagnostic::to_string).collect();
    let mut text = lines.join("\n");
    if diagnostics.len() > SHOWN {
        let _ = write!(text, "\n… and {} more", diagnostics.len() - SHOWN);
    }
    text
}
