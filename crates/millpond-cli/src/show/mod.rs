//! Text for people: figures with their units, aligned tables, and nothing that a terminal obeys.

pub(crate) mod figures;
pub(crate) mod jobs;
mod page;
pub(crate) mod stacks;
mod table;
pub(crate) mod tasks;
pub(crate) mod text;
pub(crate) mod words;

pub(crate) use page::Page;
pub(crate) use table::Table;
