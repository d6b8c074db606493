//! Runs the `z3` program.

use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;

/// z3's verdict on each script: `sat`, `unsat` or `unknown`.
pub fn check<'a>(scripts: impl Iterator<Item = &'a str>) -> Vec<String> {
    // The incremental solver starts far sooner, but only the general one is good at floats.
    let ask = |script: &str| {
        if script.contains("FloatingPoint") { "(check-sat-using qffpbv)" } else { "(check-sat)" }
    };
    let scripts: Vec<String> = scripts.map(|script| format!("{script}{}\n", ask(script))).collect();
    let queries: Vec<_> = scripts.iter().map(|script| format!("(push)\n{script}(pop)\n")).collect();
    // It also slows down as it goes, so it is restarted, and what it gives up on is asked afresh.
    let mut verdicts: Vec<String> = queries.chunks(100).flat_map(|chunk| run(chunk, 2)).collect();
    for (verdict, script) in verdicts.iter_mut().zip(scripts).filter(|pair| pair.0 == "unknown") {
        *verdict = run(&[script], 60).remove(0);
    }
    verdicts
}

fn run(queries: &[String], seconds: u32) -> Vec<String> {
    let mut z3 = Command::new("z3")
        .args(["-in", &format!("-t:{seconds}000")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("z3 should be on the PATH: `source scripts/environment` provides it");
    let mut input = z3.stdin.take().unwrap();
    let script = queries.concat();
    let output = thread::scope(|scope| {
        scope.spawn(move || input.write_all(script.as_bytes()));
        z3.wait_with_output().unwrap().stdout
    });
    let verdicts: Vec<String> =
        String::from_utf8(output).unwrap().lines().map(Into::into).collect();
    let errors: Vec<_> = verdicts.iter().filter(|line| line.starts_with('(')).take(5).collect();
    assert!(errors.is_empty() && verdicts.len() == queries.len(), "z3 failed: {errors:?}");
    verdicts
}
