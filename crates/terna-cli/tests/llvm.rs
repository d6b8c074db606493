//! `terna opt` and `terna cc`, as people run them.

#[path = "../../terna-llvm/tests/support/mod.rs"]
mod support;

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

const TERNA: &str = env!("CARGO_BIN_EXE_terna");

const ARGMIN: &str = r#"define i64 @argmin(ptr noundef %a, i64 noundef %n) #0 {
entry:
  %spare = add nsw i64 %n, 1
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %best = phi float [ 0x7FF0000000000000, %entry ], [ %new.best, %loop ]
  %at = phi i64 [ -1, %entry ], [ %new.at, %loop ]
  %p = getelementptr inbounds float, ptr %a, i64 %i
  %x = load float, ptr %p, align 4
  %wins = fcmp olt float %x, %best
  %new.best = select i1 %wins, float %x, float %best
  %new.at = select i1 %wins, i64 %i, i64 %at
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop, !llvm.loop !0
exit:
  call void @observe(i64 noundef %spare) #1, !note !1
  ret i64 %new.at
}
declare void @observe(i64)
attributes #0 = { "target-cpu"="x86-64-v3" }
attributes #1 = { nounwind }
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.mustprogress"}
"#;
const UNTIDY: &str =
    "; größe\r\ndefine  i32 @same(i32)\t{ ; kept\r\n  %2 = add i32 %0,0 ret i32 %2 }\n";

const ARGMIN_C: &str = "long argmin(const float *a, long n) {
    long at = -1;
    float best = 1e30f;
    for (long i = 0; i < n; i++) if (a[i] < best) best = a[i], at = i;
    return at;
}
";
const MAIN_C: &str = "long argmin(const float *, long);
float a[999] = {[700] = -1, [800] = -1};
int main(void) { return argmin(a, 999) != 700; }
";

/// A folder of files, with its own place for temporary ones.
struct Sandbox(TempDir);

impl Sandbox {
    fn new(files: &[(&str, &[u8])]) -> Sandbox {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("tmp")).unwrap();
        files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
        Sandbox(folder)
    }

    fn command(&self, program: &str, args: &str) -> Command {
        let mut command = Command::new(program);
        command.args(args.split_terminator(' ')).current_dir(&self.0);
        command.env("TMPDIR", self.0.path().join("tmp")).env("TERNA_CLANG", "clang-22");
        command
    }

    fn run(&self, program: &str, args: &str) -> Output {
        let output = self.command(program, args).output().unwrap();
        assert_eq!(fs::read_dir(self.0.path().join("tmp")).unwrap().count(), 0, "{args}");
        output
    }

    fn take(&self, name: &str) -> Option<Vec<u8>> {
        let path = self.0.path().join(name);
        fs::read(&path).ok().inspect(|_| fs::remove_file(&path).unwrap())
    }
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

/// The output and the remarks of `terna opt`.
fn opt(module: &str, args: &[&str]) -> (String, String) {
    let mut command = Command::new(TERNA);
    let output =
        support::feed(command.args(["opt", "-", "--remarks"]).args(args), module.as_bytes());
    assert!(output.status.success(), "{}", text(&output.stderr));
    support::verify(text(&output.stdout));
    (text(&output.stdout).into(), text(&output.stderr).into())
}

#[test]
fn opt_vectorises_a_loop_and_keeps_all_else() {
    let (output, remarks) = opt(&format!("{UNTIDY}{ARGMIN}"), &[]);
    assert!(remarks.starts_with("<stdin>:19: @argmin: vectorised"), "{remarks}");
    assert!(output.starts_with(UNTIDY) && output.contains("x float>"), "{output}");
    let outside = ["%spare = add nsw", "%x = load float", "!note !1", "attributes #1"];
    for line in ARGMIN.lines().filter(|line| outside.iter().any(|part| line.contains(part))) {
        assert!(output.contains(line), "{line} is not in\n{output}");
    }
    // Every loop is marked, so that a second run finds nothing to do.
    let (again, remarks) = opt(&output, &["--force"]);
    assert_eq!(again, output);
    assert!(remarks.lines().all(|line| line.ends_with("vectorised already")), "{remarks}");
}

