//! Optimises a module of LLVM IR, text to text.
//!
//! ```
//! let module = "define i32 @one() {\n  ret i32 1\n}\n";
//! let output = terna::llvm::optimize(module, &terna::llvm::Options::default())?;
//! assert_eq!(output.text, module);
//! # Ok::<(), terna::Diagnostic>(())
//! ```

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use terna_expr::Mode;
use terna_ir::{Function, Loop, Origin, Target};
use terna_llvm::{Body, Definition, Error, Lifted, Module, Rewrite};
use terna_opt::{PIPELINE, Pass, Verdict};

use crate::Diagnostic;
pub use crate::kernel::{ParsePassError, pass_named, pass_names};

const VECTORIZE: &str = "vectorize";
/// The passes that bring a loop into the form that the vectoriser reads, and tidy up after it.
const SUPPORT: [&str; 4] = ["simplify", "clean", "hoist", "if-convert"];

/// The passes that trade size for speed.
const GROWING: [&str; 4] = [VECTORIZE, "unroll", "select-to-branch", "sink-addresses"];

/// How to optimise a module.
#[derive(Clone, Debug)]
pub struct Options {
    /// The passes to run, from [`pass_names`]. They run in the pipeline's order.
    pub passes: Vec<&'static str>,
    /// The machine to optimise for, in place of each function's own.
    pub cpu: Option<Cpu>,
    /// Whether to transform wherever it is legal, even if it does not pay.
    pub force: bool,
    /// Whether to write every function anew, changed or not. This is for testing Terna.
    pub rewrite_all: bool,
}

impl Default for Options {
    /// Only the vectoriser, since LLVM does the rest itself.
    fn default() -> Options {
        Options { passes: vec![VECTORIZE], cpu: None, force: false, rewrite_all: false }
    }
}

/// A machine, parsed from LLVM's name for it.
///
/// ```
/// assert!("x86-64-v3".parse::<terna::llvm::Cpu>().is_ok());
/// ```
#[derive(Clone, Debug)]
pub struct Cpu(Target);

/// A name that is not that of a [`Cpu`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected LLVM's name for a CPU, such as x86-64-v3 or znver4")]
#[non_exhaustive]
pub struct ParseCpuError;

impl FromStr for Cpu {
    type Err = ParseCpuError;

    fn from_str(name: &str) -> Result<Cpu, ParseCpuError> {
        Target::from_cpu(name).map(Cpu).ok_or(ParseCpuError)
    }
}

/// An optimised module.
#[derive(Clone, Debug)]
pub struct Output {
    /// Its text, in which a function that has not changed is as it was, byte for byte.
    pub text: String,
    /// The names of the functions that have changed.
    pub changed: Vec<String>,
    /// What was done, and why not more.
    pub remarks: Vec<Remark>,
}

/// One decision about a loop, an instruction or a whole function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// The function's name.
    pub function: String,
    /// The line of the input that it is about, counting from 1.
    pub line: usize,
    /// The file and line of the source, if there is debug information.
    pub source: Option<(String, u32)>,
    /// What was decided.
    pub message: String,
}

impl fmt::Display for Remark {
    /// Writes all but the line.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}", self.function)?;
        if let Some((file, line)) = &self.source {
            write!(f, " ({file}:{line})")?;
        }
        write!(f, ": {}", self.message)
    }
}

/// Whether the bytes are LLVM's binary format, bare or wrapped.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B")
}

/// Runs the chosen passes on each function of `text`, which is as LLVM 19 to 22 write it.
pub fn optimize(text: &str, options: &Options) -> Result<Output, Diagnostic> {
    let diagnose = |error: Error| match &error {
        Error::Malformed { span, .. } => Diagnostic::new(error.to_string(), text, span.clone()),
        Error::TypedPointer { span } => Diagnostic::new(error.to_string(), text, span.clone())
            .with_help("convert it with `opt-22 -S OLD.ll -o NEW.ll`"),
        Error::Unmodelled(_) => Diagnostic::new(error.to_string(), text, 0..0),
    };
    let module = Module::parse(text).map_err(diagnose)?;
    let mut optimizer = Optimizer {
        module: &module,
        options,
        rewrite: Rewrite::new(&module),
        line_ends: text.match_indices('\n').map(|(at, _)| at as u32).collect(),
        changed: Vec::new(),
        remarks: Vec::new(),
    };
    for definition in module.definitions() {
        match optimizer.function(definition) {
            Ok(()) => {}
            Err(Error::Unmodelled(reason)) => {
                let message = format!("passed through: {reason}");
                optimizer.remark(definition, definition.position(), None, message);
            }
            Err(error) => return Err(diagnose(error)),
        }
    }
    let Optimizer { rewrite, changed, mut remarks, .. } = optimizer;
    remarks.sort_by_key(|remark| remark.line);
    Ok(Output { text: rewrite.to_string(), changed, remarks })
}

