//! Arithmetic on floats and vectors. A value shorter than its register has anything above it.

use regalloc2::VReg;
use terna_ir::{Elem, Op, Type, Value};

use super::Selector;
use super::integer::word;
use super::operand::size;
use super::shuffle::lanes_of;
use crate::patterns::bounds;
use crate::x86::forms::*;
use crate::x86::machine::{Arg, GENERAL, Opcode, VECTOR};

/// The one instruction that does a binary operator, where a target has one.
pub fn binary_form(op: Op, ty: Type) -> Option<&'static Form> {
    if ty.is_float() {
        let forms = match op {
            Op::Add => [VADDSS, VADDSD, VADDPS, VADDPD],
            Op::Sub => [VSUBSS, VSUBSD, VSUBPS, VSUBPD],
            Op::Mul => [VMULSS, VMULSD, VMULPS, VMULPD],
            Op::Div => [VDIVSS, VDIVSD, VDIVPS, VDIVPD],
            Op::Min => [VMINSS, VMINSD, VMINPS, VMINPD],
            Op::Max => [VMAXSS, VMAXSD, VMAXPS, VMAXPD],
            _ => return None,
        };
        return Some(by_shape(ty, forms));
    }
    // From bytes upwards, but for those that begin with words.
    let (first, forms): (usize, &[&Form]) = match op {
        Op::Add | Op::Offset => (0, &[VPADDB, VPADDW, VPADDD, VPADDQ]),
        Op::Sub => (0, &[VPSUBB, VPSUBW, VPSUBD, VPSUBQ]),
        Op::And => (0, &[VPAND; 4]),
        Op::Or => (0, &[VPOR; 4]),
        Op::Xor => (0, &[VPXOR; 4]),
        Op::Min => (0, &[VPMINSB, VPMINSW, VPMINSD, VPMINSQ]),
        Op::Max => (0, &[VPMAXSB, VPMAXSW, VPMAXSD, VPMAXSQ]),
        Op::UMin => (0, &[VPMINUB, VPMINUW, VPMINUD, VPMINUQ]),
        Op::UMax => (0, &[VPMAXUB, VPMAXUW, VPMAXUD, VPMAXUQ]),
        Op::AddSat => (0, &[VPADDSB, VPADDSW]),
        Op::SubSat => (0, &[VPSUBSB, VPSUBSW]),
        Op::UAddSat => (0, &[VPADDUSB, VPADDUSW]),
        Op::USubSat => (0, &[VPSUBUSB, VPSUBUSW]),
        Op::Mul => (1, &[VPMULLW, VPMULLD]),
        Op::MulHigh => (1, &[VPMULHW]),
        Op::UMulHigh => (1, &[VPMULHUW]),
        Op::Shl => (1, &[VPSLLVW, VPSLLVD, VPSLLVQ]),
        Op::Shr => (1, &[VPSRAVW, VPSRAVD, VPSRAVQ]),
        Op::UShr => (1, &[VPSRLVW, VPSRLVD, VPSRLVQ]),
        _ => return None,
    };
    forms.get(width(ty).checked_sub(first)?).copied()
}

/// How many bytes of memory an instruction on `ty` reads.
fn read(ty: Type) -> u8 {
    if ty.is_vector() { size(ty) } else { ty.bytes() as u8 }
}