#[test]
fn opt_leaves_alone_what_it_must() {
    for (old, new) in [
        ("load float", "load volatile float"),
        ("load float, ptr %p,", "load atomic float, ptr %p unordered,"),
        ("eq i64 %next, %n", "eq i64 %new.at, %n"),
        ("%wins =", "call void @observe(i64 %i)\n%wins ="),
        ("mustprogress\"", "vectorize.width\", i32 1"),
        ("#0 = {", "#0 = { optnone noinline"),
        ("#0 = {", "#0 = { noimplicitfloat"),
        ("#0 = {", "#0 = { \"target-features\"=\"-sse,-sse2\""),
        ("define", "target datalayout = \"E\"\ndefine"),
    ] {
        let module = ARGMIN.replace(old, new);
        let (output, remarks) = opt(&module, &["--force"]);
        assert_eq!(output, module);
        assert!(remarks.contains("not vectorised") || remarks.contains("passed through"), "{new}");
    }
}

#[test]
fn opt_takes_another_target() {
    let lanes = |args| opt(ARGMIN, args).1;
    assert_ne!(lanes(&[]), lanes(&["--target-cpu", "x86-64"]));
}

#[test]
fn opt_names_the_cause_of_bad_input_and_writes_nothing() {
    let cases: [(&[u8], &str); 4] = [
        (b"define void @f() {\n  %x = add i32 1\n  ret void\n}", "in.ll:2:17"),
        (b"declare void @f(i8*)", "opt-22 -S"),
        (b"BC\xC0\xDE\x35\x14", "llvm-dis-22"),
        (b"; caf\xE9", "not UTF-8"),
    ];
    for (input, expected) in cases {
        let sandbox = Sandbox::new(&[("in.ll", input)]);
        let output = sandbox.run(TERNA, "opt in.ll -o out.ll");
        assert_eq!((output.status.code(), sandbox.take("out.ll")), (Some(1), None));
        assert!(text(&output.stderr).contains(expected), "{}", text(&output.stderr));
    }
    for usage in ["opt in.ll --passes frobnicate", "opt in.ll --target-cpu z80"] {
        assert_eq!(Sandbox::new(&[]).run(TERNA, usage).status.code(), Some(2));
    }
}

#[test]
fn cc_does_what_clang_does() {
    if !support::has("clang-22") {
        return;
    }
    let (warning, broken) = (format!("#warning mind\n{ARGMIN_C}"), format!("{ARGMIN_C}int x = ;"));
    let sandbox = Sandbox::new(&[
        ("argmin.c", warning.as_bytes()),
        ("broken.c", broken.as_bytes()),
        ("main.c", MAIN_C.as_bytes()),
        ("arguments", b"-O2 -c 'argmin.c' -DQUOTED=\"\\\"$a b\\\"\" -o out"),
    ]);
    for (args, is_changed) in [
        ("--version", false),
        ("-O2 -E argmin.c -o out", false),
        ("-O2 -g -c main.c -o out", false),
        ("-O2 -c broken.c -o out", false),
        ("-O2 -Werror -c argmin.c -o out", false),
        ("-O2 -c missing.c -o out", false),
        ("-O2 argmin.c -o out", false),
        ("-Os -c argmin.c -o out", false),
        ("-O2 -fno-vectorize -c argmin.c -o out", false),
        ("-O2 -fsanitize=address -c argmin.c -o out", false),
        ("-O2 -g -MD -MF out.d -Lunused -c argmin.c -o out", true),
        ("-O3 -S -x c++ argmin.c -o out", true),
        ("@arguments", true),
    ] {
        let outcome = |program, args: &str| {
            (sandbox.run(program, args), sandbox.take("out.d"), sandbox.take("out"))
        };
        let (ours, theirs) = (outcome(TERNA, &format!("cc {args}")), outcome("clang-22", args));
        // The linker's complaint names a temporary file.
        let is_link = args == "-O2 argmin.c -o out";
        assert!(is_link || ours.0 == theirs.0, "{args}\n{:?}\n{:?}", ours.0, theirs.0);
        assert_eq!((ours.0.status, ours.1), (theirs.0.status, theirs.1), "{args}");
        assert_eq!(
            (ours.2.is_some(), ours.2 != theirs.2),
            (theirs.2.is_some(), is_changed),
            "{args}"
        );
    }

    let piped =
        support::feed(&mut sandbox.command(TERNA, "cc -O2 -x c - -S -o -"), ARGMIN_C.as_bytes());
    let assembly = text(&piped.stdout);
    assert_eq!(assembly.matches("argmin:").count(), 1);
    assert!(!cfg!(target_arch = "x86_64") || assembly.contains("minps"), "{assembly}");
    let linked = sandbox.run(TERNA, "cc -O2 -w main.c argmin.c -o program");
    assert!(linked.status.success() && linked.stderr.is_empty(), "{linked:?}");
    assert!(Command::new(sandbox.0.path().join("program")).status().unwrap().success());
}

