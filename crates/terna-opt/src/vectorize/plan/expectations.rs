//! Sorts a trip's exits and checks into those that are forecast and those tested in every lane.

use terna_expr::Node;
use terna_ir::Op;

use super::Planner;
use crate::vectorize::Obstacle;
use crate::vectorize::body::{Action, Otherwise};
use crate::vectorize::linear::Linear;
use crate::vectorize::needs::Needs;
use crate::vectorize::terms::States;

#[derive(Clone, Copy)]
struct Expectation {
    step: usize,
    when: Node,
    condition: Node,
    otherwise: Otherwise,
}

impl Planner<'_> {
    pub fn plan_expectations(&mut self) -> Result<(), Obstacle> {
        for (index, step) in self.body.steps.iter().enumerate() {
            if let Action::Expect(condition, otherwise) = step.action {
                self.expect(Expectation { step: index, when: step.when, condition, otherwise })?;
            }
        }
        for fold in &self.work.roles.folds {
            if let Some(mask) = fold.mask {
                self.needs.hold(self.terms.op_with(Op::ULe, fold.current, mask as i64));
                self.needs.may_hold_later = true;
            }
        }
        for index in 0..self.work.roles.winners.len() {
            let winner = &self.work.roles.winners[index];
            if let Some(contest) =
                winner.contest.filter(|contest| self.terms.ty(contest.best).is_float())
            {
                let is_number = self.terms.op(Op::Eq, &[contest.best, contest.best]);
                self.needs.hold(is_number);
                self.needs.may_hold_later |= winner.replaces_nan;
            }
            let (when, upset, provisos) = (winner.guard, winner.upset, winner.provisos.clone());
            upset.into_iter().for_each(|upset| self.stop_if(upset, Otherwise::Changes));
            for condition in provisos {
                let step = self.body.steps.len();
                self.expect(Expectation { step, when, condition, otherwise: Otherwise::Strays })?;
            }
        }
        Ok(())
    }

    /// Finds a test of a counter that keeps a load from running off an end, as in a padded stencil.
    pub fn find_border(&mut self) -> Result<(), Obstacle> {
        let loads = self.body.steps.iter().filter(|step| matches!(step.action, Action::Load(_)));
        let guards: Vec<Node> = loads.map(|step| step.when).collect();
        let mut candidates: Vec<Node> =
            guards.iter().flat_map(|&guard| self.terms.conjuncts(guard)).collect();
        // The length of a window that has been written out is a constant in the rest of the trip.
        for step in &self.body.steps {
            if let Action::Expect(condition, Otherwise::Strays) = step.action {
                let parts = self.terms.conjuncts(condition).into_iter();
                candidates.extend(
                    parts.filter(|&part| matches!(self.terms.as_apply(part), Some((Op::Eq, _)))),
                );
            }
        }
        for condition in candidates {
            let outside = self.terms.not(condition);
            let is_on_counters = self.unknown(condition).is_empty()
                && !self.forecast.is_invariant(self.terms, condition)
                && !self.terms.reads_memory(condition);
            // With loads on both sides, neither is a border.
            if is_on_counters
                && self.forecast.require(self.terms, condition, &mut Needs::default()).is_some()
                && !guards.iter().any(|&guard| self.terms.implies(guard, outside))
            {
                return Err(Obstacle::Border(condition));
            }
        }
        Ok(())
    }

    fn expect(&mut self, expectation: Expectation) -> Result<(), Obstacle> {
        let mut parts = self.terms.conjuncts(expectation.condition).into_iter();
        parts.try_for_each(|condition| self.expect_part(Expectation { condition, ..expectation }))
    }

    fn expect_part(&mut self, expectation: Expectation) -> Result<(), Obstacle> {
        let Expectation { step, when, condition, otherwise } = expectation;
        let moving = self.terms.reads(condition) - self.work.roles.fixed;
        let is_decided_by = |states: States| !moving.is_empty() && (moving - states).is_empty();
        if let Some(winner) =
            self.work.roles.winners.iter().find(|w| w.upset.is_none() && is_decided_by(w.states()))
        {
            // By induction: it holds of the first state, and of any that a trip could set.
            let of_payloads = self.terms.substitute(condition, &mut winner.payloads());
            let preserved =
                Expectation { when: winner.guard, condition: of_payloads, ..expectation };
            let mut needs = Needs::default();
            needs.hold(condition);
            needs.may_hold_later = true;
            self.require(step, &needs);
            return self.expect(preserved);
        }
        if self.forecast(expectation, moving).is_none() {
            let fails = self.terms.not(condition);
            let stop = self.terms.and(when, fails);
            Obstacle::check(self.unknown(stop))?;
            self.stop_if(stop, otherwise);
            self.certain_steps = self.certain_steps.min(step);
        }
        Ok(())
    }

    /// Requires a condition on counters of every trip, whether or not the trip comes to it.
    fn forecast(&mut self, expectation: Expectation, moving: States) -> Option<()> {
        let Expectation { step, when, condition, otherwise } = expectation;
        let (is_always, is_known) =
            (self.terms.is_always(when, true), self.unknown(condition).is_empty());
        let cursor = self.work.roles.cursors.iter().position(|it| States::of(it.state) == moving);
        // The condition of a guarded exit is often false for most of the loop.
        if cursor.is_none() && (!is_known || !is_always && otherwise == Otherwise::Exits) {
            return None;
        }
        let mut needs = Needs::default();
        self.forecast.require(self.terms, condition, &mut needs)?;
        needs.may_hold_later |= !is_always || cursor.is_some() || otherwise.goes_on();
        // Only where loads lie in buffers can they run ahead of a stop.
        if let Some(cursor) = cursor.filter(|_| !self.options.feeds_llvm) {
            self.limit_cursor(cursor, expectation, std::mem::take(&mut needs.limits));
        }
        let is_length =
            otherwise == Otherwise::Exits && !needs.may_hold_later && !moving.is_empty();
        if is_length && !needs.reads_memory(self.terms) {
            self.length.get_or_insert_with(|| needs.clone());
        }
        self.require(step, &needs);
        Some(())
    }

    /// Counts `limits` in the steps that a cursor takes, which may be far fewer than the trips.
    fn limit_cursor(&mut self, cursor: usize, expectation: Expectation, limits: Vec<Linear>) {
        let (terms, cursor) = (&mut *self.terms, &mut self.work.roles.cursors[cursor]);
        // A test that is made only on stepping lets the cursor rest where it would fail.
        let may_rest = terms.implies(expectation.when, cursor.guard);
        let limits = limits.iter().map(|limit| limit.plus(may_rest.into()).integer(terms));
        let limits: Vec<Node> = limits.chain(cursor.limit).collect();
        cursor.limit = terms.fold(Op::Min, limits);
        self.may_leave_at_stop |= may_rest;
        self.makes_all_trips = false;
        self.certain_steps = self.certain_steps.min(expectation.step);
    }

    fn require(&mut self, step: usize, needs: &Needs) {
        if needs.reads_memory(self.terms) {
            self.certain_steps = self.certain_steps.min(step);
        }
        self.needs.extend(needs);
    }

    pub fn stop_if(&mut self, stop: Node, otherwise: Otherwise) {
        self.work.stop = self.terms.fold(Op::Or, self.work.stop.into_iter().chain([stop]));
        self.needs.may_hold_later |= otherwise.goes_on();
        self.may_leave_at_stop = true;
        self.makes_all_trips &= otherwise == Otherwise::Changes;
    }
}
