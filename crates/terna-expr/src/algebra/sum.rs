//! Finishes a sum, by looking for atoms that combine with the terms around them.

use super::{Algebra, Form, Given, Linear, Term, Value};

/// Only this many of a sum's deepest terms are combined with each other.
const MAX_COMBINED: usize = 12;

impl Algebra {
    pub fn add(&mut self, a: Value, b: Value) -> Value {
        if b.is_constant() {
            return self.shift(a, b.offset);
        }
        let mut sum = self.linear(a);
        self.add_to(&mut sum, b, 1);
        self.sum(sum)
    }

    /// The sum as a value, in its cheapest known form.
    #[inline(always)]
    pub fn sum(&mut self, mut sum: Linear) -> Value {
        self.tidy(&mut sum);
        self.intern_terms(&mut sum)
    }

    #[inline(always)]
    pub(super) fn tidy(&mut self, sum: &mut Linear) {
        let has_compound = sum.terms.first().is_some_and(|first| first.rank.depth() > 0);
        if has_compound && (sum.terms.len() > 1 || sum.terms[0].factor.abs() > 1) {
            self.combine_all(sum);
        }
    }

    fn combine_all(&mut self, sum: &mut Linear) {
        while let candidates @ 1.. = self.combinable(&sum.terms)
            && let Some(tidier) = self.attempt(|algebra| algebra.combine(sum, candidates))
        {
            *sum = tidier;
        }
    }

    /// A bit for each compound term that has an unknown in common with another term, or that may
    /// be an exact quotient multiplied back.
    #[inline]
    fn combinable(&self, terms: &[Term]) -> u32 {
        let (_, repeated) = terms.iter().fold((0, 0), |(seen, repeated), term| {
            let unknowns = self[term.atom].unknowns;
            (seen | unknowns, repeated | seen & unknowns)
        });
        let compound = terms.iter().take(MAX_COMBINED).take_while(|term| term.rank.depth() > 0);
        compound.enumerate().fold(0, |bits, (index, term)| {
            let atom = &self[term.atom];
            let may_be_exact = term.factor.abs() > 1
                && matches!(atom.form, Form::Div(a, _) if self[a.base].stride.modulus != 1);
            bits | u32::from(atom.unknowns & repeated != 0 || may_be_exact) << index
        })
    }

    #[inline(never)]
    fn combine(&mut self, sum: &Linear, candidates: u32) -> Option<Linear> {
        let end = (u32::BITS - candidates.leading_zeros()) as usize;
        let from = |start| (start..end).filter(|index| candidates >> index & 1 == 1);
        for index in from(0) {
            for other in from(index + 1) {
                if let Some((name, merged)) = self.merge(sum.terms[index], sum.terms[other]) {
                    let mut merged_sum = sum.without(other).without(index);
                    self.add_to(&mut merged_sum, merged, 1);
                    return self.by(name, merged_sum);
                }
            }
            let (name, candidate) = match self[sum.terms[index].atom].form {
                Form::Min(..) | Form::Select(..) => {
                    ("terms cancel inside arms", self.absorb_in_arms(sum, index))
                }
                Form::Div(..) => (
                    "terms combine with a quotient",
                    self.contract(sum, index).or_else(|| self.absorb_in_numerator(sum, index)),
                ),
                Form::Mod(..) => ("remainders combine", self.expand_remainders(sum)),
                Form::Product(..) => ("products share a factor", self.factor_products(sum, index)),
                _ => continue,
            };
            if let Some(candidate) = candidate.filter(|candidate| self.is_cheaper(candidate, sum)) {
                return self.by(name, candidate);
            }
        }
        None
    }

    fn is_cheaper(&self, a: &Linear, b: &Linear) -> bool {
        let cost = |sum: &Linear| {
            self.linear_cost(sum) + u32::from(sum.offset != 0 && !sum.terms.is_empty())
        };
        cost(a) < cost(b)
    }

