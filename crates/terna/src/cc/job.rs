//! The programs that clang's driver runs, as `clang -###` lists them.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;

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

/// Splits what `clang -###` prints into the jobs and the other lines.
pub fn parse(mut listing: &str) -> Option<(Vec<Job>, Vec<&str>)> {
    let (mut jobs, mut other_lines) = (Vec::new(), Vec::new());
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
        let (line, rest) =
            listing.split_at(listing.find('\n').map_or(listing.len(), |end| end + 1));
        if words.is_empty() {
            other_lines.push(line)
        } else {
            jobs.push(Job(words))
        }
        listing = rest;
    }
    Some((jobs, other_lines))
}

impl Job {
    fn has(&self, word: &str) -> bool {
        self.0.iter().any(|own| own == word)
    }

    pub fn mentions(&self, path: &Path) -> bool {
        self.0.iter().any(|word| word.contains(&*path.to_string_lossy()))
    }

    /// The last argument, which for a compilation is the source.
    pub fn source(&self) -> &str {
        self.0.last().expect("a job has a program")
    }

    /// Whether the job's input would still be there for clang, should Terna have nothing to add.
    pub fn may_run_twice(&self) -> bool {
        let is_stream = |path| Path::new(path).metadata().is_ok_and(|file| !file.is_file());
        !self.has("-cc1") || !(self.source() == "-" || is_stream(self.source()))
    }

    /// The job that optimises the source and prints it as IR, if this one compiles a source with
    /// LLVM's own vectoriser on.
    pub fn front_half(&self) -> Option<Job> {
        let [_, mode, .., x, language, _] = &self.0[..] else { return None };
        let level = self.0.iter().rfind(|word| word.starts_with("-O"))?;
        let is_once_only = |word: &String| ONCE_ONLY.iter().any(|start| word.starts_with(start));
        let action = self.0.iter().position(|word| word == "-emit-obj" || word == "-S")?;
        if (mode != "-cc1" || x != "-x" || !LANGUAGES.contains(&language.as_str()))
            || !["-O2", "-O3", "-Ofast"].contains(&level.as_str())
            || !self.has("-vectorize-loops")
            || self.0.iter().any(is_once_only)
        {
            return None;
        }
        let mut words = self.0.clone();
        words[action] = "-emit-llvm".into();
        words.retain(|word| word != "-vectorize-loops" && word != "-vectorize-slp");
        // `-fno-unroll-loops` would leave metadata that stops unrolling in the back half too.
        for option in ["-unroll-runtime=false", "-unroll-allow-partial=false"] {
            let name = option.trim_end_matches("=false");
            if !words.iter().any(|word| word.split('=').next() == Some(name)) {
                words.extend(["-mllvm".into(), option.into()]);
            }
        }
        words.extend(["-o".into(), "-".into()]);
        Some(Job(words))
    }

    /// The job that takes the front half's IR from standard input to this job's output.
    pub fn back_half(&self) -> Job {
        let mut words = self.0[..self.0.len() - 2].to_vec();
        // Textual IR cannot be read without its names, and Terna's work is always verified.
        words.retain(|word| word != "-discard-value-names" && word != "-disable-llvm-verifier");
        if let Some(at) = words.iter().position(|word| word == "-serialize-diagnostic-file") {
            words.drain(at..at + 2);
        }
        words.extend(["ir".into(), "-".into()]);
        Job(words)
    }

    /// Runs the job and gives its piped output, if it succeeds. What it says goes to `said`.
    pub fn run(&self, input: Option<&str>, output: Stdio, said: &mut Vec<u8>) -> Option<Vec<u8>> {
        let mut command = Command::new(&self.0[0]);
        command.args(&self.0[1..]).stdout(output).stderr(Stdio::piped());
        command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() });
        let finished = command.spawn().and_then(|mut child| {
            let feed = child.stdin.take().zip(input);
            thread::scope(|scope| {
                // If the job stops reading, its status tells why.
                scope.spawn(|| feed.map(|(mut pipe, text)| pipe.write_all(text.as_bytes())));
                child.wait_with_output()
            })
        });
        let finished = finished.map_err(|error| said.extend(error.to_string().bytes())).ok()?;
        said.extend(finished.stderr);
        finished.status.success().then_some(finished.stdout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_quoted_words_across_lines() {
        let listing =
            "clang version 22\n (in-process)\n \"cc\" \"-D\" \"S=\\\"a\nb\\$\\\\\"\n \"ld\"\n";
        let (jobs, other_lines) = parse(listing).unwrap();
        let words = |words: &[&str]| Job(words.iter().map(|&word| word.into()).collect());
        assert_eq!(jobs, [words(&["cc", "-D", "S=\"a\nb$\\"]), words(&["ld"])]);
        assert_eq!(other_lines, ["clang version 22\n", " (in-process)\n"]);
    }
}
