//! Stands in for clang, and sends each C or C++ source through Terna on the way.
//!
//! Clang first runs the command line as it is, so that diagnostics, dependency files and the exit
//! status are its own, and saves each module as it stands just before LLVM's vectoriser. If Terna
//! changes none of them, that is all. Otherwise clang is asked which jobs the command line needs,
//! and those that the change affects are run again, from Terna's module.

mod job;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};
use std::{env, fs};

use self::job::{Job, LAST_PASS_DONE};
use crate::{Fault, llvm};

/// The names under which clang is looked for, best first.
const CLANGS: [&str; 5] = ["clang-22", "clang-21", "clang-20", "clang-19", "clang"];

const OLDEST_CLANG: u32 = 19;
const HOW_TO_INSTALL: &str = "Install clang 19 to 22 (on Debian or Ubuntu, `apt install clang-22`), \
                              or give its path in TERNA_CLANG";

/// Why clang could not be run, or heard.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is none on the PATH.
    #[error("cannot find clang on the PATH\n{HOW_TO_INSTALL}")]
    NoClang,
    /// This one has this major version, whose IR Terna does not read.
    #[error("{} is clang {}, which is too old\n{HOW_TO_INSTALL}", .0.display(), .1)]
    TooOld(PathBuf, u32),
    /// This one does not start.
    #[error("cannot run {}: {}", .0.display(), .1)]
    Start(PathBuf, io::Error),
    /// A job failed when it was run again, and said this.
    #[error("{0}")]
    Job(String),
    /// What clang printed could not be passed on.
    #[error("cannot write the result: {0}")]
    Output(io::Error),
}

/// Why Terna's code could not take the place of clang's.
enum Setback {
    Harmless(String),
    OutputLost(String),
}

impl Setback {
    fn harmless(reason: impl ToString) -> Setback {
        Setback::Harmless(reason.to_string())
    }
}

