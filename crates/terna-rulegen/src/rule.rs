//! Rules, their terms, and which terms must have the same type.

use std::collections::{BTreeMap, BTreeSet};

use crate::operators::{Operator, Shape};

/// A kind of arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Bool,
    Wrapping,
    Exact,
    Ieee,
    Fast,
}

/// Where a rule may fire.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Domain {
    pub kinds: BTreeSet<Kind>,
    /// Only in compiled code, and not in expression text.
    pub machine: bool,
    /// Only in expression text.
    pub text: bool,
    /// Only where no value is poison.
    pub unpoisoned: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Head {
    /// Matches anything.
    Variable(String),
    /// Matches any constant.
    Constant(String),
    Literal(f64),
    Apply(&'static Operator),
}

#[derive(Clone, Debug)]
pub struct Term {
    pub head: Head,
    pub operands: Vec<Term>,
    /// Whether the spelling, such as `&&`, says that this is a boolean.
    pub boolean: bool,
    /// Terms of one class have one type.
    pub class: usize,
}

impl Term {
    pub fn new(head: Head, operands: Vec<Term>) -> Term {
        Term { head, operands, boolean: false, class: 0 }
    }

    /// This term and all within it, outermost first.
    pub fn walk(&self) -> Vec<&Term> {
        [self].into_iter().chain(self.operands.iter().flat_map(Term::walk)).collect()
    }

    pub fn operator(&self) -> Option<&'static Operator> {
        if let Head::Apply(operator) = self.head { Some(operator) } else { None }
    }

    pub fn name(&self) -> Option<&str> {
        if let Head::Variable(name) | Head::Constant(name) = &self.head { Some(name) } else { None }
    }

    /// Whether it folds to a constant wherever it matches.
    pub fn is_constant(&self) -> bool {
        !self.walk().iter().any(|term| matches!(term.head, Head::Variable(_)))
    }

    pub fn same(&self, other: &Term) -> bool {
        self.head == other.head && self.operands.iter().zip(&other.operands).all(|(a, b)| a.same(b))
    }

    /// Every way to write the term by exchanging commutative operands.
    pub fn commuted(&self, ieee: bool) -> Vec<Term> {
        let mut lists = vec![Vec::new()];
        for operand in &self.operands {
            let variants = operand.commuted(ieee);
            let longer = |list: Vec<Term>| {
                variants.iter().map(move |last| [&list[..], std::slice::from_ref(last)].concat())
            };
            lists = lists.into_iter().flat_map(longer).collect();
        }
        // The simplifier has put a constant operand last already.
        if self.operator().is_some_and(|operator| operator.commutes(ieee))
            && !self.operands[1].is_constant()
            && !self.operands[0].same(&self.operands[1])
        {
            lists.extend(lists.clone().into_iter().map(|list| list.into_iter().rev().collect()));
        }
        lists.into_iter().map(|operands| Term { operands, ..self.clone() }).collect()
    }
}

/// One rewrite, with its alternatives expanded.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The file and line.
    pub place: String,
    /// The rule as written.
    pub text: String,
    pub(crate) domain: Domain,
    pub(crate) pattern: Term,
    pub(crate) result: Term,
    pub(crate) guard: Option<Term>,
    /// The classes that are booleans in every kind of arithmetic.
    pub(crate) booleans: BTreeSet<usize>,
}

impl Rule {
    pub(crate) fn terms(&self) -> Vec<&Term> {
        [&self.pattern, &self.result].into_iter().chain(&self.guard).flat_map(Term::walk).collect()
    }

    pub(crate) fn patterns(&self) -> Vec<Term> {
        self.pattern.commuted(self.domain.kinds.contains(&Kind::Ieee))
    }

    /// Gives each term its class, and finds the booleans.
    pub(crate) fn infer_types(&mut self) {
        let mut classes = Classes::default();
        let (pattern, result) =
            (classes.number(&mut self.pattern), classes.number(&mut self.result));
        classes.unite(pattern, result);
        if let Some(guard) = &mut self.guard {
            classes.number(guard);
            // A cast that a guard repeats from the pattern has the same type there.
            for term in guard.walk().into_iter().filter(|term| term.operands.len() == 1) {
                if let Some(original) = self.pattern.walk().iter().find(|other| other.same(term)) {
                    classes.unite(original.class, term.class);
                }
            }
        }
        for root in [&mut self.pattern, &mut self.result].into_iter().chain(&mut self.guard) {
            classes.settle(root);
        }
        self.booleans = classes.booleans.iter().map(|&class| classes.find(class)).collect();
    }
}

#[derive(Default)]
struct Classes {
    parents: Vec<usize>,
    named: BTreeMap<String, usize>,
    booleans: Vec<usize>,
}

impl Classes {
    fn find(&self, class: usize) -> usize {
        if self.parents[class] == class { class } else { self.find(self.parents[class]) }
    }

    fn unite(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.parents[a.max(b)] = a.min(b);
    }

    fn number(&mut self, term: &mut Term) -> usize {
        let class = self.parents.len();
        self.parents.push(class);
        term.class = class;
        if term.boolean {
            self.booleans.push(class);
        }
        if let Some(name) = term.name() {
            let first = *self.named.entry(name.into()).or_insert(class);
            self.unite(first, class);
        }
        let operands: Vec<_> =
            term.operands.iter_mut().map(|operand| self.number(operand)).collect();
        match term.operator().map(|operator| operator.shape) {
            Some(Shape::Uniform(_)) => {
                operands.iter().for_each(|&operand| self.unite(class, operand))
            }
            Some(Shape::Compare) => {
                self.unite(operands[0], operands[1]);
                self.booleans.push(class);
            }
            Some(Shape::Select) => {
                operands[1..].iter().for_each(|&arm| self.unite(class, arm));
                self.booleans.push(operands[0]);
            }
            Some(Shape::Fits) => self.booleans.push(class),
            _ => {}
        }
        class
    }

    fn settle(&self, term: &mut Term) {
        term.class = self.find(term.class);
        term.operands.iter_mut().for_each(|operand| self.settle(operand));
    }
}
