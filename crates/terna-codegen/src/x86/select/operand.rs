//! Turns values into operands: registers, memory, immediates and constants.

use cranelift_entity::SecondaryMap;
use iced_x86::{Code, OpKind};
use regalloc2::VReg;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use terna_ir::{Block, Kind, Op, Type, Value};

use super::Selector;
use crate::patterns::{constant_lanes, lane_bytes, with_constant};
use crate::x86::forms::*;
use crate::x86::machine::{Address, Arg, GENERAL, MASK, Opcode, VECTOR};

/// A constant for a vector or mask register.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Constant {
    Zero,
    Vector { offset: u32, bytes: u8 },
    Mask(u64),
}

#[derive(Default)]
pub struct Constants {
    /// Where in the pool each string of bytes is.
    offsets: FxHashMap<SmallVec<[u8; 64]>, u32>,
    /// The constants that a block loads for the loop after it, as a table and as lists.
    hoisted: FxHashMap<(Block, Constant), VReg>,
    pending: SecondaryMap<Block, Vec<(Constant, VReg)>>,
}

/// The size of the smallest vector register that holds `ty`.
pub fn size(ty: Type) -> u8 {
    ty.bytes().max(16) as u8
}

impl<'a> Selector<'a> {
    /// Whether `value` is defined in the same loop as the instruction in hand.
    pub fn is_near(&self, value: Value) -> bool {
        self.notes[value].home.expand() == self.layout.loops.of(self.block)
    }

    /// The operator and operands of a value that can be computed again here without bringing
    /// work into a loop.
    pub fn nearby(&self, value: Value) -> Option<(Op, &'a [Value])> {
        self.function.as_pure(value).filter(|_| self.is_near(value))
    }

    /// As [`Self::nearby`], for a value that has no other use.
    pub fn absorbable(&self, value: Value) -> Option<(Op, &'a [Value])> {
        self.nearby(value).filter(|_| self.notes[value].uses == 1)
    }

    /// Whether `value` is a load of `bytes` bytes that the instruction in hand may do itself.
    pub fn is_foldable(&self, value: Value, bytes: u8) -> bool {
        let (inst, note) = (&self.function[value], self.notes[value]);
        inst.kind == Kind::Load
            && (note.uses, note.epoch, inst.ty.bytes()) == (1, self.epoch, bytes.into())
    }

    /// Whether the register of `value` is likely to be free after this use.
    pub fn dies_here(&self, value: Value) -> bool {
        // Later uses have been selected already, and would have asked for it.
        self.function.as_constant(value).is_some()
            || self.is_near(value) && self.notes[value].vreg.is_none()
    }

    /// A register that holds `value`.
    pub fn reg(&mut self, value: Value) -> VReg {
        match (self.constant(value), self.function.as_constant(value)) {
            (Some(constant), _) => {
                self.hoisted(constant).unwrap_or_else(|| self.materialize(constant))
            }
            (None, Some(bits)) => self.integer(bits),
            (None, None) => self.local(value, true),
        }
    }

    /// As [`Self::reg`], but a constant is loaded here, since its register is about to be reused.
    pub fn owned(&mut self, value: Value) -> VReg {
        match self.constant(value) {
            Some(constant) => self.materialize(constant),
            None => self.reg(value),
        }
    }

    /// An operand that names `bytes` bytes of the register of `value`.
    pub fn used(&mut self, value: Value, bytes: u8) -> Arg {
        Arg::Use(self.reg(value), bytes)
    }

    /// An operand that may be a register or `bytes` bytes of memory.
    pub fn source(&mut self, value: Value, bytes: u8) -> Arg {
        if self.is_foldable(value, bytes) {
            return Arg::Memory(self.address(self.function[value].args[0]));
        }
        match self.constant(value) {
            Some(constant) => self.constant_source(constant, bytes),
            None => Arg::Source(self.reg(value), bytes),
        }
    }

    /// The signed value of a constant that fits in an instruction.
    pub fn immediate(&self, value: Value) -> Option<i32> {
        self.ty(value).elem.signed(self.function.as_constant(value)?).try_into().ok()
    }

    /// A general register with these bits. The flags are kept.
    pub fn integer(&mut self, bits: u64) -> VReg {
        let (code, bytes, kind) = match (u32::try_from(bits), i32::try_from(bits as i64)) {
            (Ok(_), _) => (Code::Mov_r32_imm32, 4, OpKind::Immediate32),
            (_, Ok(_)) => (Code::Mov_rm64_imm32, 8, OpKind::Immediate32to64),
            _ => (Code::Mov_r64_imm64, 8, OpKind::Immediate64),
        };
        self.general(code, bytes, &[Arg::Immediate(kind, bits as i64)])
    }

    /// A register-or-memory operand with `bits` in every lane of `ty`.
    pub fn splat(&mut self, ty: Type, bits: u64) -> Arg {
        let lanes: SmallVec<[u64; 64]> = SmallVec::from_elem(bits, ty.lanes.into());
        self.table(&lane_bytes(ty, &lanes))
    }

    /// A register-or-memory operand with these 16, 32 or 64 bytes.
    pub fn table(&mut self, bytes: &[u8]) -> Arg {
        let constant = self.pooled(bytes);
        self.constant_source(constant, bytes.len() as u8)
    }

    /// A register operand with these 16, 32 or 64 bytes.
    pub fn table_in_register(&mut self, bytes: &[u8]) -> Arg {
        let constant = self.pooled(bytes);
        let vreg = self.hoisted(constant).unwrap_or_else(|| self.materialize(constant));
        Arg::Use(vreg, bytes.len() as u8)
    }

