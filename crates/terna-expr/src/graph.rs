//! The arena of expressions, in which equal expressions are the same node.

use std::cell::RefCell;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stored {
    /// An index into `Graph::declared`.
    Variable(u32),
    Constant(u64),
    Apply {
        op: Op,
        count: u8,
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
    interned: HashTable<Node>,
    declared: Vec<Facts>,
    /// The facts of the oldest nodes. The rest are worked out when somebody asks.
    facts: RefCell<Vec<Facts>>,
}

impl Graph {
    /// A new unknown, of which `facts` always hold.
    pub fn variable(&mut self, ty: Type, facts: Facts) -> Node {
        self.ranked_variable(ty, facts, Rank::leaf(self.declared.len() as u64))
    }

    pub(crate) fn ranked_variable(&mut self, ty: Type, facts: Facts, rank: Rank) -> Node {
        self.nodes.push(Entry { rank, ty, stored: Stored::Variable(self.declared.len() as u32) });
        self.declared.push(facts);
        Node(self.nodes.len() as u32 - 1)
    }

    /// The value with the low bits of `bits` in every lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Node {
        let bits = bits & ty.elem.mask();
        let rank = Rank::constant(FxBuildHasher.hash_one((ty, bits)));
        self.find_or_add(Entry { rank, ty, stored: Stored::Constant(bits) })
    }

    /// The node for `op` applied to `operands`, exactly as written.
    pub fn intern(&mut self, op: Op, ty: Type, operands: &[Node]) -> Node {
        let entry = self.entry(op, ty, operands);
        self.find_or_add(entry)
    }

    #[inline]
    fn entry(&self, op: Op, ty: Type, operands: &[Node]) -> Entry {
        let padded = std::array::from_fn(|i| operands.get(i).copied().unwrap_or_default());
        let rank =
            Rank::above(FxBuildHasher.hash_one((op, ty)), operands.iter().map(|&a| self.rank(a)));
        Entry {
            rank,
            ty,
            stored: Stored::Apply { op, count: operands.len() as u8, operands: padded },
        }
    }

    #[inline]
    fn find_or_add(&mut self, entry: Entry) -> Node {
        let Graph { nodes, interned, .. } = self;
        let next = Node(nodes.len() as u32);
        let slot = interned.entry(
            entry.rank.hash(),
            |node| nodes[node.index()] == entry,
            |node| nodes[node.index()].rank.hash(),
        );
        let node = *slot.or_insert(next).get();
        if node == next {
            nodes.push(entry);
        }
        node
    }

    /// The number of nodes.
    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Forgets all but the oldest `len` nodes.
    pub(crate) fn truncate(&mut self, len: usize) {
        if len == 0 {
            self.interned.clear();
            self.declared.clear();
            self.nodes.clear();
        }
        for (entry, index) in self.nodes.drain(len..).zip(len..) {
            if let Stored::Variable(declared) = entry.stored {
                self.declared.truncate(declared as usize);
            } else if let Ok(slot) =
                self.interned.find_entry(entry.rank.hash(), |node| node.index() == index)
            {
                slot.remove();
            }
        }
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
        if let Some(facts) = self.leaf_facts(&self.nodes[node.index()]) {
            return facts;
        }
        let mut known = self.facts.borrow_mut();
        for index in known.len()..=node.index() {
            let entry = &self.nodes[index];
            let facts = match self.def(Node(index as u32)) {
                Def::Apply(op, operands) => {
                    let operands: SmallVec<[_; 3]> =
                        operands.iter().map(|&a| (self.ty(a), known[a.index()])).collect();
                    Some(Facts::apply(op, entry.ty, &operands))
                }
                _ => self.leaf_facts(entry),
            };
            known.extend(facts);
        }
        known[node.index()]
    }

    fn leaf_facts(&self, entry: &Entry) -> Option<Facts> {
        match entry.stored {
            Stored::Variable(index) => Some(self.declared[index as usize]),
            Stored::Constant(bits) => Some(Facts::constant(entry.ty.elem, bits)),
            Stored::Apply { .. } => None,
        }
    }
}
