//! Checks the types of an expression, and puts it in a graph as written but for folded constants.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::function::{MAX_LANES, as_literal, specialize};
use super::{Function, Head, Item, Number, Tape, TypeName};
use crate::rank::Rank;
use crate::types::INT32;
use crate::{Elem, Error, ErrorKind, Facts, Graph, Intrinsic, Node, Op, Type, eval};

/// The variables of a graph, in the order in which they were made.
#[derive(Default)]
pub(crate) struct Variables {
    names: String,
    /// Each variable, and where its name ends.
    all: Vec<(Node, usize)>,
    /// The oldest variables, which later expressions share by name.
    kept: FxHashMap<Box<str>, Node>,
    /// For each item of the tape being loaded, its node, unless it is a literal with no type yet.
    loaded: Vec<Option<Node>>,
}

impl Variables {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub fn name(&self, index: usize) -> &str {
        &self.names[index.checked_sub(1).map_or(0, |before| self.all[before].1)..self.all[index].1]
    }

    /// Makes every variable so far known to the expressions that are loaded later.
    pub fn keep(&mut self) {
        for index in self.kept.len()..self.len() {
            self.kept.insert(self.name(index).into(), self.all[index].0);
        }
    }

    pub fn truncate(&mut self, len: usize) {
        for index in len..self.kept.len() {
            let name = Box::from(self.name(index));
            self.kept.remove::<Box<str>>(&name);
        }
        self.all.truncate(len);
        self.names.truncate(self.all.last().map_or(0, |last| last.1));
    }

    #[inline]
    fn declare(
        &mut self,
        graph: &mut Graph,
        name: &str,
        annotation: Option<Type>,
    ) -> Result<Node, Error> {
        if !self.kept.is_empty()
            && let Some(&node) = self.kept.get(name)
        {
            let Some(stated) = annotation.filter(|&stated| stated != graph.ty(node)) else {
                return Ok(node);
            };
            let (stated, assumed) = (TypeName(stated), TypeName(graph.ty(node)));
            return Err(mistyped(format!(
                "`{name}` is {stated} here but {assumed} in an assumption"
            )));
        }
        let ty = annotation.unwrap_or(INT32);
        let node = graph.ranked_variable(ty, Facts::any(ty.elem), Rank::named(name));
        self.names.push_str(name);
        self.all.push((node, self.names.len()));
        Ok(node)
    }
}

fn mistyped(message: String) -> Error {
    Error::new(ErrorKind::Type, message)
}

/// The expression's node, which is boolean if `is_condition`.
pub(crate) fn load(
    tape: &Tape,
    graph: &mut Graph,
    variables: &mut Variables,
    is_condition: bool,
) -> Result<Node, Error> {
    let before = (graph.len(), variables.len());
    let mut tape = Cow::Borrowed(tape);
    loop {
        let result = Loader { tape: &tape, graph, variables }.run(is_condition);
        if result.is_ok() || matches!(tape, Cow::Owned(_)) {
            return result;
        }
        // Perhaps some plain names are booleans. Few expressions pay for finding out.
        graph.truncate(before.0, before.1);
        variables.truncate(before.1);
        tape.to_mut().infer_booleans(is_condition);
    }
}

struct Loader<'a> {
    tape: &'a Tape,
    graph: &'a mut Graph,
    variables: &'a mut Variables,
}

type Nodes = SmallVec<[Node; 4]>;

