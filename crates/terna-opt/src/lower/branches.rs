//! Turns an unpredictable `if` into selects, even if its arms check indices, load and store.
//!
//! The straight code runs every arm. It tests all their checks before it stores anything, and if
//! one fails it falls back on the original branches, which fail properly or not at all.
//!
//! ```text
//! if c: out[k] = a[j]   =>   if j < len(a) and k < len(out):
//!                                store (select c, &out[k], scratch), a[j]
//!                            else: the original
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use terna_ir::{
    Block, Builder, Cfg, Edge, Exit, Function, Hint, Inst, Kind, Loops, Op, Type, Value, Values,
};

use super::choice::{self, Odds};
use crate::{Context, Remark, Verdict};

/// The most blocks between a branch and its join.
const LARGEST_REGION: usize = 8;
/// The most instructions and blocks on all paths together.
const BUDGET: usize = 96;
/// How many operators are searched for the values that a condition or an address is made of.
const LARGEST_TREE: usize = 24;

pub fn run(function: &mut Function, context: &mut Context<'_>) {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let data_depths = data_depths(function, &cfg, &loops);
    let (mut is_done, mut scratch) = (SecondaryMap::<Block, bool>::new(), None);
    for &head in cfg.order() {
        let Some(region) = Region::new(function, &cfg, &loops, head).filter(|_| !is_done[head])
        else {
            continue;
        };
        let is_on_data = |value: Value| data_depths[value] >= loops.depth(head).max(1);
        let odds = |&(condition, hint): &(Value, Hint)| match hint {
            Hint::None if is_on_data(condition) => Odds::DATA,
            Hint::None => Odds::REGULAR,
            _ => Odds::of(hint),
        };
        let misses = region.branches.iter().map(|branch| odds(branch).misses).fold(0.0, f32::max);
        let is_asked = region.branches.iter().any(|&(_, hint)| hint == Hint::Unpredictable);
        let work = region.blocks.iter().flat_map(|&block| &function[block].insts);
        let estimate = choice::of_arms(function, &context.options.target, work.copied(), misses);
        let reason = match estimate {
            _ if is_asked => "its condition is unpredictable".into(),
            _ if record(function, &region).is_some_and(is_on_data) && !context.options.force => {
                continue;
            }
            _ if !estimate.favours_branch() && misses > Odds::REGULAR.misses => {
                format!("a branch {estimate}")
            }
            _ if context.options.force => "it was forced".into(),
            _ => continue,
        };
        if flatten(function, head, region.join, &mut scratch).is_some() {
            region.blocks.iter().for_each(|&block| is_done[block] = true);
            context.remarks.push(Remark {
                origin: function[head].origin,
                verdict: Verdict::Selected { reason },
            });
        }
    }
    function[Function::ENTRY].insts.splice(..0, scratch);
}

/// The address of `best[k]`, if a region is like `if x > best[k]: best[k] = x`. Where the data
/// chooses `k`, as in a maximum by groups, that holds ever more seldom.
fn record(function: &Function, region: &Region) -> Option<Value> {
    let (&[(condition, Hint::None)], &[arm]) = (&region.branches[..], &region.blocks[..]) else {
        return None;
    };
    let (Op::Lt | Op::ULt, &[a, b]) = function.as_pure(condition)? else { return None };
    let mut stores = function[arm].insts.iter().filter(|&&it| function[it].kind == Kind::Store);
    stores.find_map(|&store| {
        let (address, stored) = (function[store].args[0], function[store].args[1]);
        let old = &function[if stored == a { b } else { a }];
        ([a, b].contains(&stored) && old.kind == Kind::Load && old.args[0] == address)
            .then_some(address)
    })
}

