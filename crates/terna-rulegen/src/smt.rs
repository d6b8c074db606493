//! States in SMT-LIB what must hold for a rule to be right.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::Error;
use crate::operators::{Operator, Shape};
use crate::rule::{Head, Kind, Rule, Term};

/// A script that ends by asking for a verdict.
#[derive(Clone, Debug)]
pub struct Query {
    /// What is asked, and in which sorts.
    pub title: String,
    /// SMT-LIB commands, without `check-sat`.
    pub script: String,
    /// `unsat` for a claim that the rule is never wrong, `sat` for one that it sometimes fires.
    pub expected: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sort {
    Bits(u32),
    /// An exact integer that is only cast, compared or used as bits, and so cannot overflow.
    ExactBits(u32),
    Int,
    Float(u32),
    Real,
}

/// A sort for each class.
type Typing = BTreeMap<usize, Sort>;

impl Sort {
    fn width(self) -> u32 {
        if let Sort::Bits(width) | Sort::ExactBits(width) | Sort::Float(width) = self {
            width
        } else {
            0
        }
    }

    fn is_bits(self) -> bool {
        matches!(self, Sort::Bits(_) | Sort::ExactBits(_))
    }

    /// The exponent and significand widths of a float.
    fn format(self) -> &'static str {
        match self.width() {
            16 => "5 11",
            32 => "8 24",
            _ => "11 53",
        }
    }

    fn name(self) -> String {
        match self {
            Sort::Bits(width) | Sort::ExactBits(width) => format!("(_ BitVec {width})"),
            Sort::Float(_) => format!("(_ FloatingPoint {})", self.format()),
            Sort::Int | Sort::Real => format!("{self:?}"),
        }
    }

    fn meaning(self, operator: &Operator) -> &'static str {
        match self {
            Sort::ExactBits(_) if operator.can_overflow() => "",
            Sort::Bits(_) | Sort::ExactBits(_) => operator.bits,
            Sort::Int => operator.int,
            Sort::Float(_) => operator.float,
            Sort::Real => operator.real,
        }
    }

    fn literal(self, value: f64) -> Option<String> {
        let (width, format, negative) = (self.width(), self.format(), value.is_sign_negative());
        let signed = |digits: String| if negative { format!("(- {digits})") } else { digits };
        let real = signed(format!("{:?}", value.abs()));
        Some(match self {
            Sort::Real => real,
            Sort::Float(_) if value == 0.0 => {
                format!("(_ {}zero {format})", if negative { '-' } else { '+' })
            }
            Sort::Float(_) => format!("((_ to_fp {format}) RNE {real})"),
            _ if value.fract() != 0.0 => return None,
            Sort::Int => signed(value.abs().to_string()),
            _ => format!("(_ bv{} {width})", value as i128 & ((1 << width) - 1)),
        })
    }
}

/// The sorts that stand for a kind of arithmetic in this rule.
///
/// Solvers time out on wide multiplication, division and float arithmetic, so rules with those
/// are proved in small widths. So are rules with several types, in every order of widths.
fn sorts(rule: &Rule, kind: Kind, several: bool) -> Vec<Sort> {
    let operators: Vec<_> = rule.terms().iter().filter_map(|term| term.operator()).collect();
    let hard = operators.iter().any(|operator| operator.is_hard());
    let rounds = operators.iter().any(|operator| operator.float.contains(" R"));
    let converts = operators.iter().any(|operator| operator.variant == "Convert");
    let takes_bits = rule.terms().iter().any(|term| {
        let on_booleans =
            term.operands.first().is_some_and(|first| rule.booleans.contains(&first.class));
        let casts = term.operands.len() == 1 && term.class != term.operands[0].class;
        term.operator().is_some_and(|operator| operator.int.is_empty() && (casts || !on_booleans))
    });
    let widths: &[u32] = if hard || several { &[2, 3, 5] } else { &[2, 8, 32, 64] };
    match kind {
        Kind::Bool => vec![Sort::Bits(1)],
        Kind::Wrapping => widths.iter().map(|&width| Sort::Bits(width)).collect(),
        // Without arithmetic these are the wrapping sorts over again.
        Kind::Exact if takes_bits && rule.domain.kinds.contains(&Kind::Wrapping) => {
            vec![Sort::ExactBits(5)]
        }
        Kind::Exact if takes_bits => widths.iter().map(|&width| Sort::ExactBits(width)).collect(),
        Kind::Exact => vec![Sort::Int],
        Kind::Ieee if converts || !rounds && !several => [16, 32, 64].map(Sort::Float).into(),
        Kind::Ieee => vec![Sort::Float(16)],
        Kind::Fast => vec![Sort::Real],
    }
}

