//! Conversions, from the few that the target has.

use terna_ir::{Elem, Op, Type, Value};

use super::expand::Expander;

const I32: Elem = Elem::Int(32);
const F64: Elem = Elem::Float(64);

impl Expander<'_> {
    pub fn expand_cast(&mut self, op: Op, ty: Type, a: Value) -> Option<Value> {
        let from = self.ty(a);
        match op {
            _ if let Some(bits) = self.builder.function.as_constant(a) => {
                let bits = terna_expr::eval::lane(op, ty.elem, from.elem, &[bits])?;
                Some(self.builder.function.constant(ty, bits))
            }
            Op::Narrow if ty.is_bool() && ty.is_vector() => {
                let low = self.with(Op::And, a, 1);
                Some(self.with(Op::Eq, low, 1))
            }
            Op::UExtend if from.is_bool() && ty.is_vector() => {
                let [one, zero] = [1, 0].map(|bit| self.builder.int(ty, bit));
                Some(self.op(Op::Select, &[a, one, zero]))
            }
            Op::ToFloat | Op::UToFloat => self.integer_to_float(op, ty, a),
            Op::ToInt | Op::UToInt => Some(self.float_to_integer(op, ty, a)),
            _ => None,
        }
    }

    /// Applies a binary float operator whose second operand is a constant.
    pub fn with_float(&mut self, op: Op, a: Value, b: f64) -> Value {
        let b = self.builder.float(self.ty(a), b);
        self.op(op, &[a, b])
    }

    fn integer_to_float(&mut self, op: Op, ty: Type, a: Value) -> Option<Value> {
        let (from, is_signed) = (self.ty(a), op == Op::ToFloat);
        let has = |op| self.target.has(op, ty, from);
        let converted = match self.definition(a) {
            // Converting a narrower integer is never slower.
            Some((Op::Extend, narrow)) if is_signed && from.bits() == 64 => narrow[0],
            Some((Op::UExtend, narrow)) if from.bits() == 64 && ty.is_vector() => {
                return Some(self.typed(Op::UToFloat, ty, &narrow));
            }
            _ if has(op) => return None,
            _ if from.bits() < 32 => {
                self.cast(if is_signed { Op::Extend } else { Op::UExtend }, I32, a)
            }
            _ if from == Type::I32 => self.builder.typed_op(Op::UExtend, Type::I64, &[a]),
            _ if from.bits() == 64 && ty.elem == F64 => {
                return Some(self.quadword_to_double(a, is_signed));
            }
            _ if from.bits() < ty.bits() => {
                let lowered = self.with(Op::Xor, a, i32::MIN.into());
                let lowered = self.typed(Op::ToFloat, ty, &[lowered]);
                return Some(self.with_float(Op::Add, lowered, -f64::from(i32::MIN)));
            }
            // Halving rounds as the whole would, if the bit that it drops is kept lowest.
            _ if has(Op::ToFloat) => {
                let bits = [self.with(Op::UShr, a, 1), self.with(Op::And, a, 1)];
                let half = self.op(Op::Or, &bits);
                let [half, small] = [half, a].map(|x| self.typed(Op::ToFloat, ty, &[x]));
                let large = self.op(Op::Add, &[half, half]);
                return Some(self.choose((Op::Lt, a, 0), large, small));
            }
            _ => return self.by_lanes(op, ty, &[a]),
        };
        Some(self.typed(Op::ToFloat, ty, &[converted]))
    }

    /// Each half of the integer becomes the digits of a float with a fixed exponent. Taking those
    /// exponents away is exact, so the sum is rounded once.
    fn quadword_to_double(&mut self, a: Value, is_signed: bool) -> Value {
        let (low_base, high_base) = (2f64.powi(52), 2f64.powi(84));
        let high_bits = high_base.to_bits() | u64::from(is_signed) << 31;
        let halves = [self.with(Op::And, a, u32::MAX.into()), self.with(Op::UShr, a, 32)];
        let [low, high] =
            [(halves[0], low_base.to_bits()), (halves[1], high_bits)].map(|(half, bits)| {
                let float = self.with(Op::Xor, half, bits as i64);
                self.cast(Op::Bitcast, F64, float)
            });
        let high = self.with_float(Op::Sub, high, f64::from_bits(high_bits) + low_base);
        self.op(Op::Add, &[high, low])
    }

    /// A conversion that need not saturate, unless the target has it as it is.
    pub fn float_in_range_to_integer(&mut self, ty: Type, a: Value) -> Option<Value> {
        let has = |ty: Type| self.target.has(Op::ToInt, ty, self.ty(a).with_lanes(ty.lanes));
        match (has(ty), has(ty.lane())) {
            (true, _) => None,
            (_, true) if ty.bits() == 64 => Some(self.double_to_quadword(a)),
            _ => self.expand(Op::ToInt, ty, &[a]),
        }
    }

    /// Adding a large constant rounds a float, and leaves the integer in its lowest bits. That is
    /// done for each half of the result.
    fn double_to_quadword(&mut self, a: Value) -> Value {
        let (low_base, high_base) = (1.5 * 2f64.powi(52), 1.5 * 2f64.powi(84));
        let whole = self.op(Op::RoundToZero, &[a]);
        let whole = self.cast(Op::Convert, F64, whole);
        let high = self.with_float(Op::Add, whole, high_base);
        let taken = self.with_float(Op::Sub, high, high_base + low_base);
        let low = self.op(Op::Sub, &[whole, taken]);
        let [high, low] = [high, low].map(|half| self.cast(Op::Bitcast, Elem::Int(64), half));
        let halves =
            [self.with(Op::Shl, high, 32), self.with(Op::Sub, low, low_base.to_bits() as i64)];
        self.op(Op::Add, &halves)
    }

    fn float_to_integer(&mut self, op: Op, ty: Type, a: Value) -> Value {
        let lowest = -1 << (ty.bits() - 1);
        let top = -(lowest as f64);
        if ty.bits() < 32 {
            let (low, high) =
                if op == Op::ToInt { (lowest, !lowest) } else { (0, ty.elem.mask() as i64) };
            let wide = self.cast(Op::ToInt, I32, a);
            let raised = self.with(Op::Max, wide, low);
            let clamped = self.with(Op::Min, raised, high);
            return self.cast(Op::Narrow, ty.elem, clamped);
        }
        if !self.target.has(Op::ToInt, ty, self.ty(a))
            && let Some(result) = self.by_lanes(op, ty, &[a])
        {
            return result;
        }
        let is_small = self.with_float(Op::Lt, a, top);
        if op == Op::ToInt {
            let is_number = self.op(Op::Eq, &[a, a]);
            let [highest, zero] = [!lowest, 0].map(|value| self.builder.int(ty, value));
            let otherwise = self.op(Op::Select, &[is_number, highest, zero]);
            let small = self.builder.typed_op(op, ty, &[a]);
            return self.op(Op::Select, &[is_small, small, otherwise]);
        }
        let (small, excess) =
            (self.builder.typed_op(Op::ToInt, ty, &[a]), self.with_float(Op::Sub, a, top));
        let small = self.with(Op::Max, small, 0);
        let excess = self.typed(Op::ToInt, ty, &[excess]);
        let large = self.with(Op::Xor, excess, lowest);
        let (is_number, zero) = (self.op(Op::Eq, &[a, a]), self.builder.int(ty, 0));
        let otherwise = self.op(Op::Select, &[is_number, large, zero]);
        self.op(Op::Select, &[is_small, small, otherwise])
    }
}
