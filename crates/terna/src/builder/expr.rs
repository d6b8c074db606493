//! Numbers, and the operations on them.

use std::ops;

use terna_ir::{Hint, Math, Op, Value};
use terna_kernel::Piece;

use super::Builder;
use crate::kernel::{DType, Element, Scalar, ScalarType};

/// A number in a function that is being built. It can be used until the body that made it ends.
///
/// The operators are Rust's. Both operands must have one type: nothing is converted but by
/// [`cast`](Expr::cast).
///
/// ```
/// use terna::builder::Builder;
/// use terna::kernel::{DType, Options};
///
/// let f = Builder::new("distance");
/// let (a, b) = (f.scalar(DType::U8), f.scalar(DType::U8));
/// f.ret(&[a.lt(b).select(b - a, a - b).cast(DType::F32) / 2.0]);
/// let distance = f.compile(&Options::default())?;
/// assert_eq!(distance.call(&mut [3_u8.into(), 10_u8.into()])?.get(), Some(3.5_f32));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Expr<'f> {
    builder: &'f Builder,
    dtype: DType,
    value: Value,
    /// The body in which it was made.
    scope: usize,
    pub(super) hint: Hint,
}

/// An [`Expr`], or a constant: a Rust number or a [`Scalar`].
///
/// A constant takes the type that is needed of it, if that holds it or both are floats.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'f>(Form<'f>);

#[derive(Clone, Copy, Debug)]
enum Form<'f> {
    Computed(Expr<'f>),
    Constant(Scalar),
}

impl<'f> From<Expr<'f>> for Operand<'f> {
    fn from(expr: Expr<'f>) -> Self {
        Operand(Form::Computed(expr))
    }
}

impl From<Scalar> for Operand<'_> {
    fn from(scalar: Scalar) -> Self {
        Operand(Form::Constant(scalar))
    }
}

impl<T: Element> From<T> for Operand<'_> {
    fn from(number: T) -> Self {
        Scalar::from_bits(ScalarType::NumPy(T::DTYPE), number.to_bits()).into()
    }
}

impl Operand<'_> {
    pub(super) fn dtype(self) -> DType {
        match self.0 {
            Form::Computed(expr) => expr.dtype,
            Form::Constant(scalar) => scalar.ty().dtype(),
        }
    }
}

impl Builder {
    /// A constant of type `dtype`.
    #[track_caller]
    pub fn constant<'f>(&'f self, dtype: DType, value: impl Into<Operand<'f>>) -> Expr<'f> {
        self.expr(dtype, self.value(value, dtype))
    }

    /// A value of the current body.
    pub(super) fn expr(&self, dtype: DType, value: Value) -> Expr<'_> {
        let scope = self.0.borrow().scopes.last().copied().unwrap_or_default();
        Expr { scope, ..Expr::anywhere(self, dtype, value) }
    }

    /// The IR value of an operand that must be a `dtype`, and in scope.
    #[track_caller]
    pub(super) fn value<'o>(&self, operand: impl Into<Operand<'o>>, dtype: DType) -> Value {
        let (ty, target) = (dtype.ir(), ScalarType::NumPy(dtype));
        let bits = match operand.into().0 {
            Form::Computed(expr) if !std::ptr::eq(expr.builder, self) => {
                Err("this is a value of another function".into())
            }
            Form::Computed(expr) if expr.dtype != dtype => {
                Err(format!("expected {dtype}, not {}", expr.dtype))
            }
            Form::Computed(expr) if self.0.borrow().is_open[expr.scope] => return expr.value,
            Form::Computed(_) => Err("this value's body has ended; keep it in a variable".into()),
            Form::Constant(it) => {
                let rounded = it.rounded_to(dtype).filter(|_| it.as_integer().is_none());
                rounded
                    .or(it.exactly(target))
                    .map(Scalar::bits)
                    .ok_or(format!("{dtype} does not hold {it}"))
            }
        };
        if let Err(message) = &bits {
            self.fail(message);
        }
        self.emit(|ir| ir.function.constant(ty, bits.unwrap_or(0)))
    }
}

/// The operator for each kind of type that has one: signed, unsigned, float and boolean.
type Variants = [Option<Op>; 4];

const fn numeric(signed: Op, unsigned: Op, float: Op) -> Variants {
    [Some(signed), Some(unsigned), Some(float), None]
}

