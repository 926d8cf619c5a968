//! Whether some reachable state leaves the goal out of reach for good.

use super::Quest;
use super::relax::relax;
use super::space::{ROOT, Space};
use crate::error::Result;
use crate::model::Call;
use crate::state::FingerprintMap;

pub struct DeadEnds {
    /// The shortest way into a dead end that was found.
    pub steps: Option<Vec<Call>>,
    /// Every reachable state was seen, so there is no shorter way, or none at all.
    pub is_proved: bool,
    pub states: usize,
}

/// Breadth first, so nodes are numbered by their distance. A state in which the goal holds ends the quest.
pub(crate) fn dead_ends(quest: &mut Quest, counts_steps: bool) -> Result<DeadEnds> {
    let (mut estimator, mut space) = (relax(quest)?, Space::new(quest, counts_steps));
    let mut numbers = FingerprintMap::default();
    numbers.insert(space.print(quest), ROOT);
    // The ways into each node, as a list threaded through `edges`.
    let (mut last_edge, mut edges) = (vec![u32::MAX], Vec::<(u32, u32)>::new());
    let (mut alive, mut successors, mut relaxed, mut next) = (Vec::new(), Vec::new(), Vec::new(), ROOT);
    quest.world.state.meter.reserve(0.1);
    let mut explore = || -> Result<()> {
        while (next as usize) < space.nodes.len() {
            quest.world.state.spend(16)?;
            space.visit(next, quest)?;
            if quest.is_reached()? {
                alive.push(next);
            } else if estimator
                .as_mut()
                .map_or(Ok(true), |estimator| estimator.relaxed_plan(quest.world, &mut relaxed))?
            {
                space.expand(next, quest, &mut successors)?;
                for successor in successors.drain(..) {
                    let node = numbers.get(successor.print).unwrap_or_else(|| space.add(successor.node));
                    numbers.insert(successor.print, node);
                    last_edge.resize(space.nodes.len(), u32::MAX);
                    edges.push((next, std::mem::replace(&mut last_edge[node as usize], edges.len() as u32)));
                }
            }
            next += 1;
        }
        Ok(())
    };
    let is_proved = match explore() {
        Err(error) if error.is_budget() => false,
        explored => explored.map(|()| true)?,
    };
    quest.world.state.meter.reserve(0.0);
    quest.world.state.meter.forgive_memory();

    // What has not been explored may yet lead to the goal.
    alive.extend(next..space.nodes.len() as u32);
    let mut is_alive = vec![false; space.nodes.len()];
    alive.iter().for_each(|node| is_alive[*node as usize] = true);
    while let Some(node) = alive.pop() {
        let mut edge = last_edge[node as usize];
        while let Some(&(from, earlier)) = edges.get(edge as usize) {
            alive.extend((!std::mem::replace(&mut is_alive[from as usize], true)).then_some(from));
            edge = earlier;
        }
    }
    let steps = is_alive.iter().position(|is_alive| !is_alive).map(|dead| space.steps_to(dead as u32));
    Ok(DeadEnds { steps, is_proved, states: space.nodes.len() })
}
