//! The operators. Each is pure and total; [`crate::eval`] gives their meaning.

use std::fmt;
use std::hash::BuildHasher;
use std::str::FromStr;

use crate::{Elem, Intrinsic, Math, Routine, Type};

/// The types that an operator takes and gives.
#[derive(Clone, Copy)]
enum Shape {
    /// This many operands of the result's type, whose lanes pass the test.
    Uniform(usize, fn(Type) -> bool),
    /// Two operands of one type, whose lanes pass the test, and a boolean for each lane.
    Compare(fn(Type) -> bool),
    /// One operand with as many lanes as the result; the test takes operand and result.
    Cast(fn(Type, Type) -> bool),
    /// A rule of its own, in [`Op::accepts`].
    Special,
}
use Shape::{Cast, Compare, Special, Uniform};

const INT: fn(Type) -> bool = Type::is_int;
const FLOAT: fn(Type) -> bool = Type::is_float;
const NUMBER: fn(Type) -> bool = |ty| ty.is_int() || ty.is_float();
const ORDERED: fn(Type) -> bool = |ty| ty.bits() > 0;
const WIDENS: fn(Type, Type) -> bool = |a, b| a.is_int() && b.is_int() && a.bits() < b.bits();
const INT_TO_FLOAT: fn(Type, Type) -> bool = |a, b| a.is_int() && b.is_float();
const FLOAT_TO_INT: fn(Type, Type) -> bool = |a, b| a.is_float() && b.is_int();

