//! Loads and stores.

use iced_x86::{Code, OpKind};
use regalloc2::{Operand, VReg};
use terna_ir::{Flags, Inst, Kind, Op, Type, Value};

use super::Selector;
use super::integer::word;
use super::operand::size;
use crate::x86::forms::*;
use crate::x86::machine::{Address, Arg, GENERAL, MASK, Opcode};

/// For each choice among eight lanes, their numbers side by side, a byte each. The sign bit marks
/// the bytes in use, so that one vector both packs the lanes and masks the store.
static PACKINGS: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut entry = 0;
    while entry < 256 * 8 {
        let (chosen, lane): (usize, usize) = (entry / 8, entry % 8);
        if chosen >> lane & 1 == 1 {
            table[chosen][(chosen % (1 << lane)).count_ones() as usize] = 0x80 | lane as u8;
        }
        entry += 1;
    }
    table
};

impl Selector<'_> {
    pub fn load(&mut self, ty: Type, address: Address) -> VReg {
        let from = [Arg::Memory(address)];
        match ty.bytes() {
            bytes if self.class(ty) == GENERAL => {
                self.general(MOVZX[bytes.ilog2() as usize], word(ty), &from)
            }
            2 => {
                let both = self.load(Type::I16, address);
                self.vector(VMOVD, 16, &[Arg::Use(both, 4)])
            }
            4 => self.vector(VMOVSS, 16, &from),
            8 => self.vector(VMOVSD, 16, &from),
            _ => self.vector(VMOVUPS, size(ty), &from),
        }
    }

    pub fn store(&mut self, address: Value, value: Value) {
        let (ty, to) = (self.ty(value), Arg::Memory(self.address(address)));
        let bytes = ty.bytes() as u8;
        let scalar = bytes.ilog2() as usize;
        let (opcode, from) = match (self.class(ty), bytes) {
            (GENERAL, 4 | 8) if let Some(step) = self.step_in_place(address, value) => {
                let (code, step) = ADD.immediate.with(bytes, step);
                (Opcode::Plain(code), step)
            }
            (GENERAL, _) if let Some(constant) = self.immediate(value) => {
                use OpKind::*;
                let kind = [Immediate8, Immediate16, Immediate32, Immediate32to64][scalar];
                (Opcode::Plain(STORE_IMMEDIATE[scalar]), Arg::Immediate(kind, constant.into()))
            }
            (GENERAL, _) => (Opcode::Plain(STORE[scalar]), self.used(value, bytes)),
            (_, 2) => {
                let vector = self.reg(value);
                (Opcode::Plain(STORE[scalar]), Arg::Use(self.in_general(vector, Type::I16), 2))
            }
            (_, 4) => (Opcode::Vector(VMOVSS_STORE, 16), self.used(value, 16)),
            (_, 8) => (Opcode::Vector(VMOVSD_STORE, 16), self.used(value, 16)),
            _ => (Opcode::Vector(VMOVUPS_STORE, bytes), self.used(value, bytes)),
        };
        self.emit(opcode, &[to, from]);
    }

    /// The constant that storing `value` adds to what is at `address`, as in a histogram.
    fn step_in_place(&self, address: Value, value: Value) -> Option<i32> {
        let (Op::Add, &[old, step]) = self.absorbable(value)? else { return None };
        let load = &self.function[old];
        let is_same = self.is_foldable(old, load.ty.bytes() as u8) && load.args[0] == address;
        self.immediate(step).filter(|_| is_same)
    }

    pub fn scratch(&mut self, bytes: u16) -> VReg {
        let offset = self.machine.scratch_bytes;
        self.machine.scratch_bytes += usize::from(bytes).next_multiple_of(8);
        self.define(Opcode::Scratch(offset), GENERAL, 8, &[])
    }

    /// Stores the lanes that a mask chooses: in their places, or side by side.
    pub fn store_some(&mut self, store: &Inst) {
        let ty = self.ty(store.args[1]);
        if self.target.has_mask_registers() {
            self.store_under_mask_register(store);
        } else if ty.bits() >= 32 && ty.bytes() >= 16 {
            self.store_under_lane_mask(store);
        } else {
            let (old, new) = (self.mask_bits(store.args[2]), self.fresh(GENERAL));
            let [address, vector] =
                [0, 1].map(|at| Operand::reg_use_at_end(self.reg(store.args[at])));
            let [lane, moved, cursor] = [(); 3].map(|()| Operand::reg_temp(self.fresh(GENERAL)));
            let mut args = vec![Arg::Update { new, old, bytes: 4 }];
            args.extend([address, vector, lane, moved, cursor].map(Arg::Implicit));
            let (lane_bytes, lanes) = (ty.lane().bytes() as u8, ty.lanes as u8);
            let is_packed = store.kind == Kind::PackedStore;
            self.emit(Opcode::StoreLanes { lane_bytes, lanes, is_packed }, &args);
        }
    }

    fn store_under_mask_register(&mut self, store: &Inst) {
        let [address, value, mask] = [0, 1, 2].map(|at| store.args[at]);
        let (ty, bytes) = (self.ty(value), size(self.ty(value)));
        let mut vector = self.used(value, bytes);
        let lanes = if store.kind == Kind::PackedStore {
            let chosen = Arg::Mask { lanes: self.reg(mask), zeroing: true };
            let compress = [VPCOMPRESSB, VPCOMPRESSW, VPCOMPRESSD, VPCOMPRESSQ][width(ty)];
            vector = Arg::Use(self.vector(compress, bytes, &[chosen, vector]), bytes);
            let bits = Arg::Use(self.mask_bits(mask), 8);
            let prefix = self.general(Code::VEX_Pext_r64_r64_rm64, 8, &[bits, bits]);
            self.define(Opcode::Plain(Code::VEX_Kmovq_kr_r64), MASK, 8, &[Arg::Use(prefix, 8)])
        } else {
            self.exact_mask(mask, u16::from(bytes) / ty.lane().bytes() as u16)
        };
        let form = [VMOVDQU8_STORE, VMOVDQU16_STORE, VMOVDQU32_STORE, VMOVDQU64_STORE][width(ty)];
        let to = Arg::Memory(self.address(address));
        self.emit(Opcode::Vector(form, bytes), &[to, Arg::Mask { lanes, zeroing: false }, vector]);
    }

    /// For packing, a lane of 64 bits is treated as two of 32.
    fn store_under_lane_mask(&mut self, store: &Inst) {
        let [address, value, mask] = [0, 1, 2].map(|at| store.args[at]);
        let (ty, bytes) = (self.ty(value), size(self.ty(value)));
        let (mut mask, mut vector) = (self.used(mask, bytes), self.used(value, bytes));
        if store.kind == Kind::PackedStore {
            let chosen = self.general(sign_bits(32, bytes), 4, &[mask]);
            let base = self.address_of(PACKINGS.as_flattened());
            let packing = Address { base, index: Some((chosen, 8)), displacement: 0 };
            mask = Arg::Use(self.vector(VPMOVSXBD, bytes, &[Arg::Memory(packing)]), bytes);
            let (permute, args) =
                if bytes == 16 { (VPERMILPS, [vector, mask]) } else { (VPERMD, [mask, vector]) };
            vector = Arg::Use(self.vector(permute, bytes, &args), bytes);
        }
        let to = Arg::Memory(self.address(address));
        if store.flags.contains(Flags::OVERRUNS) {
            self.emit(Opcode::Vector(VMOVUPS_STORE, bytes), &[to, vector]);
        } else {
            let form = if ty.bits() == 64 { VMASKMOVPD_STORE } else { VMASKMOVPS_STORE };
            self.emit(Opcode::Vector(form, bytes), &[to, mask, vector]);
        }
    }
}
