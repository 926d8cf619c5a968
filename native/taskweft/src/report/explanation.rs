//! Explanations: the tree of a plan, or the reasons why there is none.

use serde_json::json;

use super::{TreeNode, Writer, tree};
use crate::error::Result;
use crate::explain::{self, Reason};
use crate::ids::NodeId;
use crate::model::{Binding, Form};
use crate::solution::{NodeKind, Solution, Work};

impl Writer {
    pub(crate) fn explanation(&mut self, solution: &Solution) -> Result<&mut Self> {
        let tree = tree(solution)?;
        self.raw(r#""status":"ok","explain":{"mode":"native","status":"ok","plan_steps":"#)
            .steps(solution, 0..solution.step_count());
        let mut actions: Vec<_> = (0..tree.len()).filter(|id| tree[*id].kind == NodeKind::Action).collect();
        actions.sort_by_key(|id| tree[*id].first_step);
        self.raw(",\"action_nodes\":").value(&actions).raw(",\"solution_tree\":");
        Ok(self.list(tree.iter().enumerate(), |out, (id, node)| out.tree_node(solution, id, node)).raw("}"))
    }

    fn tree_node(&mut self, solution: &Solution, id: usize, node: &TreeNode) {
        self.raw("{\"id\":").value(&id).raw(",\"kind\":").value(node.kind.name());
        self.raw(",\"parent\":")
            .value(&node.parent.map_or(-1, |parent| parent as i64))
            .raw(",\"children\":")
            .value(&node.children);
        self.raw(",\"first_step\":").value(&node.first_step);
        if let Some(source) = node.source {
            self.task(solution, source);
            match node.kind {
                NodeKind::Action => self.raw(",\"plan_step\":").value(&node.first_step),
                _ => self.raw(",\"method_idx\":").value(&node.alternative),
            };
        }
        node.alternative_name(solution).inspect(|name| _ = self.raw(",\"alternative\":").value(name));
        self.raw("}");
    }

    /// The name and the arguments of a call, or the bindings of a goal.
    fn task(&mut self, solution: &Solution, node: NodeId) {
        let (state, work, args) =
            (&solution.world.state, solution.tasks.nodes[node].work, solution.tasks.args(node));
        let (name, args) = match (work.name(solution.domain), work.form()) {
            (Some(name), _) => (state.text(name), args),
            (_, Some(form)) => {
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
                (if matches!(form, Form::ForEach(_)) { "for_each" } else { work.kind().name() }, &[][..])
            }
            _ => return,
        };
        self.raw(",\"name\":")
            .value(name)
            .raw(",\"args\":")
            .list(args, |out, arg| _ = out.value(&state.show(*arg)));
    }

    /// The solution must hold just the problem's tasks.
    pub(crate) fn failure(&mut self, solution: &Solution, reasons: &[Reason]) -> Result<&mut Self> {
        let (located, state) = (explain::locate(solution, reasons)?, &solution.world.state);
        let summary = located.last().map_or("no_plan".to_owned(), |last| format!("no_plan: {last}"));
        self.raw(r#""status":"no_plan","explain":{"mode":"native","status":"no_plan","summary":"#)
            .value(&summary);
        let tasks = solution
            .tasks
            .nodes
            .entries()
            .filter(|(_, node)| !node.work.is_marker() && !matches!(node.work, Work::Fork(_)));
        self.raw(",\"failure_tree\":").list(tasks.enumerate(), |out, (index, (id, node))| {
            out.raw("{\"index\":").value(&index).raw(",\"kind\":");
            match node.work.kind() {
                NodeKind::Action => out.raw(r#""task_call","resolvable":true,"symbol_type":"action""#),
                NodeKind::Task => out.raw(r#""task_call","resolvable":true,"symbol_type":"method""#),
                goal => out.value(goal.name()),
            };
            out.task(solution, id);
            out.raw("}");
        });
        self.raw(",\"reasons\":").list(reasons.iter().zip(&located), |out, (reason, place)| {
            let chain: Vec<_> = reason.chain.iter().map(|(task, alternative)| json!({ "task": task, "alternative": alternative })).collect();
            let operands = reason.failed.operands.iter().map(|operand| (state.weight(*operand) < 1 << 16).then(|| state.show(*operand)));
            let (line, column) = place.position.as_ref().map(|at| (at.line, at.column)).unzip();
            out.value(&json!({
                "message": place.message, "chain": chain, "guard": place.written.as_ref().unwrap_or(&reason.failed.text), "operands": Vec::from_iter(operands),
                "pointer": place.pointer, "line": line, "column": column,
            }));
        });
        Ok(self.raw("}"))
    }
}
