//! JSON as a flat list of nodes that borrow from the input. Text and Elixir terms both arrive in this form.

mod parse;
mod spans;

use std::borrow::Cow;

use serde::ser::{Serialize, Serializer};

use crate::diagnostics::Place;

pub(crate) use spans::{span_within, spans};

/// An object is followed by its keys and values in turn, a list by its items; `size` counts all those nodes.
#[derive(Clone, Debug, PartialEq)]
pub enum Node<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Cow<'a, str>),
    /// The digits of a key that is an integer. JSON has no such keys, so its text writes them after `INTEGER_TAG`.
    IntegerKey(Box<str>),
    List {
        len: u32,
        size: u32,
    },
    Object {
        len: u32,
        size: u32,
    },
}

pub(crate) const INTEGER_TAG: &str = "@int:";

/// The integer that is written just so: with no plus sign and no leading zero.
pub(crate) fn spelled_integer(text: &str) -> Option<i64> {
    text.parse().ok().filter(|int| itoa::Buffer::new().format(*int) == text)
}

impl Node<'_> {
    #[inline]
    fn extent(&self) -> usize {
        match self {
            Node::List { size, .. } | Node::Object { size, .. } => 1 + *size as usize,
            _ => 1,
        }
    }
}

#[derive(Default)]
pub struct Tape<'a> {
    nodes: Vec<Node<'a>>,
}

impl<'a> Tape<'a> {
    #[inline]
    pub fn push(&mut self, node: Node<'a>) {
        self.nodes.push(node);
    }

    /// Makes the node in its place. One that is made first is copied there in pieces, which stalls the processor.
    #[inline(always)]
    fn push_with(&mut self, node: impl FnOnce() -> Node<'a>) {
        self.nodes.extend(std::iter::once_with(node));
    }

    /// Starts a list or an object, to be ended by `close_list` or `close_object`.
    #[inline]
    pub fn open(&mut self) -> usize {
        self.push_with(|| Node::Null);
        self.nodes.len() - 1
    }

    #[inline]
    pub fn close_list(&mut self, start: usize, len: usize) {
        self.nodes[start] = Node::List { len: len as u32, size: (self.nodes.len() - start - 1) as u32 };
    }

    #[inline]
    pub fn close_object(&mut self, start: usize, len: usize) {
        self.nodes[start] = Node::Object { len: len as u32, size: (self.nodes.len() - start - 1) as u32 };
    }

    /// Takes the last node as a key, which the tag makes an integer.
    #[inline]
    pub fn end_key(&mut self) {
        if let Some(last @ Node::Text(_)) = self.nodes.last_mut()
            && let Node::Text(text) = &*last
            && let Some(digits) =
                text.strip_prefix(INTEGER_TAG).filter(|digits| spelled_integer(digits).is_some())
        {
            *last = Node::IntegerKey(digits.into());
        }
    }

    /// Makes strings of the integer keys in the value that starts at a node.
    pub fn spell_keys(&mut self, start: usize) {
        for node in &mut self.nodes[start..] {
            if let Node::IntegerKey(digits) = node {
                *node = Node::Text(std::mem::take(digits).into_string().into());
            }
        }
    }

    /// Adds a whole value.
    pub fn append(&mut self, mut value: Self) {
        self.nodes.append(&mut value.nodes);
    }

    pub fn root(&self) -> Json<'_> {
        self.root_at(Place(0))
    }

    pub(crate) fn root_at(&self, place: Place) -> Json<'_> {
        Json { nodes: &self.nodes, place }
    }
}

/// One value, with all that is inside it.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    nodes: &'a [Node<'a>],
    pub(crate) place: Place,
}

impl<'a> Json<'a> {
    pub(crate) const NULL: Self = Self { nodes: &[], place: Place(0) };
    pub(crate) const EMPTY_LIST: Self = Self { nodes: &[Node::List { len: 0, size: 0 }], place: Place(0) };

    #[inline]
    pub fn node(self) -> &'a Node<'a> {
        self.nodes.first().unwrap_or(&Node::Null)
    }

    /// The number of nodes in the value.
    pub fn size(self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn text(self) -> Option<&'a str> {
        match self.node() {
            Node::Text(text) => Some(text),
            _ => None,
        }
    }

