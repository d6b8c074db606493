//! What every operator means. Folding, interpreting and testing all come here.
//!
//! A lane is a `u64` that holds the value's bits and zeros above them. The functions return
//! `None` only when an exact integer leaves its type's range, or when an [`Intrinsic`] shifts by
//! the width or more.

use smallvec::SmallVec;

use crate::{Elem, Intrinsic, Op, Routine, Type};

/// The lanes of one value.
pub type Lanes = SmallVec<[u64; 4]>;

/// Applies any operator to whole values, whose types `op` must accept.
pub fn apply(op: Op, result: Type, operands: &[(Type, &[u64])]) -> Option<Lanes> {
    let (first_type, first) = operands[0];
    let count = usize::from(result.lanes);
    let combine = |op: Op, a: u64, b: u64| lane(op, result.elem, result.elem, &[a, b]);
    Some(match op {
        Op::Broadcast => first.iter().copied().cycle().take(count).collect(),
        Op::Concat => first.iter().chain(operands[1].1).copied().collect(),
        Op::Intrinsic(Intrinsic::Shuffle) => {
            operands[1].1.iter().map(|&i| first.get(i as usize).copied()).collect::<Option<_>>()?
        }
        Op::MaskBits => Lanes::from_elem(first.iter().rev().fold(0, |bits, b| bits << 1 | b), 1),
        Op::Slice { start, stride } => (0..count as isize)
            .map(|i| first[(start as isize + i * stride as isize) as usize])
            .collect(),
        Op::Interleave(parts) => {
            let parts = usize::from(parts);
            (0..count).map(|i| first[i % parts * (count / parts) + i / parts]).collect()
        }
        Op::Ramp => (0..count)
            .map(|i| {
                let (steps, at) = ((i / first.len()) as u64, i % first.len());
                let steps = match result.elem {
                    Elem::Float(_) => result.elem.encode_float(steps as f64),
                    _ => steps & result.elem.mask(),
                };
                combine(Op::Add, first[at], combine(Op::Mul, operands[1].1[at], steps)?)
            })
            .collect::<Option<_>>()?,
        Op::Reduce(fold) => (first.chunks(first.len() / count))
            .map(|run| reduce(run, |a, b| combine(fold.op(), a, b)))
            .collect::<Option<_>>()?,
        _ => (0..count)
            .map(|i| {
                // The remainder repeats a select's scalar condition.
                let args: Lanes =
                    operands.iter().map(|(_, lanes)| lanes[i % lanes.len()]).collect();
                lane(op, result.elem, first_type.elem, &args)
            })
            .collect::<Option<_>>()?,
    })
}

/// The arguments for [`lane`], if every operand is a constant.
#[inline]
pub(crate) fn constants(operands: impl Iterator<Item = Option<u64>>) -> Option<[u64; 3]> {
    let mut args = [0; 3];
    for (arg, operand) in args.iter_mut().zip(operands) {
        *arg = operand?;
    }
    Some(args)
}

fn reduce(run: &[u64], combine: impl Fn(u64, u64) -> Option<u64>) -> Option<u64> {
    let mut run = Lanes::from_slice(run);
    while run.len().is_multiple_of(2) {
        let (low, high) = run.split_at(run.len() / 2);
        run = low.iter().zip(high).map(|(&a, &b)| combine(a, b)).collect::<Option<_>>()?;
    }
    run[1..].iter().try_fold(run[0], |a, &b| combine(a, b))
}

/// Applies a lanewise operator to one lane of each operand. `operand` is the first one's type.
pub fn lane(op: Op, result: Elem, operand: Elem, args: &[u64]) -> Option<u64> {
    let (a, b) = (args[0], args.get(1).copied().unwrap_or(0));
    match (op, operand) {
        (Op::Select, _) => Some(if a != 0 { b } else { args[2] }),
        (Op::Bitcast, _) => Some(a),
        (Op::MulAdd, _) => {
            let [a, b, c] = [a, b, args[2]].map(|bits| operand.decode_float(bits));
            let is_single = operand.bits() == 32;
            let sum = if is_single {
                (a as f32).mul_add(b as f32, c as f32).into()
            } else {
                a.mul_add(b, c)
            };
            Some(result.encode_float(sum))
        }
        (Op::Intrinsic(function), _) => function.lane(operand, a, b),
        (_, Elem::Float(_)) => Some(float(op, result, operand, a, b)),
        _ => integer(op, result, operand, a, b),
    }
}

