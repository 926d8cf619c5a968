//! Terms as JSON would be: atoms as strings, tuples as lists, keyword lists as objects, and a map's keys in sorted order.

use rustler::types::tuple::get_tuple;
use rustler::{Atom, MapIterator, Term, TermType};
use std::borrow::Cow;
use taskweft::json::{self, Node, Tape};
use taskweft::{Cause, Error, Meter, Result, Suspension, printable};

use crate::decode::{Args, bytes, kind};

rustler::atoms! { true_ = "true", false_ = "false", float, struct_ = "__struct__", taskweft_json, taskweft_string_keys }

impl<'a> Args<'a> {
    pub fn tape(&mut self, what: &str, meter: &Meter) -> Result<Tape<'a>> {
        read(self.term()?, what, meter)
    }

    pub fn optional_tape(&mut self, what: &str, meter: &Meter) -> Result<Option<Tape<'a>>> {
        Some(self.term()?)
            .filter(|term| crate::nil() != *term)
            .map(|term| read(term, what, meter))
            .transpose()
    }
}

pub fn read<'a>(term: Term<'a>, what: &str, meter: &Meter) -> Result<Tape<'a>> {
    let mut builder = Builder { tape: Tape::default(), meter, bytes: 0, path: Vec::new() };
    let Err(error) = builder.add(term, 0) else { return Ok(builder.tape) };
    let Cause::Argument(why) = error.cause() else { return Err(error) };
    let path = json::pointer(builder.path.iter().rev().take(16));
    Err(Error::argument(printable(&format!("{what}{path}: {why}"))))
}

struct Builder<'a, 'm> {
    tape: Tape<'a>,
    meter: &'m Meter,
    /// About the size of the same input as text. Terms can share parts, and each use counts.
    bytes: usize,
    /// The way to a fault, innermost first.
    path: Vec<String>,
}

