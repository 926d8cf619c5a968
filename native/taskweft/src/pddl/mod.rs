use crate::diagnostics::{Diagnostic, Finding, Source};
use crate::{Domain, Meter, Result, Sources};
pub(crate) fn is_pddl(_: Sources) -> bool {
    false
}
pub(crate) fn compile(s: Sources, m: Meter) -> Result<Domain> {
    crate::document::compile(s, m)
}
pub(crate) fn check(s: Sources, m: Meter) -> Result<Vec<Diagnostic>> {
    crate::document::check(s, m)
}
pub(crate) fn locate<'a>(_: Vec<Finding>, _: impl Iterator<Item = Source<'a>>) -> Vec<Diagnostic> {
    Vec::new()
}
