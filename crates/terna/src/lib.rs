//! An optimizing compiler for code full of conditionals.

pub mod builder;
pub mod cc;
mod diagnostic;
pub mod kernel;
pub mod llvm;
mod output;

pub use diagnostic::Diagnostic;
pub use output::write_whole;
pub use terna_expr as expr;

/// The manual's examples, as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/kernels.md")]
struct KernelsManual;
