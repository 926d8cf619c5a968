//! Actions.

use super::keys;
use super::lookalikes::is_node;
use super::reader::{Mode, Reader};

use crate::json::Json;
use crate::model::{Action, Conduct, Expr, Guard, Measures, Phase, Step, Timing};
use crate::state::Symbol;
use crate::time::{Clock, Span};

impl<'j> Reader<'j, '_> {
    pub(super) fn action(&mut self, name: Symbol, written_name: &'j str, json: Json<'j>) -> Action {
        let [
            params,
            body,
            bind,
            duration,
            cost,
            resources,
            earliest,
            deadline,
            ranges,
            due,
            late_cost,
            invariants,
            attempts,
        ] = self.fields(json, "an action", keys::ACTION).unwrap_or_default();
        let (arity, text_nodes) = (self.open_frame(written_name, params), self.text_nodes);
        let (binds, steps) = (self.list(bind, "bind"), self.list(body, "body"));
        let mut body = Vec::with_capacity(binds.len() + steps.len());
        for entry in binds {
            match self.bind(entry) {
                Some(Guard::Bind(slot, expr)) => body.push(Step::Bind(slot, expr)),
                Some(_) => self.error(
                    entry.place,
                    "an action cannot choose with \"each\"; choose in a method's alternative",
                ),
                None => {}
            }
        }
        let mut conduct = Conduct {
            invariants: self.checks(invariants, "while").collect(),
            retries: attempts.map_or(0, |json| self.attempts(json) - 1),
            on_abort: Vec::new(),
        };
        body.extend(conduct.invariants.iter().map(|(expr, place)| Step::Check(expr.clone(), *place)));
        self.steps(steps, None, &mut body);
        conduct.on_abort.extend(body.extract_if(.., |step| step.phase() == Some(Phase::OnAbort)));
        put_off_reads(&mut body);

        let (duration, computed) = match duration.and_then(|json| self.timing(json, "duration")) {
            Some(Timing::Fixed(span, _)) => (span, None),
            computed => (Span::default(), computed),
        };
        let is_timed = computed.is_some() || resources.or(earliest).or(deadline).or(due).is_some();
        if let (None, Some(late_cost)) = (due, late_cost) {
            self.error(
                late_cost.key_place(),
                "\"late_cost\" needs \"due\", the time from which a step is late",
            );
        }
        self.traits.has_dues |= due.is_some();
        self.traits.timed |= is_timed;
        self.traits.costed |= cost.or(due).is_some();
        if is_timed || cost.is_some() {
            let measures = Measures {
                cost: cost.map(|json| (self.cost(json), json.place)),
                duration: computed,
                earliest: earliest.and_then(|json| self.moment(json, "earliest")),
                deadline: deadline.and_then(|json| self.moment(json, "deadline")),
                due: due.and_then(|json| self.moment(json, "due")),
                late_cost: late_cost.map(|json| (self.cost(json), json.place)),
                resources: self.demands(resources, "resources"),
            };
            let first_effect = body.iter().position(|step| step.phase().is_some()).unwrap_or(body.len());
            body.insert(first_effect, Step::Measure(Box::new(measures)));
        }
        let ranges = self.ranges(ranges, arity, &body);
        Action {
            name,
            arity,
            body,
            duration,
            ranges,
            sources: Box::default(),
            weight: self.weight(json, text_nodes),
            place: json.key_place(),
            conduct,
        }
    }

    fn attempts(&mut self, json: Json) -> u32 {
        let count = json.number().filter(|count| count.fract() == 0.0 && (1.0..=1e9).contains(count));
        if count.is_none() {
            self.error(json.place, format!("\"attempts\" must be a whole number from 1 to 1e9, got {json}"));
        }
        count.map_or(1, |count| count as u32)
    }

    fn cost(&mut self, json: Json<'j>) -> Expr {
        let cost = self.expr(json);
        if matches!(cost, Expr::Literal(value) if !value.number().is_some_and(|number| number >= 0.0)) {
            self.error(json.place, format!("a cost must be a number that is not negative, got {json}"));
        }
        cost
    }

    /// As `timing`, or else a timestamp or null.
    fn moment(&mut self, json: Json<'j>, key: &str) -> Option<Timing> {
        match json.text() {
            _ if json.is_null() => None,
            Some(text) if Clock::is_timestamp(text) => Some(Timing::Computed(self.expr(json), json.place)),
            _ => self.timing(json, key),
        }
    }

    /// A duration, or a time that is written like one.
    pub(super) fn timing(&mut self, json: Json<'j>, key: &str) -> Option<Timing> {
        let fault = match json.text() {
            _ if self.mode == Mode::Alone => return None,
            Some(text) if !text.contains('{') => match Span::parse(text) {
                Ok(span) => return Some(Timing::Fixed(span, json.place)),
                Err(why) => why,
            },
            None if !is_node(json) => {
                let example = json.number().map_or("PT5M".to_owned(), |seconds| format!("PT{seconds}S"));
                format!(
                    "{key} must be an ISO 8601 duration, such as \"{example}\", or a node; got {}",
                    json.kind()
                )
            }
            _ => return Some(Timing::Computed(self.expr(json), json.place)),
        };
        self.error(json.place, fault);
        None
    }
}

/// Moves each of the opening checks ahead of the reads that it does not need, so that a call which fails is spared them.
fn put_off_reads(body: &mut [Step]) {
    let reads = body.iter().take_while(|step| matches!(step, Step::Bind(_, Expr::Read(_)))).count();
    let mut first = 0;
    for at in reads..body.len() {
        let (Step::Check(expr, _), true) = (&body[at], first < at) else { return };
        let mut needed = 0;
        expr.visit_slots(&mut |slot| needed = needed.max(slot + 1));
        first += body[first..at]
            .iter()
            .take_while(|read| matches!(read, Step::Bind(slot, _) if *slot < needed))
            .count();
        body[first..=at].rotate_right(1);
        first += 1;
    }
}
