//! The facts of a result, from those of the operands.

use super::{Facts, Span, Stride};
use crate::{Elem, Fold, Intrinsic, Node, Op, Type, eval};

impl Facts {
    /// What holds of `op` applied to operands with these types and facts.
    pub fn apply(op: Op, result: Type, operands: &[(Type, Facts)]) -> Facts {
        let (elem, (operand, a)) = (result.elem, operands[0]);
        if op.is_lanewise()
            && let Some(args) =
                eval::constants(operands.iter().map(|(_, facts)| facts.as_constant()))
            && let Some(bits) = eval::lane(op, elem, operand.elem, &args)
        {
            return Facts::constant(elem, bits);
        }
        let b = operands.get(1).map_or(a, |second| second.1);
        match op {
            Op::Select => match a.as_constant() {
                Some(0) => operands[2].1,
                Some(_) => b,
                None if result.is_int() => b.union(operands[2].1, elem),
                None => Facts::any(elem),
            },
            Op::Intrinsic(Intrinsic::Likely | Intrinsic::LikelyIfInnermost) if result.is_int() => a,
            _ if !result.is_int() || !operand.is_int() => Facts::any(elem),
            _ if op.is_comparison() => match compare(op, a, b) {
                Some(holds) => Facts::constant(elem, holds.into()),
                None => Facts::any(elem),
            },
            _ if op.is_lanewise() => lanewise(op, elem, operand.elem, a, b),
            _ => across_lanes(op, result, operand, a, b),
        }
    }

    /// The same for nodes, of which `known` gives the types and facts.
    #[inline]
    pub(crate) fn apply_to(
        op: Op,
        result: Type,
        operands: &[Node],
        mut known: impl FnMut(Node) -> (Type, Facts),
    ) -> Facts {
        match *operands {
            [a] => Facts::apply(op, result, &[known(a)]),
            [a, b] => Facts::apply(op, result, &[known(a), known(b)]),
            [a, b, c] => Facts::apply(op, result, &[known(a), known(b), known(c)]),
            _ => Facts::any(result.elem),
        }
    }

    /// A result that is congruent to a value in `signed` and to one in `unsigned`.
    fn wrapped(elem: Elem, signed: Span, unsigned: Span, stride: Stride) -> Facts {
        let range = Span::signed(elem);
        let stride =
            if range.covers(signed) { stride } else { stride.modulo(1 << elem.bits().min(62)) };
        Facts::new(elem, signed.wrap(range), unsigned.wrap(Span::unsigned(elem)), stride)
    }

    /// As [`Facts::wrapped`], but for the arithmetic that does not wrap in an exact type.
    fn arithmetic(elem: Elem, signed: Span, unsigned: Span, stride: Stride) -> Facts {
        match elem {
            Elem::Exact(_) => Facts::new(elem, signed, Span::unsigned(elem), stride),
            _ => Facts::wrapped(elem, signed, unsigned, stride),
        }
    }

    /// The number of low bits that are known to be clear.
    fn trailing_zeros(self) -> u32 {
        (self.stride.modulus | self.stride.remainder).trailing_zeros().min(62)
    }
}

fn compare(op: Op, a: Facts, b: Facts) -> Option<bool> {
    let below = |a: Span, b: Span| (a.max < b.min || a.min >= b.max).then_some(a.max < b.min);
    let apart = || {
        a.signed.intersect(b.signed).is_empty()
            || a.unsigned.intersect(b.unsigned).is_empty()
            || a.stride.intersect(b.stride).is_none()
    };
    match op {
        Op::Lt => below(a.signed, b.signed),
        Op::ULt => below(a.unsigned, b.unsigned),
        Op::Le => below(b.signed, a.signed).map(|greater| !greater),
        Op::ULe => below(b.unsigned, a.unsigned).map(|greater| !greater),
        _ => apart().then_some(op == Op::Ne),
    }
}