const fn ordered(signed: Op, unsigned: Op) -> Variants {
    [Some(signed), Some(unsigned), Some(signed), Some(unsigned)]
}

const fn bitwise(op: Op) -> Variants {
    [Some(op), Some(op), None, Some(op)]
}

const fn on_floats(op: Op) -> Variants {
    [None, None, Some(op), None]
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($($other:ident)?) = $variants:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self $(, $other: impl Into<Operand<'f>>)?) -> Expr<'f> {
            self.apply(stringify!($name), $variants, &[self.into() $(, $other.into())?])
        }
    )*};
}

impl<'f> Expr<'f> {
    /// A value that is available throughout the function.
    pub(super) fn anywhere(builder: &'f Builder, dtype: DType, value: Value) -> Expr<'f> {
        Expr { builder, dtype, value, scope: 0, hint: Hint::None }
    }

    /// The type.
    pub fn dtype(self) -> DType {
        self.dtype
    }

    /// Applies the variant for this one's type to operands of that type.
    #[track_caller]
    fn apply(self, name: &str, variants: Variants, operands: &[Operand<'f>]) -> Expr<'f> {
        let f = self.builder;
        let kind = ['i', 'u', 'f', 'b'].iter().position(|&kind| kind == self.dtype.kind());
        let Some(op) = kind.and_then(|kind| variants[kind]) else {
            f.fail(format!("{} has no `{name}`", self.dtype));
            return self;
        };
        let mut values = Vec::new();
        for &operand in operands {
            values.push(f.value(operand, self.dtype));
        }
        f.expr(
            if op.is_comparison() { DType::Bool } else { self.dtype },
            f.emit(|ir| ir.op(op, &values)),
        )
    }

    methods! {
        /// `self == other`
        eq(other) = ordered(Op::Eq, Op::Eq);
        /// `self != other`
        ne(other) = ordered(Op::Ne, Op::Ne);
        /// `self < other`
        lt(other) = ordered(Op::Lt, Op::ULt);
        /// `self <= other`
        le(other) = ordered(Op::Le, Op::ULe);
        /// `other` if it is less, else `self`. So it is NaN only if `self` is.
        min(other) = numeric(Op::Min, Op::UMin, Op::Min);
        /// `other` if it is greater, else `self`. So it is NaN only if `self` is.
        max(other) = numeric(Op::Max, Op::UMax, Op::Max);
        /// The magnitude of a signed integer, wrapped, or of a float.
        abs() = [Some(Op::Abs), None, Some(Op::Abs), None];
        /// The square root of a float.
        sqrt() = on_floats(Op::Sqrt);
        /// A float, rounded down.
        floor() = on_floats(Op::Floor);
        /// A float, rounded up.
        ceil() = on_floats(Op::Ceil);
        /// The exponential of a float.
        exp() = on_floats(Op::Math(Math::Exp));
        /// The natural logarithm of a float.
        ln() = on_floats(Op::Math(Math::Log));
        /// A float, raised to a power.
        powf(exponent) = on_floats(Op::Math(Math::Pow));
    }

    /// `self > other`
    #[track_caller]
    pub fn gt(self, other: impl Into<Operand<'f>>) -> Expr<'f> {
        self.builder.constant(self.dtype, other).lt(self)
    }

    /// `self >= other`
    #[track_caller]
    pub fn ge(self, other: impl Into<Operand<'f>>) -> Expr<'f> {
        self.builder.constant(self.dtype, other).le(self)
    }

    /// `then` if this boolean holds, else `otherwise`. Both are computed.
    #[track_caller]
    pub fn select(
        self,
        then: impl Into<Operand<'f>>,
        otherwise: impl Into<Operand<'f>>,
    ) -> Expr<'f> {
        let (f, then, otherwise) = (self.builder, then.into(), otherwise.into());
        let dtype = if let Form::Computed(it) = otherwise.0 { it.dtype } else { then.dtype() };
        let operands =
            [f.value(self, DType::Bool), f.value(then, dtype), f.value(otherwise, dtype)];
        f.locate("select");
        let value = f.emit(|ir| {
            let value = ir.op(Op::Select, &operands);
            ir.function[value].hint = self.hint;
            value
        });
        f.expr(dtype, value)
    }

    /// The same condition, with the hint that it nearly always holds.
    pub fn likely(self) -> Expr<'f> {
        Expr { hint: Hint::Likely, ..self }
    }

    /// The same condition, with the hint that it nearly never holds.
    pub fn unlikely(self) -> Expr<'f> {
        Expr { hint: Hint::Unlikely, ..self }
    }

    /// The same condition, with the hint that it follows no pattern.
    pub fn unpredictable(self) -> Expr<'f> {
        Expr { hint: Hint::Unpredictable, ..self }
    }

    /// Converts as `as` does. A number is true if it is not zero.
    #[track_caller]
    pub fn cast(self, to: DType) -> Expr<'f> {
        let (f, from) = (self.builder, self.dtype);
        let signed =
            |dtype: DType, signed, unsigned| if dtype.is_signed() { signed } else { unsigned };
        let op = match (from.is_float(), to.is_float()) {
            _ if to == DType::Bool => return self.ne(0),
            _ if from.ir() == to.ir() => return f.expr(to, f.value(self, from)),
            (false, true) if from == DType::Bool => return self.cast(DType::I32).cast(to),
            (false, true) => signed(from, Op::ToFloat, Op::UToFloat),
            (true, false) => signed(to, Op::ToInt, Op::UToInt),
            (true, true) => Op::Convert,
            _ if to.ir().bits() < from.ir().bits() => Op::Narrow,
            _ => signed(from, Op::Extend, Op::UExtend),
        };
        let value = f.value(self, from);
        f.expr(to, f.emit(|ir| ir.typed_op(op, to.ir(), &[value])))
    }

