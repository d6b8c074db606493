//! Reads the blocks of an innermost loop into a [`Body`].

use rustc_hash::{FxHashMap, FxHashSet};
use terna_expr::{Facts, Node};
use terna_ir::{
    Block, Cfg, Edge, Elem, Exit, Function, Hint, Inst, Kind, Op, Origin, Target, Type, Value,
};

use super::body::{Action, BRANCH_COST, Body, Element, Otherwise, State, Step};
use super::terms::{Operands, Source, States, Terms};
use super::{NESTED, Refusal};
use crate::lift;

const MOST_BLOCKS: usize = 128;
const MOST_INSTS: usize = 1024;
/// Later analyses recurse over terms.
const DEEPEST_TERM: u32 = 160;
/// How far the definitions of values from before the loop are followed.
const DEEPEST_OUTSIDE: u32 = 6;
const TOO_LARGE: &str = "the loop is too large";

/// Summarises the loop of `blocks`, which are in reverse postorder.
///
/// If it `obeys_hints`, the unlikely side of a branch is left out, and expected not to be taken.
pub fn summarize(
    function: &Function,
    cfg: &Cfg,
    blocks: &[Block],
    target: &Target,
    obeys_hints: bool,
    terms: &mut Terms,
) -> Result<Body, Refusal> {
    let header = blocks[0];
    let size: usize = blocks.iter().map(|&block| function[block].insts.len()).sum();
    if blocks.len() > MOST_BLOCKS || size > MOST_INSTS {
        return Err(Refusal::new(TOO_LARGE, Origin::NONE));
    }
    let mut reader = Reader {
        when: terms.truth(true),
        body: Body {
            states: Vec::new(),
            steps: Vec::new(),
            unsettled: States::NONE,
            may_end_early: false,
            cost: 0,
        },
        nodes: FxHashMap::default(),
        visits: Vec::new(),
        writes: Writes::default(),
        reached: [header].into_iter().collect(),
        origin: Origin::NONE,
        function,
        blocks,
        target,
        obeys_hints,
        terms,
    };
    for &param in &function[header].params {
        let current =
            reader.add_state(function.ty(param), lift::facts(function, param, None), None)?;
        reader.nodes.insert(param, current);
    }
    for &block in blocks {
        if !reader.reached.contains(&block) {
            continue;
        }
        if block != header && cfg.is_cycle_entry(block) {
            return Err(Refusal::new(NESTED, Origin::NONE));
        }
        reader.block(block, cfg.parent(block).filter(|_| block != header))?;
    }
    for index in 0..function[header].params.len() {
        let next =
            reader.merge(0, header, None, |reader, _, edge| Some(reader.node(edge.args[index])));
        reader.body.states[index].next =
            next.ok_or(Refusal::new("the loop seldom repeats", Origin::NONE))?;
    }
    reader.finish_writes(header);
    Ok(reader.body)
}

/// Where a block goes when the trip meets its expectations.
#[derive(Clone, Copy)]
enum Route<'a> {
    Nowhere,
    Along(&'a Edge),
    Either(Node, &'a [Edge; 2]),
}

/// A block that has been read.
struct Visit<'a> {
    block: Block,
    /// The condition under which it runs.
    when: Node,
    route: Route<'a>,
    writes: Writes,
}

/// What a trip has stored so far, by the index of the store's step.
type Writes = FxHashMap<usize, Write>;

#[derive(Clone, Copy)]
struct Write {
    is_made: Node,
    value: Node,
}

struct Reader<'a> {
    function: &'a Function,
    blocks: &'a [Block],
    target: &'a Target,
    obeys_hints: bool,
    terms: &'a mut Terms,
    body: Body,
    nodes: FxHashMap<Value, Node>,
    visits: Vec<Visit<'a>>,
    writes: Writes,
    reached: FxHashSet<Block>,
    when: Node,
    origin: Origin,
}

