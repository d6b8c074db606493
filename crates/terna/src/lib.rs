//! An optimizing compiler for code full of conditionals.
//!
//! | To | Use |
//! |---|---|
//! | Compile a Python function, and call it on slices | [`kernel`] |
//! | Build a function at run time, as a query engine does | [`builder`] |
//! | Simplify or prove index arithmetic | [`expr`], which is also the small crate `terna-expr` |
//! | Optimise LLVM IR, or stand in for clang | [`llvm`], [`cc`] |
//!
//! None of this needs `unsafe`. The raw calls are for a host that holds its own arrays, as Python does.

#![warn(missing_debug_implementations)]

pub mod builder;
pub mod cc;
mod diagnostic;
mod fault;
pub mod kernel;
pub mod llvm;
mod output;

pub use diagnostic::Diagnostic;
pub use fault::Fault;
pub use output::write_whole;
pub use terna_expr as expr;

/// The manual's examples, as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/kernels.md")]
struct KernelsManual;
