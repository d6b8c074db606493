//! Writes out the trips of small inner loops with a constant count, such as a stencil's.
//!
//! The loop around them can then be vectorised. A window that is cut short at the borders, like
//! `max(0, i - 1)..min(n, i + 2)`, is written out for the interior and stays a loop for the rest.

use terna_ir::{
    Block, Builder, Cfg, Edge, Exit, Function, Hint, Inst, Kind, Loop, LoopData, Loops, Op,
    Replacements, Type, Value,
};

use crate::counter::Counter;
use crate::{Context, clean, preheader, trip};

/// The most trips that are written out. A window that slides may have more, since the loop around
/// it then reads whole vectors.
const MOST_TRIPS: i64 = 9;
const WIDEST_WINDOW: i64 = 32;
/// The most instructions that all the copies of one loop may hold.
const BUDGET: usize = 640;
/// How many instructions deep an address is followed.
const DEEPEST_ADDRESS: u32 = 10;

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
    let Exit::Branch(_, [_, leave], _) = &function[header].exit else { return None };
    let ends_there = |&block: &Block| {
        let is_known = |edge: &Edge| loops.contains(id, edge.target) || edge.target == leave.target;
        !matches!(function[block].exit, Exit::Opaque(..))
            && function[block].exit.edges().iter().all(is_known)
    };
    let is_pure = |&value: &Value| function.as_pure(value).is_some();
    let is_inside = |&block: &Block| {
        function[block].params.iter().chain(&function[block].insts).any(|&v| v == counter.bound)
    };
    if size * trips as usize > BUDGET
        || trips > MOST_TRIPS && !slides(function, cfg, loops, id, &counter)
        || !blocks.iter().all(ends_there)
        || loops.contains(id, leave.target)
        || !function[header].insts.iter().all(is_pure)
        || exact.is_none() && blocks.iter().any(is_inside)
    {
        return None;
    }

    let leave = gather_exits(function, cfg, blocks, leave.clone());

    // An exact count is wrong only if the bound has wrapped around, and then there are no trips.
    let mut otherwise = header;
    if exact.is_none() {
        otherwise = trip::copy(function, blocks, None)[&header];
        let finished = Edge::new(header, &function[otherwise].params);
        function[otherwise].exit.edges_mut()[1] = finished;
    }
    let mut next = header;
    for number in (0..trips).rev() {
        next = trip::copy(function, blocks, Some(next))[&header];
        let Exit::Branch(mut test, [stay, _], _) = function[next].exit.clone() else { continue };
        if number == 0 && exact.is_none() {
            let mut builder = Builder { origin: function[next].origin, function, block: next };
            let length = builder.op(Op::Sub, &[counter.bound, counter.start]);
            let is_whole = builder.op_with(Op::Eq, length, trips);
            test = builder.op(Op::And, &[is_whole, test]);
        }
        let skip = Edge::new(otherwise, &function[next].params);
        function[next].exit = if number == 0 {
            Exit::Branch(test, [stay, skip], Hint::Likely)
        } else {
            Exit::Jump(stay)
        };
    }
    function[preheader].exit.edges_mut()[0].target = next;
    function[header].exit = Exit::Jump(leave);
    Some(())
}

/// Lets copies of a loop's `blocks` break out of it, and gives the header's way out, which was
/// `leave`. Code after the loop reads the loop's values, so a break has to hand them on.
fn gather_exits(function: &mut Function, cfg: &Cfg, blocks: &[Block], leave: Edge) -> Edge {
    if !cfg.predecessors(leave.target).iter().any(|from| blocks[1..].contains(from)) {
        return leave;
    }
    let (homes, after) = (function.homes(blocks), function.add_block());
    let types: Vec<Type> = leave.args.iter().map(|&arg| function.ty(arg)).collect();
    let args = types.into_iter().map(|ty| function.add_param(after, ty)).collect();
    function[after].exit = Exit::Jump(Edge { target: leave.target, args });

    let outside: Vec<Block> = function.blocks().filter(|block| !blocks.contains(block)).collect();
    let (mut escaping, mut replacements) = (Vec::new(), Replacements::default());
    for value in Vec::from_iter(outside.iter().flat_map(|&block| function.uses(block))) {
        let is_live = homes[value].expand().is_some_and(|it| cfg.dominates(it, leave.target));
        if is_live && !escaping.contains(&value) {
            replacements.insert(value, function.add_param(after, function.ty(value)));
            escaping.push(value);
        }
    }
    outside.iter().for_each(|&block| function.replace_uses_in(block, &replacements));
    for &block in blocks {
        for edge in
            function[block].exit.edges_mut().iter_mut().filter(|it| it.target == leave.target)
        {
            edge.target = after;
            edge.args.extend_from_slice(&escaping);
        }
    }
    function[blocks[0]].exit.edges()[1].clone()
}

