//! A Python file as a source of kernels.

use std::sync::Arc;

use terna_kernel::Module;

use super::{Callable, Host, Object, ObjectId, Options, Source};
use crate::Diagnostic;

/// A Python file, which is read and never run.
///
/// Its functions may use its imports, its constants and each other. It is their [`Host`].
///
/// ```
/// use terna::kernel::{Argument, Kernel, Options, Script, Source};
///
/// let text = "
/// LIMIT = 2**4
///
/// def clip(xs):
///     for i in range(len(xs)):
///         xs[i] = min(xs[i], LIMIT)
/// ";
/// let mut script = Script::parse(Source::new(text, "clip.py"))?;
/// let mut xs = [3_u8, 200, 17];
/// let mut arguments = [Argument::from(&mut xs[..])];
/// let clip = script.function(Some("clip"))?;
/// let clip = Kernel::compile(&clip, &[arguments[0].ty()], &mut script, &Options::default())?;
/// clip.call(&mut arguments)?;
/// drop(arguments);
/// assert_eq!(xs, [3, 16, 16]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Script {
    path: String,
    module: Module,
}

/// Why a script gives no kernel.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScriptError {
    /// Something in its text is at fault.
    #[error(transparent)]
    Source(#[from] Diagnostic),
    /// It is not clear which function is meant, for this reason.
    #[error("{0}")]
    Choice(String),
}

impl Script {
    /// Parses a file. Only bad syntax is an error.
    pub fn parse(source: Source) -> Result<Script, Diagnostic> {
        Ok(Script { path: source.path.clone(), module: Module::parse(source)? })
    }

    /// The function with this name. With none, it is the only function that there is, or that is
    /// decorated with `@terna.jit`, or else the one that is named after the file.
    pub fn function(&self, name: Option<&str>) -> Result<Arc<Callable>, ScriptError> {
        const LISTED: usize = 12;
        let (path, names) = (&self.path, Vec::from_iter(self.module.functions()));
        let stem = std::path::Path::new(path).file_stem().and_then(|stem| stem.to_str());
        let name = name.or(self.module.main_function()).or(stem.filter(|it| names.contains(it)));
        let more = if names.len() > LISTED { ", ..." } else { "" };
        let list = format!("{}{more}", names[..names.len().min(LISTED)].join(", "));
        Err(ScriptError::Choice(match name.map(|name| (name, self.module.get(name))) {
            Some((_, Some(Object::Function(function)))) => return Ok(function),
            _ if names.is_empty() => format!("{path} defines no function"),
            Some((name, Some(Object::Unsupported(what)))) => {
                format!("`{name}` in {path} is {what}")
            }
            Some((name, _)) => format!("{path} has no function `{name}`; it has {list}"),
            None => format!(
                "{path} has several functions; name one, as in {path}:{}. It has {list}",
                names[0]
            ),
        }))
    }

    /// The options that a function's decorator gives, as `@terna.jit(fastmath=True)` does.
    pub fn options(&self, function: &Callable) -> Options {
        Options { fastmath: self.module.has_fastmath(function), ..Options::default() }
    }
}

impl Host for Script {
    fn lookup(&mut self, scope: ObjectId, name: &str) -> Option<Object> {
        self.module.lookup(scope, name)
    }
}
