//! Writes out the trips of small inner loops with a constant count, such as a stencil's.
//!
//! The loop around them can then be vectorised.

use rustc_hash::FxHashMap;
use terna_ir::{
    Block, Builder, Cfg, Edge, Exit, Function, Hint, Loop, LoopData, Loops, Value, Values,
};

use crate::counter::{self, Counter};
use crate::{Context, clean, preheader};

const MOST_TRIPS: i64 = 9;
/// The most instructions that all the copies of one loop may hold.
const BUDGET: usize = 640;

pub fn run(function: &mut Function, _: &mut Context<'_>) {
    loop {
        let (cfg, loops) = preheader::insert(function);
        let inner = loops.iter().filter(|&id| loops[id].is_innermost && loops[id].parent.is_some());
        if inner.filter_map(|id| unroll(function, &cfg, &loops, id)).count() == 0 {
            return;
        }
        clean::tidy(function);
    }
}

fn unroll(function: &mut Function, cfg: &Cfg, loops: &Loops, id: Loop) -> Option<()> {
    let LoopData { header, ref blocks, .. } = loops[id];
    let preheader = preheader::of(function, cfg, header)?;
    let counter = Counter::of(function, cfg, header)?;
    let trips = trip_count(function, &counter)?;
    let size: usize = blocks.iter().map(|&block| function[block].insts.len()).sum();
    // Code after the loop reads the header's values, so every way out must still pass it.
    let stays = |&block: &Block| {
        let exit = &function[block].exit;
        !matches!(exit, Exit::Opaque(..))
            && exit.edges().iter().all(|e| loops.contains(id, e.target))
    };
    let Exit::Branch(_, [_, leave], _) = &function[header].exit else { return None };
    let is_pure = |&value: &Value| function.as_pure(value).is_some();
    if size * trips > BUDGET
        || !blocks[1..].iter().all(stays)
        || loops.contains(id, leave.target)
        || !function[header].insts.iter().all(is_pure)
    {
        return None;
    }

    let leave = leave.clone();
    let mut next = header;
    for trip in (0..trips).rev() {
        next = copy_trip(function, blocks, next);
        if let Exit::Branch(test, [stay, _], _) = function[next].exit.clone() {
            // The count is right unless the bound has wrapped around, and then it is zero.
            let skip = Edge::new(header, &function[next].params);
            function[next].exit = if trip == 0 {
                Exit::Branch(test, [stay, skip], Hint::Likely)
            } else {
                Exit::Jump(stay)
            };
        }
    }
    function[preheader].exit.edges_mut()[0].target = next;
    function[header].exit = Exit::Jump(leave);
    Some(())
}

fn trip_count(function: &Function, counter: &Counter) -> Option<usize> {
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
    ((1..=MOST_TRIPS).contains(&trips) && (ends_on_bound || is_constant)).then_some(trips as usize)
}

/// Copies a loop's blocks, with its back edges leading to `next`, and gives the header's copy.
fn copy_trip(function: &mut Function, blocks: &[Block], next: Block) -> Block {
    let copies: FxHashMap<Block, Block> =
        blocks.iter().map(|&b| (b, function.add_block())).collect();
    let mut values: FxHashMap<Value, Value> = FxHashMap::default();
    for &block in blocks {
        let original = function[block].clone();
        let mut builder = Builder { function, block: copies[&block], origin: original.origin };
        for &value in original.params.iter().chain(&original.insts) {
            let mut inst = builder.function[value].clone();
            inst.args =
                inst.args.iter().map(|arg| *values.get(arg).unwrap_or(arg)).collect::<Values>();
            let copy = builder.function.add_inst(inst);
            if let Some(&range) = builder.function.ranges.get(&value) {
                builder.function.ranges.insert(copy, range);
            }
            values.insert(value, copy);
        }
        builder.function[builder.block].params =
            original.params.iter().map(|v| values[v]).collect();
        builder.function[builder.block].insts = original.insts.iter().map(|v| values[v]).collect();
        let mut exit = original.exit;
        exit.uses_mut().for_each(|value| *value = *values.get(value).unwrap_or(value));
        for Edge { target, .. } in exit.edges_mut() {
            *target =
                if *target == blocks[0] { next } else { *copies.get(target).unwrap_or(target) };
        }
        builder.exit(exit);
    }
    copies[&blocks[0]]
}
