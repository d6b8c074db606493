//! Replaces a variable by what it is assumed to equal, where that leads to something smaller.

use smallvec::SmallVec;

use crate::text::shown_operands;
use crate::{Context, Error, Graph, Node, Op};

/// How many variables are replaced one after another, and how many assumptions about each are read.
const MAX_REPLACED: usize = 4;
const MAX_READ: usize = 8;

/// The sides of the equations between integers that are among the conjuncts of `condition`.
pub(crate) fn equations(graph: &Graph, condition: Node) -> Vec<[Node; 2]> {
    let (mut found, mut pending) = (Vec::new(), vec![condition]);
    for _ in 0..4 * MAX_READ {
        match pending.pop().map(|node| graph.parts(node)) {
            Some(Some((Op::And, [a, b, _]))) => pending.extend([b, a]),
            Some(Some((Op::Eq, [a, b, _]))) if graph.ty(a).is_int() => found.push([a, b]),
            Some(_) => {}
            None => break,
        }
    }
    found
}

impl Context {
    /// Simplifies `root` under the equations too, and leaves the result as the last walk.
    #[inline]
    pub(crate) fn simplify_with_equations(&mut self, root: Node) -> Result<(), Error> {
        let mut root = self.simplify_node(root)?;
        while !self.assumptions.is_empty() && self.next_equation(&[]).is_some() {
            let Some(smaller) =
                self.replace_some(root, true).or_else(|| self.replace_some(root, false))
            else {
                self.measure(root);
                break;
            };
            root = smaller;
        }
        Ok(())
    }

    /// Something smaller than `root`, from one replacement or, if they are `kept`, from several.
    fn replace_some(&mut self, root: Node, are_kept: bool) -> Option<Node> {
        let (size, mut current) = (self.measure(root), root);
        let steps = self.simplifier.step_count();
        let mut used = SmallVec::<[_; MAX_REPLACED]>::new();
        while let Some([variable, value]) =
            self.next_equation(&used).filter(|_| used.len() < MAX_REPLACED)
        {
            used.push([variable, value]);
            self.simplifier.note("an assumed equation", variable, value);
            let replaced = self.replace(variable, value);
            // A replacement may bring together constants that overflow.
            match self.simplify_node(replaced) {
                Ok(result) if self.measure(result) < size => return Some(result),
                Ok(result) if are_kept => current = result,
                _ => self.simplifier.keep_steps(steps),
            }
            self.measure(current);
        }
        self.simplifier.keep_steps(steps);
        None
    }

    /// A variable of the last walk and its value, by an equation that has not been used.
    fn next_equation(&self, used: &[[Node; 2]]) -> Option<[Node; 2]> {
        self.walked_variables().find_map(|variable| {
            let recent = self.mentions.get(&variable)?.iter().rev().take(MAX_READ);
            let equations = recent.flat_map(|&index| &self.assumptions[index].equations);
            let unused =
                equations.filter(|&&[a, b]| !used.contains(&[a, b]) && !used.contains(&[b, a]));
            unused.flat_map(|&[a, b]| [[a, b], [b, a]]).find(|sides| sides[0] == variable)
        })
    }

    /// The expression that was walked last, with `value` for `variable`.
    fn replace(&mut self, variable: Node, value: Node) -> Node {
        let (graph, mut copies) = (&mut self.simplifier.graph, Vec::new());
        for &node in self.walk.order() {
            copies.push(match graph.parts(node) {
                Some((op, mut operands)) => {
                    let shown = shown_operands(graph, node).len();
                    operands[..shown].iter_mut().for_each(|a| *a = copies[self.walk.position(*a)]);
                    graph.intern(op, graph.ty(node), &operands[..graph.operands(node).len()])
                }
                None if node == variable => value,
                None => node,
            });
        }
        copies[copies.len() - 1]
    }
}
