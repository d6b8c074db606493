//! Ranges, tuples and the other things that have a length and items.

use smallvec::SmallVec;
use terna_ir::{Exit, Flags, Op, Value};

use super::Specializer;
use super::calls::Arguments;
use super::flow::{build, check_storable};
use super::stop::{Attempt, Stop};
use super::value::Val;
use crate::Object;
use crate::syntax::code::{Action, Form};

/// The counter of a `for` loop. The item on each trip is the one at `offset + counter * scale`,
/// or for a range is that number itself.
#[derive(Clone, Copy)]
pub struct Counter {
    pub start: Value,
    pub stop: Value,
    step: Value,
    offset: Value,
    scale: Value,
}

/// The IR values of `N` Python ints.
fn integers<const N: usize>(parts: &[Val]) -> Option<[Value; N]> {
    let values =
        parts.iter().map(|part| if let Val::Number(it) = part { Some(it.value) } else { None });
    values.collect::<Option<SmallVec<[Value; 5]>>>()?[..].try_into().ok()
}

/// Reads what [`Specializer::count`] gave.
pub fn counter(range: &Val) -> Option<Counter> {
    let [start, stop, step, offset, scale] = integers(range.items()?)?;
    Some(Counter { start, stop, step, offset, scale })
}

/// The start, the stop and the step of a range.
fn bounds(value: &Val) -> Option<[Value; 3]> {
    if let Val::Compound(Form::Range, parts) = value { integers(parts) } else { None }
}

/// The sequences of a strict `zip`, which may be enumerated.
fn strict_zip(iterable: &Val) -> Option<&[Val]> {
    match iterable {
        Val::Compound(Form::Zip { is_strict: true }, sequences) => Some(sequences),
        Val::Compound(Form::Enumerate, parts) => strict_zip(&parts[0]),
        _ => None,
    }
}

