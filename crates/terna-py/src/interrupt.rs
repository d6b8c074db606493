//! Lets Python's signal handlers run during a long call, so that Ctrl-C stops it.

use std::cell::Cell;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// Taking the GIL from a busy thread costs milliseconds, so it is done only this often.
const PERIOD: Duration = Duration::from_millis(100);

/// When a thread next looks for signals.
#[derive(Clone, Copy)]
enum Due {
    Now,
    At(Instant),
    /// Only the main thread handles signals.
    Never,
}

thread_local! {
    static DUE: Cell<Due> = const { Cell::new(Due::Now) };
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Called by compiled code, which stops if the answer is true.
pub fn poll() -> bool {
    match DUE.get() {
        Due::Never => false,
        Due::At(time) if Instant::now() < time => false,
        _ => Python::try_attach(handle_signals).and_then(Result::err).is_some_and(|error| {
            RAISED.set(Some(error));
            true
        }),
    }
}

fn handle_signals(py: Python<'_>) -> PyResult<()> {
    py.check_signals()?;
    if matches!(DUE.get(), Due::Now) && !is_main_thread(py)? {
        DUE.set(Due::Never);
    } else {
        DUE.set(Due::At(Instant::now() + PERIOD));
    }
    Ok(())
}

fn is_main_thread(py: Python<'_>) -> PyResult<bool> {
    let threading = py.import("threading")?;
    threading
        .call_method0("main_thread")?
        .getattr("ident")?
        .eq(threading.call_method0("get_ident")?)
}

/// The exception with which a signal handler stopped this thread's call, if one did.
pub fn take_raised() -> Option<PyErr> {
    RAISED.take()
}
