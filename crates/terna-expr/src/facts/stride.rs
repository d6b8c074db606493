//! Congruences: what an integer leaves when it is divided by a constant.

use super::Span;

/// The integers `remainder + k*modulus`. A modulus of 0 describes a single value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stride {
    pub modulus: i64,
    pub remainder: i64,
}

/// The greatest common divisor, where that of 0 and `a` is `|a|`. It is 1 if it would not fit.
#[inline]
pub(crate) fn gcd(a: i64, b: i64) -> i64 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b > 1 {
        (a, b) = (b, a % b);
    }
    if b == 1 { 1 } else { a.try_into().unwrap_or(1) }
}

impl Stride {
    pub const ANY: Stride = Stride { modulus: 1, remainder: 0 };

    #[inline]
    pub fn new(modulus: i64, remainder: i64) -> Stride {
        match modulus {
            0 => Stride { modulus, remainder },
            1 => Stride::ANY,
            _ => Stride { modulus, remainder: remainder.rem_euclid(modulus) },
        }
    }

    pub fn point(value: i64) -> Stride {
        Stride { modulus: 0, remainder: value }
    }

    /// What is left on division by the positive `divisor`, if that is known.
    pub fn residue(self, divisor: i64) -> Option<i64> {
        let divides = self.modulus == 0 || self.modulus >= divisor && self.modulus % divisor == 0;
        divides.then(|| self.remainder.rem_euclid(divisor))
    }

    pub fn contains(self, value: i64) -> bool {
        Stride::new(self.modulus, value) == self
    }

    /// The same stride, with `shift` added to every member.
    #[inline]
    pub fn shifted(self, shift: i64) -> Stride {
        let sum = self.remainder.checked_add(shift);
        sum.map_or(Stride::ANY, |sum| Stride::new(self.modulus, sum))
    }

    /// What survives adding any multiple of `period`.
    pub fn modulo(self, period: i64) -> Stride {
        Stride::new(gcd(self.modulus, period), self.remainder)
    }

    #[inline]
    pub fn plus(self, other: Stride) -> Stride {
        let sum = self.remainder.checked_add(other.remainder);
        sum.map_or(Stride::ANY, |sum| Stride::new(gcd(self.modulus, other.modulus), sum))
    }

    #[inline]
    pub fn scale(self, factor: i64) -> Stride {
        let modulus = self.modulus.checked_mul(factor).and_then(i64::checked_abs);
        let scaled = modulus.zip(self.remainder.checked_mul(factor));
        scaled.map_or(Stride::ANY, |(modulus, remainder)| Stride::new(modulus, remainder))
    }

    #[inline(never)]
    pub fn affine(self, factor: i64, shift: i64) -> Stride {
        self.scale(factor).shifted(shift)
    }

    pub fn times(self, other: Stride) -> Stride {
        let multiples = self.scale(other.modulus);
        self.scale(other.remainder).modulo(gcd(multiples.modulus, multiples.remainder))
    }

    /// The quotient by a positive constant, rounded down.
    pub fn divide(self, divisor: i64) -> Stride {
        match self.residue(divisor) {
            Some(_) => Stride::new(self.modulus / divisor, self.remainder.div_euclid(divisor)),
            None => Stride::ANY,
        }
    }

    #[inline]
    pub fn union(self, other: Stride) -> Stride {
        if self.modulus == 1 || other.modulus == 1 {
            return Stride::ANY;
        }
        let gap = self.remainder.checked_sub(other.remainder);
        gap.map_or(Stride::ANY, |gap| self.modulo(gcd(other.modulus, gap)))
    }

    /// A stride that holds where both do, or `None` if they never do.
    pub fn intersect(self, other: Stride) -> Option<Stride> {
        let common = gcd(self.modulus, other.modulus);
        if self.modulo(common) != other.modulo(common) {
            return None;
        }
        let finer = |stride: &Stride| (stride.modulus == 0, stride.modulus);
        let [coarse, fine] =
            if finer(&self) < finer(&other) { [self, other] } else { [other, self] };
        // The Chinese remainder theorem, by search while that is short.
        let steps = coarse.modulus / common.max(1);
        let Some(modulus @ 1..) = fine.modulus.checked_mul(steps).filter(|_| steps <= 256) else {
            return Some(fine);
        };
        let mut candidates = (0..steps).map(|step| fine.remainder + step * fine.modulus);
        candidates.find(|&value| coarse.contains(value)).map(|value| Stride::new(modulus, value))
    }

    /// Moves the ends of `span` inwards to members.
    #[inline]
    pub fn trim(self, span: Span) -> Span {
        let gap = |distance: i128| match i64::try_from(distance) {
            Ok(distance) => distance.rem_euclid(self.modulus).into(),
            Err(_) => 0,
        };
        let remainder = i128::from(self.remainder);
        match self.modulus {
            0 => span.intersect(Span::point(remainder)),
            1 => span,
            _ => Span {
                min: span.min + gap(remainder - span.min),
                max: span.max - gap(span.max - remainder),
            },
        }
    }
}
