//! The passes that shape scalar code for the instruction selector, after all else is done.

pub mod addresses;
pub mod branches;
mod choice;
pub mod compares;
pub mod extensions;
pub mod selects;

use rustc_hash::FxHashMap;
use terna_ir::{Cfg, Function, Inst, Value, Values};

/// New instructions, each of which is to go after an old one.
#[derive(Default)]
struct Insertions(FxHashMap<Value, Values>);

impl Insertions {
    fn add(&mut self, function: &mut Function, anchor: Value, inst: Inst) -> Value {
        let value = function.add_inst(inst);
        self.0.entry(anchor).or_default().push(value);
        value
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Puts them in their blocks, in the order in which they were added.
    fn place(mut self, function: &mut Function, cfg: &Cfg) {
        for &block in cfg.order() {
            for value in std::mem::take(&mut function[block].insts) {
                function[block].insts.push(value);
                function[block].insts.extend(self.0.remove(&value).unwrap_or_default());
            }
        }
    }
}