macro_rules! operators {
    ($($(#[$doc:meta])* $variant:ident $name:literal $shape:expr;)*) => {
        /// A pure operation, applied lane by lane unless it says otherwise.
        ///
        /// Integers are read as signed, except by the operators whose names begin with `U`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Op {
            $($(#[$doc])* $variant,)*
            /// A library function on floats.
            Math(Math),
            /// The lanes `start`, `start + stride` and so on, as many as the result has.
            Slice {
                /// The first lane taken.
                start: u16,
                /// The distance from each lane taken to the next.
                stride: i16,
            },
            /// Cuts a vector into this many equal parts, and takes a lane from each in turn.
            Interleave(u16),
            /// Folds each run of adjacent lanes into one lane of the result. A run of even
            /// length first combines its low half with its high half, lane by lane.
            Reduce(Fold),
            /// A function that only expression text has. It never appears in the IR.
            Intrinsic(Intrinsic),
            /// `a * b + c` for floats, rounded once. Only LLVM IR has it, and LLVM rounds twice
            /// for a machine that cannot do better.
            MulAdd,
        }

        impl Op {
            /// The operators that have no parameter.
            pub const PLAIN: &[Op] = &[$(Op::$variant),*];

            /// The name in the IR's text form, without parameters.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Op::$variant => $name,)*
                    Op::Math(function) => function.name(),
                    Op::Slice { .. } => "slice",
                    Op::Interleave(_) => "interleave",
                    Op::Reduce(_) => "reduce",
                    Op::Intrinsic(function) => function.name(),
                    Op::MulAdd => "mul_add",
                }
            }

            /// A number that differs between operators, and is the same in every run.
            #[inline]
            pub(crate) fn key(self) -> u32 {
                enum Plain { $($variant,)* }
                match self {
                    $(Op::$variant => Plain::$variant as u32,)*
                    _ => (rustc_hash::FxBuildHasher.hash_one(self) >> 32) as u32,
                }
            }

            #[inline]
            fn shape(self) -> Shape {
                match self {
                    $(Op::$variant => $shape,)*
                    Op::Math(function) => match function.routine() {
                        Routine::Unary(_) => Uniform(1, FLOAT),
                        Routine::Binary(_) => Uniform(2, FLOAT),
                    },
                    Op::Slice { .. } | Op::Interleave(_) | Op::Reduce(_) => Special,
                    Op::Intrinsic(_) => Special,
                    Op::MulAdd => Uniform(3, FLOAT),
                }
            }
        }
    };
}

operators! {
    /// `a + b`
    Add "add" Uniform(2, NUMBER);
    /// `a - b`
    Sub "sub" Uniform(2, NUMBER);
    /// `a * b`
    Mul "mul" Uniform(2, NUMBER);
    /// IEEE division of floats; Euclidean division of integers, where `a / 0` is 0.
    Div "div" Uniform(2, NUMBER);
    /// The Euclidean remainder, in `0..|b|`, where `a % 0` is 0.
    Mod "mod" Uniform(2, INT);
    /// Division that rounds towards zero, where `a / 0` is 0.
    Quot "quot" Uniform(2, INT);
    /// The remainder of [`Op::Quot`], where `a % 0` is 0.
    Rem "rem" Uniform(2, INT);
    /// Unsigned division, where `a / 0` is 0.
    UDiv "udiv" Uniform(2, INT);
    /// The unsigned remainder, where `a % 0` is 0.
    UMod "umod" Uniform(2, INT);
    /// The high half of the product.
    MulHigh "mul_high" Uniform(2, INT);
    /// The high half of the unsigned product.
    UMulHigh "umul_high" Uniform(2, INT);
    /// The sum, clamped to the signed range.
    AddSat "add_sat" Uniform(2, INT);
    /// The difference, clamped to the signed range.
    SubSat "sub_sat" Uniform(2, INT);
    /// The sum, clamped to the unsigned range.
    UAddSat "uadd_sat" Uniform(2, INT);
    /// The difference, clamped to the unsigned range.
    USubSat "usub_sat" Uniform(2, INT);
    /// `select(b < a, b, a)`, which does not commute for floats.
    Min "min" Uniform(2, NUMBER);
    /// `select(a < b, b, a)`, which does not commute for floats.
    Max "max" Uniform(2, NUMBER);
    /// The unsigned minimum.
    UMin "umin" Uniform(2, INT);
    /// The unsigned maximum.
    UMax "umax" Uniform(2, INT);
    /// The magnitude. The most negative machine integer is its own.
    Abs "abs" Uniform(1, NUMBER);

    /// Bitwise or boolean and.
    And "and" Uniform(2, INT);
    /// Bitwise or boolean or.
    Or "or" Uniform(2, INT);
    /// Bitwise or boolean exclusive or.
    Xor "xor" Uniform(2, INT);
    /// Bitwise or boolean not.
    Not "not" Uniform(1, INT);
    /// Shifts left. The count is unsigned, and one of the width or more gives 0.
    Shl "shl" Uniform(2, INT);
    /// Shifts right, copying the sign. The count is unsigned, and may exceed the width.
    Shr "shr" Uniform(2, INT);
    /// Shifts right, with zeros. The count is unsigned, and one of the width or more gives 0.
    UShr "ushr" Uniform(2, INT);
    /// The number of set bits.
    CountOnes "count_ones" Uniform(1, INT);
    /// The number of zeros above the highest set bit; the width for 0.
    LeadingZeros "leading_zeros" Uniform(1, INT);
    /// The number of zeros below the lowest set bit; the width for 0.
    TrailingZeros "trailing_zeros" Uniform(1, INT);

    /// Flips the sign of a float. An integer is negated as `0 - a`.
    Neg "neg" Uniform(1, FLOAT);
    /// The magnitude of `a` with the sign of `b`.
    CopySign "copy_sign" Uniform(2, FLOAT);
    /// The square root.
    Sqrt "sqrt" Uniform(1, FLOAT);
    /// Rounds down.
    Floor "floor" Uniform(1, FLOAT);
    /// Rounds up.
    Ceil "ceil" Uniform(1, FLOAT);
    /// Rounds towards zero.
    RoundToZero "round_to_zero" Uniform(1, FLOAT);
    /// Rounds to the nearest, and ties to even.
    Round "round" Uniform(1, FLOAT);

    /// `a == b`, false if either is NaN.
    Eq "eq" Compare(ORDERED);
    /// `a != b`, true if either is NaN.
    Ne "ne" Compare(ORDERED);
    /// `a < b`, false if either is NaN.
    Lt "lt" Compare(NUMBER);
    /// `a <= b`, false if either is NaN.
    Le "le" Compare(NUMBER);
    /// `a < b` for unsigned integers or addresses.
    ULt "ult" Compare(|ty| ORDERED(ty) && !ty.is_float());
    /// `a <= b` for unsigned integers or addresses.
    ULe "ule" Compare(|ty| ORDERED(ty) && !ty.is_float());
    /// `a` where the condition holds, else `b`. A scalar condition may choose between vectors.
    Select "select" Special;

    /// Keeps the low bits.
    Narrow "narrow" Cast(|a, b| WIDENS(b, a));
    /// Widens by copying the sign.
    Extend "extend" Cast(WIDENS);
    /// Widens with zeros.
    UExtend "uextend" Cast(WIDENS);
    /// The float nearest to an integer.
    ToFloat "to_float" Cast(INT_TO_FLOAT);
    /// The float nearest to an unsigned integer.
    UToFloat "uto_float" Cast(INT_TO_FLOAT);
    /// Rounds a float towards zero and clamps it to the signed range. NaN gives 0.
    ToInt "to_int" Cast(FLOAT_TO_INT);
    /// Rounds a float towards zero and clamps it to the unsigned range. NaN gives 0.
    UToInt "uto_int" Cast(FLOAT_TO_INT);
    /// The nearest float of another width.
    Convert "convert" Cast(|a, b| a.is_float() && b.is_float() && a != b);
    /// The same bits as another type of the same width.
    Bitcast "bitcast" Cast(|a, b| a.bits() == b.bits() && a != b);
    /// An address plus a 64-bit number of bytes.
    Offset "offset" Special;

    /// Repeats a scalar or a vector to fill the result.
    Broadcast "broadcast" Special;
    /// `base`, `base + step`, `base + 2*step` and so on, joined to fill the result.
    Ramp "ramp" Special;
    /// The lanes of `a`, then those of `b`.
    Concat "concat" Special;
    /// Up to 64 booleans as the low bits of a 64-bit integer, the first lane lowest.
    MaskBits "mask_bits" Special;
}

/// An operator that [`Op::Reduce`] can fold lanes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Fold {
    Add,
    Mul,
    Min,
    Max,
    UMin,
    UMax,
    And,
    Or,
    Xor,
    AddSat,
    UAddSat,
}

