//! Tasks as people read them.

use super::{Search, Work};
use crate::diagnostics::printable;
use crate::model::Binding;
use crate::state::{Symbol, Value};

impl Search<'_> {
    pub(crate) fn call_label(&self, name: Symbol, args: &[Value]) -> String {
        let args: Vec<_> = args.iter().map(|arg| format!("{:#}", self.world.state.show(*arg))).collect();
        printable(&format!("{}({})", self.world.state.text(name), args.join(", ")))
    }

    /// A task as people read it, such as `load(van, p3)`.
    pub(crate) fn label(&self, node: u32) -> String {
        const MOST_BINDINGS: usize = 4;
        let (state, args) = (&self.world.state, self.agenda.args(node));
        match self.agenda.node(node).work {
            Work::Action(action) => self.call_label(self.domain.actions[action as usize].name, args),
            Work::Method(method) => self.call_label(self.domain.methods[method as usize].name, args),
            work => {
                let bindings = if let Work::Form(form) = work { form.bindings() } else { &[] };
                let shown = |(binding, keys, wanted): (&Binding, _, _)| {
                    format!("{} = {:#}", binding.path(keys, state), state.show(wanted))
                };
                let mut shown: Vec<_> =
                    Binding::with_args(bindings, args).take(MOST_BINDINGS).map(shown).collect();
                shown.extend((bindings.len() > MOST_BINDINGS).then(|| "…".to_owned()));
                printable(&format!("{}({})", work.kind().name(), shown.join(", ")))
            }
        }
    }

    pub(crate) fn alternative_name(&self, node: u32, alternative: u32) -> Option<String> {
        let Work::Method(method) = self.agenda.node(node).work else { return None };
        let name = self.domain.methods[method as usize].alternatives.get(alternative as usize)?.name;
        Some(name.map_or_else(
            || format!("alternative {alternative}"),
            |name| self.world.state.text(name).to_owned(),
        ))
    }
}
