//! The `math` module.

use std::f64::consts::PI;

use ruff_python_ast::Operator;
use terna_ir::{Math, Op, Type, Value};

use super::Specializer;
use super::calls::Arguments;
use super::convert::number;
use super::stop::{Attempt, Stop};
use super::value::{Number, Val};
use crate::{DType, Object, ScalarType};

const DOMAIN_ERROR: &str = "math domain error";

/// What `math` makes of a result that is not finite, from arguments that are.
#[derive(Clone, Copy, PartialEq)]
pub enum Infinity {
    /// It lets it be.
    Allowed,
    /// The argument was outside the domain.
    Pole,
    /// The result was too large.
    Overflow,
}
use Infinity::{Allowed, Overflow, Pole};

/// The functions on floats: the names in `math` and in `numpy`, and the operator.
pub const FUNCTIONS: [(&str, &str, Op, Infinity); 31] = [
    ("sqrt", "sqrt", Op::Sqrt, Pole),
    ("fabs", "fabs", Op::Abs, Allowed),
    ("copysign", "copysign", Op::CopySign, Allowed),
    ("cbrt", "cbrt", Op::Math(Math::Cbrt), Allowed),
    ("exp", "exp", Op::Math(Math::Exp), Overflow),
    ("exp2", "exp2", Op::Math(Math::Exp2), Overflow),
    ("expm1", "expm1", Op::Math(Math::Expm1), Overflow),
    ("log", "log", Op::Math(Math::Log), Pole),
    ("log2", "log2", Op::Math(Math::Log2), Pole),
    ("log10", "log10", Op::Math(Math::Log10), Pole),
    ("log1p", "log1p", Op::Math(Math::Log1p), Pole),
    ("sin", "sin", Op::Math(Math::Sin), Pole),
    ("cos", "cos", Op::Math(Math::Cos), Pole),
    ("tan", "tan", Op::Math(Math::Tan), Pole),
    ("asin", "arcsin", Op::Math(Math::Asin), Pole),
    ("acos", "arccos", Op::Math(Math::Acos), Pole),
    ("atan", "arctan", Op::Math(Math::Atan), Allowed),
    ("atan2", "arctan2", Op::Math(Math::Atan2), Allowed),
    ("sinh", "sinh", Op::Math(Math::Sinh), Overflow),
    ("cosh", "cosh", Op::Math(Math::Cosh), Overflow),
    ("tanh", "tanh", Op::Math(Math::Tanh), Allowed),
    ("asinh", "arcsinh", Op::Math(Math::Asinh), Allowed),
    ("acosh", "arccosh", Op::Math(Math::Acosh), Pole),
    ("atanh", "arctanh", Op::Math(Math::Atanh), Pole),
    ("hypot", "hypot", Op::Math(Math::Hypot), Allowed),
    ("fmod", "fmod", Op::Math(Math::Fmod), Pole),
    ("pow", "", Op::Math(Math::Pow), Overflow),
    ("erf", "", Op::Math(Math::Erf), Allowed),
    ("erfc", "", Op::Math(Math::Erfc), Allowed),
    ("gamma", "", Op::Math(Math::Gamma), Overflow),
    ("lgamma", "", Op::Math(Math::LogGamma), Overflow),
];

/// The arguments of a function that applies `op` to floats.
pub fn operands<'a>(name: &str, op: Op, arguments: Arguments<'a>) -> Attempt<Vec<&'a Val>> {
    Ok(match op.accepts(&[Type::F64], Type::F64) {
        true => arguments.bind(name, ["x"], [])?.0.into(),
        false => arguments.bind(name, ["x", "y"], [])?.0.into(),
    })
}

pub fn rounding(name: &str) -> Option<Op> {
    match name {
        "floor" => Some(Op::Floor),
        "ceil" => Some(Op::Ceil),
        "trunc" => Some(Op::RoundToZero),
        _ => None,
    }
}

/// The factor by which a function converts angles.
pub fn angle_factor(name: &str) -> Option<f64> {
    match name {
        "degrees" | "rad2deg" => Some(180.0 / PI),
        "radians" | "deg2rad" => Some(PI / 180.0),
        _ => None,
    }
}

