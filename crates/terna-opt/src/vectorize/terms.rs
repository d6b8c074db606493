//! Expressions over one trip of a loop: its state, what it loads, and values from outside.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;
use terna_expr::{Def, Facts, Mode, Node, Simplifier};
use terna_ir::{Flags, Op, Origin, Type, Value};

use super::logic::Logic;

const USUAL_TERMS: usize = 200;

/// A map from terms, which also serves as a substitution.
pub type TermMap<T = Node> = FxHashMap<Node, T>;
pub type Operands = SmallVec<[Node; 3]>;

/// A set of a loop's states, by their indices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct States(u128);

impl States {
    pub const NONE: States = States(0);
    /// Stands for every value that the analysis cannot follow.
    pub const UNKNOWN: States = States::of(States::CAPACITY);
    pub const CAPACITY: usize = 127;

    pub const fn of(state: usize) -> States {
        States(1 << state)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn meets(self, other: States) -> bool {
        self.0 & other.0 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.0), |bits| Some(bits & bits.wrapping_sub(1)))
            .take_while(|&bits| bits != 0)
            .map(|bits| bits.trailing_zeros() as usize)
    }
}

impl BitOr for States {
    type Output = States;

    fn bitor(self, other: States) -> States {
        States(self.0 | other.0)
    }
}

impl BitOrAssign for States {
    fn bitor_assign(&mut self, other: States) {
        self.0 |= other.0;
    }
}

impl BitAnd for States {
    type Output = States;

    fn bitand(self, other: States) -> States {
        States(self.0 & other.0)
    }
}

impl Sub for States {
    type Output = States;

    fn sub(self, other: States) -> States {
        States(self.0 & !other.0)
    }
}

/// What a variable stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A value from before the loop.
    Outside(Value),
    /// A state as the trip begins.
    State(usize),
    /// What is at this address as the trip begins.
    Load(Node),
    /// A value that the analysis cannot follow.
    Unknown,
}

#[derive(Clone, Copy, Default)]
struct Traits {
    reads: States,
    reads_memory: bool,
    depth: u32,
}

/// The terms of one loop.
pub struct Terms {
    simplifier: Simplifier,
    logic: Logic,
    sources: TermMap<Source>,
    traits: TermMap<Traits>,
    loads: FxHashMap<(Node, Type), Node>,
    /// The terms that are already computed before the loop.
    pub outside: TermMap<Value>,
    /// The offsets of the first byte of each buffer from before the loop, and of its end.
    pub extents: FxHashMap<Value, [Node; 2]>,
    /// Where each term first appears.
    pub origins: TermMap<Origin>,
    /// The flags that all the instructions for a term have.
    pub flags: TermMap<Flags>,
}

impl Terms {
    pub fn new() -> Terms {
        Terms {
            simplifier: Simplifier::new(Mode::default()),
            logic: Logic::new(),
            sources: TermMap::default(),
            traits: TermMap::with_capacity_and_hasher(USUAL_TERMS, FxBuildHasher),
            loads: FxHashMap::default(),
            outside: TermMap::default(),
            extents: FxHashMap::default(),
            origins: TermMap::default(),
            flags: TermMap::default(),
        }
    }

    /// A new variable. A state that is kept `in_memory` has to be loaded.
    pub fn variable(&mut self, ty: Type, facts: Facts, source: Source, in_memory: bool) -> Node {
        let node = self.simplifier.graph_mut().variable(ty, facts);
        let Traits { reads, depth, .. } = match source {
            Source::Outside(_) => Traits::default(),
            Source::State(index) => Traits { reads: States::of(index), ..Traits::default() },
            Source::Load(address) => self.traits[&address],
            Source::Unknown => Traits { reads: States::UNKNOWN, ..Traits::default() },
        };
        self.traits.insert(node, Traits { reads, reads_memory: in_memory, depth: depth + 1 });
        self.sources.insert(node, source);
        node
    }

