//! Explanations: the tree of a plan, or the reasons why there is none.

use serde_json::json;

use super::{TreeNode, Writer};
use crate::diagnostics::{Diagnostic, Finding, printable};
use crate::error::Result;
use crate::model::Binding;
use crate::search::{END, NodeKind, Reason, Search, Work};

impl Writer {
    pub(crate) fn explanation(&mut self, search: &mut Search) -> Result<&mut Self> {
        let tree = search.tree(0)?;
        self.raw(r#""status":"ok","explain":{"mode":"native","status":"ok","plan_steps":"#)
            .steps(search, 0..search.step_count());
        let actions = tree.iter().enumerate().filter(|(_, node)| node.kind == NodeKind::Action);
        self.raw(",\"action_nodes\":").list(actions, |out, (id, _)| _ = out.value(&id));
        Ok(self
            .raw(",\"solution_tree\":")
            .list(tree.iter().enumerate(), |out, (id, node)| out.tree_node(search, id, node))
            .raw("}"))
    }

    fn tree_node(&mut self, search: &Search, id: usize, node: &TreeNode) {
        self.raw("{\"id\":").value(&id).raw(",\"kind\":").value(node.kind.name());
        self.raw(",\"parent\":")
            .value(&node.parent.map_or(-1, i64::from))
            .raw(",\"children\":")
            .value(&node.children);
        self.raw(",\"first_step\":").value(&node.first_step);
        if node.source != END {
            self.task(search, node.source);
            match node.kind {
                NodeKind::Action => self.raw(",\"plan_step\":").value(&node.first_step),
                _ => self.raw(",\"method_idx\":").value(&node.alternative),
            };
        }
        search.alternative_of(node).inspect(|name| _ = self.raw(",\"alternative\":").value(name));
        self.raw("}");
    }

    /// The name and the arguments of a call, or the bindings of a goal.
    fn task(&mut self, search: &Search, node: u32) {
        let (state, args) = (&search.world.state, search.agenda.args(node));
        let (name, args) = match search.agenda.node(node).work {
            Work::Action(action) => (state.text(search.domain.actions[action as usize].name), args),
            Work::Method(method) => (state.text(search.domain.methods[method as usize].name), args),
            Work::Form(form) => {
                self.raw(",\"bindings\":").list(
                    Binding::with_args(form.bindings(), args),
                    |out, (binding, keys, wanted)| {
                        out.raw("{\"var\":")
                            .value(state.text(binding.name(state)))
                            .raw(",\"key\":")
                            .value(&keys.last().map(|key| state.show(*key)));
                        out.raw(",\"pointer\":")
                            .value(&binding.path(keys, state))
                            .raw(",\"desired\":")
                            .value(&state.show(wanted))
                            .raw("}");
                    },
                );
                (
                    if form.bindings().is_empty() { "for_each" } else { Work::Form(form).kind().name() },
                    &[][..],
                )
            }
            _ => return,
        };
        self.raw(",\"name\":")
            .value(name)
            .raw(",\"args\":")
            .list(args, |out, arg| _ = out.value(&state.show(*arg)));
    }

    pub(crate) fn failure(&mut self, search: &mut Search) -> Result<&mut Self> {
        let reasons = search.located_reasons()?;
        search.restart()?;
        let summary = reasons.last().map_or("no_plan".to_owned(), |(_, last)| format!("no_plan: {last}"));
        self.raw(r#""status":"no_plan","explain":{"mode":"native","status":"no_plan","summary":"#)
            .value(&summary);
        let tasks = search.agenda.nodes.iter().zip(0..).filter(|(node, _)| !node.work.is_marker());
        self.raw(",\"failure_tree\":").list(tasks.enumerate(), |out, (index, (node, id))| {
            out.raw("{\"index\":").value(&index).raw(",\"kind\":");
            match node.work.kind() {
                NodeKind::Action => out.raw(r#""task_call","resolvable":true,"symbol_type":"action""#),
                NodeKind::Task => out.raw(r#""task_call","resolvable":true,"symbol_type":"method""#),
                goal => out.value(goal.name()),
            };
            out.task(search, id);
            out.raw("}");
        });
        self.raw(",\"reasons\":").list(&reasons, |out, (reason, place)| {
            let chain: Vec<_> = reason
                .chain
                .iter()
                .map(|(task, alternative)| json!({ "task": task, "alternative": alternative }))
                .collect();
            let (state, at) = (&search.world.state, place.position.as_ref());
            let operands: Vec<_> = reason
                .doubt
                .operands
                .iter()
                .map(|operand| (state.weight(*operand) < 1 << 16).then(|| state.show(*operand)))
                .collect();
            out.value(&json!({
                "message": place.message, "chain": chain, "guard": reason.doubt.text, "operands": operands,
                "pointer": place.pointer, "line": at.map(|at| at.line), "column": at.map(|at| at.column),
            }));
        });
        Ok(self.raw("}"))
    }
}

impl Search<'_> {
    /// Why there is no plan: each guard that failed at the furthest point, with the tasks that led to it.
    pub fn why_no_plan(&mut self) -> Result<Vec<Diagnostic>> {
        Ok(self.located_reasons()?.into_iter().map(|(_, diagnostic)| diagnostic).collect())
    }

    fn located_reasons(&mut self) -> Result<Vec<(Reason, Diagnostic)>> {
        let reasons = self.reasons()?;
        let findings = reasons.iter().map(|reason| Finding::error(reason.doubt.place, "")).collect();
        let places = self.domain.diagnose(findings, &self.world.state.meter)?;
        let described = |(reason, place): (Reason, Diagnostic)| {
            let tasks: Vec<_> = reason.chain.iter().map(|(task, _)| format!("`{task}`")).collect();
            let alternative = reason
                .chain
                .last()
                .and_then(|(_, alternative)| alternative.as_ref())
                .map(|name| format!(" [{name}]"));
            let chain = if tasks.is_empty() {
                String::new()
            } else {
                format!("{}{}: ", tasks.join(" → "), alternative.unwrap_or_default())
            };
            let message = printable(&(chain + &reason.doubt.text));
            (reason, Diagnostic { message, ..place })
        };
        Ok(reasons.into_iter().zip(places).map(described).collect())
    }
}
