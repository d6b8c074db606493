//! Numbers with their Python types, written as Python writes them.

use std::fmt;

use crate::{DType, ScalarType};

/// A Python or NumPy number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    ty: ScalarType,
    bits: u64,
}

impl Scalar {
    /// The number of type `ty` that is held in the low bits of `bits`.
    #[inline]
    pub const fn from_bits(ty: ScalarType, bits: u64) -> Scalar {
        Scalar { ty, bits: bits & ty.dtype().ir().elem.mask() }
    }

    /// A Python `bool`.
    pub const fn bool(value: bool) -> Scalar {
        Scalar::from_bits(ScalarType::Bool, value as u64)
    }

    /// A Python `int`.
    pub const fn int(value: i64) -> Scalar {
        Scalar::from_bits(ScalarType::Int, value as u64)
    }

    /// A Python `float`.
    pub const fn float(value: f64) -> Scalar {
        Scalar::from_bits(ScalarType::Float, value.to_bits())
    }

    /// The `numpy.float32` or `numpy.float64` that is nearest to this number, if `dtype` is one.
    pub fn rounded_to(self, dtype: DType) -> Option<Scalar> {
        let bits = || dtype.ir().elem.encode_float(self.to_f64());
        dtype.is_float().then(|| Scalar::from_bits(ScalarType::NumPy(dtype), bits()))
    }

    /// A number that equals `value`, if one of any type does.
    pub(crate) fn of_integer(value: i128) -> Option<Scalar> {
        let unsigned = |bits| Scalar::from_bits(ScalarType::NumPy(DType::U64), bits);
        let float = (value as f64 as i128 == value).then(|| Scalar::float(value as f64));
        u64::try_from(value).ok().map(unsigned).or(float)
    }

    /// The type.
    pub const fn ty(self) -> ScalarType {
        self.ty
    }

    /// The bits that hold the number, with zeros above them.
    pub const fn bits(self) -> u64 {
        self.bits
    }

    /// The value of an integer or a boolean.
    pub fn as_integer(self) -> Option<i128> {
        match self.ty.dtype() {
            dtype if dtype.is_float() => None,
            dtype if dtype.is_signed() => Some(dtype.ir().elem.signed(self.bits).into()),
            _ => Some(self.bits.into()),
        }
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self.as_integer() {
            Some(integer) => integer as f64,
            None => self.ty.dtype().ir().elem.decode_float(self.bits),
        }
    }

    /// The same number as a `ty`, if that holds it exactly.
    pub fn exactly(self, ty: ScalarType) -> Option<Scalar> {
        let (dtype, float) = (ty.dtype(), self.to_f64());
        let bits = if dtype.is_float() {
            let bits = dtype.ir().elem.encode_float(float);
            let is_same = dtype.ir().elem.decode_float(bits) == float || float.is_nan();
            let is_unrounded = self.as_integer().is_none_or(|integer| float as i128 == integer);
            (is_same && is_unrounded).then_some(bits)?
        } else {
            let is_whole = (float as i128 as f64).to_bits() == float.to_bits();
            let integer = self.as_integer().or(is_whole.then_some(float as i128))?;
            dtype.integers().contains(&integer).then_some(integer as u64)?
        };
        Some(Scalar::from_bits(ty, bits))
    }
}

impl fmt::Display for Scalar {
    /// Writes what Python's `str` does.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_f64();
        match (self.ty.dtype(), self.as_integer()) {
            (DType::Bool, _) => f.write_str(if self.bits == 0 { "False" } else { "True" }),
            (_, Some(integer)) => write!(f, "{integer}"),
            _ if value.is_nan() => f.write_str("nan"),
            (DType::F32, _) => write_float(f, value as f32, 1e6),
            _ => write_float(f, value, 1e16),
        }
    }
}

/// Writes the shortest digits that read back to `value`, with an exponent from `large` up.
fn write_float<F>(f: &mut fmt::Formatter<'_>, value: F, large: f64) -> fmt::Result
where
    F: Copy + Into<f64> + fmt::Display + fmt::LowerExp,
{
    let magnitude = value.into().abs();
    if magnitude == 0.0 || (1e-4..large).contains(&magnitude) {
        return write!(f, "{value}{}", if magnitude.fract() == 0.0 { ".0" } else { "" });
    }
    let text = format!("{value:e}");
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => write!(f, "{digits}e{exponent:+03}"),
        _ => f.write_str(&text),
    }
}
