//! Decides what the vector code for a loop will be, and under what conditions it may run.

use terna_expr::Node;
use terna_ir::{Op, Origin};

use super::body::{Action, Body, Otherwise, Step};
use super::cost::{self, Estimate};
use super::forecast::{Forecast, Need, Needs};
use super::lanes::Stage;
use super::memory::{Certainty, Memory, Planner};
use super::narrow::Narrower;
use super::schemes::{Roles, Scheme};
use super::terms::{Source, States, Terms};
use super::{Obstacle, Refusal, overlap};
use crate::Options;

/// Keeps the products of trips and steps far from overflow.
const MOST_TRIPS: i64 = 1 << 44;

/// What vector code computes for each trip.
pub struct Work {
    pub roles: Roles,
    pub memory: Memory,
    /// The condition under which a trip has to be left to the scalar loop.
    pub stop: Option<Node>,
}

impl Work {
    /// The terms that are computed in vectors.
    pub fn roots(&self) -> Vec<Node> {
        let stored =
            self.memory.puts.iter().flat_map(|put| put.values.iter().copied().chain(put.mask));
        let masks = self.memory.fetches.values().filter_map(|fetch| fetch.window?.mask);
        let inputs = self.roles.schemes().into_iter().flat_map(|scheme| scheme.inputs());
        inputs.chain(stored).chain(self.stop).chain(masks).collect()
    }
}

pub struct Plan {
    pub work: Work,
    /// The vector loops, widest first.
    pub stages: Vec<Stage>,
    pub estimate: Estimate,
    /// Whether enough trips are left before the loop's own exit. Once false, it stays so.
    pub is_long_enough: Option<Node>,
    /// The other conditions for running. One is evaluated only if those before it hold.
    pub gates: Vec<Node>,
    /// How many trips vector code may make.
    pub limit: Node,
    /// Whether the last vector may go back over trips, so that none is left over.
    pub may_repeat: Node,
    /// Whether the scalar loop should hand back to vector code after some trips.
    pub retries: bool,
    /// Whether the loop is only reductions and stores of the kinds that LLVM vectorises.
    pub is_conventional: bool,
}

/// Plans the loop, leaving to the scalar loop the trips that do what vector code cannot.
pub fn plan(body: &mut Body, terms: &mut Terms, options: &Options) -> Result<Plan, Refusal> {
    /// Each round gives up on one state or step.
    const MOST_ROUNDS: usize = 24;
    for _ in 0..MOST_ROUNDS {
        match attempt(body, terms, options) {
            Ok(plan) => return Ok(plan),
            Err(Obstacle::State(state)) => body.freeze(terms, state)?,
            Err(Obstacle::Step(step, reason)) => body.avoid(terms, step, reason)?,
            Err(Obstacle::Refusal(refusal)) => return Err(refusal),
        }
    }
    Err(Refusal::new("too much of the loop's state changes irregularly", Origin::NONE))
}

