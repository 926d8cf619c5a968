//! Reads of what nothing sets, which show only once the whole document is read.

use hashbrown::{HashMap, HashSet};

use super::reader::Reader;
use crate::diagnostics::{Finding, Place, did_you_mean};
use crate::model::{Action, Key, Operation, Pointer};
use crate::state::{Cell, Kind, State, Symbol};

impl Reader<'_, '_> {
    pub(super) fn check_variables(&mut self) {
        let mut mentions = std::mem::take(&mut self.mentions).into_iter().peekable();
        for index in 0..self.names.variables.len() {
            let (variable, mention) =
                (&self.names.variables[index], mentions.next_if(|mention| mention.variable == index));
            let (name, place) = (variable.name, variable.place);
            match mention {
                _ if variable.declared || variable.written => {}
                Some(mention) if self.is_listening() && self.pace(index.min(1000)) => {
                    let known = self
                        .names
                        .variables
                        .iter()
                        .filter(|known| known.declared || known.written)
                        .take(1000);
                    self.report(mention.unknown(known.map(|known| self.state.text(known.name))));
                }
                _ => self.unknown_variable(name, place),
            }
        }
    }

    /// Reports reads of literal keys that nothing sets. Where the document gives the variable no keys
    /// at all, a call may yet supply them, so those reads are handed back instead.
    pub(super) fn check_reads(&mut self, actions: &[Action]) -> Vec<(Cell, Finding)> {
        let (mut awaited, reads) = (Vec::new(), std::mem::take(&mut self.doubtful_reads));
        if reads.is_empty() {
            return awaited;
        }
        let sets = || {
            actions
                .iter()
                .flat_map(Action::effects)
                .filter(|effect| matches!(effect.operation, Operation::Set(_)))
        };
        let written: HashSet<_> = sets().map(|effect| effect.pointer.start).collect();
        let above_written: HashSet<_> = written.iter().flat_map(|cell| self.state.lineage(*cell)).collect();
        let names_late_key = |read: &Pointer| read.keys.iter().any(|key| matches!(key, Key::Name(_)));
        let (mut late_keys, mut is_asked) = (None, vec![false; self.names.variables.len()]);
        for read in reads.iter().filter(|read| names_late_key(read)) {
            is_asked
                .get_mut(self.state.origin(read.start).variable as usize)
                .into_iter()
                .for_each(|is| *is = true);
        }
        for read in reads {
            let Some(variable) =
                self.names.variables.get(self.state.origin(read.start).variable as usize).cloned()
            else {
                continue;
            };
            if variable.has_default || !(variable.declared || variable.written) || !self.pace(4) {
                continue;
            }
            let may_hold = |cell: Cell| written.contains(&cell) || self.state.raw(cell).kind == Kind::List;
            let is_set = read.start == variable.cell
                || !self.state.raw(read.start).is_absent()
                || above_written.contains(&read.start);
            let has_keys = self.state.first_child(variable.cell).is_some();
            if !is_set && !self.state.lineage(read.start).any(may_hold) {
                let origin = self.state.origin(read.start);
                let siblings = self.state.children(origin.parent).map(|cell| self.state.origin(cell).key);
                let finding =
                    unset_key(&self.state, read.place, &self.state.pointer(read.start), origin.key, siblings);
                if has_keys { self.report(finding) } else { awaited.push((read.start, finding)) }
            } else if has_keys && names_late_key(&read) {
                let late_keys = late_keys
                    .get_or_insert_with(|| self.late_keys(&is_asked, sets().map(|effect| &effect.pointer)));
                self.check_late_keys(&read, late_keys);
            }
        }
        awaited
    }

    /// For each variable that `is_asked` and each depth, the keys that may be set there; none where any may be.
    fn late_keys<'p>(&self, is_asked: &[bool], writes: impl Iterator<Item = &'p Pointer>) -> LateKeys {
        let mut known = LateKeys::default();
        let mut note = |variable: u32, depth: usize, key: Option<Symbol>, is_leaf: bool| {
            if is_asked.get(variable as usize) != Some(&true) {
                return;
            }
            known.keys.entry((variable, depth)).or_default().insert(key);
            let open_below = known.open_below.entry(variable).or_insert(usize::MAX);
            *open_below = if is_leaf { depth.min(*open_below) } else { *open_below };
        };
        for cell in
            (1..self.state.cell_count() as u32).map(Cell).filter(|cell| !self.state.raw(*cell).is_absent())
        {
            let origin = self.state.origin(cell);
            note(
                origin.variable,
                origin.depth as usize,
                Some(origin.key),
                self.state.raw(cell).kind == Kind::List,
            );
        }
        for write in writes {
            let names =
                write.keys.iter().map(|key| if let Key::Name(name) = key { Some(*name) } else { None });
            let path: Vec<_> = self.state.path(write.start).into_iter().map(Some).chain(names).collect();
            for (at, key) in path.iter().enumerate() {
                note(self.state.origin(write.start).variable, at + 1, *key, at + 1 == path.len());
            }
        }
        known
    }

    /// Judges the literal keys that come after a template, as in `/robot/{r}/battery`.
    fn check_late_keys(&mut self, read: &Pointer, known: &LateKeys) {
        let origin = self.state.origin(read.start);
        for (key, depth) in read.keys.iter().zip(origin.depth as usize + 1..) {
            let (Key::Name(key), Some(keys)) = (key, known.keys.get(&(origin.variable, depth))) else {
                continue;
            };
            let is_open = known.open_below.get(&origin.variable).is_some_and(|open| *open < depth);
            if !is_open && !keys.contains(&None) && !keys.contains(&Some(*key)) {
                let at = self.state.pointer(read.start) + &crate::json::pointer(["…", self.state.text(*key)]);
                self.report(unset_key(&self.state, read.place, &at, *key, keys.iter().flatten().copied()));
            }
        }
    }
}

pub(super) fn unset_key(
    state: &State,
    place: Place,
    at: &str,
    key: Symbol,
    known: impl Iterator<Item = Symbol>,
) -> Finding {
    let help = did_you_mean(state.text(key), known.take(200).map(|key| state.text(key)));
    let help = help.unwrap_or("set it in the variable's `init`, or give the variable a `default`".to_owned());
    Finding::error(place, format!("`{at}` is read, but neither the state nor any action sets it")).help(help)
}

#[derive(Default)]
struct LateKeys {
    keys: HashMap<(u32, usize), HashSet<Option<Symbol>>>,
    /// Below this depth a variable may hold anything, since a whole value is put there.
    open_below: HashMap<u32, usize>,
}
