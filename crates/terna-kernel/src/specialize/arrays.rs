//! Arrays: their elements, their views and stores to them.

use terna_ir::{Function, Interval, Kind, Op, Type, Value};

use super::Specializer;
use super::allocate::check_dimensions;
use super::stop::{Attempt, Stop};
use super::value::{Array, Axes, Axis, Number, Val};
use crate::interface::Piece;
use crate::syntax::code::Form;
use crate::{ArrayType, DType, ExceptionClass, LONGEST_AXIS, Layout, Object, Root, ScalarType};

/// The widest slice of a constant width whose loop is worth writing out.
const WIDEST_WINDOW: i64 = 32;

impl Specializer<'_> {
    /// Adds the parameters for an array that is passed in.
    pub fn array_parameter(&mut self, ty: ArrayType) -> Attempt<Val> {
        check_dimensions(ty.ndim.into())?;
        let root = self.int(Root::Input(self.interface.inputs.len()).word());
        self.interface.inputs.push(self.ir.function.params().len());
        self.has_vast_array |= ty.is_vast;
        let data = self.parameter(Type::PTR);
        let mut words = || (0..ty.ndim).map(|_| self.parameter(Type::I64)).collect::<Vec<_>>();
        let (mut lengths, strides) = (words(), words());
        for &length in &lengths {
            let range = Interval { min: 0, max: LONGEST_AXIS };
            self.ir.function.ranges.insert(length, range);
            self.lengths.insert(length);
        }
        // A global array is first met anywhere, but its code belongs at the entry.
        let block = std::mem::replace(&mut self.ir.block, Function::ENTRY);
        let (data, axes) = match ty.layout {
            Layout::Narrow(width) => {
                let (last, width) = (lengths.len() - 1, self.int(width.into()));
                lengths[last] = width;
                let (mut axes, bytes) = self.packed_axes(ty.dtype, &lengths, Layout::C);
                // The passes will fold this. Were it a constant here, it could take another type on
                // merging, and what a kernel means would depend on the layout.
                axes[last].length = self.ir.op(Op::Max, &[width, width]);
                self.lengths.insert(axes[last].length);
                (self.buffer(data, bytes), axes)
            }
            Layout::C | Layout::Fortran => {
                let (axes, bytes) = self.packed_axes(ty.dtype, &lengths, ty.layout);
                (self.buffer(data, bytes), axes)
            }
            Layout::Rows | Layout::Strided => {
                let axes =
                    lengths.iter().zip(strides).map(|(&length, stride)| Axis { length, stride });
                let mut axes: Axes = axes.collect();
                if let (Some(last), Layout::Rows) = (axes.last_mut(), ty.layout) {
                    last.stride = self.int(ty.dtype.size() as i64);
                }
                (data, axes)
            }
        };
        self.ir.block = block;
        Ok(Array { dtype: ty.dtype, is_writable: ty.is_writable, root, data, axes }.into())
    }

    /// The axes of an array without gaps, and its size in bytes.
    pub fn packed_axes(
        &mut self,
        dtype: DType,
        lengths: &[Value],
        layout: Layout,
    ) -> (Axes, Value) {
        let mut bytes = self.int(dtype.size() as i64);
        let mut axes: Axes = lengths.iter().map(|&length| Axis { length, stride: bytes }).collect();
        for step in 0..axes.len() {
            let axis =
                &mut axes[if layout == Layout::Fortran { step } else { lengths.len() - 1 - step }];
            axis.stride = bytes;
            bytes = self.op(Op::Mul, &[axis.length, bytes]);
        }
        (axes, bytes)
    }

    /// Promises that `bytes` bytes can be read at `data`.
    pub fn buffer(&mut self, data: Value, bytes: Value) -> Value {
        let zero = self.int(0);
        self.ir.inst(Kind::Buffer, Type::PTR, &[data, zero, bytes])
    }

    fn advance(&mut self, data: Value, position: Value, stride: Value) -> Value {
        let offset = self.op(Op::Mul, &[position, stride]);
        self.op(Op::Offset, &[data, offset])
    }

    /// The element that a view of no dimensions is, or else the view.
    fn contents(&mut self, view: Array) -> Val {
        if !view.axes.is_empty() {
            return view.into();
        }
        let value = if view.dtype == DType::Bool {
            let byte = self.ir.load(Type::I8, view.data);
            self.op_with(Op::Ne, byte, 0)
        } else {
            self.ir.load(view.dtype.ir(), view.data)
        };
        Number::new(ScalarType::NumPy(view.dtype), value).into()
    }

    /// `array[position]`, where the position is known to be in range.
    pub fn row(&mut self, array: &Array, position: Value) -> Val {
        let data = self.advance(array.data, position, array.axes[0].stride);
        self.contents(Array { data, axes: array.axes[1..].into(), ..*array })
    }

    /// `object[indices]`
    pub fn subscript(&mut self, object: &Val, indices: &[Val]) -> Attempt<Val> {
        match (object, indices) {
            (Val::Array(array), _) => self.view(array, indices).map(|view| self.contents(view)),
            (
                Val::Compound(form @ (Form::Tuple | Form::List), items),
                [Val::Compound(Form::Slice, slice)],
            ) => {
                let (length, one) = (self.int(items.len() as i64), self.int(1));
                let (start, axis) = self.slice(Axis { length, stride: one }, slice)?;
                let [Some(start), Some(count), Some(step)] =
                    [start, axis.length, axis.stride].map(|it| self.known(it))
                else {
                    let message = "a tuple can be sliced only by constants";
                    return Err(Stop::unsupported(message, "keep the items in an array"));
                };
                Ok(Val::compound(
                    *form,
                    (0..count).map(|at| items[(start + at * step) as usize].clone()),
                ))
            }
            (Val::Compound(Form::Tuple | Form::List | Form::Range, _), [index]) => {
                let (index, length) = (self.as_index(index)?, self.length(object)?);
                let position = self.position(index, length, None);
                self.item(object, position)
            }
            (Val::Static(Object::Str(_)), _) => self.length(object).map(Val::int),
            _ => Err(Stop::type_error(format!("{object} cannot be indexed in this way"))),
        }
    }

    /// Checks an index along an axis of an array, or into a tuple, and wraps a negative one.
    fn position(&mut self, index: Value, length: Value, axis: Option<usize>) -> Value {
        if let (Some(index), Some(length)) = (self.known(index), self.known(length))
            && (-length..length).contains(&index)
        {
            return self.int(index.rem_euclid(length));
        }
        let pieces = match axis {
            None => vec![Piece::Text("tuple index out of range".into())],
            Some(axis) => vec![
                Piece::Text("index ".into()),
                Piece::Detail(ScalarType::Int),
                Piece::Text(format!(" is out of bounds for axis {axis} with size ").into()),
                Piece::Detail(ScalarType::Int),
            ],
        };
        let trap = self.trap(ExceptionClass::Builtin("IndexError"), pieces);
        self.ir.index(index, length, trap)
    }

    /// The part of `array` that `indices` pick out, which may have no dimensions.
    fn view(&mut self, array: &Array, indices: &[Val]) -> Attempt<Array> {
        let indices =
            if let [Val::Compound(Form::Tuple, items)] = indices { items } else { indices };
        indices.iter().try_for_each(check_index)?;
        let (ndim, count) = (array.axes.len(), indices.iter().filter(|it| !it.is_none()).count());
        if count > ndim {
            let message = format!("array is {ndim}-dimensional, but {count} were indexed");
            return Err(Stop::raises(
                "IndexError",
                format!("too many indices for array: {message}"),
            ));
        }
        let (mut data, mut axes, mut number) = (array.data, Axes::new(), 0);
        for index in indices {
            if index.is_none() {
                axes.push(Axis { length: self.int(1), stride: self.int(0) });
                continue;
            }
            let axis = array.axes[number];
            let position = if let Val::Compound(Form::Slice, slice) = index {
                let (start, sliced) = self.slice(axis, slice)?;
                axes.push(sliced);
                start
            } else {
                let index = self.as_index(index)?;
                self.position(index, axis.length, Some(number))
            };
            data = self.advance(data, position, axis.stride);
            number += 1;
        }
        axes.extend_from_slice(&array.axes[count..]);
        check_dimensions(axes.len().max(1))?;
        Ok(Array { data, axes, ..*array })
    }

    /// `array.size`
    pub fn size(&mut self, array: &Array) -> Value {
        let size =
            array.axes.iter().fold(self.int(1), |size, it| self.op(Op::Mul, &[size, it.length]));
        self.lengths.insert(size);
        size
    }

    /// Whether an array is known to have no gaps, and to be in C's order.
    fn is_packed(&self, array: &Array) -> bool {
        let spans = |stride: Value, next: &Axis| match [next.length, next.stride]
            .map(|it| self.foreseen(it))
        {
            [Some(length), Some(step)] => self.foreseen(stride) == length.checked_mul(step),
            [Some(1), _] => stride == next.stride,
            [_, Some(1)] => stride == next.length,
            _ => self.ir.function.as_pure(stride) == Some((Op::Mul, &[next.length, next.stride])),
        };
        array
            .axes
            .last()
            .is_some_and(|last| self.known(last.stride) == Some(array.dtype.size() as i64))
            && array.axes.windows(2).all(|pair| spans(pair[0].stride, &pair[1]))
    }

    /// A view of the elements of `array` in another shape, in which one length may be -1.
    pub fn reshape(&mut self, array: &Array, shape: &[Val]) -> Attempt<Val> {
        if !self.is_packed(array) {
            let message = "a kernel can reshape an array only if it is contiguous, in C's order";
            return Err(Stop::unsupported(message, "reshape a `.copy()`, or loop over each axis"));
        }
        let (size, one) = (self.size(array), self.int(1));
        let is_free = |it: &Val| self.known_int(it) == Some(-1);
        let free = shape.iter().position(is_free);
        let mut given = shape.to_vec();
        free.into_iter().for_each(|at| given[at] = Val::int(one));
        let mut lengths = self.checked_shape(&Val::compound(Form::Tuple, given))?;
        self.check_size(array.dtype, &lengths);
        let mut count = lengths.iter().fold(one, |count, &it| self.op(Op::Mul, &[count, it]));
        let mut fits = self.bool(true);
        if let Some(free) = free {
            lengths[free] = if count == one { size } else { self.op(Op::UDiv, &[size, count]) };
            self.lengths.insert(lengths[free]);
            fits = self.op_with(Op::Ne, count, 0);
            count = self.op(Op::Mul, &[count, lengths[free]]);
        }
        if count != size {
            let is_as_large = self.op(Op::Eq, &[count, size]);
            fits = self.op(Op::And, &[fits, is_as_large]);
        }
        let details = [Val::int(size), Val::compound(Form::Tuple, shape.iter().cloned())];
        self.check_with(
            fits,
            "ValueError",
            "cannot reshape array of size {} into shape {}",
            &details,
        );
        Ok(Array { axes: self.packed_axes(array.dtype, &lengths, Layout::C).0, ..*array }.into())
    }

    /// `array.ravel()`, as a view.
    pub fn ravel(&mut self, array: &Array) -> Attempt<Val> {
        let free = Val::int(self.int(-1));
        self.reshape(array, &[free])
    }

    /// The position at which a slice of `axis` starts, and the axis that it leaves.
    fn slice(&mut self, axis: Axis, slice: &[Val]) -> Attempt<(Value, Axis)> {
        let mut part = |at: usize| match &slice[at] {
            part if part.is_none() => Ok(None),
            // Python clamps what is too large to be an index.
            Val::Number(it) if it.dtype() == DType::U64 => {
                Ok(Some(self.op_with(Op::UMin, it.value, i64::MAX)))
            }
            part => self.as_index(part).map(Some),
        };
        let (start, stop, step) = (part(0)?, part(1)?, part(2)?);
        let (zero, one) = (self.int(0), self.int(1));
        if (start, stop, step) == (None, None, None) {
            return Ok((zero, axis));
        }
        let step = step.unwrap_or(one);
        let moves = self.op_with(Op::Ne, step, 0);
        self.check(moves, "ValueError", "slice step cannot be zero");

        let width =
            start.zip(stop).and_then(|(start, stop)| self.ir.function.distance(start, stop));
        // Going down, both ends are clamped to one place lower.
        let (is_down, minus_one) = (self.op_with(Op::Lt, step, 0), self.int(-1));
        let low = self.select(is_down, minus_one, zero);
        let high = self.op(Op::Add, &[axis.length, low]);
        let [start, stop] = [(start, high, low), (stop, low, high)].map(|(end, down, up)| {
            let end = match end {
                None => self.select(is_down, down, up),
                Some(end) => self.clamp_end(end, axis.length, [low, high]),
            };
            if self.known(end).is_none() && self.known(step) == Some(1) {
                self.lengths.insert(end);
            }
            end
        });
        let mut length = self.steps_between(start, stop, step);
        // This changes nothing, but shows that a loop over a window such as `a[i:i + 3]` is short.
        if let (Some(width @ 0..=WIDEST_WINDOW), Some(1)) = (width, self.known(step)) {
            length = self.op_with(Op::Min, length, width);
        }
        self.lengths.insert(length);
        Ok((start, Axis { length, stride: self.op(Op::Mul, &[axis.stride, step]) }))
    }

    fn clamp_end(&mut self, end: Value, length: Value, [low, high]: [Value; 2]) -> Value {
        let from_the_back = self.op(Op::Add, &[end, length]);
        let from_the_back = self.op(Op::Max, &[from_the_back, low]);
        let from_the_front = self.op(Op::Min, &[end, high]);
        let is_negative = self.op_with(Op::Lt, end, 0);
        self.select(is_negative, from_the_back, from_the_front)
    }

    /// The element that storing `value` in `object` would write, if finding it raises nothing.
    pub fn coerce(&mut self, value: &Val, object: &Val) -> Val {
        let (&Val::Number(number), Val::Array(array)) = (value, object) else {
            return value.clone();
        };
        let may_not_fit =
            number.ty.is_float() || (number.ty == ScalarType::Int && array.dtype != DType::I64);
        if may_not_fit && matches!(array.dtype.kind(), 'i' | 'u') {
            return value.clone();
        }
        self.convert(number, ScalarType::NumPy(array.dtype)).into()
    }

    /// `object[indices] = value`
    pub fn store(&mut self, object: &Val, indices: &[Val], value: &Val) -> Attempt<()> {
        let array = match object {
            Val::Array(array) => array,
            Val::Compound(Form::List, _) => {
                let help = "make an array with `np.zeros` or `np.array`";
                return Err(Stop::unsupported("a kernel cannot change a list", help));
            }
            _ => {
                return Err(Stop::type_error(format!("{object} does not support item assignment")));
            }
        };
        let is_writable = self.bool(array.is_writable);
        self.check(is_writable, "ValueError", "assignment destination is read-only");
        let view = self.view(array, indices)?;
        if !view.axes.is_empty() {
            return self.assign(view, value);
        }
        let element = self.cast(value, ScalarType::NumPy(view.dtype))?.value;
        let element =
            if view.dtype == DType::Bool { self.resize(element, false, Type::I8) } else { element };
        self.ir.store(view.data, element);
        Ok(())
    }
}

/// Refuses what NumPy does not take as an index, and what it takes as a list of them.
fn check_index(index: &Val) -> Attempt<()> {
    match index {
        Val::Number(number) if number.ty.is_float() => {
            Err(Stop::raises("IndexError", format!("an index must be an integer, not {index}"))
                .with_help("divide with `//`, or convert with `int(...)`"))
        }
        Val::Number(number) if number.ty.is_bool() => Err(Stop::unsupported(
            "NumPy takes a boolean index as a mask",
            "write `int(...)` around it",
        )),
        Val::Array(_) | Val::Compound(Form::Tuple | Form::List, _) => {
            let message = format!("a kernel cannot use {index} as an index");
            Err(Stop::unsupported(message, "index by integers and slices, in a loop"))
        }
        _ => Ok(()),
    }
}
