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
