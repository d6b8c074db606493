//! Vectors of booleans, and the choices made by them.
//!
//! With AVX-512 they are in mask registers, with anything above their last lane. With AVX2 one is
//! a comparison, or a `narrow` of integers that are already all ones or all zeros.

use iced_x86::Code;
use regalloc2::VReg;
use smallvec::{SmallVec, smallvec};
use terna_ir::{Op, Type, Value};

use super::Selector;
use super::operand::size;
use super::vector::binary_form;
use crate::x86::forms::*;
use crate::x86::machine::{Arg, MASK, Opcode, VECTOR};

impl Selector<'_> {
    pub fn on_masks(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<VReg> {
        let lanes = mask_size(self.ty(args[0]).lanes);
        Some(match (op, args) {
            (_, &[a, b]) if op.is_comparison() => self.compare_lanes((op, a, b), true, None)?,
            (Op::MaskBits, &[mask]) => self.mask_bits(mask),
            (Op::Narrow | Op::Extend, &[a]) if !self.target.has_mask_registers() => self.reg(a),
            _ if !self.target.has_mask_registers() => return None,
            (Op::Extend, &[mask]) => {
                let mask = self.used(mask, 8);
                self.vector([VPMOVM2B, VPMOVM2W, VPMOVM2D, VPMOVM2Q][width(ty)], size(ty), &[mask])
            }
            (Op::And, &[a, b]) => self.both(a, b)?,
            (Op::Or | Op::Xor, &[a, b]) => {
                let args = [self.used(a, 8), self.used(b, 8)];
                self.mask(if op == Op::Or { KOR[lanes] } else { KXOR[lanes] }, &args)
            }
            (Op::Not, &[a]) if let Some(comparison) = self.comparison(a) => {
                self.compare_lanes(comparison, false, None)?
            }
            (Op::Not, &[a]) => {
                let a = self.used(a, 8);
                self.mask(KNOT[lanes], &[a])
            }
            (Op::Slice { start: 0, stride: 1 }, &[a]) if ty.is_vector() => self.reg(a),
            (Op::Slice { start, stride: 1 }, &[a]) if ty.is_vector() => {
                let a = self.used(a, 8);
                self.mask(Code::VEX_Kshiftrq_kr_kr_imm8, &[a, Arg::byte(start as u8)])
            }
            (Op::Concat, &[low, high]) if ty.lanes >= 16 => {
                let args = [self.used(high, 8), self.used(low, 8)];
                self.mask(KUNPCK[lanes], &args)
            }
            (Op::Concat, &[low, high]) if ty.lanes > 2 => {
                let args = [self.used(high, 8), Arg::byte(ty.lanes as u8 / 2)];
                let high = self.mask(Code::VEX_Kshiftlb_kr_kr_imm8, &args);
                let low = self.exact_mask(low, 8);
                self.mask(KOR[0], &[Arg::Use(low, 8), Arg::Use(high, 8)])
            }
            _ => return None,
        })
    }

    fn mask(&mut self, code: Code, args: &[Arg]) -> VReg {
        self.define(Opcode::Plain(code), MASK, 8, args)
    }

    /// The comparison that `mask` is, if nothing else uses it.
    pub fn comparison(&self, mask: Value) -> Option<(Op, Value, Value)> {
        self.absorbable(mask)
            .filter(|(op, _)| op.is_comparison())
            .map(|(op, sides)| (op, sides[0], sides[1]))
    }

    fn both(&mut self, a: Value, b: Value) -> Option<VReg> {
        let lanes = mask_size(self.ty(a).lanes);
        for (guard, other) in [(a, b), (b, a)] {
            let (inner, holds) = match self.absorbable(other) {
                Some((Op::Not, &[inner])) => (inner, false),
                _ => (other, true),
            };
            if let Some(comparison) = self.comparison(inner) {
                let guard = self.reg(guard);
                return self.compare_lanes(comparison, holds, Some(guard));
            } else if !holds {
                let args = [self.used(inner, 8), self.used(guard, 8)];
                return Some(self.mask(KANDN[lanes], &args));
            }
        }
        let args = [self.used(a, 8), self.used(b, 8)];
        Some(self.mask(KAND[lanes], &args))
    }

    /// A mask register that holds `mask`, and zeros from there up to lane `read`.
    pub fn exact_mask(&mut self, mask: Value, read: u16) -> VReg {
        let (lanes, vreg) = (self.ty(mask).lanes, self.reg(mask));
        if lanes >= read {
            return vreg;
        }
        let keep = self.mask_constant((1 << lanes) - 1);
        self.mask(KAND[mask_size(read)], &[Arg::Use(vreg, 8), Arg::Use(keep, 8)])
    }

    /// The mask of the lanes, within `guard`, where a comparison of floats or vectors is `holds`.
    pub fn compare_lanes(
        &mut self,
        (op, a, b): (Op, Value, Value),
        holds: bool,
        guard: Option<VReg>,
    ) -> Option<VReg> {
        let (ty, bytes) = (self.ty(a), size(self.ty(a)));
        let read = if ty.is_vector() { bytes } else { ty.bytes() as u8 };
        let has_masks = self.target.has_mask_registers();
        if !has_masks && !ty.is_float() {
            let (form, a, b) = match op {
                _ if !holds => return None,
                Op::Eq => {
                    let (a, b) = if self.is_foldable(a, read) { (b, a) } else { (a, b) };
                    ([VPCMPEQB, VPCMPEQW, VPCMPEQD, VPCMPEQQ][width(ty)], a, b)
                }
                Op::Lt => ([VPCMPGTB, VPCMPGTW, VPCMPGTD, VPCMPGTQ][width(ty)], b, a),
                _ => return None,
            };
            let args = [self.used(a, bytes), self.source(b, read)];
            return Some(self.vector(form, bytes, &args));
        }

        // The predicates for these operands, and for the same two exchanged. Bit 2 negates one.
        let predicates = match (op, ty.is_float()) {
            (Op::Eq, _) => [0, 0],
            (Op::Ne, _) => [4, 4],
            (Op::Lt, true) => [0x11, 0x1e],
            (Op::Le, true) => [0x12, 0x1d],
            (Op::Lt | Op::ULt, _) => [1, 6],
            _ => [2, 5],
        };
        let form = match op {
            _ if ty.is_float() && has_masks => {
                by_shape(ty, [VCMPSS_K, VCMPSD_K, VCMPPS_K, VCMPPD_K])
            }
            _ if ty.is_float() => by_shape(ty, [VCMPSS, VCMPSD, VCMPPS, VCMPPD]),
            Op::ULt | Op::ULe => [VPCMPUB, VPCMPUW, VPCMPUD, VPCMPUQ][width(ty)],
            _ => [VPCMPB, VPCMPW, VPCMPD, VPCMPQ][width(ty)],
        };
        let is_swapped = self.is_foldable(a, read);
        let (a, b) = if is_swapped { (b, a) } else { (a, b) };
        let predicate = Arg::byte(predicates[usize::from(is_swapped)] ^ if holds { 0 } else { 4 });
        let mut args: SmallVec<[Arg; 4]> =
            smallvec![self.used(a, bytes), self.source(b, read), predicate];
        args.extend(guard.map(|lanes| Arg::Mask { lanes, zeroing: false }));
        let class = if has_masks { MASK } else { VECTOR };
        Some(self.define(Opcode::Vector(form, bytes), class, bytes, &args))
    }

    /// A general register with a bit for each lane, and zeros above them.
    pub fn mask_bits(&mut self, mask: Value) -> VReg {
        let lanes = self.ty(mask).lanes;
        let (bits, is_exact) = if self.target.has_mask_registers() {
            let (mask, bytes) = (self.used(mask, 8), if lanes == 64 { 8 } else { 4 });
            (self.general(KMOV_OUT[mask_size(lanes)], bytes, &[mask]), lanes >= 8)
        } else {
            let held = self.ty(self.function[mask].args[0]);
            let (mut vector, mut bytes) = (self.reg(mask), size(held));
            if held.bits() == 16 {
                let high = if bytes == 32 { self.chunk(vector, 1) } else { vector };
                vector = self.vector(VPACKSSWB, 16, &[Arg::Use(vector, 16), Arg::Use(high, 16)]);
                bytes = 16;
            }
            let gather = sign_bits(held.bits(), bytes);
            let is_exact = held.bytes() >= if held.bits() == 16 { 32 } else { 16 };
            (self.general(gather, 4, &[Arg::Use(vector, bytes)]), is_exact)
        };
        if is_exact { bits } else { self.with_immediate(&AND, bits, 4, (1 << lanes) - 1) }
    }

    /// Selects between floats by a boolean, or between vectors by a mask.
    pub fn blend(&mut self, condition: Value, a: Value, b: Value) -> Option<VReg> {
        let (ty, bytes) = (self.ty(a), size(self.ty(a)));
        let mask = if ty.is_vector() { self.reg(condition) } else { self.spread(condition, ty)? };
        let is_zero = |value| self.function.as_constant(value) == Some(0);
        if self.target.has_mask_registers() {
            return Some(self.blend_under_mask_register(mask, a, b));
        }
        let mask = Arg::Use(mask, bytes);
        Some(if is_zero(a) || is_zero(b) {
            let (form, kept) = if is_zero(b) { (VANDPS, a) } else { (VANDNPS, b) };
            let kept = self.source(kept, bytes);
            self.vector(form, bytes, &[mask, kept])
        } else {
            let args = [self.used(b, bytes), self.source(a, bytes), mask];
            self.vector([VPBLENDVB, VPBLENDVB, VBLENDVPS, VBLENDVPD][width(ty)], bytes, &args)
        })
    }

    fn blend_under_mask_register(&mut self, lanes: VReg, a: Value, b: Value) -> VReg {
        let (ty, bytes) = (self.ty(a), size(self.ty(a)));
        let zeroing = self.function.as_constant(b) == Some(0);
        let mask = Arg::Mask { lanes, zeroing };
        // An operation can be masked itself, if it has a form for each size of lane.
        if let Some((op, &[x, y])) = self.absorbable(a)
            && ty.is_vector()
            && !matches!(op, Op::And | Op::Or | Op::Xor)
            && (zeroing || x == b || y == b)
            && let Some(form) = binary_form(op, ty)
        {
            let [x, y] = self.binary_operands(op, x, y);
            if zeroing {
                return self.vector(form, bytes, &[mask, x, y]);
            }
            let b = self.reg(b);
            return self.update(Opcode::Vector(form, bytes), b, bytes, &[mask, x, y]);
        }
        let a = self.source(a, bytes);
        if zeroing {
            return self.vector(
                [VMOVDQU8, VMOVDQU16, VMOVDQU32, VMOVDQU64][width(ty)],
                bytes,
                &[mask, a],
            );
        }
        let b = self.used(b, bytes);
        self.vector([VPBLENDMB, VPBLENDMW, VPBLENDMD, VPBLENDMQ][width(ty)], bytes, &[mask, b, a])
    }

    /// A mask whose first lane, of type `ty`, is the boolean `condition`.
    fn spread(&mut self, condition: Value, ty: Type) -> Option<VReg> {
        let has_masks = self.target.has_mask_registers();
        if let Some((op, &[a, b])) = self.nearby(condition)
            && self.ty(a).is_float()
            && (has_masks || self.ty(a).bits() >= ty.bits())
        {
            return self.compare_lanes((op, a, b), true, None);
        }
        let boolean = self.reg(condition);
        Some(if has_masks {
            self.mask(Code::VEX_Kmovb_kr_r32, &[Arg::Use(boolean, 4)])
        } else {
            let ones = self.update(Opcode::Plain(Code::Neg_rm64), boolean, 8, &[]);
            self.vector(VMOVQ, 16, &[Arg::Use(ones, 8)])
        })
    }
}
