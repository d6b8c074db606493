//! Assumptions, which last until [`Algebra::restore`] takes them back.
//!
//! An assumption narrows the range or stride of the atom or sum that it is about, and is listed
//! under each of its atoms. A query finds only those that touch it, however many there are.

use rustc_hash::FxHashMap;

use super::{Algebra, Cond, Form, Given, Id, Value};
use crate::facts::{Span, Stride};

/// How many further ranges one assumption may narrow.
const MAX_CONSEQUENCES: u32 = 48;

/// The replacements allowed in showing that a new assumption contradicts the others.
const CONTRADICTION_FUEL: u32 = 200;

enum Change {
    Narrowed(Id, Span, Stride),
    Related(Id, bool),
    /// How many entries there were at the assumption before.
    Assumed(usize),
}

#[derive(Default)]
pub(super) struct Assumptions {
    changes: Vec<Change>,
    /// By atom and by whether its factor is positive, the sums that are at most zero.
    relations: FxHashMap<(Id, bool), Vec<Value>>,
    /// How many entries there were at the last assumption.
    older: usize,
}

impl Assumptions {
    pub fn len(&self) -> usize {
        self.changes.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Whether every assumption was made before `id` was.
    #[inline]
    pub fn predate(&self, id: Id) -> bool {
        id.index() >= self.older
    }

    pub fn relations(&self, atom: Id, positive: bool) -> &[Value] {
        self.relations.get(&(atom, positive)).map_or(&[], Vec::as_slice)
    }
}

/// The assumptions cannot all hold.
pub(crate) struct Contradiction;

impl Algebra {
    pub fn has_assumptions(&self) -> bool {
        !self.assumptions.is_empty()
    }

    pub(super) fn retract(&mut self, len: usize) {
        let Assumptions { changes, relations, older } = &mut self.assumptions;
        for change in changes.drain(len..).rev() {
            match change {
                Change::Narrowed(id, span, stride) => {
                    let entry = &mut self.entries[id.index()];
                    (entry.span, entry.stride) = (span, stride);
                }
                Change::Related(atom, positive) => {
                    relations.entry((atom, positive)).or_default().pop();
                }
                Change::Assumed(before) => *older = before,
            }
        }
    }

    /// Takes `cond` to hold from now on.
    pub fn assume(&mut self, cond: Cond) -> Result<(), Contradiction> {
        if cond == Cond::TRUE {
            return Ok(());
        }
        self.assumptions.changes.push(Change::Assumed(self.assumptions.older));
        let result = self.learn(cond);
        self.assumptions.older = self.entries.len();
        result
    }

    /// Whether a long chain of assumptions shows that `cond` fails.
    pub fn contradicts(&mut self, cond: Cond) -> bool {
        let opposite = self.inequality(!cond).map(|claim| self.linear(claim));
        opposite.is_some_and(|claim| {
            self.prove_within(&claim, &Given::default(), &mut { CONTRADICTION_FUEL })
        })
    }

    fn learn(&mut self, cond: Cond) -> Result<(), Contradiction> {
        let mut fuel = MAX_CONSEQUENCES;
        self.narrow(cond.id, Span::point(!cond.negated), Stride::ANY, &mut fuel)?;
        if let Some(fact) = self.inequality(cond) {
            return self.learn_inequality(fact, &mut fuel);
        }
        match (self[cond.id].form, cond.negated) {
            (Form::And(a, b), false) => self.learn(a).and_then(|()| self.learn(b)),
            (Form::TaggedCond(_, inner), negated) => self.learn(inner.is(!negated)),
            (Form::Equals(base, point), false) => {
                if let Some((aligned, stride)) = self.congruence(cond) {
                    self.narrow(aligned, Span::ALL, stride, &mut fuel)?;
                }
                let zero = self.shift(Value::of(base), -point);
                self.learn_inequality(zero, &mut fuel)
                    .and_then(|()| self.learn_inequality(-zero, &mut fuel))
            }
            (Form::Equals(base, point), true) => {
                let (Span { min, max }, point) = (self[base].span, i128::from(point));
                let trimmed =
                    Span::new(min + i128::from(min == point), max - i128::from(max == point));
                self.narrow(base, trimmed, Stride::ANY, &mut fuel)
            }
            _ => Ok(()),
        }
    }

