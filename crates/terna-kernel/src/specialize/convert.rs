//! Conversions between numbers, with the exceptions that Python and NumPy raise.

use terna_ir::{Op, Type, Value};

use super::Specializer;
use super::stop::{Attempt, Stop};
use super::value::{Number, Val};
use crate::syntax::code::Form;
use crate::{DType, Object, Raise, Scalar, ScalarType};

/// What to say when an operation is given something other than a number.
pub fn not_a_number(value: &Val) -> Stop {
    match value {
        Val::Array(_) => Stop::unsupported(
            "a kernel computes with numbers, not with whole arrays",
            "write a loop over the elements",
        ),
        Val::Static(Object::Integer(integer)) => Stop::unsupported(
            format!("{integer} does not fit 64 signed bits"),
            if u64::try_from(*integer).is_ok() {
                "write the other operand, or this one, as `np.uint64(...)`"
            } else {
                "for a value beyond all others, write `math.inf` or `-math.inf`"
            },
        ),
        Val::Compound(Form::List, _) => Stop::unsupported(
            "a kernel cannot compute with a list",
            "make an array with `np.zeros` or `np.full`",
        ),
        Val::Compound(Form::Tuple | Form::Text, _) | Val::Static(Object::Str(_)) => {
            Stop::unsupported(
                format!("a kernel cannot compute with {value}"),
                "use numbers; for a message, write an f-string",
            )
        }
        _ => Stop::type_error(format!("expected a number, not {value}")),
    }
}

/// The number that `value` is.
pub fn number(value: &Val) -> Attempt<Number> {
    if let Val::Number(number) = value { Ok(*number) } else { Err(not_a_number(value)) }
}

