//! The passes over the IR, and the order in which they run.

mod carry;
mod clean;
mod counter;
mod fit;
mod hoist;
mod hurry;
mod if_convert;
mod legalize;
mod lift;
mod lower;
mod preheader;
mod remark;
mod simplify;
mod trip;
mod unroll;
mod vectorize;

use rustc_hash::FxHashSet;
use terna_expr::Mode;
use terna_ir::{Block, Function, Target};

pub use remark::{Remark, Verdict};

/// A named transformation that keeps a function's meaning.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// The name by which people choose it.
    pub name: &'static str,
    /// Whether the back ends rely on it. A required pass runs only for machine code.
    pub is_required: bool,
    run: fn(&mut Function, &mut Context<'_>),
}

impl Pass {
    const fn optional(name: &'static str, run: fn(&mut Function, &mut Context<'_>)) -> Pass {
        Pass { name, is_required: false, run }
    }
}

/// Every pass, in the order in which they run. A name may appear more than once.
pub const PIPELINE: &[Pass] = &[
    CLEAN,
    SIMPLIFY,
    CLEAN,
    Pass::optional("unroll", unroll::run),
    Pass::optional("if-convert", if_convert::run),
    SIMPLIFY,
    CLEAN,
    HOIST,
    Pass::optional("vectorize", vectorize::run),
    Pass::optional("carry", carry::run),
    CLEAN,
    Pass::optional("branch-to-select", lower::branches::run),
    SIMPLIFY,
    HOIST,
    CLEAN,
    Pass::optional("select-to-branch", lower::selects::run),
    Pass::optional("hurry", hurry::run),
    Pass::optional("promote-extensions", lower::extensions::run),
    Pass::optional("reuse-compare", lower::compares::run),
    Pass::optional("sink-addresses", lower::addresses::run),
    Pass { name: "legalize", is_required: true, run: legalize::run },
];

const CLEAN: Pass = Pass::optional("clean", clean::run);
const SIMPLIFY: Pass = Pass::optional("simplify", simplify::run);
const HOIST: Pass = Pass::optional("hoist", hoist::run);

/// How to optimise.
#[derive(Clone, Debug)]
pub struct Options {
    /// The machine that the code is for.
    pub target: Target,
    /// Which rewrites of expressions are allowed.
    pub mode: Mode,
    /// Whether to transform wherever it is legal, even if it does not pay.
    pub force: bool,
    /// Whether LLVM compiles the result. It has masked loads, and vectorises simple loops itself.
    pub feeds_llvm: bool,
    /// Whether the function may be on the stack many times over, so that its frame must stay small.
    pub may_recurse: bool,
    /// Whether to remark on each rule that the simplifier applies.
    pub trace: bool,
    /// The names of passes to leave out.
    pub skip: Vec<&'static str>,
}

impl Options {
    /// Every pass, with exact arithmetic and the cost model.
    pub fn new(target: Target) -> Options {
        Options {
            target,
            mode: Mode::default(),
            force: false,
            feeds_llvm: false,
            may_recurse: false,
            trace: false,
            skip: Vec::new(),
        }
    }
}

/// What a pass is given besides the function.
struct Context<'a> {
    options: &'a Options,
    remarks: Vec<Remark>,
    /// Whether there are checks and conditions that `simplify` has not yet tried to prove.
    has_unproved_code: bool,
    /// The headers of the loops to which vector code leaves only a few trips.
    brief_loops: FxHashSet<Block>,
}

/// Runs the [`PIPELINE`], showing `observe` the function after each pass.
///
/// Debug builds verify the function after each pass.
pub fn optimize(
    function: &mut Function,
    options: &Options,
    observe: impl FnMut(&Pass, &Function),
) -> Vec<Remark> {
    run_passes(PIPELINE, function, options, observe)
}

/// As [`optimize`], for a part of the [`PIPELINE`].
pub fn run_passes(
    passes: &[Pass],
    function: &mut Function,
    options: &Options,
    mut observe: impl FnMut(&Pass, &Function),
) -> Vec<Remark> {
    let mut context = Context {
        options,
        remarks: Vec::new(),
        has_unproved_code: true,
        brief_loops: FxHashSet::default(),
    };
    for pass in passes.iter().filter(|pass| !options.skip.contains(&pass.name)) {
        (pass.run)(function, &mut context);
        if cfg!(debug_assertions)
            && let Err(error) = function.verify()
        {
            panic!("after {}, {error}\n{function}", pass.name);
        }
        observe(pass, function);
    }
    context.remarks
}
