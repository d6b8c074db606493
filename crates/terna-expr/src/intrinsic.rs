//! The functions of expression text that the IR has no use for.

use crate::{Elem, Op, Type, eval};

/// A function that reads an integer as signed or unsigned by its type, as expression text does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Intrinsic {
    /// Its operand, tagged as the usual case.
    Likely,
    /// Its operand, tagged as the usual case in an innermost loop.
    LikelyIfInnermost,
    /// The distance between two numbers, which is unsigned for integers.
    Distance,
    /// Shifts left, or right if the count is negative.
    ShiftLeft,
    /// Shifts right, or left if the count is negative.
    ShiftRight,
    /// `a - b*floor(a/b)` for floats.
    Modulo,
    /// Whether a float is NaN.
    IsNan,
    /// Whether a float is infinite.
    IsInf,
    /// Whether a float is neither NaN nor infinite.
    IsFinite,
    /// The lanes of the first operand that the second lists.
    Shuffle,
}

impl Intrinsic {
    /// The name in expression text.
    pub const fn name(self) -> &'static str {
        match self {
            Intrinsic::Likely => "likely",
            Intrinsic::LikelyIfInnermost => "likely_if_innermost",
            Intrinsic::Distance => "absd",
            Intrinsic::ShiftLeft => "shift_left",
            Intrinsic::ShiftRight => "shift_right",
            Intrinsic::Modulo => "%",
            Intrinsic::IsNan => "is_nan",
            Intrinsic::IsInf => "is_inf",
            Intrinsic::IsFinite => "is_finite",
            Intrinsic::Shuffle => "shuffle",
        }
    }

    pub(crate) fn result_type(self, operands: &[Type]) -> Option<Type> {
        use Intrinsic::*;
        match (self, operands) {
            (Likely | LikelyIfInnermost, &[a]) => Some(a),
            (Distance | Modulo, &[a, b]) if a == b && a.is_float() => Some(a),
            (Distance, &[a, b]) if a == b && a.is_int() => {
                Some(a.with_elem(Elem::Int(a.bits() as u8)))
            }
            (ShiftLeft | ShiftRight, &[a, b]) if a.is_int() && b.is_int() => {
                (a.bits() > 1 && a.bits() == b.bits() && a.lanes == b.lanes).then_some(a)
            }
            (IsNan | IsInf | IsFinite, &[a]) if a.is_float() => Some(a.condition()),
            (Shuffle, &[a, indices]) if indices.is_int() => Some(a.with_lanes(indices.lanes)),
            _ => None,
        }
    }

    pub(crate) fn lane(self, operand: Elem, a: u64, b: u64) -> Option<u64> {
        let apply = |op, args: &[u64]| eval::lane(op, operand, operand, args);
        match self {
            Intrinsic::Likely | Intrinsic::LikelyIfInnermost | Intrinsic::Shuffle => Some(a),
            Intrinsic::Distance => match operand {
                Elem::Float(_) => apply(Op::Abs, &[apply(Op::Sub, &[a, b])?]),
                _ => Some(operand.integer(a).abs_diff(operand.integer(b)) as u64),
            },
            Intrinsic::ShiftLeft => shift_left(operand, a, operand.signed(b).into()),
            Intrinsic::ShiftRight => shift_left(operand, a, -i128::from(operand.signed(b))),
            Intrinsic::Modulo => {
                let quotient = apply(Op::Floor, &[apply(Op::Div, &[a, b])?])?;
                apply(Op::Sub, &[a, apply(Op::Mul, &[b, quotient])?])
            }
            Intrinsic::IsNan => Some(operand.decode_float(a).is_nan().into()),
            Intrinsic::IsInf => Some(operand.decode_float(a).is_infinite().into()),
            Intrinsic::IsFinite => Some(operand.decode_float(a).is_finite().into()),
        }
    }
}

fn shift_left(elem: Elem, lane: u64, count: i128) -> Option<u64> {
    let width = i128::from(elem.bits());
    if count.abs() >= width {
        return None;
    }
    let value = if count < 0 { elem.integer(lane) >> -count } else { elem.integer(lane) << count };
    match elem {
        // A shift into the sign bit multiplies by no number of the type, so it only moves bits.
        Elem::Exact(_) if count < width - 1 => elem.lane_of(value),
        _ => Some(value as u64 & elem.mask()),
    }
}
