//! Puts vector loops ahead of a scalar loop, which finishes whatever they leave.
//!
//! ```text
//!   preheader ─► gates ─► wide stage ─► last stage ─► finish ─► resume ─► scalar loop ─► exits
//!                 ▲ └──────────────────────────────────────────────┘         │
//!                 └──────────────────── after some trips, if it retries ─────┘
//! ```
//!
//! Vector code never leaves the loop, so nothing after the loop has to change.

use terna_ir::{Block, Builder, Edge, Exit, Function, Hint, Op, Type, Value, Values};

use super::Analysis;
use super::body::Body;
use super::lanes::{Lanes, Stage};
use super::plan::Plan;
use super::schemes::{Scheme, TRAY_BYTES};
use super::terms::States;

/// The most trips that the scalar loop makes before vector code is tried again.
const LONGEST_WAIT: i64 = 1 << 12;
/// How many vectors a run must cover to have been worth starting.
const WORTHWHILE_RUN: i64 = 4;

/// `trays` are those that the function has so far, which all its loops share.
pub fn emit(
    function: &mut Function,
    preheader: Block,
    blocks: &[Block],
    Analysis { terms, body, plan }: &Analysis,
    trays: &mut Vec<Value>,
    starts_scalar: bool,
) {
    let header = blocks[0];
    let types: Vec<Type> =
        function[header].params.iter().map(|&param| function.ty(param)).collect();
    let mut ir = Builder { origin: function[header].origin, function, block: preheader };
    // Beside the state, both take how many trips the scalar loop last waited, or is to wait.
    let [entry, resume] = [(); 2].map(|()| ir.add_block(types.iter().copied().chain([Type::I64])));
    let no_wait = ir.int(Type::I64, 0);
    let start = match starts_scalar {
        true => (resume, ir.int(Type::I64, 1)),
        false => (entry, no_wait),
    };
    let edge = &mut ir.function[preheader].exit.edges_mut()[0];
    edge.target = start.0;
    edge.args.push(start.1);

    let mut params = ir.switch_to(resume);
    if plan.gates.retries {
        let wait = params[types.len()];
        params[types.len()] = ir.op_with(Op::Sub, wait, 1);
        ir.jump(header, &params);
        count_down(&mut ir, blocks, entry, wait);
    } else {
        ir.jump(header, &params[..types.len()]);
    }

    params = ir.switch_to(entry);
    let last_wait = params.pop().expect("the wait is the last parameter");
    let shortest = plan.stages[plan.stages.len() - 1];
    let least_wait = if plan.work.may_stop() { shortest.trips() } else { 1 };
    let longer_wait = |ir: &mut Builder<'_>| {
        let doubled = ir.op(Op::Add, &[last_wait, last_wait]);
        let capped = ir.op_with(Op::Min, doubled, LONGEST_WAIT);
        ir.op_with(Op::Max, capped, least_wait)
    };
    let [give_up, back_off] = [false, true].map(|will_retry| {
        ir.block = ir.add_block([]);
        let wait = if will_retry { longer_wait(&mut ir) } else { ir.int(Type::I64, i64::MAX) };
        ir.jump(resume, &[&params[..], &[wait]].concat());
        ir.block
    });

    ir.switch_to(entry);
    trays.extend((trays.len()..plan.tray_count()).map(|_| ir.scratch(TRAY_BYTES)));
    let mut lanes = Lanes::new(ir, terms, body, &plan.work, &params, trays);
    for (index, &gate) in plan.gates.conditions.iter().enumerate() {
        let (holds, onward) = (lanes.at_entry(gate), lanes.ir.add_block([]));
        let otherwise = if index < plan.gates.final_count { give_up } else { back_off };
        let edges = [onward, otherwise].map(|target| Edge::new(target, &[]));
        lanes.ir.exit(Exit::Branch(holds, edges, Hint::Usual));
        (lanes.ir.block, lanes.setup) = (onward, onward);
    }

    let mut emitter = Emitter { lanes, plan, schemes: plan.work.roles.schemes() };
    let mut progress = Progress {
        trip: emitter.lanes.ir.int(Type::I64, 0),
        values: emitter.schemes.iter().map(|scheme| scheme.start(&mut emitter.lanes)).collect(),
    };
    for &stage in &plan.stages {
        progress = emitter.stage(stage, stage == shortest, &progress);
    }
    let mut states = emitter.finish(body, &progress, shortest);
    let ir = &mut emitter.lanes.ir;
    let was_short = ir.op_with(Op::Lt, progress.trip, WORTHWHILE_RUN * shortest.trips());
    states.truncate(types.len());
    let waits = [was_short, longer_wait(ir), ir.int(Type::I64, least_wait)];
    states.push(ir.op(Op::Select, &waits));
    ir.jump(resume, &states);
}

