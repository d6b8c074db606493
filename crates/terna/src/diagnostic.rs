//! Errors that point at a place in the user's text.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// A fault in some text, shown with its line and a caret.
///
/// ```
/// let error = terna::Diagnostic::new("no such name", "x = 1\ny = z", 10..11).in_file("f.py", 1);
/// assert_eq!(error.line(), 2);
/// assert!(error.to_string().contains("2 | y = z"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    message: String,
    help: Option<String>,
    path: Option<String>,
    /// The number of the line at fault, that line, and the place in it.
    line: usize,
    text: String,
    span: Range<usize>,
}

impl Diagnostic {
    /// A fault at the bytes `span` of `source`. Only the first line of the span is shown.
    pub fn new(message: impl Into<String>, source: &str, span: Range<usize>) -> Diagnostic {
        let (lines_before, line) = terna_kernel::line_at(source, span.start);
        let column = |at: usize| source.floor_char_boundary(at.min(line.end)) - line.start;
        Diagnostic {
            message: message.into(),
            help: None,
            path: None,
            line: lines_before + 1,
            span: column(span.start)..column(span.end.max(span.start)),
            text: source[line].into(),
        }
    }

    /// Says that the source begins at line `first_line` of the file `path`.
    pub fn in_file(self, path: impl Into<String>, first_line: usize) -> Diagnostic {
        Diagnostic { path: Some(path.into()), line: self.line + first_line - 1, ..self }
    }

    /// Says what to write instead.
    pub fn with_help(self, help: impl Into<String>) -> Diagnostic {
        Diagnostic { help: Some(help.into()), ..self }
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line at fault, counting from 1.
    pub fn line(&self) -> usize {
        self.line
    }
}

impl fmt::Display for Diagnostic {
    /// Writes the message, then the place. The caller adds any `error:` before it. The
    /// alternate form, `{:#}`, is in colour.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = Snippet::source(&self.text)
            .line_start(self.line)
            .path(self.path.as_deref())
            .annotation(AnnotationKind::Primary.span(self.span.clone()));
        let report = (Level::ERROR.no_name().primary_title(&self.message).element(place))
            .elements(self.help.iter().map(|help| Level::HELP.message(help)));
        let renderer = if f.alternate() { Renderer::styled() } else { Renderer::plain() };
        f.write_str(&renderer.render(&[report]))
    }
}

impl std::error::Error for Diagnostic {}
