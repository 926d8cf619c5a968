//! A planner that reads the document as it goes, copies everything at each step, and prunes only as the manual says.

use std::collections::{BTreeMap, HashSet};

use std::ops::Range;

use serde_json::{Value, json};

pub type State = BTreeMap<String, Value>;
type Names = Vec<(String, Value)>;

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn init_of<'d>(document: &'d Value, name: &str) -> &'d Value {
    list(&document["variables"])
        .iter()
        .find(|variable| variable["name"] == name)
        .map_or(&Value::Null, |variable| &variable["init"])
}

fn keys_of(document: &Value, name: &str) -> Vec<String> {
    init_of(document, name).as_object().unwrap().keys().cloned().collect()
}

pub fn initial(document: &Value) -> State {
    let keys = |variable: &Value| variable["init"].as_object().unwrap().clone().into_iter();
    let cells = list(&document["variables"])
        .iter()
        .flat_map(|v| keys(v).map(|(key, value)| (format!("/{}/{key}", v["name"].as_str().unwrap()), value)));
    cells.collect()
}

fn fill(template: &Value, names: &Names) -> Value {
    let put = |text: String, (name, value): &(String, Value)| {
        text.replace(&format!("{{{name}}}"), value.as_str().unwrap_or(""))
    };
    serde_json::from_str(&names.iter().fold(template.to_string(), put)).unwrap()
}

fn evaluate(expr: &Value, state: &State, reads: &mut Vec<String>) -> Value {
    let Some(node) = expr["type"].as_str() else { return expr.clone() };
    if let Some(pointer) = expr["pointer"].as_str() {
        reads.push(pointer.to_owned());
        return state[pointer].clone();
    }
    let [a, b] = ["a", "b"].map(|input| evaluate(&expr[input], state, reads).as_i64().unwrap());
    match node {
        "math/eq" => json!(a == b),
        "math/neq" => json!(a != b),
        "math/le" => json!(a <= b),
        "math/add" => json!(a + b),
        _ => json!(a % b),
    }
}

/// A step that has run, with what a schedule needs to know of it.
#[derive(Clone)]
pub struct Step {
    pub call: Value,
    pub action: Value,
    pub cost: i64,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    pub context: Vec<Context>,
}

/// What a task is inside, outermost first. Each has a number of its own.
#[derive(Clone, PartialEq)]
pub enum Context {
    /// `after` has every branch that must end before this one starts, directly or not.
    Branch { parallel: usize, branch: usize, after: Vec<usize>, interleave: bool },
    Method {
        number: usize,
        steps_before: usize,
        holds: Value,
        call: String,
        reads: Vec<String>,
        max_span: Value,
    },
}

pub fn run(document: &Value, call: &Value, state: &State) -> Option<(State, Step)> {
    let action =
        fill(&document["actions"][call[0].as_str().unwrap()], &vec![("k".to_owned(), call[1].clone())]);
    let (mut state, mut reads, mut writes) = (state.clone(), Vec::new(), Vec::new());
    let cost = evaluate(&action["cost"], &state, &mut reads).as_i64().unwrap_or(1);
    for step in list(&action["body"]) {
        match step["pointer/set"].as_str() {
            Some(pointer) => {
                state.insert(pointer.to_owned(), evaluate(&step["value"], &state, &mut reads));
                writes.push(pointer.to_owned());
            }
            None if evaluate(&step["eval"], &state, &mut reads) == false => return None,
            None => {}
        }
    }
    Some((state, Step { call: call.clone(), action, cost, reads, writes, context: Vec::new() }))
}

pub fn run_all(document: &Value, calls: &[Value]) -> Option<State> {
    calls.iter().try_fold(initial(document), |state, call| Some(run(document, call, &state)?.0))
}

pub struct Planner<'a> {
    document: &'a Value,
    /// Cut a situation that has been seen anywhere, and not only on the way here.
    pub remembers: bool,
    /// Try every order of the branches, and not only the written one.
    pub reorders: bool,
    seen: HashSet<String>,
    allowance: usize,
    has_cut: bool,
    work: usize,
    /// Says of each plan in turn whether to stop.
    accept: &'a mut dyn FnMut(&[Step]) -> bool,
}

const MOST_WORK: usize = 3000;

type Item = (Value, Vec<Context>);
type Agenda = Vec<Item>;

/// The two branches of one `parallel` that two tasks are in.
pub fn siblings<'c>(a: &'c [Context], b: &'c [Context]) -> Option<(&'c Context, &'c Context)> {
    let parted = a.iter().zip(b).find(|(a, b)| a != b);
    parted.filter(|pair| matches!(pair, (Context::Branch { parallel: a, .. }, Context::Branch { parallel: b, .. }) if a == b))
}

pub fn comes_after(later: &Context, earlier: &Context) -> bool {
    matches!((later, earlier), (Context::Branch { after, .. }, Context::Branch { branch, .. }) if after.contains(branch))
}

