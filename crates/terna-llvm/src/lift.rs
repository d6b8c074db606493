//! Turns a [`Body`] into Terna's IR, and remembers where each value came from.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use terna_ir::{
    Block, Builder, Edge, Exit, Flags, Function, Hint, Inst, Kind, Loop, Op, Origin, Type, Value,
    Values,
};

use crate::read::{
    Body, Comparison, Extremum, Flow, Local, LocalKind, Meaning, Operand, Span, Statement, Term,
};
use crate::{Error, Result};

/// How many values behind a `freeze` are searched for flags.
const FREEZE_SEARCH_LIMIT: usize = 16;

/// What in the text a value stands for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Source {
    /// Nothing: it is a constant, or a pass made it.
    #[default]
    None,
    Param(Local),
    /// The statement with this number.
    Statement(usize),
    /// A step towards a statement that takes several operators.
    Step,
    /// A constant that is known only by its text, and that of its type.
    Literal(Span, Span),
    /// The result of an `invoke`, at the start of the block that a normal return goes to.
    Returned(Local),
    /// Keeps a block whose address is taken from being bypassed as empty.
    Anchor,
}

/// A function in Terna's IR, and its ties to the text.
pub struct Lifted<'b, 'a> {
    pub(crate) body: &'b Body<'b, 'a>,
    pub(crate) function: Function,
    pub(crate) sources: SecondaryMap<Value, Source>,
    pub(crate) values: SecondaryMap<Local, Option<Value>>,
    pub(crate) is_modelled: SecondaryMap<Block, bool>,
}

impl Lifted<'_, '_> {
    /// The function, of which passes are to change a copy.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// Whether passes have changed `copy`.
    pub fn differs_from(&self, copy: &Function) -> bool {
        let old = &self.function;
        old.blocks().any(|block| {
            let (a, b) = (&old[block], &copy[block]);
            (&a.params, &a.insts, &a.exit) != (&b.params, &b.insts, &b.exit)
                || a.insts.iter().any(|&value| old[value] != copy[value])
        })
    }
}

impl<'a> Body<'_, 'a> {
    /// Lifts the function. `models` is asked about each block's innermost loop, and where it says
    /// no, the block is opaque: passes leave it alone, so it is written back as it was.
    pub fn lift(&self, models: impl Fn(Option<Loop>) -> bool) -> Result<Lifted<'_, 'a>> {
        if !self.module.has_plain_memory() {
            return Err(Error::Unmodelled("the target is not 64-bit and little-endian"));
        }
        let mut lifter = Lifter {
            out: Lifted {
                body: self,
                function: self.outline(),
                sources: SecondaryMap::new(),
                values: SecondaryMap::new(),
                is_modelled: SecondaryMap::new(),
            },
            literals: FxHashMap::default(),
            prologue: Vec::new(),
            landings: Vec::new(),
            block: Function::ENTRY,
            origin: Origin::NONE,
        };
        for &block in self.flow.cfg.order() {
            lifter.out.is_modelled[block] = models(self.flow.loops.of(block));
        }
        lifter.lift_all();
        match lifter.out.function.verify() {
            Ok(()) => Ok(lifter.out),
            Err(_) => Err(Error::Unmodelled("it breaks a rule of LLVM's verifier")),
        }
    }

    /// The blocks that a `blockaddress` names.
    pub(crate) fn addressed_blocks(&self) -> impl Iterator<Item = Block> {
        let addresses = self.module.block_addresses.get(&self.definition.symbol);
        addresses.into_iter().flatten().filter_map(|name| self.as_block(*self.names.get(name)?))
    }

    /// What the metadata of a branch or a select says of its condition.
    fn hint(&self, statement: &Statement) -> Hint {
        match self.branch_weights(statement) {
            _ if self.attachment(statement, "!unpredictable").is_some() => Hint::Unpredictable,
            Some([holds, fails]) if holds > 99 * fails => Hint::Likely,
            Some([holds, fails]) if fails > 99 * holds => Hint::Unlikely,
            Some([holds, fails]) if holds > 4 * fails => Hint::Usual,
            Some([holds, fails]) if fails > 4 * holds => Hint::Unusual,
            _ => Hint::None,
        }
    }

    /// How often the condition of a branch or a select holds, and how often it does not.
    pub(crate) fn branch_weights(&self, statement: &Statement) -> Option<[u64; 2]> {
        let weight = |operand: &str| Some(operand.rsplit(' ').next()?.parse::<i64>().ok()? as u32);
        match self.module.operands(self.attachment(statement, "!prof")?)[..] {
            ["!\"branch_weights\"", .., a, b] => Some([weight(a)?.into(), weight(b)?.into()]),
            _ => None,
        }
    }
}

