//! The ways in which an operation can fail to give a value.

use std::fmt::Display;

use crate::{Error, Place};

pub type Attempt<T> = Result<T, Stop>;

/// Why compiling does not go on past an operation.
#[derive(Debug)]
pub enum Stop {
    /// The operation cannot be compiled. Whoever knows its place makes this an error.
    Refused(Box<Refusal>),
    /// The kernel cannot be compiled.
    Failed(Box<Error>),
    /// The operation always raises an exception, and the code for that has been emitted.
    Diverged,
}

#[derive(Debug)]
pub struct Refusal {
    pub message: String,
    pub help: Option<String>,
    /// The exception that Python raises for it, if it is Python that refuses.
    pub raises: Option<&'static str>,
}

impl Refusal {
    pub fn at(self, place: Place) -> Error {
        Error { message: self.message, help: self.help, place }
    }
}

impl Stop {
    /// Something that Python allows, and a kernel does not.
    pub fn unsupported(message: impl Display, help: impl Display) -> Stop {
        let (message, help) = (message.to_string(), Some(help.to_string()));
        Stop::Refused(Box::new(Refusal { message, help, raises: None }))
    }

    /// Something for which Python raises an exception of this class, whatever the values.
    ///
    /// It is an error only if it happens for every type that reaches the operation. Otherwise the
    /// kernel raises the exception too: the path may be one that is never taken.
    pub fn raises(class: &'static str, message: impl Display) -> Stop {
        let message = message.to_string();
        Stop::Refused(Box::new(Refusal { message, help: None, raises: Some(class) }))
    }

    pub fn type_error(message: impl Display) -> Stop {
        Stop::raises("TypeError", message)
    }

    pub fn with_help(mut self, help: impl Display) -> Stop {
        if let Stop::Refused(refusal) = &mut self {
            refusal.help = Some(help.to_string());
        }
        self
    }

    /// Makes a refusal an error at `place`.
    pub fn at(self, place: impl FnOnce() -> Place) -> Stop {
        match self {
            Stop::Refused(refusal) => refusal.at(place()).into(),
            other => other,
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Failed(Box::new(error))
    }
}
