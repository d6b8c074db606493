//! Builds expressions in their simplest known form, and decides conditions under assumptions.

use smallvec::SmallVec;

use crate::{Facts, Graph, Node, Op, Type, eval};

/// Which rewrites are allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    /// Treat floats as real numbers.
    pub fast_math: bool,
    /// Values may be LLVM's poison, which a select blocks and other operators pass on.
    pub poison: bool,
}

/// A point to which [`Simplifier::leave`] can take the assumptions back.
#[derive(Clone, Copy, Debug)]
pub struct Scope(usize);

/// A [`Graph`] with simplifying constructors and a stack of assumptions.
#[derive(Default)]
pub struct Simplifier {
    graph: Graph,
    mode: Mode,
    assumed: Vec<(Node, bool)>,
}

impl Simplifier {
    /// A simplifier with an empty graph.
    pub fn new(mode: Mode) -> Simplifier {
        Simplifier { mode, ..Simplifier::default() }
    }

    /// The rewrites that are allowed.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The expressions built so far.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The graph, for making variables, constants and nodes that are not simplified.
    pub fn graph_mut(&mut self) -> &mut Graph {
        &mut self.graph
    }

    /// A node equal to `op(operands)` everywhere: it does not rest on any assumption.
    pub fn build(&mut self, op: Op, ty: Type, operands: &[Node]) -> Node {
        let graph = &mut self.graph;
        let constants: Option<SmallVec<[u64; 3]>> =
            operands.iter().map(|&a| graph.as_constant(a)).collect();
        let operand = graph.ty(operands[0]);
        if op.is_lanewise()
            && let Some(bits) =
                constants.and_then(|args| eval::lane(op, ty.elem, operand.elem, &args))
        {
            return graph.constant(ty, bits);
        }
        graph.intern(op, ty, operands)
    }

    /// The assumptions as they stand.
    pub fn scope(&self) -> Scope {
        Scope(self.assumed.len())
    }

    /// Forgets what was assumed since `scope`.
    pub fn leave(&mut self, scope: Scope) {
        self.assumed.truncate(scope.0);
    }

    /// Assumes that the scalar `condition` has this truth value.
    pub fn assume(&mut self, condition: Node, holds: bool) {
        self.assumed.push((condition, holds));
    }

    /// The truth value of `condition` under the assumptions, if it is cheap to see.
    pub fn decide(&mut self, condition: Node) -> Option<bool> {
        let assumed = self.assumed.iter().find(|entry| entry.0 == condition).map(|entry| entry.1);
        assumed.or(self.graph.as_constant(condition).map(|bits| bits != 0))
    }

    /// What holds of `node` under the assumptions.
    pub fn facts(&mut self, node: Node) -> Facts {
        self.graph.facts(node)
    }
}
