//! Operators on scalars, and those that Cranelift spells alike for vectors.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder};
use smallvec::SmallVec;
use terna_ir::{Op, Type, Value};

use super::translate::{Translator, held};

impl Translator<'_> {
    pub fn on_scalars(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<ir::Value> {
        let operand = self.ty(args[args.len() - 1]);
        if op == Op::Concat || !self.target.has(op, ty, operand) {
            return None;
        }
        let args: SmallVec<[ir::Value; 3]> = args.iter().map(|&arg| self.get(arg)).collect();
        let (to, from, ins) = (held(ty), held(operand), self.cursor.ins());
        Some(match (op, &args[..]) {
            (Op::Not, &[a]) if ty.is_bool() => ins.bxor_imm_u(a, 1),
            (Op::Narrow, &[a]) => {
                let low = if to == from { a } else { ins.ireduce(to, a) };
                if ty.is_bool() { self.cursor.ins().band_imm_u(low, 1) } else { low }
            }
            (Op::Extend, &[a]) if operand.is_bool() => ins.bmask(to, a),
            (Op::Extend, &[a]) => ins.sextend(to, a),
            (Op::UExtend, &[a]) if to == from => a,
            (Op::UExtend, &[a]) => ins.uextend(to, a),
            (Op::Convert, &[a]) if ty.bits() == 64 => ins.fpromote(to, a),
            (Op::Convert, &[a]) => ins.fdemote(to, a),
            (Op::Quot, &[a, b]) => ins.sdiv(a, b),
            (Op::Rem, &[a, b]) => ins.srem(a, b),
            (Op::UDiv, &[a, b]) => ins.udiv(a, b),
            (Op::UMod, &[a, b]) => ins.urem(a, b),
            (Op::MulHigh, &[a, b]) => ins.smulhi(a, b),
            (Op::UMulHigh, &[a, b]) => ins.umulhi(a, b),
            (Op::CountOnes, &[a]) => ins.popcnt(a),
            (Op::LeadingZeros, &[a]) => ins.clz(a),
            (Op::TrailingZeros, &[a]) => ins.ctz(a),
            (Op::CopySign, &[a, b]) => ins.fcopysign(a, b),
            _ => return self.lanewise(op, ty, &args),
        })
    }

    /// An operator that is one instruction at any number of lanes.
    pub fn lanewise(&mut self, op: Op, ty: Type, args: &[ir::Value]) -> Option<ir::Value> {
        let is_float = self.type_of(args[0]).lane_type().is_float();
        let ins = self.cursor.ins();
        Some(match (op, is_float, args) {
            (Op::Add | Op::Offset, false, &[a, b]) => ins.iadd(a, b),
            (Op::Sub, false, &[a, b]) => ins.isub(a, b),
            (Op::Mul, false, &[a, b]) => ins.imul(a, b),
            (Op::Min, false, &[a, b]) => ins.smin(a, b),
            (Op::Max, false, &[a, b]) => ins.smax(a, b),
            (Op::UMin, _, &[a, b]) => ins.umin(a, b),
            (Op::UMax, _, &[a, b]) => ins.umax(a, b),
            (Op::Abs, false, &[a]) => ins.iabs(a),
            (Op::AddSat, _, &[a, b]) => ins.sadd_sat(a, b),
            (Op::SubSat, _, &[a, b]) => ins.ssub_sat(a, b),
            (Op::UAddSat, _, &[a, b]) => ins.uadd_sat(a, b),
            (Op::USubSat, _, &[a, b]) => ins.usub_sat(a, b),
            (Op::And, _, &[a, b]) => ins.band(a, b),
            (Op::Or, _, &[a, b]) => ins.bor(a, b),
            (Op::Xor, _, &[a, b]) => ins.bxor(a, b),
            (Op::Not, _, &[a]) => ins.bnot(a),
            (Op::Shl, _, &[a, count]) => ins.ishl(a, count),
            (Op::Shr, _, &[a, count]) => ins.sshr(a, count),
            (Op::UShr, _, &[a, count]) => ins.ushr(a, count),
            (Op::Add, true, &[a, b]) => ins.fadd(a, b),
            (Op::Sub, true, &[a, b]) => ins.fsub(a, b),
            (Op::Mul, true, &[a, b]) => ins.fmul(a, b),
            (Op::Div, true, &[a, b]) => ins.fdiv(a, b),
            (Op::Abs, true, &[a]) => ins.fabs(a),
            (Op::Neg, _, &[a]) => ins.fneg(a),
            (Op::Sqrt, _, &[a]) => ins.sqrt(a),
            (Op::Floor, _, &[a]) => ins.floor(a),
            (Op::Ceil, _, &[a]) => ins.ceil(a),
            (Op::RoundToZero, _, &[a]) => ins.trunc(a),
            (Op::Round, _, &[a]) => ins.nearest(a),
            (Op::ToFloat, _, &[a]) => ins.fcvt_from_sint(held(ty), a),
            (Op::UToFloat, _, &[a]) => ins.fcvt_from_uint(held(ty), a),
            (Op::ToInt, _, &[a]) => ins.fcvt_to_sint_sat(held(ty), a),
            (Op::Bitcast, _, &[a]) => self.bitcast(held(ty), a),
            (Op::Select, _, &[condition, a, b]) => self.select(condition, a, b),
            (Op::Min | Op::Max, true, &[a, b]) => {
                let (low, high) = if op == Op::Min { (b, a) } else { (a, b) };
                let is_less = ins.fcmp(FloatCC::LessThan, low, high);
                self.select(is_less, b, a)
            }
            (_, true, &[a, b]) => ins.fcmp(conditions(op)?.1, a, b),
            (_, false, &[a, b]) => ins.icmp(conditions(op)?.0, a, b),
            _ => return None,
        })
    }

    pub fn select(&mut self, condition: ir::Value, a: ir::Value, b: ir::Value) -> ir::Value {
        let ty = self.type_of(a);
        if !ty.is_vector() {
            return self.cursor.ins().select(condition, a, b);
        }
        let mask = self.bitcast(ty, condition);
        self.cursor.ins().bitselect(mask, a, b)
    }
}

/// A comparison of integers, and of floats.
fn conditions(op: Op) -> Option<(IntCC, FloatCC)> {
    Some(match op {
        Op::Eq => (IntCC::Equal, FloatCC::Equal),
        Op::Ne => (IntCC::NotEqual, FloatCC::NotEqual),
        Op::Lt => (IntCC::SignedLessThan, FloatCC::LessThan),
        Op::Le => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
        Op::ULt => (IntCC::UnsignedLessThan, FloatCC::LessThan),
        Op::ULe => (IntCC::UnsignedLessThanOrEqual, FloatCC::LessThanOrEqual),
        _ => return None,
    })
}
