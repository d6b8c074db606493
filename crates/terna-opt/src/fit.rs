//! How few bits a range of numbers needs.

use std::ops::Range;

use terna_ir::Op;

/// A width that holds a value, and the extension that brings the value back.
#[derive(Clone, Copy)]
pub struct Fit {
    pub bits: u32,
    pub extend: Op,
}

impl Fit {
    /// The narrowest of `widths` that holds the numbers from `least` to `most`, signed if it can be.
    pub fn of(least: i128, most: i128, widths: Range<u32>) -> Option<Fit> {
        let widths = [8, 16, 32].into_iter().filter(|bits| widths.contains(bits));
        widths.flat_map(|bits| [Op::Extend, Op::UExtend].map(|extend| Fit { bits, extend })).find(
            |fit| {
                let (low, high) = fit.limits();
                i128::from(low) <= least && most <= i128::from(high)
            },
        )
    }

    /// The least and greatest numbers that it holds.
    pub fn limits(self) -> (i64, i64) {
        let low = if self.extend == Op::Extend { -1 << (self.bits - 1) } else { 0 };
        (low, low + (1 << self.bits) - 1)
    }

    /// The operator that does in these lanes what `op` does in wider ones.
    pub fn op(self, op: Op) -> Op {
        match op {
            _ if self.extend != Op::UExtend => op,
            Op::Lt => Op::ULt,
            Op::Le => Op::ULe,
            Op::Min => Op::UMin,
            Op::Max => Op::UMax,
            Op::Div | Op::Quot => Op::UDiv,
            Op::Mod | Op::Rem => Op::UMod,
            Op::Shr => Op::UShr,
            Op::ToFloat => Op::UToFloat,
            _ => op,
        }
    }
}
