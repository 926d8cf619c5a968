//! Merges documents and reads them into one domain.

use std::borrow::Cow;

use super::imports::Module;
use super::keys;
use super::reader::{Mode, Reader};
use super::relations::Gathered;
use super::sections::Sections;
use super::tasks::Level;
use crate::diagnostics::Finding;
use crate::error::Result;
use crate::ids::{Id, MethodId};
use crate::json::Json;
use crate::limits::Meter;
use crate::model::{Callee, Domain, Objective, Task};
use crate::state::{Cell, State, Symbol};

/// An action or a method that is named but not yet read.
struct Definition<'j> {
    name: Symbol,
    prefix: &'j str,
    written_name: &'j str,
    json: Json<'j>,
}

/// The domain, unless there are errors, and all that was found wrong.
pub(super) fn read(modules: &[Module], mode: Mode, meter: Meter) -> Result<(Option<Domain>, Vec<Finding>)> {
    // Names repeat in most of a document, but half of the nodes of a state are keys.
    let names =
        |module: &Module| module.json.size() / 6 + module.json.get("variables").map_or(0, Json::size) / 2;
    let names: usize = modules.iter().map(names).sum();
    let mut reader = Reader::new(State::blank((24 + names).min(1 << 16), meter), Cow::default(), mode);
    let sections: Vec<_> = modules.iter().map(|module| reader.sections(module)).collect();
    reader.variables(sections.iter().map(|sections| sections.variables));

    let (mut gathered, mut needs) = (Gathered::default(), Vec::new());
    for sections in sections.iter().filter(|_| mode != Mode::Alone) {
        needs.extend(
            sections.capabilities.map(|json| (sections.prefix, reader.capabilities(json, &mut gathered))),
        );
    }
    let graph = reader.graph(gathered);

    let (actions, methods) = reader.definitions(&sections);
    let mut actions = reader.read_each(actions, Reader::action);
    let methods = reader.read_each(methods, Reader::method);
    for (prefix, json) in needs {
        reader.prefix = prefix;
        reader.require_capabilities(json, &mut actions, &graph);
    }
    let capacities = sections.iter().filter_map(|sections| reader.capacities(sections.resources?)).collect();
    reader.prefix = "";
    let own = || sections.iter().rev().filter(|sections| sections.prefix.is_empty());
    let stated = own().find(|sections| sections.tasks.is_some() || sections.goals.is_some_and(Json::is_list));
    let tasks = stated.map(|sections| reader.problem(sections));
    let minimize = own()
        .find_map(|sections| sections.minimize)
        .and_then(|json| reader.choice(json, "minimize", &["cost", "makespan"]));

    let mut awaited = Vec::new();
    reader.halted()?;
    if mode != Mode::Alone {
        reader.check_variables();
        reader.check_relations();
        reader.check_comparisons();
        awaited = reader.check_reads(&actions);
    }
    if mode == Mode::Lint {
        reader.warn_of_unused(&actions, &methods, tasks.is_some());
        awaited.iter().filter(|_| tasks.is_some()).for_each(|(_, finding)| reader.report(finding.clone()));
    }
    reader.halted()?;
    if reader.has_errors() || mode != Mode::Plan {
        return Ok((None, reader.findings));
    }
    reader.settle_ranges(&mut actions);
    let name = modules.iter().rev().find_map(|module| module.json.get("name")?.text()).map(str::to_owned);
    let minimize = minimize.map(|at| [Objective::Cost, Objective::Makespan][at]);
    let read = Domain::new(
        reader.state,
        (reader.names.into_owned(), reader.traits),
        (actions, methods),
        super::locate,
    );
    let domain = Domain { graph, tasks, capacities, minimize, awaited, name, ..read };
    Ok((Some(domain), reader.findings))
}

