//! The arguments of a request.

use std::time::Duration;

use rustler::types::tuple::get_tuple;
use rustler::{Binary, Decoder, ListIterator, NifResult, Term, TermType};
use taskweft::{Clock, Error, Limits, Meter, Result, Source, Sources};

/// For a request that Taskweft's own Elixir code could not have made from sound structs.
pub fn malformed() -> Error {
    Error::argument("malformed request: was a Taskweft struct built or changed by hand?")
}

/// The elements of a tuple, taken in order.
pub struct Args<'a>(std::vec::IntoIter<Term<'a>>);

impl<'a> Args<'a> {
    pub fn of(tuple: Term<'a>) -> Result<Self> {
        get_tuple(tuple).map(|elements| Self(elements.into_iter())).map_err(|_| malformed())
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() == 0
    }

    pub fn term(&mut self) -> Result<Term<'a>> {
        self.0.next().ok_or_else(malformed)
    }

    pub fn take<T: Decoder<'a>>(&mut self) -> Result<T> {
        self.term()?.decode().map_err(|_| malformed())
    }

    pub fn bytes(&mut self, what: &str) -> Result<&'a [u8]> {
        bytes(self.term()?, what)
    }

    pub fn text(&mut self, what: &str, meter: &Meter) -> Result<&'a str> {
        let bytes = self.bytes(what)?;
        meter.admit(bytes.len())?;
        str::from_utf8(bytes).map_err(|_| Error::argument(format!("{what} is not UTF-8")))
    }

    pub fn integer(&mut self, what: &str) -> Result<i64> {
        integer(self.term()?, what)
    }

    /// An origin, and a reference date.
    pub fn clock(&mut self, meter: &Meter) -> Result<Clock> {
        Clock::new(self.text("origin", meter)?, self.text("the reference date", meter)?)
    }

    /// Reads the documents, then those that they import.
    pub fn with_sources<T>(
        &mut self,
        meter: Meter,
        run: impl FnOnce(Sources, Meter) -> Result<T>,
    ) -> Result<T> {
        run(Sources { documents: &self.sources(&meter)?, imported: &self.sources(&meter)? }, meter)
    }

    /// A list of `{file | nil, text}`.
    fn sources(&mut self, meter: &Meter) -> Result<Vec<Source<'a>>> {
        let source = |pair: Term<'a>| {
            let (file, text): (Option<&str>, Binary) = pair.decode().map_err(|_| malformed())?;
            meter.spend(16 + file.map_or(0, str::len)).map(|()| Source { file, bytes: text.as_slice() })
        };
        self.take::<ListIterator>()?.map(source).collect()
    }
}

pub fn bytes<'a>(term: Term<'a>, what: &str) -> Result<&'a [u8]> {
    Binary::from_term(term)
        .map(|binary| binary.as_slice())
        .map_err(|_| Error::argument(format!("{what} must be a string, got {}", kind(term))))
}

pub fn integer(term: Term, what: &str) -> Result<i64> {
    term.decode().map_err(|_| {
        Error::argument(format!("{what} must be an integer of at most 64 bits, got {}", kind(term)))
    })
}

pub fn kind(term: Term) -> &'static str {
    match term.get_type() {
        TermType::Atom => "an atom",
        TermType::Binary => "a string",
        TermType::Float => "a float",
        TermType::Integer => "an integer",
        TermType::List => "a list",
        TermType::Map => "a map",
        TermType::Tuple => "a tuple",
        TermType::Fun => "a function",
        _ => "a process, a port or a reference",
    }
}

/// `{milliseconds, memory, input, depth}`
pub fn limits(term: Term) -> NifResult<Limits> {
    let (time, memory, input, depth) = term.decode()?;
    Ok(Limits { time: Duration::from_millis(time), memory, input, depth })
}
