//! Products, and division by values that are not constant.

use smallvec::SmallVec;

use super::{Algebra, Form, Given, Linear, Value};

/// Longer products are not reordered.
const MAX_FACTORS: usize = 6;

pub(super) type Factors = SmallVec<[Value; MAX_FACTORS]>;

impl Algebra {
    pub fn product(&mut self, a: Value, b: Value) -> Value {
        match (a.as_constant(), b.as_constant()) {
            (Some(factor), _) => return self.affine(b, factor, 0),
            (_, Some(factor)) => return self.affine(a, factor, 0),
            _ => {}
        }
        let ((a, of_a), (b, of_b)) = (self.primitive(a), self.primitive(b));
        let product = self.attempt(|algebra| algebra.reduce_product(a, b)).unwrap_or_else(|| {
            let mut factors = self.factors(a);
            factors.extend(self.factors(b));
            if factors.len() > MAX_FACTORS {
                factors = [a, b].into_iter().collect();
            }
            self.multiply(factors)
        });
        self.affine(self.affine(product, of_a, 0), of_b, 0)
    }

    /// The product of primitive values, grouped in one way whatever their order.
    pub(super) fn multiply(&mut self, mut factors: Factors) -> Value {
        factors.sort_unstable_by_key(|factor| {
            (self[factor.base].rank, factor.base, factor.scale, factor.offset)
        });
        let product = factors
            .into_iter()
            .rev()
            .reduce(|product, factor| self.atom(Form::Product(factor, product)));
        product.unwrap_or(Value::constant(1))
    }

    /// The primitive values whose product `value` is.
    pub(super) fn factors(&self, mut value: Value) -> Factors {
        let mut factors = Factors::new();
        while let Form::Product(factor, rest) = self[value.base].form
            && value == Value::of(value.base)
            && factors.len() < MAX_FACTORS
        {
            factors.push(factor);
            value = rest;
        }
        factors.push(value);
        factors
    }

    fn reduce_product(&mut self, a: Value, b: Value) -> Option<Value> {
        for (a, b) in [(a, b), (b, a)] {
            let form = self[a.base].form;
            if let Form::Quotient(whole, divisor) = form
                && (divisor, a.scale) == (b, 1)
                && let Some(remainder) = self.remainder(whole, b).as_constant()
                && self.is_nonzero(b, &Given::default())
            {
                let product = self.add(self.shift(whole, -remainder), self.affine(b, a.offset, 0));
                return self.by("a divisor cancels", product);
            }
            if self[a.base].lanes > 1
                && self[b.base].lanes == 1
                && let Some(ramp) = self.scale_ramp(a, b)
            {
                return self.by("a product of a ramp is a ramp", ramp);
            }
        }
        if let (Some([p, q]), Some([r, s])) = (self.arms(a), self.arms(b))
            && a == Value::of(a.base)
        {
            // One of `a` and `b` is the minimum and the other the maximum, up to sign.
            let are_extrema =
                matches!((self[a.base].form, self[b.base].form), (Form::Min(..), Form::Min(..)));
            if are_extrema && ([p, q] == [-r, -s] || [p, q] == [-s, -r]) {
                let product = -self.product(p, q);
                return self.by("a minimum times its maximum", product);
            }
        }
        None
    }

    fn scale_ramp(&mut self, ramp: Value, factor: Value) -> Option<Value> {
        let (vector, base) = self.linear(ramp).split(|term| self[term.atom].lanes > 1);
        let [term] = vector.terms[..] else { return None };
        let Form::Steps(step, lanes) = self[term.atom].form else { return None };
        let base = self.intern_sum(base);
        let (base, step) =
            (self.product(base, factor), self.product(self.affine(step, term.factor, 0), factor));
        let steps = self.steps(step, lanes);
        Some(self.add(base, steps))
    }

