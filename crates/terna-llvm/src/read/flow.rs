//! A body's control flow: its loops, and the rules of SSA form.

use rustc_hash::FxHashMap;
use terna_ir::{Block, Cfg, Edge, Exit, Function, Loop, Loops, Origin, Values};

use super::body::{Body, Local, LocalKind, Statement};
use super::lex::Span;
use super::meaning::{Meaning, Operand, Term};
use crate::Result;

pub struct Flow {
    pub cfg: Cfg,
    pub loops: Loops,
}

impl Flow {
    pub fn new(function: &Function) -> Flow {
        let cfg = Cfg::new(function);
        Flow { loops: Loops::new(&cfg), cfg }
    }
}

impl<'a> Body<'_, 'a> {
    /// A function with the body's blocks and edges, and nothing else.
    pub(crate) fn outline(&self) -> Function {
        let mut function = Function::new(self.definition.name);
        for block in self.blocks.keys() {
            if block != Function::ENTRY {
                function.add_block();
            }
            let edges = self.successors(block).map(|target| Edge::new(target, &[])).collect();
            function[block].exit = Exit::Opaque(0, Values::new(), edges);
        }
        function
    }

    pub(crate) fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        let terminator = &self.statements[self.terminator(block)];
        self.references(terminator).filter_map(|(local, _)| self.as_block(local))
    }

    /// The phis that begin `block`.
    pub(crate) fn phis(&self, block: Block) -> impl Iterator<Item = &Statement> {
        let statements = self.statements[self.blocks[block].statements.clone()].iter();
        statements.take_while(|statement| matches!(statement.meaning, Meaning::Phi(_)))
    }

    /// What `phi` takes when control comes from the block `from`.
    pub(crate) fn incoming(phi: &Statement, from: Block) -> Option<&Operand> {
        let Meaning::Phi(blocks) = &phi.meaning else { return None };
        Some(&phi.operands[blocks.binary_search(&from).ok()?])
    }

    pub(super) fn check_flow(&self) -> Result<()> {
        let cfg = &self.flow.cfg;
        if let Some(&from) = cfg.predecessors(Function::ENTRY).first() {
            let branch = self.span(&self.statements[self.terminator(from)]);
            return Err(branch.error("nothing may branch to the entry block"));
        }
        for &block in cfg.order() {
            let mut may_be_phi = block != Function::ENTRY;
            for number in self.blocks[block].statements.clone() {
                let statement = &self.statements[number];
                let fault = |message| self.span(statement).error(message);
                match statement.meaning {
                    Meaning::Phi(_) if !may_be_phi => {
                        return Err(fault("a phi must begin a block other than the entry"));
                    }
                    Meaning::Phi(_) => {
                        for &from in cfg.predecessors(block) {
                            let operand = Body::incoming(statement, from)
                                .ok_or_else(|| fault("this phi lacks a predecessor's value"))?;
                            if let Term::Local(local) = operand.term {
                                self.check_use(
                                    local,
                                    operand.span,
                                    self.terminator(from) + 1,
                                    from,
                                )?;
                            }
                        }
                        continue;
                    }
                    Meaning::Record => {}
                    _ if number != self.terminator(block)
                        && self
                            .references(statement)
                            .any(|(local, _)| self.as_block(local).is_some()) =>
                    {
                        return Err(fault("only a phi or a terminator may name a block"));
                    }
                    _ => (self.references(statement))
                        .try_for_each(|(local, span)| self.check_use(local, span, number, block))?,
                }
                may_be_phi = false;
            }
        }
        Ok(())
    }

    /// Checks that `local` is defined on every path to the statement `user` of `block`.
    fn check_use(&self, local: Local, span: Span, user: usize, block: Block) -> Result<()> {
        let LocalKind::Result(definer) = self.locals[local].kind else { return Ok(()) };
        let home = self.statements[definer].block;
        if if home == block { definer < user } else { self.flow.cfg.dominates(home, block) } {
            return Ok(());
        }
        Err(span.error(format!("`{}` is not defined on every path to here", self.text(span))))
    }

    /// The loops that have no inner loop.
    pub fn innermost_loops(&self) -> impl Iterator<Item = Loop> {
        self.flow.loops.iter().filter(|&id| self.flow.loops[id].is_innermost)
    }

    /// The innermost loop around the statement that some code was lifted from.
    pub fn loop_of(&self, origin: Origin) -> Option<Loop> {
        self.flow.loops.of(self.statement(origin)?.block)
    }

    /// The origin of the branch that ends a loop's header.
    pub fn loop_origin(&self, id: Loop) -> Origin {
        Body::origin(self.terminator(self.flow.loops[id].header))
    }

    /// The loop's `!llvm.loop` node.
    pub(crate) fn loop_node(&self, id: Loop) -> Option<&'a str> {
        let Flow { cfg, loops } = &self.flow;
        let latches = cfg.predecessors(loops[id].header).iter().filter(|&&b| loops.contains(id, b));
        latches.copied().find_map(|latch| {
            self.attachment(&self.statements[self.terminator(latch)], "!llvm.loop")
        })
    }

    /// Why the loop cannot run in vectors, if that is plain without running any pass. It is so
    /// for most loops in most programs.
    pub fn plain_obstacle(&self, id: Loop) -> Option<&'static str> {
        let header = self.blocks[self.flow.loops[id].header].statements.clone();
        if self.statements[header].iter().any(|it| matches!(it.meaning, Meaning::Unknown)) {
            return Some("every trip makes a call, or does something else opaque");
        }
        self.is_search(id).then_some("it may end on what it loads, so it cannot read ahead")
    }

    /// Whether leaving the loop can depend on a load whose address moves. Nothing then says that
    /// a later trip's address could be read.
    fn is_search(&self, id: Loop) -> bool {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        enum Level {
            Fixed,
            Moving,
            Loaded,
        }
        let (loops, mut levels) = (&self.flow.loops, FxHashMap::default());
        // The second sweep sees what the first has sent round the loop.
        loops[id].blocks.iter().chain(&loops[id].blocks).any(|&block| {
            let mut last = Level::Fixed;
            for statement in &self.statements[self.blocks[block].statements.clone()] {
                let inputs = self.references(statement).filter_map(|(local, _)| levels.get(&local));
                last = match (&statement.meaning, inputs.copied().max().unwrap_or(Level::Fixed)) {
                    (Meaning::Phi(_), Level::Fixed) => Level::Moving,
                    (Meaning::Load, Level::Moving) => Level::Loaded,
                    (_, level) => level,
                };
                levels.extend(statement.result.map(|result| (result, last)));
            }
            last == Level::Loaded && self.successors(block).any(|to| !loops.contains(id, to))
        })
    }

    /// Whether the loop calls `llvm.minnum` or one of its relatives.
    pub fn has_float_extremum(&self, id: Loop) -> bool {
        let blocks = self.flow.loops[id].blocks.iter();
        let mut statements =
            blocks.flat_map(|&block| &self.statements[self.blocks[block].statements.clone()]);
        statements.any(|statement| matches!(statement.meaning, Meaning::Extremum(_)))
    }

    /// Whether the function calls anything but intrinsics.
    pub fn makes_calls(&self) -> bool {
        self.statements.iter().any(|statement| {
            let mut words = statement.tokens.clone().map(|token| self.spelling(token));
            words.any(|word| matches!(word, "call" | "invoke"))
                && !words.any(|word| word.starts_with("@llvm."))
        })
    }

    /// Why the loop's metadata puts it beyond a vectoriser's reach, if it does.
    pub fn vectorisation_ban(&self, id: Loop) -> Option<&'static str> {
        let properties = self.module.operands(self.loop_node(id)?);
        properties.into_iter().skip(1).find_map(|property| {
            let (name, value) = match self.module.operands(property)[..] {
                [name] => (name, ""),
                [name, value] => (name, value.rsplit(' ').next()?),
                _ => return None,
            };
            match (name.strip_prefix("!\"llvm.loop.")?.trim_end_matches('"'), value) {
                ("isvectorized", "1" | "true" | "") => Some("it has been vectorised already"),
                ("vectorize.enable", "0" | "false")
                | ("vectorize.width", "1")
                | ("disable_nonforced", _) => Some("its metadata forbids it"),
                _ => None,
            }
        })
    }
}
