//! S-expressions.

use crate::diagnostics::{Finding, Place};
use crate::error::{Error, Result};
use crate::limits::Meter;

/// A word, or a list of the `size` nodes that follow. A list's text is its opening bracket.
pub(super) struct Token<'a> {
    text: &'a str,
    size: u32,
    place: Place,
}

#[derive(Clone, Copy)]
pub(super) struct Sexp<'a>(&'a [Token<'a>]);

#[derive(Clone)]
pub(super) struct Items<'a>(&'a [Token<'a>]);

/// ASCII's own substitute for a character that cannot be read.
pub(super) const UNREADABLE: char = '\u{1a}';

fn ends_word(character: char) -> bool {
    character.is_whitespace() || matches!(character, '(' | ')' | ';' | '?')
}

/// The length of the word or the bracket that `text` starts with.
pub(super) fn token_length(text: &str) -> usize {
    let first = text.chars().next().map_or(0, char::len_utf8);
    let is_negative = text[first..].starts_with(|next: char| next.is_ascii_digit() || next == '.');
    if text.starts_with(['(', ')']) || (text.starts_with('-') && !is_negative) {
        first
    } else {
        text[first..].find(ends_word).map_or(text.len(), |end| first + end)
    }
}

pub(super) fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        match text.strip_prefix(';') {
            Some(comment) => text = &comment[comment.find(['\n', '\r']).unwrap_or(comment.len())..],
            None => return text,
        }
    }
}

/// Adds the tokens of a text whose first byte is at `start`.
pub(super) fn tokenize<'a>(
    text: &'a str,
    start: u32,
    tokens: &mut Vec<Token<'a>>,
    meter: &Meter,
) -> Result<()> {
    let (mut rest, mut open) = (skip_blanks(text), Vec::new());
    while !rest.is_empty() {
        meter.spend(2)?;
        let ((word, after), place) =
            (rest.split_at(token_length(rest)), Place(start + (text.len() - rest.len()) as u32));
        if word == ")" {
            let list: usize = open.pop().ok_or_else(|| Error::at(place, "this `)` closes nothing"))?;
            tokens[list].size = (tokens.len() - list - 1) as u32;
        } else if word.contains(UNREADABLE) {
            return Err(Finding::error(place, "the text is not UTF-8")
                .help("save the file as UTF-8".to_owned())
                .into());
        } else if word.starts_with(|first| matches!(first, '‐'..='―' | '−' | '－')) {
            // As a name, it would make the type after it one more object.
            return Err(Error::at(place, "this is a typographic dash; a type follows a plain `-`"));
        } else {
            open.extend((word == "(").then_some(tokens.len()));
            tokens.push(Token { text: word, size: 0, place });
        }
        if open.len() > meter.limits().depth {
            return Err(Error::at(place, meter.too_deep()));
        }
        rest = skip_blanks(after);
    }
    open.pop().map_or(Ok(()), |list| Err(Error::at(tokens[list].place, "this `(` is never closed")))
}

impl<'a> Items<'a> {
    pub(super) fn of(tokens: &'a [Token<'a>]) -> Self {
        Self(tokens)
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Sexp<'a>;

    fn next(&mut self) -> Option<Sexp<'a>> {
        self.0.split_off(..=self.0.first()?.size as usize).map(Sexp)
    }
}

impl<'a> Sexp<'a> {
    pub(super) fn place(self) -> Place {
        self.0[0].place
    }

    pub(super) fn size(self) -> usize {
        self.0.len()
    }

    pub(super) fn word(self) -> Option<&'a str> {
        Some(self.0[0].text).filter(|text| *text != "(")
    }

    pub(super) fn is(self, keyword: &str) -> bool {
        self.0[0].text.eq_ignore_ascii_case(keyword)
    }

    pub(super) fn items(self) -> Items<'a> {
        Items(&self.0[1..])
    }

    /// What follows the keyword, if this is a list that starts with it.
    pub(super) fn after(self, keyword: &str) -> Option<Items<'a>> {
        let mut items = self.items();
        items.next()?.is(keyword).then_some(items)
    }

    /// The parts of an `and`; none for `()`; or else the thing itself.
    pub(super) fn conjuncts(self) -> Items<'a> {
        self.after("and").unwrap_or(if self.size() == 1 && self.word().is_none() {
            self.items()
        } else {
            Items(self.0)
        })
    }
}
