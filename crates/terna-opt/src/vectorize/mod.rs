//! Runs innermost loops in vectors, with exactly the scalar loop's results.
//!
//! 1. [`summary`] reads a loop into a [`body`]: each state's next value, and each access and
//!    exit with its condition, as [`terms`].
//! 2. [`plan`] gives every state one of the [`schemes`], forecasts the conditions on counters
//!    ([`forecast`]) and plans the accesses. A trip that does anything
//!    else stops the vector code, and is left to the scalar loop.
//! 3. [`narrow`] and [`cost`] choose the lanes.
//! 4. [`emit`] puts the vector loops ahead of the scalar one, through [`lanes`].

mod body;
mod cost;
mod emit;
mod forecast;
mod lanes;
mod linear;
mod logic;
mod narrow;
mod needs;
mod plan;
mod records;
mod schemes;
mod split;
mod summary;
mod terms;
mod work;

use cranelift_entity::SecondaryMap;
use terna_expr::Node;
use terna_ir::{Block, Cfg, Exit, Function, Hint, LoopData, Origin, Value};

use self::body::Body;
use self::plan::Plan;
use self::terms::{States, TermMap, Terms};
use crate::{Context, Options, Remark, Verdict, preheader};

const NESTED: &str = "it has a loop inside it";

pub fn run(function: &mut Function, context: &mut Context<'_>) {
    let (cfg, loops) = preheader::insert(function);
    let candidates = loops.usual_innermost(function, &cfg);
    let (mut is_settled, mut trays) = (SecondaryMap::new(), Vec::new());
    for id in loops.iter() {
        let data = &loops[id];
        // The loops inside a vectorised one run only on its rare paths.
        if data.parent.is_some_and(|parent| is_settled[parent]) {
            is_settled[id] = true;
            continue;
        }
        let origin = function[data.header].origin;
        let outcome = match data.is_innermost || candidates.binary_search(&id).is_ok() {
            true => vectorize(function, &cfg, data, context, &mut trays),
            false => Err(Refusal::new(NESTED, Origin::NONE)),
        };
        is_settled[id] = outcome.is_ok();
        let verdict = outcome.unwrap_or_else(|Refusal { reason, culprit }| {
            Verdict::NotVectorised { reason: reason.into(), culprit }
        });
        context.remarks.push(Remark { origin, verdict });
    }
}

/// A loop, and what vector code for it would be.
struct Analysis {
    terms: Terms,
    body: Body,
    plan: Plan,
}

fn vectorize(
    function: &mut Function,
    cfg: &Cfg,
    data: &LoopData,
    context: &mut Context<'_>,
    trays: &mut Vec<Value>,
) -> Result<Verdict, Refusal> {
    let options = context.options;
    let refuse = |reason| Refusal::new(reason, Origin::NONE);
    let preheader =
        preheader::of(function, cfg, data.header).ok_or(refuse("a computed jump leads into it"))?;
    let mut analysis = analyse(function, cfg, data, options)?;
    if let Some(reason) = objection(function, data, &analysis, options).filter(|_| !options.force) {
        return Err(refuse(reason));
    }
    if options.may_recurse && analysis.plan.tray_count() > 0 {
        return Err(refuse("compaction needs 8 KiB of stack, and the function may be recursive"));
    }
    let closed = first_closed_gate(function, preheader, &mut analysis);
    let Analysis { body, plan, .. } = &analysis;
    if closed.is_some_and(|gate| gate < plan.gates.final_count) {
        return Err(refuse("it makes too few trips"));
    }
    let frozen = body.unsettled & plan.work.roles.fixed;
    records::expect(function, data, frozen);
    context.brief_loops.extend(frozen.is_empty().then_some(data.header));
    let starts_scalar = closed.is_some() && plan.gates.retries;
    emit::emit(function, preheader, &data.blocks, &analysis, trays, starts_scalar);
    Ok(Verdict::Vectorised {
        schemes: describe(plan, !frozen.is_empty() && plan.work.stop.is_some()),
        lanes: plan.stages[0].lanes,
    })
}

