//! Turns a function into machine code, and runs it.
//!
//! The function must have been legalised for the back end's [`Target`], which the last pass of
//! `terna-opt` does.

mod backend;
mod code;
#[cfg(feature = "cranelift")]
mod cranelift;
mod disassemble;
mod layout;
mod patterns;
mod runtime;
#[cfg(all(target_arch = "x86_64", unix))]
mod x86;

use terna_ir::{Function, Target};

pub use backend::Backend;
pub use code::{Code, Line};
pub use runtime::{release, set_interrupt_hook};

/// Why there is no machine code for a function.
#[derive(Clone, Debug, thiserror::Error, PartialEq, Eq)]
pub enum Error {
    /// The name is not that of a back end.
    #[error("`{0}` is not a back end; choose avx512, avx2 or cranelift")]
    UnknownBackend(String),
    /// The CPU lacks what the back end needs, or the back end was left out of this build.
    #[error("the {0} back end cannot run on this machine")]
    Unavailable(&'static str),
    /// The function has an instruction or a type that the back end does not.
    #[error("there is no machine code for {0}")]
    Unsupported(String),
    /// The function keeps more values at once than a thread's stack can be trusted to hold.
    #[error("the function needs {0} bytes of stack, and the limit is {LARGEST_FRAME}")]
    FrameTooLarge(usize),
    /// The operating system refused to provide executable memory.
    #[error("cannot get executable memory: {0}")]
    Memory(String),
    /// A fault in the back end.
    #[error("internal error in the back end: {0}")]
    Internal(String),
}

/// The most stack that compiled code takes for itself.
const LARGEST_FRAME: usize = 256 << 10;

/// The target to optimise for before calling [`compile`].
pub fn host_target() -> Target {
    // Where there is no back end, `compile` says why.
    Backend::host().unwrap_or(Backend::Cranelift).target()
}

/// Compiles a function that was legalised for [`host_target`].
pub fn compile(function: &Function) -> Result<Code, Error> {
    Backend::host()?.compile(function)
}
