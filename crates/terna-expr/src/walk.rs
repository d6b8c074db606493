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
    order: Vec<Node>,
    marks: Vec<Mark>,
    epoch: u32,
    /// Nodes that have been entered, with the number of their operands that have.
    stack: Vec<(Node, u32)>,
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
        self.order.clear();
        if self.marks.len() < graph.len() {
            self.marks.resize(graph.len(), Mark::default());
        }
    }

    /// Counts a use, and gives whether it is the first.
    #[inline]
    fn enter(&mut self, node: Node) -> bool {
        let mark = &mut self.marks[node.index()];
        let is_new = mark.epoch != self.epoch;
        *mark = Mark {
            epoch: self.epoch,
            position: mark.position,
            uses: if is_new { 1 } else { mark.uses + 1 },
        };
        is_new
    }

    #[inline]
    fn finish(&mut self, node: Node) {
        self.marks[node.index()].position = self.order.len() as u32;
        self.order.push(node);
    }

    #[inline]
    fn extend(&mut self, graph: &Graph, root: Node, operands: impl Fn(&Graph, Node) -> &[Node]) {
        if !self.enter(root) {
            return;
        }
        let (mut node, mut next) = (root, 0);
        loop {
            match operands(graph, node).get(next as usize) {
                Some(&operand) => {
                    next += 1;
                    if !self.enter(operand) {
                        continue;
                    }
                    if graph.operands(operand).is_empty() {
                        self.finish(operand);
                    } else {
                        self.stack.push((node, next));
                        (node, next) = (operand, 0);
                    }
                }
                None => {
                    self.finish(node);
                    let Some(parent) = self.stack.pop() else { return };
                    (node, next) = parent;
                }
            }
        }
    }

    /// Each node after its operands.
    #[inline]
    pub fn order(&self) -> &[Node] {
        &self.order
    }

    #[inline]
    pub fn position(&self, node: Node) -> usize {
        self.marks[node.index()].position as usize
    }

    #[inline]
    pub fn uses(&self, node: Node) -> u32 {
        self.marks[node.index()].uses
    }

    /// The number of operations in the text, where a repeated term counts once.
    pub fn size(&self, graph: &Graph) -> usize {
        let (mut size, mut listed) = (0, SmallVec::<[Node; 4]>::new());
        for &node in &self.order {
            match graph.def(node) {
                Def::Variable => {}
                Def::Constant(_) => size += usize::from(graph.ty(node).is_vector()),
                Def::Apply(
                    Op::Concat
                    | Op::Interleave(_)
                    | Op::Slice { .. }
                    | Op::Intrinsic(Intrinsic::Shuffle),
                    _,
                ) => {
                    let is_join =
                        |part: &&Node| matches!(graph.def(**part), Def::Apply(Op::Concat, _));
                    listed.extend(shown_operands(graph, node).iter().filter(is_join).copied());
                    size += 1;
                }
                Def::Apply(..) => size += 1,
            }
        }
        // A shuffle lists the vectors that it joins, with no operation of their own.
        listed.sort_unstable();
        size - listed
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
        let mut values: Vec<Lanes> = Vec::with_capacity(self.order.len());
        for &node in &self.order {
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