fn lanewise(op: Op, elem: Elem, operand: Elem, a: Facts, b: Facts) -> Facts {
    let signed = |span: Span, stride| Facts::arithmetic(elem, span, Span::ALL, stride);
    let unsigned = |span: Span| Facts::wrapped(elem, Span::ALL, span, Stride::ANY);
    let both = |f: fn(Span, Span) -> Span, stride| {
        Facts::arithmetic(elem, f(a.signed, b.signed), f(a.unsigned, b.unsigned), stride)
    };
    let bits = operand.bits();
    let count = b.unsigned.clamp(Span::new(0, bits.into()));
    let powers = Span::new(1 << count.min, 1 << count.max);
    let divisor = b.signed.as_point().and_then(|b| i64::try_from(b).ok()).filter(|&b| b > 0);
    let either = || a.stride.union(b.stride);
    let natural = |facts: Facts| if operand.is_signed() { facts.signed } else { facts.unsigned };
    match op {
        Op::Add => both(Span::plus, a.stride.plus(b.stride)),
        Op::Sub => both(Span::minus, a.stride.plus(b.stride.scale(-1))),
        Op::Mul => both(Span::times, a.stride.times(b.stride)),
        Op::Div => {
            signed(a.signed.divide(b.signed), divisor.map_or(Stride::ANY, |b| a.stride.divide(b)))
        }
        Op::Mod => signed(
            a.signed.remainder(b.signed),
            divisor.map_or(Stride::ANY, |b| a.stride.modulo(b)),
        ),
        Op::Quot if a.signed.min >= 0 => lanewise(Op::Div, elem, operand, a, b),
        Op::Rem if a.signed.min >= 0 => lanewise(Op::Mod, elem, operand, a, b),
        Op::Quot if b.signed.min > 0 => {
            signed(a.signed.corners(b.signed, |a, b| a / b), Stride::ANY)
        }
        Op::Quot => signed(a.signed.union(a.signed.negate()), Stride::ANY),
        Op::Rem => {
            let most = (b.signed.abs().max - 1).max(0);
            signed(a.signed.union(Span::point(0)).clamp(Span::new(-most, most)), Stride::ANY)
        }
        Op::UDiv => unsigned(a.unsigned.divide(b.unsigned)),
        Op::UMod => unsigned(a.unsigned.remainder(b.unsigned)),
        Op::MulHigh => {
            signed(a.signed.corners(b.signed, |a, b| a.saturating_mul(b) >> bits), Stride::ANY)
        }
        Op::UMulHigh => unsigned(
            a.unsigned.corners(b.unsigned, |a, b| ((a as u128 * b as u128) >> bits) as i128),
        ),
        Op::AddSat => signed(a.signed.plus(b.signed).clamp(Span::signed(elem)), Stride::ANY),
        Op::SubSat => signed(a.signed.minus(b.signed).clamp(Span::signed(elem)), Stride::ANY),
        Op::UAddSat => unsigned(a.unsigned.plus(b.unsigned).clamp(Span::unsigned(elem))),
        Op::USubSat => unsigned(a.unsigned.minus(b.unsigned).clamp(Span::unsigned(elem))),
        Op::Min => {
            Facts::new(elem, a.signed.least(b.signed), a.unsigned.union(b.unsigned), either())
        }
        Op::Max => {
            Facts::new(elem, a.signed.greatest(b.signed), a.unsigned.union(b.unsigned), either())
        }
        Op::UMin => {
            Facts::new(elem, a.signed.union(b.signed), a.unsigned.least(b.unsigned), either())
        }
        Op::UMax => {
            Facts::new(elem, a.signed.union(b.signed), a.unsigned.greatest(b.unsigned), either())
        }
        Op::Abs => Facts::arithmetic(elem, a.signed.abs(), a.signed.abs(), Stride::ANY),
        Op::And | Op::Or | Op::Xor => bitwise(op, elem, a, b),
        Op::Not => lanewise(Op::Sub, elem, operand, Facts::constant(elem, u64::MAX), a),
        Op::Shl => {
            let factor = Stride::new(1 << count.min.min(62), 0);
            Facts::arithmetic(
                elem,
                a.signed.times(powers),
                a.unsigned.times(powers),
                a.stride.times(factor),
            )
        }
        Op::Shr => signed(a.signed.divide(powers), Stride::ANY),
        Op::UShr => unsigned(a.unsigned.divide(powers)),
        Op::CountOnes => unsigned(Span::new(a.unsigned.min.min(1), length(a.unsigned.max))),
        Op::LeadingZeros => unsigned(
            Span::point(bits).minus(Span::new(length(a.unsigned.min), length(a.unsigned.max))),
        ),
        Op::TrailingZeros if a.unsigned.min > 0 => {
            unsigned(Span::new(0, length(a.unsigned.max) - 1))
        }
        Op::TrailingZeros => unsigned(Span::new(0, bits.into())),
        Op::Narrow | Op::Bitcast => Facts::wrapped(elem, a.signed, a.unsigned, a.stride),
        Op::Extend => Facts::wrapped(elem, a.signed, Span::ALL, a.stride),
        Op::UExtend => {
            let stride =
                if a.signed.min >= 0 { a.stride } else { a.stride.modulo(1 << bits.min(62)) };
            Facts::wrapped(elem, a.unsigned, a.unsigned, stride)
        }
        Op::Intrinsic(Intrinsic::Distance) => unsigned(natural(a).minus(natural(b)).abs()),
        Op::Intrinsic(Intrinsic::ShiftRight) if b.signed.min >= 0 => {
            let shifted = natural(a).divide(powers);
            Facts::wrapped(elem, shifted, shifted, Stride::ANY)
        }
        _ => Facts::any(elem),
    }
}

