//! Slices, and checked access to their elements.

use terna_ir::{Function, Interval, Kind, Op, Type, Value};
use terna_kernel::{LONGEST_AXIS, Piece};

use super::{Builder, Expr, Operand};
use crate::kernel::{ArgumentType, ArrayType, DType, Layout, ScalarType};

/// A slice that is a parameter. An index is an `i64`, and one out of range raises `IndexError`.
///
/// ```
/// use terna::builder::Builder;
/// use terna::kernel::{DType, Options};
///
/// let f = Builder::new("rectify");
/// let xs = f.slice_mut(DType::I16);
/// f.for_range(0, xs.len(), |i| xs.set(i, xs.get(i).max(0)));
/// let mut samples = vec![5_i16, -2, 7];
/// f.compile(&Options::default())?.call(&mut [samples.as_mut_slice().into()])?;
/// assert_eq!(samples, [5, 0, 7]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Slice<'f> {
    builder: &'f Builder,
    ty: ArrayType,
    data: Value,
    length: Value,
}

impl Builder {
    /// Adds a parameter that is a shared slice.
    pub fn slice(&self, dtype: DType) -> Slice<'_> {
        self.array(dtype, false)
    }

    /// Adds a parameter that is a mutable slice.
    pub fn slice_mut(&self, dtype: DType) -> Slice<'_> {
        self.array(dtype, true)
    }

    fn array(&self, dtype: DType, is_writable: bool) -> Slice<'_> {
        let (unit, ty) = (
            &mut self.0.borrow_mut().unit,
            ArrayType { dtype, ndim: 1, layout: Layout::C, is_writable, is_vast: false },
        );
        unit.signature.push(ArgumentType::Array(ty));
        unit.interface.inputs.push(unit.ir.params().len());
        let [data, length, _stride] =
            [Type::PTR, Type::I64, Type::I64].map(|ty| unit.ir.add_param(Function::ENTRY, ty));
        unit.ir.ranges.insert(length, Interval { min: 0, max: LONGEST_AXIS });
        let mut ir = terna_ir::Builder::new(&mut unit.ir, Function::ENTRY);
        let extent = [data, ir.int(Type::I64, 0), ir.op_with(Op::Mul, length, dtype.size() as i64)];
        Slice { builder: self, ty, data: ir.inst(Kind::Buffer, Type::PTR, &extent), length }
    }
}

impl<'f> Slice<'f> {
    /// The type of the elements.
    pub fn dtype(self) -> DType {
        self.ty.dtype
    }

    /// The number of elements, as an `i64`.
    pub fn len(self) -> Expr<'f> {
        Expr::anywhere(self.builder, DType::I64, self.length)
    }

    /// The type in which an element is held. Memory has no single bits.
    fn stored(self) -> DType {
        if self.dtype() == DType::Bool { DType::U8 } else { self.dtype() }
    }

    #[track_caller]
    fn address(self, name: &str, index: Operand<'f>) -> Value {
        let (f, number) = (self.builder, Piece::Detail(ScalarType::Int));
        f.locate(name);
        let text = |text: &'static str| Piece::Text(text.into());
        let trap = f.trap(
            "IndexError",
            vec![text("index "), number.clone(), text(" is out of bounds for length "), number],
        );
        let operands = [f.value(index, DType::I64), self.length];
        f.emit(|ir| {
            let is_inside = ir.op(Op::ULt, &operands);
            ir.check(is_inside, trap, &operands);
            let offset = ir.op_with(Op::Mul, operands[0], self.dtype().size() as i64);
            ir.op(Op::Offset, &[self.data, offset])
        })
    }

    /// Reads an element.
    #[track_caller]
    pub fn get(self, index: impl Into<Operand<'f>>) -> Expr<'f> {
        let (f, address) = (self.builder, self.address("get", index.into()));
        f.expr(self.stored(), f.emit(|ir| ir.load(self.stored().ir(), address))).cast(self.dtype())
    }

    /// Writes an element of a mutable slice.
    #[track_caller]
    pub fn set(self, index: impl Into<Operand<'f>>, value: impl Into<Operand<'f>>) {
        let f = self.builder;
        if !self.ty.is_writable {
            f.fail("this slice is shared; make it with `slice_mut`");
        }
        let value = f.value(f.constant(self.dtype(), value).cast(self.stored()), self.stored());
        let address = self.address("set", index.into());
        f.emit(|ir| ir.store(address, value));
    }
}
