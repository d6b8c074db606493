//! The `terna` command: arguments and presentation. The work is done by [`terna`].

mod expressions;
mod failure;
mod kernels;
mod llvm;
mod progress;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use terna::Fault;

use crate::failure::Failure;

/// An optimizing compiler for code full of conditionals.
#[derive(Parser)]
#[command(name = "terna", bin_name = "terna", version)]
enum Command {
    #[command(flatten)]
    Expressions(expressions::Command),
    #[command(flatten)]
    Kernels(kernels::Command),
    #[command(flatten)]
    Llvm(llvm::Command),
    /// Print a script that completes Terna's commands in a shell
    #[command(
        after_help = "Example:\n  terna completions bash > ~/.local/share/bash-completion/completions/terna"
    )]
    Completions {
        /// The shell
        shell: Shell,
    },
}

/// Runs the command line `args`, whose first word is the program, and gives the exit status.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    Fault::silence_panics();
    status_of(|| dispatch(args))
}

/// Runs a command, and reports how it failed if it did.
fn status_of(command: impl FnOnce() -> Result<(), Failure>) -> u8 {
    let result = Fault::catch(command).unwrap_or_else(|fault| Err(Failure::Fault(fault)));
    result.map_or_else(Failure::report, |()| 0)
}

fn dispatch(args: impl IntoIterator<Item = OsString>) -> Result<(), Failure> {
    let args = expressions::protect_negations(kernels::protect_numbers(args));
    match Command::try_parse_from(args) {
        Ok(Command::Expressions(command)) => command.run(),
        Ok(Command::Kernels(command)) => command.run(),
        Ok(Command::Llvm(command)) => command.run(),
        Ok(Command::Completions { shell }) => completions(shell),
        Err(usage) => Err(Failure::Usage(usage)),
    }
}

fn completions(shell: Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "terna", &mut script);
    io::stdout().write_all(&script).map_err(Failure::Output)
}

/// Writes a file whole or not at all.
fn write(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    terna::write_whole(path, bytes)
        .map_err(|error| Failure::input(format!("cannot write {}: {error}", path.display())))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_is_an_error_with_a_status_of_its_own() {
        assert_eq!(super::status_of(|| panic!("on purpose")), 70);
    }
}