/// The number of bits up to the highest one that is set.
fn length(value: i128) -> i128 {
    (128 - value.leading_zeros()).into()
}

fn bitwise(op: Op, elem: Elem, a: Facts, b: Facts) -> Facts {
    // The operands' high bits are all zeros, or all copies of the sign, and so are the result's.
    let ones = |value: i128| (1 << length(value).min(64)) - 1;
    let hull = a.signed.union(b.signed).intersect(Span::signed(elem));
    let magnitude = ones(hull.max.max(!hull.min).max(0));
    let signed = Span::new(!magnitude, magnitude);
    let most = ones(a.unsigned.max.max(b.unsigned.max));
    let (unsigned, zeros) = match op {
        Op::And => (
            Span::new(0, a.unsigned.max.min(b.unsigned.max)),
            a.trailing_zeros().max(b.trailing_zeros()),
        ),
        Op::Or => (
            Span::new(a.unsigned.min.max(b.unsigned.min), most),
            a.trailing_zeros().min(b.trailing_zeros()),
        ),
        _ => (Span::new(0, most), a.trailing_zeros().min(b.trailing_zeros())),
    };
    let odd = op == Op::Or && (a.stride.residue(2) == Some(1) || b.stride.residue(2) == Some(1));
    Facts::new(
        elem,
        signed,
        unsigned,
        if odd { Stride::new(2, 1) } else { Stride::new(1 << zeros, 0) },
    )
}

fn across_lanes(op: Op, result: Type, operand: Type, a: Facts, b: Facts) -> Facts {
    let elem = result.elem;
    let scaled = |facts: Facts, by: Span| {
        Facts::arithmetic(
            elem,
            facts.signed.times(by),
            facts.unsigned.times(by),
            facts.stride.times(Stride::ANY),
        )
    };
    match op {
        Op::Broadcast
        | Op::Slice { .. }
        | Op::Interleave(_)
        | Op::Intrinsic(Intrinsic::Shuffle) => a,
        Op::Reduce(Fold::Min | Fold::Max | Fold::UMin | Fold::UMax) => a,
        Op::Reduce(Fold::Add) => scaled(a, Span::point(operand.lanes / result.lanes)),
        Op::Concat => a.union(b, elem),
        Op::Ramp => {
            let steps = Span::new(0, (result.lanes / operand.lanes - 1).into());
            lanewise(Op::Add, elem, elem, a, scaled(b, steps))
        }
        Op::MaskBits => {
            Facts::wrapped(elem, Span::ALL, Span::new(0, (1 << operand.lanes) - 1), Stride::ANY)
        }
        _ => Facts::any(elem),
    }
}
