//! Which earlier points a point must wait for, because of the state: the read-after-write, write-after-read and
//! write-after-write dependencies of each cell.

use hashbrown::HashMap;

use super::network::{Link, Network};
use crate::eval::Access;
use crate::ids::PointId;
use crate::state::Cell;

/// The points after which each kind of access to a cell has ended, indexed by `Access`.
type Uses = [Option<PointId>; 3];

#[derive(Default)]
pub(super) struct Dependencies {
    uses: HashMap<Cell, Uses>,
    trail: Vec<(Cell, Uses)>,
}

impl Dependencies {
    /// Makes a new point wait for the accesses that its own conflicts with.
    pub(super) fn wait(&self, network: &mut Network, point: PointId, cell: Cell, access: Access) {
        self.awaited(cell, access).for_each(|earlier| network.extend(earlier, point, Link::Order));
    }

    pub(super) fn awaited(&self, cell: Cell, access: Access) -> impl Iterator<Item = PointId> {
        let uses = Access::ALL.into_iter().zip(self.uses.get(&cell).into_iter().flatten());
        uses.filter_map(move |(other, earlier)| earlier.filter(|_| other.conflicts_with(access)))
    }

    pub(super) fn record(&mut self, network: &mut Network, point: PointId, cell: Cell, access: Access) {
        let uses = self.uses.entry(cell).or_default();
        self.trail.push((cell, *uses));
        if access == Access::Write {
            *uses = Uses::default();
        }
        let earlier = uses[access as usize].filter(|earlier| *earlier != point);
        uses[access as usize] = Some(earlier.map_or(point, |earlier| network.join([earlier, point])));
    }

    pub(super) fn mark(&self) -> usize {
        self.trail.len()
    }

    pub(super) fn undo(&mut self, mark: usize) {
        self.uses.extend(self.trail.drain(mark..).rev());
    }
}
