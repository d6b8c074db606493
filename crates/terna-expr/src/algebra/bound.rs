//! A cheap and incomplete proof that a sum is never positive.
//!
//! Where the atoms' ranges do not show it, one atom is replaced by something that bounds it: an
//! arm of a minimum, the numerator of a division, or the other side of a known inequality. Sample
//! points cut off nearly every replacement that cannot succeed, before its terms are even merged.

use smallvec::SmallVec;

use super::{Algebra, Form, Given, Id, Linear, Points, Samples, Term, Value};
use crate::facts::{Span, gcd};

/// A bound beyond this comes from a type's limits, and says nothing useful of a product.
const MODEST: i128 = 1 << 24;

/// Longer sums are judged by their ranges alone.
const MAX_TERMS: usize = 32;

/// That a sum is at most zero. Its terms are `Algebra::claims[start..end]`.
#[derive(Clone, Copy)]
struct Claim {
    start: usize,
    end: usize,
    offset: i128,
    samples: Samples,
}

/// What a proof may still use.
struct Means<'a> {
    given: &'a Given,
    /// The facts that have been used, a bit each.
    used: u32,
    witnesses: Points,
}

/// The new claim `scale*old + factor*value + shift`, where `old` has lost the term at `removed`.
#[derive(Clone, Copy)]
struct Step {
    scale: i64,
    removed: Option<usize>,
    value: Value,
    factor: i64,
    shift: i64,
}

impl Step {
    /// Subtracts `fact <= 0`, in such a multiple that an atom with these factors cancels.
    fn using(fact: Value, in_claim: i64, in_fact: i64) -> Step {
        let scale = in_fact.abs();
        Step { scale, removed: None, value: fact, factor: -in_claim.abs(), shift: 1 - scale }
    }
}

impl Algebra {
    /// The sample points at which a claim under `given` can be refuted.
    #[inline]
    pub(super) fn witnesses(&self, given: &Given) -> Points {
        self.all_witnesses() & given.points
    }

    /// The same where nothing is given.
    #[inline]
    pub(super) fn all_witnesses(&self) -> Points {
        if self.assumptions.is_empty() { Points::MAX } else { 0 }
    }

    /// Whether `a <= b` is easy to prove.
    #[inline]
    pub(super) fn at_most(&mut self, a: Value, b: Value, given: &Given) -> bool {
        self.gap(a, b).above(0) & self.witnesses(given) == 0 && self.prove_at_most(a, b, given)
    }

    /// Whichever of two values is easily proved to be no greater, and the first if both are.
    pub(super) fn lesser(&mut self, a: Value, b: Value, given: &Given) -> Option<Value> {
        let (gap, witnesses) = (self.gap(a, b), self.witnesses(given));
        let (above, below) = (gap.above(0) & witnesses, gap.below(0) & witnesses);
        if above == 0 && self.prove_at_most(a, b, given) {
            return Some(a);
        }
        (below == 0 && self.prove_at_most(b, a, given)).then_some(b)
    }

    #[inline(never)]
    fn prove_at_most(&mut self, a: Value, b: Value, given: &Given) -> bool {
        self.never_positive(&self.difference(a, b), given)
    }

    /// Whether `a == b` is easy to prove.
    pub(super) fn same(&mut self, a: Value, b: Value, given: &Given) -> bool {
        self.gap(a, b).differ(0) & self.witnesses(given) == 0
            && self.prove_at_most(a, b, given)
            && self.prove_at_most(b, a, given)
    }

    /// Whether `value` is easily shown to lie in `range`.
    pub fn lies_in(&mut self, value: Value, range: Span) -> bool {
        let (span, none) = (self.span(value), &Given::default());
        (span.max <= range.max || self.never_positive(&self.linear(value).plus(-range.max), none))
            && (span.min >= range.min
                || self.never_positive(&self.linear(-value).plus(range.min), none))
    }

