//! Runs every pure instruction through the simplifier, and computes or loads nothing twice.
//!
//! The walk follows the dominator tree, so the branches and checks above an instruction are
//! assumptions that can decide its conditions. Reasoning from them is most of the cost, so later
//! runs only recognise a condition that is tested again.

mod floats;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use terna_expr::{Def, Facts, Interval, Node, Scope, Simplifier};
use terna_ir::{
    Block, Cfg, Exit, Flags, Function, Hint, Inst, Kind, Loops, Op, Origin, Replacements, Trap,
    Type, Value, Values,
};

use self::floats::Floats;
use crate::counter::Counter;
use crate::fit::Fit;
use crate::lift;
use crate::{Context, Remark, Verdict};

pub fn run(function: &mut Function, context: &mut Context<'_>) {
    let cfg = Cfg::new(function);
    let mut walk = Walk {
        writing_cycles: writing_cycles(function, &cfg),
        nodes: function.side_table(),
        computed: FxHashMap::with_capacity_and_hasher(function.value_count(), FxBuildHasher),
        function,
        cfg: &cfg,
        simplifier: Simplifier::new(context.options.mode),
        remarks: context.options.trace.then_some(&mut context.remarks),
        is_reasoning: std::mem::take(&mut context.has_unproved_code),
        floats: Floats::default(),
        replacements: Replacements::default(),
        arrivals: SecondaryMap::new(),
        ranges: FxHashMap::default(),
        block: Function::ENTRY,
        memory: Memory::Entering(Function::ENTRY),
    };
    enum Task {
        Enter(Block),
        Leave(Scope, usize),
    }
    let mut tasks = vec![Task::Enter(Function::ENTRY)];
    while let Some(task) = tasks.pop() {
        match task {
            Task::Leave(integers, floats) => {
                walk.simplifier.leave(integers);
                walk.floats.leave(floats);
            }
            Task::Enter(block) => {
                tasks.push(Task::Leave(walk.simplifier.scope(), walk.floats.scope()));
                if walk.visit(block) {
                    tasks.extend(cfg.children(block).iter().rev().copied().map(Task::Enter));
                }
            }
        }
    }
}

/// The blocks that begin a cycle in which memory may change.
fn writing_cycles(function: &Function, cfg: &Cfg) -> SecondaryMap<Block, bool> {
    let mut result = SecondaryMap::new();
    let loops = Loops::new(cfg);
    for &block in cfg.order() {
        result[block] |= has_side_entry(cfg, block);
        if function.may_write(block) {
            for id in std::iter::successors(loops.of(block), |&id| loops[id].parent) {
                result[loops[id].header] = true;
            }
        }
    }
    result
}

/// Whether `block` begins a cycle that can also be entered elsewhere.
fn has_side_entry(cfg: &Cfg, block: Block) -> bool {
    let is_retreat = |from: Block| cfg.rank(from) >= cfg.rank(block);
    cfg.predecessors(block).iter().any(|&from| is_retreat(from) && !cfg.dominates(block, from))
}

/// A state of memory, named by the last event that may have changed it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Memory {
    Entering(Block),
    After(Value),
    Leaving(Block),
}

/// Something that need not be done again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Computation {
    Pure(Node),
    Load(Value, Type, Memory),
    Index(Value, Value),
    /// Finding that a condition has this truth value.
    Test(Node, bool),
}

struct Walk<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    writing_cycles: SecondaryMap<Block, bool>,
    simplifier: Simplifier,
    /// Where the rules that fire are noted, if they are.
    remarks: Option<&'a mut Vec<Remark>>,
    is_reasoning: bool,
    floats: Floats,
    nodes: SecondaryMap<Value, Option<Node>>,
    replacements: Replacements,
    /// The latest result of each computation, which serves wherever its block dominates.
    computed: FxHashMap<Computation, (Value, Block)>,
    /// The memory that the edges met so far bring to a block.
    arrivals: SecondaryMap<Block, Option<Memory>>,
    /// The integers that those edges bring to a parameter.
    ranges: FxHashMap<Value, Interval<i64>>,
    block: Block,
    memory: Memory,
}