impl Specializer<'_> {
    pub fn call_math(&mut self, name: &str, arguments: Arguments<'_>) -> Attempt<Option<Val>> {
        let one = || arguments.bind(name, ["x"], []).map(|([x], [])| x);
        let float = |value| Val::from(Number::new(ScalarType::Float, value));
        Ok(Some(match (name, arguments.values) {
            ("log", [x, base]) => {
                let mut log = |x| {
                    self.call_library("math.log", Arguments::positional(std::slice::from_ref(x)))
                };
                let (x, base) = (log(x)?, log(base)?);
                self.binary(Operator::Div, &x, &base)?
            }
            ("gcd" | "isqrt", values) => {
                let values = values.iter().map(|it| self.as_index(it).map(Val::int));
                let values = values.collect::<Attempt<Vec<Val>>>()?;
                self.call_prelude(name, &values)?
            }
            ("isclose", _) => {
                let ([a, b], [relative, absolute]) =
                    arguments.bind(name, ["a", "b"], ["rel_tol", "abs_tol"])?;
                let [default, zero] = [1e-9, 0.0].map(|it| float(self.ir.float(Type::F64, it)));
                let values = [a, b, relative.unwrap_or(&default), absolute.unwrap_or(&zero)];
                self.call_prelude(name, &values.map(Val::clone))?
            }
            ("isnan" | "isinf" | "isfinite", _) => Val::bool(self.classify(name, one()?)?),
            ("trunc", [x])
                if !number(x).is_ok_and(|x| x.ty.is_python() || x.dtype() == DType::F64) =>
            {
                return Err(Stop::type_error(format!("`math.trunc` does not take {x}"))
                    .with_help("write `int(...)`"));
            }
            _ if let Some(op) = rounding(name) => self.round_to_int(op, one()?)?,
            ("degrees" | "radians", _) if let Some(factor) = angle_factor(name) => {
                let operands =
                    [self.cast(one()?, ScalarType::Float)?.value, self.ir.float(Type::F64, factor)];
                float(self.op(Op::Mul, &operands))
            }
            _ if let Some(&(.., op, infinity)) = FUNCTIONS.iter().find(|it| it.0 == name) => {
                let operands = operands(name, op, arguments)?.into_iter();
                let operands = operands.map(|it| Ok(self.cast(it, ScalarType::Float)?.value));
                let operands = operands.collect::<Attempt<Vec<Value>>>()?;
                let result = self.op(op, &operands);
                self.check_math(op, infinity, &operands, result);
                float(result)
            }
            _ => return Ok(None),
        }))
    }

    /// Raises what `math` does for `result`.
    fn check_math(&mut self, op: Op, infinity: Infinity, operands: &[Value], result: Value) {
        let x = operands[0];
        // The commonest functions have a test of their own, which need not wait for the result.
        let is_outside = match op {
            _ if infinity == Allowed => return,
            Op::Math(Math::Pow) => return self.check_power([x, operands[1]], result, "ValueError"),
            Op::Sqrt => self.op_with(Op::Lt, x, 0),
            Op::Math(Math::Log | Math::Log2 | Math::Log10) => self.op_with(Op::Le, x, 0),
            Op::Math(Math::Gamma | Math::LogGamma) => {
                let whole = self.op(Op::Floor, &[x]);
                let tests = [self.op(Op::Eq, &[x, whole]), self.op_with(Op::Le, x, 0)];
                let is_pole = self.op(Op::And, &tests);
                let counts = if op == Op::Math(Math::Gamma) { is_pole } else { self.is_finite(x) };
                self.op(Op::And, &[is_pole, counts])
            }
            _ if infinity == Overflow => self.bool(false),
            _ => {
                let tests =
                    [self.is_new_nan(operands, result), self.is_new_infinity(operands, result)];
                self.op(Op::Or, &tests)
            }
        };
        self.forbid(is_outside, "ValueError", DOMAIN_ERROR);
        if infinity == Overflow {
            let overflows = self.is_new_infinity(operands, result);
            self.forbid(overflows, "OverflowError", "math range error");
        }
    }

    /// Raises what Python does for the power `result`, and `pole` if it is of zero.
    pub fn check_power(&mut self, operands: [Value; 2], result: Value, pole: &'static str) {
        let is_complex = self.is_new_nan(&operands, result);
        self.forbid(is_complex, "ValueError", "a negative number has no real fractional power");
        let tests = [self.is_new_infinity(&operands, result), self.op_with(Op::Eq, operands[0], 0)];
        let is_pole = self.op(Op::And, &tests);
        self.forbid(is_pole, pole, "0.0 cannot be raised to a negative power");
        self.forbid(tests[0], "OverflowError", "math range error");
    }

    fn forbid(&mut self, condition: Value, class: &'static str, message: &'static str) {
        let is_fine = self.not(condition);
        self.check(is_fine, class, message);
    }

    pub fn is_nan(&mut self, x: Value) -> Value {
        self.op(Op::Ne, &[x, x])
    }

    /// Compares the magnitude of `x` with infinity.
    fn against_infinity(&mut self, op: Op, x: Value) -> Value {
        let operands = [self.op(Op::Abs, &[x]), self.ir.float(self.ir.ty(x), f64::INFINITY)];
        self.op(op, &operands)
    }

    fn is_finite(&mut self, x: Value) -> Value {
        self.against_infinity(Op::Lt, x)
    }

    fn is_new_nan(&mut self, operands: &[Value], result: Value) -> Value {
        operands.iter().fold(self.is_nan(result), |is_new, &x| {
            let is_number = self.op(Op::Eq, &[x, x]);
            self.op(Op::And, &[is_new, is_number])
        })
    }

    fn is_new_infinity(&mut self, operands: &[Value], result: Value) -> Value {
        operands.iter().fold(self.against_infinity(Op::Eq, result), |is_new, &x| {
            let is_finite = self.is_finite(x);
            self.op(Op::And, &[is_new, is_finite])
        })
    }

    /// `isnan`, `isinf` or `isfinite`, by the name.
    pub fn classify(&mut self, name: &str, x: &Val) -> Attempt<Value> {
        if matches!(x, Val::Mixed(_) | Val::Static(Object::Integer(_))) || !number(x)?.ty.is_float()
        {
            return Ok(self.bool(name == "isfinite"));
        }
        let x = number(x)?.value;
        Ok(match name {
            "isnan" => self.is_nan(x),
            "isinf" => self.against_infinity(Op::Eq, x),
            _ => self.is_finite(x),
        })
    }

    /// Rounds a float in the way that `op` does, and gives a Python int.
    pub fn round_to_int(&mut self, op: Op, x: &Val) -> Attempt<Val> {
        let x = match *x {
            Val::Number(x) if x.ty.is_float() => Number::new(x.ty, self.op(op, &[x.value])).into(),
            _ => x.clone(),
        };
        self.cast(&x, ScalarType::Int).map(Val::from)
    }
}
