//! What the author most likely meant.

pub(crate) const ADDRESS_HINT: &str = "the input looks like a URI, not the document itself; read the resource at that address (resources/read) and pass its content";
pub(crate) const ENCODED_TWICE_HINT: &str =
    "the input seems to be escaped/double-encoded (encoded twice); send raw JSON text that starts with {";

const MOST_CANDIDATES: usize = 10_000;
const LONGEST_NAME: usize = 64;

/// The first of the nearest `known` names within `edits` edits, letter case aside.
pub(crate) fn nearest<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
    edits: usize,
) -> Option<&'a str> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let folded = name.to_lowercase();
    let candidates = known.into_iter().take(MOST_CANDIDATES);
    candidates
        .filter(|known| *known != name && known.len().abs_diff(name.len()) <= 3 * edits)
        .map(|known| (strsim::osa_distance(&folded, &known.to_lowercase()), known))
        .filter(|(distance, _)| *distance <= edits)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, known)| known)
}

pub(crate) fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    // Any letter is one edit from any other.
    let length = name.chars().count();
    let edits = length.div_ceil(3).min(length.saturating_sub(1)).min(4);
    nearest(name, known, edits).map(|known| format!("did you mean `{known}`?"))
}
