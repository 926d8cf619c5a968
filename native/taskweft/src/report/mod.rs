//! What a solution has to show, as data, JSON and pictures.

mod answer;
mod explanation;
mod gantt;
mod ipc;
mod mermaid;
mod page;
mod pictures;
mod statechart;
mod tree;
mod writer;

pub use pictures::{Picture, draw};
pub use tree::{TreeNode, tree};
pub(crate) use writer::Writer;
pub use writer::in_lines;
