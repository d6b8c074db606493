//! The types that a kernel is specialised for, and NumPy's rules for mixing them.

use std::fmt;
use std::ops::RangeInclusive;

use terna_ir::Type;

/// The most dimensions that an array may have.
pub const MAX_DIMENSIONS: usize = 8;

/// The type of an array's elements, or of a NumPy scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum DType {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

impl DType {
    /// Every type, each before those that it can be promoted to.
    pub const ALL: [DType; 11] = {
        use DType::*;
        [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F32, F64]
    };

    /// The name, the kind and the size, as NumPy gives them.
    const fn description(self) -> (&'static str, char, usize) {
        match self {
            DType::Bool => ("bool", 'b', 1),
            DType::U8 => ("uint8", 'u', 1),
            DType::I8 => ("int8", 'i', 1),
            DType::U16 => ("uint16", 'u', 2),
            DType::I16 => ("int16", 'i', 2),
            DType::U32 => ("uint32", 'u', 4),
            DType::I32 => ("int32", 'i', 4),
            DType::U64 => ("uint64", 'u', 8),
            DType::I64 => ("int64", 'i', 8),
            DType::F32 => ("float32", 'f', 4),
            DType::F64 => ("float64", 'f', 8),
        }
    }

    /// NumPy's name, such as `float32`.
    pub const fn name(self) -> &'static str {
        self.description().0
    }

    /// NumPy's `kind`: `b`, `i`, `u` or `f`.
    pub const fn kind(self) -> char {
        self.description().1
    }

    /// The size of one element in bytes.
    pub const fn size(self) -> usize {
        self.description().2
    }

    /// The type with this [`name`](DType::name).
    pub fn from_name(name: &str) -> Option<DType> {
        DType::ALL.into_iter().find(|dtype| dtype.name() == name)
    }

    /// The type with this [`kind`](DType::kind) and [`size`](DType::size).
    pub fn from_kind(kind: char, size: usize) -> Option<DType> {
        DType::ALL.into_iter().find(|dtype| (dtype.kind(), dtype.size()) == (kind, size))
    }

    /// Whether this is `float32` or `float64`.
    pub const fn is_float(self) -> bool {
        self.kind() == 'f'
    }

    /// Whether this is a signed integer.
    pub const fn is_signed(self) -> bool {
        self.kind() == 'i'
    }

    /// The type of a scalar in the IR.
    #[doc(hidden)]
    pub const fn ir(self) -> Type {
        match self {
            DType::Bool => Type::BOOL,
            DType::F32 => Type::F32,
            DType::F64 => Type::F64,
            _ => Type::int(8 * self.size() as u32),
        }
    }

    /// The run of integers that the type holds without a gap.
    pub fn integers(self) -> RangeInclusive<i128> {
        let count = 1 << self.ir().bits();
        match self {
            DType::F32 => -(1 << f32::MANTISSA_DIGITS)..=1 << f32::MANTISSA_DIGITS,
            DType::F64 => -(1 << f64::MANTISSA_DIGITS)..=1 << f64::MANTISSA_DIGITS,
            _ if self.is_signed() => -count / 2..=count / 2 - 1,
            _ => 0..=count - 1,
        }
    }

    /// Whether every value of `other` is a value of this type.
    pub(crate) fn includes(self, other: DType) -> bool {
        let (wide, narrow) = (self.integers(), other.integers());
        (self.is_float() || !other.is_float())
            && wide.contains(narrow.start())
            && wide.contains(narrow.end())
    }

    /// `numpy.promote_types`.
    pub(crate) fn promote(self, other: DType) -> DType {
        if self == other {
            return self;
        }
        let holds_both = |dtype: &DType| dtype.includes(self) && dtype.includes(other);
        DType::ALL.into_iter().find(holds_both).unwrap_or(DType::F64)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The type of a number. Python's own are weak: they give way to a NumPy type of their kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ScalarType {
    /// Python's `bool`.
    Bool,
    /// Python's `int`, in 64 signed bits.
    Int,
    /// Python's `float`.
    Float,
    /// A NumPy scalar.
    NumPy(DType),
}

impl ScalarType {
    /// How the number is held.
    pub const fn dtype(self) -> DType {
        match self {
            ScalarType::Bool => DType::Bool,
            ScalarType::Int => DType::I64,
            ScalarType::Float => DType::F64,
            ScalarType::NumPy(dtype) => dtype,
        }
    }

    /// The number that stands for an integer type at run time.
    pub(crate) const fn code(self) -> u8 {
        if let ScalarType::NumPy(dtype) = self { dtype as u8 } else { 0 }
    }

    /// The integer type that a number stands for at run time.
    #[doc(hidden)]
    pub const fn from_code(code: u8) -> ScalarType {
        if code == 0 { ScalarType::Int } else { ScalarType::NumPy(DType::ALL[code as usize]) }
    }

    pub(crate) const fn is_python(self) -> bool {
        !matches!(self, ScalarType::NumPy(_))
    }

    pub(crate) const fn is_float(self) -> bool {
        self.dtype().is_float()
    }

    pub(crate) fn is_bool(self) -> bool {
        self.dtype() == DType::Bool
    }