fn is_ready(agenda: &[Item], at: usize, begun: &[Context]) -> bool {
    agenda.iter().enumerate().all(|(other, (_, context))| match siblings(&agenda[at].1, context) {
        Some((own, theirs)) => {
            let is_running =
                begun.contains(theirs) && matches!(theirs, Context::Branch { interleave: false, .. });
            !comes_after(own, theirs) && !is_running
        }
        None => other >= at,
    })
}

/// The places among `names` of all that `name` comes after.
fn awaited(name: &str, names: &[String], after: &Value) -> Vec<usize> {
    let direct = list(&after[name]).iter().map(|earlier| earlier.as_str().unwrap());
    direct
        .flat_map(|earlier| {
            names.iter().position(|name| name == earlier).into_iter().chain(awaited(earlier, names, after))
        })
        .collect()
}

impl<'a> Planner<'a> {
    pub fn new(document: &'a Value, accept: &'a mut dyn FnMut(&[Step]) -> bool) -> Self {
        Self {
            document,
            remembers: false,
            reorders: false,
            seen: HashSet::new(),
            allowance: 0,
            has_cut: false,
            work: 0,
            accept,
        }
    }

    /// Whether a plan was accepted; none if the problem is too large for this planner.
    pub fn solve(mut self) -> Option<bool> {
        let agenda: Agenda =
            list(&self.document["tasks"]).iter().map(|task| (task.clone(), Vec::new())).collect();
        while self.allowance < 3 {
            let is_accepted = self.seek(&initial(self.document), &agenda, &[], 0..agenda.len(), &[]);
            if self.work > MOST_WORK {
                return None;
            } else if is_accepted || !std::mem::take(&mut self.has_cut) {
                return Some(is_accepted);
            }
            self.seen.clear();
            self.allowance += 1;
        }
        None
    }

    /// Takes up one of the tasks at `choices`. `begun` has what each task that was taken up before was inside.
    fn seek(
        &mut self,
        state: &State,
        agenda: &[Item],
        steps: &[Step],
        choices: Range<usize>,
        begun: &[Context],
    ) -> bool {
        self.work += 1 + agenda.len() / 8 + steps.len() / 8;
        if agenda.is_empty() {
            return (self.accept)(steps);
        }
        let ready = choices.filter(|at| is_ready(agenda, *at, begun)).take(if self.reorders {
            usize::MAX
        } else {
            1
        });
        self.work > MOST_WORK
            || ready
                .into_iter()
                .any(|at| self.take_up(state, agenda, at, steps, &[begun, &agenda[at].1].concat()))
    }

    fn take_up(
        &mut self,
        state: &State,
        agenda: &[Item],
        at: usize,
        steps: &[Step],
        begun: &[Context],
    ) -> bool {
        let ((task, context), with) =
            (&agenda[at], |parts: &[Item]| [&agenda[..at], parts, &agenda[at + 1..]].concat());
        if task[0].as_str().is_some_and(|name| name.starts_with('a')) {
            let Some((state, step)) = run(self.document, task, state) else { return false };
            let steps = [steps, &[Step { context: context.clone(), ..step }]].concat();
            return self.seek(&state, &with(&[]), &steps, 0..agenda.len() - 1, begun);
        }
        let situation =
            json!([state, at, agenda.iter().map(|(task, _)| task).collect::<Vec<_>>()]).to_string();
        if task.get("for_each").or(task.get("parallel")).is_none() && !self.seen.insert(situation.clone()) {
            return false;
        }
        // Nothing comes between the guards of a task and its first part.
        let next = |parts: &[Item]| if parts.is_empty() { 0..agenda.len() - 1 } else { at..at + parts.len() };
        let ways = self.ways(task, context, state, steps.len());
        let is_accepted =
            ways.into_iter().any(|parts| self.seek(state, &with(&parts), steps, next(&parts), begun));
        if !self.remembers {
            self.seen.remove(&situation);
        }
        is_accepted
    }