fn integer(op: Op, result: Elem, operand: Elem, a: u64, b: u64) -> Option<u64> {
    let width = operand.bits();
    let (x, y) = (i128::from(operand.signed(a)), i128::from(operand.signed(b)));
    let (a, b) = (i128::from(a), i128::from(b));
    let count = b.min(width.into()) as u32;
    let signed_max = i128::from(result.mask() >> 1);
    let value: i128 = match op {
        Op::Add | Op::Offset => x + y,
        Op::Sub => x - y,
        Op::Mul => x * y,
        Op::Div => x.checked_div_euclid(y).unwrap_or(0),
        Op::Mod => x.checked_rem_euclid(y).unwrap_or(0),
        Op::Quot => x.checked_div(y).unwrap_or(0),
        Op::Rem => x.checked_rem(y).unwrap_or(0),
        Op::UDiv => a.checked_div(b).unwrap_or(0),
        Op::UMod => a.checked_rem(b).unwrap_or(0),
        Op::MulHigh => (x * y) >> width,
        Op::UMulHigh => ((a as u128 * b as u128) >> width) as i128,
        Op::AddSat => (x + y).clamp(!signed_max, signed_max),
        Op::SubSat => (x - y).clamp(!signed_max, signed_max),
        Op::UAddSat => (a + b).min(result.mask().into()),
        Op::USubSat => (a - b).max(0),
        Op::Min => x.min(y),
        Op::Max => x.max(y),
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::Abs => x.abs(),
        Op::And => x & y,
        Op::Or => x | y,
        Op::Xor => x ^ y,
        Op::Not => !x,
        Op::Shl => x << count,
        Op::Shr => x >> count,
        Op::UShr => a >> count,
        Op::CountOnes => a.count_ones().into(),
        Op::LeadingZeros => (a.leading_zeros() - (128 - width)).into(),
        Op::TrailingZeros => a.trailing_zeros().min(width).into(),
        Op::Eq => (a == b).into(),
        Op::Ne => (a != b).into(),
        Op::Lt => (x < y).into(),
        Op::Le => (x <= y).into(),
        Op::ULt => (a < b).into(),
        Op::ULe => (a <= b).into(),
        Op::Narrow => result.signed(a as u64).into(),
        Op::Extend => x,
        Op::UExtend => a,
        Op::ToFloat => return Some(nearest_float(result, x)),
        Op::UToFloat => return Some(nearest_float(result, a)),
        _ => unreachable!("{op} takes no integers"),
    };
    let overflows =
        matches!(result, Elem::Exact(_)) && !(!signed_max..=signed_max).contains(&value);
    (!overflows).then_some(value as u64 & result.mask())
}

fn nearest_float(result: Elem, value: i128) -> u64 {
    match result.bits() {
        // Going through 64 bits would round twice.
        32 => (value as f32).to_bits().into(),
        _ => result.encode_float(value as f64),
    }
}

/// Computes in 64 bits, which hold more than twice the digits of any narrower float, so that
/// rounding the result again gives what the narrower arithmetic would.
fn float(op: Op, result: Elem, operand: Elem, a: u64, b: u64) -> u64 {
    let (x, y) = (operand.decode_float(a), operand.decode_float(b));
    let sign = 1 << (operand.bits() - 1);
    let signed_max = (result.mask() >> 1) as i64;
    let rounded = |value: f64| result.encode_float(value);
    match op {
        Op::Add => rounded(x + y),
        Op::Sub => rounded(x - y),
        Op::Mul => rounded(x * y),
        Op::Div => rounded(x / y),
        Op::Min if y < x => b,
        Op::Max if x < y => b,
        Op::Min | Op::Max => a,
        Op::Abs => a & !sign,
        Op::Neg => a ^ sign,
        Op::CopySign => a & !sign | b & sign,
        Op::Sqrt => rounded(x.sqrt()),
        Op::Floor => rounded(x.floor()),
        Op::Ceil => rounded(x.ceil()),
        Op::RoundToZero => rounded(x.trunc()),
        Op::Round => rounded(x.round_ties_even()),
        Op::Math(function) => rounded(match function.routine() {
            Routine::Unary(routine) => routine(x),
            Routine::Binary(routine) => routine(x, y),
        }),
        Op::Eq => (x == y).into(),
        Op::Ne => (x != y).into(),
        Op::Lt => (x < y).into(),
        Op::Le => (x <= y).into(),
        Op::Convert => rounded(x),
        Op::ToInt => (x as i64).clamp(!signed_max, signed_max) as u64 & result.mask(),
        Op::UToInt => (x as u64).min(result.mask()),
        _ => unreachable!("{op} takes no floats"),
    }
}
