//! Comparisons and their conjunctions. A disjunction is a negated conjunction.

use super::cap::REACH;
use super::{Algebra, Cond, Form, Given, Linear, Value};
use crate::{Intrinsic, Op};

impl Algebra {
    /// Compares `sum` with zero.
    #[inline]
    pub fn compare(&mut self, op: Op, sum: Linear) -> Cond {
        match op {
            Op::Eq | Op::Ne => self.is_zero(sum).is(op == Op::Eq),
            _ => self.at_most_zero(sum.plus(op == Op::Lt)),
        }
    }

    /// `sum <= 0`
    pub fn at_most_zero(&mut self, mut sum: Linear) -> Cond {
        sum.tighten();
        self.tidy(&mut sum);
        sum.tighten();
        let value = self.intern_terms(&mut sum);
        if value.is_constant() {
            return Cond::constant(value.offset <= 0);
        }
        let limit = if value.scale > 0 { -value.offset } else { value.offset - 1 };
        let claim = Value { base: value.base, scale: 1, offset: -limit };
        self.settle_cond(Form::AtMost(value.base, limit), |algebra| {
            algebra.reduce_inequality(claim)
        })
        .is(value.scale > 0)
    }

    /// `sum == 0`
    pub fn is_zero(&mut self, sum: Linear) -> Cond {
        let value = self.sum(sum);
        if value.is_constant() || value.offset % value.scale != 0 {
            return Cond::constant(value == Value::ZERO);
        }
        let claim = Value { base: value.base, scale: 1, offset: value.offset / value.scale };
        self.settle_cond(Form::Equals(claim.base, -claim.offset), |algebra| {
            algebra.reduce_equation(claim)
        })
    }

    fn value_at_most_zero(&mut self, value: Value) -> Cond {
        self.at_most_zero(self.linear(value))
    }

    fn reduce_inequality(&mut self, claim: Value) -> Option<Cond> {
        let (none, one) = (&Given::default(), Value::constant(1));
        if self.at_most(claim, Value::ZERO, none) {
            return self.by("bounds decide a comparison", Cond::TRUE);
        }
        if self.at_most(one, claim, none) {
            return self.by("bounds decide a comparison", Cond::FALSE);
        }
        if let Some(capped) =
            self.cap(claim, one, REACH).or_else(|| Some(-self.cap(-claim, Value::ZERO, REACH)?))
        {
            let cond = self.value_at_most_zero(capped);
            return self.by("an inner arm never matters", cond);
        }
        if let Some((_, coarse)) = self.coarsen(-claim, i64::abs) {
            let cond = self.value_at_most_zero(-coarse);
            return self.by("small terms cannot change a comparison", cond);
        }
        if let Some(cleared) = self.clear_division(claim) {
            let cond = self.at_most_zero(cleared);
            return self.by("a division leaves a comparison", cond);
        }
        if let Some(other) = self.unwrap_extremum(claim) {
            let cond = self.value_at_most_zero(other);
            return self.by("a factor leaves a comparison", cond);
        }
        let cond = self.compare_arms(claim, Algebra::at_most_zero)?;
        self.by("a comparison decides an arm", cond)
    }

    /// The same inequality without a division, if that is cheaper.
    fn clear_division(&mut self, claim: Value) -> Option<Linear> {
        let divides = |term: &super::Term| {
            term.factor.abs() == 1 && matches!(self[term.atom].form, Form::Div(..))
        };
        let index = self.terms(claim.base).iter().take(8).position(divides)?;
        let sum = self.linear(claim);
        let quotient =
            Value { base: sum.terms[index].atom, scale: sum.terms[index].factor, offset: 0 };
        let Form::Div(_, divisor) = self[quotient.base].form else { return None };
        let mut cleared = self.scaled(&sum.without(index), divisor).plus(1 - divisor);
        self.add_to(&mut cleared, self.numerator(quotient)?, 1);
        self.tidy(&mut cleared);
        // The offset of the numerator joins that of the comparison.
        let cost = |sum: &Linear| {
            self.linear_cost(sum) + u32::from(sum.terms.len() > 1 && !(0..=1).contains(&sum.offset))
        };
        (sum.terms.len() == 1 || cost(&cleared) < cost(&sum)).then_some(cleared)
    }

    /// `min(x*4, y*4 + 1) <= 0` is `min(x, y + 1) <= 0`.
    fn unwrap_extremum(&mut self, claim: Value) -> Option<Value> {
        let [a, b] = self.arms(claim).filter(|_| matches!(self[claim.base].form, Form::Min(..)))?;
        let [p, q] = [a, b].map(|arm| {
            let mut arm = self.linear(arm);
            arm.tighten();
            self.intern_sum(arm)
        });
        ([p, q] != [a, b]).then(|| self.min(p, q))
    }

