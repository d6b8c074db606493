//! New arrays.
//!
//! Each place that allocates has words of its own in the frame, for the addresses that it got.
//! In a loop it frees one that no live array uses before it allocates again, so memory stays
//! flat with no counting of references. The caller frees what is left.

use terna_ir::{Op, Service, Type, Value};

use super::Specializer;
use super::calls::Arguments;
use super::convert::number;
use super::library::dtype_of;
use super::merge::scalar_types;
use super::stop::{Attempt, Stop};
use super::value::{Array, Axis, Val};
use crate::syntax::code::Form;
use crate::{DType, LONGEST_AXIS, Layout, MAX_DIMENSIONS, Object, Root, Scalar};

const TOO_BIG: &str = "array is too big";

fn lengths(array: &Array) -> Vec<Value> {
    array.axes.iter().map(|axis| axis.length).collect()
}

/// `array.shape`
pub fn shape(array: &Array) -> Val {
    Val::compound(Form::Tuple, array.axes.iter().map(|axis| Val::int(axis.length)))
}

/// The array that `value` is.
pub fn array(value: &Val) -> Attempt<&Array> {
    match value {
        Val::Array(array) => Ok(array),
        Val::Static(Object::None) => Err(Stop::type_error("expected an array, not None")),
        _ => Err(Stop::unsupported(format!("expected an array, not {value}"), "pass an array")),
    }
}

pub fn check_dimensions(count: usize) -> Attempt<()> {
    if (1..=MAX_DIMENSIONS).contains(&count) {
        return Ok(());
    }
    let message = format!("an array has {count} dimensions");
    Err(Stop::unsupported(message, format!("a kernel's arrays have 1 to {MAX_DIMENSIONS}")))
}

/// The dtype that NumPy gives an array of these numbers.
fn dtype_for(value: &Val) -> Attempt<DType> {
    match (value, value.items()) {
        (_, Some([])) => Ok(DType::F64),
        (_, Some([first, others @ ..])) => {
            others.iter().try_fold(dtype_for(first)?, |dtype, it| Ok(dtype.promote(dtype_for(it)?)))
        }
        (Val::Array(array), _) => Ok(array.dtype),
        (Val::Mixed(_), _) if scalar_types(value).iter().all(|ty| ty.dtype() == DType::I64) => {
            Ok(DType::I64)
        }
        _ => Ok(number(value)?.dtype()),
    }
}

/// The dtype that an optional argument names, or else the one that `otherwise` gives.
fn dtype_or(argument: Option<&Val>, otherwise: impl FnOnce() -> Attempt<DType>) -> Attempt<DType> {
    argument.filter(|it| !it.is_none()).map_or_else(otherwise, dtype_of)
}

fn layout_of(order: &Val) -> Attempt<Layout> {
    match order {
        Val::Static(Object::Str(order)) if &**order == "C" => Ok(Layout::C),
        Val::Static(Object::Str(order)) if &**order == "F" => Ok(Layout::Fortran),
        _ => Err(Stop::unsupported("a kernel cannot use this order", "write \"C\" or \"F\"")),
    }
}

