//! Resources: capacities at top level, and the demands of actions and alternatives.

use hashbrown::HashSet;

use super::lookalikes::is_node;
use super::reader::{Mode, Reader};
use crate::diagnostics::{Finding, Place, did_you_mean};
use crate::json::Json;
use crate::model::Expr;

impl<'j> Reader<'j, '_> {
    pub(super) fn capacities(&mut self, json: Json<'j>) -> Option<(Expr, Place)> {
        if self.mode == Mode::Alone {
            return None;
        }
        self.open_frame("resources", None);
        if !json.is_object() && !json.text().is_some_and(|text| text.starts_with('{')) {
            self.error(
                json.place,
                r#"`resources` holds capacities, such as {"oven": 2}, or an expression that gives them"#,
            );
            return None;
        }
        self.check_capacities(json);
        Some((self.amounts(json), json.place))
    }

    /// Where every demand is a literal, a capacity for a name that is nearly one of them is a typo.
    fn check_capacities(&mut self, capacities: Json<'j>) {
        let mut demanded = HashSet::new();
        for entry in &self.demanded {
            demanded.extend(entry.text().into_iter().chain(entry.entries().map(|(name, _)| name)));
            if is_node(*entry) || entry.is_list() {
                return;
            }
        }
        if is_node(capacities) || demanded.iter().any(|name| name.contains('{')) {
            return;
        }
        let stated: HashSet<_> = capacities.entries().map(|(name, _)| name).collect();
        let mut unstated: Vec<_> = demanded.difference(&stated).copied().collect();
        unstated.sort_unstable();
        for (name, amount) in capacities.entries().filter(|(name, _)| !demanded.contains(name)) {
            if self.pace(4 * unstated.len())
                && let Some(help) = did_you_mean(name, unstated.iter().copied())
            {
                self.report(
                    Finding::error(amount.key_place(), format!("nothing uses the resource `{name}`"))
                        .help(help),
                );
            }
        }
    }

    pub(super) fn demands(&mut self, json: Option<Json<'j>>, key: &str) -> Vec<(Expr, Place)> {
        self.traits.has_resources |= json.is_some();
        self.list(json, key).map(|entry| (self.demand(entry), entry.place)).collect()
    }

    fn demand(&mut self, json: Json<'j>) -> Expr {
        self.demanded.push(json);
        if let Some(name) = json.text().filter(|name| self.scope.iter().any(|(known, _)| known == name)) {
            let help = format!("write \"{{{name}}}\" for the parameter's value");
            self.warn(json.place, format!("every call shares the one resource `{name}`"), help);
        }
        self.amounts(json)
    }

    /// In an object of amounts, the keys are templates too, as in `{"{oven}": 2}`.
    fn amounts(&mut self, json: Json<'j>) -> Expr {
        if !json.is_object() || is_node(json) {
            return self.expr(json);
        }
        let mut parts = Vec::new();
        for (name, amount) in json.entries() {
            let is_computed = is_node(amount) || amount.text().is_some_and(|text| text.starts_with('{'));
            if !is_computed && !amount.number().is_some_and(|amount| amount >= 0.0) {
                self.error(
                    amount.place,
                    format!("the amount of `{name}` must be a number that is not negative, got {amount}"),
                );
            }
            let name = if name.contains('{') {
                Expr::Text(self.pieces(name, amount.key_place()))
            } else {
                Expr::Literal(self.state.intern(name).into())
            };
            parts.extend([name, self.expr(amount)]);
        }
        Expr::Object(parts.into())
    }
}