impl Specializer<'_> {
    /// `range(...)`
    pub fn range(&mut self, arguments: &[Val]) -> Attempt<Val> {
        let values: Attempt<Vec<Value>> = arguments.iter().map(|it| self.as_index(it)).collect();
        let (zero, one) = (self.int(0), self.int(1));
        let parts = match values?[..] {
            [stop] => [zero, stop, one],
            [start, stop] => [start, stop, one],
            [start, stop, step] => [start, stop, step],
            _ => return Err(Stop::type_error("`range` takes one to three arguments")),
        };
        let moves = self.op_with(Op::Ne, parts[2], 0);
        self.check(moves, "ValueError", "range() arg 3 must not be zero");
        Ok(Val::compound(Form::Range, parts.map(Val::int)))
    }

    /// `zip(...)`
    pub fn zip(&mut self, arguments: Arguments<'_>) -> Attempt<Val> {
        let (sequences, named) =
            arguments.values.split_at(arguments.values.len() - arguments.keywords.len());
        let ([], [strict]) =
            Arguments { values: named, ..arguments }.bind("zip", [], ["strict"])?;
        let strict = strict.map(|it| self.truth(it)).transpose()?;
        match strict.map_or(Some(0), |it| self.known(it)) {
            Some(strict)
                if !sequences.is_empty() && sequences.iter().all(|it| strict_zip(it).is_none()) =>
            {
                build(Form::Zip { is_strict: strict != 0 }, sequences.iter().cloned())
            }
            _ => Err(Stop::unsupported(
                "a kernel cannot use this form of `zip`",
                "give one `zip` all the sequences, and a constant `strict`",
            )),
        }
    }

    /// Raises what `iterable` does when it runs out.
    pub fn finish(&mut self, iterable: &Val) -> Attempt<()> {
        let Some([first, others @ ..]) = strict_zip(iterable) else { return Ok(()) };
        let (first, shortest) = (self.length(first)?, self.length(iterable)?);
        for (number, other) in (2..).zip(others) {
            // They part if just one of them ends with the shortest.
            let ends = [first, self.length(other)?].map(|it| self.op(Op::Eq, &[it, shortest]));
            let (agree, number) = (self.op(Op::Eq, &ends), Val::int(self.int(number)));
            let message = "zip() argument {} is not as long as argument 1";
            self.check_with(agree, "ValueError", message, &[number]);
        }
        Ok(())
    }

    /// How many steps of `step`, which is not 0, it takes to reach or pass `stop`.
    pub fn steps_between(&mut self, start: Value, stop: Value, step: Value) -> Value {
        let is_down = self.op_with(Op::Lt, step, 0);
        let (low, high) = (self.select(is_down, stop, start), self.select(is_down, start, stop));
        let (distance, size) = (self.op(Op::Sub, &[high, low]), self.op(Op::Abs, &[step]));
        let is_modest = self.is_modest(low) && self.is_modest(high);
        let steps = if is_modest && self.known(size) == Some(1) {
            self.op_with(Op::Max, distance, 0)
        } else {
            // The distance may need all 64 bits.
            let shorter = self.op_with(Op::Add, distance, -1);
            let full_steps = self.op(Op::UDiv, &[shorter, size]);
            let steps = self.op_with(Op::Add, full_steps, 1);
            let steps = self.op_with(Op::UMin, steps, i64::MAX);
            let (any, none) = (self.op(Op::Lt, &[low, high]), self.int(0));
            self.select(any, steps, none)
        };
        if is_modest {
            self.lengths.insert(steps);
        }
        steps
    }

    /// How many items iterating over `sequence` gives.
    pub fn length(&mut self, sequence: &Val) -> Attempt<Value> {
        if let Some([start, stop, step]) = bounds(sequence) {
            return Ok(self.steps_between(start, stop, step));
        }
        match sequence {
            Val::Array(array) => Ok(array.axes[0].length),
            Val::Compound(Form::Tuple | Form::List, items) => Ok(self.int(items.len() as i64)),
            Val::Compound(Form::Enumerate | Form::Reversed, parts) => self.length(&parts[0]),
            Val::Compound(Form::Zip { .. }, parts) => {
                let mut shortest = self.length(&parts[0])?;
                for part in &parts[1..] {
                    let length = self.length(part)?;
                    let is_modest = self.is_modest(shortest) || self.is_modest(length);
                    shortest = self.op(Op::Min, &[shortest, length]);
                    if is_modest {
                        self.lengths.insert(shortest);
                    }
                }
                Ok(shortest)
            }
            Val::Static(Object::Str(_)) | Val::Compound(Form::Text, _) => Err(Stop::unsupported(
                "a kernel cannot look into a string",
                "pass its bytes as an array, with `np.frombuffer`",
            )),
            _ => Err(Stop::type_error(format!("{sequence} is not a sequence"))),
        }
    }

    /// The item at `position`, which is less than the [`length`](Self::length).
    pub fn item(&mut self, sequence: &Val, position: Value) -> Attempt<Val> {
        if let Some([start, _, step]) = bounds(sequence) {
            let distance = self.op(Op::Mul, &[position, step]);
            return Ok(Val::int(self.op(Op::Add, &[start, distance])));
        }
        match sequence {
            Val::Array(array) => Ok(self.row(array, position)),
            Val::Compound(Form::Tuple | Form::List, items) => {
                if let Some(item) = self.known(position).and_then(|at| items.get(at as usize)) {
                    return Ok(item.clone());
                }
                let Some(mut chosen) = items.last().cloned() else {
                    self.ir.exit(Exit::Unreachable);
                    return Err(Stop::Diverged);
                };
                for (at, item) in items.iter().enumerate().rev().skip(1) {
                    let is_here = self.op_with(Op::Eq, position, at as i64);
                    chosen = self.choose(is_here, item, &chosen);
                }
                Ok(chosen)
            }
            Val::Compound(Form::Enumerate, parts) => {
                let first = self.as_index(&parts[1])?;
                let number = Val::int(self.op(Op::Add, &[first, position]));
                Ok(Val::compound(Form::Tuple, [number, self.item(&parts[0], position)?]))
            }
            Val::Compound(Form::Zip { .. }, parts) => {
                let items = parts.iter().map(|part| self.item(part, position));
                Ok(Val::Compound(Form::Tuple, items.collect::<Attempt<_>>()?))
            }
            Val::Compound(Form::Reversed, parts) => {
                let length = self.length(&parts[0])?;
                let last = self.op_with(Op::Add, length, -1);
                let position = self.op(Op::Sub, &[last, position]);
                self.item(&parts[0], position)
            }
            _ => Err(Stop::type_error(format!("{sequence} is not a sequence"))),
        }
    }

    /// The item at `position` of a sequence that must have `count`.
    pub fn unpack(&mut self, sequence: &Val, position: usize, count: usize) -> Attempt<Val> {
        check_storable(sequence)?;
        let length = self.length(sequence)?;
        if let Some(length) = sequence.items().map(<[Val]>::len).filter(|&length| length != count) {
            let message = format!("cannot unpack {length} values into {count}");
            return Err(Stop::raises("ValueError", message));
        }
        if position == 0 {
            let counts = [length, self.int(count as i64)];
            let (fits, details) = (self.op(Op::Eq, &counts), counts.map(Val::int));
            self.check_with(fits, "ValueError", "cannot unpack {} values into {}", &details);
        }
        let position = self.int(position as i64);
        self.item(sequence, position)
    }

    /// The [`Counter`] of a loop over `iterable`, as a tuple.
    pub fn count(&mut self, iterable: &Val) -> Attempt<Val> {
        let (zero, one) = (self.int(0), self.int(1));
        let parts = match bounds(iterable) {
            // The range's own numbers will do if stepping past the stop cannot overflow.
            Some([start, stop, step]) if self.is_safe_step(stop, step) => {
                [start, stop, step, zero, one]
            }
            Some([start, _, step]) => [zero, self.length(iterable)?, one, start, step],
            None => [zero, self.length(iterable)?, one, zero, one],
        };
        Ok(Val::compound(Form::Tuple, parts.map(Val::int)))
    }

    fn is_safe_step(&self, stop: Value, step: Value) -> bool {
        self.known(step).is_some_and(|size| {
            size.unsigned_abs() == 1 || (self.is_modest(stop) && self.is_modest(step))
        })
    }

    /// The result of one of the actions that a `for` loop is made of.
    pub fn iterate(&mut self, action: &Action, operands: &[Val]) -> Attempt<Val> {
        let (iterable, operands) = operands.split_at(usize::from(matches!(action, Action::Item)));
        let Counter { start, stop, step, offset, scale } =
            counter(&operands[0]).expect("`count` made it");
        let Some([now]) = integers(&operands[1..]) else { return Ok(Val::int(start)) };
        match action {
            Action::Continues => {
                let is_down = self.op_with(Op::Lt, step, 0);
                let ends = [self.select(is_down, stop, now), self.select(is_down, now, stop)];
                Ok(Val::bool(self.op(Op::Lt, &ends)))
            }
            Action::Item if bounds(&iterable[0]).is_some() => {
                let distance = self.op(Op::Mul, &[now, scale]);
                Ok(Val::int(self.op(Op::Add, &[offset, distance])))
            }
            Action::Item => self.item(&iterable[0], now),
            _ => {
                let next = self.op(Op::Add, &[now, step]);
                if self.known(next).is_none() {
                    self.ir.function[next].flags = Flags::NO_SIGNED_WRAP;
                }
                Ok(Val::int(next))
            }
        }
    }
}
