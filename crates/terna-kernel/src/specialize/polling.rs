//! Lets a long call be interrupted, without putting a call in any innermost loop.
//!
//! An inner loop adds its trip count to a total in the frame before it starts, and the caller is
//! polled when that grows large. A loop that nothing bounds also counts its own trips, and now
//! and then steps out to poll. Any other loop is bounded by an array that is not vast.

use terna_ir::{Block, Hint, Op, Origin, Service, Type, Value};

use super::Specializer;
use super::flow::Activation;
use super::paths::Path;
use super::sequences::{Counter, counter};
use crate::ExceptionClass;
use crate::syntax::code::Loop;

/// The trips of inner loops between polls: a few milliseconds' worth.
const BUDGET: i64 = 1 << 22;
/// What an inner loop is charged if its trip count is unknown.
const FLAT_CHARGE: i64 = 1 << 12;
/// The trips of one endless loop between polls.
const COUNTDOWN: i64 = 1 << 16;
/// A loop that plainly makes no more trips than this is not charged, since it may be unrolled.
const FEW_TRIPS: i64 = 16;
/// A constant bound up to this is as good as an array's length.
const MODEST: u64 = 1 << 24;

/// The outer loop that polls between runs of an endless one.
#[derive(Clone, Copy)]
pub struct Countdown {
    /// The outer loop's header, which has the parameters that the inner one had.
    pub restart: Block,
    header: Block,
    /// The inner header's extra parameter.
    remaining: Value,
}

impl Specializer<'_> {
    /// Charges for the loop that `entry` is about to run, and says whether it needs a countdown.
    pub fn prepare_polling(
        &mut self,
        activation: &Activation<'_>,
        source: &Loop,
        entry: &mut Path,
    ) -> bool {
        if !self.options.interruptible {
            return false;
        }
        self.ir.block = entry.block;
        let counter = source.iteration.and_then(|(_, range)| counter(entry.get(range)));
        let follows_array = source.walks_array
            || activation.first_origin.is_none()
            || counter.is_some_and(|it| self.is_modest(it.start) && self.is_modest(it.stop));
        let is_fixed =
            counter.is_some_and(|it| self.foreseen(it.stop).and(self.known(it.start)).is_some());
        let is_bounded = follows_array && (is_fixed || !self.has_vast_array);
        if self.loop_depth > 0 {
            let trips = match counter {
                Some(counter) if is_bounded => {
                    let distance = self.op(Op::Sub, &[counter.stop, counter.start]);
                    self.op(Op::Abs, &[distance])
                }
                _ => self.int(FLAT_CHARGE),
            };
            let most = self.foreseen(trips).or_else(|| self.longest_window(counter?));
            if most.is_none_or(|trips| trips > FEW_TRIPS) {
                let trips = most.map_or(trips, |most| self.int(most));
                self.charge(trips);
            }
            entry.block = self.ir.block;
        }
        !is_bounded
    }

    /// The most trips of a loop over a window, whose width is a constant unless it is cut short.
    fn longest_window(&self, Counter { start, stop, .. }: Counter) -> Option<i64> {
        let widest = match self.ir.function.as_pure(stop) {
            Some((Op::Min, &[_, limit])) if self.lengths.contains(&stop) => limit,
            _ => stop,
        };
        self.ir.function.distance(start, widest).filter(|&width| width >= 0)
    }

    /// Whether an integer is plainly no larger than a few arrays' lengths.
    pub fn is_modest(&self, value: Value) -> bool {
        let is_length = |value| {
            self.lengths.contains(&value)
                || self.known(value).is_some_and(|it| it.unsigned_abs() <= MODEST)
        };
        match self.ir.function.as_pure(value) {
            Some((Op::Add | Op::Sub | Op::Min | Op::Max, operands)) if !is_length(value) => {
                operands.iter().all(|&operand| is_length(operand))
            }
            _ => is_length(value),
        }
    }

    /// Charges for an allocation in a loop, which may take as long as a loop over its elements.
    pub fn charge_allocation(&mut self, bytes: Value) {
        if self.options.interruptible {
            let words = self.op_with(Op::UShr, bytes, 3);
            self.charge(words);
        }
    }

    fn charge(&mut self, trips: Value) {
        let spent = self.ir.load(Type::I64, self.frame);
        let spent = self.op(Op::Add, &[spent, trips]);
        self.ir.store(self.frame, spent);
        let is_within_budget = self.op_with(Op::ULt, spent, BUDGET);
        let [within, over] = self.fork(is_within_budget, Hint::Likely);
        let after = self.ir.add_block([]);
        self.ir.block = over;
        let zero = self.int(0);
        self.ir.store(self.frame, zero);
        self.poll();
        for block in [over, within] {
            self.ir.block = block;
            self.ir.jump(after, &[]);
        }
        self.ir.block = after;
    }

    fn poll(&mut self) {
        let is_interrupted = self.ir.call(Service::Interrupted, &[]);
        let goes_on = self.not(is_interrupted);
        let trap = self.trap(ExceptionClass::Builtin("KeyboardInterrupt"), Vec::new());
        self.ir.check(goes_on, trap, &[]);
    }

    /// Gives the loop at `header` a count of the trips that are left until it polls.
    pub fn add_countdown(&mut self, header: Block) -> Countdown {
        let types: Vec<Type> =
            self.ir.function[header].params.iter().map(|&it| self.ir.ty(it)).collect();
        let restart = self.ir.add_block(types);
        let mut args = self.ir.switch_to(restart);
        args.push(self.int(COUNTDOWN));
        self.ir.jump(header, &args);
        self.ir.function[restart].origin = Origin::NONE;
        Countdown { restart, header, remaining: self.ir.function.add_param(header, Type::I64) }
    }

    /// Ends a trip of an endless loop.
    pub fn count_down(&mut self, countdown: Countdown, args: &[Value]) {
        let remaining = self.op_with(Op::Add, countdown.remaining, -1);
        // The sign of a difference needs no comparison.
        let has_expired = self.op_with(Op::Lt, remaining, 0);
        let [expired, again] = self.fork(has_expired, Hint::Unlikely);
        self.ir.block = again;
        self.ir.jump(countdown.header, &[args, &[remaining]].concat());
        self.ir.block = expired;
        self.poll();
        self.ir.jump(countdown.restart, args);
    }
}
