//! The front end for kernels: a subset of Python, with NumPy's types, turned into the IR.
//!
//! It works in two steps. [`Definition::parse`] turns a function's text into untyped register
//! code, once. [`specialize`] then runs that code on the types of a call's arguments and emits
//! the IR as it goes. A [`Host`] says what the function's free names mean; [`Module`] is the host
//! for a file that is read but never run.

mod error;
mod host;
mod interface;
mod module;
mod scalar;
mod specialize;
mod syntax;
mod types;

pub use error::{Error, Place, Source, line_at};
pub use host::{Callable, Host, Object, ObjectId};
pub use interface::{ExceptionClass, Interface, LONGEST_AXIS, Piece, Raise, Root, Shape};
pub use module::Module;
pub use scalar::Scalar;
pub use specialize::{Options, specialize};
pub use syntax::{Definition, Parameter};
pub use types::{ArgumentType, ArrayType, DType, Layout, MAX_DIMENSIONS, ScalarType};

/// Runs one level of a recursion whose depth the user's text decides.
fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 2 << 20, level)
}
