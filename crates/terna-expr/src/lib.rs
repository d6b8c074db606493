//! Types, operators and expressions, with an evaluator and a simplifier.

pub mod eval;
mod facts;
mod graph;
mod intrinsic;
mod math;
mod op;
mod simplify;
mod types;

pub use facts::{Facts, Interval};
pub use graph::{Def, Graph, Node};
pub use intrinsic::Intrinsic;
pub use math::{Math, Routine};
pub use op::{Fold, Op};
pub use simplify::{Mode, Scope, Simplifier};
pub use types::{Elem, Type};
