//! LLVM IR text to Terna's IR and back, for LLVM 19 to 22. No LLVM is linked.
//!
//! A [`Module`] is an index of its text. Each [`Definition`] in it can be read as a [`Body`] and
//! then [`Lifted`] to a [`terna_ir::Function`], in which whatever Terna does not model is opaque.
//! A [`Rewrite`] copies the text, with new bodies for the functions that passes have changed.
//!
//! The passes know nothing of poison: to them every operation is total. The writer makes that a
//! refinement, as `write/fidelity.rs` explains.

mod lift;
mod read;
mod write;

use std::ops::Range;

pub use lift::Lifted;
pub use read::{Body, Definition, Module};
pub use write::Rewrite;

/// Why a module or a function cannot be taken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The text is not LLVM IR.
    #[error("{message}")]
    Malformed {
        /// What is wrong.
        message: String,
        /// The bytes at fault.
        span: Range<usize>,
    },
    /// The text has pointer types such as `i32*`, which LLVM has not written since version 15.
    #[error("this is typed-pointer IR, from LLVM 14 or earlier")]
    TypedPointer {
        /// The first `*`.
        span: Range<usize>,
    },
    /// The function is valid, as far as Terna can tell, but has to be left as it is.
    #[error("{0}")]
    Unmodelled(&'static str),
}

type Result<T> = std::result::Result<T, Error>;
