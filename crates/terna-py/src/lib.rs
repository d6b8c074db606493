//! The native part of the Python package: calls, and the values that cross in them.
//!
//! What runs on every call is here. What only inspects Python objects, once for each compilation,
//! is in `python/terna`.

mod arguments;
mod boundary;
mod dispatch;
mod expr;
mod guard;
mod host;
mod interrupt;
mod queries;
mod results;
mod settings;

use std::ffi::OsString;

use pyo3::exceptions::PySystemError;
use pyo3::prelude::*;
use terna::Fault;

/// Compiling makes many small allocations, and this serves them faster than the system does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::import_exception!(terna._errors, CompileError);

/// Makes a panic in `work` a `SystemError`. PyO3's own `PanicException` is no `Exception`, so it
/// would pass through a program's handlers.
#[inline(always)]
fn catching<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    Fault::catch(work).unwrap_or_else(|fault| Err(PySystemError::new_err(fault.to_string())))
}

/// Runs the `terna` command, and gives its exit status.
#[pyfunction]
fn run_command(py: Python<'_>, args: Vec<OsString>) -> u8 {
    py.detach(|| terna_cli::run(args))
}

#[pymodule]
mod _terna {
    #[pymodule_export]
    use super::{
        dispatch::Dispatcher,
        expr::Expr,
        host::Definition,
        queries::{Bounds, Verdict, bounds, prove, simplify},
        results::Explanation,
        run_command,
        settings::{Settings, backend_names, pass_names},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init() {
        // This module has its own copy of Rust's runtime, so no other module's panics are affected.
        terna::Fault::silence_panics();
        terna::kernel::set_interrupt_hook(crate::interrupt::poll);
    }
}
