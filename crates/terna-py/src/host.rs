//! Answers the front end's questions about free names from the running Python program.

use std::sync::Arc;

use numpy::PyUntypedArrayMethods;
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyModule, PyString, PyTuple, PyType};
use terna::kernel::{self, Callable, Host, Object, ObjectId, Source};

use crate::arguments::{MAX_NESTING, read_number};
use crate::boundary::{self, Classes};
use crate::guard::Guards;
use crate::{CompileError, catching};

/// The parsed text of one function.
#[pyclass(frozen, module = "terna._terna")]
pub struct Definition(kernel::Definition);

#[pymethods]
impl Definition {
    #[new]
    fn new(text: String, path: String, first_line: usize) -> PyResult<Definition> {
        let source = Source { text, path, first_line };
        catching(|| kernel::parse(source).map(Definition).map_err(compile_error))
    }
}

fn compile_error(diagnostic: terna::Diagnostic) -> PyErr {
    CompileError::new_err(diagnostic.to_string())
}

/// The objects that one compilation has met, and the bindings through which it met them.
pub struct Program<'py> {
    /// The module `terna._objects`.
    inspector: Bound<'py, PyModule>,
    /// Indexed by [`ObjectId`].
    pub objects: Vec<Bound<'py, PyAny>>,
    pub guards: Guards,
    /// How many tuples and default values enclose the object that is being read.
    depth: usize,
    /// The first exception from Python, which [`Host::lookup`] has no way to return.
    error: Option<PyErr>,
}

impl<'py> Program<'py> {
    /// Runs one of the front end's entry points on `function`.
    pub fn translate<T>(
        function: &Bound<'py, PyAny>,
        entry: impl FnOnce(&Callable, &mut dyn Host) -> Result<T, terna::Diagnostic>,
    ) -> PyResult<(T, Program<'py>)> {
        let inspector = function.py().import("terna._objects")?;
        let (objects, guards) = Default::default();
        let mut program = Program { inspector, objects, guards, depth: 0, error: None };
        let result = catching(|| {
            let callable = program.callable(function)?;
            Ok(entry(&callable, &mut program))
        })?;
        match program.error.take() {
            Some(error) => Err(error),
            None => Ok((result.map_err(compile_error)?, program)),
        }
    }

    fn id(&mut self, object: &Bound<'py, PyAny>) -> ObjectId {
        ObjectId(self.objects.iter().position(|known| known.is(object)).unwrap_or_else(|| {
            self.objects.push(object.clone());
            self.objects.len() - 1
        }))
    }

    fn callable(&mut self, function: &Bound<'py, PyAny>) -> PyResult<Arc<Callable>> {
        self.guards.read(function, "__code__");
        let definition = self.inspector.call_method1("definition", (function,))?;
        let definition = definition.cast::<Definition>()?.get().0.clone();
        let parameters = definition.parameters();
        let mut defaults = vec![None; parameters.len()];
        let positional = parameters.iter().filter(|parameter| parameter.is_positional).count();
        if !function.getattr("__defaults__")?.is_none()
            && let Some(values) = self.guards.read(function, "__defaults__")
        {
            let slots = defaults[..positional].iter_mut().rev();
            for (slot, value) in slots.zip(values.cast::<PyTuple>()?.iter().rev()) {
                *slot = Some(self.object(&value)?);
            }
        }
        if positional < parameters.len()
            && let Some(values) = self.guards.read(function, "__kwdefaults__")
            && values.is_instance_of::<PyDict>()
        {
            for (slot, parameter) in defaults.iter_mut().zip(parameters).skip(positional) {
                let value = self.guards.read(&values, &parameter.name);
                *slot = value.map(|value| self.object(&value)).transpose()?;
            }
        }
        Ok(Arc::new(Callable { id: self.id(function), definition, defaults }))
    }

    fn object(&mut self, value: &Bound<'py, PyAny>) -> PyResult<Object> {
        if self.depth == MAX_NESTING {
            return Ok(Object::Unsupported(format!("nested more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let object = match self.data(value)? {
            Some(data) => data,
            None => self.code(value)?,
        };
        self.depth -= 1;
        Ok(object)
    }

    /// What `value` is, if it is data of a supported type.
    fn data(&mut self, value: &Bound<'py, PyAny>) -> PyResult<Option<Object>> {
        let classes = Classes::get(value.py())?;
        Ok(if value.is_none() {
            Some(Object::None)
        } else if let Some(number) = read_number(classes, value) {
            Some(Object::Scalar(number))
        } else if value.is_exact_instance_of::<PyInt>() {
            value.extract().ok().map(Object::Integer)
        } else if let Some((array, ty)) = classes.read_array(value) {
            Some(Object::Array(self.id(value), ty.as_global(array.shape()[0])))
        } else if let Ok(text) = value.cast_exact::<PyString>() {
            Some(Object::Str(text.to_string_lossy().into()))
        } else if let Ok(items) = value.cast_exact::<PyTuple>() {
            let items = items.iter().map(|item| self.object(&item));
            Some(Object::Tuple(items.collect::<PyResult<_>>()?))
        } else {
            value.cast().ok().and_then(boundary::dtype_of).map(Object::DType)
        })
    }

    /// What `value` is, if it is a function, a class, a module or nothing that a kernel can use.
    fn code(&mut self, value: &Bound<'py, PyAny>) -> PyResult<Object> {
        let inspector = self.inspector.clone();
        let ask = |question: &str| inspector.call_method1(question, (value,));
        if let Some(name) = ask("library_name")?.extract::<Option<String>>()? {
            return Ok(Object::Library(name.into()));
        }
        if let Some(function) = ask("plain_function")?.extract::<Option<Bound<'py, PyAny>>>()? {
            return self.callable(&function).map(Object::Function);
        }
        Ok(match value.cast::<PyType>() {
            Ok(class) if class.is_subclass_of::<PyBaseException>()? => {
                Object::Exception(self.id(value), class.name()?.to_string().into())
            }
            _ if ask("is_namespace")?.is_truthy()? => Object::Namespace(self.id(value)),
            _ => Object::Unsupported(ask("describe")?.extract()?),
        })
    }

    fn resolve(&mut self, scope: ObjectId, name: &str) -> PyResult<Option<Object>> {
        let places = self.inspector.call_method1("places", (&self.objects[scope.0], name))?;
        let places: Vec<(Bound<'py, PyAny>, String)> = places.extract()?;
        let value = places.iter().find_map(|(owner, name)| self.guards.read(owner, name));
        value.map(|value| self.object(&value)).transpose()
    }
}

impl Host for Program<'_> {
    fn lookup(&mut self, scope: ObjectId, name: &str) -> Option<Object> {
        self.resolve(scope, name).unwrap_or_else(|error| {
            self.error.get_or_insert(error);
            None
        })
    }
}
