//! Values from JSON, and as JSON.

use std::fmt;

use serde::ser::{Error as _, Serialize, Serializer};

use super::{Kind, State, Value, View};
use crate::error::Result;
use crate::json::{Json, Node};

/// A value that can be written as JSON, or briefly in a message.
#[derive(Clone, Copy)]
pub struct Shown<'s>(&'s State<'s>, Value);

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let state = self.0;
        match state.view(self.1) {
            View::Null => serializer.serialize_unit(),
            View::Bool(bool) => serializer.serialize_bool(bool),
            View::Int(int) => serializer.serialize_i64(int),
            View::Float(float) if float.is_finite() => serializer.serialize_f64(float),
            View::Float(float) => serializer.collect_str(&float),
            View::Text(text) => serializer.serialize_str(text),
            View::List(items) => serializer.collect_seq(items.iter().map(|item| state.show(*item))),
            View::Object(items) => {
                let entries = items.as_chunks().0.iter();
                serializer.collect_map(entries.map(|&[key, value]| (state.show(key), state.show(value))))
            }
        }
    }
}

impl fmt::Display for Shown<'_> {
    /// `{}` gives JSON; `{:#}` leaves the quotes off a string.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const LARGEST: usize = 2000;
        match self.0.view(self.1) {
            View::Text(text) if f.alternate() => f.write_str(&text[..text.floor_char_boundary(LARGEST)]),
            View::Float(float) if !float.is_finite() => write!(f, "{float}"),
            _ if self.0.weight(self.1) > LARGEST => f.write_str("a large value"),
            _ => f.write_str(&serde_json::to_string(self).map_err(fmt::Error::custom)?),
        }
    }
}

impl State<'_> {
    /// Takes JSON as it stands, with no templates.
    #[inline]
    pub fn import(&mut self, json: Json) -> Result<Value> {
        Ok(match json.node() {
            Node::Null => Value::NULL,
            Node::Bool(bool) => (*bool).into(),
            Node::Int(int) => (*int).into(),
            Node::Float(float) => (*float).into(),
            Node::Text(text) => self.intern(text).into(),
            Node::IntegerKey(_) => {
                self.keep_integer_keys();
                json.integer_key().unwrap_or_default().into()
            }
            Node::List { .. } | Node::Object { .. } => return self.import_compound(json),
        })
    }

    fn import_compound(&mut self, json: Json) -> Result<Value> {
        let mut items = Vec::new();
        for item in json.items() {
            self.spend(2)?;
            items.push(self.import(item)?);
        }
        for (key, value) in json.pairs() {
            self.spend(4)?;
            items.extend([self.import(key)?, self.import(value)?]);
        }
        self.compound(if json.is_list() { Kind::List } else { Kind::Object }, &items)
    }

    /// Whether JSON can hold the value: it has no infinity or NaN.
    #[inline]
    pub(crate) fn is_finite(&self, value: Value) -> bool {
        match value.kind {
            Kind::Float => f64::from_bits(value.bits).is_finite(),
            Kind::List | Kind::Object => self.items(value).iter().all(|item| self.is_finite(*item)),
            _ => true,
        }
    }

    pub fn show(&self, value: Value) -> Shown<'_> {
        Shown(self, value)
    }
}
