//! Drops the arms of inner minima that cannot affect an outer minimum or comparison.
//!
//! In `min(max(min(x, 9), y), 5)` the 9 is chosen only where the outer minimum takes the 5.

use super::{Algebra, Form, Given, Id, Linear, Samples, Term, Value};

/// The atoms that one search may look at.
const REACH: u32 = 4;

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
    /// A simpler value that has the same minimum with `limit`.
    #[inline]
    pub(super) fn cap(&mut self, value: Value, limit: Value) -> Option<Value> {
        if self.depth(value) == 0 {
            return None;
        }
        let place = Place { factor: 1, samples: self.samples(-limit), path: Path::Root(limit) };
        self.cap_within(value, &place, &mut { REACH })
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

    fn cap_within(&mut self, value: Value, outer: &Place, reach: &mut u32) -> Option<Value> {
        for index in 0..self.len(value) {
            let Term { rank, atom, factor } = self.terms(value.base)[index];
            if rank.depth() == 0 || *reach == 0 {
                return None;
            }
            if !matches!(self[atom].form, Form::Min(..) | Form::Div(..) | Form::Select(..)) {
                continue;
            }
            *reach -= 1;
            let inner = self.product_of(factor, value.scale);
            let factor = self.product_of(inner, outer.factor);
            let samples = outer
                .samples
                .plus(&self.samples(value), outer.factor as f64)
                .plus(&self[atom].samples, -factor as f64);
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
            Form::Div(a, divisor) if self.depth(a) > 0 => {
                let rounding = self.product_of(divisor - 1, 1 - place.factor.max(0));
                let samples = Samples::splat(rounding as f64).plus(&place.samples, divisor as f64);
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

    #[inline]
    fn is_capped(&mut self, arm: Value, place: &Place) -> bool {
        if !place.samples.plus(&self.samples(arm), place.factor as f64).above(-1.0)
            & self.all_witnesses()
            != 0
        {
            return false;
        }
        let mut claim = self.context(place).negated();
        self.add_to(&mut claim, arm, -place.factor);
        self.never_positive(&claim, &Given::default())
    }
}
