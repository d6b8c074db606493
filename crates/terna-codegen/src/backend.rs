//! The back ends, and which of them this machine can run.

use std::str::FromStr;
use std::sync::LazyLock;

use terna_ir::{Function, Target};

use crate::{Code, Error};

/// A way to make machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backend {
    /// Terna's own, with 512-bit vectors: Zen 4, Ice Lake and later.
    Avx512,
    /// Terna's own, with 256-bit vectors: x86-64-v3.
    Avx2,
    /// Cranelift, with 128-bit vectors: AArch64 and x86-64-v2.
    Cranelift,
}

impl Backend {
    /// Every back end, the fastest first.
    pub const ALL: [Backend; 3] = [Backend::Avx512, Backend::Avx2, Backend::Cranelift];

    /// The back ends that this machine can run, the fastest first.
    pub fn available() -> impl Iterator<Item = Backend> {
        Backend::ALL.into_iter().filter(|backend| backend.is_available())
    }

    /// The back end that `TERNA_BACKEND` names, or else the fastest. The choice is made once.
    pub fn host() -> Result<Backend, Error> {
        static HOST: LazyLock<Result<Backend, Error>> = LazyLock::new(|| {
            match std::env::var_os("TERNA_BACKEND").filter(|name| !name.is_empty()) {
                Some(name) => name.to_string_lossy().parse(),
                None => Ok(Backend::available().next().unwrap_or(Backend::Cranelift)),
            }
        });
        HOST.clone()
    }

    /// The name by which `TERNA_BACKEND` chooses it.
    pub const fn name(self) -> &'static str {
        match self {
            Backend::Avx512 => "avx512",
            Backend::Avx2 => "avx2",
            Backend::Cranelift => "cranelift",
        }
    }

    /// The target to optimise for before calling [`Backend::compile`].
    pub const fn target(self) -> Target {
        match self {
            Backend::Avx512 => Target::AVX512,
            Backend::Avx2 => Target::AVX2,
            Backend::Cranelift if cfg!(target_arch = "aarch64") => Target::NEON,
            Backend::Cranelift => Target::SSE42,
        }
    }

    /// Whether this machine can run its code.
    #[allow(unreachable_patterns, reason = "which back ends are built in varies")]
    pub fn is_available(self) -> bool {
        match self {
            #[cfg(all(target_arch = "x86_64", unix))]
            Backend::Avx512 | Backend::Avx2 => crate::x86::cpu_has(self.target().isa),
            #[cfg(feature = "cranelift")]
            Backend::Cranelift => crate::cranelift::is_available(),
            _ => false,
        }
    }

    /// Compiles a function that was legalised for [`Backend::target`].
    pub fn compile(self, function: &Function) -> Result<Code, Error> {
        let image = match self {
            #[cfg(all(target_arch = "x86_64", unix))]
            Backend::Avx512 | Backend::Avx2 if self.is_available() => {
                crate::x86::compile(function, &self.target())
            }
            #[cfg(feature = "cranelift")]
            Backend::Cranelift if self.is_available() => {
                crate::cranelift::compile(function, &self.target())
            }
            _ => Err(Error::Unavailable(self.name())),
        };
        Code::load(image?, function.params().len())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Backend, Error> {
        (Backend::ALL.into_iter().find(|backend| backend.name() == name))
            .ok_or_else(|| Error::UnknownBackend(name.into()))
    }
}
