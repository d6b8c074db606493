//! Reads machine integers as mathematical ones, so that the algebra can reason about them.
//!
//! A node's residue is a value congruent to it. Where the residue provably lies in the type's
//! range, the node did not wrap and the residue is its value. Elsewhere the node is an unknown.

use rustc_hash::FxHashMap;

use crate::algebra::{Cond, LIMIT, Value};
use crate::facts::Span;
use crate::{Elem, Facts, Intrinsic, Node, Op, Simplifier};

pub(crate) struct Reader<'a> {
    simplifier: &'a mut Simplifier,
    /// Whether a value that may wrap is worth a remainder, which only the solver can use.
    thorough: bool,
    /// Whether a tagged integer is an unknown, so that what is read still has the tag.
    pub keeps_tags: bool,
    depth: u32,
    /// By node and by whether it is read as unsigned.
    values: FxHashMap<(Node, bool), Value>,
    truths: FxHashMap<Node, Cond>,
}

impl<'a> Reader<'a> {
    pub fn new(simplifier: &'a mut Simplifier, thorough: bool) -> Reader<'a> {
        let depth = if thorough { 16 } else { 8 };
        Reader {
            simplifier,
            thorough,
            keeps_tags: false,
            depth,
            values: FxHashMap::default(),
            truths: FxHashMap::default(),
        }
    }

    /// Runs `read` one level further down, unless that is too deep or too much has been read.
    fn below<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == 0
            || self.values.len() + self.truths.len() > if self.thorough { 256 } else { 48 }
        {
            return None;
        }
        let earlier = self.simplifier.algebra.begin();
        self.depth -= 1;
        let result = read(self);
        self.depth += 1;
        let overflowed = self.simplifier.algebra.resume(earlier);
        result.filter(|_| !overflowed)
    }

    /// The node's value, as text reads it or else as signed.
    pub fn natural(&mut self, node: Node) -> Value {
        self.read(node, self.simplifier.is_unsigned(node))
    }

    pub fn read(&mut self, node: Node, unsigned: bool) -> Value {
        if let Some(&value) = self.values.get(&(node, unsigned)) {
            return value;
        }
        let value = self.below(|reader| {
            let residue = reader.residue(node)?;
            reader.wrap(residue, reader.simplifier.graph.ty(node).elem, unsigned)
        });
        let value = value.unwrap_or_else(|| self.unknown(node, unsigned));
        self.values.insert((node, unsigned), value);
        value
    }

    /// Both readings of a node are one atom wherever they agree.
    fn unknown(&mut self, node: Node, unsigned: bool) -> Value {
        let (usual, elem) =
            (self.simplifier.is_unsigned(node), self.simplifier.graph.ty(node).elem);
        let value = self.simplifier.leaf(node, usual);
        if unsigned == usual {
            value
        } else {
            self.wrap(value, elem, unsigned).unwrap_or_else(|| self.simplifier.leaf(node, unsigned))
        }
    }

    fn wrap(&mut self, residue: Value, elem: Elem, unsigned: bool) -> Option<Value> {
        let algebra = &mut self.simplifier.algebra;
        let range = if unsigned { Span::unsigned(elem) } else { Span::signed(elem) };
        if matches!(elem, Elem::Exact(_)) && !unsigned || algebra.lies_in(residue, range) {
            return Some(residue);
        }
        self.wrap_around(residue, range)
    }

    fn wrap_around(&mut self, residue: Value, range: Span) -> Option<Value> {
        let algebra = &mut self.simplifier.algebra;
        let period =
            i64::try_from(range.max - range.min + 1).ok().filter(|&period| period < LIMIT)?;
        let raised = algebra.shift(residue, -range.min as i64);
        (self.thorough || algebra.span(raised).divide_by(period).as_point().is_some()).then(|| {
            let wrapped = algebra.rem(raised, period);
            algebra.shift(wrapped, range.min as i64)
        })
    }

    /// A residue for an operand, which need not be in range.
    fn loosely(&mut self, node: Node) -> Value {
        let unsigned = self.simplifier.is_unsigned(node);
        let known = self.values.get(&(node, unsigned)).copied();
        let is_sum = matches!(self.simplifier.graph.parts(node), Some((Op::Add | Op::Sub, _)));
        // Only a few levels of sums go unrecorded, which keeps the work on a shared sum bounded.
        let unwrapped = is_sum && !self.depth.is_multiple_of(4);
        known
            .or_else(|| if unwrapped { self.below(|reader| reader.residue(node)) } else { None })
            .unwrap_or_else(|| self.natural(node))
    }

