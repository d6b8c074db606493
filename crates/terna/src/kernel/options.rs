//! How to compile a kernel.

use std::fmt;
use std::str::FromStr;

use terna_ir::Target;
use terna_opt::PIPELINE;

/// How to compile a kernel. The default is exact, and as fast as the machine allows.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether float sums and products may be computed in another order.
    pub fastmath: bool,
    /// Whether long loops call the [interrupt hook](super::set_interrupt_hook) now and then.
    pub interruptible: bool,
    /// Whether `np.empty` leaves its memory as it finds it, as NumPy's does, in place of giving
    /// zeros. Safe Rust must not read such memory, so only [`call_raw`](super::Kernel::call_raw)
    /// then runs the kernel.
    pub uninitialized_empty: bool,
    /// What runs the code.
    pub backend: Backend,
    /// The passes to leave out, from among the [`pass_names`].
    pub skip: Vec<&'static str>,
    /// What a [`Tuner`](super::Tuner) found for the same function and types.
    pub tuning: Option<super::Tuning>,
    /// For tests: transform wherever it is legal, even if it does not pay.
    pub force: bool,
    /// For tests: constants too keep their types where paths merge, as they do in Python.
    pub exact_merges: bool,
}

impl Options {
    pub(super) fn front_end(&self) -> terna_kernel::Options {
        let &Options { fastmath, interruptible, exact_merges, uninitialized_empty, .. } = self;
        terna_kernel::Options { fastmath, interruptible, exact_merges, uninitialized_empty }
    }

    pub(crate) fn passes(&self, target: Target) -> terna_opt::Options {
        let is_required = |name: &str| PIPELINE.iter().any(|it| it.name == name && it.is_required);
        let skip = self.skip.iter().copied().filter(|name| !is_required(name)).collect();
        terna_opt::Options { force: self.force, skip, ..terna_opt::Options::new(target) }
    }
}

/// The passes that may be chosen or left out, in the order in which they first run.
pub fn pass_names() -> Vec<&'static str> {
    let mut names = Vec::new();
    for pass in PIPELINE.iter().filter(|pass| !pass.is_required) {
        if !names.contains(&pass.name) {
            names.push(pass.name);
        }
    }
    names
}

/// The one of the [`pass_names`] that `name` is, in the form that options take.
///
/// ```
/// assert_eq!(terna::kernel::pass_named(&"VECTORIZE".to_lowercase()), Ok("vectorize"));
/// ```
pub fn pass_named(name: &str) -> Result<&'static str, ParsePassError> {
    pass_names().into_iter().find(|&known| known == name).ok_or_else(|| ParsePassError(name.into()))
}

/// A name that is not among the [`pass_names`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no pass `{}`; choose from {}", .0, pass_names().join(", "))]
pub struct ParsePassError(String);

/// What runs a kernel.
///
/// ```
/// use terna::kernel::Backend;
///
/// assert_eq!("interpreter".parse(), Ok(Backend::Interpreter));
/// assert!(Backend::available().any(|backend| backend == Backend::Interpreter));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Backend {
    /// The back end that `TERNA_BACKEND` names, or else the fastest that this machine has.
    #[default]
    Native,
    /// Terna's own, with 512-bit vectors.
    Avx512,
    /// Terna's own, with 256-bit vectors.
    Avx2,
    /// Cranelift, with 128-bit vectors.
    Cranelift,
    /// The reference interpreter, on the optimised IR. It is slow, and meant for tests.
    Interpreter,
}

impl Backend {
    const ALL: [Backend; 5] =
        [Backend::Native, Backend::Avx512, Backend::Avx2, Backend::Cranelift, Backend::Interpreter];

    /// Each distinct way that this machine has to run a kernel, the fastest first.
    pub fn available() -> impl Iterator<Item = Backend> {
        Backend::ALL.into_iter().skip(1).filter(|backend| {
            backend.resolve().is_ok_and(|it| it.is_none_or(terna_codegen::Backend::is_available))
        })
    }

    /// The name, which [`str::parse`] reads.
    pub const fn name(self) -> &'static str {
        match self {
            Backend::Native => "native",
            Backend::Avx512 => terna_codegen::Backend::Avx512.name(),
            Backend::Avx2 => terna_codegen::Backend::Avx2.name(),
            Backend::Cranelift => terna_codegen::Backend::Cranelift.name(),
            Backend::Interpreter => "interpreter",
        }
    }

    /// The maker of machine code, unless this is the interpreter.
    pub(crate) fn resolve(self) -> Result<Option<terna_codegen::Backend>, terna_codegen::Error> {
        match self {
            Backend::Native => terna_codegen::Backend::host().map(Some),
            Backend::Interpreter => Ok(None),
            named => named.name().parse().map(Some),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A name that is not that of a [`Backend`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{}` is not a back end; choose {}", .0, Backend::ALL.map(Backend::name).join(", "))]
pub struct ParseBackendError(String);

impl FromStr for Backend {
    type Err = ParseBackendError;

    fn from_str(name: &str) -> Result<Backend, ParseBackendError> {
        let backend = Backend::ALL.into_iter().find(|backend| backend.name() == name);
        backend.ok_or_else(|| ParseBackendError(name.into()))
    }
}