/// Whether a loop only loads, and each load moves on by at most one element on the next trip of
/// the loop around it.
fn slides(function: &Function, cfg: &Cfg, loops: &Loops, id: Loop, inner: &Counter) -> bool {
    let around = loops[id].parent.map(|parent| loops[parent].header);
    let Some(outer) = around.and_then(|it| Counter::of(function, cfg, it)) else { return false };
    let mut insts = loops[id].blocks.iter().flat_map(|&block| &function[block].insts);
    insts.all(|&value| match function[value].kind {
        Kind::Load => {
            let step =
                usual_step(function, function[value].args[0], [&outer, inner], DEEPEST_ADDRESS);
            step.is_some_and(|step| step.unsigned_abs() <= function.ty(value).bytes().into())
        }
        kind => !kind.writes_memory(),
    })
}

/// A guess at how far `value` moves from one trip of the outer loop to the next, away from borders.
fn usual_step(
    function: &Function,
    value: Value,
    counters: [&Counter; 2],
    depth: u32,
) -> Option<i64> {
    let ([outer, inner], Inst { kind, args, .. }) = (counters, &function[value]);
    let step = |value| usual_step(function, value, counters, depth.checked_sub(1)?);
    let constant = || function.as_constant(args[1]).map(u64::cast_signed);
    match kind {
        _ if value == outer.param => Some(outer.step),
        _ if value == inner.param => step(inner.start),
        Kind::Pure(Op::Add | Op::Offset) => step(args[0])?.checked_add(step(args[1])?),
        Kind::Pure(Op::Sub) => step(args[0])?.checked_sub(step(args[1])?),
        Kind::Pure(Op::Min | Op::Max) | Kind::Index(_) => {
            [step(args[0])?, step(args[1])?].into_iter().max_by_key(|it| it.unsigned_abs())
        }
        Kind::Pure(Op::Mul) if let Some(factor) = constant() => step(args[0])?.checked_mul(factor),
        Kind::Pure(Op::Shl) if let Some(count @ 0..8) = constant() => {
            step(args[0])?.checked_mul(1 << count)
        }
        Kind::Pure(_) => args.iter().all(|&arg| step(arg) == Some(0)).then_some(0),
        _ => Some(0),
    }
}

fn trip_count(function: &Function, counter: &Counter) -> Option<i64> {
    let distance = function.distance(counter.start, counter.bound)?;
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
    ((1..=WIDEST_WINDOW).contains(&trips) && (ends_on_bound || is_constant)).then_some(trips)
}

/// The number of trips where neither end is clamped.
fn window(function: &Function, counter: &Counter) -> Option<i64> {
    let unclamped = |end: Value, clamp: Op| match function.as_pure(end) {
        Some((op, &[a, b])) if op == clamp => [a, b],
        _ => [end, end],
    };
    let (starts, bounds) = (unclamped(counter.start, Op::Max), unclamped(counter.bound, Op::Min));
    let pairs = starts.into_iter().flat_map(|start| bounds.map(|bound| (start, bound)));
    let mut lengths = pairs.filter_map(|(start, bound)| function.distance(start, bound));
    lengths.find(|length| {
        (2..=WIDEST_WINDOW).contains(length) && counter.step == 1 && !counter.is_inclusive
    })
}