fn attempt(body: &Body, terms: &mut Terms, options: &Options) -> Result<Plan, Obstacle> {
    if let Some(step) = body.steps.iter().position(|step| matches!(step.action, Action::Unknown)) {
        return Err(Obstacle::Step(
            step,
            "the loop makes a call, or does something else that must stay in order",
        ));
    }
    let mut roles = Roles::assign(body, terms)?;
    let mut forecast = Forecast::new(roles.fixed, roles.steps(body, terms));
    let mut sorted = Expectations::sort(body, &roles, terms, &mut forecast)?;
    let stop = terms.fold(Op::Or, sorted.stops.iter().copied());
    let needs = &mut sorted.needs;

    let mut planner = Planner {
        terms,
        body,
        roles: &mut roles,
        forecast: &mut forecast,
        needs,
        certainty: sorted.certainty,
        has_masked_loads: options.feeds_llvm,
        memory: Memory::default(),
    };
    planner.plan_stores()?;
    let memory = planner.memory;
    let certainty = planner.certainty;
    let mut work = Work { roles, memory, stop };
    let is_conventional = work.stop.is_none()
        && !needs.is_guess
        && work.roles.cursors.is_empty()
        && work.roles.folds.iter().all(|fold| !fold.is_in_order)
        && work.roles.winners.iter().all(|winner| {
            !winner.searches() || winner.contest.is_none() && is_counter(&work.roles, winner, terms)
        });
    narrow(&mut work, terms, &mut forecast, needs);
    for winner in work.roles.winners.iter().filter(|winner| winner.searches()) {
        let payloads = winner.members.iter().map(|member| member.payload);
        if winner
            .inputs()
            .into_iter()
            .chain(payloads)
            .any(|node| terms.reads(node).meets(work.roles.delayed()))
        {
            return Err(Obstacle::State(winner.members[0].state));
        }
    }

    let (in_vectors, at_entry) = (work.roots(), entry_terms(body, &work.roles, needs));
    let Work { mut roles, memory, stop } = work;
    let has_masked_loads = options.feeds_llvm;
    let mut planner = Planner {
        terms,
        body,
        roles: &mut roles,
        forecast: &mut forecast,
        needs,
        certainty,
        has_masked_loads,
        memory,
    };
    planner.plan_loads(&in_vectors, &at_entry)?;
    let work = Work { memory: planner.memory, roles, stop };

    let (stages, estimate) = cost::choose_stages(&work, body, terms, &options.target)?;
    let shortest = i64::from(stages[stages.len() - 1].lanes) + i64::from(work.memory.reads_ahead);
    let is_enough = |terms: &mut Terms, trips: Node| {
        let shortest = terms.int(shortest);
        terms.op(Op::ULe, &[shortest, trips])
    };
    let all = |terms: &mut Terms, needs: &[Need]| {
        let (mut holds, mut trips) = (terms.truth(true), terms.int(MOST_TRIPS));
        for &need in needs {
            match need {
                Need::Holds(condition) => holds = terms.and(holds, condition),
                Need::Trips(most) => trips = terms.op(Op::UMin, &[most, trips]),
            }
        }
        let is_enough = is_enough(terms, trips);
        (terms.and(holds, is_enough), trips)
    };
    if !needs.list.iter().any(|need| matches!(need, Need::Trips(_))) {
        return Err(
            Refusal::new("the number of trips cannot be told beforehand", Origin::NONE).into()
        );
    }
    // What needs a load is tested after what makes loads safe.
    let (unloaded, loaded): (Vec<Need>, Vec<Need>) =
        needs.list.iter().partition(|need| !terms.reads_memory(need.term()));
    let is_long_enough = sorted.length.map(|length| all(terms, &length.list).0);
    let (first_gate, _) = all(terms, &unloaded);
    let (last_gate, trips) = all(terms, &[unloaded, loaded].concat());
    let limit = terms.op_with(Op::Sub, trips, work.memory.reads_ahead.into());
    let verdict = overlap::test(terms, &work.memory.accesses, limit, stages[0].trips())?;
    let last_gate = terms.and(last_gate, verdict.is_safe);
    let gates =
        if terms.reads_memory(last_gate) { vec![first_gate, last_gate] } else { vec![last_gate] };

    let is_idempotent = work.roles.schemes().iter().all(|scheme| scheme.is_idempotent());
    let may_repeat = if is_idempotent { verdict.may_repeat } else { terms.truth(false) };
    Ok(Plan {
        work,
        stages,
        estimate,
        is_long_enough,
        gates,
        limit,
        may_repeat,
        retries: needs.is_guess,
        is_conventional,
    })
}

fn is_counter(roles: &Roles, winner: &super::schemes::Winner, terms: &Terms) -> bool {
    let is_counter = |node| matches!(terms.source(node), Some(Source::State(s)) if roles.counters.iter().any(|c| c.0 == s));
    matches!(winner.members[..], [only] if is_counter(only.payload))
}

/// The terms that are evaluated once, as vector code starts.
fn entry_terms(body: &Body, roles: &Roles, needs: &Needs) -> Vec<Node> {
    let changing = (0..body.states.len()).filter(|&state| !roles.fixed.meets(States::of(state)));
    let bests = roles.winners.iter().filter_map(|winner| Some(winner.contest?.best));
    let payloads =
        roles.winners.iter().filter(|winner| !winner.searches() && winner.contest.is_none());
    let addresses = body.steps.iter().filter_map(|step| match step.action {
        Action::Store { address, .. } => Some(address),
        _ => None,
    });
    (changing.map(|state| body.states[state].current))
        .chain(roles.counters.iter().map(|counter| counter.1))
        .chain(bests)
        .chain(payloads.flat_map(|winner| winner.members.iter().map(|member| member.payload)))
        .chain(addresses)
        .chain(needs.list.iter().map(|need| need.term()))
        .collect()
}

fn narrow(work: &mut Work, terms: &mut Terms, forecast: &mut Forecast, needs: &mut Needs) {
    let varying = terms.cone(&work.roots(), false, |node| !forecast.is_invariant(terms, node));
    let loaded =
        varying.into_iter().filter(|&node| matches!(terms.source(node), Some(Source::Load(_))));
    let stored = work.memory.puts.iter().map(|put| put.values[0]);
    let least_bits = loaded.chain(stored).map(|node| terms.ty(node).bits()).min().unwrap_or(32);
    let mut narrower = Narrower::new(terms, forecast, needs, least_bits);
    work.roles.narrow(&mut narrower);
    let stored =
        work.memory.puts.iter_mut().flat_map(|put| put.values.iter_mut().chain(&mut put.mask));
    stored.chain(&mut work.stop).for_each(|node| *node = narrower.whole(*node));
}