/// For each value, the depth of the deepest loop whose loads it is computed from. A position that
/// data only chooses, as in a search, does not count: tests of those are mostly bounds.
fn data_depths(function: &Function, cfg: &Cfg, loops: &Loops) -> SecondaryMap<Value, u32> {
    let mut depths = function.side_table();
    // The second sweep sees what the first has sent round the loops.
    for &block in cfg.order().iter().chain(cfg.order()) {
        for &value in &function[block].insts {
            let inst = &function[value];
            let chosen_by = usize::from(inst.kind == Kind::Pure(Op::Select) && !inst.ty.is_bool());
            depths[value] = match inst.kind {
                Kind::Load => loops.depth(block),
                _ => inst.args[chosen_by..].iter().map(|&arg| depths[arg]).max().unwrap_or(0),
            };
        }
        for edge in function[block].exit.edges() {
            for (&param, &arg) in function[edge.target].params.iter().zip(&edge.args) {
                depths[param] = depths[arg].min(loops.depth(edge.target)).max(depths[param]);
            }
        }
    }
    depths
}

/// The blocks between a branch and the first block that all its paths lead to.
struct Region {
    blocks: Vec<Block>,
    join: Block,
    /// The condition and the hint of that branch and of any in between.
    branches: Vec<(Value, Hint)>,
}

impl Region {
    fn new(function: &Function, cfg: &Cfg, loops: &Loops, head: Block) -> Option<Region> {
        let Exit::Branch(..) = function[head].exit else { return None };
        let (mut blocks, mut branches, mut frontier) = (Vec::new(), Vec::new(), Vec::new());
        let mut block = head;
        loop {
            match function[block].exit {
                Exit::Branch(_, _, Hint::Likely | Hint::Unlikely | Hint::Predictable) => {
                    return None;
                }
                Exit::Branch(condition, _, hint) => branches.push((condition, hint)),
                Exit::Jump(_) => {}
                _ => return None,
            }
            frontier.extend(function[block].exit.edges().iter().map(|edge| edge.target));
            // The earliest block comes last, and a loop's header counts as the latest.
            frontier.sort_by_key(|&to| {
                (cfg.rank(to) > cfg.rank(head), std::cmp::Reverse(cfg.rank(to)))
            });
            frontier.dedup();
            block = frontier.pop()?;
            if frontier.is_empty() {
                return Some(Region { blocks, join: block, branches });
            }
            let is_inside = cfg.dominates(head, block) && loops.of(block) == loops.of(head);
            if !is_inside || cfg.is_cycle_entry(block) || blocks.len() == LARGEST_REGION {
                return None;
            }
            blocks.push(block);
        }
    }
}

/// The loads, parameters and the like that a value is computed from.
fn leaves(function: &Function, value: Value) -> Values {
    let (mut tree, mut at) = (Values::from_elem(value, 1), 0);
    while at < tree.len().min(LARGEST_TREE) {
        tree.extend_from_slice(function.as_pure(tree[at]).map_or(&[], |(_, args)| args));
        at += 1;
    }
    tree.retain(|&mut value| !matches!(function[value].kind, Kind::Pure(_) | Kind::Constant(_)));
    tree
}

/// Replaces the branch that ends `head` with straight code, if every arm allows it.
fn flatten(
    function: &mut Function,
    head: Block,
    join: Block,
    scratch: &mut Option<Value>,
) -> Option<()> {
    let (first, origin) = (function.add_block(), function[head].origin);
    let mut flattener = Flattener {
        fallback: function.add_block(),
        b: Builder { function, block: first, origin },
        join,
        scratch: *scratch,
        copies: FxHashMap::default(),
        path: Vec::new(),
        guards: Vec::new(),
        budget: BUDGET,
    };
    let Outcome { args, stores } = flattener.exit(head, Vec::new())?;
    let Flattener { mut b, fallback, .. } = flattener;
    *scratch = flattener.scratch;
    stores.into_iter().for_each(|(address, value)| b.store(address, value));
    b.jump(join, &args);
    let original = std::mem::replace(&mut function[head].exit, Exit::Jump(Edge::new(first, &[])));
    (function[fallback].exit, function[fallback].origin) = (original, origin);
    Some(())
}

