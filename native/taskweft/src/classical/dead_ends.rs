//! Whether some reachable state leaves the goal out of reach for good.

use super::query::GoalQuery;
use super::relaxed::RelaxedPlans;
use super::space::{Context, Live, Model, ROOT, Space};
use crate::error::Result;
use crate::model::Call;

pub struct DeadEnds {
    /// The shortest way into a dead end that was found.
    pub steps: Option<Vec<Call>>,
    /// Every reachable state was seen, so there is no shorter way, or none at all.
    pub is_proved: bool,
    pub states: usize,
}

/// Breadth first, so nodes are numbered by their distance. Goal states are not expanded.
pub(crate) fn dead_ends(query: &mut GoalQuery, counts_steps: bool) -> Result<DeadEnds> {
    let model = &Model::new(&query.domain.actions, query)?;
    let (mut space, task) = (Live::new(&model.task, query, counts_steps)?, &model.task);
    let mut estimator = RelaxedPlans::new(&model.graph, task, |_| 1);
    // The ways into each node, as a list threaded through `edges`.
    let (mut last_edge, mut edges) = (vec![u32::MAX], Vec::<(u32, u32)>::new());
    let (mut alive, mut moves, mut next) = (Vec::new(), Vec::new(), ROOT);
    query.world.state.meter.reserve(0.1);
    let context = &mut Context { model, query, ceiling: f64::INFINITY };
    let mut explore = || -> Result<()> {
        while (next as usize) < last_edge.len() {
            context.meter().spend(16 + task.logic.work.take())?;
            if space.is_goal(next, context)? {
                alive.push(next);
            } else if estimator.estimate(&model.graph, task, space.packed(next, context)?).is_some() {
                space.moves(next, context, &mut moves)?;
                for step in &moves {
                    let Some((node, _)) = space.apply(next, *step, context)? else { continue };
                    last_edge.resize(last_edge.len().max(node as usize + 1), u32::MAX);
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
    query.world.state.meter.reserve(0.0);
    query.world.state.meter.forgive_memory();

    // What has not been explored may yet lead to the goal.
    alive.extend(next..last_edge.len() as u32);
    let mut is_alive = vec![false; last_edge.len()];
    alive.iter().for_each(|node| is_alive[*node as usize] = true);
    while let Some(node) = alive.pop() {
        let mut edge = last_edge[node as usize];
        while let Some(&(from, earlier)) = edges.get(edge as usize) {
            alive.extend((!std::mem::replace(&mut is_alive[from as usize], true)).then_some(from));
            edge = earlier;
        }
    }
    let steps = is_alive.iter().position(|is_alive| !is_alive).map(|dead| space.steps_to(dead as u32));
    Ok(DeadEnds { steps, is_proved, states: last_edge.len() })
}
