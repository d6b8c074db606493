//! Integer division: by multiplication where the divisor is a constant, as Granlund and
//! Montgomery showed, through floats for vectors, and otherwise with the edge cases guarded.

use terna_ir::{Elem, Op, Value};

use super::expand::Expander;

impl Expander<'_> {
    pub fn divide(&mut self, op: Op, a: Value, b: Value) -> Value {
        use Op::*;
        let ty = self.ty(a);
        let extend = if matches!(op, UDiv | UMod) { UExtend } else { Extend };
        let zero = self.int(a, 0);
        match (op, self.builder.function.as_constant(b)) {
            (_, Some(0)) => zero,
            (_, Some(divisor)) => self.divide_by_constant(op, a, b, divisor),
            _ if ty.bits() == 64
                && let Some(result) = self.by_lanes(op, ty, &[a, b]) =>
            {
                result
            }
            (Div, _) => {
                let quotient = self.op(Quot, &[a, b]);
                let remainder = self.remainder(a, b, quotient);
                let [down, up] = [-1, 1].map(|step| self.with(Add, quotient, step));
                let stepped = self.choose((Lt, b, 0), up, down);
                let rounded = self.choose((Lt, remainder, 0), stepped, quotient);
                self.choose((Eq, b, 0), zero, rounded)
            }
            (Mod, _) => {
                let terms = [self.op(Rem, &[a, b]), self.op(Abs, &[b])];
                let raised = self.op(Add, &terms);
                self.choose((Lt, terms[0], 0), raised, terms[0])
            }
            _ if ty.is_vector() => {
                let quotient = self.divide_as_floats(extend, a, b);
                let result = if matches!(op, Quot | UDiv) {
                    quotient
                } else {
                    self.remainder(a, b, quotient)
                };
                self.choose((Eq, b, 0), zero, result)
            }
            _ if ty.bits() < 32 => {
                let result = self.widened(op, extend, 32, &[a, b]);
                self.cast(Narrow, ty.elem, result)
            }
            // The divisors that would fault become 1, which leaves the right remainder.
            _ => {
                let one = self.int(a, 1);
                let faults =
                    if extend == Extend { (ULe, self.with(Add, b, 1), 1) } else { (Eq, b, 0) };
                let divisor = self.choose(faults, one, b);
                let result = self.builder.op(op, &[a, divisor]);
                let faulty = match op {
                    Quot => self.op(Mul, &[a, b]),
                    UDiv => zero,
                    _ => return result,
                };
                self.choose(faults, faulty, result)
            }
        }
    }

    fn remainder(&mut self, a: Value, b: Value, quotient: Value) -> Value {
        let product = self.op(Op::Mul, &[quotient, b]);
        self.op(Op::Sub, &[a, product])
    }

    /// A float with more digits than the integers never rounds a quotient to the next whole one.
    fn divide_as_floats(&mut self, extend: Op, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let (bits, digits) =
            if ty.bits() < 32 { (32, f32::MANTISSA_DIGITS) } else { (64, f64::MANTISSA_DIGITS) };
        let convert = if extend == Op::Extend { Op::ToFloat } else { Op::UToFloat };
        let floats = [a, b].map(|x| self.cast(convert, Elem::Float(bits), x));
        let quotient = self.op(Op::Div, &floats);
        let whole = self.op(Op::RoundToZero, &[quotient]);
        // Adding this puts the integer, wrapped, in the float's lowest bits.
        let biased = self.with_float(Op::Add, whole, 1.5 * 2f64.powi(digits as i32 - 1));
        let integer = self.cast(Op::Bitcast, Elem::Int(bits), biased);
        self.cast(Op::Narrow, ty.elem, integer)
    }

    fn divide_by_constant(&mut self, op: Op, a: Value, b: Value, divisor: u64) -> Value {
        let signed = self.ty(a).elem.signed(divisor);
        let is_unsigned = matches!(op, Op::UDiv | Op::UMod);
        let magnitude = if is_unsigned { divisor } else { signed.unsigned_abs() };
        let quotient = match op {
            Op::Mod | Op::UMod if magnitude.is_power_of_two() => {
                return self.with(Op::And, a, (magnitude - 1) as i64);
            }
            Op::UDiv | Op::UMod => self.unsigned_quotient(a, magnitude),
            Op::Div | Op::Mod => self.floored_quotient(a, magnitude),
            _ => self.truncated_quotient(a, magnitude),
        };
        let quotient = if !is_unsigned && signed < 0 { self.negate(quotient) } else { quotient };
        if matches!(op, Op::Mod | Op::Rem | Op::UMod) {
            self.remainder(a, b, quotient)
        } else {
            quotient
        }
    }

    /// The reciprocal of a divisor that is no power of two, rounded up and scaled to fill a lane
    /// of `a`, and by how many bits more than a lane it was scaled.
    fn reciprocal(&self, a: Value, divisor: u64) -> (u128, i64) {
        let shift = divisor.ilog2();
        ((1u128 << (self.ty(a).bits() + shift)).div_ceil(divisor.into()), shift.into())
    }

    fn unsigned_quotient(&mut self, a: Value, divisor: u64) -> Value {
        if divisor.is_power_of_two() {
            return self.with(Op::UShr, a, divisor.ilog2().into());
        }
        let (bits, (reciprocal, shift)) = (self.ty(a).bits(), self.reciprocal(a, divisor));
        let error = reciprocal * u128::from(divisor) - (1 << (i64::from(bits) + shift));
        let scaled = if error <= 1 << shift {
            self.with(Op::UMulHigh, a, reciprocal as i64)
        } else {
            // One more bit of precision does not fit, so the top bit is added apart.
            let rest = ((2u128 << shift) - u128::from(divisor)) << bits;
            let high = self.with(Op::UMulHigh, a, rest.div_ceil(divisor.into()) as i64);
            let gap = self.op(Op::Sub, &[a, high]);
            let half = self.with(Op::UShr, gap, 1);
            self.op(Op::Add, &[high, half])
        };
        self.with(Op::UShr, scaled, shift)
    }

    /// The quotient of a negative number is the complement of that of its complement.
    fn floored_quotient(&mut self, a: Value, divisor: u64) -> Value {
        if divisor.is_power_of_two() {
            return self.with(Op::Shr, a, divisor.ilog2().into());
        }
        let ((reciprocal, shift), sign) = (self.reciprocal(a, divisor), self.sign(a));
        let flipped = self.op(Op::Xor, &[a, sign]);
        let scaled = self.with(Op::UMulHigh, flipped, reciprocal as i64);
        let quotient = self.with(Op::UShr, scaled, shift);
        self.op(Op::Xor, &[quotient, sign])
    }

    fn truncated_quotient(&mut self, a: Value, divisor: u64) -> Value {
        let sign = self.sign(a);
        if divisor.is_power_of_two() {
            let bias = self.with(Op::And, sign, (divisor - 1) as i64);
            let biased = self.op(Op::Add, &[a, bias]);
            return self.with(Op::Shr, biased, divisor.ilog2().into());
        }
        let (reciprocal, shift) = self.reciprocal(a, divisor);
        // The reciprocal's top bit reads as a sign, which takes `a` from the product.
        let high = self.with(Op::MulHigh, a, reciprocal as i64);
        let scaled = self.op(Op::Add, &[high, a]);
        let floored = self.with(Op::Shr, scaled, shift);
        self.op(Op::Sub, &[floored, sign])
    }

    /// All ones if `a` is negative, else zero.
    fn sign(&mut self, a: Value) -> Value {
        self.with(Op::Shr, a, (self.ty(a).bits() - 1).into())
    }
}
