//! Estimates whether a choice is cheaper as a branch or as selects.
//!
//! A select runs both arms, and waits for them and for its condition. A branch runs one arm and
//! waits for nothing, but pays for each misprediction.

use std::fmt;

use rustc_hash::FxHashMap;
use terna_ir::{Block, Function, Hint, Inst, Kind, LoopData, Op, Target, Value};

/// The cycles that a mispredicted branch loses.
const PENALTY: f32 = 14.0;
/// How many simple instructions start in a cycle.
const WIDTH: f32 = 4.0;
/// The least that a branch must take off a loop's trip, in cycles, for the estimate to be trusted.
const MARGIN: f32 = 1.0;
/// The most instructions in a loop whose critical path is traced.
const LARGEST_LOOP: usize = 256;

/// What is expected of a condition.
#[derive(Clone, Copy)]
pub struct Odds {
    /// The share of runs on which it holds.
    pub holds: f32,
    /// The share on which a branch would be mispredicted.
    pub misses: f32,
}

impl Odds {
    /// The odds of a condition that depends only on a loop's counters.
    pub const REGULAR: Odds = Odds { holds: 0.5, misses: 0.02 };
    /// The odds of any other in a loop. Where it is random, a wrong branch costs far more than a
    /// wrong select does where it is not.
    pub const DATA: Odds = Odds { holds: 0.5, misses: 0.4 };

    pub fn of(hint: Hint) -> Odds {
        let (holds, misses) = match hint {
            Hint::Likely => (1.0, 0.0),
            Hint::Usual => (0.9, 0.05),
            Hint::Predictable => (0.5, 0.0),
            Hint::None => (0.5, 0.25),
            Hint::Unpredictable => (0.5, 0.5),
            Hint::Unusual => (0.1, 0.05),
            Hint::Unlikely => (0.0, 0.0),
        };
        Odds { holds, misses }
    }

    fn mean(self, [then, otherwise]: [f32; 2]) -> f32 {
        self.holds * then + (1.0 - self.holds) * otherwise
    }
}

/// Selects on one condition.
pub struct Choice<'a> {
    pub condition: Value,
    pub hint: Hint,
    pub selects: &'a [Value],
    /// The instructions that only the true arms need, and those that only the false arms do.
    pub arms: [&'a [Value]; 2],
}

/// What a branch is expected to save and to lose, in cycles each time.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub saved: f32,
    pub lost: f32,
}

impl Estimate {
    pub fn favours_branch(self) -> bool {
        self.saved > self.lost
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "saves {:.1} cycles and loses {:.1} to mispredictions", self.saved, self.lost)
    }
}

/// Weighs a branch that skips half of `work`, and has this share of misses.
pub fn of_arms(
    function: &Function,
    target: &Target,
    work: impl Iterator<Item = Value>,
    misses: f32,
) -> Estimate {
    let cycles: f32 = work.map(|value| cost(function, target, value)).sum();
    Estimate { saved: cycles / 2.0, lost: misses * PENALTY }
}

impl Choice<'_> {
    /// Weighs a branch against the selects. `trip` is the innermost loop that they are in.
    pub fn estimate(&self, function: &Function, target: &Target, trip: Option<&Trip>) -> Estimate {
        let odds = match (self.hint, trip) {
            (Hint::None, Some(trip)) if trip.is_regular(function, self.condition, 4) => {
                Odds::REGULAR
            }
            (Hint::None, Some(_)) => Odds::DATA,
            (hint, _) => Odds::of(hint),
        };
        let work = |arm: &[Value]| arm.iter().map(|&value| cost(function, target, value)).sum();
        let [then, otherwise]: [f32; 2] = self.arms.map(work);
        let skipped = odds.mean([otherwise, then]);
        let shortened = trip.map_or(0.0, |trip| {
            trip.cycles(function, None) - trip.cycles(function, Some((self, odds))) - MARGIN
        });
        Estimate { saved: skipped.max(shortened), lost: odds.misses * PENALTY }
    }
}

/// The cycles that are saved by not running an instruction.
fn cost(function: &Function, target: &Target, value: Value) -> f32 {
    let inst = &function[value];
    let Some(&last) = inst.args.last() else { return latency(inst) };
    let is_by_constant = function.as_constant(last).is_some();
    let slots = target.cost(inst.kind, inst.ty, function.ty(last), is_by_constant) as f32;
    match latency(inst) {
        // A load may also miss the cache, and a slow unit does one thing at a time.
        _ if inst.kind == Kind::Load => slots,
        slow @ 10.0.. if !is_by_constant || inst.ty.is_float() => slow,
        _ => slots / WIDTH,
    }
}