    /// The sum of two terms as one, if they are of a kind.
    fn merge(&mut self, a: Term, b: Term) -> Option<(&'static str, Value)> {
        let [of_a, of_b] =
            [a, b].map(|term| Value { base: term.atom, scale: term.factor, offset: 0 });
        match (self[a.atom].form, self[b.atom].form) {
            (Form::Steps(p, lanes), Form::Steps(q, _)) => {
                let step = self.add(self.affine(p, a.factor, 0), self.affine(q, b.factor, 0));
                Some(("ramps add", self.steps(step, lanes)))
            }
            (Form::Select(cond, ..), Form::Select(other, ..)) if cond == other => {
                let ([p, q], [r, s]) = (self.arms(of_a)?, self.arms(of_b)?);
                let arms = (self.add(p, r), self.add(q, s));
                Some(("selects on one condition add", self.select(cond, arms.0, arms.1)))
            }
            (Form::Div(p, divisor), Form::Div(q, other))
                if (divisor, a.factor) == (other, -b.factor) =>
            {
                // `p/d - q/d` is `(p - q + q%d)/d`, where `q` is the simpler of the two.
                let (p, q, factor) =
                    if self.cost(q) <= self.cost(p) { (p, q, a.factor) } else { (q, p, b.factor) };
                let mut numerator = self.difference(p, q);
                if numerator.terms.len() + self.len(q) > self.len(p) {
                    return None;
                }
                let remainder = self.rem(q, divisor);
                self.add_to(&mut numerator, remainder, 1);
                let numerator = self.sum(numerator);
                let quotient = self.div(numerator, divisor);
                let is_cheaper = self.cost(quotient) <= self[a.atom].cost + self[b.atom].cost
                    && (p.base == q.base || self[q.base].cost == 0);
                is_cheaper
                    .then(|| ("quotients differ by a remainder", self.affine(quotient, factor, 0)))
            }
            (Form::Min(..), Form::Min(..)) if a.factor.signum() != b.factor.signum() => {
                let (added, taken) = if a.factor > 0 { (of_a, of_b) } else { (of_b, of_a) };
                if let Some(clamp) =
                    self.difference_of_minima(self.as_min(added)?, self.as_min(-taken)?)
                {
                    let is_cheaper = self.cost(clamp) <= self[a.atom].cost + self[b.atom].cost;
                    return is_cheaper.then_some(("extrema differ by a clamp", clamp));
                }
                let shift = self.gap(of_a, -of_b).trusted().at(0) as i64 / a.factor;
                let (first, second) = (Value::of(a.atom), self.shift(Value::of(b.atom), shift));
                (a.factor == -b.factor && self.same(first, second, &Given::default())).then(|| {
                    ("equal extrema cancel", self.affine(Value::constant(shift), a.factor, 0))
                })
            }
            _ => None,
        }
    }

    /// `min(p, q) - min(r, s)`, if the gaps between their arms differ by a constant.
    fn difference_of_minima(&mut self, [p, q]: [Value; 2], [r, s]: [Value; 2]) -> Option<Value> {
        let is_steady = |r, s| {
            let [p, q, r, s] = [p, q, r, s].map(|arm| Value { offset: 0, ..arm });
            self.gap(p, q).plus(&self.gap(r, s), -1).differ(0) == 0
        };
        let (r, s) = [(r, s), (s, r)].into_iter().find(|&(r, s)| is_steady(r, s))?;
        let (gap, other) = (self.difference(p, q), self.difference(r, s));
        if gap.terms != other.terms {
            return None;
        }

        // `min(p, q)` is `q + min(gap, 0)`, and `min(r, s)` is `s + min(gap + step, 0)`.
        let step = self.small(other.offset - gap.offset);
        let gap = self.sum(gap);
        let ramp = if step > 0 { gap } else { -self.shift(gap, step) };
        let capped = self.min(ramp, Value::constant((-step).max(0)));
        let clamp = self.max(capped, Value::constant((-step).min(0)));
        let outside = self.add(q, -s);
        Some(self.add(outside, clamp))
    }

    /// The terms of `sum` that would cancel in `part`, or in the arms of its first atom.
    /// Only those are looked for that have unknowns in `others`.
    fn cancelled_by(&self, sum: &Linear, others: u64, part: Value, depth: u32) -> Option<Linear> {
        if self[part.base].unknowns & others == 0 {
            return None;
        }
        let inside = self.terms(part.base);
        let cancels = |term: &Term| {
            let opposite = |inner: &Term| {
                inner.atom == term.atom
                    && inner.factor.checked_mul(-part.scale) == Some(term.factor)
            };
            inside.iter().take(MAX_COMBINED).any(opposite)
        };
        if sum.terms.iter().any(cancels) {
            return Some(Linear {
                terms: sum.terms.iter().copied().filter(cancels).collect(),
                offset: 0,
            });
        }
        let (Form::Min(a, b) | Form::Select(_, a, b)) = self[part.base].form else { return None };
        let depth = depth.checked_sub(1)?;
        [a, b]
            .into_iter()
            .find_map(|arm| self.cancelled_by(sum, others, self.affine(arm, part.scale, 0), depth))
    }

    /// `x + min(y - x, z)` is `min(y, x + z)`.
    fn absorb_in_arms(&mut self, sum: &Linear, index: usize) -> Option<Linear> {
        let whole =
            Value { base: sum.terms[index].atom, scale: sum.terms[index].factor, offset: 0 };
        let arms = self.arms(whole)?;
        let others = sum.terms.iter().filter(|term| term.atom != whole.base);
        let others = others.fold(0, |unknowns, term| unknowns | self[term.atom].unknowns);
        let moved = arms.iter().find_map(|&arm| self.cancelled_by(sum, others, arm, 1))?;
        let [p, q] = arms.map(|arm| {
            let mut arm = self.linear(arm);
            self.add_linear(&mut arm, &moved, 1);
            self.sum(arm)
        });
        let mut result = sum.without(index);
        self.add_linear(&mut result, &moved, -1);
        let absorbed = self.with_arms(whole, p, q);
        self.add_to(&mut result, absorbed, 1);
        Some(result)
    }

