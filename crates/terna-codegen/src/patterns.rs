//! Reads the idioms of legalised IR that every back end has instructions for.

use smallvec::SmallVec;
use terna_expr::eval::{self, Lanes};
use terna_ir::{Block, Elem, Function, Inst, Kind, Op, Target, Type, Value, Values};

use crate::Error;

/// Whether a register holds a value of this type. A short vector takes the low lanes of one.
pub fn fits_register(ty: Type, target: &Target) -> bool {
    let is_lane =
        matches!(ty.elem, Elem::Int(1 | 8 | 16 | 32 | 64) | Elem::Float(32 | 64) | Elem::Ptr);
    is_lane && ty.lanes.is_power_of_two() && ty.bytes() <= target.vector_bytes
}

/// Refuses a function that has values of types that no register holds.
pub fn check_types(function: &Function, blocks: &[Block], target: &Target) -> Result<(), Error> {
    let is_supported = |inst: &Inst| {
        let only_joins =
            matches!(inst.kind, Kind::Pure(Op::Concat | Op::Slice { .. } | Op::Interleave(_)));
        inst.ty == Type::VOID
            || fits_register(if only_joins { inst.ty.lane() } else { inst.ty }, target)
    };
    let is_register =
        |&value: &Value| function.as_constant(value).is_none() || is_supported(&function[value]);
    let defined = blocks
        .iter()
        .flat_map(|&block| function[block].params.iter().chain(&function[block].insts));
    let culprit = (defined.copied().find(|&value| !is_supported(&function[value])))
        .or_else(|| {
            blocks.iter().flat_map(|&block| function.uses(block)).find(|value| !is_register(value))
        })
        .or_else(|| {
            function.params().iter().copied().find(|&param| function.ty(param).is_vector())
        });
    culprit.map_or(Ok(()), |value| Err(unsupported(&function[value])))
}

/// The error for an instruction that the back end lacks.
pub fn unsupported(inst: &Inst) -> Error {
    Error::Unsupported(format!("`{}` of type {}", inst.kind, inst.ty))
}

/// The lanes of a constant, or of a ramp of constants.
pub fn constant_lanes(function: &Function, value: Value) -> Option<Lanes> {
    let inst = &function[value];
    match (inst.kind, &inst.args[..]) {
        (Kind::Constant(bits), _) => Some(Lanes::from_elem(bits, inst.ty.lanes.into())),
        (Kind::Pure(Op::Ramp), &[base, step]) => {
            let (base, step) = ([function.as_constant(base)?], [function.as_constant(step)?]);
            eval::apply(Op::Ramp, inst.ty, &[(inst.ty.lane(), &base), (inst.ty.lane(), &step)])
        }
        _ => None,
    }
}

/// The bytes of a vector with these lanes, repeated to fill at least 16.
pub fn lane_bytes(ty: Type, lanes: &[u64]) -> SmallVec<[u8; 64]> {
    let size = ty.lane().bytes() as usize;
    let mut bytes = SmallVec::new();
    while bytes.len() < 16 {
        lanes.iter().for_each(|lane| bytes.extend_from_slice(&lane.to_le_bytes()[..size]));
    }
    bytes
}

/// The register and the lane that a lane of a rearrangement is taken from.
///
/// A value too wide for a register is never computed: it only joins registers for another
/// rearrangement, and this looks through it.
pub fn lane_source(function: &Function, target: &Target, root: Value, lane: u16) -> (Value, u16) {
    let (mut value, mut lane) = (root, lane);
    while value == root || !fits_register(function.ty(value), target) {
        (value, lane) = match function.as_pure(value) {
            Some((Op::Slice { start, stride }, &[whole])) => {
                (whole, start.wrapping_add(lane.wrapping_mul(stride as u16)))
            }
            Some((Op::Interleave(parts), &[whole])) => {
                (whole, lane % parts * (function.ty(whole).lanes / parts) + lane / parts)
            }
            Some((Op::Concat, &[low, high])) => match lane.checked_sub(function.ty(low).lanes) {
                Some(rest) => (high, rest),
                None => (low, lane),
            },
            _ => break,
        };
    }
    (value, lane)
}

