//! A simplifier and prover for integer, float, vector and select expressions.
//!
//! An [`Expr`] is built with operators or parsed from text. A [`Context`] holds assumptions, and
//! simplifies, proves and bounds expressions under them.
//!
//! ```
//! use terna_expr::{Context, Expr, Verdict};
//!
//! let (tile, lane) = (Expr::var("tile"), Expr::var("lane"));
//! let index = &tile * 8 + &lane;
//!
//! let mut context = Context::new();
//! context.assume(&lane.ge(0).and(lane.lt(8)))?;
//! assert_eq!(context.simplify(&(&index / 8))?.to_string(), "tile");
//! assert_eq!(context.prove(&(&index % 8).eq(&lane))?, Verdict::True);
//! assert_eq!(context.bounds(&"lane*4 + 1".parse()?)?.to_string(), "[1, 29], 1 mod 4");
//! # Ok::<(), terna_expr::Error>(())
//! ```
//!
//! A compiler that has its own representation can work one level down, with the [`Op`]s and
//! [`Type`]s of machine code: a [`Simplifier`] builds nodes in a [`Graph`] and knows their [`Facts`].

mod algebra;
mod context;
mod contextual;
mod equations;
mod error;
pub mod eval;
mod expr;
mod facts;
mod float_order;
mod graph;
mod interner;
mod intrinsic;
mod lift;
mod math;
mod op;
mod prove;
mod rank;
mod reading;
mod rewrite;
mod simplify;
mod text;
mod types;
mod vectors;
mod walk;

pub use context::{Context, Step};
pub use error::{Error, ErrorKind};
pub use expr::{Expr, Part};
pub use facts::{Facts, Interval};
pub use graph::{Def, Graph, Node};
pub use intrinsic::Intrinsic;
pub use math::{Math, Routine};
pub use op::{Fold, Op};
pub use prove::{Bounds, Point, Verdict};
pub use simplify::{Mode, Scope, Simplifier};
pub use text::Number;
pub use types::{Elem, Type};
