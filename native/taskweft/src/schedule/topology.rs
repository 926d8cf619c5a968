//! Topological order, for graphs that are not worth copying into a library's type.

/// Each node after all that it waits for, by Kahn's algorithm. `waits` has the number of edges into each node.
/// Nodes on a cycle, and those after them, are left out.
pub(crate) fn topological_order<I: Iterator<Item = usize>>(
    mut waits: Vec<usize>,
    successors: impl Fn(usize) -> I,
) -> Vec<usize> {
    let (mut order, mut next) = (Vec::from_iter((0..waits.len()).filter(|node| waits[*node] == 0)), 0);
    while let Some(&node) = order.get(next) {
        for successor in successors(node) {
            waits[successor] -= 1;
            order.extend((waits[successor] == 0).then_some(successor));
        }
        next += 1;
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_and_what_follows_it_are_left_out() {
        let successors: [&[usize]; 5] = [&[2], &[0], &[3], &[2, 4], &[]];
        assert_eq!(topological_order(vec![1, 0, 2, 1, 1], |node| successors[node].iter().copied()), [1, 0]);
    }
}