    pub(super) fn never_positive(&mut self, sum: &Linear, given: &Given) -> bool {
        // The fewer samples there are to guide a search, the less likely it is to succeed.
        let mut fuel = match self.witnesses(given) {
            _ if !self.assumptions.is_empty() => 24,
            Points::MAX => 8,
            0 => 2,
            _ => 4,
        };
        self.prove_within(sum, given, &mut fuel)
    }

    /// Whether `sum <= 0`, within the given number of replacements.
    pub(super) fn prove_within(&mut self, sum: &Linear, given: &Given, fuel: &mut u32) -> bool {
        // A proof that overflows fails, and spoils nothing else.
        let earlier = self.overflowed();
        let means = Means { given, used: 0, witnesses: self.witnesses(given) };
        let is_proved = self.prove_sum(sum, &means, fuel);
        self.resume(earlier);
        is_proved
    }

    fn prove_sum(&mut self, sum: &Linear, means: &Means, fuel: &mut u32) -> bool {
        let (start, samples) = (self.claims.len(), self.linear_samples(sum));
        if samples.above(0) & means.witnesses != 0 {
            return false;
        }
        self.claims.extend(sum.terms.iter().copied());
        let is_proved = self.prove(
            &mut Claim { start, end: self.claims.len(), offset: sum.offset, samples },
            means,
            fuel,
        );
        self.claims.truncate(start);
        is_proved && !self.overflowed()
    }

    /// Proves the claim that a step leads to.
    #[inline]
    fn take(&mut self, claim: &Claim, step: Step, means: &Means, fuel: &mut u32) -> bool {
        let (factor, mut samples) = (self.product_of(step.factor, step.value.scale), claim.samples);
        if let Some(Term { atom, factor, .. }) = step.removed.map(|index| self.claims[index]) {
            samples = samples.plus(&self[atom].samples, -factor);
        }
        let added = self.product_of(step.factor, step.value.offset) + step.shift;
        let samples = Samples::splat(added)
            .plus(&samples, step.scale)
            .plus(&self[step.value.base].samples, factor);
        if samples.above(0) & means.witnesses != 0 {
            return false;
        }
        let start = self.claims.len();
        self.merge_claim(claim, step, factor);
        let offset = self.wide_product(claim.offset, step.scale) + i128::from(added);
        let is_proved =
            self.prove(&mut Claim { start, end: self.claims.len(), offset, samples }, means, fuel);
        self.claims.truncate(start);
        is_proved
    }

    fn merge_claim(&mut self, claim: &Claim, step: Step, factor: i64) {
        let mut claims = std::mem::take(&mut self.claims);
        let mut added = if factor == 0 { &[] } else { self.terms(step.value.base) };
        for index in (claim.start..claim.end).filter(|&index| Some(index) != step.removed) {
            let mut term = claims[index];
            term.factor = self.product_of(term.factor, step.scale);
            while let [first, rest @ ..] = added
                && first.key() <= term.key()
            {
                let factor = self.product_of(first.factor, factor);
                if first.atom == term.atom {
                    term.factor += factor
                } else {
                    claims.push(Term { factor, ..*first })
                }
                added = rest;
            }
            if term.factor != 0 {
                claims.push(term);
            }
        }
        claims.extend(
            added.iter().map(|term| Term { factor: self.product_of(term.factor, factor), ..*term }),
        );
        self.claims = claims;
    }

    /// Divides the claim by the common factor of its terms.
    #[inline]
    fn tighten(&mut self, claim: &mut Claim) {
        let terms = &mut self.claims[claim.start..claim.end];
        if terms.iter().any(|term| term.factor.abs() == 1) {
            return;
        }
        if let (content @ 2.., Ok(offset)) = (
            terms.iter().fold(0, |content, term| gcd(term.factor, content)),
            i64::try_from(-claim.offset),
        ) {
            terms.iter_mut().for_each(|term| term.factor /= content);
            claim.offset = -i128::from(offset.div_euclid(content));
            claim.samples = claim.samples.plus(&Samples::splat(1), content - 1).divide(content);
        }
    }

