//! How long a plan of durative operators takes, if each starts once those have ended that it would disturb.

use hashbrown::HashMap;

use super::logic::Leaf;
use super::task::{Task, bits_in};

pub(super) fn makespan(task: &Task, plan: &[u32]) -> f64 {
    // When each atom or number was last read, and last written.
    let (mut ends, mut makespan) = (HashMap::<Leaf, (f64, f64)>::new(), 0.0_f64);
    let (mut state, mut next, mut reads, mut writes) =
        (task.initial.clone(), Vec::new(), Vec::new(), Vec::new());
    for &step in plan {
        let operator = &task.operators[step as usize];
        let read = &mut |leaf| reads.push(leaf);
        operator
            .needs
            .iter()
            .chain(operator.effects.iter().map(|effect| &effect.condition))
            .for_each(|need| task.logic.visit(*need, read));
        operator
            .updates
            .iter()
            .map(|(_, value)| value)
            .chain(&operator.duration)
            .for_each(|value| task.logic.visit_number(*value, read));
        writes.extend(
            operator.effects.iter().flat_map(|effect| bits_in(effect.mask, effect.word)).map(Leaf::Atom),
        );
        writes.extend(operator.updates.iter().map(|(word, _)| Leaf::Variable(*word)));
        let of = |leaf| ends.get(leaf).copied().unwrap_or_default();
        let start = reads
            .iter()
            .map(|leaf| of(leaf).1)
            .chain(writes.iter().map(|leaf| of(leaf).0))
            .fold(0.0, f64::max);
        let end = start + operator.duration.map_or(0.0, |duration| task.logic.value(duration, &state));
        task.logic.work.update(|work| work + 4 * (reads.len() + writes.len()));
        for leaf in reads.drain(..) {
            let read = &mut ends.entry(leaf).or_default().0;
            *read = read.max(end);
        }
        ends.extend(writes.drain(..).map(|leaf| (leaf, (end, end))));
        task.apply(step, &state, &mut next);
        std::mem::swap(&mut state, &mut next);
        makespan = makespan.max(end);
    }
    makespan
}
