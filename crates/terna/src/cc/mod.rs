//! Stands in for clang, and sends each C or C++ source through Terna on the way.
//!
//! Clang itself says which jobs a command line needs. Each job that compiles a source is cut in
//! two, with Terna between the halves. If Terna changes nothing, or if anything fails, the command
//! line goes to clang as it is, so its objects, diagnostics and exit status are clang's own.

mod job;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

use self::job::Job;
use crate::llvm;

/// The names under which clang is looked for, best first.
const CLANGS: [&str; 5] = ["clang-22", "clang-21", "clang-20", "clang-19", "clang"];

/// Why clang could not be run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is none on the PATH.
    #[error(
        "cannot find clang on the PATH\n\
         Install clang 19 to 22 (on Debian or Ubuntu, `apt install clang-22`), \
         or give its path in TERNA_CLANG"
    )]
    NoClang,
    /// This one does not start.
    #[error("cannot run {}: {}", .0.display(), .1)]
    Start(PathBuf, io::Error),
}

/// A clang, with Terna in it.
#[derive(Clone, Debug)]
pub struct Compiler {
    /// The program.
    pub clang: PathBuf,
    /// How to optimise.
    pub options: llvm::Options,
    /// Whether to write Terna's remarks to standard error.
    pub remarks: bool,
}

impl Compiler {
    /// The clang that `TERNA_CLANG` names, or else the newest on the PATH.
    pub fn find() -> Result<Compiler, Error> {
        let path = env::var_os("PATH").unwrap_or_default();
        let on_path = |name: &str| {
            let file = format!("{name}{}", env::consts::EXE_SUFFIX);
            env::split_paths(&path).map(|folder| folder.join(&file)).find(|clang| clang.is_file())
        };
        let named = env::var_os("TERNA_CLANG").filter(|name| !name.is_empty()).map(PathBuf::from);
        let clang = named.or_else(|| CLANGS.into_iter().find_map(on_path)).ok_or(Error::NoClang)?;
        Ok(Compiler { clang, options: llvm::Options::default(), remarks: false })
    }

    /// Does what `clang ARGS` does, on this process's standard streams, and gives the status.
    pub fn run(&self, args: &[OsString]) -> Result<ExitStatus, Error> {
        let mut messages = Vec::new();
        let outcome = if may_optimise(args) { self.optimise(args, &mut messages) } else { None };
        if outcome == Some(Outcome::Done) {
            let _ = io::stderr().write_all(&messages);
            return Ok(ExitStatus::default());
        }
        let status = Command::new(&self.clang).args(args).status();
        let status = status.map_err(|error| Error::Start(self.clang.clone(), error))?;
        if let (Some(Outcome::Failed(reason)), true) = (outcome, status.success()) {
            let _ = writeln!(io::stderr(), "terna: warning: compiled by clang alone: {reason}");
        }
        Ok(status)
    }

    /// Runs the jobs with Terna between their halves, unless there is nothing for Terna to do.
    fn optimise(&self, args: &[OsString], messages: &mut Vec<u8>) -> Option<Outcome> {
        // Clang names its temporary files in here, so they go however the jobs end.
        let scratch = tempfile::tempdir().ok()?;
        let jobs = self.plan(args, scratch.path().as_os_str(), messages)?;
        let _scratch = jobs.iter().any(|job| job.mentions(scratch.path())).then_some(scratch);

        let mut modules = Vec::new();
        for job in &jobs {
            let Some(front) = job.front_half() else {
                modules.push(None);
                continue;
            };
            let mut said = Vec::new();
            let text = String::from_utf8(front.run(None, Stdio::piped(), &mut said)?).ok()?;
            let output = match llvm::optimize(&text, &self.options) {
                Ok(output) => output,
                Err(error) => return Some(Outcome::Failed(error.message().into())),
            };
            for remark in output.remarks.iter().filter(|_| self.remarks) {
                let _ = writeln!(io::stderr(), "{}: {remark}", job.source());
            }
            modules.push((!output.changed.is_empty()).then_some((output.text, said)));
        }
        modules.iter().flatten().next()?;

        for (job, module) in jobs.iter().zip(modules) {
            let mut said = Vec::new();
            let succeeded = match module {
                Some((text, diagnostics)) => {
                    messages.extend(diagnostics);
                    job.back_half().run(Some(&text), Stdio::inherit(), &mut said)
                }
                None => job.run(None, Stdio::inherit(), &mut said),
            };
            if succeeded.is_none() {
                return Some(Outcome::Failed(String::from_utf8_lossy(&said).trim_end().into()));
            }
            messages.extend(said);
        }
        Some(Outcome::Done)
    }

    /// Asks clang for the jobs that `args` need, and keeps its warnings about them.
    fn plan(&self, args: &[OsString], scratch: &OsStr, warnings: &mut Vec<u8>) -> Option<Vec<Job>> {
        let mut clang = Command::new(&self.clang);
        // The jobs write to a pipe, so they have to be told that a terminal is behind it.
        let has_colour = io::stderr().is_terminal()
            && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            && env::var_os("TERM").is_some_and(|name| name != "dumb");
        clang.arg("-###").args(has_colour.then_some("-fcolor-diagnostics")).args(args);
        let output = clang.env("TMPDIR", scratch).stdin(Stdio::null()).output().ok()?;
        let listing = String::from_utf8(output.stderr).ok().filter(|_| output.status.success())?;
        let (jobs, other_lines) = job::parse(&listing)?;
        let is_warning = |line: &&str| line.contains("warning: ") || line.contains("note: ");
        warnings.extend(other_lines.into_iter().filter(is_warning).flat_map(str::bytes));
        jobs.iter().all(Job::may_run_twice).then_some(jobs)
    }
}

#[derive(PartialEq)]
enum Outcome {
    Done,
    /// Terna could not read clang's output, or a later job failed.
    Failed(String),
}

/// A quick look, which spares most commands that compile nothing the cost of a plan.
fn may_optimise(args: &[OsString]) -> bool {
    let has =
        |prefix: &str| args.iter().any(|arg| arg.as_encoded_bytes().starts_with(prefix.as_bytes()));
    // What the last three ask for is done by clang's driver, and by no job.
    (has("-O") || has("@") || has("--config")) && !(has("-###") || has("-MJ") || has("-gen-cdb"))
}
