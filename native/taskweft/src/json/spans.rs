//! Where the nodes of a tape stand in its text. Only reports need this, so the tape does not keep it.

use std::ops::Range;

/// The first token of each node, in the order of the tape. `text` must be valid JSON as far as it is read.
pub(crate) fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let is_separator = |byte: &u8| b",:]} \t\r\n".contains(byte);
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + bytes.get(end..)?.iter().position(|byte| !is_separator(byte))?;
        end = start + 1;
        match bytes[start] {
            b'{' | b'[' => {}
            b'"' => {
                while *bytes.get(end)? != b'"' {
                    end += if bytes[end] == b'\\' { 2 } else { 1 };
                }
                end += 1;
            }
            _ => end += bytes[end..].iter().take_while(|byte| !is_separator(byte)).count(),
        }
        Some(start..end)
    })
}

/// Where some bytes of a string's value are written, given the place of its opening quote. Escapes make that longer.
pub(crate) fn span_within(text: &str, quote: usize, within: Range<usize>) -> Range<usize> {
    let written = |wanted: usize| {
        let (mut at, mut read) = (quote + 1, 0);
        while read < wanted && at < text.len() {
            let unit = text.get(at + 2..at + 6).and_then(|digits| u32::from_str_radix(digits, 16).ok());
            let (length, bytes) = match text.as_bytes()[at..] {
                // A half of a surrogate pair is no character, and stands for two of its four bytes.
                [b'\\', b'u', ..] => (6, unit.and_then(char::from_u32).map_or(2, char::len_utf8)),
                [b'\\', ..] => (2, 1),
                _ => (1, 1),
            };
            (at, read) = (at + length, read + bytes);
        }
        at
    };
    written(within.start)..written(within.end)
}