struct Lifter<'b, 'a> {
    out: Lifted<'b, 'a>,
    literals: FxHashMap<(&'a str, &'a str), Value>,
    /// The literals, which go first in the entry block.
    prologue: Vec<Value>,
    /// Each block that was put on an edge, and the block that the edge leaves.
    landings: Vec<(Block, Block)>,
    block: Block,
    origin: Origin,
}

impl Lifter<'_, '_> {
    fn lift_all(&mut self) {
        let body = self.out.body;
        for (local, data) in &body.locals {
            if let LocalKind::Param { .. } = data.kind {
                let param = self.out.function.add_param(Function::ENTRY, body.ty(local));
                self.bind(Some(local), param, Source::Param(local));
            }
        }
        for block in body.addressed_blocks() {
            self.block = block;
            let anchor = self.builder().inst(Kind::Opaque(0), Type::VOID, &[]);
            self.bind(None, anchor, Source::Anchor);
        }
        let extensions = self.extensions_to_model();
        for &block in body.flow.cfg.order() {
            self.block = block;
            for number in body.blocks[block].statements.start..body.terminator(block) {
                let is_wanted = body.statements[number].result.is_some_and(|r| extensions[r]);
                self.statement(number, self.out.is_modelled[block] || is_wanted);
            }
            self.terminator(body.terminator(block));
        }
        let blocks = body.flow.cfg.order().iter().map(|&block| (block, block));
        for (block, from) in blocks.chain(std::mem::take(&mut self.landings)) {
            self.pass_arguments(block, from);
        }
        self.out.function[Function::ENTRY].insts.splice(..0, self.prologue.drain(..));
    }

    /// The extensions that modelled blocks use. They tell passes how narrow a value is.
    fn extensions_to_model(&self) -> SecondaryMap<Local, bool> {
        let (body, mut wanted) = (self.out.body, SecondaryMap::new());
        let users = body.statements.iter().filter(|user| self.out.is_modelled[user.block]);
        for (local, _) in users.flat_map(|user| body.references(user)) {
            if let LocalKind::Result(number) = body.locals[local].kind {
                let meaning = &body.statements[number].meaning;
                wanted[local] = matches!(meaning, Meaning::Op(Op::Extend | Op::UExtend));
            }
        }
        wanted
    }