impl<'j> Reader<'j, '_> {
    /// Names every action and method, so that they can call each other in any order. A later one replaces an earlier.
    fn definitions(&mut self, all: &[Sections<'j>]) -> (Vec<Definition<'j>>, Vec<Definition<'j>>) {
        let (mut actions, mut methods) = (Vec::new(), Vec::new());
        for sections in all {
            self.prefix = sections.prefix;
            let goal_methods = sections.goals.unwrap_or(Json::NULL);
            self.names
                .to_mut()
                .callees
                .reserve(sections.actions.entries().len() + sections.methods.entries().len());
            for (section, entries) in
                [sections.actions, sections.methods, goal_methods].into_iter().enumerate()
            {
                for (written_name, json) in
                    entries.entries().filter(|(name, json)| json.is_object() || !keys::is_note(name))
                {
                    if !self.pace(8) {
                        break;
                    }
                    let (name, arity) = (
                        self.qualified(written_name),
                        json.get("params").map_or(0, |params| params.items().len() as u32),
                    );
                    let definition = Definition { name, prefix: sections.prefix, written_name, json };
                    let names = self.names.to_mut();
                    match (section, names.callees.get(&name).map(|known| known.0)) {
                        (2, _) => {
                            let earlier = names.goal_methods.get(&name).map(|known| known.0);
                            names
                                .goal_methods
                                .insert(name, (place(&mut methods, earlier, definition), arity));
                        }
                        (0, Some(Callee::Method(_))) | (1, Some(Callee::Action(_))) => {
                            self.error(
                                json.key_place(),
                                format!("`{written_name}` is both an action and a method"),
                            );
                        }
                        (0, earlier) => {
                            let action = place(&mut actions, earlier.and_then(Callee::action), definition);
                            names.callees.insert(name, (Callee::Action(action), arity));
                        }
                        (_, earlier) => {
                            let method = place(&mut methods, earlier.and_then(Callee::method), definition);
                            names.callees.insert(name, (Callee::Method(method), arity));
                        }
                    }
                }
            }
        }
        self.lend_goal_methods(&methods);
        (actions, methods)
    }

    /// Variables are shared by name, so an import's goal method serves any goal that has none of its own.
    fn lend_goal_methods(&mut self, methods: &[Definition]) {
        for (method, index) in
            methods.iter().zip((0..).map(MethodId::new)).filter(|(method, _)| !method.prefix.is_empty())
        {
            let (name, names) = (self.state.intern(method.written_name), self.names.to_mut());
            if self.state.child(Cell::ROOT, name).is_some() && !names.callees.contains_key(&name) {
                let own = names.goal_methods.get(&method.name).copied();
                let arity = method.json.get("params").map_or(0, |params| params.items().len() as u32);
                names.goal_methods.entry(name).or_insert(own.unwrap_or((index, arity)));
            }
        }
    }

    fn read_each<T>(
        &mut self,
        definitions: Vec<Definition<'j>>,
        read: impl Fn(&mut Self, Symbol, &'j str, Json<'j>) -> T,
    ) -> Vec<T> {
        let read = |Definition { name, prefix, written_name, json }| {
            self.prefix = prefix;
            read(self, name, written_name, json)
        };
        definitions.into_iter().map(read).collect()
    }

    /// The goal of a `goals` array, and then the tasks.
    fn problem(&mut self, sections: &Sections<'j>) -> Vec<Task> {
        let mut tasks = sections.tasks.map_or_else(Vec::new, |(key, json)| self.top_level_tasks(json, key));
        if let Some(goals) = sections.goals.filter(|goals| goals.items().len() > 0) {
            tasks.insert(0, Task::Form(self.listed_goal(goals, Level::Top)));
        }
        tasks
    }
}

fn place<'j, I: Id>(
    definitions: &mut Vec<Definition<'j>>,
    earlier: Option<I>,
    definition: Definition<'j>,
) -> I {
    match earlier {
        Some(at) => definitions[at.index()] = definition,
        None => definitions.push(definition),
    }
    earlier.unwrap_or(I::new(definitions.len() - 1))
}
