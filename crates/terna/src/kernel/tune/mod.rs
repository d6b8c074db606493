//! Chooses between branches and selects by measuring a kernel on real arguments.
//!
//! ```
//! use terna::kernel::{Argument, Kernel, Options, Script, Source, Tuner};
//!
//! let source = "
//! def longest_run(xs):
//!     run = longest = 0
//!     for x in xs:
//!         run = run + 1 if x > 0 else 0
//!         longest = max(longest, run)
//!     return longest
//! ";
//! let mut script = Script::parse(Source::new(source, "run.py"))?;
//! let function = script.function(None)?;
//! let xs: Vec<i32> = (0..5000).map(|i| i % 100 - 30).collect();
//! let mut arguments = [Argument::from(&xs[..])];
//! let (signature, options) = ([arguments[0].ty()], Options::default());
//!
//! let tuning = Tuner::new(&function, &signature, &mut script, &options)?.tune(&mut arguments)?;
//! let options = Options { tuning: Some(tuning), ..options };
//! let kernel = Kernel::compile(&function, &signature, &mut script, &options)?;
//! assert_eq!(kernel.call(&mut arguments)?.get::<i64>(), Some(69));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod profile;

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

use terna_ir::{Function, Hint};
use terna_opt::{Remark, Verdict};

use self::profile::{Profile, RECORD_WORDS, Site};
use super::{ArgumentType, Backend, Callable, Exception, Host, Kernel, Options, Unit};
use crate::Diagnostic;

/// The most conditions whose other form is timed.
const MOST_TRIED: usize = 6;
/// A condition matters if it runs at least once for this many runs of the busiest.
const RAREST: u64 = 50;
/// The share of mispredictions from which selects are the first thing to try.
const UNPREDICTABLE: f64 = 0.08;
/// The share of runs below which a side is moved out of the way.
const RARE: f64 = 0.03;
/// A change is kept if it leaves at most this share of the time. Any less gain may be noise.
const WORTH_KEEPING: f64 = 0.97;
/// How long is spent on timing one candidate again, and how often that may be done.
const PATIENCE: Duration = Duration::from_millis(20);
const MOST_RUNS: u32 = 7;

/// What was measured of a kernel, and the forms that were fastest. It cannot change a result.
///
/// It displays as a summary. An [explanation](super::explain) gives the figures for each choice.
#[derive(Clone, Debug, PartialEq)]
pub struct Tuning {
    choices: Vec<Choice>,
    /// Whether the vectoriser runs.
    has_vectors: bool,
    untuned: Duration,
    tuned: Duration,
}

#[derive(Clone, Debug, PartialEq)]
struct Choice {
    /// Its position among [`Site::all`].
    site: usize,
    profile: Profile,
    hint: Hint,
    /// The time of a call with the condition as a branch, and as selects.
    times: [Option<Duration>; 2],
}

impl Choice {
    /// The hint for a branch, and that for selects.
    fn forms(&self) -> [Hint; 2] {
        let branch = match self.profile.holds {
            share if share < RARE => Hint::Unlikely,
            share if share > 1.0 - RARE => Hint::Likely,
            _ => Hint::Predictable,
        };
        [branch, Hint::Unpredictable]
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Profile { runs, holds, misses } = self.profile;
        f.write_str(match self.hint {
            Hint::None => "left as it was",
            Hint::Unpredictable => "selects",
            _ => "a branch",
        })?;
        let [holds, misses] = [holds, misses].map(|share| 100.0 * share);
        write!(f, "; of {runs} tests, {holds:.1}% held and {misses:.1}% were hard to predict")?;
        match self.times {
            [Some(branch), Some(selects)] => {
                write!(f, "; a call took {branch:.1?} with a branch and {selects:.1?} with selects")
            }
            _ => Ok(()),
        }
    }
}

impl Tuning {
    /// Gives the function its hints, and says why.
    pub(super) fn apply(
        &self,
        function: &mut Function,
        options: &mut terna_opt::Options,
    ) -> Vec<Remark> {
        let sites = Site::all(function);
        options.skip.extend((!self.has_vectors).then_some("vectorize"));
        let apply = |choice: &Choice| {
            let site = sites.get(choice.site)?;
            site.set_hint(function, choice.hint);
            let verdict = Verdict::Tuned { choice: choice.to_string() };
            Some(Remark { origin: site.origin(function), verdict })
        };
        self.choices.iter().filter_map(apply).collect()
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a call took {:.1?} before tuning and {:.1?} after", self.untuned, self.tuned)?;
        f.write_str(if self.has_vectors { "" } else { ", without vectors" })
    }
}

/// A function that is ready to be measured, for one type of each argument.
#[derive(Debug)]
pub struct Tuner {
    unit: Unit,
    options: Options,
    untuned: Kernel,
    /// Whether the vectoriser has anything to say in it.
    has_vectors: bool,
    watcher: Watcher,
}

/// What is told of a search's progress.
struct Watcher(Box<dyn Fn(usize, usize) + Send + Sync>);

impl fmt::Debug for Watcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Watcher")
    }
}

/// Calls a kernel on fresh copies of the arguments, with a record after them if there is one,
/// and gives the time that the call took.
pub(super) type Trial<'a> =
    dyn FnMut(&Kernel, Option<&mut [u64]>) -> Result<Duration, Exception> + 'a;

impl Tuner {
    /// Takes what [`Kernel::compile`] does.
    pub fn new(
        function: &Callable,
        signature: &[ArgumentType],
        host: &mut dyn Host,
        options: &Options,
    ) -> Result<Tuner, Diagnostic> {
        let unit = Unit::of(function, signature, host, options)?;
        Tuner::of(unit, options).map_err(|error| super::in_back_end(error, function))
    }

