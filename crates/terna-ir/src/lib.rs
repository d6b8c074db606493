//! Functions in SSA form: the representation that every front end, pass and back end shares.
//!
//! Pure instructions are the operators of [`terna_expr`], so they are total and may run anywhere
//! that their operands exist. Everything that touches memory or can fail is a [`Kind`] of its own.

mod builder;
mod cfg;
mod function;
mod inst;
pub mod interpret;
mod loops;
mod parse;
mod print;
mod target;
mod verify;

pub use builder::Builder;
pub use cfg::Cfg;
pub use function::{Block, BlockData, Function, Replacements, Value};
pub use inst::{Edge, Exit, Flags, Hint, Inst, Kind, Origin, Outcome, Service, Trap, Values};
pub use loops::{Loop, LoopData, Loops};
pub use parse::ParseError;
pub use target::{Isa, Target};
pub use terna_expr::{Elem, Fold, Interval, Math, Op, Type};
pub use verify::VerifyError;
