//! Interval arithmetic on mathematical integers.

/// The integers from `min` to `max`. Either end may be [`Span::INFINITY`] away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub min: i128,
    pub max: i128,
}

/// Bounds beyond this are widened to infinity, so that adding two never overflows.
const FINITE: i128 = 1 << 66;

impl Span {
    pub const INFINITY: i128 = 1 << 120;
    pub const ALL: Span = Span { min: -Span::INFINITY, max: Span::INFINITY };

    #[inline(always)]
    pub fn new(min: i128, max: i128) -> Span {
        let span = Span { min, max };
        if span.narrow().is_some() { span } else { span.widened() }
    }

    #[inline(never)]
    fn widened(self) -> Span {
        let Span { min, max } = self;
        Span {
            min: if min < -FINITE { -Span::INFINITY } else { min.min(FINITE) },
            max: if max > FINITE { Span::INFINITY } else { max.max(-FINITE) },
        }
    }

    /// The ends, if they fit 64 bits, as nearly all do.
    #[inline(always)]
    fn narrow(self) -> Option<(i64, i64)> {
        Some((self.min.try_into().ok()?, self.max.try_into().ok()?))
    }

    pub fn point(value: impl Into<i128>) -> Span {
        let value = value.into();
        Span { min: value, max: value }
    }

    pub fn at_most(max: i128) -> Span {
        Span::new(-Span::INFINITY, max)
    }

    pub fn at_least(min: i128) -> Span {
        Span::new(min, Span::INFINITY)
    }

    pub fn as_point(self) -> Option<i128> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn is_empty(self) -> bool {
        self.min > self.max
    }

    pub fn contains(self, value: i128) -> bool {
        self.min <= value && value <= self.max
    }

    pub fn covers(self, other: Span) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    pub fn union(self, other: Span) -> Span {
        Span { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    pub fn intersect(self, other: Span) -> Span {
        Span { min: self.min.max(other.min), max: self.max.min(other.max) }
    }

    pub fn least(self, other: Span) -> Span {
        Span { min: self.min.min(other.min), max: self.max.min(other.max) }
    }

    pub fn greatest(self, other: Span) -> Span {
        Span { min: self.min.max(other.min), max: self.max.max(other.max) }
    }

    pub fn clamp(self, limits: Span) -> Span {
        self.greatest(Span::point(limits.min)).least(Span::point(limits.max))
    }

    pub fn negate(self) -> Span {
        Span { min: -self.max, max: -self.min }
    }

    pub fn abs(self) -> Span {
        self.greatest(self.negate()).greatest(Span::point(0))
    }

    #[inline(always)]
    pub fn plus(self, other: Span) -> Span {
        Span::new(self.min + other.min, self.max + other.max)
    }

    pub fn minus(self, other: Span) -> Span {
        self.plus(other.negate())
    }

    #[inline]
    pub fn scale(self, factor: i64) -> Span {
        Span::point(0).plus_multiple(self, factor)
    }

    /// `self + other*factor`
    #[inline(always)]
    pub fn plus_multiple(self, other: Span, factor: i64) -> Span {
        let Some((min, max)) = other.narrow() else { return self.plus(other.scale_wide(factor)) };
        let (min, max) = if factor < 0 { (max, min) } else { (min, max) };
        match (min.checked_mul(factor), max.checked_mul(factor)) {
            (Some(min), Some(max)) => self.plus(Span { min: min.into(), max: max.into() }),
            _ => self.plus(other.scale_wide(factor)),
        }
    }

    #[inline(never)]
    fn scale_wide(self, factor: i64) -> Span {
        match factor {
            1 => self,
            -1 => self.negate(),
            _ => {
                Span::new(-self.negate().greatest_multiple(factor), self.greatest_multiple(factor))
            }
        }
    }

    /// The greatest value of `factor` times a member, or something far larger if there is none.
    #[inline]
    pub fn greatest_multiple(self, factor: i64) -> i128 {
        let end = if factor > 0 { self.max } else { self.min };
        if let Some(multiple) = i64::try_from(end).ok().and_then(|end| end.checked_mul(factor)) {
            return multiple.into();
        }
        match product(end, factor.into()) {
            large if large > FINITE => Span::INFINITY,
            multiple => multiple.max(-FINITE),
        }
    }

    pub fn times(self, other: Span) -> Span {
        self.corners(other, product)
    }

    /// Euclidean division, where `a / 0` is 0.
    pub fn divide(self, divisor: Span) -> Span {
        let by = |positive: Span| (!positive.is_empty()).then(|| self.corners(positive, quotient));
        let above = by(divisor.intersect(Span::at_least(1)));
        let below = by(divisor.negate().intersect(Span::at_least(1))).map(Span::negate);
        let zero = divisor.contains(0).then_some(Span::point(0));
        [above, below, zero].into_iter().flatten().reduce(Span::union).unwrap_or(Span::ALL)
    }

    /// Division by a positive constant, rounding down.
    #[inline]
    pub fn divide_by(self, divisor: i64) -> Span {
        Span { min: quotient(self.min, divisor.into()), max: quotient(self.max, divisor.into()) }
    }

    /// The Euclidean remainder, where `a % 0` is 0.
    pub fn remainder(self, divisor: Span) -> Span {
        let divisor = divisor.abs();
        if let Some(divisor @ 1..) = divisor.as_point()
            && let Some(periods) = self.corners(Span::point(divisor), quotient).as_point()
        {
            return self.minus(Span::point(periods * divisor));
        }
        let any = Span::new(0, (divisor.max - 1).max(0));
        if self.min >= 0 { any.least(self) } else { any }
    }

    /// The range of a function that is monotonic in each operand.
    #[inline]
    pub fn corners(self, other: Span, f: impl Fn(i128, i128) -> i128) -> Span {
        let edge = |b| {
            let (first, last) = (f(self.min, b), f(self.max, b));
            Span::new(first.min(last), first.max(last))
        };
        if other.min == other.max {
            edge(other.min)
        } else {
            edge(other.min).union(edge(other.max))
        }
    }
}

#[inline]
fn product(a: i128, b: i128) -> i128 {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => i128::from(a) * i128::from(b),
        _ => wide_product(a, b),
    }
}

#[cold]
fn wide_product(a: i128, b: i128) -> i128 {
    a.saturating_mul(b)
}

/// `a / b` rounded down, for a positive `b`.
#[inline]
fn quotient(a: i128, b: i128) -> i128 {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => a.div_euclid(b).into(),
        _ if a.abs() == Span::INFINITY => a,
        _ => a.div_euclid(b),
    }
}
