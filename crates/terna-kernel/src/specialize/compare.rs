//! Comparisons, and the functions that choose by one.

use std::cmp::Ordering;

use ruff_python_ast::CmpOp;
use terna_ir::{Op, Type, Value};

use super::Specializer;
use super::library::{dtype_of, scalar_type};
use super::stop::{Attempt, Stop};
use super::value::{Number, Val};
use crate::syntax::code::Form;
use crate::{DType, Object, Scalar, ScalarType};

fn boolean(is_python: bool, value: Value) -> Number {
    Number::new(if is_python { ScalarType::Bool } else { ScalarType::NumPy(DType::Bool) }, value)
}

/// Whether the comparison holds between values that are in this order.
fn holds(op: CmpOp, order: Ordering) -> bool {
    match op {
        CmpOp::Lt => order.is_lt(),
        CmpOp::LtE => order.is_le(),
        CmpOp::Gt => order.is_gt(),
        CmpOp::GtE => order.is_ge(),
        CmpOp::NotEq => order.is_ne(),
        _ => order.is_eq(),
    }
}

/// The comparison that holds with the operands exchanged.
fn mirrored(op: CmpOp) -> CmpOp {
    match op {
        CmpOp::Lt => CmpOp::Gt,
        CmpOp::LtE => CmpOp::GtE,
        CmpOp::Gt => CmpOp::Lt,
        CmpOp::GtE => CmpOp::LtE,
        other => other,
    }
}

