//! Conditions that hold in one place only, such as an arm of a select, and what they simplify.

use smallvec::SmallVec;

use super::{Algebra, Cond, Form, Id, Points, Value};
use crate::facts::{Span, Stride};

/// Further conditions are ignored.
const MAX_GIVEN: usize = 6;

/// The atoms that one refinement may look at.
const REACH: u32 = 10;

pub(super) struct Given {
    conds: SmallVec<[Cond; 4]>,
    /// Values that are at most zero, each with the sample points at which it is.
    pub facts: SmallVec<[(Value, Points); 2]>,
    /// The sample points at which everything holds.
    pub points: Points,
    /// Those at which a condition that is not among the facts fails.
    excluded: Points,
    unknowns: u64,
}

impl Default for Given {
    #[inline(always)]
    fn default() -> Given {
        let (conds, facts) = Default::default();
        Given { conds, facts, points: Points::MAX, excluded: 0, unknowns: 0 }
    }
}

impl Given {
    /// The sample points at which everything holds, but for the facts whose bits are in `ignored`.
    #[inline]
    pub fn points_but(&self, ignored: u32) -> Points {
        let facts = self.facts.iter().enumerate().filter(|(index, _)| ignored >> index & 1 == 0);
        facts.fold(!self.excluded, |points, (_, fact)| points & fact.1)
    }

    pub fn has(&self, cond: Cond) -> bool {
        self.conds.contains(&cond)
    }
}

impl Algebra {
    #[inline(always)]
    pub(super) fn given(&self, cond: Cond) -> Given {
        let mut given = Given::default();
        self.give(&mut given, cond, MAX_GIVEN);
        given
    }

    pub(super) fn also(&self, given: &Given, cond: Cond) -> Given {
        let (conds, facts) =
            (SmallVec::from_slice(&given.conds), SmallVec::from_slice(&given.facts));
        let mut more = Given { conds, facts, ..*given };
        self.give(&mut more, cond, MAX_GIVEN);
        more
    }

    fn give(&self, given: &mut Given, cond: Cond, depth: usize) {
        if depth == 0 || given.conds.len() >= MAX_GIVEN || given.has(cond) {
            return;
        }
        match (self[cond.id].form, cond.negated) {
            (Form::And(a, b), false) => {
                return [b, a].into_iter().for_each(|part| self.give(given, part, depth - 1));
            }
            (Form::TaggedCond(_, inner), negated) => {
                return self.give(given, inner.is(!negated), depth - 1);
            }
            _ if let Some(fact) = self.inequality(cond) => {
                given.facts.push((fact, self.truth(cond)))
            }
            (Form::Equals(base, point), false) => {
                let zero = self.shift(Value::of(base), -point);
                given.facts.push((zero, self[base].samples.below(point + 1)));
                given.facts.push((-zero, self[base].samples.above(point - 1)));
            }
            _ => given.excluded |= !self.truth(cond),
        }
        given.conds.push(cond);
        given.points &= self.truth(cond);
        given.unknowns |= self[cond.id].unknowns;
    }

    /// Whether `given` may say anything about an entry. An assumption may connect any two.
    #[inline]
    fn bears_on(&self, given: &Given, id: Id) -> bool {
        self[id].unknowns & given.unknowns != 0 || !self.assumptions.is_empty()
    }

    /// The value that is at most zero exactly when `cond` holds.
    #[inline]
    pub(super) fn inequality(&self, cond: Cond) -> Option<Value> {
        let Form::AtMost(base, limit) = self[cond.id].form else { return None };
        Some(if cond.negated {
            Value { base, scale: -1, offset: limit + 1 }
        } else {
            Value { base, scale: 1, offset: -limit }
        })
    }

    /// The value's range, less what facts about its own base exclude.
    pub(super) fn span_given(&self, value: Value, given: &Given) -> Span {
        let facts = given.facts.iter().map(|fact| fact.0).filter(|fact| fact.base == value.base);
        let base = facts.fold(self[value.base].span, |span, fact| {
            span.intersect(Span::at_most((-fact.offset).into()).scale(fact.scale))
        });
        if base.is_empty() {
            self.span(value)
        } else {
            base.scale(value.scale).plus(Span::point(value.offset))
        }
    }

