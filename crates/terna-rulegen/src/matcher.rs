//! Writes the rules as a decision tree of Rust constants, for `terna-expr`'s `rewrite` module.
//!
//! A place in a pattern is a slot. The root is slot 0, and the operands of slot `s` begin at
//! `3*s + 1`, so every rule agrees on where a subterm is kept.

use std::collections::BTreeMap;

use crate::operators::Shape;
use crate::rule::{Domain, Head, Rule, Term};

/// The slots of a pattern three operators deep.
pub(crate) const SLOTS: usize = 40;

/// The terms of a pattern with their slots, outermost first.
pub(crate) fn slots(term: &Term, slot: usize) -> Vec<(usize, &Term)> {
    let below =
        term.operands.iter().zip(3 * slot + 1..).flat_map(|(operand, slot)| slots(operand, slot));
    [(slot, term)].into_iter().chain(below).collect()
}

#[derive(Default)]
struct Tree {
    /// The rules whose operators have all been seen.
    matched: Vec<usize>,
    /// By slot, then by what is in the slot.
    tests: BTreeMap<usize, BTreeMap<String, Tree>>,
}

impl Tree {
    fn write(&self) -> String {
        let tests = self.tests.iter().map(|(slot, cases)| {
            format!(
                "({slot}, {})",
                list(cases.iter().map(|(case, tree)| format!("({case}, {})", tree.write())))
            )
        });
        format!("Tree {{ matched: &{:?}, tests: {} }}\n", self.matched, list(tests))
    }
}

/// Rust source that defines `SLOTS`, `RULES`, and `tree`, which gives the tree for an operator.
pub fn matcher(rules: &[Rule]) -> String {
    let mut roots: BTreeMap<&str, Tree> = BTreeMap::new();
    let mut records = Vec::new();
    for rule in rules {
        for pattern in rule.patterns() {
            let slots = slots(&pattern, 0);
            let mut tree =
                roots.entry(pattern.operator().map_or("", |root| root.variant)).or_default();
            for (slot, term) in &slots[1..] {
                let case = match term.head {
                    Head::Variable(_) => continue,
                    Head::Apply(operator) => format!("Some(Op::{})", operator.variant),
                    Head::Constant(_) | Head::Literal(_) => "None".into(),
                };
                tree = tree.tests.entry(*slot).or_default().entry(case).or_default();
            }
            tree.matched.push(records.len());
            records.push(record(rule, &slots));
        }
    }
    let arms: String =
        roots.iter().map(|(op, tree)| format!("Op::{op} => Some(&{}),\n", tree.write())).collect();
    format!(
        "const SLOTS: usize = {SLOTS};\nstatic RULES: &[Rule] = {};\n\
         fn tree(op: Op) -> Option<&'static Tree> {{ match op {{\n{arms}_ => None }} }}\n",
        list(records)
    )
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("&[{}]", items.into_iter().collect::<Vec<_>>().join(", "))
}

fn record(rule: &Rule, slots: &[(usize, &Term)]) -> String {
    let Domain { machine, text, unpoisoned, .. } = rule.domain;
    let flags =
        [(machine, "Check::Machine"), (text, "Check::Text"), (unpoisoned, "Check::Unpoisoned")];
    let mut checks: Vec<String> =
        flags.iter().filter(|flag| flag.0).map(|flag| flag.1.into()).collect();
    for &(slot, term) in slots {
        match term.head {
            Head::Literal(value) => checks.push(format!("Check::Is({slot}, {})", literal(value))),
            Head::Apply(operator) if operator.shape == Shape::Promote => {
                checks.push(format!("Check::Widens({slot})"))
            }
            _ => {}
        }
        if let Some(first) = bound(term, slots).filter(|&first| first != slot) {
            checks.push(format!("Check::Same({first}, {slot})"));
        }
    }
    for &(slot, term) in slots {
        if rule.booleans.contains(&term.class) {
            checks.push(format!("Check::Boolean({slot})"));
        } else if typed(term, slots) == Some(slot) {
            let kinds = rule.domain.kinds.iter().map(|kind| format!("Kind::{kind:?}"));
            checks.push(format!("Check::Kind({slot}, {})", list(kinds)));
        }
    }
    let guard =
        rule.guard.as_ref().map_or("None".into(), |guard| format!("Some({})", term(guard, slots)));
    format!(
        "Rule {{ text: {:?}, checks: {}, guard: {guard}, result: {} }}\n",
        rule.text,
        list(checks),
        term(&rule.result, slots)
    )
}

/// The first slot that holds this variable or constant.
pub(crate) fn bound(term: &Term, slots: &[(usize, &Term)]) -> Option<usize> {
    let name = term.name()?;
    slots.iter().find(|(_, other)| other.name() == Some(name)).map(|&(slot, _)| slot)
}

/// The first slot that has the type of this term.
pub(crate) fn typed(term: &Term, slots: &[(usize, &Term)]) -> Option<usize> {
    slots.iter().find(|(_, other)| other.class == term.class).map(|&(slot, _)| slot)
}

fn literal(value: f64) -> String {
    format!("Literal({value:?})")
}

fn term(this: &Term, slots: &[(usize, &Term)]) -> String {
    let like = typed(this, slots).unwrap_or(0);
    let operands = list(this.operands.iter().map(|operand| term(operand, slots)));
    match this.head {
        Head::Literal(value) => format!("Term::Literal({}, {like})", literal(value)),
        Head::Apply(operator) if operator.shape == Shape::Fits => {
            format!("Term::Fits(Op::{}, {operands})", operator.variant)
        }
        Head::Apply(operator) => {
            format!("Term::Apply(Op::{}, {like}, {operands})", operator.variant)
        }
        Head::Variable(_) | Head::Constant(_) => {
            format!("Term::Slot({})", bound(this, slots).unwrap_or(0))
        }
    }
}