    /// Compares each arm of a select with zero, if one of them gives a constant.
    fn compare_arms(
        &mut self,
        claim: Value,
        compare: fn(&mut Algebra, Linear) -> Cond,
    ) -> Option<Cond> {
        let index = self
            .terms(claim.base)
            .iter()
            .take(4)
            .position(|term| matches!(self[term.atom].form, Form::Select(..)))?;
        let sum = self.linear(claim);
        let Form::Select(cond, a, b) = self[sum.terms[index].atom].form else { return None };
        let arms = [a, b].map(|arm| {
            let mut replaced = sum.without(index);
            self.add_to(&mut replaced, arm, sum.terms[index].factor);
            replaced
        });
        // An arm that is decided has the same sign, or is zero, at every sample.
        let steady = |arm: &Linear| {
            let samples = self.linear_samples(arm);
            samples.above(0) == 0 || samples.below(1) == 0
        };
        if !arms.iter().any(steady) {
            return None;
        }
        let [p, q] = arms.map(|arm| compare(self, arm));
        (p.as_constant().is_some() || q.as_constant().is_some())
            .then(|| self.choose(cond, p, q))
            .flatten()
    }

    fn reduce_equation(&mut self, claim: Value) -> Option<Cond> {
        let (none, one) = (&Given::default(), Value::constant(1));
        if self.is_nonzero(claim, none) {
            return self.by("bounds decide a comparison", Cond::FALSE);
        }
        for side in [claim, -claim] {
            if self.at_most(Value::ZERO, side, none) {
                let cond = self.value_at_most_zero(side);
                if self[cond.id].cost <= self[claim.base].cost {
                    return self.by("an equation at a bound is an inequality", cond);
                }
            }
            if let Some(capped) = self.cap(side, one, REACH) {
                let cond = self.is_zero(self.linear(capped));
                return self.by("an inner arm never matters", cond);
            }
        }
        let cond = self.compare_arms(claim, Algebra::is_zero)?;
        self.by("a comparison decides an arm", cond)
    }

    /// `select(cond, a, b)`, if that takes only one connective.
    pub fn choose(&mut self, cond: Cond, a: Cond, b: Cond) -> Option<Cond> {
        let (a, b) =
            (self.refine_cond(a, &self.given(cond)), self.refine_cond(b, &self.given(!cond)));
        if a == b {
            return Some(a);
        }
        [cond, a, b]
            .iter()
            .any(|part| part.as_constant().is_some())
            .then(|| self.either(cond, a, b))
    }

    /// `select(cond, a, b)`
    pub fn either(&mut self, cond: Cond, a: Cond, b: Cond) -> Cond {
        match (a.as_constant(), b.as_constant()) {
            (Some(holds), _) => self.and(!cond, b.is(!holds)).is(!holds),
            (_, Some(holds)) => self.and(cond, a.is(!holds)).is(!holds),
            _ => {
                let (a, b) = (self.and(cond, a), self.and(!cond, b));
                self.or(a, b)
            }
        }
    }

    pub fn tagged_cond(&mut self, tag: Intrinsic, cond: Cond) -> Cond {
        match self[cond.id].form {
            Form::TaggedCond(inner, _) if inner == tag => cond,
            _ if cond.as_constant().is_some() => cond,
            _ => Cond { id: self.intern(Form::TaggedCond(tag, cond)), negated: false },
        }
    }

    pub fn or(&mut self, a: Cond, b: Cond) -> Cond {
        !self.and(!a, !b)
    }

    pub fn and(&mut self, a: Cond, b: Cond) -> Cond {
        let key = |cond: Cond| (self[cond.id].rank, cond.id);
        let (a, b) = if key(a) <= key(b) { (a, b) } else { (b, a) };
        match b.as_constant() {
            Some(true) => a,
            _ if a == b => a,
            Some(false) => b,
            _ if a == !b => Cond::FALSE,
            None => self.settle_cond(Form::And(a, b), |algebra| algebra.reduce_and(a, b)),
        }
    }

    fn reduce_and(&mut self, a: Cond, b: Cond) -> Option<Cond> {
        for (a, b) in [(a, b), (b, a)] {
            let refined = self.refine_cond(a, &self.given(b));
            if self[refined.id].cost < self[a.id].cost || refined.as_constant().is_some() {
                let both = self.and(refined, b);
                return self.by("one condition simplifies the other", both);
            }
        }
        if let Some(both) = self.fuse_conds(a, b) {
            return self.by("two conditions make one", both);
        }
        for (a, b) in [(a, b), (b, a)] {
            let (Form::And(p, q), false) = (self[a.id].form, a.negated) else { continue };
            for (p, q) in [(p, q), (q, p)] {
                if let Some(fused) = self.fuse_conds(p, b) {
                    let all = self.and(fused, q);
                    return self.by("two conditions make one", all);
                }
            }
        }
        None
    }

    /// `a && b`, if the two have enough in common to make it cheaper.
    fn fuse_conds(&mut self, a: Cond, b: Cond) -> Option<Cond> {
        if let (Some(p), Some(q)) = (self.inequality(a), self.inequality(b)) {
            if p == -q {
                return Some(self.is_zero(self.linear(p)));
            }
            let [common, p, q] = self.common_terms(p, q)?;
            let greatest = self.max(p, q);
            let both = self.at_most_zero(self.difference(common, -greatest));
            return (self[both.id].cost <= self[a.id].cost + self[b.id].cost).then_some(both);
        }
        let (Form::And(p, q), Form::And(r, s)) = (self[a.id].form, self[b.id].form) else {
            return None;
        };
        let pairings = [(p, q, r, s), (p, q, s, r), (q, p, r, s), (q, p, s, r)];
        let (shared, p, _, q) = pairings
            .into_iter()
            .find(|pairing| a.negated && b.negated && pairing.0 == pairing.2)?;
        let either = self.or(p, q);
        Some(!self.and(shared, either))
    }
}