struct Optimizer<'m, 'a> {
    module: &'m Module<'a>,
    options: &'m Options,
    rewrite: Rewrite<'m, 'a>,
    line_ends: Vec<u32>,
    changed: Vec<String>,
    remarks: Vec<Remark>,
}

/// The passes up to and including the vectoriser, and the rest.
fn pipeline() -> (&'static [Pass], &'static [Pass]) {
    PIPELINE
        .split_at(PIPELINE.iter().position(|pass| pass.name == VECTORIZE).map_or(0, |at| at + 1))
}

/// A function before and after the passes up to the vectoriser.
struct Attempt<'b, 'a> {
    lifted: Lifted<'b, 'a>,
    function: Function,
    remarks: Vec<terna_opt::Remark>,
    vectorised: BTreeSet<Loop>,
}

impl<'a> Optimizer<'_, 'a> {
    fn function(&mut self, definition: &Definition<'a>) -> Result<(), Error> {
        let body = self.module.read(definition)?;
        let vectorises = self.options.passes.contains(&VECTORIZE);
        let is_loops_only = self.options.passes == [VECTORIZE] && !self.options.rewrite_all;
        let (mut candidates, mut banned) = (BTreeSet::new(), BTreeSet::new());
        for id in body.innermost_loops().filter(|_| vectorises) {
            // Which zero `fmin` gives is open, and Terna's choice could differ from LLVM's.
            let is_for_llvm = !self.options.force && body.has_float_extremum(id);
            let for_llvm = is_for_llvm.then_some("`fmin` and `fmax` are left to LLVM");
            let obstacle = || body.plain_obstacle(id).filter(|_| is_loops_only);
            if let Some(reason) = body.vectorisation_ban(id).or(for_llvm).or_else(obstacle) {
                let message = format!("not vectorised: {reason}");
                self.remark_on(definition, &body, body.loop_origin(id), message);
                banned.insert(id);
            } else {
                candidates.insert(id);
            }
        }
        if is_loops_only && candidates.is_empty() {
            return Ok(());
        }

        let options = self.pass_options(definition, &body)?;
        let among =
            |loops: &BTreeSet<Loop>, id: Option<Loop>| id.is_some_and(|id| loops.contains(&id));
        let mut attempt = match is_loops_only {
            true => Attempt::new(&body, &options, |id| among(&candidates, id)),
            false => Attempt::new(&body, &options, |id| !among(&banned, id)),
        }?;
        let mut remarks = Vec::new();
        // What the passes did to the other loops was for nothing, so start again without them.
        while is_loops_only && !attempt.vectorised.is_empty() && attempt.vectorised != candidates {
            candidates = attempt.vectorised;
            attempt.remarks.retain(|remark| !among(&candidates, body.loop_of(remark.origin)));
            remarks.append(&mut attempt.remarks);
            attempt = Attempt::new(&body, &options, |id| among(&candidates, id))?;
        }

        let Attempt { lifted, function, vectorised, .. } = &mut attempt;
        if !is_loops_only || !vectorised.is_empty() {
            remarks.extend(terna_opt::run_passes(pipeline().1, function, &options, |_, _| {}));
        }
        let is_worth_writing =
            if is_loops_only { !vectorised.is_empty() } else { lifted.differs_from(function) };
        if is_worth_writing || self.options.rewrite_all {
            self.rewrite.replace(lifted, function, &Vec::from_iter(vectorised.iter().copied()))?;
            self.changed.push(definition.name.into());
        }
        for remark in attempt.remarks.into_iter().chain(remarks) {
            self.remark_on(definition, &body, remark.origin, remark.verdict.to_string());
        }
        Ok(())
    }

    fn pass_options(
        &self,
        definition: &Definition<'a>,
        body: &Body<'_, 'a>,
    ) -> Result<terna_opt::Options, Error> {
        let Options { passes, cpu, force, rewrite_all } = self.options;
        let has = |key: &str| self.module.attribute(definition, key).is_some();
        if (has("optnone") && !rewrite_all) || has("naked") || has("presplitcoroutine") {
            return Err(Error::Unmodelled("it is not to be optimised"));
        }
        let target = (cpu.clone().map(|Cpu(target)| target))
            .or_else(|| self.target_of(definition))
            .filter(|_| !has("noimplicitfloat"));
        let target =
            target.ok_or(Error::Unmodelled("it may use no vector registers that Terna knows"))?;

        let mut skip = Vec::from_iter(PIPELINE.iter().map(|pass| pass.name));
        skip.retain(|name| !passes.contains(name));
        if passes.contains(&VECTORIZE) {
            skip.retain(|name| !SUPPORT.contains(name));
        }
        if (has("optsize") || has("minsize")) && !force {
            skip.extend(GROWING);
        }
        let mode = Mode { poison: true, ..Mode::default() };
        Ok(terna_opt::Options {
            mode,
            force: *force,
            feeds_llvm: true,
            may_recurse: !has("norecurse") && body.makes_calls(),
            skip,
            ..terna_opt::Options::new(target)
        })
    }

    fn target_of(&self, definition: &Definition<'a>) -> Option<Target> {
        let attribute = |key| self.module.attribute(definition, key);
        let features = attribute("target-features").unwrap_or_default();
        let baseline = match self.module.architecture() {
            _ if features.split(',').any(|item| ["-sse2", "-neon"].contains(&item)) => return None,
            None | Some("x86_64") => Target::SSE2,
            Some("aarch64" | "arm64") => Target::NEON,
            Some(_) => return None,
        };
        // The features say what may be used, and the CPU how much of that is worth using.
        let cpu = attribute("target-cpu").and_then(Target::from_cpu);
        let mut target = match (Target::from_features(features), cpu) {
            (Some(allowed), Some(cpu)) if allowed.isa == cpu.isa => cpu,
            (allowed, cpu) => allowed.or(cpu).unwrap_or(baseline),
        };
        if let Some(bits @ 128..) =
            attribute("prefer-vector-width").and_then(|s| s.parse::<u32>().ok())
        {
            target.vector_bytes = target.vector_bytes.min(1 << (bits / 8).ilog2());
        }
        Some(target)
    }

    fn remark_on(&mut self, of: &Definition<'a>, body: &Body<'_, 'a>, at: Origin, message: String) {
        let source = body.source_line(at).map(|(file, line)| (file.into(), line));
        self.remark(of, body.position(at).unwrap_or(of.position()), source, message);
    }

    fn remark(
        &mut self,
        of: &Definition<'a>,
        at: usize,
        source: Option<(String, u32)>,
        message: String,
    ) {
        let line = self.line_ends.partition_point(|&end| (end as usize) < at) + 1;
        self.remarks.push(Remark { function: of.name.into(), line, source, message });
    }
}

impl<'b, 'a> Attempt<'b, 'a> {
    fn new(
        body: &'b Body<'b, 'a>,
        options: &terna_opt::Options,
        models: impl Fn(Option<Loop>) -> bool,
    ) -> Result<Attempt<'b, 'a>, Error> {
        let lifted = body.lift(&models)?;
        let mut function = lifted.function().clone();
        let mut remarks = terna_opt::run_passes(pipeline().0, &mut function, options, |_, _| {});
        remarks.retain(|remark| models(body.loop_of(remark.origin)));
        let vectorised = (remarks.iter())
            .filter(|remark| matches!(remark.verdict, Verdict::Vectorised { .. }))
            .filter_map(|remark| body.loop_of(remark.origin))
            .collect();
        Ok(Attempt { lifted, function, remarks, vectorised })
    }
}
