//! Terms as JSON would be: atoms as strings, and a map's keys in sorted order.

use rustler::{Atom, MapIterator, Term, TermType};
use std::borrow::Cow;
use taskweft::json::{self, Node, Tape};
use taskweft::{Cause, Error, Meter, Result, printable};

use crate::decode::{Args, bytes, integer, kind};

rustler::atoms! { true_ = "true", false_ = "false", float, struct_ = "__struct__", taskweft_json }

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
            TermType::List | TermType::Map if depth >= self.meter.limits().depth => {
                Err(Error::argument(self.meter.too_deep()))
            }
            TermType::List => self.list(term, depth + 1),
            TermType::Map => self.map(term, depth + 1),
            // A part of a dump stays text until it is used.
            TermType::Tuple => match term.decode::<(Atom, rustler::Binary)>() {
                Ok((tag, text)) if tag == taskweft_json() => {
                    self.count(text.len(), 0)?;
                    Tape::parse_argument("the text", text.as_slice(), self.meter)
                        .map(|value| self.tape.append(value))
                }
                _ => self.scalar(term, TermType::Tuple).map(|node| self.tape.push(node)),
            },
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
        let refused = || Error::argument(format!("{} has no place in a document or a state", kind(term)));
        Ok(match of_type {
            TermType::Binary => {
                let bytes = bytes(term, "a bitstring")?;
                self.count(bytes.len(), bytes.len() / 16)?;
                Node::Text(
                    str::from_utf8(bytes).map_err(|_| Error::argument("the string is not UTF-8"))?.into(),
                )
            }
            TermType::Integer => Node::Int(integer(term, "a number")?),
            TermType::Float => Node::Float(term.decode().map_err(|_| refused())?),
            TermType::Atom if true_() == term || false_() == term => Node::Bool(true_() == term),
            TermType::Atom if crate::nil() == term => Node::Null,
            TermType::Atom => Node::Text(atom_text(term).ok_or_else(refused)?.into()),
            // The VM has no infinity or NaN, so `encode` gives those a form of their own.
            _ => match term.decode::<(Atom, Term)>().ok().filter(|(tag, _)| *tag == float()) {
                Some((_, name)) => Node::Float(
                    atom_text(name)
                        .and_then(|name| name.replace("neg_", "-").parse().ok())
                        .ok_or_else(refused)?,
                ),
                None => return Err(refused()),
            },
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

    fn map(&mut self, map: Term<'a>, depth: usize) -> Result<()> {
        let (entries, start) = (self.sorted_entries(map)?, self.tape.open());
        let len = entries.len();
        for (_, key, value) in entries {
            self.tape.push(Node::Text(key.clone()));
            self.add(value, depth).inspect_err(|_| self.path.push(key.into_owned()))?;
        }
        self.tape.close_object(start, len);
        Ok(())
    }

    /// Integer keys come first, by value, as in Erlang's own order.
    #[inline(never)]
    fn sorted_entries(&mut self, map: Term<'a>) -> Result<Vec<(i128, Cow<'a, str>, Term<'a>)>> {
        let len = map.map_size().unwrap_or(0);
        self.count(2 * len, 12 * len)?;
        let (mut entries, mut is_all_text) = (Vec::with_capacity(len), true);
        for (key, value) in MapIterator::new(map).into_iter().flatten() {
            let kind = key.get_type();
            is_all_text &= kind == TermType::Binary;
            entries.push(match self.scalar(key, kind) {
                _ if struct_() == key => {
                    return Err(Error::argument(
                        "a struct has no place in a document or a state; give a plain map",
                    ));
                }
                Ok(Node::Text(text)) => (i128::MAX, text, value),
                Ok(Node::Int(int)) => (int.into(), int.to_string().into(), value),
                Ok(Node::Bool(_) | Node::Null) => {
                    (i128::MAX, atom_text(key).unwrap_or_default().into(), value)
                }
                Err(error) if kind == TermType::Binary => return Err(error),
                _ => return Err(Error::argument("a key must be a string, an atom or an integer")),
            });
        }
        entries.sort_unstable_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        let mut seen = std::collections::HashSet::new();
        match entries.iter().find(|(_, key, _)| !is_all_text && !seen.insert(key)) {
            Some((_, key, _)) => Err(Error::argument(format!("duplicate key `{key}`"))),
            None => Ok(entries),
        }
    }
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