/// Every way to give sorts to the rule's terms in which its casts are legal.
pub(crate) fn typings(rule: &Rule) -> Vec<Typing> {
    let terms = rule.terms();
    let mut free: Vec<_> = terms
        .iter()
        .map(|term| term.class)
        .filter(|class| !rule.booleans.contains(class))
        .collect();
    free.sort_unstable();
    free.dedup();
    let choices: Vec<_> =
        rule.domain.kinds.iter().flat_map(|&kind| sorts(rule, kind, free.len() > 1)).collect();
    let mut typings =
        vec![rule.booleans.iter().map(|&class| (class, Sort::Bits(1))).collect::<Typing>()];
    for class in free {
        let with =
            |typing: &Typing, sort| typing.clone().into_iter().chain([(class, sort)]).collect();
        typings = typings
            .iter()
            .flat_map(|typing| choices.iter().map(move |&sort| with(typing, sort)))
            .collect();
    }
    typings.retain(|typing| terms.iter().all(|term| is_legal(term, typing)));
    typings
}

fn is_legal(term: &Term, typing: &Typing) -> bool {
    let Some(operator) = term.operator() else { return true };
    let (from, to) = (typing[&term.operands[0].class], typing[&term.class]);
    let is_float = |sort| matches!(sort, Sort::Float(_) | Sort::Real);
    let integers = from.is_bits() && to.is_bits();
    match operator.shape {
        Shape::Widen => integers && from.width() < to.width(),
        Shape::Narrow => integers && from.width() > to.width(),
        Shape::Bitcast => integers && from.width() == to.width(),
        Shape::ToFloat => from.is_bits() && is_float(to),
        Shape::Promote => is_float(from) && is_float(to) && from.width() < to.width(),
        Shape::Convert => is_float(from) && is_float(to) && from != to,
        Shape::Fits => from.is_bits() && from.width() > typing[&term.operands[1].class].width(),
        Shape::Select => true,
        Shape::Uniform(_) | Shape::Compare if is_float(from) => !operator.float.is_empty(),
        Shape::Uniform(_) | Shape::Compare => !operator.bits.is_empty(),
    }
}

