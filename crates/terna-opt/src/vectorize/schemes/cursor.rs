//! Compaction: stores through a position that moves on only when they are made.

use smallvec::smallvec;
use terna_expr::Node;
use terna_ir::{Kind, Op, Type, Value, Values};

use super::{Fold, Scheme};
use crate::vectorize::lanes::{Lanes, Span, Stage};
use crate::vectorize::narrow::Narrower;
use crate::vectorize::split::split;
use crate::vectorize::terms::{Operands, Terms};

/// `if guard { stores; state += step }`
pub struct Cursor {
    pub state: usize,
    pub guard: Node,
    pub step: i64,
    /// The first address of each store, and its value.
    pub stores: Vec<(Node, Node)>,
}

impl Cursor {
    pub fn of(terms: &mut Terms, sum: &Fold) -> Option<Cursor> {
        let ty = Some(terms.ty(sum.term))
            .filter(|ty| ty.is_int() && sum.op == Op::Add && sum.mask.is_none())?;
        let zero = terms.constant(ty, 0);
        let (guard, step) = match terms.as_apply(sum.term)? {
            (Op::UExtend, operands) if terms.ty(operands[0]).is_bool() => (operands[0], 1),
            _ => {
                let (guard, step) = split(terms, sum.term, zero);
                (guard, ty.elem.signed(terms.as_constant(step?)?))
            }
        };
        (step > 0).then_some(Cursor { state: sum.state, guard, step, stores: Vec::new() })
    }
}

impl Scheme for Cursor {
    fn name(&self) -> String {
        "compaction".into()
    }

    fn inputs(&self) -> Operands {
        self.stores.iter().map(|store| store.1).chain([self.guard]).collect()
    }

    fn narrow(&mut self, narrower: &mut Narrower<'_>) {
        self.guard = narrower.whole(self.guard);
        self.stores.iter_mut().for_each(|store| store.1 = narrower.whole(store.1));
    }

    /// The total is how often the guard has held.
    fn start(&self, lanes: &mut Lanes<'_>) -> Values {
        smallvec![lanes.ir.int(Type::I64, 0)]
    }

    fn open(&self, _: &mut Lanes<'_>, _: Stage, totals: &[Value]) -> Values {
        totals.into()
    }

    fn advance(&self, lanes: &mut Lanes<'_>, span: Span, running: &mut [Value]) {
        let mask = lanes.value(self.guard, span);
        for &(start, value) in &self.stores {
            let offset =
                lanes.ir.op_with(Op::Mul, running[0], lanes.terms.ty(value).bytes().into());
            let (start, value) = (lanes.at_entry(start), lanes.value(value, span));
            let address = lanes.ir.op(Op::Offset, &[start, offset]);
            lanes.ir.inst(Kind::PackedStore, Type::VOID, &[address, value, mask]);
        }
        let bits = lanes.ir.op(Op::MaskBits, &[mask]);
        let count = lanes.ir.op(Op::CountOnes, &[bits]);
        running[0] = lanes.ir.op(Op::Add, &[running[0], count]);
    }

    fn close(&self, _: &mut Lanes<'_>, _: [Value; 2], running: &[Value], totals: &mut [Value]) {
        totals.copy_from_slice(running);
    }

    fn finish(
        &self,
        lanes: &mut Lanes<'_>,
        _: Value,
        _: Stage,
        totals: &[Value],
        states: &mut [Value],
    ) {
        let step = lanes.ir.int(Type::I64, self.step);
        states[self.state] = lanes.stepped(states[self.state], step, totals[0]);
    }
}
