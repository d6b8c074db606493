//! Emits the instructions that compute terms: for a vector of trips, for one, or once for all.

use rustc_hash::FxHashMap;
use terna_expr::Node;
use terna_ir::{Block, Builder, Edge, Exit, Flags, Fold, Hint, Kind, Op, Type, Value, Values};

use super::body::Body;
use super::terms::{Source, TermMap, Terms};
use super::work::{Fetch, Place, Put, Window, Work};

/// The shape of one vector loop.
#[derive(Clone, Copy, PartialEq)]
pub struct Stage {
    pub lanes: u16,
    /// How many vectors an iteration has.
    pub copies: u16,
    /// The most iterations that a block has.
    pub block: Option<u32>,
}

impl Stage {
    /// How many trips an iteration makes.
    pub fn trips(self) -> i64 {
        i64::from(self.lanes) * i64::from(self.copies)
    }

    pub fn spans(self) -> impl Iterator<Item = Span> {
        (0..self.copies).map(move |copy| Span { first: copy * self.lanes, lanes: self.lanes })
    }
}

/// Consecutive trips, counted from the one at hand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Span {
    pub first: u16,
    pub lanes: u16,
}

impl Span {
    pub const SCALAR: Span = Span { first: 0, lanes: 1 };

    /// Which of an iteration's vectors this is.
    pub fn copy(self) -> usize {
        (self.first / self.lanes).into()
    }

    fn singles(self) -> impl Iterator<Item = Span> {
        (self.first..self.first + self.lanes).map(|first| Span { first, lanes: 1 })
    }
}

pub struct Lanes<'a> {
    pub ir: Builder<'a>,
    pub terms: &'a Terms,
    body: &'a Body,
    work: &'a Work,
    /// The block that takes what is computed once. It dominates all that comes later.
    pub setup: Block,
    /// The addresses of the trays that packed stores go through.
    pub trays: &'a [Value],
    /// The header's parameters as vector code starts.
    params: Values,
    at_entry: FxHashMap<(Node, u16), Value>,
    /// The number of the trip at hand, and what has been computed from it.
    trip: Value,
    at_trip: FxHashMap<(Node, Span), Value>,
    /// For each previous value, a vector whose last lane is its value on the trip at hand.
    carried: TermMap<Value>,
}

