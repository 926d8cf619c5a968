//! What other languages call the nodes. Names in the catalogue are short and close together (`gt`, `ge`, `le`),
//! so the nearest spelling is often another operation, and is not offered.

use super::{NODES, Node, find_node};

/// Each node, and its other names in lower case with no `_` or `-`.
const SPELLINGS: [(&str, &str); 30] = [
    ("eq", "= == === equal equals equalto isequal is"),
    ("neq", "!= !== <> ne noteq notequal notequals notequalto isnot"),
    ("lt", "< less lessthan"),
    ("le", "<= =< lte leq lteq lessequal lessorequal lessthanequal lessthanorequal atmost"),
    ("gt", "> greater greaterthan"),
    ("ge", ">= gte geq gteq greaterequal greaterorequal greaterthanequal greaterthanorequal atleast"),
    ("add", "+ plus"),
    ("sub", "minus subtract"),
    ("mul", "* times mult multiply"),
    ("div", "divide"),
    ("rem", "% remainder fmod"),
    ("neg", "negate negative"),
    ("abs", "absolute fabs"),
    ("min", "minimum"),
    ("max", "maximum"),
    ("pow", "** power"),
    ("log", "ln"),
    ("ceil", "ceiling"),
    ("trunc", "truncate"),
    ("mix", "lerp"),
    ("length", "magnitude norm"),
    ("and", "&&"),
    ("or", "||"),
    ("not", "!"),
    ("select", "if ifelse ternary cond"),
    ("random", "rand"),
    ("rad", "radians"),
    ("deg", "degrees"),
    ("lsl", "<< shl"),
    ("pointer/get", "read"),
];

/// The node that an unknown name surely stands for.
pub(crate) fn meant_node(name: &str) -> Option<&'static Node> {
    let short = name.split_once('/').map_or(name, |(_, short)| short);
    let folded: String =
        short.chars().take(64).filter(|letter| !"_- ".contains(*letter)).collect::<String>().to_lowercase();
    if let Some((node, _)) =
        SPELLINGS.iter().find(|(_, others)| others.split(' ').any(|other| other == folded))
    {
        return find_node(node);
    }
    let only = |is_meant: &dyn Fn(&str) -> bool| {
        let mut meant = NODES.iter().map(Node::short_name).filter(|known| is_meant(&known.to_lowercase()));
        meant.next().filter(|first| meant.all(|other| other == *first)).and_then(find_node)
    };
    only(&|known| known == folded).or_else(|| only(&|known| is_slip(&folded, known)))
}

/// Two letters swapped or one doubled; in a long name, any one letter wrong. An `n` in front negates, as in `nand`.
fn is_slip(written: &str, known: &str) -> bool {
    let letters = |name: &str| name.chars().collect::<std::collections::BTreeSet<_>>();
    let has_same_digits = written.matches(char::is_numeric).eq(known.matches(char::is_numeric));
    strsim::osa_distance(written, known) == 1
        && has_same_digits
        && written.strip_prefix('n') != Some(known)
        && (known.len() >= 5 || letters(written) == letters(known))
}

#[cfg(test)]
mod tests {
    use super::{SPELLINGS, find_node, meant_node};

    #[test]
    fn every_spelling_names_a_node() {
        assert!(SPELLINGS.iter().all(|(node, _)| find_node(node).is_some()));
    }

    #[test]
    fn a_suggestion_keeps_the_meaning_or_is_not_made() {
        let meant = |name| meant_node(name).map_or("", |node| node.name);
        let written = [
            "math/gte",
            "NE",
            "less_than",
            "math/eqq",
            "normalise",
            "flow/add",
            "nand",
            "nlt",
            "exp2",
            "mod",
            "combine5",
        ];
        let right =
            ["math/ge", "math/neq", "math/lt", "math/eq", "math/normalize", "math/add", "", "", "", "", ""];
        assert_eq!(written.map(meant), right);
    }
}
