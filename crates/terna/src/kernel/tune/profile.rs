//! Makes a function record how each of its conditions behaves.

use terna_ir::{Block, Builder, Cfg, Exit, Function, Hint, Loops, Op, Origin, Type, Value};

/// How many of a condition's last outcomes the simulated predictor goes by.
const HISTORY_BITS: u32 = 10;
/// The words of a site's record: its runs, how many held, the misses, and the last outcomes.
const HEADER_WORDS: usize = 4;
/// After those comes a byte for each history, which counts from 0 (fails) to 3 (holds).
pub const RECORD_WORDS: usize = HEADER_WORDS + (1 << HISTORY_BITS) / 8;

/// A place in a loop where either a branch or selects would do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Branch(Block),
    Select(Block, Value),
}

impl Site {
    /// The sites whose form the source leaves open, in an order that depends only on `function`.
    pub fn all(function: &Function) -> Vec<Site> {
        let cfg = Cfg::new(function);
        let (loops, mut sites) = (Loops::new(&cfg), Vec::new());
        for &block in cfg.order() {
            let Some(id) = loops.of(block) else { continue };
            let is_open = |&&value: &&Value| {
                matches!(function.as_pure(value), Some((Op::Select, _)))
                    && function[value].hint == Hint::None
            };
            sites.extend(
                function[block].insts.iter().filter(is_open).map(|&v| Site::Select(block, v)),
            );
            if let Exit::Branch(_, edges, Hint::None) = &function[block].exit
                && edges.iter().all(|edge| loops.contains(id, edge.target))
            {
                sites.push(Site::Branch(block));
            }
        }
        sites
    }

    pub fn origin(self, function: &Function) -> Origin {
        match self {
            Site::Branch(block) => function[block].origin,
            Site::Select(_, select) => function[select].origin,
        }
    }

    pub fn set_hint(self, function: &mut Function, hint: Hint) {
        match self {
            Site::Branch(block) => {
                if let Exit::Branch(.., own) = &mut function[block].exit {
                    *own = hint;
                }
            }
            Site::Select(_, select) => function[select].hint = hint,
        }
    }
}

/// What a condition did in one call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Profile {
    /// How often it was tested.
    pub runs: u64,
    /// The share of those on which it held.
    pub holds: f64,
    /// The share on which a simple branch predictor was wrong.
    pub misses: f64,
}

impl Profile {
    pub(super) fn of(record: &[u64]) -> Profile {
        let share = |count: u64| count as f64 / record[0].max(1) as f64;
        Profile { runs: record[0], holds: share(record[1]), misses: share(record[2]) }
    }
}

/// Gives the function a last parameter, the address of a zeroed record for each site.
pub fn instrument(function: &mut Function, sites: &[Site]) {
    let records = function.add_param(Function::ENTRY, Type::PTR);
    for (number, &site) in sites.iter().enumerate() {
        let (block, condition) = match site {
            Site::Branch(block) => (block, function[block].exit.parts().0[0]),
            Site::Select(block, select) => (block, function[select].args[0]),
        };
        let b = &mut Builder::new(function, block);
        let record = b.op_with(Op::Offset, records, (8 * RECORD_WORDS * number) as i64);
        record_outcome(b, record, condition);
    }
}

fn record_outcome(b: &mut Builder<'_>, record: Value, condition: Value) {
    let fields = [0, 1, 2, 3, 4].map(|word| b.op_with(Op::Offset, record, 8 * word));
    let [runs, held, misses, history, counters] = fields;
    let past = b.load(Type::I64, history);
    let counter = b.op(Op::Offset, &[counters, past]);
    let confidence = b.load(Type::I8, counter);
    let expects_failure = b.op_with(Op::ULt, confidence, 2);
    let is_miss = b.op(Op::Eq, &[expects_failure, condition]);

    let (up, down) = (b.op_with(Op::Add, confidence, 1), b.op_with(Op::USubSat, confidence, 1));
    let up = b.op_with(Op::UMin, up, 3);
    let confidence = b.op(Op::Select, &[condition, up, down]);
    b.store(counter, confidence);

    let [outcome, miss] = [condition, is_miss].map(|it| b.typed_op(Op::UExtend, Type::I64, &[it]));
    let older = b.op_with(Op::Shl, past, 1);
    let recent = b.op(Op::Or, &[older, outcome]);
    let recent = b.op_with(Op::And, recent, (1 << HISTORY_BITS) - 1);
    b.store(history, recent);
    for (field, amount) in [(runs, b.int(Type::I64, 1)), (held, outcome), (misses, miss)] {
        let old = b.load(Type::I64, field);
        let new = b.op(Op::Add, &[old, amount]);
        b.store(field, new);
    }
}
