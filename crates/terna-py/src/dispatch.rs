//! Calls a function's code for the types of the arguments, compiling it first if need be.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use terna::kernel::{self, Exception, Kernel, Options, Tuner, Tuning};

use crate::arguments::{Call, Signature};
use crate::boundary::{Classes, Frame};
use crate::guard::Guards;
use crate::host::Program;
use crate::results::{self, Explanation};
use crate::settings::Settings;
use crate::{catching, interrupt};

/// A function, compiled for one signature and for the constants that it read.
#[pyclass(frozen, module = "terna._terna")]
struct Specialization {
    signature: Signature,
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
    kernel.captured().iter().all(|(id, ty)| frame.push_global(objects[id.0].bind(py)) == Some(*ty))
}

fn raised(py: Python<'_>, exception: Exception, objects: &[Py<PyAny>]) -> PyResult<PyErr> {
    interrupt::take_raised().map_or_else(|| results::error(py, exception, objects), Ok)
}

#[pymethods]
impl Specialization {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.guards.traverse(&visit)?;
        self.objects.iter().try_for_each(|object| visit.call(object))
    }
}

impl Specialization {
    fn run<'py>(
        &self,
        py: Python<'py>,
        frame: &mut Frame<'py>,
        nogil: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        catching(|| match frame.run(py, &self.kernel, nogil) {
            Ok(output) => results::value(py, frame, output),
            Err(exception) => Err(raised(py, exception, &self.objects)?),
        })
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
    /// Each [`Specialization`]. In a Python list they are shared with no atomic instruction.
    compiled: Py<PyList>,
}

#[pymethods]
impl Dispatcher {
    #[new]
    fn new(
        py: Python<'_>,
        py_func: Py<PyAny>,
        settings: Py<Settings>,
        arity: Option<usize>,
    ) -> Dispatcher {
        Dispatcher { py_func, settings, arity, compiled: PyList::empty(py).unbind() }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        this: &Bound<'py, Dispatcher>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, dispatcher) = (this.py(), this.get());
        loop {
            let mut call = Call::new(Classes::get(py)?);
            Dispatcher::read(this, &mut call, args, kwargs)?;
            let code = match dispatcher.current(py, &call.signature) {
                Some(code) => code,
                None => dispatcher.compile(py, &call.signature, None)?,
            };
            let code = code.get();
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
        let (py, dispatcher) = (this.py(), this.get());
        let mut call = Call::new(Classes::get(py)?);
        Dispatcher::read(this, &mut call, args, kwargs)?;
        let current = dispatcher.current(py, &call.signature);
        let options = dispatcher.options(current.and_then(|code| code.get().tuning.clone()));
        let (explanation, _) =
            Program::translate(dispatcher.py_func.bind(py), |callable, host| {
                kernel::explain(callable, &call.signature.types(), host, &options)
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
            let mut call = Call::new(Classes::get(py)?);
            Dispatcher::read(this, &mut call, args, kwargs)?;
            let options = dispatcher.options(None);
            let (tuner, program) =
                Program::translate(dispatcher.py_func.bind(py), |callable, host| {
                    Tuner::new(callable, &call.signature.types(), host, &options)
                })?;
            let objects = Vec::from_iter(program.objects.into_iter().map(Bound::unbind));
            if push_captured(py, tuner.untuned(), &objects, &mut call.frame) {
                let tuning = catching(|| match call.frame.tune(&tuner) {
                    Ok(tuning) => Ok(tuning),
                    Err(exception) => Err(raised(py, exception, &objects)?),
                })?;
                let summary = tuning.to_string();
                return dispatcher.compile(py, &call.signature, Some(tuning)).map(|_| summary);
            }
        }
    }

    /// The types of the arguments for which there is compiled code, as text.
    #[getter]
    fn signatures(&self, py: Python<'_>) -> Vec<Vec<String>> {
        let spell = |kernel: &Kernel| kernel.signature().iter().map(ToString::to_string).collect();
        self.compiled(py).map(|code| spell(&code.get().kernel)).collect()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.py_func).and(visit.call(&self.compiled))
    }
}

impl Dispatcher {
    /// Binds the arguments to the parameters, and adds them to `call`.
    #[inline]
    fn read<'py>(
        this: &Bound<'py, Dispatcher>,
        call: &mut Call<'py>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<()> {
        let function = this.get().py_func.bind(this.py());
        if kwargs.is_none() && this.get().arity == Some(args.len()) {
            return call.extend(function, args, None);
        }
        let bind = this.getattr(intern!(this.py(), "_bind"))?;
        call.extend(function, bind.call(args, kwargs)?.cast()?, Some(&bind))
    }

    fn compiled<'py>(&self, py: Python<'py>) -> impl Iterator<Item = Bound<'py, Specialization>> {
        self.compiled.bind(py).iter().filter_map(|code| code.cast_into_exact().ok())
    }

    /// The code for `signature`, unless there is none or it is stale.
    #[inline]
    fn current<'py>(
        &self,
        py: Python<'py>,
        signature: &Signature,
    ) -> Option<Bound<'py, Specialization>> {
        let code = self.compiled(py).find(|code| code.get().signature == *signature)?;
        code.get().guards.hold(py).then_some(code)
    }

    fn options(&self, tuning: Option<Tuning>) -> Options {
        Options { tuning, ..self.settings.get().options.clone() }
    }

    /// Compiles for `signature`, in place of any earlier code for it.
    #[cold]
    fn compile<'py>(
        &self,
        py: Python<'py>,
        signature: &Signature,
        tuning: Option<Tuning>,
    ) -> PyResult<Bound<'py, Specialization>> {
        let options = self.options(tuning);
        let (kernel, program) = Program::translate(self.py_func.bind(py), |callable, host| {
            Kernel::compile(callable, &signature.types(), host, &options)
        })?;
        let objects = program.objects.into_iter().map(Bound::unbind).collect();
        let (signature, guards, tuning) = (signature.clone(), program.guards, options.tuning);
        let code = Bound::new(py, Specialization { signature, kernel, guards, objects, tuning })?;
        match self.compiled(py).position(|old| old.get().signature == code.get().signature) {
            Some(place) => self.compiled.bind(py).set_item(place, &code)?,
            None => self.compiled.bind(py).append(&code)?,
        }
        Ok(code)
    }
}
