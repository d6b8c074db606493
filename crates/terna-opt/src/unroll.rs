//! Writes out the trips of small inner loops with a constant count, such as a stencil's.
//!
//! The loop around them can then be vectorised. A window that is cut short at the borders, like
//! `max(0, i - 1)..min(n, i + 2)`, is written out for the interior and stays a loop for the rest.

use rustc_hash::FxHashMap;
use terna_ir::{Block, Builder, Cfg, Edge, Exit, Function, Hint, Loop, LoopData, Loops, Op, Value};

use crate::counter::{self, Counter};
use crate::{Context, clean, preheader};

const MOST_TRIPS: i64 = 9;
/// The most instructions that all the copies of one loop may hold.
const BUDGET: usize = 640;

pub fn run(function: &mut Function, context: &mut Context<'_>) {
    loop {
        let (cfg, loops) = preheader::insert(function);
        let mut inner = loops.usual_innermost(function, &cfg);
        inner.retain(|&id| loops[id].parent.is_some());
        if inner.into_iter().filter_map(|id| unroll(function, &cfg, &loops, id)).count() == 0 {
            return;
        }
        context.has_unproved_code = true;
        clean::tidy(function);
    }
}

fn unroll(function: &mut Function, cfg: &Cfg, loops: &Loops, id: Loop) -> Option<()> {
    let LoopData { header, ref blocks, .. } = loops[id];
    let preheader = preheader::of(function, cfg, header)?;
    let counter = Counter::of(function, cfg, header)?;
    let exact = trip_count(function, &counter);
    let trips = exact.or_else(|| window(function, &counter))?;
    let size: usize = blocks.iter().map(|&block| function[block].insts.len()).sum();
    // Code after the loop reads the header's values, so every way out must still pass it.
    let stays = |&block: &Block| {
        let exit = &function[block].exit;
        !matches!(exit, Exit::Opaque(..))
            && exit.edges().iter().all(|e| loops.contains(id, e.target))
    };
    let Exit::Branch(_, [_, leave], _) = function[header].exit.clone() else { return None };
    let is_pure = |&value: &Value| function.as_pure(value).is_some();
    let is_inside = |&block: &Block| {
        function[block].params.iter().chain(&function[block].insts).any(|&v| v == counter.bound)
    };
    if size * trips as usize > BUDGET
        || !blocks[1..].iter().all(stays)
        || loops.contains(id, leave.target)
        || !function[header].insts.iter().all(is_pure)
        || exact.is_none() && blocks.iter().any(is_inside)
    {
        return None;
    }

    // An exact count is wrong only if the bound has wrapped around, and then there are no trips.
    let mut otherwise = header;
    if exact.is_none() {
        otherwise = copy_trip(function, blocks, None);
        let finished = Edge::new(header, &function[otherwise].params);
        function[otherwise].exit.edges_mut()[1] = finished;
    }
    let mut next = header;
    for trip in (0..trips).rev() {
        next = copy_trip(function, blocks, Some(next));
        let Exit::Branch(mut test, [stay, _], _) = function[next].exit.clone() else { continue };
        if trip == 0 && exact.is_none() {
            let mut builder = Builder { origin: function[next].origin, function, block: next };
            let length = builder.op(Op::Sub, &[counter.bound, counter.start]);
            let is_whole = builder.op_with(Op::Eq, length, trips);
            test = builder.op(Op::And, &[is_whole, test]);
        }
        let skip = Edge::new(otherwise, &function[next].params);
        function[next].exit = if trip == 0 {
            Exit::Branch(test, [stay, skip], Hint::Likely)
        } else {
            Exit::Jump(stay)
        };
    }
    function[preheader].exit.edges_mut()[0].target = next;
    function[header].exit = Exit::Jump(leave);
    Some(())
}

fn trip_count(function: &Function, counter: &Counter) -> Option<i64> {
    let distance = counter::distance(function, counter.start, counter.bound)?;
    let reach =
        distance.checked_mul(counter.step.signum())?.checked_add(counter.is_inclusive.into())?;
    let trips = u64::try_from(reach).ok()?.div_ceil(counter.step.unsigned_abs()) as i64;
    // Otherwise the last step could overflow, and the loop go on.
    let ends_on_bound = !counter.is_inclusive && trips.checked_mul(counter.step) == Some(distance);
    let is_constant = function.as_constant(counter.start).is_some_and(|bits| {
        let elem = function.ty(counter.start).elem;
        let end = trips.checked_mul(counter.step).and_then(|by| elem.signed(bits).checked_add(by));
        end.is_some_and(|end| elem.signed(end as u64) == end)
    });
    ((1..=MOST_TRIPS).contains(&trips) && (ends_on_bound || is_constant)).then_some(trips)
}

/// The number of trips where neither end is clamped.
fn window(function: &Function, counter: &Counter) -> Option<i64> {
    let unclamped = |end: Value, clamp: Op| match function.as_pure(end) {
        Some((op, &[a, b])) if op == clamp => [a, b],
        _ => [end, end],
    };
    let (starts, bounds) = (unclamped(counter.start, Op::Max), unclamped(counter.bound, Op::Min));
    let pairs = starts.into_iter().flat_map(|start| bounds.map(|bound| (start, bound)));
    let mut lengths = pairs.filter_map(|(start, bound)| counter::distance(function, start, bound));
    lengths.find(|length| {
        (2..=MOST_TRIPS).contains(length) && counter.step == 1 && !counter.is_inclusive
    })
}

/// Copies a loop's blocks and gives the header's copy. The back edges lead to `next`, or to that.
fn copy_trip(function: &mut Function, blocks: &[Block], next: Option<Block>) -> Block {
    let copies: FxHashMap<Block, Block> =
        blocks.iter().map(|&b| (b, function.add_block())).collect();
    let mut values: FxHashMap<Value, Value> = FxHashMap::default();
    for &block in blocks {
        let mut data = function[block].clone();
        for value in data.params.iter_mut().chain(&mut data.insts) {
            let mut inst = function[*value].clone();
            inst.args.iter_mut().for_each(|arg| *arg = *values.get(arg).unwrap_or(arg));
            let copy = function.add_inst(inst);
            if let Some(&range) = function.ranges.get(value) {
                function.ranges.insert(copy, range);
            }
            values.insert(std::mem::replace(value, copy), copy);
        }
        data.exit.uses_mut().for_each(|value| *value = *values.get(value).unwrap_or(value));
        for Edge { target, .. } in data.exit.edges_mut() {
            let onward = next.filter(|_| *target == blocks[0]);
            *target = onward.unwrap_or(*copies.get(target).unwrap_or(target));
        }
        function[copies[&block]] = data;
    }
    copies[&blocks[0]]
}