    /// How a key is spelled.
    #[inline]
    pub fn name(self) -> &'a str {
        match self.node() {
            Node::Text(text) => text,
            Node::IntegerKey(digits) => digits,
            _ => "",
        }
    }

    #[inline]
    pub fn integer_key(self) -> Option<i64> {
        if let Node::IntegerKey(digits) = self.node() { digits.parse().ok() } else { None }
    }

    pub fn number(self) -> Option<f64> {
        match *self.node() {
            Node::Int(int) => Some(int as f64),
            Node::Float(float) => Some(float),
            _ => None,
        }
    }

    pub fn is_null(self) -> bool {
        matches!(self.node(), Node::Null)
    }

    pub fn is_list(self) -> bool {
        matches!(self.node(), Node::List { .. })
    }

    pub fn is_object(self) -> bool {
        matches!(self.node(), Node::Object { .. })
    }

    /// The items of a list; nothing for any other value.
    #[inline]
    pub fn items(self) -> Items<'a> {
        self.inside(if let Node::List { len, .. } = self.node() { *len } else { 0 })
    }

    /// The entries of an object; nothing for any other value.
    #[inline]
    pub fn entries(self) -> impl ExactSizeIterator<Item = (&'a str, Json<'a>)> + Clone {
        self.pairs().map(|(key, value)| (key.name(), value))
    }

    /// As `entries`, with keys that may be integers.
    #[inline]
    pub fn pairs(self) -> impl ExactSizeIterator<Item = (Json<'a>, Json<'a>)> + Clone {
        Entries(self.inside(if let Node::Object { len, .. } = self.node() { 2 * *len } else { 0 }))
    }

    #[inline]
    fn inside(self, left: u32) -> Items<'a> {
        Items { nodes: self.nodes.get(1..).unwrap_or_default(), place: self.place.0 + 1, left }
    }

    pub fn get(self, key: &str) -> Option<Json<'a>> {
        self.entries().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Where the key of this value is written.
    pub(crate) fn key_place(self) -> Place {
        Place(self.place.0.saturating_sub(1))
    }

    pub(crate) fn kind(self) -> &'static str {
        match self.node() {
            Node::Null => "null",
            Node::Bool(_) => "boolean",
            Node::Int(_) | Node::IntegerKey(_) => "integer",
            Node::Float(_) => "float",
            Node::Text(_) => "string",
            Node::List { .. } => "array",
            Node::Object { .. } => "object",
        }
    }

    pub(crate) fn moved_to(self, place: Place) -> Self {
        Self { place, ..self }
    }

    pub(crate) fn holds(self, place: Place) -> bool {
        (self.place.0..self.place.0 + self.size() as u32).contains(&place.0)
    }

    /// Only a tape that was made from terms can have such a number.
    pub(crate) fn first_non_finite(self) -> Option<Place> {
        let at =
            self.nodes.iter().position(|node| matches!(node, Node::Float(float) if !float.is_finite()))?;
        Some(Place(self.place.0 + at as u32))
    }

    /// The string at a place inside this value.
    pub(crate) fn text_at(self, place: Place) -> Option<&'a str> {
        Self { nodes: self.nodes.get(place.0.checked_sub(self.place.0)? as usize..)?, place }.text()
    }

    /// The keys and indices that lead from this value to `place`.
    pub(crate) fn path_to(mut self, place: Place) -> Vec<String> {
        let mut path = Vec::new();
        loop {
            let entry = self.entries().find(|(_, value)| value.holds(place) || value.key_place() == place);
            let item = || self.items().enumerate().find(|(_, item)| item.holds(place));
            let entry = entry.map(|(key, value)| (key.to_owned(), value));
            let Some((key, value)) = entry.or_else(|| item().map(|(index, item)| (index.to_string(), item)))
            else {
                return path;
            };
            path.push(key);
            self = value;
        }
    }
}

pub(crate) fn to_bytes(value: &impl Serialize) -> crate::error::Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| crate::error::Error::argument(error.to_string()))
}

/// A path as an RFC 6901 pointer.
pub fn pointer(path: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    path.into_iter().map(|key| format!("/{}", key.as_ref().replace('~', "~0").replace('/', "~1"))).collect()
}

#[derive(Clone)]
pub struct Items<'a> {
    nodes: &'a [Node<'a>],
    place: u32,
    left: u32,
}

impl<'a> Iterator for Items<'a> {
    type Item = Json<'a>;

    #[inline]
    fn next(&mut self) -> Option<Json<'a>> {
        self.left = self.left.checked_sub(1)?;
        let (nodes, rest) = self.nodes.split_at_checked(self.nodes.first()?.extent())?;
        let item = Json { nodes, place: Place(self.place) };
        (self.nodes, self.place) = (rest, self.place + nodes.len() as u32);
        Some(item)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left as usize, Some(self.left as usize))
    }
}

impl ExactSizeIterator for Items<'_> {}

#[derive(Clone)]
struct Entries<'a>(Items<'a>);

impl<'a> Iterator for Entries<'a> {
    type Item = (Json<'a>, Json<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.next()?, self.0.next()?))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len() / 2, Some(self.0.len() / 2))
    }
}

impl ExactSizeIterator for Entries<'_> {}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.node() {
            Node::Null => serializer.serialize_unit(),
            Node::Bool(bool) => serializer.serialize_bool(*bool),
            Node::Int(int) => serializer.serialize_i64(*int),
            Node::Float(float) => serializer.serialize_f64(*float),
            Node::Text(text) => serializer.serialize_str(text),
            Node::IntegerKey(digits) => serializer.collect_str(&format_args!("{INTEGER_TAG}{digits}")),
            Node::List { .. } => serializer.collect_seq(self.items()),
            Node::Object { .. } => serializer.collect_map(self.pairs()),
        }
    }
}

impl std::fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| std::fmt::Error)?)
    }
}
