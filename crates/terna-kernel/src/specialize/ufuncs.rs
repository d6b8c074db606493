//! NumPy's functions of scalars. Unlike those of `math`, they raise nothing outside their domains.

use ruff_python_ast::{CmpOp, Operator, UnaryOp};
use terna_ir::{Op, Type, Value};

use super::Specializer;
use super::calls::Arguments;
use super::convert::number;
use super::math::{FUNCTIONS, angle_factor, operands, rounding};
use super::stop::{Attempt, Stop};
use super::value::{Number, Val};
use crate::{DType, ScalarType};

impl Specializer<'_> {
    /// Rounds a NumPy float as NumPy does, by scaling it. Python rounds its own in decimal.
    pub fn round_to_digits(&mut self, x: &Val, digits: &Val) -> Attempt<Val> {
        let (
            x @ Number { ty: ScalarType::NumPy(DType::F32 | DType::F64), .. },
            Some(digits @ -22..=22),
        ) = (number(x)?, self.known_int(digits))
        else {
            let message = "a kernel rounds to some digits only a NumPy float, by a small constant";
            return Err(Stop::unsupported(
                message,
                "`np.round(float(x), 2)` scales and rounds, so it may differ near a tie",
            ));
        };
        let scale = self.ir.float(x.dtype().ir(), 10_i128.pow(digits.unsigned_abs() as u32) as f64);
        let (there, back) = if digits < 0 { (Op::Div, Op::Mul) } else { (Op::Mul, Op::Div) };
        let scaled = self.op(there, &[x.value, scale]);
        let whole = self.op(Op::Round, &[scaled]);
        Ok(Number::new(x.ty, self.op(back, &[whole, scale])).into())
    }

    /// The operands of a NumPy function, in the NumPy type that they promote to.
    fn ufunc_operands(&mut self, operands: &[&Val]) -> Attempt<Vec<Number>> {
        let numbers = match *operands {
            [a, b] => self.operands(a, b).map(|(a, b)| vec![a, b])?,
            _ => operands.iter().map(|it| number(it)).collect::<Attempt<_>>()?,
        };
        let ty = numbers.iter().map(|it| it.ty).fold(ScalarType::Bool, ScalarType::promote);
        Ok(numbers.into_iter().map(|it| self.convert(it, ScalarType::NumPy(ty.dtype()))).collect())
    }

    /// Applies `op` in the smallest float type that holds the operands, as NumPy does.
    fn float_ufunc(&mut self, name: &str, op: Op, operands: &[&Val]) -> Attempt<Val> {
        let numbers = operands.iter().map(|it| number(it)).collect::<Attempt<Vec<_>>>()?;
        let promoted = numbers.iter().map(|it| it.ty).fold(ScalarType::Bool, ScalarType::promote);
        let mut strong = numbers.iter().filter(|it| !it.ty.is_python());
        let dtype = match promoted.dtype() {
            dtype if dtype.size() == 1 => {
                let message =
                    format!("NumPy computes `{name}` of {dtype} in float16, which a kernel lacks");
                return Err(Stop::unsupported(message, "cast it first, as in `np.float32(x)`"));
            }
            DType::I32 if strong.all(|it| DType::F32.includes(it.dtype())) => DType::F32,
            dtype => dtype.promote(DType::F32),
        };
        let ty = ScalarType::NumPy(dtype);
        let values: Vec<Value> = numbers.into_iter().map(|it| self.convert(it, ty).value).collect();
        Ok(Number::new(ty, self.op(op, &values)).into())
    }

    pub fn call_ufunc(&mut self, name: &str, arguments: Arguments<'_>) -> Attempt<Option<Val>> {
        let one = || arguments.bind(name, ["x"], []).map(|([x], [])| x);
        let two = || arguments.bind(name, ["x", "y"], []).map(|(both, [])| both);
        let boolean = |value| Val::from(Number::new(ScalarType::NumPy(DType::Bool), value));
        let is_integer = |it: &Val| matches!(it, Val::Number(it) if !it.ty.is_float());
        let function =
            FUNCTIONS.iter().find(|it| it.1 == name || (it.0 == name && it.1.starts_with("arc")));
        Ok(Some(match name {
            "isnan" | "isinf" | "isfinite" => boolean(self.classify(name, one()?)?),
            "minimum" | "maximum" | "fmin" | "fmax" => self.numpy_extreme(name, two()?)?,
            "abs" | "absolute" | "negative" | "square" | "sign" => {
                let x = Val::from(self.ufunc_operands(&[one()?])?[0]);
                match name {
                    "negative" => self.unary(UnaryOp::USub, &x)?,
                    "square" => self.binary(Operator::Mult, &x, &x)?,
                    "sign" => self.call_prelude(name, &[x])?,
                    _ => self.absolute(&x)?,
                }
            }
            "signbit" => {
                let x = self.cast(one()?, ScalarType::Float)?.value;
                let bits = self.typed_op(Op::Bitcast, Type::I64, &[x]);
                boolean(self.op_with(Op::Lt, bits, 0))
            }
            "logical_not" => {
                self.cast(one()?, ScalarType::Bool).map(|it| boolean(self.not(it.value)))?
            }
            "logical_and" | "logical_or" | "logical_xor" => {
                let op = [Op::And, Op::Or, Op::Xor].into_iter().find(|op| name[8..] == *op.name());
                let mut truth = |x| self.cast(x, ScalarType::Bool).map(|it| it.value);
                let truths = [truth(two()?[0])?, truth(two()?[1])?];
                boolean(self.op(op.expect("each is named after its operator"), &truths))
            }
            "where" => {
                let ([condition, x, y], []) = arguments.bind(name, ["condition", "x", "y"], [])?;
                let (condition, arms) =
                    (self.cast(condition, ScalarType::Bool)?.value, self.ufunc_operands(&[x, y])?);
                Number::new(arms[0].ty, self.select(condition, arms[0].value, arms[1].value)).into()
            }
            "clip" => self.clip(arguments)?,
            "round" | "around"
                if let ([x], [Some(digits)]) = arguments.bind(name, ["a"], ["decimals"])? =>
            {
                let x = self.ufunc_operands(&[x])?[0].into();
                self.round_to_digits(&x, digits)?
            }
            "floor" | "ceil" | "trunc" | "round" | "around" if is_integer(one()?) => {
                self.ufunc_operands(&[one()?])?[0].into()
            }
            "rint" | "round" | "around" => self.float_ufunc(name, Op::Round, &[one()?])?,
            "fmod" if two()?.into_iter().all(is_integer) => {
                return Err(Stop::unsupported("a kernel's `np.fmod` takes floats", "write `%`"));
            }
            _ if let Some(op) = rounding(name) => self.float_ufunc(name, op, &[one()?])?,
            _ if let Some(op) = operator(name) => {
                let [x, y] = two()?;
                // Making one operand NumPy's leaves the other as weak as it was.
                match [number(x)?, number(y)?].iter().all(|it| it.ty.is_python()) {
                    true => {
                        self.ufunc_operands(&[x]).and_then(|x| self.binary(op, &x[0].into(), y))?
                    }
                    false => self.binary(op, x, y)?,
                }
            }
            _ if let Some(factor) = angle_factor(name) => {
                let x = self.float_ufunc(name, Op::CopySign, &[one()?, one()?])?;
                let factor = Number::new(ScalarType::Float, self.ir.float(Type::F64, factor));
                self.binary(Operator::Mult, &x, &factor.into())?
            }
            _ if let Some(&(_, _, op, _)) = function => {
                self.float_ufunc(name, op, &operands(name, op, arguments)?)?
            }
            _ => return Ok(None),
        }))
    }

    /// `minimum` and `maximum` give a NaN if either is one, and `fmin` and `fmax` the other.
    fn numpy_extreme(&mut self, name: &str, operands: [&Val; 2]) -> Attempt<Val> {
        let numbers = self.ufunc_operands(&operands)?;
        let (ty, a, b) = (numbers[0].ty, numbers[0].value, numbers[1].value);
        let (beats, decisive) = match name {
            "minimum" => (CmpOp::Lt, a),
            "maximum" => (CmpOp::Gt, a),
            "fmin" => (CmpOp::LtE, b),
            _ => (CmpOp::GtE, b),
        };
        let mut is_first = self.relate(beats, ty.dtype(), [a, b]);
        if ty.is_float() {
            let is_nan = self.is_nan(decisive);
            is_first = self.op(Op::Or, &[is_first, is_nan]);
        }
        Ok(Number::new(ty, self.select(is_first, a, b)).into())
    }

    fn clip(&mut self, arguments: Arguments<'_>) -> Attempt<Val> {
        let ([x], [low, high]) = arguments.bind("clip", ["a"], ["a_min", "a_max"])?;
        let mut x = Val::from(self.ufunc_operands(&[x])?[0]);
        let dtype = number(&x)?.dtype();
        let mut bounds = Vec::new();
        for (bound, name, beyond) in [(low, "maximum", Op::Max), (high, "minimum", Op::Min)] {
            let Some(mut bound) = bound.filter(|it| !it.is_none()).map(number).transpose()? else {
                continue;
            };
            // A Python int beyond the type's range on the harmless side is no bound at all.
            if bound.ty == ScalarType::Int && !dtype.is_float() {
                let (least, most) = dtype.integers().into_inner();
                let edge = if beyond == Op::Max { least } else { most.min(i64::MAX.into()) };
                bound.value = self.op_with(beyond, bound.value, edge as i64);
            }
            bounds.push((name, Val::from(bound)));
        }
        let all: Vec<&Val> = [&x].into_iter().chain(bounds.iter().map(|it| &it.1)).collect();
        let promoted = self.ufunc_operands(&all)?;
        x = promoted[0].into();
        for ((name, _), &bound) in bounds.iter().zip(&promoted[1..]) {
            x = self.numpy_extreme(name, [&bound.into(), &x])?;
        }
        Ok(x)
    }
}

/// The operator that a NumPy function applies.
fn operator(name: &str) -> Option<Operator> {
    Some(match name {
        "add" => Operator::Add,
        "subtract" => Operator::Sub,
        "multiply" => Operator::Mult,
        "divide" | "true_divide" => Operator::Div,
        "floor_divide" => Operator::FloorDiv,
        "mod" | "remainder" => Operator::Mod,
        "power" | "pow" => Operator::Pow,
        "bitwise_and" => Operator::BitAnd,
        "bitwise_or" => Operator::BitOr,
        "bitwise_xor" => Operator::BitXor,
        "left_shift" => Operator::LShift,
        "right_shift" => Operator::RShift,
        _ => return None,
    })
}
