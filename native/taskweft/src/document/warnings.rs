//! What is allowed, but is likely a mistake.

use hashbrown::{HashMap, HashSet};

use super::keys;
use super::reader::Reader;
use crate::diagnostics::{Place, did_you_mean};
use crate::ids::Id;
use crate::json::Items;
use crate::model::{Action, Method};
use crate::rebac::Graph;
use crate::state::Symbol;

impl Reader<'_, '_> {
    pub(super) fn warn_of_copies(&mut self, alternatives: Items) {
        let mut seen = HashMap::new();
        for (index, alternative) in alternatives.enumerate() {
            let parts = alternative
                .entries()
                .filter(|(key, value)| !keys::is_note(key) && value.size() > usize::from(value.is_list()));
            if !self.pace(alternative.size()) {
                return;
            }
            let mut parts: Vec<_> = parts.map(|(key, value)| (key, value.to_string())).collect();
            parts.sort_unstable();
            let first = *seen.entry(parts).or_insert(index);
            if first != index {
                let message = format!(
                    "alternative {index} is a copy of alternative {first}, so it can never give a new plan"
                );
                self.warn(alternative.place, message, None);
            }
        }
    }

    /// Without tasks, any method may be the one that a caller asks for.
    pub(super) fn warn_of_unused(&mut self, actions: &[Action], methods: &[Method], has_tasks: bool) {
        let mut unused = Vec::new();
        for action in actions.iter().filter(|action| !self.called.contains(&action.name)) {
            if action.ranges.is_none() || (!self.achieves && (has_tasks || action.arity == 0)) {
                unused.push((action.place, "action", action.name, "called"));
            }
        }
        let for_goals: HashSet<_> =
            self.names.goal_methods.values().map(|(method, _)| methods[method.index()].name).collect();
        let serves_goal = |method: &Method| {
            for_goals.contains(&method.name) || method.is_named_after_state(&self.state, &self.names)
        };
        let idle = methods
            .iter()
            .filter(|method| has_tasks && !self.called.contains(&method.name) && !serves_goal(method));
        unused.extend(idle.map(|method| (method.place, "method", method.name, "called")));
        let unread = self.names.variables.iter().filter(|variable| variable.reads == 0);
        unused.extend(unread.map(|variable| (variable.place, "variable", variable.name, "read")));
        for (place, what, name, verb) in unused {
            self.warn(place, format!("{what} `{}` is never {verb}", self.state.text(name)), None);
        }
    }

    /// Where nobody holds any, the holders are left to another document.
    pub(super) fn warn_of_unheld(
        &mut self,
        graph: &Graph,
        relation: Symbol,
        capability: Symbol,
        place: Place,
    ) {
        let held = graph.objects_of(relation);
        if self.pace(graph.edge_count() / 2) && !held.is_empty() && !held.contains(&capability) {
            let name = self.state.text(capability);
            let help = did_you_mean(name, held.iter().map(|known| self.state.text(*known)));
            self.warn(place, format!("nobody holds the capability `{name}`"), help);
        }
    }
}
