//! A cheap and incomplete proof that a sum is never positive.
//!
//! Where the atoms' ranges do not show it, one atom is replaced by something that bounds it: an
//! arm of a minimum, the numerator of a division, or the other side of a known inequality. Sample
//! points cut off nearly every replacement that cannot succeed.

use smallvec::SmallVec;

use super::{Algebra, Form, Given, Id, Linear, Samples, Term, Value};
use crate::facts::Span;

/// The replacements that one question may try.
const FUEL: u32 = 24;

/// A bound beyond this comes from a type's limits, and says nothing useful of a product.
const MODEST: i128 = 1 << 24;

impl Algebra {
    /// The sample points at which a claim under `given` can be refuted.
    #[inline]
    pub(super) fn witnesses(&self, given: &Given) -> u8 {
        if self.assumptions.is_empty() { given.points() } else { 0 }
    }

    /// The same where nothing is given.
    #[inline]
    pub(super) fn all_witnesses(&self) -> u8 {
        if self.assumptions.is_empty() { Samples::ALL } else { 0 }
    }

    /// Whether `a <= b` is easy to prove.
    #[inline]
    pub(super) fn at_most(&mut self, a: Value, b: Value, given: &Given) -> bool {
        self.samples(a).exceed(&self.samples(b)) & self.witnesses(given) == 0
            && self.never_positive(self.difference(a, b), given)
    }

    /// Whether `a == b` is easy to prove.
    pub(super) fn same(&mut self, a: Value, b: Value, given: &Given) -> bool {
        !self.samples(a).equal(&self.samples(b)) & self.witnesses(given) == 0
            && self.at_most(a, b, given)
            && self.at_most(b, a, given)
    }

    /// Whether `value` is easily shown to lie in `range`.
    pub fn lies_in(&mut self, value: Value, range: Span) -> bool {
        let (span, none) = (self.span(value), &Given::default());
        (span.max <= range.max || self.never_positive(self.linear(value).plus(-range.max), none))
            && (span.min >= range.min
                || self.never_positive(self.linear(-value).plus(range.min), none))
    }

    pub(super) fn never_positive(&mut self, claim: Linear, given: &Given) -> bool {
        let mut fuel = if self.assumptions.is_empty() { FUEL } else { 2 * FUEL };
        self.prove(claim, given, &mut fuel)
    }

    /// Whether `claim <= 0`, within the given number of replacements.
    pub(super) fn prove(&mut self, mut claim: Linear, given: &Given, fuel: &mut u32) -> bool {
        claim.tighten();
        if self.linear_samples(&claim).above(0.0) & self.witnesses(given) != 0 {
            return false;
        }
        if self.linear_span(&claim).max <= 0 || self.is_assumed(&claim) {
            return !self.overflowed();
        }
        if claim.terms.is_empty() || claim.terms.len() > 32 || *fuel == 0 {
            return false;
        }
        *fuel -= 1;
        for index in 0..given.facts.len() {
            let fact = self.linear(given.facts[index].0);
            let shared = claim
                .terms
                .iter()
                .find(|term| fact.factor(term.atom).signum() == term.factor.signum());
            let weights = shared.map_or((1, 1), |term| (term.factor, fact.factor(term.atom)));
            // With no samples to guide the search, only a fact that removes an atom is worth trying.
            let is_guided =
                self.witnesses(given) != 0 || fact.terms.iter().any(|term| term.rank.depth() > 0);
            if (shared.is_some() || is_guided)
                && self.prove(self.weaken(&claim, &fact, weights), &given.without(index), fuel)
            {
                return true;
            }
        }
        (0..claim.terms.len()).any(|index| *fuel > 0 && self.replace(&claim, index, given, fuel))
            || self.use_relations(&claim, given, fuel)
    }

    /// A claim that implies `claim <= 0` where `fact <= 0`. The weights are an atom's factors in
    /// the two, and that atom is gone from the result.
    pub(super) fn weaken(&self, claim: &Linear, fact: &Linear, weights: (i64, i64)) -> Linear {
        let (in_claim, in_fact) = (weights.0.abs(), weights.1.abs());
        let mut result = self.scaled(claim, in_fact);
        self.add_linear(&mut result, fact, -in_claim);
        result.plus(1 - in_fact)
    }

