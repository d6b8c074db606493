//! Minimum and maximum.

use super::cap::REACH;
use super::{Algebra, Form, Given, Term, Value};
use crate::facts::gcd;

impl Algebra {
    pub fn max(&mut self, a: Value, b: Value) -> Value {
        -self.min(-a, -b)
    }

    pub fn min(&mut self, a: Value, b: Value) -> Value {
        if (a.base, a.scale) == (b.base, b.scale) {
            self.note("one arm always wins");
            return if a.offset <= b.offset { a } else { b };
        }
        if let Some([common, a, b]) = self.common_terms(a, b) {
            let least = self.min(a, b);
            self.note("common terms leave a minimum");
            return self.add(common, least);
        }
        let (a, b) = if self.precedes(a, b) { (a, b) } else { (b, a) };
        let (a, b, factor, shift) = self.normalize_arms(a, b);
        let least = self.settle_value(Form::Min(a, b), |algebra| algebra.reduce_min(a, b));
        self.affine(least, factor, shift)
    }

    /// The terms that two values share, and what is left of each.
    #[inline(always)]
    pub(super) fn common_terms(&mut self, a: Value, b: Value) -> Option<[Value; 3]> {
        let (of_a, of_b) = (&self[a.base], &self[b.base]);
        if of_a.unknowns & of_b.unknowns == 0 || of_a.len + of_b.len == 2 && a.base != b.base {
            return None;
        }
        self.split_common_terms(a, b)
    }

    fn split_common_terms(&mut self, a: Value, b: Value) -> Option<[Value; 3]> {
        let (of_a, of_b) = (self.terms(a.base), self.terms(b.base));
        let is_common = |term: &Term| {
            let equal = |other: &Term| {
                i128::from(term.factor) * i128::from(a.scale)
                    == i128::from(other.factor) * i128::from(b.scale)
            };
            let place = of_b.binary_search_by_key(&term.key(), Term::key);
            place.is_ok_and(|index| equal(&of_b[index]))
        };
        if !of_a.iter().any(is_common) {
            return None;
        }
        let mut verdicts = of_a.iter().map(is_common);
        let (common, rest) = self.linear(a).split(|_| verdicts.next() == Some(true));
        let mut other = self.linear(b);
        self.add_linear(&mut other, &common, -1);
        Some([common, rest, other].map(|part| self.intern_sum(part))).filter(|_| !self.overflowed())
    }

    /// Arms `p` and `q`, a positive factor and a shift, with `a = p*factor + shift` and so for `b`.
    #[inline(always)]
    pub(super) fn normalize_arms(&self, a: Value, b: Value) -> (Value, Value, i64, i64) {
        let shift = if a.is_constant() { b.offset } else { a.offset };
        let (mut a, mut b) = (self.shift(a, -shift), self.shift(b, -shift));
        if a.scale.abs() == 1 || b.scale.abs() == 1 {
            return (a, b, 1, shift);
        }
        let factor = gcd(a.offset + b.offset, gcd(a.scale, b.scale));
        // Taking a factor out pays only if it frees an arm of its multiplication.
        if factor < 2 || a.scale.abs() != factor && b.scale.abs() != factor {
            return (a, b, 1, shift);
        }
        for arm in [&mut a, &mut b] {
            (arm.scale, arm.offset) = (arm.scale / factor, arm.offset / factor);
        }
        (a, b, factor, shift)
    }

    /// The arms of a value that is a minimum.
    #[inline(always)]
    pub(super) fn as_min(&self, value: Value) -> Option<[Value; 2]> {
        match self[value.base].form {
            Form::Min(a, b) if value.scale > 0 => Some([
                self.affine(a, value.scale, value.offset),
                self.affine(b, value.scale, value.offset),
            ]),
            _ => None,
        }
    }

