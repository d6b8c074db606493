//! Takes an expression out of a graph, in the form in which it is printed.

use smallvec::SmallVec;

use super::{Function, Item, Number, Tape, Variables};
use crate::types::INT32;
use crate::walk::Walk;
use crate::{Def, Graph, Intrinsic, Node, Op, Type};

/// The operands that text shows as expressions: not a shuffle's indices, nor the zero of `abs`.
#[inline(always)]
pub(crate) fn shown_operands(graph: &Graph, node: Node) -> &[Node] {
    match (graph.op_or_add(node), graph.operands(node)) {
        (Op::Intrinsic(Intrinsic::Shuffle), operands) => &operands[..1],
        (Op::Intrinsic(Intrinsic::Distance), operands @ &[a, b])
            if graph.ty(a).is_int() && graph.as_constant(b) == Some(0) =>
        {
            &operands[..1]
        }
        (_, operands) => operands,
    }
}

/// The negation of a scalar constant, in a type that has signs.
pub(crate) fn negation(ty: Type, bits: u64) -> Option<u64> {
    match Number::from_lane(ty.elem, bits) {
        _ if ty.is_vector() => None,
        Number::Int(value) if ty.elem.is_signed() => ty.elem.lane_of(-value),
        Number::Float(value) if !value.is_nan() => Some(ty.elem.encode_float(-value)),
        _ => None,
    }
}

/// The expression at the root of `walk`.
pub(crate) fn export(graph: &Graph, variables: &Variables, walk: &Walk) -> Tape {
    let mut exporter = Exporter {
        graph,
        walk,
        tape: Tape::with_capacity(walk.order().len() + 4),
        items: SmallVec::from_elem(0, walk.order().len()),
    };
    for (position, &node) in walk.order().iter().enumerate() {
        let ty = graph.ty(node);
        let item = match graph.def(node) {
            Def::Variable => {
                let name = variables.name(graph.variable_index(node).unwrap_or(0));
                exporter.tape.push_name(name, annotation(ty), 0..0)
            }
            Def::Constant(bits) => exporter.constant(ty, bits),
            Def::Apply(
                op @ (Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Min | Op::Max),
                &[a, b],
            ) => exporter.arithmetic(op, ty, a, b),
            Def::Apply(op, _) => exporter.call(node, op, ty),
        };
        exporter.items[position] = item;
    }
    exporter.tape
}

#[inline]
fn annotation(ty: Type) -> Option<Type> {
    (ty != INT32).then_some(ty)
}

struct Exporter<'a> {
    graph: &'a Graph,
    walk: &'a Walk,
    tape: Tape,
    /// The item of each node of the walk.
    items: SmallVec<[u32; 64]>,
}

