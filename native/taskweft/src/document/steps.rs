//! The steps of an action's body: guards, effects, and flows of further steps.

use super::guards::EVAL_EXAMPLE;
use super::inputs::case_of;
use super::reader::Reader;
use super::templates::Use;
use super::{keys, text};
use crate::json::{Items, Json};
use crate::model::{Effect, Expr, Flow, FlowKind, Operation, Phase, Pointer, Step};
use crate::nodes::find_node;
use crate::state::Cell;

const ONE_THING: &str = r#"a step is one "eval", or one effect: "do", or "pointer/set", "pointer/add" or "pointer/sub" with a "value", or "pointer/clear""#;

impl<'j> Reader<'j, '_> {
    /// `within` is the phase of the flow that they are in.
    pub(super) fn steps(&mut self, steps: Items<'j>, within: Option<Phase>, body: &mut Vec<Step>) {
        for json in steps {
            match json.entries().find(|(key, _)| key.starts_with("flow/")) {
                Some((name, _)) => body.extend(self.flow(json, name, within).map(Step::Flow)),
                None => _ = self.step(json, within, body),
            }
        }
    }

    #[inline(never)]
    fn step(&mut self, json: Json<'j>, within: Option<Phase>, body: &mut Vec<Step>) -> Option<()> {
        if json.entries().next().is_none_or(|(first, _)| !matches!(first, "eval" | "pointer/set" | "do")) {
            for (key, example) in
                [("set", r#"{"pointer/set": "/path", "value": ...}"#), ("check", EVAL_EXAMPLE)]
            {
                if json.get(key).is_some() {
                    self.error(
                        json.place,
                        format!("legacy `{key}` step is no longer supported; use {example}"),
                    );
                    return None;
                }
            }
        }
        let [eval, set, value, add, sub, clear, phase, assignment] =
            self.fields(json, "a step", keys::STEP).filter(|_| self.pace(4))?;
        let (pointer, operation) = match (eval, assignment, [set, add, sub, clear], value) {
            (Some(eval), None, [None, None, None, None], None) if phase.is_none() => {
                body.extend(self.conditions(eval).into_iter().map(|(expr, place)| Step::Check(expr, place)));
                return None;
            }
            (None, Some(assignment), [None, None, None, None], None) => text::effect(self, assignment)?,
            (None, None, [Some(target), None, None, None], Some(_))
            | (None, None, [None, None, None, Some(target)], None) => self.change(json, target, None, value),
            (None, None, [None, Some(target), None, None], Some(_)) => {
                self.change(json, target, Some("math/add"), value)
            }
            (None, None, [None, None, Some(target), None], Some(_)) => {
                self.change(json, target, Some("math/sub"), value)
            }
            _ => {
                self.error(json.place, ONE_THING);
                return None;
            }
        };
        if let (Operation::Set(value), true) = (&operation, pointer.start != Cell::ROOT) {
            self.names.to_mut().variables[self.state.origin(pointer.start).variable as usize]
                .writes
                .add(value);
        }
        let effect = Effect { pointer, operation, phase: self.phase(phase, within) };
        body.extend(self.list_for(&effect).map(Step::Effect));
        body.push(Step::Effect(effect));
        None
    }

    #[inline]
    fn change(
        &mut self,
        step: Json,
        target: Json<'j>,
        node: Option<&str>,
        value: Option<Json<'j>>,
    ) -> (Pointer, Operation) {
        let (pointer, value) = (self.pointer(target, Use::Write), value.map(|value| self.expr(value)));
        let operation = Operation::of(&pointer, node.and_then(find_node), value, step.place);
        (pointer, operation)
    }

    #[inline]
    fn phase(&mut self, json: Option<Json<'j>>, within: Option<Phase>) -> Phase {
        if let Some(json) = json.filter(|_| within.is_some()) {
            self.error(
                json.key_place(),
                "the effects in a flow step have one \"phase\"; put it on the outermost flow step",
            );
        }
        let phases = [Phase::PlanOnly, Phase::OnStart, Phase::OnSuccess, Phase::OnAbort];
        let own = json.and_then(|json| self.choice(json, "phase", &keys::PHASES)).map(|at| phases[at]);
        within.or(own).unwrap_or(Phase::OnSuccess)
    }

    /// Before an item is written, its list is set to what it reads as, in case its key is unset.
    fn list_for(&mut self, effect: &Effect) -> Option<Effect> {
        let is_set = matches!(effect.operation, Operation::Set(_)) && effect.pointer.start != Cell::ROOT;
        let (mut pointer, _) = is_set.then(|| self.names.list_of(&effect.pointer, &self.state))??;
        pointer.default = self.first_list(&pointer);
        let operation = Operation::Set(Expr::Read(Box::new(pointer.clone())));
        Some(Effect { pointer, operation, phase: effect.phase })
    }

    #[inline(never)]
    fn flow(&mut self, step: Json<'j>, name: &'j str, within: Option<Phase>) -> Option<Box<Flow>> {
        let [json, phase] = self.fields(step, "a step", [name, "phase"]).filter(|_| self.pace(8))?;
        let (json, phase, text_nodes) = (json?, self.phase(phase, within), self.text_nodes);
        let Some((kind, inputs, blocks)) = self.sockets(name, json) else {
            if !keys::FLOWS.contains(&name) {
                self.unknown(json.key_place(), "flow step", name, keys::FLOWS);
            }
            return None;
        };
        let (kind, blocks) = self.scoped(|reader| {
            let index = json.get("name").and_then(Json::text).unwrap_or("index");
            let kind = if let FlowKind::For(_) = kind {
                FlowKind::For(reader.declare(index, 1, json.place))
            } else {
                kind
            };
            let block = |json| {
                let (mut block, steps) = (Vec::new(), reader.list(json, "the steps of a flow"));
                reader.steps(steps, Some(phase), &mut block);
                block
            };
            (kind, blocks.into_iter().map(block).collect())
        });
        Some(Box::new(Flow {
            kind,
            inputs,
            blocks,
            phase,
            weight: self.weight(json, text_nodes),
            place: json.place,
        }))
    }

    /// A flow's inputs, and the lists of steps at its outputs.
    #[inline(never)]
    fn sockets(
        &mut self,
        name: &str,
        json: Json<'j>,
    ) -> Option<(FlowKind, Vec<Expr>, Vec<Option<Json<'j>>>)> {
        Some(match name {
            "flow/sequence" if json.is_list() => (FlowKind::Sequence, Vec::new(), vec![Some(json)]),
            "flow/sequence" => {
                // KHR_interactivity orders the outputs by the UTF-16 of their names, so "10" comes before "9".
                let mut outputs: Vec<_> = self.object(Some(json), name).entries().collect();
                outputs.retain(|(key, steps)| steps.is_list() || !keys::is_note(key));
                outputs.sort_by(|a, b| a.0.encode_utf16().cmp(b.0.encode_utf16()));
                (FlowKind::Sequence, Vec::new(), outputs.into_iter().map(|(_, steps)| Some(steps)).collect())
            }
            "flow/branch" | "flow/while" => {
                let (kind, keys) = if name == "flow/branch" {
                    (FlowKind::Branch, keys::BRANCH)
                } else {
                    (FlowKind::While, keys::WHILE)
                };
                let [condition, first, second] = self.fields(json, name, keys)?;
                let condition = self.required(condition, json, name, "condition")?;
                (kind, vec![self.condition(condition)], vec![first, second])
            }
            "flow/for" => {
                let [start, end, body, completed] = self.fields(json, name, keys::FOR)?;
                let start = start.map_or(Expr::Literal(0.into()), |start| self.expr(start));
                let end = self.required(end, json, name, "endIndex")?;
                (FlowKind::For(0), vec![start, self.expr(end)], vec![body, completed])
            }
            "flow/switch" => {
                let (mut cases, mut blocks) = (Vec::new(), Vec::new());
                for (key, value) in self.object(Some(json), name).entries() {
                    match case_of(key) {
                        Some(case) => {
                            cases.push(case);
                            blocks.push(Some(value));
                        }
                        None if keys::SWITCH.contains(&key) || keys::is_note(key) => {}
                        None => self.unknown_key(key, value, &keys::SWITCH),
                    }
                }
                self.check_cases(json, cases.iter().copied());
                blocks.push(json.get("default"));
                let selection = self.required(json.get("selection"), json, name, "selection")?;
                (FlowKind::Switch(cases), vec![self.expr(selection)], blocks)
            }
            _ => return None,
        })
    }
}