impl Fold {
    const OPS: [(Fold, Op); 11] = [
        (Fold::Add, Op::Add),
        (Fold::Mul, Op::Mul),
        (Fold::Min, Op::Min),
        (Fold::Max, Op::Max),
        (Fold::UMin, Op::UMin),
        (Fold::UMax, Op::UMax),
        (Fold::And, Op::And),
        (Fold::Or, Op::Or),
        (Fold::Xor, Op::Xor),
        (Fold::AddSat, Op::AddSat),
        (Fold::UAddSat, Op::UAddSat),
    ];

    /// The operator that combines two lanes.
    pub const fn op(self) -> Op {
        Fold::OPS[self as usize].1
    }

    /// The fold that combines lanes with `op`.
    pub fn of(op: Op) -> Option<Fold> {
        Fold::OPS.iter().find(|entry| entry.1 == op).map(|entry| entry.0)
    }
}

impl Op {
    /// Whether the two operands may be exchanged when they have the type `operand`.
    pub fn commutes(self, operand: Type) -> bool {
        use Op::*;
        match self {
            Add | Mul | MulHigh | UMulHigh | AddSat | UAddSat | UMin | UMax => true,
            And | Or | Xor | Eq | Ne => true,
            Min | Max => !operand.is_float(),
            _ => false,
        }
    }

    /// Whether this compares two values.
    pub fn is_comparison(self) -> bool {
        matches!(self.shape(), Compare(_))
    }

    /// Whether this only tags its operand as likely.
    pub(crate) fn is_tag(self) -> bool {
        matches!(self, Op::Intrinsic(Intrinsic::Likely | Intrinsic::LikelyIfInnermost))
    }

    /// Whether this converts its one operand to another type.
    pub fn is_cast(self) -> bool {
        matches!(self.shape(), Cast(_))
    }