impl Specializer<'_> {
    pub fn compare(&mut self, op: CmpOp, a: &Val, b: &Val) -> Attempt<Number> {
        let always = self.bool(true);
        self.compare_if(always, op, a, b)
    }

    /// A comparison that raises nothing unless it `matters`.
    fn compare_if(&mut self, matters: Value, op: CmpOp, a: &Val, b: &Val) -> Attempt<Number> {
        let is_numeric = |it: &Val| {
            matches!(it, Val::Number(_) | Val::Mixed(_) | Val::Static(Object::Integer(_)))
        };
        let value = match (op, a, b) {
            // An item of a tuple may be a union, which the caller then takes apart.
            (_, Val::Union(_), _) | (_, _, Val::Union(_)) => {
                return Err(Stop::type_error("the items are of several types"));
            }
            (CmpOp::Is | CmpOp::IsNot, ..) if a.is_none() || b.is_none() => {
                self.bool((a == b) == (op == CmpOp::Is))
            }
            (CmpOp::Is | CmpOp::IsNot, ..) => {
                return Err(Stop::unsupported(
                    "a kernel can use `is` only with None",
                    "compare numbers with `==`",
                ));
            }
            (CmpOp::In | CmpOp::NotIn, ..) => {
                let is_in = self.contains(b, a)?;
                if op == CmpOp::In { is_in } else { self.not(is_in) }
            }
            _ if is_numeric(a) && is_numeric(b) => return self.compare_numeric(op, a, b),
            (_, Val::Compound(form @ (Form::Tuple | Form::List), a), Val::Compound(other, b))
                if form == other =>
            {
                self.compare_items(matters, op, a, b)?
            }
            (CmpOp::Eq | CmpOp::NotEq, ..) if let Some(is_equal) = is_equal(a, b) => {
                self.bool(is_equal == (op == CmpOp::Eq))
            }
            _ => return self.operands(a, b).map(|(a, b)| self.compare_numbers(op, a, b)),
        };
        Ok(boolean(true, value))
    }

    fn contains(&mut self, sequence: &Val, value: &Val) -> Attempt<Value> {
        let Some(items) = sequence.items() else {
            let message = format!("a kernel cannot use `in` with {sequence}");
            return Err(Stop::unsupported(message, "compare with the bounds, or search in a loop"));
        };
        let mut is_in = self.bool(false);
        for item in items {
            let is_here = self.compare(CmpOp::Eq, value, item)?.value;
            is_in = self.op(Op::Or, &[is_in, is_here]);
        }
        Ok(is_in)
    }

    /// Compares at the first items that differ.
    fn compare_items(&mut self, matters: Value, op: CmpOp, a: &[Val], b: &[Val]) -> Attempt<Value> {
        if matches!(op, CmpOp::Eq | CmpOp::NotEq) && a.len() != b.len() {
            return Ok(self.bool(op == CmpOp::NotEq));
        }
        let (mut is_tied, mut steps) = (matters, Vec::new());
        for (a, b) in a.iter().zip(b) {
            let is_tie = self.compare(CmpOp::Eq, a, b)?.value;
            let here = match op {
                CmpOp::Eq | CmpOp::NotEq => self.bool(op == CmpOp::NotEq),
                // None has no order, which shows only if these items are the first to differ.
                _ if a.is_none() || b.is_none() => {
                    let is_decided = self.not(is_tied);
                    let is_valid = self.op(Op::Or, &[is_decided, is_tie]);
                    self.check(is_valid, "TypeError", "None has no order");
                    is_tie
                }
                _ => self.compare_if(is_tied, op, a, b)?.value,
            };
            is_tied = self.op(Op::And, &[is_tied, is_tie]);
            steps.push((is_tie, here));
        }
        let by_length = self.bool(holds(op, a.len().cmp(&b.len())));
        Ok(steps
            .into_iter()
            .rfold(by_length, |rest, (is_tie, here)| self.select(is_tie, rest, here)))
    }

    fn compare_numeric(&mut self, op: CmpOp, a: &Val, b: &Val) -> Attempt<Number> {
        if let (Some(a), Some(b)) = (self.known_int(a), self.known_int(b)) {
            return Ok(boolean(true, self.bool(holds(op, a.cmp(&b)))));
        }
        match (a, b) {
            (Val::Static(_), _) => self.compare_numeric(mirrored(op), b, a),
            (Val::Number(it), Val::Static(Object::Integer(long)))
                if !it.ty.is_float() && !it.dtype().integers().contains(long) =>
            {
                Ok(boolean(it.ty.is_python(), self.bool(holds(op, 0.cmp(long)))))
            }
            // Whose boolean it is shows only under `~`, and is not worth a branch on the tag.
            (Val::Mixed(_), _) | (_, Val::Mixed(_))
                if !self.options.exact_merges
                    && let (Some((a, _)), Some((b, _))) = (self.widened(a), self.widened(b)) =>
            {
                Ok(boolean(false, self.relate(op, DType::I64, [a, b])))
            }
            _ => self.operands(a, b).map(|(a, b)| self.compare_numbers(op, a, b)),
        }
    }

    fn compare_numbers(&mut self, op: CmpOp, a: Number, b: Number) -> Number {
        let is_python = a.ty.is_python() && b.ty.is_python();
        let value = match (a.ty, b.ty) {
            (ScalarType::Int, ScalarType::Float) => self.compare_int_with_float(op, a, b),
            (ScalarType::Float, ScalarType::Int) => self.compare_int_with_float(mirrored(op), b, a),
            _ if a.ty.is_float() || b.ty.is_float() => {
                let (ty, operands) = self.promote(a, b);
                self.relate(op, ty.dtype(), operands)
            }
            _ => self.compare_integers(op, a, b),
        };
        boolean(is_python, value)
    }

    /// Compares two values of one type.
    pub fn relate(&mut self, op: CmpOp, dtype: DType, [a, b]: [Value; 2]) -> Value {
        let is_signed = dtype.is_signed() || dtype.is_float();
        let (less, at_most) = if is_signed { (Op::Lt, Op::Le) } else { (Op::ULt, Op::ULe) };
        match op {
            CmpOp::Lt => self.op(less, &[a, b]),
            CmpOp::LtE => self.op(at_most, &[a, b]),
            CmpOp::Gt => self.op(less, &[b, a]),
            CmpOp::GtE => self.op(at_most, &[b, a]),
            CmpOp::NotEq => self.op(Op::Ne, &[a, b]),
            _ => self.op(Op::Eq, &[a, b]),
        }
    }

    /// Compares exactly, in the narrowest type that holds both.
    fn compare_integers(&mut self, op: CmpOp, a: Number, b: Number) -> Value {
        let fits = |it: Number, other: Number| {
            self.known_scalar(it).is_some_and(|constant| constant.exactly(other.ty).is_some())
        };
        let dtype = match (fits(a, b), fits(b, a)) {
            (true, _) => b.dtype(),
            (_, true) => a.dtype(),
            _ => a.dtype().promote(b.dtype()),
        };
        let ty = if dtype.is_float() { Type::I64 } else { dtype.ir() };
        let operands = [a, b].map(|it| self.resize(it.value, it.dtype().is_signed(), ty));
        if !dtype.is_float() {
            return self.relate(op, dtype, operands);
        }
        // One is a uint64, and the other is less if it is negative.
        let (signed, order) = if a.dtype().is_signed() {
            (operands[0], Ordering::Less)
        } else {
            (operands[1], Ordering::Greater)
        };
        let unsigned = self.relate(op, DType::U64, operands);
        let is_comparable = self.is_not_negative(signed);
        let otherwise = self.bool(holds(op, order));
        self.select(is_comparable, unsigned, otherwise)
    }

    /// Python compares its own ints and floats exactly.
    fn compare_int_with_float(&mut self, op: CmpOp, int: Number, float: Number) -> Value {
        let rounded = self.convert(int, ScalarType::Float).value;
        let rough = self.relate(op, DType::F64, [rounded, float.value]);
        let is_clear = |it: Scalar| !(2f64.powi(53)..=2f64.powi(63)).contains(&it.to_f64().abs());
        if [int, float].iter().any(|&it| self.known_scalar(it).is_some_and(is_clear)) {
            return rough;
        }
        // If the int rounds to the float, that is an integer, and fits unless it is 2**63.
        let whole = self.typed_op(Op::ToInt, Type::I64, &[float.value]);
        let fine = self.relate(op, DType::I64, [int.value, whole]);
        let (limit, when_beyond) =
            (self.ir.float(Type::F64, 2f64.powi(63)), self.bool(holds(op, Ordering::Less)));
        let fits = self.op(Op::Lt, &[float.value, limit]);
        let fine = self.select(fits, fine, when_beyond);
        let is_tie = self.op(Op::Eq, &[rounded, float.value]);
        self.select(is_tie, fine, rough)
    }

    /// Python's `min` or `max`: the first of `values` that no later one `beats`.
    pub fn extreme(&mut self, beats: CmpOp, values: &[Val]) -> Attempt<Val> {
        let Some((first, others)) = values.split_first() else {
            return Err(Stop::raises("ValueError", "an empty sequence has no extreme"));
        };
        let always = self.bool(true);
        others.iter().try_fold(first.clone(), |best, value| {
            let wins = self.beats(always, beats, value, &best)?;
            Ok(self.choose(wins, value, &best))
        })
    }

    /// Compares with each alternative of `best`, which the caller cannot take apart.
    fn beats(&mut self, matters: Value, op: CmpOp, value: &Val, best: &Val) -> Attempt<Value> {
        let refusal = match self.compare_if(matters, op, value, best) {
            Ok(wins) => return Ok(wins.value),
            Err(refusal) => refusal,
        };
        let (tag, cases) = self.cases(best).ok_or(refusal)?;
        let mut wins = self.bool(false);
        for (key, case) in cases {
            let holds = self.op_with(Op::Eq, tag, key);
            let matters = self.op(Op::And, &[matters, holds]);
            let here = self.beats(matters, op, value, &case)?;
            wins = self.select(holds, here, wins);
        }
        Ok(wins)
    }
}

/// Whether two values that are not both numbers are equal, if their types are enough to tell.
fn is_equal(a: &Val, b: &Val) -> Option<bool> {
    match (a, b) {
        (Val::Static(Object::DType(dtype)), other) | (other, Val::Static(Object::DType(dtype))) => {
            dtype_of(other).ok().map(|other| other == *dtype)
        }
        (Val::Static(Object::Library(_)), Val::Static(Object::Library(_))) => {
            Some(scalar_type(a)? == scalar_type(b)?)
        }
        (Val::Static(_), Val::Static(_)) => Some(a == b),
        (Val::Static(Object::None), Val::Compound(..))
        | (Val::Compound(..), Val::Static(Object::None)) => Some(false),
        (Val::Static(_), Val::Number(_) | Val::Mixed(_))
        | (Val::Number(_) | Val::Mixed(_), Val::Static(_)) => Some(false),
        _ => None,
    }
}