    /// The type in which NumPy 2 combines two numbers.
    pub(crate) fn promote(self, other: ScalarType) -> ScalarType {
        use ScalarType::*;
        match (self.min(other), self.max(other)) {
            (NumPy(a), NumPy(b)) => NumPy(a.promote(b)),
            (Int, NumPy(DType::Bool)) => NumPy(DType::I64),
            (Float, NumPy(dtype)) if !dtype.is_float() => NumPy(DType::F64),
            (_, stronger) => stronger,
        }
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ScalarType::Bool => f.write_str("bool"),
            ScalarType::Int => f.write_str("int"),
            ScalarType::Float => f.write_str("float"),
            ScalarType::NumPy(dtype) => write!(f, "numpy.{dtype}"),
        }
    }
}

/// Which of an array's strides follow from its shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// All: the elements are packed, and the last index varies fastest.
    C,
    /// As `C`, and the last axis has this length, which is small. Points and pixels are often held
    /// so, and a loop along that axis is then unrolled.
    Narrow(u8),
    /// All: the elements are packed, and the first index varies fastest.
    Fortran,
    /// The last: each row is packed, as in `image[10:20, 30:40]`.
    Rows,
    /// None.
    Strided,
}

impl Layout {
    /// The most specific layout of an array that is packed in C's order.
    #[inline]
    pub fn of_packed(shape: &[usize]) -> Layout {
        match *shape {
            [_, .., width @ 1..=4] => Layout::Narrow(width as u8),
            _ => Layout::C,
        }
    }

    /// Whether code for this layout is right for an array that has the `other`.
    pub fn admits(self, other: Layout) -> bool {
        matches!((self, other), (Layout::Strided, _) | (Layout::C, Layout::Narrow(_)))
            || self == other
    }

    /// The most specific layout of an array. Strides are in bytes.
    pub fn of(dtype: DType, shape: &[usize], strides: &[isize]) -> Layout {
        // The stride along an axis of one element is never used.
        let pack = |step: isize, (&length, &stride): (&usize, &isize)| {
            (length <= 1 || stride == step).then(|| step.wrapping_mul(length as isize))
        };
        let (axes, size) = (|| shape.iter().zip(strides), dtype.size() as isize);
        if axes().rev().try_fold(size, pack).is_some() || shape.contains(&0) {
            Layout::of_packed(shape)
        } else if axes().try_fold(size, pack).is_some() {
            Layout::Fortran
        } else if strides.last() == Some(&size) {
            Layout::Rows
        } else {
            Layout::Strided
        }
    }
}

/// The type of an array. Its elements need not be aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayType {
    /// The type of the elements.
    pub dtype: DType,
    /// The number of dimensions, from 1 to [`MAX_DIMENSIONS`].
    pub ndim: u8,
    /// What is known of the strides.
    pub layout: Layout,
    /// Whether a store succeeds, or raises `ValueError`.
    pub is_writable: bool,
    /// Whether an axis is so long that one loop along it should be interruptible too.
    pub is_vast: bool,
}

impl ArrayType {
    /// Whether an array of this shape [is vast](ArrayType::is_vast).
    #[inline]
    pub fn is_vast_shape(shape: &[usize]) -> bool {
        shape.iter().any(|&length| length > 1 << 27)
    }

    /// The type to give a global array of `length` rows. If it is a short vector, such as the
    /// weights of a filter, its length is part of that.
    pub fn as_global(self, length: usize) -> ArrayType {
        match (self.ndim, self.layout, length) {
            (1, Layout::C, 1..=9) => ArrayType { layout: Layout::Narrow(length as u8), ..self },
            _ => self,
        }
    }
}

/// The type of an argument.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ArgumentType {
    /// The argument is left out, and the parameter has its default value.
    Default,
    /// `None`
    None,
    /// A number.
    Scalar(ScalarType),
    /// An array.
    Array(ArrayType),
    /// A tuple.
    Tuple(Vec<ArgumentType>),
    /// This very dtype.
    DType(DType),
    /// This very string.
    Str(Box<str>),
}

impl fmt::Display for ArgumentType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ArgumentType::Default => f.write_str("default"),
            ArgumentType::None => f.write_str("None"),
            ArgumentType::Scalar(ty) => write!(f, "{ty}"),
            ArgumentType::Array(ArrayType { dtype, ndim, layout, is_writable, .. }) => {
                let access = if *is_writable { "" } else { "read-only " };
                let mut axes = vec![":".to_string(); (*ndim).into()];
                let layout = match (layout, axes.last_mut()) {
                    (Layout::Narrow(width), Some(last)) => {
                        *last = width.to_string();
                        ""
                    }
                    (Layout::Fortran, _) => "Fortran-ordered ",
                    (Layout::Rows | Layout::Strided, _) => "strided ",
                    _ => "",
                };
                write!(f, "{access}{layout}{dtype}[{}]", axes.join(", "))
            }
            ArgumentType::Tuple(items) => {
                let items: Vec<String> = items.iter().map(ArgumentType::to_string).collect();
                write!(f, "tuple[{}]", items.join(", "))
            }
            ArgumentType::DType(dtype) => write!(f, "dtype({dtype})"),
            ArgumentType::Str(text) => write!(f, "{text:?}"),
        }
    }
}
