//! Kernels: plain Python functions, compiled for the types of their arguments.
//!
//! ```
//! use terna::kernel::{Argument, Kernel};
//!
//! let source = "
//! def argmin(xs):
//!     best, at = xs[0], 0
//!     for i, x in enumerate(xs):
//!         if x < best:
//!             best, at = x, i
//!     return at
//! ";
//! let xs = [3.0_f32, 0.5, 2.0, 0.5];
//! let mut arguments = [Argument::from(&xs[..])];
//! let argmin = Kernel::from_source(source, &arguments)?;
//! assert_eq!(argmin.call(&mut arguments)?.get::<i64>(), Some(1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Script`] is a file of such functions. A program that has a Python of its own makes each
//! [`Callable`] itself with [`parse`], and is their [`Host`]:
//!
//! ```
//! use terna::kernel::{self, Callable, Host, Kernel, Object, ObjectId, Options, Scalar, Source};
//!
//! struct Globals;
//!
//! impl Host for Globals {
//!     fn lookup(&mut self, _scope: ObjectId, name: &str) -> Option<Object> {
//!         (name == "RATE").then_some(Object::Scalar(Scalar::int(21)))
//!     }
//! }
//!
//! let definition = kernel::parse(Source::new("def double(): return 2 * RATE", "double.py"))?;
//! let double = Callable { id: ObjectId(0), definition, defaults: Vec::new() };
//! let double = Kernel::compile(&double, &[], &mut Globals, &Options::default())?;
//! assert_eq!(double.call(&mut [])?.get(), Some(42));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod argument;
mod array;
mod explain;
mod format;
mod html;
mod npy;
mod options;
mod output;
mod raw;
mod script;
mod tune;

use terna_ir::Function;
use terna_kernel::Interface;
use terna_opt::{Pass, Remark};

pub use self::argument::{Argument, Element};
pub use self::array::{Array, ShapeError};
pub use self::explain::{Explanation, Note, explain};
pub use self::options::{
    Backend, Options, ParseBackendError, ParsePassError, pass_named, pass_names,
};
pub use self::output::{Exception, Output, OutputArray, Owner, Value};
pub use self::raw::{Allocation, RawArguments};
pub use self::script::{Script, ScriptError};
pub use self::tune::{Tuner, Tuning};
pub use terna_codegen::set_interrupt_hook;
pub use terna_kernel::{
    ArgumentType, ArrayType, Callable, DType, Definition, ExceptionClass, Host, Layout,
    MAX_DIMENSIONS, Object, ObjectId, Parameter, Place, Scalar, ScalarType, Source,
};

use crate::Diagnostic;

/// Parses the text of one `def`, which may be indented and have decorators.
///
/// Only bad syntax is an error here. What is outside the subset is reported on compiling.
pub fn parse(source: Source) -> Result<Definition, Diagnostic> {
    Ok(Definition::parse(source)?)
}

/// A function that is compiled for one type of each argument. Many threads may call it at once.
///
/// ```
/// use terna::kernel::{Argument, Kernel};
///
/// let source = "def pick(xs, i): return xs[i]";
/// let pick = Kernel::from_source(source, &[Argument::from(&[0_u8][..]), 0_i64.into()])?;
/// let text = &b"terna"[..];
/// assert_eq!(pick.call(&mut [text.into(), (-1_i64).into()])?.get(), Some(b'a'));
///
/// let error = pick.call(&mut [text.into(), 5_i64.into()]).unwrap_err();
/// assert_eq!(error.class.to_string(), "IndexError");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Kernel {
    signature: Vec<ArgumentType>,
    interface: Interface,
    engine: Engine,
    /// Whether it may read or give back memory that was never written.
    uninitialized_empty: bool,
}

#[derive(Debug)]
enum Engine {
    Native(terna_codegen::Code),
    Interpreted(Box<Function>),
}