    fn builder(&mut self) -> Builder<'_> {
        Builder { function: &mut self.out.function, block: self.block, origin: self.origin }
    }

    fn bind(&mut self, local: Option<Local>, value: Value, source: Source) {
        self.out.sources[value] = source;
        if let Some(local) = local {
            self.out.values[local] = Some(value);
        }
    }

    fn operand(&mut self, operand: &Operand) -> Value {
        let Lifted { body, function, sources, values, .. } = &mut self.out;
        match operand.term {
            Term::Local(local) => values[local].expect("definitions dominate their uses"),
            Term::Constant(bits) => function.constant(operand.model, bits),
            Term::Literal => {
                let key = (body.text(operand.ty_span), body.text(operand.span));
                *self.literals.entry(key).or_insert_with(|| {
                    let value = function.add_inst(Inst::new(Kind::Opaque(0), operand.model, &[]));
                    sources[value] = Source::Literal(operand.span, operand.ty_span);
                    self.prologue.push(value);
                    value
                })
            }
        }
    }

    /// The values that a statement names, in order.
    fn named_values(&self, statement: &Statement) -> Values {
        let references = self.out.body.references(statement);
        references.filter_map(|(local, _)| self.out.values[local]).collect()
    }

    fn statement(&mut self, number: usize, is_modelled: bool) {
        let body = self.out.body;
        let statement = &body.statements[number];
        let ty = statement.result.map_or(Type::VOID, |result| body.ty(result));
        self.origin = Body::origin(number);
        let value = match statement.meaning {
            Meaning::Record => return,
            Meaning::Phi(_) => self.out.function.add_param(self.block, ty),
            Meaning::Unknown => self.opaque(statement, ty),
            _ if !is_modelled => self.opaque(statement, ty),
            Meaning::Freeze if self.has_promises(&statement.operands[0]) => {
                self.opaque(statement, ty)
            }
            _ => self.modelled(statement, ty),
        };
        self.out.function[value].origin = self.origin;
        self.bind(statement.result, value, Source::Statement(number));
    }

    /// Whether flags may be behind a value. A `freeze` makes it matter even where they are broken.
    fn has_promises(&mut self, operand: &Operand) -> bool {
        let mut tree = vec![self.operand(operand)];
        for at in 0..FREEZE_SEARCH_LIMIT {
            let Some(inst) = tree.get(at).map(|&value| &self.out.function[value]) else {
                return false;
            };
            match inst.kind {
                Kind::Param if inst.origin != Origin::NONE => return true,
                Kind::Pure(_) if inst.flags != Flags::NONE => return true,
                Kind::Pure(_) => tree.extend(&inst.args),
                _ => {}
            }
        }
        true
    }

    fn opaque(&mut self, statement: &Statement, ty: Type) -> Value {
        let (args, kind) = (self.named_values(statement), Kind::Opaque(self.origin.0));
        let value = self.builder().inst(kind, ty, &args);
        let is_access = matches!(self.out.body.opcode(statement), "load" | "store");
        if is_access
            && matches!(
                statement.operands[0],
                Operand { term: Term::Local(_), model: Type::PTR, .. }
            )
        {
            self.out.function[value].flags = Flags::ACCESS;
        }
        value
    }

    fn modelled(&mut self, statement: &Statement, ty: Type) -> Value {
        let args: Values = statement.operands.iter().map(|operand| self.operand(operand)).collect();
        let first = self.out.function[self.block].insts.len();
        let b = &mut self.builder();
        let value = match statement.meaning {
            Meaning::Op(Op::Select) => select(b, &args),
            Meaning::Op(op) => b.typed_op(op, ty, &args),
            Meaning::Compare(comparison) => compare(b, comparison, &args),
            Meaning::Extremum(kind) => extremum(b, kind, args[0], args[1]),
            // A pass that folds this away changes its users, whose operands are then frozen.
            Meaning::Freeze => {
                let always = b.int(Type::BOOL, 1);
                b.op(Op::Select, &[always, args[0], args[0]])
            }
            Meaning::Address { ref strides, offset } => address(b, &args, strides, offset),
            Meaning::Load => b.inst(Kind::Load, ty, &args),
            Meaning::Store => b.inst(Kind::Store, ty, &args),
            _ => unreachable!("the others are no instructions"),
        };
        let inst = &mut self.out.function[value];
        inst.flags = statement.flags;
        if inst.kind == Kind::Pure(Op::Select) && matches!(statement.meaning, Meaning::Op(_)) {
            inst.hint = self.out.body.hint(statement);
        }
        for &step in &self.out.function[self.block].insts[first..] {
            self.out.sources[step] = Source::Step;
        }
        value
    }

    fn terminator(&mut self, number: usize) {
        let body = self.out.body;
        let statement = &body.statements[number];
        let mut edges: Vec<Edge> = self.out.function[self.block].exit.edges().to_vec();
        let is_modelled = self.out.is_modelled[self.block];
        self.origin = Body::origin(number);
        let exit = match (&statement.meaning, &edges[..]) {
            (Meaning::Jump, [edge]) if is_modelled || self.out.is_modelled[edge.target] => {
                Exit::Jump(edge.clone())
            }
            (Meaning::Branch, [then, otherwise]) if is_modelled => {
                let condition = self.operand(&statement.operands[0]);
                Exit::Branch(condition, [then.clone(), otherwise.clone()], body.hint(statement))
            }
            _ => {
                let values = self.named_values(statement);
                for (index, edge) in edges.iter_mut().enumerate() {
                    self.land(statement, index, edge);
                }
                Exit::Opaque(self.origin.0, values, edges)
            }
        };
        self.builder().exit(exit);
    }

    /// Puts a block on an edge of an opaque exit, if code may need a place there: the result of
    /// an `invoke`, or what passes put before a loop.
    fn land(&mut self, exit: &Statement, index: usize, edge: &mut Edge) {
        let (body, target) = (self.out.body, edge.target);
        let Flow { cfg, loops } = &body.flow;
        let result = exit.result.filter(|_| index == 0);
        let is_shared = cfg.predecessors(target).len() > 1 || body.phis(target).next().is_some();
        let enters_loop = self.out.is_modelled[target]
            && loops.of(target).is_some_and(|id| loops[id].header == target)
            && !cfg.dominates(target, self.block);
        let may_be_split = !matches!((body.opcode(exit), index), ("indirectbr", _) | ("invoke", 1));
        let function = &mut self.out.function;
        if (result.is_some() && is_shared) || (enters_loop && may_be_split) {
            edge.target = function.add_block();
            function[edge.target].exit = Exit::Jump(Edge::new(target, &[]));
            self.landings.push((edge.target, self.block));
        }
        if let Some(result) = result {
            let value =
                Builder::new(function, edge.target).inst(Kind::Opaque(0), body.ty(result), &[]);
            self.bind(Some(result), value, Source::Returned(result));
        }
    }

    /// Gives the edges of `block` the values that their targets' phis take from `from`.
    fn pass_arguments(&mut self, block: Block, from: Block) {
        let body = self.out.body;
        let mut exit = std::mem::take(&mut self.out.function[block].exit);
        for edge in exit.edges_mut().iter_mut().filter(|edge| body.blocks.is_valid(edge.target)) {
            let operands = body.phis(edge.target).filter_map(|phi| Body::incoming(phi, from));
            edge.args = operands.map(|operand| self.operand(operand)).collect();
        }
        self.out.function[block].exit = exit;
    }
}