impl Specializer<'_> {
    /// `np.empty`, `zeros`, `ones` or `full`, by the `name`, or the `_like` form of one.
    pub fn create(&mut self, name: &str, arguments: Arguments<'_>) -> Attempt<Val> {
        const OPTIONS: [&str; 2] = ["dtype", "order"];
        let (kind, first) = name.strip_suffix("_like").map_or((name, "shape"), |kind| (kind, "a"));
        let ([model], fill, [dtype, order]) = if kind == "full" {
            let ([model, fill], options) = arguments.bind(name, [first, "fill_value"], OPTIONS)?;
            ([model], Some(fill.clone()), options)
        } else {
            let (model, options) = arguments.bind(name, [first], OPTIONS)?;
            (model, (kind == "ones").then(|| self.scalar(Scalar::int(1)).into()), options)
        };
        let order = order.map(layout_of).transpose()?;
        let is_zeroed = kind == "zeros" || (kind == "empty" && !self.options.uninitialized_empty);
        let service = if is_zeroed { Service::AllocateZeroed } else { Service::Allocate };
        let new = if kind == name {
            let filled_with = fill.as_ref().filter(|_| kind == "full");
            let dtype = dtype_or(dtype, || filled_with.map_or(Ok(DType::F64), dtype_for))?;
            let lengths = self.checked_shape(model)?;
            self.allocate(dtype, &lengths, order.unwrap_or(Layout::C), service)
        } else {
            let model = array(model)?;
            let dtype = dtype_or(dtype, || Ok(model.dtype))?;
            self.allocate(dtype, &lengths(model), order.unwrap_or(self.order_of(model)), service)
        };
        if let Some(fill) = fill {
            self.assign(new.clone(), &fill)?;
        }
        Ok(new.into())
    }

    /// `np.array`, of an array or of nested tuples and lists.
    pub fn array_of(&mut self, items: &Val, dtype: Option<&Val>) -> Attempt<Val> {
        let dtype = dtype_or(dtype, || dtype_for(items))?;
        if let Val::Array(source) = items {
            return self.copy(source, dtype, self.order_of(source)).map(Val::from);
        }
        let levels = std::iter::successors(items.items(), |items| items.first()?.items());
        let shape: Vec<Val> = levels.map(|items| Val::int(self.int(items.len() as i64))).collect();
        let lengths = self.checked_shape(&Val::compound(Form::Tuple, shape))?;
        let new = self.allocate(dtype, &lengths, Layout::C, Service::Allocate);
        let new = Val::from(new);
        self.store_items(&new, items)?;
        Ok(new)
    }

    /// Stores nested tuples in the array that was made for them.
    fn store_items(&mut self, target: &Val, items: &Val) -> Attempt<()> {
        let axes = &array(target)?.axes;
        let is_regular = |items: &&[Val]| {
            self.known(axes[0].length) == Some(items.len() as i64)
                && items.iter().all(|it| {
                    !matches!(it, Val::Array(_)) && it.items().is_some() == (axes.len() > 1)
                })
        };
        let Some(items) = items.items().filter(is_regular) else {
            let help = "make the array with `np.empty`, and fill it in a loop";
            return Err(Stop::unsupported("expected rows of numbers, all of one length", help));
        };
        for (position, item) in items.iter().enumerate() {
            let index = [Val::int(self.int(position as i64))];
            if axes.len() == 1 {
                self.store(target, &index, item)?;
            } else {
                let row = self.subscript(target, &index)?;
                self.store_items(&row, item)?;
            }
        }
        Ok(())
    }

    /// `np.arange`, of integers.
    pub fn arange(&mut self, arguments: Arguments<'_>) -> Attempt<Val> {
        let ([first], [stop, step, dtype]) =
            arguments.bind("arange", ["start"], ["stop", "step", "dtype"])?;
        let bounds: Vec<Val> = [Some(first), stop, step].into_iter().flatten().cloned().collect();
        let is_plain = |it: &Val| scalar_types(it).iter().all(|ty| DType::I64.includes(ty.dtype()));
        if !bounds.iter().all(is_plain) || (stop.is_none() && step.is_some()) {
            let help = "make the array with `np.empty`, and fill it in a loop";
            return Err(Stop::unsupported(
                "a kernel's `np.arange` takes signed integers, in order",
                help,
            ));
        }
        let range = self.range(&bounds)?;
        let length = Val::int(self.length(&range)?);
        let (dtype, lengths) = (dtype_or(dtype, || Ok(DType::I64))?, self.checked_shape(&length)?);
        let new = Val::from(self.allocate(dtype, &lengths, Layout::C, Service::Allocate));
        self.call_prelude("fill_range", &[new.clone(), range])?;
        Ok(new)
    }

    /// The order that NumPy keeps in a new array like `model`, as far as it is known.
    pub fn order_of(&self, model: &Array) -> Layout {
        let is_packed = |axis: &Axis| self.known(axis.stride) == Some(model.dtype.size() as i64);
        match &model.axes[..] {
            [first, .., last] if is_packed(first) && !is_packed(last) => Layout::Fortran,
            _ => Layout::C,
        }
    }

    /// A new array with the elements of `source`.
    pub fn copy(&mut self, source: &Array, dtype: DType, layout: Layout) -> Attempt<Array> {
        let new = self.allocate(dtype, &lengths(source), layout, Service::Allocate);
        self.call_prelude("copy", &[new.clone().into(), source.clone().into()])?;
        Ok(new)
    }

    /// The lengths that `shape` gives, each checked to be in range.
    pub fn checked_shape(&mut self, shape: &Val) -> Attempt<Vec<Value>> {
        let items = shape.items().unwrap_or(std::slice::from_ref(shape));
        check_dimensions(items.len())?;
        let lengths = items.iter().map(|it| self.as_index(it)).collect::<Attempt<Vec<_>>>()?;
        for &length in &lengths {
            let is_valid = self.is_not_negative(length);
            self.check(is_valid, "ValueError", "negative dimensions are not allowed");
        }
        for &length in &lengths {
            let is_valid = self.op_with(Op::Le, length, LONGEST_AXIS);
            self.check(is_valid, "ValueError", TOO_BIG);
        }
        Ok(lengths)
    }

    /// Checks that the product of lengths, which are each in range, does not overflow.
    pub fn check_size(&mut self, dtype: DType, lengths: &[Value]) {
        if lengths.len() > 1 {
            let mut bytes = self.ir.float(Type::F64, dtype.size() as f64);
            for &length in lengths {
                let length = self.op_with(Op::Max, length, 1);
                let length = self.typed_op(Op::ToFloat, Type::F64, &[length]);
                bytes = self.op(Op::Mul, &[bytes, length]);
            }
            let is_valid = self.op_with(Op::Lt, bytes, 1 << 62);
            self.check(is_valid, "ValueError", TOO_BIG);
        }
    }

    /// New memory for an array whose lengths are each in range.
    fn allocate(
        &mut self,
        dtype: DType,
        lengths: &[Value],
        layout: Layout,
        service: Service,
    ) -> Array {
        self.check_size(dtype, lengths);
        let (axes, bytes) = self.packed_axes(dtype, lengths, layout);
        let root = self.free_word();
        let offset = self.op_with(Op::Mul, root, Type::PTR.bytes().into());
        let word = self.op(Op::Offset, &[self.frame, offset]);
        if self.loop_depth > 0 {
            self.charge_allocation(bytes);
            let previous = self.ir.load(Type::PTR, word);
            self.ir.call(Service::Release, &[previous]);
        }
        let data = self.ir.call(service, &[bytes]);
        self.ir.store(word, data);
        let exists = self.op_with(Op::Ne, data, 0);
        self.check_with(exists, "MemoryError", "unable to allocate {} bytes", &[Val::int(bytes)]);
        Array { dtype, is_writable: true, root, data: self.buffer(data, bytes), axes }
    }

    /// Gives this place its words of the frame, and picks one that is the root of no live array.
    fn free_word(&mut self) -> Value {
        // A constant root is another place's: this one's can come round only through a merge.
        let mut rivals = self.live_roots.clone();
        rivals.retain(|&root| self.known(root).is_none());
        rivals.sort_unstable();
        rivals.dedup();
        let first = self.interface.frame_words;
        self.interface.frame_words += rivals.len() + 1;
        let mut chosen = self.int(Root::Allocation(first).word());
        for slot in first + 1..self.interface.frame_words {
            let (word, mut is_free) = (self.int(Root::Allocation(slot).word()), self.bool(true));
            for &rival in &rivals {
                let differs = self.op(Op::Ne, &[rival, word]);
                is_free = self.op(Op::And, &[is_free, differs]);
            }
            chosen = self.select(is_free, word, chosen);
        }
        chosen
    }
}