    /// Takes the multiples of the primitive `divisor` out of `sum`, and gives their quotient.
    pub(super) fn factor_out(&mut self, sum: &mut Linear, divisor: Value) -> Linear {
        let (mut quotient, wanted) = (Linear::default(), self.factors(divisor));
        for term in sum.terms.clone() {
            let Form::Product(..) = self[term.atom].form else { continue };
            let mut factors = self.factors(Value::of(term.atom));
            let mut take = |wanted| {
                factors
                    .iter()
                    .position(|factor| factor == wanted)
                    .map(|index| factors.remove(index))
            };
            if wanted.iter().all(|wanted| take(wanted).is_some()) {
                let cofactor = self.multiply(factors);
                self.add_to(&mut quotient, cofactor, term.factor);
                self.add_to(sum, Value::of(term.atom), -term.factor);
            }
        }
        let parts = self.linear(divisor);
        let times = parts.terms.first().map_or(0, |first| sum.factor(first.atom) / first.factor);
        if parts
            .terms
            .iter()
            .all(|part| part.factor.checked_mul(times) == Some(sum.factor(part.atom)))
        {
            self.add_linear(sum, &parts, -times);
            quotient.offset += i128::from(times);
        }
        quotient
    }

    /// `a / b`
    pub fn quotient(&mut self, a: Value, b: Value) -> Value {
        if let Some(divisor) = b.as_constant() {
            return self.div(a, divisor);
        }
        self.settle_value(Form::Quotient(a, b), |algebra| {
            let none = &Given::default();
            if let Some((quotient, _)) = algebra.divide_exactly(a, b, none) {
                return algebra.by("a divisor cancels", quotient);
            }
            if !algebra.is_nonzero(b, none) {
                return None;
            }
            if let Some(quotient) = algebra.divide_in_stages(a, b) {
                return algebra.by("positive divisors apply in turn", quotient);
            }
            if a == Value::constant(-1) {
                let negative = algebra.at_most_zero(algebra.linear(b).plus(1));
                let sign = algebra.select(negative, Value::constant(1), a);
                return algebra.by("-1 over a divisor is its negated sign", sign);
            }
            let (whole, rest) = algebra.split_multiples(a, b)?;
            let quotient = algebra.quotient(rest, b);
            let quotient = algebra.add(whole, quotient);
            algebra.by("multiples leave a division", quotient)
        })
    }

    /// `(x/p)/q` is `x/(p*q)`, unless `x/p` needs no division.
    fn divide_in_stages(&mut self, a: Value, b: Value) -> Option<Value> {
        let none = &Given::default();
        let form = self[a.base].form;
        if let Form::Quotient(x, p) = form
            && a == Value::of(a.base)
            && [p, b].into_iter().all(|divisor| self.at_most(Value::ZERO, divisor, none))
        {
            let both = self.product(p, b);
            return Some(self.quotient(x, both));
        }
        let factors = Some(self.factors(b)).filter(|factors| factors.len() > 1)?;
        if !factors.iter().all(|&factor| self.at_most(Value::ZERO, factor, none)) {
            return None;
        }
        (0..factors.len()).find_map(|index| {
            let mut others = factors.clone();
            let (first, _) = self.divide_exactly(a, others.remove(index), none)?;
            let others = self.multiply(others);
            Some(self.quotient(first, others))
        })
    }

    /// `a*b`, multiplied out over the terms of `a`.
    pub(super) fn distribute_product(&mut self, a: Value, b: Value) -> Linear {
        let mut sum = self.linear(self.affine(b, a.offset, 0));
        for term in self.linear(a).terms {
            let product = self.product(Value::of(term.atom), b);
            self.add_to(&mut sum, product, term.factor);
        }
        sum
    }

    /// `a % b`
    pub fn remainder(&mut self, a: Value, b: Value) -> Value {
        if let Some(divisor) = b.as_constant() {
            return self.rem(a, divisor);
        }
        self.settle_value(Form::Remainder(a, b), |algebra| {
            if matches!(algebra[a.base].form, Form::Remainder(_, inner) if inner == b && a == Value::of(a.base)) {
                return algebra.by("a remainder is its own remainder", a);
            }
            let form = algebra[a.base].form;
            if let Form::Remainder(inner, period) = form
                && a == Value::of(a.base)
                && algebra.split_multiples(period, b).is_some_and(|parts| parts.1 == Value::ZERO)
                && algebra.is_nonzero(period, &Given::default())
            {
                let remainder = algebra.remainder(inner, b);
                return algebra.by("an inner remainder makes no difference", remainder);
            }
            if let Some((_, remainder)) = algebra.divide_exactly(a, b, &Given::default()) {
                return algebra.by("a divisor cancels", remainder);
            }
            let rest = algebra.split_multiples(a, b)?.1;
            let remainder = algebra.remainder(rest, b);
            algebra.by("multiples leave no remainder", remainder)
        })
    }

