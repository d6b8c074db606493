//! What a call gives back.

use std::fmt;
use std::sync::Arc;

use terna_kernel::{Interface, Root, Shape};

use super::{Allocation, Array, DType, Element, ExceptionClass, Place, Scalar, ScalarType};

/// What a kernel returned, with each array as an `A`.
#[derive(Clone, Debug, PartialEq)]
pub enum Output<A = Box<OutputArray>> {
    /// `None`
    None,
    /// A number.
    Scalar(Scalar),
    /// A constant Python int that is beyond 64 signed bits.
    Long(i128),
    /// A string.
    Str(Arc<str>),
    /// A dtype.
    DType(DType),
    /// A tuple.
    Tuple(Vec<Output<A>>),
    /// An array.
    Array(A),
}

/// What a kernel returned, with a copy of each array. It is displayed as Python prints it.
///
/// ```
/// use terna::kernel::Kernel;
///
/// let kernel = Kernel::from_source("def f(n): return divmod(n, 10)", &[0_i64.into()])?;
/// let result = kernel.call(&mut [42_i64.into()])?;
/// assert_eq!(result.items()[1].get::<u8>(), Some(2));
/// assert_eq!(result.to_string(), "(np.int64(4), np.int64(2))");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub type Value = Output<Array>;

impl<A> Output<A> {
    /// The number, if it is one and a `T` holds it exactly.
    pub fn get<T: Element>(&self) -> Option<T> {
        let Output::Scalar(scalar) = self else { return None };
        scalar.exactly(ScalarType::NumPy(T::DTYPE)).map(|it| T::from_bits(it.bits()))
    }

    /// The items of a tuple, or else the value itself.
    pub fn items(&self) -> &[Output<A>] {
        if let Output::Tuple(items) = self { items } else { std::slice::from_ref(self) }
    }

    pub(super) fn try_map<B, E>(
        self,
        convert: &impl Fn(A) -> Result<B, E>,
    ) -> Result<Output<B>, E> {
        Ok(match self {
            Output::None => Output::None,
            Output::Scalar(scalar) => Output::Scalar(scalar),
            Output::Long(integer) => Output::Long(integer),
            Output::Str(text) => Output::Str(text),
            Output::DType(dtype) => Output::DType(dtype),
            Output::Tuple(items) => Output::Tuple(
                items.into_iter().map(|it| it.try_map(convert)).collect::<Result<_, E>>()?,
            ),
            Output::Array(array) => Output::Array(convert(array)?),
        })
    }
}

/// A returned array, as a view of its owner's memory.
#[derive(Clone, Debug)]
pub struct OutputArray {
    /// The type of the elements.
    pub dtype: DType,
    /// Whose memory it is.
    pub owner: Owner,
    /// The bytes from the owner's first element to this array's.
    pub offset: isize,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The bytes from one element to the next along each axis.
    pub strides: Vec<isize>,
    /// Whether it may be written to.
    pub is_writable: bool,
}

/// What keeps a returned array's memory alive.
#[derive(Clone, Debug)]
pub enum Owner {
    /// The array that was passed at this position among the arrays.
    Input(usize),
    /// Memory that the call allocated.
    New(Arc<Allocation>),
}

/// An exception that a kernel raised. The stores before it have been made.
#[derive(Clone, Debug)]
pub struct Exception {
    /// Its class.
    pub class: ExceptionClass,
    /// Its message.
    pub message: Option<String>,
    /// Where it was raised, unless the call itself was at fault. This displays as `path:line`.
    pub place: Option<Place>,
}

impl Exception {
    pub(super) fn of_call(class: &'static str, message: String) -> Exception {
        Exception { class: ExceptionClass::Builtin(class), message: Some(message), place: None }
    }

    pub(super) fn of_trap(
        interface: &Interface,
        trap: terna_ir::Trap,
        details: &[u64],
    ) -> Exception {
        let raise = interface.raise(trap);
        let (class, message) = raise.exception(details);
        Exception { class, message, place: interface.place(raise.origin).cloned() }
    }
}

impl fmt::Display for Exception {
    /// Writes the last line of Python's traceback, then the place with a caret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = match &self.message {
            Some(message) => format!("{}: {message}", self.class),
            None => self.class.to_string(),
        };
        match &self.place {
            Some(place) => super::diagnostic(heading, place).fmt(f),
            None => f.write_str(&heading),
        }
    }
}

impl std::error::Error for Exception {}

/// Reads returned words, given what finds the owner of a root and the address of its memory.
pub(super) struct Reader<'w, F> {
    pub words: &'w [u64],
    pub find_owner: F,
}

impl<F: FnMut(Root) -> (Owner, u64)> Reader<'_, F> {
    fn word(&mut self) -> u64 {
        *self.words.split_off_first().expect("the shape says how many words there are")
    }

    #[inline]
    pub fn read(&mut self, shape: &Shape) -> Output {
        match shape {
            Shape::None => Output::None,
            Shape::Scalar(ty) => Output::Scalar(Scalar::from_bits(*ty, self.word())),
            _ => self.read_compound(shape),
        }
    }

    fn read_compound(&mut self, shape: &Shape) -> Output {
        match shape {
            Shape::None | Shape::Scalar(_) => self.read(shape),
            Shape::Long(integer) => Output::Long(*integer),
            Shape::Str(text) => Output::Str(text.clone()),
            Shape::DType(dtype) => Output::DType(*dtype),
            Shape::Integer => {
                let ty = ScalarType::from_code(self.word() as u8);
                Output::Scalar(Scalar::from_bits(ty, self.word()))
            }
            Shape::Tuple(items) => {
                Output::Tuple(items.iter().map(|item| self.read(item)).collect())
            }
            Shape::Either(shapes) => {
                let (before, rest) = shapes.split_at(self.word() as usize);
                let words = |shapes: &[Shape]| shapes.iter().map(Shape::words).sum::<usize>();
                self.words = &self.words[words(before)..];
                let output = self.read(&rest[0]);
                self.words = &self.words[words(&rest[1..])..];
                output
            }
            &Shape::Array { dtype, ndim, is_writable } => {
                let root = Root::from_word(self.word());
                let (owner, start) = (self.find_owner)(root);
                let offset = self.word().wrapping_sub(start) as isize;
                let (shape, strides): (Vec<usize>, _) =
                    (0..ndim).map(|_| (self.word() as usize, self.word() as isize)).unzip();
                // An empty slice may start outside its owner.
                let offset = if shape.contains(&0) { 0 } else { offset };
                Output::Array(Box::new(OutputArray {
                    dtype,
                    owner,
                    offset,
                    shape,
                    strides,
                    is_writable,
                }))
            }
        }
    }
}
