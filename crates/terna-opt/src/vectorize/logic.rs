//! Compares conditions by meaning, with binary decision diagrams over their comparisons.

use rustc_hash::FxHashMap;
use terna_expr::{Def, Graph, Node, Op};

/// Past this many decisions, a new condition is taken as a whole. That only hides implications.
const BUDGET: usize = 2000;

/// A boolean function. Equal functions have equal numbers.
type Formula = u32;
const FALSE: Formula = 0;
const TRUE: Formula = 1;

/// An atom's number, and the formulas for when it holds and when it does not.
type Decision = (u32, Formula, Formula);

#[derive(PartialEq, Eq, Hash)]
enum Atom {
    Whole(Node),
    Comparison(Op, Node, Node),
}

pub struct Logic {
    decisions: Vec<Decision>,
    interned: FxHashMap<Decision, Formula>,
    atoms: FxHashMap<Atom, u32>,
    formulas: FxHashMap<Node, Formula>,
    choices: FxHashMap<[Formula; 3], Formula>,
}

impl Logic {
    pub fn new() -> Logic {
        Logic {
            decisions: vec![(u32::MAX, FALSE, FALSE), (u32::MAX, TRUE, TRUE)],
            interned: FxHashMap::default(),
            atoms: FxHashMap::default(),
            formulas: FxHashMap::default(),
            choices: FxHashMap::default(),
        }
    }

    pub fn implies(&mut self, graph: &Graph, a: Node, b: Node) -> bool {
        let (a, b) = (self.formula(graph, a), self.formula(graph, b));
        self.choose([a, b, TRUE]) == TRUE
    }

    fn formula(&mut self, graph: &Graph, node: Node) -> Formula {
        if let Some(&known) = self.formulas.get(&node) {
            return known;
        }
        let formula = match graph.def(node) {
            Def::Constant(bits) => Formula::from(bits != 0),
            Def::Apply(op @ (Op::Not | Op::And | Op::Or | Op::Xor | Op::Select), operands) => {
                let mut parts = [FALSE; 3];
                for (part, &operand) in parts.iter_mut().zip(operands) {
                    *part = self.formula(graph, operand);
                }
                self.combine(op, parts).unwrap_or_else(|| self.atom(Atom::Whole(node), true))
            }
            Def::Apply(op, &[a, b]) if op.is_comparison() => match op {
                Op::Eq | Op::Ne => {
                    self.atom(Atom::Comparison(Op::Eq, a.min(b), a.max(b)), op == Op::Eq)
                }
                Op::Le if graph.ty(a).is_int() => self.atom(Atom::Comparison(Op::Lt, b, a), false),
                Op::ULe => self.atom(Atom::Comparison(Op::ULt, b, a), false),
                _ => self.atom(Atom::Comparison(op, a, b), true),
            },
            _ => self.atom(Atom::Whole(node), true),
        };
        self.formulas.insert(node, formula);
        formula
    }

    fn combine(&mut self, op: Op, [a, b, c]: [Formula; 3]) -> Option<Formula> {
        let choice = match op {
            _ if self.decisions.len() > BUDGET => return None,
            Op::Not => [a, FALSE, TRUE],
            Op::And => [a, b, FALSE],
            Op::Or => [a, TRUE, b],
            Op::Xor => [a, self.choose([b, FALSE, TRUE]), b],
            _ => [a, b, c],
        };
        Some(self.choose(choice))
    }

    fn atom(&mut self, atom: Atom, holds: bool) -> Formula {
        let next = self.atoms.len() as u32;
        let number = *self.atoms.entry(atom).or_insert(next);
        self.decision((number, holds.into(), (!holds).into()))
    }

    /// `then` where `condition` holds, else `otherwise`.
    fn choose(&mut self, choice @ [condition, then, otherwise]: [Formula; 3]) -> Formula {
        match condition {
            FALSE => return otherwise,
            _ if condition == TRUE || then == otherwise => return then,
            _ if let Some(&known) = self.choices.get(&choice) => return known,
            _ => {}
        }
        let tops = choice.map(|formula| (formula, self.decisions[formula as usize]));
        let first = tops.iter().fold(u32::MAX, |first, (_, decision)| first.min(decision.0));
        let high = self
            .choose(tops.map(|(whole, (atom, high, _))| if atom == first { high } else { whole }));
        let low = self
            .choose(tops.map(|(whole, (atom, _, low))| if atom == first { low } else { whole }));
        let formula = if high == low { high } else { self.decision((first, high, low)) };
        self.choices.insert(choice, formula);
        formula
    }

    fn decision(&mut self, decision: Decision) -> Formula {
        *self.interned.entry(decision).or_insert_with(|| {
            self.decisions.push(decision);
            self.decisions.len() as Formula - 1
        })
    }
}