/// The registers that `value` joins, in order.
pub fn joined_registers(function: &Function, target: &Target, value: Value) -> Values {
    match function.as_pure(value) {
        Some((Op::Concat, halves)) if !fits_register(function.ty(value), target) => {
            halves.iter().flat_map(|&half| joined_registers(function, target, half)).collect()
        }
        _ => SmallVec::from_elem(value, 1),
    }
}

/// The range that a narrowing instruction clamps its signed operands to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Saturation {
    Signed,
    Unsigned,
}

impl Saturation {
    /// The saturation that narrows all of `parts` to `bits`, and the operands to give it.
    pub fn of(function: &Function, parts: &[Value], bits: u32) -> Option<(Saturation, Values)> {
        let operands = |saturation: Saturation| {
            let operands = parts.iter().map(|&part| saturation.operand(function, part, bits));
            Some((saturation, operands.collect::<Option<_>>()?))
        };
        // No instruction that every target has narrows 64 bits with saturation.
        let kinds = [Saturation::Signed, Saturation::Unsigned];
        kinds.into_iter().filter(|_| function.ty(parts[0]).bits() < 64).find_map(operands)
    }

    /// A value that gives the low `bits` bits of `value` when it is narrowed with saturation:
    /// what `value` clamps, or `value` itself if it is in range anyway.
    fn operand(self, function: &Function, value: Value, bits: u32) -> Option<Value> {
        let (low, high) = match self {
            Saturation::Signed => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
            Saturation::Unsigned => (0, (1 << bits) - 1),
        };
        let (min, max) = bounds(function, value);
        if min < low || max > high {
            return None;
        }
        let mut operand = value;
        while let Some((op, inner, limit)) = with_constant(function, operand)
            && (op == Op::Max && limit == low || op == Op::Min && limit == high)
        {
            operand = inner;
        }
        Some(operand)
    }
}

/// The signed range of each lane, as far as the last few instructions show it.
pub fn bounds(function: &Function, value: Value) -> (i64, i64) {
    bounds_within(function, value, 3)
}

fn bounds_within(function: &Function, value: Value, depth: u32) -> (i64, i64) {
    let elem = function.ty(value).elem;
    if let Some(bits) = function.as_constant(value) {
        return (elem.signed(bits), elem.signed(bits));
    }
    let largest = (elem.mask() >> 1) as i64;
    if let Some((op @ (Op::Extend | Op::UExtend), &[narrow])) = function.as_pure(value) {
        let mask = function.ty(narrow).elem.mask() as i64;
        return if op == Op::Extend { (!(mask >> 1), mask >> 1) } else { (0, mask) };
    }
    let Some((op, inner, constant)) = with_constant(function, value).filter(|_| depth > 0) else {
        return (!largest, largest);
    };
    let (min, max) = bounds_within(function, inner, depth - 1);
    match (op, constant) {
        (Op::Min, _) => (min.min(constant), max.min(constant)),
        (Op::Max, _) => (min.max(constant), max.max(constant)),
        (Op::UMin | Op::And, 0..) => (0, constant),
        (Op::UShr, 1..64) => (0, (elem.mask() >> constant) as i64),
        (Op::Shr, 0..64) => (min >> constant, max >> constant),
        _ => (!largest, largest),
    }
}

/// The operator, the other operand and the signed constant of a binary instruction that has one
/// on its right, or on either side if it commutes.
pub fn with_constant(function: &Function, value: Value) -> Option<(Op, Value, i64)> {
    let (op, &[a, b]) = function.as_pure(value)? else { return None };
    let signed = |operand| Some(function.ty(operand).elem.signed(function.as_constant(operand)?));
    match (signed(a), signed(b)) {
        (_, Some(constant)) => Some((op, a, constant)),
        (Some(constant), _) if op.commutes(function.ty(a)) => Some((op, b, constant)),
        _ => None,
    }
}