/// The cycles from an instruction's operands to its result.
fn latency(inst: &Inst) -> f32 {
    use Op::*;
    match inst.kind {
        Kind::Load => 5.0,
        Kind::Pure(Div | Mod | Quot | Rem | UDiv | UMod | Sqrt) => 14.0,
        Kind::Pure(Math(_)) | Kind::Call(_) | Kind::Opaque(_) => 40.0,
        Kind::Pure(Mul | MulHigh | UMulHigh | ToInt | UToInt) => 3.0,
        Kind::Pure(_) if inst.ty.is_float() => 3.0,
        // An address mode does the addition, and a check's branch is predicted.
        Kind::Pure(Offset) | Kind::Buffer | Kind::Index(_) => 0.0,
        _ => 1.0,
    }
}

/// One trip of a small innermost loop, as if all its blocks ran.
pub struct Trip {
    /// The values that it defines, in order, but for the header's parameters.
    values: Vec<Value>,
    /// What the edges within the loop pass to each parameter.
    inputs: FxHashMap<Value, Vec<Value>>,
    carried: Vec<Value>,
}

impl Trip {
    pub fn new(function: &Function, data: &LoopData) -> Option<Trip> {
        let defined = |&block: &Block| function[block].params.iter().chain(&function[block].insts);
        let carried = function[data.header].params.clone();
        let all = data.blocks.iter().flat_map(defined).skip(carried.len());
        let values: Vec<Value> = all.take(LARGEST_LOOP).copied().collect();
        if !data.is_innermost || values.len() + carried.len() >= LARGEST_LOOP {
            return None;
        }
        let mut inputs: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
        for edge in data.blocks.iter().flat_map(|&block| function[block].exit.edges()) {
            for (&param, &arg) in function[edge.target].params.iter().zip(&edge.args) {
                inputs.entry(param).or_default().push(arg);
            }
        }
        Some(Trip { values, inputs, carried })
    }

    /// Whether the value is a simple function of the loop's counters and of what does not change.
    fn is_regular(&self, function: &Function, value: Value, depth: u32) -> bool {
        let is_step = |&next: &Value| {
            matches!(function.as_pure(next), Some((Op::Add | Op::Offset, &[from, by]))
                if from == value && function.as_constant(by).is_some())
        };
        match function.as_pure(value) {
            _ if self.carried.contains(&value) => self.inputs[&value].iter().all(is_step),
            _ if !self.values.contains(&value) => true,
            Some((op, args)) if depth > 0 => {
                (op.is_comparison() || matches!(op, Op::Add | Op::Sub | Op::Extend | Op::UExtend))
                    && args.iter().all(|&arg| self.is_regular(function, arg, depth - 1))
            }
            _ => false,
        }
    }

    /// How long each trip takes once the loop is running, perhaps with one choice as a branch.
    fn cycles(&self, function: &Function, branch: Option<(&Choice<'_>, Odds)>) -> f32 {
        let mut ready: FxHashMap<Value, f32> = FxHashMap::default();
        let latest = |ready: &FxHashMap<Value, f32>, values: &[Value]| {
            values.iter().filter_map(|value| ready.get(value)).copied().fold(0.0, f32::max)
        };
        let mut ends = [0.0; 3];
        for end in &mut ends {
            for &value in &self.values {
                let inst = &function[value];
                let time = match branch {
                    Some((choice, odds)) if choice.selects.contains(&value) => {
                        odds.mean([1, 2].map(|arm| latest(&ready, &inst.args[arm..=arm])))
                    }
                    _ if inst.kind == Kind::Param => latest(&ready, &self.inputs[&value]),
                    _ => latest(&ready, &inst.args) + latency(inst),
                };
                ready.insert(value, time);
            }
            let next: Vec<f32> =
                self.carried.iter().map(|p| latest(&ready, &self.inputs[p])).collect();
            ready.extend(self.carried.iter().copied().zip(next));
            *end = latest(&ready, &self.carried);
        }
        (ends[2] - ends[1]).max(self.values.len() as f32 / WIDTH)
    }
}
