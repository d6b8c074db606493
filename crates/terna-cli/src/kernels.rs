//! `terna run` and `terna explain`.

mod inputs;
mod timing;

use std::ffi::OsString;
use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use terna::kernel::{
    self, ArgumentType, Backend, Callable, Kernel, Options, Script, Source, Tuner,
};

use self::inputs::Input;
use crate::failure::{Failure, note};
use crate::progress::Progress;
use crate::write;

const ARGUMENTS: &str = "\
An ARG is one of:
  3, 0.5, True, None      a Python value
  [3,1,2], [[1,2],[3,4]]  an array, of int64, float64 or bool
  float32:0.5             a NumPy scalar, or with a list an array of that dtype
  data.npy                the array in a file, which is never changed
  random:DTYPE:SHAPE      floats in [0, 1), or integers over their whole range
  zeros:DTYPE:SHAPE       where a SHAPE is like 1000 or 480x640
NAME=ARG gives the parameter NAME.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Compile a Python function, call it, and print what it returns
    #[command(after_help = format!("{ARGUMENTS}\n\nExample:\n  terna run examples/argmin.py random:float32:1000000 --time"))]
    Run(Run),
    /// Say what was done to each loop of a Python function, and why not more
    #[command(after_help = format!("{ARGUMENTS}\n\nExample:\n  terna explain examples/argmin.py zeros:float32:1"))]
    Explain(Explain),
}

/// A function, its arguments, and how to compile it.
#[derive(clap::Args)]
struct Call {
    /// The file, which is read and never run, and the function if there are several
    #[arg(value_name = "FILE.py[:FUNCTION]")]
    function: PathBuf,
    /// The arguments
    #[arg(value_name = "ARG")]
    arguments: Vec<String>,
    /// Let float sums and products be computed in another order
    #[arg(long, alias = "fastmath")]
    fast_math: bool,
    /// First measure the function on copies of the arguments, to choose branches or selects
    #[arg(long)]
    tune: bool,
    /// What runs the code: native, avx512, avx2, cranelift or interpreter
    #[arg(long, value_name = "NAME", default_value = "native", help_heading = "Debugging")]
    backend: Backend,
    /// Leave out these passes
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = kernel::pass_named, help_heading = "Debugging")]
    skip: Vec<&'static str>,
}

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    call: Call,
    /// After the call, write an array argument to a file; `return` names the result
    #[arg(long, value_name = "PARAM=OUT.npy", value_parser = destination)]
    save: Vec<(String, PathBuf)>,
    /// Report the compile time, and the run time with and without the vectoriser
    #[arg(long)]
    time: bool,
}

#[derive(clap::Args)]
pub struct Explain {
    #[command(flatten)]
    call: Call,
    /// Also write a page that links the source to the IR and the machine code
    #[arg(long, value_name = "OUT.html")]
    html: Option<PathBuf>,
    /// Print the IR as it is first made, and after each pass that changes it
    #[arg(long, help_heading = "Debugging")]
    ir: bool,
    /// Print the machine code
    #[arg(long, help_heading = "Debugging")]
    asm: bool,
}

/// Puts a space before each negative number that a kernel is given, since the parser would take
/// `-inf` or `-1e-7` for options.
pub fn protect_numbers(args: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut args = Vec::from_iter(args);
    if args.get(1).is_some_and(|command| command == "run" || command == "explain") {
        for arg in &mut args {
            let is_negative =
                |text: &&str| text.starts_with('-') && text.replace('_', "").parse::<f64>().is_ok();
            if let Some(number) = arg.to_str().filter(is_negative) {
                *arg = format!(" {number}").into();
            }
        }
    }
    args
}

fn destination(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(name, path)| !name.is_empty() && !path.is_empty());
    parts.map(|(name, path)| (name.into(), path.into())).ok_or("expected PARAM=OUT.npy")
}

impl Command {
    pub fn run(self) -> Result<(), Failure> {
        match self {
            Command::Run(run) => run.run(),
            Command::Explain(explain) => explain.run(),
        }
    }
}

/// A call whose files have been read.
struct Loaded {
    script: Script,
    function: Arc<Callable>,
    /// One for each parameter.
    inputs: Vec<Input>,
    options: Options,
    files: Vec<PathBuf>,
}

impl Call {
    fn load(self) -> Result<Loaded, Failure> {
        let named = self.function.to_str().and_then(|text| text.rsplit_once(':'));
        let (path, name) = match named.filter(|_| !self.function.exists()) {
            Some((path, name)) => (Path::new(path), Some(name)),
            None => (self.function.as_path(), None),
        };
        let unreadable =
            |reason| Failure::input(format!("cannot read {}: {reason}", path.display()));
        let bytes = fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            unreadable(format!("line {line} is not UTF-8; save the file as UTF-8"))
        })?;
        let script =
            Script::parse(Source::new(text, path.display().to_string())).map_err(Failure::input)?;
        let function = script.function(name).map_err(Failure::input)?;
        let mut files = vec![path.to_owned()];
        let inputs =
            inputs::bind(&function, &self.arguments, &mut files).map_err(Failure::Input)?;
        let options = Options {
            fastmath: self.fast_math || script.options(&function).fastmath,
            backend: self.backend,
            skip: self.skip,
            ..Options::default()
        };
        let mut loaded = Loaded { script, function, inputs, options, files };
        if self.tune {
            loaded.tune()?;
        }
        Ok(loaded)
    }
}

