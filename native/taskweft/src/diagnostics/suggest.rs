//! What the author most likely meant. A wrong suggestion is worse than none, since it is taken without thought.

pub(crate) const ADDRESS_HINT: &str = "the input looks like a URI, not the document itself; read the resource at that address (resources/read) and pass its content";
pub(crate) const ENCODED_TWICE_HINT: &str =
    "the input seems to be escaped/double-encoded (encoded twice); send raw JSON text that starts with {";
pub(crate) const FENCE_HINT: &str =
    "the document is inside a Markdown code fence; send only what stands between the fences";

const MOST_CANDIDATES: usize = 10_000;
const LONGEST_NAME: usize = 64;

/// Two names that differ only by one of these pairs mean different things, however near their spelling.
const OPPOSITES: [(&str, &str); 16] = [
    ("un", ""),
    ("de", ""),
    ("dis", ""),
    ("non", ""),
    ("not", ""),
    ("not_", ""),
    ("no_", ""),
    ("min", "max"),
    ("in", "out"),
    ("on", "off"),
    ("en", "dis"),
    ("in", "de"),
    ("im", "ex"),
    ("get", "set"),
    ("push", "pull"),
    ("east", "west"),
];

/// No line of JSON or PDDL starts with a fence.
pub(crate) fn has_fence(text: &str) -> bool {
    text.lines().any(|line| ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence)))
}

fn are_opposites(a: &str, b: &str) -> bool {
    let becomes = |name: &str, from: &str, to: &str, other: &str| {
        name.match_indices(from).any(|(at, _)| [&name[..at], to, &name[at + from.len()..]].concat() == other)
    };
    OPPOSITES.iter().any(|(from, to)| becomes(a, from, to, b) || becomes(b, from, to, a))
}

/// The `known` names that are nearest to `name` and within `edits` edits, letter case aside.
fn all_nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>, edits: usize) -> Vec<&'a str> {
    let folded = if name.len() > LONGEST_NAME { return Vec::new() } else { name.to_lowercase() };
    let candidates = known.into_iter().take(MOST_CANDIDATES);
    let mut near: Vec<_> = candidates
        .filter(|known| *known != name && known.len().abs_diff(name.len()) <= 3 * edits)
        .map(|known| (strsim::osa_distance(&folded, &known.to_lowercase()), known))
        .filter(|(distance, known)| *distance <= edits && !are_opposites(&folded, &known.to_lowercase()))
        .collect();
    near.sort_unstable();
    near.dedup();
    near.iter().take_while(|(distance, _)| *distance == near[0].0).map(|(_, known)| *known).collect()
}

/// One of the nearest `known` names within `edits` edits.
pub(crate) fn nearest<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
    edits: usize,
) -> Option<&'a str> {
    all_nearest(name, known, edits).first().copied()
}

/// Where several names are as near as each other, it names them all or, if they are many, none.
pub(crate) fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    // In a name of one or two letters, one edit makes another word.
    let near = all_nearest(name, known, (name.chars().count() / 3).min(2));
    (1..=3).contains(&near.len()).then(|| format!("did you mean `{}`?", near.join("` or `")))
}

#[cfg(test)]
mod tests {
    use super::did_you_mean;

    #[test]
    fn a_slip_is_mended() {
        assert_eq!(did_you_mean("drvie", ["drive", "walk"]).as_deref(), Some("did you mean `drive`?"));
        assert_eq!(did_you_mean("van", ["van1", "van2"]).as_deref(), Some("did you mean `van1` or `van2`?"));
    }

    #[test]
    fn another_meaning_is_not_offered() {
        for (written, known) in [
            ("unlock", "lock"),
            ("load", "unload"),
            ("min_span", "max_span"),
            ("turn_on", "turn_off"),
            ("to", "do"),
        ] {
            assert_eq!(did_you_mean(written, [known]), None, "{written}");
        }
    }
}
