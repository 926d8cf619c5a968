//! The times of the steps, read off a finished network.

use super::Timeline;
use super::network::NONE;
use crate::error::Result;
use crate::state::{State, Value};
use crate::time::Millis;

/// The times of one step, counted from the origin.
#[derive(Clone, Default)]
pub struct Slot {
    pub start: Millis,
    pub duration: Millis,
    /// Only where a document has a temporal network.
    pub slack: Option<Box<Slack>>,
}

#[derive(Clone, Default)]
pub struct Slack {
    pub latest_start: Millis,
    /// The steps that it waits for.
    pub after: Vec<u32>,
    pub resources: Vec<Value>,
}

impl Slot {
    pub fn end(&self) -> Millis {
        Millis(self.start.0 + self.duration.0)
    }
}

impl Timeline {
    pub(crate) fn slots(&self, state: &mut State) -> Result<Vec<Slot>> {
        let (points, edges) = (&self.network.points, &self.network.edges);
        state.spend(4 * edges.len())?;
        let (mut slots, mut seen_by, mut pending) = (Vec::new(), vec![NONE; points.len()], Vec::new());

        for ((at, point), latest) in points
            .iter()
            .enumerate()
            .zip(self.network.latest_starts())
            .filter(|((_, point), _)| point.step != NONE)
        {
            let mut slack = Slack { latest_start: Millis(latest), ..Slack::default() };
            pending.push(at as u32);
            while let Some(waiting) = pending.pop() {
                let into = edges[points[waiting as usize].first_in as usize..]
                    .iter()
                    .take_while(|edge| edge.to == waiting);
                for edge in into.filter(|edge| edge.is_order) {
                    if std::mem::replace(&mut seen_by[edge.from as usize], point.step) != point.step {
                        match points[edge.from as usize].step {
                            NONE => pending.push(edge.from),
                            step => slack.after.push(step),
                        }
                    }
                }
                state.spend(2)?;
            }
            slack.after.sort_unstable();

            slots.push(Slot {
                start: Millis(point.start),
                duration: Millis(point.duration),
                slack: Some(Box::new(slack)),
            });
        }
        for (step, resource) in &self.resources {
            slots[*step as usize].slack.iter_mut().for_each(|slack| slack.resources.push(*resource));
        }
        Ok(slots)
    }
}
