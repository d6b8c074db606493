//! Expressions as people and Halide write them, and their passage to and from the graph.

mod export;
mod function;
mod load;
mod parse;
mod print;
mod tape;

pub(crate) use export::{export, negation, shown_operands};
pub(crate) use function::{Function, TypeName, as_literal, is_writable, parse_type};
pub(crate) use load::{Variables, load};
pub(crate) use parse::parse;
pub use tape::Number;
pub(crate) use tape::{Head, Item, Tape};
