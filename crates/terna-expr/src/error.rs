//! What can be wrong with an expression.

use std::fmt;
use std::ops::Range;

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not an expression.
    Syntax,
    /// An operation does not take its operands' types.
    Type,
    /// A constant does not fit its type, or shifts by the type's width or more.
    Overflow,
    /// An assumption cannot hold together with those before it.
    Contradiction,
}

/// A fault in an expression, and its place if the expression was parsed from text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String, Option<Range<usize>>)>);

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Box::new((kind, message.into(), None)))
    }

    /// Places the fault, unless it has a place already or `span` is empty of both ends.
    pub(crate) fn at(mut self, span: Range<usize>) -> Error {
        self.0.2 = self.0.2.take().or((span != (0..0)).then_some(span));
        self
    }

    /// The kind of fault.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.0.1
    }

    /// The bytes at fault, in the text from which the expression was parsed.
    pub fn span(&self) -> Option<Range<usize>> {
        self.0.2.clone()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.span().map_or(Ok(()), |span| write!(f, " (at byte {})", span.start))
    }
}

impl std::error::Error for Error {}
