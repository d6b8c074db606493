//! Turns what the compiler and its kernels give back into Python objects.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use terna::kernel::{self, Exception, ExceptionClass, Output, ScalarType};

use crate::boundary::Frame;
use crate::catching;

/// What a kernel returned.
#[inline]
pub fn value<'py>(
    py: Python<'py>,
    frame: &Frame<'py>,
    output: Output,
) -> PyResult<Bound<'py, PyAny>> {
    match output {
        Output::None => Ok(py.None().into_bound(py)),
        Output::Scalar(scalar) => match scalar.ty() {
            ScalarType::Bool => (scalar.bits() != 0).into_bound_py_any(py),
            ScalarType::Int => scalar.bits().cast_signed().into_bound_py_any(py),
            ScalarType::Float => f64::from_bits(scalar.bits()).into_bound_py_any(py),
            ScalarType::NumPy(dtype) => frame.classes.make_scalar(py, dtype, scalar.bits()),
        },
        Output::Long(integer) => integer.into_bound_py_any(py),
        Output::Str(text) => (*text).into_bound_py_any(py),
        Output::DType(dtype) => Ok(frame.classes.descr(py, dtype).clone().into_any()),
        Output::Tuple(items) => {
            let items = items.into_iter().map(|item| value(py, frame, item));
            Ok(PyTuple::new(py, items.collect::<PyResult<Vec<_>>>()?)?.into_any())
        }
        Output::Array(array) => frame.make_array(py, *array),
    }
}

/// What a kernel raised, with a note of where. `objects` are those of its compilation.
pub fn error(py: Python<'_>, exception: Exception, objects: &[Py<PyAny>]) -> PyResult<PyErr> {
    let class = match exception.class {
        ExceptionClass::Builtin(name) => py.import("builtins")?.getattr(name)?,
        ExceptionClass::Host(id, _) => objects[id.0].bind(py).clone(),
    };
    let error = class.call1(PyTuple::new(py, exception.message)?)?;
    if let Some(place) = exception.place {
        error.call_method1(
            "add_note",
            (format!("in a kernel, at {place}\n    {}", place.line().1.trim()),),
        )?;
    }
    Ok(PyErr::from_value(error))
}

/// What the compiler did to each line of a kernel, and why not more.
#[pyclass(frozen, str, module = "terna")]
pub struct Explanation(pub kernel::Explanation);

impl std::fmt::Display for Explanation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[pymethods]
impl Explanation {
    /// Each decision, as its line number and its text.
    #[getter]
    fn remarks(&self) -> Vec<(usize, &str)> {
        self.0.remarks().iter().map(|note| (note.place.line().0, &*note.text)).collect()
    }

    /// The names of the passes that changed the kernel.
    #[getter]
    fn passes(&self) -> Vec<&str> {
        self.0.passes().collect()
    }

    /// The IR as it was first made and after each pass that changed it, as names and texts.
    #[getter]
    fn stages(&self) -> Vec<(&str, String)> {
        self.0.stages().collect()
    }

    /// The machine code, as text.
    #[getter]
    fn assembly(&self) -> PyResult<String> {
        catching(|| Ok(self.0.assembly()))
    }

    /// A page that links the source to the decisions, the IR and the machine code.
    #[getter]
    fn html(&self) -> PyResult<String> {
        catching(|| Ok(self.0.html()))
    }

    /// The page in a frame, which keeps its styles apart from a notebook's.
    fn _repr_html_(&self, py: Python<'_>) -> PyResult<String> {
        let page = py.import("html")?.call_method1("escape", (self.html()?,))?;
        let style = "width: 100%; height: 36em; border: 0";
        Ok(format!(r#"<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>"#))
    }

    fn __repr__(&self) -> String {
        self.to_string()
    }

    fn __contains__(&self, text: &str) -> bool {
        self.to_string().contains(text)
    }
}
