//! Orders a block so that the work on one part of a vector is finished before the next begins.
//!
//! Splitting does each operator on all parts in turn, which keeps them all in registers at once.

use cranelift_entity::SecondaryMap;
use terna_ir::{Block, Function, Kind, Value};

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// Already in place, or in another block.
    #[default]
    Placed,
    /// Nothing in the block has asked for it yet.
    Waiting,
    /// It will be placed just before the first instruction that uses it.
    Needed,
}

pub fn run(function: &mut Function, blocks: &[Block]) {
    let mut states = function.side_table();
    for &block in blocks {
        let insts = std::mem::take(&mut function[block].insts);
        for &value in &insts {
            for &arg in &function[value].args {
                if states[arg] == State::Waiting {
                    states[arg] = State::Needed;
                }
            }
            states[value] = State::Waiting;
        }
        let mut schedule =
            Schedule { function, states: &mut states, order: Vec::new(), path: Vec::new() };
        let mut loads = Vec::new();
        for &value in &insts {
            let kind = function[value].kind;
            if kind.has_effect() {
                schedule.place_operands(value);
                // A load may be put off, but not past a write.
                if kind.writes_memory() {
                    loads.drain(..).for_each(|load| schedule.place(load));
                }
                schedule.place(value);
            } else if matches!(kind, Kind::Load | Kind::MaskedLoad) {
                loads.push(value);
            }
        }
        for value in insts {
            if schedule.states[value] == State::Waiting {
                schedule.place(value);
            }
        }
        function[block].insts = schedule.order;
    }
}

struct Schedule<'a> {
    function: &'a Function,
    states: &'a mut SecondaryMap<Value, State>,
    order: Vec<Value>,
    /// The instructions that wait for their operands.
    path: Vec<Value>,
}

impl Schedule<'_> {
    fn place_operands(&mut self, value: Value) {
        self.function[value].args.iter().for_each(|&arg| self.place(arg));
    }

    /// Places a value after all that it needs, depth first.
    fn place(&mut self, value: Value) {
        self.path.extend((self.states[value] != State::Placed).then_some(value));
        while let Some(&top) = self.path.last() {
            match self.function[top].args.iter().find(|&&arg| self.states[arg] != State::Placed) {
                Some(&operand) => self.path.push(operand),
                None => {
                    self.states[top] = State::Placed;
                    self.order.extend(self.path.pop());
                }
            }
        }
    }
}