    fn prove(&mut self, claim: &mut Claim, means: &Means, fuel: &mut u32) -> bool {
        self.tighten(claim);
        let terms = &self.claims[claim.start..claim.end];
        let greatest = |sum: i128, term: &Term| {
            sum.saturating_add(self[term.atom].span.greatest_multiple(term.factor))
        };
        if terms.iter().fold(claim.offset, greatest) <= 0 || self.is_assumed(claim) {
            return true;
        }
        if terms.is_empty() || terms.len() > MAX_TERMS || *fuel == 0 {
            return false;
        }
        *fuel -= 1;
        claim.samples = claim.samples.trusted();
        if self.use_given(claim, means, fuel) {
            return true;
        }
        for index in claim.start..claim.end {
            if self.claims[index].rank.depth() == 0 {
                break;
            }
            match self.replace(claim, index, means, fuel) {
                Some(true) => return true,
                // Assumptions may speak of the atom that has been taken apart.
                Some(false) => break,
                None if *fuel == 0 => return false,
                None => {}
            }
        }
        !self.assumptions.is_empty() && self.use_relations(claim, means, fuel)
    }

    fn claim_cost(&self, claim: &Claim) -> u32 {
        self.claims[claim.start..claim.end].iter().map(|term| self[term.atom].cost).sum()
    }

    /// The factors of the first atom that has the same sign in both.
    #[inline]
    fn shared_factors(&self, claim: &Claim, fact: Value) -> Option<(i64, i64)> {
        self.terms(fact.base).iter().take(MAX_TERMS).find_map(|theirs| {
            let ours =
                self.claims[claim.start..claim.end].iter().find(|ours| ours.atom == theirs.atom)?;
            let factor = self.product_of(theirs.factor, fact.scale);
            ((ours.factor > 0) == (factor > 0)).then_some((ours.factor, factor))
        })
    }

    #[inline]
    fn use_given(&mut self, claim: &Claim, means: &Means, fuel: &mut u32) -> bool {
        means.given.facts.iter().enumerate().filter(|(index, _)| means.used >> index & 1 == 0).any(
            |(index, &(fact, _))| {
                let used = means.used | 1 << index;
                // A fact may hold the claim's atoms inside its own.
                let (in_claim, in_fact) = match self.shared_factors(claim, fact) {
                    None if self.depth(fact) == 0 => return false,
                    shared => shared.unwrap_or((1, 1)),
                };
                let rest = Means {
                    used,
                    witnesses: self.all_witnesses() & means.given.points_but(used),
                    ..*means
                };
                self.take(claim, Step::using(fact, in_claim, in_fact), &rest, fuel)
            },
        )
    }

    /// Proves the claim by way of what the atom at `index` is made of. A failure is `Some(false)`
    /// if the replacement lost nothing, so that no other is worth trying.
    #[inline]
    fn replace(
        &mut self,
        claim: &Claim,
        index: usize,
        means: &Means,
        fuel: &mut u32,
    ) -> Option<bool> {
        let Term { atom, factor, .. } = self.claims[index];
        let by = |value| Step { scale: 1, removed: Some(index), value, factor, shift: 0 };
        let is_proved = match self[atom].form {
            Form::Tagged(_, a) => return Some(self.take(claim, by(a), means, fuel)),
            Form::Min(a, b) if factor > 0 => {
                self.take(claim, by(a), means, fuel) || self.take(claim, by(b), means, fuel)
            }
            Form::Min(a, b) => {
                return Some(
                    self.take(claim, by(b), means, fuel) && self.take(claim, by(a), means, fuel),
                );
            }
            Form::Select(cond, a, b) if self.affords(self.claim_cost(claim)) => {
                return Some([(cond, a), (!cond, b)].into_iter().all(|(cond, arm)| {
                    let given = &self.also(means.given, cond);
                    let within = Means {
                        given,
                        used: means.used,
                        witnesses: self.all_witnesses() & given.points_but(means.used),
                    };
                    means.given.has(!cond) || self.take(claim, by(arm), &within, fuel)
                }));
            }
            Form::Div(a, divisor) => {
                // `divisor*atom` lies between `a - (divisor - 1)` and `a`.
                let value = if factor > 0 { a } else { self.shift(a, 1 - divisor) };
                self.take(
                    claim,
                    Step { scale: divisor, shift: 1 - divisor, ..by(value) },
                    means,
                    fuel,
                )
            }
            form @ (Form::Mod(..)
            | Form::Product(..)
            | Form::Remainder(..)
            | Form::Quotient(..)) => {
                let mut rest = Linear {
                    terms: self.claims[claim.start..claim.end].into(),
                    offset: claim.offset,
                };
                rest.terms.remove(index - claim.start);
                self.replace_nonlinear(form, &rest, factor, means, fuel)
            }
            _ => false,
        };
        is_proved.then_some(true)
    }