/// Makes the scalar loop go to `entry` after `wait` trips. It counts those left after the current
/// one, since testing a sign needs no comparison.
fn count_down(ir: &mut Builder<'_>, blocks: &[Block], entry: Block, wait: Value) {
    let header = blocks[0];
    let types: Vec<Type> = ir.function[header].params.iter().map(|&param| ir.ty(param)).collect();
    let latch = ir.add_block(types);
    for &block in blocks {
        let edges = ir.function[block].exit.edges_mut().iter_mut();
        edges.filter(|edge| edge.target == header).for_each(|edge| edge.target = latch);
    }
    let left = ir.function.add_param(header, Type::I64);
    let states = ir.switch_to(latch);
    let left = ir.op_with(Op::Sub, left, 1);
    let zero = ir.int(Type::I64, 0);
    let goes_on = ir.op(Op::Le, &[zero, left]);
    let edges = [(header, left), (entry, wait)]
        .map(|(to, last)| Edge::new(to, &[&states[..], &[last]].concat()));
    ir.exit(Exit::Branch(goes_on, edges, Hint::Likely));
}

/// How many trips are done, and each scheme's totals or running values.
#[derive(Clone)]
struct Progress {
    trip: Value,
    values: Vec<Values>,
}

impl Progress {
    fn flat(&self) -> impl Iterator<Item = Value> {
        [self.trip].into_iter().chain(self.values.iter().flatten().copied())
    }

    fn to(&self, block: Block) -> Edge {
        Edge { target: block, args: self.flat().collect() }
    }

    /// A new block that takes progress of this shape, and its parameters.
    fn block(&self, ir: &mut Builder<'_>) -> (Block, Progress) {
        let block = ir.function.add_block();
        let mut param = |&like: &Value| ir.function.add_param(block, ir.function.ty(like));
        let trip = param(&self.trip);
        (
            block,
            Progress {
                trip,
                values: self
                    .values
                    .iter()
                    .map(|values| values.iter().map(&mut param).collect())
                    .collect(),
            },
        )
    }
}

struct Emitter<'a> {
    lanes: Lanes<'a>,
    plan: &'a Plan,
    schemes: Vec<&'a dyn Scheme>,
}

