//! Calls a function's code for the types of the arguments, compiling it first if need be.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use terna::kernel::{self, ArgumentType, Exception, Kernel, Options, Tuner, Tuning};

use crate::arguments::{self, Signature};
use crate::boundary::Frame;
use crate::guard::Guards;
use crate::host::Program;
use crate::interrupt;
use crate::results::{self, Explanation};
use crate::settings::Settings;

/// A function, compiled for one signature and for the constants that it read.
struct Specialization {
    signature: Box<[ArgumentType]>,
    kernel: Kernel,
    guards: Guards,
    /// Indexed by the kernel's object ids.
    objects: Vec<Py<PyAny>>,
    tuning: Option<Tuning>,
}

/// Adds the arrays that the code reads by name, if their types are still as they were.
fn push_captured<'py>(
    py: Python<'py>,
    kernel: &Kernel,
    objects: &[Py<PyAny>],
    frame: &mut Frame<'py>,
) -> bool {
    kernel.captured().iter().all(|(id, ty)| frame.push_array(objects[id.0].bind(py)) == Some(*ty))
}

fn raised(py: Python<'_>, exception: Exception, objects: &[Py<PyAny>]) -> PyResult<PyErr> {
    interrupt::take_raised().map_or_else(|| results::error(py, exception, objects), Ok)
}

impl Specialization {
    fn run<'py>(
        &self,
        py: Python<'py>,
        frame: &mut Frame<'py>,
        nogil: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        match frame.run(py, &self.kernel, nogil) {
            Ok(output) => results::value(py, frame, output),
            Err(exception) => Err(raised(py, exception, &self.objects)?),
        }
    }
}

/// The callable part of `terna.Kernel`.
#[pyclass(frozen, subclass, module = "terna._terna")]
pub struct Dispatcher {
    /// The plain Python function.
    #[pyo3(get)]
    py_func: Py<PyAny>,
    settings: Py<Settings>,
    /// How many arguments a call has if they are all there and all positional.
    arity: Option<usize>,
    /// No Python code runs while this is locked.
    compiled: Mutex<Vec<Arc<Specialization>>>,
}

/// The arguments of a call, read.
struct Call<'py> {
    frame: Frame<'py>,
    signature: Signature,
}

#[pymethods]
impl Dispatcher {
    #[new]
    fn new(py_func: Py<PyAny>, settings: Py<Settings>, arity: Option<usize>) -> Dispatcher {
        Dispatcher { py_func, settings, arity, compiled: Mutex::default() }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        this: &Bound<'py, Dispatcher>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, dispatcher) = (this.py(), this.get());
        loop {
            let mut call = Call::new();
            call.read(this, args, kwargs)?;
            let code = match dispatcher.find(&call.signature) {
                Some(code) if code.guards.hold(py) => code,
                _ => dispatcher.compile(py, &call.signature, None)?,
            };
            if push_captured(py, &code.kernel, &code.objects, &mut call.frame) {
                return code.run(py, &mut call.frame, dispatcher.settings.get().nogil);
            }
            dispatcher.compile(py, &call.signature, None)?;
        }
    }

