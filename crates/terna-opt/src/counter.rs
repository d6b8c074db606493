//! Recognises loops that count towards a bound which their header tests.

use terna_ir::{Block, Cfg, Exit, Function, Op, Value};

use crate::clean::sole;

/// A parameter of a header that moves by a constant step for as long as it is short of a bound.
pub struct Counter {
    pub param: Value,
    pub start: Value,
    pub step: i64,
    pub bound: Value,
    /// Whether the trip that reaches the bound is made.
    pub is_inclusive: bool,
}

impl Counter {
    /// The counter of the loop at `header`, whose first edge stays in the loop.
    pub fn of(function: &Function, cfg: &Cfg, header: Block) -> Option<Counter> {
        let Exit::Branch(test, [stay, _], _) = &function[header].exit else { return None };
        let (op @ (Op::Lt | Op::Le), &[low, high]) = function.as_pure(*test)? else { return None };
        if !function.ty(low).is_int() || cfg.predecessors(stay.target).len() != 1 {
            return None;
        }
        [(low, high, 1), (high, low, -1)].into_iter().find_map(|(param, bound, direction)| {
            let index = function[header].params.iter().position(|&other| other == param)?;
            let inputs = |is_back: bool| {
                (cfg.predecessors(header).iter())
                    .filter(move |&&from| cfg.dominates(stay.target, from) == is_back)
                    .flat_map(|&from| function[from].exit.edges())
                    .filter(|edge| edge.target == header)
                    .map(move |edge| edge.args[index])
            };
            let step = sole(inputs(true).map(|next| distance(function, param, next)))??;
            let start = sole(inputs(false)).filter(|&start| start != param)?;
            let mut entries =
                cfg.predecessors(header).iter().filter(|&&b| !cfg.dominates(stay.target, b));
            (step.signum() == direction && entries.all(|&from| !cfg.dominates(header, from)))
                .then_some(Counter { param, start, step, bound, is_inclusive: op == Op::Le })
        })
    }
}

/// `to - from`, if they are the same value plus different constants.
pub fn distance(function: &Function, from: Value, to: Value) -> Option<i64> {
    let ((from_base, from_offset), (to_base, to_offset)) =
        (split(function, from), split(function, to));
    let difference = to_offset.wrapping_sub(from_offset);
    (from_base == to_base).then(|| function.ty(from).elem.signed(difference))
}

/// An integer as a value, if it is not constant, plus a constant.
pub fn split(function: &Function, value: Value) -> (Option<Value>, u64) {
    let constant = |value| function.as_constant(value);
    match (constant(value), function.as_pure(value)) {
        (Some(bits), _) => (None, bits),
        (_, Some((Op::Add, &[a, b] | &[b, a]))) if let Some(bits) = constant(b) => (Some(a), bits),
        (_, Some((Op::Sub, &[a, b]))) if let Some(bits) = constant(b) => {
            (Some(a), bits.wrapping_neg())
        }
        _ => (Some(value), 0),
    }
}