#[test]
fn cc_says_how_to_get_clang() {
    let sandbox = Sandbox::new(&[]);
    let mut command = sandbox.command(TERNA, "cc --version");
    let output = command.env_remove("TERNA_CLANG").env("PATH", sandbox.0.path()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stderr).contains("apt install clang-22"));
}

#[test]
fn cc_leaves_the_code_of_other_functions_as_it_is() {
    if !support::has("clang-22") {
        return;
    }
    let kernels = format!("{}/../../bench/kernels.c", env!("CARGO_MANIFEST_DIR"));
    let sandbox = Sandbox::new(&[("kernels.c", &fs::read(kernels).unwrap())]);
    let assembly =
        |program, args| sandbox.run(program, &format!("{args}-O3 -S kernels.c -o -")).stdout;
    let (ours, theirs) = (assembly(TERNA, "cc "), assembly("clang-22", ""));
    let code = |assembly: &[u8], name: &str| -> Vec<String> {
        let (_, rest) = text(assembly).split_once(&format!("\n{name}:")).unwrap();
        let lines = rest.split("End function").next().unwrap().lines();
        lines
            .filter(|line| line.starts_with('\t'))
            .map(|line| line.split(['#', '.']).next().unwrap().into())
            .collect()
    };
    assert_ne!(code(&ours, "argmin_f32"), code(&theirs, "argmin_f32"));
    for name in ["max3x3_u8", "piecewise_f32", "bsearch_i32", "partition_i32"] {
        assert_eq!(code(&ours, name), code(&theirs, name), "{name}");
    }
}

#[test]
fn cc_vectorises_the_standard_library_s_extremes() {
    if !support::has("clang-22") {
        return;
    }
    let source = b"#include <algorithm>
        #include <cstdio>
        [[gnu::noinline]] long least(float *a, float *b) { return std::min_element(a, b) - a; }
        [[gnu::noinline]] long most(float *a, float *b) { return std::max_element(a, b) - a; }
        int main() {
            float xs[300];
            for (int i = 0; i < 300; i++) xs[i] = i % 89 == 70 ? __builtin_nanf(\"\") : i * 37 % 101;
            for (int n = 0; n <= 200; n++)
                printf(\"%ld %ld\\n\", least(xs + n / 2, xs + n / 2 + n), most(xs, xs + n));
        }";
    let sandbox = Sandbox::new(&[("a.cpp", source)]);
    let mut command = sandbox.command(TERNA, "c++ -O2 a.cpp -o ours");
    let remarks = command.env("TERNA_REMARKS", "1").output().unwrap().stderr;
    for scheme in ["first minimum with payload", "first maximum with payload"] {
        assert!(text(&remarks).contains(scheme), "{}", text(&remarks));
    }
    sandbox.run("clang++-22", "-O2 a.cpp -o theirs");
    let output = |name| Command::new(sandbox.0.path().join(name)).output().unwrap().stdout;
    assert_eq!(text(&output("ours")), text(&output("theirs")));
}

#[test]
fn cc_keeps_the_frame_of_a_recursive_function_small() {
    if !support::has("clang-22") {
        return;
    }
    let remarks = |result: &str| {
        let source = format!(
            "long peel(int *a, long n, int t) {{
                long k = 0;
                for (long i = 0; i < n; i++) if (a[i] > t) a[k++] = a[i];
                return {result};
            }}"
        );
        let sandbox = Sandbox::new(&[("a.c", source.as_bytes())]);
        let mut command = sandbox.command(TERNA, "cc -O2 --target=x86_64 -mavx2 -S a.c");
        text(&command.env("TERNA_REMARKS", "1").output().unwrap().stderr).to_owned()
    };
    assert!(remarks("k").contains("vectorised (compaction"));
    assert!(remarks("k ? peel(a, k, t + 1) % 7 + k : 0").contains("may be recursive"));
}

#[cfg(unix)]
#[test]
fn cc_leaves_nothing_behind_when_it_is_stopped() {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::ExitStatusExt;
    let sandbox = Sandbox::new(&[("clang-22", b"#!/bin/sh\nkill $PPID\nsleep 1\n")]);
    let clang = sandbox.0.path().join("clang-22");
    fs::set_permissions(&clang, fs::Permissions::from_mode(0o755)).unwrap();
    let status =
        sandbox.command(TERNA, "cc -O2 -c a.c").env("TERNA_CLANG", clang).status().unwrap();
    assert_eq!(status.signal(), Some(15));
    assert_eq!(fs::read_dir(sandbox.0.path().join("tmp")).unwrap().count(), 0);
}
