//! Source text, places in it, and the errors that point at them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// Python text, and where it came from.
#[derive(Clone, Debug)]
pub struct Source {
    /// The text, which begins at the start of a line.
    pub text: String,
    /// The file's name, for people.
    pub path: String,
    /// The number of the text's first line in that file, counting from 1.
    pub first_line: usize,
}

impl Source {
    /// The whole of the file `path`.
    pub fn new(text: impl Into<String>, path: impl Into<String>) -> Source {
        Source { text: text.into(), path: path.into(), first_line: 1 }
    }
}

/// A piece of a source.
#[derive(Clone, Debug)]
pub struct Place {
    /// The source.
    pub source: Arc<Source>,
    /// The bytes of its text.
    pub span: Range<usize>,
}

impl Place {
    /// The number in its file of the line on which it starts, and the text of that line.
    pub fn line(&self) -> (usize, &str) {
        let (lines_before, line) = line_at(&self.source.text, self.span.start);
        (self.source.first_line + lines_before, &self.source.text[line])
    }
}

/// How many lines of `text` come before the one with the byte `at`, and the bytes of that line.
pub fn line_at(text: &str, at: usize) -> (usize, Range<usize>) {
    let (before, after) = text.split_at(text.floor_char_boundary(at));
    let start = before.rfind(['\n', '\r']).map_or(0, |newline| newline + 1);
    let end = before.len() + after.find(['\n', '\r']).unwrap_or(after.len());
    (before.matches(['\n', '\r']).count() - before.matches("\r\n").count(), start..end)
}

impl fmt::Display for Place {
    /// Writes `path:line`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source.path, self.line().0)
    }
}

/// Why a kernel cannot be compiled.
#[derive(Clone, Debug)]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// What to write instead.
    pub help: Option<String>,
    /// Where it is wrong.
    pub place: Place,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>, place: Place) -> Error {
        Error { message: message.into(), help: None, place }
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Error {
        Error { help: Some(help.into()), ..self }
    }
}
