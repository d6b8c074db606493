//! The `terna` command: arguments and presentation. The work is done by [`terna`].

mod expressions;
mod failure;
mod kernels;
mod llvm;

use std::ffi::OsString;

use clap::Parser;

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
}

/// Runs the command line `args`, whose first word is the program, and gives the exit status.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let result = match Command::try_parse_from(args) {
        Ok(Command::Expressions(command)) => command.run(),
        Ok(Command::Kernels(command)) => command.run(),
        Ok(Command::Llvm(command)) => command.run(),
        Err(usage) => Err(failure::Failure::Usage(usage)),
    };
    result.map_or_else(failure::Failure::report, |()| 0)
}
