//! The unary and binary operators.

use ruff_python_ast::{Operator, UnaryOp};
use terna_ir::{Flags, Math, Op, Type, Value};

use super::Specializer;
use super::convert::number;
use super::flow::build;
use super::stop::{Attempt, Stop};
use super::value::{IntegerTypes, Mixed, Number, TAG, Val};
use crate::syntax::code::Form;
use crate::syntax::{exact, integer};
use crate::{DType, Object, Scalar, ScalarType};

const INT64: ScalarType = ScalarType::NumPy(DType::I64);
const UINT64: ScalarType = ScalarType::NumPy(DType::U64);

/// The type in which arithmetic on two integers is done.
fn arithmetic_type(a: ScalarType, b: ScalarType) -> Attempt<ScalarType> {
    let is_signed = |ty: ScalarType| !ty.is_python() && ty.dtype().is_signed();
    if a.is_python() && b.is_python() {
        Ok(ScalarType::Int)
    } else if a != UINT64 && b != UINT64 {
        Ok(INT64)
    } else if is_signed(a) || is_signed(b) {
        Err(Stop::unsupported(
            format!("no integer type holds both {a} and {b}"),
            "cast one of them, with `np.uint64(...)` or `np.int64(...)`",
        ))
    } else {
        Ok(UINT64)
    }
}

