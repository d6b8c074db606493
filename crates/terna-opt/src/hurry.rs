//! Puts a quicker copy ahead of a loop that stays scalar.
//!
//! Before the loop, it is worked out for how many trips its tests of counters will pass: its exit,
//! and the checks of its indices. The copy makes those trips with no such tests, several at a time
//! if they are small, and leaves the rest to the loop.

use terna_ir::{Block, Builder, Edge, Exit, Function, Hint, Inst, Kind, LoopData, Op, Type, Value};

use crate::clean::sole;
use crate::trip::{self, Trip};
use crate::{Context, clean, preheader, simplify};

/// The most instructions in a loop that is copied.
const LARGEST: usize = 96;
/// The most trips that the copy makes at a time, and the most instructions that they may have.
const MOST_COPIES: usize = 4;
const BUDGET: usize = 48;

pub fn run(function: &mut Function, context: &mut Context<'_>) {
    if context.options.feeds_llvm {
        return;
    }
    let (cfg, loops) = preheader::insert(function);
    let homes = function.homes(cfg.order());
    let mut has_changed = false;
    for id in loops.usual_innermost(function, &cfg) {
        let LoopData { header, is_innermost, .. } = loops[id];
        if let Some(preheader) = preheader::of(function, &cfg, header)
            && is_innermost
            && !context.brief_loops.contains(&header)
        {
            let trip = Trip { loops: &loops, id, homes: &homes };
            has_changed |= hurry(function, preheader, &trip).is_some();
        }
    }
    // The copies' counters become one counter and constants.
    if has_changed {
        clean::tidy(function);
        simplify::run(function, context);
        clean::remove_dead_code(function);
    }
}

/// Where a loop makes a test.
#[derive(Clone, Copy)]
enum Site {
    /// A check or an index.
    Inst(Block, usize),
    /// A branch, whose edge at this position is taken if the test passes.
    Exit(Block, usize),
}

/// A test that passes for a number of trips which can be told beforehand.
#[derive(Clone, Copy, PartialEq)]
enum Test {
    /// A value from outside the loop is true, or else false.
    Fixed(Value, bool),
    /// `op(low, high)`, where the two come closer by one on each trip.
    Closing(Op, [Value; 2]),
    /// The same, unsigned, where `low` falls towards zero.
    Falling(Op, [Value; 2]),
}

fn hurry(function: &mut Function, preheader: Block, trip: &Trip<'_>) -> Option<()> {
    let (blocks, header) = (trip.blocks(), trip.blocks()[0]);
    let insts = || blocks.iter().flat_map(|&block| &function[block].insts).map(|&it| &function[it]);
    let is_slow = |kind| matches!(kind, Kind::Call(_) | Kind::Opaque(_) | Kind::Pure(Op::Math(_)));
    if insts().count() > LARGEST || insts().any(|inst| inst.ty.is_vector() || is_slow(inst.kind)) {
        return None;
    }
    let params = function[header].params.clone();
    let steps = params.iter().map(|&param| trip.step(function, param));
    let (counter, step) =
        steps.enumerate().find_map(|(at, step)| Some((at, step.filter(|&it| it != 0)?)))?;
    let tests = trip.tests(function)?;
    // Each test takes two instructions with it.
    let size = insts().count().saturating_sub(2 * tests.len()).max(1);
    let copies = 1 << (BUDGET / size).clamp(1, MOST_COPIES).ilog2();
    if copies == 1 && tests.len() < 3 {
        return None;
    }

    let mut ir = Builder { origin: function[header].origin, function, block: preheader };
    let mut distinct = Vec::new();
    for &(_, test) in &tests {
        if !distinct.contains(&test) {
            distinct.push(test);
        }
    }
    let rooms = Vec::from_iter(distinct.into_iter().map(|test| trip.room(&mut ir, test)));
    let trips = rooms.into_iter().reduce(|a, b| ir.op(Op::UMin, &[a, b]))?;
    let trips = ir.op_with(Op::And, trips, -copies);
    let start = trip.on_entry(&mut ir, params[counter]);
    let end = ir.op(if step > 0 { Op::Add } else { Op::Sub }, &[start, trips]);

    let head = ir.add_block(Vec::from_iter(params.iter().map(|&param| ir.ty(param))));
    let first = (0..copies).fold(head, |next, _| copy_without(ir.function, blocks, &tests, next));
    ir.function[preheader].exit.edges_mut()[0].target = head;
    let states = ir.switch_to(head);
    let goes_on = ir.op(Op::Ne, &[states[counter], end]);
    ir.branch(goes_on, Edge::new(first, &states), Edge::new(header, &states));
    Some(())
}

