//! Compaction: stores through a position that moves on only when they are made. A count on which
//! an exit depends is the same without the stores.
//!
//! Without mask registers, a store of only some lanes is slow. There each block packs whole vectors
//! into a tray in the frame, and then copies out exactly what was chosen.

use smallvec::smallvec;
use terna_expr::Node;
use terna_ir::{Edge, Flags, Kind, Op, Type, Value, Values};

use super::{Fold, Scheme};
use crate::vectorize::lanes::{Lanes, Span, Stage};
use crate::vectorize::narrow::Narrower;
use crate::vectorize::split::split;
use crate::vectorize::terms::{Operands, Terms};

/// The most values that a tray holds.
const TRAY_VALUES: u16 = 1024;
/// How many bytes are copied out of a tray at once.
const COPY_BYTES: u16 = 32;
/// The last copy reads beyond what was chosen.
pub const TRAY_BYTES: u16 = 8 * TRAY_VALUES + COPY_BYTES;

/// `if guard { stores; state += step }`
pub struct Cursor {
    pub state: usize,
    pub guard: Node,
    pub step: i64,
    pub stores: Vec<Packed>,
    /// Vector code stops rather than take this many steps in all.
    pub limit: Option<Node>,
}

pub struct Packed {
    /// The address of the first store.
    pub start: Node,
    /// What each step stores, side by side.
    pub values: Vec<Node>,
    /// The number of the tray that it goes through, if any.
    pub tray: Option<usize>,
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
        (step > 0).then_some(Cursor {
            state: sum.state,
            guard,
            step,
            stores: Vec::new(),
            limit: None,
        })
    }

    /// `count`, and the steps that the trips of `span` take.
    fn counted(&self, lanes: &mut Lanes<'_>, span: Span, count: Value) -> Value {
        let mask = lanes.value(self.guard, span);
        let bits = lanes.ir.op(Op::MaskBits, &[mask]);
        let chosen = lanes.ir.op(Op::CountOnes, &[bits]);
        lanes.ir.op(Op::Add, &[count, chosen])
    }
}

impl Packed {
    /// The type that is packed. AVX2 cannot choose among lanes narrower than 32 bits.
    pub fn lane(&self, terms: &Terms) -> Type {
        let ty = terms.ty(self.values[0]);
        if self.tray.is_some() && ty.bits() < 32 { Type::I32 } else { ty }
    }

    fn values_in(&self, lanes: &mut Lanes<'_>, steps: Value) -> Value {
        lanes.ir.op_with(Op::Mul, steps, self.values.len() as i64)
    }

    /// Where the values go that are chosen after `steps` steps.
    fn target(&self, lanes: &mut Lanes<'_>, steps: Value) -> Value {
        let (start, count) = (lanes.at_entry(self.start), self.values_in(lanes, steps));
        lanes.element(start, lanes.terms.ty(self.values[0]), count)
    }

    /// Stores the chosen lanes after `done` steps of earlier blocks and `count` of this one.
    fn pack(&self, lanes: &mut Lanes<'_>, span: Span, mask: Value, [done, count]: [Value; 2]) {
        let (lane, count) = (self.lane(lanes.terms), self.values_in(lanes, count));
        let values: Values = self.values.iter().map(|&value| lanes.value(value, span)).collect();
        let [value, mask] =
            [&values, &smallvec![mask; values.len()]].map(|it| lanes.interleave(it));
        let value = lanes.resize(value, lane.bits(), Op::UExtend);
        let (start, flags) = match self.tray {
            Some(tray) => (lanes.trays[tray], Flags::OVERRUNS),
            None => (self.target(lanes, done), Flags::NONE),
        };
        let address = lanes.element(start, lane, count);
        let store = lanes.ir.inst(Kind::PackedStore, Type::VOID, &[address, value, mask]);
        lanes.ir.function[store].flags = flags;
    }