fn analyse(
    function: &Function,
    cfg: &Cfg,
    data: &LoopData,
    options: &Options,
) -> Result<Analysis, Refusal> {
    let attempt = |obeys_hints: bool| {
        let (mut terms, target) = (Terms::new(), &options.target);
        let mut body =
            summary::summarize(function, cfg, &data.blocks, target, obeys_hints, &mut terms)?;
        plan::plan(&mut body, &mut terms, options).map(|plan| Analysis { terms, body, plan })
    };
    let is_hinted = |&block: &Block| {
        matches!(function[block].exit, Exit::Branch(.., Hint::Likely | Hint::Unlikely))
    };
    let stops = |analysis: &Analysis| analysis.plan.work.stop.is_some();
    let obedient = attempt(true);
    // A scheme that takes in the unlikely side of a branch is better than stopping for it, unless
    // that side is most of the work.
    let is_lacking = obedient.as_ref().map_or(true, stops);
    if is_lacking && data.is_innermost && data.blocks.iter().any(is_hinted) {
        let cost = |analysis: &Analysis| analysis.plan.estimate.vector;
        let is_better = |other: &Analysis| {
            obedient.as_ref().map_or(true, |it| !stops(other) && cost(other) / 2 < cost(it))
        };
        return attempt(false).ok().filter(is_better).map_or(obedient, Ok);
    }
    obedient
}

/// Why the vector code would not pay, if it would not.
fn objection(
    function: &Function,
    data: &LoopData,
    Analysis { body, plan, .. }: &Analysis,
    options: &Options,
) -> Option<&'static str> {
    let insts = data.blocks.iter().flat_map(|&block| &function[block].insts);
    let stores = insts.filter(|&&value| function[value].kind.writes_memory()).count();
    // LLVM masks each of the stores that arms make to one element.
    Some(if options.feeds_llvm && plan.is_conventional && !plan.merges(stores) {
        "LLVM vectorises such loops itself"
    } else if options.feeds_llvm && !body.unsettled.is_empty() && stores > 0 {
        // A best value changes ever more seldom, but a partition may store half the time.
        "nothing says that its state seldom changes, and LLVM's loop is faster if not"
    } else if plan.estimate.pays() {
        return None;
    } else if plan.work.roles.folds.iter().any(|fold| fold.is_in_order) {
        "a float sum or product must keep its order, unless fastmath is on"
    } else {
        "vectors would be no faster"
    })
}

/// The first gate that the constants with which the loop starts already fail.
fn first_closed_gate(
    function: &Function,
    preheader: Block,
    Analysis { terms, body, plan }: &mut Analysis,
) -> Option<usize> {
    let mut starts = TermMap::default();
    for (state, &start) in body.states.iter().zip(&function[preheader].exit.edges()[0].args) {
        if let Some(bits) = function.as_constant(start) {
            starts.insert(state.current, terms.constant(function.ty(start), bits));
        }
    }
    let never = terms.truth(false);
    plan.gates.conditions.iter().position(|&gate| terms.substitute(gate, &mut starts) == never)
}

fn describe(plan: &Plan, has_rare_change: bool) -> Vec<String> {
    let work = &plan.work;
    let mut names: Vec<String> = work.roles.schemes().iter().map(|scheme| scheme.name()).collect();
    let has_store = |is_masked: bool| work.puts.iter().any(|put| put.masks.is_empty() != is_masked);
    let others = [
        ("element-wise", has_store(false)),
        ("guarded store", has_store(true)),
        ("rare change", has_rare_change),
        ("early exit", work.stop.is_some() && !has_rare_change),
    ];
    names.extend(others.into_iter().filter(|other| other.1).map(|other| other.0.into()));
    names
}

/// Why a loop stays as it is.
#[derive(Clone, Copy)]
struct Refusal {
    reason: &'static str,
    culprit: Origin,
}

impl Refusal {
    fn new(reason: &'static str, culprit: Origin) -> Refusal {
        Refusal { reason, culprit }
    }
}

/// What stands in the way of a plan.
#[derive(Clone, Copy)]
enum Obstacle {
    /// A state that vector code cannot follow, unless it holds still.
    State(usize),
    /// A step that vector code cannot take, and why.
    Step(usize, &'static str),
    /// A condition on counters that guards a load, and is better required than tested.
    Border(Node),
    Refusal(Refusal),
}

impl Obstacle {
    /// The obstacle to computing a term from states that vector code does not know, if any.
    fn reading(unknown: States) -> Option<Obstacle> {
        if unknown.meets(States::UNKNOWN) {
            return Some(
                Refusal::new("the loop computes a value that fits no vector", Origin::NONE).into(),
            );
        }
        unknown.iter().next().map(Obstacle::State)
    }

    fn check(unknown: States) -> Result<(), Obstacle> {
        Obstacle::reading(unknown).map_or(Ok(()), Err)
    }
}

impl From<Refusal> for Obstacle {
    fn from(refusal: Refusal) -> Obstacle {
        Obstacle::Refusal(refusal)
    }
}
