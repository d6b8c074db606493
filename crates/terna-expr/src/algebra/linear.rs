//! Sums that are being worked on, and are not yet interned.

use smallvec::SmallVec;

use super::{Algebra, Entry, Form, Id, Samples, Value};
use crate::facts::{Span, Stride, gcd};
use crate::rank::{Rank, mix};

/// A multiple of an atom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Term {
    pub rank: Rank,
    pub atom: Id,
    pub factor: i64,
}

impl Term {
    /// What terms are sorted by.
    #[inline(always)]
    pub fn key(&self) -> u128 {
        u128::from(self.rank.bits()) << 64 | u128::from(self.atom.0)
    }
}

/// Terms in order of rank, none of them zero, plus a constant.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Linear {
    pub(super) terms: SmallVec<[Term; 4]>,
    pub(super) offset: i128,
}

impl Clone for Linear {
    #[inline]
    fn clone(&self) -> Linear {
        Linear { terms: SmallVec::from_slice(&self.terms), offset: self.offset }
    }
}

impl Linear {
    pub fn plus(mut self, offset: impl Into<i128>) -> Linear {
        self.offset += offset.into();
        self
    }

    pub fn negated(&self) -> Linear {
        let mut negated = self.clone();
        negated.terms.iter_mut().for_each(|term| term.factor = -term.factor);
        negated.offset = -self.offset;
        negated
    }

    pub(super) fn factor(&self, atom: Id) -> i64 {
        self.terms.iter().find(|term| term.atom == atom).map_or(0, |term| term.factor)
    }

    /// All but the term at `index`.
    pub(super) fn without(&self, index: usize) -> Linear {
        let mut rest = self.clone();
        rest.terms.remove(index);
        rest
    }

    /// The terms that pass the test, and the others with the constant.
    pub(super) fn split(&self, mut test: impl FnMut(&Term) -> bool) -> (Linear, Linear) {
        let (mut passed, mut rest) = (Linear::default(), Linear::default().plus(self.offset));
        for term in &self.terms {
            if test(term) { &mut passed } else { &mut rest }.terms.push(*term);
        }
        (passed, rest)
    }

    /// The greatest common divisor of the factors.
    #[inline]
    pub(super) fn content(&self) -> i64 {
        self.terms
            .iter()
            .fold(0, |content, term| if content == 1 { 1 } else { gcd(term.factor, content) })
    }

    /// Divides the factors, which must be multiples of `divisor`. The constant stays.
    pub(super) fn divide_terms(&mut self, divisor: i64) {
        match divisor {
            1 => {}
            -1 => self.terms.iter_mut().for_each(|term| term.factor = -term.factor),
            _ => self.terms.iter_mut().for_each(|term| term.factor /= divisor),
        }
    }

    /// Divides by the content, keeping the integer solutions of `self <= 0`.
    #[inline]
    pub(super) fn tighten(&mut self) {
        let content = self.content();
        if content > 1 {
            self.divide_terms(content);
            self.offset = -(-self.offset).div_euclid(content.into());
        }
    }
}

impl Algebra {
    #[inline(always)]
    pub(super) fn product_of(&self, a: i64, b: i64) -> i64 {
        self.limited(a.checked_mul(b))
    }

    #[inline(always)]
    pub fn linear(&self, value: Value) -> Linear {
        let mut linear = Linear::default().plus(value.offset);
        for term in self.terms(value.base) {
            linear.terms.push(Term { factor: self.product_of(term.factor, value.scale), ..*term });
        }
        linear
    }

    /// `a - b`
    #[inline(always)]
    pub fn difference(&self, a: Value, b: Value) -> Linear {
        let mut difference = self.linear(a);
        self.add_to(&mut difference, b, -1);
        difference
    }

    /// Adds `value*factor`.
    #[inline(always)]
    pub fn add_to(&self, sum: &mut Linear, value: Value, factor: i64) {
        sum.offset += i128::from(self.product_of(value.offset, factor));
        self.add_terms(sum, self.terms(value.base), self.product_of(value.scale, factor));
    }

