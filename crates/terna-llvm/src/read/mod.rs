//! Reads LLVM IR text, as deeply as it takes to model a function and to put back the rest.

mod body;
mod cursor;
mod flow;
mod lex;
mod meaning;
mod module;
mod opcodes;
mod types;

pub use body::Body;
pub(crate) use body::{Local, LocalKind, Statement};
pub(crate) use flow::Flow;
pub(crate) use lex::{Name, Span};
pub(crate) use meaning::{Meaning, Operand, Term};
pub use module::{Definition, Module};
pub(crate) use opcodes::{Comparison, Extremum, INTRINSICS};