impl<'a> Reader<'a> {
    fn block(&mut self, block: Block, dominator: Option<Block>) -> Result<(), Refusal> {
        let data = &self.function[block];
        if let Some(from) = self.visits.iter().position(|visit| Some(visit.block) == dominator) {
            let never = self.terms.truth(false);
            let arrives =
                self.merge(from, block, Some(never), |reader, _, _| Some(reader.terms.truth(true)));
            self.when = self.terms.and(self.visits[from].when, arrives.unwrap_or(never));
            for (index, &param) in data.params.iter().enumerate() {
                let node = self.merge(from, block, None, |reader, _, edge| {
                    Some(reader.node(edge.args[index]))
                });
                self.define(param, node)?;
            }
            self.merge_writes(from, block);
        }
        for &value in &data.insts {
            self.origin = self.function[value].origin;
            let node = self.inst(value)?;
            self.define(value, node)?;
        }
        self.origin = data.origin;
        let route = self.exit(&data.exit);
        match route {
            Route::Nowhere => {}
            Route::Along(edge) => self.reached.extend([edge.target]),
            Route::Either(_, edges) => self.reached.extend(edges.iter().map(|edge| edge.target)),
        }
        self.visits.push(Visit { block, when: self.when, route, writes: self.writes.clone() });
        Ok(())
    }

    /// The decision tree that leads from the `from`th block read to `target`, with `leaf` for
    /// each edge into it. A path that goes elsewhere gives `miss`, or is left out.
    fn merge(
        &mut self,
        from: usize,
        target: Block,
        miss: Option<Node>,
        leaf: impl Fn(&mut Self, usize, &Edge) -> Option<Node>,
    ) -> Option<Node> {
        let mut trees: FxHashMap<Block, Option<Node>> = FxHashMap::default();
        for index in (from..self.visits.len()).rev() {
            let Visit { block, route, .. } = self.visits[index];
            let mut follow = |edge: &Edge| match edge.target == target {
                true => leaf(self, index, edge),
                false => trees.get(&edge.target).copied().unwrap_or(miss),
            };
            let tree = match route {
                Route::Nowhere => miss,
                Route::Along(edge) => follow(edge),
                Route::Either(condition, [a, b]) => match (follow(a), follow(b)) {
                    (Some(a), Some(b)) if a != b && !is_modelled(self.terms.ty(a)) => {
                        Some(self.unknown(self.terms.ty(a)))
                    }
                    (Some(a), Some(b)) => Some(self.terms.select(condition, a, b)),
                    (a, b) => a.or(b),
                },
            };
            if let Some(tree) = tree {
                self.terms.origins.entry(tree).or_insert(self.function[block].origin);
            }
            trees.insert(block, tree);
        }
        trees[&self.visits[from].block]
    }

