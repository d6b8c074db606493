//! How vector code makes each load, and why that is safe in every lane.
//!
//! A load is safe if the scalar loop is sure to make it too, if it is kept within a buffer, or if
//! it is masked.

use terna_expr::Node;
use terna_ir::{Op, Origin};

use super::Planner;
use super::overlap::{Access, Extent};
use crate::vectorize::body::{Action, Element, Step};
use crate::vectorize::linear::Line;
use crate::vectorize::schemes::Scheme;
use crate::vectorize::split::split;
use crate::vectorize::terms::{Source, States};
use crate::vectorize::work::{Fetch, Place, Window};
use crate::vectorize::{Obstacle, Refusal};

/// Each previous value that a search reads may double the work of computing the rest afresh.
const MOST_RECOMPUTED: u32 = 4;

/// The loads that are needed, by what needs them.
struct Uses {
    /// For every trip.
    everywhere: Vec<Node>,
    /// As scalars, on trips that might not make them.
    singly: Vec<Node>,
    /// By a search, after the last trip.
    again: Vec<Node>,
    /// By a payload, with the condition under which a trip wins.
    on_winning: Vec<(Node, Node)>,
}

impl Planner<'_> {
    pub fn plan_loads(&mut self) -> Result<(), Obstacle> {
        let uses = self.uses()?;
        let mut needed =
            [&uses.everywhere[..], &uses.again, &self.loads(&self.entry_terms())].concat();
        needed.sort_unstable();
        needed.dedup();
        let mut lines = Vec::new();
        for load in needed {
            let line = self.plan_load(load, &uses)?;
            lines.extend(
                line.filter(|_| uses.everywhere.contains(&load))
                    .map(|(line, mask)| (load, line, mask)),
            );
        }
        self.open_windows(&lines);
        Ok(())
    }

    fn uses(&mut self) -> Result<Uses, Obstacle> {
        let roles = &self.work.roles;
        let everywhere = self.loads(&self.work.roots());
        let mut singly: Vec<Node> = everywhere.iter().map(|&load| self.address(load)).collect();
        let (mut again, mut on_winning) = (Vec::new(), Vec::new());
        for winner in roles.winners.iter().filter(|winner| winner.searches()) {
            again.extend(winner.inputs());
            for member in &winner.members {
                let (wins, _) =
                    split(self.terms, self.body.states[member.state].next, member.current);
                on_winning
                    .extend(self.loads(&[member.payload]).into_iter().map(|load| (load, wins)));
                again.push(member.payload);
            }
        }
        // Outside the vector loop, a previous value is computed afresh from the trip before.
        let mut recomputed = 0;
        for previous in roles.previous.iter().rev() {
            let is_read = |node: &Node| self.terms.reads(*node).meets(States::of(previous.state));
            if again.iter().any(is_read) {
                again.push(previous.next);
                singly.push(previous.next);
                recomputed += 1;
            }
            if recomputed > MOST_RECOMPUTED {
                return Err(self.give_up_search());
            }
        }
        Ok(Uses { everywhere, singly: self.loads(&singly), again: self.loads(&again), on_winning })
    }

    /// The terms that are evaluated once, as vector code starts.
    fn entry_terms(&self) -> Vec<Node> {
        let roles = &self.work.roles;
        let changing =
            (0..self.body.states.len()).filter(|&state| !roles.fixed.meets(States::of(state)));
        let addresses = self.body.steps.iter().filter_map(|step| match step.action {
            Action::Store { address, .. } => Some(address),
            _ => None,
        });
        (changing.map(|state| self.body.states[state].current))
            .chain(roles.counters.iter().map(|counter| counter.1))
            .chain(roles.winners.iter().flat_map(|winner| winner.entry_terms()))
            .chain(roles.cursors.iter().filter_map(|cursor| cursor.limit))
            .chain(addresses)
            .chain(self.needs.terms())
            .collect()
    }

    /// Makes one load safe. If it moves by equal steps, gives its line and any mask.
    ///
    /// | It is made | It is safe as it is if | Otherwise |
    /// |---|---|---|
    /// | For every trip | Every trip is sure to make it | It is kept in its buffer, or masked |
    /// | For the winning trip | A trip that wins makes it | It is kept in its buffer |
    /// | Once, at the start | The first trip is sure to make it | It is kept in its buffer |
    fn plan_load(
        &mut self,
        load: Node,
        uses: &Uses,
    ) -> Result<Option<(Line, Option<Node>)>, Obstacle> {
        let (address, size) = (self.address(load), i64::from(self.terms.ty(load).bytes()));
        // What may be written may be read.
        let is_it = |(_, step): &(usize, &Step)| match step.action {
            Action::Load(value) => value == load,
            _ => step.element.is_some() && step.element == self.cell(load),
        };
        let steps: Vec<(usize, &Step)> = self.body.steps.iter().enumerate().filter(is_it).collect();
        let origin = steps.first().map_or(Origin::NONE, |(_, step)| step.origin);
        let unsafe_load = Refusal::new("a load might be out of bounds in some lanes", origin);

        let never = self.terms.truth(false);
        let when =
            self.terms.fold(Op::Or, steps.iter().map(|(_, step)| step.when)).unwrap_or(never);
        let is_sure = !steps.iter().any(|(_, step)| step.is_speculative);
        let is_always = is_sure && self.terms.is_always(when, true);
        let is_made_by_winners = uses
            .on_winning
            .iter()
            .all(|&(payload, wins)| payload != load || self.terms.implies(wins, when));
        let is_varying =
            self.terms.reads(address).meets(self.work.roles.known - self.work.roles.fixed);
        let is_safe = match is_varying {
            true if uses.everywhere.contains(&load) => is_always && self.makes_all_trips,
            true => is_made_by_winners,
            false => {
                let certain = steps
                    .iter()
                    .filter(|(index, step)| *index < self.certain_steps && !step.is_speculative);
                let when = self.terms.fold(Op::Or, certain.map(|(_, step)| step.when));
                when.is_some_and(|when| self.terms.is_always(when, true))
            }
        };

        let (place, extent, result) = if is_varying && let Some((line, place)) = self.line(address)
        {
            let needs_mask = !is_safe && self.require_in_buffer(&line, size).is_none();
            self.needs.may_hold_later |= !is_safe && !needs_mask && !is_always;
            let is_dense = line.stride(size) == Some(1);
            if needs_mask
                && !(is_dense && is_sure && is_made_by_winners && self.may_mask(load, when, uses))
            {
                return Err(unsafe_load.into());
            }
            (place, Extent::Line(line.clone()), Some((line, needs_mask.then_some(when))))
        } else {
            Obstacle::check(self.terms.reads(address) & self.work.roles.delayed())?;
            let safe =
                if is_safe { address } else { self.clamp(address, size).ok_or(unsafe_load)? };
            let extent = match is_varying {
                true => self.buffer(address).map_or(Extent::Anywhere, Extent::Between),
                false => Extent::Line(Line::flat(self.point(address))),
            };
            (Place::Computed(safe), extent, None)
        };
        self.work.fetches.insert(load, Fetch { place, window: None });

        // A cell that is written is already there as a store.
        if self.cell(load).is_none_or(|cell| self.body.store(cell).is_none()) {
            let access = Access::load(extent, size, uses.again.contains(&load), origin);
            self.accesses.extend(steps.iter().map(|&(index, step)| access.at(index, step)));
            self.accesses.extend(steps.is_empty().then_some(access));
        }
        Ok(result)
    }

    /// Whether `when` is known in vectors before the load that it guards.
    fn may_mask(&self, load: Node, when: Node, uses: &Uses) -> bool {
        let is_earlier = |other: &Node| *other < load && uses.everywhere.contains(other);
        self.options.feeds_llvm
            && self.makes_all_trips
            && !uses.singly.contains(&load)
            && self.unknown(when).is_empty()
            && self.loads(&[when]).iter().all(is_earlier)
    }

    /// Lets the loads of neighbouring elements share wide loads.
    fn open_windows(&mut self, lines: &[(Node, Line, Option<Node>)]) {
        for &(load, ref line, mask) in lines {
            let ty = self.terms.ty(load);
            let size = i64::from(ty.bytes());
            let Some(stride) = line.stride(size) else { continue };
            let has = |slot: i64| {
                let wanted = line.plus(slot * size);
                lines.iter().any(|other| other.1 == wanted && self.terms.ty(other.0) == ty)
            };
            let lead = (1..stride).rev().find(|&slot| has(-slot)).unwrap_or(0);
            self.has_spare_trip |= stride > 1 && !has(stride - 1 - lead);
            let window = Window { lead: lead as u16, stride: stride as i16, mask };
            self.work.fetches.entry(load).and_modify(|fetch| fetch.window = Some(window));
        }
    }

    /// The loads and cells that `roots` read, oldest first.
    fn loads(&self, roots: &[Node]) -> Vec<Node> {
        let mut cone = self.terms.cone(roots, true, |node| self.terms.reads_memory(node));
        cone.retain(|&node| self.terms.source(node).is_some());
        cone
    }

    fn cell(&self, load: Node) -> Option<Element> {
        let Some(Source::State(state)) = self.terms.source(load) else { return None };
        self.body.states[state].cell
    }

    fn address(&self, load: Node) -> Node {
        match self.terms.source(load) {
            Some(Source::Load(address)) => address,
            _ => self.cell(load).expect("only loads and cells read memory").address,
        }
    }
}
