//! Faults in a document, and how they are shown. Lines and columns are found only when reporting.

mod source;
mod suggest;

use std::fmt;

use unicode_width::UnicodeWidthStr;

pub use source::{Source, Sources};
pub(crate) use suggest::{ADDRESS_HINT, ENCODED_TWICE_HINT, FENCE_HINT, did_you_mean, has_fence, nearest};

/// Where something was written: the ordinal of a JSON node or a byte offset, counted over all sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place(pub(crate) u32);

impl Place {
    /// For what no document holds, such as the tasks given to one call.
    pub(crate) const NOWHERE: Self = Self(u32::MAX);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

/// A reader stops after this many errors.
pub(crate) const MOST_FINDINGS: usize = 200;

/// Some bytes of an expression's text.
pub(crate) type Token = std::ops::Range<usize>;

/// A fault whose place has not been looked up yet.
#[derive(Clone, Debug)]
pub struct Finding {
    pub(crate) severity: Severity,
    pub(crate) place: Place,
    pub(crate) token: Option<Token>,
    pub(crate) message: String,
    pub(crate) help: Option<String>,
}

impl Finding {
    pub(crate) fn error(place: Place, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            place,
            token: None,
            message: printable(&message.into()),
            help: None,
        }
    }

    pub(crate) fn warning(place: Place, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(place, message) }
    }

    pub(crate) fn within(self, token: Token) -> Self {
        Self { token: Some(token), ..self }
    }

    pub(crate) fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub help: Option<String>,
    pub file: Option<String>,
    /// The JSON pointer of the faulty part.
    pub pointer: Option<String>,
    pub position: Option<Position>,
    /// The condition at that place, if it is written as text.
    pub written: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Position {
    pub line: usize,
    /// Counted in characters, from 1.
    pub column: usize,
    /// The source line, cut to a window around the fault, and under it the underline.
    pub excerpt: String,
}

impl Diagnostic {
    pub(crate) fn new(Finding { severity, message, help, .. }: Finding) -> Self {
        let (message, help) = (printable(&message), help.as_deref().map(printable));
        Self { severity, message, help, file: None, pointer: None, position: None, written: None }
    }

    pub(crate) fn located(self, file: Option<&str>, text: &str, span: std::ops::Range<usize>) -> Self {
        const WINDOW: usize = 60;
        let (before, rest) = text.split_at(text.floor_char_boundary(span.start));
        let head = before.rsplit(['\n', '\r']).next().unwrap_or_default();
        let lone_returns = before.split("\r\n").map(|part| part.matches('\r').count()).sum::<usize>();
        let line = 1 + before.matches('\n').count() + lone_returns;
        let column = 1 + head.chars().count();

        let head = &head[head.ceil_char_boundary(head.len().saturating_sub(WINDOW))..];
        let tail = rest[..rest.floor_char_boundary(WINDOW)].split(['\n', '\r']).next().unwrap_or_default();
        let show = |part: &str| printable(&part.replace('\t', " "));
        let marked = show(&tail[..tail.floor_char_boundary(span.len())]).width().max(1);
        let (head, tail) = (show(head), show(tail));
        let excerpt = format!("{head}{tail}\n{}{}", " ".repeat(head.width()), "^".repeat(marked));
        // Text that came from no file has a name only to say where its imports are.
        let file = file.filter(|file| !file.ends_with("/-")).map(printable);
        Self { file, position: Some(Position { line, column, excerpt }), ..self }
    }

    /// Where the fault is, in words; empty if that is not known.
    pub fn whereabouts(&self) -> String {
        let position = self.position.as_ref().map(|at| format!("line {}, column {}", at.line, at.column));
        let pointer = self
            .pointer
            .as_deref()
            .filter(|pointer| !pointer.is_empty())
            .map(|pointer| format!("#{}", printable(pointer)));
        [pointer, self.file.clone(), position].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.message)?;
        if let Some(help) = &self.help {
            write!(f, "; {help}")?;
        }
        match self.whereabouts().as_str() {
            "" => Ok(()),
            place => write!(f, " (at {place})"),
        }?;
        // With no pointer, the text itself is the best guide to the place.
        self.position
            .as_ref()
            .filter(|_| self.pointer.is_none())
            .map_or(Ok(()), |at| write!(f, "\n{}", at.excerpt))
    }
}

/// Whether a terminal would obey the character, or turn the text round for it.
pub(crate) fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Users' text made safe for a terminal: control and direction characters are spelt out, and its length is bounded.
pub fn printable(text: &str) -> String {
    const LONGEST: usize = 2000;
    let mut shown = String::new();
    for character in text.chars().take(LONGEST) {
        if is_control(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    if text.chars().nth(LONGEST).is_some() {
        shown.push('…');
    }
    shown
}
