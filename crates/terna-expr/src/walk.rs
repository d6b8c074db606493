//! Lists the nodes of an expression, without recursion and without visiting any other node.

use smallvec::SmallVec;

use crate::eval::{self, Lanes};
use crate::text::shown_operands;
use crate::{Def, Graph, Intrinsic, Node, Op};

#[derive(Clone, Copy, Default)]
struct Mark {
    epoch: u32,
    position: u32,
    uses: u32,
}

/// The nodes below some roots. Its memory is kept from one walk to the next.
#[derive(Default)]
pub(crate) struct Walk {
    /// The first `len` are the walk's. It has room for the whole graph, and so has `stack`.
    order: Vec<Node>,
    len: usize,
    marks: Vec<Mark>,
    epoch: u32,
    /// Nodes to enter, and those to finish, which have the flag set.
    stack: Vec<(Node, bool)>,
    /// The operations and vector constants.
    size: usize,
    has_joins: bool,
}

impl Walk {
    /// Walks what text shows of the expression.
    pub fn run(&mut self, graph: &Graph, root: Node) {
        self.start(graph);
        self.extend(graph, root, shown_operands);
    }

    /// Walks all that is needed to evaluate the expressions.
    pub fn run_all(&mut self, graph: &Graph, roots: impl IntoIterator<Item = Node>) {
        self.start(graph);
        roots.into_iter().for_each(|root| self.extend(graph, root, Graph::operands));
    }

    fn start(&mut self, graph: &Graph) {
        if self.epoch == u32::MAX {
            *self = Walk::default();
        }
        self.epoch += 1;
        (self.len, self.size, self.has_joins) = (0, 0, false);
        if self.marks.len() < graph.len() {
            self.marks.resize(graph.len(), Mark::default());
            self.order.resize(graph.len(), Node::default());
            self.stack.resize(3 * graph.len(), Default::default());
        }
    }

    #[inline]
    fn extend(&mut self, graph: &Graph, root: Node, operands: impl Fn(&Graph, Node) -> &[Node]) {
        let (marks, order, stack) = (&mut self.marks[..], &mut self.order[..], &mut self.stack[..]);
        let (mut node, mut is_done, mut height) = (root, false, 0);
        loop {
            let mark = &mut marks[node.index()];
            if !is_done && mark.epoch == self.epoch {
                mark.uses += 1;
            } else if !is_done {
                (mark.epoch, mark.uses) = (self.epoch, 1);
                if let shown @ &[first, ..] = operands(graph, node) {
                    // Three are written whatever their number, since that is hard to predict.
                    let (last, second) = (shown[shown.len() - 1], shown[shown.len() / 2]);
                    let tasks = [(node, true), (last, false), (second, false)];
                    stack[height..height + 3].copy_from_slice(&tasks);
                    self.size += 1;
                    self.has_joins |= matches!(graph.op_or_add(node), Op::Concat);
                    (node, height) = (first, height + shown.len());
                    continue;
                }
                let is_repeat = graph.as_constant(node).is_some() & graph.ty(node).is_vector();
                self.size += usize::from(is_repeat);
                is_done = true;
            }
            if is_done {
                (mark.position, order[self.len]) = (self.len as u32, node);
                self.len += 1;
            }
            let Some(below) = height.checked_sub(1) else { return };
            ((node, is_done), height) = (stack[below], below);
        }
    }

    /// Each node after its operands.
    #[inline]
    pub fn order(&self) -> &[Node] {
        &self.order[..self.len]
    }

    #[inline]
    pub fn position(&self, node: Node) -> usize {
        self.marks[node.index()].position as usize
    }

    #[inline]
    pub fn uses(&self, node: Node) -> u32 {
        self.marks[node.index()].uses
    }

    /// Whether the expression joins vectors.
    pub fn has_joins(&self) -> bool {
        self.has_joins
    }

    /// The number of operations in the text, where a repeated term counts once.
    pub fn size(&self, graph: &Graph) -> usize {
        if !self.has_joins {
            return self.size;
        }
        let mut listed = SmallVec::<[Node; 4]>::new();
        for &node in self.order() {
            if let Op::Concat
            | Op::Interleave(_)
            | Op::Slice { .. }
            | Op::Intrinsic(Intrinsic::Shuffle) = graph.op_or_add(node)
            {
                let is_join = |part: &&Node| graph.op_or_add(**part) == Op::Concat;
                listed.extend(shown_operands(graph, node).iter().filter(is_join).copied());
            }
        }
        // A shuffle lists the vectors that it joins, with no operation of their own.
        listed.sort_unstable();
        self.size
            - listed
                .chunk_by(Node::eq)
                .filter(|uses| uses.len() == self.uses(uses[0]) as usize)
                .count()
    }

    /// The value of every node of [`Walk::run_all`], unless an exact integer overflows.
    pub fn evaluate(
        &self,
        graph: &Graph,
        mut variable: impl FnMut(Node, usize) -> u64,
    ) -> Option<Vec<Lanes>> {
        let mut values: Vec<Lanes> = Vec::with_capacity(self.len);
        for &node in self.order() {
            let ty = graph.ty(node);
            let value_of = |operand: &Node| &values[self.position(*operand)][..];
            values.push(match graph.def(node) {
                Def::Variable => (0..ty.lanes.into()).map(|lane| variable(node, lane)).collect(),
                Def::Constant(bits) => Lanes::from_elem(bits, ty.lanes.into()),
                Def::Apply(op, operands) if !ty.is_vector() && op.is_lanewise() => {
                    let args: [u64; 3] = std::array::from_fn(|index| {
                        operands.get(index).map_or(0, |operand| value_of(operand)[0])
                    });
                    Lanes::from_elem(eval::lane(op, ty.elem, graph.ty(operands[0]).elem, &args)?, 1)
                }
                Def::Apply(op, operands) => {
                    let operands: SmallVec<[_; 3]> = operands
                        .iter()
                        .map(|operand| (graph.ty(*operand), value_of(operand)))
                        .collect();
                    eval::apply(op, ty, &operands)?
                }
            });
        }
        Some(values)
    }
}
