//! What every part of the reader shares: the names in scope, and the faults found so far.
//! A faulty part is reported and replaced by a harmless one, so that one reading finds all faults.

use std::borrow::Cow;

use hashbrown::HashSet;

use super::text::Mention;
use super::types::Comparison;
use crate::diagnostics::{Finding, MOST_FINDINGS, Place, Severity, did_you_mean};
use crate::error::{Cause, Error, Result};
use crate::json::Json;
use crate::model::{Names, Pointer, Slot, Traits};
use crate::state::{Cell, State, Symbol, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Plan,
    /// As `Plan`, with warnings.
    Lint,
    /// One document by itself: names defined elsewhere, capabilities and durations are not judged.
    Alone,
    /// The tasks or the state of one call, against a finished domain.
    Request,
}

/// Frames are searched in order and copied whole, so they are kept small.
const MOST_NAMES: Slot = 1024;

pub(super) struct Reader<'j, 'd> {
    pub(super) state: State<'d>,
    pub(super) names: Cow<'d, Names>,
    pub(super) traits: Traits,
    pub(super) mode: Mode,
    /// The prefix of the imported document at hand, such as `nav.`.
    pub(super) prefix: &'j str,
    pub(super) scope: Vec<(&'j str, Slot)>,
    pub(super) next_slot: Slot,
    /// Every slot named since the frame began.
    pub(super) used_slots: Vec<Slot>,
    /// The action or method at hand, and how many random nodes it has had.
    pub(super) owner: (&'j str, u64),
    /// Reads whose literal keys the initial state may lack.
    pub(super) doubtful_reads: Vec<Pointer>,
    /// Each relation that an expression names, and whether its absence could grant.
    pub(super) relation_uses: Vec<(Symbol, bool, Place)>,
    pub(super) called: HashSet<Symbol>,
    /// The entries of every `resources` and `holds`.
    pub(super) demanded: Vec<Json<'j>>,
    /// Comparisons with typed variables, and the names in scope that are bound to such a variable.
    pub(super) comparisons: Vec<Comparison>,
    pub(super) typed_slots: Vec<(Slot, Cell)>,
    pub(super) achieves: bool,
    pub(super) mentions: Vec<Mention<'j>>,
    /// How many nodes of JSON the expression texts so far are worth.
    pub(super) text_nodes: usize,
    pub(super) findings: Vec<Finding>,
    errors: usize,
    halt: Option<Error>,
}

impl<'j, 'd> Reader<'j, 'd> {
    pub(super) fn new(state: State<'d>, names: Cow<'d, Names>, mode: Mode) -> Self {
        Self {
            state,
            names,
            mode,
            traits: Traits::default(),
            prefix: "",
            scope: Vec::new(),
            next_slot: 0,
            used_slots: Vec::new(),
            owner: ("", 0),
            doubtful_reads: Vec::new(),
            relation_uses: Vec::new(),
            called: HashSet::new(),
            demanded: Vec::new(),
            comparisons: Vec::new(),
            typed_slots: Vec::new(),
            achieves: false,
            mentions: Vec::new(),
            text_nodes: 0,
            findings: Vec::new(),
            errors: 0,
            halt: None,
        }
    }

    /// Counts the work of reading `json`'s first `nodes` nodes, and says whether to go on.
    #[inline]
    pub(super) fn pace(&mut self, nodes: usize) -> bool {
        let spent = self.state.spend(3 * nodes);
        self.attempt(spent, Place::NOWHERE);
        self.halt.is_none() && self.errors < MOST_FINDINGS
    }

    /// Takes a limit as the end of the reading, and any other error as a fault at `place`.
    #[inline]
    pub(super) fn attempt<T>(&mut self, result: Result<T>, place: Place) -> Option<T> {
        result.map_err(|error| self.fail(error, place)).ok()
    }

    #[cold]
    fn fail(&mut self, error: Error, place: Place) {
        match error.placed(place).into_cause() {
            Cause::Evaluation(finding) => self.report(finding),
            cause => self.halt = self.halt.take().or(Some(cause.into())),
        }
    }

    pub(super) fn halted(&mut self) -> Result<()> {
        self.halt.take().map_or(Ok(()), Err)
    }

    pub(super) fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether a fault is worth describing. Finding a near name takes longer than a slice may.
    #[cold]
    pub(super) fn is_listening(&mut self) -> bool {
        self.halt = self.halt.take().or(self.state.meter.leave_slice().err());
        self.halt.is_none() && self.errors < MOST_FINDINGS
    }

    #[cold]
    pub(super) fn report(&mut self, finding: Finding) {
        let is_error = finding.severity == Severity::Error;
        if self.is_listening() && (is_error || self.findings.len() < MOST_FINDINGS) {
            self.errors += usize::from(is_error);
            self.findings.push(finding);
        }
    }

    #[cold]
    pub(super) fn error(&mut self, place: Place, message: impl Into<String>) {
        self.report(Finding::error(place, message));
    }

    /// Only `check` gives warnings.
    #[cold]
    pub(super) fn warn(&mut self, place: Place, message: String, help: impl Into<Option<String>>) {
        if self.mode == Mode::Lint {
            self.report(Finding::warning(place, message).help(help));
        }
    }

    /// Reports a name that is not among `known`, with the nearest that is.
    #[cold]
    pub(super) fn unknown<'k>(
        &mut self,
        place: Place,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'k str> + Clone,
    ) {
        if self.is_listening() {
            let listed = || {
                let known: Vec<_> = known.clone().into_iter().take(11).collect();
                (1..=10).contains(&known.len()).then(|| format!("expected one of: {}", known.join(", ")))
            };
            let help = did_you_mean(name, known.clone()).or_else(listed);
            self.report(Finding::error(place, format!("unknown {what} `{name}`")).help(help));
        }
    }

    /// As `unknown`, where the known names are symbols.
    #[cold]
    pub(super) fn unknown_symbol(
        &mut self,
        place: Place,
        what: &str,
        name: &str,
        known: impl Fn(&Names) -> Vec<Symbol>,
    ) {
        if self.is_listening() {
            // Past the first few faults, the search for near names would cost more than it helps.
            let mut known = if self.errors < 20 { known(&self.names) } else { Vec::new() };
            known.sort_unstable();
            let known: Vec<_> =
                known.into_iter().take(10_000).map(|name| self.state.text(name).to_owned()).collect();
            self.pace(known.len());
            self.unknown(place, what, name, known.iter().map(String::as_str));
        }
    }

    /// The symbol of a key or an argument. In a PDDL problem it must name an object, in any letter case.
    #[inline]
    pub(super) fn object_name(&mut self, name: &str, place: Place) -> Symbol {
        let symbol = self.state.intern(name);
        if self.names.objects.is_empty() || self.names.objects.binary_search(&symbol).is_ok() {
            return symbol;
        }
        self.pace(self.names.objects.len());
        let found = self
            .names
            .objects
            .iter()
            .copied()
            .find(|object| self.state.text(*object).eq_ignore_ascii_case(name));
        found.unwrap_or_else(|| {
            self.unknown_symbol(place, "object", name, |names| names.objects.clone());
            symbol
        })
    }

    /// An argument that is taken as it stands.
    #[inline]
    pub(super) fn argument(&mut self, json: Json) -> Value {
        match json.text() {
            Some(name) => self.object_name(name, json.place).into(),
            None => self.import(json),
        }
    }

    /// The symbol of an action's or a method's name, under the prefix of the document at hand.
    #[inline]
    pub(super) fn qualified(&mut self, name: &str) -> Symbol {
        if self.prefix.is_empty() {
            self.state.intern(name)
        } else {
            self.state.intern(&format!("{}{name}", self.prefix))
        }
    }

    /// Begins the frame of an action or a method, and gives the number of its parameters.
    pub(super) fn open_frame(&mut self, owner: &'j str, params: Option<Json<'j>>) -> u32 {
        self.scope.clear();
        self.used_slots.clear();
        (self.next_slot, self.owner) = (0, (owner, 0));
        for param in self.list(params, "params") {
            let name = self.text(param, "a parameter").unwrap_or_default();
            if !self.pace(1 + self.scope.len() / 8) {
                break;
            }
            if self.scope.iter().any(|(known, _)| *known == name) {
                self.error(param.place, format!("duplicate parameter `{name}`"));
            }
            self.declare(name, 1, param.place);
        }
        self.next_slot
    }

    pub(super) fn declare(&mut self, name: &'j str, slots: Slot, place: Place) -> Slot {
        if self.next_slot >= MOST_NAMES {
            self.error(
                place,
                format!("more than {MOST_NAMES} parameters and bound names are in use at once"),
            );
            return 0;
        }
        self.typed_slots.retain(|(slot, _)| *slot < self.next_slot);
        self.scope.push((name, self.next_slot));
        self.next_slot += slots;
        self.traits.slots = self.traits.slots.max(self.next_slot);
        self.next_slot - slots
    }

    /// The slots in scope that have been named since that entry of `used_slots`.
    pub(super) fn captures(&self, first_use: usize) -> Vec<Slot> {
        let mut captures: Vec<_> =
            self.used_slots[first_use..].iter().copied().filter(|slot| *slot < self.next_slot).collect();
        captures.sort_unstable();
        captures.dedup();
        captures
    }

    /// Units of work in one use of `json`, which has just been read. `text_nodes` is what that count was before.
    #[inline]
    pub(super) fn weight(&self, json: Json, text_nodes: usize) -> u32 {
        2 + (json.size() + self.text_nodes - text_nodes) as u32 / 8
    }

    /// Reads with names that go out of scope afterwards.
    #[inline]
    pub(super) fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let (names, next_slot) = (self.scope.len(), self.next_slot);
        let read = read(self);
        self.scope.truncate(names);
        self.next_slot = next_slot;
        read
    }
}