impl Walk<'_> {
    /// Simplifies `block`, and says whether it can still be reached.
    fn visit(&mut self, block: Block) -> bool {
        let is_entry = block == Function::ENTRY || self.cfg.is_cycle_entry(block);
        self.memory = match self.arrivals[block] {
            Some(memory) if !self.writing_cycles[block] => memory,
            None if block != Function::ENTRY && !has_side_entry(self.cfg, block) => return false,
            _ => Memory::Entering(block),
        };
        self.block = block;
        if let &[from] = self.cfg.predecessors(block)
            && let Exit::Branch(condition, edges, _) = &self.function[from].exit
        {
            let (condition, holds) = (*condition, edges[0].target == block);
            self.assume(condition, holds);
        }
        self.define_params(is_entry);
        self.note_rules(Origin::NONE);
        for value in std::mem::take(&mut self.function[block].insts) {
            let replacements = &self.replacements;
            self.function[value].args.iter_mut().for_each(|arg| *arg = replacements.resolve(*arg));
            if let Some(replacement) = self.inst(value).filter(|&new| new != value) {
                self.replacements.insert(value, replacement);
            }
            self.note_rules(self.function[value].origin);
        }
        self.exit();
        true
    }

    /// Puts down to `origin` the rules that have fired since the last call.
    fn note_rules(&mut self, origin: Origin) {
        if let Some(remarks) = &mut self.remarks {
            let verdicts =
                self.simplifier.take_fired_rules().map(|rule| Verdict::Rewritten { rule });
            remarks.extend(verdicts.map(|verdict| Remark { origin, verdict }));
        }
    }

    fn define_params(&mut self, is_entry: bool) {
        let counter = is_entry.then(|| Counter::of(self.function, self.cfg, self.block)).flatten();
        for index in 0..self.function[self.block].params.len() {
            let param = self.function[self.block].params[index];
            match &counter {
                Some(counter) if counter.param == param => self.define_counter(counter),
                _ => self.define(param, self.ranges.get(&param).copied().filter(|_| !is_entry)),
            }
        }
    }

    /// A counter that cannot overflow stays between its start and a step past its bound.
    fn define_counter(&mut self, counter: &Counter) {
        let ty = self.function.ty(counter.param);
        let all = Facts::any(ty.elem).signed();
        let start = self.node(self.replacements.resolve(counter.start));
        let bound = self.replacements.resolve(counter.bound);
        let is_known = self.nodes[bound].is_some() || self.function.as_constant(bound).is_some();
        let bound = if is_known { self.range(bound) } else { all };
        let overshoot = counter.step - if counter.is_inclusive { 0 } else { counter.step.signum() };
        let first = self.simplifier.graph().facts(start).signed();
        let is_rising = counter.step > 0;
        let furthest = (if is_rising { bound.max } else { bound.min }).checked_add(overshoot);
        let Some(furthest) = furthest.filter(|at| (all.min..=all.max).contains(at)) else {
            return self.define(counter.param, None);
        };
        let range = match is_rising {
            true => Interval { min: first.min, max: first.max.max(furthest) },
            false => Interval { min: first.min.min(furthest), max: first.max },
        };
        self.define(counter.param, Some(range));
        let param = self.node(counter.param);
        let ordered = if is_rising { [start, param] } else { [param, start] };
        self.assume_that(Op::Le, ordered);
    }

    /// Simplifies an instruction into the current block, and gives the value that stands for it.
    fn inst(&mut self, value: Value) -> Option<Value> {
        let Inst { kind, ty, ref args, .. } = self.function[value];
        match (kind, &args.clone()[..]) {
            (Kind::Pure(op), args) if ty.bits() > 0 => return Some(self.pure(value, op, args)),
            (Kind::Index(trap), &[index, length]) => {
                return Some(self.index(value, trap, index, length));
            }
            (Kind::Check(_), &[condition, ..]) => return self.check(value, condition),
            (Kind::Load, &[address]) => {
                let load = Computation::Load(address, ty, self.memory);
                if let Some(earlier) = self.recall(load) {
                    return Some(earlier);
                }
                self.remember(load, value);
            }
            (Kind::Store, &[address, stored]) => {
                self.memory = Memory::After(value);
                self.remember(
                    Computation::Load(address, self.function.ty(stored), self.memory),
                    stored,
                );
            }
            _ if kind.writes_memory() => self.memory = Memory::After(value),
            _ => {}
        }
        self.keep(value, None);
        Some(value)
    }

    fn pure(&mut self, value: Value, op: Op, args: &[Value]) -> Value {
        if op == Op::Select
            && let Some(holds) = self.decide(args[0])
        {
            return args[if holds { 1 } else { 2 }];
        }
        let Inst { ty, flags, origin, .. } = self.function[value];
        let operands: SmallVec<[Node; 3]> = args.iter().map(|&arg| self.node(arg)).collect();
        let narrow = (op == Op::ToInt && ty == Type::I64).then(|| self.narrow_to_int(args[0]));
        let node = narrow.flatten().unwrap_or_else(|| self.simplifier.build(op, ty, &operands));
        if ty == Type::BOOL
            && let Some(holds) =
                self.floats.decide(self.function, op, args).or_else(|| self.prove(node))
        {
            return self.function.constant(ty, holds.into());
        }
        let is_unchanged = matches!(self.simplifier.graph().def(node), Def::Apply(new_op, new_operands)
            if new_op == op && is_permutation(new_operands, &operands));
        match self.recall(Computation::Pure(node)) {
            Some(earlier) if is_unchanged => {
                self.function[earlier].flags = self.function[earlier].flags.intersection(flags);
                earlier
            }
            None if is_unchanged => {
                self.add_pure(value, node);
                value
            }
            _ => {
                let simpler = self.emit(node, args, origin);
                self.pass_hint(value, simpler);
                simpler
            }
        }
    }

    /// A bounded float as an `i64`, in a form that shows how few bits it has.
    fn narrow_to_int(&mut self, float: Value) -> Option<Node> {
        let range = self.floats.truncated(self.function, float);
        let fit = Fit::of(range.min.into(), range.max.into(), 8..32).or_else(|| {
            let fits = i32::try_from(range.min).and(i32::try_from(range.max)).is_ok();
            fits.then_some(Fit { bits: 32, extend: Op::Extend })
        })?;
        let float = self.node(float);
        let mut node = self.simplifier.build(Op::ToInt, Type::I32, &[float]);
        if fit.bits < 32 {
            node = self.simplifier.build(Op::Narrow, Type::int(fit.bits), &[node]);
        }
        Some(self.simplifier.build(fit.extend, Type::I64, &[node]))
    }

    /// Keeps what was expected of a select that has only had its arms exchanged or simplified.
    fn pass_hint(&mut self, old: Value, new: Value) {
        let hint = self.function[old].hint;
        if let (Some((Op::Select, before)), Some((Op::Select, after))) =
            (self.function.as_pure(old), self.function.as_pure(new))
            && self.function[new].hint == Hint::None
        {
            let is_exchanged = before[1] == after[2] || before[2] == after[1];
            self.function[new].hint = if is_exchanged { hint.opposite() } else { hint };
        }
    }

    /// A value for `node`, which was simplified from an instruction on `inputs`.
    fn emit(&mut self, node: Node, inputs: &[Value], origin: Origin) -> Value {
        if let Some(earlier) = self.recall(Computation::Pure(node)) {
            // Its promises were made for its own uses, unless it was an input all along.
            if !inputs.contains(&earlier) {
                let flags = &mut self.function[earlier].flags;
                *flags = flags.intersection(Flags::REASSOCIATE);
            }
            return earlier;
        }
        let ty = self.simplifier.graph().ty(node);
        let (op, operands) = match self.simplifier.graph().def(node) {
            Def::Constant(bits) => return self.function.constant(ty, bits),
            Def::Apply(op, operands) => (op, SmallVec::<[Node; 3]>::from_slice(operands)),
            Def::Variable => unreachable!("a variable's definition dominates its uses"),
        };
        let args: Values =
            operands.iter().map(|&operand| self.emit(operand, inputs, origin)).collect();
        let value = self.function.add_inst(Inst { origin, ..Inst::new(Kind::Pure(op), ty, &args) });
        self.add_pure(value, node);
        value
    }

    fn add_pure(&mut self, value: Value, node: Node) {
        self.function[self.block].insts.push(value);
        self.bind(value, node);
        let Inst { kind, ty, flags, ref args, .. } = self.function[value];
        if ty.is_float() {
            let first = self.range(args[0]);
            self.floats.define(self.function, value, first);
        } else if kind == Kind::Pure(Op::ToInt) && self.floats.fits(self.function, args[0], ty) {
            self.function[value].flags = flags.union(Flags::NO_SIGNED_WRAP);
        }
    }

    /// An index whose sign is known needs at most a check.
    fn index(&mut self, value: Value, trap: Trap, index: Value, length: Value) -> Value {
        if let Some(earlier) = self.recall(Computation::Index(index, length)) {
            return earlier;
        }
        let (at, end) = (self.node(index), self.node(length));
        let zero = self.simplifier.graph_mut().constant(Type::I64, 0);
        let is_natural = self.simplifier.build(Op::Le, Type::BOOL, &[zero, at]);
        let Some(is_natural) = self.prove(is_natural) else {
            let max = self.range(length).max.max(1) - 1;
            self.keep(value, Some(Interval { min: 0, max }));
            let position = self.node(value);
            self.assume_that(Op::ULt, [position, end]);
            self.remember(Computation::Index(index, length), value);
            return value;
        };
        let (origin, inputs) = (self.function[value].origin, [index, length]);
        let at =
            if is_natural { at } else { self.simplifier.build(Op::Add, Type::I64, &[at, end]) };
        let position = if is_natural { index } else { self.emit(at, &inputs, origin) };
        let is_inside = self.simplifier.build(Op::ULt, Type::BOOL, &[at, end]);
        if self.prove(is_inside) != Some(true) {
            let condition = self.emit(is_inside, &inputs, origin);
            let check = Inst::new(Kind::Check(trap), Type::VOID, &[condition, index, length]);
            self.function[value] = Inst { origin, ..check };
            self.check(value, condition);
        }
        position
    }

    fn check(&mut self, value: Value, condition: Value) -> Option<Value> {
        if self.decide(condition) != Some(true) {
            self.function[self.block].insts.push(value);
            self.assume(condition, true);
        }
        None
    }

    fn exit(&mut self) {
        let mut exit = std::mem::take(&mut self.function[self.block].exit);
        exit.uses_mut().for_each(|value| *value = self.replacements.resolve(*value));
        match &mut exit {
            Exit::Branch(condition, edges, _) if let Some(holds) = self.decide(*condition) => {
                exit = Exit::Jump(edges[usize::from(!holds)].clone());
            }
            Exit::Branch(condition, edges, hint) => {
                if let Some((Op::Not, &[opposite])) = self.function.as_pure(*condition) {
                    edges.swap(0, 1);
                    (*condition, *hint) = (opposite, hint.opposite());
                }
            }
            Exit::Opaque(..) => self.memory = Memory::Leaving(self.block),
            _ => {}
        }
        for edge in exit.edges() {
            let is_agreed = self.arrivals[edge.target].is_none_or(|other| other == self.memory);
            self.arrivals[edge.target] =
                Some(if is_agreed { self.memory } else { Memory::Entering(edge.target) });
            for (index, &arg) in edge.args.iter().enumerate() {
                if self.function.ty(arg).is_int() {
                    let new = self.range(arg);
                    let range =
                        self.ranges.entry(self.function[edge.target].params[index]).or_insert(new);
                    *range = Interval { min: range.min.min(new.min), max: range.max.max(new.max) };
                }
            }
        }
        self.function[self.block].exit = exit;
    }

    fn keep(&mut self, value: Value, range: Option<Interval<i64>>) {
        self.function[self.block].insts.push(value);
        if self.function.ty(value) != Type::VOID {
            self.define(value, range);
        }
    }

    /// Makes `value` a variable of the simplifier.
    fn define(&mut self, value: Value, range: Option<Interval<i64>>) {
        let facts = lift::facts(self.function, value, range);
        let node = self.simplifier.graph_mut().variable(self.function.ty(value), facts);
        self.bind(value, node);
    }

    fn bind(&mut self, value: Value, node: Node) {
        self.nodes[value] = Some(node);
        self.remember(Computation::Pure(node), value);
    }

    fn node(&mut self, value: Value) -> Node {
        match self.function[value] {
            Inst { kind: Kind::Constant(bits), ty, .. } => {
                self.simplifier.graph_mut().constant(ty, bits)
            }
            _ => self.nodes[value].expect("a definition is visited before its uses"),
        }
    }

    fn range(&mut self, value: Value) -> Interval<i64> {
        let node = self.node(value);
        self.simplifier.graph().facts(node).signed()
    }

    /// The truth value of a condition where it is used.
    fn decide(&mut self, condition: Value) -> Option<bool> {
        let node = self.node(condition);
        let pure = self.function.as_pure(condition);
        let by_bounds = pure.and_then(|(op, args)| self.floats.decide(self.function, op, args));
        // A condition from this very block has only just failed to be proved.
        let is_fresh =
            self.computed.get(&Computation::Pure(node)).is_some_and(|known| known.1 == self.block);
        match self.function.ty(condition) {
            Type::BOOL if is_fresh => by_bounds.or(self.recall_test(node)),
            Type::BOOL => by_bounds.or_else(|| self.prove(node)),
            _ => None,
        }
    }

    fn prove(&mut self, condition: Node) -> Option<bool> {
        let constant = self.simplifier.graph().as_constant(condition).map(|bits| bits != 0);
        let known = constant.or(self.recall_test(condition));
        known.or_else(|| self.is_reasoning.then(|| self.simplifier.decide(condition))?)
    }

    fn recall_test(&self, condition: Node) -> Option<bool> {
        [true, false]
            .into_iter()
            .find(|&holds| self.recall(Computation::Test(condition, holds)).is_some())
    }

    fn assume(&mut self, condition: Value, holds: bool) {
        let node = self.node(condition);
        self.remember(Computation::Test(node, holds), condition);
        self.floats.assume(self.function, condition, holds);
        if self.is_reasoning {
            self.simplifier.assume(node, holds);
        }
    }

    fn assume_that(&mut self, op: Op, operands: [Node; 2]) {
        if self.is_reasoning {
            let condition = self.simplifier.build(op, Type::BOOL, &operands);
            self.simplifier.assume(condition, true);
        }
    }

    fn remember(&mut self, computation: Computation, value: Value) {
        self.computed.insert(computation, (value, self.block));
    }

    fn recall(&self, computation: Computation) -> Option<Value> {
        let &(value, home) = self.computed.get(&computation)?;
        self.cfg.dominates(home, self.block).then_some(value)
    }
}

fn is_permutation(a: &[Node], b: &[Node]) -> bool {
    a == b || matches!((a, b), ([a0, a1], [b0, b1]) if a0 == b1 && a1 == b0)
}