    /// `(whole, rest)` with `a = whole*b + rest`, if `whole` is not zero.
    fn split_multiples(&mut self, a: Value, b: Value) -> Option<(Value, Value)> {
        let (unit, factor) = self.primitive(b);
        let mut rest = self.linear(a);
        let mut whole = self.factor_out(&mut rest, unit);
        let divides = whole.content() % factor == 0 && whole.offset % i128::from(factor) == 0;
        if whole == Linear::default() || !divides {
            return None;
        }
        whole.divide_terms(factor);
        whole.offset /= i128::from(factor);
        Some((self.sum(whole), self.sum(rest)))
    }

    /// The quotient and remainder of `a` by `b`, if neither needs a division.
    pub(super) fn divide_exactly(
        &mut self,
        a: Value,
        b: Value,
        given: &Given,
    ) -> Option<(Value, Value)> {
        if a == Value::ZERO {
            return Some((a, a));
        }
        let (whole, rest) = self.split_multiples(a, b).unwrap_or((Value::ZERO, a));
        if rest == Value::ZERO {
            return self.is_nonzero(b, given).then_some((whole, rest));
        }
        let parts = self.divide_small(rest, b, given);
        let (more, rest) = parts
            .or_else(|| self.divide_by_factors(rest, b, given))
            .or_else(|| self.divide_assumed_multiple(rest, b, given))?;
        Some((self.add(whole, more), rest))
    }

    /// The same where the quotient is 0 or -1.
    fn divide_small(&mut self, a: Value, b: Value, given: &Given) -> Option<(Value, Value)> {
        [0, 1].into_iter().find_map(|borrowed| {
            let rest = self.add(a, self.affine(b, borrowed, 0));
            let is_remainder = self.at_most(Value::ZERO, rest, given)
                && self.at_most(self.shift(rest, 1), b, given);
            is_remainder.then_some((Value::constant(-borrowed), rest))
        })
    }

    /// The same where `b` is a product of positive factors, which divide in turn.
    fn divide_by_factors(&mut self, a: Value, b: Value, given: &Given) -> Option<(Value, Value)> {
        let factors = Some(self.factors(b)).filter(|factors| factors.len() > 1)?;
        if !factors.iter().all(|&factor| self.at_most(Value::constant(1), factor, given)) {
            return None;
        }
        (0..factors.len()).find_map(|index| {
            let mut others = factors.clone();
            let first = others.remove(index);
            let (rows, column) = self.attempt(|algebra| algebra.divide_exactly(a, first, given))?;
            let others = self.multiply(others);
            let (quotient, row) = self.divide_exactly(rows, others, given)?;
            let start = self.product(row, first);
            Some((quotient, self.add(start, column)))
        })
    }

    /// The same but for the division of one term, whose remainder is assumed to be zero.
    fn divide_assumed_multiple(
        &mut self,
        a: Value,
        b: Value,
        given: &Given,
    ) -> Option<(Value, Value)> {
        if self.assumptions.is_empty() || self.len(a) == 1 && a.offset == 0 {
            return None;
        }
        let sum = self.linear(a);
        let index = sum.terms.iter().take(MAX_FACTORS).position(|term| {
            let form = Form::Remainder(Value::of(term.atom), b);
            self.find(form, self.rank_of(form)).is_some_and(|id| self.value(id) == Value::ZERO)
        })?;
        let (term, rest) = (sum.terms[index], self.intern_sum(sum.without(index)));
        let (borrowed, rest) = self.divide_small(rest, b, given)?;
        let quotient = self.quotient(Value::of(term.atom), b);
        Some((self.affine(quotient, term.factor, borrowed.offset), rest))
    }
}
