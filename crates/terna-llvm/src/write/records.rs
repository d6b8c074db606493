//! Finds a place for each of the source's debug records.

use cranelift_entity::SecondaryMap;
use terna_ir::{Block, Value};

use super::fidelity::Fidelity;
use crate::lift::Source;
use crate::read::Meaning;

/// A debug record, by the number of its statement.
#[derive(Clone, Copy)]
pub struct Record {
    pub statement: usize,
    /// Whether it now runs on paths where it did not, so that its variable's value is unknown.
    pub is_speculated: bool,
}

#[derive(Default)]
pub struct Records {
    pub before_inst: SecondaryMap<Value, Vec<Record>>,
    pub before_exit: SecondaryMap<Block, Vec<Record>>,
}

impl Records {
    /// Puts each record before the next statement that has stayed in its place.
    pub fn new(code: &Fidelity<'_, '_>) -> Records {
        let body = code.body;
        let is_alive = |block| code.cfg.rank(block).is_some();
        let mut survivors = vec![None; body.statements.len()];
        let mut exits: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        for &block in code.cfg.order() {
            for &value in &code.function[block].insts {
                if let Source::Statement(number) = code.source(value) {
                    let home = body.statements[number].block;
                    let has_stayed = if is_alive(home) {
                        code.cfg.dominates(home, block)
                    } else {
                        code.runs_only_with(block, home)
                    };
                    survivors[number] = has_stayed.then_some(value);
                }
            }
            if let Some(source) = code.exit_source(block) {
                exits[source] = Some(block);
            }
        }

        let mut records = Records::default();
        let mut heirs = SecondaryMap::with_default(terna_ir::Function::ENTRY);
        for &block in body.flow.cfg.order() {
            let parent = body.flow.cfg.parent(block).filter(|_| !is_alive(block));
            heirs[block] = exits[block].or(parent.map(|parent| heirs[parent])).unwrap_or(block);
            let mut waiting = Vec::new();
            for statement in body.blocks[block].statements.clone() {
                if matches!(body.statements[statement].meaning, Meaning::Record) {
                    waiting.push(Record { statement, is_speculated: false });
                } else if let Some(value) = survivors[statement].filter(|_| !waiting.is_empty()) {
                    records.before_inst[value].append(&mut waiting);
                }
            }
            for record in waiting {
                let is_speculated = !code.runs_only_with(heirs[block], block);
                records.before_exit[heirs[block]].push(Record { is_speculated, ..record });
            }
        }
        records
    }
}