    /// `x + (y - x)/2` is `(x + y)/2`.
    fn absorb_in_numerator(&mut self, sum: &Linear, index: usize) -> Option<Linear> {
        let Term { atom, factor, .. } = sum.terms[index];
        let Form::Div(_, divisor) = self[atom].form else { return None };
        let numerator = self.numerator(Value { base: atom, scale: factor, offset: 0 })?;
        let inside = self.terms(numerator.base);
        let arms = match self[inside.first()?.atom].form {
            Form::Min(a, b) => [a, b].map(|arm| self.terms(arm.base)),
            _ => [&[][..]; 2],
        };
        let is_inside = |term: &Term| {
            [inside, arms[0], arms[1]]
                .iter()
                .any(|terms| terms.iter().take(MAX_COMBINED).any(|inner| inner.atom == term.atom))
        };
        if !sum.terms.iter().any(is_inside) {
            return None;
        }
        let (moved, mut result) = sum.without(index).split(is_inside);
        let mut numerator = self.linear(numerator);
        self.add_linear(&mut numerator, &moved, divisor);
        let numerator = self.sum(numerator);
        let quotient = self.div(numerator, divisor);
        self.add_to(&mut result, quotient, 1);
        Some(result)
    }

    /// Writes `c*(x/c)` as `x - x%c`, where something may come of it.
    fn contract(&mut self, sum: &Linear, index: usize) -> Option<Linear> {
        let Term { atom, factor, .. } = sum.terms[index];
        let Form::Div(a, divisor) = self[atom].form else { return None };
        if factor.abs() < divisor || factor % divisor != 0 {
            return None;
        }
        let is_opposite = |inner: &Term| {
            sum.factor(inner.atom).signum() == -(inner.factor * factor.signum()).signum()
        };
        if !self.terms(a.base).iter().take(MAX_COMBINED).any(is_opposite)
            && self.stride(a).residue(divisor).is_none()
        {
            return None;
        }
        let mut result = sum.without(index);
        let mut remainder = self.rem(a, divisor);
        if a.offset == divisor - 1 && factor > 0 {
            // Rounding `x` up adds `-x % c`.
            let added = self.rem(Value { offset: 0, ..-a }, divisor);
            remainder = self.shift(-added, divisor - 1);
        }
        self.add_to(&mut result, a, factor / divisor);
        self.add_to(&mut result, remainder, -factor / divisor);
        Some(result)
    }

    /// Writes each `x%c` as `x - c*(x/c)`, and makes remainders of the quotients that are left.
    fn expand_remainders(&mut self, sum: &Linear) -> Option<Linear> {
        if sum.terms.len() < 2 || sum.terms.len() > MAX_COMBINED {
            return None;
        }
        let mut result = sum.clone();
        for term in &sum.terms {
            if let Form::Mod(a, divisor) = self[term.atom].form {
                let quotient = self.div(a, divisor);
                self.add_to(&mut result, Value::of(term.atom), -term.factor);
                self.add_to(&mut result, a, term.factor);
                self.add_to(&mut result, self.affine(quotient, divisor, 0), -term.factor);
            }
        }
        while let Some(shorter) = (0..result.terms.len()).find_map(|index| {
            let candidate =
                self.contract(&result, index).or_else(|| self.absorb_in_numerator(&result, index));
            candidate.filter(|candidate| self.is_cheaper(candidate, &result))
        }) {
            result = shorter;
        }
        Some(result)
    }

    /// `x*y + x*z` is `x*(y + z)`, and `(a/b)*b + a%b` is `a`.
    fn factor_products(&mut self, sum: &Linear, index: usize) -> Option<Linear> {
        let Term { atom, factor, .. } = sum.terms[index];
        let factors = self.factors(Value::of(atom));
        for (position, &divisor) in factors.iter().enumerate() {
            if let [a, b] = factors[..]
                && let other = if position == 0 { b } else { a }
                && let Form::Quotient(whole, by) = self[other.base].form
                && (other, by) == (Value::of(other.base), divisor)
                && self.is_nonzero(divisor, &Given::default())
            {
                let mut result = sum.without(index);
                let remainder = self.remainder(whole, divisor);
                self.add_to(&mut result, whole, factor);
                self.add_to(&mut result, remainder, -factor);
                if self.is_cheaper(&result, sum) {
                    return Some(result);
                }
            }
            let leading = self.terms(divisor.base).first()?.atom;
            let shares = |term: &Term| {
                term.atom == leading || term.atom != atom && self.has_factor(term, divisor)
            };
            if sum.terms.len() <= 4 * MAX_COMBINED && sum.terms.iter().any(shares) {
                let mut result = sum.clone();
                let quotient = self.factor_out(&mut result, divisor);
                let quotient = self.sum(quotient);
                let product = self.product(quotient, divisor);
                self.add_to(&mut result, product, 1);
                if self.is_cheaper(&result, sum) {
                    return Some(result);
                }
            }
        }
        None
    }

    fn has_factor(&self, term: &Term, factor: Value) -> bool {
        matches!(self[term.atom].form, Form::Product(..))
            && self.factors(Value::of(term.atom)).contains(&factor)
    }
}
