//! The arena of expressions, in which equal expressions are the same node.

use std::cell::{Cell, RefCell};

use smallvec::{SmallVec, smallvec};

use crate::interner::Interner;
use crate::rank::Rank;
use crate::types::INT32;
use crate::{Facts, Op, Type};

/// An expression in a [`Graph`]. Operands are always older, and so less, than their users.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(u32);

impl Node {
    /// The node's place in its graph, for side tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a node is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Def<'a> {
    /// An unknown, distinct from all others.
    Variable,
    /// These bits in every lane.
    Constant(u64),
    /// An operator and its operands.
    Apply(Op, &'a [Node]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Variable,
    Constant,
    Unary,
    Binary,
    Ternary,
}

/// Every kind has the same fields, so that most questions about a node need no branch.
struct Entry {
    rank: Rank,
    /// The operands, the halves of a constant, or a variable's index in `Graph::declared`.
    words: [Node; 3],
    ty: Type,
    /// Meaningless for a leaf.
    op: Op,
    kind: Kind,
    /// Whether `Graph::facts` holds the node's.
    has_facts: Cell<bool>,
}

impl Entry {
    #[inline(always)]
    fn new(kind: Kind, op: Op, ty: Type, words: [Node; 3], rank: Rank) -> Entry {
        Entry { rank, words, ty, op, kind, has_facts: Cell::new(false) }
    }

    #[inline(always)]
    fn leaf(kind: Kind, ty: Type, payload: u64, rank: Rank) -> Entry {
        let words = [Node(payload as u32), Node((payload >> 32) as u32), Node(0)];
        Entry::new(kind, Op::Add, ty, words, rank)
    }

    #[inline(always)]
    fn payload(&self) -> u64 {
        u64::from(self.words[0].0) | u64::from(self.words[1].0) << 32
    }

    #[inline(always)]
    fn operands(&self) -> &[Node] {
        &self.words[..(self.kind as usize).saturating_sub(1)]
    }
}

/// Hash-consed expressions, each with the facts that hold wherever it appears.
#[derive(Default)]
pub struct Graph {
    nodes: Vec<Entry>,
    interned: Interner,
    declared: Vec<Facts>,
    /// By node. They are worked out when somebody asks.
    facts: RefCell<Vec<Facts>>,
}

/// A number that differs between most types.
#[inline(always)]
fn type_key(ty: Type) -> u64 {
    u64::from(ty.lanes) << 9
        | u64::from(ty.bits()) << 2
        | u64::from(ty.is_float()) << 1
        | u64::from(ty.elem.is_signed())
}

#[inline(always)]
fn operation_key(op: Op, ty: Type) -> u64 {
    u64::from(op.key()) << 32 | type_key(ty)
}

impl Graph {
    /// An empty graph with room for this many nodes.
    pub(crate) fn with_capacity(nodes: usize) -> Graph {
        Graph {
            nodes: Vec::with_capacity(nodes),
            interned: Interner::with_capacity(nodes),
            declared: Vec::with_capacity(nodes / 2),
            facts: RefCell::new(Vec::with_capacity(nodes)),
        }
    }

    /// A new unknown, of which `facts` always hold.
    pub fn variable(&mut self, ty: Type, facts: Facts) -> Node {
        self.ranked_variable(ty, facts, Rank::leaf(self.declared.len() as u64))
    }

    #[inline]
    pub(crate) fn ranked_variable(&mut self, ty: Type, facts: Facts, rank: Rank) -> Node {
        self.nodes.push(Entry::leaf(Kind::Variable, ty, self.declared.len() as u64, rank));
        self.declared.push(facts);
        self.interned.push(rank.hash());
        Node(self.nodes.len() as u32 - 1)
    }

    /// The value with the low bits of `bits` in every lane.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Node {
        if ty == INT32 { self.int32(bits as i32) } else { self.other_constant(ty, bits) }
    }

    pub(crate) fn int32(&mut self, value: i32) -> Node {
        self.intern_constant(INT32, value as u64)
    }

    fn other_constant(&mut self, ty: Type, bits: u64) -> Node {
        self.intern_constant(ty, bits)
    }

    #[inline(always)]
    fn intern_constant(&mut self, ty: Type, bits: u64) -> Node {
        let bits = bits & ty.elem.mask();
        let rank = Rank::constant(bits ^ type_key(ty).rotate_right(24));
        self.find_or_add(Entry::leaf(Kind::Constant, ty, bits, rank))
    }

    /// The node for `op` applied to `operands`, exactly as written.
    #[inline]
    pub fn intern(&mut self, op: Op, ty: Type, operands: &[Node]) -> Node {
        match *operands {
            [a, b] => self.binary(op, ty, a, b),
            [a] => self.unary_or_ternary(Kind::Unary, op, ty, [a, Node(0), Node(0)]),
            [a, b, c] => self.unary_or_ternary(Kind::Ternary, op, ty, [a, b, c]),
            _ => panic!("`{op}` cannot take {} operands", operands.len()),
        }
    }

    /// The usual operators and type get their own copy of the code, in which much of it folds away.
    fn binary(&mut self, op: Op, ty: Type, a: Node, b: Node) -> Node {
        match op {
            Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Min | Op::Max if ty == INT32 => {
                self.intern_binary(op, INT32, a, b)
            }
            _ => self.other_binary(op, ty, a, b),
        }
    }

    #[inline(never)]
    fn other_binary(&mut self, op: Op, ty: Type, a: Node, b: Node) -> Node {
        self.intern_binary(op, ty, a, b)
    }

