//! Proves every rule with z3, and shows that the proofs and the lint can fail.

mod z3;

use std::path::Path;

use terna_rulegen::{Rule, lint, parse, queries, read};

/// The claims about `rules` that z3 does not confirm.
fn unproved(rules: &[Rule]) -> Vec<String> {
    let queries: Vec<_> = rules.iter().flat_map(|rule| queries(rule).unwrap()).collect();
    let verdicts = z3::check(queries.iter().map(|query| query.script.as_str()));
    let failed = queries.iter().zip(verdicts).filter(|(query, verdict)| query.expected != verdict);
    failed.map(|(query, verdict)| format!("{}: {verdict}", query.title)).collect()
}

#[test]
fn every_rule_is_proved() {
    let rules = read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("rules")).unwrap();
    assert!(rules.len() > 100);
    assert_eq!(unproved(&rules).join("\n"), "");
}

#[test]
fn false_rules_are_refuted() {
    for (right, wrong, rule) in [
        ("exact", "wrapping", "x < x + 1 => true"),
        ("exact", "wrapping", "min(x + y, x + z) => x + min(y, z)"),
        ("fast", "ieee", "x - x => 0"),
        ("fast", "ieee", "x + 0 => x"),
        ("wrapping", "ieee", "select(x < y, x, y) => min(x, y)"),
        ("bool unpoisoned", "bool", "select(c, x, false) => c && x"),
    ] {
        let proved =
            |kinds| unproved(&parse("test", &format!("for {kinds}\n{rule}")).unwrap()).is_empty();
        assert!(proved(right), "{rule} for {right}");
        assert!(!proved(wrong), "{rule} for {wrong}");
    }
    for rule in ["(x * c0) / c0 => x", "x + c0 => x if c0 < c0"] {
        assert_ne!(unproved(&parse("test", &format!("for exact\n{rule}")).unwrap()), [""; 0]);
    }
}

#[test]
fn the_lint_rejects_useless_rules() {
    for (rules, complaint) in [
        ("x + 0 => x\n(x * y) + 0 => x * y", "because of `x + 0 => x`"),
        ("(x + 0) * y => x * y\nx + 0 => x", "because of `x + 0 => x`"),
        ("0 + x => x", "a constant operand is put last"),
        ("x + (c0 + c1) => x", "constants are folded first"),
        ("floor(x) => x", "no types fit it"),
        ("x * 3 => (x + x) + x", "makes the expression larger"),
        ("x + 1 => y", "does not bind"),
    ] {
        let error = lint(&parse("test", &format!("for wrapping\n{rules}")).unwrap()).unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
    }
}
