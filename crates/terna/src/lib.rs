//! An optimizing compiler for code full of conditionals.

mod diagnostic;

pub use diagnostic::Diagnostic;
pub use terna_expr as expr;
