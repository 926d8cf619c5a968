//! Applies the rule of a catalogue node to its inputs.

use smallvec::SmallVec;

use super::World;
use super::expr::Values;
use crate::diagnostics::Place;
use crate::error::{Error, Result};
use crate::model::Expr;
use crate::nodes::{Node, Numbers, Output, Rule, TOLERANCE, bits, int};
use crate::state::{Kind, Value};
use crate::time::Clock;

impl World<'_> {
    /// Deals with scalars and with the nodes that skip inputs; all else goes to `call_generally`.
    #[inline(never)]
    pub(crate) fn call(&mut self, node: &Node, inputs: &[Expr], place: Place) -> Result<Value> {
        let (a, b, result) = match (&node.rule, inputs) {
            (Rule::Order(test, _), [a, b]) => {
                let (a, b) = (self.evaluate(a)?, self.evaluate(b)?);
                (a, b, a.order(b).map(|order| test(order).into()))
            }
            (Rule::Number(on_ints, on_floats), [a, b]) => {
                let (a, b) = (self.evaluate(a)?, self.evaluate(b)?);
                let result = match (a.int(), b.int()) {
                    (Some(a), Some(b)) => on_ints(a, b, 0).map(Value::from),
                    _ => a.number().zip(b.number()).map(|(a, b)| on_floats(a, b, 0.0).into()),
                };
                (a, b, result)
            }
            (Rule::Lazy(decisive, on_bits), [a, b]) => {
                let a = self.evaluate(a)?;
                if a.truth() == Some(*decisive) {
                    return Ok((*decisive).into());
                }
                let b = self.evaluate(b)?;
                let on_bits = || int(on_bits(bits(a)?, bits(b)?));
                (a, b, a.truth().and(b.truth()).map(Value::from).or_else(on_bits))
            }
            (Rule::Select, [condition, a, b]) => {
                let value = self.evaluate(condition)?;
                return match value.truth() {
                    Some(holds) => self.evaluate(if holds { a } else { b }),
                    None => Err(self.misfit(node.name, "a boolean condition", inputs, &[value], place)),
                };
            }
            _ => {
                let values = self.evaluate_all(inputs)?;
                return self.call_generally(node, inputs, &values, place);
            }
        };
        result.map_or_else(|| self.call_generally(node, inputs, &[a, b], place), Ok)
    }

    #[inline(never)]
    fn call_generally(
        &mut self,
        node: &Node,
        inputs: &[Expr],
        values: &[Value],
        place: Place,
    ) -> Result<Value> {
        let [a, b, c] = std::array::from_fn(|at| values.get(at).copied().unwrap_or(0.into()));
        let (wants, result) = match &node.rule {
            Rule::Constant(constant) => return Ok((*constant).into()),
            Rule::Number(on_ints, _) if values.iter().all(|value| value.kind == Kind::Int) => {
                let result = on_ints(a.bits as i64, b.bits as i64, c.bits as i64).map(Value::from);
                let shown: Vec<_> = values
                    .iter()
                    .take_while(|_| result.is_none())
                    .map(|value| self.state.show(*value).to_string())
                    .collect();
                let overflow = || {
                    format!(
                        "integer overflow in {} of {}: integers have 64 bits",
                        node.name,
                        shown.join(" and ")
                    )
                };
                return result.ok_or_else(|| Error::at(place, overflow()));
            }
            Rule::Number(_, function) | Rule::Float(function) => {
                ("numbers, or lists of numbers of one length", self.per_component(*function, [a, b, c])?)
            }
            Rule::Order(test, _) => {
                self.state.spend(self.state.weight(a).min(self.state.weight(b)) / 64)?;
                let texts = a.symbol().zip(b.symbol()).map(|(a, b)| (self.state.text(a), self.state.text(b)));
                let texts = texts.map(|(a, b)| test(Clock::order(a, b).unwrap_or_else(|| a.cmp(b))));
                let with_nan = a.number().and(b.number()).map(|_| false);
                ("two numbers or two strings", texts.or(with_nan).map(Value::from))
            }
            Rule::Near(test, _) => {
                let excess = a.number().zip(b.number()).map(|(a, b)| a - b);
                let order = |excess: f64| (excess > TOLERANCE).cmp(&(excess < -TOLERANCE));
                ("two numbers", excess.map(|excess| test(order(excess)).into()))
            }
            Rule::Scalar(wants, function) => (*wants, function(a, b)),
            Rule::Not => {
                ("a boolean or an integer", a.truth().map(|a| (!a).into()).or_else(|| int(!bits(a)?)))
            }
            Rule::Combine if values.iter().all(|value| value.number().is_some()) => {
                return self.state.floats(values.iter().filter_map(|value| value.number()));
            }
            Rule::Combine => ("numbers", None),
            Rule::Extract => {
                let item =
                    index(b).filter(|_| a.kind == Kind::List).and_then(|at| self.state.items(a).get(at));
                ("a list and an index inside it", item.copied())
            }
            Rule::Item if a.is_compound() || a == Value::NULL => {
                let key = self.as_key(b, place)?;
                return Ok(self.state.position(a, key).map_or(Value::NULL, |at| self.state.items(a)[at]));
            }
            Rule::Item => ("a list or an object, and a key", None),
            Rule::Algebra(wants, function) => (*wants, self.algebra(node, *function, values)?),
            Rule::Lazy(..) | Rule::Select | Rule::Read(_) => ("two booleans or two integers", None),
        };
        result.ok_or_else(|| self.misfit(node.name, wants, inputs, values, place))
    }

    /// A number beside a list stands for each of its components.
    fn per_component(
        &mut self,
        function: fn(f64, f64, f64) -> f64,
        inputs: [Value; 3],
    ) -> Result<Option<Value>> {
        if let [Some(a), Some(b), Some(c)] = inputs.map(Value::number) {
            return Ok(Some(function(a, b, c).into()));
        }
        let lists = || {
            inputs.iter().filter(|input| input.kind == Kind::List).map(|list| self.state.items(*list).len())
        };
        let Some(len) = lists().next().filter(|len| lists().all(|other| other == *len)) else {
            return Ok(None);
        };
        self.state.spend(len)?;
        let component = |input: Value, at: usize| match input.kind {
            Kind::List => self.state.items(input)[at].number(),
            _ => input.number(),
        };
        let result = |at| {
            Some(
                function(component(inputs[0], at)?, component(inputs[1], at)?, component(inputs[2], at)?)
                    .into(),
            )
        };
        let results: Option<Values> = (0..len).map(result).collect();
        results.map(|results| self.state.compound(Kind::List, &results)).transpose()
    }

    fn algebra(
        &mut self,
        node: &Node,
        function: fn(&[Numbers], usize) -> Option<Output>,
        values: &[Value],
    ) -> Result<Option<Value>> {
        let (inputs, selector) = values.split_at(node.inputs.len());
        self.state.spend(16 + inputs.iter().map(|input| self.state.items(*input).len()).sum::<usize>())?;
        let numbers = |input: &Value| match input.kind {
            Kind::List => self.state.items(*input).iter().map(|item| item.number()).collect(),
            _ => input.number().map(|number| Numbers::from(&[number])),
        };
        let selected = selector.first().map_or(Some(0), |selector| index(*selector));
        let selected = selected.filter(|at| node.outputs.is_empty() || *at < node.outputs.len());
        let numbers: Option<SmallVec<Numbers, 3>> = inputs.iter().map(numbers).collect();
        Ok(match numbers.zip(selected).and_then(|(numbers, selected)| function(&numbers, selected)) {
            None => None,
            Some(Output::Valid(is_valid)) => Some(is_valid.into()),
            Some(Output::Numbers(numbers)) => Some(match numbers[..] {
                [number] => number.into(),
                _ => self.state.floats(numbers)?,
            }),
        })
    }
}

fn index(value: Value) -> Option<usize> {
    value.number().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as usize)
}
