//! Finds rules that are ill-formed, make code worse, or can never fire.

use std::collections::BTreeMap;

use crate::matcher::{SLOTS, bound, slots, typed};
use crate::operators::Shape;
use crate::rule::{Head, Kind, Rule, Term};
use crate::{Error, smt};

/// Checks a list of rules, in which an earlier rule is tried first.
pub fn lint(rules: &[Rule]) -> Result<(), Error> {
    let patterns: Vec<_> = rules.iter().map(Rule::patterns).collect();
    let mut faults = Vec::new();
    for (index, rule) in rules.iter().enumerate() {
        let fault = |message: &str| format!("{}: `{}` {message}", rule.place, rule.text);
        faults.extend(well_formed(rule).err().map(fault));
        for (other_index, other) in
            rules.iter().enumerate().filter(|(_, other)| always_fires(other, rule))
        {
            // Operands are simplified before their user, and the root goes to the earlier rule.
            let mut targets =
                rule.pattern.walk().into_iter().skip(usize::from(other_index >= index));
            let rewrites = |term: &Term| {
                let fits = other.booleans.contains(&other.pattern.operands[0].class)
                    == rule.booleans.contains(&term.operands[0].class);
                fits && patterns[other_index]
                    .iter()
                    .any(|pattern| matches(pattern, term, &mut BTreeMap::new()))
            };
            if targets.any(|term| !term.operands.is_empty() && rewrites(term)) {
                faults.push(fault(&format!(
                    "can never fire, because of `{}` ({})",
                    other.text, other.place
                )));
            }
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(Error(faults.join("\n"))) }
}

fn well_formed(rule: &Rule) -> Result<(), &'static str> {
    let slots = slots(&rule.pattern, 0);
    let needs_type = |term: &Term| match term.operator() {
        Some(operator) => operator.arity() == 1 && !matches!(operator.shape, Shape::Uniform(_)),
        None => true,
    };
    let misordered = |term: &&Term| {
        term.operator()
            .is_some_and(|operator| operator.commutes(rule.domain.kinds.contains(&Kind::Ieee)))
            && term.operands[0].is_constant()
    };
    let faults = [
        (rule.pattern.operator().is_none(), "has no operator to match"),
        (slots.iter().any(|&(slot, _)| slot >= SLOTS), "is more than three operators deep"),
        (
            rule.terms().iter().any(|term| term.name().is_some() && bound(term, &slots).is_none()),
            "uses a name that its pattern does not bind",
        ),
        (
            rule.terms().iter().any(|term| needs_type(term) && typed(term, &slots).is_none()),
            "has a term whose type the pattern does not give",
        ),
        (
            rule.pattern.walk().iter().any(|term| term.operator().is_some() && term.is_constant()),
            "can never fire, because constants are folded first",
        ),
        (
            rule.pattern.walk().iter().any(misordered),
            "can never fire, because a constant operand is put last",
        ),
        (rule.pattern.same(&rule.result), "changes nothing"),
        (cost(&rule.result) > cost(&rule.pattern), "makes the expression larger"),
        (smt::typings(rule).is_empty(), "can never fire, because no types fit it"),
    ];
    faults.iter().find(|(found, _)| *found).map_or(Ok(()), |&(_, message)| Err(message))
}

/// The number of operations. A negation is free, since a comparison usually absorbs it.
fn cost(term: &Term) -> usize {
    let counts = |term: &&&Term| {
        term.operator().is_some_and(|operator| !(operator.name == "not" && term.boolean))
    };
    term.walk().iter().filter(counts).filter(|term| !term.is_constant()).count()
}

/// Whether `general` fires on everything that matches its pattern, wherever `rule` may.
fn always_fires(general: &Rule, rule: &Rule) -> bool {
    let (wide, narrow) = (&general.domain, &rule.domain);
    // A cast, or a result of another type than the operands, adds a condition on the types.
    let one_type = general.terms().iter().all(|term| {
        term.operator().is_none_or(|operator| {
            matches!(operator.shape, Shape::Uniform(_) | Shape::Compare | Shape::Select)
        })
    });
    let covered = |kind: &Kind| {
        wide.kinds.contains(kind) || *kind == Kind::Fast && wide.kinds.contains(&Kind::Ieee)
    };
    general.guard.is_none()
        && general.pattern.operator().is_some()
        && one_type
        && narrow.kinds.iter().all(covered)
        && (narrow.machine || !wide.machine)
        && (narrow.text || !wide.text)
        && (narrow.unpoisoned || !wide.unpoisoned)
}

/// Whether every expression that `term` stands for matches `pattern`.
fn matches<'a>(
    pattern: &'a Term,
    term: &'a Term,
    bindings: &mut BTreeMap<&'a str, &'a Term>,
) -> bool {
    match &pattern.head {
        Head::Constant(_) if !term.is_constant() => false,
        Head::Variable(name) | Head::Constant(name) => {
            bindings.entry(name).or_insert(term).same(term)
        }
        head => {
            *head == term.head
                && pattern.boolean <= term.boolean
                && pattern.operands.iter().zip(&term.operands).all(|(a, b)| matches(a, b, bindings))
        }
    }
}