    fn reduce_min(&mut self, a: Value, b: Value) -> Option<Value> {
        let (of_a, of_b) = (self.cost(a), self.cost(b));
        let (cheaper, dearer) = if of_a <= of_b { (a, b) } else { (b, a) };
        if let Some(least) = self.lesser(cheaper, dearer, &Given::default()) {
            return self.by("one arm always wins", least);
        }
        let reach = if self.affords(of_a + of_b) { REACH } else { 1 };
        if let Some(least) =
            self.min_of_capped(a, b, reach).or_else(|| self.min_of_capped(b, a, reach))
        {
            return self.by("an inner arm never matters", least);
        }
        if let Some(fused) = self.fuse(a, b) {
            return self.by("arms share an operation", fused);
        }
        let least = self.fuse_nested(a, b).or_else(|| self.fuse_nested(b, a))?;
        self.by("nested arms share an operation", least)
    }

    #[inline(always)]
    fn min_of_capped(&mut self, a: Value, b: Value, reach: u32) -> Option<Value> {
        let capped = self.cap(a, b, reach)?;
        Some(self.min(capped, b))
    }

    /// `min(a, b)`, if `a` is a minimum with an arm that `b` had better meet first.
    #[inline(always)]
    fn fuse_nested(&mut self, a: Value, b: Value) -> Option<Value> {
        let [p, q] = self.as_min(a)?;
        self.fuse_arm(p, q, b).or_else(|| self.fuse_arm(q, p, b))
    }

    fn fuse_arm(&mut self, arm: Value, other: Value, b: Value) -> Option<Value> {
        // Scalars meet before they are broadcast.
        let are_uniform = self[other.base].lanes > self[arm.base].lanes.max(self[b.base].lanes);
        let fused = if are_uniform { self.min(arm, b) } else { self.fuse_inner(arm, b)? };
        Some(self.min(fused, other))
    }

    /// `min(a, b)`, if that is cheaper than the two apart in a longer chain.
    fn fuse_inner(&mut self, a: Value, b: Value) -> Option<Value> {
        match self.common_terms(a, b) {
            Some([common, a, b]) => {
                let least = self.min(a, b);
                Some(self.add(common, least))
            }
            None => self.fuse(a, b),
        }
    }

    /// `min(a, b)`, with an operation that both have done only once.
    fn fuse(&mut self, a: Value, b: Value) -> Option<Value> {
        match (self[a.base].form, self[b.base].form) {
            (Form::Div(_, divisor), Form::Div(_, other)) if divisor == other => {
                let [p, q] = [self.numerator(a)?, self.numerator(b)?];
                let least = self.min(p, q);
                Some(self.div(least, divisor))
            }
            (Form::Min(..), Form::Min(..)) => {
                let ([p, q], [r, s]) = (self.as_min(-a)?, self.as_min(-b)?);
                let pairings = [(p, q, r, s), (p, q, s, r), (q, p, r, s), (q, p, s, r)];
                let (shared, p, _, q) =
                    pairings.into_iter().find(|pairing| pairing.0 == pairing.2)?;
                let inner = self.max(p, q);
                Some(-self.min(shared, inner))
            }
            (Form::Select(cond, ..), Form::Select(other, ..)) if cond == other => {
                let ([p, q], [r, s]) = (self.arms(a)?, self.arms(b)?);
                let arms = (self.min(p, r), self.min(q, s));
                Some(self.select(cond, arms.0, arms.1))
            }
            (Form::Select(..), _) => self.min_of_select(a, b),
            (_, Form::Select(..)) => self.min_of_select(b, a),
            _ => None,
        }
    }

    /// The minimum of a select and `other`, if the select's condition says which is less.
    fn min_of_select(&mut self, select: Value, other: Value) -> Option<Value> {
        if !self.affords(self.cost(select) + self.cost(other)) {
            return None;
        }
        let Form::Select(cond, ..) = self[select.base].form else { return None };
        let ([a, b], givens) = (self.arms(select)?, [cond, !cond].map(|cond| self.given(cond)));
        let (p, q) = match (self.lesser(a, other, &givens[0]), self.lesser(b, other, &givens[1])) {
            (Some(p), Some(q)) => return Some(self.select(cond, p, q)),
            (Some(p), None) if p == other => (p, self.min(b, other)),
            (None, Some(q)) if q == other => (self.min(a, other), q),
            _ => return None,
        };
        let chosen = self.select(cond, p, q);
        (self.cost(chosen) <= self.cost(select) + self.cost(other)).then_some(chosen)
    }
}