    /// Proves `rest + factor*form <= 0`.
    #[inline(never)]
    fn replace_nonlinear(
        &mut self,
        form: Form,
        rest: &Linear,
        factor: i64,
        means: &Means,
        fuel: &mut u32,
    ) -> bool {
        let mut bounds = SmallVec::<[Linear; 2]>::new();
        match form {
            Form::Mod(a, divisor) if !rest.terms.is_empty() => {
                let quotient = self.attempt(|algebra| Some(algebra.div(a, divisor)));
                bounds.extend(
                    quotient.map(|quotient| self.difference(a, self.affine(quotient, divisor, 0))),
                );
            }
            Form::Product(a, b) => bounds = self.product_bounds(a, b, factor > 0, means, fuel),
            Form::Remainder(a, b) if factor > 0 => {
                bounds.extend(self.is_at_least(b, 1, means, fuel).then(|| self.linear(b).plus(-1)));
                bounds.extend(self.is_at_least(a, 0, means, fuel).then(|| self.linear(a)));
            }
            Form::Quotient(a, b) if self.is_at_least(b, 1, means, fuel) => {
                if factor.abs() == 1
                    && self
                        .clear_divisor(rest, factor, a, b)
                        .is_some_and(|cleared| self.prove_sum(&cleared, means, fuel))
                {
                    return true;
                }
                bounds.extend(
                    (factor > 0 && self.is_at_least(a, 0, means, fuel)).then(|| self.linear(a)),
                );
            }
            _ => {}
        }
        bounds.iter().any(|bound| {
            let mut replaced = rest.clone();
            self.add_linear(&mut replaced, bound, factor);
            self.prove_sum(&replaced, means, fuel)
        })
    }

    fn is_at_least(&mut self, value: Value, least: i64, means: &Means, fuel: &mut u32) -> bool {
        self.span(value).min >= least.into()
            || self.prove_sum(&self.linear(-value).plus(least), means, fuel)
    }

    /// `rest + sign*(a/b) <= 0` without the division, for a positive `b`.
    fn clear_divisor(&mut self, rest: &Linear, sign: i64, a: Value, b: Value) -> Option<Linear> {
        self.attempt(|algebra| {
            let rest = algebra.intern_sum(rest.clone().plus(-i64::from(sign > 0)));
            let product = algebra.product(rest, b);
            let mut cleared = algebra.linear(product).plus(sign > 0);
            algebra.add_to(&mut cleared, a, sign);
            algebra.tidy(&mut cleared);
            Some(cleared)
        })
    }

