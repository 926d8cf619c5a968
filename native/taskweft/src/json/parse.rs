//! Text to tape, through serde_json.

use std::borrow::Cow;
use std::fmt;

use hashbrown::HashSet;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::{Json, Node, Tape, spans};
use crate::diagnostics::{
    ADDRESS_HINT, Diagnostic, ENCODED_TWICE_HINT, FENCE_HINT, Finding, Place, Source, has_fence,
};
use crate::error::{Error, Result};
use crate::limits::Meter;

impl<'a> Tape<'a> {
    pub fn parse(source: Source<'a>, meter: &Meter) -> Result<Self> {
        meter.admit(source.bytes.len())?;
        Self::parse_within(source, meter.limits().depth, meter)
    }

    /// Parses what the planner has written itself. That holds values which are within the limits, and adds to them.
    pub fn parse_own(bytes: &'a [u8], meter: &Meter) -> Result<Self> {
        const WRAPPING: usize = 8;
        meter.spend(bytes.len() / 4)?;
        Self::parse_within(Source::unnamed(bytes), meter.limits().depth + WRAPPING, meter)
            .map_err(|error| error.within("the runner's record"))
    }

    fn parse_within(source: Source<'a>, depth_left: usize, meter: &Meter) -> Result<Self> {
        let text = source.text()?;
        let tape = Tape { nodes: Vec::with_capacity((text.len() / 8).min(1 << 20)) };

        let mut parser = Parser { tape, meter, depth_left, stop: None, blamed: None, saw_huge_float: false };
        let mut deserializer = serde_json::Deserializer::from_str(text);
        deserializer.disable_recursion_limit();
        let outcome = (&mut parser).deserialize(&mut deserializer).and_then(|()| deserializer.end());

        let (message, span) = match (outcome, parser.stop) {
            (_, Some(stop)) => return Err(stop),
            (Ok(()), _) => match parser.saw_huge_float.then(|| huge_integer(text)).flatten() {
                Some(span) => (HUGE_INTEGER.to_owned(), span),
                None => return Ok(parser.tape),
            },
            (Err(error), _) => {
                let line_start: usize =
                    text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
                let offset = line_start + error.column().saturating_sub(usize::from(!error.is_eof()));
                let position = format!(" at line {} column {}", error.line(), error.column());
                let blamed = parser.blamed.and_then(|node| spans(text).nth(node));
                (error.to_string().replace(&position, ""), blamed.unwrap_or(offset..offset))
            }
        };
        let finding = Finding::error(Place::NOWHERE, format!("invalid JSON: {message}"));
        let diagnostic = Diagnostic::new(finding.help(hint(text, span.start)));
        Err(Box::new(diagnostic.located(source.file, text, span)).into())
    }

    /// Parses an argument of a call other than its document.
    pub fn parse_argument(name: &str, bytes: &'a [u8], meter: &Meter) -> Result<Self> {
        Self::parse(Source::unnamed(bytes), meter).map_err(|error| error.within(name))
    }

    /// A key that the object which starts at node `start` has twice, with the node of its second use.
    fn duplicate_key(&self, start: usize) -> Option<(&str, usize)> {
        const PAIRWISE: usize = 12;
        let entries = Json { nodes: &self.nodes[start..], place: Place(start as u32) }.entries();
        let mut keys = entries.map(|(key, value)| (key, value.key_place().0 as usize));
        if keys.len() > PAIRWISE {
            let mut seen = HashSet::with_capacity(keys.len());
            return keys.find(|(key, _)| !seen.insert(*key));
        }
        let mut seen = [""; PAIRWISE];
        let is_repeat = |(index, (key, _)): &(usize, (_, _))| {
            seen[*index] = *key;
            seen[..*index].iter().any(|other| other.len() == key.len() && other.bytes().eq(key.bytes()))
        };
        keys.enumerate().find(is_repeat).map(|(_, repeat)| repeat)
    }
}

const HUGE_INTEGER: &str = "number out of range: integers have 64 bits";

/// serde_json reads an integer that is too long as a float, which would lose its last digits.
fn huge_integer(text: &str) -> Option<std::ops::Range<usize>> {
    spans(text).find(|span| {
        let token = &text[span.clone()];
        token.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit()) && token.parse::<i64>().is_err()
    })
}

