//! Conditions, as compares that set the flags.

use iced_x86::{Code, Mnemonic, OpKind};
use regalloc2::VReg;
use terna_ir::{Op, Type, Value};

use super::Selector;
use crate::x86::condition::Condition;
use crate::x86::forms::*;
use crate::x86::machine::{Arg, Inst, Machine, Opcode};

impl Selector<'_> {
    /// Sets the flags, and gives the condition on them that is the boolean `value`.
    pub fn test(&mut self, mut value: Value) -> Condition {
        let mut holds = true;
        while let Some((Op::Not, &[inner])) = self.nearby(value) {
            (value, holds) = (inner, !holds);
        }
        let condition = match self.nearby(value) {
            Some((op, &[a, b])) if op.is_comparison() => self.compare(value, op, a, b),
            _ => {
                let boolean = self.reg(value);
                self.test_register(boolean, 4)
            }
        };
        condition.holding(holds)
    }

    /// A register that holds 1 if the comparison `value` is true, else 0.
    pub fn boolean(&mut self, value: Value) -> VReg {
        let zero = self.integer(0);
        let condition = self.test(value);
        self.update(Opcode::Plain(condition.set()), zero, 1, &[])
    }

    /// Sets the flags, and gives the condition that the register is not zero.
    fn test_register(&mut self, vreg: VReg, bytes: u8) -> Condition {
        self.emit(
            Opcode::TestResult(TEST[bytes.ilog2() as usize]),
            &[Arg::Use(vreg, bytes), Arg::Again],
        );
        Condition::NOT_EQUAL
    }

    fn compare(&mut self, comparison: Value, op: Op, a: Value, b: Value) -> Condition {
        // Each use of the comparison repeats it, and should not repeat a load.
        let epoch = self.epoch;
        if self.notes[comparison].uses > 1 {
            self.epoch = 0;
        }
        let condition = if self.ty(a).is_float() {
            self.compare_floats(op, a, b)
        } else {
            self.compare_integers(op, a, b)
        };
        self.epoch = epoch;
        condition
    }

    fn compare_integers(&mut self, op: Op, mut a: Value, mut b: Value) -> Condition {
        let mut condition = match op {
            Op::Eq => Condition::EQUAL,
            Op::Ne => Condition::NOT_EQUAL,
            Op::Lt => Condition::LESS,
            Op::Le => Condition::LESS_OR_EQUAL,
            Op::ULt => Condition::BELOW,
            _ => Condition::BELOW_OR_EQUAL,
        };
        let bytes = self.ty(a).bytes() as u8;
        // One order for both `a < b` and `b == a` lets the second reuse the flags of the first.
        // It puts last what is most likely to be in memory.
        let rank = |value| {
            (
                self.immediate(value).is_some(),
                self.is_foldable(value, bytes),
                !self.is_near(value),
                value,
            )
        };
        if rank(a) > rank(b) {
            (a, b, condition) = (b, a, condition.swapped());
        }
        let size = bytes.ilog2() as usize;
        match self.immediate(b) {
            Some(0) if matches!(op, Op::Eq | Op::Ne) && self.test_bits(a) => {}
            Some(0) if !self.is_foldable(a, bytes) => return self.compare_with_zero(a, condition),
            Some(constant) => {
                let (code, constant) = compare_immediate(bytes, constant);
                let a = self.source(a, bytes);
                self.emit(Opcode::Plain(code), &[a, constant]);
            }
            None => {
                let args = [self.used(a, bytes), self.source(b, bytes)];
                self.emit(Opcode::Plain(CMP[size]), &args);
            }
        }
        condition
    }

    fn compare_with_zero(&mut self, value: Value, condition: Condition) -> Condition {
        let (vreg, bytes) = (self.reg(value), self.ty(value).bytes() as u8);
        let is = |wanted: Condition| condition == wanted || condition == wanted.negated();
        if !is(Condition::EQUAL) && !is(Condition::LESS) {
            self.emit(
                Opcode::Plain(TEST[bytes.ilog2() as usize]),
                &[Arg::Use(vreg, bytes), Arg::Again],
            );
            return condition;
        }
        self.notes[value].is_tested |= self.notes[value].epoch == self.epoch;
        self.test_register(vreg, bytes);
        if is(Condition::LESS) {
            Condition::SIGN.holding(condition == Condition::LESS)
        } else {
            condition
        }
    }

    /// Sets the zero flag by `value` without computing it, where one instruction can.
    fn test_bits(&mut self, value: Value) -> bool {
        match self.nearby(value) {
            Some((Op::MaskBits, &[mask])) if self.target.has_mask_registers() => {
                let lanes = self.ty(mask).lanes;
                let mask = Arg::Use(self.exact_mask(mask, 8), 8);
                self.emit(Opcode::Plain(KORTEST[mask_size(lanes)]), &[mask, mask]);
            }
            Some((Op::And, &[a, b])) if self.notes[value].uses == 1 && self.ty(a).bits() >= 32 => {
                let bytes = self.ty(a).bytes() as u8;
                let (code, b) = match self.immediate(b) {
                    Some(bits) if bytes == 8 => (
                        Code::Test_rm64_imm32,
                        Arg::Immediate(OpKind::Immediate32to64, bits.into()),
                    ),
                    Some(bits) => {
                        (Code::Test_rm32_imm32, Arg::Immediate(OpKind::Immediate32, bits.into()))
                    }
                    None => (sized(Code::Test_rm32_r32, bytes), self.used(b, bytes)),
                };
                let a = self.source(a, bytes);
                self.emit(Opcode::Plain(code), &[a, b]);
            }
            _ => return false,
        }
        true
    }

    fn compare_floats(&mut self, op: Op, a: Value, b: Value) -> Condition {
        let ty = self.ty(a);
        let condition = match op {
            Op::Lt => Condition::ABOVE,
            Op::Le => Condition::ABOVE_OR_EQUAL,
            _ if a == b => Condition::UNORDERED.holding(op == Op::Ne),
            // No one condition tells equal from unordered.
            _ => {
                let mask = self
                    .compare_lanes((op, a, b), true, None)
                    .expect("floats have every comparison");
                if self.target.has_mask_registers() {
                    self.emit(Opcode::Plain(KORTEST[0]), &[Arg::Use(mask, 8); 2]);
                    return Condition::NOT_EQUAL;
                }
                let bits = self.in_general(mask, Type::I32);
                return self.test_register(bits, 4);
            }
        };
        let args = [self.used(b, 16), self.source(a, ty.bytes() as u8)];
        self.emit(Opcode::Vector(if ty.bits() == 32 { VUCOMISS } else { VUCOMISD }, 16), &args);
        condition
    }
}

