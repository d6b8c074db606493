//! Calls a function's code for the types of the arguments, compiling it first if need be.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use terna::kernel::{self, ArgumentType, Kernel};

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
}

impl Specialization {
    /// Adds the arrays that the code reads by name, if their types are still as they were.
    fn push_captured<'py>(&self, py: Python<'py>, frame: &mut Frame<'py>) -> bool {
        let mut captured = self.kernel.captured().iter();
        captured.all(|(id, ty)| frame.push_array(self.objects[id.0].bind(py)) == Some(*ty))
    }

    fn run<'py>(
        &self,
        py: Python<'py>,
        frame: &mut Frame<'py>,
        nogil: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        match frame.run(py, &self.kernel, nogil) {
            Ok(output) => results::value(py, frame, output),
            Err(exception) => Err(match interrupt::take_raised() {
                Some(raised) => raised,
                None => results::error(py, exception, &self.objects)?,
            }),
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
                _ => dispatcher.compile(py, &call.signature)?,
            };
            if code.push_captured(py, &mut call.frame) {
                return code.run(py, &mut call.frame, dispatcher.settings.get().nogil);
            }
            dispatcher.compile(py, &call.signature)?;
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
        let Dispatcher { py_func, settings, .. } = this.get();
        let (explanation, _) = Program::translate(py_func.bind(this.py()), |callable, host| {
            kernel::explain(callable, &call.signature, host, &settings.get().options)
        })?;
        Ok(Explanation(explanation))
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

    /// Compiles for `signature`, in place of any earlier code for it.
    #[cold]
    fn compile(&self, py: Python<'_>, signature: &[ArgumentType]) -> PyResult<Arc<Specialization>> {
        let (kernel, program) = Program::translate(self.py_func.bind(py), |callable, host| {
            Kernel::compile(callable, signature, host, &self.settings.get().options)
        })?;
        let objects = program.objects.into_iter().map(Bound::unbind).collect();
        let (signature, guards) = (signature.into(), program.guards);
        let code = Arc::new(Specialization { signature, kernel, guards, objects });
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