    /// The divisor, checked if it is an integer.
    #[track_caller]
    fn divisor(self, divisor: Operand<'f>) -> Operand<'f> {
        let f = self.builder;
        let divisor = f.constant(self.dtype, divisor);
        if !self.dtype.is_float() {
            f.locate("divide");
            let trap =
                f.trap("ZeroDivisionError", vec![Piece::Text("attempt to divide by zero".into())]);
            let is_valid = f.value(divisor.ne(0), DType::Bool);
            f.emit(|ir| ir.check(is_valid, trap, &[]));
        }
        divisor.into()
    }

    /// A shift's count, wrapped to the width.
    #[track_caller]
    fn count(self, count: Operand<'f>) -> Operand<'f> {
        let count = self.builder.constant(self.dtype, count);
        if self.dtype.is_float() { count } else { count & (self.dtype.ir().bits() - 1) }.into()
    }

    fn as_is(self, operand: Operand<'f>) -> Operand<'f> {
        operand
    }
}

macro_rules! operators {
    ($($trait:ident::$name:ident($prepare:ident) = $variants:expr;)*) => {$(
        impl<'f, T: Into<Operand<'f>>> ops::$trait<T> for Expr<'f> {
            type Output = Expr<'f>;

            #[track_caller]
            fn $name(self, other: T) -> Expr<'f> {
                self.apply(stringify!($name), $variants, &[self.into(), self.$prepare(other.into())])
            }
        }
    )*};
}

operators! {
    Add::add(as_is) = numeric(Op::Add, Op::Add, Op::Add);
    Sub::sub(as_is) = numeric(Op::Sub, Op::Sub, Op::Sub);
    Mul::mul(as_is) = numeric(Op::Mul, Op::Mul, Op::Mul);
    Div::div(divisor) = numeric(Op::Quot, Op::UDiv, Op::Div);
    Rem::rem(divisor) = numeric(Op::Rem, Op::UMod, Op::Math(Math::Fmod));
    BitAnd::bitand(as_is) = bitwise(Op::And);
    BitOr::bitor(as_is) = bitwise(Op::Or);
    BitXor::bitxor(as_is) = bitwise(Op::Xor);
    Shl::shl(count) = [Some(Op::Shl), Some(Op::Shl), None, None];
    Shr::shr(count) = [Some(Op::Shr), Some(Op::UShr), None, None];
}

impl<'f> ops::Not for Expr<'f> {
    type Output = Expr<'f>;

    #[track_caller]
    fn not(self) -> Expr<'f> {
        self.apply("not", bitwise(Op::Not), &[self.into()])
    }
}

impl<'f> ops::Neg for Expr<'f> {
    type Output = Expr<'f>;

    #[track_caller]
    fn neg(self) -> Expr<'f> {
        if self.dtype.is_float() {
            self.apply("neg", on_floats(Op::Neg), &[self.into()])
        } else {
            self.builder.constant(self.dtype, 0) - self
        }
    }
}