/// Copies a trip on which all the `tests` pass.
fn copy_without(
    function: &mut Function,
    blocks: &[Block],
    tests: &[(Site, Test)],
    next: Block,
) -> Block {
    let copies = trip::copy(function, blocks, Some(next));
    for &(site, _) in tests.iter().rev() {
        match site {
            Site::Exit(block, passing) => {
                let exit = &mut function[copies[&block]].exit;
                *exit = Exit::Jump(exit.edges()[passing].clone());
            }
            Site::Inst(block, at) => {
                let value = function[copies[&block]].insts[at];
                if let Kind::Index(_) = function[value].kind {
                    // An index that is in range is its own position.
                    let operands = [function[value].args[0], function.constant(Type::I64, 0)];
                    function[value] = Inst::new(Kind::Pure(Op::Add), Type::I64, &operands);
                } else {
                    function[copies[&block]].insts.remove(at);
                }
            }
        }
    }
    copies[&blocks[0]]
}

impl Trip<'_> {
    /// The tests that can be left out, if every way out of the loop is among them.
    fn tests(&self, function: &Function) -> Option<Vec<(Site, Test)>> {
        let mut tests = Vec::new();
        for &block in self.blocks() {
            for (at, &value) in function[block].insts.iter().enumerate() {
                let test = match (function[value].kind, &function[value].args[..]) {
                    (Kind::Check(_), &[condition, ..]) => self.test(function, condition, true),
                    (Kind::Index(_), &[index, length]) => {
                        self.order(function, Op::ULt, [index, length])
                    }
                    _ => None,
                };
                tests.extend(test.map(|test| (Site::Inst(block, at), test)));
            }
            let (condition, edges, hint) = match &function[block].exit {
                Exit::Branch(condition, edges, hint) => (*condition, edges, *hint),
                Exit::Jump(_) => continue,
                _ => return None,
            };
            let test = |passing| {
                Some((Site::Exit(block, passing), self.test(function, condition, passing == 0)?))
            };
            match (edges.iter().position(|edge| !self.loops.contains(self.id, edge.target)), hint) {
                (Some(leaving), _) => tests.push(test(1 - leaving)?),
                (_, Hint::Likely) => tests.extend(test(0)),
                _ => {}
            }
        }
        // Fixed tests alone would set the copy no end.
        tests.iter().any(|(_, test)| !matches!(test, Test::Fixed(..))).then_some(tests)
    }

    /// The test that `condition` is true, or else false.
    fn test(&self, function: &Function, condition: Value, holds: bool) -> Option<Test> {
        if !self.defines(condition) {
            return Some(Test::Fixed(condition, holds));
        }
        let (op, &[a, b]) = function.as_pure(condition)? else { return None };
        let opposite = match op {
            Op::Lt => Op::Le,
            Op::Le => Op::Lt,
            Op::ULt => Op::ULe,
            Op::ULe => Op::ULt,
            _ => return None,
        };
        if holds {
            self.order(function, op, [a, b])
        } else {
            self.order(function, opposite, [b, a])
        }
    }

    fn order(&self, function: &Function, op: Op, sides: [Value; 2]) -> Option<Test> {
        match (self.step(function, sides[0])?, self.step(function, sides[1])?) {
            (1, 0) | (0, -1) => Some(Test::Closing(op, sides)),
            (-1, 0) if matches!(op, Op::ULt | Op::ULe) => Some(Test::Falling(op, sides)),
            _ => None,
        }
    }

    /// By how much an `i64` changes from one trip to the next, if that is at most one.
    fn step(&self, function: &Function, value: Value) -> Option<i64> {
        let step = match function.as_pure(value) {
            _ if function.ty(value) != Type::I64 => return None,
            _ if !self.defines(value) => 0,
            Some((Op::Add, &[a, b])) if !self.defines(b) => self.step(function, a)?,
            Some((Op::Add, &[a, b])) if !self.defines(a) => self.step(function, b)?,
            Some((Op::Sub, &[a, b])) if !self.defines(b) => self.step(function, a)?,
            Some((Op::Sub, &[a, b])) if !self.defines(a) => -self.step(function, b)?,
            _ => sole(self.next(function, value)?.map(|next| function.distance(value, next)))??,
        };
        (-1..=1).contains(&step).then_some(step)
    }

    /// An unsigned number of trips for which `test` is sure to pass.
    fn room(&self, ir: &mut Builder<'_>, test: Test) -> Value {
        let [all, none] = [-1, 0].map(|trips| ir.int(Type::I64, trips));
        let choice = match test {
            Test::Fixed(condition, true) => [condition, all, none],
            Test::Fixed(condition, false) => [condition, none, all],
            Test::Closing(op, sides) | Test::Falling(op, sides) => {
                let [low, high] = sides.map(|side| self.on_entry(ir, side));
                let is_closing = matches!(test, Test::Closing(..));
                [
                    ir.op(op, &[low, high]),
                    if is_closing { ir.op(Op::Sub, &[high, low]) } else { low },
                    none,
                ]
            }
        };
        ir.op(Op::Select, &choice)
    }
}