    #[inline(always)]
    fn intern_binary(&mut self, op: Op, ty: Type, a: Node, b: Node) -> Node {
        let ranks = [self.rank(a), self.rank(b)];
        let rank = match op {
            Op::Concat => ranks[0].joined(ranks[1]),
            _ => Rank::above(operation_key(op, ty), ranks),
        };
        self.find_or_add(Entry::new(Kind::Binary, op, ty, [a, b, Node(0)], rank))
    }

    fn unary_or_ternary(&mut self, kind: Kind, op: Op, ty: Type, words: [Node; 3]) -> Node {
        let ranks = words[..kind as usize - 1].iter().map(|&a| self.rank(a));
        let rank = Rank::above(operation_key(op, ty), ranks);
        self.find_or_add(Entry::new(kind, op, ty, words, rank))
    }

    #[inline(always)]
    fn find_or_add(&mut self, entry: Entry) -> Node {
        let Entry { words, ty, op, kind, .. } = entry;
        let (hash, nodes) = (entry.rank.hash(), &self.nodes);
        let found = self.interned.find(
            hash,
            #[inline(always)]
            |index| {
                let other = &nodes[index];
                other.words == words && other.kind == kind && other.ty == ty && other.op == op
            },
        );
        if let Some(index) = found {
            return Node(index);
        }
        self.interned.push(hash);
        self.nodes.push(entry);
        Node(self.nodes.len() as u32 - 1)
    }

    /// The number of nodes.
    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Forgets all but the oldest `len` nodes, among which are this many variables.
    pub(crate) fn truncate(&mut self, len: usize, variables: usize) {
        self.nodes.truncate(len);
        self.interned.truncate(len);
        self.declared.truncate(variables);
    }

    /// The node's type.
    #[inline(always)]
    pub fn ty(&self, node: Node) -> Type {
        self.nodes[node.index()].ty
    }

    #[inline(always)]
    pub(crate) fn rank(&self, node: Node) -> Rank {
        self.nodes[node.index()].rank
    }

    /// What the node is.
    #[inline(always)]
    pub fn def(&self, node: Node) -> Def<'_> {
        let entry = &self.nodes[node.index()];
        match entry.kind {
            Kind::Variable => Def::Variable,
            Kind::Constant => Def::Constant(entry.payload()),
            _ => Def::Apply(entry.op, entry.operands()),
        }
    }

    /// The node's operands, if it has any.
    #[inline(always)]
    pub fn operands(&self, node: Node) -> &[Node] {
        self.nodes[node.index()].operands()
    }

    /// The node's operator, or an addition for a leaf. It suits a test for a rare operator.
    #[inline(always)]
    pub(crate) fn op_or_add(&self, node: Node) -> Op {
        self.nodes[node.index()].op
    }

    /// The node's operator and a copy of its operands, which are padded to three.
    #[inline(always)]
    pub(crate) fn parts(&self, node: Node) -> Option<(Op, [Node; 3])> {
        let entry = &self.nodes[node.index()];
        (!entry.operands().is_empty()).then_some((entry.op, entry.words))
    }

    /// How many variables were made before this one.
    #[inline]
    pub(crate) fn variable_index(&self, node: Node) -> Option<usize> {
        let entry = &self.nodes[node.index()];
        (entry.kind == Kind::Variable).then_some(entry.payload() as usize)
    }

    /// The bits in every lane of a constant.
    #[inline(always)]
    pub fn as_constant(&self, node: Node) -> Option<u64> {
        let entry = &self.nodes[node.index()];
        (entry.kind == Kind::Constant).then_some(entry.payload())
    }

    /// What holds of the node everywhere.
    #[inline]
    pub fn facts(&self, node: Node) -> Facts {
        let entry = &self.nodes[node.index()];
        match entry.kind {
            Kind::Variable => self.declared[entry.payload() as usize],
            Kind::Constant => Facts::constant(entry.ty.elem, entry.payload()),
            _ if !self.derives_facts(node) => Facts::any(entry.ty.elem),
            _ => {
                if !entry.has_facts.get() {
                    self.derive_facts(node);
                }
                self.facts.borrow()[node.index()]
            }
        }
    }

    /// Whether the node's facts depend on those of its operands.
    #[inline]
    fn derives_facts(&self, node: Node) -> bool {
        let Entry { op, ty, .. } = self.nodes[node.index()];
        !(self.operands(node).is_empty() || ty.is_float() || matches!(op, Op::ToInt | Op::UToInt))
    }

    /// Records the facts of the node and of those below it, without recursion.
    fn derive_facts(&self, root: Node) {
        if self.facts.borrow().len() <= root.index() {
            self.facts.borrow_mut().resize(self.len(), Facts::any(Type::BOOL.elem));
        }
        let is_missing =
            |a: &&Node| self.derives_facts(**a) && !self.nodes[a.index()].has_facts.get();
        let mut pending: SmallVec<[Node; 16]> = smallvec![root];
        while let Some(&node) = pending.last() {
            let entry = &self.nodes[node.index()];
            if let Some(&operand) = entry.operands().iter().find(is_missing) {
                pending.push(operand);
                continue;
            }
            let known = |a: Node| (self.ty(a), self.facts(a));
            let facts = Facts::apply_to(entry.op, entry.ty, entry.operands(), known);
            self.facts.borrow_mut()[node.index()] = facts;
            entry.has_facts.set(true);
            pending.pop();
        }
    }
}
