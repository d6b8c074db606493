//! Reads the arguments of a call, and refuses by name those that a kernel cannot take.

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString, PyTuple, PyType};
use smallvec::SmallVec;
use terna::kernel::{ArgumentType, ArrayType, DType, Scalar, ScalarType};

use crate::CompileError;
use crate::boundary::{self, Classes, Frame};

/// How deeply tuples may nest, in arguments and in constants.
pub const MAX_NESTING: usize = 16;

/// The types of a call's arguments, in a form that is quick to make and to compare.
#[derive(Clone, Default, PartialEq)]
pub struct Signature {
    slots: SmallVec<[Slot; 16]>,
    /// The type of each [`Slot::Other`].
    others: Vec<ArgumentType>,
}

#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Array(ArrayType),
    Scalar(ScalarType),
    Default,
    Other,
}

impl Signature {
    pub fn types(&self) -> Vec<ArgumentType> {
        let mut others = self.others.iter().cloned();
        let expand = |slot: &Slot| match *slot {
            Slot::Array(array) => Some(ArgumentType::Array(array)),
            Slot::Scalar(scalar) => Some(ArgumentType::Scalar(scalar)),
            Slot::Default => Some(ArgumentType::Default),
            Slot::Other => others.next(),
        };
        self.slots.iter().filter_map(expand).collect()
    }
}

/// The arguments of a call, as compiled code takes them, and their types.
pub struct Call<'py> {
    pub frame: Frame<'py>,
    pub signature: Signature,
}

impl<'py> Call<'py> {
    #[inline(always)]
    pub fn new(classes: &'py Classes) -> Call<'py> {
        Call { frame: Frame::new(classes), signature: Signature::default() }
    }

    /// Adds one argument for each parameter of `function`. `omitted` stands for a default value.
    pub fn extend(
        &mut self,
        function: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
        omitted: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        let Call { frame, signature } = self;
        for (place, value) in arguments.iter_borrowed().enumerate() {
            signature.slots.push(if let Some(array) = frame.push_array(&value) {
                Slot::Array(array)
            } else if let Some(number) = read_number(frame.classes, &value) {
                Slot::Scalar(frame.push_scalar(number))
            } else if omitted.is_some_and(|omitted| value.is(omitted)) {
                Slot::Default
            } else {
                let ty =
                    push_any(frame, &value, 0).or_else(|part| refuse(function, place, &part))?;
                signature.others.push(ty);
                Slot::Other
            });
        }
        Ok(())
    }
}

/// The value of a Python or NumPy number. Subclasses may act otherwise, and do not count.
#[inline(always)]
pub fn read_number(classes: &Classes, value: &Bound<'_, PyAny>) -> Option<Scalar> {
    if let Ok(integer) = value.cast_exact::<PyInt>() {
        integer.extract().ok().map(Scalar::int)
    } else if let Ok(float) = value.cast_exact::<PyFloat>() {
        Some(Scalar::float(float.value()))
    } else if let Ok(truth) = value.cast_exact::<PyBool>() {
        Some(Scalar::bool(truth.is_true()))
    } else {
        classes.read_scalar(value)
    }
}

/// The dtype that `np.dtype("float32")`, `np.float32` or `float` stands for.
fn read_dtype(value: &Bound<'_, PyAny>) -> Option<DType> {
    match value.cast::<PyType>() {
        Ok(class) => boundary::dtype_of(&PyArrayDescr::new(value.py(), class).ok()?),
        Err(_) => boundary::dtype_of(value.cast().ok()?),
    }
}

/// Adds `value` to the frame and gives its type, or gives the part of it that is not supported.
fn push_any<'py>(
    frame: &mut Frame<'py>,
    value: &Bound<'py, PyAny>,
    depth: usize,
) -> Result<ArgumentType, Bound<'py, PyAny>> {
    if let Some(array) = frame.push_array(value) {
        Ok(ArgumentType::Array(array))
    } else if let Some(number) = read_number(frame.classes, value) {
        Ok(ArgumentType::Scalar(frame.push_scalar(number)))
    } else if value.is_none() {
        Ok(ArgumentType::None)
    } else if let Ok(items) = value.cast_exact::<PyTuple>()
        && depth < MAX_NESTING
    {
        let items = items.iter().map(|item| push_any(frame, &item, depth + 1));
        items.collect::<Result<_, _>>().map(ArgumentType::Tuple)
    } else if let Ok(Ok(text)) = value.cast_exact::<PyString>().map(PyStringMethods::to_str) {
        Ok(ArgumentType::Str(text.into()))
    } else {
        read_dtype(value).map(ArgumentType::DType).ok_or_else(|| value.clone())
    }
}

#[cold]
fn refuse<T>(function: &Bound<'_, PyAny>, place: usize, culprit: &Bound<'_, PyAny>) -> PyResult<T> {
    let objects = function.py().import("terna._objects")?;
    let message = objects.call_method1("refusal", (function, place, culprit))?;
    Err(CompileError::new_err(message.unbind()))
}
