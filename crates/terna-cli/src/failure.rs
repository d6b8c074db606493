//! The ways in which a command fails, and their exit statuses.

use std::fmt::Display;
use std::io::{self, Write};

use clap::builder::styling::AnsiColor;

/// The status for a fault in Terna: `EX_SOFTWARE` of `sysexits.h`.
const FAULT_STATUS: u8 = 70;

/// Why a command stopped.
pub enum Failure {
    /// The command line was wrong, or asked only for help.
    Usage(clap::Error),
    /// The input was bad, for this reason.
    Input(String),
    /// The input was bad, or a kernel raised an exception, and that has been reported.
    Reported,
    /// A program that Terna stands in for has failed with this status, and has said why.
    Status(u8),
    /// The results could not be written.
    Output(io::Error),
    /// Terna itself is at fault.
    Fault(terna::Fault),
}

impl Failure {
    /// Bad input. The alternate form of a [`terna::Diagnostic`] is the one in colour.
    pub fn input(reason: impl Display) -> Failure {
        Failure::Input(format!("{reason:#}"))
    }

    /// Tells the user, and gives the exit status.
    pub fn report(self) -> u8 {
        match self {
            Failure::Usage(usage) => {
                let _ = usage.print();
                return usage.exit_code() as u8;
            }
            Failure::Fault(fault) => {
                complain(fault);
                return FAULT_STATUS;
            }
            Failure::Status(status) => return status,
            Failure::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => return 0,
            Failure::Output(error) => complain(format_args!("cannot write the result: {error}")),
            Failure::Input(reason) => complain(reason),
            Failure::Reported => {}
        }
        1
    }
}

/// Writes an error to standard error.
pub fn complain(reason: impl Display) {
    let style = AnsiColor::BrightRed.on_default().bold();
    note(format_args!("{style}error:{style:#} {reason:#}"));
}

/// Writes a line to standard error, with any colour taken out unless that is a terminal. If it is
/// closed, there is nobody left to tell.
pub fn note(line: impl Display) {
    crate::progress::erase();
    let _ = writeln!(anstream::stderr(), "{line}");
}
