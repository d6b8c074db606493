//! The arguments of a safe call.

use std::marker::PhantomData;

use smallvec::{SmallVec, smallvec};

use super::array::{ShapeError, element_count, packed_strides};
use super::{
    ArgumentType, Array, ArrayType, DType, Exception, Layout, RawArguments, Scalar, ScalarType,
};

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that is one of the [`DType`]s.
pub trait Element: Copy + sealed::Sealed {
    /// Which it is.
    const DTYPE: DType;

    /// The bits that hold the value.
    fn to_bits(self) -> u64;

    /// The value that the low bits of `bits` hold.
    fn from_bits(bits: u64) -> Self;
}

macro_rules! elements {
    ($($ty:ty = $dtype:ident: $to_bits:expr, $from_bits:expr;)*) => {$(
        impl sealed::Sealed for $ty {}

        impl Element for $ty {
            const DTYPE: DType = DType::$dtype;

            fn to_bits(self) -> u64 {
                ($to_bits)(self)
            }

            fn from_bits(bits: u64) -> $ty {
                ($from_bits)(bits)
            }
        }
    )*};
}

elements! {
    bool = Bool: u64::from, |bits| bits as u8 != 0;
    u8 = U8: u64::from, |bits| bits as u8;
    u16 = U16: u64::from, |bits| bits as u16;
    u32 = U32: u64::from, |bits| bits as u32;
    u64 = U64: u64::from, u64::from;
    i8 = I8: |it| u64::from(it as u8), |bits| bits as i8;
    i16 = I16: |it| u64::from(it as u16), |bits| bits as i16;
    i32 = I32: |it| u64::from(it as u32), |bits| bits as i32;
    i64 = I64: i64::cast_unsigned, u64::cast_signed;
    f32 = F32: |it| f32::to_bits(it).into(), |bits| f32::from_bits(bits as u32);
    f64 = F64: f64::to_bits, f64::from_bits;
}

/// An argument of a call, made with `from`.
///
/// A Rust number is the NumPy scalar of its type; for a Python number, use a [`Scalar`]. A shared
/// slice is a read-only array, and a mutable slice or [`Array`] is a writable one.
///
/// ```
/// use terna::kernel::{Argument, Scalar};
///
/// let mut pixels = [0_u8; 6];
/// let image = Argument::from(&mut pixels[..]).reshape(&[2, 3])?;
/// assert_eq!(image.ty().to_string(), "uint8[:, :]");
/// assert_eq!(Argument::from(0.5_f32).ty().to_string(), "numpy.float32");
/// assert_eq!(Argument::from(Scalar::float(0.5)).ty().to_string(), "float");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Argument<'a>(Content, PhantomData<&'a mut [u8]>);

#[derive(Debug)]
enum Content {
    Default,
    None,
    Scalar(Scalar),
    /// A whole borrow, in C's order or Fortran's.
    Array {
        /// With its provenance exposed. A pointer would keep an argument from being sent.
        address: usize,
        dtype: DType,
        shape: SmallVec<[usize; 4]>,
        order: Layout,
        is_writable: bool,
    },
}

