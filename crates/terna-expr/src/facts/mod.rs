//! What is known of an integer without knowing its value.

mod span;
mod stride;
mod transfer;

pub(crate) use span::Span;
pub(crate) use stride::{Stride, gcd};

use crate::Elem;

/// The integers from `min` to `max`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval<T> {
    /// The least.
    pub min: T,
    /// The greatest.
    pub max: T,
}

/// Facts that hold for every lane of a value. Of a float they say only whether it is a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    pub(crate) signed: Span,
    pub(crate) unsigned: Span,
    /// Of the signed value.
    pub(crate) stride: Stride,
}

impl Span {
    /// The values of a lane, read as signed.
    pub(crate) fn signed(elem: Elem) -> Span {
        let max = i128::from(elem.mask() >> 1);
        Span { min: !max, max }
    }

    /// The values of a lane, read as unsigned.
    pub(crate) fn unsigned(elem: Elem) -> Span {
        Span { min: 0, max: elem.mask().into() }
    }

    /// What becomes of these values when they wrap into `period`, whose size is a power of two.
    fn wrap(self, period: Span) -> Span {
        let spread = period.max - period.min;
        let min = ((self.min - period.min) & spread) + period.min;
        let wrapped = Span { min, max: min + (self.max - self.min) };
        if period.covers(wrapped) { wrapped } else { period }
    }
}

impl Facts {
    /// What the type alone says.
    pub fn any(elem: Elem) -> Facts {
        Facts { signed: Span::signed(elem), unsigned: Span::unsigned(elem), stride: Stride::ANY }
    }

    /// A lane with these bits.
    pub fn constant(elem: Elem, bits: u64) -> Facts {
        let value = if elem.bits() == 0 { 0 } else { elem.signed(bits) };
        let unsigned = Span::point(bits & elem.mask());
        Facts { signed: Span::point(value), unsigned, stride: Stride::point(value) }
    }

    /// An integer whose signed value lies in `signed`.
    pub fn within(elem: Elem, signed: Interval<i64>) -> Facts {
        let signed = Span::new(signed.min.into(), signed.max.into());
        Facts::new(elem, signed, Span::unsigned(elem), Stride::ANY)
    }

    /// An integer whose unsigned value lies in `unsigned`.
    pub fn within_unsigned(elem: Elem, unsigned: Interval<u64>) -> Facts {
        let unsigned = Span::new(unsigned.min.into(), unsigned.max.into());
        Facts::new(elem, Span::signed(elem), unsigned, Stride::ANY)
    }

    /// Lets each of three true statements tighten the others.
    pub(crate) fn new(elem: Elem, signed: Span, unsigned: Span, stride: Stride) -> Facts {
        let (signed_range, unsigned_range) = (Span::signed(elem), Span::unsigned(elem));
        if matches!(elem, Elem::Exact(_)) && !signed_range.covers(signed) && !signed.is_empty() {
            return Facts { signed, unsigned: unsigned_range, stride };
        }
        let signed = stride.trim(signed.intersect(unsigned.wrap(signed_range)));
        let unsigned = unsigned.intersect(signed.wrap(unsigned_range));
        match signed.as_point().or(unsigned.as_point()) {
            // No value fits, so the code is unreachable and anything may be said of it.
            _ if signed.is_empty() || unsigned.is_empty() => Facts::any(elem),
            Some(value) => Facts::constant(elem, value as u64),
            None => Facts { signed, unsigned, stride },
        }
    }

    /// Bounds on the value read as signed.
    pub fn signed(&self) -> Interval<i64> {
        let span = self.signed.clamp(Span::signed(Elem::Int(64)));
        Interval { min: span.min as i64, max: span.max as i64 }
    }

    /// Bounds on the value read as unsigned.
    pub fn unsigned(&self) -> Interval<u64> {
        Interval { min: self.unsigned.min as u64, max: self.unsigned.max as u64 }
    }

    /// The signed value is [`Facts::remainder`] plus a multiple of this, which is 0 for a constant.
    pub fn modulus(&self) -> u64 {
        self.stride.modulus as u64
    }

    /// See [`Facts::modulus`].
    pub fn remainder(&self) -> i64 {
        self.stride.remainder
    }

    /// The bits of the only possible value, if there is only one.
    pub fn as_constant(&self) -> Option<u64> {
        self.unsigned.as_point().map(|bits| bits as u64)
    }

    /// What holds of a value of which either holds.
    pub fn union(self, other: Facts, elem: Elem) -> Facts {
        let (signed, unsigned) =
            (self.signed.union(other.signed), self.unsigned.union(other.unsigned));
        Facts::new(elem, signed, unsigned, self.stride.union(other.stride))
    }

    /// What holds of a value of which both hold.
    pub fn intersect(self, other: Facts, elem: Elem) -> Facts {
        let stride = self.stride.intersect(other.stride).unwrap_or(Stride::ANY);
        let signed = self.signed.intersect(other.signed);
        Facts::new(elem, signed, self.unsigned.intersect(other.unsigned), stride)
    }
}
