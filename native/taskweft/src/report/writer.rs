//! Writes JSON within a bound on its size.

use std::io::Write;

use serde::Serialize;
use serde_json::ser::PrettyFormatter;

use crate::diagnostics::{is_control, printable};
use crate::error::{Cause, Error, Result};
use crate::json::Json;
use crate::limits::Meter;
use crate::solution::Solution;
use crate::state::{State, Symbol, Value};
use crate::time::Millis;

/// Punctuation is written as it stands, and everything of a user's goes through serde_json.
pub(crate) struct Writer {
    bytes: Vec<u8>,
    /// Escapes and long names can make an answer far larger than what it is made from.
    room: usize,
}

impl Write for Writer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        if self.bytes.len() + bytes.len() > self.room {
            self.room = 0;
            return Err(std::io::ErrorKind::OutOfMemory.into());
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Writer {
    /// An answer may take half of the memory limit, since its caller will copy it.
    pub(crate) fn new(meter: &Meter) -> Self {
        Self { bytes: Vec::new(), room: meter.limits().memory / 2 }
    }

    pub(super) fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn finish(&mut self) -> Result<Vec<u8>> {
        // This looks at every byte, with no early exit, so that it compiles to vector instructions.
        if self.bytes.iter().fold(0, |highest, byte| highest.max(*byte)) >= 0x7f {
            self.escape_controls();
        }
        if self.room == 0 { Err(Cause::MemoryBudget.into()) } else { Ok(std::mem::take(&mut self.bytes)) }
    }

    /// JSON allows control and direction characters past U+001F in a string, but a terminal obeys them.
    #[cold]
    fn escape_controls(&mut self) {
        let raw = std::mem::take(&mut self.bytes);
        let is_raw = |character| character >= '\u{7f}' && is_control(character);
        for piece in String::from_utf8_lossy(&raw).split_inclusive(is_raw) {
            let _ = match piece.chars().next_back().filter(|last| is_raw(*last)) {
                Some(last) => write!(self, "{}\\u{:04x}", piece.trim_end_matches(last), u32::from(last)),
                None => self.write_all(piece.as_bytes()),
            };
        }
    }

    pub(crate) fn finish_text(&mut self) -> Result<String> {
        self.finish().map(|json| String::from_utf8(json).unwrap_or_default())
    }

    #[inline]
    pub(crate) fn raw(&mut self, text: &'static str) -> &mut Self {
        self.bytes.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    pub(crate) fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        // The one way to fail is to run out of room, which `finish` reports.
        let _ = serde_json::to_writer(&mut *self, value);
        self
    }

    #[inline]
    pub(crate) fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        self.raw("[");
        for (index, item) in items.into_iter().enumerate() {
            write(if index > 0 { self.raw(",") } else { self }, item);
        }
        self.raw("]")
    }

    /// Copies the earlier output if `key` is the same as last time, and otherwise calls `write`.
    #[inline(always)]
    pub(super) fn once<K: PartialEq>(
        &mut self,
        last: &mut Option<(K, usize, usize)>,
        key: K,
        write: impl FnOnce(&mut Self),
    ) -> &mut Self {
        match *last {
            Some((ref known, start, end)) if *known == key && self.len() + end - start <= self.room => {
                self.bytes.extend_from_within(start..end)
            }
            _ => {
                let start = self.len();
                write(self);
                *last = Some((key, start, self.len()));
            }
        }
        self
    }

    #[inline]
    pub(crate) fn call(&mut self, state: &State, name: Symbol, args: &[Value]) {
        self.raw("[").value(state.text(name));
        args.iter().for_each(|arg| _ = self.raw(",").value(&state.show(*arg)));
        self.raw("]");
    }

    pub(crate) fn steps(
        &mut self,
        solution: &Solution,
        places: impl IntoIterator<Item = usize>,
    ) -> &mut Self {
        self.list(places, |out, place| {
            let (name, args) = solution.named_step(place);
            out.call(&solution.world.state, name, args)
        })
    }

    #[inline]
    pub(super) fn time(&mut self, time: i64) -> &mut Self {
        Millis(time).write(&mut self.raw("\"").bytes);
        self.raw("\"")
    }
}

/// The value as text with a line for each part. Indenting could make it many times larger than its input.
pub fn in_lines(json: Json, meter: &Meter) -> Result<Vec<u8>> {
    meter.spend(4 * json.size())?;
    if let Some(place) = json.first_non_finite() {
        let at = crate::json::pointer(json.path_to(place));
        let why =
            "JSON has no infinity or NaN, so this cannot be stored; use a large number, such as 1.0e300";
        return Err(Error::argument(printable(&format!("{at}: {why}"))));
    }
    let mut out = Writer::new(meter);
    let _ = json
        .serialize(&mut serde_json::Serializer::with_formatter(&mut out, PrettyFormatter::with_indent(b"")));
    out.finish()
}