    /// Whether each lane of the result depends only on that lane of the operands.
    pub fn is_lanewise(self) -> bool {
        match self {
            Op::Select | Op::Offset => true,
            Op::Intrinsic(function) => function != Intrinsic::Shuffle,
            _ => !matches!(self.shape(), Special),
        }
    }

    /// The result's type, for the operators whose operands decide it.
    pub fn result_type(self, operands: &[Type]) -> Option<Type> {
        match (self, self.shape(), operands) {
            (Op::Select, _, &[_, arm, _]) => Some(arm),
            (Op::Concat, _, &[a, b]) => Some(a.with_lanes(a.lanes.checked_add(b.lanes)?)),
            (Op::Intrinsic(function), ..) => function.result_type(operands),
            (Op::MaskBits, ..) => Some(Type::I64),
            (Op::Offset | Op::Interleave(_), _, &[a, ..]) | (_, Uniform(..), &[a, ..]) => Some(a),
            (_, Compare(_), &[a, ..]) => Some(a.condition()),
            _ => None,
        }
    }

    /// Whether the operator makes a `result` from these operands.
    pub fn accepts(self, operands: &[Type], result: Type) -> bool {
        let fills =
            |part: Type| part.elem == result.elem && result.lanes.is_multiple_of(part.lanes);
        match (self, self.shape(), operands) {
            (_, Uniform(count, allows), _) => {
                operands.len() == count && allows(result) && operands.iter().all(|&a| a == result)
            }
            (_, Compare(allows), &[a, b]) => a == b && allows(a) && result == a.condition(),
            (_, Cast(allows), &[a]) => a.lanes == result.lanes && allows(a, result),
            (Op::Select, _, &[c, a, b]) => {
                (c == Type::BOOL || c == result.condition()) && a == result && b == result
            }
            (Op::Offset, _, &[a, b]) => {
                a == result && a.elem == Elem::Ptr && b == a.with_elem(Elem::Int(64))
            }
            (Op::Intrinsic(function), ..) => function.result_type(operands) == Some(result),
            (Op::Broadcast, _, &[a]) => fills(a),
            (Op::Ramp, _, &[a, b]) => a == b && NUMBER(a) && fills(a),
            (Op::Concat, _, &[a, b]) => {
                a.elem == b.elem && self.result_type(operands) == Some(result)
            }
            (Op::MaskBits, _, &[a]) => a.is_bool() && a.lanes <= 64 && result == Type::I64,
            (Op::Slice { start, stride }, _, &[a]) => {
                let last = i64::from(start) + i64::from(stride) * i64::from(result.lanes - 1);
                a.elem == result.elem && start < a.lanes && (0..a.lanes.into()).contains(&last)
            }
            (Op::Interleave(parts), _, &[a]) => a == result && a.lanes.is_multiple_of(parts),
            (Op::Reduce(fold), _, &[a]) => {
                a.elem == result.elem
                    && a.lanes.is_multiple_of(result.lanes)
                    && fold.op().accepts(&[a, a], a)
            }
            _ => false,
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match self {
            Op::Slice { start, stride } => write!(f, ".{start}.{stride}"),
            Op::Interleave(parts) => write!(f, ".{parts}"),
            Op::Reduce(fold) => write!(f, ".{}", fold.op()),
            _ => Ok(()),
        }
    }
}

impl FromStr for Op {
    type Err = ();

    /// Reads what [`Display`](fmt::Display) writes.
    fn from_str(text: &str) -> Result<Op, ()> {
        match text.split('.').collect::<Vec<_>>()[..] {
            ["slice", start, stride] => Ok(Op::Slice {
                start: start.parse().map_err(drop)?,
                stride: stride.parse().map_err(drop)?,
            }),
            ["interleave", parts] => parts.parse().map(Op::Interleave).map_err(drop),
            ["mul_add"] => Ok(Op::MulAdd),
            ["reduce", op] => Fold::of(op.parse()?).map(Op::Reduce).ok_or(()),
            _ => (Op::PLAIN.iter().copied())
                .chain(Math::ALL.iter().copied().map(Op::Math))
                .find(|op| op.name() == text)
                .ok_or(()),
        }
    }
}
