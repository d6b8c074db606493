//! The `terna` program.

fn main() -> std::process::ExitCode {
    terna_cli::run(std::env::args_os()).into()
}