    /// The condition's truth, if that is easy to see.
    pub fn decide(&mut self, cond: Cond) -> Option<bool> {
        self.decide_given(cond, &Given::default()).filter(|_| !self.overflowed())
    }

    /// The truth of `cond` where `known` holds, if that is easy to see.
    pub fn decide_where(&mut self, cond: Cond, known: Cond) -> Option<bool> {
        self.begin();
        self.decide_given(cond, &self.given(known)).filter(|_| !self.overflowed())
    }

    pub(super) fn decide_given(&mut self, cond: Cond, given: &Given) -> Option<bool> {
        let (against, witnesses) = ([self.truth(cond), self.truth(!cond)], self.witnesses(given));
        let possible = |holds: &bool| witnesses & against[usize::from(*holds)] == 0;
        [true, false]
            .into_iter()
            .filter(possible)
            .find(|&holds| self.implied(cond.is(holds), given, 4))
    }

    fn implied(&mut self, cond: Cond, given: &Given, depth: u32) -> bool {
        if given.has(cond) || self.cond(cond.id).is(!cond.negated) == Cond::TRUE {
            return true;
        }
        if let Some(claim) = self.inequality(cond) {
            return self.at_most(claim, Value::ZERO, given);
        }
        match (self[cond.id].form, cond.negated) {
            _ if depth == 0 => false,
            (Form::And(a, b), false) => {
                self.implied(a, given, depth - 1) && self.implied(b, given, depth - 1)
            }
            (Form::And(a, b), true) => {
                self.implied(!a, given, depth - 1) || self.implied(!b, given, depth - 1)
            }
            (Form::TaggedCond(_, inner), negated) => {
                self.implied(inner.is(!negated), given, depth - 1)
            }
            (Form::Equals(base, point), false) => {
                self.same(Value::of(base), Value::constant(point), given)
            }
            (Form::Equals(base, point), true) => {
                self.is_nonzero(self.shift(Value::of(base), -point), given)
            }
            _ => false,
        }
    }

    pub(super) fn is_nonzero(&mut self, value: Value, given: &Given) -> bool {
        if !self.stride(value).contains(0) {
            return true;
        }
        let form = Form::Equals(value.base, value.offset.checked_div(-value.scale).unwrap_or(0));
        let excluded = |id| given.has(Cond { id, negated: true }) || self.cond(id) == Cond::FALSE;
        !value.is_constant() && self.find(form, self.rank_of(form)).is_some_and(excluded)
            || self.at_most(Value::constant(1), value, given)
            || self.at_most(value, Value::constant(-1), given)
    }

    /// A value that equals `value` where `given` holds, and is simpler if possible.
    pub(super) fn refine(&mut self, value: Value, given: &Given) -> Value {
        let refined = self.refine_value(value, given, &mut { REACH });
        given.conds.iter().fold(refined, |value, &cond| self.using_equation(value, cond))
    }

    /// A cheaper value that equals `value` where `known` holds.
    pub fn cheaper_where(&mut self, value: Value, known: Cond) -> Option<Value> {
        self.begin();
        let refined = self.refine(value, &self.given(known));
        (self.cost(refined) < self.cost(value) && !self.overflowed()).then_some(refined)
    }

    /// `value % divisor`, if a given equation on a remainder decides it.
    fn residue_given(&self, value: Value, divisor: i64, given: &Given) -> Option<i64> {
        given.conds.iter().find_map(|&cond| {
            let (_, stride) = self.congruence(cond).filter(|known| known.0 == value.base)?;
            stride.affine(value.scale, value.offset).residue(divisor)
        })
    }

    /// The stride that `cond` gives an atom or sum, if it is an equation on its remainder.
    pub(super) fn congruence(&self, cond: Cond) -> Option<(Id, Stride)> {
        let (Form::Equals(base, point), false) = (self[cond.id].form, cond.negated) else {
            return None;
        };
        let Form::Mod(a, divisor) = self[base].form else { return None };
        (a.scale.abs() == 1)
            .then(|| (a.base, Stride::new(divisor, point - a.offset).scale(a.scale)))
    }

    /// The same for a condition.
    pub(super) fn refine_cond(&mut self, cond: Cond, given: &Given) -> Cond {
        self.refine_truth(cond, given, &mut { REACH })
    }