    /// What the compiler does to each line for these arguments, and why not more.
    ///
    /// The function is not run.
    #[pyo3(signature = (*args, **kwargs))]
    fn explain<'py>(
        this: &Bound<'py, Dispatcher>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Explanation> {
        let mut call = Call::new();
        call.read(this, args, kwargs)?;
        let (py, dispatcher) = (this.py(), this.get());
        let current = dispatcher.find(&call.signature).filter(|code| code.guards.hold(py));
        let options = dispatcher.options(current.and_then(|code| code.tuning.clone()));
        let (explanation, _) =
            Program::translate(dispatcher.py_func.bind(py), |callable, host| {
                kernel::explain(callable, &call.signature, host, &options)
            })?;
        Ok(Explanation(explanation))
    }

    /// Measures the function on copies of these arguments, and keeps the fastest code for their
    /// types. Returns a summary; `explain` then gives the figures behind each choice.
    #[pyo3(signature = (*args, **kwargs))]
    fn tune<'py>(
        this: &Bound<'py, Dispatcher>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<String> {
        let (py, dispatcher) = (this.py(), this.get());
        loop {
            let mut call = Call::new();
            call.read(this, args, kwargs)?;
            let options = dispatcher.options(None);
            let (tuner, program) =
                Program::translate(dispatcher.py_func.bind(py), |callable, host| {
                    Tuner::new(callable, &call.signature, host, &options)
                })?;
            let objects = Vec::from_iter(program.objects.into_iter().map(Bound::unbind));
            if push_captured(py, tuner.untuned(), &objects, &mut call.frame) {
                let tuning = call
                    .frame
                    .tune(&tuner)
                    .or_else(|exception| Err(raised(py, exception, &objects)?))?;
                let summary = tuning.to_string();
                return dispatcher.compile(py, &call.signature, Some(tuning)).map(|_| summary);
            }
        }
    }

    /// The types of the arguments for which there is compiled code, as text.
    #[getter]
    fn signatures(&self) -> Vec<Vec<String>> {
        let spell = |types: &[ArgumentType]| types.iter().map(ToString::to_string).collect();
        self.lock().iter().map(|code| spell(&code.signature)).collect()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.py_func)?;
        self.compiled.try_lock().iter().flat_map(|compiled| compiled.iter()).try_for_each(|code| {
            code.guards.traverse(&visit)?;
            code.objects.iter().try_for_each(|object| visit.call(object))
        })
    }

    fn __clear__(&self) {
        let compiled = std::mem::take(&mut *self.lock());
        drop(compiled);
    }
}

impl Dispatcher {
    fn lock(&self) -> MutexGuard<'_, Vec<Arc<Specialization>>> {
        self.compiled.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&self, signature: &[ArgumentType]) -> Option<Arc<Specialization>> {
        self.lock().iter().find(|code| *code.signature == *signature).cloned()
    }

    fn options(&self, tuning: Option<Tuning>) -> Options {
        Options { tuning, ..self.settings.get().options.clone() }
    }

    /// Compiles for `signature`, in place of any earlier code for it.
    #[cold]
    fn compile(
        &self,
        py: Python<'_>,
        signature: &[ArgumentType],
        tuning: Option<Tuning>,
    ) -> PyResult<Arc<Specialization>> {
        let options = self.options(tuning);
        let (kernel, program) = Program::translate(self.py_func.bind(py), |callable, host| {
            Kernel::compile(callable, signature, host, &options)
        })?;
        let objects = program.objects.into_iter().map(Bound::unbind).collect();
        let (signature, guards, tuning) = (signature.into(), program.guards, options.tuning);
        let code = Arc::new(Specialization { signature, kernel, guards, objects, tuning });
        let mut compiled = self.lock();
        let stale = compiled.iter().position(|old| old.signature == code.signature);
        let stale = stale.map(|place| compiled.remove(place));
        compiled.push(Arc::clone(&code));
        // Releasing the old code's objects can run any Python code.
        drop(compiled);
        drop(stale);
        Ok(code)
    }
}

impl<'py> Call<'py> {
    fn new() -> Call<'py> {
        Call { frame: Frame::new(), signature: Signature::new() }
    }

    fn read(
        &mut self,
        dispatcher: &Bound<'py, Dispatcher>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<()> {
        let (py, Call { frame, signature }) = (dispatcher.py(), self);
        let function = dispatcher.get().py_func.bind(py);
        if kwargs.is_none() && dispatcher.get().arity == Some(args.len()) {
            return arguments::push_all(frame, signature, function, args, None);
        }
        let bind = dispatcher.getattr(intern!(py, "_bind"))?;
        let bound = bind.call(args, kwargs)?.cast_into()?;
        arguments::push_all(frame, signature, function, &bound, Some(bind.as_unbound()))
    }
}