    pub(crate) fn of(unit: Unit, options: &Options) -> Result<Tuner, terna_codegen::Error> {
        // The interpreter's times say nothing, and it has no way to reach the records.
        let backend =
            Some(options.backend).filter(|&it| it != Backend::Interpreter).unwrap_or_default();
        let options = Options { tuning: None, backend, ..options.clone() };
        let (untuned, remarks) = unit.clone().compile(&options)?;
        let has_vectors = remarks.iter().any(|it| matches!(it.verdict, Verdict::Vectorised { .. }));
        Ok(Tuner { unit, options, untuned, has_vectors, watcher: Watcher(Box::new(|_, _| {})) })
    }

    /// Tells `watch` how many candidates have been timed, and how many will be, as tuning goes on.
    pub fn with_progress(self, watch: impl Fn(usize, usize) + Send + Sync + 'static) -> Tuner {
        Tuner { watcher: Watcher(Box::new(watch)), ..self }
    }

    /// The kernel as it is without tuning.
    pub fn untuned(&self) -> &Kernel {
        &self.untuned
    }

    /// Starts from what the profile suggests, and changes one thing at a time.
    pub(super) fn search(&self, trial: &mut Trial<'_>) -> Result<Tuning, Exception> {
        let choices = self.profile(trial)?;
        let candidates = 2 + usize::from(self.has_vectors) + choices.len().min(MOST_TRIED);
        let mut stopwatch =
            Stopwatch { tuner: self, trial, kernels: Vec::new(), timed: 0, candidates };
        let zero = Duration::ZERO;
        let mut plain = Tuning { choices, has_vectors: true, untuned: zero, tuned: zero };
        plain.untuned = stopwatch.time(&plain)?;
        plain.tuned = plain.untuned;
        let beats = |new: Duration, old: Duration| new < old.mul_f64(WORTH_KEEPING);

        let mut best = plain.clone();
        for choice in &mut best.choices {
            choice.hint = choice.forms()[usize::from(choice.profile.misses >= UNPREDICTABLE)];
        }
        best.tuned = stopwatch.time(&best)?;
        if self.has_vectors {
            let scalar = Tuning { has_vectors: false, ..best.clone() };
            let tuned = stopwatch.time(&scalar)?;
            if beats(tuned, best.tuned) {
                best = Tuning { tuned, ..scalar };
            }
        }
        for at in 0..best.choices.len().min(MOST_TRIED) {
            let (mut other, forms) = (best.clone(), best.choices[at].forms());
            let own = usize::from(best.choices[at].hint == forms[1]);
            other.choices[at].hint = forms[1 - own];
            other.tuned = stopwatch.time(&other)?;
            let mut times = [Some(other.tuned); 2];
            times[own] = Some(best.tuned);
            if beats(other.tuned, best.tuned) {
                best = other;
            }
            (best.choices[at].times, plain.choices[at].times) = (times, times);
        }
        Ok(if beats(best.tuned, plain.tuned) { best } else { plain })
    }

    /// The conditions that matter, the busiest first.
    fn profile(&self, trial: &mut Trial<'_>) -> Result<Vec<Choice>, Exception> {
        let (mut unit, sites) = (self.unit.clone(), Site::all(&self.unit.ir));
        profile::instrument(&mut unit.ir, &sites);
        let mut records = vec![0; sites.len() * RECORD_WORDS];
        trial(&compile(unit, &self.options)?, Some(&mut records))?;
        let choice = |(site, profile)| Choice { site, profile, hint: Hint::None, times: [None; 2] };
        let mut choices: Vec<Choice> =
            records.chunks(RECORD_WORDS).map(Profile::of).enumerate().map(choice).collect();
        choices.sort_by_key(|choice| Reverse(choice.profile.runs));
        let most = choices.first().map_or(0, |choice| choice.profile.runs);
        choices.retain(|choice| choice.profile.runs > most / RAREST);
        Ok(choices)
    }
}

fn compile(unit: Unit, options: &Options) -> Result<Kernel, Exception> {
    let compiled = unit.compile(options);
    Ok(compiled.map_err(|error| Exception::of_call("RuntimeError", error.to_string()))?.0)
}

struct Stopwatch<'s, 'a> {
    tuner: &'s Tuner,
    trial: &'s mut Trial<'a>,
    /// All the code so far, which is kept so that new code is at a new address.
    kernels: Vec<Kernel>,
    /// How many candidates have been timed, of how many.
    timed: usize,
    candidates: usize,
}

impl Stopwatch<'_, '_> {
    /// The best time of a few calls. Each is of new code, because a processor that has seen the
    /// same branch on the same data remembers tens of thousands of its outcomes.
    fn time(&mut self, tuning: &Tuning) -> Result<Duration, Exception> {
        let options = Options { tuning: Some(tuning.clone()), ..self.tuner.options.clone() };
        (self.tuner.watcher.0)(self.timed, self.candidates);
        self.timed += 1;
        let (mut best, mut spent) = (Duration::MAX, Duration::ZERO);
        for _ in 0..MOST_RUNS {
            let kernel = compile(self.tuner.unit.clone(), &options)?;
            let time = (self.trial)(&kernel, None)?;
            self.kernels.push(kernel);
            (best, spent) = (best.min(time), spent + time);
            if spent > PATIENCE {
                break;
            }
        }
        Ok(best)
    }
}