impl Specializer<'_> {
    /// `bool(value)`
    pub fn truth(&mut self, value: &Val) -> Attempt<Value> {
        Ok(match value {
            Val::Number(number) => self.convert(*number, ScalarType::Bool).value,
            Val::Mixed(mixed) => self.op_with(Op::Ne, mixed.value, 0),
            Val::Static(Object::Str(text)) => self.bool(!text.is_empty()),
            Val::Static(Object::None | Object::Integer(_) | Object::Function(_)) => {
                self.bool(!value.is_none())
            }
            Val::Compound(Form::Tuple | Form::List | Form::Range, _) => {
                let length = self.length(value)?;
                self.op_with(Op::Ne, length, 0)
            }
            _ => {
                let message = format!("a kernel cannot test the truth of {value}");
                return Err(Stop::unsupported(message, "compare an element, or the length"));
            }
        })
    }

    /// `operator.index(value)`, in 64 bits.
    pub fn as_index(&mut self, value: &Val) -> Attempt<Value> {
        match value {
            Val::Mixed(mixed) => Ok(mixed.value),
            Val::Number(it) if it.ty.is_float() || it.ty == ScalarType::NumPy(DType::Bool) => {
                Err(Stop::type_error(format!("expected an integer, not {value}"))
                    .with_help("divide with `//`, or convert with `int(...)`"))
            }
            _ => Ok(self.convert(number(value)?, ScalarType::Int).value),
        }
    }

    /// Converts any value to a number of type `to`, as a cast or a store does.
    pub fn cast(&mut self, value: &Val, to: ScalarType) -> Attempt<Number> {
        let number = match *value {
            // Python's ints differ from NumPy's only in not wrapping, and in rounding twice.
            Val::Mixed(mixed) if !mixed.types.has_python() || to.dtype() != DType::F32 => {
                if mixed.types.has_python() && matches!(to.dtype().kind(), 'i' | 'u') {
                    let wraps = self.op_with(Op::Ne, mixed.tag, ScalarType::Int.code().into());
                    self.check_fits(Number::new(ScalarType::Int, mixed.value), to.dtype(), wraps);
                }
                Number::new(ScalarType::NumPy(DType::I64), mixed.value)
            }
            Val::Static(Object::Integer(integer)) => {
                let float = to.is_float().then(|| Scalar::float(integer as f64));
                let constant = float.or_else(|| Scalar::of_integer(integer)?.exactly(to));
                self.scalar(constant.ok_or_else(|| not_a_number(value))?)
            }
            _ => number(value)?,
        };
        Ok(self.convert(number, to))
    }

    /// A NumPy integer wraps, a Python int must fit, and a float goes through `int()`.
    pub fn convert(&mut self, number: Number, to: ScalarType) -> Number {
        let (from, target, value) = (number.dtype(), to.dtype(), number.value);
        let value = if from == target {
            value
        } else if target == DType::Bool {
            self.op_with(Op::Ne, value, 0)
        } else if from.is_float() && target.is_float() {
            self.typed_op(Op::Convert, target.ir(), &[value])
        } else if from.is_float() {
            self.float_to_integer(number, target)
        } else if target.is_float() {
            self.integer_to_float(number, target)
        } else {
            if number.ty == ScalarType::Int || to == ScalarType::Int {
                let wraps = self.bool(false);
                self.check_fits(number, target, wraps);
            }
            self.resize(value, from.is_signed(), target.ir())
        };
        Number::new(to, value)
    }

    /// Raises `OverflowError` unless `number` fits `target`, or is of a type that `wraps`.
    fn check_fits(&mut self, number: Number, target: DType, wraps: Value) {
        if target.includes(number.dtype()) {
            return;
        }
        let (low, high) = (*target.integers().start() as i64, *target.integers().end() as i64);
        let fits = if target.size() == 8 {
            self.is_not_negative(number.value)
        } else {
            let above_low = self.op_with(Op::Sub, number.value, low);
            self.op_with(Op::ULe, above_low, high - low)
        };
        let (is_valid, details) =
            (self.op(Op::Or, &[wraps, fits]), [number.into(), Val::Static(Object::DType(target))]);
        self.check_with(
            is_valid,
            "OverflowError",
            "Python integer {} out of bounds for {}",
            &details,
        );
    }

    fn integer_to_float(&mut self, number: Number, target: DType) -> Value {
        let from = number.dtype();
        if number.ty == ScalarType::Int && target == DType::F32 {
            let wide = self.typed_op(Op::ToFloat, Type::F64, &[number.value]);
            return self.typed_op(Op::Convert, Type::F32, &[wide]);
        }
        let (op, carrier) = match from {
            DType::U64 => (Op::UToFloat, Type::I64),
            _ => (Op::ToFloat, if DType::I32.includes(from) { Type::I32 } else { Type::I64 }),
        };
        let value = self.resize(number.value, from.is_signed(), carrier);
        self.typed_op(op, target.ir(), &[value])
    }

    fn float_to_integer(&mut self, number: Number, target: DType) -> Value {
        let (ty, value) = (number.dtype().ir(), number.value);
        let (low, high) = target.integers().into_inner();
        let [below, least, above] = [low - 1, low, high + 1].map(|it| self.ir.float(ty, it as f64));
        let is_high_enough = self.op(if below == least { Op::Le } else { Op::Lt }, &[below, value]);
        let is_low_enough = self.op(Op::Lt, &[value, above]);
        let trap =
            self.interface.add_raise(Raise::of_conversion(number.ty, target, self.ir.origin));
        for fits in [is_high_enough, is_low_enough] {
            if self.known(fits) != Some(-1) {
                self.ir.check(fits, trap, &[value]);
            }
        }

        let (op, carrier) = match target {
            DType::U64 => (Op::UToInt, Type::I64),
            _ => (Op::ToInt, if DType::I32.includes(target) { Type::I32 } else { Type::I64 }),
        };
        let integer = self.typed_op(op, carrier, &[value]);
        self.resize(integer, true, target.ir())
    }

    /// Two operands as numbers. An int beyond 64 signed bits takes the other one's type.
    pub fn operands(&mut self, a: &Val, b: &Val) -> Attempt<(Number, Number)> {
        let mut beside = |value: &Val, other: &Val| match (value, other) {
            (Val::Static(Object::Integer(_)), Val::Number(other))
                if !other.ty.is_python() || other.ty.is_float() =>
            {
                self.cast(value, other.ty)
            }
            (Val::Mixed(mixed), Val::Number(other))
                if other.ty == ScalarType::NumPy(DType::F64) =>
            {
                Ok(Number::new(ScalarType::Int, mixed.value))
            }
            _ if other.is_none() => Err(not_a_number(other)),
            _ => number(value),
        };
        Ok((beside(a, b)?, beside(b, a)?))
    }

    /// The values of two numbers in the type that NumPy promotes them to, and that type.
    pub fn promote(&mut self, a: Number, b: Number) -> (ScalarType, [Value; 2]) {
        let ty = a.ty.promote(b.ty);
        (ty, [a, b].map(|it| self.convert(it, ty).value))
    }

    /// An integer that fits 64 signed bits, in those, and whether it is Python's.
    pub fn widened(&mut self, value: &Val) -> Option<(Value, Value)> {
        match *value {
            Val::Mixed(mixed) if mixed.types.has_python() => {
                Some((mixed.value, self.op_with(Op::Eq, mixed.tag, ScalarType::Int.code().into())))
            }
            Val::Mixed(mixed) => Some((mixed.value, self.bool(false))),
            Val::Number(it) if DType::I64.includes(it.dtype()) => {
                Some((self.convert(it, ScalarType::Int).value, self.bool(it.ty.is_python())))
            }
            _ => None,
        }
    }
}