    /// Copies the values of `count` steps out of the tray: whole vectors, and then the rest under a mask.
    fn flush(&self, lanes: &mut Lanes<'_>, tray: Value, [done, count]: [Value; 2]) {
        let (ty, lane) = (lanes.terms.ty(self.values[0]), self.lane(lanes.terms));
        let (target, count) = (self.target(lanes, done), self.values_in(lanes, count));
        let width = COPY_BYTES / lane.bytes() as u16;
        let head = lanes.ir.add_block([Type::I64]);
        let [whole, rest] = [(); 2].map(|()| lanes.ir.add_block([]));
        let zero = lanes.ir.int(Type::I64, 0);
        lanes.ir.jump(head, &[zero]);

        let copied = lanes.ir.switch_to(head)[0];
        let (from, to) = (lanes.element(tray, lane, copied), lanes.element(target, ty, copied));
        let values = lanes.ir.load(lane.with_lanes(width), from);
        let values = lanes.resize(values, ty.bits(), Op::UExtend);
        let next = lanes.ir.op_with(Op::Add, copied, width.into());
        let is_whole = lanes.ir.op(Op::Le, &[next, count]);
        lanes.ir.branch(is_whole, Edge::new(whole, &[]), Edge::new(rest, &[]));

        lanes.ir.switch_to(whole);
        lanes.ir.store(to, values);
        lanes.ir.jump(head, &[next]);

        lanes.ir.switch_to(rest);
        let left = lanes.ir.op(Op::Sub, &[count, copied]);
        let left = lanes.resize(left, lane.bits(), Op::Extend);
        let number = Type::int(lane.bits());
        let ramp = [0, 1].map(|n| lanes.ir.int(number, n));
        let sides = [(Op::Ramp, &ramp[..]), (Op::Broadcast, &[left])]
            .map(|(op, args)| lanes.ir.typed_op(op, number.with_lanes(width), args));
        let mask = lanes.ir.op(Op::Lt, &sides);
        lanes.ir.inst(Kind::MaskedStore, Type::VOID, &[to, values, mask]);
    }
}

/// The total is how often the guard has held. A block also counts that for itself.
impl Scheme for Cursor {
    fn name(&self) -> String {
        if self.stores.is_empty() { "count" } else { "compaction" }.into()
    }

    fn inputs(&self) -> Operands {
        self.stores
            .iter()
            .flat_map(|store| store.values.iter().copied())
            .chain([self.guard])
            .collect()
    }

    fn narrow(&mut self, narrower: &mut Narrower<'_>) {
        self.guard = narrower.whole(self.guard);
        let values = self.stores.iter_mut().flat_map(|store| &mut store.values);
        values.for_each(|value| *value = narrower.whole(*value));
    }

    fn longest_block(&self, stage: Stage) -> Option<u32> {
        let trays = self.stores.iter().filter(|store| store.tray.is_some());
        let widest = trays.map(|store| store.values.len() as u32).max()?;
        Some(u32::from(TRAY_VALUES) / widest / stage.trips() as u32)
    }

    fn start(&self, lanes: &mut Lanes<'_>) -> Values {
        smallvec![lanes.ir.int(Type::I64, 0)]
    }

    fn open(&self, lanes: &mut Lanes<'_>, _: Stage, totals: &[Value]) -> Values {
        smallvec![totals[0], lanes.ir.int(Type::I64, 0)]
    }

    fn must_stop(&self, lanes: &mut Lanes<'_>, stage: Stage, running: &[Value]) -> Option<Value> {
        let (limit, mut count) = (lanes.at_entry(self.limit?), running[1]);
        for span in stage.spans() {
            count = self.counted(lanes, span, count);
        }
        let left = lanes.ir.op(Op::Sub, &[limit, running[0]]);
        Some(lanes.ir.op(Op::Le, &[left, count]))
    }

    fn advance(&self, lanes: &mut Lanes<'_>, span: Span, running: &mut [Value]) {
        let mask = lanes.value(self.guard, span);
        let [done, count] = running else { unreachable!("a block keeps two counts") };
        self.stores.iter().for_each(|store| store.pack(lanes, span, mask, [*done, *count]));
        *count = self.counted(lanes, span, *count);
    }

    fn close(&self, lanes: &mut Lanes<'_>, _: [Value; 2], running: &[Value], totals: &mut [Value]) {
        let &[done, count] = running else { unreachable!("a block keeps two counts") };
        for store in &self.stores {
            if let Some(tray) = store.tray {
                store.flush(lanes, lanes.trays[tray], [done, count]);
            }
        }
        totals[0] = lanes.ir.op(Op::Add, &[done, count]);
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
