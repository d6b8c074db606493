//! Decides what is printed from the source, and what must be written so that it is never poison.
//!
//! Passes treat every value as a definite number and every operator as total. LLVM's values may
//! be poison, so the writer keeps to this rule:
//!
//! - A use is *faithful* if the same instruction used the same value in the source. Poison that
//!   flows along faithful uses flowed there in the source too, so it does no new harm.
//! - Every other use needs an *exact* operand, which has the very number that the passes assumed.
//!   An exact operator is written in its total form, with no flags and with exact operands.
//!   A value that the passes could not look into is made exact by a `freeze`.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use terna_ir::{Block, Cfg, Edge, Elem, Function, Kind, Loops, Value};

use crate::lift::{Lifted, Source};
use crate::read::{Body, LocalKind, Statement};

/// How many blocks are searched to show that one block always leads to another.
const SEARCH_LIMIT: usize = 64;

/// A function after the passes, compared with what was lifted.
pub struct Fidelity<'f, 'a> {
    pub body: &'f Body<'f, 'a>,
    pub lifted: &'f Lifted<'f, 'a>,
    pub function: &'f Function,
    pub cfg: Cfg,
    pub loops: Loops,
    pub homes: SecondaryMap<Value, PackedOption<Block>>,
    /// The input of each phi of the source that had only one.
    sole_inputs: SecondaryMap<Value, PackedOption<Value>>,
    is_exact: SecondaryMap<Value, bool>,
}

impl<'f, 'a> Fidelity<'f, 'a> {
    pub fn new(lifted: &'f Lifted<'f, 'a>, function: &'f Function) -> Fidelity<'f, 'a> {
        let (body, cfg) = (lifted.body, Cfg::new(function));
        let mut sole_inputs = SecondaryMap::new();
        for edge in body.flow.cfg.order().iter().flat_map(|&b| lifted.function[b].exit.edges()) {
            if body.flow.cfg.predecessors(edge.target).len() == 1 {
                for (&param, &arg) in lifted.function[edge.target].params.iter().zip(&edge.args) {
                    sole_inputs[param] = arg.into();
                }
            }
        }
        let (homes, loops) = (function.homes(cfg.order()), Loops::new(&cfg));
        let is_exact = SecondaryMap::new();
        let mut fidelity =
            Fidelity { body, lifted, function, cfg, loops, homes, sole_inputs, is_exact };
        fidelity.spread_exactness(fidelity.unfaithful_uses());
        fidelity
    }

    /// The values that must be exact for the sake of their direct users.
    fn unfaithful_uses(&self) -> Vec<Value> {
        let (function, mut uses) = (self.function, Vec::new());
        for &block in self.cfg.order() {
            for &value in &function[block].insts {
                let args = function[value].args.iter().copied().enumerate();
                match (function[value].kind, self.statement(value)) {
                    (Kind::Pure(_), None) => {}
                    (Kind::Pure(_), Some(_)) if self.is_unchanged(value) => {}
                    (Kind::Pure(_), Some(_)) => uses.push(value),
                    _ => uses
                        .extend(args.filter(|&(at, _)| !self.is_faithful(value, at)).map(|a| a.1)),
                }
            }
            let (values, edges) = function[block].exit.parts();
            let values = values.iter().copied().enumerate();
            uses.extend(values.filter(|&(at, _)| !self.is_faithful_exit(block, at)).map(|v| v.1));
            for (index, edge) in edges.iter().enumerate() {
                let args = edge.args.iter().copied().enumerate();
                uses.extend(
                    args.filter(|&(at, _)| !self.is_faithful_input(block, index, at)).map(|a| a.1),
                );
            }
        }
        uses
    }

