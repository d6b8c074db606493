//! Euclidean division by constants.

use super::{Algebra, Form, Linear, Value};
use crate::facts::{Span, gcd};

impl Algebra {
    /// `a / divisor`
    pub fn div(&mut self, a: Value, divisor: i64) -> Value {
        match divisor {
            0 => return Value::ZERO,
            1 => return a,
            ..0 => return -self.div(a, -divisor),
            _ if a.is_constant() => return Value::constant(a.offset.div_euclid(divisor)),
            _ if a.scale < 0 => return -self.div(self.shift(-a, divisor - 1), divisor),
            _ => {}
        }
        if let Some((mut whole, rest)) = self.multiples(a, divisor) {
            let quotient = self.div(rest, divisor);
            self.add_to(&mut whole, quotient, 1);
            self.note("multiples leave a division");
            return self.sum(whole);
        }
        // A numerator that is aligned has the same quotient for several offsets. Take the least.
        let mut rest = Value { offset: a.offset.rem_euclid(divisor), ..a };
        if a.scale != 1 || self[a.base].stride.modulus != 1 {
            let alignment = self.stride(rest).modulo(divisor);
            rest.offset -= alignment.remainder.min(rest.offset);
        }
        let quotient = self
            .settle_value(Form::Div(rest, divisor), |algebra| algebra.reduce_div(rest, divisor));
        self.shift(quotient, a.offset.div_euclid(divisor))
    }

    /// `a % divisor`
    pub fn rem(&mut self, a: Value, divisor: i64) -> Value {
        let divisor = divisor.abs();
        if divisor == 0 {
            return Value::ZERO;
        }
        if let Some(residue) = self.stride(a).residue(divisor) {
            self.note("the remainder is known");
            return Value::constant(residue);
        }
        if let Some((_, rest)) = self.multiples(a, divisor) {
            self.note("multiples leave no remainder");
            return self.rem(rest, divisor);
        }
        let rest = Value { offset: a.offset.rem_euclid(divisor), ..a };
        self.settle_value(Form::Mod(rest, divisor), |algebra| algebra.reduce_rem(rest, divisor))
    }

    /// The terms that `divisor` divides, so divided, and the rest.
    #[inline]
    fn multiples(&mut self, a: Value, divisor: i64) -> Option<(Linear, Value)> {
        let divides = |factor: i64| factor.abs() >= divisor && factor % divisor == 0;
        if !self.terms(a.base).iter().any(|term| divides(term.factor.saturating_mul(a.scale))) {
            return None;
        }
        let (mut whole, rest) = self.linear(a).split(|term| divides(term.factor));
        whole.divide_terms(divisor);
        Some((whole, self.intern_sum(rest))).filter(|_| !self.overflowed())
    }

    /// The number whose quotient `value` is, if it is one.
    pub(super) fn numerator(&self, value: Value) -> Option<Value> {
        let Form::Div(a, divisor) = self[value.base].form else { return None };
        let carried = self.affine(Value::constant(value.offset), divisor, 0).offset;
        match value.scale {
            1 => Some(self.shift(a, carried)),
            -1 => Some(self.shift(-a, carried + divisor - 1)),
            _ => None,
        }
    }

    fn reduce_div(&mut self, a: Value, divisor: i64) -> Option<Value> {
        if let Some(quotient) = self.linear_quotient(a, divisor) {
            return self.by("the range decides a division", quotient);
        }
        if let Some((factor, coarse)) = self.coarsen(a, |factor| gcd(factor, divisor)) {
            let quotient = self.div(coarse, divisor / factor);
            return self.by("a factor cancels in a division", quotient);
        }
        let quotient = match self[a.base].form {
            Form::Div(_, inner) => {
                self.div(self.numerator(a)?, self.affine(Value::constant(inner), divisor, 0).offset)
            }
            Form::Mod(inner, period) if a == Value::of(a.base) && period % divisor == 0 => {
                let quotient = self.div(inner, divisor);
                self.rem(quotient, period / divisor)
            }
            Form::Min(..) | Form::Select(..) => self.distribute(a, divisor, Algebra::div)?,
            _ => return None,
        };
        self.by("a division joins its operand", quotient)
    }

