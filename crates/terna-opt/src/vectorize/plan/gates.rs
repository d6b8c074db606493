//! Gathers what vector code needs into the few tests that are made before it runs.

use terna_expr::Node;
use terna_ir::{Op, Origin};

use super::{Planner, overlap};
use crate::vectorize::Refusal;
use crate::vectorize::forecast::Need;
use crate::vectorize::lanes::Stage;
use crate::vectorize::terms::Terms;

/// Keeps the products of trips and steps far from overflow.
const MOST_TRIPS: i64 = 1 << 44;

pub struct Gates {
    /// Whether enough trips are left before the loop's own exit. Once false, it stays so.
    pub is_long_enough: Option<Node>,
    /// The other conditions for running. Each is evaluated only if those before it hold.
    pub others: Vec<Node>,
    /// How many trips vector code may make.
    pub limit: Node,
    /// Whether the last vector may go back over trips, so that none is left over.
    pub may_repeat: Node,
    /// Whether the scalar loop should hand back to vector code after some trips.
    pub retries: bool,
}

impl Planner<'_> {
    pub fn gates(&mut self, stages: &[Stage]) -> Result<Gates, Refusal> {
        let Planner { terms, needs, .. } = self;
        if !needs.list.iter().any(|need| matches!(need, Need::Trips(_))) {
            return Err(Refusal::new(
                "the number of trips cannot be told beforehand",
                Origin::NONE,
            ));
        }
        let spare = i64::from(self.reads_ahead);
        let fewest = stages[stages.len() - 1].trips() + spare;
        // What needs a load is tested after what makes loads safe.
        let (unloaded, loaded): (Vec<Need>, Vec<Need>) =
            needs.list.iter().partition(|need| !terms.reads_memory(need.term()));
        let (first, _) = meet(terms, &unloaded, fewest);
        let (last, trips) = meet(terms, &[unloaded, loaded].concat(), fewest);
        let limit = terms.op_with(Op::Sub, trips, spare);
        let verdict = overlap::test(terms, &self.accesses, limit, stages[0].trips())?;
        let last = terms.and(last, verdict.is_safe);
        let is_idempotent = self.work.roles.schemes().iter().all(|scheme| scheme.is_idempotent());
        Ok(Gates {
            is_long_enough: self.length.as_ref().map(|length| meet(terms, &length.list, fewest).0),
            others: if terms.reads_memory(last) { vec![first, last] } else { vec![last] },
            limit,
            may_repeat: if is_idempotent { verdict.may_repeat } else { terms.truth(false) },
            retries: needs.is_guess,
        })
    }
}

/// Whether `needs` allow at least `fewest` trips, and how many they then allow.
fn meet(terms: &mut Terms, needs: &[Need], fewest: i64) -> (Node, Node) {
    let (mut holds, mut trips) = (terms.truth(true), terms.int(MOST_TRIPS));
    for &need in needs {
        match need {
            Need::Holds(condition) => holds = terms.and(holds, condition),
            Need::Trips(most) => trips = terms.op(Op::UMin, &[most, trips]),
        }
    }
    let fewest = terms.int(fewest);
    let is_enough = terms.op(Op::ULe, &[fewest, trips]);
    (terms.and(holds, is_enough), trips)
}