    fn residue(&mut self, node: Node) -> Option<Value> {
        let graph = &self.simplifier.graph;
        let ty = graph.ty(node);
        if ty.is_bool() {
            let cond = self.truth(node);
            let one = Value::constant(if self.simplifier.text { 1 } else { -1 });
            return Some(self.simplifier.algebra.select(cond, one, Value::ZERO));
        }
        if let Some(bits) = graph.as_constant(node) {
            return Some(ty.elem.signed(bits))
                .filter(|value| value.unsigned_abs() < LIMIT as u64)
                .map(Value::constant);
        }
        let (op, [a, b, c]) = graph.parts(node)?;
        let constant = graph.operands(node).get(1).and_then(|&b| graph.as_constant(b));
        let power = constant
            .filter(|&count| count < u64::from(ty.bits().min(61)))
            .map(|count| Value::constant(1 << count));
        let unsigned =
            matches!(op, Op::UDiv | Op::UMod | Op::UMin | Op::UMax | Op::UShr | Op::UExtend);
        let (op, a, b) = match op {
            _ if !graph.ty(a).is_int() => return None,
            Op::Add | Op::Sub | Op::Mul => (op, self.loosely(a), self.loosely(b)),
            Op::Shl => (Op::Mul, power?, self.loosely(a)),
            Op::Not => (Op::Sub, Value::constant(-1), self.loosely(a)),
            Op::Shr | Op::UShr => (Op::Div, self.read(a, unsigned), power?),
            Op::And
                if let Some(mask) = constant.map(|bits| ty.elem.signed(bits))
                    && self.simplifier.text
                    && (1 - LIMIT..0).contains(&mask)
                    && mask.unsigned_abs().is_power_of_two() =>
            {
                let whole = self.loosely(a);
                (Op::Sub, whole, self.simplifier.algebra.rem(whole, -mask))
            }
            Op::And => {
                let period = constant?.checked_add(1).filter(|&period| {
                    period.is_power_of_two() && period < 1 << (ty.bits() - 1).min(60)
                })?;
                (Op::Mod, self.loosely(a), Value::constant(period as i64))
            }
            Op::Div
            | Op::UDiv
            | Op::Mod
            | Op::UMod
            | Op::Min
            | Op::UMin
            | Op::Max
            | Op::UMax
            | Op::Quot
            | Op::Rem => (op, self.read(a, unsigned), self.read(b, unsigned)),
            Op::Abs | Op::Intrinsic(Intrinsic::Distance) => {
                let value =
                    if op == Op::Abs { self.read(a, false) } else { self.binary(Op::Sub, a, b) };
                (Op::Max, value, -value)
            }
            Op::Extend | Op::UExtend => return Some(self.read(a, unsigned)),
            // An exact integer takes its operand's low bits, and does not wrap after that.
            Op::Narrow | Op::Bitcast if ty.is_exact() => {
                let (value, range) = (self.natural(a), Span::signed(ty.elem));
                return if self.simplifier.algebra.lies_in(value, range) {
                    Some(value)
                } else {
                    self.wrap_around(value, range)
                };
            }
            Op::Narrow | Op::Bitcast => return Some(self.loosely(a)),
            _ if op.is_tag() && !self.keeps_tags => return Some(self.loosely(a)),
            // An unknown that has only one value would be taken for that constant.
            Op::Intrinsic(tag) if op.is_tag() => {
                let value = self.unknown(node, self.simplifier.is_unsigned(node));
                return value.as_constant().map(|_| self.simplifier.algebra.tagged(tag, value));
            }
            Op::Select => {
                let (cond, a, b) = (self.truth(a), self.natural(b), self.natural(c));
                return Some(self.simplifier.algebra.select(cond, a, b));
            }
            _ => return None,
        };
        let algebra = &mut self.simplifier.algebra;
        if matches!(op, Op::Quot | Op::Rem) && !algebra.lies_in(a, Span::at_least(0)) {
            return None;
        }
        Some(algebra.apply(op, a, b))
    }

