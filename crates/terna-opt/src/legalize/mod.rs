//! Rewrites a function to use only the types and operations that its target has.

use terna_ir::Function;

use crate::Context;

pub fn run(_function: &mut Function, _context: &mut Context<'_>) {}
