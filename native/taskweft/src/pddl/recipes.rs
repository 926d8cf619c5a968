//! HDDL methods to the model's.
//!
//! A variable is chosen no earlier than it must be: where a subtask is the first to need one, the rest of
//! the method becomes a hidden method of its own. Each choice is held at once to all that later subtasks will need.

use super::hierarchy::Hierarchy;
use super::joins::Frame;
use super::lifted::{Condition, Literal, Recipe, Relation, Term, variables};
use super::lower::Lowering;
use crate::error::Result;
use crate::model::{Alternative, Callee, Expr, Guard, Method, Task};

impl Lowering<'_> {
    /// Makes a method of each task, and gives the initial network if there is one.
    pub(super) fn hierarchy(&mut self) -> Result<Option<Vec<Task>>> {
        let lifted = self.lifted;
        if lifted.tasks.is_empty() && lifted.network.is_none() {
            return Ok(None);
        }
        let hierarchy = Hierarchy::new(lifted, &self.state.meter)?;
        for task in &lifted.tasks {
            self.methods.push(Method::new(
                self.state.intern(task.name),
                task.types.len() as u32,
                Vec::new(),
                task.place,
            ));
        }
        let is_possible = |recipe: &&Recipe| {
            hierarchy.can_end(recipe)
                && recipe.types[..recipe.parameters]
                    .iter()
                    .all(|of_type| !lifted.members(*of_type).is_empty())
        };
        for recipe in lifted.recipes.iter().filter(is_possible) {
            let alternative = self.alternative(recipe, &hierarchy, Vec::new())?;
            self.methods[recipe.task as usize].alternatives.push(alternative);
        }
        let Some(network) = &lifted.network else { return Ok(None) };
        let checkpoints = self.goal_checks(network, &hierarchy)?;
        let alternative =
            is_possible(&network).then(|| self.alternative(network, &hierarchy, checkpoints)).transpose()?;
        let root = self.hidden_method(0, network);
        self.methods[root as usize].alternatives.extend(alternative);
        Ok(Some(vec![Task::Method(root, Vec::new())]))
    }

    fn hidden_method(&mut self, arity: usize, recipe: &Recipe) -> u32 {
        self.methods.push(Method {
            hidden: true,
            ..Method::new(self.state.intern(":rest"), arity as u32, Vec::new(), recipe.place)
        });
        self.methods.len() as u32 - 1
    }

    /// For each point between the network's tasks, a method that tests the goals which no later task can bring about.
    fn goal_checks(&mut self, network: &Recipe, hierarchy: &Hierarchy) -> Result<Vec<Option<u32>>> {
        let Some(goal) = &self.lifted.goal else { return Ok(Vec::new()) };
        let (count, frame) = (network.subtasks.len(), Frame::new(&goal.types, 0));
        let mut settled: Vec<(Vec<Guard>, bool)> = vec![Default::default(); count + 1];
        let last = hierarchy.last_to(network, &self.state.meter)?;
        let last_to = |literal: &Literal| last(literal).map_or(0, |last| last + 1);
        for condition in &goal.conditions {
            self.state.spend(count)?;
            let at = condition.literal().map_or(count, last_to);
            let (expr, place) = self.test(condition, &frame)?;
            // What a repair observes can undo any goal, so all are tested at the end too.
            settled[count].0.extend((at < count).then(|| Guard::Check(expr.clone(), place)));
            settled[at].0.push(Guard::Check(expr, place));
            settled[at].1 |= condition
                .literal()
                .is_some_and(|literal| last_to(&Literal { holds: !literal.holds, ..literal.clone() }) > at);
        }
        // A goal that a later task may undo is tested again after each.
        let (mut checkpoints, mut fragile) = (Vec::new(), None);
        for (guards, is_fragile) in settled {
            let method = (!guards.is_empty()).then(|| self.hidden_method(0, goal));
            if let Some(method) = method {
                let (weight, subtasks) = (
                    2 + guards.len() as u32,
                    fragile.map(|earlier| Task::Method(earlier, Vec::new())).into_iter().collect(),
                );
                self.methods[method as usize].alternatives.push(Alternative {
                    guards,
                    subtasks,
                    weight,
                    ..Alternative::default()
                });
            }
            checkpoints.push(method.or(fragile));
            fragile = method.filter(|_| is_fragile).or(fragile);
        }
        Ok(checkpoints)
    }

    /// Binds the task's arguments, and gives the conditions that they must meet.
    fn head(&mut self, recipe: &Recipe, frame: &mut Frame) -> (Vec<Guard>, Vec<Condition>) {
        let (mut guards, mut conditions) = (Vec::new(), Vec::new());
        for (term, slot) in recipe.task_args.iter().zip(0..) {
            match *term {
                Term::Variable(variable) if frame.slot(variable).is_none() => {
                    frame.bind(variable, slot);
                    let (declared, own) = (
                        self.lifted.tasks[recipe.task as usize].types[slot as usize],
                        recipe.types[variable as usize],
                    );
                    conditions.extend(
                        self.type_test(variable, own, recipe.place)
                            .filter(|_| !self.lifted.is_within(declared, own)),
                    );
                }
                fixed => guards.push(Guard::Check(
                    Expr::Equal(Box::new([Expr::Slot(slot), self.term(fixed, frame)]), true),
                    recipe.place,
                )),
            }
        }
        // A variable that is narrower in a subtask than here is held to that at once.
        for (callee, args) in &recipe.subtasks {
            for (term, &wanted) in args.iter().zip(&self.lifted.signature(*callee).types) {
                let own = if let Term::Variable(variable) = term {
                    Some(recipe.types[*variable as usize])
                } else {
                    None
                };
                let fits = matches!(term, Term::Object(object) if self.lifted.has_member(wanted, *object))
                    || own.is_some_and(|own| self.lifted.is_within(own, wanted));
                let typed = Condition::Literal(Literal {
                    relation: Relation::Type(wanted),
                    args: [*term][..].into(),
                    holds: true,
                    place: recipe.place,
                });
                conditions.extend((!fits && !conditions.contains(&typed)).then_some(typed));
            }
        }
        conditions.extend(recipe.conditions.iter().cloned());
        (guards, conditions)
    }

    fn alternative(
        &mut self,
        recipe: &Recipe,
        hierarchy: &Hierarchy,
        checkpoints: Vec<Option<u32>>,
    ) -> Result<Alternative> {
        let mut frame = Frame::new(&recipe.types, recipe.task_args.len());
        let (mut guards, mut conditions) = self.head(recipe, &mut frame);
        let checkpoint =
            |at: usize| checkpoints.get(at).copied().flatten().map(|method| Task::Method(method, Vec::new()));
        let used_from = |from: usize| recipe.subtasks[from..].iter().flat_map(|(_, args)| variables(args));
        // What the method's own conditions say of a variable holds now, so it is chosen now.
        let mut wanted = Vec::new();
        conditions.iter().for_each(|condition| condition.add_variables(&mut wanted));
        wanted.retain(|variable| used_from(0).any(|used| used == *variable));

        let (mut first, mut owner, mut from) = (Alternative::default(), None, 0);
        loop {
            self.state.spend(256 + 4 * recipe.subtasks.len())?;
            wanted.extend(recipe.subtasks.get(from).into_iter().flat_map(|(_, args)| variables(args)));
            let hoisted: Vec<_> = hierarchy
                .hoisted(recipe, from)
                .into_iter()
                .map(Condition::Literal)
                .filter(|need| !conditions.contains(need))
                .collect();
            conditions.extend(hoisted);
            guards.extend(self.join(
                &std::mem::take(&mut conditions),
                &std::mem::take(&mut wanted),
                &mut frame,
            )?);

            let mut subtasks = Vec::from_iter(checkpoint(0).filter(|_| from == 0));
            while let Some((callee, args)) = recipe
                .subtasks
                .get(from)
                .filter(|(_, args)| variables(args).all(|variable| frame.slot(variable).is_some()))
            {
                let args = args.iter().map(|term| self.term(*term, &frame)).collect();
                subtasks.push(match *callee {
                    Callee::Action(action) => Task::Action(action, args),
                    Callee::Method(method) => Task::Method(method, args),
                });
                from += 1;
                subtasks.extend(checkpoint(from));
            }
            let mut passed: Vec<_> =
                used_from(from).filter(|variable| frame.slot(*variable).is_some()).collect();
            passed.sort_unstable();
            passed.dedup();
            let rest = (from < recipe.subtasks.len()).then(|| self.hidden_method(passed.len(), recipe));
            subtasks.extend(rest.map(|rest| {
                Task::Method(
                    rest,
                    passed.iter().map(|variable| self.term(Term::Variable(*variable), &frame)).collect(),
                )
            }));

            let resumable_slots = Guard::resumable_slots(&guards, frame.size);
            let (name, weight) =
                (Some(self.state.intern(recipe.name)), (2 + guards.len() + subtasks.len()) as u32);
            let alternative = Alternative {
                name,
                guards: std::mem::take(&mut guards),
                subtasks,
                max_span: None,
                resumable_slots,
                weight,
            };
            match owner {
                Some(method) => self.methods[method as usize].alternatives.push(alternative),
                None => first = alternative,
            }
            let Some(rest) = rest else { return Ok(first) };
            (owner, frame) = (Some(rest), Frame::new(&recipe.types, passed.len()));
            passed.iter().zip(0..).for_each(|(variable, slot)| frame.bind(*variable, slot));
        }
    }
}