impl Specializer<'_> {
    pub fn unary(&mut self, op: UnaryOp, operand: &Val) -> Attempt<Val> {
        let zero = Val::from(self.scalar(Scalar::int(0)));
        match (op, operand) {
            (UnaryOp::Not, _) => self.truth(operand).map(|truth| Val::bool(self.not(truth))),
            (UnaryOp::UAdd, Val::Number(it)) if it.ty != ScalarType::Bool => Ok(operand.clone()),
            (UnaryOp::UAdd, Val::Mixed(_)) => number(operand).map(Val::from),
            (UnaryOp::UAdd, _) => self.binary(Operator::Add, &zero, operand),
            (UnaryOp::USub, Val::Number(it)) if it.ty.is_float() => {
                Ok(Number::new(it.ty, self.op(Op::Neg, &[it.value])).into())
            }
            (UnaryOp::USub, _) => self.binary(Operator::Sub, &zero, operand),
            (UnaryOp::Invert, Val::Static(Object::Integer(it))) => self.import(&integer(!it)),
            (UnaryOp::Invert, _) => {
                let mut operand = number(operand)?;
                if operand.ty.is_float() {
                    return Err(Stop::type_error(format!(
                        "`~` needs an integer, not {}",
                        operand.ty
                    )));
                } else if operand.ty == ScalarType::Bool {
                    operand = self.convert(operand, ScalarType::Int);
                }
                Ok(Number::new(operand.ty, self.not(operand.value)).into())
            }
        }
    }

    /// `abs(operand)`
    pub fn absolute(&mut self, operand: &Val) -> Attempt<Val> {
        if let Some(constant) =
            self.known_int(operand).filter(|_| self.is_file_level).and_then(i128::checked_abs)
        {
            return self.import(&integer(constant));
        }
        if let Some((value, is_python)) = self.widened(operand) {
            self.check_may_wrap()?;
            let magnitude = self.op(Op::Abs, &[value]);
            return Ok(self.wide_integer(magnitude, is_python));
        }
        let Number { ty, value } = number(operand)?;
        Ok(Number::new(ty, if ty.is_float() { self.op(Op::Abs, &[value]) } else { value }).into())
    }

    /// A Python int or a `numpy.int64`.
    fn wide_integer(&mut self, value: Value, is_python: Value) -> Val {
        match self.known(is_python) {
            Some(0) => Number::new(INT64, value).into(),
            Some(_) => Val::int(value),
            None => {
                let [python, numpy] =
                    [ScalarType::Int, INT64].map(|ty| self.ir.int(TAG, ty.code().into()));
                let tag = self.select(is_python, python, numpy);
                Val::Mixed(Mixed { types: IntegerTypes::WIDE, tag, value })
            }
        }
    }

    pub fn binary(&mut self, op: Operator, a: &Val, b: &Val) -> Attempt<Val> {
        if let Some(result) = self.on_long_constants(op, a, b) {
            return self.import(&integer(result));
        }
        if let (Operator::Add, Val::Compound(Form::Tuple, a), Val::Compound(Form::Tuple, b)) =
            (op, a, b)
        {
            return build(Form::Tuple, a.iter().chain(&**b).cloned());
        }
        if let Some(result) = self.on_mixed(op, a, b) {
            return Ok(result);
        }
        let (a, b) = self.operands(a, b)?;
        if a.ty.is_python() && b.ty.is_python() {
            self.python_operands.extend([a.value, b.value]);
        }
        let is_float = a.ty.is_float() || b.ty.is_float();
        match op {
            Operator::MatMult => Err(Stop::type_error("`@` needs arrays")),
            Operator::Pow => self.power(a, b),
            Operator::Div => self.divide(a, b),
            Operator::BitAnd
            | Operator::BitOr
            | Operator::BitXor
            | Operator::LShift
            | Operator::RShift
                if is_float =>
            {
                Err(Stop::type_error(format!("`{op}` needs integers, not {} and {}", a.ty, b.ty)))
            }
            Operator::BitAnd | Operator::BitOr | Operator::BitXor | Operator::RShift => {
                self.bitwise(op, a, b).map(Val::from)
            }
            _ if is_float => self.float_arithmetic(op, a, b),
            _ => {
                self.check_may_wrap()?;
                let ty = arithmetic_type(a.ty, b.ty)?;
                let operands = [a, b].map(|it| self.convert(it, ty).value);
                Ok(Number::new(ty, self.integer_arithmetic(op, ty, operands)).into())
            }
        }
    }

    /// The value of a constant Python int.
    pub fn known_int(&self, value: &Val) -> Option<i128> {
        match value {
            Val::Static(Object::Integer(integer)) => Some(*integer),
            Val::Number(it) if it.ty == ScalarType::Int => self.known(it.value).map(i128::from),
            _ => None,
        }
    }

    /// Refuses to wrap in 64 bits outside a kernel, where Python and NumPy do otherwise.
    fn check_may_wrap(&self) -> Attempt<()> {
        if self.is_file_level { Err(Stop::type_error("this may not be exact")) } else { Ok(()) }
    }

    /// Exact arithmetic on constants, outside a kernel or if one is beyond 64 signed bits.
    fn on_long_constants(&self, op: Operator, a: &Val, b: &Val) -> Option<i128> {
        let is_long = [a, b].iter().any(|it| matches!(it, Val::Static(Object::Integer(_))));
        (is_long || self.is_file_level)
            .then(|| exact(op, self.known_int(a)?, self.known_int(b)?))?
    }

    /// An operation on an integer of several types, if it does the same for each.
    fn on_mixed(&mut self, op: Operator, a: &Val, b: &Val) -> Option<Val> {
        let (Val::Mixed(mixed), _) = (a, b) else {
            return matches!(b, Val::Mixed(_)).then(|| self.on_widened(op, a, b))?;
        };
        // A small constant fits every type.
        let op = match (op, self.known_int(b)) {
            (Operator::BitAnd, Some(0..128)) => Op::And,
            (Operator::BitOr, Some(0..128)) => Op::Or,
            (Operator::BitXor, Some(0..128)) => Op::Xor,
            (Operator::RShift, Some(0..128)) => Op::Shr,
            _ => return self.on_widened(op, a, b),
        };
        let value = self.op(op, &[mixed.value, number(b).ok()?.value]);
        Some(Val::Mixed(Mixed { value, ..*mixed }))
    }

    fn on_widened(&mut self, op: Operator, a: &Val, b: &Val) -> Option<Val> {
        use Operator::{Add, FloorDiv, Mod, Mult, Sub};
        if !matches!(op, Add | Sub | Mult | FloorDiv | Mod) {
            return None;
        }
        let ((a, a_is_python), (b, b_is_python)) = (self.widened(a)?, self.widened(b)?);
        let value = self.integer_arithmetic(op, INT64, [a, b]);
        let is_python = self.op(Op::And, &[a_is_python, b_is_python]);
        Some(self.wide_integer(value, is_python))
    }

    fn integer_arithmetic(&mut self, op: Operator, ty: ScalarType, [a, b]: [Value; 2]) -> Value {
        let op = match op {
            Operator::Add => Op::Add,
            Operator::Sub => Op::Sub,
            Operator::Mult => Op::Mul,
            Operator::LShift => {
                self.check_shift(ty, b);
                Op::Shl
            }
            _ => return self.floor_divide(ty, a, b, op == Operator::Mod),
        };
        self.op(op, &[a, b])
    }

    fn check_shift(&mut self, ty: ScalarType, count: Value) {
        if ty.is_python() {
            let is_valid = self.is_not_negative(count);
            self.check(is_valid, "ValueError", "negative shift count");
        }
    }

    /// The quotient rounded down, or the remainder of that.
    fn floor_divide(&mut self, ty: ScalarType, a: Value, b: Value, wants_remainder: bool) -> Value {
        let message = if wants_remainder {
            "integer modulo by zero"
        } else {
            "integer division or modulo by zero"
        };
        let is_valid = self.op_with(Op::Ne, b, 0);
        self.check(is_valid, "ZeroDivisionError", message);
        if ty == UINT64 {
            return self.op(if wants_remainder { Op::UMod } else { Op::UDiv }, &[a, b]);
        }
        let euclidean = self.op(if wants_remainder { Op::Mod } else { Op::Div }, &[a, b]);
        if self.known(b).is_some_and(|b| b >= 0) || self.lengths.contains(&b) {
            return euclidean;
        }
        // Euclidean division rounds up when the divisor is negative.
        let remainder = if wants_remainder { euclidean } else { self.op(Op::Mod, &[a, b]) };
        let tests = [self.op_with(Op::Lt, b, 0), self.op_with(Op::Ne, remainder, 0)];
        let is_rounded_up = self.op(Op::And, &tests);
        let correction = if wants_remainder { b } else { self.int(-1) };
        let corrected = self.op(Op::Add, &[euclidean, correction]);
        self.select(is_rounded_up, corrected, euclidean)
    }

    fn bitwise(&mut self, op: Operator, a: Number, b: Number) -> Attempt<Number> {
        arithmetic_type(a.ty, b.ty)?;
        let ty = match a.ty.promote(b.ty) {
            ScalarType::Bool if op == Operator::RShift => ScalarType::Int,
            ScalarType::NumPy(DType::Bool) if op == Operator::RShift => {
                ScalarType::NumPy(DType::I8)
            }
            ty => ty,
        };
        let operands = [a, b].map(|it| self.convert(it, ty).value);
        let op = match op {
            Operator::BitAnd => Op::And,
            Operator::BitOr => Op::Or,
            Operator::BitXor => Op::Xor,
            _ => {
                self.check_shift(ty, operands[1]);
                if ty.dtype().is_signed() { Op::Shr } else { Op::UShr }
            }
        };
        Ok(Number::new(ty, self.op(op, &operands)))
    }

    /// Applies an operator to floats, with leave to reorder sums and products under fast-math.
    fn float_op(&mut self, op: Op, operands: [Value; 2]) -> Value {
        let value = self.op(op, &operands);
        if self.options.fastmath && self.ir.function.as_pure(value).is_some() {
            self.ir.function[value].flags = Flags::REASSOCIATE;
        }
        value
    }

    fn float_arithmetic(&mut self, op: Operator, a: Number, b: Number) -> Attempt<Val> {
        let (ty, operands) = self.promote(a, b);
        let value = match op {
            Operator::Add => self.float_op(Op::Add, operands),
            Operator::Sub => self.float_op(Op::Sub, operands),
            Operator::Mult => self.float_op(Op::Mul, operands),
            _ => {
                let (routine, message) = match op {
                    Operator::Mod => ("float_remainder", "float modulo"),
                    _ => ("float_quotient", "float floor division by zero"),
                };
                self.check_divisor(ty, operands[1], message);
                let operands =
                    operands.map(|it| Number::new(ScalarType::NumPy(ty.dtype()), it).into());
                number(&self.call_prelude(routine, &operands)?)?.value
            }
        };
        Ok(Number::new(ty, value).into())
    }

    fn check_divisor(&mut self, ty: ScalarType, divisor: Value, message: &'static str) {
        if ty.is_python() {
            let is_valid = self.op_with(Op::Ne, divisor, 0);
            self.check(is_valid, "ZeroDivisionError", message);
        }
    }

    fn divide(&mut self, a: Number, b: Number) -> Attempt<Val> {
        let ty = match a.ty.promote(b.ty) {
            ty if ty.is_float() => ty,
            ScalarType::NumPy(_) => ScalarType::NumPy(DType::F64),
            _ => {
                let [a, b] = [a, b].map(|it| self.convert(it, ScalarType::Int));
                self.check_divisor(ScalarType::Int, b.value, "division by zero");
                // The routine relies on wrapping, and its result is exact.
                let is_file_level = std::mem::take(&mut self.is_file_level);
                let quotient = self.call_prelude("true_divide", &[a.into(), b.into()]);
                self.is_file_level = is_file_level;
                return quotient;
            }
        };
        let operands = [a, b].map(|it| self.convert(it, ty).value);
        self.check_divisor(ty, operands[1], "float division by zero");
        Ok(Number::new(ty, self.float_op(Op::Div, operands)).into())
    }

    fn power(&mut self, base: Number, exponent: Number) -> Attempt<Val> {
        if !base.ty.is_float() && !exponent.ty.is_float() {
            return self.integer_power(base, exponent);
        }
        let (ty, [x, y]) = self.promote(base, exponent);
        let known = self.known_scalar(Number::new(ty, y)).map(Scalar::to_f64);
        if known == Some(2.0) {
            return Ok(Number::new(ty, self.float_op(Op::Mul, [x, x])).into());
        }
        let value = if known == Some(0.5) {
            // Unlike the square root, the power has no sign at zero and is infinite at -inf.
            let root = self.op(Op::Sqrt, &[x]);
            let unsigned = self.op_with(Op::Add, root, 0);
            let [low, high] =
                [-1.0, 1.0].map(|it| self.ir.float(ty.dtype().ir(), it * f64::INFINITY));
            let is_lowest = self.op(Op::Eq, &[x, low]);
            self.select(is_lowest, high, unsigned)
        } else {
            self.op(Op::Math(Math::Pow), &[x, y])
        };
        if ty.is_python() {
            self.check_power([x, y], value, "ZeroDivisionError");
        }
        Ok(Number::new(ty, value).into())
    }

    fn integer_power(&mut self, base: Number, exponent: Number) -> Attempt<Val> {
        let ty = arithmetic_type(base.ty, exponent.ty)?;
        let [base, exponent] = [base, exponent].map(|it| self.convert(it, ty));
        if let Some(count @ 0..) = self.known(exponent.value) {
            self.check_may_wrap()?;
            let mut value = self.int(1);
            for bit in (0..i64::BITS - count.leading_zeros()).rev() {
                value = self.op(Op::Mul, &[value, value]);
                if count >> bit & 1 == 1 {
                    value = self.op(Op::Mul, &[value, base.value]);
                }
            }
            return Ok(Number::new(ty, value).into());
        }
        if ty == INT64 {
            let is_valid = self.is_not_negative(exponent.value);
            self.check(
                is_valid,
                "ValueError",
                "Integers to negative integer powers are not allowed.",
            );
        }
        let routine = if ty.is_python() { "int_power" } else { "integer_power" };
        self.call_prelude(routine, &[base.into(), exponent.into()])
    }

    /// `value.bit_length()`
    pub fn bit_length(&mut self, value: Value) -> Value {
        let (magnitude, width) = (self.op(Op::Abs, &[value]), self.int(Type::I64.bits().into()));
        let zeros = self.op(Op::LeadingZeros, &[magnitude]);
        self.op(Op::Sub, &[width, zeros])
    }
}