    /// Adds `other*factor`.
    pub(super) fn add_linear(&self, sum: &mut Linear, other: &Linear, factor: i64) {
        sum.offset += self.wide_product(other.offset, factor);
        self.add_terms(sum, &other.terms, factor);
    }

    /// A product that may be as large as a 64-bit type's bounds, unlike a coefficient.
    #[inline]
    pub(super) fn wide_product(&self, offset: i128, factor: i64) -> i128 {
        if factor == 1 {
            return offset;
        }
        let product = offset.saturating_mul(factor.into());
        if product.unsigned_abs() < 1 << 100 { product } else { self.small(product).into() }
    }

    pub(super) fn scaled(&self, linear: &Linear, factor: i64) -> Linear {
        let mut scaled = linear.clone();
        if factor != 1 {
            scaled
                .terms
                .iter_mut()
                .for_each(|term| term.factor = self.product_of(term.factor, factor));
            scaled.offset = self.wide_product(linear.offset, factor);
        }
        scaled
    }

    pub(super) fn add_terms(&self, sum: &mut Linear, terms: &[Term], factor: i64) {
        if factor == 0 {
            return;
        }
        let mut at = 0;
        for term in terms {
            let factor = self.product_of(term.factor, factor);
            while sum.terms.get(at).is_some_and(|other| other.key() < term.key()) {
                at += 1;
            }
            match sum.terms.get_mut(at) {
                Some(other) if other.atom == term.atom && other.factor == -factor => {
                    sum.terms.remove(at);
                }
                Some(other) if other.atom == term.atom => {
                    other.factor = self.small((other.factor + factor).into())
                }
                Some(_) => sum.terms.insert(at, Term { factor, ..*term }),
                None => sum.terms.push(Term { factor, ..*term }),
            }
        }
    }

    /// Adds `value*factor` without keeping order, which [`Algebra::sort`] then restores. For a long
    /// sum that is linear work, where [`Algebra::add_to`] would be quadratic.
    #[inline(always)]
    pub fn append(&self, sum: &mut Linear, value: Value, factor: i64) {
        sum.offset += i128::from(self.product_of(value.offset, factor));
        let factor = self.product_of(value.scale, factor);
        for term in self.terms(value.base) {
            sum.terms.push(Term { factor: self.product_of(term.factor, factor), ..*term });
        }
    }

    #[inline]
    pub fn sort(&self, sum: &mut Linear) {
        let terms = &mut sum.terms[..];
        if terms.len() < 2 {
            return;
        }
        match terms {
            [a, b] if a.key() > b.key() => std::mem::swap(a, b),
            [_, _] => {}
            _ => terms.sort_unstable_by_key(Term::key),
        }
        let mut kept = 0;
        for index in 0..terms.len() {
            let term = terms[index];
            if kept > 0 && terms[kept - 1].atom == term.atom {
                terms[kept - 1].factor = self.limited(Some(terms[kept - 1].factor + term.factor));
                kept -= usize::from(terms[kept - 1].factor == 0);
            } else {
                terms[kept] = term;
                kept += 1;
            }
        }
        sum.terms.truncate(kept);
    }

    #[inline]
    pub(super) fn linear_span(&self, linear: &Linear) -> Span {
        let start = Span::point(linear.offset);
        linear
            .terms
            .iter()
            .fold(start, |span, term| span.plus_multiple(self[term.atom].span, term.factor))
    }

    #[inline]
    pub(super) fn linear_samples(&self, linear: &Linear) -> Samples {
        let offset = linear.offset.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let add = |sum: Samples, term: &Term| sum.plus(&self[term.atom].samples, term.factor);
        linear.terms.iter().fold(Samples::splat(offset), add)
    }

    /// The number of operations that the terms take, as if nothing were shared.
    pub(super) fn linear_cost(&self, linear: &Linear) -> u32 {
        (0..linear.terms.len()).fold(0, |cost, index| self.cost_with(cost, &linear.terms, index))
    }

