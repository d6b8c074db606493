//! Rewrites a function to use only the types and operations that its target has.
//!
//! [`expand`] replaces the operators that the target lacks, and then [`split`] cuts vectors to the
//! size of its registers. The result is ordinary IR with the same meaning, in which:
//!
//! - Each lanewise operator is one that [`Target::has`](terna_ir::Target::has), or a shift by a
//!   constant. Booleans meet only `and`, `or`, `xor`, `not`, `select` and extensions.
//! - No divisor is 0 or a signed -1. Where the result matters, a scalar's shift count is below its
//!   width, and the operand of `to_int` is below the top of the range.
//! - A `ramp` has constant operands, a `broadcast` has a scalar one, and there is no `reduce`.
//! - Every vector fits a register, unless it only joins registers for a `slice` or a `narrow`.
//! - Without mask registers, a vector of booleans is a comparison, or the `narrow` of integers
//!   that are all ones or all zeros. What uses it has lanes of the same width as those operands.

mod cast;
mod divide;
mod expand;
mod masks;
mod rearrange;
mod schedule;
mod split;

use terna_ir::{Cfg, Function};

use crate::{Context, clean};

pub fn run(function: &mut Function, context: &mut Context<'_>) {
    let target = &context.options.target;
    let blocks = Cfg::new(function).order().to_vec();
    if !target.has_mask_registers() {
        masks::run(function, &blocks);
    }
    expand::run(function, &blocks, target);
    let crowded = split::run(function, &blocks, target);
    clean::remove_dead_code(function);
    schedule::run(function, &crowded);
}