    fn spread_exactness(&mut self, mut pending: Vec<Value>) {
        let function = self.function;
        let mut inputs: SecondaryMap<Value, SmallVec<[Value; 2]>> = SecondaryMap::new();
        for edge in self.cfg.order().iter().flat_map(|&block| function[block].exit.edges()) {
            for (&param, &arg) in function[edge.target].params.iter().zip(&edge.args) {
                inputs[param].push(arg);
            }
        }
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut self.is_exact[value], true) && !self.is_leaf(value) {
                pending.extend(function[value].args.iter().chain(&inputs[value]));
            }
        }
    }

    /// Whether the passes took the value as given.
    fn is_leaf(&self, value: Value) -> bool {
        match self.function[value].kind {
            Kind::Pure(_) | Kind::Buffer | Kind::Constant(_) => false,
            Kind::Param => match self.statement(value) {
                Some(phi) => !self.lifted.is_modelled[phi.block],
                None => self.source(value) != Source::None,
            },
            _ => true,
        }
    }

    pub fn source(&self, value: Value) -> Source {
        self.lifted.sources[value]
    }

    /// The statement that the value was lifted from.
    pub fn statement(&self, value: Value) -> Option<&'f Statement> {
        let Source::Statement(number) = self.source(value) else { return None };
        Some(&self.body.statements[number])
    }

    pub fn is_exact(&self, value: Value) -> bool {
        self.is_exact[value]
    }

    /// Whether the value is defined in the new text. An operator that nothing needs is not.
    pub fn is_written(&self, value: Value) -> bool {
        let is_idle = self.function.as_pure(value).is_some()
            && self.statement(value).is_none()
            && !self.is_exact(value);
        self.homes[value].is_some() && !is_idle
    }

    /// Whether the value's exact users need a frozen copy of it.
    pub fn needs_freeze(&self, value: Value) -> bool {
        let is_defined = match self.source(value) {
            Source::Param(local) => {
                self.body.locals[local].kind == LocalKind::Param { is_noundef: true }
            }
            Source::Literal(span, _) => self.body.text(span).starts_with('@'),
            _ => self.statement(value).is_some_and(|statement| {
                matches!(self.body.opcode(statement), "alloca" | "freeze")
            }),
        };
        // No operator looks into an opaque value, so its poison goes only where it went before.
        let is_opaque = self.function.ty(value).elem == Elem::Opaque;
        self.is_exact(value) && self.is_leaf(value) && !is_defined && !is_opaque
    }

    /// What stands for a lifted value, now that passes may have removed phis with one input.
    pub fn current(&self, mut value: Value) -> Value {
        while let (None, Some(input)) =
            (self.homes[value].expand(), self.sole_inputs[value].expand())
        {
            value = input;
        }
        value
    }

    /// Whether `new` is what `old` was when it was lifted.
    pub fn is_same(&self, old: Value, new: Value) -> bool {
        match self.source(old) {
            Source::Step => self.is_same_operation(old, new),
            _ => self.current(old) == new,
        }
    }

    fn is_same_operation(&self, mut old: Value, mut new: Value) -> bool {
        // The steps of an address chain through their first operands, without limit.
        loop {
            let (a, b) = (&self.lifted.function[old], &self.function[new]);
            let mut rest = a.args.iter().zip(&b.args).skip(1);
            if (a.kind, a.ty) != (b.kind, b.ty) || !rest.all(|(&x, &y)| self.is_same(x, y)) {
                return false;
            }
            (old, new) = (a.args[0], b.args[0]);
            if self.source(old) != Source::Step {
                return self.current(old) == new;
            }
        }
    }

    /// Whether the source's text for an operator still holds.
    fn is_unchanged(&self, value: Value) -> bool {
        let Some(statement) = self.statement(value) else { return false };
        let may_move = || !self.body.text(self.body.span(statement)).contains("noundef");
        self.lifted.function.as_pure(value).is_some()
            && self.lifted.function[value].flags == self.function[value].flags
            && self.is_same_operation(value, value)
            && (self.homes[value].expand() == Some(statement.block) || may_move())
    }

    /// The statement whose text, with its flags and metadata, serves for the instruction.
    pub fn verbatim(&self, value: Value) -> Option<&'f Statement> {
        let statement = self.statement(value)?;
        let (old, new) = (&self.lifted.function[value], &self.function[value]);
        let holds = match new.kind {
            _ if (old.kind, old.ty) != (new.kind, new.ty) => false,
            Kind::Pure(_) => !self.is_exact(value),
            Kind::Opaque(_) => true,
            _ => self.runs_only_with(self.homes[value].expand()?, statement.block),
        };
        holds.then_some(statement)
    }

    /// Whether an operand of an instruction that is no operator is the source's.
    pub fn is_faithful(&self, user: Value, at: usize) -> bool {
        self.verbatim(user).is_some()
            && self.is_same(self.lifted.function[user].args[at], self.function[user].args[at])
    }

    /// The lifted block whose exit is now that of `block`.
    pub fn exit_source(&self, block: Block) -> Option<Block> {
        let origin = self.function[block].origin;
        let source = self.body.statement(origin).map_or(block, |statement| statement.block);
        let is_its_exit = self.is_lifted(source) && self.lifted.function[source].origin == origin;
        (is_its_exit && self.runs_only_with(block, source)).then_some(source)
    }

    /// Whether an operand of the block's exit is the source's.
    pub fn is_faithful_exit(&self, block: Block, at: usize) -> bool {
        let new = self.function[block].exit.parts().0[at];
        let old = |source: Block| self.lifted.function[source].exit.parts().0.get(at);
        self.exit_source(block).and_then(old).is_some_and(|&old| self.is_same(old, new))
    }

    /// Whether an argument on the block's edge `index` is what the source's phi took there.
    pub fn is_faithful_input(&self, block: Block, index: usize, at: usize) -> bool {
        let edge = &self.function[block].exit.edges()[index];
        let old_input = || {
            let old_edges = self.lifted.function[self.exit_source(block)?].exit.edges();
            let is_parallel = |old: &&Edge| old.target == edge.target;
            let old = old_edges.get(index).into_iter().chain(old_edges).find(is_parallel)?;
            let param = self.function[edge.target].params[at];
            Some(old.args[self.lifted.function[edge.target].params.binary_search(&param).ok()?])
        };
        old_input().is_some_and(|old| self.is_same(old, edge.args[at]))
    }

    fn is_lifted(&self, block: Block) -> bool {
        block.index() < self.lifted.function.blocks().len()
    }

    /// Whether code that has moved from `source` to `block` still runs only where it ran before.
    pub fn runs_only_with(&self, block: Block, source: Block) -> bool {
        let mut dominators = std::iter::successors(Some(block), |&block| self.cfg.parent(block));
        self.cfg.dominates(source, block)
            || dominators.find(|&b| self.is_lifted(b)).is_some_and(|b| self.always_leads(b, source))
    }

    /// Whether every path from `from` in the lifted function soon came to `to`.
    fn always_leads(&self, from: Block, to: Block) -> bool {
        let rank = |block| self.body.flow.cfg.rank(block);
        let (mut seen, mut next) = (vec![from], 0);
        while let Some(&block) = seen.get(next) {
            next += 1;
            let edges = self.lifted.function[block].exit.edges();
            if edges.is_empty() || next > SEARCH_LIMIT || edges.len() > SEARCH_LIMIT {
                return false;
            }
            for target in edges.iter().map(|edge| edge.target).filter(|&target| target != to) {
                if rank(target) <= rank(block) {
                    return false;
                } else if !seen.contains(&target) {
                    seen.push(target);
                }
            }
        }
        true
    }
}
