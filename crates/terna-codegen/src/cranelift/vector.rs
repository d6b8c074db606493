//! Operators on vectors. One that is shorter than a register has anything in the lanes above it.

use cranelift_codegen::ir::types::{F64X2, I8, I8X16, I32, I64, I64X2};
use cranelift_codegen::ir::{self, InstBuilder};
use smallvec::SmallVec;
use terna_ir::{Op, Type, Value};

use super::translate::{Translator, held};
use crate::patterns::{Saturation, joined_registers, lane_bytes, lane_source};

impl Translator<'_> {
    pub fn on_vectors(&mut self, value: Value, op: Op, args: &[Value]) -> Option<ir::Value> {
        let (ty, operand) = (self.ty(value), self.ty(args[args.len() - 1]));
        Some(match (op, args) {
            (Op::MaskBits, &[mask]) => self.mask_bits(mask),
            (Op::Narrow | Op::Extend, &[a]) if ty.is_bool() || operand.is_bool() => self.get(a),
            _ if operand.is_bool() => return None,
            (Op::Broadcast, &[a]) if !operand.is_vector() => {
                let a = self.get(a);
                self.cursor.ins().splat(held(ty), a)
            }
            (Op::Slice { .. } | Op::Interleave(_) | Op::Concat, _) => self.rearrange(value),
            (Op::Shl | Op::Shr | Op::UShr, &[a, count]) => {
                let count =
                    self.function.as_constant(count).filter(|&count| count < ty.bits().into())?;
                let args = [self.get(a), self.cursor.ins().iconst(I32, count as i64)];
                self.lanewise(op, ty, &args)?
            }
            _ if !op.is_lanewise() || !self.target.has(op, ty, operand) => return None,
            (Op::Narrow, &[a]) => self.narrow(a, ty),
            (_, &[a]) if op.is_cast() && ty.bits() != operand.bits() => self.resize(op, a, ty)?,
            (Op::CopySign, &[a, b]) => {
                let (sign, a, b) = (self.splat(ty, 1 << (ty.bits() - 1)), self.get(a), self.get(b));
                self.select(sign, b, a)
            }
            _ => {
                let args: SmallVec<[ir::Value; 3]> =
                    args.iter().map(|&arg| self.get(arg)).collect();
                self.lanewise(op, ty, &args)?
            }
        })
    }

    fn splat(&mut self, ty: Type, bits: u64) -> ir::Value {
        self.table(held(ty), &lane_bytes(ty, &[bits]))
    }

    pub fn mask_bits(&mut self, mask: Value) -> ir::Value {
        let (lanes, mask) = (self.ty(mask).lanes, self.get(mask));
        let bits = self.cursor.ins().vhigh_bits(I32, mask);
        let bits = self.cursor.ins().uextend(I64, bits);
        if self.type_of(mask).lane_count() == lanes.into() {
            return bits;
        }
        self.cursor.ins().band_imm_u(bits, (1 << lanes) - 1)
    }

    /// A cast, other than a narrowing of integers, that changes the width of the lanes.
    fn resize(&mut self, op: Op, a: Value, ty: Type) -> Option<ir::Value> {
        let mut vector = self.get(a);
        Some(match op {
            Op::Extend | Op::UExtend => {
                while self.type_of(vector) != held(ty) {
                    let ins = self.cursor.ins();
                    vector = if op == Op::Extend {
                        ins.swiden_low(vector)
                    } else {
                        ins.uwiden_low(vector)
                    };
                }
                vector
            }
            Op::Convert if ty.bits() == 64 => self.cursor.ins().fvpromote_low(vector),
            Op::Convert => self.cursor.ins().fvdemote(vector),
            Op::ToFloat => {
                let wide = self.cursor.ins().swiden_low(vector);
                self.cursor.ins().fcvt_from_sint(F64X2, wide)
            }
            Op::ToInt => {
                let (wide, zero) = (
                    self.cursor.ins().fcvt_to_sint_sat(I64X2, vector),
                    self.table(I64X2, &[0; 16]),
                );
                self.cursor.ins().snarrow(wide, zero)
            }
            _ => return None,
        })
    }

    /// Narrows the lanes of one or more registers into one, a halving at a time.
    fn narrow(&mut self, wide: Value, ty: Type) -> ir::Value {
        let parts = joined_registers(self.function, self.target, wide);
        let (saturation, parts) = match Saturation::of(self.function, &parts, ty.bits()) {
            Some((saturation, operands)) => (Some(saturation), operands),
            None => (None, parts),
        };
        let mut registers: SmallVec<[ir::Value; 4]> =
            parts.iter().map(|&part| self.get(part)).collect();
        let mut bits = self.ty(wide).bits();
        while bits > ty.bits() {
            bits /= 2;
            let halve = |pair: &[ir::Value]| {
                let (low, high) = (pair[0], pair[pair.len() - 1]);
                match saturation {
                    Some(Saturation::Unsigned) if bits == ty.bits() => {
                        self.cursor.ins().unarrow(low, high)
                    }
                    Some(_) => self.cursor.ins().snarrow(low, high),
                    None => {
                        let size = (bits / 8) as u8;
                        let low_halves =
                            std::array::from_fn(|at| at as u8 + at as u8 / size * size);
                        self.shuffle(held(Type::int(bits).with_lanes(2)), [low, high], low_halves)
                    }
                }
            };
            registers = registers.chunks(2).map(halve).collect();
        }
        registers[0]
    }

    /// Takes bytes from two vectors, those of the second being numbered from 16.
    fn shuffle(&mut self, ty: ir::Type, sources: [ir::Value; 2], bytes: [u8; 16]) -> ir::Value {
        let [a, b] = sources.map(|source| self.bitcast(I8X16, source));
        let bytes = self.cursor.func.dfg.immediates.push(bytes[..].into());
        let shuffled = self.cursor.ins().shuffle(a, b, bytes);
        self.bitcast(ty, shuffled)
    }

    /// Starts from the first source, and merges in each other with one shuffle.
    fn rearrange(&mut self, value: Value) -> ir::Value {
        let ty = self.ty(value);
        let picks: SmallVec<[(Value, u16); 16]> = (0..ty.lanes)
            .map(|lane| lane_source(self.function, self.target, value, lane))
            .collect();
        let (first, size) = (picks[0].0, ty.lane().bytes() as usize);
        let mut result = self.get(first);
        if !ty.is_vector() {
            let is_lane = self.ty(first).is_vector();
            return if is_lane {
                self.cursor.ins().extractlane(result, picks[0].1 as u8)
            } else {
                result
            };
        }
        result = self.in_vector(result, ty);
        let place = |byte: usize| {
            picks
                .get(byte / size)
                .map(|&(from, lane)| (from, (usize::from(lane) * size + byte % size) as u8))
        };
        let in_place: [u8; 16] = std::array::from_fn(|byte| byte as u8);
        let mut bytes = std::array::from_fn(|byte| place(byte).map_or(byte as u8, |pick| pick.1));
        for (position, &(source, _)) in picks.iter().enumerate() {
            if picks[..position].iter().any(|pick| pick.0 == source) || source == first {
                continue;
            }
            for (byte, taken) in bytes.iter_mut().enumerate() {
                *taken =
                    place(byte).filter(|pick| pick.0 == source).map_or(*taken, |pick| 16 + pick.1);
            }
            let other = self.get(source);
            let other = self.in_vector(other, ty);
            result =
                self.shuffle(held(ty), [result, other], std::mem::replace(&mut bytes, in_place));
        }
        if bytes == in_place { result } else { self.shuffle(held(ty), [result; 2], bytes) }
    }

    fn in_vector(&mut self, value: ir::Value, ty: Type) -> ir::Value {
        match self.type_of(value) {
            vector if vector.is_vector() => value,
            // For x86-64, Cranelift cannot move a lone byte to a vector register.
            I8 => self.cursor.ins().splat(held(ty), value),
            _ => self.cursor.ins().scalar_to_vector(held(ty), value),
        }
    }
}
