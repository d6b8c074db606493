//! Generated C gives the same output through Terna as through clang alone.

mod c;
#[path = "../../terna-llvm/tests/support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;

const TERNA: &str = env!("CARGO_BIN_EXE_terna");
const LOOPS_PER_PROGRAM: u64 = 25;

/// Runs a command line in `folder`, and gives its remarks.
fn run(folder: &Path, program: &str, args: &str) -> String {
    let mut command = Command::new(program);
    command.args(args.split(' ')).current_dir(folder);
    let output =
        command.envs([("TERNA_REMARKS", "1"), ("TERNA_CLANG", "clang-22")]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success() && !said.contains("warning"), "{program} {args}\n{said}");
    said
}

fn lines(program: &Path) -> Vec<String> {
    let output = Command::new(program).output().unwrap().stdout;
    String::from_utf8(output).unwrap().lines().map(String::from).collect()
}

#[test]
fn generated_loops_agree_with_clang() {
    if !support::has("clang-22") {
        return;
    }
    let mut targets = vec!["-O2", "-O3 -g -march=native"];
    #[cfg(target_arch = "x86_64")]
    targets.extend(std::is_x86_feature_detected!("avx2").then_some("-O2 -mavx2"));
    let (seed, programs) = support::seed_and_count(3);
    let (scratch, mut vectorised) = (tempfile::tempdir().unwrap(), [0, 0]);
    let folder = scratch.path();
    for number in 0..programs {
        let first = (seed * 1_000_000 + number) * LOOPS_PER_PROGRAM;
        let seeds = first..first + LOOPS_PER_PROGRAM;
        std::fs::write(folder.join("loops.c"), c::program(seeds.clone())).unwrap();
        let flags = format!("-w -ffp-contract=off {}", targets[number as usize % targets.len()]);
        run(folder, "clang-22", "-w -ffp-contract=off loops.c -o plain");
        let by_cc = run(folder, TERNA, &format!("cc {flags} loops.c -o cc"));
        // Less tidy IR, through every pass that is legal.
        run(folder, "clang-22", &format!("{flags} -O1 -S -emit-llvm loops.c"));
        let by_opt = run(folder, TERNA, "opt loops.ll --passes all --force --remarks -o new.ll");
        run(folder, "clang-22", &format!("{flags} new.ll -o opt"));

        let expected = lines(&folder.join("plain"));
        assert_eq!(expected.len() as u64, LOOPS_PER_PROGRAM, "program {number} is at fault");
        for (count, (route, remarks)) in vectorised.iter_mut().zip([("cc", by_cc), ("opt", by_opt)])
        {
            *count += remarks.matches(": vectorised").count() as u64;
            let actual = lines(&folder.join(route));
            for (at, seed) in seeds.clone().enumerate() {
                let source = c::function(seed);
                assert_eq!(actual.get(at), Some(&expected[at]), "terna {route} {flags}\n{source}");
            }
        }
    }
    let loops = programs * LOOPS_PER_PROGRAM;
    println!("of {loops} loops, terna cc and terna opt vectorised {vectorised:?}");
    assert!(vectorised.iter().all(|&count| count > loops / 10), "{vectorised:?} of {loops}");
}