impl Loader<'_> {
    fn run(&mut self, is_condition: bool) -> Result<Node, Error> {
        self.variables.loaded.clear();
        for item in &self.tape.items {
            let place = |error: Error| error.at(item.span());
            let node = match (item.head, item.annotation) {
                (Head::Int(..) | Head::Float(_), None) => None,
                (Head::Call(Function::Plain(op)), None)
                    if let Some(node) = self.arithmetic(op, item) =>
                {
                    Some(node)
                }
                (Head::Call(function), _) => Some(self.call(function, item).map_err(place)?),
                (Head::Name, stated) => {
                    let name = self.tape.name(item);
                    Some(self.variables.declare(self.graph, name, stated).map_err(place)?)
                }
                (_, Some(ty)) => Some(self.literal(item, ty)?),
            };
            self.variables.loaded.push(node);
        }
        let root = self.operand(self.tape.root, is_condition.then_some(Type::BOOL))?;
        if is_condition && !self.graph.ty(root).is_bool() {
            let message = format!("expected a condition, found {}", TypeName(self.graph.ty(root)));
            return Err(mistyped(message).at(self.tape.items[self.tape.root as usize].span()));
        }
        Ok(root)
    }

    #[inline]
    fn literal(&mut self, item: &Item, ty: Type) -> Result<Node, Error> {
        let number = item.number().unwrap_or(Number::Int(0));
        let Some(bits) = number.to_lane(ty.elem) else {
            let kind =
                if let Number::Int(_) = number { ErrorKind::Overflow } else { ErrorKind::Type };
            return Err(Error::new(kind, format!("{number} does not fit {}", TypeName(ty.lane())))
                .at(item.span()));
        };
        Ok(self.graph.constant(ty, bits))
    }

    /// An item's node. A plain literal takes the type `like`, if there is one.
    #[inline]
    fn operand(&mut self, index: u32, like: Option<Type>) -> Result<Node, Error> {
        if let Some(node) = self.variables.loaded[index as usize] {
            return Ok(node);
        }
        let item = &self.tape.items[index as usize];
        self.literal(
            item,
            like.unwrap_or(if let Head::Float(_) = item.head { Type::F64 } else { INT32 }),
        )
    }

    /// The type that the plain literals among these items take.
    #[inline]
    fn neighbour(&self, items: &[u32]) -> Option<Type> {
        let typed = items.iter().find_map(|&index| self.variables.loaded[index as usize]);
        let is_float =
            |&index: &u32| matches!(self.tape.items[index as usize].head, Head::Float(_));
        typed
            .map(|node| self.graph.ty(node))
            .or_else(|| items.iter().any(is_float).then_some(Type::F64))
    }

    #[inline(always)]
    fn operands(&mut self, items: &[u32], fallback: Option<Type>) -> Result<Nodes, Error> {
        let like = self.neighbour(items).or(fallback);
        let mut nodes = Nodes::new();
        for &index in items {
            nodes.push(self.operand(index, like)?);
        }
        Ok(nodes)
    }

    /// The usual case, kept short: arithmetic or a comparison that needs no folding or signedness.
    #[inline(always)]
    fn arithmetic(&mut self, mut op: Op, item: &Item) -> Option<Node> {
        let &[a, b] = self.tape.operands(item) else { return None };
        let [first, second] = [a, b].map(|index| self.variables.loaded[index as usize]);
        let ty = self.graph.ty(first.or(second)?);
        let result = match op {
            _ if !ty.is_exact() && !ty.is_float() => return None,
            Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Min | Op::Max => ty,
            Op::Lt | Op::Le | Op::Eq | Op::Ne => ty.condition(),
            _ => return None,
        };
        let varies = |node| self.graph.as_constant(node).is_none();
        let operands = match (first, second) {
            (Some(a), Some(b)) if self.graph.ty(b) == ty => {
                (varies(b) || varies(a) && op != Op::Sub).then_some([a, b])?
            }
            (Some(a), None) if varies(a) => {
                let is_subtracted = op == Op::Sub;
                op = if is_subtracted { Op::Add } else { op };
                [a, self.small_integer(b, ty, is_subtracted)?]
            }
            (None, Some(b)) if varies(b) => [self.small_integer(a, ty, false)?, b],
            _ => return None,
        };
        Some(self.graph.intern(op, result, &operands))
    }

    /// A literal, or its negation, that fits any exact scalar type.
    #[inline(always)]
    fn small_integer(&mut self, index: u32, ty: Type, negated: bool) -> Option<Node> {
        match self.tape.items[index as usize].head {
            Head::Int(negative, magnitude @ ..0x8000_0000) if ty.is_exact() && !ty.is_vector() => {
                let bits = if negative == negated { magnitude } else { magnitude.wrapping_neg() };
                Some(self.graph.constant(ty, bits))
            }
            _ => None,
        }
    }

    #[cold]
    fn refuse(&self, function: Function, operands: &[Node]) -> Error {
        let types: Vec<_> = operands
            .iter()
            .take(8)
            .map(|&node| TypeName(self.graph.ty(node)).to_string())
            .collect();
        let differ = matches!(&types[..], [.., a, b] if a != b);
        let hint = if differ {
            "; nothing converts by itself, so write a cast or a broadcast"
        } else {
            ""
        };
        mistyped(format!("`{function}` cannot take ({}){hint}", types.join(", ")))
    }

    #[inline(never)]
    fn call(&mut self, function: Function, item: &Item) -> Result<Node, Error> {
        let items = self.tape.operands(item);
        let node = match (function, items) {
            (Function::Plain(Op::Select), &[condition, a, b]) => {
                let (condition, arms) =
                    (self.operand(condition, Some(Type::BOOL))?, self.operands(&[a, b], None)?);
                self.apply(function, Op::Select, None, &[condition, arms[0], arms[1]])?
            }
            // A plain literal is an int32 here, whatever the sign of a 32-bit count.
            (
                Function::Plain(op @ Op::Intrinsic(Intrinsic::ShiftLeft | Intrinsic::ShiftRight)),
                &[value, count],
            ) => {
                let like = self.neighbour(&[count]).filter(|count| count.bits() != 32);
                let value = self.operand(value, like)?;
                let count = self.operand(count, Some(self.graph.ty(value)))?;
                self.apply(function, op, None, &[value, count])?
            }
            (Function::Plain(Op::Ramp), &[base, step, count]) => {
                let operands = self.operands(&[base, step], None)?;
                let ty = self.repeated(operands[0], self.count(count)?)?;
                self.apply(function, Op::Ramp, Some(ty), &operands)?
            }
            (
                Function::Concat
                | Function::Interleave
                | Function::Slice
                | Function::Extract
                | Function::Shuffle,
                _,
            ) => self.shuffle(function, items)?,
            _ => {
                let fallback = match function {
                    Function::Logical(_) => Some(Type::BOOL),
                    Function::Suffixed(_, bits) => Some(Type::scalar(Elem::Float(bits))),
                    Function::Cast(ty)
                        if matches!(
                            self.tape.items[items[0] as usize].head,
                            Head::Int(_, 0x8000_0000..)
                        ) =>
                    {
                        Some(Type::scalar(if ty.elem == Elem::Int(64) {
                            ty.elem
                        } else {
                            Elem::Exact(64)
                        }))
                    }
                    _ => None,
                };
                let operands = self.operands(items, fallback)?;
                self.simple_call(function, item.annotation, operands)?
            }
        };
        match item.annotation {
            Some(stated) if stated != self.graph.ty(node) => Err(mistyped(format!(
                "`{function}` gives {} here, not {}",
                TypeName(self.graph.ty(node)),
                TypeName(stated)
            ))),
            _ => Ok(node),
        }
    }

    fn simple_call(
        &mut self,
        function: Function,
        annotation: Option<Type>,
        mut operands: Nodes,
    ) -> Result<Node, Error> {
        let first = self.graph.ty(operands[0]);
        let (op, result) = match (function, &operands[..]) {
            (Function::Plain(Op::Sub), &[_, b])
                if let Some(negated) = self.negated(b).filter(|_| self.graph.ty(b) == first) =>
            {
                operands[1] = negated;
                (Op::Add, None)
            }
            (Function::Plain(Op::Abs), [_]) if first.is_int() => {
                operands.push(self.graph.constant(first, 0));
                (Op::Intrinsic(Intrinsic::Distance), None)
            }
            (Function::Plain(op @ Op::Reduce(_)), _) => {
                (op, Some(first.with_lanes(annotation.map_or(1, |ty| ty.lanes))))
            }
            (Function::Plain(op), _) => (op, None),
            (Function::Reversed(op), _) => {
                operands.reverse();
                (op, None)
            }
            (Function::Logical(op), _) if first.is_bool() => (op, None),
            (Function::Suffixed(op, bits), _) if first.elem == Elem::Float(bits) => (op, None),
            (Function::Negate, [_]) => {
                let zero = if first.is_float() { first.elem.encode_float(-0.0) } else { 0 };
                operands.insert(0, self.graph.constant(first, zero));
                (Op::Sub, None)
            }
            (Function::Cast(ty) | Function::Reinterpret(ty), &[only]) if ty == first => {
                return Ok(only);
            }
            (Function::Cast(ty), _) => (conversion(first, ty), Some(ty)),
            (Function::Reinterpret(ty), _) => (Op::Bitcast, Some(ty)),
            (Function::Repeat(1), &[only]) => return Ok(only),
            (Function::Repeat(count), &[part]) => {
                let ty = self.repeated(part, count.into())?;
                if let Some(bits) = self.graph.as_constant(part) {
                    return Ok(self.graph.constant(ty, bits));
                }
                (Op::Broadcast, Some(ty))
            }
            _ => return Err(self.refuse(function, &operands)),
        };
        self.apply(function, specialize(op, first.elem), result, &operands)
    }

    /// The negation of a signed scalar constant, so that `x - 3` and `x + -3` are one node.
    fn negated(&mut self, node: Node) -> Option<Node> {
        let ty = self.graph.ty(node);
        let bits = super::export::negation(ty, self.graph.as_constant(node)?)?;
        Some(self.graph.constant(ty, bits))
    }

    fn apply(
        &mut self,
        function: Function,
        op: Op,
        result: Option<Type>,
        operands: &[Node],
    ) -> Result<Node, Error> {
        // No operator takes four, so further operands change nothing.
        let types: [Type; 4] =
            std::array::from_fn(|index| operands.get(index).map_or(INT32, |&a| self.graph.ty(a)));
        let types = &types[..operands.len().min(4)];
        let ty = result.or_else(|| op.result_type(types)).filter(|&ty| op.accepts(types, ty));
        let ty = ty.ok_or_else(|| self.refuse(function, operands))?;
        if let Op::Intrinsic(Intrinsic::ShiftLeft | Intrinsic::ShiftRight) = op
            && let Some(count) =
                self.graph.as_constant(operands[1]).map(|bits| types[1].elem.integer(bits))
            && count.unsigned_abs() >= ty.bits().into()
        {
            return Err(Error::new(
                ErrorKind::Overflow,
                format!("{} cannot be shifted by {count}", TypeName(ty.lane())),
            ));
        }
        self.fold(op, ty, operands)
    }

    #[inline]
    fn fold(&mut self, op: Op, ty: Type, operands: &[Node]) -> Result<Node, Error> {
        let constants = eval::constants(operands.iter().map(|&node| self.graph.as_constant(node)));
        let Some(args) = constants.filter(|_| op.is_lanewise() && !op.is_tag()) else {
            return Ok(self.graph.intern(op, ty, operands));
        };
        let bits = eval::lane(op, ty.elem, self.graph.ty(operands[0]).elem, &args);
        let overflow = || {
            Error::new(
                ErrorKind::Overflow,
                format!("this constant overflows {}", TypeName(ty.lane())),
            )
        };
        Ok(match as_literal(op, ty, bits.ok_or_else(overflow)?) {
            Some(bits) => self.graph.constant(ty, bits),
            None => self.graph.intern(op, ty, operands),
        })
    }

    /// An operand that counts or picks lanes.
    fn count(&self, index: u32) -> Result<i128, Error> {
        let item = &self.tape.items[index as usize];
        let folded = || {
            self.variables.loaded[index as usize]
                .filter(|&node| self.graph.ty(node) == INT32)
                .and_then(|node| self.graph.as_constant(node))
        };
        match item.number().or_else(|| Some(Number::from_lane(INT32.elem, folded()?))) {
            Some(Number::Int(count)) => Ok(count),
            _ => Err(mistyped("expected a constant number of lanes, or a lane's index".into())
                .at(item.span())),
        }
    }

    fn repeated(&self, part: Node, count: i128) -> Result<Type, Error> {
        let ty = self.graph.ty(part);
        lanes(i128::from(ty.lanes) * count).map(|lanes| ty.with_lanes(lanes))
    }

    fn shuffle(&mut self, function: Function, items: &[u32]) -> Result<Node, Error> {
        let trailing = match function {
            Function::Slice => 3,
            Function::Extract => 1,
            Function::Shuffle => items[1..]
                .iter()
                .rev()
                .take_while(|&&index| self.count(index).is_ok())
                .count()
                .max(1),
            _ => 0,
        };
        if trailing >= items.len() {
            return Err(mistyped(format!(
                "`{function}` needs a vector, and then {trailing} or more constants"
            )));
        }
        let (vectors, numbers) = items.split_at(items.len() - trailing);
        let numbers: Vec<i128> =
            numbers.iter().map(|&index| self.count(index)).collect::<Result<_, _>>()?;
        // Vectors of any lengths can be joined, and a literal among them is one lane.
        let lanes_agree = function == Function::Interleave;
        let like = self.neighbour(vectors).map(|ty| if lanes_agree { ty } else { ty.lane() });
        let vectors = vectors.iter().map(|&index| self.operand(index, like));
        let vectors = vectors.collect::<Result<Nodes, Error>>()?;
        let joined = self.concat(function, &vectors)?;
        let (ty, first) = (self.graph.ty(joined), self.graph.ty(vectors[0]));
        let lane = |index: i128| {
            let outside = || mistyped(format!("there is no lane {index} among {}", ty.lanes));
            u16::try_from(index).ok().filter(|&index| index < ty.lanes).ok_or_else(outside)
        };
        let (op, lanes, indices) = match (function, &numbers[..]) {
            (Function::Concat, _) => return Ok(joined),
            (Function::Interleave, _)
                if vectors.iter().all(|&node| self.graph.ty(node) == first) =>
            {
                (Op::Interleave(vectors.len() as u16), ty.lanes, None)
            }
            (Function::Slice, &[start, stride, count]) => {
                lane(start + stride * i128::from(lanes(count)? - 1))?;
                (
                    Op::Slice {
                        start: lane(start)?,
                        stride: if count == 1 { 1 } else { stride as i16 },
                    },
                    lanes(count)?,
                    None,
                )
            }
            (Function::Extract | Function::Shuffle, &[index]) => {
                (Op::Slice { start: lane(index)?, stride: 1 }, 1, None)
            }
            (Function::Shuffle, _) => {
                let indices = numbers
                    .iter()
                    .map(|&index| Ok(self.graph.constant(INT32, lane(index)?.into())));
                let indices = indices.collect::<Result<Nodes, Error>>()?;
                (
                    Op::Intrinsic(Intrinsic::Shuffle),
                    lanes(numbers.len() as i128)?,
                    Some(self.concat(function, &indices)?),
                )
            }
            _ => return Err(self.refuse(function, &vectors)),
        };
        let operands: Nodes = [joined].into_iter().chain(indices).collect();
        Ok(self.graph.intern(op, ty.with_lanes(lanes), &operands))
    }

    /// Joins the parts in a balanced tree.
    fn concat(&mut self, function: Function, parts: &[Node]) -> Result<Node, Error> {
        if let [only] = *parts {
            return Ok(only);
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let halves = [self.concat(function, low)?, self.concat(function, high)?];
        lanes(halves.iter().map(|&half| i128::from(self.graph.ty(half).lanes)).sum())?;
        self.apply(function, Op::Concat, None, &halves)
    }
}

fn lanes(count: i128) -> Result<u16, Error> {
    let lanes = u16::try_from(count).ok().filter(|lanes| (1..=MAX_LANES).contains(lanes));
    lanes.ok_or_else(|| mistyped(format!("a vector has 1 to {MAX_LANES} lanes, not {count}")))
}

/// The operator of a cast, as for a signed operand.
fn conversion(from: Type, to: Type) -> Op {
    match (from.is_float(), to.is_float()) {
        (true, true) => Op::Convert,
        (true, false) if to.elem.is_signed() => Op::ToInt,
        (true, false) => Op::UToInt,
        (false, true) => Op::ToFloat,
        _ if from.bits() < to.bits() => Op::Extend,
        _ if from.bits() > to.bits() => Op::Narrow,
        _ => Op::Bitcast,
    }
}
