//! State that only remembers something which the trip before computed.

use smallvec::smallvec;
use terna_expr::Node;
use terna_ir::{Op, Value, Values};

use super::Scheme;
use crate::vectorize::lanes::{Lanes, Span, Stage};
use crate::vectorize::narrow::Narrower;
use crate::vectorize::terms::Operands;

/// `state = next`, where `next` does not depend on the state. Its lanes are those of `next`,
/// moved up by one.
pub struct Previous {
    pub state: usize,
    pub current: Node,
    pub next: Node,
}

impl Scheme for Previous {
    fn name(&self) -> String {
        "previous value".into()
    }

    fn inputs(&self) -> Operands {
        smallvec![self.next]
    }

    fn narrow(&mut self, narrower: &mut Narrower<'_>) {
        self.next = narrower.whole(self.next);
    }

    fn start(&self, lanes: &mut Lanes<'_>) -> Values {
        smallvec![lanes.at_entry(self.current)]
    }

    fn open(&self, lanes: &mut Lanes<'_>, stage: Stage, totals: &[Value]) -> Values {
        smallvec![lanes.ir.typed_op(
            Op::Broadcast,
            lanes.ir.ty(totals[0]).with_lanes(stage.lanes),
            totals
        )]
    }

    fn bind(&self, lanes: &mut Lanes<'_>, running: &[Value]) {
        lanes.carry(self.current, running[0]);
    }

    fn advance(&self, lanes: &mut Lanes<'_>, span: Span, running: &mut [Value]) {
        running[0] = lanes.value(self.next, span);
    }

    fn close(&self, lanes: &mut Lanes<'_>, _: [Value; 2], running: &[Value], totals: &mut [Value]) {
        totals[0] = lanes.lane(running[0], lanes.ir.ty(running[0]).lanes - 1);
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
