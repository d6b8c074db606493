//! What is recorded of each new atom: its rank, range, stride, cost and sample values.

use super::{Algebra, Cond, Entry, Form, Minima, Points, Samples, Value};
use crate::facts::{Span, Stride};
use crate::rank::{Rank, mix};

/// Costs stop growing here. A shared term counts at each use, so they can double at each level.
const MAX_COST: u32 = 1 << 20;

impl Algebra {
    #[inline(always)]
    pub(super) fn rank_of(&self, form: Form) -> Rank {
        let rank = |value| self.rank(value);
        let truth = |cond: Cond| self[cond.id].rank.varied(cond.negated.into());
        match form {
            Form::Steps(step, lanes) => Rank::above(mix(1, lanes.into()), [rank(step)]),
            Form::Min(a, b) => Rank::above(2, [rank(a), rank(b)]),
            Form::Div(a, divisor) => Rank::above(mix(3, divisor as u64), [rank(a)]),
            Form::Mod(a, divisor) => Rank::above(mix(4, divisor as u64), [rank(a)]),
            Form::Product(a, b) => Rank::above(5, [rank(a), rank(b)]),
            Form::Quotient(a, b) => Rank::above(6, [rank(a), rank(b)]),
            Form::Remainder(a, b) => Rank::above(7, [rank(a), rank(b)]),
            Form::Select(cond, a, b) => Rank::above(8, [truth(cond), rank(a), rank(b)]),
            Form::Tagged(tag, a) => Rank::above(mix(9, tag as u64), [rank(a)]),
            Form::AtMost(base, limit) => Rank::above(mix(10, limit as u64), [self[base].rank]),
            Form::Equals(base, point) => Rank::above(mix(11, point as u64), [self[base].rank]),
            Form::And(a, b) => Rank::above(12, [truth(a), truth(b)]),
            Form::TaggedCond(tag, a) => Rank::above(mix(13, tag as u64), [truth(a)]),
            Form::Sum | Form::Leaf(..) | Form::Flag(_) => unreachable!("the form has no operands"),
        }
    }

    #[inline(always)]
    pub(super) fn describe(&self, form: Form, rank: Rank) -> Entry {
        let mut entry = Entry { cost: 1, ..Entry::new(form, rank) };
        form.for_each_operand(
            #[inline(always)]
            |operand| {
                let inner = &self[operand.map_or_else(|cond| cond.id, |value| value.base)];
                let cost = operand.map_or(inner.cost, |value| self.cost(value));
                entry.cost = (entry.cost + cost).min(MAX_COST);
                entry.lanes = entry.lanes.max(inner.lanes);
                entry.unknowns |= inner.unknowns;
                if let Ok(value) = operand {
                    entry.bits = entry.bits.max(inner.bits);
                    entry.minima = entry.minima.with(inner.minima, value.scale);
                }
            },
        );
        entry.minima = match form {
            Form::Min(..) => entry.minima.with(Minima::ADDED, 1),
            Form::Div(..) | Form::Select(..) => entry.minima,
            _ => Minima::NONE,
        };
        if let Form::Steps(_, lanes) = form {
            // The lane's number is an unknown.
            (entry.lanes, entry.unknowns) = (lanes, entry.unknowns | 1);
        }
        if let Some(truth) = self.estimate_truth(form) {
            entry.truth = truth;
        } else {
            let (span, stride, samples) = self.estimate(form);
            (entry.span, entry.stride, entry.samples) =
                (stride.trim(span), stride, samples.trusted());
        }
        entry
    }

    /// Where the form is known to hold and where to fail, if it is a condition.
    #[inline(always)]
    fn estimate_truth(&self, form: Form) -> Option<[Points; 2]> {
        Some(match form {
            Form::AtMost(base, limit) => {
                [self[base].samples.below(limit + 1), self[base].samples.above(limit)]
            }
            Form::Equals(base, point) => {
                [self[base].samples.equal(point), self[base].samples.differ(point)]
            }
            Form::And(a, b) => [self.truth(a) & self.truth(b), self.truth(!a) | self.truth(!b)],
            Form::TaggedCond(_, a) => [self.truth(a), self.truth(!a)],
            _ => return None,
        })
    }