    /// The cost of the terms up to `index`, given that of those before it.
    #[inline(always)]
    fn cost_with(&self, before: u32, terms: &[Term], index: usize) -> u32 {
        let Term { atom, factor, .. } = terms[index];
        // Terms with the same factor share a multiplication.
        let same = |other: &Term| other.factor.abs() == factor.abs();
        let multiplies =
            factor.abs() > 1 && !terms[index.saturating_sub(8)..index].iter().any(same);
        (before + self[atom].cost + u32::from(multiplies) + u32::from(index > 0)).min(1 << 24)
    }

    /// Makes the terms primitive, and gives the factor taken out of them.
    #[inline(always)]
    pub(super) fn extract_scale(linear: &mut Linear) -> i64 {
        if linear.terms.first().is_some_and(|first| first.factor == 1) {
            return 1;
        }
        let scale =
            linear.content() * linear.terms.first().map_or(0, |first| first.factor.signum());
        if scale != 0 {
            linear.divide_terms(scale);
        }
        scale
    }

    #[inline]
    fn sum_rank(terms: &[Term]) -> Rank {
        let key = terms.iter().fold(0, |key, term| mix(key ^ term.rank.hash(), term.factor as u64));
        terms[0].rank.varied(key)
    }

    /// The sum with these primitive terms, if it has been made.
    #[inline]
    pub(super) fn find_sum(&self, terms: &[Term]) -> Option<Id> {
        self.find_ranked_sum(terms, Algebra::sum_rank(terms))
    }

    #[inline(always)]
    fn find_ranked_sum(&self, terms: &[Term], rank: Rank) -> Option<Id> {
        self.find_by(rank, |id| self.terms(id) == terms)
    }

    /// The sum as a value, with its terms as they stand.
    #[inline(always)]
    pub(super) fn intern_sum(&mut self, mut linear: Linear) -> Value {
        self.intern_terms(&mut linear)
    }

    /// The same in place, which leaves the terms primitive.
    pub(super) fn intern_terms(&mut self, linear: &mut Linear) -> Value {
        let offset = self.small(linear.offset);
        match linear.terms[..] {
            [] => return Value::constant(offset),
            [Term { atom, factor, .. }] => return Value { base: atom, scale: factor, offset },
            _ => {}
        }
        let scale = Algebra::extract_scale(linear);
        let (terms, rank) = (&linear.terms[..], Algebra::sum_rank(&linear.terms));
        let base = self.find_ranked_sum(terms, rank).unwrap_or_else(|| self.push_sum(terms, rank));
        self.affine(self.value(base), scale, offset)
    }

    fn push_sum(&mut self, terms: &[Term], rank: Rank) -> Id {
        let mut sum = Entry {
            start: self.terms.len() as u32,
            len: terms.len() as u32,
            span: Span::point(0),
            stride: Stride::point(0),
            ..Entry::new(Form::Sum, rank)
        };
        for (index, term) in terms.iter().enumerate() {
            self.terms.push(*term);
            let atom = &self[term.atom];
            sum.cost = self.cost_with(sum.cost, terms, index);
            (sum.lanes, sum.bits) = (sum.lanes.max(atom.lanes), sum.bits.max(atom.bits));
            sum.unknowns |= atom.unknowns;
            sum.minima = sum.minima.with(atom.minima, term.factor);
            sum.span = sum.span.plus_multiple(atom.span, term.factor);
            sum.samples = sum.samples.plus(&atom.samples, term.factor);
            sum.stride = if sum.stride.modulus == 1 || atom.stride.modulus == 1 && term.factor == 1
            {
                Stride::ANY
            } else {
                sum.stride.plus(atom.stride.scale(term.factor))
            };
        }
        sum.samples = sum.samples.trusted();
        self.push(sum)
    }

    /// A value with no common factor and a positive scale, and the factor that gives `value`.
    pub(super) fn primitive(&self, value: Value) -> (Value, i64) {
        if value.is_constant() {
            return (Value::constant(1), value.offset);
        }
        if value.scale == 1 {
            return (value, 1);
        }
        let factor = gcd(value.offset, value.scale) * value.scale.signum();
        (
            Value { base: value.base, scale: value.scale / factor, offset: value.offset / factor },
            factor,
        )
    }
}