impl Argument<'_> {
    /// `None`
    pub const NONE: Self = Argument(Content::None, PhantomData);
    /// Stands for an argument that is left out, so that its parameter has its default value.
    pub const DEFAULT: Self = Argument(Content::Default, PhantomData);

    fn slice<T: Element>(slice: *mut [T], is_writable: bool) -> Self {
        let (address, shape) = (slice.expose_provenance(), smallvec![slice.len()]);
        Argument(
            Content::Array { address, dtype: T::DTYPE, shape, order: Layout::C, is_writable },
            PhantomData,
        )
    }

    /// The same elements, as an array of this shape whose last index varies fastest.
    pub fn reshape(mut self, new: &[usize]) -> Result<Self, ShapeError> {
        match &mut self.0 {
            Content::Array { dtype, shape, order: Layout::C, .. }
                if element_count(*dtype, new)? == shape.iter().product() =>
            {
                *shape = new.into();
                Ok(self)
            }
            _ => Err(ShapeError::Mismatch),
        }
    }

    /// The type to compile a kernel for.
    pub fn ty(&self) -> ArgumentType {
        match self.0 {
            Content::Default => ArgumentType::Default,
            Content::None => ArgumentType::None,
            Content::Scalar(scalar) => ArgumentType::Scalar(scalar.ty()),
            Content::Array { dtype, ref shape, order: layout, is_writable, .. } => {
                ArgumentType::Array(ArrayType {
                    dtype,
                    ndim: shape.len() as u8,
                    layout,
                    is_writable,
                    is_vast: ArrayType::is_vast_shape(shape),
                })
            }
        }
    }

    /// As [`ty`](Argument::ty), with the length of a matrix's rows if they are short. Code for that
    /// is faster, and takes only matrices with such rows.
    pub fn narrowest_ty(&self) -> ArgumentType {
        match (&self.0, self.ty()) {
            (Content::Array { shape, order: Layout::C, .. }, ArgumentType::Array(ty)) => {
                ArgumentType::Array(ArrayType { layout: Layout::of_packed(shape), ..ty })
            }
            (_, ty) => ty,
        }
    }

    /// Whether code for `expected` is right for this. Code that assumes less is just as good.
    fn fits(&self, expected: &ArgumentType) -> bool {
        let (
            ArgumentType::Array(expected),
            Content::Array { dtype, shape, order, is_writable, .. },
        ) = (expected, &self.0)
        else {
            return *expected == self.ty();
        };
        let has_layout = match expected.layout {
            Layout::Narrow(width) => *order == Layout::C && shape.last() == Some(&width.into()),
            layout => layout.admits(*order),
        };
        (expected.dtype, usize::from(expected.ndim)) == (*dtype, shape.len())
            && (*is_writable || !expected.is_writable)
            && has_layout
    }

    pub(super) fn add_to(&self, raw: &mut RawArguments) {
        match &self.0 {
            Content::Default | Content::None => {}
            Content::Scalar(scalar) => raw.scalar(scalar.bits()),
            Content::Array { address, dtype, shape, order, .. } => {
                let data = std::ptr::with_exposed_provenance_mut(*address);
                raw.array(data, shape, &packed_strides(*dtype, shape, *order));
            }
        }
    }
}

impl From<Scalar> for Argument<'_> {
    fn from(scalar: Scalar) -> Self {
        Argument(Content::Scalar(scalar), PhantomData)
    }
}

impl<T: Element> From<T> for Argument<'_> {
    fn from(number: T) -> Self {
        Scalar::from_bits(ScalarType::NumPy(T::DTYPE), number.to_bits()).into()
    }
}

impl<'a, T: Element> From<&'a [T]> for Argument<'a> {
    fn from(slice: &'a [T]) -> Self {
        Argument::slice(std::ptr::from_ref(slice).cast_mut(), false)
    }
}

impl<'a, T: Element> From<&'a mut [T]> for Argument<'a> {
    fn from(slice: &'a mut [T]) -> Self {
        Argument::slice(slice, true)
    }
}

impl<'a> From<&'a mut Array> for Argument<'a> {
    fn from(array: &'a mut Array) -> Self {
        let (dtype, shape, order) = (array.dtype(), array.shape().into(), array.order());
        let address = array.bytes_mut().as_mut_ptr().expose_provenance();
        Argument(Content::Array { address, dtype, shape, order, is_writable: true }, PhantomData)
    }
}

/// Checks that code for the `expected` types may be called with `arguments`.
pub(super) fn check(
    expected: impl Iterator<Item = ArgumentType> + Clone,
    arguments: &[Argument<'_>],
) -> Result<(), Exception> {
    let refuse = |message| Err(Exception::of_call("TypeError", message));
    let (count, given) = (expected.clone().count(), arguments.len());
    if count != given {
        return refuse(format!("the kernel was compiled for {count} arguments, not {given}"));
    }
    for (position, (expected, argument)) in (1..).zip(expected.zip(arguments)) {
        if !argument.fits(&expected) {
            let given = argument.narrowest_ty();
            return refuse(format!("argument {position} was compiled as {expected}, not {given}"));
        }
    }
    Ok(())
}
