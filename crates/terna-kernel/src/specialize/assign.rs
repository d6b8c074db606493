//! Assignment to a whole array, or to a part of one.
//!
//! As in NumPy, all of the source is read before it is overwritten.

use terna_ir::{Op, Type, Value};

use super::Specializer;
use super::allocate::shape;
use super::convert::number;
use super::stop::{Attempt, Stop};
use super::value::{Array, Axes, Axis, Val};
use crate::syntax::code::Form;
use crate::{Object, Root, ScalarType};

/// The longest row, such as a point or a pixel, that is assigned by way of registers.
const SHORT_ROW: i64 = 8;

impl Specializer<'_> {
    /// `target[...] = value`
    pub fn assign(&mut self, target: Array, value: &Val) -> Attempt<()> {
        let element = ScalarType::NumPy(target.dtype);
        let width = self.foreseen(target.axes[0].length);
        let width = width.filter(|&width| target.axes.len() == 1 && width <= SHORT_ROW);
        match value {
            Val::Array(source) => {
                let source = self.broadcast((**source).clone(), &target)?;
                let Some(width) = width else { return self.copy_over(target, source) };
                let positions = Vec::from_iter((0..width).map(|position| self.int(position)));
                let items = Vec::from_iter(positions.into_iter().map(|at| self.row(&source, at)));
                self.store_row(target, &items)
            }
            Val::Compound(Form::Tuple | Form::List, items)
                if width == Some(items.len() as i64)
                    && items.iter().all(|it| number(it).is_ok()) =>
            {
                let items = items.iter().map(|item| self.cast(item, element).map(Val::from));
                let items = items.collect::<Attempt<Vec<_>>>()?;
                self.store_row(target, &items)
            }
            Val::Compound(Form::Tuple | Form::List, _) => {
                let items =
                    self.array_of(value, Some(&Val::Static(Object::DType(target.dtype))))?;
                self.assign(target, &items)
            }
            _ => {
                let element = self.cast(value, element)?;
                self.call_prelude("fill", &[target.into(), element.into()]).map(drop)
            }
        }
    }

    fn store_row(&mut self, target: Array, items: &[Val]) -> Attempt<()> {
        let target = Val::from(target);
        items.iter().zip(0..).try_for_each(|(item, position)| {
            let index = [Val::int(self.int(position))];
            self.store(&target, &index, item)
        })
    }

    /// Copies between arrays of one shape, by way of a third if they may overlap.
    fn copy_over(&mut self, target: Array, source: Array) -> Attempt<()> {
        let is_apart = if self.are_apart(&target, &source) {
            self.bool(true)
        } else {
            let ([a, a_end], [b, b_end]) = (self.extent(&target), self.extent(&source));
            let orders = [[a_end, b], [b_end, a]].map(|ends| self.op(Op::ULe, &ends));
            self.op(Op::Or, &orders)
        };
        self.call_prelude("assign", &[target.into(), source.into(), Val::bool(is_apart)]).map(drop)
    }

    /// The address of the lowest byte of an array that is not empty, and the one after its highest.
    fn extent(&mut self, array: &Array) -> [Value; 2] {
        let first = self.typed_op(Op::Bitcast, Type::I64, &[array.data]);
        let mut ends = [first, self.op_with(Op::Add, first, array.dtype.size() as i64)];
        for axis in &array.axes {
            let steps = self.op_with(Op::Sub, axis.length, 1);
            let reach = self.op(Op::Mul, &[steps, axis.stride]);
            for (end, side) in ends.iter_mut().zip([Op::Min, Op::Max]) {
                let beyond = self.op_with(side, reach, 0);
                *end = self.op(Op::Add, &[*end, beyond]);
            }
        }
        ends
    }

    /// Whether two arrays are known not to overlap. Any two inputs may.
    fn are_apart(&self, a: &Array, b: &Array) -> bool {
        let root = |it: &Array| self.known(it.root).map(|word| Root::from_word(word as u64));
        match (root(a), root(b)) {
            (Some(Root::Input(_)), Some(Root::Input(_))) | (None, _) | (_, None) => false,
            (a, b) => a != b,
        }
    }

    /// A view of `source` in the shape of `target`.
    fn broadcast(&mut self, source: Array, target: &Array) -> Attempt<Array> {
        let Some(missing) = target.axes.len().checked_sub(source.axes.len()) else {
            let message = "this stores an array in one of fewer dimensions";
            return Err(Stop::unsupported(message, "index it down to as many"));
        };
        let (zero, mut fits) = (self.int(0), self.bool(true));
        let mut axes: Axes =
            target.axes.iter().map(|axis| Axis { stride: zero, ..*axis }).collect();
        for (axis, given) in axes[missing..].iter_mut().zip(&source.axes) {
            let is_same = match axis.length == given.length {
                true => self.bool(true),
                false => self.op(Op::Eq, &[axis.length, given.length]),
            };
            let is_single = self.op_with(Op::Eq, given.length, 1);
            let axis_fits = self.op(Op::Or, &[is_same, is_single]);
            fits = self.op(Op::And, &[fits, axis_fits]);
            axis.stride = self.select(is_same, given.stride, zero);
        }
        let message = "could not broadcast input array from shape {} into shape {}";
        self.check_with(fits, "ValueError", message, &[shape(&source), shape(target)]);
        Ok(Array { axes, ..source })
    }
}
