//! An integer that each trip both raises and lowers, as in `min(max(state, low), high)`.
//!
//! One clamp after another is again a clamp, but their order matters. So neighbouring lanes are
//! joined, in pairs, until one is left.

use smallvec::smallvec;
use terna_expr::Node;
use terna_ir::{Op, Value, Values};

use super::{Scheme, identity};
use crate::fit::Fit;
use crate::vectorize::body::State;
use crate::vectorize::lanes::{Lanes, Span, Stage};
use crate::vectorize::narrow::Narrower;
use crate::vectorize::terms::{Operands, TermMap, Terms};

pub struct Clamp {
    state: usize,
    current: Node,
    /// The maximum and the minimum, both signed or both not.
    ops: [Op; 2],
    /// What the state is raised to, and what it is then lowered to.
    pub bounds: [Node; 2],
    /// The lanes that the bounds were narrowed to.
    fit: Option<Fit>,
}

impl Clamp {
    pub fn of(terms: &mut Terms, index: usize, state: &State) -> Option<Clamp> {
        let (current, ty) =
            (state.current, Some(terms.ty(state.current)).filter(|it| it.is_int())?);
        let chain =
            terms.cone(&[state.next], false, |it| terms.reads(it).meets(terms.reads(current)));
        let has = |op| chain.iter().any(|&it| terms.as_apply(it).is_some_and(|it| it.0 == op));
        let ops = [[Op::Max, Op::Min], [Op::UMax, Op::UMin]];
        let ops @ [max, min] = ops.into_iter().find(|ops| ops.iter().all(|&op| has(op)))?;

        let mut known = TermMap::default();
        known.insert(current, ops.map(|op| terms.constant(ty, identity(op, ty))));
        for &node in chain.iter().filter(|&&node| node != current) {
            let (op, operands) = terms.as_apply(node)?;
            let bounds = match (op, &operands[..]) {
                // A condition that reads the state has already failed, being no minimum or maximum.
                (Op::Select, &[condition, a, b]) => {
                    let [a, b] = [a, b].map(|arm| known.get(&arm).copied().unwrap_or([arm; 2]));
                    [0, 1].map(|end| terms.select(condition, a[end], b[end]))
                }
                (_, &[link, x] | &[x, link]) if ops.contains(&op) && !known.contains_key(&x) => {
                    let [low, high] = known[&link];
                    [
                        if op == min { low } else { terms.op(max, &[low, x]) },
                        terms.op(op, &[high, x]),
                    ]
                }
                _ => return None,
            };
            known.insert(node, bounds);
        }
        Some(Clamp { state: index, current, ops, bounds: known[&state.next], fit: None })
    }
}

fn clamp(
    lanes: &mut Lanes<'_>,
    [max, min]: [Op; 2],
    value: Value,
    [low, high]: [Value; 2],
) -> Value {
    let raised = lanes.ir.op(max, &[value, low]);
    lanes.ir.op(min, &[raised, high])
}

impl Scheme for Clamp {
    fn name(&self) -> String {
        "clamp".into()
    }

    fn inputs(&self) -> Operands {
        self.bounds.into_iter().collect()
    }

    fn narrow(&mut self, narrower: &mut Narrower<'_>) {
        let prepared = self.bounds.map(|bound| narrower.prepare(bound));
        self.fit = narrower.fit(&prepared);
        self.bounds = prepared.map(|bound| narrower.within(bound, self.fit));
    }

    fn start(&self, lanes: &mut Lanes<'_>) -> Values {
        smallvec![lanes.at_entry(self.current)]
    }

    fn open(&self, _: &mut Lanes<'_>, _: Stage, totals: &[Value]) -> Values {
        totals.into()
    }

    fn advance(&self, lanes: &mut Lanes<'_>, span: Span, running: &mut [Value]) {
        let ops = self.ops.map(|op| self.fit.map_or(op, |fit| fit.op(op)));
        let mut bounds = self.bounds.map(|bound| lanes.value(bound, span));
        for halving in 1..=span.lanes.ilog2() {
            let ty = lanes.ir.ty(bounds[0]).with_lanes(span.lanes >> halving);
            let stride = if ty.is_vector() { 2 } else { 1 };
            let [[low, high], later] = [0, 1].map(|start| {
                bounds.map(|bound| lanes.ir.typed_op(Op::Slice { start, stride }, ty, &[bound]))
            });
            bounds = [lanes.ir.op(ops[0], &[low, later[0]]), clamp(lanes, ops, high, later)];
        }
        let bits = lanes.ir.ty(running[0]).bits();
        let bounds = bounds.map(|it| self.fit.map_or(it, |fit| lanes.resize(it, bits, fit.extend)));
        running[0] = clamp(lanes, self.ops, running[0], bounds);
    }

    fn close(&self, _: &mut Lanes<'_>, _: [Value; 2], running: &[Value], totals: &mut [Value]) {
        totals.copy_from_slice(running);
    }

    fn finish(
        &self,
        _: &mut Lanes<'_>,
        _: Value,
        _: Stage,
        totals: &[Value],
        states: &mut [Value],
    ) {
        states[self.state] = totals[0];
    }
}
