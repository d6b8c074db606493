//! Reads comparisons of floats as comparisons of their places in order, which are integers.

use crate::algebra::{Cond, Value};
use crate::facts::{Span, Stride};
use crate::{Elem, Node, Op, Simplifier};

/// The algebra's integers are narrower than a float64, whose low bits a place only summarizes.
const PLACE_BITS: u32 = 48;

/// Where a number stands among those of its type. Both zeros are at 0. If bits are left out, an
/// odd place is shared by all the numbers between two even ones.
fn place(elem: Elem, bits: u64) -> i64 {
    let (magnitude, dropped) = (bits & elem.mask() >> 1, elem.bits().saturating_sub(PLACE_BITS));
    let place = (magnitude >> dropped) as i64 | i64::from(magnitude.trailing_zeros() < dropped);
    if elem.signed(bits) < 0 { -place } else { place }
}

impl Simplifier {
    /// The truth of `node`, which compares the floats `a` and `b` by `op`.
    pub(crate) fn compare_floats(&mut self, node: Node, op: Op, a: Node, b: Node) -> Cond {
        let ((first, p), (second, q)) = (self.read_float(a), self.read_float(b));
        let (gap, is_unequal) = (self.algebra.difference(first, second), op == Op::Ne);
        let mut holds = self.algebra.compare(if is_unequal { Op::Eq } else { op }, gap.clone());
        let is_even = |place: Value| place.as_constant().is_some_and(|place| place % 2 == 0);
        if a != b && self.graph.ty(a).bits() > PLACE_BITS && !is_even(first) && !is_even(second) {
            // Numbers that share a place may be in any order.
            let (is_tied, unknown) = (self.algebra.is_zero(gap), self.flag(node).is(!is_unequal));
            holds = self.algebra.either(is_tied, unknown, holds);
        }
        let are_numbers = self.algebra.and(p, q);
        self.algebra.and(are_numbers, holds).is(!is_unequal)
    }

    /// The float's place, which means nothing for NaN, and the condition that it is a number.
    fn read_float(&mut self, node: Node) -> (Value, Cond) {
        let ty = self.graph.ty(node);
        if let Some(bits) = self.graph.as_constant(node) {
            let is_number = !ty.elem.decode_float(bits).is_nan();
            return (Value::constant(place(ty.elem, bits)), Cond::constant(is_number));
        }
        let end = i128::from(place(ty.elem, ty.elem.encode_float(f64::INFINITY)));
        let (rank, span) = (self.graph.rank(node), Span::new(-end, end));
        let equals_itself = self.graph.intern(Op::Eq, ty.condition(), &[node, node]);
        let is_number = if self.mode.fast_math { Cond::TRUE } else { self.flag(equals_itself) };
        (self.algebra.leaf(node, rank, ty, false, span, Stride::ANY), is_number)
    }
}
