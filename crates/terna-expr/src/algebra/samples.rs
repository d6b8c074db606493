//! The value of an expression at a few fixed points.
//!
//! Most inequalities that the simplifier wonders about are false, and one point usually shows it.
//! Samples only ever stop a proof from being tried, so rounding cannot make a result wrong.
//! One that may have been rounded becomes NaN, which stops nothing.

use std::array;

use crate::facts::{Span, Stride};
use crate::rank::mix;

type Sample = f32;

/// A set of sample points. Each has two bits, since with one the tests do not compile to vectors.
pub(crate) type Points = u32;

const COUNT: usize = Points::BITS as usize / 2;

/// What a random signed byte is multiplied by, to give a variable its value at each point.
const REACH: [Sample; COUNT] =
    [0.02, 0.04, 0.1, 0.25, 0.6, 1.5, 5.0, 30.0, 0.01, 0.03, 0.06, 0.4, 2.7, 9.1, 19.0, 47.0];

/// Beyond this, sums and quotients of samples may be rounded.
const EXACT: Sample = (1 << 21) as Sample;

#[derive(Clone, Copy)]
#[repr(align(16))]
pub(crate) struct Samples([Sample; COUNT]);

/// Rounds to the nearest integer, in a way that needs no rounding instruction.
#[inline(always)]
fn round(value: Sample) -> Sample {
    const NO_FRACTION: Sample = 1.5 * (1u64 << (Sample::MANTISSA_DIGITS - 1)) as Sample;
    value + NO_FRACTION - NO_FRACTION
}

impl Samples {
    #[inline(always)]
    pub fn splat(value: i64) -> Samples {
        Samples([value as Sample; COUNT])
    }

    /// Values for an unknown, chosen by `seed` from those that it can have.
    #[inline(always)]
    pub fn draw(seed: u64, span: Span, stride: Stride) -> Samples {
        let drawn = Samples::scattered(seed);
        if stride.modulus == 1 && span.covers(Span::new(-4096, 4096)) {
            drawn
        } else {
            drawn.confined(span, stride)
        }
    }

    #[inline]
    fn scattered(seed: u64) -> Samples {
        let bytes = (u128::from(mix(seed, 0)) << 64 | u128::from(seed)).to_le_bytes();
        Samples::from_bytes(&bytes)
    }

    /// Kept apart, so that it compiles to vectors.
    #[inline(never)]
    fn from_bytes(bytes: &[u8; COUNT]) -> Samples {
        Samples(array::from_fn(|i| round(Sample::from(bytes[i] as i8) * REACH[i])))
    }

    /// Values in the span and the stride, as near to these as is easy.
    #[inline(never)]
    fn confined(&self, span: Span, stride: Stride) -> Samples {
        let step = stride.modulus.max(1);
        let anchor = stride.trim(Span::at_least(0)).min.clamp(span.min, span.max);
        let room = |distance: i128| distance.min(i64::MAX.into()) as i64 / step;
        let (below, above) = (room(anchor - span.min), room(span.max - anchor));
        let count = below.saturating_add(above).saturating_add(1);
        let anchor = anchor as Sample;
        Samples(self.0.map(|value| {
            let steps = match value as i64 {
                steps if (-below..=above).contains(&steps) => steps,
                steps if (-below..=above).contains(&-steps) => -steps,
                steps => steps.abs() % count - below,
            };
            anchor + steps as Sample * step as Sample
        }))
    }

    /// `a` where a condition holds, `b` where it fails, and NaN where neither is known.
    #[inline]
    pub fn select([holds, fails]: [Points; 2], a: &Samples, b: &Samples) -> Samples {
        Samples(array::from_fn(|i| {
            let otherwise = if fails & 3 << (2 * i) != 0 { b.0[i] } else { Sample::NAN };
            if holds & 3 << (2 * i) != 0 { a.0[i] } else { otherwise }
        }))
    }

    /// The value at the point that has this bit.
    pub fn at(&self, bit: u32) -> Sample {
        self.0[bit as usize / 2]
    }

    #[inline(always)]
    pub fn zip(&self, other: &Samples, f: impl Fn(Sample, Sample) -> Sample) -> Samples {
        let mut result = *self;
        for (a, &b) in result.0.iter_mut().zip(&other.0) {
            *a = f(*a, b);
        }
        result
    }

    /// Applies an operation on integers, which gives 0 where it has no result.
    #[inline(always)]
    pub fn zip_exactly(&self, other: &Samples, f: impl Fn(i64, i64) -> Option<i64>) -> Samples {
        self.zip(other, |a, b| match a.abs() <= EXACT && b.abs() <= EXACT {
            true => f(a as i64, b as i64).unwrap_or(0) as Sample,
            false => Sample::NAN,
        })
    }

    /// `self + other*factor`
    #[inline(always)]
    pub fn plus(&self, other: &Samples, factor: i64) -> Samples {
        self.zip(other, |a, b| a + b * factor as Sample)
    }

    #[inline(always)]
    pub fn least(&self, other: &Samples) -> Samples {
        self.zip(other, |a, b| if a < b || a.is_nan() { a } else { b })
    }

    /// The same, with NaN for those that may have been rounded.
    #[inline(always)]
    pub fn trusted(&self) -> Samples {
        self.zip(self, |value, _| {
            Sample::from_bits(value.to_bits() | u32::from(value.abs() > EXACT).wrapping_neg())
        })
    }

    /// Divides by a positive constant, rounding down.
    #[inline(always)]
    pub fn divide(&self, divisor: i64) -> Samples {
        let (inverse, middle) = (1.0 / divisor as Sample, (divisor - 1) as Sample / 2.0);
        self.trusted().zip(self, |value, _| round((value - middle) * inverse))
    }

    #[inline(always)]
    fn points(&self, test: impl Fn(Sample) -> bool) -> Points {
        let bits: [u32; COUNT] =
            array::from_fn(|i| u32::from(test(self.0[i])).wrapping_neg() & 3 << (2 * i));
        bits.into_iter().fold(0, |points, bit| points | bit)
    }

    /// The points at which the value is greater than `limit`.
    #[inline(always)]
    pub fn above(&self, limit: i64) -> Points {
        self.points(|value| value > limit as Sample)
    }

    #[inline(always)]
    pub fn below(&self, limit: i64) -> Points {
        self.points(|value| value < limit as Sample)
    }

    #[inline(always)]
    pub fn equal(&self, other: i64) -> Points {
        self.points(|value| value == other as Sample)
    }

    /// The points at which the value is known not to be `other`.
    #[inline(always)]
    pub fn differ(&self, other: i64) -> Points {
        self.points(|value| (value - other as Sample).abs() > 0.0)
    }
}
