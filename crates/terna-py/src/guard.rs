//! Checks, on every call, that what was compiled as a constant has not been rebound.

use std::ptr::null_mut;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use pyo3::{PyTraverseError, PyVisit};

use crate::boundary;

/// A name in a dictionary or on an object, with what it was bound to.
struct Guard {
    /// A dictionary, whose item is meant, or any other object, whose attribute is.
    owner: Py<PyAny>,
    name: Py<PyString>,
    value: Option<Py<PyAny>>,
}

fn fetch<'py>(owner: &Bound<'py, PyAny>, name: &Py<PyString>) -> Option<Bound<'py, PyAny>> {
    match owner.cast::<PyDict>() {
        Ok(dictionary) => dictionary.get_item(name).ok()?,
        Err(_) => owner.getattr(name).ok(),
    }
}

/// Everything that one compilation read from the program around it.
#[derive(Default)]
pub struct Guards(Vec<Guard>);

impl Guards {
    /// Reads `name` from `owner`, and remembers its value or its absence.
    pub fn read<'py>(
        &mut self,
        owner: &Bound<'py, PyAny>,
        name: &str,
    ) -> Option<Bound<'py, PyAny>> {
        let name = PyString::intern(owner.py(), name).unbind();
        let value = fetch(owner, &name);
        let owner = owner.clone().unbind();
        self.0.push(Guard { owner, name, value: value.clone().map(Bound::unbind) });
        value
    }

    /// Whether every name still means the very object that it did.
    pub fn hold(&self, py: Python<'_>) -> bool {
        self.0.iter().all(|Guard { owner, name, value }| {
            let now = match owner.bind(py).cast_exact::<PyDict>() {
                Ok(dictionary) => boundary::address_of_item(dictionary, name),
                Err(_) => fetch(owner.bind(py), name).map_or(null_mut(), |now| now.as_ptr()),
            };
            now == value.as_ref().map_or(null_mut(), Py::as_ptr)
        })
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.0.iter().try_for_each(|guard| visit.call(&guard.owner).and(visit.call(&guard.value)))
    }
}
