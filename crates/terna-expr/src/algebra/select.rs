//! Selects.

use super::product::Factors;
use super::{Algebra, Cond, Form, Given, Linear, Value};

impl Algebra {
    pub fn select(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        if let Some(holds) = cond.as_constant() {
            return if holds { a } else { b };
        }
        if a == b {
            return a;
        }
        if cond.negated {
            return self.select(!cond, b, a);
        }
        if let Some([common, a, b]) = self.common_terms(a, b) {
            let chosen = self.select(cond, a, b);
            self.note("common terms leave a select");
            return self.add(common, chosen);
        }
        let (a, b, factor, shift) = self.normalize_arms(a, b);
        let chosen = self
            .settle_value(Form::Select(cond, a, b), |algebra| algebra.reduce_select(cond, a, b));
        self.affine(chosen, factor, shift)
    }

    /// The two values between which a minimum, maximum or select chooses.
    #[inline]
    pub(super) fn arms(&self, value: Value) -> Option<[Value; 2]> {
        let (Form::Min(a, b) | Form::Select(_, a, b)) = self[value.base].form else { return None };
        Some([self.affine(a, value.scale, value.offset), self.affine(b, value.scale, value.offset)])
    }

    /// The same choice as `value` makes, between other arms.
    pub(super) fn with_arms(&mut self, value: Value, a: Value, b: Value) -> Value {
        match self[value.base].form {
            Form::Select(cond, ..) => self.select(cond, a, b),
            _ if value.scale > 0 => self.min(a, b),
            _ => self.max(a, b),
        }
    }

    fn reduce_select(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let givens = &[self.given(cond), self.given(!cond)];
        if let Some(arm) = self.common_arm(a, b, givens) {
            return self.by("one arm is right in both cases", arm);
        }
        if let Some(chosen) = self.factor_arms(cond, a, b) {
            return self.by("an operation leaves a select", chosen);
        }
        if let Some(extremum) = self.as_extremum(a, b, givens) {
            return self.by("a select is a minimum or maximum", extremum);
        }
        if a.base == b.base && a.offset == b.offset && a.scale.abs().min(b.scale.abs()) > 1 {
            let factor = self.select(cond, Value::constant(a.scale), Value::constant(b.scale));
            let product = self.product(factor, Value::of(a.base));
            return self.by("an operation leaves a select", self.shift(product, a.offset));
        }
        let (p, q) = (self.refine(a, &givens[0]), self.refine(b, &givens[1]));
        if self.cost(p) + self.cost(q) < self.cost(a) + self.cost(b) {
            let chosen = self.select(cond, p, q);
            return self.by("the condition holds inside an arm", chosen);
        }
        let chosen = self.merge_selects(cond, a, b).or_else(|| self.merge_selects(!cond, b, a))?;
        self.by("nested selects merge", chosen)
    }

    /// An arm that equals the other wherever the other is chosen.
    fn common_arm(&mut self, a: Value, b: Value, [then, otherwise]: &[Given; 2]) -> Option<Value> {
        let mut choices = [(then, b), (otherwise, a)];
        if self.cost(a) < self.cost(b) {
            choices.reverse();
        }
        choices.into_iter().find(|choice| self.same(a, b, choice.0)).map(|choice| choice.1)
    }

    /// The minimum or maximum of the arms, if that is what the condition chooses.
    fn as_extremum(&mut self, a: Value, b: Value, [then, otherwise]: &[Given; 2]) -> Option<Value> {
        if then.facts.is_empty() || otherwise.facts.is_empty() {
            return None;
        }
        [1, -1].into_iter().find_map(|sign| {
            let (p, q) = (self.affine(a, sign, 0), self.affine(b, sign, 0));
            let gap = self.gap(p, q);
            let against =
                gap.above(0) & self.witnesses(then) | gap.below(0) & self.witnesses(otherwise);
            (against == 0 && self.at_most(p, q, then) && self.at_most(q, p, otherwise)).then(|| {
                let least = self.min(p, q);
                self.affine(least, sign, 0)
            })
        })
    }