fn hint(text: &str, offset: usize) -> Option<String> {
    let (start, here) = (text.trim_start(), text.get(offset..).unwrap_or_default());
    let is_address =
        start.split_once("://").is_some_and(|(scheme, _)| scheme.bytes().all(|b| b.is_ascii_alphanumeric()));
    let hint = if start.is_empty() {
        "the input is empty"
    } else if has_fence(text) {
        FENCE_HINT
    } else if is_address {
        ADDRESS_HINT
    } else if here.starts_with('\\') {
        ENCODED_TWICE_HINT
    } else if here.starts_with(['“', '”', '‘', '’', '\'']) {
        "JSON strings take plain double quotes"
    } else if here.starts_with("//") || here.starts_with("/*") {
        "JSON has no comments; use a \"description\" key"
    } else if here.starts_with('\0') {
        "the text seems to be UTF-16; save it as UTF-8"
    } else if here.starts_with(|first: char| first.is_whitespace() && !first.is_ascii()) {
        "this is a special space, such as a no-break space; JSON takes plain ones"
    } else {
        return None;
    };
    Some(hint.to_owned())
}

struct Parser<'a, 'm> {
    tape: Tape<'a>,
    meter: &'m Meter,
    depth_left: usize,
    stop: Option<Error>,
    blamed: Option<usize>,
    saw_huge_float: bool,
}

impl<'a> Parser<'a, '_> {
    #[inline]
    fn push<E>(&mut self, node: impl FnOnce() -> Node<'a>) -> std::result::Result<(), E> {
        self.tape.push_with(node);
        Ok(())
    }

    #[inline]
    fn open<E: de::Error>(&mut self) -> std::result::Result<usize, E> {
        self.depth_left = self.depth_left.checked_sub(1).ok_or_else(|| E::custom(self.meter.too_deep()))?;
        Ok(self.tape.open())
    }

    #[inline]
    fn pace<E: de::Error>(&mut self) -> std::result::Result<(), E> {
        self.meter.spend(2).map_err(|stop| {
            self.stop = Some(stop);
            E::custom("stopped")
        })
    }
}

impl<'a> DeserializeSeed<'a> for &mut Parser<'a, '_> {
    type Value = ();

    #[inline]
    fn deserialize<D: de::Deserializer<'a>>(self, deserializer: D) -> std::result::Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for &mut Parser<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> std::result::Result<(), E> {
        self.push(|| Node::Null)
    }

    fn visit_bool<E>(self, bool: bool) -> std::result::Result<(), E> {
        self.push(|| Node::Bool(bool))
    }

    fn visit_i64<E>(self, int: i64) -> std::result::Result<(), E> {
        self.push(|| Node::Int(int))
    }

    fn visit_u64<E: de::Error>(self, int: u64) -> std::result::Result<(), E> {
        self.visit_i64(int.try_into().map_err(|_| E::custom(HUGE_INTEGER))?)
    }

    fn visit_f64<E>(self, float: f64) -> std::result::Result<(), E> {
        self.saw_huge_float |= float.abs() >= i64::MAX as f64;
        self.push(|| Node::Float(float))
    }

    #[inline]
    fn visit_borrowed_str<E>(self, text: &'a str) -> std::result::Result<(), E> {
        self.push(|| Node::Text(Cow::Borrowed(text)))
    }

    fn visit_str<E>(self, text: &str) -> std::result::Result<(), E> {
        self.push(|| Node::Text(Cow::Owned(text.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> std::result::Result<(), A::Error> {
        let (start, mut len) = (self.open()?, 0);
        while items.next_element_seed(&mut *self)?.is_some() {
            len += 1;
            self.pace()?;
        }
        self.depth_left += 1;
        self.tape.close_list(start, len);
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut entries: A) -> std::result::Result<(), A::Error> {
        let (start, mut len) = (self.open()?, 0);
        while entries.next_key_seed(&mut *self)?.is_some() {
            self.tape.end_key();
            entries.next_value_seed(&mut *self)?;
            len += 1;
            self.pace()?;
        }
        self.depth_left += 1;
        self.tape.close_object(start, len);
        let Some((key, node)) = self.tape.duplicate_key(start) else { return Ok(()) };
        self.blamed = Some(node);
        Err(de::Error::custom(format_args!("duplicate key `{key}`")))
    }
}
