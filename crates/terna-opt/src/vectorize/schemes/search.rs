//! Vector code for a [`Winner`].
//!
//! The loop keeps only the best key of each block, and which block had the best of all. That one
//! block is then read again to find the winning trip, whose payloads are computed as scalars.

use smallvec::smallvec;
use terna_ir::{Block, Edge, Op, Type, Value, Values};

use super::winner::{Contest, Outcome, Winner};
use super::{Scheme, identity};
use crate::vectorize::lanes::{Lanes, Span, Stage};
use crate::vectorize::narrow::Narrower;
use crate::vectorize::terms::Operands;

/// Longer blocks spend less on folding lanes, and more on the search.
pub const VECTORS_IN_BLOCK: u32 = 64;

/// The total that says where to search from, which is negative until some trip wins.
const PLACE: usize = 0;
/// The total that is the best key.
const BEST: usize = 1;

impl Scheme for Winner {
    fn name(&self) -> String {
        let extreme = match self.contest.map(|contest| contest.op) {
            None if self.outcome == Outcome::Same => return "any".into(),
            None => return "last match".into(),
            Some(Op::Min | Op::UMin) => "minimum",
            Some(_) => "maximum",
        };
        let is_plain = matches!(self.members[..], [only] if self.contest.is_some_and(|c| c.best == only.current));
        match self.is_last {
            _ if is_plain => extreme.into(),
            true => format!("last {extreme} with payload"),
            false => format!("first {extreme} with payload"),
        }
    }

    fn inputs(&self) -> Operands {
        self.contest.map(|contest| contest.key).into_iter().chain([self.guard]).collect()
    }

    fn narrow(&mut self, narrower: &mut Narrower<'_>) {
        self.guard = narrower.whole(self.guard);
        let is_guarded = narrower.terms.as_constant(self.guard) != Some(1);
        let Some(Contest { key, .. }) = &mut self.contest else { return };
        let prepared = narrower.prepare(*key);
        self.fit = narrower.fit(&[prepared]);
        *key = narrower.within(prepared, self.fit);
        // The worst narrow key is not the worst wide one, so it may win in a guarded trip's stead.
        if self.outcome == Outcome::Key && self.fit.is_some() && is_guarded {
            self.outcome = Outcome::Search;
        }
    }

    fn longest_block(&self, stage: Stage) -> Option<u32> {
        self.searches().then_some(VECTORS_IN_BLOCK / u32::from(stage.copies))
    }

    fn is_idempotent(&self) -> bool {
        true
    }

    fn start(&self, lanes: &mut Lanes<'_>) -> Values {
        let nowhere = lanes.ir.int(Type::I64, -1);
        [nowhere]
            .into_iter()
            .chain(self.contest.map(|contest| lanes.at_entry(contest.best)))
            .collect()
    }

    fn open(&self, lanes: &mut Lanes<'_>, stage: Stage, _: &[Value]) -> Values {
        // Masks have few registers, and combine too quickly to need one for each copy.
        let count = if self.contest.is_some() { stage.copies.into() } else { 1 };
        smallvec![self.worst(lanes, stage.lanes); count]
    }

    fn advance(&self, lanes: &mut Lanes<'_>, span: Span, running: &mut [Value]) {
        let guard = lanes.value(self.guard, span);
        let Some(Contest { key, .. }) = self.contest else {
            running[0] = lanes.ir.op(Op::Or, &[running[0], guard]);
            return;
        };
        let (key, worst) = (lanes.value(key, span), self.worst(lanes, span.lanes));
        let offer = lanes.ir.op(Op::Select, &[guard, key, worst]);
        // A minimum or maximum ignores a NaN in its second operand.
        running[span.copy()] = lanes.ir.op(self.lane_op(), &[running[span.copy()], offer]);
    }

    fn close(
        &self,
        lanes: &mut Lanes<'_>,
        trips: [Value; 2],
        running: &[Value],
        totals: &mut [Value],
    ) {
        let mut wins = lanes.reduce(self.lane_op(), running);
        if let Some(Contest { op, .. }) = self.contest {
            let best = totals[BEST];
            let key = self
                .fit
                .map_or(wins, |fit| lanes.resize(wins, lanes.ir.ty(best).bits(), fit.extend));
            let beats = match (matches!(op, Op::Min | Op::Max), self.is_last) {
                (true, false) => Op::Lt,
                (true, true) => Op::Le,
                (false, false) => Op::ULt,
                (false, true) => Op::ULe,
            };
            wins = lanes.ir.op(
                beats,
                &if matches!(op, Op::Min | Op::UMin) { [key, best] } else { [best, key] },
            );
            totals[BEST] = lanes.ir.op(op, &[best, key]);
        }
        totals[PLACE] =
            lanes.ir.op(Op::Select, &[wins, trips[usize::from(self.is_last)], totals[PLACE]]);
    }

