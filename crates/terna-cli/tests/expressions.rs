//! `terna simplify`, `terna prove` and `terna bounds`, as people run them.

use std::io::Write;
use std::process::{Command, Stdio};

/// The exit status, standard output and standard error.
fn terna(arguments: &[&str], input: &[u8]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_terna"));
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn each_expression_gives_a_line() {
    for (arguments, expected) in [
        (&["simplify", "-x + x", "min(x, 0)", "--assume", "-1 < x"][..], "0\n0\n"),
        (&["simplify", "(float32)x*0", "--fast-math"], "0.0f\n"),
        (
            &["prove", "x < x + 1", "x < x", "x == 7"],
            "true\nfalse\ncontingent (holds at x = 7; fails at",
        ),
        (&["bounds", "i*4 + 1", "--assume", "0 <= i", "--assume", "i < 8"], "[1, 29], 1 mod 4\n"),
    ] {
        let (status, out, errors) = terna(arguments, b"");
        assert!(status == 0 && out.starts_with(expected) && errors.is_empty(), "{out}{errors}");
    }
}

#[test]
fn a_bad_line_is_shown_and_the_rest_go_on() {
    let file = b"\xef\xbb\xbfx + 0\r\n\r\n# a comment\r\nx + * 2\r\n\xff\r\n\ty*1 # why not";
    let (status, out, errors) = terna(&["simplify", "--file", "-"], file);
    assert_eq!((status, out.as_str()), (1, "x\nerror\nerror\ny\n"));
    assert!(
        errors.contains("standard input:4:5") && errors.contains("4 | x + * 2\n  |     ^"),
        "{errors}"
    );
    assert!(errors.contains("line 5 of standard input is not UTF-8"), "{errors}");
}

#[test]
fn a_trace_names_each_step() {
    let (_, out, steps) = terna(&["simplify", "--trace", "min(x, x + 1) + int32((uint8)y*1)"], b"");
    assert_eq!(out, "int32((uint8)y) + x\n");
    assert!(steps.contains("min(x, x + 1)  ->  x") && steps.contains("[x * 1 => x]"), "{steps}");
}

#[test]
fn failures_have_their_status() {
    for (arguments, status, complaint) in [
        (&["simplify", "x", "--assume", "x < 0", "--assume", "x > 0"][..], 1, "contradicts"),
        (&["prove", "--file", "no/such/file"], 1, "cannot read no/such/file"),
        (&["simplify", "x", "--fastmath"], 2, "--fastmath"),
        (&["bounds"], 2, "EXPR"),
    ] {
        let (actual, out, errors) = terna(arguments, b"");
        assert!(actual == status && out.is_empty() && errors.contains(complaint), "{errors}");
    }
}

#[test]
fn lines_that_end_with_cr_alone_are_named() {
    let (status, _, errors) = terna(&["simplify", "--file", "-"], b"# cases\rx + 0\ry*1\r");
    assert!(status == 1 && errors.contains("CR alone"), "{errors}");
}
