//! `terna simplify`, `terna prove` and `terna bounds`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use terna::Diagnostic;
use terna::expr::{Context, Error, Expr};

use crate::failure::{Failure, complain, note};
use crate::progress::Progress;

const BUFFER_BYTES: usize = 1 << 16;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print an equal expression that is simpler
    #[command(after_help = "Example:\n  terna simplify '(n + 63)/64*64' --assume 'n % 64 == 0'")]
    Simplify {
        #[command(flatten)]
        input: Input,
        /// Treat floats as real numbers, with no care for NaN, infinity or rounding
        #[arg(long)]
        fast_math: bool,
        /// Name each step, on standard error
        #[arg(long)]
        trace: bool,
    },
    /// Say whether a condition is true, false, contingent (with a point for each) or unknown
    #[command(
        after_help = "Example:\n  terna prove 'i/8*8 + 7 < n' --assume 'i < n && n % 8 == 0'"
    )]
    Prove(Input),
    /// Print the least and greatest values of an integer, and its alignment
    #[command(after_help = "Example:\n  terna bounds 'i*4 + 1' --assume '0 <= i && i < 8'")]
    Bounds(Input),
}

#[derive(clap::Args)]
pub struct Input {
    /// Expressions, each of which gives one line of output
    #[arg(value_name = "EXPR", required_unless_present = "file")]
    expressions: Vec<String>,
    /// A file with an expression on each line, or - for standard input
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// A condition that is taken to hold
    #[arg(long, value_name = "COND")]
    assume: Vec<String>,
}

/// Puts a space before each expression that begins with a minus sign, since the parser would take
/// it for an option.
pub fn protect_negations(mut args: Vec<OsString>) -> Vec<OsString> {
    if args
        .get(1)
        .is_some_and(|command| ["simplify", "prove", "bounds"].iter().any(|name| command == name))
    {
        for index in 2..args.len() {
            let is_negation = |text: &&str| {
                text.starts_with('-') && !text.starts_with("--") && !["-", "-h"].contains(text)
            };
            if let Some(text) =
                args[index].to_str().filter(is_negation).filter(|_| args[index - 1] != "--file")
            {
                args[index] = format!(" {text}").into();
            }
        }
    }
    args
}

/// Appends the answer for one expression.
type Answer = fn(&mut Context, &Expr, &mut String) -> Result<(), Error>;

impl Command {
    pub fn run(self) -> Result<(), Failure> {
        let (input, fast_math, answer): (_, _, Answer) = match self {
            Command::Simplify { input, fast_math, trace: false } => {
                (input, fast_math, |context, expr, out| {
                    context.simplify(expr).map(|result| result.write_to(out))
                })
            }
            Command::Simplify { input, fast_math, trace: true } => {
                (input, fast_math, |context, expr, out| {
                    let (result, steps) = context.trace(expr)?;
                    steps.iter().for_each(note);
                    result.write_to(out);
                    Ok(())
                })
            }
            Command::Prove(input) => (input, false, |context, expr, out| {
                context.prove(expr).map(|verdict| *out += &verdict.to_string())
            }),
            Command::Bounds(input) => (input, false, |context, expr, out| {
                context.bounds(expr).map(|bounds| *out += &bounds.to_string())
            }),
        };
        let mut context = Context::new().with_fast_math(fast_math);
        for text in &input.assume {
            let assumed = text.parse().and_then(|condition| context.assume(&condition));
            assumed
                .map_err(|error| Failure::input(diagnose(&error, text).in_file("--assume", 1)))?;
        }
        let out = BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock());
        let mut batch = Batch { context, answer, line: String::new(), out, has_failed: false };
        for text in &input.expressions {
            batch.answer(text, None)?;
            batch.flush()?;
        }
        if let Some(path) = &input.file {
            batch.answer_file(path)?;
        }
        batch.flush()?;
        if batch.has_failed { Err(Failure::Reported) } else { Ok(()) }
    }
}

/// An error with no place of its own is shown under the whole text.
fn diagnose(error: &Error, text: &str) -> Diagnostic {
    Diagnostic::new(error.message(), text, error.span().unwrap_or(0..text.len()))
}

struct Batch {
    context: Context,
    answer: Answer,
    line: String,
    out: BufWriter<io::StdoutLock<'static>>,
    has_failed: bool,
}

impl Batch {
    fn flush(&mut self) -> Result<(), Failure> {
        self.out.flush().map_err(Failure::Output)
    }

    /// Answers one expression, which may be on a numbered line of a file.
    fn answer(&mut self, text: &str, place: Option<(&str, usize)>) -> Result<(), Failure> {
        self.line.clear();
        if let Err(error) =
            text.parse().and_then(|expr| (self.answer)(&mut self.context, &expr, &mut self.line))
        {
            self.flush()?;
            let diagnostic = diagnose(&error, text);
            let diagnostic = place
                .into_iter()
                .fold(diagnostic, |diagnostic, (name, line)| diagnostic.in_file(name, line));
            complain(diagnostic);
            self.has_failed = true;
            self.line.push_str("error");
        }
        self.line.push('\n');
        self.out.write_all(self.line.as_bytes()).map_err(Failure::Output)
    }

    fn answer_file(&mut self, path: &Path) -> Result<(), Failure> {
        let name = if path == "-" { "standard input".into() } else { path.to_string_lossy() };
        let unreadable = |error| Failure::input(format_args!("cannot read {name}: {error}"));
        let source: Box<dyn Read> = if path == "-" {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).map_err(unreadable)?)
        };
        let (mut reader, mut bytes) = (BufReader::with_capacity(BUFFER_BYTES, source), Vec::new());
        // On a terminal, the answers themselves show how far it has got.
        let size = path.metadata().ok().filter(|it| it.is_file() && !io::stdout().is_terminal());
        let (mut progress, mut done) = (Progress::new("working"), 0);
        for number in 1.. {
            // Whoever is at the other end of a pipe may be waiting for the answers so far.
            if reader.buffer().is_empty() {
                self.flush()?;
            }
            bytes.clear();
            if reader.read_until(b'\n', &mut bytes).map_err(unreadable)? == 0 {
                break;
            }
            done += bytes.len() as u64;
            size.iter().for_each(|file| progress.show(done, file.len()));
            match str::from_utf8(&bytes) {
                Ok(line) => {
                    let text = line.trim_start_matches('\u{feff}');
                    let text = text.split_once('#').map_or(text, |(code, _)| code).trim_end();
                    if line.trim_end().contains('\r') {
                        self.flush()?;
                        let cause = "ends its lines with CR alone; save it with LF or CRLF";
                        return Err(Failure::input(format_args!("{name} {cause}")));
                    } else if !text.is_empty() {
                        self.answer(text, Some((&name, number)))?;
                    }
                }
                Err(_) => {
                    self.flush()?;
                    complain(format_args!("line {number} of {name} is not UTF-8 text"));
                    self.has_failed = true;
                    writeln!(self.out, "error").map_err(Failure::Output)?;
                }
            }
        }
        Ok(())
    }
}
