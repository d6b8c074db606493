//! Takes a state's next value apart into when it changes and what it then becomes.

use terna_expr::Node;
use terna_ir::Op;

use super::terms::{TermMap, Terms};

type Split = (Node, Option<Node>);

/// A guard and a value such that `next` is `select(guard, value, current)`.
///
/// There is no value if the guard never holds.
pub fn split(terms: &mut Terms, next: Node, current: Node) -> Split {
    Splitter { terms, current, known: TermMap::default() }.split(next)
}

struct Splitter<'a> {
    terms: &'a mut Terms,
    current: Node,
    known: TermMap<Split>,
}

impl Splitter<'_> {
    fn split(&mut self, node: Node) -> Split {
        if node == self.current {
            return (self.terms.truth(false), None);
        }
        if let Some(&known) = self.known.get(&node) {
            return known;
        }
        let split = self.split_choice(node).unwrap_or((self.terms.truth(true), Some(node)));
        self.known.insert(node, split);
        split
    }

    fn split_choice(&mut self, node: Node) -> Option<Split> {
        let [condition, a, b] = self.choice(node)?;
        let ((guard_a, a), (guard_b, b)) = (self.split(a), self.split(b));
        let guard = self.terms.select(condition, guard_a, guard_b);
        let both = a.zip(b).map(|(a, b)| self.terms.select(condition, a, b));
        Some((guard, both.or(a).or(b)))
    }

    /// The node as a select, where that might uncover the current value.
    fn choice(&mut self, node: Node) -> Option<[Node; 3]> {
        let state = self.terms.reads(self.current);
        let may_hide_it = state.is_empty() || self.terms.reads(node).meets(state);
        let (op, mut operands) = self.terms.as_apply(node).filter(|_| may_hide_it)?;
        let ty = self.terms.ty(node);
        // The state goes first, so that it is what a tie leaves.
        if op.commutes(ty)
            && (operands[1] == self.current || !self.terms.reads(operands[0]).meets(state))
        {
            operands.swap(0, 1);
        }
        Some(match (op, &operands[..]) {
            (Op::Or, &[kept, other]) if ty.is_bool() => [other, self.terms.truth(true), kept],
            (Op::And, &[kept, other]) if ty.is_bool() => [other, kept, self.terms.truth(false)],
            (Op::Add | Op::Sub | Op::Or | Op::Xor, &[kept, change])
                if ty.is_int() && self.is_often_zero(change) =>
            {
                [self.terms.op_with(Op::Eq, change, 0), kept, self.whole(node)]
            }
            (Op::Min, &[kept, other]) => [self.terms.op(Op::Lt, &[other, kept]), other, kept],
            (Op::Max, &[kept, other]) => [self.terms.op(Op::Lt, &[kept, other]), other, kept],
            (Op::UMin, &[kept, other]) => [self.terms.op(Op::ULt, &[other, kept]), other, kept],
            (Op::UMax, &[kept, other]) => [self.terms.op(Op::ULt, &[kept, other]), other, kept],
            (Op::Select, &[condition, a, b]) => [condition, a, b],
            _ => return None,
        })
    }

    /// Whether the term is a condition's choice between zero and something else.
    fn is_often_zero(&self, node: Node) -> bool {
        match self.terms.as_apply(node) {
            Some((Op::Select, arms)) => {
                arms[1..].iter().any(|&arm| self.terms.as_constant(arm) == Some(0))
            }
            Some((Op::Extend | Op::UExtend, operands)) => self.terms.ty(operands[0]).is_bool(),
            _ => false,
        }
    }

    /// Marks `node` as a value that is not to be taken apart further.
    fn whole(&mut self, node: Node) -> Node {
        let always = self.terms.truth(true);
        self.known.insert(node, (always, Some(node)));
        node
    }
}
