//! Runs LLVM's programs as oracles.
#![allow(dead_code, reason = "each test file uses a part")]

use std::io::Write;
use std::process::{Command, Output, Stdio};

/// Whether `program` is installed. Without it a test is skipped aloud, but never under CI.
pub fn has(program: &str) -> bool {
    let is_there = Command::new(program).arg("--version").output().is_ok();
    assert!(is_there || std::env::var_os("CI").is_none(), "CI must install {program}");
    if !is_there {
        // The test harness would swallow `eprintln!`.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {program} is not installed");
    }
    is_there
}

/// Runs `command` on `input`.
pub fn feed(command: &mut Command, input: &[u8]) -> Output {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || pipe.write_all(input));
        child.wait_with_output().unwrap()
    })
}

/// What a program prints for `input`, on which it must succeed.
pub fn filter(program: &str, args: &[&str], input: &str) -> String {
    let output = feed(Command::new(program).args(args), input.as_bytes());
    let errors = String::from_utf8_lossy(&output.stderr);
    let shown = &input[..input.floor_char_boundary(20_000)];
    assert!(output.status.success() && errors.is_empty(), "{program}: {errors}\n{shown}");
    String::from_utf8(output.stdout).unwrap()
}

/// Checks a module with LLVM's verifier, where that is installed.
pub fn verify(module: &str) {
    if has("opt-22") {
        filter("opt-22", &["-passes=verify", "-disable-output"], module);
    }
}

/// The seed of generated tests, and `usual` scaled for a long run.
pub fn seed_and_count(usual: u64) -> (u64, u64) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<f64>().unwrap());
    let count = usual as f64 * number("TERNA_TEST_SCALE").unwrap_or(1.0);
    (number("TERNA_TEST_SEED").unwrap_or(0.0) as u64, count.ceil() as u64)
}
