//! Decides what the vector code for a loop will be, and under what conditions it may run.

mod addresses;
mod expectations;
mod gates;
mod loads;
mod overlap;
mod stores;

use terna_expr::Node;
use terna_ir::Origin;

pub use self::gates::Gates;
use self::overlap::Access;
use super::body::{Action, Body, Otherwise};
use super::cost::{self, Estimate};
use super::forecast::Forecast;
use super::lanes::Stage;
use super::narrow::Narrower;
use super::needs::Needs;
use super::schemes::{Roles, Winner};
use super::terms::{Source, States, TermMap, Terms};
use super::work::Work;
use super::{Obstacle, Refusal};
use crate::Options;

/// Each round of planning gives up on one state or step.
const MOST_ROUNDS: usize = 24;

pub struct Plan {
    pub work: Work,
    /// The vector loops, widest first.
    pub stages: Vec<Stage>,
    pub gates: Gates,
    pub estimate: Estimate,
    /// Whether the loop has only reductions and stores of the kinds that LLVM does equally well.
    pub is_conventional: bool,
}

impl Plan {
    /// Whether the scalar loop's `stores` become fewer, none of which needs a mask.
    pub fn merges(&self, stores: usize) -> bool {
        let merged: usize = self.work.puts.iter().map(|put| put.values.len()).sum();
        0 < merged && merged < stores && self.work.puts.iter().all(|put| put.masks.is_empty())
    }

    pub fn tray_count(&self) -> usize {
        self.work.roles.packed_stores().filter(|store| store.tray.is_some()).count()
    }
}

/// Plans the loop, leaving to the scalar loop the trips that do what vector code cannot.
pub fn plan(body: &mut Body, terms: &mut Terms, options: &Options) -> Result<Plan, Refusal> {
    for _ in 0..MOST_ROUNDS {
        match attempt(body, terms, options) {
            Ok(plan) => return Ok(plan),
            Err(Obstacle::State(state)) => body.freeze(terms, state)?,
            Err(Obstacle::Step(step, reason)) => body.avoid(terms, step, reason)?,
            Err(Obstacle::Border(inside)) => body.keep_within(terms, inside)?,
            Err(Obstacle::Refusal(refusal)) => return Err(refusal),
        }
    }
    Err(Refusal::new("too much of the loop's state changes irregularly", Origin::NONE))
}

fn attempt(body: &Body, terms: &mut Terms, options: &Options) -> Result<Plan, Obstacle> {
    if let Some(step) = body.steps.iter().position(|step| matches!(step.action, Action::Unknown)) {
        return Err(Obstacle::Step(step, "every trip makes a call, or does something else opaque"));
    }
    let roles = Roles::assign(body, terms)?;
    let mut planner = Planner {
        forecast: Forecast::new(roles.fixed, roles.steps(body, terms)),
        work: Work { roles, fetches: TermMap::default(), puts: Vec::new(), stop: None },
        needs: Needs::default(),
        length: None,
        makes_all_trips: !body.may_end_early,
        certain_steps: if body.may_end_early { 0 } else { body.steps.len() },
        accesses: Vec::new(),
        has_spare_trip: false,
        may_leave_at_stop: false,
        terms,
        body,
        options,
    };
    planner.find_border()?;
    planner.plan_expectations()?;
    planner.plan_stores()?;
    planner.narrow();
    let is_conventional = planner.is_conventional();
    planner.plan_loads()?;
    let (stages, estimate) =
        cost::choose_stages(&planner.work, body, planner.terms, &options.target)?;
    let gates = planner.gates(&stages, estimate)?;
    Ok(Plan { work: planner.work, stages, gates, estimate, is_conventional })
}

struct Planner<'a> {
    terms: &'a mut Terms,
    body: &'a Body,
    options: &'a Options,
    forecast: Forecast,
    work: Work,
    needs: Needs,
    /// What the loop's own exit needs, which is among the rest too.
    length: Option<Needs>,
    /// Whether the scalar loop is sure to make all the trips that the forecast allows.
    makes_all_trips: bool,
    /// How many steps of the first trip it is sure to take, on evidence that needs no load.
    certain_steps: usize,
    accesses: Vec<Access>,
    /// Whether the trip after the last must meet all expectations too, as when a window reaches it.
    has_spare_trip: bool,
    /// Whether the trip at which vector code stops might not get to its stores.
    may_leave_at_stop: bool,
}

impl Planner<'_> {
    /// The states behind `node` that vector code does not know on each trip.
    fn unknown(&self, node: Node) -> States {
        self.terms.reads(node) - self.work.roles.known
    }

    /// Holds still the first state whose winning trip would be searched for.
    fn give_up_search(&self) -> Obstacle {
        let mut searches = self.work.roles.winners.iter().filter(|winner| winner.searches());
        Obstacle::State(searches.next().expect("there is a search").members[0].state)
    }

    fn is_conventional(&self) -> bool {
        let Work { roles, stop, .. } = &self.work;
        // LLVM adds up, and keeps positions, in lanes as wide as the result.
        let is_plain = |winner: &Winner| winner.contest.is_some() && !winner.searches();
        stop.is_none()
            && !self.needs.may_hold_later
            && roles.cursors.is_empty()
            && roles.clamps.is_empty()
            && roles.folds.iter().all(|fold| !fold.is_in_order && !fold.is_narrow_sum())
            && roles.winners.iter().all(is_plain)
    }

    fn narrow(&mut self) {
        let Planner { terms, forecast, work, needs, options, .. } = self;
        let varying = terms.cone(&work.roots(), false, |node| !forecast.is_invariant(terms, node));
        let loaded =
            varying.into_iter().filter(|&node| matches!(terms.source(node), Some(Source::Load(_))));
        let data = loaded.chain(work.puts.iter().map(|put| put.values[0]));
        let least_bits = data.map(|node| terms.ty(node).bits()).min().unwrap_or(32);
        let stored_bits = work.puts.iter().map(|put| terms.ty(put.values[0]).bits()).max();
        let mut narrower = Narrower::new(terms, forecast, needs, least_bits);
        narrower.stores_narrow = stored_bits.is_some_and(|bits| bits <= 32);
        narrower.may_misfit = !options.feeds_llvm;
        work.roles.narrow(&mut narrower);
        let stored =
            work.puts.iter_mut().flat_map(|put| put.values.iter_mut().chain(&mut put.masks));
        stored.chain(&mut work.stop).for_each(|node| *node = narrower.whole(*node));
        let misfits = std::mem::take(&mut narrower.misfits);
        let misfits: Vec<Node> = misfits.into_iter().map(|it| narrower.within(it, None)).collect();
        work.stop = work.stop.filter(|&stop| terms.as_constant(stop) != Some(0));
        misfits.into_iter().for_each(|misfit| self.stop_if(misfit, Otherwise::Changes));
    }
}
