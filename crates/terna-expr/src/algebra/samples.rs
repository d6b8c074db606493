//! The value of an expression at a few fixed points.
//!
//! Most inequalities that the simplifier wonders about are false, and one point usually shows it.
//! Samples only ever stop a proof from being tried, so rounding cannot make a result wrong.

use std::array;

use crate::facts::{Span, Stride};

const COUNT: usize = 8;

/// What a random signed byte is multiplied by, to give a variable its value at each point.
const REACH: [f64; COUNT] = [0.02, 0.04, 0.1, 0.25, 0.6, 1.5, 5.0, 30.0];

#[derive(Clone, Copy)]
pub(crate) struct Samples([f64; COUNT]);

/// Rounds to the nearest integer, in a way that needs no rounding instruction.
#[inline]
fn round(value: f64) -> f64 {
    const NO_FRACTION: f64 = 1.5 * (1u64 << 52) as f64;
    value + NO_FRACTION - NO_FRACTION
}

impl Samples {
    /// A bit for each point.
    pub const ALL: u8 = u8::MAX;

    #[inline]
    pub fn splat(value: f64) -> Samples {
        Samples([value; COUNT])
    }

    /// Values for an unknown, chosen by `seed` from those that it can have.
    #[inline]
    pub fn draw(seed: u64, span: Span, stride: Stride) -> Samples {
        let bytes = seed.to_le_bytes();
        let drawn = Samples(array::from_fn(|i| round(f64::from(bytes[i] as i8) * REACH[i])));
        if stride.modulus == 1 && span.covers(Span::new(-4096, 4096)) {
            return drawn;
        }
        let step = i128::from(stride.modulus.max(1));
        let count = (span.max - span.min) / step + 1;
        let anchor = stride.trim(Span::at_least(0)).min.clamp(span.min, span.max);
        Samples(drawn.0.map(|value| {
            let (distance, room) = (value as i128 * step, value.abs() as i128 % count * step);
            let inside =
                [anchor + distance, anchor - distance].into_iter().find(|&at| span.contains(at));
            inside.unwrap_or(span.min + room) as f64
        }))
    }

    #[inline]
    pub fn from_mask(mask: u8) -> Samples {
        Samples::select(mask, &Samples::splat(1.0), &Samples::splat(0.0))
    }

    #[inline]
    pub fn select(mask: u8, a: &Samples, b: &Samples) -> Samples {
        Samples(array::from_fn(|i| if mask >> i & 1 == 1 { a.0[i] } else { b.0[i] }))
    }

    pub fn at(&self, point: u32) -> f64 {
        self.0[point as usize]
    }

    #[inline]
    pub fn zip(&self, other: &Samples, f: impl Fn(f64, f64) -> f64) -> Samples {
        Samples(array::from_fn(|i| f(self.0[i], other.0[i])))
    }

    /// `self + other*factor`
    #[inline]
    pub fn plus(&self, other: &Samples, factor: f64) -> Samples {
        self.zip(other, |a, b| a + b * factor)
    }

    /// Divides by a positive constant, rounding down.
    #[inline]
    pub fn divide(&self, divisor: i64) -> Samples {
        let (inverse, middle) = (1.0 / divisor as f64, (divisor - 1) as f64 / 2.0);
        Samples(self.0.map(|value| round((value - middle) * inverse)))
    }

    #[inline]
    fn mask(&self, other: &Samples, test: impl Fn(f64, f64) -> bool) -> u8 {
        // In this form it compiles to vector comparisons.
        let bits: [u64; COUNT] =
            array::from_fn(|i| u64::from(test(self.0[i], other.0[i])).wrapping_neg() & 1 << i);
        bits.into_iter().fold(0, |mask, bit| mask | bit) as u8
    }

    /// The points at which the value is greater than `limit`.
    #[inline]
    pub fn above(&self, limit: f64) -> u8 {
        self.exceed(&Samples::splat(limit))
    }

    #[inline]
    pub fn exceed(&self, other: &Samples) -> u8 {
        self.mask(other, |a, b| a > b)
    }

    #[inline]
    pub fn equal(&self, other: &Samples) -> u8 {
        self.mask(other, |a, b| a == b)
    }
}
