//! `terna opt` and `terna cc`.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::{env, fs};

use terna::cc::Compiler;
use terna::llvm::{self, Cpu};

use crate::failure::{Failure, note};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Optimise a module of LLVM IR, text to text
    #[command(after_help = "Example:\n  terna opt nearest.ll -o fast.ll --remarks")]
    Opt(Opt),
    /// Stand in for clang, and vectorise the loops that it leaves scalar
    #[command(
        disable_help_flag = true,
        after_help = "Example:\n  terna cc -O2 -march=native -c nearest.c"
    )]
    Cc(Clang),
    /// The same, for clang++
    #[command(
        name = "c++",
        disable_help_flag = true,
        after_help = "Example:\n  terna c++ -O2 -march=native -c nearest.cpp"
    )]
    Cxx(Clang),
}

#[derive(clap::Args)]
pub struct Opt {
    /// The module, or - for standard input
    #[arg(value_name = "IN.ll")]
    input: PathBuf,
    /// Where to write the result [default: standard output]
    #[arg(short, long, value_name = "OUT.ll")]
    output: Option<PathBuf>,
    /// The passes to run, or `all` or `none` [default: vectorize]
    #[arg(long, value_name = "A,B", value_parser = passes)]
    passes: Option<Passes>,
    /// Optimise for this CPU, and not for each function's own
    #[arg(long, value_name = "CPU")]
    target_cpu: Option<Cpu>,
    /// Transform wherever it is legal, even if it does not pay
    #[arg(long)]
    force: bool,
    /// Say what was done, and why not more
    #[arg(long)]
    remarks: bool,
    /// Write every function anew, changed or not, to test Terna
    #[arg(long)]
    rewrite_all: bool,
}

#[derive(clap::Args)]
pub struct Clang {
    /// Clang's arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// A list that clap is to take as one value.
type Passes = Box<[&'static str]>;

fn passes(list: &str) -> Result<Passes, llvm::ParsePassError> {
    match list {
        "all" => Ok(llvm::pass_names().into()),
        "none" => Ok(Passes::default()),
        _ => list.split(',').map(str::trim).map(llvm::pass_named).collect(),
    }
}

impl Command {
    pub fn run(self) -> Result<(), Failure> {
        match self {
            Command::Opt(opt) => opt.run(),
            Command::Cc(clang) => clang.run(None),
            Command::Cxx(clang) => clang.run(Some("--driver-mode=g++")),
        }
    }
}

impl Opt {
    fn run(self) -> Result<(), Failure> {
        let name = if self.input == Path::new("-") {
            "<stdin>".into()
        } else {
            self.input.display().to_string()
        };
        let bytes =
            read(&self.input).map_err(|e| Failure::input(format!("cannot read {name}: {e}")))?;
        if llvm::is_bitcode(&bytes) {
            let advice = "convert it with `llvm-dis-22 IN.bc -o IN.ll`";
            return Err(Failure::input(format!("{name} is LLVM bitcode, not text; {advice}")));
        }
        let text = str::from_utf8(&bytes)
            .map_err(|e| Failure::input(format!("{name} is not UTF-8 text: {e}")))?;
        let options = llvm::Options {
            passes: self.passes.map_or(llvm::Options::default().passes, Vec::from),
            cpu: self.target_cpu,
            force: self.force,
            rewrite_all: self.rewrite_all,
        };
        let output =
            llvm::optimize(text, &options).map_err(|e| Failure::input(e.in_file(&name, 1)))?;
        for remark in output.remarks.iter().filter(|_| self.remarks) {
            note(format_args!("{name}:{}: {remark}", remark.line));
        }
        match self.output.filter(|path| path != Path::new("-")) {
            Some(path) => crate::write(&path, output.text.as_bytes()),
            None => io::stdout().write_all(output.text.as_bytes()).map_err(Failure::Output),
        }
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        fs::read(path)
    }
}

impl Clang {
    fn run(self, mode: Option<&str>) -> Result<(), Failure> {
        let mut compiler = Compiler::find().map_err(Failure::input)?;
        compiler.remarks =
            env::var_os("TERNA_REMARKS").is_some_and(|value| !value.is_empty() && value != "0");
        let folder = tempfile::tempdir().ok();
        if let Some(folder) = &folder {
            compiler.temporary = folder.path().into();
            #[cfg(unix)]
            remove_if_stopped(folder.path().into());
        }
        let arguments = Vec::from_iter(mode.map(OsString::from).into_iter().chain(self.arguments));
        let status = compiler.run(&arguments).map_err(Failure::input)?;
        if status.success() { Ok(()) } else { Err(Failure::Status(as_shells_report(status))) }
    }
}

fn as_shells_report(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().map_or(1, |code| code as u8)
}

/// Builds are often interrupted, and a saved module can be large.
#[cfg(unix)]
fn remove_if_stopped(folder: PathBuf) {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) else { return };
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let _ = fs::remove_dir_all(&folder);
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}
