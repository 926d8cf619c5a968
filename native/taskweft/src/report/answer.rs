//! Answers as JSON.

use serde::Serialize;
use serde_json::json;

use super::{NodeKind, TreeNode, binding_name, binding_path};
use crate::diagnostics::Finding;
use crate::error::{Cause, Result};
use crate::limits::Meter;
use crate::model::{Binding, Symbol, Value};
use crate::schedule::{Millis, Slot};
use crate::search::{END, Search, Work};
use crate::state::State;

/// Punctuation is written as it stands, and everything of a user's goes through serde_json.
pub(crate) struct Writer {
    bytes: Vec<u8>,
    /// Escapes and long names can make an answer far larger than what it is made from.
    room: usize,
}

impl std::io::Write for Writer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        if self.bytes.len() + bytes.len() > self.room {
            self.room = 0;
            return Err(std::io::ErrorKind::OutOfMemory.into());
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Writer {
    /// An answer may take half of the memory limit, since its caller will copy it.
    pub(crate) fn new(meter: &Meter) -> Self {
        Self { bytes: Vec::new(), room: meter.limits().memory / 2 }
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn finish(&mut self) -> Result<Vec<u8>> {
        if self.room == 0 { Err(Cause::MemoryBudget.into()) } else { Ok(std::mem::take(&mut self.bytes)) }
    }

    pub(crate) fn finish_text(&mut self) -> Result<String> {
        self.finish().map(|json| String::from_utf8(json).unwrap_or_default())
    }

    #[inline]
    pub(crate) fn raw(&mut self, text: &'static str) -> &mut Self {
        self.bytes.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    pub(crate) fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        // The one way to fail is to run out of room, which `finish` reports.
        let _ = serde_json::to_writer(&mut *self, value);
        self
    }

    #[inline]
    pub(crate) fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        self.raw("[");
        for (index, item) in items.into_iter().enumerate() {
            write(if index > 0 { self.raw(",") } else { self }, item);
        }
        self.raw("]")
    }

    #[inline]
    pub(crate) fn call(&mut self, state: &State, name: Symbol, args: &[Value]) {
        self.raw("[").value(state.text(name));
        args.iter().for_each(|arg| _ = self.raw(",").value(&state.show(*arg)));
        self.raw("]");
    }

    pub(crate) fn steps(&mut self, search: &Search, steps: impl IntoIterator<Item = usize>) -> &mut Self {
        self.list(steps, |out, step| {
            out.call(&search.world.state, search.named_step(step).0, search.named_step(step).1)
        })
    }

    #[inline]
    fn time(&mut self, time: i64) -> &mut Self {
        Millis(time).write(&mut self.raw("\"").bytes);
        self.raw("\"")
    }

    /// `plan` and `temporal`, with the cost where there is one.
    pub(crate) fn answer(
        &mut self,
        search: &mut Search,
        first: usize,
        optimal: Option<bool>,
    ) -> Result<&mut Self> {
        let (slots, steps) = (search.schedule()?, first..search.step_count());
        self.bytes.reserve(128 + 128 * steps.len());
        self.raw("\"plan\":").steps(search, steps);
        if search.problem.traits.costed {
            let cost = search.cost_from(first);
            self.raw(",\"cost\":");
            if cost == (cost as i64) as f64 {
                self.value(&(cost as i64))
            } else {
                self.value(&cost)
            };
        }
        optimal.inspect(|optimal| _ = self.raw(",\"optimal\":").value(optimal));
        self.temporal(search, &slots, first)
    }

    fn temporal(&mut self, search: &Search, slots: &[Slot], first: usize) -> Result<&mut Self> {
        let (origin, state) = (search.origin().0, &search.world.state);
        let violations = search.timeline.as_ref().map_or(&[][..], |timeline| &timeline.violations);
        self.raw(",\"temporal\":{\"consistent\":")
            .value(&violations.is_empty())
            .raw(",\"origin\":")
            .time(origin);
        self.raw(",\"total\":")
            .time(slots.iter().map(|slot| slot.end().0).max().unwrap_or(0))
            .raw(",\"steps\":");
        self.list(slots.iter().enumerate().skip(first), |out, (step, slot)| {
            out.raw("{\"action\":")
                .value(state.text(search.named_step(step).0))
                .raw(",\"duration\":")
                .time(slot.duration.0);
            out.raw(",\"start\":").time(origin + slot.start.0).raw(",\"end\":").time(origin + slot.end().0);
            if let Some(slack) = &slot.slack {
                out.raw(",\"latest_start\":").time(origin + slack.latest_start.0).raw(",\"after\":");
                out.list(
                    slack.after.iter().filter_map(|step| (*step as usize).checked_sub(first)),
                    |out, step| _ = out.value(&step),
                );
            }
            out.raw("}");
        });
        if !violations.is_empty() {
            let violations = &violations[..violations.len().min(crate::diagnostics::MOST_FINDINGS)];
            let findings = violations.iter().map(|violation| Finding::error(violation.place, "")).collect();
            let places = search.domain.diagnose(findings, state.meter.clone())?;
            self.raw(",\"violations\":").list(violations.iter().zip(places), |out, (violation, place)| {
                let message = format!(
                    "`{}` {}",
                    search.label(search.steps[violation.step as usize].node),
                    violation.text
                );
                out.value(&json!({ "step": violation.step, "message": message, "pointer": place.pointer }));
            });
        }
        Ok(self.raw("}"))
    }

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
                            .value(state.text(binding_name(state, binding)))
                            .raw(",\"key\":")
                            .value(&keys.last().map(|key| state.show(*key)));
                        out.raw(",\"pointer\":")
                            .value(&binding_path(state, binding, keys))
                            .raw(",\"desired\":")
                            .value(&state.show(wanted))
                            .raw("}");
                    },
                );
                (
                    if form.bindings().is_empty() {
                        "for_each"
                    } else {
                        NodeKind::of(Work::Form(form)).name()
                    },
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
        let tasks = search
            .agenda
            .nodes
            .iter()
            .zip(0..)
            .filter(|(node, _)| !matches!(node.work, Work::Fork | Work::EndBranch | Work::Join));
        self.raw(",\"failure_tree\":").list(tasks.enumerate(), |out, (index, (node, id))| {
            out.raw("{\"index\":").value(&index).raw(",\"kind\":");
            match NodeKind::of(node.work) {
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
