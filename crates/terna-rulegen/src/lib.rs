//! Reads `.rules` files, and writes the matcher and the proof obligations for them.
//!
//! ```
//! let rules = terna_rulegen::parse("add.rules", "for wrapping exact\nx + 0 => x")?;
//! terna_rulegen::lint(&rules)?;
//! assert!(terna_rulegen::matcher(&rules).contains("Op::Add"));
//! assert!(!terna_rulegen::queries(&rules[0])?.is_empty());
//! # Ok::<(), terna_rulegen::Error>(())
//! ```

mod lint;
mod matcher;
mod operators;
mod parse;
mod rule;
mod smt;

use std::path::Path;
use std::{fmt, fs};

pub use lint::lint;
pub use matcher::matcher;
pub use parse::parse;
pub use rule::Rule;
pub use smt::{Query, queries};

/// A fault in a rule, with its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    fn at(place: impl fmt::Display, message: impl fmt::Display) -> Error {
        Error(format!("{place}: {message}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// The rules of every `.rules` file in `directory`, in the order of the files' names.
pub fn read(directory: &Path) -> Result<Vec<Rule>, Error> {
    let unreadable = |error| Error::at(directory.display(), error);
    let entries = fs::read_dir(directory).map_err(unreadable)?;
    let mut paths: Vec<_> =
        entries.map(|entry| Ok(entry?.path())).collect::<Result<_, _>>().map_err(unreadable)?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rules"));
    paths.sort();
    let mut rules = Vec::new();
    for path in paths {
        let text = fs::read_to_string(&path).map_err(|error| Error::at(path.display(), error))?;
        rules.extend(parse(&path.file_name().unwrap_or_default().to_string_lossy(), &text)?);
    }
    Ok(rules)
}
