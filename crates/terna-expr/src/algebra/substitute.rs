//! Replaces an atom by what a condition says that it equals.

use super::{Algebra, Cond, Entry, Form, Id, Linear, Term, Value};
use crate::Op;

/// The terms of an equation that are tried, and how many atoms down they are looked for.
const MAX_TRIED: usize = 3;
const DEPTH: u32 = 2;

impl Algebra {
    /// A value that equals `value` where `cond` holds, and is cheaper if an equation allows.
    #[inline]
    pub(super) fn using_equation(&mut self, mut value: Value, cond: Cond) -> Value {
        let Entry { form: Form::Equals(base, point), lanes: 1, .. } = self[cond.id] else {
            return value;
        };
        // Ranges have done what a constant can do inside an atom.
        let depth = if self[base].len > 1 { DEPTH } else { 0 };
        for index in 0..self.terms(base).len().min(MAX_TRIED) {
            let Term { atom, factor, .. } = self.terms(base)[index];
            let may_occur = self[atom].unknowns & !self[value.base].unknowns == 0;
            if cond.negated || factor.abs() != 1 || !may_occur || depth == 0 && self.len(value) < 2
            {
                continue;
            }
            let rest = self.linear(Value::of(base)).without(index).plus(-point);
            let equal = self.intern_sum(self.scaled(&rest, -factor));
            let candidate = self.substitute(value, atom, equal, depth);
            if self.cost(candidate) < self.cost(value) {
                value = candidate;
            }
        }
        value
    }

    fn substitute(&mut self, value: Value, atom: Id, equal: Value, depth: u32) -> Value {
        if self[atom].unknowns & !self[value.base].unknowns != 0 || self.len(value) > 8 {
            return value;
        }
        let mut sum = Linear::default().plus(value.offset);
        for term in self.linear(value).terms {
            let replaced = match self[term.atom].form.as_operation() {
                _ if term.atom == atom => equal,
                Some((op, operands)) if depth > 0 => {
                    let [a, b] = operands.map(|a| self.substitute(a, atom, equal, depth - 1));
                    self.apply(op, a, b)
                }
                _ => Value::of(term.atom),
            };
            self.add_to(&mut sum, replaced, term.factor);
        }
        self.sum(sum)
    }
}

impl Form {
    fn as_operation(self) -> Option<(Op, [Value; 2])> {
        Some(match self {
            Form::Min(a, b) => (Op::Min, [a, b]),
            Form::Div(a, divisor) => (Op::Div, [a, Value::constant(divisor)]),
            Form::Mod(a, divisor) => (Op::Mod, [a, Value::constant(divisor)]),
            Form::Product(a, b) => (Op::Mul, [a, b]),
            Form::Quotient(a, b) => (Op::Div, [a, b]),
            Form::Remainder(a, b) => (Op::Mod, [a, b]),
            _ => return None,
        })
    }
}
