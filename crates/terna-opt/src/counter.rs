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
            let step = sole(inputs(true).map(|next| function.distance(param, next)))??;
            let start = sole(inputs(false)).filter(|&start| start != param)?;
            let mut entries =
                cfg.predecessors(header).iter().filter(|&&b| !cfg.dominates(stay.target, b));
            (step.signum() == direction && entries.all(|&from| !cfg.dominates(header, from)))
                .then_some(Counter { param, start, step, bound, is_inclusive: op == Op::Le })
        })
    }
}