    fn refine_value(&mut self, value: Value, given: &Given, reach: &mut u32) -> Value {
        if !self.bears_on(given, value.base) {
            return value;
        }
        let point = |span: Span| span.as_point().filter(|_| !value.is_constant());
        if given.facts.iter().any(|fact| fact.0.base == value.base)
            && let Some(point) = point(self.span_given(value, given))
        {
            return Value::constant(self.small(point));
        }
        let mut changed = None;
        for index in 0..self.len(value).min(8) {
            let term = self.terms(value.base)[index];
            if term.rank.depth() == 0 || *reach == 0 {
                break;
            }
            if !self.bears_on(given, term.atom) {
                continue;
            }
            *reach -= 1;
            let factor = self.product_of(term.factor, value.scale);
            let refined = match self[term.atom].form {
                Form::Div(a, divisor)
                    if let Some(residue) = self.residue_given(a, divisor, given)
                        && factor % divisor == 0 =>
                {
                    Some((self.shift(a, -residue), factor / divisor))
                }
                form => self.refine_atom(form, given, reach).map(|refined| (refined, factor)),
            };
            if let Some((refined, multiple)) = refined {
                let sum = changed.get_or_insert_with(|| self.linear(value));
                self.add_to(sum, Value::of(term.atom), -factor);
                self.add_to(sum, refined, multiple);
            }
        }
        changed.map_or(value, |sum| self.sum(sum))
    }

    fn refine_atom(&mut self, form: Form, given: &Given, reach: &mut u32) -> Option<Value> {
        let mut both = |algebra: &mut Algebra, a, b| {
            let refined =
                (algebra.refine_value(a, given, reach), algebra.refine_value(b, given, reach));
            (refined != (a, b)).then_some(refined)
        };
        match form {
            Form::Min(a, b) => match self.lesser(a, b, given) {
                Some(least) => Some(self.refine_value(least, given, reach)),
                None => both(self, a, b).map(|(a, b)| self.min(a, b)),
            },
            Form::Select(cond, a, b) => match self.decide_given(cond, given) {
                Some(holds) => Some(self.refine_value(if holds { a } else { b }, given, reach)),
                None => {
                    let arms = both(self, a, b);
                    let refined = self.refine_truth(cond, given, reach);
                    let (a, b) = arms.or((refined != cond).then_some((a, b)))?;
                    Some(self.select(refined, a, b))
                }
            },
            Form::Mod(a, divisor) if let Some(residue) = self.residue_given(a, divisor, given) => {
                Some(Value::constant(residue))
            }
            Form::Div(a, divisor) | Form::Mod(a, divisor) => {
                let is_div = matches!(form, Form::Div(..));
                match self
                    .span_given(a, given)
                    .divide_by(divisor)
                    .as_point()
                    .map(|point| self.small(point))
                {
                    Some(quotient) if is_div => Some(Value::constant(quotient)),
                    Some(quotient) => Some(
                        self.shift(a, self.affine(Value::constant(quotient), -divisor, 0).offset),
                    ),
                    None => both(self, a, Value::ZERO).map(|(a, _)| {
                        if is_div { self.div(a, divisor) } else { self.rem(a, divisor) }
                    }),
                }
            }
            Form::Product(a, b) => both(self, a, b).map(|(a, b)| self.product(a, b)),
            Form::Quotient(a, b) => self.divide_exactly(a, b, given).map(|parts| parts.0),
            Form::Remainder(a, b) => self.divide_exactly(a, b, given).map(|parts| parts.1),
            Form::Tagged(tag, a) => both(self, a, Value::ZERO).map(|(a, _)| self.tagged(tag, a)),
            _ => None,
        }
    }

    fn refine_truth(&mut self, cond: Cond, given: &Given, reach: &mut u32) -> Cond {
        if *reach == 0 || !self.bears_on(given, cond.id) {
            return cond;
        }
        *reach -= 1;
        let form = self[cond.id].form;
        if let Form::And(a, b) = form {
            if given.has(cond) || given.has(!cond) {
                return Cond::constant(given.has(cond));
            }
            let parts = (self.refine_truth(b, given, reach), self.refine_truth(a, given, reach));
            return if parts == (b, a) {
                cond
            } else {
                self.and(parts.0, parts.1).is(!cond.negated)
            };
        }
        self.decide_given(cond, given).map_or(cond, Cond::constant)
    }
}