/// What a path, or a choice of paths, comes to at the join.
struct Outcome {
    args: Values,
    /// Each address and value, in order.
    stores: Vec<(Value, Value)>,
}

struct Flattener<'a> {
    b: Builder<'a>,
    join: Block,
    /// The block that is to have the original branch.
    fallback: Block,
    scratch: Option<Value>,
    /// What stands for each value of the region on the path in hand.
    copies: FxHashMap<Value, Value>,
    /// The conditions on that path, and whether each holds.
    path: Vec<(Value, bool)>,
    /// The indices that have been tested, each with its length.
    guards: Vec<(Value, Value)>,
    budget: usize,
}

impl Flattener<'_> {
    fn copy_of(&self, value: Value) -> Value {
        self.copies.get(&value).copied().unwrap_or(value)
    }

    fn exit(&mut self, block: Block, stores: Vec<(Value, Value)>) -> Option<Outcome> {
        let (condition, edges, hint) = match self.b.function[block].exit.clone() {
            Exit::Branch(condition, edges, hint) => (self.copy_of(condition), edges, hint),
            exit => return self.edge(&exit.edges()[0], stores),
        };
        let mut side = |holds: bool| {
            self.path.push((condition, holds));
            let outcome = self.edge(&edges[usize::from(!holds)], stores.clone());
            self.path.pop();
            outcome
        };
        let (then, otherwise) = (side(true)?, side(false)?);
        self.b.origin = self.b.function[block].origin;
        let select = |this: &mut Self, a, b| this.select(condition, hint, a, b);

        // Stores of one type pair up, and the others are sent to the scratch slot when not wanted.
        let pairs = then.stores.iter().zip(&otherwise.stores);
        let paired = pairs.clone().take_while(|(a, b)| self.b.ty(a.1) == self.b.ty(b.1)).count();
        let mut stores: Vec<_> = pairs
            .take(paired)
            .map(|(a, b)| (select(self, a.0, b.0), select(self, a.1, b.1)))
            .collect();
        for (side, holds) in [(&then, true), (&otherwise, false)] {
            for &(address, value) in &side.stores[paired..] {
                let scratch = self.scratch();
                let (a, b) = if holds { (address, scratch) } else { (scratch, address) };
                stores.push((select(self, a, b), value));
            }
        }
        let args = then.args.iter().zip(&otherwise.args).map(|(&a, &b)| select(self, a, b));
        Some(Outcome { args: args.collect(), stores })
    }

    fn edge(&mut self, edge: &Edge, mut stores: Vec<(Value, Value)>) -> Option<Outcome> {
        let args: Values = edge.args.iter().map(|&arg| self.copy_of(arg)).collect();
        if edge.target == self.join {
            let is_plain = |&arg: &Value| self.b.ty(arg).bits() > 0 && !self.b.ty(arg).is_vector();
            return args.iter().all(is_plain).then_some(Outcome { args, stores });
        }
        let block = self.b.function[edge.target].clone();
        self.budget = self.budget.checked_sub(1 + block.insts.len())?;
        self.copies.extend(block.params.into_iter().zip(args));
        for value in block.insts {
            let copy = self.inst(value, &mut stores)?;
            self.copies.insert(value, copy);
        }
        self.exit(edge.target, stores)
    }

    /// Runs an instruction whether its path is taken or not, and gives what stands for it.
    fn inst(&mut self, value: Value, stores: &mut Vec<(Value, Value)>) -> Option<Value> {
        let Inst { kind, ty, origin, hint, ref args, .. } = self.b.function[value];
        let args: Values = args.iter().map(|&arg| self.copy_of(arg)).collect();
        if ty.is_vector() || args.iter().any(|&arg| self.b.ty(arg).is_vector()) {
            return None;
        }
        self.b.origin = origin;
        match (kind, &args[..]) {
            (Kind::Pure(_), _) => {
                let copy = self.b.inst(kind, ty, &args);
                self.b.function[copy].hint = hint;
                return Some(copy);
            }
            (Kind::Load, &[address]) if stores.is_empty() => {
                let address = self.readable(address, ty);
                return Some(self.b.load(ty, address));
            }
            (Kind::Store, &[address, stored]) => stores.push((address, stored)),
            (Kind::Index(_), &[index, length]) => self.guard_index(index, length),
            (Kind::Check(_), &[condition, ..]) => match self.b.function.as_pure(condition) {
                Some((Op::ULt, &[index, length])) if self.b.ty(index).is_int() => {
                    self.guard_index(index, length)
                }
                _ => {
                    let passes = self.b.int(Type::BOOL, 1);
                    let condition = self.unless_skipped(condition, passes);
                    self.guard(condition);
                }
            },
            _ => return None,
        }
        Some(args[0])
    }

    fn select(&mut self, condition: Value, hint: Hint, a: Value, b: Value) -> Value {
        if a == b {
            return a;
        }
        let select = self.b.op(Op::Select, &[condition, a, b]);
        self.b.function[select].hint = hint;
        select
    }

    fn scratch(&mut self) -> Value {
        let make = || self.b.function.add_inst(Inst::new(Kind::Scratch(8), Type::PTR, &[]));
        *self.scratch.get_or_insert_with(make)
    }

    /// `value` if the path in hand is taken, and otherwise `harmless`.
    fn unless_skipped(&mut self, value: Value, harmless: Value) -> Value {
        self.path.clone().into_iter().rev().fold(value, |value, (condition, holds)| {
            let (a, b) = if holds { (value, harmless) } else { (harmless, value) };
            self.select(condition, Hint::Unpredictable, a, b)
        })
    }

    /// Whether the path's conditions may be what keeps `value` in range, as in `if i < n: a[i]`.
    fn is_protected(&self, value: Value) -> bool {
        let own = leaves(self.b.function, value);
        let mut tested =
            self.path.iter().flat_map(|&(condition, _)| leaves(self.b.function, condition));
        tested.any(|leaf| own.contains(&leaf))
    }

    fn guard(&mut self, condition: Value) {
        let next = self.b.add_block([]);
        let edges = [Edge::new(next, &[]), Edge::new(self.fallback, &[])];
        self.b.exit(Exit::Branch(condition, edges, Hint::Likely));
        self.b.block = next;
    }

    fn guard_index(&mut self, mut index: Value, length: Value) {
        if self.is_protected(index) {
            let zero = self.b.int(self.b.ty(index), 0);
            index = self.unless_skipped(index, zero);
        }
        if !self.guards.contains(&(index, length)) {
            self.guards.push((index, length));
            let is_inside = self.b.op(Op::ULt, &[index, length]);
            self.guard(is_inside);
        }
    }

    /// An address that is `address` on the path in hand, and can be read on any path.
    fn readable(&mut self, address: Value, ty: Type) -> Value {
        let function = &*self.b.function;
        let size = u64::from(ty.bytes());
        let count = |bytes: Value| match function.as_pure(bytes) {
            _ if size == 1 => Some(bytes),
            Some((Op::Mul, &[count, by])) if function.as_constant(by) == Some(size) => Some(count),
            Some((Op::Shl, &[count, by]))
                if function.as_constant(by) == Some(size.ilog2().into()) =>
            {
                Some(count)
            }
            _ => None,
        };
        // An element of an array is read at once, so that it does not wait for the condition.
        if let Some((Op::Offset, &[base, bytes])) = function.as_pure(address)
            && let (Kind::Buffer, &[_, low, high]) = (function[base].kind, &function[base].args[..])
            && let (Some(0), Some(index), Some(length)) =
                (function.as_constant(low), count(bytes), count(high))
            && function
                .ranges
                .get(&length)
                .is_some_and(|range| range.min >= 0 && range.max <= i64::MAX / 8)
            && !self.is_protected(index)
        {
            self.guard_index(index, length);
            return address;
        }
        let scratch = self.scratch();
        self.unless_skipped(address, scratch)
    }
}
