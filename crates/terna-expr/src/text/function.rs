//! The names of types, operators and functions in expression text.

use std::fmt;

use super::print::write_digits;
use crate::{Elem, Fold, Intrinsic, Math, Op, Type};

/// The most lanes that a vector may have.
pub(super) const MAX_LANES: u16 = 4096;

/// What a call or an operator in text does, before the operands' types are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    /// The operator, or its twin for unsigned integers or for floats.
    Plain(Op),
    /// `>` or `>=`: this comparison, of the operands in reverse.
    Reversed(Op),
    /// `&&`, `||` or `!`.
    Logical(Op),
    /// A function whose name gives the width of its floats.
    Suffixed(Op, u8),
    Negate,
    Cast(Type),
    Reinterpret(Type),
    Repeat(u16),
    Concat,
    Interleave,
    Slice,
    Extract,
    Shuffle,
}
use Function::{Logical, Plain, Reversed};

/// Infix operators with their precedence, which is C's.
const INFIX: &[(&str, u8, Function)] = &[
    ("+", 9, Plain(Op::Add)),
    ("-", 9, Plain(Op::Sub)),
    ("*", 10, Plain(Op::Mul)),
    ("/", 10, Plain(Op::Div)),
    ("%", 10, Plain(Op::Mod)),
    ("<=", 7, Plain(Op::Le)),
    ("<<", 8, Plain(Op::Intrinsic(Intrinsic::ShiftLeft))),
    ("<", 7, Plain(Op::Lt)),
    ("&&", 2, Logical(Op::And)),
    ("||", 1, Logical(Op::Or)),
    ("==", 6, Plain(Op::Eq)),
    ("!=", 6, Plain(Op::Ne)),
    (">=", 7, Reversed(Op::Le)),
    (">>", 8, Plain(Op::Intrinsic(Intrinsic::ShiftRight))),
    (">", 7, Reversed(Op::Lt)),
    ("&", 5, Plain(Op::And)),
    ("^", 4, Plain(Op::Xor)),
    ("|", 3, Plain(Op::Or)),
];

/// The infix operator that begins with these bytes.
#[inline]
pub(super) fn infix_at(first: u8, second: u8) -> Option<&'static (&'static str, u8, Function)> {
    // By byte, where the search can start.
    const STARTS: [u8; 256] = {
        let (mut starts, mut index) = ([INFIX.len() as u8; 256], INFIX.len());
        while index > 0 {
            index -= 1;
            starts[INFIX[index].0.as_bytes()[0] as usize] = index as u8;
        }
        starts
    };
    INFIX[STARTS[usize::from(first)].into()..].iter().find(|entry| match *entry.0.as_bytes() {
        [only] => only == first,
        ref both => both == [first, second],
    })
}

/// Binds tighter than any infix operator.
pub(super) const PREFIX: u8 = 11;

const CALLS: &[(&str, Function)] = &[
    ("min", Plain(Op::Min)),
    ("max", Plain(Op::Max)),
    ("select", Plain(Op::Select)),
    ("ramp", Plain(Op::Ramp)),
    ("likely", Plain(Op::Intrinsic(Intrinsic::Likely))),
    ("likely_if_innermost", Plain(Op::Intrinsic(Intrinsic::LikelyIfInnermost))),
    ("abs", Plain(Op::Abs)),
    ("absd", Plain(Op::Intrinsic(Intrinsic::Distance))),
    ("bitwise_and", Plain(Op::And)),
    ("bitwise_or", Plain(Op::Or)),
    ("bitwise_xor", Plain(Op::Xor)),
    ("bitwise_not", Plain(Op::Not)),
    ("shift_left", Plain(Op::Intrinsic(Intrinsic::ShiftLeft))),
    ("shift_right", Plain(Op::Intrinsic(Intrinsic::ShiftRight))),
    ("popcount", Plain(Op::CountOnes)),
    ("count_leading_zeros", Plain(Op::LeadingZeros)),
    ("count_trailing_zeros", Plain(Op::TrailingZeros)),
    ("round", Plain(Op::Round)),
    ("concat_vectors", Function::Concat),
    ("interleave_vectors", Function::Interleave),
    ("slice_vectors", Function::Slice),
    ("extract_element", Function::Extract),
    ("shuffle", Function::Shuffle),
    ("vector_reduce_add", Plain(Op::Reduce(Fold::Add))),
    ("vector_reduce_mul", Plain(Op::Reduce(Fold::Mul))),
    ("vector_reduce_min", Plain(Op::Reduce(Fold::Min))),
    ("vector_reduce_max", Plain(Op::Reduce(Fold::Max))),
    ("vector_reduce_and", Plain(Op::Reduce(Fold::And))),
    ("vector_reduce_or", Plain(Op::Reduce(Fold::Or))),
    ("vector_reduce_saturating_add", Plain(Op::Reduce(Fold::AddSat))),
];

