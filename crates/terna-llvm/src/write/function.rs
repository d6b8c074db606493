//! Writes one function's body.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use terna_ir::{Block, Exit, Function, Kind, Loop, Op, Type, Value};

use super::fidelity::Fidelity;
use super::names::Names;
use super::operators::{Emitter, Operand};
use super::records::{Record, Records};
use super::{Additions, metadata};
use crate::lift::{Lifted, Source};
use crate::read::{Local, Meaning, Span, Statement, Term};
use crate::{Error, Result};

pub fn write<'a>(
    lifted: &Lifted<'_, 'a>,
    function: &Function,
    vectorised: &[Loop],
    additions: &mut Additions<'_, 'a>,
) -> Result<String> {
    let code = &Fidelity::new(lifted, function);
    if code.body.addressed_blocks().any(|block| code.cfg.rank(block).is_none()) {
        return Err(Error::Unmodelled("a block whose address is taken would be lost"));
    }
    let (names, fresh) = Names::new(code);
    let mut writer = Writer {
        code,
        names: &names,
        records: &Records::new(code),
        marks: metadata::mark_loops(code, vectorised, additions),
        arrivals: SecondaryMap::new(),
        detours: FxHashMap::default(),
        out: Emitter { text: "{".into(), location: String::new(), fresh, additions },
    };
    names.layout.iter().for_each(|&block| writer.route_edges(block));
    names.layout.iter().try_for_each(|&block| writer.block(block))?;
    Ok(writer.out.text + "}")
}

struct Writer<'w, 'm, 'a> {
    code: &'w Fidelity<'w, 'a>,
    names: &'w Names<'a>,
    records: &'w Records,
    marks: SecondaryMap<Block, Option<String>>,
    arrivals: SecondaryMap<Block, Vec<(Block, usize)>>,
    /// The block that an edge goes through. A phi can take only one value from each block, so an
    /// edge needs a detour when an earlier one to the same target has other arguments.
    detours: FxHashMap<(Block, usize), String>,
    out: Emitter<'w, 'm, 'a>,
}

