//! `terna.simplify`, `prove` and `bounds`.

use std::cell::Cell;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use terna::expr::{self, Context, Point};

use crate::catching;
use crate::expr::{Expr, Operand, failure, number};

type Object<'py> = Bound<'py, PyAny>;

thread_local! {
    /// Kept between queries for its memory.
    static SPARE: Cell<Option<Box<Context>>> = const { Cell::new(None) };
}

/// Gives `value` to `action` as an expression, and shows any error in its text.
fn with_expr<T>(
    value: &Object<'_>,
    action: impl FnOnce(&expr::Expr) -> Result<T, expr::Error>,
) -> PyResult<T> {
    action(&value.extract::<Operand>()?.0).map_err(|error| failure(&error, value.extract().ok()))
}

/// Asks a question about `value`, given one assumption or any number of them.
fn ask<T>(
    value: &Object<'_>,
    assume: Option<&Object<'_>>,
    fast_math: bool,
    question: impl FnOnce(&mut Context, &expr::Expr) -> Result<T, expr::Error>,
) -> PyResult<T> {
    let assumptions = match assume {
        None => Vec::new(),
        Some(one) if one.is_instance_of::<PyString>() || one.is_instance_of::<Expr>() => {
            vec![one.clone()]
        }
        Some(many) => many.try_iter()?.collect::<PyResult<_>>()?,
    };
    // A fault drops the context, which may be half changed.
    catching(|| {
        let mut context = SPARE.take().unwrap_or_default();
        *context = context.with_fast_math(fast_math);
        let answer = context.scoped(|context| {
            for assumption in &assumptions {
                with_expr(assumption, |condition| context.assume(condition))?;
            }
            with_expr(value, |expr| question(context, expr))
        });
        SPARE.set(Some(context));
        answer
    })
}

/// An equal expression that is no larger: text for text, and an `Expr` for an `Expr`.
///
/// `assume` is a condition or a list of them. `fastmath` treats floats as real numbers.
#[pyfunction]
#[pyo3(signature = (expr, assume=None, *, fastmath=false))]
pub fn simplify<'py>(
    expr: &Object<'py>,
    assume: Option<&Object<'py>>,
    fastmath: bool,
) -> PyResult<Object<'py>> {
    let result = ask(expr, assume, fastmath, Context::simplify)?;
    if expr.is_instance_of::<PyString>() {
        let mut text = String::new();
        result.write_to(&mut text);
        text.into_bound_py_any(expr.py())
    } else {
        Expr(result).into_bound_py_any(expr.py())
    }
}

/// Decides whether a condition holds wherever the assumptions do.
#[pyfunction]
#[pyo3(signature = (condition, assume=None))]
pub fn prove(condition: &Object<'_>, assume: Option<&Object<'_>>) -> PyResult<Verdict> {
    ask(condition, assume, false, Context::prove).map(Verdict)
}

/// Bounds on the values that an integer expression takes where the assumptions hold.
#[pyfunction]
#[pyo3(signature = (expr, assume=None))]
pub fn bounds(expr: &Object<'_>, assume: Option<&Object<'_>>) -> PyResult<Bounds> {
    let expr::Bounds { min, max, modulus, remainder } = ask(expr, assume, false, Context::bounds)?;
    Ok(Bounds { min, max, modulus, remainder })
}

/// What `prove` found. As a condition, it is true only if the proof succeeded.
#[pyclass(frozen, eq, str = "{0}", module = "terna")]
#[derive(PartialEq)]
pub struct Verdict(expr::Verdict);

#[pymethods]
impl Verdict {
    /// One of "true", "false", "contingent" and "unknown".
    #[getter]
    fn kind(&self) -> &'static str {
        match self.0 {
            expr::Verdict::True => "true",
            expr::Verdict::False => "false",
            expr::Verdict::Contingent { .. } => "contingent",
            expr::Verdict::Unknown => "unknown",
        }
    }

    /// For a contingent condition, values of the variables at which it holds.
    #[getter]
    fn holds<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let expr::Verdict::Contingent { holds, .. } = &self.0 else { return Ok(None) };
        dictionary(py, holds).map(Some)
    }

    /// For a contingent condition, values of the variables at which it fails.
    #[getter]
    fn fails<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let expr::Verdict::Contingent { fails, .. } = &self.0 else { return Ok(None) };
        dictionary(py, fails).map(Some)
    }

    fn __bool__(&self) -> bool {
        self.0 == expr::Verdict::True
    }

    fn __repr__(&self) -> String {
        format!("<terna.Verdict {}>", self.0)
    }
}

fn dictionary<'py>(py: Python<'py>, point: &Point) -> PyResult<Bound<'py, PyDict>> {
    let values = PyDict::new(py);
    point.iter().try_for_each(|(name, value)| values.set_item(name, number(py, value)?))?;
    Ok(values)
}

/// Every value lies from `min` to `max`, and is `remainder` plus a multiple of `modulus`.
#[pyclass(frozen, eq, get_all, module = "terna")]
#[derive(PartialEq)]
pub struct Bounds {
    min: i128,
    max: i128,
    modulus: u64,
    remainder: u64,
}

#[pymethods]
impl Bounds {
    fn __str__(&self) -> String {
        let &Bounds { min, max, modulus, remainder } = self;
        expr::Bounds { min, max, modulus, remainder }.to_string()
    }

    fn __repr__(&self) -> String {
        format!("<terna.Bounds {}>", self.__str__())
    }
}
