//! What a finished search has to show, as data, JSON and pictures.

mod answer;
mod explanation;
mod gantt;
mod mermaid;
mod pictures;
mod tree;
mod writer;

pub use pictures::Picture;
pub use tree::TreeNode;
pub(crate) use writer::Writer;
pub use writer::in_lines;
