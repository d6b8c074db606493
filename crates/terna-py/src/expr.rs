//! `terna.Expr`: expressions as Python values.

#![allow(unsafe_op_in_unsafe_fn, reason = "in what PyO3 generates for reflected operators")]

use pyo3::IntoPyObjectExt;
use pyo3::basic::CompareOp;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyString, PyTuple};
use terna::Diagnostic;
use terna::expr::{self, Context, Number, Verdict};

use crate::catching;

pyo3::import_exception!(terna._errors, ExpressionError);

/// Shows an error in the text that it came from, if there is one.
pub fn failure(error: &expr::Error, text: Option<&str>) -> PyErr {
    ExpressionError::new_err(match text {
        Some(text) => Diagnostic::new(error.message(), text, error.span().unwrap_or(0..text.len()))
            .to_string(),
        None => error.message().to_owned(),
    })
}

/// A Python number.
pub fn number(py: Python<'_>, number: Number) -> PyResult<Bound<'_, PyAny>> {
    match number {
        Number::Bool(value) => value.into_bound_py_any(py),
        Number::Int(value) => value.into_bound_py_any(py),
        Number::Float(value) => value.into_bound_py_any(py),
    }
}

/// An `Expr`, text or a number, as an expression.
pub struct Operand(pub expr::Expr);

impl<'py> FromPyObject<'_, 'py> for Operand {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Operand> {
        Ok(Operand(if let Ok(text) = value.cast::<PyString>() {
            let text = text.to_str()?;
            catching(|| text.parse().map_err(|error| failure(&error, Some(text))))?
        } else if let Ok(expr) = value.cast::<Expr>() {
            expr.get().0.clone()
        } else if let Ok(truth) = value.cast::<PyBool>() {
            truth.is_true().into()
        } else if let Ok(float) = value.cast::<PyFloat>() {
            float.value().into()
        } else if let Ok(integer) = value.extract::<i64>() {
            integer.into()
        } else if let Ok(integer) = value.extract::<u64>() {
            integer.into()
        } else {
            return Err(PyTypeError::new_err(format!(
                "an expression is text, a terna.Expr, a float or an int of 64 bits, not {}",
                value.repr()?
            )));
        }))
    }
}

/// An immutable expression: `Expr("x")`, `Expr("x", "uint8")`, `Expr("min(x, 3) + 1")`, `Expr(2)`.
///
/// Operators build larger ones, and mean what they do in text. `&`, `|` and `~` join conditions,
/// and are bitwise on integers. `//` is the same as `/`, which on integers rounds so that the
/// remainder is never negative.
#[pyclass(frozen, str = "{0}", module = "terna")]
pub struct Expr(pub expr::Expr);

fn call(name: &str, operands: impl IntoIterator<Item = expr::Expr>) -> PyResult<Expr> {
    catching(|| expr::Expr::call(name, operands).map(Expr).map_err(|error| failure(&error, None)))
}

/// The methods of [`Expr`], with those for each binary operator and its reflection.
macro_rules! methods {
    ([$($method:ident $reflected:ident $name:literal,)*] $($rest:tt)*) => {
        #[pymethods]
        impl Expr {
            $(
                fn $method(&self, other: Operand) -> PyResult<Expr> {
                    call($name, [self.0.clone(), other.0])
                }

                fn $reflected(&self, other: Operand) -> PyResult<Expr> {
                    call($name, [other.0, self.0.clone()])
                }
            )*
            $($rest)*
        }
    };
}

methods! {
    [
        __add__ __radd__ "+",
        __sub__ __rsub__ "-",
        __mul__ __rmul__ "*",
        __truediv__ __rtruediv__ "/",
        __floordiv__ __rfloordiv__ "/",
        __mod__ __rmod__ "%",
        __and__ __rand__ "&",
        __or__ __ror__ "|",
        __xor__ __rxor__ "^",
        __lshift__ __rlshift__ "<<",
        __rshift__ __rrshift__ ">>",
    ]

    #[new]
    #[pyo3(signature = (value, r#type=None))]
    fn new(value: Operand, r#type: Option<&str>) -> PyResult<Expr> {
        let Some(name) = r#type else { return Ok(Expr(value.0)) };
        catching(|| value.0.of_type(name).map(Expr).map_err(|error| failure(&error, None)))
    }

    /// Applies any function of the text form, such as `absd`, `uint8` or `ramp`.
    #[staticmethod]
    #[pyo3(signature = (name, *operands))]
    fn call(name: &str, operands: &Bound<'_, PyTuple>) -> PyResult<Expr> {
        call(name, operands.extract::<Vec<Operand>>()?.into_iter().map(|operand| operand.0))
    }

    /// `a` where the condition holds, and `b` elsewhere.
    #[staticmethod]
    fn select(condition: Operand, a: Operand, b: Operand) -> Expr {
        Expr(expr::Expr::select(condition.0, a.0, b.0))
    }

    /// The lesser of the two.
    fn min(&self, other: Operand) -> Expr {
        Expr(self.0.min(other.0))
    }

    /// The greater of the two.
    fn max(&self, other: Operand) -> Expr {
        Expr(self.0.max(other.0))
    }

    /// The number, if the expression is just a literal, or else `None`.
    #[getter]
    fn value<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.as_number().map(|value| number(py, value)).transpose()
    }

    fn __neg__(&self) -> Expr {
        Expr(-&self.0)
    }

    fn __abs__(&self) -> PyResult<Expr> {
        call("abs", [self.0.clone()])
    }

    fn __invert__(&self) -> PyResult<Expr> {
        call("~", [self.0.clone()])
    }

    fn __richcmp__(&self, other: Operand, op: CompareOp) -> Expr {
        Expr(match op {
            CompareOp::Lt => self.0.lt(other.0),
            CompareOp::Le => self.0.le(other.0),
            CompareOp::Eq => self.0.eq(other.0),
            CompareOp::Ne => self.0.ne(other.0),
            CompareOp::Gt => self.0.gt(other.0),
            CompareOp::Ge => self.0.ge(other.0),
        })
    }

    fn __bool__(&self) -> PyResult<bool> {
        match catching(|| Ok(Context::new().prove(&self.0)))? {
            Ok(Verdict::True) => Ok(true),
            Ok(Verdict::False) => Ok(false),
            _ => Err(PyTypeError::new_err(format!(
                "`{}` is neither always true nor always false; in place of Python's and, or, not, \
                 if, min, max and chained comparisons, write &, |, ~, Expr.select, .min and .max",
                self.0
            ))),
        }
    }

    fn __repr__(&self) -> String {
        format!("Expr({:?})", self.0.to_string())
    }

    fn __getnewargs__(&self) -> (String,) {
        (self.0.to_string(),)
    }
}