/// A clang, with Terna in it.
///
/// ```no_run
/// let compiler = terna::cc::Compiler::find()?;
/// assert!(compiler.run(&["-O2", "-c", "nearest.c"].map(Into::into))?.success());
/// # Ok::<(), terna::cc::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Compiler {
    /// The program.
    pub clang: PathBuf,
    /// How to optimise.
    pub options: llvm::Options,
    /// Whether to write Terna's remarks to standard error.
    pub remarks: bool,
    /// Where to make the folder for temporary files, which is removed before `run` returns.
    pub temporary: PathBuf,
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
        Ok(Compiler {
            clang,
            options: llvm::Options::default(),
            remarks: false,
            temporary: env::temp_dir(),
        })
    }

    /// Does what `clang ARGS` does, on this process's standard streams, and gives the status.
    pub fn run(&self, args: &[OsString]) -> Result<ExitStatus, Error> {
        let cannot_start = |error| Error::Start(self.clang.clone(), error);
        let scratch = may_optimise(args).then(|| tempfile::tempdir_in(&self.temporary));
        let Some(Ok(scratch)) = scratch else {
            return Command::new(&self.clang).args(args).status().map_err(cannot_start);
        };
        let version = self.version();
        if let Some(version) = version.filter(|&version| version < OLDEST_CLANG) {
            return Err(Error::TooOld(self.clang.clone(), version));
        }
        let Output { status, mut stdout, .. } =
            self.run_and_save(args, scratch.path(), version).map_err(cannot_start)?;
        match status.success().then(|| self.improve(args, scratch.path(), &mut stdout)) {
            Some(Err(Setback::Harmless(reason))) => {
                let _ =
                    writeln!(io::stderr(), "terna: warning: keeping clang's own code: {reason}");
            }
            Some(Err(Setback::OutputLost(reason))) => return Err(Error::Job(reason)),
            _ => {}
        }
        match io::stdout().write_all(&stdout).and_then(|()| io::stdout().flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Output(error)),
            _ => Ok(status),
        }
    }

    /// The major version, from the program's name if that tells.
    fn version(&self) -> Option<u32> {
        let named = self.clang.file_name()?.to_str().and_then(|name| name.strip_prefix("clang-"));
        named.and_then(|number| number.parse().ok()).or_else(|| {
            let output = Command::new(&self.clang).arg("-dumpversion").output().ok()?;
            str::from_utf8(&output.stdout).ok()?.split('.').next()?.parse().ok()
        })
    }

    /// Runs clang, and has it save each module in `folder`.
    fn run_and_save(
        &self,
        args: &[OsString],
        folder: &Path,
        version: Option<u32>,
    ) -> io::Result<Output> {
        let mut place = OsString::from("-ir-dump-directory=");
        place.push(folder);
        // LLVM's choices can depend on the order of a value's uses.
        let use_order = (version >= Some(22)).then(|| "-preserve-ll-uselistorder".into());
        let options =
            [format!("-print-after={LAST_PASS_DONE}").into(), place].into_iter().chain(use_order);
        let mut clang = Command::new(&self.clang);
        clang.arg("--start-no-unused-arguments");
        clang.args(options.flat_map(|option| ["-mllvm".into(), option]));
        clang.arg("--end-no-unused-arguments").args(args);
        clang.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output()
    }

    /// Optimises the modules in `folder`, and redoes what clang made from those that change.
    /// `stdout` is what clang has written to its standard output.
    fn improve(
        &self,
        args: &[OsString],
        folder: &Path,
        stdout: &mut Vec<u8>,
    ) -> Result<(), Setback> {
        let mut modules = Vec::new();
        for file in fs::read_dir(folder).map_err(Setback::harmless)? {
            let bytes = file.and_then(|file| fs::read(file.path())).map_err(Setback::harmless)?;
            // Only the comment that names the source can be anything but ASCII.
            let optimise = || llvm::optimize(&String::from_utf8_lossy(&bytes), &self.options);
            // A fault in Terna is no reason to fail a build that clang has finished.
            let module = Fault::catch(optimise).map_err(Setback::harmless)?;
            modules.push(module.map_err(Setback::harmless)?);
        }
        if modules.iter().all(|module| module.changed.is_empty()) && !self.remarks {
            return Ok(());
        }

        let jobs = self.plan(args, folder);
        let jobs = jobs.ok_or_else(|| Setback::harmless("its list of jobs cannot be read"))?;
        let mut work = Vec::new();
        for job in &jobs {
            // A source that is compiled for several machines has a module for each.
            let is_twin = |other: &&Job| other.is_compilation() && other.source() == job.source();
            let is_alone = jobs.iter().filter(is_twin).count() == 1;
            let module =
                modules.iter().find(|module| is_alone && job.may_resume_from(&module.text));
            for remark in module.iter().flat_map(|module| &module.remarks).filter(|_| self.remarks)
            {
                let _ = writeln!(io::stderr(), "{}: {remark}", job.source());
            }
            match module.filter(|module| !module.changed.is_empty()) {
                Some(module) => work.push((job, Some(module.text.as_str()))),
                // Its output is still there, unless that was a temporary file.
                None if job.is_compilation() && !job.mentions(folder) => {}
                None if job.reads_a_stream() => return Ok(()),
                None => work.push((job, None)),
            }
        }
        let prints =
            |job: &Job| job.output().is_some_and(|path| ["-", "/dev/stdout"].contains(&path));
        if work.iter().all(|(_, module)| module.is_none())
            || jobs.iter().filter(|job| prints(job)).count() > 1
        {
            return Ok(());
        }
        for (job, module) in work {
            let resumed = module.map(|module| job.resumed(module));
            let printed = resumed.as_ref().unwrap_or(job).run(module).map_err(|reason| {
                // A compilation that fails leaves the old file, but a linker may not.
                let is_lost = !job.is_compilation()
                    && job.output().is_some_and(|path| !Path::new(path).exists());
                if is_lost { Setback::OutputLost(reason) } else { Setback::Harmless(reason) }
            })?;
            if prints(job) {
                *stdout = printed.stdout;
            }
        }
        Ok(())
    }

    /// Asks clang for the jobs that `args` need, with their temporary files in `folder`.
    fn plan(&self, args: &[OsString], folder: &Path) -> Option<Vec<Job>> {
        let mut clang = Command::new(&self.clang);
        let output = clang.arg("-###").args(args).env("TMPDIR", folder).output().ok()?;
        job::parse(str::from_utf8(&output.stderr).ok()?).filter(|_| output.status.success())
    }
}

/// Whether the command line may ask for vectorisation, and can take more options unnoticed.
fn may_optimise(args: &[OsString]) -> bool {
    let has = |starts: &[&str]| {
        let mut words = args.iter().map(|arg| arg.as_encoded_bytes());
        words.any(|word| starts.iter().any(|start| word.starts_with(start.as_bytes())))
    };
    has(&["-O2", "-O3", "-O4", "-Ofast", "@", "--config"])
        && !has(&["-###", "-cc1", "-MJ", "-flto", "-print-", "-ir-dump-", "-filter-print-"])
        && !has(&["-frecord-", "-grecord-"])
}
