//! Reads the arguments of a call, and refuses by name those that a kernel cannot take.

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString, PyTuple, PyType};
use smallvec::SmallVec;
use terna::kernel::{ArgumentType, DType, Scalar};

use crate::CompileError;
use crate::boundary::{self, Frame};

/// How deeply tuples may nest, in arguments and in constants.
pub const MAX_NESTING: usize = 16;

/// The types of a call's arguments.
pub type Signature = SmallVec<[ArgumentType; 8]>;

/// The value of a Python or NumPy number. Subclasses of Python's may act otherwise, and are not.
pub fn read_number(value: &Bound<'_, PyAny>) -> Option<Scalar> {
    if let Ok(integer) = value.cast_exact::<PyInt>() {
        integer.extract().ok().map(Scalar::int)
    } else if let Ok(float) = value.cast_exact::<PyFloat>() {
        Some(Scalar::float(float.value()))
    } else if let Ok(truth) = value.cast_exact::<PyBool>() {
        Some(Scalar::bool(truth.is_true()))
    } else {
        boundary::read_scalar(value)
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
fn push<'py>(
    frame: &mut Frame<'py>,
    value: &Bound<'py, PyAny>,
    depth: usize,
) -> Result<ArgumentType, Bound<'py, PyAny>> {
    if let Some(array) = frame.push_array(value) {
        Ok(ArgumentType::Array(array))
    } else if let Some(number) = read_number(value) {
        Ok(frame.push_scalar(number))
    } else if value.is_none() {
        Ok(ArgumentType::None)
    } else if let Ok(items) = value.cast::<PyTuple>()
        && depth < MAX_NESTING
    {
        let items = items.iter().map(|item| push(frame, &item, depth + 1));
        items.collect::<Result<_, _>>().map(ArgumentType::Tuple)
    } else if let Ok(Ok(text)) = value.cast_exact::<PyString>().map(PyStringMethods::to_str) {
        Ok(ArgumentType::Str(text.into()))
    } else {
        read_dtype(value).map(ArgumentType::DType).ok_or_else(|| value.clone())
    }
}

/// Adds one argument for each parameter of `function`. The object `omitted` stands for a
/// default value.
pub fn push_all<'py>(
    frame: &mut Frame<'py>,
    signature: &mut Signature,
    function: &Bound<'py, PyAny>,
    arguments: &Bound<'py, PyTuple>,
    omitted: Option<&Py<PyAny>>,
) -> PyResult<()> {
    for (place, value) in arguments.iter_borrowed().enumerate() {
        signature.push(match omitted {
            Some(omitted) if value.is(omitted) => ArgumentType::Default,
            _ => push(frame, &value, 0).or_else(|culprit| refuse(function, place, &culprit))?,
        });
    }
    Ok(())
}

#[cold]
fn refuse<T>(function: &Bound<'_, PyAny>, place: usize, culprit: &Bound<'_, PyAny>) -> PyResult<T> {
    let objects = function.py().import("terna._objects")?;
    let message = objects.call_method1("refusal", (function, place, culprit))?;
    Err(CompileError::new_err(message.unbind()))
}