    /// Sums that are no less than `a*b` if `upper`, and otherwise no greater.
    fn product_bounds(
        &mut self,
        a: Value,
        b: Value,
        upper: bool,
        means: &Means,
        fuel: &mut u32,
    ) -> SmallVec<[Linear; 2]> {
        let mut bounds = SmallVec::new();
        for (a, b) in [(a, b), (b, a)] {
            let form = self[a.base].form;
            if let Form::Quotient(whole, divisor) = form
                && (a, divisor) == (Value::of(a.base), b)
                && self.is_at_least(b, 1, means, fuel)
            {
                bounds.push(if upper {
                    self.linear(whole)
                } else {
                    self.difference(whole, b).plus(1)
                });
            }
        }
        let is_sum = |factor: Value| factor != Value::of(factor.base) || self.len(factor) > 1;
        let sums = [(a, b), (b, a)].into_iter().find(|&(a, _)| is_sum(a) && self.len(a) <= 4);
        // Where `a` and `b` are on known sides of `p` and `q`, `(a - p)*(b - q)` has a known sign.
        let (of_a, of_b) = (self.span_given(a, means.given), self.span_given(b, means.given));
        let (low, high) = if upper { (of_b.max, of_b.min) } else { (of_b.min, of_b.max) };
        for (p, q) in [(of_a.min, low), (of_a.max, high)] {
            if p.abs() < MODEST && q.abs() < MODEST {
                let mut bound = Linear::default().plus(-p * q);
                self.add_to(&mut bound, a, q as i64);
                self.add_to(&mut bound, b, p as i64);
                bounds.push(bound);
            }
        }
        for (a, b) in [(a, b), (b, a)] {
            for limit in self.limits(a, upper, means.given) {
                if self.is_at_least(b, 0, means, fuel) {
                    bounds.extend(self.attempt(|algebra| {
                        let limit = algebra.intern_sum(limit);
                        Some(algebra.distribute_product(limit, b))
                    }));
                }
            }
        }
        bounds.extend(
            sums.and_then(|(a, b)| self.attempt(|algebra| Some(algebra.distribute_product(a, b)))),
        );
        bounds
    }

    /// Sums of other atoms that are known to be no less than `value` if `upper`, or else no greater.
    fn limits(&self, value: Value, upper: bool, given: &Given) -> Vec<Linear> {
        let sign = if upper { 1 } else { -1 };
        let assumed = self.assumptions.relations(value.base, upper).iter().rev().take(2);
        let facts = given.facts.iter().map(|fact| &fact.0).chain(assumed);
        let limit = |&fact: &Value| {
            let mut limit = self.linear(value);
            self.add_to(&mut limit, fact, -sign);
            (limit.factor(value.base) == 0).then_some(limit)
        };
        facts
            .filter(|&&fact| self.len(value) == 1 && self.len(fact) > 1)
            .filter_map(limit)
            .collect()
    }

    /// Whether an assumption bounds this very sum.
    #[inline]
    fn is_assumed(&self, claim: &Claim) -> bool {
        if self.assumptions.is_empty() || claim.end - claim.start < 2 {
            return false;
        }
        let mut sum = Linear { terms: self.claims[claim.start..claim.end].into(), offset: 0 };
        let scale = Algebra::extract_scale(&mut sum);
        self.find_sum(&sum.terms)
            .is_some_and(|sum| self[sum].span.scale(scale).max + claim.offset <= 0)
    }

    /// Proves the claim through an assumed inequality, starting with the atom that is in fewest.
    #[inline(never)]
    fn use_relations(&mut self, claim: &Claim, means: &Means, fuel: &mut u32) -> bool {
        let related = |term: &Term| self.assumptions.relations(term.atom, term.factor > 0);
        let mut terms: SmallVec<[Term; 8]> = self.claims[claim.start..claim.end].into();
        terms.sort_by_key(|term| related(term).len());
        let in_fact = |fact: Value, atom: Id| {
            let term = self.terms(fact.base).iter().find(|term| term.atom == atom);
            term.map_or(0, |term| self.product_of(term.factor, fact.scale))
        };
        let recent = terms
            .iter()
            .flat_map(|term| related(term).iter().rev().take(4).map(move |&fact| (term, fact)));
        let steps: SmallVec<[Step; 6]> = recent
            .take(6)
            .map(|(term, fact)| Step::using(fact, term.factor, in_fact(fact, term.atom)))
            .collect();
        // A short proof must not wait behind a long search.
        steps.iter().any(|&step| self.take(claim, step, means, &mut 0))
            || steps.iter().any(|&step| *fuel > 0 && self.take(claim, step, means, fuel))
    }
}
