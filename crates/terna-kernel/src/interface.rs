//! How a specialised kernel is called, and how to read what comes back.
//!
//! The function's parameters are 64-bit words:
//!
//! 1. The address of the *frame*, [`Interface::frame_words`] words that start as zeros. The first
//!    counts the work since the last poll for an interrupt. Each other holds the address of an
//!    allocation or 0, so that the caller can free them however the function ends.
//! 2. The arguments, with tuples flattened. A number is its bits. An array is the address of its
//!    first element, its shape, and its strides in bytes. Other arguments take no words.
//! 3. The [`Interface::captured`] arrays, in the same form.
//!
//! It returns an index into [`Interface::results`], then the words that this [`Shape`] lists.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use terna_ir::{Origin, Trap};

use crate::{ArrayType, DType, Definition, ObjectId, Place, Scalar, ScalarType};

/// The most elements along one axis of an array. Compiled code relies on it.
pub const LONGEST_AXIS: i64 = 1 << 56;

/// All that a caller needs besides the code.
#[derive(Clone, Debug)]
pub struct Interface {
    /// The size of the frame.
    pub frame_words: usize,
    /// The global arrays that the kernel uses.
    pub captured: Vec<(ObjectId, ArrayType)>,
    /// For each array that is passed, the position of its first word.
    pub inputs: Vec<usize>,
    /// What each `return` gives.
    pub results: Vec<Shape>,
    /// The kernel, then the functions that were inlined into it.
    pub definitions: Vec<Definition>,
    raises: Vec<Raise>,
    places: Vec<Place>,
}

impl Default for Interface {
    /// The interface of a function whose only parameter so far is the frame.
    fn default() -> Interface {
        Interface {
            frame_words: 1,
            captured: Vec::new(),
            inputs: Vec::new(),
            results: Vec::new(),
            definitions: Vec::new(),
            raises: Vec::new(),
            places: Vec::new(),
        }
    }
}

impl Interface {
    /// The exception that a trap stands for.
    pub fn raise(&self, trap: Trap) -> &Raise {
        &self.raises[trap.0 as usize]
    }

    /// Makes a trap that stands for `raise`.
    pub fn add_raise(&mut self, raise: Raise) -> Trap {
        self.raises.push(raise);
        Trap(self.raises.len() as u32 - 1)
    }

    /// The source that an origin stands for.
    pub fn place(&self, origin: Origin) -> Option<&Place> {
        self.places.get(origin.0.checked_sub(1)? as usize)
    }

    /// Makes consecutive origins that stand for `places`, and gives the first.
    pub fn add_places(&mut self, places: impl IntoIterator<Item = Place>) -> Origin {
        let first = Origin(self.places.len() as u32 + 1);
        self.places.extend(places);
        first
    }

    /// The number by which the function says that it returns a `shape`.
    pub fn add_result(&mut self, shape: Shape) -> usize {
        self.results.iter().position(|it| *it == shape).unwrap_or_else(|| {
            self.results.push(shape);
            self.results.len() - 1
        })
    }
}

/// The form of a returned value.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// `None`, in no words.
    None,
    /// A number, in one word.
    Scalar(ScalarType),
    /// An array: its [`Root`], the address of its first element, then each length and stride.
    Array {
        /// The type of its elements.
        dtype: DType,
        /// The number of its dimensions.
        ndim: usize,
        /// Whether it may be written to.
        is_writable: bool,
    },
    /// A tuple, as the words of its items.
    Tuple(Vec<Shape>),
    /// An integer of one of several types: the type's code, then the value in 64 signed bits.
    Integer,
    /// One of these: its position, then the words of each.
    Either(Vec<Shape>),
    /// This Python int, which is beyond 64 signed bits, in no words.
    Long(i128),
    /// This string, in no words.
    Str(Arc<str>),
    /// This dtype, in no words.
    DType(DType),
}

impl Shape {
    /// How many words it takes.
    pub fn words(&self) -> usize {
        match self {
            Shape::None | Shape::Long(_) | Shape::Str(_) | Shape::DType(_) => 0,
            Shape::Scalar(_) => 1,
            Shape::Integer => 2,
            Shape::Array { ndim, .. } => 2 + 2 * ndim,
            Shape::Tuple(items) => items.iter().map(Shape::words).sum(),
            Shape::Either(shapes) => 1 + shapes.iter().map(Shape::words).sum::<usize>(),
        }
    }
}

/// The memory that an array is a view of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// The array that was passed at this position among the arrays.
    Input(usize),
    /// The allocation whose address is in this word of the frame.
    Allocation(usize),
}

impl Root {
    pub(crate) fn word(self) -> i64 {
        match self {
            Root::Input(position) => !(position as i64),
            Root::Allocation(slot) => slot as i64,
        }
    }

    /// Reads a returned word.
    pub fn from_word(word: u64) -> Root {
        if (word as i64) < 0 {
            Root::Input(!word as usize)
        } else {
            Root::Allocation(word as usize)
        }
    }
}

/// The class of an exception.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExceptionClass {
    /// One of Python's own, by its name.
    Builtin(&'static str),
    /// One that the host gave, and its name.
    Host(ObjectId, Arc<str>),
}

impl fmt::Display for ExceptionClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ExceptionClass::Builtin(name) => f.write_str(name),
            ExceptionClass::Host(_, name) => f.write_str(name),
        }
    }
}

/// A part of an exception's message.
#[derive(Clone, Debug)]
pub enum Piece {
    /// This text.
    Text(Cow<'static, str>),
    /// The trap's next detail.
    Detail(ScalarType),
}

/// A point at which a kernel raises an exception.
#[derive(Clone, Debug)]
pub struct Raise {
    /// Where it is raised.
    pub origin: Origin,
    class: ExceptionClass,
    pieces: Vec<Piece>,
    /// The type of the float that did not fit an integer. A NaN does not, and has an exception
    /// of its own, so the code need not test for one.
    converted: Option<ScalarType>,
}

impl Raise {
    /// An exception with a message made of `pieces`, or with none.
    pub fn new(class: ExceptionClass, pieces: Vec<Piece>, origin: Origin) -> Raise {
        Raise { origin, class, pieces, converted: None }
    }

    /// The exception for a `float`, which is the one detail, that is no `integer`.
    pub(crate) fn of_conversion(float: ScalarType, integer: DType, origin: Origin) -> Raise {
        let [before, after] =
            ["cannot convert float ".into(), format!(" to {integer}").into()].map(Piece::Text);
        let (class, pieces) =
            (ExceptionClass::Builtin("OverflowError"), vec![before, Piece::Detail(float), after]);
        Raise { origin, class, pieces, converted: Some(float) }
    }

    /// The class and the message, given the trap's details.
    pub fn exception(&self, details: &[u64]) -> (ExceptionClass, Option<String>) {
        if self.converted.is_some_and(|ty| Scalar::from_bits(ty, details[0]).to_f64().is_nan()) {
            let message = "cannot convert float NaN to integer";
            return (ExceptionClass::Builtin("ValueError"), Some(message.into()));
        }
        let mut details = details.iter();
        let texts = self.pieces.iter().filter_map(|piece| match piece {
            Piece::Text(text) => Some(text.to_string()),
            Piece::Detail(ty) => Some(Scalar::from_bits(*ty, *details.next()?).to_string()),
        });
        (self.class.clone(), (!self.pieces.is_empty()).then(|| texts.collect()))
    }
}
