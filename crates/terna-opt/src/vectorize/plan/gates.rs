//! Puts what vector code needs in order, as the tests that are made before it runs.

use terna_expr::Node;
use terna_ir::{Op, Origin};

use super::overlap::Conflict;
use super::{Planner, overlap};
use crate::vectorize::cost::Estimate;
use crate::vectorize::lanes::Stage;
use crate::vectorize::needs::{MOST_TRIPS, Needs};
use crate::vectorize::terms::Terms;
use crate::vectorize::{Obstacle, Refusal};

pub struct Gates {
    /// The conditions for running. Each is evaluated only if those before it hold.
    pub conditions: Vec<Node>,
    /// How many of them say that enough trips are left. Once one of those fails, it always will.
    pub final_count: usize,
    /// How many trips vector code may make.
    pub limit: Node,
    /// Whether the last vector may go back over trips, so that none is left over.
    pub may_repeat: Node,
    /// Whether the scalar loop should hand back to vector code after some trips.
    pub retries: bool,
}

impl Planner<'_> {
    pub fn gates(&mut self, stages: &[Stage], estimate: Estimate) -> Result<Gates, Obstacle> {
        let break_even = estimate.break_even().filter(|_| !self.options.force).unwrap_or(0);
        let Planner { terms, needs, .. } = self;
        let spare = i64::from(self.has_spare_trip);
        let mut list = List {
            terms,
            fewest: (stages[stages.len() - 1].trips() + spare).max(break_even.into()),
            conditions: Vec::new(),
        };
        // With no second try, every gate is final, and the loop's length needs none of its own.
        self.length.iter().filter(|_| needs.may_hold_later).for_each(|it| _ = list.add(it, false));
        let final_count = if needs.may_hold_later { list.conditions.len() } else { usize::MAX };
        // What needs a load is tested after what makes loads safe.
        list.add(needs, false);
        let trips = (list.add(needs, true))
            .ok_or(Refusal::new("the number of trips cannot be told beforehand", Origin::NONE))?;

        let List { terms, mut conditions, .. } = list;
        let trips = terms.op_with(Op::Min, trips, MOST_TRIPS);
        let limit = terms.op_with(Op::Sub, trips, spare);
        let verdict = match overlap::test(terms, &self.accesses, trips, stages[0].trips()) {
            Ok(verdict) => verdict,
            Err(Conflict::Final(refusal)) => return Err(refusal.into()),
            Err(Conflict::WithSearch) => return Err(self.give_up_search()),
        };
        conditions
            .extend(Some(verdict.is_safe).filter(|&is_safe| terms.as_constant(is_safe).is_none()));
        let is_idempotent = self.work.roles.schemes().iter().all(|scheme| scheme.is_idempotent());
        let may_repeat = if is_idempotent { verdict.may_repeat } else { terms.truth(false) };
        Ok(Gates { conditions, final_count, limit, may_repeat, retries: needs.may_hold_later })
    }
}

struct List<'a> {
    terms: &'a mut Terms,
    fewest: i64,
    conditions: Vec<Node>,
}

impl List<'_> {
    /// Adds the tests for `needs`, or those that load nothing, and gives the trips that they allow.
    fn add(&mut self, needs: &Needs, may_load: bool) -> Option<Node> {
        let terms = &mut *self.terms;
        let mut limits: Vec<Node> = needs.limits.iter().map(|limit| limit.integer(terms)).collect();
        limits.retain(|&limit| may_load || !terms.reads_memory(limit));
        let (fewest, trips) = (terms.int(self.fewest), terms.fold(Op::Min, limits));
        let is_enough = trips.map(|trips| terms.op(Op::Le, &[fewest, trips]));
        // The count goes first, since it often implies the rest.
        for condition in is_enough.into_iter().chain(needs.all_conditions(terms)) {
            let is_needless =
                terms.as_constant(condition) == Some(1) || self.conditions.contains(&condition);
            if !is_needless && (may_load || !terms.reads_memory(condition)) {
                self.conditions.push(condition);
            }
        }
        trips
    }
}