impl Loaded {
    fn signature(&mut self) -> Vec<ArgumentType> {
        self.inputs.iter_mut().map(|input| input.argument().narrowest_ty()).collect()
    }

    /// The kernel, and the time that it took to compile.
    fn compile(&mut self) -> Result<(Kernel, Duration), Failure> {
        let (signature, start) = (self.signature(), Instant::now());
        let kernel = Kernel::compile(&self.function, &signature, &mut self.script, &self.options);
        Ok((kernel.map_err(Failure::input)?, start.elapsed()))
    }

    fn tune(&mut self) -> Result<(), Failure> {
        let signature = self.signature();
        let tuner = Tuner::new(&self.function, &signature, &mut self.script, &self.options);
        let mut arguments = Vec::from_iter(self.inputs.iter_mut().map(Input::argument));
        let progress = Mutex::new(Progress::new("tuning"));
        let tuner = tuner.map_err(Failure::input)?.with_progress(move |done, total| {
            progress.lock().into_iter().for_each(|mut it| it.show(done as u64, total as u64));
        });
        let tuning = tuner.tune(&mut arguments).map_err(raised)?;
        note(format_args!("tuned: {tuning}"));
        self.options.tuning = Some(tuning);
        Ok(())
    }

    /// Refuses to write over a file that was read.
    fn check_output(&self, path: &Path) -> Result<(), Failure> {
        let is_input = |path: PathBuf| {
            self.files.iter().any(|it| it.canonicalize().is_ok_and(|it| it == path))
        };
        if path.canonicalize().is_ok_and(is_input) {
            return Err(Failure::input(format!(
                "{} is an input; write to another file",
                path.display()
            )));
        }
        Ok(())
    }

    /// The position of the array parameter `name`.
    fn array_named(&self, name: &str) -> Result<usize, Failure> {
        let definition = &self.function.definition;
        match definition.parameters().iter().position(|parameter| parameter.name == name) {
            Some(position) if matches!(self.inputs[position], Input::Array(_)) => Ok(position),
            Some(_) => Err(Failure::input(format!("cannot save `{name}`: it is not an array"))),
            None => Err(Failure::input(format!(
                "`{}` has no parameter `{name}` to save",
                definition.name()
            ))),
        }
    }
}

fn raised(exception: kernel::Exception) -> Failure {
    note(format_args!("{exception:#}"));
    Failure::Reported
}

fn print(line: impl Display) -> Result<(), Failure> {
    writeln!(io::stdout(), "{line}").map_err(Failure::Output)
}

impl Run {
    fn run(self) -> Result<(), Failure> {
        let mut call = self.call.load()?;
        let mut saves = Vec::new();
        for (name, path) in &self.save {
            call.check_output(path)?;
            if saves.iter().any(|&(_, earlier)| earlier == path) {
                return Err(Failure::input(format!("{} is to be saved twice", path.display())));
            }
            saves.push(((name != "return").then(|| call.array_named(name)).transpose()?, path));
        }
        let (kernel, first_compile) = call.compile()?;

        let pristine = self.time.then(|| call.inputs.clone());
        let result = inputs::call(&kernel, &mut call.inputs).map_err(raised)?;
        for (position, path) in saves {
            match (position.map(|position| &call.inputs[position]), &result) {
                (Some(Input::Array(array)), _) | (None, kernel::Output::Array(array)) => {
                    write(path, &array.to_npy())?
                }
                _ => return Err(Failure::input("cannot save the result: it is not an array")),
            }
        }
        print(result)?;

        if let Some(pristine) = pristine {
            // The first compilation also pays for loading the compiler.
            let best_compile =
                (0..3).try_fold(first_compile, |best, _| Ok(call.compile()?.1.min(best)))?;
            call.options.skip.push("vectorize");
            let (scalar, _) = call.compile()?;
            timing::report(
                [first_compile, best_compile],
                [&kernel, &scalar],
                &pristine,
                call.inputs,
            );
        }
        Ok(())
    }
}

impl Explain {
    fn run(self) -> Result<(), Failure> {
        let mut call = self.call.load()?;
        let signature = call.signature();
        let explanation =
            kernel::explain(&call.function, &signature, &mut call.script, &call.options)
                .map_err(Failure::input)?;
        if let Some(path) = &self.html {
            call.check_output(path)?;
            write(path, explanation.html().as_bytes())?;
        }
        print(&explanation)?;
        for (name, ir) in self.ir.then(|| explanation.stages()).into_iter().flatten() {
            print(format_args!("\n# {name}\n{}", ir.trim_end()))?;
        }
        if self.asm {
            print(format_args!("\n{}", explanation.assembly().trim_end()))?;
        }
        Ok(())
    }
}
