//! Tasks as people read them.

use super::{Solution, Work};
use crate::diagnostics::printable;
use crate::ids::NodeId;
use crate::model::{Binding, Form};
use crate::state::{State, Symbol, Value};

pub(crate) fn call(state: &State, name: Symbol, args: &[Value]) -> String {
    let args: Vec<_> = args.iter().map(|arg| format!("{:#}", state.show(*arg))).collect();
    printable(&format!("{}({})", state.text(name), args.join(", ")))
}

/// Such as `load(van, p3)`.
pub(crate) fn task(solution: &Solution, node: NodeId) -> String {
    const MOST_BINDINGS: usize = 4;
    let (state, work, args) =
        (&solution.world.state, solution.tasks.nodes[node].work, solution.tasks.args(node));
    if let Some(name) = work.name(solution.domain) {
        return call(state, name, args);
    }
    let bindings = if let Work::Form(form) = work { form.bindings() } else { &[] };
    let shown = |(binding, keys, wanted): (&Binding, _, _)| {
        format!("{} = {:#}", binding.path(keys, state), state.show(wanted))
    };
    let mut shown: Vec<_> = Binding::with_args(bindings, args).take(MOST_BINDINGS).map(shown).collect();
    if let Some(Form::Achieve(achieve)) = work.form() {
        shown.extend(achieve.text.map(|text| state.text(text).to_owned()));
    }
    shown.extend((bindings.len() > MOST_BINDINGS).then(|| "…".to_owned()));
    printable(&format!("{}({})", work.kind().name(), shown.join(", ")))
}

pub(crate) fn alternative(solution: &Solution, node: NodeId, alternative: u32) -> Option<String> {
    let Work::Method(method) = solution.tasks.nodes[node].work else { return None };
    let name = solution.domain.methods[method].alternatives.get(alternative as usize)?.name;
    Some(name.map_or_else(
        || format!("alternative {alternative}"),
        |name| solution.world.state.text(name).to_owned(),
    ))
}