impl Emitter<'_> {
    /// Runs as many whole iterations as the limit allows, block by block.
    fn stage(&mut self, stage: Stage, is_last: bool, before: &Progress) -> Progress {
        let repeats =
            is_last && self.lanes.terms.as_constant(self.plan.gates.may_repeat) != Some(0);
        let limit = self.lanes.at_entry(self.plan.gates.limit);
        let mut end = self.lanes.ir.op_with(Op::And, limit, -stage.trips());
        if repeats {
            let may_repeat = self.lanes.at_entry(self.plan.gates.may_repeat);
            end = self.lanes.ir.op(Op::Select, &[may_repeat, limit, end]);
        }
        let ir = &mut self.lanes.ir;
        let ((opening, mut totals), (after, result)) = (before.block(ir), before.block(ir));
        let has_room = ir.op(Op::Lt, &[before.trip, end]);
        ir.branch(has_room, before.to(opening), before.to(after));

        ir.switch_to(opening);
        // The last of several stages needs no blocks. Either the limit leaves it less than one
        // iteration of the first, or it meets the same stop within that iteration.
        let block = stage.block.filter(|_| stage == self.plan.stages[0]);
        let block_end = block.map_or(end, |iterations| {
            let full = ir.op_with(Op::Add, totals.trip, i64::from(iterations) * stage.trips());
            ir.op(Op::Min, &[full, end])
        });
        let open =
            |(scheme, totals): (&&dyn Scheme, &Values)| scheme.open(&mut self.lanes, stage, totals);
        let opened = Progress {
            trip: totals.trip,
            values: self.schemes.iter().zip(&totals.values).map(open).collect(),
        };
        let ir = &mut self.lanes.ir;
        let ((iteration, mut running), (closing, mut closed)) =
            (opened.block(ir), opened.block(ir));
        ir.exit(Exit::Jump(opened.to(iteration)));

        ir.switch_to(iteration);
        let mut trip = running.trip;
        if repeats {
            let latest = ir.op_with(Op::Sub, end, stage.trips());
            trip = ir.op(Op::Min, &[trip, latest]);
        }
        self.lanes.move_to(trip);
        self.schemes
            .iter()
            .zip(&running.values)
            .for_each(|(scheme, values)| scheme.bind(&mut self.lanes, values));
        for must_stop in self.stops(stage, &running) {
            let ir = &mut self.lanes.ir;
            let [stopped, calm] = [(); 2].map(|()| ir.add_block([]));
            ir.branch(must_stop, Edge::new(stopped, &[]), Edge::new(calm, &[]));
            ir.switch_to(stopped);
            let has_moved = ir.op(Op::Ne, &[running.trip, totals.trip]);
            ir.branch(has_moved, running.to(closing), totals.to(after));
            ir.switch_to(calm);
        }
        self.iteration(stage, &mut running);
        let ir = &mut self.lanes.ir;
        running.trip = ir.op_with(Op::Add, running.trip, stage.trips());
        let goes_on = ir.op(Op::Lt, &[running.trip, block_end]);
        ir.branch(goes_on, running.to(iteration), running.to(closing));

        ir.switch_to(closing);
        if repeats {
            closed.trip = ir.op(Op::Min, &[closed.trip, end]);
        }
        for ((scheme, running), values) in
            self.schemes.iter().zip(&closed.values).zip(&mut totals.values)
        {
            scheme.close(&mut self.lanes, [totals.trip, closed.trip], running, values);
        }
        totals.trip = closed.trip;
        let ir = &mut self.lanes.ir;
        if block.is_some() {
            let mut has_more = ir.op(Op::Lt, &[closed.trip, end]);
            if self.plan.work.may_stop() {
                let is_whole = ir.op(Op::Eq, &[closed.trip, block_end]);
                has_more = ir.op(Op::And, &[has_more, is_whole]);
            }
            ir.branch(has_more, totals.to(opening), totals.to(after));
        } else {
            ir.exit(Exit::Jump(totals.to(after)));
        }
        ir.switch_to(after);
        result
    }

    /// The conditions under which an iteration is left to the scalar loop.
    fn stops(&mut self, stage: Stage, running: &Progress) -> Values {
        let lanes = &mut self.lanes;
        let in_a_lane = self.plan.work.stop.map(|stop| {
            let stops: Values = stage.spans().map(|span| lanes.value(stop, span)).collect();
            lanes.reduce(Op::Or, &stops)
        });
        let schemes = self.schemes.iter().zip(&running.values);
        let of_schemes = schemes.filter_map(|(it, values)| it.must_stop(lanes, stage, values));
        in_a_lane.into_iter().chain(of_schemes).collect()
    }

    fn iteration(&mut self, stage: Stage, running: &mut Progress) {
        let (roots, puts) = (self.plan.work.roots(), self.plan.work.puts.iter());
        for span in stage.spans() {
            for &root in &roots {
                self.lanes.value(root, span);
            }
            puts.clone().filter(|put| !put.has_cases).for_each(|put| self.lanes.put(put, span));
            for (scheme, values) in self.schemes.iter().zip(&mut running.values) {
                scheme.advance(&mut self.lanes, span, values);
            }
        }
        puts.filter(|put| put.has_cases).for_each(|put| self.lanes.put_by_cases(put, stage));
    }

    /// The states after the trips that are done. Cells that changed are written back.
    fn finish(&mut self, body: &Body, done: &Progress, shortest: Stage) -> Vec<Value> {
        let (lanes, roles) = (&mut self.lanes, &self.plan.work.roles);
        let is_kept = |index: usize| {
            body.states[index].cell.is_none() || !roles.fixed.meets(States::of(index))
        };
        let initial = |index: usize| {
            if is_kept(index) { lanes.at_entry(body.states[index].current) } else { done.trip }
        };
        let before: Vec<Value> = (0..body.states.len()).map(initial).collect();
        let mut states = before.clone();
        for &(counter, step) in &roles.counters {
            let step = lanes.at_entry(step);
            states[counter] = lanes.stepped(before[counter], step, done.trip);
        }
        for (scheme, totals) in self.schemes.iter().zip(&done.values) {
            scheme.finish(lanes, done.trip, shortest, totals, &mut states);
        }
        for (index, state) in body.states.iter().enumerate() {
            let Some(cell) = state.cell.filter(|_| states[index] != before[index]) else {
                continue;
            };
            let (address, ir) = (lanes.at_entry(cell.address), &mut lanes.ir);
            let bits = [states[index], before[index]].map(|value| match ir.ty(value) {
                ty if ty.is_float() => ir.typed_op(Op::Bitcast, Type::int(ty.bits()), &[value]),
                _ => value,
            });
            let has_changed = ir.op(Op::Ne, &bits);
            let [write, onward] = [(); 2].map(|()| ir.add_block([]));
            ir.branch(has_changed, Edge::new(write, &[]), Edge::new(onward, &[]));
            ir.switch_to(write);
            ir.store(address, states[index]);
            ir.jump(onward, &[]);
            ir.switch_to(onward);
        }
        states
    }
}
