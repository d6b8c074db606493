//! Runs `cases.txt`, and the examples in the manual, which have the same form.

use std::path::Path;
use std::{env, fs};

use terna_expr::{Context, Error, Expr};

fn answer(question: &str) -> Result<String, Error> {
    let (command, rest) = match question.split_once(' ') {
        Some((command @ ("fast" | "prove" | "bounds"), rest)) => (command, rest),
        _ => ("simplify", question),
    };
    let mut parts = rest.split(" given ").map(str::parse::<Expr>);
    let expr = parts.next().unwrap()?;
    let mut context = Context::new().with_fast_math(command == "fast");
    parts.try_for_each(|assumption| context.assume(&assumption?))?;
    match command {
        "prove" => context.prove(&expr).map(|verdict| verdict.to_string()),
        "bounds" => context.bounds(&expr).map(|bounds| bounds.to_string()),
        _ => context.simplify(&expr).map(|result| result.to_string()),
    }
}

/// Checks each line of the file that has a `=>`, or rewrites them if `TERNA_BLESS` is set.
fn check(relative: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(relative);
    let text = fs::read_to_string(&path).unwrap();
    let answered = |line: &str| match line.split_once(" =>").filter(|_| !line.starts_with('#')) {
        Some((question, _)) => {
            let answer =
                answer(question.trim_end()).unwrap_or_else(|error| format!("error: {error}"));
            format!("{question} => {answer}\n")
        }
        None => format!("{line}\n"),
    };
    let actual: String = text.lines().map(answered).collect();
    if env::var_os("TERNA_BLESS").is_some() {
        return fs::write(path, actual).unwrap();
    }
    let differences =
        text.lines().zip(actual.lines()).filter(|(expected, actual)| expected != actual);
    let report: Vec<_> =
        differences.map(|(expected, actual)| format!("- {expected}\n+ {actual}")).collect();
    assert!(report.is_empty(), "{}", report.join("\n"));
}

#[test]
fn cases_have_their_answers() {
    check("tests/cases.txt");
}

#[test]
fn the_manual_is_right() {
    check("../../docs/expressions.md");
}
