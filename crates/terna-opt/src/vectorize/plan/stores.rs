//! How vector code makes each store: whole, masked, interleaved, packed or lane by lane.

use terna_expr::Node;

use super::Planner;
use super::overlap::{Access, Extent};
use crate::vectorize::Obstacle;
use crate::vectorize::body::Action;
use crate::vectorize::linear::Line;
use crate::vectorize::schemes::Packed;
use crate::vectorize::terms::States;
use crate::vectorize::work::{Place, Put};

const SCATTERED: &str = "a store does not move through memory by equal steps";

/// A store that moves by equal steps.
struct Store {
    step: usize,
    line: Line,
    place: Place,
    value: Node,
    when: Node,
    is_guarded: bool,
}

impl Planner<'_> {
    pub fn plan_stores(&mut self) -> Result<(), Obstacle> {
        let mut stores = Vec::new();
        for (index, step) in self.body.steps.iter().enumerate() {
            let Action::Store { address, value } = step.action else { continue };
            let size = i64::from(self.terms.ty(value).bytes());
            let access = |extent| Access::store(extent, size, index, step);
            // Even a cell that each trip leaves as it was may be different for a while.
            if step.element.is_some_and(|element| self.body.cell(element).is_some()) {
                let point = Line::flat(self.point(address));
                self.accesses.push(access(Extent::Line(point)));
                continue;
            }
            let Some((line, place)) = self.line(address).filter(|(line, _)| !line.is_flat()) else {
                return Err(Obstacle::reading(self.unknown(address))
                    .unwrap_or(Obstacle::Step(index, SCATTERED)));
            };
            Obstacle::check(self.unknown(step.when) | self.unknown(value))?;
            if let Some(obstacle) = Obstacle::reading(self.unknown(address)) {
                self.pack(step.when, address, value, &line).ok_or(obstacle)?;
                self.accesses.push(access(Extent::AtMost(line)));
                continue;
            }
            self.accesses.push(access(Extent::Line(line.clone())));
            let is_guarded = !self.terms.is_always(step.when, true);
            stores.push(Store { step: index, line, place, value, when: step.when, is_guarded });
        }
        stores.sort_by_key(|store| std::cmp::Reverse(store.line.start.constant));
        while let Some(first) = stores.pop() {
            let put = self.put(&first, &mut stores).ok_or(Obstacle::Step(first.step, SCATTERED))?;
            self.work.puts.push(put);
        }
        Ok(())
    }

    /// Makes `first` together with those of `later` that lie between it and its next trip's.
    fn put(&mut self, first: &Store, later: &mut Vec<Store>) -> Option<Put> {
        let ty = self.terms.ty(first.value);
        let size = i64::from(ty.bytes());
        let stride = first.line.stride(size).unwrap_or(0);
        let is_in = |store: &Store, slot: i64| {
            store.line == first.line.plus(slot * size) && self.terms.ty(store.value) == ty
        };
        let group: Vec<Option<&Store>> = [Some(first)]
            .into_iter()
            .chain((1..stride).map(|slot| later.iter().find(|store| is_in(store, slot))))
            .collect();
        let is_guarded = group.iter().flatten().any(|store| store.is_guarded);
        if stride == 0 || !is_guarded && group.iter().any(Option::is_none) {
            let values = vec![first.value];
            return (!first.is_guarded).then_some(Put {
                place: first.place,
                values,
                masks: Vec::new(),
                direction: None,
                has_cases: false,
            });
        }
        let never = self.terms.truth(false);
        let values = group.iter().map(|store| store.unwrap_or(first).value).collect();
        let masks = group
            .iter()
            .filter(|_| is_guarded)
            .map(|store| store.map_or(never, |store| store.when))
            .collect();
        let steps: Vec<usize> = group.iter().flatten().map(|store| store.step).collect();
        later.retain(|store| !steps.contains(&store.step));
        let has_cases = is_guarded && !self.options.target.has_mask_registers();
        Some(Put { place: first.place, values, masks, direction: Some(stride.signum()), has_cases })
    }

    /// Gives a store to the cursor that its address reads.
    fn pack(&mut self, when: Node, address: Node, value: Node, line: &Line) -> Option<()> {
        let moving = self.terms.reads(address) - self.work.roles.fixed;
        let tray = self.work.roles.packed_stores().count();
        let tray = (!self.options.target.has_mask_registers()).then_some(tray);
        let cursor =
            self.work.roles.cursors.iter_mut().find(|cursor| States::of(cursor.state) == moving)?;
        let start = line.start.address(self.terms)?;
        // A store that is always made is made again by the next trip, until the cursor moves on.
        let is_overwritten = self.work.stop.is_none() && self.terms.is_always(when, true);
        let is_dense = line.stride(self.terms.ty(value).bytes().into()) == Some(1);
        self.has_spare_trip |= is_overwritten;
        let is_packed = is_overwritten || self.terms.is_equivalent(cursor.guard, when);
        (is_dense && is_packed).then(|| cursor.stores.push(Packed { start, value, tray }))
    }
}
