//! Puts the blocks in order, and names them and their values.

use std::fmt::{self, Display};

use cranelift_entity::SecondaryMap;
use terna_ir::{Block, Elem, Function, Value};

use super::fidelity::Fidelity;
use super::operators::{Operand, spell};
use crate::lift::Source;
use crate::read::{Local, Name};
use crate::{Error, Result};

/// Makes names that the source does not use.
pub struct FreshNames {
    prefix: String,
    count: u32,
}

impl FreshNames {
    /// A new name, with its `%`.
    pub fn next(&mut self) -> String {
        self.count += 1;
        format!("%{}{}", self.prefix, self.count)
    }
}

#[derive(Default)]
pub struct Names<'a> {
    /// The blocks, in the order in which they are written.
    pub layout: Vec<Block>,
    pub labels: SecondaryMap<Block, String>,
    pub values: SecondaryMap<Value, String>,
    /// The name of each value's frozen copy.
    pub frozen: SecondaryMap<Value, Option<String>>,
    /// How the type of each opaque value is spelt.
    opaque_types: SecondaryMap<Value, Option<&'a str>>,
}

impl<'a> Names<'a> {
    pub fn new(code: &Fidelity<'_, 'a>) -> (Names<'a>, FreshNames) {
        let body = code.body;
        let dots = |name: &Name<'_>| match name {
            Name::Text(text) => {
                text.strip_prefix('t').map(|s| s.len() - s.trim_start_matches('.').len())
            }
            Name::Number(_) => None,
        };
        let longest = body.names.keys().filter_map(dots).max().unwrap_or(0);
        let mut fresh = FreshNames { prefix: format!("t{}", ".".repeat(longest + 1)), count: 0 };
        let mut names = Names { layout: layout(code), ..Names::default() };
        for block in names.layout.clone() {
            names.name_block(code, block, &mut fresh);
        }
        for &block in code.cfg.order() {
            names.find_opaque_types(code, block);
        }
        (names, fresh)
    }

    /// LLVM wants numbered names in ascending order, so a value that has moved gets a new name.
    fn name_block(&mut self, code: &Fidelity<'_, 'a>, block: Block, fresh: &mut FreshNames) {
        let (body, data) = (code.body, &code.function[block]);
        let named = |local: Local| reference(body.locals[local].name).to_string();
        self.labels[block] =
            body.blocks.get(block).map_or_else(|| fresh.next(), |b| named(b.label));
        let mut last = 0;
        for &value in data.params.iter().chain(&data.insts).filter(|&&v| code.is_written(v)) {
            let mut keeps = |local: Local, home: Block| match body.locals[local].name {
                Name::Number(number) if home != block || number < last => false,
                Name::Number(number) => {
                    last = number;
                    true
                }
                Name::Text(_) => true,
            };
            self.values[value] = match (code.source(value), code.statement(value)) {
                _ if code.function.ty(value).elem == Elem::Void => continue,
                (Source::Param(local), _) => named(local),
                (Source::Literal(span, _), _) => body.text(span).into(),
                (Source::Returned(local), _) if is_text(code, local) => named(local),
                (_, Some(statement)) => (statement.result)
                    .filter(|&local| keeps(local, statement.block))
                    .map_or_else(|| fresh.next(), named),
                _ => fresh.next(),
            };
            self.frozen[value] = code.needs_freeze(value).then(|| fresh.next());
        }
    }

    /// A value that a pass made is a select or a phi, and has the type of its inputs.
    fn find_opaque_types(&mut self, code: &Fidelity<'_, 'a>, block: Block) {
        let (body, function) = (code.body, code.function);
        let spelling = |local: Local| body.locals[local].ty.map(|(_, span)| body.text(span));
        for &value in function[block].params.iter().chain(&function[block].insts) {
            let known = match code.source(value) {
                _ if function.ty(value).elem != Elem::Opaque => continue,
                Source::Param(local) | Source::Returned(local) => spelling(local),
                Source::Literal(_, ty) => Some(body.text(ty)),
                Source::Statement(number) => body.statements[number].result.and_then(spelling),
                _ => function[value].args.iter().find_map(|&arg| self.opaque_types[arg]),
            };
            self.opaque_types[value] = known.or(self.opaque_types[value]);
        }
        for edge in function[block].exit.edges() {
            for (&param, &arg) in function[edge.target].params.iter().zip(&edge.args) {
                self.opaque_types[param] = self.opaque_types[param].or(self.opaque_types[arg]);
            }
        }
    }

    pub fn type_of(&self, function: &Function, value: Value) -> Result<String> {
        match function.ty(value) {
            ty if ty.elem != Elem::Opaque => Ok(spell(ty).to_string()),
            _ => (self.opaque_types[value].map(String::from))
                .ok_or(Error::Unmodelled("the type of a value is not known")),
        }
    }

    /// The value as a faithful use sees it, or else as an exact one does.
    pub fn operand(&self, function: &Function, value: Value, is_faithful: bool) -> Operand {
        let ty = function.ty(value);
        let name = self.frozen[value].as_ref().filter(|_| !is_faithful);
        match function.as_constant(value) {
            Some(bits) => Operand::constant(ty, bits),
            None => Operand::named(ty, name.unwrap_or(&self.values[value]).clone()),
        }
    }
}

fn is_text(code: &Fidelity<'_, '_>, local: Local) -> bool {
    matches!(code.body.locals[local].name, Name::Text(_))
}

/// The source's blocks in their order, with each new one after the old one that leads to it.
fn layout(code: &Fidelity<'_, '_>) -> Vec<Block> {
    let mut places = SecondaryMap::with_default(Function::ENTRY);
    for &block in code.cfg.order() {
        let is_old = code.body.blocks.is_valid(block);
        places[block] = code.cfg.parent(block).filter(|_| !is_old).map_or(block, |up| places[up]);
    }
    let mut layout = code.cfg.order().to_vec();
    layout.sort_by_key(|&block| places[block]);
    layout
}

fn reference(name: Name<'_>) -> impl Display {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-$._".contains(c);
    fmt::from_fn(move |f| match name {
        Name::Number(number) => write!(f, "%{number}"),
        Name::Text(text)
            if text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_plain) =>
        {
            write!(f, "%{text}")
        }
        Name::Text(text) => write!(f, "%\"{text}\""),
    })
}
