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
    /// The states that its address reads, apart from those that stay the same.
    moving: States,
}

impl Planner<'_> {
    pub fn plan_stores(&mut self) -> Result<(), Obstacle> {
        let mut stores = Vec::new();
        for (index, step) in self.body.steps.iter().enumerate() {
            let Action::Store { address, value } = step.action else { continue };
            // Even a cell that each trip leaves as it was may be different for a while.
            if step.element.is_some_and(|element| self.body.cell(element).is_some()) {
                let point = Line::flat(self.point(address));
                self.record(index, Extent::Line(point), 1);
                continue;
            }
            let Some((line, place)) = self.line(address).filter(|(line, _)| !line.is_flat()) else {
                return Err(Obstacle::reading(self.unknown(address))
                    .unwrap_or(Obstacle::Step(index, SCATTERED)));
            };
            Obstacle::check(self.unknown(step.when) | self.unknown(value))?;
            let is_guarded = !self.terms.is_always(step.when, true);
            let moving = self.terms.reads(address) - self.work.roles.fixed;
            stores.push(Store {
                step: index,
                line,
                place,
                value,
                when: step.when,
                is_guarded,
                moving,
            });
        }
        stores.sort_by_key(|store| std::cmp::Reverse(store.line.start.constant));
        while let Some(first) = stores.pop() {
            let group = self.group(&first, &stores);
            let made = match Obstacle::reading(first.moving - self.work.roles.known) {
                Some(obstacle) => self.pack(&first, &group).ok_or(obstacle)?,
                None => self.put(&first, &group).ok_or(Obstacle::Step(first.step, SCATTERED))?,
            };
            stores.retain(|store| !made.contains(&store.step));
        }
        Ok(())
    }

    /// `first`, and the store among `later` for each element between it and its next trip's. There
    /// are none if whole vectors cannot keep up with it.
    fn group<'s>(&self, first: &'s Store, later: &'s [Store]) -> Vec<Option<&'s Store>> {
        let ty = self.terms.ty(first.value);
        let size = i64::from(ty.bytes());
        let is_in = |store: &Store, slot: i64| {
            store.line == first.line.plus(slot * size) && self.terms.ty(store.value) == ty
        };
        let slots = 0..first.line.stride(size).map_or(0, i64::abs);
        slots.map(|slot| [first].into_iter().chain(later).find(|it| is_in(it, slot))).collect()
    }

    /// Makes `first`, with its group if that pays, and gives the steps that are made.
    fn put(&mut self, first: &Store, group: &[Option<&Store>]) -> Option<Vec<usize>> {
        let is_guarded = first.is_guarded || group.iter().flatten().any(|store| store.is_guarded);
        let is_whole = !group.is_empty() && (is_guarded || group.iter().all(Option::is_some));
        if is_guarded && !is_whole {
            return None;
        }
        let (alone, never) = ([Some(first)], self.terms.truth(false));
        let group = if is_whole { group } else { &alone };
        let masks = group.iter().map(|store| store.map_or(never, |store| store.when));
        self.work.puts.push(Put {
            place: first.place,
            values: group.iter().map(|store| store.unwrap_or(first).value).collect(),
            masks: if is_guarded { masks.collect() } else { Vec::new() },
            direction: first.line.step.as_constant().filter(|_| is_whole).map(i64::signum),
            has_cases: is_guarded && !self.options.target.has_mask_registers(),
        });
        for store in group.iter().flatten() {
            self.record(store.step, Extent::Line(store.line.clone()), 1);
        }
        Some(group.iter().flatten().map(|store| store.step).collect())
    }

    /// Gives a group to the cursor that its address reads, and gives the steps that are made.
    fn pack(&mut self, first: &Store, group: &[Option<&Store>]) -> Option<Vec<usize>> {
        if first.line.step.constant < 0 {
            return None;
        }
        let group: Vec<&Store> = group.iter().copied().collect::<Option<_>>()?;
        let tray = self.work.roles.packed_stores().count();
        let tray = (!self.options.target.has_mask_registers()).then_some(tray);
        let cursor =
            self.work.roles.cursors.iter_mut().find(|it| States::of(it.state) == first.moving)?;
        for store in &group {
            // A store that is always made is made again by the next trip, until the cursor moves on.
            let is_overwritten = !store.is_guarded && !self.may_leave_at_stop;
            self.has_spare_trip |= is_overwritten;
            if !is_overwritten && !self.terms.is_equivalent(cursor.guard, store.when) {
                return None;
            }
        }
        let steps: Vec<usize> = group.iter().map(|store| store.step).collect();
        let earliest = *steps.iter().min()?;
        let (start, limit) = (first.line.start.address(self.terms)?, cursor.limit);
        cursor.stores.push(Packed {
            start,
            values: group.iter().map(|it| it.value).collect(),
            tray,
        });
        self.record(earliest, Extent::AtMost(first.line.clone(), limit), steps.len());
        Some(steps)
    }

    /// Notes for the test of overlap that a step stores `count` elements side by side.
    fn record(&mut self, index: usize, extent: Extent, count: usize) {
        let step = &self.body.steps[index];
        let size = step.element.map_or(0, |element| element.ty.bytes());
        self.accesses.push(Access::store(extent, i64::from(size) * count as i64, index, step));
    }
}
