//! From a function's text to untyped register code.

pub mod code;
mod expressions;
mod liveness;
mod statements;
mod writer;

use std::ops::Range;
use std::sync::Arc;

use ruff_python_ast::{Stmt, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange, TextSize};

use self::code::Code;
pub use self::expressions::{exact, integer};
use self::writer::Writer;
use crate::{Error, Place, Source};

/// The longest text that is parsed.
const LONGEST_SOURCE: usize = 4 << 20;

/// A parameter of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Whether it can be given by position.
    pub is_positional: bool,
    /// Whether it can be given by keyword.
    pub is_keyword: bool,
}

/// A parsed function, which is cheap to clone.
#[derive(Clone, Debug)]
pub struct Definition(Arc<Parsed>);

#[derive(Debug)]
struct Parsed {
    name: String,
    parameters: Vec<Parameter>,
    text: Text,
    /// The name after `def`, and everything from there on.
    heading: TextRange,
    extent: TextRange,
    code: Result<Code, Error>,
}

impl Definition {
    /// Parses the text of one `def`, which may be indented and have decorators.
    ///
    /// Only bad syntax is an error here. What is outside the subset is reported on compiling.
    pub fn parse(source: Source) -> Result<Definition, Error> {
        let span = 0..source.text.len();
        parse(Place { source: Arc::new(source), span }, |statements, text| match statements {
            [Stmt::FunctionDef(function)] => Ok(Definition::of_function(function, text)),
            _ => {
                let span = statements.last().map_or_else(TextRange::default, Ranged::range);
                Err(Error::new("expected one function", text.place(span))
                    .with_help("write the kernel with `def`"))
            }
        })
    }

    pub(crate) fn of_function(function: &StmtFunctionDef, text: &Text) -> Definition {
        let list = &function.parameters;
        let kinds = [(&list.posonlyargs, true, false), (&list.args, true, true)];
        let parameters = (kinds.into_iter().chain([(&list.kwonlyargs, false, true)]))
            .flat_map(|(group, is_positional, is_keyword)| {
                let names = group.iter().map(|parameter| parameter.name().to_string());
                names.map(move |name| Parameter { name, is_positional, is_keyword })
            })
            .collect();
        Definition(Arc::new(Parsed {
            name: function.name.to_string(),
            parameters,
            text: text.clone(),
            heading: function.name.range,
            extent: function.name.range.cover_offset(function.end()),
            code: Writer::write(text, function.range, list.len(), |writer| {
                writer.function(function)
            }),
        }))
    }

    /// A function of no parameters that returns `value`.
    pub(crate) fn of_expression(value: &ruff_python_ast::Expr, text: &Text) -> Definition {
        Definition(Arc::new(Parsed {
            name: String::new(),
            parameters: Vec::new(),
            text: text.clone(),
            heading: value.range(),
            extent: value.range(),
            code: Writer::write(text, value.range(), 0, |writer| writer.give(value)),
        }))
    }

    /// The function's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The parameters, in the order of the source.
    pub fn parameters(&self) -> &[Parameter] {
        &self.0.parameters
    }

    /// The name after `def`.
    pub fn heading(&self) -> Place {
        self.place(self.0.heading)
    }

    /// The whole function.
    pub fn extent(&self) -> Place {
        self.place(self.0.extent)
    }

    /// The first line of each loop, up to its colon.
    pub fn loops(&self) -> impl Iterator<Item = Place> {
        let loops = self.0.code.iter().flat_map(|code| &code.loops);
        loops.map(|each| self.place_of(each.body.start - 1))
    }

    pub(crate) fn code(&self) -> Result<&Code, Error> {
        self.0.code.as_ref().map_err(Error::clone)
    }

    pub(crate) fn place(&self, span: TextRange) -> Place {
        self.0.text.place(span)
    }

    /// The source of the instruction at `position`.
    pub(crate) fn place_of(&self, position: usize) -> Place {
        let instruction =
            self.0.code.as_ref().ok().and_then(|code| code.instructions.get(position));
        self.place(instruction.map_or(self.0.heading, |instruction| instruction.span))
    }

    pub(crate) fn is_from(&self, source: &Arc<Source>) -> bool {
        Arc::ptr_eq(&self.0.text.source, source)
    }

    pub(crate) fn is(&self, other: &Definition) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The source that a syntax tree was made from.
#[derive(Clone, Debug)]
pub(crate) struct Text {
    source: Arc<Source>,
    /// What to add to an offset in the tree to have one in the source.
    shift: isize,
}

impl Text {
    pub(crate) fn place(&self, span: TextRange) -> Place {
        let offset = |at: TextSize| at.to_usize().saturating_add_signed(self.shift);
        let span: Range<usize> = offset(span.start())..offset(span.end());
        Place { source: self.source.clone(), span }
    }

    fn read(&self, span: TextRange) -> &str {
        &self.source.text[self.place(span).span]
    }
}

/// Parses the statements at `place`, and shows them to `read`. They may all be indented.
pub(crate) fn parse<T>(
    place: Place,
    read: impl FnOnce(&[Stmt], &Text) -> Result<T, Error>,
) -> Result<T, Error> {
    let body = &place.source.text[place.span.clone()];
    if body.len() > LONGEST_SOURCE {
        let message = format!("the source is longer than {} MiB", LONGEST_SOURCE >> 20);
        return Err(Error::new(message, Place { span: 0..0, ..place }));
    }
    // Putting indented text in a block keeps its strings and its columns as they are.
    let is_code = |line: &&str| !matches!(line.trim_start().chars().next(), None | Some('#'));
    let is_indented = body.lines().find(is_code).is_some_and(|line| line.starts_with([' ', '\t']));
    let opening = if is_indented { "if 1:\n" } else { "" };
    let shift = place.span.start as isize - opening.len() as isize;
    let text = Text { source: place.source.clone(), shift };
    // Dropping the tree recurses, at worst once for each byte.
    let stack = (64 << 10) + 256 * body.len();
    stacker::maybe_grow(stack, stack, || {
        let parsed =
            ruff_python_parser::parse_module(&[opening, body].concat()).map_err(|error| {
                Error::new(format!("invalid syntax: {}", error.error), text.place(error.location))
            })?;
        match &parsed.syntax().body[..] {
            [Stmt::If(block)] if is_indented => read(&block.body, &text),
            [_, ..] if is_indented => {
                Err(Error::new("invalid syntax: unexpected indent", place.clone()))
            }
            statements => read(statements, &text),
        }
    })
}
