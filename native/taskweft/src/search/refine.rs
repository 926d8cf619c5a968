//! What the machine and the refinements of each kind of task say to each other.

/// Where to go on among the ways of doing a task.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cursor {
    /// How many ways have come before.
    pub(crate) way: u32,
    /// The next alternative, binding or branch to try, as each kind of task counts them.
    pub(crate) next: u32,
    /// That alternative has matched before, and the frame holds the match.
    pub(crate) resumes: bool,
}

pub(crate) enum Refined {
    /// There is no further way.
    Failed,
    /// The task is done in the last of its ways.
    Done,
    /// The task is done, and may have another way from the cursor on, which needs this many slots of the frame.
    More(Cursor, u32),
}

impl Cursor {
    /// The task is done in the present way, and the next is to be looked for from `next` on.
    #[inline]
    pub(crate) fn then(self, next: u32) -> Refined {
        Refined::More(Self { way: self.way + 1, next, resumes: false }, 0)
    }
}

impl From<bool> for Refined {
    #[inline]
    fn from(is_done: bool) -> Self {
        if is_done { Self::Done } else { Self::Failed }
    }
}
