//! The arena of expressions, in which equal expressions are the same node.

use std::cell::RefCell;

use crate::interner::Interner;
use crate::rank::Rank;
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

/// A tag of its own is quicker to test than one that is hidden in the operator.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Stored {
    /// An index into `Graph::declared`.
    Variable(u32),
    Constant(u64),
    Apply {
        count: u8,
        op: Op,
        operands: [Node; 3],
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Entry {
    rank: Rank,
    ty: Type,
    stored: Stored,
}

/// Hash-consed expressions, each with the facts that hold wherever it appears.
#[derive(Default)]
pub struct Graph {
    nodes: Vec<Entry>,
    interned: Interner,
    declared: Vec<Facts>,
    /// The facts of the oldest nodes. The rest are worked out when somebody asks.
    facts: RefCell<Vec<Facts>>,
}

/// A number that differs between most types.
#[inline]
fn type_key(ty: Type) -> u64 {
    u64::from(ty.lanes) << 9
        | u64::from(ty.bits()) << 2
        | u64::from(ty.is_float()) << 1
        | u64::from(ty.elem.is_signed())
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

    pub(crate) fn ranked_variable(&mut self, ty: Type, facts: Facts, rank: Rank) -> Node {
        self.nodes.push(Entry { rank, ty, stored: Stored::Variable(self.declared.len() as u32) });
        self.declared.push(facts);
        self.interned.push(rank.hash());
        Node(self.nodes.len() as u32 - 1)
    }

    /// The value with the low bits of `bits` in every lane.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Node {
        let bits = bits & ty.elem.mask();
        let rank = Rank::constant(bits ^ type_key(ty).rotate_right(24));
        self.find_or_add(Entry { rank, ty, stored: Stored::Constant(bits) })
    }

    /// The node for `op` applied to `operands`, exactly as written.
    #[inline]
    pub fn intern(&mut self, op: Op, ty: Type, operands: &[Node]) -> Node {
        let key = u64::from(op.key()) << 32 | type_key(ty);
        let (padded, rank) = match *operands {
            [a, b] if op == Op::Concat => ([a, b, Node(0)], self.rank(a).joined(self.rank(b))),
            [a, b] => ([a, b, Node(0)], Rank::above(key, [self.rank(a), self.rank(b)])),
            _ => (
                std::array::from_fn(|i| operands.get(i).copied().unwrap_or_default()),
                Rank::above(key, operands.iter().map(|&a| self.rank(a))),
            ),
        };
        let stored = Stored::Apply { op, count: operands.len() as u8, operands: padded };
        self.find_or_add(Entry { rank, ty, stored })
    }

    #[inline(always)]
    fn find_or_add(&mut self, entry: Entry) -> Node {
        let hash = entry.rank.hash();
        Node(self.interned.find(hash, |index| self.nodes[index] == entry).unwrap_or_else(|| {
            self.interned.push(hash);
            self.nodes.push(entry);
            self.nodes.len() as u32 - 1
        }))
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
        self.facts.get_mut().truncate(len);
    }

    /// The node's type.
    #[inline]
    pub fn ty(&self, node: Node) -> Type {
        self.nodes[node.index()].ty
    }

    #[inline]
    pub(crate) fn rank(&self, node: Node) -> Rank {
        self.nodes[node.index()].rank
    }

    /// What the node is.
    #[inline]
    pub fn def(&self, node: Node) -> Def<'_> {
        match &self.nodes[node.index()].stored {
            Stored::Variable(_) => Def::Variable,
            Stored::Constant(bits) => Def::Constant(*bits),
            Stored::Apply { op, count, operands } => {
                Def::Apply(*op, &operands[..usize::from(*count)])
            }
        }
    }

    /// The node's operands, if it has any.
    #[inline]
    pub fn operands(&self, node: Node) -> &[Node] {
        if let Def::Apply(_, operands) = self.def(node) { operands } else { &[] }
    }

    /// The node's operator and a copy of its operands, which are padded to three.
    #[inline]
    pub(crate) fn parts(&self, node: Node) -> Option<(Op, [Node; 3])> {
        match self.nodes[node.index()].stored {
            Stored::Apply { op, operands, .. } => Some((op, operands)),
            _ => None,
        }
    }

    /// How many variables were made before this one.
    pub(crate) fn variable_index(&self, node: Node) -> Option<usize> {
        if let Stored::Variable(index) = self.nodes[node.index()].stored {
            Some(index as usize)
        } else {
            None
        }
    }

    /// The bits in every lane of a constant.
    #[inline]
    pub fn as_constant(&self, node: Node) -> Option<u64> {
        if let Def::Constant(bits) = self.def(node) { Some(bits) } else { None }
    }

    /// What holds of the node everywhere.
    pub fn facts(&self, node: Node) -> Facts {
        if let Some(facts) = self.plain_facts(&self.nodes[node.index()]) {
            return facts;
        }
        let mut known = self.facts.borrow_mut();
        for index in known.len()..=node.index() {
            let entry = &self.nodes[index];
            let facts = self.plain_facts(entry).unwrap_or_else(|| {
                let Stored::Apply { op, count, operands } = entry.stored else {
                    unreachable!("a leaf has plain facts")
                };
                let operands = operands.map(|a| (self.ty(a), known[a.index()]));
                Facts::apply(op, entry.ty, &operands[..count.into()])
            });
            known.push(facts);
        }
        known[node.index()]
    }

    /// The facts of a node, if they do not depend on those of its operands.
    #[inline]
    fn plain_facts(&self, entry: &Entry) -> Option<Facts> {
        match entry.stored {
            Stored::Variable(index) => Some(self.declared[index as usize]),
            Stored::Constant(bits) => Some(Facts::constant(entry.ty.elem, bits)),
            Stored::Apply { op: Op::ToInt | Op::UToInt, .. } => Some(Facts::any(entry.ty.elem)),
            Stored::Apply { .. } => entry.ty.is_float().then(|| Facts::any(entry.ty.elem)),
        }
    }
}