impl Selector<'_> {
    pub fn on_vectors(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<VReg> {
        let (bytes, operand) = (size(ty), self.ty(args[args.len() - 1]));
        let sign = 1 << (ty.bits() - 1);
        Some(match (op, args) {
            (Op::Broadcast, &[a]) if !operand.is_vector() => self.broadcast(a, ty),
            (Op::Concat, &[low, high]) if self.ty(low) == operand => self.concat(low, high),
            (Op::Shl | Op::Shr | Op::UShr, &[a, b])
                if let Some(count) = self.function.as_constant(b) =>
            {
                let a = self.reg(a);
                self.shift_lanes(op, ty, a, count.min(64) as u8)?
            }
            _ if !op.is_lanewise() || !self.target.has(op, ty, operand) => return None,
            (Op::Select, &[condition, a, b]) => self.blend(condition, a, b)?,
            (Op::Narrow, &[a]) => self.narrow(a, ty),
            (_, &[a]) if op.is_cast() => self.cast(op, a, ty)?,
            (Op::Add | Op::Sub | Op::And, &[a, b]) if let Some(result) = self.fused(op, a, b) => {
                result
            }
            (Op::Mul, &[a, b]) if ty.elem == Elem::Int(64) => self.multiply_quadwords(a, b),
            (Op::MulHigh | Op::UMulHigh, &[a, b]) if ty.bits() == 32 => {
                self.multiply_high_lanes(op, a, b)
            }
            (Op::Not, &[a]) => self
                .negated_comparison(a)
                .unwrap_or_else(|| self.with_splat(VPXOR, a, ty.elem.mask())),
            (Op::Neg, &[a]) => self.with_splat(VXORPS, a, sign),
            (Op::Abs, &[a]) if ty.is_float() => self.with_splat(VANDPS, a, sign - 1),
            (Op::CopySign, &[a, b]) => {
                let parts =
                    [self.with_splat(VANDPS, a, sign - 1), self.with_splat(VANDPS, b, sign)];
                self.combine(VORPS, bytes, parts[0], parts[1])
            }
            (_, &[a]) => self.unary(op, a)?,
            (_, &[a, b]) => {
                let form = binary_form(op, ty)?;
                let args = self.binary_operands(op, a, b);
                self.vector(form, bytes, &args)
            }
            _ => return None,
        })
    }

    /// The operands for the [`binary_form`] of `op`.
    pub fn binary_operands(&mut self, op: Op, a: Value, b: Value) -> [Arg; 2] {
        let ty = self.ty(a);
        // The instructions for a float's minimum and maximum give their second operand on a tie.
        let is_swapped = match op {
            Op::Min | Op::Max if ty.is_float() => true,
            _ => {
                op.commutes(ty)
                    && (self.is_foldable(a, read(ty)) || self.function.as_constant(a).is_some())
            }
        };
        let (a, b) = if is_swapped { (b, a) } else { (a, b) };
        [self.used(a, size(ty)), self.source(b, read(ty))]
    }

    /// One instruction for a binary operator and one of its operands.
    fn fused(&mut self, op: Op, a: Value, b: Value) -> Option<VReg> {
        let (ty, bytes) = (self.ty(a), size(self.ty(a)));
        for (kept, other) in [(a, b), (b, a)].into_iter().take(if op == Op::Sub { 1 } else { 2 }) {
            match (op, self.absorbable(other)) {
                (Op::And, Some((Op::Not, &[inner]))) => {
                    let args = [self.used(inner, bytes), self.source(kept, bytes)];
                    return Some(self.vector(VPANDN, bytes, &args));
                }
                (Op::Add | Op::Sub, Some((inner, args))) if self.target.has_mask_registers() => {
                    let term = match (inner, args) {
                        (Op::Extend, &[mask]) if self.ty(mask).is_bool() => {
                            self.splat(ty, ty.elem.mask())
                        }
                        // Adding a float's zero would change a zero of the other sign.
                        (Op::Select, &[_, term, zero])
                            if ty.is_int() && self.function.as_constant(zero) == Some(0) =>
                        {
                            self.source(term, bytes)
                        }
                        _ => continue,
                    };
                    let (kept, mask) =
                        (self.reg(kept), Arg::Mask { lanes: self.reg(args[0]), zeroing: false });
                    let opcode = Opcode::Vector(binary_form(op, ty)?, bytes);
                    return Some(self.update(opcode, kept, bytes, &[mask, Arg::Again, term]));
                }
                _ => {}
            }
        }
        None
    }

    /// The complement of a comparison's lanes, where the opposite comparison exists.
    fn negated_comparison(&mut self, lanes: Value) -> Option<VReg> {
        let (Op::Extend, &[mask]) = self.absorbable(lanes)? else { return None };
        let comparison = self.comparison(mask).filter(|_| !self.target.has_mask_registers())?;
        self.compare_lanes(comparison, false, None)
    }

    /// Applies a binary instruction to two registers.
    pub fn combine(&mut self, form: &'static Form, bytes: u8, a: VReg, b: VReg) -> VReg {
        self.vector(form, bytes, &[Arg::Use(a, bytes), Arg::Source(b, bytes)])
    }

    pub fn with_splat(&mut self, form: &'static Form, a: Value, bits: u64) -> VReg {
        let ty = self.ty(a);
        let args = [self.used(a, size(ty)), self.splat(ty, bits)];
        self.vector(form, size(ty), &args)
    }

    fn unary(&mut self, op: Op, a: Value) -> Option<VReg> {
        let ty = self.ty(a);
        let rounding =
            [Op::Round, Op::Floor, Op::Ceil, Op::RoundToZero].iter().position(|&r| r == op);
        let form = match op {
            Op::Sqrt => by_shape(ty, [VSQRTSS, VSQRTSD, VSQRTPS, VSQRTPD]),
            _ if rounding.is_some() => by_shape(ty, [VROUNDSS, VROUNDSD, VROUNDPS, VROUNDPD]),
            Op::Abs => [VPABSB, VPABSW, VPABSD, VPABSQ][width(ty)],
            Op::CountOnes => [VPOPCNTB, VPOPCNTW, VPOPCNTD, VPOPCNTQ][width(ty)],
            Op::LeadingZeros => [VPLZCNTD, VPLZCNTQ][width(ty) - 2],
            _ => return None,
        };
        // A scalar form copies its upper lanes from another register, and so waits for it.
        let mut args =
            if ty.is_vector() { vec![self.source(a, size(ty))] } else { vec![self.used(a, 16); 2] };
        args.extend(rounding.map(|mode| Arg::byte(8 | mode as u8)));
        Some(self.vector(form, size(ty), &args))
    }

    fn shift_lanes(&mut self, op: Op, ty: Type, a: VReg, count: u8) -> Option<VReg> {
        let form = match (op, ty.bits()) {
            (Op::Shl, _) => [VPSLLW, VPSLLW, VPSLLD, VPSLLQ][width(ty)],
            (Op::UShr, _) => [VPSRLW, VPSRLW, VPSRLD, VPSRLQ][width(ty)],
            (_, 16) => VPSRAW,
            (_, 32) => VPSRAD,
            (_, 64) if self.target.has_mask_registers() => VPSRAQ,
            _ => return None,
        };
        let shifted = self.vector(form, size(ty), &[Arg::Use(a, size(ty)), Arg::byte(count)]);
        if ty.bits() > 8 {
            return Some(shifted);
        }
        // Bytes are shifted in pairs, and then lose what crossed between them.
        let kept = if op == Op::Shl { 0xff << count.min(8) & 0xff } else { 0xff >> count.min(8) };
        let args = [Arg::Use(shifted, size(ty)), self.splat(ty, kept)];
        Some(self.vector(VPAND, size(ty), &args))
    }

    fn shift_quadwords(&mut self, form: &'static Form, bytes: u8, a: VReg) -> VReg {
        self.vector(form, bytes, &[Arg::Use(a, bytes), Arg::byte(32)])
    }

    fn multiply_quadwords(&mut self, a: Value, b: Value) -> VReg {
        let bytes = size(self.ty(a));
        let ranges = [a, b].map(|factor| bounds(self.function, factor));
        let is_unsigned = ranges.map(|(min, max)| min >= 0 && max <= u32::MAX.into());
        let is_signed = ranges.map(|(min, max)| min >= i32::MIN.into() && max <= i32::MAX.into());
        let (a, b) = (self.reg(a), self.reg(b));
        if is_signed == [true; 2] {
            return self.combine(VPMULDQ, bytes, a, b);
        }
        if self.target.has_mask_registers() && is_unsigned != [true; 2] {
            return self.combine(VPMULLQ, bytes, a, b);
        }
        let mut product = self.combine(VPMULUDQ, bytes, a, b);
        for (_, (factor, other)) in
            is_unsigned.iter().zip([(a, b), (b, a)]).filter(|(short, _)| !**short)
        {
            let high = self.shift_quadwords(VPSRLQ, bytes, factor);
            let cross = self.combine(VPMULUDQ, bytes, high, other);
            let cross = self.shift_quadwords(VPSLLQ, bytes, cross);
            product = self.combine(VPADDQ, bytes, product, cross);
        }
        product
    }

    /// Multiplies the even and the odd doublewords apart.
    fn multiply_high_lanes(&mut self, op: Op, a: Value, b: Value) -> VReg {
        let (form, bytes) = (if op == Op::MulHigh { VPMULDQ } else { VPMULUDQ }, size(self.ty(a)));
        let is_uniform = self.function.as_constant(b).is_some();
        let (a, b) = (self.reg(a), self.reg(b));
        let even = self.combine(form, bytes, a, b);
        let odd_a = self.shift_quadwords(VPSRLQ, bytes, a);
        let odd_b = if is_uniform { b } else { self.shift_quadwords(VPSRLQ, bytes, b) };
        let odd = self.combine(form, bytes, odd_a, odd_b);
        let high_halves = (0..bytes / 4).map(|lane| ([even, odd][usize::from(lane % 2)], lane | 1));
        self.shuffle(&lanes_of(4, high_halves))
    }

    fn cast(&mut self, op: Op, a: Value, to: Type) -> Option<VReg> {
        let from = self.ty(a);
        if !to.is_vector() {
            return self.cast_scalar(op, a, to);
        }
        let form = match (op, from.bits(), to.bits()) {
            (Op::Bitcast, ..) => return Some(self.reg(a)),
            (Op::Extend, 8, _) => [VPMOVSXBW, VPMOVSXBD, VPMOVSXBQ][width(to) - 1],
            (Op::Extend, 16, _) => [VPMOVSXWD, VPMOVSXWQ][width(to) - 2],
            (Op::Extend, ..) => VPMOVSXDQ,
            (Op::UExtend, 8, _) => [VPMOVZXBW, VPMOVZXBD, VPMOVZXBQ][width(to) - 1],
            (Op::UExtend, 16, _) => [VPMOVZXWD, VPMOVZXWQ][width(to) - 2],
            (Op::UExtend, ..) => VPMOVZXDQ,
            (Op::Convert, 32, _) => VCVTPS2PD,
            (Op::Convert, ..) => VCVTPD2PS,
            (Op::ToFloat, ..) => by_widths(from, to, [VCVTDQ2PS, VCVTDQ2PD, VCVTQQ2PS, VCVTQQ2PD]),
            (Op::UToFloat, ..) => {
                by_widths(from, to, [VCVTUDQ2PS, VCVTUDQ2PD, VCVTUQQ2PS, VCVTUQQ2PD])
            }
            (Op::ToInt, ..) => {
                by_widths(from, to, [VCVTTPS2DQ, VCVTTPS2QQ, VCVTTPD2DQ, VCVTTPD2QQ])
            }
            _ => return None,
        };
        // The wider side fills the instruction, and the other is in proportion.
        let bytes = size(from).max(size(to));
        let share = |ty: Type| (u32::from(bytes) * ty.bits() / from.bits().max(to.bits())) as u8;
        let a = self.source(a, share(from));
        Some(self.define(Opcode::Vector(form, bytes), VECTOR, share(to), &[a]))
    }

    fn cast_scalar(&mut self, op: Op, a: Value, to: Type) -> Option<VReg> {
        let from = self.ty(a);
        Some(match op {
            Op::Bitcast if to.is_float() => self.in_vector(a),
            Op::Bitcast => {
                let a = self.reg(a);
                self.in_general(a, to)
            }
            Op::Convert => {
                let args = [self.used(a, 16); 2];
                self.vector(if to.bits() == 64 { VCVTSS2SD } else { VCVTSD2SS }, 16, &args)
            }
            Op::ToFloat => {
                let forms = [VCVTSI2SS_32, VCVTSI2SD_32, VCVTSI2SS_64, VCVTSI2SD_64];
                let args = [self.table_in_register(&[0; 16]), self.source(a, word(from))];
                self.vector(by_widths(from, to, forms), 16, &args)
            }
            Op::ToInt => {
                let forms = [VCVTTSS2SI_32, VCVTTSS2SI_64, VCVTTSD2SI_32, VCVTTSD2SI_64];
                let a = self.source(a, read(from));
                self.define(Opcode::Vector(by_widths(from, to, forms), 16), GENERAL, word(to), &[a])
            }
            _ => return None,
        })
    }

    /// A vector register whose low bytes are `value`.
    pub fn in_vector(&mut self, value: Value) -> VReg {
        let ty = self.ty(value);
        if self.class(ty) != GENERAL {
            return self.reg(value);
        }
        let integer = self.source(value, word(ty));
        self.vector(if ty.bits() == 64 { VMOVQ } else { VMOVD }, 16, &[integer])
    }

    /// A general register with the low bytes of `vector`.
    pub fn in_general(&mut self, vector: VReg, ty: Type) -> VReg {
        let form = if ty.bits() == 64 { VMOVQ_STORE } else { VMOVD_STORE };
        self.define(Opcode::Vector(form, 16), GENERAL, word(ty), &[Arg::Use(vector, 16)])
    }
}

/// The form for a conversion, from those for 32 to 32, 32 to 64, 64 to 32 and 64 to 64 bits.
fn by_widths(from: Type, to: Type, forms: [&'static Form; 4]) -> &'static Form {
    forms[2 * usize::from(from.bits() == 64) + usize::from(to.bits() == 64)]
}