    /// Proves the claim by way of what the atom at `index` is made of.
    fn replace(&mut self, claim: &Linear, index: usize, given: &Given, fuel: &mut u32) -> bool {
        let Term { atom, factor, .. } = claim.terms[index];
        let with = |algebra: &Algebra, value: Value| {
            let mut replaced = claim.without(index);
            algebra.add_to(&mut replaced, value, factor);
            replaced
        };
        let form = self[atom].form;
        match form {
            Form::Tagged(_, a) => self.prove(with(self, a), given, fuel),
            Form::Min(a, b) if factor > 0 => {
                self.prove(with(self, a), given, fuel) || self.prove(with(self, b), given, fuel)
            }
            Form::Min(a, b) => {
                self.prove(with(self, b), given, fuel) && self.prove(with(self, a), given, fuel)
            }
            Form::Select(cond, a, b) => [(cond, a), (!cond, b)].into_iter().all(|(cond, arm)| {
                let within = self.also(given, cond);
                given.has(!cond) || self.prove(with(self, arm), &within, fuel)
            }),
            Form::Div(a, divisor) => {
                // `divisor*atom` lies between `a - (divisor - 1)` and `a`.
                let mut replaced = self.scaled(&claim.without(index), divisor);
                self.add_to(
                    &mut replaced,
                    if factor > 0 { a } else { self.shift(a, 1 - divisor) },
                    factor,
                );
                self.prove(replaced.plus(1 - divisor), given, fuel)
            }
            Form::Mod(a, divisor) if claim.terms.len() > 1 => {
                let Some(quotient) = self.attempt(|algebra| Some(algebra.div(a, divisor))) else {
                    return false;
                };
                let mut replaced = with(self, a);
                self.add_to(&mut replaced, self.affine(quotient, divisor, 0), -factor);
                self.prove(replaced, given, fuel)
            }
            Form::Product(a, b) => {
                let bounds = self.product_bounds(a, b, factor > 0, given, fuel);
                bounds.into_iter().any(|bound| {
                    let mut replaced = claim.without(index);
                    self.add_linear(&mut replaced, &bound, factor);
                    self.prove(replaced, given, fuel)
                })
            }
            Form::Remainder(a, b) if factor > 0 => {
                self.is_at_least(b, 1, given, fuel)
                    && self.prove(with(self, b).plus(-factor), given, fuel)
                    || self.is_at_least(a, 0, given, fuel) && self.prove(with(self, a), given, fuel)
            }
            Form::Quotient(a, b) if self.is_at_least(b, 1, given, fuel) => {
                factor > 0
                    && self.is_at_least(a, 0, given, fuel)
                    && self.prove(with(self, a), given, fuel)
                    || factor.abs() == 1
                        && self
                            .clear_divisor(claim.without(index), factor, a, b)
                            .is_some_and(|cleared| self.prove(cleared, given, fuel))
            }
            _ => false,
        }
    }

    fn is_at_least(&mut self, value: Value, least: i64, given: &Given, fuel: &mut u32) -> bool {
        self.span(value).min >= least.into()
            || self.prove(self.linear(-value).plus(least), given, fuel)
    }

    /// `rest + sign*(a/b) <= 0` without the division, for a positive `b`.
    fn clear_divisor(&mut self, rest: Linear, sign: i64, a: Value, b: Value) -> Option<Linear> {
        self.attempt(|algebra| {
            let rest = algebra.intern_sum(rest.plus(-i64::from(sign > 0)));
            let product = algebra.product(rest, b);
            let mut cleared = algebra.linear(product).plus(i64::from(sign > 0));
            algebra.add_to(&mut cleared, a, sign);
            let cleared = algebra.sum(cleared);
            Some(algebra.linear(cleared))
        })
    }

    /// Sums that are no less than `a*b` if `upper`, and otherwise no greater.
    fn product_bounds(
        &mut self,
        a: Value,
        b: Value,
        upper: bool,
        given: &Given,
        fuel: &mut u32,
    ) -> SmallVec<[Linear; 2]> {
        let mut bounds = SmallVec::new();
        for (a, b) in [(a, b), (b, a)] {
            if let Form::Quotient(whole, divisor) = self[a.base].form
                && (a, divisor) == (Value::of(a.base), b)
                && self.is_at_least(b, 1, given, fuel)
            {
                bounds.push(if upper {
                    self.linear(whole)
                } else {
                    self.difference(whole, b).plus(1)
                });
            }
        }
        // Where `a` and `b` are on known sides of `p` and `q`, `(a - p)*(b - q)` has a known sign.
        let (of_a, of_b) = (self.span_given(a, given), self.span_given(b, given));
        let corners = if upper {
            [(of_a.min, of_b.max), (of_a.max, of_b.min)]
        } else {
            [(of_a.min, of_b.min), (of_a.max, of_b.max)]
        };
        for (p, q) in corners.into_iter().filter(|(p, q)| p.abs() < MODEST && q.abs() < MODEST) {
            let mut bound = Linear::default().plus(-p * q);
            self.add_to(&mut bound, a, q as i64);
            self.add_to(&mut bound, b, p as i64);
            bounds.push(bound);
        }
        bounds
    }

    /// Whether an assumption bounds this very sum, whose factors have no common divisor.
    #[inline]
    fn is_assumed(&self, claim: &Linear) -> bool {
        if self.assumptions.is_empty() || claim.terms.len() < 2 {
            return false;
        }
        let mut terms = claim.clone();
        let sign = Algebra::extract_scale(&mut terms);
        self.find_sum(&terms.terms)
            .is_some_and(|sum| self[sum].span.scale(sign).max + claim.offset <= 0)
    }

    /// Proves the claim through an assumed inequality, starting with the atom that is in fewest.
    fn use_relations(&mut self, claim: &Linear, given: &Given, fuel: &mut u32) -> bool {
        if self.assumptions.is_empty() {
            return false;
        }
        let related = |term: &Term| self.assumptions.relations(term.atom, term.factor > 0);
        let mut terms: SmallVec<[Term; 8]> = claim.terms.clone();
        terms.sort_by_key(|term| related(term).len());
        let recent = |term: &Term| {
            related(term)
                .iter()
                .rev()
                .take(6)
                .map(|&fact| (term.atom, fact))
                .collect::<SmallVec<[_; 6]>>()
        };
        let facts: SmallVec<[(Id, Value); 8]> = terms.iter().flat_map(recent).take(12).collect();
        // A short proof must not wait behind a long search.
        [false, true].into_iter().any(|deep| {
            facts.iter().any(|&(atom, fact)| {
                let fact = self.linear(fact);
                let weaker = self.weaken(claim, &fact, (claim.factor(atom), fact.factor(atom)));
                let is_small = weaker.terms.len() <= claim.terms.len() + 1;
                if deep {
                    is_small && *fuel > 0 && self.prove(weaker, given, fuel)
                } else {
                    self.prove(weaker, given, &mut 0)
                }
            })
        })
    }
}
