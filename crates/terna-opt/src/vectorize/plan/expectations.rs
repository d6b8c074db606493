//! Sorts a trip's exits and checks into those that are forecast and those tested in every lane.

use smallvec::smallvec;
use terna_expr::Node;
use terna_ir::Op;

use super::Planner;
use crate::vectorize::Obstacle;
use crate::vectorize::body::{Action, Otherwise};
use crate::vectorize::needs::Needs;
use crate::vectorize::terms::{States, Terms};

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
                self.needs.is_guess = true;
            }
        }
        for index in 0..self.work.roles.winners.len() {
            let winner = &self.work.roles.winners[index];
            if let Some(contest) =
                winner.contest.filter(|contest| self.terms.ty(contest.best).is_float())
            {
                let is_number = self.terms.op(Op::Eq, &[contest.best, contest.best]);
                self.needs.hold(is_number);
            }
            if let Some(upset) = winner.upset {
                self.stop_if(upset, Otherwise::Changes);
            }
        }
        Ok(())
    }

    /// Finds a test of a counter that keeps a load from running off an end, as in a padded stencil.
    pub fn find_border(&mut self) -> Result<(), Obstacle> {
        let loads =
            self.body.steps.iter().filter(|step| matches!(step.action, Action::Load { .. }));
        let guards: Vec<Node> = loads.map(|step| step.when).collect();
        let mut pending = guards.clone();
        // The length of a window that has been written out is a constant in the rest of the trip.
        for step in &self.body.steps {
            if let Action::Expect(condition, Otherwise::Strays) = step.action {
                let parts =
                    self.terms.cone(&[condition], false, |node| self.terms.ty(node).is_bool());
                let is_equation =
                    |&part: &Node| matches!(self.terms.as_apply(part), Some((Op::Eq, _)));
                let equations: Vec<Node> = parts.into_iter().filter(is_equation).collect();
                pending.extend(
                    equations.into_iter().filter(|&part| self.terms.implies(condition, part)),
                );
            }
        }
        while let Some(condition) = pending.pop() {
            if let Some(parts) = conjuncts(self.terms, condition) {
                pending.extend(parts);
                continue;
            }
            let outside = self.terms.not(condition);
            let is_on_counters = self.unknown(condition).is_empty()
                && !self.forecast.is_invariant(self.terms, condition)
                && !self.terms.reads_memory(condition);
            // With loads on both sides, neither is a border.
            if is_on_counters
                && self
                    .forecast
                    .require(self.terms, condition, true, &mut Needs::default())
                    .is_some()
                && !guards.iter().any(|&guard| self.terms.implies(guard, outside))
            {
                return Err(Obstacle::Border(condition));
            }
        }
        Ok(())
    }

    fn expect(&mut self, expectation: Expectation) -> Result<(), Obstacle> {
        let Expectation { step, when, condition, otherwise } = expectation;
        if let Some(parts) = conjuncts(self.terms, condition) {
            return parts
                .into_iter()
                .try_for_each(|condition| self.expect(Expectation { condition, ..expectation }));
        }
        let moving = self.terms.reads(condition) - self.work.roles.fixed;
        let is_decided_by = |states: States| !moving.is_empty() && (moving - states).is_empty();
        if let Some(winner) =
            self.work.roles.winners.iter().find(|w| w.upset.is_none() && is_decided_by(w.states()))
        {
            // By induction: it holds of the first state, and of any that a trip could set.
            let of_payloads = self.terms.substitute(condition, &mut winner.payloads());
            let preserved =
                Expectation { when: winner.guard, condition: of_payloads, ..expectation };
            self.require(
                step,
                &Needs { conditions: smallvec![condition], limits: Vec::new(), is_guess: true },
            );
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
        let is_on_cursor =
            self.work.roles.cursors.iter().any(|cursor| States::of(cursor.state) == moving);
        // The condition of a guarded exit is often false for most of the loop.
        if !is_known && !is_on_cursor || !is_always && otherwise == Otherwise::Exits {
            return None;
        }
        let mut needs = Needs::default();
        self.forecast.require(self.terms, condition, true, &mut needs)?;
        needs.is_guess |= !is_always || is_on_cursor || otherwise.goes_on();
        let is_length = otherwise == Otherwise::Exits && !needs.is_guess && !moving.is_empty();
        if is_length && !needs.reads_memory(self.terms) {
            self.length.get_or_insert_with(|| needs.clone());
        }
        self.require(step, &needs);
        Some(())
    }

    fn require(&mut self, step: usize, needs: &Needs) {
        if needs.reads_memory(self.terms) {
            self.certain_steps = self.certain_steps.min(step);
        }
        self.needs.extend(needs);
    }

    fn stop_if(&mut self, stop: Node, otherwise: Otherwise) {
        self.work.stop = self.terms.fold(Op::Or, self.work.stop.into_iter().chain([stop]));
        self.needs.is_guess |= otherwise.goes_on();
        self.makes_all_trips &= otherwise == Otherwise::Changes;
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