/// The claims that make `rule` right in each of its kinds of arithmetic, and able to fire.
pub fn queries(rule: &Rule) -> Result<Vec<Query>, Error> {
    let mut queries = Vec::new();
    let typings = typings(rule);
    for (index, typing) in typings.iter().enumerate() {
        let mut sorts: Vec<_> = typing
            .iter()
            .filter(|(class, _)| !rule.booleans.contains(class))
            .map(|entry| entry.1)
            .collect();
        if sorts.is_empty() {
            sorts.push(&Sort::Bits(1));
        }
        let title = format!("{}: {} in {sorts:?}", rule.place, rule.text);
        let encode = |term| {
            value(term, typing).ok_or_else(|| Error::at(&title, "cannot be stated in these sorts"))
        };
        let mut script = declarations(rule, typing);
        if let Some(guard) = &rule.guard {
            let _ = writeln!(script, "(assert (= {} #b1))", encode(guard)?);
            if index == typings.len() - 1 {
                queries.push(Query {
                    title: format!("{title}, guard"),
                    script: script.clone(),
                    expected: "sat",
                });
            }
        }
        let mut wrong = format!("(distinct {} {})", encode(&rule.pattern)?, encode(&rule.result)?);
        if !rule.domain.unpoisoned && !rule.domain.text {
            let (before, after) = (poison(&rule.pattern, typing), poison(&rule.result, typing));
            wrong = format!("(and (not {before}) (or {after} {wrong}))");
        }
        let _ = writeln!(script, "(assert {wrong})");
        // Told which arm is taken, a solver sees at once that both sides do the same arithmetic.
        let chooses = |term: &&Term| term.operands.len() == 3 && term.operands[0].name().is_some();
        let Some(condition) = rule
            .pattern
            .walk()
            .into_iter()
            .find(chooses)
            .and_then(|select| select.operands[0].name())
        else {
            queries.push(Query { title, script, expected: "unsat" });
            continue;
        };
        for bit in [0, 1] {
            let declared = format!("(declare-const {condition} (_ BitVec 1))");
            let script = script
                .replace(&declared, &format!("(define-fun {condition} () (_ BitVec 1) #b{bit})"));
            queries.push(Query { title: title.clone(), script, expected: "unsat" });
        }
    }
    Ok(queries)
}

fn declarations(rule: &Rule, typing: &Typing) -> String {
    let mut lines: Vec<String> = Vec::new();
    for term in rule.terms() {
        let (sort, width) = (typing[&term.class].name(), typing[&term.class].width());
        if let Some(name) = term.name() {
            lines.push(format!(
                "(declare-const {name} {sort})\n(declare-const {name}.poison Bool)\n"
            ));
        } else if term.operator().is_some_and(|operator| operator.bits.contains("ones")) {
            let bits: String = (0..width)
                .map(|bit| format!(" ((_ zero_extend {}) ((_ extract {bit} {bit}) a))", width - 1))
                .collect();
            lines.push(format!(
                "(define-fun ones{width} ((a {sort})) {sort} (bvadd (_ bv0 {width}){bits}))\n"
            ));
        }
    }
    lines.sort();
    lines.dedup();
    lines.concat()
}

fn value(term: &Term, typing: &Typing) -> Option<String> {
    let operator = match &term.head {
        Head::Variable(name) | Head::Constant(name) => return Some(name.clone()),
        Head::Literal(literal) => return typing[&term.class].literal(*literal),
        Head::Apply(operator) => operator,
    };
    let from = typing[&term.operands[0].class];
    let to = typing[&if operator.shape == Shape::Fits { &term.operands[1] } else { term }.class];
    let mut text = Some(from.meaning(operator)).filter(|meaning| !meaning.is_empty())?.to_string();
    for (hole, filling) in [
        ("$0", from.literal(0.0)?),
        ("$1", from.literal(1.0)?),
        ("$w", from.width().to_string()),
        ("$d", from.width().abs_diff(to.width()).to_string()),
        ("$h", to.width().saturating_sub(1).to_string()),
        ("$f", to.format().into()),
    ] {
        text = text.replace(hole, &filling);
    }
    for (hole, operand) in ["$a", "$b", "$c"].into_iter().zip(&term.operands) {
        text = text.replace(hole, &value(operand, typing)?);
    }
    Some(if matches!(operator.shape, Shape::Compare | Shape::Fits) {
        format!("(ite {text} #b1 #b0)")
    } else {
        text
    })
}

/// Whether the term is poison: a select passes on only its condition's and its chosen arm's.
fn poison(term: &Term, typing: &Typing) -> String {
    let operands: Vec<_> = term.operands.iter().map(|operand| poison(operand, typing)).collect();
    match (&term.head, &operands[..]) {
        (Head::Variable(name), _) => format!("{name}.poison"),
        (_, [condition, a, b]) => {
            let chosen = value(&term.operands[0], typing).unwrap_or_default();
            format!("(or {condition} (ite (= {chosen} #b1) {a} {b}))")
        }
        _ => format!("(or false {})", operands.join(" ")),
    }
}
