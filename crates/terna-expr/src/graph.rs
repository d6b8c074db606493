//! The arena of expressions, in which equal expressions are the same node.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::{Facts, Interval, Op, Type};

/// An expression in a [`Graph`]. Operands are always older, and so less, than their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stored {
    Variable,
    Constant(u64),
    Apply { op: Op, count: u8, operands: [Node; 3] },
}

/// Hash-consed expressions, each with the facts that hold wherever it appears.
#[derive(Default)]
pub struct Graph {
    nodes: Vec<(Type, Stored)>,
    facts: Vec<Facts>,
    interned: HashTable<Node>,
}

impl Graph {
    /// A new unknown, of which `facts` always hold.
    pub fn variable(&mut self, ty: Type, facts: Facts) -> Node {
        self.nodes.push((ty, Stored::Variable));
        self.facts.push(facts);
        Node(self.nodes.len() as u32 - 1)
    }

    /// The value with the low bits of `bits` in every lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Node {
        let facts = if ty.is_int() {
            let value = ty.elem.signed(bits);
            Facts::within(ty.elem, Interval { min: value, max: value })
        } else {
            Facts::any(ty.elem)
        };
        self.find_or_add((ty, Stored::Constant(bits & ty.elem.mask())), facts)
    }

    /// The node for `op` applied to `operands`, exactly as written.
    pub fn intern(&mut self, op: Op, ty: Type, operands: &[Node]) -> Node {
        let mut padded = [Node(0); 3];
        padded[..operands.len()].copy_from_slice(operands);
        let stored = Stored::Apply { op, count: operands.len() as u8, operands: padded };
        self.find_or_add((ty, stored), Facts::any(ty.elem))
    }

    fn find_or_add(&mut self, key: (Type, Stored), facts: Facts) -> Node {
        let Graph { nodes, interned, .. } = self;
        let next = Node(nodes.len() as u32);
        let entry = interned.entry(
            FxBuildHasher.hash_one(key),
            |node| nodes[node.index()] == key,
            |node| FxBuildHasher.hash_one(nodes[node.index()]),
        );
        let node = *entry.or_insert(next).get();
        if node == next {
            self.nodes.push(key);
            self.facts.push(facts);
        }
        node
    }

    /// The node's type.
    pub fn ty(&self, node: Node) -> Type {
        self.nodes[node.index()].0
    }

    /// What the node is.
    pub fn def(&self, node: Node) -> Def<'_> {
        match &self.nodes[node.index()].1 {
            Stored::Variable => Def::Variable,
            Stored::Constant(bits) => Def::Constant(*bits),
            Stored::Apply { op, count, operands } => {
                Def::Apply(*op, &operands[..usize::from(*count)])
            }
        }
    }

    /// The node's operands, if it has any.
    pub fn operands(&self, node: Node) -> &[Node] {
        if let Def::Apply(_, operands) = self.def(node) { operands } else { &[] }
    }

    /// The bits in every lane of a constant.
    pub fn as_constant(&self, node: Node) -> Option<u64> {
        if let Def::Constant(bits) = self.def(node) { Some(bits) } else { None }
    }

    /// What holds of the node everywhere.
    pub fn facts(&self, node: Node) -> Facts {
        self.facts[node.index()]
    }
}