impl<'a> Builder<'a, '_> {
    fn add(&mut self, term: Term<'a>, depth: usize) -> Result<()> {
        self.count(2, 3)?;
        match term.get_type() {
            TermType::Tuple if let Some(node) = special_float(term) => {
                self.tape.push(node);
                Ok(())
            }
            TermType::Tuple if let Some(text) = json_text(term) => {
                self.count(text.len(), 0)?;
                Tape::parse_argument("the text", text, self.meter).map(|value| self.tape.append(value))
            }
            TermType::List | TermType::Map | TermType::Tuple if depth >= self.meter.limits().depth => {
                Err(Error::argument(self.meter.too_deep()))
            }
            TermType::Tuple if let Some(inner) = tagged(term, taskweft_string_keys()) => {
                let start = self.tape.root().size();
                self.add(inner, depth + 1).map(|()| self.tape.spell_keys(start))
            }
            TermType::List if let Some(entries) = self.keywords(term)? => self.object(entries, depth + 1),
            TermType::List => self.list(term, depth + 1),
            TermType::Map => {
                let entries = self.sorted_entries(term)?;
                self.object(entries, depth + 1)
            }
            TermType::Tuple => self.tuple(term, depth + 1),
            kind => self.scalar(term, kind).map(|node| self.tape.push(node)),
        }
    }

    fn count(&mut self, bytes: usize, units: usize) -> Result<()> {
        self.bytes += bytes;
        self.meter.check_size(self.bytes)?;
        self.meter.spend(units)
    }

    #[inline(never)]
    fn scalar(&mut self, term: Term<'a>, of_type: TermType) -> Result<Node<'a>> {
        let refused = || {
            Error::argument(format!(
                "{} has no place in a document or a state; leave it out, or give a name for it",
                kind(term)
            ))
        };
        Ok(match of_type {
            TermType::Binary => {
                let bytes = bytes(term, "a bitstring")?;
                self.count(bytes.len(), bytes.len() / 16)?;
                Node::Text(
                    str::from_utf8(bytes).map_err(|_| Error::argument("the string is not UTF-8"))?.into(),
                )
            }
            TermType::Integer => Node::Int(term.decode().map_err(|_| {
                Error::argument("the integer has more than 64 bits; give it as a string or a float")
            })?),
            TermType::Float => Node::Float(term.decode().map_err(|_| refused())?),
            TermType::Atom if true_() == term || false_() == term => Node::Bool(true_() == term),
            TermType::Atom if crate::nil() == term => Node::Null,
            TermType::Atom => Node::Text(atom_text(term).ok_or_else(refused)?.into()),
            _ => return Err(refused()),
        })
    }

    fn list(&mut self, mut rest: Term<'a>, depth: usize) -> Result<()> {
        let (start, mut len) = (self.tape.open(), 0);
        while let Ok((item, tail)) = rest.list_get_cell() {
            self.add(item, depth).inspect_err(|_| self.path.push(len.to_string()))?;
            (rest, len) = (tail, len + 1);
        }
        self.tape.close_list(start, len);
        if rest.is_empty_list() { Ok(()) } else { Err(Error::argument("the list is improper")) }
    }

    #[inline(never)]
    fn tuple(&mut self, tuple: Term<'a>, depth: usize) -> Result<()> {
        let (items, start) = (get_tuple(tuple).unwrap_or_default(), self.tape.open());
        for (index, item) in items.iter().enumerate() {
            self.add(*item, depth).inspect_err(|_| self.path.push(index.to_string()))?;
        }
        self.tape.close_list(start, items.len());
        Ok(())
    }

    /// The entries of a keyword list, in its own order; none for any other list.
    #[inline(never)]
    fn keywords(&mut self, mut rest: Term<'a>) -> Result<Option<Entries<'a>>> {
        let mut entries = Vec::new();
        while let Ok((item, tail)) = rest.list_get_cell() {
            let is_pair = item.is_tuple() && special_float(item).is_none() && json_text(item).is_none();
            let Some((key, value)) = is_pair.then(|| item.decode::<(Term, Term)>().ok()).flatten() else {
                return Ok(None);
            };
            let Some(key) = atom_text(key) else { return Ok(None) };
            self.count(key.len(), 12)?;
            entries.push((TEXT, key.into(), value));
            rest = tail;
        }
        (rest.is_empty_list() && !entries.is_empty()).then(|| distinct(entries)).transpose()
    }

    fn object(&mut self, entries: Entries<'a>, depth: usize) -> Result<()> {
        let (len, start) = (entries.len(), self.tape.open());
        for (rank, key, value) in entries {
            self.tape.push(if rank == TEXT {
                Node::Text(key.clone())
            } else {
                Node::IntegerKey(key.as_ref().into())
            });
            self.tape.end_key();
            self.add(value, depth).inspect_err(|_| self.path.push(key.into_owned()))?;
        }
        self.tape.close_object(start, len);
        Ok(())
    }

    /// Integer keys come first, by value, as in Erlang's own order.
    #[inline(never)]
    fn sorted_entries(&mut self, map: Term<'a>) -> Result<Entries<'a>> {
        let len = map.map_size().unwrap_or(0);
        self.count(2 * len, 12 * len)?;
        let (mut entries, mut is_all_text) = (Vec::with_capacity(len), true);
        for (key, value) in MapIterator::new(map).into_iter().flatten() {
            let kind = key.get_type();
            is_all_text &= kind == TermType::Binary;
            entries.push(match self.scalar(key, kind) {
                _ if struct_() == key => return Err(Suspension::NeedsPlainData.into()),
                Ok(Node::Text(text)) => (TEXT, text, value),
                Ok(Node::Int(int)) => (int.into(), int.to_string().into(), value),
                Ok(Node::Bool(_) | Node::Null) => (TEXT, atom_text(key).unwrap_or_default().into(), value),
                Err(error) if kind == TermType::Binary => return Err(error),
                _ => return Err(Error::argument("a key must be a string, an atom or an integer")),
            });
        }
        entries.sort_unstable_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        if is_all_text { Ok(entries) } else { distinct(entries) }
    }
}

/// Each key's rank in the order, the key, and its value.
type Entries<'a> = Vec<(i128, Cow<'a, str>, Term<'a>)>;

/// The rank of every key that is no integer.
const TEXT: i128 = i128::MAX;

fn distinct(entries: Entries) -> Result<Entries> {
    let mut seen = std::collections::HashSet::new();
    match entries.iter().find(|(_, key, _)| !seen.insert(key)) {
        Some((_, key, _)) => Err(Error::argument(format!("duplicate key `{key}`"))),
        None => Ok(entries),
    }
}

/// The VM has no infinity or NaN, so `encode` gives those a form of their own.
#[inline(never)]
fn special_float(term: Term) -> Option<Node<'static>> {
    atom_text(tagged(term, float())?)?.replace("neg_", "-").parse().ok().map(Node::Float)
}

/// A part of a dump stays text until it is used.
#[inline(never)]
fn json_text(term: Term<'_>) -> Option<&[u8]> {
    Some(tagged(term, taskweft_json())?.decode::<rustler::Binary>().ok()?.as_slice())
}

fn tagged(pair: Term<'_>, tag: Atom) -> Option<Term<'_>> {
    pair.decode::<(Atom, Term)>().ok().filter(|(own, _)| *own == tag).map(|(_, inner)| inner)
}

/// Before NIF version 2.17, only the external term format gives an atom that is not Latin-1.
fn atom_text(atom: Term) -> Option<String> {
    const ATOM_UTF8: u8 = 118;
    const SMALL_ATOM_UTF8: u8 = 119;
    atom.atom_to_string().ok().or_else(|| match atom.is_atom().then(|| atom.to_binary())?.as_slice() {
        [_, ATOM_UTF8, _, _, text @ ..] | [_, SMALL_ATOM_UTF8, _, text @ ..] => {
            String::from_utf8(text.to_vec()).ok()
        }
        _ => None,
    })
}
