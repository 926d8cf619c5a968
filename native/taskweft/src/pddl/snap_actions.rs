//! Splits each durative action into two, for its start and its end, with a count of how many are running. Whatever the
//! actions can do by overlapping, these can too.

use super::lifted::{
    Amount, Change, Comparison, Condition, Lifted, Literal, Operator, Relation, Role, Signature, Term, Update,
};

/// None if that is not sure, since a condition or an effect depends on an uncertain duration.
pub(super) fn of<'a>(lifted: &mut Lifted<'a>) -> Option<Vec<Operator<'a>>> {
    let mut snaps = Vec::new();
    for whole in lifted.operators.clone() {
        let Some(ending) = &whole.ending else {
            snaps.push(whole);
            continue;
        };
        let (signature, place, mut is_used) = (&whole.signature, whole.signature.place, false);
        whole.visit_amounts(&mut |amount| is_used |= matches!(amount, Amount::Duration));
        let duration = whole.duration.clone().filter(|duration| lifted.is_constant(duration));
        if !ending.is_fixed || (is_used && duration.is_none()) {
            return None;
        }
        let count = lifted.declare(Signature { name: "(running)", ..signature.clone() }, Role::Tally);
        lifted.is_written[count as usize] = true;
        let args = (0..signature.types.len() as u32).map(Term::Variable).collect();
        let running = Literal { relation: Relation::Predicate(count), args, holds: true, place };
        let sides = [Amount::Function(running.clone()), Amount::Number(0.0)];
        let is_running = Condition::Compare(Box::new(Comparison { sign: ">", sides, holds: true, place }));
        let lasting = whole.conditions.iter().filter(|condition| lifted.is_static(condition)).cloned();
        // The end keeps its own stage, which comes after the duration has been worked out.
        let end = Operator {
            conditions: lasting.chain([is_running]).collect(),
            changes: vec![Change::default()],
            duration: duration.clone(),
            ..whole.clone()
        };
        for (mut snap, node) in
            [(end, "math/sub"), (Operator { ending: None, duration, ..whole }, "math/add")]
        {
            let amount = Amount::Number(1.0);
            snap.changes[0].updates.push(Update { target: running.clone(), node: Some(node), amount });
            snaps.push(snap);
        }
    }
    Some(snaps)
}