/// Whether `inst` is a compare whose outcome the flags already hold. `flags` is what last set
/// them, as a position in the machine's instructions, and is brought up to date.
pub fn is_repeated(machine: &Machine, inst: &Inst, flags: &mut Option<usize>) -> bool {
    use Mnemonic::*;
    let mnemonic = |opcode| match opcode {
        Opcode::Plain(code) | Opcode::TestResult(code) => code.mnemonic(),
        Opcode::Vector(form, _) if form == VUCOMISS || form == VUCOMISD => {
            form.code(16, false).mnemonic()
        }
        Opcode::Vector(..) | Opcode::Check { .. } | Opcode::Jump | Opcode::Branch(_) => Nop,
        _ => Call,
    };
    let args = machine.args(inst);
    let is_answered_by = |held: &Inst| match (inst.opcode, machine.args(held)) {
        (Opcode::TestResult(_), &[Arg::Update { new, bytes, .. }, ..]) => {
            args[0] == Arg::Use(new, bytes)
        }
        (_, operands) => mnemonic(held.opcode) == mnemonic(inst.opcode) && operands == args,
    };
    match mnemonic(inst.opcode) {
        Cmp | Test | Vucomiss | Vucomisd
            if !args.iter().any(|arg| matches!(arg, Arg::Memory(_))) =>
        {
            if flags.is_some_and(|position| is_answered_by(&machine.insts[position])) {
                return true;
            }
            *flags = Some(machine.insts.len());
        }
        Add | Sub | And | Or | Xor | Neg => *flags = Some(machine.insts.len()),
        Nop | Rorx | Mov | Movzx | Movsx | Movsxd | Lea | Not | Shlx | Shrx | Sarx | Kmovb
        | Kmovq => {}
        _ if matches!(inst.opcode, Opcode::Plain(code) if Condition::is_read_by(code)) => {}
        _ => *flags = None,
    }
    false
}
