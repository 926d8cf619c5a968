//! Questions about a relationship graph that is given as JSON.

use std::sync::{Arc, LazyLock};

use super::cache::{Cache, Compiled};
use crate::diagnostics::Source;
use crate::document::Request;
use crate::error::{Error, Result};
use crate::json::{Json, Tape};
use crate::limits::{Meter, weighed};
use crate::model::Names;
use crate::rebac::{Formula, Graph, relations_in};
use crate::report::Writer;
use crate::state::Layer;

struct Named {
    graph: Graph,
    symbols: Layer,
    names: Names,
    text: Box<[u8]>,
    bytes: usize,
}

impl Compiled for Named {
    fn is_from(&self, sources: &[Source]) -> bool {
        *self.text == *sources[0].bytes
    }

    fn bytes(&self) -> usize {
        self.bytes + self.text.len()
    }
}

fn read(text: &[u8], meter: &Meter) -> Result<Arc<Named>> {
    static GRAPHS: LazyLock<Cache<Named>> = LazyLock::new(Cache::new);
    GRAPHS.get(&[Source::unnamed(text)], meter, |meter| {
        let ((graph, symbols, names), bytes) =
            weighed(|| Request::graph(Tape::parse_argument("graph", text, &meter)?.root(), meter))?;
        Ok(Named { graph, symbols, names, text: text.into(), bytes })
    })
}

/// True if the relation holds by a proof no deeper than `fuel`. Exclusions are judged exactly, whatever the fuel.
pub fn check(
    graph: &[u8],
    subject: &str,
    expression: &[u8],
    object: &str,
    fuel: i64,
    meter: Meter,
) -> Result<bool> {
    let (named, expression) = (read(graph, &meter)?, Tape::parse_argument("expression", expression, &meter)?);
    let mut request = Request::over(&named.symbols, &named.names, meter);
    let (formula, state) = (request.formula(expression.root())?, request.state());
    let (Some(subject), Some(object)) = (state.find(subject), state.find(object)) else { return Ok(false) };
    let depth = match named.graph.nearby(subject, &formula, object) {
        Some(depth) => depth,
        None => named.graph.depths(&[subject], &formula, object, &state.meter)?[0],
    };
    Ok(depth.is_some_and(|depth| i64::from(depth) <= fuel))
}

/// Every subject for whom `check` is true, sorted.
pub fn expand(graph: &[u8], relation: &str, object: &str, fuel: i64, meter: Meter) -> Result<Vec<String>> {
    let named = read(graph, &meter)?;
    let mut request = Request::over(&named.symbols, &named.names, meter);
    let state = request.state();
    let (Some(relation), Some(object)) = (state.find(relation), state.find(object)) else {
        return Ok(Vec::new());
    };
    let subjects = named.graph.upstream(object, &state.meter)?;
    let depths = named.graph.depths(&subjects, &Formula::relation(relation), object, &state.meter)?;
    state.spend(8 * subjects.len())?;
    let holders = subjects
        .into_iter()
        .zip(depths)
        .filter(|(_, depth)| depth.is_some_and(|depth| i64::from(depth) <= fuel));
    let mut holders: Vec<_> = holders.map(|(subject, _)| state.text(subject).to_owned()).collect();
    holders.sort_unstable();
    Ok(holders)
}

impl Writer {
    fn edge(&mut self, [subject, relation, object]: [&str; 3]) {
        self.raw("{\"subject\":")
            .value(subject)
            .raw(",\"object\":")
            .value(object)
            .raw(",\"rel\":")
            .value(relation)
            .raw("}");
    }
}

/// The graph with one more edge, and all else as it was.
pub fn add_edge(graph: &[u8], edge: [&str; 3], meter: Meter) -> Result<Vec<u8>> {
    let (tape, mut out) = (Tape::parse_argument("graph", graph, &meter)?, Writer::new(&meter));
    let graph = tape.root();
    Request::graph(graph, meter)?;
    out.raw("{\"edges\":[");
    graph.get("edges").into_iter().flat_map(Json::items).for_each(|edge| _ = out.value(&edge).raw(","));
    out.edge(edge);
    out.raw(if graph.get("definitions").is_some() { "]" } else { "],\"definitions\":{}" });
    graph
        .entries()
        .filter(|(key, _)| *key != "edges")
        .for_each(|(key, value)| _ = out.raw(",").value(key).raw(":").value(&value));
    out.raw("}");
    out.finish()
}

/// A graph of the relations that facts state in their `content`, leaving out those trusted less than `threshold`.
pub fn parse_relation_edges(facts: &[u8], threshold: f64, meter: Meter) -> Result<Vec<u8>> {
    meter.spend(facts.len())?;
    let (tape, mut out, mut trusted) =
        (Tape::parse_argument("facts", facts, &meter)?, Writer::new(&meter), Vec::new());
    if !tape.root().is_list() {
        return Err(Error::argument(format!(
            "expected the facts to be an array, got {}",
            tape.root().kind()
        )));
    }
    for (index, fact) in tape.root().items().enumerate() {
        let trust = fact.get("trust_score").map_or(Some(f64::INFINITY), Json::number);
        let Some((content, trust)) = fact.get("content").and_then(Json::text).zip(trust) else {
            return Err(Error::argument(format!(
                "facts[{index}] needs a string \"content\", and a number for any \"trust_score\""
            )));
        };
        trusted.extend((trust >= threshold).then_some(content));
    }
    out.raw("{\"edges\":")
        .list(trusted.into_iter().flat_map(relations_in), Writer::edge)
        .raw(",\"definitions\":{}}");
    out.finish()
}