    #[inline(always)]
    fn estimate(&self, form: Form) -> (Span, Stride, Samples) {
        let (span, stride, samples) = (|v| self.span(v), |v| self.stride(v), |v| self.samples(v));
        match form {
            Form::Steps(step, lanes) => {
                let indices = Span::new(0, i128::from(lanes) - 1);
                let drawn = Samples::draw(lanes.into(), indices, Stride::ANY);
                (
                    span(step).times(indices),
                    stride(step).times(Stride::ANY),
                    drawn.zip(&samples(step), |a, b| a * b),
                )
            }
            Form::Min(a, b) => {
                let least = samples(a).least(&samples(b));
                (span(a).least(span(b)), stride(a).union(stride(b)), least)
            }
            Form::Div(a, divisor) => {
                (span(a).divide_by(divisor), stride(a).divide(divisor), samples(a).divide(divisor))
            }
            Form::Mod(a, divisor) => {
                let left = samples(a).plus(&samples(a).divide(divisor), -divisor);
                (span(a).remainder(Span::point(divisor)), stride(a).modulo(divisor), left)
            }
            Form::Product(a, b) => {
                let range = if a == b {
                    span(a).abs().times(span(a).abs())
                } else {
                    span(a).times(span(b))
                };
                (range, stride(a).times(stride(b)), samples(a).zip(&samples(b), |a, b| a * b))
            }
            Form::Quotient(a, b) => {
                let quotient = samples(a).zip_exactly(&samples(b), i64::checked_div_euclid);
                (span(a).divide(span(b)), Stride::ANY, quotient)
            }
            Form::Remainder(a, b) => {
                let remainder = samples(a).zip_exactly(&samples(b), i64::checked_rem_euclid);
                (span(a).remainder(span(b)), Stride::ANY, remainder)
            }
            Form::Select(cond, a, b) => {
                let range = self.span_where(a, cond).union(self.span_where(b, !cond));
                (
                    range,
                    stride(a).union(stride(b)),
                    Samples::select(
                        [self.truth(cond), self.truth(!cond)],
                        &samples(a),
                        &samples(b),
                    ),
                )
            }
            Form::Tagged(_, a) => (span(a), stride(a), samples(a)),
            _ => unreachable!("an integer with operands is expected"),
        }
    }

    /// The range of `value` where `cond` holds.
    fn span_where(&self, value: Value, cond: Cond) -> Span {
        let limited = match (self[cond.id].form, cond.negated) {
            (Form::AtMost(base, limit), false) if base == value.base => Span::at_most(limit.into()),
            (Form::AtMost(base, limit), true) if base == value.base => {
                Span::at_least(i128::from(limit) + 1)
            }
            _ => return self.span(value),
        };
        self[value.base].span.intersect(limited).scale(value.scale).plus(Span::point(value.offset))
    }
}

impl Form {
    /// Visits the values and conditions of which an atom or condition is made.
    #[inline(always)]
    pub(super) fn for_each_operand(self, mut visit: impl FnMut(Result<Value, Cond>)) {
        match self {
            Form::Sum | Form::Leaf(..) | Form::Flag(_) => {}
            Form::Steps(a, _) | Form::Div(a, _) | Form::Mod(a, _) | Form::Tagged(_, a) => {
                visit(Ok(a))
            }
            Form::Min(a, b)
            | Form::Product(a, b)
            | Form::Quotient(a, b)
            | Form::Remainder(a, b) => {
                visit(Ok(a));
                visit(Ok(b));
            }
            Form::Select(cond, a, b) => {
                visit(Err(cond));
                visit(Ok(a));
                visit(Ok(b));
            }
            Form::AtMost(base, _) | Form::Equals(base, _) => visit(Ok(Value::of(base))),
            Form::And(a, b) => {
                visit(Err(a));
                visit(Err(b));
            }
            Form::TaggedCond(_, a) => visit(Err(a)),
        }
    }
}