    /// Merges a select in the arm `a` with its parent.
    fn merge_selects(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let Form::Select(inner, ..) = self[a.base].form else { return None };
        let [p, q] = self.arms(a)?;
        for (inner, p, q) in [(inner, p, q), (!inner, q, p)] {
            if q == b {
                let both = self.and(cond, inner);
                return Some(self.select(both, p, b));
            }
            if let Form::Select(other, ..) = self[b.base].form
                && other.id == inner.id
            {
                let [r, s] = self.arms(b)?;
                let (r, s) = if other == inner { (r, s) } else { (s, r) };
                if q == s {
                    let varying = self.select(cond, p, r);
                    return Some(self.select(inner, varying, q));
                }
            }
        }
        None
    }

    /// Does once, outside the select, what both arms do.
    fn factor_arms(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let alike = (a.scale, a.offset) == (b.scale, b.offset);
        let factored = match (self[a.base].form, self[b.base].form) {
            (Form::Div(_, divisor), Form::Div(_, other))
                if divisor == other && a.scale.abs() == 1 && b.scale.abs() == 1 =>
            {
                let chosen = self.select(cond, self.numerator(a)?, self.numerator(b)?);
                return Some(self.div(chosen, divisor));
            }
            (Form::Mod(p, divisor), Form::Mod(q, other)) if alike && divisor == other => {
                let chosen = self.select(cond, p, q);
                self.rem(chosen, divisor)
            }
            (Form::Quotient(p, q), Form::Quotient(r, s)) if alike && (p == r || q == s) => {
                let chosen = (self.select(cond, p, r), self.select(cond, q, s));
                self.quotient(chosen.0, chosen.1)
            }
            (Form::Remainder(p, q), Form::Remainder(r, s)) if alike && (p == r || q == s) => {
                let chosen = (self.select(cond, p, r), self.select(cond, q, s));
                self.remainder(chosen.0, chosen.1)
            }
            (Form::Product(..), _) => return self.factor_product(cond, a, b),
            (_, Form::Product(..)) => return self.factor_product(!cond, b, a),
            _ => {
                return self
                    .factor_extremum(cond, a, b)
                    .or_else(|| self.factor_extremum(!cond, b, a));
            }
        };
        Some(self.affine(factored, a.scale, a.offset))
    }

    fn factor_product(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let factors = self.factors(Value::of(a.base));
        let products = factors.into_iter().filter_map(|factor| {
            let [mut p, mut q] = [a, b].map(|arm| self.linear(self.shift(arm, -a.offset)));
            let quotients = [self.factor_out(&mut p, factor), self.factor_out(&mut q, factor)];
            if p != Linear::default() || q != p {
                return None;
            }
            let [p, q] = quotients.map(|quotient| self.sum(quotient));
            let chosen = self.select(cond, p, q);
            let product = self.product(chosen, factor);
            Some(self.shift(product, a.offset))
        });
        products.collect::<Factors>().into_iter().min_by_key(|&product| self.cost(product))
    }

    /// `select(c, min(x, z), min(y, z))` is `min(select(c, x, y), z)`.
    fn factor_extremum(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let sign = a.scale.signum();
        let (a, b) = (self.affine(a, sign, 0), self.affine(b, sign, 0));
        let [p, q] = self.as_min(a)?;
        [(p, q), (q, p)].into_iter().filter(|&(_, shared)| shared != b).find_map(
            |(rest, shared)| {
                let other = self.without_arm(b, shared, 2)?;
                let chosen = self.select(cond, rest, other);
                let least = self.min(chosen, shared);
                Some(self.affine(least, sign, 0))
            },
        )
    }

    /// A value whose minimum with `arm` is `value`.
    fn without_arm(&mut self, value: Value, arm: Value, depth: u32) -> Option<Value> {
        if value == arm {
            return Some(arm);
        }
        if let Some([p, q]) = self.as_min(value) {
            return [(p, q), (q, p)].into_iter().find(|pair| pair.1 == arm).map(|pair| pair.0);
        }
        let Form::Select(cond, ..) = self[value.base].form else { return None };
        let ([p, q], depth) = (self.arms(value)?, depth.checked_sub(1)?);
        let (p, q) = (self.without_arm(p, arm, depth)?, self.without_arm(q, arm, depth)?);
        Some(self.select(cond, p, q))
    }
}