    fn reduce_rem(&mut self, a: Value, divisor: i64) -> Option<Value> {
        if let Some(quotient) = self.linear_quotient(a, divisor) {
            let remainder = self.add(a, self.affine(quotient, -divisor, 0));
            return self.by("the range decides a remainder", remainder);
        }
        let linear = self.linear(a);
        let is_like_one = |factor: i64| factor != 1 && factor.rem_euclid(divisor) == 1;
        if linear.terms.iter().any(|term| is_like_one(term.factor)) {
            let mut reduced = linear;
            reduced
                .terms
                .iter_mut()
                .filter(|term| is_like_one(term.factor))
                .for_each(|term| term.factor = 1);
            let reduced = self.sum(reduced);
            let remainder = self.rem(reduced, divisor);
            return self.by("multiples leave no remainder", remainder);
        }
        for (index, term) in linear.terms.iter().enumerate() {
            if let Form::Mod(inner, period) = self[term.atom].form
                && i128::from(term.factor) * i128::from(period) % i128::from(divisor) == 0
            {
                let mut unwrapped = linear.without(index);
                self.add_to(&mut unwrapped, inner, term.factor);
                let unwrapped = self.sum(unwrapped);
                let remainder = self.rem(unwrapped, divisor);
                return self.by("an inner remainder makes no difference", remainder);
            }
        }
        if let Some((factor, coarse)) = self.coarsen(a, |factor| gcd(factor, divisor)) {
            let mut remainder = self.linear(a);
            self.add_to(&mut remainder, coarse, -factor);
            let periods = self.rem(coarse, divisor / factor);
            self.add_to(&mut remainder, periods, factor);
            let remainder = self.sum(remainder);
            // A constant that leaves the remainder may cost an operation.
            if self.cost(remainder) <= self.cost(a) + 1 {
                return self.by("a factor leaves a remainder", remainder);
            }
        }
        let Form::Select(..) = self[a.base].form else { return None };
        let remainder = self.distribute(a, divisor, Algebra::rem)?;
        self.by("a remainder joins a select", remainder)
    }

    /// Divides the arms of a minimum, maximum or select, if each takes it for free.
    fn distribute(
        &mut self,
        a: Value,
        divisor: i64,
        divide: fn(&mut Algebra, Value, i64) -> Value,
    ) -> Option<Value> {
        let arms = self.arms(a).filter(|arms| arms.iter().all(|arm| arm.scale % divisor == 0))?;
        let [p, q] = arms.map(|arm| divide(self, arm, divisor));
        Some(self.with_arms(a, p, q))
    }

    /// `a / divisor`, if it is a sum of the atoms of `a`.
    fn linear_quotient(&mut self, a: Value, divisor: i64) -> Option<Value> {
        let span = self.span(a);
        if span.max - span.min < divisor.into()
            && let Some(quotient) = span.divide_by(divisor).as_point()
        {
            return Some(Value::constant(self.small(quotient)));
        }
        if !self.assumptions.is_empty() && self.lies_in(a, Span::new(0, (divisor - 1).into())) {
            return Some(Value::ZERO);
        }
        if span.max - span.min > 1 << 20 {
            return None;
        }
        // With factors reduced, the numerator may span less than one period.
        [0, divisor / 2, divisor - 1].into_iter().find_map(|rounding| {
            let (mut whole, mut rest) = (self.linear(a), self.linear(a));
            whole
                .terms
                .iter_mut()
                .for_each(|term| term.factor = (term.factor + rounding).div_euclid(divisor));
            whole.terms.retain(|term| term.factor != 0);
            whole.offset = 0;
            self.add_linear(&mut rest, &whole, -divisor);
            let periods = self.linear_span(&rest).divide_by(divisor).as_point()?;
            Some(self.sum(whole.plus(periods)))
        })
    }

    /// A factor above 1 and `a / factor`, where that needs no division because the terms that the
    /// factor does not divide are too small to matter. `choose` proposes factors from the terms'.
    pub(super) fn coarsen(
        &mut self,
        a: Value,
        choose: impl Fn(i64) -> i64,
    ) -> Option<(i64, Value)> {
        if a.scale.abs() == 1 && self.terms(a.base).iter().all(|term| term.factor.abs() == 1) {
            return None;
        }
        let linear = self.linear(a);
        let is_wide =
            |term: &super::Term| self[term.atom].span.max - self[term.atom].span.min > 1 << 20;
        let wide = linear.split(is_wide).0.content();
        let proposals = linear.terms.iter().take(8).map(|term| choose(gcd(term.factor, wide)));
        let (factor, coarse) = proposals.filter(|&factor| factor > 1).find_map(|factor| {
            let (mut whole, rest) = linear.split(|term| term.factor % factor == 0);
            whole.divide_terms(factor);
            Some((factor, whole.plus(self.linear_span(&rest).divide_by(factor).as_point()?)))
        })?;
        Some((factor, self.intern_sum(coarse)))
    }
}
