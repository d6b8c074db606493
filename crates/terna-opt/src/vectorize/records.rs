//! Hints for the scalar loop, where vector code leaves it the trips that break a record.
//!
//! A record is broken either seldom or, where the data has a trend, nearly always. Either way a
//! branch on it is predictable.

use terna_ir::{Exit, Function, Hint, LoopData, Op, Value};

use super::terms::States;

/// Marks each choice that compares something with one of the `frozen` states.
pub fn expect(function: &mut Function, data: &LoopData, frozen: States) {
    let params = &function[data.header].params;
    let records: Vec<Value> = frozen.iter().filter_map(|it| params.get(it).copied()).collect();
    for &block in &data.blocks {
        for value in function[block].insts.clone() {
            if let Some((Op::Select, &[condition, a, b])) = function.as_pure(value)
                && let Some([x, y]) = compared(function, condition, &records, 2)
                && function[value].hint == Hint::None
                // A bare minimum or maximum of floats is one quick instruction.
                && ![[x, y], [y, x]].contains(&[a, b])
            {
                function[value].hint = Hint::Predictable;
            }
        }
        if let Exit::Branch(condition, _, Hint::None) = function[block].exit
            && compared(function, condition, &records, 2).is_some()
            && let Exit::Branch(.., hint) = &mut function[block].exit
        {
            *hint = Hint::Predictable;
        }
    }
}

/// The two values that a condition, or one of its alternatives, puts in order, if one is a record.
fn compared(function: &Function, test: Value, records: &[Value], depth: u32) -> Option<[Value; 2]> {
    match function.as_pure(test)? {
        (Op::Lt | Op::Le | Op::ULt | Op::ULe, &[a, b]) => {
            Some([a, b]).filter(|sides| sides.iter().any(|it| records.contains(it)))
        }
        (Op::Or | Op::Select | Op::Not, parts) if depth > 0 => {
            parts.iter().find_map(|&part| compared(function, part, records, depth - 1))
        }
        _ => None,
    }
}