impl<'a> Lanes<'a> {
    pub fn new(
        mut ir: Builder<'a>,
        terms: &'a Terms,
        body: &'a Body,
        work: &'a Work,
        params: &[Value],
        trays: &'a [Value],
    ) -> Lanes<'a> {
        Lanes {
            setup: ir.block,
            trip: ir.int(Type::I64, 0),
            params: params.into(),
            at_entry: FxHashMap::default(),
            at_trip: FxHashMap::default(),
            carried: TermMap::default(),
            trays,
            ir,
            terms,
            body,
            work,
        }
    }

    /// Makes `trip` the trip at hand.
    pub fn move_to(&mut self, trip: Value) {
        self.trip = trip;
        self.at_trip.clear();
        self.carried.clear();
    }

    /// Says that the last lane of `vector` is the previous value `state` on the trip at hand.
    pub fn carry(&mut self, state: Node, vector: Value) {
        self.carried.insert(state, vector);
    }

    /// The term with the state as vector code starts.
    pub fn at_entry(&mut self, node: Node) -> Value {
        self.invariant(node, 1)
    }

    fn invariant(&mut self, node: Node, lanes: u16) -> Value {
        let ty = self.terms.ty(node).with_lanes(lanes);
        if let Some(bits) = self.terms.as_constant(node) {
            return self.ir.function.constant(ty, bits);
        }
        let outside = self.terms.outside.get(&node).filter(|_| lanes == 1);
        if let Some(&known) = outside.or(self.at_entry.get(&(node, lanes))) {
            return known;
        }
        let value =
            self.in_setup(|this| match (this.terms.as_apply(node), this.terms.source(node)) {
                _ if lanes > 1 => {
                    let scalar = this.at_entry(node);
                    this.ir.typed_op(Op::Broadcast, ty, &[scalar])
                }
                (Some((op, operands)), _) => {
                    let args: Values =
                        operands.iter().map(|&operand| this.at_entry(operand)).collect();
                    this.ir.typed_op(op, ty, &args)
                }
                (_, Some(Source::State(state))) if state < this.params.len() => this.params[state],
                _ => {
                    let address = match this.work.fetches[&node].place {
                        Place::Computed(address) => this.at_entry(address),
                        Place::Line { base, offset, .. } => {
                            let base = this.at_entry(base);
                            this.ir.op_with(Op::Offset, base, offset)
                        }
                    };
                    this.ir.load(ty, address)
                }
            });
        self.at_entry.insert((node, lanes), value);
        value
    }

    fn in_setup(&mut self, emit: impl FnOnce(&mut Self) -> Value) -> Value {
        let block = std::mem::replace(&mut self.ir.block, self.setup);
        let value = emit(self);
        self.ir.block = block;
        value
    }

    /// The term on the trips of `span`.
    pub fn value(&mut self, node: Node, span: Span) -> Value {
        if (self.terms.reads(node) - self.work.roles.fixed).is_empty() {
            return self.invariant(node, span.lanes);
        }
        if let Some(&known) = self.at_trip.get(&(node, span)) {
            return known;
        }
        let ty = self.terms.ty(node).with_lanes(span.lanes);
        let value = match (self.terms.as_apply(node), self.terms.source(node)) {
            (Some((Op::Narrow, wide)), _) if let Some(step) = self.step(wide[0]) => {
                self.counter(wide[0], step, ty, span)
            }
            (Some((op, operands)), _) => {
                let args: Values =
                    operands.iter().map(|&operand| self.value(operand, span)).collect();
                let value = self.ir.typed_op(op, ty, &args);
                if op == Op::ToInt && self.terms.has_flag(node, Flags::NO_SIGNED_WRAP) {
                    self.ir.function[value].flags = Flags::NO_SIGNED_WRAP;
                }
                value
            }
            (_, Some(Source::Load(_))) => self.fetch(self.work.fetches[&node], ty, span),
            _ if let Some(step) = self.step(node) => self.counter(node, step, ty, span),
            _ => self.delayed(node, span),
        };
        self.at_trip.insert((node, span), value);
        value
    }

    fn step(&self, node: Node) -> Option<Node> {
        let is_it = |counter: &&(usize, Node)| self.body.states[counter.0].current == node;
        self.work.roles.counters.iter().find(is_it).map(|counter| counter.1)
    }

    /// The low bits of a counter.
    fn counter(&mut self, counter: Node, step: Node, ty: Type, span: Span) -> Value {
        let (start, step) = (self.at_entry(counter), self.at_entry(step));
        let now = self.stepped(start, step, self.trip);
        let now = self.resize(now, ty.bits(), Op::Extend);
        let offsets = self.in_setup(|this| {
            let step = this.resize(step, ty.bits(), Op::Extend);
            let first = this.ir.op_with(Op::Mul, step, span.first.into());
            let ramp = this.ir.ty(step).with_lanes(span.lanes);
            if ramp.is_vector() { this.ir.typed_op(Op::Ramp, ramp, &[first, step]) } else { first }
        });
        let now = if ty.is_vector() { self.ir.typed_op(Op::Broadcast, ty, &[now]) } else { now };
        self.ir.op(if ty.lane() == Type::PTR { Op::Offset } else { Op::Add }, &[now, offsets])
    }

    /// `start + step * count`, for an integer or an address.
    pub fn stepped(&mut self, start: Value, step: Value, count: Value) -> Value {
        let ty = self.ir.ty(start);
        let factors = [step, count].map(|factor| self.resize(factor, ty.bits(), Op::Extend));
        let distance = self.ir.op(Op::Mul, &factors);
        self.ir.op(if ty == Type::PTR { Op::Offset } else { Op::Add }, &[start, distance])
    }

    /// The address of the `ty` that comes `index` after the one at `start`.
    pub fn element(&mut self, start: Value, ty: Type, index: Value) -> Value {
        let size = self.ir.int(Type::I64, ty.bytes().into());
        self.stepped(start, size, index)
    }

    /// A previous value: what its state's next value was a trip earlier.
    fn delayed(&mut self, state: Node, span: Span) -> Value {
        let previous = self.work.roles.previous.iter().find(|previous| previous.current == state);
        let next = previous.expect("every known state has a role").next;
        let before = match (span.first.checked_sub(span.lanes), self.carried.get(&state)) {
            (Some(first), _) => self.value(next, Span { first, ..span }),
            (None, Some(&carried)) => carried,
            (None, None) => self.recompute(state, next, span.lanes),
        };
        if span.lanes == 1 {
            return before;
        }
        let now = self.value(next, span);
        let both = self.ir.op(Op::Concat, &[before, now]);
        self.ir.typed_op(Op::Slice { start: span.lanes - 1, stride: 1 }, self.ir.ty(now), &[both])
    }

    /// A previous value on the trip at hand, in `lanes` lanes, where no loop has carried it there.
    fn recompute(&mut self, state: Node, next: Node, lanes: u16) -> Value {
        let (trip, at_trip) = (self.trip, std::mem::take(&mut self.at_trip));
        let earlier = self.ir.op_with(Op::Sub, trip, 1);
        self.trip = self.ir.op_with(Op::Max, earlier, 0);
        let (first, later) = (self.at_entry(state), self.value(next, Span::SCALAR));
        (self.trip, self.at_trip) = (trip, at_trip);
        let is_first = self.ir.op_with(Op::Eq, trip, 0);
        let value = self.ir.op(Op::Select, &[is_first, first, later]);
        let ty = self.ir.ty(value).with_lanes(lanes);
        if ty.is_vector() { self.ir.typed_op(Op::Broadcast, ty, &[value]) } else { value }
    }

    /// The address of `place` on one trip, moved by `extra` bytes.
    fn address(&mut self, place: Place, first: u16, extra: i64) -> Value {
        let (base, offset, step) = match place {
            Place::Computed(address) => return self.value(address, Span { first, lanes: 1 }),
            Place::Line { base, offset, step } => {
                (self.at_entry(base), offset.wrapping_add(extra), self.at_entry(step))
            }
        };
        let now = self.stepped(base, step, self.trip);
        let Some(step) = self.ir.function.as_constant(step) else {
            let distance = self.in_setup(|this| {
                let steps = this.ir.op_with(Op::Mul, step, first.into());
                this.ir.op_with(Op::Add, steps, offset)
            });
            return self.ir.op(Op::Offset, &[now, distance]);
        };
        match offset.wrapping_add((step as i64).wrapping_mul(first.into())) {
            0 => now,
            distance => self.ir.op_with(Op::Offset, now, distance),
        }
    }

    fn fetch(&mut self, fetch: Fetch, ty: Type, span: Span) -> Value {
        let Some(Window { lead, stride, mask }) = fetch.window.filter(|_| ty.is_vector()) else {
            let load = |single: Span| {
                let address = self.address(fetch.place, single.first, 0);
                self.ir.load(ty.lane(), address)
            };
            let lanes: Vec<Value> = span.singles().map(load).collect();
            return self.tree(Op::Concat, &lanes);
        };
        let size = i64::from(ty.lane().bytes());
        let (lowest, start) = if stride < 0 { (span.lanes - 1, span.lanes - 1) } else { (0, lead) };
        let mask = mask.map(|mask| self.value(mask, span));
        let mut parts = Values::new();
        for part in 0..i64::from(stride.abs()) {
            let address = self.address(
                fetch.place,
                span.first + lowest,
                part * i64::from(ty.bytes()) - i64::from(lead) * size,
            );
            parts.push(match mask {
                Some(mask) => self.ir.inst(Kind::MaskedLoad, ty, &[address, mask]),
                None => self.ir.load(ty, address),
            });
        }
        parts.resize(parts.len().next_power_of_two(), parts[parts.len() - 1]);
        let whole = self.tree(Op::Concat, &parts);
        if stride == 1 {
            whole
        } else {
            self.ir.typed_op(Op::Slice { start, stride }, ty, &[whole])
        }
    }

    /// Makes the guarded stores of `put` for an iteration, with no masks if they are all alike.
    pub fn put_by_cases(&mut self, put: &Put, stage: Stage) {
        let masks = stage.spans().flat_map(|span| put.masks.iter().map(move |&mask| (mask, span)));
        let masks: Values = masks.map(|(mask, span)| self.value(mask, span)).collect();
        let [some, all, mixed, after] = [(); 4].map(|()| self.ir.add_block([]));
        for (op, then, otherwise) in [(Op::Or, some, after), (Op::And, all, mixed)] {
            let (holds, edges) =
                (self.reduce(op, &masks), [then, otherwise].map(|to| Edge::new(to, &[])));
            self.ir.exit(Exit::Branch(holds, edges, Hint::Predictable));
            self.ir.block = then;
        }
        let unguarded = Put { masks: Vec::new(), values: put.values.clone(), ..*put };
        for (block, put) in [(all, &unguarded), (mixed, put)] {
            self.ir.block = block;
            stage.spans().for_each(|span| self.put(put, span));
            self.ir.jump(after, &[]);
        }
        self.ir.block = after;
    }

    /// Makes the stores of `put` for the trips of `span`.
    pub fn put(&mut self, put: &Put, span: Span) {
        let Some(direction) = put.direction else {
            let values = self.value(put.values[0], span);
            for lane in 0..span.lanes {
                let (address, value) =
                    (self.address(put.place, span.first + lane, 0), self.lane(values, lane));
                self.ir.store(address, value);
            }
            return;
        };
        let lowest = if direction < 0 { span.lanes - 1 } else { 0 };
        let mut args: Values =
            [self.address(put.place, span.first + lowest, 0)].into_iter().collect();
        for parts in [&put.values, &put.masks].into_iter().filter(|parts| !parts.is_empty()) {
            let parts: Values = parts.iter().map(|&part| self.value(part, span)).collect();
            let (whole, reverse) =
                (self.interleave(&parts), Op::Slice { start: lowest, stride: -1 });
            let ty = self.ir.ty(whole);
            args.push(if direction < 0 { self.ir.typed_op(reverse, ty, &[whole]) } else { whole });
        }
        self.ir.inst(
            if put.masks.is_empty() { Kind::Store } else { Kind::MaskedStore },
            Type::VOID,
            &args,
        );
    }

    /// The first lane of each of `parts`, then the second of each, and so on.
    pub fn interleave(&mut self, parts: &[Value]) -> Value {
        let whole = self.tree(Op::Concat, parts);
        match parts.len() {
            1 => whole,
            count => self.ir.op(Op::Interleave(count as u16), &[whole]),
        }
    }

    pub fn lane(&mut self, vector: Value, lane: u16) -> Value {
        self.ir.typed_op(Op::Slice { start: lane, stride: 1 }, self.ir.ty(vector).lane(), &[vector])
    }

    /// Combines `values` with `op`, in a balanced tree.
    pub fn tree(&mut self, op: Op, values: &[Value]) -> Value {
        let (low, high) = values.split_at(values.len() / 2);
        if low.is_empty() {
            return high[0];
        }
        let halves = [self.tree(op, low), self.tree(op, high)];
        self.ir.op(op, &halves)
    }

    /// Combines all the lanes of `vectors` with `op`.
    pub fn reduce(&mut self, op: Op, vectors: &[Value]) -> Value {
        let vector = self.tree(op, vectors);
        let ty = self.ir.ty(vector).lane();
        if ty.is_bool() && op == Op::Or {
            let bits = self.ir.op(Op::MaskBits, &[vector]);
            return self.ir.op_with(Op::Ne, bits, 0);
        }
        self.ir.typed_op(Op::Reduce(Fold::of(op).expect("the operator folds")), ty, &[vector])
    }

    /// The value with lanes of `bits` bits. Integers are widened by `extend`.
    pub fn resize(&mut self, value: Value, bits: u32, extend: Op) -> Value {
        let ty = self.ir.ty(value);
        let (op, lane) = match bits.cmp(&ty.bits()) {
            std::cmp::Ordering::Equal => return value,
            _ if ty.is_float() => (Op::Convert, if bits == 32 { Type::F32 } else { Type::F64 }),
            std::cmp::Ordering::Less => (Op::Narrow, Type::int(bits)),
            std::cmp::Ordering::Greater => (extend, Type::int(bits)),
        };
        self.ir.typed_op(op, lane.with_lanes(ty.lanes), &[value])
    }
}