    /// Takes `fact <= 0`.
    fn learn_inequality(&mut self, fact: Value, fuel: &mut u32) -> Result<(), Contradiction> {
        if *fuel == 0 || self.overflowed() {
            return Ok(());
        }
        *fuel -= 1;
        if fact.is_constant() {
            return if fact.offset <= 0 { Ok(()) } else { Err(Contradiction) };
        }
        let limit = Span::at_most((-fact.offset).div_euclid(fact.scale.abs()).into());
        self.narrow(fact.base, limit.scale(fact.scale.signum()), Stride::ANY, fuel)?;
        let sum = self.linear(fact);
        if sum.terms.len() > 1 && sum.terms.len() <= 16 && !self.overflowed() {
            for term in &sum.terms {
                self.assumptions
                    .relations
                    .entry((term.atom, term.factor > 0))
                    .or_default()
                    .push(fact);
                self.assumptions.changes.push(Change::Related(term.atom, term.factor > 0));
            }
            self.propagate(fact, fuel)?;
        }
        // What bounds a maximum bounds its arms, and what bounds a quotient bounds its numerator.
        for (index, term) in sum.terms.iter().enumerate().take(4) {
            let whole = Value { base: term.atom, scale: term.factor, offset: 0 };
            let (parts, scale) = match (self[term.atom].form, self.numerator(whole)) {
                (Form::Min(..), _) if term.factor < 0 => {
                    (self.arms(whole).map_or([None; 2], |arms| arms.map(Some)), 1)
                }
                (Form::Div(_, divisor), Some(numerator)) => {
                    ([Some(self.shift(numerator, 1 - divisor)), None], divisor)
                }
                _ => continue,
            };
            for part in parts.into_iter().flatten() {
                let mut consequence = self.scaled(&sum.without(index), scale);
                self.add_to(&mut consequence, part, 1);
                let consequence = self.intern_sum(consequence);
                self.learn_inequality(consequence, fuel)?;
            }
        }
        Ok(())
    }

    /// Bounds each atom of `fact <= 0` by the ranges of the others.
    fn propagate(&mut self, fact: Value, fuel: &mut u32) -> Result<(), Contradiction> {
        let sum = self.linear(fact);
        for (index, term) in sum.terms.iter().enumerate() {
            let room = self.linear_span(&sum.without(index)).negate().divide_by(term.factor.abs());
            self.narrow(
                term.atom,
                Span::at_most(room.max).scale(term.factor.signum()),
                Stride::ANY,
                fuel,
            )?;
        }
        Ok(())
    }

    fn narrow(
        &mut self,
        id: Id,
        span: Span,
        stride: Stride,
        fuel: &mut u32,
    ) -> Result<(), Contradiction> {
        let before = (self[id].span, self[id].stride);
        let stride = stride.intersect(before.1).ok_or(Contradiction)?;
        let span = stride.trim(span.intersect(before.0));
        if span.is_empty() {
            return Err(Contradiction);
        }
        if (span, stride) == before {
            return Ok(());
        }
        self.assumptions.changes.push(Change::Narrowed(id, before.0, before.1));
        let entry = &mut self.entries[id.index()];
        (entry.span, entry.stride) = (span, stride);
        for (positive, moved) in [(true, span.min > before.0.min), (false, span.max < before.0.max)]
        {
            for index in (0..self.assumptions.relations(id, positive).len()).rev() {
                if !moved || *fuel == 0 {
                    break;
                }
                *fuel -= 1;
                self.propagate(self.assumptions.relations(id, positive)[index], fuel)?;
            }
        }
        Ok(())
    }
}