    fn binary(&mut self, op: Op, a: Node, b: Node) -> Value {
        let (a, b) = (self.natural(a), self.natural(b));
        self.simplifier.algebra.apply(op, a, b)
    }

    pub fn truth(&mut self, node: Node) -> Cond {
        if let Some(&cond) = self.truths.get(&node) {
            return cond;
        }
        let cond = self
            .below(|reader| reader.compound_truth(node))
            .unwrap_or_else(|| self.simplifier.flag(node));
        self.truths.insert(node, cond);
        cond
    }

    fn compound_truth(&mut self, node: Node) -> Option<Cond> {
        let (op, [a, b, c]) = self.simplifier.graph.parts(node)?;
        let operand = self.simplifier.graph.ty(a);
        let (cond, then, otherwise) = match op {
            _ if self.simplifier.text && operand.is_float() && op.is_comparison() => {
                return Some(self.simplifier.compare_floats(node, op, a, b));
            }
            _ if !operand.is_int() => return None,
            Op::Not => return Some(!self.truth(a)),
            Op::Intrinsic(Intrinsic::Likely | Intrinsic::LikelyIfInnermost) => {
                return Some(self.truth(a));
            }
            Op::And => (self.truth(a), self.truth(b), Cond::FALSE),
            Op::Or => (self.truth(a), Cond::TRUE, self.truth(b)),
            Op::Select => (self.truth(a), self.truth(b), self.truth(c)),
            Op::Xor | Op::Ne | Op::Eq if operand.is_bool() => {
                let other = self.truth(b).is(op == Op::Eq);
                (self.truth(a), other, !other)
            }
            Op::ULe => return Some(!self.unsigned_less(b, a)),
            Op::ULt => return Some(self.unsigned_less(a, b)),
            _ if op.is_comparison() => {
                let unsigned = matches!(op, Op::Eq | Op::Ne) && self.simplifier.is_unsigned(a);
                let (a, b) = (self.read(a, unsigned), self.read(b, unsigned));
                return Some(
                    self.simplifier.algebra.compare(op, self.simplifier.algebra.difference(a, b)),
                );
            }
            _ => return None,
        };
        Some(self.simplifier.algebra.either(cond, then, otherwise))
    }

    /// Where one side's sign is known, an unsigned comparison is two signed ones.
    fn unsigned_less(&mut self, a: Node, b: Node) -> Cond {
        let less = |reader: &mut Self, a, b| {
            let algebra = &mut reader.simplifier.algebra;
            algebra.compare(Op::Lt, algebra.difference(a, b))
        };
        if !self.simplifier.text {
            let (a, b) = (self.read(a, false), self.read(b, false));
            for (known, other, gives) in [(b, a, false), (a, b, true)] {
                if self.simplifier.algebra.lies_in(known, Span::at_least(0)) {
                    let (negative, below) = (less(self, other, Value::ZERO), less(self, a, b));
                    return self.simplifier.algebra.either(negative, Cond::constant(gives), below);
                }
            }
        }
        let (a, b) = (self.read(a, true), self.read(b, true));
        less(self, a, b)
    }

    /// What holds of the node under the assumptions, looking `depth` operators down.
    pub fn facts(&mut self, node: Node, depth: u32) -> Facts {
        let graph = &self.simplifier.graph;
        let (ty, mut facts) = (graph.ty(node), graph.facts(node));
        if !ty.is_int() || facts.as_constant().is_some() {
            return facts;
        }
        if let (Some((op, operands)), 1..) = (graph.parts(node), depth) {
            let operands = &operands[..graph.operands(node).len()];
            let known = |a| (self.simplifier.graph.ty(a), self.facts(a, depth - 1));
            facts = facts.intersect(Facts::apply_to(op, ty, operands, known), ty.elem);
        }
        let value = self.natural(node);
        let (span, stride) =
            (self.simplifier.algebra.span(value), self.simplifier.algebra.stride(value));
        let learnt = if self.simplifier.is_unsigned(node) {
            Facts::new(ty.elem, Span::signed(ty.elem), span, stride.modulo(1 << ty.bits().min(62)))
        } else {
            Facts::new(ty.elem, span, Span::unsigned(ty.elem), stride)
        };
        facts.intersect(learnt, ty.elem)
    }
}