/// The functions that take a suffix such as `_f32`, besides those of [`Math`].
const ON_FLOATS: &[(&str, Op)] = &[
    ("floor", Op::Floor),
    ("ceil", Op::Ceil),
    ("trunc", Op::RoundToZero),
    ("sqrt", Op::Sqrt),
    ("is_nan", Op::Intrinsic(Intrinsic::IsNan)),
    ("is_inf", Op::Intrinsic(Intrinsic::IsInf)),
    ("is_finite", Op::Intrinsic(Intrinsic::IsFinite)),
];

/// Each operator that reads integers as signed, and the one that reads them as unsigned.
const TWINS: &[(Op, Op)] = &[
    (Op::Div, Op::UDiv),
    (Op::Mod, Op::UMod),
    (Op::Min, Op::UMin),
    (Op::Max, Op::UMax),
    (Op::Lt, Op::ULt),
    (Op::Le, Op::ULe),
    (Op::Extend, Op::UExtend),
    (Op::ToFloat, Op::UToFloat),
    (Op::Reduce(Fold::Min), Op::Reduce(Fold::UMin)),
    (Op::Reduce(Fold::Max), Op::Reduce(Fold::UMax)),
    (Op::Reduce(Fold::AddSat), Op::Reduce(Fold::UAddSat)),
];

/// The operator that text means by `op` on operands of this type.
#[inline]
pub(super) fn specialize(op: Op, operand: Elem) -> Op {
    match (op, operand) {
        (_, Elem::Int(_)) => TWINS.iter().find(|twins| twins.0 == op).map_or(op, |twins| twins.1),
        (Op::Mod, Elem::Float(_)) => Op::Intrinsic(Intrinsic::Modulo),
        _ => op,
    }
}

/// Undoes [`specialize`].
#[inline]
pub(super) fn generalize(op: Op, operand: Elem) -> Op {
    match (op, operand) {
        (_, Elem::Int(_)) => TWINS.iter().find(|twins| twins.1 == op).map_or(op, |twins| twins.0),
        (Op::Intrinsic(Intrinsic::Modulo), _) => Op::Mod,
        _ => op,
    }
}

/// Whether text has a spelling for `op` on operands of this type.
pub(crate) fn is_writable(op: Op, operand: Elem) -> bool {
    match op {
        Op::Abs => matches!(operand, Elem::Float(_)),
        Op::Shl | Op::Shr | Op::UShr | Op::Quot | Op::Rem | Op::Neg => false,
        _ if matches!(operand, Elem::Int(_)) => TWINS.iter().all(|twins| twins.0 != op),
        _ => TWINS.iter().all(|twins| twins.1 != op),
    }
}

/// The literal for a folded result. Text has only one NaN, which stands for any that arithmetic
/// gives, but not for one whose bits were asked for.
pub(crate) fn as_literal(op: Op, ty: Type, bits: u64) -> Option<u64> {
    if !ty.is_float() || !ty.elem.decode_float(bits).is_nan() {
        return Some(bits);
    }
    Some(ty.elem.encode_float(f64::NAN)).filter(|&nan| nan == bits || op != Op::Bitcast)
}

fn float_functions() -> impl Iterator<Item = (&'static str, Op)> {
    ON_FLOATS
        .iter()
        .copied()
        .chain(Math::ALL.iter().map(|&function| (function.name(), Op::Math(function))))
}

/// Reads a name such as `uint8` or `float32x4`.
pub(crate) fn parse_type(name: &str) -> Option<Type> {
    let (kind, rest) = name.split_at(name.bytes().position(|byte| byte.is_ascii_digit())?);
    if !matches!(kind, "int" | "uint" | "float") {
        return None;
    }
    let (bits, lanes) = rest.split_once('x').unwrap_or((rest, "1"));
    let elem = match (kind, bits.parse().ok()?) {
        ("uint", bits @ (1 | 8 | 16 | 32 | 64)) => Elem::Int(bits),
        ("int", bits @ (8 | 16)) => Elem::Signed(bits),
        ("int", bits @ (32 | 64)) => Elem::Exact(bits),
        ("float", bits @ (16 | 32 | 64)) => Elem::Float(bits),
        _ => return None,
    };
    Some(Type { elem, lanes: parse_lanes(lanes)? })
}

fn parse_lanes(digits: &str) -> Option<u16> {
    digits.parse().ok().filter(|lanes| (1..=MAX_LANES).contains(lanes))
}