impl Exporter<'_> {
    #[inline]
    fn item(&self, node: Node) -> u32 {
        self.items[self.walk.position(node)]
    }

    #[inline(always)]
    fn constant(&mut self, ty: Type, bits: u64) -> u32 {
        if ty == INT32 {
            return self.number(bits as i32);
        }
        self.typed_constant(ty, bits)
    }

    fn typed_constant(&mut self, ty: Type, bits: u64) -> u32 {
        let scalar =
            self.tape.push(Item::literal(Number::from_lane(ty.elem, bits), annotation(ty.lane())));
        if ty.is_vector() {
            self.tape.push_call(Function::Repeat(ty.lanes), &[scalar], None, 0..0)
        } else {
            scalar
        }
    }

    #[inline(always)]
    fn number(&mut self, value: impl Into<i128>) -> u32 {
        self.tape.push(Item::literal(Number::Int(value.into()), None))
    }

    /// A negative constant is subtracted, not added.
    #[inline]
    fn arithmetic(&mut self, op: Op, ty: Type, a: Node, b: Node) -> u32 {
        let (op, second) = match self.graph.as_constant(b) {
            Some(bits)
                if op == Op::Add
                    && ty.elem.signed(bits) < 0
                    && let Some(negated) = negation(ty, bits) =>
            {
                (Op::Sub, self.constant(ty, negated))
            }
            _ => (op, self.item(b)),
        };
        self.tape.push_call(Function::Plain(op), &[self.item(a), second], None, 0..0)
    }

    #[inline(never)]
    fn call(&mut self, node: Node, op: Op, ty: Type) -> u32 {
        let shown = shown_operands(self.graph, node);
        let first = self.graph.ty(shown[0]);
        let items =
            std::array::from_fn(|index| shown.get(index).map_or(0, |&operand| self.item(operand)));
        let mut operands = SmallVec::<[u32; 4]>::from_buf_and_len(items, shown.len());
        let function = match op {
            Op::Bitcast if first.is_float() || ty.is_float() => Function::Reinterpret(ty),
            _ if op.is_cast() => Function::Cast(ty),
            Op::Broadcast => Function::Repeat(ty.lanes / first.lanes),
            Op::Ramp => {
                operands.push(self.number(ty.lanes / first.lanes));
                Function::Plain(op)
            }
            Op::Intrinsic(Intrinsic::Distance) if shown.len() == 1 => Function::Plain(Op::Abs),
            Op::Concat
            | Op::Interleave(_)
            | Op::Slice { .. }
            | Op::Intrinsic(Intrinsic::Shuffle) => {
                return self.shuffle(node, op, ty);
            }
            _ => Function::showing(op, first),
        };
        let stated = match function {
            Function::Plain(Op::Reduce(_)) => Some(ty),
            Function::Plain(Op::Min | Op::Max | Op::Select | Op::Ramp) => None,
            Function::Plain(_) | Function::Suffixed(..) if function.infix().is_none() => {
                annotation(ty)
            }
            _ => None,
        };
        self.tape.push_call(function, &operands, stated, 0..0)
    }

    /// The vectors that `node` joins, but for those with only `lanes` lanes, which stay whole.
    fn joined(&self, node: Node, lanes: u16) -> Vec<Node> {
        let (mut parts, mut pending) = (Vec::new(), vec![node]);
        while let Some(next) = pending.pop() {
            match self.graph.def(next) {
                Def::Apply(Op::Concat, &[a, b]) if self.graph.ty(next).lanes != lanes => {
                    pending.extend([b, a])
                }
                _ => parts.push(next),
            }
        }
        parts
    }

    fn shuffle(&mut self, node: Node, op: Op, ty: Type) -> u32 {
        let graph = self.graph;
        let source = if op == Op::Concat { node } else { graph.operands(node)[0] };
        let part_lanes = if let Op::Interleave(count) = op { ty.lanes / count } else { 0 };
        let parts = self.joined(source, part_lanes);
        let (function, numbers): (_, Vec<i32>) = match op {
            Op::Concat => (Function::Concat, Vec::new()),
            Op::Slice { start, .. } if !ty.is_vector() => (Function::Extract, vec![start.into()]),
            Op::Slice { start, stride } => {
                (Function::Slice, vec![start.into(), stride.into(), ty.lanes.into()])
            }
            Op::Interleave(_) if parts.iter().all(|&part| graph.ty(part).lanes == part_lanes) => {
                (Function::Interleave, Vec::new())
            }
            Op::Interleave(count) => (
                Function::Shuffle,
                (0..ty.lanes).map(|i| (i % count * part_lanes + i / count).into()).collect(),
            ),
            _ => {
                let indices = self.joined(graph.operands(node)[1], 0);
                (
                    Function::Shuffle,
                    indices
                        .iter()
                        .map(|&index| graph.as_constant(index).unwrap_or(0) as i32)
                        .collect(),
                )
            }
        };
        // A scalar constant just before a shuffle's indices would be read as one of them.
        let is_ambiguous = function == Function::Shuffle
            && parts.last().is_some_and(|&last| {
                !graph.ty(last).is_vector() && graph.as_constant(last).is_some()
            });
        let mut operands: Vec<u32> = if is_ambiguous {
            vec![self.item(source)]
        } else {
            parts.iter().map(|&part| self.item(part)).collect()
        };
        operands.extend(numbers.into_iter().map(|number| self.number(number)));
        self.tape.push_call(function, &operands, None, 0..0)
    }
}