    /// Each list of tasks that may stand for `task`, in order of preference.
    fn ways(&mut self, task: &Value, context: &[Context], state: &State, steps_before: usize) -> Vec<Agenda> {
        let within = |tasks: &[Value], inner: Option<Context>| -> Agenda {
            tasks.iter().map(|task| (task.clone(), [context, inner.as_slice()].concat())).collect()
        };
        let branch = |branch: usize, names: &[String], after: &Value| {
            let (after, interleave) = (
                names.get(branch).map_or(Vec::new(), |name| awaited(name, names, after)),
                task["interleave"] == true,
            );
            Context::Branch { parallel: self.work, branch, after, interleave }
        };
        let passes = |checks: &Value, reads: &mut Vec<String>| {
            list(checks).iter().all(|check| evaluate(&check["eval"], state, reads) == true)
        };
        if task.get("for_each").is_some() {
            let (keys, needs) = (keys_of(self.document, "pair"), init_of(self.document, "needs"));
            let after = if task.get("after").is_some() { needs } else { &Value::Null };
            let rounds: Vec<_> =
                keys.iter().map(|key| fill(task, &vec![("i".to_owned(), json!(key))])).collect();
            let rounds =
                rounds.iter().enumerate().filter(|(_, round)| passes(&round["check"], &mut Vec::new()));
            return vec![
                rounds
                    .flat_map(|(at, round)| {
                        within(
                            list(&round["subtasks"]),
                            (task["parallel"] == true).then(|| branch(at, &keys, after)),
                        )
                    })
                    .collect(),
            ];
        } else if let Some(branches) = task.get("parallel") {
            let (names, named): (Vec<_>, Vec<_>) = branches
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, task)| (name.clone(), task.clone()))
                .unzip();
            let (branches, after) = (branches.as_array().unwrap_or(&named), &task["after"]);
            return vec![
                branches
                    .chunks(1)
                    .enumerate()
                    .flat_map(|(at, task)| within(task, Some(branch(at, &names, after))))
                    .collect(),
            ];
        } else if task.is_object() {
            let listed = list(&task["goal"])
                .iter()
                .map(|binding| (binding["pointer"].as_str().unwrap().to_owned(), &binding["eq"]));
            let keyed = task["multigoal"]["x"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, wanted)| (format!("/x/{key}"), wanted));
            let unmet: Vec<_> =
                listed.chain(keyed).filter(|(pointer, wanted)| state[pointer] != **wanted).collect();
            let next = unmet.iter().take(if task.get("goal").is_some() { 1 } else { usize::MAX });
            let ways = next.filter_map(|(pointer, wanted)| {
                Some(within(&[json!(["x", pointer.strip_prefix("/x/")?, wanted]), task.clone()], None))
            });
            return ways.chain(unmet.is_empty().then(Vec::new)).collect();
        }
        let call = json!([task, state]).to_string();
        if context
            .iter()
            .filter(|outer| matches!(outer, Context::Method { call: outer, .. } if *outer == call))
            .count()
            > self.allowance
        {
            self.has_cut = true;
            return Vec::new();
        }
        let method = fill(
            &self.document["methods"][task[0].as_str().unwrap()],
            &vec![("k".to_owned(), task[1].clone())],
        );
        let (mut ways, mut ruled_out) = (Vec::new(), Vec::new());
        for alternative in candidates(&method, task) {
            let mut reads = Vec::new();
            if passes(&alternative["check"], &mut reads) {
                let (reads, max_span) =
                    ([reads, ruled_out.clone()].concat(), alternative["max_span"].clone());
                ways.push(within(
                    list(&alternative["subtasks"]),
                    Some(Context::Method {
                        number: self.work,
                        steps_before,
                        holds: alternative["holds"].clone(),
                        call: call.clone(),
                        reads,
                        max_span,
                    }),
                ));
            } else if list(&alternative["bind"]).is_empty() {
                ruled_out.extend(reads);
            }
        }
        ways.truncate(if method.get("scan").is_some() { 1 } else { usize::MAX });
        ways
    }
}

/// A method's alternatives, with each choice of its names written out.
fn candidates(method: &Value, call: &Value) -> Vec<Value> {
    let choose = |ways: Vec<Value>, name: &Value, keys: &[&str]| -> Vec<Value> {
        ways.iter()
            .flat_map(|way| {
                keys.iter().map(|key| fill(way, &vec![(name.as_str().unwrap().to_owned(), json!(key))]))
            })
            .collect()
    };
    if let Some(scan) = method.get("scan") {
        let mut branch = scan["branches"][0].clone();
        branch["subtasks"].as_array_mut().unwrap().push(call.clone());
        return [choose(vec![branch], &json!("_key"), &crate::domains::KEYS), vec![json!({})]].concat();
    }
    let written_out = |way: &Value| {
        list(&way["bind"])
            .iter()
            .fold(vec![way.clone()], |ways, bind| choose(ways, &bind["name"], &["b", "a"]))
    };
    list(&method["alternatives"]).iter().flat_map(written_out).collect()
}

pub fn calls(steps: &[Step]) -> Vec<Value> {
    steps.iter().map(|step| step.call.clone()).collect()
}

/// Whether the orders of the branches are too many to try.
pub fn is_large(document: &Value) -> bool {
    Planner { reorders: true, ..Planner::new(document, &mut |steps| steps.len() > 8) }.solve() != Some(false)
}

/// The first plan that `wanted` accepts; the outer none if the problem is too large.
pub fn first(
    document: &Value,
    remembers: bool,
    wanted: impl Fn(&[Step]) -> bool,
) -> Option<Option<Vec<Value>>> {
    let mut found = None;
    let mut accept = |steps: &[Step]| {
        found = wanted(steps).then(|| calls(steps));
        found.is_some()
    };
    Planner { remembers, ..Planner::new(document, &mut accept) }.solve()?;
    Some(found)
}