/// A trip's expectations, sorted into those that are forecast and those tested in every lane.
struct Expectations {
    needs: Needs,
    stops: Vec<Node>,
    /// What the loop's first exit needs.
    length: Option<Needs>,
    certainty: Certainty,
}

impl Expectations {
    fn sort(
        body: &Body,
        roles: &Roles,
        terms: &mut Terms,
        forecast: &mut Forecast,
    ) -> Result<Expectations, Obstacle> {
        let first_steps = if body.may_end_early { 0 } else { body.steps.len() };
        let certainty = Certainty { makes_all_trips: !body.may_end_early, first_steps };
        let mut sorted =
            Expectations { needs: Needs::default(), stops: Vec::new(), length: None, certainty };
        for (index, step) in body.steps.iter().enumerate() {
            let Action::Expect(condition, otherwise) = step.action else { continue };
            let mut pending = vec![(step.when, condition)];
            while let Some((when, condition)) = pending.pop() {
                let unknown = terms.reads(condition) - roles.known;
                let moving = terms.reads(condition) - roles.fixed;
                let is_always = terms.is_always(when, true);
                let mut needs = Needs::default();
                if let Some(parts) = conjuncts(terms, condition) {
                    pending.extend(parts.into_iter().rev().map(|part| (when, part)));
                } else if let Some(winner) = roles
                    .winners
                    .iter()
                    .find(|w| !unknown.is_empty() && (moving - w.states()).is_empty())
                {
                    // By induction: it holds of the first state, and of any that a trip could set.
                    sorted.add(
                        index,
                        Needs {
                            list: [Need::Holds(condition)].into_iter().collect(),
                            is_guess: true,
                        },
                        terms,
                    );
                    pending
                        .push((winner.guard, terms.substitute(condition, &mut winner.payloads())));
                    sorted.certainty.makes_all_trips &= winner.upset.is_none();
                } else if (is_always || otherwise != Otherwise::Exits)
                    && (unknown.is_empty()
                        || roles.cursors.iter().any(|cursor| States::of(cursor.state) == moving))
                    && forecast.require(terms, condition, true, &mut needs).is_some()
                {
                    let is_final = is_always
                        && unknown.is_empty()
                        && matches!(otherwise, Otherwise::Exits | Otherwise::Traps);
                    needs.is_guess |= !is_final;
                    let is_plain =
                        !needs.is_guess && !moving.is_empty() && !needs.reads_memory(terms);
                    if is_plain && otherwise == Otherwise::Exits && sorted.length.is_none() {
                        sorted.length = Some(needs.clone());
                    }
                    sorted.add(index, needs, terms);
                } else {
                    sorted.stop(index, &Step { when, ..*step }, condition, roles, terms)?;
                }
            }
        }
        for winner in &roles.winners {
            if let Some(contest) =
                winner.contest.filter(|contest| terms.ty(contest.best).is_float())
            {
                let is_number = terms.op(Op::Eq, &[contest.best, contest.best]);
                sorted.needs.push(Need::Holds(is_number));
            }
            sorted.stops.extend(winner.upset);
            sorted.needs.is_guess |= winner.upset.is_some();
        }
        Ok(sorted)
    }

    fn add(&mut self, step: usize, needs: Needs, terms: &Terms) {
        if needs.reads_memory(terms) {
            self.certainty.first_steps = self.certainty.first_steps.min(step);
        }
        self.needs.extend(&needs);
    }

    fn stop(
        &mut self,
        index: usize,
        step: &Step,
        condition: Node,
        roles: &Roles,
        terms: &mut Terms,
    ) -> Result<(), Obstacle> {
        let fails = terms.not(condition);
        let stop = terms.and(step.when, fails);
        Obstacle::check(terms.reads(stop) - roles.known)?;
        self.stops.push(stop);
        let Action::Expect(_, otherwise) = step.action else {
            unreachable!("only an expectation can fail")
        };
        self.needs.is_guess |= matches!(otherwise, Otherwise::Strays | Otherwise::Changes);
        self.certainty.makes_all_trips &= otherwise == Otherwise::Changes;
        self.certainty.first_steps = self.certainty.first_steps.min(index);
        Ok(())
    }
}

/// Two conditions that together are `condition`.
fn conjuncts(terms: &mut Terms, condition: Node) -> Option<[Node; 2]> {
    match terms.as_apply(condition)? {
        (Op::And, parts) => Some([parts[0], parts[1]]),
        (Op::Not, opposite) => match terms.as_apply(opposite[0])? {
            (Op::Or, parts) => Some([terms.not(parts[0]), terms.not(parts[1])]),
            _ => None,
        },
        _ => None,
    }
}