    fn finish(
        &self,
        lanes: &mut Lanes<'_>,
        done: Value,
        shortest: Stage,
        totals: &[Value],
        states: &mut [Value],
    ) {
        let zero = lanes.ir.int(Type::I64, 0);
        let mut must_search = lanes.ir.op(Op::Le, &[zero, totals[PLACE]]);
        for member in &self.members {
            let state = &mut states[member.state];
            *state = match self.outcome {
                Outcome::Same => {
                    let payload = lanes.at_entry(member.payload);
                    lanes.ir.op(Op::Select, &[must_search, payload, *state])
                }
                Outcome::Key | Outcome::KeyUnlessZero => totals[BEST],
                Outcome::Search => *state,
            };
        }
        if self.outcome == Outcome::KeyUnlessZero {
            let is_zero = lanes.ir.op_with(Op::Eq, totals[BEST], 0);
            must_search = lanes.ir.op(Op::And, &[must_search, is_zero]);
        }
        if !self.searches() {
            return;
        }

        let before: Values = self.members.iter().map(|member| states[member.state]).collect();
        let types: Vec<Type> = before.iter().map(|&value| lanes.ir.ty(value)).collect();
        let (begin, after) = (lanes.ir.add_block([]), lanes.ir.add_block(types));
        lanes.ir.branch(must_search, Edge::new(begin, &[]), Edge::new(after, &before));
        lanes.ir.switch_to(begin);
        let trip = self.search(lanes, totals, done, shortest.lanes, Edge::new(after, &before));
        lanes.move_to(trip);
        let payloads: Values =
            self.members.iter().map(|member| lanes.value(member.payload, Span::SCALAR)).collect();
        lanes.ir.jump(after, &payloads);
        for (member, value) in self.members.iter().zip(lanes.ir.switch_to(after)) {
            states[member.state] = value;
        }
    }
}

impl Winner {
    /// What combines two lanes.
    fn lane_op(&self) -> Op {
        let op = self.contest.map_or(Op::Or, |contest| contest.op);
        self.fit.map_or(op, |fit| fit.op(op))
    }

    /// What stands in for a trip that fails the guard.
    fn worst(&self, lanes: &mut Lanes<'_>, count: u16) -> Value {
        let ty = self.contest.map_or(Type::BOOL, |contest| lanes.terms.ty(contest.key));
        lanes.ir.function.constant(ty.with_lanes(count), identity(self.lane_op(), ty))
    }

    /// Finds the winning trip, `count` at a time, going forwards or backwards from its block.
    ///
    /// A block can seem to win through [`Winner::worst`] alone, so the search may go on past the
    /// block, and takes `nothing` if no trip matches.
    fn search(
        &self,
        lanes: &mut Lanes<'_>,
        totals: &[Value],
        done: Value,
        count: u16,
        nothing: Edge,
    ) -> Value {
        let (span, width) = (Span { first: 0, lanes: count }, i64::from(count));
        let wanted = self.contest.map(|Contest { key, .. }| {
            let ty = lanes.terms.ty(key);
            let best = lanes.resize(totals[BEST], ty.bits(), Op::Extend);
            (key, lanes.ir.typed_op(Op::Broadcast, ty.with_lanes(count), &[best]))
        });
        let (first, last, step, clamp) = match self.is_last {
            true => (
                lanes.ir.op_with(Op::Sub, totals[PLACE], width),
                lanes.ir.int(Type::I64, 0),
                -width,
                Op::Max,
            ),
            false => (totals[PLACE], lanes.ir.op_with(Op::Sub, done, width), width, Op::Min),
        };
        let [scan, onward, found]: [Block; 3] =
            [1, 0, 0].map(|params| lanes.ir.add_block(vec![Type::I64; params]));
        lanes.ir.jump(scan, &[first]);

        let position = lanes.ir.switch_to(scan)[0];
        let trip = lanes.ir.op(clamp, &[position, last]);
        lanes.move_to(trip);
        let mut matches = lanes.value(self.guard, span);
        if let Some((key, best)) = wanted {
            let key = lanes.value(key, span);
            let is_best = lanes.ir.op(Op::Eq, &[key, best]);
            matches = lanes.ir.op(Op::And, &[matches, is_best]);
        }
        let bits = lanes.ir.op(Op::MaskBits, &[matches]);
        let is_missing = lanes.ir.op_with(Op::Eq, bits, 0);
        lanes.ir.branch(is_missing, Edge::new(onward, &[]), Edge::new(found, &[]));

        lanes.ir.switch_to(onward);
        let (next, has_more) =
            (lanes.ir.op_with(Op::Add, position, step), lanes.ir.op(Op::Ne, &[trip, last]));
        lanes.ir.branch(has_more, Edge::new(scan, &[next]), nothing);

        lanes.ir.switch_to(found);
        if self.is_last {
            let (top, above) =
                (lanes.ir.op_with(Op::Add, trip, 63), lanes.ir.op(Op::LeadingZeros, &[bits]));
            return lanes.ir.op(Op::Sub, &[top, above]);
        }
        let below = lanes.ir.op(Op::TrailingZeros, &[bits]);
        lanes.ir.op(Op::Add, &[trip, below])
    }
}