    /// The one variable for the `ty` at `address`.
    pub fn load(&mut self, ty: Type, facts: Facts, address: Node) -> Node {
        if let Some(&earlier) = self.loads.get(&(address, ty)) {
            return earlier;
        }
        let node = self.variable(ty, facts, Source::Load(address), true);
        self.loads.insert((address, ty), node);
        node
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Node {
        let node = self.simplifier.graph_mut().constant(ty, bits);
        self.traits.entry(node).or_default();
        node
    }

    pub fn int(&mut self, value: i64) -> Node {
        self.constant(Type::I64, value as u64)
    }

    pub fn truth(&mut self, holds: bool) -> Node {
        self.constant(Type::BOOL, holds.into())
    }

    pub fn build(&mut self, op: Op, ty: Type, operands: &[Node]) -> Node {
        if op == Op::Not
            && let Some(opposite) = self.opposite(operands[0])
        {
            return opposite;
        }
        let node = self.simplifier.build(op, ty, operands);
        self.learn(node);
        node
    }

    /// The negation of a comparison of addresses, to which the simplifier applies no rules.
    fn opposite(&mut self, condition: Node) -> Option<Node> {
        let (op, sides) = self.as_apply(condition).filter(|it| self.ty(it.1[0]) == Type::PTR)?;
        Some(match op {
            Op::Eq => self.op(Op::Ne, &sides),
            Op::Ne => self.op(Op::Eq, &sides),
            Op::ULt => self.op(Op::ULe, &[sides[1], sides[0]]),
            Op::ULe => self.op(Op::ULt, &[sides[1], sides[0]]),
            _ => return None,
        })
    }

    fn learn(&mut self, node: Node) -> Traits {
        if let Some(&known) = self.traits.get(&node) {
            return known;
        }
        let mut traits = Traits::default();
        for operand in Operands::from_slice(self.simplifier.graph().operands(node)) {
            let Traits { reads, reads_memory, depth } = self.learn(operand);
            traits.reads |= reads;
            traits.reads_memory |= reads_memory;
            traits.depth = traits.depth.max(depth + 1);
        }
        self.traits.insert(node, traits);
        traits
    }

    /// Applies an operator whose operands decide its type.
    pub fn op(&mut self, op: Op, operands: &[Node]) -> Node {
        let types: SmallVec<[Type; 3]> = operands.iter().map(|&operand| self.ty(operand)).collect();
        self.build(op, op.result_type(&types).expect("the operator is not a cast"), operands)
    }

    /// Applies a binary operator to a term and a constant of its type.
    pub fn op_with(&mut self, op: Op, a: Node, b: i64) -> Node {
        let b = self.constant(self.ty(a), b as u64);
        self.op(op, &[a, b])
    }

    pub fn not(&mut self, a: Node) -> Node {
        self.op(Op::Not, &[a])
    }

    pub fn and(&mut self, a: Node, b: Node) -> Node {
        self.op(Op::And, &[a, b])
    }

    pub fn select(&mut self, condition: Node, a: Node, b: Node) -> Node {
        if a == b { a } else { self.op(Op::Select, &[condition, a, b]) }
    }

    /// Combines `nodes` with `op`, or gives `None` if there are none.
    pub fn fold(&mut self, op: Op, nodes: impl IntoIterator<Item = Node>) -> Option<Node> {
        nodes.into_iter().reduce(|a, b| self.op(op, &[a, b]))
    }

    /// An integer at another width, extended by `extend` if that is wider.
    pub fn resize(&mut self, node: Node, bits: u32, extend: Op) -> Node {
        match bits.cmp(&self.ty(node).bits()) {
            std::cmp::Ordering::Less => self.build(Op::Narrow, Type::int(bits), &[node]),
            std::cmp::Ordering::Equal => node,
            std::cmp::Ordering::Greater => self.build(extend, Type::int(bits), &[node]),
        }
    }

    /// A float or an address as the integer with the same bits.
    pub fn bits_of(&mut self, node: Node) -> Node {
        let ty = self.ty(node);
        if ty.is_int() { node } else { self.build(Op::Bitcast, Type::int(ty.bits()), &[node]) }
    }

    pub fn ty(&self, node: Node) -> Type {
        self.simplifier.graph().ty(node)
    }

    pub fn facts(&self, node: Node) -> Facts {
        self.simplifier.graph().facts(node)
    }

    pub fn as_constant(&self, node: Node) -> Option<u64> {
        self.simplifier.graph().as_constant(node)
    }

    pub fn as_apply(&self, node: Node) -> Option<(Op, Operands)> {
        match self.simplifier.graph().def(node) {
            Def::Apply(op, operands) => Some((op, operands.into())),
            _ => None,
        }
    }

    pub fn source(&self, node: Node) -> Option<Source> {
        self.sources.get(&node).copied()
    }

    /// The states on which the term depends, through the addresses of its loads too.
    pub fn reads(&self, node: Node) -> States {
        self.traits[&node].reads
    }

    pub fn reads_memory(&self, node: Node) -> bool {
        self.traits[&node].reads_memory
    }

    /// Notes the flags of one more instruction that computes `node`.
    pub fn share_flags(&mut self, node: Node, flags: Flags) {
        let common = self.flags.entry(node).or_insert(flags);
        *common = common.intersection(flags);
    }

    pub fn has_flag(&self, node: Node, flag: Flags) -> bool {
        self.flags.get(&node).is_some_and(|flags| flags.contains(flag))
    }

    /// How deeply the term nests.
    pub fn depth(&self, node: Node) -> u32 {
        self.traits[&node].depth
    }

    /// Whether `b` holds wherever `a` does, as far as their `and`, `or` and `not` show.
    pub fn implies(&mut self, a: Node, b: Node) -> bool {
        a == b || self.logic.implies(self.simplifier.graph(), a, b)
    }

    pub fn is_equivalent(&mut self, a: Node, b: Node) -> bool {
        self.implies(a, b) && self.implies(b, a)
    }

    pub fn is_always(&mut self, condition: Node, holds: bool) -> bool {
        let constant = self.truth(holds);
        self.is_equivalent(condition, constant)
    }

    /// Conditions that together are `condition`, in order and each once.
    pub fn conjuncts(&mut self, condition: Node) -> Vec<Node> {
        let (mut seen, mut pending, mut parts) =
            (FxHashSet::default(), vec![condition], Vec::new());
        while let Some(node) = pending.pop() {
            match self.as_apply(node) {
                _ if !seen.insert(node) => {}
                Some((Op::And, both)) => pending.extend([both[1], both[0]]),
                Some((Op::Not, opposite))
                    if let Some((Op::Or, either)) = self.as_apply(opposite[0]) =>
                {
                    pending.extend([self.not(either[1]), self.not(either[0])]);
                }
                _ => parts.push(node),
            }
        }
        parts
    }

    /// The terms that `roots` are made of and that `enters` accepts, operands first. It follows
    /// a load into its address if `through_loads`.
    pub fn cone(
        &self,
        roots: &[Node],
        through_loads: bool,
        enters: impl Fn(Node) -> bool,
    ) -> Vec<Node> {
        let (mut seen, mut pending) = (FxHashSet::default(), roots.to_vec());
        while let Some(node) = pending.pop() {
            if enters(node) && seen.insert(node) {
                pending.extend(self.simplifier.graph().operands(node));
                if through_loads && let Some(Source::Load(address)) = self.source(node) {
                    pending.push(address);
                }
            }
        }
        let mut cone: Vec<Node> = seen.into_iter().collect();
        cone.sort_unstable();
        cone
    }

    /// Replaces the terms that `map` names, and rebuilds with `build` all else that reads state.
    pub fn rewrite(
        &mut self,
        node: Node,
        map: &mut TermMap,
        build: &mut impl FnMut(&mut Terms, Op, Type, &[Node]) -> Node,
    ) -> Node {
        if let Some(&known) = map.get(&node) {
            return known;
        }
        let result = match (self.as_apply(node), self.source(node)) {
            _ if self.reads(node).is_empty() => return node,
            (Some((op, operands)), _) => {
                let operands: Operands =
                    operands.iter().map(|&a| self.rewrite(a, map, build)).collect();
                build(self, op, self.ty(node), &operands)
            }
            (_, Some(Source::Load(address))) => {
                let address = self.rewrite(address, map, build);
                self.load(self.ty(node), Facts::any(self.ty(node).elem), address)
            }
            _ => node,
        };
        if let Some(&origin) = self.origins.get(&node) {
            self.origins.entry(result).or_insert(origin);
        }
        map.insert(node, result);
        result
    }

    pub fn substitute(&mut self, node: Node, map: &mut TermMap) -> Node {
        self.rewrite(node, map, &mut Terms::build)
    }
}
