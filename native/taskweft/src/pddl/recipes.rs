//! HDDL methods to the model's.
//!
//! A variable is chosen no earlier than it must be: where a subtask is the first to need one, the rest of
//! the method becomes a hidden method of its own. Each choice is held at once to all that later subtasks will need.
//!
//! If any method is partially ordered, every method is made twice: first in one linear order, which is fast to search
//! and most often enough, and then as it is written.

use super::hierarchy::Hierarchy;
use super::joins::Frame;
use super::lifted::{Condition, Literal, Recipe, Term, Terms, variables};
use super::lower::Lowering;
use crate::error::Result;
use crate::ids::{Id, MethodId};
use crate::model::{Alternative, Callee, Expr, Guard, Method, Parallel, Task};

#[derive(Clone, Copy, PartialEq)]
enum Version {
    Linear,
    /// The steps of other branches may come between its subtasks.
    Interleaved,
}

/// What an alternative has before its subtasks.
#[derive(Default)]
struct Opening {
    guards: Vec<Guard>,
    conditions: Vec<Condition>,
    /// The variables to choose with the conditions.
    wanted: Vec<u32>,
    yields: bool,
}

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
        let root = lifted.network.as_ref().map(|network| self.hidden_method(0, network));
        let checkpoints = lifted
            .network
            .as_ref()
            .map_or(Ok(Vec::new()), |network| self.goal_checks(network, &hierarchy))?;
        let recipes = || {
            lifted
                .recipes
                .iter()
                .chain(&lifted.network)
                .filter(is_possible)
                .filter_map(|recipe| Some((recipe, recipe.task.or(root)?)))
        };
        for (recipe, method) in recipes() {
            let alternative = self.alternative(
                recipe,
                &hierarchy,
                Version::Linear,
                if Some(method) == root { &checkpoints } else { &[] },
            )?;
            self.methods[method].alternatives.push(alternative);
        }
        if recipes().any(|(recipe, _)| recipe.partial_order.is_some()) {
            recipes().for_each(|(_, method)| self.methods[method].linearised += 1);
            for (recipe, method) in recipes() {
                let mut alternative = self.alternative(recipe, &hierarchy, Version::Interleaved, &[])?;
                let goal = checkpoints.last().copied().flatten().filter(|_| Some(method) == root);
                alternative.subtasks.extend(goal.map(|goal| Task::Method(goal, Vec::new())));
                self.methods[method].alternatives.push(alternative);
            }
        }
        Ok(root.map(|root| vec![Task::Method(root, Vec::new())]))
    }

    pub(super) fn hidden_method(&mut self, arity: usize, recipe: &Recipe) -> MethodId {
        self.methods.push(Method {
            hidden: true,
            ..Method::new(self.state.intern(":rest"), arity as u32, Vec::new(), recipe.place)
        })
    }

    /// Binds the task's arguments, and gives the conditions that they must meet.
    fn head(&mut self, recipe: &Recipe, frame: &mut Frame) -> (Vec<Guard>, Vec<Condition>) {
        let (mut guards, mut conditions) = (Vec::new(), Vec::new());
        for (term, slot) in recipe.task_args.iter().zip(0..) {
            match *term {
                Term::Variable(variable) if frame.slot(variable).is_none() => {
                    frame.bind(variable, slot);
                    let (declared, own) = (
                        recipe.task.map_or(0, |task| self.lifted.tasks[task.index()].types[slot as usize]),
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
                let typed = Condition::Literal(Literal::of_type(*term, wanted, recipe.place));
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
        version: Version,
        checkpoints: &[Option<MethodId>],
    ) -> Result<Alternative> {
        let mut frame = Frame::new(&recipe.types, recipe.task_args.len());
        let ((guards, conditions), mut wanted) = (self.head(recipe, &mut frame), Vec::new());
        // What the method's own conditions say of a variable holds now, so it is chosen now.
        conditions.iter().for_each(|condition| condition.add_variables(&mut wanted));
        wanted.retain(|variable| used_in(&recipe.subtasks).any(|used| used == *variable));
        // A precondition must hold at some time before the first subtask, and need not last until then.
        let yields = version == Version::Interleaved
            && !conditions.iter().all(|condition| self.lifted.is_static(condition));
        let opening = Opening { guards, conditions, wanted, yields };
        match recipe.partial_order.as_ref().filter(|_| version == Version::Interleaved) {
            Some(order) => self.network(recipe, order, hierarchy, opening, frame),
            None => self.sequence(recipe, (hierarchy, version), checkpoints, opening, frame),
        }
    }

    /// The subtasks one after another.
    fn sequence<'r>(
        &mut self,
        recipe: &'r Recipe,
        (hierarchy, version): (&Hierarchy, Version),
        checkpoints: &[Option<MethodId>],
        mut opening: Opening,
        mut frame: Frame<'r>,
    ) -> Result<Alternative> {
        let checkpoint =
            |at: usize| checkpoints.get(at).copied().flatten().map(|method| Task::Method(method, Vec::new()));
        let (mut first, mut owner, mut from) = (Alternative::default(), None, 0);
        loop {
            self.state.spend(256 + 4 * recipe.subtasks.len())?;
            let next = recipe.subtasks.get(from).filter(|_| !opening.yields);
            opening.wanted.extend(next.into_iter().flat_map(|(_, args)| variables(args)));
            let hoisted = match version {
                Version::Linear => hierarchy.hoisted(recipe, from),
                Version::Interleaved => hierarchy.hoisted_among_others(recipe, from, !opening.yields),
            };
            let mut alternative = self.open(recipe, std::mem::take(&mut opening), hoisted, &mut frame)?;
            alternative.subtasks.extend(checkpoint(0).filter(|_| from == 0));
            while let Some(call) =
                recipe.subtasks.get(from).and_then(|subtask| self.bound_call(subtask, &frame))
            {
                from += 1;
                alternative.subtasks.extend([call].into_iter().chain(checkpoint(from)));
            }
            let rest =
                (from < recipe.subtasks.len()).then(|| self.rest(recipe, &recipe.subtasks[from..], &frame));
            let (call, rest) = rest.map(|(call, method, frame)| (call, (method, frame))).unzip();
            alternative.subtasks.extend(call);
            alternative.weight += alternative.subtasks.len() as u32;
            match owner {
                Some(method) => self.methods[method].alternatives.push(alternative),
                None => first = alternative,
            }
            let Some((method, inner)) = rest else { return Ok(first) };
            (owner, frame) = (Some(method), inner);
        }
    }

    /// The subtasks side by side. Variables that two of them share are chosen first, and any other in its own branch.
    fn network<'r>(
        &mut self,
        recipe: &'r Recipe,
        order: &[(usize, usize)],
        hierarchy: &Hierarchy,
        mut opening: Opening,
        mut frame: Frame<'r>,
    ) -> Result<Alternative> {
        let mut users = vec![None; recipe.types.len()];
        for (number, (_, args)) in recipe.subtasks.iter().enumerate() {
            opening.wanted.extend(variables(args).filter(|variable| {
                users[*variable as usize].replace(number).is_some_and(|other| other != number)
            }));
        }
        let mut hoisted = hierarchy.hoisted_among_others(recipe, 0, false);
        hoisted.retain(|literal| {
            variables(&literal.args)
                .all(|variable| frame.slot(variable).is_some() || opening.wanted.contains(&variable))
        });
        let (mut alternative, mut branches) = (self.open(recipe, opening, hoisted, &mut frame)?, Vec::new());
        for subtask in &recipe.subtasks {
            self.state.spend(64 + recipe.types.len())?;
            branches.push(match self.bound_call(subtask, &frame) {
                Some(call) => call,
                None => {
                    let alone = Recipe {
                        name: recipe.name,
                        types: recipe.types.clone(),
                        subtasks: vec![subtask.clone()],
                        ..Recipe::default()
                    };
                    let (call, method, inner) = self.rest(&alone, &alone.subtasks, &frame);
                    let only = self.sequence(
                        &alone,
                        (hierarchy, Version::Interleaved),
                        &[],
                        Opening::default(),
                        inner,
                    )?;
                    self.methods[method].alternatives.push(only);
                    call
                }
            });
        }
        alternative.weight += branches.len() as u32;
        alternative.subtasks.push(Task::Parallel(Box::new(Parallel {
            branches,
            order: order.to_vec(),
            interleave: true,
        })));
        Ok(alternative)
    }

    /// An alternative with its guards, and no subtasks yet.
    fn open(
        &mut self,
        recipe: &Recipe,
        opening: Opening,
        hoisted: Vec<Literal>,
        frame: &mut Frame,
    ) -> Result<Alternative> {
        let Opening { mut guards, mut conditions, wanted, yields } = opening;
        let hoisted: Vec<_> =
            hoisted.into_iter().map(Condition::Literal).filter(|need| !conditions.contains(need)).collect();
        conditions.extend(hoisted);
        guards.extend(self.join(&conditions, &wanted, frame)?);
        let (name, resumable_slots) =
            (Some(self.state.intern(recipe.name)), Guard::resumable_slots(&guards, frame.size));
        Ok(Alternative {
            name,
            weight: 2 + guards.len() as u32,
            guards,
            resumable_slots,
            yields,
            ..Alternative::default()
        })
    }

    /// The call of a subtask, if all its variables are bound.
    fn bound_call(&self, (callee, args): &(Callee, Terms), frame: &Frame) -> Option<Task> {
        let is_bound = variables(args).all(|variable| frame.slot(variable).is_some());
        let args = is_bound.then(|| args.iter().map(|term| self.term(*term, frame)).collect())?;
        Some(match *callee {
            Callee::Action(action) => Task::Action(action, args),
            Callee::Method(method) => Task::Method(method, args),
        })
    }

    /// A hidden method for some subtasks: its call, with the bound variables that they use, itself, and its frame.
    fn rest<'r>(
        &mut self,
        recipe: &'r Recipe,
        subtasks: &[(Callee, Terms)],
        frame: &Frame,
    ) -> (Task, MethodId, Frame<'r>) {
        let mut passed: Vec<_> =
            used_in(subtasks).filter(|variable| frame.slot(*variable).is_some()).collect();
        passed.sort_unstable();
        passed.dedup();
        let (method, mut inner) =
            (self.hidden_method(passed.len(), recipe), Frame::new(&recipe.types, passed.len()));
        passed.iter().zip(0..).for_each(|(variable, slot)| inner.bind(*variable, slot));
        let args = passed.iter().map(|variable| self.term(Term::Variable(*variable), frame)).collect();
        (Task::Method(method, args), method, inner)
    }
}

fn used_in(subtasks: &[(Callee, Terms)]) -> impl Iterator<Item = u32> {
    subtasks.iter().flat_map(|(_, args)| variables(args))
}
