//! The programs that clang's driver runs, as `clang -###` lists them.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::thread;

/// The pass after which modules are saved. Inlining is done by then, and LLVM's vectoriser is next.
pub const LAST_PASS_DONE: &str = "rpo-function-attrs";

const LANGUAGES: [&str; 4] = ["c", "c++", "cpp-output", "c++-cpp-output"];

/// The beginnings of options whose passes must not see a module twice, or of other modules.
const ONCE_ONLY: [&str; 12] = [
    "-fsanitize",
    "-fprofile-",
    "-coverage-",
    "-fmemory-profile",
    "-fpseudo-probe",
    "-fpass-plugin",
    "-fembed-",
    "-ffat-lto-objects",
    "-fopenmp-targets",
    "-fexperimental-sanitize",
    "-mlink-",
    "-disable-llvm-passes",
];

/// A program and its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Job(Vec<String>);

/// Finds the jobs in what `clang -###` prints.
pub fn parse(mut listing: &str) -> Option<Vec<Job>> {
    let mut jobs = Vec::new();
    while !listing.is_empty() {
        let mut words = Vec::new();
        while let Some(quoted) = listing.strip_prefix(" \"") {
            let (mut word, mut chars) = (String::new(), quoted.chars());
            loop {
                match chars.next()? {
                    '"' => break,
                    '\\' => word.push(chars.next()?),
                    other => word.push(other),
                }
            }
            words.push(word);
            listing = chars.as_str();
        }
        jobs.extend((!words.is_empty()).then_some(Job(words)));
        listing = listing.split_once('\n').map_or("", |(_, rest)| rest);
    }
    Some(jobs)
}

/// Whether the option asks for machine code.
fn is_action(word: &str) -> bool {
    word == "-emit-obj" || word == "-S"
}

impl Job {
    fn has(&self, word: &str) -> bool {
        self.0.iter().any(|own| own == word)
    }

    pub fn is_compilation(&self) -> bool {
        self.has("-cc1")
    }

    pub fn mentions(&self, path: &Path) -> bool {
        self.0.iter().any(|word| word.contains(&*path.to_string_lossy()))
    }

    /// The last argument, which for a compilation is the source.
    pub fn source(&self) -> &str {
        self.0.last().expect("a job has a program")
    }

    pub fn output(&self) -> Option<&str> {
        self.0.windows(2).rfind(|pair| pair[0] == "-o").map(|pair| pair[1].as_str())
    }

    /// Whether its source is one that can be read only once.
    pub fn reads_a_stream(&self) -> bool {
        self.is_compilation() && !Path::new(self.source()).is_file()
    }

    /// Whether this job compiles the source of `module` to machine code with LLVM's own
    /// vectoriser on, in a way that can be taken up again from the module.
    pub fn may_resume_from(&self, module: &str) -> bool {
        let [.., x, language, source] = &self.0[..] else { return false };
        let level = self.0.iter().rfind(|word| word.starts_with("-O")).map(String::as_str);
        let is_once_only = |word: &String| ONCE_ONLY.iter().any(|start| word.starts_with(start));
        module.lines().take(2).any(|line| line == format!("; ModuleID = '{source}'"))
            && (x == "-x" && LANGUAGES.contains(&language.as_str()))
            && matches!(level, Some("-O2" | "-O3" | "-Ofast"))
            && self.0.iter().any(|word| is_action(word))
            && self.has("-vectorize-loops")
            && !self.0.iter().any(is_once_only)
    }

    /// The job that makes this one's output from `module`, given on standard input.
    pub fn resumed(&self, module: &str) -> Job {
        let mut words = self.0[..self.0.len() - 2].to_vec();
        // Textual IR cannot be read without its names, and Terna's work is always verified.
        words.retain(|word| word != "-discard-value-names" && word != "-disable-llvm-verifier");
        if let Some(at) = words.iter().position(|word| word == "-serialize-diagnostic-file") {
            words.drain(at..at + 2);
        }
        words.extend(["ir".into(), "-".into()]);
        let whole = Job(words);
        // Optimising twice is slow, and may spoil a function that Terna has not even changed.
        match whole.passes_done(module) {
            Some(done) => whole.with_llvm_options(&[
                &format!("-opt-bisect={}-{}", done + 1, i32::MAX),
                "-opt-bisect-verbose=false",
            ]),
            None => whole,
        }
    }

    /// How many runs of a pass come before the point at which `module` was saved. LLVM counts them
    /// if told to skip them all, from version 22.
    fn passes_done(&self, module: &str) -> Option<u32> {
        let dry_run = self.with_llvm_options(&["-opt-bisect=0"]).0.into_iter();
        let no_output =
            |word: String| if is_action(&word) { "-emit-llvm-only".into() } else { word };
        let log = Job(dry_run.map(no_output).collect()).run(Some(module)).ok()?.stderr;
        let log = String::from_utf8_lossy(&log);
        let (before, _) = log.split_once(&format!(") {LAST_PASS_DONE} on [module]"))?;
        before.rsplit_once('(')?.1.parse().ok()
    }

    fn with_llvm_options(&self, options: &[&str]) -> Job {
        let added = options.iter().flat_map(|&option| ["-mllvm".into(), option.into()]);
        Job(self.0.iter().cloned().chain(added).collect())
    }

    /// Runs the job, and gives what it prints or why it failed. Clang has given its warnings.
    pub fn run(&self, input: Option<&str>) -> Result<Output, String> {
        let mut command = Command::new(&self.0[0]);
        command.args(&self.0[1..]).stdin(Stdio::piped());
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let finished = child.and_then(|mut child| {
            let feed = child.stdin.take().zip(input);
            thread::scope(|scope| {
                // If the job stops reading, its status tells why.
                scope.spawn(|| feed.map(|(mut pipe, text)| pipe.write_all(text.as_bytes())));
                child.wait_with_output()
            })
        });
        match finished.map_err(|error| format!("cannot run {}: {error}", self.0[0]))? {
            output if output.status.success() => Ok(output),
            output => Err(String::from_utf8_lossy(&output.stderr).trim_end().into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_quoted_words_across_lines() {
        let listing =
            "clang version 22\n (in-process)\n \"cc\" \"-D\" \"S=\\\"a\nb\\$\\\\\"\n \"ld\"\n";
        let jobs = parse(listing).unwrap();
        let words = |words: &[&str]| Job(words.iter().map(|&word| word.into()).collect());
        assert_eq!(jobs, [words(&["cc", "-D", "S=\"a\nb$\\"]), words(&["ld"])]);
    }
}