impl Kernel {
    /// Compiles `function` for arguments of these types. The others take their default values.
    pub fn compile(
        function: &Callable,
        signature: &[ArgumentType],
        host: &mut dyn Host,
        options: &Options,
    ) -> Result<Kernel, Diagnostic> {
        let unit = Unit::of(function, signature, host, options)?;
        let compiled = unit.compile(options);
        compiled.map(|(kernel, _)| kernel).map_err(|error| in_back_end(error, function))
    }

    /// Compiles the one function of `source`, for arguments like these.
    pub fn from_source(source: &str, arguments: &[Argument<'_>]) -> Result<Kernel, ScriptError> {
        let signature: Vec<ArgumentType> = arguments.iter().map(Argument::ty).collect();
        let mut script = Script::parse(Source::new(source, "<source>"))?;
        let function = script.function(None)?;
        let options = script.options(&function);
        Ok(Kernel::compile(&function, &signature, &mut script, &options)?)
    }

    /// The types that it was compiled for.
    pub fn signature(&self) -> &[ArgumentType] {
        &self.signature
    }

    /// The global arrays that it uses, which each call passes after the arguments.
    pub fn captured(&self) -> &[(ObjectId, ArrayType)] {
        &self.interface.captured
    }
}

/// What a front end makes: a function that touches only the memory that its interface gives it.
#[derive(Clone, Debug)]
pub(crate) struct Unit {
    pub ir: Function,
    pub interface: Interface,
    pub signature: Vec<ArgumentType>,
}

/// What is shown the IR after each pass.
type Observer<'a> = &'a mut dyn FnMut(&Pass, &Function);

impl Unit {
    fn of(
        function: &Callable,
        signature: &[ArgumentType],
        host: &mut dyn Host,
        options: &Options,
    ) -> Result<Unit, Diagnostic> {
        let (ir, interface) =
            terna_kernel::specialize(function, signature, host, options.front_end())?;
        debug_assert_eq!(ir.verify(), Ok(()), "{ir}");
        Ok(Unit { ir, interface, signature: signature.to_vec() })
    }

    /// Optimises and compiles.
    pub fn compile(self, options: &Options) -> Result<(Kernel, Vec<Remark>), terna_codegen::Error> {
        self.compile_observed(options, None)
    }

    /// The same. If there is an observer, each rule that fires is remarked on too.
    fn compile_observed(
        self,
        options: &Options,
        mut observer: Option<Observer<'_>>,
    ) -> Result<(Kernel, Vec<Remark>), terna_codegen::Error> {
        let Unit { mut ir, interface, signature } = self;
        let backend = options.backend.resolve()?;
        let target =
            backend.map_or_else(terna_codegen::host_target, terna_codegen::Backend::target);
        let mut passes = terna_opt::Options { trace: observer.is_some(), ..options.passes(target) };
        let tuning = options.tuning.as_ref();
        let mut remarks = tuning.map_or_else(Vec::new, |tuning| tuning.apply(&mut ir, &mut passes));
        remarks.extend(terna_opt::optimize(&mut ir, &passes, |pass, ir| {
            if let Some(observe) = &mut observer {
                observe(pass, ir);
            }
        }));
        let engine = match backend {
            Some(backend) => Engine::Native(backend.compile(&ir)?),
            None => Engine::Interpreted(Box::new(ir)),
        };
        let uninitialized_empty = options.uninitialized_empty;
        Ok((Kernel { signature, interface, engine, uninitialized_empty }, remarks))
    }
}

fn in_back_end(error: terna_codegen::Error, function: &Callable) -> Diagnostic {
    diagnostic(error.to_string(), &function.definition.heading())
}

fn diagnostic(message: impl Into<String>, Place { source, span }: &Place) -> Diagnostic {
    Diagnostic::new(message, &source.text, span.clone()).in_file(&source.path, source.first_line)
}

impl From<terna_kernel::Error> for Diagnostic {
    fn from(error: terna_kernel::Error) -> Diagnostic {
        error.help.into_iter().fold(diagnostic(error.message, &error.place), Diagnostic::with_help)
    }
}