/// A type as text names it.
pub(crate) struct TypeName(pub Type);

impl fmt::Display for TypeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut name = String::new();
        self.write_to(&mut name);
        f.write_str(&name)
    }
}

impl TypeName {
    pub(super) fn write_to(&self, out: &mut String) {
        let kind = match self.0.elem {
            Elem::Signed(_) | Elem::Exact(_) => "int",
            Elem::Float(_) => "float",
            _ => "uint",
        };
        out.push_str(kind);
        write_digits(out, self.0.bits().into());
        if self.0.is_vector() {
            out.push('x');
            write_digits(out, self.0.lanes.into());
        }
    }
}

impl Function {
    /// The function that is called by this name.
    pub fn called(name: &str) -> Option<Function> {
        let float = |name| float_functions().find(|entry| entry.0 == name).map(|entry| entry.1);
        let suffixed = || {
            let (name, bits) = name.rsplit_once("_f")?;
            Some(Function::Suffixed(
                float(name)?,
                bits.parse().ok().filter(|bits| [16, 32, 64].contains(bits))?,
            ))
        };
        (CALLS.iter().find(|entry| entry.0 == name).map(|entry| entry.1))
            .or_else(|| name.strip_prefix('x').and_then(parse_lanes).map(Function::Repeat))
            .or_else(|| parse_type(name).map(Function::Cast))
            .or_else(suffixed)
            .or_else(|| float(name).map(Plain))
            .or_else(|| {
                parse_type(name.strip_prefix("reinterpret<")?.strip_suffix('>')?)
                    .map(Function::Reinterpret)
            })
    }

    /// The function of this many operands that has this name or symbol.
    pub fn named(name: &str, operands: usize) -> Option<Function> {
        match (name, operands) {
            ("!", _) => Some(Logical(Op::Not)),
            ("~", _) => Some(Plain(Op::Not)),
            ("-", 1) => Some(Function::Negate),
            _ => INFIX
                .iter()
                .find(|entry| entry.0 == name)
                .map(|entry| entry.2)
                .or_else(|| Function::called(name)),
        }
    }

    /// The function by which `op` is printed.
    #[inline]
    pub(super) fn showing(op: Op, operand: Type) -> Function {
        match generalize(op, operand.elem) {
            op @ (Op::And | Op::Or | Op::Not) if operand.is_bool() => Logical(op),
            op if operand.is_float() && float_functions().any(|entry| entry.1 == op) => {
                Function::Suffixed(op, operand.bits() as u8)
            }
            op => Plain(op),
        }
    }

    /// How it is printed between its operands, and its precedence. Bitwise operators are calls.
    #[inline]
    pub(super) fn infix(self) -> Option<(&'static str, u8)> {
        Some(match self {
            Plain(Op::Add) => (" + ", 9),
            Plain(Op::Sub) => (" - ", 9),
            Plain(Op::Mul) => ("*", 10),
            Plain(Op::Div) => ("/", 10),
            Plain(Op::Mod) => (" % ", 10),
            Plain(Op::Lt) => (" < ", 7),
            Plain(Op::Le) => (" <= ", 7),
            Reversed(Op::Lt) => (" > ", 7),
            Reversed(_) => (" >= ", 7),
            Plain(Op::Eq) => (" == ", 6),
            Plain(Op::Ne) => (" != ", 6),
            Logical(Op::And) => (" && ", 2),
            Logical(Op::Or) => (" || ", 1),
            _ => return None,
        })
    }

    /// The name or symbol, where that is always the same.
    #[inline]
    pub(super) fn fixed_name(self) -> Option<&'static str> {
        match self {
            Function::Cast(_) | Function::Repeat(_) => None,
            Logical(Op::Not) => Some("!"),
            Function::Negate => Some("-"),
            _ => (CALLS.iter().find(|entry| entry.1 == self).map(|entry| entry.0))
                .or_else(|| Some(self.infix()?.0.trim())),
        }
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let float =
            |op| float_functions().find(|entry| entry.1 == op).map_or(op.name(), |entry| entry.0);
        match (*self, self.fixed_name()) {
            (Function::Cast(ty), _) => TypeName(ty).fmt(f),
            (Function::Reinterpret(ty), _) => write!(f, "reinterpret<{}>", TypeName(ty)),
            (Function::Repeat(count), _) => write!(f, "x{count}"),
            (Function::Suffixed(op, bits), _) => write!(f, "{}_f{bits}", float(op)),
            (Plain(op), None) => f.write_str(float(op)),
            (_, name) => f.write_str(name.unwrap_or_default()),
        }
    }
}
