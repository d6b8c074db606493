//! The options of a kernel.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use terna::kernel::{self, Backend, Options};

/// How to compile and call a kernel.
#[pyclass(frozen, module = "terna._terna")]
pub struct Settings {
    pub nogil: bool,
    pub options: Options,
}

#[pymethods]
impl Settings {
    #[new]
    #[pyo3(signature = (
        *, nogil=false, fastmath=false, backend="native", skip=Vec::new(), force=false,
        exact_merges=false,
    ))]
    fn new(
        nogil: bool,
        fastmath: bool,
        backend: &str,
        skip: Vec<String>,
        force: bool,
        exact_merges: bool,
    ) -> PyResult<Settings> {
        let skip = skip.iter().map(|name| pass_named(name)).collect::<PyResult<_>>()?;
        let backend =
            backend.parse::<Backend>().map_err(|e| PyValueError::new_err(e.to_string()))?;
        let options = Options {
            fastmath,
            interruptible: true,
            uninitialized_empty: true,
            backend,
            skip,
            tuning: None,
            force,
            exact_merges,
        };
        Ok(Settings { nogil, options })
    }
}

fn pass_named(name: &str) -> PyResult<&'static str> {
    kernel::pass_named(name).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// The names of the passes that may be skipped.
#[pyfunction]
pub fn pass_names() -> Vec<&'static str> {
    kernel::pass_names()
}

/// The names of the back ends that run on this machine.
#[pyfunction]
pub fn backend_names() -> Vec<&'static str> {
    Backend::available().map(Backend::name).collect()
}