    /// A mask register with these bits.
    pub fn mask_constant(&mut self, bits: u64) -> VReg {
        self.hoisted(Constant::Mask(bits)).unwrap_or_else(|| self.materialize(Constant::Mask(bits)))
    }

    fn constant(&mut self, value: Value) -> Option<Constant> {
        let (ty, class) = (self.ty(value), self.class(self.ty(value)));
        let lanes = constant_lanes(self.function, value).filter(|_| class != GENERAL)?;
        Some(if class == MASK {
            Constant::Mask(lanes[0].wrapping_neg())
        } else {
            self.pooled(&lane_bytes(ty, &lanes))
        })
    }

    fn pooled(&mut self, bytes: &[u8]) -> Constant {
        if bytes.iter().all(|&byte| byte == 0) {
            return Constant::Zero;
        }
        Constant::Vector { offset: self.offset_of(bytes), bytes: bytes.len() as u8 }
    }

    fn offset_of(&mut self, bytes: &[u8]) -> u32 {
        if let Some(&offset) = self.constants.offsets.get(bytes) {
            return offset;
        }
        let pool = &mut self.machine.pool;
        let offset = pool.len().next_multiple_of(bytes.len().min(64));
        pool.resize(offset, 0);
        pool.extend_from_slice(bytes);
        self.constants.offsets.insert(bytes.into(), offset as u32);
        offset as u32
    }

    /// A register that points to a copy of these bytes.
    pub fn address_of(&mut self, bytes: &[u8]) -> VReg {
        let offset = self.offset_of(bytes);
        self.general(Code::Lea_r64_m, 8, &[Arg::Pool(offset)])
    }

    fn constant_source(&mut self, constant: Constant, bytes: u8) -> Arg {
        match (self.hoisted(constant), constant) {
            (Some(vreg), _) => Arg::Source(vreg, bytes),
            (None, Constant::Vector { offset, .. }) => Arg::Pool(offset),
            (None, _) => Arg::Use(self.materialize(constant), bytes),
        }
    }

    /// A register that is loaded before the loop around this block, if that pays.
    fn hoisted(&mut self, constant: Constant) -> Option<VReg> {
        let id = self.layout.loops.of(self.block).filter(|_| !self.layout.is_rare(self.block))?;
        let key = (self.layout.cfg.parent(self.layout.loops[id].header)?, constant);
        if !self.constants.hoisted.contains_key(&key) {
            let vreg = self.fresh(match constant {
                Constant::Mask(_) => MASK,
                _ => VECTOR,
            });
            self.constants.hoisted.insert(key, vreg);
            self.constants.pending[key.0].push((constant, vreg));
        }
        Some(self.constants.hoisted[&key])
    }

    pub fn load_hoisted_constants(&mut self) {
        for (constant, asked) in std::mem::take(&mut self.constants.pending[self.block]) {
            self.aliases[asked.vreg()] = self.materialize(constant);
        }
    }

    fn materialize(&mut self, constant: Constant) -> VReg {
        match constant {
            Constant::Zero => self.vector(VXORPS, 16, &[Arg::Again, Arg::Again]),
            Constant::Vector { offset, bytes } => self.vector(VMOVUPS, bytes, &[Arg::Pool(offset)]),
            Constant::Mask(bits) => {
                let bits = Arg::Use(self.integer(bits), 8);
                self.define(Opcode::Plain(Code::VEX_Kmovq_kr_r64), MASK, 8, &[bits])
            }
        }
    }

    /// The address mode that computes the most of a pointer.
    pub fn address(&mut self, pointer: Value) -> Address {
        self.displaced(pointer, 0)
    }

    /// The same for an address that is some bytes further on.
    pub fn displaced(&mut self, pointer: Value, mut displacement: i32) -> Address {
        let (mut base, mut index) = (pointer, None);
        for _ in 0..Self::ADDRESS_STEPS {
            base = match (self.function[base].kind, &self.function[base].args[..]) {
                (Kind::Buffer, &[inner, ..]) => inner,
                (Kind::Pure(Op::Offset), &[inner, offset]) => {
                    if let Some(sum) =
                        self.immediate(offset).and_then(|n| n.checked_add(displacement))
                    {
                        displacement = sum;
                    } else if index.is_none() && self.nearby(base).is_some() {
                        index = Some(self.scaled(offset, &mut displacement));
                    } else {
                        break;
                    }
                    inner
                }
                _ => break,
            };
        }
        let index = index.map(|(index, scale)| (self.reg(index), scale));
        Address { base: self.reg(base), index, displacement }
    }

    /// Bounds the walk up a chain of offsets, which every access on the chain repeats.
    const ADDRESS_STEPS: usize = 8;

    /// Splits an integer into a value, a scale for it, and a constant to add to `displacement`.
    pub fn scaled(&self, mut value: Value, displacement: &mut i32) -> (Value, u8) {
        let mut scale: i64 = 1;
        for _ in 0..Self::ADDRESS_STEPS {
            let Some((op, inner, constant)) = with_constant(self.function, value) else { break };
            let displaced =
                |by: i64| i32::try_from(constant.checked_mul(by)?).ok()?.checked_add(*displacement);
            match (op, constant) {
                (Op::Add, _) if let Some(sum) = displaced(scale) => *displacement = sum,
                (Op::Sub, _) if let Some(sum) = displaced(-scale) => *displacement = sum,
                (Op::Mul, 1 | 2 | 4 | 8) if scale * constant <= 8 => scale *= constant,
                (Op::Shl, 0..=3) if scale << constant <= 8 => scale <<= constant,
                _ => break,
            }
            value = inner;
        }
        (value, scale as u8)
    }
}