impl Writer<'_, '_, '_> {
    fn route_edges(&mut self, block: Block) {
        let mut firsts = FxHashMap::default();
        for (index, edge) in self.code.function[block].exit.edges().iter().enumerate() {
            let args: Vec<String> =
                (0..edge.args.len()).map(|at| self.input(block, index, at).text).collect();
            if *firsts.entry(edge.target).or_insert_with(|| args.clone()) != args {
                self.detours.insert((block, index), self.out.fresh.next());
            }
            self.arrivals[edge.target].push((block, index));
        }
    }

    fn operand(&self, value: Value, is_faithful: bool) -> Operand {
        self.names.operand(self.code.function, value, is_faithful)
    }

    /// An argument on the block's edge `index`.
    fn input(&self, block: Block, index: usize, at: usize) -> Operand {
        let function = self.code.function;
        let edge = &function[block].exit.edges()[index];
        let is_exact = self.code.is_exact(function[edge.target].params[at])
            && self.code.is_exact(edge.args[at]);
        self.operand(edge.args[at], !is_exact && self.code.is_faithful_input(block, index, at))
    }

    fn label(&mut self, name: &str) {
        self.out.text.extend(["\n", &name[1..], ":\n"]);
    }

    fn block(&mut self, block: Block) -> Result<()> {
        let (code, names) = (self.code, self.names);
        let data = &code.function[block];
        self.label(&names.labels[block]);
        if block != Function::ENTRY {
            (0..data.params.len()).try_for_each(|at| self.phi(block, at))?;
        }
        let is_pad = |&value: &Value| {
            code.statement(value).is_some_and(|of| code.body.opcode(of) == "landingpad")
        };
        let pad = data.insts.iter().copied().find(is_pad);
        pad.into_iter().try_for_each(|pad| self.inst(pad))?;
        data.params.iter().for_each(|&param| self.freeze(param));
        for &value in data.insts.iter().filter(|&&v| Some(v) != pad && code.is_written(v)) {
            self.inst(value)?;
        }
        self.records.before_exit[block].iter().for_each(|&record| self.record(record));
        self.exit(block)?;
        for (index, edge) in data.exit.edges().iter().enumerate() {
            if let Some(detour) = self.detours.get(&(block, index)).cloned() {
                self.label(&detour);
                self.out.line(None, &format!("br label {}", names.labels[edge.target]), "");
            }
        }
        Ok(())
    }

    fn phi(&mut self, block: Block, at: usize) -> Result<()> {
        let (code, names) = (self.code, self.names);
        let (param, arrivals) = (code.function[block].params[at], &self.arrivals[block]);
        let is_intact = !code.is_exact(param)
            && arrivals.iter().all(|&(from, index)| code.is_faithful_input(from, index, at));
        let source = code.statement(param).filter(|of| matches!(of.meaning, Meaning::Phi(_)));
        let head =
            match source.filter(|_| is_intact).and_then(|phi| Some((phi, phi.operands.first()?))) {
                Some((phi, first)) => code.body.text(code.body.span(phi).to(first.ty_span)).into(),
                None => format!("phi {}", names.type_of(code.function, param)?),
            };
        let entry = |&(from, index): &(Block, usize)| {
            let label = self.detours.get(&(from, index)).unwrap_or(&names.labels[from]);
            format!("[ {}, {label} ]", self.input(from, index, at).text)
        };
        let entries = arrivals.iter().map(entry).collect::<Vec<_>>().join(", ");
        let attachments = match source {
            Some(phi) => metadata::attachments(code, phi, |_| true),
            None => metadata::location(code, code.function[param].origin),
        };
        let text = format!("{head} {entries}");
        self.out.line(Some(&names.values[param]), &text, &attachments);
        Ok(())
    }

    fn freeze(&mut self, value: Value) {
        if let Some(name) = &self.names.frozen[value] {
            let location = metadata::location(self.code, self.code.function[value].origin);
            self.out.line(Some(name), &format!("freeze {}", self.operand(value, true)), &location);
        }
    }

    fn inst(&mut self, value: Value) -> Result<()> {
        let code = self.code;
        self.records.before_inst[value].iter().for_each(|&record| self.record(record));
        let name = (code.function.ty(value) != Type::VOID).then(|| &*self.names.values[value]);
        match (code.verbatim(value), code.source(value)) {
            (_, Source::Literal(..) | Source::Returned(_) | Source::Anchor) => {}
            (Some(statement), _) => {
                let text = self.verbatim(value, statement);
                self.out.line(name, &text, &metadata::attachments(code, statement, |_| true));
            }
            (None, _) => {
                let inst = &code.function[value];
                self.out.location = metadata::location(code, inst.origin);
                let (text, mut attachments) = (self.rewritten(value)?, self.out.location.clone());
                if inst.kind == Kind::Pure(Op::Select) {
                    attachments += &metadata::expectation(
                        code,
                        inst.origin,
                        inst.args[0],
                        inst.hint,
                        self.out.additions,
                    );
                }
                self.out.line(name, &text, &attachments);
            }
        }
        self.freeze(value);
        Ok(())
    }

    fn verbatim(&self, value: Value, statement: &Statement) -> String {
        let (code, inst) = (self.code, &self.code.function[value]);
        let arg = |at: usize| self.operand(inst.args[at], code.is_faithful(value, at)).text;
        let references = code.body.references(statement);
        match inst.kind {
            Kind::Pure(_) => {
                self.splice(statement, references.map(|(local, span)| (span, self.current(local))))
            }
            Kind::Opaque(_) => self
                .splice(statement, references.enumerate().map(|(at, (_, span))| (span, arg(at)))),
            // The text has a store's value before its address.
            _ => {
                let operands = statement.operands.iter().enumerate().rev();
                let is_kept = |at: usize, term| {
                    matches!(term, Term::Constant(_)) && code.is_faithful(value, at)
                };
                let changed = operands.filter(|(at, operand)| !is_kept(*at, operand.term));
                self.splice(statement, changed.map(|(at, operand)| (operand.span, arg(at))))
            }
        }
    }

    /// What now stands for a value of the source.
    fn current(&self, local: Local) -> String {
        let code = self.code;
        let exists =
            |&value: &Value| code.is_written(value) || code.function.as_constant(value).is_some();
        let value = code.lifted.values[local].map(|value| code.current(value)).filter(exists);
        value.map_or_else(|| "poison".into(), |value| self.operand(value, true).text)
    }

    /// A statement's text with parts of it replaced, in order.
    fn splice(&self, statement: &Statement, edits: impl Iterator<Item = (Span, String)>) -> String {
        let (body, mut text) = (self.code.body, String::new());
        let mut rest = body.span(statement);
        for (span, new) in edits {
            text.extend([body.text(Span { end: span.start, ..rest }), &new]);
            rest.start = span.end;
        }
        text + body.text(rest)
    }

    fn rewritten(&mut self, value: Value) -> Result<String> {
        let inst = &self.code.function[value];
        let args: Vec<Operand> = inst.args.iter().map(|&arg| self.operand(arg, false)).collect();
        Ok(match (inst.kind, &args[..]) {
            (Kind::Pure(Op::Select), [condition, a, b]) => {
                let ty = self.names.type_of(self.code.function, value)?;
                format!("select {condition}, {ty} {}, {ty} {}", a.text, b.text)
            }
            (Kind::Pure(Op::Math(_)), _) => {
                return Err(Error::Unmodelled("a pass made a call to a library"));
            }
            (Kind::Pure(op), _) => self.out.expression(op, inst.ty, &args),
            _ => (self.out.access(inst, &args))
                .ok_or(Error::Unmodelled("a pass made an instruction that LLVM lacks"))?,
        })
    }

    fn record(&mut self, Record { statement, is_speculated }: Record) {
        let body = self.code.body;
        let statement = &body.statements[statement];
        if is_speculated && body.references(statement).next().is_none() {
            return;
        }
        let value = |local| if is_speculated { "poison".into() } else { self.current(local) };
        let edits = body.references(statement).map(|(local, span)| (span, value(local)));
        let indent = if body.opcode(statement).starts_with('#') { "  " } else { "" };
        let text = indent.to_owned() + &self.splice(statement, edits);
        self.out.line(None, &text, &metadata::attachments(self.code, statement, |_| true));
    }

    fn exit(&mut self, block: Block) -> Result<()> {
        let (code, names) = (self.code, self.names);
        let exit = &code.function[block].exit;
        let (values, edges) = exit.parts();
        let value = |at: usize| self.operand(values[at], code.is_faithful_exit(block, at));
        let target = |index: usize| {
            self.detours.get(&(block, index)).unwrap_or(&names.labels[edges[index].target]).clone()
        };
        let mut name = None;
        let text = match *exit {
            Exit::Jump(_) => format!("br label {}", target(0)),
            Exit::Branch(..) => {
                format!("br {}, label {}, label {}", value(0), target(0), target(1))
            }
            Exit::Opaque(number, ..) => {
                let statement = &code.body.statements[number as usize - 1];
                let old_targets = code.lifted.function[statement.block].exit.edges().iter();
                let is_rerouted = !old_targets
                    .map(|old| &names.labels[old.target])
                    .cloned()
                    .eq((0..edges.len()).map(target));
                if is_rerouted && code.body.opcode(statement) == "indirectbr" {
                    return Err(Error::Unmodelled("a pass put code on an indirect branch's edge"));
                }
                name = statement.result.map(|result| self.current(result));
                let mut labels = (0..edges.len()).map(target);
                let mut values = (0..values.len()).map(|at| value(at).text);
                let edits = code.body.references(statement).filter_map(|(local, span)| {
                    let is_label = code.body.as_block(local).is_some();
                    Some((span, if is_label { labels.next() } else { values.next() }?))
                });
                self.splice(statement, edits)
            }
            Exit::Unreachable => "unreachable".into(),
            Exit::Return(_) => return Err(Error::Unmodelled("a pass made a return")),
        };
        let attachments = metadata::of_exit(code, block, &self.marks, self.out.additions);
        self.out.line(name.as_deref(), &text, &attachments);
        Ok(())
    }
}