    fn exit(&mut self, exit: &'a Exit) -> Route<'a> {
        let (condition, edges, hint) = match exit {
            Exit::Jump(edge) => return Route::Along(edge),
            Exit::Branch(condition, edges, hint) => (self.node(*condition), edges, *hint),
            _ => {
                self.step(Action::Unknown);
                return Route::Nowhere;
            }
        };
        let (taken, otherwise) =
            match (edges.each_ref().map(|edge| self.blocks.contains(&edge.target)), hint) {
                ([true, false], _) => (0, Otherwise::Exits),
                ([false, _], _) => (1, Otherwise::Exits),
                (_, Hint::Likely) if self.obeys_hints => (0, Otherwise::Strays),
                (_, Hint::Unlikely) if self.obeys_hints => (1, Otherwise::Strays),
                _ => {
                    self.body.cost += BRANCH_COST;
                    return Route::Either(condition, edges);
                }
            };
        self.body.cost += 1;
        let expected = if taken == 0 { condition } else { self.terms.not(condition) };
        self.step(Action::Expect(expected, otherwise));
        Route::Along(&edges[taken])
    }

    /// The term for an instruction's result, unless it is unknown or there is none.
    fn inst(&mut self, value: Value) -> Result<Option<Node>, Refusal> {
        let Inst { kind, ty, ref args, flags, .. } = self.function[value];
        let types = || args.iter().map(|&arg| self.function.ty(arg));
        let is_modelled = types().all(is_modelled) && (ty == Type::VOID || is_modelled(ty));
        if let (Some(&last), true) =
            (args.last(), is_modelled && !matches!(kind, Kind::Pure(Op::Offset)))
        {
            let is_constant = self.function.as_constant(last).is_some();
            self.body.cost += self.target.cost(kind, ty, self.function.ty(last), is_constant);
        }
        let operands: Operands = args.iter().map(|&arg| self.node(arg)).collect();
        Ok(match (kind, &operands[..]) {
            _ if !is_modelled && !kind.has_effect() => None,
            (Kind::Pure(op), _) => {
                let node = self.terms.build(op, ty, &operands);
                if self.terms.as_apply(node).is_some_and(|(kept, _)| kept == op) {
                    self.terms.share_flags(node, flags);
                }
                Some(node)
            }
            (Kind::Buffer, &[address, ..]) => Some(address),
            (Kind::Load, &[address]) => Some(self.load(value, address)?),
            (Kind::Store, &[address, stored]) if is_modelled => {
                self.store(address, stored)?;
                None
            }
            (Kind::Check(_), &[condition, ..]) => {
                self.step(Action::Expect(condition, Otherwise::Traps));
                None
            }
            (Kind::Index(_), &[index, length]) => {
                let is_natural = self.terms.op(Op::ULt, &[index, length]);
                self.step(Action::Expect(is_natural, Otherwise::Strays));
                Some(index)
            }
            _ => {
                self.step(Action::Unknown);
                None
            }
        })
    }

    fn load(&mut self, load: Value, address: Node) -> Result<Node, Refusal> {
        let element = Element { address, ty: self.function.ty(load) };
        let value = match self.cell(element)? {
            Some(cell) => self.body.states[cell].current,
            None => self.terms.load(element.ty, lift::facts(self.function, load, None), address),
        };
        let written = self.body.store(element).and_then(|step| self.writes.get(&step).copied());
        if written.is_none_or(|write| self.terms.as_constant(write.is_made) != Some(1)) {
            self.access(Action::Load(value), Some(element));
        }
        Ok(written.map_or(value, |write| self.terms.select(write.is_made, write.value, value)))
    }

    /// Records a store. All those of a trip to one element are one step.
    fn store(&mut self, address: Node, value: Node) -> Result<(), Refusal> {
        let element = Element { address, ty: self.terms.ty(value) };
        self.cell(element)?;
        let step = self.body.store(element).unwrap_or_else(|| {
            self.access(Action::Store { address, value }, Some(element));
            self.body.steps.len() - 1
        });
        self.writes.insert(step, Write { is_made: self.terms.truth(true), value });
        Ok(())
    }

    /// Works out what has been stored on arriving at `target` from the `from`th block read.
    fn merge_writes(&mut self, from: usize, target: Block) {
        let never = self.terms.truth(false);
        self.writes.clear();
        for step in 0..self.body.steps.len() {
            if !matches!(self.body.steps[step].action, Action::Store { .. }) {
                continue;
            }
            let write =
                |reader: &Self, source: usize| reader.visits[source].writes.get(&step).copied();
            let value = self
                .merge(from, target, None, |reader, source, _| Some(write(reader, source)?.value));
            let is_made = self.merge(from, target, None, |reader, source, _| {
                Some(write(reader, source).map_or(never, |w| w.is_made))
            });
            self.writes.extend(
                is_made.zip(value).map(|(is_made, value)| (step, Write { is_made, value })),
            );
        }
    }

    /// Gives each store, and each cell, what the whole trip writes.
    fn finish_writes(&mut self, header: Block) {
        self.merge_writes(0, header);
        let never = self.terms.truth(false);
        for index in 0..self.body.steps.len() {
            let cell = self.body.steps[index].element.and_then(|element| self.body.cell(element));
            let step = &mut self.body.steps[index];
            let Action::Store { value, .. } = &mut step.action else { continue };
            let write =
                self.writes.get(&index).copied().unwrap_or(Write { is_made: never, value: *value });
            (step.when, *value) = (write.is_made, write.value);
            if let Some(cell) = cell.map(|cell| &mut self.body.states[cell]) {
                cell.next = self.terms.select(write.is_made, write.value, cell.current);
                self.terms.origins.entry(cell.next).or_insert(step.origin);
            }
        }
    }

    /// The state that stands for `element`, if no trip changes its address.
    fn cell(&mut self, element: Element) -> Result<Option<usize>, Refusal> {
        if self.terms.reads(element.address).is_empty() && self.body.cell(element).is_none() {
            self.add_state(element.ty, Facts::any(element.ty.elem), Some(element))?;
        }
        Ok(self.body.cell(element))
    }

    fn add_state(
        &mut self,
        ty: Type,
        facts: Facts,
        cell: Option<Element>,
    ) -> Result<Node, Refusal> {
        let index = self.body.states.len();
        if index == States::CAPACITY {
            return Err(Refusal::new(TOO_LARGE, Origin::NONE));
        }
        if !is_modelled(ty) {
            return Err(Refusal::new("the loop carries a value that fits no vector", Origin::NONE));
        }
        let current = self.terms.variable(ty, facts, Source::State(index), cell.is_some());
        self.body.states.push(State { current, next: current, cell });
        Ok(current)
    }

    fn step(&mut self, action: Action) {
        self.access(action, None);
    }

    fn access(&mut self, action: Action, element: Option<Element>) {
        self.body.steps.push(Step {
            when: self.when,
            action,
            element,
            is_speculative: false,
            origin: self.origin,
        });
    }

    fn define(&mut self, value: Value, node: Option<Node>) -> Result<(), Refusal> {
        let ty = self.function.ty(value);
        if ty != Type::VOID {
            let node = node.unwrap_or_else(|| self.unknown(ty));
            if self.terms.depth(node) > DEEPEST_TERM {
                return Err(Refusal::new(TOO_LARGE, Origin::NONE));
            }
            self.terms.origins.entry(node).or_insert(self.origin);
            self.nodes.insert(value, node);
        }
        Ok(())
    }

    fn unknown(&mut self, ty: Type) -> Node {
        self.terms.variable(ty, Facts::any(ty.elem), Source::Unknown, false)
    }

    fn node(&mut self, value: Value) -> Node {
        self.node_within(value, DEEPEST_OUTSIDE)
    }

    /// The term for a value. One that the loop does not define is followed to `depth`.
    fn node_within(&mut self, value: Value, depth: u32) -> Node {
        if let Some(&known) = self.nodes.get(&value) {
            return known;
        }
        let Inst { kind, ty, ref args, .. } = self.function[value];
        let is_plain =
            is_modelled(ty) && args.iter().all(|&arg| is_modelled(self.function.ty(arg)));
        let node = match kind {
            Kind::Constant(bits) => return self.terms.constant(ty, bits),
            Kind::Pure(op) if depth > 0 && is_plain => {
                let operands: Operands =
                    args.iter().map(|&arg| self.node_within(arg, depth - 1)).collect();
                self.terms.build(op, ty, &operands)
            }
            _ => {
                if kind == Kind::Buffer {
                    let extent = [args[1], args[2]]
                        .map(|end| self.node_within(end, depth.saturating_sub(1)));
                    self.terms.extents.insert(value, extent);
                }
                let facts = lift::facts(self.function, value, None);
                self.terms.variable(ty, facts, Source::Outside(value), false)
            }
        };
        self.terms.outside.entry(node).or_insert(value);
        self.nodes.insert(value, node);
        node
    }
}

/// Whether the type is a scalar of which there are vectors.
fn is_modelled(ty: Type) -> bool {
    !ty.is_vector()
        && matches!(ty.elem, Elem::Int(1 | 8 | 16 | 32 | 64) | Elem::Float(32 | 64) | Elem::Ptr)
}
