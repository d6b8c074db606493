//! Integers and addresses in general registers.
//!
//! A boolean is 0 or 1 in the whole register. Any other narrow value has anything above it.

use iced_x86::{Code, OpKind};
use regalloc2::VReg;
use terna_ir::{Op, Type, Value};

use super::Selector;
use crate::patterns::with_constant;
use crate::x86::forms::*;
use crate::x86::machine::{Address, Arg, GENERAL, Opcode};
use crate::x86::registers::{RAX, RDX};

/// The size of the instructions that compute with `ty`.
pub fn word(ty: Type) -> u8 {
    ty.bytes().max(4) as u8
}

impl Selector<'_> {
    pub fn on_integers(&mut self, value: Value, op: Op, args: &[Value]) -> Option<VReg> {
        let (ty, operand) = (self.ty(value), self.ty(args[args.len() - 1]));
        let bytes = word(ty);
        let is_logic = matches!(op, Op::And | Op::Or | Op::Xor | Op::Not | Op::Select);
        if !self.target.has(op, ty, operand) || operand.is_bool() && !(is_logic || op.is_cast()) {
            return None;
        }
        Some(match (op, args) {
            (Op::Offset, _) => {
                let address = Arg::Memory(self.address(value));
                self.general(Code::Lea_r64_m, 8, &[address])
            }
            (Op::Add | Op::Sub | Op::Mul | Op::Shl, _)
                if !self.notes[value].is_tested
                    && let Some(address) = self.as_address(value) =>
            {
                self.general(sized(Code::Lea_r32_m, bytes), bytes, &[Arg::Memory(address)])
            }
            (Op::Sub, &[zero, a]) if self.immediate(zero) == Some(0) => {
                self.in_place(Code::Neg_rm32, a)
            }
            (Op::Not, &[a]) if ty.is_bool() => {
                let a = self.reg(a);
                self.with_immediate(&XOR, a, 4, 1)
            }
            (Op::Not, &[a]) => self.in_place(Code::Not_rm32, a),
            (Op::And | Op::Or, &[a, b])
                if let Some(result) = self.bitwise(op, a, b).or_else(|| self.bitwise(op, b, a)) =>
            {
                result
            }
            (Op::Add, &[a, b]) => self.arithmetic(&ADD, op, a, b),
            (Op::Sub, &[a, b]) => self.arithmetic(&SUB, op, a, b),
            (Op::And, &[a, b]) => self.arithmetic(&AND, op, a, b),
            (Op::Or, &[a, b]) => self.arithmetic(&OR, op, a, b),
            (Op::Xor, &[a, b]) => self.arithmetic(&XOR, op, a, b),
            (Op::Mul, &[a, b]) => self.arithmetic(&IMUL, op, a, b),
            (Op::Shl, &[a, b]) => {
                self.shift(Code::Shl_rm32_imm8, Code::VEX_Shlx_r32_rm32_r32, a, b)
            }
            (Op::Shr, &[a, b]) => {
                self.shift(Code::Sar_rm32_imm8, Code::VEX_Sarx_r32_rm32_r32, a, b)
            }
            (Op::UShr, &[a, b]) => {
                self.shift(Code::Shr_rm32_imm8, Code::VEX_Shrx_r32_rm32_r32, a, b)
            }
            (Op::Quot | Op::Rem | Op::UDiv | Op::UMod, &[a, b]) => self.divide(op, a, b),
            (Op::MulHigh, &[a, b]) => self.multiply_high(Code::Imul_rm64, a, b),
            (Op::UMulHigh, &[a, b]) => self.multiply_high(Code::Mul_rm64, a, b),
            (Op::CountOnes, &[a]) => self.count_bits(Code::Popcnt_r32_rm32, a),
            (Op::LeadingZeros, &[a]) => self.count_bits(Code::Lzcnt_r32_rm32, a),
            (Op::TrailingZeros, &[a]) => self.count_bits(Code::Tzcnt_r32_rm32, a),
            (Op::Select, &[condition, a, b]) => self.conditional_move(value, condition, a, b),
            (Op::Narrow, &[a]) if ty.is_bool() => {
                let a = self.reg(a);
                self.with_immediate(&AND, a, 4, 1)
            }
            (Op::Narrow | Op::Bitcast, &[a]) => self.reg(a),
            (Op::UExtend, &[a]) if operand.is_bool() => self.reg(a),
            (Op::Extend, &[a]) if operand.is_bool() => {
                let a = self.reg(a);
                self.update(Opcode::Plain(sized(Code::Neg_rm32, bytes)), a, bytes, &[])
            }
            (Op::Extend | Op::UExtend, &[a]) => {
                let (codes, bytes) = if op == Op::Extend { (MOVSX, 8) } else { (MOVZX, 4) };
                let a = self.source(a, operand.bytes() as u8);
                self.general(codes[operand.bytes().ilog2() as usize], bytes, &[a])
            }
            _ => return None,
        })
    }

    /// The address mode that computes `value`. Unlike arithmetic, `lea` keeps its operands and
    /// the flags.
    fn as_address(&mut self, value: Value) -> Option<Address> {
        let bytes = word(self.ty(value));
        if let Some((op, a, constant)) = with_constant(self.function, value) {
            let (scale, displacement) = match (op, constant) {
                (Op::Add, _) => (None, constant.try_into().ok()?),
                (Op::Sub, _) => (None, constant.checked_neg()?.try_into().ok()?),
                (Op::Mul, 2 | 3 | 5 | 9) => (Some(constant as u8 - 1), 0),
                (Op::Shl, 1) => (Some(1), 0),
                _ => return None,
            };
            let base = self.reg(a);
            return Some(Address { base, index: scale.map(|scale| (base, scale)), displacement });
        }
        let (Op::Add, &[a, b]) = self.function.as_pure(value)? else { return None };
        if self.is_foldable(a, bytes) || self.is_foldable(b, bytes) {
            return None;
        }
        let is_scaled = |term| matches!(self.absorbable(term), Some((Op::Mul | Op::Shl, _)));
        let (base, term) = if is_scaled(a) { (b, a) } else { (a, b) };
        let mut displacement = 0;
        let (index, scale) =
            if is_scaled(term) { self.scaled(term, &mut displacement) } else { (term, 1) };
        Some(Address { base: self.reg(base), index: Some((self.reg(index), scale)), displacement })
    }

    /// The bitwise idioms that have an instruction of their own.
    fn bitwise(&mut self, op: Op, a: Value, b: Value) -> Option<VReg> {
        let (ty, bytes) = (self.ty(a), word(self.ty(a)));
        let shift = |value| self.absorbable(value).and(with_constant(self.function, value));
        match (op, self.function.as_constant(b), self.absorbable(b)) {
            (Op::And, Some(ones @ (0xff | 0xffff | 0xffff_ffff)), _) => {
                let low = ones.count_ones() as u8 / 8;
                let a = self.used(a, low);
                Some(self.general(MOVZX[low.ilog2() as usize], 4, &[a]))
            }
            (Op::And, _, Some((Op::Not, &[inner]))) => {
                let args = [self.used(inner, bytes), self.source(a, bytes)];
                Some(self.general(sized(Code::VEX_Andn_r32_r32_rm32, bytes), bytes, &args))
            }
            (Op::Or, ..) => match (shift(a)?, shift(b)?) {
                ((Op::Shl, x, left), (Op::UShr, y, right))
                    if x == y && left + right == ty.bits().into() =>
                {
                    let args = [self.used(x, bytes), Arg::byte(right as u8)];
                    Some(self.general(sized(Code::VEX_Rorx_r32_rm32_imm8, bytes), bytes, &args))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn arithmetic(&mut self, family: &Arithmetic, op: Op, mut a: Value, mut b: Value) -> VReg {
        let (ty, bytes) = (self.ty(a), word(self.ty(a)));
        let rank = |value| {
            (
                self.immediate(value).is_some(),
                self.is_foldable(value, bytes),
                !self.dies_here(value),
            )
        };
        if op.commutes(ty) && rank(a) > rank(b) {
            (a, b) = (b, a);
        }
        match self.immediate(b).map(|constant| if ty.is_bool() { constant & 1 } else { constant }) {
            Some(constant) if op == Op::Mul => {
                let (code, constant) = family.immediate.with(bytes, constant);
                let a = self.source(a, bytes);
                self.general(code, bytes, &[a, constant])
            }
            Some(constant) => {
                let a = self.reg(a);
                self.with_immediate(family, a, bytes, constant)
            }
            None => {
                let (a, b) = (self.reg(a), self.source(b, bytes));
                self.update(Opcode::Plain(sized(family.register, bytes)), a, bytes, &[b])
            }
        }
    }

    pub fn with_immediate(
        &mut self,
        family: &Arithmetic,
        a: VReg,
        bytes: u8,
        constant: i32,
    ) -> VReg {
        let (code, constant) = family.immediate.with(bytes, constant);
        self.update(Opcode::Plain(code), a, bytes, &[constant])
    }

    fn in_place(&mut self, code: Code, a: Value) -> VReg {
        let (bytes, a) = (word(self.ty(a)), self.reg(a));
        self.update(Opcode::Plain(sized(code, bytes)), a, bytes, &[])
    }

    /// The counting instructions wait for their destination on some CPUs, unless it is the source.
    fn count_bits(&mut self, code: Code, a: Value) -> VReg {
        let (bytes, a) = (word(self.ty(a)), self.reg(a));
        self.update(Opcode::Plain(sized(code, bytes)), a, bytes, &[Arg::Again])
    }

    /// The count is below the width wherever the result matters.
    fn shift(&mut self, by_constant: Code, by_register: Code, a: Value, count: Value) -> VReg {
        let bytes = word(self.ty(a));
        if let Some(count) = self.function.as_constant(count) {
            let (a, count) = (self.reg(a), Arg::Immediate(OpKind::Immediate8, count as i64 & 63));
            return self.update(Opcode::Plain(sized(by_constant, bytes)), a, bytes, &[count]);
        }
        let args = [self.source(a, bytes), self.used(count, bytes)];
        self.general(sized(by_register, bytes), bytes, &args)
    }

    /// The divisor is not 0, nor -1 if it is signed.
    fn divide(&mut self, op: Op, a: Value, b: Value) -> VReg {
        let (bytes, low, divisor) = (word(self.ty(a)), self.reg(a), self.reg(b));
        let (code, high) = if matches!(op, Op::Quot | Op::Rem) {
            let sign = Opcode::Plain(sized(Code::Sar_rm32_imm8, bytes));
            (Code::Idiv_rm32, self.update(sign, low, bytes, &[Arg::byte(8 * bytes - 1)]))
        } else {
            (Code::Div_rm32, self.integer(0))
        };
        let [quotient, remainder] = [(); 2].map(|()| self.fresh(GENERAL));
        let args = [
            Arg::Use(divisor, bytes),
            Arg::fixed_use(low, RAX),
            Arg::fixed_use(high, RDX),
            Arg::fixed_def(quotient, RAX),
            Arg::fixed_def(remainder, RDX),
        ];
        self.emit(Opcode::Plain(sized(code, bytes)), &args);
        if matches!(op, Op::Quot | Op::UDiv) { quotient } else { remainder }
    }

    fn multiply_high(&mut self, code: Code, a: Value, b: Value) -> VReg {
        let [low, high] = [(); 2].map(|()| self.fresh(GENERAL));
        let factor = Arg::fixed_use(self.reg(b), RAX);
        let args = [self.used(a, 8), factor, Arg::fixed_def(low, RAX), Arg::fixed_def(high, RDX)];
        self.emit(Opcode::Plain(code), &args);
        high
    }

    fn conditional_move(&mut self, select: Value, condition: Value, a: Value, b: Value) -> VReg {
        let bytes = word(self.ty(a));
        // Overwriting a loop's variable in place saves a move on the way round.
        let variable = self.notes[select].feeds;
        let rank = |arm| {
            (variable.expand() == Some(arm), !self.is_foldable(arm, bytes), self.dies_here(arm))
        };
        let keeps_b = rank(b) >= rank(a);
        let (kept, moved) = if keeps_b { (b, a) } else { (a, b) };
        self.notes[kept].feeds = variable;
        let (kept, moved) = (self.reg(kept), self.source(moved, bytes));
        let moves = self.test(condition).holding(keeps_b);
        self.update(Opcode::Plain(moves.cmov(bytes)), kept, bytes, &[moved])
    }
}
