//! Drops the arms of inner minima that cannot affect an outer minimum or comparison.
//!
//! In `min(max(min(x, 9), y), 5)` the 9 is chosen only where the outer minimum takes the 5.

use super::{Algebra, Form, Given, Id, Linear, Samples, Term, Value};

/// The atoms that one search may look at.
pub(super) const REACH: u32 = 4;

/// With which signs minima can be reached through sums, arms and numerators, a bit each.
#[derive(Clone, Copy)]
pub(super) struct Minima(u8);

impl Minima {
    pub const NONE: Minima = Minima(0);
    pub const ADDED: Minima = Minima(1);

    /// These, and those of a multiple of `other`.
    #[inline(always)]
    pub fn with(self, other: Minima, factor: i64) -> Minima {
        let negated = (other.0 & 1) << 1 | other.0 >> 1;
        Minima(self.0 | if factor < 0 { negated } else { other.0 })
    }

    /// Whether a multiple has a minimum that is added, which is the kind that can be capped.
    #[inline(always)]
    fn has_added(self, factor: i64) -> bool {
        self.0 >> u8::from(factor < 0) & 1 == 1
    }
}

/// A place inside a value. Once `context + factor*(what is in the place)` is zero or more, it makes
/// no difference what is there. The context is only written out when samples suggest a proof.
struct Place<'a> {
    factor: i64,
    /// Of the context.
    samples: Samples,
    path: Path<'a>,
}

enum Path<'a> {
    /// The whole value, whose minimum with this limit is taken.
    Root(Value),
    /// An atom of the value in the outer place.
    Atom(&'a Place<'a>, Value, Id),
    /// The numerator of the quotient in the outer place, with the divisor and a rounding.
    Numerator(&'a Place<'a>, i64, i64),
}

impl Algebra {
    /// A simpler value that has the same minimum with `limit`, found among `reach` atoms.
    #[inline(always)]
    pub(super) fn cap(&mut self, value: Value, limit: Value, reach: u32) -> Option<Value> {
        if !self[value.base].minima.has_added(value.scale) {
            return None;
        }
        let place =
            Place { factor: 1, samples: self.samples(-limit).trusted(), path: Path::Root(limit) };
        self.cap_within(value, &place, &mut { reach })
    }

    fn context(&self, place: &Place) -> Linear {
        match place.path {
            Path::Root(limit) => self.linear(-limit),
            Path::Atom(outer, value, atom) => {
                let mut context = self.context(outer);
                self.add_to(&mut context, value, outer.factor);
                self.add_to(&mut context, Value::of(atom), -place.factor);
                context
            }
            Path::Numerator(outer, divisor, rounding) => {
                self.scaled(&self.context(outer), divisor).plus(rounding)
            }
        }
    }

    #[inline(always)]
    fn cap_within(&mut self, value: Value, outer: &Place, reach: &mut u32) -> Option<Value> {
        // Only the sign of the product matters.
        if *reach == 0 || !self[value.base].minima.has_added(value.scale ^ outer.factor) {
            return None;
        }
        self.cap_terms(value, outer, reach)
    }

    fn cap_terms(&mut self, value: Value, outer: &Place, reach: &mut u32) -> Option<Value> {
        for index in 0..self.len(value) {
            let Term { rank, atom, factor } = self.terms(value.base)[index];
            if rank.depth() == 0 || *reach == 0 {
                return None;
            }
            let inner = self.product_of(factor, value.scale);
            let factor = self.product_of(inner, outer.factor);
            if !self[atom].minima.has_added(factor) {
                continue;
            }
            *reach -= 1;
            let others = self.gap(value, Value { base: atom, scale: inner, offset: 0 });
            let samples = outer.samples.plus(&others, outer.factor).trusted();
            if let Some(capped) = self.cap_atom(
                atom,
                &Place { factor, samples, path: Path::Atom(outer, value, atom) },
                reach,
            ) {
                let mut sum = self.linear(value).without(index);
                self.add_to(&mut sum, capped, inner);
                return Some(self.sum(sum));
            }
        }
        None
    }

    #[inline]
    fn cap_atom(&mut self, atom: Id, place: &Place, reach: &mut u32) -> Option<Value> {
        let form = self[atom].form;
        let (a, b) = match form {
            Form::Min(a, b) if place.factor > 0 && self.is_capped(a, place) => return Some(b),
            Form::Min(a, b) if place.factor > 0 && self.is_capped(b, place) => return Some(a),
            Form::Min(a, b) | Form::Select(_, a, b) => (a, b),
            Form::Div(a, divisor) => {
                let rounding = self.product_of(divisor - 1, 1 - place.factor.max(0));
                let samples = Samples::splat(rounding).plus(&place.samples, divisor);
                let inside = Place {
                    factor: place.factor,
                    samples,
                    path: Path::Numerator(place, divisor, rounding),
                };
                let capped = self.cap_within(a, &inside, reach)?;
                return Some(self.div(capped, divisor));
            }
            _ => return None,
        };
        let (a, b) = match self.cap_within(a, place, reach) {
            Some(a) => (a, b),
            None => (a, self.cap_within(b, place, reach)?),
        };
        Some(self.with_arms(Value::of(atom), a, b))
    }

    #[inline(always)]
    fn is_capped(&mut self, arm: Value, place: &Place) -> bool {
        place.samples.plus(&self.samples(arm), place.factor).below(0) & self.all_witnesses() == 0
            && self.prove_capped(arm, place)
    }

    #[inline(never)]
    fn prove_capped(&mut self, arm: Value, place: &Place) -> bool {
        let mut claim = self.context(place).negated();
        self.add_to(&mut claim, arm, -place.factor);
        self.never_positive(&claim, &Given::default())
    }
}
