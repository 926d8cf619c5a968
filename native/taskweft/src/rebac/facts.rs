//! Finds relations in plain sentences, such as "Ann owns the van."

use super::{CAPABILITY, CONTROL, DELEGATION, MEMBERSHIP};

const VERBS: [(&str, &str); 9] = [
    ("owns", "OWNS"),
    ("controls", CONTROL),
    ("delegated to", DELEGATION),
    ("delegates to", DELEGATION),
    ("has capability", CAPABILITY),
    ("is member of", MEMBERSHIP),
    ("belongs to", MEMBERSHIP),
    ("supervises", "SUPERVISOR_OF"),
    ("partner of", "PARTNER_OF"),
];

/// The subject, relation and object of each sentence that is one name, one verb and one name.
pub(crate) fn relations_in(text: &str) -> impl Iterator<Item = [&str; 3]> {
    let in_name = |character: char| {
        character.is_alphanumeric() || character.is_whitespace() || "_-".contains(character)
    };
    text.split('.').filter_map(move |sentence| {
        let (before, relation, after) =
            sentence.match_indices(char::is_whitespace).find_map(|(at, space)| {
                VERBS.iter().find_map(|(verb, relation)| {
                    let (word, after) = sentence[at + space.len()..].split_at_checked(verb.len())?;
                    let is_verb = word.eq_ignore_ascii_case(verb) && after.starts_with(char::is_whitespace);
                    is_verb.then(|| (&sentence[..at], *relation, after))
                })
            })?;
        let subject = before.rsplit(|character| !in_name(character)).next()?.trim();
        let object = after.trim();
        (!subject.is_empty() && !object.is_empty() && object.chars().all(in_name))
            .then_some([subject, relation, object])
    })
}