/// LLVM spells `&&` and `||` as selects, to hold poison back. Passes see no poison.
fn select(b: &mut Builder<'_>, args: &[Value]) -> Value {
    let truth = |arm: Value| b.function.as_constant(arm).filter(|_| b.ty(arm) == Type::BOOL);
    match (truth(args[1]), truth(args[2])) {
        (None, Some(0)) => b.op(Op::And, &[args[0], args[1]]),
        (Some(1), None) => b.op(Op::Or, &[args[0], args[2]]),
        _ => b.op(Op::Select, args),
    }
}

fn compare(b: &mut Builder<'_>, comparison: Comparison, args: &[Value]) -> Value {
    let terms: Values =
        comparison.terms.iter().map(|&(op, x, y)| b.op(op, &[args[x], args[y]])).collect();
    let any = if let [only] = terms[..] { only } else { b.op(Op::Or, &terms) };
    if comparison.is_negated { b.op(Op::Not, &[any]) } else { any }
}

/// Every one of these intrinsics may order -0 below +0, and some must.
fn extremum(b: &mut Builder<'_>, kind: Extremum, x: Value, y: Value) -> Value {
    let (low, high) = if kind.is_max { (x, y) } else { (y, x) };
    let bits = Type::int(b.ty(x).bits());
    let [low_bits, high_bits] = [low, high].map(|value| b.typed_op(Op::Bitcast, bits, &[value]));
    let (is_tie, has_lower_sign) = (b.op(Op::Eq, &[x, y]), b.op(Op::Lt, &[low_bits, high_bits]));
    let (wins, wins_tie) = (b.op(Op::Lt, &[low, high]), b.op(Op::And, &[is_tie, has_lower_sign]));
    let suspect = if kind.spreads_nan { y } else { x };
    let (wins, is_nan) = (b.op(Op::Or, &[wins, wins_tie]), b.op(Op::Ne, &[suspect, suspect]));
    let takes_y = b.op(Op::Or, &[wins, is_nan]);
    b.op(Op::Select, &[takes_y, y, x])
}

fn address(b: &mut Builder<'_>, args: &[Value], strides: &[u64], offset: u64) -> Value {
    let mut address = args[0];
    for (&index, &stride) in args[1..].iter().zip(strides) {
        let is_narrow = b.ty(index) != Type::I64;
        let index = if is_narrow { b.typed_op(Op::Extend, Type::I64, &[index]) } else { index };
        let bytes = if stride == 1 { index } else { b.op_with(Op::Mul, index, stride as i64) };
        address = b.op(Op::Offset, &[address, bytes]);
    }
    if offset != 0 || strides.is_empty() {
        address = b.op_with(Op::Offset, address, offset as i64);
    }
    address
}
